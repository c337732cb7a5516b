"""The `export` command, from a CSV file to code that runs."""

import csv
import io
import json
import re
import runpy

import pytest

from logreg_pure import LogisticRegression, sample_path
from logreg_pure.cli.main import main

IRIS = str(sample_path("iris.csv"))


@pytest.fixture
def model_path(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["fit", IRIS, "--target", "species", "-o", "iris.json"]) == 0
    capsys.readouterr()
    return "iris.json"


def test_python_export_agrees_with_the_predict_command(model_path, capsys):
    assert main(["export", model_path, "--to", "python", "-o", "model.py"]) == 0
    assert main(["predict", model_path, IRIS]) == 0
    printed = list(csv.reader(io.StringIO(capsys.readouterr().out)))[1:]
    module = runpy.run_path("model.py")
    with open(IRIS, newline="") as file:
        for row, (label, *probabilities) in zip(csv.DictReader(file), printed):
            assert module["predict"](row) == label
            assert module["predict_proba"](row) == pytest.approx(list(map(float, probabilities)))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["javascript"], "export function predictProba(row)"),
        (["sql", "--table", "lab.flowers", "--keep", "id"], 'FROM "lab"."flowers"'),
        (["c", "--name", "iris"], "static inline int iris_predict(const double *x)"),
        (["c", "--single"], "static inline void model_predict_proba(const float *x, float *p)"),
    ],
)
def test_source_goes_to_standard_output(model_path, arguments, expected, capsys):
    assert main(["export", model_path, "--to", *arguments]) == 0
    stdout, stderr = capsys.readouterr()
    assert expected in stdout
    assert not stderr


def test_integer_export_reports_its_agreement_and_error_bound(model_path, capsys):
    assert main(["export", model_path, "--to", "c-int", "--check", IRIS]) == 0
    stdout, stderr = capsys.readouterr()
    assert "150 of 150 rows (100%)" in stderr
    assert re.search(r"within (\S+)", stderr)[1] == re.search(r"more than (\S+)", stdout)[1]
    assert "math.h" not in stdout


def test_threshold_is_exported_and_timestamp_needs_an_offset(model_path, capsys):
    with open("times.csv", "w") as file:
        file.write("t,y\n" + "".join(f"{1_700_000_000 + i},{int(i > 9)}\n" for i in range(20)))
    assert main(["fit", "times.csv", "--target", "y", "-o", model_path]) == 0
    command = ["export", model_path, "--to", "c", "--float", "--threshold", "0.9"]
    assert main(command) == 2
    assert "too far from 0 for single precision" in capsys.readouterr().err
    assert main([*command, "--offset", "t=1700000000", "--check", "times.csv"]) == 0
    stdout, stderr = capsys.readouterr()
    assert "z[0] >= 2.197224" in stdout  # log(9)
    assert "20 of 20 rows" in stderr


def test_export_that_fails_its_check_is_not_written(model_path, capsys, tmp_path):
    arguments = ["--to", "c-int", "--check", IRIS, "--range", "petal_length=4:4.5", "-o", "iris.h"]
    assert main(["export", model_path, *arguments]) == 1
    assert "must give 99% of the rows" in capsys.readouterr().err
    assert not (tmp_path / "iris.h").exists()


def test_check_rejects_a_fraction_for_integer_inputs(model_path, capsys, tmp_path):
    lines = ["adc,y", *(f"{i * i},{int(i > 9)}" for i in range(20)), ",1", "-1,0"]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    (tmp_path / "b.csv").write_text("adc\n7\n7.5\n")
    assert (
        main(["fit", "a.csv", "--target", "y", "--missing", "-1", "--refit", "-o", model_path]) == 0
    )
    command = ["export", model_path, "--to", "c-int", "--integer-inputs", "--check"]
    assert main([*command, "a.csv"]) == 0
    stdout, stderr = capsys.readouterr()
    assert "model_predict(const int16_t *x)" in stdout
    assert "if it is missing, pass -1" in stdout
    assert "22 of 22 rows" in stderr
    assert main([*command, "b.csv"]) == 2
    assert 'line 3, column "adc": 7.5 is not an integer' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["iris.json", "--to", "c", "-o", "iris.json"], "is an input"),
        (["iris.json", "--to", "c", "--check", IRIS], "--check is for c-int"),
        (["iris.json", "--to", "c", "--integer-inputs"], "--integer-inputs is for c-int"),
        (["iris.json", "--to", "c-int", "--integer-inputs"], '"sepal_length" had 4.'),
        (["iris.json", "--to", "c-int", "--range", "petal=0:9"], 'no numeric input "petal"'),
        (["iris.json", "--to", "c-int", "--range", "petal_width=9:0"], "low < high"),
        (["iris.json", "--to", "c-int", "--range", "0,9"], "is not like temp=-10:50"),
        (["iris.json", "--to", "c", "--offset", "petal_width=nan"], "a finite number"),
        (["iris.json", "--to", "c", "--name", "1st"], "--name must be"),
        (["iris.json", "--to", "c-int", "--check", "absent.csv"], "absent.csv"),
        ([IRIS, "--to", "c", "-o", "out.h"], "not a model file"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(
    model_path, arguments, message, capsys, tmp_path
):
    before = (tmp_path / model_path).read_bytes()
    assert main(["export", *arguments]) == 2
    stdout, stderr = capsys.readouterr()
    assert message in stderr
    assert (stdout, [path.read_bytes() for path in tmp_path.iterdir()]) == ("", [before])


def test_state_file_is_exported(model_path, tmp_path):
    estimator = LogisticRegression().fit([[1], [2], [4]], ["a", "b", "b"])
    (tmp_path / "state.json").write_text(json.dumps(estimator.to_dict()))
    assert main(["export", "state.json", "--to", "python", "-o", "model.py"]) == 0
    probabilities = runpy.run_path("model.py")["predict_proba"]({"1": 3})
    assert probabilities == pytest.approx(estimator.predict_proba([[3]])[0])


def test_check_reads_absent_libsvm_values_as_zeros(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.svm").write_text("1 2:5 7:1\n1 2:5.5\n0 7:2\n1 2:4 7:2\n0\n" * 8)
    assert main(["fit", "a.svm", "--libsvm", "--refit", "-o", "a.json"]) == 0
    arguments = ["export", "a.json", "--to", "c-int", "--check", "a.svm", "--libsvm"]
    assert main(arguments) == 0
    assert "40 of 40 rows" in capsys.readouterr().err
    assert main([*arguments, "--range", "2=4:6"]) == 1  # The zeros are beyond that range.
    assert "beyond its range in 16 rows" in capsys.readouterr().err


@pytest.mark.parametrize("option", ["--range=petal_width=0:9", "--offset=petal_width=1"])
def test_repeated_column_in_an_option_is_rejected(option, model_path, capsys):
    assert main(["export", model_path, "--to", "c-int", option, option]) == 2
    assert '"petal_width" is named twice' in capsys.readouterr().err
