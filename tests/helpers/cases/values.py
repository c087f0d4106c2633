"""Rows that dsh loads, with a value or a bare text that its views, its search or its upgrade refuse."""

import copy

from tests.helpers.cases.registry import (
    add_failed_turns,
    add_reply,
    case,
    plugin_message,
    queued,
    replacing,
    without_stream,
)
from tests.helpers.logs import content, message


def unviewed(versions=(3, 4), **options):
    return case("refused-value", versions=versions, only_in_views=True, **options)


def set_usage(s, reply, **counts):
    """In the reply and in its stream."""
    chunks = [entry.get("chunk", {}) for entry in reply["data"].get("stream", [])]
    chunks += [row["data"]["chunk"] for row in s.of("assistant/chunk", turn=reply["data"]["turn"], step=1)]
    for holder in reply["data"], *(chunk for chunk in chunks if chunk.get("type") == "usage"):
        holder["usage"] |= counts


def add_row(s, kind, **data):
    s.insert(None, {"type": kind, "data": data})


@case("refused-value", versions=(0,))
@unviewed()
def a_count_that_is_text(s, home, broken):
    set_usage(s, s.of("assistant/message")[-1], outputTokens="12" if broken else 12)


@unviewed()
def a_count_that_is_a_fraction(s, home, broken):
    set_usage(s, s.first("assistant/message"), inputTokens=100.5 if broken else 100.0)


@unviewed()
def a_negative_count_in_a_failed_attempt(s, home, broken):
    add_failed_turns(s, 1, "overloaded", status=503)
    usage = {"inputTokens": -1 if broken else 0, "outputTokens": 0}
    stream = [{"type": "chunk", "time": 1, "chunk": {"type": "usage", "usage": usage}}]
    s.insert(s.events[-2], {"type": "assistant/attempt", "data": {"turn": 4, "step": 1, "stream": stream}})


@unviewed()
def a_window_that_is_text(s, home, broken):
    s.of("request/context")[-1]["data"]["contextWindow"] = "128000" if broken else 128000


@unviewed()
def an_empty_title(s, home, broken):
    s.insert(None, copy.deepcopy(s.of("session/title")[-1]))
    s.of("session/title")[-1 if broken else 0]["data"]["title"] = ""


@unviewed()
def a_todo_of_unknown_status(s, home, broken):
    todos = {"todos": [{"content": "Read", "status": "done"}]}
    s.insert(s.first("turn/end", turn=3 if broken else 2), {"type": "todo/write", "data": todos})


@unviewed(versions=(4,))
def a_relative_working_directory(s, home, broken):
    add_row(s, "working-directory/change", cwd="src" if broken else s.header["cwd"])


@unviewed()
def a_mode_that_is_text(s, home, broken):
    add_row(s, "plan/mode", active="false" if broken else False)


@unviewed()
def text_that_is_a_number(s, home, broken):
    reply = without_stream(s, s.of("assistant/message")[-1])
    content(reply)[:] = [{"type": "text", "text": 42 if broken else "42"}]
    message(reply)["source"].pop("replayState", None)


@unviewed()
def an_error_with_no_error(s, home, broken):
    add_failed_turns(s, 1, "Bad day")
    if broken:
        s.events[-1]["data"]["reason"] = {"kind": "error"}


@case("missing-wrapper", versions=(0, 3, 4))
def a_title_that_is_bare_text(s, home, broken):
    add_row(s, "session/title", title="Shelf", messageSeqs=[], source={"kind": "user"})
    if broken:
        s.events[-1]["data"] = {"title": "Shelf"}


@case("missing-wrapper", versions=(3, 4))
def bare_text_in_the_queue(s, home, broken):
    s.insert(None, queued("From a script"))
    if broken:
        s.events[-1]["data"]["inserted"] = ["From a script"]


@case("system-source", versions=(3, 4))
def a_bridge_wrote_the_system_prompt(s, home, broken):
    prompt = message(s.first("system/message"))
    prompt["content"][0]["text"] = "You are behind a bridge."
    if broken:
        prompt["source"] = {"kind": "plugin", "plugin": "bridge"} if s.version == 3 else {"kind": "plugin:bridge"}


@case("system-source", versions=(3,))
def an_editor_masked_a_reply_between_turns(s, home, broken):
    mask = plugin_message(s, "Masked.")
    if broken:
        mask = copy.deepcopy(s.first("system/message"))
        mask["data"] |= {"turn": 3, "step": 1}
        message(mask).update(id="mask", content=[], source={"kind": "plugin", "plugin": "editor"})
    add_reply(s).insert(s.first("turn/start", turn=4), replacing(s, mask, s.first("assistant/message", turn=3)))
