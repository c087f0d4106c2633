"""Bounds on input, far above real logs, so that a hostile file is refused before it fills the memory."""

MIB = 1 << 20

DECODED_BYTES = 2048 * MIB
LINE_BYTES = 256 * MIB
LINES = 10_000_000
BAD_LINES = 10_000
RANGE_WIDTH = 5_000_000
SWELLING = 30  # a log that decodes to more times its size is measured before more of it is kept
ZIP_ENTRIES = 100_000
# Trying every bit costs the square of a frame's size.
BIT_SEARCH_BYTES = 48 << 10
FEWEST_TOKENS = 500  # that `rescue` can fit a conversation into
EXPORT_FORMATS = ("markdown", "html", "jsonl", "zip")
