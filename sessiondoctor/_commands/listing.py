"""`list`: a scan that never fails on what it finds, perhaps of only the sessions in which something was said."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from sessiondoctor._codec.values import dig, objects, string
from sessiondoctor._commands.options import Options, Progress
from sessiondoctor._commands.plan import Plan
from sessiondoctor._commands.scan import results_of
from sessiondoctor._commands.sessions import examined, patient_of, plan_scan
from sessiondoctor._commands.survey import report
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.conversation import events_of_type
from sessiondoctor._formats.messages import messages_in, texts_in
from sessiondoctor._language import tr
from sessiondoctor._results import Report
from sessiondoctor._store.sources import Source
from sessiondoctor._store.targets import Target

_BEFORE_A_MATCH = 24  # characters of its line that are shown


def _said(lines: Iterable[bytes]) -> Iterator[str]:
    """Not what dsh and its plugins tell the model, which is much the same in every session."""
    events = events_of_type(lines, "user/message", "steering/message", "assistant/message")
    for message in (message for event in events for message in messages_in(event)):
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


def _plan_search(options: Options, wanted: str, source: Source) -> Plan:
    patient = patient_of(source, source.read(options.max_size), options)
    line = _matching_line(_said(patient.file.lines), wanted)
    return Plan(replace(examined(source, patient), _matching_line=line))


def listing(targets: Iterable[Target], search: str | None, options: Options, progress: Progress | None) -> Report:
    if search is None:
        return report("list", results_of(partial(plan_scan, options), targets, options, progress), fail_on="never")
    if not (wanted := search.strip().casefold()):
        raise DoctorError(tr("--search needs some text"))
    results = results_of(partial(_plan_search, options, wanted), targets, options, progress)
    # A log that could not be read stays in the list, since it may be the one.
    found = (one for one in results if one._matching_line or wanted in (one.title or "").casefold() or one.error)
    return report("list", found, fail_on="never")
