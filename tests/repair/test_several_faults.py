"""Logs with several faults at once: consent covers what was named, and scan promises what the commands then do."""

import shlex
from pathlib import Path

import pytest

import sessiondoctor
from tests.helpers import tangled_differential, tangles
from tests.helpers.cases.files import flipped
from tests.helpers.cases.registry import add_failed_turns
from tests.helpers.cases.stores import ask_for_plain_logs, write_workspaces
from tests.helpers.commands import doctor, rules_in
from tests.helpers.logs import VERSIONS, Session, frames, line, message, pack, recorded, snapshot, text_of


def with_a_garbage_line(session):
    return b"".join(session.frames()) + pack(b"not json\n")


def commands_in(output):
    return [
        shlex.split(text.partition("doctor ")[2])
        for text in output.splitlines()
        if "--allow " in text and "doctor " in text
    ]


def test_consent_to_one_cure_does_not_reach_a_fault_that_was_there_before(home):
    session = recorded("full", 0).until(3)
    run = {"commandId": "c1", "name": "goal", "source": {"kind": "user"}}
    runs = [{"type": "command/run", "data": run | {"args": text}} for text in ("first aim", "second aim")]
    session.insert(session.first("turn/start", turn=2), *runs)
    path = session.write(home, with_a_garbage_line(session))
    result = doctor("fix", "--allow", "bad-line", code=1)
    assert b"not json" not in text_of(path) and b"second aim" in text_of(path)
    assert commands_in(result.stdout) == [["fix", "full", "--allow", "broken-record"]]
    doctor(*commands_in(result.stdout)[0], code=0)


def test_consent_covers_the_tidying_that_its_cure_causes_and_reports_it(home):
    session = recorded("full", 4).until(3)
    lines = [b"cut\n" if event is session.first("assistant/message") else line(event) for event in session.events]
    session.write(home, pack(line(session.header)) + pack(b"".join(lines)))
    report = sessiondoctor.fix(allow=["bad-line"])
    causes = {finding.rule: finding.caused_by for finding in report.sessions[0].cured}
    assert report.exit_code == 0
    assert causes == {"bad-line": None, "seq-hole": "bad-line", "unadvertised-call": "bad-line"}


def test_a_bad_line_hides_no_other_fault(home):
    session = recorded("full", 4).until(3)
    session.drop(session.first("step/end", turn=2))
    session.write(home, with_a_garbage_line(session))
    assert rules_in(sessiondoctor.scan(), "problems") == {"bad-line", "turn-structure"}
    doctor("scan", "--select", "turn-structure", code=1)
    assert "doctor fix --backup" not in doctor("fix", code=1).stdout  # it would change nothing
    doctor(*commands_in(doctor("scan").stdout)[0], code=0)


@pytest.mark.parametrize("turns", [0, 3], ids=["small", "large"])
def test_converting_a_stray_drops_no_frame_without_consent(turns, home):
    ask_for_plain_logs(home)
    for name in "one", "two":
        recorded("full", 3).named(name).write(home, plain=True)
    session = recorded("full", 3).until(turns or 1)
    if not turns:  # the header and the damage lie in the first block of the file
        session.events = []
        add_failed_turns(session, 2, "overloaded", "SERVER", 503).drop(*session.of("user/message"))
    *sound, last = session.frames()
    session.write(home, b"".join([*sound, flipped(last, 20, 30, 40)]))
    before = snapshot(home)
    assert "--allow damaged-frame" in doctor("fix", "--allow", "stray-log", code=1).stdout
    assert snapshot(home) == before
    report = sessiondoctor.fix(allow=["stray-log", "damaged-frame"])
    assert (report.exit_code, rules_in(report, "cured")) == (0, {"stray-log", "damaged-frame"})
    assert len({change.run for session in report.sessions for change in session.changes}) == 1
    doctor("undo", code=0)
    assert snapshot(home) == before


def test_scan_promises_no_migration_without_loss_that_migrate_then_refuses(home):
    session = recorded("full", 0).until(3)
    session.first("request/header")["data"]["header"]["tools"] = ["read", "bash"]
    session.write(home)
    output = doctor("scan", code=1).stdout
    assert "without loss" not in output and "1 at risk" in output
    doctor("migrate", code=1)
    doctor(*commands_in(output)[0], code=0)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_result_with_a_stray_call_id_and_no_id_or_role_is_cured_in_every_format(version, home):
    session = recorded("full", version).until(3)
    result = session.first("tool/result")
    result["data"]["callId"] = message(result)["source"]["callId"]
    del message(result)["id"], message(result)["role"]
    path = session.write(home)
    doctor("fix", "--allow", "all", code=0)
    assert Session.read(path).said() == session.said()


@pytest.mark.parametrize("plain", [False, True], ids=["zstd", "plain"])
@pytest.mark.parametrize("writers", [2, 3, 12])
def test_any_number_of_writers_give_as_many_sessions_each_titled_listed_and_named(writers, plain, home):
    base = recorded("full", 4).until(2)
    blob = b"".join(base.frames())
    for writer in range(writers):
        own = add_failed_turns(base.copy(), 1, "overloaded", "SERVER", 503)
        message(own.of("user/message")[-1]).update(id=f"p{writer}", content=[{"type": "text", "text": f"<{writer}>"}])
        blob += pack(b"".join(map(line, own.events[len(base.events) :])))
    base.write(home, b"".join(frames(blob)) if plain else blob, plain=plain)
    workspaces, before = write_workspaces(home, base.id), snapshot(home)
    output = doctor("fix", "--allow", "two-branches", code=0).stdout
    sessions = sessiondoctor.scan().sessions
    endings = [Session.read(Path(session.file)).said()[len(base.said()) :] for session in sessions]
    assert sorted(endings) == sorted([f"<{writer}>"] for writer in range(writers))
    assert len({session.title for session in sessions}) == writers
    assert all(session.id in workspaces.read_text() and session.id in output for session in sessions)
    doctor("undo", code=0)
    assert snapshot(home) == before


def test_there_is_no_limit_on_the_number_of_repeated_frames(home):
    session = add_failed_turns(recorded("full", 4), 150, "overloaded", "SERVER", 503)
    header, *frames = session.frames()
    path = session.write(home, header + b"".join(frame * 2 for frame in frames))
    doctor("fix", code=0)
    assert text_of(path) == session.text()


def test_writers_whose_frames_are_mixed_keep_their_own_answers():
    """Where nothing tells whose they are, the judge takes only a cure that says that it guessed."""
    counts, failures = tangled_differential.compare(range(24), offline=True, faults=[tangles.rival])
    assert failures == []
    assert counts["passed"] > 18


def test_a_split_of_a_log_with_a_hole_says_that_it_is_a_guess():
    """In these, a lost frame hides one of three writers or takes away what tells them apart."""
    faults = [tangles.rival, tangles.rival, tangles.drop]
    counts, failures = tangled_differential.compare([294, 428, 594, 781, 1114], offline=True, faults=faults)
    assert failures == [] and counts["mutants"] == 5
