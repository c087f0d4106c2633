"""What `rescue` and `rewind` both say of a new session: its name, the state that it has, and what it lacks."""

from collections.abc import Iterator

from sessiondoctor._codec.values import Json
from sessiondoctor._language import tr, tr_later
from sessiondoctor._repair.state import Part, State
from sessiondoctor._report.change_text import write_ending
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.page import Page, Style
from sessiondoctor._report.sessions import write_name
from sessiondoctor._results import Report
from sessiondoctor._words import plural

_NOT_KEPT: dict[Part, str] = {
    "permissions": tr_later("The permissions `{was}`, which may be unsafe here. Choose them again with `/permission`."),
    "agent_preset": tr_later("The agent preset `{was}`, since dsh refuses a session whose preset is not installed."),
    "workspace": tr_later(
        "The workspace, since the log names no folder of this machine. The current folder takes its place. For "
        "another, run `doctor undo`, and then this command there."
    ),
    "schedules": tr_later(
        "Scheduled prompts. They still go to the old session: delete them there, and set them again."
    ),
    "jobs": tr_later("Background jobs. The model can no longer read or stop them."),
    "subagents": tr_later("Subagents. They stay under the old session, and the model can no longer give them work."),
    "team": tr_later("The team of agents, and its tasks."),
    "plugin_rows": tr_later("What plugins, or a newer dsh, keep in rows of their own."),
}


def _kept(state: State) -> Iterator[tuple[str, str, Style]]:
    """Each part's name for programs, and its line."""
    if model := state.model:
        yield "model", tr("The model {provider}/{model}", provider=model["provider"], model=model["model"]), "plain"
    if state.permissions.has_full_access:
        yield "permissions", tr("Full access: tools run outside the sandbox"), "warn"
    elif mode := state.permissions.mode or state.permissions.preset:
        yield "permissions", tr("The sandbox `{mode}`", mode=mode), "plain"
    if state.agent_preset:
        yield "agent_preset", tr("The agent preset `{name}`", name=state.agent_preset), "plain"
    if state.is_in_plan_mode:
        yield "plan_mode", tr("Plan mode"), "plain"
    if state.directory:
        yield "directory", tr("The working directory {path}", path=state.directory), "plain"
    if still_open := sum(todo["status"] != "completed" for todo in state.todos):
        yield "todos", plural(still_open, "open to-do"), "plain"
    if state.goal:
        yield "goal", tr("The goal, paused: `/goal resume` in dsh starts it"), "plain"
    if state.subagent_models:
        yield "subagent_models", tr("The models that subagents may use"), "plain"


def what_is_not_kept(state: State) -> list[str]:
    return [tr(_NOT_KEPT[each.part], was=each.was) for each in state.not_kept]


def write_state(page: Page, state: State) -> None:
    if kept := list(_kept(state)):
        page.line()
        page.line((tr("It has"), "heading"))
        for _, text, style in kept:
            page.paragraph(text, 2, style)
    lost = what_is_not_kept(state)
    if state.model is None:
        lost.insert(0, tr("A model, since the log names none. dsh will use its default one; --model picks another."))
    if lost:
        page.line()
        page.line((tr("It does not have"), "warn"))
        for text in lost:
            page.paragraph(text, 2)


def state_as_json(state: State) -> Json:
    """It holds no text of the session."""
    return {
        "model": state.model and {key: state.model[key] for key in ("provider", "model")},
        "full_access": state.permissions.has_full_access,
        "kept": [part for part, _, _ in _kept(state)],
        "not_kept": [each.part for each in state.not_kept],
    }


def write_opening(page: Page, report: Report, invocation: Invocation, what: str) -> bool:
    if (new := report.sessions[0]).outcome == "created":
        page.line((tr("Would write {what}", what=what) if report.dry_run else tr("Wrote {what}", what=what), "good"))
        write_name(page, new, invocation)
    return new.outcome == "created"


def write_closing(page: Page, report: Report, invocation: Invocation, then: str = "") -> None:
    then = then or tr("restart dsh, and continue in the new session.")
    write_ending(page, report, invocation, then, tr("The original session is as it was."))
