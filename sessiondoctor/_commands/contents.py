"""All that can be read of one session, for `show` and `export`. It works on logs that nothing can cure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.values import Json
from sessiondoctor._commands.options import Options
from sessiondoctor._commands.plan import Plan
from sessiondoctor._commands.sessions import examined, guarded, patient_of
from sessiondoctor._errors import DoctorError
from sessiondoctor._results import SessionResult
from sessiondoctor._store import archives
from sessiondoctor._store.targets import Target, resolve


@dataclass(frozen=True)
class Contents:
    result: SessionResult
    lines: list[bytes]
    line_numbers: Sequence[int]

    def rows(self) -> Iterator[tuple[int, bytes, Json | None]]:
        """Each line with its number, and parsed if it can be."""
        return ((number, line, loads_object(line)) for number, line in zip(self.line_numbers, self.lines, strict=True))


def contents(target: Target, options: Options) -> Contents:
    try:
        source = resolve([target], options.max_size).only_source()
        patient = patient_of(source, source.read(options.max_size), options)
    finally:
        archives.close()
    file = patient.file
    if file.is_utf16:
        raise DoctorError("the log was saved as UTF-16; save it as UTF-8")
    if not file.lines:
        raise DoctorError(f"no line of {source.path} can be read")
    plan = guarded(lambda source: Plan(examined(source, patient)), source)
    return Contents(plan.result, file.lines, file.line_numbers)
