"""What other files say about a log: its older generations, its subagents, its cache record."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sessiondoctor._codec.jsjson import loads_object, well_formed
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.catalog import Child
from sessiondoctor._formats.messages import messages_in, texts_in
from sessiondoctor._log import Json, count, dig
from sessiondoctor._results import Finding
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.issue import plural
from sessiondoctor._store import sidecars
from sessiondoctor._store.inventory import generations, peek_header
from sessiondoctor._store.layout import id_of_folder, workspace_key
from sessiondoctor._store.sources import Place, readable_lines


def known_header(place: Place) -> Json:
    """As much of a lost header as can be learned elsewhere; nothing unless the workspace is among it."""
    session_id = id_of_folder(place.folder.name)
    identity = sidecars.cached(place.home, session_id, "identity") if place.in_a_home else None
    known: Json = {"id": session_id, "cwd": dig(identity, "cwd") or place.workspace}
    if created := count(dig(identity, "createdAt")):
        known["createdAt"] = created
    if place.generation.version < 2 and dig(identity, "isSeeded") is True:
        known["seedLength"] = count(dig(identity, "inheritedEventCount")) or 0
    for older in map(peek_header, place.older):
        kept = ("cwd", "createdAt", "parentSession", "origin", "delegationDepth")
        known |= {key: older[key] for key in kept if key in older}
    if not isinstance(known["cwd"], str):
        del known["cwd"]
    return known if workspace_key(known.get("cwd")) == place.folder.parent.name else {}


def _events_of_type(lines: list[bytes], *kinds: str) -> Iterator[Json]:
    needles = [f'"{kind}"'.encode() for kind in kinds]
    # dsh writes the type first; only a row that someone else wrote needs searching whole.
    likely = (
        line for line in lines if any(needle in (line[:40] if line[:8] == b'{"type":' else line) for needle in needles)
    )
    return (event for event in map(loads_object, likely) if event and event.get("type") in kinds)


def _child(folder: Path, max_size: int, *, readable: bool) -> Child:
    path = generations(folder)[-1].path
    header = peek_header(path)
    own: list[Json] = []
    with suppress(OSError, DoctorError):
        lines = readable_lines(path, max_size) if readable else []
        inherited = count(header.get("seedLength")) or 0
        for event in _events_of_type(lines, "session/end-seed", "subagent/descriptor"):
            if event["type"] == "session/end-seed":
                own = [] if dig(event, "data", "inherited") is True else own
            elif (count(event.get("seq")) or 0) >= inherited:
                own.append(event)
    return Child(
        header.get("id", folder.name), count(header.get("createdAt")), own[0].get("data") if len(own) == 1 else None
    )


def children(place: Place, max_size: int, unreadable: frozenset[Path] = frozenset()) -> list[Child]:
    found = (_child(folder, max_size, readable=folder not in unreadable) for folder in place.subagents)
    return list({child.id: child for child in found if child.created_at is not None}.values())


def _conversation(lines: list[bytes]) -> Iterator[Json]:
    return (
        message
        for event in _events_of_type(lines, "user/message", "assistant/message")
        for message in messages_in(event)
    )


def _text(message: Json) -> str:
    return well_formed("\n".join(texts_in(message.get("content"))))


def _missing_from(exam: Exam, place: Place, older: Path, max_size: int) -> int:
    """Early messages have no id, so what is not found by id is looked for by its text."""
    unmatched = [
        m for m in _conversation(readable_lines(older, max_size)) if str(m.get("id")) not in exam.surface.message_ids
    ]
    if not unmatched:
        return 0
    branches = place.folder.parent.glob(f"{place.folder.name}-branch-*/{place.generation.path.name}")
    newer = [
        message
        for lines in (exam.log.lines, *(readable_lines(path, max_size) for path in branches))
        for message in _conversation(lines)
    ]
    ids, texts = {str(message.get("id")) for message in newer}, set(map(_text, newer))
    return sum(str(m["id"]) not in ids if m.get("id") else _text(m) not in texts for m in unmatched)


def split_history(exam: Exam, place: Place, max_size: int) -> Iterator[Finding]:
    for older in place.older:
        if missing := _missing_from(exam, place, older, max_size):
            yield Finding(
                rule="split-history",
                detail=f"{older.name} holds {plural(missing, 'message')} that {place.generation.path.name} lacks",
                breaks=("history",),
                advice="dsh opens only the newer file. Give `doctor export` the path of the older one to read it.",
            )
