"""A verb that only says which edits it wants gets every guard of `rewrite`."""

import json
from functools import partial

import pytest

import sessiondoctor
from sessiondoctor._edit.edits import Drop, Insert, SetHeader
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats import builders
from sessiondoctor._repair.consent import NOTHING
from sessiondoctor._repair.loop import treat
from sessiondoctor._run.new_logs import plan_edits, plan_new_session
from sessiondoctor._run.opening import open_session
from sessiondoctor._run.options import Request, options_for, options_with_dsh
from sessiondoctor._run.writing import Writer
from sessiondoctor._store.steps import Write
from tests.helpers.cases import CASES
from tests.helpers.commands import doctor
from tests.helpers.fake_dsh import fake_dsh
from tests.helpers.homes import held, write_cache
from tests.helpers.logs import recorded, snapshot
from tests.helpers.systems import posix_only

BY_NAME = {case.name: case for case in CASES}


def retitle(exam):
    return [Insert(len(exam.kinds), builders.title("A new title"))]


def note(exam):
    return builders.note(exam.format, "a-note", [builders.text_block("A note.")])


def edit(name, edits_for=retitle, **members):
    with options_with_dsh(Request(**members)) as options, open_session(name, options) as session:
        ((_, (result,)),) = Writer("edit", options).rewrite([session.source], partial(plan_edits, edits_for))
    return result


@pytest.fixture
def log(home):
    return recorded("full", 4).until(3).write(home)


def test_an_edit_is_written_resets_the_cache_and_can_be_undone(log, home):
    cache = write_cache(home, "full")
    before = snapshot(home)
    assert edit("full").outcome == "updated"
    assert [(each.title, each.health) for each in sessiondoctor.scan().sessions] == [("A new title", "healthy")]
    rows = json.loads(cache.read_text())["record"]["rows"]
    assert {row["seq"] for row in rows.values()} == {-1} and rows["title"]["val"] == "A new title"
    doctor("undo", code=0)
    assert snapshot(home) == before


def test_a_stuck_log_whose_bytes_are_sound_can_be_edited_and_gets_no_cure(home):
    BY_NAME["dangling.v4"].write(home)
    result = edit("dangling")
    assert (result.outcome, result.cured, result.health) == ("updated", (), "stuck")


def test_no_edits_write_nothing(log, home):
    before = snapshot(home, without=())
    assert edit("full", lambda exam: []).outcome == "unchanged" and snapshot(home, without=()) == before


@pytest.mark.parametrize(
    "case",
    ["one_wrong_bit", "zeros_after_a_power_cut", "line_cut_short", "frames_written_twice", "header_gone"],
)
@pytest.mark.parametrize("allow", [[], ["all"]])
def test_a_damaged_log_is_refused_with_its_findings(case, allow, home):
    BY_NAME[f"{case}.v4"].write(home)
    before = snapshot(home)
    result = edit(case, allow=allow)
    assert "must be repaired first" in result.error and result.problems and snapshot(home) == before


def test_a_log_that_was_saved_as_utf_16_is_refused(home):
    session = recorded("full", 4).until(1)
    session.write(home, session.text().decode().encode("utf-16"), plain=True)
    assert "must be repaired first" in edit("full").error


def test_a_log_that_is_shorter_than_its_backup_is_refused(home, copy):
    recorded("full", 4).until(3).write(home)
    doctor("backup", copy, code=0)
    recorded("full", 4).until(2).write(home)
    assert "must be repaired first" in edit("full").error


@pytest.mark.parametrize(
    ("edits_for", "reason"),
    [
        (lambda exam: [Drop(exam.of_kind("assistant/message")[-1])], "would lose the message"),
        (lambda exam: [Drop(exam.of_kind("turn/start")[-1])], "would give the log the fault"),
        (lambda exam: [Insert(exam.of_kind("tool/result")[-1] + 1, note(exam))], "some servers refuse"),
        (lambda exam: [SetHeader(exam.log.header | {"cwd": "/tmp"})], "would change the header"),
    ],
)
def test_edits_that_do_harm_are_not_written(edits_for, reason, log, home):
    before = snapshot(home)
    assert reason in edit("full", edits_for).error and snapshot(home) == before


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_log_outside_a_home_is_not_called_written(dry_run, log, tmp_path):
    (loose := tmp_path / "loose.jsonl.zstd").write_bytes(log.read_bytes())
    assert "in no dsh home" in edit(loose, dry_run=dry_run).error and loose.read_bytes() == log.read_bytes()


def test_a_log_that_dsh_holds_is_not_edited(log):
    with held(log.parent):
        result = edit("full")
    assert (result.outcome, result.title) == ("in-use", "Look at the notes")


@posix_only
def test_an_edit_that_the_users_dsh_refuses_is_not_written(log, home, tmp_path):
    before, dsh = snapshot(home), fake_dsh(tmp_path / "bin", {"open": [{}, {}, {"error": "refused"}]})
    assert "nothing was written" in edit("full", dsh=dsh).error and snapshot(home) == before


def test_no_new_session_is_planned_from_a_damaged_log_as_it_is(home):
    BY_NAME["frames_written_twice.v4"].write(home)
    options = options_for(Request())
    with open_session("frames_written_twice", options) as session, pytest.raises(DoctorError, match="seq-collision"):
        plan_new_session(session.source, treat(session.patient(), NOTHING), session.source.own_store, options)


def test_a_log_does_not_pass_for_another_file(log, home):
    write = Write("log", log.with_name("session.v5.jsonl"), b"")
    with pytest.raises(ValueError, match="rewrite, create or relocate"):
        Writer("edit", options_for(Request())).write_other_files(home, lambda: [write])
