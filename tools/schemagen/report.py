"""The JSON that the doctor prints. Later releases may add members and rule names, so nothing here is closed."""

from typing import get_args

from sessiondoctor._results import Blame, Command, Consequence, Health, Remedy, SessionOutcome

from .dsl import BOOLEAN, COUNT, NAME, STRING, described, list_of, loose, nullable, one_of, ref


def _state() -> dict:
    model = nullable(loose({"provider": NAME, "model": NAME}))
    return loose({"model": model, "full_access": BOOLEAN, "kept": list_of(NAME), "not_kept": list_of(NAME)})


def _rescue() -> dict:
    counts = loose(dict.fromkeys(("found", "kept", "shortened"), COUNT))
    return loose(
        dict.fromkeys(("tokens", "token_limit", "turns", "omitted_turns", "other_conversations"), COUNT)
        | dict.fromkeys(("shortened", "has_summary", "setup_fails"), BOOLEAN)
        | {"handover": {"type": "object", "additionalProperties": counts}, "state": ref("state")}
        | {"left_out": list_of(loose({"kind": NAME, "turn": nullable(COUNT)}))}
    )


def report() -> dict:
    text, number = nullable(STRING), nullable(COUNT)
    digest = nullable({"type": "string", "pattern": "^[0-9a-f]{64}$"})
    place = {"file": NAME, "entry": text}
    finding = place | {"row": number, "seq": number, "turn": number, "rule": NAME, "detail": NAME}
    finding |= {"severity": one_of("problem", "note"), "breaks": list_of(one_of(*get_args(Consequence)))}
    finding |= {"remedy": one_of(*get_args(Remedy)), "cure": text, "loses": text, "advice": text}
    finding |= {"command?": one_of(*get_args(Command), None), "allow?": list_of(NAME)}
    finding |= {"caused_by?": text, "withdrawn?": text, "blame?": one_of(*get_args(Blame), None)}
    finding |= {"plugin?": nullable(loose({"name": NAME, "version": text}))}
    change = {"path": NAME, "sha256_before": digest, "sha256_after": digest, "moved_to": text, "backup": text}
    session = place | {"id": text, "parent": text, "subagent": BOOLEAN, "format": number, "size": COUNT}
    session |= {
        "last_activity": number,
        "health": one_of(*get_args(Health)),
        "outcome": one_of(*get_args(SessionOutcome)),
    }
    session |= {"title?": text, "workspace?": text}
    session |= {"error": text, "findings": list_of(ref("finding")), "cured": list_of(ref("finding"))}
    run = {"home": NAME, "run": COUNT, "command": STRING, "time": STRING, "changes": COUNT, "standing": COUNT}
    top = {"version": one_of(1), "command": NAME, "exit_code": one_of(0, 1, 2, 3), "dry_run": BOOLEAN, "error": text}
    top |= {"rescue?": ref("rescue"), "rewind?": loose({"turn": COUNT, "state": ref("state")})}
    deleted = loose({"kind": NAME, "path": NAME, "bytes": COUNT})
    asked = loose({"path": STRING, "version": STRING, "format": COUNT, "missing_views?": list_of(NAME)})
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": "report.schema.json",
        "title": "What `doctor --format json` prints",
        **loose(
            top
            | {
                "sessions": list_of(ref("session")),
                "runs?": list_of(ref("run")),
                "info?": {"type": "object"},
                "dsh?": asked,
                "backup?": loose({"folder": NAME, "sessions": COUNT}),
                "prune?": loose({"deleted": list_of(deleted), "why_attachments_stay": text}),
            }
        ),
        "$defs": {
            "session": described(
                "One session, and what the command found and did.", loose(session | {"changes": list_of(ref("change"))})
            ),
            "finding": described("One problem or note, with its place and its remedy.", loose(finding)),
            "change": described("One file that the command changed.", loose(change | {"run": number})),
            "rescue": described("What a rescued session holds, and what it lacks.", _rescue()),
            "state": described("What a new session has of the old one's state.", _state()),
            "run": described(
                "One recorded run of a command that wrote.",
                loose(run | {"unreadable?": COUNT, "folder": NAME, "sessions?": list_of(STRING)}),
            ),
        },
    }
