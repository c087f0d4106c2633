"""The commands for the years: backup, remove, prune. Each imports its work when it runs."""

from datetime import timedelta

import click

from sessiondoctor._cli import common, homes
from sessiondoctor._cli.common import epilog, failures, finish, format_option
from sessiondoctor._language import tr
from sessiondoctor._paths import plain
from sessiondoctor._report.progress_bar import progress_bar
from sessiondoctor._run.options import Options

_CODES = "0 all done, 2 could not run, 3 a session is in use"


@click.command(
    epilog=epilog(
        "0 up to date, 1 a store is out of reach, 2 could not run or could not copy a file",
        "doctor backup ~/Dropbox/dsh",
        "doctor import ~/Dropbox/dsh --only 9456f203",
    )
)
@click.argument("folder", metavar="DIR")
@click.option(
    "--store", "stores", multiple=True, metavar="DIR", help="Where a store is that is out of reach. Repeatable."
)
@click.option("--start-anew", is_flag=True, help="Make a new backup where the last one has vanished.")
@common.dry_run
@common.quiet
@format_option("text", "json")
@homes.home
@common.verbose
def backup(
    folder: str,
    stores: tuple[str, ...],
    start_anew: bool,
    dry_run: bool,
    quiet: bool,
    output_format: str,
    verbose: bool,
) -> None:
    """Keep a copy of your sessions elsewhere. dsh may be running.

    DIR gets the logs of every store, the attachments, the schedules and the sidebar's list, and no keys or settings.
    No sound copy in it is ever deleted. `doctor import DIR` restores them.
    """
    with failures("backup", output_format):
        from sessiondoctor._report import keeping_text
        from sessiondoctor._report.sessions import Invocation
        from sessiondoctor._verbs import backup

        with progress_bar(tr("Copying"), quiet=quiet) as progress:
            report, done = backup.backup(folder, progress, stores=stores, start_anew=start_anew, dry_run=dry_run)
        facts = {
            "folder": plain(done.folder),
            "sessions": done.sessions,
            "reread": done.reread,
            "replaced": done.replaced,
        }
        finish(
            report,
            output_format,
            lambda page: keeping_text.backed_up(page, report, done, Invocation(verbose=verbose)),
            quiet=quiet and not done.replaced,
            more=lambda: {"backup": facts},
        )


@click.command(epilog=epilog(_CODES, "doctor remove 9456f203", "doctor remove 9456f203 c01d7a11 --dry-run"))
@click.argument("sessions", nargs=-1, required=True, metavar="SESSION...", shell_complete=common.complete_sessions)
@common.dry_run
@format_option("text", "json")
@homes.home
@homes.even_if_running
@common.verbose
def remove(sessions: tuple[str, ...], dry_run: bool, output_format: str, verbose: bool) -> None:
    """Take sessions out of dsh, also broken ones. Quit dsh first.

    They are set aside with their subagents, and `doctor undo` brings them back. Forks stay.
    """
    with failures("remove", output_format):
        from sessiondoctor._report import keeping_text
        from sessiondoctor._report.sessions import Invocation
        from sessiondoctor._verbs import remove

        report = remove.remove(sessions, Options(dry_run=dry_run))
        finish(report, output_format, lambda page: keeping_text.removed(page, report, Invocation(verbose=verbose)))


@click.command(epilog=epilog(_CODES, "doctor prune", "doctor prune --older-than 90d --yes"))
@click.option(
    "--older-than",
    metavar="DURATION",
    default="30d",
    show_default=True,
    callback=common.long_duration,
    help="Only what has not been written for this long, such as 90d or 26w.",
)
@click.option("--yes", is_flag=True, help="Delete. Without it, only say what would go.")
@common.dry_run
@format_option("text", "json")
@homes.home
@homes.even_if_running
@common.max_size
@common.verbose
def prune(older_than: timedelta, yes: bool, dry_run: bool, output_format: str, max_size: int, verbose: bool) -> None:
    """Free disk space. With --yes it deletes for good.

    It takes the doctor's old backups, removed sessions with the attachments that only they cited, and old logs of which
    a sound newer one holds all.
    """
    with failures("prune", output_format):
        from sessiondoctor._report import keeping_text
        from sessiondoctor._report.sessions import Invocation
        from sessiondoctor._verbs import prune

        with progress_bar(tr("Reading")) as progress:
            report, done = prune.prune(older_than, Options(dry_run=dry_run or not yes, max_size=max_size), progress)
        invocation = Invocation(verbose=verbose)
        again = invocation.command("prune", "--older-than", common.in_words(older_than), "--yes")
        facts = {
            "deleted": [{"kind": item.kind, "path": plain(item.path), "bytes": item.size} for item in done.deleted],
            "kept": [{"path": plain(path), "reason": plain(reason)} for path, reason in done.kept],
            "why_attachments_stay": done.why_attachments_stay,
            "cut_off": round(done.cut_off * 1000),
            "bytes_too_recent": done.bytes_too_recent,
            "still_held_in": list(map(plain, done.still_held_in)),
        }
        finish(
            report,
            output_format,
            lambda page: keeping_text.pruned(page, report, done, invocation, again),
            more=lambda: {"prune": facts},
        )
