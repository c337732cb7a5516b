"""Fit an estimator to a subset: Encoder → DesignMatrix → Problem → Solution → Plan."""

import math
from array import array
lazy import random
lazy from collections.abc import Callable, Container, Mapping
lazy from typing import Any

from ..core import CollinearityError, SeparationError
from ..linalg import dot, multiply, to_dense
from ..utils.worker_pool import SERIAL_POOL, WorkerPool
from .encoder import ComputedTerm, transform_dense_columns
from .encoder_fitting import encode_dataset
from .plan import Plan, build_objective_record
lazy from ..estimators import LogisticRegression
lazy from ..linalg import DesignMatrix, Vector
lazy from ..solvers import Problem, find_dependent_columns
lazy from ..utils.errors import build_parameter_error
lazy from .subsets import Subset

# If |center| exceeds this multiple of a column's range, subtracting the center is exact, by
# Sterbenz's lemma, and it is needed: otherwise the intercept is large and loses digits.
MIN_CENTER_TO_RANGE_RATIO = 4


class Trainer:
    """The rows of `subset`, encoded once for `estimator` or a copy with another finite C.

    The solver receives the columns in their own units, which adds no rounding error and copies no
    data. Standardization only changes the penalty, since the intercept absorbs the centers. Plain
    gradient descent is the exception: its steps depend on both, so its columns are standardized.

    After `fit`, `aliased_features` names the cells of interactions that were given the weight 0.
    """

    def __init__(
        self,
        subset: Subset,
        estimator: LogisticRegression,
        standardize: bool,
        pool: WorkerPool = SERIAL_POOL,
    ) -> None:
        self.subset = subset
        self.standardize = standardize
        self.pool = pool
        self.aliased_features: list[str] = []
        is_descent = estimator.solver == "gd"
        self.training = encode_dataset(
            subset.dataset,
            rows=subset.rows,
            drop_first=math.isinf(estimator.C),
            fit_intercept=estimator.fit_intercept,
            center="mean" if is_descent and standardize else "median",
            pool=pool,
        )
        encoder = self.training.encoder
        self._matrix = self.training.matrix
        # The plan's features are (column - center) / scale, for the columns of `_matrix`.
        self._centers = encoder.centers
        self._scales = encoder.scales
        self._shifts = [0.0] * len(encoder.features)
        if not is_descent:
            self._shift_distant_columns()
        elif standardize:
            self._matrix = encoder.standardize(self._matrix)
            self._centers = [0.0] * len(encoder.features)
            self._scales = [1.0] * len(encoder.features)
        dataset = subset.dataset
        selection = self._matrix.rows
        self._problem = estimator.build_problem(
            self._matrix,
            array("i", selection.take(dataset.y)),
            dataset.classes,
            dataset.weights and array("d", selection.take(dataset.weights)),
            encoder.features,
            penalty_scales=self._scales if standardize and estimator.C < math.inf else None,
            offset=self.training.offsets,
        )
        if len(self._problem.classes) < len(dataset.classes):
            requirement = "above 0 for every class"
            raise build_parameter_error("class_weight", estimator.class_weight, requirement)

    def _shift_distant_columns(self) -> None:
        """Center the dense columns that are far from 0, such as timestamps."""
        for index in self._matrix.dense:
            statistics = self.training.statistics[index]
            spread = statistics.high - statistics.low
            if 0 < MIN_CENTER_TO_RANGE_RATIO * spread < abs(self._centers[index]):
                self._shifts[index] = self._centers[index]
        if any(self._shifts):
            ones = [1.0] * len(self._shifts)
            self._matrix = transform_dense_columns(self._matrix, self._shifts, ones)
            self._centers = [center - shift for center, shift in zip(self._centers, self._shifts)]

    def fit(
        self, estimator: LogisticRegression, progress: Callable[[int], None] | None = None
    ) -> Plan:
        """Fit `estimator` and return its plan. `progress` receives the number of each iteration."""
        problem = self._problem
        if problem.C != estimator.C:
            problem = problem.replace(C=float(estimator.C))
        # No option can remove the last cell of y ~ a:b, or a cell without rows, so those may be
        # aliased. Any other dependent column is an error.
        cell_indices = {
            index
            for index, term in enumerate(self.training.encoder.feature_terms)
            if isinstance(term, ComputedTerm) and term.uses_levels
        }
        aliasing = AliasedProblem(problem, cell_indices)
        self._solve(estimator, aliasing, progress)
        plan = self._build_plan(estimator, aliasing.kept)
        if aliasing.aliased:
            self.aliased_features = [plan.features[index] for index in sorted(aliasing.aliased)]
            plan.null_direction = compute_null_direction(
                aliasing.aliased, problem.matrix, self._centers, self._scales
            )
        return plan

    def _solve(
        self,
        estimator: LogisticRegression,
        aliasing: AliasedProblem,
        progress: Callable[[int], None] | None,
    ) -> None:
        try:
            estimator.fit_problem(aliasing.get_estimable_problem(), progress, self.pool)
        except SeparationError as error:
            error.direction = self._convert_direction(error.direction, aliasing.kept)
            raise
        except CollinearityError:
            if not aliasing.drop_aliased_features():
                raise
            self._solve(estimator, aliasing, progress)

    def _convert_direction(self, direction: Any, kept: list[int]) -> Any:
        """Return a separating `direction`, or one for each class, in the original columns."""
        if isinstance(direction[0], list):
            return [self._convert_direction(row, kept) for row in direction]
        slopes = to_dense(kept, direction[1:], len(self._shifts))
        return [direction[0] - dot(slopes, self._shifts), *slopes]

    def _build_plan(self, estimator: LogisticRegression, kept: list[int]) -> Plan:
        """Return the plan of an `estimator` that was fitted to the features at `kept`."""
        dataset = self.subset.dataset
        encoder = self.training.encoder
        coefficient_rows = [to_dense(kept, row, len(encoder.features)) for row in estimator.coef_]
        biases = [
            math.fsum([intercept, *multiply(row, self._centers)])
            for intercept, row in zip(estimator.intercept_, coefficient_rows)
        ]
        return Plan(
            encoder.inputs,
            [multiply(row, self._scales) for row in coefficient_rows],
            biases,
            dataset.classes,
            "binary" if len(dataset.classes) == 2 else estimator.multiclass,
            target=dataset.target,
            objective=build_objective_record(estimator, self.standardize),
            rows=self.subset.size,
            missing=dataset.missing,
            terms=encoder.terms,
            offset=encoder.offset,
        )


class AliasedProblem:
    """A `problem` from which the features at `candidates` are dropped if they are aliased.

    An aliased feature is a linear combination of earlier ones. `aliased` maps the index of each
    dropped feature to its coefficient on each of those. `kept` lists the remaining features.
    """

    def __init__(self, problem: Problem, candidates: Container[int]) -> None:
        self.problem = problem
        self.candidates = candidates
        self.aliased: dict[int, dict[int, float]] = {}
        self.kept = list(range(problem.matrix.column_count))

    def get_estimable_problem(self) -> Problem:
        """Return the problem without the features that were dropped."""
        return self.problem.select_columns(self.kept) if self.aliased else self.problem

    def drop_aliased_features(self) -> bool:
        """Drop the candidates that are aliased, and return whether there were any."""
        kept = self.kept
        if not any(index in self.candidates for index in kept):
            return False
        for column, combination in find_dependent_columns(self.get_estimable_problem()).items():
            if kept[column] in self.candidates:
                self.aliased[kept[column]] = {
                    kept[other]: coefficient for other, coefficient in combination.items()
                }
        self.kept = [index for index in kept if index not in self.aliased]
        return len(self.kept) < len(kept)


def compute_null_direction(
    aliased: Mapping[int, Mapping[int, float]],
    matrix: DesignMatrix,
    centers: Vector,
    scales: Vector,
) -> list[float]:
    """Return a [bias, *weights] on (column - center) / scale that scores each row of `matrix` 0.

    Each relation in `aliased` is a direction in which the weights can move without changing the
    fit. A new row that violates a relation is not estimable. One random combination of the
    directions tests all relations at once.
    """
    generator = random.Random(0)
    slopes = [0.0] * len(scales)
    for index, combination in aliased.items():
        factor = (1 + generator.random()) / scales[index]
        slopes[index] += factor
        for other, coefficient in combination.items():
            slopes[other] -= factor * coefficient
    first_row = matrix.select_rows([0])
    first_score = math.fsum(
        slope * (first_row.get_column(index)[0] - centers[index])
        for index, slope in enumerate(slopes)
        if slope
    )
    return [-first_score, *multiply(slopes, scales)]
