"""`prune` deletes only on evidence, and what it calls deleted is gone."""

import hashlib
import json
import os
import re
import shutil
import tempfile
import time
from contextlib import contextmanager

import pytest

import sessiondoctor
from sessiondoctor._store import lock
from sessiondoctor._verbs.prune import attachments, plan
from tests.helpers.backups import overwrite
from tests.helpers.cases.registry import queued
from tests.helpers.cases.stores import write_workspaces
from tests.helpers.commands import doctor, prose
from tests.helpers.homes import (
    go_on,
    held,
    image_of,
    install_dsh,
    pictured,
    project,
    set_root,
    short,
    write_cache,
    write_in,
)
from tests.helpers.installations import package, running
from tests.helpers.logs import Session, content, export, family, pack, recorded, snapshot
from tests.helpers.systems import posix_only, symlink
from tests.helpers.unseen_stores import ALL_UNSEEN, a_missing_disk, a_relative_root, refuse_to_list


def age(folder):
    for path in folder.rglob("*"):
        if not path.is_symlink():
            os.utime(path, (0, 0))


def facts(*flags, code=0):
    return json.loads(doctor("prune", *flags, "--format", "json", code=code).stdout)["prune"]


def kinds_pruned(*flags, code=0):
    return sorted(item["kind"] for item in facts(*flags, code=code)["deleted"])


@pytest.fixture
def image(home):
    """Only a session that was removed long ago cites it."""
    short("kept").write(home)
    pictured("unwanted").write(home)
    doctor("remove", "unwanted", code=0)
    age(home)
    return image_of(home)


def test_prune_only_tells_until_it_is_told_and_then_takes_every_kind(home):
    log = short("old", 3).write(home)
    pictured("unwanted").write(home)
    write_cache(home, "unwanted")
    doctor("migrate", code=0)
    doctor("remove", "unwanted", code=0)
    assert kinds_pruned("--yes") == []
    age(home)
    before = snapshot(home, without=())
    (command,) = re.findall(r"doctor (prune .*)", doctor("prune", code=0).stdout)
    promised = facts()["deleted"]
    assert snapshot(home, without=()) == before
    assert facts(*command.split()[1:])["deleted"] == promised
    kinds = {"attachment", "backup", "old-generation", "removed-session", "session-data"}
    assert {item["kind"] for item in promised} == kinds
    assert [path.name for path in log.parent.glob("*.zstd")] == ["session.v4.jsonl.zstd"]
    assert sessiondoctor.scan().exit_code == 0


def test_prune_prints_the_cut_off_and_what_only_age_keeps(home):
    pictured("unwanted").write(home)
    doctor("remove", "unwanted", code=0)
    output = prose("prune", "--older-than", "10d")
    assert time.strftime("%Y-%m-%d", time.localtime(time.time() - 10 * 86_400)) in output
    assert "is too recent to prune" in output
    too_recent = facts()["bytes_too_recent"]
    everything = facts("--older-than", "0s")
    assert too_recent == sum(item["bytes"] for item in everything["deleted"]) and not everything["bytes_too_recent"]


@pytest.mark.parametrize("typed", ["6m", "6M", "6 m", "6mo", "6months", "1w6m", "1y"])
def test_a_time_that_may_mean_months_is_refused(typed, image):
    assert "26w" in doctor("prune", "--older-than", typed, "--yes", code=2).stderr and image.exists()


def test_minutes_after_hours_are_taken_and_the_advice_works(image):
    (command,) = re.findall(r"doctor (prune .*)", doctor("prune", "--older-than", "1h30m", code=0).stdout)
    assert "attachment" in kinds_pruned(*command.split()[1:])


@pytest.mark.parametrize("inner", ["", "agents/a1"])
def test_a_backup_folder_is_refused(inner, home, tmp_path):
    short("s", 3).write(home / inner)
    doctor("migrate", code=0)
    doctor("backup", "copy", code=0)
    before = snapshot(tmp_path / "copy")
    assert "ever pruned" in prose("prune", "--home", tmp_path / "copy" / inner, "--older-than", "0s", "--yes", code=2)
    assert snapshot(tmp_path / "copy") == before


def test_a_home_that_does_not_exist_is_refused(tmp_path):
    assert "does not exist" in doctor("prune", "--home", tmp_path / "absent", code=2).stderr


def test_no_other_doctor_writes_between_the_plan_and_the_deleting(home, image, monkeypatch):
    home_lock, was_there = lock.home_lock, []

    @contextmanager
    def watched(folder):
        with home_lock(folder):
            yield
        was_there.append(image.exists())

    monkeypatch.setattr(lock, "home_lock", watched)
    doctor("prune", "--yes", code=0)
    assert was_there == [False]


# Old generations


def rewrite(path, change):
    session = Session.read(path)
    change(session)
    path.write_bytes(b"".join(session.frames()))


def without_blocks(kind):
    def change(session):
        for event in session.of("assistant/message") + session.of("tool/result"):
            content(event)[:] = [block for block in content(event) if block["type"] != kind]
            event["data"] |= {"stream": []} if "stream" in event["data"] else {}

    return change


DOUBTS = {
    "the old log goes on": lambda old, new: go_on(old),
    "a text differs": lambda old, new: rewrite(new, lambda s: content(s.first("tool/result"))[0].update(text="Other")),
    "reasoning is gone": lambda old, new: rewrite(new, without_blocks("reasoning")),
    "an image is gone": lambda old, new: rewrite(new, without_blocks("image")),
    "arguments differ": lambda old, new: rewrite(new, lambda s: s.replace_text("notes.txt", "other.txt")),
    "a title is gone": lambda old, new: rewrite(new, lambda s: s.drop(*s.of("session/title"))),
    "a tool's details differ": lambda old, new: rewrite(new, lambda s: s.first("tool/result")["data"].update(meta={})),
    "a prompt waits": lambda old, new: rewrite(old, lambda s: s.insert(None, queued("Later"))),
    "the new log is stuck": lambda old, new: rewrite(new, lambda s: s.insert(None, {"type": "odd/row", "data": {}})),
    "the old log is damaged": lambda old, new: old.write_bytes(old.read_bytes() + b"unreadable"),
    "the old log is torn": lambda old, new: old.write_bytes(old.read_bytes() + pack(b"my own words\n")[:-5]),
    "the old log has a line that is no row": lambda old, new: old.write_bytes(old.read_bytes() + pack(b"my words\n")),
    "the old log is no file": lambda old, new: (old.unlink(), old.mkdir()),
    "the new log is empty": lambda old, new: new.write_bytes(b""),
    "the folder is misplaced": lambda old, new: old.parent.rename(old.parent.with_name("elsewhere")),
    "the folder has a stray": lambda old, new: new.with_suffix("").write_bytes(Session.read(new).text()),
}


def migrated(home, version=3):
    old = pictured("s", version).write(home)
    doctor("migrate", code=0)
    shutil.rmtree(home / "doctor")
    age(home)
    return old, old.with_name("session.v4.jsonl.zstd")


@pytest.mark.parametrize("version", [0, 3])
def test_an_old_generation_goes_once_a_newer_one_holds_all_of_it(version, home):
    old, new = migrated(home, version)
    go_on(new)
    assert kinds_pruned("--yes") == ["old-generation"] and not old.exists()


@pytest.mark.parametrize("doubt", DOUBTS)
def test_an_old_generation_stays_unless_all_of_it_is_proved_to_be_in_a_sound_one(doubt, home):
    old, new = migrated(home)
    DOUBTS[doubt](old, new)
    age(home)
    assert "Kept, because" in prose("prune", "--yes") and list(home.glob(f"sessions/*/*/{old.name}"))


def test_an_old_generation_stays_if_it_was_written_lately(home):
    old, _ = migrated(home)
    old.touch()
    assert kinds_pruned("--yes") == []


def test_an_old_generation_stays_while_the_migration_can_be_undone(home):
    short("s", 3).write(home)
    age(home)
    doctor("migrate", code=0)
    assert kinds_pruned("--yes") == []
    doctor("undo", code=0)


@pytest.mark.parametrize(
    ("version", "left"), [("0.1.2-rc.1", [0, 4]), ("0.1.5", [3, 4]), ("0.1.3", [0, 3, 4]), ("0.2.1", [4])]
)
def test_the_generation_that_the_installed_dsh_uses_stays(version, left, home, tmp_path):
    log = short("s", 0).write(home)
    doctor("migrate", "--to", 3, code=0)
    doctor("migrate", code=0)
    install_dsh(tmp_path / "user", version)
    age(home)
    doctor("prune", "--yes", code=0)
    assert sorted(Session.read(path).version for path in log.parent.glob("*.zstd")) == left


@pytest.mark.parametrize("which", [0, 1])
def test_an_old_generation_stays_if_either_log_changes_after_the_proof(which, home, monkeypatch):
    logs, judge = migrated(home), plan.judge_generations

    def judge_and_change(*arguments):
        verdicts = judge(*arguments)
        go_on(logs[which])
        age(home)
        return verdicts

    monkeypatch.setattr(plan, "judge_generations", judge_and_change)
    assert kinds_pruned("--yes", code=3) == [] and logs[0].exists()


# The backups of runs


def repaired(home, session=None):
    """A log that `fix` has rewritten without changing a row."""
    session = session or short("s").until(1)
    log = session.write(home, b"".join(session.frames()) + bytes(100))
    doctor("fix", code=0)
    return log


LOSSES = {
    "damaged": lambda log: overwrite(log, log.stat().st_size // 2),
    "without its header": lambda log: overwrite(log, 20),
    "cut": lambda log: log.write_bytes(b"".join(Session.read(log).frames()[:2])),
    "emptied": lambda log: log.write_bytes(b""),
    "deleted": lambda log: shutil.rmtree(log.parent),
    "no file": lambda log: (log.unlink(), log.mkdir()),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_runs_backup_stays_while_it_holds_what_the_log_has_lost(loss, home):
    LOSSES[loss](repaired(home))
    age(home)
    assert "Kept, because" in prose("prune", "--yes") and list(home.glob("doctor/backups/0001/*/*.zstd"))


def test_a_runs_backup_stays_after_the_damage_was_repaired_at_a_loss(home):
    session = recorded("full", 4).until(3)
    log = repaired(home, session)
    session.drop(*session.of("assistant/message", turn=3)[-1:]).write(home, b"".join(session.frames()) + bytes(9))
    shutil.move(home / "doctor/backups/0001", "aside")  # or `fix` could take the rows from it
    doctor("fix", code=0)
    shutil.move("aside", home / "doctor/backups/0001")
    age(home)
    assert [kept["path"] for kept in facts("--yes")["kept"]] == [str(home / "doctor/backups/0001")] and log.exists()


def test_the_backups_of_repairs_that_lost_something_with_consent_go(home, tmp_path):
    session = recorded("full", 4).until(3)
    content(session.first("assistant/message")).append(5)
    session.first("user/message")["data"]["content"] = {"text": "Lost with consent"}
    session.insert(None, {"type": "user/message", "data": {"id": "odd", "content": "Dropped"}})
    log = session.write(home)
    log.write_bytes(log.read_bytes() + pack(b"no row\n"))
    doctor("fix", "--allow", "all", code=0)
    go_on(log)
    doctor("move", "/tmp/demo", project(tmp_path), code=0)
    age(home)
    assert kinds_pruned("--yes") == ["backup", "backup"]


@pytest.mark.parametrize("is_removed", [False, True])
def test_the_backup_of_an_undone_repair_stays_if_the_session_is_lost_but_not_if_it_was_removed(is_removed, home):
    log = repaired(home)
    doctor("undo", code=0)
    doctor("remove", "s", code=0) if is_removed else shutil.rmtree(log.parent)
    age(home)
    doctor("prune", "--yes", code=0)
    assert bool(list(home.glob("doctor/backups/0001/*/*.zstd"))) != is_removed


def test_a_runs_backup_goes_if_the_damage_lies_in_later_turns(home):
    log = repaired(home)
    log.write_bytes(log.read_bytes() + b"unreadable")
    age(home)
    assert kinds_pruned("--yes") == ["backup"]


@pytest.mark.parametrize("verb", ["migrate", "import", "forced"])
def test_the_backup_of_a_run_that_was_undone_goes(verb, home, tmp_path):
    log = recorded("crashed", 3).until(2).write(home) if verb == "forced" else short("s", 0).write(home)
    words = {"migrate": ["migrate"], "import": ["import", export(tmp_path / "a.zip", short("a"))], "forced": ["fix"]}
    doctor(*words[verb], code=0)
    if verb == "forced":
        go_on(log)
    doctor("undo", "--force", code=0)
    age(home)
    assert kinds_pruned("--yes") == ["backup"]


def test_the_rows_that_an_undo_took_out_of_a_damaged_log_stay(home, tmp_path):
    session = recorded("full", 4).until(3)
    overwrite(session.write(home), len(session.frames()[0]) + 100)
    session.write(tmp_path / "other")
    doctor("fix", "--from", tmp_path / "other", code=0)
    doctor("undo", code=0)
    age(home)
    assert kinds_pruned("--yes") == []


@pytest.mark.parametrize("is_cited", [False, True, "perhaps"])
def test_an_attachment_that_an_undo_took_out_stays_if_a_log_cites_it(is_cited, home, tmp_path):
    doctor("import", export(tmp_path / "gift.zip", pictured("gift")), code=0)
    doctor("undo", code=0)
    write_in(pictured("s") if is_cited is True else short("s"), home / "sessions")
    if is_cited == "perhaps":
        a_missing_disk(home, None)
    age(home)
    assert kinds_pruned("--yes") == ([] if is_cited else ["backup"])


def test_a_run_stays_while_a_store_that_it_changed_is_out_of_reach(home, tmp_path):
    short("kept").write(home)
    write_in(short("unwanted"), root := tmp_path / "disk/logs")
    set_root(home / "profiles/work", root)
    doctor("remove", "unwanted", code=0)
    age(tmp_path)
    root.parent.rename("away")
    assert kinds_pruned("--yes") == []
    os.rename("away", root.parent)
    assert kinds_pruned("--yes") == ["backup", "removed-session"]


def test_a_removed_session_stays_if_its_twin_in_another_store_is_damaged(home):
    log = short("s").write(home)
    twin = write_in(short("s"), home / "agents/a1/sessions")
    doctor("remove", log.parent, code=0)
    age(home)
    assert kinds_pruned() == ["backup", "removed-session"]
    LOSSES["damaged"](twin)
    assert kinds_pruned("--yes") == []


def test_a_run_is_as_old_as_its_undo(home):
    recorded("crashed", 3).write(home)
    doctor("fix", code=0)
    age(home)
    doctor("undo", code=0)
    assert kinds_pruned("--yes") == []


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


def test_a_record_cannot_name_a_session_of_the_store_for_deletion(home, image):
    record = next(home.glob("doctor/backups/0001/0001/record.json"))
    record.write_text(re.sub(r'"to": "[^"]*"', '"to": "sessions/--tmp-demo--/kept"', record.read_text()))
    age(home)
    doctor("prune", "--yes", code=0)
    assert list(home.glob("sessions/*/kept/*.zstd"))


def test_the_record_of_a_session_that_could_not_be_deleted_stays_and_so_does_its_image(home, image, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", lambda path: os.rmdir(path))
        assert kinds_pruned("--yes", code=2) == [] and image.exists()
    assert kinds_pruned("--yes") == ["attachment", "backup", "removed-session"]


# Attachments


def test_an_attachment_that_no_removed_session_cited_stays(home, image):
    others = set(home.glob("attachments/v1/objects/*/*")) - {image}
    doctor("prune", "--yes", code=0)
    assert others and set(home.glob("attachments/v1/objects/*/*")) == others


def test_every_path_of_an_attached_file_goes(home):
    digest, session = hashlib.sha256(b"words").hexdigest(), short("unwanted")
    attachment = {"attachmentId": f"sha256:{digest}", "name": "a.txt", "bytes": 5}
    content(session.first("user/message")).append({"type": "file", "attachment": attachment})
    session.write(home)
    paths = [
        home / "attachments/v1" / name
        for name in (f"file-objects/{digest[:2]}/{digest}", f"files/{digest[:2]}/{digest}/a.txt")
    ]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.write_bytes(b"words")
    doctor("remove", "unwanted", code=0)
    doctor("prune", "--older-than", "0s", "--yes", code=0)
    assert not any(path.exists() for path in paths)


def in_storages(home, text, name="draft.json"):
    (home / "storages").mkdir(exist_ok=True)
    (home / "storages" / name).write_text(text)


def in_a_profiles_store(home, image):
    write_in(pictured("other"), home.parent / "disk/logs")
    set_root(home / "profiles/work", home.parent / "disk/logs")


def in_a_recent_backup(home, image):
    log = repaired(home, pictured("other"))
    short("other").write(home)
    assert log.exists()


def in_a_file_that_only_loses_a_record(home, image):
    in_storages(home, json.dumps({"tables": {"drafts": {"unwanted": {}, "kept": {"image": image.name}}}}))


def behind_an_empty_store(home, image):
    (home / "logs").mkdir()
    set_root(home / "profiles/work", "!!js dshHomePath('logs')")
    write_cache(home, "hidden")


def beside_kept(home, name, data):
    (home / "sessions/--tmp-demo--/kept" / name).write_bytes(data)


SPARING = {
    "another session": lambda home, image: pictured("other").write(home),
    "an agent's session": lambda home, image: write_in(pictured("other"), home / "agents/a1/sessions"),
    "a profile's session": in_a_profiles_store,
    "a session removed lately": lambda home, image: (pictured("other").write(home), doctor("remove", "other")),
    "a recent backup": in_a_recent_backup,
    "a renamed log": lambda home, image: beside_kept(home, "session (1).jsonl", b'{"a":"%s"}\n' % image.name.encode()),
    "a draft": lambda home, image: in_storages(home, image.name),
    "a draft, after a hex digit": lambda home, image: in_storages(home, "a" + image.name),
    "a draft, across two chunks": lambda home, image: in_storages(home, " " * (2**20 - 30) + image.name),
    "a shared file": in_a_file_that_only_loses_a_record,
    "a damaged log": lambda home, image: short("bad").write(home, b"".join(short("bad").frames()) + b"unreadable"),
    "a line that is no row": lambda home, image: beside_kept(home, "session (1).jsonl", b'{"a":1}\n{?\n'),
    "half a line": lambda home, image: beside_kept(home, "session (1).jsonl", b'{"a":1}\n{"cut'),
    "an empty log": lambda home, image: beside_kept(home, "session (1).jsonl", b""),
    "an empty store": behind_an_empty_store,
    "it was stored again": lambda home, image: image.touch(),
}


@pytest.mark.parametrize("reason", SPARING)
def test_an_attachment_stays_if_anything_may_cite_it(reason, home, image):
    assert "attachment" in kinds_pruned()
    SPARING[reason](home, image)
    assert "removed-session" in kinds_pruned("--yes") and image.exists()


@pytest.mark.parametrize("hide", [*ALL_UNSEEN, lambda home, patch: refuse_to_list(home / "storages", patch)])
def test_an_attachment_stays_unless_every_store_was_read(hide, home, image, monkeypatch):
    hide(home, monkeypatch)
    assert "attachments of the removed sessions stay" in prose("prune", "--yes") and image.exists()


def test_an_attachment_stays_although_one_store_of_a_relative_root_is_known(home, image, tmp_path):
    a_relative_root(home, None), write_in(short("told"), tmp_path / "shop/.sessions")
    doctor("backup", "copy", "--store", "shop", code=0)
    assert "in any folder" in prose("prune", "--yes") and image.exists()


def test_the_cache_of_a_lost_session_keeps_no_attachment(home, image):
    write_cache(home, "lost")
    report = json.loads(doctor("prune", "--yes", "--format", "json", code=0).stdout)
    assert not image.exists() and json.dumps(str(image)) in json.dumps(report | {"prune": None})


def test_the_image_of_a_homes_last_session_goes(home):
    pictured("unwanted").write(home)
    write_cache(home, "unwanted")
    doctor("remove", "unwanted", code=0)
    assert "attachment" in kinds_pruned("--older-than", "0s")
    doctor("prune", "--older-than", "0s", "--yes", code=0)
    assert not image_of(home).exists()


def test_an_attachment_stays_if_a_log_changes_meanwhile(home, image, monkeypatch):
    texts_of = attachments._texts_of
    monkeypatch.setattr(attachments, "_texts_of", lambda *given: (texts_of(*given), pictured("new").write(home))[0])
    assert "attachment" not in kinds_pruned("--yes") and image.exists()


@pytest.mark.parametrize("depth", range(5))
def test_an_attachment_stays_if_a_link_leads_from_the_home_to_it(depth, home, image, tmp_path):
    link = [image, *image.parents][depth]
    symlink(link, link.rename(tmp_path / "outside"))
    assert "the link" in prose("prune", "--yes") and image.exists()


@pytest.mark.parametrize("other", ["beside", "user/.dsh-work", "home/agents/a1"])
def test_an_attachment_stays_if_a_link_leads_from_another_home_to_it(other, home, image, tmp_path):
    (tmp_path / other).mkdir(parents=True)
    symlink(tmp_path / other / "attachments", home / "attachments")
    assert "the link" in prose("prune", "--yes") and image.exists()


def test_a_second_name_for_the_home_itself_keeps_nothing(home, image, tmp_path):
    symlink(tmp_path / "alias", home)
    assert "attachment" in kinds_pruned("--yes")


@pytest.mark.parametrize("what", ["doctor/backups/0001", "doctor/set-aside/*/unwanted"])
def test_prune_leaves_a_link_and_what_it_leads_to(what, home, image, tmp_path):
    (link,) = home.glob(what)
    (tmp_path / "outside").mkdir()
    symlink(link, link.rename(tmp_path / "outside" / link.name))
    before = snapshot(tmp_path / "outside", without=())
    doctor("prune", "--yes", code=0)
    assert link.is_symlink() and snapshot(tmp_path / "outside", without=()) == before and image.exists()


@posix_only
@pytest.mark.parametrize("sign", ["lock", "process"])
def test_a_removed_session_and_its_image_wait_while_dsh_runs(sign, home, image, tmp_path):
    with held(home / "sessions/--tmp-demo--/kept") if sign == "lock" else running(package(tmp_path, "0.2.1")):
        assert "quit dsh" in prose("prune", "--yes", code=3) and image.exists()
    assert kinds_pruned("--yes") == ["attachment", "backup", "removed-session"]


def test_an_attachment_stays_if_dsh_starts_meanwhile(home, image, monkeypatch):
    judge, holding = plan.judge_attachments, held(home / "sessions/--tmp-demo--/kept")
    monkeypatch.setattr(plan, "judge_attachments", lambda *given: (holding.__enter__(), judge(*given))[1])
    assert "attachment" not in kinds_pruned("--yes", code=3) and image.exists()
    holding.__exit__(None, None, None)


def test_backups_and_old_logs_go_while_dsh_runs(home):
    repaired(home)
    age(home)
    with held(short("busy").write(home).parent):
        assert kinds_pruned("--yes") == ["backup"]


# What dsh keeps about a session


def spill(session_id):
    folder = "dsh-spill-abc123/session-" + hashlib.sha256(session_id.encode()).hexdigest()[:12]
    os.makedirs(folder)
    return os.path.abspath(folder)


def test_nothing_of_a_pruned_session_is_left_in_the_home(home, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    parent, child, _ = family(3)
    for session in parent, child, short("kept"):
        session.write(home)
        write_cache(home, session.id)
    ids, spills = [parent.id, child.id, "kept"], [spill(each) for each in (parent.id, child.id, "kept")]
    write_workspaces(home, parent.id, "kept")
    in_storages(home, "{}", f"session_projcache/sessions/{parent.id}.json.bak.2026")
    for name in "session_projcache.json", "message_feedback.json":
        in_storages(home, json.dumps({"tables": {"sessions": {each: {"rows": {}} for each in ids}}}), name)
    in_storages(
        home,
        json.dumps({"tables": {"tasks": {f"t{n}": {"sessionId": each} for n, each in enumerate(ids)}}}),
        "schedule.json",
    )
    doctor("remove", parent.id, code=0)
    write_workspaces(home, parent.id, "kept")  # as a dsh that was running would
    doctor("prune", "--older-than", "0s", "--yes", code=0)
    left = [path for path in home.rglob("*") if path.is_file() and path.name != "pruned-sessions"]
    everything = b"".join(path.name.encode() + path.read_bytes() for path in left)
    assert [each.encode() in everything for each in ids] == list(map(os.path.exists, spills)) == [False, False, True]
    assert all("kept" in path.read_text() for path in home.glob("storages/*.json"))


def test_long_tool_output_stays_while_another_session_names_it(home, image, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    folder = spill("unwanted")
    short("fork").replace_text("Reading.", os.path.basename(folder)).write(home)
    doctor("prune", "--yes", code=0)
    assert os.path.exists(folder)


@pytest.mark.parametrize("is_cited", [False, True])
def test_dshs_resized_images_go_with_an_image(is_cited, home, image):
    (resized := home / "cache/attachments/request-images/ab").mkdir(parents=True)
    (pictured if is_cited else short)("other").write(home)
    doctor("prune", "--yes", code=0)
    assert resized.exists() == is_cited


@pytest.mark.parametrize("linked", ["cache", "dsh-spill-abc123", "dsh-spill-abc123/*"])
def test_no_cache_is_deleted_behind_a_link(linked, home, image, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (home / "cache/attachments/request-images/ab").mkdir(parents=True), spill("unwanted")
    (link,) = (*home.glob(linked), *tmp_path.glob(linked))
    symlink(link, link.rename(outside := tmp_path / "outside"))
    before = list(outside.rglob("*"))
    doctor("prune", "--yes", code=0)
    assert link.is_symlink() and list(outside.rglob("*")) == before


@pytest.mark.parametrize("is_removed_too", [False, True])
def test_a_twin_in_another_store_keeps_the_cache_and_is_named(is_removed_too, home):
    log, twin = short("s").write(home), write_in(short("s"), home / "web")
    set_root(home / "profiles/web", "!!js dshHomePath('web')"), write_cache(home, "s")
    short("other").write(home)
    doctor("remove", log.parent, code=0)
    age(home)
    doctor("remove", "other", *[twin.parent] * is_removed_too, code=0)
    (place,) = facts("--yes")["still_held_in"]
    assert "set-aside" in place if is_removed_too else place == str(twin.parent)
    assert list(home.glob("storages/*/sessions/s.json"))


def test_a_pruned_sessions_copy_goes_from_a_run_that_stays(home):
    logs = [session.write(home, b"".join(session.frames()) + bytes(9)) for session in (short("a"), short("unwanted"))]
    doctor("fix", code=0)
    doctor("remove", "unwanted", code=0)
    logs[0].write_bytes(b"")
    doctor("prune", "--older-than", "0s", "--yes", code=0)
    assert [json.loads(path.read_bytes())["session"] for path in home.glob("doctor/backups/*/*/record.json")] == ["a"]


@pytest.mark.parametrize("is_removed_again", [False, True])
def test_a_session_that_came_back_keeps_its_cache(is_removed_again, home, image, tmp_path):
    doctor("prune", "--yes", code=0)
    doctor("import", export(tmp_path / "back.zip", short("unwanted")), code=0)
    age(home)
    if is_removed_again:
        doctor("remove", "unwanted", code=0)
    assert "session-data" not in kinds_pruned("--yes") and list(home.glob("storages/*/sessions/unwanted.json"))


def test_a_cache_that_an_earlier_prune_left_goes(home, image):
    doctor("prune", "--yes", code=0)
    write_cache(home, "unwanted")
    assert kinds_pruned("--yes") == ["session-data"]


@pytest.mark.parametrize("is_reachable", [False, True])
def test_prune_says_which_backup_and_which_fork_still_hold_the_session(is_reachable, home, tmp_path):
    fork = short("fork")
    fork.header["parentSession"] = "unwanted"
    logs = [session.write(home) for session in (short("unwanted"), fork, short("other"))]
    doctor("backup", copy := tmp_path / "copy", code=0)
    doctor("remove", "unwanted", code=0)
    if not is_reachable:
        copy.rename("away")
    in_the_backup = copy / logs[0].parent.relative_to(home) if is_reachable else copy
    assert facts("--older-than", "0s")["still_held_in"] == [str(in_the_backup), str(logs[1].parent)]
    assert "may still hold" in prose("prune", "--older-than", "0s", "--yes")


def test_an_agents_own_home_is_pruned_too(home):
    short("kept").write(home)
    pictured("unwanted").write(agent := home / "agents/a1")
    doctor("remove", "unwanted", code=0)
    doctor("prune", "--older-than", "0s", "--yes", code=0)
    assert not image_of(agent).exists() and image_of(home).exists() and not list(agent.rglob("*.zstd"))
