"""What a TARGET may be, and how one odd entry affects the others."""

import os
import shutil

import pytest

import sessiondoctor
from sessiondoctor._store.layout import folder_name, workspace_key
from tests.helpers.commands import doctor, process, rules_in
from tests.helpers.homes import held, write_cache
from tests.helpers.logs import KEY, Session, recorded, snapshot
from tests.helpers.systems import posix_only, symlink


def test_every_way_to_name_a_session_finds_it(home):
    path = recorded("crashed", 3).write(home)
    for target in (
        home,
        home / "sessions",
        path.parents[1],
        path.parent,
        path,
        "crashed",
        "rash",
        home.parent,
        f"{home}/",
    ):
        assert [session.file for session in sessiondoctor.scan(target, target).sessions] == [str(path)]


@pytest.mark.parametrize("verb", ["scan", "fix", "migrate", "list"])
def test_a_missing_ambiguous_or_empty_target_is_an_error(verb, home, tmp_path):
    assert "no dsh store" in doctor(verb, code=2).stderr
    (home / "sessions").mkdir(parents=True)
    assert "holds no dsh session log" in doctor(verb, code=2).stderr
    for name in "twin-1", "twin-12":
        recorded("full", 4).named(name).write(home)
    (tmp_path / "notes.txt").write_text("no log")
    for target, words in (
        ("twin", "part of 2"),
        ("nobody", "neither"),
        ("a/b", "does not exist"),
        ("notes.txt", "no dsh"),
    ):
        assert words in doctor(verb, target, code=2).stderr
    doctor(verb, "twin-1", code=0)


def test_backups_and_caches_belong_to_the_targets_own_home(home, tmp_path):
    for place in home, tmp_path / "other":
        recorded("crashed", 3).write(place)
        cache = write_cache(place, "crashed")
    before, stale = snapshot(home, without=()), cache.read_bytes()
    assert "doctor undo other --run 0001" in doctor("fix", tmp_path / "other/sessions", code=0).stdout
    assert (snapshot(home, without=()), cache.read_bytes() != stale) == (before, True)


def test_only_the_generation_that_dsh_opens_is_checked(home):
    old = recorded("crashed", 0).write(home)
    doctor("migrate", code=0)
    assert sessiondoctor.scan(old).sessions[0].file.endswith("session.v4.jsonl.zstd")
    doctor("scan", old, code=0)


def test_exit_codes_rank_2_over_3_over_1_and_nothing_stops_the_rest(home):
    paths = {name: recorded("crashed", 3).named(name).write(home) for name in ("free", "held")}
    recorded("webp", 3).write(home)
    before = paths["held"].read_bytes()
    with held(paths["held"].parent):
        doctor("fix", "--dry-run", code=3)
        doctor("fix", code=3)
        doctor("scan", "free", code=0)
        recorded("full", 3).path(home).mkdir(parents=True)
        doctor("fix", code=2)
    assert paths["held"].read_bytes() == before


@pytest.mark.parametrize(
    "make",
    [pytest.param(lambda path: os.mkfifo(path), marks=posix_only), os.mkdir, lambda path: symlink(path, "nowhere")],
)
def test_another_kind_of_file_in_a_logs_place_stops_no_other_session(make, home):
    path = recorded("full", 3).path(home)
    path.parent.mkdir(parents=True)
    make(path)
    recorded("crashed", 3).write(home)
    report = sessiondoctor.fix()
    assert (report.exit_code, rules_in(report, "problems")) == (2, {"unreadable-file"})
    assert rules_in(report, "cured") == {"dangling-call"}
    for verb in "show", "export", "rewind":
        doctor(verb, "full", code=2)


def test_a_bug_in_one_session_is_a_sentence_and_stops_no_other(home, monkeypatch):
    for name in "crashed", "webp":
        recorded(name, 3).write(home)
    monkeypatch.delenv("SESSIONDOCTOR_DEBUG")
    monkeypatch.setattr(
        "sessiondoctor._rules.request.missing_attachment.true_references",
        lambda exam: 1 / 0 if exam.surface.images else [],
    )
    output = doctor("fix", code=2).stdout
    assert "has a bug (ZeroDivisionError)" in output and "Repaired and rechecked 1 session" in output


def test_the_home_and_its_sessions_folder_may_be_links(home, tmp_path):
    log = recorded("crashed", 3).write(tmp_path / "disk")
    home.mkdir()
    symlink(home / "sessions", tmp_path / "disk/sessions")
    symlink(tmp_path / "link", home)
    original = log.read_bytes()
    doctor("fix", tmp_path / "link", code=0)
    assert log.read_bytes() != original and (home / "doctor").is_dir()
    doctor("undo", code=0)
    assert (home / "sessions").is_symlink() and log.read_bytes() == original


def test_a_linked_log_is_not_written_through_and_the_advice_works(home, tmp_path):
    log = recorded("crashed", 3).write(home)
    outside = log.rename(tmp_path / "kept.zstd")
    symlink(log, outside)
    original = outside.read_bytes()
    for verb in "scan", "fix":
        output = doctor(verb, code=1).stdout
        assert "Put a copy of the file in the link's place" in output and "doctor fix" not in output
    log.unlink()
    shutil.copy(outside, log)
    doctor("fix", code=0)
    assert outside.read_bytes() == original


@pytest.mark.parametrize("linked", ["workspace", "session"])
def test_nothing_is_taken_out_of_a_linked_backup(linked, home, tmp_path):
    """The session behind the link is broken and out of place, so both a write and a move are tempting."""
    recorded("full", 3).write(home)
    backup = recorded("crashed", 3).write(tmp_path / "backup").parent
    before = snapshot(tmp_path / "backup", without=())
    if linked == "workspace":
        symlink(home / "sessions/--backup--", backup.parent)
    else:
        symlink(home / "sessions" / KEY / "from-backup", backup)
    for words in ["fix", "--allow", "all"], ["migrate", "--allow", "all"]:
        assert "linked-folder" in doctor(*words, code=1).stdout
    assert snapshot(tmp_path / "backup", without=()) == before


def test_a_link_to_sessions_that_the_store_has_too_is_no_problem(home, tmp_path):
    for place in home, tmp_path / "backup":
        log = recorded("full", 3).write(place)
    symlink(home / "sessions/--backup--", log.parents[1])
    doctor("scan", code=0)


def test_no_session_is_moved_into_a_linked_workspace_folder(home, tmp_path):
    recorded("full", 3).write(home)
    (home / "sessions" / KEY).rename(home / "sessions/--renamed--")
    (tmp_path / "elsewhere").mkdir()
    symlink(home / "sessions" / KEY, tmp_path / "elsewhere")
    assert "moves nothing through one" in doctor("fix", code=1).stdout
    assert os.listdir(tmp_path / "elsewhere") == []


def test_no_stray_is_written_into_a_linked_session_folder(home, tmp_path):
    recorded("fork", 3).write(home)
    log = recorded("full", 3).write(home)
    log.rename(log.parents[1] / "session.jsonl.zstd")
    log.parent.rmdir()
    (tmp_path / "elsewhere").mkdir()
    symlink(log.parent, tmp_path / "elsewhere")
    assert "changes nothing through one" in doctor("fix", "--allow", "stray-log").stdout
    assert os.listdir(tmp_path / "elsewhere") == []


def test_a_bare_copy_says_that_images_were_not_checked(home, tmp_path):
    recorded("full", 3).write(home)
    shutil.copytree(home / "sessions", tmp_path / "copy/sessions")
    assert "images were not checked" in doctor("scan", tmp_path / "copy", code=0).stdout.lower()
    assert "images-not-checked" not in rules_in(sessiondoctor.scan())


def test_a_stray_elsewhere_is_reported_but_cured_only_with_the_whole_home(home):
    recorded("full", 3).write(home)
    other = recorded("fork", 3)
    other.write(home), other.write(home, plain=True)
    before = snapshot(home)
    for verb in "scan", "fix", "migrate":
        assert doctor(verb, "full", code=1).stdout.count("doctor fix --backup") == 1
    assert before.items() <= snapshot(home).items()


def test_folder_names_are_dshs():
    assert folder_name("a b~🙂") == "a~0020b~007E~D83D~DE42"
    assert [workspace_key(cwd) for cwd in ("C:\\Users\\李", "/", None)] == ["--C-Users-~674E--", "--root--", "_no-cwd"]


def test_no_header_leads_a_write_outside_the_home(home, tmp_path):
    session = recorded("crashed", 3)
    path = session.path(home)
    session.write(home)
    session.header.update(id="../../../evil", cwd="/../../..")
    path.write_bytes(b"".join(session.frames()))
    doctor("fix", code=0)
    doctor("migrate", code=0)
    assert os.listdir(tmp_path) == ["home"]
    assert [Session.read(log).id for log in home.glob("sessions/*/*/*.zstd")] == ["../../../evil"] * 2


@pytest.mark.parametrize("method", [pytest.param("fork", marks=posix_only), "spawn"])
def test_the_output_is_the_same_for_any_number_of_jobs(method, home, tmp_path):
    for nth in range(9):
        recorded(("crashed", "full", "webp")[nth % 3], nth % 2 * 3).named(f"s{nth}").write(home)
    (tmp_path / "hook").mkdir()
    (tmp_path / "hook/sitecustomize.py").write_text(f"import multiprocessing as m; m.set_start_method({method!r})")
    env = {"PYTHONPATH": f"{tmp_path / 'hook'}{os.pathsep}{os.environ['PYTHONPATH']}"}
    for words in ["scan"], ["fix", "--dry-run"], ["migrate", "--dry-run"]:
        one, three = (process(*words, "--format", "json", "--jobs", jobs, env=env) for jobs in (1, 3))
        assert (one.returncode, one.stdout) == (three.returncode, three.stdout) and b"dangling-call" in one.stdout
