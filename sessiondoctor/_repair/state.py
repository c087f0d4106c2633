"""What dsh rebuilds from a log besides its messages, and what of that comes along into a new session."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec import Struct, structs

from sessiondoctor._codec.jsjson import well_formed
from sessiondoctor._codec.values import Json, dig, string
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats import builders
from sessiondoctor._formats.directories import is_local
from sessiondoctor._formats.format import Format, format_of
from sessiondoctor._formats.route import Route
from sessiondoctor._formats.vocabulary import GOAL_CHANGE, PERMISSIONS
from sessiondoctor._language import tr
from sessiondoctor._repair.permissions import Permissions
from sessiondoctor._rules.shared.accepted import present_route
from sessiondoctor._rules.shared.goals import rounds_started
from sessiondoctor._rules.shared.progress import latest, newest_first, open_among, unfinished_goal
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._store.presets import OWN_PRESETS

_SUBAGENT_MODELS = "subagent/model-selection-policy"

Part = Literal["permissions", "agent_preset", "workspace", "schedules", "jobs", "subagents", "team", "plugin_rows"]


class Wishes(NamedTuple):
    """What the user asks of a new session."""

    route: Route | None = None
    title: str | None = None

    @classmethod
    def parse(cls, model: str | None, title: str | None) -> "Wishes":
        route = None
        if model is not None:
            provider, _, name = well_formed(model).partition("/")  # a model's name may have more slashes
            route = Route(provider.strip(), name.strip())
            if not all(route):
                raise DoctorError(tr("--model takes a provider and a model, such as deepseek-official/deepseek-flash"))
        if title is not None and not title.strip():
            raise DoctorError(tr("--title needs some text"))
        return cls(route, title and " ".join(well_formed(title).split()))


class NotKept(NamedTuple):
    part: Part
    was: str = ""  # its old value


class State(Struct, frozen=True):
    model: Json | None  # as `model/selection` has it
    permissions: Permissions
    agent_preset: str | None
    is_in_plan_mode: bool
    directory: str | None  # if it is not the workspace
    todos: list[Json]  # the whole list, if any is open
    goal: Json | None  # its latest change, unless that ended it
    subagent_models: Json | None
    not_kept: tuple[NotKept, ...] = ()

    def without(self, lost: NotKept, **changes: object) -> "State":
        return structs.replace(self, not_kept=(*self.not_kept, lost), **changes)

    def with_safe_permissions(self) -> "State":
        old, safe = self.permissions, self.permissions.made_safe()
        if not old.has_full_access and not old.may_need_a_plugin:
            return structs.replace(self, permissions=safe)
        return self.without(NotKept("permissions", old.preset or old.mode or ""), permissions=safe)

    def no_freer_than(self, other: Permissions) -> "State":
        if not other.is_stricter_than(self.permissions):
            return self
        return structs.replace(self, permissions=other.made_safe())

    def on(self, route: Route | None) -> "State":
        present = dig(self.model, "provider"), dig(self.model, "model")
        return self if route is None or route == present else structs.replace(self, model=route._asdict())


def _model_of(exam: Exam) -> Json | None:
    """An effort that the adapter chose by itself is not the user's choice."""
    last = next(newest_first(exam, "model/selection", "request/header"), None)
    route = exam.shared(present_route)
    if route is None or "unknown" in route or not all(route):
        return None
    header = last.data.get("header") if last else None
    effort = dig(header, "config", "reasoningEffort") if header else last and last.data.get("reasoningEffort")
    is_chosen = string(effort) and dig(header, "adapterDefaults", "reasoningEffort") is not True
    return route._asdict() | ({"reasoningEffort": effort} if is_chosen else {})


def permissions_of(exam: Exam) -> Permissions:
    return Permissions.set_by(map(exam.log.event, exam.of_kind(*PERMISSIONS)))


def _as_it_stands(exam: Exam) -> State:
    def value(kind: str, member: str) -> object:
        return row.data[member] if (row := latest(exam, kind)) else None

    todos, goal, models = latest(exam, "todo/write"), unfinished_goal(exam), latest(exam, _SUBAGENT_MODELS)
    directory, workspace = string(value("working-directory/change", "cwd")), exam.log.header.get("cwd")
    return State(
        model=_model_of(exam),
        permissions=permissions_of(exam),
        agent_preset=string(value("agent-preset/selected", "agentPreset") or exam.log.header.get("agentPreset")),
        is_in_plan_mode=value("plan/mode", "active") is True,
        directory=directory if directory and is_local(directory) and directory != workspace else None,
        todos=todos.data["todos"] if todos and open_among(todos) else [],
        goal=goal.data if goal else None,
        subagent_models=models.data if models else None,
    )


def restorable_state(exam: Exam) -> State:
    """dsh refuses a session whose preset's plugin is off. A working directory that is gone, it leaves by itself."""
    state = _as_it_stands(exam)
    return state.with_safe_permissions() if state.permissions.may_need_a_plugin else state


def with_own_agent_preset(state: State, log_format: Format) -> State:
    """One that is gone would stop the new session too, and the doctor cannot tell which are installed."""
    if state.agent_preset not in (None, *OWN_PRESETS):
        return state.without(NotKept("agent_preset", str(state.agent_preset)), agent_preset=None)
    is_renamed = state.agent_preset == "code" and not log_format.has_code_preset
    return structs.replace(state, agent_preset="ptc") if is_renamed else state


def _selection(model: Json, log_format: Format) -> Json:
    """The releases of its format that do not know this row step over it."""
    row = {"type": "model/selection", "data": model}
    return row if log_format.knows_model_selection else row | {"ignorable": True}


def _paused(change: Json) -> Json:
    goal = change["goal"] | {"revision": change["goal"]["revision"] + 1, "phase": "paused"}
    return {"type": GOAL_CHANGE, "data": change | {"operation": "pause", "goal": goal}}


def goal_pause(exam: Exam) -> list[Json]:
    """The row that pauses the log's goal, if it has an active one."""
    goal = unfinished_goal(exam)
    if goal is None or goal.data["goal"]["phase"] != "active":
        return []
    return [_paused(goal.data | {"roundsStarted": rounds_started(exam, goal)})]


def _paused_copy(change: Json, header: Json) -> list[Json]:
    """dsh takes a goal only from its creation on, and its count of rounds must agree with the log's messages."""
    goal = {key: change["goal"][key] for key in ("objective", "maxGoalRounds")}
    goal |= {"id": f"goal-{builders.digest(header['id'])}", "revision": 1, "phase": "active"}
    goal["objective"] = goal["objective"].strip() or "(empty)"
    times = dict.fromkeys(("createdAt", "updatedAt"), header["createdAt"])
    created = change | {"operation": "create", "goal": goal, "roundsStarted": 0} | times
    return [{"type": GOAL_CHANGE, "data": created}, _paused(created)]


def rows_for_a_new_log(state: State, header: Json) -> Iterator[Json]:
    """The agent preset belongs in the header, and the to-dos in the last turn."""
    yield from state.permissions.rows()
    if state.model:
        yield _selection(state.model, format_of(header))
    if state.is_in_plan_mode:
        yield {"type": "plan/mode", "data": {"active": True}}
    if state.directory:
        yield {"type": "working-directory/change", "data": {"cwd": state.directory}}
    if state.goal:
        yield from _paused_copy(state.goal, header)
    if state.subagent_models:
        yield {"type": _SUBAGENT_MODELS, "data": state.subagent_models}


def rows_for_a_fork(history: Exam, wanted: State) -> Iterator[Json]:
    """A fork inherits the state of its history. These rows change what must differ."""
    inherited = _as_it_stands(history)
    if wanted.permissions != inherited.permissions:
        yield from wanted.permissions.rows()
    if wanted.model and wanted.model != inherited.model:
        yield _selection(wanted.model, history.format)
    yield from goal_pause(history)
