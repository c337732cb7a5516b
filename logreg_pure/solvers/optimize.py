"""Line-search minimization of a convex function with an optional L1 term.

Nothing here knows about data: a method sees only an `ObjectiveFunction`. The terms are those of
Nocedal and Wright, Numerical Optimization, 2nd edition, chapter 3.

Near the optimum, the Newton step −H⁻¹·g estimates the remaining error. The stopping rule therefore
tests the step, and never the gradient or the value, which can both be flat far from the optimum.
"""

import math
from abc import ABC, abstractmethod
lazy from collections.abc import Callable, Sequence

from ..core import add_scaled
from ..linalg import Cholesky
lazy from ..linalg import Arithmetic, Vector

# Each tolerance is epsilon ** exponent. The comments give its value in double precision.
TARGET_EXPONENT = 0.65  # 7e-11: the relative error that every coefficient should reach.
ACCEPTABLE_EXPONENT = 0.5  # 1.5e-8: the relative error above which a fit fails.
WELL_CONDITIONED_EXPONENT = 1 / 3  # 6e-6: the relative pivot that leaves enough digits in a step.
ROUNDING_EXPONENT = 0.7  # 1e-11: a bound on the relative rounding error of a long sum.

# A row whose probability approaches 0 or 1 gains about 1 in score at each step, however small the
# step is. A score change below this bound rules that out.
CONVERGED_SCORE_CHANGE = 0.01

ARMIJO_CONSTANT = 1e-4  # The usual fraction of the predicted decrease that a step must achieve.
MAX_BACKTRACKS = 80
MAX_HALVINGS = 8  # A step that still fails is orders of magnitude too long, so shrink it faster.

MAX_CONVERGENCE_CREDIT = 30  # The largest error reduction that is assumed for the final step.
MAX_ROUNDING_STEP = 1e-3  # A larger relative step is progress, and never rounding noise.


class Iterate:
    """The objective at `theta`. The `value` includes the L1 term, and the `gradient` does not."""

    def __init__(self, theta: list[float], value: float, gradient: list[float]) -> None:
        self.theta = theta
        self.value = value
        self.gradient = gradient


class ObjectiveFunction(ABC):
    """A smooth convex function of `size` variables, plus Σ l1_weights[j]·|θⱼ|.

    Besides the derivatives, it supplies the two norms in which the stopping rule measures a step.
    """

    arithmetic: Arithmetic
    size: int
    l1_weights: list[float]  # Empty if there is no L1 term.

    @abstractmethod
    def evaluate(self, theta: list[float]) -> Iterate:
        """Return the value and the gradient at `theta`."""

    @abstractmethod
    def compute_hessian(
        self, point: Iterate, coordinates: Sequence[int] | None = None
    ) -> list[list[float]]:
        """Return the Hessian at `point`, restricted to the ascending `coordinates` if given."""

    @abstractmethod
    def compute_hessian_vector_product(self, point: Iterate, vector: Vector) -> list[float]:
        """Return H·vector, for the Hessian H at `point`."""

    @abstractmethod
    def measure_relative_change(self, theta: Vector, step: Vector) -> float:
        """Return the largest relative change that `step` makes to a coefficient."""

    @abstractmethod
    def measure_score_change(self, theta: Vector, step: Vector, threshold: float) -> float:
        """Return the largest change that `step` makes to a score, or a bound below `threshold`.

        The Hessian changes by at most a factor of about e to this power.
        """


class StepMethod(ABC):
    """A rule that computes the next step. The attributes tell the stopping rule how to read it."""

    name: str
    objective: ObjectiveFunction
    safety_factor = 1  # The factor by which the error may exceed the step.
    max_stalled_steps = 3  # This many steps without progress show that rounding dominates.
    is_curvature_current = True  # Whether the latest step used curvature that is still accurate.
    step_sizes: Sequence[float] = ()  # The last three, which a continued minimization needs too.

    @abstractmethod
    def compute_step(self, point: Iterate) -> list[float] | None:
        """Return the step from `point`, or None if the Hessian is too ill-conditioned."""


class NewtonMethod(StepMethod):
    """Solve H·step = −g with a new Hessian, unless a relative pivot is `min_pivot` or less."""

    name = "newton"

    def __init__(self, objective: ObjectiveFunction, min_pivot: float = 0) -> None:
        self.objective = objective
        self.min_pivot = min_pivot

    def compute_step(self, point: Iterate) -> list[float] | None:
        factor = Cholesky(self.objective.compute_hessian(point), self.objective.arithmetic)
        if not factor.min_relative_pivot > self.min_pivot:
            return None
        return factor.solve([-entry for entry in point.gradient])


def minimize_objective(
    method: StepMethod,
    start: list[float] | Iterate,
    tolerance: float,
    max_iterations: int,
    callback: Callable[[Iterate], object] | None = None,
    check_scores: bool = True,
) -> tuple[list[float], float]:
    """Return the final theta and the estimated relative error of its least accurate coefficient.

    The error is at most `tolerance` on success, larger if rounding stopped the progress, and
    infinite on failure. `callback` receives the point from which each step starts. Without
    `check_scores`, only the coefficients must converge, which suffices for a starting point.
    """
    objective = method.objective
    point = start if isinstance(start, Iterate) else objective.evaluate(start)
    estimator = ErrorEstimator(method, tolerance)
    for _ in range(max_iterations):
        step = method.compute_step(point)
        if step is None:
            break
        if callback:
            callback(point)
        error = estimator.check_convergence(objective.measure_relative_change(point.theta, step))
        if error is not None and (not check_scores or are_scores_converged(objective, point, step)):
            return add_scaled(point.theta, 1, step), error
        next_point = search_line(objective, point, step)
        if next_point is None:
            break
        point = next_point
    return point.theta, math.inf


def are_scores_converged(objective: ObjectiveFunction, point: Iterate, step: Vector) -> bool:
    """Return whether `step` leaves every score nearly unchanged."""
    threshold = CONVERGED_SCORE_CHANGE
    return objective.measure_score_change(point.theta, step, threshold) < threshold


def search_line(objective: ObjectiveFunction, point: Iterate, step: Vector) -> Iterate | None:
    """Backtrack from the full `step` to the first point that satisfies the Armijo condition."""
    arithmetic = objective.arithmetic
    rounding_error = arithmetic.get_tolerance(ROUNDING_EXPONENT)
    step_length = arithmetic.number(1)
    for backtrack_count in range(MAX_BACKTRACKS):
        trial = objective.evaluate(add_scaled(point.theta, step_length, step))
        change = trial.value - point.value
        predicted = predict_change(objective, point.gradient, point.theta, trial.theta)
        required = arithmetic.number(ARMIJO_CONSTANT) * min(predicted, 0)
        if abs(change) <= rounding_error * abs(point.value):
            # The values differ only by rounding, but the trapezoidal rule still resolves a change.
            displacement = add_scaled(trial.theta, -1, point.theta)
            gradient_change = add_scaled(trial.gradient, -1, point.gradient)
            change = predicted + arithmetic.dot(gradient_change, displacement) / 2
            l1_terms = zip(objective.l1_weights, displacement)
            required = rounding_error * sum(weight * abs(move) for weight, move in l1_terms)
        if change <= required:
            return trial
        step_length /= 2 if backtrack_count < MAX_HALVINGS else 16
    return None


def predict_change(
    objective: ObjectiveFunction, gradient: Vector, theta: Vector, new_theta: Vector
) -> float:
    """Return the first-order change in the smooth term plus the exact change in the L1 term."""
    change = objective.arithmetic.dot(gradient, add_scaled(new_theta, -1, theta))
    for weight, old, new in zip(objective.l1_weights, theta, new_theta):
        change += weight * (abs(new) - abs(old))
    return change


class ErrorEstimator:
    """The stopping rule, which estimates the remaining error from the sizes of recent steps."""

    def __init__(self, method: StepMethod, tolerance: float) -> None:
        self.method = method
        self.tolerance = tolerance
        self.reference_size = math.inf
        self.stalled_steps = 0  # The number of steps since the size last halved.

    def check_convergence(self, step_size: float) -> float | None:
        """Record `step_size`. Return the estimated error if it is time to stop, or else None."""
        method = self.method
        method.step_sizes = [*method.step_sizes[-2:], step_size]
        self.stalled_steps += 1
        if 2 * float(step_size) < self.reference_size or float(step_size) > MAX_ROUNDING_STEP:
            self.reference_size = float(step_size)
            self.stalled_steps = 0
        if not method.is_curvature_current:  # Slow progress is then not due to rounding.
            self.stalled_steps = 0
            return None
        error = self._estimate_error()
        if error <= self.tolerance:
            return error
        if self.stalled_steps >= method.max_stalled_steps:
            return max(method.step_sizes)  # The steps are now samples of the rounding error.
        return None

    def _estimate_error(self) -> float:
        *earlier_sizes, size = self.method.step_sizes
        if self.method.safety_factor > 1:  # One inexact step may be small by chance.
            return self.method.safety_factor * max(self.method.step_sizes[-2:])
        if earlier_sizes and 3 * size < earlier_sizes[-1]:
            # The step is still to be taken. Assume a third of the previous step's rate.
            return max(size / MAX_CONVERGENCE_CREDIT, 3 * size * size / earlier_sizes[-1])
        return size
