"""Whose fault an error is, and why we think so."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from sessiondoctor._results import Blame
from sessiondoctor._rules.rule import AnyRule

if TYPE_CHECKING:
    from sessiondoctor._rules.shared.setup_errors import SetupError


class Verdict(Struct, frozen=True):
    blame: Blame
    rules: Sequence[AnyRule] = ()  # those that know the error, the likeliest first
    setup_error: "SetupError | None" = None  # unless the blame is `setup`, it is only what else may give this error
    is_from_other_sessions: bool = False
