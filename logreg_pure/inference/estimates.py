"""The covariance of an unpenalized fit, its coefficients, and tests of hypotheses about them.

Each reported coefficient is a linear function c·θ of the solver's parameters, and c is called its
contrast. With H = L·Lᵀ, the variance cᵀH⁻¹c equals ‖L⁻¹c‖². That is a sum of squares, so nothing
cancels, however badly the columns are scaled.

`Covariance` works on contrasts. `Estimates` names the coefficients, tests their combinations, and
converts them to a `Plan`. The helpers of the tests come last.
"""

import math
from collections import defaultdict
lazy from collections.abc import Hashable, Iterable

from ..core import add_scaled, divide
from ..linalg import (
    FLOAT,
    Cholesky,
    combine_columns,
    compute_gram,
    dot,
    multiply,
    norm,
    symmetrize,
    transpose,
)
from ..solvers import LogisticObjective, TransformedMatrix
from ..utils.errors import InputError
from ..utils.text import quote_value
lazy from ..linalg import Matrix, Vector, use_decimal_arithmetic
lazy from ..pipeline import Effect, Plan, compute_null_direction
lazy from ..solvers import LabeledBlock, LogisticLoss
lazy from ..tables import Level
lazy from .model_data import ModelData
lazy from .profile import ProfileLikelihood
lazy from .results import HypothesisTest, Term, compute_wald_quantile

type Combination = dict[int, float]  # A multiplier for each of some indices.

# A pivot below epsilon to this power would cost a standard error its eleventh digit.
ORTHOGONALIZATION_EXPONENT = 0.2
# A robust standard error below this fraction of the model-based one is only rounding error.
MIN_ERROR_RATIO = 1e-6
MIN_CORRELATION_PIVOT = 1e-10  # A smaller pivot makes a correlation matrix count as singular.
# A pivot can stay below epsilon to this power after orthogonalization, as when each class has its
# own nearly dependent columns. The standard errors are then computed in decimals.
DECIMAL_FALLBACK_EXPONENT = 0.35
DECIMAL_FALLBACK_DIGITS = 60
RELATIVE_TOLERANCE = 1e-6  # A sum that cancels to this fraction of its terms counts as 0.


class Covariance:
    """The inverse of the information matrix H of `objective` at `theta`.

    With `sample`, it is the sandwich estimator H⁻¹·M·H⁻¹ instead (Huber 1967; White 1980).

    If the columns are nearly dependent, the attributes `objective` and `theta` describe the same
    fit in orthogonalized columns.

    Attributes
    ----------
    point : Iterate
        The objective's value and gradient at `theta`.
    factor : Cholesky
        The factorization of H.
    meat : list or None
        M, for the sandwich estimator.
    class_contrasts : list
        For each class after the first, the contrasts of [intercept, w1, ..., wd] for its log-odds
        against the first class. The contrast of an absent intercept is 0.
    contrasts : list
        The contrasts of all estimated coefficients, in one list.
    """

    def __init__(
        self, objective: LogisticObjective, theta: list[float], sample: ModelData | None = None
    ) -> None:
        self._factorize(objective, theta)
        min_pivot = objective.arithmetic.get_tolerance(ORTHOGONALIZATION_EXPONENT)
        if self.factor.min_relative_pivot < min_pivot and (
            result := objective.orthogonalize(theta)
        ):
            self._factorize(*result)
        self.meat = sample and _compute_meat(self.objective, self.theta, sample)
        indices = range(objective.size)
        images = [self.to_coefficients([int(i == j) for i in indices]) for j in indices]
        self.class_contrasts = list(map(transpose, zip(*images)))
        first_index = 1 - objective.design.intercept_count
        self.contrasts = [
            contrast for row in self.class_contrasts for contrast in row[first_index:]
        ]

    def _factorize(self, objective: LogisticObjective, theta: list[float]) -> None:
        self.objective = objective
        self.theta = theta
        self.point = objective.evaluate(theta, with_hessian=True)
        self.factor = Cholesky(objective.compute_hessian(self.point), objective.arithmetic)

    def to_coefficients(self, theta: Vector) -> list[list[float]]:
        """Return [intercept, w1, ..., wd] for each class after the first, against the first."""
        objective = self.objective
        parts = list(map(objective.design.transform.apply, objective.split_by_class(theta)))
        baseline, *rows = objective.insert_reference_class(parts)
        padding = [objective.arithmetic.number(0)] * (1 - objective.design.intercept_count)
        return [padding + add_scaled(row, -1, baseline) for row in rows]

    def build_slope_contrasts(self) -> Matrix:
        """Return contrasts that are all 0 exactly when every slope is 0.

        They are unit vectors, which stay independent where those of the slopes are nearly parallel.
        """
        design = self.objective.design
        indices = range(self.objective.size)
        slope_indices = [j for j in indices if j % design.column_count >= design.intercept_count]
        return [[float(i == j) for i in indices] for j in slope_indices]

    def compute_standard_error(self, contrast: Vector) -> float:
        """Return the standard error of `contrast`, or 0 if the units do not vary along it."""
        solution = self.factor.solve_lower(contrast)
        scale = max(map(abs, solution)) or 1  # The unscaled squares could overflow.
        [[variance]] = self._multiply_solutions([divide(solution, scale)])
        if variance <= MIN_ERROR_RATIO**2:
            return 0
        return scale * self.objective.arithmetic.sqrt(variance)

    def compute_matrix(self, contrasts: Iterable[Vector]) -> list[list[float]]:
        """Return the covariance matrix of `contrasts`."""
        return self._multiply_solutions(list(map(self.factor.solve_lower, contrasts)))

    def _multiply_solutions(self, solutions: Matrix) -> list[list[float]]:
        """Return the covariance matrix of some contrasts c, from the `solutions` L⁻¹c."""
        dot = self.objective.arithmetic.dot
        images = solutions
        if self.meat:
            solutions = list(map(self.factor.solve_upper, solutions))
            images = [[dot(row, vector) for row in self.meat] for vector in solutions]
        return symmetrize(
            [[dot(row, image) for image in images[: j + 1]] for j, row in enumerate(solutions)]
        )

    def compute_correlations(self, contrasts: Matrix) -> tuple[list[float], list[list[float]]]:
        """Return the standard errors and correlations of `contrasts`, which cannot overflow."""
        errors = list(map(self.compute_standard_error, contrasts))
        return errors, self.compute_matrix(map(divide, contrasts, [error or 1 for error in errors]))

    def compute_wald_statistic(self, values: Vector, contrasts: Matrix) -> float | None:
        """Return the statistic for `values` all being 0, or None for a singular covariance."""
        errors, correlations = self.compute_correlations(contrasts)
        factor = Cholesky(correlations)
        if not all(errors) or factor.min_relative_pivot <= MIN_CORRELATION_PIVOT:
            return None
        whitened = factor.solve_lower([value / error for value, error in zip(values, errors)])
        return dot(whitened, whitened)


def _compute_meat(objective: LogisticObjective, theta: Vector, data: ModelData) -> Matrix:
    """Return the sum of g·gᵀ over the gradients g of the independent units. That gives HC0.

    A unit is a row or a cluster (Liang and Zeger 1986). One with a count of k is k units of
    gradient g/k. With clusters or sampling weights (Binder 1983), the sum is multiplied by
    G/(G − 1) for G units.
    """
    design = objective.design
    number = objective.arithmetic.number
    parts = objective.split_by_class(theta)
    has_counts = not (data.clusters or data.is_survey)
    # A group of trials is one unit, so that the sum includes any overdispersion.
    if units := data.clusters or data.trials and data.trials.group_indices:
        totals: list[dict[Hashable, float]] = [defaultdict(int) for _ in theta]
        for block in design.iter_blocks():
            for total, column in zip(totals, _compute_gradients(block, objective.loss, parts)):
                for unit, entry in zip(units[block.rows], column):
                    total[unit] += entry
        counts = data.row_weights if has_counts else [1] * len(totals[0])
        weights = [1 / number(count) for count in counts]
        lower = compute_gram([list(total.values()) for total in totals], weights, design.arithmetic)
    else:
        lower = design.sum_blocks(_sum_row_products, objective.loss, parts, has_counts)
    correction = 1 if has_counts else 1 - 1 / number(data.unit_count)
    return [divide(row, correction) for row in symmetrize(lower)]


def _sum_row_products(
    block: LabeledBlock, loss: LogisticLoss, parts: Matrix, has_counts: bool
) -> list[list[float]]:
    weights = [block.arithmetic.number(1)] * block.row_count
    if block.weights and has_counts:
        weights = [1 / count for count in block.weights]
    return compute_gram(_compute_gradients(block, loss, parts), weights, block.arithmetic)


def _compute_gradients(block: LabeledBlock, loss: LogisticLoss, parts: Matrix) -> Matrix:
    """Return each row's gradient weight·(p − y)·z, as one column for each parameter."""
    _, _, residuals = loss.compute_terms(block, parts)
    if not loss.is_binary:
        residuals = [residuals[k] for k in loss.free_classes]
    columns = block.get_columns()
    weighted_residuals = map(block.apply_weights, residuals)
    return [multiply(column, weighted) for weighted in weighted_residuals for column in columns]


class Estimates:
    """The coefficients that have an estimate, class by class.

    `rows` holds [intercept, w1, ..., wd] for each class after the first.

    Attributes
    ----------
    residual_df : int or None
        The degrees of freedom of a survey, whose Wald statistics have t and F distributions.
    critical_value : float
        The half-width, in standard errors, of a Wald interval at the confidence `level`.
    keys : list
        The (class index, feature index) of each coefficient. The intercept has the index -1.
    terms : list of Term
        The coefficients with their Wald tests and intervals.
    """

    def __init__(self, data: ModelData, fit: Covariance, rows: Matrix, level: float) -> None:
        self.data = data
        self.fit = fit
        self.level = level
        self.is_robust = bool(fit.meat)
        self.residual_df = data.unit_count - data.coefficient_count if data.is_survey else None
        self.critical_value = compute_wald_quantile(level, self.residual_df)
        first_index = 1 - data.problem.fit_intercept
        features = [-1, *data.kept][first_index:]
        self.keys = [(k, j) for k in range(1, len(rows) + 1) for j in features]
        coefs = [coef for row in rows for coef in row[first_index:]]
        names = [*data.encoder.features, "(Intercept)"]
        self.terms = [
            self.build_term(names[j], data.problem.classes[k], coef, std_err)
            for (k, j), coef, std_err in zip(self.keys, coefs, self._compute_standard_errors())
        ]

    def _compute_standard_errors(self) -> list[float]:
        if self.fit.factor.min_relative_pivot > FLOAT.get_tolerance(DECIMAL_FALLBACK_EXPONENT):
            return list(map(self.fit.compute_standard_error, self.fit.contrasts))
        design = self.fit.objective.design
        with use_decimal_arithmetic(DECIMAL_FALLBACK_DIGITS) as arithmetic:
            decimal_design = TransformedMatrix(design.problem, arithmetic, design.transform)
            theta = list(map(arithmetic.number, self.fit.theta))
            sample = self.data if self.is_robust else None
            fit = Covariance(LogisticObjective(decimal_design), theta, sample)
            return [float(fit.compute_standard_error(row)) for row in fit.contrasts]

    def build_term(self, name: str, label: object, coef: float, std_err: float) -> Term:
        """Return a `Term`, or raise `InputError` if its interval is degenerate."""
        if self.is_robust and not std_err:
            raise InputError(
                f"The robust standard error of {quote_value(name)} is 0, because the model fits "
                "each cluster or group exactly. Use fewer terms, or model-based standard errors.",
                column=name,
            )
        if not (std_err > 0 and abs(coef) + self.critical_value * std_err < math.inf):
            raise InputError(
                f"The estimate for {quote_value(name)} is outside the floating-point range. "
                "Rescale the columns or the weights.",
                column=name,
            )
        return Term(name, label, coef, std_err, self.critical_value, self.residual_df)

    def evaluate_combination(self, combination: Combination) -> tuple[float, list[float]]:
        """Return the value and the contrast of a `combination` of `terms`."""
        multipliers = list(combination.values())
        value = dot(multipliers, [self.terms[index].coef for index in combination])
        contrasts = [self.fit.contrasts[index] for index in combination]
        return value, combine_columns(contrasts, multipliers, [0.0] * len(self.terms))

    def test_effect(self, profile: ProfileLikelihood | None, effect: Effect) -> HypothesisTest:
        """Test that `effect` is 0 in every class. `profile` gives the likelihood ratio."""
        indices = {key: index for index, key in enumerate(self.keys)}
        combinations = [
            {indices[k, j]: multiplier for j, multiplier in constraint.items()}
            for k in range(1, len(self.data.problem.classes))
            for constraint in _build_constraints(self.data, effect)
        ]
        if not combinations:
            return HypothesisTest(effect.name, 0)
        values, contrasts = zip(*map(self.evaluate_combination, combinations))
        wald = self.fit.compute_wald_statistic(values, contrasts)
        lr = None
        if len(combinations) == len(combinations[0]) == 1:
            [index] = combinations[0]
            lr = self.terms[index].lr_statistic  # Profiling the term has already computed it.
        if profile and lr is None:
            lr = profile.compute_statistic(contrasts)
        return HypothesisTest(effect.name, len(combinations), wald, lr, self.residual_df)

    def list_all_terms(self) -> list[Term]:
        """Return the estimated, aliased and separated terms, in the order of the features."""
        data = self.data
        entries = list(zip(self.keys, self.terms))
        # A separated level follows the other levels of its category.
        last_indices = {}
        last_index = -1
        for effect in data.encoder.effects:
            last_index += len(effect.indices)
            last_indices[effect.name.removeprefix("C(").removesuffix(")")] = last_index
        for k, label in enumerate(data.problem.classes[1:], 1):
            for j in data.aliased:
                entries.append(((k, j), Term(data.encoder.features[j], label)))
            for name, level in data.separated:
                term = Term(f"{name}={level}", label, separated=True)
                entries.append(((k, last_indices.get(name, last_index)), term))
        return [term for _, term in sorted(entries, key=lambda entry: entry[0])]

    def build_plan(self) -> Plan:
        """Return the model of these coefficients. An aliased level gets the weight 0.

        A plan's weights apply to centered and scaled features. Each comes from its own contrast,
        which avoids the cancellation of converting the reported coefficients.
        """
        data = self.data
        encoder = data.encoder
        theta = self.fit.theta
        centers = [encoder.centers[j] for j in data.kept]
        rows = []
        for intercept_contrast, *slope_contrasts in self.fit.class_contrasts:
            contrasts = [[0.0] * len(theta)] * (1 + len(encoder.features))
            contrasts[0] = combine_columns(slope_contrasts, centers, intercept_contrast)
            for j, contrast in zip(data.kept, slope_contrasts):
                contrasts[1 + j] = [entry * encoder.scales[j] for entry in contrast]
            rows.append([dot(contrast, theta) for contrast in contrasts])
        is_binary = len(rows) == 1
        if not is_binary:
            rows.insert(0, [0.0] * len(contrasts))

        objective = {
            "C": None,
            "l1_ratio": 0.0,
            "fit_intercept": data.problem.fit_intercept,
            "class_weight": None,
            "standardize": False,
            "solver": "summary",
        }
        if data.trials:
            objective["trials"] = True
        null_direction = None
        if data.aliased:
            matrix = data.problem.matrix
            null_direction = compute_null_direction(
                data.aliased, matrix, encoder.centers, encoder.scales
            )
        separated_levels: dict[str, list[Level]] = {}
        for name, level in data.separated:
            separated_levels.setdefault(name, []).append(level)
        return Plan(
            encoder.inputs,
            [row[1:] for row in rows],
            [row[0] for row in rows],
            list(data.problem.classes),
            "binary" if is_binary else "softmax",
            target=data.target,
            objective=objective,
            rows=len(data.row_weights),
            missing=data.missing_markers,
            terms=encoder.terms,
            offset=encoder.offset,
            covariance=self.fit.compute_matrix(contrasts) if is_binary else None,
            null_direction=null_direction,
            separated_levels=separated_levels,
        )


def _build_constraints(data: ModelData, effect: Effect) -> list[Combination]:
    """Return the combinations of the features' coefficients that are 0 without `effect`.

    They are usually the coefficients of `effect` itself. But an aliased level of another term can
    become estimable and replace part of it. Each such level eliminates one constraint.
    """
    constraints = [{j: 1.0} for j in effect.indices if j not in data.aliased]
    for aliased_index, dependency in data.aliased.items():
        overlaps = [_compute_overlap(constraint, dependency) for constraint in constraints]
        if aliased_index in effect.indices or not any(overlaps):
            continue
        pivot_index = overlaps.index(max(overlaps, key=abs))
        pivot_constraint = constraints.pop(pivot_index)
        pivot = overlaps.pop(pivot_index)
        for constraint, overlap in zip(constraints, overlaps):
            for j, multiplier in pivot_constraint.items():
                constraint[j] = constraint.get(j, 0.0) - overlap / pivot * multiplier
    return constraints


def _compute_overlap(constraint: Combination, dependency: Combination) -> float:
    """Return the dot product of two combinations, or 0 if it is only rounding error."""
    products = [multiplier * dependency.get(j, 0.0) for j, multiplier in constraint.items()]
    total = sum(products)
    return total if abs(total) > RELATIVE_TOLERANCE * max(map(abs, products)) else 0.0


def compute_likelihood_ratio(smaller: Covariance, larger: Covariance) -> float:
    """Return the statistic for two fits, after checking that they are nested and share rows."""
    first, second = (
        (list(problem.labels), list(problem.weights or ()), list(problem.classes))
        for problem in (smaller.objective.problem, larger.objective.problem)
    )
    if first != second:
        raise InputError(
            "The two models were not fitted to the same rows, weights and target. A column that "
            "only one of them uses may have missing cells or a separated level. Remove those rows "
            "and fit both again.",
            parameter="other",
        )
    if len(smaller.theta) == len(larger.theta) or not _is_nested(smaller, larger.objective):
        raise InputError(
            "One model must be a special case of the other, with fewer coefficients. To choose "
            "between models that are not nested, compare their aic.",
            parameter="other",
        )
    return 2 * (smaller.point.value - larger.point.value)


def _is_nested(fit: Covariance, larger: LogisticObjective) -> bool:
    """Return whether the `larger` model can reproduce the scores of `fit`, by least squares.

    Names play no part, so a numeric column is nested in the category of its values.
    """
    smaller = fit.objective
    design = larger.design
    factor = Cholesky(design.compute_gram([1.0] * design.row_count))
    for part in smaller.split_by_class(fit.theta):
        residuals = smaller.design.multiply_vector(part)
        for sign, offset in (1, smaller.problem.offset), (-1, larger.problem.offset):
            if offset:
                residuals = add_scaled(residuals, sign, offset)
        tolerance = RELATIVE_TOLERANCE * (1 + norm(residuals))
        for _ in range(2):  # The second round is iterative refinement.
            solution = factor.solve(design.multiply_transposed(residuals))
            residuals = add_scaled(residuals, -1, design.multiply_vector(solution))
        if norm(residuals) > tolerance:
            return False
    return True
