"""Rewrites what people, models and tools wrote in a log, and leaves what dsh needs in order to continue it."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from sessiondoctor._codec import jsjson
from sessiondoctor._codec.values import MALFORMED, Json, dig
from sessiondoctor._conversation.contents import Contents
from sessiondoctor._conversation.tool_calls import output_of, parsed_arguments
from sessiondoctor._formats import constraints, streams
from sessiondoctor._formats.format import FORMATS
from sessiondoctor._formats.messages import answered_id
from sessiondoctor._formats.vocabulary import CHUNKS, EARLY_COMPACTION, RETIRED
from sessiondoctor._verbs.export.secrets.origins import LINE_NUMBER, Origin, origin_of_call

_OF_THE_STRUCTURE = {
    *("type", "kind", "role", "op", "surfaceOp", "target", "outcome", "reason", "mode", "status", "policy", "preset"),
    *("blockType", "mediaType", "origin", "operation", "phase", "form", "shape", "sandboxMode", "approvalPolicy"),
}
_NAMES = {
    *("id", "name", "cwd", "provider", "model", "api", "plugin", "owner", "code", "parentSession", "toolName"),
    *("agentPreset", "agentProvider", "agentModel", "reasoningEffort", "agentReasoningEffort", "policyKey"),
    *("systemPromptUpdate", "signature", "thinkingSignature", "thoughtSignature", "textSignature"),
}
_OWN_ROWS = CHUNKS.union(RETIRED, EARLY_COMPACTION, *(each.row_types for each in FORMATS))
LINE_LABELS = ("text", "line")  # under which a tool's details have single lines
LONGEST_LINE = 300  # that is known again by its text
_LINE_NUMBER = re.compile(f"^{LINE_NUMBER}")
_KEYWORD = re.compile(r"[A-Za-z/_-]{1,40}")
_PIECES = ("text", "texts", "args", "argumentsDelta")
_ABOUT_THE_TEXT = ("file_path", "path", "command", "pattern", "include", "description", "workdir", "lang", "name")


class Written(NamedTuple):
    text: str
    origin: Origin = Origin.UNKNOWN
    label: str = ""  # the name of its member, where a model or a tool chose that name
    is_a_name: bool = False  # of a model, a tool, a folder or anything else that dsh looks up
    is_repeated: bool = False  # a line of a tool's output, which the tool's details have again


def _parts(events: list[Json]) -> Iterable[streams.Part]:
    """The blocks that a stream builds from pieces."""
    with suppress(*MALFORMED):
        if str(events[0].get("type")) in CHUNKS:
            return streams.parts_of([streams.record_of_row(event) for event in events]).values()
        if isinstance(stream := dig(events[0], "data", "stream"), list):
            return streams.parts_of(streams.records_of_stream(stream)).values()
    return ()


def without_its_number(line: str) -> str:
    return _LINE_NUMBER.sub("", line).strip()


def _lines_of_output(event: Json) -> set[str]:
    with suppress(*MALFORMED):
        if event["type"] == "tool/result" and "meta" in event["data"]:
            return set(map(without_its_number, output_of(event).split("\n")))
    return set()


class LogRewriter:
    """For one log. Equal texts of one origin are rewritten alike, so the copies of a reply or a call still agree."""

    def __init__(self, rewrite: Callable[[Written], str]) -> None:
        self._rewrite = rewrite
        self._origins: dict[str, Origin] = {}  # by the id of the call
        self._output_lines: set[str] = set()  # of the present row
        self._joined: set[int] = set()  # the deltas of the present rows whose pieces were rewritten as one text

    def _of_a_tool(self, value: Any, origin: Origin, label: str = "") -> Any:
        """Rewrites a tool's arguments or details, whose members may have any name."""
        if isinstance(value, list):
            return [self._of_a_tool(item, origin, label) for item in value]
        if isinstance(value, dict):
            return {name: self._of_a_tool(member, origin, name) for name, member in value.items()}
        if not isinstance(value, str):
            return value
        if label in LINE_LABELS and len(value) < LONGEST_LINE and value.strip() in self._output_lines:
            return self._rewrite(Written(value, origin, label, is_repeated=True))
        is_about_the_text = label in _ABOUT_THE_TEXT or label in _OF_THE_STRUCTURE
        return self._rewrite(Written(value, Origin.UNKNOWN if is_about_the_text else origin, label))

    def _arguments(self, arguments: Any) -> Any:
        if not (parsed := parsed_arguments(arguments)):
            return self._of_a_tool(arguments, Origin.UNKNOWN)
        rewritten = self._of_a_tool(parsed, origin_of_call(parsed))
        if rewritten == parsed:
            return arguments
        return jsjson.dumps(rewritten).decode() if isinstance(arguments, str) else rewritten

    def _member(self, name: str, member: Any, holder: Json, origin: Origin) -> Any:
        if name in _PIECES and id(holder) in self._joined:
            return member  # it has been rewritten together with the other pieces
        if name == "arguments":
            return self._arguments(member)
        if name == "meta":
            return self._of_a_tool(member, origin)
        if not isinstance(member, str):
            return self._value(member, origin)
        if name == "attachmentId" or (name in _OF_THE_STRUCTURE and _KEYWORD.fullmatch(member)):
            return member
        is_looked_up = (name in _NAMES or name.endswith("Id")) and "attachmentId" not in holder
        if is_looked_up and (name in ("cwd", "provider", "model") or " " not in member):
            return self._rewrite(Written(member, is_a_name=True))
        return self._rewrite(Written(member, origin if name in ("text", "title") else Origin.UNKNOWN, name))

    def _value(self, value: Any, origin: Origin) -> Any:
        if isinstance(value, list):
            return [self._value(item, origin) for item in value]
        if not isinstance(value, dict):
            return self._rewrite(Written(value, origin)) if isinstance(value, str) else value
        origin = Origin.PROMPT if dig(value, "source", "kind") == "user" and "content" in value else origin
        rewritten = {name: self._member(name, member, value, origin) for name, member in value.items()}
        with suppress(*MALFORMED):
            if "change" in value.get("source", ()) and value["content"] == [
                constraints.goal_state_block(value["source"]["change"])
            ]:
                rewritten["content"] = [constraints.goal_state_block(rewritten["source"]["change"])]
        return rewritten

    def _note_call(self, call_id: object, arguments: Any) -> Origin:
        origin = origin_of_call(parsed_arguments(arguments))
        self._origins[str(call_id)] = origin
        return origin

    def _origin_of_row(self, event: Json) -> Origin:
        kind, data = str(event.get("type")), event.get("data")
        with suppress(*MALFORMED):
            if kind == "tool/result":
                return self._origins.get(str(answered_id(event)), Origin.UNKNOWN)
            if kind == "tool/call":
                self._note_call(event["data"]["callId"], event["data"]["arguments"])
            elif kind == "assistant/message":
                for block in event["data"].get("message", data)["content"]:
                    self._note_call(block.get("id"), block.get("arguments"))
            elif kind.endswith("-dispatch"):  # a call that the model's code made, and whose output that code may print
                origin = origin_of_call(parsed_arguments(dig(data, "arguments")))
                if origin is Origin.CREDENTIALS:
                    self._origins[str(dig(data, "rootCallId") or dig(data, "parentCallId"))] = origin
                return origin
        return Origin.PROMPT if kind == "session/title" else Origin.UNKNOWN

    def _rewrite_pieces(self, part: streams.Part) -> bool:
        """Rewrites the streamed pieces of each block. True if any has changed."""
        with suppress(*MALFORMED):
            joined = jsjson.join(part.pieces)
            whole = (
                self._arguments(joined) if part.kind == "tool-call" else self._rewrite(Written(joined, label="text"))
            )
            self._joined.update(id(delta) for _, delta in part.deltas)
            if whole != joined:
                part.set_pieces([whole])
                return True
        return False

    def _row(self, event: Json) -> Json:
        """In a plugin's row, a member that is named like one of dsh's may hold anything."""
        self._output_lines = _lines_of_output(event)
        if str(event.get("type")) in _OWN_ROWS or "data" not in event:
            return dict(self._value(event, self._origin_of_row(event)))
        return {
            name: member if name == "type" else self._of_a_tool(member, Origin.UNKNOWN)
            for name, member in event.items()
        }

    def _group(self, lines: list[bytes], events: list[Json]) -> list[bytes]:
        with suppress(RecursionError):
            if events:
                self._joined, self._output_lines = set(), set()
                has_new_pieces = sum(map(self._rewrite_pieces, _parts(events)))
                rewritten = list(map(self._row, events))
                return list(map(jsjson.dumps, rewritten)) if has_new_pieces or rewritten != events else lines
        texts = (Written(line.decode(errors="surrogateescape")) for line in lines)
        return [self._rewrite(text).encode(errors="surrogateescape") for text in texts]

    def lines(self, contents: Contents) -> Iterator[bytes]:
        """One for each line of the log."""
        return (line for lines, events in contents.groups() for line in self._group(lines, events))
