"""Convert the models and rows that callers pass, and select the features and rows to show."""

from collections import Counter
from collections.abc import Sequence
lazy from typing import Any

from ..linalg import Matrix, take_rows
from ..utils.errors import InputError, build_parameter_error
from ..utils.text import format_truncated_list, quote_value
from ..utils.validation import find_classes, validate_labels, validate_numbers
lazy from ..estimators import validate_binary_data
lazy from ..model_selection import shuffle_indices
lazy from ..pipeline import ComputedTerm, InputRows, NumericColumn, Plan, plan_from_estimator


def resolve_feature_names(
    names: Sequence[str] | None, feature_count: int, X: object = None
) -> list[str]:
    """Return `names`, or else the columns of the DataFrame `X`, or else x1, x2, ..."""
    if names is None:
        names = getattr(X, "columns", [f"x{index + 1}" for index in range(feature_count)])
    if isinstance(names, str) or len(names) != feature_count:
        raise build_parameter_error("names", names, f"a list of {feature_count} feature names")
    return [str(name) for name in names]


def resolve_plan(
    model: object, names: Sequence[str] | None = None, X: object = None, y: object = None
) -> Plan:
    """Convert any `model` that `plot_boundary` accepts to a `Plan`."""
    model = getattr(model, "plan", model)
    if isinstance(model, Plan):
        return model
    if hasattr(model, "fit"):
        if names is None:
            names = getattr(model, "feature_names_in_", None)
        if feature_count := getattr(model, "n_features_in_", 0):
            names = resolve_feature_names(names, feature_count, X)
        return plan_from_estimator(model, None, names)
    classes = [] if y is None else find_classes(validate_labels(y))
    if isinstance(model, list) and len(model) == len(classes) > 2 and hasattr(model[0], "__len__"):
        thetas = list(map(_validate_theta, model))
        multiclass = "ovr"
    else:
        thetas = [_validate_theta(model)]
        classes = [0, 1]
        multiclass = "binary"
    inputs = [NumericColumn(name) for name in resolve_feature_names(names, len(thetas[0]) - 1, X)]
    weights = [theta[1:] for theta in thetas]
    intercepts = [theta[0] for theta in thetas]
    return Plan(inputs, weights, intercepts, classes, multiclass)


def _validate_theta(model: object) -> list[float]:
    """Return the coefficients of `model`, which is a list of them or a `Descent`."""
    theta = validate_numbers(getattr(model, "theta", model), "model")
    if len(theta) < 2:
        raise build_parameter_error("model", theta, "the intercept and a weight for each feature")
    return theta


def parse_examples(plan: Plan, X: Any, y: object) -> tuple[InputRows, list[int]]:
    """Return the parsed rows `X`, and the index in `plan.classes` of each label in `y`."""
    if X is None or y is None or not len(X):
        message = "Pass the rows X and their labels y, or a result of fit_table as the model."
        raise InputError(message, parameter="y" if X is not None and y is None else "X")
    rows = plan.parse_rows(X)
    labels = validate_labels(y, rows.row_count)
    class_indices = {label: index for index, label in enumerate(plan.classes)}
    for label in labels:
        if label not in class_indices:
            raise InputError(
                f"y has the label {quote_value(label)}, but the model's classes are "
                f"{format_truncated_list(plan.classes)}. Correct the label, or remove its rows.",
                parameter="y",
                value=label,
            )
    return rows, [class_indices[label] for label in labels]


def rank_features(plan: Plan) -> list[int]:
    """Return the feature indices in descending order of their largest absolute weight.

    Weights that agree to 8 digits keep the order of their columns. The two levels of a category
    have opposite weights, for example, which differ in size only by rounding error.
    """
    magnitudes = [float(f"{max(map(abs, weights)):.8g}") for weights in zip(*plan.weights)]
    return sorted(range(len(magnitudes)), key=magnitudes.__getitem__, reverse=True)


def format_feature_value(term: NumericColumn | ComputedTerm, value: float | None) -> str:
    """Return a `value` of `term`, with all digits if the term is far from 0, as a timestamp is."""
    digits = 15 if abs(term.center) > 1000 * term.scale else 7
    return f"{value:.{digits}g}"


def sample_rows[Row](
    rows: Sequence[Row], labels: Sequence[int], size: int, min_per_class: int = 1
) -> tuple[Sequence[Row], Sequence[int], str]:
    """Return a reproducible stratified sample of about `size` of the `rows`, and their labels.

    The third result is a sentence to append to a caption, or "" if the sample has all rows.
    """
    if len(labels) <= size:
        return rows, labels, ""
    quotas = {
        label: max(min_per_class, round(size * count / len(labels)))
        for label, count in Counter(labels).items()
    }
    indices = []
    for index in shuffle_indices(len(labels), 0):
        if quotas[labels[index]]:
            quotas[labels[index]] -= 1
            indices.append(index)
    note = f" Drawn from a sample of {len(indices):,} of the {len(rows):,} rows."
    return take_rows(rows, indices), take_rows(labels, indices), note


def sample_binary_data(X: object, y: object, size: int) -> tuple[Matrix, Sequence[int], str]:
    """Validate the rows `X` and their 0/1 labels `y`, and return what `sample_rows` does."""
    _, rows, labels = validate_binary_data(None, X, y)
    return sample_rows(rows, labels, size)
