"""The doctor heeds what else is on the machine: a dsh that runs, the one that is installed, and other homes."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import psutil
import pytest

import sessiondoctor
from sessiondoctor._cli.main import main
from sessiondoctor._formats.format import written_by
from sessiondoctor._store.dsh_programs import program_at, usual_programs
from sessiondoctor._store.running import dsh_among
from tests.helpers.commands import doctor
from tests.helpers.installations import package, running
from tests.helpers.logs import ROOT, recorded, snapshot
from tests.helpers.systems import posix_only


def said(result):
    return " ".join(result.output.split())


@pytest.mark.parametrize("verb", ["fix", "migrate", "move", "undo"])
def test_no_command_changes_an_old_log_under_a_dsh_that_takes_no_lock(verb, home, tmp_path):
    session = recorded("crashed", 0)
    session.write(home)
    words = [verb, session.header["cwd"], tmp_path] if verb == "move" else [verb]
    if verb == "undo":
        doctor("fix", code=0)
    before = snapshot(home)
    with running(package(tmp_path, "0.1.2-rc.1")) as process:
        for dry_run in ["--dry-run"], []:
            message = said(doctor(*words, *dry_run, code=3))
            assert all(text in message for text in (f"process {process.pid}", "tray", "--even-if-running"))
        assert snapshot(home) == before
        doctor(*words, "--even-if-running", code=0)
    assert snapshot(home) != before and "SESSIONDOCTOR_EVEN_IF_RUNNING" not in os.environ


@pytest.mark.parametrize(
    ("version", "log_version", "its_home", "code"),
    [
        ("unknown", 0, "home", 3),
        ("0.1.2", 0, "~/../home", 3),
        ("0.1.2", 0, "another", 0),
        ("0.1.2", 0, " ", 0),
        ("0.1.2", 3, "home", 0),
        ("0.1.5-rc.1", 0, "home", 0),
    ],
)
def test_a_dsh_counts_only_on_this_home_and_for_logs_that_no_lock_protects(
    version, log_version, its_home, code, home, tmp_path
):
    recorded("crashed", log_version).write(home)
    with running(package(tmp_path, version), DSH_HOME=its_home):
        assert sessiondoctor.fix().exit_code == code


@pytest.mark.parametrize(("version", "code"), [("0.1.2", 3), ("0.1.5", 0)])
def test_a_dsh_counts_although_the_system_does_not_name_its_executable(version, code, home, tmp_path, monkeypatch):
    def refuse(process):
        raise psutil.AccessDenied

    monkeypatch.setattr(psutil.Process, "exe", refuse)
    recorded("crashed", 0).write(home)
    with running(package(tmp_path, version)):
        assert sessiondoctor.fix().exit_code == code


@posix_only
@pytest.mark.parametrize(
    ("executable", "resources", "version", "code"),
    [
        ("DSH Desktop", "resources/app", "0.1.2", 3),
        ("Contents/MacOS/DSH Desktop", "Contents/Resources/app.asar.unpacked", "0.1.2", 3),
        ("DSH Desktop", "resources/app", "0.2.1", 0),
        ("DSH Desktop", "elsewhere", "0.1.2", 0),
    ],
)
def test_a_desktop_app_with_a_dsh_inside_counts_as_that_dsh(executable, resources, version, code, home, tmp_path):
    recorded("crashed", 0).write(home)
    package(tmp_path / "app" / resources, version)
    (program := tmp_path / "app" / executable).parent.mkdir(exist_ok=True)
    with subprocess.Popen(["cat"], executable=shutil.copy(shutil.which("cat"), program), stdin=subprocess.PIPE):
        assert sessiondoctor.fix().exit_code == code


@posix_only
def test_the_dsh_inside_a_desktop_app_is_found(home, tmp_path):
    app = tmp_path / "user/Applications/DSH Desktop.app"
    script = package(app / "Contents/Resources/app", "0.2.1-rc.2")
    assert program_at(str(app)) == (script, "0.2.1-rc.2") and (script, "0.2.1-rc.2") in usual_programs(home)


def test_a_new_session_may_be_written_beside_a_running_dsh(home, tmp_path):
    recorded("crashed", 0).write(home)
    with running(package(tmp_path, "0.1.2")):
        doctor("rescue", "crashed", code=0)


@pytest.mark.parametrize(
    ("command", "is_dsh"),
    [
        ("/usr/bin/dsh web", True),
        ("node --max-old-space-size=8192 /usr/local/bin/dsh web", True),
        (r"Harness.exe C:\app\node_modules\@deepseek-ai\dsh\lib\bin.js", True),
        ("/site/deepseek-harness-sdk-runtime-linux-x64 --profile sdk", True),
        ("node --expose-internals /app/harness-node-entry.mjs /app/node_modules/@deepseek-ai/dsh/lib/bin.js web", True),
        ("cp notes.txt node_modules/@deepseek-ai/dsh/lib/bin.js", False),
        ("vim dsh", False),
        ("less node_modules/@deepseek-ai/dsh/README.md", False),
        ("python -m sessiondoctor fix dsh", False),
        ("", False),
    ],
)
def test_dsh_is_known_by_its_command_line(command, is_dsh):
    assert (dsh_among(command.split()) is not None) == is_dsh


def test_a_version_tells_the_format():
    versions = {"0.1.0-rc.8": 0, "0.1.2rc1": 0, "0.1.3-alpha.2": None, "0.1.6": 3, "0.1.7": None, "0.2.1": 4}
    versions |= {"1.0.0": 4, "latest": None, "0.2": 4, "v0.1.5": 3, "0.1": None}
    assert {version: (found := written_by(version)) and found.number for version in versions} == versions


def advised(output):
    return re.findall(r"doctor ((?:fix|migrate).*)", output.partition("Next:")[2])


def test_every_verb_takes_a_home():
    without = [name for name, command in main.commands.items() if not any("--home" in p.opts for p in command.params)]
    assert without == ["completion"]


def test_with_a_home_ids_are_looked_up_there_and_advice_works_as_printed(home, tmp_path):
    recorded("crashed", 3).write(home)
    recorded("crashed", 3).write(other := tmp_path / "other home")
    before = snapshot(home)
    for words in ["show", "crashed"], ["export", "crashed"], ["list"], ["rewind", "crashed", "--dry-run"]:
        doctor(*words, "--home", other, code=0)
    for words in [], ["crashed"]:
        (advice,) = advised(doctor("scan", *words, "--home", other, code=1).stdout)
        undo = re.search("Undo: doctor (.*)", doctor(*shlex.split(advice), code=0).stdout)[1]
        doctor("scan", other, code=0)
        doctor(*shlex.split(undo), code=0)
    assert snapshot(home) == before and sessiondoctor.scan().sessions[0].home == str(home)


def test_a_home_is_forgotten_after_an_option_that_is_refused(home, tmp_path):
    recorded("full", 4).until(1).write(home)
    doctor("scan", "--home", tmp_path / "other", "--since", "ever", code=2)
    doctor("scan", code=0)


def test_all_homes_covers_those_of_info_and_the_stores_of_agents(home, tmp_path):
    places = {"here": home, "app": tmp_path / "user/.dsh-desktop", "agent": home / "agents/reviewer"}
    for name, place in places.items():
        recorded("crashed", 3).named(name).write(place)
    found = json.loads(doctor("scan", "--all-homes", "--format", "json", code=1).stdout)["sessions"]
    assert {session["id"] for session in found} == set(places)
    assert "either" in doctor("scan", "here", "--all-homes", code=2).stderr
    for verb in "fix", "migrate", "list", "scan":
        doctor(verb, "--all-homes", code=0)


def test_an_id_or_a_stuck_session_in_another_home_gets_a_hint(home, tmp_path):
    recorded("full", 4).until(1).write(home)
    recorded("crashed", 3).write(tmp_path / "user/.dsh-desktop")
    flag = re.search(r"add (--home \S+)", said(doctor("show", "crashed", code=2)))[1]
    doctor("show", "crashed", *flag.split(), code=0)
    assert doctor("fix", "--quiet", code=0).output == ""
    command = re.search("stuck.*doctor (scan .*)", doctor("fix", code=0).stdout)[1]
    doctor(*command.replace("scan", "fix").split(), code=0)
    assert "stuck" not in doctor("fix", code=0).stdout


@posix_only
@pytest.mark.parametrize("readme", ["README.md", "README.zh.md"])
def test_the_check_before_each_start_never_keeps_dsh_from_starting(readme, home):
    recorded("crashed", 3).write(home)
    recipe = re.search("`(doctor scan [^`]*dsh web)`", (ROOT / readme).read_text(encoding="utf-8"))[1]
    functions = f'doctor() {{ {shlex.quote(sys.executable)} -m sessiondoctor "$@"; }}; dsh() {{ echo started; }}; '
    output = subprocess.run(["sh", "-c", functions + recipe], capture_output=True, text=True, check=True).stdout
    assert "stuck" in output and output.endswith("started\n")
