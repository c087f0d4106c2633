"""Where a message keeps its parts in each format, the flat early v0 shapes included."""

from collections.abc import Iterator
from typing import Any

from sessiondoctor._codec.jsjson import well_formed
from sessiondoctor._codec.values import Json, dig, objects
from sessiondoctor._formats.format import Format
from sessiondoctor._formats.vocabulary import INBOX

_WITH_MESSAGE = ("assistant/message", "tool/result", "system/message", "developer/message", "steering/message")
_CALL_WIDTH = 140
_MESSAGE_LISTS = {INBOX: "inserted", "session/title-llm-request": "messages"}

_RENAMED_PLUGINS = {
    "compact": "compact-checkpoint",
    "dsh-compaction-basic": "compact-basic",
    "tools-code-mode": "ptc-mode",
    "tools-ptc": "ptc-mode",
}
SYSTEM_PROMPT_PLUGIN = "@deepseek-ai/dsh-system-prompt"
_PLUGINS_THAT_NAME_THEIR_KIND = """
    agent-instructions agent-message coordinator cordis-host-runner dsh-session-title-llm goal hooks-claude-code
    hooks-codex model-selection plan-mode repeat-tool-reminder schedule session-reference skill-catalog
    skill-invocation subagent-report subagent-settled team-message time-context tmux-context tool-cordis tool-goal
    tool-jobs user-approval webhook
"""


def message_of(event: Json) -> Json:
    data: Json = event["data"]
    message: Json = data if event["type"] == "user/message" else data.get("message", data)
    return message


def messages_in(event: Json) -> list[Json]:
    """Every message that a row holds, the inbox's and the title request's copies too."""
    kind, data = event.get("type"), event.get("data")
    if not isinstance(data, dict) or not isinstance(kind, str):
        return []
    if kind == "user/message" or kind in _WITH_MESSAGE:
        return objects([message_of(event)])
    return objects(data.get(_MESSAGE_LISTS[kind])) if kind in _MESSAGE_LISTS else []


def body_of(event: Json) -> Json:
    """The object whose `content` the model reads: up to v3, a result wraps it in one more block."""
    message = message_of(event)
    if event["type"] == "tool/result" and dig(message, "content", 0, "type") == "tool-result":
        wrapper: Json = message["content"][0]
        return wrapper
    return message


def blocks_of(event: Json) -> list[Json]:
    return objects(body_of(event).get("content"))


def content_lists(event: Json) -> list[Any]:
    """Every list of content blocks in a row, streams aside."""
    kind, data = event["type"], event["data"]
    if kind == "compaction/summary":
        return [dig(data, "summary"), dig(data, "rawOutput")]
    if kind in ("tool/ptc-dispatch", "tool/code-dispatch"):
        return [dig(data, "content")]
    if kind == "team/message/queued":
        return [dig(data, "message", "content")]
    if kind == "tool/result":
        return [body_of(event).get("content")]
    return [message.get("content") for message in messages_in(event)]


def texts_in(content: Any) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    for block in objects(content):
        yield from texts_in(block.get("text") or block.get("content"))


def answered_id(event: Json) -> Any:
    data = event["data"]
    return dig(data, "message", "source", "callId") if "message" in data else data.get("callId")


def set_answered_id(event: Json, call_id: str) -> None:
    if "message" not in event["data"]:
        event["data"]["callId"] = call_id
        return
    message_of(event)["source"]["callId"] = call_id
    body_of(event)["toolCallId"] = call_id


def with_own_kind(source: Json, role: Any) -> Json:
    """v4 has no kind `plugin`: each producer has a kind of its own."""
    plugin = source.get("plugin")
    if source.get("kind") != "plugin" or not isinstance(plugin, str):
        return source
    if plugin == SYSTEM_PROMPT_PLUGIN:
        kind = "system-prompt" if role == "system" else "runtime-context"
    elif plugin in _PLUGINS_THAT_NAME_THEIR_KIND.split():
        kind = plugin
    else:
        kind = _RENAMED_PLUGINS.get(plugin, f"plugin:{plugin}")
    return {key: value for key, value in source.items() if key != "plugin"} | {"kind": kind}


def is_from_plugin(source: Any, plugin: str, log_format: Format) -> bool:
    if log_format.has_plugin_source_kind:
        return bool(dig(source, "kind") == "plugin" and dig(source, "plugin") == plugin)
    return bool(dig(source, "kind") == with_own_kind({"kind": "plugin", "plugin": plugin}, "user")["kind"])


def call_line(call: Json) -> str:
    """A tool call in one short line."""
    line = " ".join(f"{call.get('name')} {str(call.get('arguments'))[:400]}".split())
    return well_formed(line if len(line) <= _CALL_WIDTH else line[: _CALL_WIDTH - 3] + "...")
