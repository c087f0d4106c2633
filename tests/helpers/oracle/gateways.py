"""Rules that only some providers have. Each takes the body of a request, and returns the text of its 400 or None.

They are modelled on errors that users have reported. A rule about one API passes the requests of the others.
"""

import json
import re
from itertools import groupby, pairwise

WINDOW = 8000
TOO_MANY_IMAGES = "At most 3 image(s) may be provided in one prompt."


def history(body):
    """The conversation, which the Responses API calls `input`."""
    return body.get("messages") or body.get("input") or []


def _blocks(message, kind=None):
    content = message.get("content")
    return [block for block in content if kind in (None, block["type"])] if isinstance(content, list) else []


def text_after_call(body):
    """Messages: nothing but another call may follow a call in its reply."""
    for number, message in enumerate(history(body)):
        for at, (block, following) in enumerate(pairwise(_blocks(message))):
            if block["type"] == "tool_use" and following["type"] != "tool_use":
                complaint = "`tool_use` ids were found without `tool_result` blocks immediately after"
                return f"messages.{number}.{at}: {complaint}: {block['id']}."
    return None


def _wanted_back(field):
    return f"The `{field}` in the thinking mode must be passed back to the API."


def reasoning_back(body):
    """Chat Completions and Messages: a reply with calls must come with its reasoning."""
    for message in history(body):
        if _blocks(message, "tool_use") and not _blocks(message, "thinking"):
            return _wanted_back("content[].thinking")
        if message.get("tool_calls") and message.get("reasoning_content") is None:
            return _wanted_back("reasoning_content")
    return None


def _is_from_model(item):
    return item.get("role") == "assistant" or item.get("type") in ("reasoning", "function_call")


def reasoning_item_back(body):
    """Responses: the same. There, a reply is a run of items, and its reasoning is one of them."""
    for _, run in groupby(body.get("input", []), _is_from_model):
        items = list(run)
        has_call = any(item.get("type") == "function_call" for item in items)
        if has_call and not any(_blocks(item, "reasoning_text") for item in items):
            return _wanted_back("reasoning_text")
    return None


def no_tool_addition(body):
    """Messages: the block that announces a new tool is rejected wherever dsh puts it."""
    for number, message in enumerate(history(body)):
        if _blocks(message, "tool_addition"):
            return f"messages.{number}: `tool_addition` blocks can only be in `system` messages"
    return None


def not_all_deferred(body):
    """Messages: some tool must be there from the start."""
    deferred = [tool.get("defer_loading", False) for tool in body.get("tools", [])]
    if deferred and all(deferred):
        return "tools: at least one tool must have defer_loading=false. All tools cannot be deferred."
    return None


def small_window(body):
    tokens = len(json.dumps(history(body))) // 4
    if tokens <= WINDOW:
        return None
    return (
        f"This model's maximum context length is {WINDOW} tokens. However, you requested {tokens} tokens. "
        "Please reduce the length of the messages."
    )


def content_filter(body):
    return "Content Exists Risk" if "FORBIDDEN" in json.dumps(history(body)) else None


def no_user_after_tool(body):
    """Chat Completions: the model must answer a result before the user speaks again."""
    roles = [message.get("role") for message in history(body)]
    return "Unexpected role 'user' after role 'tool'" if ("tool", "user") in pairwise(roles) else None


def no_empty_reply(body):
    """Chat Completions: a reply needs text or calls. Reasoning does not count, and neither does an empty string."""
    for message in history(body):
        if (
            message.get("role") == "assistant"
            and message.get("content") in (None, "")
            and not message.get("tool_calls")
        ):
            return "Invalid assistant message: content or tool_calls must be set"
    return None


def plain_call_ids(body):
    """Mistral's validator, up to its tokenizer v11."""
    for message in history(body):
        for call in (*(message.get("tool_calls") or ()), *_blocks(message, "tool_use")):
            if not re.fullmatch("[a-zA-Z0-9]{9}", call["id"]):
                return f"Tool call id was {call['id']} but must be a-z, A-Z, 0-9, with a length of 9."
    return None


def text_or_calls(body):
    """Mistral's validator, in its oldest tokenizers."""
    for message in history(body):
        has_text = _blocks(message, "text") or (isinstance(message.get("content"), str) and message["content"])
        if has_text and (message.get("tool_calls") or _blocks(message, "tool_use")):
            return "Assistant message must have either content or tool_calls, but not both."
    return None


def nothing_empty(body):
    """Gateways for Messages: no message, result, text or reasoning may be empty or blank."""
    for number, message in enumerate(history(body)):
        content = message.get("content")
        texts = [block.get("text", block.get("thinking", "some")) for block in _blocks(message)]
        texts += [json.dumps(block.get("content") or "").strip('"') for block in _blocks(message, "tool_result")]
        texts += [content] if isinstance(content, str) and message["role"] != "assistant" else []
        if not all(text.strip() for text in texts):
            return f"messages.{number}: text content blocks must be non-empty"
    return None


def whole_call_ids(body):
    """Responses."""
    is_empty = any(item.get("call_id") == "" for item in body.get("input", []))
    return "call_id must not be empty" if is_empty else None


def few_images(body):
    """vLLM, with a limit of three."""
    images = len(re.findall(r'"type": "(?:image|image_url|input_image)"', json.dumps(history(body))))
    return TOO_MANY_IMAGES if images > 3 else None


RULES = {
    "few_images": few_images,
    "nothing_empty": nothing_empty,
    "whole_call_ids": whole_call_ids,
    "text_or_calls": text_or_calls,
    "plain_call_ids": plain_call_ids,
    "text_after_call": text_after_call,
    "reasoning_back": reasoning_back,
    "reasoning_item_back": reasoning_item_back,
    "no_tool_addition": no_tool_addition,
    "not_all_deferred": not_all_deferred,
    "small_window": small_window,
    "content_filter": content_filter,
    "no_user_after_tool": no_user_after_tool,
    "no_empty_reply": no_empty_reply,
}
