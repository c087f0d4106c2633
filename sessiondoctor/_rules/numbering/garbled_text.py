from collections.abc import Iterator
from functools import partial

from msgspec import structs

from sessiondoctor._codec.jsjson import is_utf8
from sessiondoctor._edit.edits import Edit, Rebuild
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HEADER, LOSES_HISTORY, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def _as_dsh_reads_them(exam: Exam, rows: list[int]) -> list[Edit]:
    lines = list(exam.log.lines)
    for row in rows:
        lines[row] = lines[row].decode(errors="replace").encode()
    header_line = exam.log.header_line.decode(errors="replace").encode()
    return [Rebuild(structs.replace(exam.log, header_line=header_line, lines=lines))]


def check(exam: Exam) -> Iterator[Fault]:
    """Finds text that is not UTF-8."""
    rows = exam.garbled
    number = len(rows) + (0 if is_utf8(exam.log.header_line) else 1)
    if not number:
        return
    detail = tr("the text of {lines} is not UTF-8, so dsh garbles it", lines=plural(number, "line"))
    advice = tr(
        "If an editor saved the log in another encoding, such as GBK, save it again as UTF-8. That loses nothing."
    )
    loses = tr("the characters that those bytes stand for")
    fix = Fix.lossy(tr("Replaced the bytes that are not UTF-8."), partial(_as_dsh_reads_them, exam, rows), loses, rows)
    yield Fault(rows[0] if rows else HEADER, detail, LOSES_HISTORY, fix, advice=advice)


RULE = Rule(
    id="garbled-text",
    stage=stages.NUMBERING,
    kind="opt-in",
    cause=(
        "Some text is not UTF-8, usually because an editor saved the log in another encoding, such as GBK. "
        "dsh opens the session, but you and the model see garbled text."
    ),
    fix_help=(
        "Save the log again as UTF-8. If you cannot, the repair puts U+FFFD in place of those bytes, as dsh reads them."
    ),
    loses="The characters that those bytes stand for.",
    check=check,
)
