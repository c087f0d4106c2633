"""Our migration equals dsh's recorded one. That the record is true is in test_oracle.py."""

import pytest

import sessiondoctor
from tests.helpers import golden


@pytest.mark.parametrize("to", golden.TARGETS)
def test_our_migration_equals_the_golden_files_row_for_row(to, home):
    ids = golden.write_old_sessions(home, to)
    assert sessiondoctor.migrate(home, to=to).exit_code == 0
    assert golden.first_differences(golden.migrated(home, ids, to), golden.load(to)) == {}
