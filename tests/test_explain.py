"""From a pasted error to an answer."""

import json
import re
import shlex
import textwrap

import pytest

from sessiondoctor._explain.pasted import has_a_wrapper, unwrappings_of, verdict_on_pasted

from .conftest import doctor
from .errors import FROM_DSH, FROM_REPORTS
from .logs import recorded

UUID = "session-5d1c07ae-4e5f-4a6b-8c7d-9e0f1a2b3c4d"
WAYS_TO_PASTE = {
    "as it is": lambda text: text,
    "in JSON": lambda text: json.dumps({"error": {"message": " ".join(text.split())}}),
    "wrapped between words": lambda text: textwrap.fill(text, 40, subsequent_indent="  ", break_long_words=False),
    "wrapped anywhere": lambda text: "\r\n".join(re.findall(".{1,37}", " ".join(text.split()))),
    "in a trace": lambda text: f"历史加载失败：\x1b[31m{text}\x1b[0m\n    at async run (file:///app/index.js:500:429)",
}


def answer_to(text):
    verdict = verdict_on_pasted(unwrappings_of(text))
    if verdict is None:
        return "wrapper" if has_a_wrapper(unwrappings_of(text)) else None
    if verdict.rules:
        return verdict.rules[0].id
    return f"outside:{verdict.setup_error.name}" if verdict.setup_error else "unknown"


@pytest.mark.parametrize("way", WAYS_TO_PASTE)
def test_every_known_error_gets_its_likeliest_answer_first(way):
    wrong = []
    for text, expected in [*FROM_DSH, *FROM_REPORTS]:
        pasted = WAYS_TO_PASTE[way](text)
        if answer_to(pasted) != (expected if isinstance(expected, str) else expected[0]):
            wrong.append((pasted, answer_to(pasted), expected))
    assert wrong == []


def test_a_jump_back_is_no_hole_and_a_jump_forward_no_collision():
    back, forward = (doctor("explain", f"seq gap (expected 193, got {got})", code=0).stdout for got in (189, 205))
    assert "seq-collision" in back and "seq-hole" not in back
    assert "seq-hole" in forward and "seq-collision" not in forward


@pytest.mark.parametrize("words", [[], ["-"]])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_the_error_may_come_on_standard_input(words, encoding):
    error = "本轮运行失败 An assistant message with 'tool_calls' must be followed by tool messages\n"
    assert "\ndangling-call\n" in doctor("explain", *words, stdin=error.encode(encoding), code=0).stdout


def test_nothing_on_standard_input_lists_the_rules():
    assert "  dangling-call " in doctor("explain", stdin="", code=0).stdout


def test_where_the_log_is_not_at_fault_it_says_so():
    assert doctor("explain", "SessionAlreadyOwnedError", code=0).stdout.startswith("The log is not at fault.")


def test_a_wrapper_names_no_rule():
    result = doctor("explain", 'stored session "x" failed validation', code=2)
    assert "paste the whole message" in result.stderr and "disk" not in result.output


def follow(output):
    (command,) = re.findall(r"doctor (fix .*)", output)
    doctor(*shlex.split(command.replace("\\", "/")), code=0)


@pytest.mark.parametrize("way", ["as it is", "in JSON", "wrapped anywhere", "in a trace"])
def test_a_path_in_the_error_leads_to_a_store_anywhere(way, tmp_path):
    elsewhere = tmp_path / "Application Support/dsh 桌面/harness"
    path = recorded("crashed", 3).write(elsewhere)
    error = WAYS_TO_PASTE[way](f"stored session failed validation (raw log: {path})（gateway/internal）")
    output = doctor("explain", stdin=error, code=0).stdout
    assert "dangling-call" in output
    follow(output)
    doctor("scan", elsewhere, code=0)


@pytest.mark.parametrize("spelling", [f'"{UUID}"', f'\\"{UUID}\\"', f"“{UUID}”", UUID[8:], '"session-5d1c07ae-..."'])
@pytest.mark.parametrize("folder", ["home", "user/.dsh-community"])
def test_an_id_in_the_error_is_looked_for_in_the_usual_homes(spelling, folder, tmp_path):
    recorded("crashed", 3).named(UUID).write(tmp_path / folder)
    recorded("crashed", 3).write(tmp_path / folder)
    output = doctor("explain", f"resume failed for session {spelling}: seq gap", code=0).stdout
    assert "1 session in" in output and "dangling-call" in output and "seq-collision" not in output
    follow(output)
    doctor("scan", tmp_path / folder / "sessions/--tmp-demo--" / UUID, code=0)


def test_an_error_about_a_log_that_is_sound_by_now(home):
    recorded("full", 3).until(3).named(UUID).write(home)
    output = doctor("explain", f'session "{UUID}": seq gap (expected 9, got 4)', code=0).stdout
    assert "1 healthy" in output and "does not have now" in output
