"""`rewind`: writes a new session that holds another's history up to the end of a turn."""

import time
import uuid
from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

from msgspec import structs

from sessiondoctor._edit.fork import fork
from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._repair.consent import SAFE_CURES
from sessiondoctor._repair.left_behind import with_what_stays_behind
from sessiondoctor._repair.logs import LogPatient, as_new_session, title_of_copy
from sessiondoctor._repair.loop import Treatment, treat
from sessiondoctor._repair.state import State, Wishes, restorable_state, rows_for_a_fork
from sessiondoctor._replay.turns import Turn
from sessiondoctor._results import Finding, Report
from sessiondoctor._rules.shared.progress import latest
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._run.opening import OpenSession, open_session
from sessiondoctor._run.options import Options
from sessiondoctor._run.plan import NewSession
from sessiondoctor._run.planning import shown_to_dsh, with_dshs_answers
from sessiondoctor._run.publish import create, new_session
from sessiondoctor._run.results import report
from sessiondoctor._store.selection import PathOrId
from sessiondoctor._store.transaction import Transaction


class Rewind(NamedTuple):
    report: Report
    turn: int  # the last that the new session holds
    state: State


class _Fork(NamedTuple):
    turn: Turn
    treatment: Treatment[LogPatient]
    state: State


_Judge = Callable[[_Fork], bool]


def _state(history: Exam, whole: Exam, wishes: Wishes) -> State:
    """As it was then, but for what the user has since chosen about who gets the conversation, and what it may do."""
    then, now = restorable_state(history), restorable_state(whole)
    state = structs.replace(then.no_freer_than(now.permissions), model=now.model)
    if (todos := latest(history, "todo/write")) and todos.row < history.turns.all[-1].start_row:
        state = structs.replace(state, todos=[])  # dsh had stopped showing them
    return with_what_stays_behind(state.on(wishes.route), whole)


def _forked_at(exam: Exam, turn: Turn, session_id: str, wishes: Wishes) -> _Fork:
    assert turn.end_row is not None
    context = as_new_session(exam.context)
    treatment = treat(LogPatient.of(exam.log.only(range(turn.end_row + 1)), context), SAFE_CURES)
    history = treatment.patient.require_exam()
    state = _state(history, exam, wishes)
    if not treatment.obstacle:
        title = wishes.title or title_of_copy(exam, f"To turn {turn.number}")
        log = fork(history, session_id, int(time.time() * 1000), title, rows_for_a_fork(history, state))
        treatment = treat(LogPatient.of(log, context), SAFE_CURES)
    return _Fork(turn, treatment, state)


def _faults(treatment: Treatment[LogPatient]) -> list[Finding]:
    """Those that a new session in the same format would suffer from."""
    problems = (problem for problem in treatment.problems if not problem.outside_log)
    return [problem.finding for problem in problems if problem.finding.command != "migrate"]


def _last_that_dsh_takes(turns: list[Turn], is_refused: Callable[[Turn], bool]) -> list[Turn]:
    """These turns, up to that one. What dsh refuses in one turn is in every later fork too."""
    if not turns or not is_refused(turns[-1]):
        return turns
    return turns[: bisect_left(turns, True, key=is_refused)]


def _choose(whole: Treatment[LogPatient], to_turn: int | None, wishes: Wishes, is_refused: _Judge | None) -> _Fork:
    exam, session_id = whole.patient.require_exam(), f"session-{uuid.uuid4()}"
    closed = [(turn, turn.end_row) for turn in exam.turns.all if turn.end_row is not None]
    if to_turn is not None:
        turn = next((turn for turn, _ in closed if turn.number == to_turn), None)
        if turn is None:
            raise DoctorError(
                tr("the session has no turn {turn} that ended; `doctor show` lists its turns", turn=to_turn)
            )
        new = _forked_at(exam, turn, session_id, wishes)
        if faults := _faults(new.treatment):
            raise DoctorError(
                tr(
                    "up to turn {turn} the log has a fault ({rule}); choose an earlier turn",
                    turn=to_turn,
                    rule=faults[0].rule,
                )
            )
        return new
    faulty_lines = [fault.row for fault in _faults(whole) if fault.row]
    good = [
        turn
        for turn, end_row in closed
        if turn.ended_well and all(exam.log.line_number(end_row) < line for line in faulty_lines)
    ]
    if is_refused:
        good = _last_that_dsh_takes(good, lambda turn: is_refused(_forked_at(exam, turn, session_id, wishes)))
    for turn in reversed(good):
        new = _forked_at(exam, turn, session_id, wishes)
        if not _faults(new.treatment):
            return new
    raise DoctorError(tr("the session has no good turn to go back to; `doctor rescue` needs none"))


def _rewind(session: OpenSession, to_turn: int | None, wishes: Wishes) -> Rewind:
    source, options = session.source, session.options
    if source.stored is None or source.own_store is None:
        raise DoctorError(tr("rewind works on the current log of a session in a dsh home"))
    if source.stored.is_stray:
        raise DoctorError(tr("the log is not where dsh looks for it; `doctor fix` says how to put that right first"))
    patient = structs.replace(session, source=with_dshs_answers(source, options)).unexamined_patient()
    # Whatever is wrong with the file, the lines that can be read are enough for a copy of its start.
    if (log := patient.file.log()) is None:
        raise DoctorError(
            tr("the log cannot be read: {detail}", detail=treat(patient, SAFE_CURES).standing[-1].finding.detail)
        )
    whole = treat(LogPatient.of(log, as_new_session(patient.context)), SAFE_CURES)

    def as_written(new: _Fork) -> NewSession:
        return shown_to_dsh(new_session(source, new.treatment), source, options)

    chosen = _choose(
        whole, to_turn, wishes, (lambda new: bool(as_written(new).why_not_written)) if options.dsh else None
    )
    transaction = Transaction("rewind", dry_run=options.dry_run)
    result = create(transaction, source.own_store, as_written(chosen), beside=log.header["id"])
    return Rewind(report("rewind", [result], dry_run=options.dry_run), chosen.turn.number, chosen.state)


def rewind(name: PathOrId, to_turn: int | None, wishes: Wishes, options: Options) -> Rewind:
    with open_session(name, options) as session:
        return _rewind(session, to_turn, wishes)
