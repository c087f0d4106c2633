"""All text for people comes in Chinese on request, and nothing else does."""

import ast
import gettext
import json
import os
import re
import shutil
import string
from types import SimpleNamespace

import pytest

import sessiondoctor
from sessiondoctor._cli import language
from sessiondoctor._cli.main import main
from sessiondoctor._report.page import width
from sessiondoctor._rules.registry import rules
from tests.helpers.cases import CASES
from tests.helpers.commands import doctor, english_in, process
from tests.helpers.logs import ROOT, Session, recorded, snapshot, text_of
from tests.helpers.systems import WINDOWS
from tools import catalogue

NEWEST_OF_EACH = list({case.build: case for case in CASES}.values())
CHINESE = re.compile("[\u4e00-\u9fff]")


def names_in(text):
    return {name for _, name, _, _ in string.Formatter().parse(text) if name is not None}


def test_every_message_is_translated_and_keeps_its_names():
    entries = catalogue.updated()
    assert [entry.msgid for entry in entries.untranslated_entries()] == []
    assert [entry.msgid for entry in entries if entry.msgstr and names_in(entry.msgid) != names_in(entry.msgstr)] == []


def test_the_compiled_catalogue_is_current():
    with catalogue.COMPILED.open("rb") as file:
        compiled = gettext.GNUTranslations(file)
    stale = [
        entry.msgid for entry in catalogue.updated() if entry.msgstr and compiled.gettext(entry.msgid) != entry.msgstr
    ]
    assert stale == []


def test_no_sentence_for_people_is_left_unmarked():
    """It goes straight into something that shows it to a user."""
    shows = {"Fault", "DoctorError", "CannotFix", "OverLimit", "InUse", "Advice", "line", "paragraph"}
    shows |= {"safe", "guess", "lossy", "hiding", "by_migration", "fault", "break_at"}
    unmarked = []
    for path in (ROOT / "sessiondoctor").rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(call, ast.Call) and ast.unparse(call.func).rpartition(".")[2] in shows:
                values = [*call.args, *(keyword.value for keyword in call.keywords)]
                texts = (ast.unparse(value) for value in values if isinstance(value, ast.Constant | ast.JoinedStr))
                unmarked += (text for text in texts if re.search("[a-z] [a-z]", text) and "doctor " not in text[:9])
    assert unmarked == []


@pytest.mark.parametrize("case", NEWEST_OF_EACH, ids=lambda case: case.name)
def test_every_fault_is_told_in_chinese_but_the_logs_get_the_same_bytes(case, home, tmp_path):
    case.write(home)
    (home / "storages").mkdir(exist_ok=True)  # so that the twin counts as a home too
    twin = shutil.copytree(home, tmp_path / "twin", symlinks=True)
    words = "migrate" if case.remedy == "migrate" else "fix", "--allow", f"all,{case.rule}"
    output = doctor("scan", "-v", "--lang", "zh").stdout + doctor(*words, "--lang", "zh").stdout
    assert english_in(output) == []
    doctor(*words, twin, "--lang", "en")
    assert snapshot(home / "sessions") == snapshot(twin / "sessions")


@pytest.mark.parametrize("words", [["rescue", "full", "--tokens", 500], ["rewind", "full"]])
def test_a_new_session_is_written_in_english(words, home):
    recorded("full", 3).write(home)
    output = doctor(*words, "--lang", "zh", code=0).stdout
    assert english_in(output) == [] and re.search('找以英文 "(Rescued|To turn [0-9]+)" 开头的标题', output)
    (new,) = home.glob("sessions/*/session-*/*.zstd")
    assert set(CHINESE.findall(text_of(new).decode())) <= set(recorded("full", 3).text().decode())
    assert Session.read(new).of("session/title")[-1]["data"]["title"].isascii()


@pytest.mark.parametrize("command", [[], *([name] for name in main.commands)])
def test_help_comes_in_chinese_and_fits_the_terminal(command):
    output = doctor(*command, "--help", "--lang", "zh", code=0).stdout
    assert english_in(output) == [] and not re.search("Usage|Options|Commands|Show|default|Examples", output)
    assert max(map(width, output.splitlines())) <= 80


def test_rules_are_explained_in_chinese():
    for name in rules():
        explanation = doctor("explain", name, "--lang", "zh", code=0).stdout
        assert len([line for line in explanation.splitlines() if CHINESE.search(line)]) >= 9


@pytest.mark.parametrize(
    "words", [["scan", "--nope"], ["nope"], ["scan", "--target", 9], ["show"], ["scan", "no/such"]]
)
def test_errors_come_in_chinese(words):
    output = doctor("--lang=zh", *words, code=2).stderr
    assert english_in(output) == [] and "Error" not in output and CHINESE.search(output)


@pytest.mark.parametrize(
    "variables, words, expected",
    [
        ({"LANG": "zh_CN.UTF-8"}, [], "zh"),
        ({"LANG": "zh_CN.UTF-8"}, ["scan", "--lang", "en"], "en"),
        ({"LANG": "zh_CN.UTF-8", "LC_ALL": "C"}, [], "en"),
        ({"LANG": "en_US.UTF-8", "LC_ALL": "zh_SG"}, [], "zh"),
        ({"LC_ALL": "en_US.UTF-8", "LANGUAGE": "fr:zh_CN:en"}, [], "zh"),
        ({"LC_ALL": "zh_CN.UTF-8", "LANGUAGE": "en:zh"}, [], "en"),
        ({"LANG": "de_DE"}, ["explain", "--", "--lang", "zh"], "en"),
    ],
)
def test_the_locale_chooses_and_the_option_overrides(variables, words, expected, monkeypatch):
    for name in "LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG":
        monkeypatch.setenv(name, variables.get(name, ""))
    assert language.chosen_by(words) == expected


@pytest.mark.parametrize("language_id, expected", [(0x0804, "zh"), (0x0409, "en")])
def test_windows_display_language_counts_where_no_variable_is_set(language_id, expected, monkeypatch):
    for name in "LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG":
        monkeypatch.delenv(name, raising=False)
    windll = SimpleNamespace(kernel32=SimpleNamespace(GetUserDefaultUILanguage=lambda: language_id))
    monkeypatch.setattr("ctypes.windll", windll, raising=WINDOWS)
    monkeypatch.setattr(language, "sys", SimpleNamespace(platform="win32"))
    assert language.chosen_by([]) == expected


def test_machine_formats_and_the_api_stay_english(home, monkeypatch):
    monkeypatch.setenv("LANGUAGE", "zh_CN")
    recorded("crashed", 3).write(home)
    assert CHINESE.search(doctor("scan", code=1).stdout)
    assert sessiondoctor.scan().sessions[0].findings[0].detail == "2 tool calls never got a result"
    for form in "json", "junit", "github":
        assert "never got a result" in doctor("scan", "--format", form, code=1).stdout
    assert json.loads(doctor("scan", "no/such", "--format", "json", code=2).stdout)["error"].isascii()


def test_workers_that_start_afresh_speak_the_language_too(home, tmp_path):
    for name in "one", "two":
        recorded("crashed", 3).named(name).write(home)
    (tmp_path / "sitecustomize.py").write_text(
        "import multiprocessing\nmultiprocessing.set_start_method('spawn', True)"
    )
    env = {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, ROOT))), "PYTHONUTF8": "1"}
    output = process("scan", "--jobs", 2, "--lang", "zh", env=env).stdout.decode()
    assert "dangling-call" in output and english_in(output) == []
