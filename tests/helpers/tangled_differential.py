"""Repairs tangled logs, and checks what the model then sees.

`python -m tests.helpers.tangled_differential [COUNT [FIRST_SEED]] [--offline]`. The real dsh continues every session
that results, on its own release and on v4. With `--offline` the written logs are read here instead, which is much
quicker.
"""

import argparse
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import zstandard

import sessiondoctor
from tests.helpers.logs import VERSIONS, Session, content, width
from tests.helpers.oracle import dsh
from tests.helpers.tangled_judge import Verdict, judge
from tests.helpers.tangles import FAULTS, Tangle, tangle
from tests.helpers.writers import markers_in, surface

_PER_HOME = 100


class Failure(Exception):
    pass


@dataclass
class Repair:
    tangle: Tangle
    homes: dict[int, Path]  # for each release that must continue the sessions, the home that it gets
    guessed: bool

    def ids(self, release):
        return sorted({log.parent.name for log in self.homes[release].glob("sessions/*/*/session*.jsonl.zstd")})


# The doctor's part


def _problems(report):
    return [problem for session in report.sessions for problem in session.problems]


def _require_success(report):
    if report.exit_code:
        reasons = [session.error for session in report.sessions if session.error]
        reasons += [f"{problem.rule} ({problem.remedy}): {problem.detail}" for problem in _problems(report)]
        raise Failure(f"{report.command} exits {report.exit_code}: {'; '.join(reasons[:2])}")


def _repair(made, folder):
    """Each tangle has a home of its own, so the exit code and every new session are its own too."""
    home = folder / "fixed"
    made.write(home)
    reports = [sessiondoctor.fix(home, allow=["all"])]
    homes = {made.header["version"]: home, 4: home}
    if reports[0].exit_code == 1 and {problem.remedy for problem in _problems(reports[0])} == {"migrate"}:
        homes[4] = shutil.copytree(home, folder / "migrated")
        reports.append(sessiondoctor.migrate(homes[4], allow=["all"]))
    _require_success(reports[-1])
    _require_success(sessiondoctor.scan(homes[4]))
    cured = [finding for report in reports for session in report.sessions for finding in session.cured]
    guessed = any(finding.rule == "two-branches" and "guess" in (finding.loses or "") for finding in cured)
    return Repair(made, homes, guessed)


# What the model sees. Both ways give, for each session's id, its view or a Failure.


def _queued_prompts(session):
    """dsh runs these as soon as the session goes on."""
    queues = {}
    for splice in (event["data"] for event in session.of("agent/inbox/spliced")):
        queue, start = queues.setdefault(splice["target"], []), splice["start"]
        queue[start : start + splice.get("removedCount", 0)] = splice["inserted"]
    return [prompt for queue in queues.values() for prompt in queue]


def _read_view(path):
    session, expected = Session.read(path), 0
    for event in session.events:
        if event.get("seq", event.get("seq0")) != expected:
            raise ValueError(f"seq {expected} is not in its place")
        expected += width(event)
    seen = [content(node) for node in surface(session.events)]
    return markers_in(seen + [prompt["content"] for prompt in _queued_prompts(session)])


def _views_from_logs(repairs, release, scratch):
    views = {}
    for repair in repairs:
        for name in repair.ids(release):
            newest = max(repair.homes[release].glob(f"sessions/*/{name}/session*.jsonl.zstd"))
            try:
                views[name] = _read_view(newest)
            except (ValueError, zstandard.ZstdError) as error:
                views[name] = Failure(f"the log of {name} cannot be read: {error}")
    return views


def _views_from_dsh(repairs, release, scratch):
    """One start of dsh serves them all. It loads each again afterwards: some logs run one turn and never open again."""
    home = scratch / f"dsh-{release}"
    for repair in repairs:
        shutil.copytree(repair.homes[release], home, dirs_exist_ok=True, ignore=shutil.ignore_patterns("doctor"))
    ids = [name for repair in repairs for name in repair.ids(release)]
    jobs = [
        job for name in ids for job in ({"op": "continue", "id": name, "history": True}, {"op": "load", "id": name})
    ]
    views = {}
    for answer in dsh.run(release, home, jobs):
        name = answer["id"]
        if "messages" in answer:
            views[name] = markers_in([message["content"] for message in answer["messages"]])
        elif "error" in answer and not isinstance(views.get(name), Failure):
            views[name] = Failure(f"dsh cannot {answer.get('op', 'survive')} {name}: {answer['error']}")
    return views


# The comparison


def _verdict(repair, views_by_release):
    verdict = Verdict()
    for release, views_by_id in views_by_release.items():
        views = [views_by_id[name] for name in repair.ids(release)]
        if refusals := [view for view in views if isinstance(view, Failure)]:
            return Verdict(f"on v{release}, {refusals[0]}")
        found = judge(repair.tangle, views, guessed=repair.guessed)
        if found.failure:
            return Verdict(f"on v{release}, {found.failure}")
        if found.excuse:
            verdict = found
    return verdict


def _batch(tangles, get_views):
    """Each tangle with its verdict. They are all of one format."""
    judged, repairs = [], []
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for made in tangles:
            try:
                repairs.append(_repair(made, scratch / str(made.seed)))
            except Failure as failure:
                judged.append((made, Verdict(str(failure))))
            except Exception as error:  # one crash must not end a run of thousands
                judged.append((made, Verdict(f"the doctor raised {error!r}")))
        releases = sorted({tangles[0].header["version"], 4})
        views = {release: get_views(repairs, release, scratch) for release in releases}
        return judged + [(repair.tangle, _verdict(repair, views)) for repair in repairs]


def compare(seeds, *, offline=False, faults=None):
    """The counts, and a line for each failure. `faults` replaces the seeds' own choice, as in `[tangles.drop]`."""
    dsh.WORKSPACE.mkdir(exist_ok=True)
    get_views = _views_from_logs if offline else _views_from_dsh
    groups = [[seed for seed in seeds if seed % len(VERSIONS) == nth] for nth in range(len(VERSIONS))]
    batches = [group[at : at + _PER_HOME] for group in groups for at in range(0, len(group), _PER_HOME)]
    counts, failures = Counter(), {}
    with ThreadPoolExecutor(1 if offline else 2) as pool:
        for judged in pool.map(lambda batch: _batch([tangle(seed, faults) for seed in batch], get_views), batches):
            for made, verdict in judged:
                counts["mutants"] += 1
                counts["failed" if verdict.failure else verdict.excuse or "passed"] += 1
                if verdict.failure:
                    failures[made.seed] = f"seed {made.seed} ({'; '.join(made.story)}): {verdict.failure[:300]}"
    return counts, [failures[seed] for seed in sorted(failures)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", nargs="?", type=int, default=500)
    parser.add_argument("first_seed", nargs="?", type=int, default=0)
    parser.add_argument("--offline", action="store_true")
    by_name = {fault.__name__: fault for fault in FAULTS}
    parser.add_argument("--faults", nargs="+", choices=by_name, default=[], help="in place of each seed's own choice")
    asked = parser.parse_args()
    seeds = range(asked.first_seed, asked.first_seed + asked.count)
    counts, failures = compare(seeds, offline=asked.offline, faults=[by_name[name] for name in asked.faults] or None)
    print(*failures, dict(counts), f"{len(failures)} failures", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
