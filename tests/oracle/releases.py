"""The releases of dsh, installed from DeepSeek's own wheels on first use. Each is named by the format it writes."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

RELEASES = {0: "0.1.2rc1", 3: "0.1.5rc1", 4: "0.2.1rc2"}
CACHE = Path(os.environ.get("DSH_ORACLE_CACHE", Path.home() / ".cache/dsh-oracle"))
_INSTALLING = threading.Lock()  # the differential tests ask for a release from two threads


def publish(staging, folder):
    """Tests run in several processes, and another may have been quicker."""
    try:
        os.rename(staging, folder)
    except OSError:
        if not folder.exists():
            raise
        shutil.rmtree(staging)


def _install(release, folder):
    CACHE.mkdir(parents=True, exist_ok=True)
    staging = tempfile.mkdtemp(dir=CACHE)
    wheel = f"deepseek-harness-runtime-bin=={RELEASES[release]}"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", staging, wheel], check=True)
    publish(staging, folder)


def runtime(release):
    folder = CACHE / RELEASES[release]
    with _INSTALLING:
        if not folder.exists():
            _install(release, folder)
    found = folder.glob("deepseek_harness_runtime/runtime/deepseek-harness-sdk-runtime-*")
    return min(found, key=lambda path: len(path.name))


if __name__ == "__main__":
    for each in RELEASES:
        runtime(each)
