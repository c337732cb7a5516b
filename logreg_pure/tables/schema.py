"""The description of a column: how its cells become numbers or level codes.

A description makes no guess. type_inference.py derives it from the training table, the encoder adds
the training statistics, and the model file stores it. docs/model-file.md specifies the parsing.
"""

import math
import re
from functools import cached_property
lazy from array import array
lazy from collections.abc import Iterable, Sequence
lazy from typing import Any, Self

from ..utils.text import make_label_key, normalize_cell
from .cell_patterns import (
    AMBIGUOUS_NUMBER_PATTERN,
    GROUPED_NUMBER_PATTERN,
    find_ambiguous_number,
    normalize_digits,
    parse_number,
    strip_unit,
)

type Level = str | int | float | bool | None
type Column = NumericColumn | CategoricalColumn
type ColumnValues = array[Any]  # Doubles for a `NumericColumn`, or codes for a `CategoricalColumn`.
type MissingMarkers = Sequence[str]

# The markers of R, SAS, SQL exports, pandas and Stata. "None", which pandas also treats as
# missing, is omitted because it is a common level.
DEFAULT_MISSING_MARKERS = (
    *("", ".", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "Null", "\\N"),
    *("<NA>", "#NA", "#N/A", "#N/A N/A", "-NaN", "-nan"),
    *("1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
    *(f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"),
)
UNSEEN = -1  # The code of a value that is not a level.


class Replaceable:
    """Adds `replace` to a class. Importing `dataclasses` would add a tenth to a small fit."""

    def replace(self, **changes: object) -> Self:
        """Return a shallow copy with these attribute `changes`, and without cached properties."""
        cls = type(self)
        copy = object.__new__(cls)
        for name, value in (vars(self) | changes).items():
            if not isinstance(getattr(cls, name, None), cached_property):
                setattr(copy, name, value)
        return copy


class NumericColumn(Replaceable):
    """A column of numbers. Its feature is (x - center) / scale.

    Attributes
    ----------
    name : str
    missing : sequence of str
        The markers of a missing cell. A marker that is a number also matches by value.
    decimal : {".", ",", None}
        The mark that makes a cell like 1.234 or 1,234 a fraction. None rejects both.
    thousands : bool
        Whether such a cell with the other mark is a number of thousands. If not, it is rejected.
    unit : str
        A symbol or unit that a number may carry, such as "%".
    fill : float or None
        The value that replaces a missing cell. With None, a missing cell is an error.
    center, scale : float
    low, high : float or None
        The range of the training values.

    Examples
    --------
    >>> price = NumericColumn("price", decimal=",", thousands=True, unit="€")
    >>> [price.parse_cell(cell) for cell in ("9.500 €", "9,5", "9.5", "NA", "lots")]
    [9500.0, 9.5, 9.5, nan, None]
    """

    uses_numbers = True
    uses_levels = False

    def __init__(
        self,
        name: str,
        missing: MissingMarkers = DEFAULT_MISSING_MARKERS,
        decimal: str | None = ".",
        thousands: bool = False,
        unit: str = "",
        fill: float | None = None,
        center: float = 0.0,
        scale: float = 1.0,
        low: float | None = None,
        high: float | None = None,
    ) -> None:
        self.name = name
        self.missing = missing
        self.decimal = decimal
        self.thousands = thousands
        self.unit = unit
        self.fill = fill
        self.center = center
        self.scale = scale
        self.low = low
        self.high = high

    def __repr__(self) -> str:
        return f"<NumericColumn {self.name!r}>"

    @property
    def feature_names(self) -> list[str]:
        """The name of the column's only feature, in a list."""
        return [self.name]

    @cached_property
    def missing_numbers(self) -> set[float]:
        """The values of the markers that are numbers."""
        markers = set(self.missing).difference(DEFAULT_MISSING_MARKERS)
        return {number for number in map(self._parse_formatted, markers) if number is not None}

    def parse_cell(self, cell: str) -> float | None:
        """Return the number in `cell`, NaN if it is missing, or None if it is no finite number."""
        cell = cell.strip()
        number = self._parse_formatted(cell)
        if number is not None:
            return math.nan if number in self.missing_numbers else number
        is_nan = cell.lower().lstrip("+-") == "nan" and "nan" in self.missing
        return math.nan if is_nan or cell in self.missing else None

    def parse_cells(self, text: str, cells: Sequence[str] = ()) -> tuple[list[float], list[str]]:
        """Return the numbers in the NUL-separated `text`, and the distinct cells that are invalid.

        An invalid cell is NaN among the numbers. Pass `cells` if `text` is already split.
        """
        numbers = self.parse_plain_cells(text, cells)
        if numbers and (math.isfinite(sum(numbers)) or not any(map(math.isinf, numbers))):
            return numbers, []
        cells = text.split("\0")
        parsed = {cell: self.parse_cell(cell) for cell in dict.fromkeys(cells)}
        invalid_cells = [cell.strip() for cell, number in parsed.items() if number is None]
        values = {cell: math.nan if number is None else number for cell, number in parsed.items()}
        return list(map(values.__getitem__, cells)), invalid_cells

    def parse_plain_cells(self, text: str, cells: Sequence[str] = ()) -> list[float] | None:
        """Parse `text` with `float` alone, or return None if a cell needs `parse_cell`.

        The caller must reject an infinite number in the result.
        """
        if "_" in text or find_ambiguous_number(text, ".,".replace(self.decimal or "", "")):
            return None
        if "nan" not in self.missing and "nan" in text.lower():
            return None
        plain_cells = cells if cells and "," not in text else text.replace(",", ".").split("\0")
        try:
            numbers = list(map(float, plain_cells))
        except ValueError:
            substitutes = dict.fromkeys(self.missing, "nan")
            stripped_cells = map(str.strip, cells or text.split("\0"))
            try:
                numbers = list(map(float, map(substitutes.get, stripped_cells, plain_cells)))
            except ValueError:
                return None
        if self.missing_numbers:
            return [math.nan if number in self.missing_numbers else number for number in numbers]
        return numbers

    def parse_level(self, cell: str) -> float | None:
        """Like `parse_cell`, but return a whole number as an int with all of its digits."""
        number = self.parse_cell(cell)
        if number is None or not number.is_integer():
            return number
        if re.fullmatch(r"\s*[-+]?\d{1,99}\s*", cell):
            return int(cell)
        return int(number) if abs(number) < 1e16 else number

    def _parse_formatted(self, cell: str) -> float | None:
        cell = normalize_digits(cell).strip()
        if self.unit:
            cell = strip_unit(cell, self.unit)
        if not cell.rstrip(".,")[-1:].isdigit():
            return None
        is_plain = self.decimal == "." and cell.replace(".", "", 1).isdecimal()
        if not is_plain and (grouped := re.fullmatch(GROUPED_NUMBER_PATTERN, cell)):
            separator = grouped[1]
            is_ambiguous = re.fullmatch(AMBIGUOUS_NUMBER_PATTERN, cell)
            if not is_ambiguous or (self.thousands and separator != self.decimal):
                cell = cell.replace(separator, "")
            elif separator != self.decimal:
                return None
        return parse_number(cell.replace(",", "."))


class CategoricalColumn(Replaceable):
    """A column of levels, each of which has a 0/1 feature.

    Attributes
    ----------
    name : str
    levels : list
        All numbers, all strings or all booleans. None, the level of missing cells, comes last.
    baseline : bool
        Whether the first level is the reference level, which has no feature.
    missing, decimal
        As for `NumericColumn`.
    spellings : dict
        The other spellings of levels in the training table, such as {"PARIS": "Paris"}.
    held_out : list
        The levels that occurred only in held-out rows. Their code is `len(levels)`.
    unseen : {"error", "ignore", "rare"}
        Whether an unseen level is an error: always, never, or if most rows have one.
    loose : bool
        Whether a level also matches in another letter case or spacing.

    Examples
    --------
    >>> member = CategoricalColumn("member", ["False", "True"])
    >>> [member.get_code(value) for value in ("TRUE", 0, "maybe")]
    [1, 0, -1]
    """

    uses_numbers = False
    uses_levels = True

    def __init__(
        self,
        name: str,
        levels: list[Level],
        baseline: bool = False,
        missing: MissingMarkers = DEFAULT_MISSING_MARKERS,
        decimal: str | None = ".",
        spellings: dict[str, str] | None = None,
        held_out: Iterable[Level] = (),
        unseen: str = "ignore",
        loose: bool = True,
    ) -> None:
        self.name = name
        self.levels = levels
        self.baseline = baseline
        self.missing = missing
        self.decimal = decimal
        self.spellings = spellings or {}
        self.held_out = list(held_out)
        self.unseen = unseen
        self.loose = loose

    def __repr__(self) -> str:
        return f"<CategoricalColumn {self.name!r} with the levels {self.levels}>"

    @property
    def feature_names(self) -> list[str]:
        """The names of the column's features, such as `port=Q` and `port=(missing)`."""
        labels = ["(missing)" if level is None else level for level in self.levels]
        return [f"{self.name}={label}" for label in labels[self.baseline :]]

    @cached_property
    def is_text(self) -> bool:
        """Whether the levels are matched as text, and not as numbers."""
        return any(isinstance(level, str | bool) for level in self.levels + self.held_out)

    @cached_property
    def codes(self) -> dict[object, int]:
        """The code of each level and each held-out level. Booleans are keyed by their text."""
        codes: dict[object, int] = {}
        for code, level in enumerate(self.levels + self.held_out):
            key = str(level) if self.is_text and level is not None else level
            codes[key] = min(code, len(self.levels))
        return codes

    @cached_property
    def loose_codes(self) -> dict[str, int]:
        """The code of each text level by its `make_label_key`, or `UNSEEN` if two share the key."""
        codes: dict[str, int] = {}
        for level, code in self.codes.items():
            if self.loose and isinstance(level, str):
                key = make_label_key(level)
                codes[key] = UNSEEN if key in codes else code
        if codes.keys() <= {"false", "true"}:
            for key, code in list(codes.items()):
                digit = "1" if key == "true" else "0"
                codes |= {digit: code, f"{digit}.0": code}
        return codes

    @cached_property
    def missing_numbers(self) -> set[float]:
        """The values of the markers that are numbers."""
        return self._number_format.missing_numbers

    @cached_property
    def _number_format(self) -> NumericColumn:
        return NumericColumn(self.name, self.missing, self.decimal)

    def get_code(self, value: object) -> int:
        """Return the index in `levels` of a cell or a Python `value`, or `UNSEEN`."""
        if type(value) is str and value in self.codes:
            return self.codes[value]
        if self.is_text and value is not None and value == value:
            label = normalize_cell(str(value))
            label = self.spellings.get(label, label)
            if label in self.codes:
                return self.codes[label]
            if label not in self.missing:
                return self.loose_codes.get(make_label_key(label), UNSEEN)
            value = None
        elif isinstance(value, str):
            value = self._number_format.parse_level(value)
            if value is None:
                return UNSEEN
        if value != value or value in self.missing_numbers:
            value = None
        return self.codes.get(value, UNSEEN)

    def encode_cells(self, cells: Sequence[str]) -> list[int]:
        """Return the code of each of the `cells`."""
        codes = {cell: self.get_code(cell) for cell in set(cells)}
        return list(map(codes.__getitem__, cells))

    def select_levels(self, codes: Iterable[int]) -> Self:
        """Return a copy that has only the levels with these `codes`, in that order."""
        levels = [self.levels[code] for code in codes]
        level_set = set(levels)
        spellings = {cell: level for cell, level in self.spellings.items() if level in level_set}
        return self.replace(levels=levels, spellings=spellings)
