"""The real dsh judges `backup`, `remove`, `prune` and a masked export."""

import json
import os
import re
import shlex
import shutil
import time

import pytest

from tests.helpers.cases.stores import write_workspaces
from tests.helpers.commands import doctor
from tests.helpers.homes import change_sidebar, project, sessions_in, short, sidebar, write_at, write_sidebar
from tests.helpers.logs import Session, family, recorded, text_of
from tests.helpers.oracle import dsh, web

pytestmark = pytest.mark.oracle


def test_a_home_that_was_backed_up_while_dsh_wrote_is_restored(home, tmp_path):
    recorded("full", 4).until(5).write(home)
    write_workspaces(home, "full", "busy")
    steps = [{"say": f"Turn {nth}", "replies": [{"text": "Done."}], "hold_ms": 60} for nth in range(40)]
    sizes = set()
    with dsh.running(4, home, [{"op": "record", "id": "busy", "steps": steps}]) as (process, _):
        while process.poll() is None and len(sizes) < 8:
            doctor("backup", tmp_path / "copy", code=0)
            sizes |= {log.stat().st_size for log in tmp_path.glob("copy/sessions/*/busy/*")}
            time.sleep(0.05)
    assert len(sizes) == 8 and not list(tmp_path.glob("copy/**/*earlier*"))
    shutil.rmtree(home)
    doctor("import", tmp_path / "copy", code=0)
    chats = web.look(4, home, ["full", "busy"], say="Are you there?").values()
    assert [(chat.workspace, chat.images, bool(chat.answer), chat.trouble) for chat in chats] == [
        ("demo", 1, True, []),
        ("demo", 0, True, []),
    ]


def test_a_restored_home_keeps_its_order_runs_its_schedule_and_goes_on_after_the_printed_move(home, copy, tmp_path):
    old, order = project(tmp_path, "old"), ["b", "c", "a"]
    for session_id in order:
        short(session_id).write(home)
    write_at(short("moved"), home, old)
    write_sidebar(home, {old: ["moved"], dsh.WORKSPACE: order})
    record = {
        "id": "t",
        "kind": "at",
        "title": "Due",
        "prompt": "Water the plants",
        "scheduledAt": "2020-01-01T00:00:00.000Z",
    }
    tables = {"tasks": {"t": {"sessionId": "a", "record": record, "status": "active"}}}
    (home / "storages/schedule.json").write_text(
        json.dumps({"unit": {"name": "schedule", "version": 1}, "global": None, "tables": tables})
    )
    doctor("backup", copy, code=0)
    shutil.rmtree(home), os.rename(old, "new")
    (command,) = re.findall(r"(?s:Next: .*?)doctor (move .*)", doctor("import", copy, code=0).stdout)
    doctor(*shlex.split(command.replace("NEW_FOLDER", "new")), code=0)
    (chat,) = web.look(4, home, ["moved"], say="Are you there?", keep=tmp_path / "after").values()
    assert (chat.workspace, bool(chat.answer), chat.trouble) == ("new", True, [])
    listed = [[each for each in ids if not each.startswith("session-")] for ids in sidebar(tmp_path / "after").values()]
    assert listed == [["moved"], order]  # without the blank session that the client opens
    assert any("Water the plants" in text for text in sessions_in(tmp_path / "after")["a"].said())


def test_a_log_that_dsh_opened_after_it_was_cut_gets_its_turns_back_and_goes_on(home, copy, tmp_path):
    session = recorded("full", 4).until(3)
    log = session.write(home)
    doctor("backup", copy, code=0)
    log.write_bytes(b"".join(session.frames()[:2]))
    dsh.ask("views", 4, home, keep=tmp_path / "opened")
    shutil.copy(session.path(tmp_path / "opened"), log)
    assert Session.read(log).of("session/end-seed")
    doctor("fix", code=0)
    assert text_of(log) == session.text() and dsh.errors(dsh.ask("continue", 4, home)) == {}


def test_after_prune_and_remove_every_session_goes_on_and_shows_its_image(home):
    for version in 0, 3:
        recorded("full", version).until(5).named(f"v{version}").write(home)
    for session in *family(3), recorded("full", 3), recorded("fork", 3):
        session.write(home)
    write_workspaces(home, "v0", "v3", "full", "fork", "delegating")
    change_sidebar(home, archivedSessionIds=["v3"])
    doctor("migrate", code=0)
    doctor("remove", "full", code=0)
    doctor("fix", "v3", "--allow", "archived", code=0)
    names = ["v0", "v3", "fork", "full"]
    images = [chat.images for chat in web.look(4, home, names).values()]
    doctor("prune", "--older-than", "0s", "--yes", code=0)
    assert {log.name for log in home.glob("sessions/*/*/*.zstd")} == {"session.v4.jsonl.zstd"}
    assert dsh.errors(dsh.ask("continue", 4, home)) == {}
    chats = web.look(4, home, names).values()
    assert [chat.workspace for chat in chats] == ["demo", "demo", "demo", None]
    assert [chat.images for chat in chats] == images and sum(images) >= 2
