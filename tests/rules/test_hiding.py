"""Cures that hide something from the model: they fit, keep the user's answers, and make no request worse."""

import json
import re
from itertools import pairwise

import pytest

import sessiondoctor
from sessiondoctor._formats import size
from sessiondoctor._rules.shared import hiding
from sessiondoctor._rules.shared.context_window import Window, window_in
from tests.helpers.cases import CASES
from tests.helpers.cases.registry import add_failed_turns, add_reply, fail_after_tools, plugin_message
from tests.helpers.cases.requests import FILTERED, set_output
from tests.helpers.commands import doctor, rules_in
from tests.helpers.logs import VERSIONS, Session, body, content, recorded
from tests.helpers.turns import add_steps, view_of

PROSE = "many words " * 400  # about 1,200 tokens
QUESTION = {"questions": [{"id": "db", "question": "Which database?", "options": [{"label": PROSE}]}]}
ANSWER = json.dumps({"answers": [{"id": "db", "selected": ["Staging"], "custom": "Never OKAPI"}]})
ANSWERED = [
    ("ask_user_question", QUESTION, ANSWER, False),
    ("exit_plan_mode", {"plan": "# Plan\nNever OKAPI"}, "Plan approved — plan mode exited.", False),
    ("exit_plan_mode", {"plan": "# Plan"}, "The user chose to keep planning; their feedback: Never OKAPI", True),
]


def long_session(turns=30, version=4):
    """Its replies carry no token counts."""
    session = recorded("full", version).until(3)
    for nth in range(turns):
        add_reply(session, f"Answer {nth}. {PROSE}")
    for reply in session.of("assistant/message")[-turns:]:
        del reply["data"]["usage"]
    return session


def tokens(session):
    return sum(size.tokens_in_event(event) for event in view_of(session))


def too_long(limit, requested=None):
    return f"The maximum context length is {limit} tokens." + (f" You requested {requested} tokens." * bool(requested))


def shrunk(session, error, home):
    path = add_failed_turns(session, 1, error).write(home)
    doctor("fix", "--allow", "oversize-history", code=0)
    return Session.read(path)


def seen(session):
    return "\n".join(Session(session.header, view_of(session)).said())


@pytest.mark.parametrize(
    ("error", "window"),
    [
        ("request (18832 tokens) exceeds the available context size (16384 tokens)", Window(16384, 18832)),
        ("invalid params, context window exceeds limit (2013)", Window()),
        ('{"message":"context window exceeds limit (2013)","type":"invalid"}', Window()),
        ("input token count (12000) exceeds the maximum number of tokens allowed (8192).", Window(8192, 12000)),
        ("prompt is too long: 210,000 tokens > 200,000 maximum", Window(200000, 210000)),
        ("exceed context limit: 188240 + 21333 > 200000, decrease one", Window(200000, 188240, 21333)),
        ("context length is 9000 tokens. You requested 9500 tokens (8000 in the messages, 1500 in the completion)",
         Window(9000, 8000, 1500)),
        ("'max_tokens' is too large: 32000. The maximum context length is 32768 tokens and your request has 9000 input "
         "tokens (32000 > 32768 - 9000).", Window(32768, 9000, 32000)),
        ("The decoder prompt (length 40000) is longer than the maximum model length of 32768.", Window(32768, 40000)),
    ],
)  # fmt: skip
def test_the_numbers_of_an_error(error, window):
    assert window_in(error) == window


def test_a_lone_limit_that_an_accepted_request_contradicts_is_disbelieved(home):
    session = long_session()
    before = tokens(session)
    assert before * 0.5 < tokens(shrunk(session, too_long(2013), home)) < before * 0.7


def test_a_limit_beside_the_size_of_the_request_is_believed(home):
    session = long_session()
    assert tokens(shrunk(session, too_long(8000, tokens(session)), home)) < 8000 * 0.7


@pytest.mark.parametrize("told_by", ["the error", "the last answer"])
def test_the_estimate_is_scaled_by_the_providers_count(told_by, home):
    session = long_session(10)
    counted = 3 * tokens(session)
    if told_by == "the last answer":
        session.of("assistant/message")[-1]["data"]["usage"] = {"inputTokens": 1000, "outputTokens": 1}
        session.of("assistant/message")[-1]["data"]["usage"]["cacheReadTokens"] = counted - 5000
        error = too_long(counted - 3000)
    else:
        error = too_long(counted - 3000, counted)
    assert counted * 0.3 < 3 * tokens(shrunk(session, error, home)) < counted * 0.65


@pytest.mark.parametrize("is_named", [True, False])
def test_the_output_limit_is_left_free(is_named, home):
    session = long_session()
    session.of("request/header")[-1]["data"]["header"]["config"]["maxTokens"] = 40000
    error = too_long(50000, tokens(session) + 40000) + " (40000 in the completion)" * is_named
    add_failed_turns(session.copy(), 1, error).write(home)
    assert "output limit" in sessiondoctor.scan().sessions[0].problems[0].advice
    assert 3000 < tokens(shrunk(session, error, home)) < 10000


@pytest.mark.parametrize("version", [3, 4])
def test_what_dsh_puts_back_stays_and_is_counted(version, home):
    session = long_session(version=version)
    instructions = plugin_message(session, "House rule. " * 4000, kind="agent-instructions")
    session.insert(session.first("assistant/message"), instructions)
    cured = shrunk(session, too_long(20000, tokens(session)), home)
    assert content(instructions)[0]["text"] in seen(cured) and tokens(cured) < 20000


def test_of_a_prompt_that_was_sent_again_and_again_the_last_stays(home):
    session = add_failed_turns(recorded("full", 4).until(3), 16, too_long(8000, 21000))
    for prompt in session.of("user/message")[-16:]:
        content(prompt)[0]["text"] = PROSE
    path = session.write(home)
    assert "15 repeated prompts" in doctor("fix", "--allow", "all", code=0).stdout
    cured = Session.read(path)
    assert seen(cured).count(PROSE) == 1 and "Look at the notes" in seen(cured)


def test_a_cure_that_would_not_fit_is_withdrawn(home):
    session = long_session()
    add_steps(session, [("exit_plan_mode", {"plan": PROSE * 10}, "Plan approved", False)])
    path = add_failed_turns(session, 1, too_long(8000, tokens(session))).write(home)
    before = path.read_bytes()
    output = " ".join(doctor("fix", "--allow", "all", code=1).stdout.split())
    assert "what must stay is about" in output and "doctor rescue" in output and path.read_bytes() == before


@pytest.mark.parametrize("call", ANSWERED, ids=["answer", "plan", "feedback"])
@pytest.mark.parametrize("version", VERSIONS)
def test_what_the_user_said_through_a_tool_is_a_prompt_everywhere(call, version, home):
    session = add_steps(recorded("full", version).until(3), [call])
    session.write(home)
    assert "Never OKAPI" in doctor("list", "--search", "okapi", code=0).stdout
    for export_format in "markdown", "html":
        assert "Never OKAPI" in doctor("export", "full", "--no-tools", "--format", export_format, code=0).stdout
    for _ in range(2):  # the second cure hides the note of the first
        for nth in range(20):
            add_reply(session, f"Answer {nth}. {PROSE}")
        session = shrunk(session, too_long(4000, tokens(session)), home)
        assert seen(session).count("Never OKAPI") == 1 and "tool-call" not in json.dumps(view_of(session))
    doctor("rescue", "full", code=0)
    assert any("Never OKAPI" in "".join(Session.read(log).said()) for log in home.glob("sessions/*/session-*/*.zstd"))


def test_a_late_answer_and_one_in_a_nested_call_are_found_too(home):
    session = recorded("full", 4).until(3)
    late = json.dumps(json.loads(ANSWER) | {"questions": QUESTION["questions"]})
    session.insert(session.events[-2], plugin_message(session, late, kind="user-question-reply", callId="c"))
    nested = {"name": "ask_user_question", "arguments": QUESTION, "isError": False}
    nested["content"] = [{"type": "text", "text": ANSWER.replace("OKAPI", "TAPIR")}]
    session.insert(session.events[-1], {"type": "tool/ptc-dispatch", "data": nested}).write(home)
    for word in "OKAPI", "TAPIR":
        assert word in doctor("list", "--search", word).stdout and word in doctor("export", "full", "--no-tools").stdout


@pytest.mark.parametrize("result", ["The user dismissed the plan review", "Never OKAPI"])
def test_a_plan_that_was_not_approved_is_no_prompt(result, home):
    add_steps(recorded("full", 4).until(3), [("exit_plan_mode", {"plan": "# Never OKAPI"}, result, False)]).write(home)
    assert "OKAPI" not in doctor("export", "full", "--no-tools", "--format", "markdown", code=0).stdout


def test_a_filter_takes_the_users_answer_out_only_as_the_last_resort(home):
    session = add_steps(recorded("full", 4).until(3), [ANSWERED[0]], error=FILTERED)
    for is_kept in True, False:
        path = add_failed_turns(session, 1, FILTERED).write(home)
        doctor("fix", "--allow", "all", code=0)
        session = Session.read(path)
        assert ("Never OKAPI" in seen(session)) == is_kept


def test_a_note_says_which_of_the_hidden_calls_failed(home):
    calls = [("deploy", {}, PROSE * 9, True), ("inspect", {}, PROSE * 9, False)]
    session = add_steps(recorded("full", 4).until(3), calls)
    view = seen(shrunk(session.copy(), too_long(8000, tokens(session)), home))
    assert "(deploy): failed" in view and "(inspect): worked" in view
    for nth in range(20):
        add_reply(session, f"Answer {nth}. {PROSE}")
    assert "1 to deploy failed." in seen(shrunk(session, too_long(4000, tokens(session)), home))
    session = fail_after_tools(recorded("full", 4), FILTERED)
    body(session.of("tool/result")[0])["isError"] = True
    path = session.write(home)
    doctor("fix", "--allow", "all", code=0)
    assert re.search(r"Your calls to \w+ failed", seen(Session.read(path)))


def with_a_giant_third_step():
    calls = [("inspect", {}, f"Shelf {nth}", False) for nth in range(3)]
    session = add_steps(recorded("full", 4).until(3), calls)
    set_output(session.of("tool/result")[-1], PROSE * 20)
    return session


def test_no_note_follows_a_tool_result_and_the_steps_before_it_keep_their_words(home):
    session = with_a_giant_third_step()
    cured = shrunk(session, too_long(8000, tokens(session)), home)
    kinds = " ".join(event["type"] for event in view_of(cured))
    assert "tool/result user/message" not in kinds and "Shelf 0" in seen(cured) and "Shelf 1" in seen(cured)


def test_the_audit_withdraws_a_cure_that_adds_a_shape_which_servers_refuse(home, monkeypatch):
    monkeypatch.setattr(hiding, "_steps_before", lambda exam, notes: [])
    session = with_a_giant_third_step()
    add_failed_turns(session, 1, too_long(8000, tokens(session))).write(home)
    (problem,) = sessiondoctor.fix(allow=["all"]).sessions[0].problems
    assert "a message directly after a tool result" in problem.withdrawn


@pytest.mark.parametrize(("name", "renumbers"), [("one_giant_result.v4", False), ("a_second_system_prompt.v4", True)])
def test_renumbering_is_mentioned_only_where_it_happens(name, renumbers, home):
    session = next(case for case in CASES if case.name == name).write(home)
    session.insert(session.first("turn/end"), {"type": "acme/tick", "data": {}, "ignorable": True}).write(home)
    assert ("renumbers the log" in doctor("fix", "--allow", "all", code=0).stdout) == renumbers


def messages_after_results(session):
    kinds = [event["type"] for event in view_of(session)]
    return list(pairwise(kinds)).count(("tool/result", "user/message"))


@pytest.mark.parametrize(
    "name", ["result_of_no_call.v4", "a_turn_and_a_half_gone.v0", "message_between_call_and_result.v3"]
)
def test_a_cure_leaves_no_message_directly_after_a_result(name, home):
    (case,) = (case for case in CASES if case.name == name)
    path = case.write(home).path(home)
    assert sessiondoctor.fix(allow=["all"]).exit_code == 0
    assert messages_after_results(Session.read(path)) == 0


def test_a_message_that_dsh_wrote_directly_after_a_result_stays(home):
    session = recorded("full", 4).until(5)
    session.drop(session.first("tool/result", turn=5)).write(home)
    assert rules_in(sessiondoctor.fix(allow=["all"]), "cured") == {"dangling-call"}
    assert messages_after_results(Session.read(session.path(home))) == 1
