"""What the user said through a tool: answers to the model's questions, and verdicts on its plans. They are prompts."""

from collections.abc import Iterator
from typing import Any

from sessiondoctor._codec.values import Json, dig, objects, string
from sessiondoctor._conversation.messages import Message, ToolCall, messages_of
from sessiondoctor._conversation.tool_calls import parsed_arguments
from sessiondoctor._formats.messages import answered_id, texts_in
from sessiondoctor._language import tr

ASK = "ask_user_question"
PRESENT_PLAN = "exit_plan_mode"
LATE_ANSWER = "user-question-reply"  # the source of an answer that came after its call had stopped waiting
NESTED_CALLS = ("tool/ptc-dispatch", "tool/code-dispatch")
_APPROVED = "Plan approved"
_FEEDBACK = "their feedback: "
_LONGEST_QUESTION = 300


def _answers(questions: Any, batch: Json) -> Iterator[str]:
    asked = {str(question.get("id")): string(question.get("question")) for question in objects(questions)}
    for answer in objects(batch.get("answers")):
        selected = answer["selected"] if isinstance(answer.get("selected"), list) else []
        if said := "; ".join(text for text in (*selected, answer.get("custom")) if text and isinstance(text, str)):
            question = asked.get(str(answer.get("id"))) or str(answer.get("id"))
            yield tr("Question: {question}\nAnswer: {answer}", question=question[:_LONGEST_QUESTION], answer=said)


def _in_result(name: str, arguments: Any, output: str, *, failed: bool) -> Iterator[str]:
    if name == ASK and not failed:
        batch = parsed_arguments(output)
        yield from _answers(dig(arguments, "questions"), batch)
    elif name == PRESENT_PLAN and failed and _FEEDBACK in output:
        yield tr("On the plan: {feedback}", feedback=output.partition(_FEEDBACK)[2])
    elif name == PRESENT_PLAN and output.startswith(_APPROVED) and (plan := string(dig(arguments, "plan"))):
        yield tr("Approved plan:\n{plan}", plan=plan)


def late_answers(message: Message) -> list[str]:
    batch = parsed_arguments(message.words) if message.source_kind == LATE_ANSWER else {}
    return list(_answers(batch.get("questions"), batch))


class AnswerReader:
    """Is given a log's events in order. A result tells only together with its call what the user said."""

    def __init__(self) -> None:
        self._open: dict[str, ToolCall] = {}

    @property
    def awaits_a_result(self) -> bool:
        return bool(self._open)

    def answers_in(self, event: Json) -> list[str]:
        kind, data = event.get("type"), event.get("data")
        if kind in NESTED_CALLS:
            output, failed = "".join(texts_in(dig(data, "content"))), bool(dig(data, "isError"))
            return list(_in_result(str(dig(data, "name")), dig(data, "arguments"), output, failed=failed))
        if kind == "tool/result" and not self._open:
            return []
        for message in messages_of(event) if kind in ("assistant/message", "tool/result", "user/message") else ():
            if kind == "user/message":
                return late_answers(message)
            if kind == "assistant/message":
                self._open = {call.id: call for call in message.calls if call.name in (ASK, PRESENT_PLAN)}
            elif call := self._open.pop(str(answered_id(event)), None):
                return list(
                    _in_result(call.name, parsed_arguments(call.arguments), message.words, failed=message.is_error)
                )
        return []
