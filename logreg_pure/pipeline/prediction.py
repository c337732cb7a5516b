"""Apply a plan to a table, one chunk at a time, and collect notes on irregular cells.

`Predictor` scores the chunks. `predict_file` yields its predictions as Python objects, and
`CsvPredictor` as CSV text in which no cell can become a spreadsheet formula.
"""

import math
import re
from bisect import bisect_right
from functools import cached_property, partial
from itertools import batched, repeat
lazy from collections.abc import Callable, Iterable, Iterator, Sequence
lazy from typing import Any

from ..linalg import impute_missing, take_rows, transpose
from ..tables import UNSEEN, CategoricalColumn, ReadOptions, TableReader, convert_columns
from ..utils.text import format_count, format_truncated_list, normalize_cell, quote_value
from ..utils.worker_pool import WorkerPool
from .encoder import InputRows
lazy from ..linalg import CsrMatrix
lazy from ..tables import Table, is_number, list_missing_rows
lazy from ..utils.errors import InputError, Message, Option
lazy from .plan import Plan, validate_interval
lazy from .raw_rows import describe_unseen_level, is_unseen_error, reject_changed_matches

# A function of one chunk, which records what it finds irregular. Any worker can call it.
type ChunkFunction[T] = Callable[[Table, Diagnostics], T]

# A spreadsheet that splits at semicolons or tabs would start a new cell there.
QUOTED_CHARACTERS = re.compile(r'[",;\t\r\n]')
LINES_PER_PIECE = 10_000
CELLS_PER_PROBABILITY = 6  # Computing and formatting one takes as long as parsing this many cells.

NOTE_TEMPLATES = {
    "missing": "filled {missing_cells} in {name} with the training median (first on line {line})",
    "imputed": "filled {missing_cells} in {name} with the model's value (first on line {line})",
    "respelled": "read {cells} in {name} as a level that is spelled similarly "
    "(first {cell} on line {line})",
    "unseen": "{name} has {cells} with a level that training did not see (first {cell} on "
    "line {line}); such a level adds nothing to the score",
    "held out": "{name} has {cells} with a level that only held-out rows had (first {cell} on "
    "line {line}); such a level adds nothing to the score",
    "inestimable": "no training row had the combination of levels of {rows} (first on line "
    "{line}); its probability is not estimable",
    "index": "the model has no weight for the index of {cells} (first {cell} on line {line}); "
    "such an index adds nothing to the score",
    "blank": "made no prediction for {rows} whose cells are all empty (first on line {line})",
    "unlabelled": "dropped {rows} with no {name} (first on line {line})",
    "unweighted": "dropped {rows} whose {name} is 0 or missing (first on line {line})",
    "escaped": "put an apostrophe before {cells} in {name} that a spreadsheet would run as a "
    "formula (first {cell} on line {line})",
}


class Diagnostics:
    """The irregular cells of the chunk `table`, or of all chunks so far.

    For each (kind, column name), `findings` has their count and the first line and cell.
    """

    def __init__(self, table: Table | None = None) -> None:
        self.row_count = 0 if table is None else len(table)
        self.notes = [] if table is None else list(table.notes)
        self.is_last = table is None or table.is_last
        self.findings: dict[tuple[str, str], tuple[int, int, str]] = {}

    def record(self, kind: str, name: str, count: int, line: int, cell: str = "") -> None:
        """Add `count` occurrences of a `kind` in `NOTE_TEMPLATES` for the column `name`."""
        earlier_count, line, cell = self.findings.get((kind, name), (0, line, cell))
        self.findings[kind, name] = earlier_count + count, line, cell

    def extend(self, later: Diagnostics) -> None:
        """Add the diagnostics of a `later` chunk."""
        self.row_count += later.row_count
        self.notes += later.notes
        for (kind, name), finding in later.findings.items():
            self.record(kind, name, *finding)


class Predictor:
    """Scores the chunks of one table with `plan`, and collects `notes` on irregular cells."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._totals = Diagnostics()

    @property
    def notes(self) -> list[str]:
        """What was filled in, respelled, unseen or skipped so far, in sentences for the user."""
        return self._totals.notes + [
            NOTE_TEMPLATES[kind].format(
                cells=format_count(count, "cell"),
                missing_cells=format_count(count, "missing cell"),
                rows=format_count(count, "row"),
                name=quote_value(name),
                line=line,
                cell=quote_value(cell or "(missing)"),
            )
            for (kind, name), (count, line, cell) in self._totals.findings.items()
        ]

    def match_columns(self, table: Table) -> None:
        """Raise `InputError` unless `table` has a column for each input."""
        for column in self.plan.inputs:
            table.find(column.name)

    def parse_table(self, table: Table) -> InputRows:
        """Return the imputed numbers or the level codes of each input in `table`."""
        diagnostics = Diagnostics(table)
        diagnostics.is_last = True
        rows, _ = self.score_chunk(table, diagnostics, needs_columns=True)
        self._merge_diagnostics(diagnostics, table.source)
        return rows

    def score_chunk(
        self, table: Table, diagnostics: Diagnostics, needs_columns: bool = False
    ) -> tuple[InputRows, list[Sequence[float]]]:
        """Return the inputs in `table` and their scores.

        With `needs_columns`, the sparse rows of a LIBSVM file are also expanded to columns.
        """
        rows = InputRows([], len(table), table.source, table.lines)
        if table.nonzeros is None:
            self._parse_columns(table, rows, diagnostics)
        else:
            rows.nonzeros = self._select_nonzeros(table, table.nonzeros, diagnostics)
            for index in range(len(self.plan.inputs)) if needs_columns else ():
                rows.columns.append([row.get(index, 0.0) for row in rows.nonzeros])
        if indices := self.plan.find_inestimable_rows(rows):
            diagnostics.record("inestimable", "", len(indices), table.lines[indices[0]])
        return rows, self.plan.compute_scores(rows)

    def map_chunks[T](
        self, reader: TableReader, process: ChunkFunction[T], pool: WorkerPool
    ) -> Iterator[T]:
        """Yield the result of `process` for each chunk, and collect its diagnostics."""
        probabilities_per_cell = len(self.plan.classes) / len(reader.first_chunk.names)
        relative_cost = 1 + CELLS_PER_PROBABILITY * probabilities_per_cell
        task = partial(_process_chunk, process)
        for result, diagnostics in reader.map(task, pool, relative_cost):
            self._merge_diagnostics(diagnostics, reader.first_chunk.source)
            yield result

    def iter_output_rows[T](
        self,
        reader: TableReader,
        build_rows: ChunkFunction[list[T]],
        blank_row: T,
        pool: WorkerPool,
    ) -> Iterator[Iterable[T]]:
        """Yield batches of output rows, with one row for each row of data, in order.

        A row whose cells are all empty gets `blank_row`, unless no data follow it.
        """
        process = partial(_insert_blank_rows, build_rows, blank_row)
        pending_count = 0
        pending_line = 0
        for rows, trailing_lines in self.map_chunks(reader, process, pool):
            if rows and pending_count:
                self._totals.record("blank", "", pending_count, pending_line)
                yield repeat(blank_row, pending_count)
                pending_count = 0
            yield rows
            if trailing_lines and not pending_count:
                pending_line = trailing_lines[0]
            pending_count += len(trailing_lines)

    def _merge_diagnostics(self, diagnostics: Diagnostics, source: str) -> None:
        """Add a chunk's `diagnostics`, and raise for unseen levels that the plan does not allow."""
        totals = self._totals
        totals.extend(diagnostics)
        for column in self.plan.inputs if totals.findings else ():
            finding = totals.findings.get(("unseen", column.name))
            if not (finding and isinstance(column, CategoricalColumn)):
                continue
            count, line, cell = finding
            is_decided = diagnostics.is_last or column.unseen == "error"
            if is_decided and is_unseen_error(column, count, totals.row_count):
                option = Option("unseen", "ignore")
                advice = t"Correct the cell, or pass {option} to have it add nothing."
                if column.unseen == "rare":
                    evidence = f"{count:,} of the {totals.row_count:,} rows have such a level."
                    advice = t"{evidence} {advice}"
                message = describe_unseen_level(column, cell, self.plan.separated_levels, advice)
                raise InputRows([], 1, source, [line]).build_error(0, message, column.name, cell)

    def _parse_columns(self, table: Table, rows: InputRows, diagnostics: Diagnostics) -> None:
        """Add the column of each input in `table` to `rows`."""
        values: Sequence[Any]
        for column, values in zip(self.plan.inputs, convert_columns(table, self.plan.inputs)):
            index = table.find(column.name)
            if isinstance(column, CategoricalColumn):
                cells = table.cells(index)
                if self.plan.has_version_1_levels:
                    reject_changed_matches(
                        column, cells, values, rows, table.get_decimal_mark(index)
                    )
                _record_irregular_levels(column, cells, values, table.lines, diagnostics)
            elif math.isnan(sum(values)) and (missing_rows := list_missing_rows(column, values)):
                if column.fill is None:
                    problem = "the cell is missing, and the model has no fill value."
                    raise table.build_error(f"{problem} Complete the row.", index, missing_rows[0])
                # A model without a target came from a pipeline, whose imputer chose the value.
                kind = "missing" if self.plan.target else "imputed"
                line = table.lines[missing_rows[0]]
                diagnostics.record(kind, column.name, len(missing_rows), line)
                values = impute_missing(values, column.fill)
            rows.columns.append(values)

    @cached_property
    def _features_by_index(self) -> dict[int, int]:
        """The feature of each LIBSVM index that the model has."""
        advice = t"Pass a CSV file and omit {Option('libsvm', True)}."
        if self.plan.has_formula:
            raise InputError(t"The model has a formula's terms, which need named columns. {advice}")
        for column in self.plan.inputs:
            if column.uses_levels or not column.name.isdecimal():
                name = quote_value(column.name)
                raise InputError(t"The model's input {name} is not a LIBSVM index. {advice}")
        return {int(column.name): feature for feature, column in enumerate(self.plan.inputs)}

    def _select_nonzeros(
        self, table: Table, nonzeros: CsrMatrix, diagnostics: Diagnostics
    ) -> list[dict[int, float]]:
        """Return the `nonzeros` of a LIBSVM table by the indices of the plan's features."""
        features = self._features_by_index
        selected = []
        for row, entries in enumerate(nonzeros.get_rows(range(len(table)))):
            known = {features[index]: value for index, value in entries if index in features}
            selected.append(known)
            if len(known) == len(entries):
                continue
            unknown = [index for index, _ in entries if index not in features]
            if 0 in unknown and 1 in features:
                raise table.build_error(
                    "there is an index 0, but the model's indices start at 1, so every column may "
                    "be off by one. Number them as in training (scikit-learn: zero_based=False).",
                    row=row,
                )
            diagnostics.record("index", "", len(unknown), table.lines[row], str(unknown[0]))
        return selected


def _process_chunk[T](process: ChunkFunction[T], table: Table) -> tuple[T, Diagnostics]:
    diagnostics = Diagnostics(table)
    return process(table, diagnostics), diagnostics


def _insert_blank_rows[T](
    build_rows: ChunkFunction[list[T]], blank_row: T, table: Table, diagnostics: Diagnostics
) -> tuple[list[T], list[int]]:
    """Return the output rows up to the last row of data, and the blank lines after it."""
    rows = build_rows(table, diagnostics)
    inner_count = bisect_right(table.blank_lines, table.lines[-1]) if rows else 0
    if inner_lines := table.blank_lines[:inner_count]:
        diagnostics.record("blank", "", inner_count, inner_lines[0])
        row_by_line = dict.fromkeys(inner_lines, blank_row) | dict(zip(table.lines, rows))
        rows = [row_by_line[line] for line in sorted(row_by_line)]
    return rows, table.blank_lines[inner_count:]


def _record_irregular_levels(
    column: CategoricalColumn,
    cells: list[str],
    codes: Sequence[int],
    lines: Sequence[int],
    diagnostics: Diagnostics,
) -> None:
    """Record the `cells` of `column` that are not exactly one of its levels."""
    kinds = {}
    for cell, code in dict(zip(cells, codes)).items():
        if code == UNSEEN:
            kinds[cell] = "unseen"
        elif code == len(column.levels):
            kinds[cell] = "held out"
        elif isinstance(column.levels[code], str) and column.levels[code] != normalize_cell(cell):
            kinds[cell] = "respelled"
    for line, cell in zip(lines, cells) if kinds else ():
        if cell in kinds:
            diagnostics.record(kinds[cell], column.name, 1, line, cell.strip())


def open_reader(source: object, read_keywords: dict[str, Any]) -> TableReader:
    """Return a reader that skips no row of `source`, given keywords of `read_table`."""
    keywords = dict(read_keywords)
    progress = keywords.pop("progress", None)
    return TableReader(source, ReadOptions(**keywords), keep_all_rows=True, progress=progress)


def predict_file(
    plan: Plan,
    source: object,
    notes: list[str] | None = None,
    unseen: str | None = None,
    workers: int = 1,
    **file_options: object,
) -> Iterator[tuple[Any, list[float]]]:
    """Yield the prediction for each row of a file, in order and in constant memory.

    Parameters
    ----------
    plan : Plan
        The model.
    source : str, path or text file
        The file. "-" is standard input.
    notes : list, optional
        After the last row, it receives notes on cells that were filled in, respelled or unseen.
    unseen : {"error", "ignore"}, optional
        Overrides the model's rule for levels that training did not see.
    workers : int, default 1
        The maximum number of workers.
    **file_options
        Parameters of `read_table`.

    Yields
    ------
    label, probabilities : tuple
        The predicted class, and the probability of each class. A row whose cells are all empty
        gets None and NaNs.

    Raises
    ------
    InputError
        If a column is absent or a cell cannot be read.
    """
    predictor = Predictor(plan.with_unseen(unseen))
    reader = open_reader(source, file_options)
    blank_row: tuple[object, list[float]] = None, [math.nan] * len(plan.classes)
    with WorkerPool(workers) as pool:
        build_rows = partial(_list_predictions, predictor)
        for rows in predictor.iter_output_rows(reader, build_rows, blank_row, pool):
            yield from rows
    if notes is not None:
        notes += predictor.notes


def _list_predictions(
    predictor: Predictor, table: Table, diagnostics: Diagnostics
) -> list[tuple[object, list[float]]]:
    plan = predictor.plan
    _, scores = predictor.score_chunk(table, diagnostics)
    predicted, probabilities = plan.compute_predictions(scores)
    return list(zip(take_rows(plan.classes, predicted), transpose(probabilities)))


class CsvPredictor(Predictor):
    """Formats predictions as CSV: the `keep` columns, the class and the probabilities.

    With a confidence `level`, each row also gets an interval for its probability. With `verbatim`,
    text is not escaped even where a spreadsheet would run it as a formula.
    """

    def __init__(
        self, plan: Plan, keep: Sequence[str], level: float | None, verbatim: bool
    ) -> None:
        if level is not None:
            validate_interval(plan, level)
        super().__init__(plan)
        self.keep = keep
        self.level = level
        self.verbatim = verbatim

    @property
    def notes(self) -> list[str]:
        notes = super().notes
        if self.level and {kind for kind, _ in self._totals.findings} & {"missing", "unseen"}:
            notes.append(
                "an interval treats a filled-in number or an unseen level as known, so in such "
                "rows it is too narrow"
            )
        return notes

    def iter_text(self, reader: TableReader, pool: WorkerPool) -> Iterator[str]:
        """Yield the file in pieces. Nothing is yielded if the first chunk has an error."""
        names = self._choose_column_names(reader.first_chunk)
        header = ",".join(map(self._format_cell, names)) + "\n"
        blank_line = "," * (len(names) - 1)
        for lines in self.iter_output_rows(reader, self._format_lines, blank_line, pool):
            yield header
            header = ""
            for piece in batched(lines, LINES_PER_PIECE, strict=False):
                yield "\n".join(piece) + "\n"

    def _choose_column_names(self, table: Table) -> list[str]:
        """Return the names of the output's columns, and add notes where they are unusual."""
        notes = self._totals.notes
        labels = list(map(str, self.plan.classes))
        names = ["prediction", *(f"p_{label}" for label in labels)]
        if self.level and {"low", "high"} & {label.strip().lower() for label in labels}:
            names += ["interval_low", "interval_high"]
            notes.append(
                "a class is called low or high, so the interval for the probability of "
                f"{quote_value(self.plan.positive)} is in interval_low and interval_high"
            )
        elif self.level:
            names += ["p_low", "p_high"]
        kept_names = [table.names[table.find(name)] for name in self.keep]
        for name in kept_names:
            if name in names:
                message = t"{Option('keep', [name])}: the output has a column of that name."
                raise InputError(t"{message} Rename it.", parameter="keep", value=name)
        if escaped := list(filter(self._needs_apostrophe, kept_names + labels)):
            notes.append(
                Message(
                    t"put an apostrophe before {format_truncated_list(escaped)}, which a "
                    t"spreadsheet would run as a formula; {Option('verbatim', True)} does not"
                )
            )
        return kept_names + names

    def _format_lines(self, table: Table, diagnostics: Diagnostics) -> list[str]:
        """Return the output line of each row of `table`, without its line end."""
        plan = self.plan
        rows, scores = self.score_chunk(table, diagnostics, needs_columns=self.level is not None)
        predicted, numbers = plan.compute_predictions(scores)
        if self.level is not None:
            numbers += transpose(plan.compute_intervals(rows, scores, self.level))
        columns: list[Iterable[str]] = []
        for index in map(table.find, self.keep):
            cells = table.cells(index)
            columns.append(map(self._format_cell, cells))
            for line, cell in zip(table.lines, cells):
                if self._needs_apostrophe(cell):
                    diagnostics.record("escaped", table.names[index], 1, line, cell)
        labels = [self._format_cell(str(label)) for label in plan.classes]
        columns.append(take_rows(labels, predicted))
        columns += [map(repr, column) for column in numbers]
        return list(map(",".join, zip(*columns)))

    def _format_cell(self, text: str) -> str:
        text = text.strip()
        if self._needs_apostrophe(text):
            text = "'" + text
        if QUOTED_CHARACTERS.search(text):
            return '"' + text.replace('"', '""') + '"'
        return text

    def _needs_apostrophe(self, text: str) -> bool:
        return not self.verbatim and is_spreadsheet_formula(text)


def is_spreadsheet_formula(text: str) -> bool:
    """Return whether a spreadsheet could run `text`. It cannot run a number or a bare sign.

    >>> [is_spreadsheet_formula(text) for text in ("=1+1", "-A1", "-1", "+", "+/-", "<=50K")]
    [True, True, False, False, False, False]
    """
    text = text.strip()
    return (
        text.startswith(("=", "+", "-", "@"))
        and text[1:].strip("+-/") != ""
        and not is_number(text.replace(",", "."))
    )
