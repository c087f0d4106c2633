"""A real llama.cpp judges, with the vendors' own chat templates."""

import json

import pytest

import sessiondoctor
from sessiondoctor._formats import size
from tests.helpers.cases import CASES
from tests.helpers.cases.requests import under
from tests.helpers.cases.strict_servers import behind
from tests.helpers.commands import cure, doctor, rules_in
from tests.helpers.logs import KEY, ROOT, VERSIONS, Session, content
from tests.helpers.oracle import dsh, llama
from tests.helpers.oracle.servers import DENSE, DONE, HELLO, refused
from tests.helpers.turns import view_of

pytestmark = pytest.mark.oracle


def printing(text):
    return {"calls": [{"name": "bash", "args": {"command": f"printf '{text}'", "description": "Print"}}]}


def test_the_estimate_is_no_lower_than_the_tokenizers_count_and_not_far_above():
    texts = {name: (ROOT / name).read_text(encoding="utf-8") for name in ("README.md", "README.zh.md", "action.yml")}
    ratios = {name: size.tokens_in_text(text) / llama.tokens_in(text) for name, text in (texts | DENSE).items()}
    assert {name: ratio for name, ratio in ratios.items() if not 0.95 < ratio < (1.2 if name in DENSE else 1.5)} == {}


def test_what_the_server_refused_is_diagnosed_and_cured(home):
    """Each session's name starts with the rule that should explain it, and ends with its judge."""
    big_steps = [printing("Shelf"), *(printing(text * 2) for text in DENSE.values()), DONE]
    scenarios = {
        "oversize-history.steps.ministral-16k": [HELLO, {"say": "Read", "replies": big_steps}],
        "oversize-history.dense.qwen-16k": [{"say": text, "replies": [{"text": text}]} for text in DENSE.values()],
        "system-in-history.qwen": [HELLO, {"show": True}, HELLO],
        "turn-ends-on-tool-result.ministral": [{"say": "Go", "replies": [printing("x"), {"status": 402}]}],
        "lone-surrogate.qwen": [HELLO],
    }
    probes = {name: under(name.rpartition(".")[2]) for name in scenarios}
    last = {name: {"say": "Go on \ud83d" if "surrogate" in name else "Go on", **probes[name]} for name in scenarios}
    sessions = [{"id": name, "steps": [*steps, last[name]]} for name, steps in scenarios.items()]
    next(session for session in sessions if "system" in session["id"])["hide"] = ["grep"]
    dsh.record(4, home, sessions)
    for name in scenarios:
        assert rules_in(sessiondoctor.scan(name), "problems") == {name.partition(".")[0]}
    doctor("fix", "--allow", "all", code=0)
    doctor("scan", code=0)
    assert refused(4, home, probes) == {}


def test_following_the_advice_on_the_setup_lets_the_session_go_on(home):
    dsh.record(4, home, [{"id": "s", "steps": [HELLO, {**HELLO, **under("qwen-4k")}]}])
    (note,) = (finding for finding in sessiondoctor.scan().sessions[0].findings if finding.blame)
    assert (note.blame, note.severity) == ("setup", "note") and "-c 32768" in note.advice
    assert refused(4, home, {"s": under("qwen")}) == {}


@pytest.mark.parametrize(("refuses", "blame"), [("damson", "history"), (".", "setup")])
def test_the_free_test_decides(refuses, blame, home):
    def blames():
        return [finding.blame for finding in sessiondoctor.scan("old").sessions[0].findings if finding.blame]

    refusal = {"status": 400, "error": "condition 7731"}
    failing = {"say": "damson", "replies": [refusal]}
    dsh.record(4, home, [{"id": "old", "steps": [HELLO, failing, failing]}])
    assert blames() == ["unknown"]
    greeting = {"say": "Hello", "replies": [DONE if refuses == "damson" else refusal]}
    dsh.record(4, home, [{"id": "new", "steps": [greeting]}, {"id": "old", "resume": True, "steps": [failing]}])
    assert blames() == [blame]


def what_the_model_sees(session):
    try:
        return json.dumps([(event["type"], content(event)) for event in view_of(session)])
    except (KeyError, ValueError):
        return None  # a replacement is at fault


def cured_with_another_view(version, home):
    """The names of the cases, whose sessions are left cured in the home."""
    for case in CASES:
        if case.version == version and not case.alone and case.remedy in ("fix", "opt-in"):
            before = case.write(home)
            assert cure(case, home / "sessions" / KEY / case.name).exit_code == 0
            if what_the_model_sees(before) != what_the_model_sees(Session.read(before.path(home))):
                yield case.name


def test_a_new_session_works_behind_ministrals_template_only_from_dsh_0_2(home):
    """Before, dsh sends a prompt and its context as two messages. The doctor then blames the setup."""
    for release in 3, 4:
        dsh.record(release, home, [{"id": f"v{release}", "steps": [{**HELLO, **under("ministral")}] * 2}])
    blames = {each.id: [finding.blame for finding in each.findings] for each in sessiondoctor.scan().sessions}
    assert blames == {"v3": ["setup"], "v4": []}


@pytest.mark.parametrize("version", VERSIONS)
def test_each_cure_that_changes_what_the_model_sees_holds_behind_both_templates(version, home):
    names = list(cured_with_another_view(version, home))
    errors = refused(version, home, dict.fromkeys(names, behind("qwen")))
    # Before 0.2, dsh sends no history with an image to a model that sees none.
    assert {name: error for name, error in errors.items() if version == 4 or "image" not in error} == {}
    by_ministral = refused(4, home, dict.fromkeys(names, behind("ministral")))
    # That case ends on a tool result before its cure too, so the roles do not alternate.
    assert "must alternate" in by_ministral.pop(f"half_of_an_id_from_responses.v{version}")
    assert by_ministral == {}
    print(f"{len(names)} cases; {len(errors)} not sent by dsh")
