"""The table of text cells: a whole file, one chunk of a file, or data from memory."""

from array import array
from functools import cached_property
from itertools import chain
lazy from collections.abc import Iterable, Mapping, Sequence
lazy from typing import Any, Self

from ..utils.errors import InputError, Message, MessagePart, Option
from ..utils.text import format_truncated_list, make_name_key, quote_value
from .cell_patterns import is_number
from .schema import DEFAULT_MISSING_MARKERS, MissingMarkers, Replaceable
lazy from ..linalg import CsrMatrix

type Cells = Sequence[str]

MAX_CELLS = 50_000_000
MAX_LISTED_ERRORS = 20
# The rows in which to look for a column name, when a title was mistaken for the header.
HEADER_SEARCH_ROWS = 10


class AmbiguousColumnError(InputError):
    """A column has more than one plausible reading. `options` has the option for each."""


class Table(Replaceable):
    """Named columns of text cells. `read_table` and `Table.from_columns` create one.

    Attributes
    ----------
    source : str
        The name of the file, for messages.
    names : list of str
        The column names. A column without one is named by its position, counted from 1.
    lines : sequence of int
        The number of the line on which each row starts.
    notes : list of str
        A sentence for each line that was skipped.
    blank_lines : list of int
        The line numbers of the rows whose cells are all empty. These are not among the rows.
    nonzeros : CsrMatrix or None
        The numbers of a LIBSVM file, whose only column is the label.
    """

    def __init__(self, source: str, names: list[str]) -> None:
        self.source = source
        self.names = names
        # A column is a sequence of cells, or one NUL-separated string, which is five times smaller.
        self.columns: list[Cells] = []
        self.lines: Sequence[int] = ()
        self.notes: list[str] = []
        self.blank_lines: list[int] = []
        self.nonzeros: CsrMatrix | None = None
        self.is_last = True  # Whether this is the last chunk of its file.
        self.header_cells: Cells = ()  # The header as written. Empty if the first line is data.
        self.is_header_ambiguous = False  # Whether the header may as well be a row of data.
        self.skipped_header: Cells = ()  # The row below the header, if it was skipped.
        self.delimiter = ""  # It is empty for data from memory.
        self.decimal: str | None = None  # The mark that the user stated.
        self.stated_markers: list[tuple[str | None, str]] = []  # From `flatten_missing_option`.
        self.value_types: dict[int, type] = {}  # float or bool, for data from memory.
        self.level_orders: dict[int, list[str]] = {}  # The order of each pandas `Categorical`.

    @classmethod
    def from_columns(cls, columns: Any) -> Self:
        """Create a table from named columns of values.

        Parameters
        ----------
        columns : mapping, DataFrame, pyarrow Table or structured array
            The columns. None and NaN are missing.
        """
        pairs = [(str(name).strip(), columns[name]) for name in _list_column_names(columns)]
        names = [name for name, _ in pairs]
        table = cls("the table", assign_column_names(names))
        table.header_cells = names
        indexes = [values.index for _, values in pairs if hasattr(values, "iloc")]
        keys = {tuple(values) for _, values in pairs if isinstance(values, dict)}
        if len(keys) > 1 or not all(index.equals(indexes[0]) for index in indexes):
            raise InputError("The columns have different indexes or keys. Align them first.")
        table.columns = [table._format_values(j, values) for j, (_, values) in enumerate(pairs)]
        if len(set(map(len, table.columns))) != 1 or not table.columns[0]:
            raise InputError("The columns must all have the same number of values, at least one.")
        table.lines = range(2, len(table.columns[0]) + 2)
        return table

    def __repr__(self) -> str:
        names = format_truncated_list(self.names, 20)
        return f"<Table of {len(self):,} rows, with the columns {names}>"

    def __len__(self) -> int:
        return len(self.lines)

    def cells(self, index: int) -> list[str]:
        """Return the cells of the column at `index`, as written."""
        column = self.columns[index]
        return column.split("\0") if isinstance(column, str) else list(column)

    def join_cells(self, index: int) -> str:
        """Return the cells of the column at `index`, separated by NUL characters."""
        column = self.columns[index]
        return column if isinstance(column, str) else "\0".join(column)

    def find(self, name: str) -> int:
        """Return the index of the column `name`. Without an exact match, ignore case and spaces."""
        name = str(name).strip()
        if name.isdecimal() and self.is_header_ambiguous and 0 < int(name) <= len(self.names):
            raise InputError(
                t"{self.source}: the first line, {format_truncated_list(self.names)}, may be data "
                t"or column names. Pass {Option('header', False)} or {Option('header', True)}."
            )
        matches = self._indices_by_key.get(make_name_key(name), [])
        matches = [index for index in matches if self.names[index] == name] or matches
        if not matches:
            raise InputError(
                t"{self.source} has no column {quote_value(name)}. {self._format_name_hint(name)}",
                column=name,
            )
        if len(matches) > 1:
            raise InputError(
                f"{self.source}: columns {matches[0] + 1} and {matches[1] + 1} are both named "
                f"{quote_value(name)}. Rename one.",
                column=name,
            )
        return matches[0]

    def select_rows(self, rows: Sequence[int]) -> Self:
        """Return a table of the rows at the indices `rows`."""
        columns = map(self.cells, range(len(self.names)))
        selected: list[Cells] = [[cells[row] for row in rows] for cells in columns]
        return self.replace(columns=selected, lines=[self.lines[row] for row in rows])

    def get_decimal_mark(self, index: int) -> str | None:
        """Return the decimal mark of the column at `index`, if an option or its type gives it."""
        return "." if self.value_types.get(index) is float else self.decimal

    def list_stated_markers(self, index: int) -> list[str]:
        """Return the missing markers that the user gave for the column at `index`."""
        markers = self.stated_markers
        return [marker for name, marker in markers if name is None or self.find(name) == index]

    def list_missing_markers(
        self, index: int, defaults: MissingMarkers = DEFAULT_MISSING_MARKERS
    ) -> MissingMarkers:
        """Return `defaults` plus the stated markers. A stated empty marker removes `defaults`."""
        stated = self.list_stated_markers(index)
        if not stated:
            return defaults
        return tuple(dict.fromkeys([*([""] if "" in stated else defaults), *stated]))

    def build_error(
        self,
        message: MessagePart,
        index: int | None = None,
        row: int | None = None,
        value: object = None,
        error_type: type[InputError] = InputError,
    ) -> InputError:
        """Return an error with a location such as `loans.csv, line 14, column "income"`."""
        line = None if row is None else self.lines[row]
        name = None if index is None else self.names[index]
        location = self.source if line is None else f"{self.source}, line {line}"
        if name is not None:
            location += f", column {quote_value(name)}"
        return error_type(t"{location}: {message}", value=value, line=line, column=name)

    @cached_property
    def _indices_by_key(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            indices.setdefault(make_name_key(name), []).append(index)
        return indices

    def _format_name_hint(self, name: str) -> MessagePart:
        """Return the likeliest reason why no column is called `name`."""
        if not self.header_cells:
            return (
                t"Its first line was read as data, so its columns are named 1 to "
                t"{len(self.names)}. Use one of these numbers, or pass {Option('header', True)}."
            )
        early_cells = [(self.lines[0] - 1, cell) for cell in self.skipped_header if self.lines]
        for index in range(len(self.columns)):
            early_cells += zip(self.lines[:HEADER_SEARCH_ROWS], self.cells(index))
        for line, cell in early_cells:
            if make_name_key(cell) == make_name_key(name) and not is_number(name):
                return t"If line {line} is the header, pass {Option('skip_lines', line - 1)}."
        listing = f"Its columns are {format_truncated_list(self.names, 15)}."
        if name.isdecimal() or any(map(is_number, self.header_cells)):
            return t"{listing} If the first line is data, pass {Option('header', False)}."
        if len(self.names) == 1:
            return t"{listing} If that is several columns, pass {Option('delimiter')}."
        return listing

    def _format_values(self, index: int, values: Any) -> list[str]:
        """Return the `values` of the column at `index` as cells, and record their type."""
        if isinstance(values, dict):  # As from `DataFrame.to_dict`.
            values = values.values()
        elif hasattr(values, "to_pylist"):
            values = values.to_pylist()
        is_ordered = hasattr(values, "__iter__") and not isinstance(values, str | set)
        if not is_ordered or getattr(values, "ndim", 1) != 1:
            raise self.build_error("expected one list of values under this name.", index)
        categories = getattr(getattr(values, "dtype", None), "categories", None)
        if categories is not None:
            self.level_orders[index] = list(map(str, categories))
        # pandas' NA cannot be compared with itself, so it is recognized by its type.
        values = [None if type(x).__name__ == "NAType" or x != x else x for x in values]
        cells = ["" if value is None else str(value) for value in values]
        type_names = {kind.__name__.rstrip("_0123456789") for kind in set(map(type, values))}
        if "bool" in type_names and set(cells) <= {"True", "False", ""}:
            self.value_types[index] = bool
        elif type_names & {"float", "Decimal"}:
            self.value_types[index] = float
        if "\0" in "".join(cells):
            raise self.build_error("a value contains a NUL character. Remove it.", index)
        return cells


def is_in_memory(data: object) -> bool:
    """Return whether `data` is a `Table` or something that `Table.from_columns` accepts."""
    return isinstance(data, Table) or _list_column_names(data) != [] or isinstance(data, dict)


def assign_column_names(header_cells: Cells) -> list[str]:
    """Return a name for each header cell. An empty cell gets its position, unless that is taken."""
    names = [cell.strip() for cell in header_cells]
    taken = set(names)
    return [
        name or (f"Unnamed: {index}" if str(index + 1) in taken else str(index + 1))
        for index, name in enumerate(names)
    ]


def concatenate_tables(chunks: Iterable[Table]) -> Table:
    """Return the `chunks` of one file as a single table, with each column as one string."""
    chunks = iter(chunks)
    first = next(chunks)
    texts: list[list[str]] = [[] for _ in first.names]
    table = first.replace(lines=range(0), notes=[], blank_lines=[], is_last=True)
    table.nonzeros = None if first.nonzeros is None else CsrMatrix()
    for chunk in chain([first], chunks):
        table.notes += chunk.notes
        table.blank_lines += chunk.blank_lines
        if not chunk:
            continue
        table.lines = _extend_lines(table.lines, chunk.lines)
        for index in range(len(chunk.columns)):
            texts[index].append(chunk.join_cells(index))
        cell_count = len(table) * len(texts)
        if table.nonzeros is not None and chunk.nonzeros is not None:
            table.nonzeros.extend(chunk.nonzeros)
            cell_count += table.nonzeros.count_nonzeros()
        if cell_count > MAX_CELLS and table.delimiter:
            raise table.build_error(
                f"a table in memory is limited to {MAX_CELLS:,} cells. Use a sample of the rows."
            )
    if not table:
        raise InputError(f"{table.source} has no rows of data.")
    table.columns = ["\0".join(parts) for parts in texts]
    return table


def _extend_lines(lines: Sequence[int], later_lines: Sequence[int]) -> Sequence[int]:
    """Return both sequences of increasing line numbers as one: a range, if they have no gap."""
    consecutive = range((lines or later_lines)[0], later_lines[-1] + 1)
    if len(consecutive) == len(lines) + len(later_lines):
        return consecutive
    extended = lines if isinstance(lines, array) else array("q", lines)
    extended.extend(later_lines)
    return extended


def combine_errors(errors: Sequence[InputError]) -> InputError:
    """Return one error that lists `errors`, with the fields of the first."""
    first = errors[0]
    if len(errors) == 1:
        return first
    parts: list[MessagePart] = [f"{len(errors)} columns need a decision."]
    parts += [t"\n  {error.message}" for error in errors[:MAX_LISTED_ERRORS]]
    names = [error.column for error in errors if Option("drop", [error.column]) in error.options]
    if len(names) > 1:
        parts.append(t"\n  To leave out {len(names)} of them, pass {Option('drop', names)}")
    return AmbiguousColumnError(
        Message(*parts), value=first.value, line=first.line, column=first.column
    )


def _list_column_names(data: Any) -> list[Any]:
    """Return the keys of the columns of `data`, or [] if it has no named columns."""
    if hasattr(data, "column_names"):  # pyarrow
        return list(data.column_names)
    if hasattr(data, "columns") or isinstance(data, Mapping):
        return list(getattr(data, "columns", data))
    return list(getattr(getattr(data, "dtype", None), "names", None) or ())
