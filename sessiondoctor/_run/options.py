"""What a caller asked for, checked once and passed down to the workers."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Protocol

from msgspec import Struct, structs

from sessiondoctor._codec.salvage import BitSearch
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.format import DEFAULT_TARGET, TARGETS, Format, format_named
from sessiondoctor._language import tr
from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._repair.consent import ALL
from sessiondoctor._rules.file import damaged_frame
from sessiondoctor._rules.registry import checked_ids
from sessiondoctor._words import with_commas


class Progress(Protocol):
    def __call__(self, done: int, total: int, task: str = "") -> None:
        """Told the bytes done so far, and their total. `task` names a long piece of work inside the command's own."""


class Options(Struct, frozen=True, kw_only=True):
    target_format: Format = DEFAULT_TARGET
    allow: frozenset[str] = frozenset()
    backup: bool = True
    dry_run: bool = False
    diff: bool = False
    jobs: int | None = 1  # None chooses by the size of the work
    max_size: int = DECODED_BYTES
    exclude: tuple[str, ...] = ()
    empty_ok: bool = False
    since: timedelta | None = None
    bit_search: BitSearch | None = None  # never set for a worker

    def with_bit_search(self, progress: Progress | None) -> "Options":
        def tell(done: int, total: int) -> None:
            if progress:
                progress(done, total, tr("Looking for a wrong bit"))

        return structs.replace(self, bit_search=tell)

    @property
    def allows_bit_search(self) -> bool:
        """It is slow, so a log is read that way only once the cure that needs it is allowed."""
        return ALL in self.allow or damaged_frame.RULE.id in self.allow

    def __post_init__(self) -> None:
        if self.allow and not self.backup:
            raise DoctorError(
                tr("--allow cannot be used with --no-backup: a cure that loses something needs a way back")
            )


def chosen_format(number: int, choices: Sequence[Format] = TARGETS) -> Format:
    if (log_format := format_named(number)) is None or log_format not in choices:
        *first, last = (str(choice.number) for choice in choices)
        others = with_commas(first)
        raise DoctorError(
            tr("the target format must be {others} or {last}, not {number}", others=others, last=last, number=number)
        )
    return log_format


def allowed(names: Iterable[str]) -> frozenset[str]:
    return checked_ids([names] if isinstance(names, str) else names, also=ALL)
