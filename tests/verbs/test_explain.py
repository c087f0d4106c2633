"""From a pasted error to an answer."""

import json
import re
import shlex
import textwrap

import pytest

from sessiondoctor._verbs.explain.pasted import ends_with_a_wrapper, unwrappings_of, verdict_on_pasted
from tests.helpers.commands import doctor
from tests.helpers.errors import FROM_DSH, FROM_REPORTS
from tests.helpers.logs import recorded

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
        return "wrapper" if ends_with_a_wrapper(unwrappings_of(text)) else None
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


VIEWS = {
    "trajectory-tool-call": "reused-call-id",
    "tool-todo-call": "reused-call-id",
    "submitted-plan": "reused-call-id",
    "trajectory-input-message": "repeated-id",
    "developer-message": "repeated-id",
    "trajectory-compaction": "repeated-id",
    "workflow-run": "repeated-id",
    "goal-command-input": "repeated-id",
    "trajectory-assistant-step": "turn-structure",
    "turn-tail": "turn-structure",
    "deliverables": "turn-structure",
    "model-retry": "retry-chain",
}


@pytest.mark.parametrize("ending", [" received more than one start Match", " received more th…", ""])
def test_the_web_clients_errors_are_told_apart_by_their_view(ending):
    assert {view: answer_to(f"conversation Context {len(view)}:{view}a1{ending}") for view in VIEWS} == VIEWS


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("历史加载失败：stored log is corrupt: step/end leaves unresolved to…", "dangling-call"),
        ("An assistant message with 'tool_calls' must be foll...", "dangling-call"),
        ("本轮运行失败 400 An assistant message with 'tool_calls' m", "dangling-call"),
        ('session "x" contains event type "notes/add" (seq 4) unkn', "unknown-event"),
        ('session "x" contains event type "model/selection" (seq 4) unknown to this harness and not', "downgrade"),
        ("…harness and not marked ignorable; refusing to interpret the log", "unknown-event"),
        ("corrupt Zstandard session log: invalid frame ma", "zero-tail"),
        ("This model's maximum cont", "oversize-history"),
    ],
)
def test_an_error_that_was_cut_short(text, rule):
    assert answer_to(text) == rule


def test_a_providers_complaint_about_a_member_names_no_rule_about_logs():
    for text in "400 messages[3].content must be a string", '400 [{"code": "invalid_type", "path": ["user"]}]':
        assert answer_to(text) == "unknown"


@pytest.mark.parametrize(
    "text", ["my chat is gone", "会话不见了", "聊天打不开", "stuck", "the frobnicator overflowed: 7"]
)
@pytest.mark.parametrize("folder", ["home", "user/.dsh-community"])
def test_words_that_tell_nothing_are_answered_from_a_scan(text, folder, tmp_path):
    recorded("crashed", 3).write(tmp_path / folder)
    output = doctor("explain", text, code=0).stdout
    assert "has checked your sessions" in output and "dangling-call" in output
    follow(output)
    doctor("scan", tmp_path / folder, code=0)


def test_if_the_scan_finds_nothing(home):
    recorded("full", 4).until(2).write(home)
    (command,) = re.findall(r"doctor (list .*)", doctor("explain", "my chat is gone", code=0).stdout)
    assert "Look at the notes" in doctor(*command.replace("WORDS", "notes").split(), code=0).stdout
    refusal = doctor("explain", 'stored session "x" failed validation: the frobnicator overflowed', code=2).stderr
    assert "nothing wrong in 1 session" in refusal and "whole message" not in refusal
    assert "did you mean" in doctor("explain", "missing-atachment", code=2).stderr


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
