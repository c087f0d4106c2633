"""The real dsh judges `backup`, `remove`, `prune` and a masked export."""

import shutil
import time

import pytest

from .cases.stores import write_workspaces
from .conftest import doctor
from .homes import change_sidebar
from .logs import VERSIONS, family, recorded
from .oracle import dsh, web
from .test_sharing import with_a_key_in_a_stream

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


def test_a_masked_export_goes_on(home, tmp_path):
    for version in VERSIONS:
        with_a_key_in_a_stream(recorded("full", version).until(3)).named(f"v{version}").write(tmp_path / "theirs")
        doctor("export", f"v{version}", "--home", tmp_path / "theirs", "--mask-secrets", "-o", f"{version}.zip", code=0)
        doctor("import", f"{version}.zip", code=0)
    assert dsh.errors(dsh.ask("continue", 4, home)) == {}
