"""What releases after dsh 0.2.1 write in format v4, and how to tell what is newer still."""

from sessiondoctor._codec.values import Json, count, dig, string

# These come from dsh's notes on its changes. 0.2.1 refuses them.
LATER_TYPES = frozenset(
    {"action-cards/decision", "agent/retry", "subagent-name/bound", "team/mode", "workspace-root/change"}
)
LATER_ORIGIN = "side"
NAMED_CATALOG_VERSION = 3

ORIGINS = ("subagent", LATER_ORIGIN)
# For each type whose payload has a `version`, the highest that we know.
HIGHEST_VERSIONS = {
    "goal/change": 1,
    "schedule/change": 1,
    "subagent-name/bound": 1,
    "subagent/catalog": NAMED_CATALOG_VERSION,
    "subagent/descriptor": 3,
    **dict.fromkeys(("team/member", "team/task", "team/message/queued", "team/message/delivered"), 2),
}


def has_newer_version(event: Json) -> bool:
    highest = HIGHEST_VERSIONS.get(str(event.get("type")))
    return highest is not None and (count(dig(event, "data", "version")) or 0) > highest


def has_newer_origin(header: Json) -> bool:
    return bool(string(header.get("origin"))) and header["origin"] not in ORIGINS
