"""Makes a new session that inherits the start of another, as dsh's own fork does."""

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._edit import last_time
from sessiondoctor._formats.builders import inbox_cancellation, stamped
from sessiondoctor._log import Log
from sessiondoctor._replay.replay import Replay


def fork(history: Log, session_id: str, created_at: int) -> Log:
    replay = Replay(history)
    # A prompt that was still waiting would run as soon as the fork is opened.
    added = [inbox_cancellation(target, len(queue)) for target, queue in replay.inbox.queues.items() if queue]
    inherited = replay.events + len(added)
    added.append({"type": "session/end-seed", "data": {"inherited": True} if history.version >= 2 else {}})
    time = (last_time(history.event(-1)) if history.lines else None) or created_at
    lines = history.lines + [dumps(stamped(event, seq, time)) for seq, event in enumerate(added, replay.events)]
    header = {key: value for key, value in history.header.items() if key != "origin"}
    header |= {"id": session_id, "createdAt": created_at, "parentSession": history.header["id"], "delegationDepth": 0}
    header |= {"isSeeded": True} if history.version >= 2 else {"seedLength": inherited}
    return Log(dumps(header), header, lines, range(2, len(lines) + 2))
