"""Fitting a formula, compared with R and with the same terms written out as columns."""

import itertools
import math
import random
import re
import statistics
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from logreg_pure import InputError, fit_table, summarize_table
from logreg_pure.pipeline import encode_dataset, format_model
from logreg_pure.tables import ColumnOptions, read_dataset

from ..outside import find_program, import_library
from .samples import list_parameters

R_TERMS = """
a + x; 1; .; . - e - t; x:z + a + x; b:a + a; a*b; a*b*c; a:b; a:b:c; x + x:a; x:a; a:x + a
0 + a; a - 1; -1 + x + b + a; 0 + a*b; 0 + a:b; 0 + x + z; 0 + x:a + b; 0 + x + x:a + x:b
0 + x:a + a:b; 0 + a + 1; a - 0; a + (0 + b); a - (b - 1); (a + b)*x; (a + b + x)^2; (a + x + z)^3
(. - e - t - k)^2; a*b*x - a:b:x; a/b; a/x; (a + c)/x; a/(b + x); a/b/c; x:z + x:a; x*z*a
a + b:x:z; factor(k); factor(k)*x; a + a:factor(k); . - k + factor(k); x + x:z:x; b:x - b:x + x:b
log(t) + sqrt(t); log(t + 1)*a; x + I(x^2) + I(x^3); I(x/10 - z*2); I(-x^2) + I(2^-z); I(t^2^0.5)
I(x - z - e) + I(x/t/2); I((x + z)^2):b; I(-(x + 1)*-z); log(sqrt(t) + 0.5); I(x**2) + x:log(t)
x + offset(e); a*x + offset(log(t)); offset(e/2) + x + offset(-z); offset(e); 0 + a + offset(e)
x + offset(e) + offset(e); . + offset(log(t)); `x` + `a`:z
"""
R_FORMULAS = [f"y ~ {terms.strip()}" for terms in re.split("[;\n]", R_TERMS.strip())]
ROW_COUNT = 300


def generate_columns():
    generator = random.Random(1)
    rows = range(ROW_COUNT)
    columns = {name: [round(generator.gauss(0, 1), 3) for _ in rows] for name in "xze"}
    columns["t"] = [round(generator.uniform(0.2, 3), 2) for _ in rows]
    for name, levels in {"a": "pq", "b": "uvw", "c": "mn", "k": [1, 2, 5]}.items():
        columns[name] = generator.choices(levels, k=ROW_COUNT)
    columns["y"] = [int(generator.random() < 1 / (1 + math.exp(-x / 2))) for x in columns["x"]]
    return columns


COLUMNS = generate_columns()


def replace_cell(name, row, value):
    """Return `COLUMNS` with one cell changed."""
    return COLUMNS | {name: [*COLUMNS[name][:row], value, *COLUMNS[name][row + 1 :]]}


def fit_formula(formula, table=COLUMNS, **options):
    return fit_table(table, formula=formula, **options)


def normalize_name(name):
    """Return one spelling for R's `factor(k)2:ap` and our `k=2:a=p`."""
    return name.replace("**", "^").replace("factor(k)", "k").replace("=", "").replace(" ", "")


@pytest.mark.slow
@pytest.mark.outside
def test_terms_matrices_and_coefficients_match_r(tmp_path):
    path = tmp_path / "data.csv"
    rows = [COLUMNS, *zip(*COLUMNS.values())]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    (tmp_path / "formulas.txt").write_text("\n".join(R_FORMULAS) + "\n")
    command = [find_program("Rscript"), Path(__file__).with_name("fit_formulas.R")]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    answers = itertools.batched(process.stdout.splitlines(), 4, strict=True)
    for formula, lines in zip(R_FORMULAS, answers, strict=True):
        terms, names = (line.split() and line.strip("\t").split("\t") for line in lines[:2])
        cells, coefficients = (list(map(float, line.split())) for line in lines[2:])
        dataset = read_dataset(path, ColumnOptions(formula=formula))
        encoded = encode_dataset(dataset, drop_first=True)
        encoder = encoded.encoder
        intercept_count = int(dataset.intercept)
        assert intercept_count == names.count("(Intercept)"), formula
        effect_names = [normalize_name(effect.name) for effect in encoder.effects]
        assert effect_names == list(map(normalize_name, terms)), formula
        feature_names = list(map(normalize_name, encoder.features))
        assert feature_names == list(map(normalize_name, names[intercept_count:])), formula
        matrix = encoded.matrix
        actual_cells = [value for column in matrix.iter_columns() for value in column]
        assert actual_cells == approx(cells[intercept_count * ROW_COUNT :], rel=1e-14), formula

        padding = [0] * (1 - intercept_count)
        expected = approx(padding + coefficients, rel=1e-8, abs=1e-11)
        plan = fit_formula(formula, path, C=math.inf, test_size=0).plan
        assert list_parameters(plan) == expected, formula
        summary_terms = summarize_table(path, formula=formula).terms
        estimates = [0 if term.aliased else term.coef for term in summary_terms]
        assert padding + estimates == expected, formula


@pytest.mark.slow
@pytest.mark.outside
def test_formula_in_the_syntax_of_statsmodels_gives_its_fit():
    frame = import_library("pandas").DataFrame(COLUMNS).rename(columns={"z": "body mass"})
    frame["b"] = frame["b"].astype("category").cat.reorder_categories(["w", "u", "v"])
    formula = "y ~ C(k) + b + np.log(t) + I(x**2) + Q('body mass'):np.sqrt(t)"
    np = import_library("numpy")  # noqa: F841  # statsmodels looks up the formula's `np` in this frame.
    reference = (
        import_library("statsmodels.formula.api").logit(formula, frame).fit(disp=0, tol=1e-13)
    )
    plan = fit_formula(formula, frame, C=math.inf, test_size=0).plan
    assert list_parameters(plan) == approx(list(reference.params), rel=1e-8)
    assert plan.predict_proba(frame)[:, 1] == approx(reference.predict(), rel=1e-8)


@pytest.mark.parametrize("C", [0.5, math.inf])
def test_formula_of_plain_columns_gives_an_ordinary_model(C):
    plan = fit_formula("y ~ C(k) + x + b", C=C).plan
    expected = fit_table(COLUMNS, "y", features=["k", "x", "b"], categorical=["k"], C=C).plan
    assert format_model(plan) == format_model(expected)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l1_ratio": 0.5, "sampling_weights": "w"},
        {"standardize": False},
        {"cv": 3, "C": [0.01, 1], "refit": True},
        {"solver": "gd", "max_iter": 200, "learning_rate": 1.0},
        {"target": "b"},
        {"target": "b", "multiclass": "ovr"},
    ],
    ids=str,
)
def test_computed_terms_are_penalized_like_columns(options):
    """A product with a number is scaled, and a combination of levels is a level."""
    options = {"C": 0.1, "target": "y", **options}
    columns = COLUMNS | {"w": [1 + row % 3 for row in range(ROW_COUNT)]}
    columns["log"] = list(map(math.log, columns["t"]))
    for level in "pq":
        columns[level] = [x * (a == level) for x, a in zip(columns["x"], columns["a"])]
    columns["ac"] = [c + a for a, c in zip(columns["a"], columns["c"])]
    expected = fit_table(columns, features=["log", "p", "q", "ac"], **options)
    result = fit_formula(options.pop("target") + " ~ log(t) + x:a + a:c", columns, **options)
    assert result.plan.features[:5] == ["log(t)", "x:a=p", "x:a=q", "a=p:c=m", "a=q:c=m"]
    tolerance = {"rel": 1e-3 if "solver" in options else 1e-8, "abs": 1e-10}
    assert result.plan.coef == [approx(row, **tolerance) for row in expected.plan.coef]
    assert result.plan.intercept == approx(expected.plan.intercept, **tolerance)
    assert result.evaluation.log_loss == approx(expected.evaluation.log_loss, **tolerance)


def test_missing_cells_are_imputed_before_terms_are_computed():
    formula = "y ~ I(t^2) + t:a + offset(log(t))"
    values = [None if row % 7 == 0 else value for row, value in enumerate(COLUMNS["t"])]
    result = fit_formula(formula, COLUMNS | {"t": values})
    median = statistics.median(filter(None, (values[row] for row in result.train_rows)))
    expected = fit_formula(formula, COLUMNS | {"t": [value or median for value in values]})
    assert result.plan.coef[0] == approx(expected.plan.coef[0], rel=1e-12)
    assert result.evaluation.log_loss == approx(expected.evaluation.log_loss, rel=1e-12)


@pytest.mark.parametrize("terms", ["log(t)", "x + offset(log(t))", "log(t):a"])
@pytest.mark.parametrize("subset", ["train_rows", "test_rows"])
def test_undefined_value_is_reported_in_any_row(terms, subset):
    row = getattr(fit_formula("y ~ x"), subset)[3]
    with pytest.raises(InputError, match=r'column "t": .*log\(0\) is not') as caught:
        fit_formula(f"y ~ {terms}", replace_cell("t", row, 0))
    assert caught.value.line == row + 2


def test_undefined_value_mentions_an_imputed_cell():
    columns = replace_cell("t", 0, 0) | {"x": [None, *COLUMNS["x"][1:]]}
    with pytest.raises(InputError, match='/ 0 is not .* "x" was filled with its median'):
        fit_formula("y ~ I(x/t)", columns)


@pytest.mark.parametrize("C", [1.0, math.inf])
def test_level_of_held_out_rows_does_not_change_the_interactions(C):
    columns = replace_cell("b", fit_formula("y ~ x").test_rows[0], "new")
    plan = fit_formula("y ~ b*x + a:b", columns, C=C).plan
    expected = fit_formula("y ~ b*x + a:b", C=C).plan
    assert plan.features == expected.features
    assert plan.coef[0] == approx(expected.coef[0], rel=1e-9, abs=1e-12)


def test_cell_without_rows_gets_no_weight():
    levels = ["u" if a + b == "qw" else b for a, b in zip(COLUMNS["a"], COLUMNS["b"])]
    columns = COLUMNS | {"b": levels}
    result = fit_formula("y ~ a*b", columns, C=math.inf, test_size=0)
    assert result.notes[0].startswith('gave no weight to "a=q:b=w"')
    cells = list(zip(columns["a"], levels))
    for cell in set(cells):  # The model is saturated.
        mean = statistics.mean(label for other, label in zip(cells, columns["y"]) if other == cell)
        assert result.plan.predict_proba([cell])[0][1] == approx(mean, rel=1e-9)
    assert "a=q:b=w" not in fit_formula("y ~ a*b", columns).plan.features


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("options", [{}, {"solver": "gd", "max_iter": 200, "learning_rate": 3.0}])
def test_offset_has_the_slope_one_for_the_positive_class(options, positive):
    options = {"C": math.inf, "test_size": 0, "positive": positive, **options}
    plain = fit_formula("y ~ x + z", **options).plan
    plan = fit_formula("y ~ x + z + offset(z/2)", **options).plan
    assert plan.coef[0] == approx([plain.coef[0][0], plain.coef[0][1] - 0.5], rel=1e-8)
    assert plan.scores([[1, 2]])[0] == approx(plain.scores([[1, 2]])[0], rel=1e-8)


def test_first_categorical_column_replaces_a_missing_intercept():
    options = {"C": math.inf, "test_size": 0}
    intercept, x, v, w, q = list_parameters(fit_formula("y ~ x + b + a", **options).plan)
    for result in (
        fit_formula("y ~ 0 + x + b + a", **options),
        fit_formula("y ~ x + b + a", fit_intercept=False, **options),
        fit_table(COLUMNS, "y", features=["x", "b", "a"], fit_intercept=False, **options),
    ):
        assert result.plan.features == ["x", "b=u", "b=v", "b=w", "a=q"]
        expected = [0, x, intercept, intercept + v, intercept + w, q]
        assert list_parameters(result.plan) == approx(expected, rel=1e-9)
    assert fit_formula("y ~ 0 + log(t) + x:a").plan.intercept == [0]


def test_baseline_applies_to_interactions_under_a_penalty():
    plan = fit_formula("y ~ k*x", baseline={"k": 5}).plan
    assert plan.features == ["k=1", "k=2", "x", "k=1:x", "k=2:x"]


def test_effects_list_their_features_and_variables():
    dataset = read_dataset(COLUMNS, ColumnOptions(formula="y ~ factor( k )*x"))
    effects = encode_dataset(dataset, drop_first=True).encoder.effects
    assert [(effect.name, effect.indices, effect.variables) for effect in effects] == [
        ("factor( k )", [0, 1], {"factor( k )"}),
        ("x", [2], {"x"}),
        ("factor( k ):x", [3, 4], {"factor( k )", "x"}),
    ]


def test_interaction_stores_one_entry_for_each_row():
    columns = COLUMNS | {"g": [f"g{row % 60}" for row in range(ROW_COUNT)]}
    dataset = read_dataset(columns, ColumnOptions(formula="y ~ g:x + g:b"))
    matrix = encode_dataset(dataset, drop_first=False).matrix
    dense_columns, sparse_rows = matrix.read_rows(slice(None))
    assert matrix.column_count > 200
    assert (dense_columns, set(map(len, sparse_rows))) == ({}, {2})


@pytest.mark.parametrize("terms", ["I(x^2)", "x:a", "x:a:b"])
def test_outlier_in_a_computed_term_is_rejected(terms):
    with pytest.raises(InputError, match='term "(I|x:a)') as caught:
        fit_formula(f"y ~ {terms}", replace_cell("x", 0, 12345678), test_size=0)
    assert caught.value.line == 2


@pytest.mark.slow
def test_workers_do_not_change_the_result(workers):
    options = {"formula": "y ~ a*b + b:x + log(t) + offset(e)", "cv": 2, "C": 0.01}
    parallel = fit_table(COLUMNS, workers=2, **options)
    serial = fit_table(COLUMNS, **options)
    assert [pool.failure for pool in workers] == [None]
    assert parallel.plan.weights == serial.plan.weights
    assert parallel.evaluation.metrics() == serial.evaluation.metrics()


@pytest.mark.parametrize(
    ("target", "options"),
    [("cbind(yes, no)", {}), ("cbind(yes, n-yes)", {}), ("yes", {"trials": "n"})],
)
def test_offset_can_use_the_number_of_trials(target, options):
    """The proportions are 1/5, 1/2 and 4/5, so the odds quadruple as the trials double."""
    columns = {"step": [0, 1, 2], "yes": [2, 10, 32], "no": [8, 10, 8], "n": [10, 20, 40]}
    summary = summarize_table(columns, formula=f"{target} ~ step + offset(log(n))", **options)
    assert [term.coef for term in summary.terms] == approx([-math.log(40), math.log(2)])
