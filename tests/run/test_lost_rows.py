"""Rows and attachments that a session has lost come back from a copy, before anything is given up."""

import errno
import json
import os
import random
import re
import shlex
import shutil

import pytest

import sessiondoctor
from sessiondoctor._codec import log_text, splicing
from sessiondoctor._paths import absolute
from sessiondoctor._repair import restoring
from sessiondoctor._rules.views.log_file import LogFile
from sessiondoctor._run import new_logs
from sessiondoctor._store import files
from tests.helpers.backups import changed, overwrite
from tests.helpers.cases.stores import write_workspaces
from tests.helpers.commands import doctor, rules_in
from tests.helpers.homes import go_on, open_chat, set_root, short, sidebar, write_in
from tests.helpers.logs import VERSIONS, Session, export, pack, recorded, snapshot, text_of


def follow(output):
    (command,) = re.findall(r"^Next: quit dsh, then run +doctor (fix .*)", output, re.MULTILINE)
    doctor(*shlex.split(command), code=0)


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
    assert "held-by-a-copy" not in doctor("fix", "--from", other, code=1).stdout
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
    assert "held-by-a-copy" in doctor("scan", code=1).stdout
    doctor("fix", "--from", copy, "--dry-run", code=0)
    doctor("fix", "--from", copy, "--allow", "all", "--jobs", 2, code=0)
    assert snapshot(home) == wanted


def cut(log, size):
    os.truncate(log, size)


def zero_from(log, at, extra=0):
    size = log.stat().st_size
    os.truncate(log, at), os.truncate(log, size + extra)


def junk_from(log, at):
    data = log.read_bytes()
    log.write_bytes(data[:at] + random.Random(1).randbytes(len(data) - at))


def start_of(session, frame):
    return sum(map(len, session.frames()[:frame]))


LOSSES = {
    "cut at a frame": lambda log, at: cut(log, at),
    "cut in a frame": lambda log, at: cut(log, at + 30),
    "cut, and opened": lambda log, at: (cut(log, at), open_chat(log)),
    "emptied": lambda log, at: cut(log, 0),
    "zeroed from a frame": lambda log, at: zero_from(log, at),
    "zeroed from within a frame": lambda log, at: zero_from(log, at + 30),
    "zeroed, and longer": lambda log, at: zero_from(log, at + 30, extra=500),
    "all zeros": lambda log, at: zero_from(log, 0),
    "junk to the end": lambda log, at: junk_from(log, at + 30),
    "junk in a frame's header": lambda log, at: junk_from(log, at + 5),
    "all junk": lambda log, at: junk_from(log, 0),
    "damaged, and cut": lambda log, at: (overwrite(log, 400), cut(log, at)),
}


@pytest.mark.parametrize("is_backed_up_again", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
def test_plain_fix_takes_what_the_last_backup_holds(loss, is_backed_up_again, home, copy):
    session = recorded("full", 4).until(3)
    log = session.write(home)
    changed(copy)
    LOSSES[loss](log, start_of(session, 4))
    if is_backed_up_again:
        changed(copy)
    before, report = snapshot(home), sessiondoctor.scan()
    assert {(problem.rule, problem.remedy) for problem in report.sessions[0].problems} >= {("held-by-a-copy", "fix")}
    follow(doctor("scan", code=1).stdout)
    assert text_of(log) == session.text() and rules_in(sessiondoctor.scan()) == set()
    doctor("undo", code=0)
    assert snapshot(home) == before
    doctor("fix", code=0)
    assert text_of(log) == session.text()


@pytest.mark.parametrize(
    ("loss", "breaks"),
    [("cut at a frame", ("history",)), ("zeroed from a frame", ("open",)), ("emptied", ("list", "open"))],
)
def test_the_finding_says_what_the_loss_breaks_and_where_the_copy_ends(loss, breaks, home, copy):
    session = recorded("full", 4).until(3)
    log = session.write(home)
    write_workspaces(home, "full")
    changed(copy)
    LOSSES[loss](log, start_of(session, 4))
    if "list" in breaks:
        write_workspaces(home, "another")  # dsh drops a session whose header it cannot read
    (problem,) = sessiondoctor.scan("full").sessions[0].problems
    assert problem.breaks == breaks and "said after that copy" in problem.advice
    for words in ["show", "full"], ["list", "--search", "notes", "--format", "json"]:
        assert "held-by-a-copy" in doctor(*words).output or loss == "emptied"
    doctor("fix", code=0)
    assert "full" in next(iter(sidebar(home).values()))


@pytest.mark.parametrize("harm", [lambda log, at: cut(log, at), zero_from, junk_from])
def test_a_plain_log_gets_its_end_back_too(harm, home, copy):
    session = recorded("full", 4).until(3)
    log = session.write(home, plain=True)
    changed(copy)
    harm(log, len(session.text()) // 2)
    doctor("fix", code=0)
    assert text_of(log) == session.text()


def test_unreadable_lines_beyond_the_end_of_a_plain_copy_need_consent(home, copy):
    log = short("s").write(home, plain=True)
    changed(copy)
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[:-1]) + b"{?" * 2000 + b"\n")
    before = log.read_bytes()
    doctor("fix", code=1)
    assert log.read_bytes() == before


@pytest.mark.parametrize("store", ["web", "agents/a1/sessions", "agents/a1"])
def test_a_log_of_any_store_is_filled_from_its_own_copy_and_not_from_its_twins(store, home, copy):
    session = recorded("full", 4).until(2)
    recorded("full", 4).until(3).write(home)
    log = session.write(home / store) if store == "agents/a1" else write_in(session, home / store)
    set_root(home / "profiles/web", "!!js dshHomePath('web')")
    changed(copy)
    doctor("scan", code=0)
    cut(log, start_of(session, 2))
    doctor("fix", code=0)
    assert text_of(log) == session.text()


def test_a_backup_of_the_first_release_has_its_sizes_in_its_index(home, copy):
    session = recorded("full", 4).until(3)
    log = session.write(home)
    changed(copy)
    (home / "doctor/last-backup.json").write_text(
        json.dumps({"folder": str(copy), "time": "2026-12-30T00:00:00+00:00"})
    )
    cut(log, start_of(session, 4))
    doctor("fix", code=0)
    assert text_of(log) == session.text()
    zero_from(log, 500), copy.rename("away")
    assert "backup-out-of-reach" in rules_in(sessiondoctor.fix(), "problems")


def test_a_healthy_store_opens_no_file_of_the_backup(home, copy, monkeypatch):
    logs = [short(name).write(home) for name in "ab"]
    changed(copy)
    go_on(logs[0]), short("new").write(home)
    opened, open_regular = [], files.open_regular
    monkeypatch.setattr(files, "open_regular", lambda path: opened.append(path) or open_regular(path))
    doctor("scan", code=0)
    assert opened and not [path for path in opened if copy in path.parents]


@pytest.mark.parametrize("verb", ["scan", "fix"])
def test_a_damaged_log_whose_copy_has_its_frames_is_never_held_in_memory(verb, home, copy, monkeypatch):
    log = recorded("full", 4).until(3).write(home)
    changed(copy)
    go_on(log), overwrite(log, 2000)
    monkeypatch.setattr(log_text, "_salvaged", None)
    assert "held-by-a-copy" in doctor(verb).stdout


def test_migrate_converts_the_rows_that_the_backup_holds(home, copy):
    session = recorded("full", 3).until(3)
    log = session.write(home)
    changed(copy)
    zero_from(log, start_of(session, 4))
    assert "held-by-a-copy" in rules_in(sessiondoctor.migrate(), "cured")
    assert Session.read(log.with_name("session.v4.jsonl.zstd")).said() == session.said()


@pytest.mark.parametrize("source", ["backup", "export"])
@pytest.mark.parametrize("later_frames", [0, 2])
def test_unreadable_bytes_beyond_the_copys_end_need_consent_and_then_its_rows_come_back(
    later_frames, source, home, copy, tmp_path
):
    session = recorded("full", 4).until(3)
    early = recorded("full", 4).until(1)
    log = early.write(home)
    flags = ["--from", export(tmp_path / "early.zip", early)] if source == "export" else []
    if not flags:
        changed(copy)
    at, stop = log.stat().st_size - 20, start_of(session, len(session.frames()) - later_frames)
    overwrite(session.write(home), at, stop - at)
    before = log.read_bytes()
    report = sessiondoctor.scan() if not flags else None
    assert report is None or {problem.remedy for problem in report.sessions[0].problems} == {"opt-in"}
    command = re.findall(r"doctor (fix .*--allow .*)", doctor("fix", *flags, code=1).stdout)[0]
    assert log.read_bytes() == before
    doctor(*shlex.split(command.replace("\\", "/")), code=0)
    assert text_of(log).startswith(early.text()) or (source == "export" and later_frames)


@pytest.mark.parametrize("harm", ["none", "torn", "damaged"])
def test_no_rows_come_from_a_copy_that_went_another_way(harm, home, copy):
    log = short("s").write(home)
    shared = log.stat().st_size
    go_on(log, "Only in the backup. " + random.Random(1).randbytes(900).hex())
    changed(copy)
    cut(log, shared), go_on(log, "Mine.")
    if harm != "none":
        cut(log, log.stat().st_size - 9) if harm == "torn" else overwrite(log, log.stat().st_size - 60)
    doctor("fix", "--allow", "all", code=0)
    assert b"Only in the backup" not in b"".join(log_text.read_log(log.read_bytes()).lines)


def test_no_rows_come_from_a_copy_in_another_format_or_for_another_workspace(home, tmp_path):
    old = recorded("full", 3).until(3)
    sessiondoctor.migrate(old.write(tmp_path / "newer").parent)
    old.path(tmp_path / "newer").unlink()
    log = old.copy().until(1).write(home)
    doctor("fix", "--from", tmp_path / "newer", code=0)
    assert text_of(log) == old.copy().until(1).text()
    old.header["cwd"] = "/tmp"
    cut(log, 0)
    doctor("fix", "--from", export(tmp_path / "moved.zip", old), code=1)
    assert log.read_bytes() == b""


@pytest.mark.parametrize("loss", ["cut at a frame", "cut, and opened", "emptied", "zeroed from within a frame"])
def test_an_export_gives_the_end_back_too(loss, home, tmp_path):
    session = recorded("full", 4).until(3)
    LOSSES[loss](log := session.write(home), start_of(session, 4))
    doctor("fix", "--from", export(tmp_path / "whole.zip", session), code=0)
    assert text_of(log) == session.text()


def test_a_damaged_frame_of_the_copy_is_not_taken(home, copy):
    session = recorded("full", 4).until(3)
    log = session.write(home)
    changed(copy)
    overwrite(copy / log.relative_to(home), start_of(session, 5) + 30), cut(log, start_of(session, 3))
    doctor("fix", code=0)
    assert log.read_bytes() == b"".join(session.frames()[:5])


@pytest.mark.parametrize("plain", [False, True])
def test_a_last_row_that_a_repair_dropped_does_not_come_back(plain, home, copy):
    session = short("s")
    session.insert(None, {"type": "todo/write", "data": {"todos": []}}).events[-1]["data"] = 5
    log = session.write(home, plain=plain)
    changed(copy)
    doctor("fix", "--allow", "all", code=0)
    for _ in range(2):
        assert rules_in(sessiondoctor.scan(), "problems") == set()
        changed(copy)
    assert log.exists() and sessiondoctor.import_sessions(copy, home=home.with_name("new")).exit_code == 0


@pytest.mark.parametrize("loss", ["zeroed from a frame", "emptied", "junk to the end", "a hole"])
def test_a_damaged_log_waits_for_a_backup_that_cannot_be_reached(loss, home, copy):
    session = recorded("full", 4).until(3)
    log = session.write(home)
    changed(copy)
    with_a_hole(session).write(home) if loss == "a hole" else LOSSES[loss](log, start_of(session, 4))
    before = log.read_bytes()
    copy.rename("away")
    output = " ".join(doctor("fix", code=1).stdout.split())
    assert (
        "cannot be reached" in output
        and "without loss" not in doctor("scan", code=1).stdout
        and log.read_bytes() == before
    )
    if loss != "emptied":
        doctor("fix", "--allow", "all", code=0), doctor("undo", code=0)
    os.rename("away", copy)
    doctor("fix", code=0)
    assert text_of(log) == session.text()


def test_a_named_copy_makes_up_for_a_backup_that_cannot_be_reached(home, copy):
    session = recorded("full", 4).until(3)
    log = session.write(home)
    changed(copy)
    zero_from(log, 2000), copy.rename("away")
    doctor("fix", "--from", "away", code=0)
    assert text_of(log) == session.text()


@pytest.mark.parametrize("state", ["zeros after all", "junk after all", "never backed up", "repaired", "another fault"])
def test_a_backup_that_cannot_hold_more_is_not_missed(state, home, copy):
    log = recorded("crashed", 3).until(2).write(home)
    changed(copy)
    copy.rename("away")
    if state == "never backed up":
        zero_from(short("new").write(home), 1000)
    elif state == "repaired":
        doctor("fix", code=0)
    elif state == "another fault":
        log.write_bytes(log.read_bytes() + Session.read(log).frames()[-1])
    else:
        log.write_bytes(log.read_bytes() + (bytes(99) if "zeros" in state else b"?" * 99))
    assert "backup-out-of-reach" not in rules_in(sessiondoctor.scan())


def test_a_cut_log_gets_a_note_if_the_backup_cannot_be_reached(home, copy):
    session = recorded("full", 4).until(3)
    log = session.write(home)
    changed(copy)
    cut(log, start_of(session, 4)), copy.rename("away")
    assert "backup-out-of-reach" in doctor("fix", code=0).stdout


def test_plain_fix_takes_a_lost_image_from_the_last_backup(home, copy):
    recorded("full", 4).until(5).write(home)
    changed(copy)
    wanted = snapshot(home / "sessions")
    shutil.rmtree(home / "attachments/v1")
    assert rules_in(sessiondoctor.fix(allow=["missing-attachment"]), "cured") == {"held-by-a-copy"}
    assert snapshot(home / "sessions") == wanted and sessiondoctor.scan().exit_code == 0


def test_an_image_that_comes_back_for_another_session_meanwhile_is_not_given_up(home, copy, monkeypatch):
    recorded("full", 4).until(5).write(home)
    changed(copy)
    wanted, plan = snapshot(home), new_logs.treat_log
    shutil.rmtree(home / "attachments")

    def plan_and_restore(*arguments):
        made = plan(*arguments)
        shutil.copytree(copy / "attachments", home / "attachments", dirs_exist_ok=True)
        return made

    monkeypatch.setattr(new_logs, "treat_log", plan_and_restore)
    doctor("fix", "--allow", "all", code=0)
    assert snapshot(home) == wanted


def test_a_last_frame_that_a_repair_dropped_does_not_come_back(home, copy):
    session = short("s")
    log = session.write(home, b"".join(session.frames()) + pack(b"no row\n"))
    changed(copy)
    doctor("fix", "--allow", "all", code=0)
    assert text_of(log) == session.text() and rules_in(sessiondoctor.scan()) == set()


@pytest.mark.parametrize("is_undone", [False, True])
def test_a_copy_from_before_a_repair_or_an_undo_counts_once_the_log_is_cut(is_undone, home, copy):
    session = recorded("full", 4).until(3)
    log = session.write(home, b"".join(session.frames()) + bytes(99))
    for words in ["backup", copy], ["fix"], *[["backup", copy], ["undo"]] * is_undone:
        doctor(*words, code=0)
    cut(log, start_of(session, 4))
    doctor("fix", code=0)
    assert text_of(log) == session.text()


@pytest.mark.parametrize("how", ["unreadable", "gone"])
def test_a_damaged_log_waits_if_the_backup_is_there_but_its_copy_is_not(how, home, copy, monkeypatch):
    log = short("s").write(home)
    changed(copy), zero_from(log, log.stat().st_size // 2)
    own, open_regular, before = absolute(copy / log.relative_to(home)), files.open_regular, log.read_bytes()

    def failing(path):
        if path == own:
            raise OSError(errno.EIO, "Input/output error")
        return open_regular(path)

    own.unlink() if how == "gone" else monkeypatch.setattr(files, "open_regular", failing)
    assert "backup-out-of-reach" in rules_in(sessiondoctor.fix(), "problems") and log.read_bytes() == before


def test_an_empty_log_takes_no_rows_of_another_format(home, tmp_path):
    cut(log := short("s").write(home), 0)
    doctor("fix", "--from", export(tmp_path / "old.zip", short("s", 3)), code=1)
    assert log.read_bytes() == b""


def test_a_zeroed_plain_log_waits_for_the_backup_too(home, copy):
    log = short("s").write(home, plain=True)
    changed(copy), zero_from(log, log.stat().st_size // 2), copy.rename("away")
    assert "backup-out-of-reach" in rules_in(sessiondoctor.fix(), "problems")


def test_an_unreadable_line_of_a_compressed_log_needs_consent_although_the_copy_is_longer(home, tmp_path):
    session = recorded("full", 4).until(3)
    log = session.write(home, b"".join(session.frames()[:4]) + pack(b"my own words\n"))
    doctor("fix", "--from", export(tmp_path / "whole.zip", session), code=1)
    assert b"my own words" in text_of(log)


A, B, C, D, OTHER = (pack(text + b"\n") for text in (b"a", b"b" * 9, b"c", b"d", b"0123456789" * 9))


@pytest.mark.parametrize(
    ("own", "theirs", "may_lengthen", "wanted"),
    [
        (A + bytes(len(B)) + C, A + B + C, False, A + B + C),
        (A + bytes(len(B)) + D, A + B, True, A + B + D),
        (A + bytes(len(B)) + D, A + B, False, None),
        (A + bytes(len(B)) + D, A + B + C, True, None),
        (A + bytes(len(B) + 5) + D, A + B, True, A + B + bytes(5) + D),
        (A + OTHER[:-1] + b"?" + C, A + B + C, True, A + B + C),
        (A + C, A + C[:-1] + b"?", True, None),
        (A, A + B, False, None),
    ],
    ids=range(8),
)
def test_frames_fill_a_stretch_only_if_both_sides_agree_or_they_fit_into_it(own, theirs, may_lengthen, wanted):
    splice = splicing.with_frames_of(own, theirs, may_lengthen=may_lengthen)
    assert (splice and splice.data[:]) == wanted
