"""Finds what looks like a secret in a text. It goes by shapes, so it can miss one."""

import re
from collections.abc import Iterator

# Each service gives its keys a prefix of its own.
_KEYS = (
    r"sk-[\w-]{16,}",  # DeepSeek, OpenAI, Anthropic and many more
    r"[sr]k_(?:live|test)_\w{16,}|whsec_\w{24,}",  # Stripe
    r"gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}",
    r"(?:AKIA|ASIA)[0-9A-Z]{16}\b|LTAI[0-9A-Za-z]{12,24}\b|AKID[0-9A-Za-z]{28,40}\b",  # Amazon, Alibaba, Tencent
    r"AIza[\w-]{35}|ya29\.[\w-]{30,}|GOCSPX-[\w-]{24,}",  # Google
    r"xox[abeprs]-[\w-]{10,}|xapp-\d-[\w-]{10,}|hooks\.slack\.com/services/[\w/]{20,}",
    r"(?:hf|npm|gsk|r8)_[A-Za-z0-9]{30,}|pypi-[\w-]{50,}|(?:xai|pplx|tvly)-[\w-]{24,}",
    r"dop_v1_\w{64}|SG\.[\w-]{20,}\.[\w-]{30,}",
    r"\d{8,10}:AA[\w-]{33}",  # Telegram
    r"eyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]*",  # a JSON web token
)
_PASSWORD = r"pass(?:word|wd|phrase)|(?<![a-z])pass|_pwd|密码"
_NAME = rf"{_PASSWORD}|secret|token|credentials?|(?:api|access|account|secret|private|auth)[_-]?key|(?<=\w)_key|密钥"
_LINE_BREAK = r"(?:\s|\\[nr])"

# In each, the last group that took part is the secret. The words before it make the search quick.
_SHAPES = [
    (None, re.compile(rf"(?<![A-Za-z0-9_+-])({'|'.join(_KEYS)})", re.ASCII)),
    (
        "PRIVATE KEY",
        re.compile(
            rf"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----{_LINE_BREAK}*"
            r"((?:(?:(?!-----).){1,20000}?(?=\s*-----END))|(?:[\w+/=]{20,}\s*)+)",  # or it was cut before its end
            re.DOTALL,
        ),
    ),
    ("://", re.compile(r"://[^\s:/@\"'\\]{0,200}:([^\s/\"'\\]{1,200})@[\w\[]")),
    (None, re.compile(r"(?:Bearer|bearer|Authorization: (?:Basic|Token|token)) +([\w.~+/=-]{12,})", re.ASCII)),
]
_ASSIGNMENT = re.compile(
    rf"""(?:(?P<option>--)[a-z-]{{0,20}}?)?(?P<name>{_NAME})(?:_?(?:id|base))?\\?["']?"""
    r"""(?P<sign>[ \t]{0,8}(?:=>|[:=：])[ \t]{0,8}|(?(option)[ ]|(?!)))"""
    r"""(?:\\?"(?P<double>[^"\\\n]{1,500})|'(?P<single>[^'\\\n]{1,500})|(?P<bare>[^\s"'\\,;&)}\]]{1,500}))""",
    re.IGNORECASE,
)
_STANDS_FOR_ONE = re.compile(r"[$<{%*\[(=]|(?:true|false|null|none|undefined|str(?:ing)?|number|your[_ -].*|x+)$", re.I)
_IS_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[]|[A-Za-z_]+(?:\.[A-Za-z_]+)*$")
_USER_IN_A_PATH = re.compile(r"(?:(?<![\w.])/home/|/Users/|[A-Za-z]:\\+Users\\+)([^\s/\\\"':;,<>|*?()\[\]`]{1,64})")


def _could_be_a_key(name: str, value: str) -> bool:
    """A password may be anything, but a key is long. Many things that are no secret are called `something_key`."""
    is_a_plain_word = name == "_key" and value.islower() and len(value) < 24
    return len(value) >= 8 and " " not in value and not value.isdigit() and not is_a_plain_word


def _is_a_secret(assignment: re.Match[str], value: str) -> bool:
    """Source code assigns to such names too, but mostly another name, a call or a type."""
    name = assignment["name"].casefold()
    if _STANDS_FOR_ONE.match(value) or not (re.fullmatch(_PASSWORD, name) or _could_be_a_key(name, value)):
        return False
    is_a_setting = assignment["sign"] in ("=", " ") and (assignment["name"].isupper() or bool(assignment["option"]))
    return assignment["bare"] is None or is_a_setting or not _IS_CODE.match(value)


def secrets_in(text: str) -> Iterator[tuple[int, int]]:
    """Where each starts and ends. They may overlap."""
    for telling_words, shape in _SHAPES:
        for match in shape.finditer(text) if telling_words is None or telling_words in text else ():
            if not _STANDS_FOR_ONE.match(match[1]):
                yield match.span(1)
    for match in _ASSIGNMENT.finditer(text):
        group = next(name for name in ("double", "single", "bare") if match[name] is not None)
        if _is_a_secret(match, match[group]):
            yield match.span(group)


def user_names_in(text: str) -> Iterator[tuple[int, int]]:
    return (match.span(1) for match in _USER_IN_A_PATH.finditer(text))
