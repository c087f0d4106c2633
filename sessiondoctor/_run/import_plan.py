"""The first half of `import`: reads and repairs every log, and decides what becomes of it. It writes nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._codec.log_text import read_log
from sessiondoctor._codec.slices import Slices
from sessiondoctor._codec.values import Json, string
from sessiondoctor._conversation.comparing import message_digests
from sessiondoctor._edit.fork import fork
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.builders import digest
from sessiondoctor._formats.directories import Rehoming, rehomed_lines
from sessiondoctor._formats.format import Format, format_named
from sessiondoctor._language import tr
from sessiondoctor._log import Log
from sessiondoctor._repair.consent import NOTHING, Consent
from sessiondoctor._repair.logs import LogPatient, as_sessions, title_of_copy
from sessiondoctor._repair.loop import treat
from sessiondoctor._repair.outcomes import Outcome
from sessiondoctor._repair.upgrade import upgrade
from sessiondoctor._results import SessionResult
from sessiondoctor._rules.views.context import LogContext
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._run.options import Options
from sessiondoctor._run.plan import NewSession
from sessiondoctor._run.publish import new_session
from sessiondoctor._run.sessions import describe, examined, patient_of
from sessiondoctor._store import files
from sessiondoctor._store.attachment_sources import attachments_to_bring
from sessiondoctor._store.attachments import ExportImages, HomeImages, Wanted, attachments_in
from sessiondoctor._store.destination import Destination
from sessiondoctor._store.duplicates import deduplicated
from sessiondoctor._store.inventory import Store
from sessiondoctor._store.sources import Source
from sessiondoctor._store.stored_log import StoredLog


class Held(NamedTuple):
    """The log that the home has under an id, or is about to get."""

    header: Json
    path: Path
    data: Slices
    hash_on_disk: str | None  # of the file at that path


class Arrival(NamedTuple):
    new: NewSession
    replaced: Path | None  # the log that dsh has opened until now


def _continues(longer: list[str], shorter: list[str]) -> bool:
    return longer[: len(shorter)] == shorter


def _rehomed(log: Log, cwd: str | None) -> Log:
    if cwd is None or cwd == log.header.get("cwd"):
        return log
    old = string(log.header.get("cwd"))
    changes = rehomed_lines(log.lines, Rehoming((old,), cwd)) if old else {}
    return Log.new(log.header | {"cwd": cwd}, (changes.get(line, line) for line in log.lines))


class Arrivals:
    def __init__(self, into: Destination, workspace: str | None, options: Options) -> None:
        self._into, self._workspace, self._options = into, workspace, options
        store = Store.read(into.root, options.max_size) if into.root.is_dir() else None
        self._folders = {folder.id: folder for folder in deduplicated(store).keepers} if store else {}
        self.planned: dict[str, Arrival] = {}
        self.unchanged: list[SessionResult] = []  # those that are there already, or cannot be imported
        self.attachments: dict[Wanted, Source] = {}

    def _held(self, session_id: str) -> Held | None:
        if planned := self.planned.get(session_id):
            return Held(planned.new.header, planned.new.write.path, planned.new.write.data, planned.new.write.before)
        if (folder := self._folders.get(session_id)) is None:
            return None
        data = files.read(folder.current.path, self._options.max_size)
        return Held(folder.header, folder.current.path, data, files.sha256(data))

    def _as_it_will_be(self, log: Log, to: Format | None = None) -> LogPatient:
        into = self._into
        stored = StoredLog(into.home, True, into.generation_for(log.header), self._options.max_size)
        images = ExportImages(frozenset(self._digests(log)), HomeImages(into.home))
        return LogPatient.of(log, LogContext(to or self._options.target_format, into.compressed, stored, images))

    def _digests(self, log: Log) -> Iterator[str]:
        return (wanted.digest for wanted in attachments_in(log.lines) if wanted in self.attachments)

    def _plan(self, source: Source, log: Log, cured: Sequence[Outcome], held: Held | None) -> None:
        new = new_session(source, treat(self._as_it_will_be(log), NOTHING), cured, self._into)
        earlier = self.planned.get(log.header["id"])
        replaced = earlier.replaced if earlier else held and held.path
        if held and replaced:
            path = held.path.with_name(new.write.path.name)
            write = new.write._replace(path=path, before=held.hash_on_disk if path == held.path else None)
            new = new._replace(write=write, result=replace(new.result, file=str(path), outcome="updated"))
        self.planned[log.header["id"]] = Arrival(new, replaced)

    def _in_place_of(self, held: Held, log: Log) -> Log | None:
        """The log in the held one's workspace, and in no older format. None if that cannot be had."""
        if (log_format := format_named(held.header.get("version"))) is None:
            return None
        log = _rehomed(log, held.header.get("cwd"))
        if not log.format.upgrades_to(log_format):
            return log
        upgraded = upgrade(self._as_it_will_be(log, log_format), self._options.allow)
        return upgraded.after[0].patient.require_exam().log if upgraded.succeeds else None

    def _settle(self, source: Source, exam: Exam, as_found: Sequence[bytes], cured: Sequence[Outcome]) -> None:
        """`as_found` are its lines before any repair, since the home's copy may have the same faults."""
        log = exam.log
        while held := self._held(log.header["id"]):
            course, unrepaired = message_digests(exam.log.lines), message_digests(as_found)
            theirs = message_digests(read_log(held.data, self._options.max_size).lines)
            if held.header and (_continues(theirs, course) or _continues(theirs, unrepaired)):
                there = replace(describe(source, exam), id=log.header["id"], workspace=held.header.get("cwd"))
                self.unchanged.append(replace(there, file=str(held.path), entry=None, home=str(self._into.home)))
                return
            is_longer = _continues(course, theirs) or _continues(unrepaired, theirs)
            if is_longer and (longer := self._in_place_of(held, log)):
                self._plan(source, longer, cured, held)
                return
            # Named after where they part, so that a later import of the same conversation finds this copy.
            parting = next((ours for ours, other in zip_longest(course, theirs) if ours != other), "")
            copy_id = f"{log.header['id']}-imported-{digest(parting)[:8]}"
            log = fork(exam, copy_id, log.header["createdAt"], title_of_copy(exam, "Imported"))
        self._plan(source, _rehomed(log, self._workspace), cured, None)

    def take(self, source: Source) -> None:
        """Raises DoctorError if the source itself cannot be read."""
        if source.stored:
            source = source._replace(stored=source.stored._replace(relocation=None))
        patient = patient_of(source, source.read(self._options.max_size), self._options)
        treatment = treat(patient, Consent(self._options.allow))
        treatment.branches = as_sessions(treatment, Consent(self._options.allow))
        if treatment.obstacle or any("list" in problem.finding.breaks for problem in treatment.problems):
            if source.entry and patient.exam is None:
                raise DoctorError(
                    tr("{entry} in {path} is no log that can be read", entry=source.entry[1], path=source.path)
                )
            self.unchanged.append(replace(examined(source, patient), home=None))
            return
        for each in treatment, *treatment.branches:
            exam = each.patient.require_exam()
            self.attachments |= attachments_to_bring(source, exam.log, self._into.home, self._options.max_size)
            as_found = patient.file.lines if not treatment.branches else exam.log.lines
            self._settle(source, exam, as_found, each.applied)
