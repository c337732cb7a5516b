"""The statistics of long columns, which are computed in blocks, equal those of `statistics`."""

import math
import random
import statistics

import pytest

from logreg_pure import fit_table

ROW_COUNT = 4000
CELL_GENERATORS = {
    "continuous": lambda generator, index: generator.lognormvariate(0, 1),
    "tied": lambda generator, index: float(generator.random() < 0.1),
    "far from 0": lambda generator, index: 1.7e9 + generator.random(),
    "periodic": lambda generator, index: 100.0 * (index % 16 == 0) + generator.random(),
    "missing at random": lambda generator, index: generator.choice([None, generator.random()]),
    "missing in a block": lambda generator, index: generator.random() if index > 3000 else None,
}


@pytest.mark.parametrize("test_size", [0, 0.25])
def test_long_columns_have_exact_medians_ranges_and_scales(test_size):
    generator = random.Random(0)
    columns = {
        name: [generate_cell(generator, index) for index in range(ROW_COUNT)]
        for name, generate_cell in CELL_GENERATORS.items()
    }
    y = [generator.choice("ab") for _ in range(ROW_COUNT)]
    result = fit_table({**columns, "y": y}, "y", numeric=list(columns), test_size=test_size)
    for column, cells in zip(result.plan.inputs, columns.values(), strict=True):
        values = [cells[index] for index in result.train_rows]
        median = statistics.median(value for value in values if value is not None)
        values = [median if value is None else value for value in values]
        assert (column.fill, column.low, column.high) == (median, min(values), max(values))
        assert math.isclose(column.scale, statistics.pstdev(values), rel_tol=1e-8)
