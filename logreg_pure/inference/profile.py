"""Profile likelihood: fix one coefficient, and refit the others.

Twice the resulting increase in the objective is the likelihood-ratio statistic for the fixed
value. A confidence limit is a value at which the statistic equals z², for the critical value z
(Venzon and Moolgavkar 1988; for Firth's penalized likelihood, Heinze and Schemper 2002).

`ConstrainedFit` does the refitting. `ProfileLikelihood` searches for limits and computes tests.
"""

import math
from contextlib import suppress
from functools import cached_property
lazy from collections.abc import Iterator

from ..core import ConvergenceError, add_scaled, divide
from ..linalg import FLOAT, Cholesky, combine_columns, dot, norm
from ..solvers import are_scores_converged, search_line
from ..utils.errors import InputError, Message, Option
lazy from ..linalg import Matrix, Vector
lazy from ..solvers import Iterate, LogisticObjective
lazy from .results import Term

MAX_ITERATIONS = 400
VALUE_TOLERANCE = 1e-9  # This gives a likelihood-ratio statistic about 8 correct decimals.
# The Hessian is recomputed once a score has changed by this much, which changes the curvature of
# its row by up to a factor of e.
MAX_SCORE_DRIFT = 1.0
# Far from the optimum the objective is linear along a constraint, and the Hessian is singular.
# Adding this multiple of c·cᵀ restores its rank and changes no constrained step.
AUGMENTATION = 1e-6
# A step is shortened to predict at most this fraction of the possible decrease. The ideal fraction
# is 1 where the objective is quadratic, and 1/2 where it is linear.
MAX_DECREASE_FRACTION = 2 / 3

# Within this distance of z, the last Newton step on the root of the statistic is exact to about
# 1e-10, so it is taken without a fit.
ROOT_TOLERANCE = 3e-5
# An outlier can make the profile rise almost vertically. The search then ends on a step of this
# many standard errors.
MIN_STEP = 1e-12
MAX_ROUNDING_ERROR = 1e-3  # A larger error in the objective would show in the printed limits.
# Far from a limit, a fit need only be accurate to this much of the objective.
COARSE_TOLERANCE = 0.05
MIN_IMPROVEMENT = 1e-6  # A smaller difference between two fits may be convergence error.


class ProfileError(ConvergenceError):
    """Raised when rounding errors stop a constrained fit."""

    def __init__(self) -> None:
        super().__init__(
            Message(
                t"The profile likelihood could not be computed at this precision. Remove nearly "
                t"dependent columns and outliers, or pass {Option('profile', False)}."
            )
        )


class LowerMinimumError(ConvergenceError):
    """Raised on finding `coefficients` at which the objective is below the supposed minimum."""

    def __init__(self, coefficients: Matrix) -> None:
        super().__init__("The fit did not reach the maximum of the likelihood.")
        self.coefficients = coefficients


class ConstrainedFit:
    """One iterate of a constrained minimization, with the quadratic model at its `point`.

    Each step minimizes the model within the constraints, by the Schur-complement method (Nocedal
    and Wright, Numerical Optimization, section 16.2). The model's inverse Hessian is updated by the
    BFGS formula (section 6.1), so a step usually costs one pass over the data.

    Each of `contrasts` is a vector c for which c·θ is fixed. It should be scaled to a standard
    error of 1. `hessian_theta` is where the Hessian was last computed.

    Attributes
    ----------
    step : list of float
        The step to the constrained minimum of the model.
    decrease : float
        The decrease in the objective that the model predicts for `step`.
    value : float
        The predicted minimum, which is more accurate than `point.value` near convergence.
    rounding_error : float
        A bound on the rounding error in `point.value`.
    """

    def __init__(
        self,
        objective: LogisticObjective,
        contrasts: Matrix,
        point: Iterate,
        inverse_hessian: Matrix | None = None,
        hessian_theta: Vector | None = None,
    ) -> None:
        self.objective = objective
        self.contrasts = contrasts
        self.point = point
        self.inverse_hessian = inverse_hessian or self._invert_hessian()
        self.hessian_theta = hessian_theta or point.theta
        self._directions = [_apply_matrix(self.inverse_hessian, row) for row in contrasts]
        self._schur_factor = Cholesky([_apply_matrix(self._directions, row) for row in contrasts])
        newton_step = [-dot(row, point.gradient) for row in self.inverse_hessian]
        self.step = self.project_step(newton_step)
        self.decrease = -dot(point.gradient, self.step) / 2
        self.value = point.value - self.decrease
        self.rounding_error = 16 * FLOAT.epsilon * abs(point.value)

    def _invert_hessian(self) -> Matrix:
        hessian = self.objective.compute_hessian(self.point)
        for contrast in self.contrasts:
            hessian = [
                add_scaled(row, AUGMENTATION * entry, contrast)
                for row, entry in zip(hessian, contrast)
            ]
        return Cholesky(hessian).compute_inverse()

    def project_step(self, step: list[float], changes: Vector = ()) -> list[float]:
        """Return the step nearest to `step` that changes each c·θ by `changes` (by default, 0).

        Distance is measured in the metric of the Hessian.
        """
        changes = changes or [0.0] * len(self.contrasts)
        for _ in range(2):  # The second round removes the rounding error of the first.
            residuals = add_scaled(changes, -1, _apply_matrix(self.contrasts, step))
            step = combine_columns(self._directions, self._schur_factor.solve(residuals), step)
        return step

    def has_converged(self) -> bool:
        """Return whether `step` is negligible in both the objective and the scores."""
        is_flat = self.decrease <= VALUE_TOLERANCE + self.rounding_error
        # An outlier's curvature can hide how far the objective has yet to fall.
        return is_flat and are_scores_converged(self.objective, self.point, self.step)

    def move_to(self, point: Iterate) -> ConstrainedFit:
        """Return the iterate at `point`, which may have other values of c·θ."""
        # The drift is measured from `point`, whose scores are cached.
        drift = add_scaled(self.hessian_theta, -1, point.theta)
        change = self.objective.measure_score_change(point.theta, drift, MAX_SCORE_DRIFT)
        if change > MAX_SCORE_DRIFT:
            return ConstrainedFit(self.objective, self.contrasts, point)
        inverse_hessian = _update_bfgs(
            self.inverse_hessian,
            add_scaled(point.theta, -1, self.point.theta),
            add_scaled(point.gradient, -1, self.point.gradient),
        )
        return ConstrainedFit(
            self.objective, self.contrasts, point, inverse_hessian, self.hessian_theta
        )

    def iter_descent(self, min_value: float) -> Iterator[ConstrainedFit]:
        """Yield this iterate and its successors, up to and including the converged one.

        `min_value` estimates the unconstrained minimum. It limits the step where the objective is
        nearly linear, and the model predicts far more decrease than is possible.
        """
        fit = self
        for _ in range(MAX_ITERATIONS):
            if not math.isfinite(fit.value):
                break
            yield fit
            if fit.has_converged():
                return
            max_decrease = MAX_DECREASE_FRACTION * (abs(fit.point.value - min_value) + 0.5)
            step = divide(fit.step, max(1, fit.decrease / max_decrease))
            point = search_line(fit.objective, fit.point, step)
            if point is None:
                break
            fit = fit.move_to(point)
        raise ProfileError

    def minimize(self, min_value: float) -> ConstrainedFit:
        """Return the converged iterate of `iter_descent`."""
        *_, fit = self.iter_descent(min_value)
        return fit


def _apply_matrix(matrix: Matrix, vector: Vector) -> list[float]:
    return [dot(row, vector) for row in matrix]


def _update_bfgs(inverse_hessian: Matrix, step: Vector, gradient_change: Vector) -> Matrix:
    """Return the BFGS update, written as `inverse_hessian` + u·stepᵀ + step·uᵀ."""
    curvature = dot(step, gradient_change)
    if curvature <= 0:
        return inverse_hessian
    predicted_step = _apply_matrix(inverse_hessian, gradient_change)
    factor = (1 + dot(gradient_change, predicted_step) / curvature) / 2
    u = divide(add_scaled(predicted_step, -factor, step), -curvature)
    return [
        [entry + u_i * step_j + step_i * u_j for entry, step_j, u_j in zip(row, step, u)]
        for row, step_i, u_i in zip(inverse_hessian, step, u)
    ]


class ProfileLikelihood:
    """The profiles of a convex objective.

    `optima` holds its unconstrained fit. A subclass for a nonconvex objective lists each local
    optimum there, lowest first, and overrides `find_local_optima`.
    """

    def __init__(self, optima: list[ConstrainedFit]) -> None:
        self.optima = optima
        self.objective = optima[0].objective
        self.min_value = optima[0].value

    def find_local_optima(self, fit: ConstrainedFit) -> list[ConstrainedFit]:
        """Return the local optima under the constraints of the converged `fit`, lowest first."""
        return [fit]

    def check_minimum(self, fit: ConstrainedFit) -> None:
        """Raise `LowerMinimumError` if `fit` is better than the unconstrained fit."""
        if fit.point.value < self.min_value - MIN_IMPROVEMENT - 100 * fit.rounding_error:
            raise LowerMinimumError(fit.objective.to_coefficients(fit.point.theta))

    def compute_profile_statistics(self, z: float, task: tuple[Term, Vector]) -> Term:
        """Give a term its profile interval and likelihood-ratio test. `task` has its contrast."""
        term, contrast = task
        negated_low, term.ci_low_is_bound = self._find_upper_limit([-x for x in contrast], z)
        high, term.ci_high_is_bound = self._find_upper_limit(contrast, z)
        term.ci_is_bound = term.ci_low_is_bound or term.ci_high_is_bound
        term.set_interval(-negated_low, high)
        term.set_likelihood_ratio(self.compute_statistic([contrast]))
        return term

    def _find_upper_limit(self, contrast: Vector, z: float) -> tuple[float, bool]:
        """Return the upper limit of contrast·θ, and whether several local optima exist there."""
        if self.optima[0].rounding_error > MAX_ROUNDING_ERROR:
            raise InputError(
                t"The weights or counts are so large that rounding errors dominate the profile "
                t"likelihood. Pass {Option('profile', False)} for Wald intervals.",
                parameter="profile",
            )
        threshold = self.min_value + z * z / 2
        starts = [_add_constraints(fit, [contrast]) for fit in self.optima if fit.value < threshold]
        is_bound = False
        while True:
            limits = [self._solve_for_limit(start, z) for start in starts]
            fit, theta = max(limits, key=lambda limit: dot(contrast, limit[1]))
            local_optima = self.find_local_optima(fit)
            is_bound |= len(local_optima) > 1
            if local_optima[0].value > min(fit.value, threshold) - MIN_IMPROVEMENT:
                return dot(contrast, theta), is_bound
            starts = local_optima[:1]

    def _solve_for_limit(self, start: ConstrainedFit, z: float) -> tuple[ConstrainedFit, Vector]:
        """Increase c·θ from `start` until the statistic is z². Return the last fit, and that θ.

        The root of the statistic is nearly linear in c·θ, so Newton's method is applied to it,
        with bisection as the safeguard. Positions are values of c·θ, in standard errors.
        """
        threshold = self.min_value + z * z / 2
        fit = start
        inner_fit = start  # The farthest fit that is known to be inside the interval.
        outer_position = math.inf
        for _ in range(MAX_ITERATIONS):
            self.check_minimum(fit)
            position = _get_position(fit)
            tangent = _compute_tangent(fit)
            slope = dot(fit.point.gradient, tangent)
            root = math.sqrt(2 * max(fit.value - self.min_value, 0))
            distance = math.inf
            if slope > 0 and fit is not start:
                distance = (z - root) * root / slope
                is_close = abs(z - root) < ROOT_TOLERANCE + fit.rounding_error
                if (is_close or 0 < abs(distance) < MIN_STEP) and fit.has_converged():
                    step = add_scaled(fit.step, distance, tangent)
                    return fit, add_scaled(fit.point.theta, 1, step)
            if root < z:
                max_distance = max(position - _get_position(start), z - root)
                distance = min(distance or math.inf, max_distance, (outer_position - position) / 2)
                outer_position = math.inf  # A coarse fit may only have seemed to be outside.
            else:
                outer_position = position
                if not _get_position(inner_fit) < position + distance < math.inf:
                    fit = inner_fit
                    distance = (position - _get_position(fit)) / 2
            fit = self._advance_fit(fit, distance, threshold)
            if fit.point.value < threshold:
                inner_fit = max(inner_fit, fit, key=_get_position)
        raise ProfileError

    def _advance_fit(
        self, fit: ConstrainedFit, distance: float, threshold: float
    ) -> ConstrainedFit:
        """Change c·θ by up to `distance`, and refit until the side of `threshold` is clear."""
        step = add_scaled(fit.step, distance, _compute_tangent(fit))
        max_value = fit.point.value + 1 + 2 * (threshold - self.min_value)
        for _ in range(MAX_ITERATIONS):
            point = self.objective.evaluate(add_scaled(fit.point.theta, 1, step))
            if point.value < max_value:
                break
            step = divide(step, 2)
        for iterate in fit.move_to(point).iter_descent(self.min_value):
            if iterate.decrease < min(abs(iterate.value - threshold) / 4, COARSE_TOLERANCE):
                break
        return iterate

    def compute_statistic(self, contrasts: Matrix) -> float | None:
        """Return the likelihood-ratio statistic for c·θ = 0, for all c in `contrasts`.

        The result is None if rounding errors stop the fit.
        """
        fits = []
        for optimum in self.optima:
            fit = _add_constraints(optimum, contrasts)
            point = self.objective.evaluate(fit.project_step(fit.point.theta))
            start = min(self._origin, point, key=lambda iterate: iterate.value)
            with suppress(ProfileError):
                fits.append(fit.move_to(start).minimize(self.min_value))
        if not fits:
            return None
        best_fit = self.find_local_optima(min(fits, key=lambda fit: fit.value))[0]
        self.check_minimum(best_fit)
        return max(0.0, 2 * (best_fit.value - self.min_value))

    @cached_property
    def _origin(self) -> Iterate:
        """The point θ = 0, which satisfies every null hypothesis however far the estimates are."""
        return self.objective.evaluate([0.0] * self.objective.size)


def _add_constraints(optimum: ConstrainedFit, contrasts: Matrix) -> ConstrainedFit:
    """Return `optimum` under `contrasts`, made orthogonal and scaled to standard errors of 1."""
    basis: list[list[float]] = []
    for contrast in contrasts:
        for other in basis * 2:  # Gram-Schmidt, with a second round against rounding errors.
            contrast = add_scaled(contrast, -dot(contrast, other), other)
        basis.append(divide(contrast, norm(contrast)))
    scaled_basis = []
    for vector in basis:
        variance = dot(vector, _apply_matrix(optimum.inverse_hessian, vector))
        scaled_basis.append(divide(vector, math.sqrt(abs(variance))))
    return ConstrainedFit(optimum.objective, scaled_basis, optimum.point, optimum.inverse_hessian)


def _get_position(fit: ConstrainedFit) -> float:
    return dot(fit.contrasts[0], fit.point.theta)


def _compute_tangent(fit: ConstrainedFit) -> list[float]:
    """Return the derivative of the constrained optimum θ with respect to c·θ."""
    return fit.project_step([0.0] * fit.objective.size, [1.0])
