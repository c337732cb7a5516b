"""Measure the C exports on microcontrollers: `python -m tests.export.chips`.

Needs avr-gcc, simavr and arm-none-eabi-gcc on PATH, and m2cgen and scikit-learn.
"""

import itertools
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from logreg_pure import export_source, fit_table

from .. import outside
from .runners import run_command

ROWS_IN_FLASH = 150
TARGET_FLAGS = {
    "avr": ["-mmcu=atmega328p"],
    "arm-none-eabi": ["-mcpu=cortex-m0", "-mthumb", "-nostartfiles", "-e", "main"],
}
TIMING_MAIN = """
#include <avr/interrupt.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>
#include <stdlib.h>
#include "model.h"
static const %(type)s rows[][%(width)d] PROGMEM = {%(rows)s};
%(type)s x[%(width)d];
__attribute__((noinline)) int call(void) { return evaluate(x); }
static void print_number(long value, char end) {
    char text[12], *c = ltoa(value, text, 10);
    do { loop_until_bit_is_set(UCSR0A, UDRE0); UDR0 = *c ? *c : end; } while (*c++);
}
int main(void) {
    UCSR0B = 1 << TXEN0;
    TCCR1B = 1; /* Timer 1 counts cycles. */
    for (unsigned i = 0; i < sizeof rows / sizeof x; i++) {
        memcpy_P(x, rows[i], sizeof x);
        TCNT1 = 0;
        int result = call();
        unsigned cycles = TCNT1;
        print_number(result, ':');
        print_number(cycles, '\\n');
    }
    cli();
    sleep_mode(); /* This ends the simulation. */
}
"""

# Each of these defines `evaluate`, from a program's readings to a label.
PREDICT = "\n#define evaluate model_predict\n"
QUANTIZE_AND_PREDICT = """
static inline int evaluate(const float *x) {
    int16_t q[MODEL_INPUTS]; MODEL_QUANTIZE(x, q); return model_predict(q); }
"""
CONVERT_AND_PREDICT = """
#if defined(__AVR__) && %(is_float)d /* Its double is a float. */
#define evaluate(x) model_predict((double *)x)
#else
static inline int evaluate(const %(type)s *x) { double d[%(width)d];
    for (unsigned char j = 0; j < %(width)d; j++) d[j] = x[j];
    return model_predict(d); }
#endif
"""


class ChipCost(NamedTuple):
    """Bytes of flash beyond an empty program's, mean cycles, and the fraction of exact labels."""

    avr_flash: int
    avr_cycles: float
    agreement: float
    cortex_flash: int


def build_program(header, main, directory, target="avr"):
    """Compile main.elf for an ATmega328P or a Cortex-M0, and return its bytes of flash."""
    (directory / "model.h").write_text(header, encoding="utf-8")
    (directory / "main.c").write_text(main, encoding="utf-8")
    flags = [*TARGET_FLAGS[target], "-Os", "-std=gnu99", "-ffunction-sections", "-Wl,--gc-sections"]
    compiler = outside.find_program(f"{target}-gcc")
    run_command(compiler, *flags, "main.c", "-o", "main.elf", "-lm", cwd=directory)
    sizes = run_command(f"{target}-size", "main.elf", cwd=directory).splitlines()[1].split()
    return int(sizes[0]) + int(sizes[1])


def simulate_avr(header, input_type, rows, directory):
    """Return what `evaluate` in `header` returns for each row, and its mean cycles."""
    outputs = []
    for batch in itertools.batched(rows, ROWS_IN_FLASH, strict=False):
        initializers = ",".join("{" + ",".join(map(str, row)) + "}" for row in batch)
        fields = {"type": input_type, "width": len(rows[0]), "rows": initializers}
        build_program(header, TIMING_MAIN % fields, directory)
        command = [outside.find_program("simavr"), "-m", "atmega328p", "-f", "16000000", "main.elf"]
        process = subprocess.run(command, cwd=directory, capture_output=True, timeout=120)
        outputs += re.findall(rb"(-?\d+):(\d+)", process.stdout + process.stderr)
    assert len(outputs) == len(rows)
    mean_cycles = sum(int(cycles) for _, cycles in outputs) / len(rows)
    return [int(result) for result, _ in outputs], mean_cycles


def has_floating_point_code(directory):
    """Return whether the last AVR program that was built has floating-point routines."""
    return bool(re.search(r"sf3|fp_", run_command("avr-nm", directory / "main.elf")))


def export_with_m2cgen(plan):
    """Return m2cgen's C for the same model, with the scaler folded in, and a label function."""
    numpy = outside.import_library("numpy")
    peer = outside.import_library("sklearn.linear_model").LogisticRegression()
    peer.coef_ = numpy.array(plan.coef)
    peer.intercept_ = numpy.array(plan.intercept)
    body = "return score(x) > 0;"
    if (count := len(plan.classes)) > 2:
        body = f"""double z[{count}]; int best = 0; score(x, z);
        for (int k = 1; k < {count}; k++) if (z[k] > z[best]) best = k; return best;"""
    source = outside.import_library("m2cgen").export_to_c(peer)
    return source + f"static inline int model_predict(double *x) {{ {body} }}"


def load_dataset(name, integers):
    """Return X and y of a scikit-learn data set. With `integers`, X is as from a 12-bit ADC."""
    load = getattr(outside.import_library("sklearn.datasets"), f"load_{name}")
    if name == "diabetes":
        X, y = load(return_X_y=True, scaled=False)
        y = y > 140  # The median.
    else:
        X, y = load(return_X_y=True)
    if integers:
        X = (4095 * X / abs(X).max(axis=0)).round().astype(int)
    return X.tolist(), y.astype(int).tolist()


def fit_plan(X, y, **options):
    columns = {f"x{j}": column for j, column in enumerate(zip(*X))}
    return fit_table({**columns, "y": y}, "y", numeric=list(columns), test_size=0, **options).plan


def measure_cost(header, input_type, plan, X, directory):
    main = (
        f'#include <stdint.h>\n#include "model.h"\n{input_type} x[{len(X[0])}];\n'
        "int main(void) { return evaluate(x); }"
    )
    avr_flash, cortex_flash = (
        build_program(header, main, directory, target)
        - build_program("", "int main(void) { return 0; }", directory, target)
        for target in TARGET_FLAGS
    )
    labels, cycles = simulate_avr(header, input_type, X, directory)
    agreed_count = sum(label == exact for label, exact in zip(labels, plan.predict(X)))
    return ChipCost(avr_flash, cycles, agreed_count / len(X), cortex_flash)


def compare_costs(X, y, integers, directory):
    """Return the `ChipCost` of our exports and of m2cgen's, all from the same readings."""
    plan = fit_plan(X, y)
    input_type = "int16_t" if integers else "float"
    fields = {"type": input_type, "width": len(X[0]), "is_float": not integers}
    headers = {"m2cgen": export_with_m2cgen(plan) + CONVERT_AND_PREDICT % fields}
    if integers:
        headers["c-int"] = export_source(plan, "c-int", integer_inputs=True) + PREDICT
    else:
        headers["c-int"] = export_source(plan, "c-int") + QUANTIZE_AND_PREDICT
        headers["c --single"] = export_source(plan, "c", single=True) + PREDICT
    return {
        name: measure_cost(header, input_type, plan, X, directory)
        for name, header in headers.items()
    }


def main():
    datasets = ("iris", "wine", "diabetes", "breast_cancer")
    with tempfile.TemporaryDirectory() as directory:
        for dataset, integers in itertools.product(datasets, (True, False)):
            costs = compare_costs(*load_dataset(dataset, integers), integers, Path(directory))
            for name, cost in costs.items():
                print(f"{dataset:14} {'integers' if integers else 'floats':9} {name:11} {cost}")


if __name__ == "__main__":
    main()
