"""`migrate`: repairs each old log in memory, converts it, and writes only the new generation."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.format import DEFAULT_TARGET, MIGRATION_TARGETS, Format, releases_of
from sessiondoctor._language import tr
from sessiondoctor._report.change_text import (
    LISTED_ONE_BY_ONE,
    cure_in_words,
    how_to_go_on,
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
from sessiondoctor._run.migrating import add_old_subagents, rewrite_subagents_first
from sessiondoctor._run.new_logs import plan_conversion
from sessiondoctor._run.opening import OpenSession, open_targets
from sessiondoctor._run.options import Options, Request, options_with_dsh
from sessiondoctor._run.results import Result, make_report
from sessiondoctor._run.survey import survey
from sessiondoctor._run.writing import Writer
from sessiondoctor._store.plan import Plan
from sessiondoctor._store.selection import Selection
from sessiondoctor._store.target_dsh import TargetDsh, newest_format_that_hides_nothing
from sessiondoctor._verbs import Done
from sessiondoctor._words import plural


def _plan_migration(session: OpenSession, can_migrate: bool) -> Plan:
    return plan_conversion(session) if can_migrate else plan_scan(session)


def _migrate(selection: Selection, options: Options) -> list[Result]:
    if selection.outside_homes:
        raise DoctorError(
            tr("{path} is in no dsh home; migrate works on the sessions of a home", path=selection.outside_homes[0])
        )
    add_old_subagents(selection, options)
    found = survey(selection, options)
    results, writer = found.others, Writer("migrate", options)
    for source, (result, *branches) in rewrite_subagents_first(found, found.sources, _plan_migration, writer):
        results += [found.completed(source, result), *branches]
    return results


def _with_a_newer_dsh(options: Options, homes: Sequence[Path]) -> Options:
    """A user of the oldest format migrates to prepare an upgrade, so the installed dsh cannot be the target."""
    if options.target.is_known and options.target_format in MIGRATION_TARGETS:
        return options
    return replace(options, target=TargetDsh(newest_format_that_hides_nothing(homes)))


def migrate(request: Request) -> Done:
    with options_with_dsh(request, MIGRATION_TARGETS) as options:
        if options.target_format not in MIGRATION_TARGETS:
            raise DoctorError(
                tr("your dsh writes the oldest format, so there is nothing to migrate to; use `doctor fix`")
            )
        with open_targets(options) as (selection, options):
            options = _with_a_newer_dsh(options, selection.homes)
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


def _about_the_old_logs(invocation: Invocation) -> str:
    if invocation.target_format is MIGRATION_TARGETS[0]:
        return tr(
            "The old logs are unchanged. dsh 0.1.2 still opens them, but a newer dsh will not see what you add there."
        )
    if invocation.target.told_by in ("files", "dsh"):
        return tr("The old logs are unchanged.")
    return tr(
        "The old logs are unchanged, and dsh 0.1.2 still opens them. But dsh 0.1.5 and 0.1.6 no longer list "
        "these sessions. To keep using one of those two, run `doctor undo`, then `doctor migrate --to 3`."
    )


def _write_why_not_the_newest(page: Page, invocation: Invocation) -> None:
    if invocation.target_format is not DEFAULT_TARGET and invocation.target.told_by != "option":
        words = tr(
            "Your dsh {releases} reads no newer format. To prepare an upgrade, add --to {number}.",
            releases=invocation.target.version or releases_of(invocation.target_format),
            number=DEFAULT_TARGET.number,
        )
        page.paragraph(words)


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
        page.paragraph(_about_the_old_logs(invocation))
    _write_why_not_the_newest(page, invocation)
    write_undo_hints(page, report, invocation)
    then = tr("start the newer dsh, and use only that from now on.")
    write_next_steps(page, report, invocation, how_to_go_on(report) if invocation.target.told_by == "files" else then)
