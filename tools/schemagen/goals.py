"""A change to the session's goal. It is an event's payload, and up to v1 also part of a message's source."""

from .dsl import ANY, COUNT, NAME, POSITIVE, Schema, exact, named, one_of, tagged


def goal_change() -> Schema:
    stamp = {"kind": one_of("goal/change"), "version": one_of(1), "operation": ANY}
    identity = {"id": NAME, "revision": POSITIVE}
    goal = {**identity, "objective": NAME, "phase": ANY, "maxGoalRounds": POSITIVE}
    blocked = exact({**goal, "blockedReason": exact({"code": NAME, "message": NAME})})
    phases = tagged("phase", {"active paused complete": exact(goal), "blocked": blocked})
    counters = dict.fromkeys(("roundsStarted", "createdAt", "updatedAt"), COUNT)
    operations = {
        "clear": exact({**stamp, "cleared": exact(identity), "clearedAt": COUNT}),
        "create edit pause resume complete block": exact({**stamp, "goal": phases, **counters}),
    }
    return named("goal-change", "What was done to the goal, and its state afterwards.", tagged("operation", operations))
