"""`doctor` alone leads the way, on a real pseudo-terminal."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

import sessiondoctor
from sessiondoctor._guide import questions
from sessiondoctor._guide.runner import Runner
from sessiondoctor._report.page import Page, width
from sessiondoctor._run.options import Request
from sessiondoctor._store.lock import session_lock
from tests.helpers.cases import CASES
from tests.helpers.commands import doctor, english_in, process
from tests.helpers.fake_dsh import fake_dsh, questions_put_to
from tests.helpers.homes import go_on
from tests.helpers.installations import package, running
from tests.helpers.logs import recorded, snapshot
from tests.helpers.systems import posix_only
from tests.helpers.terminal import CTRL_C, CTRL_D, ENTER, Terminal, guided

pytestmark = posix_only

BY_NAME = {case.name: case for case in CASES}
DANGLING, OLD = (
    next(case.name for case in CASES if (case.rule, case.version) == wanted)
    for wanted in (("dangling-call", 4), ("source-kind", 0))
)
LOSSY = "line_cut_short.v4"
COST, COPY, UNDO, WHICH = "cost|代价", "new session|新会话", "Undo that|要撤销吗", "Which dsh|哪个 dsh"


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """So that no dsh of this machine is found."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return tmp_path / "bin"


@pytest.fixture
def app_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    return tmp_path / "user/.dsh-app"


def put(home, name, title=None):
    """A case's log, under a title."""
    case = BY_NAME[name]
    session = case.untouched()
    for event in session.of("session/title"):
        event["data"]["title"] = title or name
    built = case.build(session, home, True)
    return session.write(home, built if isinstance(built, bytes) else None)


def health_in(home, **options):
    return {session.title: session.health for session in sessiondoctor.scan(home, **options).sessions}


def commands_run_in(home):
    return [run["command"] for run in json.loads(doctor("undo", home, "--list", "--format", "json").stdout)["runs"]]


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_enter_alone_gets_all_work_going_in_two_homes_and_loses_nothing(lang, home, app_home):
    put(home, DANGLING, "Billing")
    put(home, OLD, "Deployment")
    damaged = put(app_home, LOSSY, "会议记录")
    before = damaged.read_bytes()
    done = guided({}, "--lang", lang)
    assert done.exit_code == 0 and len(done.questions) == 3
    assert health_in(home) == {"Billing": "healthy", "Deployment": "healthy"}
    assert (commands_run_in(home), commands_run_in(app_home)) == (["fix", "migrate"], ["rescue"])
    assert damaged.read_bytes() == before and health_in(app_home)["Rescued: 会议记录"] == "healthy"
    listing, ending = done.shown.partition(" > ")[0], done.shown.rpartition(" > ")[2]
    assert '"Billing"' in listing and "dangling-call" not in done.shown
    assert '"Rescued: 会议记录"' in ending and '"Billing"' in ending
    assert max(width(line) for line in done.shown.splitlines() if "sessiondoctor" not in line and "/" not in line) <= 80
    assert lang == "en" or english_in(done.shown) == []


def test_the_printed_undo_commands_bring_back_every_byte(home):
    for name in DANGLING, OLD, LOSSY:
        put(home, name)
    before = snapshot(home / "sessions")
    commands = re.findall(r"(?m)^  (.* undo .*)$", guided().shown)
    assert len(commands) == 3 and snapshot(home / "sessions") != before
    for command in commands:
        subprocess.run(command, shell=True, check=True, capture_output=True)
    assert snapshot(home / "sessions") == before


@pytest.mark.parametrize("lang, yes", [("en", "Y"), ("zh", "ｙ"), ("zh", "是")])
def test_a_lossy_cure_runs_only_for_the_session_whose_cost_was_accepted(lang, yes, home):
    put(home, LOSSY, "Wanted")
    kept = put(home, "saved_as_gbk.v4", "Kept")
    before = kept.read_bytes()
    with Terminal("--lang", lang) as terminal:
        while "Wanted" not in (text := terminal.read().rpartition("\n\n")[0].rpartition("\n\n")[2]):
            terminal.type(ENTER)
        assert re.search("loses the text of|丢失该行", " ".join(text.split())) and "Kept" not in text
        terminal.type("perhaps\n")
        terminal.read()
        terminal.type(yes + ENTER)
        terminal.answer({COPY: "n\n"})
    assert health_in(home)["Wanted"] == "healthy" and kept.read_bytes() == before


def test_sessions_with_the_same_cost_share_a_question_that_names_them_all(home):
    for name in "first", "second":
        session = recorded("full", 3).named(name).replace_text("Look at the notes", f"The {name}").until(2)
        plain = session.write(home, plain=True)
        session.until(1).write(home)
    recorded("full", 3).write(home)
    done = guided({COST: "y\n"})
    assert (done.exit_code, len(done.questions), plain.exists()) == (0, 1, False)
    assert re.findall('"(.*)"', done.shown.partition("at a cost")[2].partition(" > ")[0]) == ["The first", "The second"]


@pytest.mark.parametrize("keys", [CTRL_C, CTRL_D, "y" + CTRL_D + CTRL_D])
@pytest.mark.parametrize("at", ["Repair", COST, COPY])
def test_ctrl_c_or_a_closed_input_changes_nothing_further(keys, at, home, app_home):
    put(home, DANGLING)
    put(home, LOSSY)
    put(app_home, DANGLING)
    before = snapshot(app_home, without=())
    done = guided({at: keys})
    assert done.exit_code == 130 and "Stopped" in done.said and "Traceback" not in done.said
    assert commands_run_in(home) == ([] if at == "Repair" else ["fix"]) and snapshot(app_home, without=()) == before
    assert (" undo " in done.shown.partition("Stopped")[2]) == (at != "Repair")


def test_the_guide_changes_nothing_after_a_no(home):
    put(home, DANGLING)
    put(home, LOSSY)
    before = snapshot(home, without=())
    done = guided({"": "n\n"})
    assert (done.exit_code, len(done.questions), snapshot(home, without=())) == (1, 1, before)
    assert "Nothing was changed" in done.said


def test_a_later_start_makes_no_second_copy_and_offers_each_undo(home):
    put(home, DANGLING)
    put(home, LOSSY, "Damaged")
    before = snapshot(home / "sessions")
    guided()
    repaired, again = snapshot(home / "sessions"), guided()
    assert len(again.questions) == 1 and re.search(UNDO, again.questions[0]) and '"Rescued: Damaged"' in again.said
    assert snapshot(home / "sessions") == repaired
    assert len(guided({UNDO: "y\n"}).questions) == 2 and snapshot(home / "sessions") == before


def test_no_undo_is_offered_once_the_session_has_gone_on(home):
    log = put(home, DANGLING)
    guided()
    go_on(log)
    assert guided().questions == []


def test_the_guide_waits_while_dsh_holds_a_session_and_then_repairs_all_in_one_run(home):
    log = put(home, DANGLING, "Open in dsh")
    put(home, "zeros_after_a_power_cut.v4")
    with Terminal() as terminal:
        with session_lock(log.parent):
            terminal.read()
            terminal.type(ENTER)
            assert '"Open in dsh"' in terminal.read("goes on by itself.")
            assert commands_run_in(home) == []
        assert terminal.answer() == [] and terminal.process.returncode == 0
    assert commands_run_in(home) == ["fix"] and set(health_in(home).values()) == {"healthy"}


@pytest.mark.parametrize("keys", [CTRL_C, CTRL_D])
def test_the_guide_waits_for_a_dsh_that_takes_no_lock_and_can_be_stopped_there(keys, home, tmp_path):
    recorded("crashed", 0).write(home)
    with running(package(tmp_path, "0.1.2-rc.1")), Terminal() as terminal:
        terminal.read()
        terminal.type(ENTER)
        assert "tray" in terminal.read("goes on by itself.")
        terminal.type(keys)
        assert "Stopped" in terminal.read()
    assert commands_run_in(home) == []


def test_the_one_dsh_is_asked_without_a_question_and_sets_the_format(home, programs):
    put(home, OLD)
    program = fake_dsh(
        programs, {"open": {"has_upgraded": True}, "upgrades": {"upgrades": False}}, version="0.1.5", log_format=3
    )
    done = guided()
    assert "your dsh 0.1.5" in done.said and len(done.questions) == 1 and questions_put_to(program)
    assert [session.format for session in sessiondoctor.scan().sessions] == [3]


def test_an_apps_home_is_not_migrated_for_a_dsh_that_may_not_be_its_own(app_home, programs):
    put(app_home, OLD)
    program = fake_dsh(programs, {"open": {"has_upgraded": True}, "upgrades": {"upgrades": False}}, version="0.2.1")
    done = guided()
    assert [bool(re.search(WHICH, question)) for question in done.questions] == [True]
    assert commands_run_in(app_home) == [] and not program.with_suffix(".log").exists()
    assert "say hello in a new chat" in done.said
    guided({WHICH: "1\n"})
    assert commands_run_in(app_home) == ["migrate"]


def test_of_several_releases_the_default_is_the_oldest_that_reads_the_logs(home, tmp_path):
    recorded("full", 3).write(home)
    for place, version in (
        (".npm-global/lib", "0.2.1"),
        (".bun/install/global", "0.1.2"),
        (".config/yarn/global", "0.1.5"),
    ):
        folder = package(tmp_path / "user" / place, version).parents[1]
        (folder / "package.json").write_text(json.dumps({"version": version, "bin": {"dsh": "lib/bin.js"}}))
    (question,) = guided().questions
    assert re.findall(r"dsh (0\S+)", question) == ["0.1.2", "0.1.5", "0.2.1"] and "Enter for 2," in question


def test_the_guide_tries_again_if_dsh_opens_a_session_at_the_last_moment(home, monkeypatch):
    log, reports = put(home, DANGLING), []
    steps = Runner(Page(sys.stdout), Request(), reports)
    monkeypatch.setattr(steps, "_wait_for_dsh", lambda verb, request: None)
    with ExitStack() as in_dsh:
        in_dsh.enter_context(session_lock(log.parent))
        monkeypatch.setattr(questions, "wait_for_enter", lambda page, hint: in_dsh.close())
        report = steps.cure("fix", sessiondoctor.scan().sessions)
    assert report.sessions[0].outcome == "repaired" and reports == [report]


def test_without_a_dsh_a_new_chat_tells_of_the_upgrade(home):
    put(home, OLD)
    assert guided().questions == []
    recorded("full", 4).until(1).write(home)
    assert guided().exit_code == 0 and commands_run_in(home) == ["migrate"]


def test_a_dsh_that_does_not_answer_is_done_without(home, programs):
    put(home, DANGLING)
    fake_dsh(programs, {"start": "crash"})
    done = guided()
    assert "could not be asked" in done.said and done.exit_code == 0 and commands_run_in(home) == ["fix"]


def test_what_a_backup_holds_is_restored_and_no_loss_is_proposed(home, tmp_path):
    BY_NAME["frame_overwritten.v4"].write(home, broken=False)
    sessiondoctor.backup(tmp_path / "backup")
    BY_NAME["frame_overwritten.v4"].write(home)
    done = guided()
    assert len(done.questions) == 1 and done.exit_code == 0 and commands_run_in(home) == ["fix"]


@pytest.mark.parametrize(
    "name, advice",
    [
        ("out_of_quota.v4", "account"),
        ("turns_fail_for_a_moved_project.v3", "NEW_FOLDER"),
        ("from_the_future.v4", "Upgrade"),
    ],
)
def test_what_no_verb_mends_gets_its_advice_and_no_question(name, advice, home):
    BY_NAME[name].write(home)
    done = guided()
    assert done.questions == [] and advice in done.said.partition("Not repaired")[2]


@pytest.mark.parametrize("name", ["header_gone.v4", "list_of_zeros.v3"])
def test_no_copy_is_offered_that_a_broken_list_would_hide(name, home):
    BY_NAME[name].write(home)
    declined = guided()
    assert len(declined.questions) == 1 and "answer y" in declined.said and "Now start dsh" not in declined.said
    assert guided({COST: "y\n"}).exit_code == 0


def test_a_session_that_breaks_the_list_for_good_gets_a_copy_and_is_to_be_moved_out(home, tmp_path):
    folder = BY_NAME["header_gone.v4"].write(home).path(home).parents[1]
    folder.rename(folder.with_name("--no-such-workspace--"))
    old = re.search(r"desktop:\s+(.*)", guided().shown)[1]
    shutil.move(old, tmp_path / "desktop")
    health = health_in(home)
    assert set(health.values()) == {"healthy"} and any(title.startswith("Rescued") for title in health)


def test_a_home_whose_only_log_was_renamed_is_visited(home):
    BY_NAME["the_only_log_was_renamed.v3"].write(home)
    assert guided().exit_code == 0 and list(health_in(home).values()) == ["healthy"]


def test_an_empty_home_is_no_error(home, app_home):
    home.mkdir()
    put(app_home, DANGLING)
    assert guided().exit_code == 0 and commands_run_in(app_home) == ["fix"]


def test_a_title_stays_text(home):
    put(home, DANGLING, "\x1b[2JGone\nPress Enter")
    assert "\x1b" not in guided().shown


def test_with_no_home_it_says_how_to_name_one(tmp_path):
    put(tmp_path / "elsewhere", DANGLING)
    done = guided()
    assert done.exit_code == 2 and "--home DIR" in done.said
    assert guided({}, "--home", tmp_path / "elsewhere").exit_code == 0


def test_in_a_pipe_it_prints_the_help(home):
    put(home, DANGLING)
    assert b"Usage:" in process(input=b"\n").stderr and commands_run_in(home) == []
    with Terminal("--help") as terminal:
        assert "Usage:" in terminal.read()
