"""Scatter plots of one or two features, alone or over the regions of a model's classes.

The plots come first, and then `_draw_regions`, which shades each class's region, darker where its
margin over the next class is larger. Scores that are linear in the inputs give convex polygons. The
terms of a formula can give curved regions, which are sampled on a grid.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from ..linalg import Matrix, Vector
from ..pipeline import CategoricalColumn, FitResult, InputColumn, InputRows, NumericColumn, Plan
from ..utils.errors import InputError, Option
from ..utils.text import format_truncated_list
from ..utils.validation import find_classes, validate_labels, validate_rows
from .arguments import parse_examples, resolve_feature_names, resolve_plan, sample_rows
from .chart import Axis, Chart, clip_polygon, format_number, interpolate_zero, list_corners
from .svg import (
    BLACK,
    DARK_GRAY,
    Picture,
    Point,
    get_color,
    get_dash,
    mix_with_white,
    render_marker,
    truncate_label,
)

type GridNode = tuple[Point, Vector]  # A point and its class scores, which are () if undefined.

MAX_POINTS = 600
MIN_POINTS_PER_CLASS = 10
MAX_CLASSES = 20
MAX_NAME_WIDTH = 120
CURVE_INTERVALS = 400
RUG_SPACING = 0.06  # The distance between the rows of markers below the curves, in units of p.
GRID_COLUMNS = 200  # A cell is about 2 pixels wide and high.
GRID_ROWS = 116
CELL_RADIUS = 0.55  # In cells. With 0.5, rounding would leave white lines between them.
MULTICLASS_MARGINS = [0.0, 1.0, 2.0, 3.0]
TWO_FEATURES = Option("features", ["A", "B"])


def plot_data(X: object, y: object, names: Sequence[str] | None = None) -> Picture:
    """Draw a scatter plot of two features, with a different marker for each class.

    Parameters
    ----------
    X : array-like of shape (n, 2)
        The rows. A sample of about 600 is drawn if there are more.
    y : array-like of shape (n,)
        The labels, of at most 20 classes.
    names : sequence of str, optional
        The feature names. The default is the columns of a DataFrame, or x1 and x2.

    Returns
    -------
    Picture
    """
    rows = validate_rows(X)
    if len(rows[0]) != 2:
        raise InputError(f"A scatter plot needs two features, got {len(rows[0])}.", parameter="X")
    labels = validate_labels(y, len(rows))
    classes = find_classes(labels)
    _validate_class_count(len(classes))
    class_indices: Sequence[int] = list(map(classes.index, labels))
    points, class_indices, note = sample_rows(rows, class_indices, MAX_POINTS, MIN_POINTS_PER_CLASS)
    x_axis, y_axis = map(Axis.from_values, resolve_feature_names(names, 2, X), zip(*points))
    chart = Chart("The data", "Each marker is a row." + note, x_axis, y_axis)
    _draw_markers(chart, points, class_indices, [f"y = {label}" for label in classes])
    return chart.render()


def plot_boundary(
    model: object, X: object = None, y: object = None, names: Sequence[str] | None = None
) -> Picture:
    """Plot the region in which a model predicts each class, with the rows on top.

    For one feature, the plot has the probability curves. The regions of a formula are sampled on a
    grid of 200 by 116 cells, which can miss a narrower region, and are white where a term is
    undefined.

    Parameters
    ----------
    model : object
        A model of one or two numeric features and at most 20 classes: a fitted estimator, a
        `Plan`, a result of `fit_table` or `gradient_descent`, a theta, or the list of thetas from
        `one_vs_rest`.
    X : array-like of shape (n, 1) or (n, 2), optional
        The rows. A sample of about 600 is drawn if there are more. A result of `fit_table` has
        its own rows.
    y : array-like of shape (n,), optional
        The labels.
    names : sequence of str, optional
        The feature names, if the model has none.

    Returns
    -------
    Picture

    Examples
    --------
    >>> plot_boundary([-1.5, 1.0], [[1], [2]], [0, 1], names=["hours"])
    <Picture: The decision boundary>
    """
    plan = resolve_plan(model, names, X, y)
    validate_boundary_model(plan)
    labels: Sequence[int]
    if isinstance(model, FitResult) and X is None and y is None:
        columns = _get_input_columns(model)
        labels = model.dataset.y
    else:
        examples, labels = parse_examples(plan, X, y)
        columns = examples.columns
    indices, labels, note = sample_rows(
        range(len(labels)), labels, MAX_POINTS, MIN_POINTS_PER_CLASS
    )
    rows: Matrix = [[column[index] for column in columns] for index in indices]
    axes = list(map(Axis.from_values, [column.name for column in plan.inputs], zip(*rows)))
    is_binary = len(plan.classes) == 2
    positive = truncate_label(plan.positive, MAX_NAME_WIDTH, plan.classes)
    if len(axes) == 1:
        if is_binary:
            caption = f"The curve is the probability of “{positive}”, whose rows are drawn at 1."
            heights = [0.0, 1.0]
        else:
            caption = "Each class has a probability curve, and a row of markers below the curves."
            heights = [-RUG_SPACING * (index + 1) for index in range(len(plan.classes))]
        caption += " A band has the color of its predicted class."
        y_axis = Axis("probability p", 0, 1.05, 6)
        y_axis.low = min(heights) - 0.05  # The markers need room, but no ticks.
        axes.append(y_axis)
        rows = [(x, heights[label]) for [x], label in zip(rows, labels)]
    else:
        if is_binary:
            caption = f"The shade changes with each 0.1 of p, the probability of “{positive}”."
        else:
            caption = "A region has the color of its predicted class, darker as the margin grows."
        if plan.target:
            caption = f"The markers show “{truncate_label(plan.target, MAX_NAME_WIDTH)}”. {caption}"
    chart = Chart("The decision boundary", caption + note, axes[0], axes[1])
    _draw_regions(chart, plan)
    if len(plan.inputs) == 1:
        _draw_probability_curves(chart, plan)
    _draw_markers(chart, rows, labels, plan.classes)
    return chart.render(grid=False)


def validate_boundary_model(plan: Plan) -> None:
    """Raise `InputError` unless the decision boundary of `plan` can be plotted."""
    categories = [column.name for column in plan.inputs if isinstance(column, CategoricalColumn)]
    if categories or len(plan.inputs) not in (1, 2):
        actual = format_truncated_list([column.name for column in plan.inputs]) or "none"
        if categories:
            actual = f"categories in {format_truncated_list(categories)}"
        raise InputError(
            t"A boundary plot needs one or two numeric features, but the model has {actual}. "
            t"Fit a model with {TWO_FEATURES}.",
            parameter="model",
        )
    _validate_class_count(len(plan.classes))


def _validate_class_count(class_count: int) -> None:
    if class_count > MAX_CLASSES:
        message = f"The plot shows at most {MAX_CLASSES} classes, got {class_count}. Merge some."
        raise InputError(message, parameter="y")


def _get_input_columns(result: FitResult) -> Matrix:
    """Return the values of each input in the dataset of `result`, with missing values imputed."""
    dataset = result.dataset
    if dataset.nonzeros is not None:
        dense_columns, _ = dataset.nonzeros.split_columns(range(len(result.plan.inputs)))
        return dense_columns
    values = {column.name: values for column, values in zip(dataset.columns, dataset.values)}
    columns = []
    for column in result.plan.inputs:
        fill = getattr(column, "fill", math.nan)
        columns.append([fill if math.isnan(x) else x for x in values[column.name]])
    return columns


def _draw_markers(
    chart: Chart, points: Matrix, class_indices: Sequence[int], names: Sequence[object]
) -> None:
    """Draw each point with the marker of its class, and start the legend with their `names`."""
    chart.legend[:0] = [(render_marker(index), name) for index, name in enumerate(names)]
    for point, class_index in zip(points, class_indices):
        chart.draw_marker(point, class_index)


def _draw_probability_curves(chart: Chart, plan: Plan) -> None:
    """Draw the curve of the positive class or of each class, with gaps where it is undefined."""
    xs = _sample_axis(chart.x_axis, plan.inputs[0], CURVE_INTERVALS)
    samples = zip(xs, _score_points(plan, [[x] for x in xs]))
    segments = [
        [(x, plan.compute_probabilities(scores)) for x, scores in segment]
        for is_defined, segment in groupby(samples, key=lambda sample: bool(sample[1]))
        if is_defined
    ]
    for series, k in enumerate([1] if len(plan.classes) == 2 else range(len(plan.classes))):
        curves = [[(x, p[k]) for x, p in segment] for segment in segments]
        chart.draw_lines(curves, (get_color(k), 2.2, get_dash(series)))


def _sample_axis(axis: Axis, column: InputColumn, interval_count: int) -> list[float]:
    """Return evenly spaced values of `axis`, and the minimum of `column` in the training rows.

    Near 0, a logarithm can change completely between that minimum and the next value.
    """
    values = {axis.low + k / interval_count * axis.length for k in range(interval_count + 1)}
    minimum = column.low if isinstance(column, NumericColumn) else None
    if minimum is not None and axis.low < minimum < axis.high:
        values.add(minimum)
    return sorted(values)


def _score_points(plan: Plan, points: Matrix) -> list[Vector]:
    """Return the scores of each point, or () where a term is undefined, as log(0) is."""
    try:
        return plan.compute_scores(InputRows(list(zip(*points))[: len(plan.inputs)], len(points)))
    except ValueError:
        if len(points) == 1:
            return [()]
    middle = len(points) // 2
    return _score_points(plan, points[:middle]) + _score_points(plan, points[middle:])


def _draw_regions(chart: Chart, plan: Plan) -> None:
    """Draw the regions of `plan` and their boundaries. For one input, they are vertical bands."""
    margins = [_list_shade_margins(plan, index) for index in range(len(plan.classes))]
    shade_regions = _shade_grid if plan.expressions else _shade_polygons
    boundaries = shade_regions(chart, plan, margins)
    if len(plan.classes) == 2:
        chart.draw_lines(boundaries, (BLACK, 1.5, None), f"p = {format_number(plan.threshold)}")
    else:
        chart.draw_lines(boundaries, (DARK_GRAY, 0.8, None))


def _expand_scores(plan: Plan, scores: Vector) -> Vector:
    """Return one score for each class, such that the first maximum is the predicted class."""
    if len(scores) != 1:
        return scores
    # A probability that equals the threshold predicts the positive class.
    return math.nextafter(_compute_logit(plan.threshold), -math.inf), scores[0]


def _compute_logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


def _list_shade_margins(plan: Plan, class_index: int) -> list[float]:
    """Return the margins over the next best score at which the shades of a class start."""
    if len(plan.inputs) == 1:
        return [0.0]
    if len(plan.classes) > 2:
        return MULTICLASS_MARGINS
    threshold = plan.threshold if class_index else 1 - plan.threshold
    probabilities = [tenths / 10 for tenths in range(1, 10) if tenths / 10 > threshold + 1e-9]
    return [_compute_logit(p) - _compute_logit(threshold) for p in (threshold, *probabilities)]


def _get_shade(class_index: int, depth: int) -> str:
    return mix_with_white(get_color(class_index), 0.05 + 0.045 * depth)


def _shade_polygons(chart: Chart, plan: Plan, margins: Matrix) -> list[list[Point]]:
    """Shade the regions of a linear model, and return their boundaries."""
    corners = chart.list_corners()
    corner_scores = plan.scores([corner[: len(plan.inputs)] for corner in corners])
    # A vertex is x, y and the score of each class, all of which clipping interpolates.
    frame: list[Vector] = [
        [*corner, *_expand_scores(plan, z)] for corner, z in zip(corners, corner_scores)
    ]
    for class_index, class_margins in enumerate(margins):
        for depth, margin in enumerate(class_margins):
            region = _compute_region(frame, class_index, margin)
            chart.draw_polygons([region], _get_shade(class_index, depth))
    regions = [_compute_region(frame, class_index, 0) for class_index in range(len(margins))]
    if len(regions) > 2:
        return [region + region[:1] for region in regions]
    return [[point for point in regions[1] if point in regions[0]]]


def _compute_region(frame: list[Vector], class_index: int, margin: float) -> list[Point]:
    """Return the part of `frame` in which the class outscores every other by `margin` or more."""
    polygon = frame
    for other_index in range(len(frame[0]) - 2):
        if other_index == class_index:
            continue
        values = [vertex[2 + class_index] - vertex[2 + other_index] - margin for vertex in polygon]
        if other_index < class_index and not any(values):  # The earlier class wins a tie.
            return []
        polygon = clip_polygon(polygon, values)
    return [vertex[:2] for vertex in polygon]


def _shade_grid(chart: Chart, plan: Plan, margins: Matrix) -> list[list[Point]]:
    """Shade each run of equal cells in a row of a grid, and return the classes' boundaries."""

    def classify_node(node: GridNode) -> tuple[int, int] | None:
        _, scores = node
        if not scores:
            return None
        second_score, best_score = sorted(scores)[-2:]
        class_index = scores.index(best_score)
        return class_index, bisect_right(margins[class_index], best_score - second_score) - 1

    row_count = GRID_ROWS if len(plan.inputs) == 2 else 1
    dx = CELL_RADIUS * chart.x_axis.length / GRID_COLUMNS
    dy = CELL_RADIUS * chart.y_axis.length / row_count
    xs = _sample_axis(chart.x_axis, plan.inputs[0], GRID_COLUMNS)
    grid: list[list[GridNode]] = []
    rectangles = defaultdict(list)
    for y in _sample_axis(chart.y_axis, plan.inputs[-1], row_count):
        points = [(x, y) for x in xs]
        scores = [_expand_scores(plan, z) for z in _score_points(plan, points)]
        grid.append(list(zip(points, scores)))
        for shade, nodes in groupby(grid[-1], classify_node):
            if shade:
                run = [point[0] for point, _ in nodes]
                rectangles[shade].append(list_corners(run[0] - dx, run[-1] + dx, y - dy, y + dy))
    for shade, polygons in rectangles.items():
        chart.draw_polygons(polygons, _get_shade(*shade), shape_rendering="crispEdges")
    # Marching squares: each cell joins the points at which a boundary crosses its edges.
    return [
        list(_find_crossings([a, b, c, d, a]))
        for lower, upper in pairwise(grid)
        for (a, b), (d, c) in zip(pairwise(lower), pairwise(upper))
    ]


def _find_crossings(nodes: list[GridNode]) -> Iterator[Point]:
    """Yield the points between consecutive `nodes` at which the predicted class changes."""
    for (start, start_scores), (end, end_scores) in pairwise(nodes):
        if start_scores and end_scores:
            start_class = start_scores.index(max(start_scores))
            end_class = end_scores.index(max(end_scores))
            if start_class != end_class:
                margins = [z[start_class] - z[end_class] for z in (start_scores, end_scores)]
                yield interpolate_zero(start, end, *margins)
