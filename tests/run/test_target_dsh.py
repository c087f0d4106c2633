"""One lookup says which dsh a command works for, and no default hides a session from the installed one."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

import sessiondoctor
from tests.helpers.cases import CASES
from tests.helpers.commands import doctor, prose, rules_in
from tests.helpers.homes import short, write_cache, zipped
from tests.helpers.installations import install, package
from tests.helpers.logs import recorded, snapshot

OLD = next(case for case in CASES if case.version == 0 and case.rule == "source-kind")


@pytest.fixture(autouse=True)
def without_programs(monkeypatch):
    monkeypatch.setenv("PATH", "")


def formats_in(home):
    return sorted(session.format for session in sessiondoctor.scan(home).sessions)


def advised(output):
    return re.findall(r"doctor ((?:fix|migrate|rescue).*)", output.partition("Next:")[2])


@pytest.mark.parametrize(
    ("installed", "commands", "after_fix", "after_migrate"),
    [
        ([], ["migrate", "fix --target 0"], 0, 4),
        (["0.1.2"], [], 0, 4),
        (["0.1.5"], ["fix --backup"], 3, 3),
        (["0.2.1", "0.2.0"], ["fix --backup"], 4, 4),
        (["0.1.2", "0.2.1"], ["migrate", "fix --target 0"], 0, 4),
        (["0.1.5", "0.2.1"], ["migrate", "fix --target 0"], 0, 3),
        (["0.1.4"], ["migrate", "fix --target 0"], 0, 4),
    ],
)
def test_the_installed_dsh_decides(installed, commands, after_fix, after_migrate, home):
    install(*installed)
    OLD.write(home)
    before = snapshot(home)
    assert advised(doctor("scan").stdout) == commands
    for verb, log_format in (sessiondoctor.fix, after_fix), (sessiondoctor.migrate, after_migrate):
        verb()
        assert formats_in(home) == [log_format]
        sessiondoctor.undo()
        assert snapshot(home) == before


def test_under_dsh_0_1_5_migrate_says_how_to_prepare_an_upgrade(home):
    install("0.1.5-rc.1")
    short("old", 0).write(home)
    assert "Your dsh 0.1.5-rc.1 reads no newer format. To prepare an upgrade, add --to 4." in prose("migrate")
    assert "prepare" not in prose("migrate", "--to", "0.2") and formats_in(home) == [4]


@pytest.mark.parametrize(
    ("given", "log_format"), [("3", 3), ("0.1.5", 3), ("0.1.6-rc.2", 3), ("0.2.1rc2", 4), ("0.1.2", 0)]
)
def test_the_option_takes_a_release_and_overrules_what_is_installed(given, log_format, home):
    install("0.2.1")
    OLD.write(home)
    doctor("fix", "--target", given, code=0)
    assert formats_in(home) == [log_format]


@pytest.mark.parametrize("given", ["4", "0.2", "0.1.5"])
def test_a_suggested_command_repeats_the_release_as_it_was_typed(given, home):
    recorded("crashed", 3).write(home)
    assert prose("scan", "--target", given, code=1).endswith(f"doctor fix --backup --target {given}")


def test_info_says_that_a_format_has_only_old_logs(home):
    short("old", 0).write(home)
    assert "only old logs" not in prose("info")
    doctor("migrate", code=0)
    assert "v0, only old logs" in prose("info")


@pytest.mark.parametrize("words", ["scan --target 0.1", "scan --target 2", "fix --target new", "migrate --to 0.1.2"])
def test_an_unknown_target_is_refused_with_those_that_are_known(words, home):
    OLD.write(home)
    assert "3 (dsh 0.1.5 or 0.1.6), 4 (dsh 0.2 or newer)" in prose(*words.split(), code=2)


def test_exports_and_copies_do_not_depend_on_the_machine(home, tmp_path):
    install("0.1.5")
    log = short("new").write(home)
    copies = shutil.copy(log, tmp_path), shutil.copytree(home / "sessions", tmp_path / "bare/store"), zipped(home)
    for copy in *copies, shutil.copytree(home, tmp_path / "another home"):
        doctor("scan", copy, code=0)
    assert "newer-format" in prose("scan", code=1)
    assert sessiondoctor.scan(home, copies[0], target=None).sessions[-1].health == "healthy"


def test_the_way_back_to_v3_is_a_copy(home):
    short("new").write(home)
    report = doctor("migrate", "--to", "3", code=1).stdout
    assert "which dsh 0.1.5 or 0.1.6 cannot open" in report and "0  already current" in report
    (command,) = advised(report)
    doctor(*shlex.split(command), code=0)
    assert formats_in(home) == [3, 4]


def test_a_rescued_copy_is_in_the_format_of_the_installed_dsh(home):
    install("0.1.5")
    short("new").write(home), short("old", 0).write(home)
    assert [sessiondoctor.rescue(name).sessions[0].format for name in ("new", "old")] == [3, 3]


def test_an_import_does_not_replace_a_log_with_one_that_the_installed_dsh_cannot_read(home, tmp_path):
    install("0.1.5")
    recorded("full", 3).until(1).write(home)
    recorded("full", 3).until(2).write(tmp_path / "other")
    sessiondoctor.migrate(tmp_path / "other", to=4)
    sessiondoctor.import_sessions(tmp_path / "other")
    assert formats_in(home) == [3, 4]


def test_a_release_that_was_left_behind_does_not_count_once_a_newer_one_has_written(home):
    package(home / "profiles", "0.1.5")
    package(Path.home() / ".npm/_npx/1234", "0.1.2")
    short("new").write(home), short("old", 3).write(home)
    doctor("scan", code=0), doctor("migrate", code=0)
    assert formats_in(home) == [4, 4]


def test_the_dsh_of_the_machine_does_not_decide_for_the_home_of_an_app(monkeypatch):
    install("0.2.1")
    monkeypatch.setattr("sys.platform", "linux")
    OLD.write(home := Path.home() / ".config/dsh-desktop/harness")
    sessiondoctor.fix(home=home), sessiondoctor.fix(home)
    assert formats_in(home) == [0]


def test_fix_leaves_an_old_log_that_the_installed_dsh_upgrades_by_itself(home):
    install("0.2.1")
    short("old", 0).write(home), recorded("crashed", 3).write(home)
    assert sessiondoctor.fix().exit_code == 0 and formats_in(home) == [0, 3]


def test_fix_migrates_every_old_log_for_a_build_from_pypi(home):
    (Path.home() / ".local/lib/python3.12/site-packages/deepseek_harness_runtime_bin-0.2.1rc2.dist-info").mkdir(
        parents=True
    )
    short("old", 0).write(home), recorded("crashed", 3).write(home)
    assert "dsh-cannot-upgrade" in rules_in(sessiondoctor.scan(target=None))
    assert "Migrated 2 sessions to v4" in prose("fix") and formats_in(home) == [4, 4]


def _cached_titles(home):
    records = [json.loads(path.read_bytes())["record"] for path in home.glob("storages/*/sessions/*.json")]
    return [record["rows"]["title"]["val"] for record in records]


def test_a_migrated_session_gets_a_title_for_the_sidebar_unless_it_has_one(home):
    short("old", 0).write(home)
    sessiondoctor.migrate()
    assert _cached_titles(home) == ["Look at the notes"]
    sessiondoctor.undo()
    assert _cached_titles(home) == []
    write_cache(home, "old")
    before = snapshot(home / "storages")
    sessiondoctor.migrate()
    assert snapshot(home / "storages") == before


def test_a_new_title_does_not_keep_dsh_from_importing_those_of_dsh_0_1_1(home):
    short("old", 0).write(home)
    (shared := home / "storages/session_projcache.json").parent.mkdir()
    shared.write_text(json.dumps({"tables": {"sessions": {"other": {"rows": {"title": {"val": "Other"}}}}}}))
    before = snapshot(home)
    sessiondoctor.migrate()
    records = json.loads(shared.read_bytes())["tables"]["sessions"].values()
    assert [record["rows"]["title"]["val"] for record in records] == ["Other", "Look at the notes"]
    assert _cached_titles(home) == [] and sessiondoctor.undo().exit_code == 0 and snapshot(home) == before
