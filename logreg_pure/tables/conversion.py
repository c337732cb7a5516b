"""Convert the columns of a table whose types are already known, from a model or an option."""

import math
from array import array
lazy from collections.abc import Sequence
lazy from typing import Any

from ..utils.errors import Option
from ..utils.text import format_truncated_list, quote_value
from .cell_patterns import (
    OTHER_DECIMAL_MARK,
    find_ambiguous_number,
    find_cell,
    find_fraction,
    find_row,
    parse_number,
    strip_units,
)
from .schema import UNSEEN, CategoricalColumn, Column, Level, MissingMarkers, NumericColumn
from .table import AmbiguousColumnError, Table
lazy from .type_inference import RawColumn, describe_invalid_number


def convert_columns(table: Table, columns: Sequence[Column]) -> list[list[Any]]:
    """Return the values in `table` of a model's `columns`, which are matched by name.

    A missing number is NaN, and an unknown level is `UNSEEN`. The decimal mark and the missing
    markers that were stated for `table` apply on top of the model's.
    """
    if table.nonzeros is not None:
        raise table.build_error("this needs the named columns of a CSV file, not a LIBSVM file.")
    indices = [table.find(column.name) for column in columns]
    if len(set(indices)) < len(indices):
        raise table.build_error(
            "one column matches two of the model's. Spell the names exactly as in training."
        )
    converted: list[list[Any]] = []
    numeric_columns = []
    for index, column in zip(indices, columns):
        if table.stated_markers:
            column = column.replace(missing=table.list_missing_markers(index, column.missing))
        if mark := table.get_decimal_mark(index):
            column = column.replace(decimal=mark)
            if isinstance(column, NumericColumn):
                column.thousands = True
        if isinstance(column, CategoricalColumn):
            converted.append(column.encode_cells(table.cells(index)))
        else:
            text = table.join_cells(index)
            converted.append(_convert_numbers(table, index, column, text) if table else [])
            numeric_columns.append((index, column, strip_units(text, column.unit)))
    if table.delimiter and not table.decimal:
        _check_decimal_mark(table, numeric_columns)
    return converted


def convert_labels(
    table: Table, name: str, classes: Sequence[Level], missing: MissingMarkers
) -> array[int]:
    """Return the index of each label of column `name` in `classes`.

    A missing label gets the index `len(classes)`.
    """
    index = table.find(name)
    column = CategoricalColumn(
        name, [*classes, None], missing=table.list_missing_markers(index, missing)
    )
    cells = table.cells(index)
    # A cell like 1,234 is not ambiguous if one of its readings is a class.
    comma_codes = column.replace(decimal=",").encode_cells(cells)
    codes = array("i", map(max, column.encode_cells(cells), comma_codes))
    if UNSEEN in codes:
        row = codes.index(UNSEEN)
        raise table.build_error(
            f"{quote_value(cells[row].strip())} is not one of the model's classes, "
            f"{format_truncated_list(classes, 10)}. Correct the cell, or remove the row.",
            index,
            row,
            cells[row],
        )
    return codes


def read_weights(table: Table, name: str) -> array[float]:
    """Return the column `name` of `table` as weights, with NaN for a missing one."""
    raw = RawColumn(table, table.find(name))
    raw.append_block((table.join_cells(raw.index), None), len(table))
    if not raw.sample:  # Other chunks of the file may have weights.
        return array("d", [math.nan]) * len(table)
    raw.parse_weights()
    return raw.values


def _convert_numbers(table: Table, index: int, column: NumericColumn, text: str) -> list[float]:
    cells = table.cells(index)
    numbers, invalid_cells = column.parse_cells(text, cells)
    if invalid_cells:
        cell = invalid_cells[0]
        message = describe_invalid_number(cell, column.name)
        raise table.build_error(message, index, find_row(cells, cell), cell)
    if column.unit == "%" and "%" not in text and table.delimiter and (column.fill or 0) > 1:
        rows = [row for row, number in enumerate(numbers) if 0 < abs(number) < 1]
        min_count = 2 if (column.low or 0) < 1 else 1  # Training also had such small numbers.
        if len(rows) >= min_count and not any(abs(number) > 1 for number in numbers):
            message = (
                f"{numbers[rows[0]]:g} may be a fraction of 1, but training had percentages. "
                "Write them with their symbol, as in 5%."
            )
            raise table.build_error(message, index, rows[0], error_type=AmbiguousColumnError)
    return numbers


def _check_decimal_mark(table: Table, columns: list[tuple[int, NumericColumn, str]]) -> None:
    """Reject a cell like 1.351 if `table` may use another decimal mark than training did.

    `columns` has the index, the description and the text without units of each numeric column.
    """
    has_other_mark = any(
        column.decimal and find_fraction(text, OTHER_DECIMAL_MARK[column.decimal])
        for _, column, text in columns
    )
    for index, column, text in columns:
        # A comma-separated training file gets the point even if all of its numbers are whole.
        high = column.high or 0.0
        had_thousands = high >= 1000 and high.is_integer()
        may_differ = has_other_mark or had_thousands or table.delimiter != ","
        if not may_differ or (cell := find_ambiguous_number(text)) is None:
            continue
        is_unproven = column.decimal == "." and not (column.thousands or find_fraction(text, "."))
        is_small = had_thousands and 10 * abs(parse_number(cell) or 0) < (column.fill or 0)
        has_integers = table.delimiter != "," and find_cell(r"[-+]?\d\d+", text) is not None
        if has_other_mark or (is_unproven and (is_small or has_integers)):
            raise table.build_error(
                t"{quote_value(cell)} may be a fraction or a number of thousands, because this "
                t"file seems to write numbers differently from the training file. Pass "
                t"{Option('decimal', 'point')} or {Option('decimal', 'comma')}.",
                index,
                find_row(table.cells(index), cell),
                cell,
                AmbiguousColumnError,
            )
