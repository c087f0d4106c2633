"""The rest of a home: its profiles, its other stores, its neighbours, and what `info` says of them."""

import hashlib
import json
import os
import re
import shutil
import sys

import pytest

import sessiondoctor
from tests.helpers.cases.stores import ask_for_plain_logs, write_workspaces
from tests.helpers.commands import doctor, rules_in
from tests.helpers.homes import sessions_in, sidebar, write_cache, written
from tests.helpers.logs import Session, pack, recorded, snapshot
from tests.helpers.systems import symlink

TOOLS = "@deepseek-ai/dsh-tools"


def write_package(folder, **members):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "package.json").write_text(json.dumps(members))


def write_profile(home, where_tools_lie, **members_of_tools):
    modules = home / "profiles/web/node_modules"
    write_package(modules.parent, dependencies={"dsh-theme": "1", "dsh-browser": "1"})
    write_package(modules / "dsh-theme", peerDependencies={TOOLS: "*"})
    write_package(modules / "dsh-browser", dependencies={"helper": "1"})
    write_package(modules / "helper", dependencies={TOOLS: "1", "dsh-browser": "1"})
    write_package(modules / where_tools_lie / TOOLS, **members_of_tools)


@pytest.mark.parametrize("where", [".", "helper/node_modules"])
@pytest.mark.parametrize("version", [3, 4])
def test_scan_and_info_name_the_plugin_that_brings_a_second_copy(version, where, home):
    recorded("crashed", version).until(2).write(home)
    write_profile(home, where)
    for verb in "scan", "info":
        output = doctor(verb).stdout
        assert "dsh plugin --profile web remove dsh-browser" in output and "dsh-theme" not in output


def test_dshs_own_stand_in_is_no_second_copy(home):
    write_profile(home, ".", dsh={"moduleFallback": {"targets": {}}})
    assert "second copy" not in doctor("info", code=0).stdout


def test_calls_that_may_have_run_are_named_for_people_only(home):
    recorded("crashed", 3).replace_text('\\"pattern\\": \\"a\\"', '\\"command\\": \\"rm -rf build\\"').write(home)
    for form in "json", "junit", "github":
        assert "rm -rf" not in doctor("scan", "--format", form, code=1).stdout
    for verb in "scan", "fix":
        assert re.findall("May have run: .*", doctor(verb).stdout) == ['May have run: grep {"command": "rm -rf build"}']


def test_info_tells_formats_backups_the_version_and_other_homes(home, tmp_path):
    recorded("crashed", 3).write(home)
    recorded("full", 0).write(home)
    doctor("migrate", "full", code=0)
    recorded("full", 4).write(tmp_path / "user/.dsh-community")
    (tmp_path / "user/.dsh-empty/sessions").mkdir(parents=True)
    write_package(home / "profiles/node_modules/@deepseek-ai/dsh", version="0.1.5-rc.1")
    before = snapshot(tmp_path, without=())
    info = json.loads(doctor("info", "--format", "json", code=0).stdout)["info"]
    assert [(use["format"], use["sessions"], use["bytes"] > 0) for use in info["formats"]] == [
        (0, 0, 1),
        (3, 1, 1),
        (4, 1, 1),
    ]
    assert (info["runs"], info["dsh"][-1]["version"]) == (1, "0.1.5-rc.1")
    assert info["other_homes"] == [{"home": str(tmp_path / "user/.dsh-community"), "sessions": 1}]
    assert "0.1.5-rc.1" in doctor("info", code=0).stdout
    assert snapshot(tmp_path, without=()) == before


def test_a_desktop_apps_home_is_mentioned_by_scan(home, tmp_path):
    data = {"win32": "AppData/Roaming", "darwin": "Library/Application Support"}.get(sys.platform, ".config")
    recorded("full", 4).write(tmp_path / "user" / data / "dsh-desktop/harness")
    assert "dsh-desktop" in doctor("scan", code=2).stderr
    recorded("full", 4).write(home)
    assert "dsh-desktop" in doctor("scan", code=0).stdout
    assert "dsh-desktop" not in doctor("scan", home, code=0).stdout


def test_scan_says_which_dsh_it_assumes_and_what_to_run_to_stay_on_an_old_one(home):
    session = recorded("full", 0).until(3)
    session.insert(None, {"type": "cost-meter/usage", "data": {}}).write(home)
    output = doctor("scan", code=1).stdout
    assert "assumes dsh 0.2 or newer" in output and "doctor fix --target 0" in output
    doctor("fix", "--target", 0, code=0)
    assert "is for dsh 0.1.2 or older" in doctor("scan", "--target", 0, code=0).stdout


def test_migrate_tells_the_truth_about_an_older_dsh(home):
    recorded("full", 0).write(home)
    output = doctor("migrate", code=0).stdout
    assert "no longer list" in output and "doctor migrate --to 3" in output


@pytest.mark.parametrize("has_routes", [True, False])
def test_logs_beside_the_sqlite_store_are_left_alone(has_routes, home):
    paths = [recorded("crashed", 3).named(name).write(home) for name in ("taken", "never-opened")]
    before = [path.read_bytes() for path in paths]
    (home / "sessions/.segments").mkdir()
    (home / "sessions/.segments/sessions.sqlite").touch()
    if has_routes:
        (home / f"sessions/.segments/{hashlib.sha256(b'taken').hexdigest()}.json").touch()
    for words in ["scan"], ["migrate", "taken"], ["fix", "--allow", "all"]:
        assert "SQLite store, which the doctor does not read" in doctor(*words, code=2).stdout
    assert [path.read_bytes() == old for path, old in zip(paths, before, strict=True)] == [True, not has_routes]
    assert "SQLite" in doctor("info", code=0).stdout


def test_a_home_with_only_the_sqlite_store_of_0_1_1(home):
    home.mkdir()
    (home / "mine.db").write_bytes(b"SQLite format 3\0".ljust(68, b"\0") + b"DSHP")
    assert "SQLite" in doctor("scan", code=2).stderr


@pytest.mark.parametrize("root", [None, "!!js dshHomePath('sessions')", "/somewhere/else"])
def test_a_mixed_store_is_compressed_unless_a_profile_says_otherwise(root, home):
    recorded("full", 3).write(home)
    for name in "one", "two":
        recorded("full", 3).named(name).write(home, plain=True)
    if root:
        ask_for_plain_logs(home, root)
    doctor("fix", "--allow", "all", code=0)
    suffixes = [path.suffix for path in home.glob("sessions/*/*/session*") if path.suffix in (".zstd", ".jsonl")]
    assert suffixes == [".jsonl" if root and "dshHome" in root else ".zstd"] * 3


def test_both_ways_of_a_conflict_are_kept(home):
    written("a_copy_went_its_own_way.v3", home)
    doctor("fix", code=0)
    logs = (Session.read(path) for path in home.glob("sessions/*/*/session.v3.jsonl.zstd"))
    assert sorted(log.said()[-1] for log in logs) == ["Said on the desktop.", "Said on the laptop."]


def test_the_log_that_an_upgrade_cut_short_is_converted_again(home):
    older = written("an_upgrade_dropped_the_tail.v0", home)
    before = older.read_bytes()
    doctor("fix", code=0)
    newer = sessions_in(home)[older.parent.name]
    assert (newer.version, newer.said()[-1], older.read_bytes()) == (4, "Third time lucky.", before)


def test_a_session_in_two_workspaces_stays_under_its_own(home):
    name = written("one_session_in_two_workspaces.v3", home).parent.name
    doctor("fix", code=0)
    assert sidebar(home) == {"/": [], os.path.realpath("/tmp/demo"): [name]}


def test_a_repaired_header_puts_the_session_back_into_the_sidebar(home):
    session = recorded("full", 4).until(3)
    session.write(home, pack(session.text()))
    write_workspaces(home)
    before = snapshot(home)
    assert rules_in(sessiondoctor.scan()) == {"header-frame"}
    assert rules_in(sessiondoctor.fix()) == set()
    assert sidebar(home)[os.path.realpath("/tmp/demo")] == ["full"]
    doctor("undo", code=0)
    assert snapshot(home) == before


@pytest.mark.parametrize("is_linked", [True, False])
def test_the_cache_of_a_store_that_lies_elsewhere_is_found_through_dsh_home(is_linked, home, tmp_path):
    recorded("crashed", 3).write(tmp_path / "disk")
    root = shutil.move(tmp_path / "disk/sessions", tmp_path / "logs")
    cache = write_cache(home, "crashed")
    if is_linked:
        symlink(home / "sessions", root)
    assert "Warning" not in doctor("fix", root, code=0).stdout
    assert {row["seq"] for row in json.loads(cache.read_bytes())["record"]["rows"].values()} == {-1}


def test_a_store_whose_cache_cannot_be_found_gets_a_warning(tmp_path):
    recorded("crashed", 3).write(tmp_path / "disk")
    assert (
        "cannot reset its cache"
        in doctor("fix", shutil.move(tmp_path / "disk/sessions", tmp_path / "logs"), code=0).stdout
    )
