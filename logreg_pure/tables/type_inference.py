"""Collect a column from the chunks of a file, and infer its number format or its levels.

`parse_blocks` turns each column of one chunk into a `Block`. A `RawColumn` appends its blocks, and
at the end of the file `parse_numbers` or `parse_levels` gives it a type.
"""

import math
import re
from array import array
from collections import Counter
from functools import cached_property
from itertools import chain, filterfalse
lazy from collections.abc import Collection, Iterable, Iterator, Sequence
lazy from typing import Any

from ..linalg import pack_doubles
from ..utils.errors import InputError, Message, MessagePart, Option, join_messages
from ..utils.text import format_count, make_label_key, normalize_cell, quote_value
from .cell_patterns import (
    AMBIGUOUS_NUMBER_PATTERN,
    OTHER_DECIMAL_MARK,
    find_ambiguous_number,
    find_cell,
    find_fraction,
    find_row,
    find_symbol,
    find_unit,
    has_digit,
    has_leading_zero,
    is_date,
    is_formatted_number,
    is_number,
    is_number_candidate,
    is_spreadsheet_error,
    normalize_digits,
    strip_units,
)
from .schema import CategoricalColumn, Column, ColumnValues, Level, NumericColumn
from .table import AmbiguousColumnError, Table

# One chunk of a column: its NUL-separated text, and its numbers or the frequency of each cell.
type Block = tuple[str, NumberBuffer | Counter[str] | None]

MIN_NUMERIC_ROWS = 2_000  # After this many plain numbers, a column's text is discarded.
SAMPLE_CELL_COUNT = 50  # The cells that show the format of a column.
POINT_CURRENCIES = ("$", "£", "¥", "￥", "₹")  # With these symbols, 1,200 is above a thousand.


class NumberBuffer:
    """An array of `values`, with NaN for a missing one, and the range of the others."""

    def __init__(self, numbers: Sequence[float] = ()) -> None:
        self.values = pack_doubles(numbers)
        self.has_missing = math.isnan(sum(numbers))
        present = [x for x in numbers if x == x] if self.has_missing else numbers
        self.low = min(present, default=math.inf)
        self.high = max(present, default=-math.inf)

    def extend(self, other: NumberBuffer) -> None:
        """Append the values of `other`."""
        self.values += other.values
        self.has_missing |= other.has_missing
        self.low = min(self.low, other.low)
        self.high = max(self.high, other.high)


def parse_blocks(
    formats: list[tuple[int, NumericColumn | None]], chunk: Table
) -> tuple[Table, list[Block]]:
    """Return `chunk` without its cells, and a block for each (index, format) in `formats`.

    This is the part of reading that runs in the workers. A column of levels has the format None.
    """
    blocks = [parse_block(chunk, index, number_format) for index, number_format in formats if chunk]
    return chunk.replace(columns=[]), blocks


def parse_block(chunk: Table, index: int, number_format: NumericColumn | None) -> Block:
    """Return the column of `chunk` at `index`, parsed if its cells are plain, or else counted."""
    text = chunk.join_cells(index)
    if number_format and ("," in text or ("." in text and chunk.decimal == ",")):
        return text, None  # Only the whole column shows what the marks mean.
    cells = chunk.cells(index)
    if number_format and (values := number_format.parse_plain_cells(text, cells)):
        numbers = NumberBuffer(values)
        if numbers.low > -math.inf and numbers.high < math.inf:
            return text, numbers
    return text, Counter(cells)


class RawColumn:
    """The column of `table` at `index`, before its type is known.

    A long run of plain numbers at its start is stored as numbers alone. The other rows are stored
    as text, which is needed to spell levels or to determine the decimal mark.

    Attributes
    ----------
    numbers : NumberBuffer
        The rows before the first block that is not plain. After `parse_numbers`, all rows, with NaN
        for a cell that is missing or is not a number.
    words : list of str
        After `parse_numbers`, the distinct cells that are neither missing nor numbers.
    description : NumericColumn or CategoricalColumn
        The result of `parse_numbers` or `parse_levels`, whichever ran last. `values` and
        `has_missing` follow it.
    """

    def __init__(self, table: Table, index: int) -> None:
        self.table = table
        self.index = index
        self.name = table.names[index]
        self.missing = table.list_missing_markers(index)
        self.peers: Sequence[RawColumn] = ()  # The columns in use, which may show the decimal mark.
        self.row_count = 0
        self.numbers = NumberBuffer()
        self.description: Column = NumericColumn(self.name, self.missing)
        self.words: list[str] = []
        self.texts: list[str] = []  # The text of each block from the row `text_start` on.
        self.text_start = 0
        self.is_plain = True  # Whether every cell is a plain number or missing.
        self._has_point = False
        self._has_fraction = False  # Whether a cell proves that the point is the decimal mark.
        self._written_counts: Counter[str] = Counter()  # The frequency of each cell, as written.
        self._codes = array("i")

    @property
    def values(self) -> ColumnValues:
        """The level code or the number of each row."""
        return self._codes or self.numbers.values

    @property
    def has_missing(self) -> bool:
        """Whether a cell is missing."""
        if isinstance(self.description, CategoricalColumn):
            return None in self.description.codes
        return self.numbers.has_missing

    def append_block(self, block: Block, row_count: int) -> None:
        """Append a `block` of `row_count` rows."""
        self.row_count += row_count
        text, summary = block
        self.texts.append(text)
        if isinstance(summary, Counter):
            self._written_counts.update(summary)
        # A long run of fractions is a quantity, so the search for codes like 038.9 can stop.
        is_quantity = self._has_fraction and self.text_start > 0
        may_be_codes = self.is_plain and not is_quantity and has_leading_zero(text)
        if may_be_codes or not self.is_plain or not isinstance(summary, NumberBuffer):
            self.is_plain = False
            return
        self.numbers.extend(summary)
        if not self._has_fraction and "." in text:
            self._has_point = True
            self._has_fraction = find_fraction(text, ".") is not None
        is_unambiguous = self._has_fraction or not self._has_point
        has_number = self.numbers.low <= self.numbers.high
        if self.row_count > MIN_NUMERIC_ROWS and has_number and is_unambiguous:
            self.text_start = self.row_count
            self.texts.clear()

    @cached_property
    def cell_counts(self) -> Counter[str]:
        """The frequency of each stripped text cell that is not missing, in order of appearance."""
        if self._written_counts.total() < self.row_count:  # Some blocks came without counts.
            self._written_counts = Counter(self._iterate_cells())
        counts: Counter[str] = Counter()
        for cell, count in self._written_counts.items():
            counts[cell.strip()] += count
        for marker in self.missing:
            del counts[marker]
        return counts

    @cached_property
    def sample(self) -> list[str]:
        """The first text cells that are not missing, with ASCII digits."""
        for text in self.texts:
            cells = text.split("\0", SAMPLE_CELL_COUNT)[:SAMPLE_CELL_COUNT]
            if sample := [cell for cell in map(str.strip, cells) if cell not in self.missing]:
                return list(map(normalize_digits, sample))
        return list(self.cell_counts)[:SAMPLE_CELL_COUNT]

    def join_text(self, unit: str = "") -> str:
        """Return the text cells, separated by NUL, with ASCII digits and without `unit`."""
        return strip_units(normalize_digits("\0".join(self.texts)), unit)

    def _iterate_cells(self) -> Iterator[str]:
        return chain.from_iterable(text.split("\0") for text in self.texts)

    def build_error(
        self, problem: MessagePart, cell: str | int | None, *option_names: str
    ) -> InputError:
        """Return an error about a `cell`, given as its text or its row index.

        The message ends with the options in `option_names`, each applied to this column.
        """
        options = join_messages(" or ", [Option(name, [self.name]) for name in option_names])
        message = t"{problem} {options}." if option_names else problem
        if not isinstance(cell, str):
            return self.table.build_error(message, self.index, cell, None, AmbiguousColumnError)
        row = find_row(self._iterate_cells(), cell, self.text_start)
        return self.table.build_error(message, self.index, row, cell, AmbiguousColumnError)

    def build_number_error(self, cell: str, *option_names: str) -> InputError:
        """Return the error for a `cell` that is not a number, as `build_error` does."""
        ending = " Otherwise pass" if option_names else ""
        return self.build_error(
            t"{describe_invalid_number(cell, self.name)}{ending}", cell, *option_names
        )

    def _infer_unit(self, allow_any_unit: bool) -> str:
        """Return the percent or currency symbol, or any unit, that all of the numbers carry."""
        first = next(filter(has_digit, self.sample), "") if not self.is_plain else ""
        if is_number(first):
            return ""
        unit = find_symbol(first) or (find_unit(first) if allow_any_unit else "")
        if self.text_start or not unit:
            return ""
        return unit if all(unit in cell for cell in filter(has_digit, self.cell_counts)) else ""

    @cached_property
    def proven_mark(self) -> str | None:
        """The decimal mark that the column's own cells prove, or None."""
        if self._has_fraction or self.is_plain:
            return "." if self._has_fraction else None
        if 2 * sum(map(is_formatted_number, self.sample)) <= len(self.sample):
            return None
        unit = self._infer_unit(allow_any_unit=True)
        text = self.join_text(unit)
        fractions = {cell: mark for mark in ".," if (cell := find_fraction(text, mark))}
        if fractions:
            return fractions[min(fractions, key=text.index)]
        for mark, other_mark in OTHER_DECIMAL_MARK.items():
            millions = rf"[-+]?\d+(?:[{other_mark}]\d{{3}}){{2,}}"  # 1,234,567
            if other_mark in text and find_cell(millions, text):
                return mark
        return "." if unit in POINT_CURRENCIES and "," in text else None

    def _infer_separators(self, unit: str) -> tuple[str | None, bool]:
        """Return the `decimal` and `thousands` attributes of the number format."""
        if mark := self.table.get_decimal_mark(self.index):
            return mark, mark == self.table.decimal
        text = self.join_text(unit)
        if mark := self.proven_mark:
            if mark == "," and self.table.delimiter != ";" and _is_mostly_ambiguous(text):
                return None, False  # One 1,50 may be a typing error for 1,500.
            other_mark = OTHER_DECIMAL_MARK[mark]
            grouped = rf"[-+]?\d+[{other_mark}]\d{{3}}[.,][\d.,]+"
            is_grouped = other_mark in text and find_cell(grouped, text) is not None
            return mark, is_grouped or (mark == "." and unit in POINT_CURRENCIES)
        if cell := find_ambiguous_number(text):
            return self._resolve_ambiguous_mark(cell[-4], text), False
        return "." if self.table.delimiter in ("", ",") else None, False

    def _resolve_ambiguous_mark(self, mark: str, text: str) -> str | None:
        """Return `mark` if the cells of `text` like 1.234 can only be fractions, or else None."""
        other_marks = {peer.proven_mark for peer in self.peers} - {None}
        # Fractions that lose their trailing zeros would have 1.35 as well as 773 and 1.351.
        integers = set(re.findall(r"\0\s*+[-+]?+(\d\d++)\s*+(?=\0)", f"\0{text}\0"))
        early_numbers = set(map(abs, self.numbers.values[: self.text_start]))  # These have no text.
        integers.update(f"{number:.0f}" for number in early_numbers if number >= 10)
        if mark == "." and self.table.delimiter in ("", ","):
            suggests_thousands = len(integers) > 2 and max(map(len, integers)) < 4
            is_fraction = other_marks == {mark} or not (other_marks or suggests_thousands)
        elif integers:
            is_fraction = False
        else:
            is_default = mark == "." and self.table.delimiter != ";" and not other_marks
            is_fraction = other_marks == {mark} or is_default
        return mark if is_fraction else None

    def parse_numbers(self, allow_any_unit: bool = False) -> None:
        """Infer the number format, and divide the cells into `numbers` and `words`."""
        unit = self._infer_unit(allow_any_unit)
        column = NumericColumn(self.name, self.missing, *self._infer_separators(unit), unit)
        self.description = column
        if self.is_plain and (column.decimal == "." or not self._has_point):
            return
        self.numbers = NumberBuffer(self.numbers.values[: self.text_start])

        def has_number(cells: Collection[str]) -> bool:
            numbers = map(column.parse_cell, cells)
            return any(map(is_number_candidate, cells)) and any(x is not None for x in numbers)

        if not (self.text_start or has_number(self.sample) or has_number(self.cell_counts)):
            self.words = list(self.cell_counts)  # A column of text needs no parsing.
            return
        words = []
        for text in self.texts:
            values, invalid_cells = column.parse_cells(text)
            self.numbers.extend(NumberBuffer(values))
            words += invalid_cells
        if column.decimal:  # A column cannot have both decimal marks.
            stray = find_fraction(self.join_text(unit), OTHER_DECIMAL_MARK[column.decimal])
            if stray and stray not in self.missing:
                words.append(stray)
        self.words = list(dict.fromkeys(words))

    def parse_quantity(self) -> None:
        """Like `parse_numbers`, for a column that must be numeric."""
        self.parse_numbers(allow_any_unit=True)
        if self.words:
            raise self.build_number_error(self.words[0])
        if self.numbers.low > self.numbers.high:
            raise self.build_error("it has no values.", None)

    def parse_weights(self) -> None:
        """Like `parse_quantity`, for weights or counts, which cannot be negative."""
        self.parse_quantity()
        numbers = self.numbers
        if numbers.low < 0:
            problem = f"{numbers.low:g} is negative, which a weight or a count cannot be."
            raise self.build_error(problem, numbers.values.index(numbers.low))
        if math.isinf(numbers.high * self.row_count):
            raise self.build_error("the numbers are too large to add up. Rescale them.", None)

    def parse_levels(self, merge_spellings: bool) -> None:
        """Infer the sorted levels, and the code of each row."""
        if self.text_start:
            problem = f"it has {self.text_start:,} rows of numbers, and then text. Pass"
            cell = next(filterfalse(is_number, self.cell_counts), None)
            raise self.build_error(problem, cell, "categorical", "drop")
        column = CategoricalColumn(self.name, [], missing=self.missing)
        labels: dict[str, Level] = {}
        if all(is_number(cell.replace(",", ".")) for cell in self.cell_counts):
            number_format = NumericColumn(self.name, self.missing, self._infer_separators("")[0])
            labels = self._parse_numeric_levels(number_format)
            column.decimal = number_format.decimal if labels else "."
        if not labels:
            spellings = {cell: normalize_cell(cell) for cell in self.cell_counts}
            if merge_spellings:
                self._merge_spellings(spellings)
            column.spellings = {cell: label for cell, label in spellings.items() if cell != label}
            labels.update(spellings)
        column.levels = _sort_levels({label for label in labels.values() if label == label})
        if order := self.table.level_orders.get(self.index):
            column.levels.sort(key=[labels.get(cell.strip()) for cell in order].index)
        has_missing = self.cell_counts.total() < self.row_count
        if has_missing or any(label != label for label in labels.values()):
            column.levels.append(None)
        code_by_cell = {cell: column.get_code(cell) for cell in self._written_counts}
        for text in self.texts:
            self._codes.fromlist(list(map(code_by_cell.__getitem__, text.split("\0"))))
        self.description = column

    def _parse_numeric_levels(self, number_format: NumericColumn) -> dict[str, Level]:
        """Return the number of each cell, or {} if the cells are codes whose spelling matters."""
        numbers: dict[str, Level] = {
            cell: number_format.parse_level(cell) for cell in self.cell_counts
        }
        present = {cell: number for cell, number in numbers.items() if number == number}
        text = "\0".join(present)
        # 1E2 is a room or a seat. A program writes the number as 1e+02.
        if None in present.values() or has_leading_zero(text) or find_cell(r"\d+[eE]\d+", text):
            return {}
        if float in map(type, present.values()) and self.index not in self.table.value_types:
            # 250.10 beside 401.9 is a code. Beside 401.90 it is a number with two decimals.
            digit_counts = {len(cell.replace(",", ".").partition(".")[2]) for cell in present}
            is_padded = len(digit_counts) > 1 and find_cell(r"[^\0]*[.,]\d*[1-9]0+", text)
            if is_padded or len(set(present.values())) < len(present):
                return {}
        return numbers

    def _merge_spellings(self, labels: dict[str, str]) -> None:
        """Replace each of the `labels` with the most frequent spelling of the same level."""
        merged_cells = []
        for cells in group_spellings(self.cell_counts):
            for cell in cells[1:]:
                if labels[cell] != labels[cells[0]]:
                    merged_cells.append(cell)
                labels[cell] = labels[cells[0]]
        if merged_cells:
            cell = merged_cells[0]
            self.table.notes.append(
                Message(
                    t"merged {format_count(len(merged_cells), 'spelling')} in "
                    t"{quote_value(self.name)}, reading {quote_value(cell)} as "
                    t"{quote_value(labels[cell])}; {Option('categorical', [self.name])} keeps them "
                    t"apart"
                )
            )


def group_spellings(cell_counts: Counter[str]) -> list[list[str]]:
    """Return each group of cells that differ only in case or spacing, most frequent first."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for cell, _ in cell_counts.most_common():
        # The runs of digits keep "1 1/2" apart from "11/2".
        groups.setdefault((make_label_key(cell), *re.findall(r"\d+", cell)), []).append(cell)
    return [cells for cells in groups.values() if len(cells) > 1]


def describe_invalid_number(cell: str, column_name: str) -> MessagePart:
    """Return the likeliest reason why `cell` is not a number and how to correct it."""
    decimal_options = t"{Option('decimal', 'point')} or {Option('decimal', 'comma')}"
    missing_option = Option("missing", {column_name: cell})
    reason: MessagePart
    if is_spreadsheet_error(cell):
        reason = t"is a spreadsheet error. Pass {missing_option} if it means no value, or fix it"
    elif re.fullmatch(r"(?i)[-+]?(?:inf(?:inity)?|[\d.]+e\+?\d{3,})", cell):
        reason = "is not a finite number. Correct the cell"
    elif is_date(cell):
        reason = "is a date. Convert it to a number, such as an age in days"
    elif re.fullmatch(rf"\D*{AMBIGUOUS_NUMBER_PATTERN}\D*", cell) and is_formatted_number(cell):
        reason = t"may be a fraction or a number of thousands. Say which with {decimal_options}"
    elif re.fullmatch(r"[-+]?\d+(?:[.,'’\s]\d+)+", cell):
        reason = "has another decimal mark than its column, or irregular separators. Correct it"
    elif is_formatted_number(cell) or find_unit(cell):
        reason = "is not a plain number. Remove its currency symbol, unit, quotes or other format"
    else:
        reason = t"is not a number. Pass {missing_option} if it means no value, or correct it"
    return t"{quote_value(cell)} {reason}."


def _is_mostly_ambiguous(text: str) -> bool:
    """Return whether over 95% of the cells with a comma are like 1,234."""
    return 20 * len(re.findall(r"[1-9]\d{0,2},\d{3}(?!\d)", text)) > 19 * text.count(",")


def _sort_levels(levels: Iterable[Level]) -> list[Level]:
    """Sort numbers and numeric codes by value, and text without regard to case, as R does."""
    ordered: list[Any] = sorted(levels, key=lambda x: (str(x).casefold(), str(x).swapcase()))
    if not any(isinstance(level, str) for level in ordered):
        ordered.sort()
    elif all(level.replace(".", "", 1).isdecimal() for level in ordered):
        ordered.sort(key=float)
    return ordered
