"""`evaluate_table` and the metrics of an `Evaluation`."""

import io

import pytest
from pytest import approx

from logreg_pure import InputError, Plan, evaluate_table, fit_table
from logreg_pure.pipeline import NumericColumn

from ..outside import import_library
from .samples import generate_classification, generate_loans

LOAN_PLAN = fit_table(generate_loans(), "paid", unseen="ignore").plan


def test_evaluate_matches_classes_with_decimal_commas():
    text = "x;y\n0,5;1,125\n1,5;2,125\n"
    plan = fit_table(io.StringIO(text), "y", test_size=0).plan
    assert plan.classes == [1.125, 2.125]
    assert evaluate_table(plan, io.StringIO(text)).y == [0, 1]


def test_evaluate_drops_rows_without_a_label_or_a_weight():
    text = "income,region,paid,w\n40,west,no,2\n50,east,yes,0\n60,east,yes,\nsee note,,,\n"
    notes = []
    evaluation = evaluate_table(LOAN_PLAN, io.StringIO(text), weights="w", notes=notes)
    assert (evaluation.y, evaluation.weights) == ([0], [2])
    assert [note.split(" (")[0] for note in notes] == [
        'dropped 2 rows whose "w" is 0 or missing',
        'dropped 1 row with no "paid"',
    ]
    with pytest.raises(InputError, match="no labelled row"):
        evaluate_table(LOAN_PLAN, io.StringIO("income,region,paid\n40,west,\n"))
    with pytest.raises(InputError, match="positive weight"):
        evaluate_table(LOAN_PLAN, io.StringIO("income,region,paid,w\n40,west,no,0\n"), weights="w")


@pytest.mark.parametrize(
    ("weights", "multiclass"),
    [([1.0], "binary"), ([0.0, 1.0, 0.0], "softmax"), ([-1.0, 1.0, -1.0], "ovr")],
)
def test_log_loss_of_a_confident_error_is_not_clipped(weights, multiclass):
    classes = list(range(max(2, len(weights))))
    weight_rows = [[weight] for weight in weights]
    plan = Plan([NumericColumn("x")], weight_rows, [0.0] * len(weights), classes, multiclass)
    assert evaluate_table(plan, {"x": [1000], "y": [0]}, "y").log_loss == 1000


@pytest.mark.outside
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("weights", [None, "w"])
def test_metrics_match_scikit_learn(class_count, weights):
    numpy = import_library("numpy")
    metrics = import_library("sklearn.metrics")
    columns = generate_classification(class_count=class_count)
    columns["x0"] = list(map(round, columns["x0"]))  # This creates ties.
    evaluation = fit_table(columns, "y", features=["x0"], sampling_weights=weights).evaluation
    probabilities = numpy.array(evaluation.probabilities)[:, 1 if class_count == 2 else slice(None)]
    references = {
        "brier": metrics.brier_score_loss,
        "average_precision": metrics.average_precision_score,
        "log_loss": metrics.log_loss,
    }
    for key, reference in references.items():
        expected = reference(evaluation.y, probabilities, sample_weight=evaluation.weights)
        assert evaluation.metrics()[key] == approx(expected, rel=1e-12)
