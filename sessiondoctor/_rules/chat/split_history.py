from collections.abc import Iterator
from pathlib import Path

from sessiondoctor._formats.conversation import absent_from, conversation_in
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.fault import LOSES_HISTORY, Fault
from sessiondoctor._rules.rule import Rule, Stage
from sessiondoctor._store.place import Place
from sessiondoctor._words import plural


def _missing_from(exam: Exam, place: Place, older: Path) -> int:
    known = set(map(str, exam.surface.ids.values()))
    unmatched = [message for message in conversation_in(place.lines_of(older)) if str(message.get("id")) not in known]
    if not unmatched:
        return 0
    # A migration may have split the older log into several sessions.
    newer = [exam.log.lines, *map(place.lines_of, place.branches())]
    return len(absent_from(newer, unmatched))


def check(exam: Exam) -> Iterator[Fault]:
    """Finds messages in an older generation that the newest one lacks."""
    if (place := exam.around.place) is None:
        return
    for older in place.older:
        if missing := _missing_from(exam, place, older):
            detail = f"{older.name} holds {plural(missing, 'message')} that {place.generation.path.name} lacks"
            advice = "dsh opens only the newer file. Give `doctor export` the path of the older one to read it."
            yield Fault(None, detail, LOSES_HISTORY, advice=advice)


RULE = Rule(
    id="split-history",
    stage=Stage.CHAT,
    kind="manual",
    cause=(
        "An older dsh went on writing to the older generation, or an upgrade dropped its tail. dsh opens only the "
        "newer."
    ),
    cure=(
        "`doctor export FILE` gets the older conversation out. To go on from the older one instead, move the newer "
        "file out of the store, and run `doctor migrate`."
    ),
    check=check,
)
