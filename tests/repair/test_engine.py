"""Drives the repair loop with rules that misbehave. Each must end as a withdrawn cure, with the log as it was."""

import pytest
from msgspec.structs import replace

import sessiondoctor
from sessiondoctor._edit.edits import Drop, Insert, Move, Replace, SetHeader
from sessiondoctor._errors import CannotFix
from sessiondoctor._migrate import v3_to_v4
from sessiondoctor._rules import registry, stages
from sessiondoctor._rules.fault import LOSES_HISTORY, Fault, StoreEntry
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.gaps import UNKNOWN_EVENTS, Gap, Gaps, Missing
from sessiondoctor._rules.rule import Rule
from sessiondoctor._store.steps import Rename
from tests.helpers.cases.registry import queued
from tests.helpers.commands import doctor, rules_in
from tests.helpers.logs import Session, body, content, recorded, snapshot


@pytest.fixture
def add_rule(monkeypatch):
    def add(check, stage=stages.REQUEST):
        rule = Rule(id="fake", stage=stage, kind="safe", cause="A test.", fix_help="None.", check=check)
        checks = {each: list(registry.checks(each)) for each in stages.ALL}
        checks[stage].append((rule, check))
        monkeypatch.setattr(registry, "_checks", checks.get)
        monkeypatch.setitem(registry.rules(), rule.id, rule)

    return add


def once(cure, make_fix=Fix.safe):
    """A check that finds one fault, which is gone once the log has changed in any way."""
    first_seen = []

    def check(exam):
        first_seen[:] = first_seen or [exam.log.lines]
        if exam.log.lines == first_seen[0]:
            yield Fault(0, "a made-up fault", LOSES_HISTORY, make_fix("Cured.", lambda: cure(exam)))

    return check


def reason_for_withdrawal(home):
    """Scan and fix must agree, and neither may write."""
    before = snapshot(home)
    reports = [sessiondoctor.scan(), sessiondoctor.fix(allow=["all"])]
    found = [[f for session in report.sessions for f in session.findings if f.rule == "fake"] for report in reports]
    assert [report.exit_code for report in reports] == [1, 1]
    assert found[0] == found[1]
    (finding,) = found[0]
    assert (finding.remedy, finding.command) == ("manual", None)
    output = doctor("fix", code=1).stdout
    assert finding.withdrawn in output and "--backup" not in output and "--allow fake" not in output
    assert snapshot(home) == before
    return finding.withdrawn


def prompts(exam):
    return sorted(exam.surface.humans)


def shortening_a_reply(exam):
    row = exam.of_kind("assistant/message")[-1]
    event = exam.log.event(row)
    content(event)[-1]["text"] = content(event)[-1]["text"][:-1]
    return [Replace(row, event)]


def replacing_a_result(exam):
    row = exam.of_kind("tool/result")[0]
    event = exam.log.event(row)
    body(event)["content"] = [{"type": "text", "text": "Gone."}]
    return [Replace(row, event)]


def dropping_a_prompt_that_the_inbox_has_a_copy_of(exam):
    return [Drop(prompts(exam)[1])]


def dropping_a_call(exam):
    row = exam.calls.all[0].message_row
    event = exam.log.event(row)
    content(event).pop()
    return [Replace(row, event)]


def swapping_two_prompts(exam):
    return [Move(prompts(exam)[2], prompts(exam)[1])]


def repeating_a_prompt(exam):
    return [Insert(prompts(exam)[1], exam.log.event(prompts(exam)[1]))]


def hiding_a_prompt_from_the_model(exam):
    row = prompts(exam)[1]
    note, seq = exam.log.event(row), exam.seqs[row]
    note["data"].update(id="note", content=[{"type": "text", "text": "Gone."}])
    note |= {"surfaceOp": {"op": "replace"} | dict.fromkeys(exam.format.span_keys, seq), "sourceEventSeqs": [seq]}
    return [Insert(len(exam.kinds), note)]


@pytest.mark.parametrize("version", [0, 3, 4])
@pytest.mark.parametrize(
    ("cure", "words"),
    [
        (shortening_a_reply, "lose text"),
        (replacing_a_result, "lose text"),
        (dropping_a_prompt_that_the_inbox_has_a_copy_of, "lose the message"),
        (dropping_a_call, "lose a tool call"),
        (swapping_two_prompts, "before the one"),
        (repeating_a_prompt, "repeat a message"),
        (hiding_a_prompt_from_the_model, "hide the message"),
    ],
)
def test_a_cure_that_loses_anything_unannounced_is_withdrawn(cure, words, version, home, add_rule):
    recorded("full", version).until(3).write(home)
    add_rule(once(cure))
    assert words in reason_for_withdrawal(home)


def test_a_safe_cure_may_not_bring_back_what_a_compaction_replaced(home, add_rule):
    def as_plain_message(exam):
        row = max(row for row in exam.surface.replacing if exam.kinds[row] == "user/message")
        return [Replace(row, exam.log.event(row) | {"surfaceOp": "append"})]

    recorded("full", 4).write(home)
    add_rule(once(as_plain_message))
    assert "again" in reason_for_withdrawal(home)


@pytest.mark.parametrize("declared", ["that row", "another row"])
def test_a_lossy_cure_may_lose_only_what_it_declares(declared, home, add_rule):
    session = recorded("full", 4).until(3)
    path = session.write(home)
    row = session.index(session.of("tool/result")[0 if declared == "that row" else 1])
    add_rule(once(replacing_a_result, lambda summary, build: Fix.lossy(summary, build, "a result", [row])))
    if declared == "another row":
        assert "lose text" in reason_for_withdrawal(home)
    else:
        assert "--allow fake" in doctor("fix", code=1).stdout
        doctor("fix", "--allow", "fake", code=0)
        assert body(Session.read(path).first("tool/result"))["content"][0]["text"] == "Gone."


def test_a_cure_that_never_ends_is_withdrawn_with_all_that_it_did(home, add_rule):
    def check(exam):
        marker = Insert(len(exam.kinds), {"type": "session/end-seed", "data": {}})
        yield Fault(0, "a made-up fault", LOSES_HISTORY, Fix.safe("Cured.", lambda: [marker]))

    recorded("full", 4).write(home)
    add_rule(check)
    assert "came back" in reason_for_withdrawal(home)


def test_a_cure_that_leaves_dsh_worse_off_is_withdrawn(home, add_rule):
    def check(exam):
        if exam.log.header["cwd"] != "relative":
            fix = Fix.safe("Cured.", lambda: [SetHeader(exam.log.header | {"cwd": "relative"})])
            yield Fault(0, "a made-up fault", LOSES_HISTORY, fix)

    recorded("full", 4).write(home)
    add_rule(check)
    assert "worse than" in reason_for_withdrawal(home)


def refusing(exam):
    raise CannotFix("the moon is full")


def test_the_user_reads_why_a_cure_refused(home, add_rule):
    recorded("full", 4).write(home)
    add_rule(once(refusing))
    assert reason_for_withdrawal(home) == "the moon is full"


@pytest.mark.parametrize("error", [KeyError, TypeError, AttributeError, ZeroDivisionError])
def test_any_other_exception_is_our_bug_and_not_the_rows_fault(error, home, add_rule, monkeypatch):
    def throwing(exam):
        raise error

    recorded("full", 4).write(home)
    add_rule(once(throwing))
    with pytest.raises(error):
        sessiondoctor.fix()
    monkeypatch.delenv("SESSIONDOCTOR_DEBUG")
    assert f"sessiondoctor has a bug ({error.__name__})" in reason_for_withdrawal(home)


def test_one_withdrawn_cure_stops_no_other(home, add_rule):
    def check(exam):
        yield Fault(0, "a made-up fault", LOSES_HISTORY, Fix.safe("Cured.", lambda: replacing_a_result(exam)))

    session = recorded("crashed", 3)
    path = session.write(home)
    add_rule(check)
    report = sessiondoctor.fix()
    assert (rules_in(report, "cured"), rules_in(report, "problems")) == ({"dangling-call"}, {"fake"})
    assert set(session.said()) < set(Session.read(path).said())


def test_a_cure_of_the_store_may_not_move_away_a_sessions_only_log(home, add_rule):
    def check(store):
        for folder in store.folders.values():
            fix = Fix.safe("Cured.", lambda: [Rename(folder.path, store.home / "doctor/set-aside/x")])  # noqa: B023
            yield Fault(StoreEntry(folder.path, folder.id), "a made-up fault", LOSES_HISTORY, fix)

    recorded("full", 4).write(home)
    add_rule(check, stages.STORE)
    assert "in no other log" in reason_for_withdrawal(home)


def test_a_cure_of_the_file_may_not_drop_rows(home, add_rule):
    def check(file):
        shorter = replace(file, lines=file.lines[:-1], line_numbers=file.line_numbers[:-1], has_byte_order_mark=False)
        if len(file.lines) == whole:
            yield Fault(None, "a made-up fault", LOSES_HISTORY, Fix.safe("Cured.", lambda: [shorter]))

    session = recorded("full", 4)
    whole = len(session.events) + 1
    session.write(home)
    add_rule(check, stages.FILE)
    assert "lose rows" in reason_for_withdrawal(home)


def without_a_prompt(event):
    if event["type"] == "user/message" and event["data"]["source"]["kind"] == "user":
        event.update(type="plugin:lost", ignorable=True)
        del event["surfaceOp"]


def with_a_shorter_result(event):
    if event["type"] == "tool/result":
        content(event)[0]["text"] = "short"


def without_replacements(event):
    if event["type"] == "user/message":
        event["surfaceOp"] = "append"


@pytest.mark.parametrize("mistake", [without_a_prompt, with_a_shorter_result, without_replacements])
def test_a_conversion_that_changes_the_messages_is_never_written(mistake, home, monkeypatch):
    def events(*arguments, real=v3_to_v4.events):
        for event in real(*arguments):
            mistake(event)
            yield event

    recorded("full", 3).write(home)
    before = snapshot(home)
    monkeypatch.setattr(v3_to_v4, "events", events)
    assert "the same messages" in doctor("migrate", "--allow", "all", code=2).stdout
    assert snapshot(home) == before


def test_a_cure_may_not_drop_an_image(home, add_rule):
    def without_the_image(exam):
        row = min(exam.surface.images)
        event = exam.log.event(row)
        content(event)[:] = [block for block in content(event) if block["type"] != "image"]
        return [Replace(row, event)]

    recorded("full", 4).write(home)
    add_rule(once(without_the_image))
    assert "attachment" in reason_for_withdrawal(home)


def test_a_cure_may_not_drop_a_prompt_that_is_only_in_the_queue(home, add_rule):
    recorded("full", 4).until(2).insert(None, queued("Only here.")).write(home)
    add_rule(once(lambda exam: [Drop(len(exam.kinds) - 1)]))
    assert "only copy of a prompt" in reason_for_withdrawal(home)


def test_a_gap_explains_only_what_it_may_have_held():
    gaps = Gaps({Gap(4, 6, "command/run"): "cause"})
    assert gaps.cause_of(Missing((4, 6), (UNKNOWN_EVENTS, "command/run"))) == "cause"
    assert gaps.cause_of(Missing((4, 6), (UNKNOWN_EVENTS, "assistant/message"))) is None


def test_a_shared_fix_waits_for_consent_to_each_of_its_faults(home, add_rule):
    def check(exam):
        def dropping_both():
            return list(map(Drop, rows))

        if rows := exam.of_kind("plan/mode"):
            yield Fault(rows[0], "one", LOSES_HISTORY, Fix.safe("Cured.", dropping_both))
            yield Fault(rows[1], "two", LOSES_HISTORY, Fix.lossy("Cured.", dropping_both, "a row"))

    mode = {"type": "plan/mode", "data": {"active": True}}
    recorded("full", 4).until(1).insert(None, dict(mode), dict(mode)).write(home)
    before = snapshot(home)
    add_rule(check)
    sessiondoctor.fix()
    assert snapshot(home) == before


def test_faults_are_told_apart_by_their_place_and_not_by_their_words(home, add_rule):
    """Both are cured in two rounds. Their words are alike in the first, and change in the second."""

    def check(exam):
        marker = Insert(len(exam.kinds), {"type": "session/end-seed", "data": {}})
        fix, rounds = Fix.safe("Cured.", lambda: [marker]), len(exam.of_kind("session/end-seed"))
        if rounds < 2:
            yield from [Fault(0, f"round {rounds}", LOSES_HISTORY, fix)] * 2

    recorded("full", 4).until(1).write(home)
    add_rule(check)
    assert [finding.detail for finding in sessiondoctor.fix().sessions[0].cured] == ["round 0"] * 2
