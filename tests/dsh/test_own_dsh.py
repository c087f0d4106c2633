"""`--dsh`, with a stand-in that can fail in any way and can be a release that nobody has seen."""

import json
import os
import tempfile

import pytest

import sessiondoctor
from sessiondoctor._dsh import requests
from sessiondoctor._dsh.own_dsh import VIEWS
from sessiondoctor._paths import absolute
from tests.helpers.cases import CASES
from tests.helpers.commands import doctor, rules_in
from tests.helpers.fake_dsh import fake_dsh, questions_put_to
from tests.helpers.homes import write_at
from tests.helpers.logs import export, recorded, snapshot
from tests.helpers.systems import posix_only

REFUSING = {"open": {"error": 'rule 77 forbids "my secret plan" in "turn/start"'}}
USER = {"role": "user", "content": "Go"}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    yield
    assert os.listdir(folder) == []


@pytest.fixture
def dsh(tmp_path):
    return lambda *answers, **how: fake_dsh(tmp_path / "bin", *answers, **how)


def sound(home, name="sound", version=4):
    return recorded("full", version).until(2).named(name).write(home)


def broken(home, name):
    return next(case for case in CASES if case.name == name).write(home)


def said(*words, code):
    return " ".join(doctor(*words, code=code).output.split())


def test_nothing_is_run_without_the_option(dsh, home):
    program = dsh()
    sound(home)
    doctor("scan", code=0)
    assert not program.with_suffix(".log").exists()


def test_one_start_serves_all_sessions_and_holds_one_at_a_time(dsh, home):
    for name in "abc":
        sound(home, name)
    program = dsh()
    assert "Asked dsh 9.9.9, at" in said("scan", "--dsh", program, code=0)
    asked = questions_put_to(program)
    assert [ask for ask, _ in asked].count("start") == 1
    assert [held for ask, held in asked if ask == "request"] == [["a"], ["b"], ["c"]]


@pytest.mark.parametrize(("number", "target"), [(0, 0), (2, 0), (3, 3), (4, 4), (5, 4)])
def test_the_asked_dsh_sets_the_target(number, target, dsh, home):
    sound(home, version=0)
    program = dsh(log_format=number)
    document = json.loads(doctor("scan", "--dsh", program, "--target", target, "--format", "json", code=0).stdout)
    assert document["dsh"] == {"path": str(program), "version": "9.9.9", "format": number, "missing_views": []}
    assert "sets the format" in said("scan", "--dsh", program, "--target", 3 if target != 3 else 4, code=2)


@pytest.mark.parametrize("question", ["list", "open", "views", "request"])
@pytest.mark.parametrize("verb", ["scan", "fix", "migrate"])
def test_a_dsh_that_fails_on_a_sound_session_blames_no_log(verb, question, dsh, home):
    sound(home, version=3)
    before, program = snapshot(home), dsh({f"{question} sound": {"error": "no executor"}})
    message = said(verb, "--dsh", program, code=2)
    assert "known to be sound: no executor" in message and "stuck" not in message and snapshot(home) == before


def test_a_view_that_dsh_did_not_compute_is_reported(dsh, home):
    sound(home)
    program = dsh({"views sound": {"views": [view for view in VIEWS if view != "modelSelection"]}})
    assert "only the rules check them: modelSelection " in said("scan", "--dsh", program, code=0)
    assert "only the rules" not in said("scan", "--dsh", dsh(), code=0)


def test_the_row_that_every_prompt_needs_from_dsh_0_2_2_stays_on(dsh, home):
    sound(home)
    doctor("scan", "--dsh", program := dsh(), code=0)
    patch = json.loads(program.with_suffix(".given").read_text())["patch"]
    assert [row["id"] for row in patch if row.get("disabled")] == ["a-new-tool"]


def test_fix_migrates_for_a_dsh_that_cannot_upgrade_a_log(dsh, home):
    sound(home, version=3)
    assert sessiondoctor.fix(dsh=dsh()).sessions[0].outcome == "unchanged"
    program = dsh({"upgrades": {"upgrades": False}})
    assert "doctor fix --backup --dsh" in said("scan", "--dsh", program, code=0)
    assert sessiondoctor.fix(dsh=program).sessions[0].outcome == "converted"


def test_nothing_is_migrated_for_the_oldest_dsh(dsh, home):
    sound(home, version=0)
    assert "nothing to migrate to" in said("migrate", "--dsh", dsh(log_format=0), code=2)


def test_a_refusal_that_no_rule_explains(dsh, home, monkeypatch):
    sound(home)
    monkeypatch.setenv("SESSIONDOCTOR_DSH", str(program := dsh(REFUSING)))
    (session,) = sessiondoctor.scan().sessions
    assert (session.health, [problem.rule for problem in session.problems]) == ("stuck", ["refused-by-dsh"])
    assert session.problems[0].detail.endswith('rule 77 forbids "…" in "turn/start"')
    assert f"doctor rescue sound --dsh {program}" in said("scan", code=1)


def test_a_refusal_names_the_plugins_that_dsh_went_without(dsh, home):
    sound(home)
    assert "your plugins" not in said("scan", "--dsh", dsh(REFUSING), code=1)
    (home / "profiles/web").mkdir(parents=True)
    (home / "profiles/web/package.json").write_text('{"dependencies": {"dsh-notes": "1", "@deepseek-ai/dsh": "1"}}')
    assert "without your plugins (dsh-notes)" in said("scan", "--dsh", dsh(REFUSING), code=1)


def test_a_session_that_is_not_listed_is_stuck(dsh, home):
    sound(home)
    assert "leaves the session out of its list" in said("scan", "--dsh", dsh({"list": {"ids": []}}), code=1)


def test_no_lossy_cure_runs_for_what_dsh_takes(dsh, home):
    broken(home, "result_of_no_call.v4")
    before = snapshot(home)
    for allowed in "all", "orphan-result":
        assert "but your dsh takes that" in said("fix", "--allow", allowed, "--dsh", dsh(), code=0)
    assert snapshot(home) == before


def test_import_runs_no_lossy_cure_for_what_dsh_takes(dsh, home, tmp_path):
    broken(tmp_path / "other", "result_of_no_call.v4")
    assert "Kept its content" not in said("import", tmp_path / "other", "--allow", "all", "--dsh", dsh(), code=0)


def test_a_dsh_that_drops_the_tail_does_not_overrule(dsh, home):
    broken(home, "a_turn_and_a_half_gone.v4")
    (session,) = sessiondoctor.scan(dsh=dsh({"open": {"rows": {"user/message": 1}}})).sessions
    assert {(problem.breaks, problem.remedy) for problem in session.problems} == {(("history",), "opt-in")}


@pytest.mark.parametrize("row", [{"type": "goal/change", "data": {}}, {"type": "todo/write", "data": {"todos": 7}}])
def test_dsh_does_not_overrule_for_its_parts_that_were_switched_off(row, dsh, home):
    recorded("full", 4).until(2).insert(None, row).write(home)
    assert sessiondoctor.scan(dsh=dsh()).sessions[0].health == "stuck"


def test_dsh_does_not_overrule_a_providers_refusal(dsh, home):
    broken(home, "half_an_emoji_in_a_result.v4")
    assert rules_in(sessiondoctor.scan(dsh=dsh()), "problems") == {"lone-surrogate"}


@pytest.mark.parametrize("verb", ["fix", "migrate", "rescue", "rewind", "import"])
def test_no_verb_writes_a_log_that_dsh_refuses(verb, dsh, home, tmp_path):
    source = tmp_path / "other" if verb == "import" else home
    broken(source, "dangling.v3")
    home.mkdir(exist_ok=True)
    before = snapshot(home)
    result = doctor(verb, *([source] if verb == "import" else ["dangling.v3"]), "--dsh", dsh(REFUSING))
    assert result.exit_code in (1, 2) and "Repaired" not in result.output
    assert snapshot(home) == before


def test_no_repaired_copy_is_written_that_dsh_refuses(dsh, home, tmp_path):
    session = broken(home, "dangling.v3")
    report = sessiondoctor.fix(session.path(home), output=tmp_path / "copy.jsonl.zstd", dsh=dsh(REFUSING))
    assert report.exit_code == 1 and rules_in(report, "cured") == set()
    assert (tmp_path / "copy.jsonl.zstd").read_bytes() == session.path(home).read_bytes()


def test_scan_promises_no_cure_that_dsh_would_not_accept(dsh, home):
    broken(home, "dangling.v3")
    (session,) = sessiondoctor.scan(dsh=dsh(REFUSING)).sessions
    assert {(problem.rule, problem.remedy) for problem in session.problems} == {
        ("dangling-call", "manual"),
        ("refused-by-dsh", "manual"),
    }


@pytest.mark.parametrize("question", ["start", "list", "open", "views", "request", "close"])
@pytest.mark.parametrize(("failure", "words"), [("crash", "Error: out of luck"), ("leave", "exit code 0 before")])
def test_a_dsh_that_stops_gives_exit_2(question, failure, words, dsh, home):
    sound(home)
    output = said("scan", "--dsh", dsh({question: failure}), code=2)
    assert words in output and "healthy" not in output


@pytest.mark.parametrize("question", ["start", "request"])
def test_a_dsh_that_hangs_gives_exit_2(question, dsh, home, monkeypatch):
    sound(home)
    monkeypatch.setenv("SESSIONDOCTOR_DSH_TIMEOUT", "2")
    assert "gave no answer in 2 seconds" in said("scan", "--dsh", dsh({question: "hang"}), code=2)


def test_one_session_that_crashes_dsh_does_not_stop_the_others_but_two_do(dsh, home):
    for name in "abcd":
        sound(home, name)
    report = sessiondoctor.scan(dsh=dsh({"open a": "crash", "open c": "crash"}))
    assert [session.health for session in report.sessions] == ["unknown", "healthy", "unknown", "unknown"]
    assert report.exit_code == 2


def test_a_repair_that_dsh_has_not_answered_is_not_written(dsh, home):
    broken(home, "dangling.v3")
    before = snapshot(home)
    doctor("fix", "--dsh", dsh({"request": "crash"}), code=2)
    assert snapshot(home) == before


@pytest.mark.parametrize(
    ("text", "mode", "words"),
    [
        (None, 0, "there is no dsh at"),
        ("", 0o644, "cannot be run"),
        pytest.param("#!/bin/sh\necho hello", 0o755, "as a dsh does", marks=posix_only),
    ],
)
def test_a_program_that_is_no_dsh_gets_a_clear_error(text, mode, words, home, tmp_path):
    sound(home)
    if text is not None:
        (tmp_path / "program").write_text(text)
        (tmp_path / "program").chmod(mode)
    assert words in said("scan", "--dsh", tmp_path / "program", code=2)
    with pytest.raises(sessiondoctor.DoctorError, match=words):
        sessiondoctor.scan(dsh=tmp_path / "program")


def installed_by_npm(folder, version):
    package = folder / "node_modules/@deepseek-ai/dsh"
    fake_dsh(package, version=version)
    (package / "package.json").write_text(json.dumps({"version": version, "bin": {"dsh": "dsh"}}))


def installed_by_pip(folder, version):
    runtime = fake_dsh(folder / "deepseek_harness_runtime/runtime")
    runtime.with_suffix(".json").rename(runtime.with_name("deepseek-harness-sdk-runtime-linux-x64.json"))
    runtime.rename(runtime.with_name("deepseek-harness-sdk-runtime-linux-x64"))
    (folder / f"deepseek_harness_runtime_bin-{version}.dist-info").mkdir()


PLACES = {
    "PATH": lambda user, version: fake_dsh(user.parent / "bin", version=version),
    "npm": lambda user, version: installed_by_npm(user / ".npm-global/lib", version),
    "pip": lambda user, version: installed_by_pip(user / ".local/lib/python3.12/site-packages", version),
    "app": lambda user, version: fake_dsh(
        user / "Applications/DeepSeek Harness.app/Contents/Resources/runtime/cli/bin", version=version
    ),
}


@pytest.mark.parametrize("place", ["PATH", *(pytest.param(each, marks=posix_only) for each in ("npm", "pip", "app"))])
def test_auto_finds_the_installed_dsh(place, home, tmp_path):
    sound(home)
    assert "no dsh was found" in said("scan", "--dsh", "auto", code=2)
    PLACES[place](tmp_path / "user", "0.2.7")
    assert "Asked dsh 0.2.7" in said("scan", "--dsh", "auto", code=0)


@posix_only
def test_auto_asks_for_a_path_only_if_releases_differ(home, tmp_path):
    sound(home)
    PLACES["npm"](tmp_path / "user", "0.2.1-rc.2")
    PLACES["pip"](tmp_path / "user", "0.2.1rc2")
    doctor("scan", "--dsh", "auto", code=0)
    PLACES["app"](tmp_path / "user", "0.2.2")
    assert "(0.2.2); give --dsh the one you use" in said("scan", "--dsh", "auto", code=2)


def test_dsh_is_shown_a_session_whose_path_passes_260_characters(dsh, home):
    write_at(recorded("full", 4).until(2), absolute(home), "/" + "项目" * 24)
    assert rules_in(sessiondoctor.scan(dsh=dsh(REFUSING)), "problems") == {"refused-by-dsh"}


def test_an_export_is_shown_to_dsh_too(dsh, tmp_path):
    path = export(tmp_path / "export.zip", recorded("full", 4).until(2))
    assert rules_in(sessiondoctor.scan(path, dsh=dsh(REFUSING)), "problems") == {"refused-by-dsh"}


def in_each_api(call_ids, result_ids):
    calls = [{"id": each, "name": "grep"} for each in call_ids]
    chat = [{"role": "assistant", "tool_calls": [{"id": call["id"], "function": call} for call in calls]}]
    yield {"messages": [USER, *chat, *({"role": "tool", "tool_call_id": each} for each in result_ids), USER]}
    reply = {"role": "assistant", "content": [{"type": "tool_use", **call} for call in calls]}
    results = [{"type": "tool_result", "tool_use_id": each} for each in result_ids]
    yield {"messages": [USER, reply, {"role": "user", "content": [*results, {"type": "text", "text": "Go on"}]}]}
    made = [{"type": "function_call", "call_id": each, "name": "grep"} for each in call_ids]
    yield {"input": [USER, *made, *({"type": "function_call_output", "call_id": each} for each in result_ids), USER]}


@pytest.mark.parametrize(
    ("calls", "results", "fault"),
    [
        (["a", "b"], ["b", "a"], None),
        (["a", "b"], ["a"], "the call b has no result"),
        (["a"], ["a", "a"], "the result for a follows no such call"),
        (["a", "a"], ["a", "a"], "one reply has two calls with the id a"),
        ([""], [""], "a call has no id or no name"),
    ],
)
def test_calls_and_results_must_pair_up(calls, results, fault):
    assert [requests.why_no_provider_takes(requests.parts_of(each)) for each in in_each_api(calls, results)] == [
        fault
    ] * 3


def test_the_strict_shapes_are_read_from_the_request():
    ids = ["plainId01", "plainId02"]
    found = [requests.strict_shapes_in(requests.parts_of(request)) for request in in_each_api(ids, ids)]
    in_all = {"a message directly after a tool result", "a reply with several calls", "an empty tool result"}
    # The Responses API has no reply that holds the calls, and so none that lacks reasoning.
    assert found == [in_all | {"tool calls without reasoning"}] * 2 + [in_all]
