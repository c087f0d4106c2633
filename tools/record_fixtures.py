"""Record fixtures/ with the real dsh: `python -m tools.record_fixtures`. dsh's own long prompts are cut out."""

import base64
import json
import shutil
import tempfile
from pathlib import Path

from tests.helpers.homes import write_at
from tests.helpers.logs import RECORDED, ROOT, VERSIONS, Session, content
from tests.helpers.oracle import dsh

FILES = {
    "notes.txt": "line 0: 第 0 行\nline 1: 第 1 行\n".encode(),
    "dot.png": base64.b64decode(
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
    ),
    "dot.webp": base64.b64decode("UklGRiIAAABXRUJQVlA4IBYAAAAwAQCdASoBAAEADsD+JaQAA3AAAAAA"),
}


def call(name, **args):
    return {"name": name, "args": args}


def say(text, *replies, **more):
    return {"say": text, "replies": [{"text": r} if isinstance(r, str) else r for r in replies], **more}


def calls(*made, **more):
    return {"calls": list(made), **more}


def shell(command):
    return call("bash", command=command, description="run it")


def delegate(tool):
    return calls(call(tool, description="a small job", prompt="Count the lines", run_in_background=False))


LOOK = say(
    "Look at the notes",
    calls(call("read", file_path="notes.txt"), call("grep", pattern="line 0"), think="先读文件 🙂", text="Reading."),
    "读完了。 The notes have two lines, and both of them are short.",
)
SEARCH = calls(call("grep", pattern="a"), call("grep", pattern="b"))
FULL = [
    LOOK,
    say("Plan", calls(call("todo_write", todos=[{"content": "read", "status": "pending"}])), "Planned."),
    say("Try", {"status": 503}, {"status": 503}, "Third time lucky."),
    say("Wait", calls(shell("sleep 3"), shell("echo never")), cancel_after_ms=800),
    {"command": "/compact", "replies": [{"text": "Summary: the notes were read."}]},
    say("Look at the picture", calls(call("read_image", file_path="dot.png")), "A dot."),
    say("Write at length", calls(call("grep", pattern="cut"), text="This runs into the limit", max_tokens=True)),
    {"fork": "fork"},
    say("Go on in the fork", SEARCH, "Searched."),
]
SCENARIOS = {
    "full": FULL,
    "delegating": [
        LOOK,
        say("Delegate", delegate("subagent"), "Two.", delegate("subagent_fork"), "Still two.", "Done."),
    ],
    "crashed": [LOOK, say("Search twice", SEARCH, break_scheduler=True), say("继续"), say("Go on")],
    "webp": [LOOK, say("Look at the picture", calls(call("read_image", file_path="dot.webp"))), say("Go on")],
}


def trimmed(session):
    for event in session.events:
        data = event["data"]
        for prompt in [data] if event["type"] == "user/message" else data.get("inserted", []):
            for block in prompt["content"]:
                block["text"] = block["text"] if len(block["text"]) < 130 else "(prompt, cut)"
        if event["type"] == "request/header":
            kept = [tool["name"] for tool in data["header"]["tools"] if tool["name"] in ("read", "grep")]
            data["header"]["tools"] = [{"name": name, "description": "(cut)", "parameters": {}} for name in kept]
            data["header"].update({"system": "(system prompt, cut)"} if "system" in data["header"] else {})
        elif event["type"] in ("system/message", "user/message") and data.get("source", {}).get("kind") != "user":
            for part in (*content(event), *data.get("source", {}).get("sections", ())):
                if len(part.get("text", "")) > 60:
                    part["text"] = "(prompt, cut)"
    return session


def name_of(session):
    if session.header.get("origin") != "subagent":
        return session.id
    return "forked-subagent" if session.header.get("isSeeded") or "seedLength" in session.header else "subagent"


def write_sample():
    """A home as a user would have it: one session that crashed in a tool call, and a healthy one."""
    sample = ROOT / "fixtures/sample"
    shutil.rmtree(sample, ignore_errors=True)
    sessions = ("crashed", 4, "9456f203", "Split the billing service"), ("full", 3, "cf42c34a", "整理会议记录")
    for name, turns, number, title in sessions:
        session = Session.read(RECORDED / f"v3/{name}.jsonl").until(turns)
        session.named(f"session-{number}-0000-4000-8000-000000000000")
        session.first("session/title")["data"]["title"] = title
        write_at(session, sample, "/tmp")  # a folder that the reader's machine has too
    shutil.rmtree(sample / "attachments")
    (sample / "settings.yaml").write_text("# Marks this folder as a dsh home.\n{}\n")


def keep_cache_record(home):
    cache = json.loads((home / "storages/session_projcache/sessions/crashed.json").read_text())
    (RECORDED / "cache-record.json").write_text(json.dumps(cache, indent=1) + "\n")


def main():
    dsh.WORKSPACE.mkdir(exist_ok=True)
    for name, data in FILES.items():
        (dsh.WORKSPACE / name).write_bytes(data)
    shutil.rmtree(RECORDED, ignore_errors=True)
    for version in VERSIONS:
        with tempfile.TemporaryDirectory() as scratch:
            home = Path(scratch)
            # 0.2 answers the calls itself after the crash, and runs subagents in the background.
            sessions = [{"id": name, "steps": steps} for name, steps in SCENARIOS.items()]
            answers = [
                answer for session in sessions for answer in dsh.record(version, home, [session], reject=dsh.WEBP)
            ]
            assert not any("error" in answer for answer in answers), answers
            (RECORDED / f"v{version}").mkdir(parents=True)
            for session in map(Session.read, home.glob("sessions/*/*/*.zstd")):
                (RECORDED / f"v{version}/{name_of(session)}.jsonl").write_bytes(trimmed(session).text())
            shutil.copytree(
                home / "attachments/v1/objects",
                RECORDED / "attachments/v1/objects",
                dirs_exist_ok=True,
                copy_function=shutil.copyfile,
            )
            if version == 3:
                keep_cache_record(home)
    write_sample()


if __name__ == "__main__":
    main()
