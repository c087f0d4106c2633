"""Write schemas/: `python -m tools.schemagen`. A test keeps the files current."""

from pathlib import Path

from sessiondoctor._formats.format import FORMATS, Format
from sessiondoctor._formats.newer import LATER_TYPES
from sessiondoctor._formats.schemas import file_name

from . import envelope
from .accepted import accepted_events, publishable_stream
from .descriptions import LINES
from .dsl import ANY, Schema, described, either, one_of, ref, when
from .layout import text_of
from .messages import early_shapes, message_events, stream
from .records import record_events
from .report import report

FOLDER = Path(__file__).resolve().parents[2] / "schemas"


def _document(name: str, title: str, format: Format, rows: dict[str, Schema]) -> dict:
    """A schema that picks a line's definition by its `type`."""
    cases: dict[str, Schema] = {}
    for row_name in rows:
        kind = row_name.removeprefix("early:")
        cases[kind] = either(cases[kind], ref(row_name)) if kind in cases else ref(row_name)
    dispatch = [when({"type": one_of(kind)}, case) for kind, case in cases.items()]
    definitions = rows | {"unknown": envelope.unknown_event(format)}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": name,
        "title": title,
        "allOf": [*dispatch, when({"type": one_of(*cases)}, ANY, ref("unknown"))],
        "$defs": {kind: described(LINES[kind], schema) for kind, schema in definitions.items()},
    }


def _rows(format: Format, payloads: dict[str, Schema], *, tolerant: bool) -> dict[str, Schema]:
    rows = {"session": envelope.header(format, tolerant=tolerant and format.has_early_shapes)}
    for kind in sorted(format.event_types):
        if tolerant and kind in LATER_TYPES:  # to 0.2.1 it is a plugin's row, and some plugins do use these names
            rows[kind] = envelope.unknown_event(format)
        else:
            rows[kind] = envelope.event(format, kind, payloads.get(kind, ANY) if tolerant else payloads[kind])
    return rows | (envelope.packed_rows(tolerant=tolerant) if format.has_chunk_rows else {})


def _session(name: str, format: Format) -> str:
    rows = _rows(format, message_events(format) | record_events(format), tolerant=False)
    if format.has_early_shapes:
        rows |= {f"early:{kind}": envelope.event(format, kind, data) for kind, data in early_shapes().items()}
    title = f"One line of a v{format.number} session log, as dsh writes it"
    return text_of(_document(name, title, format, rows), stream(format))


def _readable(name: str, format: Format) -> str:
    rows = _rows(format, accepted_events(format, audited=format.checks_lifecycles), tolerant=True)
    return text_of(_document(name, f"What a v{format.number} reader demands of a line", format, rows))


def _upgradable(name: str, format: Format) -> str:
    rows = _rows(format, accepted_events(format, audited=True), tolerant=True)
    title = f"What the upgrade to v{format.number + 1} demands of a v{format.number} line"
    return text_of(_document(name, title, format, rows), publishable_stream())


def documents_of(format: Format) -> dict[str, str]:
    files = {}
    for tier, write in ("session", _session), ("readable", _readable), ("upgradable", _upgradable):
        name = file_name(tier, format)
        if name not in files:  # most formats have no file of their own for the upgrade
            files[name] = write(name, format)
    return files


def documents() -> dict[str, str]:
    files = {"report.schema.json": text_of(report())}
    for format in FORMATS:
        files |= documents_of(format)
    return files


if __name__ == "__main__":
    for name, text in documents().items():
        (FOLDER / name).write_text(text, encoding="utf-8", newline="\n")
