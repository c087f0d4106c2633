"""What the cures for odd values and bare texts leave in the log."""

import pytest

import sessiondoctor
from sessiondoctor._repair import prognosis
from tests.helpers.cases import CASES
from tests.helpers.cases.registry import plugin_message, queued, replacing
from tests.helpers.commands import doctor, rules_in
from tests.helpers.logs import Session, content, recorded, text_of
from tests.helpers.mutants import mutant
from tests.helpers.turns import view_of


def fixed(session, home, *flags):
    path = session.write(home)
    doctor("fix", *flags, code=0)
    return Session.read(path)


def cured(name, home):
    return fixed(next(case for case in CASES if case.name == name).write(home), home)


def test_a_count_becomes_its_number_in_the_row_and_in_its_stream(home):
    reply = cured("a_count_that_is_text.v4", home).of("assistant/message")[-1]["data"]
    (streamed,) = (entry["chunk"]["usage"] for entry in reply["stream"] if "usage" in entry.get("chunk", ()))
    assert streamed == reply["usage"] and streamed["outputTokens"] == 12
    assert streamed["totalTokens"] == streamed["inputTokens"] + 12


@pytest.mark.parametrize(
    ("name", "kind", "member", "value"),
    [
        ("a_window_that_is_text.v4", "request/context", "contextWindow", 128000),
        ("an_empty_title.v4", "session/title", "title", "Look at the notes"),
        ("a_title_that_is_bare_text.v4", "session/title", "title", "Shelf"),
        ("a_todo_of_unknown_status.v4", "todo/write", "todos", [{"content": "Read", "status": "completed"}]),
        ("a_relative_working_directory.v4", "working-directory/change", "cwd", "/tmp/demo"),
        ("a_mode_that_is_text.v4", "plan/mode", "active", False),
    ],
)
def test_a_value_becomes_what_was_meant(name, kind, member, value, home):
    assert cured(name, home).of(kind)[-1]["data"][member] == value


def test_a_relative_folder_that_exists_is_kept(home, tmp_path):
    (tmp_path / "src").mkdir()
    changes = ({"type": "working-directory/change", "data": {"cwd": cwd}} for cwd in (str(tmp_path), "src"))
    session = fixed(recorded("full", 4).until(3).insert(None, *changes), home)
    assert session.events[-1]["data"]["cwd"] == str(tmp_path / "src")


@pytest.mark.parametrize("version", [3, 4])
@pytest.mark.parametrize(
    "inserted",
    [
        ["A note"],
        "A note",
        [{"text": "A note"}],
        {"content": "A note"},
        [{"content": [{"type": "text", "text": "A note"}]}],
    ],
    ids=str,
)
def test_queued_text_is_kept_and_never_becomes_the_users_prompt(inserted, version, home):
    row = queued("")
    row["data"]["inserted"] = inserted
    (waiting,) = fixed(recorded("full", version).until(3).insert(None, row), home).events[-1]["data"]["inserted"]
    assert waiting["content"] == [{"type": "text", "text": "A note"}] and waiting["source"]["kind"] != "user"
    assert waiting["id"] and waiting["role"] == "user"


@pytest.mark.parametrize(
    ("source", "kind"), [(None, "plugin:sessiondoctor"), ("memo", "plugin:memo"), ("user", "user")]
)
def test_a_queued_message_gets_the_source_that_it_hints_at(source, kind, home):
    session = fixed(recorded("full", 4).until(3).insert(None, queued("A note", source=source)), home)
    assert session.events[-1]["data"]["inserted"][0]["source"] == {"kind": kind}


@pytest.mark.parametrize("version", [0, 3, 4])
@pytest.mark.parametrize("command", ["fix", "migrate"])
def test_no_half_of_an_emoji_is_left_in_any_row(command, version, home):
    session = recorded("full", version).until(3).replace_text("Look at the notes", "Look \\ud83d")
    session.first("tool/result")["data"]["meta"] = {"key \udc00": ["value \ud83d"]}
    session.write(home)
    doctor("fix" if version == 4 else command, code=0)
    assert b"\\ud" not in text_of(max(home.glob("sessions/*/*/*.zstd")))


def test_a_pair_that_the_stream_cut_in_two_is_joined(home):
    session = recorded("full", 4).until(3)
    reply = session.of("assistant/message")[-1]
    run = {"type": "text-chunks", "time0": 1, "index": 0, "dt": [0], "texts": ["Done \ud83d", "\ude42"]}
    reply["data"]["stream"], content(reply)[:] = [run], [{"type": "text", "text": "Done \U0001f642"}]
    assert fixed(session, home).of("assistant/message")[-1]["data"]["stream"][0]["texts"] == ["Done \U0001f642", ""]


def test_a_half_that_is_out_of_view_and_uploaded_is_left_alone(home):
    session = recorded("full", 4).until(3)
    session.first("session/title")["data"]["title"] += "\ud83d"
    assert fixed(session, home).events == session.events


def test_a_result_that_comes_after_the_replacement_of_its_call_goes_under_it(home):
    session = recorded("full", 4).until(3)
    reply, result = session.first("assistant/message"), session.of("tool/result")[1]
    session.insert(
        result, replacing(session, plugin_message(session, "A summary."), reply, session.first("tool/result"))
    )
    assert result["data"] not in [event["data"] for event in view_of(fixed(session, home))]


def test_what_only_the_conversion_shows_is_found_by_scan_and_fix(home, monkeypatch):
    """With the rule for such a row out of the way, as if it were a shape that no rule knows yet."""
    from sessiondoctor._rules.views.exam import Exam

    failed_tier = Exam.failed_tier
    monkeypatch.setattr(
        Exam, "failed_tier", lambda exam, event: failed_tier(exam, event) if exam.format.number == 4 else None
    )
    next(case for case in CASES if case.name == "a_bridge_wrote_the_system_prompt.v3").write(home)
    for report in sessiondoctor.scan(), sessiondoctor.fix():
        assert [(problem.rule, problem.remedy) for problem in report.sessions[0].problems] == [
            ("system-source", "migrate")
        ]
    monkeypatch.setattr(prognosis, "may_fail_to_convert", lambda patient: False)
    assert sessiondoctor.scan().exit_code == 0


@pytest.mark.parametrize("seed", [seed for seed in range(180) if seed % 3 != 2])
def test_once_fix_has_nothing_to_say_neither_has_migrate(seed, home):
    mutant(seed)[0].write(home)
    if sessiondoctor.fix(allow=["all"]).exit_code == 0:
        migrated = sessiondoctor.migrate()
        assert (migrated.exit_code, rules_in(migrated, "cured")) == (0, set())
