"""Parse the rows that Python callers pass to a `Plan`: mappings, sequences or a DataFrame.

The rules for unseen levels and for the levels of version 1 follow. Files share them.
"""

import math
import os
lazy import warnings
lazy from collections.abc import Sequence
lazy from typing import Any

from ..tables import UNSEEN, CategoricalColumn
from ..utils.validation import is_missing, is_sequence, is_sparse, to_list
from .encoder import InputRows
lazy from ..tables import Level, NumericColumn
lazy from ..utils.errors import InputError, MessagePart
lazy from ..utils.text import fold_text, format_truncated_list, make_label_key, quote_value
lazy from .encoder import InputColumn

type SeparatedLevels = dict[str, list[Level]]


def parse_rows(
    rows: object,
    inputs: list[InputColumn],
    allows_numeric_names: bool,
    separated_levels: SeparatedLevels,
    has_version_1_levels: bool,
) -> InputRows:
    """Return the imputed numbers or the level codes of each of `inputs` in `rows`."""
    names = [column.name for column in inputs]
    if type(rows) is not list:
        rows = _to_plain_rows(rows, names, allows_numeric_names)
    parsed = InputRows([], len(rows))
    cell_rows = [_get_cells(row, names, parsed, index) for index, row in enumerate(rows)]
    for column, cells in zip(inputs, zip(*cell_rows) if rows else [()] * len(names)):
        if isinstance(column, CategoricalColumn):
            codes = _parse_levels(column, cells, parsed)
            if has_version_1_levels:
                reject_changed_matches(column, cells, codes, parsed)
            if UNSEEN in codes:
                _report_unseen_level(column, cells, codes, parsed, separated_levels)
            parsed.columns.append(codes)
        else:
            parsed.columns.append(_parse_numbers(column, cells, parsed))
    return parsed


def _to_plain_rows(rows: Any, names: list[str], allows_numeric_names: bool) -> list[object]:
    """Return `rows` as a list of mappings or of sequences.

    A DataFrame whose column labels are numbers is matched by position, unless
    `allows_numeric_names` is set and those numbers are the `names`.
    """
    if hasattr(rows, "notna") and hasattr(rows, "columns"):  # pandas
        labels = list(rows.columns)
        cell_rows = rows.astype(object).where(rows.notna(), None).to_numpy().tolist()
    elif hasattr(rows, "to_dicts"):  # polars
        return list(rows.to_dicts())
    elif hasattr(rows, "column_names"):  # pyarrow
        labels = rows.column_names
        cell_rows = zip(*(column.to_pylist() for column in rows.columns))
    elif getattr(getattr(rows, "dtype", None), "names", None):  # A structured array.
        labels = rows.dtype.names
        cell_rows = rows.tolist()
    elif is_sparse(rows):
        return to_list(rows, "rows")
    elif (
        hasattr(rows, "keys")
        or isinstance(rows, str)
        or not (hasattr(rows, "__iter__") or hasattr(rows, "__getitem__"))
    ):
        raise InputError(
            f"rows must be a DataFrame or a list of rows, got {type(rows).__name__}. For one row, "
            "pass [row]; for a file, use predict_file.",
            parameter="rows",
        )
    else:
        return list(rows)

    input_names = {name.strip(): name for name in names}
    keys = [input_names.get(key, key) for key in (str(label).strip() for label in labels)]
    has_all_names = allows_numeric_names and set(names) <= set(keys)
    if not has_all_names and not any(isinstance(label, str) for label in labels):
        return list(cell_rows)
    for name in names:
        if keys.count(name) > 1:
            raise InputError(f"Two columns are named {quote_value(name)}. Rename one.", column=name)
    return [dict(zip(keys, cells)) for cells in cell_rows]


def _get_cells(row: Any, names: list[str], rows: InputRows, index: int) -> Sequence[object]:
    """Return the cells of `row`, which is at `index` of `rows`, in the order of `names`."""
    if hasattr(row, "keys"):
        for name in names:
            if name not in row:
                raise rows.build_error(index, "the row has no such key.", name)
        return [row[name] for name in names]
    if not is_sequence(row) or len(row) != len(names):
        message = f"expected a value for each of {', '.join(names)}, in a list of such rows."
        raise rows.build_error(index, message)
    return list(row)


def _parse_numbers(column: NumericColumn, cells: Sequence[Any], rows: InputRows) -> list[float]:
    """Return `cells` as finite floats, with the fill value in place of a missing one."""
    numbers: list[float] = []
    for cell in cells:
        try:
            number = column.parse_cell(cell) if isinstance(cell, str) else float(cell)
        except TypeError, ValueError, OverflowError:
            number = math.nan if cell is None or _is_pandas_na(cell) else None
        if number != number or number in column.missing_numbers:
            number = column.fill
        if number is None or math.isinf(number):
            message = f"expected a finite number, got {cell!r}."
            raise rows.build_error(len(numbers), message, column.name, cell)
        numbers.append(number)
    return numbers


def _is_pandas_na(value: object) -> bool:
    """Return whether `value` is pandas' NA, which cannot be compared."""
    return type(value).__name__ == "NAType"


def _parse_levels(column: CategoricalColumn, cells: Sequence[object], rows: InputRows) -> list[int]:
    """Return the code of each of `cells`."""
    codes: list[int] = []
    for cell in cells:
        if not column.is_text and isinstance(cell, list | dict | set):
            message = f"expected a single number, got {cell!r}."
            raise rows.build_error(len(codes), message, column.name, cell)
        codes.append(column.get_code(None if _is_pandas_na(cell) else cell))
    return codes


def _report_unseen_level(
    column: CategoricalColumn,
    cells: Sequence[object],
    codes: list[int],
    rows: InputRows,
    separated_levels: SeparatedLevels,
) -> None:
    """Warn or raise for the first of `cells` whose code is `UNSEEN`, by the rule of `column`."""
    row = codes.index(UNSEEN)
    cell = None if _is_pandas_na(cells[row]) else cells[row]
    is_error = is_unseen_error(column, codes.count(UNSEEN), len(codes))
    advice = "It adds nothing to the score."
    if is_error:
        advice = 'Correct it, or use plan.with_unseen("ignore") to have it add nothing.'
    message = describe_unseen_level(column, cell, separated_levels, advice)
    error = rows.build_error(row, message, column.name, cell)
    if is_error:
        raise error
    warnings.warn(str(error), skip_file_prefixes=(os.path.dirname(__file__),))


def is_unseen_error(column: CategoricalColumn, unseen_count: int, row_count: int) -> bool:
    """Return whether `column` rejects `row_count` rows of which `unseen_count` have a new level."""
    if column.unseen == "rare":  # A single row is no evidence that the column is the wrong one.
        return unseen_count > max(1, row_count / 2)
    return unseen_count > 0 and column.unseen == "error"


def describe_unseen_level(
    column: CategoricalColumn, cell: object, separated_levels: SeparatedLevels, advice: MessagePart
) -> MessagePart:
    """Return why `column` has no weight for `cell`, with `advice` if another rule could apply."""
    is_absent = is_missing(cell) or str(cell).strip() in column.missing
    subject = "a missing cell" if is_absent else quote_value(cell)
    separated = separated_levels.get(column.name)
    if separated and column.replace(levels=separated).get_code(cell) != UNSEEN:
        return (
            f"{subject} had only one outcome in training, so the model has no finite coefficient "
            "for it. Remove the row."
        )
    levels = format_truncated_list([level for level in column.levels if level is not None], 10)
    description = f"training did not see {subject}. Its levels are {levels}."
    return description if separated else t"{description} {advice}"


def reject_changed_matches(
    column: CategoricalColumn,
    cells: Sequence[object],
    codes: Sequence[int],
    rows: InputRows,
    decimal: str | None = None,
) -> None:
    """Raise `InputError` for the first of `cells` to which version 1 might give another code.

    `decimal` is the mark that the user stated for the file, if any.
    """
    checked_cells = set()
    for row, (cell, code) in enumerate(zip(cells, codes)):
        if repr(cell) in checked_cells:
            continue
        checked_cells.add(repr(cell))
        text = str(cell).strip()
        if cell is None or text in column.codes or text in column.missing:
            continue
        if column.is_text:
            # Version 1 ignored the letter case, except in a string that was passed to a `Plan`.
            ignores_case = rows.lines is not None or not isinstance(cell, str)
            is_same = make_label_key(text) not in column.loose_codes or (
                ignores_case and code != UNSEEN and _is_case_variant(text, column.levels[code])
            )
        else:
            marks = decimal or ".,"  # Without a stated mark, version 1 guessed one.
            is_same = not isinstance(cell, str) or all(
                _find_number(column, text.replace(mark, ".")) == code for mark in marks
            )
        if not is_same:
            message = (
                f"{quote_value(cell)} is an irregular spelling, which a model file of version 1 "
                "cannot match safely. Spell it as in training, or fit the model again."
            )
            raise rows.build_error(row, message, column.name, cell)


def _is_case_variant(text: str, level: object) -> bool:
    return fold_text(text) == fold_text(str(level))


def _find_number(column: CategoricalColumn, text: str) -> int:
    """Return the code of the level that `text` is in Python's notation, or `UNSEEN`."""
    try:
        return column.codes.get(int(text) if text.isdecimal() else float(text), UNSEEN)
    except ValueError:
        return UNSEEN
