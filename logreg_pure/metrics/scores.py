"""Metrics that compare predicted probabilities or scores with true labels."""

import math
import sys
from itertools import chain, compress
from operator import sub
lazy from collections.abc import Iterable
lazy from typing import Any

from ..linalg import multiply, transpose
from ..utils.sklearn_compat import validate_sklearn_call
from ..utils.validation import (
    ArrayLike,
    find_classes,
    is_sequence,
    iter_valid_rows,
    match_container,
    to_list,
    validate_alignment,
    validate_labels,
    validate_length,
    validate_numbers,
)
from .classification import validate_true_labels
from .ranking import (
    ThresholdCounts,
    compute_average_precision,
    compute_precision_recall_points,
    compute_ranking_areas,
    compute_roc_points,
    count_by_threshold,
)
lazy from ..linalg import Matrix, Vector
lazy from ..utils.errors import InputError, build_parameter_error
lazy from ..utils.text import format_truncated_list

# Probabilities whose sum is this close to 1 differ from it by rounding alone.
SUM_TOLERANCE = 4 * sys.float_info.epsilon


class ScoredRows:
    """The validated arguments of a metric: `labels`, `columns` of scores, and `weights`.

    `name` is the parameter that held the scores. A one-hot row of `y_true` stands for the label
    of its column, which is taken from `column_labels` if that is given.
    """

    def __init__(
        self,
        y_true: object,
        scores: object,
        name: str,
        sample_weight: object,
        column_labels: object = None,
    ) -> None:
        validate_alignment(y_true=y_true, **{name: scores}, sample_weight=sample_weight)
        self.name = name
        self.column_labels = column_labels
        self.labels, self.weights = validate_true_labels(
            _decode_one_hot(y_true, column_labels), sample_weight
        )
        values = validate_length(to_list(scores, name), name, len(self.labels))
        self.columns: Matrix
        if is_sequence(values[0]) and len(values[0]):
            self.columns = list(zip(*iter_valid_rows(values, None, name)))
        else:
            self.columns = [validate_numbers(values, name)]
        self.classes = find_classes(self.labels)
        fraction_count = sum(isinstance(label, float) and 0 < label < 1 for label in self.classes)
        if len(self.classes) > max(2, len(self.columns)) and fraction_count > 1:
            message = f"y_true holds probabilities. Pass the labels first, and then {name}."
            raise InputError(message, parameter="y_true")

    def validate_probabilities(self) -> None:
        """Raise `InputError` unless every score is in [0, 1]."""
        for column in self.columns:
            for score in min(column), max(column):
                if not 0 <= score <= 1:
                    message = (
                        f"{self.name}[{column.index(score)}] is outside [0, 1]. Pass probabilities."
                    )
                    raise InputError(message, parameter=self.name, value=score)

    def get_column_classes(self) -> list[object]:
        """Return the classes in the order of the columns. A single column is that of the second."""
        classes = self.classes
        if self.column_labels is not None:
            classes = validate_labels(self.column_labels, None, "labels")
        class_count = max(2, len(self.columns))
        if not len(classes) == len(set(classes)) == len({*classes, *self.classes}) == class_count:
            raise InputError(
                f"{self.name} is for {class_count} classes, but y_true has "
                f"{format_truncated_list(self.classes)}. Pass labels= with every class of the "
                "model, once, in the order of the columns.",
                parameter="labels",
                value=self.column_labels,
            )
        return classes

    def get_column_masks(self) -> list[list[bool]]:
        """Return for each column whether each row belongs to its class."""
        classes = self.get_column_classes()[-len(self.columns) :]
        return [[label == other for label in self.labels] for other in classes]

    def get_positive_mask(self, pos_label: object) -> list[bool]:
        """Return whether each label is `pos_label`, which defaults to 1 beside 0 or −1."""
        if pos_label is None and (set(self.classes) <= {0, 1} or set(self.classes) <= {-1, 1}):
            pos_label = 1
        if pos_label is None or (len(self.classes) > 1 and pos_label not in self.classes):
            requirement = f"one of the labels {format_truncated_list(self.classes)}"
            raise build_parameter_error("pos_label", pos_label, requirement)
        return [label == pos_label for label in self.labels]

    def count_by_threshold(self, pos_label: object) -> ThresholdCounts:
        """Return the counts at each threshold, for a single column of scores."""
        if len(self.columns) != 1:
            raise InputError(
                f"{self.name} has {len(self.columns)} columns. Pass only that of the positive "
                "class, such as [p[1] for p in model.predict_proba(X)].",
                parameter=self.name,
            )
        return count_by_threshold(self.get_positive_mask(pos_label), self.columns[0], self.weights)

    def average_classes(self, scores: Vector, masks: Matrix, average: str) -> float:
        """Return the "macro" mean of the columns' `scores`, or that "weighted" by class size."""
        fractions = (
            [_compute_mean(mask, self.weights) for mask in masks] if average == "weighted" else None
        )
        return _compute_mean(scores, fractions)


def _decode_one_hot(y_true: object, column_labels: object) -> list[object]:
    """Return the label of each row if all rows are one-hot, and otherwise `y_true` as a list."""
    rows = to_list(y_true, "y_true")
    if not rows or not all(map(_is_one_hot, rows)):
        return rows
    labels = range(len(rows[0])) if column_labels is None else to_list(column_labels, "labels")
    return [next(compress(labels, row), None) for row in rows]


def _is_one_hot(row: object) -> bool:
    return isinstance(row, list) and row.count(1) == 1 and 0 < row.count(0) == len(row) - 1


def _compute_mean(values: Vector, weights: Vector | None) -> float:
    return math.sumprod(values, weights) / sum(weights) if weights else sum(values) / len(values)


def _convert_curve(y_score: object, *coordinates: Iterable[float]) -> tuple[Any, ...]:
    """Return each of `coordinates` in the container type of `y_score`."""
    return tuple(match_container(y_score, list(values)) for values in coordinates)


@validate_sklearn_call
def log_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike | None = None,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    y_proba: ArrayLike | None = None,
) -> float:
    """Return the mean of −log(the probability given to the true class).

    Unlike scikit-learn, this does not clip small probabilities. An exact 0 counts as the smallest
    float, a loss of 744.

    Parameters
    ----------
    y_true : sequence
        The label of each row, or a one-hot row.
    y_pred, y_proba : sequence
        Two names for the probabilities: a row with a column for each class, or the probability of
        the second class alone.
    normalize : bool
        If false, return the sum.
    sample_weight : sequence of float, optional
        The weight of each row.
    labels : sequence, optional
        The classes in the order of the columns. By default, the sorted labels of `y_true`.

    Examples
    --------
    >>> log_loss([0, 1], [0.5, 0.5])
    0.6931471805599453
    """
    if y_pred is not None and y_proba is not None:
        raise InputError("y_proba is another name for y_pred. Pass only one.", parameter="y_proba")
    probabilities = y_pred if y_proba is None else y_proba
    data = ScoredRows(y_true, probabilities, "y_pred", sample_weight, labels)
    data.validate_probabilities()
    columns = (
        data.columns if len(data.columns) > 1 else [[1 - p for p in data.columns[0]], *data.columns]
    )
    losses = []
    for row, class_index in zip(
        transpose(columns), map(data.get_column_classes().index, data.labels)
    ):
        probability = row.pop(class_index)
        complement = sum(row)
        if probability > 0.5 and abs(probability + complement - 1) <= SUM_TOLERANCE:
            # Near 1, the other classes hold the digits that `probability` has lost to rounding.
            losses.append(-math.log1p(-complement))
        else:
            losses.append(-math.log(probability or math.ulp(0)))
    weights = data.weights or [1] * len(losses)
    return math.sumprod(weights, losses) / (sum(weights) if normalize else 1)


def compute_mean_squared_error(
    is_positive: Vector, probabilities: Vector, weights: Vector | None = None
) -> float:
    """Return the mean of (probability − outcome)² for one class."""
    errors = list(map(sub, probabilities, is_positive))
    return _compute_mean(multiply(errors, errors), weights)


@validate_sklearn_call
def brier_score_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    pos_label: object = None,
    labels: ArrayLike | None = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """Return the mean of (probability − outcome)², summed over the classes.

    Parameters
    ----------
    y_true, y_proba, sample_weight, labels
        As for `log_loss`.
    pos_label : optional
        The class of a single column of probabilities. By default, the greater of two numbers.
    scale_by_half : bool or "auto"
        Whether to halve the sum. "auto" halves it for two classes.

    Examples
    --------
    >>> brier_score_loss([0, 1, 1, 1], [0.5, 0.5, 0.5, 0.5])
    0.25
    """
    if scale_by_half not in ("auto", True, False):
        raise build_parameter_error("scale_by_half", scale_by_half, '"auto", True or False')
    data = ScoredRows(y_true, y_proba, "y_proba", sample_weight, labels)
    data.validate_probabilities()
    columns = data.columns
    if len(columns) > 1:
        pairs = zip(data.get_column_masks(), columns)
        total = sum(compute_mean_squared_error(*pair, data.weights) for pair in pairs)
    elif len(data.classes) > 2:
        message = f"y_true has {len(data.classes)} classes. Pass a column of y_proba for each."
        raise InputError(message, parameter="y_proba")
    else:
        greatest = data.classes[-1]
        if pos_label is None and not isinstance(greatest, str) and data.classes not in ([0], [-1]):
            pos_label = greatest
        is_positive = data.get_positive_mask(pos_label)
        total = 2 * compute_mean_squared_error(is_positive, columns[0], data.weights)
    is_halved = len(columns) <= 2 if scale_by_half == "auto" else scale_by_half
    return total / 2 if is_halved else total


@validate_sklearn_call
def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str = "macro",
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    multi_class: str = "ovr",
    labels: ArrayLike | None = None,
) -> float:
    """Return the probability that a positive row scores above a negative one. A tie counts half.

    Parameters
    ----------
    y_true, sample_weight, labels
        As for `log_loss`.
    y_score : sequence
        The score of the second class, or a row with a column for each class.
    average : {"macro", "weighted"}
        With three or more classes, how to average the area of each class against the rest.
    max_fpr, multi_class
        Only the defaults are supported.

    Raises
    ------
    InputError
        If all rows are of one class.

    Examples
    --------
    >>> roc_auc_score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    if multi_class != "ovr":
        raise build_parameter_error("multi_class", multi_class, '"ovr"')
    if average not in ("macro", "weighted"):
        raise build_parameter_error("average", average, '"macro" or "weighted"')
    if max_fpr not in (None, 1):
        raise build_parameter_error("max_fpr", max_fpr, "None")
    data = ScoredRows(y_true, y_score, "y_score", sample_weight, labels)
    if len(data.classes) == 1:
        raise InputError(
            f"ROC AUC needs two classes, but every label is {data.classes[0]!r}.",
            parameter="y_true",
        )
    masks = data.get_column_masks()
    if len(masks) <= 2:  # Two classes have the same area.
        return compute_ranking_areas(masks[-1], data.columns[-1], data.weights)[0]
    areas = [compute_ranking_areas(*pair, data.weights)[0] for pair in zip(masks, data.columns)]
    return data.average_classes(areas, masks, average)


@validate_sklearn_call
def roc_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: object = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = True,
) -> tuple[Any, ...]:
    """Return the points of the receiver operating characteristic of one class.

    Parameters
    ----------
    y_true, sample_weight
        As for `log_loss`.
    y_score : sequence of float
        Each row's score or probability for the positive class.
    pos_label : optional
        The positive class. It is required unless the labels are 0 and 1, or −1 and 1.
    drop_intermediate : bool
        Whether to leave out points that lie midway between their neighbours.

    Returns
    -------
    false_positive_rates, true_positive_rates, thresholds
        The rates when the rows with a score at or above each threshold are predicted positive.
        The thresholds descend from infinity.

    Raises
    ------
    InputError
        If all rows are of one class.

    Examples
    --------
    >>> roc_curve([0, 1, 0, 1], [0.1, 0.4, 0.4, 0.8])
    ([0.0, 0.0, 0.5, 1.0], [0.0, 0.5, 1.0, 1.0], [inf, 0.8, 0.4, 0.1])
    """
    counts = ScoredRows(y_true, y_score, "y_score", sample_weight).count_by_threshold(pos_label)
    if drop_intermediate and len(counts) > 2:
        corners = [
            point
            for before, point, after in zip(counts, counts[1:], counts[2:])
            if any(point[axis] - before[axis] != after[axis] - point[axis] for axis in (1, 2))
        ]
        counts = [counts[0], *corners, counts[-1]]
    thresholds = [math.inf, *(threshold for threshold, _, _ in counts)]
    return _convert_curve(y_score, *zip(*compute_roc_points(counts)), thresholds)


@validate_sklearn_call
def precision_recall_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: object = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[Any, ...]:
    """Return the precision and the recall of one class at each threshold.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight
        As for `roc_curve`.
    drop_intermediate : bool
        Whether to leave out points whose neighbours have the same recall.

    Returns
    -------
    precisions, recalls, thresholds
        The thresholds ascend. A last precision of 1 and recall of 0 have no threshold.

    Examples
    --------
    >>> precision_recall_curve([0, 1, 0, 1], [0.1, 0.4, 0.4, 0.8])
    ([0.5, 0.6666666666666666, 1.0, 1.0], [1.0, 1.0, 0.5, 0.0], [0.1, 0.4, 0.8])
    """
    counts = ScoredRows(y_true, y_score, "y_score", sample_weight).count_by_threshold(pos_label)
    if drop_intermediate and len(counts) > 2:
        triples = zip(counts, counts[1:], counts[2:])
        corners = [point for before, point, after in triples if before[2] != after[2]]
        counts = [counts[0], *corners, counts[-1]]
    recalls, precisions = zip(*reversed(compute_precision_recall_points(counts)), (0.0, 1.0))
    thresholds = [threshold for threshold, _, _ in reversed(counts)]
    return _convert_curve(y_score, precisions, recalls, thresholds)


@validate_sklearn_call
def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str | None = "macro",
    pos_label: object = 1,
    sample_weight: ArrayLike | None = None,
) -> Any:
    """Return the mean, over the positive rows, of the precision at that row's score.

    Random scores give about the fraction of positive rows.

    Parameters
    ----------
    y_true, pos_label, sample_weight
        As for `roc_curve`.
    y_score : sequence
        The score of the positive class, or for three or more classes a column for each, sorted.
    average : {"macro", "weighted", "micro", "samples"} or None
        "macro" and "weighted" average each class against the rest, and None lists those scores.
        "micro" ranks all cells together, and "samples" ranks the cells of each row.

    Examples
    --------
    >>> average_precision_score([0, 1, 0, 1], [0.1, 0.2, 0.4, 0.8])
    0.8333333333333333
    """
    averages = ("macro", "weighted", "micro", "samples", None)
    if average not in averages:
        raise build_parameter_error("average", average, f"one of {averages}")
    data = ScoredRows(y_true, y_score, "y_score", sample_weight)
    if max(len(data.classes), len(data.columns)) <= 2:
        return compute_average_precision(data.count_by_threshold(pos_label))
    if len(data.columns) != len(data.classes) or pos_label != 1:
        raise InputError(
            f"y_true has {len(data.classes)} classes. Pass a column of y_score for each and no "
            "pos_label, or one column with a y_true of 0 and 1.",
            parameter="y_score",
        )
    masks = data.get_column_masks()
    if average == "micro":
        weights = data.weights and [*data.weights] * len(masks)
        counts = count_by_threshold([*chain(*masks)], [*chain(*data.columns)], weights)
        return compute_average_precision(counts)
    if average == "samples":
        row_counts = map(count_by_threshold, zip(*masks), zip(*data.columns))
        return _compute_mean(list(map(compute_average_precision, row_counts)), data.weights)
    class_scores = [
        compute_average_precision(count_by_threshold(*pair, data.weights))
        for pair in zip(masks, data.columns)
    ]
    if average is None:
        return match_container(y_score, class_scores)
    return data.average_classes(class_scores, masks, average)
