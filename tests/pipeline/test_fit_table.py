"""`fit_table`: the fitted numbers, the options and the notes."""

import io
import math
import random
import statistics

import pytest
from pytest import approx

from logreg_pure import InputError, SeparationError, evaluate_table, fit_table, sample_path
from logreg_pure.model_selection import iter_stratified_folds
from logreg_pure.pipeline import encode_dataset
from logreg_pure.tables import ColumnOptions, read_dataset
from logreg_pure.utils.errors import Option

from ..outside import import_library
from .samples import FILES, generate_loans, list_parameters, to_rows


@pytest.mark.parametrize("standardize", [True, False])
def test_coefficients_are_in_the_units_of_the_file(standardize):
    path = sample_path("watermelon.csv")
    plan = fit_table(path, "label", C=math.inf, test_size=0, standardize=standardize).plan
    expected = [-4.42886451016299, 3.15832966226586, 12.5211957919388]
    assert list_parameters(plan) == approx(expected, rel=1e-10)


def test_single_categorical_input_gives_its_log_odds():
    columns = {"c": [2] * 4 + [10] * 5, "y": [1, 0, 0, 0, 1, 1, 1, 0, 0]}
    plan = fit_table(columns, "y", categorical=["c"], C=math.inf, test_size=0).plan
    assert plan.features == ["c=10"]
    assert list_parameters(plan) == approx([math.log(1 / 3), math.log(4.5)])


def test_baseline_selects_the_reference_level_and_class():
    columns = {"c": [1] * 4 + [2] * 5, "y": [1, 0, 0, 0, 1, 1, 1, 0, 0]}
    plan = fit_table(columns, "y", baseline={"c": 2, "y": 1}, C=math.inf, test_size=0).plan
    assert (plan.features, plan.classes) == (["c=1"], [1, 0])
    assert list_parameters(plan) == approx([math.log(2 / 3), math.log(4.5)])
    assert fit_table(columns, "y", baseline={"c": "2"}, test_size=0).plan.features == ["c=1"]


def test_held_out_rows_do_not_affect_the_model():
    columns = generate_loans()
    original = fit_table(columns, "paid", cv=3, C=[0.1, 1])
    for row in original.test_rows:
        columns["income"][row] = 1e6 + row
        columns["region"][row] = "moon"
    changed = fit_table(columns, "paid", cv=3, C=[0.1, 1])
    assert len(original.test_rows) == 30
    assert list_parameters(changed.plan) == list_parameters(original.plan)
    assert changed.candidates[0][1].log_losses == original.candidates[0][1].log_losses
    assert any('only held-out rows have "moon"' in note for note in changed.notes)


@pytest.mark.parametrize("keyword", ["weights", "counts", "sampling_weights"])
def test_weight_equals_that_many_copies(keyword):
    columns = generate_loans(40)
    weights = [row % 4 for row in range(40)]
    copies = {
        name: [value for value, weight in zip(values, weights) for _ in range(weight)]
        for name, values in columns.items()
    }
    weighted = fit_table(columns | {"n": weights}, "paid", test_size=0, **{keyword: "n"})
    repeated = fit_table(copies, "paid", test_size=0)
    assert list_parameters(weighted.plan) == approx(list_parameters(repeated.plan), rel=1e-9)
    assert weighted.evaluation.log_loss == approx(repeated.evaluation.log_loss)
    assert weighted.evaluation.confusion == repeated.evaluation.confusion


def test_other_positive_class_only_negates_the_coefficients():
    columns = generate_loans()
    default = fit_table(columns, "paid")
    negated = fit_table(columns, "paid", positive="no")
    assert negated.test_rows == default.test_rows
    expected = [-value for value in list_parameters(default.plan)]
    assert list_parameters(negated.plan) == approx(expected, rel=1e-10)
    assert negated.plan.predict(to_rows(columns)) == default.plan.predict(to_rows(columns))


@pytest.mark.parametrize("options", [{}, {"C": math.inf}, {"standardize": False}])
def test_large_shift_of_a_column_changes_no_probability(options):
    values = [row * 7 % 40 for row in range(40)]
    labels = [int(value + row % 9 * 3 > 30) for row, value in enumerate(values)]
    probabilities = []
    for shift in 0, 1_700_000_000_000:
        columns = {"x": [value + shift for value in values], "y": labels}
        plan = fit_table(columns, "y", features=["x"], numeric=["x"], **options).plan
        probabilities.append([row[1] for row in plan.predict_proba(to_rows(columns))])
    assert probabilities[1] == approx(probabilities[0], rel=1e-10)


@pytest.mark.parametrize("solver", ["auto", "gd"])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("C", [1, math.inf])
def test_fit_without_intercept_has_intercept_zero(C, standardize, solver):
    options = {"solver": solver, "learning_rate": 1e-4, "max_iter": 5 if solver == "gd" else None}
    plan = fit_table(
        generate_loans(), "paid", fit_intercept=False, standardize=standardize, C=C, **options
    ).plan
    assert plan.intercept == [0]


def test_fit_without_intercept_matches_r():
    path = FILES / "no_intercept.csv"
    plan = fit_table(path, "y", fit_intercept=False, C=math.inf, test_size=0).plan
    assert list_parameters(plan) == approx([0, 0.03626], abs=5e-6)


def test_column_that_differs_only_by_rounding_is_not_scaled_up():
    columns = {"x": [0.1 + 0.2, 0.3] * 30, "z": [row % 7 for row in range(60)], "y": [0, 1] * 30}
    plan = fit_table(columns, "y", features=["x", "z"], test_size=0).plan
    assert plan.predict_proba([[0.30000001192092896, 3]])[0][1] == approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        *(("C", value) for value in ["10", None, 0, [1, -1], "best", [], [1, 2]]),
        *(("test_size", value) for value in [2, 1, -0.1, "0.2", None, math.nan]),
        *(("threshold", value) for value in ["f2", 0, 1, None]),
        ("unseen", "skip"),
        ("standardize", "False"),
        ("refit", "no"),
        ("cv", 1),
        ("seed", -1),
    ],
)
def test_invalid_option_is_reported_by_its_keyword(parameter, value):
    with pytest.raises(InputError) as caught:
        fit_table(generate_loans(), "paid", **{parameter: value})
    assert caught.value.parameter == parameter
    assert parameter in str(caught.value)
    assert "--" not in str(caught.value)


def test_alpha_is_the_inverse_of_c():
    assert fit_table(generate_loans(), "paid", alpha=4).plan.objective["C"] == 0.25


def test_class_weight_of_zero_is_rejected():
    with pytest.raises(InputError) as caught:
        fit_table(sample_path("iris.csv"), "species", class_weight={"setosa": 0})
    assert caught.value.parameter == "class_weight"


def test_threshold_decides_the_predicted_class():
    evaluation = fit_table(generate_loans(), "paid", threshold=0.8).evaluation
    positive_probabilities = [row[1] for row in evaluation.probabilities]
    assert evaluation.predicted == [int(value >= 0.8) for value in positive_probabilities]
    assert any(0.5 < value < 0.8 for value in positive_probabilities)


def test_refit_evaluates_on_held_out_rows_and_returns_the_model_of_all_rows():
    columns = {"x": [math.sin(row) + row % 2 for row in range(40)], "y": [0, 1] * 20}
    default = fit_table(columns, "y")
    refitted = fit_table(columns, "y", refit=True)
    assert (default.plan.rows, refitted.plan.rows) == (30, 40)
    assert refitted.evaluation.metrics() == default.evaluation.metrics()
    assert refitted.plan.coef == fit_table(columns, "y", test_size=0).plan.coef


def test_evaluate_table_reproduces_the_training_metrics():
    result = fit_table(generate_loans(), "paid", test_size=0)
    assert evaluate_table(result.plan, generate_loans()).metrics() == result.evaluation.metrics()


def test_separating_direction_is_in_the_units_of_the_file():
    values = [10**6 + offset for offset in (0, 1, 3, 4, 6, 7)]
    with pytest.raises(SeparationError) as caught:
        fit_table({"x": values, "y": [0, 0, 0, 1, 1, 1]}, "y", C=math.inf, test_size=0)
    intercept, slope = caught.value.direction
    assert slope > 0
    assert values[2] - 1e-6 <= -intercept / slope <= values[3] + 1e-6


def test_class_with_one_row_gets_a_note():
    columns = generate_loans()
    columns["paid"][5] = "yse"
    assert 'class "yse" occurs in only 1 row (line 7)' in fit_table(columns, "paid").notes[0]


def test_input_that_determines_the_class_gets_a_note():
    [note] = fit_table(FILES / "fit_leak.csv", "low").notes
    assert note.options == [Option("drop", ["bwt"])]
    columns = generate_loans()
    columns["status"] = ["closed" if label == "yes" else "open" for label in columns["paid"]]
    assert '"status" alone determines' in " ".join(fit_table(columns, "paid").notes)
    assert fit_table(sample_path("iris.csv"), "species").notes == []


@pytest.mark.parametrize("options", [{}, {"unseen": "error"}, {"cv": 3}])
def test_level_of_held_out_rows_is_accepted_and_adds_nothing(options):
    columns = {"c": ["a", "a", "b"] * 12, "y": [0, 1] * 18}
    first, second = fit_table(columns, "y").test_rows[:2]
    columns["c"][first] = "rare"
    columns["c"][second] = None
    plan = fit_table(columns, "y", **options).plan
    assert plan.features == ["c=a", "c=b"]
    assert plan.scores([["Rare"], [None]]) == [(plan.biases[0],)] * 2
    assert len(evaluate_table(plan, columns).y) == 36


@pytest.mark.parametrize("row_count", [9, 10, 8001, 8002])
def test_encoder_learns_the_statistics_of_the_training_rows(row_count):
    generator = random.Random(row_count)
    rows = range(row_count)
    columns = {
        "skewed": [generator.expovariate(1) for _ in rows],
        "tied": [generator.randrange(3) for _ in rows],
        "distant": [1e12 + generator.random() for _ in rows],
        "periodic": [row % 4 + generator.random() for row in rows],  # A strided sample is biased.
        "incomplete": [None if row == 3 else generator.random() for row in rows],
    }
    table = columns | {"y": [row % 2 for row in rows]}
    dataset = read_dataset(table, ColumnOptions("y", features=list(columns), numeric=list(columns)))
    encoded = encode_dataset(dataset, drop_first=False, rows=rows[1:], center="mean")
    for column in encoded.encoder.inputs:
        values = columns[column.name][1:]
        median = statistics.median(value for value in values if value is not None)
        values = [median if value is None else value for value in values]
        assert (column.fill, column.low, column.high) == (median, min(values), max(values))
        assert column.center == approx(statistics.mean(values), rel=1e-15)
        assert column.scale == approx(
            statistics.pstdev(values), rel=1e-5 if column.low > 9 else 1e-14
        )


def sample_column(draw, seed=0):
    generator = random.Random(seed)
    return {"x": [draw(generator) for _ in range(200)], "y": [0, 1] * 100}


@pytest.mark.parametrize(
    "draw",
    [
        lambda generator: generator.lognormvariate(0, 3),
        lambda generator: generator.paretovariate(1.5),
        lambda generator: generator.lognormvariate(5, 2) * (generator.random() < 0.02),
        lambda generator: generator.expovariate(1e-4) * (generator.random() < 0.2),
        lambda generator: int(generator.random() < 0.01),
        lambda generator: generator.gauss(0, 1) + 1e6 * (generator.random() < 0.3),
    ],
)
def test_skewed_or_sparse_column_has_no_outliers(draw):
    for seed in range(10):
        plan = fit_table(sample_column(draw, seed), "y", features=["x"], test_size=0).plan
        assert plan.features == ["x"]


@pytest.mark.parametrize("outliers", [[123456789], [-54321, -54321], [1e6, 1e9, 1e12]])
def test_outliers_that_dominate_the_standard_deviation_are_rejected(outliers):
    columns = sample_column(lambda generator: generator.gauss(50, 10))
    columns["x"][5 : 5 + len(outliers)] = outliers
    with pytest.raises(InputError) as caught:
        fit_table(columns, "y", test_size=0)
    assert (caught.value.line, caught.value.column) == (7, "x")
    for option in caught.value.options:
        if option.name != "drop":
            plan = fit_table(columns, "y", test_size=0, **{option.name: option.value}).plan
            assert plan.features == ["x"]
    assert Option("standardize", False) in caught.value.options


def test_path_accepts_the_keywords_of_read_table():
    text = "rent;y\n700;0\n2.400;1\n950;1\n3.100;0\n"
    plan = fit_table(io.StringIO(text), "y", test_size=0, decimal="comma").plan
    assert plan.inputs[0].high == 3100
    assert len(evaluate_table(plan, io.StringIO("a;b\n" + text), skip_lines=1).y) == 4
    with pytest.raises(InputError) as caught:
        fit_table(generate_loans(), "paid", decimal="comma")
    assert caught.value.parameter == "decimal"


@pytest.mark.slow
@pytest.mark.outside
@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_grid_search_matches_a_scikit_learn_pipeline(class_weight):
    pandas = import_library("pandas")
    import_library("sklearn")
    from sklearn import compose, impute, linear_model, metrics, model_selection, preprocessing
    from sklearn.pipeline import make_pipeline

    frame = pandas.DataFrame(generate_loans(300))
    result = fit_table(frame, "paid", cv=4, C=[0.01, 0.3, 10], class_weight=class_weight)
    X = frame[["income", "region"]].fillna({"region": "zzz"})
    y = frame["paid"]
    numeric = make_pipeline(impute.SimpleImputer(strategy="median"), preprocessing.StandardScaler())
    pipeline = make_pipeline(
        compose.make_column_transformer(
            (numeric, ["income"]), (preprocessing.OneHotEncoder(), ["region"])
        ),
        linear_model.LogisticRegression(
            solver="newton-cholesky", tol=1e-13, class_weight=class_weight
        ),
    )
    folds = iter_stratified_folds(list(y.iloc[result.train_rows]), 4)
    search = model_selection.GridSearchCV(
        pipeline,
        {"logisticregression__C": [0.01, 0.3, 10]},
        scoring="neg_log_loss",
        cv=[(list(train), list(test)) for train, test in folds],
        error_score="raise",
    ).fit(X.iloc[result.train_rows], y.iloc[result.train_rows])

    scores = [-fold_scores.log_loss for _, fold_scores in result.candidates]
    assert scores == approx(search.cv_results_["mean_test_score"], rel=1e-9)
    expected = search.predict_proba(X.iloc[result.test_rows])[:, 1]
    actual = result.plan.predict_proba(frame.iloc[result.test_rows])[:, 1]
    assert actual == approx(expected, rel=1e-9)
    expected_auc = metrics.roc_auc_score(y.iloc[result.test_rows], expected)
    assert result.evaluation.roc_auc == approx(expected_auc)


@pytest.mark.outside
def test_data_frame_keeps_its_categorical_and_boolean_types():
    pandas = import_library("pandas")
    sizes = ["small", "medium", "large"]
    frame = pandas.DataFrame(
        {
            "size": pandas.Categorical(sizes * 8, [*sizes, "unused"]),
            "grade": pandas.Categorical([3, 1] * 12, [3, 1]),
            "sold": [True, False, False, True, True, False, False, False] * 3,
        }
    )
    result = fit_table(frame, "sold", test_size=0)
    plan = result.plan
    assert plan.features == ["size=small", "size=medium", "size=large", "grade=3", "grade=1"]
    assert list(map(repr, plan.classes)) == ["False", "True"]
    assert (plan.predict(frame).dtype.kind, plan.predict_proba(frame).shape) == ("b", (24, 2))
    assert evaluate_table(plan, frame).metrics() == result.evaluation.metrics()

    frame["x"] = [row % 3 + math.sin(row) / 4 for row in range(24)]
    plan = fit_table(frame, "size", features=["x"], C=100).plan
    assert plan.classes == sizes
    assert list(plan.predict(frame)) == sizes * 8


def test_random_state_is_the_seed():
    columns = generate_loans()
    expected = fit_table(columns, "paid", seed=7).test_rows
    assert fit_table(columns, "paid", random_state=7).test_rows == expected
    assert fit_table(columns, "paid").test_rows != expected
    with pytest.raises(InputError) as caught:
        fit_table(columns, "paid", seed=1, random_state=7)
    assert caught.value.parameter == "random_state"


def test_test_size_that_leaves_no_training_row_is_rejected():
    with pytest.raises(InputError) as caught:
        fit_table(generate_loans(), "paid", test_size=0.9999)
    assert caught.value.parameter == "test_size"
