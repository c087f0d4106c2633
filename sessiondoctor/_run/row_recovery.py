"""Takes the rows that one log has lost from other copies of it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, structs

from sessiondoctor._codec.log_text import read_log
from sessiondoctor._codec.slices import Slices
from sessiondoctor._errors import EXTERNAL
from sessiondoctor._formats.format import version_in
from sessiondoctor._paths import plain
from sessiondoctor._repair.logs import LogPatient
from sessiondoctor._run.opening import OpenSession
from sessiondoctor._store.layout import id_of_folder, workspace_key
from sessiondoctor._store.other_copies import past_writes_for
from sessiondoctor._store.sources import Source
from sessiondoctor._store.steps import Write


class Recovery(NamedTuple):
    """What other copies of a session have given back to it."""

    rows: int = 0
    attachments: int = 0
    origin: str = ""  # the file that the last of them come from
    is_open_ended: bool = False  # the rows end the log, so nothing shows that the copy has the last ones
    has_new_header: bool = False
    was_refused: bool = False  # dsh does not open the log without them


class Recovered(Struct, frozen=True):
    """A log with what its copies gave back."""

    patient: LogPatient
    data: Slices | None  # its bytes, unless rows were put in one by one
    found: Recovery = Recovery()
    origin: Path | None = None
    attachments: Sequence[Write] = ()


def is_refused_as_it_is(patient: LogPatient | None) -> bool:
    """For its bytes or its numbering. dsh itself drops a torn tail."""
    exam = patient.exam if patient and all(each.stretch.kind == "torn" for each in patient.file.damage) else None
    return exam is None or not exam.dense or bool(exam.bad_lines)


def _fits(copy: Source, source: Source, own_header: dict[str, object]) -> bool:
    """Rows of another format do not belong in the log, nor does a header that would misplace its folder."""
    header, stored = copy.header(), source.stored
    version = version_in(own_header, stored.generation.version if stored else None)
    if not own_header and stored:
        is_in_place = workspace_key(header.get("cwd")) == stored.folder.parent.name
        return is_in_place and (header.get("id"), version_in(header)) == (
            id_of_folder(stored.folder.name),
            version,
        )
    return not header or (header.get("id"), version_in(header)) == (own_header.get("id"), version)


class RowRecovery:
    """Takes rows for one log from one group of copies after another. Frames come first, since they take no memory."""

    def __init__(self, session: OpenSession, patient: LogPatient | None) -> None:
        """`patient` is None if the log has not been salvaged yet."""
        self._session, self._patient = session, patient
        self._data: Slices | None = session.data
        self._found = Recovery(was_refused=is_refused_as_it_is(patient))
        self._origin: Path | None = None

    @property
    def is_refused(self) -> bool:
        return is_refused_as_it_is(self._patient)

    def _note(self, rows: int, origin: Path | None, *, is_open_ended: bool, has_new_header: bool) -> None:
        found, self._origin = self._found, origin
        self._found = found._replace(
            rows=found.rows + rows,
            origin=plain(origin),
            is_open_ended=found.is_open_ended or is_open_ended,
            has_new_header=found.has_new_header or has_new_header,
        )

    def _take_frames(self, copy: Source, *, may_lengthen: bool) -> bool:
        """False if the copy went another way than the log, and so must not lengthen it."""
        from sessiondoctor._codec.splicing import AnotherWay, with_frames_of  # which a healthy scan does without

        theirs = copy.slices(self._session.options.max_size)
        try:
            splice = None if self._data is None else with_frames_of(self._data, theirs, may_lengthen=may_lengthen)
        except AnotherWay:
            return False
        if splice:
            patient = structs.replace(self._session, data=splice.data).patient()
            if patient.exam and patient.exam.ascends:  # or the copy has frames that a repair took out
                self._patient, self._data = patient, splice.data
                self._note(
                    splice.rows, copy.origin, is_open_ended=splice.is_open_ended, has_new_header=splice.has_new_header
                )
        return True

    def _take_rows(self, copies: dict[Source, bool]) -> None:
        from sessiondoctor._repair.restoring import OtherCopy, restored  # which a healthy scan does without

        max_size, others = self._session.options.max_size, []
        for copy, may_lengthen in copies.items():
            with suppress(*EXTERNAL):  # another may do
                others.append(
                    OtherCopy(read_log(copy.slices(max_size), max_size).lines, copy.origin, may_lengthen=may_lengthen)
                )
        file = self.patient.file
        if others and (whole := restored(file, others)):
            self._patient, self._data = LogPatient(whole.file), None
            self._note(whole.rows, whole.origin, is_open_ended=whole.is_open_ended, has_new_header=not file.has_header)

    def take_from(self, copies: Sequence[Source], *, may_lengthen: bool = True) -> None:
        if not copies:
            return
        source, rows_before = self._session.source, self._found.rows
        own_header, usable = source.header(), dict[Source, bool]()
        past_writes = past_writes_for(source.stored) if source.stored else None
        for copy in copies:
            with suppress(*EXTERNAL):  # another may do
                if _fits(copy, source, own_header):
                    is_superseded = past_writes and past_writes.has_superseded(copy.path, source.path)
                    usable[copy] = may_lengthen and not is_superseded
                    usable[copy] &= self._take_frames(copy, may_lengthen=usable[copy])
        if usable and (self.is_refused or (self._found.rows == rows_before and any(usable.values()))):
            self._take_rows(usable)

    @property
    def patient(self) -> LogPatient:
        self._patient = self._patient or self._session.patient()
        return self._patient

    @property
    def result(self) -> Recovered:
        return Recovered(self.patient, self._data, self._found, self._origin)
