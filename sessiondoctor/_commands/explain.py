"""`explain` for a pasted error: asks the log if the error names one, and otherwise goes by its words."""

from pathlib import Path
from typing import NamedTuple

from sessiondoctor._commands import scan
from sessiondoctor._errors import DoctorError
from sessiondoctor._explain.pasted import has_a_wrapper, unwrappings_of, verdict_on_pasted
from sessiondoctor._language import tr
from sessiondoctor._results import Report
from sessiondoctor._rules.registry import unknown_rule
from sessiondoctor._rules.shared.verdict import Verdict
from sessiondoctor._run.options import Options
from sessiondoctor._store.mentions import sessions_named_in

_LONGEST_ERROR = 50_000  # characters. Of a longer text the end is read, where the newest error is.


class Explanation(NamedTuple):
    verdict: Verdict | None
    named: list[Path]
    report: Report | None  # of the sessions that the error names


def explain(pasted: str, options: Options) -> Explanation:
    unwrapped = unwrappings_of(pasted[-_LONGEST_ERROR:])
    verdict, named = verdict_on_pasted(unwrapped), sessions_named_in(unwrapped)
    if named:
        return Explanation(verdict, named, scan.scan(named, options))
    if verdict is None and has_a_wrapper(unwrapped):
        raise DoctorError(
            tr("dsh says that around many errors; paste the whole message, or let `doctor scan` look at the logs")
        )
    if verdict is None:
        if len(pasted.split()) == 1 and pasted.isascii() and pasted.replace("-", "").replace("_", "").isalpha():
            raise unknown_rule(pasted)
        raise DoctorError(tr("no rule knows that error; `doctor scan` looks at the logs themselves"))
    return Explanation(verdict, [], None)
