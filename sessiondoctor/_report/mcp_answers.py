"""What dsh's model is told of a report. It is short, since it enters the model's history, and holds no conversation."""

from collections import Counter
from collections.abc import Iterator, Sequence

from sessiondoctor._codec.values import Json
from sessiondoctor._commands.rescue import Rescue
from sessiondoctor._own_command import own_command
from sessiondoctor._report import new_session_json
from sessiondoctor._report.change_text import has_written, runs_of, undo_command
from sessiondoctor._report.list_text import local_time
from sessiondoctor._report.next_steps import choices_in, needs, needs_a_way_out, needs_migration
from sessiondoctor._report.sessions import by_rule
from sessiondoctor._results import Finding, Report, SessionResult

_MOST_SESSIONS = 30
_OF_A_FINDING = ("rule", "severity", "detail", "turn", "remedy", "blame", "loses", "advice")
_OF_A_CURE = ("rule", "cure", "advice")


def _one_of_each_rule(findings: Sequence[Finding], members: Sequence[str]) -> list[Json]:
    groups = by_rule(finding for finding in findings if not finding.is_minor).values()
    return [
        {name: value for name in members if (value := getattr(group[0], name))} | {"times": len(group)}
        for group in groups
    ]


def _session(session: SessionResult) -> Json:
    members = {
        "id": session.id,
        "subagent": session.subagent,
        "last_active": local_time(session.last_activity, with_time=True),
        "health": session.health,
        "outcome": session.outcome,
        "error": session.error,
        "findings": _one_of_each_rule(session.findings, _OF_A_FINDING),
        "cured": _one_of_each_rule(session.cured, _OF_A_CURE),
    }
    return {name: value for name, value in members.items() if value}


def _next_steps(report: Report) -> Iterator[str]:
    sessions, by_the_user = report.sessions, f"quit dsh and run `{own_command()}` in a terminal of their own"
    if any(session.outcome == "in-use" for session in sessions):
        yield f"dsh holds a session open. Ask the user to restart dsh without opening it, or to {by_the_user}."
    if any(needs(session, "fix") and not session.error for session in sessions):
        yield "Call fix."
    if any(map(needs_migration, sessions)):
        yield f"An old log needs migrating. Ask the user to {by_the_user}."
    if any(map(choices_in, sessions)):
        yield f"A cure would lose something. Call rescue instead, or ask the user to {by_the_user} and decide there."
    elif any(map(needs_a_way_out, sessions)):
        yield "For a session that stays stuck, call rescue."
    if report.dry_run:
        yield "This was a dry run: nothing was changed."
    elif has_written(report):
        yield "Tell the user to open the session, and to restart dsh if it does not show or still fails."


def answer(report: Report) -> Json:
    """The user's own sessions come first, and among them the most recent."""
    notable = [
        session
        for session in report.sessions
        if session.outcome != "unchanged" or any(not finding.is_minor for finding in session.findings)
    ]
    notable.sort(key=lambda session: (session.subagent, session.health == "healthy", -(session.last_activity or 0)))
    return {
        "checked": Counter(session.health for session in report.sessions if session.id),
        "sessions": list(map(_session, notable[:_MOST_SESSIONS])),
        "sessions_not_shown": len(notable[_MOST_SESSIONS:]),
        "next": list(_next_steps(report)),
        "undo_by_the_user": [undo_command(home, run) for home, run in runs_of(report)],
    }


def rescued(rescue: Rescue) -> Json:
    return answer(rescue.report) | new_session_json.rescued(rescue) | {"title_starts_with": "Rescued"}
