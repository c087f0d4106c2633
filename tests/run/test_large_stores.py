"""What sessions share is written once for many, and --since reads only what it must."""

import json
import os
import time

import pytest

import sessiondoctor
from benchmarks import stores
from sessiondoctor._run import writing
from sessiondoctor._store import files, lock
from tests.helpers.cases import CASES
from tests.helpers.commands import doctor
from tests.helpers.homes import sidebar
from tests.helpers.logs import recorded, snapshot

SHARED_FILES = {stores.sharing_a_cache: "session_projcache.json", stores.sharing_a_sidebar: "workspace.json"}


def writes_of(name, report):
    return [change for session in report.sessions for change in session.changes if change.path.endswith(name)]


def cached_rows(home):
    records = json.loads((home / "storages/session_projcache.json").read_bytes())["tables"]["sessions"]
    return {name: len(record["rows"]) for name, record in records.items()}


@pytest.mark.parametrize("build", SHARED_FILES)
@pytest.mark.parametrize("batch_bytes, writes", [(1 << 30, 1), (1, 6)])
def test_a_shared_file_is_written_once_a_batch_and_undone(build, batch_bytes, writes, home, monkeypatch):
    monkeypatch.setattr(writing, "_BATCH_BYTES", batch_bytes)
    build(home, 6)
    before = snapshot(home)
    report = sessiondoctor.fix()
    assert (report.exit_code, len(writes_of(SHARED_FILES[build], report))) == (0, writes)
    if build is stores.sharing_a_cache:
        assert max(cached_rows(home).values()) <= 2
    else:
        assert sum(map(len, sidebar(home).values())) == 6
    doctor("undo", code=0)
    assert snapshot(home) == before


def test_a_session_in_use_keeps_its_entry_in_the_shared_cache(home):
    stores.sharing_a_cache(home, 3)
    before = cached_rows(home)
    with lock.session_lock(next(home.glob("sessions/*/session-1"))):
        doctor("fix", code=3)
    assert [name for name, rows in cached_rows(home).items() if rows == before[name]] == ["session-1"]


def test_a_shared_file_that_was_written_is_reported_though_the_next_one_fails(home, monkeypatch):
    stores.sharing_a_cache(home, 3)
    stores.sharing_a_sidebar(home, 3)
    replace = files.replace

    def failing(path, *args):
        if path.name == "session_projcache.json":
            raise PermissionError(13, "Permission denied")
        return replace(path, *args)

    monkeypatch.setattr(files, "replace", failing)
    report = sessiondoctor.fix()
    assert report.exit_code == 2 and sum(map(len, sidebar(home).values())) == 3
    assert len(writes_of("workspace.json", report)) == 1


def test_one_session_of_a_batch_can_be_undone_alone(home):
    stores.sharing_a_cache(home, 3)
    before = snapshot(home)
    doctor("fix", code=0)
    doctor("undo", "session-1", code=0)
    assert [session.id for session in sessiondoctor.scan().sessions if session.problems] == ["session-1"]
    doctor("undo", code=0)
    assert snapshot(home) == before


def aged(folder, days):
    for path in folder.rglob("*"):
        os.utime(path, (time.time() - days * 86_400,) * 2)


def reported(*words):
    sessions = json.loads(doctor(*words, "--format", "json").stdout)["sessions"]
    return {session["id"]: {finding["rule"] for finding in session["findings"]} for session in sessions}


@pytest.mark.parametrize("command", ["scan", "list", "fix"])
def test_since_takes_only_the_sessions_that_changed(command, home):
    for name, days in ("old", 10), ("recent", 1):
        aged(recorded("crashed", 3).named(name).write(home).parent, days)
    assert list(reported(command, "--since", "1d12h")) == ["recent"]
    assert "old" not in reported(command, "--since", "1w") and "dangling-call" in reported("scan")["old"]
    assert list(reported(command, "--since", "2w")) == ["old", "recent"]
    doctor(command, "--since", "30m", code=0)


@pytest.mark.parametrize("case", [case for case in CASES if case.version == 3], ids=lambda case: case.name)
def test_what_breaks_the_whole_store_is_reported_however_old_it_is(case, home):
    def list_breakers(*words):
        sessions = json.loads(doctor("scan", "--format", "json", *words).stdout)["sessions"]
        return [finding for session in sessions for finding in session["findings"] if "list" in finding["breaks"]]

    case.write(home)
    aged(home, 10)
    assert list_breakers("--since", "1h") == list_breakers()


def test_since_says_that_it_left_sessions_out_and_refuses_a_bare_number(home):
    aged(recorded("crashed", 3).write(home).parent, 10)
    assert "were not checked" in doctor("scan", "--since", "1h", code=0).stdout
    assert "such as 30m" in doctor("scan", "--since", "7", code=2).stderr


def _make_old(*paths):
    for path in paths:
        os.utime(path, (time.time() - 10 * 86400,) * 2)


def test_since_goes_by_the_newest_generation(home):
    old = recorded("full", 3).until(2).write(home)
    doctor("migrate", code=0)
    _make_old(old)
    assert "1 session" in doctor("scan", "--since", "1h").stdout


def test_a_session_that_is_named_outright_is_checked_whatever_since_says(home, tmp_path):
    log, unnamed = (recorded("crashed", 3).named(name).write(home) for name in ("crashed", "unnamed"))
    (loose := tmp_path / "logs/session.jsonl").parent.mkdir()
    loose.write_bytes(recorded("crashed", 0).text())
    _make_old(log, unnamed, loose)
    for path in "crashed", log, log.parent, loose:
        assert "1 stuck" in doctor("scan", path, "--since", "1h", code=1).stdout
    for path in home, log.parents[1], loose.parent:
        doctor("scan", path, "--since", "1h", code=0)
    assert "1 session" in doctor("fix", home, "crashed", "--since", "1h", code=0).stdout
