"""`import` of a backup gives back the home as it was at the last run of `backup`."""

import json
import os
import re
import shlex
import shutil

import pytest

import sessiondoctor
from tests.helpers.backups import changed, restored
from tests.helpers.cases.registry import add_reply
from tests.helpers.cases.stores import write_workspaces
from tests.helpers.commands import doctor, rules_in
from tests.helpers.homes import (
    change_sidebar,
    go_on,
    image_of,
    pictured,
    project,
    sessions_in,
    set_root,
    short,
    sidebar,
    sidebar_document,
    write_at,
    write_in,
    write_schedules,
    write_sidebar,
    zipped,
)
from tests.helpers.logs import ROOT, Session, export, family, recorded, snapshot, text_of
from tests.helpers.systems import WINDOWS


def logs_under(top):
    paths = (path for path in top.rglob("session*.jsonl.zstd") if not {"doctor", "my backup"} & set(path.parts))
    return {path.relative_to(top).as_posix(): text_of(path) for path in paths}


@pytest.fixture
def roots(home, tmp_path):
    """A home with a store of every kind. Each has a session of its own, and its own version of a shared one."""
    roots = [
        home / "sessions",
        home / "data/web",
        tmp_path / "disk/logs",
        *(home / f"agents/{n}/sessions" for n in "ab"),
    ]
    for nth, root in enumerate(roots):
        write_in(pictured(f"own-{nth}"), root)
        write_in(recorded("full", 4).until(nth % 3 + 1).named("shared"), root)
    for own_home in home, home / "agents/b":
        short("short").write(own_home)
    set_root(home / "profiles/web", "!!js dshHomePath('data', 'web')"), set_root(home / "profiles/work", roots[2])
    (tmp_path / "disk/other files").touch()
    return roots


@pytest.mark.parametrize("as_zip", [False, True])
@pytest.mark.parametrize("keeps_its_profiles", [False, True])
def test_each_session_returns_to_its_own_store(keeps_its_profiles, as_zip, roots, home, copy, tmp_path):
    changed(copy)
    wanted, source = logs_under(tmp_path), zipped(copy) if as_zip else copy
    os.rename(home / "profiles", "profiles")
    shutil.rmtree(home), shutil.rmtree(roots[2])
    if keeps_its_profiles:
        shutil.copytree("profiles", home / "profiles")
    doctor("import", source, "--dry-run", code=0)
    report = sessiondoctor.import_sessions(source, trust=as_zip)
    assert report.exit_code == 0 and logs_under(tmp_path) == wanted and image_of(home / "agents/b").exists()
    assert ("restored-store" in rules_in(report)) != keeps_its_profiles
    assert len(sessiondoctor.scan().sessions) == len(wanted) and changed(copy) == []
    assert not any(session.changes for session in sessiondoctor.import_sessions(source).sessions)
    while sessiondoctor.undo().sessions:
        pass
    assert logs_under(tmp_path) == {}


def test_a_restore_into_another_home_leaves_the_old_ones_disk_alone(roots, copy, tmp_path):
    changed(copy)
    shutil.rmtree(roots[2] / "--tmp-demo--/own-2")
    before = snapshot(roots[2])
    output = " ".join(doctor("import", copy, "--home", tmp_path / "new", code=0).stdout.split())
    assert snapshot(roots[2]) == before and list(tmp_path.glob("new/*/*/own-2")) and "restored-store" in output


def test_a_profile_that_names_another_place_now_gets_its_sessions_there(roots, copy, tmp_path):
    changed(copy)
    set_root(tmp_path / "new/profiles/work", "!!js dshHomePath('work')")
    doctor("import", copy, "--home", tmp_path / "new", code=0)
    assert {path.name for path in tmp_path.glob("new/work/*/*")} == {"own-2", "shared"}


def test_the_sessions_of_the_main_store_go_where_this_home_looks_for_them(home, copy, tmp_path):
    short("s").write(home)
    changed(copy)
    set_root(tmp_path / "new", "!!js dshHomePath('logs')")
    doctor("import", copy, "--home", tmp_path / "new", code=0)
    assert list(tmp_path.glob("new/logs/*/s"))


def test_sessions_wait_for_a_disk_that_is_not_mounted(roots, home, copy):
    changed(copy)
    os.rename("disk", "away"), os.mkdir("disk")
    assert "mount its disk" in " ".join(doctor("import", copy, code=2).stdout.split()) and os.listdir("disk") == []


@pytest.mark.parametrize("root", ["../outside", "data/../../outside", "{top}/outside", "", "\0"])
def test_the_index_of_a_backup_leads_no_write_outside_the_home(root, home, copy, tmp_path):
    write_in(short("s"), home / "web"), set_root(home, "!!js dshHomePath('web')")
    changed(copy)
    index = json.loads((copy / "doctor-backup.json").read_bytes())
    next(iter(index["stores"].values()))["root"] = root.format(top=tmp_path)
    (copy / "doctor-backup.json").write_text(json.dumps(index))
    doctor("import", copy, "--home", tmp_path / "new", code=0)
    assert list(tmp_path.glob("new/sessions/*/s")) and not (tmp_path / "outside").exists()


def test_a_session_that_has_gone_to_another_store_returns_only_there(home, copy):
    short("s").write(home)
    changed(copy)
    (home / "sessions").rename(home / "web"), set_root(home, "!!js dshHomePath('web')")
    changed(copy)
    restored(copy, home)
    assert list(logs_under(home)) == ["web/--tmp-demo--/s/session.v4.jsonl.zstd"]


def test_a_home_brings_its_agents_sessions_to_their_own_stores(home, tmp_path):
    for place in tmp_path / "old", tmp_path / "old/agents/a1":
        short(place.name).write(place)
    doctor("import", tmp_path / "old", code=0)
    assert logs_under(home) == logs_under(tmp_path / "old")


@pytest.mark.parametrize("version", [0, 3])
@pytest.mark.parametrize("how", ["undo", "undo and prune", "undo --force", "by hand"])
def test_an_undone_migration_stays_undone(how, version, home, copy):
    log = short("s", version).write(home)
    before, newer = logs_under(home), log.with_name("session.v4.jsonl.zstd")
    doctor("migrate", code=0)
    if how == "undo --force":
        go_on(newer)
    changed(copy)
    newer.unlink() if how == "by hand" else doctor("undo", "--force", code=0)
    if how == "undo and prune":
        shutil.rmtree(home / "doctor/backups")
    assert len(changed(copy, "--dry-run")) == len(changed(copy)) == 1
    restored(copy, home)
    assert logs_under(home) == before and len(list(copy.glob("sessions/*/s/*"))) == 2


def test_a_newer_generation_that_was_lost_with_its_turns_comes_back(home, copy):
    newer = short("s", 3).write(home).with_name("session.v4.jsonl.zstd")
    doctor("migrate", code=0)
    go_on(newer)
    changed(copy)
    before = logs_under(home)
    newer.unlink()
    changed(copy)
    restored(copy, home)
    assert logs_under(home) == before


@pytest.mark.parametrize("is_pruned", [False, True])
def test_an_old_generation_comes_back_if_the_home_still_had_it(is_pruned, home, copy):
    short("s", 0).write(home)
    doctor("migrate", code=0)
    changed(copy)
    doctor("prune", "--older-than", "0s" if is_pruned else "1d", "--yes", code=0)
    changed(copy)
    before = logs_under(home)
    restored(copy, home)
    assert logs_under(home) == before and len(before) == 2 - is_pruned


@pytest.mark.parametrize("verb", ["rescue", "import", "longer"])
def test_what_an_undo_took_back_stays_away(verb, home, copy, tmp_path):
    short("s").write(home)
    before = logs_under(home)
    gift = export(tmp_path / "gift.zip", add_reply(short("s")) if verb == "longer" else short("gift"))
    doctor(*(["rescue", "s"] if verb == "rescue" else ["import", gift]), code=0)
    changed(copy)
    doctor("undo", code=0)
    assert rules_in(sessiondoctor.scan(), "problems") == set()
    changed(copy)
    restored(copy, home)
    assert logs_under(home) == before


def test_a_restore_that_was_undone_can_be_made_again(home, copy):
    short("kept").write(home)
    log = short("lost").write(home)
    changed(copy)
    shutil.rmtree(log.parent)
    doctor("import", copy, code=0), doctor("undo", code=0), changed(copy)
    doctor("import", copy, code=0)
    assert log.exists()


@pytest.mark.parametrize("then", ["backup", "prune and backup", "nothing"])
def test_a_removed_session_stays_away_with_its_subagents_unless_it_is_named(then, home, copy):
    for session in *family(3), short("kept"):
        session.write(home)
    everyone = set(sessions_in(home))
    write_workspaces(home, "delegating", "kept")
    changed(copy)
    doctor("remove", "delegating", code=0)
    if "prune" in then:
        doctor("prune", "--older-than", "0s", "--yes", code=0)
        (home / "doctor/pruned-sessions").write_text("delegating\n")  # as the first release wrote it
    if "backup" in then:
        changed(copy), shutil.rmtree(home)
    assert "you had removed them: delegating." in " ".join(doctor("import", copy, code=0).stdout.split())
    assert set(sessions_in(home)) == {"kept"} and list(sidebar(home).values()) == [["kept"]]
    changed(copy)
    assert rules_in(sessiondoctor.scan()) == set()
    doctor("import", copy, "--only", "delegating", code=0)
    assert set(sessions_in(home)) == everyone
    changed(copy)
    assert set(restored(copy, home)) == everyone


def test_a_removed_session_comes_back_if_its_folder_in_the_backup_is_named(home, copy):
    log = short("s").write(home)
    changed(copy), doctor("remove", "s", code=0), changed(copy)
    doctor("import", copy / log.parent.relative_to(home), code=0)
    assert log.exists()


@pytest.mark.parametrize("back", [["undo"], ["import", "my backup", "--only", "s"]], ids=lambda words: words[0])
def test_a_session_that_was_removed_once_and_is_lost_later_is_restored(back, home, copy):
    short("kept").write(home)
    log = short("s").write(home)
    changed(copy), doctor("remove", "s", code=0), changed(copy)
    doctor(*back, code=0), changed(copy)
    shutil.rmtree(log.parent)
    changed(copy)
    assert set(restored(copy, home)) == {"kept", "s"}


def test_removing_a_session_from_one_store_does_not_keep_its_twin_away(roots, home, copy):
    changed(copy)
    doctor("remove", roots[1] / "--tmp-demo--/shared", code=0)
    shutil.rmtree(roots[0] / "--tmp-demo--/shared")
    changed(copy)
    doctor("import", copy, code=0)
    assert [bool(list(root.glob("*/shared*"))) for root in roots[:2]] == [True, False]


def schedules(home):
    return set(json.loads((home / "storages/schedule.json").read_bytes())["tables"]["tasks"])


def test_schedules_come_back_with_their_sessions(home, copy):
    logs = {name: short(name).write(home) for name in ("kept", "lost", "unwanted")}
    write_schedules(home, cancelled="kept", daily="kept", weekly="lost", yearly="unwanted")
    changed(copy)
    doctor("remove", "unwanted", code=0), shutil.rmtree(logs["lost"].parent), write_schedules(home, daily="kept")
    changed(copy)
    (home / "storages/schedule.json").write_text("{")
    changed(copy)
    write_schedules(home, new="kept")
    assert "left behind" not in doctor("import", copy, code=0).stdout and schedules(home) == {"new", "weekly"}
    doctor("undo", code=0)
    assert schedules(home) == {"new"}
    restored(copy, home)
    assert schedules(home) == {"daily", "weekly"}


@pytest.fixture
def ordered(home, tmp_path):
    """A sidebar that the user has sorted, with an empty workspace."""
    order = {
        project(tmp_path, "site"): ["c", "a", "b"],
        project(tmp_path, "empty"): [],
        project(tmp_path, "app"): ["e", "d"],
    }
    for folder, ids in order.items():
        for session_id in ids:
            write_at(short(session_id), home, folder)
    write_sidebar(home, order)
    change_sidebar(
        home, title="My name", pinnedSessionIds=["d", "a"], archivedSessionIds=["b"], defaultWorkspaceId="w2"
    )
    return order


def test_the_sidebar_comes_back_as_it_was(ordered, home, copy):
    wanted = sidebar_document(home)
    changed(copy), restored(copy, home)
    assert sidebar_document(home) == wanted


def test_lost_sessions_take_their_places_in_a_sidebar_that_has_changed_since(ordered, home, copy):
    site, _, app = ordered
    changed(copy)
    for session_id in "a", "d", "e":
        shutil.rmtree(next(home.glob(f"sessions/*/{session_id}")))
    (
        write_at(short("new"), home, site),
        write_sidebar(home, {site: ["new", "b", "c"]}),
        change_sidebar(home, title="Newer"),
    )
    changed(copy)
    for _ in range(2):
        doctor("import", copy, code=0)
        assert list(sidebar(home).items()) == [(site, ["new", "a", "b", "c"]), (app, ["e", "d"])]
        assert next(iter(sidebar_document(home)["tables"]["workspaces"].values()))["title"] == "Newer"
        shutil.rmtree(home)


@pytest.mark.parametrize("old", ["gone", r"C:\Users\me\shop"])
def test_the_output_ends_with_the_move_that_a_missing_folder_needs(old, home, copy, tmp_path):
    if old != "gone" and os.name == "nt":
        pytest.skip("a Windows path is not foreign here")
    write_at(short("s"), home, tmp_path / old if old == "gone" else old)
    changed(copy), shutil.rmtree(home)
    (command,) = re.findall(r"doctor (move .*)\n\Z", doctor("import", copy).stdout)
    doctor(*shlex.split(command.replace("NEW_FOLDER", "shop"), posix=os.name != "nt"), code=0)
    assert sessions_in(home)["s"].header["cwd"] == str(tmp_path / "shop")


def test_a_backup_of_the_first_release_is_restored_whole_and_takes_further_backups(home, copy, tmp_path):
    """The fixture was written by 55fafd1, from a home with a second store. Never record it again."""
    shutil.copytree(ROOT / "fixtures/backup-folder-1", copy)
    sessions = restored(copy, home.mkdir() or home)
    said = {"cut": recorded("full", 4).until(2), "of-a-profile": short("a"), "pictured": pictured("a", 3)}
    assert {name: session.said() for name, session in sessions.items()} == {
        name: each.said() for name, each in said.items()
    }
    assert image_of(home).exists()
    # The backup's list has the workspace /tmp/demo, for which Windows has another name.
    listed = [["pictured", "cut"], ["of-a-profile"]] if WINDOWS else [["of-a-profile", "pictured", "cut"]]
    assert list(sidebar(home).values()) == listed
    (home / "web/--tmp-demo--").mkdir(parents=True), set_root(home / "profiles/work", "!!js dshHomePath('web')")
    log = (
        next(home.glob("sessions/*/of-a-profile")).rename(home / "web/--tmp-demo--/of-a-profile")
        / "session.v4.jsonl.zstd"
    )
    go_on(log)
    changed(copy)
    wanted = logs_under(home)
    restored(copy, home)
    assert logs_under(home) == wanted and Session.read(log).said()[-1] == "Said later."


def test_a_session_that_was_pruned_and_imported_again_is_restored_once_it_is_lost(home, copy):
    short("kept").write(home)
    log = short("s").write(home)
    changed(copy), doctor("remove", "s", code=0), doctor("prune", "--older-than", "0s", "--yes", code=0)
    doctor("import", copy, "--only", "s", code=0), doctor("undo", code=0), doctor("import", copy, code=0)
    assert not log.exists()
    doctor("import", copy, "--only", "s", code=0), shutil.rmtree(log.parent), doctor("import", copy, code=0)
    assert log.exists()


def test_without_its_profile_a_store_is_not_made_under_an_empty_mount_point(home, copy, tmp_path):
    write_in(short("s"), tmp_path / "disk/logs"), set_root(home, tmp_path / "disk/logs")
    changed(copy)
    shutil.rmtree("disk/logs")
    assert "s" in restored(copy, home) and os.listdir("disk") == []


@pytest.mark.parametrize("text", ["{", "{}", '{"unit": {"version": 2}, "tables": {"tasks": {}}}'])
def test_a_restore_leaves_a_file_of_schedules_that_it_does_not_understand(text, home, copy):
    log = short("s").write(home)
    write_schedules(home, daily="s")
    changed(copy), shutil.rmtree(log.parent)
    (home / "storages/schedule.json").write_text(text)
    doctor("import", copy, code=0)
    assert (home / "storages/schedule.json").read_text() == text and log.exists()


def test_a_restore_keeps_the_homes_own_version_of_a_schedule(home, copy):
    log = short("s").write(home)
    write_schedules(home, daily="s", weekly="s")
    changed(copy), shutil.rmtree(log.parent), write_schedules(home, daily="other")
    doctor("import", copy, code=0)
    assert schedules(home) == {"daily", "weekly"} and "other" in (home / "storages/schedule.json").read_text()
