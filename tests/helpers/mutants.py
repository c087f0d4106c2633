"""Seeded mutants of the recorded logs: rows dropped, repeated, swapped and retyped; keys changed; references bent."""

import contextlib
import copy
import random

from tests.helpers.logs import VERSIONS, recorded, references

_SOURCES = ("full", "full", "fork", "delegating", "forked-subagent", "crashed")
_VALUES = (None, True, 0, 7, -1, 1.5, "", "text", [], {}, [1], {"a": 1})
_KEYS = ("extra", "turn", "ignorable", "surfaceOp", "sourceEventSeqs", "error", "id", "usage", "source")


def _drop(session, at, rng):
    del session.events[at]


def _repeat(session, at, rng):
    session.events.insert(min(at + rng.choice((1, 1, 2, 6)), len(session.events)), copy.deepcopy(session.events[at]))


def _swap(session, at, rng):
    other = min(at + rng.choice((1, 1, 1, 2, 6)), len(session.events) - 1)
    session.events[at], session.events[other] = session.events[other], session.events[at]


def _retype(session, at, rng):
    session.events[at]["type"] = rng.choice(["acme/note", *(rng.choice(session.events)["type"] for _ in range(3))])


def _places(value):
    for key in list(value) if isinstance(value, dict) else range(min(len(value), 4)):
        yield value, key
        if isinstance(value[key], dict | list) and key not in ("dt", "texts", "args", "meta"):
            yield from _places(value[key])


def _remove_key(session, at, rng):
    holder, key = rng.choice(list(_places(session.events[at])))
    del holder[key]


def _add_key(session, at, rng):
    holder = rng.choice([holder for holder, _ in _places(session.events[at]) if isinstance(holder, dict)])
    holder.setdefault(rng.choice(("extra", rng.choice(_KEYS))), copy.deepcopy(rng.choice(_VALUES)))


def _retype_key(session, at, rng):
    holder, key = rng.choice(list(_places(session.events[at])))
    holder[key] = copy.deepcopy(rng.choice(_VALUES))


def _bend(session, at, rng):
    event = rng.choice([event for event in session.events if references(event)])
    holder, key = rng.choice(references(event))
    old = holder[key][0] if isinstance(holder[key], list) else holder[key]
    holder[key] = max(0, old + rng.choice((-9, -2, -1, 1, 2, 9, 500)))


_OF_ROWS = (_drop, _repeat, _swap)
_OF_KEYS = (_retype, _remove_key, _remove_key, _add_key, _retype_key, _retype_key, _bend)


def spoil(session, rng):
    """Changes one row of the later part."""
    at = rng.randrange(len(session.events) // 3, len(session.events) - 1)
    with contextlib.suppress(IndexError, KeyError):  # not every change fits every row
        rng.choice((*_OF_ROWS, *_OF_KEYS))(session, at, rng)


def mutant(seed):
    """The session, and what was done to it."""
    rng = random.Random(seed)
    name = rng.choice(_SOURCES)
    version = VERSIONS[seed % len(VERSIONS)]
    name = "subagent" if (name, version) == ("forked-subagent", 4) else name
    session = recorded(name, version).named(f"mutant-{seed}")
    session.header.pop("origin", None)
    done = [f"v{session.version} {name}"]
    changes = rng.choices((*_OF_ROWS, *_OF_ROWS, *_OF_KEYS), k=rng.choice((1, 1, 1, 2)))
    for change in sorted(changes, key=lambda change: (change not in _OF_ROWS, change is not _bend)):
        # By type first, or chunk rows and boundaries would take most of the mutations.
        kind = rng.choice([str(event.get("type")) for event in rng.sample(session.events, 6)])
        kind = rng.choice((kind, rng.choice(sorted({str(event.get("type")) for event in session.events}))))
        at = rng.choice([at for at, event in enumerate(session.events) if str(event.get("type")) == kind])
        before = copy.deepcopy(session.events[at])
        if change is _retype and any("type" not in event for event in session.events):
            continue
        change(session, at, rng)
        done.append(f"{change.__name__[1:]} {before.get('type')} at line {at + 2}")
        if change in _OF_ROWS and rng.random() < 0.75 and len(done) == 2:
            session.renumber()
            done[-1] += ", renumbered"
    return session, "; ".join(done)
