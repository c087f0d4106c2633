"""The verbs that check and repair sessions. Each loads its work only when it runs, so that `--help` is quick."""

from pathlib import Path
from typing import Any

import click

from sessiondoctor._cli import options
from sessiondoctor._cli.running import WRITE_CODES, epilog, run_and_print, verb
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.format import MIGRATION_TARGETS
from sessiondoctor._language import tr
from sessiondoctor._limits import FEWEST_TOKENS


@verb(
    epilog=epilog(
        "0 healthy, 1 problems found, 2 could not run",
        "doctor scan",
        "doctor scan 9456f203 -v",
        "doctor scan exports/ --format junit > report.xml",
    )
)
@options.targets
@options.target
@options.dsh
@options.output_format("text", "json", "junit", "github")
@options.rules_option("--select", "Report only this rule.")
@options.rules_option("--ignore", "Do not report this rule.")
@click.option("--exclude", multiple=True, metavar="GLOB", help="Skip the files and folders that match. Repeatable.")
@options.since
@options.empty_ok
@options.quiet
@click.option(
    "--fail-on", type=click.Choice(["note", "problem", "stuck", "never"]), default="problem", show_default=True,
    help="The lowest level of problem that makes the exit code 1. `stuck` ignores what only a newer dsh objects "
"to.",
)  # fmt: skip
@options.jobs
@options.home
@options.all_homes
@options.max_size
@options.verbose
def scan(**given: Any) -> None:
    """Find out what is wrong. Writes nothing.

    PATH is a dsh home, a folder in one, a log, a session id or a unique part of one, an export ZIP, a folder of
    logs and exports, or - for standard input. The default is $DSH_HOME/sessions, else ~/.dsh/sessions.
    """
    from sessiondoctor._verbs.scan import ScanRequest, scan

    run_and_print(scan, ScanRequest, given, tr("Scanning"))


@verb(
    epilog=epilog(
        WRITE_CODES,
        "doctor fix --backup",
        "doctor fix 9456f203 --dry-run --diff",
        "doctor fix 9456f203 --allow missing-attachment",
        "doctor fix export.zip -o repaired.zip",
    )
)
@options.targets
@click.option("--backup/--no-backup", default=True, show_default=True, help="Keep the originals, for `doctor undo`.")
@options.dry_run
@click.option("--diff", is_flag=True, help="With --dry-run: show the rows that would be added, changed or moved.")
@options.allow
@options.target
@options.dsh
@click.option(
    "--from", "copies_in", metavar="DIR", help="Take lost rows and attachments from this backup, home or export."
)
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write a repaired copy of one ZIP or log here.")
@options.since
@options.empty_ok
@options.quiet
@options.output_format("text", "json")
@options.jobs
@options.home
@options.all_homes
@options.even_if_running
@options.max_size
@options.verbose
def fix(**given: Any) -> None:
    """Repair sessions so that dsh continues them. Quit dsh first.

    PATH is as for scan. Repairs that lose nothing run by default; the others need --allow. A dry run gives the same
    exit code as the real run.
    """
    from sessiondoctor._verbs.fix import FixRequest, fix

    if given["diff"] and given["output_format"] != "text":
        raise DoctorError(tr("--diff goes with --dry-run and the text format"))
    run_and_print(fix, FixRequest, given, tr("Repairing"))


@verb(
    epilog=epilog(
        "0 undone or nothing to undo, 1 something would be lost, 2 could not run, 3 a session is in use",
        "doctor undo",
        "doctor undo --list",
        "doctor undo 9456f203 --run 7",
    )
)
@options.targets
@click.option(
    "--run",
    type=click.IntRange(0),
    metavar="N",
    help="The run to undo.  [default: the latest that has not been undone]",
)
@click.option("--list", "only_lists", is_flag=True, help="List the runs, and change nothing.")
@click.option(
    "--force",
    is_flag=True,
    help="Undo even if that removes newer turns or an only copy. The doctor keeps a copy of them.",
)
@options.dry_run
@options.output_format("text", "json")
@options.verbose
@options.home
@options.even_if_running
def undo(**given: Any) -> None:
    """Take back the last command that wrote. Quit dsh first.

    It brings back the exact bytes. Repeat it to walk back through earlier runs.
    """
    from sessiondoctor._verbs.undo import UndoRequest, undo

    run_and_print(undo, UndoRequest, given)


@verb(epilog=epilog(WRITE_CODES, "doctor migrate --dry-run", "doctor migrate", "doctor migrate --to 3"))
@options.targets
@options.format_choice("--to", "The dsh to migrate for", MIGRATION_TARGETS)
@options.dsh
@options.dry_run
@options.allow
@options.output_format("text", "json")
@options.jobs
@options.home
@options.all_homes
@options.even_if_running
@options.max_size
@options.verbose
def migrate(**given: Any) -> None:
    """Bring old logs to the format of your dsh. Quit dsh first.

    Each log is repaired in memory and written beside the old one, which stays as it is. A PATH that names a session
    includes its subagents.
    """
    from sessiondoctor._run.options import Request
    from sessiondoctor._verbs.migrate import migrate

    run_and_print(migrate, Request, given, tr("Migrating"))


@verb(
    epilog=epilog(
        "0 written, 1 the new session has a problem too, 2 could not run",
        "doctor rescue 9456f203",
        "doctor rescue 9456f203 --tokens 30000 --dry-run",
    )
)
@options.session
@click.option(
    "--tokens",
    type=click.IntRange(FEWEST_TOKENS),
    metavar="N",
    help="The maximum size of the history, in tokens.  [default: 100000, or less for a model with a smaller window]",
)
@options.model
@options.title
@options.target
@options.dsh
@options.dry_run
@options.output_format("text", "json")
@options.home
@options.max_size
def rescue(**given: Any) -> None:
    """Go on in a new session, whatever the error. Quit dsh first.

    The new session retells the conversation as plain text, which any provider accepts. It keeps the model, the
    to-dos, the goal, your answers and the list of changed files. The original is not changed.
    """
    from sessiondoctor._verbs.rescue import RescueRequest, rescue

    run_and_print(rescue, RescueRequest, given, tr("Reading"))


@verb(epilog=epilog("0 written, 2 could not run", "doctor rewind 9456f203", "doctor rewind 9456f203 --to-turn 12"))
@options.session
@click.option(
    "--to-turn", type=click.IntRange(1), metavar="N", help="The last turn to keep.  [default: the last good one]"
)
@options.model
@options.title
@options.dsh
@options.dry_run
@options.output_format("text", "json")
@options.home
@options.max_size
def rewind(**given: Any) -> None:
    """Start a new session from an earlier turn. Quit dsh first.

    The new session keeps the tool calls and their output. If a provider rejects something in them, use `rescue`
    instead. The original is not changed.
    """
    from sessiondoctor._verbs.rewind import RewindRequest, rewind

    run_and_print(rewind, RewindRequest, given)
