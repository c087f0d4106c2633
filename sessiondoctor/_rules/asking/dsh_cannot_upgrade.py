from collections.abc import Iterator
from typing import Never

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.dsh_answer import DshAnswer


def check(answer: DshAnswer) -> Iterator[Fault[Never]]:
    """Finds a sound old log that this build of dsh opened only with the doctor's help."""
    if answer.needed_help_to_upgrade and answer.refusal is None:
        detail = tr("the log is sound, but this build of dsh cannot upgrade any old log by itself")
        yield Fault(None, detail, NOTE, advice=tr("Run `doctor migrate` with the same --dsh before you open it."))


RULE = Rule(
    id="dsh-cannot-upgrade",
    stage=stages.ASKING,
    kind="note",
    cause="The builds of dsh on PyPI cannot start the thread that checks an upgrade, and so continue no older log.",
    fix_help="`doctor migrate` upgrades the logs for it.",
    pattern=r"cannot find module .*session-persistence-jsonl.*worker\.cjs",
    check=check,
)
