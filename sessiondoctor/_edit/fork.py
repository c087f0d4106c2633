"""Makes a new session that inherits the start of another, as dsh's own fork does."""

from collections.abc import Iterable
from functools import partial

from msgspec import structs

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._codec.values import Json
from sessiondoctor._edit import editor
from sessiondoctor._edit.edits import Insert
from sessiondoctor._formats import builders
from sessiondoctor._log import Log
from sessiondoctor._replay.replay import Replay


def _closers(history: Replay) -> list[Insert]:
    """What ends the last turn, if it is still open: a fork's own events start between turns."""
    end, turn, step = len(history.kinds), history.turns.turn, history.turns.step
    closers = []
    for call in history.calls.all:
        if call.result_row is None and call.closed_at is None:
            call_seq = None if call.call_row is None else history.seqs[call.call_row]
            result = partial(builders.interrupted_result, history.format, call.turn_and_step, call.id, call_seq)
            closers.append(Insert(end, result, call.message_row))
    if turn is not None and step is not None:
        closers.append(Insert(end, builders.boundary("step/end", turn, step)))
    if turn is not None:
        closers.append(Insert(end, builders.boundary("turn/end", turn)))
    return closers


def fork(history: Replay, session_id: str, created_at: int, title: str, own_rows: Iterable[Json] = ()) -> Log:
    log_format, end = history.format, len(history.kinds)
    inherited = _closers(history)
    for target, queue in history.inbox.queues.items():
        if queue:  # a prompt that was still waiting would run as soon as the fork is opened
            inherited.append(Insert(end, builders.inbox_cancellation(target, len(queue))))
    own = [Insert(end, {"type": "session/end-seed", "data": {} if log_format.has_seed_length else {"inherited": True}})]
    own += (Insert(end, event) for event in (*own_rows, builders.title(title)))
    log = editor.apply(history, inherited + own)

    header = {key: value for key, value in log.header.items() if key != "origin"}
    header |= {"id": session_id, "createdAt": created_at, "parentSession": log.header["id"], "delegationDepth": 0}
    header |= {"seedLength": history.events + len(inherited)} if log_format.has_seed_length else {"isSeeded": True}
    return structs.replace(log, header_line=dumps(header), header=header)
