"""`remove`, and archived sessions."""

import json

import pytest

from tests.helpers.cases.stores import write_workspaces
from tests.helpers.commands import doctor
from tests.helpers.homes import change_sidebar, held, sessions_in, short, sidebar, sidebar_document
from tests.helpers.logs import family, recorded


@pytest.mark.parametrize("dsh_rewrites_the_list", [False, True])
def test_remove_takes_the_subagents_and_leaves_the_fork_and_undo_brings_all_back(dsh_rewrites_the_list, home):
    fork = short("fork")
    fork.header["parentSession"] = "delegating"
    for session in *family(3), fork:
        session.write(home)
    write_workspaces(home, "delegating", "fork")
    change_sidebar(home, pinnedSessionIds=["delegating"])
    before, listed = sessions_in(home).keys(), sidebar(home)
    assert "Set aside 3 sessions" in doctor("remove", "delegating", code=0).stdout
    assert set(sessions_in(home)) == {"fork"} and "delegating" not in json.dumps(sidebar_document(home))
    assert "0001: delegating" in doctor("undo", "--list", code=0).stdout
    if dsh_rewrites_the_list:
        change_sidebar(home, title="Renamed")
    doctor("undo", "delegating", code=0)
    assert (sessions_in(home).keys(), sidebar(home)) == (before, listed)
    assert sidebar_document(home)["global"]["pinnedSessionIds"] == ["delegating"]


def test_remove_takes_a_session_that_cannot_be_read_but_never_a_whole_store(home):
    short("sound").write(home)
    log = short("broken").write(home, b"\0" * 100)
    for target in home, log.parents[1]:
        assert "is not one session" in doctor("remove", target, code=2).stderr
    doctor("remove", "broken", code=0)
    doctor("scan", code=0)


def test_undo_names_a_removed_session_by_the_title_in_its_log(home):
    recorded("full", 4).write(home)
    doctor("remove", "full", code=0)
    assert '"Look at the notes"' in doctor("undo", code=0).stdout


def test_an_archived_session_is_marked_and_can_be_shown_again(home):
    for name in "hidden", "other":
        short(name).write(home)
    write_workspaces(home, "hidden", "other")
    change_sidebar(home, archivedSessionIds=["hidden", "other"])
    assert "archived" not in doctor("scan", code=0).stdout.replace(str(home), "")
    assert "is archived" in doctor("scan", "hidden", code=0).stdout and "is archived" in doctor("scan", "-v").stdout
    assert doctor("list", code=0).stdout.count("[archived]") == 2
    doctor("fix", "--allow", "all", code=0)
    doctor("fix", "hidden", "--allow", "archived", code=0)
    assert sidebar_document(home)["global"]["archivedSessionIds"] == ["other"]
    change_sidebar(home, title="Renamed")
    doctor("undo", code=0)
    assert set(sidebar_document(home)["global"]["archivedSessionIds"]) == {"hidden", "other"}


def test_list_counts_the_subagents_whose_parent_is_gone(home):
    for session in *family(3)[1:], short("real"):
        session.write(home)
    output = doctor("list", code=0).stdout
    assert "+ 2 subagents whose parent is gone" in output and len(output.splitlines()) == 4
    assert "whose parent" not in doctor("list", "-v", code=0).stdout


def test_a_session_that_could_not_be_removed_stays_in_the_sidebar(home):
    log = short("s").write(home)
    write_workspaces(home, "s")
    before = sidebar(home)
    with held(log.parent):
        doctor("remove", "s", code=3)
    assert sidebar(home) == before


def test_a_subagent_that_is_named_with_its_parent_is_removed_once(home):
    for session in (sessions := family(3)):
        session.write(home)
    doctor("remove", *(session.id for session in reversed(sessions)), code=0)
    assert sessions_in(home) == {}


def test_remove_takes_the_subagents_of_subagents(home):
    parent, child, _ = family(3)
    grandchild = child.copy().named("grandchild")
    grandchild.header |= {"parentSession": child.id, "delegationDepth": 2}
    for session in parent, child, grandchild:
        session.write(home)
    doctor("remove", parent.id, code=0)
    assert sessions_in(home) == {}


def test_remove_does_not_work_outside_a_home(tmp_path):
    (loose := tmp_path / "loose.jsonl").write_bytes(short("s").text())
    assert "sessions of a dsh home" in doctor("remove", loose, code=2).stderr
