"""What a caller asked for, checked once and passed down to the workers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from sessiondoctor import _limits
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.vocabulary import NEWEST
from sessiondoctor._rules.catalogue import checked_names

# Called with the bytes done so far, and their total.
Progress = Callable[[int, int], None]


@dataclass(frozen=True, kw_only=True)
class Options:
    target: int = NEWEST
    allow: frozenset[str] = frozenset()
    backup: bool = True
    dry_run: bool = False
    diff: bool = False
    jobs: int | None = 1  # None chooses by the size of the work
    max_size: int = _limits.DECODED_BYTES

    def __post_init__(self) -> None:
        if self.target not in (0, 3, 4):
            raise DoctorError(f"the target format must be 0, 3 or 4, not {self.target}")
        if self.allow and not self.backup:
            raise DoctorError("--allow cannot be used with --no-backup: a cure that loses something needs a way back")


def allowed(names: Iterable[str]) -> frozenset[str]:
    return checked_names([names] if isinstance(names, str) else names, also="all")
