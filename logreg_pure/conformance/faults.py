"""The catalogue of faults that `check` and `verify` can name.

Each entry takes a hypothesis, which at first is the request and the reply as they were, and yields
it with one more fault assumed. diagnosis.py tests what it yields.

In order: faults in the statement of a problem, faults in the output of a correct fit, faults in a
formula, and conventions.
"""

import math
from itertools import accumulate, product
lazy from collections.abc import Callable, Iterator

from ..utils.text import quote_value
from .adapter import compute_objective_gradient, evaluate_loss
from .cases import CONVENTIONS, DEFAULT_CLIP
from .diagnosis import (
    Fault,
    apply_scaling,
    compute_scaling,
    get_scaling,
    solve_request,
    unscale_model,
)
from .protocol import (
    absorb_intercept,
    compute_loss_weights,
    compute_penalty_gradient,
    count_classes,
    flatten_nested,
    has_penalizable_intercept,
    is_softmax,
    join_parameters,
    map_nested,
    scale_nested,
    select_rows,
    shift_columns,
    split_parameters,
)
lazy from .diagnosis import Hypothesis, HypothesisGenerator
lazy from .protocol import Json, Reply, Request

type Hypotheses = Iterator[Hypothesis]
type Span = tuple[int, int]  # The start and the stop of a run of rows.

FIT = ("fit",)
TRAINING = ("fit", "fit_predict")
OBJECTIVES = ("objective", "objective_gradient", "hessian")
SCORING = ("sigmoid", "loss", "cost", "gradient", "probabilities", "predict", "fit_predict")
SUMS = ("cost", "gradient", "log_loss", *OBJECTIVES)
DESCENTS = ("gradient_descent", "one_vs_rest", "softmax_descent")
WEIGHTED = (*TRAINING, *OBJECTIVES, "standard_errors")

SEARCH_MARGIN = 2.0  # The extra margin of a variant that was fitted to the reply.
MIN_LABEL_COUNT = 10  # Fewer predicted labels can match a fault by chance.
MIN_REMAINING_ROWS = 8  # Fewer rows have a gradient near 0 at almost any model.
MAX_SEARCH_COORDINATES = 8  # Enough of the gradient's entries to identify a row.
MAX_GRADIENT_MISMATCH = 0.1  # Rows are suspected if they explain all but this much of the gradient.
MAX_LINEAR_SCORE_RANGE = 0.25  # Over a smaller range of scores, the loss is almost linear.
C_ESTIMATE_TOLERANCE = 0.02  # The relative error in C that a loosely converged fit may cause.
UNPENALIZED_SCALE = 1e-7  # Dividing a column by this makes its coefficient's penalty negligible.
# After the default come the epsilons of double and single precision, then common literals.
COMMON_CLIPS = (DEFAULT_CLIP, 2.0**-52, 2.0**-23, 1e-7, 1e-8, 1e-9, 1e-10, 1e-12, 1e-16)

CATALOGUE: list[Fault] = []


def register_fault(
    cause: str, operations: tuple[str, ...], margin: float = 1.5, *, combinable: bool = False
) -> Callable[[HypothesisGenerator], HypothesisGenerator]:
    """Return a decorator that adds a generator of hypotheses to `CATALOGUE`."""

    def register(generate: HypothesisGenerator) -> HypothesisGenerator:
        CATALOGUE.append(Fault(cause, operations, margin, combinable, generate))
        return generate

    return register


def _build_point(base: Hypothesis) -> Request:
    """Return the request of `base` with the reply's coefficients, in the penalty's units."""
    return absorb_intercept(apply_scaling(base.request | base.reply))


# Faults in the statement of the problem. The most common come first, since a search may be cut off.


@register_fault("standardized-inputs", FIT, 1.0, combinable=True)
def change_scaling(base: Hypothesis) -> Hypotheses:
    request = base.request
    if request.get("scaling"):
        yield base.assume("the fit used raw columns, not standardized ones", scaling=None)
    all_indices = tuple(range(len(request["X"][0])))
    index_sets = dict.fromkeys([request.get("numeric_indices", all_indices), all_indices])
    ddofs = (0, 1) if sum(request["weights"] or [2]) > 1 else (0,)
    for ddof, indices in product(ddofs, filter(None, index_sets)):
        scaling = compute_scaling(request, indices, ddof)
        subject = "all columns were" if indices == all_indices else "the numeric columns were"
        text = f"{subject} standardized{' (dividing by n - 1)' * ddof}, with the coefficients"
        unscaled = unscale_model(base.reply, scaling)
        # The two divisors give similar results, so the less common one must fit better.
        yield base.assume(f"{text} left in those units", unscaled, 0.3 * ddof, scaling=scaling)
        yield base.assume(f"{text} converted back", None, 0.3 * ddof, scaling=scaling)


@register_fault("one-vs-rest", (*TRAINING, *OBJECTIVES[:2], "probabilities"), 1.0, combinable=True)
def swap_multiclass_method(base: Hypothesis) -> Hypotheses:
    if is_softmax(base.request):
        yield base.assume("one-vs-rest is used in place of softmax", multiclass="ovr")
    elif count_classes(base.request) > 2:
        yield base.assume("softmax is used in place of one-vs-rest", multiclass="softmax")


@register_fault("labels-flipped", FIT, 0.5, combinable=True)
def reverse_classes(base: Hypothesis) -> Hypotheses:
    rows = join_parameters(base.reply)
    reversed_rows = rows[::-1] if len(rows) > 1 else scale_nested(rows, -1)
    yield base.assume("the classes are in reverse order", split_parameters(reversed_rows))


@register_fault("no-intercept", TRAINING, 0.5, combinable=True)
def omit_intercept(base: Hypothesis) -> Hypotheses:
    may_be_absent = base.request.get("scaling") or not any(base.reply.get("intercept", ()))
    if base.request["fit_intercept"] and may_be_absent:
        yield base.assume("no intercept is fitted", fit_intercept=False)


@register_fault("intercept-fitted", TRAINING, 1.0, combinable=True)
def add_intercept(base: Hypothesis) -> Hypotheses:
    if not base.request["fit_intercept"] and any(base.reply.get("intercept", [1])):
        yield base.assume("an intercept is fitted, although none was requested", fit_intercept=True)


@register_fault("intercept-penalized", CONVENTIONS["penalized-intercept"], 1.0, combinable=True)
def penalize_intercept(base: Hypothesis) -> Hypotheses:
    if has_penalizable_intercept(base.request):
        description = "the intercept is penalized too, as in LIBLINEAR"
        yield _assume_convention(base, description, "penalized-intercept", True)


@register_fault("different-penalty", FIT, 1.0, combinable=True)
def estimate_penalty(base: Hypothesis) -> Hypotheses:
    """Estimate C from the optimality condition θ·(C·∇loss + ∇penalty) = 0."""
    request = base.request
    point = _build_point(base)
    theta = flatten_nested(join_parameters(point))
    loss_gradient = compute_objective_gradient(point | {"C": None})
    loss_decrease = -math.sumprod(flatten_nested(loss_gradient), theta)
    coef = flatten_nested(point["coef"])
    for ratio in dict.fromkeys([request["l1_ratio"], 0.0, 1.0 if 0 in coef else 0.0]):
        penalty_gradient = compute_penalty_gradient(point | {"C": 1, "l1_ratio": ratio})
        penalty_increase = math.sumprod(flatten_nested(penalty_gradient), theta)
        if request["C"] and request["C"] * abs(loss_decrease) < penalty_increase / 10:
            yield base.assume("there is no penalty", C=None, l1_ratio=0.0)
        estimate = penalty_increase / loss_decrease if loss_decrease > 0 else 0.0
        if not 0 < estimate < math.inf:
            continue
        suffix = "" if ratio == request["l1_ratio"] else f" and l1_ratio = {ratio:g}"
        for C, remark, margin in _round_penalty(point, estimate):
            description = f"the penalty has C = {C:.8g}{suffix}{remark}"
            yield base.assume(description, None, margin, C=C, l1_ratio=ratio)


def _round_penalty(point: Request, estimate: float) -> Iterator[tuple[float, str, float]]:
    """Yield values of C near `estimate`, each with a remark and the extra margin that it needs."""
    row_count = len(point["y"])
    total_weight = sum(compute_loss_weights(point | {"C": None}))
    mean_loss = "on the mean of the losses, or with the penalty added once for each row"
    factors = {
        row_count / total_weight: "on weights normalized to a mean of 1",
        row_count: "with the penalty divided by the number of rows",
        1 / row_count: mean_loss,
        1 / total_weight: mean_loss,
    }
    for factor, text in factors.items() if point["C"] else ():
        C = point["C"] * factor
        if not math.isclose(factor, 1) and math.isclose(C, estimate, rel_tol=C_ESTIMATE_TOLERANCE):
            yield C, f", which is the stated C {text}", 0.0
    # The first steps of any solver resemble the optimum under a very strong penalty: both stay
    # where the scores are small and the loss is nearly linear.
    score_rows = [[math.sumprod(coef, row) for row in point["X"]] for coef in point["coef"]]
    score_range = max(max(scores) - min(scores) for scores in score_rows)
    margin = max(0.0, math.log10(MAX_LINEAR_SCORE_RANGE / (score_range or 1)))

    def count_unexplained_digits(digits: int) -> float:
        error = abs(float(f"{estimate:.{digits - 1}e}") / estimate - 1)
        return digits + math.log10(error + 1e-9)

    digits = min(range(1, 7), key=count_unexplained_digits)
    rounded_estimate = float(f"{estimate:.{digits - 1}e}")
    nonzero_count = sum(map(bool, flatten_nested(point["coef"])))
    if nonzero_count == 1 and not point["fit_intercept"]:
        # Some C fits any single parameter, so only the agreement beyond C's own digits counts.
        yield rounded_estimate, "", margin + digits + SEARCH_MARGIN
        return
    yield rounded_estimate, "", margin + 0.5 * digits
    if nonzero_count > 1:  # An intercept is too weak a test of an unrounded C.
        yield float(f"{estimate:.7e}"), "", margin + 1 + SEARCH_MARGIN


@register_fault("different-weights", WEIGHTED, 1.0)
def change_weights(base: Hypothesis) -> Hypotheses:
    if len(set(base.request["weights"] or ())) > 1:  # Equal weights only amount to another C.
        yield base.assume("the row weights are ignored", weights=None)
    if base.request["class_weight"]:
        yield base.assume("the class weights are ignored", class_weight=None)
    else:
        description = "the classes are balanced, although class_weight was not set"
        yield base.assume(description, class_weight="balanced")


@register_fault("different-penalty", ("fit_predict", *OBJECTIVES))
def rescale_penalty(base: Hypothesis) -> Hypotheses:
    if not (C := base.request["C"]):
        return

    def divide_objective(divisor: float) -> Reply | None:
        # C·loss + k·penalty is k times the objective at C / k. A fit is the same for both.
        return None if "X_new" in base.request else scale_nested(base.reply, 1 / divisor)

    if base.request["l1_ratio"]:
        yield base.assume("the L1 term is treated as L2", l1_ratio=0.0)
    yield base.assume("the penalty is omitted", divide_objective(C), C=None)
    row_count = len(base.request["y"])
    factors = {1 / row_count: "divided by the number of rows", row_count: "added once for each row"}
    for factor, text in ({2: "doubled", 0.5: "halved"} | factors).items():
        yield base.assume(f"the penalty is {text}", divide_objective(factor), C=C / factor)


@register_fault("penalty-sign", (*FIT, *OBJECTIVES), 2.0)
def subtract_penalty(base: Hypothesis) -> Hypotheses:
    request = base.request
    description = "the penalty is subtracted, so it pushes the coefficients away from 0"
    if request["C"] and request["op"] != "fit":
        yield base.assume(description, scale_nested(base.reply, -1), C=-request["C"])
    elif request["C"]:
        # That objective has no minimum to solve for. At a stationary point of it, the gradient of
        # the loss equals that of the penalty.
        point = _build_point(base)
        gradient = scale_nested(compute_penalty_gradient(point), 1 / request["C"])
        reply = {"d_coef": split_parameters(gradient)["coef"]}
        point |= {"op": "objective_gradient", "C": None}
        yield base.assume(description, reply, **point)


@register_fault("rows-skipped", FIT, 2.0)
def find_skipped_rows(base: Hypothesis) -> Hypotheses:
    """Find the row, or the run of rows at one end, whose gradient is the objective's."""
    row_count = len(base.request["y"])
    spans = [(i, i + 1) for i in range(row_count)]
    for length in range(2, row_count - MIN_REMAINING_ROWS + 1):
        spans += (0, length), (row_count - length, row_count)
    for start, stop in _match_gradient(base, spans, 1):
        subject = (
            f"rows {start + 1} to {stop} of the fit were"
            if stop > start + 1
            else f"row {stop} of the fit was"
        )
        margin = 0 if stop == 1 or start == row_count - 1 else SEARCH_MARGIN
        rows = select_rows(base.request, [*range(start), *range(stop, row_count)])
        yield base.assume(f"{subject} left out", None, margin, **rows)


@register_fault("row-repeated", FIT, 2.0 + SEARCH_MARGIN)
def find_repeated_row(base: Hypothesis) -> Hypotheses:
    indices = range(len(base.request["y"]))
    for start, stop in _match_gradient(base, [(i, i + 1) for i in indices], -1):
        rows = select_rows(base.request, [*indices, start])
        yield base.assume(f"row {stop} of the fit was used twice", **rows)


def _match_gradient(base: Hypothesis, spans: list[Span], sign: int) -> Iterator[Span]:
    """Yield the span of rows whose gradient at the reply is `sign` times the objective's, if any.

    Entries for zero coefficients are omitted, since L1 does not make those vanish at an optimum.
    """
    point = _build_point(base)
    columns = [[1.0] * len(point["y"]), *zip(*point["X"])]
    residuals = list(zip(*evaluate_loss(point)[1]))
    gradient = compute_objective_gradient(point)
    nonzero = [
        (k, j) for k, row in enumerate(join_parameters(point)) for j, x in enumerate(row) if x
    ]
    prefix_sums = []
    target = []
    for k, j in nonzero[:MAX_SEARCH_COORDINATES]:
        norm = math.hypot(*columns[j]) or 1
        prefix_sums.append(
            list(accumulate((r * x / norm for r, x in zip(residuals[k], columns[j])), initial=0))
        )
        target.append(sign * gradient[k][j] / norm)
    distance, span = min(
        (math.dist([sums[stop] - sums[start] for sums in prefix_sums], target), (start, stop))
        for start, stop in spans
    )
    if distance < MAX_GRADIENT_MISMATCH * math.hypot(*target):
        yield span


@register_fault("rows-skipped", (*SUMS, *DESCENTS, "fit_predict", "standard_errors"), 2.0)
def truncate_rows(base: Hypothesis) -> Hypotheses:
    row_count = len(base.request["y"])
    ranges = {"the last row is": range(row_count - 1), "the first row is": range(1, row_count)}
    for exponent in range(5, (row_count - 1).bit_length()):  # Block sizes, from 32.
        ranges[f"the rows after {2**exponent} are"] = range(2**exponent)
    for subject, indices in ranges.items() if row_count > 2 else ():
        yield base.assume(f"{subject} left out", **select_rows(base.request, indices))


@register_fault("column-skipped", FIT, 2.0 + SEARCH_MARGIN)
def skip_column(base: Hypothesis) -> Hypotheses:
    columns = zip(zip(*base.reply["coef"]), zip(*base.expected["coef"]))
    skipped = [j for j, (actual, optimal) in enumerate(columns) if any(optimal) and not any(actual)]
    if len(skipped) == 1 and len(base.request["features"]) > 1:
        (j,) = skipped

        def drop_column(rows: Json) -> Json:
            return [row[:j] + row[j + 1 :] for row in rows]

        yield base.assume(
            f"the column {quote_value(base.request['features'][j])} was left out",
            base.reply | {"coef": drop_column(base.reply["coef"])},
            X=drop_column(base.request["X"]),
            scaling=drop_column([get_scaling(base.request)])[0],
        )


@register_fault("penalty-skipped", FIT, 2.0 + SEARCH_MARGIN)
def exempt_coefficient(base: Hypothesis) -> Hypotheses:
    names = base.request["features"]
    for j in (0, -1) if base.request["C"] and len(names) > 1 else ():
        scaling = get_scaling(base.request)
        mean, scale = scaling[j]
        scaling[j] = mean, scale * UNPENALIZED_SCALE
        subject = f"the coefficient of {quote_value(names[j])}"
        yield base.assume(f"{subject} has no penalty, as if it were the intercept", scaling=scaling)


# Faults in the output of a correct fit.


@register_fault("intercept-dropped", FIT, 2.0)
def drop_fitted_intercept(base: Hypothesis) -> Hypotheses:
    if not any(base.reply["intercept"]):
        yield base.assume("the intercept was fitted, then left out", {"coef": base.reply["coef"]})


@register_fault("wrong-intercept", FIT, 2.0)
def corrupt_fitted_intercept(base: Hypothesis) -> Hypotheses:
    negated = base.reply | {"intercept": scale_nested(base.reply["intercept"], -1)}
    yield base.assume("the intercept has the wrong sign", negated)
    if sum(map(bool, flatten_nested(base.reply["coef"]))) > 1:
        description = "the coefficients are correct, but the intercept is not"
        yield base.assume(description, {"coef": base.reply["coef"]}, SEARCH_MARGIN)


@register_fault("scaled", FIT, 2.0)
def rescale_parameters(base: Hypothesis) -> Hypotheses:
    for factor in (-1, 0.5, 2):
        reply = base.reply | {"coef": scale_nested(base.reply["coef"], 1 / factor)}
        yield base.assume(f"the coefficients alone are multiplied by {factor}", reply)
    if min(flatten_nested(join_parameters(base.reply))) > 0:
        yield base.assume("the parameters are odds ratios", map_nested(math.log, base.reply))
    # The factor comes from the coefficients alone, so that the intercept is a test of it.
    optimal = flatten_nested(base.expected["coef"])
    if sum(map(bool, optimal + base.expected["intercept"])) > 1:
        actual = flatten_nested(base.reply["coef"])
        factor = math.sumprod(actual, optimal) / math.hypot(*optimal) ** 2
        description = f"the parameters are {factor:.6g} times the correct ones"
        yield base.assume(description, scale_nested(base.reply, 1 / factor), SEARCH_MARGIN)


@register_fault("reordered", FIT, 2.0)
def reorder_parameters(base: Hypothesis) -> Hypotheses:
    rows = join_parameters(base.reply)
    for end, shift in (("first", -1), ("last", 1)):
        restored = split_parameters([row[shift:] + row[:shift] for row in rows])
        yield base.assume(f"the {end} coefficient is in the intercept's position", restored)
    optimum = join_parameters(base.expected)
    by_rank = dict(zip(sorted(flatten_nested(optimum)), sorted(flatten_nested(rows))))
    restored = split_parameters(map_nested(by_rank.get, optimum))
    yield base.assume("the correct numbers, or classes, are in the wrong order", restored, 0.5)


@register_fault("common-shift", FIT)
def shift_coefficients(base: Hypothesis) -> Hypotheses:
    if is_softmax(base.request):
        rows = join_parameters(base.reply)
        restored = shift_columns(rows, join_parameters(base.expected), len(rows[0]))
        description = "all classes' coefficients have a common shift, which the penalty forbids"
        yield base.assume(description, split_parameters(restored))


# Faults in a formula.


def _replace_fit_with_model(request: Request) -> Request:
    """Return a `fit_predict` request as the `probabilities` of its correctly fitted model."""
    if request["op"] != "fit_predict":
        return request
    model = solve_request(request | {"op": "fit"})
    return request | model | {"op": "probabilities", "X": request["X_new"]}


@register_fault("one-vs-rest", ("fit_predict",))
def swap_prediction_method(base: Hypothesis) -> Hypotheses:
    return swap_multiclass_method(base._replace(request=_replace_fit_with_model(base.request)))


def _scale_scores(base: Hypothesis, description: str, factor: float, *keys: str) -> Hypotheses:
    """Yield the hypothesis that the parts of the model at `keys` are multiplied by `factor`."""
    if len(base.reply.get("predicted", range(MIN_LABEL_COUNT))) < MIN_LABEL_COUNT:
        return
    request = _replace_fit_with_model(base.request)
    parts = {
        key: request[key] for key in keys or ("z", "theta", "coef", "intercept") if key in request
    }
    if parts:
        yield base.assume(description, **request | scale_nested(parts, factor))


@register_fault("labels-flipped", SCORING)
def negate_scores(base: Hypothesis) -> Hypotheses:
    return _scale_scores(base, "the scores have the wrong sign", -1)


@register_fault("scores-doubled", SCORING)
def double_scores(base: Hypothesis) -> Hypotheses:
    return _scale_scores(base, "the scores are doubled, as by a softmax of -z and z", 2)


@register_fault("scores-halved", SCORING)
def halve_scores(base: Hypothesis) -> Hypotheses:
    return _scale_scores(base, "the scores are halved", 0.5)


@register_fault("intercept-dropped", SCORING + OBJECTIVES)
def ignore_intercept(base: Hypothesis) -> Hypotheses:
    return _scale_scores(base, "the intercept is ignored", 0, "intercept")


@register_fault("wrong-intercept", SCORING + OBJECTIVES)
def negate_intercept(base: Hypothesis) -> Hypotheses:
    return _scale_scores(base, "the intercept is negated", -1, "intercept")


@register_fault("scaled", FIT, 2.0)
@register_fault("scaled", (*SUMS, "loss"))
def rescale_result(base: Hypothesis) -> Hypotheses:
    factors = {
        -1: "has the wrong sign",
        0.5: "is halved",
        2: "is doubled",
        1 / math.log(2): "is in bits: divided by log 2",
        1 / math.log(10): "is in powers of ten: divided by log 10",
    }
    if base.request["op"] != "fit":
        row_count = len(base.request["y"])
        factors[1 / (base.request.get("C") or 1)] = "is divided by C"
        factors |= {row_count: "is a sum, not a mean", 1 / row_count: "is divided by the row count"}
    for factor, text in factors.items():
        yield base.assume(f"the result {text}", scale_nested(base.reply, 1 / factor))


@register_fault("scaled", DESCENTS)
def sum_gradient(base: Hypothesis) -> Hypotheses:
    rate = base.request["learning_rate"] * len(base.request["y"])
    yield base.assume("the gradient is a sum, not a mean", learning_rate=rate)


@register_fault("step-count", DESCENTS)
def miscount_steps(base: Hypothesis) -> Hypotheses:
    iterations = base.request["iterations"]
    yield base.assume("it takes one step too many", iterations=iterations + 1)
    yield base.assume("it takes one step too few", iterations=max(iterations - 1, 0))


@register_fault("degrees-of-freedom", ("standardize", "standard_errors"))
def change_divisor(base: Hypothesis) -> Hypotheses:
    X = base.request["X"]
    ddof = 1 if base.request["op"] == "standardize" else 1 + len(X[0])
    for exponent in (0.5, -0.5) if len(X) > ddof else ():  # "Z" is divided by the scale.
        reply = scale_nested(base.reply, (1 - ddof / len(X)) ** exponent)
        yield base.assume(f"a variance is divided by n - {ddof}, not n", reply)


@register_fault("swapped", ("report",))
def swap_labels(base: Hypothesis) -> Hypotheses:
    swapped = {"y": base.request["predicted"], "predicted": base.request["y"]}
    yield base.assume("the true and the predicted labels are swapped", **swapped)


# Conventions that were not declared, or that were declared and are not followed. The cause is the
# convention's name.


def _assume_convention(base: Hypothesis, description: str, name: str, value: Json) -> Hypothesis:
    return base.assume(description, **{name: value})


@register_fault("tie-to-earlier", CONVENTIONS["tie-to-earlier"])
def break_tie_differently(base: Hypothesis) -> Hypotheses:
    yield _assume_convention(base, "a probability of 0.5 predicts class 0", "tie-to-earlier", True)


@register_fault("clipped-log-loss", CONVENTIONS["clipped-log-loss"])
@register_fault("clipped-loss", CONVENTIONS["clipped-loss"])
def clip_probabilities(base: Hypothesis) -> Hypotheses:
    for clip in COMMON_CLIPS:
        description = f"each probability is kept at least {clip:.3g} from 0 and 1"
        yield _assume_convention(base, description, base.causes[-1], clip)


def ignore_convention(base: Hypothesis) -> Hypotheses:
    if base.request.get(name := base.causes[-1]):
        description = f"the declared convention {name} is not followed"
        yield _assume_convention(base, description, name, None)


CATALOGUE += [Fault(*entry, 1.0, False, ignore_convention) for entry in CONVENTIONS.items()]
