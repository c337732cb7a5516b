"""The `explain` command, `explain_descent` and `explain_prediction`."""

import math
import re
import shutil
from pathlib import Path

import pytest

from logreg_pure import explain_descent, explain_prediction, sample_path, save_model
from logreg_pure.cli.main import main
from logreg_pure.pipeline import CategoricalColumn, NumericColumn, Plan

from .errors import capture_input_error

LOAN_MODEL = Plan(
    [
        NumericColumn("income", center=40.0, scale=8.0, fill=32.0),
        CategoricalColumn("region", ["east", "west"]),
    ],
    [[2.0, 0.5, -0.25]],
    [-1.0],
    ["no", "yes"],
)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(sample_path("iris.csv"), "iris.csv")
    save_model(LOAN_MODEL, "loans.json")
    Path("loans.csv").write_text("region;income\nwest;invalid\nEast;44,0\nnorth;\n")


@pytest.fixture
def run_explain(capsys):
    def run_command(arguments):
        assert main(["explain", *arguments.split()]) == 0
        return capsys.readouterr()

    return run_command


def parse_line(text, prefix):
    """Return the numbers after `prefix`, on the first line of `text` that has it as a cell."""
    remainder = re.search(rf"(?m)(?:^|  ){re.escape(prefix)} (.*)", text)[1]
    return [float(number) for number in re.findall(r"(?<![\w.])[-+]?\d+(?:\.\d+)?", remainder)]


def test_first_step_on_the_watermelons(run_explain):
    # By hand: there are 8 good melons and 9 bad, whose sugar adds up to 2.230 and 1.388.
    output = run_explain("").out
    assert parse_line(output, "17") == [0.719, 0.103, 0, 0, 0.5, 0.5, 0.6931]
    assert parse_line(output, "g0") == [0.5, 17, 0.0294118]
    assert parse_line(output, "g2") == [-0.421, 17, -0.0247647]
    assert parse_line(output, "theta2") == [0, 1, -0.0247647, 0.0247647]


@pytest.mark.parametrize("intercept", [0.3, 17, 50])
def test_every_equation_is_true(intercept):
    text = explain_descent([[1, -2], [-3, 0.5], [2, 2]], [0, 1, 1], 0.5, 3, [intercept, -1, 2])
    equations = re.findall(r"(?m)= ((?:[-+*/().\d ]|exp|log)+?) += (\S+)$", text)
    assert len(equations) == 3 * 11
    for formula, result in equations:
        assert eval(formula, vars(math).copy()) == pytest.approx(float(result), rel=2e-3, abs=1e-5)


def test_sums_include_the_rows_that_are_not_listed(run_explain):
    output = run_explain("iris.csv --target species --positive Virginica --show 2 --steps 1").out
    assert '"virginica"' in output
    assert re.findall(r"(?m)^ +(\d+) ", output) == ["1", "2"]
    assert parse_line(output, "...") == [148]
    assert parse_line(output, "g0") == [150 * 0.5 - 50, 150, 0.166667]


@pytest.mark.parametrize(("learning_rate", "expected"), [(0.01, False), (5, True)])
def test_overshoot_is_reported_only_if_the_cost_rises(learning_rate, expected, run_explain):
    arguments = "iris.csv --target species --positive setosa --steps 1"
    output = run_explain(f"{arguments} --learning-rate {learning_rate}").out
    new_cost, old_cost = parse_line(output, "New cost")
    assert (new_cost > old_cost) == expected
    assert ("overshot" in output) == expected


@pytest.mark.parametrize(
    "row_arguments", ["loans.csv --row 2", "--values 44,east", "--values Region=east,income=44"]
)
def test_contributions_add_up_to_the_log_odds(row_arguments, run_explain):
    output = run_explain(f"--model loans.json {row_arguments}").out
    assert parse_line(output, "(base)") == [-1]
    assert parse_line(output, "income") == [44, 40, 0.25, 1]
    assert parse_line(output, "region") == [0.5]
    assert parse_line(output, "log-odds z") == [0.5]
    assert parse_line(output, "Probability")[-1] == 0.622459
    assert '"yes"' in output.splitlines()[-1]


def test_missing_number_is_imputed_and_unseen_level_contributes_zero(run_explain):
    output, notes = run_explain("--model loans.json loans.csv --row 3")
    assert parse_line(output, "income") == [32, 40, 0.25, -2]
    assert parse_line(output, "region") == [0]
    assert "line 4" in notes


@pytest.mark.parametrize("values", [",west", "income=,region=west"])
def test_empty_value_is_missing(values, run_explain):
    output = run_explain(f"--model loans.json --values {values}").out
    assert parse_line(output, "income") == [32, 40, 0.25, -2]
    assert parse_line(output, "region") == [-0.25]


def test_three_classes_are_listed_in_descending_probability():
    plan = Plan(
        [NumericColumn("x")], [[0.0], [1.0], [2.0]], [0.0, 0.5, 0.0], list("abc"), "softmax"
    )
    text = explain_prediction(plan, {"x": 1})
    assert re.search(r"(?m)center +c +b +a$", text)
    assert parse_line(text, "(base)") == [0, 0.5, 0]
    assert parse_line(text, "x") == [1, 0, 2, 1, 0]
    assert parse_line(text, "probability p") == [0.5741, 0.3482, 0.0777]
    assert parse_line(text, '"c" against "b"') == [0.5]


@pytest.mark.parametrize(
    ("arguments", "expected_parameter"),
    [
        ("iris.csv", "target"),
        ("iris.csv --target species", "positive"),
        ("iris.csv --target species --positive rose", "positive"),
        ("--theta 1,2", "theta"),
        ("--steps 0", "steps"),
        ("--show 0", "rows_shown"),
        ("--weights sugar", "weights"),
        ("--row 1", "row"),
        ("loans.json", "file"),
        ("--model loans.json", "values"),
        ("--model loans.json --values 1", "values"),
        ("--model loans.json --values 1,,east", "values"),
        ("--model loans.json --values 1,east --steps 1", "steps"),
        ("--model loans.json loans.csv --row 0", "row"),
        ("--model loans.json loans.csv --row 4", "row"),
    ],
)
def test_invalid_argument_is_rejected(arguments, expected_parameter):
    assert capture_input_error(f"explain {arguments}").parameter == expected_parameter


def test_invalid_cell_in_the_selected_row_is_located():
    error = capture_input_error("explain --model loans.json loans.csv")
    assert (error.line, error.column) == (2, "income")


@pytest.mark.parametrize(
    ("arguments", "source", "line"),
    [("--values 1e308", "--values", 1), ("huge.csv --row 2", "huge.csv", 3)],
)
def test_score_that_overflows_is_located(arguments, source, line):
    save_model(Plan([NumericColumn("x")], [[10.0]], [0.0], ["no", "yes"]), "steep.json")
    Path("huge.csv").write_text("x\n1\n1e308\n")
    error = capture_input_error(f"explain --model steep.json {arguments}")
    assert error.line == line
    assert str(error).startswith(source)


@pytest.mark.parametrize("theta", ["a", "0,0,inf", "0,,0"])
def test_theta_must_be_finite_numbers(theta, capsys):
    assert main(["explain", "--theta", theta]) == 2
    assert "argument --theta" in capsys.readouterr().err
