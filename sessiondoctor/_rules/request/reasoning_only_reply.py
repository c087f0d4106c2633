from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit.edits import Edit
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.suspected_shapes import suspect
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import foreign_reasoning
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import Reply
from sessiondoctor._rules.shared.hiding import told
from sessiondoctor._rules.shared.shapes import ONLY_REASONING
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def _with_text(exam: Exam, rows: list[int]) -> Iterator[Edit]:
    for row in rows:
        reply = Reply(exam, row)
        reply.set_content([*reply.blocks, told("this reply ended before it said anything.")])
        yield from reply.edits()


def check(exam: Exam) -> Iterator[Fault]:
    """Finds replies with neither text nor calls, while a provider may be refusing that."""
    if suspicion := suspect(exam, RULE, ONLY_REASONING):
        summary = tr("Added a line of text to {messages}.", messages=plural(len(suspicion.rows), "message"))
        yield suspicion.fault(exam, Fix.safe(summary, partial(_with_text, exam, suspicion.rows)))


RULE: Rule = Rule(
    id="reasoning-only-reply",
    stage=stages.REQUEST,
    kind="safe",
    cause="Requests fail after a reply with neither text nor calls, which some gateways reject.",
    fix_help="Adds a line of text to each such reply.",
    errors=("content or tool_calls must be set",),
    pattern=r"role .?assistant.? must not be empty|assistant message must have (?:either content|a string or a list)",
    is_ruled_out_by=lambda error: "not both" in error,
    check=check,
    after=[foreign_reasoning.RULE],
    explains_failures=True,
)
