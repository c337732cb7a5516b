"""`predict_file`, and predictions as CSV."""

import io
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from logreg_pure import InputError, Plan, evaluate_table, fit_table, predict_file, read_table
from logreg_pure.pipeline import CsvPredictor, NumericColumn, open_reader
from logreg_pure.utils.errors import Option
from logreg_pure.utils.worker_pool import SERIAL_POOL

from .samples import FILES, generate_loans, predict_text

RENTS = {"rent": [700, 2400, 950, 3100, 1200, 1800], "rooms": [1, 3, 2, 4, 1, 2], "y": [0, 1] * 3}
LOAN_PLAN = fit_table(generate_loans(), "paid", unseen="ignore").plan

# Cells that resemble a header, units, totals, a comment or a footer, besides ordinary ones.
INCOME_CELLS = ["40", "55.5", "95.5", "", "NA", "-1"] * 3 + ["income", "EUR", "Total"]
REGION_CELLS = ["east", "west", "", "Total", "Sum", "region", "(name)", "# note", "Source: bank"]


@settings(max_examples=120)
@given(
    rows=st.lists(st.tuples(st.sampled_from(REGION_CELLS), st.sampled_from(INCOME_CELLS))),
    delimiter=st.sampled_from(",;\t"),
    line_end=st.sampled_from(["\n", "\r\n", "\n\n"]),
    is_terminated=st.booleans(),
)
def test_predict_writes_one_row_for_each_data_row_or_fails(
    rows, delimiter, line_end, is_terminated
):
    lines = map(delimiter.join, [("region", "income"), *rows])
    source = io.StringIO(line_end.join(lines) + line_end * is_terminated, newline="")
    invalid_cells = {income for _, income in rows} & {"income", "EUR", "Total"}
    try:
        reader = open_reader(source, {})
        predictor = CsvPredictor(LOAN_PLAN, ["region", "income"], level=None, verbatim=True)
        output = "".join(predictor.iter_text(reader, SERIAL_POOL))
    except InputError:
        assert invalid_cells
        return
    assert not invalid_cells
    data_rows = list(rows)
    while data_rows and data_rows[-1] == ("", ""):
        data_rows.pop()
    output_rows = [line.split(",") for line in output.splitlines()[1:]]
    assert [tuple(row[:2]) for row in output_rows] == data_rows
    assert [row[2] != "" for row in output_rows] == list(map(any, data_rows))


def test_last_row_named_total_is_predicted():
    plan = fit_table(FILES / "fuel.csv", "y").plan
    assert len(list(predict_file(plan, FILES / "fuel_new.csv"))) == 4


def test_first_row_of_words_is_an_error_as_on_any_other_line():
    plan = fit_table(FILES / "people.csv", "y").plan
    with pytest.raises(InputError) as caught:
        list(predict_file(plan, FILES / "first_row_words.csv"))
    assert (caught.value.line, caught.value.column) == (2, "age")


def test_blank_rows_keep_their_positions_across_chunks():
    text = "income,region\n" + ",\n" * 2 + "40,west\n" + ",\n" * 70_000 + "50,east\n" + ",\n" * 9
    notes = []
    labels = [label for label, _ in predict_file(LOAN_PLAN, io.StringIO(text), notes)]
    assert [row for row, label in enumerate(labels) if label is not None] == [2, 70_003]
    assert len(labels) == 70_004
    assert "70,002 rows" in notes[0]


def test_first_row_of_a_file_without_header_is_predicted():
    plan = Plan([NumericColumn("1")], [[1.0]], [0.0], [0, 1])
    assert len(predict_text(plan, "7.5,1\n2.5,0\n")) == 2


def test_file_and_python_rows_give_the_same_probabilities():
    notes = []
    text = "REGION,income\nwest,40\nNA,\nWest,NA\nmoon,70\n"
    actual = [row for _, row in predict_file(LOAN_PLAN, io.StringIO(text), notes)]
    with pytest.warns(UserWarning, match='training did not see "moon"'):
        rows = [[40, "west"], [None, None], [math.nan, "west"], [70, "moon"]]
        assert actual == LOAN_PLAN.predict_proba(rows)
    assert len(notes) == 3
    assert '(first "moon" on line 5)' in notes[2]


def test_predictions_are_streamed():
    source = io.StringIO("income,region\n" + "40,west\n" * 100_000)
    predictions = predict_file(LOAN_PLAN, source)
    assert next(predictions)[0] == LOAN_PLAN.predict([[40, "west"]])[0]
    assert len(source.read()) > 400_000


def fit_towns(level_count, **options):
    towns = [f"t{row % level_count}" for row in range(6 * level_count)]
    labels = [0] * level_count + [1] * level_count + [0, 1, 1, 0] * level_count
    return fit_table({"town": towns, "y": labels}, "y", test_size=0, **options).plan


@pytest.mark.filterwarnings("ignore:.*training did not see")
@pytest.mark.parametrize(
    ("level_count", "options", "cells", "is_rejected"),
    [
        (10, {}, "t1 t2 new", True),
        (11, {}, "t1 t2 new", False),
        (11, {}, "new", False),
        (11, {}, "t1 new other", True),
        (11, {"C": math.inf}, "t1 t2 new", True),
        (11, {"unseen": "error"}, "t1 t2 new", True),
        (3, {"unseen": "ignore", "C": math.inf}, "new other", False),
    ],
)
def test_unseen_level_follows_the_rule_of_its_column(level_count, options, cells, is_rejected):
    plan = fit_towns(level_count, **options)
    rows = [[cell] for cell in cells.split()]
    text = "town\n" + cells.replace(" ", "\n")
    bias_probability = approx(1 / (1 + math.exp(-plan.biases[0])))
    if is_rejected:
        with pytest.raises(InputError) as caught:
            predict_text(plan, text)
        assert caught.value.line == 2 + cells.split().index("new")
        assert caught.value.options == [Option("unseen", "ignore")]
        with pytest.raises(InputError, match="with_unseen"):
            plan.predict(rows)
    else:
        assert predict_text(plan, text)[-1] == plan.predict_proba(rows)[-1][1] == bias_probability
    assert predict_text(plan, text, unseen="ignore")[-1] == bias_probability


def test_fraction_of_unseen_levels_is_taken_over_the_whole_file():
    text = "town\n" + "a new town\n" * 11_000 + "t1\n" * 12_000
    assert len(predict_text(fit_towns(11), text)) == 23_000


def fit_cells(cells, **options):
    """Return a plan whose column "x" was trained on the |-separated `cells`."""
    lines = "".join(f"{cell};{row % 2}\n" for row, cell in enumerate(cells.split("|")))
    return fit_table(read_table(io.StringIO(f"x;y\n{lines}"), **options), "y", test_size=0).plan


@pytest.mark.parametrize(
    ("training_cells", "options", "cells", "expected_numbers"),
    [
        ("4.898|950", {"decimal": "comma"}, "9.500|950|9,500", [9500, 950, 9.5]),
        ("0,5|2,25", {}, "1,234|2,5", [1.234, 2.5]),
        ("0,5|2,25", {}, "1.25|2", [1.25, 2]),
        ("0.5|2.25", {}, "1,25|1.234,5", [1.25, 1234.5]),
        ("0.5|2.25", {}, "1.234|7", [1.234, 7]),
        ("0.5|2.25", {"decimal": "point"}, "1.234|773", [1.234, 773]),
        ("4.898|950", {"decimal": "comma"}, "\xa09.500\xa0|950", [9500, 950]),
        ("5%|10%", {}, "7,5 %|20", [7.5, 20]),
        ("1|2|-999|-999", {"missing": ["-999"]}, "-999.0|3", [1.5, 3]),
        ("0.5|2.25", {}, "1.234|773", None),
        ("0,5|2,25", {}, "1.234", None),
        ("0,5|2,25", {}, "1,234|2.5", None),
        ("0.5|2.25", {}, "1.234|2,5", None),
        ("761|950", {}, "1.137", None),
        ("5%|10%", {}, "0.05|0.1", None),
        ("5%|20%|35%|50%", {}, "0.35", None),
        ("$5|$10", {}, "€5", None),
    ],
)
def test_numbers_are_read_as_in_training_or_rejected(
    training_cells, options, cells, expected_numbers
):
    plan = fit_cells(training_cells, **options)
    text = "x\tother\n" + "".join(f"{cell}\t1,5\n" for cell in cells.split("|"))
    if expected_numbers is None:
        with pytest.raises(InputError) as caught:
            predict_text(plan, text)
        assert (caught.value.line, caught.value.column) == (2, "x")
    else:
        expected = plan.predict_proba([[number] for number in expected_numbers])
        assert predict_text(plan, text) == [row[1] for row in expected]
        assert plan.predict_proba([[cell] for cell in cells.split("|")]) == expected


def test_decimal_option_and_float_values_override_the_trained_mark():
    plan = fit_cells("4.898|950", decimal="comma")
    [(_, expected)] = plan.predict_proba([[9.501]])
    assert predict_text(plan, "x\n9.501\n", decimal="point") == [expected]
    assert evaluate_table(plan, {"x": [9.501], "y": [1]}).probabilities[0][1] == expected


@pytest.mark.parametrize("delimiter", ",;")
def test_point_is_ambiguous_where_training_had_integers_in_the_thousands(delimiter):
    plan = fit_table(RENTS, "y", test_size=0).plan
    text = "rent,rooms\n2.400,3\n".replace(",", delimiter)
    with pytest.raises(InputError) as caught:
        predict_text(plan, text)
    assert Option("decimal", "comma") in caught.value.options
    assert predict_text(plan, text, decimal="comma") == predict_text(plan, "rent,rooms\n2400,3\n")


def test_saved_missing_markers_apply_to_the_first_row():
    plan = fit_table(RENTS, "y", test_size=0, missing=["refused"]).plan
    text = "rent,rooms\nrefused,refused\n1500,2\n800,1\n900,3\n"
    imputed, at_medians, *_ = predict_text(plan, text)
    assert imputed == at_medians


def test_libsvm_row_with_a_large_center_loses_no_digits():
    inputs = [NumericColumn("1", center=1e15, scale=3.0), NumericColumn("2")]
    plan = Plan(inputs, [[0.7, 5.0]], [0.1], [0, 1])
    expected = 1 / (1 + math.exp(-0.1 - 0.7 * 2 / 3))
    actual = predict_text(plan, "1 1:1000000000000002\n", libsvm=True)
    assert actual == [approx(expected, rel=1e-15, abs=0)]
