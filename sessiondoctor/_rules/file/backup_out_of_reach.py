from collections.abc import Iterator

from msgspec import structs

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import LOSES_HISTORY, NO_OPEN, NOTE, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.log_file import LogFile


def check(file: LogFile) -> Iterator[Fault[LogFile]]:
    """Finds a log that has lost rows, or may have, while the backup that would hold them cannot be reached."""
    if (backup := file.context.missing_backup) is None:
        return
    advice = tr("Connect the backup's disk, and run `doctor fix` before you go on in this session.")
    if not backup.is_damaged:
        detail = tr("the log is smaller than at the last backup, and {path} cannot be reached", path=backup.folder)
        yield Fault(None, detail, NOTE, advice=advice)
        return
    without = structs.replace(file, context=file.context._replace(missing_backup=None))
    fix = Fix.lossy(tr("Went on without the backup."), lambda: [without], tr("the rows that only the backup holds"))
    detail = tr("the log has lost rows, and the last backup, {path}, cannot be reached", path=backup.folder)
    yield Fault(None, detail, NO_OPEN if backup.is_refused else LOSES_HISTORY, fix, advice, blocks=True)


RULE = Rule(
    id="backup-out-of-reach",
    stage=stages.FILE,
    kind="opt-in",
    cause=(
        "The log is damaged, and the last backup, which may hold the lost rows, cannot be reached. Once the session "
        "has gone on without them, they may no longer fit in. For a sound log that has only shrunk, this is a note."
    ),
    fix_help="Connect the backup's disk, and run `doctor fix`. On request, the other repairs run without it.",
    loses="The rows that only the backup holds.",
    check=check,
)
