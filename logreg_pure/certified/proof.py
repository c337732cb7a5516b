"""The proof that a point is close to the unique optimum, or the reason why there is none.

`ErrorBound` bounds the distance to the optimum. Its numbered steps and its letters are those of
docs/reference.md. The functions after it handle a pure L1 penalty that has many optima, for which
no such bound exists. All of it runs in decimals, although the annotations say `float`, as they do
in the solver.
"""

lazy from collections.abc import Iterator

from ..core import CollinearityError, add_scaled
from ..linalg import Cholesky, multiply
from ..solvers import format_names
from ..utils.errors import Message, Option
lazy from ..solvers import Iterate, LogisticObjective

# Tolerances, as powers of the arithmetic's epsilon.
DEPENDENT_PIVOT_EXPONENT = 0.85  # A smaller relative pivot marks a dependent coordinate.
NULL_VECTOR_EXPONENT = 0.4  # The relative accuracy of a null vector.
PATH_EXPONENT = 0.6  # A smaller relative entry of a path between optima is rounding error.


class ErrorBound:
    """The bound at `point`, for an optimum whose scores differ by at most `max_score_change`.

    `max_score_change` is the a of the proof, and must not exceed 1/4.

    Attributes
    ----------
    free_coordinates : list of int
        The coordinates that an L1 penalty does not fix at 0.
    radii : list
        The unique optimum is within `radii[j]` of coefficient j in each row of
        [intercept, w1, ..., wd]. The list is empty if `point` is too inaccurate for a proof.
    relative_std_err_bound : float
        With `radii`, a bound on the relative error of the standard errors at `point`.
    """

    def __init__(
        self, objective: LogisticObjective, point: Iterate, max_score_change: float
    ) -> None:
        self._objective = objective
        self._point = point
        self._l1_weights = objective.l1_weights or [0] * objective.size
        self._max_score_change = max_score_change
        self._bound_rounding_errors()
        self.free_coordinates = self._find_free_coordinates()
        self.radii: list[float] = []
        self._bound_distance()

    def _bound_rounding_errors(self) -> None:
        """Step 1: bound the rounding errors in the gradient and in the diagonal of the Hessian."""
        objective = self._objective
        design = objective.design
        arithmetic = objective.arithmetic
        self._unit_error = 20 * (design.row_count + objective.size + 10) * arithmetic.epsilon  # u
        magnitudes = [arithmetic.number(max(-low, high)) for low, high, _ in design.bounds]
        # A unit of coordinate j changes a score by at most Mⱼ, and the penalized weights likewise.
        self._score_factors = self._transform_magnitudes(magnitudes)
        penalty_factors = self._transform_magnitudes(objective.penalty_scales)
        sizes = list(map(abs, self._point.theta))
        loss_scale = objective.total_weight * (1 + arithmetic.dot(self._score_factors, sizes))
        penalty_scale = objective.l2_weight * arithmetic.dot(penalty_factors, sizes)
        self._gradient_errors = []
        self._hessian_errors = []
        for score, penalty, l1_weight in zip(
            self._score_factors, penalty_factors, self._l1_weights
        ):
            gradient_scale = loss_scale * score + penalty_scale * penalty + l1_weight
            hessian_scale = loss_scale * score**2 + objective.l2_weight * penalty**2
            self._gradient_errors.append(self._unit_error * gradient_scale)
            self._hessian_errors.append(self._unit_error * hessian_scale)

    def _transform_magnitudes(self, magnitudes: list[float]) -> list[float]:
        """Return |T|ᵀ·magnitudes, repeated for each class."""
        columns = self._objective.design.transform.columns
        sums = [sum(abs(factor) * magnitudes[k] for k, factor in column) for column in columns]
        return sums * len(self._objective.free_classes)

    def _find_free_coordinates(self) -> list[int]:
        """Step 2: leave out the zeros that stay optimal for every allowed change in the scores."""
        objective = self._objective
        coordinates = []
        for j, l1_weight in enumerate(self._l1_weights):
            drift = objective.total_weight * self._score_factors[j] * self._max_score_change
            max_slope = abs(self._point.gradient[j]) + drift + self._gradient_errors[j]
            if self._point.theta[j] or max_slope >= l1_weight:
                coordinates.append(j)
        if objective.l1_weights and not objective.is_binary and objective.problem.fit_intercept:
            # Shifting all intercepts together changes nothing, so one of them is fixed.
            coordinates.remove(objective.reference_class * objective.design.column_count)
        return coordinates

    def _bound_distance(self) -> None:
        """Steps 3 to 6: set `radii`, if the objective increases beyond a small distance."""
        objective = self._objective
        arithmetic = objective.arithmetic
        # Without L1 every coordinate is free, and the objective may have its Hessian already.
        coordinates = self.free_coordinates if objective.l1_weights else None
        hessian = objective.compute_hessian(self._point, coordinates)
        if not all(row[i] > 0 for i, row in enumerate(hessian)):
            return
        scales = [1 / arithmetic.sqrt(row[i]) for i, row in enumerate(hessian)]
        scaled_hessian = [
            [entry * scale for entry in multiply(row, scales)]
            for row, scale in zip(hessian, scales)
        ]
        scale_by_coordinate = dict(zip(self.free_coordinates, scales))
        hessian_error = sum(  # η, which includes the rounding of the factorization.
            self._hessian_errors[j] * scale**2 + self._unit_error
            for j, scale in scale_by_coordinate.items()
        )
        min_eigenvalue = self._bound_eigenvalues(scaled_hessian, hessian_error)  # μ
        if not min_eigenvalue:
            return

        slopes = [self._bound_subgradient(j) * scale for j, scale in scale_by_coordinate.items()]
        distance = 2 * arithmetic.sqrt(arithmetic.dot(slopes, slopes)) / min_eigenvalue  # ρ
        errors = [distance * scale_by_coordinate.get(j, 0) for j in range(objective.size)]
        score_change = arithmetic.dot(errors, self._score_factors)  # δ
        if score_change > self._max_score_change:
            return

        design = objective.design
        self.radii = [arithmetic.number(0)] * (1 + design.problem.matrix.column_count)
        for j, (error, value) in enumerate(zip(errors, self._point.theta)):
            for k, factor in design.transform.columns[j % design.column_count]:
                # Centering the coefficients over the classes at most doubles an error.
                radius = 2 * abs(factor) * (error + self._unit_error * abs(value))
                self.radii[1 - design.intercept_count + k] += radius
        self.relative_std_err_bound = 2 * (score_change + hessian_error / min_eigenvalue)

    def _bound_subgradient(self, j: int) -> float:
        """Bound the magnitude of the smallest subgradient in coordinate `j`."""
        slope = self._point.gradient[j]
        l1_weight = self._l1_weights[j]
        if value := self._point.theta[j]:
            magnitude = abs(slope + l1_weight if value > 0 else slope - l1_weight)
        else:
            magnitude = max(abs(slope) - l1_weight, 0)
        return magnitude + self._gradient_errors[j]

    def _bound_eigenvalues(self, matrix: list[list[float]], error: float) -> float:
        """Return a lower bound on the eigenvalues of `matrix`, or 0 if none exceeds `error`.

        If A − shift·I has a Cholesky factor, no eigenvalue of A is below the shift.
        """
        arithmetic = self._objective.arithmetic
        shift = 1 / arithmetic.number(100)
        while shift >= 2 * error:
            factor = Cholesky((), arithmetic)
            for i, row in enumerate(matrix):
                factor.append_row(row, row[i] - shift)
                if not factor.min_relative_pivot > arithmetic.epsilon:
                    break
            else:
                return shift / 2
            shift *= shift
        return 0


def find_uniqueness_error(
    objective: LogisticObjective, theta: list[float], coordinates: list[int]
) -> CollinearityError | None:
    """Return an error if a direction in `coordinates` changes neither a score nor the penalty."""
    tolerance = objective.arithmetic.get_tolerance(NULL_VECTOR_EXPONENT)
    for _, null_vector in _iter_null_vectors(objective, coordinates):
        costs = {j: objective.l1_weights[j] * entry for j, entry in null_vector.items()}
        slope = sum(cost if theta[j] > 0 else -cost for j, cost in costs.items() if theta[j])
        kink_slope = sum(abs(cost) for j, cost in costs.items() if not theta[j])
        if abs(abs(slope) - kink_slope) <= tolerance * sum(map(abs, costs.values())):
            return _build_error(objective, list(null_vector))
    return None


def move_optimum_towards(
    objective: LogisticObjective, theta: list[float], coordinates: list[int], target: list[float]
) -> list[float]:
    """Return the optimum that is reached from the optimum `theta` by moving towards `target`.

    A null vector leads to other optima until a weight takes the sign of its gradient. The smallest
    weights of `target` are matched first, so that its zeros stay exact.
    """
    gradient = objective.evaluate(theta).gradient
    l1_weights = objective.l1_weights
    zero = objective.arithmetic.number(0)
    target = [value if value * slope < 0 else zero for value, slope in zip(target, gradient)]
    order = sorted(coordinates, key=lambda j: (l1_weights[j] > 0, -abs(target[j]) * l1_weights[j]))
    path = [zero] * objective.size
    for j, null_vector in _iter_null_vectors(objective, order):
        for k, entry in null_vector.items():
            path[k] += entry * (target[j] - theta[j])
    tolerance = objective.arithmetic.get_tolerance(PATH_EXPONENT) * max(map(abs, path))
    step_limits = [
        abs(theta[j] / path[j])
        for j in coordinates
        if l1_weights[j] and path[j] * gradient[j] > 0 and abs(path[j]) > tolerance
    ]
    return add_scaled(theta, min([1, *step_limits]), path)


def _iter_null_vectors(
    objective: LogisticObjective, order: list[int]
) -> Iterator[tuple[int, dict[int, float]]]:
    """Yield each coordinate that depends on those before it in `order`, with its null vector.

    The null space of the Hessian is the same at every point. It is computed at 0, where no row's
    curvature is negligible.
    """
    arithmetic = objective.arithmetic
    coordinates = sorted(order)
    origin = objective.evaluate([arithmetic.number(0)] * objective.size)
    rows = objective.compute_hessian(origin, coordinates)
    hessian = {j: dict(zip(coordinates, row)) for j, row in zip(coordinates, rows)}
    min_pivot = arithmetic.get_tolerance(DEPENDENT_PIVOT_EXPONENT)
    tolerance = arithmetic.get_tolerance(NULL_VECTOR_EXPONENT)
    factor = Cholesky((), arithmetic)
    independent: list[int] = []
    for j in order:
        row = [hessian[j][k] for k in independent]
        diagonal = hessian[j][j]
        factor_row, pivot = factor.compute_pivot(row, diagonal)
        if pivot > min_pivot * diagonal:
            factor.append_row(row, diagonal)
            independent.append(j)
        elif diagonal:
            null_vector = {j: arithmetic.number(1)}
            for k, entry in zip(independent, factor.solve_upper(factor_row)):
                if entry**2 * hessian[k][k] > tolerance**2 * diagonal:
                    null_vector[k] = -entry
            yield j, null_vector


def _build_error(objective: LogisticObjective, coordinates: list[int]) -> CollinearityError:
    design = objective.design
    indices = sorted({j % design.column_count - design.intercept_count for j in coordinates})
    columns = [objective.problem.feature_names[j] for j in indices if j >= 0]
    names = format_names(columns)
    reason = t"weight can move among {names} at no cost. Remove one of them"
    if len(columns) == 1 and not objective.is_binary:
        reason = (
            t"with an even number of classes, their weights for {names} can all shift together at "
            t"no cost. Pass {Option('multiclass', 'ovr')}"
        )
    error = CollinearityError(
        Message(
            t"Under a pure L1 penalty the optimum is not unique: {reason}, or set "
            t"{Option('l1_ratio')} below 1."
        )
    )
    error.columns = columns
    return error
