"""What a worried person reads: each command under its finding, and no line against another."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sessiondoctor
from sessiondoctor._report.page import width, wrapped
from tests.helpers.cases import CASES
from tests.helpers.cases.registry import add_failed_turns
from tests.helpers.commands import doctor
from tests.helpers.homes import write_at
from tests.helpers.logs import Session, family, message, recorded

NEWEST_OF_EACH = list({case.build: case for case in CASES}.values())
OUR_WORDS = re.compile(r"descriptor |\bseqs?\b(?!-)|offload|Line 1:", re.IGNORECASE)


def with_two_choices(home):
    session = recorded("full", 4)
    session.insert(None, {"type": "acme/usage", "data": {}})
    session.write(home)
    for image in home.glob("attachments/v1/objects/*/*"):
        image.unlink()
    return session


def test_each_command_stands_under_the_finding_that_it_cures(home):
    with_two_choices(home)
    last_rule, commands = None, {}
    for line in doctor("scan", code=1).stdout.splitlines():
        if tag := re.search(r"  (unknown-event|missing-attachment)$", line):
            last_rule = tag[1]
        elif "doctor fix" in line:
            commands[last_rule] = line.split()[1:]
    assert commands == {rule: ["fix", "full", "--allow", rule] for rule in ("unknown-event", "missing-attachment")}
    assert [doctor(*words).exit_code for words in commands.values()] == [1, 0]


@pytest.mark.parametrize("case", NEWEST_OF_EACH, ids=lambda case: case.name)
def test_a_dry_run_says_would_and_findings_use_the_users_words(case, home):
    case.write(home)
    command = "migrate" if case.remedy == "migrate" else "fix"
    assert not OUR_WORDS.search(doctor("scan").stdout)
    output = doctor(command, "--dry-run", "--allow", "all").stdout
    for session in getattr(sessiondoctor, command)(dry_run=True, allow=["all"]).sessions:
        for finding in session.cured:
            rest = re.escape(finding.cure.partition(" ")[2])
            assert re.search(rf"Would have (\w+ed|put|set|kept|made|brought|rebuilt|cut|\w+[enw][ne]) {rest}", output)
    assert not re.search(r"(?m)^(Repaired|Tidied|Split|Still)|Now at", output)
    assert not OUR_WORDS.search(output)


def test_a_session_that_stays_stuck_is_not_called_repaired(home):
    session = recorded("crashed", 3)
    session.insert(None, {"type": "sandbox/mode", "data": {"mode": "odd"}}).write(home)
    output = doctor("fix", code=1).stdout
    assert output.startswith("Repaired 1 session in part") and "start dsh" not in output


def test_no_session_is_called_healthy_while_a_stray_breaks_them_all(home):
    path = recorded("full", 3).write(home)
    (path.parent.parent / "session.jsonl").write_text("garbage\n")
    assert "healthy" not in doctor("scan", code=1).stdout
    recorded("crashed", 3).write(home)
    assert "start dsh" not in doctor("fix", code=1).stdout


def test_the_last_line_owns_up_to_failing_turns(home):
    session = recorded("full", 4).until(3)
    add_failed_turns(session, 2, "Insufficient Balance")
    session.write(home)
    assert doctor("scan", code=0).stdout.endswith("The last turn of 1 session failed; see the notes.\n")


@pytest.mark.parametrize("words", [["--ignore", "dangling-call"], ["--select", "zero-tail"]])
def test_a_filtered_report_says_so_and_promises_nothing(words, home):
    recorded("crashed", 3).write(home)
    output = doctor("scan", *words, code=0).stdout
    assert "filtered" in output and "healthy" not in output and "Nothing needs repair" not in output


def test_a_turn_that_ended_on_a_result_is_shown_only_on_request_or_when_turns_fail(home):
    rule = "turn-ends-on-tool-result"
    path = recorded("crashed", 3).write(home)
    assert rule not in doctor("scan", "--format", "json", code=1).stdout
    assert rule in doctor("fix", "--format", "json", code=0).stdout
    assert rule not in doctor("scan", code=0).stdout
    for words in ["-v"], ["--select", rule], ["--fail-on", "note"], ["--format", "json"]:
        assert rule in doctor("scan", *words).stdout
    session = Session.read(path)
    add_failed_turns(session, 1, "something odd")
    session.write(home)
    assert rule in doctor("scan").stdout


@pytest.mark.parametrize(
    "version, source, names",
    [
        (0, {"kind": "acme-notes"}, ["acme-notes", "source.kind"]),
        (0, {"kind": "plugin", "plugin": "acme-notes", "colour": 1}, ["acme-notes", "colour"]),
        (4, {"kind": "plugin", "plugin": "acme-notes"}, ["acme-notes", "source.kind"]),
        (0, {"kind": "plugin", "plugin": "a whole sentence", "my secret": 1}, ["plugin (unprintable)"]),
    ],
)
def test_a_finding_names_the_plugin_and_the_member(version, source, names, home):
    session = recorded("full", version).until(3)
    session.of("user/message")[-1]["data"]["source"] = source
    session.write(home)
    details = " ".join(problem.detail for problem in sessiondoctor.scan().sessions[0].problems)
    assert all(name in details for name in names) and "secret" not in details


def test_a_member_that_dsh_does_not_expect_is_named(home):
    session = recorded("full", 0).until(3)
    session.first("turn/start")["data"]["acmeMood"] = 1
    session.write(home)
    assert "the member acmeMood" in doctor("scan", code=1).stdout


def titled(title, session_id):
    session = recorded("full", 3).until(3).named(session_id)
    for event in session.of("session/title"):
        event["data"]["title"] = title
    return session


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_list_fits_80_columns_without_cutting_ordinary_rows(lang, home, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    titles = ["Split the billing service into modules", "整理上周的会议记录并生成待办事项清单"]
    for nth, title in enumerate(titles):
        session = titled(title, f"session-{nth}d1c07ae-4e5f-4a6b-8c7d-9e0f1a2b3c4d")
        write_at(session, home, "/srv/customers/northwind/services/billing-gateway")
    output = doctor("list", "--lang", lang, code=0).stdout
    assert "..." not in output and all(title in output for title in titles)
    assert max(map(width, output.splitlines())) <= 80
    assert len({width(line) for line in output.splitlines() if "d1c07ae" in line}) == 1


def test_the_id_that_list_shows_names_the_session(home):
    for name in "session-notes", "session-notes-fork":
        titled("Notes", name).write(home)
    assert "healthy  notes\n" in doctor("list", code=0).stdout
    assert [session.id for session in sessiondoctor.scan("notes").sessions] == ["session-notes"]


def test_list_folds_subagents_unless_asked(home):
    for session in family(3):
        session.write(home)
    folded, unfolded = doctor("list", code=0).stdout, doctor("list", "-v", code=0).stdout
    assert "+ 2 subagents" in folded and len(folded.splitlines()) == 4
    assert [len(line) - len(line.lstrip()) for line in unfolded.splitlines()[2:]] == [2, 4, 4]


@pytest.mark.parametrize(
    "text, shown",
    [("BILLING", "Billing"), ("STRASSE", "> Meet me in Hauptstraße"), ("发票", "导出发票"), ("NEEDLE", "hay needle")],
)
def test_list_searches_titles_and_what_was_said(text, shown, home):
    session = titled("Billing", "wanted")
    session.first("user/message")["data"]["content"][0]["text"] = "Hello\nMeet me in Hauptstraße\n导出发票"
    message(session.of("assistant/message")[-1])["content"] = [{"type": "text", "text": "hay " * 900 + "needle"}]
    session.write(home)
    titled("Other", "unwanted").write(home)
    output = doctor("list", "--search", text, code=0).stdout
    assert shown in output and "unwanted" not in output and "Hello" not in output
    as_json = doctor("list", "--search", text, "--format", "json", code=0).stdout
    assert '"wanted"' in as_json and "unwanted" not in as_json and "Haupt" not in as_json
    assert doctor("list", "--search", "absent", code=0).stdout == "No session matches.\n"


@given(st.text("ab 字（），。“", max_size=60), st.integers(4, 30))
def test_wrapping_loses_nothing_but_spaces(text, cells):
    assert "".join(wrapped(text, cells)).replace(" ", "") == text.replace(" ", "")


def test_chinese_wraps_without_spaces_and_keeps_its_punctuation():
    assert list(wrapped("退出后，再运行（一次）命令。", 8)) == ["退出后，", "再运行", "（一次）", "命令。"]
