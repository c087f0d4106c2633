import re
from collections.abc import Iterator
from functools import partial

from msgspec import Struct

from sessiondoctor._codec.values import Json, dig, objects, string
from sessiondoctor._edit.edits import Edit
from sessiondoctor._formats.builders import digest, minted_id
from sessiondoctor._formats.messages import messages_in
from sessiondoctor._formats.vocabulary import INBOX
from sessiondoctor._language import tr, tr_later
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import LOSES_HISTORY, Fault, or_else
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.references import bad_replacement
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import Draft
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


class _Family(Struct, frozen=True):
    """Rows that one id holds together."""

    noun: str
    start: str
    end: str
    members: tuple[str, ...]  # that hold the id, in a row's data or in its source
    types: tuple[str, ...]


_COMPACTION = ("compaction/start", "compaction/summary", "compaction/end", "user/message")
_WORKFLOW = tuple(f"tool-workflow/{name}" for name in ("run-start", "agent-start", "agent-end", "run-end"))
_COMMANDS = _Family(
    tr_later("command"),
    "command/run",
    "command/done",
    ("commandId", "sourceCommandId"),
    ("command/run", "command/done", *_COMPACTION),
)
_FAMILIES = (
    _COMMANDS,
    _Family(tr_later("compaction"), "compaction/start", "compaction/end", ("compactionId",), _COMPACTION),
    _Family(tr_later("workflow"), "tool-workflow/run-start", "tool-workflow/run-end", ("runId",), _WORKFLOW),
)


def _repeats(exam: Exam, family: _Family) -> Iterator[tuple[int, str]]:
    """Starts whose id an earlier, finished one had. While both run, nothing tells whose the later rows are."""
    if exam.kinds.count(family.start) < 2:
        return
    finished: set[str] = set()
    for row in exam.of_kind(family.start, family.end):
        own_id = string(dig(exam.log.event(row), "data", family.members[0]))
        if own_id and exam.kinds[row] == family.end:
            finished.add(own_id)
        elif own_id in finished:
            finished.remove(own_id)
            yield row, own_id


def _renamed(exam: Exam, family: _Family, start: int, old_id: str) -> list[Edit]:
    draft, new_id = Draft(exam), minted_id(old_id, exam.log.event(start).get("time"), exam.seqs[start])
    for row in (row for row in range(start, len(exam.kinds)) if exam.kinds[row] in family.types):
        data = draft[row].get("data")
        if row > start and exam.kinds[row] == family.start and dig(data, family.members[0]) == old_id:
            break
        for holder in objects([data, dig(data, "source")]):
            holder |= {member: new_id for member in family.members if holder.get(member) == old_id}
    return draft.edits()


def _with_own_message_ids(exam: Exam, rows: list[int]) -> list[Edit]:
    """A message's last copy in the queue gets the new id too."""
    draft, wanted = Draft(exam), set(rows)
    queued: dict[str, Json] = {}
    for row in exam.of_kind(INBOX, "user/message"):
        if exam.kinds[row] == INBOX:
            queued |= {str(message.get("id")): message for message in messages_in(draft[row])}
            continue
        copy = queued.pop(old_id := str(exam.surface.ids.get(row)), {})
        if row in wanted:
            new_id = f"{old_id}-{digest(draft[row].get('time'), exam.seqs[row])[:8]}"
            draft[row]["data"]["id"] = copy["id"] = new_id
    return draft.edits()


def _repeated_messages(exam: Exam) -> list[int]:
    first_use: dict[str, int] = {}
    appended = (
        row for row in exam.surface.ids if exam.kinds[row] == "user/message" and row not in exam.surface.replacing
    )
    return [row for row in appended if first_use.setdefault(str(exam.surface.ids[row]), row) != row]


def check(exam: Exam) -> Iterator[Fault]:
    """Finds prompts, plugins' messages, commands, compactions and workflows that have the id of an earlier one."""
    for family in _FAMILIES:
        impact = or_else(exam.impact_once_checked, LOSES_HISTORY) if family is _COMMANDS else LOSES_HISTORY
        for row, old_id in _repeats(exam, family):
            fix = Fix.safe(
                tr("Gave the {thing} a new id.", thing=tr(family.noun)), partial(_renamed, exam, family, row, old_id)
            )
            yield Fault(row, tr("a {thing} has the id of an earlier one", thing=tr(family.noun)), impact, fix)
    if rows := _repeated_messages(exam):
        subject = plural(len(rows), "message")
        fix = Fix.safe(tr("Gave {subject} a new id.", subject=subject), partial(_with_own_message_ids, exam, rows))
        detail = tr(
            "{subject} reused the id of an earlier one, so the web chat does not show everything", subject=subject
        )
        yield Fault(rows[0], detail, LOSES_HISTORY, fix)


RULE = Rule(
    id="repeated-id",
    stage=stages.REFERENCES,
    kind="safe",
    cause=(
        "Two prompts, plugins' messages, commands, compactions or workflows share an id. The web chat of 0.1.5 stops "
        "drawing at the second, and that of 0.2 hides it."
    ),
    fix_help="Gives the later one a new id.",
    errors=("more than one start",),
    is_ruled_out_by=re.compile("tool-call").search,
    check=check,
    after=[bad_replacement.RULE],
)
