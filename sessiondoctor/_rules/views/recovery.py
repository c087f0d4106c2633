"""What other copies of a session can give back to it."""

from typing import NamedTuple


class Recovery(NamedTuple):
    rows: int = 0
    attachments: int = 0
    origin: str = ""  # the file that the last of them come from
    is_open_ended: bool = False  # the rows end the log, so nothing shows that the copy has the last ones
    has_new_header: bool = False
    was_refused: bool = False  # dsh does not open the log without them
