"""The real dsh 0.2.1, in its default mode, has the doctor repair another session."""

import json
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.helpers.cases import CASES
from tests.helpers.commands import DOCTOR, process
from tests.helpers.homes import sessions_in, write_at
from tests.helpers.logs import ROOT, body, recorded
from tests.helpers.oracle import dsh

pytestmark = pytest.mark.oracle

DANGLING = next(case for case in CASES if case.rule == "dangling-call" and case.version == 4)
LOSSY = next(case for case in CASES if case.name == "line_cut_short.v4")


def helping(*calls):
    replies = [{"calls": [{"name": name, "args": arguments}]} for name, arguments in calls]
    return {"op": "record", "id": "helper", "steps": [{"say": "Mend it.", "replies": [*replies, {"text": "Done."}]}]}


def add_the_printed_row(home):
    row = process("mcp", "--print-config").stdout.decode()
    (home / "cordis.patch.yml").write_text(row + f"      env: {{PYTHONPATH: {ROOT}}}\n")  # to this checkout


def results_in(home):
    return [body(event)["content"][0]["text"] for event in sessions_in(home)["helper"].of("tool/result")]


def test_a_session_is_repaired_through_mcp_and_goes_on_in_the_same_dsh(home):
    DANGLING.write(home)
    LOSSY.write(home)
    add_the_printed_row(home)
    calls = [
        ("mcp__doctor__scan", {}),
        ("mcp__doctor__fix", {"session": DANGLING.name}),
        ("mcp__doctor__rescue", {"session": LOSSY.name}),
    ]
    going_on = {"op": "continue", "id": DANGLING.name}
    before, _, after = dsh.run(4, home, [going_on, helping(*calls), going_on], is_sandboxed=True)
    assert "error" in before and after["stage"] == "continued"
    shutil.rmtree(next(home.glob(f"sessions/*/{LOSSY.name}")))
    scanned, fixed, rescued = map(json.loads, results_in(home))
    assert scanned["checked"] == {"stuck": 2, "healthy": 1} and fixed["sessions"][0]["outcome"] == "repaired"
    assert sessions_in(home)["helper"].of("sandbox/mode")[-1]["data"]["mode"] == "workspace-write"
    assert dsh.errors(dsh.ask("continue", 4, home, [rescued["sessions"][0]["id"]])) == {}


def test_the_session_that_asks_stays_locked(home):
    case = next(case for case in CASES if case.rule == "reused-call-id" and case.version == 4)
    session = case.untouched().named("helper")
    case.build(session, home, True)
    session.write(home)
    add_the_printed_row(home)
    dsh.run(4, home, [helping(("mcp__doctor__fix", {})) | {"resume": True}], is_sandboxed=True)
    assert json.loads(results_in(home)[-1])["sessions"][0]["outcome"] == "in-use"


def test_in_dshs_shell_a_blocked_fix_says_why_and_a_hidden_project_is_not_called_gone():
    """Python's own folder is the workspace, since the sandbox would hide it if it lay under /tmp."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as outside, tempfile.TemporaryDirectory(dir="/tmp") as project:
        home = Path(outside, "home")
        DANGLING.write(home)
        write_at(recorded("full", 4), home, project)
        command = f"PYTHONPATH={shlex.quote(str(ROOT))} {shlex.join(DOCTOR)} fix"
        dsh.run(
            4,
            home,
            [helping(("bash", {"command": command, "description": "Repair"}))],
            is_sandboxed=True,
            cwd=Path(sys.prefix),
        )
        (result,) = results_in(home)
    assert "whose sandbox lets nothing write" in result and "may hide it" in result and "is gone" not in result
