"""Gives a session back what other copies of it still hold, before any cure can give that up.

The copies are those that `fix --from` names, the last backup's, and the doctor's own. They are read only for a log that
is damaged or smaller than its copy was, or whose image is gone.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Never

from msgspec.structs import replace

from sessiondoctor._errors import EXTERNAL
from sessiondoctor._language import tr
from sessiondoctor._paths import plain
from sessiondoctor._repair.consent import SAFE_CURES
from sessiondoctor._repair.logs import LogPatient, treat_log
from sessiondoctor._repair.outcomes import finding_of, needing, without_its_cure
from sessiondoctor._repair.prognosis import diagnose
from sessiondoctor._results import Finding
from sessiondoctor._rules import notices
from sessiondoctor._rules.fault import HEADER, LOSES_HISTORY, NO_LIST, NO_OPEN, NO_SEND, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import missing_attachment
from sessiondoctor._rules.views.context import MissingBackup
from sessiondoctor._run.opening import OpenSession
from sessiondoctor._run.row_recovery import Recovered, Recovery, RowRecovery, is_refused_as_it_is
from sessiondoctor._store import files
from sessiondoctor._store.attachment_sources import read_attachment
from sessiondoctor._store.attachments import ExportImages, HomeImages, attachments_in
from sessiondoctor._store.layout import id_of_folder
from sessiondoctor._store.other_copies import InTheBackup, copies_in_the_backup, in_the_last_backup, past_writes_for
from sessiondoctor._store.plan import Plan
from sessiondoctor._store.sources import Source
from sessiondoctor._store.steps import Step, Write
from sessiondoctor._words import plural


def _readable_size(patient: LogPatient, size: int) -> int:
    """Up to the first damage."""
    file = patient.file
    if file.damage:
        return file.damage[0].stretch.start
    return sum(len(line) + 1 for line in file.lines) if file.ends_mid_line or not file.lines else size


def _with_context(recovered: Recovered, **members: object) -> Recovered:
    file = recovered.patient.file
    file = replace(file, context=file.context._replace(**members))  # type: ignore[arg-type]
    return replace(recovered, patient=LogPatient(file))


class _Copies:
    """The other copies of one session."""

    def __init__(self, session: OpenSession) -> None:
        self._session, self._source = session, session.source
        self._stored = None if session.source.unpacked else session.source.stored
        self._noted = in_the_last_backup(self._stored) if self._stored else None

    @property
    def _id(self) -> str:
        assert self._stored is not None
        return id_of_folder(self._stored.folder.name)

    @cached_property
    def _in_the_backup(self) -> list[Source]:
        return copies_in_the_backup(self._noted, self._id) if self._noted else []

    def _is_smaller_than_noted(self, patient: LogPatient) -> bool:
        noted = self._noted.size if self._noted else None
        return bool(noted and noted > _readable_size(patient, len(self._session.data)))

    def _can_read_the_backup(self, noted: InTheBackup) -> bool:
        """Its folder may be there while the copies of this session are gone, or cannot be read."""
        if not self._in_the_backup:
            return noted.size is None and noted.backup.is_reachable
        with suppress(*EXTERNAL):
            return all(files.hash_of(copy.path) for copy in self._in_the_backup)
        return False

    def _missing_backup(self, raw: LogPatient, now: Recovered) -> MissingBackup | None:
        """`raw` is the log as it is on disk."""
        noted, file = self._noted, raw.file
        if noted is None or self._stored is None or noted.size == 0:
            return None
        may_hold_more = noted.size is None or self._is_smaller_than_noted(raw)
        is_zeroed = not file.has_header or any(each.stretch.kind == "zeros" for each in file.damage)
        is_zeroed = is_zeroed or (file.ends_mid_line and self._session.data[-1:] == b"\0")
        lacks_rows = now.found.is_open_ended or any(each.means_missing_rows for each in diagnose(now.patient)[0])
        if (is_zeroed and may_hold_more) or (lacks_rows and (may_hold_more or not file.damage)):
            return MissingBackup(plain(noted.backup.folder), True, is_refused_as_it_is(raw))
        is_rewritten = past_writes_for(self._stored).has_written_since(self._source.path, noted.backup.time or "")
        is_cut = self._is_smaller_than_noted(raw) and not is_rewritten
        return MissingBackup(plain(noted.backup.folder), False, False) if is_cut else None

    def _from_the_named_copies(self, patient: LogPatient | None) -> RowRecovery:
        """Somebody else may have gone on in an export. `import` restricts such turns, and a sound log needs none."""
        recovery, copies = RowRecovery(self._session, patient), self._source.other_copies
        recovery.take_from(copies)
        own = [copy for copy in copies if copy.is_the_users_own]
        if len(own) < len(copies) and patient and patient.exam and not is_refused_as_it_is(patient):
            from sessiondoctor._repair.restrictions import grants_or_starts_anything

            longer = recovery.patient.exam if recovery.result.found.rows else None
            if longer and grants_or_starts_anything(longer, len(patient.exam.log.lines)):
                recovery = RowRecovery(self._session, patient)
                recovery.take_from(own)
        return recovery

    def with_lost_rows(self, patient: LogPatient | None) -> Recovered:
        recovery = self._from_the_named_copies(patient)
        if self._stored is None or not (patient is None or recovery.is_refused or self._is_smaller_than_noted(patient)):
            return recovery.result
        recovery.take_from(self._in_the_backup)
        if recovery.is_refused:
            recovery.take_from(list(map(Source, past_writes_for(self._stored).originals_of(self._source.path))))
        recovered = recovery.result
        is_settled = self._source.other_copies and recovered.found.rows and not recovery.is_refused
        if self._noted and not is_settled and not self._can_read_the_backup(self._noted):
            raw = patient or (self._session.patient() if recovered.found.rows else recovered.patient)
            if missing := self._missing_backup(raw, recovered):
                return _with_context(recovered, missing_backup=missing)
        return recovered

    def _lost_attachments(self, lines: Sequence[bytes], home: Path) -> Iterator[Write]:
        """Each file's name proves its content."""
        copies = [*self._source.other_copies, *self._in_the_backup]
        for wanted in attachments_in(lines) if copies else ():
            hashes = {path: files.hash_of(path) for path in wanted.paths(home)}
            lost = {path: digest for path, digest in hashes.items() if digest != wanted.digest}
            found = (read_attachment(copy, wanted, self._session.options.max_size) for copy in copies if lost)
            if (data := next((data for data in found if data is not None), None)) is not None:
                yield from (Write("attachment", path, data, digest) for path, digest in lost.items())

    def with_lost_attachments(self, recovered: Recovered, *, is_one_missed: bool) -> Recovered | None:
        """None if the log need not be looked at again. One that was missed may be back by now, for another session."""
        images = self._source.images
        if self._stored is None or not isinstance(images, HomeImages):
            return None
        writes = list(self._lost_attachments(recovered.patient.file.lines, images.home))
        if not (writes or (is_one_missed and (self._source.other_copies or self._in_the_backup))):
            return None
        digests = frozenset(files.sha256(write.data) for write in writes)
        recovered = replace(recovered, attachments=writes, found=recovered.found._replace(attachments=len(digests)))
        return _with_context(recovered, images=ExportImages(digests, images))


def _lost_rows(recovery: Recovery) -> Finding:
    what = plural(recovery.rows, "row")
    detail = tr("the log has lost {what}, which {origin} still holds", what=what, origin=recovery.origin)
    fix: Fix[Never] = Fix(tr("Restored {what} from {origin}.", what=what, origin=recovery.origin), None)
    impact = NO_LIST if recovery.has_new_header else NO_OPEN if recovery.was_refused else LOSES_HISTORY
    advice = tr("Whatever was said after that copy was made is not in it.") if recovery.is_open_ended else None
    fault = Fault(HEADER if recovery.has_new_header else None, detail, impact, fix, advice, means_missing_rows=True)
    return finding_of(notices.HELD_BY_A_COPY, fault)


def _lost_attachments(recovery: Recovery) -> Finding:
    what = plural(recovery.attachments, "attachment")
    fix: Fix[Never] = Fix(tr("Restored {what} from the other copy.", what=what), None)
    detail = tr("another copy holds {what} that the session has lost", what=what)
    return finding_of(notices.HELD_BY_A_COPY, Fault(None, detail, NO_SEND, fix))


def _with_the_consent_it_needs(finding: Finding, patient: LogPatient, others: Sequence[Finding]) -> Finding:
    """Rows are written with the log's other repairs, so they wait for the consent that those need."""
    if (
        not any(each.remedy != "fix" for each in others)
        or (obstacle := treat_log(patient, SAFE_CURES).obstacle) is None
    ):
        return finding
    if blocking := next((each for each in others if each.rule == obstacle.rule.id and each.allow), None):
        return replace(needing(finding, blocking.allow), caused_by=blocking.rule)
    return without_its_cure(
        finding, tr("it cannot be written while the log has the fault {rule}", rule=obstacle.rule.id)
    )


def _with_origin(step: Step, origin: Path | None) -> Step:
    """So that `undo` can tell that the restored rows are still held elsewhere."""
    return step._replace(made_from=origin) if origin and isinstance(step, Write) and step.role == "log" else step


def _with_recovery(plan: Plan, recovered: Recovered, source_hash: str | None) -> Plan:
    of_rows = (_lost_rows(recovered.found),) if recovered.found.rows else ()
    of_attachments = (_lost_attachments(recovered.found),) if recovered.found.attachments else ()
    result, steps = plan.result, [_with_origin(step, recovered.origin) for step in plan.steps]
    if steps:
        outcome = "repaired-and-converted" if result.outcome == "converted" else result.outcome
        result = replace(result, outcome=outcome, cured=of_rows + of_attachments + result.cured)
        return replace(plan, result=result, steps=[*recovered.attachments, *steps])
    findings = (
        *(_with_the_consent_it_needs(each, recovered.patient, result.problems) for each in of_rows),
        *result.findings,
    )
    if source_hash and of_attachments:
        result = replace(result, outcome="repaired", cured=of_attachments, findings=findings)
        return Plan(result, list(recovered.attachments), source_hash)
    return Plan(replace(result, findings=(*of_attachments, *findings)))


def plan_with_copies(
    session: OpenSession,
    planner: Callable[[Recovered], Plan],
    patient: LogPatient | None = None,
    *,
    source_hash: str | None = None,
) -> Plan:
    """The planner gets the log with all that its copies gave back. `patient` is the log, if it has been read already.

    What came back counts as cured if the plan writes a log, and else as a finding. With the `source_hash` of a
    command that repairs, attachments are written in either case.
    """
    copies = _Copies(session)
    recovered = copies.with_lost_rows(patient or session.patient_unless_damaged())
    plan = planner(recovered)
    is_one_missed = any(each.rule == missing_attachment.RULE.id for each in (*plan.result.findings, *plan.result.cured))
    may_lack_attachments = is_one_missed or session.source.other_copies or recovered.found.rows
    if may_lack_attachments and (
        with_attachments := copies.with_lost_attachments(recovered, is_one_missed=is_one_missed)
    ):
        recovered, plan = with_attachments, planner(with_attachments)
    return _with_recovery(plan, recovered, source_hash) if recovered.found.rows or recovered.attachments else plan
