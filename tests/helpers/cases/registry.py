import copy
from collections.abc import Callable
from dataclasses import dataclass

from tests.helpers.logs import VERSIONS, Session, message, recorded

CASES = []


@dataclass
class Case:
    """`build(session, home, broken)` changes the session, and may return the bytes to write, or write them itself."""

    rule: str
    remedy: str
    version: int
    build: Callable
    source: str
    turns: int | None
    note: bool
    alone: bool  # it breaks a whole store, so it needs its own
    lost: tuple[str, ...]  # parts of the texts that the cure may take away
    dsh_minds: bool
    probe: dict | None  # how dsh must go on for the fault to show; see `dsh.ask`
    only_in_chat: bool  # dsh goes on, but its web client does not draw it all
    only_in_views: bool  # dsh goes on, but one of its views, or its search, fails

    @property
    def name(self):
        return f"{self.build.__name__}.v{self.version}"

    def untouched(self):
        session = recorded(self.source, self.version).named(self.name)
        return session.until(self.turns) if self.turns else session

    def write(self, home, *, broken=True):
        session = self.untouched()
        built = self.build(session, home, broken)
        if built is not WRITTEN:
            session.write(home, built if isinstance(built, bytes) else None)
        return session


WRITTEN = object()


def case(
    rule, remedy="fix", versions=VERSIONS, *, source="full", turns=3, note=False, alone=False, lost=(), dsh_minds=True,
    probe=None, only_in_chat=False, only_in_views=False,
):  # fmt: skip
    minds = dsh_minds and not note and not only_in_chat and not only_in_views

    def register(build):
        for version in versions:
            CASES.append(
                Case(
                    rule,
                    remedy,
                    version,
                    build,
                    source,
                    turns,
                    note,
                    alone,
                    lost,
                    minds,
                    probe,
                    only_in_chat,
                    only_in_views,
                )
            )
        return build

    return register


def first_calls(session: Session):
    """The reply of turn 1 with its two calls, their `tool/call` rows, and their results."""
    return session.first("assistant/message"), session.of("tool/call")[:2], session.of("tool/result")[:2]


def without_stream(session, reply):
    """So that the reply can be changed without disagreeing with its stream."""
    if session.version:
        reply["data"]["stream"] = []
    else:
        reply["sourceEventSeqs"] = []
    return reply


def plugin_message(session, text="Recalled: tables.", **source):
    source = source or ({"kind": "plugin:memory"} if session.version == 4 else {"kind": "plugin", "plugin": "memory"})
    data = {"id": "from-a-plugin", "role": "user", "content": [{"type": "text", "text": text}], "source": source}
    return {"type": "user/message", "data": data, "surfaceOp": "append"}


def add_failed_turns(session, number, message, code="INVALID_REQUEST", status=400):
    for _ in range(number):
        turn = len(session.of("turn/start")) + 1
        place = {"turn": turn, "step": 1}
        prompt = plugin_message(session, f"Go on {turn}", kind="user")
        prompt["data"]["id"] = f"prompt-{turn}"
        reason = {"kind": "error", "error": {"message": message, "code": code, "status": status}}
        session.insert(
            None,
            {"type": "turn/start", "data": {"turn": turn}},
            {"type": "step/start", "data": dict(place)},
            prompt,
            {"type": "step/end", "data": dict(place)},
            {"type": "turn/end", "data": {"turn": turn, "reason": reason}},
        )
    return session


def fail_after_tools(session, message, **error):
    """Turn 1 fails right after its tools have run."""
    end = session.first("turn/end")
    session.events[session.index(session.first("step/end")) + 1 :] = [end]
    end["data"]["reason"] = {"kind": "error", "error": {"message": message, "code": "INVALID_REQUEST", **error}}
    return session.renumber()


def dispatch(session, parent, own, *, start):
    kind = ("tool/ptc-dispatch" if session.version else "tool/code-dispatch") + ("-start" if start else "")
    data = {"rootCallId": parent, "parentCallId": parent, "subCallId": own, "name": "grep", "arguments": {"n": 1}}
    return {"type": kind, "data": data | ({} if start else {"isError": False, "content": []})}


def add_reply(session, text="Back again."):
    """A turn that the provider accepts."""
    add_failed_turns(session, 1, "")
    end = session.events[-1]
    end["data"]["reason"] = {"kind": "completed"}
    reply = without_stream(session, copy.deepcopy(session.of("assistant/message")[-1]))
    reply["data"] |= {"turn": end["data"]["turn"], "step": 1}
    message(reply).update(id=f"reply-{end['data']['turn']}", content=[{"type": "text", "text": text}])
    message(reply)["source"].pop("replayState", None)
    return session.insert(session.events[-2], reply)


def answer_the_cancelled_turn(session):
    """Turn 4 of the recordings ends on its results. Some servers refuse that, whatever else the log holds."""
    end, place = session.first("turn/end", turn=4), {"turn": 4, "step": len(session.of("step/start", turn=4)) + 1}
    reply = without_stream(session, copy.deepcopy(session.of("assistant/message", turn=3)[-1]))
    reply["data"] |= place
    message(reply).update(id="reply-4", content=[{"type": "text", "text": "Stopping."}])
    message(reply)["source"].pop("replayState", None)
    session.insert(end, {"type": "step/start", "data": dict(place)}, reply, {"type": "step/end", "data": dict(place)})


def queued(text, prompt_id="queued", **members):
    prompt = {"id": prompt_id, "role": "user", "content": [{"type": "text", "text": text}], "source": {"kind": "user"}}
    return {"type": "agent/inbox/spliced", "data": {"target": "next-turn", "start": 0, "inserted": [prompt | members]}}


def replacing(session, event, *replaced):
    keys = ("startSeq", "endSeq") if session.version else ("start", "end")
    seqs = [old["seq"] for old in replaced]
    return event | {"surfaceOp": {"op": "replace", keys[0]: seqs[0], keys[1]: seqs[-1]}, "sourceEventSeqs": seqs}
