"""The commands that check and change: scan, fix, migrate, undo. Each imports its work when it runs."""

import sys
from datetime import timedelta
from pathlib import Path

import click
from msgspec.structs import asdict

from sessiondoctor._cli import common, homes, own_dsh
from sessiondoctor._cli.common import WRITE_CODES, epilog, failures, finish, format_option
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.format import MIGRATION_TARGETS, Format
from sessiondoctor._language import tr
from sessiondoctor._report.page import Page
from sessiondoctor._report.progress_bar import progress_bar
from sessiondoctor._results import Report
from sessiondoctor._rules.registry import checked_ids
from sessiondoctor._run.options import Options, allowed

Words = tuple[str, ...]


def _has_sessions(report: Report) -> bool:
    return any(session.id for session in report.sessions)


@click.command(
    epilog=epilog(
        "0 healthy, 1 problems found, 2 could not run",
        "doctor scan",
        "doctor scan 9456f203 -v",
        "doctor scan exports/ --format junit > report.xml",
    )
)
@common.paths
@common.target_format
@own_dsh.option
@format_option("text", "json", "junit", "github")
@common.rules_option("--select", "Report only this rule.")
@common.rules_option("--ignore", "Do not report this rule.")
@click.option(
    "--exclude", multiple=True, metavar="GLOB", help="Pass over the files and folders that match. Repeatable."
)
@common.since
@common.empty_ok
@common.quiet
@click.option(
    "--fail-on", type=click.Choice(["note", "problem", "stuck", "never"]), default="problem", show_default=True,
    help="The least that makes the exit code 1. `stuck` passes what only a newer dsh objects to.",
)  # fmt: skip
@common.jobs
@homes.home
@homes.all_homes
@common.max_size
@common.verbose
def scan(
    paths: Words,
    target_format: Format,
    dsh: str | None,
    output_format: str,
    select: Words,
    ignore: Words,
    exclude: Words,
    since: timedelta | None,
    empty_ok: bool,
    quiet: bool,
    fail_on: str,
    all_homes: bool,
    jobs: int | None,
    max_size: int,
    verbose: bool,
) -> None:
    """Find out what is wrong. Writes nothing.

    TARGET is a dsh home, a folder in one, a log, a session id or a unique part of one, an export ZIP, a folder of
    logs and exports, or - for standard input. The default is $DSH_HOME/sessions, else ~/.dsh/sessions.
    """
    with failures("scan", output_format):
        from sessiondoctor._report import scan_text
        from sessiondoctor._report.sessions import Invocation
        from sessiondoctor._store.installations import other_homes
        from sessiondoctor._store.layout import default_home
        from sessiondoctor._verbs import scan

        paths = homes.chosen_paths(paths, in_all_homes=all_homes)
        options = Options(
            target_format=target_format, jobs=jobs, max_size=max_size, exclude=exclude, empty_ok=empty_ok, since=since
        )
        with own_dsh.asking(dsh, options) as options, progress_bar(tr("Scanning"), quiet=quiet) as progress:
            report = scan.scan(
                paths, options, progress, select=checked_ids(select), ignore=checked_ids(ignore), fail_on=fail_on
            )
        invocation = Invocation(
            paths,
            options.target_format,
            verbose,
            dsh=options.dsh_as_named,
            is_filtered=bool(select or ignore),
            has_exclusions=bool(exclude),
            asks_for_notes=bool(select) or fail_on == "note",
            only_recent=since is not None,
            needs_empty_ok=empty_ok and not _has_sessions(report),
        )
        elsewhere = [] if paths else other_homes(default_home())
        finish(
            report,
            output_format,
            lambda page: scan_text.write(page, report, invocation, elsewhere),
            fail_on,
            quiet=quiet,
            asked=options.dsh,
        )


@click.command(
    epilog=epilog(
        WRITE_CODES,
        "doctor fix --backup",
        "doctor fix 9456f203 --dry-run --diff",
        "doctor fix 9456f203 --allow missing-attachment",
        "doctor fix export.zip -o repaired.zip",
    )
)
@common.paths
@click.option("--backup/--no-backup", default=True, show_default=True, help="Keep the originals, for `doctor undo`.")
@common.dry_run
@click.option("--diff", is_flag=True, help="With --dry-run: show the rows that would be added, changed or moved.")
@common.allow
@common.target_format
@own_dsh.option
@click.option(
    "--from", "copies_in", metavar="DIR", help="Take lost rows and attachments from this backup, home or export."
)
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write a repaired copy of one ZIP or log here.")
@common.since
@common.empty_ok
@common.quiet
@format_option("text", "json")
@common.jobs
@homes.home
@homes.all_homes
@homes.even_if_running
@common.max_size
@common.verbose
def fix(
    paths: Words,
    backup: bool,
    dry_run: bool,
    diff: bool,
    allow: Words,
    target_format: Format,
    dsh: str | None,
    copies_in: str | None,
    output: Path | None,
    since: timedelta | None,
    empty_ok: bool,
    quiet: bool,
    output_format: str,
    all_homes: bool,
    jobs: int | None,
    max_size: int,
    verbose: bool,
) -> None:
    """Repair sessions so that dsh continues them. Quit dsh first.

    TARGET is as for scan. Cures that lose nothing run by default; the others need --allow. A dry run exits as the
    real run would.
    """
    with failures("fix", output_format):
        from sessiondoctor._report import change_text
        from sessiondoctor._report.sessions import Invocation
        from sessiondoctor._verbs import fix, scan

        paths = homes.chosen_paths(paths, in_all_homes=all_homes)
        if diff and (not dry_run or output_format != "text"):
            raise DoctorError(tr("--diff goes with --dry-run and the text format"))
        options = Options(
            target_format=target_format,
            allow=allowed(allow),
            backup=backup,
            dry_run=dry_run,
            diff=diff,
            jobs=jobs,
            max_size=max_size,
            empty_ok=empty_ok,
            since=since,
        )
        with own_dsh.asking(dsh, options) as options, progress_bar(tr("Repairing"), quiet=quiet) as progress:
            report = fix.fix(paths, options, progress, output=output, copies_in=copies_in)
        needs_empty_ok = empty_ok and not _has_sessions(report)
        invocation = Invocation(
            paths,
            options.target_format,
            verbose,
            dsh=options.dsh_as_named,
            only_recent=since is not None,
            needs_empty_ok=needs_empty_ok,
            copies_in=copies_in,
        )
        looks_elsewhere = not (paths or quiet) and output_format == "text"
        looking = Options(target_format=options.target_format, jobs=jobs, max_size=max_size, since=since)
        elsewhere = scan.stuck_in_other_homes(looking) if looks_elsewhere else {}
        finish(
            report,
            output_format,
            lambda page: change_text.fixed(page, report, invocation, elsewhere),
            quiet=quiet,
            asked=options.dsh,
        )


@click.command(epilog=epilog(WRITE_CODES, "doctor migrate --dry-run", "doctor migrate", "doctor migrate --to 3"))
@common.paths
@common.format_choice("--to", "The format that your new dsh writes", MIGRATION_TARGETS)
@own_dsh.option
@common.dry_run
@common.allow
@format_option("text", "json")
@common.jobs
@homes.home
@homes.all_homes
@homes.even_if_running
@common.max_size
@common.verbose
def migrate(
    paths: Words,
    target_format: Format,
    dsh: str | None,
    dry_run: bool,
    allow: Words,
    output_format: str,
    all_homes: bool,
    jobs: int | None,
    max_size: int,
    verbose: bool,
) -> None:
    """Bring old logs to the current format. Quit dsh first.

    Each log is repaired in memory and written beside the old one, which stays as it is. A TARGET that names a
    session includes its subagents.
    """
    with failures("migrate", output_format):
        from sessiondoctor._report import change_text
        from sessiondoctor._report.sessions import Invocation
        from sessiondoctor._verbs import migrate

        paths = homes.chosen_paths(paths, in_all_homes=all_homes)
        options = Options(
            target_format=target_format, allow=allowed(allow), dry_run=dry_run, jobs=jobs, max_size=max_size
        )
        with own_dsh.asking(dsh, options) as options, progress_bar(tr("Migrating")) as progress:
            report = migrate.migrate(paths, options, progress)
        invocation = Invocation(paths, options.target_format, verbose, dsh=options.dsh_as_named)
        finish(report, output_format, lambda page: change_text.migrated(page, report, invocation), asked=options.dsh)


@click.command(
    epilog=epilog(
        "0 undone or nothing to undo, 1 something would be lost, 2 could not run, 3 a session is in use",
        "doctor undo",
        "doctor undo --list",
        "doctor undo 9456f203 --run 7",
    )
)
@common.paths
@click.option("--run", type=click.IntRange(0), metavar="N", help="The run to undo.  [default: the last that stands]")
@click.option("--list", "listing", is_flag=True, help="List the runs, and change nothing.")
@click.option("--force", is_flag=True, help="Go ahead even if newer turns or an only copy would go; a copy is kept.")
@common.dry_run
@format_option("text", "json")
@common.verbose
@homes.home
@homes.even_if_running
def undo(
    paths: Words, run: int | None, listing: bool, force: bool, dry_run: bool, output_format: str, verbose: bool
) -> None:
    """Take back the last command that wrote. Quit dsh first.

    It brings back the exact bytes. Repeat it to walk back through earlier runs.
    """
    with failures("undo", output_format):
        from sessiondoctor._report import machine_formats
        from sessiondoctor._report.sessions import Invocation
        from sessiondoctor._verbs import undo
        from sessiondoctor._verbs.undo import text as undo_text

        if not listing:
            report = undo.undo(paths, run, force=force, dry_run=dry_run)
            finish(
                report, output_format, lambda page: undo_text.undone(page, report, Invocation(paths, verbose=verbose))
            )
        runs = undo.history(paths)
        if output_format == "json":
            click.echo(
                machine_formats.as_json(
                    Report(command="undo", sessions=(), exit_code=0), more={"runs": list(map(asdict, runs))}
                )
            )
        else:
            undo_text.history(Page(sys.stdout), runs, verbose=verbose)
