"""Replaces secrets in a session, and leaves all else. Equal secrets get equal stand-ins, so copies of a text agree."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from msgspec import structs

from sessiondoctor._codec import jsjson
from sessiondoctor._codec.pages import gathered
from sessiondoctor._codec.values import MALFORMED, Json, dig
from sessiondoctor._conversation.contents import Contents
from sessiondoctor._conversation.secrets import secrets_in, user_names_in
from sessiondoctor._formats import streams
from sessiondoctor._formats.vocabulary import CHUNKS
from sessiondoctor._run.family import Family, Member

# dsh's own words, which a short text of the user's must not break.
_OF_THE_STRUCTURE = """
    type kind role op surfaceOp target outcome reason mode status policy preset blockType mediaType attachmentId origin
"""
_SHORTEST_ELSEWHERE = 8  # a secret this long is also replaced where nothing says that it is one
_SOMEBODY = "user"


def _parts(events: list[Json]) -> Iterable[streams.Part]:
    """The blocks that a stream builds from pieces."""
    with suppress(*MALFORMED):
        if str(events[0].get("type")) in CHUNKS:
            return streams.parts_of([streams.record_of_row(event) for event in events]).values()
        if isinstance(stream := dig(events[0], "data", "stream"), list):
            return streams.parts_of(streams.records_of_stream(stream)).values()
    return ()


def _joined(part: streams.Part) -> str:
    with suppress(*MALFORMED):
        return jsjson.join(part.pieces)
    return ""


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
        with suppress(ValueError, RecursionError):  # a call's arguments are JSON inside a text
            yield from strings_in(jsjson.loads(value)) if value.startswith('{"') and "\\" in value else ()
    elif isinstance(value, list):
        yield from (text for item in value for text in strings_in(item))
    elif isinstance(value, dict):
        for name, member in value.items():
            if name not in ("texts", "args") or "dt" not in value:
                yield from strings_in(member)


def texts_of(contents: Contents) -> Iterator[str]:
    """Every text of a log, with the pieces of each stream joined."""
    for lines, events in contents.groups():
        yield from strings_in(events) if events else [lines[0].decode(errors="replace")]
        yield from map(_joined, _parts(events)) if events else ()


def secrets_among(texts: Iterable[str]) -> set[str]:
    return {text[start:end] for text in texts for start, end in secrets_in(text)}


def _in_json(text: str) -> str:
    return jsjson.dumps(text).decode()[1:-1]


class _Masker:
    def __init__(self, secrets: set[str] | None, texts: Sequence[str]) -> None:
        """With None for the secrets, only the texts are replaced."""
        self._finds_secrets = secrets is not None
        known = [*texts, *(secret for secret in sorted(secrets or ()) if len(secret) >= _SHORTEST_ELSEWHERE)]
        self._plain = {spelling: text for text in reversed(known) for spelling in (_in_json(text), text)}
        self._known = re.compile("|".join(map(re.escape, sorted(self._plain, key=len, reverse=True))) or "(?!)")
        self._stand_ins: dict[str, str] = {}
        self._structure = _OF_THE_STRUCTURE.split()

    def _stand_in(self, secret: str) -> str:
        return self._stand_ins.setdefault(self._plain.get(secret, secret), f"[masked-{len(self._stand_ins) + 1}]")

    def text(self, text: str) -> str:
        places = [(*match.span(), True) for match in self._known.finditer(text)]
        if self._finds_secrets:
            places += ((*span, True) for span in secrets_in(text))
            places += ((*span, False) for span in user_names_in(text))
        pieces, done = list[str](), 0
        for start, end, is_secret in sorted(places, key=lambda place: (place[0], -place[1])):
            if start >= done:
                pieces += text[done:start], self._stand_in(text[start:end]) if is_secret else _SOMEBODY
            done = max(done, end)
        return "".join([*pieces, text[done:]])

    def _optional(self, text: str | None) -> str | None:
        return text and self.text(text)

    def _value(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._value, value))
        if not isinstance(value, dict):
            return self.text(value) if isinstance(value, str) else value
        is_a_piece = "index" in value and ("dt" in value or str(value.get("type")).endswith("-delta"))
        return {
            name: member if self._stays(name, member, is_a_piece=is_a_piece) else self._value(member)
            for name, member in value.items()
        }

    def _stays(self, name: str, member: Any, *, is_a_piece: bool) -> bool:
        if is_a_piece and name in ("text", "texts", "args", "argumentsDelta"):
            return True  # it has been masked together with the other pieces
        return name in self._structure and isinstance(member, str) and " " not in member and not any(secrets_in(member))

    def _events(self, events: list[Json]) -> list[Json]:
        parts = list(_parts(events))
        for part in parts:
            if (masked := self.text(joined := _joined(part))) != joined:
                part.set_pieces([masked])
        return list(map(self._value, events))

    def _lines(self, contents: Contents) -> Iterator[bytes]:
        for lines, events in contents.groups():
            if events:
                yield from map(jsjson.dumps, self._events(events))
            else:
                yield self.text(lines[0].decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def member(self, member: Member) -> Member:
        old = member.contents.result
        findings = tuple(
            replace(each, detail=self.text(each.detail), quote=self._optional(each.quote)) for each in old.findings
        )
        names = {name: self._optional(getattr(old, name)) for name in ("id", "title", "workspace")}
        result = replace(old, id=names["id"], title=names["title"], workspace=names["workspace"], findings=findings)
        contents = Contents(result, gathered(self._lines(member.contents)), member.contents.line_numbers)
        return Member(contents, list(map(self.member, member.subagents)))


def masked(family: Family, texts: Sequence[str], *, with_secrets: bool) -> tuple[Family, int]:
    """Also how many secrets it found. An attached file cannot be masked, so it is left out."""
    all_texts = (text for member in family.members() for text in texts_of(member.contents))
    secrets = secrets_among(all_texts) if with_secrets else None
    top = _Masker(secrets, texts).member(family.top)
    return structs.replace(family, top=top, read_file=None), len(secrets or ())
