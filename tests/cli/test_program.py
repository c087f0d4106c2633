"""The program that needs no Python, as `python -m tools.program` has built it. SESSIONDOCTOR_PROGRAM names its file."""

import asyncio
import json
import os
import re
import shutil
import subprocess

import pytest
import yaml
from mcp import ClientSession, StdioServerParameters, stdio_client

from tests.helpers.commands import doctor
from tests.helpers.logs import ROOT, recorded
from tests.helpers.oracle.releases import runtime
from tests.helpers.systems import posix_only
from tests.helpers.terminal import CTRL_C, guided

PROGRAM = os.path.abspath(named) if (named := os.environ.get("SESSIONDOCTOR_PROGRAM")) else None
pytestmark = pytest.mark.skipif(PROGRAM is None, reason="SESSIONDOCTOR_PROGRAM is not set")


@pytest.fixture(autouse=True)
def no_python(monkeypatch, tmp_path, home):
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    monkeypatch.delenv("PYTHONPATH")
    shutil.copytree(ROOT / "fixtures/sample", home)


def output_of(*words, code=0):
    done = subprocess.run([PROGRAM, *map(str, words)], capture_output=True, timeout=120)
    assert done.returncode == code, done.stderr
    return done.stdout.decode(errors="replace")


def test_the_command_that_it_prints_repairs_the_sample():
    command = re.search(r"then run\s+(.*)", output_of("scan", code=1))[1].strip()
    assert b"Repaired and rechecked 1 session" in subprocess.run(command, shell=True, capture_output=True).stdout
    assert "2 healthy" in output_of("scan")


def test_the_programs_workers_have_every_rule_and_schema(home):
    for version in 0, 3, 4:
        session = recorded("full", version).named(f"v{version}")
        session.first("user/message")["data"]["content"] = 7
        session.write(home)
    assert output_of("scan", "--jobs", 2, "--format", "json", code=1) == doctor(
        "scan", "--format", "json"
    ).stdout.replace("\n", os.linesep)
    assert output_of("explain", "dangling-call").split()[:20] == doctor("explain", "dangling-call").stdout.split()[:20]


def test_the_program_has_the_translation_and_what_a_web_page_needs(home, tmp_path):
    recorded("full", 4).write(home)
    output_of("export", "full", "-o", "frozen.html", "--lang", "zh")
    doctor("export", "full", "-o", "installed.html", "--lang", "zh", code=0)
    page = (tmp_path / "frozen.html").read_text(encoding="utf-8")
    assert page == (tmp_path / "installed.html").read_text(encoding="utf-8") and "工具" in page and "data:image" in page


def test_the_program_serves_mcp():
    config = yaml.safe_load(output_of("mcp", "--print-config"))[0]["insert"][0]["config"]

    async def talk():
        server = StdioServerParameters(command=config["command"], args=config["args"])
        with open(os.devnull, "w") as errors:
            async with stdio_client(server, errors) as streams, ClientSession(*streams) as client:
                await client.initialize()
                return await client.call_tool("fix", {})

    assert json.loads(asyncio.run(talk()).content[0].text)["checked"] == {"healthy": 2}


@posix_only
def test_started_without_a_shell_it_keeps_its_window_open(tmp_path):
    (tmp_path / "user").mkdir()
    done = guided(program=[PROGRAM])
    assert done.exit_code == 0 and "close this window" in done.questions[-1] and "2 healthy" in output_of("scan")
    assert guided({}, "scan", program=[PROGRAM]).questions == []  # or a scheduled backup would never end
    assert "close this window" not in guided(program=["/bin/sh", "-c", '"$0"; true', PROGRAM]).said


@posix_only
def test_ctrl_c_at_a_question_ends_the_program_without_a_traceback():
    """The program in one file gets the signal twice: from the terminal, and from its own first process."""
    done = guided({"Repair now": CTRL_C}, program=[PROGRAM])
    assert done.exit_code == 130 and "Stopped" in done.said and "Traceback" not in done.said
    assert "1 stuck" in output_of("scan", code=1)


@pytest.mark.oracle
def test_the_program_has_the_probe_and_starts_the_real_dsh():
    assert "Repaired and rechecked 1 session" in output_of("fix", "--dsh", runtime(3))
