"""`doctor show --brief`: a line for each turn, to choose one for `rewind`."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from sessiondoctor._conversation.timeline import Kind, TimelineEntry
from sessiondoctor._language import tr
from sessiondoctor._report.log_text import local_time
from sessiondoctor._report.page import Page, Style

_LONGEST_PROMPT = 300  # characters
_BEFORE_THE_PROMPT = 47  # cells


class _Turn(Struct):
    number: str
    time: int | None
    prompt: str = ""
    calls: int = 0
    ending: TimelineEntry | None = None
    has_a_problem: bool = False


def _turns(entries: Iterable[TimelineEntry]) -> list[_Turn]:
    turns: list[_Turn] = []
    for entry in entries:
        if entry.kind is Kind.TURN:
            turns.append(_Turn(entry.name, entry.time))
        elif not turns:
            continue
        elif entry.finding:
            turns[-1].has_a_problem |= entry.finding.severity == "problem"
        elif entry.kind is Kind.PROMPT and not turns[-1].prompt:
            turns[-1].prompt = " ".join(entry.text[:_LONGEST_PROMPT].split())
        elif entry.kind is Kind.CALL and not entry.unfinished:
            turns[-1].calls += 1
        elif entry.kind is Kind.ENDING:
            turns[-1].ending = entry
    return turns


def _ending(turn: _Turn) -> tuple[str, Style]:
    if turn.ending is None:
        words = tr("open")
    elif turn.ending.failed:
        words = tr("failed")
    else:
        words = tr("cut short") if turn.ending.ends_early else tr("completed")
    return (f"{words} !!", "bad") if turn.has_a_problem else (words, "plain")


def _cells(page: Page, turn: _Turn) -> Iterator[tuple[str, Style]]:
    time = local_time(turn.time)
    yield turn.number, "heading"
    yield f"{time:%Y-%m-%d %H:%M}" if time else "", "faint"
    yield str(turn.calls), "plain"
    yield _ending(turn)
    yield page.clipped(turn.prompt, max(page.columns - _BEFORE_THE_PROMPT, 20)), "plain"


def write(page: Page, entries: Iterable[TimelineEntry]) -> None:
    headings = tr("turn"), tr("time"), tr("calls"), tr("ended"), tr("prompt")
    rows = (list(_cells(page, turn)) for turn in _turns(entries))
    page.table([[(heading, "faint") for heading in headings], *rows], right=(0, 2))
