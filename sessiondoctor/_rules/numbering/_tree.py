"""Turns a reading into a tree, which forks wherever a second writer went on from an earlier point."""

from collections import defaultdict
from itertools import pairwise

from msgspec import Struct, field

from sessiondoctor._rules.numbering._joins import Link, Point
from sessiondoctor._rules.numbering._overlaps import Piece, Run
from sessiondoctor._rules.numbering._readings import Reading


class Node(Struct, eq=False):
    piece: Piece
    copies: list[Run]  # every run that holds these events
    parent: "Node | None"
    children: list["Node"] = field(default_factory=list)


def _links(reading: Reading) -> list[Link]:
    """All links of the reading, each after the one that it continues."""
    found: dict[Link, None] = {}
    for end in (*reading.finished, *reading.ends):
        path: list[Link] = []
        link: Link | None = end
        while link and link not in found:
            path.append(link)
            link = link.follows.link if link.follows else None
        found |= dict.fromkeys(reversed(path))
    return list(found)


def tree_of(reading: Reading) -> Node:
    """Returns the root, which holds no events."""
    start, *links = _links(reading)
    forks: dict[Link, set[int]] = defaultdict(set)
    for link in links:
        assert link.follows is not None
        forks[link.follows.link].add(link.follows.seq)
    root = Node(start.piece, [], None)
    ending_at = {Point(start, 0): root}
    for link in links:
        assert link.follows is not None
        parent = ending_at[link.follows]
        for first, stop in pairwise(sorted({link.piece.start, *forks[link], link.piece.stop})):
            node = ending_at[Point(link, stop)] = Node(Piece(link.piece.run, first, stop), link.copies, parent)
            parent.children.append(node)
            parent = node
    return root
