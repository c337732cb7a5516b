"""The data checks that only `fit` needs. Those that it shares with `summary` are in tables/."""

import math
from collections import Counter
from itertools import groupby, pairwise
lazy from collections.abc import Iterator, Mapping, Sequence

from ..tables import CategoricalColumn, NumericColumn
from ..utils.text import format_count, format_truncated_list, quote_value
lazy from ..tables import AmbiguousColumnError, Dataset, combine_errors, list_missing_rows
lazy from ..utils.errors import InputError, Message, Option, join_messages
lazy from .encoder import Term
lazy from .encoder_fitting import EncodedDataset
lazy from .plan import Plan
lazy from .subsets import Subset

# Outliers are at least this many times as far from the median as any other value.
MIN_OUTLIER_GAP = 30
# More values than both of these limits are a second mode of the column, and not outliers.
MAX_OUTLIER_FRACTION = 0.05
MAX_OUTLIER_COUNT = 3
MIN_INLIERS_PER_OUTLIER = 4
# With this curvature of the loss, against the penalty's 1, a weight keeps 4/5 of its size.
MIN_CURVATURE = 4
MAX_LINES_SHOWN = 5
SAMPLE_SIZES = (16, 1000)  # Most columns pass a check on a sample, without a pass over all rows.
# With this many rows in each class, a column separates the classes by chance 1 time in 92,378.
MIN_CLASS_SIZE_FOR_LEAK = 10


def check_outliers(subset: Subset, training: EncodedDataset, C: float) -> None:
    """Reject each feature in which a few values, such as 999999999 for "unknown", hide the rest.

    Such values make up nearly all of the standard deviation. Standardization then compresses the
    other rows, and the penalty prevents the large weight that would distinguish them.
    """
    matrix = training.matrix
    weights = subset.dataset.weights
    mean_weight = sum(subset.take(weights)) / len(subset.rows) if weights else 1.0
    errors = []
    for index, statistics in training.statistics.items():
        term = training.encoder.feature_terms[index]
        median = statistics.median
        values: Sequence[float] | Mapping[int, float]
        if index in matrix.dense:
            rows = subset.rows
            values = matrix.dense[index].values
        else:  # Zeros are skipped if they equal the median.
            positions, nonzeros = matrix.get_nonzeros(index)
            values = dict.fromkeys(subset.rows if median else (), 0.0)
            values |= zip((subset.rows[position] for position in positions), nonzeros)
            rows = list(values)
        max_distance = max(statistics.high - median, median - statistics.low)
        if not _can_have_gap(values, rows, median, max_distance):
            continue
        distances = _sort_distances(values, rows, median)
        curvature_scale = C * mean_weight / 4  # The log loss has a curvature of at most 1/4.
        cutoff = _find_outlier_cutoff(distances, training.encoder.scales[index], curvature_scale)
        outliers = {row: values[row] for row in rows if abs(values[row] - median) >= cutoff}
        max_count = max(MAX_OUTLIER_COUNT, MAX_OUTLIER_FRACTION * subset.size)
        if 0 < subset.count_units(list(outliers)) <= max_count:
            errors.append(_build_outlier_error(subset.dataset, term, median, outliers))
    if errors:
        raise combine_errors(errors)


def _sort_distances(
    values: Sequence[float] | Mapping[int, float], rows: Sequence[int], median: float
) -> list[float]:
    """Return the nonzero distances from `median`, so that a sparse column is judged by the rest."""
    distances = [abs(values[row] - median) for row in rows]
    return sorted(distance for distance in distances if distance > 0)  # This also drops NaN.


def _can_have_gap(
    values: Sequence[float] | Mapping[int, float],
    rows: Sequence[int],
    median: float,
    max_distance: float,
) -> bool:
    """Return False if a sample has no wide gap below `max_distance`: then all rows have none."""
    for sample_size in SAMPLE_SIZES:
        distances = _sort_distances(values, rows[:: 1 + len(rows) // sample_size], median)
        upper_half = [*distances[len(distances) // 2 :], max_distance]
        gaps = [larger / smaller for smaller, larger in pairwise(upper_half)]
        if len(gaps) >= 2 and max(gaps) <= MIN_OUTLIER_GAP:
            return False
    return True


def _find_outlier_cutoff(distances: list[float], scale: float, curvature_scale: float) -> float:
    """Return the least of the sorted `distances` that is a harmful outlier, or infinity."""
    max_count = max(MAX_OUTLIER_COUNT, int(MAX_OUTLIER_FRACTION * len(distances)))
    for outlier_count in range(max_count, 0, -1):
        inlier_count = len(distances) - outlier_count
        if inlier_count < MIN_INLIERS_PER_OUTLIER * outlier_count:
            continue
        # In a skewed column the gaps grow along the tail, so the gap must also exceed the tail.
        largest_inlier = distances[inlier_count - 1]
        tail_ratio = largest_inlier / distances[inlier_count // 2]
        if distances[inlier_count] > max(MIN_OUTLIER_GAP, tail_ratio) * largest_inlier:
            standardized_norm = math.hypot(*distances[:inlier_count]) / scale
            if curvature_scale * standardized_norm**2 < MIN_CURVATURE:
                return distances[inlier_count]
    return math.inf


def _build_outlier_error(
    dataset: Dataset, term: Term, median: float, outliers: dict[int, float]
) -> InputError:
    """Return the error for the `outliers` of `term`, which map rows to values."""
    cells = list(dict.fromkeys(f"{value:.15g}" for value in outliers.values()))
    first_line, *other_lines = [dataset.lines[row] for row in outliers]
    is_column = isinstance(term, NumericColumn)
    options = [t"{Option('standardize', False)}", t"{Option('C', math.inf)}"]
    if is_column and dataset.nonzeros is None:
        options.append(t"{Option('drop', [term.name])}")
        if len(cells) <= 2:
            marker_option = Option("missing", {term.name: cells})
            options.insert(0, t"{marker_option} if it marks a missing value")
    listed_lines = ", ".join(map(str, other_lines[:MAX_LINES_SHOWN]))
    see_also = f" See also line {listed_lines}." if other_lines else ""
    return AmbiguousColumnError(
        t"{dataset.source}, line {first_line}, {'column' if is_column else 'term'} "
        t"{quote_value(term.name)}: {cells[0]} is so far from the median, {median:.6g}, that the "
        t"other rows would be constant after standardization.{see_also} Correct "
        t"the cell, take logarithms, or pass {join_messages(', or ', options)}.",
        line=first_line,
        column=term.name,
        value=next(iter(outliers.values())),
    )


def iter_data_notes(subset: Subset, plan: Plan) -> Iterator[str]:
    """Yield notes on rare classes, target leakage, missing cells and untrained levels."""
    dataset = subset.dataset
    class_counts = Counter(dataset.y[: SAMPLE_SIZES[-1]])
    if any(class_counts[index] < MIN_CLASS_SIZE_FOR_LEAK for index in range(len(dataset.classes))):
        class_counts = subset.count_classes()  # Only a small class needs its exact count.
    for class_index, count in class_counts.items():
        if count == 1:
            line = dataset.lines[dataset.y.index(class_index)]
            yield (
                f"class {quote_value(dataset.classes[class_index])} occurs in only 1 row "
                f"(line {line}); check it for a typing error"
            )
    can_show_leak = min(class_counts.values()) >= MIN_CLASS_SIZE_FOR_LEAK
    for index, (column, values) in enumerate(zip(dataset.columns, dataset.values)):
        name = quote_value(column.name)
        trained = plan.inputs[index]
        if can_show_leak and _is_class_determined(subset, index):
            yield Message(
                t"{name} alone determines the class of every row; if it is derived from the target "
                t"or is unknown at prediction time, pass {Option('drop', [column.name])}"
            )
        if dataset.has_missing[index]:
            cells = format_count(len(list_missing_rows(column, values)), "missing cell")
            if isinstance(trained, NumericColumn):
                yield f"filled {cells} in {name} with the training median, {trained.fill:g}"
            else:
                yield f"kept {cells} in {name} as a level of its own"
        if isinstance(column, CategoricalColumn) and isinstance(trained, CategoricalColumn):
            trained_levels = set(trained.levels)
            untrained = [level for level in column.levels if level not in trained_levels]
            if labels := ["(missing)" if level is None else level for level in untrained]:
                yield Message(
                    t"only held-out rows have {format_truncated_list(labels, 3)} in {name}; such a "
                    t"level adds nothing to the score unless you pass {Option('refit', True)}"
                )


def _is_class_determined(subset: Subset, index: int) -> bool:
    """Return whether input `index` alone separates all classes, which suggests target leakage."""
    dataset = subset.dataset
    column = dataset.columns[index]
    if (
        isinstance(column, CategoricalColumn)
        and len(column.levels) * MIN_CLASS_SIZE_FOR_LEAK > subset.size
    ):
        return False  # Rare levels have only one class by chance.
    for sample_size in (*SAMPLE_SIZES, len(dataset) + 1):
        step = 1 + len(dataset) // sample_size
        pairs = set(zip(dataset.values[index][::step], dataset.y[::step]))
        pairs = {(value, label) for value, label in pairs if not math.isnan(value)}
        if len(dict(pairs)) < len(pairs):  # One value occurs with two classes.
            return False
        class_runs = [label for label, _ in groupby(label for _, label in sorted(pairs))]
        if isinstance(column, NumericColumn) and len(set(class_runs)) < len(class_runs):
            return False
    return len(set(class_runs)) == len(dataset.classes)
