"""The core's `LogisticRegression`, extended to arrays, sparse matrices, L1 and the tuned solver.

`PathEstimator` is its variant for cross-validation. The conversions of X and y come last.
"""

import math
from array import array
from itertools import pairwise
lazy from bisect import bisect_right
lazy from collections.abc import Callable, Iterator, Sequence
lazy from typing import Any, Self

from .. import core
from ..utils.sklearn_compat import accept_sklearn_keywords
from ..utils.validation import (
    find_classes,
    get_column_names,
    is_sparse,
    iter_valid_rows,
    to_finite_array,
    to_list,
    validate_alignment,
    validate_columns,
    validate_integer,
    validate_labels,
    validate_numbers,
    validate_positive,
    validate_rows,
    validate_weights,
)
from ..utils.worker_pool import SERIAL_POOL, WorkerPool
from .protocol import SklearnProtocol
lazy from ..linalg import MAX_SPARSE_COLUMNS, CsrMatrix, DesignMatrix, Matrix, Vector, take_rows
lazy from ..metrics import accuracy_score
lazy from ..solvers import (
    GradientDescentObjective,
    Problem,
    RegularizationPath,
    Solution,
    compute_class_totals,
    solve_problem,
)
lazy from ..utils.errors import InputError, build_parameter_error
lazy from .curvature import Curvature, build_stream, compute_curvature

# Called with the number of steps that the solver has taken.
type ProgressCallback = Callable[[int], object] | None
# (coefficients, history), the name of the solver, why it stopped, and the curvature if requested.
type FitSummary = tuple[tuple[Matrix, Vector], str, str, Curvature | None]

MAX_CLASSES = 1000
# Fractional labels are taken as a continuous target if there are more distinct values than this,
# with fewer than MIN_ROWS_PER_CLASS rows for each.
MAX_FRACTIONAL_CLASSES = 10
MIN_ROWS_PER_CLASS = 4


@accept_sklearn_keywords
class LogisticRegression(SklearnProtocol, core.LogisticRegression):
    """Minimize C·Σ weightᵢ·lossᵢ + (1 − l1_ratio)/2·‖w‖² + l1_ratio·‖w‖₁.

    The intercept is not penalized. Methods return arrays if `X` is an array, a DataFrame or a
    sparse matrix, and lists otherwise. scikit-learn's `alpha`, `penalty`, `multi_class` and solver
    names are accepted and translated.

    Parameters
    ----------
    C : float
        The inverse of the penalty's strength. `math.inf` is no penalty.
    l1_ratio : float
        0 is the L2 penalty, 1 is L1, and values between are the elastic net.
    fit_intercept : bool
        Whether the model has an intercept.
    class_weight : "balanced" or dict, optional
        A factor for the row weights of each class. "balanced" equalizes the classes' totals.
    multiclass : {"softmax", "ovr"}
        The model for three or more classes: multinomial, or one-vs-rest.
    solver : {"auto", "newton", "lbfgs", "gd"}
        "gd" takes exactly `max_iter` steps of gradient descent. The others return the optimum or
        raise an error.
    learning_rate : float
        The step size of "gd".
    max_iter : int, optional
        The maximum number of steps. For "gd" the default is 1,000.
    forgetting_factor : float
        Below 1, `partial_fit` discounts older rows by this factor for each new row.

    Attributes
    ----------
    classes_ : list
        The sorted labels. Of two, the second is positive, and is predicted at p ≥ 0.5.
    coef_, intercept_ : list
        One row of weights and one intercept for two classes; otherwise one for each class.
    n_iter_, solver_, stop_reason_
        The number of steps, the solver that took them, and why it stopped.
    history_ : list
        The objective divided by C·Σ weightᵢ, at the start and after each step. One-vs-rest has
        such a list for each class.

    Examples
    --------
    >>> model = LogisticRegression().fit([[1], [2], [3], [4]], ["no", "no", "yes", "yes"])
    >>> model.predict([[0], [5]]), round(model.coef_[0][0], 6), model.stop_reason_
    (['no', 'yes'], 0.958286, 'converged')
    """

    SOLVERS = ["auto", "newton", "lbfgs", "gd"]

    @property
    def alpha(self) -> float:
        """1/C, which is how scikit-learn states the strength of the penalty."""
        return 1 / self.C

    @alpha.setter
    def alpha(self, value: float) -> None:
        self.set_params(alpha=value)

    @property
    def n_features_in_(self) -> int:
        return len(self.coef_[0])

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model to the rows `X` and their labels `y`, and return self.

        Parameters
        ----------
        X : list of rows, array, DataFrame or sparse matrix
            Finite numbers.
        y : sequence
            Sortable labels, of 2 to 1,000 classes.
        sample_weight : sequence of float, optional
            A weight of k counts as k copies of the row. A class of total weight 0 is left out.

        Raises
        ------
        SeparationError, CollinearityError
            If there is no penalty, and no finite or no unique optimum.
        ConvergenceError
            If the solver does not reach the optimum.
        ValueError
            If the data or a parameter is invalid.
        """
        validate_alignment(X=X, y=y, sample_weight=sample_weight)
        matrix = to_design_matrix(X)
        classes, class_indices = encode_labels(validate_labels(y, matrix.row_count))
        weights = validate_weights(sample_weight, matrix.row_count)
        names = get_column_names(X)
        problem = self.build_problem(matrix, class_indices, classes, weights, names)
        self.fit_problem(problem, is_resumable=True)
        self._store_feature_names(X)
        return self._convert_attributes(X)

    def build_problem(
        self,
        matrix: DesignMatrix,
        class_indices: Sequence[int],
        classes: Sequence[object],
        weights: Vector | None = None,
        feature_names: Sequence[str] | None = None,
        penalty_scales: Vector | None = None,
        offset: Vector | None = None,
    ) -> Problem:
        """Return the problem that `fit` solves, from validated data.

        Class weights are multiplied into `weights`. Rows of weight 0 are left out, and so are
        classes without rows. The other classes keep their order.
        """
        if not matrix.column_count and not self.fit_intercept:
            message = "The model has no coefficients. Pass a feature, or fit an intercept."
            raise InputError(message, parameter="fit_intercept", value=self.fit_intercept)
        if self.class_weight is not None:
            totals = compute_class_totals(class_indices, len(classes), weights)
            factors = self.compute_class_factors(classes, totals)
            row_weights = weights or [1.0] * matrix.row_count
            weights = [factors[k] * weight for k, weight in zip(class_indices, row_weights)]
            if not 0 < sum(weights) < math.inf:
                requirement = "such that the row weights have a finite sum above 0"
                raise build_parameter_error("class_weight", self.class_weight, requirement)
        if weights and not all(weights):
            kept_rows = [index for index, weight in enumerate(weights) if weight]
            matrix = matrix.select_rows(kept_rows)
            weights = take_rows(weights, kept_rows)
            class_indices = take_rows(class_indices, kept_rows)
            offset = offset and take_rows(offset, kept_rows)
        present_indices = sorted(set(class_indices))
        if len(present_indices) < len(classes):
            classes = [classes[k] for k in present_indices]
            class_indices = _get_indices(class_indices, present_indices)
        self._validate_parameters(classes)
        return Problem(
            matrix,
            class_indices,
            classes,
            weights,
            float(self.C),
            float(self.l1_ratio),
            bool(self.fit_intercept),
            feature_names,
            penalty_scales,
            offset,
        )

    def _validate_parameters(self, classes: Any) -> None:
        """Check the types of the parameters, and then let the core check their ranges."""
        if self.C != math.inf:
            validate_positive(self.C, "C")
        validate_positive(self.learning_rate, "learning_rate")
        if not hasattr(self.l1_ratio, "__float__"):
            raise build_parameter_error("l1_ratio", self.l1_ratio, "a number in [0, 1]")
        if self.max_iter is not None:
            validate_integer(self.max_iter, "max_iter", 1)
        super()._validate_parameters(classes)

    def compute_class_factors(self, classes: Sequence[object], totals: Vector) -> list[float]:
        """Return the factor that `class_weight` gives each of `classes`, of these total weights."""
        factors = self._compute_class_weights(dict(zip(classes, totals)))
        return [factors[label] for label in classes]

    def _compute_class_weights(self, class_totals: Any) -> Any:
        try:
            factors = super()._compute_class_weights(class_totals)
        except TypeError, ValueError:
            requirement = (
                'None, "balanced", or a dict that gives a finite weight of 0 or more to some of '
                f"the classes {list(class_totals)}"
            )
            raise build_parameter_error("class_weight", self.class_weight, requirement) from None
        return {label: float(factor) for label, factor in factors.items()}

    def fit_problem(
        self,
        problem: Problem,
        progress: ProgressCallback = None,
        pool: WorkerPool = SERIAL_POOL,
        is_resumable: bool = False,
    ) -> None:
        """Solve `problem`, with workers from `pool`, and store the fitted attributes.

        With `is_resumable`, also keep the Hessian from which `partial_fit` continues.
        """
        problems = iter_binary_problems(problem) if self.multiclass == "ovr" else [problem]
        results = [self._solve(each, progress, pool, is_resumable) for each in problems]
        fits, solvers, stop_reasons, curvatures = zip(*results)
        self._store_fit(list(problem.classes), fits, sum(problem.class_totals))
        self._curvatures = curvatures if all(curvatures) else None, problem.matrix.row_count
        self.solver_ = solvers[0]
        self.stop_reason_ = max(stop_reasons)  # "converged" sorts first, so all must have it.

    def _solve(
        self, problem: Problem, progress: ProgressCallback, pool: WorkerPool, is_resumable: bool
    ) -> FitSummary:
        problem, expand_coefficients = problem.drop_empty_columns()
        if self.solver == "gd":
            objective = GradientDescentObjective(problem, progress, pool)
            weight = objective.total_weight
            theta, costs = self._run_gradient_descent(objective, objective.penalty_mask, weight)
            coefficients = objective.to_coefficients(theta)
            history = core.divide(costs, weight)
            solution = Solution(objective, theta, coefficients, history, "gd", "max-iter")
        else:
            solution = solve_problem(
                problem, self.solver, int(self.max_iter or 0), progress, pool=pool
            )
        fit = expand_coefficients(solution.coefficients), solution.history
        curvature = compute_curvature(solution, expand_coefficients) if is_resumable else None
        return fit, solution.solver, solution.stop_reason, curvature

    def _get_stream(self) -> core.Stream | None:
        """Build the state of `partial_fit` on first use, so that `fit` does not pay for it."""
        curvatures, row_count = vars(self).pop("_curvatures", (None, 0))
        if curvatures and super()._get_stream() is None:
            self.stream_ = build_stream(self, curvatures, row_count)
        return super()._get_stream()

    def _convert_attributes(self, X: object) -> Self:
        """Store the fitted attributes as arrays if `X` is one, and otherwise as lists."""
        for name in "classes_", "intercept_", "coef_":
            setattr(self, name, self._convert_result(X, to_list(getattr(self, name), name)))
        return self

    def start_stream(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Compute the Hessian from which `partial_fit` continues, and return self.

        `fit` does this itself. Call it after setting `coef_` and `intercept_` in another way.

        Parameters
        ----------
        X, y, sample_weight
            The data to which the coefficients were fitted, as for `fit`.
        """
        validate_alignment(X=X, y=y, sample_weight=sample_weight)
        rows = validate_rows(X, self._validate_features(X))
        weights = validate_weights(sample_weight, len(rows))
        return super().start_stream(rows, validate_labels(y, len(rows)), weights)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Update the model with more rows, in constant memory, and return self.

        It continues from `fit`, if that was called. The columns need no scaling.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        classes : sequence, optional
            All labels. The first call needs it, unless its rows have every class.
        """
        validate_alignment(X=X, y=y, sample_weight=sample_weight)
        is_first_call = not hasattr(self, "coef_")
        rows = validate_rows(X, None if is_first_call else self._validate_features(X))
        labels = validate_labels(y, len(rows))
        if classes is not None:
            classes = validate_labels(classes, None, "classes")
        if isinstance(self.class_weight, str):
            requirement = 'None or a dict for partial_fit, because "balanced" needs all rows'
            raise build_parameter_error("class_weight", self.class_weight, requirement)
        if is_first_call:
            encode_labels(labels if classes is None else classes)
        elif not set(classes or ()) <= set(fitted_classes := to_list(self.classes_, "classes_")):
            raise build_parameter_error("classes", classes, f"the fitted classes {fitted_classes}")
        if sample_weight is not None:  # Unlike in `fit`, all weights may be 0.
            sample_weight = validate_numbers(sample_weight, "sample_weight")
        super().partial_fit(rows, labels, classes, sample_weight)
        if is_first_call:
            self._store_feature_names(X)
        return self._convert_attributes(X)

    def _iter_scores(self, X: Any) -> Iterator[list[float]]:
        width = self._validate_features(X)
        parameters = list(zip(to_list(self.intercept_, "intercept_"), to_list(self.coef_, "coef_")))
        if is_sparse(X):
            return _iter_sparse_scores(to_csr_matrix(X, width), parameters)
        return (
            [core.compute_score(intercept, weights, row) for intercept, weights in parameters]
            for row in iter_valid_rows(X, width)
        )

    def decision_function(self, X: Any) -> Any:
        """Return each row's score for the positive class, or its scores for 3 or more classes."""
        return self._convert_result(X, super().decision_function(X))

    def predict_proba(self, X: Any) -> Any:
        """Return each row's probability for each of `classes_`."""
        return self._convert_result(X, super().predict_proba(X))

    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithms of `predict_proba`, which stay finite where that underflows."""
        rows = [_compute_log_probabilities(z, self.multiclass) for z in self._iter_scores(X)]
        return self._convert_result(X, rows)

    def predict(self, X: Any) -> Any:
        """Return the most probable label of each row."""
        class_indices = map(core.predict_class_index, self._iter_scores(X))
        classes = to_list(self.classes_, "classes_")
        return self._convert_result(X, [classes[k] for k in class_indices])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the rows `X` with the labels `y`."""
        validate_alignment(X=X, y=y)
        return accuracy_score(y, self.predict(X), sample_weight=sample_weight)


class PathEstimator(LogisticRegression):
    """An estimator whose fits are approximate, and each continue from the previous one.

    Between fits only `C` may change. `starts` holds the latest coefficients, by the last class of
    each problem, which distinguishes the problems of one-vs-rest. Assign it to resume a path.
    """

    starts: dict[object, Matrix] = {}
    # Only one path is kept, because each holds the unpacked rows.
    _path: RegularizationPath | None = None
    _expand_coefficients: Callable[[Matrix], Matrix]

    def _solve(
        self, problem: Problem, progress: ProgressCallback, pool: WorkerPool, is_resumable: bool
    ) -> FitSummary:
        if self.solver == "gd":  # Its result depends on the starting point.
            return super()._solve(problem.replace(C=self.C), progress, pool, is_resumable)
        key = problem.classes[-1]
        if self._path is None or self._path.problem.classes[-1] != key:
            problem, self._expand_coefficients = problem.drop_empty_columns()
            self._path = RegularizationPath(problem, self.solver, self.starts.get(key))
        self.starts = {**self.starts, key: self._path.fit(self.C)}
        return (self._expand_coefficients(self.starts[key]), []), self.solver, "converged", None


def _iter_sparse_scores(
    matrix: CsrMatrix, parameters: list[tuple[float, Vector]]
) -> Iterator[list[float]]:
    """Yield the scores of each row of `matrix`, under each (intercept, weights) of `parameters`."""
    for start, stop in pairwise(matrix.indptr):
        columns = matrix.indices[start:stop]
        values = matrix.data[start:stop]
        yield [
            core.compute_score(intercept, [weights[j] for j in columns], values)
            for intercept, weights in parameters
        ]


def _compute_log_probabilities(scores: Vector, multiclass: str) -> list[float]:
    """Return log p of each class, as that of the most probable plus the difference of logits."""
    logits = core.compute_logits(scores, multiclass)
    best = core.predict_class_index(logits)
    best_loss = core.compute_softmax_loss(logits, best)
    return [logit - logits[best] - best_loss for logit in logits]


def iter_binary_problems(problem: Problem) -> Iterator[Problem]:
    """Yield the problem of each class against the rest, or `problem` itself for two classes."""
    if len(problem.classes) == 2:
        yield problem
        return
    for k, label in enumerate(problem.classes):
        targets = [int(class_index == k) for class_index in problem.labels]
        yield problem.relabel(targets, ["the rest", label])


def to_design_matrix(X: Any) -> DesignMatrix:
    """Return `X` as a design matrix. Raise `ValueError` if a cell is not a finite number.

    Arrays are copied as bytes, so a large X is never converted to Python floats all at once.
    """
    if is_sparse(X):
        return DesignMatrix.from_csr(to_csr_matrix(X), X.shape[1])
    values = to_finite_array(X)
    if values is None:
        return DesignMatrix.from_columns(*validate_columns(X))
    columns = [array("d", column.tobytes()) for column in values.T]
    return DesignMatrix.from_columns(columns, len(values))


def to_csr_matrix(X: Any, expected_column_count: int | None = None) -> CsrMatrix:
    """Return a copy of the SciPy sparse matrix `X`, after checking its shape and its values."""
    if len(X.shape) != 2 or not X.shape[0] or X.dtype.kind not in "fiub":
        raise InputError(
            f"X must be a 2-D numeric matrix with at least 1 row, got shape {X.shape} and dtype "
            f"{X.dtype}.",
            parameter="X",
        )
    column_count = X.shape[1]
    if expected_column_count not in (None, column_count):
        raise InputError(
            f"X has {column_count} features where {expected_column_count} are expected. "
            "Pass the features that the model was fitted on, in the same order.",
            parameter="X",
        )
    if column_count > MAX_SPARSE_COLUMNS:
        raise InputError(
            f"X has {column_count:,} columns; the limit is {MAX_SPARSE_COLUMNS:,}. "
            "Use fewer features.",
            parameter="X",
        )
    source = X.tocsr(copy=True)
    source.sum_duplicates()  # This works in place, hence the copy.
    matrix = CsrMatrix()
    matrix.indptr = array("q", source.indptr.astype("q").tobytes())
    matrix.indices = array("i", source.indices.astype("i").tobytes())
    matrix.data = array("d", source.data.astype("d").tobytes())
    if not all(map(math.isfinite, matrix.data)):
        index = list(map(math.isfinite, matrix.data)).index(False)
        row = bisect_right(matrix.indptr, index) - 1
        value = matrix.data[index]
        raise InputError(
            f"X[{row}, {matrix.indices[index]}] is {value!r}, not a finite number. "
            "Replace or remove it.",
            parameter="X",
            value=value,
        )
    return matrix


def encode_labels(labels: list[Any]) -> tuple[list[Any], list[int]]:
    """Return the sorted classes, and the index of each label among them."""
    classes = find_classes(labels)
    is_fractional = any(isinstance(label, float) and not label.is_integer() for label in classes)
    fractional_limit = max(MAX_FRACTIONAL_CLASSES, len(labels) // MIN_ROWS_PER_CLASS)
    if len(classes) > MAX_CLASSES or (is_fractional and len(classes) > fractional_limit):
        raise InputError(
            f"y has {len(classes)} distinct values, so it appears to be continuous. "
            f"Group it into at most {MAX_CLASSES} classes.",
            parameter="y",
        )
    return classes, _get_indices(labels, classes)


def _get_indices(values: Sequence[object], distinct_values: Sequence[object]) -> list[int]:
    """Return the index of each of `values` in `distinct_values`."""
    indices = {value: index for index, value in enumerate(distinct_values)}
    return list(map(indices.__getitem__, values))
