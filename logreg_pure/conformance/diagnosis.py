"""Search for the faults that explain a reply. faults.py has the catalogue of them.

A program with a known fault gives the correct reply to some other request, or a reply that is
correct once a mistake in its output is undone. Such a pair is a hypothesis. All are tested in the
same way: answer the hypothesis's request, and measure the agreement of the two replies.

Agreement is a number of digits. For a fit it is measured on all parameters together, as −log10 of
the relative distance between their effects on the scores. A loosely converged solver has few
digits in its worst coefficient, even on the problem that it does solve.

In order: hypotheses, the search, standardized columns, and the detection of rounding.
"""

import math
from array import array
from contextlib import suppress
from decimal import Decimal
from itertools import count
from statistics import median
from typing import NamedTuple
lazy from collections.abc import Callable, Container, Iterator, Sequence

from ..linalg import compute_mean_and_std
from ..utils.errors import ignore_progress
from ..utils.text import format_count
from .adapter import answer_request, compute_scores
from .protocol import (
    apply_intercept_convention,
    compute_penalty,
    find_worst_entry,
    flatten_nested,
    is_softmax,
    join_parameters,
    map_nested,
    remove_free_shift,
    split_parameters,
)
lazy from ..utils.errors import ProgressCallback
lazy from .expected import compute_expected_reply
lazy from .protocol import Json, Reply, Request

type HypothesisGenerator = Callable[[Hypothesis], Iterator[Hypothesis]]
type Scaling = list[tuple[float, float]]  # The mean and the scale of each column.

MAX_AGREEMENT = 10.0  # More digits would only measure the float solver's rounding.
CONCLUSIVE_AGREEMENT = 6.0  # With this much, no further fault is sought.
MIN_SCORE = 1.0  # What must remain of a hypothesis's agreement after its margin is subtracted.
# A penalized intercept beside a column with a large mean is near 0, and so is one that a solver
# has not moved yet. Only the intercept's own digits tell them apart.
MIN_INTERCEPT_DIGITS = 1.1
RELATIVE_FLOOR = 1e-6  # A formula's entries are compared down to this fraction of the largest.
# The number of refits is limited to MAX_WORK / (rows × parameters), but is at least MIN_FITS.
MAX_WORK = 1_000_000
MIN_FITS = 8
MAX_ROUNDED_DIGITS = 14  # A double that was not rounded has more significant digits.
# adapter.py does not implement these conventions, so expected.py answers a request that has one.
DECIMAL_CONVENTIONS = ("tie-to-earlier", "clipped-log-loss", "clipped-loss")


class Fault(NamedTuple):
    """An entry of the catalogue. Faults that are `combinable` are also tried together, in order.

    `margin` is the number of digits that the fault must add to the agreement. A fault with many
    variants, or with a parameter estimated from the reply, can match by chance, so it needs more.
    """

    cause: str
    operations: tuple[str, ...]
    margin: float
    combinable: bool
    generate: HypothesisGenerator


class Hypothesis(NamedTuple):
    """The claim that `reply` is the correct reply to `request`, which holds to `agreement` digits.

    `expected` is the correct reply to the original request. `causes` and `description` give the
    faults that have been assumed, and `margin` is the sum of their margins.
    """

    request: Request
    reply: Reply
    expected: Reply
    causes: tuple[str, ...] = ()
    description: str = ""
    margin: float = 0.0
    agreement: float = 0.0

    def assume(
        self, description: str, reply: Reply | None = None, margin: float = 0.0, **changes: Json
    ) -> Hypothesis:
        """Return this hypothesis with `changes` to its request, and with `reply` if it is given."""
        return self._replace(
            request=self.request | changes,
            reply=reply or self.reply,
            description=", and ".join(filter(None, (self.description, description))),
            margin=self.margin + margin,
        )


def _extend_hypothesis(
    base: Hypothesis, faults: Sequence[Fault]
) -> Iterator[tuple[Hypothesis, Sequence[Fault]]]:
    """Yield `base` with each of `faults`, and the later faults that may be combined with that."""
    for index, fault in enumerate(faults, 1):
        if base.request["op"] in fault.operations:
            later = [other for other in faults[index:] if other.combinable and fault.combinable]
            parent = base._replace(
                causes=(*base.causes, fault.cause), margin=base.margin + fault.margin
            )
            with suppress(ValueError, ArithmeticError):  # The reply's numbers may be extreme.
                for child in fault.generate(parent):
                    yield child, later


def solve_request(request: Request) -> Reply:
    """Return the correct reply to a hypothesis's request in floats, or an error reply."""
    if any(map(request.get, DECIMAL_CONVENTIONS)):
        return dict(map_nested(float, compute_expected_reply(request, 35)["expected"]))
    reply = apply_intercept_convention(answer_request, apply_scaling(request))
    return unscale_model(reply, get_scaling(request)) if "coef" in reply else reply


class FaultSearch:
    """A search for the faults in `reply`, given the `expected` reply to `request`.

    Attributes
    ----------
    agreement : float
        The agreement of `reply` with `expected`.
    is_truncated : bool
        Whether hypotheses were skipped because the limit on refits was reached.
    """

    def __init__(
        self,
        request: Request,
        reply: Reply,
        expected: Reply,
        progress: ProgressCallback = ignore_progress,
    ) -> None:
        self._root = Hypothesis(request, map_nested(float, reply), map_nested(float, expected))
        self._progress = progress
        self._solutions = {_build_cache_key(request): (request, self._root.expected)}
        self._column_summaries: dict[int, list[tuple[float, float]]] = {}
        row_count = len(request.get("y", [0]))
        parameter_count = len(flatten_nested(expected.get("coef", []))) or 1
        self._remaining_fits = max(MIN_FITS, MAX_WORK // (row_count * parameter_count))
        self.is_truncated = False
        self.agreement = self._measure_agreement(self._root)

    def find_diagnoses(self, catalogue: Sequence[Fault], max_faults: int) -> list[Hypothesis]:
        """Return the hypotheses of up to `max_faults` faults that explain the reply, best first."""
        diagnoses = []
        level = [(self._root, catalogue)]
        for _ in range(max_faults):
            level = [child for parent in level for child in _extend_hypothesis(*parent)]
            for hypothesis, _ in level:
                agreement = self._measure_agreement(hypothesis)
                if agreement - hypothesis.margin > max(self.agreement, MIN_SCORE):
                    diagnoses.append(hypothesis._replace(agreement=agreement))
            is_conclusive = any(item.agreement >= CONCLUSIVE_AGREEMENT for item in diagnoses)
            if is_conclusive or self.is_truncated:
                break
        return sorted(diagnoses, key=lambda item: item.margin - item.agreement)

    def _measure_agreement(self, hypothesis: Hypothesis) -> float:
        """Return the digits that the hypothesis's reply shares with the correct one, or 0."""
        request = hypothesis.request
        cache_key = _build_cache_key(request)
        if cache_key not in self._solutions:
            if not self._remaining_fits:
                self.is_truncated = True
                return 0.0
            self._remaining_fits -= 1
            self._progress(f"testing hypothesis {len(self._solutions)}")
            # Storing the request keeps the identities in the key from being reused.
            self._solutions[cache_key] = request, solve_request(request)
        _, solution = self._solutions[cache_key]
        reply = hypothesis.reply
        if not reply.keys() <= solution.keys():
            return 0.0
        try:
            if request["op"] == "fit":
                return self._compare_models(request, reply, solution)
            ((key, values),) = reply.items()
            floor = RELATIVE_FLOOR * max(map(abs, flatten_nested(solution[key])))
            return find_worst_entry(values, solution[key], floor, MAX_AGREEMENT).digits
        except ValueError, ArithmeticError:  # The shapes differ, or a number overflowed.
            return 0.0

    def _compare_models(self, request: Request, reply: Reply, solution: Reply) -> float:
        """Return the agreement of two fits. If `reply` has no intercept, compare the rest."""
        optimum = join_parameters(solution)
        rows = remove_free_shift(request, join_parameters(solution | reply), optimum)
        if request.get("penalized-intercept"):
            intercepts = split_parameters(rows)["intercept"]
            if _count_shared_digits(intercepts, solution["intercept"]) < MIN_INTERCEPT_DIGITS:
                return 0.0
        X = request["X"]
        if id(X) not in self._column_summaries:
            self._column_summaries[id(X)] = list(map(_summarize_column, zip(*X)))
        summaries = self._column_summaries[id(X)]
        centers = [center for center, _ in summaries]

        def compute_effects(parameters: list[list[float]]) -> list[float]:
            """Return the score of a typical row, and its change for a typical step in a column."""
            effects = []
            for intercept, *coef in parameters:
                if "intercept" in reply:
                    effects.append(intercept + math.sumprod(coef, centers))
                effects += [w * spread for w, (_, spread) in zip(coef, summaries)]
            return effects

        agreement = _count_shared_digits(compute_effects(rows), compute_effects(optimum))
        if request["C"] and request["l1_ratio"] == 1:
            return max(agreement, _compare_l1_models(request, rows, optimum))
        return agreement


def _compare_l1_models(request: Request, rows: Json, optimum: Json) -> float:
    """Return the agreement of two models in their L1 norm and in the scores of every row.

    Under pure L1, collinear columns give many optima, which differ in everything but these.
    """
    points = [apply_scaling(request | split_parameters(model)) for model in (rows, optimum)]
    norms = [[compute_penalty(point)] for point in points]
    scores = list(map(compute_scores, points))
    if is_softmax(request):  # A shift of all the scores of a row changes nothing.
        scores = [[[z - row[0] for z in row] for row in matrix] for matrix in scores]
    return min(_count_shared_digits(*norms), _count_shared_digits(*map(flatten_nested, scores)))


def _build_cache_key(request: Request) -> frozenset[tuple[str, object]]:
    """Return a key for `request` that compares lists by identity, so it does not read the data."""
    return frozenset(
        (key, id(value) if isinstance(value, list | dict) else value)
        for key, value in request.items()
    )


def _summarize_column(column: tuple[float, ...]) -> tuple[float, float]:
    """Return the median, and the median nonzero deviation from it. An outlier changes neither."""
    center = median(column)
    return center, median([abs(x - center) for x in column if x != center] or [abs(center)])


def _count_shared_digits(actual: list[float], expected: list[float]) -> float:
    relative_error = math.dist(actual, expected) / (math.hypot(*expected) or 1)
    return -math.log10(max(relative_error, 10**-MAX_AGREEMENT)) if relative_error < 1 else 0.0


# `verify` can state a fit on standardized columns, and several faults are a change of scaling. Such
# a request has the key "scaling". Its "X" and its model stay in the original units.


def compute_scaling(request: Request, indices: Container[int], ddof: int = 0) -> Scaling:
    """Return the scaling that standardizes the columns at `indices`, dividing by n − `ddof`."""
    total = sum(request["weights"] or [len(request["y"])])
    scaling = []
    for index, column in enumerate(zip(*request["X"])):
        mean, std = compute_mean_and_std(column, request["weights"]) if index in indices else (0, 0)
        scaling.append((mean, std * math.sqrt(total / (total - ddof)) or 1))
    return scaling


def get_scaling(request: Request) -> Scaling:
    """Return a copy of the scaling of `request`, which is the identity by default."""
    return list(request.get("scaling") or [(0, 1)] * len(request["X"][0]))


def apply_scaling(request: Request) -> Request:
    """Return `request` with its columns, and its model if it has one, in scaled units."""
    if not (scaling := request.get("scaling")):
        return request
    X = [[(x - mean) / scale for x, (mean, scale) in zip(row, scaling)] for row in request["X"]]
    inverse = [(-mean / scale, 1 / scale) for mean, scale in scaling]
    model = unscale_model(request, inverse) if "coef" in request else {}
    return request | model | {"X": X, "scaling": None}


def unscale_model(model: Reply, scaling: Scaling) -> Reply:
    """Return `model`, which is for scaled columns, in the original units."""
    means = [mean for mean, _ in scaling]
    rows = []
    for intercept, *scaled_coef in join_parameters(model):
        coef = [w / scale for w, (_, scale) in zip(scaled_coef, scaling)]
        rows.append([intercept - math.sumprod(coef, means), *coef])
    return split_parameters(rows)


def detect_rounding(actual: Json, expected: Json) -> str | None:
    """Return how `expected` was rounded or truncated to give `actual`, if it was.

    >>> detect_rounding([0.667, -12.5], ["0.66666", "-12.4999"])
    '3 decimal places'
    >>> detect_rounding([0.669], ["0.66666"])
    """
    values = list(map(float, flatten_nested(actual)))
    exact_values = map(float, flatten_nested(expected))
    errors = [(abs(x - exact), exact) for x, exact in zip(values, exact_values, strict=True)]
    digit_count = _find_precision(values, "g")
    if digit_count <= 1:  # One digit could be anything.
        return None
    if digit_count <= MAX_ROUNDED_DIGITS:
        decimal_count = _find_precision(values, "f")
        if decimal_count and all(error < 10**-decimal_count for error, _ in errors):
            return format_count(decimal_count, "decimal place")
        if all(error < 10 ** (Decimal(x).adjusted() + 1 - digit_count) for error, x in errors):
            return format_count(digit_count, "significant digit")
    if all(error <= abs(x) / 2**23 for error, x in errors) and list(array("f", values)) == values:
        return "single precision"
    return None


def _find_precision(values: list[float], presentation_type: str) -> int:
    """Return the least precision at which the format "f" or "g" writes all `values` exactly."""
    return next(
        n for n in count() if all(float(f"{x:.{n}{presentation_type}}") == x for x in values)
    )
