"""The middle of a report: the sessions that have problems, worst first, and then the notes."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from sessiondoctor._formats.format import format_named
from sessiondoctor._language import tr
from sessiondoctor._report.page import Page, Style, home_relative
from sessiondoctor._report.sessions import Invocation, by_rule, findings, move_command, name_line
from sessiondoctor._results import Finding, Report, SessionResult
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


def _parents(page: Page, subagents: list[SessionResult], everyone: Sequence[SessionResult]) -> None:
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


def _in_bulk(page: Page, sessions: list[SessionResult], everyone: Sequence[SessionResult]) -> None:
    """Old logs that need only `migrate` come by the dozen, and most are subagents that the sidebar never shows."""
    groups: dict[tuple[str, bool], list[SessionResult]] = defaultdict(list)
    for session in sessions:
        for rule in by_rule(session.problems):
            groups[rule, session.subagent].append(session)
    for (rule, are_subagents), members in groups.items():
        if are_subagents:
            page.paragraph(tr("{logs}, hidden in the sidebar", logs=plural(len(members), "subagent log")), 2, tag=rule)
            _parents(page, members, everyone)
        else:
            page.paragraph(plural(len(members), "session"), 2, tag=rule)


def problem_sections(page: Page, report: Report, invocation: Invocation) -> None:
    for keys, heading, style in _sections(report):
        sessions = [session for session in report.sessions if _section_of(session) in keys]
        if not sessions:
            continue
        page.line()
        page.line((heading, style))
        old = [
            s for s in sessions if keys == ("upgrade",) and s.home and all(p.remedy == "migrate" for p in s.problems)
        ]
        bulk = [] if invocation.verbose or len(old) <= _LISTED_ONE_BY_ONE else old
        counted = set(map(id, bulk))
        for session in (session for session in sessions if id(session) not in counted):
            name_line(page, session, invocation)
            log_format = format_named(session.format)
            is_old = (
                report.command == "migrate"
                and log_format is not None
                and bool(log_format.upgrades_to(invocation.target_format))
            )
            findings(page, session, session.problems, invocation, "migrate" if is_old and session.id else "fix")
        _in_bulk(page, bulk, report.sessions)


def shown_notes(session: SessionResult, invocation: Invocation) -> list[Finding]:
    wants_all = invocation.verbose or invocation.asks_for_notes
    return [note for note in session.findings if note.severity == "note" and (wants_all or not note._is_minor)]


def _counted_note(page: Page, rule: str, sessions: list[SessionResult]) -> None:
    notes = [note for session in sessions for note in session.findings if note.rule == rule]
    text = tr(
        "{sessions} (-v names them). For example: {detail}.",
        sessions=plural(len(sessions), "session"),
        detail=min((note.detail for note in notes), key=len),
    )
    page.paragraph(text, 2, tag=rule)
    if notes[0]._is_cured_by_move:
        for command in list(dict.fromkeys(map(move_command, sessions)))[:_MOVES_SHOWN]:
            page.line("    ", (command, "good"))


def note_section(page: Page, sessions: Sequence[SessionResult], invocation: Invocation) -> None:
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
    for session in sessions:
        if own := [note for note in shown_notes(session, invocation) if note.rule not in common]:
            name_line(page, session, invocation)
            findings(page, session, own, invocation)
    for rule in sorted(common):
        _counted_note(page, rule, having[rule])


def since_remark(page: Page, invocation: Invocation) -> None:
    if invocation.only_recent:
        page.paragraph(tr("Sessions that have not changed within --since were not checked."), style="faint")
