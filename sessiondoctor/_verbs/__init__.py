"""A file or a folder for each verb. It holds the verb's request, the order of its work, and its text."""

from collections.abc import Callable

from msgspec import Struct, field

from sessiondoctor._codec.values import Json
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.page import Page
from sessiondoctor._results import Report


class Done(Struct):
    """What a verb returns. A front end takes from it what it shows."""

    report: Report
    invocation: Invocation
    write_report: Callable[[Page, Report, Invocation], None]
    json_members: Json = field(default_factory=dict)  # the verb's own, beside those of the report
    is_noteworthy: bool = False  # so it is printed even with --quiet, although no session has a problem

    def write(self, page: Page) -> None:
        self.write_report(page, self.report, self.invocation)
