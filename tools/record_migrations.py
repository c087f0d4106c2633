"""Record fixtures/migrated/ with the real dsh: `python -m tools.record_migrations`.

Run it after a change to fixtures/recorded/, to tests/helpers/drift.py, or to a cure that their sessions need.
`zstd -dc` shows the files as text.
"""

import tempfile
from pathlib import Path

from tests.helpers import golden
from tests.helpers.oracle import dsh


def record(to):
    with tempfile.TemporaryDirectory() as scratch:
        before, after = Path(scratch, "before"), Path(scratch, "after")
        ids = golden.write_old_sessions(before, to)
        if refused := dsh.errors(dsh.ask("migrate", to, before, ids, keep=after)):
            raise SystemExit(f"dsh refused to migrate to v{to}: {refused}")
        golden.save(golden.migrated(after, ids, to), to)


if __name__ == "__main__":
    dsh.WORKSPACE.mkdir(exist_ok=True)
    for to in golden.TARGETS:
        record(to)
