"""The real dsh gets stuck under a gateway's rule, and goes on under the same rule after the cure or a rescue."""

import shutil

import pytest

import sessiondoctor
from tests.helpers.cases import CASES
from tests.helpers.cases.registry import add_failed_turns
from tests.helpers.cases.requests import COMPACT, under
from tests.helpers.commands import doctor, rules_in
from tests.helpers.logs import VERSIONS, Session
from tests.helpers.new_sessions import rescued
from tests.helpers.oracle import dsh
from tests.helpers.oracle.gateways import RULES, history

pytestmark = pytest.mark.oracle

GREP = {"name": "grep", "args": {"pattern": "a"}}
DONE = {"text": "Done."}
NOT_THINKING = {"say": "Search", "replies": [{"calls": [GREP]}, DONE]}


def stuck_session(name, first_steps, probe, **more):
    """The gateway's rules begin with the last step."""
    return {"id": name, "steps": [*first_steps, {"say": "Go on", "rules": probe["rules"]}], **more}, probe


def scenarios(version):
    """Each session's name starts with the rule that should explain it."""
    chat_route = under("reasoning_back", route="other-chat")
    yield stuck_session("missing-reasoning", [NOT_THINKING], under("reasoning_back"))
    yield stuck_session("missing-reasoning.other", [NOT_THINKING], chat_route, route=chat_route["route"])
    long_turns = [{"say": f"Write {n}", "replies": [{"text": "many words " * 400}]} for n in range(9)]
    yield stuck_session("oversize-history", long_turns, under("small_window"))
    if version == 4:
        late_text = {"say": "Search", "replies": [{"calls": [GREP], "after": "Late."}, DONE]}
        yield stuck_session("text-after-call", [late_text], under("text_after_call"))
        more_tools = [NOT_THINKING, {"show": True}]
        yield stuck_session("rejected-tool-addition", more_tools, under("no_tool_addition"), hide=["bash"])


@pytest.mark.parametrize("version", VERSIONS)
def test_what_dsh_itself_recorded_is_diagnosed_and_cured(version, home):
    sessions, probes = zip(*scenarios(version), strict=True)
    probes = {session["id"]: probe for session, probe in zip(sessions, probes, strict=True)}
    dsh.record(version, home, list(sessions))
    assert set(dsh.errors(dsh.ask("continue", version, home, probes=probes))) == set(probes)
    for name in probes:
        assert rules_in(sessiondoctor.scan(name), "problems") == {name.partition(".")[0]}
    doctor("fix", "--allow", "all", code=0)
    doctor("scan", code=0)
    for release in {version, 4}:
        assert dsh.errors(dsh.ask("continue", release, home, probes=probes)) == {}


@pytest.mark.parametrize("version", VERSIONS)
def test_a_position_in_an_error_is_counted_as_dsh_lays_the_request_out(version, home):
    steps = [NOT_THINKING, {"say": "Twice", "replies": [{"calls": [GREP, GREP]}, {"text": "The second answer."}]}]
    dsh.record(version, home, [{"id": "s", "steps": [*steps, {"say": "Again", "replies": [DONE]}]}])
    request = dsh.ask("continue", version, home, probes={"s": {"keep_request": True}})["s"]["request"]
    position = next(at for at, sent in enumerate(history(request)) if "The second answer." in str(sent))
    (path,) = home.glob("sessions/*/*/*.zstd")
    path.write_bytes(b"".join(add_failed_turns(Session.read(path), 2, f"messages[{position}]: no").frames()))
    assert f"its message {position}, a reply in turn 2" in sessiondoctor.scan().sessions[0].problems[0].detail


@pytest.mark.parametrize("version", VERSIONS)
def test_a_fork_no_longer_runs_its_parents_prompt(version, home):
    name = f"the_parents_next_prompt.v{version}"
    next(case for case in CASES if case.name == name).write(home)

    def prompts_run():
        return dsh.ask("continue", 4, home, probes={name: under()})[name]["prompts_run"]

    before = prompts_run()
    doctor("fix", code=0)
    assert "Meant for the parent" in before and "Meant for the parent" not in prompts_run()


@pytest.mark.parametrize("version", VERSIONS)
def test_every_rescued_session_goes_on_and_compacts_under_all_rules_at_once(version, home):
    unfit = ("newer-format", "wrong-encoding", "split-history")  # not in this format, or not readable
    cases = [case for case in CASES if case.version == version and not case.alone and case.rule not in unfit]
    distinct = {}  # most faults leave the same conversation
    for case in cases:
        folder = case.write(home).path(home).parent
        new = rescued(folder)
        shutil.rmtree(folder)
        shutil.rmtree(new.path(home).parent)
        distinct[repr([new.header["cwd"], new.said(), [event["type"] for event in new.events]])] = new
    for new in distinct.values():
        new.write(home)
    ids = dsh.session_ids(home)
    probes = {name: under(*RULES) for name in ids} | {ids[0]: {"steps": [{"say": "Go on"}, COMPACT]}}
    assert len(ids) == len(distinct) > 10
    for release in {version, 4}:
        assert dsh.errors(dsh.ask("continue", release, home, probes=probes, reject=dsh.WEBP)) == {}
