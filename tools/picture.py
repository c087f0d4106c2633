"""Draw docs/run.svg from a real run on the sample: `python -m tools.picture`."""

import os
import pty
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from xml.sax.saxutils import escape

from rich.text import Text

ROOT = Path(__file__).resolve().parent.parent
_COLOURS = {"1": "#ff7b72", "2": "#7ee787", "3": "#e3b341"}


def in_a_terminal(words, home):
    reader, writer = pty.openpty()
    env = {"HOME": str(home), "COLUMNS": "88", "TERM": "xterm", "PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"}
    subprocess.run(["doctor", *words], stdout=writer, env=env | {"PATH": str(home)}, cwd="/")
    os.close(writer)
    output = b""
    with suppress(OSError):
        while piece := os.read(reader, 4096):
            output += piece
    return f"$ \x1b[1mdoctor {' '.join(words)}\x1b[0m\n" + output.decode().replace("\r", "")


def _spans(line):
    at = 0
    for start, end, style in line.spans:
        colour = _COLOURS[str(style.color.number)] if style.color else "#8b949e" if style.dim else "#ffffff"
        weight = ' font-weight="bold"' if style.bold else ""
        yield f'{escape(line.plain[at:start])}<tspan fill="{colour}"{weight}>{escape(line.plain[start:end])}</tspan>'
        at = end
    yield escape(line.plain[at:])


def main():
    with tempfile.TemporaryDirectory() as home:
        shutil.copytree(ROOT / "fixtures/sample", Path(home, ".dsh"))
        # The doctor suggests commands under the name that starts it, which must not be a path of this machine.
        command = Path(home, "doctor")
        command.write_text(f"#!{sys.executable}\nfrom sessiondoctor.__main__ import run\nrun()\n")
        command.chmod(0o755)
        lines = Text.from_ansi(
            "\n".join(in_a_terminal(words, home) for words in (["scan"], ["fix", "--backup"]))
        ).split()
    rows = [
        f'<text x="16" y="{28 + 19 * nth}" xml:space="preserve">{"".join(_spans(line))}</text>'
        for nth, line in enumerate(lines)
    ]
    size = f'width="780" height="{19 * len(lines) + 26}"'
    font = 'font-family="Menlo, Consolas, monospace" font-size="14" fill="#c9d1d9"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    picture = [head, f'<rect {size} rx="8" fill="#0d1117"/>', *rows, "</svg>", ""]
    (ROOT / "docs/run.svg").write_text("\n".join(picture), encoding="utf-8")


if __name__ == "__main__":
    main()
