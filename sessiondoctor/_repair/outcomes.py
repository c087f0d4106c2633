"""How a fault ends. A `Fault` lives only as long as the log that it was found in; its `Finding` is what is reported."""

from collections.abc import Hashable, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from sessiondoctor._formats.format import DEFAULT_TARGET, Format
from sessiondoctor._language import tr
from sessiondoctor._repair.consent import must_be_asked
from sessiondoctor._results import Command, Finding, Plugin
from sessiondoctor._rules.fault import Fault, Line, StoreEntry
from sessiondoctor._rules.fix import Safety
from sessiondoctor._rules.rule import AnyRule
from sessiondoctor._store.workspaces import StoreStep
from sessiondoctor._words import identifier


def finding_of(rule: AnyRule, fault: Fault[object], target_format: Format = DEFAULT_TARGET) -> Finding:
    fix, plugin = fault.fix, fault.plugin and identifier(fault.plugin)
    finding = Finding(
        rule=rule.id,
        detail=tr("{detail} (from the plugin {name})", detail=fault.detail, name=plugin) if plugin else fault.detail,
        plugin=Plugin(plugin) if plugin else None,
        severity="note" if fault.impact is None else "problem",
        breaks=fault.impact.breaks(target_format) if fault.impact else (),
        row=fault.where.number if isinstance(fault.where, Line) else None,
        advice=fault.advice,
        quote=fault.quote,
        may_have_run=fault.may_have_run,
        is_minor=fault.is_minor,
        blame=fault.blame,
        is_cured_by_move=fault.is_cured_by_move,
        means_missing_rows=fault.means_missing_rows,
        names_its_turns=fault.names_its_turns,
    )
    if fix is None:
        return finding
    command: Command = "migrate" if fix.needs_migration else "fix"
    finding = replace(
        finding,
        remedy=command,
        command=command,
        cure=fix.summary,
        loses=fix.loses,
        gives_up_something=fix.safety is Safety.LOSSY,
    )
    return needing(finding, [rule.id]) if must_be_asked(fault, None) else finding


def needing(finding: Finding, rule_ids: Iterable[str]) -> Finding:
    """The finding, with its cure made to wait for `--allow` of these rules too."""
    allow = tuple(dict.fromkeys([*rule_ids, *finding.allow]))
    return replace(finding, remedy="opt-in", allow=allow) if allow else finding


def without_its_cure(finding: Finding, reason: str) -> Finding:
    return replace(finding, remedy="manual", command=None, allow=(), cure=None, loses=None, withdrawn=reason)


class Outcome(Struct, frozen=True, kw_only=True):
    """A treatment lists it as applied or as standing. Its finding says what a standing fault waits for."""

    rule: AnyRule
    finding: Finding
    identity: Hashable  # the same in every round, and in every branch that shares the row
    entry: StoreEntry | None = None  # for a fault of the store
    blocks: bool = False  # while it stands, later rules do not look
    prevents_writing: bool = False
    outside_log: bool = False
    is_routine: bool = False
    was_asked: bool = False  # its cure ran, and only because its own rule was allowed
    steps: Sequence[StoreStep] = ()  # what its cure does to the store's files

    @property
    def is_problem(self) -> bool:
        return self.finding.severity == "problem"

    def withdrawn(self, reason: str) -> "Outcome":
        return replace(self, finding=without_its_cure(self.finding, reason))
