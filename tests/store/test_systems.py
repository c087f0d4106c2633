"""What Windows and macOS need. These run on every system, and some prove more on their own."""

import io
import os
import re
import sys
import types
from pathlib import Path

import pytest

import sessiondoctor
from sessiondoctor._cli import running
from sessiondoctor._paths import absolute, long_spelling, plain
from sessiondoctor._store import files, lock
from sessiondoctor._store.dsh_programs import usual_programs
from sessiondoctor._store.scratch_home import ScratchHome
from tests.helpers.commands import doctor, process
from tests.helpers.homes import project, sidebar, write_at, write_sidebar
from tests.helpers.logs import recorded
from tests.helpers.systems import WINDOWS, WINE, posix_only, symlink


@pytest.mark.parametrize(
    ("path", "long"), [("C:\\me\\.dsh", "\\\\?\\C:\\me\\.dsh"), ("\\\\nas\\me", "\\\\?\\UNC\\nas\\me")]
)
def test_the_long_spelling_and_back(path, long):
    assert (long_spelling(path), long_spelling(long), plain(f"at {long}.")) == (long, long, f"at {path}.")


def test_a_session_whose_path_passes_260_characters_is_repaired_and_shown_plainly(home):
    session = recorded("crashed", 3)
    path = write_at(session, absolute(home), "/" + "项目" * 24)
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
    monkeypatch.setattr(files, "sys", types.SimpleNamespace(platform="darwin", maxsize=sys.maxsize))
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: asked.append(command))
    files.put(tmp_path / "file", b"data")
    assert asked == [51, 51]  # the file, and its folder


def faults_on_windows(path):
    """Why Windows would not find a file under this spelling."""
    names = re.split(r"[\\/]", re.sub(r"^(\\\\\?\\(UNC\\)?)?([A-Za-z]:)?", "", path))
    is_long = path.startswith("\\\\?\\")
    faults = {
        "a forward slash or dots in the long spelling": is_long and ("/" in path or {".", ".."} & set(names)),
        "too long for the short spelling": WINDOWS and not is_long and len(path) >= 260,
        "a forbidden character": any(re.search(r'[<>:"|?*]|[^.]\.+$| $', name) for name in names),
    }
    return [fault for fault, is_so in faults.items() if is_so]


@pytest.mark.parametrize("path", ["\\\\?\\C:\\a/b", "\\\\?\\C:\\a\\..\\b", "C:\\a:b", "C:\\name. "])
def test_a_path_that_windows_refuses_is_known(path):
    assert faults_on_windows(path) and not faults_on_windows("\\\\?\\C:\\a\\b.txt")


@pytest.fixture
def paths_given_to_the_system(monkeypatch):
    """Wine takes paths that Windows refuses, so only this shows them."""
    seen = set()

    def watching(function):
        def watched(*arguments, **options):
            seen.update(os.fspath(each) for each in arguments[:2] if isinstance(each, str | os.PathLike))
            return function(*arguments, **options)

        return watched

    for name in "open", "stat", "lstat", "scandir", "listdir", "mkdir", "rename", "replace", "unlink", "rmdir":
        monkeypatch.setattr(os, name, watching(getattr(os, name)))
    monkeypatch.setattr(io, "open", watching(io.open))
    return seen


def test_every_path_that_reaches_the_system_is_valid_on_windows(home, tmp_path, monkeypatch, request):
    if WINE:  # its GetFinalPathNameByHandle has a fixed buffer, and fails on a long path; it has no links to follow
        monkeypatch.setattr(os.path, "realpath", lambda path, **_: os.path.abspath(path))
    path = write_at(recorded("crashed", 3), absolute(home), "/" + "项目" * 24)
    seen = request.getfixturevalue("paths_given_to_the_system")
    commands = (
        "backup copy; fix; migrate; backup copy; rescue crashed; export crashed -o chat.zip; remove crashed; undo"
    )
    for words in f"{commands}; import copy --home other; prune --older-than 0s --yes; info; list".split(";"):
        result = doctor(*words.split())
        assert result.exit_code in (0, 1), result.output
    assert sessiondoctor.backup("copy").exit_code == 0
    assert [change for each in sessiondoctor.backup("copy").sessions for change in each.changes] == []
    log = max(path.parent.glob("*.zstd"))
    log.write_bytes(log.read_bytes()[:-200])
    assert "held-by-a-copy" in doctor("explain", f"corrupt session log: {plain(log)}").stdout
    scratch = ScratchHome()
    scratch.put_logs({Path(*path.parts[-3:]): b"rows"})
    told = scratch.environment()
    scratch.remove()
    assert not any("?" in told[name] for name in ("DSH_HOME", "HOME", "TEMP"))
    assert len(seen) > 100 and {each: faults_on_windows(each) for each in seen if faults_on_windows(each)} == {}


def test_a_pattern_names_files_also_where_the_shell_leaves_it_alone(home, tmp_path, monkeypatch):
    for name in "a.jsonl", "b.jsonl", "c.txt":
        (tmp_path / name).write_bytes(recorded("full", 4).until(1).text())
    monkeypatch.setattr(running, "sys", types.SimpleNamespace(**vars(sys) | {"platform": "win32"}))
    assert running._expanded("*.jsonl") == ["a.jsonl", "b.jsonl"] and running._expanded("*.zip") == ["*.zip"]


def test_the_pattern_of_exclude_is_not_expanded(tmp_path):
    (tmp_path / "logs").mkdir()
    for name, source in ("a.jsonl", "crashed"), ("b.jsonl", "crashed"), ("logs/session.jsonl.txt", "full"):
        (tmp_path / name).write_bytes(recorded(source, 3).text())
    (tmp_path / "logs/c.jsonl").write_bytes(recorded("crashed", 3).text())
    assert process("scan", "logs", "--exclude", "*.jsonl").returncode == 0
    assert not WINDOWS or b"2 stuck" in process("scan", "*.jsonl").stdout


def test_a_dsh_in_the_current_folder_is_not_taken_for_the_installed_one(home, tmp_path, monkeypatch):
    """The doctor would run it unasked, and the folder may be a stranger's project."""
    name = "dsh.cmd" if WINDOWS else "dsh"
    (tmp_path / "bin").mkdir()
    for path in tmp_path / name, tmp_path / "bin/dsh", tmp_path / "bin" / name:  # npm writes both on Windows
        path.touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    assert usual_programs(home) == []
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert [program.path for program in usual_programs(home)] == [tmp_path / "bin" / name]


@posix_only
def test_on_macos_a_project_moves_to_its_folder_in_the_letter_case_on_disk(home, tmp_path, monkeypatch):
    import fcntl

    typed = project(tmp_path, "Code")
    on_disk = typed.replace("Code", "code")
    monkeypatch.setattr(files, "sys", types.SimpleNamespace(platform="darwin", maxsize=sys.maxsize))
    monkeypatch.setattr(fcntl, "F_GETPATH", 50, raising=False)
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)

    def path_on_disk(descriptor, command, room=None):
        if command == fcntl.F_FULLFSYNC:
            return 0
        if not os.path.samestat(os.fstat(descriptor), os.stat(typed)):
            raise OSError
        return on_disk.encode().ljust(len(room), b"\0")

    monkeypatch.setattr(fcntl, "fcntl", path_on_disk)
    write_at(recorded("full", 4), home, "/old")
    write_sidebar(home, {"/old": ["full"]})
    doctor("move", "/old", typed, code=0)
    assert sidebar(home) == {on_disk: ["full"]}
