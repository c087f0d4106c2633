"""When failed turns make a session stuck, what the report says of them, and when a cure has dealt with them."""

import re

import pytest

import sessiondoctor
from sessiondoctor._rules import stages
from sessiondoctor._rules.registry import rules
from tests.helpers.cases import CASES
from tests.helpers.cases.registry import add_failed_turns, add_reply, fail_after_tools
from tests.helpers.cases.requests import FILTERED, NO_REASONING, TOO_LONG, set_output
from tests.helpers.commands import doctor, rules_in
from tests.helpers.homes import written
from tests.helpers.logs import VERSIONS, Session, recorded


def three_turns(version=4):
    return recorded("full", version).until(3)


def problems(**options):
    return [problem for session in sessiondoctor.scan(**options).sessions for problem in session.problems]


def test_an_unknown_error_takes_two_alike(home):
    session = add_failed_turns(three_turns(), 1, "No, thanks (request 0af17bc2)")
    add_failed_turns(session, 1, "Something else").write(home)
    assert problems() == []
    add_failed_turns(session, 1, "Something else").write(home)
    assert [(problem.rule, problem.breaks) for problem in problems()] == [("repeated-provider-error", ("send",))]
    assert "1 stuck" in doctor("scan", code=1).stdout


def test_the_rule_for_unknown_errors_is_tried_last():
    assert [rule.id for rule in rules().values() if rule.stage is stages.REQUEST][-1] == "repeated-provider-error"


@pytest.mark.parametrize("has_the_mark", [True, False])
def test_a_cure_is_marked_and_one_by_an_earlier_release_is_known_without(has_the_mark, home):
    path = recorded("crashed", 3).write(home)
    doctor("fix", code=0)
    cured = Session.read(path)
    assert cured.events[-1]["data"] == {"target": "next-step", "start": 0, "inserted": [], "outcome": "canceled"}
    (cured if has_the_mark else cured.drop(cured.events[-1])).write(home)
    assert problems() == []


def test_the_cure_of_one_fault_does_not_hide_another_that_gives_the_same_error(home):
    session = Session.read(written("text_after_a_call.v4", home))
    error = session.events[-1]["data"]["reason"]["error"]
    error["message"] += " Tool calls need immediate results."
    session.drop(session.of("tool/result")[1]).write(home)
    assert rules_in(sessiondoctor.fix(), "cured") == {"dangling-call", "text-after-call"}


def test_an_outage_does_not_hide_an_earlier_rejection_but_a_reply_does(home):
    session = add_failed_turns(add_failed_turns(three_turns(), 1, NO_REASONING), 1, "Try again", "SERVER", 503)
    session.write(home)
    assert [problem.rule for problem in problems()] == ["missing-reasoning"]
    add_reply(session).write(home)
    assert problems() == []


@pytest.mark.parametrize(
    "error", [f"{TOO_LONG} Remove an image or shorten the messages.", "No capacity for the image-heavy model pool"]
)
def test_the_word_image_makes_no_rejected_image(error, home):
    add_failed_turns(recorded("full", 4).until(5), 2, error).write(home)
    assert problems() and "rejected-image" not in rules_in(sessiondoctor.scan())


@pytest.mark.parametrize(
    ("version", "position", "named"),
    [(4, "messages.1.1", "a reply in turn 1"), (4, "messages.5", "a reply in turn 2"),
     (3, "messages[0]", "the system prompt"), (3, "messages[4]", "a tool result in turn 1"), (4, "messages.900", None)],
)  # fmt: skip
def test_the_message_that_an_error_points_at_is_named(version, position, named, home):
    add_failed_turns(three_turns(version), 2, f"{position}: no, thanks").write(home)
    (problem,) = problems()
    assert named in problem.detail if named else "provider names" not in problem.detail


@pytest.mark.parametrize(
    "case",
    [
        case
        for case in CASES
        if (case.remedy == "opt-in" and "rules" in (case.probe or ())) or case.rule == "rejected-image"
    ],
    ids=lambda case: case.name,
)
def test_a_cure_that_hides_something_only_appends_and_tells_the_model(case, home):
    session = case.write(home)
    doctor("fix", "--allow", case.rule, code=0)
    cured = Session.read(session.path(home))
    added = cured.events[len(session.events) :]
    assert cured.events[: len(session.events)] == session.events
    assert cured.of("image/offload") or "[sessiondoctor: " in "".join(Session(cured.header, added).said())


def test_failing_again_after_a_cure_takes_out_more_and_then_leads_to_rescue(home):
    path = add_failed_turns(three_turns(), 1, FILTERED).write(home)
    for hidden in "1 prompt", "1 answer and 1 prompt":
        assert f"Hid {hidden} from" in doctor("fix", "--allow", "all", code=0).stdout
        assert problems() == []
        add_failed_turns(Session.read(path), 1, FILTERED).write(home)
    output = doctor("scan", code=1).stdout
    assert "doctor rescue full" in output and "--allow" not in output and "rewind" not in output


def test_the_note_for_the_model_does_not_repeat_the_words_that_were_rejected(home):
    session = three_turns()
    set_output(session.first("tool/result"), "a list of FORBIDDEN things")
    path = fail_after_tools(session, f"{FILTERED}: 'forbidden'").write(home)
    doctor("fix", "--allow", "all", code=0)
    note = Session.read(path).said()[-1]
    assert FILTERED in note and "forbidden" not in note.lower()


@pytest.mark.parametrize("version", VERSIONS)
def test_shrinking_takes_tool_output_before_turns_and_says_what_it_hid(version, home):
    written(f"one_giant_result.v{version}", home)
    output = doctor("fix", "--allow", "oversize-history", code=0).stdout
    assert "Hid the tool output of 1 step in turn 1 from" in output


@pytest.mark.parametrize("version", VERSIONS)
def test_shrinking_keeps_the_first_prompt_and_the_newest_turns(version, home):
    path = written(f"many_long_turns.v{version}", home)
    output = " ".join(doctor("fix", "--allow", "oversize-history", code=0).stdout.split())
    assert int(re.search(r"now has about ([\d,]+) tokens", output)[1].replace(",", "")) < 8000 * 0.7
    cured = Session.read(path)
    replacements = [event for event in cured.events if isinstance(event.get("surfaceOp"), dict)]
    hidden = {seq for event in replacements for seq in event["sourceEventSeqs"]}
    seen = " ".join(Session(cured.header, [event for event in cured.events if event.get("seq") not in hidden]).said())
    assert [text in seen for text in ("Look at the notes", "Answer 10.", "Answer 32.", "Answer 33.")] == [1, 0, 1, 1]


def test_show_gives_each_turns_size(home):
    written("one_giant_result.v4", home)
    sizes = re.findall(r"Turn \d  \(about ([\d,]+) tokens", doctor("show", "giant", code=0).stdout)
    first, *others = (int(size.replace(",", "")) for size in sizes)
    assert len(others) == 3 and max(others) < 500 < 15_000 < first


@pytest.mark.parametrize(
    ("name", "target", "breaks"),
    [
        ("a_plugin_withdrew_a_turn.v0", 0, ("send",)),
        ("ids_start_afresh.v0", 0, ("history",)),
        ("two_commands_with_one_id.v3", 3, ("history",)),
        ("the_parents_next_prompt.v0", 0, None),
        ("the_parents_next_prompt.v0", 3, ("upgrade",)),
    ],
)
def test_target_tells_the_truth_about_that_release(name, target, breaks, home):
    written(name, home)
    assert [problem.breaks for problem in problems(target=target)] == ([breaks] if breaks else [])
