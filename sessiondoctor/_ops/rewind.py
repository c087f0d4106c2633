"""`rewind`: writes a new session that holds another's history up to the end of a turn."""

import time
import uuid
from dataclasses import replace

from sessiondoctor._engine import Consent, Treatment, treat
from sessiondoctor._errors import DoctorError
from sessiondoctor._fork import fork
from sessiondoctor._ops.examine import describe, failed, surroundings
from sessiondoctor._ops.options import Options
from sessiondoctor._ops.publish import Publisher, new_session
from sessiondoctor._ops.survey import report
from sessiondoctor._replay.turns import Turn
from sessiondoctor._results import Report
from sessiondoctor._rules.container import open_log
from sessiondoctor._rules.exam import Exam
from sessiondoctor._store import sidecars
from sessiondoctor._store.journal import Step
from sessiondoctor._store.targets import Target, resolve

_GOOD_ENDINGS = ("completed", "max-tokens")


def _forked_at(exam: Exam, turn: Turn, session_id: str) -> Treatment:
    history = exam.log.only(range((turn.end_row or 0) + 1))
    return treat(fork(history, session_id, int(time.time() * 1000)), exam.around, Consent())


def _is_usable(new: Treatment) -> bool:
    return all(problem.remedy == "migrate" for problem in new.problems)


def _choose(treatment: Treatment, exam: Exam, to_turn: int | None, session_id: str) -> tuple[Turn, Treatment]:
    closed = [turn for turn in exam.turns.all if turn.end_row is not None]
    if to_turn is not None:
        turn = next((turn for turn in closed if turn.number == to_turn), None)
        if turn is None:
            raise DoctorError(f"the session has no turn {to_turn} that ended; `doctor show` lists its turns")
        if not _is_usable(new := _forked_at(exam, turn, session_id)):
            raise DoctorError(
                f"up to turn {to_turn} the log has a fault ({new.problems[0].rule}); choose an earlier turn"
            )
        return turn, new
    faults = [problem.row for problem in treatment.problems if problem.row and problem.remedy != "migrate"]
    for turn in reversed(closed):
        before_faults = not faults or abs(exam.log.origins[turn.end_row or 0]) < min(faults)
        if turn.ending in _GOOD_ENDINGS and before_faults and _is_usable(new := _forked_at(exam, turn, session_id)):
            return turn, new
    raise DoctorError("the session has no good turn to go back to; `doctor export` still gets the conversation out")


def rewind(target: Target, to_turn: int | None, options: Options) -> tuple[Report, int]:
    """The report of the new session, and the last turn that it holds."""
    source = resolve([target], options.max_size).only_source()
    if (place := source.place) is None:
        raise DoctorError("rewind works on the current log of a session in a dsh home")
    blob = source.read(options.max_size)
    around = surroundings(source, blob, options)
    log, issues = open_log(blob, around, options.max_size)
    if log is None:
        raise DoctorError(f"the log cannot be read: {issues[0].detail}")
    treatment = treat(log, around, Consent())
    turn, new = _choose(treatment, treatment.exam or Exam(log, around), to_turn, f"session-{uuid.uuid4()}")
    exam = new.exam or Exam(log, around)
    header = exam.log.header
    steps: list[Step] = [*new_session(place, exam.log)]
    result = replace(describe(source, exam), file=str(steps[0].path), outcome="created", findings=tuple(new.problems))
    publisher = Publisher("rewind", options)
    try:
        with publisher.locked(place.home, None):
            if place.in_a_home:
                steps += sidecars.cache_for_fork(place.home, header, exam.inherited)
                steps += sidecars.Workspaces(place.home).entering(header["id"], header.get("cwd"), log.header["id"])
            result = replace(result, changes=publisher.commit(place.home, header["id"], steps))
    except (OSError, DoctorError) as error:
        result = failed(result, error)
    return report("rewind", [result], dry_run=options.dry_run), turn.number
