"""An old generation of a log may go if a sound newer one holds all of it, and no installed dsh needs it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from sessiondoctor._conversation.comparing import missing_from
from sessiondoctor._errors import EXTERNAL, CannotFix
from sessiondoctor._formats.format import format_named, written_by
from sessiondoctor._language import tr
from sessiondoctor._repair.logs import LogPatient
from sessiondoctor._repair.upgrade import convert_without_a_choice
from sessiondoctor._rules.views.log_file import read_log_file
from sessiondoctor._run.examining import examine
from sessiondoctor._run.opening import OpenSession
from sessiondoctor._run.options import Options
from sessiondoctor._store import files
from sessiondoctor._store.installations import Installation
from sessiondoctor._store.listing import Folder, Generation, Store
from sessiondoctor._store.prunable import Kept, Prunable
from sessiondoctor._store.reading import read_whole
from sessiondoctor._store.sources import source_of


def _needed_by(log: Generation, folder: Folder, installed: Sequence[Installation]) -> Installation | None:
    """Each dsh uses the newest generation that it can read. One whose format we do not know may use any."""
    for installation in installed:
        newest = written_by(installation.version)
        readable = [
            each for each in folder.logs if newest and (own := format_named(each.version)) and newest.reads(own)
        ]
        if newest is None or readable[-1:] == [log]:
            return installation
    return None


def _holds_all_of(newest: LogPatient, old: Generation) -> bool:
    """The old log is converted first, since only logs of one format can be compared in every detail."""
    with suppress(CannotFix):
        file = read_log_file(files.slices(old.path, newest.context.max_size), newest.context)
        converted = convert_without_a_choice(file, file.context, newest.require_exam().format)
        return not missing_from([newest.file.lines], converted.all_lines())
    return False


def _sound_log(store: Store, folder: Folder, options: Options) -> tuple[LogPatient, str] | None:
    if folder.strays or not folder.header or store.folder_for(folder.header) != folder.path:
        return None
    source = source_of(store, folder)
    session = OpenSession.of(source, options)
    digest = session.hash()
    patient = session.patient()
    return None if examine(source, patient).problems else (patient, digest)


def _judge(store: Store, folder: Folder, old: Sequence[Generation], options: Options) -> Iterator[Prunable | Kept]:
    newest = _sound_log(store, folder, options) if old else None
    for log in old:
        digest = files.hash_of(log.path)
        if newest is None:
            yield Kept(log.path, tr("the session's newest log has a problem"))
        elif not (digest and read_whole(log.path, options.max_size) and _holds_all_of(newest[0], log)):
            yield Kept(log.path, tr("it may hold something that the newest log lacks"))
        else:
            based_on = ((folder.current.path, newest[1]), (log.path, digest))
            yield Prunable("old-generation", log.path, files.size_of(log.path), folder.id, based_on)


def judge_generations(
    store: Store, folder: Folder, installed: Sequence[Installation], options: Options
) -> list[Prunable | Kept]:
    """All of the session's logs but the newest, whatever their age."""
    needed = {log: _needed_by(log, folder, installed) for log in folder.logs if log is not folder.current}
    kept = [
        Kept(log.path, tr("your dsh {version} needs it", version=dsh.version)) for log, dsh in needed.items() if dsh
    ]
    others = [log for log, dsh in needed.items() if dsh is None]
    try:
        return [*kept, *_judge(store, folder, others, options)]
    except EXTERNAL:
        return [*kept, *(Kept(log.path, tr("the session's logs cannot be read")) for log in others)]
