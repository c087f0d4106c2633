"""Puts a short reply, in a step of its own, between tool results and the message that follows them."""

from collections.abc import Iterator

from sessiondoctor._codec.values import count, dig
from sessiondoctor._edit.edits import Edit, Insert, Move, Replace
from sessiondoctor._formats import builders
from sessiondoctor._rules.views.exam import Exam


def end_of_step(exam: Exam, row: int) -> int | None:
    return next((at for at in range(row, len(exam.kinds)) if exam.kinds[at] == "step/end"), None)


def _one_step_later(exam: Exam, turn: int, step_end: int) -> Iterator[Edit]:
    """The step's own end becomes that of the new step. A later turn may hold a rewritten result of this one."""
    step = exam.log.event(step_end)["data"]["step"]
    names_the_turn = b'"turn"'
    for row in range(step_end, len(exam.kinds)):
        event = exam.log.event(row) if names_the_turn in exam.log.lines[row] else {}
        own_step = count(dig(event, "data", "step")) or 0
        if dig(event, "data", "turn") == turn and (row == step_end or own_step > step):
            event["data"]["step"] = own_step + 1
            yield Replace(row, event)


def reply_after(exam: Exam, reply_row: int, step_end: int) -> Iterator[Edit]:
    """After the step in which this reply made its calls. The messages that came during the calls follow the new one."""
    ended = exam.log.event(step_end)
    turn, step = ended["data"]["turn"], ended["data"]["step"]
    new_step = {"turn": turn, "step": step + 1}
    message_id = builders.minted_id(new_step, ended.get("time"))
    content = [builders.text_block("[The log holds no reply to these tool results.]")]
    yield Insert(step_end, builders.boundary("step/end", turn, step))
    yield Insert(step_end, builders.boundary("step/start", turn, step + 1))
    yield Insert(step_end, builders.reply(exam.format, new_step, message_id, exam.ledger.route, content))
    yield from (Move(row, step_end) for row in range(reply_row, step_end) if exam.kinds[row] == "user/message")
    yield from _one_step_later(exam, turn, step_end)
