"""A session that is made from another goes on with its model, its mode and its work, and may do no more."""

import json
import os

import pytest

import sessiondoctor
from sessiondoctor._formats import size
from tests.helpers.cases import CASES
from tests.helpers.cases.registry import add_failed_turns, add_reply
from tests.helpers.cases.requests import TOO_LONG
from tests.helpers.commands import doctor
from tests.helpers.logs import VERSIONS, Session, content, pack, recorded
from tests.helpers.new_sessions import (
    CREATED,
    GOAL,
    OWN_MODEL,
    TODOS,
    at_work,
    imported_and_rewound_after_a_round,
    last,
    long_session,
    made_by,
    rescued,
    with_rows,
)
from tests.helpers.systems import WINDOWS

CREATED |= {"createdAt": 5, "updatedAt": 5}
SCHEDULE = {"id": "s", "kind": "at", "prompt": "Wake up", "scheduledAt": "2030-01-01T00:00:00.000Z"}


def permissions(session):
    rows = ("permission/preset", "sandbox/mode", "approval/policy")
    return [value for kind in rows for value in last(session, kind).values()]


@pytest.mark.parametrize("verb", ["rescue", "rewind"])
@pytest.mark.parametrize("version", VERSIONS)
def test_the_state_comes_along_and_the_goal_is_paused(verb, version, home, tmp_path):
    at_work(version, tmp_path if version == 4 else None).write(home)
    output = doctor(verb, "full", "--dry-run", code=0).stdout
    assert all(
        text in output for text in ("other-chat/other-1", "Plan mode", "1 open to-do", "/goal resume", "Full access")
    )
    new, counts = made_by(verb, "full")
    assert (last(new, "model/selection"), last(new, "plan/mode")) == (OWN_MODEL, {"active": True})
    assert last(new, "todo/write") == {"todos": TODOS}
    assert new.events.index(new.of("todo/write")[-1]) > new.events.index(new.of("turn/start")[-1])
    goal = last(new, "goal/change")["goal"]
    assert (goal["objective"], goal["phase"], goal["revision"]) == (GOAL["objective"], "paused", 2)
    assert version < 4 or last(new, "working-directory/change") == {"cwd": str(tmp_path)}
    assert (
        counts["state"]["model"] == {"provider": "other-chat", "model": "other-1"} and not counts["state"]["not_kept"]
    )
    assert sessiondoctor.scan(new.id).sessions[0].problems == ()


def test_the_model_is_that_of_the_last_request_but_not_an_effort_that_the_adapter_chose(home):
    session = recorded("full", 4).until(1)
    header = session.first("request/header")["data"]["header"]
    header["config"] |= OWN_MODEL
    for defaults, effort in ({}, "high"), ({"adapterDefaults": {"reasoningEffort": True}}, None):
        header.pop("adapterDefaults", None)
        header |= defaults
        session.write(home)
        assert last(rescued("full"), "model/selection").get("reasoningEffort") == effort


def test_a_finished_goal_and_finished_todos_stay_behind(home):
    done = CREATED | {"operation": "complete", "goal": GOAL | {"revision": 2, "phase": "complete"}}
    with_rows(at_work(), {"goal/change": done, "todo/write": {"todos": [TODOS[0] | {"status": "completed"}]}}).write(
        home
    )
    new = rescued("full")
    assert new.of("goal/change") == new.of("todo/write") == [] and GOAL["objective"] not in "".join(new.said())


@pytest.mark.parametrize("verb", ["rescue", "rewind"])
def test_a_new_session_takes_the_model_and_the_title_that_are_given(verb, home):
    at_work().write(home)
    new, _ = made_by(verb, "full", "--model", "local/org/qwen", "--title", " 第二次\n try ")
    assert last(new, "model/selection") == {"provider": "local", "model": "org/qwen"}
    assert last(new, "session/title")["title"] == "第二次 try"
    for option in ("--model", "qwen"), ("--model", "local/"), ("--title", " "):
        assert option[0] in doctor(verb, "full", *option, code=2).stderr


@pytest.mark.parametrize("verb", ["rescue", "rewind"])
@pytest.mark.parametrize(
    ("mode", "safe"),
    [("danger-full-access", ["workspace-write"] * 2 + ["ask"]), ("read-only", ["read-only"] * 2 + ["never"])],
)
def test_a_plugins_preset_becomes_a_safe_one(verb, mode, safe, home):
    with_rows(at_work(), {"permission/preset": {"preset": "auto"}, "sandbox/mode": {"mode": mode}}).write(home)
    new, counts = made_by(verb, "full")
    assert permissions(new) == safe and counts["state"]["not_kept"] == ["permissions"]


def test_rewind_keeps_a_later_choice_of_model_and_a_stricter_sandbox_but_not_a_laxer_one(home):
    session = recorded("full", 4).until(3)
    with_rows(session, {"model/selection": OWN_MODEL, "sandbox/mode": {"mode": "read-only"}}).write(home)
    new, _ = made_by("rewind", "full", "--to-turn", 1)
    assert (last(new, "model/selection"), last(new, "sandbox/mode")) == (OWN_MODEL, {"mode": "read-only"})
    with_rows(add_reply(session), {"sandbox/mode": {"mode": "danger-full-access"}}).write(home)
    assert last(made_by("rewind", "full", "--to-turn", 3)[0], "sandbox/mode") == {"mode": "read-only"}


def test_a_setting_that_cannot_be_read_does_not_bring_a_laxer_or_older_one_back(home):
    rows = {"sandbox/mode": {"mode": "offline"}, "goal/change": CREATED | {"version": 2, "operation": "archive"}}
    with_rows(at_work(), rows).write(home)
    new = rescued("full")
    assert (last(new, "sandbox/mode"), new.of("goal/change")) == ({"mode": "read-only"}, [])


def test_a_goal_that_is_at_rest_is_not_paused_again(home):
    paused = CREATED | {"operation": "pause", "goal": GOAL | {"revision": 2, "phase": "paused"}}
    with_rows(at_work(), {"goal/change": paused}).write(home)
    assert last(made_by("rewind", "full")[0], "goal/change") == paused


def test_a_log_that_names_no_model_says_so(home):
    session = recorded("full", 4).until(1)
    kept = [event for event in session.events if event["type"] == "user/message"]
    Session(session.header, kept).write(home)
    assert "dsh will use its default one" in " ".join(doctor("rescue", "full", "--dry-run", code=0).stdout.split())
    assert rescued("full").of("model/selection") == []


def test_later_choices_come_along_and_a_directory_of_another_system_does_not(home):
    models = {"allowedModels": [{"provider": "other-chat", "model": "other-1"}]}
    rows = {"agent-preset/selected": {"agentPreset": "minimal"}, "subagent/model-selection-policy": models}
    with_rows(at_work(4, "C:\\shop" if os.name == "posix" else "/shop"), rows).write(home)
    new = rescued("full", "--model", "other-chat/other-1")
    assert (new.header["agentPreset"], last(new, "subagent/model-selection-policy")) == ("minimal", models)
    assert (last(new, "model/selection"), new.of("working-directory/change")) == (OWN_MODEL, [])


def test_a_preset_alone_can_grant_full_access(home, tmp_path):
    session = recorded("full", 4).until(1)
    session.drop(session.first("sandbox/mode")).drop(session.first("approval/policy")).write(home)
    new, counts = made_by("rescue", "full")
    assert counts["state"]["full_access"] and new.of("sandbox/mode") == []
    session.first("permission/preset")["data"]["preset"] = "read-only"
    (tmp_path / "gift.jsonl").write_bytes(session.text())
    new, counts = made_by("rescue", "gift.jsonl")
    assert (permissions(new), counts["state"]["not_kept"]) == (["read-only", "read-only", "ask"], [])


def test_a_branch_gets_the_same_review(home):
    session = next(case for case in CASES if case.rule == "two-branches" and case.version == 4).write(home)
    session.first("permission/preset")["data"]["preset"] = "auto"
    session.first("approval/policy").update(type="goal/change", data=CREATED)
    session.write(home)
    assert "a goal is paused" in " ".join(doctor("fix", "--allow", "all", code=0).stdout.split())
    (branch,) = map(Session.read, home.glob("sessions/*/*branch*/*.zstd"))
    assert permissions(branch) == ["workspace-write"] * 2 + ["ask"]
    assert last(branch, "goal/change")["goal"]["phase"] == "paused"


@pytest.mark.parametrize(("preset", "kept"), [("ptc", "ptc"), ("code", "ptc"), ("my-own", None)])
def test_only_dshs_own_agent_presets_come_along(preset, kept, home):
    session = recorded("full", 4).until(1)
    session.header["agentPreset"] = preset
    session.write(home)
    new, counts = made_by("rescue", "full")
    assert new.header.get("agentPreset") == kept and counts["state"]["not_kept"] == ([] if kept else ["agent_preset"])


@pytest.mark.parametrize("cwd", [None, "ssh://box/srv/shop", "/srv/shop" if WINDOWS else "C:\\shop"])
def test_a_session_without_a_local_folder_goes_to_the_current_one_with_safe_permissions(cwd, home, tmp_path):
    session = recorded("full", 4).until(1)
    session.header = {key: value for key, value in (session.header | {"cwd": cwd}).items() if value is not None}
    session.write(home)
    new, counts = made_by("rescue", session.path(home))
    assert (new.header["cwd"], permissions(new)[1]) == (str(tmp_path), "workspace-write")
    assert counts["state"]["not_kept"] == ["workspace", "permissions"] and "another folder" in new.said()[-1]


def test_a_log_from_outside_gets_no_full_access(home, tmp_path):
    (tmp_path / "gift.jsonl").write_bytes(at_work().text())
    assert permissions(rescued("gift.jsonl"))[1] == "workspace-write"


@pytest.mark.parametrize("verb", ["rescue", "rewind"])
def test_schedules_are_named_as_left_behind(verb, home):
    def is_named():
        return "Scheduled prompts" in doctor(verb, "full", "--dry-run", code=0).stdout

    session = with_rows(at_work(3), {"schedule/change": {"version": 1, "operation": "create", "schedule": SCHEDULE}})
    session.write(home)
    assert is_named()
    with_rows(session, {"schedule/change": {"version": 1, "operation": "dispatch", "id": "s"}}).write(home)
    assert not is_named()
    (home / "storages").mkdir(exist_ok=True)
    (home / "storages/schedule.json").write_text(json.dumps({"tables": {"tasks": {"t": {"sessionId": "full"}}}}))
    assert is_named()


def test_the_system_prompt_is_copied_and_names_the_new_model(home):
    session = recorded("full", 4).until(1)
    content(session.first("system/message"))[0]["text"] = "You run on the deepseek-flash model."
    session.write(home)
    for words, model in ((), "deepseek-flash"), (("--model", "local/qwen"), "qwen"):
        (head,) = rescued("full", *words).of("system/message")
        assert content(head)[0]["text"] == f"You run on the {model} model."


def test_the_default_size_heeds_the_configured_window_and_an_error_that_is_over(home):
    session = long_session()
    session.write(home)
    assert made_by("rescue", "full")[1]["token_limit"] == 100_000
    session.of("request/context")[-1]["data"]["contextWindow"] = 16_000
    session.write(home)
    assert 4000 < made_by("rescue", "full")[1]["token_limit"] < 16_000 * 0.6
    session = add_reply(add_failed_turns(recorded("full", 4).until(2), 1, TOO_LONG))
    session.write(home)
    assert made_by("rescue", "full")[1]["token_limit"] < 8000 * 0.6


def test_where_no_session_works_it_says_so(home):
    error = "request (5752 tokens) exceeds the available context size (4096 tokens), try increasing it"
    add_failed_turns(recorded("full", 4).until(1), 2, error).write(home)
    assert "rescue" not in doctor("scan", code=0).stdout
    assert "no session works on this model" in " ".join(doctor("rescue", "full", code=0).stdout.split())
    assert not made_by("rescue", "full", "--model", "larger/one")[1]["setup_fails"]


def test_rescue_says_when_the_old_session_keeps_the_new_one_out_of_the_sidebar(home):
    session = recorded("full", 4).until(1)
    session.write(home, pack(session.text()))
    assert "breaks dsh's whole list" in doctor("rescue", "full", code=0).stdout
    doctor("fix", "full", code=0)
    assert "breaks dsh's whole list" not in doctor("rescue", "full", code=0).stdout


def test_the_json_counts_what_was_kept_and_holds_no_text(home):
    session = add_failed_turns(with_rows(long_session(), {"todo/write": {"todos": TODOS}}), 2, "Content Exists Risk")
    session.write(home)
    printed = doctor("rescue", "full", "--tokens", 2000, "--dry-run", "--format", "json", code=0).stdout
    assert not any(text in printed for text in ("Move the rate", "Go on", "many words", "Look at the notes"))
    new, counts = made_by("rescue", "full", "--tokens", 2000)
    assert sum(map(size.tokens_in_text, new.said())) < counts["tokens"] <= counts["token_limit"] == 2000
    assert counts["turns"] - counts["omitted_turns"] == len(new.of("assistant/message"))
    assert counts["handover"]["todos"] == {"found": 1, "kept": 1, "shortened": 0}
    assert [item["kind"] for item in counts["left_out"]] == ["prompt", "prompt"]


def test_show_brief_has_a_line_for_each_turn(home):
    session = recorded("full", 4).until(4)
    add_failed_turns(session.drop(session.first("tool/result", turn=2)), 1, "No").write(home)
    lines = [line.split() for line in doctor("show", "full", "--brief", code=0).stdout.splitlines()]
    turns = [" ".join([line[0], *line[3:]]) for line in lines if line[:1] and line[0].isdigit()]
    assert turns == [
        *("1 2 completed Look at the notes", "2 1 completed !! Plan", "3 0 completed Try"),
        *("4 2 cut short Wait", "5 0 failed Go on 5"),
    ]
    assert "either" in doctor("show", "full", "--brief", "--turn", 1, code=2).stderr


@pytest.mark.parametrize("version", VERSIONS)
def test_the_pause_of_a_goal_counts_the_rounds_since_its_last_change(version, home):
    for new in imported_and_rewound_after_a_round(version, home):
        pause = last(new, "goal/change")
        assert (pause["operation"], pause["roundsStarted"]) == ("pause", 1)
    assert sessiondoctor.scan().exit_code == 0
