from bisect import bisect_left
from collections.abc import Iterator

from msgspec import structs

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.reader import Damage
from sessiondoctor._codec.values import count, dig
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import LOSES_HISTORY, NO_LIST, NO_OPEN, Fault, Impact, Line
from sessiondoctor._rules.file import wrong_encoding
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.gaps import UNREADABLE_TEXT, Gap
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.log_file import LogFile
from sessiondoctor._words import plural


def _turn_before(file: LogFile, line_number: int) -> int | None:
    for at in reversed(range(bisect_left(file.line_numbers, line_number))):
        if b'"turn/start"' in file.lines[at] and (turn := count(dig(loads_object(file.lines[at]), "data", "turn"))):
            return turn
    return None


def _impact(damage: Damage) -> Impact:
    if damage.stretch.start == 0:
        return NO_LIST
    return LOSES_HISTORY if damage.stretch.looks_torn else NO_OPEN


def check(file: LogFile) -> Iterator[Fault[LogFile]]:
    """Finds the bytes that are no frame with a true checksum."""

    def without_damage() -> list[LogFile]:
        at_the_tail = [other for other in file.damage if other.stretch.kind in ("zeros", "torn")]
        return [structs.replace(file, damage=at_the_tail)]

    for damage in file.damage:
        stretch = damage.stretch
        if stretch.kind not in ("mended", "lost"):
            continue
        turn = _turn_before(file, damage.line)
        offset = stretch.start
        place = (
            tr("at byte {offset:,}, in or after turn {turn},", offset=offset, turn=turn)
            if turn
            else tr("at byte {offset:,}", offset=offset)
        )
        if stretch.kind == "mended":
            detail = tr("the frame {place} has one wrong bit", place=place)
            loses = tr("nothing, if the frame's checksum is to be trusted")
            fix = Fix.guess(tr("Corrected the wrong bit."), without_damage, loses)
        else:
            detail = tr("{bytes} {place} cannot be read", bytes=plural(len(stretch.data), "byte"), place=place)
            gap = Gap(damage.line - 1, damage.line, UNREADABLE_TEXT)
            loses = tr("whatever the damaged bytes held, unless it finds that one wrong bit explains them")
            fix = Fix.lossy(tr("Kept every frame that verifies."), without_damage, loses, gaps=[gap])
        yield Fault(Line(damage.line), detail, _impact(damage), fix, blocks=True, means_missing_rows=True)


RULE = Rule(
    id="damaged-frame",
    stage=stages.FILE,
    kind="opt-in",
    cause="Bytes in the file are wrong, usually through a failing disk or a sync tool.",
    fix_help=(
        "Corrects a single wrong bit if the checksum proves it. Otherwise keeps every frame that verifies, before "
        "and after, and goes on as for `seq-hole`."
    ),
    loses="What the damaged frames held, unless one bit explains them.",
    pattern=r"frame(?: at byte \d+)? failed validation|incorrect.{0,10}checksum|doesn.t match checksum",
    errors=("invalid frame magic", "reserved block type", "reserved frame-header bit"),
    check=check,
    after=[wrong_encoding.RULE],
)
