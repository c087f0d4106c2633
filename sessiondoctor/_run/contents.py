"""All that can be read of one session, for `show` and `export`. It works on logs that nothing can cure."""

from contextlib import suppress

from sessiondoctor._conversation.contents import Contents
from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._repair.logs import LogPatient
from sessiondoctor._run.options import Options
from sessiondoctor._run.plan import Plan
from sessiondoctor._run.sessions import examined, guarded, patient_of, replayed_patient_of
from sessiondoctor._store import archives
from sessiondoctor._store.selection import PathOrId, Selection, resolve
from sessiondoctor._store.sources import Source

SUBAGENTS_FOLDER = "subagents"  # in an export


def named_source(selection: Selection) -> Source:
    """An unpacked export stands for its top session, as a packed one does."""
    if selection.loose and not selection.stores:
        top = min(selection.loose, key=lambda source: len(source.path.parts))
        below = top.path.with_name(SUBAGENTS_FOLDER)
        if all(source is top or below in source.path.parents for source in selection.loose):
            return top
    return selection.only_source()


def _patient(source: Source, options: Options) -> LogPatient:
    blob = source.read(options.max_size)
    with suppress(Exception):  # a log whose replay fails can still be shown, and its exam then reports the error
        return replayed_patient_of(source, blob, options)
    return patient_of(source, blob, options)


def read_contents(source: Source, options: Options) -> Contents:
    patient = _patient(source, options)
    file = patient.file
    if file.is_utf16:
        raise DoctorError(tr("the log was saved as UTF-16; save it as UTF-8"))
    if not file.lines:
        raise DoctorError(tr("no line of {path} can be read", path=source.path))
    plan = guarded(lambda source: Plan(examined(source, patient)), source)
    return Contents(plan.result, file.lines, file.line_numbers)


def contents(session: PathOrId, options: Options) -> Contents:
    try:
        return read_contents(named_source(resolve([session], options.max_size)), options)
    finally:
        archives.close()
