"""Every verb sees every store of a home, and says which it cannot see."""

import json
import shutil

import pytest

import sessiondoctor
from sessiondoctor._store.inventory import Inventory
from tests.helpers.commands import doctor, rules_in
from tests.helpers.homes import image_of, pictured, project, set_root, short, write_in
from tests.helpers.logs import Session, export, recorded, snapshot
from tests.helpers.systems import symlink
from tests.helpers.unseen_stores import (
    ALL_UNSEEN,
    UNREADABLE_STORES,
    UNSEEN_STORES,
    a_missing_disk,
    a_relative_root,
    refuse_to_list,
)


@pytest.mark.parametrize("hide", ALL_UNSEEN)
def test_info_names_what_is_out_of_reach(hide, home, monkeypatch):
    short("seen").write(home)
    assert json.loads(doctor("info", "--format", "json").stdout)["info"]["out_of_reach"] == []
    hide(home, monkeypatch)
    assert doctor("info", code=0).stdout.count("Out of reach") == 1


@pytest.mark.parametrize("verb", ["scan", "fix", "migrate"])
@pytest.mark.parametrize("hide", UNSEEN_STORES)
def test_a_store_that_is_out_of_reach_gets_a_note(hide, verb, home, monkeypatch):
    short("seen").write(home)
    hide(home, monkeypatch)
    for paths in [], [home]:
        assert "store-out-of-reach" in doctor(verb, *paths, code=0).stdout
    assert "store-out-of-reach" not in doctor(verb, "seen", code=0).stdout


@pytest.mark.parametrize("hide", UNREADABLE_STORES)
def test_a_store_that_cannot_be_read_is_an_error_and_stops_no_other(hide, home, monkeypatch):
    short("seen").write(home)
    hide(home, monkeypatch)
    report = sessiondoctor.scan()
    assert report.exit_code == 2 and [session.id for session in report.sessions] == [None, "seen"]


def test_move_and_import_name_a_store_that_they_left_out(home, tmp_path):
    short("seen").write(home)
    a_relative_root(home, None)
    assert rules_in(sessiondoctor.move("/tmp/demo", project(tmp_path))) == {"store-out-of-reach"}
    assert "store-out-of-reach" in rules_in(sessiondoctor.import_sessions(home, home=tmp_path / "new"))


def test_an_error_about_missing_sessions_names_the_store_that_may_have_them(home):
    a_missing_disk(home, None)
    for words in ["scan"], ["scan", home], ["remove", "some-id"]:
        assert "may not be mounted" in doctor(*words, code=2).stderr


def test_a_store_in_the_home_that_dsh_has_not_made_yet_is_empty(home):
    short("seen").write(home)
    set_root(home / "profiles/web", "!!js dshHomePath('data', 'logs')")
    assert rules_in(sessiondoctor.scan()) == set()


def test_a_store_whose_last_session_was_removed_is_empty(home, tmp_path):
    short("seen").write(home)
    write_in(short("last"), root := tmp_path / "disk/logs")
    set_root(home / "profiles/work", root)
    doctor("remove", "last", code=0)
    assert rules_in(sessiondoctor.scan()) == set()


def test_a_store_with_two_spellings_is_read_once(home, tmp_path):
    short("seen").write(home)
    symlink(tmp_path / "alias", home / "sessions")
    set_root(home / "profiles/web", tmp_path / "alias")
    assert len(sessiondoctor.list_sessions().sessions) == 1


@pytest.mark.parametrize("is_a_whole_home", [False, True])
def test_every_verb_works_on_the_store_of_an_agent_and_plain_undo_takes_it_back(is_a_whole_home, home, tmp_path):
    short("own", 3).write(home)
    agent, crashed = home / "agents/a1", recorded("crashed", 3)
    log = crashed.write(agent) if is_a_whole_home else write_in(crashed, agent / "sessions")
    before, new = snapshot(home), project(tmp_path)
    assert rules_in(sessiondoctor.scan(), "problems") == {"dangling-call"}
    doctor("migrate", "own", code=0)
    doctor("fix", code=0)
    doctor("undo", code=0)
    assert Session.read(log).text() == crashed.text() and list(home.glob("sessions/*/own/session.v4*"))
    doctor("move", "/tmp/demo", new, code=0)
    assert [session.workspace for session in sessiondoctor.list_sessions().sessions] == [new, new]
    doctor("remove", "crashed", code=0)
    while sessiondoctor.undo().sessions:
        pass
    assert snapshot(home) == before


def test_nothing_is_written_under_an_empty_mount_point(home, tmp_path):
    gift = export(tmp_path / "gift.zip", short("gift"))
    set_root(home, root := tmp_path / "disk/sessions")
    root.parent.mkdir()
    assert "create that folder" in doctor("import", gift, code=2).stdout and not root.exists()
    root.mkdir()
    doctor("import", gift, code=0)
    assert list(root.glob("*/gift"))


def test_undo_leaves_an_imported_image_that_an_unseen_store_may_cite(home, tmp_path):
    short("seen").write(home)
    shutil.rmtree(home / "attachments/v1")
    doctor("import", export(tmp_path / "gift.zip", pictured("gift")), code=0)
    a_missing_disk(home, None)
    doctor("undo", code=0)
    assert image_of(home).exists()


def test_a_workspace_that_cannot_be_listed_is_out_of_reach(home, monkeypatch):
    workspace = short("s").write(home).parents[1]
    refuse_to_list(workspace, monkeypatch)
    assert [place.path for place in Inventory(home).out_of_reach] == [workspace]


def test_a_spoilt_line_among_the_noted_stores_is_skipped(home):
    short("s").write(home)
    (home / "doctor").mkdir()
    (home / "doctor/stores").write_text('{}\n{"root": "\\u0000"}\n?')
    assert Inventory(home).roots == [home / "sessions"] and not Inventory(home).out_of_reach
