"""Write docs/options.md from the commands' help: `python -m tools.options_doc`. A test keeps it current."""

from pathlib import Path

import click

from sessiondoctor._cli.main import main

PATH = Path(__file__).resolve().parent.parent / "docs/options.md"
INTRODUCTION = """# All commands and options

This page holds the `--help` of every command. [Commands](commands.md) explains how they behave.

<!-- `python -m tools.options_doc` writes this page. -->
"""


def _section(context: click.Context) -> str:
    return f"## {context.command_path}\n\n```text\n{context.get_help()}\n```\n"


def text() -> str:
    root = click.Context(main, info_name="doctor", terminal_width=100, **main.context_settings)
    commands = [click.Context(command, root, name) for name, command in main.commands.items() if not command.hidden]
    return "\n".join([INTRODUCTION, *map(_section, [root, *commands])])


if __name__ == "__main__":
    PATH.write_text(text(), encoding="utf-8", newline="\n")
