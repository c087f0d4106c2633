from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json, dig
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.gaps import Missing
from sessiondoctor._rules.references import bad_replacement
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import mended
from sessiondoctor._rules.shared.fixes import set_aside, setting_aside
from sessiondoctor._rules.views.exam import Exam


def _cite(exam: Exam, prompts: list[int], event: Json) -> None:
    data = event["data"]
    if event["type"] == "session/title" and (not prompts or dig(data, "source", "kind") == "user"):
        data["source"], prompts = {"kind": "user"}, []
    data["messageSeqs"] = [exam.seqs[prompt] for prompt in prompts]


def _cure(exam: Exam, row: int) -> Fix:
    earlier = sorted(prompt for prompt in exam.surface.humans if prompt < row)
    cited = dict.fromkeys(map(exam.row_of, exam.log.event(row)["data"]["messageSeqs"]))
    prompts = [prompt for prompt in cited if prompt is not None and prompt in earlier] or earlier[:1]
    if prompts or exam.kinds[row] == "session/title":
        return Fix.safe(tr("Dropped the bad citations."), partial(mended, exam, row, partial(_cite, exam, prompts)))
    if exam.format.upgrade_wants_exact_rows:
        return setting_aside(exam, row)
    return Fix.safe(tr("Set the request for a title aside."), partial(set_aside, exam, row))


def check(exam: Exam) -> Iterator[Fault]:
    """Finds titles, and requests for one, that cite something other than the user's own prompts."""
    for row in exam.ledger.miscited_titles:
        detail = tr("a title cites something other than the user's own prompts")
        missing = Missing.event(exam.log, 0, row, "user/message")
        yield Fault(row, detail, exam.impact_once_checked, _cure(exam, row), missing=missing)


RULE = Rule(
    id="title-citations",
    stage=stages.REFERENCES,
    kind="safe or opt-in",
    cause="A title cites something other than the user's own prompts.",
    fix_help="Drops the bad citations. A request for a title that is left with nothing to cite is set aside.",
    loses="Before v3, such a request, which only the original log keeps.",
    errors=("messageSeqs must",),
    check=check,
    after=[bad_replacement.RULE],
)
