"""`remove`, archived sessions, and `prune`."""

import json
import os
import re
import shutil

import pytest

import sessiondoctor

from .cases.stores import write_workspaces
from .conftest import doctor
from .homes import change_sidebar, go_on, sessions_in, sidebar, sidebar_document, take_over_by_sqlite
from .logs import Session, content, family, recorded, snapshot

UNCITED = "ab" * 32


def short(name, version=4):
    return recorded("full", version).until(1).named(name)


@pytest.mark.parametrize("dsh_rewrites_the_list", [False, True])
def test_remove_takes_the_subagents_and_leaves_the_fork_and_undo_brings_all_back(dsh_rewrites_the_list, home):
    fork = short("fork")
    fork.header["parentSession"] = "delegating"
    for session in *family(3), fork:
        session.write(home)
    write_workspaces(home, "delegating", "fork")
    change_sidebar(home, pinnedSessionIds=["delegating"])
    before, listed = sessions_in(home).keys(), sidebar(home)
    assert "Set aside 3 sessions" in doctor("remove", "delegating", code=0).stdout
    assert set(sessions_in(home)) == {"fork"} and "delegating" not in json.dumps(sidebar_document(home))
    assert "0001: delegating" in doctor("undo", "--list", code=0).stdout
    if dsh_rewrites_the_list:
        change_sidebar(home, title="Renamed")
    doctor("undo", "delegating", code=0)
    assert (sessions_in(home).keys(), sidebar(home)) == (before, listed)
    assert sidebar_document(home)["global"]["pinnedSessionIds"] == ["delegating"]


def test_remove_takes_a_session_that_cannot_be_read_but_never_a_whole_store(home):
    short("sound").write(home)
    log = short("broken").write(home, b"\0" * 100)
    for target in home, log.parents[1]:
        assert "is not one session" in doctor("remove", target, code=2).stderr
    doctor("remove", "broken", code=0)
    doctor("scan", code=0)


def test_an_archived_session_is_marked_and_can_be_shown_again(home):
    for name in "hidden", "other":
        short(name).write(home)
    write_workspaces(home, "hidden", "other")
    change_sidebar(home, archivedSessionIds=["hidden", "other"])
    assert "archived" not in doctor("scan", code=0).stdout.replace(str(home), "")
    assert "is archived" in doctor("scan", "hidden", code=0).stdout and "is archived" in doctor("scan", "-v").stdout
    assert doctor("list", code=0).stdout.count("[archived]") == 2
    doctor("fix", "--allow", "all", code=0)
    doctor("fix", "hidden", "--allow", "archived", code=0)
    assert sidebar_document(home)["global"]["archivedSessionIds"] == ["other"]
    change_sidebar(home, title="Renamed")
    doctor("undo", code=0)
    assert set(sidebar_document(home)["global"]["archivedSessionIds"]) == {"hidden", "other"}


def test_list_counts_the_subagents_whose_parent_is_gone(home):
    for session in *family(3)[1:], short("real"):
        session.write(home)
    output = doctor("list", code=0).stdout
    assert "+ 2 subagents whose parent is gone" in output and len(output.splitlines()) == 4
    assert "whose parent" not in doctor("list", "-v", code=0).stdout


def uncited_attachment(home):
    (path := home / "attachments/v1/objects/ab" / UNCITED).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"picture")
    return path


def age(folder):
    for path in folder.rglob("*"):
        os.utime(path, (0, 0))


def kinds_pruned(*flags):
    report = json.loads(doctor("prune", *flags, "--format", "json", code=0).stdout)
    return sorted(item["kind"] for item in report["prune"]["deleted"])


def test_prune_only_tells_until_it_is_told_and_then_takes_all_four_kinds(home):
    log = recorded("full", 3).until(5).write(home)
    short("unwanted").write(home)
    doctor("migrate", code=0)
    doctor("remove", "unwanted", code=0)
    uncited_attachment(home)
    assert kinds_pruned("--yes") == []
    age(home)
    before = snapshot(home, without=())
    (command,) = re.findall(r"doctor (prune .*)", doctor("prune", code=0).stdout)
    assert snapshot(home, without=()) == before
    assert set(kinds_pruned(*command.split()[1:])) == {"attachment", "backup", "old-generation", "removed-session"}
    assert [path.name for path in log.parent.glob("*.zstd")] == ["session.v4.jsonl.zstd"]
    assert sessiondoctor.scan().exit_code == 0  # so its image is there


def only_the_old_log_goes_on(old, new):
    go_on(old)


def the_text_differs(old, new):
    session = Session.read(new)
    content(session.of("tool/result")[0])[0]["text"] = "Something else"
    new.write_bytes(b"".join(session.frames()))


def the_new_log_is_stuck(old, new):
    session = Session.read(new)
    new.write_bytes(b"".join(session.insert(None, {"type": "odd/row", "data": {}}).frames()))


def the_old_log_is_damaged(old, new):
    old.write_bytes(old.read_bytes() + b"unreadable")


@pytest.mark.parametrize(
    "doubt", [only_the_old_log_goes_on, the_text_differs, the_new_log_is_stuck, the_old_log_is_damaged]
)
def test_an_old_generation_stays_unless_all_of_it_is_proved_to_be_in_a_sound_one(doubt, home):
    old = short("s", 3).write(home)
    doctor("migrate", code=0)
    doubt(old, old.with_name("session.v4.jsonl.zstd"))
    age(home)
    assert "old-generation" not in kinds_pruned("--yes") and old.exists()


def test_and_while_the_migration_can_still_be_undone(home):
    short("s", 3).write(home)
    age(home)
    doctor("migrate", code=0)
    assert "old-generation" not in kinds_pruned("--yes")
    doctor("undo", code=0)


SPARING = {
    "damage": lambda home, log: log.write_bytes(log.read_bytes() + b"unreadable"),
    "a line that is no row": lambda home, log: short("bad").write(home, b"".join(short("bad").frames()) + bytes(5)),
    "sqlite": lambda home, log: (take_over_by_sqlite(home, "s"), (home / "sessions/sessions.sqlite").touch()),
    "a recent backup": lambda home, log: (recorded("crashed", 3).write(home), doctor("fix", code=0)),
    "a renamed log": lambda home, log: log.with_name("session (1).jsonl").write_text(f'{{"cites":"{UNCITED}"}}\n'),
    "a draft": lambda home, log: (write_workspaces(home, "s"), (home / "storages/draft.json").write_text(UNCITED)),
    "no store": lambda home, log: shutil.rmtree(home / "sessions"),
}


@pytest.mark.parametrize("reason", SPARING)
def test_an_attachment_stays_if_anything_may_cite_it(reason, home):
    log, attachment = short("s").write(home), uncited_attachment(home)
    age(home)
    assert UNCITED in doctor("prune", "-v", code=0).stdout
    SPARING[reason](home, log)
    doctor("prune", "--yes", code=0)
    assert attachment.exists()


def test_a_record_cannot_name_a_session_of_the_store_for_deletion(home):
    kept = short("kept").write(home)
    short("unwanted").write(home)
    doctor("remove", "unwanted", code=0)
    record = next(home.glob("doctor/backups/0001/0001/record.json"))
    record.write_text(
        re.sub(r'"to": "[^"]*"', f'"to": "{kept.parent.relative_to(home).as_posix()}"', record.read_text())
    )
    age(home)
    doctor("prune", "--yes", code=0)
    assert kept.exists()
