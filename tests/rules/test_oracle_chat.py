"""dsh's real web client judges what is drawn, and what the sidebar lists."""

import pytest

from tests.helpers import view_differential
from tests.helpers.cases import CASES
from tests.helpers.cases.stores import write_workspaces
from tests.helpers.commands import doctor
from tests.helpers.logs import Session, content, recorded
from tests.helpers.oracle import dsh, web

pytestmark = pytest.mark.oracle


def is_drawn_whole(chat, session):
    prompts = session.of("user/message", source={"kind": "user"})
    replies = [
        block["text"]
        for event in session.of("assistant/message")
        for block in content(event)
        if block["type"] == "text"
    ]
    drawn = " ".join(chat.replies)
    return (
        chat.listed
        and not chat.trouble
        and len(chat.prompts) == len(prompts)
        and chat.tools >= len(session.of("tool/result"))
        and all(text.strip() in drawn for text in replies)
    )


def not_drawn_whole(release, home, cases):
    chats = web.look(release, home)
    sessions = {case.name: Session.read(case.untouched().path(home)) for case in cases}
    return {name for name, session in sessions.items() if not is_drawn_whole(chats[name], session)}


@pytest.mark.parametrize("version", [3, 4])
def test_each_fault_of_the_chat_is_real_and_each_cure_holds(version, home):
    cases = [case for case in CASES if case.version == version and (case.only_in_chat or case.rule == "reused-call-id")]
    for case in cases:
        case.write(home)
    assert not_drawn_whole(version, home, cases) >= {case.name for case in cases if case.only_in_chat}
    doctor("fix", code=0)
    assert not_drawn_whole(version, home, cases) == set()


def test_new_sessions_are_listed_under_their_own_titles_and_answer(home):
    recorded("full", 4).until(3).write(home)
    write_workspaces(home, "full")
    doctor("rewind", "full", "--to-turn", 2, code=0)
    doctor("rescue", "full", code=0)
    new = [name for name in dsh.session_ids(home) if name != "full"]
    chats = web.look(4, home, new, say="Are you there?").values()
    assert {chat.title for chat in chats} == {"Rescued: Look at the notes", "To turn 2: Look at the notes"}
    assert all(chat.answer and not chat.trouble and chat.prompts[0] == "Look at the notes" for chat in chats)


@pytest.mark.parametrize("version", [3, 4])
def test_each_value_that_a_view_refuses_is_real_and_each_cure_holds(version, home):
    cases = [case for case in CASES if case.version == version and case.only_in_views]
    for case in cases:
        case.write(home)
        case.write(home.with_name("near-misses"), broken=False)
    assert set(dsh.errors(dsh.ask("views", 4, home))) == {case.name for case in cases}
    doctor("fix", code=0)
    assert dsh.errors(dsh.ask("views", 4, home)) == dsh.errors(dsh.ask("views", 4, home.with_name("near-misses"))) == {}


def test_scan_agrees_with_the_views_on_a_sample_of_spoilt_values():
    counts, disagreements = view_differential.compare(step=23)
    assert disagreements == [] and counts["cured"] > 10


def test_a_preset_that_is_gone_fails_every_message_until_it_is_cured(home):
    next(case for case in CASES if case.name == "a_preset_that_is_gone.v4").write(home)
    assert not any(chat.answer for chat in web.look(4, home, say="Hello").values())
    doctor("fix", "--allow", "missing-preset", code=0)
    assert all(chat.answer and not chat.trouble for chat in web.look(4, home, say="Hello").values())
