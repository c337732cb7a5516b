"""`Summary`: the statistics of a whole fit, and its contrasts and tests. Then its text table."""

import math
from functools import cached_property
lazy from collections.abc import Mapping

from ..core import add_scaled
from ..linalg import dot
from ..tables import CategoricalColumn
from ..utils.errors import InputError, build_parameter_error
from ..utils.text import (
    escape_unprintable,
    format_count,
    format_table,
    format_truncated_list,
    quote_value,
)
from .estimates import Combination, Covariance, Estimates, compute_likelihood_ratio
from .model_data import ModelData, compute_null_loss, compute_null_scores
from .results import HypothesisTest, JsonRecord, Term, to_json_value
lazy from ..pipeline import Plan
lazy from .profile import ProfileLikelihood

type TermKey = str | tuple[object, str]
type Multipliers = Mapping[TermKey, float]

MIN_ROBUST_UNITS = 30  # With fewer units, the sandwich estimator is biased downwards.
STANDARD_ERROR_DESCRIPTIONS = {
    "robust": "robust (HC0)",
    "cluster": "robust to clusters",
    "design": "design-based, for sampling weights",
}
MIN_LOG10_FLOAT = -300  # Smaller p-values are formatted from their logarithms.
MIN_LOG10_P_VALUE = -1e9  # The fractional part of a smaller logarithm is mostly rounding error.


class Summary(JsonRecord):
    """The result of `summarize` or `summarize_table`. Printing it shows the table and the notes.

    The attributes are also the keys of `to_dict`. Below, k is the number of estimated terms and n
    is `observations`. The methods identify a term by its name, or by (class, name) if there are
    more than two classes.

    Attributes
    ----------
    terms : list of Term
        The coefficients, class by class.
    tests : list of HypothesisTest or None
        With `tests=True`, the test of each whole term.
    target, classes, positive, baseline_class, baseline_levels
        The target's name and classes, and the baseline level of each category.
    method : {"maximum-likelihood", "firth"}
    intervals : {"wald", "profile"}
    level : float
        The confidence level.
    standard_errors : {"model", "robust", "cluster", "design"}
    aliased : list of str
        The names of the aliased levels.
    separated : dict
        The number of rows left out for each separated level, by name.
    rows_used, observations, trials, clusters
        The number of rows, the sum of their counts, and the numbers of trials and of clusters.
    events : float or None
        With two classes, the number of positive outcomes. Sampling weights are not applied to it.
    log_likelihood, null_log_likelihood : float
        Those of the model, and of the intercepts and any offset alone.
    deviance, null_deviance : float
        Twice the difference of each from the log-likelihood of the saturated model.
    df_residual : float
        n·(classes − 1) − k. With sampling weights, the number of rows or clusters minus k.
    aic, bic : float
        2k and k·log(n), minus twice the log-likelihood.
    pseudo_r2 : float
        McFadden's: 1 minus the ratio of the two log-likelihoods of the ungrouped trials.
    lr_statistic, lr_df, lr_p_value, lr_log10_p_value
        The likelihood-ratio test that every slope is 0.
    wald_statistic, wald_p_value, wald_log10_p_value : float or None
        With robust standard errors, the Wald test that replaces it.
    penalized_log_likelihood : float or None
        With `firth=True`, the maximized value.
    notes : list of str
        The rows and columns that were left out, and any warnings.
    """

    def __init__(
        self,
        estimates: Estimates,
        is_profiled: bool,
        firth_profile: ProfileLikelihood | None,
    ) -> None:
        data = estimates.data
        self._estimates = estimates
        self.target = data.target
        self.classes = list(data.problem.classes)
        self.positive = self.classes[1] if len(self.classes) == 2 else None
        self.baseline_class = self.classes[0]
        self.baseline_levels = {
            column.name: column.levels[0]
            for column in data.encoder.inputs
            if isinstance(column, CategoricalColumn) and column.baseline
        }
        self.method = "firth" if firth_profile else "maximum-likelihood"
        self.intervals = "profile" if is_profiled else "wald"
        self.level = estimates.level
        self.standard_errors = "robust" if estimates.is_robust else "model"
        if data.is_survey or data.clusters:
            self.standard_errors = "design" if data.is_survey else "cluster"
        self.terms = estimates.list_all_terms()
        self.aliased = [data.encoder.features[j] for j in sorted(data.aliased)]
        self.separated = {f"{name}={level}": rows for (name, level), rows in data.separated.items()}
        self.tests: list[HypothesisTest] | None = None
        self.rows_used = len(data.row_weights)
        self.observations = data.observation_count
        self.events = None
        if len(self.classes) == 2:
            outcomes = data.trials.successes if data.trials else data.problem.labels
            self.events = math.fsum(outcomes) if data.is_survey else data.problem.class_totals[1]
        self.trials = math.fsum(data.trials.weights) if data.trials else None
        self.clusters = data.unit_count if data.clusters else None
        self._compute_fit_statistics(data, estimates.fit, firth_profile)
        self._test_slopes(estimates, firth_profile)
        self.notes = self._list_warnings(data, firth_profile)

    def _compute_fit_statistics(
        self, data: ModelData, fit: Covariance, firth_profile: ProfileLikelihood | None
    ) -> None:
        problem = fit.objective.problem
        loss = fit.point.value
        null_loss = compute_null_loss(problem)
        self.deviance = 2 * loss
        self.null_deviance = 2 * null_loss
        saturated_log_likelihood = 0.0
        if data.trials:
            scores = fit.objective.design.multiply_vector(fit.theta)
            if problem.offset:
                scores = add_scaled(scores, 1, problem.offset)
            self.deviance = data.trials.compute_deviance(scores)
            self.null_deviance = data.trials.compute_deviance(compute_null_scores(problem))
            saturated_log_likelihood = data.trials.compute_saturated_log_likelihood()
        self.pseudo_r2 = 1 - loss / null_loss
        self.df_residual = self.observations * (len(self.classes) - 1) - data.coefficient_count
        if data.is_survey:  # A weighted sample has no likelihood.
            self.df_residual = data.unit_count - data.coefficient_count
            saturated_log_likelihood = math.nan
        self.log_likelihood = saturated_log_likelihood - self.deviance / 2
        self.null_log_likelihood = saturated_log_likelihood - self.null_deviance / 2
        self.aic = 2 * data.coefficient_count - 2 * self.log_likelihood
        self.bic = data.coefficient_count * math.log(self.observations) - 2 * self.log_likelihood
        self.penalized_log_likelihood = None
        if firth_profile:
            self.penalized_log_likelihood = self.log_likelihood + loss - firth_profile.min_value

    def _test_slopes(self, estimates: Estimates, firth_profile: ProfileLikelihood | None) -> None:
        """Test that every slope is 0. Robust standard errors allow only the Wald test."""
        contrasts = estimates.fit.build_slope_contrasts()
        wald = None
        lr = None
        if firth_profile:
            lr = firth_profile.compute_statistic(contrasts)
        elif not estimates.is_robust:
            lr = self.null_deviance - self.deviance
        elif contrasts:
            values = [dot(contrast, estimates.fit.theta) for contrast in contrasts]
            wald = estimates.fit.compute_wald_statistic(values, contrasts)
        test = HypothesisTest("", len(contrasts), wald, lr, estimates.residual_df)
        self.lr_df = test.df
        self.lr_statistic = test.lr
        self.lr_p_value = test.lr_p_value
        self.lr_log10_p_value = test.lr_log10_p_value
        self.wald_statistic = test.wald
        self.wald_p_value = test.wald_p_value
        self.wald_log10_p_value = test.wald_log10_p_value

    def _list_warnings(self, data: ModelData, firth_profile: ProfileLikelihood | None) -> list[str]:
        notes = []
        if self._estimates.is_robust and data.unit_count < MIN_ROBUST_UNITS:
            units = format_count(data.unit_count, "cluster" if data.clusters else "row")
            notes.append(
                f"the robust standard errors are based on only {units}; with fewer than about "
                f"{MIN_ROBUST_UNITS} they can be far too small"
            )
        if firth_profile and len(firth_profile.optima) > 1:
            difference = firth_profile.optima[1].value - firth_profile.min_value
            notes.append(
                "Firth's penalized log-likelihood has several local maxima, which outliers or few "
                f"rows can cause; the table shows the highest one found, {difference:.3g} above "
                "the next"
            )
        if any(term.ci_is_bound for term in self.terms):
            notes.append(
                "some confidence limits are shown as bounds: the penalized likelihood has several "
                "local maxima there, so the interval may be wider than shown"
            )
        return notes

    def __repr__(self) -> str:
        notes = "".join(f"\nnote: {note}" for note in self.notes)
        return format_summary(self) + (notes and "\n" + notes)

    def to_dict(self) -> dict[str, object]:
        """Return the record that the JSON output holds. Infinite and NaN values are None."""
        record = super().to_dict()
        record.pop("plan", None)
        return record | {"covariance": to_json_value(self.covariance)}

    @cached_property
    def covariance(self) -> list[list[float]]:
        """The covariance matrix of `terms`, with NaN for those that have no estimate."""
        estimates = self._estimates
        _, correlations = estimates.fit.compute_correlations(estimates.fit.contrasts)
        indices = [self.terms.index(term) for term in estimates.terms]
        matrix = [[math.nan] * len(self.terms) for _ in self.terms]
        for i, term, row in zip(indices, estimates.terms, correlations):
            for j, other, correlation in zip(indices, estimates.terms, row):
                matrix[i][j] = correlation * (term.std_err * other.std_err)
        return matrix

    @cached_property
    def plan(self) -> Plan:
        """The fitted model, to predict with or to save. It rejects rows of a separated level."""
        return self._estimates.build_plan()

    def contrast(self, multiples: Multipliers) -> Term:
        """Estimate a linear combination of the coefficients.

        Parameters
        ----------
        multiples : mapping
            The multiplier of each term, such as {"rank=2": 1, "rank=3": -1}.

        Returns
        -------
        Term
            The combination, with its Wald test and interval.
        """
        estimates = self._estimates
        combination = self._parse_combination(multiples)
        labels = {estimates.terms[index].label for index in combination}
        label = labels.pop() if len(labels) == 1 else None
        value, contrast = estimates.evaluate_combination(combination)
        std_err = estimates.fit.compute_standard_error(contrast)
        return estimates.build_term(_format_combination(multiples), label, value, std_err)

    def wald_test(self, *hypotheses: TermKey | Multipliers) -> HypothesisTest:
        """Test that several terms or linear combinations are all 0.

        Parameters
        ----------
        *hypotheses : str, tuple or mapping
            Each is a term, or a combination as for `contrast`.

        Returns
        -------
        HypothesisTest
        """
        if not hypotheses or any(isinstance(hypothesis, list) for hypothesis in hypotheses):
            requirement = "separate arguments, as in wald_test('rank=2', 'rank=3')"
            raise build_parameter_error("hypotheses", hypotheses, requirement)
        mappings = [{item: 1} if isinstance(item, str | tuple) else item for item in hypotheses]
        estimates = self._estimates
        combinations = map(self._parse_combination, mappings)
        values, contrasts = zip(*map(estimates.evaluate_combination, combinations))
        statistic = estimates.fit.compute_wald_statistic(values, contrasts)
        if statistic is None:
            raise InputError(
                "The hypotheses are linearly dependent, or too many for the number of clusters. "
                "Pass fewer hypotheses.",
                parameter="hypotheses",
            )
        name = ", ".join(map(_format_combination, mappings))
        return HypothesisTest(name, len(mappings), statistic, residual_df=estimates.residual_df)

    def compare(self, other: Summary) -> HypothesisTest:
        """Test two nested models of the same rows by their likelihood ratio.

        Parameters
        ----------
        other : Summary
            The other model, which may be the smaller or the larger one.

        Returns
        -------
        HypothesisTest

        Raises
        ------
        InputError
            If the models have different rows, are not nested, or have no ordinary likelihood.
        """
        if not isinstance(other, Summary):
            raise InputError("other must be a Summary.", parameter="other", value=other)
        if any(model.method == "firth" or model._estimates.is_robust for model in (self, other)):
            raise InputError(
                "Likelihoods cannot be compared under Firth's penalty, robust standard errors or "
                "sampling weights. Use tests=True or wald_test on the larger model.",
                parameter="other",
            )
        pair = self._estimates, other._estimates
        smaller, larger = sorted(pair, key=lambda estimates: len(estimates.terms))
        statistic = compute_likelihood_ratio(smaller.fit, larger.fit)
        shared_names = {term.name for term in smaller.terms}
        added = dict.fromkeys(term.name for term in larger.terms if term.name not in shared_names)
        df = len(larger.terms) - len(smaller.terms)
        return HypothesisTest(", ".join(added), df, lr=statistic)

    def _parse_combination(self, multiples: Multipliers) -> Combination:
        if not hasattr(multiples, "items") or not any(multiples.values()):
            requirement = "a nonzero mapping, such as {'rank=2': 1, 'rank=3': -1}"
            raise build_parameter_error("multiples", multiples, requirement)
        keys: list[TermKey] = [
            term.name if self.positive is not None else (term.label, term.name)
            for term in self._estimates.terms
        ]
        for key, multiplier in multiples.items():
            if keys.count(key) != 1:
                raise InputError(
                    f"{quote_value(key)} does not identify one estimated term. The estimated terms "
                    f"are {format_truncated_list(keys, 12)}.",
                    parameter="multiples",
                    value=key,
                )
            if not hasattr(multiplier, "__float__") or not math.isfinite(multiplier):
                raise build_parameter_error("multiples", multiplier, "finite numbers")
        return {keys.index(key): float(multiplier) for key, multiplier in multiples.items()}


def _format_combination(multiples: Multipliers) -> str:
    """Return a linear combination as an expression.

    >>> _format_combination({"a": 1, "b": -1, "c": 2.5})
    'a - b + 2.5*c'
    """
    tokens = []
    for key, multiplier in multiples.items():
        tokens.append("-" if multiplier < 0 else "+")
        tokens.append(str(key) if abs(multiplier) == 1 else f"{abs(multiplier):g}*{key}")
    return " ".join(tokens).removeprefix("+ ")


def format_summary(summary: Summary) -> str:
    """Return the text of `summary` without its notes."""
    sections = [_format_heading(summary)]
    for label in summary.classes[1:]:
        table = _format_coefficients(summary, label)
        if len(summary.classes) > 2:
            table = f"{quote_value(label)} against {quote_value(summary.baseline_class)}\n{table}"
        sections.append(table)
    if summary.tests:
        sections.append(_format_tests(summary))
    sections.append(_format_fit_statistics(summary))
    return "\n\n".join(sections)


def _format_heading(summary: Summary) -> str:
    baseline = quote_value(summary.baseline_class)
    size = format_count(summary.rows_used, "row")
    if summary.observations != summary.rows_used:
        size += f", weighted to {summary.observations:,.15g}"
    if summary.clusters:
        size += f", in {summary.clusters:,} clusters"
    if summary.trials is not None:
        outcome = "successes out of trials; a success is positive"
        size += f", of {summary.trials:,.15g} trials in all"
    elif len(summary.classes) == 2:
        outcome = f"{quote_value(summary.positive)} is positive; {baseline} is negative"
    else:
        outcome = f"{len(summary.classes)} classes; {baseline} is the baseline"
    lines = {"Target": f"{summary.target}: {outcome}" if summary.target else outcome, "Data": size}
    if summary.events is not None:
        lines["Events"] = f"{summary.events:,.15g}"
    method = "Firth's penalized" if summary.method == "firth" else "maximum"
    intervals = "profile-likelihood" if summary.intervals == "profile" else "Wald"
    lines["Method"] = f"{method} likelihood, with {100 * summary.level:.10g}% {intervals} intervals"
    lines["Std. errors"] = STANDARD_ERROR_DESCRIPTIONS.get(summary.standard_errors, "")
    lines["Baselines"] = ", ".join(
        f"{name}={level}" for name, level in summary.baseline_levels.items()
    )
    if summary.aliased:
        level_count = format_count(len(summary.aliased), "level")
        lines["Aliased"] = f"{level_count}, linearly dependent on earlier terms"
    lines["Separated"] = ", ".join(
        f"{name} ({format_count(row_count, 'row')} left out)"
        for name, row_count in summary.separated.items()
    )
    rows = [(title, escape_unprintable(text)) for title, text in lines.items() if text]
    return format_table(rows, left=2)


def _format_coefficients(summary: Summary, label: object) -> str:
    percentiles = [f"{50 + sign * 50 * summary.level:.10g}%" for sign in (-1, 1)]
    is_profiled = summary.intervals == "profile"
    test_titles = ["t" if summary.standard_errors == "design" else "z", "p"]
    if is_profiled:
        test_titles = ["chi2", "p (LR)"]
    rows = [["term", "coef", "std err", *test_titles, *percentiles, "odds ratio", *percentiles]]
    for term in summary.terms:
        if term.label == label:
            cells = [escape_unprintable(term.name), *_format_term(term, is_profiled)]
            rows.append(cells + [""] * (len(rows[0]) - len(cells)))
    return format_table(rows)


def _format_term(term: Term, is_profiled: bool) -> list[str]:
    """Return the cells of `term`. Its test is the one that agrees with its interval."""
    if term.aliased or term.separated:
        return ["aliased" if term.aliased else "separated"]
    test_cells = _format_test(term.z, term.log10_p_value, decimals=2)
    if is_profiled:
        test_cells = _format_test(term.lr_statistic, term.lr_log10_p_value, decimals=2)
    low_prefix = "≤" if term.ci_low_is_bound else ""
    high_prefix = "≥" if term.ci_high_is_bound else ""
    return [
        _format_significant(term.coef, 6),
        _format_significant(term.std_err, 4),
        *test_cells,
        low_prefix + _format_significant(term.ci_low, 4),
        high_prefix + _format_significant(term.ci_high, 4),
        _format_odds_ratio(term.odds_ratio),
        _format_odds_ratio(term.odds_ratio_low, low_prefix),
        _format_odds_ratio(term.odds_ratio_high, high_prefix),
    ]


def _format_tests(summary: Summary) -> str:
    titles = ["without", "df", "Wald chi2", "p (F)" if summary.standard_errors == "design" else "p"]
    if summary.standard_errors == "model":
        titles += ["LR chi2", "p"]
    rows = [titles]
    for test in summary.tests or ():
        cells = [escape_unprintable(test.name), str(test.df)]
        cells += _format_test(test.wald, test.wald_log10_p_value)
        cells += _format_test(test.lr, test.lr_log10_p_value)
        rows.append(cells[: len(titles)])
    return "Tests of whole terms\n" + format_table(rows)


def _format_fit_statistics(summary: Summary) -> str:
    lines = {
        "Log-likelihood": f"{summary.log_likelihood:.4f} (null {summary.null_log_likelihood:.4f})",
        "Deviance": f"{summary.deviance:.4f} on {summary.df_residual:.15g} df "
        f"(null {summary.null_deviance:.4f})",
        "AIC": f"{summary.aic:.4f}",
        "BIC": f"{summary.bic:.4f}",
        "Pseudo-R2": f"{summary.pseudo_r2:.4f} (McFadden)",
    }
    suffix = ""
    if summary.standard_errors == "design":
        del lines["Log-likelihood"], lines["AIC"], lines["BIC"]
        suffix = " (F)"
    if summary.penalized_log_likelihood is not None:
        lines["Penalized log-lik."] = f"{summary.penalized_log_likelihood:.4f}"
        suffix = " (penalized)"
    for title, statistic, log10_p in (
        ("Likelihood ratio", summary.lr_statistic, summary.lr_log10_p_value),
        ("Wald test", summary.wald_statistic, summary.wald_log10_p_value),
    ):
        if summary.lr_df and statistic is not None:
            chi_square, p_value = _format_test(statistic, log10_p)
            lines[title] = f"chi2 = {chi_square} on {summary.lr_df} df, p = {p_value}{suffix}"
    return format_table(list(lines.items()), left=2)


def _format_test(statistic: float | None, log10_p: float | None, decimals: int = 4) -> list[str]:
    if statistic is None or log10_p is None:
        return ["-", "-"]
    return [f"{statistic:.{decimals}f}", _format_p_value(log10_p)]


def _format_significant(number: float, digits: int) -> str:
    return f"{number:#.{digits}g}".rstrip(".")


def _format_odds_ratio(ratio: float, prefix: str = "") -> str:
    """Return `ratio` with enough digits to distinguish it from 1."""
    if not 1e-308 <= ratio <= 1e308:
        return "<1e-308" if ratio < 1 else ">1e+308"
    leading_zeros = -math.floor(math.log10(abs(ratio - 1) or 1))
    return prefix + _format_significant(ratio, min(max(4, leading_zeros + 2), 10))


def _format_p_value(log10_p: float) -> str:
    """Return three significant digits of a p-value, from its logarithm.

    >>> _format_p_value(-1.0), _format_p_value(-7.5), _format_p_value(-2000.0001)
    ('0.100', '3.16e-08', '1.00e-2000')
    """
    if log10_p > MIN_LOG10_FLOAT:
        return _format_significant(10**log10_p, 3)
    if log10_p < MIN_LOG10_P_VALUE:
        return f"<1e{MIN_LOG10_P_VALUE:.0f}"
    exponent = math.floor(log10_p)
    mantissa, _, carry = f"{10 ** (log10_p - exponent):.2e}".partition("e")
    return f"{mantissa}e{exponent + int(carry)}"
