"""Whose fault it is that turns fail: by other sessions, by dsh's codes, by known words, or not known."""

import copy
import json
import os

import pytest

import sessiondoctor
from sessiondoctor._paths import absolute
from sessiondoctor._rules.blame import other_sessions
from sessiondoctor._rules.blame.error_words import reason_in
from sessiondoctor._rules.blame.setup_errors import SETUP_ERRORS
from sessiondoctor._rules.blame.words import verdict_on
from sessiondoctor._store import neighbours
from tests.helpers.cases.registry import add_failed_turns
from tests.helpers.cases.requests import FILTERED, TOO_LONG
from tests.helpers.cases.strict_servers import ALTERNATE, LATE_SYSTEM
from tests.helpers.commands import doctor
from tests.helpers.logs import VERSIONS, Session, message, recorded
from tests.helpers.provider_errors import OF_THE_HISTORY, OF_THE_SETUP, OF_UNKNOWN_BLAME

NOT_THE_LOG = "The log is not at fault"
FREE_TEST = "say hello in a new chat with the same model"
MINUTE = 60_000
START = recorded("full", 4).header["createdAt"]


def at(minute, events):
    for event in events:
        event["time0" if "time0" in event else "time"] = START + minute * MINUTE


def failing(*minutes, error="condition 7731", status=400, code="UNKNOWN", version=4):
    session = recorded("full", version).until(3)
    at(0, session.events)
    for minute in minutes:
        add_failed_turns(session, 1, error, code, status)
        if status is None:
            del session.events[-1]["data"]["reason"]["error"]["status"]
        at(minute, session.events[-5:])
    return session


def answered(minute, version=4, **config):
    session = recorded("full", version).until(1).named(f"answered-{minute}")
    session.first("request/header")["data"]["header"]["config"] |= config
    at(minute, session.events)
    return session


def failed_at_once(minute, error="condition 7731", prompt="Hello"):
    session = recorded("full", 4).until(1).named(f"new-{minute}")
    del session.events[session.index(session.first("assistant/message")) : -2]
    session.first("step/end")["data"]["step"] = 1
    session.events[-1]["data"]["reason"] = {"kind": "error", "error": {"message": error, "code": "UNKNOWN"}}
    at(minute, session.renumber().events)
    return session.replace_text("Look at the notes", prompt)


def switch_model(session, **route):
    header = copy.deepcopy(session.first("request/header"))
    header["data"]["header"]["config"] |= route
    header["data"]["reason"] = "change"
    return session.insert(session.first("step/end", turn=4), header)


def findings(*sessions, home):
    for session in sessions:
        session.write(home)
    (result,) = sessiondoctor.scan("full").sessions
    return [finding for finding in result.findings if finding.blame]


def verdict(*sessions, home):
    (finding,) = findings(*sessions, home=home)
    return finding.blame, finding.severity


def words(*command, code):
    return " ".join(doctor(*command, code=code).stdout.split())


@pytest.mark.parametrize(("status", "error"), OF_THE_SETUP)
def test_an_error_of_the_setup_is_a_note_with_no_cure(status, error, home):
    assert verdict(session := failing(1, 2, error=error, status=status), home=home) == ("setup", "note")
    assert NOT_THE_LOG in words("scan", code=0) and NOT_THE_LOG in words("explain", f"{status or ''} {error}", code=0)
    doctor("fix", "--allow", "all", "--allow", "repeated-provider-error", code=0)
    assert Session.read(session.path(home)).events == session.events


@pytest.mark.parametrize(("status", "error"), OF_THE_HISTORY)
def test_a_known_rejection_outranks_its_status(status, error, home):
    session = failing(1, 2, error=error, status=status, code="AUTH")
    message(session.of("user/message")[-2])["content"][0]["text"] = "A long prompt. " * 2000
    assert verdict(session, home=home) == ("history", "problem")
    assert NOT_THE_LOG not in words("scan", code=1) + words("explain", f"{status}: {error}", code=0)


@pytest.mark.parametrize(("status", "error", "is_stuck"), OF_UNKNOWN_BLAME)
def test_otherwise_it_is_unknown_and_the_free_test_comes_first(status, error, is_stuck, home):
    assert verdict(failing(1, 2, error=error, status=status), home=home) == (
        "unknown",
        "problem" if is_stuck else "note",
    )
    output = words("scan", code=int(is_stuck))
    assert FREE_TEST in output.partition("--allow")[0] and NOT_THE_LOG not in output
    assert output.endswith("Next: do the test above in dsh, then run doctor scan")
    assert NOT_THE_LOG not in doctor("explain", f"{status}: {error}").stdout


@pytest.mark.parametrize("error", [error for error in SETUP_ERRORS if error.codes or error.pattern], ids=str)
def test_each_code_and_each_example_leads_to_its_own_cause(error):
    verdicts = [verdict_on(["No"], code) for code in error.codes.split()]
    verdicts += [verdict_on([error.example])] if error.pattern else []
    assert {verdict.setup_error.name for verdict in verdicts} == {error.name}


@pytest.mark.parametrize("code", ["AUTH", "RATE_LIMIT", "SERVER", "TRANSPORT", "TIMEOUT"])
def test_a_code_that_dsh_makes_from_digits_decides_nothing(code, home):
    assert verdict(failing(1, 2, status=None, code=code), home=home) == ("unknown", "note")


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("status", [400, 500])
def test_an_answer_between_two_failures_blames_the_history(version, status, home):
    (finding,) = findings(failing(1, 3, status=status, version=version), answered(2, version), home=home)
    assert (finding.blame, finding.remedy) == ("history", "opt-in") and "another session" in finding.detail
    doctor("fix", "full", "--allow", "repeated-provider-error", code=0)
    assert findings(home=home) == []


def test_evidence_outranks_words_but_not_dshs_own_code(home):
    assert verdict(failing(1, 3, error="Rate limit"), answered(2), home=home) == ("history", "problem")
    assert "try once more" in words("scan", code=1)
    assert verdict(failing(1, 3, code="UNKNOWN_MODEL"), home=home) == ("setup", "note")


@pytest.mark.parametrize(
    "other",
    [answered(0), answered(4), answered(2, model="another"), answered(2, provider="another")],
    ids=["before", "after", "model", "provider"],
)
def test_an_answer_at_another_time_or_from_another_model_proves_nothing(other, home):
    assert verdict(failing(1, 3), other, home=home) == ("unknown", "problem")


@pytest.mark.parametrize("prefix", ["rescued-", "sessiondoctor-"])
def test_a_reply_that_the_doctor_wrote_proves_nothing(prefix, home):
    other = answered(2)
    for reply in other.of("assistant/message"):
        message(reply)["id"] = prefix + message(reply)["id"]
    assert verdict(failing(1, 3), other, home=home) == ("unknown", "problem")


@pytest.mark.parametrize(("effort", "blame"), [("high", "history"), ("low", "setup")])
def test_an_error_about_an_option_is_compared_with_sessions_that_have_the_same(effort, blame, home):
    session = failing(1, 3, error="Invalid reasoning_effort")
    assert verdict(session, answered(2, reasoningEffort=effort), home=home)[0] == blame


@pytest.mark.parametrize("minute", [2, 9])
@pytest.mark.parametrize("error", ["condition 7731", FILTERED, TOO_LONG])
def test_a_new_session_that_fails_alike_blames_the_setup(error, minute, home):
    assert verdict(failing(1, 3, error=error), failed_at_once(minute, error), home=home) == ("setup", "note")


@pytest.mark.parametrize(
    "others",
    [
        [failed_at_once(9, "another error")],
        [answered(5), failed_at_once(9)],
        [failed_at_once(-9)],
        [failed_at_once(9, prompt="A long paste. " * 500)],
        [failing(8, 9).named("also-with-history")],
    ],
    ids=["error", "answered after", "answered before", "long prompt", "history"],
)
def test_any_other_failure_proves_nothing(others, home):
    assert verdict(failing(1, 3), *others, home=home) == ("unknown", "problem")


def test_the_filtered_prompt_in_a_new_chat_proves_nothing(home):
    assert verdict(failing(1, error=FILTERED), failed_at_once(2, FILTERED, "Go on 4"), home=home)[0] == "history"


def test_a_session_is_no_witness_for_itself(home):
    session = add_failed_turns(failed_at_once(1).named("full"), 1, "condition 7731")
    at(2, session.events[-5:])
    assert verdict(session, session.copy().named("its-fork"), home=home) == ("unknown", "problem")


def test_the_second_scan_sees_the_test_though_the_program_is_the_same(home):
    assert verdict(failing(1, 2), home=home)[0] == "unknown"
    assert verdict(failing(1, 2, 4), answered(3), home=home)[0] == "history"


def test_a_log_that_cannot_be_read_is_passed_over(home):
    answered(2).named("garbage").write(home, b"\x28\xb5\x2f\xfd garbage")
    assert verdict(failing(1, 3), answered(2), home=home)[0] == "history"


@pytest.fixture
def logs_read(monkeypatch):
    read, readable_lines = [], neighbours.readable_lines
    monkeypatch.setattr(
        neighbours, "readable_lines", lambda path, limit: read.append(path) or readable_lines(path, limit)
    )
    return read


def test_other_logs_are_read_only_for_a_failing_session_and_then_once(home, logs_read):
    for session in answered(2), failing(1).named("failed-once"):
        session.write(home)
    assert sessiondoctor.scan().exit_code == 0 and logs_read == []
    for nth in range(5):
        failing(1, 3).named(f"failing-{nth}").write(home)
    assert len([session for session in sessiondoctor.scan(jobs=1).sessions if session.problems]) == 5
    assert len(logs_read) == len(set(logs_read)) == 7


def test_of_many_logs_those_that_have_not_changed_since_are_not_read(home, logs_read, monkeypatch):
    monkeypatch.setattr(neighbours, "_READ_HOWEVER_OLD", 1)
    monkeypatch.setattr(other_sessions.time, "time", lambda: START / 1000)
    paths = [session.write(home) for session in (failing(1, 3), answered(2), answered(-9))]
    for path, seconds in zip(paths, (START / 1000, START / 1000, 1), strict=True):
        os.utime(path, (seconds, seconds))
    assert verdict(home=home)[0] == "history" and set(logs_read) == set(map(absolute, paths[:2]))


@pytest.mark.parametrize("route", [{"model": "another"}, {"provider": "another"}])
def test_after_a_change_of_model_the_newest_prompts_are_no_suspects(route, home):
    (finding,) = findings(switch_model(failing(1, 2, error=FILTERED), **route), home=home)
    assert finding.remedy == "manual" and "doctor rescue full" in words("scan", code=1)


def test_the_newest_prompts_are_no_suspects_for_an_error_about_a_shape_that_the_log_lacks(home):
    (finding,) = findings(failing(1, 2, error=LATE_SYSTEM), home=home)
    assert (finding.blame, finding.remedy) == ("history", "manual")


def test_failures_on_a_model_that_the_user_has_left_are_over(home):
    choice = {"type": "model/selection", "data": {"provider": "deepseek-official", "model": "larger"}}
    assert findings(failing(1, 2, error=TOO_LONG).insert(None, choice), home=home) == []


@pytest.mark.parametrize(("provider", "rule"), [("deepseek-official", "upload-deadlock"), ("acme", "oversize-history")])
def test_a_413_is_the_uploads_only_on_a_route_that_uploads(provider, rule, home):
    session = switch_model(failing(1, 2, error="request failed (413)", status=413), provider=provider)
    session.drop(*session.of("session-log-deepseek/delivery-accepted"))
    assert [finding.rule for finding in findings(session, home=home)] == [rule]


def test_a_template_that_refuses_every_session_is_the_setup(home):
    session = switch_model(failing(1, 2, error=ALTERNATE, status=500), provider="local")
    assert verdict(session, home=home) == ("setup", "note")


@pytest.mark.parametrize(("turns", "blame"), [(3, "setup"), (5, "history")])
def test_a_model_without_vision_refuses_the_history_only_if_that_has_an_image(turns, blame, home):
    error = 'Model "acme" does not support image input.'
    assert verdict(add_failed_turns(recorded("full", 4).until(turns), 2, error), home=home)[0] == blame
    assert NOT_THE_LOG not in words("explain", error, code=0)


def test_json_has_the_blame_and_other_findings_have_null(home):
    failing(1, 2, error=FILTERED).write(home)
    recorded("crashed", 3).write(home)
    report = json.loads(doctor("scan", "--format", "json", code=1).stdout)
    blames = {finding["rule"]: finding["blame"] for session in report["sessions"] for finding in session["findings"]}
    assert (blames["repeated-provider-error"], blames["dangling-call"]) == ("history", None)


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (LATE_SYSTEM, "System message must be at the beginning."),
        ("400: " + json.dumps({"code": 400, "message": LATE_SYSTEM}), "System message must be at the beginning."),
        (json.dumps({"message": "Upstream error", "raw": json.dumps({"message": "No, thanks"})}), "No, thanks"),
        ("403 <html><title>Blocked</title></html>", "403 Blocked"),
        ('400: {"message": "cut off', '400: {"message": "cut off'),
    ],
)
def test_the_quote_is_the_reason(error, reason, home):
    assert reason_in(error) == findings(failing(1, 2, error=error), home=home)[0].quote == reason


@pytest.mark.parametrize(("status", "error"), [*OF_THE_SETUP, *OF_THE_HISTORY])
def test_a_redacted_log_gets_the_same_blame(status, error, home, tmp_path):
    (finding,) = findings(failing(1, 2, error=f"{status or ''} {error}", status=None), home=home)
    doctor("export", "full", "--redact", "--format", "jsonl", "-o", tmp_path / "redacted.jsonl", code=0)
    (redacted,) = sessiondoctor.scan(tmp_path / "redacted.jsonl").sessions
    assert [each.blame for each in redacted.findings if each.blame] == [finding.blame]
