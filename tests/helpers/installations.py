"""A dsh that is installed, or that runs."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

WAITING = "import sys; print(flush=True); sys.stdin.read()"


def package(folder, version, *, can_be_run=True):
    """As npm installs dsh."""
    command = {"bin": {"dsh": "lib/bin.js"}} if can_be_run else {}
    folder = folder / "node_modules/@deepseek-ai/dsh"
    (folder / "lib").mkdir(parents=True)
    (folder / "package.json").write_text(json.dumps({"name": "@deepseek-ai/dsh", "version": version} | command))
    (folder / "lib/bin.js").write_text(WAITING)
    return folder / "lib/bin.js"


def install(*versions):
    """Files that say that these releases are installed for the user. No program is among them."""
    for version in versions:
        package(Path.home() / f".nvm/versions/node/{version}/lib", version, can_be_run=False)


@contextmanager
def running(script, **variables):
    """A process that looks like dsh. It ends when its input is closed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, script], env=os.environ | variables, **pipes) as process:
        process.stdout.readline()
        yield process
