from collections.abc import Iterator

from sessiondoctor._codec.values import Json, dig
from sessiondoctor._formats.messages import messages_in
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rows import invalid_row
from sessiondoctor._rules.rows._unconvertible import rows_with_shape
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.plugins import plugin_in
from sessiondoctor._rules.views.exam import Exam

_CLASSIFIED_SOURCES = """
    user plugin model tool goal webhook coordinator agent-instructions agent-message session-reference team-message
    skill-invocation skill-catalog subagent-report subagent-settled
"""


def remove_shape(event: Json) -> None:
    for message in messages_in(event):
        if isinstance(kind := dig(message, "source", "kind"), str) and kind not in _CLASSIFIED_SOURCES.split():
            message["source"] = {"kind": "plugin", "plugin": kind}


def check(exam: Exam) -> Iterator[Fault]:
    """Finds messages whose source has a kind of its plugin's own. The newer formats allow that."""
    for row in rows_with_shape(exam, remove_shape):
        fix: Fix = Fix.by_migration(tr("Carried the source over."))
        detail = tr("a message has a source.kind that dsh's converter does not know")
        yield Fault(row, detail, exam.impact_once_checked, fix, plugin=plugin_in(exam.log.event(row)))


RULE = Rule(
    id="source-kind",
    stage=stages.ROWS,
    kind="migrate",
    cause="A message has a plugin's own kind of source.",
    fix_help="Carries it over unchanged.",
    errors=("unclassified message source",),
    check=check,
    after=[invalid_row.RULE],
)
