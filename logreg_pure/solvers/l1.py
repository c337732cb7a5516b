"""Steps for an L1 penalty, which give coefficients of exactly 0.

Coordinate j, with derivative g and L1 weight λ, is optimal if g + λ·sign(θⱼ) = 0, or if θⱼ = 0 and
|g| ≤ λ. A proximal Newton step minimizes the quadratic model plus the L1 term exactly (Lee, Sun and
Saunders, 2014), by a primal active-set method.

The orthant methods serve where too many coefficients are nonzero to factor their Hessian. Within an
orthant, where no coefficient changes its sign, the L1 term is linear and a smooth method applies. A
coefficient that would leave the orthant stops at 0 (Andrew and Gao, 2007).
"""

import math
lazy from collections.abc import Callable, Sequence

from ..core import add_scaled
from ..linalg import Cholesky, dot, multiply
from .lbfgs import CurvaturePair, apply_two_loop_recursion, build_pair
from .newton_cg import FORCING_TERM, NewtonCgMethod
from .optimize import ROUNDING_EXPONENT, StepMethod, are_scores_converged
lazy from ..linalg import Matrix, Vector
lazy from .lbfgs import LinearOperator
lazy from .optimize import Iterate, ObjectiveFunction

MIN_NEW_COORDINATES = 50  # The working set may grow by this many in one step, or double.
MIN_CANDIDATE_DERIVATIVE = 0.9  # A zero with this fraction of its L1 weight may soon move.
DEPENDENT_PIVOT_EXPONENT = 0.8  # A relative pivot below epsilon ** this counts as 0.
# An L2 term below epsilon times this, relative to the loss's curvature, cannot resolve a tie.
MIN_RESOLVABLE_L2 = 10**8

# It takes a point, which coordinates are free, and their damping.
type DampedPreconditioner = Callable[[Iterate, Sequence[bool], Vector], LinearOperator]

MAX_BACKTRACKS = 60
MIN_MODEL_DECREASE = 0.6  # −g·step must exceed this fraction of stepᵀ·H·step; 0.5 is break-even.
OWLQN_MEMORY = 20
OWLQN_PRECONDITIONER_STEPS = 10  # The preconditioner is rebuilt after this many steps.
# The damping of a coordinate, as a fraction of its L1 weight, is between these values.
INITIAL_MIN_DAMPING = 1e-3
MAX_DAMPING = 3
MIN_DAMPING = 1e-9  # The minimum is not lowered beyond this.
ROUNDING_DECREASE = 1e-24  # A smaller relative decrease comes from a step that is rounding noise.


class ProximalNewtonMethod(StepMethod):
    """Proximal Newton on a working set: the nonzero coordinates and those close to leaving 0.

    `l2_curvatures` is the L2 term's part of the Hessian's diagonal. The coordinate `fixed_index`
    never moves. Once the working set exceeds `max_working_size`, `build_fallback()` takes over.
    """

    name = "newton"

    def __init__(
        self,
        objective: ObjectiveFunction,
        min_pivot: float,
        l2_curvatures: Vector,
        fixed_index: int | None,
        max_working_size: float,
        build_fallback: Callable[[], StepMethod],
    ) -> None:
        self.objective = objective
        self.min_pivot = min_pivot
        self.l2_curvatures = l2_curvatures
        self.fixed_index = fixed_index
        self.max_working_size = max_working_size
        self.build_fallback = build_fallback
        self._fallback: StepMethod | None = None
        self._working_set: list[int] = []
        self._anchor: list[float] = []  # The theta at which the Hessian was computed.
        self._hessian: Matrix = []

    def compute_step(self, point: Iterate) -> list[float] | None:
        objective = self.objective
        if not self._fallback:
            working_set = self._select_working_set(point)
            if len(working_set) > self.max_working_size:
                self._fallback = self.build_fallback()
        if self._fallback:
            return self._compute_fallback_step(self._fallback, point)
        # A Hessian that is accurate to 1% is reused, since its steps still gain two digits each.
        if (
            not self._anchor
            or not set(working_set) <= set(self._working_set)
            or not are_scores_converged(objective, point, add_scaled(self._anchor, -1, point.theta))
        ):
            self._working_set = working_set
            self._anchor = point.theta
            self._hessian = objective.compute_hessian(point, working_set)
        model = _QuadraticModel(objective, point, self._working_set, self._hessian)
        if not model.minimize([self.l2_curvatures[j] for j in self._working_set]) > self.min_pivot:
            return None
        step = [objective.arithmetic.number(0)] * objective.size
        for j, move in zip(self._working_set, model.step):
            step[j] = move
        return step

    def _compute_fallback_step(self, fallback: StepMethod, point: Iterate) -> list[float] | None:
        fallback.step_sizes = self.step_sizes
        step = fallback.compute_step(point)
        self.name = fallback.name
        self.safety_factor = fallback.safety_factor
        self.max_stalled_steps = fallback.max_stalled_steps
        self.is_curvature_current = fallback.is_curvature_current
        return step

    def _select_working_set(self, point: Iterate) -> list[int]:
        nonzero = []
        candidates = []
        terms = zip(point.theta, point.gradient, self.objective.l1_weights)
        for j, (value, derivative, weight) in enumerate(terms):
            if j == self.fixed_index:
                continue
            if value or not weight:
                nonzero.append(j)
            elif float(abs(derivative) / weight) > MIN_CANDIDATE_DERIVATIVE:
                candidates.append((-abs(derivative) / weight, j))
        strongest = sorted(candidates)[: max(len(nonzero), MIN_NEW_COORDINATES)]
        return sorted(nonzero + [j for _, j in strongest])


class _QuadraticModel:
    """The subproblem: minimize g·step + ½·stepᵀ·H·step + Σ λⱼ·|θⱼ + stepⱼ| over the working set.

    The `free` coordinates keep their signs, so the L1 term is linear in them. The others are 0.
    """

    def __init__(
        self, objective: ObjectiveFunction, point: Iterate, working_set: list[int], hessian: Matrix
    ) -> None:
        self.arithmetic = arithmetic = objective.arithmetic
        self.hessian = hessian
        self.value = point.value
        self.theta = [point.theta[j] for j in working_set]
        self.gradient = [point.gradient[j] for j in working_set]
        self.l1_weights = [objective.l1_weights[j] for j in working_set]
        self.norms = [arithmetic.sqrt(abs(row[j])) for j, row in enumerate(hessian)]
        self.step = [arithmetic.number(0)] * len(working_set)
        self.signs = list(map(get_sign, self.theta))
        self.free: list[int] = []
        self.factor = Cholesky((), arithmetic)  # The factor of H on the free coordinates.
        min_pivot = arithmetic.get_tolerance(DEPENDENT_PIVOT_EXPONENT)
        for j in sorted(range(len(working_set)), key=lambda j: self.l1_weights[j] > 0):
            if self.theta[j] or not self.l1_weights[j]:
                self._add_coordinate(j)
                if self.l1_weights[j] and self._get_relative_pivot(-1) < min_pivot:
                    self._remove_coordinate(len(self.free) - 1)

    def minimize(self, l2_curvatures: Vector) -> float:
        """Set `step`. Return the smallest relative pivot, or 0 if rounding hides the minimum."""
        visited_faces = set()
        while True:
            self._minimize_on_face()
            zeros = sorted(set(range(len(self.theta))) - set(self.free))
            derivatives = {j: self._compute_derivative(j) for j in zeros}
            excess = {j: abs(derivatives[j]) - self.l1_weights[j] for j in zeros}
            error_bounds = self._bound_rounding_errors()
            violators = [j for j in zeros if excess[j] > error_bounds[j]]
            if not violators:
                break
            face = hash(frozenset(2 * j + (self.signs[j] > 0) for j in self.free))
            if face in visited_faces:  # In exact arithmetic, the method cannot cycle.
                return 0
            visited_faces.add(face)
            j = max(violators, key=lambda j: excess[j] / (self.norms[j] or 1))
            self.signs[j] = -get_sign(derivatives[j])
            self._add_coordinate(j)
        for j in zeros:
            # A tie is harmless, unless the penalty that should break it is lost in rounding.
            min_l2 = self.hessian[j][j] * self.arithmetic.epsilon * MIN_RESOLVABLE_L2
            is_lost = 0 < l2_curvatures[j] < min_l2 or 100 * error_bounds[j] > self.l1_weights[j]
            if is_lost and excess[j] > -error_bounds[j]:
                return 0
        return min([1, *map(self._get_relative_pivot, range(len(self.free)))])

    def _minimize_on_face(self) -> None:
        """Move to the minimum for the current signs, dropping each coordinate that reaches 0."""
        while True:
            descent = [
                -self._compute_derivative(j) - self.l1_weights[j] * self.signs[j] for j in self.free
            ]
            direction = self.factor.solve(descent)
            step_length: float = 1
            blocking_index = None
            for index, (j, move) in enumerate(zip(self.free, direction)):
                if self.l1_weights[j] and move * self.signs[j] < 0:
                    distance = abs(self.theta[j] + self.step[j])
                    if distance <= step_length * abs(move):
                        step_length = distance / abs(move)
                        blocking_index = index
            for j, move in zip(self.free, direction):
                self.step[j] += step_length * move
            if blocking_index is None:
                return
            self._remove_coordinate(blocking_index)

    def _add_coordinate(self, j: int) -> None:
        row = self.hessian[j]
        self.factor.append_row([row[k] for k in self.free], row[j])
        self.free.append(j)

    def _remove_coordinate(self, index: int) -> None:
        j = self.free.pop(index)
        self.step[j] = -self.theta[j]
        self.factor.delete_row(index)

    def _get_relative_pivot(self, index: int) -> float:
        column_norm = self.norms[self.free[index]]
        ratio = self.factor.diagonal[index] / column_norm if column_norm else 0
        return ratio * ratio

    def _compute_derivative(self, j: int) -> float:
        return self.gradient[j] + self.arithmetic.dot(self.hessian[j], self.step)

    def _bound_rounding_errors(self) -> list[float]:
        """Return a bound on the rounding error of each derivative, by Cauchy-Schwarz."""
        arithmetic = self.arithmetic
        magnitude = arithmetic.sqrt(self.value) + arithmetic.dot(self.norms, map(abs, self.step))
        relative_error = arithmetic.get_tolerance(ROUNDING_EXPONENT)
        l1_errors = [weight * relative_error for weight in self.l1_weights]
        return add_scaled(l1_errors, 32 * arithmetic.epsilon * magnitude, self.norms)


class Orthant:
    """The orthant to search from `point`.

    `descent` is the negative pseudo-gradient. `signs` is 0 for an unconstrained coordinate, and
    for one that stays at 0, which is not `is_free`.
    """

    def __init__(self, objective: ObjectiveFunction, point: Iterate) -> None:
        self.theta = point.theta
        self.descent: list[float] = []
        self.signs = []
        self.is_free = []
        for value, derivative, weight in zip(point.theta, point.gradient, objective.l1_weights):
            sign = get_sign(value) or -get_sign(derivative) * (abs(derivative) > weight)
            self.descent.append(-derivative - weight * sign if sign else 0.0)
            self.signs.append(sign if weight else 0)
            self.is_free.append(bool(sign) or not weight)

    def project_step(
        self, direction: list[float], multiply_hessian: LinearOperator | None = None
    ) -> list[float]:
        """Project `direction` onto the orthant, and shorten it until the model still decreases."""
        for _ in range(MAX_BACKTRACKS):
            step = [
                -value if sign * (value + move) < 0 else move
                for value, move, sign in zip(self.theta, direction, self.signs)
            ]
            decrease = dot(self.descent, step)
            if step == direction or (
                decrease > 0
                and not (
                    multiply_hessian
                    and decrease <= MIN_MODEL_DECREASE * dot(step, multiply_hessian(step))
                )
            ):
                break
            direction = [move / 3 for move in direction]
        return step


class OwlqnMethod(StepMethod):
    """Orthant-wise L-BFGS. It is used to find a starting point, and never to converge."""

    def __init__(
        self, objective: ObjectiveFunction, build_preconditioner: DampedPreconditioner
    ) -> None:
        self.objective = objective
        self.build_preconditioner = build_preconditioner
        self._pairs: list[CurvaturePair] = []
        self._step_count = 0

    def compute_step(self, point: Iterate) -> list[float]:
        orthant = Orthant(self.objective, point)
        is_free = orthant.is_free
        if self._step_count % OWLQN_PRECONDITIONER_STEPS == 0:
            self._precondition = self.build_preconditioner(point, is_free, [0.0] * len(is_free))
        if self._step_count:
            self._pairs = [*self._pairs[1 - OWLQN_MEMORY :], build_pair(self._previous, point)]
        self._previous: Iterate = point
        self._step_count += 1
        pairs = [(multiply(s, is_free), multiply(y, is_free)) for s, y in self._pairs]
        direction = apply_two_loop_recursion(orthant.descent, pairs, self._precondition, True)
        return orthant.project_step(multiply(direction, is_free))


class OrthantCgMethod(NewtonCgMethod):
    """Damped Newton-CG on the free coordinates.

    The L1 term has no curvature, and saturated rows have almost none, so the Hessian may be
    singular. Levenberg-Marquardt damping bounds the step, and fades with the pseudo-gradient.
    `score_scales` bounds the change in any score for a unit change in each coordinate. Unless
    the objective `is_strictly_convex`, tight solves are avoided: flat directions make them slow.
    """

    def __init__(
        self,
        objective: ObjectiveFunction,
        build_preconditioner: DampedPreconditioner,
        score_scales: Vector,
        is_strictly_convex: bool,
    ) -> None:
        self.objective = objective
        self.build_preconditioner = build_preconditioner
        self.score_scales = score_scales
        if not is_strictly_convex:
            self.final_forcing_term = FORCING_TERM
        self._min_damping = INITIAL_MIN_DAMPING
        self._previous_decrease = math.inf

    def compute_step(self, point: Iterate) -> list[float] | None:
        weights = self.objective.l1_weights
        orthant = Orthant(self.objective, point)
        descent = orthant.descent
        violations = [
            d / weight for d, weight, sign in zip(descent, weights, orthant.signs) if sign
        ]
        mean_violation = math.hypot(*violations) / math.sqrt(len(violations) or 1)
        fraction = min(MAX_DAMPING, self._min_damping + MAX_DAMPING * mean_violation)
        # Without curvature, a coordinate then changes scores by about 1, or itself by its own size.
        damping = [
            (fraction * weight + abs(d) / 4) * scale / max(1, abs(value) * scale / 3)
            for weight, d, value, scale in zip(weights, descent, point.theta, self.score_scales)
        ]

        def multiply_damped_hessian(vector: Vector) -> list[float]:
            products = self.objective.compute_hessian_vector_product(point, vector)
            terms = zip(products, damping, vector, orthant.is_free)
            return [product + d * x if is_free else 0.0 for product, d, x, is_free in terms]

        precondition = self.build_preconditioner(point, orthant.is_free, damping)
        direction = self.solve_system(multiply_damped_hessian, descent, precondition)
        if direction is None:
            return None
        # Lower the minimum damping if it, and not rounding, is what slows the convergence.
        decrease = dot(descent, direction)
        is_slow = decrease > max(self._previous_decrease / 4, ROUNDING_DECREASE * point.value)
        self.is_curvature_current = not (is_slow and MIN_DAMPING < fraction < 2 * self._min_damping)
        if not self.is_curvature_current:
            self._min_damping /= 10
        self._previous_decrease = decrease
        return orthant.project_step(direction, multiply_damped_hessian)


def get_sign(x: float) -> int:
    """Return −1, 0 or 1."""
    return (x > 0) - (x < 0)
