"""Builds benchmark homes from one long session that the real dsh records: it reads files of Python's library."""

import base64
import json
import os
import random
import re
import shutil
import sysconfig
from pathlib import Path

import sessiondoctor
from tests.helpers.homes import write_sidebar
from tests.helpers.logs import RECORDED, Session, expanded, frames, line, message, pack, recorded
from tests.helpers.oracle import dsh
from tests.helpers.turns import add_steps

_ID = re.compile(rb'"(?:id|callId|toolCallId)":"[^"]+')


def record(out, version, turns=12, lines_read=(20, 60, 150, 400)):
    rng = random.Random(1)
    files = rng.sample(sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")), 80)
    (cwd := out.parent / "workspace").mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copy(file, cwd)
    words = [word for file in files[:10] for word in file.read_text().split() if word.isalpha()]
    words += ["读取", "文件", "结果"] * 300

    def text(length):
        return " ".join(rng.choices(words, k=length))

    def reply():
        number = rng.choice([1, 1, 2, 3])
        reads = [{"file_path": rng.choice(files).name, "limit": rng.choice(lines_read)} for _ in range(number)]
        calls = [{"name": "read", "args": args} for args in reads]
        return {"think": text(rng.randint(30, 300)), "text": text(20), "calls": calls}

    steps = [{"say": text(15), "replies": [*(reply() for _ in range(8)), {"text": text(200)}]} for _ in range(turns)]
    dsh.record(version, out, [{"id": "session-bench", "steps": steps}], cwd=cwd)
    return next(out.glob("sessions/*/*/*.zstd"))


def _write(log, home, name, batches):
    path = home / "sessions" / log.parents[1].name / name / log.name
    path.parent.mkdir(parents=True)
    with path.open("wb") as file:
        file.writelines(pack(batch.replace(b"session-bench", name.encode())) for batch in batches)


def copies(home, log):
    batches = list(frames(log.read_bytes()))
    for nth in range(100):
        _write(log, home, f"session-{nth}", batches)


def _as_subagent(session, parent):
    descriptor = {"version": 2, "mode": "one-shot", "provider": "spawn", "label": "a small job"}
    session.header |= {"parentSession": parent, "origin": "subagent", "delegationDepth": 1}
    return session.insert(session.first("step/start"), {"type": "subagent/descriptor", "data": descriptor})


def like_a_real_home(home, log):
    """110 logs as dsh 0.1.1 wrote them. Four fifths are subagents, and three of the others are stuck."""
    for nth in range(110):
        session, parent = Session.read(log).named(f"session-{nth}"), f"session-{nth // 5 * 5}"
        for event in (event for event in session.events if "sourceEventSeqs" in event):
            event["sourceEventSeqs"] = expanded(event["sourceEventSeqs"])
        if nth % 5:
            _as_subagent(session, parent)
        elif nth < 15:
            session.drop(session.of("tool/result")[nth])
        path = home / "sessions" / log.parents[1].name / session.id / log.name
        path.parent.mkdir(parents=True)
        path.write_bytes(b"".join(session.frames()))


def _with_own_ids(text, lap):
    """The web chat stops at an id that comes again, so each lap has its own."""
    return _ID.sub(rb"\g<0>-%d" % lap, text) if lap else text


def _laps(header, batches, laps):
    """The turns after the first, again and again, with seqs and turn numbers running on."""
    events = [event for batch in batches for event in batch]
    first = next(event["seq"] for event in events if event["type"] == "turn/end") + 1
    span, turns = len(events) - first, events[-1]["data"]["turn"] - 1
    duration = events[-1]["time"] - events[0]["time"] + 1
    yield line(header)
    for lap in range(laps):
        for batch in batches:
            lines = []
            for event in (event for event in batch if lap == 0 or event["seq"] >= first):
                event = {**event, "seq": event["seq"] + lap * span, "data": dict(event["data"])}
                event["time"] += lap * duration
                if "sourceEventSeqs" in event:
                    event["sourceEventSeqs"] = [seq + lap * span for seq in event["sourceEventSeqs"]]
                if "turn" in event["data"]:
                    event["data"]["turn"] += lap * turns
                lines.append(line(event))
            if lines:
                yield _with_own_ids(b"".join(lines), lap)


def long_log(home, log, laps, *, dangling=False, hole=False, torn=False):
    session = Session.read(log)
    if dangling:
        session.drop(session.first("tool/result"))
    sizes = [batch.count(b"\n") for batch in frames(log.read_bytes())][1:]
    events = iter(session.events)
    batches = [[event for _, event in zip(range(size), events, strict=False)] for size in sizes]
    lost = range(100, 110) if hole else ()
    texts = (text for nth, text in enumerate(_laps(session.header, batches, laps)) if nth not in lost)
    _write(log, home, "session-long", texts)
    if torn:
        (path,) = home.glob("sessions/*/*/*.zstd")
        os.truncate(path, path.stat().st_size - 20)


HARMS = {
    "with a zeroed sector": lambda data: data[: len(data) // 2] + bytes(4096) + data[len(data) // 2 + 4096 :],
    "zeroed from the middle": lambda data: data[: len(data) // 2].ljust(len(data), b"\0"),
    "cut in the middle": lambda data: data[: len(data) // 2],
}


def harmed_after_a_backup(home, original, harm):
    shutil.copytree(original, home)
    assert sessiondoctor.backup(f"{home}-backup", home=home).exit_code == 0
    (path,) = home.glob("sessions/*/*/*.zstd")
    path.write_bytes(HARMS[harm](path.read_bytes()))


def migrated(home, original):
    """Each session has its old log beside the new one, and the migration has left no record."""
    shutil.copytree(original, home)
    assert sessiondoctor.migrate(home).exit_code == 0
    shutil.rmtree(home / "doctor")


def small_sessions(home, number):
    session = recorded("full", 3).until(3)
    for nth in range(number):
        session.named(f"session-{nth}").write(home)


def _write_texts(home, session, texts):
    path = session.path(home)
    path.parent.mkdir(parents=True)
    path.write_bytes(b"".join(map(pack, texts)))
    return path


def turns(session, number):
    """The header, the first turn with the second, and then the second again and again: one text for each."""
    return _laps(session.header, [session.events], number)


def dangling_calls(home, number):
    """A log in which every turn after the first leaves two calls unanswered."""
    session = recorded("crashed", 3).until(2)
    _write_texts(home, session, turns(session, number // 2))


def _repeated_frame(text):
    return [text, text]


def _stale_closers(text):
    """A second process opens the log in the middle of a step, and closes the turn. The first writes on."""
    events = list(map(json.loads, text.splitlines()))
    at = next(nth for nth, event in enumerate(events) if event["type"] == "tool/result") + 1
    place = {key: events[at - 1]["data"][key] for key in ("turn", "step")}
    closers = {"step/end": place, "turn/end": {"turn": place["turn"], "reason": {"kind": "interrupted"}}}
    stale = [
        {"type": kind, "seq": seq, "time": events[at - 1]["time"], "data": data}
        for seq, (kind, data) in enumerate([*closers.items(), ("session/end-seed", {})], events[at]["seq"])
    ]
    return [b"".join(map(line, part)) for part in (events[:at], stale, events[at:])]


def _misnumbered_row(text):
    events = list(map(json.loads, text.splitlines()))
    events[len(events) // 2]["seq"] = 0
    return [b"".join(map(line, events))]


NUMBERING_FAULTS = {
    "repeated frames": _repeated_frame,
    "stale closers": _stale_closers,
    "misnumbered rows": _misnumbered_row,
}


def numbering_faults(home, number, fault):
    """A log with this fault in each turn."""
    session = recorded("full", 3).until(2)
    header, first, *later = turns(session, number + 1)
    _write_texts(home, session, [header, first, *(text for turn in later for text in NUMBERING_FAULTS[fault](turn))])


def zeroed_sector(home, *, damaged):
    """A log of about 45 KB, nearly all of it one frame."""
    session = recorded("full", 4).until(3)
    noise = base64.b64encode(random.Random(1).randbytes(38_000)).decode()
    message(session.first("tool/result"))["content"] = [{"type": "text", "text": noise}]
    blob = bytearray(b"".join(session.frames()))
    if damaged:
        blob[20_480:20_992] = bytes(512)
    session.write(home, bytes(blob))


def sharing_a_cache(home, number):
    """Sessions with a dangling call, and the one cache file that dsh 0.1.1 keeps for all."""
    session, record = recorded("crashed", 0), json.loads((RECORDED / "cache-record.json").read_bytes())["record"]
    names = [f"session-{nth}" for nth in range(number)]
    for name in names:
        session.named(name).write(home)
    (home / "storages").mkdir()
    document = {"tables": {"sessions": dict.fromkeys(names, record)}}
    (home / "storages/session_projcache.json").write_text(json.dumps(document, indent=2))


def sharing_a_sidebar(home, number):
    """Sessions that dsh has dropped from `workspace.json`, because their header is not alone in its frame."""
    session = recorded("full", 4).until(3)
    for nth in range(number):
        session.named(f"session-{nth:08}-0000-4000-8000-000000000000").write(home, pack(session.text()))
    write_sidebar(home, {dsh.WORKSPACE: []})


def chinese_text(home, megabytes):
    """Turns whose prompts, replies and results are a few hundred characters each."""
    rng, session = random.Random(1), recorded("full", 3).until(2)
    for text in "Plan", "Planned.", "Updated todo":
        chinese = "".join(chr(rng.randint(0x4E00, 0x9FA5)) for _ in range(400))
        session.replace_text(f'"text":"{text}', f'"text":"{chinese}')
    for reply in session.of("assistant/message"):
        reply["data"]["stream"] = []
    *_, turn = turns(session, 2)
    _write_texts(home, session, turns(session, megabytes * 10**6 // len(turn)))


HOSTILE_TEXTS = {
    "labels without values": lambda nth: "token: password key=<",
    "different secrets": lambda nth: f"password=Xk9{nth}hq\n",
    "unfinished keys and commands": lambda nth: "-----BEGIN PRIVATE KEY-----\ncurl -u eyJaaaaaaaa://a:(",
}


def with_hostile_text(home, name, size):
    text = "".join(map(HOSTILE_TEXTS[name], range(size // 10)))[:size]
    add_steps(recorded("full", 4).until(1), [("bash", {"command": "cat .env"}, text, False)]).write(home)
