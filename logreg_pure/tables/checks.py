"""The data checks, which decide what becomes of a column whose type no option declares.

A check takes a `ColumnProfile` and has one of three outcomes:

- It returns None if it has no objection.
- It returns the reason to leave the column out, if no other reading is plausible.
- It raises `AmbiguousColumnError`, with the option for each reading, if two are plausible.

`infer_type` runs them. `INPUT_CHECKS` and `TARGET_CHECKS`, at the end, list them in order.
"""

import re
from collections import Counter
from functools import cached_property
from operator import lt
lazy from collections.abc import Callable

from ..utils.errors import Message, Option
from ..utils.text import format_truncated_list, make_name_key, quote_value
from .cell_patterns import (
    find_cell,
    find_unit,
    has_digit,
    has_leading_zero,
    is_date,
    is_duration,
    is_formatted_number,
    is_number,
    is_spreadsheet_error,
)
from .schema import NumericColumn
from .type_inference import RawColumn, group_spellings
lazy from .options import ColumnSelection

MAX_FEW_LEVELS = 10  # This many distinct values can be a category, whatever they look like.
MIN_COUNTER_ROWS = 20  # In a shorter table, 1, 2, 3, ... may well be doses.
MIN_DISTINCT_FRACTION = 0.9  # An identifier is still one if a few rows are duplicated.
SAMPLE_SIZE = 100  # The distinct cells from which their kind is judged.
MIN_INCREASING_FRACTION = 0.8  # Serial numbers may repeat or restart. By chance, half increase.
MEAN_TOLERANCE = 0.05  # A mean may be rounded to one decimal.
SENTINEL_GAP = 3  # A sentinel is this many ranges away from the other values.

_ENTITY = (
    r"(?:passenger|customer|client|user|member|patient|subject|student|employee|person|respondent"
    r"|participant|account|order|product|transaction|session|row|record|serial|case|item|loan"
    r"|sample|sl|sr)"
)
_IDENTIFIER_SUFFIXES = ("id", "no", "nr", "num", "number", "index", "rownames", "编号", "序号")
_IDENTIFIER_KEY = rf"{_ENTITY}(?:{'|'.join(_IDENTIFIER_SUFFIXES)})$|rownames$|[编序]号$"
_IDENTIFIER_NAME = r"(?<![A-Za-z])[Ii][Dd](?![A-Za-z])|[a-z]I[dD]$"
_REGION_CODE = r"(?!NO|OK)[A-Z]{2}|EMEA|APAC|APJ|LATAM|AMER"
_COMPACT_DATE = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_BOUND = r"[<>≤≥]=? ?\d+|\d+ ?(?:\+|(?:or )?more)"
_GROUPED_AMOUNT = r"\D*(?:\d+|\d{1,3}(?:[.,'’\s]\d{2,3})*[.,'’\s]\d{3})?(?:[.,]\d+)?\D*"
# In one or two letters, or in pairs as in AaBb, letter case often carries meaning.
_CASE_SENSITIVE_LABEL = r"(?!(?:no|ok|[ynmf])$)(?:[a-z]{1,2}|(?:([a-z])\1)+)"


class ColumnProfile(RawColumn):
    """A column of `selection`, with what the checks know about it after `parse_numbers`.

    Attributes
    ----------
    role : str or None
        The column's key in `selection.roles`, or None for an input.
    has_labels : bool
        Whether its role or an option makes it a column of levels, whatever its cells are.
    is_named : bool
        Whether the user listed the column as an input.
    is_optional : bool
        Whether the column may be left out: it is not named, and the purpose is not "reference".
    """

    def __init__(self, selection: ColumnSelection, index: int, role: str | None = None) -> None:
        super().__init__(selection.table, index)
        self.selection = selection
        self.role = role
        if role is None:
            self.has_labels = index in selection.categorical or index in selection.baselines
        else:
            self.has_labels = role == "groups" or (
                role == "target" and not selection.has_grouped_counts
            )
        self.is_named = index in selection.named
        self.is_optional = not self.is_named and selection.purpose != "reference"

    @cached_property
    def present_numbers(self) -> list[float]:
        """The numbers, without NaN."""
        return [number for number in self.values if number == number]

    @cached_property
    def distinct_count(self) -> int:
        """The number of distinct values."""
        return len(self.words) + len(set(self.present_numbers))

    @cached_property
    def filled_count(self) -> int:
        """The number of cells that are not missing."""
        return len(self.present_numbers) + sum(self.cell_counts[word] for word in self.words)

    @cached_property
    def is_integral(self) -> bool:
        """Whether all cells that are not missing are whole numbers."""
        return not self.words and all(x != x or x.is_integer() for x in self.values)

    @cached_property
    def has_codes(self) -> bool:
        """Whether the cells are numbers that are written as codes: 02134, or 555 010 123."""
        if self.words or self.is_plain or not self.sample:
            return False
        is_grouped = all(re.fullmatch(r"\d{3}([ .])\d{3}\1\d{3}", cell) for cell in self.sample)
        return has_leading_zero(self.join_text()) or (is_grouped and not self.table.decimal)

    @property
    def is_mostly_distinct(self) -> bool:
        """Whether the column has too many distinct values to be a category."""
        count = self.distinct_count
        return count > max(self.filled_count / 2, MAX_FEW_LEVELS) or count == self.filled_count > 2

    def has_mostly(self, predicate: Callable[[str], object]) -> bool:
        """Return whether most values are `words`, and most of those satisfy `predicate`."""
        sample = self.words[:SAMPLE_SIZE]
        is_match = 2 * len(list(filter(predicate, sample))) > len(sample)
        return is_match and 2 * len(self.words) > self.distinct_count

    def exclude(self, reason: str) -> str:
        """Return `reason` if the column may be left out. Otherwise raise an error."""
        if self.is_optional:
            return reason
        raise self.build_error(f"{reason}. Remove it, or pass", None, "categorical", "drop")


def infer_type(column: ColumnProfile) -> bool:
    """Parse `column` as its role, an option or the checks decide. Return whether it is used."""
    selection = column.selection
    index = column.index
    if not column.role and index in selection.linear_terms and all(map(is_number, column.sample)):
        raise selection.build_type_conflict_error(index)
    if column.has_labels:
        is_verbatim = column.role == "groups" or index in selection.categorical
        if column.role == "target" and not is_verbatim:
            _check_target(column)
        column.parse_levels(merge_spellings=not is_verbatim)
    elif column.role:
        column.parse_weights()
    elif index in selection.numeric:
        column.parse_quantity()
    elif index in selection.quantities:
        column.parse_quantity()
        check_sentinel(column)
    elif not _infer_undeclared_type(column):
        return False
    if isinstance(column.description, NumericColumn) and column.description.unit:
        column.table.notes.append(
            f"read {quote_value(column.name)} as the numbers written, without "
            f"{quote_value(column.description.unit)}"
        )
    return True


def _check_target(column: ColumnProfile) -> None:
    cells = column.cell_counts
    if len(cells) > 2 or not all(map(is_number, cells)):
        column.parse_numbers()
        for check in TARGET_CHECKS:
            check(column)


def _infer_undeclared_type(column: ColumnProfile) -> bool:
    notes = column.table.notes
    name = quote_value(column.name)
    column.parse_numbers()
    for check in INPUT_CHECKS:
        if reason := check(column):
            option = Option("categorical" if column.words else "numeric", [column.name])
            if column.filled_count:
                notes.append(Message(t"left out column {name}: {reason}; {option} keeps it"))
            elif column.table.header_cells[column.index : column.index + 1] != [""]:
                # A column with neither name nor values is only a delimiter at the end of each line.
                notes.append(f"left out column {name}: {reason}")
            return False
    if column.words or column.has_codes:
        if column.present_numbers:
            notes.append(f"read {name} as a category, as some cells are not plain numbers")
        column.parse_levels(merge_spellings=True)
    return True


def check_empty(column: ColumnProfile) -> str | None:
    """Leave out a column that has no values."""
    if column.words or column.numbers.low <= column.numbers.high:
        return None
    if column.is_named:
        raise column.build_error("it is empty. Remove it from the inputs.", None)
    return "it is empty"


def check_single_value(column: ColumnProfile) -> str | None:
    """Leave out a constant. One value among empty cells may be a checkbox, where empty means 0."""
    numbers = column.numbers
    if numbers.low < numbers.high or column.distinct_count > 1:
        return None
    if column.filled_count == column.row_count:
        # Without an intercept, a constant column takes its place.
        is_redundant = column.is_optional and column.selection.has_intercept
        return "it has the same value in every row" if is_redundant else None
    keeps_missing_level = column.selection.purpose == "fit"
    if column.words and keeps_missing_level:
        return None
    value = column.words[0] if column.words else f"{numbers.low:g}"
    raise column.build_error(
        f"every cell is {quote_value(value)} or missing. If a missing cell means no, as in a "
        "checkbox, fill it with 0. Otherwise pass",
        None,
        *(["categorical", "drop"] if keeps_missing_level else ["drop"]),
    )


def check_row_index(column: ColumnProfile) -> str | None:
    """Leave out the unnamed first column in which pandas or R writes the row numbers."""
    is_unnamed = column.index == 0 and column.table.header_cells[:1] in ([""], ["Unnamed: 0"])
    if is_unnamed and column.is_integral and column.distinct_count == column.filled_count:
        return None if column.is_named else "it numbers the rows"
    return None


def check_identifier(column: ColumnProfile) -> str | None:
    """Leave out a column that is named as an identifier. If its values repeat, they are groups."""
    name = column.name
    key = make_name_key(name.replace("-", "").replace(".", ""))
    has_id_word = "id" in key and re.search(_IDENTIFIER_NAME, name)
    if not (has_id_word or (key.endswith(_IDENTIFIER_SUFFIXES) and re.match(_IDENTIFIER_KEY, key))):
        return None
    if not column.is_optional or not (column.words or column.is_integral):
        return None
    if column.distinct_count >= MIN_DISTINCT_FRACTION * column.filled_count:
        return "it is an identifier"
    if column.distinct_count <= MAX_FEW_LEVELS:
        return None
    option = Option("groups" if column.selection.purpose == "fit" else "cluster", name)
    raise column.build_error(
        t"it is named as an identifier, but its {column.distinct_count:,} values repeat. If rows "
        t"with the same value belong together, pass {option}. Otherwise pass",
        None,
        "categorical",
        "drop",
    )


def check_dates(column: ColumnProfile) -> str | None:
    """Leave out dates, including those written as 20240115."""
    numbers = column.numbers
    if column.has_mostly(is_date):
        return column.exclude("it holds dates")
    if 19e6 < numbers.low <= numbers.high < 21e6 and column.is_optional and column.is_integral:
        cells = (f"{number:.0f}" for number in set(column.present_numbers))
        if all(re.fullmatch(_COMPACT_DATE, cell) for cell in cells):
            return "it holds dates"
    return None


def check_counter(column: ColumnProfile) -> str | None:
    """Leave out a counter that equals the row number. Another sequence may be an age or a year."""
    values = column.values
    if not column.is_optional or len(column.selection.inputs) == 1:
        return None
    if column.words or values[0] % 1 > 0:  # Most columns are ruled out by their first rows.
        return None
    start = values[:SAMPLE_SIZE]
    if len(set(start)) < max(MIN_COUNTER_ROWS, MIN_INCREASING_FRACTION * len(start)):
        return None
    if all(number == row for row, number in enumerate(values, 1 if values[0] else 0)):
        return "it counts the rows"
    is_increasing = sum(map(lt, start, start[1:])) > MIN_INCREASING_FRACTION * len(start)
    is_dense = column.numbers.high - column.numbers.low < len(values) / MIN_DISTINCT_FRACTION
    if not ((is_increasing or is_dense) and column.is_integral):
        return None
    if not is_increasing and column.distinct_count < MIN_DISTINCT_FRACTION * len(values):
        return None
    problem = "its whole numbers form a sequence, so it may number the rows or samples. Pass"
    raise column.build_error(problem, None, "drop", "numeric")


def check_sentinel(column: ColumnProfile) -> None:
    """Reject a value such as -999 or 9999 that lies far from all the others."""
    if column.words or column.selection.purpose == "reference":
        return
    for value in column.numbers.low, column.numbers.high:
        marker = f"{value:.15g}"
        if marker == "9" or marker.lstrip("-").strip("9"):
            continue
        others = set(column.present_numbers) - {value}
        if len(others) < 2:
            continue
        low = min(others)
        high = max(others)
        if value < 0 <= low or max(low - value, value - high) > SENTINEL_GAP * (high - low):
            raise column.build_error(
                t"{marker} is far from the other values, {low:g} to {high:g}. Pass "
                t"{Option('missing', {column.name: marker})} if it means no value. "
                t"Otherwise pass",
                column.values.index(value),
                "numeric",
            )


def check_codes(column: ColumnProfile) -> str | None:
    """Accept a few codes like 02134 as a category, leave out distinct ones, reject the rest."""
    if not column.has_codes:
        return None
    cells = column.cell_counts
    has_fractions = any("." in cell[-3:] or "," in cell for cell in cells)
    is_distinct = len(cells) == column.filled_count > MAX_FEW_LEVELS
    if is_distinct and column.is_optional and not has_fractions:
        return "it is an identifier"
    if len(cells) <= MAX_FEW_LEVELS and all(map(str.isdecimal, cells)) and not column.text_start:
        return None
    cell = next(filter(has_leading_zero, cells), column.sample[0])
    problem = f"{quote_value(cell)} may be a code or a quantity. Pass"
    raise column.build_error(problem, cell, "categorical", "numeric", "drop")


def check_decimal_comma(column: ColumnProfile) -> None:
    """Reject cells like 1,2 where other columns have decimal points: they may list choices."""
    table = column.table
    if column.words or table.delimiter != "," or table.decimal or column.proven_mark != ",":
        return
    if any(peer.proven_mark == "." for peer in column.peers):
        cell = next(cell for cell in column.cell_counts if not is_number(cell))
        problem = f"{quote_value(cell)} may be a fraction or a list of choices. Pass"
        raise column.build_error(problem, cell, "numeric", "categorical", "drop")


def check_invalid_numbers(column: ColumnProfile) -> None:
    """Reject words among numbers, and amounts with units or irregular formats."""
    words = column.words
    if not words or _is_text(column):
        return
    units = set(map(find_unit, words))
    has_one_unit = not column.present_numbers and len(units) == 1 and "" not in units
    option_names = ["numeric"] if has_one_unit else []
    if column.distinct_count <= MAX_FEW_LEVELS or any(map(has_digit, words)):
        option_names.append("categorical")
    raise column.build_number_error(words[0], *option_names, "drop")


def check_free_text(column: ColumnProfile) -> str | None:
    """Leave out text whose values are mostly distinct, such as names."""
    if not column.words or column.is_named or not column.is_mostly_distinct:
        return None
    if column.selection.has_grouped_counts:  # Each row has many trials, so it can have a level.
        problem = "its values are mostly distinct, so it may be a category or a name. Pass"
        raise column.build_error(problem, None, "categorical", "drop")
    return column.exclude("it holds text that is mostly distinct")


def check_durations(column: ColumnProfile) -> None:
    """Reject many times or durations, which are quantities that need converting."""
    if len(column.words) > MAX_FEW_LEVELS and column.has_mostly(is_duration):
        cell = column.words[0]
        problem = f"it holds times or durations like {quote_value(cell)}. Convert them, or pass"
        raise column.build_error(problem, cell, "categorical", "drop")


def check_spreadsheet_errors(column: ColumnProfile) -> None:
    """Reject a cell like #REF! among levels."""
    if cell := next(filter(is_spreadsheet_error, column.words), None):
        raise column.build_number_error(cell, "categorical")


def check_letter_case(column: ColumnProfile) -> None:
    """Reject short levels that differ only in case, such as the genotypes AA, Aa and aa."""
    for cells in group_spellings(column.cell_counts) if column.words else ():
        letters = ["".join(filter(str.isalpha, cell)) for cell in cells]
        is_case_sensitive = re.fullmatch(_CASE_SENSITIVE_LABEL, letters[0].lower())
        if is_case_sensitive and len(set(letters)) > 1:
            problem = (
                f"{format_truncated_list(cells)} differ only in letter case. If they are one "
                "level, spell them alike. Otherwise pass"
            )
            raise column.build_error(problem, cells[-1], "categorical")


def check_region_code(column: ColumnProfile) -> None:
    """Reject NA among codes like EU and APAC, where it may be North America or Namibia."""
    if "NA" not in column.missing or "NA" in column.table.list_stated_markers(column.index):
        return
    has_regions = any(re.fullmatch(_REGION_CODE, word) for word in column.words[:SAMPLE_SIZE])
    if has_regions and find_cell("NA", column.join_text()):
        raise column.build_error(
            t'"NA" may be a missing cell, or a code like {quote_value(column.words[0])}. Pass '
            t"{Option('missing', {column.name: 'NA'})} if it is missing, or "
            t"{Option('missing', {column.name: ''})} if it is a code.",
            "NA",
        )


def check_invalid_labels(column: ColumnProfile) -> None:
    """Reject a few words among numeric labels."""
    is_numeric = len(column.present_numbers) > MIN_DISTINCT_FRACTION * column.filled_count
    if is_numeric and 0 < len(column.words) < column.distinct_count - 1:
        raise column.build_number_error(column.words[0], "categorical")


def check_summary_row(column: ColumnProfile) -> None:
    """Reject a label in the first or last row that is the sum or the mean of the others."""
    labels = column.present_numbers
    if column.distinct_count < 3 or len(labels) <= MAX_FEW_LEVELS:
        return
    for label in labels[0], labels[-1]:
        total = sum(labels) - label
        is_mean = label % 1 and abs(label - total / (len(labels) - 1)) < MEAN_TOLERANCE
        if labels.count(label) == 1 and (is_mean or label == total):
            problem = f"{label:g} is the sum or the mean of the other labels. Remove it, or pass"
            row = column.values.index(label)
            raise column.build_error(problem, row, "categorical")


def check_success_counts(column: ColumnProfile) -> None:
    """Reject a target that may count successes out of the trials in another column."""
    if column.distinct_count < 4 or not column.is_mostly_distinct or not column.is_integral:
        return
    for other in column.peers:
        if other.is_plain and other.index in column.selection.inputs and column.numbers.low >= 0:
            pairs = zip(column.values, other.values)
            if all(successes <= trials and trials.is_integer() for successes, trials in pairs):
                raise column.build_error(
                    t"it may count successes. For that, run a summary with "
                    t"{Option('trials', other.name)}. If each number is a class, pass",
                    None,
                    "categorical",
                )


def check_class_count(column: ColumnProfile) -> None:
    """Reject a target that is a measurement, an identifier or free text."""
    count = column.distinct_count
    is_varied = count > max(MAX_FEW_LEVELS, column.filled_count / 2)
    if column.words:
        kind = "an identifier or free text"
    else:
        kind = "continuous"
        if not column.is_integral:
            is_varied = count > min(MAX_FEW_LEVELS, max(2, column.filled_count / 2))
        elif count > 2 * MAX_FEW_LEVELS:  # Class codes recur, but measurements have rare values.
            is_varied |= list(column.cell_counts.values()).count(1) > 1
    if is_varied:
        raise column.build_error(
            t"it has {count:,} distinct values in {column.filled_count:,} rows, so it is {kind}, "
            t"but logistic regression predicts classes. Check {Option('target')}, or if each value "
            t"is a class, pass",
            None,
            "categorical",
        )


def _is_text(column: ColumnProfile) -> bool:
    """Return whether a column with `words` is text, and not numbers with invalid cells."""
    words = column.words
    numbers = column.present_numbers
    if _has_amounts(words[:SAMPLE_SIZE]):
        return False
    has_few_values = column.distinct_count <= MAX_FEW_LEVELS
    if has_few_values and all(re.fullmatch(_BOUND, word) for word in words):
        return True  # A top-coded count, such as 0, 1, 2 and 3+.
    distinct_number_count = column.distinct_count - len(words)
    if distinct_number_count < len(words) and len(numbers) < column.filled_count / 2:
        return True
    # Ticket and part numbers are whole numbers among many distinct codes.
    has_many_codes = sum(map(has_digit, words)) > max(2, distinct_number_count / 10)
    return has_many_codes and column.is_mostly_distinct and all(map(float.is_integer, numbers))


def _has_amounts(words: list[str]) -> bool:
    """Return whether nearly all `words` are formatted numbers, or numbers with units."""
    min_count = len(words) - max(len(words) > 2, len(words) // 5)  # The others may be stray words.
    amounts = list(filter(is_formatted_number, words))
    if len(amounts) >= min_count:
        # Telephone and section numbers also have separators, but not between groups of three.
        grouped_amounts = [cell for cell in amounts if re.fullmatch(_GROUPED_AMOUNT, cell)]
        return 2 * len(grouped_amounts) >= len(amounts)
    units = Counter(filter(None, map(find_unit, words)))
    # Seats such as 12A and 3C have many different letters, or few values.
    amount_count = sum(count for _, count in units.most_common(3))
    return amount_count >= min_count and amount_count > MAX_FEW_LEVELS * min(len(units), 2)


INPUT_CHECKS: list[Callable[[ColumnProfile], str | None]] = [
    check_empty,
    check_single_value,
    check_row_index,
    check_identifier,
    check_dates,
    check_codes,
    check_decimal_comma,
    check_counter,
    check_sentinel,
    check_invalid_numbers,
    check_free_text,
    check_durations,
    check_spreadsheet_errors,
    check_letter_case,
    check_region_code,
]
TARGET_CHECKS: list[Callable[[ColumnProfile], str | None]] = [
    check_invalid_labels,
    check_spreadsheet_errors,
    check_summary_row,
    check_success_counts,
    check_class_count,
    check_letter_case,
    check_region_code,
]
