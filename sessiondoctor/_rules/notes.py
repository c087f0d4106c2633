"""Notes on histories that dsh continues, but that some gateways or installations do not."""

from collections.abc import Iterator

from sessiondoctor._edit import Edit, Insert, Replace, SetHeader
from sessiondoctor._formats import builders
from sessiondoctor._log import dig
from sessiondoctor._replay.turns import Turn
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.issue import Issue, plural


def _closing_replies(exam: Exam, turns: list[Turn]) -> Iterator[Edit]:
    for turn in turns:
        end, place = turn.end_row or 0, {"turn": turn.number, "step": turn.steps + 1}
        message_id = builders.minted_id(place, exam.log.event(end)["time"])
        content = [builders.text_block("[The turn ended here, before a reply to these tool results.]")]
        yield Insert(end, {"type": "step/start", "data": place})
        yield Insert(end, builders.reply(exam.version, place, message_id, exam.ledger.route, content))
        yield Insert(end, {"type": "step/end", "data": place})


def turns_ending_on_results(exam: Exam) -> Iterator[Issue]:
    last_message: dict[int, int] = {}
    for row in exam.surface.nodes if any(turn.ending != "completed" for turn in exam.turns.all) else ():
        while exam.kinds[row] == "tool/result" and row in exam.surface.spans:
            row = exam.surface.spans[row][0]
        if (turn := exam.turns.at(row)) and row < (turn.end_row or 0):
            last_message[turn.start_row] = row
    turns = [
        turn
        for turn in exam.turns.all
        if turn.start_row in last_message and exam.kinds[last_message[turn.start_row]] == "tool/result"
    ]
    if turns:
        others = f", as did {plural(len(turns) - 1, 'later one')}" if turns[1:] else ""
        yield Issue(
            "turn-ends-on-tool-result",
            turns[0].end_row,
            f"the turn ended on a tool result{others}",
            None,
            _closing_replies(exam, turns) if exam.ledger.route else None,
            f"Closed {plural(len(turns), 'turn')} with a short reply.",
            advice="That is healthy. Cure it only if your gateway rejects later requests.",
        )


def _renamed_preset(exam: Exam, rows: list[int]) -> Iterator[Edit]:
    if exam.log.header.get("agentPreset") == "code":
        yield SetHeader(exam.log.header | {"agentPreset": "ptc"})
    for row in rows:
        yield Replace(row, exam.log.event(row) | {"data": {"agentPreset": "ptc"}})


def retired_preset(exam: Exam) -> Iterator[Issue]:
    """The upgrade to v3 renames `code`. Whether any other preset exists depends on the installation."""
    selected = exam.of_kind("agent-preset/selected") if exam.version >= 3 else []
    rows = [row for row in selected if dig(exam.log.event(row), "data", "agentPreset") == "code"]
    in_use = selected[-1] in rows if selected else exam.log.header.get("agentPreset") == "code"
    if in_use and exam.version >= 3:
        detail = "the session uses the preset `code`, which dsh now calls `ptc`"
        yield Issue("missing-preset", None, detail, None, _renamed_preset(exam, rows), "Switched it to `ptc`.", line=1)
