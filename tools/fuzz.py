"""Fuzzes the frame, line and ZIP readers with atheris: `python -m tools.fuzz frames|lines|zip SECONDS`.

Needs `pip install atheris`. A finding is written to the current folder; make it a test in tests/codec/test_damage.py.
"""

import io
import sys
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["sessiondoctor"]):
    from sessiondoctor import DoctorError, _limits
    from sessiondoctor._run.examining import plan_scan
    from sessiondoctor._run.new_logs import plan_repair
    from sessiondoctor._run.opening import OpenSession, open_sessions
    from sessiondoctor._run.options import Request, options_for
    from sessiondoctor._store import archives
    from sessiondoctor._store.sources import STDIN, Source


from tests.helpers.logs import VERSIONS, recorded

OPTIONS = options_for(Request(allow=["all"], max_size=4 << 20))
_limits.BIT_SEARCH_BYTES = 24  # or nearly all the time goes into that search


def log(data):
    with suppress(DoctorError, RecursionError):
        plan_repair(OpenSession.of(Source(STDIN, piped=data), OPTIONS))


def archive(data):
    sys.stdin = io.TextIOWrapper(io.BytesIO(data))
    with suppress(DoctorError, RecursionError), open_sessions(["-"], OPTIONS) as selection:
        for source in selection.loose:
            plan_scan(OpenSession.of(source, OPTIONS))
        archives.rewrite(data, {0: b""}, {})


def _zipped(session, method):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as file:
        file.writestr("session.jsonl", session.text())
        file.writestr("media/图.png", b"png")
    return out.getvalue()


def seeds(reader):
    for version in VERSIONS:
        session = recorded("subagent", version)
        if reader == "zip":
            session.events = session.events[:2]
            yield from (_zipped(session, method) for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED))
        else:
            yield session.text() if reader == "lines" else b"".join(session.frames())


if __name__ == "__main__":
    _, reader, seconds = sys.argv
    with tempfile.TemporaryDirectory() as corpus:
        for nth, seed in enumerate(seeds(reader)):
            Path(corpus, str(nth)).write_bytes(seed)
        atheris.Setup(
            [sys.argv[0], corpus, f"-max_total_time={seconds}", "-timeout=20"], archive if reader == "zip" else log
        )
        atheris.Fuzz()
