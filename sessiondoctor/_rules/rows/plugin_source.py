from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json
from sessiondoctor._formats.messages import messages_in, with_own_kind
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rows import message_id
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import mended
from sessiondoctor._rules.shared.plugins import plugin_in
from sessiondoctor._rules.views.exam import Exam


def _give_own_kinds(event: Json) -> None:
    for message in messages_in(event):
        if isinstance(message.get("source"), dict):
            message["source"] = with_own_kind(message["source"], message.get("role"))


def check(exam: Exam) -> Iterator[Fault]:
    """Finds messages with the source kind `plugin`, in the formats that have retired it."""
    if exam.format.has_plugin_source_kind:
        return
    for row, impact in exam.refused.items():
        build = partial(mended, exam, row, _give_own_kinds)
        if build():
            fix = Fix.safe(tr("Gave the message its plugin's own kind."), build)
            detail = tr("a message's source.kind is `plugin`, which dsh 0.2 no longer takes")
            yield Fault(row, detail, impact, fix, plugin=plugin_in(exam.log.event(row)))


RULE = Rule(
    id="plugin-source",
    stage=stages.ROWS,
    kind="safe",
    cause="A message in a v4 log has the source kind `plugin`, which v4 retired.",
    fix_help="Gives it the kind that dsh's own upgrade would.",
    errors=("requires a producer-owned source kind",),
    check=check,
    after=[message_id.RULE],
)
