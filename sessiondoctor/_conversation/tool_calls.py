"""What a call to one of dsh's tools was about, and how it ended."""

import re
from enum import Enum
from typing import Any

from sessiondoctor._codec.jsjson import loads_object, well_formed
from sessiondoctor._codec.values import Json, dig, string
from sessiondoctor._formats import builders
from sessiondoctor._formats.messages import body_of, texts_in


class Status(Enum):
    """In the words that the model reads."""

    WORKED = "worked"
    FAILED = "failed"
    MAY_HAVE_RUN = "may have run, outcome unknown"
    REFUSED = "was refused by the user, and did not run"
    NOT_STARTED = "was not started"
    IN_BACKGROUND = "started in the background"


_STATUS_OF_CODE = {
    builders.OUTCOME_UNKNOWN["code"]: Status.MAY_HAVE_RUN,
    "ABORTED": Status.MAY_HAVE_RUN,
    "TOOL_TIMEOUT": Status.MAY_HAVE_RUN,
    builders.NOT_STARTED["code"]: Status.NOT_STARTED,
    "ABORTED_BEFORE_DISPATCH": Status.NOT_STARTED,
}
# A command that fails is no error to dsh. The last lines of its output tell.
_MARKER_LINES = 4
_TIMED_OUT = re.compile(r"\[(?:Command )?timed out\b.*\]")
_FAILED = re.compile(r"\[(?:(?:exit code:|Command finished with exit code) -?[1-9]\d*|(?:shell )?killed by signal.*)\]")
_REFUSED = re.compile(r"(?i)[^\n]{0,80}\bthe user rejected (?:tool|escalating)")
_IN_BACKGROUND = re.compile(r"started (?:subagent|background)\b")
_STILL_RUNNING = re.compile(r"\[still running after .*\]")

_SUBJECTS = ("file_path", "path", "command", "url", "pattern", "query")
_LONGEST_SUBJECT = 240
_FILE_TOOLS = ("write", "edit", "str_replace_editor")
_ONLY_LOOK = ("read", "read_image", "grep", "glob", "web_search", "web_fetch", "get_goal", "job_list", "job_output")


def parsed_arguments(arguments: Any) -> Json:
    """A model's call has them as text, and one that its code made has them as an object."""
    if isinstance(arguments, str):
        return loads_object(well_formed(arguments).encode()) or {}
    return arguments if isinstance(arguments, dict) else {}


def on_one_line(text: str, longest: int = _LONGEST_SUBJECT) -> str:
    line = " ".join(text.split())
    return well_formed(line if len(line) <= longest else f"{line[: longest * 2 // 3]} ... {line[-longest // 3 :]}")


def subject_of(arguments: Json) -> str:
    """The path or the command, or else whatever tells this call from others."""
    named = [text for key in _SUBJECTS if (text := string(arguments.get(key)))]
    plain = (f"{key}={value}" for key, value in arguments.items() if not isinstance(value, list | dict))
    return on_one_line(" ".join(named) or string(arguments.get("description")) or " ".join(plain))


def only_looks(tool: str, arguments: Json) -> bool:
    return tool in _ONLY_LOOK or (tool in _FILE_TOOLS and arguments.get("command") == "view")


def file_changed_by(tool: str, arguments: Json) -> str | None:
    """What a shell command changes is not in the log."""
    if tool not in _FILE_TOOLS or only_looks(tool, arguments):
        return None
    return string(arguments.get("file_path")) or string(arguments.get("path"))


def _body(result: Json) -> Any:
    return body_of(result) if result["type"] == "tool/result" else result["data"]


def output_of(result: Json) -> str:
    """`result` is a tool's, or the record of a call that code made."""
    return "\n".join(texts_in(dig(_body(result), "content")))


def status_of(result: Json) -> Status:
    if dig(_body(result), "isError") is True:
        if _REFUSED.match(output_of(result)):
            return Status.REFUSED
        return _STATUS_OF_CODE.get(str(dig(result, "data", "error", "code")), Status.FAILED)
    output = output_of(result)
    markers = output[-1000:].rstrip().split("\n")[-_MARKER_LINES:]
    if any(map(_TIMED_OUT.fullmatch, markers)):
        return Status.MAY_HAVE_RUN
    if _FAILED.fullmatch(markers[-1]):
        return Status.FAILED
    is_running = _IN_BACKGROUND.match(output) or any(map(_STILL_RUNNING.fullmatch, markers))
    return Status.IN_BACKGROUND if is_running else Status.WORKED
