"""Faults of tool calls, and content that fails every request."""

import copy
import json
import shutil

from tests.helpers.cases.registry import (
    WRITTEN,
    answer_the_cancelled_turn,
    case,
    dispatch,
    first_calls,
    plugin_message,
    without_stream,
)
from tests.helpers.logs import body, content, line, message


@case("dangling-call")
def dangling(s, home, broken):
    _, calls, results = first_calls(s)
    if broken:
        s.drop(calls[1], *results)
    else:  # parallel calls interleave
        s.move(calls[1], results[0])


@case("dangling-call", turns=5)
def dangling_where_a_compaction_ends(s, home, broken):
    last = s.of("tool/result", turn=4)[-1]
    summary = s.first("compaction/summary")
    checkpoint = s.events[s.index(summary) + 1]
    compacted = s.events[: s.index(last) if broken else s.index(last) + 1]
    covered = [e["seq"] for e in compacted if "surfaceOp" in e and e["type"] != "system/message"]
    assert s.first("assistant/message", turn=4)["seq"] in covered
    summary["data"].update(shadowedSeqs=covered, shadowedRange={"start": covered[0], "end": covered[-1]})
    checkpoint["surfaceOp"]["endSeq" if s.version else "end"] = covered[-1]
    checkpoint["sourceEventSeqs"] = list(covered)
    if broken:
        s.drop(last)


@case("dangling-call", source="fork", turns=None)
def dangling_in_inherited_history(s, home, broken):
    answer_the_cancelled_turn(s)
    result = s.first("tool/result", turn=5)
    if broken:
        s.drop(result)
    else:  # the call was cut short, and a result says so
        body(result).update(isError=True, content=[{"type": "text", "text": "Interrupted."}])
        result["data"]["error"] = {"name": "ToolOutcomeUnknownError", "code": "TOOL_OUTCOME_UNKNOWN"}


@case("misplaced-result")
def result_at_the_tail(s, home, broken):
    _, _, results = first_calls(s)
    s.move(results[0], None if broken else s.first("step/end"))


@case("misplaced-result", versions=(0, 3))
def message_between_call_and_result(s, home, broken):
    _, _, results = first_calls(s)
    s.insert(results[1] if broken else s.first("step/end"), plugin_message(s))


@case("inexact-repair")
def result_without_tool_call(s, home, broken):
    _, calls, results = first_calls(s)
    body(results[1])["content"] = [{"type": "text", "text": "Tool crashed."}]
    if broken:
        s.drop(calls[1])


@case("inexact-repair")
def not_started_in_other_words(s, home, broken):
    _, calls, results = first_calls(s)
    exact = "The tool call was interrupted before the Harness recorded it as started. Retry it if it is still needed."
    body(results[1]).update(isError=True, content=[{"type": "text", "text": "Not run." if broken else exact}])
    message(results[1])["id"] = f"interrupted-tool-result-{calls[1]['data']['callId']}-999"
    results[1]["data"]["error"] = {"name": "ToolNotStartedError", "code": "TOOL_NOT_STARTED"}
    s.drop(calls[1])


@case("duplicate-call-id")
def one_id_twice(s, home, broken):
    ids = [call["data"]["callId"] for call in s.of("tool/call")]
    s.replace_text(ids[1], ids[0] if broken else ids[0] + "x")


@case("empty-call-id")
def empty_ids(s, home, broken):
    for nth, call in enumerate(s.of("tool/call")[:2]):
        s.replace_text(call["data"]["callId"], "" if broken else str(nth))


@case("empty-call-id", versions=(0,))
def empty_id_in_a_packed_row_only(s, home, broken):
    s.first("tool-call-chunks")["data"]["id"] = "" if broken else "other"


@case("empty-call-name")
def empty_name(s, home, broken):
    reply, calls, _ = first_calls(s)
    ends = [e["data"]["chunk"] for e in s.of("assistant/chunk")] + [
        e.get("chunk", {}) for e in reply["data"].get("stream", [])
    ]
    blocks = [
        block for block in [*content(reply), *(end.get("block", {}) for end in ends)] if block.get("name") == "read"
    ]
    for holder in [*blocks, calls[0]["data"]]:
        holder["name"] = "" if broken else "r"


@case("invalid-arguments", versions=(0, 3))
def truncated_arguments(s, home, broken):
    whole = s.first("tool/call")["data"]["arguments"]
    s.replace_text(json.dumps(whole), json.dumps(whole[:-4] if broken else ""))


@case("unadvertised-call")
def call_row_differs(s, home, broken):
    call = s.first("tool/call")["data"]
    if broken:
        call["arguments"] = "{}"
    else:  # the reply changes with it
        s.replace_text(json.dumps(call["arguments"]), '"{}"')


@case("unadvertised-call", "opt-in")
def calls_stripped_from_the_reply(s, home, broken):
    reply, calls, results = first_calls(s)
    del content(without_stream(s, reply))[2:]
    message(reply)["source"].pop("replayState", None)
    if not broken:
        s.drop(*calls, *results)


@case("orphan-result")
def result_twice(s, home, broken):
    _, _, results = first_calls(s)
    if broken:
        s.insert(s.first("step/end"), copy.deepcopy(results[0]))
    else:  # two calls get the same answer
        body(results[1])["content"] = body(results[0])["content"]


@case("orphan-result", "opt-in")
def result_of_no_call(s, home, broken):
    result = s.first("tool/result")
    other = json.loads(line(result).replace(message(result)["source"]["callId"].encode(), b"never-made"))
    message(other)["id"] = "another-result"
    s.insert(s.first("step/end"), other if broken else plugin_message(s))


@case("duplicate-subcall-id")
def nested_id_twice(s, home, broken):
    root = s.first("tool/call")["data"]["callId"]
    ids = ("sub", "sub" if broken else "sub2")
    s.insert(s.first("tool/result"), *(dispatch(s, root, own, start=start) for own in ids for start in (True, False)))


@case("lone-surrogate")
def half_an_emoji_in_a_reply(s, home, broken):
    s.replace_text("Planned.", "Planned \\ud83d" if broken else "Planned \\ud83d\\ude42")


@case("lone-surrogate", turns=5)
def half_an_emoji_in_a_result(s, home, broken):
    answer_the_cancelled_turn(s)
    body(s.first("tool/result", turn=5))["content"][0]["text"] += "\ud83d" if broken else "\U0001f642"


@case("lone-surrogate", versions=(3, 4))
def half_an_emoji_escaped_in_arguments(s, home, broken):
    whole = s.first("tool/call")["data"]["arguments"]
    s.replace_text(json.dumps(whole), json.dumps('{"a": "\\ud83d"}' if broken else '{"a": "\\\\ud83d \\ud83d\\ude42"}'))


@case("unsupported-content", "opt-in", versions=(3, 4), turns=5)
def block_of_a_plugin(s, home, broken):
    answer_the_cancelled_turn(s)
    content(s.first("user/message") if not broken else s.of("user/message")[-1]).append(
        {"type": "chart", "text": "3, 4"}
    )


@case("rejected-image", "opt-in", source="webp", turns=None)
def webp(s, home, broken):
    if not broken:
        s.replace_text("'url' field must be a base64 encoded image.", "The image service is overloaded")


@case("missing-attachment", "opt-in", turns=5, alone=True)
def image_gone(s, home, broken):
    s.write(home)
    if broken:
        shutil.rmtree(home / "attachments")
    else:  # only the images of other sessions are gone
        own = body(s.first("tool/result", turn=5))["content"][1]["attachment"]["attachmentId"]
        for image in home.glob("attachments/v1/objects/*/*"):
            if not own.endswith(image.name):
                image.unlink()
    return WRITTEN


@case("image-reference", versions=(3, 4), turns=5, dsh_minds=False)  # it does, but only after slow retries
def image_is_not_as_described(s, home, broken):
    answer_the_cancelled_turn(s)
    body(s.first("tool/result", turn=5))["content"][1]["attachment"]["width" if broken else "name"] = (
        7 if broken else "x"
    )
