"""All that can be read of one session, for `show` and `export`. It works on logs that nothing can cure."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from sessiondoctor._codec import frames, reader
from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._errors import DoctorError
from sessiondoctor._log import Json
from sessiondoctor._ops.examine import Plan, examine, guarded
from sessiondoctor._ops.options import Options
from sessiondoctor._results import SessionResult
from sessiondoctor._store import archives
from sessiondoctor._store.sources import Source
from sessiondoctor._store.targets import Target, resolve


@dataclass(frozen=True)
class Contents:
    result: SessionResult
    lines: list[bytes]

    def rows(self) -> Iterator[tuple[int, bytes, Json | None]]:
        """Each line that is not blank, with its number, and parsed if it can be."""
        return ((number, line, loads_object(line)) for number, line in enumerate(self.lines, 1) if line.strip())


def _plan(blob: bytes, options: Options, source: Source) -> Plan:
    return Plan(examine(source, blob, options))


def contents(target: Target, options: Options) -> Contents:
    try:
        source = resolve([target], options.max_size).only_source()
        blob = source.read(options.max_size)
    finally:
        archives.close()
    decoded = reader.decode(blob, compressed=frames.MAGIC in blob[: 1 << 16], max_size=options.max_size)
    if decoded.is_utf16:
        raise DoctorError("the log was saved as UTF-16; save it as UTF-8")
    lines = decoded.lines + [decoded.unterminated] * (loads_object(decoded.unterminated) is not None)
    if not lines:
        raise DoctorError(f"no line of {source.path} can be read")
    lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)
    return Contents(guarded(partial(_plan, blob, options), source).result, lines)
