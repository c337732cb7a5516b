"""`fit_table`: read a table, hold out a test set, tune, fit and evaluate."""

import math
from functools import cached_property, partial
lazy import os
lazy from collections.abc import Callable, Iterator, Mapping, Sequence
lazy from typing import Any

from ..core import CollinearityError, SeparationError
from ..tables import READ_OPTION_NAMES, ColumnOptions, ReadOptions, read_dataset
from ..utils.text import format_count, format_truncated_list, quote_value
from ..utils.worker_pool import WorkerPool
from .checks import check_outliers, iter_data_notes
from .fitting import Trainer
from .plan import validate_threshold, validate_unseen_rule
from .subsets import Subset, select_all
from .tuning import CrossValidator, Hyperparameters
lazy from ..estimators import LogisticRegression
lazy from ..tables import Dataset, MissingOption
lazy from ..utils.atomic import check_writable
lazy from ..utils.errors import (
    InputError,
    Message,
    Option,
    build_parameter_error,
    ignore_progress,
)
lazy from .evaluation import Evaluation, evaluate_subset
lazy from .plan import Plan
lazy from .state import validate_state_inputs, write_state


class FitResult:
    """The result of `fit_table`.

    Attributes
    ----------
    plan : Plan
        The model. Predict with it, or pass it to `save_model`.
    evaluation : Evaluation
        The metrics on the held-out rows, or on the training rows if none were held out. With
        `refit`, they are those of the model that was fitted without the held-out rows.
    notes : list of str
        What was left out, dropped or filled in, in sentences for the user.
    dataset : Dataset
        What was read: `source`, `target`, `rows_read`, `columns`, `y` and more.
    train_rows, test_rows : list of int
        Indices of rows of the dataset. A row of a frequency table can be in both.
    train_size, test_size : int
        The numbers of rows in the two sets, or of observations for a frequency table.
    estimator : LogisticRegression
        The fitted estimator, for its `history_`, `n_iter_` and `stop_reason_`.
    choice : Hyperparameters
        The `C` and the `threshold` that were used.
    candidates : list of tuple
        With folds, `(C, FoldScores)` for each C, or `(C, None)` if a fold had no optimum.
    """

    def __init__(
        self,
        train: Subset,
        test: Subset | None,
        estimator: LogisticRegression,
        plan: Plan,
        evaluation: Evaluation,
        choice: Hyperparameters,
        dataset: Dataset,
    ) -> None:
        self.plan = plan
        self.evaluation = evaluation
        self.notes: list[str] = list(dataset.notes)
        self.dataset = dataset
        self.train_size = train.size
        self.test_size = test.size if test else 0
        self.estimator = estimator
        self.choice = choice
        self.candidates = choice.candidates
        self.training_subset = train
        self.test_subset = test

    def __repr__(self) -> str:
        rows = "held-out" if self.test_size else "training"
        notes = "".join(f"\nnote: {note}" for note in self.notes)
        return f"{self.plan}\n\nOn the {rows} rows\n{self.evaluation}{notes}"

    @cached_property
    def train_rows(self) -> list[int]:
        return list(self.training_subset.rows)

    @cached_property
    def test_rows(self) -> list[int]:
        return list(self.test_subset.rows) if self.test_subset else []

    @property
    def iterations(self) -> int:
        """The number of iterations that the solver took."""
        return int(self.estimator.n_iter_)

    def describe_split(self) -> str:
        """Return the sizes of the training set and the test set, in one line."""
        unit = self.training_subset.unit
        train = f"{self.train_size:,}" if unit == "row" else format_count(self.train_size, unit)
        text = f"{train} to train on"
        if self.test_size:
            text += f", {self.test_size:,} held out"
            if self.dataset.groups is not None:
                text += f", in whole groups of {quote_value(self.dataset.group_name)}"
        return text

    def describe_test_set(self) -> str:
        """Return a phrase such as "38 held-out rows"."""
        return format_count(self.test_size, f"held-out {self.training_subset.unit}")

    def describe_training_set(self) -> str:
        """Return a phrase that says which rows the model was fitted to."""
        total = format_count(self.train_size + self.test_size, self.training_subset.unit)
        if not self.test_size:
            return f"all {total}"
        if self.plan.rows == self.train_size:
            return Message(t"{self.train_size:,} of the {total}; {Option('refit', True)} uses all")
        return f"all {total}, fitted again after the evaluation"

    def describe_objective(self) -> str:
        """Return the function that was minimized, in one line."""
        objective = self.plan.objective
        loss = "log loss" if objective["class_weight"] is None else "class weight * log loss"
        text = f"sum({loss})" if self.dataset.weights is None else f"sum(row weight * {loss})"
        if objective["C"] is None:
            text += ", with no penalty"
        else:
            l1_ratio = objective["l1_ratio"]
            penalties = {"sum(w^2)": (1 - l1_ratio) / 2, "sum(|w|)": l1_ratio}
            text = f"{objective['C']:g} * {text}"
            text += "".join(
                f" + {factor:g} * {norm}" for norm, factor in penalties.items() if factor
            )
        if not objective["standardize"]:
            text += ", on raw columns"
        else:
            text += f", on {'standardized' if objective['fit_intercept'] else 'scaled'} columns"
        return text if objective["fit_intercept"] else f"{text}, without an intercept"


def fit_table(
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
    counts: str | None = None,
    sampling_weights: str | None = None,
    groups: str | None = None,
    positive: object = None,
    unseen: str | None = None,
    test_size: float = 0.25,
    refit: bool = False,
    seed: int = 0,
    standardize: bool = True,
    C: float | Sequence[float] | str = 1.0,
    cv: int | None = None,
    threshold: float | str = 0.5,
    state: str | os.PathLike[str] | None = None,
    workers: int = 1,
    progress: Callable[[str], None] | None = None,
    **settings: Any,
) -> FitResult:
    """Split a table, fit a model to the training rows and evaluate it, as the `fit` command does.

    Parameters
    ----------
    table : path, text file, Table, DataFrame or dict of columns
        The data.
    target : str, optional
        The column to predict. A formula or a LIBSVM file needs none.
    formula : str, optional
        The target and the terms in R's notation, in place of `target` and `features`.
    features, drop : list of str, optional
        The input columns, in order; or columns to leave out.
    categorical, numeric : list of str, optional
        Columns to read as categories, or as numbers, whatever they look like.
    baseline : dict, optional
        The reference level of a column or of the target, by the column's name.
    missing : str, list or dict, optional
        More markers of a missing cell, as for `read_table`.
    weights, counts, sampling_weights : str, optional
        A column of row weights, which multiply the rows' losses. The split and the folds divide a
        row's `counts` and keep a row with `sampling_weights` whole. Whole numbers under `weights`
        are rejected where that difference matters, except in a plain frequency table.
    groups : str, optional
        A column, such as a patient's identifier, whose rows stay on one side of the split and of
        every fold. It is not an input.
    positive : optional
        The positive class of two. The default is the later one in sorted order.
    unseen : {"error", "ignore"}, optional
        The model's rule for a level that training did not see. The default depends on the column.
    test_size : float, default 0.25
        The fraction of the rows to hold out, in [0, 1).
    refit : bool, default False
        Whether to fit the model again to all rows after the evaluation.
    seed : int, default 0
        The seed of the split and the folds. `random_state` is another name for it.
    standardize : bool, default True
        Whether the penalty applies to the weights of standardized columns.
    C : float, list of float or "auto", default 1.0
        The inverse of the penalty's strength; `math.inf` is no penalty. Cross-validation chooses
        from a list, which needs `cv`, or searches for "auto".
    cv : int, optional
        The number of folds. It defaults to 5 if `C` or `threshold` needs folds.
    threshold : float, "f1" or "youden", default 0.5
        The probability from which the positive class is predicted, or the metric to choose it by.
    state : path, optional
        A file to which the model is written as JSON for `LogisticRegression.from_dict`, so that
        `partial_fit` can continue from it on raw rows. All inputs must be numeric columns.
    workers : int, default 1
        The maximum number of workers. It does not change the result.
    progress : callable, optional
        Called from time to time with a short status.
    **settings
        Parameters of `read_table`, for a file, and of `LogisticRegression`.

    Returns
    -------
    FitResult

    Raises
    ------
    InputError
        If an argument or a cell is invalid, or a column has two plausible readings.
    SeparationError, CollinearityError
        If an unpenalized fit has no unique optimum.
    ConvergenceError
        If the solver does not reach the optimum.
    """
    read_keywords = {name: settings.pop(name) for name in READ_OPTION_NAMES if name in settings}
    read_options = ReadOptions(missing=missing, **read_keywords)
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
        groups=groups,
    )
    if "alpha" in settings and C == 1.0:  # scikit-learn's spelling of 1/C.
        C = LogisticRegression(**settings).C
        del settings["alpha"]
    if (random_state := settings.pop("random_state", None)) is not None:
        if seed not in (0, random_state):
            message = "random_state is another name for seed. Pass only one of the two."
            raise InputError(message, parameter="random_state", value=random_state)
        seed = random_state
    if not (hasattr(test_size, "__float__") and 0 <= test_size < 1):
        raise build_parameter_error("test_size", test_size, "in [0, 1)")
    for name, flag in ("refit", refit), ("standardize", standardize):
        if flag not in (True, False):
            raise build_parameter_error(name, flag, "True or False")
    validate_unseen_rule(unseen)
    choice = Hyperparameters(C, threshold, cv)
    estimator = LogisticRegression(C=1.0, **settings)  # This rejects unknown settings.
    progress = progress or ignore_progress
    if state is not None:
        check_writable(state)
    with WorkerPool(workers) as pool:
        dataset = read_dataset(
            table,
            column_options,
            read_options,
            fit_intercept=estimator.fit_intercept,
            pool=pool,
            progress=progress,
        )
        if not dataset.intercept:
            settings["fit_intercept"] = False
        if state is not None:
            validate_state_inputs(dataset)
        validate_threshold(choice.rule or choice.threshold, dataset.classes)
        if unseen == "error" and dataset.nonzeros is not None:
            raise InputError(
                t"{Option('unseen', 'error')} is for categories, and a LIBSVM file has none.",
                parameter="unseen",
                value="error",
            )

        progress("splitting the rows")
        all_rows = select_all(dataset)
        train, test = all_rows.split(test_size, seed) if test_size else (all_rows, None)
        tuning_notes = []
        if choice.needs_folds:
            validator = CrossValidator(train, choice, settings, standardize, seed, pool, progress)
            tuning_notes = validator.tune()
        estimator = LogisticRegression(C=choice.C, **settings)
        fit_subset = partial(_fit_subset, estimator, choice, bool(standardize), pool, progress)
        try:
            trainer, plan = fit_subset(train)
        except (SeparationError, CollinearityError) as error:
            if test:
                advice = t"{Option('test_size', 0)} uses all rows"
                error.add_note(Message(t"This holds for the training rows; {advice}."))
            raise
        progress("evaluating")
        evaluation = evaluate_subset(plan, test or train, pool)
        if refit and test:
            trainer, plan = fit_subset(all_rows)
    if unseen:
        plan = plan.with_unseen(unseen)
    result = FitResult(train, test, estimator, plan, evaluation, choice, dataset)
    result.notes += iter_data_notes(all_rows, plan)
    result.notes += _iter_model_notes(result, trainer.aliased_features, tuning_notes)
    if state is not None:
        result.notes += write_state(state, plan, trainer, estimator)
    return result


def _fit_subset(
    estimator: LogisticRegression,
    choice: Hyperparameters,
    standardize: bool,
    pool: WorkerPool,
    progress: Callable[[str], None],
    subset: Subset,
) -> tuple[Trainer, Plan]:
    progress("fitting")
    trainer = Trainer(subset, estimator, standardize, pool)
    if standardize and choice.C < math.inf:
        check_outliers(subset, trainer.training, choice.C)
    plan = trainer.fit(estimator, lambda step: progress(f"fitting, step {step}"))
    plan.threshold = choice.threshold
    return trainer, plan


def _iter_model_notes(
    result: FitResult, aliased_features: list[str], tuning_notes: list[str]
) -> Iterator[str]:
    """Yield notes on aliased features, on the choice of hyperparameters and on the evaluation."""
    evaluation = result.evaluation
    if aliased_features:
        yield (
            f"gave no weight to {format_truncated_list(aliased_features)}: such a combination of "
            "levels has no rows or is collinear with earlier terms"
        )
    yield from tuning_notes
    if result.choice.rule and len(set(evaluation.predicted)) == 1:
        rows = "held-out" if result.test_size else "training"
        label = quote_value(result.plan.classes[evaluation.predicted[0]])
        yield (
            f"at the chosen threshold, every {rows} row is predicted as {label}; the inputs may "
            "not distinguish the classes at any threshold"
        )
    if evaluation.untested:
        labels = format_truncated_list(evaluation.untested)
        yield f"no held-out row is of class {labels}, so it was not tested"
