"""The integer C export: 16-bit inputs, and 32-bit scores that cannot overflow.

The inputs are either quantized floats, with 16-bit weights, or the program's own integers, whose
weights have 16 more bits after the binary point. The unit of a score is ln(2) / 2**fraction_bits,
which makes exp(score) a power of two.

`choose_quantizers` sets the range of each input, `FixedPointModel` rounds the weights and computes
what the header computes, and `render_integer_header` writes the header.
"""

import math
import struct
from itertools import pairwise, starmap
from operator import add, mul
lazy import statistics
lazy from collections.abc import Iterable, Mapping, Sequence

from ..core import divide, predict_class_index
from ..utils.errors import InputError, Option
from ..utils.text import quote_value
from .c_header import (
    RowPrediction,
    format_additions,
    format_level_switch,
    quote_string,
    render_header,
)
from .linear_model import (
    OUTLIER_DEVIATIONS,
    UNIT_ROUNDOFF,
    CategoricalInput,
    Input,
    LinearModel,
    NumericTerm,
    round_to_float32,
)
from .template import wrap_items
lazy from ..linalg import Matrix, Vector

INT16_MIN = -(2**15)
INT16_MAX = 2**15 - 1
INT32_MAX = 2**31 - 1
REFUSED = INT16_MIN  # The quantized value of infinity, and of NaN where there is no fill value.
INTEGER_WEIGHT_SCALE = 2**16
MAX_FRACTION_BITS = 26  # The finest unit still lets a score reach 22 in log-odds.
HEADROOM = 2  # An input may be this many times as far from its offset as any training value.
MIN_RANGE_LOG_ODDS = 4  # A weak input loses nothing by a range that moves a score this much.
DECISIVE_LOG_ODDS = 128  # A lead that decides the label, beyond what the other inputs add.
MIN_RADIUS = 1e-22  # With these two bounds, the quantizer's exponent is that of a normal float.
MAX_RADIUS = 1e31
MAX_OFFSET_RADII = 4096  # With an offset this many radii from 0, the zero point fits in 32 bits.
TYPICAL_QUANTIZED_VALUE = 2**13  # A quarter of the range, where the spread is unknown.
CERTAIN_PROBABILITY = 32752  # Out of 2**15, this is 1 within the rounding error.
EXP_FRACTION_BITS = 15  # The template's `exp` takes this many bits after the binary point.
SHIFT_EXPONENT = 127 + 30  # The template's quantizer shifts right from 2**30; 127 is the bias.


class Quantizer:
    """Affine quantization of the numbers within `radius` of `offset`, with a power-of-two step."""

    def __init__(self, offset: float, radius: float) -> None:
        radius = max(radius, abs(offset) / MAX_OFFSET_RADII)
        self.exponent = math.frexp((INT16_MAX - 2) / radius)[1] - 1
        self.step = 2.0**-self.exponent
        self.zero_point = self._count_steps(round_to_float32([offset])[0])
        self.offset = self.zero_point * self.step
        self.radius = (INT16_MAX - 1) * self.step

    def _count_steps(self, value: float) -> int:
        return int(value / self.step + math.copysign(0.5, value))

    def quantize(self, values: Vector) -> list[int]:
        """Return what the header makes of `values`, once they have been rounded to floats.

        >>> Quantizer(10.0, 3.0).quantize([10.0, 9.5, 99.0, 1e300])
        [0, -4096, 32767, -32768]
        """
        return [
            max(-INT16_MAX, min(self._count_steps(value) - self.zero_point, INT16_MAX))
            if math.isfinite(value)
            else REFUSED
            for value in round_to_float32(values)
        ]


def choose_quantizers(
    model: LinearModel, ranges: Mapping[NumericTerm, Vector], columns: Matrix
) -> dict[Input, Quantizer]:
    """Return a quantizer for each numeric input that has a weight.

    `ranges` has the user's (low, high) for some inputs. `columns` has sample values of each
    input, for the ranges that the model does not record.

    A wide range is a coarse one. So a default range covers the training values with headroom, but
    ends where the input alone decides the label. An outlier then costs the other rows no accuracy.
    """
    offsets = {}
    radii = {}
    contributions = {}  # What each input typically adds to a score.
    for column in model.numeric_inputs:
        if not column.is_used:
            continue
        values = ranges.get(column) or column.training_range or _estimate_range(column, columns)
        # The offset is the fill value, so that a missing value is quantized to 0.
        offset = column.center if column.fill is None else column.fill
        if column.fill is None and not min(values) < offset < max(values):
            offset = statistics.median(values)
        near, far = sorted([max(*values, offset) - offset, offset - min(*values, offset)])
        # The nearer end has no outlier, unless both tails are long.
        scale = column.scale
        has_two_long_tails = scale != 1 and near > scale and far > OUTLIER_DEVIATIONS * scale
        contributions[column] = 0.0 if has_two_long_tails else near * column.max_slope
        offsets[column] = offset
        radii[column] = far
    total = max(map(abs, model.compute_biases(offsets))) + sum(contributions.values())
    for category in model.categorical_inputs:
        total += max(abs(amount) for effect in category.effects for amount in effect)

    quantizers: dict[Input, Quantizer] = {}
    for column, radius in radii.items():
        if column not in ranges:
            # How fast the leading class gains on the next. Equal slopes would give no limit.
            slopes = sorted(_list_class_slopes(column))
            rate = max(min(slopes[1] - slopes[0], slopes[-1] - slopes[-2]), column.max_slope / 8)
            decisive_lead = DECISIVE_LOG_ODDS + HEADROOM * (total - contributions[column])
            free_radius = min(MIN_RANGE_LOG_ODDS / column.max_slope, MAX_RADIUS)
            radius = min(max(HEADROOM * radius, free_radius), decisive_lead / rate)
        if radius < MIN_RADIUS or max(radius, abs(offsets[column])) > MAX_RADIUS:
            message = f"{quote_value(column.name)} is too large or small for integers. Rescale it."
            raise InputError(message, column=column.name)
        quantizers[column] = Quantizer(offsets[column], radius)
    return quantizers


def _estimate_range(column: NumericTerm, columns: Matrix) -> Vector:
    """Return values that span the range of `column`, which the model does not record."""
    values = list(columns[column.index])
    if column.center and column.scale != 1:  # From a scaler, which says little of the tails.
        radius = OUTLIER_DEVIATIONS * column.scale
        values += [column.center - radius, column.center + radius]
    if not values:
        raise InputError(
            t"This model does not record the range of {quote_value(column.name)}, which integers "
            t"need. Pass {Option('ranges', {column.name: ('LOW', 'HIGH')})}, or typical rows in "
            t"{Option('check')}.",
            column=column.name,
        )
    return values


def _list_class_slopes(column: Input) -> Vector:
    """Return a slope for each class. The first of two classes has a score of 0."""
    slopes = column.slopes if isinstance(column, NumericTerm) else []
    return slopes if len(slopes) > 1 else [0.0, *slopes]


def multiply_integer(weight: int, value: float) -> int:
    """Return what an integer input adds to a score. It is made unsigned, which is faster."""
    return math.floor(weight * (value - INT16_MIN) / INTEGER_WEIGHT_SCALE)


class FixedPointModel:
    """Exactly what the integer header computes. Without `quantizers`, the inputs are integers.

    Attributes
    ----------
    inputs : list
        The inputs that have a weight. A position is an index in this list.
    weights, biases : list
        For each score, a weight for each of `inputs` (0 for a category), and the bias. Softmax
        scores are measured from the first class's, which is 0.
    effects : dict
        By the position of each category, what each level adds to each score.
    limit_classes : list
        For each of `inputs`, the class that gains most as it falls, and the one as it rises.
    error_bound, typical_error : float
        The largest and the typical error of a score in log-odds, with every input in its range.
    """

    def __init__(self, model: LinearModel, quantizers: Mapping[Input, Quantizer] | None) -> None:
        self.model = model
        self.is_quantized = quantizers is not None
        self.quantizers = quantizers or {}
        self.inputs = [column for column in model.inputs if column.is_used]
        self.limit_classes = [
            (slopes.index(min(slopes)), slopes.index(max(slopes)))
            for slopes in map(_list_class_slopes, self.inputs)
        ]
        for fraction_bits in range(MAX_FRACTION_BITS, -1, -1):
            self.fraction_bits = fraction_bits
            self.unit = math.log(2) / 2**fraction_bits
            if self._round_coefficients():
                break
        else:
            raise InputError(
                t"This model's scores span too much for 32 bits. Fit it with a smaller C or "
                t"without its outliers, or export it with {Option('to', 'c')}."
            )
        self.score_threshold = math.ceil(model.score_threshold / self.unit)

    def _convert_to_units(self, values: Vector) -> Vector:
        """Return one value for each score in the current unit. Softmax ignores a common shift."""
        shift = values[0] if self.model.plan.multiclass == "softmax" else 0
        return [(value - shift) / self.unit for value in values]

    def _round_coefficients(self) -> bool:
        """Round the model to the current unit, and return whether no score can overflow."""
        slope_rows: list[Vector] = []  # For each input and score, in units for each step.
        centers = {}
        self.effects = {}
        for position, column in enumerate(self.inputs):
            if isinstance(column, CategoricalInput):
                effects = map(self._convert_to_units, column.effects)
                self.effects[position] = [list(map(round, effect)) for effect in effects]
                slope_rows.append([0.0] * len(self.model.biases))
            else:
                quantizer = self.quantizers.get(column)
                step, centers[column] = (quantizer.step, quantizer.offset) if quantizer else (1, 0)
                slope_rows.append(self._convert_to_units([slope * step for slope in column.slopes]))
        if not all(abs(slope) <= INT16_MAX for row in slope_rows for slope in row):
            return False

        weight_scale = 1 if self.is_quantized else INTEGER_WEIGHT_SCALE
        self.weights = []
        self.biases = []
        self.error_bound = self.typical_error = 0.0
        for k, bias in enumerate(self._convert_to_units(self.model.compute_biases(centers))):
            slopes = [row[k] for row in slope_rows]
            weights = [round(slope * weight_scale) for slope in slopes]
            max_score = abs(bias) + 2**15 * sum(map(abs, weights)) / weight_scale + len(weights) + 1
            for levels in self.effects.values():
                max_score += max(abs(effect[k]) for effect in levels)
            if max_score > INT32_MAX:
                return False
            if not self.is_quantized:  # Each product is of x + 2**15, and is rounded down.
                bias += (sum(map(bool, weights)) - sum(weights)) / 2
            self.weights.append(weights)
            self.biases.append(round(bias))
            self._add_errors(slopes, divide(weights, weight_scale))
        return True

    def _add_errors(self, slopes: Vector, rounded_slopes: Vector) -> None:
        """Update `error_bound` and `typical_error` with those of one score."""
        bound = (1 + len(self.effects)) / 2  # The bias and each effect are off by half a unit.
        typical_errors = []
        for column, slope, rounded_slope in zip(self.inputs, slopes, rounded_slopes):
            weight_error = abs(rounded_slope - slope)
            if isinstance(column, NumericTerm) and (quantizer := self.quantizers.get(column)):
                # The input is rounded to a float, and then to a step.
                max_steps = abs(quantizer.zero_point) + 2**15
                input_error = abs(slope) * (0.5 + max_steps * UNIT_ROUNDOFF)
                typical_steps = _estimate_spread(column) / quantizer.step
                typical_errors.append(weight_error * min(typical_steps, TYPICAL_QUANTIZED_VALUE))
            else:
                input_error = 0.5 if rounded_slope else 0.0  # The product is rounded.
            typical_errors.append(input_error)
            bound += input_error + weight_error * 2**15
        self.error_bound = max(self.error_bound, bound * self.unit)
        self.typical_error = max(self.typical_error, math.hypot(*typical_errors) * self.unit)

    def format_error_bound(self) -> str:
        """Return `error_bound` to three digits, never rounded down."""
        return f"{self.error_bound * 1.005:.3g}"

    def simulate(self, columns: Matrix, row_count: int) -> list[RowPrediction]:
        """Return the header's answers for `columns` of filled numbers and level codes."""
        converted: list[Vector] = []
        for column in self.inputs:
            values = columns[column.index]
            if column in self.quantizers:
                values = self.quantizers[column].quantize(values)
            elif not _list_integer_markers(column):  # A program must then round the fill value.
                values = list(map(round, values))
            converted.append(values)
        return [self.predict([values[row] for values in converted]) for row in range(row_count)]

    def compute_scores(self, row: Vector) -> list[int]:
        """Return the scores of `row`, which has the `int16_t` value of each of `inputs`."""
        scores = self.biases
        for position, levels in self.effects.items():
            if 0 <= row[position] < len(levels):
                scores = list(map(add, scores, levels[int(row[position])]))
        multiply = mul if self.is_quantized else multiply_integer
        return [
            sum(map(multiply, weights, row), score) for weights, score in zip(self.weights, scores)
        ]

    def predict(self, row: Vector) -> RowPrediction:
        """Return the header's answer for `row`, which is as for `compute_scores`."""
        scores = self.compute_scores(row)
        plan = self.model.plan
        is_positive = int(scores[0] >= self.score_threshold)
        best = is_positive if self.model.is_binary else predict_class_index(scores)
        log_odds = [score * self.unit for score in scores]
        if not self.is_quantized or max(map(abs, row), default=0) < INT16_MAX:
            return RowPrediction(best, log_odds)
        # A label is certain only if each saturated input favours it however far that input goes.
        for value, classes in zip(row, self.limit_classes):
            if value == REFUSED or (abs(value) == INT16_MAX and classes[value > 0] != best):
                return RowPrediction(is_saturated=True)
        is_certain = plan.compute_probabilities(log_odds)[best] * 2**15 > CERTAIN_PROBABILITY
        return RowPrediction(
            best, log_odds if is_certain and plan.multiclass != "ovr" else None, True
        )


def _estimate_spread(column: NumericTerm) -> float:
    """Return about how far `column` is from its offset. A scale of 1 says nothing of that."""
    low, high = column.training_range or (0, math.inf)
    return (high - low) / 4 if column.scale == 1 else column.scale


def render_integer_header(fixed: FixedPointModel, prefix: str) -> str:
    """Return a header for `fixed`, whose names start with `prefix`."""
    model = fixed.model
    adjustments, refusals, input_notes = _format_input_statements(fixed)
    first_score = int(model.plan.multiclass == "softmax")  # The first class's score is 0.
    weight_lines = []
    for label, weights in list(zip(model.score_classes, fixed.weights))[first_score:]:
        weight_lines += [f"/* {quote_string(label)} */", *_format_array(weights, "0")]
    # The length of each run of unused inputs, by the position of the next used input.
    indices = pairwise([-1, *(column.index for column in fixed.inputs)])
    gaps = {i: end - start - 1 for i, (start, end) in enumerate(indices) if end - start > 1}
    has_small_indices = max(len(model.inputs), len(model.classes)) < 256
    extra_bits = fixed.fraction_bits - EXP_FRACTION_BITS
    return render_header(
        model,
        prefix,
        "integer.h",
        input_notes,
        integer=True,
        quantized=fixed.is_quantized,
        x="q" if fixed.is_quantized else "x",
        score_type="int32_t",
        score_threshold=fixed.score_threshold,
        unit=f"{fixed.unit:.12g}",
        bound=fixed.format_error_bound(),
        index_type="uint_fast8_t" if has_small_indices else "long",
        table_index_type="uint8_t" if has_small_indices else "int32_t",
        table_index_size="byte" if has_small_indices else "dword",
        used_count=len(fixed.inputs),
        gap_positions=list(gaps),
        gap_lengths=list(gaps.values()),
        quantizers=[_format_quantizer(fixed, column) for column in fixed.inputs] or "{0, 0}",
        special_values=_format_special_values(fixed, prefix),
        limit_classes=_format_array(starmap("{{{}, {}}}".format, fixed.limit_classes), "{0, 0}"),
        weight_type="int16_t" if fixed.is_quantized else "int32_t",
        weights=weight_lines,
        biases=[f"z[{k}] = {bias};" for k, bias in enumerate(fixed.biases)],
        first_score=first_score,
        adjustments=adjustments,
        refusals=refusals,
        fraction_bits=fixed.fraction_bits,
        to_15_bits=f">> {extra_bits}" if extra_bits >= 0 else f"<< {-extra_bits}",
        certain=CERTAIN_PROBABILITY,
    )


def _format_array(items: Iterable[object], zero: str) -> list[str]:
    """Return the lines of an array's initializers. C allows no empty array, so that is `zero`."""
    return wrap_items(f"{item}," for item in list(items) or [zero])


def _format_input_statements(
    fixed: FixedPointModel,
) -> tuple[list[str], list[str], dict[Input, str]]:
    """Return what levels and missing markers add to the header.

    That is the statements that adjust the scores, the conditions under which a row is refused,
    and notes on what to pass for some inputs.
    """
    adjustments = []
    refusals = []
    notes: dict[Input, str] = {}
    for position, column in enumerate(fixed.inputs):
        value = f"q[{position}]" if fixed.is_quantized else f"x[{column.index}]"
        if isinstance(column, CategoricalInput):
            if len(column.effects) >= INT16_MAX:
                message = f"{quote_value(column.name)} has too many levels for 16 bits."
                raise InputError(message, column=column.name)
            codes = {} if fixed.is_quantized else _map_integer_levels(column)
            adjustments += format_level_switch(column, value, fixed.effects[position], codes)
            is_unseen = f"{value} < 0 || {value} >= {len(column.effects)}"
            if codes:
                is_unseen = " && ".join(f"{value} != {level}" for level in codes)
                notes[column] = "pass the level itself, as in the switch below"
            if not column.ignores_unseen:
                refusals.append(is_unseen)
        elif not fixed.is_quantized:
            markers = _list_integer_markers(column)
            if column.fill is None:
                refusals += [f"{value} == {marker}" for marker in markers]
                continue
            notes[column] = f"if it is missing, pass {min(markers, default=round(column.fill))}"
            for marker in markers:  # Replace the marker's product with the fill value's.
                amounts = [
                    multiply_integer(row[position], column.fill)
                    - multiply_integer(row[position], marker)
                    for row in fixed.weights
                ]
                adjustments.append(f"if ({value} == {marker}) {{ {format_additions(amounts)}}}")
    return adjustments, refusals, notes


def _map_integer_levels(column: CategoricalInput) -> dict[int, int]:
    """Return the code of each level, if all are integers that a program can pass as they are."""
    codes = {}
    for level, code in column.codes.items():
        if isinstance(level, int | float) and is_int16(level):
            codes[int(level)] = code
        elif level is not None:
            return {}
    if codes and None in column.codes:
        unused_negative = max(set(range(INT16_MIN, 0)) - set(codes))
        for marker in _list_integer_markers(column) or [unused_negative]:
            codes[marker] = column.codes[None]
    return codes


def _list_integer_markers(column: Input) -> list[int]:
    return sorted(map(int, filter(is_int16, column.missing_numbers)))


def is_int16(value: float) -> bool:
    """Return whether an `int16_t` can hold `value`."""
    return INT16_MIN <= value <= INT16_MAX and value % 1 == 0


def _format_quantizer(fixed: FixedPointModel, column: Input) -> str:
    """Return the row of the table of quantizers for `column`."""
    name = quote_string(column.name)
    if not (quantizer := fixed.quantizers.get(column)):
        return f"{{0, 0}}, /* {name} */"
    return (
        f"{{{quantizer.zero_point}, {SHIFT_EXPONENT - quantizer.exponent}}}, /* {name}: within "
        f"{quantizer.radius:.6g} of {quantizer.offset!r}, scale 2^{quantizer.exponent} */"
    )


def _format_special_values(fixed: FixedPointModel, prefix: str) -> list[str]:
    """Return the quantizer's statements for categories, missing values and infinity."""
    lines = []
    marker_positions: dict[float, list[int]] = {}
    fill_positions = []
    for position, column in enumerate(fixed.inputs):
        if isinstance(column, CategoricalInput):
            missing_code = column.codes.get(None, -1)
            lines.append(f"if (i == {position}) return {prefix}_get_level(bits, {missing_code});")
            continue
        for marker in column.missing_numbers:
            marker_positions.setdefault(marker, []).append(position)
        if column.fill is not None:
            fill_positions.append(position)

    def format_restriction(positions: Sequence[int]) -> str:
        tests = " || ".join(f"i == {position}" for position in positions) or "0"
        return f" && ({tests})" if len(positions) < len(fixed.quantizers) else ""

    for marker, positions in sorted(marker_positions.items()):
        bits = int.from_bytes(struct.pack(">f", *round_to_float32([marker])))
        test = f"bits == {bits:#x}" if marker else "bits << 1 == 0"  # 0 has either sign.
        test += format_restriction(positions)
        lines.append(f"if ({test}) exponent = 255, significand++; /* {marker:g} becomes NaN. */")
    has_fill = format_restriction(fill_positions)
    result = f"significand != 0x80000000{has_fill} ? 0 : {prefix.upper()}_REFUSED"
    return [*lines, f"if (exponent == 255) return {result}; /* NaN or infinity. */"]
