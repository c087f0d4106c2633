"""A run of tool calls as one fold of the HTML page. Each call stands with its result."""

from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher

from sessiondoctor._codec import jsjson
from sessiondoctor._codec.values import Json, objects
from sessiondoctor._conversation.timeline import Kind, TimelineEntry
from sessiondoctor._conversation.tool_calls import parsed_arguments, subject_of
from sessiondoctor._language import tr
from sessiondoctor._verbs.export.entry_html import (
    entry_html,
    fold_html,
    images_html,
    preformatted,
    summary_html,
    text_html,
)
from sessiondoctor._verbs.export.image_html import Gallery
from sessiondoctor._verbs.export.transcript import label_of
from sessiondoctor._words import plural, with_commas

_EDITS = (("old_string", "new_string"), ("old_str", "new_str"))
_MOST_LINES_COMPARED = 1000  # the comparison is quadratic
_TODO_MARKS = {"completed": "☑", "in_progress": "▶", "pending": "☐"}


def _diff(old: str, new: str) -> str:
    """An edit as a diff that leaves out no line of the old or the new text."""
    before, after = old.split("\n"), new.split("\n")
    is_short = len(before) + len(after) <= _MOST_LINES_COMPARED
    whole = [("replace", 0, len(before), 0, len(after))]
    lines: list[str] = []
    for change, start, stop, new_start, new_stop in (
        SequenceMatcher(None, before, after).get_opcodes() if is_short else whole
    ):
        if change == "equal":
            lines += (f"<span>  {text_html(line)}\n</span>" for line in before[start:stop])
        else:
            lines += (f"<del>- {text_html(line)}\n</del>" for line in before[start:stop])
            lines += (f"<ins>+ {text_html(line)}\n</ins>" for line in after[new_start:new_stop])
    return f'<pre class="diff">{"".join(lines)}</pre>'


def _todo_list(todos: object) -> str | None:
    """The arguments as a to-do list, or None if a list would leave some of them out."""
    items = objects(todos)
    are_usual = all(item.keys() == {"content", "status"} and str(item["status"]) in _TODO_MARKS for item in items)
    if not items or items != todos or not are_usual:
        return None
    rows = (
        f'<li class="{item["status"]}">{_TODO_MARKS[item["status"]]} {text_html(str(item["content"]))}</li>'
        for item in items
    )
    return f'<ul class="checklist">{"".join(rows)}</ul>'


def _arguments(arguments: Json) -> Iterator[tuple[str, str]]:
    """Each name with its HTML. Strings are unquoted, so that code and commands read as they were meant."""
    edit = next((pair for pair in _EDITS if all(isinstance(arguments.get(name), str) for name in pair)), ())
    for name, value in arguments.items():
        if name not in edit:
            todos = _todo_list(value) if name == "todos" else None
            yield name, todos or preformatted(value if isinstance(value, str) else jsjson.dumps(value).decode())
    if edit:
        yield tr("Change"), _diff(*(arguments[name] for name in edit))


def _call(call: TimelineEntry, results: list[TimelineEntry]) -> str:
    arguments = parsed_arguments(call.text)
    rows = list(_arguments(arguments)) or [(label_of(call), preformatted(call.text))]
    rows += ((label_of(result), preformatted(result.text)) for result in results)
    has_failed = any(result.failed for result in results)
    label = label_of(call) if call.unfinished or not has_failed else tr("Tool call, failed")
    body = "".join(f"<dt>{text_html(name)}</dt><dd>{html}</dd>" for name, html in rows)
    summary = summary_html(label, call.name, subject_of(arguments))
    return f'<details class="call{" failed" if has_failed else ""}">{summary}<dl>{body}</dl></details>'


class Run:
    """Calls that follow each other, with their results, and the reasoning between them."""

    def __init__(self) -> None:
        self._entries: list[tuple[TimelineEntry, list[TimelineEntry]]] = []  # a call has its results
        self._results_of: dict[str, list[TimelineEntry]] = {}

    def takes(self, entry: TimelineEntry) -> bool:
        if entry.kind is Kind.CALL:
            self._results_of[entry.id] = []
            self._entries.append((entry, self._results_of[entry.id]))
        elif entry.kind is Kind.RESULT and entry.id in self._results_of:
            self._results_of[entry.id].append(entry)
        elif self._entries and entry.kind in (Kind.STEP, Kind.REASONING, Kind.RESULT, Kind.RETRY, Kind.CONTEXT):
            self._entries.append((entry, []))
        else:
            return False
        return True

    @property
    def awaits_a_result(self) -> bool:
        return not all(self._results_of.values())

    def html(self, gallery: Gallery) -> str:
        """One fold for the whole run. Its images stand outside the fold, so that they stay visible."""
        entries = self._entries
        calls = [(entry, results) for entry, results in entries if entry.kind is Kind.CALL]
        inner = "".join(
            _call(entry, results)
            if entry.kind is Kind.CALL
            else fold_html(entry)
            if entry.kind in (Kind.RESULT, Kind.CONTEXT)
            else entry_html(entry, gallery)
            for entry, results in entries
        )
        images = "".join(images_html(each, gallery) for entry, results in entries for each in (entry, *results))
        if len(calls) < 2:
            return inner + images
        failed = sum(any(result.failed for result in results) for _, results in calls)
        tools = Counter(call.name for call, _ in calls).most_common()
        gist = with_commas(name if number == 1 else f"{name} ×{number}" for name, number in tools)
        remark = tr("{number} failed", number=failed) if failed else ""
        summary = summary_html(plural(len(calls), "tool call"), remark, gist)
        return f'<details class="run{" has-failures" if failed else ""}">{summary}{inner}</details>{images}'
