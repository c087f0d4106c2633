from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit.edits import Edit, Insert
from sessiondoctor._formats import builders
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NO_SEND, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import unsupported_content
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.accepted import uses_dshs_own_adapter
from sessiondoctor._rules.shared.hiding import told
from sessiondoctor._rules.shared.shapes import is_sent
from sessiondoctor._rules.shared.tool_changes import starts_a_series
from sessiondoctor._rules.views.exam import Exam

_UPDATE = "developer/message"


def _with_a_note(exam: Exam, reply: int) -> list[Edit]:
    message_id = builders.minted_id("before a reply", exam.surface.ids.get(reply))
    return [
        Insert(reply, builders.note(exam.format, message_id, [told("the log holds no prompt for the next reply.")]))
    ]


def check(exam: Exam) -> Iterator[Fault]:
    """Finds a reply that follows an update for the model, with no prompt or result since the reply before it."""
    if _UPDATE not in exam.kinds or not uses_dshs_own_adapter(exam):
        return
    series = max((row for row in exam.of_kind("request/header") if starts_a_series(exam.log.event(row))), default=0)
    has_input = has_update = False
    for row in exam.surface.nodes:
        kind = exam.kinds[row]
        if kind == _UPDATE:
            has_update = row > series or has_update  # dsh sends none from an earlier series of requests
        elif kind in ("user/message", "tool/result"):
            has_input = has_input or is_sent(exam, row)
        elif kind == "assistant/message" and is_sent(exam, row):
            if has_update and not has_input:
                fix = Fix.safe(tr("Put a short note before the reply."), partial(_with_a_note, exam, row))
                yield Fault(row, tr("an update for the model stands between two replies, with no prompt"), NO_SEND, fix)
            has_input = has_update = False


RULE = Rule(
    id="update-without-prompt",
    stage=stages.REQUEST,
    kind="safe",
    cause=(
        "dsh 0.2 sends an update for the model, such as a change of tools, after the prompt of its step. That prompt "
        "is empty or gone."
    ),
    fix_help="Puts a short note in the prompt's place.",
    errors=("system update without a preceding user",),
    check=check,
    fails_inside_dsh=True,
    after=[unsupported_content.RULE],
)
