"""The `Evaluation`: how well the scores of a plan match known labels.

`evaluate_subset` builds one for rows of the fitted dataset, and `evaluate_table` for another table.
"""

import math
from array import array
from functools import cached_property, partial
from itertools import chain
lazy from collections.abc import Sequence
lazy from typing import Any

from ..core import compute_logits, compute_loss, compute_softmax_loss
from ..linalg import RowSelection, dot, multiply, pack_doubles, take_rows, transpose
from ..utils.worker_pool import SERIAL_POOL, WorkerPool
lazy from ..metrics import (
    accuracy_score,
    classification_report,
    compute_mean_squared_error,
    compute_ranking_areas,
    confusion_matrix,
)
lazy from ..tables import Dataset, Table, convert_labels, read_weights
lazy from ..utils.errors import InputError, Option
lazy from ..utils.text import quote_value
lazy from .plan import Plan
lazy from .prediction import Diagnostics, Predictor, open_reader
lazy from .subsets import Subset

CELLS_PER_TASK = 20_000  # This bounds the memory of the inputs and scores as Python floats.
SECONDS_PER_SCORE = 1.5e-6  # These two estimate the time of an evaluation, for the worker pool.
SECONDS_PER_CELL = 5e-8


class Evaluation:
    """Predictions beside the true labels. Each metric is computed on demand.

    Attributes
    ----------
    classes : list
        The classes of the plan.
    y, predicted : list of int
        For each row, the index in `classes` of the true label and of the predicted label.
    weights : list of float or None
        The weight of each row.
    """

    def __init__(
        self,
        plan: Plan,
        scores: Sequence[Sequence[float]],
        y: list[int],
        weights: list[float] | None = None,
    ) -> None:
        self.classes = plan.classes
        self.y = y
        self.weights = weights
        self.predicted, probabilities = plan.compute_predictions(scores)
        self.probability_columns = list(map(pack_doubles, probabilities))  # One for each class.
        # The losses come from the scores, since a probability may have underflowed.
        if len(self.classes) == 2:
            self._binary_scores = pack_doubles(list(chain.from_iterable(scores)))
            losses = map(compute_loss, self._binary_scores, y)
        else:
            self._binary_scores = array("d")
            logits = (compute_logits(row, plan.multiclass) for row in scores)
            losses = map(compute_softmax_loss, logits, y)
        self._losses = pack_doubles(list(losses))

    def extend(self, other: Evaluation) -> None:
        """Append the rows of `other`."""
        if self.weights is not None:
            self.weights += other.weights or ()
        self.y += other.y
        self.predicted += other.predicted
        for column, later in zip(self.probability_columns, other.probability_columns):
            column += later
        self._losses += other._losses
        self._binary_scores += other._binary_scores

    def __repr__(self) -> str:
        metrics = {
            "Log loss": self.log_loss,
            "Brier score": self.brier,
            "ROC AUC": self.roc_auc,
            "Average precision": self.average_precision,
        }
        lines = [f"{name:<19}{value:.4f}" for name, value in metrics.items() if value is not None]
        return "\n".join([self.report(), *lines])

    @cached_property
    def probabilities(self) -> list[list[float]]:
        """For each row, the probability of each class."""
        return transpose(self.probability_columns)

    @property
    def accuracy(self) -> float:
        """The fraction of rows that are predicted correctly."""
        return accuracy_score(self.y, self.predicted, sample_weight=self.weights)

    @property
    def log_loss(self) -> float:
        """The mean of -log(the probability of the true class)."""
        return self.compute_class_weighted_loss([1.0] * len(self.classes))

    @property
    def brier(self) -> float:
        """The mean of (p - y)² for the positive class, or its sum over more than two classes."""
        indices = range(len(self.classes)) if len(self.classes) > 2 else [1]
        return sum(
            compute_mean_squared_error(
                self._get_indicators(index), self.probability_columns[index], self.weights
            )
            for index in indices
        )

    @property
    def roc_auc(self) -> float | None:
        """The area under the ROC curve, or None if all rows have the same class.

        For more than two classes, it is the one-vs-rest mean over the classes that have rows.
        """
        return self._ranking_areas[0]

    @property
    def average_precision(self) -> float | None:
        """The area under the precision-recall curve, with the conventions of `roc_auc`."""
        return self._ranking_areas[1]

    @property
    def confusion(self) -> Any:
        """The confusion matrix: entry [i][j] counts the rows of class i predicted as class j."""
        labels = list(range(len(self.classes)))
        return confusion_matrix(self.y, self.predicted, labels=labels, sample_weight=self.weights)

    @property
    def untested(self) -> list[object]:
        """The classes that no row has."""
        present = set(self.y)
        return [label for index, label in enumerate(self.classes) if index not in present]

    def report(self, names: Sequence[str] | None = None, output_dict: bool = False) -> Any:
        """Return the `classification_report` of the classes that occur, labelled with `names`."""
        indices = sorted({*self.y, *self.predicted})
        return classification_report(
            self.y,
            self.predicted,
            labels=indices,
            target_names=[str((names or self.classes)[index]) for index in indices],
            sample_weight=self.weights,
            output_dict=output_dict,
        )

    def metrics(self) -> dict[str, object]:
        """Return every metric, in JSON's types."""
        return {
            "rows": len(self.y),
            "accuracy": self.accuracy,
            "log_loss": self.log_loss,
            "brier": self.brier,
            "roc_auc": self.roc_auc,
            "average_precision": self.average_precision,
            "confusion_matrix": self.confusion,
            "report": self.report(output_dict=True),
            "untested": self.untested,
        }

    def compute_class_weighted_loss(self, class_factors: Sequence[float]) -> float:
        """Return the log loss with each row's weight multiplied by the factor of its class."""
        weights = take_rows(class_factors, self.y)
        if self.weights:
            weights = multiply(weights, self.weights)
        total = math.fsum(weights)
        return dot([weight / total for weight in weights], self._losses)

    def get_one_vs_rest(
        self, class_index: int
    ) -> tuple[Sequence[int], Sequence[float], list[float] | None]:
        """Return whether each row is in the class, the values that rank the rows, and the weights.

        The positive class of two is ranked by the score, because p rounds to 1 from about 37 up.
        """
        if len(self.classes) == 2 and class_index == 1:
            return self.y, self._binary_scores, self.weights
        probabilities = self.probability_columns[class_index]
        return self._get_indicators(class_index), probabilities, self.weights

    def _get_indicators(self, class_index: int) -> Sequence[int]:
        return [label == class_index for label in self.y]

    @cached_property
    def _ranking_areas(self) -> Sequence[float | None]:
        present = sorted(set(self.y))
        if len(present) < 2:
            return None, None
        indices = present if len(self.classes) > 2 else [1]
        areas = [compute_ranking_areas(*self.get_one_vs_rest(index)) for index in indices]
        return [sum(values) / len(values) for values in zip(*areas)]


def evaluate_subset(plan: Plan, subset: Subset, pool: WorkerPool = SERIAL_POOL) -> Evaluation:
    """Evaluate `plan` on a `subset` of the dataset to which it was fitted."""
    dataset = subset.dataset
    rows = subset.rows
    task_rows = math.ceil(CELLS_PER_TASK / (len(dataset.columns) + len(plan.classes)))
    blocks = [slice(start, start + task_rows) for start in range(0, len(rows), task_rows)]
    seconds_per_score = SECONDS_PER_SCORE + SECONDS_PER_CELL * len(dataset.columns)
    seconds = seconds_per_score * len(rows) * len(plan.biases)
    weights = None if dataset.weights is None else take_rows(dataset.weights, rows)
    evaluation = Evaluation(plan, [], [], weights)
    evaluate_block = partial(_evaluate_block, plan, dataset, RowSelection(rows, len(dataset)))
    for block_evaluation in pool.map(evaluate_block, blocks, seconds):
        evaluation.extend(block_evaluation)
    return evaluation


def _evaluate_block(
    plan: Plan, dataset: Dataset, selection: RowSelection, block: slice
) -> Evaluation:
    scores = plan.compute_scores(plan.encoder.read_rows(dataset, selection, block))
    return Evaluation(plan, scores, take_rows(dataset.y, selection.indices[block]))


def evaluate_table(
    plan: Plan,
    table: object,
    target: str | None = None,
    weights: str | None = None,
    notes: list[str] | None = None,
    unseen: str | None = None,
    workers: int = 1,
    **file_options: object,
) -> Evaluation:
    """Evaluate a model on labelled rows, as the `evaluate` command does.

    Parameters
    ----------
    plan : Plan
        The model.
    table : path, text file, Table, DataFrame or dict of columns
        The data. Rows without a label, and rows whose weight is missing or 0, are dropped.
    target : str, optional
        The column of the labels. The default is the target in training.
    weights : str, optional
        A column of row weights.
    notes : list, optional
        It receives notes on dropped rows and on cells that were filled in, respelled or unseen.
    unseen, workers, **file_options
        As for `predict_file`.

    Returns
    -------
    Evaluation

    Raises
    ------
    InputError
        If a column is absent, a cell cannot be read, or a label is not one of the model's classes.
    """
    predictor = Predictor(plan.with_unseen(unseen))
    reader = open_reader(table, file_options)
    target = _find_target_name(plan, reader.first_chunk, target)
    evaluation = Evaluation(plan, [], [], None if weights is None else [])
    evaluate_chunk = partial(_evaluate_chunk, predictor, target, weights)
    with WorkerPool(workers) as pool:
        for chunk_evaluation in predictor.map_chunks(reader, evaluate_chunk, pool):
            evaluation.extend(chunk_evaluation)
    if not evaluation.y:
        rows = "labelled row" if weights is None else "labelled row with a positive weight"
        raise InputError(f"{reader.first_chunk.source} has no {rows} to evaluate.")
    if notes is not None:
        notes += predictor.notes
    return evaluation


def read_labels(plan: Plan, table: Table, target: str | None) -> Sequence[int]:
    """Return the index of each row's class, or the number of classes if its label is missing."""
    return convert_labels(table, _find_target_name(plan, table, target), plan.classes, plan.missing)


def _find_target_name(plan: Plan, table: Table, target: str | None) -> str:
    """Return the name in `table` of the column `target`, by default the plan's target."""
    if target is None and table.nonzeros is not None:
        return table.names[0]
    if target is None and plan.objective.get("trials"):
        raise InputError(
            t"This model gives the probability that one trial succeeds, and "
            t"{quote_value(plan.target)} counted successes. Use a file with a row for each trial, "
            t"and pass its column of 0 and 1 as {Option('target')}.",
            parameter="target",
        )
    name = plan.target if target is None else target
    if name is None:
        message = t"This model does not record its target column. Pass {Option('target')}."
        raise InputError(message, parameter="target")
    return table.names[table.find(name)]


def _evaluate_chunk(
    predictor: Predictor,
    target: str,
    weight_name: str | None,
    table: Table,
    diagnostics: Diagnostics,
) -> Evaluation:
    """Evaluate the rows of `table` that have a label and a positive weight."""
    plan = predictor.plan
    labels = read_labels(plan, table, target)
    weights = None if weight_name is None else read_weights(table, weight_name)
    rows = []
    for row, line in enumerate(table.lines):
        if labels[row] == len(plan.classes):
            diagnostics.record("unlabelled", target, 1, line)
        elif weights is not None and not weights[row] > 0:
            diagnostics.record("unweighted", str(weight_name), 1, line)
        else:
            rows.append(row)
    # A dropped row of a CSV file, such as a footnote, need not have valid inputs.
    if table.nonzeros is None and len(rows) < len(table):
        diagnostics.row_count = len(rows)
        _, scores = predictor.score_chunk(table.select_rows(rows), diagnostics)
    else:
        scores = take_rows(predictor.score_chunk(table, diagnostics)[1], rows)
    row_weights = None if weights is None else take_rows(weights, rows)
    return Evaluation(plan, scores, take_rows(labels, rows), row_weights)
