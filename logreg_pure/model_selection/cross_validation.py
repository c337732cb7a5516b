"""K-fold cross-validation: every row is scored once, by a model that was not trained on it."""

import math
lazy from collections.abc import Sequence
lazy from copy import deepcopy
lazy from typing import Any

from ..utils.sklearn_compat import validate_sklearn_call
from ..utils.validation import (
    ArrayLike,
    select_rows,
    to_indexable,
    validate_integer,
    validate_labels,
    validate_weights,
)
from .indices import iter_grouped_folds, iter_stratified_folds
lazy from ..estimators import StandardScaler, to_design_matrix
lazy from ..metrics import accuracy_score, log_loss


class FoldScores:
    """The scores of one model in cross-validation.

    Attributes
    ----------
    log_losses, accuracies : list of float
        One value for each fold.
    log_loss, accuracy : float
        Their means.
    standard_error : float
        The standard error of `log_loss` over the folds.
    """

    def __init__(self, scores: Sequence[tuple[float, float]]) -> None:
        fold_count = len(scores)
        self.log_losses = [loss for loss, _ in scores]
        self.accuracies = [accuracy for _, accuracy in scores]
        self.log_loss = math.fsum(self.log_losses) / fold_count
        self.accuracy = math.fsum(self.accuracies) / fold_count
        squared_deviations = math.fsum((loss - self.log_loss) ** 2 for loss in self.log_losses)
        self.standard_error = math.sqrt(squared_deviations / (fold_count - 1) / fold_count)

    def __repr__(self) -> str:
        return f"FoldScores(log_loss={self.log_loss:.4g}, accuracy={self.accuracy:.4g})"


@validate_sklearn_call
def cross_validate(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    folds: int = 5,
    seed: int | None = 0,
    scale: bool = False,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> FoldScores:
    """Score an estimator's parameters by stratified k-fold cross-validation on numeric rows.

    For a table with categories or missing cells, use `fit_table(..., cv=5)`.

    Parameters
    ----------
    estimator : classifier
        An estimator with `get_params`. It is copied, not fitted.
    X, y, sample_weight
        The rows, their labels and optional weights, as for `LogisticRegression.fit`.
    folds : int
        The number of folds, at least 2.
    seed : int or None
        The seed of the shuffle.
    scale : bool
        Whether to fit a `StandardScaler` to the training rows of each fold.
    groups : sequence, optional
        A value for each row. Rows with equal values stay in the same fold.

    Returns
    -------
    FoldScores
        `log_losses` and `accuracies` for the folds, their means `log_loss` and `accuracy`, and
        the `standard_error` of `log_loss`.

    Raises
    ------
    InputError
        If the data are invalid, or a fold would leave a class without training rows.
    """
    rows = to_indexable(X, "X")
    # Validated whole, so that an error gives a cell's index in X and not in a fold.
    row_count = to_design_matrix(rows).row_count
    labels = validate_labels(y, row_count)
    weights = validate_weights(sample_weight, row_count)
    folds = validate_integer(folds, "folds", 2)
    if groups is None:
        partitions = iter_stratified_folds(labels, folds, seed)
    else:
        groups = validate_labels(groups, row_count, "groups")
        partitions = iter_grouped_folds(labels, groups, folds, seed)

    scores = []
    for train, test in partitions:
        X_train, X_test = select_rows(rows, train), select_rows(rows, test)
        if scale:
            scaler = StandardScaler().fit(X_train)
            X_train, X_test = scaler.transform(X_train), scaler.transform(X_test)
        model = type(estimator)(**deepcopy(estimator.get_params(deep=False)))
        fit_keywords = {"sample_weight": select_rows(weights, train)} if weights else {}
        model.fit(X_train, select_rows(labels, train), **fit_keywords)
        y_test = select_rows(labels, test)
        test_weights = weights and select_rows(weights, test)
        probabilities = model.predict_proba(X_test)
        loss = log_loss(y_test, probabilities, sample_weight=test_weights, labels=model.classes_)
        accuracy = accuracy_score(y_test, model.predict(X_test), sample_weight=test_weights)
        scores.append((loss, accuracy))
    return FoldScores(scores)
