"""The matrix X of a fit: an immutable view of stored columns, unpacked in blocks of rows.

A stored value takes 8 bytes, and a Python float in a list takes 32. Row selection, imputation and
standardization are applied as a block is unpacked, so a split or a fold copies no data, and
workers share the stored arrays.
"""

import math
import sys
from array import array
from collections import Counter
from collections.abc import Sequence
from itertools import chain, compress
from struct import Struct
lazy from collections.abc import Callable, Iterator

from .sparse import (
    CsrMatrix,
    OneHotBlock,
    SparseRow,
    get_sparse_rows,
    group_by_column,
)
from .vectors import (
    Matrix,
    Vector,
    impute_missing,
    norm,
    standardize_column,
    take_rows,
    to_dense,
)

type ColumnBounds = tuple[float, float, float]  # Minimum, maximum and root mean square.

SCAN_BLOCK_ROWS = 1024  # A scan of the matrix unpacks this many rows at a time.
MIN_ROWS_FOR_STRUCT = 64  # Fewer rows do not repay compiling a `Struct`.
# A sparse entry costs two to three times as much as a dense one. The gap between these fractions
# of nonzeros keeps a column in its current storage when the choice hardly matters.
MAX_SPARSE_DENSITY = 1 / 8
MIN_DENSE_DENSITY = 1 / 4
# A conversion to sparse storage repays its cost only from this size.
MIN_COLUMNS_TO_SPARSIFY = 8
MIN_ROWS_TO_SPARSIFY = 200
DENSITY_SAMPLE_ROWS = 64


class DenseColumn:
    """The column (values − center) / scale, in which `fill`, if given, replaces each NaN."""

    def __init__(
        self, values: Vector, fill: float | None = None, center: float = 0.0, scale: float = 1.0
    ) -> None:
        self.values = values
        self.fill = fill
        self.center = center
        self.scale = scale

    def transform(self, values: Vector) -> Vector:
        """Return some of the stored `values`, imputed and standardized."""
        values = impute_missing(values, self.fill)
        if self.center or self.scale != 1:
            values = standardize_column(values, self.center, self.scale)
        return values


class RowSelection:
    """The rows at the ascending `indices` of stored columns that have `stored_count` rows.

    >>> RowSelection([0, 2], 3).take([7, 8, 9])
    (7, 9)
    """

    def __init__(self, indices: Sequence[int], stored_count: int) -> None:
        self.indices = range(stored_count) if len(indices) == stored_count else indices
        self.stored_count = stored_count
        self._mask = bytearray()  # It has a 1 for each selected row, or is empty if all are.
        if len(indices) < stored_count:
            mask = self._mask = bytearray(stored_count)
            for i in indices:
                mask[i] = 1

    def __len__(self) -> int:
        return len(self.indices)

    def take[T](self, values: Sequence[T]) -> Sequence[T]:
        """Return the selected rows of the stored column `values`."""
        return tuple(compress(values, self._mask) if self._mask else values)

    def build_reader(self, rows: slice) -> Callable[[Vector], Vector]:
        """Return a function that reads the `rows` of this selection from a stored column."""
        indices = self.indices[rows]
        if rows.step or len(indices) < MIN_ROWS_FOR_STRUCT:
            return lambda values: take_rows(values, indices)
        start = indices[0]
        stop = indices[-1] + 1
        mask = self._mask[start:stop]
        # Unselected rows are pad bytes in the format, so that no float is created for them.
        layout = mask.replace(b"\1", b"d").replace(b"\0", b"8x").decode() or f"{stop - start}d"
        unpack = Struct(layout).unpack_from

        def read_rows(values: Vector) -> Vector:
            if isinstance(values, array | memoryview) and memoryview(values).format == "d":
                return unpack(values, 8 * start)
            return tuple(compress(values[start:stop], mask) if mask else values[start:stop])

        return read_rows


class DesignMatrix:
    """A matrix of `column_count` columns: the `dense` ones by index, the others in `sparse` blocks.

    `bounds` holds the bounds that the caller already knows. The others are computed on demand.

    >>> matrix = DesignMatrix.from_columns([[1.0, 2.0, 3.0]], 3).select_rows([0, 2])
    >>> matrix.get_column(0)
    [1.0, 3.0]
    """

    def __init__(
        self,
        rows: RowSelection,
        column_count: int,
        dense: dict[int, DenseColumn],
        sparse: Sequence[CsrMatrix | OneHotBlock] = (),
        bounds: dict[int, ColumnBounds] | None = None,
    ) -> None:
        self.rows = rows
        self.row_count = len(rows)
        self.column_count = column_count
        self.dense = dense
        self.sparse = sparse
        self._bounds = bounds or {}
        self._sparse_columns: dict[int, tuple[Sequence[int], Vector]] | None = None

    @classmethod
    def from_columns(cls, columns: Matrix, row_count: int) -> DesignMatrix:
        """Return the matrix that has the dense `columns`."""
        dense = dict(enumerate(map(DenseColumn, columns)))
        return cls(RowSelection(range(row_count), row_count), len(columns), dense)

    @classmethod
    def from_csr(cls, matrix: CsrMatrix, column_count: int) -> DesignMatrix:
        """Return the matrix that has the sparse rows of `matrix`."""
        return cls(RowSelection(range(len(matrix)), len(matrix)), column_count, {}, [matrix])

    def select_rows(self, indices: Sequence[int], keep_bounds: bool = False) -> DesignMatrix:
        """Return the rows at the ascending `indices`.

        With `keep_bounds`, the result reports the bounds of this matrix, which enclose its own.
        """
        stored_indices = array("i", map(self.rows.indices.__getitem__, indices))
        rows = RowSelection(stored_indices, self.rows.stored_count)
        bounds = dict(self._bounds) if keep_bounds else None
        return DesignMatrix(rows, self.column_count, self.dense, self.sparse, bounds)

    def select_columns(self, columns: Sequence[int]) -> DesignMatrix:
        """Return the matrix of the ascending `columns`."""
        dense = {index: self.dense[j] for index, j in enumerate(columns) if j in self.dense}
        bounds = {index: self._bounds[j] for index, j in enumerate(columns) if j in self._bounds}
        sparse = []
        if len(dense) < len(columns):
            sparse = [block.select_columns(columns) for block in self.sparse]
        return DesignMatrix(self.rows, len(columns), dense, sparse, bounds)

    def read_rows(self, rows: slice) -> tuple[dict[int, Vector], list[SparseRow]]:
        """Return the dense columns of `rows`, and their sparse rows if there is a sparse block."""
        read = self.rows.build_reader(rows)
        dense = {j: column.transform(read(column.values)) for j, column in self.dense.items()}
        return dense, get_sparse_rows(self.sparse, self.rows.indices[rows])

    def get_nonzeros(self, j: int) -> tuple[Sequence[int], Vector]:
        """Return the rows in which column `j` may be nonzero, and its values in them."""
        if j in self.dense:
            column = self.dense[j]
            return range(self.row_count), column.transform(self.rows.take(column.values))
        if self._sparse_columns is None:
            blocks = (
                get_sparse_rows(self.sparse, self.rows.indices[block])
                for block in _split_rows(self.row_count)
            )
            self._sparse_columns = group_by_column(chain.from_iterable(blocks), compact=True)
        return self._sparse_columns.get(j, ((), ()))

    def get_column(self, j: int) -> list[float]:
        """Return column `j`, including its zeros."""
        indices, values = self.get_nonzeros(j)
        return list(values) if j in self.dense else to_dense(indices, values, self.row_count)

    def iter_columns(self) -> Iterator[list[float]]:
        """Return an iterator of all columns, including their zeros."""
        return map(self.get_column, range(self.column_count))

    def get_bounds(self) -> list[ColumnBounds]:
        """Return the minimum, maximum and root mean square of each column."""
        for j in range(self.column_count):
            if j not in self._bounds:
                _, values = self.get_nonzeros(j)
                root_mean_square = min(norm(values), sys.float_info.max) / math.sqrt(self.row_count)
                if len(values) < self.row_count:
                    values = [*values, 0.0]
                self._bounds[j] = min(values), max(values), root_mean_square
        self._sparse_columns = None  # This cache is as large as the data.
        return [self._bounds[j] for j in range(self.column_count)]

    def find_used_columns(self) -> Sequence[int]:
        """Return all columns, except those of a CSR matrix that have no stored entry."""
        csr_indices = [block.indices for block in self.sparse if isinstance(block, CsrMatrix)]
        if not csr_indices or len(csr_indices) < len(self.sparse):
            return range(self.column_count)
        return sorted(set(self.dense).union(*csr_indices))

    def optimize_storage(self) -> DesignMatrix:
        """Return an equal matrix whose columns are dense or sparse according to their density."""
        dense = dict(self.dense)
        sparse = []
        for block in self.sparse:
            if isinstance(block, CsrMatrix):
                min_count = MIN_DENSE_DENSITY * len(block)
                full = [j for j, count in Counter(block.indices).items() if count > min_count]
                if full:
                    columns, block = block.split_columns(full)
                    dense.update(zip(full, map(DenseColumn, columns)))
            sparse.append(block)
        if mostly_zero := self._find_mostly_zero_columns():
            sparse.append(
                _build_csr({j: dense.pop(j) for j in mostly_zero}, self.rows.stored_count)
            )
        if len(dense) == self.column_count:
            sparse = []
        dense = {j: dense[j] for j in sorted(dense)}
        return DesignMatrix(self.rows, self.column_count, dense, sparse, self._bounds)

    def _find_mostly_zero_columns(self) -> list[int]:
        """Return the dense columns that should be sparse, judged by a sample of the rows."""
        if self.row_count < MIN_ROWS_TO_SPARSIFY or len(self.dense) < MIN_COLUMNS_TO_SPARSIFY:
            return []
        sample, _ = self.read_rows(slice(0, None, self.row_count // DENSITY_SAMPLE_ROWS))
        columns = [
            j
            for j, values in sample.items()
            if values.count(0) > (1 - MAX_SPARSE_DENSITY) * len(values)
        ]
        return columns if len(columns) >= max(MIN_COLUMNS_TO_SPARSIFY, len(sample) / 2) else []


def _split_rows(row_count: int) -> list[slice]:
    return [slice(start, start + SCAN_BLOCK_ROWS) for start in range(0, row_count, SCAN_BLOCK_ROWS)]


def _build_csr(columns: dict[int, DenseColumn], row_count: int) -> CsrMatrix:
    matrix = CsrMatrix()
    for block in _split_rows(row_count):
        for row in zip(*[column.transform(column.values[block]) for column in columns.values()]):
            matrix.append_row(list(compress(columns, row)), list(filter(None, row)))
    return matrix
