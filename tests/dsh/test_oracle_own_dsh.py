"""`--dsh`, with the real releases."""

import json
import os
import re
import subprocess
import time

import pytest
from msgspec import structs

import sessiondoctor
from sessiondoctor._edit.edits import Insert
from sessiondoctor._rules import registry, stages
from sessiondoctor._rules.calls import dangling_call
from sessiondoctor._rules.chat import reused_call_id
from tests.helpers.cases import CASES
from tests.helpers.commands import DOCTOR, doctor, rules_in
from tests.helpers.logs import VERSIONS, Session, recorded, snapshot
from tests.helpers.oracle import dsh, web
from tests.helpers.oracle.releases import oldest_from_npm, runtime

pytestmark = pytest.mark.oracle

BY_NAME = {case.name: case for case in CASES}
# Only the provider of its probe, or the browser, minds these.
OF_OTHERS = {"lone-surrogate", "invalid-arguments", "rejected-image"}


def switch_off(monkeypatch, *rule_ids):
    checks = registry._checks
    monkeypatch.setattr(
        registry, "_checks", lambda stage: [each for each in checks(stage) if each[0].id not in rule_ids]
    )


def every_rule():
    return [rule.id for rule in registry.rules().values() if rule.stage]


def stuck_in(report):
    return {session.id for session in report.sessions if session.health == "stuck"}


@pytest.mark.parametrize("version", VERSIONS)
def test_the_probe_agrees_with_the_rules_and_with_a_turn_that_really_runs(version, home, monkeypatch):
    cases = [case for case in CASES if case.version == version and not case.alone]
    for case in cases:
        case.write(home)
    foreseen, asked = sessiondoctor.scan(target=version), sessiondoctor.scan(dsh=runtime(version))
    # dsh 0.1.2 does open this one: at the older of its two logs.
    assert stuck_in(asked) == stuck_in(foreseen) - {"continued_after_a_downgrade.v0"}
    assert [session.id for session in asked.sessions if not session.problems] == [
        session.id for session in foreseen.sessions if not session.problems
    ]
    assert "refused-by-dsh" not in rules_in(asked) and asked.exit_code == 1

    # Without the rules, it still finds each session that dsh does not continue.
    plain = [case.name for case in cases if case.dsh_minds and not case.probe and case.rule not in OF_OTHERS]
    switch_off(monkeypatch, *(rule for rule in every_rule() if registry.rules()[rule].stage in stages.OF_ROWS))
    failing = set(dsh.errors(dsh.ask("continue", version, home, plain)))
    assert len(failing) > 20 and failing - stuck_in(sessiondoctor.scan(*plain, dsh=runtime(version))) == set()


@pytest.mark.parametrize("release", [3, 4])
def test_a_dangling_call_is_stuck_without_its_rule_and_both_ways_out_work(release, home, monkeypatch):
    session = recorded("full", 3).until(3).named("s")
    session.drop(session.first("tool/result", turn=2)).write(home)
    switch_off(monkeypatch, "dangling-call")
    assert sessiondoctor.scan().exit_code == 0
    report = sessiondoctor.scan(dsh=runtime(release))
    assert (stuck_in(report), rules_in(report, "problems")) == ({"s"}, {"refused-by-dsh"})

    rewound = doctor("rewind", "s", "--dsh", runtime(release), "--format", "json", code=0)
    assert json.loads(rewound.stdout)["rewind"]["turn"] == 1
    doctor("rescue", "s", "--dsh", runtime(release), code=0)
    assert len(dsh.session_ids(home)) == 3 and set(dsh.errors(dsh.ask("continue", release, home))) == {"s"}


def with_a_result_that_dsh_cannot_read(results_for):
    def planted(exam, calls):
        for edit in results_for(exam, calls):
            yield structs.replace(edit, event=lambda seq, edit=edit: edit.event(seq) | {"mood": "fine"})

    return planted


def test_a_planted_bad_cure_is_stopped_before_the_write(home, monkeypatch):
    BY_NAME["dangling.v3"].write(home)
    before = snapshot(home)
    monkeypatch.setattr(dangling_call, "_results_for", with_a_result_that_dsh_cannot_read(dangling_call._results_for))
    switch_off(monkeypatch, *(set(every_rule()) - {"dangling-call"}))
    (session,) = sessiondoctor.fix(dsh=runtime(3)).sessions
    assert (session.outcome, session.cured, snapshot(home)) == ("unchanged", (), before)
    assert "your dsh" in session.problems[0].withdrawn

    assert sessiondoctor.fix().sessions[0].outcome == "repaired"  # so nothing else would have stopped it
    assert dsh.errors(dsh.ask("load", 3, home))


def test_a_cure_that_breaks_a_session_which_dsh_continues_is_withdrawn(home, monkeypatch):
    case = next(case for case in CASES if case.rule == "reused-call-id" and case.version == 4)
    case.write(home)
    before, with_new_ids = snapshot(home), reused_call_id.with_new_ids

    def planted(exam, row, calls):
        return [*with_new_ids(exam, row, calls), Insert(len(exam.kinds), {"type": "sessiondoctor/new", "data": {}})]

    monkeypatch.setattr(reused_call_id, "with_new_ids", planted)
    switch_off(monkeypatch, "unknown-event")
    (session,) = sessiondoctor.fix(dsh=runtime(4)).sessions
    assert "after it your dsh does not open the session" in session.problems[0].withdrawn
    assert snapshot(home) == before


def test_a_repair_in_part_is_not_called_repaired(home):
    session = recorded("full", 4).until(3).named("s")
    session.header["cwd"] = "/no/such/folder"
    session.drop(session.first("tool/result", turn=2)).write(home)
    (result,) = sessiondoctor.fix(dsh=runtime(4)).sessions
    assert (result.outcome, [problem.rule for problem in result.problems]) == ("partly-repaired", ["missing-workspace"])


def test_the_builds_on_pypi_need_migrate_and_that_works(home):
    recorded("full", 3).until(2).write(home)
    assert rules_in(sessiondoctor.scan(dsh=runtime(4))) == {"dsh-cannot-upgrade"}
    assert sessiondoctor.migrate(dsh=runtime(4)).sessions[0].outcome == "converted"
    assert rules_in(sessiondoctor.scan(dsh=runtime(4))) == set()


def test_a_fork_of_a_newer_dsh_is_cured_for_one_that_refuses_it(home):
    fork = recorded("fork", 4)
    parent = fork.header.pop("parentSession")
    fork.write(home)
    assert sessiondoctor.scan().exit_code == 0
    assert "your dsh is too old" in doctor("scan", "--dsh", runtime(4), code=1).stdout
    doctor("fix", "--dsh", runtime(4), code=0)
    assert Session.read(fork.path(home)).header["parentSession"] == parent
    assert dsh.errors(dsh.ask("continue", 4, home)) == {}


def test_the_oldest_release_on_npm(home, monkeypatch):
    package, path = oldest_from_npm()
    monkeypatch.setenv("PATH", path)
    session = recorded("full", 0).until(3).named("s")
    session.drop(session.first("tool/result", turn=2))
    cited = session.first("assistant/message")["sourceEventSeqs"]
    cited[:] = [[cited[0], cited[-1]]]
    session.write(home)
    assert rules_in(sessiondoctor.scan(dsh=package), "problems") == {"dangling-call", "downgrade"}
    assert sessiondoctor.fix(dsh=package).exit_code == 0
    doctor("rescue", "s", "--dsh", package, code=0)
    assert rules_in(sessiondoctor.scan(dsh=package)) == set()
    assert dsh.errors(dsh.ask("continue", 0, home)) == {}


def home_with_temptations(home, tmp_path):
    """A prompt waits in the queue, and the user's own plugin would leave a file if it were loaded."""
    session = BY_NAME["dangling.v3"].write(home)
    recorded("full", 3).named("with-an-image").write(home)
    (tmp_path / "plugin.mjs").write_text(f'import fs from "node:fs"; fs.writeFileSync("{tmp_path}/loaded", "");')
    row = [{"insert": [{"id": "mine", "name": (tmp_path / "plugin.mjs").as_uri()}]}]
    (home / "cordis.patch.yml").write_text(json.dumps(row))
    for name in "settings.yaml", ".credentials.yaml", ".env":
        (home / name).write_text("DEEPSEEK_API_KEY: the-users-key\n")
    return session


@pytest.mark.parametrize("release", [3, 4])
def test_the_probe_opens_no_socket_runs_nothing_reads_nothing_of_the_users_and_leaves_nothing(release, home, tmp_path):
    home_with_temptations(home, tmp_path)
    before, trace = snapshot(home, without=()), tmp_path / "trace"
    for name in "user", "temporary":
        (tmp_path / name).mkdir()
    env = {"HOME": str(tmp_path / "user"), "TMPDIR": str(tmp_path / "temporary"), "DEEPSEEK_API_KEY": "the-users-key"}
    tracing = [
        "strace",
        "-ff",
        "--seccomp-bpf",
        "-v",
        "-s",
        "999",
        "-o",
        trace,
        "-e",
        "socket,connect,bind,execve,openat",
    ]
    command = [*tracing, *DOCTOR, "scan", "--dsh", runtime(release)]
    assert subprocess.run(command, env=os.environ | env, capture_output=True).returncode == 1

    traces = [path.read_text() for path in tmp_path.glob("trace.*")]
    (own,) = (text for text in traces if '"-m", "sessiondoctor"' in text)
    of_dsh = "".join(text for text in traces if text is not own)
    assert "session.v3.jsonl.zstd" in of_dsh and not re.search(r"^(socket|connect|bind)\(", of_dsh, re.MULTILINE)
    assert set(re.findall(r'execve\("([^"]+)"', of_dsh)) == {str(runtime(release))}
    assert str(home) not in of_dsh and "the-users-key" not in of_dsh and not (tmp_path / "loaded").exists()
    assert snapshot(home, without=()) == before
    assert os.listdir(tmp_path / "user") == os.listdir(tmp_path / "temporary") == []


def test_no_copy_stays_when_the_doctor_is_killed(home, tmp_path):
    for nth in range(200):
        recorded("full", 4).until(2).named(f"s{nth}").write(home)
    (temporary := tmp_path / "temporary").mkdir()

    def wait_until(condition):
        for _ in range(3000):
            if condition():
                return
            time.sleep(0.01)
        pytest.fail("it never happened")

    command = [*DOCTOR, "scan", "--dsh", runtime(4)]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(temporary)}) as process:
        wait_until(lambda: any(temporary.glob("*/request.json")))
        process.kill()
    wait_until(lambda: not os.listdir(temporary))


@pytest.mark.parametrize("release", [3, 4])
def test_fix_migrates_for_a_known_dsh_which_then_shows_the_title_and_goes_on(release, home):
    case = next(case for case in CASES if (case.rule, case.version) == ("source-kind", 0))
    case.build(session := case.untouched().named("old"), home, True)  # dsh caches no id with a dot
    session.write(home)
    doctor("fix", "--target", dsh.RELEASES[release], code=0)
    (chat,) = web.look(release, home, say="Are you there?").values()
    assert (chat.title, bool(chat.answer), chat.trouble) == ("Look at the notes", True, [])


def test_the_printed_way_back_from_v4_works_on_dsh_0_1_5(home):
    recorded("full", 4).write(home)
    (command,) = re.findall("doctor (rescue .*)", doctor("migrate", "--to", "0.1.5", code=1).stdout)
    doctor(*command.split(), code=0)
    (copy,) = set(dsh.session_ids(home)) - {"full"}
    assert dsh.errors(dsh.ask("continue", 3, home, [copy])) == {}
