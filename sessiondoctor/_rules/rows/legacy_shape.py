from collections.abc import Iterator

from sessiondoctor._formats import schemas
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rows import descriptor_version, preset_origin, source_kind, source_members, thought_signature
from sessiondoctor._rules.rows._unconvertible import unconvertible_rows
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.plugins import plugin_in
from sessiondoctor._rules.views.exam import Exam

_KNOWN_SHAPES = (descriptor_version, preset_origin, thought_signature, source_kind, source_members)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds the rows that dsh's converter would still refuse without any of the known shapes."""
    worded: set[str] = set()
    for row in unconvertible_rows(exam):
        event, name = exam.current_event(row), exam.schema_name(exam.kinds[row])
        if isinstance(event.get("data"), dict):
            for shape in _KNOWN_SHAPES:
                shape.remove_shape(event)
        if not exam.failed_tier(event):
            continue
        detail = tr("dsh's converter refuses this {name} too", name=name)
        if name not in worded:  # finding the words is slow, and one drifted shape tends to recur in thousands of rows
            worded.add(name)
            complaint = schemas.complaint("upgradable", exam.format, name, event)
            detail = tr("in {name}, {complaint}", name=name, complaint=complaint)
        fix: Fix = Fix.by_migration(tr("Carried the row over as it is."))
        yield Fault(row, detail, exam.impact_once_checked, fix, plugin=plugin_in(exam.current_event(row)))


RULE = Rule(
    id="legacy-shape",
    stage=stages.ROWS,
    kind="migrate",
    cause="dsh's converter knows exactly one shape for each old row, and this row has another.",
    fix_help="Carries the row over as it is, if the new format takes it.",
    errors=("has unexpected member", "lacks required member", "unclassified message content"),
    check=check,
    after=[shape.RULE for shape in _KNOWN_SHAPES],
)
