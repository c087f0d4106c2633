"""`migrate`: repairs each old log in memory, converts it, and writes only the new generation."""

from collections import Counter
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.format import MIGRATION_TARGETS, NEWEST, Format, format_named
from sessiondoctor._language import tr
from sessiondoctor._report.change_text import (
    LISTED_ONE_BY_ONE,
    cure_in_words,
    write_cures,
    write_new_sessions,
    write_undo_hints,
)
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.next_steps import write_next_steps
from sessiondoctor._report.page import Page
from sessiondoctor._report.sections import shown_notes, write_notes, write_problems
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._run.examining import plan_scan
from sessiondoctor._run.new_logs import plan_conversion
from sessiondoctor._run.opening import OpenSession, open_sessions
from sessiondoctor._run.options import Options, Request, options_with_dsh
from sessiondoctor._run.results import Result, make_report
from sessiondoctor._run.survey import survey
from sessiondoctor._run.writing import Writer
from sessiondoctor._store.plan import Plan
from sessiondoctor._store.selection import Selection
from sessiondoctor._store.sources import Source
from sessiondoctor._verbs import Done
from sessiondoctor._words import plural


def _plan_migration(held_back: frozenset[Path], session: OpenSession) -> Plan:
    """Converts the log if it is old, and else only examines it.

    `held_back` are the folders that are out of place, or whose log dsh cannot open.
    """
    source, options = session.source, session.options
    assert source.stored is not None
    stored = source.stored._replace(unreadable_subagents=held_back.intersection(source.stored.subagents))
    source, to = source._replace(stored=stored), options.target_format
    session = replace(session, source=source)
    log_format = format_named(stored.generation.version) or NEWEST
    if not log_format.upgrades_to(to):
        return plan_scan(session.for_target(log_format))
    if stored.is_stray or source.path.parent in held_back:
        return plan_scan(session)
    return plan_conversion(session)


def _waves(sources: list[Source]) -> list[list[Source]]:
    """Groups the logs so that subagents come before their parents, whose catalog records what dsh can read of them."""
    waiting, waves = sources, []
    while waiting:
        folders = {source.path.parent for source in waiting}
        parents = [source for source in waiting if source.stored and not folders.isdisjoint(source.stored.subagents)]
        if len(parents) == len(waiting):  # they name each other in a circle
            parents = []
        later = {source.path for source in parents}
        waves.append([source for source in waiting if source.path not in later])
        waiting = parents
    return waves


def _migrate(selection: Selection, options: Options) -> list[Result]:
    if selection.outside_homes:
        raise DoctorError(
            tr("{path} is in no dsh home; migrate works on the sessions of a home", path=selection.outside_homes[0])
        )
    for chosen in selection.stores.values():
        chosen.scopes |= {child.path for child in chosen.store.descendants(folder.id for folder in chosen.folders)}
    found = survey(selection, options)
    writer = Writer("migrate", options)
    held_back = {folder for folder, faults in found.layout.items() if any(f.severity == "problem" for f in faults)}
    results: dict[Path, list[SessionResult]] = {}
    for wave in _waves(found.sources):
        planner = partial(_plan_migration, frozenset(held_back))
        for source, (result, *branches) in writer.rewrite(wave, planner):
            results[source.path] = [found.completed(source, result), *branches]
            if {"open", "upgrade"} & {harm for problem in result.problems for harm in problem.breaks}:
                held_back.add(source.path.parent)
    in_order = [result for source in found.sources for result in results[source.path]]
    return [*found.others, *in_order]


def migrate(request: Request) -> Done:
    with options_with_dsh(request, MIGRATION_TARGETS) as options:
        if options.target_format not in MIGRATION_TARGETS:
            raise DoctorError(
                tr("your dsh writes the oldest format, so there is nothing to migrate to; use `doctor fix`")
            )
        with open_sessions(options.targets, options) as selection:
            report = make_report("migrate", _migrate(selection, options), options)
    return Done(report, Invocation.of(options, report), _write_text)


def _write_repairs_on_the_way(page: Page, report: Report, invocation: Invocation, mended: list[SessionResult]) -> None:
    """What only the old format needed is the same in dozens of logs, so that is counted."""
    if mended:
        page.line((tr("Would repair and convert") if report.dry_run else tr("Repaired and converted"), "good"))
    routine = [session for session in mended if all(finding.remedy == "migrate" for finding in session.cured)]
    routine = routine if len(routine) > LISTED_ONE_BY_ONE and not invocation.verbose else []
    counted = set(map(id, routine))
    write_cures(page, report, invocation, [session for session in mended if id(session) not in counted])
    cures: Counter[tuple[str, str]] = Counter()
    for session in routine:
        cures.update(list(dict.fromkeys((cured.rule, cure_in_words(cured, report)) for cured in session.cured)))
    for (rule, cure), number in cures.most_common():
        page.paragraph(tr("{place}: {text}", place=plural(number, "session"), text=cure), 2, tag=rule)


def _write_tally(page: Page, report: Report, target_format: Format) -> None:
    outcomes = Counter(session.outcome for session in report.sessions)
    rest = [s for s in report.sessions if s.outcome not in ("converted", "repaired-and-converted", "created")]
    left = len([session for session in rest if session.problems or session.error])
    if report.dry_run:
        heading = tr("Dry run, to v{number}: nothing was changed", number=target_format.number)
        labels = [tr("would be converted without repair"), tr("would be repaired and converted")]
        labels += tr("already current"), tr("would be left alone")
    else:
        heading = tr("Migration to v{number}", number=target_format.number)
        labels = [tr("converted without repair"), tr("repaired and converted"), tr("already current"), tr("left alone")]
    if left:
        labels[-1] = tr("{label}, for the reasons above", label=labels[-1])
    page.line((heading, "heading"))
    numbers = outcomes["converted"], outcomes["repaired-and-converted"], len(rest) - left, left
    for number, label in zip(numbers, labels, strict=True):
        page.line(f"{number:>7,}  {label}")


def _about_the_old_logs(target_format: Format) -> str:
    if target_format is MIGRATION_TARGETS[0]:
        return tr("The old logs are as they were. dsh 0.1.2 still opens them, but what you say there stays there.")
    return tr(
        "The old logs are as they were, but dsh 0.1.5 and 0.1.6 no longer list these sessions. To stay on one of "
        "those, run `doctor undo`, then `doctor migrate --to 3`."
    )


def _write_text(page: Page, report: Report, invocation: Invocation) -> None:
    mended = [session for session in report.sessions if session.outcome == "repaired-and-converted"]
    converted = mended + [session for session in report.sessions if session.outcome == "converted"]
    _write_repairs_on_the_way(page, report, invocation, mended)
    write_new_sessions(page, report, invocation)
    write_problems(page, report, invocation)
    write_notes(page, report.sessions, invocation)
    if mended or any(
        session.problems or session.error or shown_notes(session, invocation) for session in report.sessions
    ):
        page.line()
    _write_tally(page, report, invocation.target_format)
    if converted and not report.dry_run:
        page.paragraph(_about_the_old_logs(invocation.target_format))
    write_undo_hints(page, report, invocation, tr("Record: "))
    write_next_steps(page, report, invocation, tr("start the newer dsh, and use only that from now on."))
