"""Metrics that compare predicted labels with true labels. They extend those of core/metrics.py."""

import math
from collections import Counter, defaultdict
from functools import reduce
from operator import add
lazy from collections.abc import Sequence
lazy from typing import Any

from .. import core
from ..linalg import multiply, transpose
from ..utils.sklearn_compat import validate_sklearn_call
from ..utils.text import DisplayText, measure_display_width
from ..utils.validation import (
    ArrayLike,
    find_classes,
    match_container,
    to_list,
    validate_alignment,
    validate_integer,
    validate_labels,
    validate_weights,
)
lazy from ..linalg import Vector
lazy from ..utils.errors import InputError, build_parameter_error

# The total weight of the rows with each (true label, predicted label).
type PairTotals = dict[tuple[object, object], float]

# The entries of a row of the report, which is also the order of `core.compute_class_scores`.
SCORE_NAMES = ("precision", "recall", "f1-score", "support")
AVERAGES = ("micro", "macro", "weighted")


def validate_true_labels(
    y_true: object, sample_weight: object
) -> tuple[list[object], Vector | None]:
    """Return the labels `y_true`, of which there must be at least one, and their weights."""
    labels = validate_labels(y_true, None, "y_true")
    if not labels:
        raise InputError("y_true is empty. Pass at least one label.", parameter="y_true")
    return labels, validate_weights(sample_weight, len(labels))


def _count_pairs(
    y_true: object, y_pred: object, sample_weight: object
) -> tuple[list[object], PairTotals]:
    """Validate the arguments. Return the sorted labels of both, and the weight of each pair."""
    validate_alignment(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight)
    labels, weights = validate_true_labels(y_true, sample_weight)
    pairs = zip(labels, validate_labels(y_pred, len(labels), "y_pred"))
    totals: PairTotals
    if weights is None:
        totals = dict(Counter(pairs))
    else:
        pair_weights = defaultdict(list)
        for pair, weight in zip(pairs, weights):
            pair_weights[pair].append(weight)
        totals = {pair: math.fsum(terms) for pair, terms in pair_weights.items()}
    actual, predicted = zip(*totals)
    if any(map(_is_fractional, predicted)) and not any(map(_is_fractional, actual)):
        raise InputError(
            "y_pred holds probabilities or scores. Pass labels, as `predict` returns them.",
            parameter="y_pred",
        )
    return find_classes([*actual, *predicted]), totals


def _is_fractional(label: object) -> bool:
    return isinstance(label, float) and not label.is_integer()


def _select_classes(labels: object, observed: list[object]) -> list[object]:
    """Return the classes that the argument `labels` lists, or else the `observed` ones."""
    if labels is None:
        return observed
    classes = validate_labels(labels, None, "labels")
    if not classes or len(set(classes)) < len(classes):
        raise build_parameter_error("labels", classes, "one or more distinct classes")
    find_classes(classes + observed)  # Rejects "1" beside 1, which would match no row.
    return classes


@validate_sklearn_call
def accuracy_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the fraction of rows whose predicted label is correct.

    Parameters
    ----------
    y_true, y_pred : sequence
        The true and the predicted label of each row.
    normalize : bool
        If false, return the number of correct rows.
    sample_weight : sequence of float, optional
        The weight of each row.

    Examples
    --------
    >>> accuracy_score([0, 1, 1, 1], [0, 1, 1, 0])
    0.75
    """
    _, totals = _count_pairs(y_true, y_pred, sample_weight)
    actual, predicted = zip(*totals)
    weights = list(totals.values())
    return core.accuracy_score(actual, predicted, normalize=normalize, sample_weight=weights)


@validate_sklearn_call
def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    normalize: str | None = None,
) -> Any:
    """Return the matrix whose entry [i][j] counts the rows of class i predicted as class j.

    Parameters
    ----------
    y_true, y_pred, sample_weight
        As for `accuracy_score`.
    labels : sequence, optional
        The classes, in order. By default, the sorted labels of `y_true` and `y_pred`.
    normalize : {"true", "pred", "all"}, optional
        Divide the entries by the sum of their row, of their column, or of the matrix.

    Examples
    --------
    >>> confusion_matrix(["a", "a", "b"], ["a", "b", "b"])
    [[1, 1], [0, 1]]
    """
    observed, totals = _count_pairs(y_true, y_pred, sample_weight)
    classes = _select_classes(labels, observed)
    actual, predicted = zip(*totals)
    if set(classes).isdisjoint(actual):
        raise build_parameter_error("labels", classes, "a list with at least one label of y_true")
    weights = list(totals.values())
    counts = core.confusion_matrix(actual, predicted, labels=classes, sample_weight=weights)
    if normalize == "true":
        counts = [core.divide(row, sum(row) or 1) for row in counts]
    elif normalize == "pred":
        counts = transpose(core.divide(column, sum(column) or 1) for column in zip(*counts))
    elif normalize == "all":
        total = sum(map(sum, counts))
        counts = [core.divide(row, total or 1) for row in counts]
    elif normalize is not None:
        raise build_parameter_error("normalize", normalize, '"true", "pred", "all" or None')
    elif sample_weight is not None:
        counts = [list(map(float, row)) for row in counts]
    return match_container(y_true, counts)


def _validate_zero_division(value: float | str) -> float:
    """Return the score that stands for 0 / 0. scikit-learn's "warn" means 0."""
    if value == "warn":
        return 0.0
    if isinstance(value, str) or not hasattr(value, "__float__") or value < 0 or value > 1:
        raise build_parameter_error("zero_division", value, "a number in [0, 1], or NaN")
    return float(value)


def _compute_score_table(
    totals: PairTotals, classes: list[object], zero_division: float | str
) -> list[list[float]]:
    """Return a row of `SCORE_NAMES` for each class, and then one for each of `AVERAGES`."""
    undefined = _validate_zero_division(zero_division)
    predicted_totals: defaultdict[object, float] = defaultdict(int)
    actual_totals: defaultdict[object, float] = defaultdict(int)
    for (actual, predicted), weight in totals.items():
        actual_totals[actual] += weight
        predicted_totals[predicted] += weight
    counts: list[Sequence[float]] = [
        (totals.get((label, label), 0), predicted_totals[label], actual_totals[label])
        for label in classes
    ]
    counts.append(list(map(sum, zip(*counts))))  # The micro average pools all classes.
    table = [
        core.compute_class_scores(correct, predicted_total, actual_total, undefined)
        for correct, predicted_total, actual_total in counts
    ]
    *columns, supports = zip(*table[:-1])
    for weights in [1] * len(classes), supports:
        averages = [_compute_average(column, weights) for column in columns]
        table.append([*averages, sum(supports)])
    return table


def _compute_average(values: Vector, weights: Vector) -> float:
    """Return the weighted mean of the values that are not NaN. If no weight is left, the mean."""
    pairs = [(value, weight) for value, weight in zip(values, weights) if not math.isnan(value)]
    if not pairs:
        return math.nan
    values, weights = zip(*pairs)
    if not any(weights):
        weights = [1] * len(values)
    return _sum_like_numpy(multiply(values, weights)) / sum(weights)


def _sum_like_numpy(terms: list[float]) -> float:
    """Return the sum in NumPy's order, with 8 accumulators, to reproduce its rounding.

    A mean such as 0.625 prints as 0.62 or as 0.63 depending on its last bit.
    """
    unrolled_count = len(terms) // 8 * 8
    if unrolled_count:
        a, b, c, d, e, f, g, h = (reduce(add, terms[lane:unrolled_count:8]) for lane in range(8))
        terms = [((a + b) + (c + d)) + ((e + f) + (g + h)), *terms[unrolled_count:]]
    return reduce(add, terms)


def _compute_score(
    name: str,
    y_true: object,
    y_pred: object,
    labels: object,
    pos_label: object,
    average: str | None,
    sample_weight: object,
    zero_division: float | str,
) -> Any:
    """Return the score `name` of the positive class, of every class, or averaged over classes."""
    observed, totals = _count_pairs(y_true, y_pred, sample_weight)
    if average == "binary":
        if len(observed) > 2:
            requirement = f"one of {AVERAGES} or None for {len(observed)} classes"
            raise build_parameter_error("average", average, requirement)
        # With one observed class, `pos_label` may be the absent one, if it has the same type.
        has_other_type = isinstance(pos_label, str) != isinstance(observed[0], str)
        if pos_label not in observed and (len(observed) == 2 or has_other_type):
            raise build_parameter_error("pos_label", pos_label, f"one of the labels {observed}")
        labels = [pos_label]
    elif average not in (*AVERAGES, None):
        raise build_parameter_error("average", average, f"one of {('binary', *AVERAGES)} or None")
    classes = _select_classes(labels, observed)
    table = _compute_score_table(totals, classes, zero_division)
    scores = [row[SCORE_NAMES.index(name)] for row in table]
    if average is None:
        return match_container(y_true, scores[: len(classes)])
    return scores[0] if average == "binary" else scores[len(classes) + AVERAGES.index(average)]


@validate_sklearn_call
def precision_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: float | str = 0.0,
) -> Any:
    """Return TP / (TP + FP): the fraction of the rows predicted as a class that belong to it.

    Parameters
    ----------
    y_true, y_pred, sample_weight
        As for `accuracy_score`.
    labels : sequence, optional
        The classes to score, unless `average` is "binary".
    pos_label
        The class to score if `average` is "binary".
    average : {"binary", "micro", "macro", "weighted"} or None
        "micro" pools the counts of all classes, "macro" is the mean over the classes, and
        "weighted" weights them by their support. None returns a score for each class.
    zero_division : float
        The value of 0 / 0. NaN is left out of the averages.

    Examples
    --------
    >>> precision_score([0, 1, 1, 1], [1, 1, 0, 0])
    0.5
    """
    options = labels, pos_label, average, sample_weight, zero_division
    return _compute_score("precision", y_true, y_pred, *options)


@validate_sklearn_call
def recall_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: float | str = 0.0,
) -> Any:
    """Return TP / (TP + FN): the fraction of the rows of a class that are predicted as it.

    The parameters are those of `precision_score`.

    Examples
    --------
    >>> recall_score(["a", "a", "b"], ["a", "b", "b"], average=None)
    [0.5, 1.0]
    """
    options = labels, pos_label, average, sample_weight, zero_division
    return _compute_score("recall", y_true, y_pred, *options)


@validate_sklearn_call
def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: float | str = 0.0,
) -> Any:
    """Return 2·TP / (2·TP + FP + FN): the harmonic mean of precision and recall.

    The parameters are those of `precision_score`.

    Examples
    --------
    >>> f1_score([0, 1, 1, 1], [1, 1, 0, 0])
    0.4
    """
    options = labels, pos_label, average, sample_weight, zero_division
    return _compute_score("f1-score", y_true, y_pred, *options)


@validate_sklearn_call
def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    target_names: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: float | str = 0.0,
) -> Any:
    """Return the precision, recall, F1 and support of each class, and their averages.

    Parameters
    ----------
    y_true, y_pred, labels, sample_weight, zero_division
        As for `precision_score`.
    target_names : sequence of str, optional
        A display name for each class.
    digits : int
        The number of decimals in the text.
    output_dict : bool
        Whether to return a dictionary of rows in place of text.

    Examples
    --------
    >>> classification_report([0, 1, 1], [0, 1, 0], output_dict=True)["1"]
    {'precision': 1.0, 'recall': 0.5, 'f1-score': 0.6666666666666666, 'support': 2.0}
    """
    observed, totals = _count_pairs(y_true, y_pred, sample_weight)
    classes = _select_classes(labels, observed)
    display_names = classes if target_names is None else to_list(target_names, "target_names")
    names = list(map(str, display_names))
    if len(names) != len(classes):
        raise build_parameter_error("target_names", names, f"one name for each class of {classes}")
    table: list[Any] = _compute_score_table(totals, classes, zero_division)
    # scikit-learn prints a support as 3.0, not 3, with weights and when no prediction is correct.
    if sample_weight is not None or all(actual != predicted for actual, predicted in totals):
        for row in table:
            row[-1] = float(f"{row[-1]:.14g}")  # Weights of 0.1 and 0.2 print as 0.3.
    # Over all classes, the three micro averages equal the accuracy.
    has_accuracy = set(observed) <= set(classes)
    names.append("accuracy" if has_accuracy else "micro avg")
    if output_dict:
        report: dict[str, Any] = {
            name: dict(zip(SCORE_NAMES, map(float, row)))
            for name, row in zip([*names, "macro avg", "weighted avg"], table)
        }
        if has_accuracy:
            report["accuracy"] = report["accuracy"]["precision"]
        return report
    if has_accuracy:
        table[len(classes)][:2] = "", ""
    digits = validate_integer(digits, "digits", 0)
    return DisplayText(core.format_report(names, table, digits, measure_display_width))
