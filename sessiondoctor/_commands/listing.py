"""`list`: a scan that never fails on what it finds, perhaps of only the sessions in which something was said."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from sessiondoctor._codec.slices import Slices
from sessiondoctor._codec.values import dig, objects, string
from sessiondoctor._commands.scan import results_of
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.conversation import prompts_and_replies, title_in
from sessiondoctor._formats.messages import texts_in
from sessiondoctor._language import tr
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._run.options import Options, Progress
from sessiondoctor._run.plan import Plan
from sessiondoctor._run.sessions import describe, examined, looking_at, patient_of, plan_scan
from sessiondoctor._run.survey import report
from sessiondoctor._store.selection import PathOrId
from sessiondoctor._store.sources import Source

_BEFORE_A_MATCH = 24  # characters of its line that are shown


def _said(lines: Iterable[bytes]) -> Iterator[str]:
    """Not what dsh and its plugins tell the model, which is much the same in every session."""
    for message in prompts_and_replies(lines):
        if dig(message, "source", "kind") in ("user", "model", None):
            content = message.get("content")
            yield from texts_in([block for block in objects(content) if block.get("type") == "text"] or string(content))


def _matching_line(texts: Iterable[str], wanted: str) -> str | None:
    for text in texts:
        if wanted not in text.casefold():
            continue
        for line in text.splitlines():
            if wanted in line.casefold():
                # Folding may lengthen a character, so the place of the match is looked up in the line itself.
                match = re.search(re.escape(wanted), line, re.IGNORECASE)
                start = max(match.start() - _BEFORE_A_MATCH, 0) if match else 0
                return ("..." if start else "") + " ".join(line[start : start + 1000].split())
    return None


def _has_in_its_title(session: SessionResult, wanted: str) -> bool:
    return wanted in (session.title or "").casefold()


def _plan_search(options: Options, wanted: str, source: Source) -> Plan:
    def search(blob: Slices) -> SessionResult:
        patient = patient_of(source, blob, options)
        lines = patient.file.lines
        line = _matching_line(_said(lines), wanted)
        if line is None:  # only a session that is listed needs its health
            result = describe(source)
            result = replace(result, title=title_in(lines) or result.title)
            if not _has_in_its_title(result, wanted):
                return result
        return replace(examined(source, patient), _matching_line=line)

    return Plan(looking_at(source, options, search))


def listing(paths: Iterable[PathOrId], search: str | None, options: Options, progress: Progress | None) -> Report:
    if search is None:
        return report("list", results_of(partial(plan_scan, options), paths, options, progress), fail_on="never")
    if not (wanted := search.strip().casefold()):
        raise DoctorError(tr("--search needs some text"))
    results = results_of(partial(_plan_search, options, wanted), paths, options, progress)
    # A log that could not be read stays in the list, since it may be the one.
    found = (one for one in results if one._matching_line or _has_in_its_title(one, wanted) or one.error)
    return report("list", found, fail_on="never")
