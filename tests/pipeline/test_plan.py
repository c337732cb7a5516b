"""`Plan` on rows that are Python objects."""

import math
from fractions import Fraction

import pytest
from pytest import approx

from logreg_pure import InputError, Plan, fit_table, load_model
from logreg_pure.pipeline import CategoricalColumn, ComputedTerm, NumericColumn

from ..outside import import_library
from .samples import (
    DOSE,
    FORMULA_ROWS,
    MODEL_V1,
    build_formula_plan,
    compute_formula_score,
    generate_classification,
)

TWO_INPUT_PLAN = Plan([NumericColumn("a"), NumericColumn("b")], [[1.0, 10.0]], [0.0], [0, 1])


def test_unseen_level_adds_nothing_and_warns_at_the_caller():
    with pytest.warns(UserWarning, match="row 0, .* training did not see") as caught:
        assert load_model(MODEL_V1).scores([[48, "moon", 7]]) == [(0.5,)]
    assert [warning.filename for warning in caught] == [__file__] * 2


@pytest.mark.parametrize(
    ("rows", "column", "message"),
    [
        ([[1, "east"]], None, "row 0: expected a value for each of income, region, rank"),
        ([1, "east", 1], None, "in a list of such rows"),
        ([{"income": 1, "rank": 1}], "region", "row 0"),
        ([[1, "east", 1], ["lots", "east", 1]], "income", "row 1"),
        ([[math.inf, "east", 1]], "income", "finite number"),
        ([[1, "east", [1]]], "rank", "single number"),
    ],
)
def test_invalid_row_is_rejected(rows, column, message):
    with pytest.raises(InputError, match=message) as caught:
        load_model(MODEL_V1).predict(rows)
    assert caught.value.column == column


@pytest.mark.parametrize("rows", [None, 5, "new.csv", {"income": 1, "region": "east", "rank": 1}])
def test_argument_that_is_not_a_list_of_rows_is_rejected(rows):
    with pytest.raises(InputError, match=type(rows).__name__) as caught:
        load_model(MODEL_V1).predict(rows)
    assert caught.value.parameter == "rows"


def test_empty_list_gives_no_predictions():
    assert build_formula_plan().predict([]) == []


def test_overflowing_score_is_rejected():
    with pytest.raises(InputError, match="row 1: the score overflows"):
        TWO_INPUT_PLAN.predict([[1, 1], [1, 1e308]])


@pytest.mark.parametrize("levels", [["false", "true"], ["FALSE", "TRUE"], ["False", "True"]])
def test_boolean_matches_the_level_in_any_letter_case(levels):
    plan = Plan([CategoricalColumn("member", levels)], [[-1.0, 2.0]], [0.0], [0, 1])
    assert plan.scores([[False], [True]]) == [(-1.0,), (2.0,)]


@pytest.mark.parametrize("levels", [["No", "Yes"], ["F", "T"]])
def test_boolean_matches_a_trained_yes_no_column(levels):
    plan = fit_table({"member": levels * 4, "y": [0, 1] * 3 + [1, 1]}, "y", test_size=0).plan
    assert plan.scores([[False], [True]]) == plan.scores([[level] for level in levels])


@pytest.mark.outside
def test_named_columns_are_matched_by_name_in_every_container():
    reordered = {"b": [3, 4], "a": [1, 2]}
    containers = [
        import_library("pandas").DataFrame(reordered),
        import_library("polars").DataFrame(reordered),
        import_library("pyarrow").table(reordered),
        import_library("numpy").array([(3, 1), (4, 2)], dtype=[("b", "f8"), ("a", "f8")]),
    ]
    for rows in containers:
        assert [score for (score,) in TWO_INPUT_PLAN.scores(rows)] == [31, 42]


@pytest.mark.outside
def test_data_frame_with_numeric_labels_is_matched_by_name():
    frame = import_library("pandas").DataFrame({0: [1, 2, 7, 4], 1: [5, 1, 2, 2], 2: [0, 1, 0, 1]})
    plan = fit_table(frame, 2, features=frame.columns[1::-1], test_size=0).plan
    assert list(plan.predict_proba(frame[[0, 1]])[0]) == plan.predict_proba([{"0": 1, "1": 5}])[0]


@pytest.mark.outside
def test_pandas_na_is_missing():
    pandas = import_library("pandas")
    columns = {
        "rent": [700, 2400, 950, 3100, 1200, 1800],
        "rooms": [1, None, 2] * 2,
        "town": pandas.array(["a", "b", None] * 2, dtype="string"),
        "y": [0, 1] * 3,
    }
    plan = fit_table(columns, "y", test_size=0, categorical=["rooms"]).plan
    assert plan.features[-1] == "town=(missing)"
    assert plan.scores([[pandas.NA] * 3]) == plan.scores([[None] * 3])
    with pytest.raises(InputError, match=r"pass \[row\]"):
        plan.predict(pandas.DataFrame(columns).iloc[0])


def test_repr_of_a_large_plan_is_truncated():
    inputs = [NumericColumn(f"x{index}") for index in range(32)]
    weights = [[class_index] * 32 for class_index in range(9)]
    plan = Plan(inputs, weights, [0.5] * 9, list("abcdefghi"), "softmax")
    header, intercepts, *lines, footer = repr(plan).splitlines()
    assert header.split() == ["coef", *"abcdefgh", "..."]
    assert intercepts.split() == ["(intercept)", *["0.5"] * 8, "..."]
    assert (lines[-1].split(), footer) == (["x29", *"01234567", "..."], "... and 2 more features")


def test_interaction_of_many_cells_scores_the_cell_of_each_row():
    levels = list(range(30))
    inputs = [CategoricalColumn("a", levels), CategoricalColumn("b", levels), NumericColumn("dose")]
    cells = [["*", ["level", "a", a], ["level", "b", b]] for a in levels for b in levels]
    terms = [ComputedTerm(str(cell), ["*", cell, DOSE], scale=2.0) for cell in cells]
    plan = Plan(inputs, [list(range(900))], [0.5], [0, 1], terms=terms)
    assert plan.scores([[2, 7, 4], [29, 0, -2]]) == [(0.5 + 67 * 2,), (0.5 - 870,)]


def test_undefined_term_names_the_row_and_the_column():
    with pytest.raises(InputError, match=r'^row 1, column "dose": .* log\(-1\) is not a finite'):
        build_formula_plan().predict([FORMULA_ROWS[0], [-1, 30, "m", "a", 7]])


def test_interval_includes_the_variance_of_every_term_but_not_the_offset():
    covariance = [[1 / 4 if row == column else 1 / 64 for column in range(8)] for row in range(8)]
    row = [1, 16, "m", "b", 8]
    features = [1, -0.25, -3, 1, 0, -2.625, 1, -0.0625]
    variance = (sum(features) ** 2 + 15 * math.sumprod(features, features)) / 64
    margin = 1.959963984540054 * math.sqrt(variance)
    score = compute_formula_score(*row)
    expected = [1 / (1 + math.exp(sign * margin - score)) for sign in (1, -1)]
    assert build_formula_plan(covariance=covariance).predict_interval([row]) == [approx(expected)]


def test_interval_that_rounding_errors_dominate_is_rejected():
    covariance = [[1, 0, 0], [0, 1e18, -1e18], [0, -1e18, 1e18]]
    plan = Plan(TWO_INPUT_PLAN.inputs, [[0.0, 0.0]], [0.0], [0, 1], covariance=covariance)
    with pytest.raises(InputError, match="nearly collinear"):
        plan.predict_interval([[1, 1]])


@pytest.mark.parametrize("level", [95, "0.95", None])
def test_invalid_confidence_level_is_rejected(level):
    plan = Plan([], [[]], [0.0], [0, 1], covariance=[[1.0]])
    with pytest.raises(InputError) as caught:
        plan.predict_interval([[]], level)
    assert (caught.value.parameter, caught.value.value) == ("level", level)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("features", [["x0", "site"], ["x0", "site", "x1", "x2", "x3"]])
@pytest.mark.parametrize("C", [1.0, math.inf])
def test_single_row_scores_exactly_as_in_a_batch(class_count, features, C):
    columns = generate_classification(class_count=class_count, units=(100, 1, 0.01))
    columns["x3"] = [value**2 for value in columns["x1"]]
    columns["site"] = ["abc"[row % 3] for row in range(len(columns["y"]))]
    plan = fit_table(columns, "y", features=features, C=C, unseen="ignore").plan
    rows = [[columns[name][row] for name in features] for row in range(30)]
    rows[0][:2] = None, "unseen"
    with pytest.warns(UserWarning, match="unseen") as caught:
        assert [plan.scores([row])[0] for row in rows] == plan.scores(rows)
    assert plan.scores(rows[1:4]) == plan.scores(rows[1:])[:3]
    assert {warning.filename for warning in caught} == {__file__}


def test_large_centers_cancel_without_rounding_error():
    centers = [1.7e18, -3.3e15, 0.1]
    inputs = [NumericColumn(str(center), center=center, scale=777.7) for center in centers]
    weights = [0.3, -1.1, 2.9]
    row = [1.7e18 + 1024, -3.3e15 + 70.5, 5.0]
    expected = Fraction(0.01) + sum(
        Fraction(weight) * (Fraction(x) - Fraction(center)) / Fraction(777.7)
        for weight, x, center in zip(weights, row, centers)
    )
    [(score,)] = Plan(inputs, [weights], [0.01], [0, 1]).scores([row])
    assert score == approx(float(expected), rel=1e-15, abs=0)


def test_changed_weights_and_biases_apply_to_later_predictions():
    plan = Plan([NumericColumn("a")], [[1.0]], [0.0], [0, 1])
    assert plan.scores([[2]]) == [(2.0,)]
    plan.weights[0][0] = 3.0
    assert plan.scores([[2]]) == [(6.0,)]
    plan.biases[0] = 1.0
    assert plan.scores([[2]]) == [(7.0,)]
