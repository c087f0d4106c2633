"""`doctor list`: a table of sessions, the most recent first, with subagents under their parent."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from sessiondoctor._formats.format import is_beyond_us
from sessiondoctor._report.page import Page, Style, home_relative, short_id, short_path, width
from sessiondoctor._report.sessions import Request
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._words import plural

_HEALTH: dict[str, Style] = {"healthy": "plain", "at-risk": "warn", "stuck": "bad", "unknown": "bad"}


def _tree(sessions: Sequence[SessionResult]) -> Iterator[tuple[int, SessionResult]]:
    recent = sorted(sessions, key=lambda session: -(session.last_activity or 0))
    ids = {session.id for session in sessions}
    children = defaultdict(list)
    for session in recent:
        children[session.parent if session.subagent and session.parent in ids else None].append(session)
    roots = children.pop(None, [])
    while roots or children:  # what is left over names parents in a circle
        stack = [(0, session) for session in reversed(roots or children.popitem()[1])]
        roots = []
        while stack:
            depth, session = stack.pop()
            yield depth, session
            stack += ((depth + 1, child) for child in reversed(children.pop(session.id, [])))


def disk_size(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 999_500 else f"{size / 1e3:.0f} kB"


def _when(milliseconds: int | None, *, with_time: bool) -> str:
    try:
        return (
            datetime.fromtimestamp(milliseconds / 1000).strftime("%Y-%m-%d %H:%M" if with_time else "%Y-%m-%d")
            if milliseconds
            else ""
        )
    except (OverflowError, ValueError, OSError):
        return ""


def write(page: Page, report: Report, request: Request) -> None:
    wide = page.columns >= 100
    longest = max((width(page.printable(short_id(session.id or ""))) for session in report.sessions), default=0)
    id_room = max(min(longest, page.columns // 5), 8)
    room = page.columns - id_room - (48 if wide else 42)
    workspace_room = max(room * 2 // 5, 9)
    rows: list[list[tuple[str, Style]]] = [
        [(heading, "heading") for heading in ("Title", "Workspace", "Id", "Fmt", "Size", "Active", "Health")]
    ]
    for depth, session in _tree(report.sessions):
        title = "  " * min(depth, 4) + (session.title or ("(untitled)" if session.id else short_path(session.file)))
        cells = (
            page.clipped(title, max(room - workspace_room, 10), keep_end=session.id is None),
            page.clipped(home_relative(session.workspace or ""), workspace_room, keep_end=True),
            page.clipped(short_id(session.id or ""), id_room, keep_end=True),
            "" if session.format is None else "new" if is_beyond_us(session.format) else f"v{session.format}",
            disk_size(session.size),
            _when(session.last_activity, with_time=wide),
        )
        health = "unknown" if session.error else session.health
        style: Style = "faint" if depth else "plain"
        rows.append([*((cell, style) for cell in cells), (health.replace("-", " "), _HEALTH[health])])
    page.table(rows, right=[4])
    if ill := sum(bool(session.problems or session.error) for session in report.sessions):
        page.line()
        page.line(
            ("Next: ", "heading"),
            f"for what is wrong with {plural(ill, 'session')}, run  ",
            (request.command("scan"), "good"),
        )
