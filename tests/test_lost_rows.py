"""Rows and attachments that a session has lost come back from a copy, before anything is given up."""

import re
import shlex

import pytest

from sessiondoctor._repair import restoring
from sessiondoctor._rules.views.log_file import LogFile

from .backups import changed
from .conftest import doctor
from .homes import go_on, sessions_in
from .logs import VERSIONS, Session, export, recorded, snapshot, text_of


def follow(output):
    (command,) = re.findall(r"^ +doctor (fix .*--from .*)", output, re.MULTILINE)
    doctor(*shlex.split(command.replace("\\", "/")), code=0)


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
