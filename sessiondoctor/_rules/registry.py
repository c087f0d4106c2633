"""Finds every rule, and the order of their checks. A file in a stage's folder is a rule; no list needs a new entry."""

from collections.abc import Iterable
from functools import cache
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._rules.rule import Check, Rule, Stage


def _rules_in(stage: Stage) -> list[Rule]:
    folder = stage.name.lower()
    names = sorted(path.stem for path in Path(__file__).with_name(folder).glob("[!_]*.py"))
    return [import_module(f"{__package__}.{folder}.{name}").RULE for name in names]


@cache
def rules() -> dict[str, Rule]:
    """By id, stage after stage."""
    found: dict[str, Rule] = {}
    for stage in Stage:
        in_order = TopologicalSorter({rule: (*rule.after, *rule.superseded_by) for rule in _rules_in(stage)})
        found |= {rule.id: rule for rule in in_order.static_order() if rule.stage is stage}
    return found


@cache
def checks(stage: Stage) -> list[tuple[Rule, Check]]:
    own = [(rule, rule.check) for rule in rules().values() if rule.stage is stage and rule.check]
    later = [(rule, rule.later_checks[stage]) for rule in rules().values() if stage in rule.later_checks]
    return own + later


def unknown_rule(name: str) -> DoctorError:
    from difflib import get_close_matches

    nearest = get_close_matches(name.lower().replace("_", "-"), rules(), n=1, cutoff=0.4)
    hint = tr("did you mean {nearest}?", nearest=nearest[0]) if nearest else tr("`doctor explain` lists them.")
    return DoctorError(tr("there is no rule {name}; {hint}", name=name, hint=hint))


def checked_ids(given: Iterable[str], also: str | None = None) -> frozenset[str]:
    """Each item may itself be a list with commas."""
    ids = frozenset(name.strip() for item in given for name in item.split(","))
    if ids and (unknown := ids.difference(rules(), [also])):
        raise unknown_rule(min(unknown))
    return ids
