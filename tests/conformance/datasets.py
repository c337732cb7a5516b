"""Small data sets for tests, as dicts with the keys "X" and "y"."""

import csv
from itertools import islice
from math import sumprod

from logreg_pure.conformance.cases import draw_integers
from logreg_pure.utils.samples import read_sample_text


def load_sample(file_name, column_count):
    """Return the first columns of a sample file, with its last column as labels from 0."""
    _, *rows = csv.reader(read_sample_text(file_name).splitlines())
    classes = sorted({row[-1] for row in rows})
    X = [list(map(float, row[:column_count])) for row in rows]
    return {"X": X, "y": [classes.index(row[-1]) for row in rows]}


def generate_dataset(seed, row_count, column_count, class_count=2):
    """Return roughly normal columns, in hundredths, with overlapping classes."""
    draws = draw_integers(seed)
    coef = [list(islice(draws, column_count)) for _ in range(class_count)]
    dataset = {"X": [], "y": []}
    for _ in range(row_count):
        row = list(islice(draws, column_count))
        scores = [sumprod(class_coef, row) + 200 * next(draws) for class_coef in coef]
        dataset["X"].append([x / 100 for x in row])
        dataset["y"].append(scores.index(max(scores)))
    return dataset


def map_rows(dataset, function):
    """Return `dataset` with each row replaced by `function(*row)`."""
    return dataset | {"X": [function(*row) for row in dataset["X"]]}
