"""Times the doctor beside the real dsh and beside the floor, in one run: `python -m benchmarks [FOLDER]`.

FOLDER keeps the stores between runs. The doctor is timed as a whole process; each figure is the median of three.
"""

import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import orjson
import zstandard

import sessiondoctor
from tests.oracle import dsh

from . import stores

RUNS = 3
MB = 1e6
# A child starts with its parent's peak memory on record, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(code, time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def built(home, build, *args, **options):
    if not home.exists():
        build(*(home if arg is ... else arg for arg in args), **options)
    return home


def doctor(verb, home, runs=RUNS):
    """Seconds, and peak megabytes. A command that writes gets a fresh copy each time."""
    results = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
            target = home if verb == "scan" else shutil.copytree(home, Path(scratch, "home"))
            os.sync()
            command = [sys.executable, "-c", _LAUNCHER, sys.executable, "-m", "sessiondoctor", verb, target]
            code, seconds, peak = subprocess.run(command, capture_output=True, check=True).stdout.split()
        assert code == b"0", (verb, home)
        results.append((float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024) / MB))
    return statistics.median(seconds for seconds, _ in results), max(peak for _, peak in results)


def real_dsh(verb, release, home, runs=RUNS):
    """The seconds that it spends loading, and those of its whole run."""
    loading, whole = [], []
    jobs = [{"op": verb, "id": folder.name} for folder in sorted(home.glob("sessions/*/*"))]
    for _ in range(runs):
        with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
            copy = shutil.copytree(home, Path(scratch, "home"))
            started = time.perf_counter()
            with dsh.running(release, copy, jobs) as (process, path):
                process.wait()
                whole.append(time.perf_counter() - started)
                answers = list(map(orjson.loads, path.read_bytes().splitlines()))
        assert len(answers) == len(jobs) and not any("error" in answer for answer in answers), answers[:1]
        loading.append(sum(answer.get("seconds", 0) for answer in answers))
    return statistics.median(loading), statistics.median(whole)


def floor(home):
    """Seconds for zstd, split and orjson alone on one core, and the decoded megabytes."""
    started, size = time.perf_counter(), 0
    for path in home.glob("sessions/*/*/*.zstd"):
        text = zstandard.ZstdDecompressor().stream_reader(path.read_bytes(), read_across_frames=True).read()
        size += len(text)
        for line in text.split(b"\n")[:-1]:
            orjson.loads(line)
    return time.perf_counter() - started, size / MB


def row(work, ours, theirs, target):
    print(f"| {work} | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f}× | {target} |", flush=True)


def speed(out, logs):
    print("| Work | Doctor | dsh | Ratio | Target |\n|---|---|---|---|---|")
    for version, target in (3, "2.5×"), (4, "2.5×"), (0, "2×"):
        home = built(out / f"many-{version}", stores.copies, logs[version], ...)
        least, size = floor(home)
        work = f"Scan 100 v{version} logs, {size:.0f} MB (floor {least:.1f} s)"
        row(work, doctor("scan", home)[0], real_dsh("load", version, home)[0], target)
    long = built(out / "long-100", stores.long_log, logs[3], ..., 100)
    least, size = floor(long)
    scan, scan_peak = doctor("scan", long)
    row(f"Scan one log of {size:.0f} MB (floor {least:.1f} s)", scan, real_dsh("load", 3, long)[0], "1×")
    row("Migrate 100 v3 logs", doctor("migrate", out / "many-3")[0], real_dsh("migrate", 4, out / "many-3", 1)[1], "6×")
    small = built(out / "small-1", stores.small_sessions, ..., 1)
    row("Scan one small log from a cold start", doctor("scan", small, 9)[0], real_dsh("load", 3, small)[1], "10×")
    fix, fix_peak = doctor("fix", built(out / "dangling-100", stores.long_log, logs[3], ..., 100, dangling=True))
    print(f"\nFix of the long log: {fix:.2f} s, {fix / scan:.1f}× its scan (target: at most 3×)")
    print(f"Memory, scan: {scan_peak:.0f} MB (target: under {1.5 * size + 80:.0f})")
    print(f"Memory, fix: {fix_peak:.0f} MB (target: under {2.5 * size + 80:.0f})\n")


def growth(out, logs):
    print("| Work | Small | Ten times that | Time | Memory |\n|---|---|---|---|---|")
    series = {
        "Scan 1,000 and 10,000 sessions": ("scan", "small", 1000, lambda home, n: stores.small_sessions(home, n)),
        "Scan 30 and 300 MB": ("scan", "long", 10, lambda home, n: stores.long_log(logs[3], home, n)),
        "Fix 30 and 300 MB": ("fix", "dangling", 10, lambda home, n: stores.long_log(logs[3], home, n, dangling=True)),
        "Fix 500 and 5,000 dangling calls": ("fix", "calls", 500, stores.dangling_calls),
    }
    for work, (verb, name, size, build) in series.items():
        small, large = (doctor(verb, built(out / f"{name}-{n}", build, ..., n)) for n in (size, 10 * size))
        cells = [f"{seconds:.2f} s, {peak:.0f} MB" for seconds, peak in (small, large)]
        print(f"| {work} | {' | '.join(cells)} | {large[0] / small[0]:.1f}× | {large[1] / small[1]:.1f}× |", flush=True)


def main(out):
    compileall.compile_dir(Path(sessiondoctor.__file__).parent, quiet=1)  # as pip does when it installs
    homes = {version: built(out / f"one-{version}", stores.record, ..., version) for version in dsh.RELEASES}
    logs = {version: next(home.glob("sessions/*/*/*.zstd")) for version, home in homes.items()}
    speed(out, logs)
    growth(out, logs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else temporary).resolve())
