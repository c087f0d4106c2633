"""Each guide shows the real output of its commands.

In a `console` block, a line that starts with `$ ` is a command, and the lines below it are its output. The commands of
one page run in order on one scratch home.

`UPDATE_GUIDES=1 pytest tests/test_guides.py` writes their output into the pages.
"""

import os
import re
import shlex
import shutil
import time
from pathlib import Path

import pytest

from tests.helpers.commands import doctor
from tests.helpers.logs import ROOT
from tests.helpers.systems import posix_only

GUIDES = sorted((ROOT / "docs/guides").glob("*.md"))
CONSOLE_BLOCK = re.compile(r"(?ms)(?<=^```console\n).*?(?=^```)")
DAY = 24 * 60 * 60


def repair(user):
    doctor("fix", code=0)


def leave_the_old_machine(user):
    """The backup is from a machine on which the project was in another folder."""
    repair(user)
    doctor("backup", user / "dsh-backup", code=0)
    shutil.rmtree(user / ".dsh")
    (user / ".dsh").mkdir()
    (user / "projects").mkdir()
    (user / "code/shop").rename(user / "projects/shop")


def repair_and_migrate_long_ago(user):
    repair(user)
    doctor("migrate", "--to", "0.2", code=0)
    long_ago = time.time() - 60 * DAY
    for path in (user / ".dsh").rglob("*"):
        os.utime(path, (long_ago, long_ago))


def export_the_stuck_session(user):
    (user / "exports").mkdir()
    doctor("export", "9456f203", "-o", user / "exports/billing.zip", code=0)


PREPARATIONS = {
    "backups": repair,
    "ci": export_the_stuck_session,
    "freeing-space": repair_and_migrate_long_ago,
    "new-machine": leave_the_old_machine,
    "sharing": repair,
    "upgrade": repair,
}


@pytest.fixture
def user(monkeypatch):
    """The user's folder, with the sample as `~/.dsh` and its project in `~/code/shop`."""
    folder = Path.home()
    (folder / "code/shop").mkdir(parents=True)
    shutil.copytree(ROOT / "fixtures/sample", folder / ".dsh")
    monkeypatch.delenv("DSH_HOME")
    monkeypatch.chdir(folder)
    doctor("move", "/tmp", folder / "code/shop", code=0)
    shutil.rmtree(folder / ".dsh/doctor")
    return folder


def run_block(block):
    """Returns the block with the output that its commands print now."""
    transcript = ""
    for command in re.findall(r"(?m)^\$ (.*)", block[0]):
        program, *words = shlex.split(command)
        result = doctor(*(os.path.expanduser(word) for word in words))
        assert program == "doctor" and result.exit_code in ((0, 1) if words[0] == "scan" else (0,)), result.output
        transcript += f"$ {command}\n{result.output}"
    return transcript.replace(str(Path.home()), "~")


def normalise(text):
    """Hides dates and sizes, and the padding before a size."""
    text = re.sub(r"\d{4}-\d\d-\d\d(?: \d\d:\d\d)?", "DATE", text)
    return re.sub(r" *\d[\d.,]* [kMG]?B\b", " SIZE", text)


@posix_only
@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
def test_a_guide_shows_the_real_output(guide, user):
    if prepare := PREPARATIONS.get(guide.stem):
        prepare(user)
    shown = guide.read_text(encoding="utf-8")
    real = CONSOLE_BLOCK.sub(run_block, shown)
    if os.environ.get("UPDATE_GUIDES") and normalise(real) != normalise(shown):
        guide.write_text(real, encoding="utf-8", newline="\n")
    else:
        assert normalise(shown) == normalise(real), "To refresh it: UPDATE_GUIDES=1 pytest tests/test_guides.py"


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
def test_a_guide_starts_with_a_command_and_is_short(guide):
    text = guide.read_text(encoding="utf-8")
    assert text[text.index("```") :].startswith("```console\n$ doctor ")
    assert len(re.sub(r"(?ms)^```.*?^```", "", text).split()) <= 500
