"""Reads one log and says what is wrong with it. Shared by every command; runs in workers."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath, PureWindowsPath

from sessiondoctor._codec import frames
from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._edit import last_time
from sessiondoctor._engine import EVERYTHING, Consent, Treatment, treat, treat_file
from sessiondoctor._errors import DoctorError, InUse, OverLimit, as_doctor_error
from sessiondoctor._formats.vocabulary import NEWEST
from sessiondoctor._log import Json, count
from sessiondoctor._ops import relatives
from sessiondoctor._ops.options import Options
from sessiondoctor._results import Finding, SessionResult
from sessiondoctor._rules.exam import Exam, Surroundings
from sessiondoctor._store import sidecars
from sessiondoctor._store.inventory import peek_header
from sessiondoctor._store.journal import Write
from sessiondoctor._store.layout import id_of_folder
from sessiondoctor._store.sources import Source

_ALWAYS_CONVERTIBLE = {"descriptor-version", "preset-origin", "source-kind", "source-members", "unknown-event"}


@dataclass
class Plan:
    """What a command found in one log, and the files that it wants written."""

    result: SessionResult
    writes: list[Write] = field(default_factory=list)
    source_hash: str | None = None
    inherited: int | None = None
    branches: list[tuple[Json, int]] = field(default_factory=list)  # each new fork's header and inherited count


def surroundings(source: Source, blob: bytes, options: Options) -> Surroundings:
    around = Surroundings(
        options.target, compressed=blob.startswith(frames.MAGIC), has_image=source.images.has if source.images else None
    )
    if (place := source.place) is None:
        return around
    return around._replace(
        in_store=True,
        compressed=place.generation.compressed,
        named_version=place.generation.version,
        known_header=partial(relatives.known_header, place),
        children=partial(relatives.children, place, options.max_size),
    )


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None


def describe(source: Source, exam: Exam | None = None) -> SessionResult:
    place = source.place
    header = exam.log.header if exam else peek_header(source.path) if place else {}
    session_id = _text(header.get("id")) or (id_of_folder(place.folder.name) if place else None)
    title, active = exam.ledger.title if exam else None, None
    if exam and exam.log.lines:
        active = last_time(loads_object(exam.log.lines[-1]) or {})
    if title is None and place and place.in_a_home and session_id:
        with suppress(OSError, DoctorError):
            title = _text(sidecars.cached(place.home, session_id, "rows", "title", "val"))
    return SessionResult(
        file=str(source.path),
        entry=source.entry[1] if source.entry else None,
        home=str(place.home) if place else None,
        id=session_id,
        title=title,
        workspace=_text(header.get("cwd")),
        parent=_text(header.get("parentSession")),
        subagent=header.get("origin") == "subagent",
        format=count(header.get("version", place and place.generation.version)),
        size=source.size,
        last_activity=active or count(header.get("createdAt")),
    )


def failed(result: SessionResult, error: Exception) -> SessionResult:
    message = str(as_doctor_error(error))
    return replace(result, outcome="in-use" if isinstance(error, InUse) else "failed", error=message)


def guarded(work: Callable[[Source], Plan], source: Source) -> Plan:
    """One bad session never stops the others."""
    collecting = gc.isenabled()
    gc.disable()  # a log is millions of short-lived objects; collecting between logs is enough
    try:
        return work(source)
    except Exception as error:
        problem = as_doctor_error(error)
    finally:
        if collecting:
            gc.enable()
    return Plan(unchecked(source, problem))


def unchecked(source: Source, problem: Exception) -> SessionResult:
    result = failed(describe(source), problem)
    rule = "over-limit" if isinstance(problem, OverLimit) else "unreadable-file"
    finding = Finding(rule=rule, detail=f"the log was not checked: {result.error}", row=1)
    return replace(result, findings=(finding,))


def _workspace_findings(exam: Exam) -> Iterator[Finding]:
    cwd = exam.log.header.get("cwd")
    if not isinstance(cwd, str):
        return
    if os.name != "nt" and PureWindowsPath(cwd).root and not PurePosixPath(cwd).is_absolute():
        advice = "Open the session with dsh on Windows, or check a copy of its log outside the store."
        detail = "the session's workspace is a Windows path, which dsh on this system refuses"
        yield Finding(rule="foreign-workspace", detail=detail, breaks=("open",), row=1, advice=advice)
    elif exam.around.target == NEWEST and not os.path.isdir(cwd):
        detail = "the workspace folder is gone, and from 0.2 dsh runs no turn without it"
        advice = "Restore the folder, or put a link to its new place there."
        yield Finding(rule="missing-workspace", detail=detail, severity="note", row=1, advice=advice)


def store_findings(source: Source, exam: Exam | None, options: Options) -> list[Finding]:
    if source.place is None or exam is None:
        return []
    return [*relatives.split_history(exam, source.place, options.max_size), *_workspace_findings(exam)]


def _would_migrate(exam: Exam) -> bool:
    from sessiondoctor._migrate.chain import migrated

    consent = Consent(EVERYTHING.allowed, migrating=True)
    prepared = treat(exam.log, exam.around, consent)
    if prepared.exam is None or any(problem.remedy != "migrate" for problem in prepared.problems):
        return False
    return not migrated(prepared.exam, max(exam.around.target, 3), consent).problems


def diagnosis(treatment: Treatment) -> list[Finding]:
    """Everything that a treatment with every cure came across, with remedies that have been tried in memory."""
    findings = treatment.cured + treatment.standing
    if any(finding.rule == "dangling-call" for finding in findings):
        # Its cure would make the one shape, and its advice already covers the other.
        findings = [f for f in findings if f.rule not in ("turn-ends-on-tool-result", "scheduler-crash")]
    doubtful = {finding.rule for finding in findings if finding.remedy == "migrate"} - _ALWAYS_CONVERTIBLE
    if doubtful and treatment.exam and not _would_migrate(treatment.exam):
        findings = [replace(f, remedy="manual", cure=None) if f.rule in doubtful else f for f in findings]
    return sorted(findings, key=lambda finding: (finding.severity == "note", finding.row or 0))


def examine(source: Source, blob: bytes, options: Options) -> SessionResult:
    treatment = treat_file(blob, surroundings(source, blob, options), EVERYTHING, options.max_size)
    findings = (*diagnosis(treatment), *store_findings(source, treatment.exam, options))
    return replace(describe(source, treatment.exam), findings=findings)
