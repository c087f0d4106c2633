"""Reads the errors that ended the last turns, for the rules that only a provider's answer can reveal."""

import re
from typing import NamedTuple

from sessiondoctor._codec.values import Json, count
from sessiondoctor._formats.builders import MINTED_ID
from sessiondoctor._replay.turns import Turn
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.matching import gist

_NOT_THE_LOG = re.compile(r"AUTH|QUOTA|RATE_LIMIT|CREDENTIAL|TRANSPORT|TIMEOUT|SERVER|STREAM_CLOSED|NO_ADAPTER")
_MARK = re.compile(rb"\[sessiondoctor, after turn (\d+):")


def marked(turn: int, text: str) -> str:
    """What a cure tells the model. The turn lets a later scan see that the failures up to it are dealt with."""
    return f"[sessiondoctor, after turn {turn}: {text}]"


class Failures(NamedTuple):
    """The last turns, all of which failed alike."""

    turns: list[Turn]
    error: Json
    last_good: int | None
    last_reply: int  # the row of the last reply: the provider accepted all that came before it

    @property
    def message(self) -> str:
        return str(self.error.get("message", ""))

    @property
    def is_external(self) -> bool:
        status = count(self.error.get("status")) or 0
        return (
            status in (401, 402, 403, 408, 429)
            or status >= 500
            or bool(_NOT_THE_LOG.search(str(self.error.get("code"))))
        )

    def mention(self, pattern: str) -> bool:
        return bool(
            re.search(pattern, f"{self.error.get('code')} {self.error.get('status')} {self.message}", re.IGNORECASE)
        )


def last_failures(exam: Exam) -> Failures | None:
    closed = [turn for turn in exam.turns.all if turn.end_row is not None]
    if not closed or (error := closed[-1].error) is None:
        return None
    last_reply = next((row for row in reversed(range(len(exam.kinds))) if _is_model_reply(exam, row)), -1)
    if closed[-1].end_row is not None and last_reply > closed[-1].end_row:
        return None
    alike = 0
    for turn in reversed(closed):
        if not turn.error or gist(turn.error.get("message")) != gist(error.get("message")):
            break
        alike += 1
        if turn.start_row < last_reply:
            break
    good = next((turn.number for turn in reversed(closed) if turn.ending == "completed"), None)
    return Failures(closed[-alike:], error, good, last_reply)


def _is_model_reply(exam: Exam, row: int) -> bool:
    return exam.kinds[row] == "assistant/message" and not str(exam.surface.ids.get(row)).startswith(MINTED_ID)


def is_dealt_with(exam: Exam, failures: Failures) -> bool:
    """Whether a cure has left its mark since the last of these failures."""
    last = failures.turns[-1]
    if "image/offload" in exam.kinds[last.end_row :]:
        return True
    marks = (_MARK.findall(exam.log.lines[row]) for row in exam.surface.nodes)
    return any(int(turn[:15]) >= last.number for found in marks for turn in found)
