"""Compares a log with another file of its session."""

from pathlib import Path

from sessiondoctor._conversation.comparing import absent_from
from sessiondoctor._conversation.messages import prompts_and_replies
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._store.stored_log import StoredLog


def messages_only_in(exam: Exam, stored: StoredLog, other: Path) -> int:
    known = set(map(str, exam.surface.ids.values()))
    unmatched = [message for message in prompts_and_replies(stored.lines_of(other)) if message.id not in known]
    if not unmatched:
        return 0
    # A cure may have split that file into several sessions.
    return len(absent_from([exam.log.lines, *map(stored.lines_of, stored.branches())], unmatched))


def is_contained_in(exam: Exam, stored: StoredLog, other: Path) -> bool:
    """Whether the other file has every prompt and reply of the log."""
    return not absent_from([stored.lines_of(other)], prompts_and_replies(exam.log.lines))
