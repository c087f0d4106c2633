from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit.edits import Edit
from sessiondoctor._formats import builders, size
from sessiondoctor._language import ENGLISH, speaking, tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import rejected_tool_addition, upload_deadlock
from sessiondoctor._rules.request._shrinking import Part, Shrinking
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.context_window import FILLED_AT_MOST, configured_limit, window_in
from sessiondoctor._rules.shared.failures import Failure, rejection, rejection_for
from sessiondoctor._rules.shared.hiding import is_checkpoint, replacement, told
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import listed, plural, turns_from

_TOO_LONG = (
    r"context[ _-](?:length|window|size|limit)|(?:prompt|input|request|conversation)(?: entity| body)?(?: is)? too "
    r"(?:long|large)|request_too_large|payload too large|\(413\)|input (?:length|tokens?|token count).{0,40}"
    r"(?:exceed|should be)|exceeded model token limit|maximum prompt length"
    r"|上下文.{0,12}(?:超|过长)|超[过出].{0,12}(?:长度|上下文)"
)
_WHY = "because the conversation had outgrown the context window"


def _request_tokens(exam: Exam) -> int:
    """What a request holds besides the model's view: the tools, and before v3 the system prompt."""
    headers = exam.of_kind("request/header")
    return size.tokens_in_text(exam.log.lines[headers[-1]].decode(errors="replace")) if headers else 0


def _budget(exam: Exam, failure: Failure, tokens: int) -> int:
    """In our own tokens, of which the history now has `tokens`. The error's numbers tell how they compare."""
    limit, requested = window_in(failure.message)
    limit = limit or min(configured_limit(exam) or tokens, requested or tokens)
    requested = max(requested or 0, limit, tokens, 1)
    fixed = min(requested - tokens, _request_tokens(exam))
    return int(max(FILLED_AT_MOST * limit - fixed, limit / 10) * tokens / max(requested - fixed, 1))


def _turns(parts: list[Part]) -> str:
    return turns_from(min(part.turn for part in parts), max(part.turn for part in parts))


@speaking(ENGLISH)  # as is all that goes into a log
def _note(exam: Exam, run: list[Part]) -> Edit:
    if run[0].fate == "hidden":
        content = [told(f"messages of {_turns(run)} were taken out here, {_WHY}. Ask the user if you need them.")]
    elif run[0].fate == "shortened":
        whose = "your reply" if exam.kinds[run[0].rows[0]] == "assistant/message" else "this message"
        content = [told(f"only the start and the end of {whose} are shown, {_WHY}."), builders.text_block(run[0].text)]
    else:
        note = told(f"the output of these calls was taken out, {_WHY}. If you need some, ask for less at a time.")
        content = [note, builders.text_block("\n" + "\n".join(part.text for part in run))]
    return replacement(exam, [row for part in run for row in part.rows], content)


def _notes(exam: Exam, runs: list[list[Part]]) -> list[Edit]:
    return [_note(exam, run) for run in runs]


def _account(parts: list[Part]) -> str:
    items = []
    if steps := [part for part in parts if part.fate == "without output"]:
        items.append(tr("the tool output of {steps} in {turns}", steps=plural(len(steps), "step"), turns=_turns(steps)))
    if messages := [part for part in parts if part.fate == "shortened"]:
        items.append(
            tr(
                "the middle of {messages} in {turns}",
                messages=plural(len(messages), "long message"),
                turns=_turns(messages),
            )
        )
    if hidden := [part for part in parts if part.fate == "hidden"]:
        items.append(
            tr(
                "{messages} of {turns}",
                messages=plural(sum(len(part.rows) for part in hidden), "message"),
                turns=_turns(hidden),
            )
        )
    return listed(items)


def _cure(exam: Exam, failure: Failure) -> Fix | None:
    plan = Shrinking(exam)
    plan.fit(_budget(exam, failure, plan.tokens))
    if not (runs := list(plan.runs())):
        return None
    account, left = _account(plan.parts), sum(part.tokens for part in plan.parts)
    summary = tr(
        "Hid {account} from the model. About {left:,} of {tokens:,} tokens are left.",
        account=account,
        left=left,
        tokens=plan.tokens,
    )
    loses = tr("{account} from the model's view; the log and the chat keep everything", account=account)
    return Fix.hiding(
        summary, partial(_notes, exam, runs), loses, [row for run in runs for part in run for row in part.rows]
    )


def was_compacted_since(exam: Exam) -> bool:
    failure = exam.shared(rejection)
    return failure is not None and any(row > failure.row and is_checkpoint(exam, row) for row in exam.surface.replacing)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds a last turn that failed because the history is too long, and not for the size of its upload."""
    failure = rejection_for(exam, RULE)
    if failure and not was_compacted_since(exam) and not any(upload_deadlock.check(exam)):
        yield failure.fault(exam, tr("the history is too long to send"), _cure(exam, failure))


RULE: Rule = Rule(
    id="oversize-history",
    stage=stages.REQUEST,
    kind="opt-in",
    cause=(
        "The history is too long for the model, or for dsh to put into one request. `/compact` fails too, since it "
        "must send the same history. A model with a larger context also cures it."
    ),
    fix_help=(
        "Hides the largest and oldest tool output from the model, then the oldest turns, until the history fills at "
        "most 60% of the limit. The first prompt, the latest summary and the newest turns stay."
    ),
    loses="What it hides, from the model's view. The log and the chat keep everything.",
    errors=(
        "maximum context length",
        "CONTEXT_WINDOW_EXCEEDED",
        "Invalid string length",
        "Compaction could not produce a useful summary",
    ),
    pattern=_TOO_LONG,
    check=check,
    after=[rejected_tool_addition.RULE, upload_deadlock.RULE],
    explains_failures=True,
)
