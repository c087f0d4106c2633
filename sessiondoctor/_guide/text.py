"""What the bare command says between its questions. Its reader may never have used a terminal."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path

from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.format import releases_of
from sessiondoctor._language import tr, tr_later
from sessiondoctor._own_command import own_command
from sessiondoctor._report.change_text import with_outcome
from sessiondoctor._report.log_text import date_in_words
from sessiondoctor._report.page import Page, home_relative, short_id, short_path, width
from sessiondoctor._report.sessions import sentence
from sessiondoctor._results import Finding, Report, SessionResult
from sessiondoctor._store.target_dsh import TargetDsh
from sessiondoctor._verbs.rescue.text import Rescue, write_cautions
from sessiondoctor._verbs.undo.history import RunSummary
from sessiondoctor._words import listed, plural

_NAMED = 10  # in one list
_HARMS = {
    "list": tr_later("hides all sessions"),
    "open": tr_later("does not open"),
    "send": tr_later("cannot go on"),
    "upgrade": tr_later("does not open"),
    "history": tr_later("is not shown whole"),
}
_FOLDER_CELLS = 20


def troubles_of(session: SessionResult) -> list[Finding]:
    """Its problems, and the notes that explain why it does not work."""
    return [
        finding
        for finding in session.findings
        if finding.severity == "problem" or (finding.blame and not finding.is_minor)
    ]


def most_urgent_first(sessions: Iterable[SessionResult]) -> list[SessionResult]:
    return sorted(sessions, key=lambda each: (each.subagent, each.health != "stuck", -(each.last_activity or 0)))


def _harm_of(session: SessionResult) -> str:
    harms = {harm for problem in session.problems for harm in problem.breaks}
    if session.error or not harms:
        return tr("was not checked") if session.error else tr("got no answer") if troubles_of(session) else ""
    return next(tr(words) for harm, words in _HARMS.items() if harm in harms)


def write_title(page: Page, session: SessionResult, lead: str = "  ", remark: str = "") -> None:
    """With its date, since titles repeat."""
    room = page.columns - width(lead) - (width(remark) + 2 if remark else 0) - 1
    if session.id is None:
        parts = [page.clipped(short_path(session.file), room, keep_end=True)]
    else:
        date = date_in_words(session.last_activity, with_time=False)
        folder = page.clipped(home_relative(session.workspace or ""), _FOLDER_CELLS, keep_end=True)
        room = max(room - width(date) - width(folder) - 6, 10)
        untitled = page.clipped(f"{tr('(untitled)')} {short_id(session.id)}", room)
        parts = [date, f'"{page.clipped(session.title, room)}"' if session.title else untitled, folder]
    page.line(lead, "  ".join(filter(None, parts)), ("  " + remark if remark else "", "warn"))


def write_titles(page: Page, sessions: Sequence[SessionResult], *, with_harms: bool = False) -> None:
    own = most_urgent_first(session for session in sessions if not session.subagent)
    for session in own[:_NAMED]:
        write_title(page, session, remark=_harm_of(session) if with_harms else "")
    if len(own) > _NAMED:
        page.line("  ", tr("And {results}.", results=plural(len(own) - _NAMED, "other session")))
    if subagents := len(sessions) - len(own):
        page.line("  ", tr("{logs}, hidden in the sidebar", logs=plural(subagents, "subagent log")))


def _is_only_old(session: SessionResult) -> bool:
    return all(problem.remedy == "migrate" for problem in session.problems)


def write_checked(page: Page, home: Path, sessions: Sequence[SessionResult], target: TargetDsh) -> None:
    checked = plural(sum(bool(session.id) for session in sessions), "session")
    words = tr(
        "Checked {sessions} in {path}, for dsh {version}.",
        sessions=checked,
        path=short_path(str(home)),
        version=target.version or releases_of(target.log_format),
    )
    page.line()
    page.paragraph(words, style="heading")


def write_curable(page: Page, curable: Sequence[SessionResult]) -> None:
    """Names those that are broken, and counts those that are only old."""
    old = [session for session in curable if _is_only_old(session)]
    write_titles(page, [session for session in curable if not _is_only_old(session)], with_harms=True)
    own = sum(not session.subagent for session in old)
    counts = [plural(own, "session")] if own else []
    counts += [plural(len(old) - own, "subagent log")] if len(old) > own else []
    if counts:
        page.paragraph(tr("{sessions} from an older dsh, which yours does not open", sessions=listed(counts)), 2)


def offer_without_loss(curable: Sequence[SessionResult]) -> str:
    if any(problem.allow and not problem.gives_up_something for session in curable for problem in session.problems):
        return tr("Repair now? Nothing that is still there is lost, and you can undo it.")
    return tr("Repair now? Nothing is lost, and you can undo it.")


def write_why_dsh_is_not_asked(page: Page, error: DoctorError) -> None:
    page.paragraph(tr("dsh could not be asked, so the doctor goes by its own rules: {why}", why=error), style="warn")


def write_sessions_in_use(page: Page, held: Sequence[SessionResult]) -> None:
    page.line()
    page.paragraph(tr("dsh is running, and may have this open:"), style="warn")
    write_titles(page, held)
    page.paragraph(
        tr(
            "Quit dsh. Closing an app's window is not enough. On a Mac, press Command-Q. Elsewhere, choose Quit "
            "from the app's icon in the system tray."
        )
    )


def write_heading_of_costs(page: Page, *, can_repair: bool) -> None:
    page.line()
    if can_repair:
        page.paragraph(tr("These can be repaired only at a cost. The original logs are kept."), style="warn")
    else:
        page.paragraph(tr("The doctor has no repair for these."), style="warn")


def write_cost(
    page: Page,
    number: int,
    sessions: Sequence[SessionResult],
    allow: Collection[str],
    copies: Mapping[str, SessionResult],
) -> None:
    for nth, session in enumerate(sessions):
        write_title(page, session, " " * 5 if nth else f"{number:>3}  ", _harm_of(session))
        costs = dict.fromkeys(each.loses for each in session.problems if each.loses and each.rule in allow)
        for cost in costs:
            page.paragraph(tr("The repair loses {what}.", what=cost), 5)
        if not allow:
            page.paragraph(tr("It can only go on in a new copy."), 5)
        if copy := copies.get(session.id or ""):
            page.paragraph(tr('It has a copy already: "{title}"', title=page.clipped(copy.title or "", 45)), 5)


def question_about_costs(count: int, *, can_repair: bool, can_copy: bool) -> tuple[str, str]:
    """The question, and the hint on the line of its answer."""
    if not can_repair:
        question = tr("Go on in new copies? Each is told what was said and done, and the old session stays as it is.")
        return question, tr("Press Enter for yes, or type n")
    if count == 1:
        question = tr("Type y to repair it, or n to leave it.")
    else:
        question = tr("Type y to repair all, or the numbers of some, or n to leave them.")
    return question, tr("Press Enter to go on in a new copy instead") if can_copy else tr("Press Enter for n")


def write_copies(page: Page, rescues: Sequence[Rescue]) -> None:
    if any(with_outcome(rescue.report, "created") for rescue in rescues):
        page.paragraph(tr("To go on, look for these titles in dsh's sidebar:"), style="good")
    for rescue in rescues:
        for session in rescue.report.sessions:
            write_title(page, session)
            if session.error:
                page.paragraph(sentence(session.error), 4, "bad")
        write_cautions(page, rescue)


def write_lost_projects(page: Page, shown: Sequence[tuple[str, int]], total: int) -> None:
    """`shown` are folders, each with the number of its sessions."""
    page.line()
    page.paragraph(tr("The folders of {number:,} projects are gone.", number=total), style="heading")
    for number, (folder, sessions) in enumerate(shown, 1):
        name = page.clipped(home_relative(folder), page.columns - 22, keep_end=True)
        page.line(f"{number:>3}  ", name, "  ", (plural(sessions, "session"), "faint"))


def write_moved(page: Page, report: Report) -> None:
    if moved := with_outcome(report, "moved"):
        page.paragraph(tr("Moved {sessions}.", sessions=plural(len(moved), "session")), style="good")
    for session in report.sessions:
        if session.error or session.problems:
            write_title(page, session)
            page.paragraph(sentence(session.error or session.problems[0].detail), 4, "bad")


def write_last_run(page: Page, run: RunSummary, foreseen: Report) -> None:
    when = datetime.fromisoformat(run.time).astimezone().strftime("%Y-%m-%d %H:%M")
    page.line()
    page.paragraph(tr("On {time}, the doctor changed this ({command}):", time=when, command=run.command))
    write_titles(page, foreseen.sessions)


def write_failure(page: Page, error: DoctorError, session: SessionResult | None = None) -> None:
    if session:
        write_title(page, session)
    page.paragraph(tr("Error: ") + str(error), 4 if session else 0, "bad")


def write_no_home(page: Page, usual: Path) -> None:
    page.line()
    page.paragraph(
        tr("There is no dsh session in {path}, or in the folders of the desktop apps.", path=short_path(str(usual)))
    )
    page.paragraph(tr("If dsh keeps its data in another folder, run this with that folder in place of DIR:"))
    page.line("  ", (own_command("--home", "DIR"), "good"))
