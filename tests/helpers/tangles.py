"""Seeded logs with up to five faults among their zstd frames: lost, repeated, late, damaged, or a rival writer's."""

import random
from dataclasses import dataclass, field

from tests.helpers.logs import VERSIONS, Session, line, pack
from tests.helpers.writers import Frame, Writer

_BEGINNING = 1_798_000_000_000  # in milliseconds
_NAMES = "ABC"


@dataclass
class Stored:
    """A frame as the file holds it."""

    frame: Frame
    blob: bytes
    damage: str | None = None  # "bit" for one wrong bit, "bytes" for anything worse


@dataclass
class Tangle:
    seed: int
    header: dict
    writers: list[Writer]
    order: list[Frame]  # in which the writers flushed
    file: list[Stored] = field(default_factory=list)
    story: list[str] = field(default_factory=list)

    def write(self, home):
        blob = pack(line(self.header)) + b"".join(stored.blob for stored in self.file)
        return Session(self.header, []).write(home, blob)


def _describe(frames):
    return " ".join(f"{frame.writer}{frame.seqs[0]}-{frame.seqs[-1]}" for frame in frames)


# The healthy log


def _one_writer(seed, rng):
    version, session_id = VERSIONS[seed % len(VERSIONS)], f"tangle-{seed}"
    header = {"type": "session", "version": version, "id": session_id, "createdAt": _BEGINNING, "cwd": "/tmp/demo"}
    header |= {"delegationDepth": 0, "isSeeded": False} if version else {"delegationDepth": 0}
    is_fork = rng.random() < 0.25
    writer = Writer(_NAMES[0], version, "parent" if is_fork else session_id, rng)
    writer.create()
    if is_fork:
        writer.converse(rng.randint(1, 2))
        inherited = writer.fork(session_id)
        header["parentSession"] = "parent"
        header |= {"isSeeded": True} if version else {"seedLength": inherited}
    writer.converse(rng.randint(2, 5))
    return Tangle(seed, header, [writer], list(writer.frames), story=[f"v{version} fork" if is_fork else f"v{version}"])


def _set_times(tangle, rng):
    """Each frame is later than the one flushed before it. Closers take the time of the row that they follow."""
    now = _BEGINNING
    for frame in tangle.order:
        now += rng.randint(5, 4000)
        for event in frame.events:
            now += rng.randint(0, 3)
            for timed in event, *event["data"].get("stream", ()):
                timed["time0" if "time0" in timed else "time"] = now
        if frame.is_resume:
            known = next(writer.frames for writer in tangle.writers if writer.name == frame.writer)
            last = known[known.index(frame) - 1].events[-1]
            for closer in frame.events[:-1]:
                closer["time"] = last.get("time", last.get("time0"))
    if "parentSession" in tangle.header:
        marker = tangle.order[0].events[-1]
        tangle.header["createdAt"] = tangle.order[0].events[-2]["time"] + 1
        marker["time"] = tangle.header["createdAt"]


# Faults. Each returns what it did.


def _shuffled_together(ours, theirs, rng):
    """Both lists keep their order."""
    sources = [iter(ours)] * len(ours) + [iter(theirs)] * len(theirs)
    rng.shuffle(sources)
    return [next(source) for source in sources]


def rival(tangle, rng):
    """Another process opens the log as one of the writers had left it at some point, and goes on from there."""
    parent = rng.choice(tangle.writers)
    point = rng.choice([frame for frame in parent.frames[:-1] if frame.writer == parent.name])
    found = parent.frames[: parent.frames.index(point) + 1]
    writer = Writer(_NAMES[len(tangle.writers)], parent.version, parent.session_id, rng, found)
    writer.resume()
    writer.converse(rng.randint(1, 3))
    tangle.writers.append(writer)
    at = tangle.order.index(point) + 1
    own, others = writer.frames[len(found) :], tangle.order[at:]
    layouts = {
        "first": own + others,
        "last": others + own,
        "last, but opened at once": own[:1] + others + own[1:],
        "interleaved": own[:1] + _shuffled_together(own[1:], others, rng),
    }
    layout = rng.choice([*layouts, "interleaved"])
    tangle.order[at:] = layouts[layout]
    return f"{writer.name} goes on after {_describe([point])}, {layout}"


def _some_frames(frames, rng):
    start = rng.randrange(len(frames))
    return slice(start, min(start + rng.choice((1, 1, 1, 2, 3)), len(frames)))


def _later_place(tangle, start, rng):
    end = len(tangle.file)
    return min(rng.choice((start + 1, rng.randint(start, end) + 1, end)), end)


def drop(tangle, rng):
    chosen = _some_frames(tangle.file, rng)
    dropped = tangle.file[chosen]
    if len(dropped) == len(tangle.file):
        return "nothing left to drop"
    del tangle.file[chosen]
    return f"drop {_describe(stored.frame for stored in dropped)}"


def repeat(tangle, rng):
    chosen = _some_frames(tangle.file, rng)
    copies = [Stored(stored.frame, stored.blob, stored.damage) for stored in tangle.file[chosen]]
    at = rng.choice((chosen.stop, _later_place(tangle, chosen.stop, rng)))
    tangle.file[at:at] = copies
    return f"repeat {_describe(stored.frame for stored in copies)} after {_describe([tangle.file[at - 1].frame])}"


def delay(tangle, rng):
    """Frames are written late. By one place, that is a swap."""
    if len(tangle.file) < 2:
        return "nothing left to delay"
    chosen = _some_frames(tangle.file[:-1], rng)
    late = tangle.file[chosen]
    del tangle.file[chosen]
    at = _later_place(tangle, chosen.start, rng)
    tangle.file[at:at] = late
    return f"delay {_describe(stored.frame for stored in late)} by {at - chosen.start}"


def damage(tangle, rng):
    sound = [stored for stored in tangle.file if not stored.damage]
    if not sound:
        return "nothing left to damage"
    stored = rng.choice(sound)
    blob, how = bytearray(stored.blob), rng.choice(("flip a bit of", "overwrite", "zero", "cut short"))
    at = rng.randrange(len(blob) - 16)
    size = rng.randint(16, len(blob) - at)
    if how == "flip a bit of":
        blob[rng.randrange(len(blob))] ^= 1 << rng.randrange(8)
    elif how == "overwrite":
        blob[at : at + size] = rng.randbytes(size)
    elif how == "zero":
        blob[at : at + size] = bytes(size)
    else:
        del blob[at + 1 :]
    stored.blob, stored.damage = bytes(blob), "bit" if how == "flip a bit of" else "bytes"
    return f"{how} {_describe([stored.frame])}"


FAULTS = (rival, drop, repeat, delay, damage)


def tangle(seed, faults=None):
    """The seed chooses one to five faults, unless they are given. Rivals write first; the rest befalls the file."""
    rng = random.Random(seed)
    made = _one_writer(seed, rng)
    if faults is None:
        faults = rng.choices(FAULTS, k=rng.randint(1, 5))
    for _ in range(min(faults.count(rival), len(_NAMES) - 1)):
        made.story.append(rival(made, rng))
    _set_times(made, rng)
    made.file = [Stored(frame, pack(b"".join(map(line, frame.events)))) for frame in made.order]
    made.story += [fault(made, rng) for fault in faults if fault is not rival]
    return made
