"""Frames that are lost, repeated, swapped, damaged or written by several processes, up to five faults at once."""

import pytest

from tests.helpers import tangled_differential


def test_the_model_sees_each_surviving_message_once_and_in_order():
    counts, failures = tangled_differential.compare(range(60), offline=True)
    assert failures == []
    assert counts["passed"] > 50


@pytest.mark.oracle
def test_dsh_continues_every_session_that_results():
    counts, failures = tangled_differential.compare(range(60, 105))
    assert failures == []
    assert counts["passed"] > 40
