"""What the doctor only remarks on."""

from ..logs import content, message
from .registry import add_failed_turns, case, fail_after_tools, without_stream


def note(rule, remedy="manual", versions=(0, 3, 4), **options):
    return case(rule, remedy, versions, note=True, **options)


@note("repeated-provider-error", "opt-in", lost=("line 0", "Found"))
def failing_since_a_result(s, home, broken):
    add_failed_turns(
        fail_after_tools(s, "Content Exists Risk (id 17)"), 1, "Content Exists Risk (id 4)" if broken else "Bad day"
    )


@note("repeated-provider-error")
def out_of_quota(s, home, broken):
    fail_after_tools(s, "Insufficient Balance", status=402)
    if broken:
        add_failed_turns(s, 1, "Insufficient Balance", "QUOTA", 402)


@note("turn-ends-on-tool-result", "opt-in")
def stopped_after_tools(s, home, broken):
    if broken:
        fail_after_tools(s, "overloaded", status=503)
    else:  # it stopped before any tool ran
        add_failed_turns(s, 1, "overloaded", status=503)


@note("reasoning-only-reply", "opt-in")
def only_a_thought(s, home, broken):
    reply = without_stream(s, s.of("assistant/message")[-1])
    content(reply)[0]["type"] = "reasoning"
    message(reply)["source"].pop("replayState", None)
    if broken:
        add_failed_turns(s, 2, "Invalid assistant message: content or tool_calls must be set")


@note("reused-call-id", "opt-in")
def ids_start_afresh(s, home, broken):
    ids = [call["data"]["callId"] for call in s.of("tool/call")]
    s.replace_text(ids[2], ids[0] if broken else ids[0] + "x")


@note("rejected-tool-addition", versions=(4,))
def failing_since_tools_were_added(s, home, broken):
    add_failed_turns(s, 2, "unknown variant `tool_addition`")
    block = {"type": "tool-addition", "toolName": "grep"} if broken else {"type": "text", "text": "Mind the tools."}
    added = {"id": "added", "role": "developer", "source": {"kind": "tool-registry"}, "content": [block]}
    data = {"turn": 4, "step": 1, "message": added} | (
        {"headerSeq": s.first("request/header")["seq"]} if broken else {}
    )
    s.insert(s.first("step/end", turn=4), {"type": "developer/message", "data": data, "surfaceOp": "append"})


@note("oversize-history")
def context_overflow(s, home, broken):
    add_failed_turns(s, 1, "This model's maximum context length is 8192", "CONTEXT_WINDOW_EXCEEDED")
    if not broken:
        add_failed_turns(s, 1, "overloaded", "SERVER", 503)


@note("upload-deadlock", versions=(4,))
def never_uploaded(s, home, broken):
    if broken:
        s.drop(*s.of("session-log-deepseek/delivery-accepted"))
    add_failed_turns(s, 2, "DeepSeek Messages request failed (413)", status=413)


@note("missing-preset", "opt-in", versions=(3, 4))
def renamed_preset(s, home, broken):
    s.header["agentPreset"] = "code" if broken else "mine"


@note("schema", versions=(3, 4))
def odd_but_tolerated(s, home, broken):
    s.first("todo/write")["data"]["todos"][0]["status" if broken else "extra"] = "someday"


@note("scheduler-crash", versions=(4,), source="crashed", turns=None)
def two_copies_of_dsh_tools(s, home, broken):
    s.until(2 if broken else 3)  # one more turn got through


@note("repeated-provider-error", "opt-in", versions=(3,), lost=("line 0", "Found"))
def a_known_error_that_no_repair_explains(s, home, broken):
    error = "Unterminated string at line 1"
    add_failed_turns(fail_after_tools(s, error), 1, error)
    if not broken:
        s.replace_text("file_path", "raw_arguments")
