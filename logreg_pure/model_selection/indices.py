"""Seeded assignment of rows to a training set and a test set, or to folds.

Every function takes one sortable label for each row. The order of the labels breaks ties.
"""

import math
import random
from array import array
from collections import Counter, defaultdict
from functools import lru_cache
from itertools import compress, repeat
lazy from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from ..core import seed_mersenne_twister, shuffle_in_place
from ..utils.validation import find_classes, validate_integer, validate_seed
lazy from ..utils.errors import InputError, Option, build_parameter_error
lazy from ..utils.text import quote_value

# The training indices and the test indices, each in ascending order.
type Partition = tuple[array[int], array[int]]


def create_generator(seed: int | None) -> random.Random:
    """Return a Mersenne Twister in the state of NumPy's `RandomState(seed)`."""
    generator = random.Random()
    if seed is not None:
        generator.setstate(_compute_generator_state(validate_seed(seed)))
    return generator


@lru_cache(maxsize=1)  # Seeding takes a tenth of a small fit, and most callers repeat one seed.
def _compute_generator_state(seed: int) -> tuple[object, ...]:
    words = seed_mersenne_twister(seed)
    return random.Random.VERSION, (*words, len(words)), None


def shuffle_indices(row_count: int, seed: int | None) -> array[int]:
    """Return the permutation of `range(row_count)` that the core and NumPy give for `seed`.

    >>> shuffle_indices(4, 0)
    array('i', [2, 3, 1, 0])
    """
    order = array("i", range(row_count))
    shuffle_in_place(order, map(create_generator(seed).getrandbits, repeat(32)))
    return order


def partition_indices(test_indices: Iterable[int], row_count: int) -> Partition:
    """Return the complement of `test_indices` in `range(row_count)`, and `test_indices` sorted.

    >>> partition_indices([3, 0], 4)
    (array('i', [1, 2]), array('i', [0, 3]))
    """
    is_test = bytearray(row_count)
    is_training = bytearray(b"\1" * row_count)
    for index in test_indices:
        is_test[index] = 1
        is_training[index] = 0
    indices = range(row_count)
    return array("i", compress(indices, is_training)), array("i", compress(indices, is_test))


def count_test_rows(row_count: int, test_size: float) -> int:
    """Return the size of the test set, where `test_size` is a fraction or a count."""
    test_count = math.ceil(test_size * row_count) if test_size < 1 else int(test_size)
    if not 0 < test_count < row_count:
        raise build_parameter_error("test_size", test_size, "a size that leaves rows in both sets")
    return test_count


def allocate_test_counts[Label](
    class_counts: Mapping[Label, int], test_count: int
) -> dict[Label, int]:
    """Divide `test_count` among the classes by the largest remainder method.

    Every class keeps at least one training row.

    >>> allocate_test_counts({"a": 7, "b": 3}, 4)
    {'a': 3, 'b': 1}
    """
    row_count = sum(class_counts.values())
    if test_count > row_count - len(class_counts):
        raise InputError(
            t"Holding out {test_count} of {row_count} rows leaves too few to train on all "
            t"{len(class_counts)} classes. Pass a smaller {Option('test_size')}.",
            parameter="test_size",
        )
    allocation = {
        label: class_counts[label] * test_count // row_count
        for label in find_classes(list(class_counts))
    }

    def compute_remainder(label: Label) -> int:
        return class_counts[label] * test_count - allocation[label] * row_count

    for _ in range(test_count - sum(allocation.values())):
        candidates = [label for label in allocation if allocation[label] + 1 < class_counts[label]]
        allocation[max(candidates, key=compute_remainder)] += 1
    return allocation


def select_stratified(order: Sequence[int], labels: Sequence[Hashable], count: int) -> list[int]:
    """Return `count` indices of `order`: the first of each class, in proportion to its size."""
    # Counting in storage order is several times faster than following a permutation.
    candidates = labels if len(order) == len(labels) else map(labels.__getitem__, order)
    remaining = allocate_test_counts(Counter(candidates), count)
    selected: list[int] = []
    for index in order:
        if len(selected) == count:
            break
        label = labels[index]
        if remaining[label]:
            remaining[label] -= 1
            selected.append(index)
    return selected


def split_stratified(labels: Sequence[Hashable], test_size: float, seed: int | None) -> Partition:
    """Hold out the fraction `test_size` of the rows of each class."""
    row_count = len(labels)
    test_count = count_test_rows(row_count, test_size)
    test = select_stratified(shuffle_indices(row_count, seed), labels, test_count)
    return partition_indices(test, row_count)


def validate_fold_count(fold_count: int, unit_count: int, unit: str) -> int:
    """Return `fold_count` as an integer from 2 to `unit_count`, the number of rows or groups."""
    fold_count = validate_integer(fold_count, "cv", 2)
    if fold_count > unit_count:
        raise build_parameter_error("cv", fold_count, f"at most the number of {unit}, {unit_count}")
    return fold_count


def iter_stratified_folds(
    labels: Sequence[Hashable], fold_count: int = 5, seed: int | None = 0
) -> Iterator[Partition]:
    """Return the partition of each fold. The shuffled rows of each class are assigned round-robin.

    >>> labels = ["a", "a", "a", "a", "b", "b"]
    >>> [[labels[index] for index in test] for _, test in iter_stratified_folds(labels, 2)]
    [['a', 'a', 'b'], ['a', 'a', 'b']]
    """
    row_count = len(labels)
    fold_count = validate_fold_count(fold_count, row_count, "rows")
    class_counts = Counter(labels)
    for label, count in class_counts.items():
        if count == 1:
            raise InputError(
                f"Class {quote_value(label)} has only 1 training row, and cross-validation needs "
                "2. Add rows, or merge or remove the class.",
                value=label,
            )
    ranks = {label: rank for rank, label in enumerate(find_classes(list(class_counts)))}
    order = sorted(shuffle_indices(row_count, seed), key=lambda index: ranks[labels[index]])
    return (partition_indices(order[fold::fold_count], row_count) for fold in range(fold_count))


def split_grouped(
    labels: Sequence[Hashable], groups: Sequence[Hashable], test_size: float, seed: int | None
) -> Partition:
    """Hold out whole groups, with about the fraction `test_size` of the rows of each class."""
    _, test = _assign_groups(labels, groups, [1 - test_size, test_size], seed)
    if not test:
        raise InputError(
            t"There are too few groups ({len(set(groups))}) to hold out {test_size:g} of the rows. "
            t"Pass a larger {Option('test_size')}, or {Option('test_size', 0)}.",
            parameter="test_size",
            value=test_size,
        )
    return _partition_keeping_classes(test, labels)


def iter_grouped_folds(
    labels: Sequence[Hashable], groups: Sequence[Hashable], fold_count: int, seed: int | None
) -> Iterator[Partition]:
    """Return the partition of each fold, so that every group is tested in exactly one fold."""
    fold_count = validate_fold_count(fold_count, len(set(groups)), "groups")
    folds = _assign_groups(labels, groups, [1 / fold_count] * fold_count, seed)
    return (_partition_keeping_classes(test, labels) for test in folds)


def _assign_groups(
    labels: Sequence[Hashable], groups: Sequence[Hashable], fractions: list[float], seed: int | None
) -> list[list[int]]:
    """Return the row indices of subsets that hold whole groups and about these `fractions` of rows.

    The groups are taken in random order. Each goes to the subset where it adds least to Pearson's
    statistic Σ count² / expected_count over the classes, which is lowest when every class is
    divided in proportion. Ties go to the subset with the fewest rows, so none stays empty.
    """
    group_rows = defaultdict(list)
    for index, group in enumerate(groups):
        group_rows[group].append(index)
    members = list(group_rows.values())
    class_totals = Counter(labels)
    subsets: list[list[int]] = [[] for _ in fractions]
    subset_counts: list[Counter[Hashable]] = [Counter() for _ in fractions]

    def compute_cost(subset: int, group_counts: Counter[Hashable]) -> tuple[float, int]:
        increase = sum(
            count * (2 * subset_counts[subset][label] + count) / class_totals[label]
            for label, count in group_counts.items()
        )
        return increase / fractions[subset], len(subsets[subset])

    for group_index in shuffle_indices(len(members), seed):
        group_counts = Counter(labels[index] for index in members[group_index])
        costs = [compute_cost(subset, group_counts) for subset in range(len(subsets))]
        best = costs.index(min(costs))
        subsets[best] += members[group_index]
        subset_counts[best] += group_counts
    return subsets


def _partition_keeping_classes(test_indices: list[int], labels: Sequence[Hashable]) -> Partition:
    """Return `partition_indices`, unless the test groups hold every row of some class."""
    train, test = partition_indices(test_indices, len(labels))
    if untrained := set(labels) - {labels[index] for index in train}:
        label = find_classes(list(untrained))[0]
        raise InputError(
            t"Class {quote_value(label)} occurs in so few groups that all of its rows were held "
            t"out together. Add groups, remove the class, or pass another {Option('seed')}.",
            parameter="groups",
            value=label,
        )
    return train, test
