"""The JSON values that `check` exchanges with an adapter. docs/porting.md defines them.

In order: nested lists of numbers, the parts of a request, the forms in which a program may write a
model, and the correct digits of a reply.

Inside this package, a request may also have a key for each convention under which it is
evaluated, such as "penalized-intercept". Those keys are never sent to an adapter.
"""

import math
from decimal import Decimal
from operator import itemgetter
from typing import Any, NamedTuple
lazy from collections.abc import Callable, Iterator, Sequence

from ..linalg import use_decimal_arithmetic
from ..utils.errors import InputError
from ..utils.text import format_count, format_truncated_list
from ..utils.validation import is_finite_number, is_sequence, to_list, validate_numbers
lazy from ..certified import DecimalRows

# A parsed JSON value: usually a number, or lists of numbers nested to any depth.
type Json = Any
type Request = dict[str, Json]
type Reply = dict[str, Json]
# One entry of data/golden.json: a request, the expected reply and the required digits.
type Case = dict[str, Json]

FIT_DEFAULTS: Request = {
    "weights": None,
    "C": None,
    "l1_ratio": 0.0,
    "fit_intercept": True,
    "class_weight": None,
    "multiclass": "softmax",
}
# The keys of a request that have one entry for each row.
ROW_KEYS = ("X", "y", "weights", "predicted", "score", "probabilities")
DOUBLE_DIGITS = 17.0  # This many digits distinguish any two doubles.
EXACT_PRECISION = 2000  # Above the 1,000 digits that a certified optimum can have.


def map_nested(function: Callable[[Json], Json], value: Json) -> Json:
    """Return a copy of `value` with `function` applied to every scalar in it."""
    if isinstance(value, dict):
        return {key: map_nested(function, item) for key, item in value.items()}
    if isinstance(value, list):
        return [map_nested(function, item) for item in value]
    return function(value)


def scale_nested(value: Json, factor: float) -> Json:
    """Return a copy of `value` with every number multiplied by `factor`."""
    return map_nested(lambda number: factor * number, value)


def flatten_nested(value: Json) -> list[Json]:
    """Return the scalars in the nested lists `value`, in order."""
    if isinstance(value, list):
        return [scalar for item in value for scalar in flatten_nested(item)]
    return [value]


# Requests.


def count_classes(request: Request) -> int:
    """Return the number of classes in `request`, which has labels or a model."""
    return int(max(request["y"]) + 1 if "y" in request else max(2, len(request["coef"])))


def is_softmax(request: Request) -> bool:
    """Return whether `request` is for one joint model of three or more classes."""
    return count_classes(request) > 2 and request["multiclass"] == "softmax"


def select_rows(request: Request, indices: Sequence[int]) -> Request:
    """Return the per-row values of `request`, at `indices` only."""
    return {key: [request[key][i] for i in indices] for key in ROW_KEYS if request.get(key)}


def get_fit_settings(request: Request) -> dict[str, Json]:
    """Return the keywords of `LogisticRegression` that `request` specifies."""
    settings = {key: request[key] for key in FIT_DEFAULTS if key != "weights"}
    return settings | {"C": math.inf if request["C"] is None else request["C"]}


def compute_loss_weights(request: Request, one: Json = 1.0) -> list[Json]:
    """Return each row's factor in the objective: C times its row weight and its class weight.

    `one` sets the type of number. A `class_weight` is "balanced" or a dict indexed by label.
    """
    labels = request["y"]
    weights = request["weights"] or [one] * len(labels)
    class_count = count_classes(request)
    factors = request["class_weight"] or [1] * class_count
    if factors == "balanced":
        totals = [0] * class_count
        for weight, label in zip(weights, labels):
            totals[label] += weight
        factors = [sum(totals) / (class_count * total) for total in totals]
    return [(request["C"] or 1) * weight * factors[label] for weight, label in zip(weights, labels)]


def compute_penalty(request: Request) -> Json:
    """Return the elastic-net penalty of the model in `request`."""
    ratio = request["l1_ratio"]
    coef = flatten_nested(request["coef"]) if request["C"] else []
    return sum((1 - ratio) / 2 * w * w + ratio * abs(w) for w in coef)


def compute_penalty_gradient(request: Request) -> list[list[Json]]:
    """Return the gradient of `compute_penalty`, as parameter rows. The L1 term has none at 0."""
    ratio = request["l1_ratio"]
    rows = [[0, *row] for row in scale_nested(request["coef"], bool(request["C"]))]
    return [[(1 - ratio) * w + ratio * ((w > 0) - (w < 0)) for w in row] for row in rows]


def has_penalizable_intercept(request: Request) -> bool:
    """Return whether `request` has both a penalty and an intercept."""
    return bool(request.get("C") and request["fit_intercept"])


def absorb_intercept(request: Request) -> Request:
    """Return `request` with a penalized intercept as the coefficient of a column of ones."""
    if not (request.get("penalized-intercept") and has_penalizable_intercept(request)):
        return request
    changes: Request = {"fit_intercept": False}
    for key in request.keys() & {"X", "X_new"}:
        changes[key] = [[1, *row] for row in request[key]]
    if "coef" in request:
        changes |= {"coef": join_parameters(request), "intercept": [0] * len(request["coef"])}
    return request | changes


def apply_intercept_convention(answer: Callable[[Request], Reply], request: Request) -> Reply:
    """Return the reply to `request` from `answer`, which itself never penalizes an intercept."""
    absorbed = absorb_intercept(request)
    reply = answer(absorbed)
    if absorbed is not request:
        for key in reply.keys() & {"coef", "d_coef"}:
            reply |= split_parameters(reply[key], key.removesuffix("coef"))
    return reply


# Models. A parameter row is [intercept, w1, ..., wd].


def join_parameters(model: Reply) -> list[list[Json]]:
    """Return the parameter rows of the "coef" and "intercept" in `model`."""
    return [[intercept, *coef] for intercept, coef in zip(model["intercept"], model["coef"])]


def split_parameters(rows: list[list[Json]], prefix: str = "") -> Reply:
    """Return parameter `rows` as "coef" and "intercept", with `prefix` before each key."""
    return {
        prefix + "coef": [row[1:] for row in rows],
        prefix + "intercept": [row[0] for row in rows],
    }


def parse_coefficients(request: Request, coef: Json, intercept: Json) -> DecimalRows:
    """Return one parameter row for two classes, and otherwise one for each class of `request`.

    A single row of `coef` may be flat, `intercept` may be None for 0, and a string keeps all its
    digits. Two classes may have a row each. Softmax may omit a first row of zeros.
    """
    coef = _convert_to_list(coef)
    if not coef or not is_sequence(coef[0]):
        coef = [coef]
    coef = [_parse_decimals(row, f"coef[{index}]") for index, row in enumerate(coef)]
    intercept = _parse_decimals([0] * len(coef) if intercept is None else intercept, "intercept")
    names = request["features"]
    if bad_lengths := {len(row) for row in coef} - {len(names)}:
        raise InputError(
            f"coef has a row of {format_count(min(bad_lengths), 'number')}, but the features are "
            f"{format_truncated_list(names, 20)}. Give one for each, and the intercept separately. "
            "A categorical column has a feature for every level, except the first in an "
            "unpenalized fit.",
            parameter="coef",
        )
    if len(intercept) != len(coef):
        raise InputError(
            f"coef has {format_count(len(coef), 'row')}, but intercept has "
            f"{format_count(len(intercept), 'number')}. Give one intercept for each row.",
            parameter="intercept",
        )
    rows = [[first, *rest] for first, rest in zip(intercept, coef)]
    class_count = count_classes(request)
    if class_count == len(rows) == 2:
        with use_decimal_arithmetic(EXACT_PRECISION):
            rows = [[second - first for first, second in zip(*rows)]]
    elif len(rows) == class_count - 1 and is_softmax(request):
        rows.insert(0, [Decimal(0)] * len(rows[0]))
    if len(rows) != (class_count if class_count > 2 else 1):
        raise InputError(
            f"coef has {format_count(len(rows), 'row')} for {class_count} classes. "
            "Give one row for two classes, and otherwise one for each class in sorted order.",
            parameter="coef",
        )
    return rows


def _convert_to_list(values: Json) -> list[Json]:
    return to_list(values, "coef") if is_sequence(values) else [values]


def _parse_decimals(values: Json, name: str) -> list[Decimal]:
    values = _convert_to_list(values)
    pairs = zip(values, validate_numbers(values, name))
    with use_decimal_arithmetic(EXACT_PRECISION):
        return [Decimal(x if isinstance(x, str | Decimal) else double) for x, double in pairs]


def remove_free_shift(request: Request, rows: Json, optimum: Json) -> list[list[Json]]:
    """Return softmax's `rows`, shifted to match `optimum` wherever a shift is not an error.

    The objective does not determine a constant added to all intercepts, nor, without a penalty,
    to all of a feature's coefficients. Rows that are relative to a class of zeros have no
    meaningful shift either. Other models are returned unchanged.
    """
    if not is_softmax(request):
        return list(rows)
    if not request["C"] or not all(any(row[1:]) for row in rows):
        return shift_columns(rows, optimum, len(rows[0]))
    return shift_columns(rows, optimum, 1 if request["fit_intercept"] else 0)


def shift_columns(rows: Json, optimum: Json, column_count: int) -> list[list[Json]]:
    """Return `rows` with its first `column_count` columns shifted to their means in `optimum`."""
    with use_decimal_arithmetic(EXACT_PRECISION):
        column_pairs = list(zip(zip(*rows), zip(*optimum)))[:column_count]
        shifts = [(sum(expected) - sum(actual)) / len(rows) for actual, expected in column_pairs]
        return [[x + shift for x, shift in zip(row, shifts)] + row[column_count:] for row in rows]


# Correct digits.


class WorstEntry(NamedTuple):
    """The number with the fewest correct `digits`, and its `indices` in the nested lists."""

    digits: float
    indices: tuple[int, ...]
    actual: Json
    expected: Json


def find_worst_entry(
    actual: Json, expected: Json, floor: Json = 0, max_digits: float = DOUBLE_DIGITS
) -> WorstEntry:
    """Return the entry with the least −log10(|actual − expected| / max(|expected|, floor)).

    `actual` and `expected` are numbers, decimal strings, or nested lists of them. `floor` is a
    number, or a list with one for each column. The digits are in [0, `max_digits`], and are 0 for
    NaN, infinity and None. A wrong shape or type raises `ValueError`.

    >>> find_worst_entry(["1.001", 1e-12], ["1", "0"], 1e-6)
    WorstEntry(digits=3.0, indices=(0,), actual='1.001', expected='1')
    """
    with use_decimal_arithmetic(30):
        error, *entry = max(_iter_errors(actual, expected, floor), key=itemgetter(0))
        return WorstEntry(max(0.0, min(float(-error.log10()), max_digits)), *entry)


def _iter_errors(actual: Json, expected: Json, floor: Json, *indices: int) -> Iterator[Json]:
    """Yield the relative error, the indices and both values of each number in `expected`."""
    if not isinstance(expected, list):
        min_magnitude = floor[indices[-1]] if isinstance(floor, list) else floor
        yield _measure_error(actual, Decimal(expected), min_magnitude), indices, actual, expected
    elif isinstance(actual, list) and len(actual) == len(expected):
        for index, pair in enumerate(zip(actual, expected)):
            if not index or pair[0] != pair[1]:  # A wide sparse model is mostly exact zeros.
                yield from _iter_errors(*pair, floor, *indices, index)
    else:
        found = f"a list of {len(actual)}" if isinstance(actual, list) else f"{actual!r:.40}"
        raise ValueError(f"found {found} where a list of {len(expected)} belongs")


def _measure_error(actual: Json, expected: Decimal, floor: float) -> Decimal:
    try:
        value = Decimal("NaN" if actual is None else actual)
    except ArithmeticError, TypeError, ValueError:
        value = None
    if value is None or isinstance(actual, bool | list):  # `Decimal` accepts these too.
        raise ValueError(f"found {actual!r:.40} where a number belongs")
    if not is_finite_number(actual):
        return Decimal("Infinity")
    magnitude = max(abs(expected), Decimal(floor))
    return abs(value - expected) / magnitude if magnitude else Decimal(bool(value))


def round_down_to_tenths(digits: float) -> float:
    """Round `digits` down, so that a failing value never prints as the required one."""
    return math.floor(digits * 10) / 10
