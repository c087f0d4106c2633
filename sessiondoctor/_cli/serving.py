"""The command through which dsh's own model reaches the doctor: mcp."""

import sys
from importlib.util import find_spec

import click

from sessiondoctor._cli import common, homes, own_dsh
from sessiondoctor._cli.common import READ_CODES, epilog, failures
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.format import DEFAULT_TARGET, Format
from sessiondoctor._language import ENGLISH, speaking, tr
from sessiondoctor._paths import plain
from sessiondoctor._report.page import Page, short_path
from sessiondoctor._store.layout import default_home
from sessiondoctor._store.own_program import own_program

_TEN_MINUTES = 600_000  # dsh gives a tool one minute, which a large home may need for its scan


def _print_config(target_format: Format, dsh: str | None) -> None:
    import yaml

    from sessiondoctor._dsh.choosing import chosen_program

    home, program = default_home(), own_program()
    arguments = [*program.arguments, "mcp", "--home", plain(home)]  # dsh does not pass DSH_HOME on
    if dsh:
        arguments += "--dsh", plain(chosen_program(dsh).path)
    elif target_format is not DEFAULT_TARGET:
        arguments += "--target", str(target_format.number)
    server = {"serverName": "doctor", "transport": "stdio", "command": program.path, "args": arguments}
    row = {"id": "sessiondoctor", "name": "@deepseek-ai/dsh-mcp-client"}
    click.echo(
        yaml.safe_dump([{"insert": [row | {"config": server | {"toolCallTimeoutMs": _TEN_MINUTES}}]}], sort_keys=False),
        nl=False,
    )
    patch = short_path(str(home / "cordis.patch.yml"))
    Page(sys.stderr).paragraph(
        tr("Add these lines to {path}, in place of `[]` if it has that. Then restart dsh.", path=patch)
    )


@click.command(epilog=epilog(READ_CODES, "doctor mcp --print-config", "doctor mcp --home ~/.dsh"))
@click.option("--print-config", is_flag=True, help="Print the lines that make dsh start this server.")
@homes.home
@common.target_format
@own_dsh.option
def mcp(print_config: bool, target_format: Format, dsh: str | None) -> None:
    """Let a healthy session in dsh repair a stuck one.

    It serves scan, explain, fix and rescue over MCP, on standard input and output. The model can run no cure that
    loses anything, and gets no text of any conversation.
    """
    with failures("mcp"):
        if find_spec("mcp") is None:
            raise DoctorError(tr("this needs the package mcp; install the doctor again, as '.[mcp]'"))
        if print_config:
            _print_config(target_format, dsh)
            return
        from sessiondoctor._mcp import Tools, serve

        with speaking(ENGLISH):
            serve(Tools(default_home(), target_format, dsh))
