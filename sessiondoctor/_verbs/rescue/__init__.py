"""`rescue`: writes a new session that retells another as plain text, however broken that one's log is."""

import os
import time
import uuid
from functools import partial
from pathlib import Path

from msgspec import structs
from msgspec.structs import replace

from sessiondoctor._codec.jsjson import dumps, well_formed
from sessiondoctor._codec.values import Json, dig, string
from sessiondoctor._conversation.messages import messages_of
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.directories import is_local
from sessiondoctor._formats.format import NEWEST, Format, format_named, version_in
from sessiondoctor._formats.route import Route
from sessiondoctor._language import tr
from sessiondoctor._limits import FEWEST_TOKENS
from sessiondoctor._log import Log
from sessiondoctor._repair.consent import SAFE_CURES, Consent
from sessiondoctor._repair.left_behind import remarks_for_the_model, with_what_stays_behind
from sessiondoctor._repair.logs import LogPatient, as_new_session, title_of_copy
from sessiondoctor._repair.loop import treat
from sessiondoctor._repair.permissions import Permissions
from sessiondoctor._repair.state import NotKept, State, Wishes, restorable_state, with_own_agent_preset
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.failures import Failure, last_failure
from sessiondoctor._rules.registry import rules
from sessiondoctor._rules.shared.accepted import present_route
from sessiondoctor._rules.shared.actions import actions
from sessiondoctor._rules.shared.progress import latest
from sessiondoctor._rules.views.context import LogContext
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._rules.views.log_file import LogFile
from sessiondoctor._run.advice import breaks_the_list
from sessiondoctor._run.examining import describe
from sessiondoctor._run.new_logs import plan_new_session
from sessiondoctor._run.opening import OpenSession, open_session
from sessiondoctor._run.options import Options, Request, options_with_dsh, refuse_less_than
from sessiondoctor._run.results import make_report
from sessiondoctor._run.writing import Writer
from sessiondoctor._store.destination import Destination
from sessiondoctor._store.selection import PathOrId
from sessiondoctor._store.sources import Source
from sessiondoctor._store.stored_log import StoredLog
from sessiondoctor._verbs import Done
from sessiondoctor._verbs.rescue.dialogue import dialogue_of
from sessiondoctor._verbs.rescue.rescued_log import log_of
from sessiondoctor._verbs.rescue.retelling import default_tokens, retell
from sessiondoctor._verbs.rescue.text import Rescue, json_members, write_text
from sessiondoctor._verbs.scan import scan_by_the_rules


class RescueRequest(Request, frozen=True, kw_only=True):
    session: PathOrId
    tokens: int | None = None
    model: str | None = None
    title: str | None = None


class Rescued(Done, kw_only=True):
    rescue: Rescue


def _readable(source: Source, file: LogFile) -> Log:
    """The log, under a made-up header if its own is lost or is of a format that we do not know."""
    if log := file.log():
        return log
    if file.is_utf16:
        raise DoctorError(tr("the log was saved as UTF-16; save it as UTF-8"))
    stored = source.stored
    found = file.header if file.header.get("type") == "session" else {}
    log_format = format_named(version_in(found, stored.generation.version if stored else None)) or NEWEST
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
    """Repairs the log in memory with every cure, but for those that hide something from a provider."""
    consent = Consent(frozenset(rule.id for rule in rules().values() if rule.stage is not stages.REQUEST))
    file = structs.replace(LogFile.of(log, context), frame_starts=log.frame_starts)
    return treat(LogPatient(file, log), consent).patient


def _local_workspace(exam: Exam) -> str | None:
    """A folder that is only missing counts, since `move` or a drive that is mounted again can bring it back."""
    cwd = string(exam.log.header.get("cwd"))
    return cwd if cwd and is_local(cwd) else None


def _state(exam: Exam, uncured: Log, log_format: Format, source: Source, route: Route | None) -> State:
    state = with_own_agent_preset(restorable_state(exam), log_format).on(route)
    # A cure may have set a row aside that made the sandbox stricter.
    state = state.no_freer_than(Permissions.in_lines(uncured.lines))
    is_moved = _local_workspace(exam) is None
    if is_moved:
        state = state.without(NotKept("workspace", string(exam.log.header.get("cwd")) or ""), directory=None)
    if is_moved or not source.is_the_users_own:  # the rights were given for another folder, or by somebody else
        state = state.with_safe_permissions()
    if exam.unknown:
        state = state.without(NotKept("plugin_rows"))
    return with_what_stays_behind(state, exam)


def _header(exam: Exam, log_format: Format, state: State) -> Json:
    """The new session's header. It names a local folder, since dsh's sidebar lists a session only under one."""
    header = {"type": "session", "version": log_format.number, "id": f"session-{uuid.uuid4()}"}
    header |= {"createdAt": int(time.time() * 1000), "parentSession": exam.log.header["id"] or "unknown"}
    header |= {"delegationDepth": 0, "cwd": _local_workspace(exam) or os.getcwd()}
    header |= {"agentPreset": state.agent_preset} if state.agent_preset else {}
    return header if log_format.has_seed_length else header | {"isSeeded": False}


def _system_prompt(exam: Exam, state: State) -> str:
    """The session's last system prompt. Without one, dsh adds its own after the history, where some templates refuse
    it.
    """
    rows = (row for row in reversed(exam.surface.nodes) if exam.kinds[row] == "system/message")
    texts = (message.words for row in rows for message in messages_of(exam.current_event(row)))
    prompt = next(filter(None, texts), "")
    header = latest(exam, "request/header")
    named_model = string(dig(header and header.data, "header", "config", "model"))
    return prompt.replace(named_model, state.model["model"]) if named_model and state.model else prompt


def _failure_of_any_session(exam: Exam, route: Route | None) -> Failure | None:
    failure = last_failure(exam)
    is_on_the_same_model = route in (None, exam.shared(present_route))
    return failure if failure and failure.blame == "setup" and is_on_the_same_model else None


def _rescue(session: OpenSession, options: Options, tokens: int | None, wishes: Wishes) -> Rescue:
    source, original = session.source, session.unexamined_patient()
    uncured = _readable(source, original.file)
    patient = _best_reading(uncured, as_new_session(original.context))
    exam = patient.require_exam()
    dialogue = dialogue_of(exam)
    if not (dialogue.exchanges or dialogue.summary or dialogue.left_out):
        raise DoctorError(tr("no message can be read in {path}, so there is nothing to rescue", path=source.origin))

    log_format = exam.format if exam.format.releases else exam.format.first_to_check_lifecycles
    log_format = options.target_format if options.target.is_known else log_format
    state = _state(exam, uncured, log_format, source, wishes.route)
    header, limit = _header(exam, log_format, state), tokens or default_tokens(exam)
    retelling = retell(exam, dialogue, remarks_for_the_model(state), limit)
    title = well_formed(wishes.title or title_of_copy(exam, "Rescued"))
    log = log_of(header, retelling, state, _system_prompt(exam, state), title)

    into = source.own_store or Destination.in_home(options.home, options.max_size)
    stored = StoredLog(into.home, into.in_a_home, into.generation_for(header), options.max_size)
    checked = treat(LogPatient.of(log, LogContext(options.target_format, into.compressed, stored)), SAFE_CURES)
    new = plan_new_session(source, checked, into, options)
    result = Writer("rescue", options).create(new, beside=exam.log.header["id"])
    return Rescue(
        report=make_report("rescue", [result], options),
        dialogue=dialogue,
        retelling=retelling,
        token_limit=limit,
        state=state,
        may_have_run=[action.name for action in exam.shared(actions) if action.needs_checking],
        other_conversations=len(patient.branches),
        failure_of_any_session=_failure_of_any_session(exam, wishes.route),
    )


def rescue(request: RescueRequest) -> Rescued:
    refuse_less_than(FEWEST_TOKENS, "tokens", request.tokens)
    wishes = Wishes.parse(request.model, request.title)
    with options_with_dsh(request) as options, open_session(request.session, options.with_bit_search()) as session:
        options = session.options.for_homes(
            [session.source.own_store.home if session.source.own_store else options.home]
        )
        made = _rescue(session, options, request.tokens, wishes)
    if session.source.stored:
        original = scan_by_the_rules([request.session], replace(options, progress=None))
        made = made._replace(original_breaks_the_list=breaks_the_list(original.sessions))
    invocation = Invocation.of(options, made.report, [str(Path(made.report.sessions[0].file).parent)])
    return Rescued(made.report, invocation, partial(write_text, rescue=made), json_members(made), rescue=made)
