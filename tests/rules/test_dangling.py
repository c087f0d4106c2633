"""The main job, down to the bytes."""

import json
import os
import shutil

import pytest
import zstandard

import sessiondoctor
from tests.helpers.commands import doctor, rules_in
from tests.helpers.homes import write_cache
from tests.helpers.logs import (
    VERSIONS,
    Session,
    body,
    frames,
    line,
    message,
    pack,
    recorded,
    snapshot,
    text_of,
)
from tests.helpers.systems import posix_only


def repairs(session):
    return [event for event in session.of("tool/result") if message(event).get("id", "").startswith("interrupted-")]


@pytest.mark.parametrize("version", [0, 3])
def test_inserts_dshs_own_results_in_the_models_order(version, home):
    path = recorded("crashed", version).write(home)
    doctor("fix", code=0)
    fixed = Session.read(path)
    started, unstarted = repairs(fixed)
    call, end = fixed.first("tool/call", turn=2), fixed.first("step/end", turn=2)
    assert fixed.events[fixed.index(call) :][:4] == [call, started, unstarted, end]
    assert started["data"]["error"] == {"name": "ToolOutcomeUnknownError", "code": "TOOL_OUTCOME_UNKNOWN"}
    assert unstarted["data"]["error"] == {"name": "ToolNotStartedError", "code": "TOOL_NOT_STARTED"}
    assert (started["sourceEventSeqs"], "sourceEventSeqs" in unstarted) == ([call["seq"]], False)
    for result in started, unstarted:
        assert message(result)["id"] == f"interrupted-tool-result-{body(result)['toolCallId']}-{result['seq']}"
        assert result["time"] == call["time"]
    # 0.2 wrote its own after the same crash.
    assert [body(result)["content"] for result in (started, unstarted)] == [
        body(result)["content"] for result in repairs(recorded("crashed", 4))
    ]


def test_scan_names_the_session_the_turn_the_cause_and_the_next_command(home):
    recorded("crashed", 3).named("session-9456f203-0000-4000-8000-000000000000").write(home)
    lines = doctor("scan", code=1).stdout.splitlines()
    assert '  "Look at the notes"  /tmp/demo  9456f203' in lines
    assert any("Turn 2: 2 tool calls never got a result." in line and line.endswith("dangling-call") for line in lines)
    assert any("two copies of dsh-tools" in line for line in lines)
    assert lines[-1].endswith("doctor fix --backup")


def test_one_id_that_dangles_in_two_turns_is_answered_twice(home):
    session = recorded("full", 3).until(2)
    calls = session.of("tool/call")
    session.replace_text(calls[2]["data"]["callId"], calls[0]["data"]["callId"])
    path = session.drop(session.first("tool/result", turn=1), session.first("tool/result", turn=2)).write(home)
    doctor("fix", code=0)
    assert [result["data"]["turn"] for result in repairs(Session.read(path))] == [1, 2]


@pytest.mark.parametrize("version", VERSIONS)
def test_an_open_turn_and_a_torn_frame_are_left_byte_for_byte(version, home):
    session = recorded("full", version)
    del session.events[session.index(session.first("tool/call", turn=2)) + 1 :]
    session.write(home, b"".join(session.frames()) + pack(b'{"type":"tool/result"}\n')[:-9])
    before = snapshot(home, without=())
    doctor("scan", code=0)
    doctor("fix", code=0)
    assert snapshot(home, without=()) == before


def test_whole_lines_of_a_torn_frame_are_kept_and_renumbered(home):
    session = recorded("crashed", 3)
    prompt = session.first("agent/inbox/spliced") | {"seq": len(session.events)}
    stream = zstandard.ZstdCompressor(write_checksum=True).compressobj()
    torn = stream.compress(line(prompt) + b'{"type":"turn/st') + stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
    path = session.write(home, b"".join(session.frames()) + torn)
    doctor("fix", code=0)
    assert line(prompt | {"seq": prompt["seq"] + 2}) in text_of(path)


def test_untouched_lines_keep_their_bytes_and_the_header_has_its_own_frame(home):
    session = recorded("crashed", 3)
    odd = b'{"seq": 0, "type":"permission/preset","time":1.0e3,"data":{"preset":"\\u0061\xff\xe2\x80\xa8"}}\r\n'
    lines = [line(session.header), odd, *map(line, session.events[1:])]
    path = session.write(home, pack(lines[0]) + pack(b"".join(lines[1:])))
    assert rules_in(sessiondoctor.fix(), "problems") == {"garbled-text"}
    first, *rest = frames(path.read_bytes())
    assert first == lines[0]
    assert b"".join(rest).startswith(b"".join(lines[1 : session.index(session.first("step/end", turn=2)) + 1]))
    assert zstandard.get_frame_parameters(path.read_bytes()).has_checksum


def test_a_plain_list_never_becomes_a_range(home):
    session = recorded("fork", 0)
    path = session.drop(session.first("tool/result")).write(home)
    doctor("fix", code=0)
    fixed = Session.read(path)
    assert not any(isinstance(seq, list) for event in fixed.events for seq in event.get("sourceEventSeqs", ()))
    assert fixed.header["seedLength"] == fixed.first("session/end-seed")["seq"] == session.header["seedLength"] + 1


@posix_only
def test_mode_owner_and_time_stay_and_the_backup_is_private(home):
    path = recorded("crashed", 3).write(home)
    path.chmod(0o640)
    os.utime(path, ns=(10**18, 10**18 + 5000))
    original = path.read_bytes()
    (change,) = sessiondoctor.fix(home).sessions[0].changes
    assert (path.stat().st_mode & 0o777, path.stat().st_mtime_ns) == (0o640, 10**18 + 5000)
    backup = home / "doctor/backups/0001/0001" / path.name
    assert (change.backup, backup.read_bytes(), backup.stat().st_mode & 0o777) == (str(backup), original, 0o600)


def test_the_cache_keeps_only_what_the_sidebar_needs(home):
    recorded("crashed", 3).write(home)
    cache, legacy = write_cache(home, "crashed"), home / "storages/session_projcache.json"
    record = json.loads(cache.read_text())["record"]
    legacy.write_text(json.dumps({"tables": {"sessions": {"crashed": record, "other": record}}}))
    doctor("fix", code=0)
    wanted = {"title": record["rows"]["title"] | {"seq": -1}}
    assert json.loads(cache.read_text())["record"] == {"identity": record["identity"], "rows": wanted}
    assert json.loads(legacy.read_text())["tables"]["sessions"] == {
        "crashed": record | {"rows": wanted},
        "other": record,
    }


def test_a_dry_run_and_a_healthy_neighbour_get_no_file(home):
    recorded("crashed", 3).write(home)
    healthy = recorded("full", 3).write(home)
    before = snapshot(home, without=())
    assert "Would repair 1 session" in doctor("fix", "--dry-run", code=0).stdout
    assert (snapshot(home, without=()), (home / "doctor").exists()) == (before, False)
    doctor("fix", "--no-backup", code=0)
    assert (os.listdir(healthy.parent), (home / "doctor").exists()) == ([healthy.name], False)


def test_renumbering_warns_of_what_plugins_may_cite(home):
    recorded("crashed", 3).insert(None, {"type": "acme/note", "data": {"about": 40}, "ignorable": True}).write(home)
    assert "If a plugin or a newer dsh keeps event numbers" in doctor("fix", code=0).stdout


def test_allow_refuses_no_backup(home):
    recorded("crashed", 3).write(home)
    assert "--no-backup" in doctor("fix", "--allow", "all", "--no-backup", code=2).stderr


def test_faults_that_hide_each_other_are_cured_in_one_run(home):
    session = recorded("crashed", 3)
    session.replace_text(session.first("tool/call", turn=2)["data"]["callId"], "").replace_text("继续", "\\ud83d")
    del session.first("assistant/message")["data"]["stream"]
    session.events.insert(3, session.events[2])
    session.write(home, pack(b"\xef\xbb\xbf" + session.text()) + bytes(512))
    hidden = {"editor-debris", "header-frame", "zero-tail", "seq-collision", "missing-stream", "empty-call-id"}
    hidden |= {"dangling-call", "lone-surrogate"}
    assert {problem.rule for problem in sessiondoctor.scan().sessions[0].problems} == hidden
    assert {finding.rule for finding in sessiondoctor.fix().sessions[0].cured} == hidden
    doctor("scan", code=0)


@pytest.mark.parametrize(("target", "code"), [(3, 0), (4, 1)])
def test_a_fault_counts_only_if_a_release_up_to_the_target_minds(target, code, home):
    session = recorded("full", 3)
    session.drop(session.first("tool/result")).write(home)  # compacted away, so 0.1.5 never sends it
    doctor("scan", "--target", target, code=code)


def test_for_dsh_0_1_2_unknown_events_are_flagged_in_place(home):
    path = recorded("full", 0).insert(None, {"type": "acme/note", "data": {}}).write(home)
    doctor("fix", code=1)
    doctor("fix", "--target", 0, code=0)
    assert Session.read(path).events[-1]["ignorable"] is True
    assert "doctor migrate" in doctor("scan", code=1).stdout


def test_the_two_types_of_0_1_6_are_known(home):
    session = recorded("full", 3)
    offload = {"targets": [{"seq": session.first("tool/result", turn=5)["seq"], "imageIndexes": [0]}]}
    session.insert(None, {"type": "image/offload", "data": offload}, {"type": "workspace/changes", "data": {"turn": 6}})
    session.write(home)
    shutil.rmtree(home / "attachments")  # an offloaded image is never read
    assert sessiondoctor.scan().sessions[0].problems == ()
