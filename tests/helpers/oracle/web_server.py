"""Runs dsh's web server on loopback, with the Node that Playwright brings along."""

import json
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from tests.helpers.oracle.provider import Provider
from tests.helpers.oracle.settings import WORKSPACE, environment, patch_rows, routes_row
from tests.helpers.oracle.unpack import entry_point

# The first would ask the model for titles, and the others can reach the internet.
_SWITCHED_OFF = ["session-title-llm", "web-fetch-http", "web-search-deepseek", "web-deepseek-api"]


@contextmanager
def serving(release, home):
    """The address at which a browser is logged in to dsh. The model answers every prompt with "ok"."""
    WORKSPACE.mkdir(exist_ok=True)
    with Provider([], reject=None, lenient=False) as provider, tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        patch, output = scratch / "patch.yml", scratch / "output.txt"
        rows = [*patch_rows(home, _SWITCHED_OFF), routes_row(provider)]
        if release == 3:
            plugin = Path(shutil.copy(Path(__file__).with_name("early_exit.mjs"), scratch))
            rows.append({"insert": [{"id": "early-exit", "name": plugin.as_uri()}]})
        patch.write_text(json.dumps(rows))
        node = files("playwright") / "driver/node"
        command = [node, entry_point(release), "--profile", "web", "--patch", patch, "--no-open", "--port", "0"]
        env = environment(home, scratch, provider)
        with output.open("w") as log:
            process = subprocess.Popen(command, cwd=scratch, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            yield _address(process, output)
        finally:
            _stop(process)
    shutil.rmtree(home / "profiles", ignore_errors=True)  # dsh sets it up again on each start


def _address(process, output):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        if printed := re.search(r"(http://127\.0\.0\.1:\d+\S*)\s", output.read_text()):
            return printed[1]
        time.sleep(0.05)
    raise RuntimeError(f"dsh's web server did not start:\n{output.read_text()[-3000:]}")


def _stop(process):
    process.terminate()  # dsh then writes out its open sessions
    try:
        process.wait(timeout=20)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
