"""Runs a command on a real pseudo-terminal of 80 columns, and types into it."""

import os
import re
import select
import struct
import subprocess

from tests.helpers.commands import DOCTOR
from tests.helpers.systems import heed_ctrl_c

ENTER, CTRL_C, CTRL_D = "\n", "\x03", "\x04"
_PROMPT = " > "


class Terminal:
    def __init__(self, *words, program=DOCTOR, env=None):
        import fcntl
        import termios

        def take_the_terminal():
            fcntl.ioctl(0, termios.TIOCSCTTY)
            heed_ctrl_c()

        self._keyboard, screen = os.openpty()
        fcntl.ioctl(screen, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        self.process = subprocess.Popen(
            [*program, *map(str, words)],
            **dict.fromkeys(("stdin", "stdout", "stderr"), screen),
            env=(os.environ if env is None else env) | {"NO_COLOR": "1", "PYTHONUTF8": "1"},
            start_new_session=True,
            preexec_fn=take_the_terminal,
        )
        os.close(screen)
        self.shown = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._keyboard)

    def read(self, until=_PROMPT):
        """What is new on the screen, once it ends with these words or the program has ended."""
        data = b""
        while not " ".join(data.decode(errors="replace").split()).endswith(until.strip()):
            assert select.select([self._keyboard], [], [], 120)[0], f"nothing follows {data!r}"
            try:
                more = os.read(self._keyboard, 65536)
            except OSError:
                more = b""
            if not more:
                self.process.wait()
                break
            data += more
        text = data.decode().replace("\r\n", "\n")
        self.shown += text
        return text

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def answer(self, answers=None):
        """To the end: Enter, or the keys for the first pattern that the question matches. Returns the questions."""
        asked = []
        while (text := self.read()) and self.process.returncode is None:
            asked.append(question := " ".join(text.rstrip().rpartition("\n\n")[2].split()))
            assert len(asked) < 30
            self.type(next((keys for words, keys in (answers or {}).items() if re.search(words, question)), ENTER))
        return asked


def guided(answers=None, *words, **options):
    """The terminal after a whole run, with the `questions` that were put and the `exit_code`."""
    with Terminal(*words, **options) as terminal:
        terminal.questions = terminal.answer(answers)
        terminal.exit_code = terminal.process.wait()
    terminal.said = " ".join(terminal.shown.split())
    return terminal
