"""The largest weights of a model, as a bar chart or a heatmap."""

from collections import Counter
from collections.abc import Sequence

from ..formula import format_expression, iter_leaves
from ..linalg import Vector, take_rows
from ..pipeline import CategoricalColumn, ComputedTerm, Plan
from ..utils.errors import InputError
from .arguments import rank_features, resolve_plan
from .chart import Axis, CategoryAxis, Chart, format_number, plot_heatmap
from .svg import (
    BLUE,
    DARK_GRAY,
    ORANGE,
    Picture,
    get_color,
    measure_text,
    render_area_swatch,
    truncate_label,
)

TITLE = "Coefficients"
MAX_FEATURES = 20
MAX_CLASSES = 10
MAX_BAR_ROW_HEIGHT = 44
MAX_BAR_LABEL_WIDTH = 190
BAR_RADIUS = 0.32  # Half of a bar's thickness, as a fraction of the row height.
MIN_BAR_AREA_WIDTH = 150  # The pixels that remain for the bars beside the longest labels.


def plot_coefficients(model: object, names: Sequence[str] | None = None) -> Picture:
    """Plot the 20 largest weights: as bars for two classes, or as a heatmap of up to 10 classes.

    A weight is the effect of one standard deviation, or of one unit if the model has no scaler.

    Parameters
    ----------
    model : object
        A fitted estimator, a `Plan`, a result of `fit_table` or `gradient_descent`, or a theta.
    names : sequence of str, optional
        The feature names, if the model has none.

    Returns
    -------
    Picture
    """
    plan = resolve_plan(model, names)
    indices = rank_features(plan)[:MAX_FEATURES]
    if not indices:
        message = "The model has no features, so there are no coefficients to plot."
        raise InputError(message, parameter="model")
    caption = _describe_weights(plan)
    if len(indices) < len(plan.features):
        caption += f" The {len(indices)} largest of {len(plan.features):,} features."
    features = take_rows(plan.features, indices)
    if len(plan.classes) == 2:
        return _plot_bars(plan, caption, features, take_rows(plan.weights[0], indices))
    classes = plan.classes[:MAX_CLASSES]
    if len(classes) < len(plan.classes):
        caption += f" The first {len(classes)} of {len(plan.classes):,} classes."
    rows = [[weights[index] for weights in plan.weights[:MAX_CLASSES]] for index in indices]
    max_weight = max(abs(weight) for row in rows for weight in row) or 1.0
    digits = 2 if len(classes) > 6 else 3
    cells = [
        [(weight / max_weight, _format_weight(weight, max_weight, digits)) for weight in row]
        for row in rows
    ]
    legend = {ORANGE: "towards the class", BLUE: "away from it"}
    return plot_heatmap(TITLE, caption, legend, cells, ("feature", features), ("class", classes))


def _describe_weights(plan: Plan) -> str:
    """Return the sentences that say what a weight of `plan` means."""
    scales = [
        term.scale
        for term in plan.terms
        if not isinstance(term, CategoricalColumn) and term.uses_numbers
    ]
    change = "one unit" if set(scales) == {1} else "one standard deviation"
    if not scales:
        change = "being in a category"
    elif len(scales) < len(plan.terms):
        change += ", or being in a category,"
    caption = f"What {change} adds to the score."
    use_counts = Counter(term.name for term in plan.terms if not isinstance(term, ComputedTerm))
    for expression in plan.expressions:
        use_counts.update({leaf[1] for leaf in iter_leaves(expression)})
    if max(use_counts.values(), default=0) > 1:
        caption += " Terms that share a column change together, so read them together."
    if plan.offset:
        offset = truncate_label(format_expression(plan.offset), 200)
        caption += f" The offset, {offset}, is added as it is."
    return caption


def _plot_bars(plan: Plan, caption: str, features: list[str], weights: Vector) -> Picture:
    max_weight = max(map(abs, weights))
    value_labels = [_format_weight(weight, max_weight, 3) for weight in weights]
    low = min(0.0, *weights)
    high = max(0.0, *weights)
    padding = (high - low) * (max(map(measure_text, value_labels)) + 6) / MIN_BAR_AREA_WIDTH
    x_axis = Axis(
        "change in the log-odds", low - padding if low else 0, high + padding if high else 0, 6
    )
    y_axis = CategoryAxis("", features, MAX_BAR_LABEL_WIDTH, descending=True)
    chart = Chart(TITLE, caption, x_axis, y_axis, y_axis.choose_height(MAX_BAR_ROW_HEIGHT))
    for index, class_label in enumerate(plan.classes):
        name = truncate_label(class_label, 120, plan.classes)
        chart.legend.append((render_area_swatch(get_color(index)), f"towards “{name}”"))
    for y, (weight, label) in enumerate(zip(weights, value_labels)):
        left, right = sorted([0, weight])
        color = get_color(weight > 0)
        chart.draw_box((left, y - BAR_RADIUS), (right, y + BAR_RADIUS), color, label)
        offset = 5 if weight >= 0 and high > 0 else -5
        chart.draw_annotation((weight, y), label, (offset, 0), font_size=11, fill=DARK_GRAY)
    chart.draw_lines([[(0, y_axis.low), (0, y_axis.high)]], (DARK_GRAY, 1, None))
    return chart.render(grid=False)


def _format_weight(weight: float, max_weight: float, digits: int) -> str:
    """Return `weight` with the decimals that suit `max_weight`, so that the labels align."""
    if not 0.1 <= max_weight < 1000:
        return format_number(weight, 2)
    decimals = 2 if max_weight < 10 ** (digits - 2) else 1
    return f"{weight:z.{decimals}f}".replace("-", "−")
