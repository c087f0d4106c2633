"""The refusals that stand in `open_session` and in the transaction hold for every command."""

import os
import shutil
from pathlib import Path

import pytest

from sessiondoctor._cli.main import main
from sessiondoctor._errors import DoctorError, InSqlite, InUse
from sessiondoctor._store import files
from sessiondoctor._store.steps import Remove, Rename, Write
from sessiondoctor._store.temporary import UNPACKED
from sessiondoctor._store.transaction import Transaction
from tests.helpers.commands import doctor
from tests.helpers.homes import held, take_over_by_sqlite
from tests.helpers.logs import export, recorded, snapshot
from tests.helpers.writing_verbs import CHANGING, COPYING


@pytest.fixture
def log(home, tmp_path):
    export(tmp_path / "longer.zip", recorded("crashed", 3))
    return recorded("crashed", 3).until(2).write(home)


def prepare(command):
    if command.startswith("undo"):
        doctor("fix", code=0)
    if command == "prune":
        doctor("migrate", code=0)
        shutil.rmtree(Path(os.environ["DSH_HOME"], "doctor"))
        shutil.rmtree(Path(os.environ["DSH_HOME"], "attachments"))


def test_every_command_that_writes_is_tried_here():
    writing = {name for name, command in main.commands.items() if "dry_run" in (each.name for each in command.params)}
    assert writing == {words[0] for words in (CHANGING | COPYING).values()} | {"backup"}  # which changes no session


@pytest.mark.parametrize("flags", [[], ["--dry-run"]], ids=str)
@pytest.mark.parametrize("command", CHANGING)
def test_no_command_changes_a_session_that_dsh_holds(command, flags, log, home):
    prepare(command)
    before = snapshot(home, without=["session.lock"])
    with held(log.parent):
        assert "quit dsh" in doctor(*CHANGING[command], *flags, code=3).stdout
    assert snapshot(home, without=["session.lock"]) == before
    doctor(*CHANGING[command], code=0)
    assert snapshot(home, without=["session.lock"]) != before


@pytest.mark.parametrize("command", COPYING)
def test_a_new_session_is_made_beside_one_that_dsh_holds(command, log):
    before = snapshot(log.parent)
    with held(log.parent):
        doctor(*COPYING[command], code=0)
    assert snapshot(log.parent) == before


def test_fix_moves_no_folder_that_dsh_holds(home):
    folder = recorded("full", 4).until(1).write(home).parent
    copy = shutil.copytree(folder, folder.with_name("full.bak"))
    with held(copy):
        doctor("fix", code=3)
    assert copy.exists()


READING = {"scan": ["scan"], "export": ["export", "crashed"], "fix -o": ["fix", "crashed", "-o", "copy.jsonl"]}


@pytest.mark.parametrize("command", [name for name in CHANGING | COPYING | READING if name != "prune"])
def test_no_command_uses_a_log_that_sqlite_has_taken_over(command, log, home):
    prepare(command)
    take_over_by_sqlite(home, "crashed")
    before = snapshot(home)
    assert "SQLite store" in " ".join(doctor(*(CHANGING | COPYING | READING)[command], code=2).output.split())
    assert snapshot(home) == before


def test_show_and_list_say_that_such_a_log_is_stale(log, home):
    take_over_by_sqlite(home, "crashed")
    assert "this log is stale" in " ".join(doctor("show", "crashed", code=0).stdout.split())
    assert "sqlite-store" in doctor("list", "--format", "json").stdout


STEPS = {
    "replace": lambda log: Write("log", log, b"new", files.hash_of(log)),
    "add a generation": lambda log: Write("log", log.with_name("session.v4.jsonl.zstd"), b"new"),
    "remove": lambda log: Remove(log, files.hash_of(log)),
    "rename": lambda log: Rename(log, log.with_name("session.bak")),
    "move the folder": lambda log: Rename(log.parent, log.parent.with_name("elsewhere")),
}


@pytest.mark.parametrize("step", STEPS)
def test_a_command_that_takes_no_lock_itself_is_still_kept_out(step, log, home):
    with held(log.parent), pytest.raises(InUse):
        Transaction("new").commit(home, "crashed", [STEPS[step](log)])


def test_the_transaction_refuses_a_stale_log_also_once_its_folder_is_gone(log, home):
    take_over_by_sqlite(home, "crashed")
    step = STEPS["add a generation"](log)
    for _ in range(2):
        with pytest.raises(InSqlite):
            Transaction("new").commit(home, "crashed", [step])
        shutil.rmtree(log.parent, ignore_errors=True)


def test_the_transaction_refuses_a_home_that_was_only_unpacked(tmp_path):
    log = recorded("crashed", 3).write(home := tmp_path / f"{UNPACKED}1/entries")
    with pytest.raises(DoctorError, match="in a ZIP file"):
        Transaction("new").commit(home, "crashed", [STEPS["replace"](log)])


@pytest.mark.parametrize(
    "words", [*CHANGING.values(), *COPYING.values(), ["export", "crashed", "-o", "out.zip"]], ids=str
)
def test_a_version_of_3_point_0_gives_the_same_exit_code_and_files_as_3(words, tmp_path, monkeypatch):
    def outcome(version):
        session, top = recorded("crashed", 3), tmp_path / f"with-{version}"
        session.header["version"] = version
        top.mkdir()
        monkeypatch.chdir(top)
        monkeypatch.setenv("DSH_HOME", str(top / "home"))
        export(top / "longer.zip", session)
        session.until(2).write(top / "home")
        code = doctor(*words).exit_code
        doctor("import", "home", "--home", "other", code=0)
        return code, sorted(path.name for path in top.glob("*/sessions/*/*/session*.zstd"))

    assert outcome(3.0) == outcome(3)
