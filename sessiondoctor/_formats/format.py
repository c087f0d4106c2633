"""The formats of a log, and what sets each apart. No other module compares version numbers: it asks a `Format`."""

import re
from functools import cached_property
from typing import Any

from msgspec import Struct, structs

from sessiondoctor._codec.values import Json, count
from sessiondoctor._formats import seq_fields
from sessiondoctor._formats.newer import LATER_TYPES
from sessiondoctor._formats.seq_fields import SeqField
from sessiondoctor._formats.vocabulary import DELIVERY, INBOX, MESSAGES, PACKED
from sessiondoctor._language import tr, tr_later


class Format(Struct, frozen=True, eq=False, dict=True):
    number: int
    releases: str | None  # the releases of dsh that write it; None if only previews did
    event_types: frozenset[str]

    # How rows are shaped. The defaults are v0's.
    has_early_shapes: bool = True  # flat messages and old type names, which a reader brings up to date
    has_chunk_rows: bool = True  # a reply's stream is the rows before it, not one of its members
    has_seed_length: bool = True  # the header counts what a fork inherited; otherwise a row marks where that ends
    has_system_messages: bool = False  # otherwise the system prompt is in each request header
    has_code_preset: bool = True  # later called `ptc`
    has_plugin_source_kind: bool = True  # otherwise each plugin has a kind of its own
    has_fork_results: bool = False  # a fork answers the calls that were open when it was made
    has_later_shapes: bool = False  # releases after 0.2.1 write it too, so a shape that we do not know may be theirs
    wraps_results: bool = True  # a result's content sits inside one `tool-result` block
    span_keys: tuple[str, str] = ("start", "end")

    # What its own release does.
    checks_lifecycles: bool = False  # loading refuses turns, calls and records that do not add up
    builds_requests_itself: bool = False  # it mends arguments, pairs results and lists tools, or fails the turn
    offloads_images: bool = False
    lists_every_subagent: bool = False
    uploads_log: bool = False
    needs_workspace: bool = False  # no turn runs once the project folder is gone
    takes_lock: bool = False  # on a session's folder, while it has the session open
    knows_model_selection: bool = False  # every release of it does, and not just the last
    cache_version: int = 5  # of the projection cache that it writes
    still_gains_types: bool = False  # a type that we do not know may be a newer release's, not a plugin's

    # What the upgrade from it does.
    upgrade_wants_exact_rows: bool = True  # it refuses any type or member that dsh itself does not write
    upgrade_closes_restarts: bool = True  # it ends a turn that was left open when the next prompt came

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process gets the same object, so `is` keeps working."""
        return numbered, (self.number,)

    def reads(self, other: "Format") -> bool:
        """Whether a release that writes this format opens logs in the other."""
        return other.number <= self.number

    def upgrades_to(self, target_format: "Format") -> tuple["Format", ...]:
        """The formats that a log passes through on its way to the target, the target included."""
        return FORMATS[self.number + 1 : target_format.number + 1]

    @cached_property
    def first_to_check_lifecycles(self) -> "Format":
        """The format whose release first looks at whether this log adds up: by loading it, or by upgrading it."""
        if self.checks_lifecycles:
            return self
        return next(later for later in self.upgrades_to(NEWEST) if later.releases)

    @cached_property
    def row_types(self) -> frozenset[str]:
        return self.event_types | PACKED if self.has_chunk_rows else self.event_types

    @cached_property
    def message_types(self) -> frozenset[str]:
        """The events that the model sees, and the only ones with a `surfaceOp`."""
        return self.event_types & MESSAGES

    @cached_property
    def seq_fields(self) -> tuple[SeqField, ...]:
        fields = [field for field in seq_fields.IN_PAYLOADS if field.event_type in self.event_types]
        if self.has_later_shapes:
            fields.append(seq_fields.IN_CARD_NOTICE)
        for kind in sorted(self.message_types):
            may_cite = self.has_chunk_rows or kind != "assistant/message"
            fields += seq_fields.in_envelope(kind, self.span_keys, may_cite=may_cite)
        return tuple(fields)


def _types(names: str) -> frozenset[str]:
    return frozenset(names.split())


V0 = Format(
    number=0,
    releases=tr_later("0.1.2 or older"),
    event_types=_types(
        f"""
        turn/start turn/end step/start step/end user/message assistant/chunk assistant/message
        tool/call tool/result tool/code-dispatch tool/code-dispatch-start request/header request/context
        llm/retry llm/retry-started session/end-seed session/title session/title-llm-request
        compaction/start compaction/summary compaction/end compaction/prune command/run command/done
        approval/asked approval/decided approval/policy hook/invoked hook/result
        subagent/descriptor subagent/model-selection-policy
        team/member team/task team/message/queued team/message/delivered
        tool-workflow/run-start tool-workflow/run-end tool-workflow/agent-start tool-workflow/agent-end
        agent-preset/selected model/selection permission/preset plan/mode sandbox/mode
        feedback/record goal/change schedule/change todo/write web/deepseek-search-llm-request {INBOX} {DELIVERY}
        """
    ),
)
V1 = structs.replace(V0, number=1, releases=None, has_early_shapes=False)
V2 = structs.replace(
    V1,
    number=2,
    event_types=(V1.event_types - {"assistant/chunk"})
    | _types("assistant/attempt feedback/message-put feedback/message-delete"),
    has_chunk_rows=False,
    has_seed_length=False,
    upgrade_closes_restarts=False,
)
V3 = structs.replace(
    V2,
    number=3,
    releases=tr_later("0.1.5 or 0.1.6"),
    event_types=(V2.event_types - {"tool/code-dispatch", "tool/code-dispatch-start"})
    | _types("system/message tool/ptc-dispatch tool/ptc-dispatch-start subagent/catalog deliverables/presented")
    | _types("image/offload workspace/changes"),
    has_system_messages=True,
    has_code_preset=False,
    span_keys=("startSeq", "endSeq"),
    uploads_log=True,
    takes_lock=True,
    knows_model_selection=True,
    cache_version=7,
    upgrade_wants_exact_rows=False,
    upgrade_closes_restarts=True,
)
V4 = structs.replace(
    V3,
    number=4,
    releases=tr_later("0.2 or newer"),
    event_types=V3.event_types
    | _types("developer/message job/registered job/settled working-directory/change")
    | LATER_TYPES,
    has_plugin_source_kind=False,
    has_fork_results=True,
    has_later_shapes=True,
    wraps_results=False,
    checks_lifecycles=True,
    builds_requests_itself=True,
    offloads_images=True,
    lists_every_subagent=True,
    needs_workspace=True,
    still_gains_types=True,
    upgrade_closes_restarts=False,
)

FORMATS = (V0, V1, V2, V3, V4)
NEWEST = FORMATS[-1]
DEFAULT_TARGET = V4  # where no dsh is known. It is released, so it stays when a format is added
# What a user's dsh may write, and what of that a log can be migrated to.
TARGETS = tuple(known for known in FORMATS if known.releases)
MIGRATION_TARGETS = TARGETS[1:]


def migration_target(target_format: Format) -> Format:
    """The format that `migrate` writes for a user of this one: no log can be migrated to the very first."""
    return target_format if target_format in MIGRATION_TARGETS else MIGRATION_TARGETS[0]


def target_for(number: int) -> Format:
    """The newest format that we know a dsh to read, if it writes that of this number."""
    return next(known for known in reversed(TARGETS) if known.number <= number)


def format_named(number: int | None) -> Format | None:
    """The format that a number in a header or a file's name stands for, if we know it."""
    return FORMATS[number] if number is not None and 0 <= number < len(FORMATS) else None


def release_of(version: str) -> tuple[int, ...] | None:
    """The numbers of a version such as 0.1.5-rc.1. 0.2 stands for 0.2.0."""
    match = re.match(r"v?([0-9]{1,6})\.([0-9]{1,6})(?:\.([0-9]{1,6}))?", version)
    return tuple(map(int, match.groups("0"))) if match else None


def written_by(version: str) -> Format | None:
    """The format of a release of dsh. None between the releases that we know, and for 0.1, which had three formats."""
    if (release := release_of(version)) is None or version.removeprefix("v") == "0.1":
        return None
    if release <= (0, 1, 2):
        return V0
    if release >= (0, 2, 0):
        return V4
    return V3 if release in ((0, 1, 5), (0, 1, 6)) else None


def is_older_than(log_format: Format, version: int | None) -> bool:
    """Whether a log of that version can be migrated to the format."""
    return bool((format_named(version) or NEWEST).upgrades_to(log_format))


def is_beyond_us(version: int | None) -> bool:
    """Whether it is the number of a format that is newer than any we know."""
    return version is not None and format_named(version) is None


def version_in(header: Json, otherwise: int | None = None) -> int | None:
    """The one reader of a header's version. To dsh, `3.0` is 3. `otherwise` stands in for one that is absent."""
    return count(header.get("version", otherwise))


def format_of(header: Json) -> Format:
    """For a header that is known to be sound."""
    log_format = format_named(version_in(header))
    assert log_format is not None
    return log_format


def numbered(number: int) -> Format:
    return FORMATS[number]


def releases_of(log_format: Format) -> str:
    return tr(log_format.releases or "")
