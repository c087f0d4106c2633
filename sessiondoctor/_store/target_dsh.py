"""Which dsh a command works for, as far as files tell. `_run/options.py` lets the options overrule that."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from sessiondoctor._formats.format import DEFAULT_TARGET, MIGRATION_TARGETS, NEWEST, Format, release_of, written_by
from sessiondoctor._paths import absolute
from sessiondoctor._store.homes import HomeChoice
from sessiondoctor._store.installations import (
    Installation,
    command_in_app,
    folders_of_apps,
    homes_of_apps,
    installations,
)
from sessiondoctor._store.inventory import Inventory

_LEFT_BEHIND = ("npx", "profiles")  # sources that stay when the user has gone on to another release
_LAST_FAULTY_PIP_BUILD = (0, 2, 1)  # up to it, the builds on PyPI cannot start the thread that upgrades a log


class TargetDsh(NamedTuple):
    log_format: Format = DEFAULT_TARGET
    told_by: Literal["option", "dsh", "files"] | None = None
    version: str | None = None
    upgrades_old_logs: bool = True  # when it opens them
    typed: str | None = None  # the option's value, which suggested commands repeat

    @property
    def is_known(self) -> bool:
        return self.told_by is not None

    @classmethod
    def installed_as(cls, version: str, *, by_pip: bool) -> "TargetDsh":
        if (log_format := written_by(version)) is None:
            return cls()
        return cls(log_format, "files", version, not (by_pip and (release_of(version) or ()) <= _LAST_FAULTY_PIP_BUILD))


def sources_for(home: Path, choice: HomeChoice) -> tuple[str, ...] | None:
    """The kinds of installation that may open this home, or None for all. An app brings its own dsh."""
    if home != absolute("~/.dsh") and home in homes_of_apps():
        return "profiles", "app"
    return None if home in choice.known else ("profiles",)


def _in_use(found: Sequence[Installation], home: Path) -> Sequence[Installation]:
    """A release that cannot read the home's newest log counts only if nothing else can have written that."""
    formats = [written_by(each.version) or NEWEST for each in found]
    if all(each is NEWEST for each in formats) or not (inventory := Inventory(home)).folders:
        return found
    fitting = [each for each, own in zip(found, formats, strict=True) if own.reads(inventory.newest_format())]
    if fitting or any(map(command_in_app, folders_of_apps())):
        return fitting
    return [each for each in found if each.source not in _LEFT_BEHIND]


def _installed_for(home: Path, choice: HomeChoice) -> list[TargetDsh]:
    sources = sources_for(home, choice)
    found = _in_use([each for each in installations(home) if sources is None or each.source in sources], home)
    return [TargetDsh.installed_as(each.version, by_pip=each.source == "pip") for each in found] or [TargetDsh()]


def installed_dsh(homes: Sequence[Path], choice: HomeChoice) -> TargetDsh:
    """It is known if each home has one, and all write the same format."""
    found = [each for home in homes for each in _installed_for(home, choice)]
    if not found or any(not each.is_known or each.log_format is not found[0].log_format for each in found):
        return TargetDsh()
    return found[0]._replace(upgrades_old_logs=all(each.upgrades_old_logs for each in found))


def newest_format_that_hides_nothing(homes: Sequence[Path]) -> Format:
    """From 0.1.5, dsh leaves a session out of its list once it has a newer log. In doubt, any release counts."""
    formats = {written_by(each.version) for home in homes for each in _in_use(installations(home), home)}
    return next((each for each in MIGRATION_TARGETS if each in formats), DEFAULT_TARGET)
