from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from sessiondoctor._codec.values import Json, count, dig
from sessiondoctor._edit.edits import Edit, Insert
from sessiondoctor._formats import builders
from sessiondoctor._formats.format import V4, Format
from sessiondoctor._formats.vocabulary import DELIVERY
from sessiondoctor._language import tr
from sessiondoctor._replay.compactions import Compaction
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault, Impact
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.gaps import Missing
from sessiondoctor._rules.references import (
    duplicate_subcall_id,
    inbox_splice,
    repeated_id,
    retry_chain,
    title_citations,
)
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.chat_keys import Family, impact_if_chat_stops
from sessiondoctor._rules.shared.draft import mended
from sessiondoctor._rules.shared.fixes import setting_aside
from sessiondoctor._rules.views.exam import Exam

_CHAT_KEYS: dict[str, Family] = {"command": "command", "compaction": "compaction", "llm": "retry", "tool": "call"}


class _Contradiction(NamedTuple):
    rows: list[int]
    detail: str
    # If it comes from an absent row: that row's type, and the types after the last of which it would have stood.
    lacks: str | None = None
    since: tuple[str, ...] = ()


def _contradictions(exam: Exam) -> list[_Contradiction]:
    ledger, compactions = exam.ledger, exam.compactions
    in_step = ("step/start",)
    return [
        _Contradiction(ledger.retries_outside_their_step, tr("llm/retry is not in the step that it names")),
        _Contradiction(
            ledger.retries_of_other_providers,
            tr("llm/retry names another provider than the request"),
            "request/header",
            ("request/header",),
        ),
        _Contradiction(
            ledger.unscheduled_retries, tr("llm/retry-started matches no scheduled retry"), "llm/retry", in_step
        ),
        _Contradiction(ledger.repeated_commands, tr("a command is run twice under one id")),
        _Contradiction(
            ledger.commands_never_run,
            tr("command/done has no command/run"),
            "command/run",
            ("turn/end", "command/done"),
        ),
        _Contradiction(ledger.commands_miscited, tr("command/done cites an event that it cannot cite")),
        _Contradiction(
            ledger.subcalls_never_started,
            tr("a nested call ends without a matching start"),
            "tool/ptc-dispatch-start",
            in_step,
        ),
        _Contradiction(
            ledger.subcalls_of_other_parents,
            tr("a nested call's parent belongs to another call"),
            "tool/ptc-dispatch-start",
            in_step,
        ),
        _Contradiction(ledger.odd_title_requests, tr("a request for a title is not the one prompt that dsh writes")),
        _Contradiction(ledger.markers_ahead, tr("an upload marker covers events that come after it")),
        _Contradiction(ledger.markers_of_other_sessions, tr("an upload marker does not name this session")),
        _Contradiction(ledger.markers_of_newer_formats, tr("an upload marker claims a newer format than its log")),
        _Contradiction(ledger.repeated_children, tr("a subagent is entered in the catalog twice")),
        _Contradiction(
            ledger.undefined_tool_additions,
            tr("a message adds a tool that its request does not define"),
            "request/header",
            ("request/header",),
        ),
        _Contradiction(
            compactions.in_wrong_turn, tr("a compaction names a turn that is not open"), "turn/start", in_step
        ),
        _Contradiction(
            compactions.without_start,
            tr("a row belongs to no compaction that has started"),
            "compaction/start",
            in_step,
        ),
        _Contradiction(compactions.second_summaries, tr("a compaction has a second summary")),
        _Contradiction(
            compactions.without_summary,
            tr("a compaction ends as successful, but has no summary"),
            "compaction/summary",
            ("compaction/start",),
        ),
        _Contradiction(exam.surface.stray_offloads, tr("a row hides an image that the model cannot see anyway")),
    ]


def _as_plain_message(log_format: Format, event: Json) -> None:
    event["data"]["source"] = builders.plugin_source(log_format, "sessiondoctor")


def _drop_additions(event: Json) -> None:
    message = event["data"]["message"]
    message["content"] = [block for block in message["content"] if dig(block, "type") != "tool-addition"]
    del event["data"]["headerSeq"]


def _lower_watermark(event: Json) -> None:
    event["data"]["throughSeq"] = event["seq"] - 1


def _cure(exam: Exam, row: int) -> Fix:
    """A message must stay, so it only loses its special meaning."""
    kind, summary = exam.kinds[row], tr("Made dsh ignore the row.")
    if kind == "user/message":
        build = partial(mended, exam, row, partial(_as_plain_message, exam.format))
        return Fix.lossy(
            summary, build, tr("the link between the summary and its compaction; the summary's text stays")
        )
    if kind == "developer/message":
        return Fix.lossy(
            summary, partial(mended, exam, row, _drop_additions), tr("the record of the added tools"), [row]
        )
    through = count(dig(exam.log.event(row), "data", "throughSeq"))
    if kind == DELIVERY and through is not None and through >= exam.seqs[row] > 0:
        return Fix.guess(
            summary, partial(mended, exam, row, _lower_watermark), tr("nothing, but dsh may upload some events again")
        )
    return setting_aside(exam, row)


def _ended(compaction: Compaction) -> list[Edit]:
    assert compaction.overtaken_at is not None
    failure = {} if compaction.summarised else {"error": "interrupted"}
    data = {**compaction.owner, "turn": compaction.turn, **failure}
    return [Insert(compaction.overtaken_at, {"type": "compaction/end", "data": data})]


def _catalog_conflicts(exam: Exam) -> Iterator[Fault]:
    """Only the upgrade that completes the catalog compares it with the subagents' logs."""
    context = exam.context
    if exam.format.lists_every_subagent or not context.target_format.lists_every_subagent:
        return
    children = (
        {child.id: child for child in context.stored.children()} if context.stored and exam.ledger.catalog else {}
    )
    for row, entry in exam.ledger.catalog:
        if (child := children.get(str(dig(entry, "childId")))) and child.contradicts(entry):
            detail = tr("the catalog of subagents contradicts a subagent's own log")
            yield Fault(row, detail, Impact(upgrade_to=V4), setting_aside(exam, row))


def check(exam: Exam) -> Iterator[Fault]:
    """Finds bookkeeping rows that contradict the others."""
    for compaction in exam.compactions.unfinished:
        detail = tr("a compaction has not ended when the next turn or compaction does")
        fix = Fix.safe(tr("Ended the compaction."), partial(_ended, compaction))
        yield Fault(compaction.row, detail, exam.impact_once_checked, fix)
    for rows, detail, lacks, since in _contradictions(exam):
        for row in rows:
            missing = Missing.event(exam.log, exam.last_before(row, *since), row, lacks) if lacks else None
            family = _CHAT_KEYS.get(exam.kinds[row].partition("/")[0])
            impact = (
                exam.impact_once_checked | impact_if_chat_stops(exam, family) if family else exam.impact_once_checked
            )
            yield Fault(row, detail, impact, _cure(exam, row), missing=missing)
    yield from _catalog_conflicts(exam)


RULE = Rule(
    id="broken-record",
    stage=stages.REFERENCES,
    kind="safe or opt-in",
    cause=(
        "A bookkeeping row contradicts the others: a command, retry, nested call, compaction marker, upload marker, "
        "hidden image or entry for a subagent."
    ),
    fix_help="Ends a compaction that was left open. Any other row is set aside on request.",
    loses="The row's effect. From v3 the row stays in the log, and dsh ignores it. Before v3 only the original "
    "log keeps it.",
    errors=(
        "has no matching compaction/start",
        "crosses an open compaction",
        "has no prior command/run",
        "has no unique start",
        "delivery marker names the wrong Session",
        "conflicts with its parent catalog",
        "pairs no prior scheduled attempt",
    ),
    check=check,
    after=[repeated_id.RULE, retry_chain.RULE, duplicate_subcall_id.RULE, title_citations.RULE, inbox_splice.RULE],
)
