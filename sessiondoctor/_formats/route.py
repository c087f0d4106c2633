"""Where a session's requests go."""

from typing import NamedTuple


class Route(NamedTuple):
    provider: str
    model: str
