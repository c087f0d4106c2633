"""`fix -o`: repairs one ZIP file or one log into a copy."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._results import SessionOutcome, SessionResult
from sessiondoctor._rules.views.context import LogContext
from sessiondoctor._rules.views.log_file import read_log_file
from sessiondoctor._run.examining import Planner
from sessiondoctor._run.options import Options
from sessiondoctor._run.planning import plan_logs
from sessiondoctor._run.results import session_results
from sessiondoctor._run.writing import Writer
from sessiondoctor._store import archives, zipped_homes
from sessiondoctor._store.output import write_output
from sessiondoctor._store.selection import Selection
from sessiondoctor._store.sources import Source, source_of
from sessiondoctor._verbs.fix.in_place import fix_in_place
from sessiondoctor._words import plural

_COMPRESSION_BY_SUFFIX = {".zstd": True, ".zst": True, ".jsonl": False}


class _Repaired(NamedTuple):
    source: Source
    data: bytes | None  # None if it needed no repair


def _change_compression(data: bytes, compressed: bool, options: Options) -> bytes:
    file = read_log_file(data, LogContext(max_size=options.max_size))
    if file.compressed == compressed:
        return data
    is_damaged = any(damage.stretch.kind in ("lost", "mended") for damage in file.damage)
    if is_damaged or file.is_utf16 or (log := file.log()) is None:
        raise DoctorError(
            tr("a log with damaged bytes or no header cannot be converted; `doctor scan` says what to do")
        )
    return log.encode(compressed=compressed)


def _fix_zipped_homes(selection: Selection, planner: Planner, options: Options) -> list[SessionResult]:
    """They are repaired where they were unpacked, also in a dry run: only the copy is the user's."""
    only_homes = replace(selection, loose=[])
    writer = Writer("fix", replace(options, dry_run=False, jobs=1), keep_originals=False, in_zip_files=True)
    results = session_results(fix_in_place(only_homes, lambda session, can_migrate: planner(session), writer, {}))
    return [replace(result, changes=()) for result in results]


def _logs_in_homes(selection: Selection) -> list[Source]:
    stores = [chosen.store.read_again() for chosen in selection.stores.values()] if selection.zipped_homes else []
    return [source_of(store, folder) for store in stores for folder in store.folders.values()]


def _bytes_of_copy(selection: Selection, repaired: Sequence[_Repaired], options: Options, output: Path) -> bytes:
    """The name of the copy chooses its compression."""
    logs = [*repaired, *(_Repaired(source, None) for source in _logs_in_homes(selection))]
    if (compressed := _COMPRESSION_BY_SUFFIX.get(output.suffix.lower())) is not None:
        if len(logs) != 1:
            number = plural(len(logs), "log")
            raise DoctorError(tr("the ZIP file holds {logs}, so its copy must be one too", logs=number))
        return _change_compression(logs[0].data or logs[0].source.read(options.max_size), compressed, options)
    entries = {source.entry[0]: data for source, data in repaired if source.entry and data}
    if selection.zipped_homes:
        return zipped_homes.packed_again(*selection.zipped_homes[0], entries)
    source, data = logs[0]
    return archives.rewrite(source.archive, entries, {}) if source.entry else data or source.read(options.max_size)


def _not_written(result: SessionResult) -> SessionResult:
    outcome: SessionOutcome = "failed" if result.error else "unchanged"
    return replace(result, findings=result.cured + result.findings, cured=(), outcome=outcome)


def write_repaired_copy(selection: Selection, planner: Planner, options: Options, output: Path) -> list[SessionResult]:
    is_in_a_store = any(chosen.store.unpacked is None for chosen in selection.stores.values())
    if len(set(selection.outside_homes)) + is_in_a_store > 1:
        raise DoctorError(tr("-o takes one ZIP file or one log"))
    sources = selection.loose if selection.outside_homes else [selection.only_source()._replace(stored=None)]
    plans = [plan for _, plan in plan_logs(sources, planner, replace(options, jobs=1))]
    results = [plan.result for plan in plans]
    if selection.zipped_homes:
        results += _fix_zipped_homes(selection, planner, options)
    if any(result.error for result in results):
        return list(map(_not_written, results))
    repaired = [
        _Repaired(source, plan.log_write.data[:] if plan.log_write else None)
        for source, plan in zip(sources, plans, strict=True)
    ]
    written = write_output(output, _bytes_of_copy(selection, repaired, options, output), dry_run=options.dry_run)
    first, *others = results or [SessionResult(file=str(selection.outside_homes[0]))]
    return [replace(first, changes=(written,)), *others]
