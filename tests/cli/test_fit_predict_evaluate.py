"""The `fit`, `predict` and `evaluate` commands."""

import csv
import io
import json
import math
import random
import shlex
import shutil
from pathlib import Path

import pytest
from pytest import approx

from logreg_pure import LogisticRegression, Plan, load_model, sample_path, save_model
from logreg_pure.cli.main import main
from logreg_pure.pipeline import NumericColumn

from ..outside import import_library
from ..pipeline.samples import (
    FILES,
    FORMULA_HEADER,
    FORMULA_ROWS,
    MODEL_V1,
    build_formula_plan,
    compute_formula_score,
)

LOANS = """\
id,rank,income,region,paid
=1+1,1,64,east,yes
-7,1,48,,yes
c,1,16,east,no
d,2,48,east,
"""


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Return a function that runs a command in a directory with sample files and models."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(sample_path("iris.csv"), "iris.csv")
    shutil.copy(sample_path("watermelon.csv"), "melons.csv")
    shutil.copy(MODEL_V1, "loans.json")
    Path("loans.csv").write_text(LOANS)

    def run(command, status=0):
        arguments = [word.replace("FILES", str(FILES)) for word in shlex.split(command)]
        assert main(arguments) == status
        return capsys.readouterr()

    return run


def write_csv(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def parse_csv(text):
    return list(csv.reader(io.StringIO(text)))


def read_numbers(text, name):
    return [float(row[name]) for row in csv.DictReader(io.StringIO(text))]


def write_trial(path="train.csv", without_cell=None):
    """Write 300 rows with the columns `FORMULA_HEADER`, except those of one (sex, site)."""
    generator = random.Random(5)
    rows = [FORMULA_HEADER]
    for _ in range(300):
        dose = generator.uniform(1, 9)
        cell = generator.choice("fm"), generator.choice("abc")
        row = [dose, generator.gauss(40, 8), *cell, generator.randint(1, 9)]
        if cell != without_cell:
            rows.append([*row, int(generator.random() < dose / 10)])
    write_csv(path, rows)


def test_fit_prints_the_objective_the_coefficients_and_the_metrics(run):
    output = run("fit iris.csv --target Species").out
    assert "112 to train on, 38 held out" in output
    assert "112 of the 150 rows; --refit uses all" in output
    assert "1 * sum(log loss) + 0.5 * sum(w^2), on standardized columns" in output
    for text in "petal_width", "macro avg", "Confusion matrix", "ROC AUC":
        assert text in output


def test_fit_json_is_in_the_units_of_the_file(run):
    record = json.loads(run("fit melons.csv --target label --C inf --test-size 0 --json").out)
    assert (record["classes"], record["features"]) == ([0, 1], ["density", "sugar"])
    assert record["rows_used"] == 17
    assert record["coef"][0] == approx([3.15832966226586, 12.5211957919388], rel=1e-10)
    assert record["intercept"] == approx([-4.42886451016299], rel=1e-10)


def test_gradient_descent_takes_the_given_number_of_steps(run):
    flags = "--C inf --test-size 0 --no-standardize --solver gd --learning-rate 1 --max-iter 1"
    record = json.loads(run(f"fit melons.csv --target label --json {flags}").out)
    assert record["intercept"] == approx([8 / 17 - 0.5])


@pytest.mark.parametrize(("feature_count", "is_sorted"), [(20, False), (21, True)])
def test_many_coefficients_are_listed_strongest_first(feature_count, is_sorted, run):
    generator = random.Random(0)
    names = [f"x{index}" for index in range(feature_count)]
    rows = [[generator.gauss(0, 1) for _ in names] for _ in range(150)]
    # The last column decides the class, although its unit gives it the smallest coefficient.
    labelled = [[*row[:-1], 1000 * row[-1], int(row[-1] + row[0] / 2 > 0)] for row in rows]
    write_csv("wide.csv", [[*names, "y"], *labelled])
    lines = run("fit wide.csv --target y").out.splitlines()
    listed = [line.split()[0] for line in lines if line.startswith("x")]
    assert sorted(listed) == sorted(names)
    assert listed[:2] == ([names[-1], "x0"] if is_sorted else names[:2])


def test_fit_prints_baselines_deviations_and_the_offset(run):
    write_trial()
    output = run("fit train.csv --formula 'y ~ sex*site + sex:age + offset(days/9)' --C inf").out
    rows = {line.split()[0]: line.split()[1:] for line in output.splitlines() if line}
    assert len(rows["sex=m:site=b"]) == 1
    assert len(rows["sex=m:age"]) == 2  # Only a number has a weight per standard deviation.
    assert rows["Baselines:"] == ["sex=f,", "site=a"]
    assert "Offset, added to the score: days / 9" in output


def test_cross_validation_marks_the_chosen_candidate(run):
    output = run("fit iris.csv --target species --cv 3 --C 0.001,10,inf").out
    assert [line.split()[0] for line in output.splitlines() if "<- chosen" in line] == ["10"]
    assert "no optimum" in output


def test_chosen_values_are_printed_and_saved(run):
    write_csv("a.csv", [["x", "y"], *([row % 7 + row / 9, row > 40] for row in range(60))])
    command = "fit a.csv --target y --C auto --threshold F1 --class-weight balanced -o m.json"
    chosen = json.loads(run(f"{command} --json").out)["chosen"]
    plan = load_model("m.json")
    assert (chosen["C"], chosen["threshold"]) == (plan.objective["C"], plan.threshold)
    assert (chosen["rule"], chosen["folds"]) == ("f1", 5)
    output = " ".join(run(command).out.split())
    assert f"threshold {plan.threshold:g} for the best F1" in output
    assert "C class-weighted log loss std. error accuracy at 0.5" in output


@pytest.mark.parametrize("flag", ["--weights", "--counts"])
def test_frequency_table_is_counted_in_observations(flag, run):
    Path("a.csv").write_text("e,ill,n\n0,1,10\n0,0,290\n1,1,60\n1,0,240\n")
    command = f"fit a.csv --target ill {flag} n"
    record = json.loads(run(f"{command} --json").out)
    assert [record[f"rows_{key}"] for key in ("used", "train", "test")] == [4, 450, 150]
    assert record["test"]["rows"] == sum(map(sum, record["test"]["confusion_matrix"])) == 150
    assert "450 observations to train on, 150 held out" in run(command).out
    assert "450" in run(f"{command} --cv 451", 2).err


def test_repeated_subjects_are_rejected_until_they_are_grouped(run):
    command = "fit FILES/repeated_subject.csv --target y --json"
    assert "--groups patient_id" in run(command, 2).err
    record = json.loads(run(f"{command} --groups patient_id").out)
    assert record["features"] == ["x"]
    assert record["test"]["roc_auc"] < 0.8


@pytest.mark.parametrize(
    ("flags", "expected_count"),
    [("", 1), ("--missing 7", 3), ("--missing x=7,8", 3), ("--missing 7 --missing z=8", 4)],
)
def test_missing_flag_adds_markers_for_all_columns_or_one(flags, expected_count, run):
    rows = [["NA", 1, 0], [7, 7, 1], [8, 8, 0], [3, 2, 1], [1.5, 3, 1], [2, 0.5, 0]]
    write_csv("a.csv", [["x", "z", "y"], *rows])
    notes = json.loads(run(f"fit a.csv --target y --test-size 0 --json {flags}").out)["notes"]
    assert (
        sum(int(note.split()[1]) for note in notes if note.startswith("filled")) == expected_count
    )


def test_fit_writes_a_report_and_a_state(run):
    run("fit melons.csv --target label --report r.html --state s.json -o m.json")
    assert "<svg" in Path("r.html").read_text(encoding="utf-8")
    estimator = LogisticRegression.from_dict(json.loads(Path("s.json").read_text()))
    assert estimator.coef_ == load_model("m.json").coef


@pytest.mark.parametrize("multiclass", ["softmax", "ovr"])
def test_predict_prints_probabilities_at_full_precision(multiclass, run):
    run(f"fit iris.csv --target species -o m.json --multiclass {multiclass}")
    header, *rows = parse_csv(run("predict m.json iris.csv").out)
    assert header == ["prediction", "p_setosa", "p_versicolor", "p_virginica"]
    flowers = list(csv.DictReader(io.StringIO(Path("iris.csv").read_text())))
    expected = load_model("m.json").predict_proba(flowers)
    assert [list(map(float, row[1:])) for row in rows] == expected
    assert sum(row[0] == flower["species"] for row, flower in zip(rows, flowers)) > 135


def test_predict_keeps_columns_and_applies_the_threshold(run):
    output, notes = run("predict loans.json loans.csv --keep id")
    _, *rows = parse_csv(output)
    assert [row[:2] for row in rows] == [["'=1+1", "yes"], ["-7", "no"], ["c", "no"], ["d", "no"]]
    assert 'apostrophe before 1 cell in "id"' in notes
    assert float(rows[0][3]) == approx(1 / (1 + math.exp(-2)))
    _, *rows = parse_csv(run("predict loans.json loans.csv --threshold 0.5").out)
    assert [row[0] for row in rows] == ["yes", "yes", "no", "yes"]


def test_kept_cells_round_trip(run):
    cells = ['say "hi"', "a,b", "a;=b", "two\nlines", "two\r\nlines", "", "西瓜"]
    rows = [[cell, 1, "east", 1] for cell in cells]
    write_csv("a.csv", [["note", "income", "region", "rank"], *rows])
    run("predict loans.json a.csv --keep note -o b.csv")
    with open("b.csv", newline="", encoding="utf-8") as file:
        assert [row["note"] for row in csv.DictReader(file)] == cells


def test_label_that_is_a_spreadsheet_formula_is_escaped_with_a_note(run):
    Path("a.csv").write_text("x,y\n0,-1\n0,-1\n9,=cmd()\n9,=cmd()\n")
    run("fit a.csv --target y --test-size 0 -o m.json")
    output, notes = run("predict m.json a.csv")
    assert [row[0] for row in parse_csv(output)[2:4]] == ["-1", "'=cmd()"]
    assert "--verbatim" in notes
    output, notes = run("predict m.json a.csv --verbatim")
    assert (parse_csv(output)[3][0], notes) == ("=cmd()", "")


def test_sign_labels_are_written_unchanged(run):
    run("fit FILES/sign_labels.csv --target result -o m.json")
    output, notes = run("predict m.json FILES/sign_labels.csv")
    assert ({row[0] for row in parse_csv(output)[1:]}, notes) == ({"+", "-"}, "")


def test_blank_row_gets_an_output_row_of_empty_cells(run):
    run("fit FILES/blank_row.csv --target y -o m.json")
    input_rows = parse_csv((FILES / "blank_row.csv").read_text())
    output_rows = parse_csv(run("predict m.json FILES/blank_row.csv").out)
    assert list(map(any, output_rows)) == list(map(any, input_rows))
    assert ["", "", ""] in output_rows


def test_predict_reads_standard_input_without_rows(run, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"rank;region;income\n")))
    assert run("predict loans.json -").out == "prediction,p_no,p_yes\n"


def test_evaluate_prints_the_metrics_of_the_labelled_rows(run):
    output, notes = run("evaluate loans.json loans.csv --json")
    record = json.loads(output)
    margins = 2, 0.25, 4
    assert record["confusion_matrix"] == [[1, 0], [1, 1]]
    assert (record["roc_auc"], record["average_precision"]) == (1, 1)
    assert record["log_loss"] == approx(sum(math.log1p(math.exp(-z)) for z in margins) / 3)
    assert record["brier"] == approx(sum((1 + math.exp(z)) ** -2 for z in margins) / 3)
    assert 'dropped 1 row with no "paid"' in notes
    assert '"yes" is positive, at p >= 0.75' in run("evaluate loans.json loans.csv").out


def test_evaluate_does_not_take_counts_of_successes_for_labels(run):
    write_csv("a.csv", [["x", "y", "n"], [1, 0, 9], [3, 1, 9], [4, 0, 9], [7, 1, 9]])
    run("summary a.csv --target y --trials n -o m.json")
    assert "a row for each trial" in run("evaluate m.json a.csv", 2).err
    run("evaluate m.json a.csv --target y")


def test_formula_model_reads_raw_columns(run):
    save_model(build_formula_plan(), "m.json")
    write_csv("new.csv", [FORMULA_HEADER, *([*row, "yes"] for row in FORMULA_ROWS)])
    expected = [1 / (1 + math.exp(-compute_formula_score(*row))) for row in FORMULA_ROWS]
    assert read_numbers(run("predict m.json new.csv").out, "p_yes") == approx(expected)
    record = json.loads(run("evaluate m.json new.csv --json").out)
    assert record["log_loss"] == approx(-sum(map(math.log, expected)) / len(expected))


@pytest.mark.parametrize(
    "command",
    [
        "predict m.json new.csv",
        "evaluate m.json new.csv",
        "explain --model m.json new.csv --row 2",
        "export m.json --to c --single --check new.csv",
    ],
)
@pytest.mark.parametrize(
    ("row", "location"),
    [
        ([1, 30, "m", "a", 0], 'column "days"'),
        ([1, 9, "m", "a", 9], 'columns "dose", "age", "days"'),
        ([1, 30, "x", "a", 7], 'column "sex"'),
    ],
)
def test_row_that_cannot_be_scored_is_located(command, row, location, run):
    save_model(build_formula_plan(), "m.json")
    rows = [FORMULA_ROWS[0], row, FORMULA_ROWS[1]]
    write_csv("new.csv", [FORMULA_HEADER, *([*cells, "no"] for cells in rows)])
    assert f"new.csv, line 3, {location}:" in run(command, 2).err


def test_interval_of_an_intercept_only_model(run):
    """For 3 of 12, the log-odds have the variance 1/3 + 1/9. At 90%, z is 1.6448536269514722."""
    save_model(Plan([], [[]], [math.log(1 / 3)], [0, 1], covariance=[[4 / 9]]), "m.json")
    output = run("predict m.json loans.csv --interval --level 0.9").out
    for name, sign in ("p_low", 1), ("p_high", -1):
        bound = 1 / (1 + 3 * math.exp(sign * 1.6448536269514722 * 2 / 3))
        assert read_numbers(output, name) == approx([bound] * 4, rel=1e-14)


def test_output_columns_have_distinct_names(run):
    save_model(Plan([], [[]], [0.0], ["High", "Low"], covariance=[[1.0]]), "m.json")
    output, notes = run("predict m.json loans.csv --interval")
    assert output.startswith("prediction,p_High,p_Low,interval_low,interval_high\n")
    assert "interval_low and interval_high" in notes
    write_csv("new.csv", [["p_Low"], [1]])
    assert "--keep p_Low" in run("predict m.json new.csv --keep p_Low", 2).err


def test_interval_notes_that_it_treats_an_imputed_cell_as_known(run):
    plan = Plan([NumericColumn("x", fill=1.0)], [[1.0]], [0.0], [0, 1], target="y")
    plan.covariance = [[1.0, 0.0], [0.0, 1.0]]
    save_model(plan, "m.json")
    Path("missing.csv").write_text("x\n2\nNA\n")
    Path("complete.csv").write_text("x\n2\n")
    assert "too narrow" in run("predict m.json missing.csv --interval").err
    assert "too narrow" not in run("predict m.json missing.csv").err
    assert run("predict m.json complete.csv --interval").err == ""


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["predict --interval --keep sex", "evaluate --weights days"])
def test_workers_do_not_change_the_output(flags, run, workers, monkeypatch):
    monkeypatch.setattr("logreg_pure.tables.reader.BATCH_CHARACTERS", 1)
    write_trial()
    run("summary train.csv --target y -o m.json --workers 1")
    expected = run(f"{flags} m.json train.csv --workers 1")
    assert run(f"{flags} m.json train.csv --workers 2") == expected
    assert [pool.failure for pool in workers] == [None]


@pytest.mark.slow
@pytest.mark.outside
@pytest.mark.parametrize(
    ("terms", "offset", "flags", "level"),
    [
        ("dose+sex+age+site+days", "", "", 0.95),
        ("sex*site+np.log(dose)*site+age:sex+I(age**2)", "+offset(log(days))", "", 0.5),
        ("0+site+np.sqrt(dose):site", "", "--robust", 0.9),
    ],
)
def test_intervals_match_statsmodels(terms, offset, flags, level, run):
    api = import_library("statsmodels.api")
    np = import_library("numpy")
    write_trial()
    frame = import_library("pandas").read_csv("train.csv")
    offsets = np.log(frame.days) if offset else None
    family = api.families.Binomial()
    model = api.GLM.from_formula(f"y~{terms}", frame, family=family, offset=offsets)
    reference = model.fit(tol=1e-14, cov_type="HC0" if flags else "nonrobust")
    expected = reference.get_prediction(frame, offset=offsets).conf_int(alpha=1 - level)
    run(f"summary train.csv --formula y~{terms}{offset} {flags} -o m.json")
    output = run(f"predict m.json train.csv --interval --level {level}").out
    assert read_numbers(output, "p_low") == approx(expected[:, 0], rel=1e-9)
    assert read_numbers(output, "p_high") == approx(expected[:, 1], rel=1e-9)
    assert load_model("m.json").predict_interval(frame, level) == approx(expected, rel=1e-9)


# The aliased feature belongs to the empty cell only if that cell has no baseline level.
@pytest.mark.parametrize("empty_cell", [("f", "a"), ("f", "b"), ("m", "a"), ("m", "c")])
@pytest.mark.parametrize("formula", ["y~sex*site+age", "y~0+sex:site+dose", "y~age:sex*site"])
def test_only_the_cell_without_training_rows_is_not_estimable(empty_cell, formula, run):
    write_trial(without_cell=empty_cell)
    cells = [(sex, site) for sex in "fm" for site in "abc"]
    write_csv("new.csv", [FORMULA_HEADER, *([5, 40, *cell, 1, 0] for cell in cells)])
    empty_row = cells.index(empty_cell)
    for command in "fit --C inf", "summary":
        run(f"{command} train.csv --formula {formula} -o m.json")
        assert run("predict m.json train.csv").err == ""
        assert f"1 row (first on line {empty_row + 2})" in run("predict m.json new.csv").err
    output = run("predict m.json new.csv --interval").out
    bounds = zip(read_numbers(output, "p_low"), read_numbers(output, "p_high"))
    assert [row for row, pair in enumerate(bounds) if pair == (0, 1)] == [empty_row]
    row = {"sex": empty_cell[0], "site": empty_cell[1], "age": 40, "dose": 5}
    with pytest.warns(UserWarning, match="not estimable"):
        load_model("m.json").predict([row])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv --target y", "absent.csv"),
        ("fit iris.csv --target kind -o loans.json", 'no column "kind"'),
        ("fit iris.csv --target sepal_length --drop species", "continuous"),
        ("fit iris.csv --target species --C inf -o loans.json", "--test-size 0"),
        ("fit iris.csv --target species -o ./iris.csv", "is an input"),
        ("fit iris.csv --target species --report iris.csv", "is an input"),
        ("fit iris.csv --target species --state iris.csv", "is an input"),
        ("fit iris.csv --target species -o a --report a", "two outputs"),
        ("fit iris.csv --target species -o a --state a", "two outputs"),
        ("fit absent.csv --target species -o absent/m.json", "absent/m.json"),
        ("fit iris.csv --target species -o .", "directory"),
        ("fit iris.csv --target petal_length --state -", "file name, not -"),
        ("fit iris.csv --target species --C 1,2", "--cv 5"),
        ("fit iris.csv --target species --C auto,1", "got 'auto,1'"),
        ("fit iris.csv --target species --C nan", "must be a number above 0"),
        ("fit iris.csv --target species --threshold f1", "--threshold f1 is for two classes"),
        ("fit iris.csv --target species --threshold f2", '"f1" or "youden"'),
        ("fit iris.csv --target species --threshold 0.3", "for two classes"),
        ("fit iris.csv --target species --test-size 2", "--test-size must be in [0, 1)"),
        ("fit iris.csv --target species --learning-rate 1", "--solver gd"),
        ("fit iris.csv --target species --groups species", "species"),
        ("evaluate loans.json loans.csv --threshold F1", "only `fit` can choose"),
        ("evaluate loans.json loans.csv --target region", 'line 2, column "region"'),
        ("plot roc iris.csv --target species --C auto", "only `fit` has auto"),
        ("predict loans.json iris.csv -o melons.csv", 'no column "income"'),
        ("predict loans.json loans.csv -o loans.csv", "is an input"),
        ("predict loans.json loans.csv -o loans.json", "is an input"),
        ("predict loans.csv loans.json", "is not a model file"),
        ("predict loans.json loans.csv --interval", "covariance"),
        ("predict loans.json loans.csv --level 0.9", "Pass --interval"),
        ("predict loans.json loans.csv --interval --level 95", "--level must be"),
        ("predict loans.json loans.csv --interval --level nan", "--level must be"),
    ],
)
def test_invalid_input_exits_with_2_and_changes_no_file(command, message, run):
    original_files = {path: path.read_bytes() for path in Path().iterdir()}
    output, error = run(command, status=2)
    assert message in error
    assert output == ""
    assert {path: path.read_bytes() for path in Path().iterdir()} == original_files
