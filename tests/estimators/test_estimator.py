import copy
import math

import pytest

from logreg_pure import InputError, LogisticRegression, NotFittedError, sigmoid

from ..samples import generate_data, read_bundled_data

X = [[1.0], [2.0], [3.0], [4.0]]
Y = [0, 1, 0, 1]


@pytest.mark.parametrize(
    "no, yes", [("no", "yes"), (-1, 1), (False, True), ((1, 2), (2, 0)), (0.5, 1.5)]
)
def test_labels_may_be_any_sortable_values(no, yes):
    model = LogisticRegression().fit(X, [yes, yes, no, no])
    assert model.classes_ == [no, yes]
    assert model.predict([[0], [9]]) == [yes, no]


def test_predictions_follow_from_the_coefficients():
    model = LogisticRegression().fit(X, Y)
    z = model.intercept_[0] + model.coef_[0][0] * 500
    assert model.decision_function([[500]]) == [pytest.approx(z)]
    assert model.predict_proba([[500]]) == [[pytest.approx(math.exp(-z), rel=1e-9, abs=0), 1]]
    assert model.score([[0], [9]], [0, 0], [3, 1]) == 0.75


@pytest.mark.parametrize("classes, multiclass", [(2, "softmax"), (3, "softmax"), (3, "ovr")])
def test_log_probabilities_stay_finite(classes, multiclass):
    model = LogisticRegression(multiclass=multiclass).fit(*generate_data(1, classes=classes))
    moderate, extreme = model.predict_log_proba([[1, 2, 3], [1e6, 0, 0]])
    assert list(map(math.exp, moderate)) == pytest.approx(model.predict_proba([[1, 2, 3]])[0])
    assert -math.inf < min(extreme) < -1000


def test_tie_is_predicted_as_the_positive_class():
    assert LogisticRegression(fit_intercept=False).fit(X, Y).predict([[0]]) == [1]


def test_one_vs_rest_is_a_binary_fit_for_each_class():
    X, y = read_bundled_data("iris")
    model = LogisticRegression(multiclass="ovr").fit(X, y)
    binary_models = [
        LogisticRegression().fit(X, [label == k for label in y]) for k in model.classes_
    ]
    assert model.coef_ == [binary.coef_[0] for binary in binary_models]
    probabilities = [sigmoid(binary.decision_function(X[:1])[0]) for binary in binary_models]
    assert model.predict_proba(X[:1])[0] == pytest.approx(
        [p / sum(probabilities) for p in probabilities]
    )


def test_class_weights_are_row_weights():
    X, y = generate_data(1, classes=3)
    weights = [1 + i % 2 for i in range(len(y))]
    totals = [sum(w for w, label in zip(weights, y) if label == k) for k in range(3)]
    balanced = [sum(totals) / (3 * total) for total in totals]
    for class_weight, factors in ("balanced", balanced), ({1: 5}, [1, 5, 1]):
        model = LogisticRegression(class_weight=class_weight).fit(X, y, weights)
        expected = LogisticRegression().fit(X, y, [w * factors[k] for w, k in zip(weights, y)])
        assert model.coef_[0] == pytest.approx(expected.coef_[0])


def test_inputs_are_not_modified():
    data = generate_data(2)
    before = copy.deepcopy(data)
    LogisticRegression().fit(*data).predict_proba(data[0])
    assert data == before


def test_intercept_without_features_is_the_log_odds():
    model = LogisticRegression().fit([[]] * 4, [0, 1, 1, 1])
    assert model.intercept_ == [pytest.approx(math.log(3))]


@pytest.mark.parametrize(
    ("data", "expected_parameter"),
    [
        (([[1], [2, 3]], [0, 1]), "X"),
        (([[1, 2], [3, math.inf]], [0, 1]), "X[1]"),
        (([[1], [None]], [0, 1]), "X[1]"),
        (([{0: 1.0}, {0: 2.0}], [0, 1]), "X"),
        ((X, [0, 1]), "y"),
        ((X, [0, 1, None, 1]), "y"),
        ((X, [0, 1, math.nan, 1]), "y"),
        ((X, [0, 1, "a", 1]), None),
        ((X * 5, [index / 7 for index in range(20)]), "y"),
        ((X, Y, [1, 1, -1, 1]), "sample_weight"),
    ],
)
def test_fit_rejects_invalid_data(data, expected_parameter):
    with pytest.raises(InputError) as caught:
        LogisticRegression().fit(*data)
    assert caught.value.parameter == expected_parameter


@pytest.mark.parametrize("data", [(X, [1, 1, 1, 1]), (X, Y, [0, 1, 0, 1])])
def test_fit_rejects_a_single_class(data):
    with pytest.raises(ValueError, match="classes"):
        LogisticRegression().fit(*data)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("C", 0),
        ("C", math.nan),
        ("l1_ratio", 2),
        ("l1_ratio", -1),
        ("l1_ratio", "half"),
        ("solver", "adam"),
        ("multiclass", "ovo"),
        ("max_iter", 0),
    ],
)
def test_fit_rejects_invalid_parameter(name, value):
    with pytest.raises(ValueError, match=f"^{name}"):
        LogisticRegression(**{name: value}).fit(X, Y)


@pytest.mark.parametrize("value", ["auto", [1, 2], {"1": 2}, {1: -2}, {1: "2"}, {1: math.nan}])
def test_class_weight_error_names_the_accepted_forms(value):
    with pytest.raises(InputError, match='None, "balanced", or a dict .* 0 or more') as caught:
        LogisticRegression(class_weight=value).fit(X, Y)
    assert (caught.value.parameter, caught.value.value) == ("class_weight", value)


@pytest.mark.parametrize(("method", "value"), [("fit", {0: 0, 1: 0}), ("partial_fit", "balanced")])
def test_unusable_class_weight_is_named(method, value):
    with pytest.raises(InputError) as caught:
        getattr(LogisticRegression(class_weight=value), method)(X, Y)
    assert caught.value.parameter == "class_weight"


def test_partial_fit_after_an_elastic_net_fit_treats_all_classes_alike():
    X, y = read_bundled_data("iris")
    class_indices = [sorted(set(y)).index(label) for label in y]
    results = []
    for labels in class_indices, [2 - k for k in class_indices]:
        model = LogisticRegression(C=0.1, l1_ratio=0.2).fit(X[5:-9], labels[5:-9])
        results.append(model.partial_fit(X[::10], labels[::10]).coef_)
    assert results[0] == [pytest.approx(row, abs=1e-6) for row in reversed(results[1])]


def test_fit_rejects_balanced_weights_that_overflow():
    with pytest.raises(ValueError, match="^class_weight"):
        LogisticRegression(class_weight="balanced").fit(X, Y, [1e-320, 1, 1e-320, 1])


def test_predict_rejects_an_unfitted_model_and_a_wrong_width():
    with pytest.raises(NotFittedError):
        LogisticRegression().predict(X)
    with pytest.raises(InputError) as caught:
        LogisticRegression().fit(X, Y).predict([[1, 2]])
    assert caught.value.parameter == "X"
