"""Recorded sessions with other words put in, for the tests of `show` and `export`."""

import hashlib
import io
import json

from PIL import Image

from tests.helpers.logs import body, content, recorded

MARKUP = (
    "</title></pre></details><script>document.title='ran'</script><img src=/tag.png onerror=alert(1)>"
    "<style>@import '/style.css';</style><meta http-equiv=refresh content='0;url=/moved'>\"'&"
)
MARKDOWN = f"""{MARKUP}

[a](javascript:alert(1)) [b](JaVaScRiPt&#58;alert(1)) <javascript:alert(1)> [c](data:text/html,x) [d](/near) [e][f]
![pixel](http://127.0.0.1:9/pixel.png) [fine](http://127.0.0.1:9/"onmouseover="alert(1)) &#x202e;

[f]: vbscript:x

```"><script>alert(1)</script>
code
```
"""


def say(event, *blocks):
    """Gives a prompt, a reply or a result other content. A string stands for a block of text."""
    held = body(event)["content"] if event["type"] == "tool/result" else content(event)
    held[:] = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    if "stream" in event["data"]:
        event["data"]["stream"] = []


def replying(text):
    session = recorded("full", 4).until(1)
    say(session.of("assistant/message")[-1], text)
    return session


def hostile():
    """Markup in every place that the page shows."""
    session = replying(MARKDOWN)
    session.first("session/title")["data"]["title"] = MARKUP
    say(session.first("user/message"), MARKUP, {"type": "file", "attachment": {"name": MARKUP}})
    say(session.first("tool/result"), MARKUP, {"type": "image", "attachment": {"name": MARKUP}})
    reply = session.first("assistant/message")
    reasoning, _, call, other_call = content(reply)
    reasoning["text"] = call["name"] = other_call["arguments"] = MARKUP
    call["arguments"] = '{"<script>": "<script>"}'
    reply["data"]["message"]["source"]["model"] = MARKUP
    session.first("turn/end")["data"]["reason"] = {"kind": "error", "error": {"message": MARKUP, "code": "UNKNOWN"}}
    return session.insert(None, {"type": MARKUP, "data": {}})


def picture(kind="PNG", size=(40, 30)):
    out = io.BytesIO()
    Image.effect_noise(size, 90).convert("RGB").save(out, kind)
    return out.getvalue()


def attach(home, data, name="shot.png"):
    """Stores an image in a home, and returns the block that cites it."""
    digest = hashlib.sha256(data).hexdigest()
    path = home / "attachments/v1/objects" / digest[:2] / digest
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    reference = {"attachmentId": f"sha256:{digest}", "mediaType": "image/png", "bytes": len(data), "name": name}
    return {"type": "image", "attachment": reference | {"width": 40, "height": 30}}


KEY = "sk-" + "3f9a" * 8


def with_a_key_in_a_stream(session):
    """The pieces of its last reply part the key."""
    reply = session.of("assistant/message")[-1]
    said, text = reply["data"]["message"]["content"][0]["text"], f"It is {KEY}."
    rows = reply["data"].get("stream") or [event for event in session.events if event["data"].get("turn") == 3]
    runs = [run for row in rows for run in [row.get("data", row)] if "texts" in run]
    pieces = runs[-1]["texts"]
    assert "".join(pieces) == said
    pieces[:] = [text[:14], *[""] * (len(pieces) - 2), text[14:]]
    return session.replace_text(json.dumps(said), json.dumps(text))
