"""The command that gets a conversation out: export."""

import re
import sys
from pathlib import Path

import click

from sessiondoctor._cli import common
from sessiondoctor._cli.common import READ_CODES, epilog, failures, format_option
from sessiondoctor._commands.options import Options
from sessiondoctor._report.page import Page, inert, short_path
from sessiondoctor._rules.registry import rules


@click.command(
    epilog=epilog(
        READ_CODES,
        "doctor export 9456f203 -o conversation.md",
        "doctor export 9456f203 --format jsonl --redact -o share.jsonl",
    )
)
@common.session
@format_option("markdown", "jsonl")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write here, not to standard output.")
@click.option("--redact", is_flag=True, help="Replace all that people, models and tools wrote; keep the structure.")
@common.max_size
def export(session: str, form: str, output: Path | None, redact: bool, max_size: int) -> None:
    """Get the conversation out, even from a broken log.

    SESSION is as for show. Nothing is repaired: jsonl holds the lines as they can be read.
    """
    with failures("export"):
        from sessiondoctor._commands.contents import contents
        from sessiondoctor._commands.publish import write_output
        from sessiondoctor._commands.redact import redacted
        from sessiondoctor._report.transcript import markdown

        found, chatter = contents(session, Options(max_size=max_size)), Page(sys.stderr)
        found = redacted(found) if redact else found
        data = "\n".join(markdown(found)).encode() if form == "markdown" else b"\n".join([*found.lines, b""])
        for finding in found.result.problems:
            if rules()[finding.rule].means_missing_rows:
                chatter.line(("Warning: ", "warn"), finding.detail)
        if output:
            chatter.line("Wrote ", short_path(write_output(output, data).path))
        elif sys.stdout.isatty():
            click.echo(Page(sys.stdout).encodable(inert(data.decode(errors="replace"), keep="\n\t")), nl=False)
        else:
            click.echo(re.sub(rb"(?m)^([ \t]*)::", rb"\1\\::", data), nl=False)  # a CI log would obey these
