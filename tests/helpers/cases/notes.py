"""What the doctor only remarks on."""

from tests.helpers.cases.registry import add_failed_turns, add_reply, case, fail_after_tools


def note(rule, remedy="manual", versions=(0, 3, 4), **options):
    return case(rule, remedy, versions, note=True, **options)


@note("repeated-provider-error")
def out_of_quota(s, home, broken):
    fail_after_tools(s, "Insufficient Balance", status=402)
    if broken:
        add_failed_turns(s, 1, "Insufficient Balance", "QUOTA", 402)


@note("turn-ends-on-tool-result", "opt-in")
def stopped_after_tools(s, home, broken):
    if broken:
        fail_after_tools(s, "overloaded", status=503)
    else:  # it stopped before any tool ran
        add_failed_turns(s, 1, "overloaded", status=503)


@note("missing-preset", "opt-in", versions=(3, 4))
def renamed_preset(s, home, broken):
    s.header["agentPreset"] = "code" if broken else "cordis"


@note("schema", versions=(3, 4))
def odd_but_tolerated(s, home, broken):
    s.first("todo/write")["data"]["todos"][0]["status" if broken else "extra"] = "someday"


@note("scheduler-crash", versions=(4,), source="crashed", turns=None)
def two_copies_of_dsh_tools(s, home, broken):
    s.until(2 if broken else 3)  # one more turn got through


@note("stale-replay-state", versions=(0,))
def replay_state_of_an_old_release(s, home, broken):
    add_failed_turns(s, 2, "invalid pi-ai replay state: block count does not match", "INVALID_REPLAY_STATE")
    if not broken:
        add_reply(s)
