from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._codec.values import Json, count
from sessiondoctor._edit.edits import Edit
from sessiondoctor._formats import events
from sessiondoctor._formats.builders import minted_id
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.references import bad_replacement
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.chat_keys import impact_if_chat_stops
from sessiondoctor._rules.shared.draft import Draft
from sessiondoctor._rules.views.exam import Exam


def _counted_up(exam: Exam) -> list[Edit]:
    draft = Draft(exam)
    chains: dict[bytes, Json] = {}
    renamed: dict[bytes, Json] = {}
    for row in exam.of_kind("llm/retry", "llm/retry-started"):
        data = draft[row].get("data")
        if not isinstance(data, dict):
            continue
        old_id = data.get("retryId")
        attempt = dumps([old_id, data.get("retry")])
        if exam.kinds[row] == "llm/retry":
            chain = events.retry_chain(data)
            is_taken = old_id is None or any(other["retryId"] == old_id for other in chains.values())
            last = chains.get(chain, {"retryId": minted_id(chain.hex()) if is_taken else old_id, "retry": 0})
            renamed[attempt] = chains[chain] = {"retryId": last["retryId"], "retry": last["retry"] + 1}
            if count(data.get("maxRetries")) is not None:
                data["maxRetries"] = max(data["maxRetries"], last["retry"] + 1)
        data.update(renamed.get(attempt, {}))
    return draft.edits()


def check(exam: Exam) -> Iterator[Fault]:
    """Finds retries of one request that do not count up under one id of their own."""
    fix = Fix.safe(tr("Numbered the retries under the first id."), partial(_counted_up, exam))
    for row in exam.ledger.miscounted_retries:
        impact = exam.impact_once_checked | impact_if_chat_stops(exam, "retry")
        yield Fault(row, tr("the retries of one step are not numbered under one id"), impact, fix)


RULE = Rule(
    id="retry-chain",
    stage=stages.REFERENCES,
    kind="safe",
    cause="Each retry of one step is recorded as the first.",
    fix_help="Numbers them under the first id.",
    errors=("skips its policy attempt sequence", "llm/retry must"),
    check=check,
    after=[bad_replacement.RULE],
)
