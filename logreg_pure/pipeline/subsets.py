"""Subsets of a dataset: the training set, the test set and the folds. None copies a column."""

from array import array
from collections import Counter
from itertools import compress
lazy from collections.abc import Iterator, Sequence

from ..linalg import take_rows
lazy from ..model_selection import (
    iter_count_folds,
    iter_grouped_folds,
    iter_stratified_folds,
    split_counts,
    split_grouped,
    split_stratified,
)
lazy from ..tables import Dataset, Level, build_weight_kind_error
lazy from ..utils.errors import InputError, Option
lazy from ..utils.text import quote_value

MAX_EXACT_COUNT = 2**53  # A float cannot represent every larger integer.


class Subset:
    """The `rows` of `dataset`, in ascending order. `size` counts them in the subset's `unit`."""

    unit = "row"

    def __init__(self, dataset: Dataset, rows: Sequence[int]) -> None:
        self.dataset = dataset
        self.rows = rows
        self.size = len(rows)

    def take[T](self, values: Sequence[T]) -> Sequence[T]:
        """Return the entries of `values`, which has one for each row of the dataset."""
        return values if len(self.rows) == len(values) else take_rows(values, self.rows)

    def count_units(self, rows: Sequence[int]) -> int:
        """Return how much the dataset's `rows` contribute to `size`."""
        return len(rows)

    def count_classes(self) -> Counter[int]:
        """Return how much each class contributes to `size`, by its index."""
        return Counter(self.take(self.dataset.y))

    def split(self, test_size: float, seed: int) -> tuple[Subset, Subset]:
        """Return a stratified training set and test set, which keep each group together."""
        if self.dataset.groups is not None:
            groups = self.take(self.dataset.groups)
            return self._select(*split_grouped(self._list_labels(), groups, test_size, seed))
        self._require_weight_kind()
        return self._select(*split_stratified(self._list_labels(), test_size, seed))

    def iter_folds(self, fold_count: int, seed: int) -> Iterator[tuple[Subset, Subset]]:
        """Return the training set and the test set of each fold."""
        if self.dataset.groups is not None:
            groups = self.take(self.dataset.groups)
            partitions = iter_grouped_folds(self._list_labels(), groups, fold_count, seed)
        else:
            self._require_weight_kind()
            partitions = iter_stratified_folds(self._list_labels(), fold_count, seed)
        return (self._select(*partition) for partition in partitions)

    def _require_weight_kind(self) -> None:
        """Reject whole-number weights of unstated meaning, since counts are split differently."""
        if self.dataset.weight_kind == "integer":
            raise build_weight_kind_error(self.dataset)

    def _list_labels(self) -> list[Level]:
        """Return each row's label. Unlike its index, that does not depend on the class order."""
        return list(map(self.dataset.classes.__getitem__, self.take(self.dataset.y)))

    def _select(self, train: Sequence[int], test: Sequence[int]) -> tuple[Subset, Subset]:
        """Return the subsets at the indices `train` and `test` of `rows`."""
        if len(self.rows) < len(self.dataset):
            train = array("i", take_rows(self.rows, train))
            test = array("i", take_rows(self.rows, test))
        return Subset(self.dataset, train), Subset(self.dataset, test)


class ObservationSubset(Subset):
    """Some of the observations of a frequency table: `counts[i]` of those in row i.

    A split divides each row's count, so a row can be in both the training set and the test set.
    """

    unit = "observation"

    def __init__(self, dataset: Dataset, counts: list[int]) -> None:
        rows = array("i", compress(range(len(counts)), counts))
        super().__init__(dataset.replace(weights=array("d", counts)), rows)
        self.counts = counts
        self.size = sum(counts)

    def count_units(self, rows: Sequence[int]) -> int:
        return sum(take_rows(self.counts, rows))

    def count_classes(self) -> Counter[int]:
        class_counts: Counter[int] = Counter()
        for row in self.rows:
            class_counts[self.dataset.y[row]] += self.counts[row]
        return class_counts

    def split(self, test_size: float, seed: int) -> tuple[Subset, Subset]:
        counts = self.take(self.counts)
        return self._divide(split_counts(self._list_labels(), counts, test_size, seed))

    def iter_folds(self, fold_count: int, seed: int) -> Iterator[tuple[Subset, Subset]]:
        counts = self.take(self.counts)
        return map(self._divide, iter_count_folds(self._list_labels(), counts, fold_count, seed))

    def _divide(self, sampled_counts: Sequence[int]) -> tuple[Subset, Subset]:
        """Return the training set and the test set, given the test count of each of `rows`."""
        train_counts = list(self.counts)
        test_counts = [0] * len(self.counts)
        for row, count in zip(self.rows, sampled_counts):
            train_counts[row] -= count
            test_counts[row] = count
        train = ObservationSubset(self.dataset, train_counts)
        return train, ObservationSubset(self.dataset, test_counts)


def select_all(dataset: Dataset) -> Subset:
    """Return all rows of `dataset` or, if its weights are counts, all of its observations."""
    counts = dataset.weights if dataset.weight_kind == "counts" else None
    if not counts or dataset.groups is not None:
        return Subset(dataset, range(len(dataset)))
    if not all(map(float.is_integer, counts)) or sum(counts) >= MAX_EXACT_COUNT:
        name = dataset.weight_name
        raise InputError(
            t"{dataset.source}, column {quote_value(name)}: counts must be whole numbers with a "
            t"sum below 2**53. For other weights, pass {Option('sampling_weights', name)}.",
            parameter="counts",
            column=name,
        )
    if max(counts) == 1:
        return Subset(dataset, range(len(dataset)))
    return ObservationSubset(dataset, list(map(int, counts)))
