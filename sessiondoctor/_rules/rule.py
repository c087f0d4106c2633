"""A rule: one kind of fault, with its explanation and the check that finds it."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Generic, Literal

from msgspec import Struct

from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.stages import AnyStage, Stage

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    from sessiondoctor._edit.edits import Edit
    from sessiondoctor._rules.views.exam import Exam

    # Most rules are about rows, and need not say so.
    View = TypeVar("View", default=Exam)
    BuiltEdit = TypeVar("BuiltEdit", default=Edit)
else:
    from typing import TypeVar

    View, BuiltEdit = TypeVar("View"), TypeVar("BuiltEdit")

Kind = Literal["safe", "opt-in", "safe or opt-in", "migrate", "manual", "note"]
# Given what its stage looks at, a check yields a fault for each place. It never writes.
Check = Callable[[View], Iterable[Fault[BuiltEdit]]]


class LaterCheck:
    """For a form of a rule's fault that can only be told at a later stage. It runs at the end of that stage."""

    def __init__(self, stage: Stage[View, BuiltEdit], check: Check[View, BuiltEdit]) -> None:
        self.stage: AnyStage = stage
        self.check: Callable[..., Iterable[Fault[object]]] = check


class AnyRule(Struct, frozen=True, eq=False, kw_only=True):
    """All of a rule that does not depend on its stage's types. A notice is no more than this."""

    id: str  # once released, it stays
    stage: AnyStage | None = None  # None for a notice
    kind: Kind
    cause: str
    fix_help: str
    loses: str | None = None
    # Rules of the same stage whose faults would make this check misread the log.
    after: Sequence["AnyRule"] = ()
    later_checks: Sequence[LaterCheck] = ()

    # The errors by which a user may know the fault. The pattern and the function see them flattened.
    errors: Sequence[str] = ()  # parts of dsh's and providers' messages
    openings: Sequence[str] = ()  # how those begin whose telling part comes late, for an error that was cut short
    pattern: str | None = None  # a regular expression, for errors that each provider words in its own way
    is_the_usual_cause: bool = False  # among the rules that know an error
    is_ruled_out_by: Callable[[str], object] | None = None

    # How it bears on failed turns.
    explains_failures: bool = False  # only the error of a failed turn reveals the fault
    is_outside_history: bool = False  # no change to the conversation cures its errors
    fails_inside_dsh: bool = False  # no request is built, so no provider has a say
    is_beyond_the_probe: bool = False  # a part of dsh that `--dsh` does not run may mind it too
    is_about_length: bool = False  # its errors say that a request is too long, and may have numbers that tell why
    # Recognises a cure that leaves none of our marks: dsh's own, or that of another repair tool.
    has_an_unmarked_cure: "Callable[[Exam], bool] | None" = None


class Rule(AnyRule, Generic[View, BuiltEdit], frozen=True, eq=False, kw_only=True):
    stage: Stage[View, BuiltEdit]
    check: Check[View, BuiltEdit] | None  # None if it has only later checks, or only `explain` knows it
