"""A session with its subagents and their images, from a home, an export ZIP or an unpacked export."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePosixPath

from msgspec import Struct, field

from sessiondoctor._codec.values import count, dig, string
from sessiondoctor._conversation.contents import Contents
from sessiondoctor._errors import EXTERNAL
from sessiondoctor._formats.events import events_of_type, first_time, seq_key
from sessiondoctor._run.contents import SUBAGENTS_FOLDER, named_source, read_contents
from sessiondoctor._run.options import Options
from sessiondoctor._store.attachment_sources import ImageFinder, forget_archives
from sessiondoctor._store.inventory import generations
from sessiondoctor._store.layout import LOG_NAME
from sessiondoctor._store.selection import PathOrId, Selection, resolve
from sessiondoctor._store.sources import Source, source_of

_DEEPEST = 16  # the subagents of one this deep are listed beside it


class Member(Struct):
    contents: Contents
    subagents: list["Member"] = field(default_factory=list)

    @property
    def label(self) -> str | None:
        """The job that its parent gave it."""
        descriptor = next(events_of_type(self.contents.lines, "subagent/descriptor"), None)
        return string(dig(descriptor, "data", "label")) or self.contents.result.title


class Family(Struct):
    top: Member
    unreadable: int  # how many subagents
    read_image: Callable[[str], bytes | None] | None  # by its digest; None if images are withheld


def _entry_path(source: Source) -> PurePosixPath:
    return PurePosixPath(source.entry[1].replace("\\", "/") if source.entry else "")


def _subagents_in_archive(logs: list[Source], top: Source, top_id: str | None) -> list[Source]:
    """An export has them in a folder. In a home, only their headers tell."""
    below = _entry_path(top).parent / SUBAGENTS_FOLDER
    if exported := [log for log in logs if below in _entry_path(log).parents]:
        return exported
    children = defaultdict(list)
    for log in logs:
        header = log.header_in_archive()
        if log != top and header.get("origin") == "subagent":
            children[string(header.get("parentSession"))].append((string(header.get("id")), log))
    found, parents = [], [top_id]
    while parents:
        for child_id, log in children.pop(parents.pop(), ()):
            found.append(log)
            parents.append(child_id)
    return found


def _subagent_sources(selection: Selection, top: Source, top_id: str | None) -> list[Source]:
    if selection.stores:
        stores = (chosen.store for chosen in selection.stores.values())
        return [source_of(store, folder) for store in stores for folder in store.descendants([top_id or ""])]
    if top.entry:
        return _subagents_in_archive(selection.loose, top, top_id)
    if not LOG_NAME.fullmatch(top.path.name):
        return []
    folders = {log.parent for log in top.path.parent.glob(f"{SUBAGENTS_FOLDER}/*/session*")}
    return [Source(log.path, images=top.images) for folder in sorted(folders) for log in generations(folder)[-1:]]


def _first_own_row(contents: Contents) -> int:
    """An index into the lines. A forked subagent's log starts with a copy of its parent's."""
    header = contents.header
    inherited = count(header.get("seedLength"))
    for marker in events_of_type(contents.lines, "session/end-seed"):
        if dig(marker, "data", "inherited") is True:
            inherited = count(marker.get("seq"))
    if not inherited and header.get("isSeeded") is not True:
        return 1
    for index, (_, _, event) in enumerate(contents.rows()):
        if not index or event is None:
            continue
        if inherited:
            is_own = (count(event.get(seq_key(event.get("type")))) or 0) >= inherited
        else:  # the marker is lost
            is_own = (first_time(event) or 0) >= (count(header.get("createdAt")) or 0)
        if is_own:
            return index
    return len(contents.lines)


def _own_part(contents: Contents) -> Contents:
    start, numbers = _first_own_row(contents), contents.line_numbers
    inherited = range(numbers[0] + 1, numbers[start - 1] + 1)
    findings = tuple(finding for finding in contents.result.findings if (finding.row or 0) not in inherited)
    lines = [contents.lines[0], *contents.lines[start:]]
    return Contents(replace(contents.result, findings=findings), lines, [numbers[0], *numbers[start:]])


def _tree(top: Contents, subagents: list[Contents]) -> Member:
    """A subagent whose parent is not among them goes under the top session."""
    children: dict[str | None, list[Member]] = defaultdict(list)
    for contents in subagents:
        children[contents.result.parent].append(Member(contents))
    root = Member(top)
    waiting = deque([(top.result.id, root, 0)])
    while children:
        parent_id, holder, depth = waiting.popleft() if waiting else (next(iter(children)), root, 0)
        for child in children.pop(parent_id, ()):
            holder.subagents.append(child)
            waiting.append((child.contents.result.id, child if depth + 1 < _DEEPEST else holder, depth + 1))
    return root


@contextmanager
def family_of(session: PathOrId, options: Options, *, with_subagents: bool) -> Iterator[Family]:
    """Images are read on demand, so an archive stays open until the block ends."""
    try:
        selection = resolve([session], options.max_size)
        source = named_source(selection)
        top = read_contents(source, options)
        subagents, unreadable = [], 0
        for other in _subagent_sources(selection, source, top.result.id) if with_subagents else ():
            try:
                if other.path != source.path or other.entry:  # a header may name itself as its parent
                    subagents.append(_own_part(read_contents(other, options)))
            except EXTERNAL:
                unreadable += 1
        yield Family(_tree(top, subagents), unreadable, ImageFinder(source, options.max_size).read)
    finally:
        forget_archives()
