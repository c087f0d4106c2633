"""Makes the second copy of a session whose id the home has already, and gives that copy its subagents."""

from collections.abc import Iterable

from msgspec import structs

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._codec.values import Json
from sessiondoctor._edit import editor
from sessiondoctor._edit.edits import Insert
from sessiondoctor._edit.fork import fork
from sessiondoctor._formats.catalog import Child
from sessiondoctor._formats.events import events_of_type
from sessiondoctor._log import Log
from sessiondoctor._repair.logs import title_of_copy
from sessiondoctor._replay.replay import Replay
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._verbs.importing.own_content import COPY_LABEL

_CATALOG, _DESCRIPTOR = "subagent/catalog", "subagent/descriptor"


def _with_header(log: Log, members: Json) -> Log:
    header = log.header | members
    return structs.replace(log, header=header, header_line=dumps(header))


def _with_rows(log: Log, events: Iterable[Json]) -> Log:
    inserts = [Insert(len(log.lines), event) for event in events]
    return editor.apply(Replay(log), inserts) if inserts else log


def as_child(log: Log) -> Child:
    """A forked subagent's own descriptor comes after those that it inherits."""
    descriptors = [event.get("data") for event in events_of_type(log.lines, _DESCRIPTOR)]
    return Child(log.header["id"], log.header["createdAt"], descriptors[-1] if descriptors else None)


def under(log: Log, parent_id: str) -> Log:
    """A subagent's log, as that of another parent."""
    return _with_header(log, {"parentSession": parent_id})


def second_copy(exam: Exam, copy_id: str, parent_id: str | None) -> Log:
    """A fork. With `parent_id` it stays a subagent, and so needs a descriptor of its own."""
    header = exam.log.header
    log = fork(exam, copy_id, header["createdAt"], title_of_copy(exam, COPY_LABEL))
    if parent_id is None:
        return log
    log = under(
        _with_header(log, {key: header[key] for key in ("origin", "delegationDepth") if key in header}), parent_id
    )
    descriptor = as_child(exam.log).descriptor
    return _with_rows(log, [{"type": _DESCRIPTOR, "data": descriptor}] if descriptor else [])


def catalogued_ids(lines: Iterable[bytes]) -> set[str]:
    return {
        str(event["data"].get("childId"))
        for event in events_of_type(lines, _CATALOG)
        if isinstance(event.get("data"), dict)
    }


def with_catalog(log: Log, children: Iterable[Child]) -> Log:
    """dsh shows only the subagents that a session lists itself, not those in the history that a fork inherits."""
    if _CATALOG not in log.format.row_types:
        return log
    entries = (child.entry for child in children)
    known = (entry for entry in entries if entry["mode"] != "unknown" or log.format.lists_every_subagent)
    return _with_rows(log, ({"type": _CATALOG, "data": entry} for entry in known))
