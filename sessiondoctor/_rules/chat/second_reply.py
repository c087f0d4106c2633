from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import count, dig
from sessiondoctor._edit.edits import Drop, Edit, Insert
from sessiondoctor._errors import CannotFix
from sessiondoctor._formats.builders import boundary
from sessiondoctor._formats.messages import blocks_of
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import LOSES_HISTORY, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import Draft, Reply
from sessiondoctor._rules.views.exam import Exam


def _makes_only_calls(exam: Exam, row: int) -> bool:
    blocks = blocks_of(exam.current_event(row))
    return bool(blocks) and all(block.get("type") == "tool-call" for block in blocks)


def _merged(exam: Exam, first: int, second: int) -> list[Edit]:
    reply = Reply(exam, first)
    reply.set_content([*reply.blocks, *blocks_of(exam.current_event(second))])
    return [*reply.edits(), Drop(second)]


def _in_a_step_of_its_own(exam: Exam, first: int, second: int) -> list[Edit]:
    if any(call.result_row is None or call.result_row > second for call in exam.calls_by_reply.get(first, ())):
        raise CannotFix(tr("the first reply's calls are still open when the second comes"))
    start = exam.attempts.chunk_rows.get(second, [second])[0]
    turn_and_step, draft = exam.log.event(second)["data"], Draft(exam)
    for row in range(start, len(exam.kinds)):
        if exam.kinds[row] in ("turn/end", "turn/start"):
            break
        data = draft[row].get("data")
        is_opaque = row in exam.unknown or row in exam.newer
        if row not in exam.surface.replacing and not is_opaque and count(dig(data, "step")):
            draft[row]["data"]["step"] += 1
    turn, step = turn_and_step["turn"], turn_and_step["step"]
    boundaries = boundary("step/end", turn, step), boundary("step/start", turn, step + 1)
    return [*(Insert(start, event) for event in boundaries), *draft.edits()]


def check(exam: Exam) -> Iterator[Fault]:
    """Finds a second reply in one step. The web chat draws only one."""
    for first, second in exam.turns.second_replies:
        if first in exam.surface.replacing or second in exam.surface.replacing:
            continue
        if _makes_only_calls(exam, second) and (first in exam.visible) == (second in exam.visible):
            fix = Fix.safe(tr("Added its calls to the step's own reply."), partial(_merged, exam, first, second))
        else:
            fix = Fix.safe(tr("Gave it a step of its own."), partial(_in_a_step_of_its_own, exam, first, second))
        yield Fault(second, tr("a step has two replies, and the web chat shows only one"), LOSES_HISTORY, fix)


RULE = Rule(
    id="second-reply",
    stage=stages.CHAT,
    kind="safe",
    cause="A repair or a plugin put a second reply into a step, and the web chat draws only one of the two.",
    fix_help="If the second holds nothing but calls, adds them to the first. Otherwise gives it a step of its own.",
    check=check,
)
