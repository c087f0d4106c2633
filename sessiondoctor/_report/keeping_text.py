"""The terminal's account of backup, remove and prune."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from sessiondoctor._language import tr
from sessiondoctor._report.change_text import LISTED_ONE_BY_ONE, undo_hints
from sessiondoctor._report.list_text import disk_size, local_time
from sessiondoctor._report.next_steps import Advice, closing, write_advice
from sessiondoctor._report.page import Page, quoted, short_path
from sessiondoctor._report.sections import problem_sections
from sessiondoctor._report.sessions import Invocation, name_line, sentence
from sessiondoctor._results import Report
from sessiondoctor._store.prunable import Kind, Prunable
from sessiondoctor._verbs.backup import Backup
from sessiondoctor._verbs.prune import Prune
from sessiondoctor._words import plural


def _rereading(page: Page, report: Report, done: Backup) -> None:
    if done.reread:
        page.paragraph(tr("Reread {files} that earlier runs had copied.", files=plural(done.reread, "file")), 2)
    if done.replaced:
        text = (
            tr("Damaged in the backup, and would be copied again: {files}. Check that disk.")
            if report.dry_run
            else tr("Damaged in the backup, and copied again: {files}. Check that disk.")
        )
        page.paragraph(text.format(files=plural(done.replaced, "file")), 2, "warn")


def _out_of_reach(page: Page, done: Backup) -> None:
    if done.out_of_reach:
        page.line()
        page.line((tr("Out of reach, and not backed up"), "bad"))
    for place in done.out_of_reach:
        page.line("  ", (short_path(str(place.path)), "heading"))
        page.paragraph(sentence(str(place)), 4)


def backed_up(page: Page, report: Report, done: Backup, invocation: Invocation) -> None:
    folder = short_path(str(done.folder))
    logs, attachments = plural(done.copied_logs, "log"), plural(done.copied_attachments, "attachment")
    if report.dry_run:
        text = tr("Would copy {logs} and {attachments} to {path}", logs=logs, attachments=attachments, path=folder)
    else:
        text = tr("Copied {logs} and {attachments} to {path}", logs=logs, attachments=attachments, path=folder)
    page.paragraph(text, style="good")
    if kept := [change.backup for result in report.sessions for change in result.changes if change.backup]:
        text = tr(
            "Changed other than by growing: {files}. The earlier copies are kept.", files=plural(len(kept), "file")
        )
        page.paragraph(text, 2)
        for path in kept if invocation.verbose else ():
            page.line("    ", (short_path(path), "faint"))
    _rereading(page, report, done)
    _out_of_reach(page, done)
    problem_sections(page, replace(report, sessions=tuple(each for each in report.sessions if each.error)), invocation)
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
        write_advice(
            page, [Advice(tr("if you ever need them back, run"), invocation.command("import", quoted(folder)))]
        )
    if any(place.can_be_located for place in done.out_of_reach):
        command = invocation.command("backup", quoted(folder), "--store STORE")
        write_advice(page, [Advice(tr("mount the disk, or put the store's folder for STORE and run"), command)])


def removed(page: Page, report: Report, invocation: Invocation) -> None:
    gone = [session for session in report.sessions if session.outcome == "removed"]
    if gone:
        heading = tr("Would set aside {sessions}") if report.dry_run else tr("Set aside {sessions}")
        page.line((heading.format(sessions=plural(len(gone), "session")), "good"))
    for session in gone:
        if session.changes or invocation.verbose or len(gone) <= LISTED_ONE_BY_ONE:
            name_line(page, session, invocation)
    problem_sections(page, report, invocation)
    page.line()
    if report.dry_run:
        page.line(tr("Dry run: nothing was changed."))
    elif gone:
        page.paragraph(tr("Nothing is deleted until `doctor prune` takes it."))
    undo_hints(page, report, tr("Record: "))
    closing(page, report, invocation, gone, tr("restart dsh if it is running."))


def _about(kind: Kind, items: Sequence[Prunable]) -> tuple[str, str]:
    """What they are, and what their deletion gives up."""
    match kind:
        case "removed-session":
            return plural(len(items), "removed session"), tr("Gives up the sessions themselves.")
        case "session-data":
            what = tr("Data about removed sessions, in {places}", places=plural(len(items), "place"))
            return what, tr("Gives up their caches, schedules, feedback and other copies in this home.")
        case "backup":
            what = tr("Backups of {runs}", runs=plural(len(items), "run"))
            return what, tr("Gives up the undo of those runs, and all that they replaced or took out.")
        case "old-generation":
            gives_up = tr("Gives up opening those sessions in an older dsh. The newer log holds all of each.")
            return plural(len(items), "old log"), gives_up
        case "attachment":
            return plural(len(items), "attachment"), tr("Only the removed sessions cited them.")


def _paths(page: Page, paths: Sequence[Path], invocation: Invocation) -> None:
    shown = paths if invocation.verbose else paths[:LISTED_ONE_BY_ONE]
    for path in shown:
        page.line("    ", (short_path(str(path)), "faint"))
    if len(paths) > len(shown):
        page.paragraph(tr("And {places}; -v lists them.", places=plural(len(paths) - len(shown), "more place")), 4)


def _deleted(page: Page, report: Report, done: Prune, invocation: Invocation) -> None:
    by_kind = dict[Kind, list[Prunable]]()
    for item in done.deleted:
        by_kind.setdefault(item.kind, []).append(item)
    freed = disk_size(sum(item.size for item in done.deleted))
    if not done.deleted:
        page.line(tr("Nothing was pruned.") if report.exit_code else tr("There is nothing to prune."))
    elif report.dry_run:
        page.line((tr("Would delete for good, and free {size}", size=freed), "heading"))
    else:
        page.line((tr("Deleted for good, and freed {size}", size=freed), "heading"))
    for kind, items in by_kind.items():
        what, gives_up = _about(kind, items)
        page.line(f"  {what}  ", (disk_size(sum(item.size for item in items)), "faint"))
        page.paragraph(gives_up, 4, "warn")
        for item in items if invocation.verbose or kind == "removed-session" else ():
            page.line("    ", (short_path(str(item.path)), "faint"))


def _what_stays(page: Page, done: Prune, invocation: Invocation) -> None:
    by_reason = dict[str, list[Path]]()
    for path, reason in done.kept:
        by_reason.setdefault(reason, []).append(path)
    for reason, paths in by_reason.items():
        page.paragraph(tr("Kept, because {reason}:", reason=reason))
        _paths(page, paths, invocation)
    if done.why_attachments_stay:
        page.paragraph(tr("The attachments of the removed sessions stay, since {why}.", why=done.why_attachments_stay))
    if done.still_held_in:
        text = tr("These backups and copies may still hold what was said in the removed sessions:")
        page.paragraph(text, style="warn")
        _paths(page, done.still_held_in, invocation)
    if done.bytes_too_recent:
        size = disk_size(done.bytes_too_recent)
        page.paragraph(tr("Another {size} stays only because of its age; --older-than 0s takes that too.", size=size))


def pruned(page: Page, report: Report, done: Prune, invocation: Invocation, again: str) -> None:
    """`again` is the command that deletes."""
    cut_off = local_time(max(round(done.cut_off * 1000), 1), with_time=True)
    page.paragraph(tr("Only what was last written before {time} is pruned.", time=cut_off), style="faint")
    _deleted(page, report, done, invocation)
    _what_stays(page, done, invocation)
    problem_sections(page, report, invocation)
    if report.dry_run and done.deleted:
        page.line()
        page.line(tr("Nothing was changed."))
        write_advice(page, [Advice(tr("quit dsh, then run"), again)])
    elif report.exit_code == 3:
        write_advice(page, [Advice(tr("quit dsh, then run this command again"))])
