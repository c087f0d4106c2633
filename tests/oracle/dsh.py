"""Runs the real dsh offline, on scratch homes only, against a provider on loopback.

A release is named by the format that it writes, and is installed from DeepSeek's own wheel on first use.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from .provider import Provider

RELEASES = {0: "0.1.2rc1", 3: "0.1.5rc1", 4: "0.2.1rc2"}
CACHE = Path(os.environ.get("DSH_ORACLE_CACHE", Path.home() / ".cache/dsh-oracle"))
WORKSPACE = Path("/tmp/demo")  # that of the fixtures; dsh 0.2 runs no turn in a folder that is gone
WEBP = 'data:image/webp|"media_type": "image/webp"'
_SWITCHED_OFF = ["sdk-jsonrpc-server", "sdk-app-startup", "session-telemetry-otel", "tool-web", "hmr"]


def runtime(release):
    folder = CACHE / RELEASES[release]
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        staging = tempfile.mkdtemp(dir=CACHE)
        wheel = f"deepseek-harness-runtime-bin=={RELEASES[release]}"
        subprocess.run(
            [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", staging, wheel], check=True
        )
        os.rename(staging, folder)
    found = folder.glob("deepseek_harness_runtime/runtime/deepseek-harness-sdk-runtime-*")
    return min(found, key=lambda path: len(path.name))


@contextmanager
def running(release, home, jobs, *, cwd=WORKSPACE, reject=None, lenient=False, plain=False):
    """The dsh process, and the file in which it answers each job with a line."""
    cwd.mkdir(exist_ok=True)
    replies = [reply for job in jobs for step in job.get("steps", []) for reply in step.get("replies", [])]
    provider = Provider(replies, reject, lenient)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        answers, plan, patch = scratch / "answers.jsonl", scratch / "plan.json", scratch / "patch.yml"
        answers.touch()
        model = "deepseek-flash" if release else "deepseek-v4-flash-vision-exp"
        plan.write_text(json.dumps({"jobs": jobs, "out": str(answers), "model": model}))
        driver = Path(shutil.copy(Path(__file__).with_name("driver.mjs"), scratch))
        store = {"root": str(home / "sessions"), "compression": "none" if plain else "zstd"}
        rows = [{"id": row, "disabled": True} for row in _SWITCHED_OFF]
        rows += [{"id": "session-persistence-jsonl", "config": store}]
        patch.write_text(json.dumps([*rows, {"insert": [{"id": "oracle", "name": driver.as_uri()}]}]))
        env = {
            "PATH": os.environ["PATH"],
            "HOME": name,
            "XDG_CACHE_HOME": str(CACHE),
            "DSH_HOME": str(home),
            "ORACLE_PLAN": str(plan),
            "DEEPSEEK_BASE_URL": provider.url,
            "DEEPSEEK_API_KEY": "none",
            "DSH_TELEMETRY_DISABLED": "1",
            "DSH_PERMISSION_MODE": "danger-full-access",
        }
        command = [runtime(release), "--profile", "sdk", "--patch", patch]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        with subprocess.Popen(command, cwd=cwd, env=env, **quiet) as process:
            try:
                yield process, answers
            finally:
                process.kill()
                provider.shutdown()
                provider.server_close()
    shutil.rmtree(home / "profiles", ignore_errors=True)  # thousands of files that dsh unpacks on each start


def run(release, home, jobs, **options):
    """One answer a job. If dsh dies of one, it is started again for the rest."""
    results = []
    while len(results) < len(jobs):
        with running(release, home, jobs[len(results) :], **options) as (process, answers):
            code = process.wait(timeout=1800)
            results += map(json.loads, answers.read_bytes().splitlines())
        if len(results) < len(jobs):
            results.append({"id": jobs[len(results)].get("id"), "stage": "died", "error": f"dsh exited with {code}"})
    return results


def ask(verb, release, home, ids=None, *, keep=None, **options):
    """Have dsh `load`, `migrate` or `continue` sessions in a copy of a home. The key None holds its listing."""
    if ids is None:
        ids = sorted({log.parent.name for log in home.glob("sessions/*/*/session*.jsonl*")})
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(home, keep or Path(scratch, "home"))
        jobs = [{"op": "list"}, *({"op": verb, "id": session} for session in ids)]
        return {answer.get("id"): answer for answer in run(release, copy, jobs, **options)}


def errors(answers):
    return {session: answer["error"] for session, answer in answers.items() if "error" in answer}


def record(release, home, sessions, **options):
    home.mkdir(parents=True, exist_ok=True)
    return run(release, home, [{"op": "record", **session} for session in sessions], **options)
