"""Writes a dialogue as a new log that fits a number of tokens, and that any provider takes."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import structs

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._codec.values import Json
from sessiondoctor._formats import builders, size
from sessiondoctor._formats.format import Format, numbered
from sessiondoctor._language import ENGLISH, speaking
from sessiondoctor._log import Log
from sessiondoctor._repair.dialogue import Dialogue, Exchange, Said
from sessiondoctor._words import plural

_NOTE = (
    "[sessiondoctor: this conversation was rebuilt from a session that could not go on. Tool output, images and "
    "reasoning are left out{turns}. A line such as (Called ...) only records an earlier call: use your real tools, and "
    "read files again before you rely on them.]"
)
_OVERHEAD = 3 * size.PER_BLOCK  # for each message: its role, and the turn around it
_WORTH_KEEPING = 60  # tokens


class Retelling(NamedTuple):
    exchanges: list[Exchange]  # the first holds the first prompt
    summary: Said | None
    omitted: int  # exchanges
    is_shortened: bool
    tokens: int


def _tokens(*things: Said | None) -> int:
    return sum(size.tokens_in_text(said.text) + _OVERHEAD for said in things if said)


def _cost(exchange: Exchange) -> int:
    return _tokens(*exchange.prompts, *exchange.replies)


def _joined(things: list[Said]) -> list[Said]:
    return [Said("\n\n".join(said.text for said in things), things[-1].time)] if things else []


def _within(said: Said, tokens: int) -> Said:
    return said._replace(text=size.shortened(said.text, tokens - _OVERHEAD))


def _exchange_within(exchange: Exchange, tokens: int) -> Exchange:
    if _cost(exchange) <= tokens:
        return exchange
    for_prompts = max(tokens // 2, tokens - _tokens(*exchange.replies))
    prompts = [_within(said, for_prompts) for said in _joined(exchange.prompts)]
    return structs.replace(
        exchange, prompts=prompts, replies=[_within(said, tokens - _tokens(*prompts)) for said in exchange.replies]
    )


def fitted(dialogue: Dialogue, tokens: int) -> Retelling:
    """The first prompt, the summary, and then the newest exchanges for as long as there is room."""
    exchanges = dialogue.exchanges or [Exchange()]
    whole = [structs.replace(exchange, replies=_joined(exchange.replies)) for exchange in exchanges]
    room = tokens - _tokens(Said(_NOTE, None)) - _WORTH_KEEPING
    # The first prompt is kept by itself, so that its answer competes for room like any other.
    first, summary = whole[0].prompts[:1], dialogue.summary
    later = [structs.replace(whole[0], prompts=whole[0].prompts[1:]), *whole[1:]]
    if (spare := room - sum(map(_cost, later))) < _tokens(*first, summary):
        share = max(room, 0) // 4
        first = [_within(said, max(share, spare - _tokens(summary))) for said in first]
        summary = summary and _within(summary, max(share, spare - _tokens(*first)))
    room -= _tokens(*first, summary)

    kept: list[Exchange] = []
    for exchange in reversed(later):
        if not kept and len(later) > 1:  # the newest leaves some room for the one before it
            allowed = room - min(room // 3, _cost(later[-2]))
        elif len(kept) <= 1 or _cost(exchange) <= room:
            allowed = room
        else:
            break
        if _cost(exchange) > allowed and allowed < 2 * (_OVERHEAD + size.PER_BLOCK):
            break
        kept.insert(0, _exchange_within(exchange, allowed))
        room -= _cost(kept[0])
    omitted = len(later) - len(kept)
    is_shortened = kept != later[omitted:] or first != whole[0].prompts[:1] or summary != dialogue.summary
    opening = Exchange() if omitted else kept.pop(0)
    retold = [structs.replace(opening, prompts=first + opening.prompts), *kept]
    return Retelling(retold, summary, omitted, is_shortened, tokens - room - _WORTH_KEEPING)


def _turn(
    log_format: Format, session_id: str, number: int, exchange: Exchange, notes: list[Said]
) -> Iterator[tuple[Json, int | None]]:
    """Its events, each with the time of what it retells."""
    turn_and_step = {"turn": number, "step": 1}
    ids = (f"{builders.RESCUED_ID}{builders.digest(session_id, number, nth)}" for nth in itertools.count())
    started = next((said.time for said in exchange.prompts), None)
    yield builders.boundary("turn/start", number), started
    yield builders.boundary("step/start", number, 1), None
    if number == 1 and log_format.has_system_messages:
        yield builders.system_message(log_format, turn_and_step, next(ids)), None
    for said in exchange.prompts:
        prompt = {
            "id": next(ids),
            "role": "user",
            "content": [builders.text_block(said.text)],
            "source": {"kind": "user"},
        }
        yield builders.message_event("user/message", prompt), said.time
    for said in notes:
        yield builders.note(log_format, next(ids), [builders.text_block(said.text)]), None
    for said in exchange.replies:
        yield (
            builders.reply(log_format, turn_and_step, next(ids), exchange.route, [builders.text_block(said.text)]),
            said.time,
        )
    yield builders.boundary("step/end", number, 1), None
    yield {"type": "turn/end", "data": {"turn": number, "reason": {"kind": "completed"}}}, None


@speaking(ENGLISH)  # as is all that goes into a log
def log_of(retelling: Retelling, header: Json, settings: list[Json], title: str) -> Log:
    """`settings` are rows to start with, such as the sandbox's mode."""
    log_format = numbered(header["version"])
    turns = f", and so are {plural(retelling.omitted, 'earlier turn')}" if retelling.omitted else ""
    notes = [Said(_NOTE.format(turns=turns), None), *filter(None, [retelling.summary])]
    timed: list[tuple[Json, int | None]] = [(event, None) for event in settings]
    for number, exchange in enumerate(retelling.exchanges, 1):
        timed += _turn(log_format, header["id"], number, exchange, notes if number == 1 else [])
    timed.append((builders.title(title), header["createdAt"]))
    lines, time = [], next(time for _, time in timed if time is not None)
    for seq, (event, own_time) in enumerate(timed):
        time = own_time or time
        lines.append(dumps(builders.stamped(event, seq, time)))
    return Log.new(header, lines)
