"""What `rescue` says of the session that it has made, as text and as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import asdict

from sessiondoctor._codec.values import Json
from sessiondoctor._language import tr, tr_later
from sessiondoctor._repair.state import State
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.new_session import state_as_json, what_is_not_kept, write_closing, write_opening, write_state
from sessiondoctor._report.page import Page
from sessiondoctor._report.sessions import PROMPT_LINES, write_prompt
from sessiondoctor._results import Report
from sessiondoctor._rules.blame.failures import Failure
from sessiondoctor._rules.shared.handover.fitting import Handover
from sessiondoctor._verbs.rescue.dialogue import Dialogue, Kind, LeftOut
from sessiondoctor._verbs.rescue.retelling import Retelling
from sessiondoctor._words import listed, plural, sentences

_KIND_NAMES = {
    Kind.PROMPT: tr_later("prompt"),
    Kind.QUEUED_PROMPT: tr_later("queued prompt"),
    Kind.REPLY: tr_later("reply"),
    Kind.TOOL_RESULT: tr_later("tool result"),
}
_CALLS_SHOWN = 5
_NO_SESSION_WORKS = tr_later(
    "The last turn failed because of the setup, not the log. Until that changes, no session works on this model, not "
    "even this one."
)


class Rescue(NamedTuple):
    report: Report
    dialogue: Dialogue
    retelling: Retelling
    token_limit: int
    state: State
    may_have_run: list[str]  # the calls' names
    other_conversations: int  # that competing writers left in the log
    failure_of_any_session: Failure | None  # the setup's, which the new session will meet too
    original_breaks_the_list: bool = False  # and so keeps the new session out of the sidebar too


def _write_left_out(page: Page, items: Sequence[LeftOut]) -> None:
    """A prompt is shown at length, since its owner may want to send it again."""
    page.line()
    page.paragraph(tr("Left out, because the provider has never accepted it"), style="warn")
    hidden = 0
    for nth, item in enumerate(items):
        is_prompt = item.kind in (Kind.PROMPT, Kind.QUEUED_PROMPT)
        if not is_prompt and nth > PROMPT_LINES:
            hidden += 1
            continue
        if item.turn:
            page.line("  ", tr("Turn {number}, {kind}:", number=item.turn, kind=tr(_KIND_NAMES[item.kind])))
        else:
            page.line("  ", tr("{kind}:", kind=tr(_KIND_NAMES[item.kind]).capitalize()))
        if is_prompt:
            write_prompt(page, item.text)
        else:
            write_prompt(page, item.text, most=3, longest=page.columns - 5)
    if hidden:
        page.line("  ", tr("And {results}.", results=plural(hidden, "more tool result")))


def _write_calls_to_check(page: Page, calls: Sequence[str]) -> None:
    page.line()
    page.paragraph(tr("The model is told to check these calls, since they may have run"), style="warn")
    for call in calls[-_CALLS_SHOWN:]:
        page.paragraph(call, 2)
    if len(calls) > _CALLS_SHOWN:
        page.line("  ", tr("And {results}.", results=plural(len(calls) - _CALLS_SHOWN, "earlier call")))


def _handed_over(handover: Handover) -> list[str]:
    kept = Counter({name: count.kept for name, count in handover.counts.items()})
    words = {
        "goal": tr("the goal"),
        "plan": tr("the approved plan"),
        "todos": tr("the to-dos"),
        "answers": tr("{answers} of yours", answers=plural(kept["answers"], "answer")),
        "prompts": plural(kept["prompts"], "earlier prompt"),
        "changed_files": plural(kept["changed_files"], "changed file"),
        "failed_changes": plural(kept["failed_changes"], "failed change"),
        "reports": plural(kept["reports"], "subagent report"),
        "results": plural(kept["results"], "tool result"),
    }
    return [text for name, text in words.items() if kept[name]]


def _what_it_holds(rescue: Rescue) -> Iterator[str]:
    retelling, total = rescue.retelling.turns, len(rescue.dialogue.exchanges)
    turns = plural(total, "turn")
    kept = [turns]
    if retelling.omitted:
        newest = tr("the newest {number:,} of {turns}", number=total - retelling.omitted, turns=turns)
        kept = [tr("the first prompt"), newest]
    if retelling.summary:
        kept.insert(-1, tr("the latest summary"))
    if rescue.report.dry_run:
        yield tr("It would hold {what}, as plain text, with a line for each tool call.", what=listed(kept))
    else:
        yield tr("It holds {what}, as plain text, with a line for each tool call.", what=listed(kept))
    counts = rescue.retelling.handover.counts
    if told := _handed_over(rescue.retelling.handover):
        yield tr("A handover note tells the model about {what}.", what=listed(told))
    if retelling.is_shortened or any(count.kept < count.found or count.shortened for count in counts.values()):
        yield tr("Some of it had to be cut; a larger --tokens keeps more.")
    if rescue.other_conversations:
        others = plural(rescue.other_conversations, "other conversation")
        yield tr("The log also holds {others}; `doctor scan` says how to recover that.", others=others)


def _write_obstacles(page: Page, rescue: Rescue) -> str:
    """What keeps the new session from working. Returns the next step, if there is any."""
    then = ""
    if failure := rescue.failure_of_any_session:
        page.line()
        page.paragraph(tr(_NO_SESSION_WORKS), style="warn")
        if setup_error := failure.verdict.setup_error:
            page.paragraph(sentences(tr(setup_error.cause), tr(setup_error.advice)), 2)
        then = tr("correct the setup, restart dsh, and try the old session first.")
    if rescue.original_breaks_the_list:
        page.line()
        page.paragraph(tr("The old session breaks dsh's whole list, so the sidebar shows no session."), style="warn")
        then = tr("run `doctor fix` on the old session, or move its folder out of the store. Then restart dsh.")
    return then


def _write_state_and_omissions(page: Page, rescue: Rescue) -> None:
    write_state(page, rescue.state)
    if rescue.may_have_run:
        _write_calls_to_check(page, rescue.may_have_run)
    if rescue.dialogue.left_out:
        _write_left_out(page, rescue.dialogue.left_out)


def write_cautions(page: Page, rescue: Rescue) -> None:
    """In brief, what to know before going on in the new session."""
    if left_out := len(rescue.dialogue.left_out):
        words = tr("It leaves out {messages} that the provider never accepted.", messages=plural(left_out, "message"))
        page.paragraph(words, 6)
    for words in what_is_not_kept(rescue.state):
        page.paragraph(tr("{place}: {text}", place=tr("It does not have"), text=words), 6)
    for call in rescue.may_have_run[-_CALLS_SHOWN:]:
        page.paragraph(tr("May have run: {call}", call=call), 6, "warn")
    _write_obstacles(page, rescue)


def write_text(page: Page, report: Report, invocation: Invocation, rescue: Rescue) -> None:
    what = tr("a new session of about {number:,} tokens", number=rescue.retelling.tokens)
    if write_opening(page, rescue.report, invocation, what):
        for text in _what_it_holds(rescue):
            page.paragraph(text, 4)
        _write_state_and_omissions(page, rescue)
    write_closing(page, rescue.report, invocation, _write_obstacles(page, rescue))


def json_members(rescue: Rescue) -> Json:
    """Counts and names, and no text of the session."""
    retelling, turns = rescue.retelling, len(rescue.dialogue.exchanges)
    counts = {
        "tokens": retelling.tokens,
        "token_limit": rescue.token_limit,
        "turns": turns,
        "omitted_turns": retelling.turns.omitted,
        "shortened": retelling.turns.is_shortened,
        "has_summary": retelling.turns.summary is not None,
        "handover": {name: asdict(count) for name, count in retelling.handover.counts.items()},
        "left_out": [{"kind": item.kind.name.lower(), "turn": item.turn} for item in rescue.dialogue.left_out],
        "other_conversations": rescue.other_conversations,
        "setup_fails": rescue.failure_of_any_session is not None,
    }
    return {"rescue": counts | {"state": state_as_json(rescue.state)}}
