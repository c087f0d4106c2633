"""Turns one session into the file that `export` writes, in any of its formats."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import zstandard
from msgspec.structs import replace

from sessiondoctor._codec import frames
from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._limits import EXPORT_FORMATS
from sessiondoctor._report.excerpt import Excerpt
from sessiondoctor._results import SessionResult
from sessiondoctor._run.opening import open_session
from sessiondoctor._run.options import Options
from sessiondoctor._store.selection import PathOrId
from sessiondoctor._verbs.export.family import Family, family_of
from sessiondoctor._verbs.export.masking import Secrets, masked
from sessiondoctor._verbs.export.redaction import redacted
from sessiondoctor._verbs.export.transcript import markdown
from sessiondoctor._words import plural, with_commas

_FORMATS_BY_SUFFIX = {".html": "html", ".htm": "html", ".jsonl": "jsonl", ".zstd": "jsonl", ".zip": "zip"}
_WHOLE_LOGS = ("jsonl", "zip")


class Hiding(NamedTuple):
    """What the user asked to keep from the reader, or to leave in."""

    texts: Sequence[str] = ()
    masks_secrets: bool = False
    keeps_secrets: bool = False
    everything: bool = False


class Document(NamedTuple):
    data: bytes
    format: str
    session: SessionResult
    masked_secrets: int | None  # None if secrets were not to be masked
    unreadable_subagents: int


class HoldsSecrets(DoctorError):
    """A log is data for dsh, and is not changed unasked. So the user must choose."""

    def __init__(self, number: int) -> None:
        self.fact = tr("the session holds {secrets}, so nothing was written", secrets=plural(number, "possible secret"))
        super().__init__(tr("{fact}; pass mask_secrets=True or keep_secrets=True", fact=self.fact))


def _data(family: Family, output_format: str, excerpt: Excerpt, *, compressed: bool) -> bytes:
    contents = family.top.contents
    if output_format == "jsonl":
        return frames.encode(contents.lines[0], contents.lines[1:], compressed=compressed)
    if output_format == "zip":
        from sessiondoctor._verbs.export.zip_file import export_zip

        return export_zip(family)
    if output_format == "html":
        from sessiondoctor._verbs.export.web_page import web_page

        data = web_page(family, excerpt)
    else:
        data = b"\n".join(paragraph.encode() for paragraph in markdown(contents, excerpt))
    return zstandard.ZstdCompressor(write_checksum=True).compress(data) if compressed else data


def _refuse_what_cannot_work(output_format: str, excerpt: Excerpt, output: Path | None, hiding: Hiding) -> None:
    if output_format not in EXPORT_FORMATS:
        raise DoctorError(tr("the format must be one of {formats}", formats=with_commas(EXPORT_FORMATS)))
    if output_format in _WHOLE_LOGS and excerpt != Excerpt():
        raise DoctorError(
            tr("--turns, --no-tools and --no-reasoning work for markdown and html; the others are always the whole log")
        )
    if output_format == "zip" and output is None:
        raise DoctorError(tr("a ZIP file needs a name; give -o NAME.zip"))
    if not all(text.strip() for text in hiding.texts):
        raise DoctorError(tr("--mask needs some text"))
    if hiding.masks_secrets and hiding.keeps_secrets:
        raise DoctorError(tr("give --mask-secrets or --keep-secrets, not both"))


def _as_shown(family: Family, hiding: Hiding, *, is_for_dsh: bool) -> tuple[Family, int | None]:
    """With the number of secrets that were masked."""
    if hiding.everything:
        return redacted(family), None
    if hiding.masks_secrets or not (is_for_dsh or hiding.keeps_secrets):
        secrets = Secrets.of(family)
        return masked(family, secrets, hiding.texts, is_for_dsh=is_for_dsh), len(secrets.texts)
    shown = masked(family, None, hiding.texts, is_for_dsh=is_for_dsh) if hiding.texts else family
    if not hiding.keeps_secrets:
        secrets = Secrets.of(shown)
        secrets.note_attached_files(shown)
        if secrets.texts:
            raise HoldsSecrets(len(secrets.texts))
    return shown, None


def _without_title(family: Family) -> Family:
    """dsh makes it from the first prompt."""
    contents = replace(family.top.contents, result=replace(family.top.contents.result, title=None))
    return replace(family, top=replace(family.top, contents=contents))


@contextmanager
def export(name: PathOrId, options: Options, *, with_subagents: bool, as_whole_logs: bool = False) -> Iterator[Family]:
    """Lines and images are read on demand, until the block ends."""
    with open_session(name, options) as session:
        yield family_of(session, with_subagents=with_subagents, as_whole_logs=as_whole_logs)


def document_of(
    name: PathOrId, output: Path | None, output_format: str | None, excerpt: Excerpt, hiding: Hiding, options: Options
) -> Document:
    """It is not written. `output` only tells the format, if none is given, and whether to compress."""
    suffix = output.suffix.lower() if output else ""
    output_format = output_format or _FORMATS_BY_SUFFIX.get(suffix, "markdown")
    _refuse_what_cannot_work(output_format, excerpt, output, hiding)
    with_subagents = output_format in ("html", "zip")
    with export(name, options, with_subagents=with_subagents, as_whole_logs=output_format == "zip") as family:
        written = family if output_format == "zip" else replace(family, read_file=None)
        shown, secrets = _as_shown(written, hiding, is_for_dsh=output_format in _WHOLE_LOGS)
        if excerpt.turns and excerpt.turns.first > 1:
            shown, excerpt = _without_title(shown), excerpt._replace(with_summaries=False)
        data = _data(shown, output_format, excerpt, compressed=suffix == ".zstd")
    return Document(data, output_format, family.top.contents.result, secrets, family.unreadable)
