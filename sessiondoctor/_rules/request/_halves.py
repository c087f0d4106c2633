"""Replaces half a surrogate pair wherever a row holds one, and keeps a reply in step with its stream."""

import re
from typing import Any

from sessiondoctor._codec.jsjson import SURROGATE
from sessiondoctor._codec.values import MALFORMED, Json, objects
from sessiondoctor._formats import streams

# Inside `arguments` a half can also be spelled as an escape, which dsh decodes before it sends the call.
_ESCAPE = r"(?is)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?P<half>\\ud[89a-f][0-9a-f]{2})|\\."
_PAIR = "[\ud800-\udbff][\udc00-\udfff]"


def mend_escapes(block: Json) -> int:
    """In a call's arguments. Returns how many halves it replaced."""
    halves = 0
    if isinstance(block.get("arguments"), str):
        halves = len([match for match in re.finditer(_ESCAPE, block["arguments"]) if match["half"]])
        block["arguments"] = re.sub(_ESCAPE, lambda match: "\\ufffd" if match["half"] else match[0], block["arguments"])
    return halves + sum(map(mend_escapes, objects(block.get("content"))))


def mend_strings(holder: Any) -> int:
    """In every key and value, however deep. Returns how many halves it replaced."""
    halves, waiting = 0, [holder]
    while waiting:
        holder = waiting.pop()
        if isinstance(holder, dict) and (in_keys := len(SURROGATE.findall("".join(holder)))):
            members = {SURROGATE.sub("\ufffd", key): value for key, value in holder.items()}
            holder.clear()
            holder.update(members)
            halves += in_keys
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            if isinstance(holder[key], str):
                holder[key], replaced = SURROGATE.subn("\ufffd", holder[key])
                halves += replaced
            elif isinstance(holder[key], dict | list):
                waiting.append(holder[key])
    return halves


def join_cut_pairs(part: streams.Part) -> None:
    """A pair that the stream cut in two is whole once the deltas are joined. It moves into one of them."""
    try:
        pieces = part.pieces
        last = None  # the last piece that has any text
        for nth, piece in enumerate(pieces):
            if last is not None and re.fullmatch(_PAIR, pair := pieces[last][-1] + piece[:1]):
                whole = pair.encode("utf-16", "surrogatepass").decode("utf-16")
                pieces[last], pieces[nth] = pieces[last][:-1] + whole, piece[1:]
            last = nth if pieces[nth] else last
    except MALFORMED:
        return  # the reply is parted from a stream that no longer agrees with it
    part.set_pieces(pieces)
