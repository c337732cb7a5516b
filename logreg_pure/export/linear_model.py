"""The form of a model that every renderer reads: the columns of a `Plan`, each with its weights.

    score = bias + Σ slope · (x − center) + Σ the effect of the row's level

The scale is folded into the slope. The center is not folded into the bias, because a large input
such as a timestamp would then lose its digits to cancellation.

The terms and `LinearModel` come first. The functions from `validate_single_precision` on detect a
model that needs more digits than single precision, which is all that most chips have.
"""

import math
from array import array
from functools import partial
from typing import NamedTuple
lazy import random
lazy from collections.abc import Callable, Iterable, Mapping

from ..formula import COMPARISONS, FUNCTIONS, OPERATORS, Expression, format_expression
from ..pipeline import CategoricalColumn, ComputedTerm, NumericColumn, Plan
from ..utils.errors import InputError, Message, Option
from ..utils.text import make_label_key, quote_value
lazy from ..linalg import Matrix, Vector

type Input = NumericTerm | CategoricalInput
type Rounding = Callable[[Iterable[float]], Vector]

# How Python, JavaScript, PostgreSQL, DuckDB and SQLite write a boolean as text.
BOOLEAN_SPELLINGS = ("True", "False", "true", "false")
DIGIT_SPELLINGS = ("1", "0")
MAX_LOG_ODDS = 800.0  # The sigmoid is exactly 0 or 1 beyond this.
UNIT_ROUNDOFF = 2.0**-24  # The largest relative error of rounding to a float.
MAX_SCORE_ERROR = 1e-3  # In log-odds.
OUTLIER_DEVIATIONS = 8  # A value this many standard deviations away is in a long tail.
PROBE_ROW_COUNT = 15
OPERATIONS = FUNCTIONS | OPERATORS | COMPARISONS

round_to_float32: Rounding = partial(array, "f")  # Gives the nearest C float to each value.


class NumericTerm(NumericColumn):
    """A copy of `column`, which adds `slopes[k] * (x - center)` to score k.

    x is the input at `index` or, for a computed term, the result of the step at `index`.
    """

    offset: float = 0  # What a C program subtracts from the input before it passes it.
    is_operand = False  # Whether a computed term reads it.

    def __init__(self, column: NumericColumn | ComputedTerm, index: int, weights: Vector) -> None:
        vars(self).update(vars(column))
        self.index = index
        self.slopes = [weight / self.scale for weight in weights]
        self.max_slope = max(map(abs, self.slopes))
        self.is_used = any(self.slopes)
        if math.isinf(self.max_slope):
            message = f"The coefficient of {quote_value(self.name)} overflows. Rescale that column."
            raise InputError(message, column=self.name)

    @property
    def training_range(self) -> list[float]:
        """`[low, high]`, or an empty list if the model does not record them."""
        return [] if self.low is None or self.high is None else [self.low, self.high]


class CategoricalInput(CategoricalColumn):
    """A copy of `column`, the input at `index`. The level with code c adds `effects[c][k]`."""

    is_operand = False

    def __init__(self, column: CategoricalColumn, index: int, weights: Matrix, plan: Plan) -> None:
        vars(self).update(vars(column))
        self.index = index
        self.effects: list[Vector] = list(zip(*weights))
        if self.held_out:
            self.effects.append([0.0] * len(weights))
        # A separated level has no code, so its row must be refused even if no level has a weight.
        self.is_used = self.name in plan.separated_levels or any(map(any, self.effects))
        self.ignores_unseen = self.unseen != "error"  # One row cannot show that most are unseen.
        # Version 1 did not read 1 and 0 as booleans.
        self._digit_spellings = () if plan.has_version_1_levels else DIGIT_SPELLINGS

    def describe_level(self, code: int) -> str:
        """Return the name of the level with this `code`, for a comment."""
        if code == len(self.levels):
            return "(held out)"
        return "(missing)" if self.levels[code] is None else str(self.levels[code])

    def find_spellings(self) -> dict[str, object]:
        """Map the other spellings of the text levels, booleans included, to keys of `codes`."""
        levels = {code: level for level, code in self.codes.items()}
        return {
            text: levels[code]
            for text in (*self.spellings, *BOOLEAN_SPELLINGS, *self._digit_spellings)
            if text not in self.codes and (code := self.get_code(text)) in levels
        }

    def list_level_keys(self) -> list[str]:
        """Return the `make_label_key` of ASCII text that may be a level or a missing value."""
        texts = {*self.codes, *self.find_spellings(), *self.missing}
        if {"True", "False"} & texts:
            texts |= {"1", "0", "1.0", "0.0"}
        keys = {make_label_key(text) for text in texts if isinstance(text, str)}
        return sorted(filter(str.isascii, keys))


class TermOperation(NamedTuple):
    """One operation of a computed term. Each result must be finite: 1 / log(0) would give 0.

    The `operator` is "number", which gives `value`; "column", which reads input `input_index`;
    "level", which compares that input with the level whose code is `value`; or a function or an
    operator of the earlier steps at the indices `operands`.
    """

    operator: str
    operands: tuple[int, ...] = ()
    input_index: int = -1
    value: float = 0.0


class LinearModel:
    """The scores of `plan`, as a sum over `inputs` and `computed_terms`, whose values are `steps`.

    A formula's offset is a computed term with a slope of 1. If `prune` is true, computed terms
    whose weights are all 0 are left out.
    """

    def __init__(self, plan: Plan, prune: bool = False) -> None:
        for label in plan.classes:
            if not isinstance(label, str | int | float):
                message = f"The class {label!r} is not text or a number. Fit with such labels."
                raise InputError(message, value=label)
        self.plan = plan
        self.classes = plan.classes
        self.is_binary = plan.multiclass == "binary"
        # The class of each score.
        self.score_classes = plan.classes[1:] if self.is_binary else plan.classes
        self.score_threshold = _find_score_threshold(plan) if self.is_binary else 0.0
        self.biases = plan.biases

        weights_by_score = map(plan.group_weights_by_term, range(len(self.biases)))
        weights = dict(zip(plan.terms, zip(*weights_by_score)))
        self.numeric_inputs = []
        self.categorical_inputs = []
        for index, column in enumerate(plan.inputs):
            # A column that only a formula's terms read has no weights of its own.
            if isinstance(column, CategoricalColumn):
                rows = weights.get(column, [[0.0] * len(column.levels)] * len(self.biases))
                self.categorical_inputs.append(CategoricalInput(column, index, rows, plan))
            else:
                row = weights.get(column, [0.0] * len(self.biases))
                self.numeric_inputs.append(NumericTerm(column, index, row))
        self.inputs: list[Input] = [*self.numeric_inputs, *self.categorical_inputs]
        self.inputs.sort(key=lambda column: column.index)

        if plan.offset:
            weights[ComputedTerm(f"offset({format_expression(plan.offset)})", plan.offset)] = (1.0,)
        self._inputs_by_name = {column.name: column for column in self.inputs}
        self.steps: dict[TermOperation, int] = {}  # Each step, with its index.
        self.computed_terms = [
            NumericTerm(term, self._add_steps(term.expression), row)
            for term, row in weights.items()
            if isinstance(term, ComputedTerm) and (any(row) or not prune)
        ]
        self.numeric_terms = self.numeric_inputs + self.computed_terms

    def compute_biases(self, centers: Mapping[NumericTerm, float]) -> list[float]:
        """Return the biases that keep the scores when some terms get these new `centers`."""
        return [
            math.fsum([bias, *(term.slopes[k] * (centers[term] - term.center) for term in centers)])
            for k, bias in enumerate(self.biases)
        ]

    def subtract_offset(self, column: NumericTerm, offset: float) -> None:
        """Change the model to take `column` less `offset`."""
        center = column.center or offset  # An estimator without a scaler has no center.
        self.biases = self.compute_biases({column: center})
        column.offset = offset
        column.center = center - offset
        column.missing_numbers = {marker - offset for marker in column.missing_numbers}
        if column.fill is not None:
            column.fill -= offset
        if column.training_range:
            column.low, column.high = (end - offset for end in column.training_range)

    def _add_steps(self, expression: Expression) -> int:
        """Add the steps of `expression` that are new, and return the index of its last one."""
        match expression:
            case ["number", value]:
                step = TermOperation("number", value=float(value))
            case ["column" | "level" as operator, name, *level]:
                column = self._inputs_by_name[name]
                column.is_operand = column.is_used = True
                code = column.get_code(*level) if isinstance(column, CategoricalInput) else 0
                step = TermOperation(operator, input_index=column.index, value=code)
            case ["^", base, ["number", 2]]:  # A product is faster than `pow`, and exactly rounded.
                step = TermOperation("*", (self._add_steps(base),) * 2)
            case _:
                step = TermOperation(expression[0], tuple(map(self._add_steps, expression[1:])))
        return self.steps.setdefault(step, len(self.steps))


def _find_score_threshold(plan: Plan) -> float:
    """Return the lowest score that predicts the second class, so that a label needs no `exp`.

    This is the log-odds of the threshold, found by bisection so that ties fall as in `predict`.
    """
    low = -MAX_LOG_ODDS
    high = MAX_LOG_ODDS
    while low < (middle := (low + high) / 2) < high:
        if plan.predict_class_index([middle]):
            high = middle
        else:
            low = middle
    return high


def validate_single_precision(model: LinearModel) -> None:
    """Raise InputError, with advice, if `model` needs more digits than a float has."""
    if error := find_precision_error(model):
        raise error
    for column in filter(is_far_from_zero, model.numeric_inputs):
        center = column.center + column.offset
        # A round number within 50 log-odds of the center.
        offset = round(center, math.ceil(math.log10(column.max_slope / 100)))
        advice = format_offset_advice(column, offset)
        if column.is_operand:
            advice = Message("Center it in the training file, or use doubles.")
        raise InputError(
            t"{quote_value(column.name)} is near {center:.10g}, too far from 0 for single "
            t"precision. {advice}",
            column=column.name,
        )


def format_offset_advice(column: NumericTerm, offset: float) -> Message:
    """Return the advice to subtract `offset` from `column` before passing it."""
    option = Option("offsets", {column.name: int(offset) if offset % 1 == 0 else offset})
    return Message(t"Pass {option}, and have your program subtract that before any conversion.")


def is_far_from_zero(term: NumericTerm) -> bool:
    """Return whether rounding the values of `term` to floats would move a score."""
    return abs(term.center) * term.max_slope * UNIT_ROUNDOFF > MAX_SCORE_ERROR


def find_precision_error(model: LinearModel) -> InputError | None:
    """Return an error if floats get the scores wrong even when the inputs are centered exactly."""
    if model.steps and (term := _find_imprecise_term(model)):
        return InputError(
            f"The term {quote_value(term.name)} needs more digits than single precision has. "
            "Center its columns in the training file, or use doubles.",
            column=term.name,
        )
    magnitudes = [0.0, 0.0]
    for term in model.numeric_terms:
        radius = max((abs(end - term.center) for end in term.training_range), default=0)
        if radius < OUTLIER_DEVIATIONS * term.scale:  # Otherwise outliers inflated the scale.
            magnitudes.append(min(radius, term.scale) * term.max_slope)
    second_largest = sorted(magnitudes)[-2]  # Cancellation takes two terms.
    if max(second_largest, *map(abs, model.biases)) * UNIT_ROUNDOFF > MAX_SCORE_ERROR:
        return InputError(
            t"This model's scores are differences of terms too large for single precision. Fit it "
            t"with a smaller C, pass {Option('offsets')} for an input that is far from 0, or use "
            t"doubles."
        )
    return None


def _find_imprecise_term(model: LinearModel) -> NumericTerm | None:
    """Return a computed term that floats get wrong enough to move a score, as I(t - 1.7e9).

    Each term is evaluated in both precisions on rows drawn from the training ranges. Most of the
    rows must differ, so that one row beside a pole does not count.
    """
    generator = random.Random(0)
    columns: list[Vector] = [[]] * len(model.inputs)
    for column in model.numeric_inputs:
        ends = column.training_range or [column.center - column.scale, column.center + column.scale]
        columns[column.index] = [generator.uniform(*ends) for _ in range(PROBE_ROW_COUNT)]
    # Every level counts as present, or it would hide the factors that it multiplies.
    steps = [
        TermOperation("number", value=1) if step.operator == "level" else step
        for step in model.steps
    ]
    exact = evaluate_steps(steps, columns, PROBE_ROW_COUNT, list)
    rounded = evaluate_steps(steps, columns, PROBE_ROW_COUNT, round_to_float32)
    for term in model.computed_terms:
        pairs = zip(exact[term.index], rounded[term.index])
        errors = [abs(a - b) * term.max_slope for a, b in pairs if math.isfinite(a)]
        if 2 * sum(error <= MAX_SCORE_ERROR for error in errors) < len(errors):
            return term
    return None


def evaluate_steps(
    steps: Iterable[TermOperation], columns: Matrix, row_count: int, rounding: Rounding
) -> Matrix:
    """Return each step's value in each row of `columns`, after `rounding`; NaN where undefined."""
    results: list[Vector] = []
    for operator, operands, input_index, value in steps:
        if operator == "number":
            values: Vector = [value] * row_count
        elif operator == "column":
            values = columns[input_index]
        elif operator == "level":
            values = [code == value for code in columns[input_index]]
        else:
            rows = zip(*(results[index] for index in operands))
            values = [_apply_operator(operator, row) for row in rows]
        results.append(rounding(values))
    return results


def _apply_operator(operator: str, operands: Vector) -> float:
    try:
        return OPERATIONS[operator](*operands) if all(map(math.isfinite, operands)) else math.nan
    except ValueError, ArithmeticError:
        return math.nan
