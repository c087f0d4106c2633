"""Every command that the doctor prints starts this very program when it is pasted."""

import json
import re
import shlex
import subprocess
import sys

import pytest

from sessiondoctor._cli.main import main
from sessiondoctor._cli.starting import for_windows_shells
from tests.helpers.cases import CASES
from tests.helpers.commands import process
from tests.helpers.logs import recorded
from tests.helpers.systems import posix_only
from tools import catalogue

DANGLING = next(case for case in CASES if case.rule == "dangling-call" and case.version == 4)


def script_in(folder):
    """As pip writes one."""
    folder.mkdir(parents=True)
    script = folder / "doctor"
    script.write_text(f"#!{sys.executable}\nfrom sessiondoctor.__main__ import run\nif __name__ == '__main__': run()\n")
    script.chmod(0o755)
    return script


def pasted(command):
    return subprocess.run(command, shell=True, capture_output=True, text=True)


def printed_by(*words):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True).stdout


@posix_only
@pytest.mark.parametrize("folder", [".venv/bin", "my {tools}/it's here"])
def test_a_program_that_is_not_on_the_path_is_named_by_its_place(folder, home, tmp_path):
    DANGLING.write(home)
    script = script_in(tmp_path / folder)
    report = printed_by(script, "scan")
    assert pasted(re.search("Why: (.*)", report)[1]).returncode == 0
    repaired = pasted(re.search("then run (.*)", report)[1]).stdout
    assert "Repaired and rechecked" in repaired
    assert "Undid run" in pasted(re.search("Undo: (.*)", repaired)[1]).stdout
    in_a_sentence = re.search("`(.*) --allow oversize[^`]*`", printed_by(script, "explain", "oversize-history"))[1]
    assert "Repaired and rechecked" in pasted(in_a_sentence).stdout
    hint = re.search("Try '(.*)' for help", pasted(f"{shlex.quote(str(script))} scan --nope").stderr)[1]
    assert "PATH" in pasted(hint).stdout
    example = printed_by(script, "--help").partition("Examples:\n")[2].splitlines()[0]
    assert "1 healthy" in pasted(example).stdout


@posix_only
def test_the_programs_plain_name_is_printed_only_if_the_path_leads_to_it(home, tmp_path, monkeypatch):
    DANGLING.write(home)
    ours, other = script_in(tmp_path / "ours"), script_in(tmp_path / "other")
    (tmp_path / "links").mkdir()
    (tmp_path / "links/doctor").symlink_to(ours)
    for folder, expected in (ours.parent, "doctor"), (tmp_path / "links", "doctor"), (other.parent, "ours/doctor"):
        monkeypatch.setenv("PATH", str(folder))
        assert f"  {expected} fix --backup" in printed_by(ours, "scan")


def test_python_with_the_module_is_named_as_such(home):
    DANGLING.write(home)
    command = re.search("then run (.*)", process("scan").stdout.decode())[1].strip()
    assert "-m sessiondoctor fix" in command and pasted(command).returncode == 0


@posix_only
def test_a_logs_text_and_the_machine_formats_keep_their_words(home, tmp_path):
    session = recorded("full", 4).until(1)
    session.first("user/message")["data"]["content"][0]["text"] = "Try `doctor scan` now"
    session.write(home)
    script = script_in(tmp_path / "bin")
    assert "Try `doctor scan` now" in printed_by(script, "show", "full")
    assert "`doctor undo --list`" in json.loads(printed_by(script, "undo", "--run", 9, "--format", "json"))["error"]


@posix_only
def test_the_program_starts_in_a_folder_that_is_gone(tmp_path):
    script = script_in(tmp_path / "bin")
    assert "version" in pasted(f"mkdir gone; cd gone; rmdir ../gone; {script} --version").stdout


def test_every_message_starts_its_commands_with_a_backtick():
    """That is how they are found."""
    unmarked = re.compile(rf"(?<![`\w])(?<![Tt]he )doctor (?:{'|'.join(main.commands)})\b")
    texts = [text for entry in catalogue.updated() for text in (entry.msgid, entry.msgstr)]
    assert unmarked.search("run doctor scan") and list(filter(unmarked.search, texts)) == []


def test_on_windows_no_command_starts_with_a_quote():
    path = "C:\\Users\\Li Wei\\下载\\doctor (1)\\doctor.exe"
    assert for_windows_shells(path) == 'C:\\Users\\"Li Wei"\\下载\\"doctor (1)"\\doctor.exe'
