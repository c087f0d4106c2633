"""The environment variables that choose what a command does. They are read once, when its request is made."""

import os
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._paths import absolute

TIMEOUT_VARIABLE = "SESSIONDOCTOR_DSH_TIMEOUT"


class Variables(NamedTuple):
    home: Path  # the one that dsh takes in this shell
    dsh: str | None
    dsh_timeout: str | None  # as it was typed
    even_if_running: bool

    @classmethod
    def read(cls) -> "Variables":
        def text(name: str) -> str | None:
            return os.environ.get(name, "").strip() or None

        return cls(
            home=absolute(text("DSH_HOME") or "~/.dsh"),
            dsh=text("SESSIONDOCTOR_DSH"),
            dsh_timeout=text(TIMEOUT_VARIABLE),
            even_if_running=bool(text("SESSIONDOCTOR_EVEN_IF_RUNNING")),
        )
