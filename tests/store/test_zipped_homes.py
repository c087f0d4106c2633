"""A home in a ZIP file gives the same results as its folder."""

import os
import shutil
import tempfile
import zipfile

import pytest

import sessiondoctor
from tests.helpers.cases import CASES
from tests.helpers.commands import doctor, rules_in
from tests.helpers.homes import sessions_in, zipped
from tests.helpers.logs import KEY, export, recorded, snapshot

OF_A_STORE = {case.build: case for case in CASES if case.alone or case.rule == "split-history"}.values()


@pytest.fixture(autouse=True)
def nothing_is_left_unpacked(tmp_path_factory, monkeypatch):
    scratch = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    yield
    assert os.listdir(scratch) == []


def verdicts(path):
    return [(session.id, session.title, session.findings) for session in sessiondoctor.scan(path).sessions]


@pytest.mark.parametrize("case", OF_A_STORE, ids=lambda case: case.name)
def test_scan_finds_the_same_and_a_repaired_copy_is_cured_alike(case, tmp_path):
    case.write(folder := tmp_path / "old")
    archive = zipped(folder, by_the_finder=True)
    assert verdicts(archive) == verdicts(folder)
    report = sessiondoctor.fix(archive, allow=["all"], output="repaired.zip")
    assert {session.file for session in report.sessions} == {str(archive)}
    assert report.exit_code == sessiondoctor.fix(folder, allow=["all"]).exit_code
    shutil.unpack_archive("repaired.zip", tmp_path / "unpacked")
    assert snapshot(tmp_path / "unpacked/old/sessions") == snapshot(folder / "sessions")


def test_import_takes_the_turns_that_only_an_older_generation_or_a_conflicted_copy_has(home, tmp_path):
    old = tmp_path / "old"
    recorded("full", 3).until(1).write(old)
    doctor("migrate", old, code=0)
    recorded("full", 3).until(3).write(old)
    path = recorded("full", 4).until(1).named("synced").write(old)
    longer = recorded("full", 4).until(3).named("synced")
    path.with_name("session.v4.jsonl (conflicted copy).zstd").write_bytes(b"".join(longer.frames()))
    assert rules_in(sessiondoctor.scan(zipped(old))) == {"split-history", "conflict-copy"}
    doctor("import", zipped(old), code=0)
    assert [session.said()[-1] for session in sessions_in(home).values()] == ["Third time lucky."] * 2


def test_a_home_zipped_by_the_finder_arrives_with_its_image(home, tmp_path):
    recorded("full", 4).until(5).write(tmp_path / "old")
    doctor("import", zipped(tmp_path / "old", by_the_finder=True), code=0)
    doctor("scan", code=0)


def test_an_export_that_the_finder_has_zipped_again_arrives_with_its_image(home, tmp_path):
    with zipfile.ZipFile(export(tmp_path / "export.zip", recorded("full", 4).until(5))) as archive:
        archive.extractall(tmp_path / "again")  # on Windows, it replaces the colon in an image's name
    doctor("import", zipped(tmp_path / "again", by_the_finder=True), code=0)
    doctor("scan", code=0)


@pytest.mark.parametrize("words", [["fix"], ["migrate"], ["undo"], ["rewind"], ["move", "/tmp/demo", "/tmp", "--home"]])
def test_no_command_claims_to_have_changed_it(words, home, tmp_path):
    recorded("crashed", 3).write(tmp_path / "old")
    assert doctor(*words, zipped(tmp_path / "old"), code=2).stderr.startswith("Error: ")


def test_a_zipped_homes_session_is_rescued_into_the_users_own_home(home, tmp_path):
    recorded("crashed", 3).write(tmp_path / "old")
    doctor("rescue", zipped(tmp_path / "old"), code=0)
    assert len(sessions_in(home)) == 1
    doctor("undo", code=0)


@pytest.mark.parametrize("name", ["sessions/../../escaped", f"../sessions/{KEY}/full/session.v4.jsonl.zstd"])
def test_no_entry_is_unpacked_outside_the_temporary_folder(name, tmp_path):
    recorded("full", 4).write(tmp_path / "old")
    with zipfile.ZipFile(shutil.make_archive("old", "zip", tmp_path / "old"), "a") as archive:
        archive.writestr(name, b"rot")
    assert "leads out of it" in doctor("scan", "old.zip", code=2).stdout


def test_keys_and_settings_are_not_unpacked(tmp_path, monkeypatch):
    recorded("full", 4).write(tmp_path / "old")
    (tmp_path / "old/.credentials.yaml").write_text("key: secret")
    unpacked, real = [], os.utime
    monkeypatch.setattr(os, "utime", lambda path, times: unpacked.append(path.name) or real(path, times))
    doctor("scan", zipped(tmp_path / "old"), code=0)
    assert "session.v4.jsonl.zstd" in unpacked and ".credentials.yaml" not in unpacked
