"""The command that gets a conversation out: export."""

import io
import os
import re
import stat
import sys
from pathlib import Path
from typing import NoReturn

import click
from msgspec.structs import replace

from sessiondoctor._cli import common, homes
from sessiondoctor._cli.common import READ_CODES, TYPED_WORDS, epilog, failures
from sessiondoctor._language import tr
from sessiondoctor._limits import EXPORT_FORMATS, MIB
from sessiondoctor._report.page import Page, quoted, short_path
from sessiondoctor._report.progress_bar import progress_bar
from sessiondoctor._run.options import Options
from sessiondoctor._words import plural


def _say_of_secrets(chatter: Page, masked: int | None) -> None:
    if masked is None:
        chatter.paragraph(tr("Secrets are not masked in this export: read it before you send it."))
    else:
        text = tr(
            "Masked {secrets}. There may be others, also in images: read it before you send it.",
            secrets=plural(masked, "possible secret"),
        )
        chatter.paragraph(text)


def _offer_both_choices(fact: str) -> NoReturn:
    from sessiondoctor._own_command import own_command
    from sessiondoctor._report.next_steps import Advice, write_advice

    given, chatter = click.get_current_context().meta[TYPED_WORDS], Page(sys.stderr)
    words = [word if re.fullmatch(r"-[\w.=/-]*", word) else quoted(word) for word in given]
    masking, keeping = (own_command(*words, flag) for flag in ("--mask-secrets", "--keep-secrets"))
    chatter.line((tr("Error: "), "bad"), fact)
    write_advice(chatter, [Advice(tr("for somebody else, run"), masking), Advice(tr("for yourself, run"), keeping)])
    sys.exit(2)


def _may_reach_a_ci_log() -> bool:
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return False
    try:
        return not stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    except (OSError, ValueError):
        return True


def _print(data: bytes, output_format: str) -> None:
    from sessiondoctor._report.log_text import harmless
    from sessiondoctor._verbs.export import printing as workflow_commands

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
        "doctor export 9456f203 --mask-secrets -o share.zip",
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
@click.option(
    "--mask-secrets",
    is_flag=True,
    help="Replace what looks like a key, a password or your name in a path.  [default: for markdown and html]",
)
@click.option("--keep-secrets", is_flag=True, help="Leave them in.")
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
    keep_secrets: bool,
    mask: tuple[str, ...],
    redact: bool,
    max_size: int,
) -> None:
    """Get the conversation out, even from a broken log.

    SESSION is as for show. html is one page with images and subagents. Nothing is repaired: jsonl holds the lines as
    they can be read. If jsonl or zip would hold a possible secret, you must say whether to mask it or keep it.
    """
    with failures("export"):
        from sessiondoctor._report.excerpt import Excerpt
        from sessiondoctor._store.output import write_output
        from sessiondoctor._verbs.export import Hiding, HoldsSecrets, document_of
        from sessiondoctor._verbs.export.transcript import losses

        excerpt = Excerpt.parse(turns, with_tools=not no_tools, with_reasoning=not no_reasoning)
        hiding = Hiding(mask, mask_secrets, keep_secrets, redact)
        try:
            with progress_bar(tr("Reading")) as progress:
                options = replace(Options(max_size=max_size), progress=progress).with_bit_search()
                document = document_of(session, output, output_format, excerpt, hiding, options)
        except HoldsSecrets as refusal:
            _offer_both_choices(refusal.fact)
        chatter = Page(sys.stderr)
        for finding in losses(document.session):
            chatter.line((tr("Warning: {detail}", detail=finding.detail), "warn"))
        if document.unreadable_subagents and document.format == "zip":
            logs = plural(document.unreadable_subagents, "subagent log")
            chatter.line((tr("Warning: {logs} could not be read.", logs=logs), "warn"))
        if not (keep_secrets or redact):
            _say_of_secrets(chatter, document.masked_secrets)
        if output:
            chatter.line(tr("Wrote {path}", path=short_path(write_output(output, document.data).path)))
        else:
            _print(document.data, document.format)
