"""`doctor show`: one line for each thing that happened, with every fault marked at its row."""

from collections import defaultdict
from typing import Any

from sessiondoctor._codec.values import MALFORMED, Json, count, dig
from sessiondoctor._commands.contents import Contents
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats import size
from sessiondoctor._formats.messages import answered_id, blocks_of, body_of, message_of, texts_in
from sessiondoctor._report.next_steps import closing
from sessiondoctor._report.page import Page, Style
from sessiondoctor._report.sessions import Request, name_line, sentence
from sessiondoctor._results import Finding, Report
from sessiondoctor._rules.fault import HEADER
from sessiondoctor._words import plural

_Entry = tuple[int, str, str, Style]  # its depth, label, text and style


def _gist(content: Any) -> str:
    return " ".join(" ".join(text[:400] for text in texts_in(content)).split())


def ending(event: Json) -> str:
    reason = dig(event, "data", "reason")
    message = dig(reason, "error", "message") or dig(reason, "message") or dig(reason, "failure", "message")
    return f"{dig(reason, 'kind') or 'for no reason'}" + (f": {message}" if message else "")


def _turn_sizes(contents: Contents) -> list[int]:
    """In tokens, for each `turn/start`: what the turn added to the model's view."""
    sizes: list[int] = []
    for _, _, event in contents.rows():
        if event and event.get("type") == "turn/start":
            sizes.append(0)
        elif event and sizes and event.get("surfaceOp") == "append":
            sizes[-1] += size.tokens_in_event(event)
    return sizes


class _Narrator:
    def __init__(self, sizes: list[int]) -> None:
        self._sizes = sizes  # of the turns that are still to come
        self._names: dict[str, str] = {}

    def _reply(self, event: Json) -> list[_Entry]:
        entries: list[_Entry] = []
        for block in blocks_of(event):
            if block.get("type") == "tool-call":
                self._names[str(block.get("id"))] = str(block.get("name"))
                entries.append((2, "call", f"{block.get('name')} {block.get('arguments')}", "plain"))
            elif text := _gist([block]):
                thinks = block.get("type") == "reasoning"
                entries.append((2, "thought" if thinks else "reply", text, "faint" if thinks else "plain"))
        return entries or [(2, "reply", "(empty)", "faint")]

    def entries(self, event: Json) -> list[_Entry]:
        data = event.get("data")
        if event.get("type") in ("user/message", "steering/message", "tool/result") and isinstance(
            event.get("surfaceOp"), dict
        ):
            return [(1, "compact", "earlier messages were replaced for the model", "faint")]
        match event.get("type"):
            case "turn/start":
                tokens = self._sizes.pop(0)
                return [(0, f"Turn {dig(data, 'turn')}  (about {plural(tokens, 'token')})", "", "heading")]
            case "step/start":
                return [(1, f"Step {dig(data, 'step')}", "", "faint")]
            case "turn/end":
                return [(1, "ended", ending(event), "bad" if dig(data, "reason", "kind") == "error" else "faint")]
            case "user/message" | "steering/message":
                human = dig(message_of(event), "source", "kind") == "user"
                return [
                    (
                        2,
                        "user" if human else "context",
                        _gist(message_of(event)["content"]),
                        "plain" if human else "faint",
                    )
                ]
            case "assistant/message":
                return self._reply(event)
            case "tool/result":
                body, name = body_of(event), self._names.get(str(answered_id(event)), "?")
                failed = body.get("isError") is True
                return [
                    (
                        2,
                        "failed" if failed else "result",
                        f"{name}: {_gist(body['content'])}",
                        "warn" if failed else "plain",
                    )
                ]
            case "llm/retry":
                return [(2, "retry", str(dig(data, "failure", "message")), "warn")]
            case "command/run":
                return [(1, "command", f"/{dig(data, 'name')}", "plain")]
        return []


def _mark(page: Page, finding: Finding) -> None:
    problem = finding.severity == "problem"
    page.paragraph(
        f"{'!!' if problem else '--'} {sentence(finding.detail)}", 7, "bad" if problem else "warn", finding.rule
    )


def write(page: Page, contents: Contents, request: Request, only_turn: int | None) -> None:
    faults: dict[int, list[Finding]] = defaultdict(list)
    for finding in contents.result.findings:
        faults[HEADER.number if finding.row is None else finding.row].append(finding)
    narrator = _Narrator(_turn_sizes(contents))
    shown: list[tuple[int, _Entry] | Finding] = []
    turn, last = None, 0
    for number, _, event in contents.rows():
        if event and not isinstance(event.get("surfaceOp"), dict):  # its turn/start may be lost
            turn = count(dig(event, "data", "turn")) or turn
        try:
            entries: list[_Entry] = narrator.entries(event) if event is not None else [(1, "?", "(not JSON)", "bad")]
        except MALFORMED:
            entries = [(1, "?", f"(a malformed {dig(event, 'type')})", "bad")]
        here = [finding for row in range(last + 1, number + 1) for finding in faults.pop(row, ())]
        last = number
        if only_turn in (None, turn):
            shown += [*((number, entry) for entry in entries), *here]
    if only_turn is None:
        shown += (finding for found in faults.values() for finding in found)
    elif not shown:
        raise DoctorError(f"the session has no turn {only_turn}")
    name_line(page, contents.result, request)
    page.line()
    page.line((" line", "faint"))
    for item in shown:
        if isinstance(item, Finding):
            _mark(page, item)
            continue
        number, (depth, label, text, style) = item
        lead = "  " * depth + (f"{label:<8}" if text else label)
        page.line((f"{number:>5}  ", "faint"), (lead + page.clipped(text, page.columns - len(lead) - 8), style))
    if contents.result.problems:
        page.line()
        closing(page, Report(command="show", sessions=(contents.result,), exit_code=0), request)
