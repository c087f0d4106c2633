"""`missing_from` names each kind of loss, and none where two logs say the same."""

import copy
from pathlib import Path

import pytest

import sessiondoctor
from sessiondoctor._conversation.comparing import Kind, missing_from
from sessiondoctor._formats.builders import NOT_STARTED, NOT_STARTED_TEXT
from tests.helpers.cases.registry import queued
from tests.helpers.homes import image_of, pictured
from tests.helpers.logs import VERSIONS, Session, body, content, message, recorded


def lines(session):
    return session.text().splitlines()


def kinds(kept, other, **options):
    return {loss.kind for loss in missing_from([lines(kept)], lines(other), **options)}


def blocks(session, kind):
    events = session.of("user/message") + session.of("assistant/message")
    return [block for event in events for block in content(event) if block["type"] == kind]


def later(session, event):
    return session.insert(None, event | {"time": session.events[-1].get("time", 0) + 1})


CHANGES = {
    Kind.MESSAGE: lambda s: message(s.first("user/message")).update(id="another"),
    Kind.RESULT: lambda s: message(s.first("tool/result")).update(id="another"),
    Kind.REPAIR_NOTE: lambda s: message(s.first("user/message")).update(id="sessiondoctor-1", content="A note"),
    Kind.TEXT: lambda s: body(s.first("tool/result"))["content"][0].update(text="Other"),
    Kind.REASONING: lambda s: blocks(s, "reasoning")[0].update(text="Other"),
    Kind.ARGUMENTS: lambda s: blocks(s, "tool-call")[0].update(arguments="{}"),
    Kind.ATTACHMENT: lambda s: s.replace_text(image_of(Path()).name, "0" * 64),
    Kind.QUEUED_PROMPT: lambda s: later(s, queued("Later")),
    Kind.TITLE: lambda s: later(s, {"type": "session/title", "data": {"title": "Mine"}}),
    Kind.SETTING: lambda s: later(s, {"type": "sandbox/mode", "data": {"mode": "read-only"}}),
    Kind.ROW: lambda s: later(s, {"type": "todo/write", "data": {"todos": []}}),
    Kind.DETAIL: lambda s: s.first("tool/result")["data"].update(meta={"diff": "+ a line"}),
}


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("kind", CHANGES, ids=lambda kind: kind.name)
def test_each_kind_of_loss_is_named_unless_it_is_accepted(kind, version):
    kept, other = pictured("s", version), pictured("s", version)
    CHANGES[kind](other)
    assert kinds(kept, other) | {Kind.DETAIL} == {kind, Kind.DETAIL} and kind in kinds(kept, other)
    assert kinds(kept, other, accepting=[kind, Kind.DETAIL]) == set()
    assert missing_from([lines(kept), lines(other)], lines(other)) == []


def test_a_line_that_is_no_row_is_a_loss_unless_the_kept_log_has_it_too():
    log = lines(pictured("s"))
    assert missing_from([log], [*log, b"my words"]) == [(Kind.UNREADABLE_LINE, len(log), "")]
    assert missing_from([[*log, b"my words"]], [*log, b"my words"]) == []


@pytest.mark.parametrize("version", [0, 3])
def test_a_migrated_log_holds_all_of_the_old_one(version, home):
    old = recorded("full", version)
    old.insert(old.first("turn/end"), {"type": "meter/usage", "data": {}, "ignorable": True})
    path = old.write(home)
    sessiondoctor.migrate()
    assert kinds(Session.read(path.with_name("session.v4.jsonl.zstd")), old) == set()


def test_seqs_and_what_dsh_writes_on_opening_are_no_loss():
    kept, other = pictured("s"), pictured("s")
    stand_in = copy.deepcopy(other.first("tool/result"))
    stand_in["data"]["error"] = NOT_STARTED
    message(stand_in).update(id="made-up", content=[{"type": "text", "text": NOT_STARTED_TEXT}])
    other.insert(other.events[1], {"type": "session/end-seed", "data": {}}, stand_in)
    assert kinds(kept, other) == set()


def test_the_permissions_that_dsh_gives_an_old_log_are_no_loss():
    kept = pictured("s")
    other = kept.copy()
    assert kinds(kept.drop(*kept.of("sandbox/mode")), other) == set()
    assert kinds(kept, later(other, {"type": "sandbox/mode", "data": {"mode": "read-only"}})) == {Kind.SETTING}


def test_a_setting_that_was_chosen_again_or_overruled_later_is_no_loss():
    plan = {"type": "plan/mode", "data": {"active": True}}
    kept, other = later(pictured("s"), plan), later(later(pictured("s"), plan), plan)
    assert kinds(kept, other, accepting=[Kind.DETAIL]) == set()
    assert kinds(later(kept.copy(), {"type": "plan/mode", "data": {"active": False}}), kept) == set()


@pytest.mark.parametrize("weak_id", [None, "legacy-message:s:7", "sessiondoctor-1"])
def test_a_message_without_a_lasting_id_is_told_by_its_time_and_words(weak_id):
    strong, weak = pictured("s"), pictured("s")
    message(weak.first("assistant/message")).update(id=weak_id)
    assert kinds(strong, weak) | kinds(weak, strong) == {Kind.DETAIL}
    weak.first("assistant/message")["time"] += 1
    content(weak.first("assistant/message"))[:] = [{"type": "text", "text": "Other"}]
    assert Kind.MESSAGE in kinds(weak, strong)


def test_the_same_words_at_another_time_are_another_message():
    kept, other = pictured("s"), pictured("s")
    for session in kept, other:
        del message(session.first("user/message"))["id"]
    other.first("user/message")["time"] += 1
    assert Kind.MESSAGE in kinds(kept, other)


def test_a_prompt_that_only_waits_in_the_kept_log_does_not_stand_for_one_that_ran():
    other = pictured("s")
    kept = other.copy()
    assert kinds(kept.drop(kept.first("user/message")), other, accepting=[Kind.DETAIL]) == {Kind.MESSAGE}
    kept = other.copy()
    assert kinds(kept.drop(*kept.of("agent/inbox/spliced")), other, accepting=[Kind.DETAIL]) == set()


def test_calls_that_a_repair_moved_into_another_reply_are_there():
    kept, other = pictured("s"), pictured("s")
    for session in kept, other:
        reply = session.first("assistant/message")
        content(reply)[:] = [block for block in content(reply) if block["type"] == "tool-call"]
    message(reply).update(id="another")
    assert kinds(kept, other) == {Kind.DETAIL}


def test_half_a_reply_that_only_chunks_hold_is_a_loss():
    other = recorded("full", 0)
    kept = other.copy()
    del kept.events[kept.index(kept.first("assistant/chunk")) :]
    del other.events[other.index(other.first("assistant/message")) :]
    assert kinds(kept, other) == {Kind.ROW}
