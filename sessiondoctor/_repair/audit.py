"""Proves, without asking any rule, that a cure kept the conversation: in the log, and in the model's view.

Every message must still be there, once and in order, with its text, its calls and its images, unless the cure declared
that it discards some of that. Each function raises CannotFix to say what went missing.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from sessiondoctor._codec.jsjson import dumps, is_utf8, loads_object, well_formed
from sessiondoctor._codec.values import Json
from sessiondoctor._conversation.comparing import ALL_BUT_WHAT_WAS_SAID, missing_from
from sessiondoctor._errors import CannotFix
from sessiondoctor._formats import citations
from sessiondoctor._formats.builders import SET_ASIDE
from sessiondoctor._formats.events import is_stand_in
from sessiondoctor._formats.messages import blocks_of, messages_in, texts_in
from sessiondoctor._formats.newer import has_newer_version
from sessiondoctor._formats.references import without_numbering
from sessiondoctor._formats.vocabulary import INBOX, MESSAGES
from sessiondoctor._language import tr
from sessiondoctor._log import Log
from sessiondoctor._rules.fix import Fix, Safety
from sessiondoctor._rules.shared.shapes import SHAPES, places_of
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._rules.views.log_file import LogFile
from sessiondoctor._store.listing import Store, peek_header
from sessiondoctor._store.reading import readable_lines


def _event(line: bytes) -> Json:
    event = loads_object(line) or {}
    return event["data"] if event.get("type") == SET_ASIDE and isinstance(event.get("data"), dict) else event


def _texts(event: Json) -> list[str]:
    texts = (text for message in messages_in(event) for text in texts_in(message.get("content")))
    return [well_formed(text) for text in texts if text.strip()]


def _blocks(event: Json) -> Counter[str]:
    """How many calls, images and files it holds."""
    blocks = blocks_of(event) if messages_in(event) and event["type"] != INBOX else []
    return Counter(block["type"] for block in blocks if block.get("type") in ("tool-call", "image", "file"))


def _has_same_payload(old: bytes, new: bytes) -> bool:
    """A quick way to tell that a row was only renumbered."""
    start, stop = old.find(b'"data":'), old.rfind(b'"sourceEventSeqs":')
    if start < 0 or old[: old.find(b'"seq')] != new[: new.find(b'"seq')]:
        return False
    return new.startswith(old[start : stop if stop > start else None], new.find(b'"data":'))


def _is_message(kind: object) -> bool:
    return str(kind) in MESSAGES or kind == "steering/message"


class _Results:
    """The logs that a cure leaves, by the line that each row came from."""

    def __init__(self, logs: Sequence[Log]) -> None:
        self.logs = logs
        self._rows = [{origin: row for row, origin in enumerate(log.origins)} for log in logs]

    def line_from(self, origin: int) -> bytes | None:
        for log, rows in zip(self.logs, self._rows, strict=True):
            if origin in rows:
                return log.lines[rows[origin]]
        return None

    @cached_property
    def _with_messages(self) -> list[Json]:
        return [event for log in self.logs for event in map(_event, log.lines) if messages_in(event)]

    @cached_property
    def texts(self) -> set[str]:
        return {text for event in self._with_messages for text in _texts(event)}

    @cached_property
    def _essences(self) -> set[bytes]:
        return {dumps(without_numbering(event)) for event in self._with_messages}

    def has_twin_of(self, event: Json) -> bool:
        return dumps(without_numbering(event)) in self._essences

    def has_the_calls_of(self, event: Json) -> bool:
        """Whether it is a reply that holds nothing but calls, and another reply now makes them."""
        blocks = blocks_of(event) if event["type"] == "assistant/message" else []
        kept = [block for other in self._with_messages if other["type"] == event["type"] for block in blocks_of(other)]
        return bool(blocks) and all(block.get("type") == "tool-call" and block in kept for block in blocks)


def _check_row(old: bytes, new: bytes | None, results: _Results, line: int) -> None:
    was = loads_object(old) or {}
    if not messages_in(was) or is_stand_in(was):
        return
    if not _is_message(was["type"]):  # a copy, as in the inbox: its words need only be somewhere
        if not results.texts.issuperset(set(_texts(was)).difference(_texts(_event(new or b"")))):
            raise CannotFix(tr("it would lose the only copy of a prompt, on line {line}", line=line))
        return
    now = loads_object(new or b"") or {}
    if not _is_message(now.get("type")):
        if not results.has_twin_of(was) and not results.has_the_calls_of(was):
            raise CannotFix(tr("it would lose the message on line {line}", line=line))
    elif Counter(_texts(was)) - Counter(_texts(now)):
        raise CannotFix(tr("it would lose text of the message on line {line}", line=line))
    elif _blocks(was) - _blocks(now):
        raise CannotFix(tr("it would lose a tool call or an attachment of the message on line {line}", line=line))


def _check_content(before: Exam, results: _Results, discarded: Collection[int]) -> None:
    for origin, old in zip(before.log.origins, before.log.lines, strict=True):
        new = results.line_from(origin)
        if origin < 0 or origin in discarded or new == old or (new and _has_same_payload(old, new)):
            continue
        _check_row(old, new, results, origin)


def _check_newer_rows(before: Exam, results: _Results) -> None:
    """No cure knows what such a row means, so not even a lossy one may change more than its seq."""
    if not before.newer:
        return
    events = (loads_object(line) or {} for log in results.logs for line in log.lines)
    kept = {dumps(without_numbering(event)) for event in events if has_newer_version(event)}
    for row in before.newer:
        if dumps(without_numbering(before.log.event(row))) not in kept:
            raise CannotFix(
                tr("it would change line {line}, which a newer dsh wrote", line=before.log.line_number(row))
            )


def _check_garbled_rows(before: Exam, results: _Results, discarded: Collection[int]) -> None:
    """Such bytes may be text in another encoding, and do not survive being parsed and written again."""
    for line in (before.log.origins[row] for row in before.garbled):
        if line not in discarded and (new := results.line_from(line)) and is_utf8(new):
            raise CannotFix(tr("it would lose the bytes on line {line} that are not UTF-8", line=line))


def _in_turn(exam: Exam, rows: Iterable[int]) -> list[int]:
    """The lines of the messages whose order matters. dsh pairs a result with its call by id, so that may move."""
    origins, kinds = exam.log.origins, exam.kinds
    return [origins[row] for row in rows if origins[row] > 0 and kinds[row] in MESSAGES and kinds[row] != "tool/result"]


def _check_order(before: list[int], positions: dict[int, int]) -> None:
    for earlier, later in pairwise(line for line in before if line in positions):
        if positions[earlier] > positions[later]:
            raise CannotFix(
                tr(
                    "it would put the message on line {later} before the one on line {earlier}",
                    later=later,
                    earlier=earlier,
                )
            )


def _positions(lines: Iterable[int]) -> dict[int, int]:
    return {line: position for position, line in enumerate(lines)}


def _ascending_stretches(exam: Exam) -> list[range]:
    """Where seqs jump back, the order of the file is not that of the conversation."""
    jumps = (
        [] if exam.ascends else [row for row in range(1, len(exam.seqs)) if exam.seqs[row] < exam.seq_after(row - 1)]
    )
    return [range(start, stop) for start, stop in pairwise([0, *jumps, len(exam.seqs)])]


def _check_once(before: Exam, after: Exam) -> None:
    old_ids = Counter(map(str, before.surface.ids.values()))
    new_ids = Counter(map(str, after.surface.ids.values()))
    for row, message_id in after.surface.ids.items():
        if after.log.origins[row] < 0 and 0 < old_ids[str(message_id)] < new_ids[str(message_id)]:
            raise CannotFix(tr("it would repeat a message after line {line}", line=after.log.line_number(row)))


def _is_summarised(exam: Exam, line: int) -> bool:
    """Whether a replacement that was there before cites the message, and so was meant to hide it."""
    seq = exam.seqs[exam.log.origins.index(line)]
    cited = (exam.log.event(row).get("sourceEventSeqs") for row in exam.surface.replacing)
    return any(first <= seq <= last for seqs in cited for first, last in citations.spans(seqs))


def _check_view(before: Exam, after: Exam, results: _Results, discarded: Collection[int], *, is_safe: bool) -> None:
    seen_before, seen_after = ({exam.log.origins[row] for row in exam.surface.nodes} for exam in (before, after))
    # A result can only be sent after its call, so it follows its reply out of the view.
    hidden_calls = (call for call in after.calls.all if call.message_row not in after.visible)
    excused = {after.log.origins[row] for call in hidden_calls for row in after.versions_of(call.result_row)}
    for line in sorted(seen_before - seen_after - excused):
        if line > 0 and line not in discarded and results.line_from(line) and not _is_summarised(before, line):
            raise CannotFix(tr("it would hide the message on line {line} from the model", line=line))
    if is_safe:
        was_a_message = {before.log.origins[row] for row in before.surface.ids}
        if shown_again := [line for line in (seen_after - seen_before) & was_a_message if line > 0]:
            raise CannotFix(
                tr("it would show the model the replaced message on line {number} again", number=min(shown_again))
            )
    kept = [line for line in _in_turn(before, before.surface.nodes) if line not in discarded]
    _check_order(kept, _positions(_in_turn(after, after.surface.nodes)))


def audit_request(before: Exam, after: Exam) -> None:
    """A server that takes the request now must still take it."""
    for shape in SHAPES:
        if len(places_of(shape, after)) > len(places_of(shape, before)):
            raise CannotFix(tr("it would add {shape}, which some servers refuse", shape=tr(shape.words)))


def _discarded(fixes: Iterable[Fix[object]]) -> list[int | Path]:
    return [thing for fix in fixes if fix.safety is Safety.LOSSY for thing in fix.discards]


def audit_rows(before: Exam, after: Exam, branches: Sequence[Log], fixes: Sequence[Fix[object]]) -> None:
    discarded = {before.log.origins[row] for row in _discarded(fixes) if isinstance(row, int)}
    results = _Results([after.log, *branches])
    _check_content(before, results, discarded)
    _check_newer_rows(before, results)
    _check_garbled_rows(before, results, discarded)
    for log in results.logs:
        positions = _positions(log.origins)
        for stretch in _ascending_stretches(before):
            _check_order(_in_turn(before, stretch), positions)
    _check_once(before, after)
    if before.ascends and after.ascends:  # otherwise a reference may mean several rows, and there is no one view
        hidden = discarded | {before.log.origins[row] for fix in fixes for row in fix.hides}
        _check_view(before, after, results, hidden, is_safe=all(fix.safety is Safety.SAFE for fix in fixes))


def audit_file(before: LogFile, after: LogFile) -> None:
    """Only the first line may change."""
    if after.lines is before.lines:
        return
    rows = list(before.lines[1:])
    if list(after.lines[len(after.lines) - len(rows) :]) != rows:
        raise CannotFix(tr("it would lose rows of the log"))


def _outline(exam: Exam, rows: Iterable[int]) -> list[tuple[str, Any, int | None, int]]:
    """The upgrade makes system messages out of request headers, so those do not count."""
    surface = exam.surface
    return [
        (exam.kinds[row], surface.ids.get(row), surface.lengths.get(row), len(exam.calls_by_reply.get(row, ())))
        for row in rows
        if exam.kinds[row] in exam.format.message_types and exam.kinds[row] != "system/message"
    ]


def audit_conversion(old: Exam, new: Exam) -> None:
    if _outline(old, range(len(old.kinds))) != _outline(new, range(len(new.kinds))):
        raise CannotFix(tr("the converted log would not hold the same messages"))
    if _outline(old, old.surface.nodes) != _outline(new, new.surface.nodes):
        raise CannotFix(tr("the model would not see the same messages in the converted log"))


def _logs_by_session(store: Store) -> dict[Path, str | None]:
    in_folders = {log.found_at: folder.id for folder in store.folders.values() for log in folder.logs}
    return in_folders | {path: peek_header(path).get("id") for path in store.flat_files}


def audit_store(before: Store, after: Store, fixes: Sequence[Fix[object]]) -> None:
    """A log may leave dsh's sight only if its session keeps every message of it."""
    discarded, remaining = set(_discarded(fixes)), _logs_by_session(after)
    for path, session in _logs_by_session(before).items():
        if path in remaining or path in discarded or path.parent in discarded:
            continue
        kept = (readable_lines(other, after.max_size) for other in remaining if remaining[other] == session)
        if missing_from(kept, readable_lines(path, before.max_size), accepting=ALL_BUT_WHAT_WAS_SAID):
            raise CannotFix(tr("{name} holds messages that would be in no other log", name=path.name))
