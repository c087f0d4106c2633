"""The commands that only look: list, show, explain, info, completion."""

import sys
from dataclasses import replace

import click

from sessiondoctor._cli import common
from sessiondoctor._cli.common import READ_CODES, epilog, failures, finish, format_option, progress_bar
from sessiondoctor._commands.options import Options
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.format import Format
from sessiondoctor._report.page import Page
from sessiondoctor._rules.matching import rules_for_error
from sessiondoctor._rules.registry import rules, unknown_rule


@click.command("list", epilog=epilog(READ_CODES, "doctor list", "doctor list export.zip --format json"))
@common.targets
@common.target
@format_option("text", "json")
@common.jobs
@common.max_size
def list_sessions(targets: tuple[str, ...], target: Format, form: str, jobs: int | None, max_size: int) -> None:
    """List sessions with their health. TARGET is as for scan."""
    with failures("list", form):
        from sessiondoctor._commands import scan
        from sessiondoctor._report import listing
        from sessiondoctor._report.sessions import Request

        with progress_bar("Reading") as progress:
            found = scan.scan(targets, Options(target=target, jobs=jobs, max_size=max_size), progress, fail_on="never")
        report = replace(found, command="list")
        finish(report, form, lambda page: listing.write(page, report, Request(targets, target)))


@click.command(epilog=epilog(READ_CODES, "doctor show 9456f203", "doctor show 9456f203 --turn 14"))
@common.session
@click.option("--turn", type=click.IntRange(1), metavar="N", help="Only this turn.")
@common.target
@common.max_size
def show(session: str, turn: int | None, target: Format, max_size: int) -> None:
    """Show a session's timeline, with its faults marked.

    SESSION is an id or a unique part of one, a session's folder, a log, or an export ZIP.
    """
    with failures("show"):
        from sessiondoctor._commands.contents import contents
        from sessiondoctor._report import timeline
        from sessiondoctor._report.sessions import Request

        found = contents(session, Options(target=target, max_size=max_size))
        timeline.write(Page(sys.stdout), found, Request([session], target), turn)


@click.command(
    epilog=epilog(
        "0 explained, 2 no rule matches",
        "doctor explain dangling-call",
        'doctor explain "tool calls need immediate results"',
    )
)
@click.argument("words", nargs=-1, metavar="[RULE | ERROR]", shell_complete=common.complete_rules)
def explain(words: tuple[str, ...]) -> None:
    """Explain a rule, or an error pasted from dsh.

    With no argument, list the rules.
    """
    with failures("explain"):
        from sessiondoctor._report import explanations

        text, page = " ".join(words).strip(), Page(sys.stdout)
        if not text:
            explanations.index(page)
        elif found := [rules()[text]] if text in rules() else rules_for_error(text):
            explanations.explain(page, found, from_error=text not in rules())
        elif " " in text:
            raise DoctorError("no rule knows that error; `doctor scan` looks at the logs themselves")
        else:
            raise unknown_rule(text)


@click.command(epilog=epilog(READ_CODES, "doctor info", "doctor info --format json"))
@common.home
@format_option("text", "json")
def info(home: str | None, form: str) -> None:
    """Show what a bug report needs: homes, versions, sizes.

    It reads files, and runs nothing.
    """
    with failures("info", form):
        from sessiondoctor._commands.info import info
        from sessiondoctor._report import info_text

        if form == "json":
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
