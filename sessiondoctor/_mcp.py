"""The tools that dsh's model gets. dsh runs them outside its sandbox and without approval, so they take no path,
allow no lossy cure, always keep a backup, and return no text of a conversation. Their docstrings are for the model.
"""

import json
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from sessiondoctor import __version__
from sessiondoctor._codec.values import Json
from sessiondoctor._errors import as_doctor_error
from sessiondoctor._formats.format import Format
from sessiondoctor._own_command import own_command
from sessiondoctor._repair.state import Wishes
from sessiondoctor._report import new_session_json
from sessiondoctor._report.change_text import has_written, runs_of, undo_command
from sessiondoctor._report.list_text import local_time
from sessiondoctor._report.next_steps import choices_in, needs, needs_a_way_out, needs_migration
from sessiondoctor._report.page import Page
from sessiondoctor._report.sessions import by_rule
from sessiondoctor._results import Finding, Report, SessionResult
from sessiondoctor._rules.registry import rules
from sessiondoctor._run.options import Options, with_own_dsh
from sessiondoctor._store.mentions import folders_with_id
from sessiondoctor._verbs import explain, fix, rescue, scan
from sessiondoctor._verbs.explain import error_text
from sessiondoctor._verbs.explain import rule_text as explanations
from sessiondoctor._verbs.rescue import Rescue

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
        {name: value for name in members if (value := getattr(group[0], name))} | {"times": len(group)}
        for group in groups
    ]


def _session(session: SessionResult) -> Json:
    members = {
        "id": session.id,
        "subagent": session.subagent,
        "last_active": local_time(session.last_activity, with_time=True),
        "health": session.health,
        "outcome": session.outcome,
        "error": session.error,
        "findings": _one_of_each_rule(session.findings, _OF_A_FINDING),
        "cured": _one_of_each_rule(session.cured, _OF_A_CURE),
    }
    return {name: value for name, value in members.items() if value}


def _next_steps(report: Report) -> Iterator[str]:
    sessions, by_the_user = report.sessions, f"quit dsh and run `{own_command()}` in a terminal of their own"
    if any(session.outcome == "in-use" for session in sessions):
        yield f"dsh holds a session open. Ask the user to restart dsh without opening it, or to {by_the_user}."
    if any(needs(session, "fix") and not session.error for session in sessions):
        yield "Call fix."
    if any(map(needs_migration, sessions)):
        yield f"An old log needs migrating. Ask the user to {by_the_user}."
    if any(map(choices_in, sessions)):
        yield f"A cure would lose something. Call rescue instead, or ask the user to {by_the_user} and decide there."
    elif any(map(needs_a_way_out, sessions)):
        yield "For a session that stays stuck, call rescue."
    if report.dry_run:
        yield "This was a dry run: nothing was changed."
    elif has_written(report):
        yield "Tell the user to open the session, and to restart dsh if it does not show or still fails."


def answer(report: Report) -> Json:
    """The user's own sessions come first, and among them the most recent."""
    notable = [
        session
        for session in report.sessions
        if session.outcome != "unchanged" or any(not finding.is_minor for finding in session.findings)
    ]
    notable.sort(key=lambda session: (session.subagent, session.health == "healthy", -(session.last_activity or 0)))
    return {
        "checked": Counter(session.health for session in report.sessions if session.id),
        "sessions": list(map(_session, notable[:_MOST_SESSIONS])),
        "sessions_not_shown": len(notable[_MOST_SESSIONS:]),
        "next": list(_next_steps(report)),
        "undo_by_the_user": [undo_command(home, run) for home, run in runs_of(report)],
    }


def rescued(rescue: Rescue) -> Json:
    return answer(rescue.report) | new_session_json.rescued(rescue) | {"title_starts_with": "Rescued"}


class Tools:
    def __init__(self, home: Path, target_format: Format, dsh: str | None) -> None:
        self._home, self._target_format, self._dsh = home, target_format, dsh
        self._one_at_a_time = threading.Lock()

    @contextmanager
    def _working(self, *, dry_run: bool = False) -> Iterator[Options]:
        options = Options(target_format=self._target_format, dry_run=dry_run)
        try:
            with self._one_at_a_time, with_own_dsh(self._dsh, options) as options:
                yield options
        except Exception as error:
            raise ToolError(str(as_doctor_error(error))) from None

    def _places(self, session: str | None) -> list[Path]:
        return folders_with_id(session, self._home) if session else [self._home]

    def scan(self, session: str | None = None) -> str:
        """Find out which dsh sessions are stuck, and why. Changes nothing.

        `session` is an id, or a unique part of one; without it, all are checked. Titles are private, so sessions are
        told apart by when they were last active.
        """
        with self._working() as options:
            return json.dumps(answer(scan.scan(self._places(session), options)))

    def explain(self, text: str) -> str:
        """Explain a rule that scan has named, or an error message of dsh: its cause, and its cure."""
        answer = StringIO()
        if text in rules():
            explanations.write_rule(Page(answer), rules()[text], with_errors=True)
        elif verdict := explain.verdict_on(text):
            error_text.from_its_words(Page(answer), verdict)
        return answer.getvalue().strip() or "No rule knows that. Call scan, which reads the sessions themselves."

    def fix(self, session: str | None = None, dry_run: bool = False) -> str:
        """Repair stuck dsh sessions, with the cures that lose nothing. The originals are kept.

        `session` is as for scan. A session that is open in dsh, such as this one, is left alone.
        """
        with self._working(dry_run=dry_run) as options:
            return json.dumps(answer(fix.fix(self._places(session), options)))

    def rescue(self, session: str, dry_run: bool = False) -> str:
        """Make a new session in which the work of a stuck one goes on. The old one stays as it is.

        `session` is an id, or a unique part of one.
        """
        with self._working(dry_run=dry_run) as options:
            done = rescue.rescue(folders_with_id(session, self._home)[0], None, Wishes(), options)
            return json.dumps(rescued(done))


class _StrictServer(MCPServer[None]):
    """The library drops an argument that it does not know, and a misspelt `session` would then mean the whole home."""

    async def call_tool(self, name: str, arguments: dict[str, Any], *more: Any, **options: Any) -> Any:
        for known in (tool.input_schema["properties"] for tool in await self.list_tools() if tool.name == name):
            if unknown := sorted(arguments.keys() - known.keys()):
                raise ToolError(
                    f"Nothing was done: {name} has no argument {json.dumps(unknown[0])}. It takes {', '.join(known)}."
                )
        return await super().call_tool(name, arguments, *more, **options)


def serve(tools: Tools) -> None:
    server = _StrictServer("sessiondoctor", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING")
    for tool, only_reads in (tools.scan, True), (tools.explain, True), (tools.fix, False), (tools.rescue, False):
        hints = ToolAnnotations(read_only_hint=only_reads, destructive_hint=False, open_world_hint=False)
        server.add_tool(tool, annotations=hints, structured_output=False)
    server.run("stdio")
