"""Compute the expected reply to any request, in decimal arithmetic.

A fit comes from `reference_fit`, which proves its digits. Every other operation has a formula
here, which takes a request whose floats have been converted to decimals. The formulas repeat those
of core/ on purpose: they share no code with it, so the golden cases are an independent test of it.

In order: the reply and its floors, the loss and its derivatives, predictions and metrics, and
`partial_fit`.
"""

from bisect import bisect_left, bisect_right
from decimal import Context, Decimal, getcontext, localcontext
from itertools import batched, compress, product, repeat
from operator import add
from statistics import median_high
lazy from collections.abc import Iterable

from ..certified import compute_coefficient_floors, reference_fit
from ..estimators import to_design_matrix
from ..linalg import use_decimal_arithmetic
from .protocol import (
    apply_intercept_convention,
    compute_loss_weights,
    compute_penalty,
    compute_penalty_gradient,
    count_classes,
    flatten_nested,
    get_fit_settings,
    is_softmax,
    join_parameters,
    map_nested,
    split_parameters,
)
lazy from ..certified import CertifiedOptimum
lazy from .protocol import Case, Json, Reply, Request

type Vector = list[Decimal]

STORED_DIGITS = 30
MIN_NORMAL = 2.3e-308  # Just above the smallest normal double, below which precision is lost.
# A fitted model's labels are checked only if every winning probability leads by this much.
MIN_PROBABILITY_MARGIN = Decimal("0.001")
ZERO = Decimal(0)
ONE = Decimal(1)

# The constants of "Online learning" in docs/specification.md.
WARMUP_ROW_COUNT = 9
PRIOR_PRECISION = 4
MIN_MARGIN = -10
MAX_PENALTY_DEFICIT = Decimal("0.05")
DAMPING = Decimal(2) ** -26  # The square root of a double's epsilon.


def compute_expected_reply(request: Request, precision: int = 2 * STORED_DIGITS) -> Case:
    """Return the "expected" and "floor" of a case, computed with `precision` digits.

    Raises `ValueError` for a fit that has no unique optimum.
    """
    with use_decimal_arithmetic(precision):
        exact_request = map_nested(lambda x: Decimal(x) if isinstance(x, float) else x, request)
        reply = apply_intercept_convention(_evaluate_request, exact_request)
        keys = [key for key in reply if key != "d_intercept" or request["fit_intercept"]]
        return {
            "expected": {key: map_nested(_format_value, reply[key]) for key in keys},
            "floor": {
                key: map_nested(_round_floor, _compute_floor(key, request, reply)) for key in keys
            },
        }


def _evaluate_request(request: Request) -> Reply:
    X: Json = request.get("X")
    y: Json = request.get("y")
    match request["op"]:
        case "sigmoid":
            return {"p": [_softmax([ZERO, z])[1] for z in request["z"]]}
        case "loss":
            losses = [_compute_softmax_loss([ZERO, z], label) for z, label in zip(request["z"], y)]
            return {"loss": [_clip_loss(loss, request.get("clipped-loss")) for loss in losses]}
        case "cost":
            return {"cost": _evaluate_cost(request, [request["theta"]])[0]}
        case "gradient":
            return {"gradient": _evaluate_cost(request, [request["theta"]])[1][0]}
        case "gradient_descent":
            (theta,), costs = _run_descent(request, [request["theta"]])
            return {"theta": theta, "costs": costs}
        case "one_vs_rest":
            return {"thetas": _descend_from_zeros(request, "ovr")[0]}
        case "softmax_descent":
            thetas, costs = _descend_from_zeros(request, "softmax")
            return {"thetas": thetas, "costs": costs}
        case "standardize":
            return _standardize_rows(X)
        case "probabilities":
            return {"probabilities": _compute_probabilities(request)}
        case "predict":
            return {"predicted": _predict_labels(request)}
        case "objective":
            return {"objective": _evaluate_objective(request)[0]}
        case "objective_gradient":
            return split_parameters(_evaluate_objective(request)[1], "d_")
        case "hessian":
            return {"hessian": _compute_hessian(request)}
        case "report":
            return _build_report(y, request["predicted"])
        case "roc_auc":
            return {"auc": _compute_roc_auc(y, request["score"])}
        case "log_loss":
            losses = [-row[label].ln() for row, label in zip(request["probabilities"], y)]
            total = sum(_clip_loss(loss, request.get("clipped-log-loss")) for loss in losses)
            return {"log_loss": total / len(y)}
        case "fit":
            return split_parameters(_find_optimum(request, STORED_DIGITS).rows)
        case "standard_errors":
            return {"std_err": _find_optimum(request, STORED_DIGITS).std_err}
        case "fit_predict":
            return _fit_and_predict(request)
        case "partial_fit":
            return split_parameters(_run_partial_fit(request))
    raise KeyError(request["op"])


def _compute_floor(key: str, request: Request, reply: Reply) -> Json:
    """Return the magnitude below which an error in `reply[key]` is measured in absolute terms."""
    match key:
        case "theta" | "thetas" | "coef" | "intercept":
            rows = compress(request["X"], request.get("weights") or repeat(1))
            floors = compute_coefficient_floors(to_design_matrix(list(rows)))
            return {"intercept": floors[0], "coef": floors[1:]}.get(key, floors)
        case "gradient":
            # A derivative of exactly 0 is a sum that cancels, so its floor is the largest one.
            return [MIN_NORMAL if x else max(map(abs, reply[key])) for x in reply[key]]
        case "d_coef" | "d_intercept" | "hessian":  # The terms of these sums may cancel.
            return max(map(abs, flatten_nested([*reply.values()]))) / 10
    return 1 if key in ("Z", "predicted") or request["op"] in ("report", "roc_auc") else MIN_NORMAL


def _format_value(value: Decimal | int) -> str:
    """Return `value` with `STORED_DIGITS` correct digits and no trailing zeros after the point."""
    number = Context(STORED_DIGITS + 1).normalize(Decimal(value)) or ZERO
    return f"{number:f}" if 0 <= number.adjusted() < STORED_DIGITS else f"{number:g}"


def _round_floor(floor: Decimal | float) -> float:
    return float(f"{Decimal(floor):.1e}")


def _find_optimum(request: Request, digits: int) -> CertifiedOptimum:
    settings = get_fit_settings(request)
    return reference_fit(
        request["X"], request["y"], digits, sample_weight=request["weights"], **settings
    )


# The loss and its derivatives.


def _dot(left: Iterable[Json], right: Iterable[Json]) -> Decimal:
    return sum((a * b for a, b in zip(left, right)), ZERO)


def _log1p(x: Decimal) -> Decimal:
    """Return log(1 + x) for x ≥ 0, with enough extra digits to form 1 + x."""
    precision = getcontext().prec
    if x.adjusted() < -precision:
        return x
    with localcontext(prec=precision + abs(x.adjusted())):
        return (1 + x).ln()


def _softmax(scores: Vector) -> Vector:
    max_score = max(scores)
    exponentials = [(score - max_score).exp() for score in scores]
    total = sum(exponentials)
    return [exponential / total for exponential in exponentials]


def _compute_softmax_loss(scores: Vector, label: int) -> Decimal:
    """Return −log softmax(scores)[label], without cancellation when it is tiny."""
    *others, max_score = sorted(scores)
    tail = sum(((score - max_score).exp() for score in others), ZERO)
    return max_score - scores[label] + _log1p(tail)


def _compute_softmax_residuals(scores: Vector, label: int) -> Vector:
    """Return the loss's derivative in each score. The label's is minus the sum of the others."""
    residuals = _softmax(scores)
    residuals[label] = ZERO
    residuals[label] = -sum(residuals, ZERO)
    return residuals


def _clip_loss(loss: Decimal, epsilon: Decimal | None) -> Decimal:
    """Return `loss` as if its probability had been clipped to [epsilon, 1 − epsilon]."""
    return min(max(loss, -(1 - epsilon).ln()), -epsilon.ln()) if epsilon else loss


def _compute_scores(parameters: list[Vector], row: Vector) -> Vector:
    return [_dot(class_parameters, [1, *row]) for class_parameters in parameters]


def _evaluate_loss(
    request: Request, parameters: list[Vector], weights: Vector
) -> tuple[Decimal, list[Vector]]:
    """Return the sum of the rows' losses times `weights`, and its gradient in `parameters`."""
    total = ZERO
    weighted_residuals = []
    is_joint = len(parameters) > 1 and is_softmax(request)
    for row, label, weight in zip(request["X"], request["y"], weights):
        scores = _compute_scores(parameters, row)
        if is_joint:
            losses = [_compute_softmax_loss(scores, label)]
            residuals = _compute_softmax_residuals(scores, label)
        else:  # Each score is a binary model, which is a softmax of 0 and that score.
            targets = [label] if len(scores) == 1 else [label == k for k in range(len(scores))]
            models = [([ZERO, score], target) for score, target in zip(scores, targets)]
            losses = [_compute_softmax_loss(*model) for model in models]
            residuals = [_compute_softmax_residuals(*model)[1] for model in models]
        total += weight * sum(_clip_loss(loss, request.get("clipped-loss")) for loss in losses)
        weighted_residuals.append([weight * residual for residual in residuals])
    columns = [[1] * len(weights), *zip(*request["X"])]
    by_class = zip(*weighted_residuals)
    return total, [[_dot(residuals, column) for column in columns] for residuals in by_class]


def _evaluate_cost(request: Request, parameters: list[Vector]) -> tuple[Decimal, list[Vector]]:
    """Return the mean loss and its gradient."""
    row_count = len(request["y"])
    total, gradient = _evaluate_loss(request, parameters, [ONE] * row_count)
    return total / row_count, map_nested(lambda derivative: derivative / row_count, gradient)


def _run_descent(request: Request, parameters: list[Vector]) -> tuple[list[Vector], Vector]:
    """Return the parameters after gradient descent, and the cost before and after each step."""
    cost, gradient = _evaluate_cost(request, parameters)
    costs = [cost]
    for _ in range(request["iterations"]):
        parameters = [
            [value - request["learning_rate"] * derivative for value, derivative in zip(*pair)]
            for pair in zip(parameters, gradient)
        ]
        cost, gradient = _evaluate_cost(request, parameters)
        costs.append(cost)
    return parameters, costs


def _descend_from_zeros(request: Request, multiclass: str) -> tuple[list[Vector], Vector]:
    zeros = [[ZERO] * (1 + len(request["X"][0]))] * count_classes(request)
    return _run_descent(request | {"multiclass": multiclass}, zeros)


def _evaluate_objective(request: Request) -> tuple[Decimal, list[Vector]]:
    """Return the objective and its gradient, at the model in `request`."""
    weights = compute_loss_weights(request, ONE)
    loss, loss_gradient = _evaluate_loss(request, join_parameters(request), weights)
    pairs = zip(loss_gradient, compute_penalty_gradient(request))
    return loss + compute_penalty(request), [list(map(add, *pair)) for pair in pairs]


def _compute_hessian(request: Request) -> list[Vector]:
    rows = [[1, *row] for row in request["X"]]
    terms = list(zip(compute_loss_weights(request, ONE), _compute_probabilities(request), rows))
    classes = range(count_classes(request)) if is_softmax(request) else [1]
    coordinates = list(product(classes, range(not request["fit_intercept"], len(rows[0]))))

    def compute_entry(k: int, j: int, m: int, i: int) -> Json:
        # 1 − pₖ is the sum of the other probabilities, which does not cancel.
        entry = sum(
            weight * p[k] * (sum(p[:k] + p[k + 1 :]) if k == m else -p[m]) * x[j] * x[i]
            for weight, p, x in terms
        )
        return entry + 1 - request["l1_ratio"] if request["C"] and j and (k, j) == (m, i) else entry

    return [[compute_entry(*first, *second) for second in coordinates] for first in coordinates]


# Predictions and metrics.


def _standardize_rows(X: list[Vector]) -> Reply:
    means = []
    scales = []
    for column in zip(*X):
        mean = sum(column, ZERO) / len(X)
        deviations = [x - mean for x in column]
        means.append(mean)
        is_constant = min(column) == max(column)
        scales.append(ONE if is_constant else (_dot(deviations, deviations) / len(X)).sqrt())
    rows = [[(x - mean) / scale for x, mean, scale in zip(row, means, scales)] for row in X]
    return {"mean": means, "scale": scales, "Z": rows}


def _compute_logits(request: Request) -> list[Vector]:
    """Return, for each row, the values whose softmax is the model's probabilities."""
    parameters = join_parameters(request)
    rows = [_compute_scores(parameters, row) for row in request["X"]]
    if len(parameters) == 1:
        return [[ZERO, *scores] for scores in rows]
    if is_softmax(request):
        return rows
    # log σ(z), because σ(z) itself may underflow.
    return [[-_compute_softmax_loss([ZERO, score], 1) for score in scores] for scores in rows]


def _compute_probabilities(request: Request) -> list[Vector]:
    return list(map(_softmax, _compute_logits(request)))


def _predict_labels(request: Request) -> list[int]:
    binary_tie_label = 0 if request.get("tie-to-earlier") else 1
    return [
        binary_tie_label if logits == [0, 0] else logits.index(max(logits))
        for logits in _compute_logits(request)
    ]


def _fit_and_predict(request: Request) -> Reply:
    model = split_parameters(_find_optimum(request, STORED_DIGITS + 10).rows)
    request = request | model | {"X": request["X_new"]}
    reply: Reply = {"probabilities": _compute_probabilities(request)}
    if all(
        row[-1] - row[-2] > MIN_PROBABILITY_MARGIN for row in map(sorted, reply["probabilities"])
    ):
        reply["predicted"] = _predict_labels(request)
    return reply


def _build_report(true_labels: list[int], predicted_labels: list[int]) -> Reply:
    pairs = list(zip(true_labels, predicted_labels))
    classes = sorted({*true_labels, *predicted_labels})
    confusion = [[pairs.count((true, predicted)) for predicted in classes] for true in classes]
    hits = [Decimal(row[k]) for k, row in enumerate(confusion)]
    true_counts = list(map(sum, confusion))
    predicted_counts = list(map(sum, zip(*confusion)))
    f1 = [2 * hit / (a + b) for hit, a, b in zip(hits, true_counts, predicted_counts)]
    return {
        "confusion": confusion,
        "precision": [hit / (count or 1) for hit, count in zip(hits, predicted_counts)],
        "recall": [hit / (count or 1) for hit, count in zip(hits, true_counts)],
        "f1": f1,
        "accuracy": sum(hits) / len(pairs),
        "macro_f1": sum(f1) / len(f1),
        "weighted_f1": _dot(f1, true_counts) / len(pairs),
    }


def _compute_roc_auc(labels: list[int], scores: Vector) -> Decimal:
    negatives = sorted(score for score, label in zip(scores, labels) if not label)
    positives = list(compress(scores, labels))
    # A correctly ordered pair counts twice, and a tie once.
    count = sum(bisect_left(negatives, x) + bisect_right(negatives, x) for x in positives)
    return Decimal(count) / (2 * len(negatives) * len(positives))


# `partial_fit`, written from the specification. It shares no method with core/online.py: the
# Hessian is a dense matrix, systems are solved by Gaussian elimination, and the root is found by
# bisection. It covers what the golden cases use, which is a new model with at most 50 columns, no
# L1 term and positive weights.


class DenseFilter:
    """Parameters `theta` for every class but the first, and the `hessian` of the rows so far."""

    def __init__(self, class_count: int, l2_weights: Vector, precision: Decimal) -> None:
        self.block_size = len(l2_weights)
        self.l2_weights = l2_weights * (class_count - 1)
        self.theta: Json = [ZERO] * len(self.l2_weights)
        self.hessian: Json = [list(self.theta) for _ in self.theta]
        for j, l2_weight in enumerate(self.l2_weights):
            self.hessian[j][j] = l2_weight + precision

    def _split_theta(self) -> Json:
        """Return a block of parameters for each class. Those of the first class are zeros."""
        return [[ZERO] * self.block_size, *batched(self.theta, self.block_size, strict=True)]

    def compute_probabilities(self, x: Vector) -> Vector:
        """Return the probability of each class for the row `x`."""
        return _softmax([_dot(block, x) for block in self._split_theta()])

    def compute_margin(self, x: Vector, label: int) -> tuple[Decimal, Vector]:
        """Return the log-odds of `label` against the other classes, and their gradient in θ."""
        others = self.compute_probabilities(x)
        probability = others[label]
        others[label] = ZERO
        total = sum(others)
        contrast = [(k == label) - other / total for k, other in enumerate(others)]
        return (probability / total).ln(), [c * value for c, value in product(contrast[1:], x)]

    def add_row(self, x: Vector, label: int, weight: Decimal) -> None:
        """Move `theta` for one row, then add the row's curvature to `hessian`."""
        margin, gradient = self.compute_margin(x, label)
        if margin < MIN_MARGIN:
            x = [value * MIN_MARGIN / margin for value in x]
            margin, gradient = self.compute_margin(x, label)
        direction = _solve_linear_system(self.hessian, gradient)
        variance = _dot(gradient, direction)
        step = _solve_margin_increase(margin, weight * variance) / variance
        self.theta = [value + step * change for value, change in zip(self.theta, direction)]
        p = self.compute_probabilities(x)
        coordinates = list(enumerate(product(range(1, len(p)), x)))
        for (i, (k, x_i)), (j, (m, x_j)) in product(coordinates, coordinates):
            self.hessian[i][j] += weight * p[k] * ((k == m) - p[m]) * x_i * x_j

    def add_penalty(self, fraction: Decimal, damping: Decimal) -> None:
        """Add `fraction` of the penalty to `hessian`, and move `theta` to the new minimum."""
        parameters = flatten_nested(self.get_blocks())[-len(self.theta) :]
        for j, l2_weight in enumerate(self.l2_weights):
            self.hessian[j][j] += fraction * l2_weight + damping
        gradient = [fraction * l2 * value for l2, value in zip(self.l2_weights, parameters)]
        step = _solve_linear_system(self.hessian, gradient)
        self.theta = [value - change for value, change in zip(self.theta, step)]

    def get_blocks(self) -> list[Vector]:
        """Return the one block of a binary model, or softmax's blocks centered over all classes."""
        if len(self.theta) == self.block_size:
            return [self.theta]
        blocks = self._split_theta()
        means: Json = [sum(values) / len(blocks) for values in zip(*blocks)]
        return [[value - mean for value, mean in zip(block, means)] for block in blocks]


def _run_partial_fit(request: Request) -> list[Vector]:
    """Return the parameter rows after one call for each row of `request`, which is in decimals."""
    weights = request["weights"] or [ONE] * len(request["y"])
    unit_weight = median_high(weights[:WARMUP_ROW_COUNT])
    centers = []
    scales = []
    for column in zip(*request["X"][:WARMUP_ROW_COUNT]):
        centers.append(median_high(column) if request["fit_intercept"] else 0)
        scales.append(median_high(abs(value - centers[-1]) for value in column) or ONE)
    strength = 1 / request["C"] if request["C"] else 0
    l2_weights = [ZERO, *(strength / scale**2 for scale in scales)]
    class_count = count_classes(request)
    is_joint = class_count == 2 or is_softmax(request)
    filters = [
        DenseFilter(class_count if is_joint else 2, l2_weights, PRIOR_PRECISION * unit_weight)
        for _ in range(1 if is_joint else class_count)
    ]
    total = discounted = retained = ZERO
    penalty_fraction = ONE
    for index, (row, label, weight) in enumerate(zip(request["X"], request["y"], weights)):
        if index >= WARMUP_ROW_COUNT:
            factor = min((total / (total + weight)) ** 2, request["forgetting_factor"])
            retained *= factor
            discounted *= request["forgetting_factor"]
            penalty_fraction *= factor
            deficit = (retained + weight) / (discounted + weight) - penalty_fraction
            for model in filters:
                model.hessian = [[factor * entry for entry in line] for line in model.hessian]
            if deficit > MAX_PENALTY_DEFICIT:
                penalty_fraction += deficit
                for model in filters:
                    model.add_penalty(deficit, DAMPING * unit_weight)
        total += weight
        discounted += weight
        retained += weight
        x = [(value - center) / scale for value, center, scale in zip(row, centers, scales)]
        for k, model in enumerate(filters):
            target = label if is_joint else int(label == k)
            model.add_row([Decimal(request["fit_intercept"]), *x], target, weight)
    rows = []
    for intercept, *scaled_coef in (block for model in filters for block in model.get_blocks()):
        coef = [value / scale for value, scale in zip(scaled_coef, scales)]
        rows.append([intercept - _dot(coef, centers), *coef])
    return rows


def _solve_margin_increase(margin: Decimal, gain: Decimal) -> Decimal:
    """Return the root of δ = gain·σ(−margin − δ). Four bisections add more than one digit."""
    low = ZERO
    high = gain / (1 + margin.exp())
    for _ in range(4 * getcontext().prec):
        middle = (low + high) / 2
        if middle * (1 + (margin + middle).exp()) < gain:
            low = middle
        else:
            high = middle
    return low


def _solve_linear_system(matrix: list[Vector], vector: Vector) -> Vector:
    """Solve by Gauss-Jordan elimination. `matrix` is positive definite, so it needs no pivoting."""
    rows = [[*row, value] for row, value in zip(matrix, vector)]
    for j in range(len(rows)):
        pivot_row = [entry / rows[j][j] for entry in rows[j]]
        rows = [[entry - row[j] * other for entry, other in zip(row, pivot_row)] for row in rows]
        rows[j] = pivot_row
    return [row[-1] for row in rows]
