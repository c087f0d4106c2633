from collections.abc import Iterator

from msgspec import structs

from sessiondoctor._edit.edits import Edit, Rebuild
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.gaps import UNREADABLE_TEXT, Gap, Missing
from sessiondoctor._rules.numbering import garbled_text
from sessiondoctor._rules.numbering._impact import break_at
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.exam import Exam


def check(exam: Exam) -> Iterator[Fault]:
    """Finds the lines that are not JSON objects."""
    log, bad = exam.log, set(exam.bad_lines)

    def without_them() -> list[Edit]:
        return [Rebuild(log.only([row for row in range(len(log.lines)) if row not in bad]))]

    for row in exam.bad_lines:
        gap = Gap.in_place_of(log, row, UNREADABLE_TEXT)
        fix = Fix.lossy(
            tr("Removed a line that could not be read."), without_them, tr("the text of the line"), gaps=[gap]
        )
        fault = break_at(exam, row, tr("the line is not a JSON object"), fix)
        # A line may run across frames, so one after lost bytes may be the rest of a line that began in them.
        yield structs.replace(fault, missing=Missing.text(None, log.line_number(row)))


RULE = Rule(
    id="bad-line",
    stage=stages.NUMBERING,
    kind="opt-in",
    cause="A line is not a JSON object.",
    fix_help="Removes the line, and goes on as for `seq-hole`.",
    loses="The line. To keep it, correct it by hand instead.",
    errors=("unparsable committed event",),
    is_the_usual_cause=True,
    check=check,
    after=[garbled_text.RULE],
)
