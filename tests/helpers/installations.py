"""A dsh that is installed, or that runs."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

WAITING = "import sys; print(flush=True); sys.stdin.read()"


def package(folder, version):
    """As npm installs dsh."""
    folder = folder / "node_modules/@deepseek-ai/dsh"
    (folder / "lib").mkdir(parents=True)
    (folder / "package.json").write_text(json.dumps({"name": "@deepseek-ai/dsh", "version": version}))
    (folder / "lib/bin.js").write_text(WAITING)
    return folder / "lib/bin.js"


@contextmanager
def running(script, **variables):
    """A process that looks like dsh. It ends when its input is closed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, script], env=os.environ | variables, **pipes) as process:
        process.stdout.readline()
        yield process
