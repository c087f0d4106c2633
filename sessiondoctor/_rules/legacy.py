"""Names the rows that are sound in an old format, but that dsh's converter refuses. `migrate` deals with them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._edit import Edit
from sessiondoctor._formats import schemas
from sessiondoctor._formats.messages import content_lists, messages_in
from sessiondoctor._log import MALFORMED, Json, dig, objects
from sessiondoctor._rules.draft import Draft
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.issue import NO_OPEN, Issue

_CLASSIFIED_SOURCES = """
    user plugin model tool goal webhook coordinator agent-instructions agent-message session-reference team-message
    skill-invocation skill-catalog subagent-report subagent-settled
"""


def _current_descriptor(event: Json) -> None:
    if event["type"] == "subagent/descriptor" and event["data"].get("version") in (1, 2):
        event["data"].setdefault("mode", "continuable")  # version 1 had no other
        event["data"]["version"] = 3


def _drop_origin(event: Json) -> None:
    if event["type"] == "permission/preset":
        event["data"].pop("origin", None)


def _drop_signatures(event: Json) -> None:
    streamed = [dig(entry, "chunk", "block") for entry in (event["data"], *objects(event["data"].get("stream")))]
    for blocks in (*content_lists(event), streamed):
        for block in objects(blocks):
            block.pop("thoughtSignature", None)


def _classify_sources(event: Json) -> None:
    for message in messages_in(event):
        if isinstance(kind := dig(message, "source", "kind"), str) and kind not in _CLASSIFIED_SOURCES.split():
            message["source"] = {"kind": "plugin", "plugin": kind}


def _bare_plugin_sources(event: Json) -> None:
    for message in messages_in(event):
        source = message.get("source")
        if dig(source, "kind") == "plugin" and not schemas.conforms("session", 2, "source", source):
            kept = ("kind", "plugin", "compactionId") if dig(source, "plugin") == "compact" else ("kind", "plugin")
            message["source"] = {key: message["source"][key] for key in kept if key in message["source"]}


class _Habit(NamedTuple):
    """`remove` takes the habit out of a row. If it is `carried`, the new format allows it, so migrate keeps it."""

    rule: str
    remove: Callable[[Json], None]
    carried: bool
    detail: str
    cure: str


_HABITS = (
    _Habit(
        "descriptor-version",
        _current_descriptor,
        False,
        "the subagent's descriptor has an old version",
        "Set the descriptor to version 3.",
    ),
    _Habit("preset-origin", _drop_origin, False, "a permission preset has an origin", "Dropped the preset's origin."),
    _Habit(
        "thought-signature",
        _drop_signatures,
        False,
        "a block has a thought signature",
        "Took the signature off the block.",
    ),
    _Habit(
        "source-kind", _classify_sources, True, "a message has a plugin's own source kind", "Carried the source over."
    ),
    _Habit(
        "source-members",
        _bare_plugin_sources,
        True,
        "a plugin's source has members of its own",
        "Carried the source's members over.",
    ),
)


def _removed(exam: Exam, row: int, habit: _Habit) -> Iterator[Edit]:
    draft = Draft(exam)
    habit.remove(draft[row])
    yield from draft.edits()


def _habits_of(event: Json) -> Iterator[_Habit]:
    for habit in _HABITS:
        before = dumps(event)
        try:
            habit.remove(event)
        except MALFORMED:
            continue
        if dumps(event) != before:
            yield habit


def unconvertible_rows(exam: Exam) -> Iterator[Issue]:
    worded: dict[str, str] = {}
    for row, impact in exam.refused.items() if exam.version < 3 else ():
        if impact == NO_OPEN:
            continue
        event, kind = exam.current_event(row), exam.kinds[row]
        for habit in _habits_of(event):
            edits = None if habit.carried else _removed(exam, row, habit)
            yield Issue(habit.rule, row, habit.detail, impact, edits, habit.cure, migrate=True)
        if exam.failed_tier(event):
            # Wording a failure is slow, and one drifted shape tends to recur in thousands of rows.
            detail = f"dsh's converter refuses this {kind} too"
            if kind not in worded:
                detail = worded[kind] = f"in {kind}, " + schemas.complaint("upgradable", exam.version, kind, event)
            yield Issue("legacy-shape", row, detail, impact, None, "Carried the row over as it is.", migrate=True)
