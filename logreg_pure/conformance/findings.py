"""Compare replies with their cases, classify the failures, and group them into findings.

A failure gets a cause if the catalogue explains it. The others are wrong if they are far from the
expected reply, or if they share options under which the program is far worse than elsewhere.
What remains is imprecise.

In order: the result of one case, its diagnosis, the findings of a run, and their conditions.
"""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, filterfalse
lazy from collections.abc import Container, Sequence
lazy from statistics import median

from ..utils.errors import Message, Option, ignore_progress
from ..utils.validation import is_finite_number
from .cases import CONVENTIONS, DEFAULT_CLIP
from .protocol import (
    DOUBLE_DIGITS,
    WorstEntry,
    count_classes,
    find_worst_entry,
    flatten_nested,
    has_penalizable_intercept,
    is_softmax,
    map_nested,
    parse_coefficients,
    remove_free_shift,
    split_parameters,
)
lazy from ..utils.errors import ProgressCallback
lazy from .diagnosis import CONCLUSIVE_AGREEMENT, FaultSearch, Hypothesis, detect_rounding
lazy from .faults import CATALOGUE
lazy from .protocol import Case, Reply, Request

type Traits = tuple[str, ...]
type Diagnoses = Sequence[Hypothesis]

INTEGER_KEYS = ("predicted", "confusion")  # These have no partial credit: 11 is not close to 10.
OUTCOMES_BY_SEVERITY = ("crashed", "hung", "babbled", "wrong", "convention", "imprecise")
SOLVER_OPERATIONS = ("fit", "fit_predict", "standard_errors")
KEYS_OF_ORDER_ONE = ("p", "probabilities", "loss", "cost", "gradient", "costs")
MIN_SUPPORTING_CASES = 3  # A cause that fewer cases show must explain most of the failures.
MAX_CELLS_FOR_TWO_FAULTS = 500

# Thresholds, in digits of agreement.
TYPICAL_SOLVER_AGREEMENT = 2.0  # What a solver reaches at a loose tolerance, on ordinary data.
MIN_SOLVER_AGREEMENT = 1.0  # What such a solver still reaches on ill-conditioned data.
MIN_FORMULA_AGREEMENT = 4.0  # A formula has only rounding errors.
SIGNIFICANT_GAP = 3.0  # A tolerance does not explain a result this far below the program's others.

MAX_CONDITION_TRAITS = 3
MIN_FAILURES_PER_EXCEPTION = 4  # Among the cases that meet a condition, for it to be reported.
# Largest first, so that the most specific limit is preferred in a condition.
SIZE_LIMITS = {
    "rows": (1024, 512, 256, 128, 64, 32),
    "columns": (64, 32, 16, 8),
    "classes": (10, 4),
}

NOT_FINITE = (
    "the reply contains a non-finite value. If that is intended, spell it in JSON as the "
    'string "NaN" or "Infinity", with the quotes'
)


@dataclass(eq=False)
class CaseResult:
    """The result of one case.

    Attributes
    ----------
    case : dict
        The case, as `check_cases` returns it.
    outcome : str
        "pass" or "unsupported"; for a failing reply, "wrong", "imprecise" or "convention"; and
        without a reply, "crashed", "hung", "babbled" or "not-run".
    digits : float or None
        The correct digits of the worst number, or None if no numbers were compared.
    needed : float or None
        The digits required to pass, or None if the fit must be refused.
    reply : dict or None
        The adapter's reply.
    why : str
        The reason for a failure.
    cause : str or None
        The name of the fault, if it is known.
    key : str
        The key of the reply that holds the worst number.
    missing : tuple of str
        The expected keys that the reply omits.
    """

    case: Case
    outcome: str
    digits: float | None = None
    needed: float | None = None
    reply: Reply | None = None
    why: str = ""
    cause: str | None = None
    key: str = ""
    missing: tuple[str, ...] = ()
    # The evidence for `collect_findings`: the expected keys of the reply, in the expected shape;
    # its worst number; its agreement as a whole; and the diagnoses that fit it equally well.
    values: Reply = field(default_factory=dict, repr=False)
    worst: WorstEntry | None = field(default=None, repr=False)
    agreement: float = field(default=0.0, repr=False)
    diagnoses: Diagnoses = field(default=(), repr=False)

    @property
    def name(self) -> str:
        """The name of the case."""
        return str(self.case["name"])

    @property
    def operation(self) -> str:
        """The "op" of the request."""
        return str(self.case["input"]["op"])

    @property
    def failed(self) -> bool:
        """Whether the case was supported and did not pass."""
        return self.outcome not in ("pass", "unsupported")

    @property
    def label(self) -> str:
        """The outcome, followed by the cause if that is different."""
        if self.cause in (None, self.outcome):
            return self.outcome
        return f"{self.outcome}: {self.cause}"

    @property
    def omission(self) -> str:
        """A description of what the adapter did not answer, or an empty string."""
        if self.outcome == "unsupported":
            return "the case is unsupported"
        return f'the reply has no "{self.missing[0]}"' if self.missing else ""

    @cached_property
    def traits(self) -> Traits:
        """The options and sizes of the request that might select a separate code path."""
        return _list_traits(self.case["input"])

    def classify(self, outcome: str, cause: str | None, why: str) -> None:
        """Set the `outcome`, the `cause` and the reason."""
        self.outcome = outcome
        self.cause = cause
        self.why = why


@dataclass
class Finding:
    """The `results` that have one cause. All meet `condition`, and `example` is the smallest."""

    example: CaseResult
    results: list[CaseResult]
    condition: Traits


def evaluate_reply(case: Case, reply: Reply) -> CaseResult:
    """Return the result of `reply`, which needs only one of the expected keys.

    Every failure is "wrong" here. `collect_findings` classifies it, using the other cases too.
    """
    expected = case["expected"]
    must_refuse = "refused" in expected
    result = CaseResult(case, "pass", None, None if must_refuse else case["digits"], reply)
    if reply.get("unsupported"):
        result.outcome = "unsupported"
    elif reply.get("error"):
        result.classify("wrong", "error", f"reported an error: {reply['error']!s:.200}")
    elif must_refuse:
        if not reply.get("refused"):
            reason = f"did not refuse, although the data are {expected['refused']}"
            result.classify("wrong", "no-refusals", reason)
    elif reply.get("refused"):
        reason = f"refused, although an optimum exists: {reply['refused']!s:.200}"
        result.classify("wrong", "refused", reason)
    else:
        try:
            _compare_numbers(result, reply)
        except ValueError as error:
            result.classify("wrong", "malformed", str(error))
    return result


def _compare_numbers(result: CaseResult, reply: Reply) -> None:
    """Store the digits of `reply` in `result`. A malformed reply raises `ValueError`.

    A softmax fit is compared both with and without its free shift, and the better one counts.
    """
    case = result.case
    expected = case["expected"]
    result.missing = tuple(key for key in expected if key not in reply)
    result.values = {key: reply[key] for key in expected if key in reply}
    if not result.values:
        raise ValueError(result.omission)
    forms = [result.values]
    if result.operation == "fit":
        with suppress(ValueError):  # A wrong shape or a non-finite value, which is reported below.
            forms = _normalize_fit(case, result.values)
            result.values = forms[0]
    result.key, result.worst = max(
        (_find_worst_key(case, form) for form in forms), key=lambda pair: pair[1].digits
    )
    result.digits = result.agreement = result.worst.digits
    if not all(map(is_finite_number, flatten_nested([*result.values.values()]))):
        result.classify("wrong", "not-finite", NOT_FINITE)
    elif result.digits < case["digits"]:
        result.classify("wrong", None, f'"{result.key}" has too few correct digits')


def _normalize_fit(case: Case, reply: Reply) -> list[Reply]:
    """Return `reply` in the shape of the optimum, with and without its free shift."""
    expected = case["expected"]
    request = _build_search_request(case)
    optimum = parse_coefficients(request, expected["coef"], expected["intercept"])
    rows = parse_coefficients(request, reply.get("coef", expected["coef"]), reply.get("intercept"))
    if "intercept" not in reply:  # An omitted key counts as correct.
        rows = [[optimum_row[0], *row[1:]] for row, optimum_row in zip(rows, optimum)]
    return [split_parameters(rows), split_parameters(remove_free_shift(request, rows, optimum))]


def _find_worst_key(case: Case, values: Reply) -> tuple[str, WorstEntry]:
    entries = {}
    for key, value in values.items():
        try:
            entry = find_worst_entry(value, case["expected"][key], case["floor"][key])
        except ValueError as error:
            raise ValueError(f'in "{key}", {error}') from None
        is_miscounted = key in INTEGER_KEYS and entry.digits < DOUBLE_DIGITS
        entries[key] = entry._replace(digits=0.0) if is_miscounted else entry
    return min(entries.items(), key=lambda pair: pair[1].digits)


def _build_search_request(case: Case) -> Request:
    """Return the request of `case` with its conventions, and with a name for each column."""
    request: Request = case["input"] | case.get("conventions", {})
    return request | {"features": [f"x{j}" for j in range(len(request.get("X", [()])[0]))]}


def analyze_failure(result: CaseResult, diagnose: bool = True) -> None:
    """Store the agreement of a `result` that has no cause yet, and if `diagnose`, its diagnoses."""
    if result.cause:
        return
    request = _build_search_request(result.case)
    expected = result.case["expected"]
    values = result.values
    max_faults = 1
    if result.operation == "fit":
        search = FaultSearch(request, values, expected)
        result.agreement = search.agreement
        is_small = len(flatten_nested(request["X"])) <= MAX_CELLS_FOR_TWO_FAULTS
        if is_small and search.agreement < TYPICAL_SOLVER_AGREEMENT:
            max_faults = 2
    else:
        key = "probabilities" if "probabilities" in values else result.key
        search = FaultSearch(request, {key: values[key]}, expected)
        result.agreement = _measure_normwise_agreement(map_nested(float, values), expected)
    rounding = detect_rounding(values[result.key], expected[result.key])
    if rounding and result.agreement >= 1:
        reason = f"the numbers are correct, but rounded to {rounding}"
        result.classify("imprecise", "rounded", reason)
    elif diagnose and search.agreement < CONCLUSIVE_AGREEMENT:
        diagnoses = search.find_diagnoses(CATALOGUE, max_faults)
        result.diagnoses = [
            item
            for item in diagnoses
            if item.agreement + 1 > min(diagnoses[0].agreement, CONCLUSIVE_AGREEMENT)
        ]


def _measure_normwise_agreement(reply: Reply, expected: Reply) -> float:
    """Return the correct digits relative to each key's largest number, which discounts a tail."""
    if reply.keys() >= {"probabilities", "predicted"}:
        # Labels that follow from the reply's own probabilities are no further error.
        rows = reply["probabilities"]
        if [row.index(max(row)) for row in rows] == reply["predicted"]:
            reply = {"probabilities": rows}
    agreements = []
    for key, values in reply.items():
        largest = max(abs(float(value)) for value in flatten_nested(expected[key]))
        floor = max(largest, 1.0) if key in KEYS_OF_ORDER_ONE else largest
        agreements.append(
            find_worst_entry(values, expected[key], 0 if key in INTEGER_KEYS else floor).digits
        )
    return min(agreements)


def collect_findings(
    results: Sequence[CaseResult],
    known_failures: Container[str] = (),
    progress: ProgressCallback = ignore_progress,
) -> list[Finding]:
    """Give the failures in `results` their final outcomes. Return the findings, most severe first.

    The `known_failures` count as evidence, but belong to no finding.
    """
    failures = [result for result in results if result.failed and result.outcome != "not-run"]
    for result in failures:
        progress(f"diagnosing {result.name}")
        analyze_failure(result)
    _accept_diagnoses(failures)
    by_cause = defaultdict(list)
    by_family = defaultdict(list)
    for result in results:
        if result.cause:
            # Different errors are told apart by the end of their text, without its numbers.
            quotes_adapter = result.cause in ("error", "refused", "crashed")
            text = "".join(filter(str.isalpha, result.why))[-20:] if quotes_adapter else ""
            by_cause[result.cause, text].append(result)
        elif result.digits is not None:
            by_family[_get_family(result)].append(result)
    groups = [*by_cause.values()]
    for members in by_family.values():
        groups += _group_unexplained(members)
    findings = []
    for group in groups:
        _review_convention(group, results)
        if new_failures := [result for result in group if result.name not in known_failures]:
            condition = _find_shared_condition(group, results)
            findings.append(Finding(find_smallest(new_failures), new_failures, condition))
    return sorted(
        findings,
        key=lambda item: (OUTCOMES_BY_SEVERITY.index(item.example.outcome), -len(item.results)),
    )


def find_smallest(results: Sequence[CaseResult]) -> CaseResult:
    """Return the result whose request has the fewest numbers."""
    return min(results, key=lambda result: len(flatten_nested([*result.case["input"].values()])))


def _get_family(result: CaseResult) -> str:
    """Return the operation, with `fit_predict` counted as `fit`, whose faults it shares."""
    return result.operation.removesuffix("_predict")


def _is_hard(result: CaseResult) -> bool:
    """Return whether the case is graded hard, so that a failure says little about the options."""
    return bool(result.case["grade"] == "hard")


def _is_inaccurate(result: CaseResult) -> bool:
    """Return whether the case failed with too few digits for rounding to be the cause."""
    return result.failed and (result.digits or 0) < CONCLUSIVE_AGREEMENT


def _accept_diagnoses(failures: list[CaseResult]) -> None:
    """Give each of `failures` the cause that the others support best, if they support it enough."""
    support_counts = Counter(
        cause
        for result in failures
        # A stalled solver can resemble anything.
        if not (_is_hard(result) and _get_family(result) == "fit")
        for cause in set(map(_get_main_cause, result.diagnoses))
    )
    inaccurate_counts = Counter(map(_get_family, filter(_is_inaccurate, failures)))
    for result in failures:
        if not result.diagnoses:
            continue
        diagnosis = max(result.diagnoses, key=lambda tied: support_counts[_get_main_cause(tied)])
        cause = _get_main_cause(diagnosis)
        # Among many failures, one or two can match a fault by chance.
        is_majority = 2 * support_counts[cause] > inaccurate_counts[_get_family(result)]
        is_close = diagnosis.agreement >= MIN_FORMULA_AGREEMENT
        is_conclusive = is_close and (is_majority or cause in CONVENTIONS)
        if is_conclusive or support_counts[cause] >= MIN_SUPPORTING_CASES:
            name = "penalized-intercept" if cause == "intercept-penalized" else cause
            outcome = "convention" if name in CONVENTIONS else "wrong"
            result.classify(outcome, cause, diagnosis.description)
            if value := diagnosis.request.get(name):
                declaration = name if value in (True, DEFAULT_CLIP) else f"{name}={value!r}"
                _advise_convention(result, declaration)


def _get_main_cause(diagnosis: Hypothesis) -> str:
    """Return the first cause. A penalized intercept may be a convention, so it comes last."""
    return min(diagnosis.causes, key=lambda cause: cause == "intercept-penalized")


def _advise_convention(result: CaseResult, declaration: str) -> None:
    option = Option("conventions", [declaration])
    result.outcome = "convention"
    result.why = Message(t"{result.why}. If that is intended, pass {option}")


def _review_convention(group: list[CaseResult], results: Sequence[CaseResult]) -> None:
    """Make `group` a convention only if the other `results` are consistent with that."""
    cause = group[0].cause
    if cause == "no-refusals":
        # A solver that fails to converge also returns an answer where none exists.
        wrong_fits = [
            other for other in results if (other.operation, other.outcome) == ("fit", "wrong")
        ]
        for result in group:
            if len(wrong_fits) > len(group):
                result.cause = None
            else:
                _advise_convention(result, cause)
    elif cause in ("intercept-penalized", "penalized-intercept"):
        pass_count = sum(
            other.outcome == "pass" and has_penalizable_intercept(other.case["input"])
            for other in _select_peers(group, results)
        )
        if pass_count >= max(MIN_SUPPORTING_CASES, len(group) / 4):
            reason = "the intercept is penalized under some options, but not under others"
            for result in group:
                result.classify("wrong", cause, reason)


def _group_unexplained(results: list[CaseResult]) -> list[list[CaseResult]]:
    """Return groups of the failures in `results`, which are of one family and have no cause."""
    groups = defaultdict(list)  # By condition, or else by outcome.
    while condition := _find_inaccurate_condition([*filterfalse(_is_hard, results)]):
        reason = "the other cases are far more accurate, so these options or data are the cause"
        for result in filter(_is_inaccurate, results):
            if _has_traits(result, condition):
                result.why = reason
                groups[condition].append(result)
        results = [result for result in results if result not in groups[condition]]
    ordinary = [*filterfalse(_is_hard, results)] or results
    typical = median([result.agreement for result in ordinary] or [0])
    for result in results:
        if result.failed:
            _classify_by_agreement(result, typical)
            groups[(result.outcome,)].append(result)
    return list(groups.values())


def _classify_by_agreement(result: CaseResult, typical: float) -> None:
    """Make `result` wrong or imprecise, given the program's `typical` agreement in its family."""
    uses_solver = result.operation in SOLVER_OPERATIONS
    threshold = MIN_FORMULA_AGREEMENT
    if uses_solver:
        is_converging = typical >= TYPICAL_SOLVER_AGREEMENT
        threshold = MIN_SOLVER_AGREEMENT if is_converging else TYPICAL_SOLVER_AGREEMENT + 1
    # More is required of a program that is accurate elsewhere, but less so on a hard case.
    max_threshold = TYPICAL_SOLVER_AGREEMENT if _is_hard(result) else CONCLUSIVE_AGREEMENT - 1
    if result.agreement < max(threshold, min(typical - SIGNIFICANT_GAP, max_threshold)):
        reason = "it is far from the expected reply, and no known fault explains it"
        hint = ". The solver did not converge, or it solves another problem"
    else:
        result.outcome = "imprecise"
        reason = "it is close to the expected reply as a whole, but has too few correct digits"
        hint = ". If a smaller tolerance does not help, the cause is rounding or a small fault"
    result.why = reason + hint if uses_solver else reason


# A condition is a few traits of a request, such as ("softmax", "row weights").


def _find_shared_condition(group: list[CaseResult], results: Sequence[CaseResult]) -> Traits:
    """Return traits that all of `group` has and the other accurate `results` lack, if any."""
    if group[0].outcome == "convention":
        return ()
    peers = _select_peers(group, results)
    accurate = [result for result in peers if result.agreement >= TYPICAL_SOLVER_AGREEMENT]
    return _find_condition(group, accurate, len(group))


def _select_peers(group: list[CaseResult], results: Sequence[CaseResult]) -> list[CaseResult]:
    """Return the `results` outside `group` that have one of its operations."""
    operations = {result.operation for result in group}
    return [result for result in results if result.operation in operations and result not in group]


def _find_inaccurate_condition(results: list[CaseResult]) -> Traits:
    """Return traits with which nearly all `results` are far worse than the rest, if any."""
    inaccurate = [*filter(_is_inaccurate, results)]
    # Among many conditions, some fit a few scattered failures by chance.
    min_count = max(2, len(inaccurate) / 3)
    condition = _find_condition(inaccurate, [*filterfalse(_is_inaccurate, results)], min_count)
    inside = [result.agreement for result in results if _has_traits(result, condition)]
    outside = [result.agreement for result in results if not _has_traits(result, condition)]
    return condition if outside and median(outside) >= median(inside) + SIGNIFICANT_GAP else ()


def _find_condition(
    failures: list[CaseResult], others: list[CaseResult], min_count: float
) -> Traits:
    """Return the condition that best separates at least `min_count` of `failures` from `others`."""
    counts = _count_conditions(failures)
    exceptions = _count_conditions(others)
    # A few cases have traits in common by chance, so there each trait must remove more exceptions.
    trait_cost = max(1, 4 - len(failures))
    best = max(
        (condition for condition in counts if counts[condition] >= min_count),
        key=lambda traits: counts[traits] - exceptions[traits] - trait_cost * len(traits),
        default=(),
    )
    required_count = max(MIN_FAILURES_PER_EXCEPTION * exceptions[best], len(best))
    return best if counts[best] >= required_count else ()


def _count_conditions(results: list[CaseResult]) -> Counter[Traits]:
    return Counter(
        condition
        for count in range(MAX_CONDITION_TRAITS + 1)
        for result in results
        for condition in combinations(result.traits, count)
    )


def _has_traits(result: CaseResult, condition: Traits) -> bool:
    return set(condition).issubset(result.traits)


def _list_traits(request: Request) -> Traits:
    traits = []
    rows = request.get("X") or request.get("y") or request["z"]
    sizes = {"rows": len(rows), "columns": len(rows[0]) if "X" in request else 0, "classes": 0}
    if "multiclass" in request:
        sizes["classes"] = count_classes(request)
        if sizes["classes"] > 2:
            traits += ["softmax" if is_softmax(request) else "one-vs-rest", "three or more classes"]
        else:
            traits.append("two classes")
    if "C" in request:
        names = {0: ["L2 alone"], 1: ["an L1 term", "L1 alone"]}
        penalty = ["a penalty", *names.get(request["l1_ratio"], ["an L1 term", "elastic net"])]
        traits += penalty if request["C"] else ["no penalty"]
        traits.append("an intercept" if request["fit_intercept"] else "no intercept")
    for noun, limits in SIZE_LIMITS.items():
        traits += [f"over {limit:,} {noun}" for limit in limits if sizes[noun] > limit]
    zero_count = sum(row.count(0) for row in request.get("X", ()))
    flags = {
        "row weights": request.get("weights"),
        "a weight of 0": 0 in (request.get("weights") or ()),
        "balanced class weights": request.get("class_weight"),
        "one column": sizes["columns"] == 1,
        "mostly zeros": 2 * zero_count > len(rows) * sizes["columns"],
    }
    return (*traits, *filter(flags.get, flags))
