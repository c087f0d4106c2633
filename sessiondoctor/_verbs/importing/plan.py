"""The first half of `import`: reads and repairs every log, and decides what becomes of it. It writes nothing."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from sessiondoctor._codec import frames
from sessiondoctor._codec.slices import Slices
from sessiondoctor._codec.values import Json
from sessiondoctor._conversation.comparing import ALL_BUT_WHAT_WAS_SAID, missing_from
from sessiondoctor._conversation.messages import messages_of
from sessiondoctor._errors import DoctorError, InSqlite
from sessiondoctor._formats.builders import digest
from sessiondoctor._formats.catalog import Child
from sessiondoctor._formats.directories import is_local
from sessiondoctor._formats.format import Format, format_named, version_in
from sessiondoctor._language import tr
from sessiondoctor._log import Log
from sessiondoctor._repair.consent import NOTHING, Consent
from sessiondoctor._repair.logs import LogPatient, as_sessions
from sessiondoctor._repair.loop import treat
from sessiondoctor._repair.outcomes import Outcome
from sessiondoctor._repair.restrictions import Restricted, restrict
from sessiondoctor._repair.upgrade import upgrade
from sessiondoctor._results import SessionResult
from sessiondoctor._rules.views.context import LogContext
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._run.examining import describe, describe_unchecked, examine
from sessiondoctor._run.new_logs import plan_new_session, with_older_generations, with_replaced_log
from sessiondoctor._run.opening import OpenSession
from sessiondoctor._run.options import Options
from sessiondoctor._run.planning import add_dshs_answers
from sessiondoctor._run.row_recovery import RowRecovery
from sessiondoctor._store import files
from sessiondoctor._store.attachment_sources import attachments_to_bring
from sessiondoctor._store.attachments import ExportImages, HomeImages, Wanted, attachments_in
from sessiondoctor._store.destination import Destination
from sessiondoctor._store.duplicates import deduplicated
from sessiondoctor._store.listing import Store
from sessiondoctor._store.own_stores import OwnStore
from sessiondoctor._store.plan import NewSession, Replaced
from sessiondoctor._store.sidebar_data import SCHEDULES
from sessiondoctor._store.sources import Source, source_of
from sessiondoctor._store.stored_log import StoredLog
from sessiondoctor._store.workspaces import Choices
from sessiondoctor._verbs.importing import second_copies
from sessiondoctor._verbs.importing.candidates import Candidate
from sessiondoctor._verbs.importing.notes import notes_on_its_place, notes_on_the_log
from sessiondoctor._verbs.importing.own_content import own_content


class _Held(NamedTuple):
    """The log that the home has under an id, or is about to get."""

    header: Json
    patient: LogPatient
    path: Path
    into: Destination  # the store that it is in
    on_disk: Replaced | None


class _Incoming(NamedTuple):
    """One conversation of a source, repaired."""

    candidate: Candidate
    exam: Exam
    cured: Sequence[Outcome]
    as_found: Sequence[bytes]  # its lines before any repair, since the home's copy may have the same faults
    data: Slices | None  # its bytes, if it needed no repair


class _Decision(NamedTuple):
    incoming: _Incoming
    log: Log  # under the id and in the workspace that it gets
    held: _Held | None  # the log whose place it takes
    why_a_copy: str | None
    restricted: Restricted | None = None  # if that had to be worked out for the decision


class _SecondCopy(Struct):
    id: str
    children_of_the_first: set[str]  # the subagents that the home's own log lists
    decision: _Decision | None = None  # None if the home has this copy already
    children: dict[str, Child] = field(default_factory=dict)


class _CannotCompare(Exception):
    """The home's log is stale. The result says so."""

    def __init__(self, result: SessionResult) -> None:
        self.result = result


def _queued_prompts(exam: Exam) -> list[str]:
    prompts = []
    for waiting in (waiting for queue in exam.inbox.queues.values() for waiting in queue):
        messages = messages_of(exam.log.event(waiting.row))
        prompts += [message.words for message in messages if message.id == str(waiting.id or "")][:1]
    return prompts


def _contains(workspace: str, folder: Path) -> bool:
    with suppress(ValueError):  # no folder can have such a name
        return is_local(workspace) and files.lies_in(folder, workspace)
    return False


class ImportPlan:
    """The plan for the sessions that go to one store."""

    def __init__(
        self, own: OwnStore, stores: Sequence[Store], twins: Collection[str], workspace: str | None, options: Options
    ) -> None:
        """`stores` are those that the home has now. The ids of `twins` may stand in several of them."""
        self.own_store, self._workspace, self._options = own, workspace, options
        self.into = Destination.at(own.home, own.root, options.max_size)
        same_home = sorted(
            (store for store in stores if store.home == own.home), key=lambda store: store.root != own.root
        )
        folders = ((store, folder) for store in reversed(same_home) for folder in deduplicated(store).keepers)
        self._folders = {
            folder.id: (store, folder) for store, folder in folders if store.root == own.root or folder.id not in twins
        }
        self._copies: dict[str, _SecondCopy] = {}  # by the id of the original
        self.new_sessions: dict[str, NewSession] = {}
        self.with_schedules: set[str] = set()  # the ids of those that a backup restores, whose schedules come along
        self.unchanged: list[SessionResult] = []  # those that are there already, or cannot be imported
        self.attachments: dict[Wanted, Source] = {}
        self.choices: dict[str, Choices] = {}  # by the id in this home
        self.restored: dict[Path, set[str]] = defaultdict(set)  # the ids that are as they were in each home of a backup

    def _held(self, session_id: str) -> _Held | None:
        new, (store, folder) = self.new_sessions.get(session_id), self._folders.get(session_id, (None, None))
        into = Destination(store.home, store.root, True, store.compressed) if store else self.into
        if new:
            write = new.write
            patient = OpenSession(Source(write.path), self._options, write.data).unexamined_patient()
            return _Held(new.header, patient, write.path, into, new.replaced)
        if store is None or folder is None:
            return None
        source = source_of(store, folder)
        try:
            session = OpenSession.of(source, replace(self._options, bit_search=None))
        except InSqlite as error:
            raise _CannotCompare(replace(describe_unchecked(source, error), home=None)) from None
        on_disk = Replaced(folder.current.path, session.hash())
        return _Held(folder.header, session.unexamined_patient(), on_disk.path, into, on_disk)

    def _as_it_will_be(
        self, log: Log, into: Destination, to: Format | None = None, source: Source | None = None
    ) -> LogPatient:
        """The log as a scan would see it after the import."""
        stored = StoredLog(into.home, True, into.generation_for(log.header), self._options.max_size)
        digests = frozenset(wanted.digest for wanted in attachments_in(log.lines) if wanted in self.attachments)
        images = ExportImages(digests, HomeImages(into.home))
        context = LogContext(to or self._options.target_format, into.compressed, stored, images)
        return LogPatient.of(log, context._replace(dsh_answers=source.dsh_answers if source else ()))

    def _restrict(self, patient: LogPatient, candidate: Candidate, *, is_new: bool) -> Restricted:
        """A workspace around dsh's home lets tools change dsh's settings, so a log that chose one is read-only."""
        exam = patient.require_exam()
        workspace = exam.log.header.get("cwd") if is_new and self._workspace is None else None
        is_read_only = bool(workspace) and _contains(str(workspace), self.into.home)
        return restrict(exam, is_trusted=candidate.is_trusted, is_read_only=is_read_only)

    def _plan(self, decision: _Decision) -> None:
        (candidate, exam, cured, _, data), log, held, why_a_copy, restricted = decision
        into = held.into if held else self.into
        patient = self._as_it_will_be(log, into, source=candidate.source)
        final, restrictions = restricted or self._restrict(patient, candidate, is_new=held is None)
        if final:
            patient = self._as_it_will_be(final, into, source=candidate.source)
        is_as_found = log is exam.log and not final and data and frames.looks_compressed(data[:4]) == into.compressed
        source, treatment = candidate.source, treat(patient, NOTHING)
        new = plan_new_session(source, treatment, into, self._options, cured=cured, data=data if is_as_found else None)
        prompts = _queued_prompts(exam)
        left_behind = candidate.sidebar.files_that_name(exam.log.header["id"]) if candidate.sidebar else []
        if candidate.backup is not None and candidate.is_trusted and held is None and log is exam.log:
            new, left_behind = with_older_generations(new, source), [name for name in left_behind if name != SCHEDULES]
            self.with_schedules.add(log.header["id"])
        else:
            self.with_schedules.discard(log.header["id"])
        notes = (
            *notes_on_the_log(final or log, len(prompts), restrictions),
            *notes_on_its_place(candidate.own_store or self.own_store, why_a_copy, left_behind),
        )
        result = replace(new.result, findings=new.result.findings + notes, cancelled_prompts=tuple(prompts))
        new = new._replace(result=result)
        self.new_sessions[log.header["id"]] = with_replaced_log(new, held.on_disk) if held and held.on_disk else new

    def _in_place_of(self, held: _Held, log: Log, candidate: Candidate) -> tuple[Log, Restricted | None] | str:
        """Fits the longer log to the held one's workspace and format, or returns why it cannot replace that one."""
        held_format = format_named(version_in(held.header))
        if held_format is None:
            return tr("the session here has a header that the doctor cannot read")
        if log.format is not held_format and not self._options.target_format.reads(log.format):
            return tr("its format is newer than your dsh reads")
        log = log.in_workspace(held.header.get("cwd"))
        if log.format.upgrades_to(held_format):
            upgraded = upgrade(self._as_it_will_be(log, held.into, held_format), self._options.allow)
            if not upgraded.succeeds:
                return tr("it cannot be brought to the format of the session here without a choice")
            log = upgraded.after[0].patient.require_exam().log
        restricted = (
            None
            if candidate.is_trusted
            else self._restrict(self._as_it_will_be(log, held.into), candidate, is_new=False)
        )
        own = own_content(held.patient, (restricted.log if restricted else None) or log)
        return tr("the session here holds {what}", what=own) if own else (log, restricted)

    def _copy_of_its_parent(self, header: Json) -> _SecondCopy | None:
        """The second copy that a subagent belongs to. A subagent that the home's own log lists stays with that."""
        copy = self._copies.get(str(header.get("parentSession"))) if header.get("origin") == "subagent" else None
        return copy if copy and header["id"] not in copy.children_of_the_first else None

    def _decide(self, incoming: _Incoming, parent_id: str | None) -> _Decision | _Held:
        """Returns what to write, or the home's log if that holds all of it. `parent_id` is that of a second copy."""
        exam = incoming.exam
        log, why_a_copy = second_copies.under(exam.log, parent_id) if parent_id else exam.log, None
        while held := self._held(log.header["id"]):
            theirs = held.patient.file.lines
            news = missing_from([theirs], exam.log.all_lines(), accepting=ALL_BUT_WHAT_WAS_SAID)
            if held.header and not (
                news and missing_from([theirs], incoming.as_found, accepting=ALL_BUT_WHAT_WAS_SAID)
            ):
                return held
            ours = exam.log.all_lines(), incoming.as_found
            is_longer = not missing_from(ours, theirs, accepting=ALL_BUT_WHAT_WAS_SAID)
            has_that_parent = parent_id is None or held.header.get("parentSession") == parent_id
            if not (is_longer and has_that_parent):
                why_a_copy = why_a_copy or tr("the session here has continued differently")
            elif isinstance(longer := self._in_place_of(held, log, incoming.candidate), tuple):
                return _Decision(incoming, longer[0], held, why_a_copy, longer[1])
            else:
                why_a_copy = why_a_copy or longer
            # Named after where they part, so that a later import of the same conversation finds this copy.
            parting = news[0].message if news else ""
            log = second_copies.second_copy(exam, f"{log.header['id']}-imported-{digest(parting)[:8]}", parent_id)
        return _Decision(incoming, log.in_workspace(self._workspace), None, why_a_copy)

    def _settle(self, incoming: _Incoming) -> None:
        candidate, header = incoming.candidate, incoming.exam.log.header
        parent = self._copy_of_its_parent(header)
        decided = self._decide(incoming, parent.id if parent else None)
        here = decided.header if isinstance(decided, _Held) else decided.log.header
        if here["id"] != header["id"] and (first := self._held(header["id"])):
            copy = _SecondCopy(here["id"], second_copies.catalogued_ids(first.patient.file.lines))
            self._copies[header["id"]] = copy
            copy.decision = decided if isinstance(decided, _Decision) else None
        if parent and here.get("parentSession") == parent.id:
            parent.children[here["id"]] = second_copies.as_child(incoming.exam.log)._replace(id=here["id"])
        if candidate.sidebar:
            self.choices[here["id"]] = candidate.sidebar.choices_for(header["id"])
        if candidate.store and candidate.backup and (here["id"], here.get("cwd")) == (header["id"], header.get("cwd")):
            self.restored[candidate.store.home].add(here["id"])
        if isinstance(decided, _Decision):
            self._plan(decided)
        elif not candidate.is_a_further_copy:
            there = replace(describe(candidate.source, incoming.exam), id=here["id"], workspace=here.get("cwd"))
            self.unchanged.append(replace(there, file=str(decided.path), entry=None, home=str(self.into.home)))

    def _take(self, candidate: Candidate) -> None:
        source, consent = candidate.source, Consent(self._options.allow)
        if source.stored:
            source = source._replace(stored=source.stored._replace(relocation=None))
        source = add_dshs_answers(source, self._options)
        session = OpenSession.of(source, self._options)
        session.hash()  # a large file is written from its source, and must then give these very bytes
        earlier = [source._replace(path=copy, stored=None) for copy in (source.stored.copies if source.stored else ())]
        recovery = RowRecovery(session, session.patient_unless_damaged())
        if earlier and (recovery.is_refused or candidate.backup):
            recovery.take_from(sorted(earlier, key=lambda copy: files.modified_at(copy.path), reverse=True))
        patient, data = recovery.patient, recovery.result.data
        treatment = treat(patient, consent)
        treatment.branches = as_sessions(treatment, consent)
        if treatment.obstacle or any("list" in problem.finding.breaks for problem in treatment.problems):
            if source.entry and patient.exam is None:
                raise DoctorError(
                    tr("{entry} in {path} is not a readable log", entry=source.entry[1], path=source.path)
                )
            self.unchanged.append(replace(examine(source, patient), home=None))
            for copy in earlier:  # its own repair would have taken them in
                self._take(candidate._replace(source=copy._replace(dsh_answers=()), is_a_further_copy=True))
            return
        for each in treatment, *treatment.branches:
            exam = each.patient.require_exam()
            self.attachments |= attachments_to_bring(source, exam.log, self.into.home, self._options.max_size)
            as_found = exam.log.lines if treatment.branches else patient.file.lines
            self._settle(
                _Incoming(
                    candidate._replace(source=source), exam, each.applied, as_found, None if treatment.applied else data
                )
            )

    def take(self, candidate: Candidate) -> None:
        """Raises DoctorError if the source itself cannot be read."""
        known = len(self.attachments)
        try:
            self._take(candidate)
        except InSqlite as error:
            self.unchanged.append(replace(describe_unchecked(candidate.source, error), home=None))
        except _CannotCompare as refusal:
            self.unchanged.append(refusal.result)
            self.attachments = dict(islice(self.attachments.items(), known))

    def finish(self) -> None:
        """Lists the subagents in each second copy. They are known only once every candidate has been taken."""
        for copy in self._copies.values():
            if copy.decision and copy.children:
                log = second_copies.with_catalog(copy.decision.log, copy.children.values())
                self._plan(copy.decision._replace(log=log, restricted=None))
