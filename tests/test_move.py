"""`move` gives sessions their project's new place, and changes nothing else."""

import json
import os
import re
import shlex

import pytest

import sessiondoctor
from sessiondoctor._store.lock import session_lock

from .cases.registry import add_failed_turns
from .conftest import doctor, rules_in
from .homes import project, sessions_in, sidebar, write_at, write_sidebar
from .logs import VERSIONS, Session, body, family, recorded, snapshot
from .test_dangling import write_cache


def changed_to(session, cwd):
    return session.insert(None, {"type": "working-directory/change", "data": {"cwd": cwd}})


def test_a_family_a_subfolder_the_sidebar_and_the_cache_follow_and_come_back(home, tmp_path):
    new = project(tmp_path)
    for session in family(3):
        write_at(session, home, "/old/shop")
    write_at(changed_to(recorded("full", 4), "/old/shop/api/v2"), home, "/old/shop/api")
    neighbour = write_at(recorded("fork", 4), home, "/old/shopping")
    write_sidebar(home, {"/old/shop": ["delegating"], "/old/shop/api": ["full"], "/old/shopping": ["fork"]})
    cache = write_cache(home, "full")
    before, said = snapshot(home), {name: session.said() for name, session in sessions_in(home).items()}
    assert "Would move 4 sessions" in doctor("move", "/old/shop/", "project", "--dry-run", code=0).stdout
    assert snapshot(home, without=()) == before

    report = json.loads(doctor("move", "/old/shop/", "project", "--format", "json", code=0).stdout)
    moved, api = sessions_in(home), os.path.join(new, "api")
    assert [session["outcome"] for session in report["sessions"]] == ["moved"] * 4
    assert {session.header["cwd"] for session in moved.values()} == {new, api, "/old/shopping"}
    assert moved["full"].events[-1]["data"]["cwd"] == os.path.join(api, "v2")
    assert {name: session.said() for name, session in moved.items()} == said
    assert sidebar(home) == {new: ["delegating"], api: ["full"], "/old/shopping": ["fork"]}
    assert json.loads(cache.read_bytes())["record"]["identity"]["cwd"] == api
    assert neighbour.exists() and not (home / "sessions/--old-shop--").exists()
    doctor("scan", code=0)

    after = snapshot(home)
    assert "already" in doctor("move", "/old/shop", "project", code=0).stdout
    assert snapshot(home) == after
    doctor("undo", code=0)
    assert snapshot(home) == before


@pytest.mark.parametrize("typed", ["C:\\Users\\Me\\code", "c:/users/me/CODE/", "C:\\Users\\Me\\code\\"])
def test_a_windows_path_in_any_spelling(typed, home, tmp_path):
    write_at(recorded("full", 4), home, "C:\\Users\\Me\\code\\Shop")
    shop = project(tmp_path, "code/Shop")
    doctor("move", typed, tmp_path / "code", code=0)
    assert sessions_in(home)["full"].header["cwd"] == shop
    assert rules_in(sessiondoctor.scan()) <= {"turn-ends-on-tool-result"}


@pytest.mark.parametrize("cwd", ["/gone/shop", *(["C:\\gone\\shop"] if os.name != "nt" else [])])
def test_the_printed_command_works(cwd, tmp_path):
    session = add_failed_turns(
        recorded("full", 4).until(3), 1, "working-directory: directory does not exist", "UNKNOWN"
    )
    elsewhere = tmp_path / "elsewhere"
    write_at(session, elsewhere, cwd)
    (command,) = re.findall(r"doctor (move .*)", doctor("scan", elsewhere, code=1).stdout)
    doctor(*(project(tmp_path) if word == "NEW_FOLDER" else word for word in shlex.split(command)), code=0)
    assert "1 healthy" in doctor("scan", elsewhere, code=0).stdout


def test_a_missing_folder_is_a_problem_once_a_tool_has_failed_for_it(home):
    session = recorded("full", 0).until(1)
    write_at(session, home, "/gone")
    assert "The project folder of 1 session is gone" in doctor("scan", code=0).stdout
    body(session.first("tool/result")).update(isError=True, content=[{"type": "text", "text": "spawn bash ENOENT"}])
    write_at(session, home, "/gone")
    assert "missing-workspace" in doctor("scan", "--target", 0, code=1).stdout


@pytest.mark.parametrize("version", VERSIONS)
def test_a_damaged_log_keeps_every_byte_after_its_header(version, home, tmp_path):
    session = recorded("full", version)
    path = write_at(session, home, "/old")
    rest = b"".join([*session.frames()[1:4], b"rot" * 9, *session.frames()[5:]])
    path.write_bytes(session.frames()[0] + rest)
    doctor("move", "/old", project(tmp_path), code=0)
    (moved,) = home.glob("sessions/*/*/*.zstd")
    assert moved.read_bytes().endswith(rest) and moved != path


def test_older_generations_and_the_files_of_old_releases_follow(home, tmp_path):
    write_at(recorded("full", 0), home, "/old")
    doctor("migrate", code=0)
    (home / "storages").mkdir()
    shared = {"session_projcache.json": "identity", "message_feedback.json": "session"}
    for name, member in shared.items():
        (home / "storages" / name).write_text(
            json.dumps({"tables": {"sessions": {"full": {member: {"cwd": "/old"}, "rows": {"x": {}}}}}})
        )
    before, new = snapshot(home), project(tmp_path)
    doctor("move", "/old", new, code=0)
    assert [Session.read(path).header["cwd"] for path in home.glob("sessions/*/*/*.zstd")] == [new, new]
    assert not any('"/old"' in (home / "storages" / name).read_text() for name in shared)
    doctor("undo", code=0)
    assert snapshot(home) == before


def test_a_session_that_only_changed_into_the_folder_follows_too(home, tmp_path):
    path = changed_to(recorded("full", 4), "/old/shop").write(home)
    doctor("move", "/old/shop", project(tmp_path), code=0)
    assert Session.read(path).events[-1]["data"]["cwd"] == project(tmp_path)


def test_moving_into_a_subfolder_twice_moves_once(home, tmp_path):
    write_at(recorded("full", 4), home, project(tmp_path))
    for _ in range(2):
        doctor("move", "project", project(tmp_path, "project/app"), code=0)
    assert sessions_in(home)["full"].header["cwd"] == project(tmp_path, "project/app")


def test_workspaces_merge_and_undo_parts_them_after_dsh_has_rewritten_the_list(home, tmp_path):
    new = project(tmp_path)
    write_at(recorded("full", 4), home, "/old")
    write_at(recorded("webp", 4).until(1), home, "/old")  # dsh has dropped it from the list
    write_sidebar(home, {"/old": ["full"], new: ["there"]})
    doctor("move", "/old", new, code=0)
    assert sidebar(home) == {new: ["webp", "full", "there"]}
    write_sidebar(home, {new: ["newer", "webp", "full", "there"]})
    doctor("undo", code=0)
    assert sidebar(home) == {new: ["newer", "there"], "/old": ["full"]}


def test_a_session_in_use_stays_where_it_is_in_the_sidebar_too(home, tmp_path):
    held, new = write_at(recorded("full", 4), home, "/old"), project(tmp_path)
    write_at(recorded("fork", 4), home, "/old")
    write_sidebar(home, {"/old": ["full", "fork"]})
    with session_lock(held.parent):
        doctor("move", "/old", new, code=3)
    assert sidebar(home) == {"/old": ["full"], new: ["fork"]}
    doctor("move", "/old", new, code=0)
    assert sidebar(home) == {new: ["full", "fork"]}


def test_a_folder_that_no_session_has_is_an_error(home, tmp_path):
    recorded("full", 4).write(home)
    assert "no session has the workspace" in doctor("move", "/tmp/dem", project(tmp_path), code=2).stderr
