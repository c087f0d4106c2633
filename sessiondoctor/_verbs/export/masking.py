"""Replaces secrets in a session, and leaves all else. Equal secrets get equal stand-ins, so copies of a text agree."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from msgspec.structs import replace

from sessiondoctor._codec import jsjson
from sessiondoctor._codec.pages import gathered
from sessiondoctor._conversation.contents import Contents
from sessiondoctor._results import SessionResult
from sessiondoctor._store.attachments import attachments_in
from sessiondoctor._verbs.export.family import Family, Member
from sessiondoctor._verbs.export.secrets import values
from sessiondoctor._verbs.export.secrets.finding import KnownTexts, Secret, secrets_in, user_names_in
from sessiondoctor._verbs.export.secrets.labels import is_secret_text
from sessiondoctor._verbs.export.secrets.origins import Origin, origin_of_file
from sessiondoctor._verbs.export.written_texts import (
    LINE_LABELS,
    LONGEST_LINE,
    LogRewriter,
    Written,
    without_its_number,
)

_SOMEBODY = "user"


def _rewritten_result(result: SessionResult, rewrite: Callable[[Written], str]) -> SessionResult:
    def optional(text: str | None, origin: Origin = Origin.UNKNOWN, *, is_a_name: bool = False) -> str | None:
        return text and rewrite(Written(text, origin, is_a_name=is_a_name))

    findings = (
        replace(each, detail=rewrite(Written(each.detail)), quote=optional(each.quote)) for each in result.findings
    )
    return replace(
        result,
        id=optional(result.id, is_a_name=True),
        title=optional(result.title, Origin.PROMPT),
        workspace=optional(result.workspace, is_a_name=True),
        findings=tuple(findings),
    )


class Secrets:
    """The secrets that were found in a session and its subagents."""

    def __init__(self) -> None:
        self.texts: set[str] = set()
        self.spellings: dict[str, str] = {}  # of those that are secrets wherever they stand, each with its secret
        self._by_text: dict[Written, list[Secret]] = {}
        self._by_line: dict[str, set[str]] = {}
        self.note = lru_cache(maxsize=64)(self._note)  # a log has several copies of each text, close together

    @classmethod
    def of(cls, family: Family) -> "Secrets":
        found = cls()
        for member in family.members():
            _rewritten_result(member.contents.result, found.note)
            for _ in LogRewriter(found.note).lines(member.contents):
                pass
        return found

    def note_attached_files(self, family: Family) -> None:
        for wanted in {wanted for member in family.members() for wanted in attachments_in(member.contents.lines)}:
            if wanted.name and family.read_file and (data := family.read_file(wanted)):
                self.note(Written(data.decode(errors="replace"), origin_of_file(wanted.name)))

    def _note_secret(self, text: str, secret: Secret) -> None:
        start, end, is_one_anywhere = secret
        self.texts.add(value := text[start:end])
        if is_one_anywhere:
            lines = filter(values.is_distinctive, map(without_its_number, value.splitlines())) if "\n" in value else ()
            self.spellings |= dict.fromkeys([value, jsjson.dumps(value).decode()[1:-1], *lines], value)
        # A tool's details repeat each line of a file by itself, without the lines that showed it to hold a secret.
        before, after = text[max(start - LONGEST_LINE, 0) : start], text[end : end + LONGEST_LINE]
        last = value.rpartition("\n")[2]
        line = ("" if "\n" in value else before.rpartition("\n")[2]) + last + after.partition("\n")[0]
        self._by_line.setdefault(without_its_number(line), set()).add(
            without_its_number(last) if "\n" in value else value
        )

    def _note(self, written: Written) -> str:
        text = written.text
        if written.is_a_name or written.is_repeated:
            return text
        found = list(secrets_in(text, written.origin))
        if text and is_secret_text(written.label, text):
            found.append(Secret(0, len(text), values.is_distinctive(text)))
        for secret in found:
            self._note_secret(text, secret)
        if found:
            self._by_text[written] = found
        return text

    def places_in(self, written: Written) -> Iterator[tuple[int, int]]:
        yield from (secret[:2] for secret in self._by_text.get(written, ()))
        is_a_line = written.label in LINE_LABELS and written not in self._by_text
        for value in filter(None, self._by_line.get(written.text.strip(), ()) if is_a_line else ()):
            yield from (found.span() for found in re.finditer(re.escape(value), written.text))


class _Masker:
    def __init__(self, secrets: Secrets | None, texts: Sequence[str], *, is_for_dsh: bool) -> None:
        """With None for the secrets, only the texts are replaced."""
        self._secrets, self._is_for_dsh = secrets, is_for_dsh
        own = {spelling: text for text in texts for spelling in (jsjson.dumps(text).decode()[1:-1], text)}
        self._spellings = (secrets.spellings if secrets else {}) | own
        self._own, self._known = KnownTexts(own), KnownTexts(self._spellings)
        self._stand_ins: dict[str, str] = {}

    def _stand_in(self, secret: str) -> str:
        stand_in = f"{values.STAND_IN}{len(self._stand_ins) + 1}]"
        return self._stand_ins.setdefault(self._spellings.get(secret, secret), stand_in)

    def _places(self, written: Written) -> Iterator[tuple[int, int, str | None]]:
        """The places to mask in a text, each with its secret, or with None for a user's name."""
        text = written.text
        if not written.is_a_name:
            yield from self._known.places_in(text)
        elif not self._is_for_dsh or text.startswith(("/", "\\")) or text[1:2] == ":":
            yield from self._own.places_in(text)
        if self._secrets:
            yield from ((start, end, text[start:end]) for start, end in self._secrets.places_in(written))
            yield from ((*span, None) for span in user_names_in(text))

    def _text(self, written: Written) -> str:
        pieces, done = list[str](), 0
        for start, end, secret in sorted(self._places(written), key=lambda place: (place[0], -place[1])):
            if start >= done:
                pieces += written.text[done:start], _SOMEBODY if secret is None else self._stand_in(secret)
            done = max(done, end)
        return "".join([*pieces, written.text[done:]])

    def member(self, member: Member) -> Member:
        old = member.contents
        lines = gathered(LogRewriter(self._text).lines(old))
        contents = Contents(_rewritten_result(old.result, self._text), lines, old.line_numbers)
        return Member(contents, list(map(self.member, member.subagents)))


def mask_family(family: Family, secrets: Secrets | None, texts: Sequence[str], *, is_for_dsh: bool) -> Family:
    """Masks all logs, and leaves out attached files, which cannot be masked.

    If the result `is_for_dsh`, ids and the names of models stay.
    """
    top = _Masker(secrets, texts, is_for_dsh=is_for_dsh).member(family.top)
    return replace(family, top=top, read_file=None)
