"""Tail probabilities against the standard library, mpmath and SciPy."""

import itertools
import math

import pytest
from pytest import approx

from logreg_pure import summarize
from logreg_pure.inference.results import (
    compute_chi_square_log_p,
    compute_f_log_p,
    compute_normal_log_p,
    compute_wald_quantile,
)

from ..outside import import_library


@pytest.mark.parametrize("level", [0.5, 0.9, 0.95, 0.999999])
def test_critical_value_has_the_requested_tail_probability(level):
    z = compute_wald_quantile(level)
    assert math.erfc(z / math.sqrt(2)) == approx(1 - level, rel=1e-14, abs=0)


@pytest.mark.parametrize("z", [35.3, 35.4, 37])
def test_asymptotic_series_matches_erfc(z):
    assert compute_normal_log_p(-z) == approx(math.log(math.erfc(z / math.sqrt(2))), rel=1e-15)


def test_p_value_below_the_smallest_float_is_printed():
    summary = summarize([[]], [30_000], trials=[40_000])
    z = math.log(3) * math.sqrt(7500)
    # From the continued fraction of Mills' ratio.
    expected = (-z * z / 2 + math.log(2 / (z + 1 / z) / math.sqrt(2 * math.pi))) / math.log(10)
    assert summary.terms[0].log10_p_value == approx(expected, abs=1e-7)
    assert f"{10 ** (expected % 1):.2f}e{math.floor(expected)}" in str(summary)


@pytest.mark.outside
@pytest.mark.parametrize("df", [1, 2, 3, 10, 11, 500, 1999])
def test_chi_square_tail_matches_mpmath(df):
    mpmath = import_library("mpmath")
    for statistic in 1e-9, 0.5, df, 2 * df + 30, 1300, 1e4, 1e7:
        with mpmath.workdps(40):
            expected = float(mpmath.log(mpmath.gammainc(df / 2, statistic / 2, regularized=True)))
        assert compute_chi_square_log_p(statistic, df) == approx(expected, rel=1e-13, abs=2e-12)


@pytest.mark.slow
@pytest.mark.outside
@pytest.mark.parametrize("residual_df", [1, 2, 7, 38, 1000, 100_000])
def test_f_and_t_tails_match_scipy(residual_df):
    stats = import_library("scipy.stats")
    critical_value = compute_wald_quantile(0.99, residual_df)
    assert critical_value == approx(stats.t.isf(0.005, residual_df), rel=1e-9)
    for df, statistic in itertools.product([1, 2, 5, 120], [1e-9, 0.6, 1, 1.1, 3, 9]):
        expected = stats.f.logsf(statistic, df, residual_df)
        assert compute_f_log_p(statistic, df, residual_df) == approx(expected, rel=0, abs=1e-9)
