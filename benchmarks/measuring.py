"""Times the doctor, the real dsh, and a bare parse that checks nothing."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import orjson
import zstandard

from tests.helpers.logs import ROOT
from tests.helpers.oracle import dsh
from tests.helpers.terminal import ENTER, Terminal

MB = 1e6
# A child starts with its parent's peak memory on record, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).returncode
print(code, time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process
    backups: int  # in bytes


def bytes_under(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


class Doctor:
    """One command on one home."""

    def __init__(self, home, *words, exit_code=0, in_place=False):
        self._home, self._words, self._exit_code = home, words, exit_code
        self._in_place = in_place or words[0] in ("scan", "list", "show", "export")

    def run(self):
        """The cost of the whole process, which runs in a scratch folder. A command that writes gets a fresh copy."""
        with tempfile.TemporaryDirectory(dir=self._home.parent) as scratch:
            own = Path(scratch, "home")
            if self._in_place:
                own = self._home
            elif self._words[0] != "import":
                shutil.copytree(self._home, own)
            os.sync()
            command = [sys.executable, "-c", _LAUNCHER, sys.executable, "-m", "sessiondoctor", *self._words]
            env = os.environ | {"DSH_HOME": str(own), "PYTHONPATH": str(ROOT)}
            code, seconds, peak = subprocess.check_output(command, env=env, cwd=scratch).split()
            assert int(code) == self._exit_code, (self._words, self._home)
            megabytes = int(peak) * (1 if sys.platform == "darwin" else 1024) / MB
            return Cost(float(seconds), megabytes, bytes_under(own / "doctor"))


def _best(costs):
    return Cost(min(cost.seconds for cost in costs), max(cost.megabytes for cost in costs), costs[0].backups)


def in_turns(*doctors, rounds=3):
    """The best time and the worst memory of each. They take turns, so that a slow spell of the machine hits all."""
    costs = {doctor: [] for doctor in doctors}
    for _ in range(rounds):
        for doctor in doctors:
            costs[doctor].append(doctor.run())
    return [_best(costs[doctor]) for doctor in doctors]


def guided_run(home, program):
    """The seconds until the first question, and those of the whole run, with Enter for each answer."""
    with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
        copy = shutil.copytree(home, Path(scratch, "home"))
        os.sync()
        env = os.environ | {
            "DSH_HOME": str(copy),
            "HOME": scratch,
            "PYTHONPATH": str(ROOT),
            "SESSIONDOCTOR_DSH": program,
        }
        started = time.perf_counter()
        with Terminal(env=env) as terminal:
            terminal.read()
            first_question = time.perf_counter() - started
            terminal.type(ENTER)
            terminal.answer()
            assert terminal.process.wait() == 0 and "Repaired 110 sessions" in terminal.shown, terminal.shown
        return first_question, time.perf_counter() - started


def real_dsh(verb, release, home):
    """The seconds that it spends loading, and those of its whole run."""
    jobs = [{"op": verb, "id": folder.name} for folder in sorted(home.glob("sessions/*/*"))]
    with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
        copy = shutil.copytree(home, Path(scratch, "home"))
        started = time.perf_counter()
        with dsh.running(release, copy, jobs, is_timed=True) as (process, path):
            process.wait()
            whole = time.perf_counter() - started
            answers = list(map(orjson.loads, path.read_bytes().splitlines()))
    assert len(answers) == len(jobs) and not any("error" in answer for answer in answers), answers[:1]
    return sum(answer.get("seconds", 0) for answer in answers), whole


def bare_parse(home):
    """Seconds for zstd, split and orjson alone on one core, and the decoded megabytes."""
    started, size = time.perf_counter(), 0
    for path in home.glob("sessions/*/*/*.zstd"):
        text = zstandard.ZstdDecompressor().stream_reader(path.read_bytes(), read_across_frames=True).read()
        size += len(text)
        for line in text.split(b"\n")[:-1]:
            orjson.loads(line)
    return time.perf_counter() - started, size / MB
