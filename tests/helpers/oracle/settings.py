"""The settings that keep dsh in a scratch home, and away from every server but the provider on loopback."""

import os
from pathlib import Path

from tests.helpers.oracle.releases import CACHE

WORKSPACE = Path("/tmp/demo")  # that of the fixtures; dsh 0.2 runs no turn in a folder that is gone
ROUTES = {
    "other-chat": "openai-completions",
    "other-messages": "anthropic-messages",
    "other-responses": "openai-responses",
}
_RETRY_AT_ONCE = {"mode": "normal", "backoff": {"initialDelayMs": 1, "maxDelayMs": 1}}  # as often as ever


def environment(home, scratch, provider, *, is_timed=False):
    compiled = {} if is_timed else {"NODE_COMPILE_CACHE": str(CACHE / "compiled")}
    return compiled | {
        "PATH": os.environ["PATH"],
        "HOME": str(scratch),
        "XDG_CACHE_HOME": str(CACHE),
        "DSH_HOME": str(home),
        "DEEPSEEK_BASE_URL": provider.url,
        "DEEPSEEK_API_KEY": "none",
        "DSH_TELEMETRY_DISABLED": "1",
        "DSH_PERMISSION_MODE": "danger-full-access",
    }


def patch_rows(home, switched_off, *, plain=False):
    """The rows of a `--patch` file: each disables or configures one of dsh's plugins."""
    rows = [{"id": name, "disabled": True} for name in ("session-telemetry-otel", "tool-web", "hmr", *switched_off)]
    store = {"root": str(home / "sessions"), "compression": "none" if plain else "zstd"}
    adapter = {"id": "llm-deepseek", "config": {"retryPolicy": _RETRY_AT_ONCE}}
    return [*rows, adapter, {"id": "session-persistence-jsonl", "config": store}]


def routes_row(provider):
    """The row that makes pi-ai, dsh's adapter for other vendors, offer the provider once for each API."""
    models = [{"id": "other-1", "reasoningEfforts": {"off": None, "high": "high"}}]
    common = {"baseURL": provider.url, "apiKeyEnv": "DEEPSEEK_API_KEY", "models": models, "retryPolicy": _RETRY_AT_ONCE}
    vendors = {name: common | {"api": api} for name, api in ROUTES.items()}
    vendors["other-responses"] |= {"reasoning": "high"}  # the gateways that want reasoning back are in thinking mode
    return {"id": "llm-pi-ai", "config": {"providers": vendors}}
