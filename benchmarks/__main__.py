"""Prints the tables of docs/performance.md from one run: `python -m benchmarks [FOLDER [TABLE]...]`.

FOLDER keeps the stores between runs. The tables are speed, first_use, asking, costs, repairs, commands, keeping and
masking. Some have a column of our targets, which the docs leave out.
"""

import compileall
import sys
import tempfile
from pathlib import Path

import sessiondoctor
from tests.helpers.logs import Session
from tests.helpers.oracle import dsh
from tests.helpers.oracle.releases import runtime

from . import stores
from .measuring import MB, Doctor, bare_parse, bytes_under, guided_run, in_turns, real_dsh


class Stores:
    def __init__(self, folder):
        self._folder = folder

    def get(self, name, build, *args, **options):
        home = self._folder / name.replace(" ", "-")
        if not home.exists():
            build(home, *args, **options)
        return home

    def recorded(self, version):
        return next(self.get(f"one-{version}", stores.record, version).glob("sessions/*/*/*.zstd"))

    def many(self, version):
        return self.get(f"many-{version}", stores.copies, self.recorded(version))

    def long(self, laps, **faults):
        return self.get("-".join(["long", str(laps), *faults]), stores.long_log, self.recorded(3), laps, **faults)

    def like_a_real_home(self):
        recorded = self.get("short-0", stores.record, 0, turns=4, lines_read=(10, 30, 90))
        return self.get("real", stores.like_a_real_home, next(recorded.glob("sessions/*/*/*.zstd")))

    def small(self, number):
        return self.get(f"small-{number}", stores.small_sessions, number)


def table(*headings):
    print("\n| " + " | ".join(headings) + " |\n" + "|---" * len(headings) + "|")


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def beside_dsh(work, home, verb, release, target, *, rounds=3, whole_process=False):
    """The two take turns and the best time of each counts, so that a slow spell of the machine hits neither."""
    ours, theirs = [], []
    for _ in range(rounds):
        ours += (Doctor(home, verb).run().seconds for _ in range(2))
        loading, whole = real_dsh("load" if verb == "scan" else verb, release, home)
        theirs.append(whole if whole_process else loading)
    row(work, f"{min(ours):.2f} s", f"{min(theirs):.2f} s", f"{min(theirs) / min(ours):.1f}×", target)


def speed(homes):
    table("Work", "Doctor", "dsh", "Ratio", "Target")
    scans = [(f"100 healthy v{version} logs", version, homes.many(version), "3×") for version in (3, 4)]
    scans += ("100 healthy v0 logs", 0, homes.many(0), "2×"), ("one log", 3, homes.long(110), "1.3×")
    for what, version, home, target in scans:
        bare, size = bare_parse(home)
        beside_dsh(f"Scan {what}, {size:.0f} MB decoded (bare parse {bare:.1f} s)", home, "scan", version, target)
    beside_dsh("Migrate 100 v3 logs", homes.many(3), "migrate", 4, "10×", whole_process=True)
    beside_dsh("Cold start, one small log", homes.small(1), "scan", 3, "10×", rounds=7, whole_process=True)


def asking(homes):
    """All times are whole runs, with their starts."""
    table("Work", "Doctor", "dsh reads the logs", "dsh opens the chats", "Target")
    for version, release in (0, 0), (3, 3), (4, 4):
        home, rounds = homes.many(version), []
        for _ in range(3):
            ours = Doctor(home, "scan", "--dsh", str(runtime(release))).run().seconds
            rounds.append((ours, *(real_dsh(verb, release, home)[1] for verb in ("load", "open"))))
        ours, *theirs = map(min, zip(*rounds, strict=True))
        work = f"`scan --dsh` {dsh.RELEASES[release]}, 100 v{version} logs"
        row(work, f"{ours:.1f} s", *(f"{seconds:.1f} s, {ours / seconds:.2f}×" for seconds in theirs), "1.5×")


def first_use(homes):
    home, dsh_0_2, rounds = homes.like_a_real_home(), str(runtime(4)), []
    for _ in range(3):
        scan, migration = Doctor(home, "scan", exit_code=1).run(), Doctor(home, "migrate", "--dsh", dsh_0_2).run()
        rounds.append((scan.seconds, migration.seconds, real_dsh("load", 0, home)[0], *guided_run(home, dsh_0_2)))
    scan, migration, loading, first_question, whole = map(min, zip(*rounds, strict=True))
    table(f"110 v0 logs, {bare_parse(home)[1]:.0f} MB decoded", "Time", "Against", "Ratio", "Target")
    for work, seconds, reference, its_seconds, target in (
        ("The guided mode's first question", first_question, "`scan`", scan, "3×"),
        ("The whole guided run, with dsh 0.2.1", whole, "`migrate --dsh`", migration, "1.5×"),
        ("`scan`", scan, "dsh 0.1.2 loading the logs", loading, "under 1×"),
    ):
        row(work, f"{seconds:.2f} s", f"{reference}, {its_seconds:.2f} s", f"{seconds / its_seconds:.2f}×", target)


def against(work, cost, reference, what, target):
    row(work, f"{cost.seconds:.2f} s, {cost.seconds / reference.seconds:.2g}× {what}", target)


def _costs_of_the_long_log(homes):
    size = bare_parse(homes.long(110))[1]
    scan, fix = in_turns(Doctor(homes.long(110), "scan"), Doctor(homes.long(110, dangling=True), "fix"))
    torn = Doctor(homes.long(110, torn=True), "scan").run()
    hole = Doctor(homes.long(110, hole=True), "scan", exit_code=1).run()
    row("Memory to scan the long log", f"{scan.megabytes:.0f} MB", "under 150 MB")
    row("Memory to scan it with a torn tail", f"{torn.megabytes:.0f} MB", "under 150 MB")
    row("Memory to scan it with a hole", f"{hole.megabytes:.0f} MB", f"under {2 * size + 80:.0f} MB: 2× decoded + 80")
    row(
        "Memory to fix it with a dangling call", f"{fix.megabytes:.0f} MB", f"under {2.5 * size + 80:.0f} MB: 2.5× + 80"
    )
    against("Time for that fix", fix, scan, "the scan", "at most 3×")


def costs(homes):
    table("Work", "Measured", "Target")
    _costs_of_the_long_log(homes)

    sound = Doctor(homes.get("sector-sound", stores.zeroed_sector, damaged=False), "scan")
    zeroed = homes.get("sector-zeroed", stores.zeroed_sector, damaged=True)
    for verb in "scan", "fix":
        both = in_turns(Doctor(zeroed, verb, exit_code=1), sound, rounds=9)
        against(f"`{verb}` on a log of 45 KB with a zeroed sector", *both, "a sound one", "under 3×")

    chinese = homes.get("chinese", stores.chinese_text, 30)
    both = in_turns(Doctor(chinese, "show", "full"), Doctor(chinese, "scan"), rounds=9)
    against("`show` on 30 MB of Chinese", *both, "its scan", "under 3×")

    old = homes.small(10_000)
    both = in_turns(Doctor(old, "scan", "--since", "1s"), Doctor(old, "scan"))
    against("`scan --since` on 10,000 old sessions", *both, "the whole scan", "none")


def growth(work, small, large):
    cells = [f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB" for cost in (small, large)]
    row(work, *cells, f"{large.seconds / small.seconds:.1f}×", f"{large.megabytes / small.megabytes:.1f}×")


def repairs(homes):
    def fixes(both):
        return in_turns(*(Doctor(home, "fix") for home in both))

    table("`fix`", "Small", "Ten times that", "Time", "Memory")
    growth("30 and 300 MB", *fixes(homes.long(laps, dangling=True) for laps in (11, 110)))
    both = [homes.get(f"calls-{number}", stores.dangling_calls, number) for number in (500, 5000)]
    growth("500 and 5,000 dangling calls", *fixes(both))
    for fault in stores.NUMBERING_FAULTS:
        both = [homes.get(f"{fault}-{number}", stores.numbering_faults, number, fault) for number in (300, 3000)]
        growth(f"300 and 3,000 {fault}", *fixes(both))
    for what, build in ("dsh 0.1.1's cache", stores.sharing_a_cache), ("`workspace.json`", stores.sharing_a_sidebar):
        both = [homes.get(f"{build.__name__}-{number}", build, number) for number in (50, 500)]
        small, large = fixes(both)
        backups = f"backups {large.backups / MB:.1f} MB, {large.backups / bytes_under(both[1]):.1f}× the store"
        growth(f"50 and 500 sessions that share {what}; {backups}", small, large)


def commands(homes):
    def doctor(home, words):
        cwd = Session.read(homes.recorded(3)).header["cwd"] if "long" in home.name else dsh.WORKSPACE
        return Doctor(home, *(word.format(home=home, cwd=cwd) for word in words.split()))

    table("Command", "Small", "Ten times that", "Time", "Memory")
    for_stores = ["scan", "list --search absent", "move {cwd} moved", "import {home}"]
    for words in (*for_stores, "rescue long", "export long -o page.html --keep-secrets"):
        name = "export --format html --keep-secrets" if "html" in words else words.split(" {")[0].removesuffix(" long")
        both = [doctor(homes.long(laps), words) for laps in (11, 110)]
        growth(f"`{name}`, 30 and 300 MB", *in_turns(*both))
    for words in for_stores:
        name = words.split(" {")[0]
        both = [doctor(homes.small(number), words) for number in (1000, 10_000)]
        growth(f"`{name}`, 1,000 and 10,000 sessions", *in_turns(*both, rounds=2))


def keeping(homes):
    def both(work, doctors):
        growth(work, *in_turns(*doctors, rounds=1))

    def old(home):
        return homes.get(f"{home.name}-migrated", stores.migrated, home)

    table("Command", "Small", "Ten times that", "Time", "Memory")
    longs, smalls = [homes.long(laps) for laps in (11, 110)], [homes.small(number) for number in (1000, 10_000)]
    holed = [homes.long(laps, hole=True) for laps in (11, 110)]
    for what, sound, damaged in ("30 and 300 MB", longs, holed), ("1,000 and 10,000 sessions", smalls, smalls):
        names = [[folder.name for folder in home.glob("sessions/*/*")] for home in sound]
        both(f"`backup`, {what}", [Doctor(home, "backup", "copy") for home in sound])
        both(f"`fix --from`, {what}", [Doctor(a, "fix", "--from", str(b)) for a, b in zip(damaged, sound, strict=True)])
        share = " of a tenth" if sound is smalls else ""
        both(f"`remove`{share}, {what}", [Doctor(a, "remove", *b[::10]) for a, b in zip(sound, names, strict=True)])
        both(f"`prune --yes`, {what}", [Doctor(old(home), "prune", "--older-than", "0s", "--yes") for home in sound])

    table("Work", "Measured", "Target")
    for harm in stores.HARMS:
        home = homes.get(f"long-{harm}", stores.harmed_after_a_backup, longs[1], harm)
        scan, fix = Doctor(home, "scan", exit_code=1).run(), Doctor(home, "fix").run()
        work = f"Memory to scan and to fix the long log, {harm}, with a backup"
        row(work, f"{scan.megabytes:.0f} and {fix.megabytes:.0f} MB", "under 150 MB to scan")
    restore = Doctor(home, "import", f"{home}-backup").run()
    row("Memory to restore it", f"{restore.megabytes:.0f} MB", "under 150 MB")
    with tempfile.TemporaryDirectory(dir=smalls[1].parent) as folder:
        again = Doctor(smalls[1], "backup", folder, in_place=True)
        again.run()
        costs = in_turns(again, Doctor(smalls[1], "scan"), rounds=2)
    against("A second `backup` of 10,000 sessions", *costs, "their scan", "under a third")


def masking(homes):
    table("`export`, masked", "Small", "Ten times that", "Time", "Memory")
    both = [Doctor(homes.long(laps), "export", "long", "--format", "html") for laps in (11, 110)]
    growth("A page of 30 and 300 MB", *in_turns(*both, rounds=1))
    for name in stores.HOSTILE_TEXTS:
        texts = [homes.get(f"hostile {name} {size}", stores.with_hostile_text, name, size) for size in (10**5, 10**6)]
        growth(f"0.1 and 1 MB of {name}", *in_turns(*(Doctor(home, "export", "full") for home in texts), rounds=1))


TABLES = {write.__name__: write for write in (speed, first_use, asking, costs, repairs, commands, keeping, masking)}

if __name__ == "__main__":
    compileall.compile_dir(Path(sessiondoctor.__file__).parent, quiet=1)  # as pip does when it installs
    with tempfile.TemporaryDirectory() as temporary:
        folder, *names = sys.argv[1:] or [temporary]
        Path(folder).mkdir(exist_ok=True)
        for name in names or TABLES:
            TABLES[name](Stores(Path(folder).resolve()))
