"""The stages of a fit, from a problem to its optimum or to the reason why there is none.

An ordinary fit ends after one call of `minimize_objective`. The later stages run only if that call
misses the tolerance, and their modules are imported only then.
"""

import math
from array import array
lazy from collections.abc import Callable
lazy from contextlib import suppress

from ..core import ConvergenceError, add_scaled
from ..linalg import FLOAT
from ..utils.worker_pool import SERIAL_POOL
from .lbfgs import LbfgsMethod
from .method_selection import (
    MAX_NEWTON_COEFFICIENTS,
    find_l1_support,
    is_small,
    select_method,
)
from .objective import LogisticObjective
from .optimize import (
    ACCEPTABLE_EXPONENT,
    ROUNDING_EXPONENT,
    TARGET_EXPONENT,
    WELL_CONDITIONED_EXPONENT,
    minimize_objective,
)
from .preconditioners import CostModel
from .problem import check_size
from .transformed_matrix import TransformedMatrix
lazy from ..linalg import Arithmetic, Matrix, take_rows, use_decimal_arithmetic
lazy from ..utils.errors import InputError, Message, Option
lazy from ..utils.worker_pool import WorkerPool
lazy from .optimize import Iterate
lazy from .problem import Problem
lazy from .rank import check_rank
lazy from .separation import SeparationSearch

DEFAULT_MAX_ITERATIONS = 5000
MAX_RECONDITIONINGS = 20
PERTURBATION_EXPONENT = 0.4  # A second run starts this far away: well above the acceptable error.
MIN_WIDE_COLUMNS = 200  # With more columns, a fit that must fail would take long to do so.
MAX_PLAUSIBLE_OFFSET = 100  # A larger offset rounds a row's probability to 0 or 1.

# Separation is searched for once the objective has fallen to these fractions of its initial value,
LEAK_VALUE_FRACTION = 0.01
SEPARATED_VALUE_FRACTION = 0.1
# or if, after this many steps, the objective is flat while the scores still change.
FIRST_SEARCH_STEP = 10
FIRST_THOROUGH_SEARCH_STEP = 21
FLAT_VALUE_RATIO = 0.99
MIN_DIVERGING_SCORE_CHANGE = 0.1

# A subsample's cost grows with its size m, and its squared error with coefficients / m. Its size is
# this measured factor times √(rows × coefficients), or else a fraction too small to add much time.
SUBSAMPLE_SIZE_FACTOR = 4
MIN_SUBSAMPLE_FRACTION = 1 / 16
MIN_ROWS_TO_SUBSAMPLE = 2000
MIN_SUBSAMPLE_SAVING = 3  # The subsample must be this many times smaller than the table.
SUBSAMPLE_TOLERANCE = 0.1  # The subsample's optimum differs from the true one by about this much.
MAX_SUBSAMPLE_ITERATIONS = 15
OUTLIER_RATIO = 100  # A value this many times √rows above the typical size dominates its column.

APPROXIMATE_TOLERANCE = 1e-5  # Approximate products are used until the error is this small.
MAX_APPROXIMATE_SIZE_RATIO = 1e5  # They lose as many digits as the columns differ in size.
MIN_APPROXIMATE_CELLS = 12  # They are no faster on rows with fewer dense cells × scores.

DECIMAL_DIGITS = 70
MAX_DECIMAL_ITERATIONS = 300
# The limits on rows × coefficients², for a fit that has no answer yet and for one that has.
MAX_DECIMAL_WORK = 1e8
MAX_DECIMAL_WORK_IF_ACCEPTABLE = 2e6
DECIMAL_EXP_WORK = 300  # An exponential and a logarithm take as long as this many products.
# In decimals even such a small pivot leaves some digits. An L1 fit needs that on a flat segment.
DECIMAL_PIVOT_EXPONENT = 0.9
FLAT_OPTIMUM_DIGITS = 20


class Solution:
    """A finished fit.

    `coefficients` has a row [intercept, w1, ..., wd] in the units of the data for each class, or
    one row for two classes. `theta` is the same point in the coordinates of `objective`. `history`
    is the objective per unit of weight, at the start and after each step.
    """

    def __init__(
        self,
        objective: LogisticObjective,
        theta: list[float],
        coefficients: list[list[float]],
        history: list[float],
        solver: str,
        stop_reason: str,
    ) -> None:
        self.objective = objective
        self.theta = theta
        self.coefficients = coefficients
        self.history = history
        self.solver = solver
        self.stop_reason = stop_reason


def solve_problem(
    problem: Problem,
    solver: str = "auto",
    max_iter: int | None = None,
    progress: Callable[[int], object] | None = None,
    *,
    pool: WorkerPool = SERIAL_POOL,
    arithmetic: Arithmetic = FLOAT,
    start: Matrix | None = None,
) -> Solution:
    """Return the optimum, or raise `CollinearityError`, `SeparationError` or `ConvergenceError`.

    `start` is laid out like `Solution.coefficients`. It is used if it is better than the intercepts
    alone. `progress` receives the number of each step.
    """
    check_size(problem)
    objective = LogisticObjective(TransformedMatrix(problem, arithmetic, pool=pool))
    fit = _Fit(objective, solver, max_iter or DEFAULT_MAX_ITERATIONS, progress)
    fit.reject_degenerate_columns()
    objective.design.is_approximate = allows_approximate_products(objective)
    fit.minimize(choose_start(objective, start))
    if not fit.has_converged():
        fit.recondition()
    if not fit.has_converged():
        fit.check_optimum_exists()
        fit.finish_in_decimals()
    return fit.build_solution()


class _Fit:
    """The state that passes from one stage of `solve_problem` to the next."""

    def __init__(
        self,
        objective: LogisticObjective,
        solver: str,
        max_iter: int,
        progress: Callable[[int], object] | None,
    ) -> None:
        self.problem = objective.problem
        self.arithmetic = objective.arithmetic
        self.objective = objective
        self.solver = solver
        self.max_iter = max_iter
        self.progress = progress
        self.tolerance = self.arithmetic.get_tolerance(TARGET_EXPONENT)
        self.theta: list[float] = []
        self.error = math.inf
        self.history: list[float] = []
        self.method_name = solver
        self.decimal_coefficients: list[list[float]] | None = None
        self.is_rank_checked = self.problem.is_penalized
        self.recent_coefficients: list[list[list[float]]] = []
        self.next_search_step = FIRST_SEARCH_STEP
        self._search: SeparationSearch | None = None

    def has_converged(self) -> bool:
        return self.error <= self.tolerance

    def reject_degenerate_columns(self) -> None:
        """Raise the errors of an unpenalized problem that need no steps."""
        design = self.objective.design
        if not self.problem.is_penalized and design.column_count > MIN_WIDE_COLUMNS:
            if self.problem.matrix.sparse:
                self._get_search().check_single_columns()
            if min(design.column_count, design.row_count) > MAX_NEWTON_COEFFICIENTS:
                raise InputError(
                    t"Without a penalty, a fit is limited to {MAX_NEWTON_COEFFICIENTS:,} columns, "
                    t"and this one has {design.column_count:,}. Pass a finite {Option('C')}, or "
                    t"use fewer columns.",
                    parameter="C",
                    value=self.problem.C,
                )
        if design.may_be_rank_deficient:
            self._check_rank()

    def minimize(
        self, start: list[float] | Iterate, pivot_exponent: float = WELL_CONDITIONED_EXPONENT
    ) -> None:
        """Take steps until they are negligible, or a pivot is below epsilon ** `pivot_exponent`."""
        min_pivot = self.arithmetic.get_tolerance(pivot_exponent)
        method = select_method(self.objective, self.solver, min_pivot)
        callback = self._record_step if self.problem.is_penalized else self._monitor_separation
        if self.objective.design.is_approximate:  # The final steps always use exact products.
            start, _ = minimize_objective(
                method,
                start,
                APPROXIMATE_TOLERANCE,
                self._count_remaining_steps(),
                callback,
                check_scores=False,
            )
            self.objective.design.is_approximate = False
        self.theta, self.error = minimize_objective(
            method, start, self.tolerance, self._count_remaining_steps(), callback
        )
        self.method_name = method.name
        if method.name == "newton-cg" and self.objective.l1_weights:
            # Damping can hide the weak curvature of these shifts from the stopping rule.
            self.theta = self.objective.optimize_class_shifts(self.theta)

    def recondition(self) -> None:
        """Orthogonalize the columns and restart, for as long as that changes them."""
        objective = self.objective
        can_orthogonalize = not objective.l1_weights and CostModel(objective).is_gram_affordable
        for _ in range(MAX_RECONDITIONINGS):
            if self.has_converged() or not self._count_remaining_steps():
                return
            self._check_rank()
            orthogonalized = can_orthogonalize and self.objective.orthogonalize(self.theta)
            if not orthogonalized:
                if self.error == math.inf:
                    self._minimize_twice()
                return
            self.objective, theta = orthogonalized
            self.minimize(theta)

    def _minimize_twice(self) -> None:
        """Accept small pivots. Rounding can then fake a tiny step, so compare two runs."""
        self.minimize(self.theta, ROUNDING_EXPONENT)
        if self.error == math.inf:
            return
        theta = self.theta
        error = self.error
        perturbation = self.arithmetic.get_tolerance(PERTURBATION_EXPONENT)
        start = [value * (1 + perturbation * (1 + j % 3)) for j, value in enumerate(theta)]
        self.minimize(start, ROUNDING_EXPONENT)
        difference = self.objective.measure_relative_change(
            theta, add_scaled(self.theta, -1, theta)
        )
        self.theta = theta
        self.error = max(error, self.error, 4 * difference, 2 * self.tolerance)

    def check_optimum_exists(self) -> None:
        """Raise `CollinearityError` or `SeparationError` if either explains the failure."""
        self._check_rank()
        self._check_separation(self.theta, thorough=True)
        if self.problem.offset and not self.problem.is_penalized:
            # Separation does not depend on the offset, but a huge offset can hide it.
            with suppress(ConvergenceError):
                solve_problem(self.problem.replace(offset=None))

    def finish_in_decimals(self) -> None:
        """Continue with Newton's method in decimals, unless that would take too long."""
        objective = self.objective
        row_work = objective.size**2 + DECIMAL_EXP_WORK * len(self.problem.classes)
        work = objective.design.row_count * row_work
        max_work = MAX_DECIMAL_WORK_IF_ACCEPTABLE if self._is_acceptable() else MAX_DECIMAL_WORK
        if self.arithmetic is not FLOAT or work > max_work:
            return
        with use_decimal_arithmetic(DECIMAL_DIGITS) as arithmetic:
            design = TransformedMatrix(self.problem, arithmetic, objective.design.transform)
            precise = LogisticObjective(design)
            precise.coefficient_floors = list(map(arithmetic.number, objective.coefficient_floors))
            theta, error = minimize_objective(
                select_method(precise, "newton", arithmetic.get_tolerance(DECIMAL_PIVOT_EXPONENT)),
                list(map(arithmetic.number, self.theta)),
                self.tolerance,
                min(self._count_remaining_steps(), MAX_DECIMAL_ITERATIONS),
                self._record_step,
            )
            if error <= self.tolerance or _is_flat_l1_optimum(precise, theta):
                self.theta = list(map(float, theta))
                self.error = 0
                rows = precise.to_coefficients(theta)
                self.decimal_coefficients = [list(map(float, row)) for row in rows]

    def build_solution(self) -> Solution:
        """Return the solution, or raise `ConvergenceError` if its error is too large."""
        if not self._is_acceptable():
            finding = f"The optimum was not reached by step {len(self.history):,}"
            error = ConvergenceError(Message(t"{finding}. {self._get_advice()}"))
            vars(error).update(finding=finding)
            raise error
        return Solution(
            self.objective,
            self.theta,
            self.decimal_coefficients or self.objective.to_coefficients(self.theta),
            self.history + self.history[-1:],  # The last step is too small to change the value.
            self.method_name,
            "converged" if self.has_converged() else "precision-limit",
        )

    def _get_advice(self) -> Message:
        offsets = sorted(map(abs, self.problem.offset or [0]))
        median_offset = offsets[len(offsets) // 2]
        if median_offset > MAX_PLAUSIBLE_OFFSET:
            return Message(
                t"The offset is added to the log-odds, and its typical size of {median_offset:.3g} "
                t"may be too large to fit. Check its units, or take its logarithm."
            )
        if not self._count_remaining_steps():
            return Message(t"Raise {Option('max_iter')}, or use a smaller {Option('C')}.")
        if self.objective.l1_weights and not self.problem.penalty_scales:
            return Message(
                t"The penalty may be too weak for this precision, as it is on a column of large "
                t"values. Standardize the columns, or use a smaller {Option('C')}."
            )
        return Message(
            t"The columns are too nearly dependent, or the classes too nearly separated, for this "
            t"precision. Use a smaller {Option('C')}, or drop near-duplicate columns and outliers."
        )

    def _is_acceptable(self) -> bool:
        return self.error <= self.arithmetic.get_tolerance(ACCEPTABLE_EXPONENT)

    def _count_remaining_steps(self) -> int:
        return self.max_iter - len(self.history)

    def _record_step(self, point: Iterate) -> None:
        self.history.append(float(point.value) / float(self.objective.total_weight))
        if self.progress:
            self.progress(len(self.history))

    def _monitor_separation(self, point: Iterate) -> None:
        """Record a step, and search for separation if the steps so far suggest it."""
        self._record_step(point)
        objective = self.objective
        history = self.history
        coefficients = objective.to_coefficients(point.theta)
        self.recent_coefficients = [*self.recent_coefficients[-2:], coefficients]
        if history[-1] < LEAK_VALUE_FRACTION * history[0]:
            self._get_search().check_single_columns()
        if history[-1] < SEPARATED_VALUE_FRACTION * history[0] and _is_perfect_fit(
            objective, point
        ):
            self._check_separation(point.theta, thorough=False)
        elif len(history) >= self.next_search_step and history[-1] > FLAT_VALUE_RATIO * history[-2]:
            self.next_search_step = len(history) * 3 // 2
            previous_theta = objective.from_coefficients(self.recent_coefficients[-2])
            step = add_scaled(previous_theta, -1, point.theta)
            threshold = MIN_DIVERGING_SCORE_CHANGE
            if objective.measure_score_change(point.theta, step, threshold) > threshold:
                self._check_separation(point.theta, len(history) >= FIRST_THOROUGH_SEARCH_STEP)

    def _check_rank(self) -> None:
        if not self.is_rank_checked:
            check_rank(self.problem, self.arithmetic)
            self.is_rank_checked = True

    def _check_separation(self, theta: list[float], thorough: bool) -> None:
        if self.recent_coefficients:
            coefficients = self.objective.to_coefficients(theta)
            self._get_search().check_iterates(coefficients, self.recent_coefficients[0], thorough)

    def _get_search(self) -> SeparationSearch:
        self._search = self._search or SeparationSearch(self.problem, self.arithmetic)
        return self._search


def _is_perfect_fit(objective: LogisticObjective, point: Iterate) -> bool:
    """Return whether each row's own class has a probability above 1/2."""
    parts = objective.split_by_class(point.theta)
    return all(
        max(objective.loss.compute_terms(block, parts)[1]) < math.log(2)
        for block in objective.design.iter_blocks()
    )


def _is_flat_l1_optimum(objective: LogisticObjective, theta: list[float]) -> bool:
    """Return whether a pure L1 fit meets the optimality conditions to `FLAT_OPTIMUM_DIGITS`.

    The optimum then lies along a direction that is too flat to follow, or to matter in doubles.
    """
    if objective.l2_weight or not objective.l1_weights:
        return False
    tolerance = min(filter(None, objective.l1_weights), default=0) / 10**FLAT_OPTIMUM_DIGITS
    gradient = objective.evaluate(theta).gradient
    for value, derivative, weight in zip(theta, gradient, objective.l1_weights):
        violation = abs(derivative) - weight
        if value:
            violation = abs(derivative + (weight if value > 0 else -weight))
        if violation > tolerance:
            return False
    return True


def has_outliers(design: TransformedMatrix, ratio: float) -> bool:
    """Return whether a value exceeds its column's typical size by `ratio` times √rows."""
    max_ratio = ratio * math.sqrt(design.row_count)
    sizes = zip(design.max_magnitudes, design.estimate_typical_sizes(sample_rows=32))
    return any(magnitude > max_ratio * typical for magnitude, typical in sizes)


def allows_approximate_products(objective: LogisticObjective) -> bool:
    """Return whether approximate products would be faster, and accurate enough for early steps."""
    design = objective.design
    return (
        objective.arithmetic is FLOAT
        and not is_small(objective)
        and (design.caches_blocks or not objective.is_binary)  # Their set-up must be amortized.
        and design.dense_count * len(objective.free_classes) > MIN_APPROXIMATE_CELLS
        and max(design.max_magnitudes)
        < MAX_APPROXIMATE_SIZE_RATIO * min(design.estimate_typical_sizes(sample_rows=32))
    )


def choose_start(objective: LogisticObjective, start: Matrix | None) -> list[float] | Iterate:
    """Return the better of `start` and the intercepts' optimum, or without `start`, an estimate."""
    initial_theta = objective.get_initial_theta()
    if objective.arithmetic is FLOAT and not is_small(objective):
        if has_outliers(objective.design, OUTLIER_RATIO):
            # From any other start, the outlier's row may be saturated and hidden from the Hessian.
            return initial_theta
        if not start:
            return _find_start(objective, initial_theta)
    if not start:
        return initial_theta
    number = objective.arithmetic.number
    theta = objective.from_coefficients([list(map(number, row)) for row in start])
    points = objective.evaluate(initial_theta), objective.evaluate(theta)
    return min(points, key=lambda point: point.value)


def _find_start(objective: LogisticObjective, initial_theta: list[float]) -> list[float] | Iterate:
    """Return an estimate of the optimum of `objective`, or else `initial_theta`.

    For a long table it is the optimum of a subsample, whose fit this function starts too.
    """
    problem = objective.problem
    design = objective.design
    balanced_size = SUBSAMPLE_SIZE_FACTOR * math.sqrt(design.row_count * objective.size)
    sample_size = int(max(balanced_size, MIN_SUBSAMPLE_FRACTION * design.row_count))
    if design.row_count < max(MIN_ROWS_TO_SUBSAMPLE, MIN_SUBSAMPLE_SAVING * sample_size):
        return find_l1_support(objective, initial_theta) if objective.l1_weights else initial_theta
    sample = _draw_subsample(problem, sample_size)
    sample_design = TransformedMatrix(sample, transform=design.transform, pool=design.pool)
    # If the full fit will use workers, the subsample's fit uses them too.
    sample_design.parallel_seconds = design.parallel_seconds
    sample_objective = LogisticObjective(sample_design)
    # A coefficient whose effect on the scores is below 1 is lost in the sampling error.
    sample_objective.coefficient_floors = [1 / (size or 1) for _, _, size in design.bounds]
    method = select_method(sample_objective, "lbfgs", min_pivot=-1)
    theta, _ = minimize_objective(
        method,
        _find_start(sample_objective, initial_theta),
        SUBSAMPLE_TOLERANCE,
        MAX_SUBSAMPLE_ITERATIONS,
        check_scores=False,
    )
    point = objective.evaluate(theta)
    if not point.value < objective.total_weight * math.log(len(problem.classes)):
        return initial_theta  # It is worse than guessing, so the subsample was not representative.
    if not isinstance(method, LbfgsMethod):
        return point
    # The subsample's Hessian serves for one step, so that the full one is computed nearer the end.
    new_theta = add_scaled(theta, -1, method.apply_inverse_hessian(point.gradient))
    new_point = objective.evaluate(new_theta, method.preconditioner.kind == "hessian")
    return new_point if new_point.value < point.value else point


def _draw_subsample(problem: Problem, sample_size: int) -> Problem:
    """Return evenly spaced rows of each class, weighted to have the class's total weight."""
    class_rows = [array("i") for _ in problem.classes]
    for i, label in enumerate(problem.labels):
        class_rows[label].append(i)
    row_weights = {}
    for rows, class_total in zip(class_rows, problem.class_totals):
        sampled = rows[:: len(rows) * len(class_rows) // sample_size + 1]
        weights = take_rows(problem.weights, sampled) if problem.weights else [1.0] * len(sampled)
        factor = class_total / sum(weights)
        row_weights.update({i: weight * factor for i, weight in zip(sampled, weights)})
    indices = sorted(row_weights)
    return problem.replace(
        matrix=problem.matrix.select_rows(indices, keep_bounds=True),
        labels=take_rows(problem.labels, indices),
        weights=[row_weights[i] for i in indices],
        offset=problem.offset and take_rows(problem.offset, indices),
        # A subsample may be separated or lack a rare level, so it always has a weak penalty.
        C=min(problem.C, 10 * len(indices) / sum(problem.class_totals)),
    )
