"""`move` gives sessions their project's new place, and changes nothing else."""

import errno
import json
import os
import re
import shlex
from pathlib import Path

import pytest

import sessiondoctor
from sessiondoctor._store.layout import workspace_key
from sessiondoctor._store.lock import session_lock
from tests.helpers.cases.registry import add_failed_turns, add_reply
from tests.helpers.commands import doctor, rules_in
from tests.helpers.homes import (
    change_sidebar,
    go_on,
    project,
    sessions_in,
    short,
    sidebar,
    titles,
    write_at,
    write_cache,
    write_sidebar,
)
from tests.helpers.logs import VERSIONS, Session, body, family, recorded, snapshot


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
def test_move_takes_a_windows_path_in_any_spelling(typed, home, tmp_path):
    write_at(recorded("full", 4), home, "C:\\Users\\Me\\code\\Shop")
    shop = project(tmp_path, "code/Shop")
    doctor("move", typed, tmp_path / "code", code=0)
    assert sessions_in(home)["full"].header["cwd"] == shop
    assert rules_in(sessiondoctor.scan()) <= {"turn-ends-on-tool-result"}


@pytest.mark.parametrize("cwd", ["/gone/shop", *(["C:\\gone\\shop"] if os.name != "nt" else [])])
def test_the_move_command_that_scan_prints_works(cwd, tmp_path):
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


@pytest.fixture
def two_sessions(home, tmp_path):
    """The old folder, and the new."""
    old = project(tmp_path, "old")
    for name in "one", "two":
        write_at(recorded("full", 4).until(1).named(name), home, old)
    write_sidebar(home, {old: ["one", "two"]})
    change_sidebar(home, title="My shop", defaultWorkspaceId="w0")
    return old, project(tmp_path, "new")


@pytest.mark.parametrize("rest", [[], ["two"]], ids=["the run", "the session"])
def test_after_a_partial_undo_each_session_stands_under_its_own_workspace(rest, two_sessions, home):
    old, new = two_sessions
    feedback = home / "storages/message_feedback.json"
    feedback.write_text(
        json.dumps({"tables": {"sessions": {name: {"session": {"cwd": old}} for name in ("one", "two")}}})
    )
    before = snapshot(home)
    doctor("move", old, new, code=0)
    doctor("undo", "one", code=0)
    assert (sidebar(home), titles(home)[old]) == ({old: ["one"], new: ["two"]}, "My shop")
    assert [each["session"]["cwd"] for each in json.loads(feedback.read_bytes())["tables"]["sessions"].values()] == [
        old,
        new,
    ]
    doctor("undo", *rest, code=0)
    assert snapshot(home) == before and "Nothing to undo" in doctor("undo", code=0).stdout


def test_each_session_stands_under_its_own_workspace_when_undo_refuses_one_that_has_gone_on(two_sessions, home):
    old, new = two_sessions
    doctor("move", old, new, code=0)
    go_on(next(home.glob("sessions/*/two/*.zstd")))
    doctor("undo", code=1)
    assert sidebar(home) == {old: ["one"], new: ["two"]}


@pytest.mark.parametrize("spoil", [lambda text: text.replace('"one"', '1, "one"'), lambda text: text + "\0"])
def test_a_broken_list_stops_the_move_before_anything_moves_and_the_advice_works(spoil, two_sessions, home):
    path = home / "storages/workspace.json"
    path.write_text(spoil(path.read_text()))
    before = snapshot(home, without=())
    output = doctor("move", *two_sessions, code=1).stdout
    assert "broken-workspace-list" in output and "run this command again" in output
    assert snapshot(home, without=()) == before
    doctor(*shlex.split(re.findall("doctor (fix .*)", output)[0]), code=0)
    doctor("move", *two_sessions, code=0)


@pytest.mark.parametrize("address", ["ssh://me@shed:22/srv", "vscode-remote://wsl+ubuntu/srv", "me@shed:/srv"])
def test_an_address_may_be_the_old_folder_but_not_the_new(address, home, tmp_path):
    for name, cwd in ("moves", f"{address}/shop"), ("stays", f"{address}2/shop"):
        session = recorded("full", 4).until(1).named(name)
        session.header["cwd"] = cwd
        path = home / "sessions" / workspace_key(cwd) / name / "session.v4.jsonl.zstd"
        path.parent.mkdir(parents=True)
        path.write_bytes(b"".join(session.frames()))
    doctor("move", address + "/", project(tmp_path), code=0)
    cwds = [session.header["cwd"] for _, session in sorted(sessions_in(home).items())]
    assert cwds == [os.path.join(project(tmp_path), "shop"), f"{address}2/shop"]
    assert "is an address" in doctor("move", project(tmp_path), address, code=2).stderr


@pytest.mark.parametrize("version", [3, 4])
@pytest.mark.parametrize("cwd", ["/old/shop", "/elsewhere"])
def test_presented_files_follow_a_move(cwd, version, home, tmp_path):
    paths = ["/old/shop/out/report.pdf", "out/notes.md", "/old/shopping/list.txt"]
    data = {"turn": 1, "callId": "call", "files": [{"path": path} for path in paths]}
    write_at(
        recorded("full", version).until(1).insert(None, {"type": "deliverables/presented", "data": data}), home, cwd
    )
    doctor("move", "/old/shop", project(tmp_path), code=0)
    moved = [file["path"] for file in sessions_in(home)["full"].events[-1]["data"]["files"]]
    assert moved == [os.path.join(project(tmp_path), "out", "report.pdf"), *paths[1:]]


@pytest.mark.parametrize("afterwards", ["finish", "undo", "finish and undo"])
def test_a_full_disk_stops_it_with_one_message_and_no_session_half_moved(afterwards, two_sessions, home, monkeypatch):
    old, new = two_sessions
    write_at(recorded("full", 4).until(1).named("zero"), home, old)
    write_sidebar(home, {old: ["one", "two", "zero"]})
    listed, is_full, real = sidebar(home), False, os.open

    def filling_up(path, flags, *mode):
        nonlocal is_full
        is_full |= Path(path).parent.name == "two" and str(path).endswith(".tmp")
        if is_full and flags & os.O_EXCL:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(path, flags, *mode)

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", filling_up)
        output = doctor("move", old, new, code=2).stdout
    assert output.count("No space left") == 1 and "free some disk space" in output and "start dsh and" not in output
    assert sessiondoctor.scan().exit_code == 0
    if "finish" in afterwards:
        doctor("move", old, new, code=0)
        assert sidebar(home) == {new: listed[old]}
    if afterwards == "finish and undo":
        doctor("undo", code=0)
        assert sidebar(home) == {new: ["one"], old: ["two", "zero"]}
    if "undo" in afterwards:
        doctor("undo", code=0)
        assert sidebar(home) == listed


@pytest.mark.parametrize("went_another_way", [False, True])
def test_a_sync_tools_copy_does_not_take_a_moved_session_back(went_another_way, home, tmp_path):
    log = (
        add_reply(short("s")).replace_text("prompt-2", "mine").replace_text("reply-2", "my-reply")
        if went_another_way
        else short("s")
    ).write(home)
    log.with_name("session.v4.jsonl (1).zstd").write_bytes(b"".join(add_reply(short("s")).frames()))
    doctor("move", "/tmp/demo", new := project(tmp_path), code=0)
    doctor("fix", code=0)
    report = sessiondoctor.scan()
    assert report.exit_code == 0 and [session.workspace for session in report.sessions] == [new] * (
        1 + went_another_way
    )
