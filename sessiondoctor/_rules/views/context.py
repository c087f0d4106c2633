"""What a check may know about a log besides its content."""

from collections.abc import Callable
from typing import NamedTuple

from sessiondoctor._codec.log_text import LogText
from sessiondoctor._formats.format import DEFAULT_TARGET, Format
from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._log import Log
from sessiondoctor._rules.views.dsh_answer import DshAnswer
from sessiondoctor._store.attachments import Images
from sessiondoctor._store.stored_log import StoredLog


class MissingBackup(NamedTuple):
    """A backup that cannot be reached, and that may hold more of a log."""

    folder: str
    is_damaged: bool  # or the log is sound, and only smaller than its copy was
    is_refused: bool  # by dsh, as it is


class LogContext(NamedTuple):
    target_format: Format = DEFAULT_TARGET
    compressed: bool = False  # as the file will be written
    stored: StoredLog | None = None  # None for a log that is in no store
    images: Images | None = None  # None where no attachment store belongs with the log
    max_size: int = DECODED_BYTES
    just_converted: bool = False
    missing_backup: MissingBackup | None = None
    has_cured_a_shape: bool = False
    is_edited: bool = False  # by a cure of this run
    # What the user's own dsh said: that it takes the log, or else each refusal that outlasted the cures.
    dsh_answers: tuple[DshAnswer, ...] = ()
    # Repairs and converts one of the older generations. That takes the whole repair loop, which lies above the rules.
    convert: Callable[[LogText, "LogContext", Format], Log] | None = None

    @property
    def is_stray(self) -> bool:
        return self.stored is not None and self.stored.is_stray
