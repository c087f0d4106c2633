"""`list`: a scan that never fails on what it finds, perhaps of only the sessions in which something was said."""

from collections.abc import Iterable
from functools import partial

from msgspec.structs import replace

from sessiondoctor._conversation.messages import title_in
from sessiondoctor._conversation.search import matching_line
from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._run.examining import describe, plan_scan
from sessiondoctor._run.opening import OpenSession
from sessiondoctor._run.options import Options, Progress
from sessiondoctor._run.results import public_results, report
from sessiondoctor._run.survey import examine_all
from sessiondoctor._store.plan import Plan
from sessiondoctor._store.selection import PathOrId


def _has_in_its_title(session: SessionResult, wanted: str) -> bool:
    return wanted in (session.title or "").casefold()


def _plan_search(wanted: str, in_tools: bool, session: OpenSession) -> Plan:
    patient = session.unexamined_patient()
    lines = patient.file.lines
    line = matching_line(lines, wanted, in_tools=in_tools)
    if line is None:  # only a session that is listed needs its health
        result = describe(session.source)
        result = replace(result, title=title_in(lines) or result.title)
        if not _has_in_its_title(result, wanted):
            return Plan(result)
    return Plan(replace(plan_scan(session, patient).result, matching_line=line))


def listing(
    paths: Iterable[PathOrId],
    search: str | None,
    options: Options,
    progress: Progress | None,
    *,
    in_tools: bool = False,
) -> Report:
    if in_tools and search is None:
        raise DoctorError(tr("--tools goes with --search"))
    if search is None:
        return report("list", examine_all(paths, plan_scan, replace(options, progress=progress)), fail_on="never")
    if not (wanted := search.strip().casefold()):
        raise DoctorError(tr("--search needs some text"))
    results = public_results(
        examine_all(paths, partial(_plan_search, wanted, in_tools), replace(options, progress=progress))
    )
    # A log that could not be read stays in the list, since it may be the one.
    found = (one for one in results if one.matching_line or _has_in_its_title(one, wanted) or one.error)
    return report("list", found, fail_on="never")
