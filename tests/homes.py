"""Homes whose sessions belong to projects anywhere."""

import json
import re
import shutil
from pathlib import PureWindowsPath

from .logs import RECORDED, Session


def write_at(session, home, cwd):
    """Write a session as if it had been recorded in this folder."""
    session.header["cwd"] = str(cwd)
    key = "--" + re.sub(r"[/\\:]+", "-", str(cwd)).lstrip("-") + "--"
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
