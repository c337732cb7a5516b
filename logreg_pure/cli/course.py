"""The commands of a course: `demo`, `starter`, `check FILE.py` and `explain`.

The last functions read the rows for `explain`, and for the plots that need no fitted model.
"""

import argparse
import os
import sys
lazy import shlex

from ..utils.errors import InputError
from ..utils.samples import sample_path
from ..utils.text import escape_unprintable, format_count, format_truncated_list, quote_value
from .options import (
    COLUMN_KEYWORDS,
    READ_KEYWORDS,
    add_table_options,
    add_unseen_option,
    get_keywords,
    get_other_keywords,
    parse_cells,
    parse_count,
    parse_positive_number,
    reject_options,
)
from .output import Progress, print_json, print_notes
lazy from ..linalg import Matrix
lazy from ..pipeline import Predictor, encode_dataset, load_model, open_reader
lazy from ..plots import supports_braille
lazy from ..tables import (
    UNSEEN,
    CategoricalColumn,
    ColumnOptions,
    Dataset,
    ReadOptions,
    Table,
    parse_number,
    read_dataset,
)
lazy from ..teaching import (
    SUBMISSION_SUFFIXES,
    IrisDemo,
    WatermelonDemo,
    build_starter_script,
    explain_descent,
    explain_parsed_row,
    explain_prediction,
    grade,
    is_notebook,
    write_starter,
)

DEFAULT_STARTER_PATH = "my_logreg.py"
MAX_CELLS = 5_000_000  # The textbook functions take dense rows, with a column for every level.
DESCENT_KEYWORDS = {"steps", "learning_rate", "theta", "rows_shown"}


def add_demo_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `demo` to `parser`."""
    parser.usage = "%(prog)s {watermelon,iris} [options]"
    add = parser.add_argument
    add(
        "example",
        choices=("watermelon", "iris"),
        help="watermelon has two classes; iris has three, and uses one-vs-rest",
    )
    add(
        "--learning-rate",
        type=parse_positive_number,
        metavar="RATE",
        help="multiplies the mean gradient (default: 1.2 for watermelon, 0.5 for iris)",
    )
    add("--iterations", type=parse_count, metavar="N", help="the number of steps (default: 1000)")
    add(
        "--seed",
        type=parse_count,
        metavar="N",
        help="the seed of the split (default: 33 for watermelon, 0 for iris)",
    )
    add(
        "--random-start",
        type=parse_count,
        metavar="SEED",
        help="draw the initial weights at random with this seed (default: start from zeros)",
    )
    add("--ascii", action="store_true", help="draw the curves in ASCII")


def run_demo(args: argparse.Namespace) -> None:
    """Print the report of the demo."""
    keywords = get_other_keywords(args, "example", "ascii")
    demo = IrisDemo(**keywords) if args.example == "iris" else WatermelonDemo(**keywords)
    print(demo.text(ascii_only=args.ascii or not supports_braille(sys.stdout.encoding)))


def add_starter_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the output path, as a positional argument or as an option."""
    group = parser.add_mutually_exclusive_group()
    group.add_argument(
        "file",
        nargs="?",
        metavar="FILE",
        help=f"a new .py file or .ipynb notebook (default: {DEFAULT_STARTER_PATH})",
    )
    group.add_argument(
        "-o", "--output", metavar="FILE", help="the file to write; - is standard output"
    )


def run_starter(args: argparse.Namespace) -> None:
    """Write the starter, and print the next step."""
    path = args.file or args.output or DEFAULT_STARTER_PATH
    if path == "-":
        print(build_starter_script(), end="")
        return
    write_starter(path)
    next_step = f"Implement its functions, and grade them with `check {shlex.quote(path)}`."
    print(f"Wrote {path}. {'Open it in Jupyter.' if is_notebook(path) else next_step}")


def grade_submissions(args: argparse.Namespace) -> int:
    """Grade `args.file`, print the report and return the exit status."""
    first_path = args.file[0]
    is_submission = first_path.lower().endswith(SUBMISSION_SUFFIXES) or os.path.isdir(first_path)
    if len(args.file) > 1 and not is_submission:
        command = escape_unprintable(shlex.join(args.file))
        raise InputError(
            f"`check` grades .py files, notebooks or directories. For a program: check -- {command}"
        )
    keywords = get_keywords(args, ["strict", "verbose", "timeout"])
    if any(get_other_keywords(args, "file", "json", *keywords).values()):
        raise InputError(
            "`check FILE.py` takes no options but --json, --strict, --verbose, --timeout. "
            "For a program: `check -- COMMAND`."
        )
    with Progress() as progress:
        grades = grade(args.file, progress=progress, **keywords)
    if args.json:
        print_json({"files": grades.files})
    else:
        print(grades.text)
    return 0 if grades.passed else 1


def add_explain_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `explain` to `parser`."""
    parser.usage = (
        "%(prog)s [FILE --target COL] [options]\n"
        "       %(prog)s --model MODEL (FILE | --values A=1,B=2) [options]"
    )
    add_data_arguments(parser)
    add = parser.add_argument_group("steps of descent").add_argument
    add("--steps", type=parse_count, metavar="N", help="the number of steps (default: 2)")
    add(
        "--learning-rate",
        type=parse_positive_number,
        metavar="RATE",
        help="multiplies the mean gradient (default: a power of 10 at which the cost cannot rise)",
    )
    add(
        "--theta",
        type=parse_numbers,
        metavar="A,B",
        help="the initial intercept and weights, as in --theta=-1,2,0.5 (default: zeros)",
    )
    add("--standardize", action="store_true", default=None, help="standardize the columns first")
    add(
        "--show",
        dest="rows_shown",
        type=parse_count,
        metavar="N",
        help="the number of rows to list (default: 20)",
    )
    add = parser.add_argument_group("one prediction").add_argument
    add("--model", metavar="MODEL", help="a model file, from `fit -o` or `summary -o`")
    add("--row", type=parse_count, metavar="N", help="the row of FILE, from 1 (default: 1)")
    add(
        "--values",
        type=parse_cells,
        metavar="A=1,B=2",
        help="the row's values, in order or by name, instead of a FILE",
    )
    add_unseen_option(add)


def run_explain(args: argparse.Namespace) -> None:
    """Print the worked steps or the worked prediction."""
    if args.model is not None:
        unused_options = {"standardize", *DESCENT_KEYWORDS, *COLUMN_KEYWORDS}
        reject_options(args, unused_options, "cannot be used with --model")
        print(_explain_saved_model(args))
        return
    reject_options(args, ["row", "values", "unseen"], "needs --model, a file from `fit -o`")
    X, y, names, label_description = read_binary_data(args)
    text = explain_descent(X, y, names=names, **get_keywords(args, DESCENT_KEYWORDS))
    print(f"{label_description}\n{text}")


def _explain_saved_model(args: argparse.Namespace) -> str:
    plan = load_model(args.model).with_unseen(args.unseen)
    names = [column.name for column in plan.inputs]
    if not names and args.file is None:
        return explain_prediction(plan, [])
    if (args.file is None) == (args.values is None):
        raise InputError(
            "Pass one row: FILE with --row N, or --values with a value for "
            f"{format_truncated_list(names)}.",
            parameter="values",
            value=args.values,
        )
    predictor = Predictor(plan)
    if args.file is None:
        reject_options(args, ["row"], "selects a row of a FILE, so it cannot be used with --values")
        table = _parse_values(args.values, names)
    else:
        table = _read_row(args, predictor)
    rows = predictor.parse_table(table)
    print_notes(predictor.notes)
    return explain_parsed_row(plan, rows)


def _parse_values(values: list[str], names: list[str]) -> Table:
    """Return a table of one row, from `values` that follow `names` or are all NAME=VALUE."""
    if all("=" in value for value in values):
        names = [pair.partition("=")[0].strip() for pair in values] or names
        values = [pair.partition("=")[2] for pair in values]
    if len(values) != len(set(names)) or not values:
        raise InputError(
            f"--values needs one value for each of {format_truncated_list(names, 15)}: "
            "all in that order, or all as NAME=VALUE.",
            parameter="values",
        )
    table = Table.from_columns({name: [value] for name, value in zip(names, values)})
    table.source = "--values"
    table.lines = [1]
    return table


def _read_row(args: argparse.Namespace, predictor: Predictor) -> Table:
    """Return a table of only the row `args.row`, so that invalid cells elsewhere are ignored."""
    row_number = 1 if args.row is None else args.row
    row_count = 0
    for chunk in open_reader(args.file, get_keywords(args, READ_KEYWORDS)):
        predictor.match_columns(chunk)
        if row_count < row_number <= row_count + len(chunk):
            return chunk.select_rows([row_number - row_count - 1])
        row_count += len(chunk)
    raise InputError(
        f"There is no row {row_number}: the rows of {args.file} are 1 to {row_count:,}.",
        parameter="row",
        value=row_number,
    )


def add_data_arguments(parser: argparse.ArgumentParser, for_fit: bool = False) -> None:
    """Add an optional file and its column flags. `for_fit` adds --formula and --weights."""
    parser.add_argument(
        "file", nargs="?", metavar="FILE", help="a CSV file (default: the 17 watermelons)"
    )
    add_table_options(parser, formula=for_fit, weights=for_fit)


def parse_numbers(text: str) -> list[float]:
    """Parse comma-separated finite numbers."""
    numbers = [parse_number(part) for part in text.split(",")]
    if None in numbers:
        raise argparse.ArgumentTypeError(f'"{text}" is not a list of numbers, such as 0.1,1,10')
    return [number for number in numbers if number is not None]


def resolve_data_file(args: argparse.Namespace) -> None:
    """Default `args.file` to the watermelons, or check that it is a table with a target."""
    needs_target = args.target is None and getattr(args, "formula", None) is None
    if args.file is None:
        args.file = sample_path("watermelon.csv")
        if needs_target:
            args.target = "label"
    elif args.file.lower().endswith(".json"):
        advice = "Put --model before it." if "model" in args else "Pass a CSV file."
        message = f"{args.file} looks like a model, not a table. {advice}"
        raise InputError(message, parameter="file", value=args.file)
    elif needs_target:
        message = f"Name the column of {args.file} to predict, with --target."
        raise InputError(message, parameter="target")


def read_dense_rows(args: argparse.Namespace) -> tuple[Dataset, Matrix, list[str]]:
    """Return the complete rows of `args.file` as a dataset and as numbers, and their names."""
    reject_options(args, ["weights"], "is not supported here: every row has weight 1")
    resolve_data_file(args)
    # Here --positive may also select one of many classes, which `read_binary_data` handles.
    column_options = ColumnOptions(**get_keywords(args, COLUMN_KEYWORDS - {"positive"}))
    read_options = ReadOptions(**get_keywords(args, READ_KEYWORDS))
    dataset = read_dataset(args.file, column_options, read_options, purpose="summary")
    print_notes(dataset.notes)
    encoded = encode_dataset(dataset, drop_first=True, center="mean")
    encoder = encoded.encoder
    if not 0 < len(encoder.features) * len(dataset) <= MAX_CELLS:
        raise InputError(
            f"There are {len(dataset):,} rows of {format_count(len(encoder.features), 'feature')}, "
            f"but rows times features must be 1 to {MAX_CELLS:,}. Choose columns with --features.",
            parameter="features",
        )
    matrix = encoder.standardize(encoded.matrix) if args.standardize else encoded.matrix
    return dataset, list(zip(*matrix.iter_columns())), encoder.features


def read_binary_data(args: argparse.Namespace) -> tuple[Matrix, list[int], list[str], str]:
    """Return the rows, their 0/1 labels, the feature names, and a description of the labels."""
    dataset, rows, names = read_dense_rows(args)
    target = quote_value(dataset.target)
    positive_index = 1 if len(dataset.classes) == 2 else UNSEEN
    if args.positive is not None:
        positive_index = CategoricalColumn(dataset.target, dataset.classes).get_code(args.positive)
    if positive_index == UNSEEN:
        raise InputError(
            f"Column {target} has {format_truncated_list(dataset.classes)}. "
            "Name the class whose label is 1 with --positive. The others get label 0.",
            parameter="positive",
            value=args.positive,
            column=dataset.target,
        )
    positive = quote_value(dataset.classes[positive_index])
    description = f"y is 1 where {target} is {positive}, and 0 elsewhere."
    if args.standardize:
        description += " The numeric columns are standardized."
    labels = [int(class_index == positive_index) for class_index in dataset.y]
    return rows, labels, names, description
