"""The `Dataset`: the typed columns and the usable rows of a table, from which a model is fitted.

The class comes first, then `read_dataset`, then its stages in order, then the checks of the result.
"""

import math
from array import array
from collections import Counter
from functools import partial
from operator import add
lazy from collections.abc import Hashable, Iterable, Iterator, Sequence
lazy from typing import Any, Self

from ..linalg import take_rows
from ..utils.errors import InputError, Option, ProgressCallback, join_messages
from ..utils.text import format_count, format_truncated_list, make_name_key, quote_value
from ..utils.worker_pool import SERIAL_POOL, WorkerPool
from .checks import ColumnProfile, infer_type
from .options import MAX_FEATURES, ColumnOptions, ColumnSelection, Purpose, ReadOptions
from .reader import TableReader
from .schema import (
    UNSEEN,
    CategoricalColumn,
    Column,
    ColumnValues,
    Level,
    MissingMarkers,
    NumericColumn,
    Replaceable,
)
from .table import MAX_CELLS, AmbiguousColumnError, Table, combine_errors, concatenate_tables
from .type_inference import parse_blocks
lazy from ..formula import Formula
lazy from ..linalg import CsrMatrix

MAX_CLASSES = 1_000
STATED_WEIGHT_KINDS = {"counts": "counts", "sampling_weights": "sampling"}


class Dataset(Replaceable):
    """The usable rows of a table, with typed columns that are not yet encoded.

    Attributes
    ----------
    source, target : str
        The name of the file, and of the target column.
    rows_read : int
        The number of rows in the table.
    lines : sequence of int
        The line number of each row.
    notes : list of str
        A sentence for everything that was skipped, left out or changed.
    missing : sequence of str
        The missing markers of the target. Each input has its own.
    columns : list of NumericColumn or CategoricalColumn
        The inputs. For each, `values` has an array of numbers (NaN if missing) or level codes,
        and `has_missing` says whether a cell is missing.
    classes : list
        The labels. Of two classes, the positive one is second.
    y : array of int
        The index in `classes` of each row's label.
    successes, trials : array of float or None
        The grouped counts. With these, `classes` is [0, 1] and `y` is empty.
    weights : array of float or None
        The positive weight of each row, from the column `weight_name`.
    weight_kind : {"counts", "sampling", "integer", "fractional", None}
        What the weights mean. The last two kinds have no stated or evident meaning.
    groups : array of int or None
        The code of each row's group or cluster, from the column `group_name`.
    formula : Formula or None
    nonzeros : CsrMatrix or None
        The rows of a LIBSVM file, which has no `columns`. `indices` has the file's index for each
        column of the matrix.
    """

    successes: array[float] | None = None
    trials: array[float] | None = None
    weights: array[float] | None = None
    weight_name: str | None = None
    weight_kind: str | None = None
    groups: array[int] | None = None
    group_name: str | None = None
    formula: Formula | None = None
    nonzeros: CsrMatrix | None = None

    def __init__(self, table: Table, target: str, missing: MissingMarkers) -> None:
        self.source = table.source
        self.target = target
        self.rows_read = len(table)
        self.lines = table.lines
        self.notes = table.notes
        self.missing = missing
        self.columns: list[Column] = []
        self.values: list[ColumnValues] = []
        self.has_missing: list[bool] = []
        self.classes: list[Level] = [0, 1]
        self.y = array("i")
        self.indices: list[int] = []

    def __repr__(self) -> str:
        return f"<Dataset of {len(self):,} rows, to predict {self.target!r}>"

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def intercept(self) -> bool:
        """False if the formula removes the intercept."""
        return self.formula is None or self.formula.intercept

    def select_rows(self, rows: Sequence[int]) -> Self:
        """Return a dataset of the `rows`, which may repeat. Levels without a row are removed."""
        dataset = self.replace(lines=array("q", take_rows(self.lines, rows)))
        for name in "y", "successes", "trials", "weights", "groups":
            if values := getattr(self, name):
                setattr(dataset, name, array(values.typecode, take_rows(values, rows)))
        dataset.columns = []
        dataset.values = []
        dataset.has_missing = []
        for column, values, has_missing in zip(self.columns, self.values, self.has_missing):
            values = array(values.typecode, take_rows(values, rows))
            if isinstance(column, CategoricalColumn):
                column, values = _reorder_levels(column, values, sorted(set(values)))
            dataset.columns.append(column)
            dataset.values.append(values)
            dataset.has_missing.append(has_missing and list_missing_rows(column, values) != [])
        return dataset


def read_dataset(
    data: Any,
    column_options: ColumnOptions,
    read_options: ReadOptions | None = None,
    *,
    purpose: Purpose = "fit",
    fit_intercept: bool = True,
    pool: WorkerPool = SERIAL_POOL,
    progress: ProgressCallback | None = None,
) -> Dataset:
    """Read `data`, which is anything that `TableReader` accepts, as a dataset.

    The `purpose` decides what becomes of a row with a missing input: "fit" keeps it, "summary"
    drops it, and "reference" rejects it. "reference" also keeps identifiers and constants.
    """
    reader = TableReader(data, read_options, keep_all_rows=False, progress=progress)
    selection = ColumnSelection(reader.first_chunk, column_options, purpose, fit_intercept)
    table, profiles = _read_columns(reader, selection, pool)
    profiles = _infer_types(profiles)
    roles = {profile.role: profile for profile in profiles if profile.role}
    inputs = _list_inputs(table, selection, profiles)
    dataset = _assemble_dataset(roles, inputs)
    if table.nonzeros is not None:
        _set_nonzeros(dataset, table.nonzeros, purpose)
    required = [*roles.values(), *(inputs if purpose != "fit" else ())]
    # A LIBSVM file has no missing cells, so a row without a label is an error.
    dataset = _drop_rows(dataset, required, purpose if table.nonzeros is None else "reference")
    for j, (profile, column) in enumerate(zip(inputs, dataset.columns)):
        if isinstance(column, CategoricalColumn):
            dataset.columns[j], dataset.values[j] = _apply_baseline(
                profile, column, dataset.values[j]
            )
    _set_outcome(dataset, roles["target"], column_options.positive)
    if dataset.weights:
        outcomes = dataset.y or list(zip(dataset.successes or (), dataset.trials or ()))
        stated_kind = STATED_WEIGHT_KINDS.get(selection.role_options["weights"])
        dataset.weight_kind = stated_kind or classify_weights(
            dataset.weights, dataset.values, outcomes
        )
        if purpose == "summary" and dataset.weight_kind in ("integer", "fractional"):
            raise build_weight_kind_error(dataset)
    _check_size(dataset)
    return dataset


def _read_columns(
    reader: TableReader, selection: ColumnSelection, pool: WorkerPool
) -> tuple[Table, list[ColumnProfile]]:
    """Return the table without its cells, and a profile for each role and each input."""
    profiles = [ColumnProfile(selection, index, role) for role, index in selection.roles.items()]
    profiles += [ColumnProfile(selection, index) for index in selection.inputs]
    formats = [
        (
            profile.index,
            None if profile.has_labels else NumericColumn(profile.name, profile.missing),
        )
        for profile in profiles
    ]

    def iterate_chunks() -> Iterator[Table]:
        for chunk, blocks in reader.map(partial(parse_blocks, formats), pool):
            for profile, block in zip(profiles, blocks):
                profile.append_block(block, len(chunk))
            yield chunk

    table = concatenate_tables(iterate_chunks())
    peers = [profile for profile in profiles if not profile.has_labels]
    for profile in profiles:
        profile.table = table
        profile.peers = peers
    return table, profiles


def _infer_types(profiles: list[ColumnProfile]) -> list[ColumnProfile]:
    """Return the `profiles` that are not left out. Report all ambiguous columns in one error."""
    used = []
    errors = []
    for profile in profiles:
        try:
            if infer_type(profile):
                used.append(profile)
        except AmbiguousColumnError as error:
            errors.append(error)
    if errors:
        raise combine_errors(errors)
    for profile in used:
        profile.table.find(profile.name)  # This rejects a name that two columns share.
    return used


def _list_inputs(
    table: Table, selection: ColumnSelection, profiles: list[ColumnProfile]
) -> list[ColumnProfile]:
    """Return the inputs among `profiles`, and remove the columns left out from the formula."""
    inputs = {profile.index: profile for profile in profiles if not profile.role}
    formula = selection.formula
    if not inputs and table.nonzeros is None and (selection.inputs or not formula):
        raise _build_error_with_notes(table, "no column to learn from")
    if not formula:
        return list(inputs.values())
    formula.remove_columns({table.names[j] for j in selection.inputs if j not in inputs})
    return [inputs[table.find(name)] for name in formula.list_columns()]


def _assemble_dataset(roles: dict[str, ColumnProfile], inputs: list[ColumnProfile]) -> Dataset:
    """Return all rows of the typed columns."""
    target = roles["target"]
    dataset = Dataset(target.table, target.name, target.missing)
    dataset.columns = [profile.description for profile in inputs]
    dataset.values = [profile.values for profile in inputs]
    dataset.has_missing = [profile.has_missing for profile in inputs]
    dataset.formula = target.selection.formula
    if target.has_labels:
        dataset.y = target.values
    else:
        dataset.successes = target.values
    if weights := roles.get("weights"):
        dataset.weights = weights.values
        dataset.weight_name = weights.name
    if groups := roles.get("groups"):
        dataset.groups = groups.values
        dataset.group_name = groups.name
    if trials := roles.get("trials"):
        dataset.trials = trials.values
    if failures := roles.get("failures"):
        dataset.trials = array("d", map(add, target.values, failures.values))
        if make_name_key(failures.name) in ("n", "total", "trials"):
            dataset.notes.append(
                f"read {quote_value(failures.name)} as the failures; if it has the trials, write "
                f"cbind({target.name}, {failures.name} - {target.name})"
            )
    return dataset


def _set_nonzeros(dataset: Dataset, nonzeros: CsrMatrix, purpose: Purpose) -> None:
    """Give `dataset` a column for each LIBSVM index in use, or for "reference" for every index."""
    indices = sorted(set(nonzeros.indices))
    if not indices:
        raise InputError(f"{dataset.source} has labels, but no index:value to learn from.")
    if purpose == "reference":
        indices = list(range(min(indices[0], 1), indices[-1] + 1))
    dataset.indices = indices
    dataset.nonzeros = nonzeros.select_columns(indices)


def _drop_rows(dataset: Dataset, required: list[ColumnProfile], purpose: Purpose) -> Dataset:
    """Return `dataset` without the rows that cannot be used, with a note for each reason."""
    dropped: set[int] = set()

    def drop_rows(rows: Iterable[int], reason: str) -> None:
        if new_rows := set(rows) - dropped:
            count = format_count(len(new_rows), "row")
            line = dataset.lines[min(new_rows)]
            dataset.notes.append(f"dropped {count} {reason} (first on line {line})")
            dropped.update(new_rows)

    missing_rows = {
        profile: list_missing_rows(profile.description, profile.values)
        for profile in required
        if profile.has_missing
    }
    for profile, rows in missing_rows.items():
        if profile.role == "target" and purpose != "reference":
            drop_rows(rows, f"with no {quote_value(profile.name)}")
    for values, reason in (dataset.weights, "of weight 0"), (dataset.trials, "with no trials"):
        drop_rows((row for row, value in enumerate(values or ()) if value == 0), reason)
    incomplete_rows: dict[str, set[int]] = {}
    for profile, rows in missing_rows.items():
        if remaining_rows := set(rows) - dropped:
            if purpose != "summary":
                message = "the cell is missing. Fill it in, or remove the row."
                raise profile.table.build_error(message, profile.index, min(remaining_rows))
            incomplete_rows[profile.name] = remaining_rows
    names = format_truncated_list(list(incomplete_rows))
    drop_rows(set().union(*incomplete_rows.values()), f"with a missing cell in {names}")
    if len(dropped) == len(dataset):
        raise _build_error_with_notes(dataset, "no usable rows")
    if not dropped:
        return dataset
    return dataset.select_rows([row for row in range(len(dataset)) if row not in dropped])


def _apply_baseline(
    profile: ColumnProfile, column: CategoricalColumn, codes: array[int]
) -> tuple[CategoricalColumn, array[int]]:
    """Move the level that the user chose as the baseline of `column`, if any, to the front."""
    if profile.index not in profile.selection.baselines:
        return column, codes
    level = profile.selection.baselines[profile.index]
    first = column.get_code(level)
    if first == UNSEEN or column.levels[first] is None:
        levels = format_truncated_list(column.levels, 10)
        message = t"{Option('baseline')} must be one of {levels}, not {quote_value(level)}."
        raise profile.table.build_error(message, profile.index, value=level)
    order = sorted(range(len(column.levels)), key=lambda code: code != first)
    return _reorder_levels(column.replace(baseline=True), codes, order)


def _set_outcome(dataset: Dataset, target: ColumnProfile, positive: object) -> None:
    """Order the classes of `dataset`, with `positive` second, or check its grouped counts."""
    build_error = partial(target.table.build_error, index=target.index)
    column = target.description
    if isinstance(column, NumericColumn):
        if positive is not None:
            raise build_error(t"it counts the successes, so omit {Option('positive')}.")
        _check_grouped_counts(dataset)
        return
    y = dataset.y
    if len(dataset) < dataset.rows_read:  # A class may have occurred only in dropped rows.
        column, y = _reorder_levels(column, y, sorted(set(y)))
    column, y = _apply_baseline(target, column, y)
    class_count = len(column.levels)
    labels = format_truncated_list(column.levels)
    if class_count < 2:
        raise _build_error_with_notes(dataset, f"only one class, {labels}", column.name)
    if class_count > MAX_CLASSES:
        raise build_error(f"it has {class_count:,} classes; the limit is {MAX_CLASSES:,}.")
    if class_count > 2 and dataset.formula and dataset.formula.offset:
        raise build_error(f"an offset is for two classes, but the target has {labels}.")
    if positive is not None:
        code = column.get_code(positive)
        if class_count > 2 or code == UNSEEN:
            option = Option("positive", positive)
            raise build_error(t"{option} must name one of two classes, but it has {labels}.")
        if code == 0 and column.baseline:
            raise build_error(t"{Option('positive')} and {Option('baseline')} are the same class.")
        column, y = _reorder_levels(column, y, [1 - code, code])
    dataset.classes = column.levels
    dataset.y = y
    if target.table.value_types.get(target.index) is bool:
        dataset.classes = [label == "True" for label in column.levels]


def _build_error_with_notes(
    data: Table | Dataset, problem: str, column: str | None = None
) -> InputError:
    """Return an error that includes the notes, since what was left out may be its cause."""
    message = join_messages("; ", [f"{data.source} has {problem}", *data.notes])
    return InputError(t"{message}.", column=column)


def _check_grouped_counts(dataset: Dataset) -> None:
    """Reject counts that are not k successes in n trials, and a row that totals the others."""
    counts = list(zip(dataset.successes or (), dataset.trials or ()))
    half_totals = tuple(sum(column) / 2 for column in zip(*counts))
    for row, (successes, trials) in enumerate(counts):
        if successes > trials or successes % 1 or trials % 1:
            problem = "is impossible. Both must be whole numbers, and the first at most the second"
        elif row in (0, len(counts) - 1) and len(counts) > 2 and counts[row] == half_totals:
            problem = "is the sum of the other rows. Remove it, or move it between two other rows"
        else:
            continue
        line = dataset.lines[row]
        message = f"{dataset.source}, line {line}: {successes:g} successes in {trials:g} trials"
        raise InputError(f"{message} {problem}.", line=line, column=dataset.target)


def _check_size(dataset: Dataset) -> None:
    """Reject a dataset that would have too many features, or too many cells in its terms."""
    widths = {column.name: len(getattr(column, "levels", [0])) for column in dataset.columns}
    if formula := dataset.formula:
        widths = {
            ":".join(variable.label for variable in term): math.prod(
                widths.get(variable.column or "", 1) for variable in term
            )
            for term in formula.terms
        }
        if len(widths) * len(dataset) > MAX_CELLS:
            raise InputError(
                t"{Option('formula')} has {len(widths):,} terms for {len(dataset):,} rows, and "
                t"their product is limited to {MAX_CELLS:,}. Write fewer interactions."
            )
    if sum(widths.values()) > MAX_FEATURES:
        widest = max(widths, key=widths.__getitem__)
        raise InputError(
            f"{dataset.source} would have {sum(widths.values()):,} features, {widths[widest]:,} of "
            f"them from {quote_value(widest)}; the limit is {MAX_FEATURES:,}. Merge its rare "
            "levels, or leave it out.",
            column=widest,
        )


def list_missing_rows(column: Column, values: Iterable[float]) -> list[int]:
    """Return the indices of the missing cells among the `values` of `column`."""
    if isinstance(column, NumericColumn):
        return [row for row, number in enumerate(values) if number != number]
    missing_code = column.codes.get(None)
    return [row for row, code in enumerate(values) if code == missing_code]


def build_weight_kind_error(dataset: Dataset) -> InputError:
    """Return the error for the weights of `dataset`, where their unstated meaning matters."""
    name = dataset.weight_name
    return AmbiguousColumnError(
        t"{dataset.source}, column {quote_value(name)}: the result depends on what these weights "
        t"mean. In place of {Option('weights')}, pass {Option('counts', name)} if a row of weight "
        t"k is k observations, or {Option('sampling_weights', name)} if it is one observation "
        t"that represents k.",
        parameter="weights",
        column=name,
    )


def _reorder_levels(
    column: CategoricalColumn, codes: array[int], order: list[int]
) -> tuple[CategoricalColumn, array[int]]:
    """Keep the levels of `column` whose codes are in `order`, and renumber `codes` to match."""
    if order == list(range(len(column.levels))):
        return column, codes
    new_codes = {old_code: new_code for new_code, old_code in enumerate(order)}
    return column.select_levels(order), array("i", map(new_codes.__getitem__, codes))


def classify_weights(
    weights: Sequence[float], columns: Iterable[Sequence[Hashable]], outcomes: Sequence[Hashable]
) -> str:
    """Return "counts", "integer" or "fractional" for `weights` whose meaning is not stated.

    A count of 5,000 is 5,000 observations. A sampling weight of 5,000 is one observation that
    represents 5,000. Whole numbers are evidently counts only in a frequency table: no two rows have
    the same `columns` and outcome, and a third of the rows differ from another only in the outcome.

    >>> [classify_weights([5, 1, 2, 7], ["aabb"], outcomes) for outcomes in ("0101", "0100")]
    ['counts', 'integer']
    """
    if any(weight % 1 for weight in weights):
        return "fractional"
    if max(weights) == 1:
        return "counts"
    patterns = [0] * len(outcomes)  # The code of each row's values in the columns so far.
    for column in columns:
        keys = zip(patterns, (value if value == value else None for value in column))
        codes: dict[Hashable, int] = {}
        patterns = [codes.setdefault(key, len(codes)) for key in keys]
        if len(codes) == len(patterns):
            return "integer"
    paired_count = sum(count for count in Counter(patterns).values() if count > 1)
    is_unique = len(set(zip(patterns, outcomes))) == len(patterns)
    return "counts" if is_unique and 3 * paired_count >= len(patterns) else "integer"
