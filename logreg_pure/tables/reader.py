"""Read a file or in-memory data as a `Table`, either whole or in chunks.

`TableReader` takes batches of whole rows from a `TextSource`, and has each one parsed into a chunk
by a `CsvParser` or by the LIBSVM parser at the end of this module.
"""

import csv
import io
import math
import os
import re
import sys
from collections import Counter
from functools import partial
from itertools import chain
lazy import gzip
lazy import zlib
lazy from collections.abc import Callable, Iterator
lazy from typing import Any, TextIO

from ..utils.errors import InputError, Option, ProgressCallback, build_parameter_error
from ..utils.text import quote_value
from .cell_patterns import is_number
from .csv_parser import SAMPLE_LINE_COUNT, Batch, CsvParser, normalize_newlines, split_lines
from .table import Table, concatenate_tables, is_in_memory
lazy from ..linalg import MAX_SPARSE_COLUMNS, CsrMatrix
lazy from ..utils.worker_pool import WorkerPool
lazy from .options import MissingOption, ReadOptions, flatten_missing_option

type Source = str | os.PathLike[str] | TextIO

DECIMAL_MARKS = {None: None, "point": ".", "comma": ","}
SECONDS_PER_BYTE = 2.5e-8  # The estimate of parsing time that decides whether workers start.
BATCH_CHARACTERS = 160_000  # The cells of one batch fit in the processor's cache.
MAX_LINE_CHARACTERS = 30_000_000

_GZIP_SIGNATURE = b"\x1f\x8b"
_OTHER_FORMATS = {
    b"PK\x03\x04": "a workbook (.xlsx or .ods) or a zip archive. Save the sheet as CSV UTF-8",
    b"\xd0\xcf\x11\xe0": "an Excel workbook (.xls). Save the sheet as CSV UTF-8",
    b"PAR1\x15": "a Parquet file. Export it as CSV",
    b"SQLite format 3\0": "an SQLite database. Export the table as CSV",
    b"\xfd7zXZ\0": "compressed with xz. Decompress it",
    b"BZh91AY&SY": "compressed with bzip2. Decompress it",
}
_PAIR = r"[0-9]{1,9}:[-+.0-9eE]+"  # `int` and `float` accept more, such as underscores.
_PAIRS = rf"(?:{_PAIR}(?:\s+|$))*"


def read_table(
    source: Source,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
    skip_lines: int = 0,
    progress: ProgressCallback | None = None,
    *,
    missing: MissingOption = None,
    quotes: bool = True,
    libsvm: bool = False,
) -> Table:
    """Read a CSV or LIBSVM file, which may be compressed with gzip.

    Parameters
    ----------
    source : str, path or text file
        The file. "-" is standard input.
    header : bool, optional
        Whether the first row has the column names. By default it is detected.
    delimiter : str, optional
        One character, "tab" or "space". By default it is detected.
    encoding : str, default "utf-8"
        The text encoding.
    decimal : {"point", "comma"}, optional
        The decimal mark. By default it is detected for each column.
    skip_lines : int, default 0
        The number of lines to ignore at the start of the file.
    progress : callable, optional
        Called with a short status while a long file is read.
    missing : str, list or dict, optional
        More markers of a missing cell: `["-999"]` for all columns, `{"educ": ["9"]}` for one
        column, or a list of both kinds. The marker "" turns the default markers off.
    quotes : bool, default True
        If False, a double quote is an ordinary character.
    libsvm : bool, default False
        Whether the file is in LIBSVM's sparse format.

    Returns
    -------
    Table
        The cells as text. Its `notes` list the lines that were skipped.

    Raises
    ------
    InputError
        If the file is not a table, or an option is invalid.

    Examples
    --------
    >>> import io
    >>> table = read_table(io.StringIO("hours;pass\\n0,5;no\\n\\n4;yes\\n"))
    >>> table.names, table.cells(0), list(table.lines)
    (['hours', 'pass'], ['0,5', '4'], [2, 4])
    """
    options = ReadOptions(header, delimiter, encoding, decimal, skip_lines, missing, quotes, libsvm)
    return concatenate_tables(TableReader(source, options, keep_all_rows=False, progress=progress))


class TableReader:
    """Yields `data` as small tables, once, so that a file is never held in memory whole.

    `data` is a path, "-", an open text file, a `Table`, or what `Table.from_columns` accepts.
    With `keep_all_rows`, a row of units or totals is treated as data and is not skipped.
    `first_chunk` is available before the iteration.
    """

    def __init__(
        self,
        data: Any,
        options: ReadOptions | None = None,
        keep_all_rows: bool = True,
        progress: ProgressCallback | None = None,
    ) -> None:
        options = options or ReadOptions()
        markers = list(flatten_missing_option(options.missing))
        self._progress = progress
        self._batches: Iterator[Batch] = iter(())
        self._parse_batch: Callable[[Batch], Table]
        if is_in_memory(data):
            _reject_options(options, ["missing"], "a table that is already in memory")
            table = data if isinstance(data, Table) else Table.from_columns(data)
            self.first_chunk = table.replace(stated_markers=table.stated_markers + markers)
            return
        if options.decimal not in DECIMAL_MARKS:
            raise build_parameter_error("decimal", options.decimal, '"point" or "comma"')
        if not hasattr(options.skip_lines, "__index__") or options.skip_lines < 0:
            raise build_parameter_error("skip_lines", options.skip_lines, "an integer of 0 or more")
        self._source = TextSource(data, options.encoding)
        decimal = DECIMAL_MARKS[options.decimal]
        template = Table(self._source.name, []).replace(decimal=decimal, stated_markers=markers)
        try:
            self.first_chunk = self._read_first_chunk(template, options, keep_all_rows)
        except BaseException:
            self._source.close()
            raise

    def __iter__(self) -> Iterator[Table]:
        later_chunks = (self._parse_batch(batch) for batch in self._iterate_batches())
        return chain([self.first_chunk], later_chunks)

    def map[T](
        self, function: Callable[[Table], T], pool: WorkerPool, relative_cost: float = 1
    ) -> Iterator[T]:
        """Yield `function` of each chunk, in order. The `pool` parses all chunks but the first.

        `relative_cost` is the time that a chunk takes, as a multiple of the time to parse it.
        """
        yield function(self.first_chunk)
        if not self.first_chunk.is_last:
            task = partial(_process_batch, self._parse_batch, function)
            seconds = relative_cost * self._source.size * SECONDS_PER_BYTE
            yield from pool.map(task, self._iterate_batches(), seconds)

    def _read_first_chunk(
        self, template: Table, options: ReadOptions, keep_all_rows: bool
    ) -> Table:
        sample = self._source.read_sample(options.skip_lines)
        first_line = options.skip_lines + 1
        if options.libsvm:
            _reject_options(options, ["encoding", "skip_lines", "libsvm"], "a LIBSVM file")
            template = template.replace(names=["label"], delimiter=" ", decimal=".")
            self._batches = self._source.iterate_batches(sample, first_line, None)
            self._parse_batch = partial(_parse_libsvm_batch, template)
            return self._parse_batch(next(self._batches))
        parser = CsvParser(template, options, sample, keep_all_rows)
        delimiter = parser.delimiter if options.quotes else None
        self._batches = self._source.iterate_batches(sample, first_line, delimiter)
        self._parse_batch = parser.parse_batch
        return parser.parse_first_batch(next(self._batches))

    def _iterate_batches(self) -> Iterator[Batch]:
        for batch in self._batches:
            if self._progress:
                self._progress(f"reading line {batch[1]:,}")
            yield batch


def _process_batch[T](
    parse_batch: Callable[[Batch], Table], function: Callable[[Table], T], batch: Batch
) -> T:
    return function(parse_batch(batch))


def _reject_options(options: ReadOptions, allowed_names: list[str], subject: str) -> None:
    """Raise an error if one of `options`, other than `allowed_names`, is not at its default."""
    for name, default in vars(ReadOptions()).items():
        if name not in allowed_names and getattr(options, name) != default:
            raise InputError(t"{Option(name)} does not apply to {subject}.", parameter=name)


class TextSource:
    """A path, "-" for standard input, or an open text file.

    `size` is the file's size in bytes, or 0 if it is unknown.
    """

    def __init__(self, source: Source, encoding: str) -> None:
        self.encoding = encoding
        self.size = 0
        self._close_callbacks: list[Callable[[], object]] = []
        self._gzip_errors: tuple[type[Exception], ...] = ()
        self._source = source
        self._file: TextIO | None = None
        if isinstance(source, str | os.PathLike):
            self.name = "standard input" if source == "-" else os.fsdecode(source)
        elif hasattr(source, "read"):
            self.name = str(getattr(source, "name", "the table"))
        else:
            raise InputError(
                f"Expected a path, an open file or named columns, got a {type(source).__name__}."
            )

    def close(self) -> None:
        """Close the file, unless the caller opened it."""
        while self._close_callbacks:
            self._close_callbacks.pop()()

    def read_lines(self, character_count: int = 0) -> str:
        """Return `character_count` characters and the rest of the last line, or "" at the end."""
        self._file = self._file or self._open()
        try:
            text = self._file.read(character_count)
            line_end = self._file.readline(MAX_LINE_CHARACTERS)
        except UnicodeError:
            raise InputError(
                t"{self.name} is not {self.encoding} text. Save it as UTF-8, or name its encoding, "
                t"such as {Option('encoding', 'cp1252')} or {Option('encoding', 'utf-16')}.",
                parameter="encoding",
            ) from None
        except self._gzip_errors as error:
            raise InputError(f"{self.name} is a damaged gzip file: {error}.") from None
        if isinstance(text, bytes):
            raise InputError(f"{self.name} must be opened as text, not as bytes.")
        if len(line_end) == MAX_LINE_CHARACTERS:
            raise InputError(f"{self.name}: a line is limited to {len(line_end):,} characters.")
        return text + line_end

    def read_sample(self, skip_lines: int) -> str:
        """Skip `skip_lines` lines, and return the lines from which the layout is detected."""
        for _ in range(skip_lines):
            if not self.read_lines():
                break
        sample = ""
        for _ in range(SAMPLE_LINE_COUNT):
            if len(sample) < MAX_LINE_CHARACTERS:
                sample += self.read_lines()
        return sample.lstrip("\ufeff")

    def iterate_batches(
        self, sample: str, first_line: int, delimiter: str | None
    ) -> Iterator[Batch]:
        """Yield the `sample` and the rest of the file in batches, then close the file.

        Unless `delimiter` is None, a batch never ends inside a quoted cell. A short last batch is
        appended to the previous one, so that a footer can be compared with the rows above it.
        """
        size = max(BATCH_CHARACTERS, len(sample))
        try:
            # The first batch is small, because the workers cannot start until it is parsed.
            text = self._extend_to_row_end(sample + self.read_lines(size // 16), delimiter)
            while True:
                next_text = self._extend_to_row_end(self.read_lines(size), delimiter)
                if len(next_text) < size / 2:
                    break
                yield text, first_line, False
                first_line += normalize_newlines(text).count("\n")
                text = next_text
        finally:
            self.close()
        yield text + next_text, first_line, True

    def _extend_to_row_end(self, text: str, delimiter: str | None) -> str:
        """Return `text`, followed by more lines if it ends inside a quoted cell."""
        if delimiter is None or '"' not in text:
            return text
        # A doubled quote changes nothing, and a quote that follows a letter cannot open a cell.
        if text.replace('""', "").rpartition('"')[0][-1:] not in f"{delimiter} \t\r\n":
            return text
        lines = split_lines(text)

        def iterate_lines() -> Iterator[str]:
            yield from lines
            while line := self.read_lines():
                lines.append(line)
                yield line

        reader = csv.reader(iterate_lines(), delimiter=delimiter, skipinitialspace=True)
        try:
            while reader.line_num < len(lines):
                next(reader)
        except csv.Error:
            pass  # The parser meets the same error, and reports it with its line number.
        return "".join(lines)

    def _open(self) -> TextIO:
        if not isinstance(self._source, str | os.PathLike):
            return self._source
        file: Any
        if self._source == "-":
            file = sys.stdin.buffer
        else:
            file = open(self._source, "rb")  # noqa: SIM115
            self._close_callbacks.append(file.close)
            self.size = os.fstat(file.fileno()).st_size
        start = file.peek(16) if hasattr(file, "peek") else b""
        for signature, description in _OTHER_FORMATS.items():
            if start.startswith(signature):
                raise InputError(f"{self.name} is not a CSV file, but {description}.")
        if start.startswith(_GZIP_SIGNATURE):
            file = gzip.GzipFile(fileobj=file)
            self._gzip_errors = EOFError, gzip.BadGzipFile, zlib.error
        try:
            text_file = io.TextIOWrapper(file, self.encoding, newline="")
        except LookupError:
            raise build_parameter_error("encoding", self.encoding, "a text encoding") from None
        if self._source == "-":
            self._close_callbacks.append(text_file.detach)  # Standard input must stay open.
        return text_file


def _parse_libsvm_batch(template: Table, batch: Batch) -> Table:
    """Return a copy of `template` with the labels and the `nonzeros` in `batch`.

    Each line has a label, then index:value for each nonzero number. SVMlight adds a qid: field.
    """
    text, first_line, is_last = batch
    nonzeros = CsrMatrix()
    labels = []
    lines = []
    for line, content in enumerate(split_lines(text), first_line):
        words = content.partition("#")[0].split(None, 1)
        if not words:
            continue
        label = "" if ":" in words[0] else words.pop(0)  # Prediction needs no label.
        pairs = " ".join(words)
        if pairs.startswith("qid:"):
            pairs = re.sub(r"^qid:\d+\s*", "", pairs)
        try:
            if label and not is_number(label):
                raise ValueError(f"the label {quote_value(label)} is not one number")
            nonzeros.append_row(*_parse_pairs(pairs))
        except ValueError as error:
            raise InputError(
                t'{template.source}, line {line}: {error}. A LIBSVM line is like "1 3:0.5 12:2". '
                t"Correct the line, or omit {Option('libsvm')} for a CSV file.",
                line=line,
            ) from None
        labels.append(label)
        lines.append(line)
    return template.replace(columns=[labels], lines=lines, nonzeros=nonzeros, is_last=is_last)


def _parse_pairs(text: str) -> tuple[list[int], list[float]]:
    """Return the indices and the values of the index:value pairs in `text`."""
    fields = text.replace(":", " ").split()
    try:
        indices = list(map(int, fields[::2]))
        values = list(map(float, fields[1::2]))
        is_valid = re.fullmatch(_PAIRS, text) and all(map(math.isfinite, values))
    except ValueError:
        is_valid = False
    if not is_valid:
        for pair in text.split():
            if not (re.fullmatch(_PAIR, pair) and is_number(pair.partition(":")[2])):
                raise ValueError(f"{quote_value(pair)} is not an index and a finite number")
    if len(set(indices)) < len(indices):
        raise ValueError(f"the index {Counter(indices).most_common(1)[0][0]} occurs twice")
    if max(indices, default=0) > MAX_SPARSE_COLUMNS:
        raise ValueError(f"the index {max(indices)} exceeds the limit of {MAX_SPARSE_COLUMNS}")
    return indices, values
