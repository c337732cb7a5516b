"""Number formats and levels are inferred from a column's cells, or reported as ambiguous."""

import io
import math

import pytest

from logreg_pure import evaluate_table, fit_table
from logreg_pure.tables import (
    ReadOptions,
    TableReader,
    convert_columns,
    list_missing_rows,
    read_weights,
    reader,
)

from .helpers import MEASUREMENTS, build_dataset, capture_error, list_option_names, read_text


def read_numbers(text, decimal=None):
    """Return the column x as numbers, with the column z also in use."""
    delimiter = text[1]
    lines = text.splitlines()
    labels = ["y", *(index % 2 for index in range(len(lines)))]
    text = "".join(f"{line}{delimiter}{label}\n" for line, label in zip(lines, labels))
    return list(build_dataset(read_text(text, decimal=decimal), numeric=["x", "z"]).values[0])


def build_long_file(last_row):
    return "x,c,y\n" + "".join(f"{i % 977 / 4},{i % 3},{i % 2}\n" for i in range(20_000)) + last_row


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("x;z\n1,234;0,5\n2;1\n", None, [1.234, 2]),
        ("x;z\n1.234;0.5\n2;1\n", None, [1.234, 2]),
        ("x;z\n1.25;0,5\n2;1,5\n", None, [1.25, 2]),
        ("x,z\n1.234,1\n2,1\n", None, [1.234, 2]),
        ("x\tz\n1.234\t1\n2\t1\n", None, [1.234, 2]),
        ("x,z\n63,1.7\n56,0.9\n83,1\n60.667,1\n", None, [63, 56, 83, 60.667]),
        ("x,z\n1.351,1\n999,1\n2.040,1\n", None, [1.351, 999, 2.04]),
        ("x,z\n1.351,1\n773,1\n910,1\n655,1\n1200,1\n", None, [1.351, 773, 910, 655, 1200]),
        ("x;z\n1.234,5;1\n2.000;1\n", None, [1234.5, 2000]),
        ('x,z\n"1,234,567",1\n"2,000",1\n', None, [1234567, 2000]),
        ('x,z\n$950,1\n"$1,200",1\n', None, [950, 1200]),
        ("x;z\n1 234,5 €;1\n2 €;1\n", None, [1234.5, 2]),
        ("x,z\n72 kg,1\n80kg,1\n", None, [72, 80]),
        ("x,z\n007,1\n012,1\n", None, [7, 12]),
        ('x,z\n"1,234.5",1\n"12,345,678",1\n', "point", [1234.5, 12345678]),
        ("x;z\n1.234;1\n1 234,5;1\n1,234;1\n", "comma", [1234, 1234.5, 1.234]),
        ("x;z\n1.234;1\n2;1\n", "comma", [1234, 2]),
    ],
)
def test_number_format_is_inferred(text, decimal, expected):
    assert read_numbers(text, decimal) == expected


@pytest.mark.parametrize(
    "text",
    [
        'x,z\n2,1\n"1,234",1\n',
        'x,z\n2,0.5\n"1,234",1\n',
        "x,z\n2,1\n" + '"1,234",1\n' * 30 + '"1,50",1\n',
        "x,z\n773,1\n1.351,1\n910,1\n655,1\n",
        "x;z\n2;1\n1,234;1\n",
        "x;z\n2;1\n1.234;1\n",
        "x;z\n2;0,5\n1.234;1\n",
        "x;z\n2,5;1\n1.234;1\n",
        "x\tz\n773\t0.5\n1.351\t1\n",
        'x,z\n761,"1,2"\n"1,137","1,3"\n',
    ],
)
def test_ambiguous_number_needs_the_decimal_option(text):
    error = capture_error(read_numbers, text)
    assert (error.line, error.column, list_option_names(error)) == (3, "x", ["decimal", "decimal"])


@pytest.mark.parametrize("cell", ["inf", "-Infinity", "1e999", "1_000", "#REF!", "12%", "(3)"])
def test_cell_that_is_not_a_finite_number_is_rejected(cell):
    error = capture_error(read_numbers, f"x,z\n1,1\n{cell},1\n")
    assert (error.line, error.column, error.value) == (3, "x", cell)


@pytest.mark.parametrize("decimal", [None, "comma"])
def test_column_with_both_decimal_marks_is_rejected(decimal):
    assert capture_error(read_numbers, "x;z\n2,5;1\n1.5;1\n", decimal).line == 3


def test_decimal_option_is_not_advised_for_irregular_separators():
    error = capture_error(build_dataset, {"rent": ["4,74,205", "1,20,000"] * 4})
    assert list_option_names(error) == ["categorical", "drop"]


@pytest.mark.parametrize("filler", ["1", "1,", "1 ", "1h", " ", "$"])
def test_very_long_cell_takes_linear_time(filler):
    # With quadratic time, this test would take minutes.
    cell = "1" + filler * 60_000 + "?x?"
    assert capture_error(build_dataset, {"x": [cell, *MEASUREMENTS]}).line == 2


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["038", "38", "9"], ["9", "038", "38"]),
        (["250.10", "250.1", "401.9"], ["250.1", "250.10", "401.9"]),
        (["250.10", "401.9", "401.9"], ["250.10", "401.9"]),
        (["0.50", "0.75", "1.00"], [0.5, 0.75, 1]),
        (["1.0", "1", "2"], [1, 2]),
        (["1E2", "10E1", "3E4"], ["10E1", "1E2", "3E4"]),
        (["1e-02", "1e+02", "1e+02"], [0.01, 100]),
        # R's sort(c("AA", "b", "aa", "Aa", "C")) in an English locale gives this order.
        (["AA", "b", "aa", "Aa", "C"], ["aa", "Aa", "AA", "b", "C"]),
    ],
)
def test_declared_levels_keep_their_spelling_and_are_sorted(cells, levels):
    assert build_dataset({"c": cells * 2}, categorical=["c"]).columns[0].levels == levels


def test_thousand_among_decimal_commas_is_not_the_level_one():
    table = read_text("c;y\n1.000;a\n1;b\n", decimal="comma")
    assert build_dataset(table, categorical=["c"]).columns[0].levels == ["1", "1.000"]


def test_spellings_of_one_level_are_merged():
    cells = ["new  york", "New York", "NewYork.", "New York", "1 1/2", "11/2"] * 4
    dataset = build_dataset({"c": cells, "y": ["no", "Yes", "no", "No"] * 6})
    assert dataset.columns[0].levels == ["1 1/2", "11/2", "New York"]
    assert list(dataset.values[0][:6]) == [2, 2, 2, 2, 0, 1]
    assert dataset.classes == ["no", "Yes"]
    assert len(dataset.notes) == 2


@pytest.mark.parametrize("marker", [".a", ".z", "<NA>", "\\N", "#NA", "#N/A", "Null", "-1.#IND"])
def test_markers_of_other_programs_are_missing_by_default(marker):
    data = {"x": ["1", "2", marker, "4"], "c": ["a", "a", "b", marker], "y": ["n", "y", "y", "n"]}
    assert list(build_dataset(data, "summary").lines) == [2, 3]


def test_none_is_a_level():
    assert build_dataset({"c": ["None", "Some"] * 2}).columns[0].levels == ["None", "Some"]


@pytest.mark.parametrize(
    ("missing", "x_rows", "c_rows"),
    [
        (["9"], [0, 1, 2], [0, 1, 2]),
        (9, [0, 1, 2], [0, 1, 2]),
        ({"X": "9"}, [0, 1, 2], [0, 2]),
        ([{"c": ["9"]}, "2"], [2, 3], [0, 1, 2]),
        (["", "9"], [0, 1, 2], [1, 2]),
        ({"c": ""}, [2], [2]),
        ([], [2], [2]),
    ],
)
def test_stated_markers_add_to_the_defaults(missing, x_rows, c_rows):
    data = {"x": ["9", "9.0", "", "2", "3", "4"], "c": ["NA", "9", "", "b", "b", "a"]}
    dataset = build_dataset(data, missing=missing, categorical=["c"])
    assert list(map(list_missing_rows, dataset.columns, dataset.values)) == [x_rows, c_rows]


def test_marker_for_an_unknown_column_is_rejected():
    assert capture_error(build_dataset, {"x": MEASUREMENTS}, missing={"z": "9"}).column == "z"


def test_nan_is_invalid_without_the_default_markers():
    assert capture_error(build_dataset, {"x": ["1", "2", "3", "nan"]}, missing="").value == "nan"


def test_long_column_is_read_across_chunks():
    dataset = build_dataset(build_long_file("NA,1,0"))
    assert list(dataset.values[0][:-1]) == [i % 977 / 4 for i in range(20_000)]
    assert math.isnan(dataset.values[0][-1])
    assert dataset.has_missing == [True, False]


@pytest.mark.parametrize(
    "last_row",
    ["lots,1,0", '"1,5",1,0', "5%,1,0", "1,3+,0", "-999,1,0", "1,02,0", "inf,1,0", "-1e999,1,0"],
)
def test_invalid_cell_at_the_end_of_a_long_column_is_found(last_row, monkeypatch):
    monkeypatch.setattr(reader, "BATCH_CHARACTERS", 20_000)
    assert capture_error(build_dataset, build_long_file(last_row)).line == 20_002
    assert len(build_dataset(build_long_file(last_row), categorical=["x", "c"])) == 20_001


def build_sorted_file(cells, repeat_count):
    """Return a file whose column x has a run of `repeat_count` rows for each of `cells`."""
    return "x,y\n" + "".join(f"{x},{i % 2}\n" for x in cells for i in range(repeat_count))


@pytest.mark.parametrize("repeat_count", [5, 2_500])
@pytest.mark.parametrize("sign", ["", "-"])
def test_thousands_separator_after_sorted_integers_is_ambiguous(sign, repeat_count, monkeypatch):
    monkeypatch.setattr(reader, "BATCH_CHARACTERS", 1)
    cells = [sign + cell for cell in ("250", "500", "750", "1.000")]
    error = capture_error(build_dataset, build_sorted_file(cells, repeat_count))
    assert (error.line, error.value) == (2 + 3 * repeat_count, cells[-1])
    assert "decimal" in list_option_names(error)


def test_code_after_the_first_batch_of_fractions_is_found(monkeypatch):
    monkeypatch.setattr(reader, "BATCH_CHARACTERS", 1)
    error = capture_error(build_dataset, build_sorted_file(["401.9", "250.1", "038.9"], 500))
    assert (error.line, error.value) == (1_002, "038.9")


def test_marker_may_start_at_any_row_of_a_later_batch(monkeypatch):
    monkeypatch.setattr(reader, "BATCH_CHARACTERS", 1)
    for number_count in range(2_100, 2_170):  # A batch has about 60 rows.
        cells = [i % 3 for i in range(number_count)] + ["not_asked"] * 100
        text = "x,y\n" + "".join(f"{x},{i % 2}\n" for i, x in enumerate(cells))
        assert len(build_dataset(text, "summary", missing="not_asked")) == number_count


def test_levels_are_counted_in_every_batch(monkeypatch):
    monkeypatch.setattr(reader, "BATCH_CHARACTERS", 1)
    cells = ["red"] * 150 + [""] * 300 + ['"a, b"'] * 150 + ["RED"] * 200
    dataset = build_dataset("c,y\n" + "".join(f"{x},{i % 2}\n" for i, x in enumerate(cells)))
    assert dataset.columns[0].levels == ["a, b", "RED", None]
    assert list(dataset.values[0]) == [1] * 150 + [2] * 300 + [0] * 150 + [1] * 200


def convert_later_file(training_text, later_text, **options):
    (column,) = build_dataset(training_text, features=["x"]).columns
    chunk = TableReader(io.StringIO(later_text), ReadOptions(**options)).first_chunk
    return list(convert_columns(chunk, [column])[0])


@pytest.mark.parametrize(
    ("training_text", "later_text", "options", "expected"),
    [
        ("x;y\n1.234,5;0\n2;1\n", "x;z\n1.351;a\n", {}, [1351]),
        ("x,y\n1.5,0\n2,1\n", "x;z\n1,25;a\n", {}, [1.25]),
        ("x,y\n1.5,0\n2,1\n", "x,z\n1.351,a\n773,b\n", {}, [1.351, 773]),
        ("x,y\n1.5,0\n2,1\n", "x;z\n1.351;a\n", {"decimal": "comma"}, [1351]),
        ("x,y\n5%,0\n9%,1\n", "x,z\n7,a\n8%,b\n", {}, [7, 8]),
        ("x,y\nb,0\na,1\n", "x,z\nB,1\nc,2\n", {}, [1, -1]),
        ("x,y\nb,0\na,1\n,1\n", "x,z\nNA,1\nc,2\n", {"missing": "c"}, [2, 2]),
    ],
)
def test_later_file_is_read_in_the_training_format(training_text, later_text, options, expected):
    assert convert_later_file(training_text, later_text, **options) == expected


@pytest.mark.parametrize("later_text", ["x;z\n773;a\n1.351;b\n", "x;z\n1,5;a\n1.351;b\n"])
def test_later_file_that_suggests_another_decimal_mark_is_rejected(later_text):
    error = capture_error(convert_later_file, "x,y\n1.5,0\n2,1\n", later_text)
    assert (error.line, list_option_names(error)) == (3, ["decimal", "decimal"])


def test_weights_of_a_later_file_are_validated():
    assert list(read_weights(read_text("w;y\n1,5;a\n2;b\n"), "w")) == [1.5, 2]
    assert capture_error(read_weights, read_text("w,y\n1,a\n-2,b\n"), "w").line == 3


def test_later_file_may_have_whole_chunks_without_a_weight():
    plan = fit_table({"x": [1, 2], "y": [0, 1]}, "y", test_size=0).plan
    text = "x,y,w\n" + "2,1,\n" * 30_000 + "1,0,2\n"
    evaluation = evaluate_table(plan, io.StringIO(text), weights="w")
    assert (evaluation.y, evaluation.weights) == ([0], [2])
