"""`fix`: first the store's layout, then each log in place, or a repaired copy of an export."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._paths import absolute
from sessiondoctor._results import Report
from sessiondoctor._run.new_logs import plan_repair
from sessiondoctor._run.opening import open_sessions
from sessiondoctor._run.options import Options, Progress
from sessiondoctor._run.results import report
from sessiondoctor._run.writing import Writer
from sessiondoctor._store import files
from sessiondoctor._store.other_copies import copies_by_id
from sessiondoctor._store.selection import PathOrId
from sessiondoctor._verbs.fix.diff import row_changes
from sessiondoctor._verbs.fix.in_place import fix_in_place
from sessiondoctor._verbs.fix.repaired_copy import write_repaired_copy


def fix(
    paths: Iterable[PathOrId],
    options: Options,
    progress: Progress | None = None,
    *,
    output: Path | None = None,
    copies_in: PathOrId | None = None,
) -> Report:
    if copies_in is not None and output is not None:
        raise DoctorError(tr("--from works on the sessions of a home, so it does not go with -o"))
    if copies_in is not None and not files.exists(absolute(copies_in)):
        raise DoctorError(tr("{path} does not exist", path=copies_in))
    options, planner = (
        replace(options, progress=progress),
        partial(plan_repair, differ=row_changes if options.diff else None),
    )
    with open_sessions(paths, options) as selection, ExitStack() as stack:
        copies = (
            {}
            if copies_in is None
            else copies_by_id(stack.enter_context(open_sessions([absolute(copies_in)], options)))
        )
        if output is not None:
            return report("fix", write_repaired_copy(selection, planner, options, output), dry_run=options.dry_run)
        if selection.outside_homes and not options.dry_run:
            path = selection.outside_homes[0]
            raise DoctorError(
                tr("{path} is in no dsh home, so it stays as it is; name a repaired copy with -o", path=path)
            )
        writer = Writer("fix", options, keep_originals=options.backup, in_zip_files=options.dry_run)
        return report("fix", fix_in_place(selection, planner, writer, copies), dry_run=options.dry_run)
