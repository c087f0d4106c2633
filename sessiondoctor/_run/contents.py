"""Reads all that can be read of one session, for `show` and `export`. It works on logs that nothing can cure."""

from contextlib import suppress

from sessiondoctor._conversation.contents import Contents
from sessiondoctor._errors import DoctorError, InSqlite
from sessiondoctor._language import tr
from sessiondoctor._repair.logs import LogPatient
from sessiondoctor._results import SessionResult
from sessiondoctor._run.examining import describe_unchecked, plan_scan, without_collecting
from sessiondoctor._run.opening import OpenSession


def _patient(session: OpenSession) -> LogPatient:
    with suppress(Exception):  # a log whose replay fails can still be shown, and its exam then reports the error
        return session.patient()
    return session.unexamined_patient()


def _result(session: OpenSession, patient: LogPatient) -> SessionResult:
    if session.source.is_stale:
        return describe_unchecked(session.source, InSqlite())
    try:
        with without_collecting():
            return plan_scan(session, patient).result
    except Exception as error:
        return describe_unchecked(session.source, error)


def read_contents(session: OpenSession) -> Contents:
    patient = _patient(session)
    file = patient.file
    if file.is_utf16:
        raise DoctorError(tr("the log was saved as UTF-16; save it as UTF-8"))
    if not file.lines:
        raise DoctorError(tr("no line of {path} can be read", path=session.source.origin))
    return Contents(_result(session, patient), file.lines, file.line_numbers)
