"""Logs whose next request a real server refuses for its shape. The errors are those of llama.cpp and of Mistral."""

import copy

from tests.helpers.cases.registry import add_failed_turns, case, fail_after_tools, plugin_message, without_stream
from tests.helpers.cases.requests import under
from tests.helpers.logs import message


def behind(judge):
    """The recordings' prompts are cut short. For a model that it does not know, dsh puts its own in their place."""
    return {"rules": [judge], "route": {"provider": "deepseek-official", "model": "local"}}


def from_a_template(reason):
    return (
        "\n------------\nWhile executing CallExpression at line 48, column 32 in source:\n"
        f"...%}}↵ {{{{- raise_exception('{reason[:20]}...\n      ^\nError: Jinja Exception: {reason}"
    )


LATE_SYSTEM = from_a_template("System message must be at the beginning.")
ALTERNATE = from_a_template("After the optional system message, conversation roles must alternate user and assistant.")
ONE_CALL = from_a_template("This model only supports single tool-calls at once!")
ODD_ID = "Tool call id was call_0001_33541 but must be a-z, A-Z, 0-9, with a length of 9."
NOT_BOTH = "Assistant message must have either content or tool_calls, but not both."
HALF = "parse error at line 1, column 712: invalid string: surrogate U+D800..U+DBFF must be followed by U+DC00..U+DFFF"


@case("system-in-history", versions=(3, 4), dsh_minds=False)  # test_oracle_servers.py has dsh add a real one
def a_second_system_prompt(s, home, broken):
    if broken:
        later = copy.deepcopy(s.first("system/message"))
        later["data"] |= {"turn": 2, "step": 1}
        message(later).update(id="second-prompt", content=[{"type": "text", "text": "Be brief."}])
        s.insert(s.first("assistant/message", turn=2), later)
    add_failed_turns(s, 1, LATE_SYSTEM)


@case("parallel-calls", "opt-in", versions=(0, 3), probe=behind("llama"))
def two_calls_at_once(s, home, broken):
    add_failed_turns(s, 1, ONE_CALL if broken else "Bad day")


@case("text-beside-calls", "opt-in", probe=under("text_or_calls"))
def a_word_before_the_calls(s, home, broken):
    reply = without_stream(s, s.first("assistant/message"))
    message(reply)["source"].pop("replayState", None)
    message(reply)["content"].insert(0, {"type": "text", "text": "Let me look."})
    add_failed_turns(s, 1, NOT_BOTH if broken else "Bad day")


@case("call-id-shape", probe=under("plain_call_ids"))
def ids_of_another_provider(s, home, broken):
    for nth, call in enumerate([] if broken else s.of("tool/call")):
        s.replace_text(call["data"]["callId"], f"plainId{nth:02}")
    add_failed_turns(s, 1, ODD_ID)


@case("turn-ends-on-tool-result", versions=(4,), probe=behind("ministral"))
def roles_do_not_alternate(s, home, broken):
    if broken:
        fail_after_tools(s, "overloaded", status=503)
    add_failed_turns(s, 1, ALTERNATE, "SERVER", 500)


@case("message-after-result", "opt-in", versions=(4,), probe=behind("ministral"))
def a_reminder_in_mid_turn(s, home, broken):
    s.insert(s.first("assistant/message", turn=1, step=2 if broken else 1), plugin_message(s))
    add_failed_turns(s, 1, ALTERNATE, "SERVER", 500)


@case("lone-surrogate", versions=(4,), probe=behind("qwen"))
def half_an_emoji_only_in_the_upload(s, home, broken):
    title = copy.deepcopy(s.of("session/title")[-1])
    title["data"]["title"] = "Labels \ud83d" if broken else "Labels \U0001f3f7"
    s.insert(None, title)
    if broken:
        add_failed_turns(s, 2, HALF, "SERVER", 500)


@case("lone-surrogate", versions=(0, 3), probe=behind("qwen"))
def half_an_emoji_that_the_upgrade_uploads(s, home, broken):
    s.first("session/title")["data"]["title"] += "\ud83d" if broken else "\U0001f3f7"
