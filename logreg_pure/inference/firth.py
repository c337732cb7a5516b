"""Firth's penalized likelihood (Firth 1993): minimize the loss minus ½·log det H.

H is the Fisher information, which is the Hessian of the loss. It vanishes as the probabilities
approach 0 or 1, so the penalized optimum is finite even under separation (Kosmidis and Firth 2021).

H is a sum over the rows and over the pairs of classes k, l. Each summand has the weight pₖ·pₗ, and
its leverage h is that weight times the variance of the log-odds of k against l. The gradient of
the penalty is that of h/2 additional observations of the row in each of the two classes.

A row adds to log det H only while its probability stays away from 0 and 1, at a cost in
likelihood. For a row far from the others, both outcomes of that trade-off can be locally optimal.
So the objective can have several local minima, which differ in the rows that have high leverage.

Read `FirthObjective`, then `fit_firth`, which minimizes it, and then `MultiStartProfile`, which
searches for the other local optima.
"""

import math
import random
from collections import Counter
from contextlib import suppress
from itertools import chain, compress
from operator import add, itemgetter, sub
lazy from collections.abc import Callable, Iterable, Iterator, Sequence

from ..core import ConvergenceError, add_scaled
from ..linalg import FLOAT, Cholesky, RowBlock, combine_columns, dot, multiply
from ..solvers import (
    TARGET_EXPONENT,
    WELL_CONDITIONED_EXPONENT,
    Iterate,
    LogisticObjective,
    TransformedMatrix,
    check_rank,
    search_line,
    solve_problem,
)
from .estimates import Covariance
from .profile import MIN_IMPROVEMENT, ConstrainedFit, ProfileError, ProfileLikelihood
lazy from ..linalg import Matrix, Vector
lazy from ..solvers import LabeledBlock, LogisticLoss, Problem

type CompressedVector = tuple[Vector, Callable[[Vector], Vector]]

MIN_RELATIVE_PIVOT = 1e-13  # A smaller pivot of H is mostly rounding error, so det H counts as 0.
MAX_CACHED_PRODUCTS = 2_000_000  # Each takes about 50 bytes.

# log det H is concave in H, so its tangent at a point bounds it from above. That bound makes the
# penalized likelihood a sum over rows, with the terms log-likelihood + ½·Σ vₖₗ·pₖ·pₗ, where vₖₗ is
# the variance of the row's log-odds of class k against class l, and k < l. Take a direction d in
# the scores, with mean 0 and variance s under p. The second derivative of the log-likelihood is −s,
# and that of pₖ·pₗ is at most pₖ·pₗ·(dₖ + dₗ)², whose sum is at most s. So a row's term is concave
# if each vₖₗ is at most 2. If all rows pass at a local optimum, that optimum is global.
MAX_CONVEX_VARIANCE = 2.0
# Starts are normally distributed around a known optimum, with this multiple of its standard
# errors. Most starts then leave its basin of attraction if there is another one.
START_DISPERSION = 10.0
# Starts come in antithetic pairs, and each nonconvex direction gets this many. Among the rows that
# fail the variance test, there is one direction for each unit of leverage, and one for each row
# of negligible leverage, which could gain it at another optimum.
PAIRS_PER_DIRECTION = 6
NEGLIGIBLE_LEVERAGE = 0.01
MAX_PAIRS = 20
MAX_SEARCH_COST = 100_000  # This limits pairs × rows × coefficients², which measures the time.
# A descent stops once every leverage is this close to that of a known optimum.
LEVERAGE_TOLERANCE = 0.1
MAX_START_ITERATIONS = 60  # A descent needs about 10. Far more means that rounding has stalled it.

MAX_REFITS = 4  # A fit is repeated when its columns need orthogonalizing at the new optimum.
MAX_POLISHING_STEPS = 20  # Convergence is superlinear, so only rounding can use them all.
START_C = 10.0  # The ridge fit that starts the search is finite, but only weakly penalized.


class FirthIterate(Iterate):
    """A point of `FirthObjective`. Where H is singular, its value is infinite.

    `information` is H. `variances` and `leverages` have an entry for each class pair and row.
    """

    information: list[list[float]]
    variances: list[float]
    leverages: list[float]


class FirthObjective(LogisticObjective):
    """The negative penalized log-likelihood of the unpenalized problem in `design`."""

    def __init__(self, design: TransformedMatrix) -> None:
        super().__init__(design)
        class_count = len(self.problem.classes)
        self._class_pairs = [(k, other) for k in range(class_count) for other in range(k)]
        self._products = _RowProducts(design)
        # With this constant, det H refers to the original columns and not to the rescaled ones.
        log_scales = map(math.log, design.transform.scales)
        self._log_scale = len(self.free_classes) * math.fsum(log_scales)

    def evaluate(self, theta: list[float], with_hessian: bool = False) -> FirthIterate:
        """Return the value and the gradient at `theta`, with H and the leverages."""
        parts = self.split_by_class(theta)
        losses, *columns = self.design.reduce_blocks(
            _join_columns, _compute_row_terms, self.loss, parts
        )
        residuals = columns[: len(parts)]
        weights = columns[len(parts) :]
        point = FirthIterate(theta, math.inf, [0.0] * self.size)
        point.information = self.assemble_hessian(list(map(self._products.compute_gram, weights)))
        factor = Cholesky(point.information)
        if not factor.min_relative_pivot > MIN_RELATIVE_PIVOT:
            return point

        covariances = self._compute_pair_covariances(factor.compute_inverse())
        variances = list(map(self._products.compute_quadratic_forms, covariances))
        leverages = list(map(multiply, weights, variances))
        point.variances = list(chain(*variances))
        point.leverages = list(chain(*leverages))
        point.value = (
            math.fsum(losses) - math.fsum(map(math.log, factor.diagonal)) + self._log_scale
        )
        point.gradient = self._compute_gradient(residuals, leverages)
        return point

    def compute_hessian(
        self, point: Iterate, coordinates: Sequence[int] | None = None
    ) -> list[list[float]]:
        """Return H, a positive definite approximation that the quasi-Newton updates correct."""
        assert isinstance(point, FirthIterate)
        return point.information

    def _compute_pair_covariances(self, covariance: Matrix) -> list[Matrix]:
        """Return the covariance of the coefficients of each class pair's log-odds."""
        if self.is_binary:
            return [covariance]
        covariances: list[Matrix] = []
        for pair in self._class_pairs:
            rows = [self._subtract_classes(row, *pair) for row in covariance]
            covariances.append([self._subtract_classes(column, *pair) for column in zip(*rows)])
        return covariances

    def _subtract_classes(self, vector: Vector, k: int, other: int) -> list[float]:
        parts = self.insert_reference_class(self.split_by_class(vector))
        return list(map(sub, parts[k], parts[other]))

    def _compute_gradient(self, residuals: Matrix, leverages: Matrix) -> list[float]:
        """Return Zᵀ·(expected − observed counts) for each free class, with the pseudo-counts."""
        totals = leverages[0] if self.is_binary else list(map(sum, zip(*leverages)))
        weights = self.problem.weights or [1.0] * len(totals)
        gradient = []
        for k, class_residuals in zip(self.free_classes, residuals):
            rows = zip(class_residuals, self.problem.labels, weights, totals)
            # The probability is residual + (label == k), and the pseudo-counts sum to `total`.
            terms = [
                weight * residual + total * (residual + (label == k))
                for residual, label, weight, total in rows
            ]
            pseudo_counts = [-0.5 * (k in pair) for pair in self._class_pairs]
            terms = combine_columns(leverages, pseudo_counts, terms)
            gradient += self.design.multiply_transposed(terms)
        return gradient


def _compute_row_terms(block: LabeledBlock, loss: LogisticLoss, parts: Matrix) -> Matrix:
    """Return the losses, the residuals of each free class, and the weights of each class pair."""
    _, losses, residuals = loss.compute_terms(block, parts)
    if not loss.is_binary:
        residuals = [residuals[k] for k in loss.free_classes]
    pair_weights = [weights for _, _, weights in loss.iter_pair_weights(block, parts)]
    return [block.apply_weights(losses), *residuals, *pair_weights]


def _join_columns(first: Matrix, second: Matrix) -> Matrix:
    return list(map(add, first, second))


class _RowProducts:
    """The two sums over each row's z·zᵀ, which take most of the time of Firth's method.

    The nonzero products zⱼ·zₖ are cached by row and by matrix entry, so that each result is a
    single dot product. Above `MAX_CACHED_PRODUCTS`, the design's own kernels are used.
    """

    def __init__(self, design: TransformedMatrix) -> None:
        self._design = design
        self._by_row: list[CompressedVector] = []
        self._by_entry: list[list[CompressedVector]] = []
        columns = design.reduce_blocks(_join_columns, RowBlock.get_columns)
        nonzero_counts = [design.column_count - row.count(0) for row in zip(*columns)]
        if dot(nonzero_counts, nonzero_counts) / 2 > MAX_CACHED_PRODUCTS:
            return
        self._by_entry = [
            [_compress_vector(multiply(column, other)) for other in columns[: j + 1]]
            for j, column in enumerate(columns)
        ]
        for row in zip(*columns):
            products = [value * other for j, value in enumerate(row) for other in row[: j + 1]]
            self._by_row.append(_compress_vector(products))

    def compute_gram(self, weights: Vector) -> list[list[float]]:
        """Return the lower triangle of ZᵀWZ, for the row `weights`."""
        if not self._by_entry:
            return [row[: j + 1] for j, row in enumerate(self._design.compute_gram(weights))]
        vector = tuple(weights)
        return [[dot(values, select(vector)) for values, select in row] for row in self._by_entry]

    def compute_quadratic_forms(self, matrix: Matrix) -> list[float]:
        """Return zᵀ·matrix·z for each row z, for a symmetric `matrix`."""
        if not self._by_row:
            return self._design.concatenate_blocks(RowBlock.compute_quadratic_forms, matrix)
        entries = []
        for j, row in enumerate(matrix):
            entries += [2 * entry for entry in row[:j]]
            entries.append(row[j])
        vector = tuple(entries)
        return [dot(values, select(vector)) for values, select in self._by_row]


def _compress_vector(values: list[float]) -> CompressedVector:
    """Return the entries that a dot product needs, and a selector of the other vector's entries."""
    if 2 * values.count(0) <= len(values):
        return values, tuple  # This returns a tuple unchanged, without a copy.
    # Two leading zeros make `itemgetter` return a tuple, however few nonzeros there are.
    selector = itemgetter(0, 0, *compress(range(len(values)), values))
    return [0.0, 0.0, *filter(None, values)], selector


def merge_duplicate_rows(problem: Problem) -> Problem:
    """Return `problem` with equal unweighted rows merged into weighted ones, to save time."""
    if problem.weights:
        return problem
    keys = list(
        zip(problem.labels, problem.offset or problem.labels, *problem.matrix.iter_columns())
    )
    indices = sorted({key: index for index, key in enumerate(keys)}.values())
    counts = Counter(keys)
    weights = [float(counts[keys[index]]) for index in indices]
    return problem.select_rows(indices).replace(weights=weights)


def find_ridge_start(problem: Problem) -> Matrix:
    """Return the coefficients of a ridge fit that depends on neither units nor outliers."""
    design = TransformedMatrix(problem)
    objective = LogisticObjective(design)
    theta = objective.get_initial_theta()
    factor = Cholesky(objective.compute_hessian(objective.evaluate(theta)))
    if factor.min_relative_pivot < FLOAT.get_tolerance(WELL_CONDITIONED_EXPONENT):
        check_rank(problem)
    sizes = zip(design.estimate_typical_sizes(), design.transform.scales)
    scales = [size / scale for size, scale in sizes][design.intercept_count :]
    try:
        return solve_problem(problem.replace(C=START_C, penalty_scales=scales)).coefficients
    except ConvergenceError:
        return objective.to_coefficients(theta)


def fit_firth(problem: Problem, starts: list[Matrix]) -> tuple[Covariance, MultiStartProfile]:
    """Minimize Firth's objective from the last of `starts`, and search for other local optima.

    Return the covariance at the optimum, and the profiles. Raise `LowerMinimumError` if one of the
    other optima is lower.
    """
    likelihood = LogisticObjective(TransformedMatrix(problem))
    try:
        covariance, fit = _find_local_optimum(likelihood, likelihood.from_coefficients(starts[-1]))
    except ProfileError:
        raise ConvergenceError(
            "Firth's method did not converge. Remove nearly dependent columns and outliers."
        ) from None
    objective = fit.objective
    profile = MultiStartProfile([fit])
    initial_theta = objective.get_initial_theta()
    if Covariance(covariance.objective, initial_theta).objective is not covariance.objective:
        # Outliers make the columns nearly dependent at this start, so it needs other coordinates.
        with suppress(ProfileError):
            _, other_fit = _find_local_optimum(likelihood, likelihood.get_initial_theta())
            profile.check_minimum(other_fit)
    extra_starts = [initial_theta, *map(objective.from_coefficients, starts[:-1])]
    optima = profile.find_local_optima(fit, extra_starts)
    profile.check_minimum(optima[0])
    profile.optima += [optimum for optimum in optima if optimum is not fit]
    return covariance, profile


def _find_local_optimum(
    likelihood: LogisticObjective, theta: list[float]
) -> tuple[Covariance, ConstrainedFit]:
    """Minimize Firth's objective from `theta`, in columns that are well conditioned at the end."""
    covariance = Covariance(likelihood, theta)
    tolerance = FLOAT.get_tolerance(TARGET_EXPONENT)
    for _ in range(MAX_REFITS):
        objective = FirthObjective(covariance.objective.design)
        fit = ConstrainedFit(objective, [], objective.evaluate(covariance.theta)).minimize(0.0)
        # The value has converged. The coefficients need a few more steps for the same digits.
        for _ in range(MAX_POLISHING_STEPS):
            if objective.measure_relative_change(fit.point.theta, fit.step) < tolerance:
                break
            fit = fit.move_to(search_line(objective, fit.point, fit.step) or fit.point)
        covariance = Covariance(covariance.objective, fit.point.theta)
        if covariance.objective.design is objective.design:
            return covariance, fit
    raise ProfileError


class MultiStartProfile(ProfileLikelihood):
    """The profiles of a `FirthObjective`, in which each constrained fit is a multi-start search."""

    def find_local_optima(
        self, fit: ConstrainedFit, extra_starts: Iterable[list[float]] = ()
    ) -> list[ConstrainedFit]:
        """Return `fit` and the other local optima found under its constraints, lowest first."""
        optima = [fit]
        for start in [*extra_starts, *_iter_random_starts(fit)]:
            if optimum := self._find_new_optimum(start, optima):
                optima.append(optimum)
        return sorted(optima, key=lambda optimum: optimum.value)

    def _find_new_optimum(
        self, start: list[float], optima: list[ConstrainedFit]
    ) -> ConstrainedFit | None:
        """Descend from `start`. Return None if that fails or leads to one of `optima`."""
        point = self.objective.evaluate(start)
        first_fit = ConstrainedFit(self.objective, optima[0].contrasts, point)
        try:
            for iteration, fit in enumerate(first_fit.iter_descent(self.min_value)):
                has_stalled = iteration > MAX_START_ITERATIONS and fit.value > optima[0].value
                if has_stalled or any(_is_in_basin(fit, optimum) for optimum in optima):
                    return None
        except ProfileError:
            return None
        return fit


def _iter_random_starts(fit: ConstrainedFit) -> Iterator[list[float]]:
    """Yield starts that satisfy the constraints of `fit`, or none if it is proved to be global."""
    point = _get_firth_point(fit)
    size = len(point.theta)
    rows = zip(point.leverages, point.variances)
    leverages = [leverage for leverage, variance in rows if variance > MAX_CONVEX_VARIANCE]
    if not leverages or len(fit.contrasts) == size:
        return
    pair_count = min(MAX_PAIRS, 1 + MAX_SEARCH_COST // (len(point.leverages) * size**2))
    if fit.contrasts:  # The search for the estimate itself is run once, so it is never shortened.
        direction_count = sum(value if value > NEGLIGIBLE_LEVERAGE else 1 for value in leverages)
        pair_count = min(pair_count, 1 + int(PAIRS_PER_DIRECTION * direction_count))
    generator = random.Random(0)
    factor = Cholesky(point.information)
    for _ in range(pair_count):
        noise = [generator.gauss(0, START_DISPERSION) for _ in fit.step]
        step = fit.project_step(factor.solve_upper(noise))
        yield add_scaled(point.theta, 1, step)
        yield add_scaled(point.theta, -1, step)


def _is_in_basin(fit: ConstrainedFit, optimum: ConstrainedFit) -> bool:
    """Return whether `fit` is no lower than `optimum`, and has nearly the same leverages."""
    if fit.point.value < optimum.value - MIN_IMPROVEMENT - fit.rounding_error:
        return False
    pairs = zip(_get_firth_point(fit).leverages, _get_firth_point(optimum).leverages)
    return all(abs(leverage - other) < LEVERAGE_TOLERANCE for leverage, other in pairs)


def _get_firth_point(fit: ConstrainedFit) -> FirthIterate:
    assert isinstance(fit.point, FirthIterate)
    return fit.point
