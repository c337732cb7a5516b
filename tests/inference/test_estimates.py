"""Whole terms, contrasts, nested models and aliased levels, on tables with closed forms."""

import json
import math
import pickle

import pytest
from pytest import approx

from logreg_pure import CollinearityError, InputError, summarize, summarize_table

from .oracle import FILES, read_hard_case

CELLS = {"a": (20, 10), "b": (15, 25), "c": (30, 8)}  # Failures and successes.
LOGITS = {level: math.log(yes / no) for level, (no, yes) in CELLS.items()}
VARIANCES = {level: 1 / no + 1 / yes for level, (no, yes) in CELLS.items()}
TABLE = {
    "arm": list("aabbcc"),
    "dose": [0, 0, 1, 1, 2, 2],
    "treated": ["no", "no", "yes", "yes", "yes", "yes"],
    "ill": [0, 1] * 3,
    "n": [count for pair in CELLS.values() for count in pair],
}


def fit_features(*features, **options):
    return summarize_table(TABLE, "ill", features=features, counts="n", **options)


def compute_g_statistic(rows):
    totals = [sum(column) for column in zip(*rows)]
    return 2 * sum(
        count * math.log(count / sum(row) / total * sum(totals))
        for row in rows
        for count, total in zip(row, totals)
    )


def test_category_gets_woolfs_test_and_the_g_test():
    mean = sum(LOGITS[k] / VARIANCES[k] for k in CELLS) / sum(1 / VARIANCES[k] for k in CELLS)
    wald = sum((LOGITS[k] - mean) ** 2 / VARIANCES[k] for k in CELLS)
    g = compute_g_statistic(CELLS.values())
    summary = fit_features("arm", tests=True)
    [test] = summary.tests
    assert (test.name, test.df, test.wald, test.lr) == ("arm", 2, approx(wald), approx(g))
    assert (test.wald_p_value, test.lr_p_value) == approx((math.exp(-wald / 2), math.exp(-g / 2)))
    assert summary.wald_test("arm=b", {"arm=b": 1, "arm=c": -1}).wald == approx(wald)
    assert f"arm 2 {wald:.4f}" in " ".join(str(summary).split())


@pytest.mark.parametrize(
    "name", ["06_near_collinear", "10_poly_deg7", "11_outlier_right_side", "15_newton_diverges"]
)
def test_likelihood_ratio_equals_that_of_a_refit_without_the_term(name):
    X, y = read_hard_case(name)
    summary = summarize(X, y, tests=True)
    refits = [summarize([row[:j] + row[j + 1 :] for row in X], y) for j in range(len(X[0]))]
    expected = [refit.deviance - summary.deviance for refit in refits]
    assert [test.lr for test in summary.tests] == approx(expected, rel=1e-8, abs=1e-11)


def test_term_with_missing_cells_is_tested_on_the_same_rows():
    """The expected value is from R. The two deviances differ by 18.5, from different rows."""
    path = FILES / "deviance_advice.csv"
    larger = summarize_table(path, formula="y ~ x + noise", tests=True)
    assert larger.tests[1].lr == approx(1.2415, abs=5e-5)
    with pytest.raises(InputError, match="same rows"):
        larger.compare(summarize_table(path, formula="y ~ x"))


def test_contrast_equals_the_coefficient_under_another_baseline():
    term = fit_features("arm").contrast({"arm=c": 1, "arm=b": -1})
    assert (term.name, term.coef) == ("arm=c - arm=b", approx(LOGITS["c"] - LOGITS["b"]))
    assert term.std_err == approx(math.sqrt(VARIANCES["b"] + VARIANCES["c"]))


def test_summary_and_plan_have_the_closed_form_covariance():
    summary = fit_features("arm")
    a, b, c = VARIANCES.values()
    expected = [a, -a, -a, -a, a + b, a, -a, a, a + c]
    assert sum(summary.covariance, []) == approx(expected)
    assert sum(summary.plan.covariance, []) == approx(expected)
    assert summary.plan.predict_proba([{"arm": "b"}])[0][1] == approx(25 / 40)


def test_trend_is_nested_in_its_category():
    trend = fit_features("dose")
    category = fit_features("arm")
    for test in trend.compare(category), category.compare(trend):
        assert (test.df, test.lr) == (1, approx(trend.deviance - category.deviance))
    pooled_test = fit_features("treated").compare(category)
    assert pooled_test.lr == approx(compute_g_statistic([CELLS["b"], CELLS["c"]]))


def test_compare_rejects_incomparable_models():
    X = [[i % 3, i % 5, i * i % 7] for i in range(40)]
    y = [i * i % 11 % 2 for i in range(40)]
    summary = summarize([row[:1] for row in X], y)
    not_nested = summarize([row[1:] for row in X], y)
    other_rows = summarize(X[1:], y[1:])
    for other in not_nested, summary, summary.plan, other_rows, summarize(X, y, robust=True):
        with pytest.raises(InputError) as caught:
            summary.compare(other)
        assert caught.value.parameter == "other"


@pytest.mark.parametrize(
    ("hypotheses", "parameter"),
    [
        (["arm=z"], "multiples"),
        (["treated=yes"], "multiples"),
        ([{"arm=b": 0}], "multiples"),
        ([{"arm=b": math.nan}], "multiples"),
        ([{"arm=b": "1"}], "multiples"),
        (["arm=b", {"arm=b": 2}], "hypotheses"),
        ([], "hypotheses"),
        ([["arm=b", "arm=c"]], "hypotheses"),
    ],
)
def test_wald_test_rejects_invalid_hypotheses(hypotheses, parameter):
    with pytest.raises(InputError) as caught:
        fit_features("arm", "treated").wald_test(*hypotheses)
    assert caught.value.parameter == parameter


@pytest.mark.parametrize("options", [{}, {"profile": True}, {"firth": True}, {"robust": True}])
def test_aliased_level_changes_no_other_result(options):
    expected = fit_features("arm", **options)
    summary = fit_features("arm", "treated", **options)
    record = json.loads(json.dumps(summary.to_dict(), allow_nan=False))
    *terms, aliased = record["terms"]
    assert terms == [approx(term.to_dict()) for term in expected.terms]
    assert (aliased["name"], aliased["aliased"], aliased["coef"]) == ("treated=yes", True, None)
    assert (record["aliased"], record["covariance"][-1]) == (["treated=yes"], [None] * 4)
    assert (summary.aic, summary.lr_df) == (approx(expected.aic), 2)
    assert summary.plan.coef == [approx([*expected.plan.coef[0], 0])]


@pytest.mark.parametrize("firth", [False, True])
def test_aliased_level_removes_a_degree_of_freedom_from_a_test(firth):
    arm, treated = fit_features("arm", "treated", tests=True, firth=firth).tests
    rows = [[count + firth / 2 for count in CELLS[level]] for level in "bc"]
    assert (arm.df, arm.lr) == (1, approx(compute_g_statistic(rows)))
    assert (treated.df, treated.wald, treated.lr_p_value) == (0, None, None)
    if not firth:
        variance = VARIANCES["b"] + VARIANCES["c"]
        assert arm.wald == approx((LOGITS["b"] - LOGITS["c"]) ** 2 / variance)


def test_dependent_numeric_column_is_an_error_that_names_no_aliased_level():
    with pytest.raises(CollinearityError) as caught:
        fit_features("arm", "treated", "dose")
    assert "dose" in caught.value.columns
    assert "treated=yes" not in caught.value.columns


def test_first_category_has_all_its_levels_without_an_intercept():
    summary = fit_features("arm", fit_intercept=False, tests=True)
    assert [term.coef for term in summary.terms] == approx(list(LOGITS.values()))
    assert not summary.baseline_levels
    assert summary.tests[0].lr == approx(summary.lr_statistic)


def test_plan_of_three_classes_predicts_their_proportions():
    counts = [2, 50, 7, 3, 40, 20]
    plan = summarize([[1e9]] * 3 + [[1e9 + 1]] * 3, list("abc") * 2, counts).plan
    assert plan.predict_proba([[1e9 + 1]])[0] == approx([3 / 63, 40 / 63, 20 / 63], rel=1e-9)


def test_summary_survives_pickling():
    summary = fit_features("arm", tests=True)
    assert pickle.loads(pickle.dumps(summary)).to_dict() == summary.to_dict()


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"profile": True}, {"robust": True}, {"firth": True}])
def test_result_does_not_depend_on_the_worker_count(options, workers):
    table = {"x": [i % 7 for i in range(90)], "g": list("uvw") * 30, "y": list("abcab") * 18}
    serial = summarize_table(table, "y", tests=True, workers=1, **options)
    parallel = summarize_table(table, "y", tests=True, workers=2, **options)
    assert workers
    assert parallel.to_dict() == serial.to_dict()
