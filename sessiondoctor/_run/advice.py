"""The one answer to what should happen next. A front end only words these steps, offers them or runs them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import IntEnum, auto
from itertools import groupby
from typing import NamedTuple

from sessiondoctor._formats.format import MIGRATION_TARGETS, NEWEST, TARGETS, Format, format_named, is_beyond_us
from sessiondoctor._results import Command, Finding, Remedy, Report, SessionResult
from sessiondoctor._rules import notices
from sessiondoctor._rules.file import backup_out_of_reach, newer_format


class Task(IntEnum):
    """In the order in which they are advised. Among the repairs, the one that costs least comes first."""

    FREE_SPACE = auto()  # and then run the command again
    QUIT_DSH = auto()  # and then run the command again
    DROP_DRY_RUN = auto()
    CONNECT_BACKUP = auto()  # from which `fix` then restores the lost rows
    FIX = auto()
    MIGRATE = auto()
    STAY = auto()  # on the dsh that wrote the logs, in place of migrating them
    MOVE = auto()
    TEST_THE_SETUP = auto()  # by a new chat, which tells whether the history is at fault
    ALLOW = auto()
    REWIND = auto()
    RESCUE = auto()
    RESCUE_INSTEAD = auto()  # of a cure that the user declines
    MOVE_OUT = auto()  # a rescued session that breaks dsh's list
    REPEAT = auto()  # the command, which a fault kept from finishing
    CONTINUE = auto()  # in dsh


class NextStep(NamedTuple):
    task: Task
    session: SessionResult | None = None  # None for a step of the whole run
    target_format: Format | None = None  # for STAY
    command: Command = "fix"  # for ALLOW, with the rules to allow and what their cure loses
    allow: tuple[str, ...] = ()
    loses: str | None = None
    is_optional: bool = False  # the user can work without it, so the guided mode does not ask


def breaks_the_list(sessions: Iterable[SessionResult]) -> bool:
    return any("list" in problem.breaks for session in sessions if session.home for problem in session.problems)


def has_remedy(session: SessionResult, remedy: Remedy) -> bool:
    return any(problem.remedy == remedy for problem in session.problems)


def rules_to_allow(session: SessionResult, finding: Finding, command: Command) -> tuple[str, ...]:
    """A migration writes all or nothing, so it needs every consent at once."""
    needing = session.problems if command == "migrate" and finding.severity == "problem" else [finding]
    return tuple(dict.fromkeys(rule for each in needing for rule in each.allow))


def gives_up_something(session: SessionResult, allow: Collection[str]) -> bool:
    """Whether the cures of these rules give up anything that is still there."""
    return any(problem.gives_up_something for problem in session.problems if problem.rule in allow)


def _has_no_sure_cure(session: SessionResult) -> bool:
    """It has a problem that no cure and no advice deals with, or one whose cure a provider may still reject."""
    return any(
        (problem.remedy == "manual" and not problem.advice and problem.rule != notices.CHANGED_SINCE_RUN.id)
        or (problem.rule == newer_format.RULE.id and not is_beyond_us(session.format))
        or (problem.remedy != "fix" and problem.blame == "history")
        for problem in session.problems
    )


def _copies_of(session: SessionResult, *, has_a_choice: bool) -> Iterator[NextStep]:
    """A copy is the way on where no cure is sure, and for a user who declines a cure that loses something."""
    if session.error or session.outcome == "created" or not (session.id or session.home is None):
        return
    cannot_go_on = any(set(problem.breaks) - {"history"} for problem in session.problems)
    # dsh would not show a copy while the declined cure leaves its list broken.
    is_needed = cannot_go_on and not session.subagent and not (has_a_choice and breaks_the_list([session]))
    if not _has_no_sure_cure(session):
        yield from [NextStep(Task.RESCUE_INSTEAD, session)] if has_a_choice and is_needed else []
        return
    if session.can_rewind:
        yield NextStep(Task.REWIND, session, is_optional=True)
    yield NextStep(Task.RESCUE, session, is_optional=not is_needed)
    if any("list" in problem.breaks and problem.remedy == "manual" for problem in session.problems):
        yield NextStep(Task.MOVE_OUT, session)


def _steps_for(session: SessionResult, report: Report) -> Iterator[NextStep]:
    if any(problem.rule == backup_out_of_reach.RULE.id for problem in session.problems):
        yield NextStep(Task.CONNECT_BACKUP, session)
    if has_remedy(session, "fix") and not session.error:
        yield NextStep(Task.FIX, session)
    # On another machine the projects lie elsewhere, and dsh 0.2 runs no turn without a session's folder.
    has_arrived = report.command == "import" and session.home and not report.dry_run
    if any(finding.is_cured_by_move for finding in (session.findings if has_arrived else session.problems)):
        yield NextStep(Task.MOVE, session)
    if any(finding.blame == "unknown" and finding.remedy != "fix" for finding in session.findings):
        yield NextStep(Task.TEST_THE_SETUP, session)
    choice = next((each for each in session.problems if each.remedy == "opt-in" and each.blame != "unknown"), None)
    if choice:
        command, is_optional = choice.command or "fix", session.subagent and not breaks_the_list([session])
        allow = rules_to_allow(session, choice, command)
        yield NextStep(Task.ALLOW, session, None, command, allow, choice.loses, is_optional)
    yield from _copies_of(session, has_a_choice=choice is not None)


def _needs_migrating(session: SessionResult) -> bool:
    is_noted = any(finding.rule == notices.DSH_CANNOT_UPGRADE.id for finding in session.findings)
    # A migration waits until the log itself has no fault that needs a choice.
    is_free = all(each.remedy == "fix" or each.is_cured_by_move or each.blame == "setup" for each in session.problems)
    return bool(session.home) and (has_remedy(session, "migrate") or (is_noted and is_free))


def _migrations(report: Report) -> list[NextStep]:
    """`fix` migrates for a dsh that is known. For one that is only assumed, the user must say whether they upgrade."""
    old, target_format = list(filter(_needs_migrating, report.sessions)), format_named(report.target)
    if not old or report.command == "migrate":
        return []
    if report.knows_dsh and target_format in MIGRATION_TARGETS and report.command != "fix":
        return [NextStep(Task.FIX, session) for session in old if not has_remedy(session, "fix")]
    steps = [NextStep(Task.MIGRATE, session) for session in old]
    # Those who do not upgrade have the dsh that wrote the newest of these logs.
    newest = format_named(max(session.format or 0 for session in old)) or NEWEST
    own = next(log_format for log_format in TARGETS if log_format.reads(newest))
    return steps if report.knows_dsh or own is target_format else [*steps, NextStep(Task.STAY, target_format=own)]


def _task_after_the_run(report: Report, steps: Sequence[NextStep]) -> Task | None:
    sessions, idle = report.sessions, ("unchanged", "in-use", "failed")
    changed = [session for session in sessions if session.cured or session.outcome not in idle]
    # The list of workspaces is the one file that can keep these commands from finishing.
    if report.command in ("move", "import") and any(each.home and not each.id and each.problems for each in sessions):
        return Task.REPEAT
    if any(session.outcome == "in-use" for session in sessions):
        return Task.QUIT_DSH
    if changed and report.dry_run:
        return Task.DROP_DRY_RUN
    to_move = {id(step.session) for step in steps if step.task is Task.MOVE}
    can_go_on = any(each.home and each.health != "stuck" and id(each) not in to_move for each in changed)
    return Task.CONTINUE if can_go_on and not breaks_the_list(sessions) else None


def next_steps(report: Report) -> list[NextStep]:
    if any(session.is_disk_full for session in report.sessions):
        return [NextStep(Task.FREE_SPACE)]
    steps = [step for session in report.sessions if session.findings for step in _steps_for(session, report)]
    steps += _migrations(report)
    if task := _task_after_the_run(report, steps):
        steps.append(NextStep(task))
    return sorted(steps, key=lambda step: step.task)


def by_task(steps: Iterable[NextStep]) -> dict[Task, list[NextStep]]:
    return {task: list(group) for task, group in groupby(steps, lambda step: step.task)}
