"""The values that dsh's views and its search refuse, though it loads the log, and what each can become.

Before the web client opens a chat, dsh folds the log into views: the tokens used, the title, the to-dos and so on. It
checks each against a schema, and one that fails keeps the chat shut. The search takes the text of every row of every
session, and one that is no text empties all its results.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._codec.values import Json, count, dig, objects, string
from sessiondoctor._formats.directories import is_absolute_somewhere
from sessiondoctor._formats.messages import blocks_of, messages_in, texts_in
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._store import files

_SUMMED = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_TODO_STATUSES = ("pending", "in_progress", "completed")
_STATUS_BY_OTHER_NAME = {"done": "completed", "complete": "completed", "in-progress": "in_progress"}
_LONGEST_TITLE = 40
Mend = Callable[[Exam, int, Json], None]  # is given a row, and its data to change


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else dumps(value).decode()


def _nearest_count(value: Any) -> int:
    with suppress(TypeError, ValueError, OverflowError):
        return count(math.ceil(float(value))) or 0
    return 0


def mend_usage(holder: Json) -> None:
    """A null count adds up as 0."""
    if "usage" not in holder:
        return
    usage = holder["usage"]
    counts: Json = {"inputTokens": "", "outputTokens": ""} | (usage if isinstance(usage, dict) else {})
    if all(counts.get(key) is None or count(counts[key]) is not None for key in _SUMMED):
        return
    holder["usage"] = mended = counts | {key: _nearest_count(counts[key]) for key in _SUMMED if key in counts}
    if "totalTokens" in mended:
        mended["totalTokens"] = sum(mended.get(key, 0) for key in _SUMMED)


def _stream_entry(entry: Any, time: Any) -> Json | None:
    """None if it holds neither a chunk nor a run of deltas."""
    if isinstance(dig(entry, "chunk"), dict):
        kind, time_key = "chunk", "time"
    elif isinstance(dig(entry, "args"), list):
        kind, time_key = "tool-call-chunks", "time0"
    elif isinstance(dig(entry, "texts"), list):
        kind, time_key = "reasoning-chunks" if entry.get("type") == "reasoning-chunks" else "text-chunks", "time0"
    else:
        return None
    entry["type"] = kind
    if isinstance(entry.get(time_key), str | dict | list):
        entry[time_key] = time
    mended: Json = entry
    return mended


def mend_stream(event: Json) -> None:
    """dsh reads from it how long the first token took."""
    if isinstance(stream := event["data"].get("stream"), list):
        stream[:] = filter(None, (_stream_entry(entry, event.get("time")) for entry in stream))


def mend_block(block: Json) -> None:
    members = {"text": ("text",), "reasoning": ("text",), "tool-call": ("name", "arguments")}
    for key in members.get(str(block.get("type")), ()):
        if block.get(key) is not None:
            block[key] = as_text(block[key])


def mend_blocks(event: Json) -> None:
    for block in blocks_of(event) if messages_in(event) else ():
        mend_block(block)


def _is_last(exam: Exam, row: int, *others: str) -> bool:
    """A view keeps only the latest value of a setting."""
    return {exam.kinds[row], *others}.isdisjoint(exam.kinds[row + 1 :])


def _earlier_values(exam: Exam, row: int, key: str) -> list[Any]:
    """The latest first."""
    rows = (earlier for earlier in reversed(exam.of_kind(exam.kinds[row])) if earlier < row)
    return [dig(exam.log.event(earlier), "data", key) for earlier in rows]


def _context_window(exam: Exam, row: int, data: Json) -> None:
    if "contextWindow" not in data or count(data["contextWindow"]) or not _is_last(exam, row):
        return
    if window := _nearest_count(data.pop("contextWindow")):
        data["contextWindow"] = window


def _title(exam: Exam, row: int, data: Json) -> None:
    title = data.get("title", "")
    if title is None or string(title) or not _is_last(exam, row):
        return
    first_prompts = (blocks_of(exam.current_event(prompt)) for prompt in sorted(exam.surface.humans)[:1])
    from_prompt = " ".join(" ".join(text for blocks in first_prompts for text in texts_in(blocks)).split())
    own = "".join(texts_in(title if isinstance(title, list) else [title])) or (as_text(title) if title else "")
    data["title"] = next(filter(string, [own, *_earlier_values(exam, row, "title"), from_prompt[:_LONGEST_TITLE], "?"]))


def _todos(exam: Exam, row: int, data: Json) -> None:
    is_shown, todos = _is_last(exam, row, "turn/start"), data.get("todos")
    if not isinstance(todos, list):
        todos = [todos] if todos else []
    data["todos"] = [dict(todo) if isinstance(todo, dict) else {"content": todo} for todo in todos]
    for todo in data["todos"]:
        if not isinstance(todo.get("content"), str):
            todo["content"] = as_text(todo.get("content", todo.get("text")))
        status = todo.get("status")
        if not isinstance(status, str) or (is_shown and status not in _TODO_STATUSES):
            todo["status"] = _STATUS_BY_OTHER_NAME.get(str(status).casefold(), "pending")


def _working_directory(exam: Exam, row: int, data: Json) -> None:
    """dsh runs no turn in a folder that is not there, so it falls back on the one before."""
    cwd = data.get("cwd", "")
    if cwd is None or (isinstance(cwd, str) and is_absolute_somewhere(cwd)) or not _is_last(exam, row):
        return
    earlier = map(string, [*_earlier_values(exam, row, "cwd"), exam.log.header.get("cwd")])
    base = next((folder for folder in earlier if folder and is_absolute_somewhere(folder)), None)
    if base is None:
        data["cwd"] = None
        return
    joined = str((PurePosixPath if base.startswith("/") else PureWindowsPath)(base, string(cwd) or ""))
    data["cwd"] = joined if files.is_folder(joined) else base


def _plan_mode(exam: Exam, row: int, data: Json) -> None:
    if not isinstance(data.get("active"), bool) and _is_last(exam, row):
        data["active"] = bool(data.get("active")) and data["active"] not in ("false", "off")


def _command(exam: Exam, row: int, data: Json) -> None:
    if data.get("name") == "plan" and "args" in data:
        data["args"] = as_text(data["args"])


def _model(exam: Exam, row: int, data: Json) -> None:
    if not _is_last(exam, row):
        return
    if not string(data.get("reasoningEffort", "none")):
        del data["reasoningEffort"]
    if not (string(data.get("provider")) and string(data.get("model"))):
        data |= exam.ledger.route


def _preset(exam: Exam, row: int, data: Json) -> None:
    if not isinstance(data.get("agentPreset", 0), str | None) and _is_last(exam, row):
        earlier = [*_earlier_values(exam, row, "agentPreset"), exam.log.header.get("agentPreset")]
        data["agentPreset"] = next(filter(string, earlier), None)


def _shadowed_count(exam: Exam, row: int, data: Json) -> None:
    if count(data.get("shadowedTokenCount")) is None:
        data["shadowedTokenCount"] = _nearest_count(data.get("shadowedTokenCount"))


def _call(exam: Exam, row: int, data: Json) -> None:
    data |= {key: as_text(data.get(key)) for key in ("name", "arguments")}


def _result(exam: Exam, row: int, data: Json) -> None:
    for error in objects([data.get("error")]):
        error |= {key: as_text(error[key]) for key in ("name", "code") if error.get(key) is not None}


def _turn_end(exam: Exam, row: int, data: Json) -> None:
    if dig(data, "reason", "kind") != "error":
        return
    reason = data["reason"]
    error = reason.get("error")
    if not isinstance(dig(error, "message"), str):
        said = error.get("message") if isinstance(error, dict) else error or reason.pop("message", None)
        members = error if isinstance(error, dict) else {}
        reason["error"] = {"code": "UNKNOWN"} | members | {"message": as_text(said) or "The error was not recorded."}


# Where a payload is no object, it is taken for this member.
MAIN_MEMBERS = {
    "session/title": "title",
    "plan/mode": "active",
    "model/selection": "model",
    "todo/write": "todos",
    "working-directory/change": "cwd",
    "agent-preset/selected": "agentPreset",
}
MENDS: dict[str, Mend] = {
    "request/context": _context_window,
    "session/title": _title,
    "todo/write": _todos,
    "working-directory/change": _working_directory,
    "plan/mode": _plan_mode,
    "command/run": _command,
    "model/selection": _model,
    "agent-preset/selected": _preset,
    "compaction/summary": _shadowed_count,
    "compaction/prune": _shadowed_count,
    "tool/call": _call,
    "tool/result": _result,
    "turn/end": _turn_end,
}
