"""What Windows and macOS need. These run on every system, and some prove more on their own."""

import os
import sys
import types

import pytest

import sessiondoctor
from sessiondoctor._paths import absolute, long_spelling, plain
from sessiondoctor._store import files, lock
from sessiondoctor._store.layout import workspace_key
from tests.helpers.commands import doctor
from tests.helpers.logs import recorded
from tests.helpers.systems import symlink


@pytest.mark.parametrize(
    ("path", "long"), [("C:\\me\\.dsh", "\\\\?\\C:\\me\\.dsh"), ("\\\\nas\\me", "\\\\?\\UNC\\nas\\me")]
)
def test_the_long_spelling_and_back(path, long):
    assert (long_spelling(path), long_spelling(long), plain(f"at {long}.")) == (long, long, f"at {path}.")


def test_a_session_whose_path_passes_260_characters_is_repaired_and_shown_plainly(home):
    session = recorded("crashed", 3)
    session.header["cwd"] = "/" + "项目" * 24
    path = absolute(home) / "sessions" / workspace_key(session.header["cwd"]) / session.id / session.path(home).name
    path.parent.mkdir(parents=True)
    path.write_bytes(b"".join(session.frames()))
    (result,) = sessiondoctor.fix().sessions
    assert (result.outcome, result.file, len(result.file) > 260) == ("repaired", plain(path), True)
    assert "\\?\\" not in doctor("undo", "-v", code=0).stdout
    assert path.read_bytes() == b"".join(session.frames())


def test_the_lock_is_also_named_as_dsh_home_spells_the_path(home, tmp_path):
    folder = recorded("full", 4).write(tmp_path / "disk").parent
    symlink(home, tmp_path / "disk")
    through_home = home / folder.relative_to(tmp_path / "disk")
    assert set(lock.spellings(folder, [home])) >= {
        str(path / "session.lock").lower() for path in (folder, through_home)
    }


def test_windows_folders_get_no_mode_that_would_lock_dsh_out(tmp_path, monkeypatch):
    modes, real = [], os.mkdir
    monkeypatch.setattr(files, "sys", types.SimpleNamespace(platform="win32"))
    monkeypatch.setattr(os, "mkdir", lambda path, mode: (modes.append(mode), real(path, mode)))
    files.make_folder(tmp_path / "new")
    assert modes == [0o777]  # the default, which Python passes on as no restriction


@pytest.mark.skipif(sys.platform == "win32", reason="it has no fcntl")
def test_macos_is_asked_to_flush_the_drive(tmp_path, monkeypatch):
    import fcntl

    asked = []
    monkeypatch.setattr(files, "sys", types.SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: asked.append(command))
    files.put(tmp_path / "file", b"data")
    assert asked == [51, 51]  # the file, and its folder
