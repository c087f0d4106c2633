"""Which event types each format has, and the names that changed between formats."""

from functools import cache

NEWEST = 4
RELEASES = {0: "0.1.2", 1: "0.1.3", 2: "0.1.3", 3: "0.1.5", 4: "0.2"}

MESSAGES = frozenset({"user/message", "assistant/message", "tool/result", "system/message", "developer/message"})
PACKED = frozenset({"text-chunks", "reasoning-chunks", "tool-call-chunks"})
CHUNKS = PACKED | {"assistant/chunk"}
DELIVERY = "session-log-deepseek/delivery-accepted"
INBOX = "agent/inbox/spliced"
DISPATCHES = frozenset(
    {"tool/code-dispatch-start", "tool/code-dispatch", "tool/ptc-dispatch-start", "tool/ptc-dispatch"}
)
BLOCK_KINDS = ("text", "reasoning", "image", "file", "tool-call", "tool-result")
EARLY_COMPACTION = frozenset({"compact/start", "compact/summary", "compact/end", "compact/prune"})
RETIRED = frozenset({"request/header-delta", "mode/set"})

_ADDED = (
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
    """,
    "",
    "assistant/attempt feedback/message-put feedback/message-delete",
    """
    system/message tool/ptc-dispatch tool/ptc-dispatch-start subagent/catalog deliverables/presented
    image/offload workspace/changes
    """,
    "developer/message job/registered job/settled working-directory/change",
)
_REMOVED = ("", "", "assistant/chunk", "tool/code-dispatch tool/code-dispatch-start", "")


@cache
def known_types(version: int) -> frozenset[str]:
    earlier = known_types(version - 1) if version else frozenset()
    return earlier.union(_ADDED[version].split()).difference(_REMOVED[version].split())


@cache
def row_types(version: int) -> frozenset[str]:
    return known_types(version) | PACKED if version < 2 else known_types(version)


@cache
def message_types(version: int) -> frozenset[str]:
    """The events that the model sees, and the only ones with a `surfaceOp`."""
    kinds = {"user/message", "assistant/message", "tool/result", "system/message", "developer/message"}
    return known_types(version) & kinds


def span_keys(version: int) -> tuple[str, str]:
    return ("start", "end") if version < 3 else ("startSeq", "endSeq")
