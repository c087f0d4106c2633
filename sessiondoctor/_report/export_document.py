"""Turns one session into the file that `export` writes, in any of its formats."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import zstandard

from sessiondoctor._codec import frames
from sessiondoctor._commands.export import export
from sessiondoctor._conversation.timeline import entries_of
from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._report.excerpt import Excerpt
from sessiondoctor._report.export_formats import EXPORT_FORMATS, FORMATS_BY_SUFFIX, WHOLE_LOGS
from sessiondoctor._report.transcript import markdown
from sessiondoctor._results import SessionResult
from sessiondoctor._run.family import Family
from sessiondoctor._run.masking import masked, secrets_among, strings_in, texts_of
from sessiondoctor._run.options import Options
from sessiondoctor._run.redaction import redacted
from sessiondoctor._store.selection import PathOrId
from sessiondoctor._words import with_commas


class Hiding(NamedTuple):
    """What is to be kept from the reader."""

    texts: Sequence[str] = ()
    secrets: bool = False
    everything: bool = False


class Document(NamedTuple):
    data: bytes
    format: str
    session: SessionResult
    secrets: int  # that were masked, or else that it holds
    unreadable_subagents: int


def _data(family: Family, output_format: str, excerpt: Excerpt, *, compressed: bool) -> bytes:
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


def _refuse_what_cannot_work(output_format: str, excerpt: Excerpt, output: Path | None, mask: Sequence[str]) -> None:
    if output_format not in EXPORT_FORMATS:
        raise DoctorError(tr("the format must be one of {formats}", formats=with_commas(EXPORT_FORMATS)))
    if output_format in WHOLE_LOGS and excerpt != Excerpt():
        raise DoctorError(
            tr("--turns, --no-tools and --no-reasoning work for markdown and html; the others are always the whole log")
        )
    if output_format == "zip" and output is None:
        raise DoctorError(tr("a ZIP file needs a name; give -o NAME.zip"))
    if not all(text.strip() for text in mask):
        raise DoctorError(tr("--mask needs some text"))


def _secrets_seen(family: Family, output_format: str, excerpt: Excerpt) -> int:
    logs = [member.contents for member in family.members()]
    if output_format in WHOLE_LOGS:
        return len(secrets_among(text for contents in logs for text in texts_of(contents)))
    excerpts = [excerpt, *[excerpt._replace(turns=None)] * (len(logs) - 1)]
    entries = (entry for part, contents in zip(excerpts, logs, strict=True) for entry in part.of(entries_of(contents)))
    return len(secrets_among(text for entry in entries for text in strings_in(entry.text)))


def document_of(
    name: PathOrId, output: Path | None, output_format: str | None, excerpt: Excerpt, hiding: Hiding, options: Options
) -> Document:
    """It is not written. `output` only tells the format, if none is given, and whether to compress."""
    suffix = output.suffix.lower() if output else ""
    output_format = output_format or FORMATS_BY_SUFFIX.get(suffix, "markdown")
    _refuse_what_cannot_work(output_format, excerpt, output, hiding.texts)
    with_subagents = output_format in ("html", "zip")
    with export(name, options, with_subagents=with_subagents, as_whole_logs=output_format == "zip") as family:
        shown, secrets = family, 0
        if hiding.texts or hiding.secrets:
            shown, secrets = masked(family, hiding.texts, with_secrets=hiding.secrets)
        if not (hiding.secrets or hiding.everything):
            secrets = _secrets_seen(shown, output_format, excerpt)
        data = _data(
            redacted(shown) if hiding.everything else shown, output_format, excerpt, compressed=suffix == ".zstd"
        )
    return Document(data, output_format, family.top.contents.result, secrets, family.unreadable)
