"""The bundle's `load_model` gives the package's answer for a row, or raises `ValueError`."""

import json
import sys

import pytest

from logreg_pure import load_model
from logreg_pure.pipeline import CategoricalColumn, NumericColumn, Plan, format_model

from ..export.cases import CASE_BUILDERS, get_case
from ..pipeline.samples import MODEL_V1, build_formula_plan
from .interpreters import INTERPRETERS, run_with_bundle, write_files

SCRIPT = """
from logreg import load_model
result = []
for index, rows in enumerate(data):
    result.append([])
    for row in rows:
        try:
            plan = load_model("%d.json" % index)
            result[-1].append([plan.predict([row])[0], plan.predict_proba([row])[0]])
        except ValueError:
            result[-1].append(None)
"""
PYTHON = pytest.param(sys.executable, id="python")
NUMERALS = ["7", "-2.5", "+.5", "5.", "1e2", "1.234"]
OTHER_TEXT = [" 7", "1,5", "1,234", "1 234", "−7", "７", "1_0", "e5", "5e", "inf", "1e999", "7%"]
MARKERS = ("", "NA", "-999", "1900-01-01")
# For each column: values that the reader must accept, and values that it must reject.
COLUMN_CASES = [
    (NumericColumn("x", fill=3.0), [1, 2.5, True, None, "", "NA", *NUMERALS], [*OTHER_TEXT, [1]]),
    (NumericColumn("x"), [1], [None, "NA"]),
    (NumericColumn("x", fill=3.0, missing=MARKERS), [1, -999, "-999.0", "1900-01-01"], ["?"]),
    (NumericColumn("x", fill=3.0, decimal=None), ["7", 1.234], ["1.234"]),
    (NumericColumn("x", fill=3.0, decimal=",", missing=("", "-9,5")), [1.5, -9.5, ""], NUMERALS),
    (NumericColumn("x", fill=3.0, thousands=True), [1234], NUMERALS),
    (NumericColumn("x", fill=3.0, unit="%", missing=("", "-1%")), [7, -1], ["7", "7%"]),
    (CategoricalColumn("x", [2, 2.5, None], unseen="error"), [2, "2.50", None, "NA"], [7, "two"]),
    (CategoricalColumn("x", [2, 2.5], unseen="ignore"), [2.0, 7, None], ["two"]),
    (CategoricalColumn("x", [False, True], unseen="error"), [False, True], [None, 2]),
    (CategoricalColumn("x", ["False", "True"], unseen="error"), [True, "False"], [1, "TRUE"]),
    (
        CategoricalColumn(
            "x",
            ["Lyon", "NA", "Paris", None],
            baseline=True,
            spellings={"PARIS": "Paris"},
            held_out=["Nice"],
            unseen="ignore",
            loose=True,
        ),
        ["Lyon", "NA", "Paris", "PARIS", "Nice", None, ""],
        ["paris", " Paris", "Rome", 1],
    ),
]


def build_plan(column):
    feature_count = len(column.levels) - column.baseline if column.uses_levels else 1
    weights = [0.01 * (1 + index) for index in range(feature_count)]
    return Plan([column], [weights], [0.1], ["no", "yes"], missing=column.missing)


def score_rows(interpreter, texts, row_lists, directory):
    """Return, for each model's rows, [label, probabilities], or None for a rejected row."""
    write_files(directory, {f"{index}.json": text for index, text in enumerate(texts)})
    return run_with_bundle(interpreter, SCRIPT, row_lists, directory)


def compute_expected(plan, rows, tolerance=1e-12):
    return [
        [plan.predict([row])[0], pytest.approx(plan.predict_proba([row])[0], abs=tolerance)]
        for row in rows
    ]


@pytest.mark.parametrize("interpreter", [PYTHON, *INTERPRETERS])
def test_reader_accepts_typed_values_and_rejects_other_text(interpreter, tmp_path):
    plans = [build_plan(column) for column, _, _ in COLUMN_CASES]
    row_lists = [[[x] for x in accepted + rejected] for _, accepted, rejected in COLUMN_CASES]
    results = score_rows(interpreter, map(format_model, plans), row_lists, tmp_path)
    for plan, (column, accepted, rejected), result in zip(plans, COLUMN_CASES, results):
        expected = compute_expected(plan, [[value] for value in accepted], tolerance=1e-6)
        assert result == expected + [None] * len(rejected), column


@pytest.mark.parametrize("interpreter", [PYTHON, INTERPRETERS[0]])
def test_reader_scores_every_kind_of_model(interpreter, tmp_path):
    plans, row_lists = zip(*map(get_case, CASE_BUILDERS))
    row_lists = [[row for row in rows if row.get("port") != "unseen"] for rows in row_lists]
    results = score_rows(interpreter, map(format_model, plans), row_lists, tmp_path)
    assert results == list(map(compute_expected, plans, row_lists))


def test_reader_uses_the_markers_of_each_column(tmp_path):
    columns = [NumericColumn("a", fill=1.0), NumericColumn("b", fill=2.0, missing=("", "9"))]
    plan = Plan(columns, [[0.1, 0.2]], [0.0], [0, 1])
    rows = [[9, 9], ["NA", 1]]
    [results] = score_rows(sys.executable, [format_model(plan)], [rows], tmp_path)
    assert results == compute_expected(plan, rows)


@pytest.mark.parametrize("interpreter", [PYTHON, INTERPRETERS[0]])
@pytest.mark.parametrize("is_saved_again", [False, True])
def test_reader_scores_a_version_1_file(is_saved_again, interpreter, tmp_path):
    plan = load_model(MODEL_V1)
    text = format_model(plan) if is_saved_again else MODEL_V1.read_text()
    rows = [
        [column.levels[k] if column.uses_levels else number for column in plan.inputs]
        for k, number in [(0, 1.5), (1, "20"), (-1, "NA")]
    ]
    # The package rejects this spelling too, because version 1 did not match it.
    irregular_row = {"income": 1.5, "region": "e ast", "rank": 2}
    [results] = score_rows(interpreter, [text], [[*rows, irregular_row]], tmp_path)
    assert results == [*compute_expected(plan, rows), None]


def test_reader_rejects_formulas_and_malformed_rows(tmp_path):
    formula_plan = build_formula_plan()
    text = format_model(build_plan(NumericColumn("x")))
    texts = [format_model(formula_plan), json.dumps(json.loads(text) | {"needs": ["new"]}), text]
    row_lists = [[[1] * len(formula_plan.inputs)], [[1]], ["1", [1, 2], {"y": 1}, 1]]
    assert score_rows(sys.executable, texts, row_lists, tmp_path) == [[None], [None], [None] * 4]
