"""What a session that is made from another may do: never more than that one, and only what dsh can restore."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from sessiondoctor._codec.values import Json, dig, string
from sessiondoctor._formats.events import events_of_type
from sessiondoctor._formats.vocabulary import PERMISSIONS

FULL_ACCESS = "danger-full-access"
DEFAULT_MODE = "workspace-write"
SANDBOX_MODES = ("read-only", DEFAULT_MODE, FULL_ACCESS)  # the strictest first


_ROWS = {"preset": "permission/preset", "mode": "sandbox/mode", "policy": "approval/policy"}


class Permissions(Struct, frozen=True):
    """None where the log is silent, and dsh's settings decide."""

    preset: str | None
    mode: str | None
    policy: str | None

    @classmethod
    def set_by(cls, events: Iterable[Json]) -> "Permissions":
        """A value that we cannot read is taken for the strictest, since the one before it may be laxer."""
        last_of_type = {event.get("type"): event for event in events}

        def last(member: str, known: Sequence[str] | None, strictest: str) -> str | None:
            if _ROWS[member] not in last_of_type:
                return None
            value = string(dig(last_of_type[_ROWS[member]], "data", member))
            return value if value and (known is None or value in known) else strictest

        read_only = SANDBOX_MODES[0]
        mode, policy = last("mode", SANDBOX_MODES, read_only), last("policy", ("ask", "never"), "ask")
        return cls(last("preset", None, mode or read_only), mode, policy)

    @classmethod
    def in_lines(cls, lines: Iterable[bytes]) -> "Permissions":
        return cls.set_by(events_of_type(lines, *PERMISSIONS))

    @property
    def may_need_a_plugin(self) -> bool:
        """dsh's own presets are named after their modes. `auto` has full access, which a plugin guards."""
        return self.preset not in (None, *SANDBOX_MODES)

    @property
    def _freedom(self) -> int:
        named = self.mode or self.preset
        return SANDBOX_MODES.index(named if named in SANDBOX_MODES else DEFAULT_MODE)

    @property
    def has_full_access(self) -> bool:
        return SANDBOX_MODES[self._freedom] == FULL_ACCESS

    def is_stricter_than(self, other: "Permissions") -> bool:
        return self._freedom < other._freedom

    def made_safe(self) -> "Permissions":
        """It writes in the workspace at most. Full access had nothing to ask about, so its policy is not kept."""
        mode = DEFAULT_MODE if self.has_full_access else SANDBOX_MODES[self._freedom]
        return Permissions(mode, mode, "ask" if self.has_full_access else self.policy or "ask")

    def made_read_only(self) -> "Permissions":
        return Permissions(SANDBOX_MODES[0], SANDBOX_MODES[0], self.made_safe().policy)

    def rows(self) -> list[Json]:
        values = {member: getattr(self, member) for member in _ROWS}
        return [{"type": _ROWS[member], "data": {member: value}} for member, value in values.items() if value]
