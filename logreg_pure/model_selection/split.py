"""`train_test_split`, for lists, arrays, DataFrames and sparse matrices."""

from itertools import filterfalse
lazy from collections.abc import Sequence
lazy from typing import Any

from ..core import split_indices
from ..utils.validation import (
    ArrayLike,
    count_rows,
    is_sequence,
    select_rows,
    to_indexable,
    validate_labels,
    validate_length,
)
from .indices import count_test_rows, select_stratified, shuffle_indices
lazy from ..utils.errors import InputError, build_parameter_error

DEFAULT_TEST_SIZE = 0.25


def train_test_split(
    X: ArrayLike,
    y: ArrayLike | None = None,
    *others: Any,
    test_size: float | None = None,
    train_size: float | None = None,
    random_state: int | None = None,
    shuffle: bool = True,
    stratify: ArrayLike | None = None,
) -> list[Any]:
    """Split rows into a training set and a test set.

    Without `stratify`, the rows are those that scikit-learn chooses for the same seed.

    Parameters
    ----------
    X, y, *others : list, array, DataFrame or sparse matrix
        Data of equal length. In place of `others`, the arguments `test_size`, `random_state`,
        `shuffle` and `stratify` may follow `y` by position.
    test_size, train_size : float or int, optional
        A fraction of the rows, or a count. By default a quarter of the rows are for the test.
    random_state : int, optional
        The seed, below 2**32.
    shuffle : bool
        If false, the test rows follow the training rows.
    stratify : sequence, optional
        Labels whose proportions both sets keep.

    Returns
    -------
    list
        `[X_train, X_test, y_train, y_test, ...]`, in containers of the types that were passed.

    Raises
    ------
    ValueError
        If the lengths differ, or a size leaves one set empty.

    Examples
    --------
    >>> train_test_split([[0], [1], [2], [3]], ["a", "b", "c", "d"], random_state=0)
    [[[3], [1], [0]], [[2]], ['d', 'b', 'a'], ['c']]
    """
    if others and not is_sequence(others[0]):
        settings: list[Any] = [test_size, random_state, shuffle, stratify]
        if len(others) > len(settings):
            raise InputError("There are too many positional arguments. Pass the settings by name.")
        settings[: len(others)] = others
        test_size, random_state, shuffle, stratify = settings
        others = ()
    if stratify is not None and not shuffle:
        raise build_parameter_error("shuffle", shuffle, "True in a stratified split")

    arrays = {"X": X} if y is None else {"X": X, "y": y}
    arrays |= {f"others[{index}]": other for index, other in enumerate(others)}
    tables = [to_indexable(values, name) for name, values in arrays.items()]
    row_count = count_rows(tables[0])
    for name, table in zip(arrays, tables):
        validate_length(range(count_rows(table)), name, row_count)
    train_count, test_count = _resolve_sizes(row_count, train_size, test_size)

    train: Sequence[int]
    test: Sequence[int]
    if not shuffle:
        train = range(train_count)
        test = range(train_count, train_count + test_count)
    elif stratify is None:
        train, test = split_indices(list(shuffle_indices(row_count, random_state)), test_count)
        train = train[:train_count]
    else:
        labels = validate_labels(stratify, row_count, "stratify")
        order = shuffle_indices(row_count, random_state)
        test = select_stratified(order, labels, test_count)
        train = _exclude(order, test)
        train = _exclude(train, select_stratified(train, labels, len(train) - train_count))
    return [select_rows(table, indices) for table in tables for indices in (train, test)]


def _resolve_sizes(
    row_count: int, train_size: float | None, test_size: float | None
) -> tuple[int, int]:
    """Return the numbers of training rows and of test rows."""
    if train_size is None:
        test_size = DEFAULT_TEST_SIZE if test_size is None else test_size
        test_count = count_test_rows(row_count, _validate_size(test_size, "test_size"))
        return row_count - test_count, test_count
    size = _validate_size(train_size, "train_size")
    train_count = int(size * row_count) if size < 1 else int(size)
    if not 0 < train_count < row_count:
        raise build_parameter_error("train_size", size, "a size that leaves rows in both sets")
    if test_size is None:
        return train_count, row_count - train_count
    test_count = count_test_rows(row_count, _validate_size(test_size, "test_size"))
    if train_count + test_count > row_count:
        raise InputError(
            f"train_size and test_size need {train_count} + {test_count} rows, but there are "
            f"{row_count}. Pass only one of them.",
            parameter="train_size",
            value=train_size,
        )
    return train_count, test_count


def _validate_size(size: float, name: str) -> float:
    if hasattr(size, "__index__"):
        return int(size)
    if hasattr(size, "__float__") and 0 < size < 1:
        return float(size)
    raise build_parameter_error(name, size, "a fraction in (0, 1) or an integer count")


def _exclude(indices: Sequence[int], excluded: Sequence[int]) -> list[int]:
    return list(filterfalse(set(excluded).__contains__, indices))
