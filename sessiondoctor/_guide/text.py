"""What the bare command says between its questions. Its reader may never have used a terminal."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._errors import DoctorError
from sessiondoctor._guide.state import Visited, troubles_of
from sessiondoctor._language import tr, tr_later
from sessiondoctor._own_command import own_command
from sessiondoctor._report.page import Page, home_relative, short_id, short_path, width
from sessiondoctor._report.sessions import sentence
from sessiondoctor._report.shared_causes import own_first
from sessiondoctor._results import Finding, Report, SessionResult
from sessiondoctor._verbs.rescue.text import Rescue, write_cautions
from sessiondoctor._verbs.undo.history import RunSummary
from sessiondoctor._words import plural, sentences

_NAMED = 10  # in one list
_HARMS = {
    "list": tr_later("Keeps dsh from listing or opening any session:"),
    "open": tr_later("Does not open:"),
    "send": tr_later("Opens, but cannot go on:"),
    "upgrade": tr_later("Was written by an older dsh, and does not work in a newer one:"),
    "history": tr_later("Works, but a part of the chat is not shown, or may be lost:"),
}


def write_title(page: Page, session: SessionResult) -> None:
    """The title comes first and gets the room, since the sidebar shows nothing else."""
    if session.id is None:
        page.line("  ", page.clipped(short_path(session.file), page.columns - 3, keep_end=True))
        return
    folder = page.clipped(home_relative(session.workspace or ""), 24, keep_end=True)
    room = page.columns - width(folder) - 7
    name = (
        f'"{page.clipped(session.title, room)}"'
        if session.title
        else page.clipped(f"{tr('(untitled)')} {short_id(session.id)}", room)
    )
    page.line("  ", name, "  ", (folder, "faint"))


def write_titles(page: Page, sessions: Sequence[SessionResult], *, most: int | None = None) -> None:
    own = [session for session in sessions if not session.subagent]
    for session in own[:most]:
        write_title(page, session)
    if most and len(own) > most:
        page.line("  ", tr("And {results}.", results=plural(len(own) - most, "other session")))
    if subagents := len(sessions) - len(own):
        page.line("  ", tr("{logs}, hidden in the sidebar", logs=plural(subagents, "subagent log")))


def harm_of(session: SessionResult) -> str:
    harms = {harm for problem in session.problems for harm in problem.breaks}
    if session.error:
        return tr("Could not be checked:")
    if not session.problems:
        return tr("The last message got no answer:") if troubles_of(session) else tr(_HARMS["upgrade"])
    return next((tr(words) for harm, words in _HARMS.items() if harm in harms), tr("Needs a look:"))


def by_harm(sessions: Sequence[SessionResult]) -> dict[str, list[SessionResult]]:
    """The worst first, and what harms only subagents last."""
    groups: dict[str, list[SessionResult]] = defaultdict(list, {tr(words): [] for words in _HARMS.values()})
    for session in own_first(sessions):
        groups[harm_of(session)].append(session)
    return dict(
        sorted(((harm, group) for harm, group in groups.items() if group), key=lambda pair: pair[1][0].subagent)
    )


def write_what_is_wrong(page: Page, found: Report, visited: Visited) -> None:
    checked = plural(sum(bool(session.id) for session in found.sessions), "session")
    if not visited.left:
        page.paragraph(tr("Checked {sessions}; nothing to repair.", sessions=checked), style="good")
    else:
        page.paragraph(tr("Checked {sessions}. These need help.", sessions=checked))
    for harm, sessions in by_harm(visited.left).items():
        page.line()
        page.paragraph(harm, style="warn")
        write_titles(page, sessions)


def offer_without_loss(curable: int, ill: int) -> str:
    if curable >= ill:
        return tr("Repair now? Nothing is lost, and you can undo it.")
    return tr("Repair {number:,} of them now? Nothing is lost, and you can undo it.", number=curable)


def write_sessions_in_use(page: Page, held: Sequence[SessionResult]) -> None:
    page.line()
    page.paragraph(tr("dsh is running, and may have this open:"), style="warn")
    write_titles(page, held, most=_NAMED)
    page.paragraph(
        tr("Quit dsh. Closing an app's window is not enough: choose Quit from its icon in the tray or the menu bar.")
    )


class Cost(NamedTuple):
    cures: list[Finding]  # one for each thing that is lost
    sessions: list[SessionResult]


def costs_in(dry_run: Report) -> list[Cost]:
    by_losses: dict[frozenset[str], Cost] = {}
    for session in dry_run.sessions:
        if lossy := {cured.loses: cured for cured in session.cured if cured.loses}:
            by_losses.setdefault(frozenset(lossy), Cost(list(lossy.values()), [])).sessions.append(session)
    return list(by_losses.values())


def write_costs(page: Page, all_costs: Sequence[Cost]) -> None:
    page.line()
    page.paragraph(tr("This can be repaired only at a cost:"), style="warn")
    for cost in all_costs:
        write_titles(page, cost.sessions)
        for cure in cost.cures:
            page.paragraph(sentences(sentence(cure.detail), tr("The cure loses {what}.", what=cure.loses)), 4)


def write_about_copies(page: Page, stuck: Sequence[SessionResult]) -> None:
    page.line()
    page.paragraph(tr("Still stuck"), style="warn")
    write_titles(page, stuck)
    page.paragraph(
        tr("The work can go on in a new session, which is told what was said and done. The old one stays as it is.")
    )


def write_rescued(page: Page, rescue: Rescue) -> None:
    """What its user must know before going on in it."""
    for session in rescue.report.sessions:
        write_title(page, session)
        if session.error:
            page.paragraph(sentence(session.error), 4, "bad")
    write_cautions(page, rescue)


def write_last_run(page: Page, run: RunSummary, foreseen: Report) -> None:
    when = datetime.fromisoformat(run.time).astimezone().strftime("%Y-%m-%d %H:%M")
    page.line()
    page.paragraph(tr("On {time}, the doctor changed this ({command}):", time=when, command=run.command))
    write_titles(page, foreseen.sessions, most=_NAMED)


def write_failure(page: Page, error: DoctorError, session: SessionResult | None = None) -> None:
    if session:
        write_title(page, session)
    page.paragraph(tr("Error: ") + str(error), 4 if session else 0, "bad")


def write_no_home(page: Page, usual: Path) -> None:
    page.line()
    page.paragraph(
        tr("There is no dsh session in {path}, or in the folders of the desktop apps.", path=short_path(str(usual)))
    )
    page.paragraph(tr("If dsh keeps its data in another folder, put that for DIR, and run:"))
    page.line("  ", (own_command("--home", "DIR"), "good"))
