"""What `prune` says of all that went and all that stays, as text and as JSON."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from msgspec import Struct, field

from sessiondoctor._codec.values import Json
from sessiondoctor._language import tr
from sessiondoctor._paths import plain
from sessiondoctor._report.change_text import LISTED_ONE_BY_ONE
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.log_text import date_in_words
from sessiondoctor._report.next_steps import Hint, write_hints, write_next_steps
from sessiondoctor._report.page import Page, short_path
from sessiondoctor._report.sections import write_problems
from sessiondoctor._results import Report
from sessiondoctor._run.results import FileResult
from sessiondoctor._store.prunable import Kept, Kind, Prunable
from sessiondoctor._words import disk_size, duration_in_words, plural


class Prune(Struct):
    cut_off: float  # nothing that was written later goes
    results: list[FileResult] = field(default_factory=list)
    deleted: list[Prunable] = field(default_factory=list)  # or, in a dry run, to be
    kept: list[Kept] = field(default_factory=list)
    why_attachments_stay: str | None = None
    bytes_too_recent: int = 0  # how much more would go without the cut-off
    still_held_in: list[Path] = field(default_factory=list)  # where the deleted sessions can still be read


def _about(kind: Kind, items: Sequence[Prunable]) -> tuple[str, str]:
    """What they are, and what their deletion gives up."""
    match kind:
        case "removed-session":
            return plural(len(items), "removed session"), tr("This deletes the sessions permanently.")
        case "session-data":
            what = tr("Data about removed sessions, in {places}", places=plural(len(items), "place"))
            return what, tr("This deletes their caches, schedules, feedback and other copies in this home.")
        case "backup":
            what = tr("Originals kept by {runs}", runs=plural(len(items), "run"))
            return what, tr("This deletes the originals that those runs kept. You cannot undo the runs afterwards.")
        case "old-generation":
            gives_up = tr(
                "An older dsh can then no longer open those sessions. The newer log of each holds everything."
            )
            return plural(len(items), "old log"), gives_up
        case "attachment":
            return plural(len(items), "attachment"), tr("Only the removed sessions used them.")


def _write_paths(page: Page, paths: Sequence[Path], invocation: Invocation) -> None:
    shown = paths if invocation.verbose else paths[:LISTED_ONE_BY_ONE]
    for path in shown:
        page.line("    ", (short_path(str(path)), "faint"))
    if len(paths) > len(shown):
        page.paragraph(tr("And {places}; -v lists them.", places=plural(len(paths) - len(shown), "more place")), 4)


def _write_deleted(page: Page, report: Report, done: Prune, invocation: Invocation) -> None:
    by_kind = dict[Kind, list[Prunable]]()
    for item in done.deleted:
        by_kind.setdefault(item.kind, []).append(item)
    freed = disk_size(sum(item.size for item in done.deleted))
    if not done.deleted:
        page.line(tr("Nothing was pruned.") if report.exit_code else tr("There is nothing to prune."))
    elif report.dry_run:
        page.line((tr("Would delete permanently, and free {size}", size=freed), "heading"))
    else:
        page.line((tr("Deleted permanently, and freed {size}", size=freed), "heading"))
    for kind, items in by_kind.items():
        what, gives_up = _about(kind, items)
        page.line(f"  {what}  ", (disk_size(sum(item.size for item in items)), "faint"))
        page.paragraph(gives_up, 4, "warn")
        for item in items if invocation.verbose or kind == "removed-session" else ():
            page.line("    ", (short_path(str(item.path)), "faint"))


def _write_what_stays(page: Page, done: Prune, invocation: Invocation) -> None:
    by_reason = dict[str, list[Path]]()
    for path, reason in done.kept:
        by_reason.setdefault(reason, []).append(path)
    for reason, paths in by_reason.items():
        page.paragraph(tr("Kept, because {reason}:", reason=reason))
        _write_paths(page, paths, invocation)
    if done.why_attachments_stay:
        page.paragraph(tr("The attachments of the removed sessions stay, since {why}.", why=done.why_attachments_stay))
    if done.still_held_in:
        text = tr("These places may still hold the text of the removed sessions:")
        page.paragraph(text, style="warn")
        _write_paths(page, done.still_held_in, invocation)
    if done.bytes_too_recent:
        size = disk_size(done.bytes_too_recent)
        page.paragraph(tr("{size} is too recent to prune. To include it, add --older-than 0s.", size=size))


def write_text(page: Page, report: Report, invocation: Invocation, done: Prune, older_than: timedelta) -> None:
    cut_off = date_in_words(max(round(done.cut_off * 1000), 1), with_time=True)
    page.paragraph(tr("Anything that was written after {time} is kept.", time=cut_off), style="faint")
    _write_deleted(page, report, done, invocation)
    _write_what_stays(page, done, invocation)
    write_problems(page, report, invocation)
    if report.dry_run and done.deleted:
        page.line()
        page.line(tr("Nothing was changed."))
        again = invocation.command("prune", "--older-than", duration_in_words(older_than), "--yes")
        write_hints(page, [Hint(tr("quit dsh, then run"), again)])
    elif report.exit_code == 3:
        write_next_steps(page, report, invocation)


def json_members(done: Prune) -> Json:
    facts = {
        "deleted": [{"kind": item.kind, "path": plain(item.path), "bytes": item.size} for item in done.deleted],
        "kept": [{"path": plain(path), "reason": plain(reason)} for path, reason in done.kept],
        "why_attachments_stay": done.why_attachments_stay,
        "cut_off": round(done.cut_off * 1000),
        "bytes_too_recent": done.bytes_too_recent,
        "still_held_in": list(map(plain, done.still_held_in)),
    }
    return {"prune": facts}
