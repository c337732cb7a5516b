"""Counts, sampling weights and clusters, and levels that have only one outcome."""

import json
import math
import random

import pytest
from pytest import approx

from logreg_pure import (
    CollinearityError,
    InputError,
    SeparationError,
    load_model,
    save_model,
    summarize,
    summarize_table,
)

from .oracle import FILES

TWO_BY_TWO = [[0], [0], [1], [1]], [0, 1, 0, 1]


def generate_noise(row_count=60):
    """Return X, labels that are independent of it, and large integer weights."""
    generator = random.Random(0)
    X = [[generator.gauss(0, 1), index % 2] for index in range(row_count)]
    y = [generator.randint(0, 1) for _ in X]
    return X, y, [generator.randint(2000, 9000) for _ in X]


def get_standard_errors(summary):
    return [term.std_err for term in summary.terms]


def test_weights_of_a_frequency_table_are_counts():
    summary = summarize(*TWO_BY_TWO, [5000, 2000, 3000, 4000])
    assert summary.terms[1].std_err == approx(math.sqrt(1 / 5e3 + 1 / 2e3 + 1 / 3e3 + 1 / 4e3))
    assert not summary.notes


def test_weights_of_zero_and_one_select_rows():
    X, y, _ = generate_noise()
    summary = summarize(X, y, [1] * 50 + [0] * 10)
    assert get_standard_errors(summary) == approx(get_standard_errors(summarize(X[:50], y[:50])))


@pytest.mark.parametrize(
    "compute_weight",
    [
        lambda label, weight: weight,
        lambda label, weight: 1 + weight % 4,
        lambda label, weight: weight / 5000,
        lambda label, weight: 1 if label else 5,
    ],
    ids=["large", "small", "fractional", "by outcome"],
)
def test_other_weights_are_rejected_until_their_kind_is_given(compute_weight):
    X, y, weights = generate_noise()
    weights = list(map(compute_weight, y, weights))
    with pytest.raises(InputError) as caught:
        summarize(X, y, weights)
    assert {"counts", "sampling_weights"} <= {option.name for option in caught.value.options}
    counted = summarize(X, y, counts=weights)
    sampled = summarize(X, y, sampling_weights=weights)
    assert [term.coef for term in sampled.terms] == approx([term.coef for term in counted.terms])
    assert counted.observations == approx(sum(weights))
    assert (sampled.observations, sampled.events) == (len(y), sum(y))
    assert sampled.wald_p_value > 0.05
    assert sampled.lr_p_value is sampled.to_dict()["aic"] is None


def test_small_survey_weights_get_the_standard_error_of_r():
    path = FILES / "small_weights.csv"
    with pytest.raises(InputError):
        summarize_table(path, "y", weights="survey_weight")
    summary = summarize_table(path, "y", sampling_weights="survey_weight")
    assert summary.terms[1].std_err == approx(0.3015, abs=5e-5)


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_weighted_proportion_has_the_textbook_standard_error_at_any_scale(unit):
    _, y, weights = generate_noise()
    n = len(y)
    total = sum(weights)
    p = math.sumprod(weights, y) / total
    square_sum = sum((weight * (label - p)) ** 2 for weight, label in zip(weights, y))
    expected = math.sqrt(n / (n - 1) * square_sum) / total / (p * (1 - p))
    summary = summarize([[]] * n, y, sampling_weights=[weight * unit for weight in weights])
    assert get_standard_errors(summary) == approx([expected], rel=1e-12)


def test_robust_standard_errors_treat_a_count_as_repeated_rows():
    X, y, weights = generate_noise()
    counts = [weight % 4 for weight in weights]
    rows = [row for row, count in enumerate(counts) for _ in range(count)]
    repeated = [X[row] for row in rows], [y[row] for row in rows]
    actual = summarize(X, y, counts=counts, robust=True)
    expected = summarize(*repeated, robust=True)
    assert get_standard_errors(actual) == approx(get_standard_errors(expected), rel=1e-9)
    actual = summarize(X, y, counts=counts, cluster=[row // 3 for row in range(len(y))])
    expected = summarize(*repeated, cluster=[f"ward {row // 3}" for row in rows])
    assert get_standard_errors(actual) == approx(get_standard_errors(expected), rel=1e-9)


def test_repeating_rows_within_clusters_adds_no_information():
    X, y, _ = generate_noise(700)
    errors = get_standard_errors(summarize(X, y, robust=True))
    repeated = summarize(X * 4, y * 4, cluster=list(range(700)) * 4)
    expected = [error * math.sqrt(700 / 699) for error in errors]
    assert get_standard_errors(repeated) == approx(expected, rel=1e-9)
    assert (repeated.clusters, repeated.standard_errors) == (700, "cluster")


def test_robust_standard_errors_of_a_saturated_model_equal_the_model_based_ones():
    counts = [12, 5, 7, 20]
    expected = get_standard_errors(summarize(*TWO_BY_TWO, counts))
    assert get_standard_errors(summarize(*TWO_BY_TWO, counts, robust=True)) == approx(expected)


def test_robust_standard_errors_keep_their_digits_on_a_shifted_column():
    X, y, _ = generate_noise()
    shifted = [[x + 2.0**30, group] for x, group in X]
    unshifted = [[x - 2.0**30, group] for x, group in shifted]
    expected = get_standard_errors(summarize(unshifted, y, robust=True))[1:]
    assert get_standard_errors(summarize(shifted, y, robust=True))[1:] == approx(
        expected, rel=1e-10
    )


def test_two_clusters_get_a_note_and_no_test_of_two_slopes():
    X, y, _ = generate_noise()
    summary = summarize(X, y, cluster=[row // 30 for row in range(60)])
    assert "2 clusters" in summary.notes[0]
    assert summary.wald_statistic is None
    assert "Wald test" not in str(summary)


@pytest.mark.parametrize(
    ("options", "field", "expected"),
    [
        ({"robust": True, "firth": True}, "parameter", "firth"),
        ({"sampling_weights": "w", "profile": True}, "parameter", "profile"),
        ({"robust": "HC3"}, "parameter", "robust"),
        ({"cluster": "one"}, "parameter", "cluster"),
        ({"cluster": "g", "features": ["g"]}, "column", "(Intercept)"),
        ({"cluster": "g", "sampling_weights": "w"}, "parameter", "sampling_weights"),
        ({"weights": "w"}, "column", "w"),
    ],
)
def test_invalid_design_is_rejected(options, field, expected):
    X, y, weights = generate_noise()
    table = {"x": [x for x, _ in X], "g": ["ab"[g] for _, g in X], "y": y, "w": weights}
    with pytest.raises(InputError) as caught:
        summarize_table({**table, "one": [1] * 60}, "y", **{"features": ["x"], **options})
    assert getattr(caught.value, field) == expected


def test_counts_may_have_more_columns_than_the_model():
    table = {"sex": list("ffmm" * 3), "school": list("aaaabbbbcccc"), "admitted": [0, 1] * 6}
    table["n"] = [19, 89, 313, 512, 8, 17, 207, 353, 391, 202, 205, 120]
    summary = summarize_table(table, formula="admitted ~ sex", counts="n")
    assert summary.terms[1].std_err == approx(math.sqrt(1 / 418 + 1 / 308 + 1 / 725 + 1 / 985))


def build_table(**cells):
    """Return a frequency table from the numbers of failures and successes of each level."""
    rows = [(arm, y, n) for arm, counts in cells.items() for y, n in enumerate(counts) if n]
    return dict(zip(["arm", "y", "n"], map(list, zip(*rows))))


def test_other_terms_equal_those_of_r():
    summary = summarize_table(FILES / "rare_level.csv", "y")
    record = json.loads(json.dumps(summary.to_dict(), allow_nan=False))
    _, x, male, other = record["terms"]
    assert (x["coef"], x["std_err"]) == approx((1.289, 0.3262), rel=4e-4)
    assert (male["name"], male["separated"]) == ("gender=M", False)
    assert (other["name"], other["separated"], other["aliased"]) == ("gender=Other", True, False)
    assert other["coef"] is other["ci_low"] is other["p_value"] is None
    assert record["separated"] == {"gender=Other": 1}
    assert record["covariance"][3] == [None] * 4
    assert "gender=Other separated" in " ".join(str(summary).split())


@pytest.mark.parametrize("options", [{}, {"profile": True}, {"robust": True}, {"tests": True}])
@pytest.mark.parametrize("level", ["a", "m", "z"])
def test_result_equals_the_fit_without_that_level(level, options):
    cells = {"b": (20, 10), "c": (15, 25), "p": (30, 8)}
    expected = summarize_table(build_table(**cells), "y", counts="n", **options).to_dict()
    table = build_table(**cells, **{level: (0, 3)})
    actual = summarize_table(table, "y", counts="n", **options).to_dict()
    assert actual["terms"].pop()["name"] == f"arm={level}"
    assert actual["baseline_levels"] == {"arm": "b"}
    for key in expected.keys() - {"separated", "notes", "covariance"}:
        assert actual[key] == expected[key], key


@pytest.mark.parametrize("formula", ["y ~ arm + x", "y ~ 0 + C(arm) + x", "y ~ arm * x"])
def test_category_may_be_left_with_one_level(formula):
    table = {
        "arm": list("aaaaaaaabb"),
        "x": [0] * 4 + [1] * 5 + [0],
        "y": [0, 0, 0, 1, 0] + [1] * 5,
    }
    terms = summarize_table(table, formula=formula).terms
    assert [term.separated for term in terms] == [False, True, False]
    assert (terms[0].coef, terms[2].coef) == approx((-math.log(3), math.log(9)))


def test_removing_one_level_can_separate_another():
    table = {
        "g": list("aaaaaaaabba"),
        "h": list("uuuuuuuuvuv"),
        "y": [0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 0],
    }
    summary = summarize_table(table, "y")
    assert summary.separated == {"g=b": 2, "h=v": 1}
    assert summary.terms[0].coef == approx(math.log(5 / 3))


def test_level_whose_trials_all_fail_is_separated():
    table = {"arm": list("aabbcc"), "k": [3, 4, 9, 0, 0, 0], "n": [10, 10, 9, 9, 4, 2]}
    summary = summarize_table(table, "k", trials="n")
    assert (summary.separated, summary.rows_used, summary.events) == ({"arm=c": 2}, 4, 16)
    assert summary.terms[1].coef == approx(math.log(13 / 7))


def test_level_with_one_of_three_classes_is_separated_in_each_table():
    table = build_table(a=(4, 5, 6), b=(3, 2, 7), c=(0, 2, 0))
    terms = summarize_table(table, "y", counts="n").terms
    assert [term.separated for term in terms] == [False, False, True] * 2
    assert terms[3].coef == approx(math.log(6 / 4))


@pytest.mark.parametrize("tests", [False, True])
def test_term_tests_warn_that_they_ignore_the_level(tests):
    table = build_table(a=(20, 20), b=(20, 20), c=(0, 30))
    summary = summarize_table(table, "y", counts="n", tests=tests)
    assert any("tests ignore" in note for note in summary.notes) == tests


def test_error_about_the_remaining_rows_says_so():
    table = build_table(a=(20, 10), b=(15, 25), c=(0, 3)) | {"z": [0, 0, 0, 0, 1.5]}
    with pytest.raises(CollinearityError, match="rows that remain"):
        summarize_table(table, "y", counts="n")


def test_firth_estimates_the_level():
    summary = summarize_table(build_table(a=(7, 3), b=(0, 5)), "y", counts="n", firth=True)
    assert not summary.separated
    assert summary.terms[1].odds_ratio == approx(5.5 / 0.5 * 7.5 / 3.5)


@pytest.mark.parametrize(
    "table",
    [
        build_table(a=(2, 2), b=(0, 5)),
        build_table(a=(9, 0), b=(0, 2)),
        build_table(a=(9, 9, 0), b=(0, 0, 2)),
        build_table(a=(9, 9, 9), b=(0, 2, 2)),
        {"x": [0, 0, 1], "y": [0, 1, 1], "n": [9, 9, 1]},
    ],
    ids=["most rows", "all rows", "a whole class", "two of three classes", "numeric column"],
)
def test_other_separation_is_an_error(table):
    with pytest.raises(SeparationError):
        summarize_table(table, "y", counts="n", categorical=["y"])


@pytest.mark.parametrize("level", ["a", "z"])
def test_saved_model_rejects_the_level(level, tmp_path):
    table = build_table(b=(20, 10), c=(15, 25), **{level: (0, 3)})
    save_model(summarize_table(table, "y", counts="n").plan, tmp_path / "model.json")
    plan = load_model(tmp_path / "model.json")
    assert plan.predict_proba([{"arm": "c"}])[0][1] == approx(25 / 40)
    for model in plan, plan.with_unseen("ignore"):
        with pytest.raises(InputError) as caught:
            model.predict([{"arm": level}])
        assert caught.value.column == "arm"
