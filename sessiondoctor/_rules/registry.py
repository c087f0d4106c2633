"""Finds every rule, and the order of their checks. A file in a stage's folder is a rule; no list needs a new entry."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Generic, NamedTuple, cast

from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._rules import notices, stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Built
from sessiondoctor._rules.rule import AnyRule, BuiltEdit, Check, Rule, View
from sessiondoctor._rules.stages import AnyStage, Stage


@cache
def _rules_in(stage: AnyStage) -> list[AnyRule]:
    modules = iter_modules([str(Path(__file__).with_name(stage.folder))])  # which also works in the frozen program
    names = sorted(module.name for module in modules if not module.name.startswith("_"))
    found = (import_module(f"{__package__}.{stage.folder}.{name}").RULE for name in names)
    in_order = TopologicalSorter({rule: rule.after for rule in found}).static_order()
    return [rule for rule in in_order if rule.stage is stage]


@cache
def rules() -> dict[str, AnyRule]:
    """By id, stage after stage, and then the notices."""
    with_a_check = (rule for stage in stages.ALL for rule in _rules_in(stage))
    return {rule.id: rule for rule in (*with_a_check, *notices.ALL)}


@cache
def _checks(stage: AnyStage) -> list[tuple[AnyRule, Callable[..., Iterable[Fault[object]]]]]:
    own = [(rule, rule.check) for rule in _rules_in(stage) if isinstance(rule, Rule) and rule.check]
    earlier = (rule for other in stages.ALL[: stages.ALL.index(stage)] for rule in _rules_in(other))
    return own + [(rule, later.check) for rule in earlier for later in rule.later_checks if later.stage is stage]


def checks(stage: Stage[View, BuiltEdit]) -> list[tuple[AnyRule, Check[View, BuiltEdit]]]:
    # Each check was declared beside its stage, where the types are checked.
    return cast("list[tuple[AnyRule, Check[View, BuiltEdit]]]", _checks(stage))


class Inspection(NamedTuple, Generic[Built]):
    """What one check found."""

    stage: AnyStage
    rule: AnyRule
    faults: Sequence[Fault[Built]]


def inspections(stage: Stage[View, BuiltEdit], view: View) -> Iterator[Inspection[BuiltEdit]]:
    """Of the checks that find something. Each runs only once the one before it has been dealt with."""
    for rule, check in checks(stage):
        if faults := list(check(view)):
            yield Inspection(stage, rule, faults)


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
