"""What a row must satisfy beyond its schema: agreement between its own members."""

from collections.abc import Callable

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._codec.values import Json
from sessiondoctor._formats import streams
from sessiondoctor._formats.builders import text_block
from sessiondoctor._formats.format import Format
from sessiondoctor._formats.messages import messages_in
from sessiondoctor._formats.vocabulary import INBOX, PACKED

Constraint = Callable[[Json], bool]


def _ids_agree(event: Json) -> bool:
    message = event["data"]["message"]
    body = message if message["role"] == "tool" else message["content"][0]
    return bool(body["toolCallId"] == message["source"]["callId"])


def _row_is_even(event: Json) -> bool:
    return streams.is_even_run(event["data"])


def stream_is_even(event: Json) -> bool:
    return all(map(streams.is_even_run, [entry for entry in event["data"]["stream"] if "dt" in entry]))


def _retry_is_within_policy(event: Json) -> bool:
    data = event["data"]
    return bool(data["retry"] <= data.get("maxRetries", data["retry"]))


def goal_state_block(change: Json) -> Json:
    """How an early goal message spelled its change out for the model."""
    cleared = change["operation"] == "clear"
    keys = ("cleared", "clearedAt") if cleared else ("goal", "roundsStarted", "createdAt", "updatedAt")
    return text_block(f"<goal_state>{dumps({key: change[key] for key in keys}).decode()}</goal_state>")


def _source_adds_up(message: Json) -> bool:
    source = message["source"]
    if source["kind"] == "goal" and "change" in source:
        goal = source["change"].get("goal") or source["change"]["cleared"]
        same_goal = (goal["id"], goal["revision"]) == (source["goalId"], source["revision"])
        return same_goal and bool(message["content"] == [goal_state_block(source["change"])])
    references = source["references"] if source["kind"] == "session-reference" else []
    return len({entry["sessionId"] for entry in references}) == len(references) and all(
        entry["inputIndex"] == index
        and entry["retainedMessages"] + entry["omittedMessages"] == entry["originalMessages"]
        and entry["truncated"] == bool(entry["omittedMessages"] or entry["omittedBytes"])
        for index, entry in enumerate(references)
    )


def _sources_add_up(event: Json) -> bool:
    return all(map(_source_adds_up, messages_in(event)))


def for_reading() -> dict[str, Constraint]:
    return {"tool/result": _ids_agree, **dict.fromkeys(PACKED, _row_is_even)}


def for_upgrading(log_format: Format) -> dict[str, Constraint]:
    if not log_format.upgrade_wants_exact_rows:
        return for_reading()
    return {
        **for_reading(),
        "llm/retry": _retry_is_within_policy,
        **dict.fromkeys(("user/message", INBOX), _sources_add_up),
    }


def as_written(log_format: Format) -> dict[str, Constraint]:
    with_streams = () if log_format.has_chunk_rows else ("assistant/message", "assistant/attempt")
    return for_upgrading(log_format) | dict.fromkeys(with_streams, stream_is_even)
