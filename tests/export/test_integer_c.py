"""The integer C export: its error bound holds, nothing overflows, and it is cheap on a chip."""

import math
import random
import re
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from logreg_pure import export_source, fit_table
from logreg_pure.export import ExportMismatchError
from logreg_pure.export.c_integer import FixedPointModel, choose_quantizers
from logreg_pure.export.linear_model import LinearModel
from logreg_pure.pipeline import CategoricalColumn, NumericColumn, Plan
from logreg_pure.utils.errors import InputError

from .. import outside
from . import chips, runners
from .cases import CASE_BUILDERS, assert_agrees, build_column, build_wide_case, get_case

pytestmark = pytest.mark.filterwarnings("ignore:.*training did not see")

OFFSETS = {"nanos": 1.7e18, "volts": 1234.5678}
OPPOSED = Plan(list(map(build_column, "ab")), [[1.0, -2.0]], [0.0], [0, 1])
SCORES_MAIN = """#include <stdio.h>
static const int16_t rows[][MODEL_INPUTS] = {%s};
int main(void) {
    for (unsigned i = 0; i < sizeof rows / sizeof rows[0]; i++) {
        int32_t z[MODEL_SCORES];
        uint16_t p[MODEL_CLASSES];
        model_scores(rows[i], z);
        model_predict_proba(rows[i], p);
        for (int k = 0; k < MODEL_SCORES; k++) printf("%%ld ", (long)z[k]);
        printf("%%d\\n", model_predict(rows[i]));
    }
}"""


def get_offsets(plan):
    return {column.name: OFFSETS[column.name] for column in plan.inputs if column.name in OFFSETS}


def export_header(plan, **options):
    return export_source(plan, "c-int", offsets=get_offsets(plan), **options)


def parse_error_bound(header):
    return float(re.search(r"off by more than (\S+)", header)[1])


def build_fixed_point(plan):
    model = LinearModel(plan)
    for column in model.numeric_inputs:
        if column.name in OFFSETS:
            model.subtract_offset(column, OFFSETS[column.name])
    return FixedPointModel(model, choose_quantizers(model, {}, [[]] * len(plan.inputs)))


def compute_log_odds(fixed, row):
    """Return the scores that the header gives a `row` of numbers, in log-odds."""
    quantized = [
        fixed.quantizers[column].quantize([row[column.index]])[0] for column in fixed.inputs
    ]
    return [score * fixed.unit for score in fixed.compute_scores(quantized)]


def compute_exact_scores(plan, row):
    """Return the scores of `row` as the header defines them: softmax's first one is 0."""
    [scores] = plan.scores([row])
    return [score - scores[0] * (plan.multiclass == "softmax") for score in scores]


def get_rows_in_range(name):
    plan, rows = get_case(name)
    return plan, [row for row in rows if abs(row.get("age") or 0) < 1e5]


def run_scores(header, rows, directory, compiler="gcc"):
    """Return the scores and then the class index of each row of `int16_t` values."""
    main = SCORES_MAIN % ",".join("{" + ",".join(map(str, row)) + "}" for row in rows)
    lines = runners.compile_and_run(header, main, directory, compiler)
    return [list(map(int, line)) for line in lines]


@pytest.mark.outside
@pytest.mark.parametrize("compiler", runners.LANGUAGE_FLAGS)
@pytest.mark.parametrize("name", CASE_BUILDERS)
def test_probabilities_are_within_the_stated_bound(name, compiler, tmp_path):
    plan, rows = get_rows_in_range(name)
    results = runners.run_c(plan, rows, tmp_path, compiler, "c-int", offsets=get_offsets(plan))
    assert_agrees(results, plan, rows, parse_error_bound(export_header(plan)) + 5e-4)


@pytest.mark.outside
@pytest.mark.parametrize("name", ["binary", "softmax", "ovr", "wide"])
def test_extreme_inputs_do_not_overflow_and_match_the_simulation(name, tmp_path):
    plan, _ = build_wide_case() if name == "wide" else get_case(name)
    fixed = build_fixed_point(plan)
    rows = [
        [(high if weight * sign > 0 else low) if weight else level for weight in weights]
        for weights in fixed.weights
        for low, high in ((-32768, 32767), (-32767, 32767), (-32766, 32766))
        for sign in (1, -1)
        for level in (-2, 0, 3)
    ]
    outputs = run_scores(export_header(plan), rows, tmp_path)
    for row, (*scores, class_index) in zip(rows, outputs, strict=True):
        assert scores == fixed.compute_scores(row)
        assert class_index == fixed.predict(row).class_index
    assert max(abs(score) for output in outputs for score in output) > 2**28  # No bits are wasted.


@given(st.data(), st.sampled_from(["binary", "softmax", "ovr"]), st.integers(1, 6))
def test_error_bound_holds_across_each_range(data, multiclass, input_count):
    def draw_floats(low, high, count=input_count):
        return data.draw(st.lists(st.floats(low, high), min_size=count, max_size=count))

    inputs = [
        build_column(str(j), 10**power * distance, 10**power, 10**power)
        for j, (power, distance) in enumerate(zip(draw_floats(-3, 6), draw_floats(-500, 500)))
    ]
    classes = [0, 1] if multiclass == "binary" else [0, 1, 2]
    score_count = 1 if multiclass == "binary" else 3
    weights = [draw_floats(-30, 30) for _ in range(score_count)]
    plan = Plan(inputs, weights, draw_floats(-9, 9, score_count), classes, multiclass)
    fixed = build_fixed_point(plan)
    row = [column.center + column.scale * z for column, z in zip(inputs, draw_floats(-1.99, 1.99))]
    expected = compute_exact_scores(plan, row)
    assert compute_log_odds(fixed, row) == pytest.approx(expected, abs=fixed.error_bound)
    assert fixed.error_bound <= parse_error_bound(export_header(plan)) < 0.2


@pytest.mark.outside
@pytest.mark.parametrize(("center", "radius"), [(0.0, 1.0), (-101325.0, 900.0), (3e-12, 1e-12)])
def test_avr_quantizes_as_exact_arithmetic_does(center, radius, tmp_path):
    plan = Plan([build_column("x", center, radius, radius)], [[3.0]], [0.0], [0, 1])
    generator = random.Random(0)
    values = [generator.gauss(center, radius * 10 ** generator.randint(-5, 1)) for _ in range(130)]
    values += [0.0, -0.0, 1e-40, 3e38, -3e38, center]
    header = export_header(plan) + "#define evaluate(x) model_quantize(*x, 0)\n"
    results, _ = chips.simulate_avr(header, "float", [[value] for value in values], tmp_path)
    [quantizer] = build_fixed_point(plan).quantizers.values()
    assert results == quantizer.quantize(values)
    offset, exponent = map(float, re.search(r"of (\S+), scale 2\^(\S+)", header).groups())
    expected = [max(-32767, min((value - offset) * 2**exponent, 32767)) for value in values]
    assert results == pytest.approx(expected, abs=0.6)
    assert not chips.has_floating_point_code(tmp_path)


@pytest.mark.outside
@pytest.mark.parametrize("name", ["binary", "softmax", "ovr", "zero-weights"])
def test_avr_gives_the_same_probabilities_as_the_host(name, tmp_path):
    plan, rows = get_rows_in_range(name)
    columns = [
        [value - OFFSETS.get(column.name, 0) for value in values]
        for column, values in zip(plan.inputs, plan.parse_rows(rows).columns)
    ]
    wrapper = """static inline int evaluate(const float *x) {
        int16_t q[MODEL_INPUTS]; uint16_t p[MODEL_CLASSES];
        MODEL_QUANTIZE(x, q); model_predict_proba(q, p); return (int)(p[0] / 2); }\n"""
    header = export_header(plan) + wrapper
    halves, _ = chips.simulate_avr(header, "float", list(zip(*columns)), tmp_path)
    assert not chips.has_floating_point_code(tmp_path)
    results = runners.run_c(plan, rows, tmp_path, to="c-int", offsets=get_offsets(plan))
    assert halves == [int(probabilities[0] * 16384) for _, probabilities in results]


@pytest.mark.outside
def test_row_beyond_a_range_gets_the_exact_label_or_none(tmp_path):
    values = (-1e30, -100, -9, -1, 0, 1.5, 9, 100, math.inf)
    rows = [{"a": a, "b": b} for a in values for b in values]
    results = runners.run_c(OPPOSED, rows, tmp_path, to="c-int")
    for row, result in zip(rows, results):
        if result is not None:
            assert result[0] == str(OPPOSED.predict([row])[0])
            assert result[1] in (None, pytest.approx(OPPOSED.predict_proba([row])[0], abs=1e-3))
    assert results[rows.index({"a": 100, "b": 1.5})][0] == "1"
    assert results[rows.index({"a": 100, "b": 9})] is None


LONG_TAILS = {
    "outlier": lambda generator, i: 1e7 if i == 5 else generator.gauss(1, 1),
    "two-outliers": lambda generator, i: {5: 1e7, 6: -1e6}.get(i, generator.gauss(1, 1)),
    "lognormal": lambda generator, i: generator.lognormvariate(0, 4),
    "cauchy": lambda generator, i: math.tan(math.pi * generator.random()) ** 3,
}


@pytest.mark.outside
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("name", LONG_TAILS)
def test_long_tail_costs_the_other_rows_no_accuracy(name, class_count, tmp_path):
    generator = random.Random(1)
    rows = []
    labels = []
    for i in range(600):
        rows.append({"a": LONG_TAILS[name](generator, i), "b": generator.gauss(0, 1)})
        score = rows[-1]["a"] - 1 + 2 * rows[-1]["b"] + generator.gauss(0, 1)
        labels.append((score > 0) + (score > 3) * (class_count > 2))
    columns = {key: [row[key] for row in rows] for key in "ab"}
    plan = fit_table({**columns, "y": labels}, "y", test_size=0, C=math.inf).plan
    results = runners.run_c(plan, rows, tmp_path, to="c-int")
    assert None not in results
    agreed_count = sum(label == str(y) for (label, _), y in zip(results, plan.predict(rows)))
    assert agreed_count >= 598
    notes = []
    export_header(plan, check=columns, notes=notes)
    assert f"{agreed_count} of 600 rows" in notes[0]


def test_check_fails_until_the_ranges_cover_its_rows():
    columns = {"a": [1, 0, 100], "b": [0, 1, 10]}
    with pytest.raises(ExportMismatchError, match=r"2 of 3 rows \(66.66%\), and 1 refused"):
        export_header(OPPOSED, check=columns)
    notes = []
    export_header(OPPOSED, check=columns, ranges={"a": (0, 100), "b": (0, 10)}, notes=notes)
    assert "3 of 3 rows" in notes[0]


def test_coarse_range_is_rejected_without_a_check():
    with pytest.raises(InputError, match="would be off by about"):
        export_header(OPPOSED, ranges={"a": (-1e5, 1e5)})


@pytest.mark.slow
def test_too_many_weights_are_rejected_without_a_check():
    generator = random.Random(0)
    inputs = [NumericColumn(str(j), scale=2.0, low=-7, high=7) for j in range(4000)]
    plan = Plan(inputs, [[generator.gauss(0, 0.1) for _ in inputs]], [0.0], [0, 1])
    rows = [[generator.gauss(0, 2) for _ in inputs] for _ in range(20)]
    fixed = build_fixed_point(plan)
    scores = [compute_log_odds(fixed, row)[0] for row in rows]
    rms_error = math.dist(scores, [score for [score] in plan.scores(rows)]) / math.sqrt(len(rows))
    assert fixed.typical_error == pytest.approx(rms_error, rel=0.5)
    with pytest.raises(InputError, match="would be off by about"):
        export_header(plan)


@pytest.mark.outside
def test_check_counts_rows_that_get_a_label_but_no_probabilities(tmp_path):
    plan = Plan([build_column("x")], [[-9.0], [0.0], [9.0]], [0.0, -20.0, 0.0], [0, 1, 2], "ovr")
    rows = [{"x": 0.5}, {"x": 100.0}]
    assert runners.run_c(plan, rows, tmp_path, to="c-int")[1] == ("2", None)
    with pytest.raises(ExportMismatchError, match="2 of 2 rows.* are refused in 1 labelled row"):
        export_header(plan, check=rows)


def test_check_accepts_a_list_of_rows():
    notes = []
    export_header(OPPOSED, check=[[1, 0], {"a": 0, "b": 1}], notes=notes)
    assert "2 of 2 rows" in notes[0]
    with pytest.raises(InputError) as raised:
        export_header(OPPOSED, integer_inputs=True, check=[[1, 0], [0, 0.5]])
    assert (raised.value.column, raised.value.value) == ("b", 0.5)
    with pytest.raises(InputError, match="no rows"):
        export_header(OPPOSED, check=[])


def test_check_subtracts_an_offset_of_any_numeric_type():
    plan = Plan([build_column("time", 1.7e9, 10.0, 30.0)], [[1.0]], [0.0], [0, 1])
    rows = [[1.7e9 - 1], [1.7e9 + 1]]
    notes = []
    export_source(plan, "c-int", offsets={"time": Decimal("1.7e9")}, check=rows, notes=notes)
    assert "2 of 2 rows" in notes[0]


def test_check_rows_give_the_ranges_that_the_model_lacks():
    plan = Plan([NumericColumn("x")], [[0.001]], [-5.0], [0, 1])
    assert "within 16383 of 4500.5" in export_header(plan, check={"x": [1, 9000]})


def build_integer_case(multiclass):
    """Use very different slopes, a zero weight, a marker with a fractional fill, and a category."""
    generator = random.Random(5)
    spreads = [(0.5, 0.5), (2020.0, 8.0), (-20000.0, 9000.0), (7.0, 1.0), (512.5, 300.0)]
    inputs = [
        NumericColumn(f"x{j}", center=center, scale=scale, fill=center, missing=("", "-999"))
        for j, (center, scale) in enumerate(spreads)
    ]
    inputs.append(CategoricalColumn("port", ["C", "Q"], unseen="error"))
    classes = [0, 1] if multiclass == "binary" else [0, 1, 2]
    score_count = 1 if multiclass == "binary" else 3
    weights = [[generator.gauss(0, 2) * (j != 3) for j in range(7)] for _ in range(score_count)]
    plan = Plan(inputs, weights, [0.3] * score_count, classes, multiclass)
    rows = [
        [round(generator.uniform(c - s, c + s)) for c, s in spreads] + [i % 2] for i in range(60)
    ]
    rows += [[*generator.choices([-32768, 32767, -1, 255], k=5), 0] for _ in range(40)]
    return plan, [*rows, [1, 2020, -999, -999, -999, 1]]


@pytest.mark.outside
@pytest.mark.parametrize("multiclass", ["binary", "softmax", "ovr"])
def test_integer_inputs_are_accurate_over_all_of_int16(multiclass, tmp_path):
    plan, rows = build_integer_case(multiclass)
    plan_rows = [[*row[:-1], "CQ"[row[-1]]] for row in rows]
    header = export_header(plan, integer_inputs=True)
    unit = float(re.search(r"score is (\S+)", header)[1])
    bound = parse_error_bound(header)
    assert bound < 2e-3
    assert not re.search(r"float|double", header)
    *outputs, unseen = run_scores(header, [*rows, [0, 0, 0, 0, 0, 2]], tmp_path, "g++")
    assert [output[-1] for output in [*outputs, unseen]] == [*plan.predict(plan_rows), -1]
    for (*scores, _), row in zip(outputs, plan_rows):
        expected = compute_exact_scores(plan, row)
        assert [score * unit for score in scores] == pytest.approx(expected, abs=bound)

    # An AVR that has a multiplier uses assembly code, and any other uses the C code.
    header += """static inline int evaluate(const int16_t *x) { int32_t z[MODEL_SCORES];
    model_scores(x, z); return (int)((uint32_t)z[MODEL_SCORES - 1] % 32749); }\n"""
    for directive in ("", "#undef __AVR_HAVE_MUL__\n"):
        remainders, _ = chips.simulate_avr(directive + header, "int16_t", rows, tmp_path)
        assert remainders == [output[-2] % 2**32 % 32749 for output in outputs]
        assert not chips.has_floating_point_code(tmp_path)


@pytest.mark.outside
@pytest.mark.parametrize("input_count", [12, 400])
def test_runs_of_unused_inputs_are_skipped(input_count, tmp_path):
    generator = random.Random(6)
    inputs = [build_column(str(j), scale=100.0, radius=300) for j in range(input_count)]
    weights = [generator.gauss(0, 0.3) * (j % 6 in (1, 2, 4)) for j in range(input_count)]
    plan = Plan(inputs, [weights], [0.0], [0, 1])
    rows = [{column.name: generator.randint(-300, 300) for column in inputs} for _ in range(10)]
    assert_agrees(runners.run_c(plan, rows, tmp_path, to="c-int"), plan, rows, 0.01)

    header = export_header(plan, integer_inputs=True)
    unit = float(re.search(r"score is (\S+)", header)[1])
    outputs = run_scores(header, [row.values() for row in rows], tmp_path)
    expected = pytest.approx([score for [score] in plan.scores(rows)], abs=0.01)
    assert [score * unit for score, _ in outputs] == expected


@pytest.mark.outside
def test_integer_levels_are_passed_as_they_are(tmp_path):
    gear = CategoricalColumn("gear", [-1, 2, 5, None], unseen="error", held_out=[7])
    plan = Plan([gear], [[-1.0, 1.0, -1.0, 1.0]], [-0.5], [0, 1])
    header = export_header(plan, integer_inputs=True)
    assert re.search(r"case -2: .*\(missing\)", header)
    outputs = run_scores(header, [[-1], [2], [5], [-2], [7], [1]], tmp_path)
    assert [class_index for _, class_index in outputs] == [0, 1, 0, 1, 0, -1]


@pytest.mark.outside
@pytest.mark.parametrize(("to", "single"), [("c", False), ("c", True), ("c-int", False)])
@pytest.mark.parametrize("name", ["special-strings", "underflow", "ties", "zero-weights"])
def test_header_compiles_in_an_arduino_sketch(name, to, single):
    macros = "#define min(a,b) ((a)<(b)?(a):(b))\n#define abs(x) ((x)>0?(x):-(x))\n"
    source = macros + export_source(get_case(name)[0], to, single=single)
    flags = ["-mmcu=atmega328p", "-std=gnu++11", "-fsyntax-only", *runners.WARNING_FLAGS[:4]]
    command = [outside.find_program("avr-g++"), *flags, "-x", "c++", "-"]
    assert runners.run_command(*command, input=source.encode()) == ""


@pytest.mark.outside
@pytest.mark.parametrize(
    ("to", "options", "input_type", "wrapper"),
    [
        ("c", {"single": True}, "float", chips.PREDICT),
        ("c-int", {}, "float", chips.QUANTIZE_AND_PREDICT),
        ("c-int", {"integer_inputs": True}, "int16_t", chips.PREDICT),
    ],
    ids=["single", "quantized", "integers"],
)
def test_cycles_do_not_grow_with_inputs_of_zero_weight(to, options, input_type, wrapper, tmp_path):
    cycle_counts = []
    for zero_count in (1, 10):
        weights = [1.0, *[0.0] * zero_count, -2.0]
        inputs = [build_column(str(j), radius=9) for j in range(len(weights))]
        header = export_source(Plan(inputs, [weights], [0.0], [0, 1]), to, **options) + wrapper
        labels, cycles = chips.simulate_avr(header, input_type, [[3] * len(weights)], tmp_path)
        assert labels == [0]
        cycle_counts.append(cycles)
    assert cycle_counts[1] == pytest.approx(cycle_counts[0], abs=4)


@pytest.mark.outside
@pytest.mark.parametrize(
    ("integers", "flash_ratio", "cycle_ratio"), [(True, 4, 4), (False, 1.5, 1)]
)
@pytest.mark.parametrize("dataset", ["iris", "diabetes"])
def test_header_is_smaller_and_faster_than_m2cgen(
    dataset, integers, flash_ratio, cycle_ratio, tmp_path
):
    X, y = chips.load_dataset(dataset, integers)
    costs = chips.compare_costs(X[:150], y[:150], integers, tmp_path)
    assert cycle_ratio * costs["c-int"].avr_cycles <= costs["m2cgen"].avr_cycles
    assert flash_ratio * costs["c-int"].avr_flash <= costs["m2cgen"].avr_flash
    assert 10 * costs["c-int"].cortex_flash <= costs["m2cgen"].cortex_flash
    assert {cost.agreement for cost in costs.values()} == {1}
