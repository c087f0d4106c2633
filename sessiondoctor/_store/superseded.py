"""Tells a copy that a log has lost rows from, from one that the doctor replaced because the user wanted that."""

from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from sessiondoctor._codec.slices import continues
from sessiondoctor._codec.whole_frames import size_of_start
from sessiondoctor._errors import DoctorError
from sessiondoctor._store import files, records
from sessiondoctor._store.layout import id_of_folder
from sessiondoctor._store.records import Change, Wrote

_MOST_WRITES = 8  # of one log. Each is compared with each copy, and older ones seldom have its bytes.


def _starts_with(path: Path, digest: str) -> bool:
    return files.is_file(path) and size_of_start(files.slices(path), digest) is not None


class PastWrites:
    """The logs that the runs of one home have written."""

    def __init__(self, home: Path) -> None:
        self._home = home

    @cached_property
    def _by_session(self) -> dict[str, list[tuple[Change, Wrote]]]:
        """The newest first."""
        found = defaultdict(list)
        with suppress(OSError):  # without the records, every copy counts
            for change in (change for run in records.runs(self._home) for change in reversed(run.changes)):
                for step in change.logs:
                    found[id_of_folder(step.path.parent.name)].append((change, step))
        return found

    def _writes_of(self, log: Path) -> list[tuple[Change, Wrote]]:
        writes = self._by_session.get(id_of_folder(log.parent.name), ())
        return [pair for pair in writes if pair[1].path.name == log.name][:_MOST_WRITES]

    def _was_undone(self, copy: Path, log: Path) -> bool:
        for change, step in self._writes_of(log):
            if _starts_with(copy, step.after):
                is_its_source = step.made_from is not None and step.made_from[0].parent == copy.parent
                is_as_before = _starts_with(log, step.before) if step.before else not files.exists(log)
                return change.is_undone and is_as_before and not is_its_source
        return False

    def _was_rewritten(self, copy: Path, log: Path) -> bool:
        standing = (step for change, step in self._writes_of(log) if not change.is_undone)
        replaced = (step for step in standing if step.backup and _starts_with(log, step.after))
        return any(continues(step.original(), files.slices(copy)) for step in replaced)

    def originals_of(self, log: Path) -> list[Path]:
        """The copies that the last runs made of the log, the newest first."""
        return [step.backup for _, step in self._writes_of(log) if step.backup]

    def has_written_since(self, log: Path, time: str) -> bool:
        """`time` is spelt as in a record."""
        return any(change.time >= time or change.is_undone for change, _ in self._writes_of(log))

    def has_superseded(self, copy: Path, log: Path) -> bool:
        """Whether the copy is from before a run that rewrote the log, or from before an undo, and the log is as that
        left it. The log may be gone, if the undo removed it.
        """
        with suppress(OSError, DoctorError):
            return self._was_undone(copy, log) or self._was_rewritten(copy, log)
        return False
