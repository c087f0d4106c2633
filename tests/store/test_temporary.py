"""No copy of a private log stays in the temporary folder."""

import os
import signal
import subprocess
import sys
import tempfile

import pytest

from sessiondoctor._store import temporary
from tests.helpers.commands import doctor
from tests.helpers.homes import short
from tests.helpers.systems import posix_only, symlink

WAITS_WITH_A_COPY = """
import subprocess, sys
from sessiondoctor.__main__ import run
from sessiondoctor._verbs import scan
from sessiondoctor._store.scratch_home import ScratchHome

def wait(*arguments, **options):
    scratch = ScratchHome()
    child = subprocess.Popen([sys.executable, "-c", "input()"])
    print(scratch.put(scratch.root / "log", b"private"), flush=True)
    child.wait()
    scratch.remove()
    sys.exit(0)

scan.scan = wait
run()
"""


@pytest.fixture
def top(home, tmp_path, monkeypatch):
    short("s").write(home)
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def waiting_doctor(**options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen([sys.executable, "-c", WAITS_WITH_A_COPY, "scan"], **pipes, **options)
    assert os.path.exists(process.stdout.readline().strip())
    return process


@posix_only
@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM"])
def test_a_hang_up_leaves_no_copy_and_no_child(name, top):
    number = getattr(signal, name)
    with waiting_doctor(preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as process:
        process.send_signal(number)
        assert process.wait() == -number and os.listdir(top) == []
        assert process.communicate()[1] == b""  # a child that was left would complain of the end of its input


@posix_only
def test_under_nohup_it_goes_on(top):
    with waiting_doctor(preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)) as process:
        process.send_signal(signal.SIGHUP)
        process.communicate(b"\n")
    assert process.returncode == 0


def test_the_next_start_removes_what_a_killed_run_left_but_not_what_a_running_one_has(top):
    with waiting_doctor() as process:
        doctor("info", code=0)
        assert list(top.rglob("log"))
        process.kill()
    doctor("info", code=0)
    assert os.listdir(top) == []


def test_the_cleanup_removes_no_other_temporary_folder(top, tmp_path):
    for folder in top / "other", tmp_path / "linked", top / f"{temporary.FOR_DSH}starting":
        folder.mkdir()
        (folder / ("session.lock" if "starting" in folder.name else "file")).touch()
    symlink(top / f"{temporary.UNPACKED}link", tmp_path / "linked")
    before = sorted(tmp_path.rglob("*"))
    temporary.remove_leftovers()
    assert sorted(tmp_path.rglob("*")) == before


@posix_only
def test_another_users_folder_stays(top, monkeypatch):
    (left := top / f"{temporary.FOR_DSH}left/home").mkdir(parents=True)
    monkeypatch.setattr(os, "geteuid", lambda: 4321)
    temporary.remove_leftovers()
    assert left.exists()
