"""A refused shape is found by the evidence of the log, and as little as possible is hidden."""

import copy
import json
import shutil

import pytest

import sessiondoctor
from tests.helpers.cases.registry import add_failed_turns, add_reply, fail_after_tools, without_stream
from tests.helpers.cases.requests import FILTERED, a_goal_from_an_early_dsh, goal_change, set_output
from tests.helpers.commands import prose, rules_in
from tests.helpers.installations import package
from tests.helpers.logs import VERSIONS, Session, content, message, recorded, snapshot, text_of
from tests.helpers.rewording import MEANINGLESS, SAFE_CURES_OF_REQUESTS, on_another_model, write_reworded
from tests.helpers.turns import add_steps, view_of

each_version = pytest.mark.parametrize("version", VERSIONS)


def fixed(session, home, **options):
    """The rules that were cured, and the log afterwards."""
    path = session.write(home)
    report = sessiondoctor.fix(**options)
    return rules_in(report, "cured"), Session.read(path)


def seen(session):
    return json.dumps(view_of(session), ensure_ascii=False)


def prompt_of(session, turn):
    return next(each for each in session.of("user/message") if each["data"]["id"] == f"prompt-{turn}")


def with_an_empty_result(version=4):
    session = recorded("full", version).until(1)
    set_output(session.first("tool/result"), "")
    return session


@pytest.mark.parametrize("case", SAFE_CURES_OF_REQUESTS, ids=lambda case: case.name)
def test_a_safe_cure_needs_no_known_words(case, home):
    write_reworded(case, home)
    report = sessiondoctor.fix()
    assert case.rule in rules_in(report, "cured") and report.exit_code == sessiondoctor.scan().exit_code == 0


def test_all_suspected_shapes_are_cured_at_once_as_a_first_try(home):
    session = add_failed_turns(with_an_empty_result(), 2, MEANINGLESS)
    blocks = content(without_stream(session, session.first("assistant/message")))
    blocks.append(blocks.pop(1))
    on_another_model(session).write(home)
    report = prose("fix")
    assert "a first try. If the next message fails too, run `doctor scan`" in report
    assert all(rule in report for rule in ("empty-content", "text-after-call", "call-id-shape"))
    assert "--allow" not in report and "Nothing needs repair" in prose("scan")


def test_one_more_failure_after_the_first_try_brings_the_offer_to_hide(home):
    _, cured = fixed(on_another_model(add_failed_turns(with_an_empty_result(), 2, MEANINGLESS)), home)
    add_failed_turns(cured, 1, MEANINGLESS).write(home)
    assert "the same error as before the last repair" in prose("scan", code=1)


@pytest.mark.parametrize(
    ("failures", "error", "status", "is_on_another_model"),
    [
        (2, MEANINGLESS, 400, False),  # this model has accepted the shape
        (1, MEANINGLESS, 400, True),
        (0, MEANINGLESS, 400, True),
        (2, MEANINGLESS, 503, True),
        (2, "Insufficient Balance", 402, True),
        (2, FILTERED, 400, True),
    ],
)
def test_a_shape_stays_without_evidence_against_it(failures, error, status, is_on_another_model, home):
    session = add_failed_turns(with_an_empty_result(), failures, error, status=status)
    (on_another_model(session) if is_on_another_model else session).write(home)
    before = snapshot(home)
    sessiondoctor.fix()
    assert snapshot(home) == before


def test_a_shape_that_came_after_the_first_failure_is_not_its_cause(home):
    session = add_failed_turns(recorded("full", 4).until(1), 3, MEANINGLESS)
    content(prompt_of(session, 3))[0]["text"] = ""
    assert fixed(session, home)[0] == set()
    content(prompt_of(session, 2))[0]["text"] = ""
    assert fixed(session, home)[0] == {"empty-content"}


def test_a_first_try_that_would_add_a_refused_shape_gives_way_to_the_offer_to_hide(home):
    session = add_failed_turns(recorded("full", 4).until(1), 2, MEANINGLESS)
    empty = copy.deepcopy(without_stream(session, session.of("assistant/message")[-1]))
    message(empty).update(id="empty", content=[{"type": "text", "text": ""}])
    message(empty)["source"].pop("replayState", None)
    empty["data"]["step"] += 1
    place = {"turn": 1, "step": empty["data"]["step"]}
    step = {"type": "step/start", "data": place}, empty, {"type": "step/end", "data": dict(place)}
    session.insert(session.first("turn/end"), *step).write(home)
    assert [problem.rule for problem in sessiondoctor.scan().sessions[0].problems] == ["repeated-provider-error"]


def test_reasoning_is_not_given_to_a_model_that_never_thinks(home):
    session = fail_after_tools(recorded("full", 4), MEANINGLESS)
    route = {"provider": "other-chat", "model": "other-1"}
    session.first("request/header")["data"]["header"]["config"] |= route
    reply = message(without_stream(session, session.first("assistant/message")))
    del reply["content"][0]
    states = [{"type": block["type"]} for block in reply["content"]]
    reply["source"] |= route | {"replayState": {"response": {"api": "openai-completions"}, "blocks": states}}
    assert fixed(add_failed_turns(session, 1, MEANINGLESS), home)[0] == set()


def test_signed_reasoning_is_never_rewritten(home):
    session = add_failed_turns(recorded("full", 4).until(1), 1, "text content blocks must be non-empty")
    reply = message(without_stream(session, session.first("assistant/message")))
    reply["content"][0]["text"] = ""
    reply["source"]["replayState"]["blocks"][0]["signature"] = "abc"
    assert fixed(session, home)[0] == set()


@each_version
@pytest.mark.parametrize("error", ["All tools cannot be deferred", MEANINGLESS])
def test_a_cure_of_the_likely_cause_ends_the_failure_whatever_its_words(error, version, home):
    session = fail_after_tools(recorded("full", version), error)
    add_failed_turns(session.drop(session.of("tool/result")[1]), 2, error).write(home)
    assert sessiondoctor.fix().exit_code == 0


@each_version
@pytest.mark.parametrize("secret", ["Zanzibar", "机密计划"])
def test_only_the_first_failed_prompt_and_those_that_repeat_it_are_hidden(secret, version, home):
    session = add_failed_turns(recorded("full", version).until(1), 4, FILTERED)
    for turn, text in (2, f"Look: {secret}"), (3, "Are you there?"), (4, f"I said {secret}!"), (5, "Look again"):
        content(prompt_of(session, turn))[0]["text"] = text
    view = seen(fixed(session, home, allow=["all"])[1])
    assert secret not in view and "Are you there?" in view and "Look again" in view


def test_the_message_that_an_error_names_is_hidden_alone_also_on_another_model(home):
    session = add_reply(add_reply(recorded("full", 3).until(1), "Odd reply."), "Fine reply.")
    position = [message(each).get("id") for each in view_of(session)].index("reply-2")
    on_another_model(add_failed_turns(session, 2, f"messages[{position}]: not allowed here"))
    _, cured = fixed(session, home)
    view = seen(fixed(add_failed_turns(cured, 1, f"messages[{position}]: not allowed here"), home, allow=["all"])[1])
    assert "Odd reply." not in view and "Fine reply." in view and "Go on 4" in view


@pytest.mark.parametrize(
    ("error", "hidden"),
    [
        ("At most 4 image(s) may be provided in one prompt.", 2),
        ("Too much media: 0 document pages + 5 images > 3", 3),
        ("Too many images", 2),
        ("At most 1 image(s) may be provided in one prompt.", 4),
    ],
)
def test_of_too_many_images_the_oldest_go_and_one_more_fits(error, hidden, home):
    session = recorded("full", 4)
    image = next(block for row in session.of("tool/result") for block in content(row) if block["type"] == "image")
    session.until(1)
    for _ in range(4):
        add_reply(session)
    add_failed_turns(session, 1, error)
    prompts = [prompt_of(session, turn) for turn in range(2, 7)]
    for prompt in prompts:
        content(prompt).append(image)
    offloads = fixed(session, home, allow=["all"])[1].of("image/offload")
    assert [target["seq"] for row in offloads for target in row["data"]["targets"]] == [
        prompt["seq"] for prompt in prompts[:hidden]
    ]


@pytest.mark.parametrize("updates", [1, 2])
def test_an_update_with_an_old_turn_and_step_goes_into_the_open_step(updates, home):
    session = recorded("full", 4).until(3)
    for nth in range(updates):
        update = {"id": f"update-{nth}", "role": "developer", "source": {"kind": "plugin:x"}, "content": []}
        row = {"type": "developer/message", "data": {"turn": 1, "step": 1, "message": update}, "surfaceOp": "append"}
        session.insert(session.first("assistant/message", turn=3), row)
    rules, cured = fixed(session, home)
    assert rules == {"turn-structure"} and len(cured.events) == len(session.events)
    assert {(row["data"]["turn"], row["data"]["step"]) for row in cured.of("developer/message")} == {(3, 1)}


def blames(session, home):
    session.write(home)
    return [(each.blame, each.severity) for each in sessiondoctor.scan().sessions[0].findings if each.blame]


def test_one_failed_turn_gets_a_note(home):
    assert blames(add_failed_turns(recorded("full", 4).until(1), 1, MEANINGLESS), home) == [("unknown", "note")]
    assert "Send the message again" in prose("scan") and "Nothing needs repair" not in prose("scan")


@pytest.mark.parametrize(
    ("error", "status", "blame", "words"),
    [("Unauthorized", 401, ("setup", "note"), "API key"), (FILTERED, 400, ("history", "problem"), "--allow")],
)
def test_a_cooldown_is_judged_by_the_error_before_it(error, status, blame, words, home):
    session = add_failed_turns(recorded("full", 4).until(1), 1, error, "UNKNOWN", status)
    add_failed_turns(
        session, 1, "No deployments available for selected model, Try again in 5 seconds.", "RATE_LIMIT", 429
    )
    assert blames(session, home) == [blame] and words in prose("scan", code=int(blame[1] == "problem"))


def with_output(size):
    calls = [
        ("bash", {"command": f"cat {nth}"}, f"line {nth} of the ledger\n" * (size // 200), False) for nth in range(40)
    ]
    session = add_steps(recorded("full", 4).until(1), calls)
    for reply in session.of("assistant/message"):
        without_stream(session, reply)["data"].pop("usage", None)
    return session


def test_an_error_about_tokens_on_a_tiny_history_hides_nothing(home):
    session = add_failed_turns(recorded("full", 4).until(1), 2, "Too many input tokens")
    assert blames(session, home) == [("unknown", "note")] and "limit on tokens per minute" in prose("scan")


def test_a_history_that_is_smaller_than_an_accepted_one_is_not_too_long(home):
    session = with_output(40_000)
    cured = fixed(add_failed_turns(session, 1, "context length exceeded"), home, allow=["all"])[1]
    assert blames(add_failed_turns(cured, 1, "context length exceeded"), home) == [("unknown", "note")]


def test_an_answer_that_only_exceeds_the_declared_window_names_the_setting(home):
    session = add_failed_turns(
        with_output(40_000), 1, 'pi-ai detected context overflow for model "m"', "CONTEXT_WINDOW_EXCEEDED"
    )
    assert blames(session, home) == [("history", "problem")]
    attempt = {"turn": 3, "step": 1, "stream": recorded("full", 4).first("assistant/message")["data"]["stream"]}
    session.insert(session.of("step/end")[-1], {"type": "assistant/attempt", "data": attempt})
    assert blames(session, home) == [("setup", "note")] and "Raise `contextWindow`" in prose("scan")


def test_at_least_so_many_tokens_is_only_a_lower_bound(home):
    error = "The maximum context length is 16000 tokens. However, your prompt contains at least 16001 input tokens."
    assert len(seen(fixed(add_failed_turns(with_output(80_000), 1, error), home, allow=["all"])[1])) < 16_000 * 4


def test_a_history_that_still_exceeds_a_stated_window_is_not_repaired_by_another_cure(home):
    session = add_failed_turns(with_output(2000), 2, MEANINGLESS)
    content(prompt_of(session, 3))[0]["text"] = "A pasted log line\n" * 8000
    session.of("request/context")[-1]["data"]["contextWindow"] = 16_000
    session.drop(session.of("tool/result")[-1]).write(home)
    (result,) = sessiondoctor.fix().sessions
    assert [problem.rule for problem in result.problems] == ["oversize-history"]
    assert sessiondoctor.fix(allow=["all"]).exit_code == 0


def rescued(session, home):
    session.write(home)
    return text_of(
        next(iter(home.glob(f"sessions/*/{sessiondoctor.rescue(session.id).sessions[0].id}/*.zstd")))
    ).decode()


def test_a_rescue_names_a_call_that_no_provider_has_seen(home):
    session = add_steps(recorded("full", 4).until(1), [("bash", {"command": "./drop.sh"}, "", False)], "worker died")
    session.drop(session.of("tool/result")[-1], session.of("step/start")[-1], session.of("step/end")[-1])
    assert "./drop.sh (bash): may have run" in rescued(session, home)


def test_a_rescue_says_that_the_user_refused_a_call(home):
    refusal = ("bash", {"command": "rm -r old"}, 'Error: the user rejected tool "bash"', True)
    assert "rm -r old (bash): was refused by the user" in rescued(
        add_steps(recorded("full", 4).until(1), [refusal]), home
    )


def test_a_rescue_says_that_a_goal_is_finished(home):
    session = add_steps(recorded("full", 4).until(1), [("get_goal", {}, '{"phase": "active"}', False)])
    log = rescued(session.insert(None, goal_change("create", 1), goal_change("complete", 2, phase="complete")), home)
    assert "It is finished" in log and "active" not in log


@each_version
def test_an_early_goal_is_kept_with_its_rounds(version, home):
    session = recorded("full", version).until(3)
    a_goal_from_an_early_dsh(session, home, broken=True)
    rules, cured = fixed(session, home)
    assert rules == {"goal-rounds"} and cured.said() == session.said()
    assert [each["data"] for each in cured.of("goal/change")] == [goal_change("create", 1)["data"]]
    assert [each["data"]["source"].get("round") for each in cured.of("user/message")[-2:]] == [None, 1]


def test_an_upgraded_early_goal_is_no_fault_for_the_dsh_that_passes_over_it(home):
    session = recorded("full", 3).until(3)
    a_goal_from_an_early_dsh(session, home, broken=True)
    session.write(home)
    assert (sessiondoctor.scan(target=3).exit_code, sessiondoctor.scan(target=4).exit_code) == (0, 1)


def test_a_count_of_more_rounds_than_the_log_has_is_not_lowered_without_consent(home):
    session = recorded("full", 4).until(1)
    session.insert(None, goal_change("create", 1), goal_change("pause", 2, rounds=5, phase="paused"))
    assert fixed(session, home)[1].events == session.events and sessiondoctor.scan().exit_code == 1


def test_explain_lists_the_causes_of_a_type_error_and_scans_the_home(home):
    recorded("crashed", 3).write(home)
    answer = prose("explain", "TypeError: Cannot read properties of undefined (reading 'length')")
    assert "not at fault" not in answer and all(word in answer for word in ("plugin", "invalid-row", "1 stuck"))


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("cordis.patch.yml", "- insert: [{name: '@deepseek-ai/dsh-agent-preset', config: {id: reviewer}}]"),
        ("profiles/web/cordis.patch.yml", "- {id: agent-presets, config: {roots: [{path: ~/presets}]}}"),
        ("profiles/web/node_modules/dsh-review/presets/reviewer/agent.cordis.yml", "[]"),
        (
            "profiles/web/node_modules/dsh-review/lib/index.js",
            "ctx.agentPresets.register({ id: 'reviewer' }) // preset",
        ),
        ("../user/.npm-global/lib/node_modules/@deepseek-ai/dsh/config/agent-presets/reviewer/agent.cordis.yml", "[]"),
        ("../user/.npm-global/lib/node_modules/@deepseek-ai/dsh-agent-presets/presets/reviewer.yml", "[]"),
    ],
)
def test_a_preset_is_gone_only_if_nothing_installed_has_it(path, text, home, tmp_path):
    session = recorded("full", 4).until(1)
    session.header["agentPreset"] = "reviewer"
    log = session.write(home)
    package(tmp_path / "user/.npm-global/lib", "0.2.1", can_be_run=False)
    (home / "profiles/web").mkdir(parents=True)
    (home / "profiles/web/package.json").write_text('{"dependencies": {"dsh-review": "1"}}')
    assert sessiondoctor.scan().exit_code == 1 and sessiondoctor.scan(shutil.copy(log, tmp_path)).exit_code == 0
    (home / path).resolve().parent.mkdir(parents=True, exist_ok=True)
    (home / path).write_text(text)
    assert sessiondoctor.scan().exit_code == 0
