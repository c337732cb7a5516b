"""The `summary` command: standard errors, tests and intervals of an unpenalized fit."""

import argparse

from ..inference import format_summary, summarize_table
from ..utils.errors import InputError
from .options import (
    add_json_option,
    add_negative_option,
    add_table_options,
    add_workers_option,
    get_other_keywords,
)
from .output import Progress, check_output_files, print_json, print_notes
lazy from ..pipeline import save_model


def add_summary_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `summary` to `parser`."""
    parser.usage = '%(prog)s FILE (--target COL | --formula "Y ~ TERMS") [options]'
    add = parser.add_argument
    add("file", metavar="FILE", help="a CSV file, or - for standard input")
    add(
        "-o", "--output", metavar="MODEL", help="save the model, for predict and predict --interval"
    )
    add_json_option(add)

    add = parser.add_argument_group("analysis").add_argument
    add("--tests", action="store_true", help="test each whole term, such as a category")
    add("--firth", action="store_true", help="use Firth's estimates, finite even under separation")
    add(
        "--profile",
        action=argparse.BooleanOptionalAction,
        help="use profile-likelihood instead of Wald intervals (default: only with --firth)",
    )
    add("--level", type=float, help="the confidence level (default: 0.95)")
    add_negative_option(add, "--no-intercept", "fit_intercept", "fix the intercept at 0")
    add_workers_option(add)

    add = parser.add_argument_group("sampling design").add_argument
    add("--trials", metavar="COL", help="the target counts successes out of COL trials")
    add("--counts", metavar="COL", help="a row is COL observations")
    add("--sampling-weights", metavar="COL", help="a row is one observation that represents COL")
    add("--cluster", metavar="COL", help="rows with the same value of COL are not independent")
    add("--robust", action="store_true", help="use sandwich standard errors (HC0)")
    # These options of `fit` are declared only so that `run_summary` can say why they do not apply.
    add("--C", default="inf", help=argparse.SUPPRESS)
    add("--l1-ratio", type=float, help=argparse.SUPPRESS)
    add("--class-weight", help=argparse.SUPPRESS)
    add_table_options(parser, formula=True)


def run_summary(args: argparse.Namespace) -> None:
    """Print the summary, and save the model if requested."""
    if args.C.lower() not in ("inf", "infinity") or args.l1_ratio or args.class_weight:
        raise InputError(
            "summary takes no penalty and no class weights, because they invalidate standard "
            "errors and p-values. Use `fit` for those, or --firth if the classes are separated."
        )
    check_output_files([args.output], args.file)
    keywords = get_other_keywords(args, "file", "output", "json", "C", "l1_ratio", "class_weight")
    notes: list[str] = []
    try:
        with Progress() as progress:
            summary = summarize_table(args.file, progress=progress, notes=notes, **keywords)
        notes = summary.notes
    finally:  # The notes on reading may explain an error.
        print_notes(notes)
    if args.output is not None:
        save_model(summary.plan, args.output)
        print_notes([f"saved the model as {args.output}"])
    if args.json:
        print_json(summary.to_dict())
    else:
        print(format_summary(summary))
