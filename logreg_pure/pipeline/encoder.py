"""The `Encoder`, which turns input columns into features, for training and prediction alike.

It reads `InputRows`, and its features belong to terms: input columns, or the `ComputedTerm`s of a
formula. Features stay in their own units. A categorical column or an interaction is stored as one
code for each row, so it costs as much as one number, however many features it has.
"""

import math
from array import array
from functools import cached_property, reduce
from itertools import accumulate, compress, repeat
lazy from collections.abc import Container, Iterable, Sequence, Set
lazy from typing import Any

from ..linalg import (
    CsrMatrix,
    DenseColumn,
    DesignMatrix,
    OneHotBlock,
    RowSelection,
    impute_missing,
    pack_doubles,
    take_rows,
)
from ..tables import MAX_CELLS, UNSEEN, CategoricalColumn, NumericColumn
lazy from ..formula import (
    Expression,
    UndefinedError,
    evaluate_expression,
    iter_leaves,
    list_expression_columns,
)
lazy from ..linalg import Vector
lazy from ..tables import Dataset, Level
lazy from ..utils.errors import InputError, MessagePart, Option
lazy from ..utils.text import quote_value

type InputColumn = NumericColumn | CategoricalColumn
type Term = InputColumn | ComputedTerm
# One sequence for each input: the numbers of a numeric column, or the level codes of a categorical.
type Columns = Sequence[Sequence[Any]]


class InputRows:
    """`row_count` rows of a model's inputs, as `columns`.

    The rows of a LIBSVM file have `nonzeros` instead, each a mapping from input index to value.
    Messages name a row by its entry in the `lines` of `source`, or else by its index.
    """

    nonzeros: list[dict[int, float]] | None = None

    def __init__(
        self,
        columns: Iterable[Sequence[Any]],
        row_count: int,
        source: str = "",
        lines: Sequence[int] | None = None,
    ) -> None:
        self.columns = list(columns)
        self.row_count = row_count
        self.source = source
        self.lines = lines

    def get_line(self, row: int) -> int | None:
        """Return the line number of `row`, or None for rows that are not from a table."""
        return None if self.lines is None else self.lines[row]

    def format_location(self, row: int) -> str:
        """Return the location of `row`, such as `loans.csv, line 14` or `row 12`."""
        return f"row {row}" if self.lines is None else f"{self.source}, line {self.lines[row]}"

    def build_error(
        self, row: int, message: MessagePart, column: str | None = None, value: object = None
    ) -> InputError:
        """Return an error whose `message` follows the location of `row` and `column`."""
        location = self.format_location(row)
        if column is not None:
            location += f", column {quote_value(column)}"
        line = self.get_line(row)
        return InputError(t"{location}: {message}", line=line, column=column, value=value)


class ComputedTerm:
    """A numeric feature that is computed from the inputs, such as `log(dose)` or `age:sex=m`.

    Attributes
    ----------
    name : str
        The name of the feature.
    expression : list
        The value x of the feature, in terms of inputs that are imputed but not standardized.
    center, scale : float
        The weight of the feature applies to (x - center) / scale.
    low, high : float or None
        The range of x in the training rows.
    """

    def __init__(
        self,
        name: str,
        expression: Expression,
        center: float = 0.0,
        scale: float = 1.0,
        low: float | None = None,
        high: float | None = None,
    ) -> None:
        self.name = name
        self.expression = expression
        self.center = center
        self.scale = scale
        self.low = low
        self.high = high

    def __repr__(self) -> str:
        return f"ComputedTerm({self.name!r}, {self.expression!r})"

    @property
    def feature_names(self) -> list[str]:
        """The name of the term's only feature, in a list."""
        return [self.name]

    @property
    def uses_numbers(self) -> bool:
        """Whether the expression reads a numeric column."""
        return any(leaf[0] == "column" for leaf in iter_leaves(self.expression))

    @property
    def uses_levels(self) -> bool:
        """Whether the expression reads a categorical column."""
        return any(leaf[0] == "level" for leaf in iter_leaves(self.expression))

    def split_factors(self) -> tuple[list[Expression], list[Expression]]:
        """Return the factors of the expression: the level indicators, and all the others."""
        factors = [self.expression]
        while factors[0][0] == "*":
            factors[:1] = factors[0][1:]
        level_factors = [factor for factor in factors if factor[0] == "level"]
        numeric_factors = [factor for factor in factors if factor[0] != "level"]
        return level_factors, numeric_factors


def build_product(factors: Sequence[Expression]) -> Expression:
    """Return the expression for the product of `factors`, multiplied from left to right."""
    return reduce(lambda left, right: ["*", left, right], factors)


class Effect:
    """A whole term of the model, such as `rank` or `age:sex`, with the `indices` of its features.

    One effect is marginal to another if its `variables` are a subset of the other's.
    """

    def __init__(self, name: str, indices: Sequence[int], variables: Set[object]) -> None:
        self.name = name
        self.indices = list(indices)
        self.variables = variables


class _FeatureGroup:
    """Features of which at most one is nonzero in a row, where it is 1 or the `multiplier`.

    They are the levels of the categorical column `name`, or the cells (combinations of levels) of
    an interaction. `features` has the index of the feature for each code of a level or a cell.
    """

    def __init__(
        self, input_indices: list[int], multiplier: Expression | None = None, name: str = ""
    ) -> None:
        self.input_indices = input_indices
        self.multiplier = multiplier
        self.name = name
        # The last entry serves both the held-out code, len(levels), and UNSEEN, which is -1.
        self.features: list[int | None] = [None]
        self.code_by_cell: dict[tuple[int, ...], int] = {}

    def get_codes(self, columns: Columns) -> Sequence[int]:
        """Return the code of each row of the input `columns`."""
        if not self.code_by_cell:
            return columns[self.input_indices[0]]
        cells = zip(*take_rows(columns, self.input_indices))
        return array("i", map(self.code_by_cell.get, cells, repeat(UNSEEN)))

    def build_block(self, codes: Sequence[int], values: Vector) -> CsrMatrix | OneHotBlock:
        """Return the part of a design matrix in which each row has one of `codes` and `values`."""
        if not self.multiplier:
            return OneHotBlock(codes, self.features, self.name)
        features = take_rows(self.features, codes)
        has_feature = [feature is not None for feature in features]
        block = CsrMatrix()
        block.indptr.extend(accumulate(has_feature))
        block.indices.extend(feature for feature in features if feature is not None)
        block.data.extend(compress(values, has_feature))
        return block


class Encoder:
    """The mapping from input columns to features. `encode_dataset` learns one from a dataset.

    Attributes
    ----------
    inputs : list of NumericColumn or CategoricalColumn
        The columns that are read.
    terms : list of NumericColumn, CategoricalColumn or ComputedTerm
        The terms that have features. Without a formula, these are the inputs.
    offset : list or None
        An expression that is added to the score.
    effects : list of Effect
        The whole terms. Only an encoder from `encode_dataset` has them.
    features, feature_terms : list
        The name and the term of each feature.
    dense_terms : dict
        By feature index, the terms that have a number in every row.
    groups : dict
        Its values hold the other features: those of each categorical column and each interaction.
    """

    def __init__(
        self,
        inputs: list[InputColumn],
        terms: list[Term],
        offset: Expression | None = None,
        effects: Sequence[Effect] = (),
    ) -> None:
        self.inputs = inputs
        self.terms = terms
        self.offset = offset
        self.effects = list(effects)
        self.features: list[str] = []
        self.feature_terms: list[Term] = []
        self.dense_terms: dict[int, NumericColumn | ComputedTerm] = {}
        self.groups: dict[object, _FeatureGroup] = {}
        self._input_indices = {column.name: index for index, column in enumerate(inputs)}
        for term in terms:
            self._add_term(term)

    @cached_property
    def centers(self) -> list[float]:
        """The center of each feature. `encode_dataset` sets the terms' before it is read."""
        return [getattr(term, "center", 0.0) for term in self.feature_terms]

    @cached_property
    def scales(self) -> list[float]:
        """The scale of each feature."""
        return [getattr(term, "scale", 1.0) for term in self.feature_terms]

    def _add_term(self, term: Term) -> None:
        first = len(self.features)
        self.features += term.feature_names
        indices = range(first, len(self.features))
        self.feature_terms += [term] * len(indices)
        if isinstance(term, CategoricalColumn):
            group = _FeatureGroup([self._input_indices[term.name]], name=term.name)
            group.features[:0] = [None] * term.baseline + [*indices]
            self.groups[first, term] = group
        elif isinstance(term, NumericColumn) or not self._add_cell(term, first):
            self.dense_terms[first] = term

    def _add_cell(self, term: ComputedTerm, index: int) -> bool:
        """Add `term` to its interaction as feature `index`. Return False if it is no new cell."""
        level_factors, numeric_factors = term.split_factors()
        if not level_factors:
            return False
        input_indices = [self._input_indices[name] for _, name, _ in level_factors]
        multiplier = build_product(numeric_factors) if numeric_factors else None
        key = repr((input_indices, multiplier))
        group = self.groups.setdefault(key, _FeatureGroup(input_indices, multiplier))
        cell = tuple(self._get_level_code(name, level) for _, name, level in level_factors)
        if cell in group.code_by_cell:
            return False
        group.code_by_cell[cell] = len(group.code_by_cell)
        group.features.insert(-1, index)
        return True

    def _get_level_code(self, name: str, level: Level) -> int:
        column = self.inputs[self._input_indices[name]]
        assert isinstance(column, CategoricalColumn)
        return column.levels.index(level)

    def encode(self, rows: InputRows) -> tuple[list[Vector], list[Sequence[int]], list[Vector]]:
        """Return the column of each dense term, and the codes and the values of each group."""
        columns = rows.columns
        dense = [
            columns[self._input_indices[term.name]]
            if isinstance(term, NumericColumn)
            else self.evaluate(term.expression, rows)
            for term in self.dense_terms.values()
        ]
        codes = []
        values = []
        for group in self.groups.values():
            codes.append(group.get_codes(columns))
            multiplier = group.multiplier
            values.append(self.evaluate(multiplier, rows) if multiplier else [1.0] * rows.row_count)
        return dense, codes, values

    def build_matrix(self, rows: InputRows, incomplete: Container[str] = ()) -> DesignMatrix:
        """Return the design matrix of `rows`. The inputs named in `incomplete` are imputed."""
        dense_columns, codes, values = self.encode(rows)
        dense = {}
        for (index, term), column in zip(self.dense_terms.items(), dense_columns):
            if isinstance(term, ComputedTerm):
                dense[index] = DenseColumn(pack_doubles(column))
            else:
                dense[index] = DenseColumn(column, term.fill if term.name in incomplete else None)
        sparse = list(map(_FeatureGroup.build_block, self.groups.values(), codes, values))
        selection = RowSelection(range(rows.row_count), rows.row_count)
        return DesignMatrix(selection, len(self.features), dense, sparse)

    def read_rows(self, dataset: Dataset, selection: RowSelection, block: slice) -> InputRows:
        """Return the imputed inputs in a `block` of rows of the `dataset` that training saw."""
        indices = selection.indices[block]
        rows = InputRows([], len(indices), dataset.source, take_rows(dataset.lines, indices))
        if dataset.nonzeros is not None:
            rows.nonzeros = list(map(dict, dataset.nonzeros.get_rows(indices)))
        columns = map(selection.build_reader(block), dataset.values)
        for values, source, target, has_missing in zip(
            columns, dataset.columns, self.inputs, dataset.has_missing
        ):
            if has_missing and isinstance(target, NumericColumn):
                values = impute_missing(values, target.fill)
            rows.columns.append(convert_codes(values, source, target))
        return rows

    def standardize(self, matrix: DesignMatrix) -> DesignMatrix:
        """Return a view of `matrix` with standardized columns. Sparse numbers are made dense."""
        dense = dict(matrix.dense)
        sparse = []
        for part in matrix.sparse:
            if isinstance(part, OneHotBlock):
                sparse.append(part)
                continue
            indices = sorted(set(part.indices))
            if len(part) * len(indices) > MAX_CELLS:
                raise InputError(
                    t"Standardizing these sparse columns would create more than {MAX_CELLS:,} "
                    t"cells. Pass {Option('standardize', False)}."
                )
            dense.update(zip(indices, map(DenseColumn, part.split_columns(indices)[0])))
        densified = DesignMatrix(matrix.rows, matrix.column_count, dense, sparse)
        return transform_dense_columns(densified, self.centers, self.scales)

    def evaluate(self, expression: Expression, rows: InputRows) -> Sequence[float]:
        """Return the value of `expression` in each of `rows`, where NaN is a missing number."""
        columns = rows.columns

        def read_leaf(leaf: Expression) -> Sequence[float]:
            index = self._input_indices[leaf[1]]
            column = self.inputs[index]
            if isinstance(column, NumericColumn):
                return impute_missing(columns[index], column.fill)
            expected_code = self._get_level_code(column.name, leaf[2])
            return [float(code == expected_code) for code in columns[index]]

        try:
            return evaluate_expression(expression, read_leaf, rows.row_count)
        except UndefinedError as error:
            message = error.format_message(rows.format_location(error.row))
            for name in list_expression_columns([expression]):
                if math.isnan(columns[self._input_indices[name]][error.row]):
                    message += f" The missing {quote_value(name)} was filled with its median."
            raise InputError(message, line=rows.get_line(error.row)) from None


def transform_dense_columns(matrix: DesignMatrix, centers: Vector, scales: Vector) -> DesignMatrix:
    """Return a view of `matrix` in which each dense column is (x - center) / scale."""
    dense = {
        index: DenseColumn(column.values, column.fill, centers[index], scales[index])
        for index, column in matrix.dense.items()
    }
    return DesignMatrix(matrix.rows, matrix.column_count, dense, matrix.sparse)


def convert_codes(values: Sequence[Any], source: InputColumn, target: InputColumn) -> Sequence[Any]:
    """Return the codes of `source` as codes of `target`. Numbers are returned as they are."""
    if isinstance(source, NumericColumn) or isinstance(target, NumericColumn):
        return values
    if source.levels == target.levels:
        return values
    target_codes = {level: code for code, level in enumerate(target.levels)}
    new_codes = [target_codes.get(level, UNSEEN) for level in source.levels]
    return array("i", map(new_codes.__getitem__, values))


def add_boolean_spellings(column: CategoricalColumn) -> CategoricalColumn:
    """Return `column` with spellings that match booleans to the levels Yes and No, or T and F.

    A database or a DataFrame may have converted such a column to booleans.
    """
    if not column.is_text:
        return column
    levels = [str(level) for level in column.codes if level is not None]
    keys = [level.lower() for level in levels]
    if "true" in keys or "false" in keys:
        return column
    for false_key, true_key in ("no", "yes"), ("f", "t"):
        if keys.count(false_key) == keys.count(true_key) == 1:
            spellings = dict.fromkeys(["false", "False"], levels[keys.index(false_key)])
            spellings |= dict.fromkeys(["true", "True"], levels[keys.index(true_key)])
            return column.replace(spellings=spellings | column.spellings)
    return column
