"""Shapes that releases after dsh 0.2.1 write, or may write. The rows are made up: no such release was run."""

import pytest

import sessiondoctor
from sessiondoctor._edit.edits import Drop
from tests.helpers.commands import doctor, rules_in
from tests.helpers.logs import Session, message, recorded, snapshot

CHILD = {"childId": "child", "childCreatedAt": 1, "mode": "continuable", "label": "Help"}
NAMED = {"type": "subagent/catalog", "data": {"version": 3, **CHILD, "name": "helper"}}
DECISION = {"type": "action-cards/decision", "data": {"cardId": "a1", "action": "make", "phase": "dismissed"}}
LATER_ROWS = [
    NAMED,
    DECISION,
    {"type": "agent/retry", "data": {"turn": 2, "step": 1, "inputId": "again", "source": {"kind": "retry"}}},
    {"type": "subagent-name/bound", "data": {"version": 1, "childId": "child", "name": "helper"}},
    {"type": "team/mode", "data": {"enabled": True}},
    {"type": "workspace-root/change", "data": {"cwd": "/tmp/demo"}},
]
FUTURE_ROWS = [
    {"type": "subagent/catalog", "data": {"version": 4, "childId": "child", "step": 1}},
    {"type": "subagent/descriptor", "data": {"version": 4, "mode": "resident"}},
    {"type": "subagent-name/bound", "data": {"version": 2, "names": []}},
    {"type": "goal/change", "data": {"version": 2, "operation": "split"}},
    {"type": "schedule/change", "data": {"version": 2}},
    {"type": "team/task", "data": {"version": 3, "tasks": []}},
]


def each(rows):
    return pytest.mark.parametrize("row", rows, ids=lambda row: row["type"])


def text(words):
    return [{"type": "text", "text": words}]


def prompt(name, source, content):
    data = {"id": name, "role": "user", "source": source, "content": content}
    return {"type": "user/message", "surfaceOp": "append", "data": data}


def system(name, turn, content, replaces=None, **source):
    body = {"id": name, "role": "system", "source": {"kind": "system-prompt", **source}, "content": content}
    event = {"type": "system/message", "surfaceOp": "append", "data": {"turn": turn, "step": 1, "message": body}}
    if replaces:
        seq = replaces["seq"]
        event |= {"surfaceOp": {"op": "replace", "startSeq": seq, "endSeq": seq}, "sourceEventSeqs": [seq]}
    return event


def turn(number):
    place = {"turn": number, "step": 1}
    source = {"kind": "model", "provider": "deepseek-official", "model": "deepseek-flash"}
    reply = {"id": f"a{number}", "role": "assistant", "source": source, "content": text(f"Answer {number}.")}
    return [
        {"type": "turn/start", "data": {"turn": number}},
        {"type": "step/start", "data": dict(place)},
        *([system("s1", 1, text("Be brief."))] if number == 1 else []),
        prompt(f"u{number}", {"kind": "user"}, text(f"Question {number}?")),
        {"type": "assistant/message", "surfaceOp": "append", "data": {**place, "stream": [], "message": reply}},
        {"type": "step/end", "data": dict(place)},
        {"type": "turn/end", "data": {"turn": number, "reason": {"kind": "completed"}}},
    ]


def session_with(*rows, **header):
    """Two turns, with these rows between them."""
    usual = {"type": "session", "version": 4, "id": "newer", "createdAt": 1790000000000, "cwd": "/tmp/demo"}
    usual |= {"isSeeded": False, "delegationDepth": 0}
    return Session(usual | header, []).insert(None, *turn(1), *rows, *turn(2)).copy()


def with_open_step(session):
    """A fault whose cure inserts a row, and so renumbers the rest."""
    return session.drop(session.first("step/end"))


def findings_of_untouched(home):
    """The findings in a store that is healthy, and that no cure changes."""
    before = snapshot(home)
    doctor("fix", "--allow", "all", code=0)
    assert snapshot(home) == before
    (result,) = sessiondoctor.scan().sessions
    assert result.health == "healthy"
    return result.findings


def only_note(home):
    (note,) = findings_of_untouched(home)
    assert (note.rule, note.severity) == ("newer-dsh", "note")
    assert "needs a dsh after 0.2.1" in note.detail
    return note


@each(LATER_ROWS + FUTURE_ROWS)
def test_a_newer_row_is_a_note(row, home):
    session_with(row).write(home)
    note = only_note(home)
    assert note.seq == 7
    assert ("does not know" in note.detail) == (row in FUTURE_ROWS)


@pytest.mark.parametrize("origin", ["side", "dream"])
def test_a_newer_origin_is_a_note(origin, home):
    session_with(origin=origin).write(home)
    assert ("does not know" in only_note(home).detail) == (origin == "dream")


def test_a_log_gets_one_note_and_it_names_what_was_not_checked(home):
    session_with(*LATER_ROWS, *FUTURE_ROWS, origin="side").write(home)
    assert only_note(home).detail.startswith("the version of subagent/catalog")


def test_a_fork_need_not_name_its_parent(home):
    fork = recorded("fork", 4)
    del fork.header["parentSession"]
    fork.write(home)
    assert "newer-dsh" in {finding.rule for finding in findings_of_untouched(home)}


def test_a_cure_of_the_header_leaves_no_fork_that_0_2_1_refuses(home):
    fork = recorded("fork", 4)
    parent, fork.header["parentSession"] = fork.header["parentSession"], 7
    path = fork.write(home)
    doctor("fix", "--allow", "bad-header", code=0)
    assert Session.read(path).header["parentSession"] == parent


def test_a_rebuilt_header_names_the_forks_parent(home):
    recorded("full", 4).write(home)
    fork = recorded("fork", 4)
    path = fork.write(home, b"".join(fork.frames()[1:]))
    doctor("fix", "--allow", "missing-header", code=0)
    assert Session.read(path).header["parentSession"] == fork.header["parentSession"]


def test_a_forks_own_upload_marker_must_still_name_it(home):
    fork = recorded("fork", 4)
    del fork.header["parentSession"]
    fork.of("session-log-deepseek/delivery-accepted")[-1]["data"]["sessionId"] = "another"
    fork.write(home)
    assert "broken-record" in rules_in(sessiondoctor.scan())


def test_what_0_2_1_takes_gets_no_note(home):
    plugins_own = {"type": "team/mode", "ignorable": True, "data": {"enabled": False}}
    end_seed = {"type": "session/end-seed", "data": {"inherited": True}}
    session_with(NAMED, plugins_own, end_seed, isSeeded=True, parentSession="parent").write(home)
    assert not findings_of_untouched(home)


def test_new_sources_and_several_system_messages_are_healthy(home):
    session = session_with().insert(None, *turn(3))
    sections = [{"name": "rules", "order": 0, "state": "active", "contentIndex": 0}]
    kinds = ("im", "todo-reminder", "team-task-change", "cua-activity", "plugin-reference")
    notices = [prompt(kind, {"kind": kind, "form": "notice", "summary": "News"}, text("News.")) for kind in kinds]
    session.insert(session.first("user/message", id="u2"), system("s2", 2, text("More."), sections=sections), *notices)
    head, later = session.of("system/message")
    reset = system("s4", 3, text("Be brief. More."), head, sections=sections, reset=True)
    session.insert(session.first("user/message", id="u3"), system("s3", 3, [], later), reset).write(home)
    assert not findings_of_untouched(home)


@pytest.mark.parametrize("stand_in", [prompt("again", {"kind": "retry"}, []), LATER_ROWS[2]], ids=["prompt", "event"])
def test_a_turn_that_is_retried_without_a_prompt_is_healthy(stand_in, home):
    session = session_with()
    session.first("turn/end")["data"]["reason"] = {"kind": "error", "error": {"message": "Busy", "code": "SERVER"}}
    queue = {"target": "next-turn", "start": 0}
    queued = queue | {"inserted": [prompt("again", {"kind": "retry"}, [])["data"]]}
    taken = queue | {"inserted": [], "removedCount": 1}
    splices = [{"type": "agent/inbox/spliced", "data": data} for data in (queued, taken)]
    session.insert(session.first("turn/start", turn=2), *splices)
    second = session.first("user/message", id="u2")
    session.insert(second, stand_in).drop(second, session.first("assistant/message")).write(home)
    assert {finding.rule for finding in findings_of_untouched(home)} <= {"newer-dsh"}


@each(LATER_ROWS + FUTURE_ROWS)
def test_other_faults_are_cured_around_it(row, home):
    sound = session_with(row, origin="dream")
    broken = with_open_step(sound.copy())
    broken.header["sandboxMode"] = "read-only"
    path = broken.write(home)
    assert rules_in(sessiondoctor.fix(allow=["all"]), "cured") == {"bad-header", "turn-structure"}
    cured = Session.read(path)
    assert (cured.header, cured.events) == (sound.header, sound.events)


def test_a_newer_entry_for_a_listed_subagent_is_no_repeat(home):
    session_with(NAMED, FUTURE_ROWS[0]).write(home)
    assert only_note(home).seq == 8


def test_a_new_step_does_not_reach_into_a_newer_row(home):
    session = session_with()
    second = session.copy().first("assistant/message")
    message(second)["id"] = "again"
    path = session.insert(session.first("step/end"), second, FUTURE_ROWS[0]).write(home)
    assert "second-reply" in rules_in(sessiondoctor.fix(), "cured")
    assert Session.read(path).first("subagent/catalog")["data"] == FUTURE_ROWS[0]["data"]


def test_the_audit_stops_a_cure_that_would_take_a_newer_row(home, monkeypatch):
    monkeypatch.setattr("sessiondoctor._rules.chat.null_data._with_empty_data", lambda exam, row: [Drop(row + 1)])
    broken = session_with({"type": "plugin:x", "ignorable": True, "data": {}}, FUTURE_ROWS[0])
    broken.first("plugin:x")["data"] = None
    broken.write(home)
    before = snapshot(home)
    assert "which a newer dsh wrote" in " ".join(doctor("fix", "--allow", "all", code=1).stdout.split())
    assert snapshot(home) == before


@pytest.mark.parametrize(
    ("rows", "header", "rule"),
    [
        ([{"type": "subagent/catalog", "data": {"version": 3, **CHILD}}], {}, "invalid-row"),
        ([{"type": "subagent/catalog", "data": {"version": "4", **CHILD}}], {}, "invalid-row"),
        ([NAMED, NAMED], {}, "broken-record"),
        ([{"type": "dream/began", "data": {"version": 9}}], {}, "unknown-event"),
        ([], {"origin": 7}, "bad-header"),
    ],
)
def test_what_is_malformed_or_of_an_unknown_type_keeps_its_cure(rows, header, rule, home):
    session_with(*rows, **header).write(home)
    assert sessiondoctor.fix().exit_code == 1
    assert rules_in(sessiondoctor.fix(allow=[rule]), "cured") == {rule}


def test_v3_has_no_newer_shapes(home):
    session = recorded("full", 3).insert(None, NAMED, DECISION)
    session.header["origin"] = "side"
    session.write(home)
    found = rules_in(sessiondoctor.scan())
    assert {"bad-header", "invalid-row"} <= found and "newer-dsh" not in found


def with_notice(kind):
    session = session_with(DECISION)
    through = session.first("action-cards/decision")["seq"]
    notice = prompt("notice", {"kind": kind, "through": through}, text("The card was dismissed."))
    return session.insert(session.first("assistant/message", turn=2), notice)


def through_in(path):
    return Session.read(path).first("user/message", id="notice")["data"]["source"]["through"]


@pytest.mark.parametrize(("kind", "through"), [("action-cards", 7), ("plugin:other", 6)])
def test_only_a_card_notice_follows_a_renumbering(kind, through, home):
    session = with_open_step(with_notice(kind))
    session.first("user/message", id="notice")["data"]["source"]["through"] = 6
    assert session.first("action-cards/decision")["seq"] == 6
    path = session.write(home)
    doctor("fix", code=0)
    assert Session.read(path).first("action-cards/decision")["seq"] == 7
    assert through_in(path) == through


def test_a_card_notice_whose_decision_is_lost_names_the_event_before(home):
    session = with_notice("action-cards")
    session.events.remove(session.first("action-cards/decision"))
    path = session.write(home)
    doctor("fix", "--allow", "seq-hole", code=0)
    assert through_in(path) == Session.read(path).first("turn/end")["seq"]


@pytest.mark.parametrize(
    ("old", "new", "kind"), [(0, 3, "team/mode"), (0, 4, "plugin:team/mode"), (3, 4, "plugin:team/mode")]
)
def test_a_plugins_row_with_a_later_name_is_migrated_as_any_other(old, new, kind, home):
    row = {"type": "team/mode", "ignorable": True, "data": {"active": True}}
    path = recorded("full", old).insert(None, row).write(home)
    doctor("migrate", "--to", new, code=0)
    assert Session.read(path.with_name(f"session.v{new}.jsonl.zstd")).first(kind)["data"] == row["data"]
