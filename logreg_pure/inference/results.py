"""The parts of a summary: a `Term` for each coefficient, and a `HypothesisTest` of several.

The tail probabilities of the normal, χ² and F distributions follow them. Those are natural
logarithms, because large data sets give p-values below the smallest float. Equation numbers refer
to the NIST Digital Library of Mathematical Functions (DLMF).
"""

import math

from ..pipeline import compute_critical_value

MAX_LOG_FLOAT = 709.782712893384  # math.exp overflows above this.
MAX_ERFC_ARGUMENT = 25  # erfc underflows near 27. From here, 7 terms of its series give 16 digits.


class JsonRecord:
    """A result whose public attributes are the keys of its JSON record."""

    def to_dict(self) -> dict[str, object]:
        """Return the attributes, with None for infinite and NaN values."""
        return {key: to_json_value(value) for key, value in vars(self).items() if key[0] != "_"}


class Term(JsonRecord):
    """One coefficient of the log-odds of the class `label` against the baseline class.

    Attributes
    ----------
    name : str
        "(Intercept)", the name of a column, or "column=level".
    label : object
        The class. Its key in `to_dict` is "class".
    aliased, separated : bool
        Whether the term has no estimate, because it depends linearly on earlier terms or because
        its level has only one outcome. Its numbers are then NaN.
    coef, std_err : float
        The estimate and its standard error.
    z, p_value, log10_p_value : float
        The two-sided Wald test of 0. The logarithm stays accurate where `p_value` underflows.
    ci_low, ci_high : float
        The confidence interval.
    ci_low_is_bound, ci_high_is_bound, ci_is_bound : bool
        Whether the interval may extend beyond `ci_low`, beyond `ci_high`, or beyond either.
    odds_ratio, odds_ratio_low, odds_ratio_high : float
        The exponentials of `coef`, `ci_low` and `ci_high`.
    lr_statistic, lr_p_value, lr_log10_p_value : float or None
        With profile intervals, the likelihood-ratio test of 0.
    """

    def __init__(
        self,
        name: str,
        label: object,
        coef: float = math.nan,
        std_err: float = math.nan,
        critical_value: float = math.nan,
        residual_df: int | None = None,
        separated: bool = False,
    ) -> None:
        self.name = name
        self.label = label
        self.aliased = math.isnan(coef) and not separated
        self.separated = separated
        self.coef = coef
        self.std_err = std_err
        self.z = coef / std_err
        self.p_value, self.log10_p_value = compute_p_value(self.z * self.z, 1, residual_df)
        self.odds_ratio = _compute_odds_ratio(coef)
        half_width = critical_value * std_err
        self.set_interval(coef - half_width, coef + half_width)
        self.ci_is_bound = False
        self.ci_low_is_bound = False
        self.ci_high_is_bound = False
        self.set_likelihood_ratio(None)

    def set_interval(self, low: float, high: float) -> None:
        """Set the confidence interval of the coefficient and of its odds ratio."""
        self.ci_low = low
        self.ci_high = high
        self.odds_ratio_low = _compute_odds_ratio(low)
        self.odds_ratio_high = _compute_odds_ratio(high)

    def set_likelihood_ratio(self, statistic: float | None) -> None:
        """Set the likelihood-ratio `statistic` and its p-value."""
        self.lr_statistic = statistic
        self.lr_p_value, self.lr_log10_p_value = compute_p_value(statistic, 1)

    def to_dict(self) -> dict[str, object]:
        """Return the attributes, with None for infinite and NaN values."""
        record = super().to_dict()
        return {"class" if key == "label" else key: value for key, value in record.items()}

    def __repr__(self) -> str:
        if math.isnan(self.coef):
            return f"Term({self.name!r}, {'aliased' if self.aliased else 'separated'})"
        return f"Term({self.name!r}, coef={self.coef:.6g}, std_err={self.std_err:.6g})"


class HypothesisTest(JsonRecord):
    """A test of the hypothesis that `df` linear combinations of the coefficients are all 0.

    Attributes
    ----------
    name : str
    df : int
    wald, wald_p_value, wald_log10_p_value : float or None
        The Wald test. None if the covariance of the combinations is singular.
    lr, lr_p_value, lr_log10_p_value : float or None
        The likelihood-ratio test. None if it is not valid for the analysis or cannot be computed.
    """

    __test__ = False  # Keep pytest from collecting this class.

    def __init__(
        self,
        name: str,
        df: int,
        wald: float | None = None,
        lr: float | None = None,
        residual_df: int | None = None,
    ) -> None:
        self.name = name
        self.df = df
        self.wald = wald
        self.lr = lr and max(0.0, lr)
        self.wald_p_value, self.wald_log10_p_value = compute_p_value(wald, df, residual_df)
        self.lr_p_value, self.lr_log10_p_value = compute_p_value(lr, df)

    def __repr__(self) -> str:
        fields = [repr(self.name), f"df={self.df}"]
        for key in "wald", "wald_p_value", "lr", "lr_p_value":
            if (value := getattr(self, key)) is not None:
                fields.append(f"{key}={value:.6g}")
        return f"Test({', '.join(fields)})"


def _compute_odds_ratio(coef: float) -> float:
    return math.inf if coef > MAX_LOG_FLOAT else math.exp(coef)


def to_json_value(value: object) -> object:
    """Return `value` with results as dictionaries, and None for infinite and NaN floats."""
    match value:
        case list():
            return list(map(to_json_value, value))
        case JsonRecord():
            return value.to_dict()
        case float() if not math.isfinite(value):
            return None
        case _:
            return value


def compute_p_value(
    statistic: float | None, df: int, residual_df: int | None = None
) -> tuple[float | None, float | None]:
    """Return the p-value of a χ² `statistic`, and its base-10 logarithm. None and NaN pass through.

    With `residual_df`, `statistic`/`df` has an F distribution instead.
    """
    if statistic is None or math.isnan(statistic):
        return statistic, statistic
    if residual_df is None:
        log_p = compute_chi_square_log_p(statistic, df)
    else:
        log_p = compute_f_log_p(statistic / df, df, residual_df)
    return math.exp(log_p), log_p / math.log(10)


def compute_wald_quantile(level: float, residual_df: int | None = None) -> float:
    """Return the two-sided quantile at `level` of the normal, or with `residual_df`, of t.

    >>> round(compute_wald_quantile(0.95, 10), 4)
    2.2281
    """
    low = compute_critical_value(level)
    if residual_df is None:
        return low
    high = 1 / (1 - level) + 1  # This bounds the quantile for 1 degree of freedom.
    while high - low > 1e-15 * high:
        middle = (low + high) / 2
        if compute_f_log_p(middle * middle, 1, residual_df) > math.log1p(-level):
            low = middle
        else:
            high = middle
    return high


def compute_normal_log_p(z: float) -> float:
    """Return log P(|Z| > |z|) for a standard normal Z.

    >>> round(math.exp(compute_normal_log_p(1.96)), 4), round(compute_normal_log_p(100), 3)
    (0.05, -5004.831)
    """
    x = abs(z) / math.sqrt(2)
    if x < MAX_ERFC_ARGUMENT:
        return math.log(math.erfc(x))
    # erfc(x) = exp(−x²)/(x·√π) · (1 − 1/(2x²) + 1·3/(2x²)² − ...), DLMF 7.12.1.
    series = 1.0
    for odd_number in range(13, 0, -2):
        series = 1 - odd_number / (z * z) * series
    return -z * z / 2 + math.log(series / (x * math.sqrt(math.pi)))


def compute_chi_square_log_p(statistic: float, df: int) -> float:
    """Return log P(χ² > statistic) on `df` degrees of freedom.

    With h = statistic/2, every two degrees of freedom add one term exp(−h)·hᵃ/a!.

    >>> compute_chi_square_log_p(3000.0, 2)
    -1500.0
    """
    half = statistic / 2
    if half <= 0 or df == 0:
        return 0.0
    powers = [df / 2 - 1 - index for index in range(df // 2)]
    log_terms = [power * math.log(half) - half - math.lgamma(power + 1) for power in powers]
    if df % 2:
        log_terms.append(compute_normal_log_p(math.sqrt(statistic)))
    largest = max(log_terms)
    return min(0.0, largest + math.log(math.fsum(math.exp(term - largest) for term in log_terms)))


def compute_f_log_p(statistic: float, df: int, residual_df: float) -> float:
    """Return log P(F > statistic) on `df` and `residual_df` degrees of freedom.

    >>> round(math.exp(compute_f_log_p(3.0, 2, 2)), 12)
    0.25
    """
    odds = df * statistic / residual_df
    if odds <= 0:
        return 0.0
    a = residual_df / 2
    b = df / 2
    if odds > (b + 1) / (a + 1):
        return _compute_log_incomplete_beta(a, b, odds)
    return math.log1p(-math.exp(_compute_log_incomplete_beta(b, a, 1 / odds)))


def _compute_log_incomplete_beta(a: float, b: float, odds: float) -> float:
    """Return log Iₓ(a, b) at x = 1/(1 + odds), by the continued fraction DLMF 8.17.22.

    For x below the mean, it converges within a multiple of √(a + b) terms.
    """
    x = 1 / (1 + odds)
    fraction = 1.0
    for m in reversed(range(41 + int(3 * math.sqrt(a + b)))):
        fraction = 1 - (a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)) / fraction
        if m:
            fraction = 1 + m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m)) / fraction
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return -a * math.log1p(odds) - b * math.log1p(1 / odds) - log_beta - math.log(a * fraction)
