"""Plots of a model's predictions: ROC, precision-recall, calibration and the confusion matrix."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from ..linalg import take_rows
from ..metrics import (
    compute_precision_recall_points,
    compute_ranking_areas,
    compute_roc_points,
    count_by_threshold,
)
from ..pipeline import Evaluation, FitResult
from ..utils.errors import InputError, Option
from ..utils.text import format_count, quote_value
from .arguments import parse_examples, resolve_plan
from .chart import Axis, Chart, HeatmapCell, format_number, plot_heatmap
from .svg import (
    BLACK,
    DARK_GRAY,
    GRAY,
    GREEN,
    GUIDE_DASH,
    ORANGE,
    PALETTE,
    PURPLE,
    WHITE,
    Picture,
    Point,
    get_color,
    get_dash,
    render_element,
    render_ring,
    truncate_label,
)

type ThresholdCounts = list[tuple[float, float, float]]  # As `count_by_threshold` returns them.

MAX_CURVES = len(PALETTE)
MAX_CONFUSION_CLASSES = 15
MIN_ROWS_FOR_TEN_BINS = 200
MIN_CELL_INTENSITY = 0.1  # Even one error in a thousand rows gets a visible shade.
DIAGONAL = [(0.0, 0.0), (1.0, 1.0)]
GUIDE_STYLE = (GRAY, 1, GUIDE_DASH)


def plot_roc(model: object, X: object = None, y: object = None) -> Picture:
    """Plot the ROC curve of the positive class, or of each of the 10 most frequent classes.

    Parameters
    ----------
    model : object
        Any model that `plot_boundary` accepts, with any number of features, or an `Evaluation`.
    X, y : array-like, optional
        The rows and their labels. An `Evaluation` or a result of `fit_table` has its own.

    Returns
    -------
    Picture
        For two classes, a ring marks the model's threshold.
    """
    evaluation, rows_note = _resolve_evaluation(model, X, y)
    caption = "Both rates rise as the threshold falls. The top left corner is best."
    x_axis = Axis("false positive rate", 0, 1, 5)
    chart = Chart("ROC curve", caption + rows_note, x_axis, Axis("true positive rate", 0, 1, 5))
    _draw_curves(chart, evaluation, compute_roc_points, "AUC {0:.3f}")
    if len(evaluation.classes) == 2:
        rates = [row[1] / sum(row) for row in evaluation.confusion]
        chart.draw_symbol(rates, render_ring(BLACK), "the threshold")
    chart.draw_lines([DIAGONAL], GUIDE_STYLE, "guessing")
    return chart.render()


def plot_precision_recall(model: object, X: object = None, y: object = None) -> Picture:
    """Plot precision against recall, for the same classes as `plot_roc`.

    Parameters
    ----------
    model : object
        Any model that `plot_roc` accepts.
    X, y : array-like, optional
        The rows and their labels. An `Evaluation` or a result of `fit_table` has its own.

    Returns
    -------
    Picture
        For two classes, a ring marks the model's threshold, unless no row reaches it.
    """
    evaluation, rows_note = _resolve_evaluation(model, X, y)
    caption = "The top right corner is best. AP is the average precision." + rows_note
    x_axis = Axis("recall", 0, 1, 5)
    chart = Chart("Precision-recall curve", caption, x_axis, Axis("precision", 0, 1, 5))
    points = _draw_curves(chart, evaluation, _compute_precision_steps, "AP {1:.3f}")
    if len(evaluation.classes) == 2:
        (_, false_positives), (false_negatives, true_positives) = evaluation.confusion
        if predicted_count := true_positives + false_positives:
            recall = true_positives / (true_positives + false_negatives)
            point = recall, true_positives / predicted_count
            chart.draw_symbol(point, render_ring(BLACK), "the threshold")
        _, prevalence = points[-1]
        chart.draw_lines([[(0, prevalence), (1, prevalence)]], GUIDE_STYLE, "guessing")
    return chart.render()


def _compute_precision_steps(counts: ThresholdCounts) -> list[Point]:
    """Join the (recall, precision) points by steps. Straight lines would be too optimistic."""
    vertices: list[Point] = []
    previous_recall = 0.0
    for recall, precision in compute_precision_recall_points(counts):
        if recall > previous_recall:
            vertices.append((previous_recall, precision))
        vertices.append((recall, precision))
        previous_recall = recall
    return vertices


def _draw_curves(
    chart: Chart,
    evaluation: Evaluation,
    compute_points: Callable[[ThresholdCounts], Sequence[Point]],
    area_format: str,
) -> Sequence[Point]:
    """Draw the curve of the positive class, or those of the most frequent; return the last one.

    `area_format` formats the pair of the area under the ROC curve and the average precision.
    """
    classes = evaluation.classes
    class_count = len(set(evaluation.y))
    if class_count < 2:
        raise InputError(
            t"The curve needs rows of two classes, but all are "
            t"{quote_value(classes[evaluation.y[0]])}. Add rows of another class or, "
            t"if these are the held-out rows, change {Option('test_size')}.",
            parameter="y",
        )
    indices = [1]
    if len(classes) > 2:
        indices = _find_frequent_classes(evaluation, MAX_CURVES)
        chart.title += "s"
        chart.caption += " Each curve is one-vs-rest." + _describe_subset(len(indices), class_count)
    for series, index in enumerate(indices):
        ranking = evaluation.get_one_vs_rest(index)
        points = compute_points(count_by_threshold(*ranking))
        name = truncate_label(classes[index], 100, take_rows(classes, indices))
        label = f"“{name}”, {area_format.format(*compute_ranking_areas(*ranking))}"
        # A class has the same color as in the boundary plot, if there are enough colors.
        color = get_color(index if len(classes) <= len(PALETTE) else series)
        chart.draw_lines([points], (color, 2.2, get_dash(series)), label)
    if len(classes) == 2:
        chart.draw_polygons([[(0, 0), *points, (1, 0)]], ORANGE, opacity=".07")
    return points


def plot_calibration(model: object, X: object = None, y: object = None) -> Picture:
    """Plot observed frequency against predicted probability, in 10 equal bins, or 5 below 200 rows.

    The probability is that of the positive class or, for more classes, of the predicted class.

    Parameters
    ----------
    model : object
        Any model that `plot_roc` accepts.
    X, y : array-like, optional
        The rows and their labels. An `Evaluation` or a result of `fit_table` has its own.

    Returns
    -------
    Picture
    """
    evaluation, rows_note = _resolve_evaluation(model, X, y)
    if len(evaluation.classes) == 2:
        positive = truncate_label(evaluation.classes[1], 130, evaluation.classes)
        x_title = f"predicted probability of “{positive}”"
        y_title = f"fraction that is “{positive}”"
        color = ORANGE
    else:
        x_title = "probability of the predicted class"
        y_title = "fraction predicted correctly"
        color = DARK_GRAY
    caption = "Rows are binned by probability. On the diagonal, 0.8 is right 80% of the time."
    x_axis = Axis(x_title, -0.03, 1.03, 6)
    chart = Chart("Calibration", caption + rows_note, x_axis, Axis(y_title, -0.04, 1.04, 6))
    chart.legend.append((render_element("circle", r=5, fill=color), "a bin; larger has more rows"))
    chart.draw_lines([DIAGONAL], GUIDE_STYLE, "perfect")
    bins = _compute_calibration_bins(evaluation)
    chart.draw_lines([bins], (color, 1.5, None))
    for point, weight in bins.items():
        tooltip = "{} rows: {:.1%} predicted, {:.1%} observed".format(_format_total(weight), *point)
        radius = max(3.0, 10 * math.sqrt(weight / max(bins.values())))
        title = render_element("title", tooltip)
        chart.draw_symbol(
            point, render_element("circle", title, r=radius, fill=color, stroke=WHITE)
        )
    return chart.render()


def _compute_calibration_bins(evaluation: Evaluation) -> dict[Point, float]:
    """Map (mean probability, observed frequency) of each nonempty bin to its total weight."""
    bin_count = 10 if len(evaluation.y) >= MIN_ROWS_FOR_TEN_BINS else 5
    weights = evaluation.weights or [1.0] * len(evaluation.y)
    rows_by_bin = defaultdict(list)
    for probabilities, predicted, label, weight in zip(
        evaluation.probabilities, evaluation.predicted, evaluation.y, weights
    ):
        class_index = 1 if len(probabilities) == 2 else predicted
        probability = probabilities[class_index]
        bin_index = min(int(probability * bin_count), bin_count - 1)
        rows_by_bin[bin_index].append(
            (weight * probability, weight * (label == class_index), weight)
        )
    bins: dict[Point, float] = {}
    for _, rows in sorted(rows_by_bin.items()):
        expected, observed, total = map(sum, zip(*rows))
        if total:
            bins[expected / total, observed / total] = total
    return bins


def plot_confusion(model: object, X: object = None, y: object = None) -> Picture:
    """Plot the confusion matrix, for at most the 15 most frequent classes.

    Parameters
    ----------
    model : object
        Any model that `plot_roc` accepts.
    X, y : array-like, optional
        The rows and their labels. An `Evaluation` or a result of `fit_table` has its own.

    Returns
    -------
    Picture
    """
    evaluation, rows_note = _resolve_evaluation(model, X, y)
    matrix = evaluation.confusion
    indices = select_classes(evaluation, MAX_CONFUSION_CLASSES)
    cells = [
        [_build_confusion_cell(matrix[i][j], sum(matrix[i]), i == j) for j in indices]
        for i in indices
    ]
    caption = "The darker the color, the larger the fraction of the true class's rows."
    caption += _describe_subset(len(indices), len(matrix)) + rows_note
    names = take_rows(evaluation.classes, indices)
    legend = {GREEN: "correct", PURPLE: "incorrect"}
    return plot_heatmap(
        "Confusion matrix",
        caption,
        legend,
        cells,
        ("true class", names),
        ("predicted class", names),
    )


def _build_confusion_cell(count: float, class_total: float, is_correct: bool) -> HeatmapCell:
    intensity = count and MIN_CELL_INTENSITY + (1 - MIN_CELL_INTENSITY) * count / class_total
    return intensity if is_correct else -intensity, _format_total(count)


def _resolve_evaluation(model: object, X: object, y: object) -> tuple[Evaluation, str]:
    """Return the evaluation to plot, and a sentence for the caption that says which rows it has."""
    has_rows = X is not None or y is not None
    noun = "row"
    if isinstance(model, Evaluation) and not has_rows:
        evaluation = model
    elif isinstance(model, FitResult) and not has_rows:
        evaluation = model.evaluation
        noun = "held-out row" if model.test_size else "training row"
    else:
        plan = resolve_plan(model, None, X, y)
        rows, labels = parse_examples(plan, X, y)
        evaluation = Evaluation(plan, plan.compute_scores(rows), labels)
    suffix = ", weighted" if evaluation.weights else ""
    return evaluation, f" On {format_count(len(evaluation.y), noun)}{suffix}."


def select_classes(evaluation: Evaluation, limit: int) -> Sequence[int]:
    """Return the indices of all classes, or of the `limit` most frequent if there are more."""
    if len(evaluation.classes) <= limit:
        return range(len(evaluation.classes))
    return _find_frequent_classes(evaluation, limit)


def _find_frequent_classes(evaluation: Evaluation, limit: int) -> list[int]:
    """Return the ascending indices of the `limit` classes that have the most rows."""
    return sorted(index for index, _ in Counter(evaluation.y).most_common(limit))


def _describe_subset(shown_count: int, class_count: int) -> str:
    if shown_count == class_count:
        return ""
    return f" The {shown_count} most frequent of {class_count:,} classes."


def _format_total(weight: float) -> str:
    return f"{weight:,.0f}" if 100 <= weight < 1e12 else format_number(weight)
