"""Scatter plots and decision boundaries, straight and curved."""

import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from logreg_pure import (
    InputError,
    LogisticRegression,
    Plan,
    Sample,
    fit_table,
    gradient_descent,
    plot_boundary,
    plot_data,
    plot_roc,
)
from logreg_pure.pipeline import ComputedTerm, NumericColumn
from logreg_pure.plots.chart import Axis

from ..outside import import_library
from .svg_reader import BLACK, BLUE, DARK_GRAY, ORANGE, ParsedPlot, approx_points, is_orange

MELONS = Sample("watermelon")
INPUTS = [NumericColumn("a"), NumericColumn("b")]
A = ["column", "a"]
B = ["column", "b"]
LOG_A = ComputedTerm("log(a)", ["log", A])


def test_scatter_plot_has_a_marker_at_each_row():
    plot = ParsedPlot(plot_data(MELONS.X, MELONS.y))
    assert plot.find_markers(fill=BLUE) == approx_points(MELONS.X[8:])


def test_one_feature_has_a_probability_curve_and_a_vertical_boundary():
    plan = Plan(INPUTS[:1], [[12.0]], [-3.0], [0, 1], threshold=0.8)
    plot = ParsedPlot(plot_boundary(plan, [row[1:] for row in MELONS.X], MELONS.y))
    [boundary] = plot.find_paths(stroke=BLACK)
    [curve] = plot.find_paths(stroke=ORANGE)
    assert [x for x, _ in boundary] == approx_points([(3 + math.log(4)) / 12] * 2)
    assert curve == approx_points((x, 1 / (1 + math.exp(3 - 12 * x))) for x, _ in curve)


@pytest.mark.parametrize("threshold", [0.5, 0.8])
def test_binary_boundary_is_where_p_equals_the_threshold(threshold):
    plan = Plan(INPUTS, [[3.0, 12.0]], [-4.0], [0, 1], threshold=threshold)
    plot = ParsedPlot(plot_boundary(plan, MELONS.X, MELONS.y))
    [boundary] = plot.find_paths(stroke=BLACK)
    probabilities = [1 / (1 + math.exp(4 - 3 * a - 12 * b)) for a, b in boundary]
    assert probabilities == approx_points([threshold] * 2)
    assert plot.find_markers(fill=ORANGE) == approx_points(MELONS.X[:8])


@pytest.mark.parametrize("feature_count", [1, 2])
def test_list_of_thetas_is_one_vs_rest(feature_count):
    thetas = [theta[: 1 + feature_count] for theta in ([0, -1, 0], [1, 0, 0], [0, 1, 0])]
    X = [row[:feature_count] for row in ([-3, 0], [0, 1], [3, 2])]
    regions = ParsedPlot(plot_boundary(thetas, X, ["a", "b", "c"])).find_subpaths(stroke=DARK_GRAY)
    xs = [x for x, _ in regions[1]]
    assert [min(xs), max(xs)] == approx_points([-1, 1], 0.01)


@pytest.mark.parametrize("multiclass", ["softmax", "ovr"])
def test_each_region_is_where_its_class_is_predicted(multiclass):
    iris = Sample("iris")
    X = [row[2:] for row in iris.X]
    model = LogisticRegression(multiclass=multiclass).fit(X, iris.y)
    regions = ParsedPlot(plot_boundary(model, X, iris.y)).find_subpaths(stroke=DARK_GRAY)
    for label, region in zip(["setosa", "versicolor", "virginica"], regions, strict=True):
        center = [sum(values) / len(region) for values in zip(*region)]
        interior = [[0.97 * a + 0.03 * b for a, b in zip(vertex, center)] for vertex in region]
        assert set(model.predict(interior)) == {label}


def test_sample_keeps_a_rare_class():
    X = [[i % 97, i % 89] for i in range(5000)]
    plot = ParsedPlot(plot_boundary([0, 1, -1], X, [int(i < 3) for i in range(5000)]))
    assert len(plot.find_markers(fill=ORANGE)) == 3
    assert len(plot.find_markers(fill=BLUE)) == 600


def test_fit_result_is_plotted_with_imputed_inputs_instead_of_terms():
    table = {"a": [1.5, 2.5, None, 6.5], "b": [4.5, 1.5, 3.5, 2.5], "y": [0, 1, 1, 0]}
    plot = ParsedPlot(plot_boundary(fit_table(table, formula="y ~ a * b", test_size=0)))
    expected = [(1.5, 4.5), (2.5, 1.5), (2.5, 3.5), (6.5, 2.5)]
    assert plot.find_markers() == approx_points(expected, 0.01)


def test_squared_terms_give_a_circle():
    terms = [ComputedTerm("b^2", ["*", B, B]), ComputedTerm("a^2", ["*", A, A])]
    plan = Plan(INPUTS, [[-1.0, -1.0]], [4.0], [0, 1], terms=terms)
    plot = ParsedPlot(plot_boundary(plan, [[-3, -3], [0, 0], [3, 3]], [0, 1, 0]))
    [boundary] = plot.find_paths(stroke=BLACK)
    assert [math.hypot(*point) for point in boundary] == approx_points([2] * len(boundary), 0.01)
    assert len({(x > 0, y > 0) for x, y in boundary}) == 4
    assert {"a", "b"} <= set(plot.texts)


def test_curve_ends_where_a_logarithm_is_undefined():
    plan = Plan(INPUTS[:1], [[1.0]], [-math.log(4)], [0, 1], terms=[LOG_A])
    plot = ParsedPlot(plot_boundary(plan, [[0.1], [10]], [0, 1]))
    [boundary] = plot.find_paths(stroke=BLACK)
    [curve] = plot.find_paths(stroke=ORANGE)
    assert [x for x, _ in boundary] == approx_points([4, 4], 0.01)
    assert [p for _, p in curve] == approx_points(x / (x + 4) for x, _ in curve)


def test_curve_includes_a_drop_that_is_narrower_than_a_pixel():
    plan = Plan([NumericColumn("a", low=0.01)], [[1.0]], [0.0], [0, 1], terms=[LOG_A])
    plot = ParsedPlot(plot_boundary(plan, [[0.01], [30_000]], [0, 1]))
    [curve] = plot.find_paths(stroke=ORANGE)
    assert curve[0][1] == pytest.approx(0.01, abs=0.005)
    assert plot.find_paths(stroke=BLACK)


@pytest.mark.parametrize(
    "term", [INPUTS[0], pytest.param(ComputedTerm("a", A), marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("threshold", [0.25, 0.5, 0.8])
def test_hue_changes_at_the_threshold_and_shade_at_each_tenth(term, threshold):
    plan = Plan(INPUTS, [[1.0]], [0.0], [0, 1], threshold=threshold, terms=[term])
    plot = ParsedPlot(plot_boundary(plan, [[-4, 0], [4, 1]], [0, 1]))
    probabilities = [0.05, 0.15, 0.22, 0.28, 0.35, 0.45, 0.55, 0.65, 0.75, 0.85, 0.95]
    fills = [plot.find_fill(math.log(p / (1 - p)), 0.51) for p in probabilities]
    assert list(map(is_orange, fills)) == [p > threshold for p in probabilities]
    assert len(set(fills)) == (11 if threshold == 0.25 else 10)


def test_tie_has_the_color_of_the_positive_class():
    plot = ParsedPlot(plot_boundary([0, 0, 0], [[0, 0], [1, 1]], [0, 1]))
    assert is_orange(plot.find_fill(0.5, 0.5))
    assert not plot.find_paths(stroke=BLACK)


@pytest.mark.outside
def test_data_frame_columns_name_the_axes():
    frame = import_library("pandas").DataFrame(MELONS.X, columns=MELONS.features)
    labels = import_library("numpy").array(MELONS.y)
    for model in (
        gradient_descent(frame, labels, iterations=5),
        LogisticRegression().fit(frame, labels),
        LogisticRegression().fit(frame.to_numpy(), labels),
    ):
        assert {"density", "sugar"} <= set(ParsedPlot(plot_boundary(model, frame, labels)).texts)
        assert plot_roc(model, frame, labels).svg == plot_roc(model, frame.to_numpy(), MELONS.y).svg


@given(st.floats(-1e300, 1e300), st.floats(-1e300, 1e300))
def test_any_range_has_a_few_short_distinct_ticks(a, b):
    axis = Axis("x", min(a, b), max(a, b))
    labels = axis.labels
    assert 2 <= len(set(labels)) == len(labels) <= 8
    assert max(map(len, labels)) <= 12
    assert all(-0.01 < axis.to_fraction(value) < 1.01 for value in axis.ticks)


def test_timestamp_ticks_are_relative_to_the_first():
    plot = ParsedPlot(plot_data([[1_700_000_000, 0], [1_700_000_010, 1]], [0, 1], ["time", "b"]))
    assert "time − 1,700,000,000" in plot.texts
    assert [label for _, label in plot.list_ticks("x")] == ["0", "2", "4", "6", "8", "10"]


@pytest.mark.parametrize("name", ["07_constant_0p1", "09_scales_1e-8_1e8", "08_epoch_offset"])
def test_badly_scaled_columns_are_plotted(name):
    path = Path(__file__).parents[1] / "hard_cases" / f"{name}.csv"
    *features, target = path.read_text().splitlines()[0].split(",")
    result = fit_table(path, target, features=features[-2:])
    assert len(ParsedPlot(plot_boundary(result)).find_markers()) == len(result.dataset)


@pytest.mark.parametrize(
    ("arguments", "parameter"),
    [
        (([0, 1, 2, 3], [[1, 2, 3]], [0]), "model"),
        (([0], [[1]], [0]), "model"),
        (([0, 1, 1],), "X"),
        (([0, 1, 1], [[1, 2]]), "y"),
        (([0, 1, 1], [[1, 2]], ["yes"]), "y"),
        (([0, 1, 1], [[1, 2]], [1], ["a"]), "names"),
    ],
)
def test_invalid_argument_is_rejected(arguments, parameter):
    with pytest.raises(InputError) as error:
        plot_boundary(*arguments)
    assert error.value.parameter == parameter
