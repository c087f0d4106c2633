"""Replaces all that people, models and tools wrote, and keeps what the rules look at.

Only dsh's own vocabulary and numbers survive. Equal texts get equal stand-ins, so the copies of a call still agree,
and each stand-in is a counter, so nothing can be guessed back from it.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from msgspec.structs import replace

from sessiondoctor._codec import jsjson
from sessiondoctor._codec.values import MALFORMED, Json, dig
from sessiondoctor._conversation.contents import Contents
from sessiondoctor._formats import builders, constraints, schemas, streams
from sessiondoctor._formats.format import FORMATS, NEWEST, Format, format_named
from sessiondoctor._formats.messages import SYSTEM_PROMPT_PLUGIN, messages_in
from sessiondoctor._formats.own_numbers import NO_NUMBERS, Shape, shape_of_row
from sessiondoctor._formats.seq_fields import EACH
from sessiondoctor._formats.vocabulary import CHUNKS, EARLY_COMPACTION, RETIRED
from sessiondoctor._language import tr
from sessiondoctor._results import Finding, SessionResult
from sessiondoctor._rules.blame.error_words import gist
from sessiondoctor._rules.blame.setup_errors import SETUP_ERRORS
from sessiondoctor._rules.blame.words import known_words
from sessiondoctor._rules.registry import rules
from sessiondoctor._verbs.export.family import Family, Member

_TAGS = """
    type kind role op surfaceOp target outcome reason mode status form operation policy blockType mediaType phase
    context delivery dialect action rating stopReason plugin agentPreset origin source provider
"""
_OWN_WORDS = f"""
    compact compact-checkpoint tools-code-mode dsh-session-title-llm runtime-context system-prompt
    {SYSTEM_PROMPT_PLUGIN} code ptc stop tool-calls max-tokens forked fallback thoughtSignature offloaded
    response blocks sandboxMode approvalPolicy trigger failure deepseek-official deepseek-account
"""
_ERROR_CODES = f"""
    TOOL_NOT_STARTED TOOL_OUTCOME_UNKNOWN ToolNotStartedError ToolOutcomeUnknownError UNKNOWN INVALID_REQUEST
    CONTEXT_WINDOW_EXCEEDED UNSUPPORTED_CONTENT web_search {" ".join(error.codes for error in SETUP_ERRORS)}
"""
_FIXED_TEXTS = (builders.NOT_STARTED_TEXT, builders.OUTCOME_UNKNOWN_TEXT)
_OPAQUE = ("meta", "parameters", "response")
_REPAIR_ID = re.compile(f"({builders.INTERRUPTED_ID}|{builders.FORKED_ID})(.*)(-[0-9]+)", re.DOTALL)
_CURE_MARK = re.compile(r"\[sessiondoctor, after turn \d+:")
_INSTANT = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]{12}Z")
_HALF = "\ud83d"
_CALL_IDS = ("id", "callId", "toolCallId")
# A long text keeps its size, rounded down to these, so that an error about the size still fits the history.
_FILLER = " redacted" * 500


@cache
def _vocabulary() -> frozenset[str]:
    words = {*_OWN_WORDS.split(), *EARLY_COMPACTION, *RETIRED}
    waiting: list[Any] = [schemas.definitions("session", log_format) for log_format in FORMATS]
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict):
            words.update(node.get("properties", ()))
            words.update(word for word in [*node.get("enum", ()), node.get("const")] if isinstance(word, str))
            waiting += node.values()
        elif isinstance(node, list):
            waiting += node
    return frozenset(words)


def _is_foreign(holder: Json) -> bool:
    """Whether it is a plugin's block or source, whose members may be named like dsh's and mean anything."""
    tag = holder.get("type", holder.get("kind"))
    return isinstance(tag, str) and (tag == "plugin" or tag not in _vocabulary())


class _Redactor:
    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._tags = _TAGS.split()

    def _number(self, text: str) -> int:
        return self._numbers.setdefault(text, len(self._numbers) + 1)

    def token(self, text: str) -> str:
        if not text.strip() or text in _FIXED_TEXTS:
            return text if text in _FIXED_TEXTS else text[:1]
        mark = _CURE_MARK.match(text)
        half = _HALF if jsjson.SURROGATE.search(text) else ""
        return f"{mark[0] if mark else ''}redacted-{self._number(text)}{_FILLER * (len(text) // len(_FILLER))}{half}"

    def _id(self, text: str) -> str:
        """The Responses API joins two ids with a bar, and either may be empty."""
        return "|".join(map(self.token, text.split("|", 1)))

    def arguments(self, text: str) -> str:
        try:
            parsed = jsjson.loads(text)
        except ValueError:
            return text and '{"' + self.token(text)
        token = self.token(text)
        if isinstance(parsed, dict) and list(parsed) == [builders.RAW_ARGUMENTS]:
            return jsjson.dumps({builders.RAW_ARGUMENTS: token}).decode()
        escaped_half = _HALF not in token and jsjson.SURROGATE.search(
            repr(parsed).encode().decode("unicode_escape", "ignore")
        )
        return '{"redacted":"' + token + ("\\ud83d" if escaped_half else "") + '"}'

    def _error(self, text: str) -> str:
        """Redacts an error, but keeps what the rules need: its kind, and whether the next turn has the same."""
        letters = "".join(chr(ord("g") + int(digit)) for digit in str(self._number(gist(text))))
        return text and " ".join([*filter(None, known_words(text)), f"redacted-{letters}"])

    def _string(self, key: str, text: str, holder: Json) -> str:
        if (key in self._tags and text in _vocabulary()) or (key in ("code", "name") and text in _ERROR_CODES.split()):
            return text
        if key in ("texts", "args", "argumentsDelta", "text") and ("index" in holder or "dt" in holder):
            return ""  # a stand-in for each delta would be a substitution cipher on words
        if key == "arguments":
            return self.arguments(text)
        if key == "message" and ("code" in holder or "step" in holder):
            return self._error(text)
        if key == "id" and (repair := _REPAIR_ID.fullmatch(text)):
            return repair[1] + self._id(repair[2]) + repair[3]
        for prefix in (builders.FINAL_REJECTION_ID, builders.REJECTION_ID, builders.MINTED_ID):
            if key == "id" and text.startswith(prefix):
                return prefix + self.token(text)
        if key in _CALL_IDS:
            return self._id(text)
        if key == "cwd" and re.match(r"[/\\]|[A-Za-z]:[/\\]", text):
            return "/" + self.token(text)
        if key == "attachmentId" and text:
            return f"sha256:{self._number(text):064x}"
        return "2000-01-01T00:00:00.000Z" if _INSTANT.fullmatch(text) else self.token(text)

    def opaque(self, value: Any) -> Any:
        """Redacts a tool's or a plugin's own data, with its keys and numbers, since those may be private too."""
        if isinstance(value, dict):
            return {"redacted": self.token(jsjson.dumps(value).decode())} if value else {}
        if isinstance(value, list):
            return [self.opaque(item) for item in value]
        return self.token(value) if isinstance(value, str) else 0 if type(value) in (int, float) else value

    def value(self, key: str, value: Any, holder: Json, shape: Shape) -> Any:
        if isinstance(value, str):
            return self._string(key, value, holder)
        if key in _OPAQUE or key == "arguments":
            return self.opaque(value)
        if isinstance(value, list):
            return [self.value(key, item, holder, shape.at(EACH)) for item in value]
        if isinstance(value, dict):
            return self._members(value, NO_NUMBERS if key != "data" and _is_foreign(value) else shape)
        return value if shape.takes_number else self.opaque(value)

    def _members(self, holder: Json, shape: Shape) -> Json:
        known, members = _vocabulary(), {}
        for name, item in holder.items():
            if name in known:
                members[name] = self.value(name, item, holder, shape.at(name))
            else:
                stand_in = self.token(name)
                members[stand_in] = self.opaque(item)
        return members

    def _restream(self, old: list[streams.Record], new: list[streams.Record]) -> None:
        """Redacts the deltas of a stream, so that a block without a `block-end` is still their sum."""
        for before, after in zip(streams.parts_of(old).values(), streams.parts_of(new).values(), strict=True):
            if before.final is None:
                text = jsjson.join(before.pieces)
                after.set_pieces([self.arguments(text) if before.kind == "tool-call" else self.token(text)])

    def events(self, events: list[Json], log_format: Format) -> list[Json]:
        """One event, or the chunk rows of one attempt."""
        if (
            events[0].get("type") != "session"
            and str(events[0].get("type")) not in log_format.row_types | _vocabulary()
        ):
            event = events[0]
            return [
                self._members({**event, "data": None}, shape_of_row("unknown"))
                | ({"data": self.opaque(event["data"])} if "data" in event else {})
            ]
        redacted: list[Json] = [self._members(event, shape_of_row(str(event.get("type")))) for event in events]
        with suppress(ValueError, *MALFORMED):
            if events[0]["type"] in CHUNKS:
                self._restream(*([streams.record_of_row(event) for event in rows] for rows in (events, redacted)))
            elif "stream" in events[0]["data"]:
                self._restream(*(streams.records_of_stream(rows[0]["data"]["stream"]) for rows in (events, redacted)))
            for before, after in zip(messages_in(events[0]), messages_in(redacted[0]), strict=True):
                change = dig(before, "source", "change")
                if change and before["content"] == [constraints.goal_state_block(change)]:
                    after["content"] = [constraints.goal_state_block(after["source"]["change"])]
        return redacted

    def lines(self, contents: Contents) -> Iterator[bytes]:
        """One for each line of the log."""
        log_format = format_named(contents.result.format or 0) or NEWEST
        for _, events in contents.groups():
            if events:
                yield from map(jsjson.dumps, self.events(events, log_format))
            else:
                yield b"(redacted: not a JSON object)"

    def member(self, member: Member) -> Member:
        old = member.contents
        result = SessionResult(file="", format=old.result.format, findings=tuple(map(_bare, old.result.findings)))
        contents = Contents(result, list(self.lines(old)), old.line_numbers)
        return Member(contents, [self.member(subagent) for subagent in member.subagents])


def _bare(finding: Finding) -> Finding:
    """Removes the text of a finding, which may name a path or a tool. One about missing rows only counts them."""
    detail = finding.detail if finding.means_missing_rows else tr(rules()[finding.rule].cause)
    bare = Finding(rule=finding.rule, detail=detail, severity=finding.severity, row=finding.row, turn=finding.turn)
    return replace(bare, means_missing_rows=finding.means_missing_rows)


def redact_family(family: Family) -> Family:
    return Family(_Redactor().member(family.top), family.unreadable, read_image=None, read_file=None)
