"""Logs that dsh continues, and its web client does not draw."""

import copy

from tests.helpers.cases.registry import add_reply, case, first_calls, plugin_message, replacing, without_stream
from tests.helpers.logs import MESSAGES, content, message


def undrawn(rule, versions=(0, 3, 4), **options):
    return case(rule, "fix", versions, only_in_chat=True, **options)


@undrawn("reused-call-id")
def ids_start_afresh(s, home, broken):
    ids = [call["data"]["callId"] for call in s.of("tool/call")]
    s.replace_text(ids[2], ids[0] if broken else ids[0] + "x")


@case("reused-call-id")
def id_of_a_dangling_call_is_used_again(s, home, broken):
    """Answering the call alone would stop the chat at the second use."""
    _, calls, results = first_calls(s)
    later = s.of("tool/call")[2]["data"]["callId"]
    if broken:
        s.drop(calls[1], results[1])
    s.replace_text(later, calls[1]["data"]["callId"] + ("" if broken else "x"))


@undrawn("repeated-id")
def two_prompts_with_one_id(s, home, broken):
    first, second = [message(event)["id"] for event in s.of("user/message", source={"kind": "user"})[:2]]
    s.replace_text(second, first if broken else first + "x")


@undrawn("repeated-id", versions=(3,))
def a_plugin_uses_one_id(s, home, broken):
    for turn in 1, 2:
        note = plugin_message(s)
        note["data"]["id"] += "" if broken else str(turn)
        s.insert(s.first("assistant/message", turn=turn), note)


@case("repeated-id")
def two_commands_with_one_id(s, home, broken):
    for nth in 1, 2:
        own_id = "command" if broken else f"command-{nth}"
        run = {"commandId": own_id, "name": "help", "source": {"kind": "user"}}
        done = {"commandId": own_id, "kind": "success"}
        s.insert(s.first("turn/start", turn=nth + 1), {"type": "command/run", "data": run})
        s.insert(s.first("turn/start", turn=nth + 1), {"type": "command/done", "data": done})


@case("turn-end-reason", versions=(0,))
@undrawn("turn-end-reason", versions=(3, 4))
def null_reason(s, home, broken):
    s.first("turn/end")["data"]["reason"] = None if broken else {"kind": "blocked"}


@undrawn("turn-end-reason", versions=(4,))
def aborted_by_nobody(s, home, broken):
    s.first("turn/end")["data"]["reason"] = {"kind": "aborted"} | ({} if broken else {"reason": {"kind": "user"}})


@undrawn("null-data", versions=(3, 4))
def plugin_row_without_data(s, home, broken):
    s.insert(s.first("turn/end"), {"type": "cost-meter/tick", "data": {}, "ignorable": True})
    s.first("cost-meter/tick")["data"] = None if broken else {}


@undrawn("second-reply", versions=(3, 4))
def two_replies_in_a_step(s, home, broken):
    last = s.first("assistant/message", turn=1, step=2)
    second = without_stream(s, copy.deepcopy(last))
    message(second)["id"] = "second"
    content(second)[:] = [{"type": "text", "text": "One more thing."}]
    s.insert(s.first("step/end", turn=1, step=2), second)
    if not broken:
        s.drop(last)


@undrawn("unreachable-history", versions=(3, 4), turns=1)
def a_system_prompt_after_a_compaction(s, home, broken):
    for _ in range(45):
        add_reply(s)
    covered = [each for each in s.events if each["type"] in MESSAGES and each["type"] != "system/message"][:-2]
    s.insert(None, replacing(s, plugin_message(s, "A summary."), *covered))
    for _ in range(30 if broken else 3):
        add_reply(s)
    later = copy.deepcopy(s.first("system/message"))
    later["data"] |= {"turn": len(s.of("turn/start")), "step": 1}
    message(later).update(id="second-prompt", content=[{"type": "text", "text": "Be brief."}])
    s.insert(s.of("assistant/message")[-1], later)
