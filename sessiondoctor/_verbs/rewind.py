"""`rewind`: writes a new session that holds another's history up to the end of a turn."""

import time
import uuid
from bisect import bisect_left
from functools import cache, lru_cache, partial
from pathlib import Path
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
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.new_session import state_as_json, write_closing, write_opening, write_state
from sessiondoctor._report.page import Page
from sessiondoctor._results import Finding, Report, SessionResult
from sessiondoctor._rules.shared.progress import latest
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._run.new_logs import plan_new_session
from sessiondoctor._run.opening import OpenSession, open_session
from sessiondoctor._run.options import Options, Request, options_with_dsh, refuse_less_than
from sessiondoctor._run.planning import add_dshs_answers
from sessiondoctor._run.results import make_report
from sessiondoctor._run.writing import Writer
from sessiondoctor._store.destination import Destination
from sessiondoctor._store.selection import PathOrId
from sessiondoctor._store.sources import Source
from sessiondoctor._verbs import Done
from sessiondoctor._words import turns_from


class RewindRequest(Request, frozen=True, kw_only=True):
    session: PathOrId
    to_turn: int | None = None
    model: str | None = None
    title: str | None = None


class _Fork(NamedTuple):
    turn: Turn
    treatment: Treatment[LogPatient]
    state: State


def _state(history: Exam, whole: Exam, wishes: Wishes) -> State:
    """The state at the end of `history`, but with the model that was chosen last, and no more rights than now."""
    then, now = restorable_state(history), restorable_state(whole)
    state = structs.replace(then.no_freer_than(now.permissions), model=now.model)
    if (todos := latest(history, "todo/write")) and todos.row < history.turns.all[-1].start_row:
        state = structs.replace(state, todos=[])  # dsh had stopped showing them
    return with_what_stays_behind(state.on(wishes.route), whole)


def _fork_at(exam: Exam, turn: Turn, session_id: str, wishes: Wishes) -> _Fork:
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
    """The faults that a new session in the same format would have too."""
    problems = (problem for problem in treatment.problems if not problem.outside_log)
    return [problem.finding for problem in problems if problem.finding.command != "migrate"]


class _Forks:
    """The sessions that could be made from one log, by their last turn. Each is built and shown to dsh only once."""

    def __init__(
        self, whole: Treatment[LogPatient], source: Source, into: Destination, wishes: Wishes, options: Options
    ) -> None:
        self._whole, self._exam, self._asks_dsh = whole, whole.patient.require_exam(), options.dsh is not None
        self._ends = {turn.end_row: turn for turn in self._exam.turns.all if turn.end_row is not None}
        session_id = f"session-{uuid.uuid4()}"
        # A fork holds a whole replay, so only two are kept.
        self.fork_at = lru_cache(2)(lambda end_row: _fork_at(self._exam, self._ends[end_row], session_id, wishes))
        self.plan_at = cache(lambda end_row: plan_new_session(source, self.fork_at(end_row).treatment, into, options))

    def end_of(self, number: int) -> int:
        """The row that ends the turn which the user named."""
        end_row = next((row for row, turn in self._ends.items() if turn.number == number), None)
        if end_row is None:
            raise DoctorError(
                tr("the session has no turn {turn} that ended; `doctor show` lists its turns", turn=number)
            )
        for fault in _faults(self.fork_at(end_row).treatment):
            raise DoctorError(
                tr(
                    "up to turn {turn} the log has a fault ({rule}); choose an earlier turn",
                    turn=number,
                    rule=fault.rule,
                )
            )
        return end_row

    def _is_refused_by_dsh(self, end_row: int) -> bool:
        return bool(self.fork_at(end_row).treatment.obstacle or self.plan_at(end_row).why_not_written)

    def last_good_end(self) -> int:
        """What dsh refuses in one turn is in every later fork too, so the search for that turn can bisect."""
        faulty_lines = [fault.row for fault in _faults(self._whole) if fault.row]
        good = [
            end_row
            for end_row, turn in self._ends.items()
            if turn.ended_well and all(self._exam.log.line_number(end_row) < line for line in faulty_lines)
        ]
        if self._asks_dsh and good and self._is_refused_by_dsh(good[-1]):
            good = good[: bisect_left(good, True, key=self._is_refused_by_dsh)]
        for end_row in reversed(good):
            if not _faults(self.fork_at(end_row).treatment):
                return end_row
        raise DoctorError(tr("the session has no good turn to go back to; `doctor rescue` needs none"))


def _rewind(session: OpenSession, to_turn: int | None, wishes: Wishes) -> tuple[SessionResult, _Fork]:
    source, options = session.source, session.options
    if source.stored is None or source.own_store is None:
        raise DoctorError(tr("rewind works on the current log of a session in a dsh home"))
    if source.stored.is_stray:
        raise DoctorError(tr("the log is not where dsh looks for it; `doctor fix` says how to correct that first"))
    patient = structs.replace(session, source=add_dshs_answers(source, options)).unexamined_patient()
    # Whatever is wrong with the file, the lines that can be read are enough for a copy of its start.
    if (log := patient.file.log()) is None:
        raise DoctorError(
            tr("the log cannot be read: {detail}", detail=treat(patient, SAFE_CURES).standing[-1].finding.detail)
        )
    whole = treat(LogPatient.of(log, as_new_session(patient.context)), SAFE_CURES)
    forks = _Forks(whole, source, source.own_store, wishes, options)
    end_row = forks.last_good_end() if to_turn is None else forks.end_of(to_turn)
    result = Writer("rewind", options).create(forks.plan_at(end_row), beside=log.header["id"])
    return result, forks.fork_at(end_row)


def _write_text(page: Page, report: Report, invocation: Invocation, last_turn: int, state: State) -> None:
    if write_opening(page, report, invocation, tr("a new session with {turns}", turns=turns_from(1, last_turn))):
        write_state(page, state)
    write_closing(page, report, invocation)


def rewind(request: RewindRequest) -> Done:
    refuse_less_than(1, "to_turn", request.to_turn)
    wishes = Wishes.parse(request.model, request.title)
    with options_with_dsh(request) as options, open_session(request.session, options) as session:
        result, (turn, _, state) = _rewind(session, request.to_turn, wishes)
    report = make_report("rewind", [result], session.options)
    invocation = Invocation.of(session.options, report, [str(Path(report.sessions[0].file).parent)])
    members = {"rewind": {"turn": turn.number, "state": state_as_json(state)}}
    return Done(report, invocation, partial(_write_text, last_turn=turn.number, state=state), members)
