"""What the user must type to start this program. Messages are written with `doctor`, and printed with that."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

USUAL = "doctor"
_AT_THE_START_OF_A_COMMAND = re.compile(r"(?:(?<=`)|(?<=\$\()|(?<=^  ))doctor(?= [a-z-]|`|$)")

_commands = [USUAL]  # the last one counts


def own_command(*words: str) -> str:
    """Followed by those of the words that are not empty. They are quoted already."""
    return " ".join(filter(None, [_commands[-1], *words]))


def set_own_command(command: str) -> None:
    _commands.append(command)


@contextmanager
def with_the_usual_command() -> Iterator[None]:
    """For text that is read on another machine."""
    set_own_command(USUAL)
    try:
        yield
    finally:
        _commands.pop()


def respelled(message: str, *, is_a_pattern: bool = False) -> str:
    """For our own messages, and the examples in the help. Never for text from a log."""
    command = own_command().replace("{", "{{").replace("}", "}}") if is_a_pattern else own_command()
    return _AT_THE_START_OF_A_COMMAND.sub(lambda _: command, message)
