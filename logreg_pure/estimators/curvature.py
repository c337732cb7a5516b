"""Starts `partial_fit` from the Hessian that the tuned solver computed during `fit`."""

lazy from collections.abc import Callable, Sequence
lazy from copy import copy
lazy from typing import Any

from .. import core
lazy from ..linalg import Matrix, Vector, symmetrize
lazy from ..solvers import (
    MAX_HESSIAN_COST,
    CostModel,
    LogisticObjective,
    Solution,
    TransformedMatrix,
)

# The columns' centers and scales, and Hessians in those coordinates: one for all classes together,
# or one for each class. Each is a list of rows, or only a diagonal.
type Curvature = tuple[Vector, Vector, list[Any]]


def compute_curvature(solution: Solution, expand_rows: Callable[[Matrix], Matrix]) -> Curvature:
    """Return the curvature of the objective at `solution`.

    Use the latest Hessian of `solution` if the solver formed one. Otherwise compute what costs at
    most `MAX_HESSIAN_COST` passes over the data: the Hessian, its block for each class, or a
    diagonal bound on each block.

    `expand_rows` inserts zeros for the empty columns that were dropped before the fit.
    """
    objective = copy(solution.objective)
    problem = objective.problem
    theta = solution.theta
    if solution.solver == "gd" or is_orthogonalized(objective):  # Use centered columns instead.
        objective = LogisticObjective(TransformedMatrix(problem))
        theta = objective.from_coefficients(solution.coefficients)
    transform = objective.design.transform
    padding = [] if problem.fit_intercept else [0.0]
    centers = [-transform.get_shift(j) / scale for j, scale in enumerate(transform.scales)]
    scales = [1 / scale for scale in transform.scales]
    all_centers, all_scales = expand_rows([padding + centers, padding + scales])
    coordinates = all_centers[1:], [scale or 1.0 for scale in all_scales[1:]]

    costs = CostModel(objective)
    is_expanded = len(all_centers) > len(padding + centers)
    if is_expanded or not (objective.latest_grams or costs.blocks <= MAX_HESSIAN_COST):
        diagonals = expand_rows([padding + row for row in bound_diagonals(objective, theta)])
        return *coordinates, [[x or objective.l2_weight for x in row] for row in diagonals]
    if not objective.latest_grams and costs.hessian <= MAX_HESSIAN_COST:
        objective.evaluate(theta, with_hessian=True)
    if objective.latest_grams:
        if not objective.is_binary:  # Give the reference class its rows and columns too.
            objective.free_classes = list(range(len(problem.classes)))
            objective.size = len(problem.classes) * len(scales)
        hessians = [objective.assemble_hessian(objective.latest_grams)]
    else:
        grams = objective.sum_loss_terms(objective.loss.compute_class_grams, theta)
        hessians = list(map(symmetrize, grams))
        for hessian in hessians:
            objective.add_l2_hessian(hessian, range(len(hessian)))
    if padding:
        for hessian in hessians:
            insert_intercepts(hessian, len(scales))
    return *coordinates, hessians


def is_orthogonalized(objective: LogisticObjective) -> bool:
    """Return whether `objective` combines data columns, which centers and scales cannot express."""
    transform = objective.design.transform
    first_data_column = int(objective.problem.fit_intercept)
    return any(transform.columns[j][-2][0] >= first_data_column for j in transform.mixed_columns)


def bound_diagonals(objective: LogisticObjective, theta: list[float]) -> list[list[float]]:
    """Return for each class a diagonal matrix that is at least its block of the Hessian.

    The block's own diagonal would understate the curvature along correlated columns, and a few new
    rows would then undo the fit. For a row x with m nonzero entries, x·xᵀ ≤ m·diag(x·xᵀ).
    """
    nonzero_count = objective.design.dense_count + objective.design.nonzeros_per_row
    moments = objective.sum_loss_terms(objective.loss.compute_class_moments, theta)
    return [
        core.add_scaled(objective.l2_curvatures, max(1, nonzero_count), diagonal)
        for _, diagonal in moments
    ]


def insert_intercepts(hessian: list[list[float]], column_count: int) -> None:
    """Insert a row and a column of zeros before each block of `column_count` coefficients."""
    for index in reversed(range(0, len(hessian), column_count)):
        hessian.insert(index, [0.0] * len(hessian[0]))
        for row in hessian:
            row.insert(index, 0.0)


def build_stream(
    estimator: core.LogisticRegression, curvatures: Sequence[Curvature], row_count: int
) -> core.Stream:
    """Return the stream that continues the fitted `estimator`.

    `curvatures` has an entry for each problem that was solved, all in the same coordinates: one,
    or for one-vs-rest one for each class. `row_count` is the number of fitted rows.
    """
    centers, scales, _ = curvatures[0]
    hessians = [hessian for _, _, problem_hessians in curvatures for hessian in problem_hessians]
    block_size = 1 + len(scales)
    stream = core.Stream(estimator.weight_)
    stream.centers = list(centers)
    stream.scales = list(scales)
    stream.unit_weight = estimator.weight_ / row_count
    model = copy(estimator)
    if len(hessians) > 1:
        model.multiclass = "ovr"  # Creates a filter for each class, also under softmax.
    stream.create_filters(estimator._get_coefficients(), model, 0)
    if len(hessians) == 1 and len(estimator.classes_) > 2:
        # Either each class has its own filter, or one filter has all classes except class 0.
        [full] = hessians
        blocks = [slice(start, start + block_size) for start in range(0, len(full), block_size)]
        if len(stream.filters) == 1:
            blocks = [slice(block_size, None)]
        hessians = [[row[block] for row in full[block]] for block in blocks]
    for laplace_filter, hessian in zip(stream.filters, hessians, strict=True):
        if isinstance(hessian[0], list):
            laplace_filter.hessian = core.factorize(hessian, core.choose_stride(block_size))
        else:
            laplace_filter.hessian.pivots = list(hessian)
            laplace_filter.hessian.diagonal = list(hessian)
    return stream
