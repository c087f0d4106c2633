"""How a session and its findings read in the terminal, and how a command names it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._formats.format import DEFAULT_TARGET, Format, migration_target
from sessiondoctor._report.page import Page, home_relative, is_default_home, quoted, short_id, short_path, width
from sessiondoctor._results import Finding, SessionResult
from sessiondoctor._rules.registry import rules
from sessiondoctor._rules.rule import Stage
from sessiondoctor._store.layout import OWN_FOLDER
from sessiondoctor._words import plural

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


class Request(NamedTuple):
    """What the user typed, so that the next command can be spelled out in the same terms."""

    targets: Sequence[str] = ()
    target: Format = DEFAULT_TARGET
    verbose: bool = False
    importing: str | None = None  # the import command, for logs that it has not brought in

    def command(self, verb: str, *flags: str, session: SessionResult | None = None) -> str:
        if self.importing and session and session.home is None and verb == "fix":
            return " ".join([self.importing, *flags])
        words = [address(session)] if session else list(map(quoted, self.targets))
        if self.target is not DEFAULT_TARGET and verb in ("scan", "fix"):
            flags = (*flags, f"--target {self.target.number}")
        elif self.target is not DEFAULT_TARGET and verb == "migrate":
            flags = (*flags, f"--to {migration_target(self.target).number}")
        if session and session.home is None and verb == "fix":
            name = (
                Path(session.file).name if session.file != "-" else "session.zip" if session.entry else "session.jsonl"
            )
            flags = (*flags, "-o", quoted(f"repaired-{name}"))
        return " ".join(["doctor", verb, *words, *flags])


def address(session: SessionResult) -> str:
    """An id is looked up in the default home only, so elsewhere it takes a path."""
    if session.home and session.id is None:
        return home_address(session.home) or quoted(short_path(session.home))
    if session.id and is_default_home(session.home) and session.id.isprintable() and not set(session.id) & set("/\\"):
        return quoted(short_id(session.id)) if not session.id.startswith("-") else quoted(short_path(session.file))
    return quoted(short_path(str(Path(session.file).parent) if session.home else session.file))


def home_address(home: str) -> str:
    return "" if is_default_home(home) else quoted(short_path(home))


def backup_folder(home: str, run: int) -> str:
    return short_path(str(Path(home, OWN_FOLDER, "backups", f"{run:04}")))


def sentence(text: str) -> str:
    capital = (
        text if text.startswith(_LOWER_CASE_STARTS) or "/" in text.partition(" ")[0] else text[:1].upper() + text[1:]
    )
    return capital if capital.endswith((".", "?")) else capital + "."


def location(session: SessionResult) -> str:
    file = "standard input" if session.file == "-" else short_path(session.file)
    return f"{file}: {session.entry}" if session.entry else file


def name_line(page: Page, session: SessionResult, request: Request) -> None:
    if session.id is None:
        page.line("  ", (location(session), "heading"))
        return
    own_id = page.clipped(short_id(session.id), 40, keep_end=True)
    workspace = page.clipped(home_relative(session.workspace or ""), 28, keep_end=True)
    room = max(min(page.columns, 120) - width(own_id) - width(workspace) - 9, 12)
    role = " (subagent)" if session.subagent else ""
    title = f'"{page.clipped(session.title, max(room - len(role), 8))}"' if session.title else "(untitled)"
    page.line("  ", (title, "heading"), role, "  ", f"{workspace}  " if workspace else "", (own_id, "faint"))
    if request.verbose or session.home is None:
        page.line("    ", (location(session), "faint"))


def finding_line(page: Page, finding: Finding, *, with_row: bool, indent: int = 4) -> None:
    place = []
    if finding.turn and not rules()[finding.rule].names_its_turns:
        place.append(f"turn {finding.turn}")
    if finding.row and with_row:
        place.append(f"line {finding.row}")
    text = f"{finding.detail} ({page.clipped(finding.quote, 120)})" if finding.quote else finding.detail
    page.paragraph(sentence(f"{', '.join(place)}: {text}" if place else text), indent, tag=finding.rule)


def by_rule(findings: Iterable[Finding]) -> dict[str, list[Finding]]:
    groups: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        groups[finding.rule].append(finding)
    return groups


def _allowing(session: SessionResult, finding: Finding, request: Request, verb: str) -> str:
    """One command for all of a session's problems, since a log may need every cure before any can be written."""
    verb = "migrate" if finding.command == "migrate" else verb
    alike = [problem for problem in session.problems if verb == "migrate" or problem.command == "fix"]
    needed = [rule for other in (alike if finding.severity == "problem" else [finding]) for rule in other.allow]
    return request.command(verb, *(f"--allow {rule}" for rule in dict.fromkeys(needed)), session=session)


def move_command(session: SessionResult) -> str:
    home = home_address(session.home or "")
    words = ["doctor move", quoted(home_relative(session.workspace or "")), "NEW_FOLDER", home and f"--home {home}"]
    return " ".join(filter(None, words))


def calls_that_may_have_run(page: Page, shown: Iterable[Finding]) -> None:
    for call in dict.fromkeys(call for finding in shown for call in finding._may_have_run):
        page.paragraph(f"May have run: {call}", 6, "warn")


def findings(page: Page, session: SessionResult, shown: Sequence[Finding], request: Request, verb: str = "fix") -> None:
    commands: dict[str, None] = {}
    for group in by_rule(shown).values():
        if not request.verbose and session.home:  # without their lines, some would read the same
            group = list({(finding.turn, finding.detail, finding.quote): finding for finding in group}.values())
        limit = len(group) if request.verbose else _SHOWN_PER_RULE
        for finding in group[:limit]:
            finding_line(page, finding, with_row=request.verbose or session.home is None or finding.remedy == "manual")
        if len(group) > limit:
            page.paragraph(f"And {plural(len(group) - limit, 'more place')}; -v lists them.", 4)
        calls_that_may_have_run(page, group[:limit])
        for advice in dict.fromkeys(finding.advice for finding in group if finding.advice):
            page.paragraph(advice, 6)
        if rules()[group[0].rule].is_cured_by_move:
            page.line("      ", (move_command(session), "good"))
        for reason in dict.fromkeys(finding.withdrawn for finding in group if finding.withdrawn):
            page.paragraph(f"The doctor has a cure, but {reason}.", 6)
        if choice := next((finding for finding in group if finding.remedy == "opt-in"), None):
            if choice.loses and not choice.caused_by:
                page.paragraph(f"The cure loses {choice.loses}.", 6)
            commands[_allowing(session, choice, request, verb)] = None
    for command in commands:
        page.line("      ", (command, "good"))
    if session.error and not any(rules()[finding.rule].stage is Stage.READING for finding in shown):
        page.paragraph(sentence(session.error), 4)
