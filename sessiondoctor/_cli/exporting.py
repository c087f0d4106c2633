"""The command that gets a conversation out: export."""

import io
import os
import stat
import sys
from pathlib import Path

import click

from sessiondoctor._cli import common, homes
from sessiondoctor._cli.common import READ_CODES, epilog, failures, progress_bar
from sessiondoctor._language import tr
from sessiondoctor._limits import MIB
from sessiondoctor._report.export_formats import EXPORT_FORMATS
from sessiondoctor._report.page import Page, short_path
from sessiondoctor._run.options import Options
from sessiondoctor._words import plural


def _say_of_secrets(chatter: Page, found: int, *, are_masked: bool) -> None:
    secrets = plural(found, "possible secret")
    if are_masked:
        text = tr("Masked {secrets}. There may be others, also in images: read it before you send it.", secrets=secrets)
        chatter.paragraph(text)
    elif found:
        chatter.paragraph(
            tr("Warning: this export holds {secrets}; --mask-secrets replaces them.", secrets=secrets), style="warn"
        )


def _may_reach_a_ci_log() -> bool:
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return False
    try:
        return not stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    except (OSError, ValueError):
        return True


def _print(data: bytes, output_format: str) -> None:
    from sessiondoctor._report import workflow_commands
    from sessiondoctor._report.log_text import harmless

    in_ci, on_terminal = _may_reach_a_ci_log(), sys.stdout.isatty()
    lines = io.BytesIO(data)
    while batch := b"".join(lines.readlines(MIB)):
        if in_ci:
            text = workflow_commands.escaped(batch.decode(errors="surrogateescape"), output_format)
            batch = text.encode(errors="surrogateescape")
        if on_terminal:
            click.echo(Page(sys.stdout).encodable(harmless(batch.decode(errors="replace"))), nl=False)
        else:
            click.echo(batch, nl=False)


@click.command(
    epilog=epilog(
        READ_CODES,
        "doctor export 9456f203 -o conversation.html",
        "doctor export 9456f203 --turns 3-5 --no-tools -o part.md",
        "doctor export 9456f203 --mask-secrets -o share.html",
        "doctor export 9456f203 --redact -o share.jsonl",
    )
)
@common.session
@click.option(
    "--format",
    "output_format",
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
@click.option("--mask-secrets", is_flag=True, help="Replace what looks like a key, a password or your name in a path.")
@click.option("--mask", multiple=True, metavar="TEXT", help="Replace this text. Repeatable.")
@click.option("--redact", is_flag=True, help="Replace all that people, models and tools wrote; keep the structure.")
@homes.home
@common.max_size
def export(
    session: str,
    output_format: str | None,
    output: Path | None,
    turns: str | None,
    no_tools: bool,
    no_reasoning: bool,
    mask_secrets: bool,
    mask: tuple[str, ...],
    redact: bool,
    max_size: int,
) -> None:
    """Get the conversation out, even from a broken log.

    SESSION is as for show. html is one page with images and subagents. Nothing is repaired: jsonl holds the lines as
    they can be read.
    """
    with failures("export"):
        from sessiondoctor._report.excerpt import Excerpt
        from sessiondoctor._report.export_document import Hiding, document_of
        from sessiondoctor._report.transcript import losses
        from sessiondoctor._store.output import write_output

        excerpt = Excerpt.parse(turns, with_tools=not no_tools, with_reasoning=not no_reasoning)
        with progress_bar(tr("Reading")) as progress:
            options = Options(max_size=max_size).with_bit_search(progress)
            document = document_of(session, output, output_format, excerpt, Hiding(mask, mask_secrets, redact), options)
        chatter = Page(sys.stderr)
        for finding in losses(document.session):
            chatter.line((tr("Warning: {detail}", detail=finding.detail), "warn"))
        if document.unreadable_subagents and document.format == "zip":
            logs = plural(document.unreadable_subagents, "subagent log")
            chatter.line((tr("Warning: {logs} could not be read.", logs=logs), "warn"))
        _say_of_secrets(chatter, document.secrets, are_masked=mask_secrets)
        if output:
            chatter.line(tr("Wrote {path}", path=short_path(write_output(output, document.data).path)))
        else:
            _print(document.data, document.format)
