"""`doctor show`: one line for each thing that happened, or one turn in full, with every fault marked at its row."""

from collections.abc import Iterable, Iterator
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from sessiondoctor._codec.values import Json
from sessiondoctor._conversation.contents import Contents
from sessiondoctor._conversation.messages import Attachment
from sessiondoctor._conversation.timeline import Kind, TimelineEntry, entries_of
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats import size
from sessiondoctor._language import tr, tr_later
from sessiondoctor._report.excerpt import Excerpt, TurnRange
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.log_text import local_time
from sessiondoctor._report.next_steps import write_next_steps
from sessiondoctor._report.page import Page, Style, width
from sessiondoctor._report.sections import write_problems
from sessiondoctor._report.sessions import sentence, write_name
from sessiondoctor._results import Finding
from sessiondoctor._run.contents import read_contents
from sessiondoctor._run.opening import open_session
from sessiondoctor._run.options import Request, options_for
from sessiondoctor._run.results import make_report
from sessiondoctor._store.selection import PathOrId
from sessiondoctor._verbs.show import turn_list
from sessiondoctor._words import plural

_LABEL_WIDTH = 7
_NUMBER_WIDTH = 5
_CLOCK_WIDTH = 8
_NARROWEST_TEXT = 30


class _Look(NamedTuple):
    depth: int
    label: str
    style: Style


_LOOKS = {
    Kind.ENDING: _Look(1, tr_later("ended"), "faint"),
    Kind.COMMAND: _Look(1, tr_later("command"), "plain"),
    Kind.SUMMARY: _Look(1, tr_later("compact"), "faint"),
    Kind.PROMPT: _Look(2, tr_later("user"), "plain"),
    Kind.UNDELIVERED: _Look(2, tr_later("queued"), "warn"),
    Kind.CONTEXT: _Look(2, tr_later("context"), "faint"),
    Kind.REPLY: _Look(2, tr_later("reply"), "plain"),
    Kind.REASONING: _Look(2, tr_later("thought"), "faint"),
    Kind.CALL: _Look(2, tr_later("call"), "plain"),
    Kind.RESULT: _Look(2, tr_later("result"), "plain"),
    Kind.RETRY: _Look(2, tr_later("retry"), "warn"),
}


class _TurnSizes:
    """In tokens, by the line of each `turn/start`: what the turn added to the model's view."""

    def __init__(self) -> None:
        self.by_line: dict[int, int] = {}
        self._start: int | None = None

    def take(self, number: int, event: Json) -> None:
        if event.get("type") == "turn/start":
            self._start, self.by_line[number] = number, 0
        elif self._start and event.get("surfaceOp") == "append":
            self.by_line[self._start] += size.tokens_in_event(event)


def _once_their_turn_is_read(entries: Iterable[TimelineEntry]) -> Iterator[TimelineEntry]:
    """Holds a turn's entries back until it has been read to its end, since its heading gives its size."""
    turn: list[TimelineEntry] = []
    for entry in entries:
        if entry.kind is Kind.TURN:
            yield from turn
            turn = []
        if entry.kind is not Kind.SUBAGENT:
            turn.append(entry)
    yield from turn


def _look(entry: TimelineEntry, sizes: dict[int, int]) -> _Look:
    if entry.kind is Kind.TURN and entry.line in sizes:
        tokens = plural(sizes[entry.line], "token")
        return _Look(0, tr("Turn {number}  (about {tokens})", number=entry.name, tokens=tokens), "heading")
    if entry.kind is Kind.TURN:
        return _Look(0, tr("Turn {number}", number=entry.name), "heading")
    if entry.kind is Kind.STEP:
        return _Look(1, tr("Step {number}", number=entry.name), "faint")
    if entry.kind is Kind.MALFORMED:
        return _Look(1, "?", "bad")
    if entry.unfinished:
        return _Look(2, tr("partial"), "faint")
    if entry.failed and entry.kind is Kind.RESULT and not entry.rewritten:
        return _Look(2, tr("failed"), "warn")
    depth, label, style = _LOOKS[Kind.SUMMARY if entry.rewritten else entry.kind]
    return _Look(depth, tr(label), "bad" if entry.failed and entry.kind is Kind.ENDING else style)


def _spelled(part: str | Attachment) -> str:
    if isinstance(part, str):
        return part
    name = part.name or part.id
    return tr("(image: {name})", name=name) if part.is_image else tr("(file: {name})", name=name)


def _texts(entry: TimelineEntry, *, in_full: bool) -> list[str]:
    texts = list(map(_spelled, entry.parts))
    if entry.kind is Kind.MALFORMED:
        remark = tr("(a malformed {type})", type=entry.name) if entry.name else tr("(not JSON)")
        return [remark, *texts] if in_full else [remark]
    if entry.kind is Kind.SUMMARY or entry.rewritten:
        remark = tr("earlier messages were replaced for the model")
        return [remark, *texts] if in_full else [remark]
    if entry.kind is Kind.CALL and not entry.unfinished:
        return [f"{entry.name} {entry.text}"]
    if entry.kind is Kind.RESULT:
        return [f"{entry.name}:", *texts]
    return [tr("(empty)")] if entry.kind is Kind.REPLY and not any(texts) else texts


@lru_cache
def _lead(look: _Look) -> str:
    return "  " * look.depth + look.label + " " * max(_LABEL_WIDTH - width(look.label), 0) + " "


def _write_mark(page: Page, finding: Finding, indent: int) -> None:
    problem = finding.severity == "problem"
    text = f"{'!!' if problem else '--'} {sentence(finding.detail)}"
    page.paragraph(text, indent, "bad" if problem else "warn", finding.rule)


def _padded(text: str, cells: int) -> str:
    return " " * (cells - width(text)) + text + "  "


def _write_a_line_each(page: Page, entries: Iterable[TimelineEntry], sizes: dict[int, int]) -> None:
    page.line((_padded(tr("line"), _NUMBER_WIDTH).rstrip(), "faint"))
    for entry in entries:
        if entry.finding:
            _write_mark(page, entry.finding, _NUMBER_WIDTH + 2)
            continue
        look = _look(entry, sizes)
        lead = _lead(look)
        starts = " ".join(text[:400] for text in _texts(entry, in_full=False))
        gist = " ".join(starts.split())
        text = lead + page.clipped(gist, page.columns - width(lead) - 8)
        page.line((_padded(str(entry.line), _NUMBER_WIDTH), "faint"), (text.rstrip(), look.style))


def _write_in_full(page: Page, entries: Iterable[TimelineEntry], sizes: dict[int, int]) -> None:
    page.line((_padded(tr("line"), _NUMBER_WIDTH) + tr("time"), "faint"))
    day: date | None = None
    for entry in entries:
        if entry.finding:
            _write_mark(page, entry.finding, _NUMBER_WIDTH + _CLOCK_WIDTH + 4)
            continue
        time = local_time(entry.time)
        if time and time.date() != day:
            day = time.date()
            page.line(_padded("", _NUMBER_WIDTH), (day.isoformat(), "faint"))
        margin = _padded(str(entry.line), _NUMBER_WIDTH) + _padded(f"{time:%H:%M:%S}" if time else "", _CLOCK_WIDTH)
        look = _look(entry, sizes)
        lead = _lead(look)
        indent = " " * width(margin + lead)
        lines = "\n".join(_texts(entry, in_full=True)).replace("\r\n", "\n").expandtabs(4).split("\n")
        room = max(page.columns - len(indent) - 1, _NARROWEST_TEXT)
        first, *others = (part for line in lines for part in page.fitted(line, room))
        page.line((margin, "faint"), (lead + first if first else lead.rstrip(), look.style))
        for line in others:
            page.line(indent if line else "", (line, look.style))


def _write_timeline(
    page: Page, contents: Contents, invocation: Invocation, only_turn: int | None, *, is_brief: bool
) -> None:
    sizes = _TurnSizes()
    entries: Iterable[TimelineEntry] = _once_their_turn_is_read(entries_of(contents, sizes.take))
    if only_turn is not None:  # read at once, so that a turn that is not there fails before anything is printed
        entries = list(Excerpt(TurnRange(only_turn, only_turn)).of(entries))
    write_name(page, contents.result, invocation)
    page.line()
    if is_brief:
        turn_list.write(page, entries)
    elif only_turn is None:
        _write_a_line_each(page, entries, sizes.by_line)
    else:
        _write_in_full(page, entries, sizes.by_line)


class ShowRequest(Request, frozen=True, kw_only=True):
    session: PathOrId
    turn: int | None = None
    brief: bool = False


def show(request: ShowRequest, page: Page) -> None:
    """It writes as it reads, since a log may be large. A stale log is shown too, and its timeline says so."""
    if request.brief and request.turn:
        raise DoctorError(tr("give either --turn or --brief"))
    options = options_for(request)
    with open_session(request.session, options, even_if_stale=True) as session:
        contents = read_contents(session)
        report = make_report("show", [contents.result], options)
        invocation = Invocation.of(options, report, [request.session])
        _write_timeline(page, contents, invocation, request.turn, is_brief=request.brief)
    if contents.result.problems:
        write_problems(page, report, invocation)
        page.line()
        write_next_steps(page, report, invocation)
