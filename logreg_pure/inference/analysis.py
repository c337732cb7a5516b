"""`summarize` and `summarize_table`: inference for an unpenalized fit of arrays or of a table.

Each builds a `ModelData` with the helpers that follow it. `Analysis`, at the end, turns that into a
`Summary`: it fits, estimates the covariance, profiles and tests.
"""

import math
import time
from functools import partial
lazy from collections.abc import Callable, Mapping, Sequence
lazy from typing import Any

from ..core import CollinearityError, ConvergenceError, SeparationError, add_scaled, divide
from ..linalg import DesignMatrix, compute_mean_and_std, take_rows
from ..pipeline import Effect, Encoder, encode_dataset
from ..solvers import MAX_NEWTON_COEFFICIENTS, Problem, format_names, solve_problem
from ..tables import (
    READ_OPTION_NAMES,
    CategoricalColumn,
    ColumnOptions,
    NumericColumn,
    ReadOptions,
    classify_weights,
    read_dataset,
)
from ..utils.errors import (
    InputError,
    Message,
    Option,
    build_parameter_error,
    ignore_progress,
    join_messages,
)
from ..utils.text import quote_value
from ..utils.worker_pool import WorkerPool
from .estimates import Covariance, Estimates
from .model_data import GroupedTrials, ModelData, drop_separated_levels
from .summary import Summary
lazy from ..estimators import LogisticRegression, encode_labels, to_design_matrix
lazy from ..linalg import Matrix, Vector
lazy from ..pipeline import InputColumn
lazy from ..solvers import Solution
lazy from ..tables import Dataset, MissingOption
lazy from ..utils.errors import MessagePart, ProgressCallback
lazy from ..utils.validation import (
    get_column_names,
    to_list,
    validate_alignment,
    validate_labels,
    validate_length,
    validate_numbers,
    validate_weights,
)
lazy from .firth import find_ridge_start, fit_firth, merge_duplicate_rows
lazy from .profile import ConstrainedFit, LowerMinimumError, ProfileLikelihood

MAX_RESTARTS = 20  # Each restart of Firth's method begins below the previous local minimum.


def summarize(
    X: object,
    y: object,
    sample_weight: object = None,
    *,
    names: Sequence[str] | None = None,
    trials: object = None,
    counts: object = None,
    sampling_weights: object = None,
    cluster: object = None,
    robust: bool = False,
    fit_intercept: bool = True,
    firth: bool = False,
    profile: bool | None = None,
    tests: bool = False,
    level: float = 0.95,
    workers: int = 1,
    progress: Callable[[str], None] | None = None,
) -> Summary:
    """Fit without a penalty, and compute each coefficient's standard error, test and interval.

    Parameters
    ----------
    X : array-like of shape (rows, features)
    y : array-like of shape (rows,)
        The labels, or with `trials` the numbers of successes.
    sample_weight : array-like, optional
        The counts of a frequency table. Other weights need `counts` or `sampling_weights`.
    names : sequence of str, optional
        The feature names. By default, those of a DataFrame, or x0, x1 and so on.
    trials : array-like, optional
        The number of trials in each row.
    counts : array-like, optional
        A row with a count of k is k observations.
    sampling_weights : array-like, optional
        A row with a weight of k is one observation that represents k members of the population.
    cluster : array-like, optional
        The cluster of each row, for cluster-robust standard errors.
    robust : bool, default False
        Whether to use the sandwich estimator HC0.
    fit_intercept : bool, default True
    firth : bool, default False
        Whether to use Firth's penalized likelihood, whose estimates are finite under separation.
    profile : bool, optional
        Whether to compute profile-likelihood instead of Wald intervals. By default, `firth`.
    tests : bool, default False
        Whether to test each whole term.
    level : float, default 0.95
        The confidence level, in [0.5, 1).
    workers : int, default 1
        The maximum number of parallel workers.
    progress : callable, optional
        A function that receives status messages.

    Returns
    -------
    Summary

    Raises
    ------
    SeparationError
        If the classes are separated and `firth` is false.
    CollinearityError
        If the columns are linearly dependent.

    Examples
    --------
    >>> dose = summarize([[0], [1]], [10, 20], trials=[30, 30], names=["dose"]).terms[1]
    >>> dose.name, round(dose.odds_ratio, 6), round(dose.p_value, 4)
    ('dose', 4.0, 0.0114)
    """
    is_survey = sampling_weights is not None
    robust = robust or is_survey or cluster is not None
    analysis = Analysis(firth, profile, robust, tests, level, workers, progress)
    options = {
        "sample_weight": sample_weight,
        "counts": counts,
        "sampling_weights": sampling_weights,
    }
    validate_alignment(X=X, y=y, trials=trials, cluster=cluster, **options)
    matrix = to_design_matrix(X)
    row_count = matrix.row_count
    names = get_column_names(X) if names is None else list(map(str, to_list(names, "names")))
    if names is not None and len(names) != matrix.column_count:
        raise build_parameter_error("names", names, f"a list of {matrix.column_count} names")
    labels = validate_labels(y, row_count)
    weights = _select_weights(options, row_count)
    clusters = None if cluster is None else validate_labels(cluster, row_count, "cluster")
    binomial_counts = None if trials is None else _validate_trials(labels, trials)
    if weights and sample_weight is not None:
        outcomes = list(zip(*binomial_counts)) if binomial_counts else labels
        if classify_weights(weights, matrix.iter_columns(), outcomes) != "counts":
            raise InputError(
                t"The rows are not a frequency table, so {Option('sample_weight')} is ambiguous. "
                t"Pass {Option('counts')} if a row of weight k is k observations, or "
                t"{Option('sampling_weights')} if it is one observation that represents k.",
                parameter="sample_weight",
            )
    if weights and is_survey:
        weights = _normalize_weights(weights)

    grouped_trials = None
    rows = [row for row in range(row_count) if not weights or weights[row]]
    if binomial_counts:
        grouped_trials = GroupedTrials(*binomial_counts, weights)
        rows = grouped_trials.group_indices
        labels = grouped_trials.labels
        weights = grouped_trials.weights
        columns = [take_rows(column, rows) for column in matrix.iter_columns()]
        matrix = DesignMatrix.from_columns(columns, len(rows))
    classes, class_indices = encode_labels(labels)
    estimator = LogisticRegression(C=math.inf, fit_intercept=fit_intercept)
    problem = estimator.build_problem(matrix, class_indices, classes, weights, names)
    clusters = clusters and take_rows(clusters, rows)
    encoder = _build_numeric_encoder(problem)
    with analysis.pool:
        return analysis.run(ModelData(problem, encoder, grouped_trials, clusters, is_survey))


def _select_weights(options: dict[str, object], row_count: int) -> list[float] | None:
    """Return the validated weights of the one option that is not None, if there is one."""
    names = [name for name, value in options.items() if value is not None]
    if len(names) > 1:
        conflict = join_messages(" and ", map(Option, names))
        raise InputError(t"Pass only one of {conflict}.", parameter=names[1])
    return validate_weights(options[names[0]], row_count, names[0]) if names else None


def _validate_trials(y: object, trials: object) -> tuple[list[float], list[float]]:
    """Return the numbers of successes and of trials."""
    successes = validate_numbers(y, "y")
    totals = validate_length(validate_numbers(trials, "trials"), "trials", len(successes))
    for row, (count, total) in enumerate(zip(successes, totals)):
        if not (0 <= count <= total and count.is_integer() and total.is_integer()):
            raise InputError(
                f"y[{row}] is {count:g} and trials[{row}] is {total:g}. Both must be integers, "
                "with 0 <= y <= trials.",
                parameter="trials",
                value=total,
            )
    return successes, totals


def _normalize_weights(weights: Vector) -> list[float]:
    """Scale sampling weights, whose unit is arbitrary, so that the nonzero ones average 1."""
    fractions = divide(weights, max(weights))  # Their sum cannot overflow.
    return divide(fractions, sum(fractions) / sum(map(bool, fractions)))


def _build_numeric_encoder(problem: Problem) -> Encoder:
    """Return an encoder that describes each column of `problem` as a term of its own."""
    columns: list[InputColumn] = []
    for name, values in zip(problem.feature_names, problem.matrix.iter_columns()):
        mean, std = compute_mean_and_std(values, problem.weights)
        center = mean if problem.fit_intercept else 0.0
        columns.append(
            NumericColumn(name, center=center, scale=std or 1.0, low=min(values), high=max(values))
        )
    effects = [Effect(name, [j], frozenset([name])) for j, name in enumerate(problem.feature_names)]
    return Encoder(columns, list(columns), effects=effects)


def summarize_table(
    table: object,
    target: str | None = None,
    *,
    formula: str | None = None,
    features: Sequence[str] | None = None,
    drop: Sequence[str] | None = None,
    categorical: Sequence[str] | None = None,
    numeric: Sequence[str] | None = None,
    baseline: Mapping[str, object] | None = None,
    missing: MissingOption = None,
    weights: str | None = None,
    positive: object = None,
    trials: str | None = None,
    counts: str | None = None,
    sampling_weights: str | None = None,
    cluster: str | None = None,
    robust: bool = False,
    fit_intercept: bool = True,
    firth: bool = False,
    profile: bool | None = None,
    tests: bool = False,
    level: float = 0.95,
    workers: int = 1,
    progress: Callable[[str], None] | None = None,
    notes: list[str] | None = None,
    **file_options: Any,
) -> Summary:
    """Read a table and summarize an unpenalized fit of it, as the `summary` command does.

    Rows with a missing cell are left out. Unless `firth` is true, so are the rows of a level that
    has only one outcome. The result's `notes` report both.

    Parameters
    ----------
    table : path, Table, DataFrame or dict of columns
    target, formula, features, drop, categorical, numeric, baseline, missing, positive
        The roles and types of the columns, as for `fit_table`.
    weights, trials, counts, sampling_weights, cluster : str, optional
        The names of the columns that have these roles in `summarize`, where `weights` is called
        `sample_weight`.
    robust, fit_intercept, firth, profile, tests, level, workers, progress
        As for `summarize`.
    notes : list, optional
        Receives the notes on reading the table, even if the fit then fails.
    **file_options
        The options of `read_table`.

    Returns
    -------
    Summary

    Raises
    ------
    InputError
        If the table or an option is invalid or ambiguous.
    SeparationError
        If a numeric column, a combination of terms, or levels with most of the rows separate the
        classes, and `firth` is false.
    CollinearityError
        If a numeric column depends linearly on other columns.
    """
    if unknown := file_options.keys() - READ_OPTION_NAMES:
        raise TypeError(f"summarize_table() got an unexpected keyword argument {min(unknown)!r}")
    robust = robust or sampling_weights is not None or cluster is not None
    analysis = Analysis(firth, profile, robust, tests, level, workers, progress)
    column_options = ColumnOptions(
        target=target,
        formula=formula,
        features=features,
        drop=drop,
        categorical=categorical,
        numeric=numeric,
        baseline=baseline,
        positive=positive,
        weights=weights,
        counts=counts,
        sampling_weights=sampling_weights,
        trials=trials,
        cluster=cluster,
    )
    with analysis.pool as pool:
        dataset = read_dataset(
            table,
            column_options,
            ReadOptions(missing=missing, **file_options),
            purpose="summary",
            fit_intercept=fit_intercept,
            pool=pool,
            progress=progress,
        )
        _check_level_counts(dataset)
        dataset, separated = (dataset, {}) if firth else drop_separated_levels(dataset)
        if notes is not None:
            notes += dataset.notes
        data = _encode_dataset(dataset, fit_intercept and dataset.intercept, pool)
        data.separated = separated
        try:
            summary = analysis.run(data)
        except (CollinearityError, SeparationError) as error:
            if separated:
                error.add_note("This describes the rows that remain without the separated levels.")
            raise
    summary.notes[:0] = dataset.notes
    if tests and separated:
        names = list(dict.fromkeys(name for name, _ in separated))
        summary.notes.append(
            Message(
                t"the tests ignore the separated levels of {format_names(names)}, and so can "
                t"understate the evidence for those terms; {Option('firth', True)} includes them"
            )
        )
    return summary


def _check_level_counts(dataset: Dataset) -> None:
    """Reject a category that has one level in the complete rows, and so would have no term."""
    for column in dataset.columns:
        if isinstance(column, CategoricalColumn) and len(column.levels) == 1:
            raise InputError(
                t"{dataset.source}, column {quote_value(column.name)}: every complete row has the "
                t"level {quote_value(column.levels[0])}, so its effect cannot be estimated. Pass "
                t"{Option('drop', [column.name])}.",
                column=column.name,
            )


def _encode_dataset(dataset: Dataset, fit_intercept: bool, pool: WorkerPool) -> ModelData:
    is_survey = dataset.weight_kind == "sampling"
    labels: Sequence[int] = dataset.y
    weights: Vector | None = dataset.weights
    if weights and is_survey:
        weights = _normalize_weights(weights)
    trials = None
    if dataset.successes and dataset.trials:
        trials = GroupedTrials(dataset.successes, dataset.trials, weights)
        labels = trials.labels
        weights = trials.weights
        dataset = dataset.select_rows(trials.group_indices)
    training = encode_dataset(dataset, drop_first=True, fit_intercept=fit_intercept, pool=pool)
    encoder = training.encoder
    if not (encoder.features or fit_intercept):
        raise InputError("The model has no coefficients. Add a column, or fit an intercept.")
    problem = Problem(
        training.matrix,
        labels,
        dataset.classes,
        weights,
        C=math.inf,
        fit_intercept=bool(fit_intercept),
        feature_names=encoder.features,
        offset=training.offsets,
    )
    data = ModelData(problem, encoder, trials, dataset.groups, is_survey)
    data.target = dataset.target
    data.missing_markers = dataset.missing
    return data


class Analysis:
    """The validated options of `summarize`. `robust` also covers clusters and sampling weights."""

    def __init__(
        self,
        firth: bool,
        profile: bool | None,
        robust: bool,
        tests: bool,
        level: float,
        workers: int,
        progress: ProgressCallback | None,
    ) -> None:
        if not hasattr(level, "__float__") or not 0.5 <= level < 1:
            raise build_parameter_error("level", level, "in [0.5, 1), such as 0.95 for 95%")
        if isinstance(robust, str):
            raise build_parameter_error("robust", robust, "True (for HC0) or False")
        if robust and (firth or profile):
            parameter = "firth" if firth else "profile"
            raise InputError(
                t"{Option(parameter, True)} assumes that the likelihood is correct, so it cannot "
                t"be combined with {Option('robust', True)}, {Option('cluster')} or "
                t"{Option('sampling_weights')}.",
                parameter=parameter,
            )
        self.firth = firth
        self.profile = firth if profile is None else profile
        self.robust = robust
        self.tests = tests
        self.level = float(level)
        self.pool = WorkerPool(workers)
        self.progress = progress or ignore_progress

    def run(self, data: ModelData) -> Summary:
        """Return the summary of `data`, without the levels that turn out to be aliased."""
        if data.coefficient_count > MAX_NEWTON_COEFFICIENTS:
            raise InputError(
                f"The model has {data.coefficient_count:,} coefficients, and a summary is limited "
                f"to {MAX_NEWTON_COEFFICIENTS:,}. Use fewer columns, or merge levels or classes."
            )
        self._start_time = time.process_time()
        while True:
            try:
                return self._run_firth(data) if self.firth else self._run_maximum_likelihood(data)
            except CollinearityError as error:
                if not data.drop_aliased_features():
                    raise _copy_error(error, f"{error.finding}.") from None

    def _run_maximum_likelihood(self, data: ModelData) -> Summary:
        solution = self._maximize_likelihood(data)
        rows = solution.coefficients
        if len(rows) > 1:
            rows = [add_scaled(row, -1, rows[0]) for row in rows[1:]]
        self.progress("standard errors")
        data.check_unit_count()
        fit = Covariance(solution.objective, solution.theta, data if self.robust else None)
        profile = None
        if (self.profile or self.tests) and not self.robust:
            optimum = ConstrainedFit(fit.objective, [], fit.point, fit.factor.compute_inverse())
            profile = ProfileLikelihood([optimum])
        return self._build_summary(data, fit, rows, profile)

    def _maximize_likelihood(self, data: ModelData) -> Solution:
        """Solve the problem. The solver's errors advise a penalty, so give advice that applies."""
        try:
            return solve_problem(
                data.get_estimable_problem(),
                progress=lambda step: self.progress(f"fitting, step {step}"),
                pool=self.pool,
            )
        except SeparationError as error:
            message = self._add_advice(error.finding, "leave out these terms or merge their levels")
            if error.leak is not None:
                leaks = [error.leak, *error.others]
                message = t"{error.finding}. Pass {Option('drop', leaks)}."
            raise _copy_error(error, message) from None
        except ConvergenceError as error:
            remedy = (
                "take logarithms of skewed columns, remove nearly dependent ones, and check the "
                "units of any offset"
            )
            raise _copy_error(error, self._add_advice(error.finding, remedy)) from None

    def _add_advice(self, finding: str, remedy: str) -> MessagePart:
        if self.robust:
            return t"{finding}. To get estimates, {remedy}."
        return t"{finding}. To get estimates, pass {Option('firth', True)}, or {remedy}."

    def _run_firth(self, data: ModelData) -> Summary:
        problem = merge_duplicate_rows(data.get_estimable_problem())
        starts = [find_ridge_start(problem)]
        for _ in range(MAX_RESTARTS):
            self.progress("fitting by Firth's method")
            try:
                fit, profile = fit_firth(problem, starts)
                return self._build_summary(data, fit, fit.to_coefficients(fit.theta), profile)
            except LowerMinimumError as error:
                starts.append(error.coefficients)
        raise ConvergenceError(
            f"Firth's method found a higher maximum in each of {MAX_RESTARTS} restarts. "
            "Take logarithms of skewed columns, or use fewer terms."
        )

    def _build_summary(
        self, data: ModelData, fit: Covariance, rows: Matrix, profile: ProfileLikelihood | None
    ) -> Summary:
        # Profiling or testing one term takes about as long as the fit. Firth's method repeats its
        # multi-start search at each limit. The time only decides whether workers start.
        task_seconds = (time.process_time() - self._start_time) * (2 if self.firth else 1)
        estimates = Estimates(data, fit, rows, self.level)
        if profile and self.profile:
            function = partial(profile.compute_profile_statistics, estimates.critical_value)
            tasks = list(zip(estimates.terms, fit.contrasts))
            estimates.terms = self._map_tasks("profiling", function, tasks, task_seconds)
        summary = Summary(estimates, self.profile, profile if self.firth else None)
        if self.tests:
            run_test = partial(estimates.test_effect, profile)
            effects = data.list_testable_effects()
            summary.tests = self._map_tasks("testing", run_test, effects, task_seconds)
        return summary

    def _map_tasks[Task, Result](
        self,
        status: str,
        function: Callable[[Task], Result],
        tasks: Sequence[Task],
        task_seconds: float,
    ) -> list[Result]:
        """Apply `function` to `tasks` in the worker pool, and report the progress."""
        results = []
        for result in self.pool.map(function, tasks, task_seconds * len(tasks)):
            results.append(result)
            self.progress(f"{status}, {len(results)} of {len(tasks)} terms")
        return results


def _copy_error(error: ValueError, message: MessagePart) -> ValueError:
    """Return a new error that has the type and the fields of `error`, and `message`."""
    new_error = type(error)(Message(message))
    vars(new_error).update(vars(error))
    return new_error
