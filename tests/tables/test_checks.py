"""Each column is used, is left out with a note, or is rejected with an option for each reading."""

import csv
import io
import math
import random
import re

import pytest

from logreg_pure import InputError
from logreg_pure.tables import CategoricalColumn, NumericColumn
from logreg_pure.utils.errors import Option

from .helpers import (
    MEASUREMENTS,
    ROW_COUNT,
    build_dataset,
    capture_error,
    list_input_names,
    list_option_names,
)

ROWS = range(ROW_COUNT)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("", ROWS),
        ("Unnamed: 0", range(5, 5 + 2 * ROW_COUNT, 2)),
        ("n", ROWS),
        ("n", range(1, ROW_COUNT + 1)),
        ("PassengerId", [i * 37 % 101 for i in ROWS]),
        ("PASSENGERID", [i * 37 % 101 for i in ROWS]),
        ("EmployeeNumber", [i * 37 % 101 for i in ROWS]),
        ("Serial No.", [i * 37 % 101 for i in ROWS]),
        ("customer id", range(7, 7 + ROW_COUNT)),
        ("id", [None, *range(ROW_COUNT - 1)]),
        ("customer_id", [7, *range(7, 7 * ROW_COUNT, 7)]),
        ("member", [f"{i * 37:05}" for i in ROWS]),
        ("mobile", [f"555 {100 + 7 * i} 777" for i in ROWS]),
        ("phone", [f"555 01{i:02} 77" for i in ROWS]),
        ("name", [f"person {i}" for i in ROWS]),
        ("ticket", [f"PC {i}" if i % 4 == 0 else 1000 + i for i in ROWS]),
        ("day", [f"2024-01-{i + 1:02}" for i in ROWS]),
        ("day", ["01/02/2024", "02/02/2024"] * 12),
        ("day", ["5 March 2024", "Oct 17, 2023"] * 12),
        ("day", [20240115, 20231231] * 12),
        ("constant", [7] * ROW_COUNT),
        ("constant", ["a"] * ROW_COUNT),
    ],
)
def test_column_is_left_out_with_a_note_whose_option_keeps_it(name, values):
    data = {name: list(values), "x": MEASUREMENTS}
    dataset = build_dataset(data)
    (note,) = dataset.notes
    (option,) = note.options
    assert list_input_names(dataset) == ["x"]
    assert len(build_dataset(data, **{option.name: option.value}).columns) == 2


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("", MEASUREMENTS),
        ("id", MEASUREMENTS),
        ("paid", [i * 37 % 101 for i in ROWS]),
        ("platelet_number", [i * 37 % 101 for i in ROWS]),
        ("day", [*range(12), *range(12)]),
        ("store_id", [1, 2] * 12),
        ("income", [20240115, 20231232] * 12),
        ("age", [99, *(40 + i * 14 % 46 for i in ROWS[1:])]),
        ("change", [-9, *range(-8, 15)][::2] * 2),
        ("seat", [f"{i % 12}A" if i % 3 else f"{i % 12}B" for i in ROWS]),
        ("product_name", [f"p{i % 12}" for i in ROWS]),
        ("age_band", ["18 through 24", "25 through 34"] * 12),
        ("term", ["36 months", "60 months"] * 12),
        ("ticked", ["x", ""] * 12),
        ("sex", ["M", "F", "NA"] * 8),
        ("answer", ["YES", "NO", "NA"] * 8),
    ],
)
def test_ordinary_column_is_used_without_a_note(name, values):
    dataset = build_dataset({name: list(values), "x": MEASUREMENTS})
    assert (len(dataset.columns), dataset.notes) == (2, [])


@pytest.mark.parametrize(
    ("values", "levels"),
    [([0, 1, 2, "3+"], ["0", "1", "2", "3+"]), (["02134", "10001"], ["02134", "10001"])],
)
def test_few_codes_become_levels_with_a_note(values, levels):
    dataset = build_dataset({"x": values * 6})
    assert (dataset.columns[0].levels, len(dataset.notes)) == (levels, 1)


@pytest.mark.parametrize(
    ("values", "line", "option_names"),
    [
        (range(2000, 2000 + ROW_COUNT), None, "drop numeric"),
        ([i * 7 % ROW_COUNT for i in ROWS], None, "drop numeric"),
        ([*range(9), *range(10, ROW_COUNT + 1)], None, "drop numeric"),
        ([*range(9), *range(8, ROW_COUNT - 1)], None, "drop numeric"),
        ([1000 + 37 * i for i in (*range(12), *range(11, 22), 5)], None, "drop numeric"),
        ([*range(1, 4), *range(1, 22)], None, "drop numeric"),
        ([1, None] * 12, None, "categorical drop"),
        ([*MEASUREMENTS[1:], -999], 25, "missing numeric"),
        ([*MEASUREMENTS[1:], -9], 25, "missing numeric"),
        ([1, 2, 3, 99] * 6, 5, "missing numeric"),
        ([*MEASUREMENTS[1:], "about 50k"], 25, "missing categorical drop"),
        ([*MEASUREMENTS[:8], *["unknown"] * 16], 10, "missing categorical drop"),
        ([*MEASUREMENTS[1:], "1/5/2024"], 25, "categorical drop"),
        ([*MEASUREMENTS[1:], "#NULL!"], 25, "missing drop"),
        (["kg", *MEASUREMENTS[1:]], 2, "missing drop"),
        (["5%", "10%", "none"] * 8, 4, "missing categorical drop"),
        ([f"${i * 1.5}" for i in ROWS[1:]] + ["unknown"], 25, "missing drop"),
        (["a", "b", "#REF!", "a"] * 6, 4, "missing categorical"),
        ([f"${i}" for i in ROWS[1:]] + ["€5"], 2, "categorical drop"),
        ([f"{i}%" for i in ROWS[1:]] + ["0.5"], 2, "categorical drop"),
        ([f"'{x}" for x in MEASUREMENTS], 2, "categorical drop"),
        ([f'="{x}"' for x in MEASUREMENTS], 2, "categorical drop"),
        ([f"{i} kg" for i in ROWS], 2, "numeric categorical drop"),
        ([f"{i % 12 + 30}K" for i in ROWS], 2, "numeric categorical drop"),
        ([f"{i + 1}{'KM'[i % 2]}" for i in ROWS], 2, "categorical drop"),
        ([f"{i // 2} {'kg' if i % 2 else 'lb'}" for i in ROWS], 2, "categorical drop"),
        ([f"1:{i % 12:02}" for i in ROWS], 2, "categorical drop"),
        ([f"{i % 12}h 5m" for i in ROWS], 2, "categorical drop"),
        ([f"{i % 12:02}" for i in ROWS], 2, "categorical numeric drop"),
        ([f"{i + 1},000" for i in ROWS], 2, "decimal decimal categorical drop"),
        (["AA", "Aa", "aa", "BB"] * 6, 4, "categorical"),
        (["AaBb", "AABB", "aabb"] * 8, 4, "categorical"),
        (["EU", "NA", "APAC"] * 8, 3, "missing missing"),
    ],
)
def test_ambiguous_column_is_rejected_with_options_that_work(values, line, option_names):
    data = {"x": list(values), "z": [0.5, 1, 2] * 8}
    error = capture_error(build_dataset, data)
    assert (error.line, error.column) == (line, "x")
    assert list_option_names(error) == option_names.split()
    for option in error.options:
        if option.name != "decimal":
            assert len(build_dataset(data, **{option.name: option.value})) == ROW_COUNT


@pytest.mark.parametrize(("purpose", "option_name"), [("fit", "groups"), ("summary", "cluster")])
@pytest.mark.parametrize("prefix", ["", "P"])
def test_repeated_identifier_is_rejected_until_it_is_the_groups(purpose, option_name, prefix):
    data = {"patient_id": [f"{prefix}{i // 2}" for i in ROWS], "x": MEASUREMENTS}
    assert Option(option_name, "patient_id") in capture_error(build_dataset, data, purpose).options
    dataset = build_dataset(data, purpose, **{option_name: "patient_id"})
    assert (list_input_names(dataset), len(set(dataset.groups))) == (["x"], 12)


@pytest.mark.parametrize("unit", ["", "%", " kg"])
def test_sentinel_in_a_formula_quantity_is_rejected(unit):
    data = {"x": [f"{number}{unit}" for number in [*MEASUREMENTS[1:], -999]]}
    assert capture_error(build_dataset, data, formula="y ~ I(2 * x)").line == 25
    dataset = build_dataset(data, missing={"x": "-999"}, formula="y ~ I(2 * x)")
    assert dataset.has_missing == [True]


def test_comma_beside_decimal_points_may_separate_choices():
    text = "channels,x,y\n" + '1,0.5,0\n"1,3",1.5,1\n"2,3",2.5,1\n' * 4
    error = capture_error(build_dataset, text)
    assert (error.line, list_option_names(error)) == (3, ["numeric", "categorical", "drop"])
    assert build_dataset(text, numeric=["channels"]).values[0][1] == 1.3
    assert list(build_dataset(text, categorical=["channels"]).values[0][:3]) == [0, 1, 2]


def test_distinct_names_of_grouped_counts_are_not_free_text():
    data = {"clinic": list("NSEWC"), "dose": [1, 2, 2, 3, 5], "y": [1, 2, 1, 3, 2], "n": [4] * 5}
    error = capture_error(build_dataset, data, "summary", trials="n")
    assert Option("categorical", ["clinic"]) in error.options


def test_short_or_only_counter_is_an_input():
    assert list_input_names(build_dataset({"dose": range(18), "x": MEASUREMENTS[:18]})) == [
        "dose",
        "x",
    ]
    assert list_input_names(build_dataset({"dose": ROWS})) == ["dose"]


def test_constant_column_replaces_a_removed_intercept():
    dataset = build_dataset({"one": [1] * ROW_COUNT, "x": MEASUREMENTS}, formula="y ~ 0 + .")
    assert list_input_names(dataset) == ["one", "x"]


def test_named_features_are_kept_in_their_order():
    data = {"id": ROWS, "name": [f"p{i}" for i in ROWS], "x": MEASUREMENTS}
    assert list_input_names(build_dataset(data, features=["X", "name", "id"])) == [
        "x",
        "name",
        "id",
    ]


@pytest.mark.parametrize("values", [[""] * ROW_COUNT, ["1/2/2024", "2/2/2024"] * 12])
def test_named_feature_that_cannot_be_used_is_rejected(values):
    assert capture_error(build_dataset, {"x": values}, features=["x"]).column == "x"


def test_reference_keeps_identifiers_and_constants_and_rejects_free_text():
    data = {"id": ROWS, "name": [f"p{i}" for i in ROWS], "same": ["a"] * ROW_COUNT}
    assert list_input_names(build_dataset(data, "reference", drop=["name"])) == ["id", "same"]
    assert capture_error(build_dataset, data, "reference").column == "name"


def test_all_ambiguous_columns_are_in_one_error():
    data = {"a": [*MEASUREMENTS[1:], "lots"], "x": MEASUREMENTS, "b c": [1, None] * 12}
    assert capture_error(build_dataset, data).options[-1] == Option("drop", ["a", "b c"])


@pytest.mark.parametrize(
    ("labels", "line"),
    [
        (MEASUREMENTS, None),
        (ROWS, None),
        ([f"p{i}" for i in ROWS], None),
        (["yes"] * ROW_COUNT, None),
        ([0, 1] * 11 + [1, 12], 25),
        ([12] + [0, 1] * 11 + [1], 2),
        ([0, 1] * 11 + [1, 0.52], 25),
        ([0, 1] * 11 + [1, "oops"], 25),
        (["EU", "NA", "APAC"] * 8, 3),
    ],
)
def test_target_that_is_not_class_labels_is_rejected(labels, line):
    error = capture_error(build_dataset, {"x": MEASUREMENTS, "y": labels})
    assert (error.column, error.line) == ("y", line)


def test_target_that_counts_successes_advises_trials():
    data = {"dose": [1, 2, 4, 8, 16, 32], "y": [1, 4, 9, 13, 18, 20], "n": [20] * 6}
    assert Option("trials", "n") in capture_error(build_dataset, data, "summary").options


COLUMN_GENERATORS = [
    lambda rng, row: f"{rng.gauss(0, 50):.2f}",
    lambda rng, row: f"{rng.uniform(1, 9):.3f}",
    lambda rng, row: str(rng.randrange(100)),
    lambda rng, row: str(row + 1),
    lambda rng, row: str(1990 + row),
    lambda rng, row: "7",
    lambda rng, row: f"{rng.randrange(90)}%",
    lambda rng, row: f"${rng.randrange(9000):,}",
    lambda rng, row: f"{rng.randrange(4):03}",
    lambda rng, row: f"2024-01-{rng.randrange(1, 29):02}",
    lambda rng, row: f"person {row}",
    lambda rng, row: rng.choice(["red", "green", "dark blue"]),
    lambda rng, row: rng.choice(["Yes", "No", "no", "NO "]),
    lambda rng, row: rng.choice(["Shell", "BP", "Total"]),
    lambda rng, row: rng.choice(["AA", "Aa", "aa"]),
    lambda rng, row: rng.choice(["0", "1", "2", "3+"]),
]
COLUMN_NAMES = ["age", "year", "id", "brand", "price", "dose", "patient_id", "row", "total"]
IRREGULAR_CELLS = ["", "", "NA", "?", ".a", "-999", "unknown", "Total", "1,5", "None"]
MISSING_CELLS = {"", "NA", "?", ".a"}


def generate_rows(rng):
    """Return a header and rows of mixed column kinds, with a few irregular cells."""
    names = rng.sample(COLUMN_NAMES, rng.randint(2, 4))
    generators = [rng.choice(COLUMN_GENERATORS) for _ in names]
    rows = [
        [generate(rng, row) for generate in generators] + [rng.choice(["pass", "fail"])]
        for row in range(rng.choice([8, 30, 70]))
    ]
    for _ in range(rng.randrange(4)):
        row = rng.choice([rows[0], rows[-1], rng.choice(rows)])
        row[rng.randrange(len(row))] = rng.choice(IRREGULAR_CELLS)
    return [*names, "y"], rows


def assert_value_matches_cell(column, value, cell, notes):
    has_note = any(f'"{column.name}"' in note for note in notes)
    if isinstance(column, NumericColumn):
        if cell in MISSING_CELLS:
            assert math.isnan(value)
        elif re.fullmatch(r"-?[\d.]+", cell):
            assert value == float(cell)
        elif cell == "1,5":
            assert value == 1.5
        else:
            assert has_note
            assert value == float(re.sub("[$,%]", "", cell))
    elif cell in MISSING_CELLS:
        assert column.levels[value] is None
    elif column.levels[value] != cell:
        assert has_note
        assert column.levels[value].lower() == cell.lower()


@pytest.mark.parametrize("purpose", ["fit", pytest.param("summary", marks=pytest.mark.slow)])
def test_nothing_is_left_out_or_changed_without_a_note(purpose):
    rng = random.Random(purpose)
    read_count = 0
    for _ in range(150):
        names, rows = generate_rows(rng)
        text = io.StringIO()
        csv.writer(text, delimiter=rng.choice(",;\t")).writerows([names, *rows])
        try:
            dataset = build_dataset(text.getvalue(), purpose)
        except InputError:
            continue
        read_count += 1
        notes = "\n".join(dataset.notes)
        for name in set(names) - {"y", *list_input_names(dataset)}:
            assert f'left out column "{name}"' in notes
        dropped_count = sum(map(int, re.findall(r"dropped (\d+) row", notes)))
        assert len(dataset) + dropped_count + notes.count("skipped line") == len(rows)
        columns = [*dataset.columns, CategoricalColumn("y", dataset.classes)]
        for column, values in zip(columns, [*dataset.values, dataset.y]):
            for line, value in zip(dataset.lines, values, strict=True):
                cell = rows[line - 2][names.index(column.name)].strip()
                assert_value_matches_cell(column, value, cell, dataset.notes)
    assert read_count > 50
