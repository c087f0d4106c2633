"""`explain`: tells of a rule. For a pasted error, it checks the log that is named, goes by the words, or scans."""

from functools import partial
from io import StringIO
from pathlib import Path

from msgspec.structs import replace

from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.page import Page
from sessiondoctor._results import Report
from sessiondoctor._rules.blame.setup_errors import PLUGIN
from sessiondoctor._rules.blame.words import Verdict
from sessiondoctor._rules.registry import rules, unknown_rule
from sessiondoctor._run.options import Options, Request, options_for
from sessiondoctor._run.results import make_report
from sessiondoctor._store.homes import HomeChoice
from sessiondoctor._store.installations import all_homes
from sessiondoctor._store.mentions import sessions_named_in
from sessiondoctor._verbs import Done
from sessiondoctor._verbs.explain import error_text, rule_text
from sessiondoctor._verbs.explain.pasted import (
    ends_with_a_wrapper,
    symptom_in,
    unwrappings_of,
    verdict_on_pasted,
)
from sessiondoctor._verbs.scan import scan_by_the_rules
from sessiondoctor._words import plural, sentences

_LONGEST_ERROR = 50_000  # characters. Of a longer text the end is read, where the newest error is.


class ExplainRequest(Request, frozen=True, kw_only=True):
    text: str = ""  # a rule's id or an error. Without any, the rules are listed.


def _is_meant_for_a_rule(pasted: str) -> bool:
    return len(pasted.split()) == 1 and pasted.isascii() and pasted.replace("-", "").replace("_", "").isalpha()


def _has_an_answer(report: Report) -> bool:
    findings = (finding for session in report.sessions for finding in session.findings)
    return bool(report.exit_code) or any(not finding.is_minor for finding in findings)


def _no_answer(is_only_a_wrapper: bool, sessions: int) -> DoctorError:
    if is_only_a_wrapper:
        known = tr("dsh adds those words to many errors; paste the whole message.")
    else:
        known = tr("no rule knows that error.")
    if not sessions:
        return DoctorError(sentences(known, tr("There is no session to check.")))
    found = tr(
        "The doctor finds nothing wrong in {sessions}; `doctor scan --dsh auto` asks your own dsh.",
        sessions=plural(sessions, "session"),
    )
    return DoctorError(sentences(known, found))


def answer_by_words(text: str) -> str:
    """For a front end that must not follow a path in the text. Empty if nothing knows the text."""
    answer = StringIO()
    if text in rules():
        rule_text.write_rule(Page(answer), rules()[text], with_errors=True)
    elif verdict := verdict_on_pasted(unwrappings_of(text[-_LONGEST_ERROR:])):
        error_text.write_verdict(Page(answer), verdict)
    return answer.getvalue().strip()


def _scan_the_named(named: list[Path], verdict: Verdict | None, options: Options) -> Done:
    report = scan_by_the_rules(named, options)
    invocation = Invocation.of(options, report, named)
    addresses = [invocation.address_of(session) for session in report.sessions if session.id or not session.home]
    invocation = invocation._replace(paths=addresses or invocation.paths)
    return Done(report, invocation, partial(error_text.write_scan_of_the_log, verdict=verdict))


def _homes(choice: HomeChoice) -> list[Path]:
    return [choice.named] if choice.named else all_homes(choice)


def _scan_of_the_homes(options: Options) -> Report | None:
    homes = _homes(options.home_choice)
    return scan_by_the_rules(homes, replace(options, empty_ok=True)) if homes else None


def _invocation_for(report: Report, options: Options) -> Invocation:
    homes = _homes(options.home_choice)
    return Invocation.of(options, report, [] if homes == [options.home_choice.usual] else homes)


def _scan_the_homes(pasted: str, is_only_a_wrapper: bool, options: Options) -> Done:
    symptom = None if is_only_a_wrapper else symptom_in(pasted)
    if _is_meant_for_a_rule(pasted) and not (symptom and pasted.isalpha()):
        raise unknown_rule(pasted)
    report = _scan_of_the_homes(options)
    if report is None or not report.sessions or not (symptom or _has_an_answer(report)):
        raise _no_answer(is_only_a_wrapper, len(report.sessions) if report else 0)
    return Done(report, _invocation_for(report, options), partial(error_text.write_scan_of_the_homes, symptom=symptom))


def explain(request: ExplainRequest) -> Done:
    options, text = options_for(request), request.text
    nothing = make_report("explain", [], options)
    without_a_scan = partial(Done, nothing, Invocation.of(options, nothing))
    if not text:
        return without_a_scan(lambda page, *_: rule_text.write_index(page))
    if text in rules():
        return without_a_scan(lambda page, *_: rule_text.write_rule_and_advice(page, rules()[text]))
    unwrapped = unwrappings_of(text[-_LONGEST_ERROR:])
    verdict = verdict_on_pasted(unwrapped)
    if named := sessions_named_in(unwrapped, options.home_choice):
        return _scan_the_named(named, verdict, options)
    has_several_causes = verdict and verdict.blame == "unknown" and (verdict.rules or verdict.setup_error is PLUGIN)
    if verdict and has_several_causes and (report := _scan_of_the_homes(options)):
        write = partial(error_text.write_causes_and_scan, verdict=verdict)
        return Done(report, _invocation_for(report, options), write)
    if verdict:
        return without_a_scan(partial(error_text.write_verdict_and_hint, verdict=verdict))
    return _scan_the_homes(text, ends_with_a_wrapper(unwrapped), options)
