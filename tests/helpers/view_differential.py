"""Spoils each value of each type of row, and asks dsh's views and search.

Run it as `python -m tests.helpers.view_differential [STEP]`.

No log that they refuse may be called healthy, and none that the doctor cures may still be refused. With STEP, only one
log in so many is tried.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import sessiondoctor
from tests.helpers.cases.registry import add_failed_turns
from tests.helpers.logs import recorded
from tests.helpers.oracle import dsh

_ABSENT = object()
_VALUES = (_ABSENT, None, "", "text", 1.5, -1, {"a": 1})
_NOT_READ = ("meta", "replayState", "parameters", "tools", "sections", "dt", "texts", "args")
_PER_HOME = 400


def _sound_session():
    """With a row of each type that a view follows, and each the last of its type."""
    session = add_failed_turns(recorded("full", 4).until(5), 1, "Try again", "SERVER", 503)
    usage = {"type": "chunk", "time": 1, "chunk": {"type": "usage", "usage": {"inputTokens": 1, "outputTokens": 0}}}
    in_the_step = {
        "assistant/attempt": {"turn": 6, "step": 1, "stream": [usage]},
        "todo/write": {"todos": [{"content": "Read", "status": "pending"}]},
    }
    after_the_turn = {
        "plan/mode": {"active": False},
        "model/selection": {"provider": "deepseek-official", "model": "deepseek-flash", "reasoningEffort": "high"},
        "working-directory/change": {"cwd": session.header["cwd"]},
        "command/run": {"commandId": "planning", "name": "plan", "args": "off", "source": {"kind": "user"}},
        "command/done": {"commandId": "planning", "kind": "success"},
    }
    for before, rows in (session.events[-2], in_the_step), (None, after_the_turn):
        session.insert(before, *({"type": kind, "data": data} for kind, data in rows.items()))
    return session


def _paths(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield (key,)
        if isinstance(value[key], dict | list) and key not in _NOT_READ:
            yield from ((key, *path) for path in _paths(value[key]))


def _changes(session):
    last_rows = {event["type"]: row for row, event in enumerate(session.events)}
    first_rows = [session.index(session.first(kind)) for kind in ("assistant/message", "todo/write")]
    for row in (*last_rows.values(), *first_rows):
        for path in _paths(session.events[row]["data"]):
            yield from ((row, path, value) for value in _VALUES)


def _spoilt(session, name, row, path, value):
    session = session.copy().named(name)
    holder = session.events[row]["data"]
    for key in path[:-1]:
        holder = holder[key]
    if value is _ABSENT:
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    return session


def _batch(sound, changes, counts):
    with tempfile.TemporaryDirectory() as scratch:
        home, stories = Path(scratch, "home"), {}
        for nth, (row, path, value) in enumerate(changes):
            _spoilt(sound, f"spoilt-{nth}", row, path, value).write(home)
            stories[f"spoilt-{nth}"] = (
                f"{sound.events[row]['type']} {path} = {'absent' if value is _ABSENT else value!r}"
            )
        fixed = {session.id: session for session in sessiondoctor.fix(home).sessions}
        yield from (f"{stories[name]}: {session.error}" for name, session in fixed.items() if session.error)
        passed = [name for name, session in fixed.items() if not session.problems]
        counts.update(spoilt=len(changes), cured=sum(bool(fixed[name].cured) for name in passed))
        counts["left to other cures"] += len(changes) - len(passed)
        for name, error in dsh.errors(dsh.ask("views", 4, home, passed)).items():
            yield f"{stories[name]}: {'cured' if fixed[name].cured else 'healthy'}, but {' '.join(error.split())[:200]}"


def compare(step):
    """The counts, and each disagreement."""
    sound, counts = _sound_session(), Counter()
    changes = list(_changes(sound))[::step]
    batches = (changes[at : at + _PER_HOME] for at in range(0, len(changes), _PER_HOME))
    return counts, [line for batch in batches for line in _batch(sound, batch, counts)]


if __name__ == "__main__":
    totals, disagreements = compare(int(sys.argv[1]) if sys.argv[1:] else 1)
    print(*disagreements, dict(totals), f"{len(disagreements)} disagreements", sep="\n")
    sys.exit(bool(disagreements))
