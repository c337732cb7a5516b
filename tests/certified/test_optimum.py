"""`reference_fit` against closed forms and the hard cases, and the proof behind it."""

import decimal
import math
from decimal import Decimal

import pytest

from logreg_pure import (
    CollinearityError,
    ConvergenceError,
    InputError,
    SeparationError,
    reference_fit,
)
from logreg_pure.certified import FitSpec
from logreg_pure.certified import optimum as optimum_module
from logreg_pure.certified import spec as spec_module
from logreg_pure.certified.proof import ErrorBound
from logreg_pure.conformance.protocol import find_worst_entry
from logreg_pure.linalg import use_decimal_arithmetic

from ..conformance.datasets import generate_dataset
from ..inference.oracle import read_hard_case
from ..samples import HARD_OUTCOMES

# The label is 1 in 2 of the 5 rows with x = 0, and in 5 of the 6 rows with x = 1.
X = [[0]] * 5 + [[1]] * 6
Y = [0, 0, 0, 1, 1, 0, 1, 1, 1, 1, 1]


@pytest.mark.parametrize("name", HARD_OUTCOMES)
def test_hard_case_has_the_expected_outcome(name):
    expected = HARD_OUTCOMES[name]
    if expected["outcome"] != "optimum":
        error_types = {"separated": SeparationError, "collinear": CollinearityError}
        with pytest.raises(error_types[expected.get("also", expected["outcome"])]):
            reference_fit(*read_hard_case(name), C=math.inf)
        return
    optimum = reference_fit(*read_hard_case(name), C=math.inf)
    with decimal.localcontext(prec=41):
        assert optimum.rows == [[+Decimal(text) for text in expected["theta"]]]
    digits = find_worst_entry(optimum.rows[0], expected["theta"], max_digits=60).digits
    assert digits >= -math.log10(optimum.error_bound) > 40


@pytest.mark.parametrize("digits", [1, 17, 100, 1000])
def test_two_by_two_table_gives_the_correctly_rounded_closed_forms(digits):
    optimum = reference_fit(X, Y, digits, C=math.inf)
    with decimal.localcontext(prec=digits + 20) as context:
        one = Decimal(1)
        expected = [(one * 2 / 3).ln(), (one * 15 / 2).ln()]
        expected += [(one / 2 + one / 3).sqrt(), (one / 2 + one / 3 + one / 5 + 1).sqrt()]
        context.prec = digits + 1
        assert list(map(str, optimum.rows[0] + optimum.std_err[0])) == [str(+x) for x in expected]


def test_balanced_class_weights_are_exact():
    optimum = reference_fit(X, Y, 50, C=math.inf, class_weight="balanced")
    with decimal.localcontext(prec=80):
        expected = (Decimal(2) / 7 / (Decimal(3) / 4)).ln()
    assert find_worst_entry(optimum.intercept[0], expected, max_digits=70).digits > 50


def test_class_weights_equal_row_weights_and_zero_weights_remove_rows():
    optimum = reference_fit([*X, [9]], [*Y, 2], class_weight={0: 3, 1: 1, 2: 0})
    assert optimum == reference_fit(X, Y, sample_weight=[3 - 2 * label for label in Y])
    assert (optimum.rows_used, optimum.std_err) == (11, None)


def test_result_ignores_the_decimal_context_of_the_caller():
    expected = reference_fit(X, Y, standardize=True)
    with decimal.localcontext(decimal.Context(3, decimal.ROUND_UP, traps=[decimal.Inexact])):
        assert reference_fit(X, Y, standardize=True) == expected


def test_result_does_not_depend_on_the_float_optimum(monkeypatch):
    data = generate_dataset(5, 30, 3)
    expected = reference_fit(data["X"], data["y"], l1_ratio=0.5)
    solve_problem = optimum_module.solve_problem

    def solve_inaccurately(problem, **options):
        solution = solve_problem(problem, **options)
        solution.theta = [value * 1.3 + 0.1 for value in solution.theta]
        return solution

    monkeypatch.setattr(optimum_module, "solve_problem", solve_inaccurately)
    assert reference_fit(data["X"], data["y"], l1_ratio=0.5) == expected


def test_float_and_decimal_hessians_give_the_same_digits():
    data = generate_dataset(6, 40, 32)
    actual = reference_fit(data["X"], data["y"], 60)
    expected = reference_fit(data["X"], data["y"], 200)
    assert find_worst_entry(actual.rows, expected.rows, max_digits=70).digits > 60


@pytest.mark.parametrize("offset", list(map(Decimal, ["1e-30", "-1e-12", "1e-7"])))
def test_error_bound_covers_a_perturbed_optimum(offset):
    spec = FitSpec.from_rows(X, Y, None, False, C=math.inf)
    refiner = optimum_module.Refiner(spec, spec.problem, lambda status: None)
    refiner.refine(50, 10)
    with refiner.set_precision(60) as objective:
        expected = [(Decimal(2) / 3).ln(), Decimal("7.5").ln()]
        theta = [refiner.theta[0] + offset, refiner.theta[1] - 2 * offset]
        radii = ErrorBound(objective, objective.evaluate(theta), Decimal("0.25")).radii
        [actual] = objective.to_coefficients(theta)
        for value, exact_value, radius in zip(actual, expected, radii, strict=True):
            assert 0 < abs(value - exact_value) < radius < 10**6 * abs(offset)


@pytest.mark.parametrize("class_count", [2, 3])
def test_error_bound_is_the_same_with_a_stored_hessian(class_count):
    data = generate_dataset(5, 30, 2, class_count)
    spec = FitSpec.from_rows(data["X"], data["y"], None, False, C=math.inf)
    refiner = optimum_module.Refiner(spec, spec.problem, lambda status: None)
    with refiner.set_precision(60) as objective:

        def compute_radii(point):
            return ErrorBound(objective, point, Decimal("0.25")).radii

        expected = compute_radii(objective.evaluate(refiner.theta))
        point = objective.evaluate(refiner.theta, with_hessian=True)
        assert compute_radii(point) == expected != []
        # The Hessian of another point must not be used.
        objective.evaluate([Decimal(0)] * objective.size, with_hessian=True)
        assert compute_radii(point) == expected


def test_unproved_digits_are_not_returned(monkeypatch):
    monkeypatch.setattr(optimum_module.Refiner, "refine", lambda *arguments: None)
    with pytest.raises(ConvergenceError):
        reference_fit(X, Y)


def test_precision_increases_for_an_extreme_outlier():
    optimum = reference_fit([*X, [1e30]], [*Y, 1], C=math.inf)  # Its loss is below exp(-1e30).
    assert optimum.rows == reference_fit(X, Y, C=math.inf).rows


def test_pure_l1_with_equal_columns_is_unique_only_if_both_weights_are_zero():
    with pytest.raises(CollinearityError) as caught:
        reference_fit([[x, x] for (x,) in X], Y, C=10, l1_ratio=1)
    assert caught.value.columns == ["x0", "x1"]
    rows = [[x, 0.5 * index, x] for index, (x,) in enumerate(X)]
    assert reference_fit(rows, Y, C=0.01, l1_ratio=1).coef == [[0, 0, 0]]


def test_pure_l1_distinguishes_columns_that_differ_by_one_ulp():
    [slopes] = reference_fit([[x, x * (1 + 2**-52)] for (x,) in X], Y, C=10, l1_ratio=1).coef
    assert slopes[0] == 0 < slopes[1]  # The larger column needs the smaller weight.


def test_pure_l1_softmax_of_four_classes_is_not_unique():
    data = generate_dataset(15, 40, 1, 4)
    with pytest.raises(CollinearityError) as caught:
        reference_fit(data["X"], data["y"], C=10, l1_ratio=1)
    assert caught.value.columns == ["x0"]


def test_weight_exactly_at_the_l1_threshold_is_zero():
    # The gradient of the loss at 0 is -1, which the penalty exactly cancels.
    assert reference_fit([[-1], [1]], [0, 1], C=1, l1_ratio=1).rows == [[0, 0]]


@pytest.mark.parametrize(("parameter", "value"), [("digits", 0), ("digits", 1001), ("tol", 1)])
def test_invalid_argument_is_named(parameter, value):
    with pytest.raises(InputError) as caught:
        reference_fit(X, Y, **{parameter: value})
    assert caught.value.parameter == parameter


def test_standardization_without_an_intercept_has_a_cell_limit(monkeypatch):
    monkeypatch.setattr(spec_module, "MAX_CELLS", len(X) - 1)
    assert reference_fit(X, Y, standardize=True).coef[0][0] > 0
    with pytest.raises(InputError) as caught:
        reference_fit(X, Y, standardize=True, fit_intercept=False)
    assert caught.value.parameter == "standardize"


def test_too_many_coefficients_are_rejected():
    with pytest.raises(InputError, match="1001"):
        reference_fit([[0] * 1000, [1] * 1000], [0, 1])


@pytest.mark.parametrize(
    "x", list(map(Decimal, ["0", "-1e-40", "-0.05", "-3.14159265358979323846", "-999.99", "-1e5"]))
)
def test_cached_exp_is_accurate_to_a_few_ulps(x):
    with use_decimal_arithmetic(50) as arithmetic:
        actual = optimum_module.build_gradient_arithmetic(arithmetic, 1).exp(x)
        assert abs(actual / x.exp() - 1) <= 5 * arithmetic.epsilon
