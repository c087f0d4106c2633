from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import dig
from sessiondoctor._edit.edits import Edit, Move
from sessiondoctor._errors import CannotFix
from sessiondoctor._formats.vocabulary import SHADOWING
from sessiondoctor._language import tr, tr_later
from sessiondoctor._replay.calls import Call
from sessiondoctor._replay.surface import Misfit
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NO_OPEN, NO_SEND, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.gaps import Gap
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.fixes import covering
from sessiondoctor._rules.views.exam import Exam

_HOW_IT_IS_WRONG = {
    Misfit.NO_SUCH_RANGE: tr_later("{kind} replaces messages that are not there"),
    Misfit.COVERS_THE_HEAD: tr_later("{kind} replaces the system prompt"),
    Misfit.NOT_ONE_RESULT: tr_later("{kind} replaces something other than one result"),
    Misfit.CITES_TOO_LITTLE: tr_later("{kind} does not cite all that it replaces"),
    Misfit.CHANGES_MORE_THAN_CONTENT: tr_later("{kind} changes more than the content of the result that it replaces"),
    Misfit.LISTS_OTHER_NODES: tr_later("{kind} does not list the messages that it covers"),
}


def _cure(exam: Exam, row: int) -> Fix:
    if exam.kinds[row] == "assistant/message" and not exam.format.has_chunk_rows:
        # In these formats a reply may not cite, so it cannot replace.
        loses = tr("the replacement: the model sees the old messages again, and the new one after them")
        return Fix.lossy(tr("Made it a plain reply."), partial(covering, exam, row, []), loses, [row])
    if row in exam.surface.spans:
        return Fix.safe(tr("Made it agree with its range."), partial(covering, exam, row, exam.surface.spans[row]))
    cited = exam.surface.cited_spans[row]
    gaps = [] if cited else [Gap.in_place_of(exam.log, row, exam.kinds[row])]
    loses = tr("nothing, but the new range is a guess from what the row cites")
    return Fix.guess(tr("Corrected its range."), partial(covering, exam, row, cited), loses, gaps)


def _also_hiding_result(exam: Exam, call: Call, shown: int) -> list[Edit]:
    """The editor widens the replacement of the result's owner, but only over what comes before that replacement."""
    if shown != call.result_row:
        raise CannotFix(tr("the result has been rewritten since, so the replacement cannot reach it"))
    before = min([shown, *(row for row, nodes in exam.surface.spans.items() if call.message_row in nodes)])
    late_start = [Move(call.call_row, before)] if call.call_row is not None and call.call_row > before else []
    return [*late_start, Move(shown, before, call.message_row)]


def _also_hiding_reply(exam: Exam, call: Call, hidden: int) -> Fix:
    results = (other.result_row for other in exam.calls_by_reply[call.message_row])
    still_shown = [row for result in results for row in exam.versions_of(result) if row in exam.visible]

    def build() -> Iterator[Edit]:
        for row, nodes in exam.surface.spans.items():
            if hidden in nodes and exam.kinds[row] != "tool/result":
                yield from covering(exam, row, [call.message_row, *(at for at in still_shown if at < nodes[0]), *nodes])

    loses = tr("the reply that made the call, from the model's view")
    return Fix.lossy(tr("Extended it over the call."), build, loses, [call.message_row, *still_shown])


def _parted_pairs(exam: Exam) -> Iterator[Fault]:
    for call in exam.calls.all:
        if call.result_row is None:
            continue
        *_, shown = exam.versions_of(call.result_row)
        if shown in exam.visible and call.message_row not in exam.visible:
            fix = Fix.safe(tr("Extended it over the result."), partial(_also_hiding_result, exam, call, shown))
            yield Fault(shown, tr("a replacement hides a tool call but not its result"), NO_SEND, fix)
        elif call.message_row in exam.visible and shown not in exam.visible:
            detail = tr("a replacement hides a tool result but not its call")
            yield Fault(call.message_row, detail, NO_SEND, _also_hiding_reply(exam, call, shown))


def _contradicts_the_next_row(exam: Exam, record: int) -> bool:
    """dsh's token meter holds a compaction's record against the replacement that follows it."""
    if exam.kinds[record] not in SHADOWING or record + 1 not in exam.surface.replacing:
        return False
    listed = [dig(exam.log.event(record), "data", "shadowedRange", key) for key in ("start", "end")]
    return listed != [dig(exam.log.event(record + 1), "surfaceOp", key) for key in exam.format.span_keys]


def _records_of_other_ranges(exam: Exam) -> Iterator[Fault]:
    spans = exam.surface.spans
    for row in spans:
        if spans.get(row + 1, spans[row]) != spans[row] and _contradicts_the_next_row(exam, row):
            fix = Fix.safe(tr("Made it agree with its range."), partial(covering, exam, row, spans[row + 1]))
            yield Fault(row, tr(_HOW_IT_IS_WRONG[Misfit.LISTS_OTHER_NODES], kind=exam.kinds[row]), NO_OPEN, fix)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds replacements that disagree with what they cover; then those that part a call from its result."""
    for row, misfit in exam.surface.misfits.items():
        is_passed_over = misfit is Misfit.LISTS_OTHER_NODES and not _contradicts_the_next_row(exam, row)
        impact = exam.impact_once_checked if is_passed_over else NO_OPEN
        yield Fault(row, tr(_HOW_IT_IS_WRONG[misfit], kind=exam.kinds[row]), impact, _cure(exam, row))
    if exam.surface.replacing and not exam.surface.misfits:
        yield from _records_of_other_ranges(exam)
        yield from _parted_pairs(exam)


RULE = Rule(
    id="bad-replacement",
    stage=stages.REFERENCES,
    kind="safe or opt-in",
    cause=(
        "A compaction or prune does not cite what it covers, covers what is not there, or separates a call "
        "from its result."
    ),
    fix_help="Makes it agree with its range. If the range itself is wrong, corrects it on request.",
    loses="Nothing from the log, but a corrected range changes what the model sees.",
    errors=(
        "cannot shadow the protected system head",
        "not on the current surface",
        "not found in surface",
        "shadowed surface node",
        "exact current surface span",
        "may change only content",
        "tool result has no matching call",
    ),
    check=check,
)
