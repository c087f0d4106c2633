"""Faults of the bytes and of the numbering."""

import copy
import json

import zstandard

from tests.helpers.cases.registry import add_failed_turns, answer_the_cancelled_turn, case
from tests.helpers.logs import line, pack, width


def flipped(frame, *places):
    changed = bytearray(frame)
    for place in places:
        changed[place] ^= 0x10
    return bytes(changed)


@case("damaged-frame", "opt-in")
def one_wrong_bit(s, home, broken):
    frames = s.frames()
    frames[4] = flipped(frames[4], 40) if broken else frames[4] + pack(b"")
    return b"".join(frames)


@case("damaged-frame", "opt-in", lost=("Plan", "Updated todo"))
def frame_overwritten(s, home, broken):
    frames = s.frames()
    if broken:
        frames[4] = frames[4][:30] + b"\xff" * 64 + frames[4][94:]
    else:  # other bytes for the same text, and no checksum
        text = zstandard.decompress(frames[4])
        frames[4] = zstandard.ZstdCompressor(level=-5, write_checksum=False).compress(text)
    return b"".join(frames)


@case("zero-tail")
def zeros_after_a_power_cut(s, home, broken):
    return b"".join(s.frames()) + bytes(4096 if broken else 3)


@case("header-frame", alone=True)
def one_frame_for_everything(s, home, broken):
    return pack(s.text()) if broken else pack(line(s.header)) + pack(b"".join(map(line, s.events)))


@case("missing-newline")
def no_last_line_feed(s, home, broken):
    last = line(s.events.pop())
    return b"".join(s.frames()) + (pack(last[:-1]) if broken else pack(last[:9]) + pack(last[9:]))


@case("editor-debris")
def saved_on_windows(s, home, broken):
    header, rest = (text.replace(b"\n", b"\r\n") for text in (line(s.header), b"".join(map(line, s.events))))
    if broken:
        header, rest = b"\xef\xbb\xbf" + header, b"\r\n" + rest
    return pack(header) + pack(rest)


@case("wrong-encoding", "manual", versions=(3,), alone=True)
def saved_as_utf16(s, home, broken):
    if broken:
        return pack(s.text().decode().encode("utf-16"))
    with_utf16_escapes = "".join(json.dumps(event, ensure_ascii=True) + "\n" for event in s.events)
    return pack(line(s.header)) + pack(with_utf16_escapes.encode())


@case("bad-line", "opt-in")
def line_cut_short(s, home, broken):
    lines = list(map(line, s.events))
    at = s.index(s.first("todo/write"))
    lines[at] = lines[at][:20] + b"\n" if broken else b"  " + lines[at]
    return pack(line(s.header)) + pack(b"".join(lines))


@case("missing-header", "opt-in", alone=True)
def header_gone(s, home, broken):
    s.copy().named("neighbour").write(home)
    if broken:
        return b"".join(s.frames()[1:])
    s.header["type"] = s.header.pop("type")  # the line no longer starts as a header does
    return None


@case("bad-header", "opt-in", alone=True)
def retired_header_member(s, home, broken):
    s.header["sandboxMode" if broken else "agentPreset"] = "standard"


@case("newer-format", "manual", versions=(4,))
def from_the_future(s, home, broken):
    if broken:
        s.header["version"] += 1
    else:  # a newer dsh that kept the format
        s.insert(None, {"type": "agent/retry", "data": {"version": s.version + 1}, "ignorable": True})


def _closers(s, after):
    place = {key: after["data"][key] for key in ("turn", "step")}
    ending = {"turn": place["turn"], "reason": {"kind": "interrupted"}}
    rows = [("step/end", place), ("turn/end", ending), ("session/end-seed", {})]
    return [
        {"type": kind, "seq": after["seq"] + nth, "time": 1, "data": data} for nth, (kind, data) in enumerate(rows, 1)
    ]


@case("seq-collision")
def closed_by_a_second_process(s, home, broken):
    result = s.first("tool/result", turn=2)
    at = s.index(result) + 1
    s.events[at : at if broken else None] = _closers(s, result)


@case("seq-collision")
def frames_written_twice(s, home, broken):
    if broken:
        frames = s.frames()
        return b"".join(frames[:5] + frames[3:5] + frames[5:])
    todos = s.first("todo/write")
    return s.insert(todos, todos)  # the same row twice, each with its own seq


@case("seq-collision", versions=(0,))
def repeated_and_packed_otherwise(s, home, broken):
    packed = s.first("text-chunks")
    start = copy.deepcopy(packed)
    start["data"].update(texts=packed["data"]["texts"][:3], dt=packed["data"]["dt"][:2])
    assert width(packed) > 3
    s.events.insert(s.index(packed), start)
    if not broken:  # the second row goes on where the first stops
        data = packed["data"]
        packed.update(seq0=packed["seq0"] + 3, time0=packed["time0"] + sum(data["dt"][:3]))
        data.update(texts=data["texts"][3:], dt=data["dt"][3:])


@case("two-branches", "opt-in")
def two_processes_went_on(s, home, broken):
    if broken:
        other = add_failed_turns(s.copy().until(2), 1, "overloaded", "SERVER", 503)
        s.events += other.events[-5:]
    else:  # the second began when the first had finished
        s.insert(None, {"type": "session/end-seed", "data": {}})
        add_failed_turns(s, 1, "overloaded", "SERVER", 503)


@case("seq-hole", "opt-in")
def a_turn_and_a_half_gone(s, home, broken):
    del s.events[s.index(s.first("tool/result")) : s.index(s.first("turn/end", turn=2)) if broken else None]


@case("seq-hole", "opt-in", turns=5)
def hole_under_a_compaction(s, home, broken):
    answer_the_cancelled_turn(s)
    if broken:
        del s.events[s.index(s.first("turn/start")) + 1 : s.index(s.first("tool/result"))]
    else:  # a compacted message is gone, and every seq has followed
        s.drop(s.of("user/message")[1])


@case("seq-hole", "opt-in")
def queued_prompt_gone(s, home, broken):
    start = s.index(s.first("turn/start", turn=2))
    if broken:
        del s.events[start - 1]
    else:  # the prompt never went through the queue
        s.drop(s.events[start - 1], s.events[start + 1])


@case("misnumbered-row")
def rows_swapped(s, home, broken):
    s.events[0], s.events[1] = s.events[1], s.events[0]
    return None if broken else s.renumber()


@case("misnumbered-row")
def one_wrong_seq(s, home, broken):
    event = s.first("todo/write")
    event["seq"] = 9999 if broken else float(event["seq"])


@case("misnumbered-row")
def minus_zero(s, home, broken):
    s.events[0]["seq"] = -0.0 if broken else 0.0


@case("bad-citation")
def cites_the_future(s, home, broken):
    result = s.first("tool/result")
    result["sourceEventSeqs"].append(result["seq"] if broken else 0)


@case("seed-marker", "opt-in", versions=(3, 4), source="fork", turns=None)
def fork_without_its_marker(s, home, broken):
    if broken:
        s.first("session/end-seed")["data"] = {}
    else:  # a resume adds a marker without the flag
        s.insert(None, {"type": "session/end-seed", "data": {}})


@case("bad-header", "opt-in", versions=(3,), alone=True)
def workspace_is_no_string(s, home, broken):
    s.copy().named("neighbour").write(home)
    s.header["cwd"] = 7 if broken else "/tmp//demo"


@case("garbled-text", "opt-in", dsh_minds=False, lost=("Look at",))
def saved_as_gbk(s, home, broken):
    header, rest = s.replace_text("Look at the notes", "Look at the notes 笔记").text().split(b"\n", 1)
    return pack(header + b"\n") + pack(rest.replace("笔记".encode(), "笔记".encode("gbk" if broken else "utf-8")))
