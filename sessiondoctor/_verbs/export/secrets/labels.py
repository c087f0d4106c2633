"""Secrets that a label announces, as in `password: ...`, `--token ...` or "the password is ..."."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from sessiondoctor._verbs.export.secrets import tables, values
from sessiondoctor._verbs.export.secrets.origins import LINE_NUMBER, Origin
from sessiondoctor._verbs.export.secrets.searching import Text
from sessiondoctor._verbs.export.secrets.tables import Join, Kind

Span = tuple[int, int]

_CONTEXT = 80  # characters before a label that may matter
_LABELS = {kind: re.compile(f"(?:{pattern})$", re.VERBOSE) for kind, pattern in tables.LABELS.items()}
_OF_AN_ID = re.compile(f"(?:{tables.LABELS_OF_IDS})$", re.VERBOSE)
_HARMLESS = re.compile(f"(?:{tables.HARMLESS_LABELS})$", re.VERBOSE)
_QUALIFIERS = re.compile(f"(?:_(?:{tables.QUALIFIERS}))+$")
_HINTS = tables.HINTS.split("|")
_REST_OF_A_NAME = re.compile(r"(?<![\0-\x7f])|(?>(?:[\w-]|\.(?=\w))*)", re.ASCII)  # a Chinese label ends with its hint
_NAME_BACKWARDS = re.compile(r"[\w.-]+|[^\0-\x7f]{1,3}", re.ASCII)
_SEPARATORS = [(join, re.compile(pattern), re.compile(around)) for join, pattern, around in tables.SEPARATORS]

_QUOTED = re.compile(
    r"""[@bru]?(?:"((?>(?:[^"\\\n]|\\.){1,4000}))"?|\\{1,3}"([^"\\\n]{1,4000})|'([^'\n]{1,4000})|`([^`\n]{1,500})`)"""
    r"|[“「‘]([^”」’\n]{1,200})"
)
# Printable ASCII, without quotes and the backslash. Only base64 may be longer.
_WORD = re.compile(r"[!#-&(-\[\]-_a-~]{1,200}[A-Za-z0-9+/_-]*+=?=?")
_REST_OF_THE_LINE = re.compile(
    r"(?:[^\s\\]|\\(?![nr])| (?![ #]))(?:[^\s\\]|\\(?![nr])| (?![ #]|\w{1,80}=)){0,200}[A-Za-z0-9+/_-]*+=?=?"
)
_END_IN_A_LINE = re.compile(r"[,;](?:\w+=|$)|&[\w.-]+=|</|\]\]>|[)}\].]{0,8}[,;:]?$")
_STARTS_ITS_LINE = re.compile(rf"(?:^|\n|\\n){LINE_NUMBER}[ \t+#>-]*(?:export |set )?$")
_ENDS_A_SENTENCE = re.compile(r"[.,;!)]? *(?:$|[\n，。；]|and\b)")
_REST_OF_THE_SENTENCE = re.compile(r"(?>(?:[^\n=(\[{.。]|\.(?! )){0,200})(?:(?<=[:：])\s{1,8}\S{1,200}(?=\n|$))?")
_WORD_IN_A_SENTENCE = re.compile(r"[\w!@#$%^&*+/.~-]{5,}[\w!@#$%^&*+]", re.ASCII)
_NAMES_AN_ID = re.compile(
    r"(?i:commit|sha|hash|digest|fingerprint|(?<![a-z])(?:uu)?id\b|request|version|提交|哈希|指纹|版本)"
)
_SPEAKS_OF_ONE = re.compile(r"(?i:pass_?word|passwd|pwd|secret|token|key|credential)|密码|密钥")
_SAID_OF_ONE = re.compile(
    r"""\w+(?:ed|ing|ly|ble|ive|ent|ant|ful|less|ory) | \w{1,3} | (?:in|un)?(?:valid|correct|known|secure|safe|set)
    | wrong|right|weak|strong|long|short|blank|same|also|only|still|never|always|just|then|that|this|what|from|with|kept
    | read|sent|lost|shown|given|taken|reset|fine|good|here|there|below|above|inside|under|part|very|simple|plain|case
    | already|different|default|private|random|temporary|bcrypt|scrypt|either|neither|gone|okay|hard|option|flag""",
    re.VERBOSE | re.IGNORECASE,
)
_NAME_OF_SOMETHING = re.compile(r"[A-Z]+(?:_[A-Z]+)+|[Xx](?:-[A-Za-z]+)+|[a-z]+(?:[A-Z][a-z]+)+")
_LITERAL_IN_A_CALL = re.compile(r"""[^\n"';]{0,60}\(b?["']([\w+/=.-]{16,500})["']""")
_STRONG = re.compile(r"(?=.*[a-z])(?=.*[A-Z0-9])(?=.*[!@#$%^&*<>?])")
_LAST_AFTER_A_COLON = re.compile(r"[^\n]{0,80}?: (\S{8,100})\r?(?:\n|$)")


def _in_words(label: str) -> str:
    return _QUALIFIERS.sub("", "_".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\x00-\x7f]+", label)).lower())


@lru_cache(maxsize=4096)
def kind_of(label: str) -> Kind | None:
    words = _in_words(label[-_CONTEXT:])
    kind = next((kind for kind, pattern in _LABELS.items() if pattern.search(words)), None)
    return None if names_an_id(label) and (kind is Kind.PERHAPS or words.endswith("token")) else kind


def names_an_id(label: str) -> bool:
    return _OF_AN_ID.search(_in_words(label[-_CONTEXT:])) is not None


def is_harmless_label(label: str) -> bool:
    return _HARMLESS.search(_in_words(label[-_CONTEXT:])) is not None


def _is_a_caption(value: str) -> bool:
    """Such as "Enter your password", or the name of the variable or header that holds one."""
    is_for_readers = not value.isascii() or value.istitle() or (" " in value and value[0].isupper())
    speaks_of_one = _SPEAKS_OF_ONE.search(value) and not values.is_unlike_a_word(value)
    return bool(speaks_of_one and (is_for_readers or _NAME_OF_SOMETHING.fullmatch(value)))


def is_secret_text(label: str, value: str) -> bool:
    """For a value that is known to be text, and no code."""
    kind = kind_of(label)
    if kind is None or values.is_a_placeholder(value) or values.is_a_location(value):
        return False
    if values.is_random(value, 16 if kind is Kind.PERHAPS else 8) and value.count(" ") * 10 < len(value):
        return True
    if kind is Kind.PERHAPS or _is_a_caption(value):
        return False
    is_a_sentence = not value.isascii() or (" " in value and not value.islower())
    return len(value) >= 3 if kind is Kind.PASSWORD else len(value) >= 6 and not is_a_sentence


class _Label(NamedTuple):
    name: str
    kind: Kind
    before: str
    end: int


def _labels_in(text: Text) -> Iterator[_Label]:
    for end in sorted({match.end() for match in text.matches_after(_HINTS, _REST_OF_A_NAME)}):
        name = _NAME_BACKWARDS.match(text.whole[max(end - _CONTEXT, 0) : end][::-1])
        if name and (kind := kind_of(name[0][::-1])):
            start = end - name.end()
            yield _Label(name[0][::-1], kind, text.whole[max(start - _CONTEXT, 0) : start], end)


class _Reading:
    """Of what follows one label."""

    def __init__(self, label: _Label, text: str, origin: Origin) -> None:
        self._label, self._text, self._origin = label, text, origin
        self._is_in_settings = origin in (Origin.CREDENTIALS, Origin.SETTINGS)
        self._starts_its_line = _STARTS_ITS_LINE.search(label.before) is not None
        # In prose and in the output of tests, "pass" is seldom short for a password.
        self._may_be_any_word = label.kind is Kind.PASSWORD and (label.name.lower() != "pass" or self._is_in_settings)

    def _quoted(self, quoted: re.Match[str], join: Join) -> Span | None:
        name, group = self._label.name, quoted.lastindex or 0
        value = quoted[group]
        is_in_a_sentence = join in (Join.SPACE, Join.SAYS) and not (self._starts_its_line or name.isupper())
        is_a_term = (is_in_a_sentence and not self._may_be_any_word) or (join is Join.SPACE and quoted[0][0] == "`")
        if values.is_a_type(value) or (is_a_term and not values.is_unlike_a_word(value)):
            return None
        is_between_texts = value[0] in " ,);+" and not self._starts_its_line
        is_a_parsers_token = name.endswith(("token", "Token")) and values.may_be_a_variable(value)
        if is_between_texts or (is_a_parsers_token and not self._is_in_settings):
            return None
        return quoted.span(group) if is_secret_text(name, value) else None

    def _setting(self, start: int) -> Span | None:
        """In a file of settings, a value without quotes runs to the end of its line."""
        rest = _REST_OF_THE_LINE.match(self._text, start)
        value = rest[0].rstrip(" ,;") if rest else ""
        return (start, start + len(value)) if value and is_secret_text(self._label.name, value) else None

    def _is_said_to_be_one(self, word: str, end: int) -> bool:
        if not self._may_be_any_word:
            return values.is_unlike_a_word(word) and len(word) >= 8
        may_be_a_plain_one = self._origin is Origin.PROMPT or _ENDS_A_SENTENCE.match(self._text, end)
        return values.is_unlike_a_word(word) or bool(may_be_a_plain_one and not _SAID_OF_ONE.fullmatch(word))

    def _is_assigned_as_text(self, word: str, end: int, sign: str) -> bool:
        is_a_constant, is_source_code = self._label.name.isupper(), self._origin is Origin.SOURCE_CODE
        if sign == "=" and is_a_constant and not is_source_code:
            return True
        if self._label.name == "key" and "-" in word and values.may_be_an_id(word):
            return False
        if not values.may_be_a_variable(word):
            return not word.isdigit() or (self._label.kind is Kind.PASSWORD and len(word) >= 4)
        ends_its_line = self._text[end : end + 1] in "\n\r\\，。"
        if is_source_code or (" =" in sign and self._origin is not Origin.PROMPT) or not ends_its_line:
            return False
        is_a_plain_word = not (_SPEAKS_OF_ONE.search(word) or _SAID_OF_ONE.fullmatch(word))
        return (is_a_constant and "_" in self._label.name) or (self._may_be_any_word and is_a_plain_word)

    def _fits(self, word: str, join: Join, sign: re.Match[str]) -> bool:
        end = sign.end() + len(word)
        match join:
            case Join.SPACE:
                return values.is_unlike_a_word(word) if self._may_be_any_word else values.is_random(word)
            case Join.SAYS:
                return self._is_said_to_be_one(word, end)
            case Join.ASSIGNS:
                return self._is_assigned_as_text(word, end, sign[0])
        return sign[0] != " " or word not in ("option", "flag", "argument", "and", "for")

    def _bare(self, join: Join, sign: re.Match[str]) -> Span | None:
        start, is_a_comment = sign.end(), "#" in self._label.before.rpartition("\n")[2]
        if self._is_in_settings and self._starts_its_line and join in (Join.ASSIGNS, Join.SPACE) and not is_a_comment:
            return self._setting(start)
        if (found := _WORD.match(self._text, start)) is None:
            return None
        word = found[0]
        if self._starts_its_line and join is Join.ASSIGNS and ";" not in word[:-1]:
            word = word.rstrip(",;")
        elif ending := _END_IN_A_LINE.search(word):
            word = word[: ending.start()]
        if not word or word[0] == "-" or values.is_a_type(word) or values.is_an_expression(word):
            return None
        is_one = self._fits(word, join, sign) and is_secret_text(self._label.name, word)
        return (start, start + len(word)) if is_one else None

    def _stands_out(self, word: str, *, is_alone: bool) -> bool:
        """Whether a word that does not follow the label directly is still its value. A user's own words count most."""
        if values.is_plainly_harmless(word) or values.is_an_expression(word):
            return False
        is_a_password = self._may_be_any_word and values.is_unlike_a_word(word) and "/" not in word
        if self._origin is Origin.PROMPT:
            return is_a_password or values.is_random(word)
        if self._label.kind is Kind.PERHAPS or (values.may_be_an_id(word) and not is_alone):
            return False
        return values.is_random(word) or (
            is_a_password and (values.is_random(word, 8) or _STRONG.match(word) is not None)
        )

    def _further_on(self) -> Span | None:
        text, at = self._text, self._label.end
        if (
            (literal := _LITERAL_IN_A_CALL.match(text, at))
            and "=" in text[at : at + 3]
            and values.is_random(literal[1])
        ):
            return literal.span(1)
        if self._origin is Origin.SOURCE_CODE or not (sentence := _REST_OF_THE_SENTENCE.match(text, at)):
            return None
        last = _LAST_AFTER_A_COLON.match(text, at) if self._may_be_any_word else None
        if last and _STRONG.match(last[1]) and not (values.is_a_location(last[1]) or values.is_an_expression(last[1])):
            return last.span(1)
        for word in _WORD_IN_A_SENTENCE.finditer(text, at, sentence.end()):
            if word.start() - at > _CONTEXT or _NAMES_AN_ID.search(text, at, word.start()):
                break
            if self._stands_out(word[0], is_alone="\n" in text[at : word.start()]):
                return word.span()
        return None

    def secret(self) -> Span | None:
        label, text = self._label, self._text
        for join, pattern, around in _SEPARATORS:
            if (sign := pattern.match(text, label.end)) and around.search(f"{label.before}§{label.name}"):
                if quoted := _QUOTED.match(text, sign.end()):
                    return self._quoted(quoted, join)
                if join is not Join.QUOTED:
                    return self._bare(join, sign) or self._further_on()
        return self._further_on()


def labelled_secrets(text: Text, origin: Origin) -> Iterator[Span]:
    last = range(0)
    for label in _labels_in(text):
        if label.end not in last and (span := _Reading(label, text.whole, origin).secret()):
            last = range(*span)
            yield span
