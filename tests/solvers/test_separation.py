"""A `SeparationError` names a minimal set of columns, and identifies a leak."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from logreg_pure import SeparationError, fit_table
from logreg_pure.linalg import transpose
from logreg_pure.solvers import Problem, minimal_separation, solve_problem

from ..outside import import_library
from ..samples import generate_data, generate_overlapping_data, read_bundled_data
from .test_hard_cases import SEEDS, catch_separation, few_examples, fit_unpenalized


def draw_separated_rows(seed):
    """Return X, y and `fit_intercept`. If the cells are integers, some rows are on the boundary."""
    generator = random.Random(seed)
    column_count = generator.randint(2, 7)
    class_count = generator.choice([2, 2, 3])
    is_integer = generator.random() < 0.5
    fit_intercept = generator.random() < 0.8
    weights = [generator.choice([-2, -1, 0, 0, 1, 3]) for _ in range(column_count - 1)] + [1]
    X = []
    y = []
    for _ in range(generator.choice([25, 60, 200])):
        row = [generator.randint(-2, 2) if is_integer else generator.gauss(0, 1) for _ in weights]
        score = math.sumprod(weights, row) + fit_intercept
        X.append(row)
        y.append(0 if score > 0 else generator.randrange(score < 0, class_count))
    scales = [2.0 ** generator.choice([0, 0, -20, 12]) for _ in weights]
    return [[x * scale for x, scale in zip(row, scales)] for row in X], y, fit_intercept


def classify_with_scipy(X, y, columns, fit_intercept):
    """Return None, "quasi" or "complete", from SciPy's linear programs on `columns`."""
    np = import_library("numpy")
    linprog = import_library("scipy.optimize").linprog
    Z = np.array([[fit_intercept, *(row[j] for j in columns)] for row in X], float)
    Z /= np.maximum(abs(Z).max(axis=0), 1e-300)
    unit = np.eye(max(y) + 1)
    A = np.array([np.kron(unit[k] - unit[m], z) for z, k in zip(Z, y) for m in set(y) - {k}])
    if -linprog(-A.sum(axis=0), -A, np.zeros(len(A)), bounds=(-1, 1)).fun < 1e-7:
        return None
    strict = linprog(np.zeros(A.shape[1]), -A, -np.ones(len(A)), bounds=(None, None))
    return "complete" if strict.success else "quasi"


@pytest.mark.outside
@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_every_named_column_is_necessary(seed):
    X, y, fit_intercept = draw_separated_rows(seed)
    error = catch_separation(X, y, fit_intercept=fit_intercept)
    named = [int(name[1:]) for name in error.columns]
    expected_kind = "complete" if error.complete else "quasi"
    assert classify_with_scipy(X, y, named, fit_intercept) == expected_kind
    if len(named) > 1:
        subsets = [set(named) - {j} for j in named] + [[j] for j in range(len(X[0]))]
        assert not any(classify_with_scipy(X, y, subset, fit_intercept) for subset in subsets)


@few_examples
@given(SEEDS, st.integers(2, 4), st.booleans())
def test_planted_separation_is_found(seed, class_count, has_ties):
    X, y = generate_data(seed, rows=40, features=3, classes=class_count)
    X = [[round(x * 2) / 10 for x in row] for row in X] + [[0.9, 0, 0], [-0.9, 0, 0]]
    scores = [round(a + b - 0.1, 9) for a, b, _ in X]
    y = [
        label if has_ties and not score else 0 if score > 0 else max(label, 1)
        for score, label in zip(scores, [*y, 0, 1])
    ]
    assert catch_separation(X, y).columns


def draw_separated_by_two_columns():
    X, _ = generate_overlapping_data(5, rows=300, features=12)
    return X, [int(row[3] + row[7] > 0.2) for row in X]


def test_two_columns_are_found_among_twelve():
    error = catch_separation(*draw_separated_by_two_columns())
    assert (error.columns, error.complete, error.leak) == (["x3", "x7"], True, None)
    assert [j for j, weight in enumerate(error.direction[1:]) if weight] == [3, 7]


def test_truncated_search_is_reported(monkeypatch):
    monkeypatch.setattr(minimal_separation, "MAX_COEFFICIENTS", 2)
    error = catch_separation(*draw_separated_by_two_columns())
    assert {"x3", "x7"} < set(error.columns)
    assert "Fewer of these columns may be enough" in error.finding


def test_separation_is_raised_as_soon_as_all_rows_are_classified():
    X, y = draw_separated_by_two_columns()
    steps = []
    with pytest.raises(SeparationError):
        solve_problem(Problem(transpose(X), y, [0, 1], C=math.inf), "newton", progress=steps.append)
    assert len(steps) <= 8


def test_rare_indicator_is_named_alone():
    X, y = generate_overlapping_data(3, rows=400, features=3)
    X = [[*row, float(label and i % 50 == 0)] for i, (row, label) in enumerate(zip(X, y))]
    error = catch_separation(X, y)
    assert (error.columns, error.direction) == (["x3"], [0, 0, 0, 0, 1])


def test_boundary_through_the_origin_has_an_intercept_of_exactly_zero():
    X = [[0.0, 0.0], [0.0, 0.0], [0.7, 0.7], [0.7, 0.7], [0.6, 0.7], [0.9, 0.6], [0.6, 0.8]]
    assert catch_separation(X, [0, 1, 0, 1, 1, 0, 1]).direction == [0, -1, 1]


def test_threshold_other_than_zero_does_not_separate_without_an_intercept():
    assert fit_unpenalized([[1], [2], [3], [4]], [0, 0, 1, 1], fit_intercept=False).coef_[0][0] > 0


@pytest.mark.parametrize(("class_count", "fit_intercept"), [(2, True), (2, False), (4, True)])
def test_leak_is_named_alone(class_count, fit_intercept):
    X, y = generate_overlapping_data(1, rows=60, features=3, classes=class_count)
    X = [[*row, label - 0.5 + math.sin(i) / 3] for i, (row, label) in enumerate(zip(X, y))]
    error = catch_separation(X, y, fit_intercept=fit_intercept)
    assert (error.columns, error.leak, error.complete) == (["x3"], "x3", True)
    assert "firth" not in str(error).lower()


def test_second_leak_is_listed_in_others():
    y = [0, 1] * 40
    error = catch_separation([[label, label * (i > 1) * i] for i, label in enumerate(y)], y)
    assert (error.leak, error.others, error.complete) == ("x0", ["x1"], True)


def test_one_separated_class_is_not_a_leak():
    error = catch_separation(*read_bundled_data("iris"))
    assert (error.columns, error.others, error.leak) == (["x2"], ["x3"], None)


def test_one_vs_rest_judges_a_leak_by_all_classes():
    X, y = read_bundled_data("iris")
    leak_first = [[len(label), *row] for row, label in zip(X, y)]
    leak_last = [[*row, len(label)] for row, label in zip(X, y)]
    for rows, expected_leak in (X, None), (leak_first, "x0"), (leak_last, "x4"):
        with pytest.raises(SeparationError, match="setosa") as caught:
            fit_unpenalized(rows, y, multiclass="ovr")
        assert (caught.value.leak, caught.value.complete) == (expected_leak, True)
        assert caught.value.others == ([] if expected_leak else ["x3"])


def test_excluding_one_of_three_classes_is_not_called_prediction():
    error = catch_separation([[0], [0], [0], [1], [1]], [0, 1, 2, 0, 1])
    assert "a class can be ruled out" in error.finding


@pytest.mark.parametrize(("tied_weight", "expected_leak"), [(2, "x0"), (20, None)])
def test_weights_count_towards_a_leak(tied_weight, expected_leak):
    weights = [500, tied_weight, 20, 20]
    with pytest.raises(SeparationError) as caught:
        solve_problem(Problem([[0, 0, 50, 80]], [0, 1, 1, 1], [0, 1], weights, C=math.inf))
    assert (caught.value.leak, caught.value.complete) == (expected_leak, False)


def catch_category_separation(level_labels):
    """Return the error for a table in which each level of "status" cycles through its labels."""
    rows = [
        (level, labels[i % len(labels)])
        for i in range(12)
        for level, labels in level_labels.items()
    ]
    status, y = map(list, zip(*rows))
    table = {"x": [math.sin(i) for i in range(len(y))], "status": status, "y": y}
    with pytest.raises(SeparationError) as caught:
        fit_table(table, "y", C=math.inf, test_size=0)
    return caught.value


@pytest.mark.parametrize(
    ("level_labels", "expected_columns"),
    [
        ({"a": "n", "b": "y"}, ["status=b"]),
        ({"a": "n", "b": "y", "c": "n", "d": "y"}, ["status=b", "status=d"]),
        ({"a": "y", "b": "n", "c": "n"}, ["status=b", "status=c"]),
        ({"a": "p", "b": "q", "c": "r", "d": "p"}, ["status=b", "status=c"]),
    ],
)
def test_category_is_a_leak_through_all_its_levels(level_labels, expected_columns):
    error = catch_category_separation(level_labels)
    assert (error.leak, error.columns, error.complete) == ("status", expected_columns, True)


def test_levels_with_one_class_are_not_a_leak():
    error = catch_category_separation({"a": "ny", "b": "y", "c": "nny", "d": "n"})
    assert (error.leak, error.complete) == (None, False)
    assert (error.columns, error.others) == (["status=b"], ["status=d"])


def test_baseline_level_with_one_class_is_named():
    error = catch_category_separation({"a": "y", "b": "ny", "c": "nny"})
    assert 'the baseline level of "status"' in error.finding
    assert (error.leak, error.direction) == (None, [1, 0, -1, -1])


def test_many_levels_without_a_rare_class_are_not_a_leak():
    level_labels = {f"town{letter}": "n" for letter in "abcdefghijklmnopqrst"}
    assert catch_category_separation({**level_labels, "city": "nnnnny"}).leak is None
