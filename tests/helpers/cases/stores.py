"""Entries that break a whole store."""

import codecs
import json
import os
import shutil
from functools import partial

import sessiondoctor
from tests.helpers.cases.registry import WRITTEN, add_failed_turns, add_reply, case
from tests.helpers.logs import KEY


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


@store("duplicate-session-id")
def unreadable_twin_in_another_workspace(s, home, broken):
    path = home / "sessions/--a--" / s.id / s.path(home).name
    path.parent.mkdir(parents=True)
    path.with_suffix(".zstd" if broken else ".bak").write_bytes(b"")


@store("plain-store", "manual", note=True)
def written_by_the_minimal_sdk(s, home, broken):
    s.write(home, plain=True)
    if not broken:
        ask_for_plain_logs(home)
    return WRITTEN


def ask_for_plain_logs(home, root="!!js dshHomePath('sessions')"):
    (home / "profiles/web").mkdir(parents=True, exist_ok=True)
    patch = f"- id: session-persistence-jsonl\n  config:\n    root: {root}\n    compression: none\n"
    (home / "profiles/web/cordis.patch.yml").write_text(patch)


@store("conflict-copy", dsh_minds=False)
def a_copy_has_more_turns(s, home, broken):
    shorter, longer = s.copy().until(1), s
    path = (shorter if broken else longer).write(home)
    copy = path.with_name("session.v3.jsonl.sync-conflict-20261201-101010-ABCDEFG.zstd")
    copy.write_bytes(b"".join((longer if broken else shorter).frames()))
    return WRITTEN


@store("conflict-copy", dsh_minds=False)
def a_copy_went_its_own_way(s, home, broken):
    copy = add_reply(s.copy(), "Said on the laptop.")
    path = (add_reply(s, "Said on the desktop.").replace_text("reply-4", "other-4") if broken else copy).write(home)
    path.with_name("session.v3 (conflicted copy).jsonl.zstd").write_bytes(b"".join(copy.frames()))
    return WRITTEN


@store("conflict-copy")
def the_only_log_was_renamed(s, home, broken):
    path = s.write(home)
    (path.rename if broken else partial(shutil.copy, path))(path.with_name("session.v3.jsonl (1).zstd"))
    return WRITTEN


@store("split-history", versions=(0,), dsh_minds=False)
def an_upgrade_dropped_the_tail(s, home, broken):
    s.copy().until(1 if broken else 3).write(home)
    assert sessiondoctor.migrate(home).exit_code == 0
    shutil.rmtree(home / "doctor")


@store("broken-workspace-list", dsh_minds=False)  # only its web app reads the list; see test_oracle_moving.py
def list_with_a_byte_order_mark(s, home, broken):
    path = write_workspaces(home, s.id)
    path.write_bytes((codecs.BOM_UTF8 if broken else b"\r\n") + path.read_bytes())


@store("broken-workspace-list", dsh_minds=False)
def one_session_in_two_workspaces(s, home, broken):
    path = write_workspaces(home, s.id)
    document = json.loads(path.read_text())
    records = document["tables"]["workspaces"]
    document["tables"]["workspaces"] = {
        "v": records["w"] | {"path": "/", "sessionIds": [s.id if broken else "x"]},
        **records,
    }
    document["global"]["workspaceIds"].append("v")
    path.write_text(json.dumps(document))


@store("broken-workspace-list", "opt-in", dsh_minds=False)
def list_of_zeros(s, home, broken):
    path = write_workspaces(home, s.id)
    if broken:
        path.write_bytes(bytes(300))


@store("missing-workspace", "manual")
def turns_fail_for_a_moved_project(s, home, broken):
    s.header["cwd"] = "/tmp-demo" if broken else "/tmp//demo"
    add_failed_turns(s, 2, 'working-directory: directory does not exist: "/tmp-demo"', "UNKNOWN", None)


@store("missing-workspace", "manual", note=True)
def project_moved(s, home, broken):
    s.header["cwd"] = "/tmp-demo" if broken else "/tmp//demo"


def write_workspaces(home, *ids):
    folder = os.path.realpath("/tmp/demo")  # as dsh lists it; only on Linux is it spelled the same
    record = {"path": folder, "title": "demo", "sessionIds": list(ids), "createdAt": "", "updatedAt": ""}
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
