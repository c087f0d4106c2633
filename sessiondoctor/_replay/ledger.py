"""Follows the bookkeeping rows that refer to each other: retries, commands, nested calls, titles, markers."""

from typing import Any

from sessiondoctor._codec.values import Json, count, dig, objects
from sessiondoctor._formats.events import retry_chain
from sessiondoctor._formats.format import format_named
from sessiondoctor._formats.messages import is_from_plugin
from sessiondoctor._formats.newer import LATER_TYPES
from sessiondoctor._formats.vocabulary import DELIVERY, DISPATCHES
from sessiondoctor._replay.rows import Handler, Rows
from sessiondoctor._replay.surface import Surface
from sessiondoctor._replay.turns import Turns


class Ledger:
    def __init__(self, rows: Rows, turns: Turns, surface: Surface) -> None:
        self._rows = rows
        self._turns = turns
        self._surface = surface
        self._chains: dict[bytes, tuple[Any, Any]] = {}
        self._retry_ids: set[Any] = set()
        self._scheduled: dict[tuple[Any, Any], tuple[Any, Any]] = {}
        self._commands: set[Any] = set()
        self._roots: dict[Any, Any] = {}
        self._running: dict[Any, list[Any]] = {}
        self._foreign_markers: list[int] = []
        self._prompt = ""
        self.route: Json = {}
        self.title: str | None = None
        self.seed_marker: int | None = None
        self.delivered = False
        self.catalog: list[tuple[int, Json]] = []
        self.prompts_outside_steps: list[int] = []
        self.later_types: list[int] = []  # rows that 0.2.1 neither knows nor may step over
        self.markers_of_unnamed_parent: list[int] = []  # inherited upload markers, in a fork that names no parent
        # The rows that disagree with the others.
        self.retries_outside_their_step: list[int] = []
        self.retries_of_other_providers: list[int] = []
        self.miscounted_retries: list[int] = []
        self.unscheduled_retries: list[int] = []
        self.repeated_commands: list[int] = []
        self.commands_never_run: list[int] = []
        self.commands_miscited: list[int] = []
        self.subcalls_never_started: list[int] = []
        self.repeated_subcalls: list[int] = []
        self.subcalls_of_other_parents: list[int] = []
        self.miscited_titles: list[int] = []
        self.odd_title_requests: list[int] = []
        self.markers_ahead: list[int] = []  # upload markers that cover later events
        self.markers_of_other_sessions: list[int] = []
        self.markers_of_newer_formats: list[int] = []
        self.repeated_children: list[int] = []
        self.undefined_tool_additions: list[int] = []

    def handlers(self) -> dict[str, Handler]:
        return {
            "request/header": self._request,
            "llm/retry": self._retry,
            "llm/retry-started": self._retry_started,
            "command/run": self._command,
            "command/done": self._command_done,
            "session/title": self._title,
            "session/title-llm-request": self._title_request,
            "session/end-seed": self._end_seed,
            "subagent/catalog": lambda row, event, data: self.catalog.append((row, data)),
            "developer/message": self._tool_changes,
            DELIVERY: self._delivery,
            **dict.fromkeys(DISPATCHES, self._dispatch),
            **dict.fromkeys(LATER_TYPES, self._later_type),
        }

    @property
    def inherited(self) -> int:
        """How many events a fork took over from its parent."""
        if self.seed_marker is not None:
            return self._rows.seqs[self.seed_marker]
        return self._rows.seed_length

    def finish(self) -> None:
        has_parent = "parentSession" in self._rows.log.header
        own_from = self.inherited if has_parent or self._rows.format.has_later_shapes else 0
        for row in self._foreign_markers:
            if self._rows.seqs[row] >= own_from:
                self.markers_of_other_sessions.append(row)
            elif not has_parent:
                self.markers_of_unnamed_parent.append(row)
        children: set[str] = set()
        for row, entry in self.catalog:
            if (child := str(dig(entry, "childId"))) in children:
                self.repeated_children.append(row)
            children.add(child)

    def _later_type(self, row: int, event: Json, data: Json) -> None:
        if event.get("ignorable") is not True:
            self.later_types.append(row)

    def _end_seed(self, row: int, event: Json, data: Json) -> None:
        if data.get("inherited") is True and not self._rows.format.has_seed_length:
            self.seed_marker = row
            self.catalog.clear()

    def _request(self, row: int, event: Json, data: Json) -> None:
        header = data["header"]
        self.route = {key: header["config"][key] for key in ("provider", "model")}
        prompt = header.get("system", "")
        if prompt != self._prompt and self._turns.step is None:
            self.prompts_outside_steps.append(row)
        self._prompt = prompt

    def _retry(self, row: int, event: Json, data: Json) -> None:
        turns = self._turns
        turn_and_step = count(data.get("turn")), count(data.get("step"))
        if turns.turn is None or turn_and_step != (turns.turn, turns.step or turns.last_step):
            self.retries_outside_their_step.append(row)
        elif data.get("provider") != self.route.get("provider"):
            self.retries_of_other_providers.append(row)
        chain, attempt = retry_chain(data), (data["retryId"], data["retry"])
        previous = self._chains.get(chain)
        fresh = attempt[1] == 1 and attempt[0] not in self._retry_ids
        if not (attempt == (previous[0], previous[1] + 1) if previous else fresh):
            self.miscounted_retries.append(row)
        self._chains[chain] = attempt
        self._retry_ids.add(attempt[0])
        self._scheduled[attempt] = turn_and_step

    def _retry_started(self, row: int, event: Json, data: Json) -> None:
        turn_and_step = self._scheduled.pop((data["retryId"], data["retry"]), None)
        if turn_and_step != (count(data.get("turn")), count(data.get("step"))):
            self.unscheduled_retries.append(row)

    def _command(self, row: int, event: Json, data: Json) -> None:
        if data["commandId"] in self._commands:
            self.repeated_commands.append(row)
        self._commands.add(data["commandId"])

    def _command_done(self, row: int, event: Json, data: Json) -> None:
        if data["commandId"] not in self._commands:
            self.commands_never_run.append(row)
        elif "sourceEventSeq" in data:
            source = self._rows.earlier_row(data["sourceEventSeq"], row)
            if source is None or data.get("kind") != "success" or self._rows.kinds[source].startswith("command/"):
                self.commands_miscited.append(row)

    def _dispatch(self, row: int, event: Json, data: Json) -> None:
        self._turns.require_turn(row, event, data)
        own, root, parent = data["subCallId"], data["rootCallId"], data["parentCallId"]
        identity = [root, parent, data.get("name"), data.get("arguments")]
        if not event["type"].endswith("-start"):
            if self._running.pop(own, None) != identity:
                self.subcalls_never_started.append(row)
            return
        if own in self._roots:
            self.repeated_subcalls.append(row)
        elif parent != root and self._roots.get(parent) != root:
            self.subcalls_of_other_parents.append(row)
        self._roots[own] = root
        self._running[own] = identity

    def _cites_people(self, row: int, data: Json, *, needs_any: bool) -> None:
        cited = [self._rows.row_of(seq) for seq in data["messageSeqs"]]
        if bool(cited) != needs_any or len(self._surface.humans.intersection(cited)) != len(cited):
            self.miscited_titles.append(row)

    def _title(self, row: int, event: Json, data: Json) -> None:
        if isinstance(data.get("title"), str):
            self.title = data["title"]
        self._cites_people(row, data, needs_any=dig(data, "source", "kind") != "user")

    def _title_request(self, row: int, event: Json, data: Json) -> None:
        self._cites_people(row, data, needs_any=True)
        prompt = dig(data, "messages", 0)
        if (
            len(data["messages"]) != 1
            or dig(prompt, "role") != "user"
            or not is_from_plugin(prompt["source"], "dsh-session-title-llm", self._rows.format)
            or [dig(block, "type") for block in prompt["content"]] != ["text"]
        ):
            self.odd_title_requests.append(row)

    def _delivery(self, row: int, event: Json, data: Json) -> None:
        log_format, claimed = self._rows.format, format_named(data.get("sessionFormatVersion", 0))
        if claimed is log_format:
            self.delivered = True
            if self._rows.earlier_row(data.get("throughSeq"), row) is None:
                self.markers_ahead.append(row)
            elif not isinstance(data.get("sessionId"), str) or not data["sessionId"]:
                self.markers_of_other_sessions.append(row)
            elif data["sessionId"] != self._rows.log.header["id"]:
                self._foreign_markers.append(row)
        elif claimed is not None and not log_format.reads(claimed):
            self.markers_of_newer_formats.append(row)

    def _tool_changes(self, row: int, event: Json, data: Json) -> None:
        if "headerSeq" not in data:
            return
        request = self._rows.earlier_row(data["headerSeq"], row)
        tools = []
        if request is not None and self._rows.kinds[request] == "request/header":
            tools = objects(dig(self._rows.log.event(request), "data", "header", "tools"))
        for block in objects(data["message"]["content"]):
            named = [tool for tool in tools if tool.get("name") == block.get("toolName")]
            whole = len(named) == 1 and isinstance(named[0].get("description"), str)
            if block.get("type") == "tool-addition" and not (whole and isinstance(named[0].get("parameters"), dict)):
                self.undefined_tool_additions.append(row)
                return
