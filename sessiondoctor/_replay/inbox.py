"""Follows the two queues of prompts that wait for a turn or a step."""

from typing import Any

from sessiondoctor._formats.vocabulary import INBOX
from sessiondoctor._log import Json, count, dig
from sessiondoctor._replay.rows import Handler, Rows


class Inbox:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        # Each waiting message as its id and the row that queued it.
        self.queues: dict[str, list[tuple[Any, int]]] = {"next-turn": [], "next-step": []}
        # For each splice that dsh cannot apply, the nearest one that it can.
        self.mended: dict[int, Json | None] = {}

    def handlers(self) -> dict[str, Handler]:
        return {INBOX: self.splice}

    def splice(self, row: int, event: Json, data: Json) -> None:
        target, inserted = dig(data, "target"), dig(data, "inserted")
        if not isinstance(target, str) or target not in self.queues or not isinstance(inserted, list):
            self._refuse(row, None)
            return
        queue = self.queues[target]
        start, removed = (
            count(data.get("start")),
            count(0 if data.get("removedCount") is None else data["removedCount"]),
        )
        at = min(start or 0, len(queue))
        taken = min(removed or 0, len(queue) - at)
        del queue[at : at + taken]
        fresh: list[Json] = []
        for message in inserted:
            waiting = (entry[0] for entries in self.queues.values() for entry in entries)
            if message is not None and dig(message, "id") not in waiting:
                queue.insert(at + len(fresh), (dig(message, "id"), row))
                fresh.append(message)
        if (start, removed, len(inserted)) != (at, taken, len(fresh)):
            counted = {"removedCount": taken} if "removedCount" in data else {}
            self._refuse(row, {**data, "start": at, **counted, "inserted": fresh})

    def _refuse(self, row: int, mended: Json | None) -> None:
        self.mended[row] = mended
        # Up to v1 a fork replays only its own changes.
        own = self._rows.seqs[row] >= (count(self._rows.log.header.get("seedLength")) or 0)
        self._rows.breach("inbox-splice", row, "a change to the queue of prompts does not fit the queue", native=own)
