"""The tools that dsh's model gets. dsh runs them outside its sandbox and without approval, so they take no path,
allow no lossy cure, always keep a backup, and return no text of a conversation. Their docstrings are for the model.
"""

import json
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from msgspec.structs import replace

from sessiondoctor import __version__
from sessiondoctor._codec.values import Json
from sessiondoctor._conversation.messages import title_in
from sessiondoctor._dsh.choosing import chosen_program
from sessiondoctor._errors import EXTERNAL, DoctorError, as_doctor_error
from sessiondoctor._language import ENGLISH, speaking, tr
from sessiondoctor._own_command import own_command
from sessiondoctor._paths import plain
from sessiondoctor._report.change_text import runs_of
from sessiondoctor._report.log_text import date_in_words
from sessiondoctor._report.page import Page, short_path
from sessiondoctor._report.sessions import by_rule
from sessiondoctor._results import Finding, SessionResult
from sessiondoctor._run.advice import Task, by_task, next_steps
from sessiondoctor._run.options import Request
from sessiondoctor._store import caches
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.listing import Folder, Store
from sessiondoctor._store.own_program import own_program
from sessiondoctor._store.reading import readable_lines
from sessiondoctor._store.selection import ids_matching
from sessiondoctor._verbs import Done
from sessiondoctor._verbs.explain import answer_by_words
from sessiondoctor._verbs.fix import FixRequest, fix
from sessiondoctor._verbs.rescue import RescueRequest, rescue
from sessiondoctor._verbs.scan import ScanRequest, scan
from sessiondoctor._words import plural

_INSTRUCTIONS = (
    "These tools repair other dsh sessions of this user that are stuck. Call scan, then fix; call rescue only for a "
    "session that fix leaves stuck. Do not edit dsh's logs yourself."
)


_MOST_SESSIONS = 30
_OF_A_FINDING = ("rule", "severity", "detail", "turn", "remedy", "blame", "loses", "advice")
_OF_A_CURE = ("rule", "cure", "advice")


def _one_of_each_rule(findings: Sequence[Finding], members: Sequence[str]) -> list[Json]:
    groups = by_rule(finding for finding in findings if not finding.is_minor).values()
    return [
        {name: value for name in members if (value := getattr(group[0], name))}
        | ({"plugin": group[0].plugin._asdict()} if group[0].plugin else {})
        | {"times": len(group)}
        for group in groups
    ]


def _session(session: SessionResult) -> Json:
    members = {
        "id": session.id,
        "subagent": session.subagent,
        "last_active": date_in_words(session.last_activity, with_time=True),
        "health": session.health,
        "outcome": session.outcome,
        "error": session.error,
        "findings": _one_of_each_rule(session.findings, _OF_A_FINDING),
        "cured": _one_of_each_rule(session.cured, _OF_A_CURE),
    }
    return {name: value for name, value in members.items() if value}


def _in_words(task: Task) -> str | None:
    """None for an alternative that needs a command which is no tool here, such as `rewind`."""
    by_the_user = f"quit dsh and run `{own_command()}` in a terminal of their own"
    return {
        Task.FREE_SPACE: "The disk is full. Ask the user to free some space, and call this tool again.",
        Task.QUIT_DSH: f"dsh has a session open. Ask the user to restart dsh without opening it, or to {by_the_user}.",
        Task.DROP_DRY_RUN: "This was a dry run: nothing was changed.",
        Task.CONNECT_BACKUP: "A backup may hold what a log has lost. Ask the user to connect its disk, then call fix.",
        Task.FIX: "Call fix.",
        Task.MIGRATE: f"An old log needs migrating. Ask the user to {by_the_user}.",
        Task.MOVE: f"A project's folder has moved. Ask the user to {by_the_user}.",
        Task.TEST_THE_SETUP: "Ask the user to send the failing session one more message, and then call scan again.",
        Task.ALLOW: f"A repair would lose something. Ask the user to {by_the_user} and decide there.",
        Task.RESCUE: "For a session that stays stuck, call rescue.",
        Task.RESCUE_INSTEAD: "Or call rescue, which gives up nothing of the old session.",
        Task.MOVE_OUT: f"The stuck session hides all others from dsh's list. Ask the user to {by_the_user}.",
        Task.CONTINUE: "Tell the user to open the session, and to restart dsh if it does not show or still fails.",
    }.get(task)


def _answer(done: Done, *, lists_all: bool = False) -> Json:
    """The user's own sessions come first, and among them the most recent."""
    report = done.report
    notable = [
        session
        for session in report.sessions
        if lists_all or session.outcome != "unchanged" or any(not finding.is_minor for finding in session.findings)
    ]
    notable.sort(key=lambda session: (session.subagent, session.health == "healthy", -(session.last_activity or 0)))
    return {
        "checked": Counter(session.health for session in report.sessions if session.id),
        "sessions": list(map(_session, notable[:_MOST_SESSIONS])),
        "sessions_not_shown": len(notable[_MOST_SESSIONS:]),
        "next": list(filter(None, map(_in_words, by_task(next_steps(report))))),
        "undo_by_the_user": [done.invocation.undo_command(home, run) for home, run in runs_of(report)],
        **done.json_members,
    }


def _title_of(store: Store, folder: Folder) -> str:
    """As the sidebar shows it, or else as the log has it."""
    with suppress(*EXTERNAL):
        title = caches.cached_title(store.home, folder.id)
        return title or title_in(readable_lines(folder.current.path, store.max_size)) or ""
    return ""


def _sessions_named_by(text: str, home: Path) -> dict[str, list[Path]]:
    """The folders of each session whose id holds the text, or whose title holds all its words. It is never a path."""
    inventory, words = Inventory(home), text.casefold().split()
    by_id = inventory.folders_by_id
    ids = ids_matching(text, by_id) if words else set()
    if words and ids.isdisjoint((text, f"session-{text}")):
        folders = ((store, folder) for store in inventory.stores for folder in store.folders.values())
        own = ((store, folder) for store, folder in folders if folder.header.get("origin") != "subagent")
        titles = ((folder.id, _title_of(store, folder).casefold()) for store, folder in own)
        ids |= {session_id for session_id, title in titles if all(word in title for word in words)}
    return {session_id: [folder.path for folder in by_id[session_id]] for session_id in sorted(ids)}


class Tools:
    def __init__(self, request: Request) -> None:
        """The request has the server's own settings. Forking workers is not safe beside the server's threads."""
        self._request = replace(request, jobs=1, dsh_overrules_target=True)
        self._one_at_a_time = threading.Lock()

    @contextmanager
    def _working(self) -> Iterator[None]:
        try:
            with self._one_at_a_time:
                yield
        except Exception as error:
            raise ToolError(str(as_doctor_error(error))) from None

    def _places(self, session: str | None, *, may_be_several: bool = False) -> list[Path]:
        home = self._request.home_choice.path
        if session is None:
            return [home]
        found = _sessions_named_by(session, home)
        if not found or (len(found) > 1 and not may_be_several):
            raise DoctorError(
                tr("give the id of one session; that matches {sessions}", sessions=plural(len(found), "session"))
            )
        return [folder for folders in found.values() for folder in folders]

    def scan(self, session: str | None = None) -> str:
        """Find out which dsh sessions are stuck, and why. Changes nothing.

        `session` is an id, a unique part of one, or words from a title; without it, all are checked. Titles are
        private, so answers tell sessions apart by when they were last active.
        """
        with self._working():
            places = self._places(session or None, may_be_several=True)
            return json.dumps(
                _answer(scan(self._request.for_verb(ScanRequest, targets=places)), lists_all=bool(session))
            )

    def explain(self, text: str) -> str:
        """Explain a rule that scan has named, or an error message of dsh: its cause, and its repair."""
        return answer_by_words(text) or "No rule knows that. Call scan, which reads the sessions themselves."

    def fix(self, session: str | None = None, dry_run: bool = False) -> str:
        """Repair stuck dsh sessions, with the repairs that lose nothing. The originals are kept.

        `session` is as for scan. A session that is open in dsh, such as this one, is left alone.
        """
        with self._working():
            request = self._request.for_verb(FixRequest, targets=self._places(session or None), dry_run=dry_run)
            return json.dumps(_answer(fix(request)))

    def rescue(self, session: str, dry_run: bool = False) -> str:
        """Make a new session in which the work of a stuck one goes on. The old one stays as it is.

        `session` is as for scan.
        """
        with self._working():
            request = self._request.for_verb(RescueRequest, session=self._places(session)[0], dry_run=dry_run)
            return json.dumps(_answer(rescue(request)) | {"title_starts_with": "Rescued"})


class _StrictServer(MCPServer[None]):
    """The library drops an argument that it does not know, and a misspelt `session` would then mean the whole home."""

    async def call_tool(self, name: str, arguments: dict[str, Any], *more: Any, **options: Any) -> Any:
        for known in (tool.input_schema["properties"] for tool in await self.list_tools() if tool.name == name):
            if unknown := sorted(arguments.keys() - known.keys()):
                raise ToolError(
                    f"Nothing was done: {name} has no argument {json.dumps(unknown[0])}. It takes {', '.join(known)}."
                )
        return await super().call_tool(name, arguments, *more, **options)


def serve(request: Request) -> None:
    tools = Tools(request)
    server = _StrictServer("sessiondoctor", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING")
    for tool, only_reads in (tools.scan, True), (tools.explain, True), (tools.fix, False), (tools.rescue, False):
        hints = ToolAnnotations(read_only_hint=only_reads, destructive_hint=False, open_world_hint=False)
        server.add_tool(tool, annotations=hints, structured_output=False)
    with speaking(ENGLISH):
        server.run("stdio")


_TEN_MINUTES = 600_000  # dsh gives a tool one minute, which a large home may need for its scan


def print_config(request: Request) -> None:
    import yaml

    home, program = request.home_choice.path, own_program()
    arguments = [*program.arguments, "mcp", "--home", plain(home)]  # dsh does not pass DSH_HOME on
    if isinstance(request.dsh, str):
        arguments += "--dsh", plain(chosen_program(request.dsh, home, request.variables).path)
    elif request.target is not None:
        arguments += "--target", str(request.target)
    server = {"serverName": "doctor", "transport": "stdio", "command": program.path, "args": arguments}
    row = {"id": "sessiondoctor", "name": "@deepseek-ai/dsh-mcp-client"}
    sys.stdout.write(
        yaml.safe_dump([{"insert": [row | {"config": server | {"toolCallTimeoutMs": _TEN_MINUTES}}]}], sort_keys=False),
    )
    patch = short_path(str(home / "cordis.patch.yml"))
    Page(sys.stderr).paragraph(
        tr("Add these lines to {path}, in place of `[]` if it has that. Then restart dsh.", path=patch)
    )
