"""The input of an analysis: an unpenalized problem, its terms, and how its rows were sampled.

`ModelData` holds it. `GroupedTrials` expands binomial counts into weighted rows, and
`drop_separated_levels` removes the rows of the levels that have only one outcome. The
null model, which depends only on the data, comes last.
"""

import math
from collections import Counter
from itertools import compress
lazy from collections.abc import Hashable, Iterator, Mapping, Sequence

from ..core import compute_loss, sigmoid
from ..linalg import FLOAT, multiply
from ..pipeline import AliasedProblem
from ..solvers import compute_binary_losses, solve_problem
from ..tables import DEFAULT_MISSING_MARKERS, CategoricalColumn
from ..utils.errors import InputError, Option
from ..utils.text import format_count, quote_value
lazy from ..linalg import Vector
lazy from ..pipeline import Effect, Encoder
lazy from ..solvers import Problem
lazy from ..tables import Dataset, Level

# The number of rows that were left out for each (column name, level).
type SeparatedLevels = Mapping[tuple[str, Level], int]

MIN_STIRLING_ARGUMENT = 100  # From here, three terms of Stirling's series give 16 digits.
MIXED = -1  # The outcome of a group of trials that has both successes and failures.


class ModelData(AliasedProblem):
    """An unpenalized `problem`, and what inference must know about it.

    Attributes
    ----------
    encoder : Encoder
        The description of the columns and terms.
    trials : GroupedTrials or None
        The grouped counts that the rows of `problem` were expanded from.
    clusters : sequence or None
        The cluster of each row of `problem`.
    is_survey : bool
        Whether the weights are sampling weights with a mean of 1. Otherwise they are counts.
    row_weights : sequence of float
        The weight of each row before any expansion of trials.
    observation_count : float
        The sum of the counts, or the number of rows in a survey.
    unit_count : int
        The number of independent observations or clusters.
    target : str or None
        The name of the target column.
    missing_markers : sequence of str
        The markers of a missing cell, for the saved model.
    separated : mapping
        The levels whose rows were left out.
    """

    target: str | None = None
    missing_markers: Sequence[str] = DEFAULT_MISSING_MARKERS
    separated: SeparatedLevels = {}

    def __init__(
        self,
        problem: Problem,
        encoder: Encoder,
        trials: GroupedTrials | None,
        clusters: Sequence[Hashable] | None,
        is_survey: bool,
    ) -> None:
        terms = enumerate(encoder.feature_terms)
        super().__init__(problem, {index for index, term in terms if term.uses_levels})
        self.encoder = encoder
        self.trials = trials
        self.clusters = clusters
        self.is_survey = is_survey
        weights = trials.group_weights if trials else problem.weights
        self.row_weights = weights or [1.0] * len(problem.labels)
        self.observation_count = (
            float(len(self.row_weights)) if is_survey else math.fsum(self.row_weights)
        )
        self.unit_count = len(set(clusters)) if clusters else round(self.observation_count)

    @property
    def coefficient_count(self) -> int:
        """The number of coefficients to estimate."""
        return (len(self.kept) + self.problem.fit_intercept) * (len(self.problem.classes) - 1)

    def check_unit_count(self) -> None:
        """Raise `InputError` if the clusters or the sampled rows are too few."""
        if self.clusters and self.unit_count < 2:
            raise InputError(
                "All rows are in one cluster. Clustered errors need at least 2.",
                parameter="cluster",
            )
        if self.is_survey and self.unit_count <= self.coefficient_count:
            units = "rows"
            alternative = t"pass {Option('counts')} if the weights are counts"
            if self.clusters:
                units = "clusters"
                alternative = t"number the clusters across strata"
            raise InputError(
                t"The sample has {self.unit_count:,} {units}, which leaves no degrees of freedom "
                t"for {self.coefficient_count:,} coefficients. Use fewer terms, or {alternative}.",
                parameter="sampling_weights",
            )

    def list_testable_effects(self) -> list[Effect]:
        """Return the terms that are not part of an interaction, as R's `drop1` does."""
        effects = self.encoder.effects
        return [
            effect
            for effect in effects
            if not any(effect.variables < other.variables for other in effects)
        ]


class GroupedTrials:
    """Binomial counts, expanded so that k successes in n trials become two weighted rows.

    The expansion has the same coefficients, but its likelihood lacks the binomial coefficients.
    `group_indices`, `labels` and `weights` describe the expanded rows. `successes`, `totals` and
    `group_weights` describe the groups that have a positive weight and at least one trial.

    >>> trials = GroupedTrials([2.0, 0.0], [3.0, 4.0], None)
    >>> trials.group_indices, trials.labels, trials.weights
    ([0, 0, 1], [0, 1, 0], [1.0, 2.0, 4.0])
    """

    def __init__(self, successes: Vector, totals: Vector, weights: Vector | None) -> None:
        self.group_indices: list[int] = []
        self.labels: list[int] = []
        self.weights: list[float] = []
        weights = weights or [1.0] * len(totals)
        sizes = multiply(totals, weights)
        self.successes = list(compress(successes, sizes))
        self.totals = list(compress(totals, sizes))
        self.group_weights = list(compress(weights, sizes))
        for index, (success_count, total, weight) in enumerate(zip(successes, totals, weights)):
            for label, count in enumerate((total - success_count, success_count)):
                if count * weight:
                    self.group_indices.append(index)
                    self.labels.append(label)
                    self.weights.append(count * weight)
        if math.isinf(sum(self.weights)):
            raise InputError(
                t"The products of {Option('trials')} and {Option('counts')} overflow.",
                parameter="counts",
            )
        if len(set(self.labels)) < 2:
            absent = "failures" if 1 in self.labels else "successes"
            raise InputError(
                f"The counts hold no {absent}. Logistic regression needs both outcomes.",
                parameter="trials",
            )

    def compute_saturated_log_likelihood(self) -> float:
        """Return the log-likelihood of the model that gives each group the probability k/n."""
        remainder = _compute_stirling_remainder
        terms = [
            remainder(total) - remainder(successes) - remainder(total - successes)
            for successes, total in zip(self.successes, self.totals)
        ]
        return math.sumprod(terms, self.group_weights)

    def compute_deviance(self, scores: Vector) -> float:
        """Return the deviance from the saturated model, for the `scores` of the expanded rows."""
        group_scores = dict(zip(self.group_indices, scores)).values()
        terms = [
            _compute_deviance_term(successes, total, score)
            + _compute_deviance_term(total - successes, total, -score)
            for successes, total, score in zip(self.successes, self.totals, group_scores)
        ]
        return max(0.0, 2 * math.sumprod(terms, self.group_weights))


def _compute_stirling_remainder(n: float) -> float:
    """Return log n! − (n·log n − n), by Stirling's series where the difference would cancel."""
    if n < MIN_STIRLING_ARGUMENT:
        return math.lgamma(n + 1) - n * math.log(n) + n if n else 0.0
    return math.log(2 * math.pi * n) / 2 + (1 / 12 - (1 / 360 - 1 / (1260 * n * n)) / (n * n)) / n


def _compute_deviance_term(count: float, total: float, score: float) -> float:
    """Return count·log(count/expected) − (count − expected), without cancellation."""
    expected = total * sigmoid(score)
    difference = count - expected
    if not count:
        return expected
    if abs(difference) < expected / 2:
        return count * math.log1p(difference / expected) - difference
    return count * (math.log(count / total) + compute_loss(score, 1)) - difference


def drop_separated_levels(dataset: Dataset) -> tuple[Dataset, SeparatedLevels]:
    """Return `dataset` without the rows of its separated levels, and those levels.

    A level with only one outcome separates the classes quasi-completely (Albert and Anderson 1984).
    The likelihood increases as its coefficient goes to infinity, and in that limit its rows are
    fitted exactly and affect no other coefficient. So the other terms are fitted on the remaining
    rows, as in Stata. If that would remove a class or most of the observations, `dataset` is
    returned unchanged, so that the solver reports the separation.
    """
    outcomes: Sequence[int] = dataset.y
    weights: Sequence[float] = dataset.weights or [1.0] * len(dataset)
    if dataset.successes and dataset.trials:
        counts = zip(dataset.successes, dataset.trials)
        outcomes = [MIXED if 0 < count < total else int(count > 0) for count, total in counts]
        weights = multiply(weights, dataset.trials)
    terms = dataset.formula.terms if dataset.formula else ()
    main_effects = {term[0].column for term in terms if len(term) == 1}
    categories = [
        (column, codes)
        for column, codes in zip(dataset.columns, dataset.values)
        if isinstance(column, CategoricalColumn) and (column.name in main_effects or not terms)
    ]
    is_kept = [True] * len(dataset)
    separated = {}
    notes = list(dataset.notes)
    # Removing the rows of one level can leave another level with a single outcome.
    while found := [
        (outcome, column, codes, code, row_count)
        for column, codes in categories
        for code, outcome, row_count in _iter_pure_levels(codes, outcomes, is_kept)
    ]:
        # One outcome is removed in each round, so no level loses its last row unreported.
        for outcome, column, codes, code, row_count in found:
            if outcome == found[0][0]:
                level = column.levels[code]
                separated[column.name, level] = row_count
                notes.append(
                    f"level {quote_value(level)} of {quote_value(column.name)} is separated and "
                    f"has no finite estimate: left out {format_count(row_count, 'row')} in which "
                    f"the outcome is always {quote_value(dataset.classes[outcome])}"
                )
                is_kept = [kept and other != code for kept, other in zip(is_kept, codes)]
    if not separated:
        return dataset, {}
    kept_outcomes = set(compress(outcomes, is_kept))
    has_all_classes = MIXED in kept_outcomes or kept_outcomes == set(outcomes)
    if not has_all_classes or 2 * math.fsum(compress(weights, is_kept)) < math.fsum(weights):
        return dataset, {}
    rows = list(compress(range(len(dataset)), is_kept))
    return dataset.select_rows(rows).replace(notes=notes), separated


def _iter_pure_levels(
    codes: Sequence[int], outcomes: Sequence[int], is_kept: list[bool]
) -> Iterator[tuple[int, int, int]]:
    """Yield (code, outcome, row count) for each level that has one outcome in the kept rows."""
    row_counts = Counter(compress(zip(codes, outcomes), is_kept))
    outcome_counts = Counter(code for code, _ in row_counts)
    for (code, outcome), row_count in sorted(row_counts.items()):
        if outcome_counts[code] == 1 and outcome != MIXED:
            yield code, outcome, row_count


def compute_null_loss(problem: Problem) -> float:
    """Return the negative log-likelihood of the model that has only intercepts and any offset."""
    if problem.offset:
        losses, _ = compute_binary_losses(compute_null_scores(problem), problem.labels, FLOAT)
        return math.sumprod(losses, problem.weights or [1.0] * len(losses))
    totals = problem.class_totals
    odds = totals if problem.fit_intercept else [1.0] * len(totals)
    return math.sumprod(totals, [math.log1p(math.fsum([*odds, -own]) / own) for own in odds])


def compute_null_scores(problem: Problem) -> list[float]:
    """Return the scores of the null model of a binary `problem`."""
    intercept = 0.0
    if problem.fit_intercept:
        [[intercept]] = solve_problem(problem.select_columns([])).coefficients
    return [intercept + offset for offset in problem.offset or [0.0] * len(problem.labels)]
