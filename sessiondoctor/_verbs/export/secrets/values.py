"""What a value looks like, apart from where it stands."""

import re

STAND_IN = "[masked-"  # the start of what takes a secret's place

_RUN = re.compile(r"[A-Za-z0-9]{8,}")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+")
_HEX = re.compile(r"(?:0x)?[0-9a-f]{12,}", re.IGNORECASE)
_UNPRONOUNCEABLE = re.compile(r"[^aeiouy]{5}", re.IGNORECASE)
_REPEATED = re.compile(r"([xX*.0#•])\1{2,}")
_PLACEHOLDER = re.compile(
    r"""\$[{(].* | \$(?:[A-Z_][A-Z0-9_]*|[a-z_]+|\d|env:\w+) | [#%@]?\{[\w .:|-]*\}? | \{\{.* | %\w*%? | %\(.*
    | <(?:.*>|[A-Za-z_ -]*) | \[[A-Za-z_ ]*\]? | \([a-z ]*\)? | \W+ | \?(?:[a-z]+\ ?)*\}?
    | (?i:(?:sk-)?(?:your|insert|enter|replace|paste)[_ -].* | .*[_-]here | .*placeholder.* | required\b.*
        | true|false|null|nil|none|undefined|yes|no|on|off|empty|redacted|hidden|masked|optional|n/a|todo|unset)""",
    re.VERBOSE,
)
_TYPE = re.compile(r"(?i:(?:secret|secure)?str(?:ing)?|text|number|int\d*|bool(?:ean)?|bytes|any|object|(?:var)?char)")
_CALL_OR_INDEX = re.compile(r"[&*!@$]?[A-Za-z_](?:[\w.:?]|->)*[(\[<]")
_MEMBER = re.compile(r"[&*$@]?[A-Za-z_]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)+[!?]?")
_VARIABLE = re.compile(r"[&*@:]?[A-Za-z_]+[!?]?|[A-Za-z]+(?:_[A-Za-z]+)+_?\d?|[a-z]+\d{1,3}(?:[A-Z][a-z]+)+")
_LOCATION = re.compile(r"(?:~|\.{1,2}|[A-Za-z]:)?[/\\][\w./\\:@ -]*|[a-z][a-z0-9+:]*://.*|(?:classpath|file):.*")
_PLAIN = re.compile(
    r"""[-+^~v]?\d{1,5}(?:[.:]\d{1,5})*\ ?[A-Za-z%]{0,3} | \d{4}-\d\d-\d\d[T \d:.+Z-]*  # a number, a version or a time
    | (?:[\w.+-]+@)?(?:[a-z0-9-]+\.)+[a-z]{2,}(?::\d+)? | localhost(?::\d+)?  # a host or a mail address
    | (?i:prod(?:uction)?|dev(?:elopment)?|staging|local|debug|info|warn(?:ing)?|error|utf-?8|auto|(?:en|dis)abled)""",
    re.VERBOSE,
)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def _is_a_random_run(run: str) -> bool:
    """Words and names change between digits, capitals and small letters far more seldom."""
    pieces = _PIECE.findall(run)
    if len(pieces) == 1:
        return len(run) >= 16 and _UNPRONOUNCEABLE.search(run) is not None and not _REPEATED.fullmatch(run)
    return bool(_HEX.fullmatch(run)) or (len(pieces) >= 4 and len(run) / len(pieces) < 3.3)


def is_random(value: str, shortest: int = 16) -> bool:
    if len(value) < shortest:
        return False
    is_in_groups = re.fullmatch(r"(?:[A-Z0-9]{4,6}-){3,}[A-Z0-9]{4,6}", value)  # as a licence's key is
    return bool(is_in_groups) or any(map(_is_a_random_run, _RUN.findall(value)))


def may_be_an_id(value: str) -> bool:
    """Commits, digests and ids are in hex. So are many keys, which only a label tells apart."""
    return bool(_HEX.fullmatch(value) or _UUID.fullmatch(value))


def is_a_placeholder(value: str) -> bool:
    is_struck_out = re.search(r"(?:[xX]{4}|\*{3}|\.{3}|…)\w{0,4}$", value)
    return STAND_IN in value or bool(is_struck_out or _PLACEHOLDER.fullmatch(value))


def is_a_type(value: str) -> bool:
    return _TYPE.fullmatch(value) is not None


def is_an_expression(value: str) -> bool:
    """Code that gets a value from elsewhere."""
    if call := _CALL_OR_INDEX.match(value):
        return not is_random(call[0], 8)
    return value[0] in "{[(" or (_MEMBER.fullmatch(value) is not None and not is_random(value))


def may_be_a_variable(value: str) -> bool:
    return _VARIABLE.fullmatch(value) is not None and not is_random(value, 8)


def is_a_location(value: str) -> bool:
    """A path or an address. base64 may start with a slash too."""
    return _LOCATION.fullmatch(value) is not None and not (value[0] == "/" and is_random(value))


def is_plainly_harmless(value: str) -> bool:
    return (
        is_a_placeholder(value)
        or is_a_location(value)
        or (_PLAIN.fullmatch(value) is not None and not is_random(value))
    )


def is_unlike_a_word(value: str) -> bool:
    """Whether it stands out in a sentence as a password does."""
    if len(value) < 6 or is_a_location(value) or is_an_expression(value) or _PLAIN.fullmatch(value):
        return False
    is_an_algorithm = re.fullmatch(r"(?i:(?:sha|md|aes|rsa|hs|rs|base|argon|pbkdf|oauth|utf|rfc|cve)-?\d[\w-]*)", value)
    return not is_an_algorithm and (bool(re.search(r"\d|\w[!@#$%^&*+]+\w", value)) or is_random(value, 8))


def is_distinctive(value: str) -> bool:
    """Whether it means the secret wherever it stands. A common word or a short number does not."""
    if value.isalpha() and (value.islower() or value.isupper() or value.istitle()):
        return len(value) >= 15
    return len(value) >= 8 or (len(value) >= 6 and not value.isdigit() and any(map(str.isdigit, value)))
