"""The optimum to any number of digits, correctly rounded and so identical on every platform.

`certify_optimum` refines the float optimum, bounds its error with proof.py, and rounds it. It
raises the precision until the rounding is certain. The second half of the file is the refinement,
which runs the solver's Newton method in decimals.
"""

import math
from contextlib import contextmanager
from decimal import ROUND_CEILING, Context, Decimal
from functools import cache, lru_cache
from operator import truediv
from typing import Any, NamedTuple
lazy from collections.abc import Iterator, Sequence

from ..core import ConvergenceError, add_scaled
from ..linalg import Arithmetic, Cholesky, use_decimal_arithmetic
from ..solvers import (
    LogisticObjective,
    NewtonMethod,
    TransformedMatrix,
    minimize_objective,
    select_method,
    solve_problem,
)
from ..utils.errors import InputError, Message, Option, build_parameter_error, ignore_progress
from ..utils.validation import validate_integer
from .proof import ErrorBound, find_uniqueness_error, move_optimum_towards
from .spec import WORKING_DIGITS, DecimalRows, FitSpec, compute_coefficient_floors
lazy from ..inference import Covariance
lazy from ..linalg import Vector
lazy from ..solvers import Iterate, Problem
lazy from ..utils.errors import ProgressCallback

MAX_DIGITS = 1000
MAX_COEFFICIENTS = 1000  # The proof takes time in proportion to rows × coefficients².
MIN_REFINED_DIGITS = 30  # With fewer, a nearly tied L1 optimum could pass for a tied one.
# A coefficient keeps all its digits down to this many orders of magnitude below its floor.
ORDERS_BELOW_FLOOR = 20
# Each attempt refines this many extra digits, and works with as many again against rounding.
GUARD_DIGITS = (12, 36, 108, 400)

FLOAT_DIGITS = 14  # The float solver's optimum usually has this many correct digits.
MIN_PRECISION = 100  # A lower precision would save less than converting the data again costs.
# A step with the float Hessian adds about 13 digits and needs no decimal Hessian. Above this
# number of digits, Newton steps, which double the digits, are faster.
MAX_CHORD_DIGITS = 120
MIN_CHORD_PIVOT = 1e-7  # With a smaller relative pivot, such a step would add too few digits.
STEP_TOLERANCE = 1e-4  # A step below this relative size needs no line search.
MAX_ROUNDS = 40
MAX_DAMPED_ITERATIONS = 200


class CertifiedOptimum(NamedTuple):
    """The result of `reference_fit`, in the original units of the data.

    Attributes
    ----------
    classes, features : list
    coef : list of list of Decimal
        One row for two classes, or else one for each class.
    intercept : list of Decimal
    std_err : list of list of Decimal, or None
        Without a penalty, the standard errors of [intercept, w1, ..., wd] for each row of `coef`.
        For softmax, those of each later class's coefficients minus the first class's.
    digits : int
    error_bound : Decimal
        A bound below 10**-digits on each coefficient's error, relative to its magnitude or floor.
    rows_used : int
    """

    classes: list[object]
    features: list[str]
    coef: DecimalRows
    intercept: list[Decimal]
    std_err: DecimalRows | None
    digits: int
    error_bound: Decimal
    rows_used: int

    @property
    def rows(self) -> DecimalRows:
        """[intercept, w1, ..., wd] for each row of `coef`."""
        return [[intercept, *slopes] for intercept, slopes in zip(self.intercept, self.coef)]


def reference_fit(
    X: object,
    y: object,
    digits: int = 40,
    *,
    sample_weight: object = None,
    standardize: bool = False,
    **settings: Any,
) -> CertifiedOptimum:
    """Compute the optimum of `LogisticRegression(**settings)`, and prove its digits.

    Parameters
    ----------
    X : array-like of shape (rows, features)
        Each value means exactly the double that it converts to.
    y : array-like of shape (rows,)
    digits : int, default 40
        The number of correct digits in every coefficient, at most 1,000.
    sample_weight : array-like, optional
    standardize : bool, default False
        Whether the penalty applies to the coefficients of standardized columns.
    **settings
        `C`, `l1_ratio`, `fit_intercept`, `class_weight` and `multiclass`.

    Returns
    -------
    CertifiedOptimum

    Raises
    ------
    SeparationError
        If there is no optimum.
    CollinearityError
        If the optimum is not unique.
    ConvergenceError
        If the digits cannot be proved.

    Examples
    --------
    >>> exact = reference_fit([[0], [0], [1], [1], [1]], [0, 1, 0, 1, 1], 25, C=float("inf"))
    >>> print(exact.intercept[0], exact.coef[0][0])  # 0 and log 2
    0 0.69314718055994530941723212
    """
    return certify_optimum(FitSpec.from_rows(X, y, sample_weight, standardize, **settings), digits)


def certify_optimum(
    spec: FitSpec,
    digits: int,
    progress: ProgressCallback = ignore_progress,
    near: DecimalRows | None = None,
) -> CertifiedOptimum:
    """Return the optimum of `spec` to `digits` digits.

    If a pure L1 penalty has many optima, `near` selects one close to those rows. That optimum is
    refined but not proved.
    """
    digits = validate_integer(digits, "digits", 1)
    if digits > MAX_DIGITS:
        raise build_parameter_error("digits", digits, f"at most {MAX_DIGITS}")
    if spec.coefficient_count > MAX_COEFFICIENTS:
        raise InputError(
            f"The reference fit is limited to {MAX_COEFFICIENTS} coefficients, and this model has "
            f"{spec.coefficient_count}. Use fewer columns."
        )
    with use_decimal_arithmetic(WORKING_DIGITS):
        floors = compute_coefficient_floors(spec.problem.matrix)
        floors = [floor.scaleb(-ORDERS_BELOW_FLOOR) for floor in floors]
    rows: DecimalRows = []
    std_err: DecimalRows = []
    for index, problem in enumerate(spec.split_problem(spec.build_float_problem())):
        target_rows = [near[index]] if near and spec.is_one_vs_rest else near
        refiner = Refiner(spec, problem, progress)
        problem_rows, problem_std_err = _certify_problem(refiner, digits, floors, target_rows)
        rows += problem_rows
        std_err += problem_std_err
    return CertifiedOptimum(
        classes=list(spec.problem.classes),
        features=list(spec.problem.feature_names),
        coef=[row[1:] for row in rows],
        intercept=[row[0] for row in rows],
        std_err=std_err or None,
        digits=digits,
        error_bound=_bound_rounding_error(rows, floors, digits),
        rows_used=len(spec.problem.labels),
    )


def fit_in_floats(spec: FitSpec) -> DecimalRows:
    """Return the float solver's optimum of `spec` in the original units, without a proof."""
    reduced_problem, expand = spec.build_float_problem().drop_empty_columns()
    rows: list[Vector] = []
    for problem in spec.split_problem(reduced_problem):
        rows += expand(solve_problem(problem).coefficients)
    with use_decimal_arithmetic(WORKING_DIGITS):
        return spec.to_original_units(rows)


def _certify_problem(
    refiner: Refiner, digits: int, floors: list[Decimal], near: DecimalRows | None
) -> tuple[DecimalRows, DecimalRows]:
    """Return the rounded coefficients and standard errors, raising the precision as needed."""
    for guard_digits in GUARD_DIGITS:
        target_digits = max(digits, MIN_REFINED_DIGITS) + guard_digits
        precision = target_digits + guard_digits
        refiner.refine(target_digits, guard_digits)
        refiner.progress(f"proving, with {precision} digits")
        if result := _try_proof(refiner, precision, digits, floors, near):
            return result
    raise ConvergenceError(
        Message(
            t"{digits} digits could not be proved at a precision of {precision}, because the "
            t"objective is nearly flat in some direction. Reduce {Option('C')}, or set "
            t"{Option('l1_ratio')} below 1."
        )
    )


def _try_proof(
    refiner: Refiner, precision: int, digits: int, floors: list[Decimal], near: DecimalRows | None
) -> tuple[DecimalRows, DecimalRows] | None:
    """Return the rounded coefficients and standard errors, or None if a digit is uncertain."""
    spec = refiner.spec
    with refiner.set_precision(precision) as objective:
        theta = refiner.theta
        covariance = None
        if not objective.problem.is_penalized and not spec.transformed_indices:
            covariance = Covariance(objective, theta)
            objective = covariance.objective
            theta = covariance.theta
        max_score_change = objective.arithmetic.number(Decimal(1).scaleb(-precision // 3))
        point = covariance.point if covariance else objective.evaluate(theta)
        bound = ErrorBound(objective, point, max_score_change)
        if not bound.radii:
            if objective.problem.l1_ratio < 1 or refiner.digits < MIN_REFINED_DIGITS:
                return None
            error = find_uniqueness_error(objective, theta, bound.free_coordinates)
            if error is None:
                return None
            if not near or refiner.digits < digits:
                raise error
            # A slope of 1 in the problem's units is this much in the original units.
            ((_, *units),) = spec.to_original_units([[1] * len(floors)])
            target = objective.from_coefficients(
                [[0, *map(truediv, row[1:], units)] for row in near]
            )
            theta = move_optimum_towards(objective, theta, bound.free_coordinates, target)
        rows = spec.to_original_units(objective.to_coefficients(theta))
        if not bound.radii:
            return rows, []

        (radii,) = spec.to_original_units([bound.radii], is_error_bound=True)
        rows = [_round_row(row, radii, floors, digits) for row in rows]
        std_err = []
        if covariance:
            for contrasts in covariance.class_contrasts:
                errors = list(map(Decimal, map(covariance.compute_standard_error, contrasts)))
                radii = [value * Decimal(bound.relative_std_err_bound) for value in errors]
                std_err.append(_round_row(errors, radii, [Decimal(0)] * len(errors), digits))
        return (rows, std_err) if all(rows + std_err) else None


def _round_row(
    row: Sequence[Decimal], radii: Sequence[Decimal], floors: Sequence[Decimal], digits: int
) -> list[Decimal]:
    """Return `row` rounded, or [] unless both ends of each entry's interval round alike."""
    rounded = []
    for value, radius, floor in zip(row, radii, floors):
        low = _round_value(value - radius, floor, digits)
        if low != _round_value(value + radius, floor, digits):
            return []
        # Rounding again gives 0.999... and 1.000... the same number of digits.
        rounded.append(_round_value(low, floor, digits))
    return rounded


def _compute_quantum(value: Decimal, floor: Decimal, digits: int) -> Decimal:
    """Return the unit of digit `digits` + 1. One digit fewer could err by 5·10**-digits."""
    return Decimal(1).scaleb(max(abs(value), floor).adjusted() - digits)


def _round_value(value: Decimal, floor: Decimal, digits: int) -> Decimal:
    return value.quantize(_compute_quantum(value, floor, digits)) or Decimal(0)


def _bound_rounding_error(rows: DecimalRows, floors: list[Decimal], digits: int) -> Decimal:
    """Return the largest relative error that rounding can have left, rounded up to two digits."""
    with use_decimal_arithmetic(digits + 5):
        errors = []
        for row in rows:
            for value, floor in zip(row, floors):
                half_quantum = _compute_quantum(value, floor, digits) / 2
                errors.append(half_quantum / max(abs(value) - half_quantum, floor))
        return Context(2, ROUND_CEILING, -9999, 9999, traps=[]).plus(max(errors))


class Refiner:
    """One problem of `spec`, and its approximate optimum `theta` with about `digits` digits.

    Nothing here is part of the proof, so the steps may use floats and may differ between platforms.
    """

    def __init__(self, spec: FitSpec, problem: Problem, progress: ProgressCallback) -> None:
        self.spec = spec
        self.progress = progress
        solution = solve_problem(problem, progress=lambda step: progress(f"fitting, step {step}"))
        self.theta = solution.theta
        self.digits = FLOAT_DIGITS
        objective = solution.objective
        self._float_objective = objective
        self._float_factor = None
        if not objective.l1_weights:
            point = objective.evaluate(self.theta, with_hessian=True)
            factor = Cholesky(objective.compute_hessian(point))
            is_in_range = all(1e-50 < entry < 1e50 for entry in factor.diagonal)
            if factor.min_relative_pivot > MIN_CHORD_PIVOT and is_in_range:
                self._float_factor = factor
                self.theta = add_scaled(self.theta, -1, factor.solve(point.gradient))
        self._cache: dict[tuple[int, bool], LogisticObjective] = {}

    @contextmanager
    def set_precision(
        self, precision: int, needs_value: bool = False
    ) -> Iterator[LogisticObjective]:
        """Yield the objective in decimals of that `precision`, with `theta` converted to them.

        Logarithms are slow, and only a line search needs them. Unless `needs_value` is true, the
        objective's gradient and Hessian are correct but its value is not.
        """
        float_objective = self._float_objective
        row_count = float_objective.design.row_count
        with use_decimal_arithmetic(precision) as arithmetic:
            key = precision, needs_value
            if key not in self._cache:
                if not needs_value:
                    arithmetic = build_gradient_arithmetic(arithmetic, row_count)
                problem = self.spec.build_decimal_problem(float_objective.problem)
                design = TransformedMatrix(problem, arithmetic, float_objective.design.transform)
                objective = LogisticObjective(design)
                floors = float_objective.coefficient_floors
                objective.coefficient_floors = [arithmetic.number(min(x, 1e308)) for x in floors]
                self._cache = {key: objective}
            self.theta = list(map(arithmetic.number, self.theta))
            yield self._cache[key]

    def refine(self, target_digits: int, guard_digits: int) -> None:
        """Take steps until about `target_digits` are correct, with `guard_digits` more precision.

        The precision doubles with the correct digits, so only the last step needs all of it.
        """
        if target_digits > MAX_CHORD_DIGITS:
            self._float_factor = None
        for _ in range(MAX_ROUNDS):
            if self.digits >= target_digits:
                return
            self.progress(f"refining, {self.digits} digits")
            step_digits = min(max(2 * self.digits + 2, MIN_PRECISION), target_digits)
            step_size = self._take_step(step_digits + guard_digits, is_damped=False)
            if step_size == math.inf:
                self._float_factor = None
                step_size = self._take_step(step_digits + guard_digits, is_damped=True)
            if step_size == math.inf:
                return
            # The size of a step shows how many digits were correct before it.
            previous_digits = -Decimal(step_size).adjusted() if step_size else step_digits
            if previous_digits < self.digits - 5:  # The last step gained less than it should.
                self._float_factor = None
            gain = min(previous_digits, FLOAT_DIGITS - 1) if self._float_factor else previous_digits
            self.digits = max(1, min(previous_digits + gain, step_digits + guard_digits // 2))

    def _take_step(self, precision: int, is_damped: bool) -> float:
        """Take one small full step, after damped ones if `is_damped`. Return its size, or inf."""
        with self.set_precision(precision, needs_value=is_damped) as objective:
            factor = self._float_factor
            method = _ChordMethod(objective, factor) if factor else select_method(objective)
            max_iterations = MAX_DAMPED_ITERATIONS if is_damped else 1
            theta, step_size = minimize_objective(
                method, self.theta, STEP_TOLERANCE, max_iterations
            )
            if is_damped or step_size < math.inf:
                self.theta = theta
            return step_size


def build_gradient_arithmetic(arithmetic: Arithmetic, row_count: int) -> Arithmetic:
    """Return a faster decimal `arithmetic` for the gradient and the Hessian, which take no log.

    Its exp is accurate to a few units in the last digit. Its log1p is the identity.
    """
    quanta = [Decimal(1).scaleb(-decimals) for decimals in (1, 3, 5, 7)]
    cached_exp = cache(Decimal.exp)

    @lru_cache(4 * row_count)  # A score keeps its leading digits from one pass to the next.
    def compute_leading_exp(leading: Decimal) -> Decimal:
        product = Decimal(1)
        for quantum in quanta:  # Each factor covers two digits, so it has few possible values.
            part = leading.quantize(quantum)
            product *= cached_exp(part)
            leading -= part
        return product

    @lru_cache(row_count)  # The gradient and the Hessian need the same exponential.
    def compute_exp(x: Decimal) -> Decimal:
        if not -1000 < x < 1000:
            return Decimal(x).exp()
        leading = x.quantize(quanta[-1])
        return compute_leading_exp(leading) * (x - leading).exp()  # This series is short.

    return Arithmetic(
        Decimal, compute_exp, Decimal, arithmetic.sqrt, arithmetic.dot, arithmetic.epsilon
    )


class _ChordMethod(NewtonMethod):
    """Newton's method with the fixed Hessian of the float optimum, given by its `factor`."""

    def __init__(self, objective: LogisticObjective, factor: Cholesky) -> None:
        super().__init__(objective)
        self._factor = factor

    def compute_step(self, point: Iterate) -> list[float]:
        scale = max(map(abs, point.gradient)) or 1  # The gradient could underflow as a float.
        step = self._factor.solve([float(-entry / scale) for entry in point.gradient])
        return [scale * self.objective.arithmetic.number(entry) for entry in step]
