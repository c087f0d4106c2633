"""`export`: turns one session into Markdown, a web page, JSON lines or a ZIP file."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import zstandard
from msgspec.structs import replace

from sessiondoctor._codec import frames
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.format import version_in
from sessiondoctor._language import tr
from sessiondoctor._limits import EXPORT_FORMATS
from sessiondoctor._report.excerpt import Excerpt
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.page import Page, short_path
from sessiondoctor._results import Report
from sessiondoctor._run.opening import open_session
from sessiondoctor._run.options import Request, options_for
from sessiondoctor._run.results import make_report
from sessiondoctor._store.archives import pack
from sessiondoctor._store.attachments import attachments_in
from sessiondoctor._store.layout import SUBAGENTS_FOLDER, folder_name, log_name
from sessiondoctor._store.output import write_output
from sessiondoctor._store.selection import PathOrId
from sessiondoctor._verbs import Done
from sessiondoctor._verbs.export.family import Family, family_of
from sessiondoctor._verbs.export.image_html import kind_of_image
from sessiondoctor._verbs.export.masking import Secrets, mask_family
from sessiondoctor._verbs.export.redaction import redact_family
from sessiondoctor._verbs.export.transcript import losses, markdown
from sessiondoctor._words import plural, sentences, with_commas

_FORMATS_BY_SUFFIX = {".html": "html", ".htm": "html", ".jsonl": "jsonl", ".zstd": "jsonl", ".zip": "zip"}
_WHOLE_LOGS = ("jsonl", "zip")


class ExportRequest(Request, frozen=True, kw_only=True):
    session: PathOrId
    output: PathOrId | None = None  # without one, the front end prints the document
    format: str | None = None
    turns: str | None = None
    no_tools: bool = False
    no_reasoning: bool = False
    mask: Sequence[str] = ()
    mask_secrets: bool = False
    keep_secrets: bool = False
    redact: bool = False


class Exported(Done, kw_only=True):
    document: bytes
    format: str


class HoldsSecrets(DoctorError):
    """A log is data for dsh, and is not changed unasked. So the user must choose."""

    def __init__(self, number: int) -> None:
        self.fact = tr("the session holds {secrets}, so nothing was written", secrets=plural(number, "possible secret"))
        super().__init__(tr("{fact}; pass mask_secrets=True or keep_secrets=True", fact=self.fact))


def _zipped_logs(family: Family) -> Iterator[tuple[str, bytes]]:
    for nth, member in enumerate(family.members()):
        lines, header = member.contents.lines, member.contents.header
        name = log_name(version_in(header) or member.contents.result.format or 0, compressed=False)
        folder = f"{SUBAGENTS_FOLDER}/{folder_name(str(header.get('id') or nth))}/" if nth else ""
        yield folder + name, frames.encode(lines[0], lines[1:], compressed=False)


def _zipped_attachments(family: Family) -> Iterator[tuple[str, bytes]]:
    cited = (wanted for member in family.members() for wanted in attachments_in(member.contents.lines))
    for wanted in dict.fromkeys(cited):
        digest = wanted.digest
        if wanted.name is None and family.read_image and (image := family.read_image(digest)) is not None:
            yield f"media/{digest}.{kind_of_image(image) or 'bin'}", image
        elif wanted.name and family.read_file and (file := family.read_file(wanted)) is not None:
            yield f"files/{digest[:2]}/{digest}/{wanted.name}", file


def _data(family: Family, output_format: str, excerpt: Excerpt, *, compressed: bool) -> bytes:
    contents = family.top.contents
    if output_format == "jsonl":
        return frames.encode(contents.lines[0], contents.lines[1:], compressed=compressed)
    if output_format == "zip":
        return pack(chain(_zipped_logs(family), _zipped_attachments(family)))
    if output_format == "html":
        from sessiondoctor._verbs.export.web_page import web_page

        data = web_page(family, excerpt)
    else:
        data = b"\n".join(paragraph.encode() for paragraph in markdown(contents, excerpt))
    return zstandard.ZstdCompressor(write_checksum=True).compress(data) if compressed else data


def _refuse_what_cannot_work(output_format: str, excerpt: Excerpt, request: ExportRequest) -> None:
    if output_format not in EXPORT_FORMATS:
        raise DoctorError(tr("the format must be one of {formats}", formats=with_commas(EXPORT_FORMATS)))
    if output_format in _WHOLE_LOGS and excerpt != Excerpt():
        raise DoctorError(
            tr("--turns, --no-tools and --no-reasoning work for markdown and html; the others are always the whole log")
        )
    if output_format == "zip" and request.output is None:
        raise DoctorError(tr("a ZIP file needs a name; give -o NAME.zip"))
    if not all(text.strip() for text in request.mask):
        raise DoctorError(tr("--mask needs some text"))
    if request.mask_secrets and request.keep_secrets:
        raise DoctorError(tr("give --mask-secrets or --keep-secrets, not both"))


def _as_shown(family: Family, request: ExportRequest, *, is_for_dsh: bool) -> tuple[Family, int | None]:
    """With the number of secrets that were masked."""
    if request.redact:
        return redact_family(family), None
    if request.mask_secrets or not (is_for_dsh or request.keep_secrets):
        secrets = Secrets.of(family)
        return mask_family(family, secrets, request.mask, is_for_dsh=is_for_dsh), len(secrets.texts)
    shown = mask_family(family, None, request.mask, is_for_dsh=is_for_dsh) if request.mask else family
    if not request.keep_secrets:
        secrets = Secrets.of(shown)
        secrets.note_attached_files(shown)
        if secrets.texts:
            raise HoldsSecrets(len(secrets.texts))
    return shown, None


def _without_title(family: Family) -> Family:
    """dsh makes it from the first prompt."""
    contents = replace(family.top.contents, result=replace(family.top.contents.result, title=None))
    return replace(family, top=replace(family.top, contents=contents))


def _write_text(
    page: Page, report: Report, invocation: Invocation, warnings: Sequence[str], about_secrets: str | None
) -> None:
    for warning in warnings:
        page.line((warning, "warn"))
    if about_secrets:
        page.paragraph(about_secrets)
    for change in report.sessions[0].changes:
        page.line(tr("Wrote {path}", path=short_path(change.path)))


def _about_secrets(masked: int | None, named_texts: Sequence[str]) -> str:
    if masked is None:
        return tr("Secrets are not masked in this export: read it before you send it.")
    about_secrets = tr(
        "Masked {secrets}. There may be others, also in images: read it before you send it.",
        secrets=plural(masked, "possible secret"),
    )
    return (
        sentences(tr("Replaced the text that you gave with --mask."), about_secrets) if named_texts else about_secrets
    )


def export(request: ExportRequest) -> Exported:
    options, output = options_for(request).with_bit_search(), None if request.output is None else Path(request.output)
    suffix = output.suffix.lower() if output else ""
    kind = request.format or _FORMATS_BY_SUFFIX.get(suffix, "markdown")
    excerpt = Excerpt.parse(request.turns, with_tools=not request.no_tools, with_reasoning=not request.no_reasoning)
    _refuse_what_cannot_work(kind, excerpt, request)
    with open_session(request.session, options) as session:  # lines and images are read on demand
        family = family_of(session, with_subagents=kind in ("html", "zip"), as_whole_logs=kind == "zip")
        written = family if kind == "zip" else replace(family, read_file=None)
        shown, secrets = _as_shown(written, request, is_for_dsh=kind in _WHOLE_LOGS)
        if excerpt.turns and excerpt.turns.first > 1:
            shown, excerpt = _without_title(shown), excerpt._replace(with_summaries=False)
        document = _data(shown, kind, excerpt, compressed=suffix == ".zstd")
    result = replace(family.top.contents.result, changes=(write_output(output, document),) if output else ())
    report = make_report("export", [result], options, fail_on="never")
    warnings = [tr("Warning: {detail}", detail=finding.detail) for finding in losses(result)]
    if family.unreadable and kind == "zip":
        warnings.append(tr("Warning: {logs} could not be read.", logs=plural(family.unreadable, "subagent log")))
    about_secrets = None if request.keep_secrets or request.redact else _about_secrets(secrets, request.mask)
    write_text = partial(_write_text, warnings=warnings, about_secrets=about_secrets)
    return Exported(report, Invocation.of(options, report), write_text, document=document, format=kind)
