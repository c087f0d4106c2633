"""The tools that dsh's model gets. dsh runs them outside its sandbox and without approval, so they take no path,
allow no lossy cure, always keep a backup, and return no text of a conversation. Their docstrings are for the model.
"""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from sessiondoctor import __version__
from sessiondoctor._commands import explain, fix, rescue, scan
from sessiondoctor._errors import as_doctor_error
from sessiondoctor._formats.format import Format
from sessiondoctor._repair.state import Wishes
from sessiondoctor._report import error_text, explanations, mcp_answers
from sessiondoctor._report.page import Page
from sessiondoctor._rules.registry import rules
from sessiondoctor._run.options import Options, with_own_dsh
from sessiondoctor._store.mentions import folders_with_id

_INSTRUCTIONS = (
    "These tools repair other dsh sessions of this user that are stuck. Call scan, then fix; call rescue only for a "
    "session that fix leaves stuck. Do not edit dsh's logs yourself."
)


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
            return json.dumps(mcp_answers.answer(scan.scan(self._places(session), options)))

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
            return json.dumps(mcp_answers.answer(fix.fix(self._places(session), options)))

    def rescue(self, session: str, dry_run: bool = False) -> str:
        """Make a new session in which the work of a stuck one goes on. The old one stays as it is.

        `session` is an id, or a unique part of one.
        """
        with self._working(dry_run=dry_run) as options:
            done = rescue.rescue(folders_with_id(session, self._home)[0], None, Wishes(), options)
            return json.dumps(mcp_answers.rescued(done))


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
