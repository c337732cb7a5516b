"""Counts of true and false positives at each threshold, and the curves and areas built on them.

In every function, `is_positive` says for each row whether it belongs to the class. Rows with equal
scores cross a threshold together.
"""

import math
from bisect import bisect_left, bisect_right
from itertools import compress, pairwise, repeat
from operator import not_

lazy from ..linalg import Vector
lazy from ..utils.errors import InputError

# (threshold, false positives, true positives) at each distinct score, in descending order.
type ThresholdCounts = list[tuple[float, float, float]]

THRESHOLD_RULES = {"f1": "F1", "youden": "Youden's J"}
# Values of a rule that differ by less are a tie, which rounding must not decide.
TIE_TOLERANCE = 1e-12


def count_by_threshold(
    is_positive: Vector, scores: Vector, weights: Vector | None = None
) -> ThresholdCounts:
    """Return the weight of the negative and of the positive rows at or above each score.

    >>> count_by_threshold([0, 1, 1], [0.1, 0.1, 0.9])
    [(0.9, 0, 1), (0.1, 1, 2)]
    """
    weights = weights or [1] * len(scores)
    order = sorted(compress(range(len(scores)), weights), key=scores.__getitem__, reverse=True)
    false_positives: float = 0
    true_positives: float = 0
    counts = []
    threshold = scores[order[0]]
    for index in order:
        if scores[index] != threshold:
            counts.append((threshold, false_positives, true_positives))
            threshold = scores[index]
        if is_positive[index]:
            true_positives += weights[index]
        else:
            false_positives += weights[index]
    counts.append((threshold, false_positives, true_positives))
    return counts


def compute_roc_points(counts: ThresholdCounts) -> list[tuple[float, float]]:
    """Return (false positive rate, true positive rate) at an infinite threshold and at each other.

    >>> compute_roc_points([(0.9, 0, 1), (0.1, 1, 2)])
    [(0.0, 0.0), (0.0, 0.5), (1.0, 1.0)]
    """
    _, negatives, positives = counts[-1]
    if not (negatives and positives):
        raise InputError("The ROC curve of a class needs rows both in and outside that class.")
    return [(0.0, 0.0)] + [(fp / negatives, tp / positives) for _, fp, tp in counts]


def compute_precision_recall_points(counts: ThresholdCounts) -> list[tuple[float, float]]:
    """Return (recall, precision) at each threshold. Without positive rows, recall is 1."""
    positives = counts[-1][2]
    return [(tp / positives if positives else 1.0, tp / (tp + fp)) for _, fp, tp in counts]


def compute_average_precision(counts: ThresholdCounts) -> float:
    """Return Σ (increase in recall)·precision over the thresholds, or 0 without positive rows."""
    total = 0.0
    previous_tp = 0.0
    for _, fp, tp in counts:
        total += (tp - previous_tp) * (tp / (tp + fp))
        previous_tp = tp
    return total / (previous_tp or 1)


def compute_ranking_areas(
    is_positive: Vector, scores: Vector, weights: Vector | None = None
) -> tuple[float, float]:
    """Return the area under the ROC curve and the average precision, sorting the scores once."""
    if weights is None and any(is_positive) and not all(is_positive):
        return _compute_unweighted_areas(is_positive, scores)
    counts = count_by_threshold(is_positive, scores, weights)
    segments = pairwise(compute_roc_points(counts))
    roc_area = sum((x1 - x0) * (y0 + y1) / 2 for (x0, y0), (x1, y1) in segments)
    return roc_area, compute_average_precision(counts)


def _compute_unweighted_areas(is_positive: Vector, scores: Vector) -> tuple[float, float]:
    """Return both areas by bisection, which is three times as fast as `count_by_threshold`.

    The ROC area is the Mann–Whitney statistic U over the number of (positive, negative) pairs.
    """
    positives = sorted(compress(scores, is_positive))
    negatives = sorted(compress(scores, map(not_, is_positive)))
    lower_counts = list(map(bisect_left, repeat(negatives), positives))
    twice_u = sum(lower_counts) + sum(map(bisect_right, repeat(negatives), positives))
    true_positives = [len(positives) - bisect_left(positives, score) for score in positives]
    precisions = [
        tp / (tp + len(negatives) - lower_count)
        for tp, lower_count in zip(true_positives, lower_counts)
    ]
    return twice_u / (2 * len(positives) * len(negatives)), sum(precisions) / len(positives)


def find_best_threshold(rule: str, counts: ThresholdCounts) -> tuple[float, float]:
    """Return the probability threshold that maximizes `rule`, and the maximum.

    `rule` is "f1", or "youden" for the true positive rate minus the false positive rate. The
    threshold is in (0, 1), halfway between two scores. Among ties, the highest is returned.

    >>> find_best_threshold("f1", count_by_threshold([0, 1, 0, 1], [0.125, 0.25, 0.5, 0.75]))
    (0.1875, 0.8)
    """
    _, negatives, positives = counts[-1]
    if rule == "f1":
        values = [2 * tp / (tp + fp + positives) for _, fp, tp in counts]
    else:
        values = [tp / positives - fp / negatives for _, fp, tp in counts]
    required_value = max(values) - TIE_TOLERANCE
    best = next(index for index, value in enumerate(values) if value >= required_value)
    upper = counts[best][0]
    lower = counts[best + 1][0] if best + 1 < len(counts) else 0.0
    midpoint = max((upper + lower) / 2, math.nextafter(lower, 1))
    return min(midpoint, math.nextafter(1, 0)), values[best]
