import re
from collections.abc import Iterator

from msgspec import structs

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NO_OPEN, Fault, Line
from sessiondoctor._rules.file import damaged_frame
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.log_file import LogFile


def check(file: LogFile) -> Iterator[Fault[LogFile]]:
    """Finds zeros after the last frame."""
    if file.damage and file.damage[-1].stretch.kind == "zeros":
        fix = Fix.safe(tr("Cut off the zeros."), lambda: [structs.replace(file, damage=file.damage[:-1])])
        yield Fault(Line(file.damage[-1].line), tr("zeros follow the last frame"), NO_OPEN, fix)


RULE = Rule(
    id="zero-tail",
    stage=stages.FILE,
    kind="safe",
    cause="A power cut left zeros after the last frame.",
    fix_help="Cuts them off.",
    errors=("invalid frame magic",),
    is_the_usual_cause=True,
    is_ruled_out_by=re.compile(r"at byte 0\b").search,
    check=check,
    after=[damaged_frame.RULE],
)
