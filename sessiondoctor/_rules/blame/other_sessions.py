"""What happened to the home's other sessions on the same model, as evidence of whose fault a failure is.

The other logs are read only when a failing session asks, and then once for all the sessions of a command.
"""

import time
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from sessiondoctor._codec.values import Json, dig, objects
from sessiondoctor._conversation.messages import Attachment, messages_of
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.builders import MINTED_ID, RESCUED_ID
from sessiondoctor._formats.events import events_of_type, first_time, is_replacement
from sessiondoctor._formats.route import Route
from sessiondoctor._rules.blame.error_words import gist
from sessiondoctor._rules.shared.accepted import ROUTE_ROWS, route_in
from sessiondoctor._store.neighbours import Neighbours

_DAY = 24 * 60 * 60
_LONGEST_GREETING = 2000  # characters. A longer prompt, or one with an attachment, may itself be what is refused.


def options_in(request_header: Json) -> str:
    """What two sessions on one model may still send differently, besides their histories."""
    header = dig(request_header, "data", "header")
    config = dig(header, "config")
    tools = sorted(str(tool.get("name")) for tool in objects(dig(header, "tools")))
    return repr((sorted(config.items()) if isinstance(config, dict) else None, tools))


class _Answer(NamedTuple):
    route: Route
    options: str
    time: int


class _FailureWithoutHistory(NamedTuple):
    time: int
    prompts: tuple[str, ...]
    route: Route
    gist: str


def _outcomes_in(lines: Iterable[bytes]) -> Iterator[_Answer | _FailureWithoutHistory]:
    route, options, has_history = None, "", False
    prompts: list[str] = []
    for event in events_of_type(lines, *ROUTE_ROWS, "user/message", "turn/end"):
        kind, at = event["type"], first_time(event) or 0
        if kind == "assistant/message":
            has_history = True
            is_made_up = str(dig(event, "data", "message", "id")).startswith((MINTED_ID, RESCUED_ID))
            if (answered_on := route or route_in(event)) and not is_made_up and not is_replacement(event):
                yield _Answer(answered_on, options, at)
        elif kind in ROUTE_ROWS:
            route = route_in(event) or route
            options = options_in(event) if kind == "request/header" else options
        elif has_history:
            continue
        elif kind == "user/message":
            for prompt in (message for message in messages_of(event) if message.source_kind == "user"):
                prompts.append(prompt.words)
                has_attachment = any(isinstance(block, Attachment) for block in prompt.blocks)
                has_history = has_attachment or sum(map(len, prompts)) > _LONGEST_GREETING
        elif route and isinstance(error := dig(event, "data", "reason", "error", "message"), str):
            yield _FailureWithoutHistory(at, tuple(prompts), route, gist(error))


class OtherSessions:
    """Times are in milliseconds. With `options`, only the answers to requests that had the same count."""

    def __init__(self, logs: Iterable[Iterable[bytes]]) -> None:
        self._answers: dict[tuple[Route, str | None], list[int]] = defaultdict(list)
        self._failures: dict[tuple[Route, str], list[_FailureWithoutHistory]] = defaultdict(list)
        for lines in logs:
            with suppress(OSError, DoctorError):  # a large log is read as it is needed, and may change meanwhile
                self._add(lines)
        for times in self._answers.values():
            times.sort()
        for failures in self._failures.values():
            failures.sort()

    def _add(self, lines: Iterable[bytes]) -> None:
        for outcome in _outcomes_in(lines):
            if isinstance(outcome, _Answer):
                self._answers[outcome.route, None].append(outcome.time)
                self._answers[outcome.route, outcome.options].append(outcome.time)
            else:
                self._failures[outcome.route, outcome.gist].append(outcome)

    def was_one_answered(self, route: Route, options: str | None, after: int, before: int) -> bool:
        times = self._answers.get((route, options), [])
        return bisect_right(times, after) < bisect_left(times, before)

    def failures_without_history(
        self, route: Route, options: str | None, error: str, around: int
    ) -> Iterator[tuple[int, Sequence[str]]]:
        """The time and the prompts of each new session that got this error, unless an answer came in between."""
        answers, failures = self._answers.get((route, options), []), self._failures.get((route, gist(error)), [])
        earlier, later = bisect_left(answers, around), bisect_right(answers, around)
        start = bisect_left(failures, answers[earlier - 1], key=lambda failure: failure.time) if earlier else 0
        for at in range(start, len(failures)):
            if later < len(answers) and failures[at].time > answers[later]:
                return
            yield failures[at].time, failures[at].prompts


@lru_cache(maxsize=4)
def _changed_within(neighbours: Neighbours, days: int) -> OtherSessions:
    return OtherSessions(neighbours.logs_changed_since(time.time() - days * _DAY))


def other_sessions(neighbours: Neighbours, since: int) -> OtherSessions:
    """The age is rounded up steeply, so that sessions which failed on different days share one reading."""
    age, days = time.time() - since / 1000, 8
    while (days - 1) * _DAY < age:
        days *= 8
    return _changed_within(neighbours, days)
