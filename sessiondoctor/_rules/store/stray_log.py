from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from sessiondoctor._codec.values import Json
from sessiondoctor._conversation.messages import prompts_and_replies
from sessiondoctor._errors import EXTERNAL
from sessiondoctor._formats.format import version_in
from sessiondoctor._language import tr, tr_later
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NO_LIST, Fault, StoreEntry
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import LaterCheck, Rule
from sessiondoctor._rules.store import copied_folder, duplicate_session_id
from sessiondoctor._rules.store._copies import loss_of, moving_out, renaming
from sessiondoctor._rules.views.log_file import LogFile
from sessiondoctor._store.duplicates import deduplicated
from sessiondoctor._store.files import size_of
from sessiondoctor._store.layout import backup_name
from sessiondoctor._store.listing import Folder, Generation, Store, peek_header
from sessiondoctor._store.reading import readable_lines
from sessiondoctor._store.steps import Rename
from sessiondoctor._store.workspaces import StoreStep

_MAY_BE_THE_ONLY_COPY = tr_later(
    "the file from the store; its header cannot be read, so it may be a session's only copy"
)


def _kind_of(log: Generation) -> str:
    return tr("compressed") if log.compressed else tr("plain")


def _other_compression(log: Generation) -> str:
    return tr(
        "{name} is {kind}, unlike the store's other logs, so dsh opens no session at all",
        name=log.path.name,
        kind=_kind_of(log),
    )


def _outside_any_folder(path: Path) -> str:
    return tr("{name} lies directly in a workspace folder, so dsh opens no session at all", name=path.name)


def _in_folder(store: Store, folder: Folder) -> Iterator[Fault[StoreStep]]:
    for log in folder.strays:
        if log is not folder.current:
            kept = [other for other in folder.logs if other not in folder.strays] or [folder.current]
            loses = loss_of(store, log, kept, tr("in the .bak file"))
        elif folder.header:
            continue  # `check_only_copy` has it
        else:
            loses = tr(_MAY_BE_THE_ONLY_COPY)
        rename = Rename(log.path, store.free_name(backup_name(log.path)))
        fix = renaming(tr("Renamed it to {name}.", name=rename.destination.name), rename, loses, log.found_at)
        yield Fault(StoreEntry(folder.found_at, folder.id), _other_compression(log), NO_LIST, fix, about=log.found_at)


def _loss_of_flat_file(store: Store, path: Path, header: Json) -> str | None:
    if not header:
        with suppress(*EXTERNAL):
            is_named_so = size_of(path) and path.name.startswith("session")
            if not is_named_so and not any(prompts_and_replies(readable_lines(path, store.max_size))):
                return None
        return tr(_MAY_BE_THE_ONLY_COPY)
    unique = deduplicated(store)
    kept = [log for folder in unique.keepers if folder.id == header["id"] for log in folder.logs]
    kept += (
        Generation(flat, 0, False, flat) for flat, other in unique.flat_sessions.items() if other["id"] == header["id"]
    )
    return loss_of(store, Generation(path, version_in(header) or 0, False, path), kept, tr("in the moved file"))


def check(store: Store) -> Iterator[Fault[StoreStep]]:
    """Finds logs with the other compression, and logs outside any session's folder, that have a twin or no header."""
    unique = deduplicated(store)
    for folder in unique.keepers:
        yield from _in_folder(store, folder)
    for path in store.flat_files:
        if path not in unique.flat_sessions:
            header = peek_header(path)
            loses = _loss_of_flat_file(store, path, header)
            fix = renaming(tr("Moved it out of the store."), moving_out(store, path), loses, path)
            yield Fault(StoreEntry(path, header.get("id"), surplus=True), _outside_any_folder(path), NO_LIST, fix)


def check_only_copy(file: LogFile) -> Iterator[Fault[LogFile]]:
    """Finds such a log that is its session's only copy. It must be written anew, so it is repaired like any other."""
    stored = file.context.stored
    if not file.is_stray or stored is None or stored.relocation is None:
        return
    log, compressed = stored.generation, stored.relocation.belongs_at.suffix == ".zstd"

    def relocated() -> list[LogFile]:
        context = file.context._replace(compressed=compressed)
        return [structs.replace(file, is_stray=False, compressed=compressed, context=context)]

    if log.path.parent == stored.folder:
        kind = _kind_of(log)
        loses = tr(
            "nothing, but this is the session's only copy: a dsh profile set to {kind} logs will not find it", kind=kind
        )
        summary = tr(
            "Wrote it again in the store's compression, and kept the original as {name}.",
            name=stored.relocation.retired_to.name,
        )
        yield Fault(None, _other_compression(log), NO_LIST, Fix.guess(summary, relocated, loses))
    else:
        loses = tr("nothing, but this is the session's only copy, and it will appear in dsh's list")
        fix = Fix.guess(tr("Gave the session its folder, and moved the file out of the store."), relocated, loses)
        yield Fault(None, _outside_any_folder(log.path), NO_LIST, fix, blocks=True)


RULE = Rule(
    id="stray-log",
    stage=stages.STORE,
    kind="safe or opt-in",
    cause=(
        "A log with the other compression lies in a session folder, or a log lies directly in a workspace folder. "
        "One is enough to break every session."
    ),
    fix_help=(
        "Renames it to `.bak`, or moves it out of the store. A session's only copy is also written where dsh finds "
        "it, which needs the same consent as any other repair of it."
    ),
    loses="Nothing, but the repair is opt-in if the stray log is the only copy or holds rows of its own.",
    errors=("this backend is configured for compression", "flat-file layout", "encodingMismatch"),
    is_the_usual_cause=True,
    check=check,
    after=[copied_folder.RULE, duplicate_session_id.RULE],
    later_checks=[LaterCheck(stages.FILE, check_only_copy)],
)
