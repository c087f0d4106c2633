"""`doctor list`: the sessions of each workspace, the most recent first, with subagents folded under their parent."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from sessiondoctor._formats.format import is_beyond_us
from sessiondoctor._language import tr, tr_later
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.log_text import date_in_words
from sessiondoctor._report.next_steps import Hint, write_hints
from sessiondoctor._report.page import Page, Style, home_relative, short_id, width
from sessiondoctor._report.sections import write_notes
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._rules.store import archived
from sessiondoctor._words import disk_size, plural, with_commas

_HEALTH: dict[str, tuple[str, Style]] = {
    "healthy": (tr_later("healthy"), "plain"),
    "at-risk": (tr_later("at risk"), "warn"),
    "stuck": (tr_later("stuck"), "bad"),
    "unknown": (tr_later("unknown"), "bad"),
}
_WIDE = 100  # columns, from which there is room for sizes and times
_LONGEST_ID = 28
_Cell = tuple[str, Style]
_Family = list[tuple[int, SessionResult]]  # a session and all its subagents, each with its depth


def _families(sessions: Sequence[SessionResult]) -> Iterator[_Family]:
    recent = sorted(sessions, key=lambda session: -(session.last_activity or 0))
    ids = {session.id for session in sessions}
    children = defaultdict(list)
    for session in recent:
        children[session.parent if session.subagent and session.parent in ids else None].append(session)
    roots = children.pop(None, [])
    while roots or children:  # what is left over names parents in a circle
        for root in roots or children.popitem()[1]:
            family, waiting = [], [(0, root)]
            while waiting:
                depth, session = waiting.pop()
                family.append((depth, session))
                waiting += ((depth + 1, child) for child in reversed(children.pop(session.id, [])))
            yield family
        roots = []


def _health(session: SessionResult) -> _Cell:
    word, style = _HEALTH["unknown" if session.error else session.health]
    return tr(word), style


def _format(session: SessionResult) -> str:
    if session.format is None:
        return ""
    return tr("new") if is_beyond_us(session.format) else f"v{session.format}"


class _Table:
    """The title takes whatever room the other columns leave."""

    def __init__(self, page: Page, sessions: Sequence[SessionResult]) -> None:
        self._page = page
        self._is_wide = page.columns >= _WIDE
        headings = [tr("Active"), tr("Fmt"), *([tr("Size")] if self._is_wide else []), tr("Health"), tr("Id")]
        self._headings: list[_Cell] = [(heading, "heading") for heading in headings]
        rows = [self._headings, *map(self._cells, sessions)]
        self._widths = [max(width(text) for text, _ in column) for column in zip(*rows, strict=True)]
        longest_title = max((width(page.clipped(self._title(session), 60)) for session in sessions), default=0)
        room = page.columns - sum(self._widths) - 2 * len(self._widths) - 1
        self._title_room = max(min(room, longest_title + 6), 12)

    def _title(self, session: SessionResult) -> str:
        title = session.title or (tr("(untitled)") if session.id else Path(session.file).name)
        is_archived = any(finding.rule == archived.RULE.id for finding in session.findings)
        return tr("[archived] {title}", title=title) if is_archived else title

    def _cells(self, session: SessionResult) -> list[_Cell]:
        # Any unique part of an id names the session.
        own_id = short_id(session.id or "").removeprefix("session-")
        size: _Cell = (disk_size(session.size), "plain")
        return [
            (date_in_words(session.last_activity, with_time=self._is_wide), "plain"),
            (_format(session), "plain"),
            *([size] if self._is_wide else []),
            _health(session),
            (self._page.clipped(own_id, _LONGEST_ID, keep_end=True), "faint"),
        ]

    def _row(self, cells: list[_Cell]) -> None:
        parts: list[str | _Cell] = []
        for cell, room in zip(cells, [self._title_room, *self._widths], strict=True):
            parts += cell, " " * (room - width(cell[0]) + 2)
        self._page.line(*parts[:-1])

    def write_headings(self) -> None:
        self._row([("  " + tr("Title"), "heading"), *self._headings])

    def write_session(self, session: SessionResult, depth: int) -> None:
        title = self._page.clipped("  " * min(depth + 1, 4) + self._title(session), self._title_room)
        self._row([(title, "faint" if depth else "plain"), *self._cells(session)])
        if session.matching_line:
            self._page.line("    > ", self._page.clipped(session.matching_line, self._page.columns - 7))


def _write_subagent_count(page: Page, subagents: list[SessionResult], start: str) -> None:
    """`start` may count the `{subagents}`."""
    unwell = Counter(_health(session)[0] for session in subagents if session.problems or session.error)
    counts = (tr("{number} {health}", number=number, health=health) for health, number in unwell.items())
    page.line(
        (
            with_commas([start.format(subagents=plural(len(subagents), "subagent")), *counts]),
            "warn" if unwell else "faint",
        )
    )


def _write_rows(page: Page, sessions: Sequence[SessionResult], invocation: Invocation, *, is_a_search: bool) -> None:
    unfolds = invocation.verbose or is_a_search
    by_workspace: dict[str, list[_Family]] = defaultdict(list)
    orphans: list[SessionResult] = []
    for family in _families(sessions):
        if family[0][1].subagent and not (unfolds or invocation.only_recent or len(sessions) == len(family)):
            orphans += (session for _, session in family)
        else:
            by_workspace[family[0][1].workspace or ""].append(family)
    families = [family for families in by_workspace.values() for family in families]
    table = _Table(page, sessions if unfolds else [family[0][1] for family in families])
    table.write_headings()
    for workspace, own_families in by_workspace.items():
        page.line((home_relative(workspace) or tr("(no workspace)"), "heading"))
        for family in own_families:
            for depth, session in family if unfolds else family[:1]:
                table.write_session(session, depth)
            if len(family) > 1 and not unfolds:
                _write_subagent_count(page, [session for _, session in family[1:]], "    + {subagents}")
    if orphans:
        _write_subagent_count(page, orphans, tr("+ {subagents} whose parent is gone (-v lists them)"))


def _is_a_note_on_a_store(result: SessionResult) -> bool:
    return result.id is None and bool(result.findings) and not (result.problems or result.error)


def write_table(page: Page, report: Report, invocation: Invocation, *, is_a_search: bool = False) -> None:
    if sessions := [each for each in report.sessions if not _is_a_note_on_a_store(each)]:
        _write_rows(page, sessions, invocation, is_a_search=is_a_search)
    else:
        page.line(tr("No session matches."))
    write_notes(page, list(filter(_is_a_note_on_a_store, report.sessions)), invocation)
    if ill := sum(bool(session.problems or session.error) for session in sessions):
        page.line()
        words = tr("to see what is wrong with {sessions}, run", sessions=plural(ill, "session"))
        write_hints(page, [Hint(words, invocation.command("scan"))])
