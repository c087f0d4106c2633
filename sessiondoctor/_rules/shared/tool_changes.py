"""How dsh 0.2 tells a provider of tools that came or went in mid-session, and how to make it stop."""

from sessiondoctor._codec.values import Json, dig, objects
from sessiondoctor._edit.edits import Edit
from sessiondoctor._formats.messages import blocks_of
from sessiondoctor._rules.shared.draft import mended
from sessiondoctor._rules.views.exam import Exam


def starts_a_series(header: Json) -> bool:
    return bool(dig(header, "data", "startsSeries")) or dig(header, "data", "reason") == "series"


def changes_that_are_sent(exam: Exam) -> list[int]:
    """A request that starts a series declares all its tools at once, and dsh then sends no change that agrees."""
    declared: set[str] | None = None
    changes: list[int] = []
    for row in exam.of_kind("request/header", "developer/message"):
        event = exam.log.event(row)
        if exam.kinds[row] == "request/header":
            if declared is None or starts_a_series(event):
                declared = {str(tool.get("name")) for tool in objects(dig(event, "data", "header", "tools"))}
                changes = []
        elif declared is not None and row in exam.visible:
            for block in blocks_of(event):
                if block.get("type") == ("tool-removal" if str(block.get("toolName")) in declared else "tool-addition"):
                    changes.append(row)
    return changes


def _start_series(event: Json) -> None:
    event["data"]["startsSeries"] = True


def declaring_all_at_once(exam: Exam) -> list[Edit]:
    return mended(exam, exam.of_kind("request/header")[-1], _start_series)
