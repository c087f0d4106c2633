"""Names the plugin that wrote a row, so that its user knows which one to update or remove."""

from sessiondoctor._codec.values import Json, dig, string
from sessiondoctor._formats.messages import messages_in

_NO_PLUGINS = ("user", "model", "tool")


def plugin_of(source: object) -> str | None:
    kind = string(dig(source, "kind"))
    if kind is None or kind in _NO_PLUGINS:
        return None
    return string(dig(source, "plugin")) if kind == "plugin" else kind.removeprefix("plugin:")


def plugin_in(event: Json) -> str | None:
    return next(filter(None, (plugin_of(message.get("source")) for message in messages_in(event))), None)
