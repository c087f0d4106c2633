from collections.abc import Iterator
from copy import deepcopy

from sessiondoctor._codec.values import Json, dig
from sessiondoctor._formats import schemas
from sessiondoctor._formats.format import V2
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
from sessiondoctor._words import identifier, listed


def remove_shape(event: Json) -> None:
    for message in messages_in(event):
        source = message.get("source")
        if dig(source, "kind") == "plugin" and not schemas.conforms("session", V2, "source", source):
            kept = ("kind", "plugin", "compactionId") if dig(source, "plugin") == "compact" else ("kind", "plugin")
            message["source"] = {key: message["source"][key] for key in kept if key in message["source"]}


def _own_members(event: Json) -> list[str]:
    without = deepcopy(event)
    remove_shape(without)
    pairs = zip(messages_in(event), messages_in(without), strict=True)
    keys = (key for old, new in pairs if old != new for key in old["source"] if key not in new["source"])
    return [identifier(key) for key in dict.fromkeys(keys)][:3] or ["plugin"]


def check(exam: Exam) -> Iterator[Fault]:
    """Finds plugins' sources with members of their own. The newer formats allow that."""
    for row in rows_with_shape(exam, remove_shape):
        fix: Fix = Fix.by_migration(tr("Carried the source's members over."))
        event = exam.current_event(row)
        detail = tr("dsh's converter refuses {members} in a message's source", members=listed(_own_members(event)))
        yield Fault(row, detail, exam.impact_once_checked, fix, plugin=plugin_in(event))


RULE = Rule(
    id="source-members",
    stage=stages.ROWS,
    kind="migrate",
    cause="A plugin's source has members of its own.",
    fix_help="Carries them over.",
    errors=("source has unexpected member", "summary requires notice form"),
    check=check,
    after=[invalid_row.RULE],
)
