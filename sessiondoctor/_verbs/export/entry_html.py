"""One entry of a conversation as HTML. All text from the log goes through `text_html` or the Markdown renderer."""

from html import escape

from sessiondoctor._conversation.messages import Attachment
from sessiondoctor._conversation.timeline import Kind, TimelineEntry
from sessiondoctor._language import tr
from sessiondoctor._report.log_text import harmless, local_time
from sessiondoctor._report.sessions import sentence
from sessiondoctor._results import Finding
from sessiondoctor._verbs.export.image_html import Gallery
from sessiondoctor._verbs.export.reply_html import as_written, render_markdown
from sessiondoctor._verbs.export.transcript import label_of

_GIST_LENGTH = 160


def text_html(text: str) -> str:
    return escape(harmless(text), quote=False)


def time_html(milliseconds: int | None, pattern: str) -> str:
    time = local_time(milliseconds)
    return f'<time datetime="{time.isoformat()}">{time.strftime(pattern)}</time>' if time else ""


def summary_html(label: str, name: str = "", gist: str = "") -> str:
    """The line that stands for a fold while it is closed."""
    gist = " ".join(gist[:_GIST_LENGTH].split())
    return (
        f'<summary><span class="label">{text_html(label)}</span>'
        + (f" <b>{text_html(name[:_GIST_LENGTH])}</b>" if name else "")
        + (f' <span class="gist">{text_html(gist)}</span>' if gist else "")
        + "</summary>"
    )


def preformatted(text: str) -> str:
    return f"<pre>\n{text_html(text)}</pre>"  # browsers drop a line feed that follows the tag


def fold_html(entry: TimelineEntry) -> str:
    is_prose = entry.kind in (Kind.REASONING, Kind.SUMMARY, Kind.CONTEXT)
    body = (as_written if is_prose else preformatted)(entry.text) if entry.text else ""
    classes = entry.kind.name.lower() + (" failed" if entry.failed or entry.kind is Kind.MALFORMED else "")
    return f'<details class="{classes}">{summary_html(label_of(entry), entry.name)}{body}</details>'


def images_html(entry: TimelineEntry, gallery: Gallery) -> str:
    return "".join(gallery.html(part) for part in entry.parts if isinstance(part, Attachment))


def turn_html(entry: TimelineEntry, anchor: str = "") -> str:
    target = f' id="{anchor}"' if anchor else ""
    return f'<h2 class="turn"{target}>{text_html(label_of(entry))} {time_html(entry.time, "%Y-%m-%d %H:%M")}</h2>'


def _message(entry: TimelineEntry, gallery: Gallery) -> str:
    render = render_markdown if entry.kind is Kind.REPLY else as_written
    body = "".join(render(part) if isinstance(part, str) else gallery.html(part) for part in entry.parts if part)
    if not body:
        return ""
    byline = f'<p class="byline"><b>{text_html(label_of(entry))}</b> {time_html(entry.time, "%H:%M")}</p>'
    return f'<article class="{entry.kind.name.lower()}">{byline}{body}</article>'


def _fault(finding: Finding) -> str:
    label = tr("Problem") if finding.severity == "problem" else tr("Note")
    place = tr("{rule}, line {number}", rule=finding.rule, number=finding.row) if finding.row else finding.rule
    quote = f" <q>{text_html(finding.quote[:_GIST_LENGTH])}</q>" if finding.quote else ""
    return (
        f'<p class="fault {finding.severity}"><b>{text_html(label)}</b> {text_html(sentence(finding.detail))}{quote}'
        f" <code>{text_html(place)}</code></p>"
    )


def entry_html(entry: TimelineEntry, gallery: Gallery) -> str:
    """Empty for what the page does not show. A call is part of a `Run`."""
    if entry.finding:
        return _fault(entry.finding)
    match entry.kind:
        case Kind.TURN:
            return turn_html(entry)
        case Kind.PROMPT | Kind.UNDELIVERED | Kind.REPLY:
            return _message(entry, gallery)
        case Kind.RESULT | Kind.REASONING | Kind.CONTEXT | Kind.SUMMARY | Kind.MALFORMED:
            return fold_html(entry) + images_html(entry, gallery)  # they stay outside, in sight
        case kind if kind in (Kind.RETRY, Kind.COMMAND) or entry.ends_early:
            classes = "event failed" if entry.failed else "event"
            return f'<p class="{classes}"><b>{text_html(label_of(entry))}</b> {text_html(entry.text)}</p>'
    return ""
