"""Operations on vectors, which are plain sequences of numbers, and on lists of vectors."""

import math
import struct
from array import array
from collections.abc import Iterable, Sequence
from itertools import repeat
from operator import itemgetter, mul

from .arithmetic import FLOAT, Arithmetic
lazy from ..core import add_scaled, standardize

type Vector = Sequence[float]
type Matrix = Sequence[Vector]

# With fewer columns, the set-up of a kernel that works row by row costs more than it saves.
MIN_COLUMNS_FOR_FAST_KERNELS = 4
# A product by the polarization identity loses a factor of about the ratio of the two norms.
MAX_NORM_RATIO = 256
# A mean this many standard deviations from 0 has a rounding error that shows in the deviation.
MAX_UNCORRECTED_MEAN = 1000

dot = math.sumprod


def norm(vector: Vector) -> float:
    """Return the Euclidean norm of `vector`, without overflow or underflow in the squares.

    >>> norm([3.0, 4.0])
    5.0
    """
    return math.hypot(*vector)


def multiply(a: Vector, b: Vector) -> list[float]:
    """Return the elementwise product of `a` and `b`.

    >>> multiply([1, 2], [3, 4])
    [3, 8]
    """
    return list(map(mul, a, b))


def transpose(matrix: Iterable[Iterable[float]]) -> list[list[float]]:
    """Return the columns of `matrix` as lists.

    >>> transpose([[1, 2], [3, 4]])
    [[1, 3], [2, 4]]
    """
    return [list(column) for column in zip(*matrix)]


def symmetrize(lower: list[list[float]]) -> list[list[float]]:
    """Return the symmetric matrix whose lower triangle is `lower`."""
    return [row + [later[j] for later in lower[j + 1 :]] for j, row in enumerate(lower)]


def combine_columns(columns: Matrix, weights: Vector, start: list[float]) -> list[float]:
    """Return start + Σ weights[j]·columns[j].

    >>> combine_columns([[1, 2], [3, 4]], [10, 100], [0, 0])
    [310, 420]
    """
    if len(columns) >= MIN_COLUMNS_FOR_FAST_KERNELS:
        return list(map(dot, zip(start, *columns), repeat((1, *weights))))
    total = start
    for weight, column in zip(weights, columns):
        total = add_scaled(total, weight, column)
    return total


def compute_gram(
    columns: Matrix, weights: Vector, arithmetic: Arithmetic = FLOAT
) -> list[list[float]]:
    """Return the lower triangle of XᵀWX, for the `columns` of X and non-negative row `weights`.

    >>> compute_gram([[1.0, 2.0], [3.0, 4.0]], [1.0, 10.0])
    [[41.0], [83.0, 169.0]]
    """
    if arithmetic is FLOAT and len(columns) >= MIN_COLUMNS_FOR_FAST_KERNELS:
        return _compute_gram_from_distances(columns, weights)
    lower = []
    for j, column in enumerate(columns):
        weighted = multiply(column, weights)
        lower.append([arithmetic.dot(weighted, other) for other in columns[: j + 1]])
    return lower


def _compute_gram_from_distances(columns: Matrix, weights: Vector) -> list[list[float]]:
    """Use the polarization identity a·b = (‖a‖² + ‖b‖² − ‖a − b‖²)/2.

    `math.dist` is nearly twice as fast as `math.sumprod`. The rounding error is proportional to
    the larger of the two squared norms, so vectors of very different norms are multiplied directly.
    """
    root_weights = list(map(math.sqrt, weights))
    vectors = [tuple(map(mul, column, root_weights)) for column in columns]
    norms = list(map(norm, vectors))
    lower = []
    for j, (a, a_norm) in enumerate(zip(vectors, norms)):
        row = []
        for b, b_norm in zip(vectors[:j], norms):
            if a_norm / MAX_NORM_RATIO < b_norm < a_norm * MAX_NORM_RATIO:
                distance = math.dist(a, b)  # Squared by `*`, because `**` raises on overflow.
                row.append((a_norm * a_norm + b_norm * b_norm - distance * distance) / 2)
            else:
                row.append(dot(a, b))
        lower.append([*row, a_norm * a_norm])
    return lower


class ApproximateProducts:
    """A fixed matrix whose products use the polarization identity, as `compute_gram` does.

    The error is relative to the norms of the vectors, so small entries beside large ones are lost.

    >>> [round(x, 9) for x in ApproximateProducts([(1.0, 2.0), (0.0, 1.0)]).multiply_vector([3, 4])]
    [11.0, 4.0]
    """

    def __init__(self, rows: Iterable[Vector]) -> None:
        self.rows = list(map(tuple, rows))
        self.squares = [norm(row) ** 2 for row in self.rows]
        self.typical_norm = math.sqrt(sum(self.squares) / len(self.rows)) or 1.0

    def multiply_vector(self, vector: Vector) -> list[float]:
        """Return the product of each row with `vector`."""
        scale = norm(vector) / self.typical_norm or 1.0
        scaled = tuple([x / scale for x in vector])
        square = norm(scaled) ** 2
        half_scale = scale / 2
        distances = map(math.dist, self.rows, repeat(scaled))
        return [
            row_square and (row_square + square - distance * distance) * half_scale
            for row_square, distance in zip(self.squares, distances)
        ]


def compute_mean_and_std(column: Vector, weights: Vector | None = None) -> tuple[float, float]:
    """Return the mean of `column` and its population standard deviation.

    A weight of k counts as k copies of the value.

    >>> compute_mean_and_std([1.0, 1.0, 5.0, 5.0])
    (3.0, 2.0)
    """
    if weights and not all(weights):
        column = [x for x, weight in zip(column, weights) if weight]
        weights = [weight for weight in weights if weight]
    first = column[0]
    if all(x == first for x in column):
        return first, 0.0
    column = tuple(column)
    mean, std = _compute_two_pass_moments(column, weights)
    if math.isinf(std):  # A sum overflowed.
        scale = 2.0**64
        mean, std = compute_mean_and_std([x / scale for x in column], weights)
        return mean * scale, std * scale
    if abs(mean) > MAX_UNCORRECTED_MEAN * std:
        correction, std = _compute_two_pass_moments([x - mean for x in column], weights)
        mean += correction
    return mean, std


def _compute_two_pass_moments(column: Vector, weights: Vector | None) -> tuple[float, float]:
    count = len(column)
    if not weights:
        mean = sum(column) / count  # `sum` uses compensated summation.
        return mean, math.dist(column, (mean,) * count) / math.sqrt(count)
    total = math.fsum(weights)
    fractions = [weight / total for weight in weights]
    mean = dot(column, fractions)
    return mean, norm([math.sqrt(fraction) * (x - mean) for x, fraction in zip(column, fractions)])


def impute_missing(column: Vector, fill: float | None) -> Vector:
    """Return `column` with `fill`, unless that is None, in place of each NaN."""
    if fill is None or not math.isnan(sum(column)):
        return column
    return [x if x == x else fill for x in column]


def standardize_column(column: Vector, mean: float, scale: float) -> list[float]:
    """Return (x − mean) / scale for each x in `column`.

    >>> standardize_column([1.0, 5.0], 3.0, 2.0)
    [-1.0, 1.0]
    """
    if abs(mean) > 1e290:  # x − mean could overflow.
        return [standardize(x, mean, scale) for x in column]
    return [(x - mean) / scale for x in column]


def pack_doubles(values: Vector) -> array[float]:
    """Return `values` as an array of doubles. `struct` is twice as fast as `array("d", values)`."""
    return array("d", struct.pack(f"{len(values)}d", *values))


def take_rows[T](column: Sequence[T], indices: Sequence[int]) -> list[T]:
    """Return the entries of `column` at `indices`."""
    if len(indices) > 1:
        return list(itemgetter(*indices)(column))
    return [column[i] for i in indices]


def to_dense(indices: Iterable[int], values: Vector, length: int, zero: float = 0.0) -> list[float]:
    """Return the vector of `length` entries that has `values` at `indices` and `zero` elsewhere."""
    vector = [zero] * length
    for i, value in zip(indices, values):
        vector[i] = value
    return vector
