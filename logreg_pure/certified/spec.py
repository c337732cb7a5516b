"""A fit as the user states it, and as a solver's problem in floats or in decimals."""

import math
from decimal import MAX_PREC, Decimal, localcontext
from operator import mul
lazy from collections.abc import Sequence
lazy from typing import Any, Self

from ..linalg import DesignMatrix, take_rows, use_decimal_arithmetic
from ..utils.errors import InputError, Option
from ..utils.validation import (
    get_column_names,
    validate_alignment,
    validate_labels,
    validate_weights,
)
lazy from ..estimators import (
    LogisticRegression,
    encode_labels,
    iter_binary_problems,
    to_design_matrix,
)
lazy from ..linalg import Matrix
lazy from ..solvers import Problem
lazy from ..tables import MAX_CELLS

type DecimalRows = list[list[Decimal]]

SETTING_NAMES = ("C", "l1_ratio", "fit_intercept", "class_weight", "multiclass")
WORKING_DIGITS = 30  # Enough for a result that is then rounded to a double.
NEGLIGIBLE_SCORE = Decimal("1e-6")  # A coefficient that changes the scores by less counts as 0.


class FitSpec:
    """The data and the `settings` of `LogisticRegression` that determine an optimum.

    `labels` are indices into `classes`.

    Attributes
    ----------
    problem : Problem
        The fit of the raw columns in floats, without the rows of weight 0.
    sample_weight : list of float or None
        The weights of those rows, without the class weights.
    numeric_indices : sequence of int
        The columns that `standardize` applies to. By default, all.
    transformed_indices : sequence of int
        The columns that are replaced by standardized ones. With an intercept there are none: it
        absorbs the centering, so standardizing only rescales the penalty.
    coefficient_count : int
        The number of coefficients in one problem of `split_problem`.
    """

    def __init__(
        self,
        matrix: DesignMatrix,
        labels: Sequence[int],
        classes: Sequence[object],
        sample_weight: object = None,
        standardize: bool = False,
        names: Sequence[str] | None = None,
        numeric_indices: Sequence[int] | None = None,
        **settings: Any,
    ) -> None:
        if unknown_names := settings.keys() - SETTING_NAMES:
            name = min(unknown_names)
            raise InputError(
                f"There is no setting {name!r}. Choose from {SETTING_NAMES}.", parameter=name
            )
        estimator = LogisticRegression(**settings)
        weights = validate_weights(sample_weight, len(labels))
        self.problem = estimator.build_problem(matrix, labels, classes, weights, names)
        if weights:
            rows = zip(weights, labels)
            weights = [
                weight for weight, k in rows if weight and classes[k] in self.problem.classes
            ]
            if len(weights) != len(self.problem.labels):
                raise InputError(
                    "The product of a row weight and a class weight underflows. Rescale them.",
                    parameter="sample_weight",
                )
        self.sample_weight = weights
        self.class_weight = estimator.class_weight
        self.standardize = standardize
        if numeric_indices is None:
            numeric_indices = range(matrix.column_count)
        self.numeric_indices = numeric_indices
        class_count = len(self.problem.classes)
        self.is_one_vs_rest = estimator.multiclass == "ovr" and class_count > 2
        is_softmax = class_count > 2 and not self.is_one_vs_rest
        self.coefficient_count = (1 + matrix.column_count) * (class_count if is_softmax else 1)
        self.transformed_indices = (
            numeric_indices if standardize and not estimator.fit_intercept else ()
        )
        if self.transformed_indices and len(self.problem.labels) * matrix.column_count > MAX_CELLS:
            raise InputError(
                t"{Option('standardize', True)} without an intercept stores every zero, and is "
                t"limited to {MAX_CELLS:,} cells. Keep the intercept, or do not standardize.",
                parameter="standardize",
            )
        with use_decimal_arithmetic(MAX_PREC):
            self._total_weight = sum(map(Decimal, weights or [len(labels)]), Decimal(0))

    @classmethod
    def from_rows(
        cls, X: object, y: object, sample_weight: object, standardize: bool, **settings: Any
    ) -> Self:
        """Return the specification for the arguments of `reference_fit`."""
        validate_alignment(X=X, y=y, sample_weight=sample_weight)
        matrix = to_design_matrix(X)
        classes, labels = encode_labels(validate_labels(y, matrix.row_count))
        names = get_column_names(X)
        return cls(matrix, labels, classes, sample_weight, standardize, names, **settings)

    def build_float_problem(self) -> Problem:
        """Return the stated problem in floats."""
        with use_decimal_arithmetic(WORKING_DIGITS):
            return self._apply_standardization(self.problem, float)

    def split_problem(self, problem: Problem) -> list[Problem]:
        """Return one problem for each class under one-vs-rest, or else `problem` alone."""
        return list(iter_binary_problems(problem)) if self.is_one_vs_rest else [problem]

    def build_decimal_problem(self, problem: Problem) -> Problem:
        """Recompute the derived values of a float `problem` in the current decimal context."""
        if self.class_weight:
            problem = problem.replace(weights=self._compute_row_weights())
        return self._apply_standardization(problem, Decimal)

    def to_original_units(self, rows: Matrix, is_error_bound: bool = False) -> DecimalRows:
        """Convert a problem's `rows` of [intercept, w1, ..., wd], or bounds on their errors."""
        converted = [list(map(Decimal, row)) for row in rows]
        for j in self.transformed_indices:
            value_sum, scaled_std = self._compute_moments(j)
            shift = (abs(value_sum) if is_error_bound else -value_sum) / self._total_weight
            for row in converted:
                row[1 + j] /= scaled_std / self._total_weight
                row[0] += row[1 + j] * shift
        return converted

    def _apply_standardization(self, problem: Problem, number: type) -> Problem:
        """Return `problem` as `standardize` requires, with the new values as type `number`.

        Each value is within three roundings of the exact one.
        """
        matrix = self.problem.matrix
        if self.transformed_indices:
            columns = list(matrix.iter_columns())
            for j in self.transformed_indices:
                value_sum, scaled_std = self._compute_moments(j)
                with localcontext(prec=MAX_PREC):
                    deviations = [self._total_weight * Decimal(x) - value_sum for x in columns[j]]
                columns[j] = [number(deviation / scaled_std) for deviation in deviations]
            return problem.replace(matrix=DesignMatrix.from_columns(columns, matrix.row_count))
        if not (self.standardize and problem.is_penalized):
            return problem
        scales = [number(1)] * matrix.column_count
        for j in self.numeric_indices:
            _, scaled_std = self._compute_moments(j)
            scales[j] = number(scaled_std / self._total_weight)
        return problem.replace(penalty_scales=scales)

    def _compute_moments(self, index: int) -> tuple[Decimal, Decimal]:
        """Return the mean and the standard deviation of column `index`, times the total weight W.

        They are S and √(W·Q − S²), for S = Σw·x and Q = Σw·x². The sums are exact, so nothing
        is lost to cancellation. A constant column counts as having a standard deviation of 1.
        """
        rows, nonzeros = self.problem.matrix.get_nonzeros(index)
        weighted = values = list(map(Decimal, nonzeros))
        with localcontext(prec=MAX_PREC):
            if self.sample_weight:
                weighted = list(map(mul, map(Decimal, take_rows(self.sample_weight, rows)), values))
            value_sum = sum(weighted, Decimal(0))
            scaled_variance = self._total_weight * sum(map(mul, weighted, values)) - value_sum**2
        return value_sum, scaled_variance.sqrt() or self._total_weight

    def _compute_row_weights(self) -> list[Decimal]:
        """Return the product of each row's weight and its class's weight."""
        labels = self.problem.labels
        classes = self.problem.classes
        weights = list(map(Decimal, self.sample_weight or [1] * len(labels)))
        if isinstance(self.class_weight, dict):
            factors = [Decimal(float(self.class_weight.get(label, 1))) for label in classes]
        else:  # It is "balanced".
            totals = [Decimal(0)] * len(classes)
            for weight, k in zip(weights, labels):
                totals[k] += weight
            factors = [sum(totals) / (len(classes) * total) for total in totals]
        return [weight * factors[k] for weight, k in zip(weights, labels)]


def compute_coefficient_floors(matrix: DesignMatrix) -> list[Decimal]:
    """Return, for each of [intercept, w1, ..., wd], the magnitude below which it counts as 0.

    A coefficient of that magnitude changes the scores by `NEGLIGIBLE_SCORE`, as a root mean square.

    >>> list(map(float, compute_coefficient_floors(to_design_matrix([[100, 0], [-100, 0]]))))
    [1e-06, 1e-08, 1e-06]
    """
    floors = [NEGLIGIBLE_SCORE]
    with use_decimal_arithmetic(19):
        for index in range(matrix.column_count):
            _, values = matrix.get_nonzeros(index)
            # math.hypot would be shorter, but its rounding differs between platforms.
            scale = max(map(abs, values), default=0) or 1.0
            square_sum = math.fsum([(value / scale) * (value / scale) for value in values])
            root_mean_square = Decimal(scale) * Decimal(math.sqrt(square_sum / matrix.row_count))
            floors.append(NEGLIGIBLE_SCORE / (root_mean_square or 1))
    return floors
