"""The end of the guided mode: what to know about the repairs, what is left, what to do in dsh, and how to undo."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from sessiondoctor._formats.format import NEWEST
from sessiondoctor._guide import text
from sessiondoctor._guide.visit import Visit
from sessiondoctor._language import tr
from sessiondoctor._paths import plain
from sessiondoctor._report.change_text import has_written, with_outcome
from sessiondoctor._report.page import Page, short_path
from sessiondoctor._report.sessions import sentence, write_calls_that_may_have_run
from sessiondoctor._report.shared_causes import own_first, what_keeps_causing
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._run.advice import Task, breaks_the_list
from sessiondoctor._store.journal import Journals
from sessiondoctor._words import plural


def _written(visits: Sequence[Visit], *, by_undo: bool = False) -> list[Report]:
    reports = (report for visit in visits for report in visit.reports if has_written(report))
    return [report for report in reports if (report.command == "undo") == by_undo]


def _write_what_to_know(page: Page, reports: Sequence[Report]) -> None:
    """Of the repairs, it tells only the doctor's choices, and what the user may have to act on."""
    told: set[str] = set()
    results = [session for report in reports for session in report.sessions if session.cured]
    for session in own_first(results):
        choices = [each.cure or "" for each in session.cured if each.loses and not each.gives_up_something]
        advice = [words for words in what_keeps_causing(session.cured) if words not in told]
        remarks = [*dict.fromkeys(() if session.subagent else choices), *advice]
        if remarks or session.outcome == "created" or any(each.may_have_run for each in session.cured):
            if not told:
                page.line()
            text.write_title(page, session)
            write_calls_that_may_have_run(page, session.cured)
            for remark in remarks:
                page.paragraph(remark, 6)
            told.update((session.file, *advice))


def _ways_on(session: SessionResult, visit: Visit) -> tuple[str, ...]:
    if session.error:
        return (sentence(session.error),)
    if any(each is session for each, _ in visit.due(Task.FIX, Task.ALLOW, Task.MOVE)):
        return ()
    return tuple(what_keeps_causing(text.troubles_of(session))) or ("",)


def _write_unrepaired(page: Page, visit: Visit) -> None:
    """Those that a question has named are only counted."""
    by_advice: dict[tuple[str, ...], list[SessionResult]] = defaultdict(list)
    # Any home has old chats whose last message failed, so only the latest is named.
    unanswered = text.most_urgent_first(each for each in visit.left if not each.problems and not each.error)
    for session in (*(each for each in visit.left if each.problems or each.error), *unanswered[:1]):
        by_advice[_ways_on(session, visit)].append(session)
    declined = by_advice.pop((), [])
    page.line()
    if by_advice:
        page.paragraph(tr("Not repaired, in {path}", path=short_path(str(visit.home))), style="heading")
    for advice, sessions in by_advice.items():
        text.write_titles(page, sessions, with_harms=True)
        for words in filter(None, advice):
            page.paragraph(words, 4)
    if others := len(unanswered[1:]):
        page.paragraph(
            tr("The last message of {sessions} got no answer too.", sessions=plural(others, "other session")), 2
        )
    for session in (session for session in visit.left if session.id in visit.copies):
        page.paragraph(tr("It has a copy now. So that dsh works again, move this folder to your desktop:"), 4)
        page.line("      ", short_path(str(Path(session.file).parent)))
    if declined:
        words = tr("Left as it was: {number:,}. The doctor will ask again at its next start.", number=len(declined))
        page.paragraph(words, style="warn")
    if by_advice:
        page.line(tr("For the details, run:"), "  ", (visit.invocation.command("scan"), "good"))


def _write_earlier_copies(page: Page, visit: Visit) -> None:
    """Of the stuck sessions that no question has named."""
    named = {each.id for each, _ in visit.due(Task.ALLOW)}
    named |= {each.parent for report in visit.reports for each in with_outcome(report, "created")}
    stuck = {each.id for each in visit.sessions if each.health == "stuck"} - named
    if copies := [copy for parent, copy in visit.copies.items() if parent in stuck]:
        page.line()
        page.paragraph(tr("To go on, look for these titles in dsh's sidebar:"), style="good")
        text.write_titles(page, copies)


def _write_how_to_undo(page: Page, visits: Sequence[Visit], journals: Journals) -> None:
    for home, journal in journals.items():
        if journal.run:
            command = visits[0].invocation.undo_command(plain(home), journal.run)
            page.line(tr("To take all of this back:"), "  ", (command, "good"))


def write(page: Page, visits: Sequence[Visit], journals: Journals) -> None:
    repairs = _written(visits)
    _write_what_to_know(page, repairs)
    for visit in visits:
        if not _written([visit], by_undo=True):
            _write_earlier_copies(page, visit)
            if visit.left:
                _write_unrepaired(page, visit)
    page.line()
    if not repairs:
        has_undone = bool(_written(visits, by_undo=True))
        is_sound = not any(visit.left or visit.has_failed or visit.copies for visit in visits)
        unchanged = tr("Nothing needs repair.") if is_sound else tr("Nothing was changed.")
        page.paragraph(tr("Undone. If dsh is running, restart it.") if has_undone else unchanged, style="heading")
    elif not all(breaks_the_list(visit.left) for visit in visits if visit.reports):
        page.paragraph(tr("Now start dsh and go on. If dsh is running, quit it and start it again."), style="heading")
    _write_how_to_undo(page, visits, journals)
    targets = (visit.invocation.target for visit in visits if not visit.reports and not visit.left)
    if any(target.version is None and target.log_format is not NEWEST for target in targets):
        page.paragraph(
            tr(
                "If a session has stopped working since you updated dsh, say hello in a new chat, and then start the "
                "doctor again. That tells it which dsh you have."
            ),
            style="faint",
        )


def write_after_a_stop(page: Page, visits: Sequence[Visit], journals: Journals) -> None:
    page.line()
    page.paragraph(tr("Stopped. Nothing more will be changed, and each log is either unchanged or fully repaired."))
    _write_how_to_undo(page, visits, journals)
