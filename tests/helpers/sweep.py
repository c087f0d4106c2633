"""Spoils each member of each type of row, and has the real dsh judge: `python -m tests.helpers.sweep [STEP [FIRST]]`.

What dsh refuses, `scan` must find by itself, `explain` must name from dsh's error, and a cure must not leave refused.
With STEP, only one log in so many is tried.
"""

import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

from sessiondoctor._dsh import trials
from sessiondoctor._formats.format import numbered
from sessiondoctor._formats.newer import LATER_TYPES
from sessiondoctor._repair.prognosis import predicts_a_refusal
from sessiondoctor._run.options import Request, options_with_dsh
from sessiondoctor._verbs.explain.pasted import unwrappings_of, verdict_on_pasted
from sessiondoctor._verbs.scan import ScanRequest, scan
from tests.helpers.every_type import with_every_type
from tests.helpers.logs import RECORDED, line, pack
from tests.helpers.oracle import dsh
from tests.helpers.oracle.releases import runtime

PAIRS = ((3, 3), (3, 4), (4, 4))  # the format of the log, and the release that is asked
_UNKNOWN_TO = {3: {"image/offload", "workspace/changes"}, 4: LATER_TYPES}  # later releases of the format wrote these
_OVERRULED = "overruled, though the whole of dsh does not go on"
ABSENT = object()
_NOT_READ = ("parameters", "replayState", "meta", "dt", "texts", "args")


def sound_session(version, release):
    return with_every_type(version, numbered(version).event_types - _UNKNOWN_TO[release])


def _spoilt_values(value):
    """A missing key, a null, wrong types, and odd values of the right type."""
    if isinstance(value, bool):
        return ABSENT, None, "text", not value
    if isinstance(value, int | float):
        return ABSENT, None, "text", -1, 1.5, 2**53, 0
    if isinstance(value, str):
        return ABSENT, None, 7, "", "odd value"
    return ABSENT, None, "text", [] if isinstance(value, dict) else {}, type(value)()


def _members(value, path=()):
    """Of a list, one item of each kind."""
    if isinstance(value, dict):
        items = value.items()
    else:
        items = {str(item.get("type")) if isinstance(item, dict) else "": (at, item) for at, item in enumerate(value)}
        items = items.values()
    for key, member in items:
        yield (*path, key), member
        if isinstance(member, dict | list) and key not in _NOT_READ:
            yield from _members(member, (*path, key))


def changes_to(session):
    """The header is row None. A message is tried both inside and outside the model's view."""
    last = {event["type"]: row for row, event in enumerate(session.events)}
    first = [session.index(session.first(kind)) for kind in ("user/message", "assistant/message", "tool/result")]
    visible = [session.index(session.first(kind, turn=5)) for kind in ("assistant/message", "tool/result")]
    failed = session.index(session.first("turn/end", turn=6))
    for row in None, *last.values(), *first, *visible, failed:
        for path, old in _members(session.header if row is None else session.events[row]):
            yield from ((row, path, new) for new in _spoilt_values(old) if new != old or type(new) is not type(old))


def write_spoilt(home, sound, name, row, path, value):
    session = sound.copy().named(name)
    file, holder = session.path(home), session.header if row is None else session.events[row]
    story = f"{'header' if row is None else holder['type']} {'.'.join(map(str, path))}"
    for key in path[:-1]:
        holder = holder[key]
    if value is ABSENT:
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    file.parent.mkdir(parents=True)
    file.write_bytes(pack(line(session.header)) + pack(b"".join(map(line, session.events))))
    return f"{story} = {'absent' if value is ABSENT else repr(value)}"


def _disagreements(alone, asked, error):
    """By kind. `error` is dsh's own, if it refused the log."""
    found = {finding.rule for session in alone for finding in session.problems}
    is_foreseen = any(predicts_a_refusal(session.problems) for session in alone)
    if failure := next(filter(None, (session.error for session in (*alone, *asked))), None):
        yield "failed", failure
    if error is None:
        if is_foreseen and not any(predicts_a_refusal(session.problems) for session in asked):
            yield _OVERRULED, sorted(found)
        return
    if not is_foreseen:
        yield "missed by scan", error
    elif left := [each.detail for session in asked for each in session.problems if each.rule == "refused-by-dsh"]:
        yield "still refused after its cure", (sorted(found), left)
    verdict = verdict_on_pasted(unwrappings_of(error))
    named = [rule.id for rule in verdict.rules] if verdict else []
    if not named:
        yield "no answer from explain", (sorted(found), error)
    elif is_foreseen and found.isdisjoint(named):
        yield "another rule from explain", (sorted(found), named, error)


def judged(options, sound, changes):
    """For each log: what was done to it, whether dsh refuses it, and the disagreements."""
    first_answers, answer_to = [], options.dsh.answer_to

    def noting(copy):
        first_answers.append(answer_to(copy))
        return first_answers[-1]

    for change in changes:
        with tempfile.TemporaryDirectory() as scratch, mock.patch.object(options.dsh, "answer_to", noting):
            home = Path(scratch, "home")
            shutil.copytree(RECORDED / "attachments", home / "attachments")
            story = write_spoilt(home, sound, "spoilt", *change)
            first_answers.clear()
            alone, asked = (
                scan(ScanRequest(targets=[home], target=options.target_format.number, dsh=each)).report.sessions
                for each in (None, options.dsh)
            )
            refusal = first_answers[0].refusal if first_answers else None
            found = dict(_disagreements(alone, asked, refusal and refusal.error))
            if _OVERRULED in found and not dsh.errors(dsh.ask("continue", options.dsh.format_number, home)):
                del found[_OVERRULED]
        yield story, refusal is not None, list(found.items())


def compare(counts, step=1, first=0):
    """Yields each disagreement, and adds to the counts."""
    dsh.WORKSPACE.mkdir(exist_ok=True)
    for version, release in PAIRS:
        sound = sound_session(version, release)
        untouched = (None, ("type",), "session")
        # `explain` gets the error as a user would see it.
        as_it_is = mock.patch.object(trials, "_without_conversation", lambda error, root: error)
        with options_with_dsh(Request(dsh=runtime(release))) as options, as_it_is:
            assert [outcome[1:] for outcome in judged(options, sound, [untouched])] == [(False, [])]
            for story, is_refused, found in judged(options, sound, list(changes_to(sound))[first::step]):
                counts.update({"logs": 1, "refused": is_refused}, **{kind: 1 for kind, _ in found})
                yield from (f"{kind} | v{version} in v{release} | {story} | {what!r}" for kind, what in found)


if __name__ == "__main__":
    totals = Counter()
    for disagreement in compare(totals, *map(int, sys.argv[1:])):
        print(disagreement, flush=True)
    print(dict(totals))
    sys.exit(bool(totals.keys() - {"logs", "refused"}))
