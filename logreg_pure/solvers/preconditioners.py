"""Approximate inverse Hessians of the logistic objective, and the choice among them by cost.

hessian    the whole Hessian            for few coefficients
blocks     a diagonal block per class   for many classes
woodbury   the same, through the rows   for more columns than rows
diagonal   the diagonal                 for many rows and many columns
"""

import math
from functools import partial
from itertools import chain
lazy from collections.abc import Sequence

from ..core import add_scaled
from ..linalg import MAX_SPARSE_DENSITY, Cholesky, compute_gram, dot, multiply, symmetrize
from .lbfgs import Preconditioner
lazy from ..linalg import Matrix, Vector
lazy from .lbfgs import LinearOperator
lazy from .objective import LogisticObjective
lazy from .optimize import Iterate

MAX_MATRIX_SIZE = 1000  # With a penalty, no larger square matrix is formed.
# The limits on the cost of building a preconditioner, in passes.
MAX_HESSIAN_COST = 12  # The blocks of a softmax problem need about this many more steps.
MAX_FACTORIZATION_COST = 150  # Conjugate gradients need about this many passes.
DIAGONAL_COST = 20  # It takes only 2 passes, but discarding the L-BFGS pairs costs the rest.


class CostModel:
    """The time to build and factor each preconditioner, in passes, from measured nanoseconds."""

    def __init__(self, objective: LogisticObjective) -> None:
        design = objective.design
        rows = design.row_count
        columns = design.column_count
        class_count = len(objective.problem.classes)
        block_count = 1 if objective.is_binary else class_count
        pair_count = class_count * (class_count - 1) / 2

        pass_seconds = design.pass_seconds / (2 if design.is_approximate else 1)
        self.pass_nanoseconds = one_pass = 1e9 * pass_seconds + 500 * objective.size
        gram = 1e9 * design.gram_seconds
        self.hessian = (pair_count * (gram + 200 * columns**2) + 4 * objective.size**3) / one_pass
        self.blocks = block_count * (gram + 4 * columns**3) / one_pass
        self.woodbury = (block_count * 4 * rows**3 + rows**2 * columns) / one_pass
        self.is_sparse = design.dense_count + design.nonzeros_per_row < MAX_SPARSE_DENSITY * columns
        if self.is_sparse or not objective.l2_weight or rows > min(columns, MAX_MATRIX_SIZE):
            self.woodbury = math.inf
        # Without a penalty, the rank check needs a Gram matrix anyway.
        self.is_gram_affordable = not objective.problem.is_penalized or (
            columns <= MAX_MATRIX_SIZE
            and self.blocks <= min(MAX_FACTORIZATION_COST, max(self.woodbury, 10))
        )


def select_preconditioner(
    objective: LogisticObjective, costs: CostModel, min_pivot: float
) -> Preconditioner:
    """Return the most accurate preconditioner that is worth its cost."""
    if costs.is_gram_affordable and (objective.is_binary or costs.hessian <= MAX_HESSIAN_COST):
        unpacking_cost = 0 if objective.design.caches_blocks else 2
        build = partial(_invert_hessian, objective, min_pivot)
        return Preconditioner("hessian", build, costs.hessian + unpacking_cost)
    if costs.is_gram_affordable:
        return Preconditioner("blocks", partial(_invert_blocks, objective, min_pivot), costs.blocks)
    if costs.woodbury <= MAX_FACTORIZATION_COST:
        return Preconditioner("woodbury", _WoodburyInverse(objective).build, costs.woodbury / 2)
    return Preconditioner("diagonal", partial(invert_diagonal, objective), DIAGONAL_COST)


def _invert_hessian(
    objective: LogisticObjective, min_pivot: float, point: Iterate
) -> LinearOperator | None:
    factor = Cholesky(objective.compute_hessian(point))
    return factor.solve if factor.min_relative_pivot > min_pivot else None


def _invert_blocks(
    objective: LogisticObjective, min_pivot: float, point: Iterate
) -> LinearOperator | None:
    factors = []
    for lower in objective.sum_loss_terms(objective.loss.compute_class_grams, point.theta):
        gram = symmetrize(lower)
        objective.add_l2_hessian(gram, range(len(gram)))
        factors.append(Cholesky(gram))
    if not all(factor.min_relative_pivot > min_pivot for factor in factors):
        return None
    return partial(_apply_by_class, objective, [factor.solve for factor in factors])


def _apply_by_class(
    objective: LogisticObjective, inverses: list[LinearOperator], vector: Vector
) -> list[float]:
    """Apply a block-diagonal inverse that has a block for every class, or one for two classes."""
    parts = objective.split_by_class(vector)
    if len(parts) == len(inverses):
        return [x for inverse, part in zip(inverses, parts) for x in inverse(part)]
    # Treat the reference class like the others, and then subtract its result from theirs.
    parts.insert(objective.reference_class, [-sum(column) for column in zip(*parts)])
    results = [inverse(part) for inverse, part in zip(inverses, parts)]
    reference = results.pop(objective.reference_class)
    return [x for result in results for x in add_scaled(result, -1, reference)]


class _WoodburyInverse:
    """(D + AᵀA)⁻¹ = D⁻¹ − D⁻¹Aᵀ(I + A·D⁻¹·Aᵀ)⁻¹A·D⁻¹, where A = √W·Z and D is the L2 term."""

    def __init__(self, objective: LogisticObjective) -> None:
        design = objective.design
        self.objective = objective
        squares = design.compute_gram_diagonal([1.0] * design.row_count)
        # D must not be 0, as it is for the intercept, nor so small that the subtraction cancels.
        diagonal = [max(d, square / 1e10) for d, square in zip(objective.l2_curvatures, squares)]
        self.inverse_diagonal = [1 / d if d else 0.0 for d in diagonal]
        if design.intercept_count:
            mean_kernel = dot(self.inverse_diagonal[1:], squares[1:]) / design.row_count
            self.inverse_diagonal[0] = 1 + mean_kernel
        rows = [row for block in design.iter_blocks() for row in zip(*block.get_columns())]
        self.kernel = compute_gram(rows, self.inverse_diagonal)  # Z·D⁻¹·Zᵀ

    def build(self, point: Iterate) -> LinearOperator:
        objective = self.objective
        parts = objective.split_by_class(point.theta)
        blocks = objective.design.iter_blocks()
        variances = zip(*[objective.loss.compute_variances(block, parts) for block in blocks])
        inverses = [self._invert_class(list(chain.from_iterable(each))) for each in variances]
        return partial(_apply_by_class, objective, inverses)

    def _invert_class(self, weights: Vector) -> LinearOperator:
        design = self.objective.design
        roots = list(map(math.sqrt, weights))
        matrix = [[a * b * x for b, x in zip(roots, row)] for a, row in zip(roots, self.kernel)]
        for row in matrix:
            row[-1] += 1
        factor = Cholesky(matrix)

        def apply_inverse(vector: Vector) -> list[float]:
            scores = design.multiply_vector(multiply(self.inverse_diagonal, vector))
            multipliers = multiply(roots, factor.solve(multiply(roots, scores)))
            remainder = add_scaled(vector, -1, design.multiply_transposed(multipliers))
            return multiply(self.inverse_diagonal, remainder)

        return apply_inverse


def invert_diagonal(
    objective: LogisticObjective, point: Iterate, is_free: Sequence[bool] = (), damping: Vector = ()
) -> LinearOperator:
    """Return the inverse that H would have if the columns were uncorrelated after centering.

    With `is_free` and `damping`, H is restricted to the free coordinates and damped.
    """
    moments = objective.sum_loss_terms(objective.loss.compute_class_moments, point.theta)
    additions: Matrix = [objective.l2_curvatures] * len(moments)
    masks: Matrix = [[True] * objective.design.column_count] * len(moments)
    if damping:
        additions = [
            add_scaled(additions[0], 1, part) for part in objective.split_by_class(damping)
        ]
        masks = objective.split_by_class(is_free)
    invert = partial(_invert_class_diagonal, objective.problem.fit_intercept)
    return partial(_apply_by_class, objective, list(map(invert, moments, additions, masks)))


def _invert_class_diagonal(
    has_intercept: bool, moments: Matrix, additions: Vector, mask: Vector
) -> LinearOperator:
    sums, squares = moments
    total_weight = sums[0] if has_intercept else 0
    means = multiply([0] + [x / total_weight if total_weight else 0 for x in sums[1:]], mask)
    inverses = [
        1 / (max(square - mean * total, square / 1e6) + addition or 1)  # Centering may cancel.
        for total, square, mean, addition in zip(sums, squares, means, additions)
    ]

    def apply_inverse(vector: Vector) -> list[float]:
        first = vector[0]
        result = [(x - first * mean) * inverse for x, mean, inverse in zip(vector, means, inverses)]
        result[0] -= dot(means, result)
        return result

    return apply_inverse
