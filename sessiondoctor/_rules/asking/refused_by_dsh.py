from collections.abc import Iterator
from typing import Never

from sessiondoctor._language import tr, tr_later
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault, Impact
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.dsh_answer import DshAnswer, Refusal, Trial

_WHAT_FAILS = {
    Trial.LIST: tr_later("your dsh cannot list its sessions while this one is there: {error}"),
    Trial.OPEN: tr_later("your dsh does not open the session: {error}"),
    Trial.VIEWS: tr_later("your dsh cannot compute the views of the chat: {error}"),
    Trial.REQUEST: tr_later("your dsh cannot build the next request: {error}"),
    Trial.PAIRING: tr_later("your dsh builds a request that no provider takes: {error}"),
    Trial.REOPEN: tr_later("your dsh runs one turn, and then no longer opens the session: {error}"),
}


def in_words(refusal: Refusal) -> str:
    return tr(_WHAT_FAILS[refusal.trial], error=refusal.error)


def check(answer: DshAnswer) -> Iterator[Fault[Never]]:
    """Finds a refusal that is left once every cure has run."""
    if answer.refusal:
        yield Fault(None, in_words(answer.refusal), Impact(answer.refusal.breaks))


RULE = Rule(
    id="refused-by-dsh",
    stage=stages.ASKING,
    kind="manual",
    cause="The dsh that `--dsh` names refuses the session, and no other rule says why.",
    fix_help=(
        "`doctor rescue` goes on in a plain-text copy, and `doctor rewind --dsh` from the last turn that this dsh "
        "takes. Please report the error, so that a rule can be written for it."
    ),
    check=check,
)
