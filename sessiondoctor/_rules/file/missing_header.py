from collections.abc import Iterator, Sequence

from msgspec import structs

from sessiondoctor._codec.jsjson import dumps, loads_object
from sessiondoctor._codec.values import Json, count, dig
from sessiondoctor._formats.events import parent_in_markers
from sessiondoctor._formats.format import format_named
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HEADER, NO_LIST, NO_OPEN, Fault
from sessiondoctor._rules.file import editor_debris, missing_newline, zero_tail
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.gaps import Missing
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.log_file import LogFile
from sessiondoctor._store.stored_log import StoredLog


def _why(file: LogFile) -> str:
    first = file.lines[0]
    if file.header.get("type") == "session":
        return tr("the header's version, id or createdAt is missing or has the wrong type")
    if b"}\r{" in first:
        return tr("lines end in a carriage return alone, but dsh needs a line feed")
    if first.strip() in (b"[", b"{") or first.startswith(b"[{"):
        return tr("the file is one JSON document, but dsh needs one JSON object a line")
    if any(dig(loads_object(line), "type") == "session" for line in file.lines[1:5]):
        return tr("other text comes before the session header; remove it")
    return (
        tr("the first line is not a session header")
        if file.header
        else tr("the first line, the header, is not valid JSON")
    )


def _rebuilt_header(found: Json, rows: Sequence[bytes], stored: StoredLog) -> Json | None:
    known = stored.known_header() or {key: found[key] for key in ("id", "cwd") if "cwd" in found and key in found}
    first = next((event for event in map(loads_object, rows[:10]) if event and "time" in event), None)
    log_format = format_named(stored.generation.version)
    if not known or first is None or log_format is None:
        return None
    header = {"type": "session", "version": log_format.number, "createdAt": first["time"], "delegationDepth": 0}
    if not log_format.has_seed_length:
        header["isSeeded"] = any(b'"inherited":true' in line and b'"session/end-seed"' in line for line in rows)
        if header["isSeeded"] and (parent := parent_in_markers(rows, known.get("id", ""))):
            header["parentSession"] = parent
    usable = {key: value for key, value in found.items() if key != "createdAt" or count(value) is not None}
    return header | usable | known | {"version": log_format.number}


def _with_header(file: LogFile) -> LogFile | None:
    starts_with_a_row = "seq" in file.header or "seq0" in file.header
    first_row = 0 if starts_with_a_row else 1
    rows, stored = file.lines[first_row:], file.context.stored
    found = file.header if file.header.get("type") == "session" else {}
    if stored is None or (header := _rebuilt_header(found, rows, stored)) is None:
        return None
    line_numbers = [1, *file.line_numbers[first_row:]]
    rebuilt = structs.replace(file, lines=[dumps(header), *rows], line_numbers=line_numbers, header_alone=True)
    return rebuilt if rebuilt.has_header else None


def check(file: LogFile) -> Iterator[Fault[LogFile]]:
    """Finds a file that does not start with a usable session header."""
    if not file.lines:
        advice = tr("Nothing can be recovered from it. Put a backup in its place, or move it out of the store.")
        yield Fault(HEADER, tr("the file holds no whole line that can be read"), NO_OPEN, advice=advice, blocks=True)
    elif not file.has_header:
        fix = None
        if rebuilt := _with_header(file):
            loses = tr("what only the header said, such as the agent preset and the parent session")
            fix = Fix.lossy(tr("Rebuilt the header from the path and the cache."), lambda: [rebuilt], loses)
        impact = NO_LIST if file.compressed else NO_OPEN
        yield Fault(HEADER, _why(file), impact, fix, blocks=True, missing=Missing.text(None, 1))


RULE = Rule(
    id="missing-header",
    stage=stages.FILE,
    kind="opt-in",
    cause="The first line is not a session header, or the file is empty.",
    fix_help="Rebuilds the header from the path, the cache and the neighbouring sessions, if they name the workspace.",
    loses="What only the header said, such as the preset and the parent.",
    errors=(
        "first frame is not exactly one header line",
        "header-less",
        "first line is not a session header",
        "line is not valid JSON",
    ),
    check=check,
    after=[zero_tail.RULE, missing_newline.RULE, editor_debris.RULE],
)
