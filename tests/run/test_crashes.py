"""Stops each writing command at every file operation in turn, as SQLite tests itself."""

import errno
import json
import os
import shutil
import signal
import subprocess
import time

import pytest

import sessiondoctor
from sessiondoctor._paths import absolute
from sessiondoctor._store import transaction
from tests.helpers.cases.registry import add_failed_turns
from tests.helpers.cases.stores import write_workspaces
from tests.helpers.commands import DOCTOR, doctor
from tests.helpers.faults import FAULTS, stopped_homes
from tests.helpers.homes import change_sidebar, go_on, write_cache
from tests.helpers.logs import KEY, Session, export, line, pack, recorded, snapshot
from tests.helpers.oracle import dsh
from tests.helpers.systems import heed_ctrl_c, posix_only

_COMMANDS = {
    "fix": ["fix"],
    "migrate": ["migrate"],
    "rewind": ["rewind", "crashed"],
    "rescue": ["rescue", "crashed"],
    "undo": ["undo"],
}
_WITH_OTHER_FILES = {
    "move": ["move", "/tmp/demo", "/tmp"],
    "import": ["import", "export.zip"],
    "fix --from": ["fix", "full", "--from", "export.zip"],
    "unarchive": ["fix", "crashed", "--allow", "archived"],
}
_KEEPING = {"remove": ["remove", "crashed"], "prune": ["prune", "--older-than", "0s", "--yes"]}
_WITH_A_RANDOM_ID = ("rewind", "rescue")


def prepare(home, command):
    path = recorded("crashed", 3).until(2).write(home)
    shutil.rmtree(home / "attachments")
    write_cache(home, "crashed")
    write_workspaces(home, "crashed")
    if command in ("fix", "undo"):
        shutil.copytree(path.parent, path.parent.with_name("crashed.bak"))
    if command == "fix two":
        recorded("crashed", 3).until(2).named("other").write(home)
        record = json.loads(write_cache(home, "other").read_bytes())["record"]
        sessions = {"crashed": record, "other": record}
        (home / "storages/session_projcache.json").write_text(json.dumps({"tables": {"sessions": sessions}}))
    if command == "fix --from":
        holed = recorded("full", 3).until(5)
        del holed.events[20:30]
        holed.write(home)
        shutil.rmtree(home / "attachments")
    if command == "unarchive":
        recorded("full", 3).until(1).named("crashed").write(home)
        shutil.rmtree(home / "attachments")
        change_sidebar(home, archivedSessionIds=["crashed"])
    if command == "prune":
        doctor("migrate", home, code=0)
    original = snapshot(home)
    if command == "undo":
        doctor("fix", home, code=0)
    return original


def logs(home):
    return {name: digest for name, digest in snapshot(home).items() if name.endswith(".zstd")}


def whole_files(home):
    return {name: digest for name, digest in snapshot(home).items() if not name.endswith(".doctor.tmp")}


def wrecks(command, tmp_path, monkeypatch, faults=FAULTS):
    """Each state that the faults can leave, as the default home, with the hashes from before the command."""
    template = tmp_path / "template"
    original = prepare(template, command)
    words = (_COMMANDS | _WITH_OTHER_FILES | _KEEPING | {"fix two": ["fix"]})[command]
    for home in stopped_homes(words, template, tmp_path, faults):
        monkeypatch.setenv("DSH_HOME", str(home))
        yield home, original


@posix_only
@pytest.mark.crash_matrix
@pytest.mark.parametrize("command", _COMMANDS)
def test_nothing_is_lost_wherever_a_command_stops(command, tmp_path, monkeypatch):
    finished = tmp_path / "finished"
    prepare(finished, command)
    old = logs(finished)
    monkeypatch.setenv("DSH_HOME", str(finished))
    doctor(*_COMMANDS[command], code=0)
    new = logs(finished)
    for home, original in wrecks(command, tmp_path, monkeypatch):
        for name, digest in logs(home).items():
            if command in _WITH_A_RANDOM_ID and name not in old:
                assert sessiondoctor.scan(home / name).exit_code == 0
            else:
                assert digest in (old.get(name), new.get(name)), home
        assert f"sessions/{KEY}/crashed/session.v3.jsonl.zstd" in logs(home)
        undone = shutil.copytree(home, tmp_path / "undone")
        doctor("undo", undone, code=0)
        assert logs(undone) == {name: digest for name, digest in original.items() if name.endswith(".zstd")}, home
        doctor(*_COMMANDS[command], code=0)
        assert logs(home) == new or (command in _WITH_A_RANDOM_ID and len(logs(home)) > len(old)), home
        shutil.rmtree(undone)


@posix_only
@pytest.mark.crash_matrix
@pytest.mark.parametrize("command", _WITH_OTHER_FILES)
def test_a_stopped_change_of_logs_and_other_files_can_be_undone_or_finished(command, tmp_path, monkeypatch):
    export(tmp_path / "export.zip", recorded("full", 3).until(5))
    finished = tmp_path / "finished"
    prepare(finished, command)
    doctor(*_WITH_OTHER_FILES[command], "--home", finished, code=0)
    for home, original in wrecks(command, tmp_path, monkeypatch):
        assert set(logs(home).values()) <= {*original.values(), *logs(finished).values()}, home
        undone = shutil.copytree(home, tmp_path / "undone")
        doctor("undo", undone, code=0)
        assert whole_files(undone) == original, home
        doctor(*_WITH_OTHER_FILES[command], code=0)
        assert whole_files(home) == snapshot(finished), home
        shutil.rmtree(undone)


@posix_only
@pytest.mark.crash_matrix
def test_a_stopped_remove_can_be_undone(tmp_path, monkeypatch):
    for home, original in wrecks("remove", tmp_path, monkeypatch):
        doctor("undo", code=0)
        assert whole_files(home) == original, home


@posix_only
@pytest.mark.crash_matrix
def test_a_stopped_prune_keeps_the_newest_log_and_can_be_finished(tmp_path, monkeypatch):
    newest = f"sessions/{KEY}/crashed/session.v4.jsonl.zstd"
    for home, original in wrecks("prune", tmp_path, monkeypatch):
        assert logs(home)[newest] == original[newest], home
        doctor(*_KEEPING["prune"], code=0)
        assert logs(home) == {newest: original[newest]}, home


@pytest.mark.oracle
def test_dsh_lists_and_loads_every_state_that_a_kill_can_leave(tmp_path, monkeypatch):
    merged = tmp_path / "merged"
    for command in _COMMANDS:
        (tmp_path / command).mkdir()
        for home, _ in wrecks(command, tmp_path / command, monkeypatch, ["kill"]):
            # One dsh start for all: each folder goes, leftovers and all, under an id of its own.
            for folder in (folder for folder in home.glob("sessions/*/*") if folder.suffix != ".bak"):
                name = f"{command}-{home.name}-{folder.name}"
                for path in shutil.copytree(folder, merged / "sessions" / KEY / name).glob("*.zstd"):
                    path.write_bytes(b"".join(Session.read(path).named(name).frames()))
    for release in 3, 4:
        ids = sorted(
            f.name
            for f in merged.glob("sessions/*/*")
            if f".v{release}." in max(map(str, f.glob("*.zstd")), default="")
        )
        answers = dsh.ask("load", release, merged, ids)
        assert dsh.errors(answers) == {} and answers[None]["listed"] >= len(ids) > 0


def test_an_append_before_the_rename_stops_the_fix(home, monkeypatch):
    session = recorded("crashed", 0)
    path, late = (
        session.write(home),
        pack(line({"type": "session/end-seed", "seq": session.events[-1]["seq"] + 1, "time": 1, "data": {}})),
    )
    wanted, real = path.read_bytes() + late, os.utime
    with monkeypatch.context() as patch:
        patch.setattr(os, "utime", lambda *args, **times: (path.write_bytes(wanted), real(*args, **times)))
        assert "quit dsh" in doctor("fix", code=3).stdout
    assert path.read_bytes() == wanted
    assert "Nothing to undo" in doctor("undo", code=0).stdout


@pytest.mark.parametrize("moment", ["at the rename", "afterwards"])
def test_the_next_fix_keeps_both_the_repair_and_turns_with_stale_seqs(moment, home, monkeypatch):
    session = recorded("crashed", 0)
    path, known, real = absolute(session.write(home)), len(session.events), os.replace
    stale = pack(b"".join(map(line, add_failed_turns(session, 1, "later").events[known:])))

    def append():
        with path.open("ab") as file:
            file.write(stale)

    with monkeypatch.context() as patch:
        if moment == "at the rename":
            patch.setattr(os, "replace", lambda old, new: (new == path and append(), real(old, new)))
        doctor("fix", code=3 if moment == "at the rename" else 0)
    if moment == "afterwards":
        append()
    doctor("fix", code=0)
    said = Session.read(path).said()
    assert said[-1] == "Go on 5" and sum("was interrupted" in text for text in said) == 2


def many(home, number):
    session = recorded("crashed", 3)
    for nth in range(number):
        session.named(f"s{nth}").write(home)
    return snapshot(home)


def test_two_doctors_at_once_take_turns(home):
    before = many(home, 60)
    doctors = [subprocess.Popen([*DOCTOR, "fix"], stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [each.wait(timeout=120) for each in doctors] == [0, 0]
    assert len(list(home.glob("doctor/backups/*/*"))) == 60
    doctor("undo", code=0), doctor("undo", code=0)
    assert snapshot(home) == before


@posix_only
@pytest.mark.parametrize("stop", [signal.SIGINT, getattr(signal, "SIGKILL", None)])
def test_workers_end_with_their_parent_and_print_no_traceback(stop, home):
    before = many(home, 400)
    running = subprocess.Popen(
        [*DOCTOR, "fix", "--jobs", "2"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=heed_ctrl_c,
    )
    while not (home / "doctor/backups/0001/0003").exists() and running.poll() is None:
        time.sleep(0.005)
    (os.killpg if stop == signal.SIGINT else os.kill)(running.pid, stop)
    _, errors = running.communicate(timeout=60)  # returns only when no worker holds the pipes
    assert (running.returncode, b"Traceback" in errors) == (130 if stop == signal.SIGINT else -9, False)
    doctor("undo", code=0)
    assert logs(home).items() == {name: digest for name, digest in before.items() if name.endswith(".zstd")}.items()


def test_fix_never_says_that_nothing_was_changed_after_a_write(home, monkeypatch):
    """The cache is reset, and then the log cannot be replaced."""
    path, real = absolute(recorded("crashed", 3).write(home)), os.replace

    def failing_for_the_log(old, new):
        if new == path:
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        real(old, new)

    write_cache(home, "crashed")
    monkeypatch.setattr(os, "replace", failing_for_the_log)
    output = doctor("fix", code=2).stdout
    assert "Nothing was changed" not in output and "had changed some files" in output


@posix_only
def test_a_stopped_batch_leaves_no_new_log_beside_a_stale_shared_cache(tmp_path, monkeypatch):
    cache = "storages/session_projcache.json"
    for home, original in wrecks("fix two", tmp_path, monkeypatch, ["kill"]):
        assert logs(home).items() <= original.items() or snapshot(home)[cache] != original[cache]
        doctor("fix", code=0)
        for _ in range(2):
            doctor("undo", code=0)
        assert logs(home).items() <= original.items() and snapshot(home)[cache] == original[cache]


def test_migrate_stops_if_an_old_dsh_appends_before_the_new_log_appears(home, monkeypatch):
    path, real = recorded("full", 0).until(2).write(home), transaction._perform_all
    monkeypatch.setattr(transaction, "_perform_all", lambda *arguments: go_on(path) or real(*arguments))
    doctor("migrate", code=3)
    assert not list(home.glob("sessions/*/*/*.v4.*"))
