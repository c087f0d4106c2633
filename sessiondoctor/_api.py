"""The public functions. Each loads its machinery when it is called, so that importing the package stays quick."""

import os
from collections.abc import Iterable
from pathlib import Path

from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._results import Report

_PathOrId = str | os.PathLike[str]


def scan(
    *targets: _PathOrId,
    target: int = 4,
    jobs: int | None = 1,
    max_size: int = DECODED_BYTES,
    dsh: _PathOrId | None = None,
) -> Report:
    """Check logs and write nothing. `target` is the newest format that the user's dsh reads: 0, 3 or 4.

    `dsh` is the path of a dsh to ask, or "auto". That dsh then sets the target.
    """
    from sessiondoctor._commands import scan
    from sessiondoctor._run import options

    chosen = options.Options(target_format=options.chosen_format(target), jobs=jobs, max_size=max_size)
    with options.with_own_dsh(dsh, chosen) as chosen:
        return scan.scan(targets, chosen)


def fix(
    *targets: _PathOrId,
    target: int = 4,
    allow: Iterable[str] = (),
    backup: bool = True,
    dry_run: bool = False,
    output: _PathOrId | None = None,
    jobs: int | None = 1,
    max_size: int = DECODED_BYTES,
    dsh: _PathOrId | None = None,
) -> Report:
    """Repair logs in place, or write a repaired copy of one ZIP file or log to `output`."""
    from sessiondoctor._commands import fix
    from sessiondoctor._run import options

    chosen = options.Options(
        target_format=options.chosen_format(target),
        allow=options.allowed(allow),
        backup=backup,
        dry_run=dry_run,
        jobs=jobs,
        max_size=max_size,
    )
    with options.with_own_dsh(dsh, chosen) as chosen:
        return fix.fix(targets, chosen, output=None if output is None else Path(output))


def migrate(
    *targets: _PathOrId,
    to: int = 4,
    allow: Iterable[str] = (),
    dry_run: bool = False,
    jobs: int | None = 1,
    max_size: int = DECODED_BYTES,
    dsh: _PathOrId | None = None,
) -> Report:
    """Write each old log again in format `to`, 3 or 4, beside the original."""
    from sessiondoctor._commands import migrate
    from sessiondoctor._formats.format import MIGRATION_TARGETS
    from sessiondoctor._run import options

    chosen = options.Options(
        target_format=options.chosen_format(to, MIGRATION_TARGETS),
        allow=options.allowed(allow),
        dry_run=dry_run,
        jobs=jobs,
        max_size=max_size,
    )
    with options.with_own_dsh(dsh, chosen) as chosen:
        return migrate.migrate(targets, chosen)


def undo(*targets: _PathOrId, run: int | None = None, force: bool = False, dry_run: bool = False) -> Report:
    """Take back a run: by default the last one that still stands."""
    from sessiondoctor._commands import undo

    return undo.undo(targets, run, force=force, dry_run=dry_run)
