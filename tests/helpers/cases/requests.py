"""Logs that dsh loads, and whose next request fails. A probe names the gateway's rule that rejects it."""

import copy

from tests.helpers.cases.registry import (
    add_failed_turns,
    add_reply,
    case,
    fail_after_tools,
    plugin_message,
    queued,
    replacing,
    without_stream,
)
from tests.helpers.logs import body, content, line, message, recorded
from tests.helpers.oracle.gateways import TOO_MANY_IMAGES

TEXT_AFTER_CALL = "messages.1.1: `tool_use` ids were found without `tool_result` blocks immediately after: call_1."
NO_REASONING = "The `reasoning_content` in the thinking mode must be passed back to the API."
NO_REASONING_ITEM = "The `reasoning_text` in the thinking mode must be passed back to the API."
TOO_LONG = "This model's maximum context length is 8000 tokens. However, you requested 21000 tokens."
FILTERED = "Content Exists Risk"
COMPACT = {"command": "/compact", "replies": [{"text": "Short."}]}


def under(*rules, route=None):
    return {"rules": list(rules)} | ({"route": {"provider": route, "model": "other-1"}} if route else {})


def set_output(result, text):
    body(result)["content"] = [{"type": "text", "text": text}]


@case("text-after-call", probe=under("text_after_call"))
def text_after_a_call(s, home, broken):
    blocks = content(without_stream(s, s.first("assistant/message")))
    if broken:
        blocks.append(blocks.pop(1))
    add_failed_turns(s, 1, TEXT_AFTER_CALL)


@case("missing-reasoning", probe=under("reasoning_back"))
def calls_without_reasoning(s, home, broken):
    add_failed_turns(s if broken else s.until(1), 1, NO_REASONING)


def _fails_over_nothing(session):
    add_failed_turns(session, 1, "text content blocks must be non-empty")


@case("empty-content", versions=(4,), probe=under("nothing_empty"))
def an_empty_result(s, home, broken):
    set_output(s.first("tool/result"), "" if broken else "0")
    _fails_over_nothing(s)


@case("empty-content", probe=under("nothing_empty"))
def a_blank_prompt(s, home, broken):
    prompt = next(each for each in reversed(s.of("user/message")) if each["data"]["source"]["kind"] == "user")
    content(prompt)[:] = [{"type": "text", "text": "\n" if broken else "?"}]
    _fails_over_nothing(s)


@case("empty-content", versions=(4,), probe=under("nothing_empty"))
def empty_reasoning_and_blank_text(s, home, broken):
    reasoning, text, *_ = content(without_stream(s, s.first("assistant/message")))
    if broken:
        reasoning["text"], text["text"] = "", "\n"
    _fails_over_nothing(s)


@case("empty-call-id", probe=under("whole_call_ids", route="other-responses"))
def half_of_an_id_from_responses(s, home, broken):
    fail_after_tools(s, "call_id must not be empty" if broken else "overloaded")
    route = {"provider": "other-responses", "model": "other-1"}
    s.first("request/header")["data"]["header"]["config"] |= route
    reply = message(without_stream(s, s.first("assistant/message")))
    response = {"kind": "pi-ai", "version": 2, "api": "openai-responses", **route, "stopReason": "toolUse"}
    states = [{"type": block["type"]} for block in reply["content"]]
    reply["source"] |= route | {"replayState": {"response": response, "blocks": states}}
    s.replace_text(s.first("tool/call")["data"]["callId"], "|fc_1" if broken else "call_1|fc_1")


@case("foreign-reasoning", "opt-in", probe=under("reasoning_item_back", route="other-responses"))
def switched_to_a_responses_gateway(s, home, broken):
    add_failed_turns(s, 1, NO_REASONING_ITEM if broken else "Bad day")
    header = copy.deepcopy(s.first("request/header"))
    header["data"]["header"]["config"] |= {"provider": "other-responses", "model": "other-1"}
    header["data"]["reason"] = "change"
    s.insert(s.first("step/end", turn=4), header)


@case("reasoning-only-reply", dsh_minds=False)  # only the releases before 0.1.2 send such a reply without text
def only_a_thought(s, home, broken):
    reply = without_stream(s, s.of("assistant/message")[-1])
    content(reply)[0]["type"] = "reasoning"
    message(reply)["source"].pop("replayState", None)
    if broken:
        add_failed_turns(s, 2, "Invalid assistant message: content or tool_calls must be set")


@case("rejected-tool-addition", versions=(4,), dsh_minds=False)  # test_oracle_requests.py has dsh add real tools
def failing_since_tools_were_added(s, home, broken):
    add_failed_turns(s, 1, "unknown variant `tool_addition`")
    header = copy.deepcopy(s.first("request/header"))
    header["data"]["header"]["tools"].append({"name": "sed", "description": "(cut)", "parameters": {}})
    header["data"] |= {"reason": "change"} | ({} if broken else {"startsSeries": True})
    s.insert(s.first("step/end", turn=4), header)
    block = {"type": "tool-addition", "toolName": "sed"}
    added = {"id": "added", "role": "developer", "source": {"kind": "tool-registry"}, "content": [block]}
    data = {"turn": 4, "step": 1, "message": added, "headerSeq": s.of("request/header")[-1]["seq"]}
    s.insert(s.first("step/end", turn=4), {"type": "developer/message", "data": data, "surfaceOp": "append"})


@case("update-without-prompt", versions=(4,))
def an_update_after_an_empty_prompt(s, home, broken):
    for header in s.of("request/header"):  # the fixture's tools are cut, and dsh forgets updates once a tool differs
        del header["data"]["header"]["tools"]
    update = {"id": "update", "role": "developer", "source": {"kind": "tool-registry"}}
    data = {"turn": 3, "step": 1, "message": update | {"content": [{"type": "text", "text": "Mind the time."}]}}
    s.insert(s.first("assistant/message", turn=3), {"type": "developer/message", "data": data, "surfaceOp": "append"})
    if broken:
        content(s.of("user/message")[-1]).clear()


@case("oversize-history", "opt-in", probe=under("small_window"), dsh_minds=False)  # given the chance, it prunes one
def one_giant_result(s, home, broken):
    set_output(s.first("tool/result"), "many words " * (7000 if broken else 7))
    add_failed_turns(s, 1, TOO_LONG, "CONTEXT_WINDOW_EXCEEDED")
    if not broken:
        add_reply(s)


@case("oversize-history", "opt-in", probe=under("small_window"))
def many_long_turns(s, home, broken):
    for turn in range(4, 34):
        add_reply(s, f"Answer {turn}. " + "many words " * (200 if broken else 2))
    if broken:
        add_failed_turns(s, 1, TOO_LONG, "CONTEXT_WINDOW_EXCEEDED")


@case("rejected-image", "opt-in", probe=under("few_images"))
def more_images_than_the_provider_takes(s, home, broken):
    image = body(recorded("full", s.version).first("tool/result", turn=5))["content"][1]
    for _ in range(3):
        add_reply(s)
    add_failed_turns(s, 1, TOO_MANY_IMAGES if broken else "Bad day")
    for prompt in s.of("user/message")[-4:]:
        content(prompt).append(copy.deepcopy(image))


@case("upload-deadlock", "manual", versions=(4,), dsh_minds=False)
def never_uploaded(s, home, broken):
    if broken:
        s.drop(*s.of("session-log-deepseek/delivery-accepted"))
    add_failed_turns(s, 2, "DeepSeek Messages request failed (413)", status=413)
    if not broken:
        add_reply(s)


@case("repeated-provider-error", "opt-in", probe=under("content_filter"))
def a_filtered_result(s, home, broken):
    if broken:
        set_output(s.first("tool/result"), "FORBIDDEN")
    fail_after_tools(s, FILTERED if broken else "Bad day")


@case("repeated-provider-error", "opt-in", probe=under("content_filter"))
def a_prompt_with_an_unknown_error(s, home, broken):
    add_failed_turns(s, 1, "No, thanks (request 17)")
    if broken:
        add_failed_turns(s.replace_text("Go on 4", "FORBIDDEN"), 1, "No, thanks (request 4)")


@case("repeated-provider-error", "opt-in", versions=(3,), dsh_minds=False)
def a_known_error_that_no_repair_explains(s, home, broken):
    error = "Unterminated string at line 1"
    set_output(s.first("tool/result"), '{"raw_arguments": "only a word in the output"}')
    fail_after_tools(s, error)
    if broken:
        add_failed_turns(s, 1, error)


@case("turn-ends-on-tool-result", versions=(0, 3), probe=under("no_user_after_tool"))
def a_prompt_right_after_a_result(s, home, broken):
    if broken:
        fail_after_tools(s, "overloaded", status=503)
    add_failed_turns(s, 1, "Unexpected role 'user' after role 'tool'")


@case("inherited-prompt", source="fork", turns=None, dsh_minds=False)  # it fails no turn; see test_oracle_requests.py
def the_parents_next_prompt(s, home, broken):
    end_of_seed = s.first("session/end-seed")
    del s.events[s.index(end_of_seed) + 1 :]
    if broken:
        s.insert(end_of_seed, queued("Meant for the parent"))


@case("queued-without-source", versions=(3, 4))
def nobodys_prompt(s, home, broken):
    s.insert(None, queued("From a script"))
    if broken:
        del s.events[-1]["data"]["inserted"][0]["source"]


@case("null-step-marker", versions=(0,), probe={"steps": [{"say": "Go on"}, COMPACT]})
def a_plugin_withdrew_a_turn(s, home, broken):
    prompt, reply = s.of("user/message", source={"kind": "user"})[-1], s.of("assistant/message")[-1]
    marker = plugin_message(s, "Withdrawn.")
    if broken:
        marker = copy.deepcopy(reply)
        marker["data"] |= {"turn": None, "step": None}
        message(marker).update(id="marker", content=[])
    s.insert(None, replacing(s, marker, prompt, reply))


def goal_change(operation, revision, rounds=0, phase="active"):
    goal = {"id": "goal-1", "revision": revision, "objective": "Sort the jars", "phase": phase, "maxGoalRounds": 9}
    data = {"kind": "goal/change", "version": 1, "operation": operation, "goal": goal, "roundsStarted": rounds}
    return {"type": "goal/change", "data": data | {"createdAt": 1, "updatedAt": revision}}


@case("goal-rounds", probe={"steps": [{"say": "Go on"}, {"command": "/goal"}]})
def rounds_of_a_trimmed_goal(s, home, broken):
    goal_round = plugin_message(s, "Round 1.", kind="goal", goalId="goal-1", revision=1, round=1)
    s.insert(s.first("assistant/message", turn=3), *([] if broken else [goal_change("create", 1)]), goal_round)


@case("goal-rounds", "opt-in", probe={"steps": [{"say": "Go on"}, {"command": "/goal"}]})
def a_goal_without_its_start(s, home, broken):
    s.insert(None, *([] if broken else [goal_change("create", 1)]), goal_change("pause", 2, phase="paused"))


@case("goal-rounds", probe={"steps": [{"say": "Go on"}, {"command": "/goal"}]})
def a_goal_from_an_early_dsh(s, home, broken):
    """In v0 the message holds the change. The upgrades make that a row, and leave a source without a round."""
    start = goal_change("create", 1)
    state = {key: start["data"][key] for key in ("goal", "roundsStarted", "createdAt", "updatedAt")}
    source = {
        0: {"kind": "goal", "goalId": "goal-1", "revision": 1, "round": 0, "change": start["data"]},
        3: {"kind": "plugin", "plugin": "goal"},
        4: {"kind": "goal"},
    }[s.version]
    early = plugin_message(s, f"<goal_state>{line(state).decode().strip()}</goal_state>", **(source if broken else {}))
    early["data"]["id"] = "early"
    goal_round = plugin_message(s, "Round 1.", kind="goal", goalId="goal-1", revision=1, round=1)
    s.insert(s.first("step/end", turn=3), *([] if broken and not s.version else [start]), early, goal_round)


@case("goal-rounds", probe={"steps": [{"say": "Go on"}, {"command": "/goal"}]})
def a_pause_that_counts_too_few_rounds(s, home, broken):
    """As sessiondoctor 0.1 wrote it in `rewind`."""
    rounds_of_a_trimmed_goal(s, home, broken=False)
    s.insert(None, goal_change("pause", 2, rounds=0 if broken else 1, phase="paused"))


@case("missing-preset", "opt-in", dsh_minds=False)  # only the web client mounts presets; see test_oracle_chat.py
def a_preset_that_is_gone(s, home, broken):
    s.header["agentPreset"] = "reviewer"
    if not broken:
        (home / ".agent-presets/reviewer").mkdir(parents=True, exist_ok=True)
