"""Checks the rows that the model never sees: retries, nested calls, titles, the inbox, compaction markers."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sessiondoctor._edit import Edit, Insert, Replace
from sessiondoctor._formats.builders import minted_id, plugin_source
from sessiondoctor._formats.vocabulary import DELIVERY, DISPATCHES, NEWEST
from sessiondoctor._log import count, dig
from sessiondoctor._replay.compactions import Compaction
from sessiondoctor._replay.ledger import retry_chain
from sessiondoctor._rules.draft import Draft, set_aside, what_setting_aside_loses
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.issue import FOLLOW_UPS, Impact, Issue


def _counted_up(exam: Exam) -> Iterator[Edit]:
    draft = Draft(exam)
    chains: dict[bytes, dict[str, Any]] = {}
    renamed: dict[tuple[Any, Any], dict[str, Any]] = {}
    for row in exam.of_kind("llm/retry", "llm/retry-started"):
        data = draft[row]["data"]
        was = data.get("retryId"), data.get("retry")
        if exam.kinds[row] == "llm/retry":
            chain = retry_chain(data)
            taken = was[0] is None or any(other["retryId"] == was[0] for other in chains.values())
            last = chains.get(chain, {"retryId": minted_id(chain.hex()) if taken else was[0], "retry": 0})
            renamed[was] = chains[chain] = {"retryId": last["retryId"], "retry": last["retry"] + 1}
            if "maxRetries" in data:
                data["maxRetries"] = max(data["maxRetries"], last["retry"] + 1)
        data.update(renamed.get(was, {}))
    yield from draft.edits()


def retry_chains(exam: Exam) -> Iterator[Issue]:
    edits = _counted_up(exam)
    for row, detail, _ in exam.breaches.get("retry-chain", ()):
        yield Issue("retry-chain", row, detail, exam.audited, edits, "Counted them up under the first id.")


def _unique_subcalls(exam: Exam) -> Iterator[Edit]:
    draft = Draft(exam)
    latest: dict[str, str] = {}
    running: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for row in exam.of_kind(*DISPATCHES):
        data = draft[row]["data"]
        old = data["subCallId"]
        if exam.kinds[row].endswith("-start"):
            latest[old] = f"{old}-{exam.seqs[row]}" if old in latest else old
            data.update(subCallId=latest[old], parentCallId=latest.get(data["parentCallId"], data["parentCallId"]))
            running[old].append(data)
        elif running[old]:
            alike = [start for start in running[old] if start.get("arguments") == data.get("arguments")]
            start = (alike or running[old])[0]
            running[old].remove(start)
            data.update(subCallId=start["subCallId"], parentCallId=start["parentCallId"])
    yield from draft.edits()


def repeated_subcalls(exam: Exam) -> Iterator[Issue]:
    edits = _unique_subcalls(exam)
    for row, detail, _ in exam.breaches.get("duplicate-subcall-id", ()):
        yield Issue("duplicate-subcall-id", row, detail, exam.audited, edits, "Gave the later one a new id.")


def _citing_people(exam: Exam, row: int) -> Iterator[Edit]:
    event = exam.log.event(row)
    data = event["data"]
    humans = sorted(human for human in exam.surface.humans if human < row)
    cited = [human for human in dict.fromkeys(map(exam.row_of, data["messageSeqs"])) if human in humans] or humans[:1]
    is_title = event["type"] == "session/title"
    if not cited and not is_title:
        yield set_aside(exam, row)
        return
    if is_title and (not cited or data["source"].get("kind") == "user"):
        data["source"], cited = {"kind": "user"}, []
    data["messageSeqs"] = [exam.seqs[human] for human in cited if human is not None]
    yield Replace(row, event)


def title_citations(exam: Exam) -> Iterator[Issue]:
    for row, detail, _ in exam.breaches.get("title-citations", ()):
        yield Issue(
            "title-citations", row, detail, exam.audited, _citing_people(exam, row), "Dropped the bad citations."
        )


def inbox_splices(exam: Exam) -> Iterator[Issue]:
    for breach in exam.breaches.get("inbox-splice", ()):
        row, mended = breach.row, exam.inbox.mended[breach.row]
        issue = Issue("inbox-splice", row, breach.detail, exam.impact_of(breach))
        if mended is None:
            issue.edits, issue.cure = [set_aside(exam, row)], "Set the row aside."
            issue.loses = what_setting_aside_loses(exam)
        else:
            issue.edits, issue.cure = [Replace(row, exam.log.event(row) | {"data": mended})], "Fitted it to the queue."
        yield issue


def _ended(compaction: Compaction) -> Iterator[Edit]:
    failure = {} if compaction.summarised else {"error": "interrupted"}
    data = {**compaction.owner, "turn": compaction.turn, **failure}
    yield Insert(compaction.overtaken_at or 0, {"type": "compaction/end", "data": data})


def _defused(exam: Exam, row: int) -> Iterator[Edit]:
    event = exam.log.event(row)
    data = event["data"]
    if event["type"] == "user/message":
        data["source"] = plugin_source(exam.version, "sessiondoctor")
    elif event["type"] == "developer/message":
        data["message"]["content"] = [block for block in data["message"]["content"] if block["type"] != "tool-addition"]
        del data["headerSeq"]
    elif event["type"] == DELIVERY and (count(data.get("throughSeq")) or 0) >= exam.seqs[row] > 0:
        data["throughSeq"] = exam.seqs[row] - 1
    else:
        yield set_aside(exam, row)
        return
    yield Replace(row, event)


def _catalog_conflicts(exam: Exam) -> list[int]:
    if exam.version == NEWEST or exam.around.target < NEWEST or not exam.ledger.catalog:
        return []
    children = {child.id: child for child in exam.around.children()}
    listed = ((row, entry, children.get(str(dig(entry, "childId")))) for row, entry in exam.ledger.catalog)
    return [row for row, entry, child in listed if child and child.contradicts(entry)]


def broken_records(exam: Exam) -> Iterator[Issue]:
    def issue(row: int, detail: str, impact: Impact) -> Issue:
        cure, loses = "Took the row out of effect.", what_setting_aside_loses(exam)
        return Issue("broken-record", row, detail, impact, _defused(exam, row), cure, loses, unlocks=FOLLOW_UPS)

    for compaction in exam.compactions.unfinished:
        detail = "a compaction has not ended when the next turn or compaction does"
        yield Issue("broken-record", compaction.row, detail, exam.audited, _ended(compaction), "Ended the compaction.")
    for breach in exam.breaches.get("broken-record", ()):
        yield issue(breach.row, breach.detail, exam.audited)
    for row in _catalog_conflicts(exam):
        yield issue(row, "the catalog of subagents contradicts a subagent's own log", Impact(upgrade_to=NEWEST))
