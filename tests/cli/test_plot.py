"""The `plot` command. tests/plots checks the content of the plots."""

import csv
import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from logreg_pure import fit_table, sample_path
from logreg_pure.cli.main import main
from logreg_pure.cli.plot import DESCRIPTIONS

from ..plots.svg_reader import ParsedPlot
from .errors import capture_input_error

MARKUP = '</script><injected a="1">&amp;\']]>'


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(sample_path("iris.csv"), "iris.csv")


@pytest.fixture
def run_cli(capsys):
    def run_command(command_line):
        assert main(command_line.split()) == 0
        return capsys.readouterr().out

    return run_command


@pytest.mark.parametrize("plot_name", [name for name in DESCRIPTIONS if name != "playground"])
def test_plot_of_the_default_data_is_written(plot_name, run_cli):
    assert run_cli(f"plot {plot_name} -o plot.svg") == ""
    plot = ParsedPlot(Path("plot.svg").read_text(encoding="utf-8"))
    assert plot_name in plot.root.findtext("title").lower()


def test_playground_contains_the_rows_of_the_file(run_cli):
    page = run_cli("plot playground iris.csv --target species --positive virginica")
    data = json.loads(re.search(r"const DATA = (.*);", page)[1])
    assert [row["y"] for row in data["rows"]] == [0] * 100 + [1] * 50
    assert data["rows"][0]["x"] == [5.1, 3.5, 1.4, 0.2]
    assert data["features"][3]["name"] == "petal_width"


@pytest.mark.parametrize(
    "plot_name",
    ["data", "boundary", "roc", "precision-recall", "calibration", "confusion", "coefficients"],
)
@pytest.mark.parametrize("class_count", [2, 3])
def test_markup_in_names_and_labels_stays_text(plot_name, class_count, capsys):
    with open("markup.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([f"a{MARKUP}", f"b{MARKUP}", f"y{MARKUP}"])
        writer.writerows([i % 5 / 2, i * i % 7, f"<i>&{i % class_count}"] for i in range(24))
    assert main(["plot", plot_name, "markup.csv", "--target", f"y{MARKUP}"]) == 0
    plot = ParsedPlot(capsys.readouterr().out)
    assert not {"script", "injected", "i"} & {element.tag for element in plot.root.iter()}
    if plot_name != "calibration" or class_count == 2:  # With three classes it has no names.
        assert any("<i>&1" in text for text in plot.texts)


def test_confusion_matrix_is_that_of_fit(run_cli):
    evaluation = fit_table("iris.csv", target="species", seed=3, C=0.1).evaluation
    plot = ParsedPlot(run_cli("plot confusion iris.csv --target species --seed 3 --C 0.1"))
    counts = list(map(int, plot.list_cell_texts()))
    assert counts == [count for row in evaluation.confusion for count in row]
    assert sum(counts) == 38


def test_saved_model_gives_the_same_plots_as_a_new_fit(run_cli):
    fit_arguments = "iris.csv --target species --features petal_length,petal_width --test-size 0"
    run_cli(f"fit {fit_arguments} -o model.json")
    header, *rows = Path("iris.csv").read_text().splitlines()
    unlabelled_row = "1,1,9,9,"
    Path("new.csv").write_text("\n".join([header, unlabelled_row, *rows]))
    for plot_name in "boundary", "coefficients":
        expected = run_cli(f"plot {plot_name} {fit_arguments}")
        assert run_cli(f"plot {plot_name} new.csv --model model.json") == expected
    confusion = ParsedPlot(run_cli("plot confusion new.csv --model model.json"))
    assert sum(map(int, confusion.list_cell_texts())) == 150


def test_only_the_coefficients_of_a_saved_model_need_no_file(run_cli, capsys):
    run_cli("fit iris.csv --target species -o model.json")
    expected = run_cli("plot coefficients --model model.json")
    assert main(["plot", "coefficients", "unused.csv", "--model", "model.json"]) == 0
    output, notes = capsys.readouterr()
    assert output == expected
    assert "unused.csv" in notes
    assert capture_input_error("plot roc --model model.json").parameter == "file"


def test_boundary_of_a_saved_model_with_four_features_suggests_a_new_fit(run_cli):
    run_cli("fit iris.csv --target species -o model.json")
    error = capture_input_error("plot boundary iris.csv --model model.json")
    assert [option.name for option in error.options] == ["features"]
    assert "fit -o" in error.__notes__[0]


@pytest.mark.parametrize(("plot_name", "expected"), [("roc", True), ("cost", False)])
def test_model_as_the_file_suggests_the_flag_only_if_the_plot_has_it(plot_name, expected):
    error = capture_input_error(f"plot {plot_name} model.json")
    assert (error.parameter, error.value) == ("file", "model.json")
    assert ("--model" in str(error)) == expected


@pytest.mark.slow
def test_saved_formula_model_gives_the_same_boundary_as_a_new_fit(run_cli):
    fit_arguments = "iris.csv --formula species~petal_length*petal_width"
    run_cli(f"fit {fit_arguments} --test-size 0 -o model.json")
    expected = run_cli(f"plot boundary {fit_arguments}")
    assert run_cli("plot boundary iris.csv --model model.json") == expected


def test_formula_applies_to_the_default_data(run_cli):
    plot = ParsedPlot(run_cli("plot coefficients --formula label~I(sugar^2)"))
    assert "I(sugar^2)" in plot.texts


@pytest.mark.parametrize(
    ("arguments", "expected_parameter"),
    [
        ("sigmoid -o plot.png", "path"),
        ("playground -o plot.svg", "path"),
        ("roc iris.csv --target species -o iris.csv", "output"),
        ("boundary iris.csv --target species -o plot.svg", "model"),
        ("boundary iris.csv --formula species~C(petal_width)", "model"),
        ("descent iris.csv --target species --positive setosa", "features"),
        ("data iris.csv --target species -o plot.svg", "features"),
        ("roc iris.csv --model model.json --C 2", "C"),
        ("roc iris.csv --model model.json --formula y~a", "formula"),
        (
            "descent iris.csv --target species --positive setosa --features petal_width --newton",
            "newton",
        ),
        ("playground iris.csv --target species -o page.html", "positive"),
        ("descent --learning-rate 1e308", "learning_rate"),
        ("cost --learning-rates 1,0", "learning_rates"),
        ("cost --iterations 99999999", "iterations"),
    ],
)
def test_invalid_argument_is_rejected_and_no_file_is_written(
    arguments, expected_parameter, tmp_path
):
    assert capture_input_error(f"plot {arguments}").parameter == expected_parameter
    assert [path.name for path in tmp_path.iterdir()] == ["iris.csv"]


def test_unknown_plot_is_a_usage_error():
    assert main(["plot", "pie"]) == 2


def test_svg_is_not_written_to_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert capture_input_error("plot sigmoid").parameter == "output"
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("command", [["plot", "coefficients"], ["explain", "--values", "1,2"]])
def test_empty_model_path_is_not_ignored(command, capsys):
    assert main([*command, "--model", ""]) == 2
    assert "needs --model" not in capsys.readouterr().err
