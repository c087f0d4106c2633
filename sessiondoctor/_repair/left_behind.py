"""What belongs to a session by its id, and so stays with it when a new session is made from it."""

from msgspec import structs

from sessiondoctor._codec.values import dig
from sessiondoctor._conversation.tool_calls import Status
from sessiondoctor._repair.state import NotKept, Part, State
from sessiondoctor._rules.shared.actions import actions
from sessiondoctor._rules.shared.progress import newest_first
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._store.sidebar_data import SCHEDULES, SidebarData

_REMARKS: dict[Part, str] = {
    "workspace": "The workspace is now another folder, so old paths may not exist.",
    "schedules": "Scheduled prompts did not come along.",
    "jobs": "Earlier background jobs are out of your reach.",
    "subagents": "Earlier subagents are out of your reach.",
}


def schedules_in(exam: Exam) -> list[str]:
    """The ids of those that are still to run. Only before 0.2 are they in the log, and a fork inherits none."""
    repeats: dict[str, bool] = {}
    for row, change in reversed(list(newest_first(exam, "schedule/change"))):
        if change["operation"] == "create" and exam.seqs[row] >= exam.inherited:
            repeats[change["schedule"]["id"]] = change["schedule"]["kind"] == "every"
        elif change["operation"] == "delete" or not repeats.get(str(dig(change, "id"))):
            repeats.pop(str(dig(change, "id")), None)
    return list(repeats)


def _has_schedules(exam: Exam) -> bool:
    stored = exam.context.stored
    in_the_home = stored and SCHEDULES in SidebarData(stored.home).files_that_name(exam.log.header["id"])
    return bool(schedules_in(exam) or in_the_home)


def with_what_stays_behind(state: State, exam: Exam) -> State:
    in_background = {action.tool for action in exam.shared(actions) if action.status is Status.IN_BACKGROUND}
    delegations = {tool for tool in in_background if tool.startswith("subagent")}
    has: dict[Part, object] = {
        "schedules": _has_schedules(exam),
        "jobs": in_background - delegations,
        "subagents": exam.ledger.catalog or delegations,
        "team": exam.of_kind("team/member", "team/task", "team/mode"),
    }
    return structs.replace(state, not_kept=(*state.not_kept, *(NotKept(part) for part in has if has[part])))


def remarks_for_the_model(state: State) -> list[str]:
    remarks = [_REMARKS[lost.part] for lost in state.not_kept if lost.part in _REMARKS]
    return ["The goal is paused until the user resumes it.", *remarks] if state.goal else remarks
