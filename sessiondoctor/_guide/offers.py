"""The questions of the guided mode, in their order. Each is asked once for all homes. Enter loses nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from sessiondoctor._errors import EXTERNAL, as_doctor_error
from sessiondoctor._guide import questions, text
from sessiondoctor._guide.visit import Visit
from sessiondoctor._language import tr
from sessiondoctor._paths import absolute
from sessiondoctor._report.page import Page, home_relative
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._run.advice import Task, gives_up_something
from sessiondoctor._store import files
from sessiondoctor._words import plural

_FOLDERS_SHOWN = 5


@contextmanager
def _going_on_after_a_failure(page: Page, visit: Visit, session: SessionResult | None = None) -> Iterator[None]:
    try:
        yield
    except EXTERNAL as error:
        visit.has_failed = visit.has_failed or session is None
        text.write_failure(page, as_doctor_error(error), session)


def curable_without_loss(visit: Visit) -> list[SessionResult]:
    due = visit.due(Task.FIX, Task.ALLOW)
    return list({id(each): each for each, step in due if not gives_up_something(each, step.allow)}.values())


def _write_what_is_repaired(page: Page, reports: Sequence[Report]) -> None:
    changed = [each for report in reports for each in report.sessions if each.changes and not each.error]
    if number := len({each.id for each in changed if each.id and each.outcome != "created"}):
        page.paragraph(tr("Repaired {sessions}.", sessions=plural(number, "session")), style="good")
    elif changed:
        page.paragraph(tr("Repaired."), style="good")


def offer_repairs_without_loss(page: Page, visits: Sequence[Visit]) -> bool:
    """Returns False if the user wants none."""
    if not (curable := [session for visit in visits for session in curable_without_loss(visit)]):
        return True
    if not questions.ask_yes_or_no(page, text.offer_without_loss(curable), by_default=True):
        return False
    for visit in filter(curable_without_loss, visits):
        with _going_on_after_a_failure(page, visit):
            visit.fix()
    _write_what_is_repaired(page, [report for visit in visits for report in visit.reports])
    return True


class _Choice(NamedTuple):
    """One number in the second question. It is one session, unless a consent would reach several."""

    visit: Visit
    sessions: list[SessionResult]
    allow: frozenset[str]  # empty if only a copy helps
    to_copy: list[SessionResult]


def _consents_for(session: SessionResult) -> frozenset[str]:
    """All at once, since one cure may hide the need for another."""
    return frozenset(rule for problem in session.problems if problem.blame != "unknown" for rule in problem.allow)


def _choices_in(visit: Visit) -> list[_Choice]:
    allowed = {id(each): _consents_for(each) for each, _ in visit.due(Task.ALLOW)}
    copies = visit.copies
    to_copy = {id(each) for each, _ in visit.due(Task.RESCUE, Task.RESCUE_INSTEAD) if each.id and each.id not in copies}
    # What is no session is cured by a command on the whole home, where its consent reaches sessions too.
    for_the_home = frozenset[str]().union(*(allowed.get(id(each), ()) for each in visit.sessions if each.id is None))
    groups: dict[object, list[SessionResult]] = defaultdict(list)
    for session in text.most_urgent_first(each for each in visit.sessions if id(each) in allowed.keys() | to_copy):
        groups[None if for_the_home & allowed.get(id(session), frozenset()) else id(session)].append(session)
    return [
        _Choice(
            visit,
            group,
            frozenset[str]().union(*(allowed.get(id(each), ()) for each in group)),
            [each for each in group if id(each) in to_copy],
        )
        for group in groups.values()
    ]


def _repair_at_a_cost(page: Page, choices: Sequence[_Choice]) -> None:
    alike: dict[tuple[Visit, frozenset[str]], list[SessionResult]] = defaultdict(list)
    for choice in choices:
        alike[choice.visit, choice.allow] += choice.sessions
    reports: list[Report] = []
    for (visit, allow), sessions in alike.items():
        known = len(visit.reports)
        with _going_on_after_a_failure(page, visit):
            visit.fix(sessions, allow)
        reports += visit.reports[known:]
    _write_what_is_repaired(page, reports)


def _make_copies(page: Page, choices: Sequence[_Choice]) -> None:
    rescues = []
    for choice in choices:
        for session in choice.to_copy:
            with _going_on_after_a_failure(page, choice.visit, session):
                rescues.append(choice.visit.rescue(session))
    text.write_copies(page, rescues)


def offer_repairs_at_a_cost(page: Page, visits: Sequence[Visit]) -> None:
    """Takes all, some or none. Enter makes copies, which give up nothing of the old sessions."""
    if not (choices := [choice for visit in visits for choice in _choices_in(visit)]):
        return
    can_repair, can_copy = any(choice.allow for choice in choices), any(choice.to_copy for choice in choices)
    text.write_heading_of_costs(page, can_repair=can_repair)
    for number, choice in enumerate(choices, 1):
        text.write_cost(page, number, choice.sessions, choice.allow, choice.visit.copies)
    question, hint = text.question_about_costs(len(choices), can_repair=can_repair, can_copy=can_copy)
    picked = questions.ask_for_some(page, question, hint, len(choices))
    if picked is None:
        _make_copies(page, choices)
    else:
        _repair_at_a_cost(page, [choices[at] for at in picked if choices[at].allow])
        _make_copies(page, [choices[at] for at in picked if not choices[at].allow])


def _lost_projects(visits: Sequence[Visit]) -> dict[str, list[tuple[Visit, SessionResult]]]:
    """The sessions of each project whose folder is gone. The project that was used last comes first."""
    projects: dict[str, list[tuple[Visit, SessionResult]]] = defaultdict(list)
    pairs = ((visit, session) for visit in visits for session in visit.sessions if not session.subagent)
    for visit, session in sorted(pairs, key=lambda pair: -(pair[1].last_activity or 0)):
        if session.workspace and any(finding.is_cured_by_move for finding in session.findings):
            projects[session.workspace].append((visit, session))
    return projects


def _ask_where(page: Page, old: str) -> str | None:
    question = tr("The project folder {folder} is gone. Where is it now?", folder=home_relative(old))
    while new := questions.ask_for_a_path(page, question, tr("Type its path, or press Enter to leave it")):
        if files.is_folder(absolute(new)):
            return new
        question = tr("{path} is not a folder. Where is the project now?", path=new)
    return None


def offer_moves(page: Page, visits: Sequence[Visit]) -> None:
    """One Enter leaves them all, since a home may have dozens of projects that were deleted on purpose."""
    asked: set[str] = set()
    while projects := {old: pairs for old, pairs in _lost_projects(visits).items() if old not in asked}:
        old, *others = projects
        if others:
            shown = list(projects)[:_FOLDERS_SHOWN]
            text.write_lost_projects(page, [(each, len(projects[each])) for each in shown], len(projects))
            hint = tr("Type the number of one that you have moved, or press Enter to leave them")
            if (at := questions.ask_for_a_number(page, hint, len(shown))) is None:
                return
            old = shown[at]
        asked.add(old)
        if new := _ask_where(page, old):
            for visit in dict.fromkeys(visit for visit, _ in projects[old]):
                with _going_on_after_a_failure(page, visit):
                    text.write_moved(page, visit.move(old, new))


def offer_undo(page: Page, visit: Visit) -> None:
    """Run after run. One whose sessions have gone on since is not offered, as that would need --force."""
    with _going_on_after_a_failure(page, visit):
        for run in reversed([run for run in visit.recorded_runs() if run.standing]):
            foreseen = visit.try_undo(run.run)
            if not foreseen.sessions or foreseen.exit_code in (1, 2):
                return
            text.write_last_run(page, run, foreseen)
            if not questions.ask_yes_or_no(page, tr("Undo that?"), by_default=False) or visit.undo(run.run).exit_code:
                return
