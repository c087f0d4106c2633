"""A rule: one kind of fault, with its explanation and the check that finds it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum
from typing import Any, Literal

from msgspec import Struct, field

from sessiondoctor._language import tr_later
from sessiondoctor._rules.fault import Fault

Kind = Literal["safe", "opt-in", "safe or opt-in", "migrate", "manual", "note"]
# Given what its stage looks at, a check yields a fault for each place. It never writes.
Check = Callable[[Any], Iterable[Fault]]


class Stage(Enum):
    """In the order in which faults hide each other. Each is a folder of rules, and its value heads them in the docs."""

    STORE = tr_later("The store")  # checks get a Store
    READING = tr_later("Logs that cannot be checked")  # the error that stopped the reading
    FILE = tr_later("The file")  # a LogFile
    NUMBERING = tr_later("Lines and their numbers")  # an Exam, as do all down to REQUEST
    ROWS = tr_later("Single rows")
    STRUCTURE = tr_later("Turns and steps")
    CALLS = tr_later("Tool calls")
    REFERENCES = tr_later("Rows that refer to others")
    CHAT = tr_later("The chat")
    REQUEST = tr_later("The next request")
    IMPORTING = tr_later("Import")  # an ImportedLog
    UNDO = tr_later("Undo")  # a Reversal


class Rule(Struct, frozen=True, eq=False, kw_only=True):
    id: str  # once released, it stays
    stage: Stage
    kind: Kind
    cause: str
    fix_help: str
    loses: str | None = None
    errors: Sequence[str] = ()  # the parts of dsh's and providers' messages by which a user may know the fault
    pattern: str | None = None  # a regular expression, for errors that each provider words in its own way
    check: Check | None  # None if only `explain` knows it
    # Rules of the same stage whose faults would make this check misread the log.
    after: Sequence["Rule"] = ()
    # For a form of the fault that can only be told later; each runs at the end of its stage.
    later_checks: Mapping[Stage, Check] = field(default_factory=dict)
    # Rules whose finding already says what this one would.
    superseded_by: Sequence["Rule"] = ()

    # How `explain` ranks the rules that know an error. The functions and patterns see it flattened.
    is_the_usual_cause: bool = False
    is_ruled_out_by: Callable[[str], object] | None = None
    last_resort_for: str | None = None  # a pattern for errors that it explains only if nothing else does

    # How it bears on failed turns.
    explains_failures: bool = False  # only the error of a failed turn reveals the fault
    is_outside_history: bool = False  # no change to the conversation cures its errors
    trace: Callable[[Any], bool] | None = None  # given an Exam: whether the log shows that its cure has run
    needs_the_bit_search: bool = False  # which is slow, so a log is read that way only once the cure is allowed

    # What reports need to know.
    means_missing_rows: bool = False
    is_cured_by_move: bool = False
    names_its_turns: bool = False  # in the detail, so a report does not name one again
