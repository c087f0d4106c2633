"""In dsh's shell, the doctor does not take the sandbox's doing for a fault. test_oracle_mcp.py has the real one."""

import errno
import sys

import pytest

import sessiondoctor
from sessiondoctor._store import files
from tests.helpers.cases import CASES
from tests.helpers.commands import doctor
from tests.helpers.homes import write_at
from tests.helpers.logs import recorded

DANGLING = next(case for case in CASES if case.rule == "dangling-call" and case.version == 4)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only there does the sandbox hide folders")


@pytest.mark.parametrize("words", [["fix"], ["rescue", DANGLING.name], ["export", DANGLING.name, "-o", "a.md"]])
@pytest.mark.parametrize("code, is_blocked", [(errno.EROFS, True), (errno.EACCES, True), (errno.ENOSPC, False)])
def test_a_blocked_write_says_why(words, code, is_blocked, home, monkeypatch):
    def refuse(path, *_, **__):
        raise OSError(code, "No", str(path))

    DANGLING.write(home)
    for name in "create", "put", "make_folder":
        monkeypatch.setattr(files, name, refuse)
    assert "sandbox" not in doctor(*words, code=2).output
    monkeypatch.setenv("DSH_SESSION_ID", "asking")
    assert ("whose sandbox lets nothing write" in doctor(*words, code=2).output) == is_blocked


@on_linux
@pytest.mark.parametrize("folder, may_be_hidden", [("/tmp/no-such-project", True), ("/srv/no-such-project", False)])
def test_a_project_that_the_sandbox_may_hide_is_not_called_gone(folder, may_be_hidden, home, monkeypatch):
    write_at(recorded("full", 4), home, folder)
    assert "is gone" in doctor("scan").stdout
    monkeypatch.setenv("DSH_SESSION_ID", "asking")
    report = doctor("scan", code=0).stdout
    assert ("may hide" in report, "is gone" in report, "doctor move" in report) == (
        may_be_hidden,
        *[not may_be_hidden] * 2,
    )


@on_linux
def test_a_home_that_the_sandbox_may_hide_is_not_called_gone(monkeypatch):
    monkeypatch.setenv("DSH_HOME", "/tmp/no-such-home")
    monkeypatch.setenv("DSH_SESSION_ID", "asking")
    for targets in (), ("/tmp/no-such-home",):
        with pytest.raises(sessiondoctor.DoctorError, match="may hide it"):
            sessiondoctor.scan(*targets)
