"""`scan`: examines every log, and writes nothing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from sessiondoctor._formats.format import releases_of
from sessiondoctor._language import tr
from sessiondoctor._report.invocation import Invocation, scan_command
from sessiondoctor._report.next_steps import write_next_steps
from sessiondoctor._report.page import Page, short_path
from sessiondoctor._report.sections import write_notes, write_problems, write_since_remark
from sessiondoctor._report.sessions import sentence
from sessiondoctor._results import Health, Report, SessionResult
from sessiondoctor._rules.registry import checked_ids
from sessiondoctor._run.advice import breaks_the_list, has_remedy
from sessiondoctor._run.examining import plan_scan
from sessiondoctor._run.options import Options, Request, options_with_dsh
from sessiondoctor._run.results import make_report, session_results
from sessiondoctor._run.survey import examine_all
from sessiondoctor._store.installations import other_homes
from sessiondoctor._store.selection import PathOrId
from sessiondoctor._store.target_dsh import TargetDsh
from sessiondoctor._verbs import Done
from sessiondoctor._words import plural, sentences, with_commas


class ScanRequest(Request, frozen=True, kw_only=True):
    select: Sequence[str] = ()
    ignore: Sequence[str] = ()
    fail_on: str = "problem"


def scan(request: ScanRequest) -> Done:
    select, ignore = checked_ids(request.select), checked_ids(request.ignore)

    def filtered(result: SessionResult) -> SessionResult:
        wanted = (f for f in result.findings if f.rule not in ignore and (not select or f.rule in select))
        return replace(result, findings=tuple(wanted)) if select or ignore else result

    with options_with_dsh(request) as options:
        results, options = examine_all(plan_scan, options)
    report = make_report("scan", map(filtered, session_results(results)), options, fail_on=request.fail_on)
    invocation = Invocation.of(options, report)._replace(
        is_filtered=bool(select or ignore), asks_for_notes=bool(select) or request.fail_on == "note"
    )
    return Done(report, invocation, partial(write_scan, names_other_homes=not options.targets))


def scan_by_the_rules(targets: Sequence[PathOrId], options: Options) -> Report:
    """For a verb that wants to know more than its own work tells. It asks no dsh."""
    options = replace(options, targets=targets, dsh=None, dry_run=False, allow=frozenset(), bit_search=None)
    return make_report("scan", *examine_all(plan_scan, options))


def _headline(sessions: Sequence[SessionResult], invocation: Invocation) -> str:
    logs = [session for session in sessions if session.id or not session.home]
    health = Counter("unknown" if session.error else session.health for session in logs)
    patterns: dict[Health, str] = {
        "stuck": tr("{number} stuck"),
        "at-risk": tr("{number} at risk"),
        "unknown": tr("{number} not checked"),
        "healthy": tr("{number} with no problem after filtering") if invocation.is_filtered else tr("{number} healthy"),
    }
    if breaks_the_list(sessions):
        patterns["healthy"] = tr("{number} blocked by a fault elsewhere")
    counts = [pattern.format(number=f"{health[state]:,}") for state, pattern in patterns.items() if health[state]]
    if others := len(sessions) - len(logs):
        counts.append(tr("{items} to look at", items=plural(others, "other file")))
    subject = plural(len(logs), "session")
    if len(homes := {session.home for session in sessions}) == 1 and (home := homes.pop()):
        subject = tr("{sessions} in {home}", sessions=subject, home=short_path(home))
    return tr("{place}: {text}", place=subject, text=with_commas(counts))


def _outlook(sessions: Sequence[SessionResult]) -> Iterator[str]:
    ill = [session for session in sessions if session.problems and not session.error]
    manual = sum(has_remedy(session, "manual") for session in ill)
    choice = sum(has_remedy(session, "opt-in") and not has_remedy(session, "manual") for session in ill)
    if lossless := len(ill) - manual - choice:
        yield tr("{number:,} can be repaired without loss", number=lossless)
    if choice:
        yield (
            tr("1 needs your consent to repair")
            if choice == 1
            else tr("{number:,} need your consent to repair", number=choice)
        )
    if manual:
        yield tr("{number:,} cannot be repaired by the doctor alone", number=manual)
    if unchecked := sum(bool(session.error) for session in sessions):
        yield tr("{number:,} could not be checked", number=unchecked)


def _warnings(sessions: Sequence[SessionResult]) -> Iterator[str]:
    """Notes that keep a session with a sound log from working."""
    sound = [session for session in sessions if not session.problems]
    if failing := sum(any(note.blame and not note.is_minor for note in session.findings) for session in sound):
        yield tr("The last turn of {sessions} failed; see the notes.", sessions=plural(failing, "session"))
    notes = ([note for note in session.findings if note.severity == "note"] for session in sessions)
    if to_move := sum(any(note.is_cured_by_move for note in of_one) for of_one in notes):
        yield tr("The project folder of {sessions} is gone.", sessions=plural(to_move, "session"))


def _verdict(sessions: Sequence[SessionResult], invocation: Invocation) -> str:
    warnings = list(_warnings(sessions))
    if parts := list(_outlook(sessions)):
        verdict = sentence(tr("; ").join(parts))
    elif invocation.is_filtered:
        verdict = tr("No problem is left after filtering.")
    else:
        verdict = tr("No log needs repair.") if warnings else tr("Nothing needs repair.")
    return sentences(tr("Nothing was changed."), verdict, *warnings)


def _assumption(target: TargetDsh) -> str:
    if target.told_by == "files":
        return tr("This is for the installed dsh {version}; for another, use --target.", version=target.version)
    if target.told_by == "option":
        return tr("This is for dsh {releases}.", releases=releases_of(target.log_format))
    return tr("This assumes dsh {releases}; for another, use --target.", releases=releases_of(target.log_format))


def write_scan(page: Page, report: Report, invocation: Invocation, *, names_other_homes: bool = False) -> None:
    if report.sessions:
        page.paragraph(_headline(report.sessions, invocation), style="heading")
        if invocation.dsh is None:
            page.paragraph(_assumption(invocation.target), style="faint")
        if invocation.is_filtered:
            page.paragraph(tr("Findings were filtered by --select or --ignore; there may be others."), style="warn")
        write_since_remark(page, invocation)
        write_problems(page, report, invocation)
        write_notes(page, report.sessions, invocation)
        page.line()
        page.paragraph(_verdict(report.sessions, invocation))
    else:
        page.line(tr("There is no session to check."))
        write_since_remark(page, invocation)
    for home in other_homes(invocation.home_choice) if names_other_homes else ():
        page.line(tr("Another home has sessions too:  "), (scan_command(home), "good"))
    write_next_steps(page, report, invocation)
