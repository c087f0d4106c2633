"""The terminal's answer to a pasted error."""

from collections.abc import Sequence

from sessiondoctor._language import tr
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.next_steps import Hint, write_hints
from sessiondoctor._report.page import Page
from sessiondoctor._report.sections import shown_notes
from sessiondoctor._results import Report
from sessiondoctor._rules.blame.setup_errors import PLUGIN, SetupError, Weight
from sessiondoctor._rules.blame.words import Verdict
from sessiondoctor._rules.chat import null_data
from sessiondoctor._rules.request import repeated_provider_error
from sessiondoctor._rules.rows import invalid_row, missing_wrapper
from sessiondoctor._rules.rule import AnyRule
from sessiondoctor._verbs.explain.pasted import Symptom
from sessiondoctor._verbs.explain.rule_text import write_rule
from sessiondoctor._verbs.scan import write_scan

_MALFORMED_ROWS = (invalid_row.RULE, missing_wrapper.RULE, null_data.RULE)  # for which dsh throws a TypeError


def _write_setup_error(page: Page, heading: str, setup_error: SetupError) -> None:
    page.line((heading, "heading"))
    page.paragraph(tr(setup_error.cause), 2)
    page.paragraph(tr(setup_error.advice), 2)
    page.line()


def _write_other_causes(page: Page, others: Sequence[AnyRule]) -> None:
    if others:
        page.line((tr("It can also come from"), "heading"))
        for rule in others:
            page.line("  ", rule.id)
            page.paragraph(tr(rule.cause), 4)
        page.line()


def _write_rules(page: Page, rules: Sequence[AnyRule], *, is_certain: bool) -> None:
    likeliest, *others = rules
    page.line(tr("The cause of that error:") if is_certain and not others else tr("The likeliest cause of that error:"))
    page.line()
    write_rule(page, likeliest, with_errors=False)
    _write_other_causes(page, others)


def write_verdict(page: Page, verdict: Verdict) -> None:
    if verdict.blame == "setup" and verdict.setup_error:
        _write_setup_error(page, tr("The log is not at fault."), verdict.setup_error)
        return
    if verdict.setup_error and verdict.setup_error.weight > Weight.HINT and not verdict.rules:
        _write_setup_error(page, tr("The likeliest cause of that error:"), verdict.setup_error)
        _write_other_causes(page, _MALFORMED_ROWS if verdict.setup_error is PLUGIN else ())
        return
    if verdict.rules:
        _write_rules(page, verdict.rules, is_certain=verdict.blame != "unknown")
    else:
        page.paragraph(tr(repeated_provider_error.UNKNOWN_BLAME), style="heading")
        page.paragraph(tr(repeated_provider_error.FREE_TEST), 2)
        page.paragraph(tr("The scan reports it under the rule {rule}.", rule=repeated_provider_error.RULE.id), 2)
        page.line()
    if verdict.setup_error:
        _write_setup_error(page, tr("If the log is sound"), verdict.setup_error)


def write_scan_of_the_log(page: Page, report: Report, invocation: Invocation, verdict: Verdict | None) -> None:
    # The log may know better than the words whose fault a failed turn is.
    has_own_verdict = any(finding.blame for session in report.sessions for finding in session.findings)
    if verdict and verdict.blame == "setup" and verdict.setup_error and not has_own_verdict:
        write_verdict(page, verdict)
    page.paragraph(tr("The error names a session on this machine, so the doctor has checked it."))
    write_scan(page, report, invocation)
    is_sound = not any(
        session.problems or session.error or shown_notes(session, invocation) for session in report.sessions
    )
    if verdict and verdict.rules and is_sound:
        text = tr(
            "The error points to {rule}, which the log does not have now. If it was repaired, restart dsh. "
            "If your dsh is an older one, use --target.",
            rule=verdict.rules[0].id,
        )
        page.paragraph(text)


def write_scan_of_the_homes(page: Page, report: Report, invocation: Invocation, symptom: Symptom | None) -> None:
    if symptom:
        page.paragraph(tr("That can have many causes, so the doctor has checked your sessions."))
    else:
        page.paragraph(tr("No rule knows that error, so the doctor has checked your sessions."))
    write_scan(page, report, invocation)
    if symptom and not report.exit_code:
        steps = [Hint(tr("to ask your own dsh, run"), invocation._replace(dsh="auto").command("scan"))]
        if symptom is Symptom.GONE:
            search = invocation.command("list", "--search", "WORDS")
            steps.insert(0, Hint(tr("to find the chat by something that you said in it, run"), search))
        write_hints(page, steps)


def write_causes_and_scan(page: Page, report: Report, invocation: Invocation, verdict: Verdict) -> None:
    write_verdict(page, verdict)
    page.paragraph(tr("The words fit several causes, so the doctor has checked your sessions."))
    write_scan(page, report, invocation)


def write_verdict_and_hint(page: Page, report: Report, invocation: Invocation, verdict: Verdict) -> None:
    write_verdict(page, verdict)
    is_setup = verdict.blame == "setup" and verdict.setup_error
    words = tr("to check the logs all the same, run") if is_setup else tr("to see which sessions have it, run")
    write_hints(page, [Hint(words, invocation.command("scan"))])
