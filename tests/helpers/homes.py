"""Homes whose sessions belong to projects anywhere."""

import ctypes
import hashlib
import json
import re
import shutil
import zipfile
from contextlib import contextmanager
from pathlib import PureWindowsPath

from tests.helpers.cases import CASES
from tests.helpers.cases.registry import add_reply
from tests.helpers.logs import (
    RECORDED,
    Session,
    line,
    pack,
    recorded,
)
from tests.helpers.systems import WINDOWS


def write_at(session, home, cwd):
    """Write a session as if it had been recorded in this folder."""
    session.header["cwd"] = str(cwd)
    key = "--" + re.sub(r"[/\\:]+", "-", str(cwd)).lstrip("-") + "--"
    key = re.sub(r"[^\0-\x7f]", lambda match: f"~{ord(match[0]):04X}", key)
    path = home / "sessions" / key / session.id / session.path(home).name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(session.frames()))
    shutil.copytree(RECORDED / "attachments", home / "attachments", dirs_exist_ok=True)
    return path


def write_sidebar(home, workspaces):
    """`workspaces` gives the ids under each folder."""
    records = {
        f"w{nth}": {
            "path": str(path),
            "title": PureWindowsPath(path).name,
            "sessionIds": ids,
            "createdAt": "",
            "updatedAt": "",
        }
        for nth, (path, ids) in enumerate(workspaces.items())
    }
    state = {"initialized": True, "workspaceIds": list(records), "archivedSessionIds": []}
    document = {"unit": {"name": "workspace", "version": 2}, "global": state, "tables": {"workspaces": records}}
    (home / "storages").mkdir(parents=True, exist_ok=True)
    (home / "storages/workspace.json").write_text(json.dumps(document))


def sidebar(home):
    records = json.loads((home / "storages/workspace.json").read_bytes())["tables"]["workspaces"]
    return {record["path"]: record["sessionIds"] for record in records.values()}


def sessions_in(home):
    """Each session's newest log, by id."""
    logs = sorted(home.glob("sessions/*/*/session*.jsonl.zstd"))
    return {session.id: session for session in map(Session.read, logs)}


def project(tmp_path, name="project"):
    (tmp_path / name).mkdir(parents=True, exist_ok=True)
    return str((tmp_path / name).resolve())


def append(path, change):
    """As dsh does: the rows that `change` adds to the session go into one new frame, and no earlier byte changes."""
    session = Session.read(path)
    known = len(session.events)
    change(session)
    text = b"".join(map(line, session.events[known:]))
    with path.open("ab") as file:
        file.write(pack(text) if path.suffix == ".zstd" else text)


def open_chat(path):
    """What dsh does to a log that is only looked at."""
    append(path, lambda session: session.insert(None, {"type": "session/end-seed", "data": {}}))


def go_on(path, reply="Said later."):
    """dsh opens the session, and the user has a turn in it."""
    open_chat(path)
    append(path, lambda session: add_reply(session, reply))


def sidebar_document(home):
    return json.loads((home / "storages/workspace.json").read_bytes())


def change_sidebar(home, *, title=None, **state):
    """`title` names the first workspace. `state` has members such as `pinnedSessionIds`."""
    document = sidebar_document(home)
    document["global"] |= state
    if title:
        next(iter(document["tables"]["workspaces"].values()))["title"] = title
    (home / "storages/workspace.json").write_text(json.dumps(document))


def titles(home):
    return {record["path"]: record["title"] for record in sidebar_document(home)["tables"]["workspaces"].values()}


def take_over_by_sqlite(home, session_id):
    (home / "sessions/.segments").mkdir(exist_ok=True)
    (home / f"sessions/.segments/{hashlib.sha256(session_id.encode()).hexdigest()}.json").write_text("{}")


def kept_by_the_doctor(home):
    """The bytes of every file in its backups."""
    return {path.read_bytes() for path in (home / "doctor/backups").rglob("*") if path.is_file()}


def zipped(folder, *, by_the_finder=False):
    """A ZIP file beside the folder. The Finder adds an entry for each file's metadata."""
    with zipfile.ZipFile(folder.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(folder.rglob("*")):
            name = path.relative_to(folder.parent)
            archive.write(path, name)
            if by_the_finder and path.is_file():
                archive.writestr(f"__MACOSX/{name.with_name('._' + name.name).as_posix()}", b"\0\5\x16\7 Mac OS X")
    return folder.with_suffix(".zip")


def set_root(folder, root):
    """`folder` is a home or a profile. `root` is a path, or the value as the patch spells it."""
    folder.mkdir(parents=True, exist_ok=True)
    value = root if isinstance(root, str) else json.dumps(str(root))
    (folder / "cordis.patch.yml").write_text(f"- id: session-persistence-jsonl\n  config:\n    root: {value}\n")


def write_in(session, root):
    """Write a session into any store, and nothing beside it."""
    path = root.joinpath(*session.path(root).parts[-3:])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(session.frames()))
    return path


def short(name, version=4):
    return recorded("full", version).until(1).named(name)


def pictured(name, version=4):
    """A session that cites an image."""
    return recorded("full", version).until(5).named(name)


def image_of(home):
    """The file that `pictured` cites."""
    text = pictured("any").text().decode()
    (recorded_image,) = (path for path in RECORDED.glob("attachments/v1/objects/*/*") if path.name in text)
    return home / recorded_image.relative_to(RECORDED)


def install_dsh(user, version):
    """The file by which an installed dsh tells its version."""
    (package := user / ".npm-global/lib/node_modules/@deepseek-ai/dsh").mkdir(parents=True, exist_ok=True)
    (package / "package.json").write_text(json.dumps({"name": "@deepseek-ai/dsh", "version": version}))


@contextmanager
def held(folder):
    """Takes the lock as dsh does, from the format's description and not through our code."""
    if WINDOWS:
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateSemaphoreW.restype = ctypes.c_void_p
        name = "Local\\dsh-session-lock-" + hashlib.sha256(str(folder / "session.lock").lower().encode()).hexdigest()
        handle = ctypes.c_void_p(kernel.CreateSemaphoreW(None, 0, 1, name))
        yield
        kernel.CloseHandle(handle)
        return
    import fcntl

    with open(folder / "session.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def write_cache(home, session_id):
    path = home / f"storages/session_projcache/sessions/{session_id}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(RECORDED / "cache-record.json", path)


def write_schedules(home, **sessions):
    tasks = {task: {"sessionId": session_id, "record": {"id": task}} for task, session_id in sessions.items()}
    document = {"unit": {"name": "schedule", "version": 1}, "global": None, "tables": {"tasks": tasks}}
    (home / "storages").mkdir(parents=True, exist_ok=True)
    (home / "storages/schedule.json").write_text(json.dumps(document))


def written(name, home):
    case = next(case for case in CASES if case.name == name)
    return case.write(home).path(home)
