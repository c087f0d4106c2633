"""`fix`: first the store's layout, then each log in place, or a repaired copy of an export."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from sessiondoctor._engine import Consent, treat_opened
from sessiondoctor._errors import DoctorError
from sessiondoctor._ops import pool, strays
from sessiondoctor._ops.diff import row_changes
from sessiondoctor._ops.examine import Plan, describe, examine, failed, guarded, store_findings, surroundings
from sessiondoctor._ops.options import Options, Progress
from sessiondoctor._ops.publish import Publisher, encoded, new_session, write_output
from sessiondoctor._ops.survey import UNLISTED, report, survey
from sessiondoctor._replay.replay import Replay
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._rules.container import open_log
from sessiondoctor._store import archives, files
from sessiondoctor._store.inventory import Store
from sessiondoctor._store.journal import Rename, Write
from sessiondoctor._store.sidecars import Workspaces
from sessiondoctor._store.sources import Source
from sessiondoctor._store.targets import Chosen, Selection, Target, resolve

_LAYOUT_ROUNDS = 4


def plan_fix(options: Options, source: Source) -> Plan:
    blob = source.read(options.max_size)
    around, source_hash = surroundings(source, blob, options), files.sha256(blob)
    opened = open_log(blob, around, options.max_size)
    del blob  # the log is about to be in memory twice
    treatment = treat_opened(*opened, around, Consent(options.allow))
    exam, repaired = treatment.exam, None
    plan = Plan(describe(source, exam), source_hash=source_hash)
    if exam and treatment.original and treatment.cured:
        repaired = encoded(exam.log, compressed=bool(around.compressed))
        plan.inherited = exam.inherited
        if source.place:
            for branch in treatment.branches:
                plan.writes += new_session(source.place, branch)
                plan.branches.append((branch.header, Replay(branch).inherited))
        plan.writes.append(Write("log", source.path, repaired, source_hash))
        diff = tuple(row_changes(treatment.original, exam.log)) if options.diff else ()
        plan.result = replace(plan.result, outcome="repaired", cured=tuple(treatment.cured), _diff=diff)
    if treatment.problems:  # a fault that stays may hide others
        del treatment, exam, opened
        findings = examine(source, repaired or source.read(options.max_size), options).findings
    else:
        findings = (*treatment.standing, *store_findings(source, exam, options))
    plan.result = replace(plan.result, findings=findings)
    return plan


def _merged(first: SessionResult, then: SessionResult) -> SessionResult:
    outcome = then.outcome if then.outcome != "unchanged" and not first.error else first.outcome
    cured, changes = first.cured + then.cured, first.changes + then.changes
    return replace(then, outcome=outcome, cured=cured, changes=changes, error=first.error or then.error)


def _destination(stray: strays.Stray) -> Path:
    moves = (step.destination for step in stray.steps if isinstance(step, Rename) and step.path == stray.entry)
    return stray.entry if stray.surplus else next(moves, stray.entry)


class _Layout:
    """Cures strays, and remembers what it did under the path that each entry ends up with."""

    def __init__(self, publisher: Publisher, options: Options) -> None:
        self._publisher = publisher
        self._options = options
        self.done: dict[Path, SessionResult] = {}

    def _is_due(self, stray: strays.Stray, chosen: Chosen, ids: set[str]) -> bool:
        finding, earlier = stray.finding, self.done.get(stray.entry)
        allowed = finding.remedy == "fix" or (
            finding.remedy == "opt-in" and {finding.rule, "all"} & self._options.allow
        )
        return (
            bool(allowed) and (chosen.includes(stray.entry) or stray.session in ids) and not (earlier and earlier.error)
        )

    def _cure(self, stray: strays.Stray, chosen: Chosen) -> None:
        home, place = chosen.store.home, stray.entry
        result = SessionResult(file=str(stray.entry), home=str(home))
        try:
            with self._publisher.locked(home, stray.entry if stray.entry.is_dir() else None, create=False):
                if not all(step.path.exists() for step in stray.steps if isinstance(step, Rename)):
                    return  # another doctor was first
                changes = self._publisher.commit(home, stray.session, list(stray.steps))
            result = replace(result, outcome="repaired", cured=(stray.finding,), changes=changes)
            place = stray.entry if self._options.dry_run else _destination(stray)
            chosen.scopes |= {place, *(step.path.parent for step in stray.steps if isinstance(step, Write))}
        except (OSError, DoctorError) as error:
            result = failed(result, error)
        earlier = self.done.pop(stray.entry, None)
        self.done[place] = _merged(earlier, result) if earlier else result

    def cure(self, chosen: Chosen) -> None:
        ids = {folder.id for folder in chosen.folders}
        for _ in range(1 if self._options.dry_run else _LAYOUT_ROUNDS):
            found = strays.inspect(chosen.store, self._options.max_size)
            due = [stray for stray in found if self._is_due(stray, chosen, ids)]
            for stray in due:
                self._cure(stray, chosen)
            if not due:
                return
            chosen.store = Store(chosen.store.root)

    def joined(self, path: Path, result: SessionResult) -> SessionResult:
        earlier = self.done.pop(path, None)
        if earlier is None:
            return result
        findings = tuple(finding for finding in result.findings if finding not in earlier.cured)
        return _merged(earlier, replace(result, findings=findings))


def _listed(publisher: Publisher, result: SessionResult) -> SessionResult:
    if UNLISTED not in result.findings or not result.home or not result.id:
        return result
    home = Path(result.home)
    try:
        with publisher.locked(home, None):
            changes = publisher.commit(home, result.id, [*Workspaces(home).entering(result.id, result.workspace)])
    except (OSError, DoctorError) as error:
        return failed(result, error)
    if not changes:
        return result
    findings = tuple(finding for finding in result.findings if finding != UNLISTED)
    return _merged(result, replace(result, outcome="repaired", findings=findings, cured=(UNLISTED,), changes=changes))


def _fix_in_place(selection: Selection, options: Options, progress: Progress | None) -> list[SessionResult]:
    publisher = Publisher("fix", options)
    layout = _Layout(publisher, options)
    for chosen in selection.stores.values():
        layout.cure(chosen)
    found = survey(selection)
    results = [layout.joined(Path(other.file), other) for other in found.others]
    work = partial(guarded, partial(plan_fix, options))
    for source, plan in zip(found.sources, pool.run(work, found.sources, options.jobs, progress), strict=True):
        result = layout.joined(source.path.parent, found.completed(source, publisher.publish(source, plan, work)))
        results.append(_listed(publisher, result) if UNLISTED.rule in options.allow else result)
    return [*layout.done.values(), *results]


def _fix_copy(selection: Selection, options: Options, output: Path) -> list[SessionResult]:
    sources = selection.loose or [selection.only_source()._replace(place=None)]
    if len({source.path for source in sources}) > 1 or (selection.loose and selection.stores):
        raise DoctorError("-o takes one ZIP file or one log")
    plans = [guarded(partial(plan_fix, options), source) for source in sources]
    results = [plan.result for plan in plans]
    if any(result.error for result in results):
        return [
            replace(r, findings=r.cured + r.findings, cured=(), outcome="failed" if r.error else "unchanged")
            for r in results
        ]
    repaired = {
        (source.entry or (0,))[0]: plan.writes[0].data
        for source, plan in zip(sources, plans, strict=True)
        if plan.writes
    }
    first = sources[0]
    data = (
        archives.rewritten(first.archive, repaired) if first.entry else repaired.get(0) or first.read(options.max_size)
    )
    written = write_output(output, data, dry_run=options.dry_run)
    return [replace(results[0], changes=(written,)), *results[1:]]


def fix(
    targets: Iterable[Target], options: Options, progress: Progress | None = None, *, output: Path | None = None
) -> Report:
    try:
        selection = resolve(targets, options.max_size)
        if output is not None:
            results = _fix_copy(selection, options, output)
        elif selection.loose and not options.dry_run:
            raise DoctorError(
                f"{selection.loose[0].path} is in no dsh home, so it stays as it is; name a repaired copy with -o"
            )
        else:
            results = _fix_in_place(selection, options, progress)
    finally:
        archives.close()
    return report("fix", results, dry_run=options.dry_run)
