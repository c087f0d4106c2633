"""Runs the real dsh offline, on scratch homes only, against a provider on loopback.

A step is `{"say": text}` or `{"command": "/compact"}`, with the provider's `replies` (see streams.py) if "ok" will not
do. `rules` are names from gateways.py or llama.py.
A `route` is `{"provider": a name from settings.ROUTES, "model": "other-1"}`.
"""

import json
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.helpers.oracle.gateways import RULES
from tests.helpers.oracle.llama import JUDGES
from tests.helpers.oracle.provider import Provider
from tests.helpers.oracle.releases import RELEASES as RELEASES
from tests.helpers.oracle.releases import runtime
from tests.helpers.oracle.settings import WORKSPACE, environment, patch_rows, routes_row

WEBP = 'data:image/webp|"media_type": "image/webp"'
_SWITCHED_OFF = ["sdk-jsonrpc-server", "sdk-app-startup"]
_VIEWS_OF_THE_WEB = ["session-stats", "session-turn-outline"]


def _asked_for(key, jobs):
    """Every value that the jobs, their probes and their steps give to a key."""
    parts = [part for job in jobs for part in (job, job.get("probe") or {}, *job.get("steps", []))]
    return [part[key] for part in parts if part.get(key)]


@contextmanager
def running(
    release, home, jobs, *, cwd=WORKSPACE, reject=None, lenient=False, plain=False, is_timed=False, is_sandboxed=False
):
    """The dsh process, and the file in which it answers each job with a line.

    If it `is_timed`, nothing is sped up. If it `is_sandboxed`, it has its default permissions.
    """
    if unknown := {name for names in _asked_for("rules", jobs) for name in names} - RULES.keys() - JUDGES.keys():
        raise ValueError(f"no such gateway rules: {sorted(unknown)}")  # or a typo would pass for a stuck session
    cwd.mkdir(exist_ok=True)
    replies = [reply for job in jobs for step in job.get("steps", []) for reply in step.get("replies", [])]
    with Provider(replies, reject, lenient) as provider, tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        answers, plan, patch = scratch / "answers.jsonl", scratch / "plan.json", scratch / "patch.yml"
        answers.touch()
        model = "deepseek-flash" if release else "deepseek-v4-flash-vision-exp"
        plan.write_text(
            json.dumps(
                {"jobs": jobs, "out": str(answers), "model": model, "provider": provider.url, "is_timed": is_timed}
            )
        )
        driver = Path(shutil.copy(Path(__file__).with_name("driver.mjs"), scratch))
        rows = patch_rows(home, _SWITCHED_OFF, plain=plain)
        if _asked_for("route", jobs):
            rows.append(routes_row(provider))
        if _asked_for("answer", jobs):
            rows.append({"insert": [{"id": "ask-user", "name": "@deepseek-ai/dsh-tool-ask-user"}]})
        if any(job["op"] == "views" for job in jobs):
            rows.append({"insert": [{"id": name, "name": f"@deepseek-ai/dsh-{name}"} for name in _VIEWS_OF_THE_WEB]})
        patch.write_text(json.dumps([*rows, {"insert": [{"id": "oracle", "name": driver.as_uri()}]}]))
        env = environment(home, scratch, provider, is_timed=is_timed) | {"ORACLE_PLAN": str(plan)}
        if is_sandboxed:
            del env["DSH_PERMISSION_MODE"]
        command = [runtime(release), "--profile", "sdk", "--patch", patch]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        with subprocess.Popen(command, cwd=cwd, env=env, **quiet) as process:
            try:
                yield process, answers
            finally:
                process.kill()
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


def session_ids(home):
    return sorted({log.parent.name for log in home.glob("sessions/*/*/session*.jsonl*")})


def ask(verb, release, home, ids=None, *, keep=None, probes=None, **options):
    """Have dsh `load`, `migrate` or `continue` sessions, or compute their `views`, in a copy of a home.

    The key None holds the home's listing.
    `probes` says, by id, how to continue a session: with which `rules` and `route`, and through which `steps`. Those
    stop at the first turn, command or tool that fails. If the session opens, its answer also holds `view` (the model's
    messages before the steps), `prompts_run` and, with `keep_request`, the last `request` that the provider got.
    """
    ids = session_ids(home) if ids is None else ids
    probes = probes or {}
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(home, keep or Path(scratch, "home"))
        jobs = [{"op": "list"}, *({"op": verb, "id": session, "probe": probes.get(session)} for session in ids)]
        return {answer.get("id"): answer for answer in run(release, copy, jobs, **options)}


def errors(answers):
    return {session: answer["error"] for session, answer in answers.items() if "error" in answer}


def record(release, home, sessions, **options):
    """Have dsh write sessions into a home. Each has an `id` and `steps`, and perhaps `resume`, `route` and `rules`.

    A step may have `rules` of its own, and an `answer` to the model's questions.
    The tools in a session's `hide` are missing until a step `{"show": True}`.
    `{"fork": id}` goes on in a fork, which ends after `turn` if that is given.
    All replies form one queue: a step with too few takes those of later steps, and one with too many leaves them.
    """
    home.mkdir(parents=True, exist_ok=True)
    return run(release, home, [{"op": "record", **session} for session in sessions], **options)
