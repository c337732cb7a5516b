"""The statement of a fit: the data, the weights and the penalty."""

import math
from collections import Counter
lazy from collections.abc import Callable, Sequence

from ..linalg import DesignMatrix, take_rows, to_dense
lazy from ..linalg import Matrix, Vector
lazy from ..utils.errors import InputError, Option

MAX_SOFTMAX_COEFFICIENTS = 2_000_000  # Each takes about 800 bytes, across the vectors of a step.
MAX_SOFTMAX_SCORES = 10_000_000  # Rows × classes. A larger fit would take many minutes.
MIN_EMPTY_FRACTION = 0.1  # Fewer empty columns do not repay renumbering the others.


class Problem:
    """Minimize C·Σ weightᵢ·lossᵢ + (1 − r)/2·‖w‖² + r·‖w‖₁, where r is `l1_ratio`. Immutable.

    The caller has validated the input: `matrix` is finite, `labels` are indices into `classes`,
    every class occurs, and `weights` are positive. Two classes give a binary fit, and more give a
    softmax fit. An infinite `C` means no penalty.

    With `penalty_scales`, the penalty applies to wⱼ·scaleⱼ. This is equivalent to dividing each
    column by its scale, and needs no copy of the data. `offset` is added to each row's score in a
    binary fit. `parent` is the multiclass problem that a one-vs-rest problem was derived from.
    """

    matrix: DesignMatrix
    labels: Sequence[int]
    classes: Sequence[object]
    weights: Vector | None
    C: float
    l1_ratio: float
    fit_intercept: bool
    penalty_scales: Vector | None
    offset: Vector | None
    parent: Problem | None
    class_totals: list[float]
    _feature_names: Sequence[str] | None

    def __init__(
        self,
        matrix: DesignMatrix | Matrix,
        labels: Sequence[int],
        classes: Sequence[object],
        weights: Vector | None = None,
        C: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        feature_names: Sequence[str] | None = None,
        penalty_scales: Vector | None = None,
        offset: Vector | None = None,
    ) -> None:
        if not isinstance(matrix, DesignMatrix):
            matrix = DesignMatrix.from_columns(matrix, len(labels))
        vars(self).update(
            matrix=matrix.optimize_storage(),
            labels=labels,
            classes=classes,
            weights=weights,
            C=C,
            l1_ratio=l1_ratio if C < math.inf else 0.0,
            fit_intercept=fit_intercept,
            penalty_scales=penalty_scales,
            offset=offset,
            parent=None,
            class_totals=compute_class_totals(labels, len(classes), weights),
            _feature_names=feature_names,
        )

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"Problem is immutable. Use problem.replace({name}=...).")

    @property
    def is_penalized(self) -> bool:
        return self.C < math.inf

    @property
    def feature_names(self) -> Sequence[str]:
        return self._feature_names or [f"x{j}" for j in range(self.matrix.column_count)]

    def replace(self, **fields: object) -> Problem:
        """Return a copy in which the attributes named in `fields` have new values."""
        other = object.__new__(Problem)
        vars(other).update(vars(self), **fields)
        if fields.keys() & {"labels", "weights"}:
            totals = compute_class_totals(other.labels, len(other.classes), other.weights)
            vars(other).update(class_totals=totals)
        return other

    def relabel(self, labels: Sequence[int], classes: Sequence[object]) -> Problem:
        """Return the one-vs-rest problem that has the same rows and these `labels`."""
        return self.replace(labels=labels, classes=classes, parent=self)

    def select_rows(self, indices: Sequence[int]) -> Problem:
        """Return the problem on the rows at the ascending `indices`."""
        return self.replace(
            matrix=self.matrix.select_rows(indices),
            labels=take_rows(self.labels, indices),
            weights=self.weights and take_rows(self.weights, indices),
            offset=self.offset and take_rows(self.offset, indices),
            parent=None,
        )

    def select_columns(self, columns: Sequence[int]) -> Problem:
        """Return the problem on the ascending `columns`."""
        return self.replace(
            matrix=self.matrix.select_columns(columns),
            _feature_names=self._feature_names and take_rows(self._feature_names, columns),
            penalty_scales=self.penalty_scales and take_rows(self.penalty_scales, columns),
        )

    def drop_empty_columns(self) -> tuple[Problem, Callable[[Matrix], Matrix]]:
        """Return a problem without empty sparse columns, and a function that expands its answer.

        With a penalty, the coefficient of an empty column is 0. Without one, nothing is dropped.
        """
        column_count = self.matrix.column_count
        used = self.matrix.find_used_columns() if self.is_penalized else range(column_count)
        if not 0 < len(used) < (1 - MIN_EMPTY_FRACTION) * column_count:
            return self, lambda coefficients: coefficients
        indices = [0, *(1 + j for j in used)]

        def expand_coefficients(coefficients: Matrix) -> Matrix:
            return [to_dense(indices, row, 1 + column_count) for row in coefficients]

        return self.select_columns(used), expand_coefficients


def check_size(problem: Problem) -> None:
    """Raise `InputError` for a softmax problem that exceeds the memory or time limits."""
    class_count = len(problem.classes)
    for dimension, count, limit in (
        ("columns", problem.matrix.column_count, MAX_SOFTMAX_COEFFICIENTS),
        ("rows", problem.matrix.row_count, MAX_SOFTMAX_SCORES),
    ):
        if class_count > 2 and count * class_count > limit:
            raise InputError(
                t"There are {count:,} {dimension} and {class_count:,} classes, and for softmax "
                t"their product is limited to {limit:,}. Use fewer {dimension}, merge classes, or "
                t"pass {Option('multiclass', 'ovr')}.",
                parameter="multiclass",
                value="softmax",
            )


def compute_class_totals(
    labels: Sequence[int], class_count: int, weights: Vector | None
) -> list[float]:
    """Return the total weight of each class, which without `weights` is its row count."""
    if weights is None:
        counts = Counter(labels)
        return [float(counts[k]) for k in range(class_count)]
    totals = [0.0] * class_count
    for label, weight in zip(labels, weights):
        totals[label] += float(weight)
    return totals
