"""`doctor export --format html`: one page that needs no other file, with each subagent where it was started."""

import hashlib
import io
from base64 import b64encode
from collections import deque
from collections.abc import Iterable, Iterator
from importlib.resources import files

from msgspec import structs

from sessiondoctor._codec.values import count
from sessiondoctor._conversation.timeline import Kind, TimelineEntry, entries_of
from sessiondoctor._language import language, tr
from sessiondoctor._report.excerpt import Excerpt
from sessiondoctor._report.log_text import local_time
from sessiondoctor._verbs.export.calls_html import Run
from sessiondoctor._verbs.export.entry_html import entry_html, summary_html, text_html, time_html, turn_html
from sessiondoctor._verbs.export.family import Family, Member
from sessiondoctor._verbs.export.image_html import Gallery
from sessiondoctor._verbs.export.transcript import loss_warnings
from sessiondoctor._words import plural, turns_from, with_commas

_MINUTE = 60_000
_WORTH_A_LIST = 3  # turns
_PROMPT_IN_THE_LIST = 120  # characters


def _placed(member: Member, placed: dict[str, Member]) -> Iterator[TimelineEntry]:
    """The member's entries, with one more for each subagent. That entry's id is a key of `placed` if its log was read.

    A subagent stands at its row in the catalog, or where it was created if that is earlier: old logs have no catalog,
    and an upgrade adds one at the end.
    """
    headers = ((child.contents.header, child) for child in member.subagents)
    known = [(count(header.get("createdAt")) or 0, str(header.get("id")), child) for header, child in headers]
    waiting = deque(sorted(known, key=lambda item: item[0]))
    by_id = {child_id: child for _, child_id, child in known}
    shown: set[int] = set()
    last = TimelineEntry(Kind.SUBAGENT, 0, None, None)

    def place(child: Member) -> Iterator[TimelineEntry]:
        if id(child) not in shown:
            shown.add(id(child))
            key = f"found-{len(placed)}"
            placed[key] = child
            yield TimelineEntry(Kind.SUBAGENT, last.line, None, last.turn, id=key)

    has_called = False
    for entry in entries_of(member.contents):
        while has_called and waiting and waiting[0][0] < (entry.time or 0):
            yield from place(waiting.popleft()[2])
        last, has_called = entry, has_called or entry.kind is Kind.CALL
        if entry.kind is not Kind.SUBAGENT:
            yield entry
        elif entry.id in by_id:
            yield from place(by_id[entry.id])
        else:
            yield structs.replace(entry, id="")
    for _, _, child in waiting:
        yield from place(child)


class _Facts:
    """What the head of the page says of the entries below it."""

    def __init__(self) -> None:
        self.times: list[int] = []
        self.turns: set[int] = set()
        self.models: dict[str, None] = {}

    def note(self, entry: TimelineEntry) -> TimelineEntry:
        if entry.time and entry.kind is not Kind.SUBAGENT:  # an upgrade may have listed it long afterwards
            self.times.append(entry.time)
        if entry.turn:
            self.turns.add(entry.turn)
        if entry.model:
            self.models[entry.model] = None
        return entry

    def dates(self, created: int | None) -> str:
        times = sorted(self.times or filter(None, [created]))
        first, last = (next(filter(local_time, order), None) for order in (times, reversed(times)))
        if first is None or last is None:
            return ""
        ends = [first] if first // _MINUTE == last // _MINUTE else [first, last]
        return " – ".join(time_html(time, "%Y-%m-%d %H:%M") for time in ends) + f" (UTC{local_time(last):%z})"


def _with_runs(entries: Iterable[TimelineEntry]) -> Iterator[TimelineEntry | Run]:
    """A subagent or a fault that comes between a call and its result stands after their run."""
    run, postponed = Run(), list[TimelineEntry]()
    for entry in entries:
        if entry.kind in (Kind.SUBAGENT, Kind.FAULT) and run.awaits_a_result:
            postponed.append(entry)
        elif (entry.kind is Kind.REPLY and not any(entry.parts)) or run.takes(entry):
            pass
        else:
            yield run
            yield from (*postponed, entry)
            run, postponed = Run(), []
    yield run
    yield from postponed


class _TurnList:
    """Links to the turns, each with the start of its prompt."""

    def __init__(self) -> None:
        self._turns: list[TimelineEntry] = []
        self._prompts: dict[int, str] = {}  # by the position of the turn, from 1
        self._others: dict[int, str] = {}  # for a turn without a prompt, whatever comes first in it
        self._failed: set[int] = set()

    def add(self, turn: TimelineEntry) -> str:
        """Returns its anchor. A broken log may have a number twice."""
        self._turns.append(turn)
        return f"turn-{len(self._turns)}"

    def note(self, entry: TimelineEntry) -> None:
        attached = (part.name for part in entry.parts if not isinstance(part, str))
        start = " ".join((entry.text.strip() or " ".join(attached))[:_PROMPT_IN_THE_LIST].split())
        if start and entry.kind in (Kind.PROMPT, Kind.REPLY, Kind.SUMMARY, Kind.COMMAND):
            (self._prompts if entry.kind is Kind.PROMPT else self._others).setdefault(len(self._turns), start)
        elif entry.kind is Kind.ENDING and entry.failed:
            self._failed.add(len(self._turns))

    def _start_of(self, nth: int) -> str:
        return self._prompts.get(nth) or self._others.get(nth) or tr("(no text)")

    def html(self) -> str:
        if len(self._turns) < _WORTH_A_LIST:
            return ""
        links = (
            f'<li class="{"failed" if nth in self._failed else ""}"><a href="#turn-{nth}">'
            f"<b>{text_html(turn.name)}</b> {text_html(self._start_of(nth))}</a></li>"
            for nth, turn in enumerate(self._turns, 1)
        )
        return f'<nav aria-label="{tr("Turns")}"><ol>{"".join(links)}</ol></nav>\n'


class _Body:
    def __init__(self, family: Family) -> None:
        self.html = io.BytesIO()
        self.problems = 0
        self.faults_of_the_session = io.StringIO()  # those that come before its first turn
        self._gallery = Gallery(family.read_image)

    def _write(self, html: str) -> None:
        if html:
            self.html.write(f"{html}\n".encode())

    def add(self, member: Member, excerpt: Excerpt, turn_list: _TurnList | None = None) -> _Facts:
        facts = _Facts()
        placed: dict[str, Member] = {}
        for entry in _with_runs(map(facts.note, excerpt.of(_placed(member, placed)))):
            if isinstance(entry, Run):
                self._write(entry.html(self._gallery))
            elif entry.kind is Kind.TURN and turn_list:
                self._write(turn_html(entry, turn_list.add(entry)))
            elif entry.kind is not Kind.SUBAGENT:
                self.problems += bool(entry.finding and entry.finding.severity == "problem")
                is_for_the_footer = turn_list and entry.kind is Kind.FAULT and not facts.turns
                (self.faults_of_the_session.write if is_for_the_footer else self._write)(
                    entry_html(entry, self._gallery)
                )
                if turn_list:
                    turn_list.note(entry)
            elif child := placed.get(entry.id):
                self._add_subagent(child, excerpt)
            else:
                text = tr("The log of the subagent {name} is not available.", name=entry.name or "?")
                self._write(f'<p class="absent">{text_html(text)}</p>')
        return facts

    def _add_subagent(self, child: Member, excerpt: Excerpt) -> None:
        problems = len(child.contents.result.problems)
        summary = summary_html(tr("Subagent"), child.label or "", plural(problems, "problem") if problems else "")
        self._write(f'<details class="subagent{" failed" if problems else ""}">{summary}')
        self.add(child, excerpt._replace(turns=None))  # it numbers its turns for itself
        self._write("</details>")


def _header(family: Family, title: str, excerpt: Excerpt, facts: _Facts) -> str:
    contents = family.top.contents
    is_part = excerpt.turns is not None
    extent = turns_from(min(facts.turns), max(facts.turns)) if is_part else plural(len(facts.turns), "turn")
    rows = {
        tr("Date"): facts.dates(count(contents.header.get("createdAt"))),
        tr("Model"): text_html(with_commas(facts.models)),
        tr("Excerpt") if is_part else tr("Length"): text_html(extent),
        tr("Session"): text_html(contents.result.id or ""),
    }
    warnings = loss_warnings(contents.result)
    if family.unreadable:
        warnings.append(
            tr("The page lacks {logs} that could not be read.", logs=plural(family.unreadable, "subagent log"))
        )
    if not excerpt.with_tools:
        warnings.append(tr("Tool calls and results are left out."))
    return (
        f"<header>\n<h1>{title}</h1>\n<dl>"
        + "".join(f"<div><dt>{text_html(name)}</dt><dd>{value}</dd></div>" for name, value in rows.items() if value)
        + "</dl>\n"
        + "".join(f'<p class="absent">{text_html(warning)}</p>\n' for warning in warnings)
        + "</header>"
    )


def _footer(body: _Body) -> str:
    """The reader has come for the conversation, so the state of its log comes last."""
    parts = [body.faults_of_the_session.getvalue()]
    if body.problems:
        text = tr("The log has {problems}, marked in red.", problems=plural(body.problems, "problem"))
        parts.insert(0, f'<p class="absent">{text_html(text)}</p>\n')
    return f"<footer>\n{''.join(parts)}</footer>\n" if any(parts) else ""


def web_page(family: Family, excerpt: Excerpt) -> bytes:
    body, turn_list = _Body(family), _TurnList()
    facts = body.add(family.top, excerpt, turn_list)
    title = text_html(family.top.contents.result.title or tr("dsh session"))
    style = "\n" + files("sessiondoctor._verbs.export").joinpath("web_page.css").read_text(encoding="utf-8")
    style_hash = b64encode(hashlib.sha256(style.encode()).digest()).decode()
    # The second line of defence: even markup that got through could run nothing and load nothing.
    policy = f"default-src 'none'; img-src data:; style-src 'sha256-{style_hash}'; base-uri 'none'; form-action 'none'"
    start = f"""<!DOCTYPE html>
<html lang="{language()}">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta http-equiv="x-dns-prefetch-control" content="off">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
{_header(family, title, excerpt, facts)}
{turn_list.html()}<main>
"""
    return b"".join([start.encode(), body.html.getbuffer(), f"</main>\n{_footer(body)}</body>\n</html>\n".encode()])
