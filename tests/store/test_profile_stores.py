"""A store that a profile keeps outside `sessions` belongs to the home like any other."""

import json
import shutil

import pytest

import sessiondoctor
from tests.helpers.cases.stores import write_workspaces
from tests.helpers.commands import doctor, rules_in
from tests.helpers.homes import project, set_root, sidebar, write_cache
from tests.helpers.logs import ROOT, export, recorded, snapshot


@pytest.fixture(params=["in the home", "deeper in the home", "elsewhere"])
def root(request, home, tmp_path):
    """It holds a broken session with a copy of its folder, and a sound one with an image."""
    path, setting = {
        "in the home": (home / "logs", "!!js dshHomePath('logs')"),
        "deeper in the home": (home / "data/logs", '!!js dshHomePath("data", "logs")'),
        "elsewhere": (tmp_path / "disk/logs", json.dumps(str(tmp_path / "disk/logs"))),
    }[request.param]
    folder = recorded("crashed", 3).write(home).parent
    shutil.copytree(folder, folder.with_name("crashed.bak"))
    recorded("full", 3).until(5).write(home)
    write_cache(home, "crashed"), write_workspaces(home, "crashed", "full")
    path.parent.mkdir(exist_ok=True)
    set_root(home / "profiles/web", setting)
    return (home / "sessions").rename(path)


def test_every_way_to_name_it_finds_its_home(root, home):
    for paths in [], [home], [root], ["crashed", "full"]:
        report = sessiondoctor.scan(*paths)
        assert {session.home for session in report.sessions} == {str(home)}
        assert rules_in(report, "problems") == {"dangling-call", "copied-folder"}
    assert json.loads(doctor("info", "--format", "json").stdout)["info"]["formats"][0]["sessions"] == 3


def test_every_command_works_on_it_and_can_be_undone(root, home, tmp_path):
    gift, new = export(tmp_path / "gift.zip", recorded("fork", 4)), project(tmp_path)
    before = snapshot(tmp_path)
    commands = [["fix"], ["migrate"], ["import", gift], ["rescue", "crashed"], ["move", "/tmp/demo", new]]
    for words in commands:
        doctor(*words, code=0)
    cache = json.loads((home / "storages/session_projcache/sessions/crashed.json").read_bytes())
    assert {row["seq"] for row in cache["record"]["rows"].values()} == {-1}
    assert len(sidebar(home)[new]) == len(list(root.glob("*/*"))) == 4 and not (home / "sessions").exists()
    doctor("scan", code=0)
    for _ in commands:
        doctor("undo", code=0)
    assert snapshot(tmp_path) == before


def test_the_usual_store_is_checked_beside_it_and_a_broken_list_is_reported_once(root, home):
    recorded("webp", 3).write(home)
    (home / "storages/workspace.json").write_bytes(bytes(9))
    found = [problem.rule for session in sessiondoctor.scan().sessions for problem in session.problems]
    assert sorted(found) == ["broken-workspace-list", "copied-folder", "dangling-call", "rejected-image"]


def test_the_homes_own_patch_decides_where_a_new_session_goes(home, tmp_path):
    set_root(home / "profiles/web", "!!js dshHomePath('of-the-profile')")
    set_root(home, "!!js dshHomePath('of-the-home')")
    doctor("import", export(tmp_path / "gift.zip", recorded("fork", 4)), code=0)
    assert [path.parts[-3] for path in home.glob("*/*/fork")] == ["of-the-home"]


def test_a_record_leads_only_into_a_store_that_the_home_names(home, tmp_path):
    recorded("crashed", 3).write(home)
    root = (home / "sessions").rename(tmp_path / "logs")
    set_root(home, json.dumps(str(root)))
    doctor("fix", code=0)
    fixed, record = snapshot(root), home / "doctor/backups/0001/0001/record.json"
    text = record.read_text()
    record.write_text(text.replace('"logs/', '"other/'))
    assert "outside the store" in doctor("undo", code=2).stderr
    record.write_text(text)
    (home / "cordis.patch.yml").unlink()
    assert "no longer a store" in doctor("undo", code=2).stderr
    assert snapshot(root) == fixed


def test_only_such_a_store_needs_version_2(root, home):
    doctor("fix", code=0)
    versions = {json.loads(path.read_bytes())["version"] for path in home.glob("doctor/backups/*/*/record.json")}
    assert versions == {1 if root.parent == home else 2}


def test_a_run_that_was_recorded_beside_the_store_can_still_be_undone(home, tmp_path):
    log = recorded("crashed", 3).write(tmp_path / "disk")
    original, root = log.read_bytes(), (tmp_path / "disk/sessions").rename(tmp_path / "disk/logs")
    doctor("fix", root, code=0)
    set_root(home, json.dumps(str(root)))
    doctor("undo", root, code=0)
    assert [path.read_bytes() for path in root.glob("*/*/*.zstd")] == [original]


def test_runs_recorded_in_version_2_can_be_undone(home):
    """The fixture was written by the first release with that version. Never record it again."""
    shutil.copytree(ROOT / "fixtures/records-v2/home", home)
    for _ in range(2):
        assert sessiondoctor.undo().sessions
    assert snapshot(home) == json.loads((ROOT / "fixtures/records-v2/before.json").read_text())
