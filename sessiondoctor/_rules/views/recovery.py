"""What another copy of a session has that the home has lost."""

from typing import NamedTuple


class Recovery(NamedTuple):
    rows: int
    attachments: int
