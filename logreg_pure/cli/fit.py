"""The `fit` command: split, fit, report and save."""

import math
lazy import argparse

from ..pipeline import CategoricalColumn, describe_classes, fit_table
from ..utils.text import escape_unprintable, format_count, format_table
from .options import (
    AddArgument,
    add_json_option,
    add_objective_options,
    add_table_options,
    add_training_options,
    add_unseen_option,
    add_workers_option,
    get_other_keywords,
    parse_count,
    parse_positive_number,
    parse_threshold_or_rule,
    reject_options,
)
from .output import (
    Progress,
    check_output_files,
    print_json,
    print_notes,
    render_message,
    write_result,
)
from .scoring import format_evaluation
lazy from ..formula import format_expression
lazy from ..linalg import to_dense
lazy from ..pipeline import FitResult, Plan, save_model
lazy from ..plots import rank_features, render_report

MAX_UNSORTED_FEATURES = 20  # More coefficients than this are listed with the strongest first.
MAX_FEATURES_SHOWN = 120  # Of more coefficients than this, only the strongest are listed.
STRONGEST_FEATURES_SHOWN = 30
MAX_CLASSES_SHOWN = 12


def add_fit_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `fit` to `parser`."""
    parser.usage = '%(prog)s FILE (--target COL | --formula "Y ~ TERMS") [options]'
    add: AddArgument = parser.add_argument
    add("file", metavar="FILE", help="a CSV file, or - for standard input")
    add("-o", "--output", metavar="MODEL", help="save the model here, as JSON")
    add("--state", metavar="FILE", help="save the estimator's state, to continue by partial_fit")
    add("--report", metavar="FILE.html", help="write a report with plots")
    add_json_option(add)

    add = add_table_options(parser, libsvm=True, formula=True)
    add("--counts", metavar="COL", help="weights that count observations; the split divides them")
    add("--sampling-weights", metavar="COL", help="weights of rows that the split keeps whole")
    add("--groups", metavar="COL", help="keep each group on one side of the split and the folds")
    add_objective_options(parser, several_c=True)

    add = add_training_options(parser, "0.25")
    add("--refit", action="store_true", help="after the evaluation, fit the model to all rows")
    add(
        "--cv",
        type=parse_count,
        metavar="K",
        help="cross-validate in K folds (default: 5 for --C auto and --threshold f1|youden)",
    )
    add(
        "--threshold",
        type=parse_threshold_or_rule,
        metavar="P|f1|youden",
        help="predict the positive class at p >= P (default: 0.5), or use the P "
        "with the best F1 or Youden's J in cross-validation",
    )
    add_unseen_option(add, "by column")
    add(
        "--solver",
        choices=("auto", "newton", "lbfgs", "gd"),
        help="gd is plain gradient descent; the others find the same optimum (default: auto)",
    )
    add(
        "--learning-rate",
        type=parse_positive_number,
        metavar="RATE",
        help="for --solver gd (default: 0.1)",
    )
    add(
        "--max-iter",
        type=parse_count,
        metavar="N",
        help="the iteration limit (default: 5000); for gd, the iteration count (default: 1000)",
    )
    add_workers_option(add)


def run_fit(args: argparse.Namespace) -> None:
    """Fit, write the requested files, and print the report."""
    check_output_files([args.output, args.state, args.report], args.file)
    if args.solver != "gd":
        reject_options(args, ["learning_rate"], "is for --solver gd. Add that, or omit the rate")
    with Progress() as progress:
        keywords = get_other_keywords(args, "file", "output", "report", "json")
        result = fit_table(args.file, progress=progress, **keywords)
    # Files are written first, so that a closed pipe (`fit ... | head`) cannot lose the model.
    notes = list(result.notes)
    training_set = render_message(result.describe_training_set())
    if args.output:
        save_model(result.plan, args.output)
        notes.append(f"saved the model as {args.output}, trained on {training_set}")
    if args.state:
        notes.append(f"saved the state as {args.state}, trained on {training_set}")
    if args.report:
        write_result(args.report, render_report(result, render_message))
        notes.append(f"wrote the report to {args.report}")
    print_notes(notes)
    if args.json:
        print_json(_build_record(result))
    else:
        sections = [
            _format_settings(result),
            _format_candidates(result),
            _format_coefficients(result.plan),
            _format_metrics(result),
        ]
        print("\n\n".join(filter(None, sections)))


def _build_record(result: FitResult) -> dict[str, object]:
    """Return the object that --json prints."""
    plan = result.plan
    metrics = result.evaluation.metrics() | {"rows": result.test_size or result.train_size}
    record: dict[str, object] = {
        "target": plan.target,
        "classes": plan.classes,
        "positive": plan.positive,
        "features": plan.features,
        "coef": plan.coef,
        "intercept": plan.intercept,
        "multiclass": plan.multiclass,
        "threshold": plan.threshold,
        "objective": plan.objective,
        "iterations": result.iterations,
        "rows_read": result.dataset.rows_read,
        "rows_used": len(result.dataset),
        "rows_train": result.train_size,
        "rows_test": result.test_size,
        "rows_model": plan.rows,
        "test" if result.test_size else "train": metrics,
        "notes": result.notes,
    }
    if indices := result.dataset.indices:  # As in other tools, every LIBSVM index has an entry.
        start = min(indices[0], 1)
        stop = indices[-1] + 1
        record["features"] = list(map(str, range(start, stop)))
        record["coef"] = [to_dense(indices, row, stop)[start:] for row in plan.coef]
    if result.choice.describe():
        record["chosen"] = result.choice.to_dict()
    if result.candidates:
        record["cross_validation"] = [
            {
                "C": None if math.isinf(C) else C,
                "log_loss": scores and scores.log_loss,
                "standard_error": scores and scores.standard_error,
                "accuracy": scores and scores.accuracy,
            }
            for C, scores in result.candidates
        ]
    return record


def _format_settings(result: FitResult) -> str:
    estimator = result.estimator
    steps = format_count(result.iterations, "step")
    rows = [
        ["Rows", result.describe_split()],
        ["Model", f"trained on {render_message(result.describe_training_set())}"],
        ["Target", describe_classes(result.plan)],
        ["Minimized", result.describe_objective()],
        ["Solver", f"{estimator.solver_}, {steps}: {estimator.stop_reason_}"],
    ]
    if chosen := result.choice.describe():
        rows.append(["Chosen", chosen])
    return format_table(rows, left=2)


def _format_candidates(result: FitResult) -> str:
    if not result.candidates:
        return ""
    candidates = result.choice.format_candidates()
    rows = [[*cells, "<- chosen" if is_chosen else ""] for cells, is_chosen in candidates]
    title = f"Cross-validation on the training rows, {result.choice.folds} folds"
    return f"{title}\n{format_table(rows)}"


def _format_coefficients(plan: Plan) -> str:
    if len(plan.classes) > MAX_CLASSES_SHOWN:
        return f"The coefficients of {len(plan.classes)} classes are too many to show: use --json."
    title = "Coefficients, in the file's own units"
    indices = list(range(len(plan.features)))
    if len(indices) > MAX_UNSORTED_FEATURES:
        indices = rank_features(plan)
        title += ", strongest first"
    if len(indices) > MAX_FEATURES_SHOWN:
        title += f": {STRONGEST_FEATURES_SHOWN} of {len(indices):,} (--json has all)"
        del indices[STRONGEST_FEATURES_SHOWN:]

    is_binary = len(plan.classes) == 2
    header = ["", *(["coef"] if is_binary else map(escape_unprintable, plan.classes)), ""]
    rows = [header, ["(intercept)", *(f"{value:.6g}" for value in plan.intercept), ""]]
    coefficient_rows = plan.coef
    for index in indices:
        cells = [f"{coefficients[index]:.6g}" for coefficients in coefficient_rows]
        rows.append([escape_unprintable(plan.features[index]), *cells, ""])
        if is_binary and plan.feature_terms[index].uses_numbers:
            header[-1] = "per std. dev."
            rows[-1][-1] = f"{plan.weights[0][index]:.4g}"

    lines = [title, format_table(rows)]
    baselines = [
        f"{column.name}={column.levels[0]}"
        for column in plan.inputs
        if isinstance(column, CategoricalColumn) and column.baseline
    ]
    if baselines:
        lines.append(escape_unprintable(f"Baselines: {', '.join(baselines)}"))
    if plan.offset:
        offset = escape_unprintable(format_expression(plan.offset))
        lines.append(f"Offset, added to the score: {offset}")
    return "\n".join(lines)


def _format_metrics(result: FitResult) -> str:
    title = "On the training rows (new rows will usually do worse)"
    if result.test_size:
        title = f"On the {result.describe_test_set()}"
        if result.plan.rows != result.train_size:
            title += ", by the model that had not seen them"
    return f"{title}\n{format_evaluation(result.evaluation)}"
