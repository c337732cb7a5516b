"""The rows, classes, weights and groups of a dataset."""

import pytest

from logreg_pure import Table
from logreg_pure.tables import ColumnOptions, read_dataset, reader
from logreg_pure.utils import worker_pool
from logreg_pure.utils.errors import Option

from .helpers import MEASUREMENTS, build_dataset, capture_error, list_input_names

INCOMPLETE = {
    "x": [1, "NA", 3, 10, 5, 6],
    "c": ["a", "b", "?", "a", "z", "b"],
    "y": ["n", "y", "n", "y", "", "y"],
}
COUNTS = {"x": [1, 2, 3], "n": [4, 0, 2], "y": [1, 0, 2]}
FREQUENCY_TABLE = {"g": list("aabb"), "y": [0, 1, 0, 1], "w": [30, 5, 12, 20]}


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["+1", "-1", "1.0", "1"], [-1, 1]),
        (["10", "2", "2", "10"], [2, 10]),
        (["b", "10", "2", "b"], ["10", "2", "b"]),
        (["Yes", "no", "no", "Yes"], ["no", "Yes"]),
        ([" café", "cafe\u0301", "tea ", "tea"], ["café", "tea"]),
        ([str(2**60), str(2**60 + 1)] * 2, [2**60, 2**60 + 1]),
        ([True, False, False, True], [False, True]),
    ],
)
def test_classes_sort_by_value_or_without_regard_to_case(labels, classes):
    assert build_dataset({"x": [1, 2, 3, 4], "y": labels}).classes == classes


@pytest.mark.parametrize("options", [{"positive": "No"}, {"baseline": {"y": "yes"}}])
def test_positive_class_is_second(options):
    dataset = build_dataset({"x": [1, 2, 3], "y": ["no", "yes", "yes"]}, **options)
    assert (dataset.classes, list(dataset.y)) == (["yes", "no"], [1, 0, 0])


def test_baseline_level_is_first():
    dataset = build_dataset({"c": list("abcabc")}, baseline={"c": "b"})
    assert (dataset.columns[0].levels, dataset.columns[0].baseline) == (["b", "a", "c"], True)
    assert list(dataset.values[0]) == [1, 0, 2, 1, 0, 2]


@pytest.mark.parametrize(
    ("options", "column"),
    [
        ({"positive": "maybe"}, "y"),
        ({"positive": 1, "baseline": {"y": 1}}, "y"),
        ({"baseline": {"c": "z"}}, "c"),
        ({"baseline": {"c": "a"}, "drop": ["c"]}, "c"),
        ({"baseline": {"c": "a"}, "numeric": ["c"]}, "c"),
        ({"features": ["x", "y"]}, "y"),
        ({"drop": ["y"]}, "y"),
        ({"numeric": ["y"]}, "y"),
        ({"weights": "y"}, "y"),
        ({"groups": "y"}, "y"),
        ({"weights": "x", "drop": ["x"]}, "x"),
        ({"weights": "x", "counts": "x"}, None),
        ({"features": ["x", "X"]}, None),
        ({"baseline": ["c"]}, None),
        ({"target": None}, None),
    ],
)
def test_conflicting_options_are_rejected(options, column):
    data = {"x": MEASUREMENTS, "c": ["a", "b", "b"] * 8}
    assert capture_error(build_dataset, data, **options).column == column


def test_too_many_classes_are_rejected():
    labels = [f"c{index}" for index in range(1001)] * 2
    error = capture_error(build_dataset, {"x": [1, 2] * 1001, "y": labels})
    assert "1,001 classes" in str(error)


def test_too_many_features_are_rejected():
    error = capture_error(build_dataset, {"x": range(10_001)}, categorical=["x"])
    assert error.column == "x"


def test_fit_keeps_rows_with_missing_inputs():
    dataset = build_dataset(INCOMPLETE)
    assert dataset.notes == ['dropped 1 row with no "y" (first on line 6)']
    assert (dataset.has_missing, dataset.columns[1].levels) == ([True, True], ["a", "b", None])


def test_class_of_dropped_rows_only_is_removed():
    dataset = build_dataset({"x": [1, None, 3, 4], "y": ["a", "b", "c", "a"]}, "summary")
    assert (dataset.classes, list(dataset.y)) == (["a", "c"], [0, 1, 0])


def test_summary_drops_rows_with_missing_inputs():
    dataset = build_dataset(INCOMPLETE, "summary")
    assert dataset.notes[1] == 'dropped 2 rows with a missing cell in "x", "c" (first on line 3)'
    assert (list(dataset.lines), list(dataset.values[0])) == ([2, 5, 7], [1, 10, 6])
    assert (dataset.has_missing, dataset.columns[1].levels) == ([False, False], ["a", "b"])


def test_reference_rejects_a_missing_cell():
    error = capture_error(build_dataset, {**INCOMPLETE, "y": ["n", "y"] * 3}, "reference")
    assert (error.line, error.column) == (3, "x")


@pytest.mark.parametrize("labels", [[0, 0, 1], ["", "", ""]])
def test_error_after_dropping_rows_includes_the_note(labels):
    error = capture_error(build_dataset, {"x": [1, 2, None], "y": labels}, "summary")
    assert "dropped" in str(error)


def test_select_rows_repeats_rows_and_removes_absent_levels():
    subset = build_dataset(INCOMPLETE).select_rows([1, 1, 4])
    assert (list(subset.lines), list(subset.y)) == ([3, 3, 7], [1, 1, 1])
    assert (subset.columns[1].levels, list(subset.values[1])) == (["b"], [0, 0, 0])


def test_rows_without_weight_or_trials_are_dropped():
    grouped = build_dataset(COUNTS, "summary", trials="n")
    assert (list(grouped.successes), list(grouped.trials)) == ([1, 2], [4, 2])
    assert list(build_dataset(COUNTS, weights="n").weights) == [4, 2]


@pytest.mark.parametrize(
    ("values", "option_name", "line"),
    [([4, 1, 1], "trials", 4), ([1, -1, 1], "weights", 3), ([1, None, 1], "weights", 3)],
)
def test_invalid_count_is_rejected(values, option_name, line):
    assert capture_error(build_dataset, {**COUNTS, "n": values}, **{option_name: "n"}).line == line


def test_total_of_grouped_counts_is_rejected():
    data = {"x": [1, 2, 3, 6], "y": [1, 2, 3, 6], "n": [5, 5, 5, 15]}
    assert capture_error(build_dataset, data, "summary", trials="n").line == 5


@pytest.mark.parametrize(
    ("changes", "option_name", "kind"),
    [
        ({}, "weights", "counts"),
        ({"w": [1, 1, 0, 1], "g": list("abab")}, "weights", "counts"),
        ({"g": list("abab")}, "weights", "integer"),
        ({"w": [1.5, 1, 2, 2]}, "weights", "fractional"),
        ({"g": list("abab")}, "counts", "counts"),
        ({}, "sampling_weights", "sampling"),
    ],
)
def test_weight_kind_is_stated_or_evident(changes, option_name, kind):
    data = FREQUENCY_TABLE | changes
    assert build_dataset(data, **{option_name: "w"}).weight_kind == kind


@pytest.mark.parametrize("changes", [{"g": list("abab")}, {"w": [1.5, 1, 2, 2]}])
def test_summary_rejects_weights_of_unknown_kind(changes):
    error = capture_error(build_dataset, FREQUENCY_TABLE | changes, "summary", weights="w")
    assert error.options[1:] == [Option("counts", "w"), Option("sampling_weights", "w")]


@pytest.mark.parametrize("option_name", ["weights", "groups"])
def test_weights_and_groups_are_inputs_only_if_named(option_name):
    data = {"x": MEASUREMENTS, "w": [1, 2, 3] * 8}
    assert list_input_names(build_dataset(data, **{option_name: "w"})) == ["x"]
    dataset = build_dataset(data, features=["x", "w"], **{option_name: "w"})
    assert list(dataset.values[1]) == data["w"]


def test_missing_group_is_dropped_in_a_summary_and_rejected_in_a_fit():
    data = {"x": MEASUREMENTS[:6], "ward": ["n", "s", None, "n", "e", "s"]}
    assert list(build_dataset(data, "summary", cluster="ward").groups) == [1, 2, 1, 0, 2]
    error = capture_error(build_dataset, data, groups="ward")
    assert (error.line, error.column) == (4, "ward")


def test_columns_may_have_integer_names():
    table = Table.from_columns({0: [2, 3], 1: [0, 1], 5: [1, 2]})
    assert list(build_dataset(table, target=1, weights=0).weights) == [2, 3]


@pytest.mark.slow
def test_workers_read_the_same_dataset(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "BATCH_CHARACTERS", 1)
    monkeypatch.setattr("logreg_pure.tables.reader.SECONDS_PER_BYTE", 1)
    path = tmp_path / "long.csv"
    path.write_text("x,c,y\n" + "".join(f"{i / 8},{'abc'[i % 3]},{i % 2}\n" for i in range(3000)))
    with worker_pool.WorkerPool(2) as pool:
        dataset = read_dataset(path, ColumnOptions("y"), pool=pool)
        assert pool.failure is None
    assert list(dataset.values[0]) == [i / 8 for i in range(3000)]
    assert list(dataset.values[1]) == [0, 1, 2] * 1000
    assert list(dataset.lines) == list(range(2, 3002))
