"""`backup`, the restore by `import`, and `fix --from`."""

import json
import os
import re
import shlex
import shutil

import pytest

import sessiondoctor
from sessiondoctor._repair import restoring
from sessiondoctor._rules.views.log_file import LogFile
from sessiondoctor._store import files

from .cases.stores import write_workspaces
from .conftest import doctor, rules_in
from .homes import change_sidebar, go_on, project, sessions_in, sidebar, sidebar_document
from .logs import VERSIONS, Session, export, family, pack, recorded, snapshot, text_of
from .test_targets import held


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "my backup"


def changed(copy, *flags, code=0):
    report = json.loads(doctor("backup", copy, *flags, "--format", "json", code=code).stdout)
    return [change for session in report["sessions"] for change in session["changes"]]


def restored(copy, home, *flags, code=0):
    shutil.rmtree(home)
    doctor("import", copy, *flags, code=code)
    return sessions_in(home)


def zero_a_frame(path, nth):
    pieces = Session.read(path).frames()
    assert path.read_bytes().startswith(b"".join(pieces[: nth + 1]))
    with path.open("r+b") as file:
        file.seek(sum(map(len, pieces[:nth])) + 10)
        file.write(bytes(len(pieces[nth]) // 2))


def follow(output):
    (command,) = re.findall(r"^ +doctor (fix .*--from .*)", output, re.MULTILINE)
    doctor(*shlex.split(command.replace("\\", "/")), code=0)


def test_it_copies_logs_attachments_and_the_list_and_nothing_else(home, copy):
    log = recorded("full", 4).write(home)
    write_workspaces(home, "full")
    wanted = snapshot(home)
    for name in "settings.yaml", ".credentials.yaml", "storages/tokens.json", "attachments/uploads.json":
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
    assert logs[1] in opened and logs[0] not in opened
    next(copy.glob("sessions/*/a/*")).unlink()
    assert len(changed(copy)) == 1


@pytest.mark.parametrize("plain", [False, True])
def test_it_takes_whole_frames_only_until_the_log_is_old(plain, home, copy):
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
    assert restored(copy, home, code=int(harm == "zeroed"))["full"].said() == session.said()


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
    doctor("import", copy, "--only", "lost", code=0)
    assert rules_in(sessiondoctor.scan()) == set()


@pytest.mark.parametrize("nth", [0, 2, -1])
@pytest.mark.parametrize("version", VERSIONS)
def test_a_zeroed_sector_gets_the_very_rows_back_and_later_turns_stay(version, nth, home, copy):
    session = recorded("full", version).until(3)
    log = session.write(home)
    changed(copy)
    if nth >= 0:
        go_on(log)
    wanted, damaged_at = text_of(log), nth % len(session.frames())
    with log.open("r+b") as file:
        file.seek(sum(map(len, session.frames()[:damaged_at])) + 10)
        file.write(bytes(len(session.frames()[damaged_at]) // 2))
    before = snapshot(home)
    follow(doctor("scan", code=1).stdout)
    assert text_of(log) == wanted
    doctor("undo", code=0)
    assert snapshot(home) == before


@pytest.mark.parametrize("spoil", [lambda frame: b"", lambda frame: bytes(len(frame)), lambda frame: frame[:-9]])
def test_frames_that_are_lost_in_two_places_come_back_byte_for_byte(spoil, home, copy):
    session = recorded("full", 4).until(3)
    log = session.write(home)
    changed(copy)
    sound, whole = session.frames(), log.read_bytes()
    log.write_bytes(b"".join(spoil(frame) if nth in (2, 3, 6) else frame for nth, frame in enumerate(sound)))
    doctor("fix", "--from", copy, "--jobs", 2, code=0)
    assert log.read_bytes() == whole


def test_a_sound_frame_never_gives_way_to_the_copys(home, copy):
    session = recorded("full", 4).until(3)
    log = session.write(home)
    changed(copy)
    before = session.replace_text("Reading.", "Looking.").write(home).read_bytes()
    doctor("fix", "--from", copy, code=0)
    assert log.read_bytes() == before


def test_frames_that_a_repair_took_out_do_not_come_back(home, copy):
    session = recorded("full", 4).until(3)
    log, sound = session.write(home), session.frames()
    log.write_bytes(b"".join([*sound[:5], sound[2], *sound[5:]]))
    changed(copy)
    before = session.write(home).read_bytes()
    doctor("fix", "--from", copy, code=0)
    assert log.read_bytes() == before


def with_a_hole(session):
    holed = session.copy()
    del holed.events[20:30]
    return holed


def test_a_hole_is_filled_from_an_export_but_not_from_a_log_that_differs_beside_it(home, tmp_path):
    session = recorded("full", 4).until(3)
    log = with_a_hole(session).write(home)
    for row in 19, 30:
        other = session.copy()
        other.events[row]["time"] += 1
        doctor("fix", "--from", export(tmp_path / f"{row}.zip", other), code=1)
    assert "Restored 10 rows" in doctor("fix", "--from", export(tmp_path / "same.zip", session), code=0).stdout
    assert text_of(log) == session.text()


@pytest.mark.parametrize("flaw", ["a hole of its own", "an unreadable line", "it goes on another way"])
def test_a_copy_that_cannot_vouch_for_the_whole_hole_gives_nothing(flaw, home, tmp_path):
    session = recorded("full", 4).until(3)
    log, lines = with_a_hole(session).write(home), session.text().splitlines(keepends=True)
    spoilt = {
        "a hole of its own": lines[:24] + lines[26:],
        "an unreadable line": [*lines[:24], b"?\n", *lines[25:]],
        "it goes on another way": [*lines[:31], b"?\n"],
    }
    (other := tmp_path / "other.jsonl").write_bytes(b"".join(spoilt[flaw]))
    before = log.read_bytes()
    doctor("fix", "--from", other, code=1)
    assert log.read_bytes() == before


@pytest.mark.parametrize("flaw", [None, "no header", "a hole of its own", "another first row"])
def test_a_lost_start_comes_only_from_a_copy_that_is_whole_up_to_the_same_row(flaw):
    lines = recorded("full", 4).until(1).text().splitlines()
    spoilt = {
        None: lines,
        "no header": lines[1:],
        "a hole of its own": lines[:2] + lines[3:],
        "another first row": [*lines[:5], lines[5].replace(b'"time":', b'"time":1'), *lines[6:]],
    }
    file = LogFile(compressed=True, lines=lines[5:], line_numbers=range(1, len(lines) - 4), context=None)
    whole = restoring.restored(file, [restoring.OtherCopy(spoilt[flaw])])
    assert (whole and list(whole.file.lines)) == (None if flaw else lines)


def test_a_sound_log_is_not_lengthened_from_a_copy(home, copy):
    session = recorded("full", 4).until(3)
    session.write(home)
    changed(copy)
    with_a_hole(session.until(2)).write(home)
    doctor("fix", "--from", copy, code=0)
    assert sessions_in(home)["full"].text() == session.until(2).text()


def test_scan_also_looks_in_the_doctors_own_backups(home):
    session = recorded("crashed", 3)
    log = session.write(home)
    doctor("fix", code=0)
    repaired = Session.read(log)
    holed = repaired.copy()
    del holed.events[5:8]
    holed.write(home)
    follow(doctor("scan", code=1).stdout)
    assert text_of(log) == repaired.text()


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_lost_attachment_comes_back_for_every_session(is_damaged, home, copy):
    for name in "ab":
        recorded("full", 4).until(5).named(name).write(home)
    changed(copy)
    wanted, text = snapshot(home), recorded("full", 4).text().decode()
    (image,) = (path for path in home.glob("attachments/v1/objects/*/*") if path.name in text)
    image.unlink()
    if is_damaged:
        image.write_bytes(b"?")
    assert "--from" in doctor("scan", code=1).stdout
    doctor("fix", "--from", copy, "--dry-run", code=0)
    doctor("fix", "--from", copy, "--allow", "all", "--jobs", 2, code=0)
    assert snapshot(home) == wanted
