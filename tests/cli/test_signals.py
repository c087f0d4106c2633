"""Ctrl-C, also when it arrives twice, as it does in the program in one file."""

import json
import signal
import subprocess
import sys

from tests.helpers.commands import DOCTOR
from tests.helpers.systems import heed_ctrl_c, posix_only

pytestmark = posix_only

PRESSES_CTRL_C = """
import functools, signal, sys
from sessiondoctor.__main__ import run
from sessiondoctor._cli import signals, starting
from sessiondoctor._verbs import scan

press = functools.partial(signal.raise_signal, signal.SIGINT)

def press_twice(*arguments):
    try:
        press()
    finally:
        press()
        print("cleaned up")

scan.scan = press_twice
{more}
run()
"""


def scanned(more=""):
    command = [sys.executable, "-c", PRESSES_CTRL_C.format(more=more), "scan"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=heed_ctrl_c, timeout=120)
    assert "Traceback" not in done.stderr
    return done


def test_a_repeated_ctrl_c_does_not_interrupt_the_clean_up():
    done = scanned()
    assert (done.returncode, done.stdout) == (130, "cleaned up\n") and done.stderr.startswith("Interrupted.")


def test_a_later_ctrl_c_ends_a_command_that_has_not_stopped():
    done = scanned("signals._SECONDS_TO_STOP = 0")
    assert (done.returncode, done.stdout) == (130, "")


def test_ctrl_c_while_python_exits_does_not_replace_the_exit_code():
    deleted_at_exit = "sys.last = type('Last', (), {'__del__': staticmethod(press)})()"
    assert scanned(deleted_at_exit).returncode == 130


def test_ctrl_c_before_the_verb_starts_prints_no_traceback():
    assert scanned("starting.own_program = press").returncode == 130


def test_one_ctrl_c_ends_the_mcp_server():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*DOCTOR, "mcp"], **pipes, text=True, preexec_fn=heed_ctrl_c) as server:
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}), file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["id"] == 1
        server.send_signal(signal.SIGINT)
        assert server.wait(60) == -signal.SIGINT and server.stderr.read() == ""
