"""Long, wide, sparse and many-class problems use other methods, which reach the same optimum."""

import math
import random
import tracemalloc
from pathlib import Path

import pytest

from logreg_pure import InputError, LogisticRegression, fit_table
from logreg_pure.solvers import method_selection, preconditioners, stages, transformed_matrix

from ..outside import import_library
from ..samples import generate_data
from .oracle import (
    compute_kkt_violation,
    count_correct_digits,
    count_model_digits,
    get_coefficients,
)
from .random_problems import generate_problem


@pytest.mark.parametrize(
    ("C", "l1_ratio"),
    [(1, 0), (1, 1), (0.01, 0.5), pytest.param(math.inf, 0, marks=pytest.mark.slow)],
)
def test_long_sorted_table_with_a_rare_class_and_a_rare_level(C, l1_ratio):
    X, y = generate_data(1, rows=6000, features=3)
    y[:4] = [2] * 4
    y, X = zip(*sorted(zip(y, X)))
    X = [[*row, float(i in (1, 5000, 5999))] for i, row in enumerate(X)]
    model = LogisticRegression(C=C, l1_ratio=l1_ratio).fit(X, y)
    assert compute_kkt_violation(model, X, y) < 1e-9


@pytest.mark.slow
def test_long_table_with_an_outlier_that_a_subsample_would_miss():
    X, y = generate_data(1, rows=6000, features=3)
    X[7][1] = 1e9
    models = [LogisticRegression(max_iter=40).fit(X, [*y[:7], k, *y[8:]]) for k in (0, 1)]
    constrained, free = sorted((model.coef_[0] for model in models), key=lambda w: abs(w[1]))
    assert abs(constrained[1]) < 1e-7
    assert free == pytest.approx(LogisticRegression().fit(X[:7] + X[8:], y[:7] + y[8:]).coef_[0])


@pytest.mark.parametrize(
    ("row_count", "column_count", "class_count", "l1_ratio"),
    [
        (30, 400, 2, 0),
        (25, 120, 3, 0),
        (40, 300, 2, 1),
        (300, 6, 12, 0),
        pytest.param(120, 24, 9, 0.5, marks=pytest.mark.slow),
    ],
)
def test_wide_and_many_class_problems(row_count, column_count, class_count, l1_ratio):
    X, y = generate_data(2, row_count, column_count, class_count, signal=0.3)
    assert compute_kkt_violation(LogisticRegression(l1_ratio=l1_ratio).fit(X, y), X, y) < 1e-9


@pytest.mark.parametrize("is_binary_valued", [True, False])
@pytest.mark.parametrize(("class_count", "l1_ratio"), [(2, 0), (3, 0), (2, 0.5), (3, 1)])
@pytest.mark.parametrize("caches_blocks", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_mostly_zero_columns(caches_blocks, class_count, l1_ratio, is_binary_valued, monkeypatch):
    if not caches_blocks:
        monkeypatch.setattr(transformed_matrix, "MAX_BLOCK_ROWS", 7)
        monkeypatch.setattr(transformed_matrix, "MAX_CACHED_CELLS", 0)
    generator = random.Random(1)
    X, y = generate_data(1, 330, 2, class_count)
    for i, row in enumerate(X):
        value = 1.0 if is_binary_valued else generator.uniform(1, 3)
        row += [value * (i % 11 == k) for k in range(9)]
    weights = [generator.choice([0, 0.5, 2]) for _ in y]
    model = LogisticRegression(l1_ratio=l1_ratio, fit_intercept=is_binary_valued)
    assert compute_kkt_violation(model.fit(X, y, weights), X, y, weights) < 1e-9


@pytest.mark.parametrize("solver", ["auto", "lbfgs"])
@pytest.mark.parametrize(("class_count", "l1_ratio"), [(2, 0), (3, 0), (2, 0.5), (3, 1)])
def test_matrix_free_methods_agree_with_newton(class_count, l1_ratio, solver, monkeypatch):
    X, y = generate_data(3, rows=80, features=8, classes=class_count)
    X = [[x * 3**j + j for j, x in enumerate(row)] for row in X]
    expected = LogisticRegression(l1_ratio=l1_ratio, solver="newton").fit(X, y)
    monkeypatch.setattr(preconditioners, "MAX_MATRIX_SIZE", 0)
    monkeypatch.setattr(method_selection, "MAX_WORKING_SIZE", 0)
    model = LogisticRegression(l1_ratio=l1_ratio, solver=solver).fit(X, y)
    assert model.solver_ == ("lbfgs" if solver == "lbfgs" and not l1_ratio else "newton-cg")
    assert count_correct_digits(get_coefficients(model), get_coefficients(expected), X) >= 9


@pytest.mark.slow
def test_memory_does_not_grow_with_the_square_of_the_column_count():
    X, _ = generate_data(4, rows=4, features=1500, signal=0)
    tracemalloc.start()
    LogisticRegression().fit(X, [0, 1, 0, 1])
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 8 * 1500**2 / 2


def test_one_vs_rest_fits_a_problem_beyond_the_softmax_limit(monkeypatch):
    monkeypatch.setattr("logreg_pure.solvers.problem.MAX_SOFTMAX_SCORES", 10)
    X, y = generate_data(1, rows=30, classes=3)
    with pytest.raises(InputError) as caught:
        LogisticRegression().fit(X, y)
    assert caught.value.parameter == "multiclass"
    assert len(LogisticRegression(multiclass="ovr").fit(X, y).coef_) == 3


def test_newton_rejects_too_many_coefficients():
    with pytest.raises(InputError) as caught:
        LogisticRegression(solver="newton").fit([[0] * 2001, [1] * 2001], [0, 1])
    assert caught.value.parameter == "solver"


@pytest.mark.outside
@pytest.mark.slow
@pytest.mark.parametrize("name", ["breast_cancer", "digits"])
def test_unscaled_public_data_agrees_with_scikit_learn(name):
    X, y = getattr(import_library("sklearn.datasets"), f"load_{name}")(return_X_y=True)
    peer = import_library("sklearn.linear_model").LogisticRegression(
        solver="newton-cholesky", tol=1e-12
    )
    model = LogisticRegression().fit(X, y)
    assert model.coef_ == pytest.approx(peer.fit(X, y).coef_, rel=1e-7, abs=1e-11)


@pytest.mark.slow
def test_slow_progress_with_a_stale_hessian_is_not_taken_for_rounding(monkeypatch):
    monkeypatch.setattr(stages, "MAX_DECIMAL_WORK", 0)
    monkeypatch.setattr(stages, "MAX_DECIMAL_WORK_IF_ACCEPTABLE", 0)
    X, y = generate_data(0, rows=600, features=150, signal=1)
    model = LogisticRegression(C=10).fit(X, y)
    assert model.stop_reason_ == "converged"
    assert compute_kkt_violation(model, X, y) < 1e-9


def fit_libsvm(path, **options):
    """Return the estimator with the plan's coefficients, and the matching dense rows and labels."""
    result = fit_table(path, libsvm=True, test_size=0, **options)
    lines = [line.split() for line in path.read_text().splitlines()]
    rows = [dict(cell.split(":") for cell in cells) for _, *cells in lines]
    inputs = result.plan.inputs
    scales = [column.scale if options.get("standardize", True) else 1 for column in inputs]
    X = [
        [float(row.get(column.name, 0)) / scale for column, scale in zip(inputs, scales)]
        for row in rows
    ]
    model = result.estimator
    model.coef_ = [[w * scale for w, scale in zip(row, scales)] for row in result.plan.coef]
    model.intercept_ = result.plan.intercept
    labels = sorted({float(label) for label, *_ in lines})
    return model, X, [labels.index(float(label)) for label, *_ in lines]


@pytest.mark.slow
def test_sparse_l1_with_a_weak_penalty_uses_conjugate_gradients():
    path = Path(__file__).with_name("l1_sparse.svm")
    model, X, y = fit_libsvm(path, l1_ratio=1, C=1000, standardize=False)
    assert model.solver_ == "newton-cg"
    assert compute_kkt_violation(model, X, y) < 1e-10


@pytest.mark.slow
@pytest.mark.parametrize(("class_count", "l1_ratio"), [(2, 1), (3, 1), (2, 0.5)])
def test_l1_on_standardized_rare_words(class_count, l1_ratio, tmp_path, monkeypatch):
    """Their rows saturate, and words that share only one row can exchange weight at no cost."""
    monkeypatch.setattr(method_selection, "MAX_WORKING_SIZE", 0)
    generator = random.Random(class_count)
    documents = [{int(300 ** generator.random()) for _ in range(6)} for _ in range(90)]
    lines = [
        " ".join([str(i % 3 % class_count), *(f"{j}:{generator.uniform(0.1, 1)}" for j in words)])
        for i, words in enumerate(documents)
    ]
    path = tmp_path / "words.svm"
    path.write_text("\n".join(lines))
    model, X, y = fit_libsvm(path, l1_ratio=l1_ratio)
    assert model.solver_ == "newton-cg"
    assert model.n_iter_ < 100
    assert compute_kkt_violation(model, X, y) < 1e-8


def test_l1_conjugate_gradients_follow_a_nearly_flat_direction(monkeypatch):
    """Two columns differ by 1% in two rows, so weight moves between them almost freely."""
    monkeypatch.setattr(method_selection, "MAX_WORKING_SIZE", 0)
    monkeypatch.setattr(stages, "MAX_DECIMAL_WORK", 0)
    monkeypatch.setattr(stages, "MAX_DECIMAL_WORK_IF_ACCEPTABLE", 0)
    X = [[float(j == i // 4) for j in range(40)] + [0.0] for i in range(160)]
    for i, value in enumerate([1.01, 0.99, 1.0, 1.0]):
        X[i][40] = value + 2e-5
    y = [int(i // 4 % 2 == 0) for i in range(160)]
    model = LogisticRegression(C=10, l1_ratio=1).fit(X + X, y + y)
    assert model.solver_ == "newton-cg"
    assert compute_kkt_violation(model, X + X, y + y) < 1e-9


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(1258, id="class shift of a large column"),
        pytest.param(1274, id="class shift that ends at a zero"),
        pytest.param(1228, id="near-duplicate columns"),
        pytest.param(1423, id="near-duplicate columns with an outlier"),
    ],
)
def test_elastic_net_by_conjugate_gradients_resolves_weak_curvature(seed, monkeypatch):
    monkeypatch.setattr(method_selection, "MAX_WORKING_SIZE", 0)
    X, y, weights, settings = generate_problem(seed)
    model = LogisticRegression(**settings).fit(X, y, weights)
    assert model.solver_ == "newton-cg"
    assert count_model_digits(model, X, y, weights) >= 10
