import json
import shutil
from pathlib import Path

import pytest

import sessiondoctor
from tests.helpers.cases.registry import add_failed_turns
from tests.helpers.cases.stores import write_workspaces
from tests.helpers.commands import doctor, rules_in
from tests.helpers.homes import go_on, held, open_chat, write_cache
from tests.helpers.logs import ROOT, Session, family, recorded, snapshot
from tests.helpers.systems import symlink


@pytest.fixture
def log(home):
    path = recorded("crashed", 0).write(home)
    write_cache(home, "crashed")
    return path


def test_repeated_undos_walk_back_past_runs_that_changed_nothing(log, home):
    states = []
    for verb in "fix", "migrate":
        states.append(snapshot(home))
        doctor(verb, code=0)
        doctor(verb, code=0)
    assert [run["command"] for run in json.loads(doctor("undo", "--list", "--format", "json").stdout)["runs"]] == [
        "fix",
        "migrate",
    ]
    for state in reversed(states):
        doctor("undo", code=0)
        assert snapshot(home) == state
    assert "Nothing to undo" in doctor("undo", code=0).stdout
    assert doctor("undo", "--list").stdout.count("undone") == 2
    assert "no run 0009" in doctor("undo", "--run", 9, code=2).stderr


def test_a_session_as_target_undoes_only_its_own_change(log, home):
    recorded("crashed", 3).named("other").write(home)
    doctor("fix", code=0)
    doctor("undo", "other", code=0)
    assert [session.id for session in sessiondoctor.scan().sessions if session.problems] == ["other"]


def test_a_continued_log_is_refused_and_even_force_keeps_it(log, home):
    original = log.read_bytes()
    doctor("fix", code=0)
    go_on(log)
    cache, continued = write_cache(home, "crashed"), log.read_bytes()
    report = sessiondoctor.undo()
    assert (report.exit_code, rules_in(report), log.read_bytes()) == (1, {"changed-since-run"}, continued)
    change = sessiondoctor.undo(force=True).sessions[0].changes[0]
    assert (log.read_bytes(), (home / change.backup).read_bytes()) == (original, continued)
    assert cache.exists()


def test_a_cache_that_dsh_rebuilt_is_reset_not_trusted(log, home):
    doctor("fix", code=0)
    cache = home / "storages/session_projcache/sessions/crashed.json"
    cache.write_text(json.dumps({"record": {"rows": {"title": {"seq": 9, "val": "New"}, "todos": {"seq": 9}}}}))
    doctor("undo", code=0)
    assert json.loads(cache.read_text())["record"]["rows"] == {"title": {"seq": -1, "val": "New"}}


def test_a_migration_stays_once_the_session_has_gone_on(log):
    doctor("fix", code=0)
    doctor("migrate", code=0)
    assert "has gone on in session.v4" in doctor("undo", "--run", 1, code=1).stdout
    go_on(log.with_name("session.v4.jsonl.zstd"))
    doctor("undo", code=1)
    assert log.with_name("session.v4.jsonl.zstd").exists()


def test_undo_takes_the_lock_and_checks_the_backup(log, home):
    backup = sessiondoctor.fix().sessions[0].changes[-1].backup
    fixed = snapshot(home)
    with held(log.parent):
        doctor("undo", code=3)
    (home / backup).write_bytes(b"rot")
    assert "missing or damaged" in doctor("undo", code=2).stdout
    assert snapshot(home) == fixed


@pytest.mark.parametrize("key", ["path", "backup"])
@pytest.mark.parametrize(
    "place", ["../outside/a/b/session.jsonl", "{outside}/session.jsonl", "sessions/link/b/session.jsonl"]
)
def test_no_record_leads_a_write_outside_the_home(key, place, log, home, tmp_path):
    doctor("fix", code=0)
    outside = tmp_path / "outside/a"
    (outside / "b").mkdir(parents=True)
    (outside / "b/session.jsonl").write_text("mine")
    if "link" in place:
        symlink(home / "sessions/link", outside)
    before = snapshot(outside, without=())
    record = home / "doctor/backups/0001/0001/record.json"
    document = json.loads(record.read_text())
    document["steps"][-1][key] = place.format(outside=outside / "b")
    record.write_text(json.dumps(document))
    doctor("undo", "--force", code=2)
    assert snapshot(outside, without=()) == before


def test_a_newer_record_is_refused_not_misread(log, home):
    doctor("fix", code=0)
    (home / "doctor/backups/0001/0001/record.json").write_text('{"version": 3}')
    assert "newer sessiondoctor" in doctor("undo", code=2).stderr


def test_runs_recorded_in_version_1_can_be_undone(home):
    """The fixture was written by the first release. Never record it again."""
    shutil.copytree(ROOT / "fixtures/records-v1/home", home)
    for _ in range(3):
        assert sessiondoctor.undo().sessions
    assert snapshot(home) == json.loads((ROOT / "fixtures/records-v1/before.json").read_text())


@pytest.mark.parametrize("version", [0, 3, 4])
def test_rewind_forks_at_the_last_good_turn_and_can_be_undone(version, home):
    session = add_failed_turns(recorded("full", version).until(3), 2, "Content Exists Risk")
    original = session.write(home)
    workspaces = write_workspaces(home, "first", "full")
    before = snapshot(home)
    assert "turns 1 to 3" in doctor("rewind", "full", code=0).stdout
    (new,) = (Session.read(path) for path in home.glob("sessions/*/*/*.zstd") if path != original)
    assert (new.header["parentSession"], new.events[:-2]) == ("full", session.until(3).events)
    assert new.events[-1]["data"]["title"].startswith("To turn 3: ")
    assert json.loads(workspaces.read_text())["tables"]["workspaces"]["w"]["sessionIds"] == ["first", new.id, "full"]
    doctor("scan", new.id, code=0)
    doctor("undo", code=0)
    assert (snapshot(home), len(list(home.glob("sessions/*/*")))) == (before, 1)


def test_undoing_a_rewind_keeps_what_dsh_has_added_to_the_sidebar_since(home):
    recorded("full", 3).write(home)
    workspaces = write_workspaces(home, "full")
    doctor("rewind", "full", "--to-turn", 2, code=0)
    workspaces.write_text(workspaces.read_text().replace('"full"', '"full", "newer"'))
    doctor("undo", code=0)
    assert json.loads(workspaces.read_text())["tables"]["workspaces"]["w"]["sessionIds"] == ["full", "newer"]


def test_rewind_stops_before_a_fault_that_has_no_safe_cure(home):
    session = recorded("full", 3)
    del session.events[session.index(session.first("llm/retry"))]
    session.write(home)
    assert "turns 1 to 2" in doctor("rewind", "full", code=0).stdout
    assert "seq-hole" in doctor("rewind", "full", "--to-turn", 5, code=2).stderr
    assert "no turn 40" in doctor("rewind", "full", "--to-turn", 40, code=2).stderr


@pytest.mark.parametrize("words", [["migrate"], ["rewind", "full", "--to-turn", 2]], ids=lambda words: words[0])
def test_undo_never_removes_the_only_copy(words, home):
    source = recorded("full", 3).write(home)
    doctor(*words, code=0)
    source.unlink()
    (new,) = home.glob("sessions/*/*/*.zstd")
    data = new.read_bytes()
    for flags in [], ["--dry-run"]:
        assert "only-copy" in doctor("undo", *flags, code=1).stdout
    assert new.read_bytes() == data
    kept = sessiondoctor.undo(force=True).sessions[0].changes[0].backup
    assert (new.exists(), (home / kept).read_bytes()) == (False, data)


def test_a_source_that_has_lost_turns_is_no_copy(home):
    recorded("full", 3).write(home)
    doctor("migrate", code=0)
    recorded("full", 3).until(2).write(home)
    assert rules_in(sessiondoctor.undo()) == {"only-copy"}


@pytest.mark.parametrize("continued", ["delegating", "subagent"])
def test_a_parent_and_its_subagents_go_back_together_or_not_at_all(continued, home):
    paths = {session.id: session.write(home) for session in [*family(3), recorded("full", 3)]}
    doctor("migrate", code=0)
    go_on(paths[recorded(continued, 3).id].with_name("session.v4.jsonl.zstd"))
    assert "together or not at all" in doctor("undo", code=1).stdout
    assert {log.parent.name for log in home.glob("sessions/*/*/*.v4.*")} == paths.keys() - {"full"}


def test_naming_a_subagent_undoes_its_family(home):
    for session in family(3):
        session.write(home)
    before = snapshot(home)
    doctor("migrate", code=0)
    doctor("undo", session.id, code=0)
    assert snapshot(home) == before


def test_looking_at_the_chat_does_not_stop_an_undo(log):
    original = log.read_bytes()
    doctor("fix", code=0)
    open_chat(log)
    doctor("undo", code=0)
    assert log.read_bytes() == original


def test_the_upgrade_that_dsh_writes_on_opening_a_chat_does_not_stop_an_undo(log, home, tmp_path):
    before = snapshot(home)
    doctor("fix", code=0)
    doctor("migrate", shutil.copytree(home, tmp_path / "twin"), code=0)
    open_chat(Path(shutil.copy(next(tmp_path.glob("twin/sessions/*/*/*.v4.*")), log.parent)))
    doctor("undo", code=0)
    assert snapshot(home) == before


def test_dry_runs_of_undo_and_rewind_write_nothing(log, home):
    doctor("fix", code=0)
    before = snapshot(home, without=())
    assert "Would undo run 0001" in doctor("undo", "--dry-run", code=0).stdout
    assert "Would write" in doctor("rewind", "crashed", "--dry-run", code=0).stdout
    assert snapshot(home, without=()) == before


def test_a_damaged_record_blocks_no_other_run(log, home):
    original = log.read_bytes()
    doctor("fix", code=0)
    recorded("crashed", 3).named("other").write(home)
    doctor("fix", code=0)
    (home / "doctor/backups/0002/0001/record.json").write_bytes(bytes(40))
    assert "1 unreadable" in doctor("undo", "--list", code=0).stdout
    doctor("undo", "--run", 1, code=0)
    assert log.read_bytes() == original


def test_undo_names_a_session_that_has_no_cache_by_the_title_in_its_log(home):
    recorded("crashed", 3).write(home)
    doctor("fix", code=0)
    assert '"Look at the notes"' in doctor("undo", code=0).stdout
