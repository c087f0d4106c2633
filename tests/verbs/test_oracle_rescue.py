"""In the real dsh, the work of a rescued session goes on."""

import shutil

import pytest

from tests.helpers import long_work
from tests.helpers.commands import doctor
from tests.helpers.logs import VERSIONS, Session, recorded
from tests.helpers.new_sessions import (
    GOAL,
    OWN_MODEL,
    TODOS,
    at_work,
    imported_and_rewound_after_a_round,
    last,
    made_by,
    rescued,
    with_rows,
)
from tests.helpers.oracle import dsh, web
from tests.helpers.oracle.servers import DENSE, HELLO, refused

pytestmark = pytest.mark.oracle


def after_the_visit(session, home):
    return Session.read(next(home.glob(f"sessions/*/{session.id}/*.v{session.version}.*zstd")))


def test_a_message_in_the_web_client_goes_to_the_same_model_in_plan_mode_and_in_the_same_folder(home, tmp_path):
    (feature := tmp_path / "feature").mkdir()
    session = with_rows(at_work(4, feature), {"permission/preset": {"preset": "auto"}})
    session.write(home)
    new = {"rescue": rescued("full"), "rewind": made_by("rewind", "full")[0]}
    for name, cwd in {"remote": "ssh://box/shop", "unmounted": "/no/such/folder"}.items():
        away = recorded("full", 4).until(1).named(name)
        away.header["cwd"] = cwd
        new[name] = rescued(away.write(home))
        shutil.rmtree(away.path(home).parent)  # it is not in the folder that its header names
    chats = web.look(4, home, [each.id for each in new.values()], say="continue", keep=tmp_path / "after")

    assert [name for name, session in new.items() if not chats[session.id].listed] == []
    assert chats[new["remote"].id].answer == ["ok"]
    assert chats[new["rescue"].id].boxes == 2  # for three calls, in two turns
    for session in new["rescue"], new["rewind"]:
        chat, after = chats[session.id], after_the_visit(session, tmp_path / "after")
        assert (chat.answer, chat.trouble) == (["ok"], [])
        assert TODOS[0]["content"] in chat.panels and GOAL["objective"] in chat.panels
        config = last(after, "request/header")["header"]["config"]
        assert {key: config[key] for key in OWN_MODEL} == OWN_MODEL
        added = "\n".join(after.said()[len(session.said()) :])
        assert str(feature) in added and "You are in plan mode" in added
        assert len(after.of("turn/start")) == len(session.of("turn/start")) + 1  # the goal started no round


@pytest.mark.parametrize("version", [0, 3])
def test_older_releases_and_their_upgrade_take_the_state(version, home):
    at_work(version).write(home)
    ids = [rescued("full").id, made_by("rewind", "full")[0].id]
    for release in version, 4:
        assert dsh.errors(dsh.ask("continue", release, home, ids)) == {}
    assert dsh.errors(dsh.ask("views", 4, home, ids)) == {}


def test_the_goal_resumes_as_the_report_says(home):
    with_rows(recorded("full", 4).until(1), {"goal/change": at_work().first("goal/change")["data"]}).write(home)
    new = rescued("full")
    dsh.record(4, home, [{"id": new.id, "resume": True, "steps": [{"command": "/goal resume", "hold_ms": 1000}]}])
    rounds = after_the_visit(new, home).of("user/message")[len(new.of("user/message")) :]
    assert any(each["data"]["source"]["kind"] == "goal" and GOAL["objective"] in str(each) for each in rounds)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_goal_that_has_run_rounds_resumes_after_a_rewind_and_after_an_import(version, home):
    ids = [each.id for each in imported_and_rewound_after_a_round(version, home)]
    probes = {each: {"steps": [{"command": "/goal"}, {"command": "/goal resume"}]} for each in ids}
    assert dsh.errors(dsh.ask("continue", version, home, ids, probes=probes)) == {}


@pytest.mark.parametrize("version", VERSIONS)
def test_a_server_that_takes_a_new_session_takes_the_rescued_one(version, home):
    """Qwen's template wants the system prompt first, and dense text takes more tokens than it seems to."""
    dense = [{"say": text, "replies": [{"text": text}]} for text in DENSE.values()]
    scenarios = {"qwen": [HELLO], "qwen-16k": [*dense, {"say": "Go on", "rules": ["qwen-16k"]}]}
    dsh.record(version, home, [{"id": judge, "steps": steps} for judge, steps in scenarios.items()])
    assert refused(version, home, {rescued(judge).id: {"rules": [judge]} for judge in scenarios}) == {}


def test_a_system_prompt_that_has_changed_since_is_cured_once_it_is_refused(home, tmp_path):
    recorded("full", 4).until(1).write(home)  # its prompt is not the one that dsh writes
    new, after = rescued("full"), tmp_path / "after"
    probes = {new.id: {"rules": ["qwen"]}}
    assert "beginning" in dsh.ask("continue", 4, home, [new.id], probes=probes, keep=after)[new.id]["error"]
    doctor("fix", after, code=0)
    assert refused(4, after, probes) == {}


def test_a_long_piece_of_work_is_handed_over_whole_in_a_small_budget(home, tmp_path):
    long_work.record(home, tmp_path / "shop")
    assert len(Session.read(next(home.glob("sessions/*/work/*.zstd"))).of("step/start")) >= 40
    new, counts = made_by("rescue", "work", "--tokens", 8000)
    assert counts["shortened"] and counts["has_summary"]
    text = "\n".join(new.said())
    wanted = [*long_work.FORBIDDEN, long_work.REPORT, "[pending] Write CHANGES.md", "FAILED test_report"]
    wanted += ["- shop/money.py", "- shop/refund.py", "- settings.ini (turn 2): Error", "- sleep 20; ./migrate.sh"]
    assert [each for each in wanted if each not in text] == []
    assert refused(4, home, {new.id: {"rules": ["qwen-16k"]}}) == {}
