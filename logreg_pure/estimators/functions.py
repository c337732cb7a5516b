"""The functions of core/textbook.py, extended to arrays and DataFrames, with validated input."""

lazy from typing import Any

from .. import core
from ..utils.validation import (
    ArrayLike,
    match_container,
    to_list,
    validate_alignment,
    validate_integer,
    validate_labels,
    validate_numbers,
    validate_positive,
    validate_rows,
)
lazy from ..utils.errors import InputError, build_parameter_error


def sigmoid(z: Any) -> Any:
    """Return σ(z) = 1 / (1 + exp(−z)), without overflow.

    Parameters
    ----------
    z : float, list or array
        A score, or scores to convert one by one.

    Examples
    --------
    >>> sigmoid(0), sigmoid([-1000, 1000])
    (0.5, [0.0, 1.0])
    """
    if hasattr(z, "__len__") and getattr(z, "ndim", 1) > 0:
        return match_container(z, [sigmoid(item) for item in to_list(z, "z")])
    try:
        score = float(z)
    except TypeError, ValueError:
        raise build_parameter_error("z", z, "a number or a list of numbers") from None
    return core.sigmoid(score)


def validate_binary_data(
    theta: object, X: object, y: object
) -> tuple[list[float], list[list[float]], list[int]]:
    """Return `theta` (zeros for None), the rows and their 0/1 labels, as the core takes them."""
    validate_alignment(X=X, y=y)
    rows = validate_rows(X)
    labels = validate_labels(y, len(rows))
    for index, label in enumerate(labels):
        if label not in (0, 1):
            message = f"y[{index}] is {label!r}. Pass labels 0 and 1, or use LogisticRegression."
            raise InputError(message, parameter="y", value=label)
    feature_count = len(rows[0])
    values = [0.0] * (1 + feature_count) if theta is None else validate_numbers(theta, "theta")
    if len(values) != 1 + feature_count:
        raise InputError(
            f"theta has {len(values)} values for {feature_count} features. "
            "Pass the intercept, then a weight for each feature.",
            parameter="theta",
        )
    return values, rows, list(map(int, labels))


def cost(theta: ArrayLike, X: ArrayLike, y: ArrayLike) -> float:
    """Return the mean log loss of a binary model.

    Parameters
    ----------
    theta : sequence of float
        The intercept, then a weight for each feature.
    X : list of rows, array or DataFrame
        The features, without a column of ones.
    y : sequence of int
        The label of each row, 0 or 1.
    """
    return core.cost(*validate_binary_data(theta, X, y))


def gradient(theta: ArrayLike, X: ArrayLike, y: ArrayLike) -> Any:
    """Return the derivative of `cost` with respect to each entry of `theta`.

    The parameters are those of `cost`.
    """
    return match_container(X, core.gradient(*validate_binary_data(theta, X, y)))


def gradient_descent(
    X: ArrayLike,
    y: ArrayLike,
    learning_rate: float = 0.1,
    iterations: int = 1000,
    theta: ArrayLike | None = None,
) -> core.Descent:
    """Repeat theta ← theta − learning_rate·gradient exactly `iterations` times.

    Parameters
    ----------
    X, y
        As for `cost`.
    learning_rate : float
        The step size, above 0.
    iterations : int
        The number of steps.
    theta : sequence of float, optional
        The starting point. By default, zeros.

    Returns
    -------
    Descent
        The final `theta`, and the `costs` at the start and after each step.
    """
    theta, rows, labels = validate_binary_data(theta, X, y)
    learning_rate = validate_positive(learning_rate, "learning_rate")
    iterations = validate_integer(iterations, "iterations", 0)
    result = core.gradient_descent(rows, labels, learning_rate, iterations, theta)
    return core.Descent(match_container(X, result.theta), match_container(X, result.costs))
