"""The kernels agree with their definitions, in every form of storage."""

import math
import random
from array import array

import pytest

from logreg_pure.linalg import (
    Cholesky,
    CsrMatrix,
    DenseColumn,
    DesignMatrix,
    OneHotBlock,
    RowSelection,
    compute_gram,
    symmetrize,
)


def test_gram_is_accurate_for_columns_of_different_scales():
    generator = random.Random(3)
    scales = [1e-9, 0, 1, 1, 30, 1e9]
    columns = [[generator.uniform(0, scale) for _ in range(5000)] for scale in scales]
    weights = [generator.random() for _ in range(5000)]
    for a, row in zip(columns, symmetrize(compute_gram(columns, weights))):
        expected = [sum(w * x * y for w, x, y in zip(weights, a, b)) for b in columns]
        assert row == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize("index", range(4))
def test_cholesky_solves_the_smaller_system_after_deleting_a_row(index):
    hilbert = [[1 / (i + j + 1) for j in range(4)] for i in range(4)]
    factor = Cholesky(hilbert)
    factor.delete_row(index)
    kept = [i for i in range(4) if i != index]
    row_sums = [sum(hilbert[i][j] for j in kept) for i in kept]
    assert factor.solve(row_sums) == pytest.approx([1, 1, 1])


@pytest.mark.parametrize("store", [list, lambda values: array("d", values)])
@pytest.mark.parametrize("indices", [range(3000), range(1, 3000, 3), [7]])
def test_scores_combine_dense_one_hot_and_csr_columns(store, indices):
    csr = CsrMatrix()
    for i in range(3000):
        csr.append_row([3] * (i % 2), [0.5] * (i % 2))
    values = store([float(i) if i % 5 else math.nan for i in range(3000)])
    matrix = DesignMatrix(
        RowSelection(indices, 3000),
        column_count=4,
        dense={0: DenseColumn(values, fill=-1.0, center=1.0, scale=2.0)},
        sparse=[OneHotBlock([i % 4 % 3 for i in range(3000)], [None, 1, 2]), csr],
    )
    expected = [
        7 + ((i if i % 5 else -1) - 1) / 2 + [0, 10, 100][i % 4 % 3] + 500 * (i % 2)
        for i in indices
    ]
    for equal_matrix in matrix, matrix.optimize_storage():
        rows = zip(*equal_matrix.iter_columns())
        assert [7 + math.sumprod(row, [1, 10, 100, 1000]) for row in rows] == expected
