"""The terminal's account of what is wrong, and of what to run next."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sessiondoctor._formats.format import NEWEST, TARGETS, format_named
from sessiondoctor._report.page import Page, Style, home_relative, quoted, short_path
from sessiondoctor._report.sessions import Request, by_rule, findings, home_address, move_command, name_line
from sessiondoctor._results import Finding, Report, SessionResult
from sessiondoctor._rules.registry import rules
from sessiondoctor._rules.rule import Stage
from sessiondoctor._words import plural

_LISTED_ONE_BY_ONE = 5
_WAYS_OUT_SHOWN = 5


def _section_of(session: SessionResult) -> str | None:
    harms = {harm for problem in session.problems for harm in problem.breaks}
    if session.outcome in ("in-use", "failed"):
        return session.outcome
    return next(
        (harm for harm in ("list", "open", "send", "history", "upgrade") if harm in harms),
        "other" if session.problems else None,
    )


_SECTIONS: tuple[tuple[tuple[str, ...], str, Style], ...] = (
    (("list",), "Breaks dsh's whole list of sessions", "bad"),
    (("open", "send"), "Stuck now", "bad"),
    (("history",), "Part of the history is hidden or at risk", "warn"),
    (("upgrade",), "Will not work in a newer dsh", "warn"),
    (("other",), "Left alone", "warn"),
    (("in-use",), "In use", "warn"),
    (("failed",), "Could not be done", "bad"),
)


def needs(session: SessionResult, remedy: str) -> bool:
    return any(problem.remedy == remedy for problem in session.problems)


def _in_bulk(page: Page, sessions: list[SessionResult], everyone: Sequence[SessionResult]) -> None:
    """Old logs that need only `migrate` come by the dozen, and most are subagents that the sidebar never shows."""
    groups: dict[tuple[str, bool], list[SessionResult]] = defaultdict(list)
    for session in sessions:
        for rule in by_rule(session.problems):
            groups[rule, session.subagent].append(session)
    titles = {session.id: session for session in everyone if session.title}
    for (rule, subagents), members in groups.items():
        what = (
            f"{plural(len(members), 'subagent log')}, hidden in the sidebar"
            if subagents
            else plural(len(members), "session")
        )
        page.paragraph(what, 2, tag=rule)
        parents = Counter(session.parent for session in members).most_common() if subagents else []
        if parents and (parent := titles.get(parents[0][0])):
            title, workspace = page.clipped(parent.title or "", 40), home_relative(parent.workspace or "")
            text = f'{parents[0][1]} under "{title}" ({workspace})'
            rest = (
                f", {len(members) - parents[0][1]} under {plural(len(parents) - 1, 'other session')}"
                if parents[1:]
                else ""
            )
            page.paragraph(text + rest, 4)


def problem_sections(page: Page, report: Report, request: Request) -> None:
    for keys, heading, style in _SECTIONS:
        sessions = [session for session in report.sessions if _section_of(session) in keys]
        if not sessions:
            continue
        page.line()
        page.line(("Still stuck" if heading == "Stuck now" and report.command != "scan" else heading, style))
        old = [
            s for s in sessions if keys == ("upgrade",) and s.home and all(p.remedy == "migrate" for p in s.problems)
        ]
        bulk = [] if request.verbose or len(old) <= _LISTED_ONE_BY_ONE else old
        counted = set(map(id, bulk))
        for session in (session for session in sessions if id(session) not in counted):
            name_line(page, session, request)
            form = format_named(session.format)
            is_old = report.command == "migrate" and form is not None and bool(form.upgrades_to(request.target))
            findings(page, session, session.problems, request, "migrate" if is_old and session.id else "fix")
        _in_bulk(page, bulk, report.sessions)


def note_section(page: Page, sessions: Sequence[SessionResult], request: Request) -> None:
    notes = [(session, [note for note in session.findings if note.severity == "note"]) for session in sessions]
    spread = Counter(rule for _, found in notes for rule in by_rule(found))
    # A note that explains failing turns is what the user came for; the others may be counted.
    countable = (rule for rule in spread if not rules()[rule].explains_failures and not request.verbose)
    common = {rule for rule in countable if spread[rule] > 3}
    if spread:
        page.line()
        page.line(("Notes", "heading"))
    for session, found in notes:
        if own := [note for note in found if note.rule not in common]:
            name_line(page, session, request)
            findings(page, session, own, request)
    for rule in sorted(common):
        example = min((note for _, found in notes for note in found if note.rule == rule), key=lambda n: len(n.detail))
        page.paragraph(
            f"{plural(spread[rule], 'session')} (-v names them). For example: {example.detail}.", 2, tag=rule
        )
        homeless = (session for session, found in notes if rules()[rule].is_cured_by_move and rule in by_rule(found))
        for command in list(dict.fromkeys(map(move_command, homeless)))[:_WAYS_OUT_SHOWN]:
            page.line("    ", (command, "good"))


def _next_steps(sessions: Sequence[SessionResult], request: Request, command: str) -> list[tuple[str, str]]:
    steps = []
    fixable = [s for s in sessions if needs(s, "fix") and not s.error]
    if stored := [session for session in fixable if session.home]:
        # A stray outside the target is cured only when the whole home is named.
        homes = {session.home or "" for session in stored if session.id is None}
        whole = Request([short_path(home) for home in sorted(homes) if home_address(home)], request.target)
        steps.append(
            ("quit dsh, then run", (whole if homes and request.targets else request).command("fix", "--backup"))
        )
    copies = {session.file: session for session in fixable if not session.home}
    steps += (("for a repaired copy, run", request.command("fix", session=s)) for s in list(copies.values())[:3])
    if any(needs(session, "opt-in") for session in sessions):
        steps.append(("decide on the --allow commands above", ""))
    if command != "migrate" and any(needs(session, "migrate") and session.home for session in sessions):
        steps.append(("for a newer dsh, run", request.command("migrate")))
        steps += _staying(sessions, request)
    if any(_is_homeless(session.problems) for session in sessions):
        steps.append(("run the move command above, with the project's folder for NEW_FOLDER", ""))
    for session in [session for session in sessions if _needs_a_way_out(session)][:_WAYS_OUT_SHOWN]:
        steps += _ways_out(session, request)
    return steps


def _is_homeless(found: Iterable[Finding]) -> bool:
    return any(rules()[finding.rule].is_cured_by_move for finding in found)


def _staying(sessions: Sequence[SessionResult], request: Request) -> Iterator[tuple[str, str]]:
    """For those who do not upgrade: their dsh is the one that wrote the newest of the logs that need `migrate`."""
    numbers = [session.format or 0 for session in sessions if needs(session, "migrate")]
    own = next(form for form in TARGETS if form.reads(format_named(max(numbers)) or NEWEST))
    if own is not request.target:
        yield f"to stay on dsh {own.releases}, run", request._replace(target=own).command("fix")


def _needs_a_way_out(session: SessionResult) -> bool:
    """It has a problem that no cure and no advice deals with, or one whose cure a provider may still reject."""
    if session.error or session.outcome == "created" or not (session.id or session.home is None):
        return False
    return any(
        (problem.remedy == "manual" and not problem.advice and rules()[problem.rule].stage is not Stage.UNDO)
        or (problem.remedy == "opt-in" and rules()[problem.rule].explains_failures)
        for problem in session.problems
    )


def _ways_out(session: SessionResult, request: Request) -> Iterator[tuple[str, str]]:
    if session._can_rewind:
        yield "to go on from before the fault, run", request.command("rewind", session=session)
    yield "to go on in a plain-text copy, run", request.command("rescue", session=session)
    if any("list" in problem.breaks and problem.remedy == "manual" for problem in session.problems):
        yield "then move the old session's folder out of the store", ""


def closing(page: Page, report: Report, request: Request, first: Sequence[tuple[str, str]] = ()) -> None:
    steps = [*first, *_next_steps(report.sessions, request, report.command)]
    worst = [session for session in report.sessions if session.health == "stuck"] or report.sessions
    spread = Counter(rule for session in worst for rule in by_rule(session.problems))
    if spread:
        page.line("Why:  ", f"doctor explain {spread.most_common(1)[0][0]}")
    for nth, (words, command) in enumerate(steps):
        page.line(("Next: " if nth == 0 else "      ", "heading"), words, "  " if command else "", (command, "good"))


def _headline(sessions: Sequence[SessionResult]) -> str:
    logs = [session for session in sessions if session.id or not session.home]
    homes = {session.home for session in sessions}
    where = f" in {short_path(next(iter(homes)) or '')}" if len(homes) == 1 and None not in homes else ""
    health = Counter("not checked" if session.error else session.health.replace("-", " ") for session in logs)
    counts = [f"{health[state]:,} {state}" for state in ("stuck", "at risk", "not checked", "healthy") if health[state]]
    if len(sessions) > len(logs):
        counts.append(f"and {plural(len(sessions) - len(logs), 'other item')}")
    return f"{plural(len(logs), 'session')}{where}: {', '.join(counts)}"


def write(page: Page, report: Report, request: Request, other_homes: Sequence[Path] = ()) -> None:
    page.paragraph(_headline(report.sessions), style="heading")
    page.paragraph(f"This assumes dsh {request.target.releases}; for another, use --target.", style="faint")
    problem_sections(page, report, request)
    note_section(page, report.sessions, request)
    page.line()
    ill = [session for session in report.sessions if session.problems and not session.error]
    manual = sum(needs(session, "manual") for session in ill)
    choice = sum(needs(session, "opt-in") and not needs(session, "manual") for session in ill)
    parts = {
        f"{len(ill) - manual - choice:,} can be repaired without loss": len(ill) - manual - choice,
        f"{choice:,} need{'s' if choice == 1 else ''} a choice": choice,
        f"{manual:,} cannot be repaired by the doctor alone": manual,
    }
    verdict = "; ".join(text for text, number in parts.items() if number)
    unchecked = any(session.error for session in report.sessions)
    outlook = f" {verdict}." if verdict else "" if unchecked else " Nothing needs repair."
    homeless = sum(_is_homeless(session.findings) and not _is_homeless(session.problems) for session in report.sessions)
    gone = f" The project folder of {plural(homeless, 'session')} is gone." if homeless else ""
    page.paragraph("Nothing was changed." + outlook + gone)
    for home in other_homes:
        page.line("Another home has sessions too:  ", (f"doctor scan {quoted(short_path(str(home)))}", "good"))
    closing(page, report, request)
