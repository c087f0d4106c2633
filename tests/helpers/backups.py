"""Helpers for the tests of `backup` and of restoring."""

import json
import shutil

from tests.helpers.commands import doctor
from tests.helpers.homes import sessions_in
from tests.helpers.logs import Session


def changed(copy, *flags, code=0):
    report = json.loads(doctor("backup", copy, *flags, "--format", "json", code=code).stdout)
    return [change for session in report["sessions"] for change in session["changes"]]


def restored(copy, home, *flags, code=0):
    shutil.rmtree(home)
    doctor("import", copy, *flags, code=code)
    return sessions_in(home)


def zero_a_frame(path, nth):
    pieces = Session.read(path).frames()
    assert path.read_bytes().startswith(b"".join(pieces[: nth + 1]))
    with path.open("r+b") as file:
        file.seek(sum(map(len, pieces[:nth])) + 10)
        file.write(bytes(len(pieces[nth]) // 2))


def overwrite(path, at, length=40):
    """As a failing disk does: the size stays."""
    path.chmod(0o600)
    with path.open("r+b") as file:
        file.seek(at)
        file.write(b"?" * length)
