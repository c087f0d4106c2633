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


def _with_node(folder):
    return os.pathsep.join([str(folder / "node/bin"), os.environ["PATH"]])


def oldest_from_npm():
    """The package of dsh 0.1.0-rc.8, and a PATH with a Node that is new enough for it."""
    folder = CACHE / "npm-0.1.0-rc.8"
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        staging = tempfile.mkdtemp(dir=CACHE)
        conda = [
            "micromamba",
            "create",
            "-y",
            "-q",
            "-p",
            f"{staging}/node",
            "--override-channels",
            "-c",
            "conda-forge",
        ]
        subprocess.run([*conda, "nodejs=24"], check=True)
        # npm itself takes many minutes to resolve dsh's peers.
        pnpm = ["npx", "-y", "pnpm@10", "add", "--config.node-linker=hoisted", "@deepseek-ai/dsh@0.1.0-rc.8"]
        subprocess.run(pnpm, check=True, cwd=staging, env=os.environ | {"PATH": _with_node(Path(staging))})
        publish(staging, folder)
    return folder / "node_modules/@deepseek-ai/dsh", _with_node(folder)


if __name__ == "__main__":
    for each in RELEASES:
        runtime(each)
    oldest_from_npm()
