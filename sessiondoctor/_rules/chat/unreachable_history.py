from bisect import bisect_left
from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit.editor import cover
from sessiondoctor._edit.edits import Edit, Insert, Replace
from sessiondoctor._formats import builders
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import LOSES_HISTORY, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.accepted import is_minted
from sessiondoctor._rules.views.exam import Exam

_PAGE = 50  # prompts and replies that the chat loads at a time, from the end
_SYSTEM = "system/message"


def _first_rows_of_pages(exam: Exam) -> list[int]:
    """The newest page first."""
    messages = [row for row in exam.of_kind("user/message", "assistant/message") if row not in exam.surface.replacing]
    return [*messages[-_PAGE::-_PAGE], 0] if len(messages) >= _PAGE else [0]


def _first_uncertain_row(exam: Exam, followed: list[int], first_loaded: int) -> int:
    """The chat draws no system prompt after a replacement that begins before all the rows that it follows."""
    loaded = followed[bisect_left(followed, first_loaded) :]
    return next((row for row in loaded if min(exam.surface.spans.get(row) or [row]) < loaded[0]), len(exam.kinds))


def _stops_the_chat(exam: Exam, prompts: list[int]) -> bool:
    """The chat throws if it has drawn a system prompt, and must take it away once an earlier page is loaded."""
    followed, drawn = sorted({*exam.of_kind(_SYSTEM), *exam.surface.replacing}), set[int]()
    for first_loaded in _first_rows_of_pages(exam):
        uncertain = _first_uncertain_row(exam, followed, first_loaded)
        if not (now := {row for row in prompts if first_loaded <= row < uncertain}) >= drawn:
            return True
        drawn = now
    return False


def _as_replacements(exam: Exam, prompts: list[int]) -> Iterator[Edit]:
    """Each replaces an empty prompt, so that the model sees the same. That one must have a seq first."""
    for row in prompts:
        event = exam.log.event(row)
        if exam.kinds[row - 1] == _SYSTEM and is_minted(exam, row - 1) and not exam.surface.lengths.get(row - 1):
            cover(event, exam.format, [exam.seqs[row - 1]])
            yield Replace(row, event)
        else:
            place, message_id = {key: event["data"][key] for key in ("turn", "step")}, exam.surface.ids[row]
            yield Insert(row, builders.system_message(exam.format, place, builders.minted_id("before", message_id)))


def check(exam: Exam) -> Iterator[Fault]:
    """Finds system prompts that dsh appended after a compaction, in a chat that is long enough to fail over them."""
    first_replacement = min(exam.surface.replacing, default=None)
    if first_replacement is None:
        return
    later = (row for row in exam.of_kind(_SYSTEM) if row > first_replacement and row not in exam.surface.replacing)
    prompts = [row for row in later if exam.surface.lengths.get(row)]
    if prompts and _stops_the_chat(exam, prompts):
        summary = tr("Stored the later system prompts in a way that the chat can page past.")
        detail = tr('"Load earlier" fails over a system prompt that follows a compaction')
        yield Fault(prompts[0], detail, LOSES_HISTORY, Fix.safe(summary, partial(_as_replacements, exam, prompts)))


RULE = Rule(
    id="unreachable-history",
    stage=stages.CHAT,
    kind="safe",
    cause=(
        'A long session was compacted, and dsh later appended a system prompt. "Load earlier" then fails, and the '
        "older turns cannot be reached."
    ),
    fix_help="Stores each such prompt as the replacement of an empty one. The model sees the same as before.",
    errors=("withdrew materialized target",),
    check=check,
    is_beyond_the_probe=True,
)
