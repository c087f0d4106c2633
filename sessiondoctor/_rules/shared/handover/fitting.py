"""Writes a handover's sections as one text within a number of tokens."""

from collections.abc import Sequence

from msgspec import Struct

from sessiondoctor._formats import size

_PER_LINE = 3  # tokens
_FOR_THE_REMARK = 12  # that says how many entries are left out
_SHORTEST_ENTRY = 50


class Section(Struct, frozen=True):
    name: str  # for the user's report
    heading: str
    entries: list[str]  # the first are the first to go
    weight: int  # of its claim, where the room does not suffice for all


class Count(Struct, frozen=True):
    found: int
    kept: int
    shortened: int


class Handover(Struct, frozen=True):
    text: str
    counts: dict[str, Count]  # by the names of the sections
    room: int  # that it asks for. It takes a little less.


def _shares(needs: Sequence[int], weights: Sequence[int], room: int) -> list[int]:
    """In proportion to the weights. What one does not need goes to the others."""
    shares, weight_left = [0] * len(needs), sum(weights)
    for nth in sorted(range(len(needs)), key=lambda nth: needs[nth] / weights[nth]):
        shares[nth] = min(needs[nth], max(room, 0) * weights[nth] // weight_left)
        room, weight_left = room - shares[nth], weight_left - weights[nth]
    return shares


def _cost(line: str) -> int:
    return size.tokens_in_text(line) + _PER_LINE


def _frame(section: Section) -> int:
    return _cost(section.heading) + _FOR_THE_REMARK


def _entries_within(entries: list[str], costs: list[int], room: int) -> list[str]:
    """As many of the last as can each keep a few lines. The long ones lose their middle."""
    start, needed = len(entries), 0
    while start and (needed := needed + min(costs[start - 1], _SHORTEST_ENTRY)) <= room:
        start -= 1
    shares = _shares(costs[start:], [1] * (len(entries) - start), room)
    return [size.shortened(entry, share - _PER_LINE) for entry, share in zip(entries[start:], shares, strict=True)]


def fitted(opening: str, sections: Sequence[Section], tokens: int) -> Handover:
    """Its text is empty if no entry fits."""
    sections = [section for section in sections if section.entries]
    costs = {section.name: list(map(_cost, section.entries)) for section in sections}

    def need(section: Section) -> int:
        return _frame(section) + sum(costs[section.name])

    def kept_by(claiming: list[Section]) -> dict[str, list[str]]:
        shares = _shares(list(map(need, claiming)), [each.weight for each in claiming], tokens - _cost(opening))
        return {
            section.name: _entries_within(section.entries, costs[section.name], share - _frame(section))
            for section, share in zip(claiming, shares, strict=True)
        }

    # A share that holds no entry is wasted, so the lightest section gives its share up, until none is.
    claiming = sorted(sections, key=lambda section: -section.weight)
    while not all((kept := kept_by(claiming)).values()):
        claiming.pop()

    lines, counts = [], {}
    for section in sections:
        entries = kept.get(section.name, [])
        left_out = len(section.entries) - len(entries)
        shortened = sum(short != whole for short, whole in zip(entries, section.entries[left_out:], strict=True))
        counts[section.name] = Count(len(section.entries), len(entries), shortened)
        if entries:
            remark = [f"({left_out:,} more are left out.)"] if left_out else []
            lines += [f"\n{section.heading}", *remark, *(f"- {entry}" for entry in entries)]
    room = min(tokens, _cost(opening) + sum(map(need, sections)))
    return Handover("\n".join([opening, *lines]) if lines else "", counts, room)
