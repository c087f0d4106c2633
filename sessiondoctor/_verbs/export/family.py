"""A session with its subagents and their images, from a home, an export ZIP or an unpacked export."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from functools import partial

from msgspec import Struct, field
from msgspec.structs import replace

from sessiondoctor._codec.values import count, dig, string
from sessiondoctor._conversation.contents import Contents
from sessiondoctor._errors import EXTERNAL
from sessiondoctor._formats.events import events_of_type, first_time, seq_key
from sessiondoctor._run.contents import read_contents
from sessiondoctor._run.opening import OpenSession
from sessiondoctor._store.attachment_sources import ImageFinder, read_attachment
from sessiondoctor._store.attachments import Wanted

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
    read_file: Callable[[Wanted], bytes | None] | None

    def members(self) -> Iterator[Member]:
        """The top session first."""
        waiting = deque([self.top])
        while waiting:
            yield waiting[0]
            waiting += waiting.popleft().subagents


def _first_own_row(contents: Contents) -> int:
    """The index of the first line that a subagent wrote itself. A forked one starts with its parent's rows."""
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


def family_of(session: OpenSession, *, with_subagents: bool, as_whole_logs: bool = False) -> Family:
    """Reads the session and its subagents. Unless `as_whole_logs`, what a subagent inherited is left out."""
    source, options, top = session.source, session.options, read_contents(session)
    others = session.subagents(top.result.id) if with_subagents else []
    subagents, unreadable = [], 0
    for other in others:
        try:
            if other.path != source.path or other.entry:  # a header may name itself as its parent
                contents = read_contents(OpenSession.of(other, options))
                subagents.append(contents if as_whole_logs else _own_part(contents))
        except EXTERNAL:
            unreadable += 1
    read_file = partial(read_attachment, source, max_size=options.max_size)
    return Family(_tree(top, subagents), unreadable, ImageFinder(source, options.max_size).read, read_file)
