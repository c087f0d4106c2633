"""`fix --from`, and the look that `scan` takes into the backups before it offers a lossy cure."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from sessiondoctor._codec.log_text import read_log
from sessiondoctor._codec.slices import Slices
from sessiondoctor._codec.splicing import with_frames_of
from sessiondoctor._errors import EXTERNAL
from sessiondoctor._language import tr
from sessiondoctor._paths import plain
from sessiondoctor._repair.logs import LogPatient
from sessiondoctor._repair.restoring import OtherCopy, Restored, restored
from sessiondoctor._results import SessionResult
from sessiondoctor._rules.request import missing_attachment
from sessiondoctor._run.opening import OpenSession
from sessiondoctor._store import files
from sessiondoctor._store.attachment_sources import read_attachment
from sessiondoctor._store.attachments import attachments_in
from sessiondoctor._store.other_copies import known_copies
from sessiondoctor._store.sources import Source
from sessiondoctor._store.steps import Write


def _readable(copies: Iterable[Source], max_size: int) -> Iterator[OtherCopy]:
    for copy in copies:
        with suppress(*EXTERNAL):  # another may do
            yield OtherCopy(read_log(copy.slices(max_size), max_size).lines, copy.origin)


class WithLostFrames(NamedTuple):
    patient: LogPatient
    data: Slices
    restored: Restored


def with_lost_frames(session: OpenSession) -> WithLostFrames | None:
    """Spares a large log the salvage, which holds it in memory. None unless one copy makes it whole that way."""
    max_size = session.options.max_size
    for copy in session.source.other_copies:
        with suppress(*EXTERNAL):  # another may do
            if splice := with_frames_of(session.data, copy.slices(max_size)):
                patient = structs.replace(session, data=splice.data).patient()
                if _is_whole(patient):
                    rows = sum(len(read_log(filling, max_size).lines) for filling in splice.fillings)
                    return WithLostFrames(patient, splice.data, Restored(patient.file, rows, copy.origin))
    return None


def with_lost_rows(patient: LogPatient, copies: Sequence[Source]) -> Restored | None:
    exam = patient.exam if copies and not patient.file.damage else None
    if not copies or (exam and exam.dense and not exam.bad_lines):
        return None
    return restored(patient.file, list(_readable(copies, patient.context.max_size)))


def lost_attachments(
    source: Source, lines: Sequence[bytes], copies: Sequence[Source], max_size: int
) -> Iterator[Write]:
    """The writes that bring back those which are gone or damaged. Each file's name proves its content."""
    if source.stored is None or not source.stored.in_a_home:
        return
    for wanted in attachments_in(lines) if copies else ():
        hashes = {path: files.hash_of(path) for path in wanted.paths(source.stored.home)}
        lost = {path: digest for path, digest in hashes.items() if digest != wanted.digest}
        found = ((copy, read_attachment(copy, wanted, max_size)) for copy in copies if lost)
        copy, data = next(((copy, data) for copy, data in found if data is not None), (None, None))
        if copy and data is not None:
            yield from (Write("attachment", path, data, digest) for path, digest in lost.items())


def with_a_look_into_backups(result: SessionResult, source: Source, patient: LogPatient) -> SessionResult:
    """Marks the findings that `fix --from` would cure."""
    lacks_rows = [finding for finding in result.problems if finding._means_missing_rows]
    lacks_images = [finding for finding in result.problems if finding.rule == missing_attachment.RULE.id]
    if source.stored is None or source.unpacked or result.id is None or not (lacks_rows or lacks_images):
        return result
    for folder, copies in known_copies(source.stored.home, result.id):
        found = with_lost_rows(patient, copies) if lacks_rows else None
        curable = lacks_rows if found and _is_whole(LogPatient(found.file)) else []
        if lacks_images and any(lost_attachments(source, patient.file.lines, copies, patient.context.max_size)):
            curable = [*curable, *lacks_images]
        if curable:
            advice = tr(
                "{path} still holds what is lost, and `doctor fix --from` takes it from there.", path=plain(folder)
            )
            findings = (
                replace(each, advice=advice, _restorable_from=plain(folder)) if each in curable else each
                for each in result.findings
            )
            return replace(result, findings=tuple(findings))
    return result


def _is_whole(patient: LogPatient) -> bool:
    exam = patient.exam
    return bool(exam and exam.dense and all(each.stretch.kind == "torn" for each in patient.file.damage))
