"""A stand-in for the user's dsh, which speaks the probe's side of the talk. A file beside it says how it behaves."""

import json
import sys

from sessiondoctor._dsh.own_dsh import VIEWS
from tests.helpers.logs import MESSAGES
from tests.helpers.systems import WINDOWS

SCRIPT = """
import json, os, sys, time
from pathlib import Path

plan = json.loads(Path(__file__).with_suffix(".json").read_text())
if "--version" in sys.argv:
    sys.exit(print(plan["version"]))
if "--dump-default-config" in sys.argv:
    sys.exit(print("- id: session\\n- id: session-persistence-jsonl\\n- id: a-new-tool\\n- id: tool-executor-native"))
given = {"variables": dict(os.environ), "patch": json.loads(Path(sys.argv[-1]).read_text())}
Path(__file__).with_suffix(".given").write_text(json.dumps(given))


def next_of(turns):
    return turns if not isinstance(turns, list) else turns.pop(0) if turns[1:] else turns[0]


settings, root, opened = json.loads(Path("settings.json").read_text()), Path(os.environ["DSH_HOME"], "sessions"), None
for line in sys.stdin:
    question = json.loads(line)
    ask, opened = question["ask"], question.get("id", opened)
    folders = [folder.name for folder in root.glob("*/*")]
    is_the_sound_session = folders == ["session-known-to-be-sound"]
    if is_the_sound_session:
        told = plan["answers"].get(f"{ask} sound")
    else:
        with Path(__file__).with_suffix(".log").open("a") as log:
            print(json.dumps([ask, folders]), file=log)
        told = next_of(plan["answers"].get(f"{ask} {opened}") or plan["answers"].get(ask))
    if told == "hang":
        time.sleep(600)
    if told in ("crash", "leave"):
        sys.exit("Error: out of luck" if told == "crash" else 0)
    if ask == "request":
        Path(settings["requestFile"]).write_text(json.dumps({} if is_the_sound_session else next_of(plan["request"])))
    rows = dict.fromkeys(plan["types"], 99)
    usual = {"format": plan["format"], "ids": folders, "rows": rows, "images": [], "views": plan["views"]}
    print("some noise\\n" + settings["mark"] + json.dumps(usual | (told or {})), flush=True)
"""


def fake_dsh(folder, answers=None, *, version="9.9.9", log_format=4, request=None):
    """`answers` are by question, or by question and id: members of the answer, or "hang", "crash" or "leave".

    A list of answers or of requests is gone through in order, and its last one repeats. The session that is
    known to be sound gets only the answers under "QUESTION sound".
    """
    folder.mkdir(parents=True, exist_ok=True)
    program = folder / "dsh"
    program.write_text(f"#!{sys.executable}\n{SCRIPT}")
    program.chmod(0o755)
    if WINDOWS:  # as npm installs a command there
        program = program.with_suffix(".cmd")
        program.write_text(f'@"{sys.executable}" "%~dp0dsh" %*\n')
    request = request or {"messages": [{"role": "user", "content": "continue"}]}
    plan = {"answers": answers or {}, "version": version, "format": log_format, "request": request}
    plan["views"] = VIEWS
    plan["types"] = [*MESSAGES, "agent/inbox/spliced"]
    program.with_suffix(".json").write_text(json.dumps(plan))
    return program


def questions_put_to(program):
    """Each with the sessions that the scratch home held at the time."""
    return [json.loads(line) for line in program.with_suffix(".log").read_text().splitlines()]
