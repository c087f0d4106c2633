"""The command that gets a conversation out: export."""

import io
import os
import stat
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sessiondoctor._cli import common, homes
from sessiondoctor._cli.common import READ_CODES, epilog, failures, progress_bar
from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._limits import MIB
from sessiondoctor._report.page import Page, short_path
from sessiondoctor._run.options import Options
from sessiondoctor._words import plural

if TYPE_CHECKING:
    from sessiondoctor._report.excerpt import Excerpt
    from sessiondoctor._run.family import Family

_FORMATS_BY_SUFFIX = {".html": "html", ".htm": "html", ".jsonl": "jsonl", ".zstd": "jsonl", ".zip": "zip"}
_WHOLE_LOGS = ("jsonl", "zip")


def _document(family: "Family", output_format: str, excerpt: "Excerpt", *, compressed: bool) -> bytes:
    import zstandard

    from sessiondoctor._codec import frames
    from sessiondoctor._report.transcript import markdown

    contents = family.top.contents
    if output_format == "jsonl":
        return frames.encode(contents.lines[0], contents.lines[1:], compressed=compressed)
    if output_format == "zip":
        from sessiondoctor._report.export_zip import export_zip

        return export_zip(family)
    if output_format == "html":
        from sessiondoctor._report.web_page import web_page

        data = web_page(family, excerpt)
    else:
        data = b"\n".join(paragraph.encode() for paragraph in markdown(contents, excerpt))
    return zstandard.ZstdCompressor(write_checksum=True).compress(data) if compressed else data


def _refuse_what_cannot_work(output_format: str, excerpt: "Excerpt", output: Path | None, mask: Sequence[str]) -> None:
    if output_format in _WHOLE_LOGS and excerpt != type(excerpt)():
        raise DoctorError(
            tr("--turns, --no-tools and --no-reasoning work for markdown and html; the others are always the whole log")
        )
    if output_format == "zip" and output is None:
        raise DoctorError(tr("a ZIP file needs a name; give -o NAME.zip"))
    if not all(text.strip() for text in mask):
        raise DoctorError(tr("--mask needs some text"))


def _secrets_seen(family: "Family", output_format: str, excerpt: "Excerpt") -> int:
    from sessiondoctor._conversation.timeline import entries_of
    from sessiondoctor._run.masking import secrets_among, strings_in, texts_of

    logs = [member.contents for member in family.members()]
    if output_format in _WHOLE_LOGS:
        return len(secrets_among(text for contents in logs for text in texts_of(contents)))
    excerpts = [excerpt, *[excerpt._replace(turns=None)] * (len(logs) - 1)]
    entries = (entry for part, contents in zip(excerpts, logs, strict=True) for entry in part.of(entries_of(contents)))
    return len(secrets_among(text for entry in entries for text in strings_in(entry.text)))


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
    type=click.Choice(["markdown", "html", "jsonl", "zip"]),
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
        from sessiondoctor._commands import export
        from sessiondoctor._report.excerpt import Excerpt, TurnRange
        from sessiondoctor._report.transcript import losses
        from sessiondoctor._run.masking import masked
        from sessiondoctor._run.redaction import redacted
        from sessiondoctor._store.output import write_output

        suffix = output.suffix.lower() if output else ""
        output_format = output_format or _FORMATS_BY_SUFFIX.get(suffix, "markdown")
        excerpt = Excerpt(None if turns is None else TurnRange.parse(turns), not no_tools, not no_reasoning)
        _refuse_what_cannot_work(output_format, excerpt, output, mask)
        with (
            progress_bar(tr("Reading")) as progress,
            export.export(
                session,
                Options(max_size=max_size).with_bit_search(progress),
                with_subagents=output_format in ("html", "zip"),
                as_whole_logs=output_format == "zip",
            ) as family,
        ):
            shown, found = masked(family, mask, with_secrets=mask_secrets) if mask or mask_secrets else (family, 0)
            if not (mask_secrets or redact):
                found = _secrets_seen(shown, output_format, excerpt)
            data = _document(redacted(shown) if redact else shown, output_format, excerpt, compressed=suffix == ".zstd")
        chatter = Page(sys.stderr)
        for finding in losses(family.top.contents.result):
            chatter.line((tr("Warning: {detail}", detail=finding.detail), "warn"))
        if family.unreadable and output_format == "zip":
            logs = plural(family.unreadable, "subagent log")
            chatter.line((tr("Warning: {logs} could not be read.", logs=logs), "warn"))
        _say_of_secrets(chatter, found, are_masked=mask_secrets)
        if output:
            chatter.line(tr("Wrote {path}", path=short_path(write_output(output, data).path)))
        else:
            _print(data, output_format)
