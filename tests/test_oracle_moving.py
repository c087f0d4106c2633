"""The real dsh and its web client judge moved and imported sessions, and mended homes."""

import pytest

from .conftest import doctor
from .homes import project, write_at, write_sidebar
from .logs import VERSIONS, export, recorded
from .oracle import dsh, web
from .test_verdict import written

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
