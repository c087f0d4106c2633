"""The middle of a report: the sessions that have problems, worst first, and then the notes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from sessiondoctor._formats.format import format_named
from sessiondoctor._language import tr
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.page import Page, Style, home_relative
from sessiondoctor._report.sessions import by_rule, sentence, write_findings, write_name
from sessiondoctor._report.shared_causes import (
    SharedCause,
    own_first,
    shared_causes,
    told_in,
    what_keeps_causing,
    write_cause,
)
from sessiondoctor._results import Command, Finding, Report, SessionResult
from sessiondoctor._rules.registry import rules
from sessiondoctor._words import plural, with_commas

_LISTED_ONE_BY_ONE = 5
_NOTES_ONE_BY_ONE = 3
_MOVES_SHOWN = 5


def _section_of(session: SessionResult) -> str | None:
    harms = {harm for problem in session.problems for harm in problem.breaks}
    if session.outcome in ("in-use", "failed"):
        return session.outcome
    return next(
        (harm for harm in ("list", "open", "send", "history", "upgrade") if harm in harms),
        "other" if session.problems else None,
    )


def _sections(report: Report) -> list[tuple[tuple[str, ...], str, Style]]:
    stuck = tr("Would still be stuck") if report.dry_run else tr("Still stuck")
    return [
        (("list",), tr("Breaks dsh's whole list of sessions"), "bad"),
        (("open", "send"), tr("Stuck now") if report.command in ("scan", "show") else stuck, "bad"),
        (("history",), tr("Part of the history is hidden or at risk"), "warn"),
        (("upgrade",), tr("Will not work in a newer dsh"), "warn"),
        (("other",), tr("Left alone"), "warn"),
        (("in-use",), tr("In use"), "warn"),
        (("failed",), tr("Could not be done"), "bad"),
    ]


def _write_parents(page: Page, subagents: list[SessionResult], everyone: Sequence[SessionResult]) -> None:
    (parent_id, number), *others = Counter(session.parent for session in subagents).most_common()
    parent = next((session for session in everyone if session.id == parent_id and session.title), None)
    if parent is None:
        return
    title, workspace = page.clipped(parent.title or "", 40), home_relative(parent.workspace or "")
    parts = [tr('{number} under "{title}" ({workspace})', number=number, title=title, workspace=workspace)]
    if others:
        sessions = plural(len(others), "other session")
        parts.append(tr("{number} under {sessions}", number=len(subagents) - number, sessions=sessions))
    page.paragraph(with_commas(parts), 4)


def _write_in_bulk(page: Page, sessions: list[SessionResult], everyone: Sequence[SessionResult]) -> None:
    """Old logs that need only `migrate` come by the dozen, and most are subagents that the sidebar never shows."""
    groups: dict[str, list[SessionResult]] = defaultdict(list)
    for session in sessions:
        for rule in by_rule(session.problems):
            groups[rule].append(session)
    for rule, members in groups.items():
        if members[0].subagent:
            page.paragraph(tr("{logs}, hidden in the sidebar", logs=plural(len(members), "subagent log")), 2, tag=rule)
            _write_parents(page, members, everyone)
        else:
            page.paragraph(plural(len(members), "session"), 2, tag=rule)
        for advice in what_keeps_causing([each for member in members for each in member.problems if each.rule == rule]):
            page.paragraph(advice, 4)


def _with_a_plain_cure(session: SessionResult) -> Iterator[Finding]:
    """The others have something to say of their own session."""
    for problem in session.problems:
        is_plain = not (problem.withdrawn or problem.caused_by or problem.blame == "unknown")
        if is_plain and problem.command and not (problem.allow and problem.command == "migrate"):
            yield problem


def _one_command_serves(cause: SharedCause, report: Report, invocation: Invocation) -> bool:
    """Its `--allow` must reach no finding whose cost was not told with it."""
    allowed, told = set(cause.example.allow), told_in([cause])
    is_only_a_part = invocation.only_recent or invocation.is_filtered or invocation.has_exclusions
    if allowed and (is_only_a_part or report.command not in ("scan", "fix")):
        return False
    findings = (finding for session in report.sessions for finding in session.findings)
    return all(id(finding) in told for finding in findings if allowed.intersection(finding.allow))


def _write_shared_problem(page: Page, cause: SharedCause, invocation: Invocation) -> None:
    example = cause.example
    write_cause(page, cause, sentence(example.detail), invocation)
    if example.allow:
        if example.loses:
            page.paragraph(tr("The repair loses {what}.", what=example.loses), 6)
        page.line("      ", (invocation.command("fix", *(f"--allow {rule}" for rule in example.allow)), "good"))


def _verb_for(session: SessionResult, report: Report, invocation: Invocation) -> Command:
    log_format = format_named(session.format)
    is_old = log_format is not None and bool(log_format.upgrades_to(invocation.target_format))
    return "migrate" if report.command == "migrate" and is_old and session.id else "fix"


def _write_section(page: Page, sessions: list[SessionResult], report: Report, invocation: Invocation) -> None:
    old = [
        s for s in sessions if _section_of(s) == "upgrade" and s.home and all(p.remedy == "migrate" for p in s.problems)
    ]
    bulk = [] if invocation.verbose or len(old) <= _LISTED_ONE_BY_ONE else old
    counted = set(map(id, bulk))
    named = [session for session in sessions if id(session) not in counted]
    shared = () if invocation.verbose else shared_causes(named, _with_a_plain_cure)
    causes = [cause for cause in shared if _one_command_serves(cause, report, invocation)]
    told = told_in(causes)
    for of_subagents in False, True:
        for session in (session for session in named if session.subagent == of_subagents):
            untold = [problem for problem in session.problems if id(problem) not in told]
            if untold or not session.problems:
                write_name(page, session, invocation)
                write_findings(page, session, untold, invocation, _verb_for(session, report, invocation))
        for cause in (cause for cause in causes if cause.is_of_subagents == of_subagents):
            _write_shared_problem(page, cause, invocation)
        _write_in_bulk(page, [session for session in bulk if session.subagent == of_subagents], report.sessions)


def write_problems(page: Page, report: Report, invocation: Invocation) -> None:
    for keys, heading, style in _sections(report):
        if sessions := [session for session in report.sessions if _section_of(session) in keys]:
            page.line()
            page.line((heading, style))
            _write_section(page, sessions, report, invocation)


def shown_notes(session: SessionResult, invocation: Invocation) -> list[Finding]:
    wants_all = invocation.verbose or invocation.asks_for_notes
    return [note for note in session.findings if note.severity == "note" and (wants_all or not note.is_minor)]


def _write_counted_note(page: Page, rule: str, sessions: list[SessionResult], invocation: Invocation) -> None:
    notes = [note for session in sessions for note in session.findings if note.rule == rule]
    text = tr(
        "{sessions} (-v names them). For example: {detail}.",
        sessions=plural(len(sessions), "session"),
        detail=min((note.detail for note in notes), key=len),
    )
    page.paragraph(text, 2, tag=rule)
    if notes[0].is_cured_by_move:
        for command in list(dict.fromkeys(map(invocation.move_command, sessions)))[:_MOVES_SHOWN]:
            page.line("    ", (command, "good"))


def write_notes(page: Page, sessions: Sequence[SessionResult], invocation: Invocation) -> None:
    having: dict[str, list[SessionResult]] = defaultdict(list)
    for session in sessions:
        for rule in by_rule(shown_notes(session, invocation)):
            having[rule].append(session)
    # A note that explains failing turns is what the user came for; the others may be counted.
    countable = (rule for rule in having if not rules()[rule].explains_failures and not invocation.verbose)
    common = {rule for rule in countable if len(having[rule]) > _NOTES_ONE_BY_ONE}
    if having:
        page.line()
        page.line((tr("Notes"), "heading"))
    for session in own_first(sessions):
        if own := [note for note in shown_notes(session, invocation) if note.rule not in common]:
            write_name(page, session, invocation)
            write_findings(page, session, own, invocation)
    for rule in sorted(common):
        _write_counted_note(page, rule, having[rule], invocation)


def write_since_remark(page: Page, invocation: Invocation) -> None:
    if invocation.only_recent:
        page.paragraph(tr("Sessions that have not changed within --since were not checked."), style="faint")
