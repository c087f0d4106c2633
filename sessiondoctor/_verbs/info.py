"""`info`: what a bug report needs to know about a home. It reads files, and runs nothing."""

import platform
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sessiondoctor import __version__
from sessiondoctor._codec.values import Json
from sessiondoctor._errors import OutOfReach
from sessiondoctor._language import tr
from sessiondoctor._paths import plain
from sessiondoctor._report.invocation import Invocation, scan_command
from sessiondoctor._report.page import Page, short_path
from sessiondoctor._results import Report
from sessiondoctor._rules.shared.second_tools_copy import removal_of
from sessiondoctor._run.options import Options, Request, options_for
from sessiondoctor._run.results import make_report
from sessiondoctor._store import files
from sessiondoctor._store.files import size_of
from sessiondoctor._store.installations import Installation, installations, other_homes
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.journal import backups, numbered_folders
from sessiondoctor._store.last_backup import LastBackup, last_backup
from sessiondoctor._store.layout import OWN_FOLDER
from sessiondoctor._store.listing import Folder
from sessiondoctor._store.profiles import SecondCopy, second_copies
from sessiondoctor._verbs import Done
from sessiondoctor._words import disk_size, plural


class FormatUse(NamedTuple):
    format: int
    sessions: int  # whose newest log has this format
    bytes: int  # of all logs in this format, older generations too


class Info(NamedTuple):
    home: Path
    has_store: bool
    compressed: bool
    out_of_reach: list[OutOfReach]
    formats: list[FormatUse]
    attachment_bytes: int
    runs: int
    backup_bytes: int
    other_homes: dict[Path, int]  # with how many sessions each has
    installations: list[Installation]
    second_copies: list[SecondCopy]
    last_backup: LastBackup | None


def _use_by_format(folders: list[Folder]) -> list[FormatUse]:
    sessions = Counter(folder.current.version for folder in folders)
    sizes: Counter[int] = Counter()
    for folder in folders:
        for log in folder.logs:
            sizes[log.version] += size_of(log.path)
    return [FormatUse(number, sessions[number], sizes[number]) for number in sorted(sizes)]


def _gather(options: Options) -> Info:
    home, inventory = options.home, Inventory(options.home)
    stores = inventory.stores
    return Info(
        home=home,
        has_store=bool(stores),
        compressed=stores[0].compressed if stores else True,
        out_of_reach=inventory.out_of_reach,
        formats=_use_by_format(inventory.folders),
        attachment_bytes=files.bytes_under(home / "attachments"),
        runs=len(numbered_folders(backups(home))),
        backup_bytes=files.bytes_under(home / OWN_FOLDER),
        other_homes={other: len(Inventory(other).folders) for other in other_homes(options.home_choice)},
        installations=installations(home),
        second_copies=list(second_copies(home)),
        last_backup=last_backup(home),
    )


def _versions() -> dict[str, str]:
    return {"sessiondoctor": __version__, "python": platform.python_version(), "system": sys.platform}


def _write_store(page: Page, info: Info) -> None:
    if not info.has_store:
        page.line("  ", tr("No session can be seen.") if info.out_of_reach else tr("It has no sessions."))
        return
    rows = [("  " + tr("Format"), tr("Sessions"), tr("On disk"))]
    for use in info.formats:
        name = f"v{use.format}" if use.sessions else tr("v{number}, only old logs", number=use.format)
        rows.append((f"  {name}", f"{use.sessions:,}" if use.sessions else "", disk_size(use.bytes)))
    rows.append(("  " + tr("Attachments"), "", disk_size(info.attachment_bytes)))
    rows.append(
        ("  " + tr("Originals kept by {runs}", runs=plural(info.runs, "run")), "", disk_size(info.backup_bytes))
    )
    page.table([[(cell, "plain" if nth else "faint") for cell in row] for nth, row in enumerate(rows)], right=[1, 2])
    page.line("  ", tr("The logs are compressed.") if info.compressed else tr("The logs are plain."))


def _write_backup(page: Page, backup: LastBackup) -> None:
    def shown(time: str) -> str:
        return time[:16].replace("T", " ")

    if backup.time:
        page.line(
            "  ", tr("Last backup: {time} UTC, to {path}", time=shown(backup.time), path=short_path(str(backup.folder)))
        )
    if backup.failed_at:
        page.paragraph(tr("The run of `doctor backup` at {time} UTC failed.", time=shown(backup.failed_at)), 2, "warn")
    elif backup.stores_lacking:
        page.paragraph(tr("It lacks the stores that were out of reach."), 2, "warn")


def _backup_as_json(backup: LastBackup | None) -> Json | None:
    if backup is None or backup.time is None:
        return None
    return {"folder": plain(backup.folder), "time": backup.time, "stores_lacking": backup.stores_lacking}


def _write_text(page: Page, report: Report, invocation: Invocation, info: Info) -> None:
    page.line("sessiondoctor {sessiondoctor}, Python {python}, {system}".format_map(_versions()))
    page.line()
    page.line((tr("Home: "), "heading"), short_path(str(info.home)))
    _write_store(page, info)
    if info.last_backup:
        _write_backup(page, info.last_backup)
    elif info.has_store:
        page.line("  ", tr("It has no backup; `doctor backup DIR` makes one."))
    for place in info.out_of_reach:
        page.paragraph(tr("Out of reach: {path}: {reason}.", path=short_path(str(place.path)), reason=place), 2, "warn")
    page.line()
    page.line((tr("Installed dsh"), "heading"))
    for found in info.installations:
        page.line(f"  {found.version}  ", (f"{found.source}: {short_path(str(found.path))}", "faint"))
    if any(found.source == "profiles" for found in info.installations):
        page.paragraph(tr("From 0.2, dsh no longer updates the entry in profiles."), 2)
    if not info.installations:
        page.paragraph(
            tr("No file gives its version. Run `dsh --version`, or look at the desktop app's About page."), 2
        )
    for copy in info.second_copies:
        page.paragraph(removal_of(copy), 2, "warn")
    if info.other_homes:
        page.line()
        page.line((tr("Other homes"), "heading"))
    for home, sessions in info.other_homes.items():
        page.line(f"  {plural(sessions, 'session')}  ", (scan_command(home), "good"))


def _as_json(info: Info) -> Json:
    return {
        **_versions(),
        "home": plain(info.home),
        "compressed": info.compressed,
        "sqlite_stores": [plain(place.path) for place in info.out_of_reach if place.kind == "sqlite"],
        "out_of_reach": [{"path": plain(place.path), "reason": str(place)} for place in info.out_of_reach],
        "formats": [use._asdict() for use in info.formats],
        "attachment_bytes": info.attachment_bytes,
        "runs": info.runs,
        "last_backup": _backup_as_json(info.last_backup),
        "backup_failed_at": info.last_backup and info.last_backup.failed_at,
        "backup_bytes": info.backup_bytes,
        "other_homes": [{"home": plain(home), "sessions": number} for home, number in info.other_homes.items()],
        "dsh": [found._asdict() | {"path": plain(found.path)} for found in info.installations],
        "second_copies": [copy._asdict() | {"folder": plain(copy.folder)} for copy in info.second_copies],
    }


def info(request: Request) -> Done:
    options = options_for(request)
    found, report = _gather(options), make_report("info", [], options)
    return Done(report, Invocation.of(options, report), partial(_write_text, info=found), {"info": _as_json(found)})
