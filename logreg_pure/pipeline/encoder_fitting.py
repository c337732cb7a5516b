"""Learn an `Encoder` from the training rows: fill values, levels, scaling and a formula's terms.

`encode_dataset` is followed by the choice of levels and terms, and then by the column statistics.
"""

import math
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from functools import partial
from itertools import accumulate, batched, compress, product
lazy from collections.abc import Callable, Iterator, Sequence

from ..core import is_constant
from ..linalg import DesignMatrix, RowSelection, compute_mean_and_std, impute_missing, take_rows
from ..tables import MAX_FEW_LEVELS, CategoricalColumn, NumericColumn
from ..utils.worker_pool import SERIAL_POOL, WorkerPool, raise_if_cancelled
from .encoder import (
    ComputedTerm,
    Effect,
    Encoder,
    InputRows,
    add_boolean_spellings,
    build_product,
    convert_codes,
)
lazy from ..formula import Expression, Formula, Variable
lazy from ..linalg import ColumnBounds, Matrix, Vector
lazy from ..tables import Dataset, Level
lazy from ..utils.errors import InputError
lazy from ..utils.text import quote_value
lazy from .encoder import InputColumn, Term

type Summary = ColumnStatistics | Counter[int]  # Of a categorical column: the count of each code.
type CellFinder = Callable[[list[str]], set[tuple[Level, ...]]]

SECONDS_PER_CELL = 1e-7  # The time to summarize a column, for the worker pool's estimate.
BLOCK_ROWS = 2048  # A longer column is unpacked to Python floats one block at a time.
# The bracket around a sample's median extends this many standard deviations of its rank, so the
# column's median is outside it about once in 3,000 times.
BRACKET_DEVIATIONS = 3.6


class EncodedDataset:
    """Some rows of a dataset as a design `matrix`, and the `encoder` that was learned from them.

    The matrix is in the data's own units. `offsets` has each row's offset, if the formula has one.
    `statistics` describes each numeric feature, by its index.
    """

    def __init__(
        self,
        encoder: Encoder,
        matrix: DesignMatrix,
        offsets: Vector | None,
        statistics: dict[int, ColumnStatistics],
    ) -> None:
        self.encoder = encoder
        self.matrix = matrix
        self.offsets = offsets
        self.statistics = statistics


def encode_dataset(
    dataset: Dataset,
    *,
    drop_first: bool,
    fit_intercept: bool = True,
    rows: Sequence[int] | None = None,
    center: str = "median",
    pool: WorkerPool = SERIAL_POOL,
) -> EncodedDataset:
    """Learn an encoder from `rows` of `dataset` (ascending; None for all), and encode those rows.

    A missing number becomes the median. A numeric feature's scale is its standard deviation, and
    its center is the statistic that `center` names, "median" or "mean". Nothing is centered without
    an intercept, and neither is a product with a level, which is mostly zeros.

    With `drop_first`, which an unpenalized fit needs, the first level of each categorical column is
    a baseline without a feature. If there is no intercept, the first such column keeps all levels.
    """
    selection = RowSelection(range(len(dataset)) if rows is None else rows, len(dataset))
    fit_intercept = fit_intercept and dataset.intercept
    center_statistic = center if fit_intercept else None
    summaries = _summarize_columns(dataset, selection, pool)

    inputs: list[InputColumn] = [NumericColumn(str(index)) for index in dataset.indices]
    for column, summary in zip(dataset.columns, summaries):
        if isinstance(summary, Counter):
            inputs.append(_select_training_levels(column, sorted(summary), drop_first))
        else:
            inputs.append(column.replace())
            _set_statistics(inputs[-1], summary, center_statistic, dataset.source)
    needs_constant = drop_first and not fit_intercept
    if dataset.formula is None:
        encoder = _build_main_effects(inputs, needs_constant)
    else:
        find_cells = None if drop_first else partial(_find_cells, dataset, selection)
        encoder = _expand_formula(dataset.formula, inputs, needs_constant, find_cells)

    # The matrix is in the data's own units, so it can be built before the scales are known.
    columns = map(convert_codes, dataset.values, dataset.columns, encoder.inputs)
    all_rows = InputRows(columns, len(dataset), dataset.source, dataset.lines)
    if dataset.nonzeros is None:
        incomplete = {column.name for column in compress(inputs, dataset.has_missing)}
        stored = encoder.build_matrix(all_rows, incomplete)
    else:
        stored = DesignMatrix.from_csr(dataset.nonzeros, len(inputs))
    select_rows = partial(DesignMatrix, selection, stored.column_count, stored.dense, stored.sparse)
    matrix = select_rows()
    weights = dataset.weights and selection.take(dataset.weights)
    summary_by_term: dict[Term, Summary] = dict(zip(encoder.inputs, summaries))
    statistics: dict[int, ColumnStatistics] = {}
    bounds: list[ColumnBounds] = []  # Passing these to the solver saves it a scan of the matrix.
    for term in encoder.terms:
        index = len(bounds)
        summary = summary_by_term.get(term) or _summarize_feature(matrix, index, weights)
        if isinstance(summary, Counter):
            codes = sorted(summary)[len(summary) - len(term.feature_names) :]
            fractions = [summary[code] / len(selection) for code in codes]
            bounds += [(float(fraction == 1), 1.0, math.sqrt(fraction)) for fraction in fractions]
            continue
        if term not in summary_by_term:  # A computed term, or a column of a LIBSVM file.
            _set_statistics(term, summary, center_statistic, dataset.source)
        statistics[index] = summary
        bounds.append((summary.low, summary.high, math.hypot(summary.mean, summary.std)))
    offsets = None
    if encoder.offset:
        offsets = list(selection.take(encoder.evaluate(encoder.offset, all_rows)))
    return EncodedDataset(encoder, select_rows(dict(enumerate(bounds))), offsets, statistics)


def _set_statistics(
    term: Term, statistics: ColumnStatistics, center: str | None, source: str
) -> None:
    """Store `statistics` in a numeric `term`. `center` is "median", "mean" or None."""
    assert not isinstance(term, CategoricalColumn)
    if math.isinf(statistics.high - statistics.low):
        raise InputError(
            f"{source}, column {quote_value(term.name)}: the range of the numbers overflows. "
            "Rescale them.",
            column=term.name,
        )
    term.low = statistics.low
    term.high = statistics.high
    if isinstance(term, NumericColumn):
        term.fill = statistics.median
    uses_levels = term.uses_levels
    if center and not uses_levels:
        term.center = statistics.median if center == "median" else statistics.mean
    is_indicator = uses_levels and not term.uses_numbers
    if not is_indicator and not is_constant(statistics.mean, statistics.std):
        term.scale = statistics.std


def _select_training_levels(
    column: InputColumn, codes: list[int], drop_first: bool
) -> CategoricalColumn:
    """Return `column` with only the levels at `codes`, and with its rule for any other level.

    An unseen level is an error where it would be mistaken for the baseline, and among few levels,
    where it is probably a typing error. Otherwise the levels of held-out rows remain valid.
    """
    assert isinstance(column, CategoricalColumn)
    trained = column.select_levels(codes)
    if drop_first or column.baseline:
        trained = trained.replace(baseline=True, unseen="error")
    else:
        levels = set(trained.levels)
        trained = trained.replace(
            held_out=[level for level in column.levels if level not in levels],
            spellings=column.spellings,
            unseen="error" if len(levels - {None}) <= MAX_FEW_LEVELS else "rare",
        )
    return add_boolean_spellings(trained)


def _build_main_effects(inputs: list[InputColumn], needs_constant: bool) -> Encoder:
    """Return the encoder in which each input is one term."""
    effects = []
    feature_count = 0
    for index, column in enumerate(inputs):
        if needs_constant and isinstance(column, CategoricalColumn):
            inputs[index] = column.replace(baseline=False)
            needs_constant = False
        indices = range(feature_count, feature_count + len(inputs[index].feature_names))
        effects.append(Effect(column.name, indices, frozenset([column.name])))
        feature_count = indices.stop
    return Encoder(inputs, list(inputs), effects=effects)


def _expand_formula(
    formula: Formula, inputs: list[InputColumn], needs_constant: bool, find_cells: CellFinder | None
) -> Encoder:
    """Return the encoder of the terms of `formula`.

    With `find_cells`, only the cells of an interaction that it returns get a feature.
    """
    categories = {column.name: column for column in inputs if isinstance(column, CategoricalColumn)}
    all_levels = {name: column.replace(baseline=False) for name, column in categories.items()}
    columns = {column.name: column for column in inputs} | all_levels
    terms: list[Term] = []
    effects = []
    feature_count = 0
    for variables, contrasted in zip(
        formula.terms, _iter_contrasted_columns(formula, categories, needs_constant)
    ):
        for name in contrasted:
            if columns[name] not in terms:
                columns[name] = categories[name]
        new_terms: Sequence[Term]
        if len(variables) == 1 and variables[0].column is not None:
            new_terms = [columns[variables[0].column]]
        else:
            new_terms = list(_iter_products(variables, all_levels, contrasted, find_cells))
        terms += new_terms
        labels = [variable.label for variable in variables]
        new_count = sum(len(term.feature_names) for term in new_terms)
        indices = range(feature_count, feature_count + new_count)
        effects.append(Effect(":".join(labels), indices, frozenset(labels)))
        feature_count = indices.stop
    return Encoder(list(columns.values()), terms, formula.offset, effects)


def _iter_contrasted_columns(
    formula: Formula, categories: dict[str, CategoricalColumn], needs_constant: bool
) -> Iterator[set[str]]:
    """Yield for each term the columns whose first level has no feature in it, by R's rule.

    That level is redundant if the rest of the term is contained in an earlier term or in the
    intercept. If the model `needs_constant`, the first categorical column provides it.
    """
    earlier_terms: set[frozenset[str]] = {frozenset()}
    for variables in formula.terms:
        labels = frozenset(variable.label for variable in variables)
        contrasted = set()
        for variable in variables:
            if variable.column not in categories:
                continue
            rest = labels - {variable.label}
            if needs_constant:
                needs_constant = False
            elif categories[variable.column].baseline and (
                rest in earlier_terms or any(map(rest.issubset, earlier_terms))
            ):
                contrasted.add(variable.column)
        earlier_terms.add(labels)
        yield contrasted


def _iter_products(
    variables: Sequence[Variable],
    categories: dict[str, CategoricalColumn],
    contrasted: set[str],
    find_cells: CellFinder | None,
) -> Iterator[ComputedTerm]:
    """Yield the product of `variables` in each cell. As in R, the first column varies fastest."""
    alternatives: list[list[tuple[str, Expression]]] = []
    for variable in variables:
        if column := categories.get(variable.column or ""):
            indicators = [["level", column.name, level] for level in column.levels]
            named_indicators = list(zip(column.feature_names, indicators))
            alternatives.append(named_indicators[column.name in contrasted :])
        else:
            alternatives.append([(variable.label, variable.expression)])
    names = [variable.column for variable in variables if variable.column in categories]
    cells = find_cells(names) if find_cells and names else None
    for reversed_factors in product(*reversed(alternatives)):
        labels, factors = zip(*reversed(reversed_factors))
        cell = tuple(factor[2] for factor in factors if factor[0] == "level")
        if cells is None or cell in cells:
            yield ComputedTerm(":".join(labels), build_product(factors))


def _find_cells(
    dataset: Dataset, selection: RowSelection, names: list[str]
) -> set[tuple[Level, ...]]:
    """Return the combinations of levels that the columns `names` have in the selected rows."""
    levels_by_name = {
        column.name: take_rows(column.levels, selection.take(codes))
        for column, codes in zip(dataset.columns, dataset.values)
        if isinstance(column, CategoricalColumn) and column.name in names
    }
    return set(zip(*(levels_by_name[name] for name in names)))


class ColumnStatistics:
    """The `median`, the range from `low` to `high`, the `mean` and the `std` of a column.

    A weight of k counts as k rows.
    """

    def __init__(self, median: float, extremes: Vector, mean: float, std: float) -> None:
        self.median = median
        self.low = min(extremes)
        self.high = max(extremes)
        self.mean = mean
        self.std = std


def _summarize_columns(
    dataset: Dataset, selection: RowSelection, pool: WorkerPool
) -> list[Summary]:
    """Return the summary of each column in the selected rows."""
    summaries: dict[int, Summary] = {}
    numeric_indices = []
    for index, (column, values) in enumerate(zip(dataset.columns, dataset.values)):
        if isinstance(column, CategoricalColumn):
            summaries[index] = Counter(selection.take(values))
        else:
            numeric_indices.append(index)
    # Each worker takes one batch, because its columns share the cost of selecting the rows.
    batch_size = math.ceil(len(numeric_indices) / pool.worker_count) or 1
    batches = list(batched(numeric_indices, batch_size, strict=False))
    summarize = partial(_summarize_batch, dataset.values, selection, dataset.weights)
    seconds = SECONDS_PER_CELL * len(selection) * len(numeric_indices)
    for batch, statistics in zip(batches, pool.map(summarize, batches, seconds)):
        summaries.update(zip(batch, statistics))
    return [summaries[index] for index in range(len(dataset.columns))]


def _summarize_batch(
    stored: Matrix, selection: RowSelection, stored_weights: Vector | None, indices: Sequence[int]
) -> list[ColumnStatistics]:
    """Return the statistics of the `stored` columns at `indices`, with the median for NaN."""
    columns = take_rows(stored, indices)
    if stored_weights or len(selection) <= BLOCK_ROWS:
        weights = stored_weights and selection.take(stored_weights)
        return [_summarize_values(selection.take(column), weights) for column in columns]
    accumulators = [_StatisticsAccumulator(column, selection) for column in columns]
    for start in range(0, len(selection), BLOCK_ROWS):
        raise_if_cancelled()
        read_block = selection.build_reader(slice(start, start + BLOCK_ROWS))
        for accumulator, column in zip(accumulators, columns):
            accumulator.add_block(read_block(column))
    return [accumulator.compute_statistics() for accumulator in accumulators]


def _summarize_values(values: Vector, weights: Vector | None) -> ColumnStatistics:
    median = _compute_median_of_present(values, weights)
    values = impute_missing(values, median)
    return ColumnStatistics(median, values, *compute_mean_and_std(values, weights))


def _compute_median_of_present(values: Vector, weights: Vector | None = None) -> float:
    """Return the median of the `values` that are not NaN, or 0 if all of them are."""
    if math.isnan(sum(values)):
        is_present = [not math.isnan(value) for value in values]
        values = list(compress(values, is_present)) or [0.0]
        weights = weights and list(compress(weights, is_present))
    return compute_median(values, weights)


class _StatisticsAccumulator:
    """The statistics of the selected rows of a long `column`, from one pass over its blocks.

    As in Floyd and Rivest's selection algorithm, a sample brackets the median, and only the values
    inside the bracket are sorted. The variance is that within the blocks plus that between them.
    """

    def __init__(self, column: Vector, selection: RowSelection) -> None:
        self.column = column
        self.selection = selection
        sampled = take_rows(column, selection.indices[:: round(math.cbrt(len(selection)))])
        sample = sorted([value for value in sampled if value == value]) or [0.0]
        margin = max(0, int(len(sample) - BRACKET_DEVIATIONS * math.sqrt(len(sample))) // 2)
        self.bracket = sample[margin], sample[-1 - margin]
        self.bracketed = array("d")
        self.below_count = 0  # The number of values that are at most the bracket's lower end.
        self.present_count = 0
        self.extremes: list[float] = []
        self.block_moments: list[tuple[int, float, float]] = []  # Count, mean and std.

    def add_block(self, block: Vector) -> None:
        """Add the values in `block`, except NaN."""
        mean, std = compute_mean_and_std(block)
        if math.isnan(mean):
            if present := [value for value in block if value == value]:
                self.add_block(present)
            return
        low, high = self.bracket
        above = [value for value in block if value > low]
        self.bracketed.fromlist([value for value in above if value < high])
        self.below_count += len(block) - len(above)
        self.present_count += len(block)
        self.extremes += min(block), max(above or block)
        self.block_moments.append((len(block), mean, std))

    def compute_statistics(self) -> ColumnStatistics:
        """Return the statistics of all blocks, with the median in place of NaN."""
        lower_rank = (self.present_count - 1) // 2 - self.below_count
        upper_rank = self.present_count // 2 - self.below_count
        if lower_rank >= 0 and upper_rank < len(self.bracketed):
            median = compute_median(sorted(self.bracketed)[lower_rank : upper_rank + 1])
        else:  # The median is outside the bracket, or it is tied with an end of it.
            median = _compute_median_of_present(self.selection.take(self.column))
        row_count = len(self.selection)
        counts, means, stds = zip(*self.block_moments, (row_count - self.present_count, median, 0))
        mean, between_std = compute_mean_and_std(means, counts)
        within_stds = [math.sqrt(count / row_count) * std for count, std in zip(counts, stds)]
        std = math.hypot(between_std, *within_stds)
        return ColumnStatistics(median, [median, *self.extremes], mean, std)


def _summarize_feature(
    matrix: DesignMatrix, index: int, weights: Vector | None
) -> ColumnStatistics:
    """Return the statistics of column `index` of `matrix`, in a time that follows its nonzeros."""
    rows, values = matrix.get_nonzeros(index)
    if len(rows) < matrix.row_count:  # One value, with their total weight, stands for the zeros.
        total_weight = sum(weights) if weights else matrix.row_count
        weights = take_rows(weights, rows) if weights else [1.0] * len(rows)
        weights.append(max(0.0, total_weight - sum(weights)))
        values = [*values, 0.0]
    return _summarize_values(values, weights)


def compute_median(values: Vector, weights: Vector | None = None) -> float:
    """Return the median of `values`.

    >>> compute_median([8.0, 1.0, 4.0, 2.0]), compute_median([1.0, 2.0, 4.0], [1, 1, 3])
    (3.0, 4.0)
    """
    if weights:
        order = sorted(range(len(values)), key=values.__getitem__)
        cumulative_weights = list(accumulate(take_rows(weights, order)))
        half = cumulative_weights[-1] / 2
        lower = values[order[bisect_left(cumulative_weights, half)]]
        upper = values[order[bisect_right(cumulative_weights, half, hi=len(order) - 1)]]
    else:
        ordered = sorted(values)
        lower = ordered[(len(values) - 1) // 2]
        upper = ordered[len(values) // 2]
    return lower if lower == upper else lower / 2 + upper / 2
