"""Turns a plan for shrinking into notes for the model and an account for the user, and sees that the result fits."""

from functools import partial

from sessiondoctor._codec.values import Json
from sessiondoctor._edit.edits import Edit
from sessiondoctor._errors import CannotFix
from sessiondoctor._formats import builders, size
from sessiondoctor._language import ENGLISH, speaking, tr, tr_later
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request._shrinking import Fate, Part, Shrinking, failed_calls
from sessiondoctor._rules.shared.hiding import Hiding, Note, told
from sessiondoctor._rules.shared.request_size import FULL, RequestSize, tokens_by_row
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import listed, plural, turns_from

_WHY = "because the conversation had outgrown the context window"
_TOO_LARGE = tr_later(
    "what must stay is about {left:,} tokens, and beside dsh's own prompt and tools there is room for {room:,}"
)


def _turns(parts: list[Part]) -> str:
    return turns_from(min(part.turn for part in parts), max(part.turn for part in parts))


def _calls_in(exam: Exam, run: list[Part]) -> str:
    """So that the model takes no hidden call for a success."""
    failed: dict[str, int] = {}
    for reply in (part.rows[0] for part in run):
        for nth in failed_calls(exam, reply):
            name = str(exam.calls_by_reply[reply][nth].name)[:40]
            failed[name] = failed.get(name, 0) + 1
    names = listed(f"{number} to {name}" for name, number in list(failed.items())[:10])
    return f" Of the calls in them, {names} failed." if failed else ""


@speaking(ENGLISH)  # as is all that goes into a log
def _content(exam: Exam, run: list[Part]) -> list[Json]:
    match run[0].fate:
        case "hidden":
            taken_out = f"messages of {_turns(run)} were taken out here, {_WHY}."
            return [told(f"{taken_out}{_calls_in(exam, run)} Ask the user if you need them.")]
        case "repeated":
            return [told("a prompt stood here that the user sends again below.")]
        case "shortened":
            whose = "your reply" if exam.kinds[run[0].rows[0]] == "assistant/message" else "this message"
            return [told(f"only the start and the end of {whose} are shown, {_WHY}."), builders.text_block(run[0].text)]
    note = told(f"the output of these calls was taken out, {_WHY}. If you need some, ask for less at a time.")
    return [note, builders.text_block("\n" + "\n".join(part.text for part in run))]


def _account(parts: list[Part]) -> str:
    def with_fate(fate: Fate) -> list[Part]:
        return [part for part in parts if part.fate == fate]

    items = []
    if steps := with_fate("without output"):
        items.append(tr("the tool output of {steps} in {turns}", steps=plural(len(steps), "step"), turns=_turns(steps)))
    if long := with_fate("shortened"):
        messages = plural(len(long), "long message")
        items.append(tr("the middle of {messages} in {turns}", messages=messages, turns=_turns(long)))
    if hidden := with_fate("hidden"):
        messages = plural(sum(len(part.rows) for part in hidden), "message")
        items.append(tr("{messages} of {turns}", messages=messages, turns=_turns(hidden)))
    if repeats := with_fate("repeated"):
        items.append(plural(len(repeats), "repeated prompt"))
    return listed(items)


def _if_it_fits(hiding: Hiding, left: int, request: RequestSize) -> list[Edit]:
    room = request.budget().most
    if left > request.history * FULL:
        raise CannotFix(tr("the history has too little that it could hide"))
    if left > room:
        raise CannotFix(tr(_TOO_LARGE, left=left, room=room))
    return hiding.edits()


def shrinking(exam: Exam, request: RequestSize) -> Fix | None:
    plan = Shrinking(exam)
    plan.fit(request.budget().aim)
    notes = [Note([row for part in run for row in part.rows], partial(_content, exam, run)) for run in plan.runs()]
    if not notes:
        return None
    hiding, tokens = Hiding(exam, notes), exam.shared(tokens_by_row)
    left = request.history - sum(tokens[row] for row in hiding.rows)
    left += sum(map(size.tokens_in_content, hiding.contents()))
    account = _account(plan.parts)
    summary = tr(
        "Hid {account} from the model. About {left:,} of {tokens:,} tokens are left.",
        account=account,
        left=left,
        tokens=request.history,
    )
    loses = tr("{account} from the model's view; the log and the chat keep everything", account=account)
    return hiding.fix(summary, loses, partial(_if_it_fits, hiding, left, request))
