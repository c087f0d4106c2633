"""Spells the commands that a report suggests, in the terms in which the user typed this one."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._formats.format import Format, migration_target
from sessiondoctor._own_command import own_command
from sessiondoctor._paths import absolute
from sessiondoctor._report.page import home_relative, quoted, short_id, short_path
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._run.options import Options
from sessiondoctor._store.homes import HomeChoice
from sessiondoctor._store.selection import PathOrId
from sessiondoctor._store.target_dsh import TargetDsh


class Invocation(NamedTuple):
    home_choice: HomeChoice
    paths: Sequence[str] = ()
    target: TargetDsh = TargetDsh()
    verbose: bool = False
    only_recent: bool = False  # by --since
    has_exclusions: bool = False  # by --exclude
    dsh: str | None = None  # the one that was asked, as the user named it
    needs_empty_ok: bool = False  # a home may have a fault before it has a session
    importing: str | None = None  # the import command, for logs that it has not brought in
    is_filtered: bool = False  # by --select or --ignore
    asks_for_notes: bool = False  # by --select or --fail-on, so even a minor one is shown
    copies_in: str | None = None  # as given to --from

    @classmethod
    def of(cls, options: Options, report: Report, targets: Sequence[PathOrId] | None = None) -> "Invocation":
        """`targets` are those of the next command, if they are not this one's."""
        named = options.targets if targets is None else targets
        return cls(
            options.home_choice,
            [short_path(str(each)) if isinstance(each, Path) else os.fspath(each) for each in named],
            options.target,
            options.verbose,
            only_recent=options.since is not None,
            has_exclusions=bool(options.exclude),
            dsh=options.dsh.named if options.dsh else None,
            needs_empty_ok=options.empty_ok and not any(session.id for session in report.sessions),
        )

    @property
    def target_format(self) -> Format:
        return self.target.log_format

    def is_usual_home(self, home: str | None) -> bool:
        return home is not None and absolute(home) == self.home_choice.usual

    def _home_address(self, home: str) -> str:
        return "" if self.is_usual_home(home) else quoted(short_path(home))

    def address_of(self, session: SessionResult) -> str:
        """Unquoted. An id is looked up in the usual home only, so elsewhere it takes a path."""
        if session.home and session.id is None:
            return short_path(session.home)
        is_an_address = session.id and session.id.isprintable() and not set(session.id) & set("/\\")
        if session.id and is_an_address and self.is_usual_home(session.home):
            return short_path(session.file) if session.id.startswith("-") else short_id(session.id)
        return short_path(str(Path(session.file).parent) if session.home else session.file)

    def _spelling_of(self, log_format: Format) -> str:
        typed = self.target.typed if log_format is self.target_format else None
        return quoted(typed or str(log_format.number))

    def command(self, verb: str, *flags: str, session: SessionResult | None = None) -> str:
        if self.importing and session and session.home is None and verb == "fix":
            return " ".join([self.importing, *flags])
        words = map(quoted, [self.address_of(session)] if session else self.paths)
        if self.copies_in and verb == "fix":
            flags = (*flags, "--from", quoted(self.copies_in))
        if self.dsh and verb in ("scan", "fix", "migrate", "rescue", "rewind"):
            flags = (*flags, "--dsh", quoted(self.dsh))
        elif self.target.told_by == "option" and verb in ("scan", "fix", "rescue"):
            flags = (*flags, "--target", self._spelling_of(self.target_format))
        elif self.target.told_by == "option" and verb == "migrate":
            flags = (*flags, "--to", self._spelling_of(migration_target(self.target_format)))
        if session is None and (home := self.home_choice.named):
            flags = (*flags, "--home", quoted(short_path(str(home))))
        if self.needs_empty_ok and verb in ("scan", "fix"):
            flags = (*flags, "--empty-ok")
        if session and session.home is None and verb == "fix":
            piped = "session.zip" if session.entry else "session.jsonl"
            flags = (*flags, "-o", quoted(f"repaired-{Path(session.file).name if session.file != '-' else piped}"))
        return own_command(verb, *words, *flags)

    def move_command(self, session: SessionResult) -> str:
        home, workspace = self._home_address(session.home or ""), quoted(home_relative(session.workspace or ""))
        return own_command("move", workspace, "NEW_FOLDER", home and f"--home {home}")

    def undo_command(self, home: str, run: int) -> str:
        return own_command("undo", self._home_address(home), f"--run {run:04}")


def scan_command(home: Path) -> str:
    return own_command("scan", quoted(short_path(str(home))))
