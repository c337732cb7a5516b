"""The model file: a `Plan` as versioned JSON. docs/model-file.md specifies its fields.

The public functions come first, then the conversion of a plan to a record, then the way back.
"""

import json
import math
import os
lazy from collections.abc import Callable, Sequence
lazy from typing import Any

from ..tables import CategoricalColumn, NumericColumn
from .plan import Plan
lazy from ..formula import COMPARISONS, Expression, format_expression, is_expression
lazy from ..utils.atomic import write_text
lazy from ..utils.errors import InputError
lazy from .encoder import ComputedTerm, InputColumn, Term
lazy from .sklearn_import import build_plan_from_steps

type JsonRecord = dict[str, Any]  # A JSON object.

MODEL_FORMAT = "logreg-pure-model"
MODEL_VERSION = 2
KNOWN_NEEDS = ("terms", "comparisons", "column_missing", "version_1_levels")
MULTILINE_FIELDS = ("inputs", "weights", "coef", "terms", "covariance")

NUMERIC_FIELDS = ("name", "center", "scale", "fill", "low", "high", "decimal", "thousands", "unit")
CATEGORICAL_FIELDS = (
    *("name", "levels", "baseline", "unseen", "loose"),
    *("decimal", "spellings", "held_out"),
)
COMPUTED_FIELDS = ("name", "center", "scale", "low", "high")

# Version 1 stored no rules for reading cells. These values of version 2 describe what it did.
VERSION_1_MISSING = ["", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null"]
VERSION_1_NUMERIC = {"decimal": ".", "thousands": False, "unit": ""}
VERSION_1_CATEGORICAL = {
    "unseen": "ignore",
    "loose": True,
    "decimal": ".",
    "spellings": {},
    "held_out": [],
}


def save_model(
    model: object,
    path: str | os.PathLike[str],
    scaler: object = None,
    feature_names: Sequence[str] | None = None,
) -> None:
    """Write a model file. An existing file is replaced only when the new one is complete.

    Parameters
    ----------
    model : Plan, estimator or pipeline
        A `Plan`, or a fitted object that `plan_from_estimator` accepts.
    path : str or path-like
        The file to write.
    scaler, feature_names : optional
        As for `plan_from_estimator`. They cannot be combined with a `Plan`.

    Raises
    ------
    ValueError
        If the model is not fitted, or has labels that JSON cannot store.
    """
    _validate_path(path, "save_model(model, path)")
    if not isinstance(model, Plan):
        model = plan_from_estimator(model, scaler, feature_names)
    elif scaler is not None or feature_names is not None:
        raise InputError("A Plan has its own scaling and names. Omit scaler and feature_names.")
    write_text(path, format_model(model))


def load_model(path: str | os.PathLike[str]) -> Plan:
    """Read a model file of version 1 or 2.

    Parameters
    ----------
    path : str or path-like
        The file to read.

    Returns
    -------
    Plan
        A model that predicts exactly as the saved one did.

    Raises
    ------
    InputError
        If the file is damaged, is not a model file, or comes from a newer release.
    """
    _validate_path(path, "load_model(path)")
    try:
        with open(path, encoding="utf-8-sig") as file:
            record = json.load(file)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged or is not a model file ({error}).") from None
    if not isinstance(record, dict) or record.get("format") != MODEL_FORMAT:
        raise InputError(f'{path} is not a model file: its "format" is not "{MODEL_FORMAT}".')
    _reject_newer_record(record, path)
    if type(record.get("version")) is int and record["version"] == 1:
        _migrate_record(record)
    try:
        plan = _parse_record(record)
        # The file holds the model twice, so damage to any number that scoring uses is detected.
        for key, value in _build_record(plan).items():
            if key not in record or (record[key] != value and key != "inputs"):
                raise InputError(f'"{key}" must be consistent with the other fields', parameter=key)
    except (InputError, OverflowError) as error:
        raise InputError(
            f"{path} is damaged: {error}. Restore it, or fit again.",
            parameter=getattr(error, "parameter", None),
        ) from None
    return plan


def plan_from_estimator(
    estimator: object, scaler: object = None, feature_names: Sequence[str] | None = None
) -> Plan:
    """Convert a fitted estimator or pipeline, of this package or of scikit-learn, to a `Plan`.

    Parameters
    ----------
    estimator : estimator or pipeline
        The fitted classifier. Unless a step imputes missing values, the plan rejects them.
    scaler : transformer, optional
        A fitted step that precedes `estimator`.
    feature_names : sequence of str, optional
        The names of the columns. The default is those of the DataFrame that `fit` received, or
        else "1", "2", and so on.

    Returns
    -------
    Plan

    Raises
    ------
    ValueError
        If a step is not fitted or not supported.
    """
    return build_plan_from_steps([scaler, estimator], feature_names)


def format_model(plan: Plan) -> str:
    """Return the text of the model file, with one line for each input and each row of numbers."""
    record = _build_record(plan)
    try:
        _parse_record(record)
    except InputError as error:
        raise InputError(f"This model cannot be saved: {error}.") from None
    to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    fields = []
    for key, value in record.items():
        if key in MULTILINE_FIELDS and value:
            items = ",\n    ".join(map(to_json, value))
            fields.append(f'  "{key}": [\n    {items}\n  ]')
        else:
            fields.append(f'  "{key}": {to_json(value)}')
    return "{\n" + ",\n".join(fields) + "\n}\n"


def _validate_path(path: object, signature: str) -> None:
    if not isinstance(path, str | bytes | os.PathLike):
        message = f"path must be a file name, got {type(path).__name__}. Call {signature}."
        raise InputError(message, parameter="path", value=path)


def _reject_newer_record(record: JsonRecord, path: object) -> None:
    """Raise `InputError` if `record` has a version or a requirement that this release lacks."""
    advice = "Upgrade logreg-pure, or fit the model again."
    version = record.get("version")
    if type(version) is int and version > MODEL_VERSION:
        message = f"{path} has version {version}, but this release reads up to {MODEL_VERSION}."
        raise InputError(f"{message} {advice}", parameter="version", value=version)
    needs = record.get("needs")
    for need in needs if isinstance(needs, list) else ():
        if isinstance(need, str) and need not in KNOWN_NEEDS:
            message = f"{path} needs {need!r}, which this release does not support."
            raise InputError(f"{message} {advice}", parameter="needs", value=need)


def _migrate_record(record: JsonRecord) -> None:
    """Change a `record` of version 1 to one of version 2. `_parse_record` reports any damage."""
    record.update(version=2, needs=[], rows=None, missing=VERSION_1_MISSING)
    inputs = record.get("inputs")
    for fields in inputs if isinstance(inputs, list) else ():
        if isinstance(fields, dict) and "levels" in fields:
            fields.update(VERSION_1_CATEGORICAL)
            record["needs"] = ["version_1_levels"]
        elif isinstance(fields, dict):
            fields.update(VERSION_1_NUMERIC)


def _build_record(plan: Plan) -> JsonRecord:
    record = {
        "format": MODEL_FORMAT,
        "version": MODEL_VERSION,
        "needs": _list_needs(plan),
        "target": plan.target,
        "classes": plan.classes,
        "multiclass": plan.multiclass,
        "threshold": plan.threshold,
        "objective": plan.objective,
        "rows": plan.rows,
        "missing": list(plan.missing),
        "inputs": [_build_input_record(column, plan) for column in plan.inputs],
        "weights": plan.weights,
        "biases": plan.biases,
        "features": plan.features,
        "coef": plan.coef,
        "intercept": plan.intercept,
    }
    if plan.has_formula:
        record["terms"] = list(map(_build_term_record, plan.terms))
        record["offset"] = plan.offset and _build_expression_record(plan.offset)
    if plan.covariance is not None:
        symmetric = [  # Rounding may have made the matrix slightly asymmetric.
            [(entry + mirrored) / 2 for entry, mirrored in zip(row, column)]
            for row, column in zip(plan.covariance, zip(*plan.covariance))
        ]
        record["covariance"] = symmetric
        record["std_err"] = _compute_standard_errors(plan, symmetric)
    if plan.null_direction is not None:
        record["null_direction"] = plan.null_direction
    if plan.separated_levels:
        record["separated_levels"] = plan.separated_levels
    return record


def _list_needs(plan: Plan) -> list[str]:
    """Return the names of the additions to version 2 that a reader needs to score `plan`."""
    is_needed = {
        "terms": plan.has_formula,
        "comparisons": plan.has_formula and any(map(_has_comparison, plan.expressions)),
        "column_missing": any(_has_own_markers(column, plan) for column in plan.inputs),
        "version_1_levels": plan.has_version_1_levels,
    }
    return [need for need in KNOWN_NEEDS if is_needed[need]]


def _has_comparison(expression: Expression) -> bool:
    operands = [part for part in expression[1:] if isinstance(part, list)]
    return expression[0] in COMPARISONS or any(map(_has_comparison, operands))


def _has_own_markers(column: InputColumn, plan: Plan) -> bool:
    return column.missing != plan.missing and set(column.missing) != set(plan.missing)


def _build_input_record(column: InputColumn, plan: Plan) -> JsonRecord:
    keys = CATEGORICAL_FIELDS if isinstance(column, CategoricalColumn) else NUMERIC_FIELDS
    record = {key: getattr(column, key) for key in keys}
    if _has_own_markers(column, plan):
        record["missing"] = list(column.missing)
    return record


def _build_term_record(term: Term) -> JsonRecord | str:
    if not isinstance(term, ComputedTerm):
        return term.name
    record = {key: getattr(term, key) for key in COMPUTED_FIELDS}
    return record | _build_expression_record(term.expression)


def _build_expression_record(expression: Expression) -> JsonRecord:
    return {"text": format_expression(expression), "expression": expression}


def _compute_standard_errors(plan: Plan, covariance: list[list[float]]) -> list[float]:
    """Return those of `intercept` and `coef`, by operations that round alike on every platform."""
    scales = plan.encoder.scales
    origin = [1.0, *(-center / scale for center, scale in zip(plan.encoder.centers, scales))]
    variances = [row[index] for index, row in enumerate(covariance)]
    variances[0] = math.fsum(
        left * entry * right
        for left, row in zip(origin, covariance)
        for right, entry in zip(origin, row)
    )
    return [math.sqrt(max(value, 0)) / scale for value, scale in zip(variances, [1.0, *scales])]


def _parse_record(record: JsonRecord) -> Plan:
    """Return the plan in `record`. The `parameter` of an `InputError` names the invalid field.

    Fields that only repeat others, such as `coef` and a term's `text`, are not read.
    """

    def read(key: str, is_valid: Callable[[Any], object], requirement: str) -> Any:
        try:
            if is_valid(record[key]):
                return record[key]
        except KeyError, TypeError, AttributeError:  # A field is absent or has the wrong type.
            pass
        raise InputError(f'"{key}" must be {requirement}', parameter=key)

    read("version", lambda value: type(value) is int and value == MODEL_VERSION, "1 or 2")
    missing = tuple(read("missing", FIELD_TESTS["missing"], 'distinct strings that include ""'))
    classes = read("classes", lambda value: _is_label_list(value) and value[1:], "distinct labels")
    kinds = ["binary"] if len(classes) == 2 else ["softmax", "ovr"]
    score_count = 1 if len(classes) == 2 else len(classes)
    inputs: dict[str, InputColumn] = {}
    for fields in read("inputs", _is_input_list, "valid columns with distinct names"):
        column_type = CategoricalColumn if "levels" in fields else NumericColumn
        markers = tuple(fields.get("missing", missing))
        inputs[fields["name"]] = column_type(**fields | {"missing": markers})
    terms: list[Term] = list(inputs.values())
    offset = None
    if "terms" in record or "offset" in record:
        levels = {name: getattr(column, "levels", None) for name, column in inputs.items()}
        items = read(
            "terms",
            lambda value: all(_is_term(item, levels) for item in value),
            "names of inputs, or expressions on them",
        )
        terms = [inputs[item] if isinstance(item, str) else _parse_term(item) for item in items]
        offset = read(
            "offset",
            lambda value: (
                value is None or score_count == 1 and is_expression(value["expression"], levels)
            ),
            "null or, for two classes, an expression on the inputs",
        )
    width = sum(len(term.feature_names) for term in terms)
    plan = Plan(
        list(inputs.values()),
        read(
            "weights",
            lambda value: _is_matrix(value, score_count, width),
            f"{score_count} × {width} finite numbers",
        ),
        read("biases", lambda value: _is_vector(value, score_count), "one number for each score"),
        classes,
        read("multiclass", lambda value: value in kinds, " or ".join(kinds)),
        read("threshold", lambda value: 0 < value < 1, "in (0, 1)"),
        read("target", lambda value: isinstance(value, str | None), "a string or null"),
        read("objective", lambda value: isinstance(value, dict), "an object"),
        read("rows", lambda value: value is None or type(value) is int and value > 0, "a count"),
        missing,
        terms,
        offset and offset["expression"],
    )
    needs = read("needs", lambda value: isinstance(value, list), "a list")
    plan.has_version_1_levels = "version_1_levels" in needs
    if "covariance" in record or "std_err" in record:
        plan.covariance = read(
            "covariance",
            lambda value: score_count == 1 and _is_covariance(value, width + 1),
            f"a {width + 1} × {width + 1} matrix without a negative variance",
        )
    if "null_direction" in record:
        plan.null_direction = read(
            "null_direction", lambda value: _is_vector(value, width + 1), f"{width + 1} numbers"
        )
    if "separated_levels" in record:
        plan.separated_levels = read(
            "separated_levels",
            lambda value: all(map(_is_level_list, value.values())),
            "an object of lists of levels",
        )
    return plan


def _parse_term(fields: JsonRecord) -> ComputedTerm:
    return ComputedTerm(**{key: fields[key] for key in (*COMPUTED_FIELDS, "expression")})


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _is_vector(value: Any, length: int) -> bool:
    return len(value) == length and all(map(_is_number, value))


def _is_matrix(value: Any, row_count: int, column_count: int) -> bool:
    return len(value) == row_count and all(_is_vector(row, column_count) for row in value)


def _is_covariance(value: Any, size: int) -> bool:
    return _is_matrix(value, size, size) and all(value[j][j] >= 0 for j in range(size))


def _is_label_list(value: object) -> bool:
    """Return whether `value` is a list of distinct strings, or of distinct numbers or booleans."""
    return (
        isinstance(value, list)
        and (
            all(isinstance(label, str) for label in value)
            or all(isinstance(label, int) or _is_number(label) for label in value)
        )
        and len(set(value)) == len(value)
    )


def _is_level_list(value: Any) -> bool:
    """Return whether `value` is a list of labels, among which None may occur once."""
    labels = [level for level in value if level is not None]
    return value.count(None) <= 1 and _is_label_list(labels)


# The test for each field of an input and of a computed term.
FIELD_TESTS: dict[str, Callable[[Any], object]] = {
    "missing": lambda value: _is_label_list(value) and "" in value,
    "center": _is_number,
    "scale": lambda value: _is_number(value) and value > 0,
    "decimal": lambda value: value in (".", ",", None),
    "levels": lambda value: value and None not in value[:-1],
    "held_out": lambda value: isinstance(value, list),
    "unseen": lambda value: value in ("error", "ignore", "rare"),
    "spellings": lambda value: all(isinstance(level, str) for level in value.values()),
    **dict.fromkeys(["name", "unit"], lambda value: isinstance(value, str)),
    **dict.fromkeys(["fill", "low", "high"], lambda value: value is None or _is_number(value)),
    **dict.fromkeys(["thousands", "baseline", "loose"], lambda value: isinstance(value, bool)),
}


def _is_input_list(value: Any) -> bool:
    names = [fields["name"] for fields in value]
    return isinstance(value, list) and _is_label_list(names) and all(map(_is_input, value))


def _is_input(fields: JsonRecord) -> bool:
    keys = CATEGORICAL_FIELDS if "levels" in fields else NUMERIC_FIELDS
    levels = fields.get("levels", []) + fields.get("held_out", [])
    return (
        fields.keys() - {"missing"} == set(keys)
        and all(FIELD_TESTS[key](value) for key, value in fields.items())
        and _is_level_list(levels)
        and set(levels).issuperset(fields.get("spellings", {}).values())
    )


def _is_term(item: JsonRecord | str, levels: dict[str, Any]) -> bool:
    """Return whether `item` names or computes from the inputs, which are the keys of `levels`."""
    if isinstance(item, str):
        return item in levels
    has_fields = all(FIELD_TESTS[key](item[key]) for key in COMPUTED_FIELDS)
    return has_fields and is_expression(item["expression"], levels)
