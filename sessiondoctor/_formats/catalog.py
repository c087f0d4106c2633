"""What a parent's catalog says of each subagent."""

from typing import Any, NamedTuple

from sessiondoctor._codec.values import Json, count, dig


class Child(NamedTuple):
    id: str
    created_at: Any
    descriptor: Any  # None unless its log has exactly one of its own

    @property
    def entry(self) -> Json:
        identity = {"childId": self.id, "childCreatedAt": self.created_at}
        version = count(dig(self.descriptor, "version"))
        mode = "continuable" if version == 1 else dig(self.descriptor, "mode")
        label = {"label": self.descriptor["label"]} if dig(self.descriptor, "label") is not None else {}
        well_labelled = isinstance(label["label"], str) if label else mode == "one-shot"
        known = version in (1, 2, 3) and mode in ("one-shot", "continuable")
        if known and well_labelled and isinstance(self.descriptor.get("provider"), str):
            return {"version": 0, **identity, "mode": mode, **label}
        return {"version": 1, **identity, "mode": "unknown"}

    def contradicts(self, listed: Json) -> bool:
        entry = self.entry
        compared = ("childCreatedAt",) if entry["mode"] == "unknown" else ("childCreatedAt", "mode", "label")
        return any(listed.get(key) != entry.get(key) for key in compared)
