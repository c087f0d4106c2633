"""Names and groups of event types. Which of them a format has is in format.py."""

MESSAGES = frozenset({"user/message", "assistant/message", "tool/result", "system/message", "developer/message"})
BOUNDARIES = frozenset({"turn/start", "turn/end", "step/start", "step/end"})
PACKED = frozenset({"text-chunks", "reasoning-chunks", "tool-call-chunks"})
CHUNKS = PACKED | {"assistant/chunk"}
ENDS_AN_ATTEMPT = ("step/end", "turn/end", "llm/retry", "llm/retry-started")
DELIVERY = "session-log-deepseek/delivery-accepted"
INBOX = "agent/inbox/spliced"
GOAL_CHANGE = "goal/change"
DISPATCHES = frozenset(
    {"tool/code-dispatch-start", "tool/code-dispatch", "tool/ptc-dispatch-start", "tool/ptc-dispatch"}
)
# The records that list what a compaction covers, under their early names too.
SHADOWING = ("compaction/summary", "compaction/prune", "compact/summary", "compact/prune")
BLOCK_KINDS = ("text", "reasoning", "image", "file", "tool-call", "tool-result")
EARLY_COMPACTION = frozenset({"compact/start", "compact/summary", "compact/end", "compact/prune"})
EARLY_TYPES = EARLY_COMPACTION | {"steering/message"}
RETIRED = frozenset({"request/header-delta", "mode/set"})
PERMISSIONS = ("permission/preset", "sandbox/mode", "approval/policy")
TOOL_CHANGES = ("tool-addition", "tool-removal")  # kinds of block that only an update for the model may hold
