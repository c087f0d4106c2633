"""dsh words its refusals of a log in hundreds of ways, one for each member. These patterns sort them by rule.

Only `explain` reads them: a provider may say the same of a request. They see an error flattened.
"""

import re
from collections.abc import Iterator

from sessiondoctor._formats.format import NEWEST
from sessiondoctor._rules.registry import rules
from sessiondoctor._rules.rule import AnyRule

_DSHS_TYPES = "|".join(sorted(NEWEST.event_types))
_OF_A_LOG = re.compile(
    r"(?:format|released|source|migration from) v\d|session (?:event|header|log)|stored (?:session|log)"
    r"|seed \S+ at index|\bseq \d|uses log format"
    rf"|session(?:seq|logoffset|format|persistence)|failed to (?:project|observe)|{_DSHS_TYPES}"
)
_VIEW = r"context \d+:(?:trajectory-)?"  # the web client's key for a group of rows starts with its view
_OF_CALLS = "(?:tool-|submitted-plan|schedule-created|user-question-reply)"
_MEMBER = r"cannot (?:read|destructure) propert\w+ (?:of (?:null|undefined) \(reading )?'"
_OF_SETTINGS = "active|wanted|mode|title|todos|callid|commandid|contextwindow|preset|policy|provider|cwd"

# They say more than a rule's own phrases do, so their rules come first.
_TELLING = {
    rf"{_VIEW}{_OF_CALLS}.*before its start": "reused-call-id orphan-result",
    rf"{_VIEW}{_OF_CALLS}": "reused-call-id",
    rf"{_VIEW}(?:assistant-step|turn-|deliverables|request-)|conversation boundary \S+ has no turn": "turn-structure",
    rf"{_VIEW}model-retry": "retry-chain broken-record",
    rf"{_VIEW}(?:command|compaction|workflow-run|goal-command).*before its start": "broken-record",
    rf"{_VIEW}(?:\w+-message|command|compaction|workflow-run|goal-command)": "repeated-id",
    rf'contains event type "(?:{_DSHS_TYPES})".*unknown to this harness': "downgrade",
}
# Each has words that only dsh uses.
_ABOUT_ONE_THING = {
    r"(?:duplicate|non-appended) match": "seq-collision misnumbered-row",
    r"conversation definition .* published invalid (?:turn|step)|token meter: step/start": "turn-structure",
    r"cannot represent (?:\S+ content|non-text)": "unsupported-content missing-wrapper",
    r"token surface:|context breakdown:|surface replace|surface replacement|shadowed(?:seqs|range)": "bad-replacement",
    r"replacement (?:sourceeventseqs|endpoints)|requires exact replace fields|must replace exactly": "bad-replacement",
    r"\bptc |rootcallid|dispatch does not match|image/offload|duplicate catalog child": "broken-record",
    r"llm/retry|retryid|\bretry must be": "retry-chain broken-record",
    r"sourceeventseqs": "bad-citation",
    r"invalid settlement fields|unreachable sandbox mode|tools\??\.\w+ is not a function": "invalid-row",
    r"api stream from \S+ failed|messages transport failed": "missing-wrapper unsupported-content",
    r"invalid embedded stream": "refused-value invalid-row",
    r"is already pending|inbox splice|content is not iterable": "inbox-splice missing-wrapper",
    r"first line is not a|cannot encode an empty (?:path|project)": "missing-header bad-header",
    r"torn jsonl record": "misnumbered-row invalid-row two-branches",
    r"a call has no id or no name": "empty-call-id empty-call-name orphan-result",
    r"the result for \S+ follows no such call": "orphan-result",
    r"the call \S+ has no result": "dangling-call",
    r"one reply has two calls with the id": "duplicate-call-id",
    rf"{_MEMBER}(?:input|output)tokens'": "null-usage",
    rf"{_MEMBER}kind'": "turn-end-reason queued-without-source missing-wrapper",
    rf"{_MEMBER}(?:length|type|name|start|shadowedrange|turn|step|target)'": "invalid-row refused-value",
    rf"{_MEMBER}(?:length|type)'": "missing-wrapper",
    rf"{_MEMBER}(?:turn|step)'": "turn-structure",
    rf"{_MEMBER}(?:{_OF_SETTINGS})'": "invalid-row refused-value",
    r'"path": \[ \d+, "turn" \]': "turn-structure",
    r'"code": "(?:invalid_[a-z]+|too_small|too_big|custom|unrecognized_keys)"': "refused-value null-data invalid-row",
}
# Only in an error that is about a log.
_IN_A_LOG = {
    r"(?:session|physical|released v\d|format v\d) header|older than the supported|header version|log format v": (
        "bad-header missing-header"
    ),
    r"requested id|identity mismatch|header id": "misplaced-folder",
    r"newer format v": "newer-format",
    r"row \d+ (?:seq |lacks required field seq)|unique earlier seqs": "misnumbered-row",
    r"not (?:contiguous|dense)|non-dense|must be dense|seed must be contiguous": "seq-hole seq-collision",
    r"inherited (?:event|cut|prefix|marker)|inheritedeventcount|seedlength": "seed-marker",
    r"open (?:turn|step)|(?:step|turn) must be": "turn-structure",
    r"unknown required event|unclassified event": "unknown-event",
    r"legacy|retired|obsolete": "legacy-shape",
    r"consumed assistant/chunk|source seq \d+|splits one assistant attempt": "chunk-provenance",
    r"system (?:source|message (?:requires plugin|lacks required field) source)": "system-source",
    r"message (?:requires (?:an )?id|id requires|lacks required field id)": "message-id",
    r"with a string id|tool-result wrapper": "message-id",
    r"tool call id|advertised": "empty-call-id empty-call-name unadvertised-call",
    r"title (?:message|source|content|requires)|title-llm|messageseqs": "title-citations broken-record missing-wrapper",
    r"command|compaction|delivery|catalog": "broken-record",
    r"inbox|must have role .user": "missing-wrapper inbox-splice",
    r"message (?:source|has invalid source|requires a producer)": "queued-without-source system-source missing-wrapper",
    r"tool/result.*(?:content|wrapper|error metadata)|invalid content": "string-result",
    r"text (?:must be|requires) a string": "refused-value",
    r"not-started": "inexact-repair",
}
# What is left says that some member of some row is wrong.
_FOR_ANY_MEMBER = {
    r"\b(?:must|requires?|lacks|invalid|malformed|mismatched|carries|exceeds|cannot|is not|changes|does not match"
    r"|do not represent|repeats|unknown|unsupported|inconsistent|disagrees|collides)\b": "invalid-row"
}
_MOST_RULES = 5  # beside that one


def _named_by(patterns: dict[str, str], error: str) -> Iterator[AnyRule]:
    ids = (ids for pattern, ids in patterns.items() if re.search(pattern, error))
    return (rules()[rule_id] for each in ids for rule_id in each.split())


def is_about_a_log(error: str) -> bool:
    return _OF_A_LOG.search(error) is not None


def rules_for_one_thing(error: str) -> list[AnyRule]:
    return list(_named_by(_ABOUT_ONE_THING, error))


def _without_paths_and_ids(error: str) -> str:
    """Removes paths and ids, since the user chose their words and they could match a pattern by chance."""
    return re.sub(r'\(raw log: [^)]*\)?|session "[^"]*"|source v\d artifact remains unchanged', "session", error)


def likeliest_rules(error: str, by_their_own_phrases: list[AnyRule]) -> list[AnyRule]:
    words = _without_paths_and_ids(error)
    for_one_thing = rules_for_one_thing(words)
    found = [*_named_by(_TELLING, words), *by_their_own_phrases, *for_one_thing]
    found += _named_by(_IN_A_LOG, words) if is_about_a_log(error) else ()
    likeliest = list(dict.fromkeys(found))[: max(len(by_their_own_phrases), _MOST_RULES)]
    if is_about_a_log(error) or for_one_thing:
        likeliest += _named_by(_FOR_ANY_MEMBER, words)
    return list(dict.fromkeys(likeliest))
