"""`doctor mcp`, as the official client meets it."""

import asyncio
import json
import sys

import pytest
import yaml
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.server.mcpserver.exceptions import ToolError

import sessiondoctor
from sessiondoctor._mcp import Tools
from sessiondoctor._run.options import Request
from sessiondoctor._store.lock import session_lock
from tests.helpers.cases import CASES
from tests.helpers.cases.registry import add_failed_turns
from tests.helpers.commands import doctor, process
from tests.helpers.installations import install
from tests.helpers.logs import ROOT, recorded, snapshot

DANGLING = next(case for case in CASES if case.rule == "dangling-call" and case.version == 4)
LOSSY = next(case for case in CASES if case.name == "line_cut_short.v4")


@pytest.fixture
def tools(home):
    return Tools(Request(home=home))


def test_the_printed_row_starts_a_server_whose_tools_take_no_path_and_no_consent(home, tmp_path):
    DANGLING.write(home)
    LOSSY.write(home)
    ((row,),) = (patch["insert"] for patch in yaml.safe_load(process("mcp", "--print-config").stdout))
    config = row["config"]
    server = StdioServerParameters(command=config["command"], args=config["args"], env={"PYTHONPATH": str(ROOT)})

    async def talk():
        async with stdio_client(server, sys.__stderr__) as streams, ClientSession(*streams) as client:
            await client.initialize()
            listed = {tool.name: set(tool.input_schema["properties"]) for tool in (await client.list_tools()).tools}
            unknown = ("fix", {"allow": ["all"]}), ("fix", {"session_id": "nobody", "dryRun": True})
            for answer in [await client.call_tool(*call) for call in unknown]:
                assert answer.is_error and "It takes session, dry_run" in answer.content[0].text
            assert not (home / "doctor").exists()
            calls = ("fix", {}), ("rescue", {"session": "nobody"})
            return listed, [await client.call_tool(*call) for call in calls]

    listed, (fixed, refused) = asyncio.run(talk())
    assert listed == {
        "scan": {"session"},
        "explain": {"text"},
        "fix": {"session", "dry_run"},
        "rescue": {"session", "dry_run"},
    }
    answer = json.loads(fixed.content[0].text)
    assert {session["id"]: session["health"] for session in answer["sessions"]} == {
        DANGLING.name: "healthy",
        LOSSY.name: "stuck",
    }
    assert "rescue" in " ".join(answer["next"]) and sessiondoctor.undo().sessions
    assert refused.is_error and "matches 0 sessions" in refused.content[0].text


@pytest.mark.parametrize("tool", ["scan", "fix", "rescue"])
def test_a_session_is_never_taken_for_a_path(tool, tools, home, tmp_path):
    recorded("full", 4).write(home)
    log = recorded("crashed", 3).write(tmp_path / "other")
    before = snapshot(tmp_path, without=())
    for text in log, log.parent, "other", "-", ".", "..", "*", "../../other":
        with pytest.raises(ToolError, match="matches 0 sessions"):
            getattr(tools, tool)(str(text))
    assert snapshot(tmp_path, without=()) == before


def test_a_session_may_be_named_by_words_from_its_title(tools, home):
    for name, title in ("one", "Split the billing service"), ("two", "Test the billing"), ("three", "会议记录"):
        recorded("crashed", 3).named(name).replace_text("Look at the notes", title).write(home)
    found = tools.scan("BILLING")
    assert sorted(session["id"] for session in json.loads(found)["sessions"]) == ["one", "two"]
    with pytest.raises(ToolError, match="matches 2 sessions") as refusal:
        tools.fix("billing")
    answers = [tools.fix("service split"), tools.fix("会议")]
    assert [session["id"] for answer in answers for session in json.loads(answer)["sessions"]] == ["one", "three"]
    assert "billing" not in "".join([found, str(refusal.value), *answers]).lower()


def test_fix_migrates_for_the_installed_dsh(tools, home):
    install("0.2.1")
    next(case for case in CASES if case.version == 0 and case.rule == "source-kind").write(home)
    assert json.loads(tools.scan())["next"] == ["Call fix."]
    assert json.loads(tools.fix())["sessions"][0]["outcome"] == "repaired-and-converted"


def test_explain_reads_no_log_that_an_error_names(tools, tmp_path):
    log = recorded("crashed", 3).write(tmp_path / "other")
    assert tools.explain(f"something odd in {log}").startswith("No rule knows")
    assert "dangling-call" in tools.explain("tool calls need immediate results")
    assert "Cause" in tools.explain("dangling-call")


def test_the_session_that_is_open_is_left_alone(tools, home):
    log = DANGLING.write(home).path(home)
    before = log.read_bytes()
    with session_lock(log.parent):
        (session,) = json.loads(tools.fix(DANGLING.name))["sessions"]
    assert session["outcome"] == "in-use" and log.read_bytes() == before


def test_a_home_that_is_not_there_is_no_healthy_one(tools):
    with pytest.raises(ToolError, match="does not exist"):
        tools.scan()


def test_a_dry_run_writes_nothing(tools, home):
    DANGLING.write(home)
    before = snapshot(home, without=())
    assert "dry run" in tools.fix(dry_run=True) and "dry run" in tools.rescue(DANGLING.name, dry_run=True)
    assert snapshot(home, without=()) == before


@pytest.mark.parametrize(
    "case", {case.rule: case for case in CASES if not case.alone}.values(), ids=lambda case: case.name
)
def test_no_answer_holds_a_title_or_a_word_of_the_conversation(case, tools, home):
    case.write(home)
    untouched = case.untouched()
    private = [text[:16] for text in untouched.said() if len(text) >= 16 and text.isascii()]
    private += (event["data"]["title"] for event in untouched.of("session/title"))
    answers = tools.scan() + tools.rescue(case.name) + tools.fix()
    assert private and [text for text in private if json.dumps(text)[1:-1] in answers] == []


def test_a_providers_error_is_not_quoted_since_it_may_repeat_the_prompt(tools, home):
    add_failed_turns(recorded("full", 4).until(1), 2, "We will not discuss the merger").write(home)
    assert "merger" in doctor("scan").stdout and "merger" not in tools.scan()


def test_a_large_home_gets_a_short_answer(tools, home):
    for nth in range(33):
        recorded("crashed", 3).named(f"s{nth}").write(home)
    answer = json.loads(tools.scan())
    assert (answer["checked"], len(answer["sessions"]), answer["sessions_not_shown"]) == ({"stuck": 33}, 30, 3)


def test_without_the_package_it_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert "'.[mcp]'" in doctor("mcp", code=2).stderr
