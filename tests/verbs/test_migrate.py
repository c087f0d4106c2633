"""What migrate does around the conversion. That the rows equal dsh's own is in test_oracle.py."""

import os

import pytest

import sessiondoctor
from sessiondoctor._repair import prognosis
from tests.helpers import drift
from tests.helpers.cases.registry import plugin_message
from tests.helpers.commands import doctor, rules_in
from tests.helpers.homes import write_cache
from tests.helpers.logs import Session, body, family, recorded, snapshot


def converted(path, to=4):
    return Session.read(path.with_name(f"session.v{to}.jsonl" + (".zstd" if path.suffix == ".zstd" else "")))


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("to", [3, 4])
def test_only_the_new_generation_is_written_in_the_stores_compression(to, plain, home):
    path = recorded("crashed", 0).write(home, plain=plain)
    write_cache(home, "crashed")
    before = snapshot(home)
    doctor("migrate", "--to", to, "--dry-run", code=0)
    assert snapshot(home, without=()) == before
    assert "1  repaired and converted" in doctor("migrate", "--to", to, code=0).stdout
    assert before.items() < snapshot(home).items() and len(snapshot(home)) == len(before) + 1
    assert converted(path, to).version == to
    assert "1  already current" in doctor("migrate", "--to", to, code=0).stdout


@pytest.mark.parametrize("session", drift.sessions(), ids=lambda session: session.id)
def test_drifted_shapes_keep_their_conversation(session, home):
    path = session.write(home)
    doctor("migrate", "--allow", "all", code=0)
    assert set(session.said()) <= set(converted(path).said())
    doctor("scan", code=0)


def test_a_parent_brings_its_subagents_and_lists_them(home):
    parent, *children = family(0)
    for child in children:
        child.first("subagent/descriptor")["data"]["version"] = 2
        child.write(home)
    path, bystander = parent.write(home), recorded("full", 0).write(home)
    before = snapshot(home)
    assert [session.format for session in sessiondoctor.migrate("delegating").sessions] == [4, 4, 4]
    entries = [event["data"] for event in converted(path).of("subagent/catalog")]
    assert [(entry["childId"], entry["mode"]) for entry in entries] == [(child.id, "one-shot") for child in children]
    assert os.listdir(bystander.parent) == [bystander.name]
    doctor("undo", "delegating", code=0)
    assert snapshot(home) == before


def test_a_catalog_that_contradicts_a_subagent_is_found(home):
    parent, child, _ = family(3)
    child.first("subagent/descriptor")["data"]["label"] = "another job"
    parent.write(home), child.write(home)
    assert rules_in(sessiondoctor.scan()) == {"broken-record"}
    doctor("migrate", "--allow", "broken-record", code=0)


@pytest.mark.parametrize(("to", "kind"), [(3, "acme/note"), (4, "plugin:acme/note")])
def test_plugin_data_is_carried_over(to, kind, home):
    session = recorded("full", 0).until(3)
    session.insert(
        session.first("turn/end"), {"type": "acme/note", "data": [1]}, plugin_message(session, kind="acme", batch=7)
    )
    path = session.write(home)
    assert rules_in(sessiondoctor.migrate(to=to), "cured") == {"unknown-event", "source-kind"}
    (note,) = (event for event in converted(path, to).events if event["type"] == kind)
    assert (note["data"], note["ignorable"]) == ([1], True)
    assert converted(path, to).first("user/message", id="from-a-plugin")["data"]["source"] == {
        "kind": "acme",
        "batch": 7,
    }


def test_a_session_that_needs_a_choice_waits_and_the_rest_go_on(home):
    waiting, _ = (recorded(name, 0).write(home) for name in ("webp", "full"))
    result = doctor("migrate", code=1)
    assert (
        "doctor migrate webp --allow rejected-image" in result.stdout and "1  converted without repair" in result.stdout
    )
    assert os.listdir(waiting.parent) == [waiting.name]


def test_the_tail_that_dsh_would_drop_is_kept(home):
    session = recorded("full", 0).until(2)
    del session.events[session.index(session.first("step/end", turn=2)) :]
    at = session.index(session.first("turn/end")) + 1
    session.events.insert(at, {"type": "session/end-seed", "seq": session.events[at]["seq"], "time": 1, "data": {}})
    path = session.write(home)
    assert sessiondoctor.scan().sessions[0].problems[0].breaks == ("open", "history")
    doctor("migrate", code=0)
    assert "Plan" in converted(path).said()


def test_a_split_history_is_told_by_content(home):
    path = recorded("full", 0).until(2).write(home)
    doctor("migrate", "--to", 3, code=0)
    os.utime(path)
    doctor("scan", code=0)
    recorded("full", 0).write(home)
    os.utime(path, (1, 1))
    assert "split-history" in doctor("migrate", code=0).stdout
    assert "A dot." in Session.read(path.with_name("session.v4.jsonl.zstd")).said()


def test_a_large_log_gets_the_upload_warning(home):
    session = recorded("full", 3)
    session.copy().named("small").write(home)
    body(session.first("tool/result"))["content"][0]["text"] = os.urandom(5 << 20).hex()
    session.write(home)
    warned = [s.id for s in sessiondoctor.migrate().sessions if "upload-deadlock" in {f.rule for f in s.findings}]
    assert warned == ["full"]


def test_a_streamed_block_that_is_no_object_is_carried_over(home):
    session = recorded("full", 0).until(3)
    chunks = (event["data"]["chunk"] for event in session.of("assistant/chunk"))
    next(chunk for chunk in chunks if chunk["type"] == "block-end")["block"] = 7
    session.write(home)
    doctor("migrate", "--allow", "all", code=0)
    doctor("scan", code=0)


@pytest.mark.parametrize(
    ("members", "title", "is_tried"),
    [({}, {}, False), ({"label": 7}, {}, True), ({}, {"extra": 1}, True)],
)
def test_scan_converts_an_old_subagent_on_trial_only_if_more_is_odd(members, title, is_tried, home, monkeypatch):
    session, trials = recorded("full", 0).until(1), []
    descriptor = {"version": 2, "mode": "one-shot", "provider": "spawn", "label": "a job"} | members
    session.insert(session.first("step/start"), {"type": "subagent/descriptor", "data": descriptor})
    session.first("session/title")["data"] |= title
    session.write(home)
    monkeypatch.setattr(prognosis, "_with_migration", lambda patient, outcomes: trials.append(1) or outcomes)
    sessiondoctor.scan()
    assert bool(trials) == is_tried
