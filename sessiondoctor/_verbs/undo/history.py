"""`undo --list`: the runs that a home has recorded."""

from collections.abc import Sequence

from msgspec import Struct

from sessiondoctor._language import tr
from sessiondoctor._paths import plain
from sessiondoctor._report.change_text import LISTED_ONE_BY_ONE
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.page import Page, short_id, short_path
from sessiondoctor._results import Report
from sessiondoctor._run.options import Options
from sessiondoctor._store import records
from sessiondoctor._verbs.undo.scopes import scopes_of
from sessiondoctor._words import with_commas


class RunSummary(Struct, frozen=True):
    home: str
    run: int
    command: str
    time: str
    changes: int
    standing: int
    unreadable: int
    folder: str
    sessions: list[str]


def recorded_runs(options: Options) -> list[RunSummary]:
    """The oldest first."""
    summaries = []
    for scope in scopes_of(options):
        for run in reversed(list(records.runs(scope.home))):
            changes = scope.changes_in(run)
            if changes or run.unreadable:
                summary = RunSummary(
                    home=plain(scope.home),
                    run=run.number,
                    command=", ".join(dict.fromkeys(change.command for change in changes)),
                    time=changes[0].time if changes else "",
                    changes=len(changes),
                    standing=len([change for change in changes if change.stands()]),
                    unreadable=len(run.unreadable),
                    folder=plain(run.folder),
                    sessions=list(dict.fromkeys(change.session for change in changes if change.session)),
                )
                summaries.append(summary)
    return summaries


def _state(run: RunSummary) -> str:
    states = [tr("{number} unreadable", number=run.unreadable)] if run.unreadable else []
    if not run.standing:
        states += [tr("undone")] if run.changes else []
    elif run.standing == run.changes:
        states.append(tr("stands"))
    else:
        states.append(tr("{number} stand", number=run.standing))
    return with_commas(states)


def write_runs(page: Page, report: Report, invocation: Invocation, runs: Sequence[RunSummary]) -> None:
    if not runs:
        page.line(tr("No runs are recorded."))
        return
    rows = [(tr("Run"), tr("When (UTC)"), tr("Command"), tr("Changes"), tr("State"), tr("Folder"))]
    for run in runs:
        when = run.time[:16].replace("T", " ")
        rows.append((f"{run.run:04}", when, run.command, str(run.changes), _state(run), short_path(run.folder)))
    page.table([[(cell, "plain" if nth else "heading") for cell in row] for nth, row in enumerate(rows)], right=[3])
    page.line()
    for run in (run for run in runs if run.sessions):
        ids = [short_id(session) for session in run.sessions]
        if len(ids) > LISTED_ONE_BY_ONE and not invocation.verbose:
            ids[LISTED_ONE_BY_ONE:] = [tr("{number:,} more (-v names them)", number=len(ids) - LISTED_ONE_BY_ONE)]
        page.paragraph(tr("{place}: {text}", place=f"{run.run:04}", text=with_commas(ids)))
