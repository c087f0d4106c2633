"""The real dsh and its web client judge moved and imported sessions, and mended homes."""

import re

import pytest

from tests.helpers.cases.registry import queued
from tests.helpers.commands import doctor
from tests.helpers.homes import project, sessions_in, sidebar_document, write_at, write_sidebar, written
from tests.helpers.imports import diverged_family, old_home
from tests.helpers.logs import VERSIONS, Session, export, recorded
from tests.helpers.oracle import dsh, web

pytestmark = pytest.mark.oracle

RUN_A_SHELL = {
    "steps": [
        {"say": "Where?", "replies": [{"calls": [{"name": "bash", "args": {"command": "pwd", "description": "look"}}]}]}
    ]
}


@pytest.mark.parametrize("version", VERSIONS)
def test_dsh_runs_tools_again_after_a_move(version, home, tmp_path):
    write_at(recorded("full", version), home, "/gone/shop")
    write_at(recorded("fork", version), home, "C:\\code\\shop")
    probes = dict.fromkeys(("full", "fork"), RUN_A_SHELL)
    assert set(dsh.errors(dsh.ask("continue", version, home, probes=probes))) >= {"full", "fork"}
    for old in "/gone/shop", "c:/code/shop":
        doctor("move", old, project(tmp_path), code=0)
    for release in {version, 4}:
        assert dsh.errors(dsh.ask("continue", release, home, probes=probes)) == {}


@pytest.mark.parametrize("version", [3, 4])
def test_moved_and_imported_sessions_are_listed_drawn_and_answered(version, home, tmp_path):
    ours = recorded("full", version)
    doctor("import", export(tmp_path / "ours.zip", ours), "--workspace", "/gone/shop", code=0)
    write_sidebar(home, {"/gone/shop": ["full"]})
    doctor("move", "/gone/shop", project(tmp_path, "shop"), code=0)
    theirs = recorded("full", version).replace_text("A dot.", "A spot.")
    sessions = [theirs, recorded("delegating", version), recorded("subagent", version)]
    doctor("import", export(tmp_path / "theirs.zip", *sessions), "--workspace", project(tmp_path, "gift"), code=0)
    ids = [name for name in dsh.session_ids(home) if name.startswith(("full", "delegating"))]
    chats = web.look(version, home, ids, say="Are you there?").values()
    assert [(chat.workspace, chat.title, chat.images, bool(chat.answer), chat.trouble) for chat in chats] == [
        ("gift", "Look at the notes", 0, True, []),
        ("shop", "Look at the notes", 1, True, []),
        # 0.1.5 lists any fork under its folder's name until it has been opened.
        ("gift", "Imported: Look at the notes" if version == 4 else "gift", 1, True, []),
    ]


@pytest.mark.parametrize("name", ["list_with_a_byte_order_mark", "one_session_in_two_workspaces", "list_of_zeros"])
def test_the_web_app_starts_only_once_its_list_is_mended(name, home):
    session_id = written(f"{name}.v3", home).parent.name
    with pytest.raises(RuntimeError):
        web.look(3, home)
    doctor("fix", "--allow", "all", code=0)
    assert web.look(3, home)[session_id].workspace == "demo"


def test_what_migrate_says_of_an_older_dsh_is_true(home):
    recorded("full", 0).write(home)
    doctor("migrate", code=0)
    assert [dsh.ask("load", release, home, [])[None]["listed"] for release in (0, 3)] == [1, 0]
    doctor("undo", code=0)
    doctor("migrate", "--to", 3, code=0)
    assert dsh.errors(dsh.ask("continue", 3, home)) == {}


@pytest.mark.parametrize("version", VERSIONS)
def test_a_strangers_prompt_never_runs_and_the_advice_about_access_works(version, home, tmp_path):
    gift = recorded("full", version).until(1).insert(None, queued("A stranger's order"))
    gift.copy().named("copied-in").write(home)
    output = doctor("import", export(tmp_path / "gift.zip", gift), "--trust", code=0).stdout
    (advice,) = re.findall(r"/permission \S+", " ".join(output.split()))
    probes = {"copied-in": {}, "full": {"steps": [{"command": advice}, {"say": "continue"}]}}
    answers = dsh.ask("continue", version, home, probes=probes, keep=tmp_path / "left")
    assert dsh.errors(answers) == {}
    assert [answers[name]["prompts_run"] for name in probes] == [["A stranger's order", "continue"], ["continue"]]
    assert sessions_in(tmp_path / "left")["full"].of("sandbox/mode")[-1]["data"]["mode"] == "workspace-write"


@pytest.mark.parametrize("version", VERSIONS)
def test_dsh_opens_a_second_copy_and_the_second_copy_of_its_subagent(version, home, tmp_path):
    namesake = recorded("subagent", version).replace_text("Count the lines", "Count the words")
    diverged_family(version, home, tmp_path / "other", namesake)
    doctor("import", tmp_path / "other", code=0)
    assert len(dsh.session_ids(home)) == 4
    assert dsh.errors(dsh.ask("continue", 4, home, keep=tmp_path / "left")) == {}
    (copy,) = (session for name, session in sessions_in(tmp_path / "left").items() if "delegating-imported" in name)
    own = copy.events[copy.index(copy.of("session/end-seed", inherited=True)[-1]) :]
    (entry,) = Session(copy.header, own).of("subagent/catalog")
    assert "-imported-" in entry["data"]["childId"] and entry["data"]["mode"] != "unknown"


@pytest.mark.parametrize("version", [3, 4])
def test_a_new_home_shows_the_old_sidebars_name_and_hides_what_was_archived(version, home, tmp_path):
    recorded("full", version).until(1).named("was-here").write(home)
    doctor("import", old_home(tmp_path / "old", version), code=0)
    chats = web.look(version, home, ["was-here", "plain", "archived"], keep=tmp_path / "left")
    assert [chat.workspace for chat in chats.values()] == ["My shop", "My shop", None]
    if version == 4:  # the first that can pin
        assert sidebar_document(tmp_path / "left")["global"]["pinnedSessionIds"] == ["pinned"]
