"""The end of a report: what to run next."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sessiondoctor._formats.format import DEFAULT_TARGET, MIGRATION_TARGETS, NEWEST, TARGETS, format_named
from sessiondoctor._language import tr
from sessiondoctor._own_command import own_command
from sessiondoctor._paths import absolute
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.page import Page, Style, short_path, width
from sessiondoctor._report.sessions import by_rule, releases_of
from sessiondoctor._results import Finding, Report, SessionResult
from sessiondoctor._rules import notices
from sessiondoctor._store.installations import installed_format

_COPIES_SHOWN = 3
_WAYS_OUT_SHOWN = 5


class Advice(NamedTuple):
    words: str
    command: str = ""


def needs(session: SessionResult, remedy: str) -> bool:
    return any(problem.remedy == remedy for problem in session.problems)


def needs_migration(session: SessionResult) -> bool:
    return needs(session, "migrate") or any(note.rule == notices.DSH_CANNOT_UPGRADE.id for note in session.findings)


def choices_in(session: SessionResult) -> list[Finding]:
    """The cures that wait for consent, unless a free test should come first."""
    return [problem for problem in session.problems if problem.remedy == "opt-in" and problem.blame != "unknown"]


def needs_a_move(found: Iterable[Finding]) -> bool:
    return any(finding.is_cured_by_move for finding in found)


def breaks_the_list(sessions: Iterable[SessionResult]) -> bool:
    return any("list" in problem.breaks for session in sessions if session.home for problem in session.problems)


def _fixing(sessions: Sequence[SessionResult], invocation: Invocation) -> Iterator[Advice]:
    fixable = [session for session in sessions if needs(session, "fix") and not session.error]
    if stored := [session for session in fixable if session.home]:
        # A stray outside the target is cured only when the whole home is named.
        homes = {session.home or "" for session in stored if session.id is None}
        paths = [short_path(home) for home in sorted(homes) if not invocation.is_usual_home(home)]
        whole = Invocation(invocation.home_choice, paths, invocation.target_format, dsh=invocation.dsh)
        scope = whole if homes and invocation.paths else invocation
        yield Advice(tr("quit dsh, then run"), scope.command("fix", "--backup"))
    copies = {session.file: session for session in fixable if not session.home}
    for session in list(copies.values())[:_COPIES_SHOWN]:
        yield Advice(tr("for a repaired copy, run"), invocation.command("fix", session=session))


def _migrating(sessions: Sequence[SessionResult], invocation: Invocation) -> Iterator[Advice]:
    old = [session for session in sessions if needs(session, "migrate") and session.home]
    if not old:
        return
    if invocation.dsh and invocation.target_format in MIGRATION_TARGETS:
        yield Advice(tr("quit dsh, then run"), invocation.command("migrate"))
        return
    invocation = invocation._replace(dsh=None)
    newest = format_named(max(session.format or 0 for session in old)) or NEWEST
    installed = installed_format(absolute(old[0].home or "")) if invocation.target_format is DEFAULT_TARGET else None
    if installed and installed.reads(newest):
        has_older = any(format_named(session.format) is not installed for session in old)
        command = invocation._replace(target_format=installed).command("migrate" if has_older else "fix")
        yield Advice(tr("for your dsh {releases}, run", releases=releases_of(installed)), command)
        return
    yield Advice(tr("for a newer dsh, run"), invocation.command("migrate"))
    # Those who do not upgrade have the dsh that wrote the newest of these logs.
    own = next(log_format for log_format in TARGETS if log_format.reads(newest))
    if own is not invocation.target_format:
        words = tr("to stay on dsh {releases}, run", releases=releases_of(own))
        yield Advice(words, invocation._replace(target_format=own).command("fix"))


def needs_a_way_out(session: SessionResult) -> bool:
    """It has a problem that no cure and no advice deals with, or one whose cure a provider may still reject."""
    if session.error or session.outcome == "created" or not (session.id or session.home is None):
        return False
    return any(
        (problem.remedy == "manual" and not problem.advice and problem.rule != notices.CHANGED_SINCE_RUN.id)
        or (problem.remedy != "fix" and problem.blame == "history")
        for problem in session.problems
    )


def _ways_out(session: SessionResult, invocation: Invocation) -> Iterator[Advice]:
    if session.can_rewind:
        yield Advice(tr("to go on from before the fault, run"), invocation.command("rewind", session=session))
    yield Advice(tr("to go on in a plain-text copy, run"), invocation.command("rescue", session=session))
    if any("list" in problem.breaks and problem.remedy == "manual" for problem in session.problems):
        yield Advice(tr("then move the old session's folder out of the store"))


def _moves_after_an_import(report: Report, invocation: Invocation) -> list[Advice]:
    """On another machine the projects lie elsewhere, and dsh 0.2 runs no turn without a session's folder."""
    arrived = (
        session for session in report.sessions if session.home and report.command == "import" and not report.dry_run
    )
    commands = list(
        dict.fromkeys(invocation.move_command(session) for session in arrived if needs_a_move(session.findings))
    )
    words = tr("with the project's folder on this machine for NEW_FOLDER, run")
    return [Advice(words, command) for command in commands[:_WAYS_OUT_SHOWN]]


def _for_what_remains(report: Report, invocation: Invocation) -> Iterator[Advice]:
    sessions = report.sessions
    yield from _fixing(sessions, invocation)
    findings = [finding for session in sessions for finding in session.findings]
    if any(finding.blame == "unknown" and finding.remedy != "fix" for finding in findings):
        yield Advice(tr("make the test above in dsh, then run"), invocation.command("scan"))
    if any(map(choices_in, sessions)):
        yield Advice(tr("decide on the --allow commands above"))
    if report.command != "migrate":
        yield from _migrating(sessions, invocation)
    if any(needs_a_move(session.problems) for session in sessions) and not _moves_after_an_import(report, invocation):
        yield Advice(tr("run the move command above, with the project's folder for NEW_FOLDER"))
    for session in list(filter(needs_a_way_out, sessions))[:_WAYS_OUT_SHOWN]:
        yield from _ways_out(session, invocation)


def write_advice(page: Page, steps: Iterable[Advice]) -> None:
    """A command that does not fit beside its words gets a line of its own, so that it stays whole."""
    label = tr("Next: ")
    margin = " " * width(label)
    for nth, (words, command) in enumerate(steps):
        lead: tuple[str, Style] = (label if nth == 0 else margin, "heading")
        if command and width(f"{label}{words}  {command}") <= page.columns:
            page.line(lead, words, "  ", (command, "good"))
            continue
        page.line(lead, words)
        if command:
            page.line(margin, "  ", (command, "good"))


def _words_in_the_sidebar(page: Page, report: Report) -> None:
    """The doctor puts an English label before the title of a session that it makes, in any language."""
    created = (session for session in report.sessions if session.outcome == "created" and report.command != "import")
    labels = (re.match(r"[A-Z][A-Za-z0-9 ]*(?=: )", session.title or "") for session in created)
    for label in dict.fromkeys(label[0] for label in labels if label and not report.dry_run):
        page.paragraph(tr("In dsh's sidebar, look for the title that starts with {label}.", label=f'"{label}"'))


def closing(
    page: Page,
    report: Report,
    invocation: Invocation,
    changed: Sequence[SessionResult] = (),
    then: str = "",
    *,
    must_run_again: bool = False,
) -> None:
    """`then` is what to do with the sessions that a command has `changed`, once nothing stands in the way."""
    _words_in_the_sidebar(page, report)
    worst = [session for session in report.sessions if session.health == "stuck"] or report.sessions
    spread = Counter(rule for session in worst for rule in by_rule(session.problems))
    if spread:
        page.line(tr("Why:  "), own_command("explain", spread.most_common(1)[0][0]))
    steps = list(_for_what_remains(report, invocation))
    can_go_on = any(session.home and session.health != "stuck" for session in changed)
    if any(session.is_disk_full for session in report.sessions):
        steps = [Advice(tr("free some disk space, and run this command again before you start dsh"))]
    elif must_run_again:
        steps.append(Advice(tr("then run this command again")))
    elif any(session.outcome == "in-use" for session in report.sessions):
        steps.insert(0, Advice(tr("quit dsh, then run this command again")))
    elif changed and report.dry_run:
        steps.insert(0, Advice(tr("quit dsh, then run this command without --dry-run")))
    elif moves := _moves_after_an_import(report, invocation):
        steps += moves
    elif can_go_on and not breaks_the_list(report.sessions):
        steps.append(Advice(then))
    write_advice(page, steps)
