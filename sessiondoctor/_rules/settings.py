"""Checks the settings that the next turn starts from. dsh loads any value here, and fails only when it uses one."""

from collections.abc import Iterator
from typing import Any

from sessiondoctor._edit import Edit, Replace
from sessiondoctor._formats.vocabulary import NEWEST
from sessiondoctor._log import dig
from sessiondoctor._rules.draft import set_aside, what_setting_aside_loses
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.issue import NO_SEND, Impact, Issue

_MODES = ("read-only", "workspace-write", "danger-full-access")


def sandbox_mode(exam: Exam) -> Iterator[Issue]:
    last = next((row for row in reversed(exam.suspects) if exam.kinds[row] == "sandbox/mode"), None)
    if last is None or "sandbox/mode" in exam.kinds[last + 1 :]:
        return
    if dig(exam.log.event(last), "data", "mode") not in (None, *_MODES):
        detail, edits = "the sandbox is in a mode that dsh does not know", [set_aside(exam, last)]
        yield Issue("invalid-row", last, detail, NO_SEND, edits, "Set the row aside.", what_setting_aside_loses(exam))


def _is_named(tool: Any) -> bool:
    return dig(tool, "name") is not None


def _named_tools_only(exam: Exam, row: int) -> Iterator[Edit]:
    event = exam.log.event(row)
    tools = event["data"]["header"].pop("tools")
    if named := list(filter(_is_named, tools if isinstance(tools, list) else ())):
        event["data"]["header"]["tools"] = named
    yield Replace(row, event)


def tool_lists(exam: Exam) -> Iterator[Issue]:
    """0.2 reads every request's tools, and tells the model by name which of the last request's are gone."""
    for row in (row for row in exam.suspects if exam.kinds[row] == "request/header" and exam.version >= 3):
        tools = dig(exam.log.event(row), "data", "header", "tools")
        is_last = "request/header" not in exam.kinds[row + 1 :]
        if tools is not None and (
            not isinstance(tools, list) or None in tools or (is_last and not all(map(_is_named, tools)))
        ):
            impact = NO_SEND if exam.version == NEWEST else Impact(upgrade_to=NEWEST)
            detail, cure = "a request lists something that is no tool", "Kept only the tools."
            yield Issue("invalid-row", row, detail, impact, _named_tools_only(exam, row), cure, "that entry")
