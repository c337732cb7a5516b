"""Plots of the method itself, which need no data."""

import math
from collections.abc import Callable

from ..core import compute_loss, compute_residual, sigmoid
from .chart import Axis, Chart, format_number
from .svg import BLACK, BLUE, DARK_GRAY, GUIDE_DASH, ORANGE, Picture, render_marker, render_ring

CHART_HEIGHT = 260
BLUE_CURVE = (BLUE, 2.5, None)
ORANGE_CURVE = (ORANGE, 2.5, None)
GUIDE_STYLE = (DARK_GRAY, 1.2, GUIDE_DASH)
# The text and its offset in pixels, by score.
ODDS_ANNOTATIONS = {
    -2: ("odds 1 : 7.4", (-8, -11)),
    0: ("odds 1 : 1", (10, 5)),
    2: ("odds 7.4 : 1", (8, 11)),
}
TWO_MINIMA_ROWS = [(1, 1), (1, 1), (1, 1), (1, 1), (1, 0), (10, 0)]  # (x, label)


def plot_sigmoid(function: Callable[[float], float] | None = None) -> Picture:
    """Plot the probability p = sigmoid(z) for scores from −6 to 6.

    Parameters
    ----------
    function : callable, optional
        Your own sigmoid, whose values are drawn as markers over the curve.

    Returns
    -------
    Picture
    """
    caption = "It turns any score z into a probability: p = 1 / (1 + exp(−z))."
    x_axis = Axis("score z, the log-odds", -6, 6)
    chart = Chart("The sigmoid", caption, x_axis, Axis("probability p", 0, 1, 5), CHART_HEIGHT)
    chart.draw_lines([[(-6, 0.5), (0, 0.5), (0, 0)]], GUIDE_STYLE)
    scores = [tenths / 10 for tenths in range(-60, 61)]
    label = "the sigmoid" if function else None
    chart.draw_lines([[(z, sigmoid(z)) for z in scores]], BLUE_CURVE, label)
    for score, (text, offset) in ODDS_ANNOTATIONS.items():
        chart.draw_marker((score, sigmoid(score)), 0)
        chart.draw_annotation((score, sigmoid(score)), text, offset)
    if function:
        chart.legend.append((render_marker(1), "yours"))
        for z in scores[::5]:
            probability = float(function(z))
            if math.isfinite(probability):
                chart.draw_marker((z, probability), 1)
    return chart.render()


def plot_losses() -> Picture:
    """Plot the log loss and the squared error of one row, to show that only the first is convex.

    Returns
    -------
    Picture
    """
    caption = (
        "A convex curve never rises above a chord. Squared error does, and it is flat "
        "where the model is most wrong, so descent is slow there."
    )
    title = "Log loss is convex; squared error is not"
    x_axis = Axis("score z of a row whose label is 1", -6, 4)
    chart = Chart(title, caption, x_axis, Axis("loss", 0, 2.5), CHART_HEIGHT)
    scores = [tenths / 10 for tenths in range(-60, 41)]
    squared_errors = [(z, compute_residual(z, 1) ** 2) for z in scores]
    chart.draw_lines([[(z, compute_loss(z, 1)) for z in scores]], BLUE_CURVE, "log loss, −log p")
    chart.draw_lines([squared_errors], ORANGE_CURVE, "squared error, (1 − p)²")
    arc = [(z, error) for z, error in squared_errors if -5.5 <= z <= 0]
    chart.draw_polygons([arc], ORANGE, opacity=".16")
    chart.draw_lines([[arc[0], arc[-1]]], GUIDE_STYLE, "chord")
    chart.draw_annotation((-5.8, 1), "very wrong, yet flat", (1, -13), fill=ORANGE)
    chart.draw_annotation((-2, 2.15), "the more wrong, the steeper", (14, 0), fill=BLUE)
    return chart.render()


def plot_minima() -> Picture:
    """Plot the mean squared error of a model with one weight, on six rows that give it two minima.

    Returns
    -------
    Picture
    """
    caption = (
        "Six rows, with p = σ(θ₁·x): at x = 1, four of label 1 and one of label 0; at x = 10, one "
        "of label 0. Descent from the right of the peak ends in the local minimum."
    )
    weights = [hundredths / 100 for hundredths in range(-70, 401)]
    errors = list(map(_compute_squared_error, weights))
    x_axis = Axis("the weight θ₁", weights[0], weights[-1])
    y_axis = Axis("mean squared error", 0.2, 0.35, 4)
    chart = Chart("Squared error can have two minima", caption, x_axis, y_axis, CHART_HEIGHT)
    chart.draw_lines([zip(weights, errors)], ORANGE_CURVE)
    minima = [
        (weights[index], errors[index])
        for index in range(1, len(errors) - 1)
        if errors[index - 1] > errors[index] < errors[index + 1]
    ]
    for point, name in zip(minima, ["the global minimum", "a local minimum"]):
        chart.draw_symbol(point, render_ring(BLACK))
        chart.draw_annotation(point, f"{name}, at {format_number(point[0])}", (6, 16))
    return chart.render()


def _compute_squared_error(weight: float) -> float:
    residuals = [compute_residual(weight * x, label) for x, label in TWO_MINIMA_ROWS]
    return math.sumprod(residuals, residuals) / len(residuals)
