"""The bundle's reader of model files. For each row it gives the package's answer, or raises.

It takes typed values: numbers, None or NaN for a missing value, and levels as training spelled
them. docs/model-file.md defines the file's fields.
"""

import json
import math

from ..core import compute_probabilities, compute_score, predict_class_index, sigmoid, standardize

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

    from ..core.type_aliases import Label, State

VERSION_1_MARKERS = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null")
# "version_1_levels" restricts irregular spellings, all of which this reader rejects.
SUPPORTED_NEEDS = {"column_missing", "version_1_levels"}
CONSISTENCY_TOLERANCE = 1e-5  # Allows for the rounding of a file's numbers to single precision.
# What a wrong field or value can raise. `MemoryError` must reach the caller unchanged.
DATA_ERRORS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def load_model(path: str) -> "Plan":
    """Load the model file at `path`. Raise `ValueError` if this reader cannot score it."""
    with open(path, "rb") as file:
        try:
            return Plan(json.load(file))
        except DATA_ERRORS:
            # MicroPython prints a warning for `raise ... from`.
            raise ValueError(f"{path} is damaged, is too new, or has a formula.")  # noqa: B904


class Plan:
    """A loaded model. A row is a dict by column name, or a list in the order of the inputs."""

    def __init__(self, record: "State") -> None:
        self.record = record
        self.classes = record["classes"]
        scales = []
        for column in record["inputs"]:
            feature_count = len(column.get("levels", [None])) - column.get("baseline", 0)
            scales += [column.get("scale", 1)] * feature_count
        score_count = len(self.classes) if len(self.classes) > 2 else 1
        is_valid = record["version"] in (1, 2) and set(record.get("needs", [])) <= SUPPORTED_NEEDS
        is_valid &= len(record["biases"]) == len(record["weights"]) == score_count
        # "weights" and "coef" state the same model in two units, so each checks the other.
        for weights, coefficients in zip(record["weights"], record["coef"]):
            for j, scale in enumerate(scales):
                error = abs(weights[j] - coefficients[j] * scale)
                is_valid &= error <= CONSISTENCY_TOLERANCE * abs(weights[j])
        if not is_valid:
            raise ValueError

    def _compute_scores(self, row: "Any") -> list[float]:
        """Return the score of `row` for each row of weights."""
        record = self.record
        inputs = record["inputs"]
        file_markers = record.get("missing", VERSION_1_MARKERS)
        features = []
        for index, column in enumerate(inputs):
            name = column["name"]
            try:
                if isinstance(row, dict):
                    index = name
                elif isinstance(row, str) or len(row) != len(inputs):
                    raise ValueError
                features += encode_value(row[index], column, column.get("missing", file_markers))
            except DATA_ERRORS:
                message = f"{name} must be a number or a level as in training, in the row {row!r}."
                raise ValueError(message)  # noqa: B904
        copies = [features] * len(record["biases"])
        return list(map(compute_score, record["biases"], record["weights"], copies))

    def predict_proba(self, X: "Iterable[Any]") -> list[list[float]]:
        """Return, for each row of `X`, the probability of each of `classes`."""
        multiclass = self.record["multiclass"]
        return [compute_probabilities(self._compute_scores(row), multiclass) for row in X]

    def predict(self, X: "Iterable[Any]") -> "list[Label]":
        """Return the predicted class of each row of `X`."""
        labels = []
        for scores in map(self._compute_scores, X):
            if len(scores) == 1:
                index = int(sigmoid(scores[0]) >= self.record["threshold"])
            else:
                index = predict_class_index(scores)
            labels.append(self.classes[index])
        return labels


def encode_value(value: "Any", column: "State", markers: "Sequence[str]") -> list[float]:
    """Return the features of one `value`, or raise one of `DATA_ERRORS`."""
    levels = column.get("levels", [])
    known_levels = levels + column.get("held_out", [])
    is_text = levels and isinstance(levels[0], str)
    if is_text:
        value = str(value) if isinstance(value, bool) else value
        value = column.get("spellings", {}).get(value, value)
    if value != value or (value in markers and value not in known_levels):
        value = None
    if value is not None:
        if not is_text:
            value = read_number(value, column, markers)
        elif value not in known_levels:  # It may be unseen, or another spelling of a level.
            raise ValueError
    if not levels:
        number = column["fill"] if value is None else value
        feature = standardize(number, column["center"], column["scale"])
        if not math.isfinite(feature):
            raise ValueError
        return [feature]
    if value not in known_levels and column.get("unseen") == "error":
        raise ValueError
    return [level == value for level in levels[column["baseline"] :]]


def read_number(value: "Any", column: "State", markers: "Sequence[str]") -> "float | None":
    """Return `value` as a finite number, or None if it equals a marker such as "-999"."""
    decimal_mark = column.get("decimal", ".")
    unit = column.get("unit", "")
    if isinstance(value, str) and (decimal_mark == "," or unit or column.get("thousands")):
        raise ValueError
    number: float = parse_numeral(value, decimal_mark) if isinstance(value, str) else value
    if not math.isfinite(number):
        raise ValueError
    for marker in markers:
        numeral = marker.replace(unit, "")
        # A marker that may be a number must be parsed, or rejected. A date is no number.
        mantissa = numeral.lower().split("e")[0].lstrip("+-")
        is_numeric = mantissa.replace(".", "").replace(",", "").isdigit()
        if is_numeric and parse_numeral(numeral, decimal_mark) == number:
            return None
    return number


def parse_numeral(text: str, decimal_mark: "str | None") -> float:
    """Return the value of ASCII digits with an optional sign, `decimal_mark` and exponent."""
    has_other_characters = text.strip("0123456789+-eE" + (decimal_mark or ""))
    # MicroPython's `float` would also accept "e5" and "5e".
    if has_other_characters or not text.lstrip("+-.,")[:1].isdigit() or text[-1] in "+-eE":
        raise ValueError
    return int(text) if text.lstrip("+-").isdigit() else float(text.replace(",", "."))
