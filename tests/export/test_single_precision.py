"""A model that needs more digits than a float is handled or rejected, and a check is accurate."""

import random
import subprocess

import pytest

from logreg_pure import export_source
from logreg_pure.export import ExportMismatchError
from logreg_pure.pipeline import ComputedTerm, NumericColumn, Plan
from logreg_pure.utils.errors import InputError

from .. import outside
from . import chips, runners
from .cases import assert_agrees, build_column, get_case

START = 1_700_000_000
TIMES = list(range(START, START + 600, 7))
ALARM = Plan([build_column("t", START + 299.5, 173.0, 299.5)], [[4.0]], [0.1], [0, 1])


def get_advised_offsets(error):
    [offsets] = [option.value for option in error.options if option.name == "offsets"]
    return offsets


@pytest.mark.outside
@pytest.mark.parametrize("compiler", runners.LANGUAGE_FLAGS)
@pytest.mark.parametrize("name", ["special-strings", "underflow", "ties", "zero-weights"])
def test_single_precision_c_agrees_with_predict(name, compiler, tmp_path):
    plan, rows = get_case(name)
    assert_agrees(runners.run_c(plan, rows, tmp_path, compiler, single=True), plan, rows, 5e-5)


@pytest.mark.outside
def test_rounding_of_a_center_is_compensated(tmp_path):
    plan = Plan([NumericColumn("t", center=16_000.03)], [[1.0]], [0.0], [0, 1])
    rows = [{"t": 16_001.0}]
    assert_agrees(runners.run_c(plan, rows, tmp_path, single=True), plan, rows, 1e-6)


@pytest.mark.parametrize(
    ("to", "options"), [("c", {"single": True}), ("c-int", {}), ("c-int", {"integer_inputs": True})]
)
def test_timestamp_is_rejected_with_an_offset_that_works(to, options):
    with pytest.raises(InputError) as raised:
        export_source(ALARM, to, **options)
    offsets = get_advised_offsets(raised.value)
    notes = []
    header = export_source(ALARM, to, offsets=offsets, check={"t": TIMES}, notes=notes, **options)
    assert f'"t"; subtract {offsets["t"]} ' in header
    assert "86 of 86 rows" in notes[0]


@pytest.mark.parametrize("median", [3e4, 0.0])
def test_unsigned_readings_are_advised_an_offset(median):
    column = NumericColumn("adc", center=3e4, scale=2e4, fill=median, low=0, high=65535)
    plan = Plan([column], [[1.0]], [0.0], [0, 1])
    with pytest.raises(InputError) as raised:
        export_source(plan, "c-int", integer_inputs=True)
    assert get_advised_offsets(raised.value) == {"adc": 32768}
    rows = {"adc": [0, 29_000, 31_000, 65535]}
    assert export_source(plan, "c-int", integer_inputs=True, offsets={"adc": 32768}, check=rows)


def test_model_without_a_center_takes_an_offset_and_a_range_in_data_units():
    plan = Plan([NumericColumn("t")], ALARM.coef, ALARM.intercept, [0, 1])
    with pytest.raises(InputError, match="too large for single precision"):
        export_source(plan, "c", single=True)
    offsets = {"t": START}
    header = export_source(plan, "c-int", offsets=offsets, ranges={"t": (START, START + 600)})
    assert "within 511.969 of 300.0" in header
    notes = []
    export_source(plan, "c", single=True, offsets=offsets, check={"t": TIMES}, notes=notes)
    assert "86 of 86 rows" in notes[0]


@pytest.mark.outside
def test_double_header_does_not_compile_where_double_is_single_precision():
    command = [outside.find_program("avr-gcc"), "-mmcu=atmega328p", "-std=gnu99", "-fsyntax-only"]
    source = export_source(ALARM, "c").encode()
    process = subprocess.run([*command, "-x", "c", "-"], input=source, capture_output=True)
    assert b"needs more digits" in process.stderr


def assert_check_matches_avr(plan, rows, to, directory):
    """Assert that a check counts the same correct labels as a simulated AVR gives."""
    single = to == "c"
    wrapper = chips.PREDICT if single else chips.QUANTIZE_AND_PREDICT
    header = export_source(plan, to, single=single) + wrapper
    labels, _ = chips.simulate_avr(header, "float", rows, directory)
    agreed_count = sum(label == exact for label, exact in zip(labels, plan.predict(rows)))
    with pytest.raises(ExportMismatchError, match=f": {agreed_count} of 140 rows"):
        export_source(plan, to, single=single, check=rows)


def generate_near_ties(low, high, noise):
    """Return rows so near the line a = b that rounding decides many of their labels."""
    generator = random.Random(2)
    return [[a := generator.uniform(low, high), generator.gauss(a, noise)] for _ in range(140)]


@pytest.mark.outside
@pytest.mark.parametrize("to", ["c", "c-int"])
def test_check_counts_the_labels_that_an_avr_gets(to, tmp_path):
    inputs = [build_column(name, 5000.3, radius=10) for name in "ab"]
    plan = Plan(inputs, [[1.1, -1.1]], [0.0], [0, 1])
    assert_check_matches_avr(plan, generate_near_ties(4995, 5005, 3e-4), to, tmp_path)


@pytest.mark.outside
def test_check_rounds_computed_terms_as_an_avr_does(tmp_path):
    inputs = [NumericColumn(name, fill=10.0, low=5, high=15) for name in "ab"]
    ratio = ["/", ["^", ["column", "a"], ["number", 2]], ["column", "b"]]
    terms = [ComputedTerm("ratio", ratio, center=10.1), inputs[1]]
    plan = Plan(inputs, [[1.0, -1.0]], [10.1], [0, 1], terms=terms)
    assert_check_matches_avr(plan, generate_near_ties(5, 15, 5e-7), "c", tmp_path)


@pytest.mark.outside
def test_python_export_keeps_the_digits_of_ints_and_text_on_a_board(tmp_path):
    values = [*TIMES, None, "1700000123", "1700000123.25", "1.700000456e9"]
    rows = [{"t": value} for value in values]
    float_row = {"t": START + 0.5}
    *results, last = runners.run_micropython(ALARM, [*rows, float_row], tmp_path, "micropython32")
    assert_agrees(results, ALARM, rows, 1e-6)
    assert last is None


@pytest.mark.outside
def test_cancelling_terms_are_rejected_in_single_precision(tmp_path):
    plan = Plan(list(map(build_column, "ab")), [[1e7, -1e7]], [0.0], [0, 1])
    rows = [{"a": 0.5, "b": 0.5}]
    with pytest.raises(InputError, match="smaller C"):
        export_source(plan, "c", single=True)
    assert runners.run_micropython(plan, rows, tmp_path) == [["1", [0.5, 0.5]]]
    with pytest.raises(AssertionError, match="need double precision"):
        runners.run_micropython(plan, rows, tmp_path, "micropython32")
