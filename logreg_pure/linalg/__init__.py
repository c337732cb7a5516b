"""Vectors, the Cholesky factorization and the design matrix, in floats or in decimals.

vectors.py        operations on lists of numbers
arithmetic.py     the number type of a computation; decimals.py has the decimal one
cholesky.py       symmetric positive definite systems
sparse.py         storage for sparse rows and for categories
design_matrix.py  the matrix X of a fit, as a view of stored columns
row_block.py      the products that a fit computes on each block of rows
"""

lazy from .arithmetic import FLOAT, Arithmetic
lazy from .cholesky import Cholesky
lazy from .decimals import use_decimal_arithmetic
lazy from .design_matrix import (
    MAX_SPARSE_DENSITY,
    ColumnBounds,
    DenseColumn,
    DesignMatrix,
    RowSelection,
)
lazy from .row_block import RowBlock
lazy from .sparse import MAX_SPARSE_COLUMNS, CsrMatrix, OneHotBlock, group_by_column
lazy from .vectors import (
    Matrix,
    Vector,
    combine_columns,
    compute_gram,
    compute_mean_and_std,
    dot,
    impute_missing,
    multiply,
    norm,
    pack_doubles,
    standardize_column,
    symmetrize,
    take_rows,
    to_dense,
    transpose,
)
