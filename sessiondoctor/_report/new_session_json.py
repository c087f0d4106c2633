"""What `rescue` and `rewind` add to the JSON report. It holds counts and names, and no text of the session."""

from msgspec.structs import asdict

from sessiondoctor._codec.values import Json
from sessiondoctor._report import state_text
from sessiondoctor._verbs.rescue import Rescue
from sessiondoctor._verbs.rewind import Rewind


def rescued(rescue: Rescue) -> Json:
    retelling, turns = rescue.retelling, len(rescue.dialogue.exchanges)
    counts = {
        "tokens": retelling.tokens,
        "token_limit": rescue.token_limit,
        "turns": turns,
        "omitted_turns": retelling.turns.omitted,
        "shortened": retelling.turns.is_shortened,
        "has_summary": retelling.turns.summary is not None,
        "handover": {name: asdict(count) for name, count in retelling.handover.counts.items()},
        "left_out": [{"kind": item.kind.name.lower(), "turn": item.turn} for item in rescue.dialogue.left_out],
        "other_conversations": rescue.other_conversations,
        "setup_fails": rescue.failure_of_any_session is not None,
    }
    return {"rescue": counts | {"state": state_text.as_json(rescue.state)}}


def rewound(rewind: Rewind) -> Json:
    return {"rewind": {"turn": rewind.turn, "state": state_text.as_json(rewind.state)}}
