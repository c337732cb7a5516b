"""The HTML pages, which need no network: first the playground, then the report of a fit.

Their fixed text, styles and scripts are in assets/.
"""

import json
import os
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from html import escape
from string import Template

from ..core import compute_class_scores
from ..linalg import compute_mean_and_std
from ..utils.atomic import write_text
from ..utils.errors import InputError
from ..utils.text import format_count, format_truncated_list, quote_value
from .arguments import (
    format_feature_value,
    rank_features,
    resolve_feature_names,
    sample_binary_data,
)
from .svg import PALETTE, Picture, escape_text
lazy from ..formula import format_expression
lazy from ..pipeline import CategoricalColumn, Evaluation, FitResult, Plan, describe_classes
lazy from .boundary import plot_boundary
lazy from .coefficients import plot_coefficients
lazy from .descent import plot_history
lazy from .evaluation import (
    plot_calibration,
    plot_confusion,
    plot_precision_recall,
    plot_roc,
    select_classes,
)

MAX_PLAYGROUND_ROWS = 300
MAX_FEATURES = 30
MAX_MAGNITUDE = 1e100  # The playground squares the features, and that must not overflow.
SCRIPT_NAMES = ("playground_model.js", "playground_view.js", "playground_controller.js")
MAX_TABLE_ROWS = 100
MAX_TABLE_CLASSES = 12


class HtmlPage(str):
    """The text of an HTML document, which Jupyter displays in a frame."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the document to `path`."""
        write_text(path, self)

    def _repr_html_(self) -> str:
        attributes = 'sandbox="allow-scripts" style="width:100%;height:820px;border:0"'
        return f'<div><iframe title="page" {attributes} srcdoc="{escape(self)}"></iframe></div>'

    def __repr__(self) -> str:
        return f"<Page of {len(self):,} characters: .save(path) writes it>"


def _read_asset(name: str) -> str:
    # Importing importlib.resources would take longer than building the playground.
    return (pkgutil.get_data(__name__, f"assets/{name}") or b"").decode()


def plot_playground(
    X: object, y: object, names: Sequence[str] | None = None, caption: str = ""
) -> HtmlPage:
    """Build an interactive page that shows gradient descent on one or two features at a time.

    Parameters
    ----------
    X : array-like of shape (n, d)
        The rows. The page contains about 300 of them, and their first 30 features.
    y : array-like of shape (n,)
        The labels, 0 or 1.
    names : sequence of str, optional
        The feature names. The default is the columns of a DataFrame, or x1, x2, ...
    caption : str
        The text below the heading.

    Returns
    -------
    HtmlPage
        The HTML document, which needs no network.
    """
    rows, labels, sample_note = sample_binary_data(X, y, MAX_PLAYGROUND_ROWS)
    names = resolve_feature_names(names, len(rows[0]), X)
    caption += sample_note
    if len(names) > MAX_FEATURES:
        caption += f" It offers the first {MAX_FEATURES} of the {len(names):,} features."
    features = []
    for name, column in zip(names[:MAX_FEATURES], zip(*rows)):
        if max(map(abs, column)) > MAX_MAGNITUDE:
            message = f"The values of {name} are too large to plot. Rescale them."
            raise InputError(message, parameter="X", column=name)
        mean, deviation = compute_mean_and_std(column)
        scale = deviation if min(column) < max(column) else 1.0
        features.append({"name": name, "mean": mean, "scale": scale})
    examples = [{"x": row[:MAX_FEATURES], "y": label} for row, label in zip(rows, labels)]
    # A name cannot close the <script> element if the JSON has no "<".
    data = json.dumps({"features": features, "rows": examples}).replace("<", "\\u003c")
    scripts = [f"const DATA = {data};\n", *map(_read_asset, SCRIPT_NAMES)]
    document = Template(_read_asset("playground.html")).substitute(
        style=_read_asset("playground.css"),
        caption=escape_text(caption),
        scripts="".join(f"<script>\n{script}</script>\n" for script in scripts),
    )
    return HtmlPage(document)


def render_report(result: FitResult, format_message: Callable[[str], str] = str) -> HtmlPage:
    """Build the HTML report of a fit: its metrics, plots, coefficients, objective and input.

    Tables are limited to 100 rows and 12 classes, so the size does not grow with the data.

    Parameters
    ----------
    result : FitResult
        A result of `fit_table`.
    format_message : callable
        Converts each note to text. The command line uses it to spell options as flags.

    Returns
    -------
    HtmlPage
        The HTML document. It contains each column's minimum, median and maximum and, for one or
        two numeric features, a sample of the rows.
    """
    sections = [
        _render_results(result),
        _render_coefficients(result),
        _render_objective(result),
        _render_input(result, format_message),
    ]
    document = Template(_read_asset("report.html")).substitute(
        target=escape_text(result.dataset.target),
        source=escape_text(os.path.basename(result.dataset.source)),
        rows=format_count(len(result.dataset), "row"),
        features=format_count(len(result.plan.features), "feature"),
        class_count=f"{len(result.plan.classes):,}",
        sections="".join(sections),
    )
    return HtmlPage(document)


def _render_results(result: FitResult) -> str:
    evaluation = result.evaluation
    if result.test_size:
        description = f"On the {result.describe_test_set()}, which the tested model had not seen."
    else:
        description = "On the training rows. Results on new rows are usually worse."
    if len(evaluation.classes) == 2:
        positive = quote_value(result.plan.positive)
        description += f" It predicts {positive} where p ≥ {result.plan.threshold:g}."
    pictures = [plot_confusion(result), plot_calibration(result)]
    if evaluation.roc_auc is not None:
        pictures += [plot_roc(result), plot_precision_recall(result)]
    with suppress(InputError):  # Most models have too many features for a boundary plot.
        pictures.append(plot_boundary(result))
    html = _render_heading("Results", description) + _render_metrics(evaluation)
    table = _render_class_table(evaluation)
    if len(pictures) % 2:  # The table fills the empty cell of the two-column grid.
        return html + _render_figures(pictures, table)
    return html + table + _render_figures(pictures)


def _render_metrics(evaluation: Evaluation) -> str:
    supports = list(map(sum, evaluation.confusion))
    baseline = max(supports) / sum(supports)
    metrics = [
        (
            "Accuracy",
            f"{evaluation.accuracy:.1%}",
            f"Always the most frequent class: {baseline:.1%}.",
        ),
        ("Log loss", f"{evaluation.log_loss:.4f}", "Lower is better; 0 is perfect."),
        ("Brier score", f"{evaluation.brier:.4f}", "The probabilities' mean squared error."),
    ]
    if evaluation.roc_auc is not None:
        prevalence = (
            supports[1] / sum(supports) if len(supports) == 2 else 1 / len(set(evaluation.y))
        )
        precision_hint = f"1 is perfect; {prevalence:.2g} is guessing."
        metrics.append(("ROC AUC", f"{evaluation.roc_auc:.4f}", "1 is perfect; 0.5 is guessing."))
        metrics.append(("Average precision", f"{evaluation.average_precision:.4f}", precision_hint))
    cards = [
        f"<div>{name}<b>{value}</b><small>{hint}</small></div>" for name, value, hint in metrics
    ]
    return f'<div class="metrics">{"".join(cards)}</div>\n'


def _render_class_table(evaluation: Evaluation) -> str:
    matrix = evaluation.confusion
    rows = []
    for index in select_classes(evaluation, MAX_TABLE_ROWS):
        predicted_count = sum(row[index] for row in matrix)
        *scores, support = compute_class_scores(
            matrix[index][index], predicted_count, sum(matrix[index])
        )
        cells = [f"{score:.3f}" for score in scores]
        rows.append([evaluation.classes[index], *cells, f"{support:,.10g}"])
    header = ["class", "precision", "recall", "F1", "support"]
    return _render_table(header, rows, len(matrix) - len(rows))


def _render_coefficients(result: FitResult) -> str:
    plan = result.plan
    is_binary = len(plan.classes) == 2
    coefficients = plan.coef[:MAX_TABLE_CLASSES]
    indices = rank_features(plan)[:MAX_TABLE_ROWS]
    rows = [["(intercept)", *(f"{value:.6g}" for value in plan.intercept[:MAX_TABLE_CLASSES])]]
    for index in indices:
        rows.append([plan.features[index], *(f"{row[index]:.6g}" for row in coefficients)])
    if plan.offset:
        rows.append([f"offset({format_expression(plan.offset)})", "1, fixed"])
    column_names = ["coefficient"] if is_binary else plan.classes[:MAX_TABLE_CLASSES]
    table = _render_table(["feature", *column_names], rows, len(plan.features) - len(indices))
    heading = _render_heading("Coefficients", _describe_coefficients(plan))
    if not indices:
        return heading + table
    if is_binary:  # Only a table with one column of numbers fits beside the plot.
        return heading + _render_figures([plot_coefficients(plan)], table)
    return heading + _render_figures([plot_coefficients(plan)]) + table


def _describe_coefficients(plan: Plan) -> str:
    is_binary = len(plan.classes) == 2
    quantity = f"log-odds of {quote_value(plan.positive)}" if is_binary else "score of each class"
    text = (
        f"The table is in the file's own units: what one unit of a feature adds to the {quantity}."
    )
    if len(plan.classes) > MAX_TABLE_CLASSES:
        text += f" It shows the first {MAX_TABLE_CLASSES} classes; the model file has all."
    baselines = [
        f"{column.name}={column.levels[0]}"
        for column in plan.inputs
        if isinstance(column, CategoricalColumn) and column.baseline
    ]
    if baselines:
        text += f" Levels are measured from {format_truncated_list(baselines, 10)}."
    return text


def _render_objective(result: FitResult) -> str:
    estimator = result.estimator
    step_count = format_count(result.iterations, "step")
    definitions = {
        "Target": describe_classes(result.plan),
        "Minimized": result.describe_objective(),
        "Solver": f"{estimator.solver_}, {step_count}: {estimator.stop_reason_}",
    }
    if choice := result.choice.describe():
        definitions["Chosen"] = choice
    html = _render_heading("The objective") + _render_definitions(definitions)
    if result.candidates:
        header, *rows = (
            [f"{C} (chosen)" if is_chosen else C, *cells]
            for (C, *cells), is_chosen in result.choice.format_candidates()
        )
        html += f"<p>Cross-validation on the training rows, in {result.choice.folds} folds:</p>\n"
        html += _render_table(header, rows)
    if estimator.solver_ == "gd":
        histories = {f"rate {estimator.learning_rate:g}": estimator.history_}
        if result.plan.multiclass == "ovr":
            histories = dict(zip(result.plan.classes[: len(PALETTE)], estimator.history_))
        caption = "The objective divided by the number of rows, after each step."
        html += _render_figures([plot_history(histories, caption)])
    return html


def _render_input(result: FitResult, format_message: Callable[[str], str]) -> str:
    dataset = result.dataset
    definitions = {
        "File": os.path.basename(dataset.source),
        "Rows": f"{dataset.rows_read:,} read, {len(dataset):,} used: {result.describe_split()}",
        "Model": f"trained on {format_message(result.describe_training_set())}",
    }
    html = _render_heading("What was read", "The statistics are those of the training rows.")
    html += _render_definitions(definitions)
    notes = list(map(format_message, result.notes[:MAX_TABLE_ROWS]))
    if len(notes) < len(result.notes):
        notes.append(f"and {len(result.notes) - len(notes):,} more notes")
    if notes:
        html += "<ul>" + "".join(f"<li>{escape_text(note)}</li>" for note in notes) + "</ul>\n"
    rows = []
    for column in result.plan.inputs[:MAX_TABLE_ROWS]:
        if isinstance(column, CategoricalColumn):
            rows.append([column.name, format_count(len(column.levels), "level"), "", "", ""])
        else:
            statistics = (column.low, column.fill, column.high)
            cells = [format_feature_value(column, value) for value in statistics]
            rows.append([column.name, "numbers", *cells])
    header = ["column", "read as", "min", "median", "max"]
    return html + _render_table(header, rows, len(result.plan.inputs) - len(rows))


def _render_heading(title: str, description: str = "") -> str:
    paragraph = f"<p>{escape_text(description)}</p>\n" if description else ""
    return f"<h2>{title}</h2>\n{paragraph}"


def _render_definitions(definitions: dict[str, str]) -> str:
    items = [f"<dt>{term}</dt><dd>{escape_text(text)}</dd>" for term, text in definitions.items()]
    return f"<dl>{''.join(items)}</dl>\n"


def _render_table(
    header: Sequence[object], rows: Sequence[Sequence[object]], omitted_count: int = 0
) -> str:
    """Return a table in which the first cell of each of `rows` is its heading."""
    head = "".join(f'<th scope="col"><span>{escape_text(name)}</span></th>' for name in header)
    body = ""
    for name, *values in rows:
        cells = "".join(f"<td>{escape_text(value)}</td>" for value in values)
        body += f'<tr><th scope="row"><span>{escape_text(name)}</span></th>{cells}</tr>\n'
    if omitted_count:
        body += f'<tr><th colspan="{len(header)}">and {omitted_count:,} more</th></tr>\n'
    table = f"<table><thead><tr>{head}</tr></thead>\n<tbody>{body}</tbody></table>"
    return f'<div class="table">{table}</div>\n'


def _render_figures(pictures: Iterable[Picture], last_cell: str = "") -> str:
    figures = "".join(f"<figure>{picture.svg}</figure>\n" for picture in pictures)
    return f'<div class="figures">\n{figures}{last_cell}</div>\n'
