"""`list`: a scan that never fails on what it finds, perhaps of only the sessions in which something was said."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain

from msgspec.structs import replace

from sessiondoctor._codec.values import MALFORMED, dig
from sessiondoctor._conversation.answers import NESTED_CALLS, AnswerReader
from sessiondoctor._conversation.messages import Text, messages_of, title_in
from sessiondoctor._conversation.tool_calls import output_of, parsed_arguments
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.events import events_of_type
from sessiondoctor._language import tr
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._results import SessionResult
from sessiondoctor._run.examining import Planner, describe, plan_scan
from sessiondoctor._run.opening import OpenSession
from sessiondoctor._run.options import Request, options_for
from sessiondoctor._run.results import make_report, session_results
from sessiondoctor._run.survey import examine_all
from sessiondoctor._store.plan import Plan
from sessiondoctor._verbs import Done
from sessiondoctor._verbs.listing.table import write_table


class ListRequest(Request, frozen=True, kw_only=True):
    search: str | None = None
    tools: bool = False  # the search looks in tool calls and their output too


_BEFORE_A_MATCH = 24  # characters of its line that are shown
_SAID = ("user/message", "steering/message", "assistant/message")
_RESULT = b'{"type":"tool/result"'


def _texts(lines: Iterable[bytes]) -> Iterator[str]:
    """Not what dsh and its plugins tell the model, which is much the same in every session."""
    reader = AnswerReader()
    # Results are most of a log, so only those that may hold an answer are parsed.
    worth_parsing = (line for line in lines if reader.awaits_a_result or not line.startswith(_RESULT))
    for event in events_of_type(worth_parsing, *_SAID, "tool/result", *NESTED_CALLS):
        yield from reader.answers_in(event)
        for message in messages_of(event) if event["type"] in _SAID else ():
            if message.source_kind in ("user", "model", None):
                yield from (block.text for block in message.blocks if isinstance(block, Text))


def _texts_of_tools(lines: Iterable[bytes]) -> Iterator[str]:
    for event in events_of_type(lines, "assistant/message", "tool/result", *NESTED_CALLS):
        calls = [call.arguments for message in messages_of(event) for call in message.calls]
        for arguments in (*calls, dig(event, "data", "arguments")):
            yield from map(str, parsed_arguments(arguments).values() or [arguments or ""])
        with suppress(*MALFORMED):
            yield "" if event["type"] == "assistant/message" else output_of(event)


def _matching_line(lines: Iterable[bytes], wanted: str, *, in_tools: bool = False) -> str | None:
    """The first line of text that holds `wanted`, which must be casefolded."""
    for text in chain(_texts(lines), _texts_of_tools(lines) if in_tools else ()):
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


def _plan_search(wanted: str, in_tools: bool, session: OpenSession) -> Plan:
    patient = session.unexamined_patient()
    lines = patient.file.lines
    line = _matching_line(lines, wanted, in_tools=in_tools)
    if line is None:  # only a session that is listed needs its health
        result = describe(session.source)
        result = replace(result, title=title_in(lines) or result.title)
        if not _has_in_its_title(result, wanted):
            return Plan(result)
    return Plan(replace(plan_scan(session, patient).result, matching_line=line))


def list_sessions(request: ListRequest) -> Done:
    wanted = None if request.search is None else request.search.strip().casefold()
    if request.tools and wanted is None:
        raise DoctorError(tr("--tools goes with --search"))
    if wanted == "":
        raise DoctorError(tr("--search needs some text"))
    planner: Planner = partial(_plan_search, wanted, request.tools) if wanted else plan_scan
    results, options = examine_all(planner, options_for(request))
    sessions = session_results(results)
    if wanted:  # a log that could not be read stays in the list, since it may be the one
        sessions = [one for one in sessions if one.matching_line or _has_in_its_title(one, wanted) or one.error]
    report = make_report("list", sessions, options, fail_on="never")
    return Done(report, Invocation.of(options, report), partial(write_table, is_a_search=wanted is not None))
