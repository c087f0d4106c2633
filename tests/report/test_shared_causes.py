"""The user's own sessions come first, and a cause that many share is told once."""

import json
import re
import shlex
import shutil

import pytest

import sessiondoctor
from tests.helpers.commands import doctor
from tests.helpers.logs import recorded


def with_a_plugins_row(name, *, of=None):
    session = recorded("full", 4).named(name)
    session.header |= {"parentSession": of, "origin": "subagent"} if of else {}
    session.until(1).insert(session.first("turn/end"), {"type": "cost-meter/usage", "data": {"cents": 3}})
    return session


def install(home, plugin, code):
    profile = home / "profiles/web"
    (profile / "node_modules" / plugin / "lib").mkdir(parents=True)
    (profile / "node_modules" / plugin / "package.json").write_text('{"version": "1.2.0"}')
    (profile / "node_modules" / plugin / "lib/index.js").write_text(code)
    names = [folder.name for folder in (profile / "node_modules").iterdir()]
    (profile / "package.json").write_text(json.dumps({"dependencies": dict.fromkeys(names, "1")}))


@pytest.fixture
def many(home):
    for name in "w", "x", "y", "z":
        with_a_plugins_row(f"own-{name}").write(home)
    for name in "a", "b":
        with_a_plugins_row(f"agent-{name}", of="own-w").write(home)
    install(home, "dsh-cost-meter", 'session.append("cost-meter/usage", {})')
    install(home, "dsh-other", "// like cost-meter/usage")


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_cause_and_its_plugin_are_told_once_and_one_command_cures_all(lang, many):
    report = doctor("scan", "--lang", lang, code=1).stdout
    assert (report.count("cost-meter/usage"), report.count("--allow")) == (1, 0)
    assert "dsh-cost-meter 1.2.0" in report and "dsh-other" not in report
    assert re.findall(r"\b(?:own|agent)-\w", report) == ["own-w", "own-x", "own-y", "own-z"]
    done = doctor(*shlex.split(re.search("doctor (fix --backup.*)", report)[1]), "--lang", lang, code=0).stdout
    assert done.count("cost-meter/usage") == done.count("dsh-cost-meter") == 1


def test_the_cost_is_told_once_where_no_plugin_is_known(many, home):
    shutil.rmtree(home / "profiles")
    assert doctor("scan", code=1).stdout.count("--allow unknown-event") == 1
    assert [(each.remedy, each.plugin) for each in sessiondoctor.fix("own-x").sessions[0].findings] == [
        ("opt-in", None)
    ]


def test_a_finding_names_the_plugin_and_its_version(many):
    (finding,) = json.loads(doctor("scan", "own-x", "--format", "json").stdout)["sessions"][0]["findings"]
    assert finding["plugin"] == {"name": "dsh-cost-meter", "version": "1.2.0"}
    assert sessiondoctor.scan("own-x").sessions[0].findings[0].plugin == sessiondoctor.Plugin("dsh-cost-meter", "1.2.0")


def test_verbose_tells_of_each_with_the_subagents_last(many):
    report = doctor("scan", "-v", code=1).stdout
    named = re.findall(r'(?m)^  [("].* ((?:own|agent)-\w)$', report)
    assert named == ["own-w", "own-x", "own-y", "own-z", "agent-a", "agent-b"]
    assert report.count("from the plugin dsh-cost-meter") == 6


def test_no_plugin_is_blamed_if_two_name_the_type(home, many):
    install(home, "dsh-cost-viewer", "on('cost-meter/usage')")
    assert "plugin" not in sessiondoctor.scan("own-w").sessions[0].problems[0].detail


def test_one_command_is_not_offered_if_it_would_reach_a_cost_that_was_not_told(home):
    for name in "w", "x", "y", "z":
        with_a_plugins_row(f"own-{name}").write(home)
    for option in "--since=1d", "--exclude=other", "--ignore=schema":
        assert "doctor fix --allow" not in doctor("scan", option, code=1).stdout
    flagged = with_a_plugins_row("unlistable")
    flagged.write(home).parent.rename(flagged.path(home).parent.with_name("renamed"))
    report = doctor("scan", code=1).stdout
    assert "doctor fix --allow" not in report and "doctor fix own-w --allow unknown-event" in report


def test_each_call_that_may_have_run_is_still_named(home):
    for name in "w", "x", "y", "z":
        session = recorded("full", 4).named(name).until(1)
        session.drop(session.of("tool/result")[1]).write(home)
    for verb in "scan", "fix":
        report = doctor(verb).stdout
        assert (report.count("dangling-call\n"), report.count("May have run")) == (2 if verb == "scan" else 1, 4)
