"""`undo` keeps whatever it replaces or removes, and refuses where that is the only copy."""

import json
import shutil

import pytest

import sessiondoctor
from tests.helpers.cases.registry import add_reply
from tests.helpers.commands import doctor, rules_in
from tests.helpers.homes import (
    go_on,
    kept_by_the_doctor,
    open_chat,
    project,
    sessions_in,
    sidebar,
    write_at,
    write_cache,
    write_sidebar,
    zipped,
)
from tests.helpers.logs import export, recorded, snapshot


def turns(number, version=4):
    return recorded("full", version).until(number)


def beside(path, session):
    """As a sync tool leaves a second version of a file."""
    copy = path.with_name(f"{path.stem} (conflicted copy).zstd")
    copy.write_bytes(b"".join(session.frames()))
    return copy


# Each runs a command that takes something in, and returns where that came from.


def imported_turns(home, other):
    turns(1).write(home), turns(3).write(other)
    doctor("import", other, code=0)
    return other


def imported_turns_in_a_newer_format(home, other):
    turns(1, 3).write(home), turns(3, 3).write(other)
    doctor("migrate", other, code=0)
    doctor("import", other, code=0)
    return other


def imported_turns_of_a_conflicted_copy(home, other):
    turns(1).named("neighbour").write(home)
    copy = beside(turns(1).write(other), turns(3))
    doctor("import", other, code=0)
    return copy


def imported_image(home, other):
    turns(5).write(home), turns(5).write(other)
    shutil.rmtree(home / "attachments/v1")
    doctor("import", other, code=0)
    return other


def imported_zipped_home(home, other):
    turns(1).write(home), turns(3).write(other)
    doctor("import", zipped(other), code=0)
    return other.with_suffix(".zip")


def turns_of_a_conflicted_copy(home, other):
    copy = beside(turns(1).write(home), turns(3))
    doctor("fix", code=0)
    return copy


def branch_of_a_conflicted_copy(home, other):
    here = add_reply(turns(1), "Said here.").replace_text("reply-2", "another")
    copy = beside(here.write(home), add_reply(turns(1), "Said there."))
    doctor("fix", code=0)
    return copy


def turns_of_an_older_generation(home, other):
    turns(1, 3).write(home)
    doctor("migrate", code=0)
    older = turns(3, 3).write(home)
    doctor("fix", code=0)
    return older


def rescued_turns(home, other):
    path = turns(3).write(home)
    doctor("rescue", "full", code=0)
    return path.parent


TAKEN_IN = [
    imported_turns,
    imported_turns_in_a_newer_format,
    imported_turns_of_a_conflicted_copy,
    imported_image,
    imported_zipped_home,
    turns_of_a_conflicted_copy,
    branch_of_a_conflicted_copy,
    turns_of_an_older_generation,
    rescued_turns,
]


def files_of(home):
    return {name: (home / name).read_bytes() for name in snapshot(home)}


def undo_keeping_all(home, *flags):
    before = files_of(home)
    doctor("undo", *flags, code=0)
    gone = {data for name, data in before.items() if files_of(home).get(name) != data}
    assert gone and gone <= kept_by_the_doctor(home)


@pytest.mark.parametrize("take_in", TAKEN_IN)
def test_an_only_copy_is_refused_and_even_force_keeps_it(take_in, home, tmp_path):
    source = take_in(home, tmp_path / "other")
    shutil.rmtree(source) if source.is_dir() else source.unlink()
    before = snapshot(home)
    for dry_run in True, False:
        report = sessiondoctor.undo(dry_run=dry_run)
        assert (report.exit_code, rules_in(report), snapshot(home)) == (1, {"only-copy"}, before)
    undo_keeping_all(home, "--force")


@pytest.mark.parametrize("take_in", TAKEN_IN)
def test_while_the_source_is_there_undo_goes_ahead_and_still_keeps_a_copy(take_in, home, tmp_path):
    take_in(home, tmp_path / "other")
    undo_keeping_all(home)


def test_a_rescue_is_an_only_copy_once_its_source_has_lost_turns(home, tmp_path):
    rescued_turns(home, None)
    turns(1).write(home)
    assert rules_in(sessiondoctor.undo()) == {"only-copy"}


def test_a_source_that_has_gone_on_still_counts(home, tmp_path):
    go_on(turns(3).path(imported_turns(home, tmp_path / "other")))
    doctor("undo", code=0)


def test_what_came_through_a_pipe_is_an_only_copy(home, tmp_path):
    turns(5).write(home)
    shutil.rmtree(home / "attachments/v1")
    doctor("import", "-", stdin=export(tmp_path / "export.zip", turns(5)).read_bytes(), code=0)
    assert rules_in(sessiondoctor.undo()) == {"only-copy"}


def test_a_session_without_messages_is_an_only_copy_too(home, tmp_path):
    empty = turns(1)
    del empty.events[3:]
    source = empty.write(tmp_path / "other")
    doctor("import", tmp_path / "other", code=0)
    source.unlink()
    assert rules_in(sessiondoctor.undo()) == {"only-copy"}


def test_the_upgrade_and_the_rows_that_dsh_wrote_on_opening_are_kept_too(home, tmp_path):
    log = recorded("crashed", 3).write(home)
    write_cache(home, "crashed")
    doctor("fix", code=0)
    doctor("migrate", shutil.copytree(home, tmp_path / "twin"), code=0)
    open_chat(log)
    shutil.copy(next(tmp_path.glob("twin/sessions/*/*/*.v4.*")), log.parent)
    undo_keeping_all(home)


@pytest.mark.parametrize("tail", [b"\x28\xb5\x2f\xfd\x04", b"not a frame"])
def test_appended_bytes_that_cannot_be_read_may_be_a_turn(tail, home):
    log = recorded("crashed", 3).write(home)
    doctor("fix", code=0)
    open_chat(log)
    log.write_bytes(log.read_bytes() + tail)
    assert rules_in(sessiondoctor.undo()) == {"changed-since-run"}


@pytest.mark.parametrize("deleted", ["doctor/backups/0002", "doctor/backups"])
def test_a_runs_number_is_never_used_again(deleted, home):
    for name in "one", "two":
        recorded("crashed", 3).named(name).write(home)
        doctor("fix", code=0)
    shutil.rmtree(home / deleted)
    recorded("crashed", 3).named("three").write(home)
    assert "--run 0003" in doctor("fix", code=0).stdout
    assert "no run 0002" in doctor("undo", "--run", 2, code=2).stderr


@pytest.mark.parametrize("words", [["fix"], ["move", "/tmp/demo", "/tmp"]], ids=lambda words: words[0])
@pytest.mark.parametrize("named", ["nothing", "its id", "its folder"])
def test_a_deleted_session_is_called_gone_and_only_force_brings_it_back(named, words, home):
    turns(1).write(home)
    original = recorded("crashed", 3).write(home)
    data = original.read_bytes()
    doctor(*words, code=0)
    (folder,) = home.glob("sessions/*/crashed")
    shutil.rmtree(folder)
    target = {"nothing": [], "its id": ["crashed"], "its folder": [folder]}[named]
    assert "The session is gone" in doctor("undo", *target, code=1).stdout
    assert not any(home.glob("sessions/*/crashed"))
    doctor("undo", *target, "--force", code=0)
    assert (list(home.glob("sessions/*/crashed/*.zstd")), original.read_bytes()) == ([original], data)


def test_a_new_session_that_was_deleted_is_called_gone_and_no_earlier_run_is_undone_for_it(home):
    log = recorded("crashed", 3).write(home)
    doctor("fix", code=0)
    fixed = snapshot(home)
    doctor("rescue", "crashed", code=0)
    shutil.rmtree(next(folder for folder in home.glob("sessions/*/*") if folder != log.parent))
    assert "The session is gone" in doctor("undo", code=0).stdout
    assert snapshot(home) == fixed


def test_a_deleted_generation_is_not_the_session(home):
    log = turns(1, 3).write(home)
    doctor("migrate", code=0)
    doctor("move", "/tmp/demo", "/tmp", code=0)
    next(home.glob(f"sessions/*/*/{log.name}")).unlink()
    assert "session.v3.jsonl.zstd is gone" in doctor("undo", code=1).stdout


def test_a_session_that_was_moved_since_is_never_restored_beside_itself(home):
    recorded("crashed", 3).write(home)
    doctor("fix", code=0)
    doctor("move", "/tmp/demo", "/tmp", code=0)
    moved = snapshot(home)
    assert "has been moved since" in doctor("undo", "--run", 1, code=1).stdout
    assert "has been moved since" in doctor("undo", "--run", 1, "--force", code=2).stdout
    assert snapshot(home) == moved


@pytest.mark.parametrize("second", ["a new session", "newer turns"])
def test_an_image_stays_while_a_later_import_needs_it_and_goes_after_that(second, home, tmp_path):
    turns(1).named("later" if second == "newer turns" else "neighbour").write(home)
    shutil.rmtree(home / "attachments/v1")
    before = snapshot(home)
    for name in "first", "later":
        doctor("import", export(tmp_path / f"{name}.zip", turns(5).named(name)), code=0)
    doctor("undo", "--run", 1, code=0)
    doctor("scan", code=0)
    for _ in range(2):
        doctor("undo", code=0)
    assert snapshot(home) == before and "Nothing to undo" in doctor("undo", code=0).stdout


def test_no_undo_leaves_an_empty_workspace_behind(home, tmp_path):
    here, new = project(tmp_path, "here"), project(tmp_path, "new")
    write_at(turns(1), home, here)
    write_sidebar(home, {here: ["full"], project(tmp_path, "always-empty"): []})
    before = snapshot(home)
    for name in "one", "two":
        doctor("import", export(tmp_path / f"{name}.zip", turns(1).named(name)), "--workspace", new, code=0)
    doctor("undo", "--run", 1, code=0)
    assert sidebar(home)[new] == ["two"]
    doctor("undo", code=0)
    assert snapshot(home) == before


def test_a_workspace_that_was_empty_before_stays(home, tmp_path):
    new = project(tmp_path)
    write_sidebar(home, {new: []})
    doctor("import", export(tmp_path / "export.zip", turns(1)), "--workspace", new, code=0)
    path = home / "storages/workspace.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"written": "by dsh"}))
    doctor("undo", code=0)
    assert (sidebar(home), sessions_in(home)) == ({new: []}, {})
