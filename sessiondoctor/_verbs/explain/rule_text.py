"""`doctor explain`, and docs/rules.md, from the rules' own explanations."""

from collections.abc import Iterator
from itertools import groupby

from sessiondoctor._language import tr, tr_later
from sessiondoctor._own_command import own_command
from sessiondoctor._report.next_steps import Hint, write_hints
from sessiondoctor._report.page import Page
from sessiondoctor._rules.registry import rules
from sessiondoctor._rules.rule import AnyRule

_HOW = {
    "safe": tr_later("`doctor fix` repairs it."),
    "opt-in": tr_later("`doctor fix --allow {name}` repairs it."),
    "safe or opt-in": tr_later("`doctor fix` repairs it, or says that it needs `--allow {name}`."),
    "migrate": tr_later("`doctor migrate` repairs it in the new log; the old one stays as it is."),
    "manual": tr_later("The doctor changes nothing."),
    "note": tr_later("A note: it does not change the exit code. Where it has a repair, only `--allow {name}` runs it."),
}
_NOTICES = tr_later("What other commands report")
_KINDS = {
    "safe": tr_later("safe"),
    "opt-in": tr_later("opt-in"),
    "safe or opt-in": tr_later("safe or opt-in"),
    "migrate": tr_later("migrate"),
    "manual": tr_later("manual"),
    "note": tr_later("note"),
}


def write_rule(page: Page, rule: AnyRule, *, with_errors: bool) -> None:
    parts = {
        tr("Cause"): tr(rule.cause),
        tr("Repair"): tr(rule.fix_help),
        tr("Loses"): tr(rule.loses) if rule.loses else tr("Nothing."),
        tr("How"): tr(_HOW[rule.kind], name=rule.id),
    }
    if with_errors and rule.errors:
        parts[tr("Errors")] = "; ".join(rule.errors)
    page.line((rule.id, "heading"))
    for label, text in parts.items():
        page.line(("  " + label, "faint"))
        page.paragraph(text, 4)
    page.line()


def write_rule_and_advice(page: Page, rule: AnyRule) -> None:
    write_rule(page, rule, with_errors=True)
    write_hints(page, [Hint(tr("to see which sessions have it, run"), own_command("scan"))])


def _by_heading() -> Iterator[tuple[str, Iterator[AnyRule]]]:
    return groupby(rules().values(), lambda rule: rule.stage.heading if rule.stage else _NOTICES)


def write_index(page: Page) -> None:
    for heading, members in _by_heading():
        page.line((tr(heading), "heading"))
        for rule in members:
            page.line(f"  {rule.id:<28}", (tr(_KINDS[rule.kind]), "faint"))


def markdown() -> Iterator[str]:
    yield "# Rules\n"
    yield "<!-- Written by `python -m tools.rules_doc` from the files in sessiondoctor/_rules/. -->\n"
    yield '`doctor explain RULE` prints the same text, and `doctor explain "an error"` finds the rule for an error.\n'
    yield "| Kind | Meaning |\n|---|---|"
    yield from (f"| {kind} | {how.format(name='RULE')} |" for kind, how in _HOW.items())
    for heading, members in _by_heading():
        yield f"\n## {heading}"
        for rule in members:
            yield f"\n### {rule.id}\n\n{rule.cause}\n\n- Kind: {rule.kind}\n- Repair: {rule.fix_help}"
            if rule.loses:
                yield f"- Loses: {rule.loses}"
            if rule.errors:
                yield "- Errors: " + "; ".join(f"`{error}`" for error in rule.errors)
