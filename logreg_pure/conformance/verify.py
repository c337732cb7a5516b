"""Count the correct digits of another program's coefficients, and name the fault in them.

In order: `verify_fit`, the verdict on one answer, the comparison with a tighter answer, and the
reader of an answer's file.
"""

import json
import math
from typing import Any, NamedTuple
lazy from collections.abc import Sequence

from ..certified import (
    MAX_DIGITS,
    FitSpec,
    certify_optimum,
    compute_coefficient_floors,
    fit_in_floats,
)
from ..linalg import use_decimal_arithmetic
from ..utils.errors import InputError, Message, Option, build_parameter_error, ignore_progress
from ..utils.text import format_truncated_list
from ..utils.validation import validate_positive
from .protocol import (
    DOUBLE_DIGITS,
    find_worst_entry,
    is_softmax,
    parse_coefficients,
    remove_free_shift,
    round_down_to_tenths,
    split_parameters,
)
lazy from ..certified import DecimalRows
lazy from ..utils.errors import ProgressCallback
lazy from .diagnosis import CONCLUSIVE_AGREEMENT, FaultSearch, compute_scaling, detect_rounding
lazy from .faults import CATALOGUE
lazy from .protocol import Json, Request

REQUIRED_DIGITS = 6
GUARD_DIGITS = 3  # The optimum is certified to this many digits more than are counted.
FLOAT_SOLVER_DIGITS = 8.0  # The float solver raises an error if it cannot reach these.
MAX_PROOF_WORK = 2e7  # Rows times parameters squared. A proof of this size takes a few seconds.
# Diagnosis uses dense rows, so it is skipped for a matrix that is both this large and this sparse.
MAX_DENSE_CELLS = 100_000
MIN_DENSITY = 0.05
CONVERGED_AGREEMENT = 4.0  # Few faults leave this many digits of a fit intact.

TIGHTER_ADVICE = Message(
    t"To tell an early stop from a fault, fit again with a far smaller tolerance and more steps, "
    t"and pass that answer in the option {Option('tighter')}."
)
CHECK_ADVICE = "To locate a fault, run `check`: its objective cases need no solver."
REPEAT_ADVICE = "Verify that answer in the same way, against a still tighter one."
EXAMPLE_ANSWER = '{"coef": [[0.5, -1.25]], "intercept": [2.0]}'


class Verdict(NamedTuple):
    """The result of `verify_fit`.

    Attributes
    ----------
    digits : float
        The correct digits of the worst parameter, rounded down to a tenth.
    cause : str
        "correct", "unknown", or the first of `causes`.
    explanation : str
        The same in sentences.
    worst : tuple
        The worst parameter's name, its given value and its correct value.
    causes : tuple of str
        Every fault that was recognized.
    C : float or None
        For "different-penalty", the C that the answer matches.
    """

    digits: float
    cause: str
    explanation: str
    worst: tuple[str, float, float]
    causes: tuple[str, ...] = ()
    C: float | None = None


class Assessment(NamedTuple):
    """A verdict, with the answer's agreement with the optimum and with the diagnosed fault."""

    verdict: Verdict
    agreement: float
    explained_digits: float = 0.0


def verify_fit(
    X: Any,
    y: Any,
    coef: Any,
    intercept: Any = None,
    digits: float = REQUIRED_DIGITS,
    *,
    sample_weight: Any = None,
    standardize: bool = False,
    tighter: tuple[Any, Any] | None = None,
    **settings: Any,
) -> Verdict:
    """Compare coefficients with the certified optimum, and name the fault if they differ.

    Parameters
    ----------
    X, y, sample_weight, standardize, **settings
        The problem, as for `reference_fit`.
    coef, intercept : array-like
        The answer to verify, in the units of `X`. Strings and decimals keep all their digits.
    digits : float
        The correct digits required of every parameter.
    tighter : (coef, intercept), optional
        The same program's answer at a far smaller tolerance. The cause "stopped-early" needs it.

    Returns
    -------
    Verdict
        Has `digits`, `cause`, `explanation`, `worst`, `causes` and `C`.

    Raises
    ------
    SeparationError, CollinearityError
        If the problem has no unique optimum.

    Examples
    --------
    >>> X, y = [[1], [2], [3], [4]], [0, 0, 1, 1]
    >>> verify_fit(X, y, [0.958286], -2.395715).cause, verify_fit(X, y, [-0.9583], 2.3957).cause
    ('correct', 'labels-flipped')
    """
    verifier = Verifier(FitSpec.from_rows(X, y, sample_weight, standardize, **settings), digits)
    if tighter is not None and not (isinstance(tighter, tuple | list) and len(tighter) == 2):
        raise build_parameter_error("tighter", tighter, "a pair (coef, intercept)")
    tighter_rows = tighter and parse_coefficients(verifier.request, *tighter)
    return verifier.verify_answer(
        parse_coefficients(verifier.request, coef, intercept), tighter_rows
    )


class Verifier:
    """Verifies answers to the problem `spec`, which `request` states without its "X"."""

    def __init__(
        self, spec: FitSpec, required_digits: float, progress: ProgressCallback = ignore_progress
    ) -> None:
        if validate_positive(required_digits, "digits") > MAX_DIGITS - GUARD_DIGITS:
            requirement = f"at most {MAX_DIGITS - GUARD_DIGITS}"
            raise build_parameter_error("digits", required_digits, requirement)
        self._spec = spec
        self._required_digits = required_digits
        self._progress = progress
        problem = spec.problem
        class_weight = spec.class_weight
        if isinstance(class_weight, dict):
            class_weight = {k: class_weight.get(name, 1) for k, name in enumerate(problem.classes)}
        self.request: Request = {
            "op": "fit",
            "y": list(problem.labels),
            "weights": spec.sample_weight and list(spec.sample_weight),
            "C": problem.C if problem.C < math.inf else None,
            "l1_ratio": problem.l1_ratio,
            "fit_intercept": problem.fit_intercept,
            "class_weight": class_weight,
            "multiclass": "ovr" if spec.is_one_vs_rest else "softmax",
            "features": list(problem.feature_names),
            "numeric_indices": tuple(spec.numeric_indices),
        }

    def verify_answer(self, answer: DecimalRows, tighter: DecimalRows | None = None) -> Verdict:
        """Return the verdict on `answer`, given the same program's `tighter` answer, if any."""
        assessment = self._assess_answer(answer)
        verdict = assessment.verdict
        if verdict.cause in ("correct", "rounded"):
            return verdict
        # A solver does not stop early exactly at the optimum of another problem.
        threshold = max(CONCLUSIVE_AGREEMENT, assessment.agreement + CONVERGED_AGREEMENT)
        if assessment.explained_digits >= threshold:
            return verdict
        if tighter:
            return _compare_assessments(assessment, self._assess_answer(tighter))
        if verdict.cause == "unknown":
            advice = t"{TIGHTER_ADVICE} {CHECK_ADVICE}"
        elif assessment.explained_digits < CONVERGED_AGREEMENT:
            advice = t"With so few digits, this cause is likely but not certain. {TIGHTER_ADVICE}"
        else:
            return verdict
        return verdict._replace(explanation=Message(t"{verdict.explanation} {advice}"))

    def _compute_optimum(self, answer: DecimalRows) -> tuple[DecimalRows, float]:
        """Return the optimum nearest to `answer`, and the number of its digits that are known."""
        spec = self._spec
        is_large = len(spec.problem.labels) * spec.coefficient_count**2 > MAX_PROOF_WORK
        is_unique = spec.problem.l1_ratio < 1
        if is_large and is_unique and self._required_digits <= FLOAT_SOLVER_DIGITS - 1:
            self._progress("fitting")
            return fit_in_floats(spec), FLOAT_SOLVER_DIGITS
        digits = math.ceil(max(DOUBLE_DIGITS, self._required_digits))
        optimum = certify_optimum(spec, digits + GUARD_DIGITS, self._progress, near=answer)
        return optimum.rows, digits

    def _assess_answer(self, answer: DecimalRows) -> Assessment:
        """Return what `answer` shows by itself."""
        problem = self._spec.problem
        optimum, max_digits = self._compute_optimum(answer)
        floors = compute_coefficient_floors(problem.matrix)
        forms = answer, remove_free_shift(self.request, answer, optimum)
        entries = [find_worst_entry(form, optimum, floors, max_digits) for form in forms]
        digits, (k, j), actual, expected = max(entries, key=lambda entry: entry.digits)
        term = ["(intercept)", *problem.feature_names][j]
        if len(answer) > 1:
            term = f"{term} of {problem.classes[k]}"
        worst = term, float(actual), float(expected)

        def build_verdict(cause: str, explanation: str, *causes: str) -> Verdict:
            return Verdict(round_down_to_tenths(digits), cause, explanation, worst, causes)

        if digits >= self._required_digits:
            text = "It solves the stated problem."
            if digits >= max_digits:
                text += f" Digits beyond {max_digits:g} were not measured."
            return Assessment(build_verdict("correct", text), digits)
        if not (request := self._build_dense_request()):
            text = (
                "It is not the optimum. No cause was sought, because the matrix is sparse and has "
                f"over {MAX_DENSE_CELLS:,} cells."
            )
            return Assessment(build_verdict("unknown", text), digits)
        reply = split_parameters(answer)
        search = FaultSearch(request, reply, split_parameters(optimum), self._progress)
        if rounding := self._detect_rounding(answer, optimum):
            text = (
                f"It matches the optimum, rounded to {rounding}. That could hide a small fault, so "
                "write 17 significant digits."
            )
            return Assessment(build_verdict("rounded", text, "rounded"), search.agreement)
        for diagnosis in search.find_diagnoses(CATALOGUE, max_faults=3):
            causes = diagnosis.causes
            text = (
                f"It is not the optimum: {diagnosis.description}. That explains about "
                f"{diagnosis.agreement:.0f} digits."
            )
            verdict = build_verdict(causes[0], text, *causes)
            if "different-penalty" in causes:
                verdict = verdict._replace(C=diagnosis.request["C"] or math.inf)
            return Assessment(verdict, search.agreement, diagnosis.agreement)
        text = "It is not the optimum, and no known fault explains it."
        if search.is_truncated:
            text += " The problem is large, so only the most common faults were tested."
        if search.agreement >= max(1, digits):
            text += f" As a whole, it agrees with the optimum to {search.agreement:.1f} digits."
        return Assessment(build_verdict("unknown", text), search.agreement)

    def _build_dense_request(self) -> Request | None:
        """Return `request` with its "X", or None if that would be mostly a huge number of zeros."""
        matrix = self._spec.problem.matrix
        cell_count = matrix.row_count * matrix.column_count
        if cell_count > MAX_DENSE_CELLS:
            stored_count = sum(len(matrix.get_nonzeros(j)[1]) for j in matrix.find_used_columns())
            if stored_count < MIN_DENSITY * cell_count:
                return None
        rows = list(map(list, zip(*matrix.iter_columns())))
        request = self.request | {"X": rows or [[]] * matrix.row_count}
        if self._spec.standardize:
            request["scaling"] = compute_scaling(request, self._spec.numeric_indices)
        return request

    def _detect_rounding(self, answer: DecimalRows, optimum: DecimalRows) -> str | None:
        """Return how `answer` was rounded. Softmax may be relative to a class of zeros."""
        if is_softmax(self.request) and not all(map(any, answer)):
            baseline = optimum[list(map(any, answer)).index(False)]
            with use_decimal_arithmetic(40):
                optimum = [[x - shift for x, shift in zip(row, baseline)] for row in optimum]
        return detect_rounding(answer, optimum)


def _compare_assessments(loose: Assessment, tight: Assessment) -> Verdict:
    """Return the verdict on the `loose` answer, given the same program's `tight` answer."""
    verdict = loose.verdict._replace(cause="unknown", causes=(), C=None)
    change = f"from {verdict.digits:.1f} correct digits to {tight.verdict.digits:.1f}"
    gain = tight.agreement - loose.agreement
    is_converging = (
        tight.verdict.cause in ("unknown", "rounded")
        and gain >= 1
        and tight.agreement >= CONVERGED_AGREEMENT
    )
    if tight.verdict.cause == "correct" or is_converging:
        verdict = verdict._replace(cause="stopped-early", causes=("stopped-early",))
        text = f"It stopped early: the tighter answer goes {change}."
        if is_converging:
            text += f" {REPEAT_ADVICE}"
    elif tight.verdict.causes:
        verdict = tight.verdict._replace(digits=verdict.digits, worst=verdict.worst)
        text = f"The tighter answer is not correct either. {tight.verdict.explanation}"
    elif gain >= 0.5:
        text = (
            f"It is not the optimum. The tighter answer is closer, going {change}, but not close "
            f"enough to rule out a fault. {REPEAT_ADVICE}"
        )
    else:
        text = (
            f"It is not the optimum, and the tighter answer is no closer: it goes {change}. Unless "
            f"an iteration limit stopped both, the tolerance is not the cause. {CHECK_ADVICE}"
        )
    return verdict._replace(explanation=text)


def read_answer_file(path: str, request: Request) -> DecimalRows:
    """Return the "coef" and "intercept" in a JSON file, ordered by its "features" if it has any."""
    try:
        with open(path, "rb") as file:
            record = json.load(file, parse_float=_parse_number)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}). Write it as {EXAMPLE_ANSWER}") from None
    if not isinstance(record, dict) or "coef" not in record:
        raise InputError(f'{path} has no "coef". Write it as {EXAMPLE_ANSWER}')
    try:
        rows = parse_coefficients(request, record["coef"], record.get("intercept"))
        order = _match_features(record.get("features"), request["features"])
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    return [[row[0], *(row[1 + index] for index in order)] for row in rows]


def _parse_number(text: str) -> float | str:
    """Return `text` as a double, unless it has more significant digits than a double needs."""
    digits = text.lower().partition("e")[0].replace(".", "").strip("-0")
    return text if len(digits) > DOUBLE_DIGITS else float(text)


def _match_features(given: Json, names: list[str]) -> Sequence[int]:
    """Return the index in `given` of each of `names`. Unrelated names are matched by position."""
    if isinstance(given, list) and len(given) == len(names):
        if len(set(names)) == len(names) and all(name in given for name in names):
            return list(map(given.index, names))
        if any(other in names and other != name for other, name in zip(given, names)):
            raise InputError(
                f'"features" differs from {format_truncated_list(names, 20)} in both its order '
                "and its names, so the coefficients cannot be matched. Use those names."
            )
    return range(len(names))
