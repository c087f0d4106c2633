"""A judge that cannot fail proves nothing, so each of the oracle's tools is shown a broken session and a sound one."""

import json

import pytest

from tests.helpers.cases import CASES
from tests.helpers.logs import VERSIONS, Session, recorded
from tests.helpers.oracle import dsh, gateways, web
from tests.helpers.oracle.settings import ROUTES

pytestmark = pytest.mark.oracle

CALL = {"id": "lookAbout", "name": "glob", "args": {"pattern": "nothing*"}}
DONE = {"text": "Done."}
THINK_AND_CALL = {"think": "I will look.", "text": "Looking.", "calls": [CALL]}


def route(name):
    return {"provider": name, "model": "other-1"}


def turn(*replies, say="Look"):
    return {"say": say, "replies": list(replies)}


# For each rule: a release that can break it, a session that does, and words of the error.
BROKEN = [
    ("reasoning_back", 3, {"steps": [turn({"calls": [CALL]}, DONE)]}, "`reasoning_content`"),
    ("no_user_after_tool", 3, {"steps": [turn(THINK_AND_CALL, {"status": 400})]}, "role 'user' after role 'tool'"),
    ("no_empty_reply", 3, {"steps": [turn({"think": "Hm", "max_tokens": True})]}, "content or tool_calls must be set"),
    ("content_filter", 3, {"steps": [turn({"text": "No."}, say="FORBIDDEN")]}, "Content Exists Risk"),
    ("plain_call_ids", 3, {"steps": [turn({"calls": [CALL | {"id": "call_1"}]}, DONE)]}, "a length of 9"),
    ("text_or_calls", 3, {"steps": [turn({"text": "Looking.", "calls": [CALL]}, DONE)]}, "but not both"),
    ("reasoning_back", 4, {"steps": [turn({"calls": [CALL]}, DONE)]}, "`content[].thinking`"),
    ("reasoning_item_back", 4, {"steps": [turn(THINK_AND_CALL, DONE)]}, "`reasoning_text`"),
    ("text_after_call", 4, {"steps": [turn(THINK_AND_CALL | {"after": "Late."}, DONE)]}, "`tool_use` ids"),
    ("small_window", 4, {"steps": [turn({"text": "No."}, say="word " * 8000)]}, "8000 tokens. However, you requested"),
    ("no_tool_addition", 4, {"hide": ["glob"], "steps": [turn(DONE), {"show": True}, turn(DONE)]}, "`tool_addition`"),
    # This one is not recorded, but written by all_tools_deferred.
    ("not_all_deferred", 4, {"steps": []}, "All tools cannot be deferred"),
]


def all_tools_deferred(home):
    """A session whose only tools were added after its start, as when it is resumed in another tool mode."""
    session = recorded("full", 4).until(1).named("not_all_deferred")
    session.first("request/header")["data"]["header"]["tools"] = [
        {"name": "run_code", "description": "(cut)", "parameters": {}}
    ]
    session.write(home)


def test_every_gateway_rule_is_tried():
    """dsh does not record some shapes. A case has those, and test_oracle.py shows that its rule rejects it."""
    in_cases = {rule for case in CASES for rule in (case.probe or {}).get("rules", ())}
    assert set(gateways.RULES) - in_cases <= {rule for rule, *_ in BROKEN} <= set(gateways.RULES)


@pytest.mark.parametrize("release", [3, 4])
def test_each_gateway_rule_rejects_its_shape_and_passes_a_sound_session(release, home):
    cases = {rule: (session, words) for rule, version, session, words in BROKEN if version == release}
    routes = {"sound": None, "sound-chat": route("other-chat"), "sound-responses": route("other-responses")}
    sound_call = {"think": "I will look.", "calls": [CALL]}
    sessions = [{"id": rule, **session} for rule, (session, _) in cases.items() if session["steps"]]
    sessions += [{"id": name, "route": routes[name], "steps": [turn(sound_call, DONE)]} for name in routes]
    assert not any("error" in answer for answer in dsh.record(release, home, sessions))
    if "not_all_deferred" in cases:
        all_tools_deferred(home)

    probes = {name: {"rules": list(gateways.RULES), "route": routes[name]} for name in routes}
    for rule in cases:
        probes[rule] = {"rules": [rule], "route": route("other-responses") if rule == "reasoning_item_back" else None}
    errors = dsh.errors(dsh.ask("continue", release, home, probes=probes))
    assert set(errors) == set(cases)
    for rule, (_, words) in cases.items():
        assert words in errors[rule]


def test_a_misspelt_rule_does_not_pass_for_a_stuck_session(home):
    recorded("full", 4).write(home)
    with pytest.raises(ValueError, match="tiny_window"):
        dsh.ask("continue", 4, home, probes={"full": {"rules": ["tiny_window"]}})


@pytest.mark.parametrize("release", VERSIONS)
def test_a_probe_takes_its_route_and_reports_what_fails(release, home):
    probes = {name: {"route": route(name), "steps": [turn(THINK_AND_CALL)], "keep_request": True} for name in ROUTES}
    probes |= {
        "compacts": {"steps": [{"command": "/compact"}, turn(say="Go on")]},
        "command-fails": {"steps": [{"command": "/compact", "replies": [{"status": 400}]}]},
        "tool-fails": {"steps": [turn({"calls": [{"name": "read", "args": {"file_path": "no-such-file"}}]})]},
        "turn-fails": {"rules": ["content_filter"], "steps": [turn(say="FORBIDDEN"), turn(say="Never sent")]},
    }
    for name in [*probes, "unprobed"]:
        recorded("full", release).until(2).named(name).replace_text("Planned.", "FORBIDDEN").write(home)
    answers = dsh.ask("continue", release, home, probes=probes)

    assert set(dsh.errors(answers)) == {"command-fails", "tool-fails", "turn-fails"}
    assert answers["turn-fails"]["prompts_run"] == ["FORBIDDEN"]
    assert answers["compacts"]["prompts_run"] == ["Go on"]
    view = json.dumps(answers["compacts"]["view"])
    assert "Look at the notes" in view and "Go on" not in view
    results = {"other-chat": "tool_call_id", "other-messages": "tool_result", "other-responses": "function_call_output"}
    for name, word in results.items():
        assert word in json.dumps(gateways.history(answers[name]["request"])[-1])


def test_recording_obeys_rules_and_a_fork_at_a_turn_inherits_the_next_prompt(home):
    steps = [turn(say="First"), turn(say="FORBIDDEN"), turn() | {"rules": []}, {"fork": "fork", "turn": 1}]
    (answer,) = dsh.record(3, home, [{"id": "parent", "rules": ["content_filter"], "steps": steps}])
    assert [outcome["kind"] for outcome in answer["outcomes"]] == ["completed", "error", "completed"]
    assert dsh.ask("continue", 3, home, ["fork"], probes={"fork": {}})["fork"]["prompts_run"] == [
        "FORBIDDEN",
        "continue",
    ]


def reuse_a_call_id(session):
    first, later = (session.first("tool/call", turn=number)["data"]["callId"] for number in (1, 2))
    return session.replace_text(later, first)


def lose_a_reason(session):
    session.first("turn/end")["data"]["reason"] = None
    return session


@pytest.mark.parametrize(("release", "spoil"), [(3, reuse_a_call_id), (4, lose_a_reason)])
def test_the_web_client_reports_a_chat_that_stops_and_draws_the_next_whole(release, spoil, home, tmp_path):
    spoil(recorded("full", release).named("broken")).write(home)
    path = recorded("full", release).write(home)
    chats = web.look(release, home, ["broken", "full", "absent"], say="Hello", keep=tmp_path / "kept")

    assert chats["absent"] == web.Chat(listed=False)
    assert chats["broken"].trouble and "A dot." not in chats["broken"].replies
    whole = chats["full"]
    assert (whole.listed, whole.workspace, whole.trouble) == (True, "demo", [])
    assert whole.prompts == ["Look at the notes", "Plan", "Try", "Wait", "Look at the picture", "Write at length"]
    assert whole.replies[0] == "Reading."
    assert whole.replies[2:] == ["Planned.", "Third time lucky.", "A dot.", "This runs into the limit"]
    assert (whole.tools, whole.images, whole.answer) == (6, 1, ["ok"])
    assert "Hello" in Session.read(tmp_path / "kept" / path.relative_to(home)).said()
    assert "Hello" not in Session.read(path).said()
