"""The cure for a rejection that says no more: it hides as little as it can of what the provider has never accepted."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import groupby

from sessiondoctor._codec.jsjson import well_formed
from sessiondoctor._codec.values import Json
from sessiondoctor._conversation.tool_calls import Status
from sessiondoctor._formats import builders
from sessiondoctor._formats.messages import blocks_of, texts_in
from sessiondoctor._language import ENGLISH, speaking, tr
from sessiondoctor._rules.blame.error_words import reason_in
from sessiondoctor._rules.blame.failures import Failure
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request._wire import row_named_in
from sessiondoctor._rules.shared.accepted import has_changed_model, is_unaccepted
from sessiondoctor._rules.shared.actions import actions_by_reply
from sessiondoctor._rules.shared.hiding import Hiding, Note, answers_among, steps_in_view, told
from sessiondoctor._rules.shared.suspects import attempts_since_last_reply, suspects
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import listed, plural

_QUOTED = "['\"`“‘「]([^'\"`”’」]{2,200})['\"`”’」]"
_ATTEMPTS = 2  # the second also takes out the model's last answer, and the user's
_ENDINGS = {
    Status.WORKED: "did run, but do not repeat them",
    Status.FAILED: "failed",
    Status.MAY_HAVE_RUN: "may have run, so check before you repeat them",
    Status.REFUSED: "were refused by the user",
    Status.NOT_STARTED: "were not started",
    Status.IN_BACKGROUND: "were started in the background",
}


def _safe_to_quote(exam: Exam, failure: Failure, rows: list[int]) -> str:
    """An error may repeat the very words that the provider objects to."""
    hidden = "\n".join(exam.log.lines[row].decode(errors="replace") for row in rows).casefold()
    reason = reason_in(failure.message)[:500]
    return well_formed(re.sub(_QUOTED, lambda quote: "(...)" if quote[1].casefold() in hidden else quote[0], reason))


def _account(exam: Exam, rows: list[int], *, with_answers: bool) -> str:
    kinds = Counter("prompt" if row in exam.surface.humans else exam.kinds[row] for row in rows)
    kinds["prompt"] += len(answers_among(exam, rows)) if with_answers else 0
    counts = {
        "assistant/message": plural(kinds["assistant/message"], "answer"),
        "tool/result": plural(kinds["tool/result"], "tool result"),
        "prompt": plural(kinds["prompt"], "prompt"),
    }
    return listed(words for kind, words in counts.items() if kinds[kind]) or tr("a note")


def _calls_in(exam: Exam, run: list[int]) -> str:
    tools: dict[Status, set[str]] = defaultdict(set)
    for action in (action for row in run for action in exam.shared(actions_by_reply).get(row, ())):
        tools[action.status].add(action.tool)
    return "".join(
        f" Your calls to {', '.join(sorted(tools[each]))} {_ENDINGS[each]}." for each in Status if tools[each]
    )


@speaking(ENGLISH)  # as is all that goes into a log
def _content(exam: Exam, error: str, run: list[int]) -> list[Json]:
    account = _account(exam, run, with_answers=False)
    return [told(f"{account} stood here. The provider rejected every request with them{error}.{_calls_in(exam, run)}")]


def _named_step(exam: Exam, failure: Failure) -> list[list[int]]:
    """The message that the error names, unless this provider has accepted it: then the position is misread."""
    row = row_named_in(exam, failure.message)
    if row is None or exam.kinds[row] == "system/message" or not (is_unaccepted(exam, row) or has_changed_model(exam)):
        return []
    return [step for step in steps_in_view(exam) if row in step]


def _words_in(exam: Exam, rows: Iterable[int]) -> set[str]:
    """Chinese has no spaces, so each pair of its characters counts as a word."""
    text = " ".join(text for row in rows for text in texts_in(blocks_of(exam.current_event(row)))).casefold()
    return {*re.findall(r"[^\W\u4e00-\u9fff]{4,}", text), *re.findall(r"(?=([\u4e00-\u9fff]{2}))", text)}


def _likeliest_among(exam: Exam, runs: list[list[int]], failure: Failure) -> list[list[int]]:
    """A prompt that came after the first failure did not cause it. But it may repeat the words that did."""
    first_failed, rows = failure.turns[0].end_row or 0, {row for run in runs for row in run}
    early = {row for row in rows if row < first_failed}
    never_accepted = _words_in(exam, early) - _words_in(exam, exam.visible - rows)
    kept = {row for row in rows - early if never_accepted.isdisjoint(_words_in(exam, [row]))}
    groups = (group for run in runs for is_kept, group in groupby(run, kept.__contains__) if not is_kept)
    return list(map(list, groups))


def withdrawing(exam: Exam, failure: Failure) -> Fix | None:
    attempts = attempts_since_last_reply(exam)
    runs = [] if has_changed_model(exam) else suspects(exam)
    if attempts == 0:
        runs = _named_step(exam, failure) or _likeliest_among(exam, runs, failure)
    if not runs or attempts >= _ATTEMPTS:
        return None
    rows, is_final = [row for run in runs for row in run], attempts == _ATTEMPTS - 1
    error = "" if is_final else f': "{_safe_to_quote(exam, failure, rows)}"'
    prefix = builders.FINAL_REJECTION_ID if is_final else builders.REJECTION_ID
    notes = [Note(run, partial(_content, exam, error, run), prefix, repeats_answers=not is_final) for run in runs]
    account = _account(exam, rows, with_answers=is_final)
    summary = tr("Hid {account} from the model, which reads the provider's error instead.", account=account)
    loses = tr(
        "{account}, but only for the model. You can still see everything in the chat, and the log keeps it",
        account=account,
    )
    return Hiding(exam, notes).fix(summary, loses)
