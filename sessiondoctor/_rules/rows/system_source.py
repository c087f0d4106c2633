from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json, dig
from sessiondoctor._formats.builders import plugin_source
from sessiondoctor._formats.format import Format
from sessiondoctor._formats.messages import SYSTEM_PROMPT_PLUGIN
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rows import plugin_source as plugin_source_rule
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import mended
from sessiondoctor._rules.shared.plugins import plugin_in
from sessiondoctor._rules.views.exam import Exam


def _give_dshs_source(log_format: Format, event: Json) -> None:
    message, own = event["data"].get("message"), plugin_source(log_format, SYSTEM_PROMPT_PLUGIN, "system")
    if isinstance(message, dict) and any(dig(message, "source", key) != value for key, value in own.items()):
        message["source"] = own


def check(exam: Exam) -> Iterator[Fault]:
    """Finds system messages that name another source than dsh's own system prompt."""
    for row, event in exam.refused_events("system/message"):
        build = partial(mended, exam, row, partial(_give_dshs_source, exam.format))
        if build():
            detail = tr("a system message names a source that dsh 0.2 does not take")
            fix = Fix.safe(tr("Gave it the source of dsh's own prompt."), build)
            yield Fault(row, detail, exam.refused[row], fix, plugin=plugin_in(event))


RULE = Rule(
    id="system-source",
    stage=stages.ROWS,
    kind="safe",
    cause="A plugin wrote a system message under its own name. dsh 0.2 takes only those of its own system prompt.",
    fix_help="Gives it that source. The model sees the same as before.",
    errors=("must have system-prompt source",),
    check=check,
    after=[plugin_source_rule.RULE],
)
