"""Cross-validation of C and of the threshold."""

import math

import pytest
from pytest import approx

from logreg_pure import InputError, SeparationError, fit_table, sample_path
from logreg_pure.model_selection import iter_stratified_folds
from logreg_pure.utils.errors import Option

from ..outside import import_library
from .samples import generate_classification


def fit_weighted(columns, **options):
    target = None if "formula" in options else "y"
    return fit_table(columns, target, **{"C": "auto", "sampling_weights": "w", **options})


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ({}, {}),
        ({"signal": 4}, {"l1_ratio": 1}),
        ({"signal": 0.15}, {"solver": "newton"}),
        ({"class_count": 3}, {}),
        ({"class_count": 3}, {"multiclass": "ovr", "fit_intercept": False}),
        ({}, {"formula": "y ~ x0 * x1 + offset(x2)", "standardize": False}),
        ({"units": (1e3, 1, 1e-2)}, {"standardize": False}),
    ],
)
def test_auto_agrees_with_exact_fits_on_a_wide_grid(shape, options):
    columns = generate_classification(120, **shape)
    result = fit_weighted(columns, cv=3, **options)
    grid = {float(f"{digit}e{power}") for power in range(-4, 6) for digit in (1, 3)}
    exact = fit_weighted(columns, cv=3, C=sorted({*grid, *dict(result.candidates)}), **options)
    losses = {C: scores.log_loss for C, scores in exact.candidates}
    assert losses[result.choice.C] == approx(min(losses.values()), rel=1e-4)
    assert result.plan.coef == fit_weighted(columns, C=result.choice.C, **options).plan.coef
    for C, scores in result.candidates:
        assert scores.log_loss == approx(losses[C], rel=1e-3)


def test_grid_scales_with_the_weights():
    columns = generate_classification()
    scaled = columns | {"w": [10**6 * weight for weight in columns["w"]]}
    assert fit_weighted(scaled).choice.C == approx(fit_weighted(columns).choice.C / 10**6)


def test_choice_at_an_end_of_the_grid_gets_a_note():
    values = [row / 7 + 5 * (row >= 20) for row in range(40)]
    separated = fit_table({"x": values, "y": [0] * 20 + [1] * 20}, "y", C="auto")
    assert separated.choice.C == separated.candidates[-1][0]
    assert Option("C", math.inf) in separated.notes[-1].options
    noise = fit_table({"x": [0.5, 1.5] * 20, "y": [0, 0, 1, 1] * 10}, "y", C="auto", test_size=0)
    assert noise.choice.C == noise.candidates[0][0]
    assert "the smallest" in noise.notes[-1]
    assert fit_weighted(generate_classification()).notes == []


def test_candidate_without_an_optimum_is_skipped():
    path = sample_path("iris.csv")
    result = fit_table(path, "species", cv=3, C=[1e-4, 10, math.inf])
    assert result.plan.objective["C"] == 10
    assert result.candidates[2] == (math.inf, None)
    with pytest.raises(SeparationError, match="fold 1 of 3"):
        fit_table(path, "species", cv=3, C=math.inf)


def test_held_out_rows_do_not_affect_the_choice():
    columns = generate_classification()
    original = fit_weighted(columns, threshold="f1", refit=True)
    for row in original.test_rows:
        columns["x0"][row] *= -3
        columns["w"][row] = 50
    changed = fit_weighted(columns, threshold="f1", refit=True)
    assert changed.choice.to_dict() == original.choice.to_dict()
    assert changed.plan.threshold == original.choice.threshold != 0.5
    assert changed.plan.coef != original.plan.coef


def fit_rare_events(event_count, **options):
    labels = [1] * event_count + [0] * (40 - event_count)
    columns = {"x": [math.sin(row) for row in range(40)], "y": labels}
    return fit_table(columns, "y", threshold="youden", **options)


def test_rare_class_limits_the_fold_count():
    assert [fit_rare_events(count, test_size=0).choice.folds for count in (2, 3, 9)] == [2, 3, 5]
    assert "only 3 training rows" in fit_rare_events(4).notes[-1]


@pytest.mark.parametrize("event_count", [1, 2])
def test_class_with_one_training_row_cannot_be_cross_validated(event_count):
    with pytest.raises(InputError) as caught:
        fit_rare_events(event_count, test_size=0.5)
    assert caught.value.value == 1
    assert (Option("test_size", 0) in caught.value.options) == (event_count == 2)


def test_threshold_that_predicts_one_class_gets_a_note():
    columns = generate_classification()
    notes = fit_weighted(columns, C=1e-9, threshold="f1").notes
    assert "every held-out row is predicted as" in notes[-1]
    assert fit_weighted(columns, C=1, threshold="f1").notes == []


@pytest.mark.outside
@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("rule", "C", "class_weight"), [("f1", 0.5, None), ("youden", "auto", {0: 1, 1: 5})]
)
def test_threshold_matches_out_of_fold_predictions_of_scikit_learn(rule, C, class_weight):
    numpy = import_library("numpy")
    metrics = import_library("sklearn.metrics")
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    columns = generate_classification(400)
    result = fit_weighted(columns, C=C, threshold=rule, class_weight=class_weight)
    cells = numpy.array(list(columns.values())).T[result.train_rows]
    X = cells[:, :3]
    weights = cells[:, 3]
    y = cells[:, 4].astype(int)
    probabilities = numpy.zeros(len(y))
    losses = []
    for train, test in (map(list, fold) for fold in iter_stratified_folds(y.tolist(), 5)):
        scaled = StandardScaler().fit(X[train], sample_weight=weights[train]).transform(X)
        model = LogisticRegression(
            C=result.choice.C, class_weight=class_weight, solver="newton-cholesky", tol=1e-13
        ).fit(scaled[train], y[train], weights[train])
        probabilities[test] = model.predict_proba(scaled[test])[:, 1]
        test_weights = weights[test] * (1 + 4 * y[test] if class_weight else 1)
        losses.append(metrics.log_loss(y[test], probabilities[test], sample_weight=test_weights))
    if rule == "f1":
        curve = metrics.precision_recall_curve(y, probabilities, sample_weight=weights)
        precision, recall, thresholds = curve
        scores = 2 * precision * recall / (precision + recall)
    else:
        curve = metrics.roc_curve(y, probabilities, sample_weight=weights)
        false_positive_rate, true_positive_rate, thresholds = curve
        scores = true_positive_rate - false_positive_rate
    best = thresholds[scores.argmax()]
    midpoint = (best + probabilities[probabilities < best].max()) / 2
    tolerance = 1e-3 if C == "auto" else 1e-9
    assert result.choice.threshold_score == approx(scores.max(), rel=1e-12)
    assert result.plan.threshold == approx(midpoint, rel=tolerance)
    assert dict(result.candidates)[result.choice.C].log_losses == approx(losses, rel=tolerance)
