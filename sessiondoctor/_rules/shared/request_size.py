"""How large the next request is, and how much of the history the provider has room for."""

import copy
from collections.abc import Iterator

from msgspec import Struct, structs

from sessiondoctor._codec.values import count, dig
from sessiondoctor._formats import size
from sessiondoctor._formats.messages import SYSTEM_PROMPT_PLUGIN, with_own_kind
from sessiondoctor._formats.route import Route
from sessiondoctor._rules.shared.accepted import present_route, replies, route_before
from sessiondoctor._rules.shared.context_window import FILLED_AT_MOST, Window
from sessiondoctor._rules.shared.hiding import is_checkpoint
from sessiondoctor._rules.shared.progress import newest_first
from sessiondoctor._rules.views.exam import Exam

_INSTRUCTIONS = ("agent-instructions", "skill-catalog")
_RUNTIME_CONTEXT = with_own_kind({"kind": "plugin", "plugin": SYSTEM_PROMPT_PLUGIN}, "user")["kind"]
_COUNTS_OF_A_PROMPT = ("inputTokens", "cacheReadTokens", "cacheWriteTokens")
_BELIEVABLE_SCALES = 0.5, 8.0  # the provider's count over our estimate. Beyond them, it counts something else.
FULL = 0.9  # of the room. Above it not even the next prompt is sure to fit.
_USUAL_PROMPT = 7000  # the tokens of dsh's prompt and tools, at most
_TINY = 1000  # tokens of a history. Hiding any of that makes no room worth having.
_ROOM_FOR_NOTES = 1000


def tokens_by_row(exam: Exam) -> dict[int, int]:
    return {row: size.tokens_in_event(exam.current_event(row)) for row in exam.surface.nodes}


def rows_that_dsh_puts_back(exam: Exam) -> set[int]:
    """Hiding one of these gains nothing: its prompt, the project's instructions, and its latest runtime context."""
    rows, latest_context = set(), None
    for row in exam.surface.nodes:
        if exam.kinds[row] in ("system/message", "developer/message"):
            rows.add(row)
        elif exam.kinds[row] == "user/message" and row not in exam.surface.humans:
            source = dig(exam.current_event(row), "data", "source")
            kind = with_own_kind(source, "user").get("kind") if isinstance(source, dict) else None
            if kind in _INSTRUCTIONS:
                rows.add(row)
            elif kind == _RUNTIME_CONTEXT:
                latest_context = row
    return rows if latest_context is None else rows | {latest_context}


def _view_before(exam: Exam, reply: int) -> Iterator[int]:
    """What the request held that got this reply."""
    waiting = list(exam.surface.nodes)
    while waiting:
        if (row := waiting.pop()) < reply:
            yield row
        else:
            waiting += exam.surface.spans.get(row, ())


class _Accepted(Struct, frozen=True):
    history: int  # by our estimate
    counted: int  # the whole request, by the provider's count; 0 if it gave none


def _accepted(exam: Exam, reply: int) -> _Accepted:
    known, fixed = exam.shared(tokens_by_row), exam.shared(rows_that_dsh_puts_back)
    rows = (row for row in _view_before(exam, reply) if row not in fixed)
    history = sum(known.get(row) or size.tokens_in_event(exam.current_event(row)) for row in rows)
    usage = dig(exam.current_event(reply), "data", "usage")
    return _Accepted(history, sum(count(dig(usage, key)) or 0 for key in _COUNTS_OF_A_PROMPT))


def _before_shrinking(exam: Exam, answered: list[int]) -> list[int]:
    """The replies whose requests may have been the largest: the last, and the last before the latest compaction."""
    shrunk_at = max((row for row in exam.surface.replacing if is_checkpoint(exam, row)), default=0)
    return [*[row for row in answered if row < shrunk_at][-1:], *answered[-1:]]


def declared_window(exam: Exam, route: Route | None) -> Window:
    """What dsh's settings say of the model."""
    contexts = (each.data for each in newest_first(exam, "request/context"))
    configured = next((each for each in contexts if (each["provider"], each["model"]) == route), {})
    return Window(count(configured.get("contextWindow")))


class Budget(Struct, frozen=True):
    """For the history, by our estimate."""

    aim: int
    most: int  # a cure that leaves more does not work


class RequestSize:
    """Our estimate of a request that was refused as too long, set against the provider's own counts."""

    def __init__(self, exam: Exam, stated: Window, refused_at: int | None = None) -> None:
        """With `refused_at`, the row of the error, it measures the history as it was then."""
        tokens, fixed_rows = exam.shared(tokens_by_row), exam.shared(rows_that_dsh_puts_back)
        header = next(reversed(exam.of_kind("request/header")), None)
        # The header holds the tools, and before v3 the system prompt.
        self._fixed = 0 if header is None else size.tokens_in_text(exam.log.lines[header].decode(errors="replace"))
        self._fixed += sum(tokens[row] for row in fixed_rows)
        present = sum(tokens[row] for row in tokens if row not in fixed_rows)
        self.history = present if refused_at is None else _accepted(exam, refused_at).history
        route = exam.shared(present_route)
        answered = [row for row in exam.shared(replies) if route_before(exam, row + 1) == route]
        self._largest_accepted = max(
            (_accepted(exam, row).history for row in _before_shrinking(exam, answered)), default=0
        )
        self._first, self._last = (_accepted(exam, answered[at]) if answered else None for at in (0, -1))
        config = None if header is None else dig(exam.log.event(header), "data", "header", "config")
        if stated.is_a_lower_bound and stated.requested:
            stated = structs.replace(stated, requested=max(stated.requested, int(self._expected(self.history))))
        self.window = self._with_output_limit(self._believed(stated), count(dig(config, "maxTokens")) or 0)
        self._present = present

    def at_present(self) -> "RequestSize":
        """The same count, scaled to the history as it is now."""
        now = copy.copy(self)
        requested = self.fixed_tokens + (self._requested - self.fixed_tokens) * self._present / max(self.history, 1)
        now.history, now.window = self._present, structs.replace(self.window, requested=max(int(requested), 1))
        return now

    @property
    def exceeds_the_window(self) -> bool:
        """By what the provider has counted in this session, or else by our estimate."""
        room = self._room_for_a_request
        return room is not None and (self.window.requested or self._expected(self.history)) > room

    @property
    def is_small(self) -> bool:
        """Whether the history is tiny, or no larger than one that this model has accepted."""
        return self.history <= self._largest_accepted or self.history < _TINY

    @property
    def would_exceed_the_window(self) -> bool:
        """By the log alone, whatever the error says that it was sent."""
        room = self._room_for_a_request
        return room is not None and self._expected(self.history) > room * _BELIEVABLE_SCALES[0]

    def _expected(self, history: int) -> float:
        """What the provider would count, going by the last request that it accepted."""
        scale = self._last.counted / max(self._fixed + self._last.history, 1) if self._last else 0
        lowest, highest = _BELIEVABLE_SCALES
        return (self._fixed + history) * (scale if lowest <= scale <= highest else 1)

    def _believed(self, stated: Window) -> Window:
        """A number that stands alone may be anything. One beside the request's size is the limit, perhaps a new one."""
        if stated.limit is None or stated.requested or self._last is None:
            return stated
        accepted = self._last.counted or self._last.history * _BELIEVABLE_SCALES[0]
        has_limit_fallen = self.history < self._last.history
        return stated if accepted <= stated.limit or has_limit_fallen else structs.replace(stated, limit=None)

    def _with_output_limit(self, window: Window, output_limit: int) -> Window:
        """Some providers count the output limit without a word. The numbers then add up only with it."""
        limit, requested, expected = window.limit, window.requested, self._expected(self.history)
        if window.reserved or limit is None or output_limit + self._fixed >= limit:
            return window
        if (requested or expected) <= limit:
            return structs.replace(window, reserved=output_limit)
        if requested and abs(requested - output_limit - expected) < abs(requested - expected):
            return structs.replace(window, requested=max(requested - output_limit, 1), reserved=output_limit)
        return window

    @property
    def _requested(self) -> float:
        return self.window.requested or max(self._expected(self.history), self._room_for_a_request or 0)

    @property
    def _room_for_a_request(self) -> int | None:
        return None if self.window.limit is None else self.window.limit - self.window.reserved

    @property
    def fixed_tokens(self) -> float:
        """What the provider counts of any request. We err high on dsh's prose, unless the first answer shows not."""
        scale = self._requested / max(self._fixed + self.history, 1)
        return max(min(scale, 1) * self._fixed, min(self._fixed_as_counted, scale * self._fixed))

    @property
    def _fixed_as_counted(self) -> int:
        return self._first.counted - self._first.history if self._first else 0

    @property
    def fewest_fixed_tokens(self) -> float:
        """For the verdict that no history would fit, which must not rest on an estimate that errs high."""
        is_believable = self._fixed_as_counted >= self._fixed * _BELIEVABLE_SCALES[0]
        estimate = min(self.fixed_tokens, self._fixed_as_counted) if is_believable else self.fixed_tokens
        # What the history cannot account for is dsh's own, also where the log has no record of that.
        unaccounted = (self.window.requested or 0) - 2 * self.history
        return max(estimate, min(unaccounted, _USUAL_PROMPT))

    def room_for_a_new_history(self) -> int | None:
        """For a window that no standing error is about, so that nothing tells the size of the present request."""
        if self._room_for_a_request is None:
            return None
        scale = max(self._expected(self.history) / max(self._fixed + self.history, 1), 1)
        return int((self._room_for_a_request / scale - self._fixed) * FILLED_AT_MOST)

    def budget(self) -> Budget:
        if self._room_for_a_request is None:
            # All that is known is that the last accepted history fitted, and that this one does not.
            aim = self.history * FILLED_AT_MOST
            if self._last and self._last.history < self.history:
                aim = min(aim, self._last.history + _ROOM_FOR_NOTES)
            return Budget(int(aim), int(self.history * FULL))
        scale = max(self._requested - self.fixed_tokens, 1) / max(self.history, 1)
        room = min(max(self._room_for_a_request - self.fixed_tokens, 0) / scale, self.history)
        return Budget(int(room * FILLED_AT_MOST), int(room * FULL))
