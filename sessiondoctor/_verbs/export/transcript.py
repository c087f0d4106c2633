"""`doctor export --format markdown`. All text from the log is fenced or escaped, so none of it can act as markup."""

import re
from collections.abc import Iterator

from sessiondoctor._conversation.contents import Contents
from sessiondoctor._conversation.timeline import Kind, TimelineEntry, entries_of
from sessiondoctor._language import tr, tr_later
from sessiondoctor._report.excerpt import Excerpt
from sessiondoctor._report.log_text import harmless
from sessiondoctor._results import Finding, SessionResult

_LABELS = {
    Kind.PROMPT: tr_later("User"),
    Kind.UNDELIVERED: tr_later("User, never delivered"),
    Kind.CONTEXT: tr_later("Context"),
    Kind.SUMMARY: tr_later("Summary of earlier messages"),
    Kind.REPLY: tr_later("Assistant"),
    Kind.REASONING: tr_later("Reasoning"),
    Kind.CALL: tr_later("Tool call"),
    Kind.ENDING: tr_later("The turn ended early"),
    Kind.RETRY: tr_later("The request was tried again"),
    Kind.COMMAND: tr_later("Command"),
}
# By whether it failed, and whether it was rewritten.
_RESULT_LABELS = {
    (False, False): tr_later("Tool result"),
    (True, False): tr_later("Tool result, failed"),
    (False, True): tr_later("Tool result, rewritten"),
    (True, True): tr_later("Tool result, failed, rewritten"),
}
_LEFT_OUT = (Kind.STEP, Kind.RETRY, Kind.COMMAND, Kind.SUBAGENT, Kind.FAULT)


def label_of(entry: TimelineEntry) -> str:
    """The label of an entry, in Markdown and in HTML."""
    if entry.unfinished:
        return tr("Assistant, unfinished")
    if entry.kind is Kind.TURN:
        return tr("Turn {number}", number=entry.name)
    if entry.kind is Kind.MALFORMED:
        return tr("Line {number}, which is malformed", number=entry.line)
    return tr(_RESULT_LABELS[entry.failed, entry.rewritten] if entry.kind is Kind.RESULT else _LABELS[entry.kind])


def losses(session: SessionResult) -> list[Finding]:
    """The problems which mean that rows are missing."""
    return [finding for finding in session.problems if finding.means_missing_rows]


def loss_warnings(session: SessionResult) -> list[str]:
    return [tr("Part of this log may be missing: {detail}.", detail=finding.detail) for finding in losses(session)]


def _fenced(label: str, text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", text))])
    return f"**{label}**\n\n{fence}text\n{harmless(text)}\n{fence}\n"


def _as_a_heading(text: str) -> str:
    """On one line, with each mark that Markdown or HTML could read escaped."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", harmless(" ".join(text.split())))


def _sections(entry: TimelineEntry) -> Iterator[str]:
    if entry.kind in _LEFT_OUT or (entry.kind is Kind.ENDING and not entry.ends_early):
        return
    label, about = label_of(entry), ""
    if entry.kind is Kind.TURN:
        yield f"## {label}\n"
    elif entry.kind is Kind.MALFORMED and not entry.parts:
        yield f"**{label}**\n"
    elif entry.kind is Kind.CALL and not entry.unfinished:
        about = f"{entry.name} ({entry.id})\n"
    elif entry.kind is Kind.RESULT:
        about = f"({entry.id})\n"
    for part in entry.parts:
        if isinstance(part, str):
            yield _fenced(label, about + part)
        else:
            heading = tr("{label}, image", label=label) if part.is_image else tr("{label}, file", label=label)
            yield _fenced(heading, f"{part.name} {part.id}".strip())


def markdown(contents: Contents, excerpt: Excerpt) -> Iterator[str]:
    """Paragraphs, to be set apart by blank lines."""
    session = contents.result
    facts = [
        session.title and tr("Title: {title}", title=session.title),
        session.id and tr("Id: {id}", id=session.id),
        session.workspace and tr("Workspace: {path}", path=session.workspace),
    ]
    yield f"# {_as_a_heading(session.title) if session.title else tr('dsh session')}\n"
    if known := [fact.replace("\n", "\\n") for fact in facts if fact]:
        yield _fenced(tr("Session"), "\n".join(known))
    yield from (f"{warning}\n" for warning in loss_warnings(session))
    for entry in excerpt.of(entries_of(contents)):
        yield from _sections(entry)
