"""The search for separation: a direction along which no row's loss increases and some decrease.

Given such a direction, an unpenalized objective has no minimum (Albert and Anderson, 1984). Single
columns and categories are tried first, by comparing ranges and counting levels, and then the steps
of the fit. margins.py verifies a direction on every row, and nothing is reported without that.
minimal_separation.py removes its unnecessary columns.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from functools import cached_property
from itertools import accumulate, pairwise, repeat
lazy from collections.abc import Iterable, Sequence

from ..core import SeparationError, add_scaled
from ..linalg import OneHotBlock, take_rows
from ..utils.errors import Message, Option
from .margins import MarginConstraints, compute_margins
from .rank import format_names
lazy from ..linalg import Arithmetic, Matrix, Vector
lazy from .minimal_separation import find_minimal_direction
lazy from .problem import Problem

MAX_VERIFIED_FEATURES = 3  # More than one, because a feature may separate only by rounding errors.
MAX_LISTED_FEATURES = 8
# A coordinate whose effect is this many times below the largest is probably converging.
MAX_EFFECT_RATIO = 100
# A repair is attempted early only if the positive margins are this many times the negative ones.
MIN_MARGIN_RATIO = 50

type CrossTable = dict[int | None, dict[int, float]]  # The weight of each class in each group.
type Terms = list[tuple[int, int, float]]  # Class, index into [intercept, w1, ...], and value.

# A feature is a leak if it leaves at most this fraction of the errors of always predicting the most
# frequent class. That is a Goodman-Kruskal λ of 0.9.
MAX_LEAK_ERROR_FRACTION = 0.1
KINDS = ["leak", "column", "baseline"]  # In the order in which they are reported.


class SeparationSearch:
    """Checks that raise `SeparationError` once they have verified a separating direction."""

    def __init__(self, problem: Problem, arithmetic: Arithmetic) -> None:
        self.problem = problem
        self.arithmetic = arithmetic
        self._has_checked_columns = False

    @cached_property
    def constraints(self) -> MarginConstraints:
        return MarginConstraints(self.problem, self.arithmetic)

    def check_single_columns(self) -> None:
        """Raise if one column or one category separates the classes. This needs no fit."""
        if self._has_checked_columns:
            return
        self._has_checked_columns = True
        features = find_separating_features(self.problem)
        for index, feature in enumerate(features[:MAX_VERIFIED_FEATURES]):
            rows = [[0.0] * (1 + self.problem.matrix.column_count) for _ in self.problem.classes]
            for k, j, value in feature.terms:
                rows[k][j] += value
            direction = self.constraints.from_coefficients(rows)
            if self.constraints.count_positive_margins(direction):
                raise self._build_error(direction, features[index:])

    def check_iterates(self, current: Matrix, earlier: Matrix, thorough: bool) -> None:
        """Raise if the `current` coefficients, or their change since `earlier`, nearly separate."""
        self.check_single_columns()
        direction = self._find_direction(current, earlier, thorough)
        if direction:
            direction, is_minimal = find_minimal_direction(self.constraints, direction)
            raise self._build_error(direction, [], is_minimal)

    def _find_direction(
        self, current: Matrix, earlier: Matrix, thorough: bool
    ) -> list[float] | None:
        constraints = self.constraints
        theta = constraints.objective.from_coefficients(current)
        if self._compute_margin_range(theta)[0] >= 0 and constraints.count_positive_margins(theta):
            return theta
        change = add_scaled(theta, -1, constraints.objective.from_coefficients(earlier))
        effects = constraints.compute_effects(change)
        min_effect = max(effects) / MAX_EFFECT_RATIO
        dominant_change = [x * (effect > min_effect) for x, effect in zip(change, effects)]
        guesses = [dominant_change, change, theta]
        if not thorough:
            smallest, largest = self._compute_margin_range(change)
            guesses = guesses[:2] if -MIN_MARGIN_RATIO * smallest < largest else []
        return next(filter(None, map(constraints.repair_direction, guesses)), None)

    def _compute_margin_range(self, direction: Vector) -> tuple[float, float]:
        objective = self.constraints.objective
        parts = objective.split_by_class(direction)
        extremes: list[float] = []
        for block in objective.design.iter_blocks():
            for margins in compute_margins(block, objective.loss, parts):
                extremes += min(margins), max(margins)
        return min(extremes), max(extremes)

    def _build_error(
        self, direction: Vector, features: list[SeparatingFeature], is_minimal: bool = True
    ) -> SeparationError:
        """Return the error for `direction`.

        `features` each separate by themselves, and the first is the one that `direction` uses.
        `is_minimal` is whether every column of `direction` was shown to be necessary.
        """
        problem = self.problem
        rows = self.constraints.to_coefficients(direction)
        names = enumerate(problem.feature_names, 1)
        columns = [name for j, name in names if any(row[j] for row in rows)]
        is_complete = self.constraints.count_positive_margins(direction) == self.constraints.count
        leak = features[0].name if features and features[0].kind == "leak" else None
        others = [feature for feature in features[1:] if feature.kind == "leak" or leak is None]

        # A search that was cut short has not shown that these columns must leave ties.
        extent = "completely " if is_complete else "quasi-completely " if is_minimal else ""
        consequence = "every row can be predicted" if is_complete else "some rows can be predicted"
        if len(problem.classes) > 2 and not is_complete:
            consequence = "in some rows a class can be ruled out"
        finding = (
            f"The classes {format_names(list(map(str, problem.classes)))} are {extent}separated by "
            f"{_format_feature(features[0]) if features else format_names(columns)}: "
            f"{consequence} with certainty, so the coefficients would grow without limit"
        )
        advice = (
            t"Use a penalty (a finite {Option('C')}), use Firth's estimates (a summary with "
            t"{Option('firth', True)}), drop a column, or merge levels."
        )
        if leak is not None:
            qualifier = "" if is_complete and not problem.parent else " in nearly every row"
            finding += (
                f". That column alone predicts the target{qualifier}, which is usually a leak: "
                "a value that was recorded after the outcome, or derived from it"
            )
            advice = t"Drop the column, or if it is valid, use a penalty (a finite {Option('C')})."
        if others:
            subject = "The classes are also separated"
            if leak is not None:
                subject = "The target is also predicted"
            finding += (
                f". {subject} by {', '.join(map(_format_feature, others[:MAX_LISTED_FEATURES]))}"
            )
            if len(others) > MAX_LISTED_FEATURES:
                finding += f" and {len(others) - MAX_LISTED_FEATURES} more"
        if not is_minimal:
            finding += ". Fewer of these columns may be enough"

        error = SeparationError(Message(t"{finding}. {advice}"))
        vars(error).update(
            finding=finding,
            columns=columns,
            complete=is_complete,
            direction=rows[1] if len(rows) == 2 else rows,
            leak=leak,
            others=[feature.name for feature in others],
        )
        return error


def _format_feature(feature: SeparatingFeature) -> str:
    prefix = "the baseline level of " if feature.kind == "baseline" else ""
    return f'{prefix}"{feature.name}"'


class SeparatingFeature:
    """A column or a category that separates the classes by itself, along the direction `terms`.

    `kind` is one of `KINDS`, where "baseline" is a level that has no column. `error_weight` is the
    weight of the rows whose class the feature does not determine.
    """

    def __init__(self, name: str, kind: str, error_weight: float, terms: Terms) -> None:
        self.name = name
        self.kind = kind
        self.error_weight = error_weight
        self.terms = terms


def find_separating_features(problem: Problem) -> list[SeparatingFeature]:
    """Return all separating features, ordered by kind and then by `error_weight`."""
    matrix = problem.matrix
    totals = problem.class_totals
    names = problem.feature_names

    def is_leak(name: str, error_weight: float) -> bool:
        if error_weight > MAX_LEAK_ERROR_FRACTION * (sum(totals) - max(totals)):
            return False
        # In one-vs-rest, a leak must predict all the classes, and not only this one.
        return not problem.parent or any(
            feature.name == name and feature.kind == "leak"
            for feature in find_separating_features(problem.parent)
        )

    features = []
    skipped: set[int | None] = set()
    for block in matrix.sparse:
        if isinstance(block, OneHotBlock) and block.name:
            groups = map(block.columns.__getitem__, matrix.rows.take(block.codes))
            table = _build_cross_table(groups, problem.labels, problem.weights)
            error_weight = _compute_error_weight(table)
            kind = "leak" if is_leak(block.name, error_weight) else "baseline"
            if terms := _build_category_terms(problem, table, kind == "leak"):
                features.append(SeparatingFeature(block.name, kind, error_weight, terms))
            if kind == "leak":  # The category is reported as a whole.
                skipped.update(block.columns)
    class_sizes = Counter(problem.labels)
    for j in matrix.find_used_columns():
        if j in skipped:
            continue
        rows, values = matrix.get_nonzeros(j)
        labels = problem.labels if j in matrix.dense else take_rows(problem.labels, rows)
        cuts = _find_cuts(_compute_class_ranges(values, labels, class_sizes), problem.fit_intercept)
        if cuts:
            error_weight = _compute_cut_errors(
                problem, [at for at, _ in cuts], rows, values, labels
            )
            terms = [(k, 0, -threshold) for threshold, upper in cuts for k in upper]
            terms += [(k, 1 + j, 1.0) for _, upper in cuts for k in upper]
            kind = "leak" if is_leak(names[j], error_weight) else "column"
            features.append(SeparatingFeature(names[j], kind, error_weight, terms))
    return sorted(features, key=lambda feature: (KINDS.index(feature.kind), feature.error_weight))


def _compute_class_ranges(
    values: Vector, labels: Sequence[int], class_sizes: Counter[int]
) -> list[tuple[float, float]]:
    """Return the minimum and maximum of each class. Rows that are not in `values` hold 0."""
    class_values: list[list[float]] = [[] for _ in class_sizes]
    for value, label in zip(values, labels):
        class_values[label].append(value)
    for k, members in enumerate(class_values):
        if len(members) < class_sizes[k]:
            members.append(0.0)
    return [(min(members), max(members)) for members in class_values]


def _find_cuts(
    ranges: list[tuple[float, float]], has_intercept: bool
) -> list[tuple[float, list[int]]]:
    """Return each threshold that no class straddles, with the classes above it."""
    order = sorted(range(len(ranges)), key=ranges.__getitem__)
    running_maxima = list(accumulate((ranges[k][1] for k in order), max))
    cuts = []
    for index, (lower, upper) in enumerate(pairwise(order)):
        below = running_maxima[index]
        above = ranges[upper][0]
        threshold = below / 2 + above / 2 if has_intercept else 0.0
        # Two classes that have the same constant value cannot be distinguished.
        if below <= threshold <= above and ranges[lower] != ranges[upper]:
            cuts.append((threshold, order[index + 1 :]))
    return cuts


def _compute_cut_errors(
    problem: Problem, thresholds: Vector, rows: Sequence[int], values: Vector, labels: Sequence[int]
) -> float:
    """Return the error weight of predicting a class at each threshold and in each interval."""

    def find_group(value: float) -> int:
        return bisect_left(thresholds, value) + bisect_right(thresholds, value)

    weights = problem.weights and take_rows(problem.weights, rows)
    table = _build_cross_table(map(find_group, values), labels, weights)
    for k, class_total in enumerate(problem.class_totals):  # Its other rows hold 0.
        zero_weight = class_total - sum(group.get(k, 0) for group in table.values())
        table[find_group(0)][k] += zero_weight
    return _compute_error_weight(table)


def _build_category_terms(problem: Problem, table: CrossTable, is_leak: bool) -> Terms:
    """Lower each class's score at the baseline, or for a leak at all levels, that never have it."""
    columns = [j for j in table if j is not None]
    terms = []
    for k in range(len(problem.classes)):
        if None in table and k not in table[None] and problem.fit_intercept:
            terms += [(k, 0, -1.0)] + [(k, 1 + j, 1.0) for j in columns]
        if is_leak:
            terms += [(k, 1 + j, -1.0) for j in columns if k not in table[j]]
    return terms


def _build_cross_table(
    groups: Iterable[int | None], labels: Sequence[int], weights: Vector | None
) -> CrossTable:
    table: CrossTable = defaultdict(lambda: defaultdict(float))
    for group, label, weight in zip(groups, labels, weights or repeat(1)):
        table[group][label] += weight
    return table


def _compute_error_weight(table: CrossTable) -> float:
    """Return the weight of the rows that are not in their group's most frequent class."""
    return sum(sum(group.values()) - max(group.values()) for group in table.values())
