"""The plots of gradient descent: the cost by iteration, and the contours."""

import math

import pytest

from logreg_pure import (
    InputError,
    Sample,
    cost,
    gradient_descent,
    plot_cost,
    plot_descent,
    plot_history,
)

from .svg_reader import BLUE, ORANGE, PURPLE, WHITE, ParsedPlot, approx_points

MELONS = Sample("watermelon")
SUGAR = [row[1:] for row in MELONS.X]
SEPARATED_LABELS = [int(sugar > 0.2) for [sugar] in SUGAR]


@pytest.mark.parametrize("unit", [1, 1000])
def test_only_the_last_default_rate_is_too_large(unit):
    X = [[unit * x for x in row] for row in MELONS.X]
    plot = ParsedPlot(plot_cost(X, MELONS.y))
    names = [text for text in plot.texts if text.startswith("rate")]
    assert ["too large" in name for name in names] == [False, False, False, True]
    final_costs = [path[-1][1] for path in plot.find_paths(fill="none")]
    assert max(final_costs[:3]) < math.log(2) < final_costs[3]
    smallest_rate = float(names[0].removeprefix("rate").replace("−", "-"))
    expected_costs = gradient_descent(X, MELONS.y, smallest_rate, 60).costs
    assert plot.find_paths(stroke=BLUE) == [approx_points(enumerate(expected_costs), 0.02)]


def test_rate_that_recovers_is_not_labelled_too_large():
    assert "rate 8, overshoots" in ParsedPlot(plot_cost(MELONS.X, MELONS.y, [1, 8])).texts


def test_long_history_is_downsampled_without_losing_a_spike():
    picture = plot_history({"spike": [1.0 + (step == 33_333) for step in range(50_000)]})
    [curve] = ParsedPlot(picture).find_paths(stroke=ORANGE)
    assert max(y for _, y in curve) == pytest.approx(2, abs=0.01)
    assert len(picture.svg) < 20_000


def test_history_accepts_non_finite_costs():
    assert (
        "diverged" in ParsedPlot(plot_history({"diverged": [0.7, 1e300, math.inf, math.nan]})).texts
    )


@pytest.mark.parametrize("unit", [1, 8, 1000])
def test_contour_axes_have_the_same_scale(unit):
    plot = ParsedPlot(plot_descent([[unit * x] for [x] in SUGAR], MELONS.y, iterations=9))
    x_length = plot.to_value("x", 100) - plot.to_value("x", 0)
    y_length = plot.to_value("y", 0) - plot.to_value("y", 100)
    assert x_length == pytest.approx(y_length, rel=0.01)


@pytest.mark.parametrize("y", [MELONS.y, SEPARATED_LABELS])
def test_contours_are_level_sets_and_the_path_is_gradient_descent(y):
    plot = ParsedPlot(plot_descent(SUGAR, y, 6, 40, [1, 0]))
    [path] = plot.find_paths(stroke=ORANGE)
    final_theta = gradient_descent(SUGAR, y, 6, 40, [1, 0]).theta
    assert [path[0], path[-1]] == approx_points([(1, 0), final_theta], 0.02)
    visible_contours = [
        [cost(theta, SUGAR, y) for theta in contour if abs(theta[0]) < 4 and 0 < theta[1] < 15]
        for contour in plot.find_paths(stroke=WHITE)[:8]
    ]
    assert any(visible_contours)
    for costs in filter(None, visible_contours):
        assert max(costs) - min(costs) < 0.03 * max(costs)


@pytest.mark.parametrize(
    ("unit", "theta"), [(1, [1e250, -1e250]), (1e-200, [0, 0]), (1e100, [0, 0]), (1, [1e15, 1e15])]
)
def test_contours_are_drawn_at_extreme_scales(unit, theta):
    X = [[unit * x] for [x] in SUGAR]
    assert ParsedPlot(plot_descent(X, MELONS.y, iterations=2, theta=theta)).find_path_data(
        stroke=WHITE
    )


def test_newton_path_matches_the_steps_worked_by_hand():
    # One of four rows is positive at x = 0, and three of four at x = 1. From zeros, the first step
    # fits the scores −1 and 1. The optimum has the log-odds −log 3 and log 3.
    X = [[0]] * 4 + [[1]] * 4
    plot = ParsedPlot(plot_descent(X, [1, 0, 0, 0, 1, 1, 1, 0], iterations=3, newton=True))
    [path] = plot.find_paths(stroke=PURPLE)
    expected = [(0, 0), (-1, 2), (-math.log(3), 2 * math.log(3))]
    assert [*path[:2], path[-1]] == approx_points(expected)


@pytest.mark.parametrize(
    ("call", "parameter"),
    [
        (lambda: plot_descent(MELONS.X, MELONS.y), "X"),
        (lambda: plot_descent(SUGAR, SEPARATED_LABELS, iterations=1, newton=True), "newton"),
        (lambda: plot_descent(SUGAR, MELONS.y, 1, 1, [800, 0], newton=True), "theta"),
        (lambda: plot_descent(SUGAR, MELONS.y, 1, 1, [100, 0], newton=True), "theta"),
        (lambda: plot_cost(MELONS.X, MELONS.y, [-1]), "learning_rates"),
        (lambda: plot_cost(MELONS.X, MELONS.y, iterations=0), "iterations"),
        (lambda: plot_cost([[1e200], [0]], [0, 1]), "X"),
        (lambda: plot_history([0.7, 0.6]), "histories"),
        (lambda: plot_history({"no step": [0.7]}), "histories"),
    ],
)
def test_invalid_argument_is_rejected(call, parameter):
    with pytest.raises(InputError) as error:
        call()
    assert error.value.parameter == parameter
