"""The old sessions that dsh was asked to migrate, and the rows that it wrote: fixtures/migrated/."""

import json
from itertools import zip_longest

import zstandard

import sessiondoctor
from tests.helpers import drift
from tests.helpers.logs import KEY, RECORDED, ROOT, Session, line, text_of

MIGRATED = ROOT / "fixtures/migrated"
TARGETS = (3, 4)


def _recorded_sessions():
    """Those of v0 and v3, with ids that let them share a home."""
    for path in sorted(RECORDED.glob("v[03]/*.jsonl")):
        session = Session.read(path)
        if session.version == 3 and "origin" in session.header:
            session.header["parentSession"] += "-3"
        elif session.version == 3:
            session.named(session.id + "-3")
        yield session


def write_old_sessions(home, to):
    """Write them repaired, since dsh migrates nothing else. Returns the ids of those older than `to`."""
    sessions = [*_recorded_sessions(), *drift.sessions()]
    for session in sessions:
        session.write(home)
    report = sessiondoctor.fix(home, allow=["all"])
    left = {problem.rule for result in report.sessions for problem in result.problems}
    assert left == {"unknown-event"}  # 0.1.2 lacks compact/*
    return sorted(session.id for session in sessions if session.version < to)


def migrated(home, ids, to):
    """The rows of each session's new log, header first."""
    logs = {name: Session.read(home / "sessions" / KEY / name / f"session.v{to}.jsonl.zstd") for name in ids}
    return {name: [log.header, *log.events] for name, log in logs.items()}


def _path(to):
    return MIGRATED / f"to-v{to}.jsonl.zstd"


def save(logs, to):
    """One file holds every log, one after the other: they are so alike that it packs to little more than one."""
    MIGRATED.mkdir(exist_ok=True)
    text = b"".join(line(row) for rows in logs.values() for row in rows)
    _path(to).write_bytes(zstandard.ZstdCompressor(level=19, write_checksum=True).compress(text))


def load(to):
    logs = {}
    for row in map(json.loads, text_of(_path(to)).splitlines()):
        if row["type"] == "session":
            rows = logs[row["id"]] = []
        rows.append(row)
    return logs


def first_differences(found, expected):
    """For each session that differs, its first pair of unequal rows."""
    differences = {}
    for name in found.keys() | expected.keys():
        for one, other in zip_longest(found.get(name, []), expected.get(name, [])):
            if one != other:
                differences.setdefault(name, (one, other))
    return differences
