"""The verification of a separating direction on every row, with allowance for rounding.

Each row has a margin against each class other than its own: the difference of their two scores. A
direction separates if no margin is negative and some margin is positive. A margin within its
rounding error of 0 is a tie.
"""

from heapq import nsmallest

from ..core import add_scaled, divide
from ..linalg import multiply
from .loss import subtract_class
from .objective import LogisticObjective
from .transformed_matrix import TransformedMatrix
lazy from ..linalg import Arithmetic, Matrix, Vector
lazy from .loss import LogisticLoss
lazy from .problem import Problem
lazy from .transformed_matrix import LabeledBlock

type Margin = tuple[float, int, int]  # Its value, the row, and the other class.
type Verification = tuple[list[Margin], int]  # The worst negative margins, and the positive count.

MARGIN_ERROR_ULPS = 16  # The allowance for rounding, relative to the terms of a score.
MIN_POSITIVE_MARGIN = 4  # A margin is positive if it is this many times its rounding error.
MAX_TIES = 1000
MAX_TIE_CELLS = 2_000_000  # Each imposed tie is stored as a vector as long as the direction.
CANCELLATION_EXPONENT = 0.8  # A difference below epsilon ** this of its terms counts as 0.


class MarginConstraints:
    """The constraints margin ≥ 0 of a problem. A direction is a theta of `objective`."""

    def __init__(self, problem: Problem, arithmetic: Arithmetic) -> None:
        self.design = TransformedMatrix(problem, arithmetic)
        self.objective = LogisticObjective(self.design)
        self.typical_sizes = self.design.estimate_typical_sizes() * len(self.objective.free_classes)
        self.count = self.design.row_count * (len(problem.classes) - 1)
        self._verified_direction: Vector = ()

    def compute_effects(self, direction: Vector) -> list[float]:
        """Return how much each coordinate of `direction` changes a typical row's score."""
        return list(map(abs, multiply(direction, self.typical_sizes)))

    def to_coefficients(self, direction: Vector) -> list[list[float]]:
        """Return [intercept, w1, ..., wd] for each class, scaled so that the largest |w| is 1."""
        design = self.design
        rows = []
        for part in self.objective.insert_reference_class(self.objective.split_by_class(direction)):
            row = design.transform.apply(part)
            if not design.intercept_count:
                row.insert(0, 0)
            elif abs(row[0]) < MARGIN_ERROR_ULPS * design.arithmetic.epsilon * abs(part[0]):
                row[0] = 0  # The intercept cancelled, and a row of zeros must be an exact tie.
            rows.append(list(map(float, row)))
        largest = max(abs(w) for row in rows for w in row[1:])
        return [divide(row, largest) for row in rows]

    def from_coefficients(self, rows: Matrix) -> list[float]:
        """Return the direction that has `rows` of coefficients, one for each class."""
        if self.objective.is_binary:
            rows = [add_scaled(rows[1], -1, rows[0])]
        number = self.design.arithmetic.number
        return self.objective.from_coefficients([list(map(number, row)) for row in rows])

    def get_constraint(self, i: int, k: int) -> list[float]:
        """Return the gradient, in the direction, of row `i`'s margin against class `k`."""
        row = self.design.get_row(i)
        label = self.design.problem.labels[i]
        return [x * ((m == label) - (m == k)) for m in self.objective.free_classes for x in row]

    def find_smallest_margins(self, direction: Vector, count: int) -> list[Margin]:
        """Return the `count` smallest margins of `direction`, in ascending order."""
        arguments = self.objective.loss, self.objective.split_by_class(direction), count
        return nsmallest(count, self.design.concatenate_blocks(_find_smallest_margins, *arguments))

    def count_positive_margins(self, direction: Vector) -> int:
        """Return the number of positive margins, or 0 if `direction` has a negative one."""
        violations, positive_count = self._verify(direction)
        return 0 if violations else positive_count

    def _verify(self, direction: Vector) -> Verification:
        if direction != self._verified_direction:
            objective = self.objective
            shifts = list(map(self.design.transform.get_shift, range(self.design.column_count)))
            max_count = 4 * len(direction)
            violations: list[Margin] = []
            positive_count = 0
            for block in self.design.iter_blocks():
                result = _verify_block(
                    block, objective.loss, objective.split_by_class(direction), shifts
                )
                violations = nsmallest(max_count, violations + result[0])
                positive_count += result[1]
            self._verified_direction = list(direction)
            self._verification = violations, positive_count
        return self._verification

    def repair_direction(self, guess: Vector) -> list[float] | None:
        """Return a separating direction near `guess`, by making each negative margin a tie."""
        direction = list(guess)
        ties: dict[int, list[float]] = {}  # The reduced constraint for each pivot coordinate.
        max_ties = min(MAX_TIES, MAX_TIE_CELLS // len(guess))
        while True:
            violations, positive_count = self._verify(direction)
            if not violations:
                return direction if positive_count else None
            previous_count = len(ties)
            for _, i, k in violations:
                constraint = [x if used else 0 for x, used in zip(self.get_constraint(i, k), guess)]
                if self.design.arithmetic.dot(constraint, direction) < 0 and len(ties) < max_ties:
                    self._impose_tie(constraint, ties, direction)
            if len(ties) == previous_count:
                return None

    def _impose_tie(
        self, constraint: list[float], ties: dict[int, list[float]], direction: list[float]
    ) -> None:
        """Add `constraint` to `ties` by Gauss-Jordan elimination, and solve for the pivots."""
        tolerance = self.design.arithmetic.get_tolerance(CANCELLATION_EXPONENT)

        def eliminate(row: list[float], pivot: int, pivot_row: Vector) -> list[float]:
            if not row[pivot]:
                return row
            result = add_scaled(row, -row[pivot], pivot_row)
            return [x if abs(x) > tolerance * abs(old) else 0 * x for x, old in zip(result, row)]

        for pivot, tie in ties.items():
            constraint = eliminate(constraint, pivot, tie)
        effects = [abs(x) / size for x, size in zip(constraint, self.typical_sizes)]
        new_pivot = effects.index(max(effects))
        if not effects[new_pivot]:
            return
        constraint = divide(constraint, constraint[new_pivot])
        for pivot, tie in ties.items():
            ties[pivot] = eliminate(tie, new_pivot, constraint)
        ties[new_pivot] = constraint
        for pivot, tie in ties.items():
            direction[pivot] *= 0
            terms = multiply(tie, direction)
            if abs(sum(terms)) > tolerance * max(map(abs, terms)):
                direction[pivot] = -sum(terms)


def compute_margins(block: LabeledBlock, loss: LogisticLoss, parts: Matrix) -> Matrix:
    """Return for each class the margins of all rows against it, which are 0 for its own rows."""
    scores = [block.multiply_vector([-u for u in part]) for part in parts]
    return subtract_class(loss.insert_reference_class(scores, block.zero), block.labels)


def _find_smallest_margins(
    block: LabeledBlock, loss: LogisticLoss, parts: Matrix, count: int
) -> list[Margin]:
    margins = [
        (margin, i, k)
        for k, class_margins in enumerate(compute_margins(block, loss, parts))
        for i, (margin, label) in enumerate(zip(class_margins, block.labels), block.rows.start)
        if k != label
    ]
    return nsmallest(count, margins)


def _verify_block(
    block: LabeledBlock, loss: LogisticLoss, parts: Matrix, shifts: Vector
) -> Verification:
    absolute_block = block.to_absolute()
    score_errors = []
    for part in parts:
        ulps = [abs(u) * block.arithmetic.epsilon for u in part]
        # A centered value still has the rounding error of its original magnitude.
        shift_error = sum(map(abs, multiply(shifts, ulps))) / 2
        term_errors = absolute_block.multiply_vector(ulps)
        score_errors.append([shift_error + MARGIN_ERROR_ULPS * error for error in term_errors])
    errors = subtract_class(loss.insert_reference_class(score_errors, block.zero), block.labels, -1)
    violations = []
    positive_count = 0
    for k, pair in enumerate(zip(compute_margins(block, loss, parts), errors)):
        for i, (margin, error) in enumerate(zip(*pair), block.rows.start):
            if margin > MIN_POSITIVE_MARGIN * error:
                positive_count += 1
            elif not margin >= -error:
                violations.append((margin / error if error else margin, i, k))
    return violations, positive_count
