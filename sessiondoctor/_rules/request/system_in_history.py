from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json
from sessiondoctor._edit.editor import cover
from sessiondoctor._edit.edits import Edit, Insert
from sessiondoctor._errors import CannotFix
from sessiondoctor._formats import builders
from sessiondoctor._formats.messages import blocks_of, message_of
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.suspected_shapes import suspect
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import rejected_tool_addition
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.shapes import CHANGE_OF_TOOLS, LATE_SYSTEM_PROMPT, rows_with
from sessiondoctor._rules.shared.tool_changes import changes_that_are_sent, declaring_all_at_once
from sessiondoctor._rules.views.exam import Exam


def _in_place_of(exam: Exam, row: int, content: list[Json]) -> Insert:
    """As dsh replaces a system prompt. Such a row must stand in a step, so it goes into the last."""
    start = exam.last_before(len(exam.kinds), "step/start")
    end = next((at for at in range(start, len(exam.kinds)) if exam.kinds[at] == "step/end"), len(exam.kinds))
    turn_and_step = {key: exam.log.event(start)["data"][key] for key in ("turn", "step")}
    message_id = builders.minted_id(exam.log.header["id"], exam.seqs[row], exam.events)
    event = builders.system_message(exam.format, turn_and_step, message_id)
    message_of(event)["content"] = content
    cover(event, exam.format, [exam.seqs[row]])
    return Insert(end, event)


def _with_one_prompt(exam: Exam, late: list[int]) -> Iterator[Edit]:
    if late:
        if exam.surface.head is None:
            raise CannotFix(tr("the log has no system message at its start"))
        yield from (_in_place_of(exam, row, []) for row in late)
        yield _in_place_of(exam, exam.surface.head, blocks_of(exam.current_event(late[-1])))
    if changes_that_are_sent(exam):  # they are sent as system messages too
        yield from declaring_all_at_once(exam)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds system messages after the start of the history, while a provider may be refusing that."""
    suspicion = suspect(exam, RULE, LATE_SYSTEM_PROMPT) or suspect(exam, RULE, CHANGE_OF_TOOLS, lambda exam: False)
    if suspicion:
        late = rows_with(LATE_SYSTEM_PROMPT, exam)
        replaced = [*late, exam.surface.head] if late and exam.surface.head is not None else []
        summary = tr("Made the latest system prompt the only one, at the start.")
        advice = tr("The next change of tools, or of dsh's release, can bring it back; then run the repair again.")
        yield suspicion.fault(exam, Fix(summary, partial(_with_one_prompt, exam, late), hides=replaced), advice)


RULE: Rule = Rule(
    id="system-in-history",
    stage=stages.REQUEST,
    kind="safe",
    cause=(
        "When its prompt or its tools change, dsh adds a system message in mid-conversation. Some templates, such as "
        "Qwen's, take one only at the start."
    ),
    fix_help="Puts the latest prompt at the start and empties the others, as dsh does for such models.",
    errors=("System message must be at the beginning",),
    pattern=(
        r"system (?:messages?|prompts?|role).{0,30}(?:must|should|only).{0,30}(?:first|beginning|start)"
        r"|unexpected role .?system|roles are supported, got system"
    ),
    check=check,
    after=[rejected_tool_addition.RULE],
    explains_failures=True,
)
