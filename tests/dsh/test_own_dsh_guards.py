"""Each guard of `--dsh` that the real releases never set off, with a stand-in that does."""

import json
import shutil
import socket
import subprocess
from importlib.resources import files

import pytest

import sessiondoctor
from tests.helpers.cases import CASES
from tests.helpers.commands import rules_in
from tests.helpers.fake_dsh import fake_dsh
from tests.helpers.logs import ROOT, recorded, snapshot
from tests.helpers.systems import WINE

BY_NAME = {case.name: case for case in CASES}
NO = {"error": "no"}
USER, REPLY = {"role": "user", "content": "Go"}, {"role": "assistant", "content": "Yes"}


@pytest.fixture
def dsh(tmp_path):
    return lambda *answers, **how: fake_dsh(tmp_path / "bin", *answers, **how)


def with_a_safe_cure_and(other, home):
    """The other fault's cure needs consent."""
    session = BY_NAME["message_without_id.v4"].write(home)
    BY_NAME[other].build(session, home, True)
    session.write(home)


def assert_withdrawn(home, program, words, **options):
    before = snapshot(home)
    (session,) = sessiondoctor.fix(dsh=program, **options).sessions
    assert snapshot(home) == before and any(words in (problem.withdrawn or "") for problem in session.problems)


def test_a_cure_after_which_dsh_fails_earlier_is_withdrawn_though_a_known_fault_is_left(dsh, home):
    with_a_safe_cure_and("record_without_data.v4", home)
    assert_withdrawn(home, dsh({"open": [None, NO, None], "request": [NO, None]}), "does not open")


def test_a_cure_after_which_dsh_still_refuses_for_no_known_reason_is_withdrawn(dsh, home):
    with_a_safe_cure_and("stopped_after_tools.v4", home)
    assert_withdrawn(home, dsh({"open": [NO, NO, None]}), "does not open", allow="turn-ends-on-tool-result")


def test_a_cure_that_adds_a_strict_shape_to_dshs_request_is_withdrawn(dsh, home):
    next(case for case in CASES if case.rule == "reused-call-id" and case.version == 4).write(home)
    requests = [{"messages": [USER, REPLY, USER]}, {"messages": [USER, REPLY, REPLY, USER]}]
    assert_withdrawn(home, dsh(request=requests), "some servers refuse")


def test_a_cure_that_splits_off_a_session_which_dsh_refuses_is_withdrawn(dsh, home):
    BY_NAME["two_processes_went_on.v4"].write(home)
    _, branch = sessiondoctor.fix(allow="all", dry_run=True).sessions
    program = dsh({"open two_processes_went_on.v4": [NO, None], f"open {branch.id}": NO})
    assert_withdrawn(home, program, "does not open", allow="all")


def test_a_cure_that_mends_the_list_is_written_though_dsh_still_refuses_the_session(dsh, home):
    BY_NAME["one_frame_for_everything.v4"].write(home)
    (session,) = sessiondoctor.fix(dsh=dsh({"list": [NO, None], "open": NO})).sessions
    assert session.outcome == "partly-repaired" and sessiondoctor.scan().exit_code == 0


def test_a_request_whose_calls_do_not_pair_up_is_a_refusal(dsh, home):
    recorded("full", 4).until(1).write(home)
    call = REPLY | {"tool_calls": [{"id": "c1", "function": {"name": "read"}}]}
    assert rules_in(sessiondoctor.scan(dsh=dsh(request={"messages": [USER, call, USER]}))) == {"refused-by-dsh"}


def test_a_new_log_must_also_open_after_its_first_turn(dsh, home):
    recorded("full", 4).until(1).write(home)
    (new,) = sessiondoctor.rescue("full", dsh=dsh({"open": [None, NO]})).sessions
    assert new.outcome == "failed" and "no longer opens" in new.error


def test_dsh_gets_no_variable_of_the_users_and_no_row_that_we_do_not_know(dsh, home, monkeypatch):
    recorded("full", 4).until(1).write(home)
    monkeypatch.setenv("OTHER_API_KEY", "secret")
    sessiondoctor.scan(dsh=(program := dsh()))
    given = json.loads(program.with_suffix(".given").read_text())
    assert "secret" not in given["variables"].values() and {"id": "a-new-tool", "disabled": True} in given["patch"]


@pytest.mark.skipif(WINE, reason="Node.js does not start under Wine 8")
def test_inside_dsh_the_probe_lets_no_socket_open_and_no_program_start(tmp_path):
    shutil.copy(ROOT / "sessiondoctor/_dsh/probe.mjs", tmp_path)
    (tmp_path / "settings.json").write_text("{}")
    with socket.create_server(("127.0.0.1", 0)) as own:
        script = f"""
            await import("./probe.mjs");
            const net = await import("node:net"), programs = await import("node:child_process");
            const connect = () => net.connect({own.getsockname()[1]}, "127.0.0.1");
            for (const attempt of [connect, () => programs.spawn("true")]) {{
                try {{ attempt(); }} catch (error) {{ console.log(error.message); }}
            }}
            process.exit();
        """
        node = files("playwright") / "driver/node"
        said = subprocess.run([node, "--input-type=module", "-e", script], capture_output=True, text=True).stdout
    assert said == "sessiondoctor lets dsh open no socket\nsessiondoctor lets dsh start no program\n"
