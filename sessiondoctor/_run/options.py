"""What every verb can be asked, and the options that are worked out from that. No other code builds options."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from sessiondoctor._codec.salvage import BitSearch
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.format import TARGETS, Format, releases_of, written_by
from sessiondoctor._language import tr
from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._paths import absolute
from sessiondoctor._repair.consent import ALL, GUESSES
from sessiondoctor._rules.file import damaged_frame
from sessiondoctor._rules.registry import checked_ids
from sessiondoctor._store.homes import HomeChoice
from sessiondoctor._store.installations import all_homes
from sessiondoctor._store.selection import PathOrId
from sessiondoctor._store.target_dsh import TargetDsh, installed_dsh
from sessiondoctor._variables import Variables
from sessiondoctor._words import with_commas

if TYPE_CHECKING:
    from sessiondoctor._dsh.own_dsh import OwnDsh
    from sessiondoctor._store.journal import Journals

_Request = TypeVar("_Request", bound="Request")


class Progress(Protocol):
    def __call__(self, done: int, total: int, task: str = "") -> None:
        """Told the bytes done so far, and their total. `task` names a long piece of work inside the command's own."""


class Request(Struct, frozen=True, kw_only=True):
    """A front end fills it in, with the values as the user gave them. Each verb's request adds its own members."""

    targets: Sequence[PathOrId] = ()
    all_homes: bool = False
    exclude: Sequence[str] = ()
    empty_ok: bool = False
    since: timedelta | None = None
    home: PathOrId | None = None
    target: int | str | TargetDsh | None = None  # the number of the user's dsh's format, or its release
    dsh: "PathOrId | OwnDsh | None" = None  # a path, `auto`, or one that the front end keeps running
    dsh_overrules_target: bool = False  # or a `target` that is not that dsh's is an error
    allow: Iterable[str] = ()
    allows_guesses: bool = False
    dry_run: bool = False
    journals: "Journals | None" = None  # for a front end whose verbs are to be undone as one run
    even_if_running: bool = False
    jobs: int | None = None  # None chooses by the size of the work
    max_size: int = DECODED_BYTES
    verbose: bool = False
    progress: Progress | None = None
    variables: Variables = field(default_factory=Variables.read)

    @property
    def home_choice(self) -> HomeChoice:
        return HomeChoice(self.variables.home, absolute(self.home) if self.home else None)

    def for_verb(self, kind: type[_Request], **members: Any) -> _Request:
        """For a front end that runs several verbs with the same settings."""
        return kind(**{name: getattr(self, name) for name in Request.__struct_fields__} | members)


class Options(Struct, frozen=True, kw_only=True):
    """A request's common members, checked and resolved."""

    targets: Sequence[PathOrId]
    exclude: Sequence[str]
    empty_ok: bool
    since: timedelta | None
    home_choice: HomeChoice
    target: TargetDsh
    allow: frozenset[str]
    dry_run: bool
    journals: "Journals | None"
    even_if_running: bool
    jobs: int | None
    max_size: int
    verbose: bool
    progress: Progress | None
    dsh: "OwnDsh | None" = None
    bit_search: BitSearch | None = None

    @property
    def home(self) -> Path:
        return self.home_choice.path

    @property
    def target_format(self) -> Format:
        return self.target.log_format

    def for_homes(self, homes: Sequence[Path]) -> "Options":
        """The one lookup of the user's dsh: the option, else `--dsh`, else what is installed, else the newest."""
        if self.target.told_by in ("option", "dsh"):
            return self
        return replace(self, target=installed_dsh(homes, self.home_choice))

    def for_format(self, log_format: Format) -> "Options":
        return replace(self, target=TargetDsh(log_format, "option"))

    def for_workers(self) -> "Options":
        """Without what another process cannot use."""
        return replace(self, targets=(), progress=None, dsh=None, journals=None)

    def with_bit_search(self) -> "Options":
        """A frame that fails its checksum is then searched for one wrong bit."""

        def tell(done: int, total: int) -> None:
            if self.progress:
                self.progress(done, total, tr("Looking for a wrong bit"))

        return replace(self, bit_search=tell)

    @property
    def allows_bit_search(self) -> bool:
        """It is slow, so a log is read that way only once the cure that needs it is allowed."""
        return ALL in self.allow or damaged_frame.RULE.id in self.allow


def _chosen_target(given: int | str | TargetDsh | None, choices: Sequence[Format]) -> TargetDsh:
    if given is None or isinstance(given, TargetDsh):
        return given or TargetDsh()
    by_number = {str(choice.number): choice for choice in choices}
    log_format = by_number.get(str(given)) or written_by(str(given))
    if log_format is None or log_format not in choices:
        known = with_commas(f"{choice.number} (dsh {releases_of(choice)})" for choice in choices)
        raise DoctorError(
            tr(
                "your dsh must be given as a release or a format, and {given} is neither: {known}",
                given=given,
                known=known,
            )
        )
    return TargetDsh(log_format, "option", typed=str(given))


def options_for(request: Request, formats: Sequence[Format] = TARGETS) -> Options:
    """For a verb that never asks dsh. `formats` are those that its target may be."""
    if request.all_homes and request.targets:
        raise DoctorError(tr("give either a PATH or --all-homes"))
    return Options(
        targets=all_homes(request.home_choice) if request.all_homes else request.targets,
        exclude=request.exclude,
        empty_ok=request.empty_ok,
        since=request.since,
        home_choice=request.home_choice,
        target=_chosen_target(request.target, formats),
        allow=checked_ids(request.allow, also=ALL) | ({GUESSES} if request.allows_guesses else set()),
        dry_run=request.dry_run,
        journals=request.journals,
        even_if_running=request.even_if_running or request.variables.even_if_running,
        jobs=request.jobs,
        max_size=request.max_size,
        verbose=request.verbose,
        progress=request.progress,
    )


@contextmanager
def options_with_dsh(request: Request, formats: Sequence[Format] = TARGETS) -> Iterator[Options]:
    """Runs the dsh that the request or the environment names, if either does. That dsh sets the target format."""
    options, dsh = options_for(request, formats), request.variables.dsh if request.dsh is None else request.dsh
    with ExitStack() as running:
        if isinstance(dsh, str | os.PathLike):
            from sessiondoctor._dsh.own_dsh import start_dsh

            dsh = running.enter_context(start_dsh(os.fspath(dsh), options.home, request.variables))
        is_target_binding = request.target is not None and not request.dsh_overrules_target
        if dsh and is_target_binding and dsh.target_format is not options.target_format:
            raise DoctorError(
                tr(
                    "the dsh that is asked sets the format, which is v{number}; leave out --target or --to",
                    number=dsh.target_format.number,
                )
            )
        if dsh:
            target = TargetDsh(dsh.target_format, "dsh", dsh.version, dsh.upgrades_old_logs())
            options = replace(options, dsh=dsh, target=target)
        yield options


def refuse_less_than(least: int, name: str, number: int | None) -> None:
    if number is not None and number < least:
        raise DoctorError(tr("{name} must be at least {least}", name=name, least=least))
