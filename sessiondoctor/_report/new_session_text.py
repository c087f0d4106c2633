"""The terminal's account of the session that rewind or rescue has made."""

from collections.abc import Sequence

from sessiondoctor._commands.rescue import Rescue
from sessiondoctor._repair.story import LeftOut
from sessiondoctor._report.change_text import first_steps, undo_hints
from sessiondoctor._report.page import Page
from sessiondoctor._report.scan_text import closing, note_section, problem_sections
from sessiondoctor._report.sessions import Request, name_line
from sessiondoctor._results import Report
from sessiondoctor._words import listed, plural

_PROMPT_LINES = 12


def _ending(page: Page, report: Report, request: Request) -> None:
    problem_sections(page, report, request)
    note_section(page, report.sessions, request)
    page.line()
    page.line("Dry run: nothing was changed." if report.dry_run else "The original session is as it was.")
    undo_hints(page, report, "Record: ")
    created = [session for session in report.sessions if session.outcome == "created"]
    closing(page, report, request, first_steps(report, created, "restart dsh, and continue in the new session."))


def _opening(page: Page, report: Report, request: Request, what: str) -> bool:
    if (new := report.sessions[0]).outcome == "created":
        page.line((f"Would write {what}" if report.dry_run else f"Wrote {what}", "good"))
        name_line(page, new, request)
    return new.outcome == "created"


def rewound(page: Page, report: Report, request: Request, turn: int) -> None:
    _opening(page, report, request, "a new session with " + (f"turns 1 to {turn}" if turn > 1 else "turn 1"))
    _ending(page, report, request)


def _left_out(page: Page, items: Sequence[LeftOut]) -> None:
    """A prompt is shown at length, since its owner may want to send it again."""
    page.line()
    page.paragraph("Left out, because the provider has never accepted it", style="warn")
    hidden = 0
    for nth, item in enumerate(items):
        is_prompt = item.kind.endswith("prompt")
        if not is_prompt and nth > _PROMPT_LINES:
            hidden += 1
            continue
        page.line(f"  Turn {item.turn}, {item.kind}:" if item.turn else f"  {item.kind.capitalize()}:")
        lines = [line for line in item.text.splitlines() if line.strip()]
        shown = lines[: _PROMPT_LINES if is_prompt else 3]
        for line in shown:
            page.paragraph(page.clipped(line, 1000 if is_prompt else page.columns - 5), 4)
        if len(lines) > len(shown):
            page.line(
                ("    " + f"And {plural(len(lines) - len(shown), 'more line')}; `doctor export` has all.", "faint")
            )
    if hidden:
        page.line(f"  And {plural(hidden, 'more tool result')}.")


def rescued(page: Page, rescue: Rescue, request: Request) -> None:
    report, retelling = rescue.report, rescue.retelling
    if _opening(page, report, request, f"a new session of about {retelling.tokens:,} tokens"):
        total = len(rescue.story.exchanges)
        turns = f"the newest {total - retelling.omitted:,} of {plural(total, 'turn')}"
        kept = ["the first prompt", turns] if retelling.omitted else [plural(total, "turn")]
        if retelling.summary:
            kept.insert(-1, "the latest summary")
        page.paragraph(f"It holds {listed(kept)}, as plain text: no tool output, images or reasoning.", 4)
        if retelling.is_shortened:
            page.paragraph("Very long messages lost their middle; a larger --tokens keeps more.", 4)
        if rescue.other_conversations:
            others = plural(rescue.other_conversations, "other conversation")
            page.paragraph(f"The log also holds {others}; `doctor scan` says how to get at that.", 4)
        if rescue.story.left_out:
            _left_out(page, rescue.story.left_out)
    _ending(page, report, request)
