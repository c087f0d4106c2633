"""Write schemas/: `python -m tools.schemagen`. A test keeps the files current."""

import json
from pathlib import Path

from sessiondoctor._formats.vocabulary import NEWEST, known_types

from . import envelope
from .accepted import accepted_events, publishable_stream
from .dsl import ANY, Schema, either, one_of, ref, when
from .messages import early_shapes, message_events, shared_definitions
from .records import goal_change, record_events
from .report import report

FOLDER = Path(__file__).resolve().parents[2] / "schemas"


def _document(title: str, version: int, rows: dict[str, Schema], parts: dict[str, Schema]) -> dict:
    definitions = {**rows, "unknown": envelope.unknown_event(version), **parts}
    cases = {kind: ref(kind) for kind in rows}
    for name in parts:
        if name.startswith("early:"):
            kind = name.removeprefix("early:")
            cases[kind] = either(cases[kind], ref(name)) if kind in cases else ref(name)
    dispatch = [when({"type": one_of(kind)}, case) for kind, case in cases.items()]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": title,
        "allOf": [*dispatch, when({"type": one_of(*cases)}, ANY, ref("unknown"))],
        "$defs": definitions,
    }


def _rows(version: int, payloads: dict[str, Schema], *, tolerant: bool) -> dict[str, Schema]:
    rows = {"session": envelope.header(version, tolerant=tolerant and version == 0)}
    for kind in sorted(known_types(version)):
        rows[kind] = envelope.event(version, kind, payloads.get(kind, ANY) if tolerant else payloads[kind])
    return rows | (envelope.packed_rows(tolerant=tolerant) if version < 2 else {})


def _written(version: int) -> dict:
    rows = _rows(version, message_events(version) | record_events(version), tolerant=False)
    parts = shared_definitions(version) | {"goal-change": goal_change()}
    if version == 0:
        parts |= {f"early:{kind}": envelope.event(0, kind, data) for kind, data in early_shapes().items()}
    return _document(f"One line of a v{version} session log, as dsh writes it", version, rows, parts)


def _accepted(version: int, title: str, *, audited: bool) -> dict:
    rows = _rows(version, accepted_events(version, audited=audited), tolerant=True)
    return _document(title, version, rows, {"stream": publishable_stream()} if audited and version == 3 else {})


def _text(document: dict) -> str:
    """One definition a line, so that a change to one event type is a one-line diff."""
    *head, (_, definitions) = document.items()
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}," for key, value in head]
    body = ",\n".join(f"    {json.dumps(key)}: {json.dumps(value)}" for key, value in definitions.items())
    return "\n".join(["{", *lines, '  "$defs": {', body, "  }", "}", ""])


def documents() -> dict[str, str]:
    files = {"upgradable-v3": _accepted(3, "What the upgrade to v4 demands of a v3 line", audited=True)}
    files["report"] = report()
    for version in range(NEWEST + 1):
        files[f"session-v{version}"] = _written(version)
        title = f"What a v{version} reader demands of a line"
        files[f"readable-v{version}"] = _accepted(version, title, audited=version == 4)
    return {f"{name}.schema.json": _text(document) for name, document in files.items()}


if __name__ == "__main__":
    for name, text in documents().items():
        (FOLDER / name).write_text(text, encoding="utf-8", newline="\n")
