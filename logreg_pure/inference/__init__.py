"""Statistical inference for an unpenalized fit: standard errors, tests and confidence intervals.

Read these modules in order. docs/statistics.md describes the results.

    analysis.py    `summarize` and `summarize_table`, and the steps that both take
    model_data.py  the problem to fit, how its rows were sampled, and the rows that are left out
    estimates.py   the covariance, the coefficients, and tests of hypotheses about them
    summary.py     the result: the statistics of the whole fit, and its text table
    results.py     its parts, `Term` and `HypothesisTest`, and their p-values

These two are loaded only on request:

    profile.py     constrained fits, profile-likelihood intervals and likelihood-ratio statistics
    firth.py       Firth's penalized likelihood, and the search for its local optima
"""

lazy from .analysis import summarize, summarize_table
lazy from .estimates import Covariance
lazy from .summary import format_summary
