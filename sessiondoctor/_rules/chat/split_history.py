from collections.abc import Iterator
from pathlib import Path

from sessiondoctor._edit.edits import SplitOff, TakeOver
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import LOSES_HISTORY, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.other_files import is_contained_in, messages_only_in
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def _converting(older: Path) -> Fix:
    summary = tr(
        "Converted {name} again. The newer log, in which nothing had been said, is kept for `doctor undo`.",
        name=older.name,
    )
    return Fix.safe(summary, lambda: [TakeOver(older)])


def _splitting(older: Path) -> Fix:
    loses = tr("nothing, but the two conversations then go on as two sessions")
    return Fix.guess(tr("Made {name} a session of its own.", name=older.name), lambda: [SplitOff(older)], loses)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds messages in an older generation that the newest one lacks."""
    if (stored := exam.context.stored) is None:
        return
    for older in stored.older:
        if missing := messages_only_in(exam, stored, older):
            detail = tr(
                "{name} holds {messages} that {other_name} lacks",
                name=older.name,
                messages=plural(missing, "message"),
                other_name=stored.generation.path.name,
            )
            if is_contained_in(exam, stored, older):
                yield Fault(None, detail, LOSES_HISTORY, _converting(older), about=older)
            else:
                yield Fault(None, detail, LOSES_HISTORY, _splitting(older), about=older)


RULE = Rule(
    id="split-history",
    stage=stages.CHAT,
    kind="safe or opt-in",
    cause=(
        "An older dsh went on writing to the older generation, or an upgrade dropped its tail. dsh opens only the "
        "newer."
    ),
    fix_help=(
        "If nothing was said in the newer log, sets it aside and converts the older one again. Otherwise, on request, "
        "makes the older one a session of its own."
    ),
    check=check,
)
