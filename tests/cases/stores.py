"""Entries that break a whole store."""

import json
import shutil

from ..logs import KEY
from .registry import WRITTEN, add_failed_turns, case


def store(rule, remedy="fix", versions=(3,), **options):
    return case(rule, remedy, versions, alone=True, **options)


@store("stray-log", versions=(0, 4))
def decompressed_copy(s, home, broken):
    path = s.write(home)
    path.with_suffix("" if broken else ".txt").write_bytes(s.text())
    return WRITTEN


@store("stray-log", "opt-in")
def plain_copy_with_more_in_it(s, home, broken):
    path = s.write(home)
    path.with_suffix("" if broken else ".bak").write_bytes(add_failed_turns(s.copy(), 1, "no").text())
    return WRITTEN


@store("stray-log", "opt-in")
def only_copy_is_plain(s, home, broken):
    s.copy().named("neighbour").write(home, plain=not broken)
    s.write(home, plain=True)
    return WRITTEN


@store("stray-log")
def log_in_the_workspace_folder(s, home, broken):
    path = s.write(home)
    shutil.copy(path, path.parents[1] / ("copy.jsonl.zstd" if broken else "copy.bak"))
    return WRITTEN


@store("copied-folder")
def folder_copied(s, home, broken):
    folder = s.write(home).parent
    shutil.copytree(folder, folder.with_name(folder.name + ".bak") if broken else folder / "bak")
    return WRITTEN


@store("misplaced-folder", versions=(0, 4))
def workspace_renamed(s, home, broken):
    s.write(home)
    if broken:
        (home / "sessions" / KEY).rename(home / "sessions/--tmp-renamed--")
    else:  # the folder with the wrong name holds no log
        (home / "sessions/--tmp-renamed--" / s.id).mkdir(parents=True)
        (home / "sessions/--tmp-renamed--" / s.id / "session.lock").touch()
    return WRITTEN


@store("duplicate-session-id")
def same_id_in_two_workspaces(s, home, broken):
    stale = s.copy().until(1).named(s.id if broken else "another")
    stale.header["cwd"] = "/tmp"
    path = home / "sessions/--tmp--" / stale.id / s.path(home).name
    path.parent.mkdir(parents=True)
    path.write_bytes(b"".join(stale.frames()))


@store("misnamed-log")
def renamed_to_another_format(s, home, broken):
    path = s.write(home)
    shutil.copy(path, path.with_name("session.v4.jsonl.zstd" if broken else "session.v04.jsonl.zstd"))
    return WRITTEN


@store("foreign-workspace", "manual")
def from_windows(s, home, broken):
    s.header["cwd"] = "C:\\work" if broken else "/C/work"
    path = home / "sessions/--C-work--" / s.id / s.path(home).name
    path.parent.mkdir(parents=True)
    path.write_bytes(b"".join(s.frames()))
    return WRITTEN


@store("missing-workspace", "manual", note=True)
def project_moved(s, home, broken):
    s.header["cwd"] = "/tmp-demo" if broken else "/tmp//demo"


def write_workspaces(home, *ids):
    record = {"path": "/tmp/demo", "title": "demo", "sessionIds": list(ids), "createdAt": "", "updatedAt": ""}
    state = {"initialized": True, "workspaceIds": ["w"], "archivedSessionIds": []}
    path = home / "storages/workspace.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        json.dumps(
            {"unit": {"name": "workspace", "version": 2}, "global": state, "tables": {"workspaces": {"w": record}}}
        )
    )
    return path


@store("unlisted-session", "opt-in", note=True)
def not_in_the_sidebar(s, home, broken):
    write_workspaces(home, "another" if broken else s.id)
