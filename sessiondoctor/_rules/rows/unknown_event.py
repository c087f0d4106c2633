from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit.edits import Edit, Replace
from sessiondoctor._formats.vocabulary import EARLY_COMPACTION, RETIRED
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HARMLESS, NO_OPEN, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rows import invalid_row
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._store.profiles import plugins_that_name
from sessiondoctor._words import identifier, plural


def _flagged(exam: Exam, rows: list[int]) -> list[Edit]:
    return [Replace(row, exam.log.event(row) | {"ignorable": True}) for row in rows]


def _by_type(exam: Exam) -> dict[tuple[str, bool], list[int]]:
    """Rows by their type, and by whether they are marked ignorable."""
    rows = list(exam.unknown)
    if exam.format.has_early_shapes:  # the replay knows the early names of these, and dsh 0.1.2 does not
        rows += (row for row, kind in enumerate(exam.kinds) if kind.startswith("compaction/"))
    groups = defaultdict(list)
    for row in rows:
        event = exam.log.event(row)
        if row not in exam.refused and event["type"] not in exam.format.event_types:
            groups[event["type"], event.get("ignorable") is True].append(row)
    return groups


def check(exam: Exam) -> Iterator[Fault]:
    """Finds rows of a type that dsh does not know, and either refuses to load or refuses to upgrade."""
    log_format = exam.format
    for (kind, is_flagged), rows in _by_type(exam).items():
        is_retired = log_format.has_early_shapes and kind in RETIRED
        converts = not log_format.upgrade_wants_exact_rows or (log_format.has_early_shapes and kind in EARLY_COMPACTION)
        impact = (NO_OPEN if is_retired or not is_flagged else HARMLESS) | (
            HARMLESS if converts else exam.impact_once_checked
        )
        name, stored = identifier(kind), exam.context.stored
        plugins = plugins_that_name(kind, stored.home) if stored else []
        subject = tr("{rows} of type {name}", rows=plural(len(rows), "row"), name=name)
        if log_format.upgrade_wants_exact_rows and (
            is_retired or exam.impact_once_checked.breaks(exam.context.target_format)
        ):
            fix: Fix = Fix.by_migration(tr("Carried {subject} over.", subject=subject))
        elif log_format.still_gains_types and not plugins:
            loses = tr("the rows' effect, if a newer dsh wrote them; upgrade dsh first if you can")
            fix = Fix.lossy(tr("Marked {subject} ignorable.", subject=subject), partial(_flagged, exam, rows), loses)
        else:
            fix = Fix.safe(tr("Marked {subject} ignorable.", subject=subject), partial(_flagged, exam, rows))
        yield Fault(
            rows[0],
            tr("dsh does not know the type {name} ({rows})", name=name, rows=plural(len(rows), "row")),
            impact,
            fix,
            plugin=plugins[0] if len(plugins) == 1 else None,
        )


RULE = Rule(
    id="unknown-event",
    stage=stages.ROWS,
    kind="safe or opt-in",
    cause=(
        "A plugin logged a type of event that dsh does not know. In v4 it may be a newer dsh's event instead. Up to "
        "v2 even the ignorable flag does not allow an upgrade."
    ),
    fix_help=(
        "Marks the rows ignorable. In v4 that needs consent, unless the code of an installed plugin names the type. "
        "From older formats `migrate` carries them over; `fix --target 0` marks them in place."
    ),
    loses="In v4, the rows' effect if a newer dsh wrote them.",
    errors=(
        "unknown to this harness and not marked ignorable",
        "unknown historical event type",
        "contains unknown event type",
    ),
    openings=('contains event type "',),
    check=check,
    after=[invalid_row.RULE],
)
