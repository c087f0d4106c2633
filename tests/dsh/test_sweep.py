"""A part of the sweep: one log in so many, and one of each kind that needed more than a schema."""

import copy
from collections import Counter

import pytest

import sessiondoctor
from sessiondoctor._run.options import Request, options_with_dsh
from tests.helpers import sweep
from tests.helpers.cases import CASES
from tests.helpers.commands import rules_in
from tests.helpers.homes import sessions_in
from tests.helpers.oracle.releases import runtime
from tests.helpers.sweep import ABSENT

INBOX = "agent/inbox/spliced"
QUEUED = ("data", "inserted", 0)
# The log's format, the release, the type of the row, the member, its value, and the rule.
SPOILT = [
    (3, 3, INBOX, (*QUEUED, "content"), ABSENT, "missing-wrapper"),
    (3, 3, INBOX, QUEUED, [], "missing-wrapper"),
    (4, 4, INBOX, (*QUEUED, "content", 0), None, "missing-wrapper"),
    (3, 4, INBOX, (*QUEUED, "content", 0, "text"), None, "missing-wrapper"),
    (4, 4, INBOX, (*QUEUED, "content", 0, "type"), "odd", "unsupported-content"),
    (3, 4, "system/message", ("data", "message", "content", 0, "type"), "odd", "unsupported-content"),
    (4, 4, "developer/message", ("data", "message", "content", 0, "type"), "odd", "unsupported-content"),
    (4, 4, "developer/message", ("data", "message", "content", 0, "text"), None, "invalid-row"),
    (3, 3, "compaction/summary", ("data", "shadowedRange", "end"), 0, "bad-replacement"),
    (3, 3, "session/title", ("data",), "text", "refused-value"),
    (4, 4, "plan/mode", ("data",), [], "refused-value"),
    (4, 4, "model/selection", ("data",), "text", "refused-value"),
    (3, 3, "subagent/catalog", ("data", "mode"), "odd", "invalid-row"),
    (3, 4, "team/message/queued", ("data", "message", "content"), None, "invalid-row"),
    (4, 4, "request/header", ("data", "header", "tools", 1, "name"), "", "invalid-row"),
    (3, 3, "turn/start", ("data", "turn"), "text", "turn-structure"),
    (4, 4, "turn/end", ("data", "reason"), None, "turn-end-reason"),
    (4, 4, INBOX, QUEUED, {}, "missing-wrapper"),
    (4, 4, INBOX, (*QUEUED, "content", 0, "type"), 7, "missing-wrapper"),
    (3, 3, "subagent/catalog", ("data", "childCreatedAt"), -1, "invalid-row"),
]


def change_to(session, kind, path, value):
    return session.index(session.of(kind)[-1]), path, value


@pytest.mark.parametrize(("version", "release", "kind", "path", "value", "rule"), SPOILT)
def test_each_spoilt_member_is_found_and_cured(version, release, kind, path, value, rule, home):
    sound = sweep.sound_session(version, release)
    sweep.write_spoilt(home, sound, "spoilt", *change_to(sound, kind, path, value))
    (session,) = sessiondoctor.scan(target=release).sessions
    assert rule in {problem.rule for problem in session.problems if set(problem.breaks) - {"history"}}
    assert sessiondoctor.fix(target=release, allow=["all"]).exit_code == 0


@pytest.mark.parametrize("number", [-1, 1.5])
def test_a_turn_with_an_odd_number_still_opens_in_v3(number, home):
    sound = sweep.sound_session(3, 3)
    sweep.write_spoilt(home, sound, "spoilt", *change_to(sound, "turn/start", ("data", "turn"), number))
    assert "turn-structure" not in rules_in(sessiondoctor.scan(target=3), "problems")
    assert "turn-structure" in rules_in(sessiondoctor.scan(target=4), "problems")


def test_an_offloaded_image_with_an_odd_id_is_found(home):
    sound = sweep.sound_session(4, 4)
    path = ("data", "message", "content", 1, "attachment", "attachmentId")
    sweep.write_spoilt(home, sound, "spoilt", sound.index(sound.first("tool/result", turn=5)), path, "odd")
    assert "unsupported-content" in rules_in(sessiondoctor.scan(target=4), "problems")


def test_an_update_from_an_earlier_series_of_requests_does_no_harm(home):
    (case,) = (case for case in CASES if case.rule == "update-without-prompt")
    case.write(home)
    (session,) = sessions_in(home).values()
    header = copy.deepcopy(session.first("request/header"))
    header["data"] |= {"reason": "series"}
    session.insert(session.first("step/end", turn=3), header).write(home)
    assert rules_in(sessiondoctor.scan(), "problems") == set()


def test_a_compactions_record_is_made_to_agree_with_the_replacement_after_it(home):
    session = sweep.sound_session(3, 3)
    record = session.first("compaction/summary")["data"]
    record["shadowedSeqs"].pop(0)
    record["shadowedRange"]["start"] = record["shadowedSeqs"][0]
    session.write(home)
    assert rules_in(sessiondoctor.fix(target=3), "cured") == {"bad-replacement"}


@pytest.mark.oracle
@pytest.mark.parametrize(("version", "release"), sweep.PAIRS)
def test_dsh_refuses_each_of_those_and_takes_its_cure(version, release):
    sound = sweep.sound_session(version, release)
    changes = [change_to(sound, *each[2:5]) for each in SPOILT if each[:2] == (version, release)]
    with options_with_dsh(Request(dsh=runtime(release))) as options:
        assert [
            story for story, is_refused, found in sweep.judged(options, sound, changes) if found or not is_refused
        ] == []


@pytest.mark.oracle
def test_the_doctor_agrees_with_dsh_on_a_sample():
    counts = Counter()
    assert list(sweep.compare(counts, step=71)) == []
    assert counts["logs"] > counts["refused"] > 90
