"""Takes a copy of a session through all that dsh does before a model answers."""

import re
from pathlib import Path

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.values import Json
from sessiondoctor._dsh import requests
from sessiondoctor._dsh.copies import Copy, place_in_store
from sessiondoctor._dsh.process import DshProcess
from sessiondoctor._language import tr
from sessiondoctor._paths import plain
from sessiondoctor._rules.views.dsh_answer import DshAnswer, Refusal, Trial
from sessiondoctor._store import files
from sessiondoctor._store.attachments import digest_of

_LONGEST_ERROR = 500


class _Refused(Exception):
    def __init__(self, trial: Trial, error: str) -> None:
        self.refusal = Refusal(trial, error)


def _without_conversation(error: str, scratch_root: Path) -> str:
    """It goes into JSON reports. Names in quotes stay, but not what might be somebody's words."""
    outermost, *causes = plain(error).replace(plain(scratch_root), "sessions").split(" <- ")
    text = ": ".join([outermost, *(cause for cause in causes if cause not in outermost)])
    text = re.sub(r" \(raw log: [^)]*\)|(?<=Unexpected token).*", "", " ".join(text.split()))
    return re.sub(r'"([^"]*)"', lambda quoted: quoted[0] if _is_a_name(quoted[1]) else '"…"', text)[:_LONGEST_ERROR]


def _is_a_name(text: str) -> bool:
    return re.fullmatch(r"[\w@:./~-]{0,80}", text, re.ASCII) is not None


def _run_trials(process: DshProcess, copy: Copy) -> DshAnswer:
    """Raises _Refused."""
    scratch = process.scratch

    def passing(trial: Trial, question: str, **details: object) -> Json:
        answer = process.ask(question, copy.size, **details)
        if "error" in answer:
            raise _Refused(trial, _without_conversation(str(answer["error"]), scratch.root))
        return answer

    scratch.put_logs({copy.folder / name: log for name, log in copy.logs.items()})
    is_listed = copy.id in passing(Trial.LIST, "list")["ids"]
    scratch.put_logs({place_in_store(log, 3): log for log in copy.subagents})
    opened = passing(Trial.OPEN, "open", id=copy.id, provider=copy.provider)
    if not is_listed:
        raise _Refused(Trial.OPEN, tr("it leaves the session out of its list"))
    shown = passing(Trial.VIEWS, "views")
    answer = DshAnswer(rows=opened["rows"], views=frozenset(shown["views"]))
    for digest in filter(None, map(digest_of, shown["images"])):
        if copy.read_image is None:
            return answer  # the request would fail for want of files that nobody gave us
        if (image := copy.read_image(digest)) is not None:
            scratch.put_image(digest, image)
    passing(Trial.REQUEST, "request")
    parts = requests.parts_of(loads_object(files.read(scratch.request_file)) or {})
    if fault := requests.why_no_provider_takes(parts):
        raise _Refused(Trial.PAIRING, fault)
    if copy.is_in_doubt:
        process.ask("close", copy.size)
        passing(Trial.REOPEN, "open", id=copy.id, provider=copy.provider)
    return answer._replace(shapes=requests.strict_shapes_in(parts))


def try_session(process: DshProcess, copy: Copy) -> DshAnswer:
    """Raises NoAnswer. Otherwise the process is ready for the next copy."""
    try:
        answer = _run_trials(process, copy)
    except _Refused as refused:
        answer = DshAnswer(refused.refusal)
    process.ask("close", copy.size)
    process.scratch.clear()
    return answer
