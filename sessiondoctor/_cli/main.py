"""The `doctor` command."""

import click

from sessiondoctor import __version__
from sessiondoctor._cli import exporting, reading, repairing, travelling
from sessiondoctor._cli.common import epilog

_COMMANDS = (
    repairing.scan,
    repairing.fix,
    repairing.undo,
    repairing.migrate,
    repairing.rescue,
    repairing.rewind,
    travelling.move,
    travelling.import_sessions,
    reading.list_sessions,
    reading.show,
    reading.explain,
    exporting.export,
    reading.info,
    reading.completion,
)


class _InOrderOfUse(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrderOfUse,
    commands=_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=epilog(
        "0 clean or all repaired, 1 problems remain, 2 could not run, 3 a session is in use",
        "doctor scan",
        "doctor fix --backup",
    ),
)
@click.version_option(__version__, prog_name="sessiondoctor")
def main() -> None:
    """Find out why a DeepSeek Harness (dsh) session is stuck, and repair it. Works offline."""
