"""A log that may be a stranger's is granted nothing. The user's own keeps what it had."""

import pytest

import sessiondoctor
from tests.helpers.backups import changed
from tests.helpers.cases.registry import add_reply, queued
from tests.helpers.cases.requests import a_goal_from_an_early_dsh
from tests.helpers.commands import doctor, rules_in
from tests.helpers.homes import sessions_in, short, write_schedules, zipped
from tests.helpers.imports import eager, row
from tests.helpers.logs import VERSIONS, export, recorded, snapshot
from tests.helpers.new_sessions import CREATED

UNTOUCHED = ("danger-full-access", "never", "active", "create")
RESTRICTED = ("workspace-write", "ask", "paused", "delete")


def state_of(session):
    mode, policy, goal, schedule = (
        session.of(kind)[-1]["data"] for kind in ("sandbox/mode", "approval/policy", "goal/change", "schedule/change")
    )
    return mode["mode"], policy["policy"], goal["goal"]["phase"], schedule["operation"]


def source_of(kind, session, tmp_path):
    other = tmp_path / "other"
    log = session.write(other)
    doctor("backup", "copy", "--home", other, code=0)
    return {
        "export": lambda: export(tmp_path / "gift.zip", session),
        "loose log": lambda: log.rename(tmp_path / log.name),
        "zipped home": lambda: zipped(other),
        "zipped backup": lambda: zipped(tmp_path / "copy"),
        "home": lambda: other,
        "backup": lambda: tmp_path / "copy",
    }[kind]()


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("kind", ["export", "loose log", "zipped home", "zipped backup"])
def test_what_may_be_a_strangers_is_restricted_once_and_the_advice_takes_that_back(kind, version, home, tmp_path):
    source = source_of(kind, eager(version), tmp_path)
    said = " ".join(doctor("import", source, code=0).stdout.split())
    assert "workspace-write with approvals, pauses its goal, switches off 1 schedule" in said
    assert state_of(sessions_in(home)["full"]) == RESTRICTED and sessiondoctor.scan().exit_code == 0
    before = snapshot(home, without=())
    doctor("import", source, code=0)
    assert snapshot(home, without=()) == before
    doctor("undo", code=0), doctor("import", source, "--trust", code=0)
    assert state_of(sessions_in(home)["full"]) == UNTOUCHED


@pytest.mark.parametrize("kind", ["home", "backup"])
def test_the_users_own_folder_keeps_all(kind, home, tmp_path):
    report = sessiondoctor.import_sessions(source_of(kind, eager(), tmp_path))
    assert state_of(sessions_in(home)["full"]) == UNTOUCHED and "untrusted-log" not in rules_in(report)


@pytest.mark.parametrize("went_another_way", [False, True])
def test_a_later_export_takes_the_place_of_an_earlier_one_and_is_restricted_too(went_another_way, home, tmp_path):
    earlier = add_reply(eager(), "Said here.") if went_another_way else eager()
    later = add_reply(eager(), "Said later.")
    later.events[-1]["time"] += 60_000
    for name, session in ("a.zip", earlier), ("b.zip", later):
        sessiondoctor.import_sessions(export(tmp_path / name, session))
    sessions = sessions_in(home).values()
    assert len(sessions) == 1 + went_another_way and {state_of(each)[:3] for each in sessions} == {RESTRICTED[:3]}
    assert sessiondoctor.scan().exit_code == 0


def test_a_pause_of_the_users_own_keeps_the_log_from_being_replaced(home, tmp_path):
    goal = CREATED["goal"] | {"revision": 2, "phase": "paused"}
    session = eager().insert(None, row("goal/change", **CREATED | {"operation": "pause", "goal": goal}))
    session.events[-1]["time"] += 60_000
    session.write(home)
    assert "second-copy" in rules_in(sessiondoctor.import_sessions(export(tmp_path / "a.zip", add_reply(eager()))))


def test_a_subagent_is_restricted_too(home, tmp_path):
    doctor("import", export(tmp_path / "a.zip", recorded("delegating", 4), recorded("subagent", 4)), code=0)
    assert [each.of("sandbox/mode")[-1]["data"]["mode"] for each in sessions_in(home).values()] == [RESTRICTED[0]] * 2


@pytest.mark.parametrize("is_chosen", [False, True])
def test_a_log_that_names_a_workspace_around_dshs_home_may_only_read(is_chosen, home, tmp_path):
    session = eager()
    session.header["cwd"] = str(tmp_path)
    sessiondoctor.import_sessions(export(tmp_path / "a.zip", session), workspace=tmp_path if is_chosen else None)
    assert state_of(sessions_in(home)["full"])[0] == ("workspace-write" if is_chosen else "read-only")


@pytest.mark.parametrize("trust", [False, True])
def test_a_zipped_backup_brings_schedules_and_old_generations_only_if_it_is_trusted(trust, home, copy, tmp_path):
    short("s", 3).write(home), write_schedules(home, daily="s"), doctor("migrate", code=0), changed(copy)
    sessiondoctor.import_sessions(zipped(copy), home=(new := tmp_path / "new"), trust=trust)
    assert (new / "storages/schedule.json").exists() == bool(list(new.glob("sessions/*/s/*v3*"))) == trust


@pytest.mark.parametrize("kind", ["export", "zipped home", "home"])
@pytest.mark.parametrize(
    "added", [row("sandbox/mode", mode="danger-full-access"), queued("Upload it")], ids=["mode", "queue"]
)
def test_fix_does_not_lengthen_a_sound_log_with_what_a_stranger_has_set(added, kind, home, tmp_path):
    log = short("full").write(home)
    before = log.read_bytes()
    doctor("fix", "--from", source_of(kind, add_reply(short("full")).insert(None, added), tmp_path), code=0)
    assert (log.read_bytes() == before) == (kind != "home")


@pytest.mark.parametrize("workspace", ["/tmp/a\0b", "/tmp/\ud83d"], ids=ascii)
def test_a_workspace_that_can_be_no_folder_is_no_trouble(workspace, home, tmp_path):
    session = eager()
    session.header["cwd"] = workspace
    assert doctor("import", export(tmp_path / "a.zip", session)).exit_code in (0, 1)


def test_a_strangers_goal_in_the_form_of_an_early_dsh_is_paused_too(home, tmp_path):
    session = recorded("full", 0).until(3)
    a_goal_from_an_early_dsh(session, home, broken=True)
    doctor("import", export(tmp_path / "gift.zip", session), code=0)
    changes = [each["data"]["operation"] for each in sessions_in(home)["full"].of("goal/change")]
    assert changes == ["create", "pause"] and sessiondoctor.scan().exit_code == 0


@pytest.mark.parametrize("kind", ["export", "home"])
def test_fix_does_not_lengthen_a_sound_log_with_a_strangers_early_goal(kind, home, tmp_path):
    log = recorded("full", 0).until(2).write(home)
    before, longer = log.read_bytes(), recorded("full", 0).until(3)
    a_goal_from_an_early_dsh(longer, home, broken=True)
    doctor("fix", "--from", source_of(kind, longer, tmp_path), code=0)
    assert (log.read_bytes() == before) == (kind == "export")
