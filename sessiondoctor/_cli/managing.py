"""The verbs that move, copy and delete sessions. Each loads its work only when it runs."""

from typing import Any

import click

from sessiondoctor._cli import options
from sessiondoctor._cli.running import WRITE_CODES, epilog, run_and_print, verb
from sessiondoctor._language import tr

_CODES = "0 all done, 2 could not run, 3 a session is in use"


@verb(
    epilog=epilog(
        "0 moved, 2 could not run, 3 a session is in use",
        "doctor move ~/code/shop ~/work/shop",
        "doctor move 'C:\\Users\\me\\code' ~/code --dry-run",
    )
)
@click.argument("old")
@click.argument("new")
@options.home
@options.dry_run
@options.output_format("text", "json")
@options.even_if_running
@options.max_size
@options.verbose
def move(**given: Any) -> None:
    """Follow a project to its new folder. Quit dsh first.

    Every session whose workspace is OLD, or lies under it, gets the same place under NEW. OLD may be a Windows path on
    any system, or an address such as ssh://host/path. The conversation's text and the project's own files are left
    alone.
    """
    from sessiondoctor._verbs.move import MoveRequest, move

    run_and_print(move, MoveRequest, given)


@verb(
    "import",
    epilog=epilog(
        WRITE_CODES, "doctor import dsh-session-9456f203.zip --workspace ~/code/shop", "doctor import /mnt/old/.dsh"
    ),
)
@click.argument("targets", nargs=-1, required=True, metavar="SOURCE...")
@click.option("--workspace", metavar="DIR", help="The project's folder on this machine.  [default: as in the log]")
@click.option(
    "--only",
    multiple=True,
    metavar="ID",
    help="Only this session, with its subagents, even if it was removed. Repeatable.",
)
@click.option("--trust", is_flag=True, help="Let a ZIP file or a log keep its permissions, its goal and its schedules.")
@options.home
@options.dry_run
@options.allow
@options.target
@options.dsh
@options.output_format("text", "json")
@options.even_if_running
@options.max_size
@options.verbose
def import_sessions(**given: Any) -> None:
    """Bring sessions into your dsh home. Quit dsh first.

    SOURCE is an export ZIP, a log, a backup, or another home or a part of one. It stays as it is. Logs are repaired
    as `fix` would. Of two logs with one id the longer is kept, or both if each holds something of its own. Queued
    prompts are cancelled. A ZIP file or a log may be a stranger's, so it loses full access, its goal is paused and its
    schedules are switched off.
    """
    from sessiondoctor._verbs.importing import ImportRequest, import_sessions

    run_and_print(import_sessions, ImportRequest, given, tr("Reading"))


@verb(
    epilog=epilog(
        "0 up to date, 1 a store is out of reach, 2 could not run or could not copy a file",
        "doctor backup ~/Dropbox/dsh",
        "doctor import ~/Dropbox/dsh --only 9456f203",
    )
)
@click.argument("folder", metavar="DIR")
@click.option(
    "--store",
    "stores",
    multiple=True,
    metavar="DIR",
    help="The folder of a store that the doctor cannot find by itself. Repeatable.",
)
@click.option("--start-anew", is_flag=True, help="Make a new backup where the last one has vanished.")
@options.dry_run
@options.quiet
@options.output_format("text", "json")
@options.home
@options.verbose
def backup(**given: Any) -> None:
    """Keep a copy of your sessions elsewhere. dsh may be running.

    DIR gets the logs of every store, the attachments, the schedules and the sidebar's list. It gets no keys or
    settings. A sound copy in it is never deleted. `doctor import DIR` restores the sessions.
    """
    from sessiondoctor._verbs.backup import BackupRequest, backup

    run_and_print(backup, BackupRequest, given, tr("Copying"))


@verb(epilog=epilog(_CODES, "doctor remove 9456f203", "doctor remove 9456f203 c01d7a11 --dry-run"))
@click.argument("targets", nargs=-1, required=True, metavar="SESSION...", shell_complete=options.complete_sessions)
@options.dry_run
@options.output_format("text", "json")
@options.home
@options.even_if_running
@options.verbose
def remove(**given: Any) -> None:
    """Take sessions out of dsh, also broken ones. Quit dsh first.

    They are set aside with their subagents, and `doctor undo` brings them back. Forks stay.
    """
    from sessiondoctor._run.options import Request
    from sessiondoctor._verbs.remove import remove

    run_and_print(remove, Request, given)


@verb(epilog=epilog(_CODES, "doctor prune", "doctor prune --older-than 90d --yes"))
@click.option(
    "--older-than",
    metavar="DURATION",
    default="30d",
    show_default=True,
    callback=options.long_duration,
    help="Only what has not been written for this long, such as 90d or 26w.",
)
@click.option("--yes", is_flag=True, help="Delete. Without this option, only list what would be deleted.")
@options.dry_run
@options.output_format("text", "json")
@options.home
@options.even_if_running
@options.max_size
@options.verbose
def prune(**given: Any) -> None:
    """Free disk space. With --yes it deletes permanently.

    It deletes three things: the originals that old runs kept for `doctor undo`; removed sessions, with the
    attachments that only they used; and logs in an old format, if a sound newer log holds all of their content.
    """
    from sessiondoctor._verbs.prune import PruneRequest, prune

    run_and_print(prune, PruneRequest, given, tr("Reading"))
