"""The verbs that only read sessions, and the commands for other programs. Each loads its work only when it runs."""

import re
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NoReturn

import click

from sessiondoctor._cli import options
from sessiondoctor._cli.running import READ_CODES, TYPED_WORDS, epilog, run, run_and_print, verb
from sessiondoctor._cli.signals import end_at_once_on_ctrl_c
from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._limits import EXPORT_FORMATS
from sessiondoctor._own_command import own_command
from sessiondoctor._report.page import Page, quoted


@verb(
    "list",
    epilog=epilog(READ_CODES, "doctor list", "doctor list --search billing", "doctor list export.zip --format json"),
)
@options.targets
@click.option(
    "--search", metavar="TEXT", help="Only sessions with this in the title, a prompt or a reply, in any case."
)
@click.option("--tools", is_flag=True, help="With --search: look in tool calls and their output too.")
@options.since
@options.target
@options.output_format("text", "json")
@click.option("--titles", is_flag=True, help="With --format json: add each session's title and workspace.")
@options.jobs
@options.home
@options.all_homes
@options.max_size
@click.option("-v", "--verbose", is_flag=True, help="List each subagent.")
def list_sessions(**given: Any) -> None:
    """List sessions with their health. PATH is as for scan."""
    from sessiondoctor._verbs.listing import ListRequest, list_sessions

    run_and_print(list_sessions, ListRequest, given, tr("Reading"))


@verb(
    epilog=epilog(READ_CODES, "doctor show 9456f203", "doctor show 9456f203 --brief", "doctor show 9456f203 --turn 14")
)
@options.session
@click.option("--turn", type=click.IntRange(1), metavar="N", help="Only this turn, in full and with times.")
@click.option("--brief", is_flag=True, help="One line for each turn, to choose one for `rewind`.")
@options.target
@options.home
@options.max_size
def show(**given: Any) -> None:
    """Show a session's timeline, with its faults marked.

    SESSION is an id or a unique part of one, a session's folder, a log, or an export ZIP.
    """
    from sessiondoctor._verbs.show import ShowRequest, show

    run(partial(show, page=Page(sys.stdout)), ShowRequest, given)


def _read_pasted(words: tuple[str, ...]) -> str:
    is_on_stdin = words == ("-",) or (not words and sys.stdin is not None and not sys.stdin.isatty())
    if not is_on_stdin:
        return " ".join(words).strip()
    if sys.stdin.isatty():
        keys = "Ctrl-Z, Enter" if sys.platform == "win32" else "Ctrl-D"
        Page(sys.stderr).line(tr("Paste the error, and press {keys} on a new line.", keys=keys))
    return sys.stdin.buffer.read().decode("utf-8-sig", "replace").strip()


@verb(
    epilog=epilog(
        "0 explained, 2 no rule matches",
        "doctor explain dangling-call",
        'doctor explain "tool calls need immediate results"',
        "doctor explain < error.txt",
    )
)
@click.argument("words", nargs=-1, metavar="[RULE | ERROR | -]", shell_complete=options.complete_rules)
@options.target
@options.home
def explain(words: tuple[str, ...], **given: Any) -> None:
    """Explain a rule, or an error pasted from dsh.

    The error may come on standard input; with - you can paste it, quotes and all. If it names a log or a session on
    this machine, that is checked. With no argument, list the rules.
    """
    from sessiondoctor._verbs.explain import ExplainRequest, explain

    run(explain, ExplainRequest, given | {"text": _read_pasted(words)}, tr("Scanning")).write(Page(sys.stdout))


def _offer_both_choices(fact: str) -> NoReturn:
    from sessiondoctor._report.next_steps import Hint, write_hints

    given, chatter = click.get_current_context().meta[TYPED_WORDS], Page(sys.stderr)
    words = [word if re.fullmatch(r"-[\w.=/-]*", word) else quoted(word) for word in given]
    masking, keeping = (own_command(*words, flag) for flag in ("--mask-secrets", "--keep-secrets"))
    chatter.line((tr("Error: "), "bad"), fact)
    write_hints(chatter, [Hint(tr("for somebody else, run"), masking), Hint(tr("for yourself, run"), keeping)])
    sys.exit(2)


@verb(
    epilog=epilog(
        READ_CODES,
        "doctor export 9456f203 -o conversation.html",
        "doctor export 9456f203 --turns 3-5 --no-tools -o part.md",
        "doctor export 9456f203 --mask-secrets -o share.zip",
        "doctor export 9456f203 --redact -o share.jsonl",
    )
)
@options.session
@click.option(
    "--format",
    type=click.Choice(EXPORT_FORMATS),
    help="[default: html for -o NAME.html, jsonl for NAME.jsonl and NAME.zstd, zip for NAME.zip, else markdown]",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="Write here, not to standard output. NAME.zstd is compressed.",
)
@click.option("--turns", metavar="A-B", help="Only these turns: 3, 3-5, or 3- for the rest.")
@click.option("--no-tools", is_flag=True, help="Leave out tool calls and their results.")
@click.option("--no-reasoning", is_flag=True, help="Leave out the model's reasoning.")
@click.option(
    "--mask-secrets",
    is_flag=True,
    help="Replace what looks like a key, a password or your name in a path.  [default: for markdown and html]",
)
@click.option("--keep-secrets", is_flag=True, help="Leave them in.")
@click.option("--mask", multiple=True, metavar="TEXT", help="Replace this text. Repeatable.")
@click.option(
    "--redact", is_flag=True, help="Replace all text that people, models and tools wrote; keep the structure."
)
@options.home
@options.max_size
def export(**given: Any) -> None:
    """Get the conversation out, even from a broken log.

    SESSION is as for show. html is one page with images and subagents. Nothing is repaired: jsonl holds the lines as
    they can be read. If jsonl or zip would hold a possible secret, you must say whether to mask it or keep it.
    """
    from sessiondoctor._verbs.export import ExportRequest, HoldsSecrets, export
    from sessiondoctor._verbs.export.printing import print_document

    try:
        done = run(export, ExportRequest, given, tr("Reading"))
    except HoldsSecrets as refusal:
        _offer_both_choices(refusal.fact)
    done.write(Page(sys.stderr))
    if given["output"] is None:
        print_document(done.document, done.format)


@verb(epilog=epilog(READ_CODES, "doctor info", "doctor info --format json"))
@options.home
@options.output_format("text", "json")
def info(**given: Any) -> None:
    """Show what a bug report needs: homes, versions, sizes.

    It reads files, and runs nothing.
    """
    from sessiondoctor._run.options import Request
    from sessiondoctor._verbs.info import info

    run_and_print(info, Request, given)


@verb(epilog=epilog(READ_CODES, "doctor mcp --print-config", "doctor mcp --home ~/.dsh"))
@click.option("--print-config", is_flag=True, help="Print the lines that make dsh start this server.")
@options.home
@options.target
@options.dsh
def mcp(print_config: bool, **given: Any) -> None:
    """Let a healthy session in dsh repair a stuck one.

    It serves scan, explain, fix and rescue over MCP, on standard input and output. The model cannot run a repair
    that loses anything, and gets no text of any conversation.
    """
    if find_spec("mcp") is None:
        raise DoctorError(tr("this needs the package mcp; install the doctor again, as '.[mcp]'"))
    from sessiondoctor import _mcp
    from sessiondoctor._run.options import Request

    if not print_config:
        end_at_once_on_ctrl_c()
    run(_mcp.print_config if print_config else _mcp.serve, Request, given)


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
