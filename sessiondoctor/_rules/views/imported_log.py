"""What the checks of an import look at: one log as it will stand in the home, and how it got there."""

from collections.abc import Sequence

from msgspec import Struct

from sessiondoctor._log import Log
from sessiondoctor._store.own_stores import OwnStore


class Restrictions(Struct, frozen=True):
    """What a log that may be a stranger's has lost."""

    lowered_to: str | None = None  # the mode of its sandbox, if that allowed more
    is_goal_paused: bool = False
    deleted_schedules: int = 0


class ImportedLog(Struct, frozen=True):
    log: Log
    own_store: OwnStore
    cancelled_prompts: Sequence[str] = ()
    why_a_copy: str | None = None  # if it has an id of its own, since the home's log must stay
    files_left_behind: Sequence[str] = ()  # those of its old home's `storages` that name it
    restrictions: Restrictions = Restrictions()
