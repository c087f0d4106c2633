"""Puts the ways of finding a secret together. It can miss one, so no text may be called free of secrets."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import groupby
from typing import NamedTuple

from sessiondoctor._verbs.export.secrets import tables, values
from sessiondoctor._verbs.export.secrets.columns import secrets_in_columns
from sessiondoctor._verbs.export.secrets.labels import Span, is_harmless_label, kind_of, labelled_secrets, names_an_id
from sessiondoctor._verbs.export.secrets.origins import LINE_NUMBER, Origin, parts_from_credential_files
from sessiondoctor._verbs.export.secrets.searching import Text

_SHORTEST = 4  # characters of a text that is searched
_PREFIXED_KEY = re.compile(rf"(?:(?<![\w+-])|(?<=\\n))(?:{tables.PREFIXED_KEYS}\n)", re.VERBOSE | re.ASCII)
_ONLY_WORDS = re.compile(r"(?:[a-z]{1,16}\d{0,4}[-_])+[a-z]{0,16}\d{0,4}")
_MAY_HOLD_A_KEY = re.compile(r"[\w./+=-]{16,}", re.ASCII)
_PLACES = [(place.starts.split("|"), re.compile(place.rest), place.is_random) for place in tables.PLACES]
_COOKIES = tables.COOKIES.starts.split("|"), re.compile(tables.COOKIES.rest)
_COOKIE = re.compile(r"(?:^|; ?)([\w.-]+)=([^;\s]{8,})")
_VARIABLE = re.compile(r"([A-Z](?<![\w-].)[A-Z0-9_]{1,80}+)(?:=|: )[\"']?([\w+/.-]{20,}+=?=?)")
_SETTING = re.compile(
    rf"""^{LINE_NUMBER}[ \t#+-]{{0,80}}+(?:export |declare -x )?"?(?P<name>[A-Za-z_][\w.-]{{0,80}}+)"?"""
    r"""[ \t]{0,40}+[=:](?!//)[ \t]{0,40}+(?:"([^"\n]*+)"|'([^'\n]*+)'|((?>(?:\S| (?![ #]))+)))""",
    re.MULTILINE,
)
_NO_VALUE = re.compile(r"^[<\[-]|:$|^[\w.-]+[=:](?!=?$)|^[A-Z_]+=$|://")  # a tag, a heading, a setting or an address
_MIXED = re.compile(r"(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9+/]{20,}=*")
_LONE_WORD = re.compile(rf"^(?>{LINE_NUMBER})([!-~]++)\r?$", re.MULTILINE)
_LONG_WORD = re.compile(r"(?<![\w+/.~-])[\w+/.~-]{16,}+=?=?", re.ASCII)
_NAME_BEFORE = re.compile(r"([A-Za-z][\w.-]*)\W{1,8}$")
_USER_IN_A_PATH = re.compile(
    r"(?:(?<![\w.])(?:/home|(?:/mnt)?(?:/[a-z])?/Users)/|[A-Za-z]:\\{1,8}Users\\{1,8})"
    r"""([^\s/\\"':;,<>|*?()\[\]`]{1,64})"""
)
_ROUTE = re.compile(
    r"""(?:\b(?:GET|POST|PUT|PATCH|DELETE) |\.(?:get|post|put|patch|delete|route)\(["'`]|(?:href|to)=["'])$"""
)


class Secret(NamedTuple):
    start: int
    end: int
    is_one_anywhere: bool  # or only where it stands


def _by_prefix(text: str) -> Iterator[Span]:
    keys = (key for run in _MAY_HOLD_A_KEY.finditer(text) for key in _PREFIXED_KEY.finditer(text, *run.span()))
    return (key.span() for key in keys if not _ONLY_WORDS.fullmatch(key[0]))


def _by_place(text: Text) -> Iterator[Span]:
    for starts, rest, must_be_random in _PLACES:
        for match in text.matches_after(starts, rest):
            if not must_be_random or values.is_random(match[match.lastindex or 0]):
                yield match.span(match.lastindex or 0)


def _in_cookies(text: Text) -> Iterator[Span]:
    for header in text.matches_after(*_COOKIES):
        for cookie in _COOKIE.finditer(header[1]):
            if cookie[1].lower() not in tables.COOKIE_ATTRIBUTES and not values.may_be_a_variable(cookie[2]):
                yield header.start(1) + cookie.start(2), header.start(1) + cookie.end(2)


def _in_variables(text: str) -> Iterator[Span]:
    """Whatever the variable is called, as where somebody has pasted a `.env` file."""
    for match in _VARIABLE.finditer(text):
        if values.is_random(match[2]) and not (
            values.may_be_an_id(match[2]) or values.is_a_location(match[2]) or names_an_id(match[1])
        ):
            yield match.span(2)


def _random_words(text: str) -> Iterator[re.Match[str]]:
    """Nothing announces them, but nothing calls them an id either."""
    for word in _LONG_WORD.finditer(text):
        name = _NAME_BEFORE.search(text[max(word.start() - 80, 0) : word.start()])
        if values.is_random(word[0]) and not (values.is_plainly_harmless(word[0]) or (name and names_an_id(name[1]))):
            yield word


def _pasted_keys(prompt: str) -> Iterator[Span]:
    return (word.span() for word in _random_words(prompt) if _MIXED.fullmatch(word[0]))


def _is_harmless_setting(name: str, value: str) -> bool:
    """The secret part of an address, or of a nested value, is found by where it stands."""
    if not value or values.is_plainly_harmless(value) or value[0] in "{[" or "://" in value:
        return True
    return not kind_of(name) and (names_an_id(name) or (is_harmless_label(name) and not values.is_random(value)))


def _all_but_the_harmless(text: str) -> Iterator[Span]:
    for setting in _SETTING.finditer(text):
        group = setting.lastindex or 0
        if not _is_harmless_setting(setting["name"], value := setting[group].rstrip(",")):
            yield setting.start(group), setting.start(group) + len(value)
    for word in _LONE_WORD.finditer(text):
        if not (values.is_plainly_harmless(word[1]) or _NO_VALUE.search(word[1])):
            yield word.span(1)
    yield from (word.span() for word in _random_words(text))


def _announced(text: str, origin: Origin) -> Iterator[Span]:
    yield from _by_prefix(text)
    yield from _by_place(searched := Text(text))
    yield from _in_cookies(searched)
    yield from labelled_secrets(searched, origin)
    yield from secrets_in_columns(text)
    yield from _in_variables(text)
    yield from _pasted_keys(text) if origin is Origin.PROMPT else ()


def secrets_in(text: str, origin: Origin = Origin.UNKNOWN) -> Iterator[Secret]:
    """They may overlap."""
    if len(text) < _SHORTEST:
        return
    for start, end in _announced(text, origin):
        if not values.is_a_placeholder(text[start:end]):
            yield Secret(start, end, values.is_distinctive(text[start:end]))
    if origin is Origin.CREDENTIALS:
        yield from (
            Secret(start, end, values.is_random(text[start:end], 12)) for start, end in _all_but_the_harmless(text)
        )
        return
    for at, stop in parts_from_credential_files(text):
        found = secrets_in(text[at:stop], Origin.CREDENTIALS)
        yield from (Secret(at + start, at + end, is_one_anywhere) for start, end, is_one_anywhere in found)


def user_names_in(text: str) -> Iterator[Span]:
    """A web application's routes may start like a user's folder."""
    paths = _USER_IN_A_PATH.finditer(text) if "home/" in text or "Users" in text else ()
    return (path.span(1) for path in paths if not _ROUTE.search(text[max(path.start() - 10, 0) : path.start()]))


_START = 6  # characters by which a text is looked up
_SHORTEST_STUB = 10
_LAST_WORD = re.compile(r"([!-~]+?)(?:\.\.\.|…)?$")


def _as_a_tree(starts: list[str]) -> str:
    """A pattern that looks at each character once, unlike plain alternatives. `starts` are sorted."""
    if not starts[0]:
        return ""
    branches = groupby(starts, lambda start: start[0])
    return (
        "(?:" + "|".join(re.escape(first) + _as_a_tree([each[1:] for each in rest]) for first, rest in branches) + ")"
    )


class KnownTexts:
    def __init__(self, texts: Collection[str]) -> None:
        self._texts, self._sorted = set(texts), sorted(texts)
        self._pattern = re.compile(_as_a_tree(sorted({text[:_START] for text in texts})) if texts else "(?!)")
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for text in texts:
            self._lengths[text[:_START]].add(len(text))

    def _longest_at(self, text: str, at: int) -> int:
        starts = (text[at : at + size] for size in range(1, _START + 1))
        lengths = sorted((length for start in starts for length in self._lengths.get(start, ())), reverse=True)
        return next((length for length in lengths if text[at : at + length] in self._texts), 0)

    def places_in(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The start, the end and the text of each. A title or a quote may end in the middle of one."""
        at, tail = 0, max(len(text) - 300, 0)
        while hit := self._pattern.search(text, at):
            at = hit.start()
            if length := self._longest_at(text, at):
                yield at, at + length, text[at : at + length]
            elif at >= tail and (stub := _LAST_WORD.match(text, at)) and len(stub[1]) >= _SHORTEST_STUB:
                place = bisect_left(self._sorted, stub[1])
                following = self._sorted[place : place + 1]
                yield from ((*stub.span(1), whole) for whole in following if whole.startswith(stub[1]))
            at += length or 1
