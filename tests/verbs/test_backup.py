"""`backup` copies every store, and vouches only for what it has checked."""

import errno
import hashlib
import json
import os
import re
import shlex
import shutil

import pytest

import sessiondoctor
from sessiondoctor._paths import absolute
from sessiondoctor._store import backup_index, files, lock
from tests.helpers.backups import changed, overwrite, restored, zero_a_frame
from tests.helpers.cases.stores import write_workspaces
from tests.helpers.commands import doctor, prose, rules_in
from tests.helpers.homes import (
    change_sidebar,
    go_on,
    held,
    image_of,
    pictured,
    project,
    set_root,
    short,
    sidebar,
    sidebar_document,
    write_in,
)
from tests.helpers.logs import Session, family, pack, recorded, snapshot, text_of
from tests.helpers.systems import posix_only, symlink
from tests.helpers.unseen_stores import ALL_UNSEEN, a_computed_root, a_missing_disk, a_relative_root, refuse_to_list


def test_backup_copies_logs_attachments_and_the_list_and_nothing_else(home, copy):
    log = recorded("full", 4).write(home)
    write_workspaces(home, "full")
    wanted = snapshot(home)
    for name in "settings.yaml", ".credentials.yaml", "storages/tokens.json", "attachments/uploads.json":
        (home / name).write_text("secret")
    for name in "attachments/v1/objects/upload.tmp", "attachments/v1/objects/store.lock":
        (home / name).write_text("secret")
    assert len(changed(copy, "--dry-run")) == len(wanted) and not copy.exists()
    with held(log.parent):
        changed(copy)
    assert snapshot(copy, without=["doctor-backup.json"]) == wanted
    assert "Last backup" in doctor("info", code=0).stdout


def test_a_second_run_reads_only_what_changed(home, copy, monkeypatch):
    logs = [recorded("full", 4).until(2).named(name).write(home) for name in "ab"]
    changed(copy)
    go_on(logs[1])
    opened, open_regular = [], files.open_regular
    monkeypatch.setattr(files, "open_regular", lambda path: opened.append(path) or open_regular(path))
    assert [change["backup"] for change in changed(copy)] == [None]
    assert absolute(logs[1]) in opened and absolute(logs[0]) not in opened
    next(copy.glob("sessions/*/a/*")).unlink()
    assert len(changed(copy)) == 1


@pytest.mark.parametrize("plain", [False, True])
def test_backup_takes_whole_frames_only_until_the_log_is_old(plain, home, copy):
    log = recorded("full", 4).until(2).write(home, plain=plain)
    whole, half = log.read_bytes(), b'{"type":"tu' if plain else pack(b'{"type":"turn/start"}\n')[:-6]
    log.write_bytes(whole + half)
    changed(copy)
    assert (copy / log.relative_to(home)).read_bytes() == whole
    os.utime(log, (0, 0))
    changed(copy)
    assert (copy / log.relative_to(home)).read_bytes() == whole + half


def test_damage_that_looks_like_an_unfinished_frame_is_copied_whole(home, copy):
    session = recorded("full", 4).until(2)
    header, *others = session.frames()
    log = session.write(home, header + b"\x28\xb5\x2f\xfd\x00\x00\xf9\xff\xff" + b"".join(others))
    changed(copy)
    assert (copy / log.relative_to(home)).read_bytes() == log.read_bytes()


HARMS = {
    "cut": lambda log: log.write_bytes(b"".join(Session.read(log).until(1).frames())),
    "damaged": lambda log: zero_a_frame(log, 2),
    "zeroed": lambda log: log.write_bytes(bytes(log.stat().st_size)),
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_log_that_does_not_continue_its_copy_hides_no_turn(harm, home, copy):
    session = recorded("full", 4).until(3)
    log = session.write(home)
    changed(copy)
    HARMS[harm](log)
    (change,) = changed(copy)
    assert text_of(type(log)(change["backup"])) == session.text()
    assert restored(copy, home)["full"].said() == session.said()


def test_an_emptied_log_and_a_dry_run_leave_the_backup_alone(home, copy):
    session = recorded("full", 4).until(3)
    log = session.write(home)
    changed(copy)
    before = snapshot(copy / "sessions")
    session.until(1).write(home)
    assert changed(copy, "--dry-run")
    log.write_bytes(b"")
    assert changed(copy) == [] and snapshot(copy / "sessions") == before


def test_a_log_that_a_sync_tool_renamed_is_copied_too(home, copy):
    log = recorded("full", 4).until(1).write(home)
    log.rename(log.with_name("session.v4.jsonl (1).zstd"))
    changed(copy)
    assert len(list(copy.glob("sessions/*/full/*(1).zstd"))) == 1


def test_a_file_is_no_place_for_a_backup(home, copy):
    recorded("full", 4).until(1).write(home)
    copy.touch()
    assert "is not a folder" in doctor("backup", copy, code=2).stderr


def test_a_restore_keeps_a_session_that_was_gone_its_marks_and_its_new_workspace(home, copy, tmp_path):
    for name in "kept", "lost":
        log = recorded("full", 4).until(1).named(name).write(home)
    write_workspaces(home, "kept", "lost")
    change_sidebar(home, pinnedSessionIds=["lost"])
    changed(copy)
    shutil.rmtree(log.parent)
    write_workspaces(home, "kept")
    doctor("move", "/tmp/demo", new := project(tmp_path), code=0)
    changed(copy)
    assert {name: each.header["cwd"] for name, each in restored(copy, home).items()} == {
        "kept": new,
        "lost": "/tmp/demo",
    }
    assert sidebar(home) == {new: ["kept"], os.path.realpath("/tmp/demo"): ["lost"]}
    assert sidebar_document(home)["global"]["pinnedSessionIds"] == ["lost"]


def test_a_broken_list_or_attachment_never_replaces_a_sound_one(home, copy):
    recorded("full", 4).write(home)
    write_workspaces(home, "full")
    changed(copy)
    for path in home / "storages/workspace.json", next(home.glob("attachments/v1/objects/*/*")):
        path.chmod(0o600)
        path.write_bytes(bytes(9))
    assert changed(copy) == []


def test_only_the_chosen_sessions_come_back(home, copy):
    for session in *family(3), recorded("full", 4).until(1):
        session.write(home)
    changed(copy)
    assert set(restored(copy, home, "--only", "delegating")) == {session.id for session in family(3)}
    assert "0 sessions" in doctor("import", copy, "--only", "nobody", code=2).stderr


def test_where_a_backup_may_not_lie(home, tmp_path):
    for each in home, tmp_path / "other":
        recorded("full", 4).until(1).write(each)
    before = snapshot(tmp_path, without=())
    assert "inside the home" in doctor("backup", home / "copy", code=2).stderr
    assert "looks like a dsh home" in doctor("backup", tmp_path / "other", code=2).stderr
    assert snapshot(tmp_path, without=()) == before


def test_scan_notes_a_session_that_only_the_backup_has_unless_it_was_removed(home, copy):
    logs = {name: recorded("full", 4).until(1).named(name).write(home) for name in ("kept", "lost", "unwanted")}
    changed(copy)
    doctor("remove", "unwanted", code=0)
    doctor("prune", "--older-than", "0s", "--yes", code=0)
    assert rules_in(sessiondoctor.scan()) == set()
    shutil.rmtree(logs["lost"].parent)
    assert "the home lacks: lost." in doctor("scan", code=0).stdout
    listed = doctor("list", code=0).stdout
    assert "the home lacks: lost." in listed and "(no workspace)" not in listed
    doctor("import", copy, "--only", "lost", code=0)
    assert rules_in(sessiondoctor.scan()) == set()


def facts(copy, *flags, code=0):
    return json.loads(doctor("backup", copy, *flags, "--format", "json", code=code).stdout)["backup"]


def logs_in(folder):
    return sorted(path.read_bytes() for path in folder.rglob("*.zstd"))


def test_backup_copies_every_store_and_both_logs_of_one_id(home, copy, tmp_path):
    roots = [home / "web", tmp_path / "disk/sessions", home / "agents/a1/sessions", home / "agents/a2/sessions"]
    recorded("full", 4).named("same").write(home)
    for nth, root in enumerate(roots, 1):
        write_in(recorded("full", 4).until(nth).named("same"), root)
    set_root(home / "profiles/web", "!!js dshHomePath('web')"), set_root(home / "profiles/work", roots[1])
    pictured("own").write(home / "agents/a2")
    assert changed(copy, "--dry-run") and not copy.exists()
    assert "6 logs and 4 attachments" in prose("backup", copy, code=0) and facts(copy)["sessions"] == 6
    assert logs_in(copy) == sorted(logs_in(home) + logs_in(roots[1])) and image_of(copy / "agents/a2").exists()
    assert changed(copy) == [] and len(sessiondoctor.list_sessions(copy).sessions) == 6


def test_attached_files_are_copied_too_also_through_a_link(home, copy, tmp_path):
    short("s").write(home)
    digest = hashlib.sha256(b"words").hexdigest()
    names = [f"attachments/v1/file-objects/{digest[:2]}/{digest}", f"attachments/v1/files/{digest[:2]}/{digest}/a.txt"]
    for name in names:
        (home / name).parent.mkdir(parents=True)
        (home / name).write_bytes(b"words")
    symlink((home / names[0]).parent, (home / names[0]).parent.rename(tmp_path / "linked"))
    changed(copy)
    assert [(copy / name).read_bytes() for name in names] == [b"words", b"words"]


def attachments_on_a_missing_disk(home, patch):
    shutil.rmtree(home / "attachments")
    symlink(home / "attachments", home.parent / "disk")


@pytest.mark.parametrize("hide", [*ALL_UNSEEN, attachments_on_a_missing_disk])
def test_a_store_that_is_out_of_reach_is_named_even_with_quiet_and_the_rest_is_copied(hide, home, copy, monkeypatch):
    short("seen").write(home)
    hide(home, monkeypatch)
    output = prose("backup", copy, "--quiet", code=1)
    assert "Not backed up" in output and "up to date" not in output and list(copy.glob("sessions/*/seen/*.zstd"))
    assert "It lacks the stores" in prose("info", code=0)


def test_a_store_in_the_home_that_has_lost_every_session_is_out_of_reach(home, copy):
    short("seen").write(home)
    log = write_in(short("mounted"), home / "web")
    set_root(home / "profiles/web", "!!js dshHomePath('web')")
    changed(copy)
    shutil.rmtree(log.parents[1])
    assert "may not be mounted" in prose("backup", copy, code=1)


@pytest.mark.parametrize("what", ["a log", "attachments"])
def test_a_file_that_cannot_be_read_is_an_error(what, home, copy, monkeypatch):
    log = short("s").write(home)
    if what == "a log":
        symlink(log.with_name("session.v3.jsonl.zstd"), home / "nowhere")
    else:
        refuse_to_list(home / "attachments/v1/objects", monkeypatch)
    assert "lacks what is named" in prose("backup", copy, code=2) and list(copy.glob("sessions/*/s/*v4*"))


@pytest.mark.parametrize(
    ("hide", "root", "named"),
    [
        (a_relative_root, "shop/.sessions", "shop/.sessions"),
        (a_relative_root, "shop/.sessions", "shop"),
        (a_computed_root, "other/sessions", "other"),
        (a_missing_disk, "mounted/here", "mounted/here"),
    ],
)
def test_store_says_where_one_is_and_every_verb_then_knows_it(hide, root, named, home, copy, tmp_path):
    short("seen").write(home)
    log = write_in(short("told"), tmp_path / root)
    hide(home, None)
    (command,) = re.findall(r"doctor (backup .*STORE)", doctor("backup", copy, code=1).stdout)
    doctor(*shlex.split(command.replace("STORE", named).replace("\\", "/")), "--dry-run", code=0)
    doctor("backup", copy, code=1)
    doctor(*shlex.split(command.replace("STORE", named).replace("\\", "/")), code=0)
    assert log.read_bytes() in logs_in(copy) and facts(copy)["sessions"] == 2
    assert {session.id for session in sessiondoctor.scan().sessions} == {"seen", "told"}


def test_one_store_does_not_stand_for_two_and_a_relative_one_is_told_by_its_name(home, copy, tmp_path):
    short("seen").write(home)
    a_relative_root(home, None), a_computed_root(home, None)
    for project_name in "shop", "site":
        write_in(short(project_name), tmp_path / project_name / ".sessions")
    output = prose("backup", copy, "--store", "shop", "--store", "site", "--store", home / "sessions", code=1)
    assert "by code" in output and ".sessions" not in output and len(logs_in(copy)) == 3


def test_a_told_store_that_is_gone_is_out_of_reach_until_its_line_is_deleted(home, copy, tmp_path):
    short("seen").write(home)
    write_in(short("told"), tmp_path / "logs")
    assert "not a dsh store" in prose("backup", copy, "--store", home / "attachments", code=2)
    assert "may not be mounted" in prose("backup", copy, "--store", "absent", code=1)
    doctor("backup", copy, "--store", "logs", code=0)
    shutil.rmtree("logs")
    assert "delete its line" in prose("backup", copy, code=1)
    (home / "doctor/stores").write_text("")
    doctor("backup", copy, code=0)


def test_a_disk_that_is_back_at_its_own_place_needs_no_other(home, copy, tmp_path):
    short("seen").write(home)
    write_in(short("told"), tmp_path / "elsewhere/sessions")
    a_missing_disk(home, None)
    doctor("backup", copy, "--store", "elsewhere", code=0)
    os.rename("elsewhere", "disk")
    assert facts(copy)["sessions"] == len(logs_in(copy)) == 2


@pytest.mark.parametrize("which", ["sessions/*/s/*.zstd", "attachments/v1/objects/*/*"])
def test_a_damaged_copy_is_replaced_from_the_home(which, home, copy):
    pictured("s").write(home)
    changed(copy)
    wanted = snapshot(copy, without=["doctor-backup.json"])
    overwrite(min(copy.glob(which)), 20, 10)
    assert "would be copied again: 1 file" in prose("backup", copy, "--dry-run", code=0)
    assert "and copied again: 1 file" in prose("backup", copy, "--quiet", code=0)
    assert snapshot(copy, without=["doctor-backup.json"]) == wanted


@pytest.mark.parametrize("harm", ["deleted", "emptied"])
def test_a_damaged_copy_that_the_home_cannot_replace_is_an_error_until_it_is_moved_out(harm, home, copy):
    short("kept").write(home)
    log = short("lost").write(home)
    changed(copy)
    shutil.rmtree(log.parent) if harm == "deleted" else log.write_bytes(b"")
    overwrite(damaged := copy / log.relative_to(home), 300)
    for _ in range(2):
        assert "copy is damaged" in prose("backup", copy, code=2)
    damaged.rename("aside")
    changed(copy)


def test_each_run_rereads_a_share_and_every_copy_within_30_runs(home, copy, monkeypatch):
    monkeypatch.setattr(backup_index, "_FEW_FILES", 0)
    session = short("s")
    for nth in range(45):
        write_in(session.named(f"s{nth}"), home / "sessions")
    changed(copy)
    wanted = logs_in(copy)
    for path in copy.rglob("*.zstd"):
        overwrite(path, 300)
    assert [facts(copy)["replaced"] for _ in range(23)] == [2] * 22 + [1] and logs_in(copy) == wanted


def test_a_copy_is_overdue_after_30_runs_however_many_others_have_gone():
    sizes = dict.fromkeys("abc", 2**30)
    copies = {name: backup_index.Copy(2**30, "", checked) for name, checked in zip("abc", (2, 1, 3), strict=True)}
    assert backup_index.Index(runs=31, copies=copies).due_for_a_check(sizes) == ["b"]
    assert backup_index.Index(runs=32, copies=copies).due_for_a_check(sizes) == ["b", "a"]


def test_a_log_that_a_disk_spoils_in_silence_never_reaches_the_backup(home, copy, monkeypatch):
    log = short("s").write(home)
    changed(copy)
    index = json.loads((copy / "doctor-backup.json").read_bytes())
    overwrite(log, 300)
    facts = log.stat()
    index["files"][log.relative_to(home).as_posix()] = [facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns]
    (copy / "doctor-backup.json").write_text(json.dumps(index))
    assert changed(copy) == []


@posix_only
def test_a_rewrite_that_keeps_the_size_and_the_time_is_copied(home, copy):
    log = short("s").write(home, plain=True)
    changed(copy)
    before = log.stat()
    while log.stat().st_ctime_ns == before.st_ctime_ns:
        log.write_bytes(short("s").replace_text("Reading.", "Looking.").text())
        os.utime(log, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert len(changed(copy)) == 1


def test_a_log_that_changed_beyond_its_first_megabyte_keeps_its_earlier_copy(home, copy):
    session = short("s").replace_text("Reading.", "x" * 2**20 + "A")
    session.write(home, plain=True)
    changed(copy)
    session.replace_text("xA", "xB").write(home, plain=True)
    assert changed(copy)[0]["backup"]


def test_a_log_with_an_unfinished_frame_is_not_noted_as_copied_whole(home, copy):
    log = short("s").write(home)
    whole, half = log.read_bytes(), pack(b'{"type":"turn/start"}\n')[:-6]
    log.write_bytes(whole + half)
    changed(copy)
    assert log.relative_to(home).as_posix() not in json.loads((copy / "doctor-backup.json").read_bytes())["files"]


def test_a_copy_that_cannot_be_read_is_replaced_only_by_a_log_that_holds_all_of_it(home, copy, monkeypatch):
    session = recorded("full", 4).until(3)
    log = session.write(home)
    changed(copy)
    own, open_regular = absolute(copy / log.relative_to(home)), files.open_regular
    inode = own.stat().st_ino

    def failing(path):
        if path == own and own.stat().st_ino == inode:
            raise OSError(errno.EIO, "Input/output error")
        return open_regular(path)

    monkeypatch.setattr(files, "open_regular", failing)
    session.copy().until(1).write(home)
    changed(copy, code=2)
    session.write(home)
    assert len(changed(copy)) == 1 and own.read_bytes() == log.read_bytes()


def test_a_copy_that_does_not_read_back_is_an_error(home, copy, monkeypatch):
    short("s").write(home)
    put = files.put
    monkeypatch.setattr(
        files, "put", lambda path, data, **how: put(path, b"?" if path.suffix == ".zstd" else data, **how)
    )
    assert "does not read back" in prose("backup", copy, code=2)


@pytest.mark.parametrize("damage", [b"", b"[]", b'{"files": 5}', b'{"copies": {"a": ["b"]}}'])
def test_a_damaged_index_costs_only_a_comparison(damage, home, copy):
    short("s").write(home)
    changed(copy)
    (copy / "doctor-backup.json").write_bytes(damage)
    assert changed(copy) == [] and facts(copy)["reread"] == 3


@pytest.mark.parametrize("is_the_mount_point", [False, True])
def test_a_backup_that_has_vanished_is_not_started_again_unasked(is_the_mount_point, home, tmp_path):
    short("s").write(home)
    folder = tmp_path / ("nas" if is_the_mount_point else "nas/dsh")
    changed(folder), changed(tmp_path / "second")
    os.rename("nas", "unmounted")
    os.mkdir("nas")
    assert "--start-anew" in prose("backup", folder, "--quiet", code=2) and os.listdir("nas") == []
    doctor("backup", folder, "--start-anew", code=0)
    doctor("backup", folder, code=0)


def fill_the_disk(patch):
    put = files.put

    def failing(path, data, **how):
        if path.suffix == ".zstd":
            raise OSError(errno.ENOSPC, "No space left on device")
        put(path, data, **how)

    patch.setattr(files, "put", failing)


def last_backup():
    return json.loads(doctor("info", "--format", "json").stdout)["info"]["last_backup"]


def test_a_run_that_failed_is_not_the_last_backup(home, copy, tmp_path, monkeypatch):
    log = short("s").write(home)
    for folder in copy, copy, tmp_path / "another":
        before = last_backup()
        go_on(log)
        with monkeypatch.context() as patch:
            fill_the_disk(patch)
            changed(folder, code=2)
        assert last_backup() == before and "failed" in doctor("info").stdout
        changed(copy)
        assert last_backup()["folder"] == str(copy) and "failed" not in doctor("info").stdout


@posix_only
def test_only_root_gives_the_copies_to_the_owner_of_the_folder(home, copy, monkeypatch):
    """A user cannot, and a group's folder belongs to somebody else."""
    short("s").write(home)
    handed_over = []
    monkeypatch.setattr(os, "geteuid", lambda: 4321)
    monkeypatch.setattr(files, "_hand_over", lambda target, owner: handed_over.append(os.fstat(target).st_ino))
    changed(copy)
    assert not {path.stat().st_ino for path in copy.rglob("*")} & set(handed_over)


def test_only_the_first_run_says_what_is_not_in_the_backup(home, copy):
    short("s").write(home)
    said = ["keys, settings, skills and instructions" in prose("backup", copy, code=0) for _ in range(2)]
    assert said == [True, False]


def test_a_home_without_sessions_is_an_error_unless_they_were_removed(home, copy):
    log = short("s").write(home)
    changed(copy)
    log.parent.rename("aside")
    assert "there is no session" in prose("backup", copy, code=2)
    os.rename("aside", log.parent)
    doctor("remove", "s", code=0)
    assert len(changed(copy)) == 1


def test_a_home_whose_only_store_is_out_of_reach_says_so(home, copy):
    a_missing_disk(home, None)
    assert "may not be mounted" in prose("backup", copy, code=1)


def test_a_copy_of_the_wrong_size_is_replaced_before_its_turn_to_be_reread(home, copy, monkeypatch):
    log = short("s").write(home)
    changed(copy)
    monkeypatch.setattr(backup_index.Index, "due_for_a_check", lambda index, sizes: [])
    os.truncate(copy / log.relative_to(home), 300)
    assert changed(copy) and logs_in(copy) == [log.read_bytes()]


def test_a_first_run_that_was_stopped_can_be_continued(home, copy, monkeypatch):
    short("s").write(home)
    with monkeypatch.context() as patch:
        patch.setattr(backup_index.Index, "as_text", lambda index: os.listdir("absent"))
        doctor("backup", copy, code=2)
    assert changed(copy) == []


def test_a_failed_start_anew_leaves_no_last_backup(home, copy, monkeypatch):
    short("s").write(home)
    changed(copy), shutil.rmtree(copy), fill_the_disk(monkeypatch)
    changed(copy, "--start-anew", code=2)
    assert last_backup() is None


def test_a_home_that_cannot_be_written_is_backed_up(home, copy):
    log = short("s").write(home)
    (home / "doctor").touch()
    assert changed(copy) and logs_in(copy) == [log.read_bytes()]


def test_a_list_that_cannot_be_read_is_an_error(home, copy):
    short("s").write(home)
    (home / "storages/schedule.json").mkdir(parents=True)
    assert "lacks what is named" in prose("backup", copy, code=2) and logs_in(copy)


def test_the_folder_is_locked_while_it_is_written(home, copy, monkeypatch):
    short("s").write(home)
    locked, home_lock = [], lock.home_lock
    monkeypatch.setattr(lock, "home_lock", lambda folder: locked.append((folder, logs_in(copy))) or home_lock(folder))
    changed(copy)
    assert (absolute(copy), []) in locked


def test_two_folders_of_one_session_that_become_one_keep_both_copies(home, copy):
    log = short("s").write(home)
    other = shutil.copytree(log.parent, home / "sessions/--elsewhere--/s") / log.name
    go_on(other)
    changed(copy)
    wanted = logs_in(copy)
    shutil.rmtree(other.parents[1])
    changed(copy)
    assert logs_in(copy / "sessions/--tmp-demo--") == wanted and restored(copy, home)["s"].said()[-1] == "Said later."
