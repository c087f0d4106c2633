"""Stores that the doctor may not write, and stores that belong to someone else."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.helpers.cases.stores import write_workspaces
from tests.helpers.commands import doctor
from tests.helpers.homes import write_cache
from tests.helpers.logs import recorded, snapshot
from tests.helpers.systems import WINDOWS, posix_only

pytestmark = posix_only
NOBODY = 65534


@pytest.fixture
def theirs():
    """A home of an ordinary user, in a folder that they can reach."""
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        recorded("crashed", 0).write(home)
        write_cache(home, "crashed")
        write_workspaces(home, "crashed")
        warm = shutil.copytree(home, "warm")  # that user may not be able to read Python's own files
        doctor("fix", warm), doctor("migrate", warm), doctor("undo", warm)
        for path in [home, *home.rglob("*")] if os.geteuid() == 0 else ():
            os.chown(path, NOBODY, NOBODY)
        yield home


def as_the_owner(*words):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    code = 99
    try:
        if os.geteuid() == 0:
            os.setgid(NOBODY), os.setuid(NOBODY)
        code = doctor(*words).exit_code
    finally:
        os._exit(code)


def test_a_read_only_store_can_be_scanned_and_stays_as_it_is(theirs):
    for folder in [theirs, *filter(Path.is_dir, theirs.rglob("*"))]:
        folder.chmod(0o500)
    before = snapshot(theirs, without=())
    assert [as_the_owner(verb, theirs) for verb in ("scan", "fix", "migrate")] == [1, 2, 2]
    assert snapshot(theirs, without=()) == before


@pytest.mark.parametrize("part", ["full", "full/session.v3.jsonl.zstd"])
def test_an_unreadable_log_is_never_called_healthy_and_stops_no_other(part, theirs):
    recorded("full", 3).write(theirs)
    next(theirs.glob(f"sessions/*/{part}")).chmod(0)
    assert as_the_owner("fix", theirs) == 2
    assert as_the_owner("scan", next(theirs.glob("sessions/*/crashed"))) == 0


@pytest.mark.skipif(WINDOWS or os.geteuid() != 0, reason="needs root")
def test_all_that_root_writes_belongs_to_the_stores_owner(theirs):
    folder = next(theirs.glob("sessions/*/crashed"))
    for words in ["fix", theirs], ["migrate", theirs], ["rewind", folder]:
        doctor(*words, code=0)
    assert {(path.stat().st_uid, path.stat().st_gid) for path in theirs.rglob("*")} == {(NOBODY, NOBODY)}
    assert as_the_owner("undo", theirs) == 0
