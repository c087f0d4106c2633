"""The terminal's account of the session that rewind or rescue has made."""

from collections.abc import Iterator, Sequence

from sessiondoctor._commands.rescue import Rescue
from sessiondoctor._language import tr, tr_later
from sessiondoctor._repair.dialogue import Kind, LeftOut
from sessiondoctor._report.change_text import undo_hints
from sessiondoctor._report.next_steps import closing
from sessiondoctor._report.page import Page
from sessiondoctor._report.sections import note_section, problem_sections
from sessiondoctor._report.sessions import PROMPT_LINES, Invocation, name_line, prompt_lines
from sessiondoctor._results import Report
from sessiondoctor._words import listed, plural, turns_from

_KIND_NAMES = {
    Kind.PROMPT: tr_later("prompt"),
    Kind.QUEUED_PROMPT: tr_later("queued prompt"),
    Kind.REPLY: tr_later("reply"),
    Kind.TOOL_RESULT: tr_later("tool result"),
}


def _ending(page: Page, report: Report, invocation: Invocation) -> None:
    problem_sections(page, report, invocation)
    note_section(page, report.sessions, invocation)
    page.line()
    page.line(tr("Dry run: nothing was changed.") if report.dry_run else tr("The original session is as it was."))
    undo_hints(page, report, tr("Record: "))
    created = [session for session in report.sessions if session.outcome == "created"]
    closing(page, report, invocation, created, tr("restart dsh, and continue in the new session."))


def _opening(page: Page, report: Report, invocation: Invocation, what: str) -> bool:
    if (new := report.sessions[0]).outcome == "created":
        page.line((tr("Would write {what}", what=what) if report.dry_run else tr("Wrote {what}", what=what), "good"))
        name_line(page, new, invocation)
    return new.outcome == "created"


def rewound(page: Page, report: Report, invocation: Invocation, turn: int) -> None:
    _opening(page, report, invocation, tr("a new session with {turns}", turns=turns_from(1, turn)))
    _ending(page, report, invocation)


def _left_out(page: Page, items: Sequence[LeftOut]) -> None:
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
            prompt_lines(page, item.text)
        else:
            prompt_lines(page, item.text, most=3, longest=page.columns - 5)
    if hidden:
        page.line("  ", tr("And {results}.", results=plural(hidden, "more tool result")))


def _what_it_holds(rescue: Rescue) -> Iterator[str]:
    retelling, total = rescue.retelling, len(rescue.dialogue.exchanges)
    turns = plural(total, "turn")
    kept = [turns]
    if retelling.omitted:
        newest = tr("the newest {number:,} of {turns}", number=total - retelling.omitted, turns=turns)
        kept = [tr("the first prompt"), newest]
    if retelling.summary:
        kept.insert(-1, tr("the latest summary"))
    if rescue.report.dry_run:
        yield tr("It would hold {what}, as plain text: no tool output, images or reasoning.", what=listed(kept))
    else:
        yield tr("It holds {what}, as plain text: no tool output, images or reasoning.", what=listed(kept))
    if retelling.is_shortened:
        yield tr("Very long messages lose their middle; a larger --tokens keeps more.")
    if rescue.other_conversations:
        others = plural(rescue.other_conversations, "other conversation")
        yield tr("The log also holds {others}; `doctor scan` says how to get at that.", others=others)


def rescued(page: Page, rescue: Rescue, invocation: Invocation) -> None:
    what = tr("a new session of about {number:,} tokens", number=rescue.retelling.tokens)
    if _opening(page, rescue.report, invocation, what):
        for text in _what_it_holds(rescue):
            page.paragraph(text, 4)
        if rescue.dialogue.left_out:
            _left_out(page, rescue.dialogue.left_out)
    _ending(page, rescue.report, invocation)
