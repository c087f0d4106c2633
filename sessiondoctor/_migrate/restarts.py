"""Old dsh could leave a turn open between steps when the next prompt came. Two edges close such a turn."""

from sessiondoctor._codec.values import Json
from sessiondoctor._formats.builders import boundary, stamped


class Restarts:
    """The rules have already refused every other way for a turn to start inside another."""

    def __init__(self) -> None:
        self._open: int | None = None

    def closer_before(self, event: Json) -> Json | None:
        left_open = None
        if event["type"] == "turn/start":
            left_open, self._open = self._open, event["data"]["turn"]
        elif event["type"] == "turn/end":
            self._open = None
        return None if left_open is None else stamped(boundary("turn/end", left_open), event["seq"], event["time"])
