"""Sessions with work in progress, and the sessions that are made from them."""

import json
from copy import deepcopy
from pathlib import Path

from tests.helpers.cases.registry import add_reply
from tests.helpers.cases.requests import rounds_of_a_trimmed_goal
from tests.helpers.commands import doctor
from tests.helpers.homes import sessions_in
from tests.helpers.logs import Session, export, recorded


def rescued(*words):
    (result,) = json.loads(doctor("rescue", *words, "--format", "json", code=0).stdout)["sessions"]
    return Session.read(Path(result["file"]))


def long_session(version=4):
    session = recorded("full", version).until(5)
    for turn in range(6, 60):
        add_reply(session, f"Answer {turn}. " + "很多字 many words " * 30)
    return session


OWN_MODEL = {"provider": "other-chat", "model": "other-1", "reasoningEffort": "high"}


TODOS = [{"content": "Move the rate", "status": "pending"}]


GOAL = {"id": "g", "revision": 1, "objective": "Agree to the cent", "phase": "active", "maxGoalRounds": 9}


CREATED = {"kind": "goal/change", "version": 1, "operation": "create", "goal": GOAL, "roundsStarted": 0}


def with_rows(session, rows):
    """They go into the last turn."""
    return session.insert(
        session.of("step/end")[-1], *({"type": kind, "data": deepcopy(data)} for kind, data in rows.items())
    )


def at_work(version=4, directory=None):
    rows = {"plan/mode": {"active": True}, "todo/write": {"todos": TODOS}, "goal/change": CREATED}
    rows |= {"model/selection": OWN_MODEL} | (
        {"working-directory/change": {"cwd": str(directory)}} if directory else {}
    )
    return with_rows(recorded("full", version).until(2), rows)


def last(session, kind):
    return session.of(kind)[-1]["data"]


def made_by(verb, *words):
    document = json.loads(doctor(verb, *words, "--format", "json", code=0).stdout)
    return Session.read(Path(document["sessions"][0]["file"])), document[verb]


def imported_and_rewound_after_a_round(version, home):
    """Two new sessions, from one whose goal has run a round since its last change."""
    session = recorded("full", version).until(4)
    rounds_of_a_trimmed_goal(session, home, broken=False)
    doctor("import", export(home.parent / "gift.zip", session), code=0)
    session.named("own").write(home)
    return sessions_in(home)["full"], made_by("rewind", "own")[0]
