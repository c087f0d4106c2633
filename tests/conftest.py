import os
import subprocess
import sys

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from sessiondoctor._cli.main import main

from .logs import ROOT
from .oracle.dsh import WORKSPACE

settings.register_profile(
    "seeded", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

DOCTOR = [sys.executable, "-m", "sessiondoctor"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The default dsh home of every test, so that none can reach a real one."""
    WORKSPACE.mkdir(exist_ok=True)
    monkeypatch.setenv("DSH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SESSIONDOCTOR_DEBUG", "1")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


def doctor(*words, code=None, stdin=None):
    result = CliRunner().invoke(main, list(map(str, words)), input=stdin, catch_exceptions=False, prog_name="doctor")
    assert code in (None, result.exit_code), result.output
    return result


def process(*words, env=None, **options):
    return subprocess.run(
        [*DOCTOR, *map(str, words)], capture_output=True, env=os.environ | (env or {}), timeout=120, **options
    )


def rules_in(report, field="findings"):
    return {finding.rule for session in report.sessions for finding in getattr(session, field)}
