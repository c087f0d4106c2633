"""`rescue`: writes a new session that retells another as plain text, however broken that one's log is."""

import time
import uuid
from typing import NamedTuple

from msgspec import structs

from sessiondoctor._codec.jsjson import dumps, well_formed
from sessiondoctor._codec.values import Json, string
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.directories import is_absolute_somewhere
from sessiondoctor._formats.format import NEWEST, format_named
from sessiondoctor._formats.vocabulary import PERMISSIONS
from sessiondoctor._language import tr
from sessiondoctor._limits import FEWEST_TOKENS
from sessiondoctor._log import Log
from sessiondoctor._repair.consent import SAFE_CURES, Consent
from sessiondoctor._repair.dialogue import Dialogue, dialogue_of
from sessiondoctor._repair.logs import LogPatient, as_new_session, title_of_copy
from sessiondoctor._repair.loop import treat
from sessiondoctor._repair.retelling import Retelling, fitted, log_of
from sessiondoctor._results import Report
from sessiondoctor._rules import stages
from sessiondoctor._rules.registry import rules
from sessiondoctor._rules.request import oversize_history
from sessiondoctor._rules.shared.context_window import window_in
from sessiondoctor._rules.shared.failures import rejection_for
from sessiondoctor._rules.shared.request_size import RequestSize
from sessiondoctor._rules.views.context import LogContext
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._rules.views.log_file import LogFile
from sessiondoctor._run.opening import OpenSession, open_session
from sessiondoctor._run.options import Options
from sessiondoctor._run.publish import create, new_session
from sessiondoctor._run.results import report
from sessiondoctor._run.sessions import describe
from sessiondoctor._store.destination import Destination
from sessiondoctor._store.layout import default_home
from sessiondoctor._store.selection import PathOrId
from sessiondoctor._store.sources import Source
from sessiondoctor._store.stored_log import StoredLog
from sessiondoctor._store.transaction import Transaction

DEFAULT_TOKENS = 100_000


class Rescue(NamedTuple):
    report: Report
    dialogue: Dialogue
    retelling: Retelling
    other_conversations: int  # that competing writers left in the log


def _readable(source: Source, file: LogFile) -> Log:
    """The log, under a made-up header if its own is lost or is of a format that we do not know."""
    if log := file.log():
        return log
    if file.is_utf16:
        raise DoctorError(tr("the log was saved as UTF-16; save it as UTF-8"))
    stored = source.stored
    found = file.header if file.header.get("type") == "session" else {}
    log_format = format_named(found.get("version", stored and stored.generation.version)) or NEWEST
    header = (stored.known_header() if stored else {}) | {
        key: found[key] for key in ("id", "cwd") if string(found.get(key))
    }
    header = (
        {"type": "session", "id": describe(source).id or "unknown", "createdAt": 1}
        | header
        | {"version": log_format.number}
    )
    first_row = 0 if "seq" in file.header else 1
    return Log(dumps(header), header, file.lines[first_row:], file.line_numbers[first_row:])


def _best_reading(log: Log, context: LogContext) -> LogPatient:
    """Every cure of the log may run, since it is never written. Those for a provider's errors would only hide more."""
    consent = Consent(frozenset(rule.id for rule in rules().values() if rule.stage is not stages.REQUEST))
    file = structs.replace(LogFile.of(log, context), frame_starts=log.frame_starts)
    return treat(LogPatient(file, log), consent).patient


def _token_limit(exam: Exam) -> int:
    too_long = rejection_for(exam, oversize_history.RULE)
    request = RequestSize(exam, window_in(too_long.message)) if too_long else None
    if request is None or request.window.limit is None:
        return DEFAULT_TOKENS
    return min(DEFAULT_TOKENS, max(request.budget().aim, FEWEST_TOKENS))


def _header(exam: Exam) -> Json:
    """It names no agent preset, since one that is gone would stop the new session too."""
    old = exam.log.header
    log_format = exam.format if exam.format.releases else exam.format.first_to_check_lifecycles
    header = {"type": "session", "version": log_format.number, "id": f"session-{uuid.uuid4()}"}
    header |= {"createdAt": int(time.time() * 1000), "parentSession": old["id"] or "unknown", "delegationDepth": 0}
    if (cwd := string(old.get("cwd"))) and is_absolute_somewhere(cwd):
        header["cwd"] = cwd
    return header if log_format.has_seed_length else header | {"isSeeded": False}


def _settings(exam: Exam) -> list[Json]:
    """So that the new session may do no more than the old."""
    sound = {exam.kinds[row]: row for row in exam.of_kind(*PERMISSIONS) if row not in exam.suspects}
    return [{"type": kind, "data": exam.log.event(row)["data"]} for kind, row in sound.items()]


def _rescue(session: OpenSession, tokens: int | None) -> Rescue:
    source, options, original = session.source, session.options, session.unexamined_patient()
    context = as_new_session(original.context)
    patient = _best_reading(_readable(source, original.file), context)
    exam = patient.require_exam()
    dialogue = dialogue_of(exam)
    if not (dialogue.exchanges or dialogue.summary or dialogue.left_out):
        raise DoctorError(tr("no message can be read in {path}, so there is nothing to rescue", path=source.origin))
    retelling = fitted(dialogue, tokens or _token_limit(exam))
    header, title = _header(exam), title_of_copy(exam, "Rescued")
    log = log_of(retelling, header, _settings(exam), well_formed(title))
    into = source.own_store or Destination.in_home(default_home(), options.max_size)
    stored = StoredLog(into.home, into.in_a_home, into.generation_for(header), options.max_size)
    checked = treat(LogPatient.of(log, LogContext(options.target_format, into.compressed, stored)), SAFE_CURES)
    transaction = Transaction("rescue", dry_run=options.dry_run)
    result = create(transaction, into, new_session(source, checked, into=into), beside=exam.log.header["id"])
    return Rescue(report("rescue", [result], dry_run=options.dry_run), dialogue, retelling, len(patient.branches))


def rescue(name: PathOrId, tokens: int | None, options: Options) -> Rescue:
    with open_session(name, options) as session:
        return _rescue(session, tokens)
