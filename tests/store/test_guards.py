"""Each test fails when one guard of the doctor is switched off."""

import os
import shutil
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import pytest

import sessiondoctor
from sessiondoctor._codec import frames
from sessiondoctor._paths import absolute
from tests.helpers.cases.calls import block_of_a_plugin, result_of_no_call
from tests.helpers.cases.rows import command_done_without_run
from tests.helpers.commands import doctor, rules_in
from tests.helpers.homes import write_cache
from tests.helpers.logs import Session, message, recorded, snapshot
from tests.helpers.systems import WINDOWS, posix_only

# Seqs follow when rows are inserted


def fixed_by_inserting_a_row(session, home):
    """The session after a fix that has put a row into turn 1. The row that a stale seq names is of another type."""
    session.drop(session.of("tool/result")[1])
    path = session.write(home)
    report = sessiondoctor.fix(home)
    assert (report.exit_code, rules_in(report, "cured")) == (0, {"dangling-call"})
    repaired = Session.read(path)
    assert len(repaired.events) == len(session.events) + 1
    return repaired


def test_a_developer_message_still_names_its_request_header(home):
    session = recorded("full", 4)
    block = {"type": "tool-addition", "toolName": "grep"}
    added = {"id": "added", "role": "developer", "source": {"kind": "tool-registry"}, "content": [block]}
    data = {"turn": 5, "step": 1, "message": added, "headerSeq": session.of("request/header")[1]["seq"]}
    row = {"type": "developer/message", "data": data, "surfaceOp": "append"}
    session.insert(session.first("assistant/message", turn=5), row)
    repaired = fixed_by_inserting_a_row(session, home)
    assert repaired.first("developer/message")["data"]["headerSeq"] == repaired.of("request/header")[1]["seq"]


def test_an_offload_still_names_the_message_with_the_image(home):
    session = recorded("full", 4)
    picture = session.first("tool/result", turn=5)
    session.insert(None, {"type": "image/offload", "data": {"targets": [{"seq": picture["seq"], "imageIndexes": [0]}]}})
    repaired = fixed_by_inserting_a_row(session, home)
    (target,) = repaired.first("image/offload")["data"]["targets"]
    assert message(repaired.events[target["seq"]]) == message(picture)


# What is written survives a power cut


class Synced(NamedTuple):
    inode: int
    size: int


class Placed(NamedTuple):
    """A file or folder got its name, by a rename or a link."""

    inode: int
    size: int
    path: Path
    folder_inode: int
    is_new_file: bool


class Disk:
    """Records the syncs, renames and links of a command, in order. Inodes tell which file a descriptor is."""

    def __init__(self, home, patch):
        self.calls = []
        self._old_paths = set(absolute(home).rglob("*"))
        patch.setattr(os, "fsync", self._syncing(os.fsync))
        for name in "replace", "rename", "link":
            patch.setattr(os, name, self._placing(getattr(os, name)))

    def _syncing(self, fsync):
        def recording(descriptor):
            fsync(descriptor)
            status = os.fstat(descriptor)
            self.calls.append(Synced(status.st_ino, status.st_size))

        return recording

    def _placing(self, place):
        def recording(source, destination, **options):
            status, path = os.stat(source), Path(destination)
            is_new_file = Path(source).is_file() and Path(source) not in self._old_paths
            place(source, destination, **options)
            self.calls.append(Placed(status.st_ino, status.st_size, path, path.parent.stat().st_ino, is_new_file))

        return recording

    def placed(self):
        return [(at, call) for at, call in enumerate(self.calls) if isinstance(call, Placed)]

    def is_synced_before(self, at):
        """Whole, and since the last rename or link of that inode: the system reuses inodes of removed files."""
        placed = self.calls[at]
        for call in reversed(self.calls[:at]):
            if call.inode == placed.inode:
                return call == Synced(placed.inode, placed.size)
        return False

    def is_folder_synced(self, at, *, before=None):
        later = self.calls[at + 1 : before]
        return any(isinstance(call, Synced) and call.inode == self.calls[at].folder_inode for call in later)


def watch(command, home, monkeypatch):
    """Run a command on a home with a broken log, its cache, and for fix and undo a folder to move."""
    path = recorded("crashed", 3).write(home)
    write_cache(home, "crashed")
    if command != "migrate":
        shutil.copytree(path.parent, path.parent.with_name("crashed.bak"))
    if command == "undo":
        doctor("fix", code=0)
    with monkeypatch.context() as patch:
        disk = Disk(home, patch)
        doctor(command, code=0)
    return disk


def is_live_log(path, home):
    return path.suffix == ".zstd" and path.is_relative_to(absolute(home) / "sessions")


@pytest.mark.parametrize("command", ["fix", "migrate", "undo"])
def test_a_file_is_synced_before_it_gets_its_name_and_its_folder_afterwards(command, home, monkeypatch):
    disk = watch(command, home, monkeypatch)
    assert any(is_live_log(call.path, home) for _, call in disk.placed())
    assert [call.path for at, call in disk.placed() if call.is_new_file and not disk.is_synced_before(at)] == []
    if not WINDOWS:  # no folder can be synced there
        assert [call.path for at, call in disk.placed() if not disk.is_folder_synced(at)] == []


@posix_only
@pytest.mark.parametrize(
    ("command", "needed"), [("fix", {"session.v3.jsonl.zstd", "record.json"}), ("migrate", {"record.json"})]
)
def test_the_backup_and_the_record_are_on_disk_before_the_log_changes(command, needed, home, monkeypatch):
    disk = watch(command, home, monkeypatch)
    (log_at,) = (at for at, call in disk.placed() if is_live_log(call.path, home))
    (record,) = (path for path in home.glob("doctor/backups/**/record.json") if ".jsonl.zstd" in path.read_text())
    on_disk = {
        call.path.name
        for at, call in disk.placed()
        if call.path.parent == record.parent and disk.is_folder_synced(at, before=log_at)
    }
    assert needed <= on_disk


# New bytes are read back


def lose_a_line(lines):
    return lines[:5] + lines[6:]


def lose_the_last_line(lines):
    return lines[:-1]


def repeat_the_last_line(lines):
    return [*lines, lines[-1]]


def alter_a_word(lines):
    """The result is a sound log of the same size."""
    return [line.replace(b"Look at the notes", b"Look at the votes") for line in lines]


@pytest.mark.parametrize("mistake", [lose_a_line, lose_the_last_line, repeat_the_last_line, alter_a_word])
@pytest.mark.parametrize("plain", [False, True], ids=["zstd", "plain"])
@pytest.mark.parametrize("command", ["fix", "migrate"])
def test_bytes_that_do_not_hold_the_new_log_are_never_written(command, plain, mistake, home, monkeypatch):
    recorded("crashed", 3).write(home, plain=plain)
    before, encode = snapshot(home), frames.encode
    monkeypatch.setattr(frames, "encode", lambda head, lines, **options: encode(head, mistake(list(lines)), **options))
    doctor(command, code=2)
    assert snapshot(home) == before


# Consent is for one rule

OPT_IN_FAULTS = {
    "orphan-result": result_of_no_call,
    "unsupported-content": block_of_a_plugin,
    "broken-record": command_done_without_run,
}


@pytest.mark.parametrize(("allowed", "other"), list(permutations(OPT_IN_FAULTS, 2)))
def test_allowing_one_lossy_cure_runs_no_other(allowed, other, home):
    session = recorded("full", 4).until(5)
    for rule in allowed, other:
        OPT_IN_FAULTS[rule](session, home, broken=True)
    session.write(home)
    report = sessiondoctor.fix(home, allow=[allowed])
    assert report.exit_code == 1
    assert other not in rules_in(report, "cured")
    assert other in rules_in(sessiondoctor.scan(home), "problems")
    assert sessiondoctor.fix(home, allow=[allowed, other]).exit_code == 0


@pytest.mark.parametrize("command", ["fix", "migrate"])
def test_allowing_a_cure_that_is_not_needed_changes_nothing(command, home):
    recorded("webp", 3).write(home)
    before = snapshot(home)
    assert "--allow rejected-image" in doctor(command, "--allow", "bad-line", code=1).stdout
    assert snapshot(home) == before
