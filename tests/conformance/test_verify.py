"""`verify_fit`: counting digits, naming faults, and not naming them by chance."""

import math
import random
from array import array

import pytest

from logreg_pure import LogisticRegression, StandardScaler, gradient, reference_fit, verify_fit
from logreg_pure.conformance import verify
from logreg_pure.utils.errors import Option

from .datasets import generate_dataset, map_rows

X, Y = map_rows(generate_dataset(21, 30, 3), lambda a, b, c: [3 * a + 2, b / 2 - 1, c]).values()
MULTICLASS_X, MULTICLASS_Y = generate_dataset(14, 30, 2, 3).values()


def fit_model(X=X, y=Y, **settings):
    model = LogisticRegression(**settings).fit(X, y)
    return model.coef_, model.intercept_


def test_digits_are_those_of_the_worst_coefficient():
    (coef,), intercept = fit_model()
    coef[1] *= 1 + 10**-7.55
    verdict = verify_fit(X, Y, coef, intercept[0])
    assert (verdict.digits, verdict.cause, verdict.worst[0]) == (7.5, "correct", "x1")
    assert verify_fit(X, Y, coef, intercept, digits=8).cause == "unknown"


@pytest.mark.parametrize("settings", [{}, {"standardize": True}, {"l1_ratio": 1}])
def test_model_without_columns_is_verified(settings):
    labels = [0, 0, 1, 1, 1, 1]  # The optimal intercept is their log-odds, log 2.
    expected = {math.log(2): "correct", -math.log(2): "labels-flipped", 0.123456: "unknown"}
    for intercept, cause in expected.items():
        assert verify_fit([[]] * 6, labels, [], intercept, **settings).cause == cause


def test_worst_parameter_is_the_given_one_when_a_free_shift_does_not_help():
    coef, _ = fit_model(MULTICLASS_X, MULTICLASS_Y)
    intercept = [-100.0, -200.0, -600.0]
    assert verify_fit(MULTICLASS_X, MULTICLASS_Y, coef, intercept).worst[1] in intercept


def test_strings_keep_more_digits_than_a_double():
    optimum = reference_fit(X, Y, 25)
    coef = list(map(str, optimum.coef[0]))
    assert verify_fit(X, Y, coef, optimum.intercept, digits=24).cause == "correct"
    assert verify_fit(X, Y, list(map(float, coef)), optimum.intercept, digits=24).cause != "correct"


@pytest.mark.parametrize("C", [0.003, 0.5, 12.34, math.inf])
def test_different_penalty_reports_its_c(C):
    verdict = verify_fit(X, Y, *fit_model(C=C))
    assert (verdict.cause, verdict.C) == ("different-penalty", C)


def test_penalty_is_found_when_none_was_stated():
    assert verify_fit(X, Y, *fit_model(), C=math.inf).C == 1


def test_c_need_not_be_a_round_number():
    assert verify_fit(X, Y, *fit_model(C=math.e)).C == pytest.approx(math.e, rel=1e-5)


def test_single_parameter_names_only_a_round_c():
    problem = {"X": [row[2:] for row in X], "y": Y, "fit_intercept": False}

    def diagnose_c(C):
        coef, intercept = fit_model(**problem, C=C)
        return verify_fit(**problem, coef=coef, intercept=intercept).C

    assert [diagnose_c(C) for C in (0.2, 0.25, 30)] == [0.2, 0.25, 30]
    generator = random.Random(1)
    assert {diagnose_c(generator.uniform(0.1, 0.7)) for _ in range(10)} == {None}


def test_mean_loss_is_explained():
    assert "mean of the losses" in verify_fit(X, Y, *fit_model(C=1 / len(Y))).explanation


def test_each_kind_of_standardization_is_named():
    scaler = StandardScaler().fit(X)
    (scaled_coef,), (scaled_intercept,) = fit_model(scaler.transform(X))
    coef = [w / scale for w, scale in zip(scaled_coef, scaler.scale_)]
    intercept = scaled_intercept - math.sumprod(coef, scaler.mean_)
    assert verify_fit(X, Y, coef, intercept, standardize=True).cause == "correct"
    assert verify_fit(X, Y, coef, -intercept, standardize=True).cause == "wrong-intercept"
    assert verify_fit(X, Y, coef, intercept, standardize=True, C=3).C == 1
    for verdict, excerpt in [
        (verify_fit(X, Y, scaled_coef, scaled_intercept), "left in those units"),
        (verify_fit(X, Y, scaled_coef, scaled_intercept, standardize=True), "left in those units"),
        (verify_fit(X, Y, coef, intercept), "converted back"),
        (verify_fit(X, Y, *fit_model(), standardize=True), "raw columns"),
    ]:
        assert verdict.causes == ("standardized-inputs",)
        assert excerpt in verdict.explanation


def test_two_faults_are_named_together():
    verdict = verify_fit(X, Y, *fit_model(y=[1 - label for label in Y], C=5))
    assert (verdict.causes, verdict.C) == (("labels-flipped", "different-penalty"), 5)


@pytest.mark.parametrize(
    "used, stated, excerpt",
    [
        ({"class_weight": "balanced"}, {}, "classes are balanced"),
        ({}, {"class_weight": "balanced"}, "class weights are ignored"),
        ({}, {"class_weight": {1: 3}}, "class weights are ignored"),
        ({}, {"sample_weight": [1, 2, 3] * 10}, "row weights are ignored"),
    ],
)
def test_different_weights_are_named(used, stated, excerpt):
    verdict = verify_fit(X, Y, *fit_model(**used), **stated)
    assert verdict.cause == "different-weights"
    assert excerpt in verdict.explanation


@pytest.mark.parametrize("step_count", [1, 10, 100])
def test_early_stop_is_named_only_with_a_tighter_answer(step_count):
    loose = fit_model(solver="gd", max_iter=step_count)
    verdict = verify_fit(X, Y, *loose)
    assert (verdict.cause, verdict.explanation.options) == ("unknown", [Option("tighter")])
    assert verify_fit(X, Y, *loose, tighter=fit_model()).cause == "stopped-early"
    assert verify_fit(X, Y, *loose, tighter=loose).cause == "unknown"


def test_tighter_answer_to_another_problem_is_not_an_early_stop():
    loose = fit_model(solver="gd", max_iter=3)
    assert verify_fit(X, Y, *loose, tighter=fit_model(X[:-1], Y[:-1])).cause == "rows-skipped"
    rounded_rows = [[round(x, 1) for x in row] for row in X]
    assert verify_fit(X, Y, *loose, tighter=fit_model(rounded_rows)).cause == "unknown"


def test_correct_tighter_answer_does_not_excuse_a_converged_fault():
    assert verify_fit(X, Y, *fit_model(X[:-1], Y[:-1]), tighter=fit_model()).cause == "rows-skipped"


@pytest.mark.parametrize("step_count", [1, 3, 100])
@pytest.mark.parametrize("C", [1, math.inf])
def test_first_steps_on_large_columns_are_not_a_tiny_c(step_count, C):
    rows = [[1e7 * a, 3e7 * b] for a, b, _ in X]
    loose = fit_model(rows, solver="gd", max_iter=step_count, learning_rate=1e-15, C=C)
    assert verify_fit(rows, Y, *loose, C=C).cause == "unknown"


def test_unconverged_intercept_is_not_called_penalized():
    rows = [[a + 100, b, c] for a, b, c in X]
    ((intercept, *coef),), _ = fit_model([[1, *row] for row in rows], fit_intercept=False)
    assert verify_fit(rows, Y, coef, 0.7 * intercept).cause == "unknown"
    approximate = verify_fit(rows, Y, coef, 0.97 * intercept)
    exact = verify_fit(rows, Y, coef, intercept)
    assert approximate.cause == exact.cause == "intercept-penalized"
    assert "not certain" in approximate.explanation
    assert "not certain" not in exact.explanation


def test_small_coefficients_must_be_correct_for_wrong_intercept():
    rows = [[a / 100, b / 100] for a, b, _ in X]
    (coef,), (intercept,) = fit_model(rows, C=0.01)
    assert (
        verify_fit(rows, Y, [1.01 * coef[0], coef[1]], 1.1 * intercept, C=0.01).cause == "unknown"
    )
    assert verify_fit(rows, Y, coef, 1.1 * intercept, C=0.01).cause == "wrong-intercept"


def fit_with_subtracted_penalty():
    theta = [0.0] * 4
    for _ in range(4000):
        penalty = [0, *(w / (5 * len(Y)) for w in theta[1:])]
        theta = [t - 0.3 * (g - p) for t, g, p in zip(theta, gradient(theta, X, Y), penalty)]
    return theta[1:], theta[0]


def change_output(function):
    """Return a function that fits at C = 5 and passes the parameters through `function`."""

    def fit():
        (coef,), (intercept,) = fit_model(C=5)
        return function(coef, intercept)

    return fit


def fit_rows(indices):
    return lambda: fit_model([X[i] for i in indices], [Y[i] for i in indices], C=5)


FAULTS = [
    ("penalty-sign", "subtracted", fit_with_subtracted_penalty),
    ("scaled", "halved", change_output(lambda w, b: ([x / 2 for x in w], b / 2))),
    ("scaled", "coefficients alone", change_output(lambda w, b: ([x / 2 for x in w], b))),
    ("scaled", "1.7 times", change_output(lambda w, b: ([1.7 * x for x in w], 1.7 * b))),
    ("scaled", "odds", change_output(lambda w, b: (list(map(math.exp, w)), math.exp(b)))),
    ("wrong-intercept", "sign", change_output(lambda w, b: (w, -b))),
    ("wrong-intercept", "coefficients are correct", change_output(lambda w, b: (w, b + 0.01))),
    ("intercept-dropped", "left out", change_output(lambda w, b: (w, 0))),
    ("reordered", "first coefficient", change_output(lambda w, b: ([*w[1:], b], w[0]))),
    ("reordered", "wrong order", change_output(lambda w, b: (w[::-1], b))),
    ("rows-skipped", "row 30 of the fit was left", fit_rows(range(29))),
    ("rows-skipped", "row 1 ", fit_rows(range(1, 30))),
    ("rows-skipped", "rows 25 to 30", fit_rows(range(24))),
    ("rows-skipped", "row 8 ", fit_rows([*range(7), *range(8, 30)])),
    ("row-repeated", "row 30 ", fit_rows([*range(30), 29])),
    ("column-skipped", '"x1"', lambda: fit_model([[a, 0, c] for a, _, c in X], C=5)),
    ("no-intercept", "no intercept", lambda: fit_model(C=5, fit_intercept=False)),
    ("rounded", "3 decimal", change_output(lambda w, b: ([round(x, 3) for x in w], round(b, 3)))),
    ("rounded", "4 significant", change_output(lambda w, b: ([f"{x:.3e}" for x in w], f"{b:.3e}"))),
    ("rounded", "single", change_output(lambda w, b: (array("f", w), array("f", [b])))),
]


@pytest.mark.parametrize("cause, excerpt, fit", FAULTS, ids=[fault[1] for fault in FAULTS])
def test_converged_fault_is_named(cause, excerpt, fit):
    verdict = verify_fit(X, Y, *fit(), C=5, digits=9)
    assert verdict.cause == cause
    assert excerpt in verdict.explanation


@pytest.mark.parametrize(
    "settings", [{}, {"multiclass": "ovr"}, {"l1_ratio": 1}, {"C": math.inf}], ids=str
)
def test_multiclass_fault_is_named(settings):
    data = MULTICLASS_X, MULTICLASS_Y
    skipped = fit_model(MULTICLASS_X[1:], MULTICLASS_Y[1:], **settings)
    assert verify_fit(*data, *skipped, **settings).cause == "rows-skipped"
    rotated = fit_model(MULTICLASS_X, [(label + 1) % 3 for label in MULTICLASS_Y], **settings)
    assert verify_fit(*data, *rotated, **settings).cause == "reordered"


def test_unrequested_intercept_is_named():
    assert verify_fit(X, Y, *fit_model(), fit_intercept=False).cause == "intercept-fitted"


def test_unpenalized_first_coefficient_is_named():
    (coef,), intercept = fit_model([[1e6 * a, b, c] for a, b, c in X])
    assert verify_fit(X, Y, [1e6 * coef[0], *coef[1:]], intercept).cause == "penalty-skipped"


@pytest.mark.parametrize("magnitude", [5, 1e300])
def test_random_answer_is_unknown(magnitude):
    generator = random.Random(0)
    verdict = verify_fit(X, Y, [magnitude * generator.gauss(0, 1) for _ in range(3)], magnitude)
    assert (verdict.cause, verdict.digits) == ("unknown", 0)


def test_softmax_may_be_relative_to_its_first_class():
    data = MULTICLASS_X, MULTICLASS_Y
    rows = [[b, *w] for w, b in zip(*fit_model(*data, C=math.inf))]
    rows = [[x - first for x, first in zip(row, rows[0])] for row in rows[1:]]
    for cause, decimal_count in (("correct", 12), ("rounded", 3)):
        intercept, *columns = ([round(x, decimal_count) for x in column] for column in zip(*rows))
        assert verify_fit(*data, list(zip(*columns)), intercept, C=math.inf).cause == cause


def test_penalized_softmax_may_shift_only_its_intercepts():
    data = MULTICLASS_X, MULTICLASS_Y
    coef, intercept = fit_model(*data)
    assert verify_fit(*data, coef, [b + 3 for b in intercept]).cause == "correct"
    assert (
        verify_fit(*data, [[w + 1 for w in row] for row in coef], intercept).cause == "common-shift"
    )


@pytest.mark.slow
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("fraction", [0, 0.3, 1])
def test_every_l1_optimum_with_a_duplicated_column_is_correct(fraction, standardize):
    settings = {"l1_ratio": 1, "standardize": standardize}
    optimum = reference_fit(X, Y, **settings)
    first, shared, last = map(float, optimum.coef[0])
    rows = [[*row, row[1]] for row in X]

    def verify_split(fraction, error=0):
        coef = [first, shared * fraction, last, shared * (1 - fraction + error)]
        return verify_fit(rows, Y, coef, optimum.intercept, **settings)

    assert shared != 0
    assert verify_split(fraction).digits > 14
    assert verify_split(fraction, 1e-4).cause != "correct"
    assert verify_split(fraction + 1.001).cause != "correct"  # Equal scores, but a larger penalty.


@pytest.mark.parametrize("fraction", [0, 0.5, 1])
def test_different_penalty_is_named_for_every_l1_optimum(fraction):
    ((first, shared, last),), intercept = fit_model(l1_ratio=1, C=3)
    rows = [[*row, row[1]] for row in X]
    coef = [first, shared * fraction, last, shared * (1 - fraction)]
    verdict = verify_fit(rows, Y, coef, intercept, l1_ratio=1)
    assert (verdict.cause, verdict.C) == ("different-penalty", 3)


def test_skipped_row_is_named_for_every_l1_softmax_optimum():
    rows, labels = generate_dataset(4, 60, 1, 4).values()
    coef, intercept = fit_model(rows[:-1], labels[:-1], l1_ratio=1, C=99)
    _, low, high, _ = sorted(w for (w,) in coef)
    shifted = [[w - (low + 2 * high) / 3] for (w,) in coef]
    assert verify_fit(rows, labels, shifted, intercept, l1_ratio=1, C=99).cause == "rows-skipped"


def test_l1_softmax_may_shift_only_while_its_penalty_is_constant():
    data = generate_dataset(4, 60, 1, 4).values()
    coef, intercept = fit_model(*data, l1_ratio=1, C=99)
    _, low, high, _ = sorted(w for (w,) in coef)
    assert low < high
    for shift, is_correct in [((low + high) / 2, True), (high, True), (high + 0.01, False)]:
        verdict = verify_fit(*data, [[w - shift] for (w,) in coef], intercept, l1_ratio=1, C=99)
        assert (verdict.cause == "correct") == is_correct


def test_large_problem_is_solved_in_floats_and_claims_fewer_digits(monkeypatch):
    monkeypatch.setattr(verify, "MAX_PROOF_WORK", 0)
    assert verify_fit(X, Y, *fit_model())[:2] == (8, "correct")
    assert verify_fit(X, Y, *fit_model(), digits=9).digits > 9


@pytest.mark.slow
def test_search_on_100_classes_is_bounded(monkeypatch):
    generator = random.Random(0)
    rows = [[generator.gauss(0, 1), generator.gauss(0, 1)] for _ in range(600)]
    coef = [[generator.gauss(0, 1), generator.gauss(0, 1)] for _ in range(100)]
    intercept = [generator.gauss(0, 1) for _ in range(100)]
    fits = []
    fit = LogisticRegression.fit
    monkeypatch.setattr(LogisticRegression, "fit", lambda *args: fits.append(1) or fit(*args))
    assert verify_fit(rows, list(range(100)) * 6, coef, intercept).cause == "unknown"
    assert 0 < len(fits) <= 8


@pytest.mark.parametrize(
    "coef, intercept, message",
    [
        ([1, 2], 0, 'the features are "x0", "x1", "x2"'),
        ([1, 2, math.nan], 0, r"coef\[0\]\[2\]"),
        ([1, 2, 3], [0, 0], "one intercept for each row"),
        ([[1, 2, 3]] * 3, None, "3 rows for 2 classes"),
        ({"a": 1}, 0, "finite number"),
    ],
)
def test_answer_of_the_wrong_shape_is_rejected(coef, intercept, message):
    with pytest.raises(ValueError, match=message):
        verify_fit(X, Y, coef, intercept)
