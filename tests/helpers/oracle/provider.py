"""A loopback stand-in for the model API that rejects the histories real providers reject.

It speaks Chat Completions (dsh up to 0.1.5), Messages (dsh 0.2) and Responses (other vendors).
The rejections follow errors that users have reported; they are a model of the API, not the API.
Where a step names a judge from llama.py, that real server decides instead.
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from tests.helpers.oracle import llama
from tests.helpers.oracle.gateways import RULES, history
from tests.helpers.oracle.streams import STREAMS, Json

LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def chat_fault(messages: list[Json]) -> str | None:
    pending: list[str] = []
    for message in messages:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in pending:
                return "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'"
            pending.remove(message["tool_call_id"])
            continue
        if pending:
            break
        for call in message.get("tool_calls") or []:
            if not call.get("id") or not call["function"].get("name"):
                return "tool call id and name must not be empty"
            if call["id"] in pending:
                return "Duplicate value for 'tool_call_id'"
            try:
                json.loads(call["function"]["arguments"] or "{}")
            except ValueError as error:
                return f"tool call arguments are not JSON: {error}"
            pending.append(call["id"])
    return "An assistant message with 'tool_calls' must be followed by tool messages" if pending else None


def messages_fault(messages: list[Json]) -> str | None:
    """Pairing is not checked here: dsh checks it itself before it sends a Messages request."""
    for message in messages:
        for block in [] if isinstance(message["content"], str) else message["content"]:
            if block["type"] == "tool_use" and not (block["id"] and block["name"]):
                return "tool call id and name must not be empty"
    return None


class Provider(ThreadingHTTPServer):
    """Answers each accepted request with the next scripted reply, then with "ok"."""

    def __init__(self, replies: list[Json], reject: str | None, lenient: bool) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.reject, self.lenient, self.calls = iter(replies), reject, lenient, 0
        self.begin_step({})
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()

    def __exit__(self, *_: Any) -> None:
        self.shutdown()
        self.server_close()

    def begin_step(self, step: Json) -> None:
        """Apply a step's gateway rules from now on. Replies of its own stand in for the script."""
        self.rules = [RULES[name] for name in step.get("rules", []) if name in RULES]
        self.judge = next((name for name in step.get("rules", []) if name in llama.JUDGES), None)
        self.replies = iter(step["replies"]) if "replies" in step else self.script
        self.last_request: Json | None = None

    def rejection(self, api: str, body: Json) -> str | None:
        messages = history(body)
        text = json.dumps(messages, ensure_ascii=False)
        strict = not self.lenient and not self.judge
        if strict and LONE_SURROGATE.search(text):
            return "Failed to parse the request body as JSON: lone leading surrogate in hex escape"
        if self.reject and re.search(self.reject, text):
            return "'url' field must be a base64 encoded image."
        if strict and api == "completions" and (fault := chat_fault(messages)):
            return fault
        if strict and api == "messages" and (fault := messages_fault(messages)):
            return fault
        for rule in self.rules:
            if fault := rule(body):
                return fault
        return None

    def calls_of(self, reply: Json) -> list[Json]:
        calls = []
        for call in reply.get("calls", []):
            self.calls += 1
            calls.append(
                {"id": f"call_{self.calls:04}_{self.server_port}", "raw": json.dumps(call.get("args", {})), **call}
            )
        return calls


class Handler(BaseHTTPRequestHandler):
    """Serves the three APIs, and two paths for driver.mjs: /step and /last-request."""

    server: Provider

    def do_POST(self) -> None:
        api = urlsplit(self.path).path.split("/")[-1]
        if self.path == "/step":
            self.server.begin_step(self.body())
            self.answer(200, "application/json", "{}")
        elif api in STREAMS:
            self.complete(api, self.body())
        else:
            self.fail(404, "no such route")

    def do_GET(self) -> None:
        if self.path == "/last-request":
            self.answer(200, "application/json", json.dumps(self.server.last_request))
        else:
            self.fail(404, "no such route")

    def body(self) -> Json:
        return json.loads(self.rfile.read(int(self.headers["content-length"])))

    def complete(self, api: str, body: Json) -> None:
        self.server.last_request = body
        if rejection := self.server.rejection(api, body):
            return self.fail(400, rejection)
        ruling = llama.ruling(self.server.judge, api, body) if self.server.judge else None
        if ruling and ruling.status != 200:
            return self.answer(ruling.status, "application/json", ruling.body)
        reply = next(self.server.replies, {"text": "ok"})
        if "status" in reply:
            return self.fail(reply["status"], reply.get("error", "provider failure"))
        tokens = ruling.tokens if ruling else len(json.dumps(history(body), ensure_ascii=False)) // 4
        events = STREAMS[api](reply, self.server.calls_of(reply), tokens)
        chat = api == "completions"
        lines = [("" if chat else f"event: {e['type']}\n") + f"data: {json.dumps(e)}\n\n" for e in events]
        return self.answer(200, "text/event-stream", "".join(lines) + ("data: [DONE]\n\n" if chat else ""))

    def fail(self, status: int, message: str) -> None:
        kind = "invalid_request_error" if status < 500 else "api_error"
        self.answer(status, "application/json", json.dumps({"error": {"type": kind, "message": message}}))

    def answer(self, status: int, content_type: str, body: str) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: Any) -> None:
        pass
