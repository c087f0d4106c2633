"""`explain` for a pasted error: asks the log if the error names one, goes by its words, or else scans the home."""

from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._results import Report
from sessiondoctor._rules.blame.words import Verdict
from sessiondoctor._rules.registry import unknown_rule
from sessiondoctor._run.options import Options, Progress
from sessiondoctor._store.installations import all_homes
from sessiondoctor._store.layout import named_home
from sessiondoctor._store.mentions import sessions_named_in
from sessiondoctor._verbs import scan
from sessiondoctor._verbs.explain.pasted import (
    Symptom,
    ends_with_a_wrapper,
    symptom_in,
    unwrappings_of,
    verdict_on_pasted,
)
from sessiondoctor._words import plural, sentences

_LONGEST_ERROR = 50_000  # characters. Of a longer text the end is read, where the newest error is.


class Explanation(NamedTuple):
    verdict: Verdict | None
    named: list[Path]
    report: Report | None  # of the sessions that the error names, or else of the homes
    homes: tuple[Path, ...] = ()  # that were scanned, since the words tell nothing
    symptom: Symptom | None = None


def _is_meant_for_a_rule(pasted: str) -> bool:
    return len(pasted.split()) == 1 and pasted.isascii() and pasted.replace("-", "").replace("_", "").isalpha()


def _has_an_answer(report: Report) -> bool:
    findings = (finding for session in report.sessions for finding in session.findings)
    return bool(report.exit_code) or any(not finding.is_minor for finding in findings)


def _no_answer(is_only_a_wrapper: bool, sessions: int) -> DoctorError:
    if is_only_a_wrapper:
        known = tr("dsh says that around many errors; paste the whole message.")
    else:
        known = tr("no rule knows that error.")
    if not sessions:
        return DoctorError(sentences(known, tr("There is no session to check.")))
    found = tr(
        "The doctor finds nothing wrong in {sessions}; `doctor scan --dsh auto` asks your own dsh.",
        sessions=plural(sessions, "session"),
    )
    return DoctorError(sentences(known, found))


def verdict_on(pasted: str) -> Verdict | None:
    """By its words alone: nothing that it names is looked at."""
    return verdict_on_pasted(unwrappings_of(pasted[-_LONGEST_ERROR:]))


def explain(pasted: str, options: Options, progress: Progress | None = None) -> Explanation:
    unwrapped = unwrappings_of(pasted[-_LONGEST_ERROR:])
    verdict, named = verdict_on_pasted(unwrapped), sessions_named_in(unwrapped)
    if named:
        return Explanation(verdict, named, scan.scan(named, options))
    if verdict:
        return Explanation(verdict, [], None)
    is_only_a_wrapper = ends_with_a_wrapper(unwrapped)
    symptom = None if is_only_a_wrapper else symptom_in(pasted)
    if _is_meant_for_a_rule(pasted) and not (symptom and pasted.isalpha()):
        raise unknown_rule(pasted)
    homes = (home,) if (home := named_home()) else tuple(all_homes())
    report = scan.scan(homes, structs.replace(options, jobs=None, empty_ok=True), progress) if homes else None
    if report is None or not report.sessions or not (symptom or _has_an_answer(report)):
        raise _no_answer(is_only_a_wrapper, len(report.sessions) if report else 0)
    return Explanation(None, [], report, homes, symptom)
