"""scikit-learn's fitted objects as plans, against their own `predict_proba`."""

import types

import pytest

import logreg_pure
from logreg_pure import export_source, load_model, plan_from_estimator, save_model

from ..outside import import_library

pytestmark = [pytest.mark.outside, pytest.mark.filterwarnings("ignore")]

MODULES = (
    "compose decomposition impute linear_model model_selection multiclass pipeline preprocessing"
    " svm"
)
NUMERIC_COLUMNS, CATEGORICAL_COLUMNS = ["age", " fare"], ["port", "deck"]


@pytest.fixture(scope="module")
def sk():
    """Return one namespace with the classes and functions of scikit-learn."""
    modules = [import_library(f"sklearn.{name}") for name in MODULES.split()]
    return types.SimpleNamespace(**{k: v for module in modules for k, v in vars(module).items()})


def generate_passengers(seed, classes=2, has_missing=True):
    np, pd = import_library("numpy"), import_library("pandas")
    generator, n = np.random.default_rng(seed), 90
    y = generator.integers(classes, size=n)
    X = pd.DataFrame(
        {
            "name": [f"p{i}" for i in range(n)],
            "age": generator.normal(30 + 5 * y, 9),
            "port": generator.choice([" C", "Q", "S", "?", "X"], n, p=[0.3, 0.3, 0.3, 0.06, 0.04]),
            " fare": generator.lognormal(y / 2),
            "deck": generator.choice([1, 2, 2.5], n),
            "alone": generator.random(n) < 0.3 + 0.2 * y,
            "flat": 7.0,
        }
    )
    for name in ("age", "port", "deck") if has_missing else ():
        X[name] = X[name].mask(generator.random(n) < 0.15)
    return X, np.array(["a", "b", "c"])[y]


def assert_matches(fitted, X, tmp_path):
    """Assert that the saved model and its Python export predict as `fitted` does."""
    expected = pytest.approx(fitted.predict_proba(X), abs=1e-12, rel=0)
    save_model(fitted, tmp_path / "m.json")
    plan = load_model(tmp_path / "m.json")
    assert plan.predict_proba(X) == expected
    assert list(plan.predict(X)) == list(fitted.predict(X))
    if hasattr(X, "columns"):
        # An export accepts a level only as the model spells it, without surrounding spaces.
        rows = X.map(lambda cell: cell.strip() if isinstance(cell, str) else cell).to_dict(
            "records"
        )
    else:
        rows = [{str(j + 1): x for j, x in enumerate(row)} for row in X.tolist()]
    namespace = {}
    exec(export_source(fitted, "python"), namespace)
    for row, expected_row in zip(rows, fitted.predict_proba(X)):
        if row.get("port") not in ("q", "."):  # An export rejects near misses of known cells.
            assert namespace["predict_proba"](row) == pytest.approx(expected_row, abs=1e-12, rel=0)


ESTIMATORS = {
    "plain": lambda sk: sk.LogisticRegression(),
    "no intercept": lambda sk: sk.LogisticRegression(fit_intercept=False),
    "cv": lambda sk: sk.LogisticRegressionCV(Cs=2, cv=2),
    "sgd": lambda sk: sk.SGDClassifier(loss="log_loss", alpha=1, random_state=0),
    "one-vs-rest": lambda sk: sk.OneVsRestClassifier(sk.LogisticRegression(solver="liblinear")),
    "one-vs-rest of ours": lambda sk: sk.OneVsRestClassifier(logreg_pure.LogisticRegression()),
    "ours": lambda sk: logreg_pure.LogisticRegression(multiclass="ovr"),
}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_classifier_without_preprocessing(name, classes, sk, tmp_path):
    X, y = generate_passengers(0, classes, has_missing=False)
    X = X[NUMERIC_COLUMNS] / 10
    for data in X, X.to_numpy():
        assert_matches(ESTIMATORS[name](sk).fit(data, y), data, tmp_path)


def test_sparse_coefficients_liblinear_and_a_tie(sk, tmp_path):
    X, y = import_library("numpy").array([[-1.0], [0.0], [2.0]]), [0, 1, 1]
    model = sk.LogisticRegression(solver="liblinear", fit_intercept=False).fit(X, y).sparsify()
    assert_matches(model, X, tmp_path)


def test_parameters_changed_after_fit_are_applied(sk, tmp_path):
    X, y = generate_passengers(0, 3, has_missing=False)
    X = X[NUMERIC_COLUMNS]
    for scaler, setting in [
        (sk.StandardScaler(), "with_std"),
        (sk.StandardScaler(with_mean=False), "with_std"),
        (logreg_pure.StandardScaler(), "with_std"),
        (sk.RobustScaler(), "with_centering"),
        (sk.RobustScaler(), "with_scaling"),
    ]:
        pipeline = sk.make_pipeline(scaler, sk.LogisticRegression()).fit(X, y)
        scaler.set_params(**{setting: False})
        pipeline[-1].set_params(solver="liblinear")
        assert_matches(pipeline, X, tmp_path)


SCALERS = {
    "standard": lambda sk: [sk.StandardScaler()],
    "no mean": lambda sk: [sk.StandardScaler(with_mean=False)],
    "no deviation": lambda sk: [sk.StandardScaler(with_std=False)],
    "neither": lambda sk: [sk.StandardScaler(with_mean=False, with_std=False), "passthrough"],
    "min-max": lambda sk: [sk.MinMaxScaler((-1, 3))],
    "max-abs": lambda sk: [sk.MaxAbsScaler()],
    "robust": lambda sk: [sk.RobustScaler(unit_variance=True)],
    "robust in part": lambda sk: [
        sk.RobustScaler(with_centering=False),
        sk.RobustScaler(with_scaling=False),
    ],
    "several": lambda sk: [sk.MinMaxScaler((1, 2)), sk.StandardScaler(with_mean=False)],
    "ours": lambda sk: [logreg_pure.StandardScaler()],
    "a subclass": lambda sk: [type("Mine", (logreg_pure.StandardScaler,), {})()],
}


@pytest.mark.parametrize("name", SCALERS)
def test_a_scaler_in_a_pipeline_or_beside_the_estimator(name, sk, tmp_path):
    (X, y), (X_new, _) = (generate_passengers(seed, 3, has_missing=False) for seed in (0, 1))
    X, X_new = X[[*NUMERIC_COLUMNS, "flat"]], X_new[[*NUMERIC_COLUMNS, "flat"]]
    pipeline = sk.make_pipeline(*SCALERS[name](sk), sk.LogisticRegression()).fit(X, y)
    assert_matches(pipeline, X_new, tmp_path)
    plan = plan_from_estimator(pipeline[-1], pipeline[0] if len(pipeline) == 2 else pipeline[:-1])
    assert plan.predict_proba(X_new) == pytest.approx(pipeline.predict_proba(X_new), abs=1e-12)
    assert "model_predict" in export_source(pipeline, "c-int", check=X_new)


ENCODERS = [
    {"handle_unknown": "ignore"},
    {"handle_unknown": "ignore", "drop": "first", "sparse_output": False},
    {"handle_unknown": "ignore", "drop": "if_binary", "min_frequency": 9},
    {"handle_unknown": "infrequent_if_exist", "max_categories": 3},
    {"handle_unknown": "warn", "max_categories": 2, "drop": "first"},
    {"drop": "first"},
]
IMPUTERS = {
    "none": None,
    "most frequent": {"strategy": "most_frequent"},
    "constant": {"strategy": "constant"},
}


@pytest.mark.parametrize("imputer", IMPUTERS)
@pytest.mark.parametrize("encoder", ENCODERS, ids=str)
def test_a_column_transformer_with_imputers_and_encoders(encoder, imputer, sk, tmp_path):
    (X, y), (X_new, _) = generate_passengers(0, 3), generate_passengers(1)
    fill = [sk.SimpleImputer(**IMPUTERS[imputer])] if IMPUTERS[imputer] else []
    columns = sk.ColumnTransformer(
        [
            ("a", sk.make_pipeline(sk.SimpleImputer(), sk.StandardScaler()), NUMERIC_COLUMNS),
            ("b", sk.make_pipeline(*fill, sk.OneHotEncoder(**encoder)), CATEGORICAL_COLUMNS[:1]),
            ("c", sk.make_pipeline(*fill, sk.OneHotEncoder(**encoder)), CATEGORICAL_COLUMNS[1:]),
            ("d", sk.OneHotEncoder(**encoder), sk.make_column_selector(dtype_include=bool)),
            ("e", "passthrough", []),
        ],
        transformer_weights={"a": None, "b": 2},
    )
    steps = columns, sk.StandardScaler(with_mean=False), sk.LogisticRegression()
    pipeline = sk.make_pipeline(*steps).fit(X, y)
    assert_matches(pipeline, X_new, tmp_path)
    X_new.loc[:2, "port"], X_new.loc[3, "deck"] = ["Cork", "q", "."], 9
    if "handle_unknown" in encoder:
        assert_matches(pipeline, X_new, tmp_path)
    else:
        with pytest.raises(ValueError, match="Cork"):
            plan_from_estimator(pipeline).predict(X_new)


def test_fill_value_that_training_did_not_see_counts_as_an_infrequent_level(sk, tmp_path):
    X, y = generate_passengers(0, has_missing=False)
    encoder = sk.OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=3)
    steps = sk.SimpleImputer(strategy="constant"), encoder, sk.LogisticRegression()
    pipeline = sk.make_pipeline(*steps).fit(X[["port"]], y)
    X_new = X[["port"]].copy()
    X_new.loc[0, "port"] = float("nan")
    assert_matches(pipeline, X_new, tmp_path)


def test_columns_by_position_passed_through_dropped_or_used_twice(sk, tmp_path):
    X, y = generate_passengers(0, has_missing=False)
    X = X[["age", "flat", "deck", " fare"]].to_numpy()
    parts = (sk.MinMaxScaler(), [0]), ("drop", [1]), (sk.OneHotEncoder(), [-2])
    columns = sk.make_column_transformer(*parts, (sk.RobustScaler(), [0]), remainder="passthrough")
    assert_matches(sk.make_pipeline(columns, sk.LogisticRegression()).fit(X, y), X, tmp_path)


def test_imputers_after_a_scaler_with_an_empty_column_or_with_markers(sk, tmp_path):
    X, y = generate_passengers(0)
    numbers = X[NUMERIC_COLUMNS].assign(empty=float("nan"))
    marked = X[["age", "port"]].fillna({"age": -999, "port": "?"})
    by_marker = sk.make_column_transformer(
        (sk.SimpleImputer(missing_values=-999), ["age"]),
        (
            sk.make_pipeline(
                sk.SimpleImputer(missing_values="?", strategy="most_frequent"), sk.OneHotEncoder()
            ),
            ["port"],
        ),
    )
    impute_after_scaling = sk.make_pipeline(
        sk.StandardScaler(), sk.SimpleImputer(strategy="median")
    )
    for first, data in (impute_after_scaling, numbers), (by_marker, marked):
        pipeline = sk.make_pipeline(first, sk.LogisticRegression()).fit(data, y)
        assert_matches(pipeline, data, tmp_path)


def test_steps_fitted_in_single_precision(sk, tmp_path):
    X, y = generate_passengers(0)
    X_float32 = X[NUMERIC_COLUMNS].fillna(-999.9).to_numpy("float32")
    imputed = sk.make_pipeline(sk.SimpleImputer(missing_values=-999.9), sk.LogisticRegression())
    expected = pytest.approx(imputed.fit(X_float32, y).predict_proba(X_float32), abs=1e-5)
    assert plan_from_estimator(imputed).predict_proba(X_float32) == expected
    scaled = sk.make_pipeline(sk.MinMaxScaler(), sk.LogisticRegression()).fit(X_float32, y)
    assert_matches(scaled, X_float32.astype(float), tmp_path)


def test_imputer_that_fills_with_none_is_rejected(sk):
    X = import_library("numpy").array([[None], [None], [None], ["a"]])
    steps = sk.SimpleImputer(strategy="most_frequent"), sk.OneHotEncoder(), sk.LogisticRegression()
    with pytest.raises(ValueError, match="SimpleImputer cannot.*None from NaN"):
        plan_from_estimator(sk.make_pipeline(*steps).fit(X, [0, 1, 0, 1]))


def test_plan_and_export_check_accept_every_training_container(sk):
    X, y = generate_passengers(0, has_missing=False)
    X = X[NUMERIC_COLUMNS].to_numpy()
    for data in (
        X,
        X.tolist(),
        import_library("pandas").DataFrame(X),
        import_library("scipy.sparse").csr_array(X),
    ):
        model, notes = sk.LogisticRegression().fit(data, y), []
        expected = pytest.approx(model.predict_proba(data), abs=1e-12)
        assert plan_from_estimator(model).predict_proba(data) == expected
        export_source(model, "c-int", check=data, notes=notes)
        assert "90 of 90" in " ".join(notes)


def build_transformer_that_reuses_a_column(sk):
    return sk.make_column_transformer((sk.OneHotEncoder(), [0]), ("passthrough", [0]))


def build_transformer_with_one_imputer(sk):
    return sk.make_column_transformer(
        (sk.SimpleImputer(missing_values=0), [0]), ("passthrough", [1])
    )


class ClippingScaler(logreg_pure.StandardScaler):
    def transform(self, X):
        return [[min(x, 1) for x in row] for row in super().transform(X)]


class CalibratedClassifier(logreg_pure.LogisticRegression):
    def predict_proba(self, X):
        return [[0.1 + 0.8 * p for p in row] for row in super().predict_proba(X)]


UNSUPPORTED_STEPS = {
    "PCA cannot": lambda sk: [sk.PCA(), sk.LogisticRegression()],
    "FunctionTransformer cannot": lambda sk: [
        sk.FunctionTransformer(sorted),
        sk.LogisticRegression(),
    ],
    "SVC cannot": lambda sk: [sk.OneVsRestClassifier(sk.SVC())],
    "LinearSVC cannot": lambda sk: [sk.LinearSVC()],
    "RidgeClassifier cannot": lambda sk: [sk.RidgeClassifier()],
    "loss='hinge'": lambda sk: [sk.SGDClassifier()],
    "clip=True": lambda sk: [sk.MinMaxScaler(clip=True), sk.LogisticRegression()],
    "add_indicator": lambda sk: [sk.SimpleImputer(add_indicator=True), sk.LogisticRegression()],
    "best_estimator_": lambda sk: [sk.GridSearchCV(sk.LogisticRegression(), {"C": [1]}, cv=2)],
    "Mine cannot": lambda sk: [type("Mine", (sk.LogisticRegression,), {"__module__": "mine"})()],
    "ClippingScaler cannot": lambda sk: [ClippingScaler(), sk.LogisticRegression()],
    "CalibratedClassifier cannot": lambda sk: [CalibratedClassifier()],
    "in two ways": lambda sk: [build_transformer_that_reuses_a_column(sk), sk.LogisticRegression()],
    "missing_values=0": lambda sk: [
        build_transformer_with_one_imputer(sk),
        sk.LogisticRegression(),
    ],
    "OneHotEncoder cannot": lambda sk: [
        sk.StandardScaler(),
        sk.OneHotEncoder(),
        sk.LogisticRegression(),
    ],
    "StandardScaler cannot": lambda sk: [sk.StandardScaler()],
}


@pytest.mark.parametrize("message", UNSUPPORTED_STEPS)
def test_unsupported_step_is_rejected_by_name(message, sk):
    X, y = [[i % 3, i] for i in range(8)], [0, 1] * 4
    with pytest.raises(ValueError, match=message):
        export_source(sk.make_pipeline(*UNSUPPORTED_STEPS[message](sk)).fit(X, y), "c")


def test_unfitted_pipeline_is_rejected(sk):
    with pytest.raises(ValueError, match="LogisticRegression is not fitted: call fit"):
        plan_from_estimator(sk.make_pipeline(sk.StandardScaler(), sk.LogisticRegression()))
