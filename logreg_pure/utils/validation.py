"""Convert and validate callers' arguments.

The first part converts from and to NumPy, SciPy, pandas and polars objects, without importing those
libraries. In the second, each `validate_` function returns a clean value or raises `InputError`.
"""

import math
import sys
lazy from collections.abc import Iterable, Iterator, Sequence, Sized
lazy from typing import Any

lazy from .errors import InputError, build_parameter_error

# A list, a tuple, a NumPy array, a Series, a DataFrame or a sparse matrix.
type ArrayLike = Iterable[object]

# As a list of rows, this many cells take about 640 MB.
MAX_DENSIFIED_CELLS = 20_000_000
# Rows converted from an array at a time: enough to amortize the call, few enough to stream.
ARRAY_BATCH_ROWS = 100
SEED_LIMIT = 2**32


def is_sparse(values: object) -> bool:
    """Return whether `values` is a SciPy sparse matrix or array."""
    return hasattr(values, "tocsr")


def is_array(values: object) -> bool:
    """Return whether `values` is a NumPy array or converts to one, as a DataFrame does."""
    return hasattr(values, "__array__") and "numpy" in sys.modules


def is_sequence(value: Any) -> bool:
    """Return whether `value` is an ordered collection other than a string."""
    try:
        len(value)
    except TypeError:
        return False
    return not isinstance(value, str | dict | set)


def is_missing(value: object) -> bool:
    """Return whether `value` is None, NaN, or pandas' NaT or NA."""
    # NaN and NaT are unequal to themselves. Comparing NA gives NA, which has no truth value.
    return value is None or str(value == value) != "True"


def to_list(values: Any, name: str) -> list[Any]:
    """Return a sequence, array, Series or DataFrame as a list, which the caller must not modify."""
    if isinstance(values, list):
        return values
    if is_sparse(values):
        values = _to_dense(values, name)
    if hasattr(values, "filled"):  # A masked array. Its masked cells become None.
        values = values.tolist()
    elif hasattr(values, "__array__"):
        values = values.__array__().tolist()
    try:
        if not isinstance(values, str | bytes | dict | set):
            return list(values)
    except TypeError:
        pass
    raise InputError(
        f"{name} must be a list or an array, got {type(values).__name__}.",
        parameter=name,
        value=values,
    )


def _to_dense(matrix: Any, name: str) -> Any:
    cell_count = math.prod(matrix.shape)
    if cell_count > MAX_DENSIFIED_CELLS:
        raise InputError(
            f"{name} is a sparse matrix of {cell_count:,} cells, zeros included; the limit for "
            f"this function is {MAX_DENSIFIED_CELLS:,}. Use fewer columns, or pass the categories "
            "to fit_table.",
            parameter=name,
        )
    return matrix.toarray()


def to_finite_array(X: Any) -> Any:
    """Return an array or DataFrame of finite numbers as a 2-D float64 array; otherwise None."""
    if type(X) is list or not hasattr(X, "__array__") or hasattr(X, "filled"):
        return None
    cells = X.__array__()
    if not (getattr(cells, "ndim", 0) == 2 and cells.size and cells.dtype.kind in "fiub"):
        return None
    cells = cells.astype("d", copy=False)
    return cells if math.isfinite(cells.min()) and math.isfinite(cells.max()) else None


def to_indexable(values: Any, name: str) -> Any:
    """Return `values` in a container that `select_rows` accepts, of the same type if possible."""
    if is_sparse(values):
        return values.tocsr()
    return values if is_array(values) else to_list(values, name)


def count_rows(table: Any) -> int:
    """Return the length of a sequence, or the number of rows of a sparse matrix."""
    return int(table.shape[0]) if is_sparse(table) else len(table)


def select_rows(table: Any, indices: Sequence[int]) -> Any:
    """Return the rows of `table` at `indices`, in a container of the same type."""
    if isinstance(table, list):
        return [table[index] for index in indices]
    return getattr(table, "iloc", table)[list(indices)]


def match_container(argument: object, result: Any) -> Any:
    """Return `result` as a NumPy array if `argument` is an array, a DataFrame or sparse."""
    if type(argument) is not list and (is_array(argument) or is_sparse(argument)):
        return sys.modules["numpy"].asarray(result)
    return result


def get_column_names(X: object) -> list[str] | None:
    """Return the column names of a DataFrame or a pyarrow Table, if they are all strings."""
    names = list(getattr(X, "column_names", None) or getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def build_data_frame(library: str, X: Any, rows: list[list[float]], names: list[str]) -> Any:
    """Return `rows` as a "pandas" or "polars" DataFrame, with the index of `X` if it has one."""
    if library not in sys.modules:
        raise InputError(f"The output container is {library}. Import {library} first.")
    if library == "polars":
        return sys.modules[library].DataFrame(rows, names, orient="row")
    return sys.modules[library].DataFrame(rows, X.index if hasattr(X, "iloc") else None, names)


def is_finite_number(value: Any) -> bool:
    """Return whether `float(value)` succeeds and is finite."""
    try:
        return math.isfinite(float(value))
    except TypeError, ValueError, OverflowError:
        return False


def validate_positive(value: Any, name: str) -> float:
    """Return `value` as a finite float above 0."""
    if isinstance(value, str) or not is_finite_number(value) or value <= 0:
        raise build_parameter_error(name, value, "a number above 0")
    return float(value)


def validate_integer(value: Any, name: str, minimum: int) -> int:
    """Return `value` as an integer of at least `minimum`."""
    if (
        isinstance(value, str)
        or not is_finite_number(value)
        or value != int(value)
        or value < minimum
    ):
        raise build_parameter_error(name, value, f"an integer of {minimum} or more")
    return int(value)


def validate_seed(seed: object) -> int:
    """Return `seed` as an integer that the Mersenne Twister accepts."""
    value = validate_integer(seed, "seed", 0)
    if value >= SEED_LIMIT:
        raise build_parameter_error("seed", seed, "below 2**32")
    return value


def validate_length[Values: Sized](values: Values, name: str, row_count: int) -> Values:
    """Return `values`, which must have one item for each of `row_count` rows."""
    if len(values) != row_count:
        raise InputError(
            f"{name} has {len(values)} values for {row_count} rows. Pass one for each row.",
            parameter=name,
        )
    return values


def validate_alignment(**arguments: Any) -> None:
    """Reject pandas objects whose indexes hold the same row labels in different orders.

    Rows are paired by position, which would silently mismatch such objects.
    """
    indexes = {name: value.index for name, value in arguments.items() if hasattr(value, "iloc")}
    for name, index in list(indexes.items())[1:]:
        first_name, first_index = next(iter(indexes.items()))
        if not index.equals(first_index) and set(index) == set(first_index):
            raise InputError(
                f"The index of {name} lists the rows of {first_name} in another order. Pass "
                f"{name}.loc[{first_name}.index] to pair rows by label, or {name}.to_numpy() "
                "to pair them by position.",
                parameter=name,
            )


def validate_numbers(values: object, name: str) -> list[float]:
    """Return `values` as a new list of finite floats."""
    items = to_list(values, name)
    try:
        numbers = list(map(float, items))
        if math.isfinite(sum(numbers)):
            return numbers
    except TypeError, ValueError, OverflowError:
        pass
    for index, value in enumerate(items):
        if not is_finite_number(value):
            raise InputError(
                f"{name}[{index}] is {value!r}, not a finite number. Replace or remove it.",
                parameter=name,
                value=value,
            )
    return numbers  # Only the sum overflowed.


def _validate_shape(X: object, width: int | None, name: str) -> list[Any]:
    """Return the rows of `X`, which must all have `width` cells. The cells are not validated."""
    rows = to_list(X, name)
    if not rows:
        raise InputError(f"{name} has no rows. Pass at least one.", parameter=name)
    for index, row in enumerate(rows):
        if type(row) is not list and not is_sequence(row):
            raise InputError(
                f"{name}[{index}] is {row!r}, not a row of numbers. Pass a list of rows: "
                "[[1, 2]] is one row, and [[1], [2]] is one feature.",
                parameter=name,
                value=row,
            )
        if width is None:
            width = len(row)
        if len(row) != width:
            raise InputError(
                f"{name}[{index}] has {len(row)} features where {width} are expected. "
                "Give every row the same features, in the same order.",
                parameter=name,
                value=row,
            )
    return rows


def iter_valid_rows(X: object, width: int | None = None, name: str = "X") -> Iterator[list[float]]:
    """Yield the rows of `X` as new lists of finite floats, of length `width` if that is given."""
    cells = to_finite_array(X)
    if cells is not None and width in (None, cells.shape[1]):
        for start in range(0, len(cells), ARRAY_BATCH_ROWS):
            yield from cells[start : start + ARRAY_BATCH_ROWS].tolist()
        return
    for index, row in enumerate(_validate_shape(X, width, name)):
        try:
            numbers = validate_numbers(row, name)
        except InputError:
            numbers = []
        # Formatting every row's index is slow, so only an invalid row is validated under it.
        yield numbers or validate_numbers(row, f"{name}[{index}]")


def validate_rows(X: object, width: int | None = None) -> list[list[float]]:
    """Return the rows of `X` as new lists of finite floats."""
    return list(iter_valid_rows(X, width))


def validate_columns(X: object, width: int | None = None) -> tuple[list[list[float]], int]:
    """Return the columns of `X` as new lists of finite floats, and the number of rows."""
    cells = to_finite_array(X)
    if cells is not None and width in (None, cells.shape[1]):
        return cells.T.tolist(), len(cells)
    rows = _validate_shape(X, width, "X")
    try:
        return [validate_numbers(column, "X") for column in zip(*rows)], len(rows)
    except InputError:
        validate_rows(rows)  # Raises an error that gives both the row and the column.
        raise


def validate_labels(y: object, row_count: int | None = None, name: str = "y") -> list[Any]:
    """Return `y` as a list of hashable labels, none missing, of length `row_count` if given."""
    labels = to_list(y, name)
    if labels and all(isinstance(label, list) and len(label) == 1 for label in labels):
        labels = [label[0] for label in labels]  # A table of one column.
    try:
        distinct_labels = set(labels)
    except TypeError:
        message = f"{name} holds lists. Pass one label for each row."
        raise InputError(message, parameter=name) from None
    if any(map(_is_invalid_label, distinct_labels)):
        index = list(map(_is_invalid_label, labels)).index(True)
        raise InputError(
            f"{name}[{index}] is {labels[index]!r}. Give that row a label, or remove it.",
            parameter=name,
            value=labels[index],
        )
    return labels if row_count is None else validate_length(labels, name, row_count)


def _is_invalid_label(label: object) -> bool:
    return not math.isfinite(label) if isinstance(label, float) else is_missing(label)


def find_classes(labels: list[Any]) -> list[Any]:
    """Return the distinct labels, sorted."""
    try:
        return sorted(set(labels))
    except TypeError:
        message = "The labels cannot be sorted. Make them all numbers or all text."
        raise InputError(message) from None


def validate_weights(
    sample_weight: object, row_count: int, name: str = "sample_weight"
) -> list[float] | None:
    """Return `row_count` nonnegative weights with a positive finite sum, or None for None."""
    if sample_weight is None:
        return None
    weights = validate_length(validate_numbers(sample_weight, name), name, row_count)
    if min(weights) < 0:
        index = weights.index(min(weights))
        raise InputError(
            f"{name}[{index}] is negative. Pass weights of 0 or more.",
            parameter=name,
            value=weights[index],
        )
    if not 0 < sum(weights) < math.inf:
        raise InputError(
            f"The sum of {name} must be finite and above 0, got {sum(weights)}.", parameter=name
        )
    return weights
