"""Faults of single rows, and of how rows nest and refer to each other."""

import copy

from tests.helpers.cases.registry import answer_the_cancelled_turn, case, dispatch, plugin_message, without_stream
from tests.helpers.logs import body, content, line, message


@case("message-id")
def message_without_id(s, home, broken):
    prompt_id = message(s.first("user/message"))["id"]
    s.replace_text(f'"id":"{prompt_id}",', "" if broken else '"id":"x",')


@case("string-result")
def bare_string(s, home, broken):
    body(s.first("tool/result"))["content"] = "two lines" if broken else []


@case("missing-stream", versions=(3, 4))
def no_stream(s, home, broken):
    data = s.first("assistant/message")["data"]
    data["stream"] = []
    if broken:
        del data["stream"]


@case("stream-mismatch", versions=(0, 3))
def reply_edited_by_hand(s, home, broken):
    content(s.first("assistant/message" if broken else "user/message"))[0]["text"] = "edited"


@case("stream-mismatch", "opt-in", versions=(3,))
def malformed_stream(s, home, broken):
    run = next(entry for entry in s.first("assistant/message")["data"]["stream"] if entry.get("dt"))
    if broken:
        run["dt"].append(1)
    else:  # other gaps, but as many as before
        run["dt"] = [gap + 1 for gap in run["dt"]]


@case("plugin-source", versions=(4,))
def retired_source_kind(s, home, broken):
    source = {"kind": "plugin", "plugin": "memory"} if broken else {"kind": "plugin:memory"}
    s.insert(s.first("request/header"), plugin_message(s, **source))


@case("null-usage", versions=(0,))
def null_token_count(s, home, broken):
    s.replace_text('"usage":{"inputTokens"', f'"usage":{{"cacheReadTokens":{"null" if broken else 0},"inputTokens"')


@case("null-usage")
def null_usage(s, home, broken):
    reply = s.first("assistant/message")
    s.replace_text(
        line(reply["data"]["usage"]).decode().strip(), "null" if broken else '{"inputTokens":0,"outputTokens":0}'
    )


@case("invalid-row", "opt-in")
def record_without_data(s, home, broken):
    s.first("todo/write")["data"] = None if broken else {"todos": []}


@case("invalid-row", "opt-in", versions=(3, 4))
def reply_with_a_bare_string(s, home, broken):
    reply = without_stream(s, s.of("assistant/message")[-1])
    content(reply)[0] = "Lucky." if broken else {"type": "text", "text": "Lucky."}


def _plugin_row(s, broken):
    row = {"type": "cost-meter/usage", "data": {"cents": 3}}
    s.insert(s.first("turn/end"), row if broken else row | {"ignorable": True})


@case("unknown-event", versions=(3,))
def plugin_row(s, home, broken):
    _plugin_row(s, broken)


@case("unknown-event", "opt-in", versions=(4,))
def perhaps_a_newer_row(s, home, broken):
    _plugin_row(s, broken)


@case("invalid-row", "opt-in")
def stray_envelope_member(s, home, broken):
    s.first("user/message").update({"note": 1} if broken else {"ignorable": True})


@case("invalid-row", "opt-in", versions=(3, 4))
def nameless_command(s, home, broken):
    s.insert(
        None,
        {"type": "command/run", "data": {"commandId": "" if broken else "c", "name": "x", "source": {"kind": "user"}}},
    )


@case("turn-structure")
def early_turn_end(s, home, broken):
    second_step, end = s.first("step/start", step=2), s.first("turn/end")
    if broken:
        s.insert(second_step, end)
    else:  # the turn really ends there
        s.drop(*s.events[s.index(second_step) : s.index(end)])


@case("turn-structure")
def turn_number_skipped(s, home, broken):
    if broken:
        s.replace_text('"turn":3', '"turn":5')
    else:  # turns without a step use up the numbers between
        start = s.index(s.first("turn/start", turn=3))
        s.replace_text('"turn":3', '"turn":5')
        queued = s.events[start - 1]
        for turn in 3, 4:
            s.insert(
                queued,
                {"type": "turn/start", "data": {"turn": turn}},
                {"type": "turn/end", "data": {"turn": turn, "reason": {"kind": "blocked"}}},
            )


@case("turn-structure")
def turn_never_ended(s, home, broken):
    turn = 1 if broken else 3
    s.drop(s.first("step/end", turn=turn, step=2 if broken else 1), s.first("turn/end", turn=turn))


@case("late-event")
def nested_call_after_its_turn(s, home, broken):
    end, root = s.first("turn/end"), s.first("tool/call")["data"]["callId"]
    before = s.events[s.index(end) + 1] if broken else end
    s.insert(before, dispatch(s, root, "sub", start=True), dispatch(s, root, "sub", start=False))


def _another_system_message(s):
    another = copy.deepcopy(s.first("system/message"))
    message(another)["id"] = "another-system-message"
    return another


@case("system-head", versions=(3, 4))
def system_message_second(s, home, broken):
    if broken:
        s.move(s.first("system/message"), s.first("request/header"))
    else:  # one stands there, but the first is in its place
        s.insert(s.first("request/header"), _another_system_message(s))


@case("system-head", versions=(3, 4), dsh_minds=False)  # not until the turn after next
def no_system_message(s, home, broken):
    if broken:
        s.drop(*s.of("system/message"))
    else:  # an empty one will do
        content(s.first("system/message")).clear()


def _checkpoint(s):
    return next(event for event in s.events if isinstance(event.get("surfaceOp"), dict))


@case("bad-replacement", turns=5)
def compaction_omits_a_citation(s, home, broken):
    del _checkpoint(s)["sourceEventSeqs"][-2 if broken else 0]


@case("bad-replacement", "opt-in", versions=(3, 4), turns=5)
def compaction_covers_the_system_prompt(s, home, broken):
    answer_the_cancelled_turn(s)
    head = s.first("system/message")["seq"]
    if broken:
        _checkpoint(s)["surfaceOp"]["startSeq"] = head
    else:  # another system message may replace it
        another = _another_system_message(s)
        another.update(surfaceOp={"op": "replace", "startSeq": head, "endSeq": head}, sourceEventSeqs=[head])
        another["data"]["turn"] = 5
        s.insert(s.first("assistant/message", turn=5), another)


@case("bad-replacement")
def replacement_parts_a_call_from_its_result(s, home, broken):
    results = s.of("tool/result")[: 1 if broken else 2]
    covered = [s.first("assistant/message")["seq"], *(result["seq"] for result in results)]
    span = dict(zip(("startSeq", "endSeq") if s.version else ("start", "end"), (covered[0], covered[-1]), strict=True))
    s.insert(None, plugin_message(s) | {"surfaceOp": {"op": "replace", **span}, "sourceEventSeqs": covered})


@case("retry-chain")
def each_retry_is_the_first(s, home, broken):
    second_retry = s.first("llm/retry", retry=2), s.first("llm/retry-started", retry=2)
    for event in second_retry:
        event["data"].update(retry=1, retryId="another")
    if not broken:  # it is the first retry of another step
        for event in second_retry:
            event["data"].update(turn=2, step=1)
            s.move(event, s.first("step/end", turn=2))


@case("title-citations")
def title_cites_a_plugin(s, home, broken):
    title = s.first("session/title")
    _, from_a_plugin, second_prompt = s.of("user/message")[:3]
    if broken:
        title["data"]["messageSeqs"] = [from_a_plugin["seq"]]
    else:
        title["data"]["messageSeqs"] = [second_prompt["seq"]]
        s.move(title, None)


@case("inbox-splice")
def removal_from_an_empty_queue(s, home, broken):
    splice = {"target": "next-turn", "start": 0, "removedCount": 1 if broken else 0, "inserted": []}
    s.insert(None, {"type": "agent/inbox/spliced", "data": splice})


@case("broken-record", "opt-in", turns=5)
def command_done_without_run(s, home, broken):
    s.drop(s.first("command/run" if broken else "command/done"))


@case("broken-record", turns=5)
def compaction_never_ended(s, home, broken):
    end = s.first("compaction/end")
    if not broken:  # a resume forgives it
        s.insert(end, {"type": "session/end-seed", "data": {}})
    s.drop(end)


@case("invalid-row", "opt-in", versions=(3, 4))
def unknown_sandbox_mode(s, home, broken):
    s.first("sandbox/mode")["data"]["mode"] = 1.5
    if not broken:  # only the last one counts
        s.insert(None, {"type": "sandbox/mode", "data": {"mode": "read-only"}})


@case("invalid-row", "opt-in", versions=(3, 4))
def tool_without_a_name(s, home, broken):
    s.first("request/header")["data"]["header"]["tools"].append("" if broken else {"name": "gone"})
