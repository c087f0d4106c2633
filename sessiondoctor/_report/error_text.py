"""The terminal's answer to a pasted error."""

from sessiondoctor._commands.explain import Explanation
from sessiondoctor._explain.external_errors import ExternalError
from sessiondoctor._explain.pasted import Guess
from sessiondoctor._formats.format import Format
from sessiondoctor._language import tr
from sessiondoctor._report import scan_text
from sessiondoctor._report.explanations import write_rule
from sessiondoctor._report.next_steps import Advice, write_advice
from sessiondoctor._report.page import Page, short_path
from sessiondoctor._report.sections import shown_notes
from sessiondoctor._report.sessions import Invocation, unquoted_address
from sessiondoctor._results import Report


def _external_error(page: Page, external_error: ExternalError) -> None:
    page.paragraph(tr(external_error.cause), 2)
    page.paragraph(tr(external_error.advice), 2)
    page.line()


def _from_its_words(page: Page, guess: Guess) -> None:
    if not guess.rules and guess.external_error:
        page.line((tr("The log is not at fault."), "heading"))
        _external_error(page, guess.external_error)
        return
    likeliest, *others = guess.rules
    page.line(
        tr("The likeliest cause of that error:") if others or guess.external_error else tr("The cause of that error:")
    )
    page.line()
    write_rule(page, likeliest, with_errors=False)
    if others:
        page.line((tr("It can also come from"), "heading"))
        for rule in others:
            page.line("  ", rule.id)
            page.paragraph(tr(rule.cause), 4)
        page.line()
    if guess.external_error:
        page.line((tr("If the log is sound"), "heading"))
        _external_error(page, guess.external_error)


def _from_the_log(page: Page, guess: Guess, report: Report, invocation: Invocation) -> None:
    if not guess.rules and guess.external_error:
        _from_its_words(page, guess)
    page.paragraph(tr("The error names a session on this machine, so the doctor has checked it."))
    scan_text.write(page, report, invocation)
    if guess.rules and not any(
        session.problems or session.error or shown_notes(session, invocation) for session in report.sessions
    ):
        text = tr(
            "The error speaks of {rule}, which the log does not have now. If it was repaired, restart dsh. If your "
            "dsh is an older one, use --target.",
            rule=guess.rules[0].id,
        )
        page.paragraph(text)


def write(page: Page, explanation: Explanation, target_format: Format) -> None:
    guess, named, report = explanation
    if report:
        own = (session for session in report.sessions if session.id or not session.home)
        paths = [unquoted_address(session) for session in own] or [short_path(str(path)) for path in named]
        _from_the_log(page, guess, report, Invocation(paths, target_format))
        return
    _from_its_words(page, guess)
    words = tr("to see which sessions have it, run") if guess.rules else tr("to check the logs all the same, run")
    write_advice(page, [Advice(words, Invocation(target_format=target_format).command("scan"))])
