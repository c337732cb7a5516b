# The template of the Python export. It must run on MicroPython. See ../template.py for the syntax.
# ruff: noqa: B018, C406, F821, F841
# mypy: ignore-errors
# fmt: off
# @begin
"""TEMPLATE_CREDIT

A row maps column names to typed values: a number, a level as training spelled it, or None for a
missing value. A row that cannot be scored raises ValueError.
"""

import math

CLASSES = TEMPLATE_CLASSES
# @if binary
THRESHOLD = TEMPLATE_THRESHOLD
# @end
MISSING = set(TEMPLATE_MISSING)
NAN = float("nan")
# @if levels
LEVELS = dict([
    TEMPLATE_LEVELS,
])
# @end
# @if spellings
# Other spellings of the levels, each with its level.
SPELLINGS = dict([
    TEMPLATE_SPELLINGS,
])
# @end
# @if level_keys
# The levels and missing markers in lower case, without spaces or final periods.
LEVEL_KEYS = dict([
    TEMPLATE_LEVEL_KEYS,
])
# @end
# @if far_inputs
SINGLE_PRECISION = 1 + float("1e-10") == 1  # True on most microcontrollers.
# @end
# @if needs_double
if 1 + float("1e-10") == 1:  # Most microcontrollers have single precision.
    raise ValueError("These scores need double precision. Center the columns, or use a smaller C.")
# @end


def scores(row):
    """Return the linear scores: one for two classes, otherwise one for each class."""
    x = {}
    TEMPLATE_INPUTS
    TEMPLATE_STEPS
    TEMPLATE_FAR_INPUTS
    z = [
        TEMPLATE_SCORES
    ]
    if not all(map(math.isfinite, z)):
        raise ValueError("the numbers in this row are too large to score")
    return z


def predict_proba(row):
    """Return the probability of each of CLASSES."""
    z = scores(row)
    # @if binary
    odds = [math.exp(min(-z[0], 0)), math.exp(min(z[0], 0))]
    # @end
    # @if softmax
    shift = max(z)
    odds = [math.exp(score - shift) for score in z]
    # @end
    # @if ovr
    shift = min(max(z), 0)  # Each sigmoid is scaled by exp(-shift), or all might underflow.
    odds = [math.exp(min(score, 0) - shift) / (1 + math.exp(-abs(score))) for score in z]
    # @end
    total = sum(odds)
    return [value / total for value in odds]


def predict(row):
    """Return the predicted class."""
    # @if binary
    return CLASSES[1] if predict_proba(row)[1] >= THRESHOLD else CLASSES[0]
    # @else
    z = scores(row)
    return CLASSES[z.index(max(z))]
    # @end


def _build_error(row, name, expected):
    found = repr(row[name]) if name in row else "no such column"
    return ValueError('column "' + name + '" needs ' + expected + ", got " + found)


def _read_number(row, name, fill=NAN, numerals="0123456789+-.eE", missing=MISSING, exact=False):
    """Return row[name] as a float, or `fill` if it is missing. With `exact`, an int stays one."""
    try:
        value = row[name]
        if isinstance(value, str) and value not in missing:
            # Only a plain numeral passes. MicroPython's float() would accept "e5" and "5e".
            is_complete = value.lstrip("+-.")[:1].isdigit() and value[-1] not in "+-eE"
            if value.strip(numerals) or not is_complete:
                raise ValueError
            value = int(value) if value.lstrip("+-").isdigit() else float(value)
        if value is None or value != value or value in missing:
            value = fill
        if value is None or math.isfinite(value):
            return value if exact else float(value)
    except (KeyError, TypeError, ValueError, OverflowError):
        pass
    raise _build_error(row, name, "a finite number")
    # @if far_inputs


def _read_deviation(row, name, center, ratio, fill_deviation, **options):
    """Return row[name] - center. In single precision, use integers and `center` as a `ratio`."""
    value = _read_number(row, name, None, exact=True, **options)
    if value is None:
        return fill_deviation
    if not SINGLE_PRECISION:
        return value - center
    if isinstance(row[name], float):
        raise _build_error(row, name, "an int or text, as a float has too few digits")
    mantissa, exponent = (str(row[name]).lower() + "e0").split("e")[:2]
    whole, fraction = (mantissa + ".").split(".")[:2]
    power = int(exponent) - len(fraction)
    numerator, denominator = ratio
    scaled = int(whole + fraction) * denominator * 10 ** max(power, 0) // 10 ** max(-power, 0)
    return (scaled - numerator) / denominator
    # @end
    # @if numeric_categories


def _read_numeric_level(row, name, ignore_unseen=False, **options):
    value = _read_number(row, name, None, exact=True, **options)
    if value in LEVELS[name] or ignore_unseen:
        return value
    raise _build_error(row, name, "a level that training saw")
    # @end
    # @if spellings


def _read_text_level(row, name, ignore_unseen=False, missing=MISSING):
    if name not in row:
        raise _build_error(row, name, "a level")
    value = row[name]
    if isinstance(value, str) or str(value) in ("True", "False"):
        value = dict(SPELLINGS[name]).get(str(value), str(value))
        if value in missing and value not in LEVELS[name]:
            value = None
    elif value is None or (isinstance(value, float) and math.isnan(value)):
        value = None
    else:
        raise _build_error(row, name, "text")
    if value in LEVELS[name]:
        return value
    # @if level_keys
    if ignore_unseen and (value is None or _is_unseen(name, value)):
        return value
    # @end
    raise _build_error(row, name, "a level as training spelled it")
    # @end
    # @if level_keys


def _is_unseen(name, text):
    """Return whether `text` is certainly not another spelling of a level or a missing marker."""
    key = text.lower().replace(" ", "").rstrip(".")
    return all(" " <= character <= "~" for character in text) and key not in LEVEL_KEYS[name]
    # @end
    # @if steps


def _evaluate(term, operation):
    """Return the result of `operation`, which is one step in computing `term`."""
    try:
        value = float(operation())
        if math.isfinite(value):
            return value
    except (ValueError, ArithmeticError):
        pass
    raise ValueError('the term "' + term + '" is not a finite number in this row')
    # @end
