"""Follows the two queues of prompts that wait for a turn or a step."""

from typing import Any

from msgspec import Struct

from sessiondoctor._codec.values import Json, count, dig
from sessiondoctor._formats.vocabulary import INBOX
from sessiondoctor._replay.rows import Handler


class Waiting(Struct, frozen=True):
    id: Any
    row: int  # the one that queued it


class Effect(Struct, frozen=True):
    """As much of a splice as fits the queue."""

    start: int
    removed: int
    inserted: list[Json]


class Inbox:
    def __init__(self) -> None:
        self.queues: dict[str, list[Waiting]] = {"next-turn": [], "next-step": []}
        # The splices that dsh cannot apply. None where one names no queue, or no list of messages.
        self.misfits: dict[int, Effect | None] = {}

    def handlers(self) -> dict[str, Handler]:
        return {INBOX: self.splice}

    def splice(self, row: int, event: Json, data: Json) -> None:
        target, inserted = dig(data, "target"), dig(data, "inserted")
        if not isinstance(target, str) or target not in self.queues or not isinstance(inserted, list):
            self.misfits[row] = None
            return
        queue = self.queues[target]
        start = count(data.get("start"))
        removed = 0 if data.get("removedCount") is None else count(data["removedCount"])
        at = min(start or 0, len(queue))
        taken = min(removed or 0, len(queue) - at)
        del queue[at : at + taken]
        fresh: list[Json] = []
        for message in inserted:
            waiting = (entry.id for entries in self.queues.values() for entry in entries)
            if message is not None and dig(message, "id") not in waiting:
                queue.insert(at + len(fresh), Waiting(dig(message, "id"), row))
                fresh.append(message)
        if (start, removed, len(inserted)) != (at, taken, len(fresh)):
            self.misfits[row] = Effect(at, taken, fresh)
