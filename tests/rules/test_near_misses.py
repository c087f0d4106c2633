"""A near miss proves that a rule is not too eager only if it differs from the recorded log."""

import pytest

from tests.helpers.cases import CASES
from tests.helpers.logs import snapshot


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_no_near_miss_is_the_untouched_log(case, tmp_path):
    near_miss, untouched = tmp_path / "near-miss", tmp_path / "untouched"
    case.write(near_miss, broken=False)
    case.untouched().write(untouched)
    assert snapshot(near_miss, without=()) != snapshot(untouched, without=())
