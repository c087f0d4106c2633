"""The command line, the API, MCP and the guided mode advise the same steps, and write the same bytes."""

import json
import re
import shlex
import shutil

import pytest

import sessiondoctor
from sessiondoctor._mcp import Tools
from sessiondoctor._run.options import Request
from tests.helpers.backups import overwrite
from tests.helpers.cases import CASES
from tests.helpers.commands import doctor
from tests.helpers.installations import install
from tests.helpers.logs import recorded, snapshot, text_of
from tests.helpers.systems import posix_only
from tests.helpers.terminal import guided

BY_NAME = {case.name: case for case in CASES}
OLD = next(case for case in CASES if (case.rule, case.version) == ("source-kind", 0))


def with_a_backup_that_holds_the_cure(home, copy):
    log = recorded("full", 4).until(3).named("damaged").write(home)
    doctor("backup", copy, code=0)
    overwrite(log, log.stat().st_size // 2)


HOMES = {
    "a safe cure": (lambda home, copy: BY_NAME["dangling.v4"].write(home), ["fix"]),
    "an old log": (lambda home, copy: (install("0.2.1"), OLD.write(home)), ["fix"]),
    "a cure that loses a line": (lambda home, copy: BY_NAME["line_cut_short.v4"].write(home), ["rescue"]),
    "one wrong bit": (lambda home, copy: BY_NAME["one_wrong_bit.v4"].write(home), ["rescue"]),
    "a filtered prompt": (lambda home, copy: BY_NAME["a_filtered_result.v4"].write(home), ["rescue"]),
    "a backup": (with_a_backup_that_holds_the_cure, ["fix"]),
}


# Each follows the advice that needs no consent, and returns the verbs that it was told to run.
def by_the_command_line():
    advice = doctor("scan", code=1).stdout.partition("Next: ")[2]
    commands = [shlex.split(each) for each in re.findall(r"doctor ((?:fix --backup|migrate|rescue).*)", advice)]
    for words in commands:
        doctor(*words, code=0)
    return [words[0] for words in commands]


def by_the_api():
    (session,) = (each for each in sessiondoctor.scan().sessions if each.problems)
    verb = next(("fix" for each in session.problems if each.command and not each.allow), "rescue")
    assert getattr(sessiondoctor, verb)(session.id).exit_code == 0
    return [verb]


def by_mcp():
    tools, verbs = Tools(Request()), []
    answer = json.loads(tools.scan())
    for step in answer["next"]:
        if step == "Call fix.":
            verbs.append(tools.fix() and "fix")
        elif "call rescue" in step:
            verbs.append(tools.rescue(answer["sessions"][0]["id"]) and "rescue")
    return verbs


def by_the_guide():
    guided()
    return [run["command"] for run in json.loads(doctor("undo", "--list", "--format", "json").stdout)["runs"]]


def logs_in(home):
    """A rescued session has a new id and the time of day, so those are left out of its log."""
    new_ids = r"session-[0-9a-f-]{36}"
    logs = {path: data for path, data in snapshot(home / "sessions").items() if not re.search(new_ids, str(path))}
    rescued = (text_of(path).decode() for path in home.glob("sessions/*/*/*.zstd") if re.search(new_ids, str(path)))
    return logs, [re.sub(rf'{new_ids}|"(?:id|time|createdAt)":[^,}}]+', "", text) for text in rescued]


@posix_only
@pytest.mark.parametrize("name", HOMES)
def test_all_four_front_ends_advise_the_same_verbs_and_write_the_same_logs(name, home, copy, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))  # so that no dsh of this machine is found
    build, verbs = HOMES[name]
    recorded("full", 4).until(1).write(home)
    build(home, copy)
    original, before = shutil.copytree(home, tmp_path / "original"), logs_in(home)
    written = []
    for front_end in by_the_command_line, by_the_api, by_mcp, by_the_guide:
        shutil.rmtree(home)
        shutil.copytree(original, home)
        assert front_end() == verbs, front_end.__name__
        written.append(logs_in(home))
    assert written == [written[0]] * 4 and written[0] != before


def test_mcp_and_the_report_both_ask_for_the_backups_disk_first(home, copy):
    with_a_backup_that_holds_the_cure(home, copy)
    copy.rename(copy.with_name("unplugged"))
    assert "Next: connect the disk of your backup, then run  doctor fix\n" in doctor("scan", code=1).stdout
    assert "connect its disk" in json.loads(Tools(Request()).scan())["next"][0]
    copy.with_name("unplugged").rename(copy)
    doctor("fix", code=0)


@pytest.mark.parametrize(
    "call",
    [
        lambda **home: sessiondoctor.scan("dangling", **home),
        lambda **home: sessiondoctor.fix("dangling", **home),
        lambda **home: sessiondoctor.migrate("dangling", **home),
        lambda **home: sessiondoctor.list_sessions("dangling", **home),
        lambda **home: sessiondoctor.rescue("dangling", **home),
        lambda **home: sessiondoctor.rewind("dangling", **home),
        lambda **home: sessiondoctor.export("dangling", "out.md", **home),
        lambda **home: sessiondoctor.fix(**home) and sessiondoctor.undo("dangling", **home),
    ],
)
def test_each_function_looks_an_id_up_in_the_home_that_it_is_given(call, tmp_path):
    BY_NAME["dangling.v4"].write(tmp_path / "other")
    with pytest.raises(sessiondoctor.DoctorError):
        call()
    assert call(home=tmp_path / "other").sessions[0].home == str(tmp_path / "other")


@pytest.mark.parametrize("words", [["info"], ["move", "/tmp/demo", "/tmp"], ["import", "other"], ["list"]], ids=str)
def test_home_means_the_same_before_and_after_any_verb(words, tmp_path):
    recorded("full", 4).until(1).write(tmp_path / "other")
    dry = ["--dry-run"] if len(words) > 1 else []
    after = doctor(*words, *dry, "--home", "other", code=0).stdout
    assert doctor("--home", "other", *words, *dry, code=0).stdout == after


def test_the_public_results_have_the_members_of_the_json_and_no_private_ones(home):
    BY_NAME["dangling.v4"].write(home)
    (session,) = sessiondoctor.fix().sessions
    assert type(session) is sessiondoctor.SessionResult and type(session.cured[0]) is sessiondoctor.Finding
    doctor("undo", code=0)
    finding = json.loads(doctor("scan", "--format", "json").stdout)["sessions"][0]["findings"][0]
    assert finding.keys() ^ vars(session.cured[0]).keys() == {"file", "entry", "quote"}
    assert not {"provider", "may_have_run", "is_minor"} & {*vars(session), *vars(session.cured[0])}
