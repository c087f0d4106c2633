"""Undoes what a terminal, a chat or dsh itself has done to a pasted error."""

import re
from enum import Enum, auto

from msgspec import structs

from sessiondoctor._rules.blame.error_words import both_ends, flattened
from sessiondoctor._rules.blame.setup_errors import PLUGIN
from sessiondoctor._rules.blame.words import Verdict, verdict_on
from sessiondoctor._rules.registry import rules
from sessiondoctor._rules.rule import AnyRule
from sessiondoctor._verbs.explain.errors_about_logs import is_about_a_log, likeliest_rules, rules_for_one_thing

# What dsh puts around the error that names the cause.
_WRAPPERS = re.compile(
    r"failed validation|is corrupt|corrupt (?:zstandard )?session log|history unavailable|resume failed|read failed"
    r"|failed to (?:load history|observe|project|inspect)|this turn failed|历史加载失败|本轮运行失败|验证失败"
    r"|artifact remains unchanged|refuses th(?:is format|e transformed)"
)
_SOME_REFUSAL = r"(?a)\b(?:400|422)\b|invalid_request|jinja exception"
_NO_CAUSE = (
    r'"[^"]*"|\bat (?:async )?\S+ ?\(.*|[(（][^)）]*[)）]?|\w*error\b|\b(?:for|session|stored|artifact|v\d)\b|[^\w\s]'
)
_FAILED_TURN = "turn failed|本轮运行失败"
_OF_JAVASCRIPT = r"\btypeerror\b(?!: (?:fetch|failed to fetch))|is not (?:a function|iterable)|cannot read propert"
_ESCAPED = re.compile(r"\\{1,4}u([0-9a-fA-F]{4})")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_LINE_BREAK = re.compile(r"(?:(?<![ \t])[ \t]+)?(?:\r?\n|\\{1,4}n(?= ))[ \t>│]*")
_PLAIN_QUOTES = str.maketrans("“”‘’", "\"\"''")


def unwrappings_of(pasted: str) -> list[str]:
    """A terminal may have broken a line between words, or inside one."""
    text = _COLOUR.sub("", pasted).replace("\0", "")
    text = _ESCAPED.sub(lambda match: chr(int(match[1], 16)), text).translate(_PLAIN_QUOTES)
    return list(dict.fromkeys([_LINE_BREAK.sub(" ", text), _LINE_BREAK.sub("", text), "".join(text.splitlines())]))


_FEWEST_CHARACTERS = 14  # of a phrase. Fewer are in too many other texts.
_MARKS_OF_A_CUT = r"^(?:\.{2,}|…)\s*|\s*(?:\.{2,}|…|\[truncated\])[\s\"')）]*$"


def _overlap(error: str, phrase: str) -> int:
    """How much of the phrase is at one of the error's ends."""
    lengths = range(len(phrase), _FEWEST_CHARACTERS - 1, -1)
    return next((n for n in lengths if error.endswith(phrase[:n]) or error.startswith(phrase[-n:])), 0)


def rules_for_a_part(pasted: str) -> list[AnyRule]:
    """The likeliest first."""
    error = re.sub(_MARKS_OF_A_CUT, "", flattened(pasted))

    def fit(rule: AnyRule) -> int:
        begun = (len(opening) for opening in rule.openings if flattened(opening) in error)
        return max([*begun, *(_overlap(error, flattened(phrase)) for phrase in rule.errors)], default=0)

    fits = {rule: length for rule in rules().values() if (length := fit(rule))}
    return sorted(fits, key=lambda rule: (-fits[rule], not rule.is_the_usual_cause))


def _rules_for(unwrappings: list[str], verdict: Verdict, *, is_of_a_provider: bool) -> list[AnyRule]:
    known = list(verdict.rules) or next(filter(None, map(rules_for_a_part, unwrappings)), [])
    if is_of_a_provider:
        return known
    return max((likeliest_rules(flattened(both_ends(text)), known) for text in unwrappings), key=len)


def _is_of_javascript(reading: str) -> bool:
    return re.search(_OF_JAVASCRIPT, reading) is not None


def verdict_on_pasted(unwrappings: list[str]) -> Verdict | None:
    """None unless something knows the text, or it is at least a provider's refusal."""
    verdict, readings = verdict_on(unwrappings), [flattened(both_ends(text)) for text in unwrappings]
    is_a_refusal = any(re.search(_SOME_REFUSAL, reading) for reading in readings)
    is_of_a_log = any(map(is_about_a_log, readings))
    if verdict.setup_error in (PLUGIN, None) and not verdict.rules and any(map(_is_of_javascript, readings)):
        # JavaScript's own errors come from a row that lacks a member as well as from a plugin.
        is_specific = verdict.setup_error is None or (
            any(map(rules_for_one_thing, readings)) and not any(re.search(_FAILED_TURN, each) for each in readings)
        )
        return Verdict(
            "unknown", _rules_for(unwrappings, verdict, is_of_a_provider=False) if is_specific else (), PLUGIN
        )
    if verdict.blame == "setup" or (verdict.setup_error and not verdict.rules and not is_of_a_log):
        return verdict
    if known := _rules_for(unwrappings, verdict, is_of_a_provider=is_a_refusal and not is_of_a_log):
        return structs.replace(verdict, rules=known)
    return verdict if verdict.setup_error or is_a_refusal else None


def ends_with_a_wrapper(unwrappings: list[str]) -> bool:
    """Then the cause was left out. Ids, paths and the error's class are no cause."""
    splits = (_WRAPPERS.split(flattened(text)) for text in unwrappings)
    return any(earlier and len(re.sub(_NO_CAUSE, " ", rest).split()) < 2 for *earlier, rest in splits)


class Symptom(Enum):
    GONE = auto()
    STUCK = auto()


_WORDS = {
    Symptom.GONE: r"\b(?:gone|lost|missing|vanish\w*|disappear\w*|can.?n?o?t find)\b|不见|消失|丢|没了|找不到|没有了",
    Symptom.STUCK: (
        r"\b(?:stuck|broken|blank|empty|frozen|hangs?|fail(?:s|ing)|corrupt\w*|stops?|stopped"
        r"|(?:won.?t|can.?n?o?t|does ?n.?t|not) (?:open|load|work|continue|answer|respond)\w*)\b"
        r"|打不开|卡住|卡死|空白|报错|失败|坏了|损坏|没反应|不回复|无法|不能|加载不"
    ),
}
_LONGEST = 200  # characters. A longer text is somebody else's.


def symptom_in(text: str) -> Symptom | None:
    if len(text) > _LONGEST or re.search(r"Error\b|[{}]|\bat \S+:\d+", text):
        return None
    return next((symptom for symptom, words in _WORDS.items() if re.search(words, text.casefold())), None)
