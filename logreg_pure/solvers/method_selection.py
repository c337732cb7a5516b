"""The choice of a step method for an objective, by the size and the shape of its data."""

import math
from functools import partial

from ..linalg import FLOAT
from .lbfgs import MAX_CHEAP_COST, MAX_SCORE_DRIFT, LbfgsMethod
from .optimize import CONVERGED_SCORE_CHANGE, NewtonMethod, minimize_objective
from .preconditioners import CostModel, invert_diagonal, select_preconditioner
lazy from ..utils.errors import InputError, Option
lazy from .l1 import OrthantCgMethod, OwlqnMethod, ProximalNewtonMethod
lazy from .newton_cg import NewtonCgMethod
lazy from .objective import LogisticObjective
lazy from .optimize import StepMethod

MAX_NEWTON_COEFFICIENTS = 2000
MAX_TINY_CELLS = 400  # Up to this many rows × coefficients, L-BFGS saves nothing.
MAX_SMALL_CELLS = 20_000  # Up to this many, a fit takes milliseconds by any method.
MIN_LBFGS_MEMORY = 10
MAX_LBFGS_MEMORY = 100
LBFGS_NANOSECONDS_PER_ENTRY = 100  # The two-loop recursion should take no longer than a pass.
MIN_COST_FOR_SUPPORT_SEARCH = 10  # The cost of a Hessian, in passes.
MAX_SUPPORT_SEARCH_STEPS = 60
MAX_WORKING_SIZE = 700  # The largest active set whose Hessian is worth its time and memory.
MAX_CHEAP_WORKING_SIZE = 200  # The same, where conjugate gradients are especially cheap.


def is_small(objective: LogisticObjective) -> bool:
    """Return whether a fit is so quick that no shortcut repays its set-up."""
    return objective.size * objective.design.row_count <= MAX_SMALL_CELLS


def select_method(
    objective: LogisticObjective, solver: str = "newton", min_pivot: float = 0
) -> StepMethod:
    """Return the fastest method for `objective` that `solver` allows.

    The method fails if a relative Cholesky pivot is `min_pivot` or less.
    """
    if objective.l1_weights:
        return _select_l1_method(objective, min_pivot)
    is_tiny = objective.size * objective.design.row_count <= MAX_TINY_CELLS
    if solver == "newton" or objective.arithmetic is not FLOAT or (solver == "auto" and is_tiny):
        if objective.size > MAX_NEWTON_COEFFICIENTS:
            raise InputError(
                t"Newton's method is limited to {MAX_NEWTON_COEFFICIENTS:,} coefficients, and this "
                t"model has {objective.size:,}. Pass {Option('solver', 'auto')}.",
                parameter="solver",
                value=solver,
            )
        return NewtonMethod(objective, min_pivot)
    method = build_lbfgs_method(objective, min_pivot)
    if solver == "auto" and method.preconditioner.kind == "diagonal":
        return NewtonCgMethod(objective, method.preconditioner)
    return method


def build_lbfgs_method(objective: LogisticObjective, min_pivot: float) -> LbfgsMethod:
    """Return L-BFGS with the preconditioner and the memory that suit `objective`."""
    costs = CostModel(objective)
    preconditioner = select_preconditioner(objective, costs, min_pivot)
    affordable_memory = int(costs.pass_nanoseconds / LBFGS_NANOSECONDS_PER_ENTRY / objective.size)
    memory = min(objective.design.row_count // 16, affordable_memory, MAX_LBFGS_MEMORY)
    max_drift = MAX_SCORE_DRIFT
    if is_small(objective) and preconditioner.cost <= MAX_CHEAP_COST:
        max_drift = CONVERGED_SCORE_CHANGE  # Fresher Hessians give more digits at little cost.
    return LbfgsMethod(objective, preconditioner, max(memory, MIN_LBFGS_MEMORY), max_drift)


def find_l1_support(objective: LogisticObjective, theta: list[float]) -> list[float]:
    """Return a start that has about the right zeros, if steps are much cheaper than Hessians."""
    costs = CostModel(objective)
    if objective.is_binary or costs.is_sparse or costs.hessian < MIN_COST_FOR_SUPPORT_SEARCH:
        return theta
    method = OwlqnMethod(objective, partial(invert_diagonal, objective))
    step_count = min(int(3 * costs.hessian), MAX_SUPPORT_SEARCH_STEPS)
    return minimize_objective(method, theta, 0, step_count)[0]


def _select_l1_method(objective: LogisticObjective, min_pivot: float) -> StepMethod:
    design = objective.design
    class_count = len(objective.free_classes)
    max_working_size: float = MAX_WORKING_SIZE
    if objective.arithmetic is not FLOAT:
        max_working_size = math.inf
    elif CostModel(objective).is_sparse:
        max_working_size = min(max_working_size, MAX_CHEAP_WORKING_SIZE)
    elif objective.l2_weight and objective.is_binary:
        max_working_size = min(max_working_size, max(MAX_CHEAP_WORKING_SIZE, design.row_count))
    fixed_index = None
    if objective.full_parameterization and design.intercept_count:
        # Adding a constant to every intercept changes nothing, so one of them is held.
        fixed_index = objective.reference_class * design.column_count

    def build_fallback() -> StepMethod:
        score_scales = design.max_magnitudes * class_count
        build_preconditioner = partial(invert_diagonal, objective)
        is_strictly_convex = objective.l2_weight > 0
        return OrthantCgMethod(objective, build_preconditioner, score_scales, is_strictly_convex)

    l2_curvatures = objective.l2_curvatures * class_count
    return ProximalNewtonMethod(
        objective, min_pivot, l2_curvatures, fixed_index, max_working_size, build_fallback
    )
