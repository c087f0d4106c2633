"""`doctor` alone leads the way, on a real pseudo-terminal."""

import json
import re
import shutil
import subprocess

import pytest

import sessiondoctor
from sessiondoctor._report.page import width
from sessiondoctor._store.lock import session_lock
from sessiondoctor._verbs.fix import FixRequest, fix
from sessiondoctor._verbs.rescue import RescueRequest, rescue
from tests.helpers.cases import CASES
from tests.helpers.commands import doctor, english_in, process
from tests.helpers.fake_dsh import fake_dsh, questions_put_to
from tests.helpers.homes import go_on, project, short, write_at, write_sidebar
from tests.helpers.installations import install, package, running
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
HOLE = next(case.name for case in CASES if (case.rule, case.version) == ("seq-hole", 4))
COST, WHERE, UNDO, WHICH = "Type y|输入 y", "Where is", "Undo that|要撤销吗", "Which dsh|哪个 dsh"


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
    assert done.exit_code == 0 and len(done.questions) == 2
    assert health_in(home) == {"Billing": "healthy", "Deployment": "healthy"}
    assert (commands_run_in(home), commands_run_in(app_home)) == (["fix"], ["rescue"])
    assert damaged.read_bytes() == before and health_in(app_home)["Rescued: 会议记录"] == "healthy"
    listing, ending = done.shown.partition(" > ")[0], done.shown.rpartition(" > ")[2]
    assert '"Billing"' in listing and "dangling-call" not in done.shown
    assert '"Rescued: 会议记录"' in ending
    assert max(width(line) for line in done.shown.splitlines() if "sessiondoctor" not in line and "/" not in line) <= 80
    assert lang == "en" or english_in(done.shown) == []


def test_the_one_printed_undo_command_brings_back_every_byte(home):
    for name in DANGLING, OLD, LOSSY:
        put(home, name)
    before = snapshot(home / "sessions")
    commands = re.findall(r"(?m)back:  (.* undo .*)$", guided().shown)
    assert len(commands) == 1 and snapshot(home / "sessions") != before
    for command in commands:
        subprocess.run(command, shell=True, check=True, capture_output=True)
    assert snapshot(home / "sessions") == before


@pytest.mark.parametrize(
    "lang, answer, repaired",
    [("en", "Y", "12"), ("zh", "是", "12"), ("zh", "２", "2"), ("en", "2, 1", "12"), ("en", "1", "1"), ("en", "n", "")],
)
def test_the_second_question_takes_all_some_or_none(lang, answer, repaired, home):
    put(home, LOSSY, "Cut"), put(home, "saved_as_gbk.v4", "Garbled")
    with Terminal("--lang", lang) as terminal:
        listing = terminal.read()
        for unclear in "perhaps\n", "1 3\n":
            terminal.type(unclear)
            terminal.read()
        terminal.type(answer + ENTER)
        assert terminal.answer() == []
    numbers = dict(re.findall(r'(?m)^  (\d)  \d{4}-\d\d-\d\d  "(.*)"', listing))
    assert re.search("loses the text of|丢失该行", " ".join(listing.split())) and len(numbers) == 2
    assert {title: health == "healthy" for title, health in health_in(home).items()} == {
        title: number in repaired for number, title in numbers.items()
    }


def test_the_first_question_covers_what_gives_up_nothing_that_is_still_there(home):
    put(home, HOLE, "With a hole")
    put(home, next(case.name for case in CASES if case.rule == "missing-attachment"), "Without its image")
    done = guided()
    assert len(done.questions) == 1 and "Nothing that is still there is lost" in done.questions[0]
    assert set(health_in(home).values()) == {"healthy"} and "stays lost" in done.said


def test_enter_closes_no_hole_that_a_backup_out_of_reach_could_fill(home, tmp_path):
    BY_NAME[HOLE].write(home, broken=False)
    sessiondoctor.backup(tmp_path / "disk")
    BY_NAME[HOLE].write(home)
    (tmp_path / "disk").rename(tmp_path / "unplugged")
    put(home, DANGLING)
    guided({COST: "n\n"})
    assert sorted(health_in(home).values()) == ["healthy", "stuck"]


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_a_home_of_old_logs_takes_one_question_and_one_screen(lang, home):
    install("0.2.1")
    for nth in range(30):
        BY_NAME[OLD].build(session := BY_NAME[OLD].untouched().named(f"old-{nth}"), home, True)
        session.write(home)
    done = guided({}, "--lang", lang)
    assert (done.exit_code, len(done.questions)) == (0, 1) and len(done.shown.splitlines()) <= 24
    assert {session.format for session in sessiondoctor.scan().sessions} == {4}


def test_dsh_is_started_once_and_only_after_the_first_question(home, programs):
    put(home, DANGLING), put(home, LOSSY)
    program = fake_dsh(programs, {f"open {LOSSY}": {"error": "no"}})
    with Terminal() as terminal:
        terminal.read()
        assert not program.with_suffix(".log").exists()
        terminal.type(ENTER)
        assert len(terminal.answer()) == 1
    assert [question for question, _ in questions_put_to(program)].count("start") == 1


def test_what_only_dsh_refuses_is_found_too(home, programs):
    recorded("full", 4).until(1).write(home)
    fake_dsh(programs, {"open full": {"error": "no"}})
    done = guided()
    assert "no repair" in done.said and commands_run_in(home) == ["rescue"]


@pytest.mark.parametrize("answer", ["y\n", ENTER])
def test_a_session_that_one_start_changed_several_times_goes_back_with_one_undo(answer, home, tmp_path):
    session = next(case for case in CASES if (case.rule, case.version) == ("rejected-image", 4)).write(home)
    shutil.rmtree(home / "sessions")
    session.drop(session.first("tool/result", turn=1))
    write_at(session, home, "/gone")
    write_sidebar(home, {"/gone": [session.id]})
    before = snapshot(home)
    done = guided({COST: answer, WHERE: f"'{project(tmp_path, 'My Project')}'\n"})
    assert done.exit_code == 0 and len(commands_run_in(home)) == 1
    assert {each.workspace for each in sessiondoctor.scan().sessions} == {project(tmp_path, "My Project")}
    assert sessiondoctor.undo(dry_run=True).exit_code == sessiondoctor.undo().exit_code == 0
    assert snapshot(home) == before and commands_run_in(home) == [
        "fix, move" if answer != ENTER else "fix, rescue, move"
    ]


def test_no_part_of_a_run_is_undone_for_a_family_that_has_gone_on(home):
    child, parent = (recorded("crashed", 3).named(name) for name in ("child", "parent"))
    child.header |= {"parentSession": "parent", "origin": "subagent"}
    logs = child.write(home), parent.write(home)
    other, journals = short("other").write(home), {}
    fix(FixRequest(targets=["child"], journals=journals))
    rescue(RescueRequest(session=other, journals=journals))
    fix(FixRequest(targets=["parent"], journals=journals))
    go_on(logs[1])
    before = [log.read_bytes() for log in logs]
    assert sessiondoctor.undo().exit_code == 1 and [log.read_bytes() for log in logs] == before


def test_projects_whose_folders_are_gone_take_one_enter_or_are_moved_one_by_one(home, tmp_path):
    for name in "first", "second":
        write_at(short(name), home, f"/gone/{name}")
    assert len(guided().questions) == 1 and commands_run_in(home) == []
    new = project(tmp_path, "Neu Ü")
    with Terminal() as terminal:
        number = re.search(r"(\d)  /gone/second", terminal.read())[1]
        for answer, then in (number, "/gone/second"), ("/no/such", "not a folder"), (new, "/gone/first"):
            terminal.type(answer + ENTER)
            assert then in terminal.read()
        terminal.type(ENTER)
        terminal.answer()
    assert {each.id: each.workspace for each in sessiondoctor.scan().sessions} == {
        "first": "/gone/first",
        "second": new,
    }


@pytest.mark.parametrize("keys", [CTRL_C, CTRL_D, "y" + CTRL_D + CTRL_D])
@pytest.mark.parametrize("at", ["Repair now", COST])
def test_ctrl_c_or_a_closed_input_changes_nothing_further(keys, at, home, app_home):
    put(home, DANGLING)
    put(home, LOSSY)
    put(app_home, DANGLING)
    done = guided({at: keys})
    assert done.exit_code == 130 and "Stopped" in done.said and "Traceback" not in done.said
    assert commands_run_in(home) == ([] if at != COST else ["fix"]) == commands_run_in(app_home)
    assert (" undo " in done.shown.partition("Stopped")[2]) == (at == COST)


def test_the_guide_changes_nothing_after_a_no(home):
    put(home, DANGLING)
    put(home, LOSSY)
    before = snapshot(home, without=())
    done = guided({"": "n\n"})
    assert (done.exit_code, len(done.questions), snapshot(home, without=())) == (1, 1, before)
    assert "Nothing was changed" in done.said


def test_a_later_start_offers_a_declined_cure_again_and_makes_no_second_copy(home):
    put(home, LOSSY, "Damaged")
    guided()
    repaired, again = snapshot(home / "sessions"), guided()
    assert [bool(re.search(UNDO, question)) for question in again.questions] == [False, True]
    assert '"Rescued: Damaged"' in again.said and snapshot(home / "sessions") == repaired
    guided({COST: "y\n"})
    assert health_in(home)["Damaged"] == "healthy"


def test_after_an_undo_no_removed_session_is_pointed_to(home):
    put(home, DANGLING)
    put(home, LOSSY, "Damaged")
    before = snapshot(home / "sessions")
    guided()
    ending = guided({UNDO: "y\n"}).shown.rpartition(" > ")[2]
    assert snapshot(home / "sessions") == before and "Undone" in ending and "Rescued" not in ending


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
            assert health_in(home)["Open in dsh"] == "stuck"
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
    program = fake_dsh(programs, {"upgrades": {"upgrades": False}}, version="0.1.5", log_format=3)
    done = guided()
    assert "for dsh 0.1.5" in done.said and len(done.questions) == 1 and questions_put_to(program)
    assert [session.format for session in sessiondoctor.scan().sessions] == [3]


def test_an_apps_home_is_not_migrated_for_a_dsh_that_may_not_be_its_own(app_home, programs):
    put(app_home, OLD)
    program = fake_dsh(programs, {"upgrades": {"upgrades": False}}, version="0.2.1")
    done = guided()
    assert [bool(re.search(WHICH, question)) for question in done.questions] == [True]
    assert commands_run_in(app_home) == [] and not program.with_suffix(".log").exists()
    assert "say hello in a new chat" in done.said
    guided({WHICH: "1\n"})
    assert commands_run_in(app_home) == ["fix"]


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


def test_without_a_dsh_a_new_chat_tells_of_the_upgrade(home):
    put(home, OLD)
    assert guided().questions == []
    recorded("full", 4).until(1).write(home)
    assert guided().exit_code == 0 and commands_run_in(home) == ["fix"]


@pytest.mark.parametrize("answers", [{"start": "crash"}, {"request sound": {"error": "no executor"}}])
def test_a_dsh_that_cannot_be_asked_is_done_without(answers, home, programs):
    put(home, DANGLING)
    fake_dsh(programs, answers)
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
    assert len(declined.questions) == 1 and "will ask again" in declined.said and "Now start dsh" not in declined.said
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
