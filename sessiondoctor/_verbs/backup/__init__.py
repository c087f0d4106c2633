"""`backup`: brings a second home up to date. It takes none of dsh's locks, and so works while dsh runs."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path, PureWindowsPath

from msgspec.structs import replace

from sessiondoctor._errors import DoctorError, OutOfReach
from sessiondoctor._language import tr
from sessiondoctor._paths import absolute, plain
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.next_steps import Hint, write_hints
from sessiondoctor._report.page import Page, quoted, short_path
from sessiondoctor._report.sections import write_problems
from sessiondoctor._report.sessions import sentence
from sessiondoctor._results import Report
from sessiondoctor._run.examining import why_unchecked
from sessiondoctor._run.options import Request, options_for
from sessiondoctor._run.results import FileResult, make_report
from sessiondoctor._run.writing import start_transaction
from sessiondoctor._store import files
from sessiondoctor._store.backup_folder import BackupFolder, refuse_a_wrong_place
from sessiondoctor._store.backup_index import StoreOrigin
from sessiondoctor._store.files import real_path
from sessiondoctor._store.inventory import Inventory, why_unlistable
from sessiondoctor._store.last_backup import LAST_BACKUP, LastBackup, name_of_store, own_last_backup
from sessiondoctor._store.layout import BACKUP_INDEX
from sessiondoctor._store.listing import is_store_root
from sessiondoctor._store.noted_stores import NotedStore, spelling_of
from sessiondoctor._store.originals import originals_in
from sessiondoctor._store.removals import Removals
from sessiondoctor._store.selection import PathOrId
from sessiondoctor._verbs import Done
from sessiondoctor._verbs.backup.copying import Backup, Copier
from sessiondoctor._verbs.backup.following import Follower
from sessiondoctor._words import plural


class BackupRequest(Request, frozen=True, kw_only=True):
    folder: PathOrId
    stores: Sequence[PathOrId] = ()  # those that no profile leads to
    start_anew: bool = False


def _last_names(spelling: str) -> tuple[str, ...]:
    return tuple(name for name in PureWindowsPath(spelling).parts if name not in ("..", "~"))  # with either slash


def _root_at(folder: Path, relative: Sequence[str]) -> Path:
    """The user may name the folder in which dsh was started. One that is not there is reported as out of reach."""
    candidates = (folder, folder / "sessions", *(absolute(os.path.join(folder, spelling)) for spelling in relative))
    if (root := next(filter(is_store_root, candidates), None)) or not files.has_entries(folder):
        return root or folder
    raise DoctorError(tr("{path} is not a dsh store: it has no workspace folders", path=folder))


def _match_named_stores(named: Sequence[PathOrId], inventory: Inventory) -> list[NotedStore]:
    """A folder that ends like a relative root is that one. The others stand for the rest, in their order."""
    relative = [setting.spelling for setting in inventory.settings if setting.kind == "relative"]
    known = {real_path(root) for root in inventory.homes_by_root}
    roots = dict.fromkeys(_root_at(absolute(folder), relative) for folder in named)
    told, unmatched = [], []
    for root in (root for root in roots if real_path(root) not in known):
        if spelling := next(
            (each for each in relative if root.parts[-len(_last_names(each)) :] == _last_names(each)), None
        ):
            told.append(NotedStore(root, spelling))
        else:
            unmatched.append(root)
    located = {store.stands_for for store in told}
    places: list[OutOfReach] = [place for place in inventory.stores_out_of_reach if place.spelling not in located]
    kinds = ("computed", "relative", "missing")
    spellings = iter([place.spelling for kind in kinds for place in places if place.kind == kind])
    return told + [NotedStore(root, next(spellings, None)) for root in unmatched]


def _refuse_a_vanished_backup(folder: Path, last: LastBackup | None) -> None:
    """Under an empty mount point a new backup would look fine, lack all that is lost, and fill the wrong disk."""
    known = {real_path(absolute(each)) for each in ((last.folder, *last.other_folders) if last else ())}
    if real_path(folder) in known and not files.exists(folder / BACKUP_INDEX):
        raise DoctorError(
            tr(
                "the backup in {path} has vanished, so nothing was copied; mount its disk, or add --start-anew to make "
                "a new backup there",
                path=folder,
            )
        )


def _note_the_stores(backup: BackupFolder, inventory: Inventory, names: dict[Path, str]) -> None:
    """So that a restore can put each session back into its own."""
    profiles = {
        each.root: each.patch.parent.name for each in inventory.settings if each.patch.parents[1].name == "profiles"
    }
    stands_for = dict(inventory.noted)
    backup.index.home = plain(inventory.home)
    for root in inventory.roots:
        origin = (
            spelling_of(root, inventory.home),
            root == inventory.first_root,
            profiles.get(root),
            stands_for.get(root),
        )
        backup.index.stores[names[root]] = StoreOrigin(*origin)
    for home in inventory.homes[1:]:
        backup.make_home(home.relative_to(inventory.home).as_posix())


def _emptied_stores(inventory: Inventory, names: dict[Path, str], follower: Follower) -> Iterator[OutOfReach]:
    for root in inventory.roots:
        if names[root] in follower.stores_with_lost_sessions and not files.has_entries(root):
            yield OutOfReach(root, "missing", tr("the store is empty; its disk may not be mounted"))


def _as_a_problem(place: OutOfReach, home: Path) -> FileResult:
    advice = tr("`doctor backup --store DIR` says where it is.") if place.can_be_located else None
    return FileResult(place.path, home, findings=(replace(why_unchecked(place), severity="problem", advice=advice),))


def _note_after(
    done: Backup, backup: BackupFolder, home: Path, last: LastBackup | None, *, has_failed: bool
) -> LastBackup:
    """The note about the last backup. A run that failed does not count as one, but its folder is remembered."""
    now, folder = datetime.now(UTC).isoformat(timespec="seconds"), Path(plain(done.folder))
    others = [each for each in ((last.folder, *last.other_folders) if last else ()) if each != folder]
    note = LastBackup(home, folder, now, None, len(done.out_of_reach), backup.log_sizes(), others)
    if not has_failed:
        return note
    if last and last.time and last.folder != folder:
        return replace(last, failed_at=now, other_folders=[*others[1:], folder])
    return replace(note, time=last.time if last and not backup.is_new else None, failed_at=now)


def backup(request: BackupRequest) -> Done:
    options = options_for(request)
    home, folder = options.home, absolute(request.folder)
    told = _match_named_stores(request.stores, Inventory(home)) if request.stores else []
    inventory, last, unreadable = Inventory(home, told=told), own_last_backup(home), dict[Path, OSError]()
    refuse_a_wrong_place(folder, inventory)
    if not request.start_anew:
        _refuse_a_vanished_backup(folder, last)
    names = {root: name_of_store(root, own, home) for root, own in inventory.homes_by_root.items()}
    originals = list(originals_in(inventory, names, unreadable))
    logs = [original for original in originals if original.is_a_log]
    out_of_reach = [
        *inventory.out_of_reach,
        *filter(None, (why_unlistable(own / "attachments") for own in inventory.homes)),
    ]
    if not (logs or out_of_reach or unreadable or (last and Removals(home).has_any)):
        raise DoctorError(tr("there is no session in {home}, so nothing was backed up", home=home))
    transaction = start_transaction("backup", options)
    with transaction.locked(folder):
        copy = BackupFolder(folder, dry_run=options.dry_run)
        _note_the_stores(copy, inventory, names)
        follower = Follower(copy, inventory, names, logs)
        moves = follower.follow()
        out_of_reach += _emptied_stores(inventory, names, follower)
        done = Backup(folder, copy.is_new, len({log.name.rpartition("/")[0] for log in logs}), out_of_reach)
        copier = Copier(copy, inventory, follower, done)
        copier.copy_files(originals, options.progress)
        copier.copy_lists(moves)
        copy.save_index()
    reported = {place.path for place in out_of_reach}
    errors = (unreadable | copy.unreadable).items()
    done.results += (FileResult(path, home, error=error) for path, error in errors if path not in reported)
    report = make_report("backup", [*done.results, *(_as_a_problem(place, home) for place in out_of_reach)], options)
    with suppress(OSError, DoctorError):  # a home on a failing disk is worth a backup most of all
        transaction.note_stores(home, [store for store in told if store.root in inventory.roots])
        transaction.note(
            home, LAST_BACKUP, _note_after(done, copy, home, last, has_failed=report.exit_code == 2).as_note()
        )
    facts = {"folder": plain(folder), "sessions": done.sessions, "reread": done.reread, "replaced": done.replaced}
    write_text = partial(_write_text, done=done)
    return Done(report, Invocation.of(options, report), write_text, {"backup": facts}, is_noteworthy=done.replaced > 0)


def _write_checked_copies(page: Page, report: Report, done: Backup) -> None:
    if done.reread:
        page.paragraph(tr("Checked {files} that earlier backups had copied.", files=plural(done.reread, "file")), 2)
    if done.replaced:
        text = (
            tr("Damaged in the backup, and would be copied again: {files}. Check that disk.")
            if report.dry_run
            else tr("Damaged in the backup, and copied again: {files}. Check that disk.")
        )
        page.paragraph(text.format(files=plural(done.replaced, "file")), 2, "warn")


def _write_out_of_reach(page: Page, done: Backup) -> None:
    if done.out_of_reach:
        page.line()
        page.line((tr("Not backed up, because they cannot be reached"), "bad"))
    for place in done.out_of_reach:
        page.line("  ", (short_path(str(place.path)), "heading"))
        page.paragraph(sentence(str(place)), 4)


def _write_text(page: Page, report: Report, invocation: Invocation, done: Backup) -> None:
    folder = short_path(str(done.folder))
    logs, attachments = plural(done.copied_logs, "log"), plural(done.copied_attachments, "attachment")
    if report.dry_run:
        text = tr("Would copy {logs} and {attachments} to {path}", logs=logs, attachments=attachments, path=folder)
    else:
        text = tr("Copied {logs} and {attachments} to {path}", logs=logs, attachments=attachments, path=folder)
    page.paragraph(text, style="good")
    if kept := [change.backup for result in report.sessions for change in result.changes if change.backup]:
        text = tr(
            "The content of {files} was rewritten since the last backup. The backup also keeps the earlier content.",
            files=plural(len(kept), "file"),
        )
        page.paragraph(text, 2)
        for path in kept if invocation.verbose else ():
            page.line("    ", (short_path(path), "faint"))
    _write_checked_copies(page, report, done)
    _write_out_of_reach(page, done)
    write_problems(page, replace(report, sessions=tuple(each for each in report.sessions if each.error)), invocation)
    page.line()
    if done.is_first_run:
        page.paragraph(tr("Not in the backup: your keys, settings, skills and instructions. Copy those yourself."))
    if report.dry_run:
        page.line(tr("Dry run: nothing was changed."))
    elif report.exit_code:
        page.paragraph(tr("The backup lacks what is named above."), style="bad")
    else:
        page.paragraph(
            tr("The backup is up to date with the home's {sessions}.", sessions=plural(done.sessions, "session"))
        )
        write_hints(page, [Hint(tr("if you ever need them back, run"), invocation.command("import", quoted(folder)))])
    if any(place.can_be_located for place in done.out_of_reach):
        command = invocation.command("backup", quoted(folder), "--store STORE")
        write_hints(page, [Hint(tr("mount the disk, or run this with the store's folder in place of STORE"), command)])
