"""`predict` and `evaluate`: apply a saved model to the rows of a file."""

import sys
lazy import argparse

from ..utils.text import escape_unprintable, format_count, format_table, format_truncated_list
from .options import (
    READ_KEYWORDS,
    add_file_options,
    add_json_option,
    add_name_list_option,
    add_output_option,
    add_threshold_option,
    add_unseen_option,
    add_weights_option,
    add_workers_option,
    get_keywords,
    get_other_keywords,
    override_plan,
    reject_options,
)
from .output import Progress, check_output, print_json, print_notes, write_result
lazy from ..pipeline import (
    CsvPredictor,
    Evaluation,
    describe_classes,
    evaluate_table,
    load_model,
    open_reader,
)
lazy from ..utils.worker_pool import WorkerPool

DEFAULT_LEVEL = 0.95
MAX_CONFUSION_MATRIX_CLASSES = 30


def _add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments for a saved model and a file to apply it to."""
    parser.usage = "%(prog)s MODEL FILE [options]"
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model file, from `fit -o` or `summary -o`")
    add("file", metavar="FILE", help="a CSV file, or - for standard input")
    add_threshold_option(add)
    add_unseen_option(add)
    add_workers_option(add)
    add_file_options(parser, libsvm=True)


def add_predict_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `predict` to `parser`."""
    _add_model_arguments(parser)
    add = parser.add_argument
    add_output_option(add)
    add_name_list_option(add, "--keep", "copy these input columns to the output")
    add(
        "--interval",
        action="store_true",
        help="add p_low and p_high, a confidence interval; for a model from `summary -o`",
    )
    add("--level", type=float, help=f"the interval's confidence (default: {DEFAULT_LEVEL})")
    add(
        "--verbatim",
        action="store_true",
        help="put no apostrophe before text that a spreadsheet would run as a formula",
    )


def run_predict(args: argparse.Namespace) -> None:
    """Write the predictions."""
    check_output(args.output, args.model, args.file)
    level = None
    if args.interval:
        level = DEFAULT_LEVEL if args.level is None else args.level
    else:
        reject_options(args, ["level"], "is the confidence of an interval. Pass --interval too")
    plan = override_plan(load_model(args.model), args)
    predictor = CsvPredictor(plan, args.keep or [], level, args.verbatim)
    with Progress() as progress, WorkerPool(args.workers) as pool:
        read_keywords = get_keywords(args, READ_KEYWORDS)
        # A status line would be interleaved with rows that are printed to the terminal.
        if args.output not in (None, "-") or not sys.stdout.isatty():
            read_keywords["progress"] = progress
        reader = open_reader(args.file, read_keywords)
        write_result(args.output, predictor.iter_text(reader, pool))
    print_notes(predictor.notes)


def add_evaluate_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `evaluate` to `parser`."""
    _add_model_arguments(parser)
    add = parser.add_argument
    add("--target", metavar="COL", help="the column of true labels (default: as in training)")
    add_weights_option(add)
    add_json_option(add)


def run_evaluate(args: argparse.Namespace) -> None:
    """Print the metrics."""
    plan = override_plan(load_model(args.model), args)
    notes: list[str] = []
    with Progress() as progress:
        keywords = get_other_keywords(args, "model", "file", "threshold", "unseen", "json")
        evaluation = evaluate_table(plan, args.file, notes=notes, progress=progress, **keywords)
    print_notes(notes)
    row_count = len(evaluation.y)
    if args.json:
        record = {"classes": plan.classes, "positive": plan.positive, "threshold": plan.threshold}
        print_json({**record, "rows_used": row_count, **evaluation.metrics()})
    else:
        print(f"Target  {describe_classes(plan)}\n\nOn {format_count(row_count, 'row')}")
        print(format_evaluation(evaluation))


def format_evaluation(evaluation: Evaluation) -> str:
    """Return the classification report, the confusion matrix and the metrics of probabilities."""
    names = list(map(escape_unprintable, evaluation.classes))
    sections = [evaluation.report(names).rstrip("\n")]
    if evaluation.untested:
        untested = format_truncated_list(evaluation.untested)
        sections.append(f"Not tested: none of these rows is of class {untested}.")
    if len(names) <= MAX_CONFUSION_MATRIX_CLASSES:
        rows = [["true \\ predicted", *names]]
        for name, counts in zip(names, evaluation.confusion):
            rows.append([name, *(f"{count:.10g}" for count in counts)])
        sections.append(f"Confusion matrix\n{format_table(rows)}")
    is_multiclass = len(names) > 2
    brier_remark = " (summed over the classes)" if is_multiclass else ""
    area_remark = " (the mean of each class against the rest)" if is_multiclass else ""
    rows = [
        ["Log loss", f"{evaluation.log_loss:.4f}"],
        ["Brier score", f"{evaluation.brier:.4f}{brier_remark}"],
    ]
    areas = {"ROC AUC": evaluation.roc_auc, "Average precision": evaluation.average_precision}
    for name, area in areas.items():
        text = "none: all rows have the same class" if area is None else f"{area:.4f}{area_remark}"
        rows.append([name, text])
    sections.append(format_table(rows, left=2))
    return "\n\n".join(sections)
