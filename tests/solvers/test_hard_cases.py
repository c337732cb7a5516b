"""Ill-conditioned, separated and rank-deficient data give the optimum or the right error."""

import math
import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from logreg_pure import (
    CollinearityError,
    ConvergenceError,
    InputError,
    LogisticRegression,
    SeparationError,
    fit_table,
)
from logreg_pure.solvers import Problem, solve_problem, transformed_matrix

from ..samples import (
    HARD_CASES,
    HARD_OUTCOMES,
    generate_data,
    generate_overlapping_data,
    read_csv_data,
)
from .oracle import (
    compute_kkt_violation,
    count_correct_digits,
    count_model_digits,
    get_coefficients,
    verify_separation,
)

SEEDS = st.integers(0, 10**6)
few_examples = settings(max_examples=15)

# Each maps a row index and three normal values to a row.
DISTORTIONS = {
    "offsets": lambda i, a, b, c: [a + 1e12, b - 1e6, c],
    "scales": lambda i, a, b, c: [a * 1e-150, b * 1e150, c],
    "near-collinear": lambda i, a, b, c: [a, b, a + b + 1e-11 * c],
    "polynomial": lambda i, a, b, c: [(2000 + 10 * a) ** k for k in range(1, 5)],
    "outlier cell": lambda i, a, b, c: [a if i else 1e14, b, c],
    "outlier row": lambda i, *row: [x if i else x * 1e10 for x in row],
}


def fit_unpenalized(X, y, **options):
    return LogisticRegression(C=math.inf, **options).fit(X, y)


def catch_separation(X, y, **options):
    """Return the `SeparationError` of an unpenalized fit, after verifying its direction."""
    with pytest.raises(SeparationError) as caught:
        fit_unpenalized(X, y, **options)
    verify_separation(caught.value, X, y)
    return caught.value


@pytest.mark.parametrize("variant", ["auto", "newton", "lbfgs", "uncached blocks"])
@pytest.mark.parametrize("name", HARD_OUTCOMES)
def test_hard_case_has_its_expected_outcome(name, variant, monkeypatch):
    solver = variant
    if variant == "uncached blocks":
        solver = "auto"
        monkeypatch.setattr(transformed_matrix, "MAX_BLOCK_ROWS", 7)
        monkeypatch.setattr(transformed_matrix, "MAX_CACHED_CELLS", 0)
    X, y = read_csv_data(HARD_CASES / name)
    expected = HARD_OUTCOMES[name]
    if expected["outcome"] == "optimum":
        actual = get_coefficients(fit_unpenalized(X, y, solver=solver))
        assert count_correct_digits(actual, [list(map(float, expected["theta"]))], X) >= 10
    elif "collinear" in expected.values():
        with pytest.raises(CollinearityError):
            fit_unpenalized(X, y, solver=solver)
    else:
        assert catch_separation(X, y, solver=solver).complete == (expected["kind"] == "complete")


@pytest.mark.parametrize("distortion", DISTORTIONS)
@pytest.mark.parametrize(("class_count", "C"), [(2, math.inf), (2, 1), (3, math.inf)])
def test_ill_conditioned_columns_reach_the_optimum(distortion, class_count, C):
    X, y = generate_overlapping_data(4, rows=30, features=3, classes=class_count)
    X = [DISTORTIONS[distortion](i, *row) for i, row in enumerate(X)]
    assert count_model_digits(LogisticRegression(C=C).fit(X, y), X, y) >= 9


@pytest.mark.slow
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_separated_reference_class_with_a_weak_penalty_reaches_the_optimum(l1_ratio):
    X, y = generate_overlapping_data(2, rows=20, features=1)
    X += [[9 + i / 30] for i in range(30)]
    y += [2] * 30
    model = LogisticRegression(C=1e12, l1_ratio=l1_ratio).fit(X, y)
    assert count_model_digits(model, X, y) >= 10


@few_examples
@given(SEEDS, st.integers(1, 12))
def test_tiny_overlap_is_not_separation(seed, exponent):
    X, _ = generate_data(seed, rows=30, features=1)
    y = [int(x > 0.3) for (x,) in X]
    X += [[0.3 + 10.0**-exponent], [0.3 - 10.0**-exponent], [3], [-3]]
    y += [0, 1, 1, 0]
    assert count_model_digits(fit_unpenalized(X, y), X, y) >= 7


def test_collinearity_error_explains_how_to_drop_a_level():
    numbers = [math.sin(i) for i in range(40)]
    level = [float(i % 2) for i in range(40)]
    y = [int(i % 3 == 0) for i in range(40)]
    names = ["a", "b", "c=x", "d=x"]
    problem = Problem([numbers, numbers, level, level], y, [0, 1], C=math.inf, feature_names=names)
    with pytest.raises(CollinearityError, match='Drop "b", "d=x" .to drop a level'):
        solve_problem(problem)


@pytest.mark.parametrize(
    ("compute_column", "expected_columns"),
    [
        (lambda a, b, c: 0.1, ["x3"]),
        (lambda a, b, c: 0.0, ["x3"]),
        (lambda a, b, c: 0.3 if a > 0 else 0.1 + 0.2, ["x3"]),
        (lambda a, b, c: b, ["x1", "x3"]),
        (lambda a, b, c: a * 1.8 + 1e6, ["x0", "x3"]),
        (lambda a, b, c: float(f"{a + c / 3:.15g}"), ["x0", "x2", "x3"]),
    ],
)
def test_dependent_columns_are_an_error_only_without_a_penalty(compute_column, expected_columns):
    X, y = generate_data(6, rows=30)
    X = [[*row, compute_column(*row)] for row in X]
    with pytest.raises(CollinearityError) as caught:
        fit_unpenalized(X, y)
    assert caught.value.columns == expected_columns
    for C in 1, 1e10:
        assert count_model_digits(LogisticRegression(C=C).fit(X, y), X, y) >= 10


@pytest.mark.parametrize("scale", [1, 1e9])
def test_elastic_net_gives_duplicate_columns_equal_weights(scale):
    X, y = generate_data(7, features=1, signal=2)
    [[a, b]] = LogisticRegression(l1_ratio=0.5).fit([[x * scale] * 2 for (x,) in X], y).coef_
    assert a == pytest.approx(b, rel=1e-9, abs=0)
    assert a != 0


@pytest.mark.slow
@few_examples
@given(SEEDS, st.integers(2, 5), st.sampled_from([0.1, 10, 1e5]))
def test_l1_with_duplicate_columns_reaches_an_optimum(seed, class_count, C):
    X, y = generate_overlapping_data(seed, rows=10, features=2, classes=class_count)
    X = [[*row, row[0], random.Random(i).random()] for i, row in enumerate(X)]
    assert count_model_digits(LogisticRegression(C=C, l1_ratio=1).fit(X, y), X, y) >= 9


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("magnitude", [5e-324, 1e-160, 1e154, 1.7e308])
def test_penalty_removes_a_tiny_column_and_not_a_huge_one(magnitude, l1_ratio):
    X = [[0.0]] * 3 + [[magnitude]] * 3
    model = LogisticRegression(l1_ratio=l1_ratio).fit(X, [0, 0, 1, 0, 1, 1])
    expected = [1 / 3, 2 / 3] if magnitude > 1 else [1 / 2, 1 / 2]
    assert [p for _, p in model.predict_proba([[0.0], [magnitude]])] == pytest.approx(expected)


def test_subnormal_column_is_named_in_the_error():
    with pytest.raises(InputError) as caught:
        fit_table(Path(__file__).with_name("subnormal.csv"), "y")
    assert caught.value.column == "g"


@pytest.mark.slow
def test_extreme_magnitudes_give_probabilities_or_an_error():
    model_count = 0
    for seed in range(120):
        generator = random.Random(seed)
        values = generator.sample([0, 1, -1, 1.7e308, -1e308, 5e-324, 1e154, 1e-160], 4)
        X = [generator.choices(values, k=2) for _ in range(6)]
        C = [1, 1e-300, math.inf][seed % 3]
        try:
            model = LogisticRegression(C=C, l1_ratio=seed % 2, max_iter=30).fit(X, [0, 1] * 3)
        except ValueError as error:
            assert isinstance(error, ConvergenceError) or C == math.inf
            continue
        assert [sum(row) for row in model.predict_proba(X)] == pytest.approx([1] * 6)
        assert model.history_[-1] <= math.log(2) * (1 + 1e-12)  # It is no worse than guessing.
        model_count += 1
    assert model_count >= 30


def draw_weighted_categories(seed):
    """Return heavy rows with a skewed column and rare levels, where an L1 objective is flat."""
    generator = random.Random(seed)
    X = [
        [generator.lognormvariate(0, 1.5), *(float(level == k) for k in range(6))]
        for level in generator.choices(range(6), k=18)
    ]
    return X, generator.choices(range(3), k=18), generator.choices(range(1, 1000), k=18)


def test_l1_follows_a_nearly_flat_segment_to_its_end():
    X, y, weights = draw_weighted_categories(29)
    model = LogisticRegression(l1_ratio=1).fit(X, y, weights)
    assert count_model_digits(model, X, y, weights) >= 9


@pytest.mark.slow
def test_l1_accepts_a_segment_that_is_flat_to_fifty_digits():
    X, y, weights = draw_weighted_categories(17)
    model = LogisticRegression(l1_ratio=1).fit(X, y, weights)
    assert compute_kkt_violation(model, X, y, weights) < 1e-8


def test_step_that_is_small_only_by_rounding_does_not_end_the_fit():
    X, y = generate_overlapping_data(13, rows=12, classes=3)
    X = [[a, b, a + 1e-5 * math.sin(i * i)] for i, (a, b) in enumerate(X)]
    assert count_model_digits(LogisticRegression(C=1e7, l1_ratio=0.5).fit(X, y), X, y) >= 11


def test_weights_that_overflow_the_hessian_do_not_change_an_unpenalized_fit():
    X, y = generate_data(1, rows=60, features=5, signal=0.3)
    X = [[1e6 * x for x in row] for row in X]
    expected = LogisticRegression(C=math.inf).fit(X, y)
    model = LogisticRegression(C=math.inf).fit(X, y, [1e300] * len(y))
    assert model.coef_[0] == pytest.approx(expected.coef_[0], rel=1e-9, abs=0)
