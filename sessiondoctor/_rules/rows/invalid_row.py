from collections.abc import Iterator
from functools import partial
from typing import Any

from sessiondoctor._codec.values import Json, dig, string
from sessiondoctor._edit.edits import Replace
from sessiondoctor._formats import schemas
from sessiondoctor._formats.vocabulary import BOUNDARIES
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NO_OPEN, NO_SEND, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rows import empty_call_name, queued_without_source, refused_value, system_source
from sessiondoctor._rules.rows._rebuild import has_text, rebuilt
from sessiondoctor._rules.rule import LaterCheck, Rule
from sessiondoctor._rules.shared.draft import mended
from sessiondoctor._rules.shared.fixes import setting_aside
from sessiondoctor._rules.shared.plugins import plugin_in
from sessiondoctor._rules.views.exam import Exam

_WORDED_AT_MOST = 20  # finding the words for a failure is slow
_SANDBOX_MODES = ("read-only", "workspace-write", "danger-full-access")


def _cure(exam: Exam, row: int) -> Fix | None:
    if event := rebuilt(exam, row):
        loses = tr("the members of the row that dsh refuses, but none of its text")
        return Fix.lossy(tr("Rebuilt the row from its sound parts."), lambda: [Replace(row, event)], loses, [row])
    return None if has_text(exam, row) else setting_aside(exam, row)


def _refused_rows(exam: Exam) -> Iterator[Fault]:
    # In the old formats, what only the upgrade refuses is left to `migrate`.
    rows = [
        row for row, impact in exam.refused.items() if impact == NO_OPEN or not exam.format.upgrade_wants_exact_rows
    ]
    for nth, row in enumerate(rows):
        name, event = exam.schema_name(exam.kinds[row]), exam.current_event(row)
        subject = tr("a row of unknown type") if name == "unknown" else name
        detail = tr("dsh refuses the shape of {subject}", subject=subject)
        if nth < _WORDED_AT_MOST:
            complaint = schemas.complaint(exam.failed_tier(event) or "session", exam.format, name, event)
            detail = tr("in {subject}, {complaint}", subject=subject, complaint=complaint)
        is_central = name in BOUNDARIES or name == "tool/call" or name in exam.format.message_types
        blocks = is_central and (exam.refused[row] == NO_OPEN or row in exam.unfollowed)
        yield Fault(row, detail, exam.refused[row], _cure(exam, row), blocks=blocks, plugin=plugin_in(event))


def _unknown_sandbox_mode(exam: Exam) -> Iterator[Fault]:
    """Only the last one counts."""
    last = next((row for row in reversed(exam.suspects) if exam.kinds[row] == "sandbox/mode"), None)
    if last is None or "sandbox/mode" in exam.kinds[last + 1 :]:
        return
    if dig(exam.log.event(last), "data", "mode") not in (None, *_SANDBOX_MODES):
        yield Fault(last, tr("the sandbox is in a mode that dsh does not know"), NO_SEND, setting_aside(exam, last))


def _is_named(tool: Any) -> bool:
    return bool(string(dig(tool, "name")))


def _keep_named_tools(event: Json) -> None:
    tools = event["data"]["header"].pop("tools")
    if isinstance(tools, list) and (named := list(filter(_is_named, tools))):
        event["data"]["header"]["tools"] = named


def _broken_tool_lists(exam: Exam) -> Iterator[Fault]:
    """0.2 reads every request's tools, and tells the model by name which of the last request's are gone."""
    if exam.format.upgrade_wants_exact_rows:
        return
    for row in exam.suspects:
        tools = dig(exam.log.event(row), "data", "header", "tools") if exam.kinds[row] == "request/header" else None
        if tools is None:
            continue
        is_last = "request/header" not in exam.kinds[row + 1 :]
        if not isinstance(tools, list) or None in tools or (is_last and not all(map(_is_named, tools))):
            fix = Fix.lossy(tr("Kept only the tools."), partial(mended, exam, row, _keep_named_tools), tr("that entry"))
            yield Fault(row, tr("a request lists something that is no tool"), exam.impact_once_dsh_builds_requests, fix)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds the rows that dsh refuses for their shape, in a way that no earlier rule knows."""
    return _refused_rows(exam)


def check_settings(exam: Exam) -> Iterator[Fault]:
    """Finds settings that dsh loads whatever their value, and fails on only when the next turn uses them."""
    yield from _unknown_sandbox_mode(exam)
    yield from _broken_tool_lists(exam)


RULE = Rule(
    id="invalid-row",
    stage=stages.ROWS,
    kind="opt-in",
    cause="dsh refuses the shape of a row, in a way that no other rule knows.",
    fix_help=(
        "Rebuilds the row from its sound parts, or sets it aside. A message with text is never set aside; if it "
        "cannot be rebuilt, use `doctor rescue`."
    ),
    loses="The members that dsh refuses, or the row's effect.",
    errors=(
        "invalid event envelope",
        "has unexpected field",
        "lacks required field",
        "message has invalid",
        "lacks provider/model",
        "message must have role",
        "must have model source",
    ),
    check=check,
    after=[system_source.RULE, queued_without_source.RULE, refused_value.RULE, empty_call_name.RULE],
    later_checks=[LaterCheck(stages.REFERENCES, check_settings)],
)
