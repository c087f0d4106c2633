from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json, dig
from sessiondoctor._edit.edits import Edit
from sessiondoctor._formats.vocabulary import DISPATCHES
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.references import bad_replacement
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import Draft
from sessiondoctor._rules.views.exam import Exam


def _with_unique_ids(exam: Exam) -> list[Edit]:
    draft = Draft(exam)
    latest: dict[str, str] = {}
    running: dict[str, list[Json]] = defaultdict(list)
    for row in exam.of_kind(*DISPATCHES):
        data = draft[row].get("data")
        old, parent = dig(data, "subCallId"), dig(data, "parentCallId")
        if not (isinstance(data, dict) and isinstance(old, str) and isinstance(parent, str)):
            continue
        if exam.kinds[row].endswith("-start"):
            latest[old] = f"{old}-{exam.seqs[row]}" if old in latest else old
            data.update(subCallId=latest[old], parentCallId=latest.get(parent, parent))
            running[old].append(data)
        elif running[old]:
            alike = [start for start in running[old] if start.get("arguments") == data.get("arguments")]
            start = (alike or running[old])[0]
            running[old].remove(start)
            data.update(subCallId=start["subCallId"], parentCallId=start["parentCallId"])
    return draft.edits()


def check(exam: Exam) -> Iterator[Fault]:
    """Finds nested calls that have the id of an earlier one."""
    fix = Fix.safe(tr("Gave the later one a new id."), partial(_with_unique_ids, exam))
    for row in exam.ledger.repeated_subcalls:
        yield Fault(row, tr("two nested calls have the same id"), exam.impact_once_checked, fix)


RULE = Rule(
    id="duplicate-subcall-id",
    stage=stages.REFERENCES,
    kind="safe",
    cause="Two nested (PTC) calls have the same id.",
    fix_help="Renames the later one.",
    errors=("repeats subCallId",),
    check=check,
    after=[bad_replacement.RULE],
)
