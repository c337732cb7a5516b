"""The well-conditioned view Z = [1, X]·T of a design matrix, and passes over its blocks of rows.

T is upper triangular. The solver finds u for Z, and the coefficients are w = T·u. The scores
Z·u = X·w are unchanged, and the penalty still applies to w, so only the conditioning changes.
"""

import math
from collections.abc import Sequence
from functools import cached_property, partial, reduce
from itertools import pairwise, repeat
from operator import add
lazy from collections.abc import Callable, Iterator
lazy from typing import Any

from ..linalg import FLOAT, Cholesky, RowBlock, group_by_column, symmetrize, to_dense
from ..utils.worker_pool import SERIAL_POOL, raise_if_cancelled
lazy from ..linalg import Arithmetic, Matrix, Vector, multiply
lazy from ..utils.errors import InputError
lazy from ..utils.worker_pool import WorkerPool
lazy from .problem import Problem

# A column of T, as pairs (k, factor) that stand for Σ factor·Xₖ. The diagonal entry comes last.
type Combination = list[tuple[int, float]]

BLOCK_CELLS = 32_000  # An unpacked block of this size, about 1 MB, stays in the processor's cache.
MIN_BLOCK_ROWS = 256  # Shorter columns would not amortize the call that processes each.
MAX_BLOCK_ROWS = 2048
MAX_BLOCK_CELLS = 2_000_000
MAX_CACHED_CELLS = 500_000  # Up to this size, about 30 MB, blocks stay unpacked between passes.
# A pass is summed in this many partitions whatever the worker count, so its rounding is the same.
PARTITION_COUNT = 12

# The measured cost of a pass. These only choose between methods, so a factor of 2 does no harm.
SECONDS_PER_DENSE_CELL = 4e-8
SECONDS_PER_SPARSE_CELL = 7e-8
SECONDS_PER_ROW = 3e-7
SECONDS_PER_TRANSFERRED_VALUE = 2e-7
TYPICAL_PASS_COUNT = 10

MAX_UNSCALED_MAGNITUDE = 1e12  # A column beyond this, or below its inverse, is rescaled.
MIN_COLUMN_MAGNITUDE = 1e-305  # The coefficient of a smaller column can overflow.
CENTER_SAMPLE_ROWS = 32
# Centering a column in every pass costs as much as the pass, so there it is done only for a median
# of at least this many interquartile ranges.
MIN_DISTANCE_TO_CENTER_UNCACHED = 16

MAX_ORTHOGONALIZATION_ROUNDS = 12
INDEPENDENT_PIVOT_EXPONENT = 0.2  # A column with a relative pivot above epsilon ** this is kept.


class ColumnTransform:
    """The matrix T, stored by `columns`. `scales` is its diagonal.

    `mixed_columns` lists the columns that have an entry above the diagonal.
    """

    def __init__(self, columns: Sequence[Combination]) -> None:
        self.columns = columns
        self.scales = [combination[-1][1] for combination in columns]
        self.mixed_columns = [j for j, combination in enumerate(columns) if len(combination) > 1]

    @classmethod
    def identity(cls, column_count: int) -> ColumnTransform:
        """Return the transform that changes nothing."""
        return cls([[(j, 1.0)] for j in range(column_count)])

    def get_shift(self, j: int) -> float:
        """Return the multiple of column 0, the intercept, that is added to column `j`."""
        k, factor = self.columns[j][0]
        return factor if k == 0 < j else 0

    def apply(self, u: Vector) -> list[float]:
        """Return T·u."""
        w = [scale * value for scale, value in zip(self.scales, u)]
        for j in self.mixed_columns:
            for k, factor in self.columns[j][:-1]:
                w[k] += factor * u[j]
        return w

    def apply_inverse(self, w: Vector) -> list[float]:
        """Return T⁻¹·w, by back substitution."""
        remainder = list(w)
        for j in reversed(self.mixed_columns):
            for k, factor in self.columns[j][:-1]:
                remainder[k] -= factor * (remainder[j] / self.scales[j])
        return [value / scale for value, scale in zip(remainder, self.scales)]

    def apply_transposed(self, gradient: Vector) -> list[float]:
        """Return Tᵀ·gradient, which converts a gradient in w to a gradient in u."""
        result = [scale * value for scale, value in zip(self.scales, gradient)]
        for j in self.mixed_columns:
            for k, factor in self.columns[j][:-1]:
                result[j] += factor * gradient[k]
        return result


def compute_column(
    combination: Combination,
    columns: dict[int, Vector],
    has_intercept: bool,
    arithmetic: Arithmetic,
) -> Vector:
    """Return Σ factor·columns[k] over `combination`, accurate however much the terms cancel."""
    first_index, shift = combination[0]
    j, scale = combination[-1]
    if len(combination) == 1:
        return columns[j] if scale == 1 else tuple([x * scale for x in columns[j]])
    if len(combination) == 2 and has_intercept and first_index == 0:
        # `scale` is a power of two, so the product is exact.
        return tuple([x * scale + shift for x in columns[j]])
    # For floats, `math.sumprod` accumulates in extended precision and rounds only the result.
    rows = zip(*[columns[k] for k, _ in combination])
    return tuple(map(arithmetic.dot, rows, repeat([factor for _, factor in combination])))


def find_power_of_two_scale(magnitude: float) -> float:
    """Return a factor that brings `magnitude` near 1, and that multiplies without rounding.

    >>> find_power_of_two_scale(100.0)
    0.0078125
    """
    return math.ldexp(1.0, min(-math.frexp(magnitude)[1], 1000))


def find_center(sample: Vector, min_distance: float) -> tuple[float, bool]:
    """Return a center for the column that `sample` is from, and whether it may be constant.

    The center is the median, which an outlier cannot move. It is 0 if the median is within
    `min_distance` interquartile ranges of 0.
    """
    ordered = sorted(sample)
    quarter = len(ordered) // 4
    median = ordered[len(ordered) // 2]
    if abs(median) <= min_distance * (ordered[-1 - quarter] - ordered[quarter]):
        return 0.0, False
    return median, ordered[-1] - ordered[0] < 8 * FLOAT.epsilon * abs(median)


class LabeledBlock(RowBlock):
    """A block of Z with the labels, weights and offsets of its rows."""

    labels: Sequence[int]
    weights: Vector | None
    offset: Vector | None
    # The loss caches its terms here, for the coefficients `cached_parts`.
    cached_parts: Matrix | None = None
    cached_terms: tuple[Matrix, Vector, Matrix]
    cached_curvature: Matrix | None

    def apply_weights(self, values: Vector) -> Vector:
        """Return `values`, one for each row, times the row weights."""
        return multiply(values, self.weights) if self.weights else values


class TransformedMatrix:
    """The matrix Z = [1, X]·T. Without an intercept, it is X·T.

    The default `transform` centers each dense column if that is worthwhile, and rescales columns of
    extreme magnitude. `bounds` holds the minimum, maximum and root mean square of each column of
    [1, X]. `dense_count` and `nonzeros_per_row` describe a row's dense and sparse entries.

    While `is_approximate` is set, the passes use faster, less accurate products.
    """

    is_approximate = False

    def __init__(
        self,
        problem: Problem,
        arithmetic: Arithmetic = FLOAT,
        transform: ColumnTransform | None = None,
        pool: WorkerPool = SERIAL_POOL,
    ) -> None:
        matrix = problem.matrix
        self.problem = problem
        self.arithmetic = arithmetic
        self.pool = pool if arithmetic is FLOAT else SERIAL_POOL
        self.intercept_count = int(problem.fit_intercept)
        self.row_count = matrix.row_count
        self.column_count = self.intercept_count + matrix.column_count
        self.bounds = [(1.0, 1.0, 1.0)] * self.intercept_count + matrix.get_bounds()
        self.dense_count = self.intercept_count + len(matrix.dense)
        nonzero_count = sum(block.count_nonzeros() for block in matrix.sparse)
        self.nonzeros_per_row = nonzero_count / matrix.rows.stored_count
        self.may_be_rank_deficient = self.column_count > self.row_count
        self._partition_rows()
        self._estimate_times()

        columns = transform.columns if transform else self._choose_transform()
        if arithmetic is not FLOAT:
            columns = [[(k, arithmetic.number(f)) for k, f in column] for column in columns]
        self.transform = ColumnTransform(columns)
        stored_dense = {self.intercept_count + j for j in matrix.dense}
        dense_columns = stored_dense.union(
            range(self.intercept_count), self.transform.mixed_columns
        )
        self._dense_columns = sorted(dense_columns)
        self._transforms_sparse_rows = (
            arithmetic is not FLOAT
            or len(dense_columns) > self.dense_count
            or any(f != 1 and j not in dense_columns for j, f in enumerate(self.transform.scales))
        )
        self._cached_blocks: dict[int, LabeledBlock] = {}

    def __getstate__(self) -> dict[str, object]:
        """Leave out the unpacked blocks: a worker unpacks its own from the shared arrays."""
        return {**vars(self), "_cached_blocks": {}}

    def _partition_rows(self) -> None:
        score_count = len(self.problem.classes) - 1
        row_cells = int(self.dense_count + self.nonzeros_per_row) + 3 * score_count
        block_rows = max(BLOCK_CELLS // row_cells, MIN_BLOCK_ROWS, 2 * row_cells)
        block_rows = min(block_rows, MAX_BLOCK_ROWS, 64 + MAX_BLOCK_CELLS // row_cells)
        # A block's result has an entry for each sparse column, which its rows must amortize.
        block_rows = max(block_rows, 16 * (self.column_count - self.dense_count) // row_cells)
        block_count = math.ceil(self.row_count / block_rows)
        if block_count > 1:  # Round up, so that the workers get equal shares.
            block_count += -block_count % (PARTITION_COUNT if block_count > PARTITION_COUNT else 2)
        self._block_rows = [slice(*ends) for ends in _split_evenly(self.row_count, block_count)]
        self._partitions = _split_evenly(block_count, min(block_count, PARTITION_COUNT))
        self.caches_blocks = block_count == 1 or self.row_count * row_cells <= MAX_CACHED_CELLS

    def _estimate_times(self) -> None:
        """Estimate a pass, a Gram matrix, and the part of a whole fit that workers can share."""
        score_count = len(self.problem.classes) - 1
        dense = self.dense_count
        nonzeros = self.nonzeros_per_row
        row_seconds = (
            SECONDS_PER_DENSE_CELL * dense + SECONDS_PER_SPARSE_CELL * nonzeros + SECONDS_PER_ROW
        )
        self.pass_seconds = self.row_count * score_count * row_seconds
        gram_nanoseconds = dense * (40 + 3 * dense) + nonzeros * (150 + 40 * dense + 20 * nonzeros)
        self.gram_seconds = self.row_count * gram_nanoseconds / 1e9
        transferred_count = len(self._partitions) * self.column_count * score_count
        shared_seconds = self.pass_seconds - SECONDS_PER_TRANSFERRED_VALUE * transferred_count
        self.parallel_seconds = TYPICAL_PASS_COUNT * shared_seconds + self.gram_seconds

    def _choose_transform(self) -> list[Combination]:
        problem = self.problem
        is_unpacking_dominant = not self.caches_blocks and len(problem.classes) == 2
        min_distance = MIN_DISTANCE_TO_CENTER_UNCACHED if is_unpacking_dominant else 1
        # With a penalty on its raw coefficient, a tiny column has no effect and needs no scaling.
        is_scale_invariant = problem.penalty_scales or not problem.is_penalized
        sample, _ = problem.matrix.read_rows(
            slice(0, None, self.row_count // CENTER_SAMPLE_ROWS + 1)
        )
        columns: list[Combination] = [[(0, 1.0)]] * self.intercept_count
        for j, (_, _, magnitude) in enumerate(self.bounds[self.intercept_count :]):
            is_tiny = is_scale_invariant and 0 < magnitude < 1 / MAX_UNSCALED_MAGNITUDE
            if is_tiny and magnitude < MIN_COLUMN_MAGNITUDE:
                raise _build_tiny_column_error(problem.feature_names[j], magnitude)
            scale = 1.0
            if is_tiny or magnitude > MAX_UNSCALED_MAGNITUDE:
                scale = find_power_of_two_scale(magnitude)
            combination = [(self.intercept_count + j, scale)]
            if self.intercept_count and j in sample:
                center, may_be_constant = find_center(sample[j], min_distance)
                # After centering, the rounding errors of a constant column look like data.
                self.may_be_rank_deficient |= may_be_constant
                if center:
                    combination.insert(0, (0, -center * scale))
            columns.append(combination)
        return columns

    @cached_property
    def max_magnitudes(self) -> list[float]:
        """An upper bound on the absolute values in each column of Z."""
        magnitudes = []
        for combination in self.transform.columns:
            intervals = [
                sorted([float(factor) * float(end) for end in self.bounds[k][:2]])
                for k, factor in combination
            ]
            magnitudes.append(max(abs(sum(ends)) for ends in zip(*intervals)))
        return magnitudes

    def estimate_typical_sizes(self, sample_rows: int = 2000) -> list[float]:
        """Return the median absolute nonzero value of each column, in a sample of the rows."""
        block = self._unpack_rows(slice(0, None, self.row_count // sample_rows + 1))
        columns = block.dense | {j: values for j, (_, values) in block.sparse_columns.items()}
        sizes = [self.arithmetic.number(magnitude or 1) for magnitude in self.max_magnitudes]
        for j, values in columns.items():
            if magnitudes := sorted([abs(x) for x in values if x]):
                sizes[j] = magnitudes[(len(magnitudes) - 1) // 2]
        return sizes

    def _unpack_rows(self, rows: slice) -> LabeledBlock:
        problem = self.problem
        arithmetic = self.arithmetic
        offset = self.intercept_count
        combinations = {j: self.transform.columns[j] for j in self._dense_columns}
        labels = problem.labels[rows]
        stored_dense, sparse = problem.matrix.read_rows(rows)
        raw = {offset + j: column for j, column in stored_dense.items()}
        if offset:
            raw[0] = (1.0,) * len(labels)
        # An orthogonalized column may combine columns that are stored as sparse.
        missing = {k for combination in combinations.values() for k, _ in combination} - raw.keys()
        if missing:
            nonzeros = group_by_column(sparse)
            for k in missing:
                raw[k] = to_dense(*nonzeros.get(k - offset, ((), ())), len(labels))
        if arithmetic is not FLOAT:
            raw = {k: list(map(arithmetic.number, column)) for k, column in raw.items()}
        dense = {
            j: compute_column(combination, raw, problem.fit_intercept, arithmetic)
            for j, combination in combinations.items()
        }
        if self._transforms_sparse_rows:
            scales = self.transform.scales[offset:]
            sparse = [
                [(j, arithmetic.number(x) * scales[j]) for j, x in row if offset + j not in dense]
                for row in sparse
            ]
        block = LabeledBlock(rows, self.column_count, offset, dense, sparse, arithmetic)
        block.labels = list(labels)
        block.weights = problem.weights and list(map(arithmetic.number, problem.weights[rows]))
        block.offset = problem.offset and list(map(arithmetic.number, problem.offset[rows]))
        return block

    def iter_blocks(self, start: int = 0, stop: int | None = None) -> Iterator[LabeledBlock]:
        """Yield the blocks whose indices are from `start` up to `stop`."""
        for index, rows in enumerate(self._block_rows[start:stop], start):
            raise_if_cancelled()
            block = self._cached_blocks.get(index) or self._unpack_rows(rows)
            if self.caches_blocks:
                self._cached_blocks[index] = block
            if block.is_approximate != self.is_approximate:
                block.is_approximate = self.is_approximate
                block.cached_parts = None
            yield block

    def get_row(self, i: int) -> list[float]:
        """Return row `i` of Z."""
        return self._unpack_rows(slice(i, i + 1)).get_row(0)

    def reduce_blocks[T](
        self, merge: Callable[[T, T], T], function: Callable[..., T], *arguments: object
    ) -> T:
        """Merge `function(block, *arguments)` over all blocks, in order. This is one pass."""
        if len(self._block_rows) == 1:
            return function(next(self.iter_blocks()), *arguments)
        tasks = [
            (ends, self.is_approximate, partial(_reduce_blocks, merge, function, arguments))
            for ends in self._partitions
        ]
        return reduce(merge, self.pool.map(self._reduce_partition, tasks, self.parallel_seconds))

    def _reduce_partition[T](
        self, task: tuple[tuple[int, int], bool, Callable[[Iterator[LabeledBlock]], T]]
    ) -> T:
        ends, self.is_approximate, reduce_blocks = task  # A worker's copy may be out of date.
        return reduce_blocks(self.iter_blocks(*ends))

    def sum_blocks[T](self, function: Callable[..., list[T]], *arguments: object) -> list[T]:
        """Sum `function(block, *arguments)`, which returns a vector or nested lists of vectors."""
        return self.reduce_blocks(_add_nested, function, *arguments)

    def concatenate_blocks[T](
        self, function: Callable[..., list[T]], *arguments: object
    ) -> list[T]:
        """Concatenate `function(block, *arguments)`, which returns a list."""
        return self.reduce_blocks(add, function, *arguments)

    def multiply_vector(self, vector: Vector) -> list[float]:
        """Return Z·vector."""
        return self.concatenate_blocks(RowBlock.multiply_vector, vector)

    def multiply_transposed(self, vector: Vector) -> list[float]:
        """Return Zᵀ·vector."""
        return self.sum_blocks(_call_with_rows, RowBlock.multiply_transposed, vector)

    def compute_gram_diagonal(self, weights: Vector) -> list[float]:
        """Return the diagonal of ZᵀWZ, for the row `weights`."""
        return self.sum_blocks(_call_with_rows, RowBlock.compute_gram_diagonal, weights)

    def compute_gram(
        self, weights: Vector, columns: Sequence[int] | None = None
    ) -> list[list[float]]:
        """Return ZᵀWZ for the row `weights`, restricted to the ascending `columns` if given."""
        columns = range(self.column_count) if columns is None else columns
        return symmetrize(self.sum_blocks(_call_with_rows, RowBlock.compute_gram, weights, columns))

    def orthogonalize_columns(
        self,
        gram: Matrix,
        columns: Sequence[int],
        is_dependent: Callable[[int, float], bool] = lambda j, square: False,
    ) -> tuple[TransformedMatrix, dict[int, Combination]]:
        """Do one round of Gram-Schmidt on the nearly dependent `columns`, whose Gram is `gram`.

        The Gram matrix resolves only half the digits, but the projections are subtracted from the
        data exactly, so each round resolves about eight more. A column j is skipped if
        `is_dependent(j, bound on its squared residual)`. Return the new matrix, and the multiples
        of other columns that were subtracted from each changed column.
        """
        arithmetic = self.arithmetic
        min_pivot = arithmetic.get_tolerance(INDEPENDENT_PIVOT_EXPONENT)
        resolution = arithmetic.get_tolerance(0.5)
        combinations = list(self.transform.columns)
        factor = Cholesky((), arithmetic)
        basis: list[int] = []
        projections = {}
        for p, j in enumerate(columns):
            square = gram[p][p]
            row = [gram[p][q] for q in basis]
            factor_row, pivot = factor.compute_pivot(row, square)
            if is_dependent(j, max(pivot, square * resolution)) or not square > 0:
                continue
            if pivot > min_pivot * square:
                factor.append_row(row, square)
                basis.append(p)
                continue
            projection = [
                (columns[q], multiple)
                for q, multiple in zip(basis, factor.solve_upper(factor_row))
                if multiple * multiple * gram[q][q] > arithmetic.epsilon * square
            ]
            factors = dict(combinations[j])
            for k, multiple in projection:
                for source, amount in combinations[k]:
                    factors[source] = factors.get(source, 0) - multiple * amount
            combination = sorted(pair for pair in factors.items() if pair[1])
            if combination != combinations[j]:
                combinations[j] = combination
                projections[j] = projection
        transform = ColumnTransform(combinations)
        return TransformedMatrix(self.problem, arithmetic, transform, self.pool), projections


def _reduce_blocks[T](
    merge: Callable[[T, T], T],
    function: Callable[..., T],
    arguments: Sequence[object],
    blocks: Iterator[LabeledBlock],
) -> T:
    return reduce(merge, (function(block, *arguments) for block in blocks))


def _split_evenly(length: int, part_count: int) -> list[tuple[int, int]]:
    return list(pairwise(length * i // part_count for i in range(part_count + 1)))


def _call_with_rows[T](
    block: RowBlock, method: Callable[..., T], values: Vector, *arguments: object
) -> T:
    return method(block, values[block.rows], *arguments)


def _add_nested(a: list[Any], b: list[Any]) -> list[Any]:
    return list(map(_add_nested if a and isinstance(a[0], list) else add, a, b))


def _build_tiny_column_error(name: str, magnitude: float) -> InputError:
    return InputError(
        f'The values in column "{name}" are about {magnitude:.0e}, so its coefficient would '
        "overflow. Multiply the column by a constant, or drop it.",
        column=name,
    )
