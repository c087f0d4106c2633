"""Whether a log holds anything that a longer copy of its conversation lacks. If so, `import` must not replace it."""

from sessiondoctor._conversation.comparing import Kind, missing_from
from sessiondoctor._conversation.messages import Role, messages_among
from sessiondoctor._language import tr, tr_later
from sessiondoctor._log import Log
from sessiondoctor._repair.logs import LogPatient
from sessiondoctor._repair.permissions import Permissions
from sessiondoctor._repair.restrictions import without_restrictions
from sessiondoctor._rules.views.exam import Exam

COPY_LABEL = "Imported"  # before the title of a second copy
_IN_WORDS = {
    Kind.QUEUED_PROMPT: tr_later("a queued prompt"),
    Kind.TITLE: tr_later("a title of its own"),
    Kind.SETTING: tr_later("settings of its own"),
    Kind.ROW: tr_later("rows of its own"),
}


def _would_cancel_a_prompt(held: Exam, longer: Log) -> bool:
    """An import empties the queue, so a prompt that waits here must have been run there."""
    waiting = {str(prompt.id) for queue in held.inbox.queues.values() for prompt in queue}
    return bool(waiting) and not waiting <= {message.id for message in messages_among(longer.lines, Role.USER)}


def own_content(held: LogPatient, longer: Log) -> str | None:
    """What it holds, in words. `longer` is known to have all that was said in it."""
    exam, file = held.exam, held.file
    is_damaged = file.ends_mid_line or any(damage.stretch.kind != "zeros" for damage in file.damage)
    if exam is None or is_damaged or exam.bad_lines:
        return tr("bytes that cannot be read")
    if _would_cancel_a_prompt(exam, longer):
        return tr(_IN_WORDS[Kind.QUEUED_PROMPT])
    if Permissions.in_lines(exam.log.lines).is_stricter_than(Permissions.in_lines(longer.lines)):
        return tr("a stricter sandbox")
    lost = {
        loss.kind
        for loss in missing_from([longer.all_lines()], without_restrictions(file.lines), accepting=[Kind.DETAIL])
    }
    if (exam.ledger.title or "").startswith(f"{COPY_LABEL}: "):
        lost.discard(Kind.TITLE)
    return next((tr(words) for kind, words in _IN_WORDS.items() if kind in lost), None)
