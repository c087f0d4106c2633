"""Recorded logs as lists of dicts, to break and to write. Shares no code with the product, so it can judge it."""

import copy
import hashlib
import json
import shutil
import zipfile
from functools import cache
from pathlib import Path

import zstandard

ROOT = Path(__file__).resolve().parents[2]
RECORDED = ROOT / "fixtures/recorded"
KEY = "--tmp-demo--"
VERSIONS = (0, 3, 4)
MESSAGES = ("user/message", "assistant/message", "tool/result", "system/message", "developer/message")


def pack(text):
    return zstandard.ZstdCompressor(write_checksum=True).compress(text)


def frames(blob):
    while blob:
        reader = zstandard.ZstdDecompressor().decompressobj()
        yield reader.decompress(blob)
        blob = reader.unused_data


def line(event):
    return json.dumps(event, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "backslashreplace") + b"\n"


def text_of(path):
    return b"".join(frames(path.read_bytes())) if path.suffix == ".zstd" else path.read_bytes()


def expanded(cited):
    return [seq for entry in cited for seq in (range(entry[0], entry[1] + 1) if isinstance(entry, list) else [entry])]


def width(event):
    return len(event["data"].get("texts") or event["data"]["args"]) if "seq0" in event else 1


def references(event):
    """Each place that holds a seq, as a container and a key."""
    data = event.get("data") if isinstance(event.get("data"), dict) else {}
    lists = [event.get("sourceEventSeqs"), data.get("shadowedSeqs"), data.get("messageSeqs")]
    places = [(seqs, index) for seqs in lists if seqs for index in range(len(seqs))]
    for span in event.get("surfaceOp"), data.get("shadowedRange"):
        places += [(span, key) for key in span if key != "op"] if isinstance(span, dict) else []
    places += [(data, key) for key in ("sourceEventSeq", "headerSeq") if key in data]
    return places + [(target, "seq") for target in data.get("targets", ())]


class Session:
    def __init__(self, header, events):
        self.header, self.events = header, events

    @classmethod
    def read(cls, path):
        header, *events = map(json.loads, text_of(path).split(b"\n")[:-1])
        return cls(header, events)

    @property
    def version(self):
        return int(self.header["version"])

    @property
    def id(self):
        return self.header["id"]

    def copy(self):
        return copy.deepcopy(self)

    def named(self, new_id):
        for event in self.of("session-log-deepseek/delivery-accepted"):
            if event["data"]["sessionId"] == self.id:
                event["data"]["sessionId"] = new_id
        self.header["id"] = new_id
        return self

    def of(self, kind, **where):
        found = (event for event in self.events if event.get("type") == kind)
        return [event for event in found if all(event["data"].get(key) == value for key, value in where.items())]

    def first(self, kind, **where):
        return self.of(kind, **where)[0]

    def index(self, event):
        return next(at for at, other in enumerate(self.events) if other is event)

    def until(self, turn):
        del self.events[self.index(self.first("turn/end", turn=turn)) + 1 :]
        return self

    def renumber(self):
        """Make seqs dense in the present order. A row without one is new; citations of rows that are gone go."""
        moved, seq = {}, 0
        for event in self.events:
            key = "seq0" if "seq0" in event else "seq"
            for offset in range(width(event) if key in event else 0):
                moved.setdefault(event[key] + offset, seq + offset)
            event[key] = seq
            event.setdefault("time0" if key == "seq0" else "time", self.header["createdAt"])
            seq += width(event)
        for event in self.events:
            if "sourceEventSeqs" in event:
                event["sourceEventSeqs"] = [seq for seq in expanded(event["sourceEventSeqs"]) if seq in moved]
                if not event["sourceEventSeqs"] and event["type"] != "assistant/message":
                    del event["sourceEventSeqs"]
            if "shadowedSeqs" in event["data"]:
                event["data"]["shadowedSeqs"] = [seq for seq in event["data"]["shadowedSeqs"] if seq in moved]
            for holder, key in references(event):
                holder[key] = moved.get(holder[key], holder[key])
            if "throughSeq" in event["data"]:
                event["data"]["throughSeq"] = min(event["data"]["throughSeq"], event["seq"] - 1)
        if "seedLength" in self.header:
            self.header["seedLength"] = moved.get(self.header["seedLength"], self.header["seedLength"])
        return self

    def insert(self, before, *events):
        at = len(self.events) if before is None else self.index(before)
        self.events[at:at] = [
            {"type": event["type"], **{k: v for k, v in event.items() if k != "seq"}} for event in events
        ]
        return self.renumber()

    def drop(self, *events):
        self.events = [event for event in self.events if not any(event is gone for gone in events)]
        return self.renumber()

    def move(self, event, before):
        self.events.pop(self.index(event))
        self.events.insert(len(self.events) if before is None else self.index(before), event)
        return self.renumber()

    def replace_text(self, old, new):
        self.events = [json.loads(line(event).replace(old.encode(), new.encode())) for event in self.events]
        return self

    def text(self):
        return b"".join(map(line, [self.header, *self.events]))

    def frames(self):
        """Cut where dsh flushes: after the header, and at the end of each step and turn."""
        batches = [line(self.header), b""]
        for event in self.events:
            batches[-1] += line(event)
            if event.get("type") in ("step/end", "turn/end"):
                batches.append(b"")
        return [pack(batch) for batch in batches if batch]

    def path(self, home, *, plain=False):
        name = f"session{f'.v{self.version}' if self.version else ''}.jsonl{'' if plain else '.zstd'}"
        return home / "sessions" / KEY / self.id / name

    def write(self, home, blob=None, *, plain=False):
        path = self.path(home, plain=plain)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((self.text() if plain else b"".join(self.frames())) if blob is None else blob)
        if not (home / "attachments").exists():
            shutil.copytree(RECORDED / "attachments", home / "attachments")
        return path

    def said(self):
        """Every text of the conversation."""
        return [text for event in self.events if event.get("type") in MESSAGES for text in _texts(content(event))]


def _texts(value):
    if isinstance(value, str):
        yield value
    for block in value if isinstance(value, list) else ():
        if isinstance(block, dict):
            yield from _texts(block.get("text") or block.get("content"))


def message(event):
    return event["data"].get("message", event["data"])


def content(event):
    return message(event).get("content")


def body(event):
    """The part of a result that holds `content` and `isError`."""
    return message(event) if message(event).get("role") != "user" else content(event)[0]


@cache
def _recorded(name, version):
    return (RECORDED / f"v{version}/{name}.jsonl").read_bytes()


def recorded(name, version):
    header, *events = map(json.loads, _recorded(name, version).splitlines())
    return Session(header, events)


def family(version):
    """A parent and its two subagents."""
    return [recorded(name, version) for name in ("delegating", "subagent", "forked-subagent")]


def snapshot(home, *, without=("doctor", "session.lock")):
    files = (
        path for path in home.rglob("*") if path.is_file() and not set(path.relative_to(home).parts) & set(without)
    )
    return {path.relative_to(home).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def export(path, *sessions, media=True):
    """A ZIP as dsh exports it: the first session at the top, and the others as its subagents."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for nth, session in enumerate(sessions):
            name = session.path(Path(), plain=True).name
            archive.writestr(f"subagents/{session.id}/{name}" if nth else name, session.text())
        for image in RECORDED.glob("attachments/v1/objects/*/*") if media else ():
            archive.writestr(f"media/sha256:{image.name}.png", image.read_bytes())
    return path
