from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from sessiondoctor._codec.jsjson import well_formed
from sessiondoctor._edit.edits import Edit
from sessiondoctor._formats import builders
from sessiondoctor._formats.messages import body_of
from sessiondoctor._rules.draft import Draft
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import rejected_image, rejected_tool_addition
from sessiondoctor._rules.request._failures import Failures, marked
from sessiondoctor._rules.request._repaired import rewind_advice, unexplained_failures
from sessiondoctor._rules.rule import Rule, Stage
from sessiondoctor._words import plural


def _failed_results(exam: Exam, failures: Failures, results: list[int]) -> list[Edit]:
    draft = Draft(exam)
    error = well_formed(failures.message[:500])
    text = f'this result was removed, as the provider rejected every request with it: "{error}". Try another way.'
    for result in results:
        *earlier, shown = exam.versions_of(result)
        for row in (*earlier, shown):
            body_of(draft[row])["isError"] = True
        body_of(draft[shown])["content"] = [builders.text_block(marked(failures.turns[-1].number, text))]
    return draft.edits()


def check(exam: Exam) -> Iterator[Fault]:
    """Finds last turns that failed alike, where no other rule knows why."""
    failures = exam.shared(unexplained_failures)
    if failures is None or len(failures.turns) < 2:
        return
    first, last = failures.turns[0], failures.turns[-1]
    detail = f"turns {first.number} to {last.number} failed with the same error"
    fault = Fault(first.end_row, detail, NOTE, advice=rewind_advice(failures), quote=failures.message)
    calls = exam.calls_by_reply.get(failures.last_reply, ()) if failures.last_reply in exam.visible else ()
    results = [call.result_row for call in calls if call.result_row is not None]
    if failures.is_external:
        yield replace(fault, advice="That is a matter of the key, quota, rate or network. The log is not at fault.")
    elif results:  # no request that held them has succeeded
        subject = plural(len(results), "tool result")
        loses = f"the content of {subject}; the model reads the provider's error instead"
        versions = [row for result in results for row in exam.versions_of(result)]
        fix = Fix.lossy(
            f"Turned {subject} into a failure.", partial(_failed_results, exam, failures, results), loses, versions
        )
        advice = fault.advice if failures.last_good else None
        yield replace(fault, detail=f"{detail}, beginning right after {subject}", fix=fix, advice=advice)
    else:
        yield fault


RULE = Rule(
    id="repeated-provider-error",
    stage=Stage.REQUEST,
    kind="note",
    cause=(
        "The last turns failed alike, and no other rule explains it. Failures of the key, quota, rate or network "
        "are not the log's fault."
    ),
    cure=(
        "If the failures began right after tool results, turns those into failures that quote the provider. "
        "Otherwise use `doctor rewind`."
    ),
    loses="The content of those results.",
    errors=("Content Exists Risk",),
    check=check,
    superseded_by=[*rejected_tool_addition.RULE.superseded_by, rejected_tool_addition.RULE, rejected_image.RULE],
    explains_failures=True,
    names_its_turns=True,
)
