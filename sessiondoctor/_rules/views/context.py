"""What a check may know about a log besides its content."""

from typing import NamedTuple

from sessiondoctor._formats.format import DEFAULT_TARGET, Format
from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._store.attachments import Images
from sessiondoctor._store.stored_log import StoredLog


class LogContext(NamedTuple):
    target_format: Format = DEFAULT_TARGET
    compressed: bool = False  # as the file will be written
    stored: StoredLog | None = None  # None for a log that is in no store
    images: Images | None = None  # None where no attachment store belongs with the log
    max_size: int = DECODED_BYTES
    just_converted: bool = False

    @property
    def is_stray(self) -> bool:
        return self.stored is not None and self.stored.is_stray
