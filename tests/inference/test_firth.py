"""Firth's estimates against closed forms, the objective's definition and an independent search.

In a saturated model, Firth's method is maximum likelihood with 1/2 added to each cell.
"""

import math
import random
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from logreg_pure import CollinearityError, sample_path, summarize, summarize_table
from logreg_pure.inference import firth

from .numpy_search import check_limits, find_minimum, generate_skewed_table
from .oracle import (
    FILES,
    Z_95,
    compute_firth_objective,
    compute_standard_errors,
    evaluate_loss,
    read_hard_case,
    read_xy,
)


def get_coefficients(summary):
    return [term.coef for term in summary.terms]


@pytest.mark.slow
@settings(max_examples=6)
@given(st.lists(st.sampled_from([0, 1, 4, 30, 100_000]), min_size=6, max_size=6))
def test_estimates_of_a_saturated_model_add_half_to_each_cell(counts):
    for index in 0, 3, 4:
        counts[index] += 1
    summary = summarize([[0], [1]] * 3, [0, 0, 1, 1, 2, 2], counts=counts, firth=True)
    logs = [math.log(count + 0.5) for count in counts]
    expected = []
    for k in 2, 4:
        expected += [logs[k] - logs[0], logs[k + 1] - logs[1] - (logs[k] - logs[0])]
    assert get_coefficients(summary) == approx(expected, abs=1e-8)
    for term in summary.terms:
        assert (term.lr_p_value < 0.05) == (term.ci_low * term.ci_high > 0)
        assert not term.ci_is_bound


def test_intervals_and_tests_of_a_table_with_an_empty_cell():
    cells = [[0], [0], [1], [1]], [0, 1, 0, 1]
    counts = [7, 3, 0, 5]
    actual = summarize(*cells, counts=counts, firth=True)
    expected = summarize(*cells, counts=[count + 0.5 for count in counts], profile=True)
    for term, other in zip(actual.terms, expected.terms):
        assert (term.ci_low, term.ci_high) == approx((other.ci_low, other.ci_high), rel=1e-8)
    assert actual.lr_statistic == approx(expected.lr_statistic, rel=1e-9)
    assert actual.terms[1].lr_p_value == approx(expected.lr_p_value, rel=1e-7)


def test_whole_term_of_three_classes_gets_the_g_test():
    table = {"g": list("aaabbbccc"), "y": list("pqr") * 3, "n": [4, 0, 1, 2, 7, 0, 0, 3, 9]}
    summary = summarize_table(table, "y", counts="n", firth=True, profile=False, tests=True)
    cells = [count + 0.5 for count in table["n"]]
    g = 0
    for index, cell in enumerate(cells):
        row, column = divmod(index, 3)
        expected = sum(cells[3 * row : 3 * row + 3]) * sum(cells[column::3]) / sum(cells)
        g += 2 * cell * math.log(cell / expected)
    assert (summary.tests[0].df, summary.tests[0].lr) == (4, approx(g, rel=1e-8))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["01_complete_sep", "03_quasi_combo", "06_near_collinear", "16_multiclass_one_sep"]
)
def test_estimates_minimize_the_defined_objective(name):
    X, y = read_hard_case(name)
    summary = summarize(X, y, firth=True, profile=False)
    theta = get_coefficients(summary)
    minimum = compute_firth_objective(theta, X, y)
    assert summary.penalized_log_likelihood == approx(-float(minimum), rel=1e-10)
    assert summary.log_likelihood == approx(-float(evaluate_loss(theta, X, y)[0]), rel=1e-9)
    errors = [term.std_err for term in summary.terms]
    assert errors == approx(compute_standard_errors(theta, X, y), rel=1e-8)
    indices = range(len(theta))
    for direction in [[i == j for i in indices] for j in indices] + [[1] * len(theta)]:
        for change in Decimal("1e-7"), Decimal("-1e-7"):
            perturbed = [Decimal(value) * (1 + change * d) for value, d in zip(theta, direction)]
            assert compute_firth_objective(perturbed, X, y) > minimum


@pytest.mark.slow
@pytest.mark.parametrize("max_cached_products", [0, firth.MAX_CACHED_PRODUCTS])
def test_sparse_indicators_give_the_defined_objective(max_cached_products, monkeypatch):
    monkeypatch.setattr(firth, "MAX_CACHED_PRODUCTS", max_cached_products)
    X = [[i % 7 / 3, i % 3 == 0, i % 5 == 0, i < 4] for i in range(600)]
    y = [int(i < 4 or i * i % 11 < 4) for i in range(600)]
    table = dict(zip("abcd", map(list, zip(*X))), y=y)
    sparse = summarize_table(table, "y", categorical=list("bcd"), firth=True, profile=False)
    dense = summarize([[2 * x for x in row] for row in X], y, firth=True, profile=False)
    expected = compute_firth_objective(get_coefficients(sparse), X, y)
    assert sparse.penalized_log_likelihood == approx(-float(expected))
    assert [term.z for term in sparse.terms] == approx([term.z for term in dense.terms], rel=1e-8)


@pytest.mark.parametrize("name", ["05_dummy_trap", "07_constant_0p1", "14_wide_20x40"])
def test_dependent_columns_are_rejected(name):
    with pytest.raises(CollinearityError):
        summarize(*read_hard_case(name), firth=True)


def generate_table(seed, row_count, column_count, sigma=1.0):
    """Return log-normal columns, and labels that the first two nearly separate."""
    generator = random.Random(seed)
    X = [
        [round(generator.lognormvariate(0, sigma), 2) for _ in range(column_count)]
        for _ in range(row_count)
    ]
    return X, [int(row[0] - row[1] + generator.gauss(0, 0.2) > 0) for row in X]


def assert_matches_search(summary, X, y, term_step=1, **options):
    minimum = find_minimum(X, y, {}, **options)
    assert summary.penalized_log_likelihood == approx(-minimum, abs=1e-9)
    for index, term in list(enumerate(summary.terms))[::term_step]:
        values = term.ci_low, term.ci_high, 0.0
        statistics = [2 * (find_minimum(X, y, {index: x}, **options) - minimum) for x in values]
        assert statistics == approx([Z_95**2, Z_95**2, term.lr_statistic], abs=1e-8)
    slopes = dict.fromkeys(range(1, len(summary.terms)), 0.0)
    assert summary.lr_statistic == approx(2 * (find_minimum(X, y, slopes, **options) - minimum))


def test_limit_does_not_stop_at_a_saddle_point():
    values = [1.28, 3.79, 2.83, 0.48, 1.12, 0.32, 0.7, 0.18, 0.05, 0.44]
    X = [[value, value in (3.79, 0.05)] for value in values]
    summary = summarize(X, [0, 1, 1, 1, 1, 0, 0, 0, 0, 0], firth=True)
    assert summary.terms[1].ci_high == approx(3.8102, abs=5e-5)


@pytest.mark.slow
def test_limit_with_several_local_maxima_is_extended_and_shown_as_a_bound():
    summary = summarize(*read_xy(FILES / "firth_interval.csv"), firth=True)
    term = summary.terms[4]
    assert term.ci_low < -3.2435
    assert term.ci_low_is_bound and term.to_dict()["ci_is_bound"]
    assert f"≤{term.ci_low:.3f}" in str(summary)
    assert any("bounds" in note for note in summary.notes)


@pytest.mark.slow
def test_table_with_a_separating_indicator_has_exact_limits():
    """The limits for NV are those of Heinze and Schemper (2002)."""
    summary = summarize_table(sample_path("endometrial.csv"), "HG", firth=True)
    assert not any(term.ci_is_bound for term in summary.terms)
    assert not summary.notes
    assert (summary.terms[1].ci_low, summary.terms[1].ci_high) == approx((0.61, 7.85), abs=0.005)


@pytest.mark.parametrize("outlier", [100, 1000])
def test_estimate_is_the_higher_of_two_maxima_and_the_interval_covers_both(outlier):
    """One maximum ignores the outlier. At the other, the slope is so small that it has leverage."""
    X = [[x] for x in (-3, -2.5, -2, -1, -0.5, 0.5, 1, 2, 2.5, 3, outlier)]
    y = [0, 0, 0, 0, 1, 0, 1, 1, 1, 1, 1]
    summary = summarize(X, y, firth=True)
    minimum = -summary.penalized_log_likelihood
    slopes = [10 ** (exponent / 8) for exponent in range(-32, 5)]
    values = [float(compute_firth_objective([0, slope], X, y)) for slope in slopes]
    assert minimum <= min(values)
    accepted = [slope for slope, value in zip(slopes, values) if 2 * (value - minimum) < Z_95**2]
    term = summary.terms[1]
    assert term.ci_low < min(accepted) < 0.01 < 0.5 < max(accepted) < term.ci_high
    assert "several local maxima" in summary.notes[0]


def test_outlier_does_not_trap_the_estimate_at_a_slope_near_zero():
    generator = random.Random(0)
    X = [[generator.gauss(0, 1)] for _ in range(300)]
    y = [int(x + generator.gauss(0, 1) > 0) for (x,) in X]
    expected = summarize(X, y, firth=True, profile=False).terms[1].coef
    actual = summarize([*X, [1e9]], [*y, 1], firth=True, profile=False).terms[1].coef
    assert actual == approx(expected, rel=1e-8)


def test_maximum_is_found_where_an_outlier_makes_two_columns_nearly_dependent():
    """Giving the outlier log-odds near 0 adds about log(1e12) to the penalized log-likelihood."""
    X, y = generate_table(0, 30, 2)
    without_outlier = summarize(X, y, firth=True, profile=False)
    summary = summarize([*X, [3e12, 1e12]], [*y, 1], firth=True, profile=False)
    assert summary.penalized_log_likelihood > without_outlier.penalized_log_likelihood + 10


@pytest.mark.slow
@pytest.mark.outside
@pytest.mark.parametrize("seed", range(8))
def test_limits_and_tests_match_an_independent_search(seed):
    X, y = generate_table(seed, 14, 2)
    assert_matches_search(summarize(X, y, firth=True), X, y, start_count=50)


@pytest.mark.slow
@pytest.mark.outside
@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4, 2021])
def test_independent_search_extends_no_exact_limit(seed):
    counts = check_limits(*generate_skewed_table(seed))
    assert counts["exact_too_short"] == counts["missed_maximum"] == 0


@pytest.mark.slow
@pytest.mark.outside
def test_many_correlated_columns_keep_eight_digits():
    X, y = generate_table(0, 200, 11, sigma=0.4)
    X = [[*row[:-1], 1000 * row[0] + 30 * row[-1]] for row in X]
    assert_matches_search(summarize(X, y, firth=True), X, y, term_step=4, start_count=2)


@pytest.mark.slow
@pytest.mark.outside
def test_category_with_an_offset_matches_an_independent_search():
    X, y = generate_table(3, 24, 3)
    groups = [index % 3 for index in range(24)]
    offset = [row[2] - 4 for row in X]
    table = {"y": y, "a": [row[0] for row in X], "g": groups, "o": offset}
    summary = summarize_table(table, formula="y ~ a + C(g) + offset(o)", firth=True, tests=True)
    X = [[row[0], group == 1, group == 2] for row, group in zip(X, groups)]
    assert_matches_search(summary, X, y, offset=offset, start_count=50)
    increase = find_minimum(X, y, {2: 0.0, 3: 0.0}, offset) + summary.penalized_log_likelihood
    assert (summary.tests[1].df, summary.tests[1].lr) == (2, approx(2 * increase, abs=1e-8))
