"""Write a fitted model as the state of an estimator, from which `partial_fit` can continue."""

import json
lazy import os

from ..core import LogisticRegression as CoreLogisticRegression
from ..linalg import transpose
from ..utils.atomic import write_text
from ..utils.errors import InputError, Option
from ..utils.text import format_truncated_list
from .tuning import DEFAULT_THRESHOLD, compute_class_factors
lazy from ..estimators import LogisticRegression
lazy from ..tables import Dataset
lazy from .fitting import Trainer
lazy from .plan import Plan


def validate_state_inputs(dataset: Dataset) -> None:
    """Raise `InputError` unless an estimator alone can score the raw rows of `dataset`."""
    if names := [column.name for column in dataset.columns if column.uses_levels]:
        problem = t"these are categorical: {format_truncated_list(names)}. "
        problem += t"Pass {Option('drop', names)}"
    elif dataset.formula is not None:
        problem = t"a formula was given. Pass {Option('target')} and {Option('features')}"
    elif dataset.nonzeros is not None:
        problem = t"a LIBSVM file is sparse. Convert it to CSV"
    else:
        return
    raise InputError(
        t"{Option('state')} needs plain numeric columns, but {problem}.", parameter="state"
    )


def write_state(
    path: str | os.PathLike[str], plan: Plan, trainer: Trainer, fitted: LogisticRegression
) -> list[str]:
    """Write the state of `plan`, which `trainer` built from the estimator `fitted`.

    Return notes on the parts of the plan that a state cannot hold.
    """
    subset = trainer.subset
    dataset = subset.dataset
    class_factors = compute_class_factors(fitted, subset)
    # An estimator applies one C to raw coefficients. For a column with a small scale, the fitted C
    # would then be a much stronger penalty, which `partial_fit` would gradually impose.
    min_scale = min([1.0, *plan.encoder.scales]) if plan.objective["standardize"] else 1.0

    estimator = CoreLogisticRegression(
        C=fitted.C / min_scale / min_scale,
        l1_ratio=fitted.l1_ratio,
        fit_intercept=fitted.fit_intercept,
        multiclass=fitted.multiclass,
        class_weight=dict(enumerate(class_factors)),
        forgetting_factor=fitted.forgetting_factor,
    )
    estimator.coef_ = plan.coef
    estimator.intercept_ = plan.intercept
    rows = transpose(trainer.training.matrix.iter_columns())
    estimator.start_stream(
        rows, subset.take(dataset.y), dataset.weights and subset.take(dataset.weights)
    )
    estimator.classes_ = plan.classes
    estimator.class_weight = fitted.class_weight and dict(zip(plan.classes, class_factors))
    state = estimator.to_dict() | {"feature_names_in_": plan.features}
    write_text(path, json.dumps(state) + "\n")

    notes = []
    if estimator.C > fitted.C:
        notes.append(
            f"the state has C = {estimator.C:.3g} in place of {fitted.C:g}, because its estimator "
            "penalizes raw coefficients and a column has a standard deviation of "
            f"{min_scale:.3g}"
        )
    if plan.threshold != DEFAULT_THRESHOLD:
        notes.append(f"the state has no threshold: its estimator predicts at {DEFAULT_THRESHOLD}")
    if any(dataset.has_missing):
        notes.append("the state has no fill values: its estimator rejects a missing value")
    return notes
