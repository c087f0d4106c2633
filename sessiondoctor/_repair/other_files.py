"""Reads what another file of a session holds: an older generation, or a sync tool's copy."""

from pathlib import Path

from msgspec import structs

from sessiondoctor._codec.pages import joined
from sessiondoctor._codec.values import string
from sessiondoctor._conversation.comparing import Kind, missing_from
from sessiondoctor._errors import CannotFix
from sessiondoctor._language import tr
from sessiondoctor._log import Log
from sessiondoctor._rules.views.context import LogContext
from sessiondoctor._rules.views.log_file import LogFile, read_log_file
from sessiondoctor._store import files


def _without(context: LogContext, path: Path) -> LogContext:
    assert context.stored is not None
    older, copies = (
        tuple(other for other in paths if other != path) for paths in (context.stored.older, context.stored.copies)
    )
    return context._replace(stored=context.stored._replace(older=older, copies=copies))


def read_other(present: Log, path: Path, context: LogContext) -> tuple[LogFile, Log]:
    """The file's context no longer lists it, since it has been dealt with. The session may have moved without it."""
    context = _without(context, path)
    file = structs.replace(read_log_file(files.slices(path, context.max_size), context), compressed=context.compressed)
    if (log := file.log()) is None:
        raise CannotFix(tr("the header of {name} cannot be read", name=path.name))
    if (moved := log.in_workspace(string(present.header.get("cwd")))) is log:
        return file, log
    return structs.replace(file, lines=joined([moved.header_line], moved.lines)), moved


def in_place_of(present: Log, path: Path, context: LogContext) -> LogFile:
    """The other file in the log's format, once it is known to lack none of the log's rows."""
    file, log = read_other(present, path, context)
    if log.format.upgrades_to(present.format) and context.convert:
        log = context.convert(file, file.context, present.format)
        file = LogFile.of(log, file.context)
    if log.format is not present.format or missing_from(
        [log.all_lines()], present.all_lines(), accepting=[Kind.DETAIL]
    ):
        raise CannotFix(tr("the log has rows that {name} lacks", name=path.name))
    return file
