"""`export` and `bundle`: a saved model, or the trainer, as source code without dependencies."""

import argparse
import sys

from .options import (
    READ_KEYWORDS,
    StoreByColumn,
    add_file_options,
    add_name_list_option,
    add_output_option,
    add_threshold_option,
    add_unseen_option,
    get_other_keywords,
    override_plan,
    read_all_rows,
)
from .output import check_output, print_notes, render_error, write_result
lazy from ..export import (
    LANGUAGE_OPTIONS,
    ExportMismatchError,
    bundle_source,
    export_source,
    load_model_or_state,
)


def add_export_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `export` to `parser`."""
    parser.usage = "%(prog)s MODEL --to LANGUAGE [options]"
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model file, or an estimator's state file")
    add(
        "--to",
        required=True,
        choices=LANGUAGE_OPTIONS,
        help="the language; c-int is C that uses only integers",
    )
    add_output_option(add)
    add_threshold_option(add)
    add_unseen_option(add)

    add = parser.add_argument_group("sql").add_argument
    add("--table", metavar="NAME", help="the table to read, or schema.table (default: data)")
    add_name_list_option(add, "--keep", "copy these input columns to the output")

    add = parser.add_argument_group("c and c-int").add_argument
    add("--name", metavar="PREFIX", help="the prefix of the functions' names (default: model)")
    add("--single", "--float", action="store_true", help="c: use float instead of double")
    add(
        "--check",
        dest="file",
        metavar="FILE",
        help="simulate the export on this file, and fail unless 99%% of the rows agree",
    )
    add("--integer-inputs", action="store_true", help="c-int: take the file's own integers")
    add(
        "--range",
        dest="ranges",
        type=_parse_range,
        action=StoreByColumn,
        metavar="COL=LOW:HIGH",
        help="c-int: the range of an input to quantize; repeatable (default: from training)",
    )
    add(
        "--offset",
        dest="offsets",
        type=_parse_offset,
        action=StoreByColumn,
        metavar="COL=N",
        help="what your program subtracts from an input, such as a timestamp; repeatable",
    )
    add_file_options(parser, libsvm=True)


def run_export(args: argparse.Namespace) -> int:
    """Write the source code, and return 1 if it fails --check."""
    check_output(args.output, args.model, args.file)
    plan = override_plan(load_model_or_state(args.model), args)
    check = None if args.file is None else read_all_rows(args)
    keywords = get_other_keywords(
        args, "model", "output", "threshold", "unseen", "file", *READ_KEYWORDS
    )
    notes: list[str] = []
    try:
        source = export_source(plan, check=check, notes=notes, **keywords)
    except ExportMismatchError as error:
        print(f"error: {render_error(error)}", file=sys.stderr)
        return 1
    write_result(args.output, source)
    print_notes(notes)
    return 0


def _parse_range(text: str) -> tuple[str, tuple[float, float]]:
    name, _, ends = text.rpartition("=")
    try:
        low, high = map(float, ends.split(":"))
    except ValueError:
        raise argparse.ArgumentTypeError(f'"{text}" is not like temp=-10:50') from None
    return name.strip(), (low, high)


def _parse_offset(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    try:
        return name.strip(), int(number) if number.lstrip("-").isdecimal() else float(number)
    except ValueError:
        raise argparse.ArgumentTypeError(f'"{text}" is not like time=1700000000') from None


def add_bundle_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `bundle` to `parser`."""
    add_output_option(parser.add_argument, "FILE.py")


def run_bundle(args: argparse.Namespace) -> None:
    """Write the trainer as one file, for CPython and MicroPython."""
    write_result(args.output, bundle_source())
