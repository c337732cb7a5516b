"""The penalized objective and its derivatives, in any arithmetic.

    Σ weightᵢ·lossᵢ + l2_weight/2·‖w‖² + l1_weight·‖w‖₁,   l2_weight = (1 − r)/C,   l1_weight = r/C

`theta` is a flat vector with one part for each free class. It is in the coordinates of the
transformed matrix; `to_coefficients` converts it to the units of the data.
"""

import math
from itertools import chain
lazy from collections.abc import Callable, Sequence

from ..core import add_scaled
from ..linalg import multiply, symmetrize
from .loss import LogisticLoss
from .optimize import Iterate, ObjectiveFunction
from .transformed_matrix import MAX_ORTHOGONALIZATION_ROUNDS, ColumnTransform, TransformedMatrix
lazy from ..linalg import Matrix, Vector
lazy from ..utils.worker_pool import SERIAL_POOL, WorkerPool
lazy from .problem import Problem
lazy from .transformed_matrix import LabeledBlock

type Grams = list[list[list[float]]]  # A lower triangle for each class or each pair of classes.

# A coefficient whose effect on the scores is below epsilon ** this, about 1e-4, is held to the
# absolute error of one that has this effect.
NEGLIGIBLE_EFFECT_EXPONENT = 0.25


class LogisticObjective(ObjectiveFunction):
    """The loss, summed over the blocks of `design`, plus the penalty.

    If the reference class is not free, the penalty applies to the coefficients minus their mean
    over the classes, which is the shift that minimizes ‖w‖². With an L1 penalty, or with
    `full_parameterization`, every class of a softmax problem is free.
    """

    def __init__(self, design: TransformedMatrix, full_parameterization: bool = False) -> None:
        problem = design.problem
        number = design.arithmetic.number
        totals = problem.class_totals
        self.design = design
        self.problem = problem
        self.arithmetic = design.arithmetic
        self.is_binary: bool = len(totals) == 2
        self.reference_class = 0 if self.is_binary else totals.index(max(totals))
        self.full_parameterization = not self.is_binary and (
            full_parameterization or problem.l1_ratio > 0
        )
        self.free_classes = [
            k for k in range(len(totals)) if self.full_parameterization or k != self.reference_class
        ]
        self.loss = LogisticLoss(len(totals), self.reference_class, self.free_classes)
        self.size: int = len(self.free_classes) * design.column_count
        weights = problem.weights
        self.total_weight = sum(map(number, weights)) if weights else number(design.row_count)
        scales = problem.penalty_scales or [1] * problem.matrix.column_count
        self.penalty_scales = [number(0)] * design.intercept_count + list(map(number, scales))
        min_effect = self.arithmetic.get_tolerance(NEGLIGIBLE_EFFECT_EXPONENT)
        self.coefficient_floors = [min_effect / number(size or 1) for _, _, size in design.bounds]
        # The loss's part of the latest full Hessian, and the theta at which it was computed.
        self.latest_grams: Grams | None = None
        self._latest_grams_theta: Vector | None = None
        self.set_penalty(problem.C)

    def set_penalty(self, C: float) -> None:
        """Set the penalty weights for `C`. The lists assume that T only shifts and scales."""
        number = self.arithmetic.number
        strength = 1 / number(C) if C < math.inf else number(0)
        l1_ratio = number(self.problem.l1_ratio)
        scales = multiply(self.penalty_scales, self.design.transform.scales)
        self.l2_weight = strength * (1 - l1_ratio)
        self.l2_curvatures = [self.l2_weight * scale * scale for scale in scales]
        self.l1_weights = []
        if strength * l1_ratio:
            self.l1_weights = [strength * l1_ratio * x for x in scales] * len(self.free_classes)

    def get_initial_theta(self) -> list[float]:
        """Return the optimum of the intercepts alone, or with an offset, an estimate of it."""
        theta = [0.0] * self.size
        if self.design.intercept_count:
            logs = list(map(math.log, self.problem.class_totals))
            intercepts = [logs[k] - logs[self.reference_class] for k in self.free_classes]
            if self.problem.offset:
                intercepts[0] -= sorted(self.problem.offset)[self.design.row_count // 2]
            theta[:: self.design.column_count] = intercepts
        return list(map(self.arithmetic.number, theta))

    def split_by_class(self, theta: Vector) -> list[Vector]:
        """Return the part of `theta` for each free class."""
        length = self.design.column_count
        return [theta[start : start + length] for start in range(0, self.size, length)]

    def insert_reference_class(self, parts: Matrix) -> list[Vector]:
        """Return a part for each class, with zeros for the reference class if it is not free."""
        return self.loss.insert_reference_class(parts, self.arithmetic.number(0))

    def sum_loss_terms[T](
        self, function: Callable[..., list[T]], theta: Vector, *arguments: object
    ) -> list[T]:
        """Sum a method of the loss over all blocks, at `theta`."""
        return self.design.sum_blocks(function, self.split_by_class(theta), *arguments)

    def evaluate(self, theta: list[float], with_hessian: bool = False) -> Iterate:
        """Return the value and the gradient. `with_hessian` also prepares the Hessian."""
        if with_hessian:
            sums, *self.latest_grams = self.sum_loss_terms(_compute_all_terms, theta, self.loss)
            self._latest_grams_theta = theta
        else:
            sums = self.sum_loss_terms(self.loss.compute_value_and_gradient, theta)
        (value,), *parts = sums
        if self.full_parameterization:  # The parts sum to 0. A weak L2 term needs that exactly.
            parts.insert(self.reference_class, [-sum(column) for column in zip(*parts)])
        gradient = list(chain.from_iterable(parts))
        dot = self.arithmetic.dot
        if self.l2_weight:
            scaled = [multiply(row, self.penalty_scales) for row in self._to_raw(theta)]
            value += self.l2_weight / 2 * sum(dot(row, row) for row in scaled)
            if not self.is_binary:
                scaled = [scaled[k] for k in self.free_classes]
            raw_gradients = [multiply(row, self.penalty_scales) for row in scaled]
            penalty_gradients = map(self.design.transform.apply_transposed, raw_gradients)
            gradient = add_scaled(gradient, self.l2_weight, chain.from_iterable(penalty_gradients))
        if self.l1_weights:
            value += dot(self.l1_weights, map(abs, theta))
        return Iterate(theta, value, gradient)

    def compute_hessian(
        self, point: Iterate, coordinates: Sequence[int] | None = None
    ) -> list[list[float]]:
        if coordinates is None and self.latest_grams and point.theta is self._latest_grams_theta:
            return self.assemble_hessian(self.latest_grams)
        class_columns = [set(members) for members in self._group_by_class(coordinates)]
        grams = self.sum_loss_terms(self.loss.compute_pair_grams, point.theta, class_columns)
        if coordinates is None:
            self.latest_grams = grams
            self._latest_grams_theta = None
        return self.assemble_hessian(grams, coordinates)

    def _group_by_class(self, coordinates: Sequence[int] | None) -> list[dict[int, int]]:
        """Return for each class a map from its columns to their indices in `coordinates`."""
        members: list[dict[int, int]] = [{} for _ in self.problem.classes]
        for index, coordinate in enumerate(
            range(self.size) if coordinates is None else coordinates
        ):
            part, column = divmod(coordinate, self.design.column_count)
            members[self.free_classes[part]][column] = index
        return members

    def assemble_hessian(
        self, pair_grams: Grams, coordinates: Sequence[int] | None = None
    ) -> list[list[float]]:
        """Return the Hessian, from the Gram matrix of each pair of classes.

        A pair's matrix is added to its two diagonal blocks, and subtracted from those between them.
        """
        members = self._group_by_class(coordinates)
        size = sum(map(len, members))
        hessian = [[self.arithmetic.number(0)] * size for _ in range(size)]
        pairs = [(k, m) for k in range(len(members)) for m in range(k)]
        for (k, m), gram in zip(pairs, map(symmetrize, pair_grams)):
            columns = sorted(members[k].keys() | members[m].keys())
            if not self.full_parameterization:
                # Σ‖wₖ − mean‖² is also a sum over the pairs, of ‖wₖ − wₘ‖² / class count.
                self.add_l2_hessian(gram, columns, 1 if self.is_binary else len(members))
            if self.is_binary:
                return gram
            gram_indices = {j: i for i, j in enumerate(columns)}
            terms = [(p, gram_indices[j], 1) for j, p in members[k].items()]
            terms += [(p, gram_indices[j], -1) for j, p in members[m].items()]
            for p, i, sign in terms:
                row = hessian[p]
                gram_row = gram[i]
                for q, j, other_sign in terms:
                    row[q] += gram_row[j] if sign == other_sign else -gram_row[j]
        if self.full_parameterization:
            for j, p in chain.from_iterable(map(dict.items, members)):
                hessian[p][p] += self.l2_curvatures[j]
        return hessian

    def add_l2_hessian(
        self, matrix: list[list[float]], columns: Sequence[int], divisor: int = 1
    ) -> None:
        """Add l2_weight·(S·T)ᵀ·(S·T) / `divisor` to `matrix`, where S holds the penalty scales."""
        if not self.l2_weight:
            return
        transform_rows: dict[int, list[tuple[int, float]]] = {}
        for p, j in enumerate(columns):
            for k, factor in self.design.transform.columns[j]:
                if k >= self.design.intercept_count:
                    transform_rows.setdefault(k, []).append((p, factor * self.penalty_scales[k]))
        weight = self.l2_weight / divisor
        for entries in transform_rows.values():
            for p, a in entries:
                for q, b in entries:
                    matrix[p][q] += weight * a * b

    def compute_hessian_vector_product(self, point: Iterate, vector: Vector) -> list[float]:
        """Return H·vector. This assumes that the transform only shifts and scales."""
        parts = self.split_by_class(vector)
        products = self.sum_loss_terms(self.loss.multiply_hessian, point.theta, parts)
        if not (self.is_binary or self.full_parameterization):
            means = [sum(column) / (len(parts) + 1) for column in zip(*parts)]
            parts = [add_scaled(part, -1, means) for part in parts]
        return [
            entry + curvature * x
            for product, part in zip(products, parts)
            for entry, x, curvature in zip(product, part, self.l2_curvatures)
        ]

    def orthogonalize(self, theta: list[float]) -> tuple[LogisticObjective, list[float]] | None:
        """Return this objective on columns that are nearly orthogonal under the Hessian at `theta`.

        Return it with `theta` in the new coordinates, or return None if no column needs a change.
        """
        parts = [list(part) for part in self.split_by_class(theta)]
        weights = self.design.concatenate_blocks(
            _sum_variances, self.split_by_class(theta), self.loss
        )
        columns = range(self.design.column_count)
        objective = self
        for _ in range(MAX_ORTHOGONALIZATION_ROUNDS):
            gram = objective.design.compute_gram(weights)
            objective.add_l2_hessian(gram, columns)
            design, projections = objective.design.orthogonalize_columns(gram, columns)
            if not projections:
                break
            objective = LogisticObjective(design, self.full_parameterization)
            for part in parts:
                for j, projection in projections.items():
                    for k, multiple in projection:
                        part[k] += multiple * part[j]
        return None if objective is self else (objective, list(chain.from_iterable(parts)))

    def optimize_class_shifts(self, theta: list[float]) -> list[float]:
        """Return `theta` with each column shifted, equally in all classes, to its least penalty.

        The objective must have an L1 term. A shift leaves a softmax loss unchanged, so its only
        curvature is the L2 term's. The optimal shift is the median of the coefficients and of the
        stationary points for each possible sum of their signs (Li and Osher, 2009).
        """
        if self.is_binary:
            return theta
        class_count = len(self.free_classes)
        shifted = list(theta)
        for j, curvature in enumerate(self.l2_curvatures):
            if curvature:
                indices = slice(j, None, self.design.column_count)
                values = theta[indices]
                stationary_points = [
                    (sum(values) + self.l1_weights[j] * sign_sum / curvature) / class_count
                    for sign_sum in range(-class_count, class_count + 1, 2)
                ]
                shift = sorted(values + stationary_points)[class_count]
                shifted[indices] = [value - shift for value in values]
        return shifted

    def _to_raw(self, theta: Vector) -> list[list[float]]:
        """Return T·u for each class, centered over the classes wherever that shift is free."""
        rows = list(map(self.design.transform.apply, self.split_by_class(theta)))
        if self.is_binary:
            return rows
        all_rows = self.insert_reference_class(rows)
        means = [sum(column) / len(all_rows) for column in zip(*all_rows)]
        if self.full_parameterization:
            means[self.design.intercept_count :] = [0] * self.problem.matrix.column_count
        return [add_scaled(row, -1, means) for row in all_rows]

    def to_coefficients(self, theta: Vector) -> list[list[float]]:
        """Return rows [intercept, w1, ..., wd] in the units of the data. This map is linear."""
        zero_intercept = [] if self.design.intercept_count else [self.arithmetic.number(0)]
        return [zero_intercept + row for row in self._to_raw(theta)]

    def from_coefficients(self, rows: Matrix) -> list[float]:
        """Return the theta whose coefficients are `rows`."""
        if not (self.is_binary or self.full_parameterization):
            rows = [add_scaled(rows[k], -1, rows[self.reference_class]) for k in self.free_classes]
        start = 1 - self.design.intercept_count
        return [u for row in rows for u in self.design.transform.apply_inverse(row[start:])]

    def measure_relative_change(self, theta: Vector, step: Vector) -> float:
        return max(
            abs(change) / (abs(value) if abs(value) > floor else floor)
            for values, changes in zip(self._to_raw(theta), self._to_raw(step))
            for value, change, floor in zip(values, changes, self.coefficient_floors)
        )

    def bound_score_change(self, step: Vector) -> float:
        """Return an upper bound on the change in any row's log-odds, without a pass."""
        magnitudes = self.design.max_magnitudes
        parts = self.split_by_class(list(map(abs, map(float, step))))
        bound: float = max(math.sumprod(part, magnitudes) for part in parts)
        return bound if self.is_binary else 2 * bound

    def measure_score_change(self, theta: Vector, step: Vector, threshold: float) -> float:
        bound = self.bound_score_change(step)
        if bound <= threshold:
            return bound
        arguments = self.split_by_class(theta), self.split_by_class(step), threshold
        return max(self.design.concatenate_blocks(self.loss.measure_score_change, *arguments))


def _compute_all_terms(block: LabeledBlock, parts: Matrix, loss: LogisticLoss) -> Grams:
    class_columns = [set(range(block.column_count))] * loss.class_count
    sums = loss.compute_value_and_gradient(block, parts)
    return [sums, *loss.compute_pair_grams(block, parts, class_columns)]


def _sum_variances(block: LabeledBlock, parts: Matrix, loss: LogisticLoss) -> list[float]:
    return list(map(sum, zip(*loss.compute_variances(block, parts))))


class GradientDescentObjective(LogisticObjective):
    """The smooth part of the objective on the raw columns, with the interface of core's objective.

    `progress` receives the number of each step.
    """

    def __init__(
        self,
        problem: Problem,
        progress: Callable[[int], object] | None = None,
        pool: WorkerPool = SERIAL_POOL,
    ) -> None:
        column_count = problem.matrix.column_count + problem.fit_intercept
        transform = ColumnTransform.identity(column_count)
        super().__init__(TransformedMatrix(problem, transform=transform, pool=pool), True)
        self.l1_weights = []
        self.penalty_mask = [j % column_count >= problem.fit_intercept for j in range(self.size)]
        self._progress = progress
        self._step_count = 0

    def compute_cost(self, theta: list[float]) -> float:
        """Return the value at `theta`."""
        self._point = self.evaluate(theta)
        return self._point.value

    def compute_gradient(self, theta: list[float]) -> list[float]:
        """Return the gradient at `theta`, which must be that of the latest `compute_cost`."""
        if self._progress:
            self._progress(self._step_count)
        self._step_count += 1
        return self._point.gradient
