import gc
import math
import os
from itertools import groupby

import pytest
from hypothesis import HealthCheck, settings

from sessiondoctor._formats.directories import is_local
from sessiondoctor._verbs import rescue
from tests.helpers.logs import ROOT
from tests.helpers.oracle.dsh import WORKSPACE
from tests.helpers.systems import WINDOWS

settings.register_profile(
    "seeded", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--cases", type=int, metavar="N", help="run each test with at most N of its cases, evenly spread")


def pytest_collection_modifyitems(config, items):
    if most := config.getoption("cases"):
        tests = [list(cases) for _, cases in groupby(items, lambda item: item.nodeid.partition("[")[0])]
        items[:] = [case for cases in tests for case in cases[:: math.ceil(len(cases) / most)]]


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks through thousands of collected tests


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, request):
    """The default dsh home of every test, so that none can reach a real one."""
    monkeypatch.setenv("DSH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SESSIONDOCTOR_DEBUG", "1")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("LANGUAGE", "en")
    # Without bytecode, each process of the doctor would compile all of its source again.
    for name in "COLUMNS", "GITHUB_ACTIONS", "SESSIONDOCTOR_DSH", "DSH_SESSION_ID", "PYTHONDONTWRITEBYTECODE":
        monkeypatch.delenv(name, raising=False)
    if not request.node.get_closest_marker("oracle"):  # the oracle keeps its downloads in the real one
        for name in "HOME", "USERPROFILE":
            monkeypatch.setenv(name, str(tmp_path / "user"))
        for name in "APPDATA", "XDG_CONFIG_HOME":
            monkeypatch.delenv(name, raising=False)
    # No test cuts the power, and waiting for the disk would take most of their time. test_guards.py checks the syncs.
    monkeypatch.setattr(os, "fsync", os.fstat)
    monkeypatch.chdir(tmp_path)
    WORKSPACE.mkdir(parents=True, exist_ok=True)  # on Windows it is on the drive of the current folder
    if WINDOWS:  # the fixtures were recorded on Linux, and `rescue` would replace their workspace
        monkeypatch.setattr(rescue, "is_local", lambda path: path == WORKSPACE.as_posix() or is_local(path))
    return tmp_path / "home"


@pytest.fixture
def copy(tmp_path):
    """A folder for `doctor backup`."""
    return tmp_path / "my backup"
