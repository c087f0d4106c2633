"""Our migration equals dsh's recorded one. That the record is true is in test_oracle.py."""

import json

import pytest

import sessiondoctor
from sessiondoctor._formats.format import V3
from sessiondoctor._migrate.convert import convert
from sessiondoctor._rules.views.context import LogContext
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._rules.views.log_file import read_log_file
from tests.helpers import golden
from tests.helpers.cases.requests import a_goal_from_an_early_dsh
from tests.helpers.logs import recorded


@pytest.mark.parametrize("to", golden.TARGETS)
def test_our_migration_equals_the_golden_files_row_for_row(to, home):
    ids = golden.write_old_sessions(home, to)
    assert sessiondoctor.migrate(home, to=to).exit_code == 0
    assert golden.first_differences(golden.migrated(home, ids, to), golden.load(to)) == {}


def test_an_early_goal_that_was_not_repaired_converts_as_in_dsh(home):
    """`migrate` repairs it first, but `undo` converts a log as it is, to recognise dsh's own upgrade."""
    old, upgraded = recorded("full", 0).until(3), recorded("full", 3).until(3)
    for session in old, upgraded:
        a_goal_from_an_early_dsh(session, home, broken=True)
    log = read_log_file(old.write(home).read_bytes(), LogContext()).log()
    rows = [json.loads(each) for each in convert(Exam(log, LogContext()), V3).lines]
    start = next(at for at, row in enumerate(rows) if row["type"] == "goal/change")
    expected = upgraded.events[upgraded.index(upgraded.first("goal/change")) :]
    assert [row["data"] for row in rows[start : start + 3]] == [row["data"] for row in expected[:3]]
