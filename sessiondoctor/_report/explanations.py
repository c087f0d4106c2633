"""`doctor explain`, and docs/rules.md, from the rules' own explanations."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from sessiondoctor._report.page import Page
from sessiondoctor._rules.registry import rules
from sessiondoctor._rules.rule import Rule

_HOW = {
    "safe": "`doctor fix` cures it.",
    "opt-in": "`doctor fix --allow {name}` cures it.",
    "safe or opt-in": "`doctor fix` cures it, or says that it needs `--allow {name}`.",
    "migrate": "`doctor migrate` cures it in the new log; the old one stays as it is.",
    "manual": "The doctor changes nothing.",
    "note": "A note: it does not change the exit code. Where it has a cure, only `--allow {name}` runs it.",
}


def _parts(rule: Rule) -> dict[str, str]:
    return {
        "Cause": rule.cause,
        "Cure": rule.cure,
        "Loses": rule.loses or "Nothing.",
        "How": _HOW[rule.kind].format(name=rule.id),
    }


def explain(page: Page, found: Sequence[Rule], *, from_error: bool) -> None:
    if from_error:
        page.paragraph("That error can come from " + ("this fault:" if len(found) == 1 else f"{len(found)} faults:"))
        page.line()
    for rule in found:
        page.line((rule.id, "heading"))
        for label, text in (
            _parts(rule) | ({"Errors": "; ".join(rule.errors)} if rule.errors and not from_error else {})
        ).items():
            page.line(("  " + label, "faint"))
            page.paragraph(text, 4)
        page.line()
    page.line(("Next: ", "heading"), "to see which sessions have it, run  ", ("doctor scan", "good"))


def index(page: Page) -> None:
    for family, members in groupby(rules().values(), lambda rule: rule.stage.value):
        page.line((family, "heading"))
        for rule in members:
            page.line(f"  {rule.id:<28}", (rule.kind, "faint"))


def markdown() -> Iterator[str]:
    yield "# Rules\n"
    yield "<!-- Written by `python -m tools.rules_doc` from the files in sessiondoctor/_rules/. -->\n"
    yield '`doctor explain RULE` prints the same text, and `doctor explain "an error"` finds the rule for an error.\n'
    yield "| Kind | Meaning |\n|---|---|"
    yield from (f"| {kind} | {how.format(name='RULE')} |" for kind, how in _HOW.items())
    for family, members in groupby(rules().values(), lambda rule: rule.stage.value):
        yield f"\n## {family}"
        for rule in members:
            yield f"\n### {rule.id}\n\n{rule.cause}\n\n- Kind: {rule.kind}\n- Cure: {rule.cure}"
            if rule.loses:
                yield f"- Loses: {rule.loses}"
            if rule.errors:
                yield "- Errors: " + "; ".join(f"`{error}`" for error in rule.errors)
