"""The bar chart and the heatmap of a model's weights, and their labels."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from logreg_pure import Plan, fit_table, plot_coefficients
from logreg_pure.pipeline import NumericColumn

from .svg_reader import BLUE, ORANGE, ParsedPlot, approx_points, is_orange

SHARED_COLUMN_NOTE = "Terms that share a column change together, so read them together."
LONG_NAMES = [
    "MultipleLines=No phone service",
    "StreamingMovies=No internet service",
    "PaymentMethod=Bank transfer (automatic)",
    "fractal_dimension_standard_error",
]


def test_bars_are_proportional_and_sorted_by_magnitude():
    plot = ParsedPlot(plot_coefficients([9, 0.5, -2, 1], names=["a", "b", "c"]))
    bars = plot.root.findall("g/svg/rect")
    widths = [float(bar.get("width")) for bar in bars]
    tops = [float(bar.get("y")) for bar in bars]
    assert plot.texts[-3:] == ["b", "c", "a"]
    assert [bar.get("fill") for bar in bars] == [BLUE, ORANGE, ORANGE]
    assert [width / widths[0] for width in widths] == approx_points([1, 0.5, 0.25])
    assert tops == sorted(tops)
    assert plot.caption == "What one unit adds to the score."


def test_weights_that_differ_by_rounding_error_keep_their_order():
    theta = [0, 0.3, -(0.1 + 0.2), 0.300001]
    assert ParsedPlot(plot_coefficients(theta, names=list("abc"))).texts[-3:] == ["c", "a", "b"]


def test_heatmap_is_orange_for_a_positive_weight():
    plan = Plan([NumericColumn("a")], [[1.0], [-1.0], [0.0]], [0.0] * 3, list("abc"), "softmax")
    cells = ParsedPlot(plot_coefficients(plan)).root.findall("g/svg/rect")
    assert [is_orange(cell.get("fill")) for cell in cells] == [True, False, False]


@pytest.mark.parametrize(("class_count", "score_count"), [(2, 1), (3, 3)])
def test_long_feature_names_are_shown_whole(class_count, score_count):
    weights = [[1.0] * len(LONG_NAMES)] * score_count
    classes = list(range(class_count))
    plan = Plan(list(map(NumericColumn, LONG_NAMES)), weights, [0.0] * score_count, classes)
    lines = ParsedPlot(plot_coefficients(plan)).texts  # A name may take two lines.
    assert "".join(LONG_NAMES).replace(" ", "") in "".join(lines).replace(" ", "")


@given(st.lists(st.text("ab_ 好", max_size=40), min_size=2, max_size=5, unique=True))
def test_truncated_labels_are_distinct(infixes):
    names = [f"{'a long beginning ' * 3}{infix}{' and a long end' * 3}" for infix in infixes]
    plan = Plan(list(map(NumericColumn, names)), [[1.0] * len(names)], [0.0], names[:2])
    truncated = [text for text in ParsedPlot(plot_coefficients(plan)).texts if "…" in text]
    assert len(set(truncated)) == len(truncated) == len(names) + 2


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ g + h", "What being in a category adds to the score."),
        ("y ~ g * h", f"What being in a category adds to the score. {SHARED_COLUMN_NOTE}"),
        ("y ~ log(a) + g", "deviation, or being in a category, adds to the score."),
        ("y ~ a + I(a^2)", f"What one standard deviation adds to the score. {SHARED_COLUMN_NOTE}"),
        ("y ~ g + offset(log(a))", "The offset, log(a), is added as it is."),
    ],
)
def test_caption_describes_the_weights_of_a_formula(formula, expected):
    table = {"a": range(1, 13), "g": list("uv" * 6), "h": list("rst" * 4), "y": [0, 1, 1, 0] * 3}
    result = fit_table(table, formula=formula, test_size=0)
    assert ParsedPlot(plot_coefficients(result)).caption.endswith(expected)
