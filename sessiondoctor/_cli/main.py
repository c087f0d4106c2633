"""The `doctor` command."""

import os
import sys
from collections.abc import Sequence
from typing import Any

import click

from sessiondoctor import __version__
from sessiondoctor._cli import language, managing, options, reading, repairing, starting
from sessiondoctor._cli.help import translate_command
from sessiondoctor._cli.running import TYPED_WORDS, epilog, reporting_failures
from sessiondoctor._paths import absolute
from sessiondoctor._store import files
from sessiondoctor._store.layout import KEY_NAME

_DECLARED = (thing for module in (repairing, managing, reading) for thing in vars(module).values())
_COMMANDS = [thing for thing in _DECLARED if isinstance(thing, click.Command)]


def _as_a_path(word: str) -> str:
    """dsh's folder names start with `--`. If there is such a file, the word is no option."""
    looks_like_a_path = "/" in word or os.sep in word or KEY_NAME.fullmatch(word)
    is_a_path = word[:1] == "-" and looks_like_a_path and files.exists(absolute(word))
    return os.path.join(os.curdir, word) if is_a_path else word


class _Doctor(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order of use."""
        return list(self.commands)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return translate_command(self.commands[cmd_name]) if cmd_name in self.commands else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[TYPED_WORDS] = words = list(map(_as_a_path, args))
        return super().parse_args(ctx, list(words))

    def main(self, args: Sequence[str] | None = None, *more: Any, **settings: Any) -> Any:
        with language.speaking_with_click(language.chosen_by(sys.argv[1:] if args is None else args)):
            group = translate_command(self)
            if starting.is_at_a_terminal():
                group.invoke_without_command, group.no_args_is_help = True, False
            # click would also expand the patterns of --exclude. `running.py` expands those that name files.
            return click.Group.main(group, args, *more, **settings, windows_expand_args=False)


@click.group(
    cls=_Doctor,
    commands=_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=epilog(
        "0 clean or all repaired, 1 problems remain, 2 could not run, 3 a session is in use",
        "doctor scan",
        "doctor fix --backup",
    ),
)
@click.version_option(__version__, prog_name="sessiondoctor")
@options.home
@click.pass_context
def main(context: click.Context, home: str | None) -> None:
    """Find out why a DeepSeek Harness (dsh) session is stuck, and repair it. Works offline.

    Without a command, at a terminal, it finds your sessions and leads you through their repair.
    """
    if context.invoked_subcommand is None:
        with reporting_failures("doctor"):
            from sessiondoctor._guide import guide
            from sessiondoctor._run.options import Request

            sys.exit(guide(Request(home=home)))
