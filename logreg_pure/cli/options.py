"""The flags that several commands share: their declarations, their use, and their parsers.

A flag's `dest` is the library's keyword. A flag that is not given has the value None and is not
passed on, so each default is defined once, in the library.
"""

import argparse
import csv
import math
lazy from collections.abc import Callable, Container, Sequence
lazy from typing import Any

lazy from ..pipeline import Plan, open_reader, validate_threshold
lazy from ..tables import Table, concatenate_tables
lazy from ..utils.errors import InputError, Option
lazy from ..utils.worker_pool import count_usable_cores

type AddArgument = Callable[..., object]  # The `add_argument` method of a parser or a group.

MAX_DEFAULT_WORKERS = 4
READ_KEYWORDS = {
    "header",
    "delimiter",
    "encoding",
    "decimal",
    "missing",
    "quotes",
    "skip_lines",
    "libsvm",
}
COLUMN_KEYWORDS = {
    "target",
    "features",
    "formula",
    "drop",
    "categorical",
    "numeric",
    "baseline",
    "positive",
    "weights",
}
OBJECTIVE_KEYWORDS = {"C", "l1_ratio", "multiclass", "class_weight", "fit_intercept"}


def add_file_options(parser: argparse.ArgumentParser, libsvm: bool = False) -> None:
    """Add the flags that say how a file is read. The command adds its own `file` argument."""
    add = parser.add_argument_group("reading the file").add_argument
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the first row has the names; if not, they are 1, 2, ... (default: detected)",
    )
    add("--delimiter", metavar="CHAR", help="a character, tab or space (default: detected)")
    add("--encoding", help="such as cp1252, gbk or utf-16 (default: utf-8)")
    add(
        "--decimal",
        choices=("point", "comma"),
        help="the decimal mark, which decides 1,234 and 1.234 (default: detected)",
    )
    add(
        "--missing",
        type=_parse_markers,
        action="extend",
        metavar="[COL=]A,B",
        help='more markers of a missing cell, for all columns or one; repeatable; "" turns off '
        "the default markers such as NA",
    )
    add_negative_option(add, "--no-quotes", "quotes", 'read " as an ordinary character')
    add("--skip-lines", type=parse_count, metavar="N", help="ignore the first N lines")
    if libsvm:
        add("--libsvm", action="store_true", help="read lines like 1 3:0.5 12:2; no --target")


def add_table_options(
    parser: argparse.ArgumentParser,
    libsvm: bool = False,
    formula: bool = False,
    weights: bool = True,
) -> AddArgument:
    """Add the flags for column roles and for the file. Return `add_argument` for more roles."""
    add = parser.add_argument_group("choosing columns").add_argument
    add("--target", metavar="COL", help="the column to predict")
    add_name_list_option(add, "--features", "use exactly these columns, in this order")
    if formula:
        add(
            "--formula",
            metavar='"Y ~ TERMS"',
            help='the target and the terms, as in "y ~ a*b + log(c) + I(c^2) + C(d) + offset(e)"',
        )
    add_name_list_option(add, "--drop", "leave these columns out")
    add_name_list_option(add, "--categorical", "read these columns as categories")
    add_name_list_option(add, "--numeric", "read these columns as numbers")
    add(
        "--baseline",
        type=_parse_baseline,
        action=StoreByColumn,
        metavar="COL=LEVEL",
        help="the reference level of a column, or the reference class; repeatable",
    )
    add(
        "--positive", metavar="LABEL", help="the positive class (default: the last in sorted order)"
    )
    add_weights_option(add, shown=weights)
    add_file_options(parser, libsvm)
    return add


def add_name_list_option(
    add: AddArgument, flag: str, description: str, keyword: str | None = None
) -> None:
    """Add a repeatable `flag` that takes names. Its `keyword` defaults to the flag's own name."""
    add(flag, dest=keyword, type=parse_names, action="extend", metavar="A,B", help=description)


def add_negative_option(add: AddArgument, flag: str, keyword: str, description: str) -> None:
    """Add a `flag` that sets `keyword` to False."""
    add(flag, dest=keyword, action="store_const", const=False, help=description)


def add_objective_options(parser: argparse.ArgumentParser, several_c: bool = False) -> None:
    """Add the flags that define the objective. With `several_c`, --C takes a list or "auto"."""
    add = parser.add_argument_group("the objective").add_argument
    description = "the inverse of the penalty's strength; inf for no penalty (default: 1)"
    if several_c:
        description += "; auto, or a list with --cv, chooses by cross-validation"
    add("--C", type=_parse_c_values if several_c else _parse_c, help=description)
    add("--l1-ratio", type=parse_fraction, metavar="R", help="0: L2 (default); 1: L1")
    add(
        "--multiclass",
        choices=("softmax", "ovr"),
        help="for 3 or more classes: softmax (default) or one-vs-rest",
    )
    add("--class-weight", choices=("balanced",), help="give every class the same total weight")
    add_negative_option(add, "--no-intercept", "fit_intercept", "fix the intercept at 0")


def add_training_options(parser: argparse.ArgumentParser, default_test_size: str) -> AddArgument:
    """Add the flags for the split and the scaling. Return `add_argument` for more of their kind."""
    add = parser.add_argument_group("training").add_argument
    add(
        "--test-size",
        type=float,
        metavar="FRACTION",
        help=f"the fraction to hold out; 0 trains on all (default: {default_test_size})",
    )
    add("--seed", type=parse_count, metavar="N", help="the seed of every split (default: 0)")
    add_negative_option(
        add, "--no-standardize", "standardize", "penalize the columns in their own units"
    )
    return add


def add_weights_option(add: AddArgument, shown: bool = True) -> None:
    """Add --weights. A command that only explains why it rejects weights does not show it."""
    description = "row weights, which multiply the rows' losses"
    add("--weights", metavar="COL", help=description if shown else argparse.SUPPRESS)


def add_workers_option(add: AddArgument) -> None:
    """Add --workers. argparse also parses a default that is a string."""
    description = f"parallel workers (default: one for each core, up to {MAX_DEFAULT_WORKERS})"
    add("--workers", type=_parse_worker_count, default="0", metavar="N", help=description)


def add_threshold_option(add: AddArgument) -> None:
    """Add --threshold for a saved model."""
    description = "predict the positive class at p >= P (default: as saved)"
    add("--threshold", type=_parse_threshold, metavar="P", help=description)


def add_unseen_option(add: AddArgument, default: str = "as saved") -> None:
    """Add --unseen. `default` describes the rule that applies without it."""
    description = f"reject a level that training did not see, or ignore it (default: {default})"
    add("--unseen", choices=("error", "ignore"), help=description)


def add_json_option(add: AddArgument) -> None:
    """Add --json."""
    add("--json", action="store_true", help="print one JSON object instead of text")


def add_output_option(add: AddArgument, metavar: str = "FILE") -> None:
    """Add -o for a result that otherwise goes to standard output."""
    add("-o", "--output", metavar=metavar, help="write here instead of to standard output")


class StoreByColumn(argparse.Action):
    """Collects the (column, value) pairs of a repeatable flag in a dictionary."""

    def __call__(
        self, parser: object, args: argparse.Namespace, pair: Any, flag: object = None
    ) -> None:
        column, value = pair
        values = getattr(args, self.dest) or {}
        if column in values:
            raise argparse.ArgumentError(self, f'"{column}" is named twice. Pass each column once')
        setattr(args, self.dest, values | {column: value})


def get_keywords(args: argparse.Namespace, names: Container[str]) -> dict[str, Any]:
    """Return the options among `names` that were given, as keyword arguments."""
    return {
        name: value for name, value in vars(args).items() if name in names and value is not None
    }


def get_other_keywords(args: argparse.Namespace, *handled_names: str) -> dict[str, Any]:
    """Return all options that were given, except those that the command handles itself."""
    return get_keywords(args, vars(args).keys() - handled_names)


def reject_options(args: argparse.Namespace, names: Container[str], reason: str) -> None:
    """Raise `InputError` if one of the options `names`, which would be ignored, was given."""
    for name, value in get_keywords(args, names).items():
        raise InputError(t"{Option(name, value)} {reason}.", parameter=name, value=value)


def override_plan(plan: Plan, args: argparse.Namespace) -> Plan:
    """Return `plan` with --threshold and --unseen applied."""
    if args.threshold is not None:
        validate_threshold(args.threshold, plan.classes)
        plan.threshold = args.threshold
    return plan.with_unseen(args.unseen) if args.unseen else plan


def read_all_rows(args: argparse.Namespace) -> Table:
    """Return every row of `args.file`, for a saved model to score."""
    return concatenate_tables(open_reader(args.file, get_keywords(args, READ_KEYWORDS)))


def parse_cells(text: str) -> list[str]:
    """Parse one line of CSV. A cell that contains a comma needs double quotes."""
    cells = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    return list(map(str.strip, cells))


def parse_names(text: str) -> list[str]:
    """Parse comma-separated names, and omit the empty ones."""
    return list(filter(None, parse_cells(text)))


def parse_count(text: str) -> int:
    """Parse an integer of 0 or more."""
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f'"{text}" is not an integer of 0 or more')
    return int(text)


def parse_positive_number(text: str) -> float:
    """Parse a number above 0, which may be inf."""
    if not _to_float(text) > 0:
        raise argparse.ArgumentTypeError(f'"{text}" is not a number above 0')
    return float(text)


def parse_fraction(text: str) -> float:
    """Parse a number from 0 to 1."""
    if not 0 <= _to_float(text) <= 1:
        raise argparse.ArgumentTypeError(f'"{text}" is not a number from 0 to 1')
    return float(text)


def parse_threshold_or_rule(text: str) -> float | str:
    """Parse a probability. The library validates any other text as the name of a rule."""
    return text if math.isnan(_to_float(text)) else parse_fraction(text)


def _parse_worker_count(text: str) -> int:
    return parse_count(text) or min(MAX_DEFAULT_WORKERS, count_usable_cores())


def _parse_threshold(text: str) -> float:
    if text.lower() in ("f1", "youden"):
        raise argparse.ArgumentTypeError(
            f"only `fit` can choose by {text}, and it saves its choice in the model. "
            "Pass a number from 0 to 1, or omit the flag"
        )
    return parse_fraction(text)


def _parse_c(text: str) -> float:
    if text.lower() == "auto":
        raise argparse.ArgumentTypeError("only `fit` has auto. Pass the number that it chooses")
    return parse_positive_number(text)


def _parse_c_values(text: str) -> list[float] | str:
    """Parse a list of numbers. The library validates any other text, which must be "auto"."""
    parts = text.split(",")
    return text if any(math.isnan(_to_float(part)) for part in parts) else list(map(float, parts))


def _parse_baseline(text: str) -> tuple[str, str]:
    name, _, level = text.partition("=")
    if not (name.strip() and level.strip()):
        raise argparse.ArgumentTypeError(f'"{text}" is not a column and a level, as in arm=placebo')
    return name.strip(), level


def _parse_markers(text: str) -> Sequence[str | dict[str, list[str]]]:
    """Parse `A,B` or `COL=A,B` into items of the `missing` keyword. A quoted = is literal."""
    name, separator, markers = text.partition("=")
    if separator and name.strip() and not name.startswith('"'):
        return [{name.strip(): parse_names(markers) or [""]}]
    return parse_names(text) or [""]


def _to_float(text: str) -> float:
    """Return the number in `text`, or NaN if there is none."""
    try:
        return float(text)
    except ValueError:
        return math.nan
