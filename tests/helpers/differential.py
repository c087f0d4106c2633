"""Asks the doctor and dsh about the same mutants: `python -m tests.helpers.differential [COUNT [FIRST_SEED]]`."""

import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sessiondoctor
from tests.helpers.logs import KEY, VERSIONS, Session
from tests.helpers.mutants import mutant
from tests.helpers.oracle import dsh

_PER_HOME = 60


def _predicts_refusal(problem, stuck):
    """`upgrade` also covers a log that a newer release opens, but cannot go on with."""
    return bool({"list", "open"} & set(problem.breaks)) or ("upgrade" in problem.breaks and not stuck)


def _by_id(report):
    return {Path(session.file).parent.name: session for session in report.sessions}


def _failures(verb, release, home, ids, **options):
    answers = dsh.ask(verb, release, home, sorted(ids), **options) if ids else {}
    return {session: answer for session, answer in answers.items() if "error" in answer}


def _judge_scan(home, version, ids, counts):
    scanned = _by_id(sessiondoctor.scan(home))
    refused = _failures("load", version, home, ids)
    refused |= _failures("migrate", 4, home, ids - refused.keys())
    stuck = {}
    # Some faults show only when a session is resumed, and 0.1.5 has checks of its own for a v0 log.
    for release in (release for release in VERSIONS if release >= version):
        for session, answer in _failures("continue", release, home, ids - refused.keys()).items():
            (stuck if answer["stage"] == "stuck" else refused)[session] = answer
    counts.update(mutants=len(ids), refused=len(refused), stuck=len(stuck.keys() - refused.keys()))
    for session in ids:
        problems, answer = scanned[session].problems, refused.get(session) or stuck.get(session)
        counts["healthy"] += not problems
        if scanned[session].error:
            yield session, "scan failed", scanned[session].error
        elif answer and not problems:
            yield session, "called healthy", answer["error"]
        elif session not in refused and any(_predicts_refusal(problem, answer) for problem in problems):
            yield session, "false refusal", f"{problems[0].rule}: {problems[0].detail}"
        elif problems and not answer:
            counts["flagged for a harm that takes more than one turn to show"] += 1


def _judge_cures(home, version, counts):
    fixed = _by_id(sessiondoctor.fix(home, allow=["all"]))
    cured = {name for name, session in fixed.items() if session.cured and not session.problems}
    counts.update(cured=len(cured))
    yield from ((name, "fix failed", session.error) for name, session in fixed.items() if session.error)
    ours = shutil.copytree(home, home.with_name("ours"))
    migrated = _by_id(sessiondoctor.migrate(ours, allow=["all"]))
    sound = {name for name, session in fixed.items() if not session.problems}
    rescued = {name for name, session in migrated.items() if not session.problems} - sound
    counts.update({"cured by migrate": len(rescued), "no cure": len(fixed) - len(sound) - len(rescued)})
    for release in {version, 4}:
        for name, answer in _failures("continue", release, home, cured).items():
            yield name, f"cured, but fails on v{release}", answer["error"]
    for name, answer in _failures("continue", 4, ours, rescued).items():
        yield name, "migrated, but fails", answer["error"]
    for to in (to for to in (3, 4) if to > version):
        yield from _judge_migration(home, to, sound, counts)


def _judge_migration(home, to, ids, counts):
    ours, theirs = shutil.copytree(home, home.with_name(f"ours-{to}")), home.with_name(f"theirs-{to}")
    sessiondoctor.migrate(ours, to=to)
    for name in ids - _failures("migrate", to, home, ids, keep=theirs).keys():
        logs = [side / "sessions" / KEY / name / f"session.v{to}.jsonl.zstd" for side in (ours, theirs)]
        counts["migrations compared"] += 1
        if not logs[0].exists() or vars(Session.read(logs[0])) != vars(Session.read(logs[1])):
            yield name, f"migration to v{to} differs", ""


def _batch(seeds):
    counts = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        home, stories = Path(scratch, "home"), {}
        for session, story in map(mutant, seeds):
            session.write(home)
            stories[session.id] = story
        found = [
            *_judge_scan(home, session.version, set(stories), counts),
            *_judge_cures(home, session.version, counts),
        ]
    return counts, [f"{name} ({stories.get(name)}): {what}: {why[:300]}" for name, what, why in found]


def compare(seeds):
    """The counts, and each disagreement. A home holds the mutants of one format."""
    groups = [[seed for seed in seeds if seed % len(VERSIONS) == nth] for nth in range(len(VERSIONS))]
    batches = [group[at : at + _PER_HOME] for group in groups for at in range(0, len(group), _PER_HOME)]
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(_batch, batches))
    return sum((counts for counts, _ in results), Counter()), [line for _, lines in results for line in lines]


if __name__ == "__main__":
    number, first = (int(word) for word in [*sys.argv[1:], *("1200", "0")[len(sys.argv) - 1 :]])
    totals, disagreements = compare(range(first, first + number))
    print(*disagreements, dict(totals), f"{len(disagreements)} disagreements", sep="\n")
    sys.exit(bool(disagreements))
