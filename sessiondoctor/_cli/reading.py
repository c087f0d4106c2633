"""The commands that only look: list, show, explain, info, completion."""

import sys
from datetime import timedelta

import click

from sessiondoctor._cli import common, homes
from sessiondoctor._cli.common import READ_CODES, epilog, failures, finish, format_option
from sessiondoctor._formats.format import Format
from sessiondoctor._language import tr
from sessiondoctor._report.page import Page
from sessiondoctor._report.progress_bar import progress_bar
from sessiondoctor._rules.registry import rules
from sessiondoctor._run.options import Options


@click.command(
    "list",
    epilog=epilog(READ_CODES, "doctor list", "doctor list --search billing", "doctor list export.zip --format json"),
)
@common.paths
@click.option(
    "--search", metavar="TEXT", help="Only sessions with this in the title, a prompt or a reply, in any case."
)
@click.option("--tools", is_flag=True, help="With --search: look in tool calls and their output too.")
@common.since
@common.target_format
@format_option("text", "json")
@click.option("--titles", is_flag=True, help="With --format json: add each session's title and workspace.")
@common.jobs
@homes.home
@homes.all_homes
@common.max_size
@click.option("-v", "--verbose", is_flag=True, help="List each subagent.")
def list_sessions(
    paths: tuple[str, ...],
    search: str | None,
    tools: bool,
    since: timedelta | None,
    target_format: Format,
    output_format: str,
    titles: bool,
    all_homes: bool,
    jobs: int | None,
    max_size: int,
    verbose: bool,
) -> None:
    """List sessions with their health. TARGET is as for scan."""
    with failures("list", output_format):
        from sessiondoctor._report import list_text
        from sessiondoctor._report.sessions import Invocation
        from sessiondoctor._verbs.listing import listing

        paths = homes.chosen_paths(paths, in_all_homes=all_homes)
        with progress_bar(tr("Reading")) as progress:
            report = listing(
                paths,
                search,
                Options(target_format=target_format, jobs=jobs, max_size=max_size, since=since),
                progress,
                in_tools=tools,
            )
        finish(
            report,
            output_format,
            lambda page: list_text.write(
                page, report, Invocation(paths, target_format, verbose, only_recent=since is not None), search
            ),
            with_titles=titles,
        )


@click.command(
    epilog=epilog(READ_CODES, "doctor show 9456f203", "doctor show 9456f203 --brief", "doctor show 9456f203 --turn 14")
)
@common.session
@click.option("--turn", type=click.IntRange(1), metavar="N", help="Only this turn, in full and with times.")
@click.option("--brief", is_flag=True, help="One line for each turn, to choose one for `rewind`.")
@common.target_format
@homes.home
@common.max_size
def show(session: str, turn: int | None, brief: bool, target_format: Format, max_size: int) -> None:
    """Show a session's timeline, with its faults marked.

    SESSION is an id or a unique part of one, a session's folder, a log, or an export ZIP.
    """
    if brief and turn:
        raise click.UsageError(tr("give either --turn or --brief"))
    with failures("show"):
        from sessiondoctor._report.sessions import Invocation
        from sessiondoctor._verbs import show
        from sessiondoctor._verbs import show as timeline

        with show.show(session, Options(target_format=target_format, max_size=max_size)) as contents:
            timeline.write(Page(sys.stdout), contents, Invocation([session], target_format), turn, is_brief=brief)


def _pasted(words: tuple[str, ...]) -> str:
    is_on_stdin = words == ("-",) or (not words and sys.stdin is not None and not sys.stdin.isatty())
    if not is_on_stdin:
        return " ".join(words).strip()
    if sys.stdin.isatty():
        keys = "Ctrl-Z, Enter" if sys.platform == "win32" else "Ctrl-D"
        Page(sys.stderr).line(tr("Paste the error, and press {keys} on a new line.", keys=keys))
    return sys.stdin.buffer.read().decode("utf-8-sig", "replace").strip()


@click.command(
    epilog=epilog(
        "0 explained, 2 no rule matches",
        "doctor explain dangling-call",
        'doctor explain "tool calls need immediate results"',
        "doctor explain < error.txt",
    )
)
@click.argument("words", nargs=-1, metavar="[RULE | ERROR | -]", shell_complete=common.complete_rules)
@common.target_format
@homes.home
def explain(words: tuple[str, ...], target_format: Format) -> None:
    """Explain a rule, or an error pasted from dsh.

    The error may come on standard input; with - you can paste it, quotes and all. If it names a log or a session on
    this machine, that is checked. With no argument, list the rules.
    """
    with failures("explain"):
        from sessiondoctor._verbs.explain import error_text, explain
        from sessiondoctor._verbs.explain import rule_text as explanations

        text, page = _pasted(words), Page(sys.stdout)
        if not text:
            explanations.index(page)
        elif text in rules():
            explanations.explain(page, rules()[text])
        else:
            with progress_bar(tr("Scanning")) as progress:
                explanation = explain(text, Options(target_format=target_format), progress)
            error_text.write(page, explanation, target_format)


@click.command(epilog=epilog(READ_CODES, "doctor info", "doctor info --format json"))
@common.home
@format_option("text", "json")
def info(home: str | None, output_format: str) -> None:
    """Show what a bug report needs: homes, versions, sizes.

    It reads files, and runs nothing.
    """
    with failures("info", output_format):
        from sessiondoctor._report import info_text
        from sessiondoctor._verbs.info import info

        if output_format == "json":
            click.echo(info_text.as_json(info(home)))
        else:
            info_text.write(Page(sys.stdout), info(home))


@click.command(epilog=epilog(READ_CODES, 'eval "$(doctor completion bash)"', "doctor completion fish | source"))
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, ids and rules."""
    from click.shell_completion import get_completion_class

    root = context.find_root()
    name = "sessiondoctor" if root.info_name == "sessiondoctor" else "doctor"
    if completer := get_completion_class(shell):
        click.echo(completer(root.command, {}, name, f"_{name.upper()}_COMPLETE").source())
