"""list, show, diff, explain, export, help and completion; and that text from a log stays text."""

import io
import json
import re

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

import sessiondoctor
from sessiondoctor._cli.main import main
from sessiondoctor._report import listing
from sessiondoctor._report.page import Page
from sessiondoctor._report.sessions import Request

from . import drift
from .cases import CASES
from .conftest import doctor, process
from .logs import body, family, pack, recorded

HOSTILE = "\x1b[2J\x9b[red]x[/red]\n::error::y\r```\n# z <script>\u202e##[group]"
OF_THE_FILE = {
    "damaged-frame",
    "zero-tail",
    "header-frame",
    "missing-newline",
    "editor-debris",
    "newer-format",
    "split-history",
}


class Terminal(io.StringIO):
    def isatty(self):
        return True


def titled(session, title):
    session.first("session/title")["data"]["title"] = title
    return session


def test_list_puts_subagents_under_their_parent(home):
    for session in [*family(3), titled(recorded("crashed", 3), "Crashed")]:
        session.write(home)
    rows = doctor("list", code=0).stdout.splitlines()[1:5]
    assert [row.startswith("  ") for row in rows] == [False, False, True, True]
    assert rows[0].startswith("Crashed") and rows[0].endswith("stuck") and " v3 " in rows[0]


@pytest.mark.parametrize("columns", [80, 120])
def test_columns_line_up_with_chinese_titles(columns, home, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setenv("NO_COLOR", "1")
    for nth, title in enumerate(["整理会议记录" * 20, "Short", "混合 mixed 🙂"]):
        titled(recorded("full", 3), title).named(f"s{nth}").write(home)
    listing.write(Page(screen := Terminal()), sessiondoctor.scan(), Request())
    rows = screen.getvalue().splitlines()[1:]
    assert len({cell_len(row[: row.index("/tmp/demo")]) for row in rows}) == 1
    assert max(map(cell_len, rows)) <= columns and "\x1b" not in screen.getvalue()


def test_show_marks_the_fault_where_it_is_even_in_a_broken_log(home):
    session = recorded("crashed", 3)
    session.write(home, b"".join(session.frames()) + pack(b"garbage\n"))
    rows = doctor("show", "crashed", "--turn", 2, code=0).stdout.splitlines()
    at = next(at for at, row in enumerate(rows) if "dangling-call" in row)
    assert "call    grep" in rows[at - 1] and not any("Turn 1" in row for row in rows)
    assert "(not JSON)" in doctor("show", "crashed", code=0).stdout
    doctor("show", "crashed", "--turn", 9, code=2)


def test_diff_shows_added_changed_and_moved_rows_but_no_renumbering(home):
    session = recorded("crashed", 3).replace_text("继续", "\\ud83d")
    session.move(session.first("tool/result"), None).write(home)
    rows = [row.strip() for row in doctor("fix", "--dry-run", "--diff", code=0).stdout.splitlines()]
    assert sorted(row[0] for row in rows if re.match(r"[-+~>] (after )?line", row)) == ["+", "+", "+", ">", "~"]
    assert any(row.startswith("data.content[0].text:") for row in rows)


def test_explain_takes_a_rule_or_a_pasted_error():
    assert "Inserts the results" in doctor("explain", "dangling-call", code=0).stdout
    pasted = 'Error: {"message":"DeepSeek Messages tool calls\n  need immediate results"}'
    assert "dangling-call" in doctor("explain", pasted, code=0).stdout
    assert doctor("explain", "seq gap in committed region", code=0).stdout.count("Cause") == 4
    assert "did you mean zero-tail" in doctor("explain", "zerotail", code=2).stderr
    doctor("explain", "the cat sat", code=2)


def test_export_gets_out_both_sides_of_damage(home):
    session = recorded("full", 0)
    frames = session.frames()
    session.write(home, b"".join([*frames[:4], b"rot" * 9, *frames[5:]]))
    result = doctor("export", "full", code=0)
    assert "读完了" in result.stdout and "A dot." in result.stdout and "cannot be read" in result.stderr
    whole = recorded("fork", 3)
    whole.write(home)
    doctor("export", "fork", "--format", "jsonl", "-o", "out.jsonl", code=0)
    assert (home.parent / "out.jsonl").read_bytes() == whole.text()


@pytest.mark.parametrize(
    "case", [c for c in CASES if not c.alone and c.rule not in OF_THE_FILE], ids=lambda case: case.name
)
def test_a_redacted_log_has_the_same_faults(case, home):
    case.write(home)
    found = []
    for name, flags in ("whole.jsonl", []), ("redacted.jsonl", ["--redact"]):
        doctor("export", case.name, "--format", "jsonl", "-o", name, *flags, code=0)
        found.append([(finding.rule, finding.row) for finding in sessiondoctor.scan(name).sessions[0].findings])
    assert found[0] == found[1] != []


@pytest.mark.parametrize("form", ["jsonl", "markdown"])
@pytest.mark.parametrize(
    "session", [drift.busy(0), drift.busy(3), drift.early(), recorded("webp", 4)], ids=lambda s: s.id
)
def test_redaction_leaves_nothing_that_anyone_wrote(form, session, home):
    session = session.copy().insert(None, {"type": "secret/type", "data": {"secret": 424242}, "ignorable": True})
    session.first("tool/result")["data"]["meta"] = {"secret": ["secret", 424242]}
    session.write(home)
    assert "Look at" in doctor("export", session.id, "--format", form, code=0).stdout
    text = doctor("export", session.id, "--format", form, "--redact", code=0).stdout
    assert text.isascii()
    assert re.findall(r"Look|notes|/tmp|demo|dot\.|line \d|secret|424242|lucky|deepseek-flash|grep|call_0", text) == []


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
    "words", ["scan -v", "list", "show", "export", "fix --dry-run --diff", "fix", "migrate", "rewind"]
)
def test_text_from_a_log_stays_text(words, hostile):
    output = doctor(*words.split(), hostile).output
    assert "[red]x" in output
    assert re.findall(r"(?m)[\x1b\x9b\r\u202e]|^\s*::|##\[", output) == []


def test_markdown_keeps_log_text_inside_fences(hostile):
    tokens = MarkdownIt().parse(doctor("export", hostile, code=0).stdout)
    assert {token.type for token in tokens if "<script>" in token.content} == {"fence"}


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
