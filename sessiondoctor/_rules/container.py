"""Checks a file down to its header line. Each cure here is simply to write the log out again."""

import codecs
from collections.abc import Iterator

from sessiondoctor._codec import frames, reader
from sessiondoctor._codec.jsjson import dumps, loads_object
from sessiondoctor._formats.vocabulary import NEWEST
from sessiondoctor._log import Json, Log, count, dig
from sessiondoctor._rules.exam import Surroundings
from sessiondoctor._rules.issue import FOLLOW_UPS, LOSES_HISTORY, NO_LIST, NO_OPEN, Impact, Issue, plural

_AFTER_DAMAGE = FOLLOW_UPS | {"bad-line", "seq-hole", "missing-header"}


def _issue(rule: str, line: int, detail: str, impact: Impact | None, cure: str | None = None) -> Issue:
    return Issue(rule, None, detail, impact, () if cure else None, cure, blocks=True, line=line)


def newer_format(version: int, target: int) -> Issue:
    reader_name = "this doctor" if version > NEWEST else f"a dsh that reads v{target}"
    advice = "Upgrade sessiondoctor." if version > NEWEST else "Upgrade dsh."
    detail = f"the log is in format v{version}, which is newer than {reader_name} knows"
    return Issue("newer-format", None, detail, NO_OPEN, advice=advice, line=1)


def _last_turn(lines: list[bytes]) -> object:
    starts = (loads_object(line) for line in reversed(lines) if b'"turn/start"' in line)
    return next((turn for event in starts if (turn := count(dig(event, "data", "turn")))), None)


def _damage(decoded: reader.Decoded) -> Iterator[Issue]:
    for damage in decoded.damage:
        kind, start, size = damage.stretch.kind, damage.stretch.start, len(damage.stretch.data)
        if kind == "zeros":
            yield _issue("zero-tail", damage.line, "zeros follow the last frame", NO_OPEN, "Cut off the zeros.")
        elif kind != "torn":
            turn = _last_turn(decoded.lines[: damage.line - 1])
            place = f"at byte {start:,}" + (f", in or after turn {turn}," if turn else "")
            impact = NO_LIST if start == 0 else LOSES_HISTORY if damage.stretch.looks_torn else NO_OPEN
            if kind == "mended":
                issue = _issue("damaged-frame", damage.line, f"the frame {place} has one wrong bit", impact)
                issue.cure, issue.loses = (
                    "Corrected the wrong bit.",
                    "nothing, if the frame's checksum is to be trusted",
                )
            else:
                issue = _issue("damaged-frame", damage.line, f"{plural(size, 'byte')} {place} cannot be read", impact)
                issue.cure, issue.loses = "Kept every frame that verifies.", "whatever the damaged bytes held"
                issue.unlocks = _AFTER_DAMAGE
            issue.edits = ()
            yield issue


def _framing(decoded: reader.Decoded, around: Surroundings) -> Iterator[Issue]:
    if around.compressed not in (None, decoded.compressed):
        detail = "the file is " + (
            "compressed, but not named so" if decoded.compressed else "named .zstd, but is plain"
        )
        yield _issue("header-frame", 1, detail, NO_LIST, "Wrote the file as its name promises.")
    elif not decoded.header_alone:
        yield _issue(
            "header-frame",
            1,
            "the first frame is not exactly the header",
            NO_LIST,
            "Wrote the header in a frame of its own.",
        )


def _last_line(decoded: reader.Decoded, around: Surroundings) -> Iterator[Issue]:
    rest = decoded.unterminated
    if loads_object(rest.removeprefix(codecs.BOM_UTF8)) is not None:
        decoded.lines.append(rest)
        # dsh never reads a loose plain log, and editors often leave the last line feed out.
        if decoded.compressed or around.in_store:
            impact = NO_OPEN if decoded.compressed or len(decoded.lines) == 1 else LOSES_HISTORY
            yield _issue("missing-newline", len(decoded.lines), "the last line has no line feed", impact, "Added it.")
    elif decoded.torn_mid_line:
        detail, cure = "the last whole frame ends in the middle of a line", "Completed the line from the torn frame."
        yield _issue("missing-newline", len(decoded.lines), detail, NO_OPEN, cure)
    elif rest and (decoded.compressed or not decoded.lines):
        decoded.lines.append(rest)


def _is_blank(line: bytes) -> bool:
    return not line or line.isspace()


def _rebuilt_header(found: Json, lines: list[bytes], around: Surroundings) -> Json | None:
    known = around.known_header() or {
        key: found[key] for key in ("id", "cwd") if around.in_store and "cwd" in found and key in found
    }
    first = next((event for event in map(loads_object, lines[:10]) if event and "time" in event), None)
    if not known or first is None:
        return None
    header = {"type": "session", "version": around.named_version, "createdAt": first["time"], "delegationDepth": 0}
    if (around.named_version or 0) >= 2:
        header["isSeeded"] = any(b'"inherited":true' in line and b'"session/end-seed"' in line for line in lines)
    usable = {key: value for key, value in found.items() if key != "createdAt" or count(value) is not None}
    return header | usable | known | {"version": around.named_version}


def _is_usable(header: Json) -> bool:
    has_counts = None not in (count(header.get("version")), count(header.get("createdAt")))
    return header.get("type") == "session" and has_counts and isinstance(header.get("id"), str)


def _why_no_header(lines: list[bytes], first: Json) -> str:
    if first.get("type") == "session":
        return "the header's version, id or createdAt is missing or has the wrong type"
    if b"}\r{" in lines[0]:
        return "lines end in a carriage return alone, but dsh needs a line feed"
    if lines[0].strip() in (b"[", b"{") or lines[0].startswith(b"[{"):
        return "the file is one JSON document, but dsh needs one JSON object a line"
    if any(dig(loads_object(line), "type") == "session" for line in lines[1:5]):
        return "other text comes before the session header; remove it"
    return "the first line is not a session header" if first else "the first line, the header, is not valid JSON"


def open_log(blob: bytes, around: Surroundings, max_size: int) -> tuple[Log | None, list[Issue]]:
    """The log with all these cures applied, if there is one to be had, and the issues."""
    if (around.named_version or 0) > NEWEST:
        return None, [newer_format(around.named_version or 0, NEWEST)]
    as_text = blob.startswith((b'{"', codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    compressed = blob.startswith(frames.MAGIC) or (bool(around.compressed) and not as_text)
    decoded = reader.decode(blob, compressed=compressed, max_size=max_size)
    if decoded.is_utf16:
        issue = _issue("wrong-encoding", 1, "the file was saved as UTF-16, which dsh cannot read", NO_OPEN)
        issue.advice = "Save it as UTF-8 without a byte order mark."
        return None, [issue]
    issues = [*_damage(decoded), *_last_line(decoded, around)]
    lines = decoded.lines
    if lines and lines[0].startswith(codecs.BOM_UTF8):
        lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)
        issues.append(_issue("editor-debris", 1, "the file starts with a byte order mark", NO_OPEN, "Removed it."))
    origins: range | list[int] = range(1, len(lines) + 1)
    if b"" in lines or any(map(bytes.isspace, lines)):
        blank = next(number for number, line in enumerate(lines, 1) if _is_blank(line))
        origins = [number for number, line in enumerate(lines, 1) if not _is_blank(line)]
        # In a plain log dsh stops at a blank line, which matters only if something follows.
        if compressed or (origins and blank < origins[-1]):
            detail = f"the file has {plural(len(lines) - len(origins), 'blank line')}"
            issues.append(_issue("editor-debris", blank, detail, NO_OPEN, "Removed blank lines."))
        lines = [lines[number - 1] for number in origins]
    if not lines:
        return None, [_issue("missing-header", 1, "the file holds no whole line that can be read", NO_OPEN)]
    header = loads_object(lines[0]) or {}
    if header.get("type") == "session" and (version := count(header.get("version")) or 0) > NEWEST:
        return None, [newer_format(version, NEWEST)]
    if _is_usable(header):
        return Log(lines[0], header, lines[1:], origins[1:]), [*_framing(decoded, around), *issues]
    first_row = int(not ("seq" in header or "seq0" in header))
    issue = _issue("missing-header", 1, _why_no_header(lines, header), NO_LIST if compressed else NO_OPEN)
    rebuilt = _rebuilt_header(header if header.get("type") == "session" else {}, lines[first_row:], around)
    if rebuilt is None or not _is_usable(rebuilt):
        return None, [issue]
    issue.edits, issue.cure, issue.unlocks = (), "Rebuilt the header from the path and the cache.", FOLLOW_UPS
    issue.loses = "what only the header said, such as the agent preset and the parent session"
    return Log(dumps(rebuilt), rebuilt, lines[first_row:], origins[first_row:]), [*issues, issue]
