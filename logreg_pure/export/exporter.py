"""`export_source`, the entry point to every language.

It loads the model, validates the options and calls a renderer. `CExport` has the further steps of
the two C exports: the offsets, the limits of a chip's arithmetic, and the check on sample rows.
"""

import json
import math
import os
from itertools import filterfalse
lazy from collections.abc import Iterable, Mapping, Sequence
lazy from typing import Any

from ..pipeline import Plan, format_model, load_model, plan_from_estimator
from ..utils.errors import (
    InputError,
    Message,
    MessagePart,
    Option,
    build_parameter_error,
    join_messages,
)
from ..utils.text import SourceCode, format_count, format_truncated_list, quote_value
lazy from ..estimators import LogisticRegression
lazy from ..linalg import Vector
lazy from ..pipeline import InputRows, Predictor, open_reader
lazy from ..tables import concatenate_tables
lazy from ..utils.validation import get_column_names
lazy from .c_header import FloatRenderer
lazy from .c_integer import FixedPointModel, choose_quantizers, is_int16, render_integer_header
lazy from .linear_model import (
    LinearModel,
    NumericTerm,
    format_offset_advice,
    validate_single_precision,
)
lazy from .scripts import JavaScriptRenderer, PythonRenderer
lazy from .sql import render_sql

# Each language, and the parameters of `export_source` that apply only to some languages.
LANGUAGE_OPTIONS = {
    "python": (),
    "javascript": (),
    "sql": ("table", "keep"),
    "c": ("name", "single", "check", "offsets"),
    "c-int": ("name", "check", "offsets", "ranges", "integer_inputs"),
}
MAX_TYPICAL_ERROR = 0.05  # In log-odds. A coarser export must pass a check.
MIN_AGREEMENT = 0.99  # As a fraction of the rows of a check.
MAX_PROBABILITY_ERROR = 0.05
MAX_DENSE_CELLS = 5_000_000  # In a LIBSVM file, with its zeros.


class ExportMismatchError(InputError):
    """An export does not give the exact model's answers on the rows that it was checked on."""


def export_source(
    model: Any,
    to: str,
    *,
    name: str | None = None,
    single: bool = False,
    table: str | None = None,
    keep: Sequence[str] | None = None,
    check: object = None,
    integer_inputs: bool = False,
    ranges: Mapping[str, Sequence[float]] | None = None,
    offsets: Mapping[str, float] | None = None,
    unseen: str | None = None,
    notes: list[str] | None = None,
) -> str:
    """Return a model as source code that has no dependencies.

    Parameters
    ----------
    model : Plan, path, dict, or a fitted estimator or pipeline
        A path names a model file or a state file, and a dict is an estimator's `to_dict()`. An
        estimator or pipeline may be scikit-learn's. For an estimator and a separate scaler, pass
        `plan_from_estimator(estimator, scaler)`.
    to : {"python", "javascript", "sql", "c", "c-int"}
        The language. "c-int" is C that uses only integers.
    name : str, default "model"
        For C, the prefix of the functions and macros.
    single : bool, default False
        For "c", use `float` instead of `double`.
    table : str, default "data"
        For SQL, the table to read. A dot separates a schema's name.
    keep : sequence of str, optional
        For SQL, the columns to copy to the output.
    check : path, Table, DataFrame, array or list of rows, optional
        For "c-int", and "c" with `single`, rows on which the export must agree with the model.
    integer_inputs : bool, default False
        For "c-int", take the data's own integers instead of quantized floats.
    ranges : mapping of str to (low, high), optional
        For "c-int", the range to quantize for some inputs, in the data's units.
    offsets : mapping of str to float, optional
        For C, what the calling program subtracts from some inputs before it passes them.
    unseen : {"error", "ignore"}, optional
        Replaces the model's rule for levels that training did not see.
    notes : list, optional
        A list to which sentences on the export's accuracy are appended.

    Returns
    -------
    str
        The source code.

    Raises
    ------
    ValueError
        If an option is invalid, the language cannot represent the model, or `check` fails.
    """
    _validate_options(
        to,
        name=name,
        single=single,
        table=table,
        keep=keep,
        check=check,
        integer_inputs=integer_inputs,
        ranges=ranges,
        offsets=offsets,
    )
    plan = _convert_to_plan(model).with_unseen(unseen)
    if to == "python":
        source = PythonRenderer(LinearModel(plan)).render()
    elif to == "javascript":
        source = JavaScriptRenderer(LinearModel(plan)).render()
    elif to == "sql":
        keep = [keep] if isinstance(keep, str) else keep
        kept_names = [] if keep is None else list(map(str, keep))
        source = render_sql(LinearModel(plan), "data" if table is None else table, kept_names)
    else:
        prefix = "model" if name is None else name
        export = CExport(plan, prefix, offsets or {}, check, [] if notes is None else notes)
        if to == "c":
            source = export.render_float(single)
        else:
            source = export.render_integer(integer_inputs, ranges or {})
    return SourceCode(source + "\n")


def _validate_options(language: str, **options: object) -> None:
    if language not in LANGUAGE_OPTIONS:
        raise build_parameter_error("to", language, f"one of {', '.join(LANGUAGE_OPTIONS)}")
    given = [name for name, value in options.items() if value is not None and value is not False]
    for name in given:
        if name not in LANGUAGE_OPTIONS[language]:
            languages = " or ".join(
                key for key in LANGUAGE_OPTIONS if name in LANGUAGE_OPTIONS[key]
            )
            message = t"{Option(name)} is for {languages}, not for {language}. Leave it out."
            raise InputError(message, parameter=name)
        if name in ("name", "table") and not isinstance(options[name], str):
            raise build_parameter_error(name, options[name], "a string")
        if name in ("offsets", "ranges") and not isinstance(options[name], Mapping):
            raise build_parameter_error(name, options[name], "a mapping from input names")
    if language == "c" and "check" in given and not options["single"]:
        message = t"{Option('check')} is for c-int, or for c with {Option('single', True)}."
        raise InputError(message, parameter="check")
    if options["integer_inputs"] and options["ranges"]:
        message = (
            t"{Option('integer_inputs', True)} takes every int16_t. Leave out {Option('ranges')}."
        )
        raise InputError(message, parameter="ranges")


def _convert_to_plan(model: Any) -> Plan:
    match model:
        case Plan():
            return model
        case str() | bytes() | os.PathLike():
            return load_model_or_state(os.fsdecode(model))
        case dict():
            return _convert_state(model, "The state")
        case _:
            return plan_from_estimator(model)


def load_model_or_state(path: str) -> Plan:
    """Return the plan in a model file, or in a JSON file of an estimator's `to_dict()`."""
    try:
        return load_model(path)
    except ValueError as model_error:
        try:
            with open(path, "rb") as file:
                state = json.load(file)
        except ValueError, RecursionError:
            raise model_error from None
        if not isinstance(state, dict) or "coef_" not in state:
            raise
    return _convert_state(state, path)


def _convert_state(state: dict[str, Any], source: str) -> Plan:
    """Return the plan of an estimator's `state`, which error messages call `source`."""
    try:
        plan = plan_from_estimator(LogisticRegression.from_dict(state))
        format_model(plan)  # This validates the shapes and the numbers, as for a model file.
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        message = f"{source} is not a valid state of a fitted estimator ({error}). Save it again."
        raise InputError(message, parameter="model") from error
    return plan


class CExport:
    """A C export of `plan`, for a program that subtracts `offsets` from some inputs.

    If `check` has rows, the header must agree with `plan` on them. `notes` collects sentences on
    the header's accuracy.
    """

    def __init__(
        self, plan: Plan, prefix: str, offsets: Mapping[str, float], check: object, notes: list[str]
    ) -> None:
        self.plan = plan
        self.model = LinearModel(plan, prune=True)
        self.prefix = prefix
        self.notes = notes
        self.reader_notes: list[str] = []
        no_rows = InputRows([[]] * len(plan.inputs), 0)
        self.rows = no_rows if check is None else self._read_rows(check)
        self.columns = list(self.rows.columns)  # Less their offsets.
        for name, offset in offsets.items():
            column = self._find_input(name, "offsets")
            if not _is_finite(offset):
                raise build_parameter_error("offsets", offset, "a finite number for each input")
            if column.is_operand:
                raise InputError(
                    t"{Option('offsets')} cannot apply to {quote_value(name)}, since the formula "
                    t"computes a term from it. Subtract it in the training file, and fit again.",
                    parameter="offsets",
                    column=name,
                )
            self.model.subtract_offset(column, int(offset) if offset % 1 == 0 else float(offset))
            self.columns[column.index] = [x - column.offset for x in self.columns[column.index]]

    def _read_rows(self, data: Any) -> InputRows:
        plan = self.plan
        is_unnamed_array = hasattr(data, "shape") and not get_column_names(data)
        if is_unnamed_array or isinstance(data, list | tuple):
            rows = plan.parse_rows(data)
        else:
            table = concatenate_tables(open_reader(data, {}))
            if table.nonzeros is not None and len(table) * len(plan.inputs) > MAX_DENSE_CELLS:
                raise InputError(
                    f"{table.source} has over {MAX_DENSE_CELLS:,} cells with its zeros, the "
                    f"limit for a check. Use {MAX_DENSE_CELLS // len(plan.inputs):,} of its rows.",
                    parameter="check",
                )
            predictor = Predictor(plan)
            rows = predictor.parse_table(table)
            self.reader_notes += predictor.notes
        if not rows.row_count:
            raise InputError(t"{Option('check')} has no rows to compare.", parameter="check")
        return rows

    def _find_input(self, name: str, parameter: str) -> NumericTerm:
        columns = {column.name: column for column in self.model.numeric_inputs}
        if name not in columns:
            raise InputError(
                t"{Option(parameter)}: the model has no numeric input {quote_value(name)}. "
                t"Choose from {format_truncated_list(list(columns), 15) or 'none'}.",
                parameter=parameter,
                column=name,
            )
        return columns[name]

    def render_float(self, single: bool) -> str:
        """Return a header in `float` if `single` is true, else in `double`."""
        if single:
            validate_single_precision(self.model)
        renderer = FloatRenderer(self.model, self.prefix, single)
        header = renderer.render()
        if self.rows.row_count:
            self._compare(renderer, t"Leave out {Option('single', True)}.")
        return header

    def render_integer(self, integer_inputs: bool, ranges: Mapping[str, Sequence[float]]) -> str:
        """Return a header for `integer_inputs`, or for floats within `ranges`."""
        model = self.model
        if model.computed_terms:
            names = format_truncated_list([term.name for term in model.computed_terms])
            raise InputError(
                t"c-int cannot compute {names}. Export with {Option('to', 'c')} and "
                t"{Option('single', True)}, or fit on columns that your program computes.",
                parameter="to",
            )
        advice = t"Fit with a smaller C, or export with {Option('to', 'c')}."
        if integer_inputs:
            quantizers = None
            for column in model.numeric_inputs:
                if column.is_used:
                    self._validate_integer_input(column)
        else:
            user_ranges = dict(map(self._convert_range, ranges, ranges.values()))
            validate_single_precision(model)
            quantizers = choose_quantizers(model, user_ranges, self.columns)
            advice = t"{advice} Or set the inputs' ranges with {Option('ranges')}."
        fixed = FixedPointModel(model, quantizers)
        header = render_integer_header(fixed, self.prefix)

        if self.rows.row_count:
            self._compare(fixed, advice)
        elif fixed.typical_error > MAX_TYPICAL_ERROR:
            raise InputError(
                t"In integers, a score would be off by about {fixed.typical_error:.2g} in "
                t"log-odds. {advice} Or show that this is acceptable, with {Option('check')}."
            )
        else:
            note = t"to compare its labels with the float model's, pass rows in {Option('check')}"
            self.notes.append(Message(note))
        clipped_names = [
            column.name
            for column in model.numeric_inputs
            if (quantizer := fixed.quantizers.get(column))
            if any(abs(end - quantizer.offset) > quantizer.radius for end in column.training_range)
        ]
        if clipped_names:
            note = (
                t"training had values beyond the range of {format_truncated_list(clipped_names)}; "
                t"such a row gets its label only where that is certain, and {Option('ranges')} "
                t"sets another range"
            )
            self.notes.append(Message(note))
        condition = "" if integer_inputs else "with inputs in range, "
        bound = fixed.format_error_bound()
        self.notes.append(f"{condition}a score is within {bound} of its log-odds")
        return header

    def _convert_range(self, name: str, ends: object) -> tuple[NumericTerm, Vector]:
        """Return the input `name`, and its range less its offset."""
        column = self._find_input(name, "ranges")
        match list(ends) if isinstance(ends, Iterable) else None:
            case [low, high] if _is_finite(low) and _is_finite(high) and low < high:
                return column, [float(low - column.offset), float(high - column.offset)]
        raise build_parameter_error("ranges", ends, "a pair of finite numbers with low < high")

    def _validate_integer_input(self, column: NumericTerm) -> None:
        """Raise InputError if `column` has a value, in training or the check, that is no int16."""
        name = quote_value(column.name)
        for value in filterfalse(is_int16, column.training_range):
            low, high = column.training_range
            advice = Message("Fit on the readings that your program has, or leave that option out.")
            if value % 1 == 0 and high - low < 2**16:
                advice = format_offset_advice(column, column.offset + (low + high + 1) // 2)
            value += column.offset
            raise InputError(
                t"{Option('integer_inputs', True)} takes integers from -32768 to 32767, but "
                t"{name} had {value:.15g} in training. {advice}",
                column=column.name,
                value=value,
            )
        if not is_int16(round(column.fill or 0)):
            message = f"The fill value of {name} does not fit in an int16_t."
            raise InputError(message, column=column.name, value=column.fill)
        for row, value in enumerate(self.columns[column.index]):
            if value != column.fill and not is_int16(value):
                value += column.offset
                problem = (
                    t"{value:.15g} is not an integer that an int16_t holds. Correct it, or leave "
                    t"out {Option('integer_inputs', True)}."
                )
                raise self.rows.build_error(row, problem, column.name, value)

    def _compare(self, export: FloatRenderer | FixedPointModel, advice: MessagePart) -> None:
        """Add notes on how well `export` agrees with the plan, or raise an error with `advice`."""
        plan = self.plan
        row_count = self.rows.row_count
        answers = export.simulate(self.columns, row_count)
        agreed_count = 0
        errors = []
        for answer, exact_scores in zip(answers, plan.compute_scores(self.rows)):
            agreed_count += answer.class_index == plan.predict_class_index(exact_scores)
            if answer.scores is not None:
                expected = plan.compute_probabilities(exact_scores)
                actual = plan.compute_probabilities(answer.scores)
                errors.append(max(abs(p - q) for p, q in zip(expected, actual)))

        percentage = agreed_count * 10_000 // row_count / 100  # Never rounded up.
        summary = (
            f"label agreement with the float model: {agreed_count:,} of "
            f"{format_count(row_count, 'row')} ({percentage:g}%)"
        )
        if refused_count := sum(answer.class_index < 0 for answer in answers):
            summary += f", and {refused_count:,} refused"
        summary += f"; probabilities differ by up to {max(errors, default=0):.2g}"
        if label_only_count := row_count - refused_count - len(errors):
            summary += f", and are refused in {format_count(label_only_count, 'labelled row')}"
        notes = [summary, *self.reader_notes]
        if saturated_count := sum(answer.is_saturated for answer in answers):
            notes.append(f"an input is beyond its range in {format_count(saturated_count, 'row')}")

        accurate_count = sum(error <= MAX_PROBABILITY_ERROR for error in errors)
        if min(agreed_count, accurate_count) < MIN_AGREEMENT * row_count:
            raise ExportMismatchError(
                t"{join_messages('; ', notes)}. An export must give {MIN_AGREEMENT:.0%} of the "
                t"rows their label, and probabilities within {MAX_PROBABILITY_ERROR}. {advice}",
                parameter="check",
            )
        self.notes += notes


def _is_finite(value: object) -> bool:
    return hasattr(value, "__float__") and math.isfinite(value)
