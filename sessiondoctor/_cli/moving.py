"""The commands that take sessions to another folder or machine: move, import."""

import click

from sessiondoctor._cli import common, homes, own_dsh
from sessiondoctor._cli.common import WRITE_CODES, epilog, failures, finish, format_option
from sessiondoctor._formats.format import Format
from sessiondoctor._language import tr
from sessiondoctor._own_command import own_command
from sessiondoctor._report.progress_bar import progress_bar
from sessiondoctor._run.options import Options, allowed


@click.command(
    epilog=epilog(
        "0 moved, 2 could not run, 3 a session is in use",
        "doctor move ~/code/shop ~/work/shop",
        "doctor move 'C:\\Users\\me\\code' ~/code --dry-run",
    )
)
@click.argument("old")
@click.argument("new")
@common.home
@common.dry_run
@format_option("text", "json")
@homes.even_if_running
@common.max_size
@common.verbose
def move(old: str, new: str, home: str | None, dry_run: bool, output_format: str, max_size: int, verbose: bool) -> None:
    """Follow a project to its new folder. Quit dsh first.

    Every session whose workspace is OLD, or lies under it, gets the same place under NEW. OLD may be a Windows path on
    any system, or an address such as ssh://host/path. The conversation's text and the project's own files are left
    alone.
    """
    with failures("move", output_format):
        from sessiondoctor._report import moving_text
        from sessiondoctor._report.sessions import Invocation
        from sessiondoctor._store.project_folders import folder_move_for
        from sessiondoctor._verbs import move

        folder_move = folder_move_for(old, new)
        report = move.move(folder_move, home, Options(dry_run=dry_run, max_size=max_size))
        invocation = Invocation([home] if home else [], verbose=verbose)
        finish(report, output_format, lambda page: moving_text.moved(page, report, invocation, old, folder_move.new))


@click.command(
    "import",
    epilog=epilog(
        WRITE_CODES, "doctor import dsh-session-9456f203.zip --workspace ~/code/shop", "doctor import /mnt/old/.dsh"
    ),
)
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.option("--workspace", metavar="DIR", help="The project's folder on this machine.  [default: as in the log]")
@click.option(
    "--only",
    multiple=True,
    metavar="ID",
    help="Only this session, with its subagents, even if it was removed. Repeatable.",
)
@click.option("--trust", is_flag=True, help="Let a ZIP file or a log keep its permissions, its goal and its schedules.")
@common.home
@common.dry_run
@common.allow
@common.target_format
@own_dsh.option
@format_option("text", "json")
@homes.even_if_running
@common.max_size
@common.verbose
def import_sessions(
    sources: tuple[str, ...],
    workspace: str | None,
    only: tuple[str, ...],
    trust: bool,
    home: str | None,
    dry_run: bool,
    allow: tuple[str, ...],
    target_format: Format,
    dsh: str | None,
    output_format: str,
    max_size: int,
    verbose: bool,
) -> None:
    """Bring sessions into your dsh home. Quit dsh first.

    SOURCE is an export ZIP, a log, a backup, or another home or a part of one. It stays as it is. Logs are repaired
    as `fix` would. Of two logs with one id the longer is kept, or both if each holds something of its own. Queued
    prompts are cancelled. A ZIP file or a log may be a stranger's, so it loses full access, its goal is paused and its
    schedules are switched off.
    """
    with failures("import", output_format):
        from sessiondoctor._report import moving_text
        from sessiondoctor._report.page import quoted
        from sessiondoctor._report.sessions import Invocation
        from sessiondoctor._verbs import importing

        options = Options(target_format=target_format, allow=allowed(allow), dry_run=dry_run, max_size=max_size)
        with own_dsh.asking(dsh, options) as options, progress_bar(tr("Reading")) as progress:
            report, removed = importing.import_sessions(
                sources, home, workspace, options, progress, only=only, trust=trust
            )
        given = {"--workspace": workspace, "--home": home, "--dsh": dsh}
        flags = [f"{flag} {quoted(value)}" for flag, value in given.items() if value] + ["--trust"] * trust
        again = own_command("import", *map(quoted, sources), *(f"--only {quoted(each)}" for each in only), *flags)
        invocation = Invocation(
            [home] if home else [], options.target_format, verbose, importing=again, dsh=options.dsh_as_named
        )
        finish(
            report,
            output_format,
            lambda page: moving_text.imported(page, report, invocation, removed),
            more=lambda: {"import": {"removed": removed}},
            asked=options.dsh,
        )
