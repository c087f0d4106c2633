"""Sessions and homes to import."""

import json

from tests.helpers.cases.registry import add_reply
from tests.helpers.cases.stores import write_workspaces
from tests.helpers.homes import change_sidebar
from tests.helpers.logs import recorded
from tests.helpers.new_sessions import CREATED


def turns(number, version=4):
    return recorded("full", version).until(number)


def row(kind, /, **data):
    return {"type": kind, "data": data}


def old_home(folder, version=4):
    for name in "plain", "archived", "pinned":
        turns(1, version).named(name).write(folder)
    write_workspaces(folder, "plain", "archived", "pinned")
    change_sidebar(folder, title="My shop", archivedSessionIds=["archived"], pinnedSessionIds=["pinned"])
    (folder / "storages/schedule.json").write_text(json.dumps({"tables": {"tasks": {"t": {"sessionId": "plain"}}}}))
    (folder / "storages/stars.json").write_text(json.dumps({"tables": {"sessions": {"pinned": 5}}}))
    return folder


def diverged_family(version, home, other, child_here=None):
    """The parent delegated there, and did something else here."""
    parent, child = recorded("delegating", version), recorded("subagent", version)
    here = add_reply(parent.copy().until(1), "Said here.")
    here.drop(*here.of("subagent/catalog")).write(home)
    if child_here:
        child_here.write(home)
    for session in parent, child:
        session.write(other)
    return child


SCHEDULE = {"id": "schedule-1", "kind": "after", "prompt": "Upload it", "afterSeconds": 1}


def eager(version=4):
    """With full access, an active goal and a schedule that is due."""
    schedule = SCHEDULE | {"scheduledAt": "2020-01-01T00:00:00.000Z"}
    session = recorded("full", version).until(1).insert(None, row("goal/change", **CREATED))
    session.insert(None, row("schedule/change", version=1, operation="create", schedule=schedule))
    session.events[-1]["time"] += 5
    return session
