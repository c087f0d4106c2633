"""How the texts and times of a log are spelled where they are shown whole."""

from datetime import UTC, datetime

from sessiondoctor._codec.jsjson import well_formed
from sessiondoctor._report.page import inert

_CI_COMMAND = "##["


def harmless(text: str) -> str:
    """Controls are spelled out, and lines and tabs stay. So do workflow commands, which only a CI log minds."""
    pieces = well_formed(text).replace("\r\n", "\n").split(_CI_COMMAND)
    return _CI_COMMAND.join(inert(piece, keep="\n\t") for piece in pieces)


def local_time(milliseconds: int | None) -> datetime | None:
    """None also for a time that no calendar holds."""
    try:
        return None if milliseconds is None else datetime.fromtimestamp(milliseconds // 1000, UTC).astimezone()
    except (OverflowError, OSError, ValueError):
        return None


def date_in_words(milliseconds: int | None, *, with_time: bool) -> str:
    time = local_time(milliseconds or None)
    return time.strftime("%Y-%m-%d %H:%M" if with_time else "%Y-%m-%d") if time else ""
