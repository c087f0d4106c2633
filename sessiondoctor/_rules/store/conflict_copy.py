from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sessiondoctor._conversation.comparing import Kind, missing_from
from sessiondoctor._edit.edits import SplitOff, TakeOver
from sessiondoctor._formats.format import format_named, version_in
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import LOSES_HISTORY, Fault, StoreEntry
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import LaterCheck, Rule
from sessiondoctor._rules.shared.other_files import messages_only_in
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._store.files import size_of
from sessiondoctor._store.layout import log_name
from sessiondoctor._store.listing import Store, peek_header
from sessiondoctor._store.steps import Rename
from sessiondoctor._store.stored_log import StoredLog
from sessiondoctor._store.workspaces import StoreStep
from sessiondoctor._words import plural


def _proper_path(store: Store, copy: Path) -> Path | None:
    """Where the copy belongs, if it is newer than every log that dsh finds in its folder."""
    header = peek_header(copy)
    if (log_format := format_named(version_in(header))) is None or store.folder_for(header) != copy.parent:
        return None
    present = store.folders[copy.parent].logs if copy.parent in store.folders else []
    is_newest = all(log.version < log_format.number for log in present)
    return copy.with_name(log_name(log_format.number, store.compressed)) if is_newest else None


def _renaming(copy: Path, proper: Path) -> list[Rename]:
    return [Rename(copy, proper)]


def check(store: Store) -> Iterator[Fault[StoreStep]]:
    """Finds a session whose newest log has been renamed."""
    for folder, copies in store.renamed_logs.items():
        for copy in sorted(copies, key=size_of, reverse=True):
            if proper := _proper_path(store, copy):
                entry = StoreEntry(folder, peek_header(copy)["id"])
                detail = tr("the log is called {name}, so dsh does not find it", name=copy.name)
                if copy.suffix == proper.suffix:
                    fix = Fix.safe(tr("Renamed it to {name}.", name=proper.name), partial(_renaming, copy, proper))
                    yield Fault(entry, detail, LOSES_HISTORY, fix, about=copy)
                else:
                    yield Fault(entry, detail, LOSES_HISTORY, advice=tr("Give `doctor import` the path of that file."))
                break


def _cure(exam: Exam, stored: StoredLog, copy: Path) -> Fix:
    is_same_format = format_named(version_in(peek_header(copy))) is exam.format
    if is_same_format and not missing_from([stored.lines_of(copy)], exam.log.all_lines(), accepting=[Kind.DETAIL]):
        return Fix.safe(
            tr("Made {name} the session's log, since it holds all of the earlier log and more.", name=copy.name),
            lambda: [TakeOver(copy)],
        )
    return Fix.safe(tr("Made {name} a session of its own.", name=copy.name), lambda: [SplitOff(copy)])


def check_content(exam: Exam) -> Iterator[Fault]:
    """Finds messages that only a copy of the log has."""
    if (stored := exam.context.stored) is None:
        return
    for copy in stored.copies:
        is_this_session = peek_header(copy).get("id") == exam.log.header["id"]
        if is_this_session and (missing := messages_only_in(exam, stored, copy)):
            detail = tr(
                "{name} holds {messages} that dsh does not show", name=copy.name, messages=plural(missing, "message")
            )
            yield Fault(None, detail, LOSES_HISTORY, _cure(exam, stored, copy), about=copy)


RULE = Rule(
    id="conflict-copy",
    stage=stages.STORE,
    kind="safe",
    cause="A sync tool or a download left a log under a name that dsh ignores, and no other log has all its messages.",
    fix_help=(
        "Renames it, if it is the only log. Makes it the session's log, if it holds all of the log and "
        "more. Otherwise makes it a session of its own."
    ),
    check=check,
    later_checks=[LaterCheck(stages.CHAT, check_content)],
)
