"""Rows that are sound in v0, but that dsh's converter refuses."""

import shutil

import sessiondoctor
from tests.helpers.cases.registry import WRITTEN, add_failed_turns, add_reply, case, plugin_message
from tests.helpers.logs import Session, content, expanded


def old(rule, **options):
    return case(rule, "migrate", (0,), **options)


@old("descriptor-version", source="subagent", turns=None)
def descriptor_of_0_1_1(s, home, broken):
    s.first("subagent/descriptor")["data"]["version"] = 2 if broken else 3.0  # the same number to dsh


@old("preset-origin")
def preset_with_origin(s, home, broken):
    s.first("permission/preset")["data"].update({"origin": "default"} if broken else {"preset": "other"})


@old("source-kind")
def source_kind_of_a_plugin(s, home, broken):
    source = {"kind": "memory", "batch": 7} if broken else {"kind": "plugin", "plugin": "memory"}
    s.insert(s.first("request/header"), plugin_message(s, **source))


@old("source-members")
def summary_without_notice(s, home, broken):
    source = {"kind": "plugin", "plugin": "memory", "form": "recall" if broken else "notice", "summary": "One note"}
    s.insert(s.first("request/header"), plugin_message(s, **source))


@old("thought-signature")
def signed_call(s, home, broken):
    if broken:
        s.replace_text('{"type":"tool-call",', '{"type":"tool-call","thoughtSignature":"c2ln",')
    else:  # a tool may keep anything in `meta`
        s.first("tool/result")["data"]["meta"] = {"type": "tool-call", "thoughtSignature": "c2ln"}


@old("chunk-provenance")
def reply_cites_a_failed_attempt(s, home, broken):
    reply = s.first("assistant/message", turn=3)
    reply["sourceEventSeqs"] = expanded(reply["sourceEventSeqs"])
    if broken:
        reply["sourceEventSeqs"].insert(0, s.first("assistant/chunk", turn=3)["seq"])


@old("prompt-before-step")
def prompt_first(s, home, broken):
    turn = 1 if broken else 2
    start = s.first("step/start", turn=turn)
    s.move(s.events[s.index(start) + 1], start)


@old("prompt-before-step")
def system_prompt_outside_a_step(s, home, broken):
    header = s.copy().first("request/header")
    if broken:
        header["data"]["header"]["system"] += " and more"
    s.insert(s.first("step/start", turn=2), header)


@old("legacy-shape")
def extra_member(s, home, broken):
    s.first("tool/result")["data"]["elapsed" if broken else "meta"] = 12


@old("legacy-shape")
def member_on_a_block(s, home, broken):
    block = content(s.first("user/message"))[0]
    if broken:
        block["cache"] = True
    else:  # a tool may keep anything in `meta`
        s.first("tool/result")["data"]["meta"] = {"content": [block | {"cache": True}]}


@old("unknown-event")
def flagged_plugin_row(s, home, broken):
    row = {"type": "cost-meter/usage", "data": [3]} if broken else {"type": "plan/mode", "data": {"active": False}}
    s.insert(s.first("turn/end"), row | {"ignorable": True})


@old("unknown-event")
def retired_row(s, home, broken):
    s.insert(s.first("turn/end"), {"type": "mode/set" if broken else "plan/mode", "data": {"active": False}})


@case("split-history", "opt-in", (0,), dsh_minds=False)
def continued_after_a_downgrade(s, home, broken):
    sessiondoctor.migrate(s.write(home))
    shutil.rmtree(home / "doctor")
    newer = Session.read(s.path(home).with_name("session.v4.jsonl.zstd"))
    add_reply(newer).replace_text("prompt-4", "asked-in-the-new-dsh").write(home)
    if broken:
        add_failed_turns(s, 1, "overloaded", "SERVER", 503)
    else:
        s.insert(None, {"type": "session/end-seed", "data": {}})
    s.write(home)
    return WRITTEN
