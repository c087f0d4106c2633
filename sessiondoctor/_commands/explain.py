"""`explain` for a pasted error: asks the log if the error names one, and otherwise goes by its words."""

from pathlib import Path
from typing import NamedTuple

from sessiondoctor._commands import scan
from sessiondoctor._errors import DoctorError
from sessiondoctor._explain.pasted import Guess, guess_from, unwrappings_of
from sessiondoctor._language import tr
from sessiondoctor._results import Report
from sessiondoctor._rules.registry import unknown_rule
from sessiondoctor._run.options import Options
from sessiondoctor._store.mentions import sessions_named_in

_LONGEST_ERROR = 50_000  # characters. Of a longer text the end is read, where the newest error is.


class Explanation(NamedTuple):
    guess: Guess
    named: list[Path]
    report: Report | None  # of the sessions that the error names


def explain(pasted: str, options: Options) -> Explanation:
    unwrapped = unwrappings_of(pasted[-_LONGEST_ERROR:])
    guess, named = guess_from(unwrapped), sessions_named_in(unwrapped)
    if named:
        return Explanation(guess, named, scan.scan(named, options))
    if guess.is_only_a_wrapper:
        raise DoctorError(
            tr("dsh says that around many errors; paste the whole message, or let `doctor scan` look at the logs")
        )
    if not guess.rules and not guess.external_error:
        if len(pasted.split()) == 1 and pasted.isascii() and pasted.replace("-", "").replace("_", "").isalpha():
            raise unknown_rule(pasted)
        raise DoctorError(tr("no rule knows that error; `doctor scan` looks at the logs themselves"))
    return Explanation(guess, [], None)
