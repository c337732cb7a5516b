"""An unpacked block of rows of a matrix Z, and the products that a fit computes on it."""

from functools import cached_property
from itertools import repeat
from operator import itemgetter
lazy from collections.abc import Sequence

from .sparse import add_sparse_products, group_by_column
from .vectors import ApproximateProducts, combine_columns, compute_gram, multiply, to_dense
lazy from .arithmetic import Arithmetic
lazy from .sparse import SparseRow
lazy from .vectors import Matrix, Vector


class RowBlock:
    """The `rows` of a matrix Z that has `column_count` columns.

    `dense` maps ascending column indices to whole columns. If `intercept_count` is 1, column 0 is
    all ones. If there are other columns, `sparse` holds each row's entries in them. Its indices are
    those of the stored matrix, which has no intercept: index j is column `intercept_count + j`.
    """

    def __init__(
        self,
        rows: slice,
        column_count: int,
        intercept_count: int,
        dense: dict[int, Vector],
        sparse: list[SparseRow],
        arithmetic: Arithmetic,
    ) -> None:
        self.rows = rows
        self.row_count = len(sparse or next(iter(dense.values())))
        self.column_count = column_count
        self.intercept_count = intercept_count
        self.dense = dense
        self.sparse = sparse
        self.arithmetic = arithmetic
        self.zero = arithmetic.number(0)
        self.is_approximate = False  # Whether products with a vector may lose about five digits.

    @cached_property
    def sparse_columns(self) -> dict[int, tuple[Sequence[int], Vector]]:
        """The rows and the values of each sparse column of Z that has an entry in this block."""
        columns = group_by_column(self.sparse)
        return {self.intercept_count + j: column for j, column in columns.items()}

    @cached_property
    def _approximate_rows(self) -> ApproximateProducts:
        return ApproximateProducts(zip(*self.dense.values()))

    @cached_property
    def _approximate_columns(self) -> ApproximateProducts:
        return ApproximateProducts(self.dense.values())

    def multiply_vector(self, vector: Vector) -> list[float]:
        """Return Z·vector."""
        used = [j for j in self.dense if vector[j]]
        if self.is_approximate and 2 * len(used) > len(self.dense):
            totals = self._approximate_rows.multiply_vector([vector[j] for j in self.dense])
        else:
            columns = [self.dense[j] for j in used if j >= self.intercept_count]
            weights = [vector[j] for j in used if j >= self.intercept_count]
            intercepts = [vector[0] if self.intercept_count else self.zero] * self.row_count
            totals = combine_columns(columns, weights, intercepts)
        if self.sparse:
            return add_sparse_products(totals, self.sparse, vector[self.intercept_count :])
        return totals

    def multiply_transposed(self, vector: Vector) -> list[float]:
        """Return Zᵀ·vector."""
        if self.is_approximate:
            products = self._approximate_columns.multiply_vector(vector)
        else:
            products = list(map(self.arithmetic.dot, self.dense.values(), repeat(vector)))
        if not self.sparse:
            return products
        totals = to_dense(self.dense, products, self.column_count, self.zero)
        feature_totals = totals[self.intercept_count :]
        for factor, row in zip(vector, self.sparse):
            for j, value in row:
                feature_totals[j] += factor * value
        return totals[: self.intercept_count] + feature_totals

    def compute_gram_diagonal(self, weights: Vector) -> list[float]:
        """Return the diagonal of ZᵀWZ, for the row `weights`."""
        totals = [self.zero] * self.column_count
        for j, column in self.dense.items():
            totals[j] = self.arithmetic.dot(multiply(column, weights), column)
        for weight, row in zip(weights, self.sparse):
            for j, value in row:
                totals[self.intercept_count + j] += weight * value * value
        return totals

    def compute_gram(self, weights: Vector, columns: Sequence[int]) -> list[list[float]]:
        """Return the lower triangle of ZᵀWZ in the ascending `columns`, for the row `weights`."""
        dense_indices = [p for p, j in enumerate(columns) if j in self.dense]
        dense_columns = [self.dense[columns[p]] for p in dense_indices]
        dense_gram = compute_gram(dense_columns, weights, self.arithmetic)
        if len(dense_indices) == len(columns):
            return dense_gram
        lower = self._compute_sparse_gram(weights, columns)
        for p, dense_row in zip(dense_indices, dense_gram):
            for q, entry in zip(dense_indices, dense_row):
                lower[p][q] = entry
        for q, j in enumerate(columns):
            if j in self.sparse_columns:
                rows, values = self.sparse_columns[j]
                # An extra term of 0 makes `itemgetter` return a tuple even for a single row.
                gather = itemgetter(*rows, rows[0])
                weighted = multiply(gather(weights), [*values, self.zero])
                for p, column in zip(dense_indices, dense_columns):
                    lower[max(p, q)][min(p, q)] = self.arithmetic.dot(gather(column), weighted)
        return lower

    def _compute_sparse_gram(self, weights: Vector, columns: Sequence[int]) -> list[list[float]]:
        """Return the entries of `compute_gram` between sparse columns, with zeros elsewhere."""
        lower = [[self.zero] * (p + 1) for p in range(len(columns))]
        new_indices = {j - self.intercept_count: p for p, j in enumerate(columns)}
        for weight, row in zip(weights, self.sparse):
            earlier_entries = []
            for j, value in sorted(row):
                if j in new_indices:
                    p = new_indices[j]
                    earlier_entries.append((p, value))
                    totals = lower[p]
                    factor = weight * value
                    for q, other_value in earlier_entries:
                        totals[q] += factor * other_value
        return lower

    def compute_quadratic_forms(self, matrix: Matrix) -> list[float]:
        """Return zᵀ·matrix·z for each row z, for a symmetric `matrix`."""
        offset = self.intercept_count
        zeros = [self.zero] * self.row_count
        totals = list(zeros)
        columns = list(self.dense.values())
        for j, column in self.dense.items():
            factors = [matrix[j][k] * (1 if k == j else 2) for k in self.dense if k <= j]
            products = combine_columns(columns[: len(factors)], factors, zeros)
            if self.sparse:
                doubled = [2 * entry for entry in matrix[j][offset:]]
                products = add_sparse_products(products, self.sparse, doubled)
            totals = [total + x * product for total, x, product in zip(totals, column, products)]
        for i, row in enumerate(self.sparse):
            for j, value in row:
                matrix_row = matrix[offset + j]
                product = self.zero
                for k, other_value in row:
                    product += matrix_row[offset + k] * other_value
                totals[i] += value * product
        return totals

    def to_absolute(self) -> RowBlock:
        """Return the block of |Z|."""
        dense: dict[int, Vector] = {j: list(map(abs, column)) for j, column in self.dense.items()}
        sparse: list[SparseRow] = [[(j, abs(value)) for j, value in row] for row in self.sparse]
        return RowBlock(
            self.rows, self.column_count, self.intercept_count, dense, sparse, self.arithmetic
        )

    def get_row(self, i: int) -> list[float]:
        """Return row `i` of the block, including its zeros."""
        values = [column[i] for column in self.dense.values()]
        row = to_dense(self.dense, values, self.column_count, self.zero)
        for j, value in self.sparse[i] if self.sparse else ():
            row[self.intercept_count + j] = value
        return row

    def get_columns(self) -> list[Vector]:
        """Return all columns, including their zeros."""
        return [
            self.dense.get(j)
            or to_dense(*self.sparse_columns.get(j, ((), ())), self.row_count, self.zero)
            for j in range(self.column_count)
        ]
