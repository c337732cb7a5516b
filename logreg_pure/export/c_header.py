"""Render a model as a C99 header of `static inline` functions.

The functions come first, and serve c_integer.py too. `FloatRenderer` writes the header in double
or single precision, and simulates the latter.
"""

import math
import re
import zlib
from typing import NamedTuple
lazy from collections.abc import Iterable, Mapping, Sequence

from ..core import predict_class_index
from ..utils.errors import InputError, build_parameter_error
from .linear_model import (
    CategoricalInput,
    Input,
    LinearModel,
    NumericTerm,
    evaluate_steps,
    find_precision_error,
    is_far_from_zero,
    round_to_float32,
)
from .template import fill_template, load_template
lazy from ..linalg import Matrix, Vector

MAX_FLOAT32 = 3.4e38
FLOAT32_DIGITS = 9  # Enough to identify any float.
LIBRARY_FUNCTIONS = {"log": "log", "sqrt": "sqrt", "^": "pow"}


class RowPrediction(NamedTuple):
    """An export's answer for one row. By default, the row is refused."""

    class_index: int = -1
    scores: Sequence[float] | None = None  # None if the probabilities are refused.
    is_saturated: bool = False


def render_header(
    model: LinearModel,
    prefix: str,
    template_name: str,
    input_notes: Mapping[Input, str],
    /,
    **values: object,
) -> str:
    """Return the template `template_name`, with names that start with `prefix`.

    `input_notes` says what to pass for some inputs.
    """
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise build_parameter_error("name", prefix, "a C identifier that starts with a letter")
    prefixes = {"model": prefix, "MODEL": prefix.upper()}
    template = load_template(template_name)
    template = re.sub(r"\b(model|MODEL)(?=_)", lambda match: prefixes[match[0]], template)
    values.update(
        categories=any(column.is_used for column in model.categorical_inputs),
        input_list=[_describe_input(column, input_notes) for column in model.inputs],
        input_count=len(model.inputs),
        class_count=len(model.classes),
        score_count=len(model.biases),
        threshold=model.plan.threshold,
        class_names=", ".join(map(quote_string, model.classes)),
    )
    # The include guard depends on the contents, so that it never hides another model's header.
    checksum = f"{zlib.crc32(ascii(values).encode()):08X}"
    return fill_template(template, model.plan.multiclass, checksum=checksum, **values)


def _describe_input(column: Input, notes: Mapping[Input, str]) -> str:
    text = f"x[{column.index}] is {quote_string(column.name)}"
    if isinstance(column, NumericTerm) and column.offset:
        text += f"; subtract {column.offset} before you pass it"
    if not column.is_used:
        text += "; it has no weight and is never read"
    elif column in notes:
        text += f"; {notes[column]}"
    elif isinstance(column, CategoricalInput):
        text += "; pass the index of its level, as in the switch below"
    return text


def format_level_switch(
    column: CategoricalInput,
    selector: str,
    amounts: Sequence[Iterable[object]],
    case_codes: Mapping[int, int],
    default: str = "",
) -> list[str]:
    """Return a switch on `selector` that adds `amounts[code][k]` to score k, unless it is falsy.

    `case_codes` maps each value of `selector` to a level's code; if it is empty, they are equal.
    `default` has the statements for any other value.
    """
    lines = [f"switch ({selector}) {{ /* {quote_string(column.name)} */"]
    case_codes = case_codes or {code: code for code in range(len(amounts))}
    for value, code in case_codes.items():
        level = quote_string(column.describe_level(code))
        lines.append(f"case {value}: {format_additions(amounts[code])}break; /* {level} */")
    return [*lines, f"default: {default}break;", "}"]


def format_additions(amounts: Iterable[object]) -> str:
    """Return statements that add `amounts[k]` to score k, unless it is falsy."""
    return "".join(f"z[{k}] += {amount}; " for k, amount in enumerate(amounts) if amount)


def quote_string(value: object) -> str:
    r"""Return `value` as a C string that has no trigraph, and cannot end a comment.

    >>> print(quote_string('好 "a" */ ??/\n'))
    "好 \"a\" *\057 ?\?/\012"
    """
    text = re.sub(r'["\\]|(?<=\?)\?', r"\\\g<0>", str(value))
    text = re.sub(r"(?<=\*)/|/(?=\*)", r"\\057", text)
    characters = [
        char if char.isprintable() else "".join(f"\\{byte:03o}" for byte in char.encode())
        for char in text
    ]
    return f'"{"".join(characters)}"'


class FloatRenderer:
    """A header whose names start with `prefix`, and which uses `float` if `single` is true."""

    def __init__(self, model: LinearModel, prefix: str, single: bool) -> None:
        self.model = model
        self.prefix = prefix
        self.real = "float" if single else "double"
        self.suffix = "f" if single else ""  # Of the functions in math.h.
        self.format_number = _format_float32 if single else repr
        self.refusal = "".join(f"z[{k}] = ({self.real})NAN; " for k in range(len(model.biases)))
        # The biases absorb the rounding of the centers.
        self.centers = {
            term: _round_constant(term.center) if single else term.center
            for term in model.numeric_terms
            if term.max_slope
        }
        self.biases = model.compute_biases(self.centers)

    def render(self) -> str:
        """Return the header."""
        model = self.model
        values = [self._read_input(column) if column.is_used else "" for column in model.inputs]
        terms = [*zip(model.inputs, values)]
        terms += [(term, f"t[{term.index}]") for term in model.computed_terms]
        has_far_input = any(map(is_far_from_zero, model.numeric_inputs))
        return render_header(
            model,
            self.prefix,
            "float.h",
            {},
            needs_double=has_far_input or find_precision_error(model) is not None,
            ignores_inputs=not any(values),
            has_deviations=bool(self.centers),
            real=self.real,
            suffix=self.suffix,
            score_type=self.real,
            index_type="int",
            score_threshold=self.format_number(model.score_threshold),
            refusal=self.refusal.strip(),
            step_count=len(model.steps),
            steps=self._format_steps(values),
            biases=[f"z[{k}] = {self.format_number(bias)};" for k, bias in enumerate(self.biases)],
            terms=[line for term, value in terms for line in self._format_term(term, value)],
        )

    def _read_input(self, column: Input) -> str:
        """Return the expression for an input's level code, or for its number after filling."""
        value = f"x[{column.index}]"
        if isinstance(column, CategoricalInput):
            return f"{self.prefix}_get_level({value}, {column.codes.get(None, -1)})"
        if column.fill is None and not column.missing_numbers:
            return value
        markers = map(self.format_number, sorted(column.missing_numbers))
        tests = "".join(f" || {value} == {marker}" for marker in markers)
        fill = f"({self.real})NAN" if column.fill is None else self.format_number(column.fill)
        return f"(isnan({value}){tests} ? {fill} : {value})"

    def _format_steps(self, values: list[str]) -> list[str]:
        """Return the statements that fill the array `t`, given the `values` of the inputs."""
        lines = []
        for step, index in self.model.steps.items():
            operands = [f"t[{operand}]" for operand in step.operands]
            match step.operator:
                case "number":
                    value = self.format_number(step.value)
                case "column":
                    value = values[step.input_index]
                case "level":
                    value = f"{values[step.input_index]} == {step.value}"
                case operator if operator in LIBRARY_FUNCTIONS:
                    value = f"{LIBRARY_FUNCTIONS[operator]}{self.suffix}({', '.join(operands)})"
                case operator:
                    value = f" {operator} ".join(operands)
            lines.append(f"t[{index}] = {value};")
        return lines

    def _format_term(self, term: Input, value: str) -> list[str]:
        """Return the statements that add the effect of `term` to each score."""
        if isinstance(term, CategoricalInput) and term.is_used:
            amounts = [
                [amount and self.format_number(amount) for amount in effect]
                for effect in term.effects
            ]
            default = "" if term.ignores_unseen else self.refusal
            return format_level_switch(term, value, amounts, {}, default)
        if term not in self.centers:
            return []
        center = self.format_number(self.centers[term])
        lines = [f"deviation = {value} - {center}; /* {quote_string(term.name)} */"]
        for k, slope in enumerate(term.slopes):
            if slope:
                lines.append(f"z[{k}] += {self.format_number(slope)} * deviation;")
        return lines

    def simulate(self, columns: Matrix, row_count: int) -> list[RowPrediction]:
        """Return the single-precision header's answers, rounded after each operation as it is."""
        model = self.model
        results = evaluate_steps(model.steps, columns, row_count, round_to_float32)
        terms = [*zip(model.inputs, columns)]
        terms += [(term, results[term.index]) for term in model.computed_terms]
        score_columns = []
        for k, bias in enumerate(self.biases):
            scores = round_to_float32([bias] * row_count)
            for term, values in terms:
                amounts = round_to_float32(self._compute_amounts(term, k, values))
                scores = round_to_float32(map(float.__add__, scores, amounts))
            score_columns.append(scores)
        threshold = _round_constant(model.score_threshold)
        answers = []
        for scores in zip(*score_columns):
            index = int(scores[0] >= threshold) if model.is_binary else predict_class_index(scores)
            answers.append(
                RowPrediction(index, scores) if math.isfinite(sum(scores)) else RowPrediction()
            )
        return answers

    def _compute_amounts(self, term: Input, k: int, values: Vector) -> Vector:
        """Return what each of the `values` of `term` adds to score `k`, before its rounding."""
        if isinstance(term, CategoricalInput):
            return [term.effects[int(code)][k] if code >= 0 else 0.0 for code in values]
        if not term.slopes[k]:
            return [0.0] * len(values)
        slope = _round_constant(term.slopes[k])
        deviations = round_to_float32(x - self.centers[term] for x in round_to_float32(values))
        return [slope * deviation for deviation in deviations]


def _round_constant(number: float) -> float:
    if abs(number) > MAX_FLOAT32:
        message = f"The model holds {number:g}, too large for a float. Export it as double."
        raise InputError(message, value=number)
    return round_to_float32([number])[0]


def _format_float32(number: float) -> str:
    """Return the shortest literal for the float nearest to `number`.

    >>> _format_float32(0.1), _format_float32(2), _format_float32(1e-60)
    ('0.1f', '2.0f', '0.0f')
    """
    target = _round_constant(number)
    decimals = (float(f"{target:.{digits}g}") for digits in range(1, FLOAT32_DIGITS + 1))
    shortest = next(decimal for decimal in decimals if round_to_float32([decimal])[0] == target)
    return f"{shortest!r}f"
