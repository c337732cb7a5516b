"""Parse batches of CSV text into tables.

`CsvParser` splits the text into rows and cells. The rest of the module finds the layout for it:
the delimiter, the header, and the rows above and below the table that are not data.
"""

import csv
import io
import re
from collections import Counter
from itertools import pairwise, repeat
from operator import itemgetter
lazy from collections.abc import Collection, Sequence

from ..utils.errors import InputError, Message, MessagePart, Option, build_parameter_error
from ..utils.text import fold_text, format_count, format_truncated_list
from .cell_patterns import is_formatted_number, is_number, parse_number
from .schema import DEFAULT_MISSING_MARKERS
from .table import Table, assign_column_names
lazy from .options import ReadOptions

type Batch = tuple[str, int, bool]  # The text, its first line number, and whether it is the last.
type Row = list[str]

MAX_COLUMNS = 100_000
DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
SAMPLE_LINE_COUNT = 60  # The layout is detected from this many lines.
MAX_TITLE_ROWS = 20
# If two delimiters fit equally well, the earlier one wins, as it is rarer inside a cell.
DELIMITERS = "\t;|,"
TOTAL_LABELS = ("total", "totals", "grand total", "sum", "summe", "gesamt", "合计", "总计", "合計")
SURVEY_SUBHEADER = "Response"  # SurveyMonkey writes this below each question.
# A cell like this is a value, and not a unit: a failed number, or a code such as k1.
_VALUE_PATTERN = (
    r"(?i)[-+]?(?:nan|inf|infinity|none|unknown|missing|error)|[#\d].*|(?!\w?m[23])\w*\d"
)


class CsvParser:
    """Parses the batches of one file into copies of `template`, a table without rows.

    The constructor detects the delimiter from the `sample`, and `parse_first_batch` finds the
    header. After that, `parse_batch` changes no state, so any worker can call it.
    With `keep_all_rows`, no row that could be data is skipped.
    """

    def __init__(
        self, template: Table, options: ReadOptions, sample: str, keep_all_rows: bool
    ) -> None:
        self.template = template
        self.header = options.header
        self.has_quotes = options.quotes
        self.keep_all_rows = keep_all_rows
        self.header_line = 0
        self.delimiter = DELIMITER_NAMES.get(options.delimiter or "", options.delimiter or "")
        if len(self.delimiter) > 1 or self.delimiter in ('"', "\r", "\n"):
            requirement = 'one character, "tab" or "space"'
            raise build_parameter_error("delimiter", options.delimiter, requirement)
        lines = normalize_newlines(sample).split("\n")
        _reject_other_text_formats(template.source, lines)
        first_line = lines[0].replace('"', "")
        self.has_sep_line = first_line[:4].lower() == "sep=" and len(set(first_line[4:])) == 1
        if self.has_sep_line:
            self.delimiter = self.delimiter or first_line[4]
            template.notes.append(f"skipped line {options.skip_lines + 1}, Excel's sep= line")
        elif not self.delimiter:
            self.delimiter = _detect_delimiter(lines)
            if self.delimiter == " ":
                template.notes.append("read the columns as separated by spaces")
        self.padding = _detect_padding(lines, self.delimiter)
        if self.padding:
            template.notes.append(f'ignored the "{self.padding}" at the end of every line')

    def parse_first_batch(self, batch: Batch) -> Table:
        """Find the header in the first `batch`, and return the rows below it."""
        text, first_line, is_last = batch
        if self.has_sep_line:
            text = "\n" + "".join(split_lines(text)[1:])
        rows, lines, blank_rows = self._split_rows(text, first_line)
        if not rows:
            raise InputError(f"{self.template.source} is empty.")
        if self.header is not False and self.delimiter in " \t" and _has_row_names(rows):
            rows[0].insert(0, "")
        stated_markers = map(itemgetter(1), self.template.stated_markers)
        detector = HeaderDetector(rows, {*DEFAULT_MISSING_MARKERS, *stated_markers})
        first, has_header = detector.find_first_row(self.header)
        self.header_line = lines[first]
        width = len(rows[first])
        if width > MAX_COLUMNS:
            raise self._build_error(lines[first], f"a row is limited to {MAX_COLUMNS:,} columns.")

        notes = self.template.notes
        notes += map(_format_skip_note, rows[:first], lines, repeat("above the table"))
        header_cells = list(map(str.strip, rows[first])) if has_header else []
        self.template = self.template.replace(
            names=assign_column_names(header_cells or [""] * width),
            notes=[],
            header_cells=header_cells,
            is_header_ambiguous=self.header is None and has_header and detector.is_ambiguous(first),
            delimiter=self.delimiter,
        )
        start = first + has_header
        while has_header and not self.keep_all_rows and detector.is_units_row(start):
            notes.append(_format_skip_note(rows[start], lines[start], "a second header row"))
            self.template.skipped_header = rows[start]
            start += 1
        if self.header is None and not has_header:
            notes.append(
                f"line {lines[first]} is data, not a header, so the columns are named 1 to {width}"
            )
        elif self.header is None and all(map(is_number, header_cells)):
            notes.append(
                Message(
                    t"read the numbers on line {lines[first]} as the column names; "
                    t"{Option('header', False)} reads them as data"
                )
            )
        table = self._build_table(rows[start:], lines[start:], blank_rows, is_last)
        self._reject_repeated_header(table)
        table.notes = notes + table.notes
        return table

    def parse_batch(self, batch: Batch) -> Table:
        """Return the rows of a later `batch`."""
        text, first_line, is_last = batch
        table = self._split_plain_text(text, first_line)
        # A footer does not start with a number.
        if not table or (is_last and not is_number(table.columns[0][-1])):
            table = self._build_table(*self._split_rows(text, first_line), is_last)
        table.is_last = is_last
        self._reject_repeated_header(table)
        return table

    def _split_plain_text(self, text: str, first_line: int) -> Table | None:
        """Split `text` without `csv`, which halves the time. Return None unless it is regular."""
        text = normalize_newlines(text)
        separator = delimiter = self.delimiter
        if " " in text:
            if delimiter == " " or f"{delimiter}  " in text or "\n " in f"\n{text}":
                return None
            if f"{delimiter} " in text:
                separator += " "
        if self.padding or '"' in text or "\0" in text:
            return None
        lines = text.removesuffix("\n").split("\n")
        width = len(self.template.names)
        if set(map(str.count, lines, repeat(delimiter))) != {width - 1}:
            return None
        if separator * (width - 1) in lines or max(map(len, lines)) > csv.field_size_limit():
            return None
        cells = separator.join(lines).split(separator)
        if len(cells) < width * len(lines):
            return None  # Only some of the delimiters are followed by a space.
        return self.template.replace(
            columns=[cells[index::width] for index in range(width)],
            lines=range(first_line, first_line + len(lines)),
        )

    def _split_rows(
        self, text: str, first_line: int
    ) -> tuple[list[Row], list[int], dict[int, int]]:
        """Return the nonblank rows of `text`, their line numbers, and each blank line's width."""
        if "\0" in text:
            raise self._build_error(
                first_line + normalize_newlines(text).partition("\0")[0].count("\n"),
                t"there is a NUL character. Remove it, or name the file's encoding, such as "
                t"{Option('encoding', 'utf-16-le')}.",
            )
        text_lines = split_lines(text)
        if self.delimiter == " ":
            text_lines = [line.replace("\t", " ").strip(" \r\n") + "\n" for line in text_lines]
        elif self.padding:
            text_lines = [line.rstrip("\r\n" + self.padding) + "\n" for line in text_lines]
        quotechar = '"' if self.has_quotes else None
        reader = csv.reader(
            text_lines, delimiter=self.delimiter, skipinitialspace=True, quotechar=quotechar
        )
        rows = []
        lines = []
        blank_rows = {}
        offset = 0
        try:
            for row in reader:
                if reader.line_num > offset + 1:
                    row_lines = text_lines[offset : reader.line_num]
                    self._check_multiline_row(row_lines, len(row), first_line + offset)
                if any(map(str.strip, row)):
                    rows.append(row)
                    lines.append(first_line + offset)
                else:
                    blank_rows[first_line + offset] = len(row) or 1
                offset = reader.line_num
        except csv.Error:
            raise self._build_error(
                first_line + offset,
                t'a quote (") is not closed, or a cell has more than {csv.field_size_limit():,} '
                t"characters. Correct the cell, or pass {Option('quotes', False)}.",
            ) from None
        return rows, lines, blank_rows

    def _check_multiline_row(self, text_lines: list[str], width: int, line: int) -> None:
        """Raise an error if a stray quote has joined `text_lines` into one row of `width` cells."""
        text_lines = [text_line.rstrip(" \r\n") for text_line in text_lines]
        next(csv.reader(text_lines, delimiter=self.delimiter, skipinitialspace=True, strict=True))
        rows = [text_line.split(self.delimiter) for text_line in text_lines if text_line]
        if len(rows) < 2 or any(len(row) != width for row in rows):
            return
        has_numeric_column = any(all(map(is_formatted_number, cells)) for cells in zip(*rows))
        if has_numeric_column or (self.delimiter == "\t" and width > 1):
            raise self._build_error(
                line,
                t'a quote (") opens a cell that includes the rows down to line '
                t"{line + len(text_lines) - 1}. Remove it, or pass {Option('quotes', False)}.",
            )

    def _build_table(
        self, rows: list[Row], lines: list[int], blank_rows: dict[int, int], is_last: bool
    ) -> Table:
        notes = self._remove_footer(rows, lines, blank_rows) if is_last else []
        width = len(self.template.names)
        if set(map(len, rows)) != {width}:
            self._normalize_widths(rows, lines)
        return self.template.replace(
            columns=list(zip(*rows)) or [()] * width,
            lines=lines,
            notes=notes,
            blank_lines=[n for n in blank_rows if blank_rows[n] >= width and n > self.header_line],
            is_last=is_last,
        )

    def _remove_footer(
        self, rows: list[Row], lines: list[int], blank_rows: dict[int, int]
    ) -> list[str]:
        """Remove the final rows that are not data from `rows` and `lines`, and return the notes."""
        end = len(rows)
        while end > 1 and len(self.template.names) > 1 and _is_footer_text(rows[end - 1]):
            end -= 1
        if self.keep_all_rows:
            # Text can be the first cell of a row, unless it is set apart and has no delimiter.
            is_separate = end < len(rows) and (lines[end] - 1 in blank_rows or rows[end] == ["```"])
            if not is_separate or any(len(row) > 1 for row in rows[end:]):
                return []
        elif rows and _is_total_row(rows[end - 1], rows[: end - 1]):
            end -= 1
        notes = list(map(_format_skip_note, rows[end:], lines[end:], repeat("below the table")))
        del rows[end:], lines[end:]
        return notes

    def _normalize_widths(self, rows: list[Row], lines: Sequence[int]) -> None:
        """Add or remove empty cells at the ends of `rows`. Reject any other difference in width."""
        width = len(self.template.names)
        header_cells = self.template.header_cells
        min_width = 1 + max((j for j, cell in enumerate(header_cells) if cell), default=width - 1)
        # One long row among normal ones may have an unquoted delimiter inside a cell.
        has_trailing_delimiters = 2 * sum(len(row) > width for row in rows) > len(rows)
        for row, line in zip(rows, lines):
            is_long = len(row) > width and (
                not has_trailing_delimiters or "".join(row[width:]).strip()
            )
            advice: MessagePart
            if len(row) < min_width:
                advice = "Complete the row (an empty cell needs its delimiter too), or remove it."
            elif not is_long:
                row[:] = row[:width] + [""] * (width - len(row))
                continue
            elif has_trailing_delimiters and line - self.header_line < MAX_TITLE_ROWS:
                advice = (
                    t"If line {self.header_line} is a title, pass "
                    t"{Option('skip_lines', line - 1)}. Otherwise give every column a name."
                )
            else:
                advice = (
                    t"Quote the cell that contains the delimiter, or pass {Option('delimiter')}."
                )
            raise self._build_error(
                line,
                t"this row has {format_count(len(row), 'cell')}, but line {self.header_line} has "
                t"{width}. {advice}",
            )

    def _reject_repeated_header(self, table: Table) -> None:
        """Raise an error for a second header, as concatenated files have."""
        names = [cell.lower() for cell in table.header_cells]
        if not all(name in table.join_cells(j).lower() for j, name in enumerate(names)):
            return
        if len([name for name in names if name and not is_number(name)]) < 2:
            return  # A row of data can equal a header of numbers, or of one word.
        for row, line in zip(zip(*table.columns), table.lines):
            if all(cell.strip('\ufeff" ').lower() == name for cell, name in zip(row, names)):
                raise self._build_error(line, "this line repeats the header. Remove it.")

    def _build_error(self, line: int, message: MessagePart) -> InputError:
        return InputError(t"{self.template.source}, line {line}: {message}", line=line)


def _format_skip_note(row: Row, line: int, reason: str) -> str:
    cells = [cell for cell in row if cell.strip()]
    return f"skipped line {line}, {reason}: {format_truncated_list(cells, 3)}"


def normalize_newlines(text: str) -> str:
    """Return `text` with a line feed at the end of each line."""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def split_lines(text: str) -> list[str]:
    """Return the lines of `text` with their endings. Unlike `str.splitlines`, keep form feeds."""
    return io.StringIO(text, newline="").readlines()


def _reject_other_text_formats(name: str, lines: list[str]) -> None:
    """Raise an error if `lines`, the first of the file `name`, are in ARFF or LIBSVM format."""
    lines = [line.strip() for line in lines if line.strip() and not line.startswith("#")]
    is_arff_comment = name.lower().endswith(".arff") and all(line[0] == "%" for line in lines)
    if is_arff_comment or any(line[:9].lower() == "@relation" for line in lines):
        raise InputError(
            t"{name} is not a CSV file, but in Weka's ARFF format. Save it as CSV, or pass "
            t"{Option('skip_lines')} with the number of its @data line."
        )
    pattern = r"[-+]?[\d.]+(?:\s+\d+:[-+]?[\d.]+(?:[eE][-+]?\d+)?)*"
    has_pairs = any(line.count(":") > 1 for line in lines[:5])
    if has_pairs and all(re.fullmatch(pattern, line) for line in lines):
        raise InputError(
            t"{name} is not a CSV file, but in LIBSVM's sparse format (label index:value ...). "
            t"Pass {Option('libsvm', True)}."
        )


def _detect_delimiter(lines: list[str]) -> str:
    """Return the delimiter that splits the most `lines` into the same number of cells."""
    lines = [line for line in lines if line.strip()]
    scores = {delimiter: _score_delimiter(lines, delimiter) for delimiter in DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    words = lines[-1].split() if lines else []
    # Spaces also occur in a column of text, in "12 months" and in "a, b, c".
    cells = words if len(words) > 2 else words[1:]
    has_separate_cells = len(words) > 3 or any(map(is_formatted_number, cells))
    if has_separate_cells and not any(word[-1] in DELIMITERS for word in words):
        score = _score_delimiter([" ".join(line.split()) for line in lines], " ")
        # In "1,5 2,5 0", the commas are decimal marks.
        is_numeric = len(words) > 2 and all(is_number(word.replace(",", ".")) for word in words)
        if score > max(scores[best], 0.8) or (score == 1 and best == "," and is_numeric):
            return " "
    return best if scores[best] > 0.5 else ","


def _score_delimiter(lines: list[str], delimiter: str) -> float:
    """Return the fraction of rows that `delimiter` splits into the most common width above 1."""
    if not any(delimiter in line.rstrip().rstrip(delimiter) for line in lines):
        return 0.0  # It occurs at most as padding at the ends of lines.
    try:
        widths = Counter(map(len, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
    except csv.Error:
        return 0.0
    return max((widths[width] for width in widths if width > 1), default=0) / widths.total()


def _detect_padding(lines: list[str], delimiter: str) -> str:
    """Return another delimiter that a spreadsheet appended to all `lines`, or ""."""
    endings = "".join({line[-1] for line in lines if line.strip()})
    return endings if endings in (";", ",") and endings != delimiter else ""


def _has_row_names(rows: list[Row]) -> bool:
    """Return whether the header has no cell above the row numbers, as R's write.table writes it."""
    header, *body = rows[:SAMPLE_LINE_COUNT]
    if len(body) < 3 or len(header) < 2 or any(map(is_formatted_number, header)):
        return False
    return any(row[-1].strip() for row in body) and all(
        len(row) == len(header) + 1 and row[0] == str(number) for number, row in enumerate(body, 1)
    )


def _is_footer_text(row: Row) -> bool:
    """Return whether `row` is a sentence or a rule in its first cell, and nothing else."""
    has_one_cell = not "".join(row[1:]).strip()
    return has_one_cell and re.search(r"[^\W\d]{2}:? |^\W+$", row[0].strip()) is not None


def _is_total_row(row: Row, previous_rows: list[Row]) -> bool:
    """Return whether `row` is labelled like "Total" and does not resemble the `previous_rows`."""
    label, *values = filter(None, map(str.strip, row))
    if fold_text(label).rstrip(":") not in TOTAL_LABELS or not values or len(previous_rows) < 2:
        return False
    if not all(map(is_formatted_number, values)) or any(label in other for other in previous_rows):
        return False
    # Total is also a name. Such a row is complete, and its numbers are within the usual range.
    for cell, *previous_cells in zip(row, *previous_rows):
        number = parse_number(cell)
        numbers = [x for x in map(parse_number, previous_cells) if x is not None]
        if not cell.strip() or (numbers and (number is None or number > max(numbers))):
            return True
    return False


class HeaderDetector:
    """Classifies the first `rows` of a file by comparing them with the later ones, which are data.

    >>> rows = [["Survey"], ["age", "mass"], ["years", "kg"], ["41", "70"], ["9", "28"]]
    >>> detector = HeaderDetector(rows, missing={""})
    >>> detector.find_first_row(header=None), detector.is_units_row(2)
    ((1, True), True)
    """

    def __init__(self, rows: list[Row], missing: Collection[str]) -> None:
        self.rows = [list(map(str.strip, row)) for row in rows[:SAMPLE_LINE_COUNT]]
        self.missing = missing
        body = self.rows[min(len(self.rows) // 2, MAX_TITLE_ROWS) :]
        widths = list(map(len, body))
        self.width = max(sorted(set(widths)), key=widths.count)
        self.filled_columns = []
        self.numeric_columns = set()
        for index, column in enumerate(zip(*(row for row in body if len(row) == self.width))):
            cells = [cell for cell in column if cell not in missing][:5]
            if cells:
                self.filled_columns.append(index)
            if 2 * sum(map(is_formatted_number, cells)) > len(cells):
                self.numeric_columns.add(index)

    def find_first_row(self, header: bool | None) -> tuple[int, bool]:
        """Return the index of the table's first row, and whether that row is a header.

        `header` says whether there is a header, or is None to detect it.
        """
        if len(self.rows) < 2:
            return 0, header is not False
        candidates = range(min(MAX_TITLE_ROWS, len(self.rows) - 1))
        first = next(filter(self._is_full_row, candidates), 0)
        has_only_titles = self.width > 2 and all(len(row) == 1 for row in self.rows[:first])
        if header is False or (header is None and has_only_titles and self._is_data(first)):
            return (first if has_only_titles else 0), False
        if first and not self._is_header(first):
            first = 0  # The first row is not a title, but a header with empty cells.
        if header is None and self._is_data(first):
            return first, False
        while first + 2 < len(self.rows) and self._is_group_header(first):
            first += 1
        return first, True

    def is_ambiguous(self, index: int) -> bool:
        """Return whether the header at `index` has numbers that may as well be data.

        Consecutive numbers beside another name are names. Alone, there must be at least three that
        do not all recur below and do not start at 1, as the names in a file without a header do.
        """
        row = self.rows[index]
        numbers = [x for x in map(parse_number, row) if x is not None]
        if len(numbers) < 2 or any(b - a != 1 for a, b in pairwise(numbers)):
            return bool(numbers)
        if len(numbers) < len(self._get_filled_cells(index)):
            return False
        recurrences = (cell in self._list_cells_below(index, j) for j, cell in enumerate(row))
        return len(numbers) < 3 or numbers[0] == 1 or all(recurrences)

    def is_units_row(self, index: int) -> bool:
        """Return whether the row at `index` gives units or descriptions of the columns."""
        if index + 1 >= len(self.rows) or len(self.rows[index]) < self.width:
            return False
        cells = {j: cell for j, cell in enumerate(self.rows[index]) if cell}
        if not self._is_header(index):
            return False
        if self.rows[index].count(SURVEY_SUBHEADER) > 1:
            return True
        if any(
            cell in self.missing or re.fullmatch(_VALUE_PATTERN, cell) for cell in cells.values()
        ):
            return False
        units = [cells[j] for j in self.numeric_columns & cells.keys()]
        # One word among values is an invalid cell, and so is a repeated word such as "refused".
        if len(units) < len(cells) and len(set(units)) < 2:
            return False
        return bool(units) and len(self.filled_columns) > 1

    def _is_full_row(self, index: int) -> bool:
        row = self.rows[index]
        if any(row[self.width :]) or len(row) <= max(self.filled_columns, default=0):
            return False
        return 2 * sum(map(bool, row)) > len(self.filled_columns)

    def _is_header(self, index: int) -> bool:
        """Return whether a row has no number above numbers and no value that recurs below it."""
        cells = self._get_filled_cells(index)
        if any(is_formatted_number(cells[j]) for j in self.numeric_columns & cells.keys()):
            return False
        return bool(cells) and not any(cells[j] in self._list_cells_below(index, j) for j in cells)

    def _is_group_header(self, index: int) -> bool:
        """Return whether the next row is a header that names more columns than this one."""
        name_count, next_name_count = (len(set(row) - {""}) for row in self.rows[index : index + 2])
        names_numbers = not self.numeric_columns.isdisjoint(self._get_filled_cells(index + 1))
        return next_name_count > name_count and names_numbers and self._is_header(index + 1)

    def _is_data(self, index: int) -> bool:
        """Return whether a row clearly resembles the rows below it."""
        cells = self._get_filled_cells(index)
        numbers = {j: cell for j, cell in cells.items() if j in self.numeric_columns}
        if len(self.rows[index]) < self.width or not all(
            map(is_formatted_number, numbers.values())
        ):
            return False
        recurrences = []  # For each categorical column, whether this row's cell recurs in it.
        for j in cells.keys() - numbers.keys():
            cells_below = self._list_cells_below(index, j)
            if 2 * len(set(cells_below)) <= len(cells_below):
                recurrences.append(cells[j] in cells_below)
        if not numbers:
            is_recurrent = len(recurrences) > 1 and sum(recurrences) >= 0.8 * len(recurrences)
            return is_recurrent or not cells
        # A header can have whole numbers: positions, years or wavelengths.
        values = list(map(parse_number, numbers.values()))
        if any(recurrences) or (recurrences and all(map(str.isdecimal, numbers.values()))):
            return any(recurrences)
        if len(values) > 1 and any(values == list(range(k, k + len(values))) for k in (0, 1)):
            return False
        typical = [_is_typical(numbers[j], self._list_cells_below(index, j)) for j in numbers]
        return 2 * sum(typical) >= len(numbers)

    def _get_filled_cells(self, index: int) -> dict[int, str]:
        row = self.rows[index][: self.width]
        return {j: cell for j, cell in enumerate(row) if cell not in self.missing}

    def _list_cells_below(self, index: int, j: int) -> list[str]:
        """Return column `j` below the row at `index`, except in copies of that row."""
        rows = self.rows[index + 1 :]
        return [row[j] for row in rows if j < len(row) and row != self.rows[index]]


def _is_typical(cell: str, other_cells: Sequence[str]) -> bool:
    """Return whether the number in `cell` is within three ranges of those in `other_cells`."""
    number = parse_number(cell)
    numbers = [x for x in map(parse_number, other_cells) if x is not None]
    if number is None or not numbers:
        return True  # A formatted number, such as $5, is never a name.
    margin = 3 * (max(numbers) - min(numbers)) + 1
    return min(numbers) - margin <= number <= max(numbers) + margin
