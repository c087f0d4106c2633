"""`remove`, archived sessions, and `prune`."""

import copy
import json
import os
import re
import shutil
from contextlib import contextmanager

import pytest

import sessiondoctor
from sessiondoctor._commands import prune
from sessiondoctor._store import lock

from .cases.stores import write_workspaces
from .conftest import doctor, symlink
from .homes import change_sidebar, go_on, sessions_in, sidebar, sidebar_document, take_over_by_sqlite
from .logs import Session, content, family, pack, recorded, snapshot
from .test_targets import held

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


def the_old_log_has_a_line_that_is_no_row(old, new):
    old.write_bytes(old.read_bytes() + pack(b"my own words\n"))


def a_prompt_waits_only_in_the_old_log(old, new):
    session = Session.read(old)
    queued = copy.deepcopy(session.first("agent/inbox/spliced"))
    queued["data"]["inserted"][0] |= {"id": "waiting", "content": [{"type": "text", "text": "Later"}]}
    old.write_bytes(b"".join(session.insert(None, queued | {"time": session.events[-1]["time"] + 1}).frames()))


def the_folder_is_misplaced(old, new):
    old.parent.rename(old.parent.with_name("elsewhere"))


@pytest.mark.parametrize(
    "doubt",
    [
        *(only_the_old_log_goes_on, the_text_differs, the_new_log_is_stuck, the_old_log_is_damaged),
        *(the_old_log_has_a_line_that_is_no_row, a_prompt_waits_only_in_the_old_log, the_folder_is_misplaced),
    ],
)
def test_an_old_generation_stays_unless_all_of_it_is_proved_to_be_in_a_sound_one(doubt, home):
    old = short("s", 3).write(home)
    doctor("migrate", code=0)
    doubt(old, old.with_name("session.v4.jsonl.zstd"))
    age(home)
    assert "old-generation" not in kinds_pruned("--yes") and list(home.glob(f"sessions/*/*/{old.name}"))


def test_and_if_it_was_written_lately(home):
    old = short("s", 3).write(home)
    doctor("migrate", code=0)
    age(home)
    old.touch()
    assert "backup" in kinds_pruned("--yes") and old.exists()


def test_and_while_the_migration_can_still_be_undone(home):
    short("s", 3).write(home)
    age(home)
    doctor("migrate", code=0)
    assert "old-generation" not in kinds_pruned("--yes")
    doctor("undo", code=0)


SPARING = {
    "damage": lambda home, log: log.write_bytes(log.read_bytes() + b"unreadable"),
    "a line that is no row": lambda home, log: short("bad").write(home, b"".join(short("bad").frames()) + bytes(5)),
    "half a line": lambda home, log: log.with_name("session (1).jsonl").write_text('{"a":1}\n{"cut'),
    "an empty log": lambda home, log: log.with_name("session (1).jsonl").touch(),
    "it is new": lambda home, log: uncited_attachment(home),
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


def test_an_attachment_stays_if_a_log_changes_meanwhile(home, monkeypatch):
    log, attachment, look = short("s").write(home), uncited_attachment(home), prune.uncited_attachments
    age(home)
    monkeypatch.setattr(prune, "uncited_attachments", lambda *arguments: (look(*arguments), go_on(log))[0])
    assert kinds_pruned("--yes") == [] and attachment.exists()


def test_an_old_run_does_not_take_a_session_that_was_removed_again_lately(home):
    short("kept").write(home)
    log = short("s").write(home)
    doctor("remove", "s", code=0)
    doctor("undo", code=0)
    age(home)
    doctor("remove", "s", code=0)
    assert kinds_pruned("--yes") == ["backup"]
    doctor("undo", code=0)
    assert log.exists()


def test_what_fix_set_aside_stays_and_so_does_a_run_that_cannot_be_read(home):
    log = short("s").write(home)
    shutil.copytree(log.parent, home / "sessions/--elsewhere--/s")
    doctor("fix", code=0)
    recorded("crashed", 3).write(home)
    doctor("fix", code=0)
    next(home.glob("doctor/backups/0002/*/record.json")).write_text("{")
    age(home)
    assert kinds_pruned("--yes") == ["backup"]
    assert list(home.glob("doctor/set-aside/*/s/*.zstd")) and list(home.glob("doctor/backups/0002/*/*.zstd"))


def test_a_session_that_could_not_be_removed_stays_in_the_sidebar(home):
    log = short("s").write(home)
    write_workspaces(home, "s")
    before = sidebar(home)
    with held(log.parent):
        doctor("remove", "s", code=3)
    assert sidebar(home) == before


def test_neither_works_outside_a_home(home, tmp_path):
    assert "does not exist" in doctor("prune", "--home", tmp_path / "absent", code=2).stderr
    (loose := tmp_path / "loose.jsonl").write_bytes(short("s").text())
    assert "sessions of a dsh home" in doctor("remove", loose, code=2).stderr


def test_an_attachment_stays_if_a_folder_cannot_be_listed(home, monkeypatch):
    short("s").write(home)
    attachment, scandir = uncited_attachment(home), os.scandir
    age(home)

    def refusing(path):
        if str(path).endswith("storages"):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert kinds_pruned("--yes") == [] and attachment.exists()


def test_a_subagent_that_is_named_with_its_parent_is_removed_once(home):
    for session in (sessions := family(3)):
        session.write(home)
    doctor("remove", *(session.id for session in reversed(sessions)), code=0)
    assert sessions_in(home) == {}


@pytest.mark.parametrize(
    "what", ["doctor/backups/0001", "doctor/set-aside/*/unwanted", f"attachments/v1/*/*/{UNCITED}"]
)
def test_prune_leaves_a_link_and_what_it_leads_to(what, home, tmp_path):
    for name in "unwanted", "wanted":
        short(name).write(home)
    doctor("remove", "unwanted", code=0)
    uncited_attachment(home)
    age(home)
    (link,) = home.glob(what)
    (tmp_path / "outside").mkdir()
    symlink(link, link.rename(tmp_path / "outside" / link.name))
    before = snapshot(tmp_path / "outside", without=())
    doctor("prune", "--yes", code=0)
    assert link.is_symlink() and snapshot(tmp_path / "outside", without=()) == before


def test_no_other_doctor_writes_between_prunes_plan_and_its_deleting(home, monkeypatch):
    short("wanted").write(home)
    events, home_lock = [], lock.home_lock

    @contextmanager
    def watched(folder):
        with home_lock(folder):
            yield
        events.append("released")

    monkeypatch.setattr(lock, "home_lock", watched)
    for name in "old_runs", "uncited_attachments":
        monkeypatch.setattr(prune, name, lambda *_, name=name: events.append(name) or [])
    doctor("prune", "--yes", code=0)
    assert events == ["old_runs", "uncited_attachments", "released"]
