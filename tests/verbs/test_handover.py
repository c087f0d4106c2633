"""The model that goes on in a rescued or a shrunk session is told where the work stands."""

import json
import random

import pytest

import sessiondoctor
from sessiondoctor._conversation.tool_calls import Status, status_of, subject_of
from sessiondoctor._formats import size
from sessiondoctor._formats.directories import as_seen_from
from sessiondoctor._rules.shared.handover.fitting import Section, fitted
from tests.helpers import mutants
from tests.helpers.cases.registry import add_failed_turns, add_reply
from tests.helpers.cases.requests import FILTERED, TOO_LONG
from tests.helpers.commands import doctor
from tests.helpers.logs import VERSIONS, Session, body, content, message, recorded
from tests.helpers.new_sessions import at_work, rescued
from tests.helpers.turns import add_steps, view_of

ANSWER = json.dumps({"answers": [{"id": "db", "selected": [], "custom": "Only staging"}]})
ASKING = "ask_user_question", {"questions": [{"id": "db", "question": "Which one?"}]}, ANSWER, False
TODOS = [{"content": "Read it", "status": "completed"}, {"content": "Move the rate", "status": "pending"}]
WORK = [
    ASKING,
    ("exit_plan_mode", {"plan": "1. Back up\n2. Convert"}, "Plan approved", False),
    ("edit", {"old_string": "a" * 900, "file_path": "billing.py"}, "Updated", False),
    ("edit", {"file_path": "/tmp/demo/tax.py"}, "Error: has not been read", True),
    ("subagent", {"description": "Audit"}, "Two modules use floats.", False),
    ("bash", {"command": "pytest"}, "dots " * 900 + "FAILED test_refund\n[exit code: 1]", False),
]


def working(version=4, calls=WORK, error=None):
    return add_steps(recorded("full", version).until(1), calls, error)


def with_later_turns(session, turns=40):
    for turn in range(turns):
        add_reply(session, f"Answer {turn}. " + "many words " * 200)
    return session


def told(session):
    return "\n".join(session.said())


def handover(session):
    return session.said()[-1]


def interrupted(session, code):
    result = session.of("tool/result")[-1]
    result["data"]["error"], body(result)["isError"] = {"name": "Error", "code": code}, True
    return session


@pytest.mark.parametrize("version", VERSIONS)
def test_the_handover_covers_turns_that_do_not_fit(version, home):
    session = working(version)
    session.insert(session.of("step/end")[-1], {"type": "todo/write", "data": {"todos": TODOS}})
    content(session.of("user/message")[-1])[0]["text"] = "Never touch the ledger"
    with_later_turns(session).write(home)
    new = rescued("full", "--tokens", 4000)
    assert "billing.py (edit)" not in told(new) and "Answer 39." in told(new)
    wanted = ["Which one?", "Only staging", "2. Convert", "- billing.py (turn 2)", "Two modules use floats."]
    wanted += ["- tax.py (turn 2): Error: has not been read", "[pending] Move the rate", "FAILED test_refund"]
    assert [text for text in [*wanted, "Never touch the ledger"] if text not in handover(new)] == []
    assert sum(map(size.tokens_in_text, new.said())) <= 4000


def test_a_calls_line_starts_with_its_subject_and_a_run_is_one_block(home):
    working(calls=[*WORK[2:], WORK[-1]]).write(home)
    lines = "billing.py (edit): worked\n/tmp/demo/tax.py (edit): failed\nAudit (subagent): worked\n"
    assert f"```calls\n{lines}pytest (bash): failed (2 times)\n```" in told(rescued("full"))


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ("ok\n[exit code: 2]", Status.FAILED),
        ("[exit code: 2]\nis how dsh marks it", Status.WORKED),
        ("[killed by signal: SIGKILL]\n", Status.FAILED),
        ("[Command finished with exit code 0]", Status.WORKED),
        ("[Command finished with exit code 1]", Status.FAILED),
        ("half\n[timed out after 5ms]\n[killed by signal: SIGTERM]", Status.MAY_HAVE_RUN),
        ("started background job bash-1", Status.IN_BACKGROUND),
        ("[still running after 5ms; moved to background job bash-1]\nIt goes on.", Status.IN_BACKGROUND),
    ],
)
def test_a_commands_last_lines_tell_how_it_ended(output, status):
    assert status_of(working(calls=[("bash", {}, output, False)]).of("tool/result")[-1]) is status


def test_a_subject_is_one_short_line():
    assert subject_of({"command": "create", "path": "a.py", "file_text": "x"}) == "a.py create"
    assert subject_of({"todos": [], "cd": "src"}) == "cd=src"
    assert len(subject_of({"command": "echo\n" * 999 + "end \ud83d"}).encode()) < 300


@pytest.mark.parametrize(
    ("workspace", "directory", "path", "seen"),
    [
        ("/w", "/w/src", "a.py", "src/a.py"),
        ("/w", "/w/src", "/w/src/../b.py", "b.py"),
        ("/w", "/w", "../c.py", "/c.py"),
        ("C:\\w", "C:\\w\\src", "a.py", "src/a.py"),
    ],
)
def test_a_file_has_one_name(workspace, directory, path, seen):
    assert as_seen_from(workspace, directory, path) == seen


def test_a_result_that_a_later_change_may_have_outdated_says_so(home):
    working(calls=[PLAIN_CALL, WORK[2], WORK[-1]]).write(home)
    text = handover(rescued("full"))
    assert "cat notes (bash) (turn 2), before later changes to files, worked" in text
    assert "pytest (bash) (turn 2) failed" in text


def test_a_failed_change_that_was_made_good_says_so(home):
    working(calls=[WORK[3], ("write", {"file_path": "tax.py"}, "Written", False)]).write(home)
    assert "tax.py (turn 2): a later change to this file worked" in handover(rescued("full"))


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("fault", ["no result", "log ends", "ABORTED", "TOOL_OUTCOME_UNKNOWN"])
def test_the_handover_ends_on_the_warning_for_a_call_that_may_have_run(version, fault, home):
    session = working(version, [("bash", {"command": "./charge.sh"}, "", False)], error="Crash")
    if fault == "log ends":
        del session.events[session.events.index(session.of("tool/result")[-1]) :]
    elif fault == "no result":
        add_failed_turns(session.drop(session.of("tool/result")[-1]), 2, "must be followed by tool messages")
    else:
        interrupted(session, fault).of("turn/end")[-1]["data"]["reason"] = {"kind": "interrupted"}
    session.write(home)
    assert "may have run\n  ./charge.sh (bash)" in doctor("rescue", "full", "--dry-run", code=0).stdout
    assert handover(rescued("full")).endswith("even if a prompt asks for it:\n- ./charge.sh (bash) (turn 2)")


@pytest.mark.parametrize(("tool", "code"), [("bash", "ABORTED_BEFORE_DISPATCH"), ("read", "ABORTED")])
def test_a_call_that_had_no_effect_needs_no_warning(tool, code, home):
    interrupted(working(calls=[(tool, {"command": "x"}, "", False)]), code).write(home)
    assert "Check what they did" not in told(rescued("full"))


def test_calls_that_code_made_count_too(home):
    session = working(calls=[("run_code", {"description": "Both"}, "", False)])
    ids = {"rootCallId": "call-2-1", "parentCallId": "call-2-1"}
    edit = ids | {"subCallId": "a", "name": "edit", "arguments": {"file_path": "deep.py"}}
    charge = ids | {"subCallId": "b", "name": "bash", "arguments": {"command": "./charge.sh"}}
    rows = [("-start", edit), ("", edit | {"isError": False, "content": []}), ("-start", charge)]
    session.insert(
        session.of("tool/result")[-1], *({"type": f"tool/ptc-dispatch{end}", "data": data} for end, data in rows)
    )
    session.write(home)
    text = handover(rescued("full"))
    assert "- deep.py (turn 2)" in text and "- ./charge.sh (bash) (turn 2)" in text


SECRET_CALL = "bash", {"command": "cat FORBIDDEN"}, "the FORBIDDEN output", False
PLAIN_CALL = "bash", {"command": "cat notes"}, "the FORBIDDEN output", False


@pytest.mark.parametrize("attempts", [0, 1, 2])
def test_nothing_that_a_filter_may_reject_comes_along_even_after_its_cure(attempts, home):
    session = add_failed_turns(working(calls=[ASKING, SECRET_CALL], error=FILTERED), 1, FILTERED)
    for _ in range(attempts):
        session.write(home)
        doctor("fix", "--allow", "all", code=0)
        session = add_failed_turns(Session.read(session.path(home)), 2, FILTERED)
    session.write(home)
    text = told(rescued("full"))
    assert "FORBIDDEN" not in text and "A call to bash, which is not quoted" in text and "Only staging" in text


def test_what_a_cure_took_out_stays_out_once_the_session_went_on(home):
    session = add_failed_turns(working(calls=[SECRET_CALL], error=FILTERED), 1, FILTERED)
    session.write(home)
    doctor("fix", "--allow", "all", code=0)
    add_reply(Session.read(session.path(home))).write(home)
    assert "FORBIDDEN" not in told(rescued("full"))


@pytest.mark.parametrize(("attempts", "keeps_the_answer"), [(1, True), (2, False)])
def test_an_answer_stays_out_only_if_the_last_attempt_took_it(attempts, keeps_the_answer, home):
    session = working(calls=[ASKING], error=FILTERED)
    session.insert(session.of("tool/result")[-1], {"type": "todo/write", "data": {"todos": TODOS}})
    for _ in range(attempts):
        add_failed_turns(session, 2, FILTERED).write(home)
        doctor("fix", "--allow", "all", code=0)
        session = Session.read(session.path(home))
    add_reply(session).write(home)
    text = told(rescued("full"))
    assert ("Only staging" in text) == keeps_the_answer and "Move the rate" not in text


@pytest.mark.parametrize(
    ("error", "times", "is_kept"), [("503 Unavailable", 1, True), ("403 Forbidden", 2, False), ("400 No", 1, False)]
)
def test_a_prompt_is_left_out_after_a_refusal_or_an_outage_that_lasts(error, times, is_kept, home):
    session = add_failed_turns(working(calls=[PLAIN_CALL]), times, error)
    for end in session.of("turn/end")[-times:]:
        end["data"]["reason"]["error"] = {"message": error, "code": "HTTP", "status": int(error[:3])}
    session.write(home)
    text = told(rescued("full"))
    assert ("Go on 3" in text) == is_kept and "the FORBIDDEN output" in text  # which the provider had accepted


def test_neither_an_old_failure_nor_another_model_alone_puts_output_in_doubt(home):
    session = add_steps(add_failed_turns(working(), 1, FILTERED), [PLAIN_CALL], "Stopped")
    session.of("turn/end")[-1]["data"]["reason"] = {"kind": "interrupted"}
    session.insert(None, {"type": "model/selection", "data": {"provider": "strict", "model": "one"}}).write(home)
    assert "the FORBIDDEN output" in told(rescued("full"))


def test_an_answer_that_a_filter_may_reject_is_printed_instead(home):
    add_failed_turns(working(calls=[ASKING], error=FILTERED), 1, FILTERED).write(home)
    assert "Only staging" in doctor("rescue", "full", "--dry-run", code=0).stdout
    assert "Only staging" not in told(rescued("full"))


@pytest.mark.parametrize(
    ("error", "is_quoted"),
    [(TOO_LONG, True), ("402 Insufficient Balance", True), ("Unexpected role 'user' after role 'tool'", False)],
)
def test_output_that_was_never_accepted_is_quoted_only_if_the_failure_has_another_cause(error, is_quoted, home):
    working(calls=[PLAIN_CALL], error=error).write(home)
    text = told(rescued("full", "--tokens", 4000))
    assert "cat notes (bash): worked" in text and ("FORBIDDEN" in text) == is_quoted


def test_after_a_change_of_model_no_output_counts_as_accepted(home):
    session = working(calls=[PLAIN_CALL])
    session.insert(None, {"type": "model/selection", "data": {"provider": "strict", "model": "one"}})
    add_failed_turns(session, 2, FILTERED).write(home)
    assert "FORBIDDEN" not in told(rescued("full"))


def test_a_prompt_that_got_no_answer_is_kept_once(home):
    session = add_failed_turns(working(), 3, "402 Insufficient Balance")
    for prompt in session.of("user/message")[-3:]:
        content(prompt)[0]["text"] = "Now the taxes"
    session.write(home)
    assert told(rescued("full")).count("Now the taxes") == 1


def test_a_report_that_still_waits_in_the_queue_comes_along(home):
    session = working()
    report = {"id": "r", "role": "user", "content": [{"type": "text", "text": "All clear."}]}
    report["source"] = {"kind": "subagent-settled", "form": "notice", "summary": "Done", "senderSessionId": "child"}
    session.insert(
        None, {"type": "agent/inbox/spliced", "data": {"target": "next-step", "start": 0, "inserted": [report]}}
    )
    session.write(home)
    assert "All clear." in handover(rescued("full"))


def test_a_second_rescue_keeps_the_first_ones_handover_and_summary(home):
    add_steps(recorded("full", 4).until(5), WORK).write(home)
    first = rescued("full")
    second = rescued(first.id)
    assert "- billing.py" in handover(second) and "FAILED test_refund" in handover(second)
    assert told(second).count("Summary: the notes were read.") == 1
    assert not any(
        "sessiondoctor" in content(prompt)[0]["text"] for prompt in second.of("user/message", source={"kind": "user"})
    )


def test_a_long_turn_keeps_its_newest_steps(home):
    working(calls=[("bash", {"command": f"step {nth} of the long work"}, "ok", False) for nth in range(400)]).write(
        home
    )
    text = told(rescued("full", "--tokens", 2000))
    assert "step 399 of" in text and "step 350 of" in text and "step 3 of" not in text
    assert "earlier calls and remarks are left out" in text


@pytest.mark.parametrize("tokens", [0, 60, 150, 400, 3000, 100_000])
def test_a_handover_fits_and_the_weightiest_section_goes_last(tokens):
    many = Section("many", "Many:", [f"entry {nth} " + "word " * (nth % 7 * 30) for nth in range(90)], 2)
    vital = Section("vital", "Vital:", ["Check first."], 12)
    result = fitted("Opening.", [many, vital], tokens)
    assert size.tokens_in_text(result.text) <= tokens and ("Check first." in result.text) == (tokens > 0)
    assert result.counts["many"].kept == result.text.count("- entry") and ("entry 89" in result.text) == (tokens > 60)
    assert (result.counts["many"].shortened == 0 and result.counts["many"].kept == 90) == (tokens == 100_000)


@pytest.mark.parametrize("version", VERSIONS)
def test_shrinking_hands_over_the_turns_that_it_hides(version, home):
    session = interrupted(working(version, [*WORK, ("bash", {"command": "./charge.sh"}, "", False)]), "ABORTED")
    content(session.of("user/message")[-1])[0]["text"] = "Never touch the ledger"
    add_failed_turns(with_later_turns(session, 20), 1, TOO_LONG).write(home)
    doctor("fix", "--allow", "all", code=0)
    view = view_of(Session.read(session.path(home)))
    assert not any(message(event)["id"].startswith("making-") for event in view)
    text = "".join(block.get("text", "") for event in view for block in content(event))
    wanted = ["- billing.py", "- tax.py", "- ./charge.sh (bash)", "Never touch the ledger", "Only staging"]
    assert [each for each in wanted if each not in text] == []


@pytest.mark.parametrize("seed", range(30))
def test_a_working_session_is_rescued_whatever_is_spoilt_in_it(seed, home):
    rng = random.Random(seed)
    session = add_steps(at_work(rng.choice(VERSIONS)), WORK, rng.choice([None, FILTERED, TOO_LONG]))
    for _ in range(4):
        mutants.spoil(session, rng)
    session.write(home)
    new = rescued("full", "--tokens", 2000)
    assert sessiondoctor.scan(new.id).sessions[0].problems == ()
    assert sum(map(size.tokens_in_text, new.said())) <= 2000
    assert "has a bug" not in doctor("rewind", "full").stderr
