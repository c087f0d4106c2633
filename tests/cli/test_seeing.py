"""list, diff, explain, help and completion; and that text from a log stays text."""

import io
import json
import re

import pytest
from rich.cells import cell_len

from sessiondoctor._cli.main import main
from sessiondoctor._report.page import Page
from sessiondoctor._verbs.listing import ListRequest, list_sessions
from tests.helpers.commands import doctor, process
from tests.helpers.logs import body, recorded

HOSTILE = "\x1b[2J\x9b[red]x[/red]\n::error::y\r```\n# z <script>\u202e##[group]"


class Terminal(io.StringIO):
    def isatty(self):
        return True


def titled(session, title):
    session.first("session/title")["data"]["title"] = title
    return session


@pytest.mark.parametrize("columns", [80, 120])
def test_columns_line_up_with_chinese_titles(columns, home, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setenv("NO_COLOR", "1")
    for nth, title in enumerate(["整理会议记录" * 20, "Short", "混合 mixed 🙂"]):
        titled(recorded("full", 3), title).named(f"s{nth}").write(home)
    list_sessions(ListRequest()).write(Page(screen := Terminal()))
    rows = screen.getvalue().splitlines()[2:]
    assert len({cell_len(row[: row.index("healthy")]) for row in rows}) == 1
    assert max(map(cell_len, rows)) <= columns and "\x1b" not in screen.getvalue()


def test_diff_shows_added_changed_and_moved_rows_but_no_renumbering(home):
    session = recorded("crashed", 3).replace_text("继续", "\\ud83d")
    session.move(session.first("tool/result"), None).write(home)
    rows = [row.strip() for row in doctor("fix", "--dry-run", "--diff", code=0).stdout.splitlines()]
    assert sorted(row[0] for row in rows if re.match(r"[-+~>] (after )?line", row)) == ["+", "+", "+", ">", "~", "~"]
    assert any(row.startswith("data.content[0].text:") for row in rows)


def test_explain_takes_a_rule_or_a_pasted_error():
    assert "Inserts the results" in doctor("explain", "dangling-call", code=0).stdout
    pasted = 'Error: {"message":"DeepSeek Messages tool calls\n  need immediate results"}'
    assert "dangling-call" in doctor("explain", pasted, code=0).stdout
    assert "two-branches" in doctor("explain", "seq gap in committed region", code=0).stdout
    assert "did you mean zero-tail" in doctor("explain", "zerotail", code=2).stderr
    doctor("explain", "the cat sat", code=2)


@pytest.fixture
def hostile(home):
    session = titled(recorded("crashed", 3), HOSTILE).replace_text("继续", json.dumps(HOSTILE)[1:-1])
    body(session.first("tool/result"))["content"][0]["text"] = HOSTILE
    session.insert(None, {"type": HOSTILE, "data": {}})
    path = session.write(home)
    session.header.update(id=HOSTILE, cwd="/" + HOSTILE)
    path.write_bytes(b"".join(session.frames()))
    return path


@pytest.mark.parametrize(
    "words", ["scan -v", "list", "show", "show --turn 2", "fix --dry-run --diff", "fix", "migrate", "rewind"]
)
def test_text_from_a_log_stays_text(words, hostile):
    output = doctor(*words.split(), hostile).output
    assert "[red]x" in output
    assert re.findall(r"(?m)[\x1b\x9b\r\u202e]|^\s*::|##\[", output) == []


@pytest.mark.parametrize("encoding", ["gbk", "ascii"])
def test_a_narrow_console_never_crashes(encoding, home):
    titled(recorded("crashed", 3), "会议 🙂").write(home)
    for words in ["scan"], ["list"], ["show", "crashed"], ["explain", "newer-format"], ["fix"], ["undo"]:
        done = process(*words, env={"PYTHONIOENCODING": encoding})
        assert (done.returncode <= 1, done.stderr) == (True, b"") and done.stdout.decode(encoding)


@pytest.mark.parametrize("command", [[], *([name] for name in main.commands)], ids=str)
def test_every_help_has_an_example_and_the_exit_codes(command):
    text = doctor(*command, "--help", code=0).stdout
    assert "Examples:" in text and "Exit codes:" in text


def test_completion_knows_ids_and_rules(home, monkeypatch):
    recorded("full", 3).named("session-9456f203-0000-4000-8000-000000000000").write(home)
    assert "_DOCTOR_COMPLETE" in doctor("completion", "zsh", code=0).stdout
    monkeypatch.setenv("_DOCTOR_COMPLETE", "bash_complete")
    for typed, offered in ("show 94", "9456f203"), ("fix --allow dang", "dangling-call"), ("explain zero", "zero-tail"):
        monkeypatch.setenv("COMP_WORDS", f"doctor {typed}")
        monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
        assert doctor().stdout == f"plain,{offered}\n"
