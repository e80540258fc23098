"""The statistics behind the benchmarks' figures."""

import pytest

from bench.measure import BenchError, Estimate, estimate, paired


# The ranks are those of published tables of the sign test at 95%.
@pytest.mark.parametrize(("count", "low", "high"), [(6, 1, 6), (10, 2, 9), (20, 6, 15), (100, 40, 61)])
def test_the_interval_of_a_median_has_the_sign_tests_ranks(count, low, high):
    assert estimate(range(count, 0, -1)) == Estimate((count + 1) / 2, low, high)


def test_too_few_values_give_no_interval():
    with pytest.raises(BenchError):
        estimate([1, 2, 3, 4, 5])


def test_the_sides_take_turns_to_go_first():
    order = []
    pairs = paired(lambda: order.append("s") or 3, lambda: order.append("p") or 2, 6, warm_up=False)
    assert "".join(order) == "spps" * 3
    assert pairs.ratio == Estimate(1.5, 1.5, 1.5)
