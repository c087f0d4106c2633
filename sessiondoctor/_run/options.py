"""What a caller asked for, checked once and passed down to the workers."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct, structs

from sessiondoctor._codec.salvage import BitSearch
from sessiondoctor._codec.values import count
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.format import DEFAULT_TARGET, TARGETS, Format, format_named
from sessiondoctor._language import tr
from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._repair.consent import ALL
from sessiondoctor._rules.file import damaged_frame
from sessiondoctor._rules.registry import checked_ids
from sessiondoctor._store.layout import default_home
from sessiondoctor._words import with_commas

if TYPE_CHECKING:
    from sessiondoctor._dsh.own_dsh import OwnDsh

_DSH_VARIABLE = "SESSIONDOCTOR_DSH"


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
    dsh: "OwnDsh | None" = None  # nor is this
    progress: Progress | None = None  # nor this

    @property
    def home(self) -> Path:
        return default_home()

    @property
    def dsh_as_named(self) -> str | None:
        return self.dsh.named if self.dsh else None

    def for_workers(self) -> "Options":
        return structs.replace(self, dsh=None, progress=None)

    def with_bit_search(self) -> "Options":
        def tell(done: int, total: int) -> None:
            if self.progress:
                self.progress(done, total, tr("Looking for a wrong bit"))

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


def dsh_named_by_variable() -> str | None:
    return os.environ.get(_DSH_VARIABLE, "").strip() or None


@contextmanager
def with_own_dsh(named: str | os.PathLike[str] | None, options: Options) -> Iterator[Options]:
    """With the dsh that the caller or the environment names, if either does. It sets the target."""
    chosen = dsh_named_by_variable() if named is None else os.fspath(named)
    if chosen is None:
        yield options
        return
    from sessiondoctor._dsh.own_dsh import running

    with running(chosen) as dsh:
        yield structs.replace(options, dsh=dsh, target_format=dsh.target_format)


def chosen_format(number: int, choices: Sequence[Format] = TARGETS) -> Format:
    if (log_format := format_named(count(number))) is None or log_format not in choices:
        *first, last = (str(choice.number) for choice in choices)
        others = with_commas(first)
        raise DoctorError(
            tr("the target format must be {others} or {last}, not {number}", others=others, last=last, number=number)
        )
    return log_format


def allowed(names: Iterable[str]) -> frozenset[str]:
    return checked_ids([names] if isinstance(names, str) else names, also=ALL)
