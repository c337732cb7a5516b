"""Wald tables and fit statistics, against closed forms and on ill-conditioned columns."""

import json
import math
import random
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from logreg_pure import (
    CollinearityError,
    ConvergenceError,
    InputError,
    SeparationError,
    summarize,
    summarize_table,
)

from ..samples import HARD_OUTCOMES
from .oracle import Z_95, compute_standard_errors, read_hard_case

SOLVABLE_CASES = [name for name, case in HARD_OUTCOMES.items() if case["outcome"] == "optimum"]
TWO_BY_TWO = [[0], [0], [1], [1]], [0, 1, 0, 1]
METHODS = [{}, {"profile": True}, {"firth": True}]


def list_estimates(summary):
    rows = [(term.coef, term.std_err, term.ci_low, term.ci_high) for term in summary.terms]
    return [value for row in rows for value in row]


def get_advised_options(error):
    return {option.name: option.value for option in error.args[0].options}


@given(st.lists(st.integers(1, 10**6), min_size=4, max_size=4))
def test_two_by_two_table_gives_woolfs_formulas_and_the_g_test(counts):
    a, b, c, d = counts
    n = sum(counts)
    summary = summarize(*TWO_BY_TWO, counts)
    term = summary.terms[1]
    std_err = math.sqrt(sum(1 / count for count in counts))
    assert term.odds_ratio == approx(a * d / (b * c), rel=1e-9)
    assert term.std_err == approx(std_err, rel=1e-9)
    assert term.odds_ratio_high == approx(term.odds_ratio * math.exp(Z_95 * std_err), rel=1e-9)
    assert term.p_value == approx(math.erfc(abs(term.z) / math.sqrt(2)), rel=1e-9, abs=1e-300)
    row_totals = [a + b, a + b, c + d, c + d]
    fitted = sum(count * math.log(count / total) for count, total in zip(counts, row_totals))
    null = sum(count * math.log(count / n) for count in (a + c, b + d))
    assert (summary.log_likelihood, summary.null_log_likelihood) == approx((fitted, null))
    assert (summary.aic, summary.bic) == approx((4 - 2 * fitted, 2 * math.log(n) - 2 * fitted))
    assert summary.pseudo_r2 == approx(1 - fitted / null, abs=1e-9)
    assert summary.lr_statistic == approx(2 * (fitted - null), abs=1e-7)
    assert (summary.lr_df, summary.df_residual, summary.rows_used) == (1, n - 2, 4)
    assert summary.events == b + d


def test_first_class_is_the_baseline_even_if_it_is_rare():
    counts = {"a": (2, 3), "b": (50, 40), "c": (7, 20)}
    rows = [([x], label, n) for label, pair in counts.items() for x, n in enumerate(pair)]
    summary = summarize(*zip(*rows), names=["x"])
    expected_keys = [(label, name) for label in "bc" for name in ("(Intercept)", "x")]
    assert [(term.label, term.name) for term in summary.terms] == expected_keys
    for (low, high), slope in zip([counts["b"], counts["c"]], summary.terms[1::2]):
        assert slope.coef == approx(math.log(high / 3 / (low / 2)), rel=1e-9)
        assert slope.std_err == approx(math.sqrt(1 / 2 + 1 / 3 + 1 / low + 1 / high), rel=1e-9)
    assert (summary.baseline_class, summary.lr_df) == ("a", 2)
    assert summary.positive is summary.events is None


@pytest.mark.parametrize("name", SOLVABLE_CASES)
def test_standard_errors_keep_eleven_digits_on_the_hard_cases(name):
    X, y = read_hard_case(name)
    expected = compute_standard_errors(HARD_OUTCOMES[name]["theta"], X, y)
    assert [term.std_err for term in summarize(X, y).terms] == approx(expected, rel=1e-11, abs=0)


def test_standard_errors_keep_their_digits_when_class_overlaps_are_far_apart():
    X = [[x + offset] for offset in (0, 1e6) for x in (0.0, 1.0, 2.0, 3.0)]
    y = [0, 1, 0, 1, 1, 2, 1, 2]
    terms = summarize(X, y).terms
    # The two overlaps are independent copies of this binary fit.
    std_err = summarize(X[:4], y[:4]).terms[1].std_err
    expected = [std_err, std_err * math.sqrt(2)]
    assert [terms[1].std_err, terms[3].std_err] == approx(expected, rel=1e-9)


@pytest.mark.parametrize("options", METHODS)
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_unit_of_a_column_scales_only_its_coefficient(unit, options):
    X = [[1], [2], [3], [4], [5]]
    y = [0, 1, 0, 1, 1]
    expected = summarize(X, y, **options)
    scaled = summarize([[x * unit] for (x,) in X], y, **options)
    rescaled = [value * unit for value in list_estimates(scaled)[4:]]
    assert rescaled == approx(list_estimates(expected)[4:], rel=1e-7)
    assert scaled.lr_p_value == approx(expected.lr_p_value)
    assert "inf" not in str(scaled) + json.dumps(scaled.to_dict(), allow_nan=False)


@pytest.mark.parametrize("options", METHODS)
def test_repeated_rows_counts_and_trials_give_the_same_result(options):
    generator = random.Random(1)
    X = [[generator.gauss(0, 1), index % 2] for index in range(8)]
    trials = [generator.randint(1, 9) for _ in X] + [0]
    successes = [generator.randint(0, total) for total in trials]
    X.append([50, 50])
    grouped = summarize(X, successes, trials=trials, **options)
    cells = []
    for row, count, total in zip(X, successes, trials):
        cells += [(row, 0, total - count), (row, 1, count)]
    rows, labels, counts = zip(*cells)
    weighted = summarize(rows, labels, counts=counts, **options)
    copies = [(row, label) for row, label, count in cells for _ in range(count)]
    repeated = summarize(*zip(*copies), **options)
    for summary in weighted, grouped:
        assert list_estimates(summary) == approx(list_estimates(repeated), rel=1e-7)
        assert summary.lr_statistic == approx(repeated.lr_statistic)
        assert summary.pseudo_r2 == approx(repeated.pseudo_r2)
        assert summary.events == repeated.events == sum(successes)
    assert (weighted.aic, weighted.bic) == approx((repeated.aic, repeated.bic))
    log_binomials = sum(map(math.log, map(math.comb, trials, successes)))
    assert grouped.log_likelihood == approx(repeated.log_likelihood + log_binomials, rel=1e-12)
    assert (grouped.rows_used, grouped.df_residual, grouped.trials) == (8, 5, sum(trials))


def test_saturated_model_has_the_exact_binomial_likelihood():
    successes = [1, 99, 700]
    trials = [3, 100, 2000]
    summary = summarize([[0, 0], [1, 0], [0, 1]], successes, trials=trials)
    probabilities = [
        math.comb(n, k) * Fraction(k, n) ** k * Fraction(n - k, n) ** (n - k)
        for k, n in zip(successes, trials)
    ]
    assert summary.log_likelihood == approx(math.log(math.prod(probabilities)), rel=1e-13)
    assert summary.deviance == approx(0, abs=1e-12)


def test_deviance_of_a_trillion_trials_keeps_its_digits():
    n = 10**12
    summary = summarize([[], []], [n // 2 - 10**6, n // 2 + 10**6], trials=[n, n])
    # Each count is 2 standard deviations from the mean. The normal density is accurate to 1/n.
    assert summary.deviance == approx(8, rel=1e-9)
    assert summary.log_likelihood == approx(-4 - math.log(math.pi * n / 2), rel=1e-9)


def test_null_model_without_an_intercept_has_even_odds():
    summary = summarize([[1], [1]], [0, 1], [10, 30], fit_intercept=False, level=0.99)
    [term] = summary.terms
    assert (term.name, term.coef) == ("x0", approx(math.log(3)))
    assert term.ci_high == approx(math.log(3) + 2.5758293035489 * math.sqrt(1 / 10 + 1 / 30))
    assert summary.null_deviance == approx(80 * math.log(2))


def test_printed_summary_has_the_baselines_the_events_and_the_notes():
    table = {"port": [*"SCQSCQSC", None], "ill": ["no"] * 3 + ["yes"] * 6}
    summary = summarize_table(table, "ill", positive="no")
    assert [term.name for term in summary.terms] == ["(Intercept)", "port=Q", "port=S"]
    assert [term.odds_ratio for term in summary.terms] == approx([1 / 2, 2, 1])
    assert (summary.positive, summary.baseline_levels) == ("no", {"port": "C"})
    assert summary.rows_used == 8
    [note] = summary.notes
    lines = [" ".join(line.split()) for line in str(summary).splitlines()]
    assert {"Baselines port=C", "Events 3", f"note: {note}"} <= set(lines)


@pytest.mark.parametrize("name", sorted(set(HARD_OUTCOMES) - set(SOLVABLE_CASES)))
def test_error_without_estimates_never_advises_a_penalty(name):
    with pytest.raises((SeparationError, CollinearityError)) as caught:
        summarize(*read_hard_case(name))
    expected = {"firth": True} if caught.type is SeparationError else {}
    assert get_advised_options(caught.value) == expected
    assert caught.value.columns


@pytest.mark.parametrize(
    ("columns", "options", "expected"),
    [
        ({"a": [0] + [1] * 7}, {}, {"firth": True}),
        ({"a": [0] + [1] * 7}, {"robust": True}, {}),
        ({"a": [0] * 4 + [1] * 4}, {}, {"drop": ["a"]}),
        ({"a": [0] * 4 + [1] * 4, "b": [3, 1, 2, 2, 7, 9, 8, 8]}, {}, {"drop": ["a", "b"]}),
    ],
)
def test_separation_error_advises_an_applicable_option(columns, options, expected):
    with pytest.raises(SeparationError) as caught:
        summarize_table({**columns, "y": [0] * 4 + [1] * 4}, "y", **options)
    assert get_advised_options(caught.value) == expected


@pytest.mark.slow
def test_convergence_error_advises_firth_which_then_succeeds():
    """The first column is nonzero in three rows, whose fitted losses underflow."""
    X = [[0, x] for x in (0.001, 0.01, 0.1, 1.4, 1.1, 4, 15, 50)]
    X += [[462, 0.03], [464, 0.15], [54896, 1e6]]
    y = [1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 0]
    with pytest.raises(ConvergenceError) as caught:
        summarize(X, y)
    assert get_advised_options(caught.value) == {"firth": True}
    assert summarize(X, y, firth=True, profile=False).terms[2].coef < 0


def test_unknown_keyword_error_names_summarize_table():
    with pytest.raises(TypeError, match=r"summarize_table\(\) got .* 'sample_weight'"):
        summarize_table("data.csv", "y", sample_weight="n")


@pytest.mark.parametrize(
    ("options", "parameter"),
    [
        ({"level": 95}, "level"),
        ({"level": 0.05}, "level"),
        ({"level": None}, "level"),
        ({"names": ["a", "b"]}, "names"),
        ({"counts": [1, 1]}, "counts"),
        ({"counts": [1] * 4, "sampling_weights": [1] * 4}, "sampling_weights"),
        ({"trials": [1, 1]}, "trials"),
        ({"trials": [1, 0, 1, 1]}, "trials"),
        ({"trials": [1, 1.5, 1, 1]}, "trials"),
        ({"trials": [0, 1, 0, 1]}, "trials"),
        ({"counts": [1e15] * 4, "profile": True}, "profile"),
    ],
)
def test_invalid_argument_is_named(options, parameter):
    with pytest.raises(InputError) as caught:
        summarize(*TWO_BY_TWO, **options)
    assert caught.value.parameter == parameter


def test_too_many_coefficients_are_rejected_before_fitting():
    with pytest.raises(InputError, match="2,079 coefficients"):
        summarize([[0] * 20] * 100, range(100))
