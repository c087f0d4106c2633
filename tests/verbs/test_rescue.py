"""`rescue` gets a plain conversation that fits out of any log, and touches nothing else."""

import json
import re
import zipfile

import pytest

import sessiondoctor
from sessiondoctor._errors import CannotFix
from sessiondoctor._formats import size
from tests.helpers.cases import CASES
from tests.helpers.cases.registry import add_failed_turns, fail_after_tools, queued
from tests.helpers.cases.requests import FILTERED, TOO_LONG, set_output
from tests.helpers.cases.stores import write_workspaces
from tests.helpers.commands import doctor
from tests.helpers.logs import MESSAGES, VERSIONS, Session, content, recorded, snapshot
from tests.helpers.new_sessions import long_session, rescued


@pytest.mark.parametrize("version", VERSIONS)
def test_rescue_retells_the_conversation_as_text_beside_the_original(version, home):
    session = recorded("full", version).until(3)
    session.insert(None, queued("Still waiting")).write(home)
    workspaces = write_workspaces(home, "first", "full")
    before = snapshot(home)
    assert "Still waiting" in doctor("rescue", "full", "--dry-run", code=0).stdout
    assert snapshot(home, without=()) == before
    new = rescued("full")
    said = "\n".join(new.said())
    assert re.search(
        r"Look at the notes.*Reading\..*notes\.txt \(read\): worked.*读完了.*Plan.*Third time lucky", said, re.DOTALL
    )
    assert not re.search("先读文件|Still waiting", said)
    assert {block["type"] for event in new.events if event["type"] in MESSAGES for block in content(event)} == {"text"}
    assert (new.version, new.header["cwd"], new.of("agent/inbox/spliced")) == (version, session.header["cwd"], [])
    assert new.events[-1]["data"]["title"] == "Rescued: Look at the notes"
    assert json.loads(workspaces.read_text())["tables"]["workspaces"]["w"]["sessionIds"] == ["first", new.id, "full"]
    doctor("undo", code=0)
    assert snapshot(home) == before


@pytest.mark.parametrize(
    "case", [case for case in CASES if not case.alone and case.rule != "newer-format"], ids=lambda case: case.name
)
def test_rescue_gives_a_healthy_session_whatever_the_fault(case, home):
    session = case.write(home)
    if case.rule == "wrong-encoding":
        assert "save it as UTF-8" in doctor("rescue", session.path(home), code=2).stderr
        return
    new = rescued(session.path(home).parent)
    assert sessiondoctor.scan(new.path(home)).sessions[-1].problems == ()
    assert re.search("Look at the (notes|picture)|Count the lines|A summary", "".join(new.said()))


@pytest.mark.parametrize("tokens", [500, 2000, 9000])
def test_rescue_fits_and_keeps_the_first_prompt_the_summary_and_the_newest_turn(tokens, home):
    long_session().write(home)
    _, *said = rescued("full", "--tokens", tokens).said()  # after the system prompt
    assert tokens / 3 < sum(map(size.tokens_in_text, said)) <= tokens
    assert said[0] == "Look at the notes" and "Answer 59." in "".join(said[-2:])
    assert tokens == 500 or "Summary: the notes were read." in "".join(said)
    assert "Answer 6." not in "".join(said)


def test_a_smaller_limit_in_an_error_is_the_default(home):
    add_failed_turns(long_session(), 1, TOO_LONG).write(home)
    assert 1500 < sum(map(size.tokens_in_text, rescued("full").said())) < 8000 * 0.7


def test_what_was_never_accepted_is_left_out_and_shown(home):
    session = recorded("full", 4)
    set_output(session.first("tool/result"), "FORBIDDEN output")
    add_failed_turns(fail_after_tools(session, FILTERED), 1, FILTERED).write(home)
    output = doctor("rescue", "full", "--dry-run", code=0).stdout
    assert "FORBIDDEN output" in output and "Go on 2" in output
    assert "notes.txt (read): worked" in output and "``" not in output
    assert not re.search("FORBIDDEN|Go on 2", "".join(rescued("full").said()))


def test_a_log_without_its_header_and_with_damage_in_the_middle(home):
    session = recorded("full", 3).until(3)
    frames = session.frames()
    session.write(home, b"".join([b"rot" * 9, *frames[1:4], b"rot" * 9, *frames[5:]]))
    said = rescued("full").said()
    assert "Look at the notes" in said and "Third time lucky." in said


def test_an_export_goes_into_a_home_that_is_made_for_it(home, tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("session.v4.jsonl", recorded("crashed", 4).text())
    assert rescued("export.zip").path(home).exists()
    doctor("undo", code=0)
    assert snapshot(home) == {}


def test_a_log_with_no_message_is_a_clear_error(home):
    Session(recorded("full", 4).header, []).write(home)
    assert "nothing to rescue" in doctor("rescue", "full", code=2).stderr


def test_rewind_is_advised_only_where_the_fault_lies_after_a_good_turn(home, monkeypatch):
    def refusal(exam, calls):
        raise CannotFix("this test has switched it off")

    monkeypatch.setattr("sessiondoctor._rules.calls.dangling_call._results_for", refusal)
    for turn, is_advised in (1, False), (2, True):
        session = recorded("full", 4).until(3)
        session.drop(session.first("tool/result", turn=turn)).write(home)
        output = doctor("scan", code=1).stdout
        assert "doctor rescue full" in output and ("doctor rewind full" in output) == is_advised
