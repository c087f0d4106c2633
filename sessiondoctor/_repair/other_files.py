"""Brings in what another file of a session holds: an older generation, or a sync tool's copy."""

from pathlib import Path

from msgspec import structs

from sessiondoctor._conversation.comparing import user_rows
from sessiondoctor._errors import CannotFix
from sessiondoctor._formats.format import Format
from sessiondoctor._language import tr
from sessiondoctor._log import Log
from sessiondoctor._repair.logs import LogPatient
from sessiondoctor._repair.upgrade import upgrade
from sessiondoctor._rules.views.context import LogContext
from sessiondoctor._rules.views.log_file import LogFile, read_log_file
from sessiondoctor._store import files


def _without(context: LogContext, path: Path) -> LogContext:
    assert context.stored is not None
    older, copies = (
        tuple(other for other in paths if other != path) for paths in (context.stored.older, context.stored.copies)
    )
    return context._replace(stored=context.stored._replace(older=older, copies=copies))


def _read(patient: LogPatient, path: Path) -> tuple[LogFile, Log]:
    context = _without(patient.context, path)
    file = structs.replace(read_log_file(files.slices(path, context.max_size), context), compressed=context.compressed)
    if (log := file.log()) is None:
        raise CannotFix(tr("the header of {name} cannot be read", name=path.name))
    return file, log


def _converted(file: LogFile, to: Format) -> Log:
    assert file.context.stored is not None
    stored = file.context.stored._replace(older=(), copies=())
    context = file.context._replace(target_format=to, stored=stored)
    upgraded = upgrade(LogPatient(structs.replace(file, context=context)), frozenset())
    if not upgraded.succeeds:
        reason = upgraded.refusal or tr("it has the fault {rule}", rule=upgraded.obstacles[0].rule.id)
        raise CannotFix(tr("the older log cannot be converted without a choice: {reason}", reason=reason))
    return upgraded.after[0].patient.require_exam().log


def taken_over(patient: LogPatient, path: Path) -> LogPatient:
    present = patient.require_exam().log
    file, log = _read(patient, path)
    if log.format.upgrades_to(present.format):
        log = _converted(file, present.format)
        file = LogFile.of(log, file.context)
    if log.format is not present.format or user_rows(present.lines) - user_rows(log.lines):
        raise CannotFix(tr("the log has rows that {name} lacks", name=path.name))
    return LogPatient(file, branches=patient.branches)


def split_off(patient: LogPatient, path: Path) -> LogPatient:
    file, log = _read(patient, path)
    own_file = structs.replace(patient.file, context=file.context)
    return structs.replace(patient, file=own_file, branches=(*patient.branches, log))
