"""The measure of correct digits."""

import math

import pytest

from logreg_pure.conformance.protocol import find_worst_entry


@pytest.mark.parametrize(
    ("actual", "expected", "floor", "digits"),
    [
        (0, "0", 0, 17),
        ("1e-99999999", "0", 0, 0),
        ("1e-99999999", "0", 1, 17),
        ("1e99999999", "1", 0, 0),
        (math.nan, "1", 0, 0),
        (None, "1", 0, 0),
        ([["1.01", "1e-9"], ["1", "0"]], [["1", "0"], ["1", "0"]], [0, "1e-6"], 2),
    ],
)
def test_digits_are_those_of_the_least_accurate_entry(actual, expected, floor, digits):
    assert find_worst_entry(actual, expected, floor).digits == pytest.approx(digits)


@pytest.mark.parametrize("actual", [1.0, [1.0, 2.0], [[1.0]], [True], ["one"]])
def test_wrong_shape_or_type_is_rejected(actual):
    with pytest.raises(ValueError, match="belongs"):
        find_worst_entry(actual, ["1"])
