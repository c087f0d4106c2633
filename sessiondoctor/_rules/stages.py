"""The stages, in the order in which faults hide each other. Each is a folder of rules."""

from typing import TYPE_CHECKING, Generic, TypeVar

from sessiondoctor._language import tr_later

if TYPE_CHECKING:
    from sessiondoctor._edit.edits import Edit
    from sessiondoctor._rules.views.exam import Exam
    from sessiondoctor._rules.views.log_file import LogFile
    from sessiondoctor._store.listing import Store
    from sessiondoctor._store.workspaces import StoreStep

_View = TypeVar("_View")
_Edit = TypeVar("_Edit")


class AnyStage:
    def __init__(self, folder: str, heading: str) -> None:
        self.folder = folder
        self.heading = heading  # of its rules in the docs


class Stage(AnyStage, Generic[_View, _Edit]):
    """Its types are what its checks are given, and what its fixes build."""


STORE: "Stage[Store, StoreStep]" = Stage("store", tr_later("The store"))
FILE: "Stage[LogFile, LogFile]" = Stage("file", tr_later("The file"))
NUMBERING: "Stage[Exam, Edit]" = Stage("numbering", tr_later("Lines and their numbers"))
ROWS: "Stage[Exam, Edit]" = Stage("rows", tr_later("Single rows"))
STRUCTURE: "Stage[Exam, Edit]" = Stage("structure", tr_later("Turns and steps"))
CALLS: "Stage[Exam, Edit]" = Stage("calls", tr_later("Tool calls"))
REFERENCES: "Stage[Exam, Edit]" = Stage("references", tr_later("Rows that refer to others"))
CHAT: "Stage[Exam, Edit]" = Stage("chat", tr_later("The chat"))
REQUEST: "Stage[Exam, Edit]" = Stage("request", tr_later("The next request"))

OF_ROWS = (NUMBERING, ROWS, STRUCTURE, CALLS, REFERENCES, CHAT, REQUEST)
ALL = (STORE, FILE, *OF_ROWS)
