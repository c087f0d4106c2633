"""The functions for scripts do what their commands do."""

import json
import shutil

import pytest

import sessiondoctor
from sessiondoctor import DoctorError
from tests.helpers.commands import doctor
from tests.helpers.homes import project, sessions_in, write_at
from tests.helpers.logs import export, recorded, snapshot


@pytest.fixture
def full(home):
    recorded("full", 4).write(home)


@pytest.mark.parametrize("verb, keywords", [("rescue", {"tokens": 2000}), ("rewind", {"to_turn": 2})])
def test_a_new_session_gets_the_wishes_and_can_be_undone(verb, keywords, home, full):
    before, function = snapshot(home / "sessions"), getattr(sessiondoctor, verb)
    assert function("full", dry_run=True, **keywords).dry_run and snapshot(home / "sessions") == before
    report = function("full", title=" Second  try ", model="other/a/b", **keywords)
    (new,) = report.sessions
    assert (report.command, report.exit_code, new.outcome, new.title) == (verb, 0, "created", "Second try")
    written = sessions_in(home)[new.id]
    assert written.of("model/selection")[-1]["data"] == {"provider": "other", "model": "a/b"}
    assert verb == "rescue" or len(written.of("turn/end")) == 2
    sessiondoctor.undo()
    assert snapshot(home / "sessions") == before


def test_move_and_backup_work_on_the_home_that_is_named(tmp_path):
    other, old, new = tmp_path / "other", project(tmp_path, "old"), project(tmp_path, "new")
    write_at(recorded("full", 4), other, old)
    assert [one.outcome for one in sessiondoctor.move(old, tmp_path / "new", home=other).sessions] == ["moved"]
    assert sessions_in(other)["full"].header["cwd"] == new
    assert sessiondoctor.backup(tmp_path / "copy", home=other, dry_run=True).dry_run
    assert not (tmp_path / "copy").exists()
    assert sessiondoctor.backup(tmp_path / "copy", home=other).exit_code == 0
    assert snapshot(tmp_path / "copy/sessions") == snapshot(other / "sessions")


def test_import_takes_one_id_as_a_plain_string(home, tmp_path):
    for name in "first", "second":
        recorded("full", 4).named(name).write(tmp_path / "other")
    report = sessiondoctor.import_sessions(tmp_path / "other", only="second", workspace=tmp_path)
    assert report.exit_code == 0 and list(sessions_in(home)) == ["second"]
    assert sessions_in(home)["second"].header["cwd"] == str(tmp_path)


@pytest.mark.parametrize(
    "name, keywords, flags",
    [
        ("a.md", {"turns": "1-2", "tools": False}, ["--turns", "1-2", "--no-tools"]),
        ("a.html", {"turns": 1, "reasoning": False}, ["--turns", "1", "--no-reasoning"]),
        (
            "a.txt",
            {"format": "jsonl", "mask": "notes", "mask_secrets": True},
            ["--format=jsonl", "--mask=notes", "--mask-secrets"],
        ),
    ],
)
def test_export_writes_the_file_that_the_command_writes(name, keywords, flags, full, tmp_path):
    (session,) = sessiondoctor.export("full", name, **keywords).sessions
    by_the_function = shutil.move(session.changes[0].path, tmp_path / "kept")
    doctor("export", "full", "-o", name, *flags, code=0)
    assert by_the_function.read_bytes() == (tmp_path / name).read_bytes()


def test_a_redacted_export_holds_no_text(full, tmp_path):
    sessiondoctor.export("full", "a.jsonl", redact=True)
    assert recorded("full", 4).said()[1] not in (tmp_path / "a.jsonl").read_text(encoding="utf-8")


def test_list_searches_and_passes_a_stuck_session(home, tmp_path):
    recorded("full", 4).named("sound").until(1).write(home)
    stuck = recorded("full", 4).named("stuck").until(1)
    stuck.first("user/message")["data"]["content"][0]["text"] = "About the invoices"
    stuck.drop(stuck.first("tool/result")).write(home)
    report = sessiondoctor.list_sessions(search="INVOICES")
    assert (report.exit_code, [(one.id, one.health) for one in report.sessions]) == (0, [("stuck", "stuck")])
    export(tmp_path / "a.zip", stuck)
    assert len(sessiondoctor.list_sessions().sessions) == 2 and len(sessiondoctor.list_sessions("a.zip").sessions) == 1


def test_the_json_list_has_titles_only_on_request(full):
    (expected,) = sessiondoctor.list_sessions().sessions
    (plain,) = json.loads(doctor("list", "--format", "json", code=0).stdout)["sessions"]
    (titled,) = json.loads(doctor("list", "--format", "json", "--titles", code=0).stdout)["sessions"]
    assert expected.title and titled == plain | {"title": expected.title, "workspace": "/tmp/demo"} != plain


@pytest.mark.parametrize(
    "call",
    [
        lambda: sessiondoctor.rescue("full", tokens=1),
        lambda: sessiondoctor.rescue("full", model="no-provider"),
        lambda: sessiondoctor.rescue("nobody"),
        lambda: sessiondoctor.rewind("full", to_turn=0),
        lambda: sessiondoctor.rewind("full", title=" "),
        lambda: sessiondoctor.move("/nowhere", "elsewhere"),
        lambda: sessiondoctor.import_sessions(),
        lambda: sessiondoctor.export("full", "a.pdf", format="pdf"),
        lambda: sessiondoctor.export("full", "a.zip", turns=1),
        lambda: sessiondoctor.list_sessions(tools=True),
        lambda: sessiondoctor.backup("file/below"),
    ],
)
def test_bad_input_raises_the_one_error_and_changes_nothing(call, home, full, tmp_path):
    (tmp_path / "file").touch()
    before = snapshot(home)
    with pytest.raises(DoctorError):
        call()
    assert snapshot(home) == before
