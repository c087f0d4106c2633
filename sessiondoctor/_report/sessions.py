"""How a session and its findings read in the terminal."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from sessiondoctor._language import tr
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.page import Page, home_relative, short_id, short_path, width
from sessiondoctor._results import AskedDsh, Command, Finding, SessionResult
from sessiondoctor._rules.fault import HEADER
from sessiondoctor._run.advice import rules_to_allow
from sessiondoctor._store.layout import OWN_FOLDER
from sessiondoctor._words import plural, with_commas

PROMPT_LINES = 12
_SHOWN_PER_RULE = 3
_LOWER_CASE_STARTS = (
    "dsh",
    "session.",
    "tool/",
    "turn/",
    "step/",
    "llm/",
    "user/",
    "assistant/",
    "command/",
    "compaction/",
)


def backup_folder(home: str, run: int) -> str:
    return short_path(str(Path(home, OWN_FOLDER, "backups", f"{run:04}")))


def sentence(text: str) -> str:
    capital = (
        text if text.startswith(_LOWER_CASE_STARTS) or "/" in text.partition(" ")[0] else text[:1].upper() + text[1:]
    )
    return capital if capital.endswith((".", "?", "。", "？")) else tr("{text}.", text=capital)


def location(session: SessionResult) -> str:
    file = tr("standard input") if session.file == "-" else short_path(session.file)
    return f"{file}: {session.entry}" if session.entry else file


def write_name(page: Page, session: SessionResult, invocation: Invocation) -> None:
    if session.id is None:
        page.line("  ", (location(session), "heading"))
        return
    own_id = page.clipped(short_id(session.id), 40, keep_end=True)
    workspace = page.clipped(home_relative(session.workspace or ""), 28, keep_end=True)
    room = max(min(page.columns, 120) - width(own_id) - width(workspace) - 9, 12)
    role = tr(" (subagent)") if session.subagent else ""
    title = f'"{page.clipped(session.title, max(room - width(role), 8))}"' if session.title else tr("(untitled)")
    page.line("  ", (title, "heading"), role, "  ", f"{workspace}  " if workspace else "", (own_id, "faint"))
    if invocation.verbose or session.home is None:
        page.line("    ", (location(session), "faint"))


def _write_finding(page: Page, finding: Finding, *, with_row: bool, indent: int = 4) -> None:
    place = []
    if finding.turn and not finding.names_its_turns:
        place.append(tr("turn {number}", number=finding.turn))
    if with_row and finding.row not in (None, HEADER.number):  # a fault of the header or the whole file says so itself
        place.append(tr("line {number}", number=finding.row))
    text = finding.detail
    if finding.quote:
        text = tr("{text} ({remark})", text=text, remark=page.clipped(finding.quote, 120))
    if place:
        text = tr("{place}: {text}", place=with_commas(place), text=text)
    page.paragraph(sentence(text), indent, tag=finding.rule)


def by_rule(findings: Iterable[Finding]) -> dict[str, list[Finding]]:
    groups: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        groups[finding.rule].append(finding)
    return groups


def _command_that_allows(session: SessionResult, finding: Finding, invocation: Invocation, verb: Command) -> str:
    verb = "migrate" if finding.command == "migrate" else verb
    allowed = rules_to_allow(session, finding, verb)
    return invocation.command(verb, *(f"--allow {rule}" for rule in allowed), session=session)


def write_calls_that_may_have_run(page: Page, shown: Iterable[Finding]) -> None:
    for call in dict.fromkeys(call for finding in shown for call in finding.may_have_run):
        page.paragraph(tr("May have run: {call}", call=call), 6, "warn")


def write_prompt(page: Page, text: str, *, most: int = PROMPT_LINES, longest: int = 1000) -> None:
    lines = [line for line in text.splitlines() if line.strip()]
    for line in lines[:most]:
        page.paragraph(page.clipped(line, longest), 4)
    if len(lines) > most:
        more = plural(len(lines) - most, "more line")
        page.line("    ", (tr("And {lines}; `doctor export` has all.", lines=more), "faint"))


def _write_places(page: Page, session: SessionResult, group: list[Finding], invocation: Invocation) -> None:
    if not invocation.verbose and session.home:  # without their lines, some would read the same
        group = list({(finding.turn, finding.detail, finding.quote): finding for finding in group}.values())
    limit = len(group) if invocation.verbose else _SHOWN_PER_RULE
    for finding in group[:limit]:
        _write_finding(page, finding, with_row=invocation.verbose or session.home is None or finding.remedy == "manual")
    if len(group) > limit:
        page.paragraph(tr("And {places}; -v lists them.", places=plural(len(group) - limit, "more place")), 4)
    write_calls_that_may_have_run(page, group[:limit])


def write_findings(
    page: Page, session: SessionResult, shown: Sequence[Finding], invocation: Invocation, verb: Command = "fix"
) -> None:
    groups = by_rule(shown)
    for group in groups.values():
        _write_places(page, session, group, invocation)
        for advice in dict.fromkeys(finding.advice for finding in group if finding.advice):
            page.paragraph(advice, 6)
        if group[0].is_cured_by_move:
            page.line("      ", (invocation.move_command(session), "good"))
        for reason in dict.fromkeys(finding.withdrawn for finding in group if finding.withdrawn):
            page.paragraph(tr("The doctor has a repair, but {reason}.", reason=reason), 6)
        choices = [finding for finding in group if finding.remedy == "opt-in"]
        choice = next((finding for finding in choices if finding.caused_by not in groups), None)
        if choice:
            if choice.blame == "unknown":
                page.paragraph(tr("There is a repair, but it helps only if the history turns out to be at fault."), 6)
            if choice.loses:
                page.paragraph(tr("The repair loses {what}.", what=choice.loses), 6)
            page.line("      ", (_command_that_allows(session, choice, invocation, verb), "good"))
        elif choices:
            page.paragraph(tr("The repair for {rule} deals with this too.", rule=choices[0].caused_by), 6)
    if session.error and not any(finding.tells_the_error for finding in shown):
        page.paragraph(sentence(session.error), 4)


def write_missing_views(page: Page, asked: AskedDsh) -> None:
    if views := with_commas(asked.missing_views):
        page.paragraph(
            tr("dsh did not compute these views, so only the rules check them: {views}", views=views), style="warn"
        )
