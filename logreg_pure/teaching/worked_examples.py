"""Worked examples, in which every number stands beside the formula that gives it.

`explain_descent` works the steps of gradient descent. `explain_prediction`, in the second half,
gives each term's contribution to one score, and the resulting probability.
"""

import math
from collections.abc import Sequence
from textwrap import indent

from ..core import (
    compute_loss,
    compute_residual,
    compute_scores,
    gradient,
    gradient_descent,
    sigmoid,
)
from ..estimators import validate_binary_data
from ..linalg import Matrix, Vector
from ..utils.errors import build_parameter_error
from ..utils.text import DisplayText, escape_unprintable, format_count, format_table, quote_value
from ..utils.validation import validate_integer, validate_positive
lazy from ..formula import Expression, format_expression
lazy from ..pipeline import CategoricalColumn, ComputedTerm, InputRows, NumericColumn, Plan, Term
lazy from ..plots import (
    compute_safe_rate,
    format_feature_value,
    has_increase,
    resolve_feature_names,
    resolve_plan,
)

type TermValues = dict[Term, float]  # For each term: its number, or the code of its level.

MAX_STEPS = 1000
MAX_FEATURES_SHOWN = 4
MAX_THETA_SHOWN = 6
SIGNIFICANT_DIGITS = 6
MAX_DECIMAL_SCORE = 20  # Beyond this score, a float cannot show both p and six digits of 1 − p.
SMALL_LEARNING_RATE = 0.01
MAX_CLASSES_SHOWN = 4
MAX_BAR_LENGTH = 10


def explain_descent(
    X: object,
    y: object,
    learning_rate: float | None = None,
    steps: int = 2,
    theta: Vector | None = None,
    names: Sequence[str] | None = None,
    rows_shown: int = 20,
) -> str:
    """Show the arithmetic of gradient descent: each row's loss, the cost, the gradient, the update.

    Parameters
    ----------
    X : array-like of shape (n, d)
        The rows.
    y : array-like of shape (n,)
        The labels, 0 or 1.
    learning_rate : float, optional
        By default, a power of 10 at which the cost cannot rise.
    steps : int
        The number of steps, from 1 to 1,000.
    theta : sequence of float, optional
        The initial intercept and weights. The default is zeros.
    names : sequence of str, optional
        The feature names. The default is the columns of a DataFrame, or x1, x2, ...
    rows_shown : int
        The number of rows to list. The sums always include all rows.

    Returns
    -------
    str
        The text that the `explain` command prints.

    Examples
    --------
    >>> print(explain_descent([[1], [2]], [0, 1], steps=1).splitlines()[-1])
      New cost  J = 0.650008, down from 0.693147
    """
    theta, rows, labels = validate_binary_data(theta, X, y)
    names = list(map(escape_unprintable, resolve_feature_names(names, len(rows[0]), X)))
    rate = compute_safe_rate(rows) if learning_rate is None else learning_rate
    rate = validate_positive(rate, "learning_rate")
    rows_shown = validate_integer(rows_shown, "rows_shown", 1)
    if validate_integer(steps, "steps", 1) > MAX_STEPS:
        raise build_parameter_error("steps", steps, f"at most {MAX_STEPS:,}")

    row_count = format_count(len(rows), "row")
    paragraphs = [
        f"Gradient descent on n = {row_count}, at learning rate {rate:g}. For each row:",
        _format_definitions(names),
    ]
    for step in range(1, int(steps) + 1):
        next_theta, costs = gradient_descent(rows, labels, rate, 1, theta)
        paragraphs += [
            f"Step {step}, from theta = ({_format_theta(theta)})",
            _format_first_row(theta, rows, labels[0]),
            _format_rows(theta, rows, labels, names, rows_shown),
            f"  Cost      J = sum(L) / n {_format_mean(costs[0], len(rows))}",
            _format_update(
                theta, next_theta, gradient(theta, rows, labels), rate, names, len(rows)
            ),
            _describe_cost_change(costs),
        ]
        if not math.isfinite(costs[1]):
            break
        theta = next_theta
    if learning_rate is None and rate < SMALL_LEARNING_RATE:
        paragraphs.append("Large features need this small rate. Standardize them for longer steps.")
    return DisplayText("\n\n".join(paragraphs))


def _format_definitions(names: Sequence[str]) -> str:
    terms = [f"theta{index}*{name}" for index, name in enumerate(names, 1)]
    definitions = [
        ["score", "z", "= " + _format_sum("theta0", terms)],
        ["probability", "p", "= 1 / (1 + exp(-z))"],
        ["error", "e", "= p - y"],
        ["loss", "L", "= -log(p) if y is 1, and -log(1 - p) if y is 0"],
    ]
    return _format_indented_table(definitions)


def _format_theta(theta: Vector) -> str:
    suffix = ", ..." if len(theta) > MAX_THETA_SHOWN else ""
    return ", ".join(map(_format_number, theta[:MAX_THETA_SHOWN])) + suffix


def _format_first_row(theta: Vector, X: Matrix, label: int) -> str:
    [z] = compute_scores(theta, X[:1])
    terms = [f"{_format_factor(weight)}*{_format_factor(x)}" for weight, x in zip(theta[1:], X[0])]
    # Each leading 9 of p needs one more digit, so that 1 − p is accurate too.
    leading_nines = math.floor(-math.log10(sigmoid(-min(z, MAX_DECIMAL_SCORE))))
    p = f"{sigmoid(z):.{SIGNIFICANT_DIGITS + leading_nines}g}"
    loss_formula = f"-log({p})" if label else f"-log(1 - {p})"
    if abs(z) > MAX_DECIMAL_SCORE:
        loss_formula = f"log(1 + exp({_format_number(-z if label else z)}))"
    equations = [
        ["Row 1", f"z = {_format_sum(_format_number(theta[0]), terms)} = {_format_number(z)}"],
        ["", f"p = 1 / (1 + exp({_format_number(-z)})) = {p}"],
        ["", f"e = {p} - {label} = {_format_number(compute_residual(z, label))}"],
        ["", f"L = {loss_formula} = {_format_number(compute_loss(z, label))}"],
    ]
    return _format_indented_table(equations)


def _format_rows(theta: Vector, X: Matrix, y: Vector, names: Sequence[str], limit: int) -> str:
    """Return the table of the first `limit` rows, with their features if there are only a few."""
    rows = X[:limit]
    if len(names) > MAX_FEATURES_SHOWN:
        names = []
    columns = [_format_column([row[j] for row in rows]) for j in range(len(names))]
    table = [["row", *names, "y", "score z", "prob. p", "error e", "loss L"]]
    for index, (z, label) in enumerate(zip(compute_scores(theta, rows), y)):
        features = [column[index] for column in columns]
        results = (z, sigmoid(z), compute_residual(z, label), compute_loss(z, label))
        table.append([str(index + 1), *features, str(label), *map(_format_fixed, results)])
    text = _format_indented_table(table, left=0)
    if len(X) > limit:
        text += f"\n  ... and {format_count(len(X) - limit, 'more row')}, which the sums include"
    return text


def _format_update(
    theta: Vector,
    next_theta: Vector,
    derivatives: Vector,
    rate: float,
    names: Sequence[str],
    row_count: int,
) -> str:
    """Return the equations of the gradient, whose entries are `derivatives`, and of the update."""
    summands = ["e", *(f"e*{name}" for name in names)]
    gradient_rows = []
    update_rows = []
    for j, derivative in enumerate(derivatives):
        mean = _format_mean(derivative, row_count)
        gradient_rows.append(["" if j else "Gradient", f"g{j} = sum({summands[j]}) / n", mean])
        formula = f"theta{j} = theta{j} - rate*g{j}"
        values = f"= {_format_number(theta[j])} - {rate:g}*{_format_factor(derivative)}"
        result = f"= {_format_number(next_theta[j])}"
        update_rows.append(["" if j else "Update  ", formula, values, result])
    return f"{_format_indented_table(gradient_rows)}\n\n{_format_indented_table(update_rows)}"


def _describe_cost_change(costs: Vector) -> str:
    old_cost, new_cost = map(_format_number, costs)
    if has_increase(costs):
        return (
            f"  New cost  J = {new_cost}, up from {old_cost}\n"
            "  The step overshot. Lower the learning rate, or standardize."
        )
    change = "down from" if costs[1] < costs[0] else "unchanged from"
    return f"  New cost  J = {new_cost}, {change} {old_cost}"


def _format_indented_table(rows: list[list[str]], left: int = 4) -> str:
    return indent(format_table(rows, left), "  ")


def _format_sum(intercept: str, terms: list[str]) -> str:
    if len(terms) > MAX_FEATURES_SHOWN:
        terms = [*terms[:2], "...", terms[-1]]
    return " + ".join([intercept, *terms])


def _format_mean(mean: float, count: int) -> str:
    return f"= {_format_number(mean * count)} / {count} = {_format_number(mean)}"


def _format_number(value: float) -> str:
    return f"{value:z.{SIGNIFICANT_DIGITS}g}"


def _format_factor(value: float) -> str:
    return f"({_format_number(value)})" if value < 0 else _format_number(value)


def _format_fixed(value: float) -> str:
    """Return `value` with four decimals, or with an exponent if it is tiny or huge."""
    return f"{value:z.4f}" if value == 0 or 5e-5 < abs(value) < 1e6 else f"{value:.1e}"


def _format_column(values: Vector) -> list[str]:
    """Return `values` with a common number of decimals, unless one needs an exponent."""
    cells = list(map(_format_number, values))
    if any("e" in cell for cell in cells):
        return cells
    decimals = max(len(cell.partition(".")[2]) for cell in cells)
    return [f"{value:.{decimals}f}" for value in values]


def explain_prediction(model: object, row: object, names: Sequence[str] | None = None) -> str:
    """Show each feature's contribution to the score of one row, largest first.

    A number contributes coef · (value − center), where the center is usually the training median.
    Of more than two classes, the four most probable are shown.

    Parameters
    ----------
    model : object
        A fitted estimator, a `Plan`, a result of `fit_table` or `gradient_descent`, or a theta.
    row : sequence or mapping
        The value of each input, in order or by name.
    names : sequence of str, optional
        The feature names, if the model has none.

    Returns
    -------
    str
        The text that the `explain` command prints for a saved model.

    Examples
    --------
    >>> print(explain_prediction([-1, 2], [3]).splitlines()[-1])
    Predicted "1", since p >= 0.5.
    """
    plan = resolve_plan(model, names)
    return explain_parsed_row(plan, plan.parse_rows([row]))


def explain_parsed_row(plan: Plan, row: InputRows) -> str:
    """Return the text of `explain_prediction` for one parsed `row`."""
    [scores] = plan.compute_scores(row)
    class_index = plan.predict_class_index(scores)
    values = _evaluate_terms(plan, row)
    if len(scores) == 1:
        paragraphs = _explain_binary(plan, row, values, scores[0])
        reason = f"since p {'>=' if class_index else '<'} {plan.threshold:g}"
    else:
        paragraphs = _explain_multiclass(plan, values, scores)
        reason = "the most probable"
    expressions = {term.name: term.expression for term in values if isinstance(term, ComputedTerm)}
    if plan.offset:
        expressions["(offset)"] = plan.offset
    if expressions:
        paragraphs.insert(1, _format_expressions(plan, row, expressions))
    paragraphs.append(f"Predicted {quote_value(plan.classes[class_index])}, {reason}.")
    return DisplayText("\n\n".join(paragraphs))


def _evaluate_expression(plan: Plan, row: InputRows, expression: Expression) -> float:
    return plan.encoder.evaluate(expression, row)[0]


def _evaluate_terms(plan: Plan, row: InputRows) -> TermValues:
    """Return the value of each term, except for interactions with levels that `row` lacks."""
    input_values = dict(zip(plan.inputs, row.columns))
    values: TermValues = {}
    for term in plan.terms:
        if not isinstance(term, ComputedTerm):
            values[term] = input_values[term][0]
            continue
        indicators, _ = term.split_factors()
        if term.center or all(_evaluate_expression(plan, row, factor) for factor in indicators):
            values[term] = _evaluate_expression(plan, row, term.expression)
    return values


def _compute_contributions(plan: Plan, values: TermValues, score_index: int) -> TermValues:
    """Return what each term in `values` adds to the score with index `score_index`."""
    weights = dict(zip(plan.terms, plan.group_weights_by_term(score_index)))
    contributions: TermValues = {}
    for term, value in values.items():
        if not isinstance(term, CategoricalColumn):
            contributions[term] = weights[term] * ((value - term.center) / term.scale)
        else:
            contributions[term] = weights[term][value] if 0 <= value < len(term.levels) else 0.0
    return contributions


def _format_expressions(plan: Plan, row: InputRows, expressions: dict[str, Expression]) -> str:
    """Return an equation for each of the named `expressions`, with the values of `row`."""
    columns = {column.name: column for column in plan.inputs if isinstance(column, NumericColumn)}

    def format_leaf(leaf: Expression) -> str:
        value = _evaluate_expression(plan, row, leaf)
        return format_feature_value(columns[leaf[1]], value) if leaf[1] in columns else f"{value:g}"

    lines = ["Computed from the row's values:"]
    for name, expression in expressions.items():
        sides = [
            name,
            format_expression(expression),
            format_expression(expression, format_leaf),
            f"{_evaluate_expression(plan, row, expression):z.7g}",
        ]
        lines.append("  " + escape_unprintable(" = ".join(dict.fromkeys(sides))))
    return "\n".join(lines)


def _explain_binary(plan: Plan, row: InputRows, values: TermValues, score: float) -> list[str]:
    contributions = _compute_contributions(plan, values, 0)
    max_contribution = max(map(abs, contributions.values()), default=0) or 1.0
    coefficients = dict(zip(plan.feature_terms, plan.coef[0]))
    table = [
        ["feature", "value", "center", "coef", "contribution", ""],
        ["(base)", "", "", "", _format_signed(plan.biases[0]), ""],
    ]
    for term, contribution in sorted(contributions.items(), key=lambda item: -abs(item[1])):
        coefficient = "" if isinstance(term, CategoricalColumn) else f"{coefficients[term]:.6g}"
        bar_length = round(MAX_BAR_LENGTH * abs(contribution) / max_contribution)
        bar = (("+" if contribution > 0 else "-") * bar_length).ljust(MAX_BAR_LENGTH)
        table.append(
            [*_format_term(term, values[term]), coefficient, _format_signed(contribution), bar]
        )
    if plan.offset:
        offset = _evaluate_expression(plan, row, plan.offset)
        table.append(["(offset)", "", "", "", _format_signed(offset), ""])
    table.append(["log-odds z", "", "", "", _format_signed(score), ""])
    positive = quote_value(plan.positive)
    return [
        _describe_contributions(plan, f"The log-odds of {positive} are"),
        format_table(table),
        f"Probability of {positive}: p = 1 / (1 + exp({-score:z.6g})) = {sigmoid(score):.6g}",
    ]


def _explain_multiclass(plan: Plan, values: TermValues, scores: Vector) -> list[str]:
    indices = sorted(range(len(scores)), key=lambda index: -scores[index])[:MAX_CLASSES_SHOWN]
    columns = [_compute_contributions(plan, values, index) for index in indices]
    probabilities = plan.compute_probabilities(scores)
    table = [
        ["feature", "value", "center", *(escape_unprintable(plan.classes[k]) for k in indices)],
        ["(base)", "", "", *(_format_signed(plan.biases[k]) for k in indices)],
    ]
    # The terms that best distinguish the two most probable classes come first.
    for term in sorted(values, key=lambda term: -abs(columns[0][term] - columns[1][term])):
        cells = [_format_signed(contributions[term]) for contributions in columns]
        table.append([*_format_term(term, values[term]), *cells])
    table.append(["score z", "", "", *(_format_signed(scores[k]) for k in indices)])
    table.append(["probability p", "", "", *(f"{probabilities[k]:.4g}" for k in indices)])
    introduction = _describe_contributions(plan, "Each class's score is")
    if len(indices) < len(scores):
        introduction += f"\nThe {len(indices)} most probable of {len(scores)} classes are shown."
    if plan.multiclass == "ovr":
        conclusion = (
            "One-vs-rest: z is the log-odds of a class against the rest, and\n"
            "p = sigmoid(z) / sum(sigmoid(z)) over the classes."
        )
    else:
        first, second = indices[:2]
        conclusion = (
            "Softmax: p = exp(z) / sum(exp(z)) over the classes. So the log-odds of\n"
            f"{quote_value(plan.classes[first])} against {quote_value(plan.classes[second])} "
            f"are the difference of their scores, {scores[first] - scores[second]:.6g}."
        )
    return [introduction, format_table(table), conclusion]


def _describe_contributions(plan: Plan, subject: str) -> str:
    lines = [
        f"{subject} the base plus a contribution from each feature.",
        "A number contributes coef * (value - center). The base is the score at the centers.",
    ]
    if any(isinstance(term, CategoricalColumn) for term in plan.terms):
        lines.append("A category contributes the weight of its level.")
    if plan.offset:
        lines.append("The offset is added as it is.")
    return "\n".join(lines)


def _format_term(term: Term, value: float) -> list[str]:
    """Return the cells with the name, the `value` and the center of `term`."""
    name = escape_unprintable(term.name)
    if not isinstance(term, CategoricalColumn):
        return [name, format_feature_value(term, value), format_feature_value(term, term.center)]
    level = term.levels[int(value)] if 0 <= value < len(term.levels) else "(unseen)"
    return [name, "(missing)" if level is None else escape_unprintable(level), ""]


def _format_signed(value: float) -> str:
    return f"{value:+z.4f}" if abs(value) < 1e6 else f"{value:+.4e}"
