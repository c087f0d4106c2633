"""`show`: a line for each entry, and one turn in full."""

import io
import re

import pytest

from sessiondoctor._report.page import Page, wrapped
from sessiondoctor._verbs.show import ShowRequest, show
from tests.helpers.chats import say
from tests.helpers.commands import doctor, process
from tests.helpers.logs import VERSIONS, content, pack, recorded
from tests.helpers.systems import posix_only


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_show_marks_the_fault_where_it_is_even_in_a_broken_log(home):
    session = recorded("crashed", 3)
    session.write(home, b"".join(session.frames()) + pack(b"garbage\n"))
    rows = doctor("show", "crashed", "--turn", 2, code=0).stdout.splitlines()
    at = next(at for at, row in enumerate(rows) if "dangling-call" in row)
    assert "call    grep" in rows[at - 1] and not any("Turn 1" in row for row in rows)
    assert "(not JSON)" in doctor("show", "crashed", code=0).stdout
    doctor("show", "crashed", "--turn", 9, code=2)


def test_a_turn_is_shown_in_full_and_the_timeline_in_brief(home):
    session = recorded("full", 4)
    words = {name: f"{name} starts\n\n\t{'x' * 3000} {name} ends" for name in ("prompt", "thought", "call", "result")}
    say(session.first("user/message"), words["prompt"])
    say(session.first("tool/result"), words["result"])
    say(session.of("assistant/message")[1], "reply starts\r\n::error::\x1b[2J reply ends")
    reasoning, _, call, _ = content(session.first("assistant/message"))
    reasoning["text"], call["arguments"] = words["thought"], words["call"]
    session.write(home)
    rows = [row.strip() for row in doctor("show", "full", "--turn", 1, code=0).stdout.splitlines()]
    for name in words:
        at = rows.index(f"{'x' * 3000} {name} ends")
        assert rows[at - 2].endswith(f"{name} starts") and rows[at - 1] == ""
    assert r"\::error::\x1b[2J reply ends" in rows
    brief = doctor("show", "full", code=0).stdout
    assert "prompt starts xxx" in brief and "prompt ends" not in brief


@posix_only
def test_each_entry_has_its_local_time(home):
    session = recorded("full", 4).until(1)
    for event in session.events:
        event["time"] = 1_700_000_000_000  # 22:13:20 UTC
    session.first("turn/end")["time"] = 2**53 - 1
    session.write(home)
    text = process("show", "full", "--turn", 1, env={"TZ": "CST-8", "PYTHONIOENCODING": "utf-8"}).stdout.decode()
    assert "2023-11-15" in text and re.search(r"10  06:13:20 +user +Look at the notes", text)
    assert re.search(r"26 +ended +completed", text)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_turn_whose_start_is_lost_is_still_shown(version, home):
    session = recorded("full", version)
    session.drop(session.first("turn/start", turn=3)).write(home)
    text = doctor("show", "full", "--turn", 3, code=0).stdout
    assert "Turn 3" in text and "Third time lucky." in text and "Planned." not in text


def test_a_turn_that_is_not_there_prints_only_the_error(home):
    recorded("full", 4).write(home)
    result = doctor("show", "full", "--turn", 7, code=2)
    assert (result.stdout, result.stderr) == ("", "Error: the session has no turn 7; its last is turn 6\n")


def test_show_ends_with_the_command_for_each_fault_even_in_another_turn(home):
    session = recorded("full", 4)
    session.insert(None, {"type": "plugin/own", "data": {}}).write(home)
    for words in [], ["--turn", 1]:
        *_, ending = doctor("show", "full", *words, code=0).stdout.partition("Stuck now")
        assert "doctor fix full --allow unknown-event" in ending


def test_on_a_terminal_a_turn_is_wrapped_beside_its_margin(home, monkeypatch):
    session = recorded("full", 4).until(1)
    words = [f"word{nth}" for nth in range(100)]
    say(session.first("user/message"), " ".join(words))
    session.write(home)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("NO_COLOR", "1")
    terminal = Terminal()
    show(ShowRequest(session="full", turn=1), Page(terminal))
    rows = [row for row in terminal.getvalue().splitlines() if "word" in row]
    assert max(map(len, rows)) <= 80 and {row.index("word") for row in rows} == {29}
    assert re.findall(r"word\d+", " ".join(rows)) == words


@pytest.mark.parametrize(
    "text", ["to stay, run `doctor migrate --to 3`.", "如需留下，请运行 `doctor migrate --to 3`。"]
)
def test_a_quoted_command_is_never_broken_across_lines(text):
    for cells in range(10, 45):
        assert any("`doctor migrate --to 3`" in row for row in wrapped(text, cells))
