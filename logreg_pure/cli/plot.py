"""The `plot` command: write one plot as SVG, or the playground as HTML."""

import argparse
import sys

from .. import plots
from ..utils.errors import InputError
from .course import (
    add_data_arguments,
    parse_numbers,
    read_binary_data,
    read_dense_rows,
    resolve_data_file,
)
from .options import (
    COLUMN_KEYWORDS,
    OBJECTIVE_KEYWORDS,
    READ_KEYWORDS,
    add_objective_options,
    add_output_option,
    add_training_options,
    add_unseen_option,
    get_keywords,
    parse_count,
    parse_positive_number,
    read_all_rows,
    reject_options,
)
from .output import check_output, print_notes, write_result
lazy from ..pipeline import FitResult, Predictor, evaluate_table, fit_table, load_model, read_labels

DESCRIPTIONS = {
    "data": "a scatter plot of two features",
    "sigmoid": "the sigmoid, which maps a score to a probability",
    "loss": "log loss against squared error",
    "minima": "a squared-error cost that has two minima",
    "cost": "the cost by iteration, at several learning rates",
    "descent": "the path of descent over the cost's contours",
    "boundary": "the decision boundary over one or two features",
    "roc": "the ROC curve",
    "precision-recall": "the precision-recall curve",
    "calibration": "observed frequency against predicted probability",
    "confusion": "the confusion matrix",
    "coefficients": "the largest weights",
    "playground": "an interactive page with gradient descent",
}
STATIC_PLOTS = ("sigmoid", "loss", "minima")
MODEL_PLOTS = ("boundary", "roc", "precision-recall", "calibration", "confusion", "coefficients")
FIT_KEYWORDS = {"test_size", "seed", "standardize", *COLUMN_KEYWORDS, *OBJECTIVE_KEYWORDS}


def add_plot_arguments(parser: argparse.ArgumentParser) -> None:
    """Add a subcommand for each plot to `parser`."""
    parser.set_defaults(file=None, standardize=None)
    subparsers = parser.add_subparsers(dest="plot_name", metavar="PLOT", required=True)
    for name, description in DESCRIPTIONS.items():
        subparser = subparsers.add_parser(
            name,
            help=description,
            description=f"Draw {description}.",
            formatter_class=parser.formatter_class,
        )
        add_output_option(subparser.add_argument, f"FILE.{_get_file_format(name)}")
        if name in STATIC_PLOTS:
            continue
        subparser.usage = "%(prog)s [FILE --target COL] [options]"
        add_data_arguments(subparser, for_fit=name in MODEL_PLOTS)
        if name in MODEL_PLOTS:
            _add_model_arguments(subparser)
        elif name in ("cost", "descent"):
            _add_descent_arguments(subparser, name)


def _get_file_format(name: str) -> str:
    return "html" if name == "playground" else "svg"


def _add_descent_arguments(parser: argparse.ArgumentParser, name: str) -> None:
    add = parser.add_argument_group("descent").add_argument
    if name == "cost":
        add(
            "--learning-rates",
            type=parse_numbers,
            metavar="A,B",
            help="the rates to compare (default: three that converge, and one too large)",
        )
    else:
        add(
            "--learning-rate",
            type=parse_positive_number,
            metavar="RATE",
            help="multiplies the mean gradient (default: a rate at which the cost cannot rise)",
        )
        add(
            "--theta",
            type=parse_numbers,
            metavar="A,B",
            help="the initial intercept and weight, as in --theta=-1,2 (default: zeros)",
        )
        add("--newton", action="store_true", help="also draw the steps of Newton's method")
    add(
        "--iterations",
        type=parse_count,
        default=60 if name == "cost" else 500,
        metavar="N",
        help="the number of steps (default: %(default)s)",
    )
    add("--standardize", action="store_true", help="standardize the columns first")


def _add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="MODEL", help="plot this saved model instead of fitting")
    add_unseen_option(parser.add_argument)
    add_objective_options(parser)
    add_training_options(parser, "0.25, or 0 for the boundary or the watermelons")


def run_plot(args: argparse.Namespace) -> None:
    """Write the plot."""
    file_format = _get_file_format(args.plot_name)
    if args.output is None and sys.stdout.isatty():
        message = f"Standard output is a terminal. Pass -o {args.plot_name}.{file_format}."
        raise InputError(message, parameter="output")
    plots.validate_extension(args.output or "", file_format)
    check_output(args.output, args.file, getattr(args, "model", None))
    if args.plot_name == "playground":
        write_result(args.output, plots.plot_playground(*read_binary_data(args)))
    else:
        write_result(args.output, _draw_plot(args).svg)
    if args.output not in (None, "-"):
        print_notes([f"wrote {args.output}; a browser can open it"])


def _draw_plot(args: argparse.Namespace) -> plots.Picture:
    match args.plot_name:
        case "data":
            return _plot_data(args)
        case "cost":
            X, y, _, _ = read_binary_data(args)
            return plots.plot_cost(X, y, args.learning_rates, args.iterations)
        case "descent":
            return _plot_descent(args)
        case "sigmoid":
            return plots.plot_sigmoid()
        case "loss":
            return plots.plot_losses()
        case "minima":
            return plots.plot_minima()
        case _ if args.model is not None:
            return _plot_saved_model(args)
        case name:
            return _plot_model(name, _fit_model(args))


def _plot_model(name: str, model: object) -> plots.Picture:
    picture: plots.Picture = getattr(plots, f"plot_{name.replace('-', '_')}")(model)
    return picture


def _plot_data(args: argparse.Namespace) -> plots.Picture:
    reject_options(args, ["positive"], "does not apply to `plot data`, which shows every class")
    dataset, X, names = read_dense_rows(args)
    if len(names) != 2:
        message = f"The plot needs two features, got {len(names)}. Pass --features A,B."
        raise InputError(message, parameter="features", value=names)
    return plots.plot_data(X, [dataset.classes[index] for index in dataset.y], names)


def _plot_descent(args: argparse.Namespace) -> plots.Picture:
    if args.file is None and not args.features and not args.drop:
        args.features = ["sugar"]
    X, y, names, _ = read_binary_data(args)
    if len(names) != 1:
        message = f"The plot needs one feature, got {len(names)}. Name it with --features."
        raise InputError(message, parameter="features", value=names)
    if args.standardize:
        names = [f"{names[0]}, standardized"]
    return plots.plot_descent(
        X, y, args.learning_rate, args.iterations, args.theta, names, args.newton
    )


def _fit_model(args: argparse.Namespace) -> FitResult:
    reject_options(args, ["unseen"], "needs --model")
    if args.test_size is None and (args.file is None or args.plot_name == "boundary"):
        args.test_size = 0
    resolve_data_file(args)
    result = fit_table(args.file, **get_keywords(args, READ_KEYWORDS | FIT_KEYWORDS))
    print_notes(result.notes)
    return result


def _plot_saved_model(args: argparse.Namespace) -> plots.Picture:
    unused_options = FIT_KEYWORDS - {"target", "weights"}
    reject_options(args, unused_options, "configures a new fit, so it cannot be used with --model")
    plan = load_model(args.model).with_unseen(args.unseen)
    if args.plot_name == "coefficients":
        if args.file is not None:
            print_notes([f"{args.file} is not read, since a model has its own coefficients"])
        return plots.plot_coefficients(plan)
    if args.plot_name == "boundary":
        reject_options(args, ["weights"], "does not affect the boundary of a saved model")
        try:
            plots.validate_boundary_model(plan)
        except InputError as error:
            error.add_note("Save the new model with `fit -o MODEL`.")
            raise
    if args.file is None:
        message = "Pass a FILE of labelled rows on which to evaluate the model."
        raise InputError(message, parameter="file")
    table = read_all_rows(args)
    notes: list[str] = []
    evaluation = evaluate_table(plan, table, args.target, args.weights, notes)
    print_notes(notes)
    if args.plot_name != "boundary":
        return _plot_model(args.plot_name, evaluation)
    rows = zip(*Predictor(plan).parse_table(table).columns)
    labels = read_labels(plan, table, args.target)
    X = [row for row, label in zip(rows, labels) if label < len(plan.classes)]
    return plots.plot_boundary(plan, X, [plan.classes[index] for index in evaluation.y])
