"""`remove`: sets sessions aside with their subagents, and takes them off the sidebar. Nothing is deleted."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sessiondoctor._conversation.messages import title_in
from sessiondoctor._errors import EXTERNAL, DoctorError, InSqlite
from sessiondoctor._language import tr
from sessiondoctor._report.change_text import LISTED_ONE_BY_ONE, write_ending
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.page import Page
from sessiondoctor._report.sessions import write_name
from sessiondoctor._results import Report, SessionResult, failed
from sessiondoctor._run.examining import describe
from sessiondoctor._run.opening import OpenSession, open_sessions
from sessiondoctor._run.options import Options, Request, options_for
from sessiondoctor._run.results import Result, make_report
from sessiondoctor._run.writing import Writer
from sessiondoctor._store.layout import set_aside_path
from sessiondoctor._store.listing import Folder, Store
from sessiondoctor._store.selection import Chosen, Selection
from sessiondoctor._store.sources import source_of
from sessiondoctor._store.steps import Rename
from sessiondoctor._store.transaction import FAILURES
from sessiondoctor._store.workspaces import leaving
from sessiondoctor._verbs import Done
from sessiondoctor._words import plural


def _refuse_what_is_no_session(selection: Selection) -> None:
    if selection.outside_homes or selection.unreadable:
        raise DoctorError(tr("remove works on the sessions of a dsh home"))
    for chosen in selection.stores.values():
        for scope in sorted(chosen.scopes - chosen.store.folders.keys()):
            raise DoctorError(tr("{path} is not one session; name each session that you want to remove", path=scope))


def _describe_with_title(store: Store, folder: Folder, options: Options) -> SessionResult:
    source = source_of(store, folder)
    result = describe(source)
    if result.title is None:
        with suppress(*EXTERNAL):  # one that cannot be read can be removed all the same
            return replace(result, title=title_in(OpenSession.of(source, options).unexamined_patient().file.lines))
    return result


def _families(chosen: Chosen) -> Iterator[list[Folder]]:
    """Each starts with the session that was named. A fork is no subagent, and stays."""
    store, named, taken = chosen.store, chosen.folders, set[Folder]()
    subagents = set(store.descendants(folder.id for folder in named))
    for folder in sorted(named, key=subagents.__contains__):
        if folder not in taken:
            family = [each for each in dict.fromkeys([folder, *store.descendants([folder.id])]) if each not in taken]
            taken.update(family)
            yield family


def _set_aside(writer: Writer, store: Store, family: list[Folder]) -> list[SessionResult]:
    """In one change, so that `undo` brings the family back together. The session goes last: a rerun finds the rest."""
    top, *subagents = (_describe_with_title(store, folder, writer.options) for folder in family)
    try:
        if any(store.in_sqlite.may_have(folder.id) for folder in family):
            raise InSqlite
        with writer.transaction.locked(store.home):
            steps = [Rename(each.path, store.free_name(set_aside_path(store.root, each.path))) for each in family]
            changes = writer.relocate(store, top.id, steps[::-1])
    except FAILURES as error:
        return [failed(top, error)]
    return [replace(top, outcome="removed", changes=changes), *(replace(each, outcome="removed") for each in subagents)]


def remove(request: Request) -> Done:
    options = options_for(request)
    writer = Writer("remove", options)
    results: list[Result] = []
    with open_sessions(options.targets, options) as selection:
        _refuse_what_is_no_session(selection)
        for chosen in selection.stores.values():
            store, gone = chosen.store, set[Path]()
            for family in _families(chosen):
                results += (done := _set_aside(writer, store, family))
                gone.update(folder.path for folder in family if done[0].outcome == "removed")
            staying = {folder.id for folder in store.folders.values() if folder.path not in gone}
            if (ids := {store.folders[path].id for path in gone} - staying) and store.is_in_a_home:
                results.append(writer.write_shared_files(store.home, partial(leaving, store.home, sorted(ids))))
    report = make_report("remove", results, options)
    return Done(report, Invocation.of(options, report, targets=()), _write_text)


def _write_text(page: Page, report: Report, invocation: Invocation) -> None:
    gone = [session for session in report.sessions if session.outcome == "removed"]
    if gone:
        heading = tr("Would set aside {sessions}") if report.dry_run else tr("Set aside {sessions}")
        page.line((heading.format(sessions=plural(len(gone), "session")), "good"))
    for session in gone:
        if session.changes or invocation.verbose or len(gone) <= LISTED_ONE_BY_ONE:
            write_name(page, session, invocation)
    remark = tr("Nothing is deleted yet. `doctor prune` shows how to free the space.")
    write_ending(page, report, invocation, tr("restart dsh if it is running."), remark)
