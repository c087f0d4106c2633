"""Checks single rows for the wrong shapes that plugins, editors and adapters are known to leave."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._edit import Edit, Replace
from sessiondoctor._formats import citations
from sessiondoctor._formats.builders import minted_id, text_block
from sessiondoctor._formats.messages import answered_id, body_of, messages_in, v4_source
from sessiondoctor._formats.vocabulary import EARLY_COMPACTION, INBOX, NEWEST, RETIRED, known_types, message_types
from sessiondoctor._log import Json, dig
from sessiondoctor._rules.draft import Draft, Reply
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.issue import HARMLESS, NO_OPEN, Issue, plural

_TYPE_NAME = re.compile(r"[\w@:./-]{1,80}", re.ASCII)


def _flagged(exam: Exam, rows: list[int]) -> Iterator[Edit]:
    return (Replace(row, exam.log.event(row) | {"ignorable": True}) for row in rows)


def unknown_events(exam: Exam) -> Iterator[Issue]:
    groups: dict[tuple[str, bool], list[int]] = defaultdict(list)
    renamed = (row for row, kind in enumerate(exam.kinds) if kind.startswith("compaction/") and exam.version == 0)
    for row in (*exam.unknown, *renamed):
        event = exam.log.event(row)
        if row not in exam.refused and event["type"] not in known_types(exam.version):
            groups[event["type"], event.get("ignorable") is True].append(row)
    for (kind, flagged), rows in groups.items():
        retired = exam.version == 0 and kind in RETIRED
        converts = exam.version >= 3 or (exam.version == 0 and kind in EARLY_COMPACTION)
        impact = (NO_OPEN if retired or not flagged else HARMLESS) | (HARMLESS if converts else exam.audited)
        name = kind if _TYPE_NAME.fullmatch(kind) else "unprintable"
        issue = Issue(
            "unknown-event", rows[0], f"dsh does not know the type {name} ({plural(len(rows), 'row')})", impact
        )
        if exam.version < 3 and (exam.around.target >= 3 or retired):
            issue.migrate, issue.cure = True, f"Carried {plural(len(rows), 'row')} of type {name} over."
        else:
            issue.edits, issue.cure = (
                _flagged(exam, rows),
                f"Marked {plural(len(rows), 'row')} of type {name} ignorable.",
            )
        if exam.version == NEWEST:
            issue.loses = "the rows' effect, if a newer dsh wrote them; upgrade dsh first if you can"
        yield issue


def _sound_citations(exam: Exam, row: int) -> Iterator[Edit]:
    event = exam.log.event(row)
    cited = event.pop("sourceEventSeqs")
    earlier = sorted(set(citations.expand(_before(cited, exam.seqs[row]))))
    is_reply = event["type"] == "assistant/message"
    if (exam.version < 2 and is_reply) or (earlier and not is_reply):
        event["sourceEventSeqs"] = citations.written([(seq, seq) for seq in earlier], ranges=citations.has_range(cited))
    yield Replace(row, event)


def _before(cited: object, own_seq: int) -> list[citations.Span]:
    return [(first, min(last, own_seq - 1)) for first, last in citations.spans(cited) if first < own_seq]


def bad_citations(exam: Exam) -> Iterator[Issue]:
    faults = {breach.row: breach.detail for breach in exam.breaches.get("bad-citation", ())}
    for row in exam.unknown if exam.version >= 3 else ():
        if not citations.are_sound(exam.log.event(row).get("sourceEventSeqs", []), exam.seqs[row]):
            faults[row] = "a plugin's row cites events that it cannot cite"
    for row, detail in faults.items():
        yield Issue("bad-citation", row, detail, NO_OPEN, _sound_citations(exam, row), "Dropped the bad citations.")


def _lacks_id(message: Json) -> bool:
    return "role" in message and not (isinstance(message.get("id"), str) and message["id"])


def _identified(exam: Exam) -> Iterator[Edit]:
    """The nth copy of a message in the inbox and the nth in the conversation are one message, with one id."""
    draft = Draft(exam)
    copies: dict[bytes, dict[str, list[Json]]] = defaultdict(lambda: defaultdict(list))
    for row in exam.of_kind(INBOX, "session/title-llm-request", *message_types(exam.version)):
        if exam.kinds[row] in (INBOX, "user/message", "tool/result") or row in exam.refused:
            event = draft[row]
            for message in messages_in(event):
                if event["type"] == "tool/result":  # a replacement shares the id of the result that it replaces
                    key = dumps([event["data"].get("turn"), event["data"].get("step"), answered_id(event)])
                    copies[key]["result" if event.get("surfaceOp") == "append" else f"copy {row}"].append(message)
                else:
                    copies[dumps([message.get("content"), message.get("source")])][event["type"]].append(message)
    for key, places in copies.items():
        for nth in range(max(map(len, places.values()))):
            same = [messages[nth] for messages in places.values() if nth < len(messages)]
            known = next((message.get("id") for message in same if not _lacks_id(message)), None)
            for message in filter(_lacks_id, same):
                message["id"] = known or minted_id(exam.log.header["id"], key.hex(), nth)
    yield from draft.edits()


def message_ids(exam: Exam) -> Iterator[Issue]:
    edits = _identified(exam)
    for row, event in exam.refused_events(INBOX, "session/title-llm-request", *message_types(exam.version)):
        if any(map(_lacks_id, messages_in(event))):
            yield Issue("message-id", row, "a message has no id", exam.refused[row], edits, "Gave the message an id.")


def _wrap_string(event: Json, version: int) -> None:
    body = body_of(event)
    if isinstance(body["content"], str):
        body["content"] = [text_block(body["content"])]
        if version < NEWEST and body is event["data"].get("message"):
            wrapper = {"type": "tool-result", "toolCallId": answered_id(event), "content": body["content"]}
            body["content"] = [wrapper | ({"isError": True} if "error" in event["data"] else {})]


def _add_stream(event: Json, version: int) -> None:
    if version >= 2 and event["data"].get("stream") is None:
        event["data"]["stream"] = []


def _own_source_kind(event: Json, version: int) -> None:
    for message in messages_in(event) if version == NEWEST else ():
        if isinstance(message.get("source"), dict):
            message["source"] = v4_source(message["source"], message.get("role"))


def _give_reason(event: Json, version: int) -> None:
    if not isinstance(dig(event, "data", "reason", "kind"), str):
        event["data"]["reason"] = {"kind": "interrupted"}


def _mended(exam: Exam, row: int, mend: Callable[[Json, int], None]) -> list[Edit]:
    draft = Draft(exam)
    if isinstance(draft[row].get("data"), dict):
        mend(draft[row], exam.version)
    return list(draft.edits())


def string_results(exam: Exam) -> Iterator[Issue]:
    for row, event in exam.refused_events("tool/result"):
        if isinstance(dig(messages_in(event), 0), dict) and isinstance(body_of(event).get("content"), str):
            edits, cure = _mended(exam, row, _wrap_string), "Wrapped the result's text in a text block."
            yield Issue("string-result", row, "a tool result is a bare string", exam.refused[row], edits, cure)


def missing_streams(exam: Exam) -> Iterator[Issue]:
    for row, _ in exam.refused_events("assistant/message", "assistant/attempt"):
        if edits := _mended(exam, row, _add_stream):
            yield Issue("missing-stream", row, "a reply has no stream", exam.refused[row], edits, "Added an empty one.")


def plugin_sources(exam: Exam) -> Iterator[Issue]:
    for row, impact in exam.refused.items():
        if edits := _mended(exam, row, _own_source_kind):
            detail = "a message has the source kind plugin, which v4 retired"
            yield Issue("plugin-source", row, detail, impact, edits, "Gave the message its plugin's own kind.")


def turn_end_reasons(exam: Exam) -> Iterator[Issue]:
    for row in exam.suspects:
        if exam.kinds[row] == "turn/end" and (edits := _mended(exam, row, _give_reason)):
            impact = exam.refused.get(row)  # from v3 dsh goes on; only its web chat is reported to stay blank
            yield Issue("turn-end-reason", row, "a turn ends for no reason", impact, edits, "Marked it as interrupted.")


def _has_null(holder: Json) -> bool:
    usage = holder.get("usage", {})
    return usage is None or (isinstance(usage, dict) and None in usage.values())


def _usage_holder(event: Json) -> Json:
    holder = event["data"].get("chunk", event["data"])
    return holder if isinstance(holder, dict) else {}


def _without_nulls(exam: Exam, row: int) -> Iterator[Edit]:
    draft = Reply(exam, row) if exam.kinds[row] == "assistant/message" else Draft(exam)
    records = [record for _, record in draft.records] if isinstance(draft, Reply) else []
    for holder in filter(_has_null, (_usage_holder(draft[row]), *records)):
        counts = {key: value for key, value in (holder["usage"] or {}).items() if value is not None}
        holder["usage"] = {"inputTokens": 0, "outputTokens": 0} | counts  # dsh requires these two
    yield from draft.edits()


def null_usage(exam: Exam) -> Iterator[Issue]:
    for row, event in exam.refused_events("assistant/message", "compaction/summary", "assistant/chunk"):
        if isinstance(event.get("data"), dict) and _has_null(_usage_holder(event)):
            edits, cure = _without_nulls(exam, row), "Dropped the null token counts."
            yield Issue("null-usage", row, "a token count is null", exam.refused[row], edits, cure)
