"""`undo` in homes that have changed in ways that its records do not foresee."""

import errno
import shutil

import pytest

from sessiondoctor._store import files
from tests.helpers.commands import doctor
from tests.helpers.homes import go_on, open_chat, project, write_at, write_sidebar
from tests.helpers.logs import recorded, snapshot
from tests.helpers.systems import symlink


@pytest.fixture
def set_aside(home):
    """Where a fix has put a copy of a session's folder."""
    folder = recorded("full", 4).write(home).parent
    shutil.copytree(folder, folder.with_name("full.bak"))
    doctor("fix", code=0)
    return next(home.rglob("full.bak"))


def test_a_file_that_was_set_aside_and_is_gone_needs_force(home):
    recorded("full", 4).named("neighbour").write(home)
    stray = recorded("full", 4).write(home, plain=True)
    doctor("fix", "--allow", "stray-log", code=0)
    stray.with_name(f"{stray.name}.bak").rename(stray.with_name("session.v4 (1).jsonl"))
    assert "takes back the rest" in " ".join(doctor("undo", code=2).output.split())
    doctor("undo", "--force", code=0)


def test_no_folder_is_moved_in_through_a_link_that_leads_out_of_the_home(home, set_aside, tmp_path):
    outside = set_aside.parent.rename(tmp_path / "outside")
    symlink(set_aside.parent, outside)
    assert "outside the home" in " ".join(doctor("undo", code=2).output.split())
    assert (outside / "full.bak").is_dir()


def test_a_torn_line_after_the_repair_may_be_the_users(home):
    path = recorded("crashed", 3).write(home, plain=True)
    doctor("fix", code=0)
    open_chat(path)
    path.write_bytes(path.read_bytes() + b'{"type":"user/message","data":{"content":"Said la')
    assert "changed-since-run" in doctor("undo", code=1).stdout


@pytest.mark.parametrize("newer", ["has gone on", "is of a fork's format"])
def test_a_newer_generation_with_something_of_its_own_is_not_removed(newer, home, tmp_path):
    path = recorded("crashed", 3).write(home)
    doctor("fix", code=0)
    elsewhere = shutil.copytree(home, tmp_path / "elsewhere")
    doctor("migrate", elsewhere, code=0)
    upgraded = next(elsewhere.glob("sessions/*/*/session.v4.*"))
    if newer == "has gone on":
        go_on(upgraded)
    shutil.copy(upgraded, path.with_name(upgraded.name.replace("v4", "v4" if newer == "has gone on" else "v9")))
    before = snapshot(home)
    doctor("undo", code=1)
    assert snapshot(home) == before


def test_a_failure_on_the_sidebars_list_is_reported(home, tmp_path, monkeypatch):
    old = project(tmp_path, "old")
    for name in "one", "two":
        write_at(recorded("full", 4).until(1).named(name), home, old)
    write_sidebar(home, {old: ["one", "two"]})
    doctor("move", old, project(tmp_path, "new"), code=0)
    replace = files.replace

    def failing_for_the_list(path, *arguments):
        if path.name == "workspace.json":
            raise OSError(errno.EIO, "Input/output error")
        return replace(path, *arguments)

    monkeypatch.setattr(files, "replace", failing_for_the_list)
    assert "Input/output error" in doctor("undo", code=2).output


def test_an_attachment_that_the_user_has_changed_since_its_import_stays(home, tmp_path):
    recorded("full", 4).until(5).write(tmp_path / "other")
    doctor("import", tmp_path / "other", code=0)
    (image,) = home.glob("attachments/v1/objects/*/*")
    image.chmod(0o600)
    image.write_bytes(b"Another picture")
    shutil.rmtree(tmp_path / "other/attachments")
    doctor("undo", code=0)
    assert image.read_bytes() == b"Another picture"
