"""Compares a log with another file of its session."""

from pathlib import Path

from sessiondoctor._conversation.comparing import ALL_BUT_MESSAGES, missing_from
from sessiondoctor._conversation.messages import prompts_and_replies
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._store.stored_log import StoredLog


def messages_only_in(exam: Exam, stored: StoredLog, other: Path) -> int:
    lines, known = stored.lines_of(other), set(map(str, exam.surface.ids.values()))
    if all(message.id in known for message in prompts_and_replies(lines)):  # spares most scans a second reading
        return 0
    # A cure may have split that file into several sessions.
    kept = [exam.log.all_lines(), *map(stored.lines_of, stored.branches())]
    return len(missing_from(kept, lines, accepting=ALL_BUT_MESSAGES))


def is_contained_in(exam: Exam, stored: StoredLog, other: Path) -> bool:
    """Whether the other file has every prompt and reply of the log."""
    return not missing_from([stored.lines_of(other)], exam.log.all_lines(), accepting=ALL_BUT_MESSAGES)
