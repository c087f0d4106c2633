import codecs
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.values import Json, count, dig
from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._paths import plain
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NO_LIST, Fault, StoreEntry
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._store import files
from sessiondoctor._store.documents import text_of
from sessiondoctor._store.files import real_path
from sessiondoctor._store.layout import OWN_FOLDER
from sessiondoctor._store.listing import Store
from sessiondoctor._store.steps import Rename, Write
from sessiondoctor._store.workspaces import ARCHIVED, LIST_FILE, PINNED, UNIT_VERSION, StoreStep, is_list_of_ids

_UNIT = {"name": "workspace", "version": UNIT_VERSION}
_TEXT_MEMBERS = ("path", "title", "createdAt", "updatedAt")
_ID_LISTS = (ARCHIVED, PINNED)


def _has_its_shape(document: Json) -> bool:
    state, tables = document.get("global"), document.get("tables")
    records = tables.get("workspaces", {}) if isinstance(tables, dict) else None
    if {key: dig(document, "unit", key) for key in _UNIT} != _UNIT:
        return False
    if not isinstance(records, dict):
        return False
    for record in records.values():
        has_texts = all(isinstance(dig(record, member), str) for member in _TEXT_MEMBERS)
        if not has_texts or not is_list_of_ids(record.get("sessionIds")):
            return False
    if state is None:
        return True
    has_order = isinstance(dig(state, "initialized"), bool) and is_list_of_ids(state.get("workspaceIds"))
    return has_order and all(is_list_of_ids(state.get(member, [])) for member in _ID_LISTS)


def _mend_order(state: Json, records: Json) -> Iterator[str]:
    pending = dig(state, "pendingMutation", "workspaceId")
    if pending in state["workspaceIds"]:
        del state["pendingMutation"]
        pending = None
        yield tr("it names a change that was never finished")
    order = [key for key in dict.fromkeys(state["workspaceIds"]) if key in records]
    order += [key for key in records if key not in order and key != pending] if state["initialized"] else []
    if order != state["workspaceIds"]:
        state["workspaceIds"] = order
        yield tr("its order of workspaces does not match its workspaces")


def _merge_twins(records: Json) -> Iterator[str]:
    first_with: dict[str, Json] = {}
    for key, record in list(records.items()):
        first = first_with.setdefault(record["path"], record)
        if first is not record:
            first["sessionIds"] += [session for session in record["sessionIds"] if session not in first["sessionIds"]]
            first["title"] += f" / {record['title']}" if record["title"] != first["title"] else ""
            del records[key]
            yield tr("two workspaces have one folder")


def _list_each_once(records: Json, cwds: Mapping[str, str]) -> Iterator[str]:
    """A session stays under the workspace of its own folder, or else under the first."""
    owners: dict[str, Json] = {}
    for record in records.values():
        for session in record["sessionIds"]:
            if owners.setdefault(session, record) is not record and session in cwds:
                is_its_own = record["path"] in (cwds[session], plain(real_path(cwds[session])))
                owners[session] = record if is_its_own else owners[session]
    for record in records.values():
        own = [session for session in dict.fromkeys(record["sessionIds"]) if owners[session] is record]
        if own != record["sessionIds"]:
            record["sessionIds"] = own
            yield tr("it lists a session twice")


def _mend(document: Json, store: Store) -> list[str]:
    """Returns what was wrong."""
    state, records = document.get("global"), document["tables"].get("workspaces", {})
    cwds = {folder.id: folder.header["cwd"] for folder in store.folders.values() if "cwd" in folder.header}
    wrong = [*_merge_twins(records), *_list_each_once(records, cwds)]
    return wrong + list(_mend_order(state, records)) if state else wrong


def _setting_aside(store: Store, path: Path) -> Fix[StoreStep]:
    rename = Rename(path, store.free_name(store.home / OWN_FOLDER / "set-aside" / LIST_FILE))
    loses = tr("the sidebar's order, the workspaces' own names, and what was pinned or archived; no session is lost")
    return Fix.lossy(tr("Set it aside. dsh builds a new one from the logs."), lambda: [rename], loses)


def check(store: Store) -> Iterator[Fault[StoreStep]]:
    """Finds a list of workspaces that dsh refuses."""
    path, data = store.home / LIST_FILE, None
    with suppress(OSError, DoctorError):
        data = store.content_of(path) if store.is_in_a_home else None
    if data is None:
        return
    text = data.removeprefix(codecs.BOM_UTF8).rstrip(b"\0")
    document = loads_object(text)
    if (count(dig(document, "unit", "version")) or 0) > UNIT_VERSION:
        return  # a newer dsh wrote it
    if document is None or not _has_its_shape(document):
        wrong, fix = (
            [tr("it is not valid JSON") if document is None else tr("it has the wrong shape")],
            _setting_aside(store, path),
        )
    else:
        wrong = _mend(document, store) + ([tr("it has a byte order mark or trailing zeros")] if text != data else [])
        write = Write("workspaces", path, text_of(document), files.sha256(data))
        fix = Fix.safe(tr("Repaired the list; every workspace and session is still in it."), lambda: [write])
    if wrong:
        yield Fault(
            StoreEntry(path, None),
            tr("dsh's web app does not start with this list of workspaces: {wrong}", wrong=wrong[0]),
            NO_LIST,
            fix,
        )


RULE = Rule(
    id="broken-workspace-list",
    stage=stages.STORE,
    kind="safe or opt-in",
    cause="dsh refuses `storages/workspace.json`, the sidebar's list of workspaces, and its web app does not start.",
    fix_help=(
        "Repairs the file if all of it can be read. Otherwise sets it aside, and dsh builds a new one from the logs."
    ),
    loses="If it is set aside: the sidebar's order, the workspaces' own names, and what was pinned or archived.",
    errors=("unit 'workspace'", "domain 'workspace'", "workspace domain is inconsistent"),
    check=check,
)
