"""A stand-in for a dsh process: it makes up a conversation, and cuts it into frames where dsh flushes.

Every prompt, reply, result and summary is a marker such as `B.reply.31`: its writer, its kind and its seq.
Rows get their times later, once it is known in which order the frames of several writers reach the file.
"""

import copy
import json
import re
import uuid
from dataclasses import dataclass

from tests.helpers.logs import content, message, recorded, width

MARKER = re.compile(r"\b[A-Z]\.(?:prompt|reply|result|summary)\.[0-9]+\b")
_FAILURE = {"message": "provider failure", "code": "SERVER", "status": 503}
_USAGE = {"inputTokens": 300, "outputTokens": 20, "totalTokens": 320}
_NOT_STARTED = (
    "The tool call was interrupted before the Harness recorded it as started. Retry it if it is still needed."
)
_OUTCOME_UNKNOWN = (
    "The tool call was interrupted after it was recorded, but no result was durably recorded. Its outcome is unknown. "
    "Decide whether to retry from the tool semantics: retry only if the operation is read-only or idempotent; "
    "if it may have side effects, first verify external state or ask the user. Do not retry blindly."
)


@dataclass(eq=False)
class Frame:
    writer: str
    events: list
    is_resume: bool = False  # it holds only what dsh writes by itself when it opens a session

    @property
    def seqs(self):
        first = self.events[0].get("seq", self.events[0].get("seq0"))
        return range(first, first + sum(map(width, self.events)))


def surface(events):
    """The message rows that the model sees, in order. Raises ValueError if a replacement names another row."""
    nodes = []
    for event in events:
        operation = event.get("surfaceOp")
        if operation == "append":
            nodes.append(event)
        elif operation:
            seqs = [node["seq"] for node in nodes]
            first = seqs.index(operation.get("startSeq", operation.get("start")))
            last = seqs.index(operation.get("endSeq", operation.get("end")), first)
            nodes[first : last + 1] = [event]
    return nodes


def _text(text):
    return [{"type": "text", "text": text}]


def _chunk(**chunk):
    return {"type": "chunk", "time": 0, "chunk": chunk}


def _deltas(index, block):
    """A block as it streams in, in three pieces."""
    whole = block.get("text") or block["arguments"]
    pieces = [whole[:2], whole[2:5], whole[5:]]
    run = {"time0": 0, "index": index, "dt": [0, 0]}
    if block["type"] == "text":
        return {"type": "text-chunks", **run, "texts": pieces}
    return {"type": "tool-call-chunks", **run, "id": block["id"], "name": block["name"], "args": pieces}


def _stream(blocks):
    entries = []
    for index, block in enumerate(blocks):
        entries += [_chunk(type="block-start", index=index, blockType=block["type"]), _deltas(index, block)]
    entries += [_chunk(type="block-end", index=index, block=block) for index, block in enumerate(blocks)]
    reason = {"kind": "tool-calls" if len(blocks) > 1 else "stop"}
    return [*entries, _chunk(type="usage", usage=_USAGE), _chunk(type="finish", reason=reason)]


class Writer:
    """`frames` is the log as this process knows it: those that it found, then its own."""

    def __init__(self, name, version, session_id, rng, found=()):
        self.name, self.version, self.session_id, self.rng = name, version, session_id, rng
        self.frames = list(found)
        self._events = [event for frame in found for event in frame.events]
        self._unflushed = []
        self._recorded = recorded("full", version)  # lends the rows that hold no conversation
        self._route = {key: self._recorded.first("request/context")["data"][key] for key in ("provider", "model")}
        self._has_sent_header = False

    # What a process does

    def create(self):
        for event in self._recorded.events[:3]:
            self._add(event["type"], event["data"])
        self._flush()

    def fork(self, session_id):
        """Go on as a fork, whose log starts with one frame that holds all it inherits. Returns how much that is."""
        inherited = self._seq
        self.session_id, self.frames, self._unflushed = session_id, [], list(self._events)
        self._add("session/end-seed", {"inherited": True} if self.version else {})
        self._flush()
        self._has_sent_header = False
        return inherited

    def resume(self):
        """Close what the last process left open."""
        if len(self._of("step/start")) > len(self._of("step/end")):
            place = self._of("step/start")[-1]["data"]
            for call_id in self._unanswered_calls():
                self._interrupted_result(place, call_id)
            self._add("step/end", place)
        if len(self._of("turn/start")) > len(self._of("turn/end")):
            self._add("turn/end", {"turn": len(self._of("turn/start")), "reason": {"kind": "interrupted"}})
        self._add("session/end-seed", {})
        self._flush(is_resume=True)

    def converse(self, turns):
        for _ in range(turns):
            self._turn()
            if self.rng.random() < 0.25:
                self._compact()

    # Turns

    def _turn(self):
        turn = len(self._of("turn/start")) + 1
        prompt = self._user_message(self._marker("prompt"), {"kind": "user"})
        self._add("agent/inbox/spliced", {"target": "next-turn", "start": 0, "inserted": [prompt]})
        self._add("turn/start", {"turn": turn})
        self._add("agent/inbox/spliced", {"target": "next-turn", "start": 0, "removedCount": 1, "inserted": []})
        self._flush()
        calls_per_step = [*self.rng.choice(([], [], [1], [2], [3], [1, 2])), 0]
        for step, calls in enumerate(calls_per_step, 1):
            place = {"turn": turn, "step": step}
            self._add("step/start", place)
            if step == 1:
                self._ask(place, prompt)
            self._flush()
            if self.rng.random() < 0.15:
                self._retries(place)
            for call in self._reply(place, calls):
                self._run_tool(place, call)
            self._add("step/end", place)
            if calls:
                self._flush()
        self._add("turn/end", {"turn": turn, "reason": {"kind": "completed"}})
        self._flush()

    def _ask(self, place, prompt):
        if self.version:
            self._system_prompt(place)
        seq = self._add("user/message", prompt, surfaceOp="append")
        if not self._has_sent_header:
            reason = "resume" if self._of("request/header") else "initial"
            self._add("request/header", self._recorded.first("request/header")["data"] | {"reason": reason})
            self._has_sent_header = True
        if not self._of("request/context"):
            self._add("request/context", self._recorded.first("request/context")["data"])
        if not self._of("session/title"):
            self._flush()
            self._add("session/title", {"title": "A chat", "messageSeqs": [seq], "source": {"kind": "fallback"}})
        if self.rng.random() < 0.3:
            self._title_request(seq)

    def _system_prompt(self, place):
        """Write the first one, and now and then replace it."""
        earlier = self._of("system/message")
        own = message(self._recorded.first("system/message")) | {"id": self._id(), "content": _text(self._id())}
        if not earlier:
            self._add("system/message", place | {"message": own}, surfaceOp="append")
        elif self.rng.random() < 0.15:
            head = [earlier[-1]["seq"]]
            self._add("system/message", place | {"message": own}, sourceEventSeqs=head, surfaceOp=self._replacing(head))

    def _title_request(self, prompt_seq):
        plugin = "dsh-session-title-llm"
        source = {"kind": plugin} if self.version == 4 else {"kind": "plugin", "plugin": plugin}
        request = {"titleProvider": "llm", "route": self._route, "system": "Name the chat.", "maxTokens": 64}
        request |= {"messageSeqs": [prompt_seq], "messages": [self._user_message("Which title?", source)]}
        self._add("session/title-llm-request", request)

    def _retries(self, place):
        retry_id = self._id()
        for retry in range(1, self.rng.choice((1, 2)) + 1):
            failed = [_chunk(type="finish", reason={"kind": "error", "failure": _FAILURE})]
            if self.version:
                self._add("assistant/attempt", place | {"stream": failed})
            else:
                self._chunk_rows(place, failed)
            which = place | {"retryId": retry_id, "retry": retry}
            self._add("llm/retry", self._recorded.first("llm/retry")["data"] | which)
            self._flush()
            self._add("llm/retry-started", which)
            self._flush()

    def _reply(self, place, number_of_calls):
        """Returns the calls that the reply makes."""
        if self.version == 4:
            delivered = {"sessionId": self.session_id, "sessionFormatVersion": 4, "throughSeq": self._seq - 1}
            self._add("session-log-deepseek/delivery-accepted", delivered)
        calls = [
            {"type": "tool-call", "id": f"call_{self._id()[:8]}", "name": "grep", "arguments": '{"pattern": "a"}'}
            for _ in range(number_of_calls)
        ]
        blocks = [*_text(self._marker("reply")), *calls]
        reply = {"role": "assistant", "content": blocks, "source": {"kind": "model", **self._route}, "id": self._id()}
        data = place | {"message": reply, "usage": _USAGE}
        if self.version:
            self._add("assistant/message", data | {"stream": _stream(blocks)}, surfaceOp="append")
        else:
            first = self._seq
            self._chunk_rows(place, _stream(blocks))
            self._add("assistant/message", data, sourceEventSeqs=[[first, self._seq - 1]], surfaceOp="append")
        return calls

    def _chunk_rows(self, place, stream):
        """In v0 a stream is rows of its own, and a slow one is flushed on the way."""
        for entry in stream:
            if entry["type"] == "chunk":
                self._add("assistant/chunk", place | {"chunk": entry["chunk"]})
            else:
                run = {key: value for key, value in entry.items() if key not in ("type", "time0")}
                self._append({"type": entry["type"], "seq0": self._seq, "time0": 0, "data": place | run})
            if self.rng.random() < 0.05:
                self._flush()

    def _run_tool(self, place, call):
        seq = self._add("tool/call", place | {"callId": call["id"], "name": "grep", "arguments": call["arguments"]})
        self._flush()
        result = self._result_message(self._id(), call["id"], self._marker("result"), is_error=False)
        self._add("tool/result", place | {"message": result}, sourceEventSeqs=[seq], surfaceOp="append")

    def _unanswered_calls(self):
        blocks = [block for reply in self._of("assistant/message") for block in content(reply)]
        answered = {message(result)["source"]["callId"] for result in self._of("tool/result")}
        return [block["id"] for block in blocks if block["type"] == "tool-call" and block["id"] not in answered]

    def _interrupted_result(self, place, call_id):
        started = [call["seq"] for call in self._of("tool/call") if call["data"]["callId"] == call_id]
        if started:
            text, error = _OUTCOME_UNKNOWN, {"name": "ToolOutcomeUnknownError", "code": "TOOL_OUTCOME_UNKNOWN"}
        else:
            text, error = _NOT_STARTED, {"name": "ToolNotStartedError", "code": "TOOL_NOT_STARTED"}
        result = self._result_message(f"interrupted-tool-result-{call_id}-{self._seq}", call_id, text, is_error=True)
        citation = {"sourceEventSeqs": started} if started else {}
        self._add("tool/result", place | {"message": result, "error": error}, **citation, surfaceOp="append")

    # Compactions

    def _compact(self):
        """As `/compact` does: a summary replaces all but the last messages, and never parts a call from its result."""
        nodes = [node for node in surface(self._events) if node["type"] != "system/message"]
        cuts = [at for at in range(2, len(nodes)) if nodes[at]["type"] != "tool/result"]
        if not cuts:
            return
        covered = [node["seq"] for node in nodes[: self.rng.choice(cuts[-3:])]]
        command = f"cmd-{self._id()[:8]}-1"
        ids = {"compactionId": self._id(), "sourceCommandId": command}
        self._add("command/run", self._recorded.first("command/run")["data"] | {"commandId": command})
        start = self._add("compaction/start", ids | {"turn": None})
        self._flush()
        text = self._marker("summary")
        record = self._recorded.first("compaction/summary")["data"] | ids
        record |= {"summary": _text(text), "rawOutput": _text(text), "shadowedSeqs": covered}
        summary = self._add("compaction/summary", record | {"shadowedRange": {"start": covered[0], "end": covered[-1]}})
        source = {"kind": "compact-checkpoint"} if self.version == 4 else {"kind": "plugin", "plugin": "compact"}
        checkpoint = self._user_message(text, source | ids)
        cited = [start, summary, *covered]
        self._add("user/message", checkpoint, sourceEventSeqs=cited, surfaceOp=self._replacing(covered))
        self._add("compaction/end", ids | {"turn": None})
        self._flush()
        done = {"commandId": command, "kind": "success", "text": "Compacted.", "sourceEventSeq": summary}
        self._add("command/done", done)
        self._flush()

    # Parts of rows

    def _id(self):
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))

    def _marker(self, kind):
        return f"{self.name}.{kind}.{self._seq}"

    def _user_message(self, text, source):
        return {"id": self._id(), "role": "user", "content": _text(text), "source": source}

    def _result_message(self, message_id, call_id, text, *, is_error):
        head = {"id": message_id, "source": {"kind": "tool", "callId": call_id}}
        answer = {"toolCallId": call_id, "content": _text(text), "isError": is_error}
        if self.version == 4:
            return head | {"role": "tool", **answer}
        return head | {"role": "user", "content": [{"type": "tool-result", **answer}]}

    def _replacing(self, seqs):
        start, end = ("startSeq", "endSeq") if self.version else ("start", "end")
        return {"op": "replace", start: seqs[0], end: seqs[-1]}

    # The log

    @property
    def _seq(self):
        return sum(map(width, self._events))

    def _of(self, kind):
        return [event for event in self._events if event["type"] == kind]

    def _add(self, kind, data, **envelope):
        seq = self._seq
        self._append({"type": kind, "seq": seq, "time": 0, "data": data, **envelope})
        return seq

    def _append(self, event):
        own = copy.deepcopy(event)
        self._events.append(own)
        self._unflushed.append(own)

    def _flush(self, *, is_resume=False):
        if self._unflushed:
            self.frames.append(Frame(self.name, self._unflushed, is_resume))
            self._unflushed = []


def markers_in(value):
    return MARKER.findall(json.dumps(value))
