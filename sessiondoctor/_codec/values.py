"""Reading parsed JSON whose shape cannot be trusted."""

from typing import Any

Json = dict[str, Any]

# What reading a row of the wrong shape raises. Validation reports such a row; code that only looks steps over it.
MALFORMED = (AttributeError, LookupError, TypeError)


def dig(value: Any, *path: str | int) -> Any:
    """The value at a path, or None where the row is not shaped that way."""
    try:
        for step in path:
            if isinstance(value, str):
                return None
            value = value[step]
    except MALFORMED:
        return None
    return value


def objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def count(value: Any) -> int | None:
    """A non-negative integer as JavaScript sees one: 1.0 is, and true is not."""
    if type(value) is float and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value < 2**53 else None


def string(value: Any) -> str | None:
    return value if isinstance(value, str) else None
