"""Builds benchmark homes from one long session that the real dsh records: it reads files of Python's library."""

import json
import random
import shutil
import sysconfig
from pathlib import Path

from tests.logs import Session, frames, line, pack, recorded
from tests.oracle import dsh


def record(out, version):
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
        reads = [{"file_path": rng.choice(files).name, "limit": rng.choice([20, 60, 150, 400])} for _ in range(number)]
        calls = [{"name": "read", "args": args} for args in reads]
        return {"think": text(rng.randint(30, 300)), "text": text(20), "calls": calls}

    steps = [{"say": text(15), "replies": [*(reply() for _ in range(8)), {"text": text(200)}]} for _ in range(12)]
    dsh.record(version, out, [{"id": "session-bench", "steps": steps}], cwd=cwd)
    return next(out.glob("sessions/*/*/*.zstd"))


def _write(log, home, name, batches):
    path = home / "sessions" / log.parents[1].name / name / log.name
    path.parent.mkdir(parents=True)
    with path.open("wb") as file:
        file.writelines(pack(batch.replace(b"session-bench", name.encode())) for batch in batches)


def copies(log, home):
    batches = list(frames(log.read_bytes()))
    for nth in range(100):
        _write(log, home, f"session-{nth}", batches)


def _laps(header, batches, laps):
    """The turns after the first, again and again, with seqs and turn numbers running on."""
    events = [event for batch in batches for event in batch]
    first = next(event["seq"] for event in events if event["type"] == "turn/end") + 1
    span, turns = len(events) - first, events[-1]["data"]["turn"] - 1
    yield line(header)
    for lap in range(laps):
        for batch in batches:
            lines = []
            for event in (event for event in batch if lap == 0 or event["seq"] >= first):
                event = {**event, "seq": event["seq"] + lap * span, "data": dict(event["data"])}
                if "sourceEventSeqs" in event:
                    event["sourceEventSeqs"] = [seq + lap * span for seq in event["sourceEventSeqs"]]
                if "turn" in event["data"]:
                    event["data"]["turn"] += lap * turns
                lines.append(line(event))
            yield b"".join(lines)


def long_log(log, home, laps, *, dangling=False):
    session = Session.read(log)
    if dangling:
        session.drop(session.first("tool/result"))
    sizes = [batch.count(b"\n") for batch in frames(log.read_bytes())][1:]
    events = iter(json.loads(json.dumps(session.events)))
    batches = [[event for _, event in zip(range(size), events, strict=False)] for size in sizes]
    _write(log, home, "session-long", filter(None, _laps(session.header, batches, laps)))


def small_sessions(home, number):
    session = recorded("full", 3).until(3)
    for nth in range(number):
        session.named(f"session-{nth}").write(home)


def dangling_calls(home, number):
    """A log in which every turn after the first leaves two calls unanswered."""
    session = recorded("crashed", 3).until(2)
    path = session.path(home)
    path.parent.mkdir(parents=True)
    path.write_bytes(b"".join(map(pack, filter(None, _laps(session.header, [session.events], number // 2)))))
