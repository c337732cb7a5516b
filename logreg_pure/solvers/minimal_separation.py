"""The reduction of a separating direction to one in which every column is necessary.

A set of columns separates the classes if it can make the sum of the margins positive while no
margin is negative. That is a linear program (Konis, 2007). Its solution is only a candidate, which
`MarginConstraints` then verifies.
"""

from contextlib import suppress

from ..core import add_scaled, divide
from ..linalg import combine_columns, dot, multiply, to_dense
from .margins import MarginConstraints
lazy from ..linalg import Vector
lazy from .loss import LogisticLoss
lazy from .margins import Margin
lazy from .transformed_matrix import LabeledBlock

MAX_COEFFICIENTS = 64  # The work grows as their fourth power.
SUBSET_SIZES = 3, 9, 27  # The columns with the largest effects are often enough, and quick to try.
# The time is estimated from operation counts, so that the result does not depend on the machine.
MAX_SECONDS = 1.0
SECONDS_PER_MULTIPLICATION = 3e-8
MAX_PASSES = 40  # On a long table, the time of this many passes is allowed instead.
COMPLETE_MARGINS = 1e-4, 1e-8  # Required of every margin, in turn, to show complete separation.
# The simplex method's tolerances, for constraints and bounds of magnitude 1.
FEASIBILITY_TOLERANCE = 1e-10
MIN_OBJECTIVE = 1e-7


def find_minimal_direction(
    constraints: MarginConstraints, direction: list[float]
) -> tuple[list[float], bool]:
    """Return a separating direction in some of the same columns, and whether it is minimal."""
    design = constraints.design
    parts = constraints.objective.split_by_class(constraints.compute_effects(direction))
    effects = list(map(sum, zip(*parts)))[design.intercept_count :]
    ranked = sorted((j for j, effect in enumerate(effects) if effect), key=lambda j: -effects[j])
    max_size = min(len(ranked), MAX_COEFFICIENTS // len(parts) - design.intercept_count)
    remaining_seconds = max(MAX_SECONDS, MAX_PASSES * design.pass_seconds)
    margins = constraints.find_smallest_margins(
        direction, 4 * min(len(direction), MAX_COEFFICIENTS)
    )
    with suppress(ArithmeticError):
        for size in [size for size in SUBSET_SIZES if size < max_size] + [max_size]:
            if size < 1 or remaining_seconds < 0:
                break
            program = _SeparationProgram(constraints, ranked[:size], margins)
            if program.solve():
                kept, is_minimal = program.drop_columns(remaining_seconds)
                if (
                    kept == ranked
                    and constraints.count_positive_margins(direction) == constraints.count
                ):
                    return direction, is_minimal
                reduced = program.find_direction()
                return (reduced, is_minimal) if reduced else (direction, False)
            remaining_seconds -= program.estimate_seconds()
    return direction, False


class _SeparationProgram:
    """The linear program on the `ranked` columns, each in units of its typical size.

    It starts with the constraints of `margins`, and adds others when a solution violates them.
    """

    def __init__(self, full: MarginConstraints, ranked: list[int], margins: list[Margin]) -> None:
        problem = full.design.problem
        self.full = full
        self.ranked = ranked
        self.columns = sorted(ranked)
        self.constraints = full
        if len(ranked) < problem.matrix.column_count:
            subproblem = problem.select_columns(self.columns)
            self.constraints = MarginConstraints(subproblem, full.design.arithmetic)
        design = self.constraints.design
        self.scales = [1 / float(size) for size in self.constraints.typical_sizes]
        loss = self.constraints.objective.loss
        parts = design.sum_blocks(_sum_constraints, loss, self.scales[: design.column_count])
        self.simplex = DualSimplex(multiply([float(x) for row in parts for x in row], self.scales))
        self.simplex.constraints = self._get_constraints(margins[: 4 * len(self.scales)])
        self.pass_count = 3

    def estimate_seconds(self) -> float:
        """Return the estimated time spent so far."""
        pass_seconds = self.pass_count * self.constraints.design.pass_seconds
        return pass_seconds + SECONDS_PER_MULTIPLICATION * self.simplex.multiplication_count

    def solve(self) -> list[float] | None:
        """Return the optimal direction over all rows, or None if no margin can be positive."""
        simplex = self.simplex
        number = self.constraints.design.arithmetic.number
        for _ in range(MAX_PASSES):
            x = simplex.solve()
            if not x:
                return None
            self.pass_count += 1
            direction = list(map(number, multiply(x, self.scales)))
            margins = self.constraints.find_smallest_margins(direction, 2 * len(x))
            violated = {
                tuple(row): row
                for row in self._get_constraints(margins)
                if dot(row, x) + simplex.margin > 4 * FEASIBILITY_TOLERANCE
            }
            if not violated:
                return direction
            simplex.constraints += violated.values()
        raise ArithmeticError(f"Constraint generation did not converge in {MAX_PASSES} passes.")

    def _get_constraints(self, margins: list[Margin]) -> list[list[float]]:
        rows = []
        for _, i, k in margins:
            row = multiply(list(map(float, self.constraints.get_constraint(i, k))), self.scales)
            rows.append(divide(row, -sum(map(abs, row)) or 1))
        return rows

    def drop_columns(self, max_seconds: float) -> tuple[list[int], bool]:
        """Drop each column that is not needed. Return the others, and whether all were tried."""
        design = self.constraints.design
        simplex = self.simplex
        kept = list(self.ranked)
        for j in reversed(self.ranked):
            if self.estimate_seconds() > max_seconds:
                return kept, False
            saved = list(simplex.bounds), list(simplex.edges), list(simplex.active_bounds)
            first_index = design.intercept_count + self.columns.index(j)
            for index in range(first_index, len(simplex.bounds), design.column_count):
                simplex.bounds[index] = 0.0
            if self.solve():
                kept.remove(j)
            else:
                simplex.bounds, simplex.edges, simplex.active_bounds = saved
        return kept, True

    def find_direction(self) -> list[float] | None:
        """Return a direction of the full problem, which has ties only if these columns must."""
        indices = [0, *(1 + j for j in self.columns)]
        length = 1 + self.full.design.problem.matrix.column_count
        for margin in *COMPLETE_MARGINS, 0.0:
            self.simplex.margin = margin
            if direction := self.solve():
                rows = self.constraints.to_coefficients(direction)
                guess = self.full.from_coefficients(
                    [to_dense(indices, row, length) for row in rows]
                )
                return self.full.repair_direction(guess)
        return None


def _sum_constraints(block: LabeledBlock, loss: LogisticLoss, scales: Vector) -> list[list[float]]:
    """Sum the constraints, each divided by its row's norm so that an outlier does not dominate.

    Any positive weights would do. Irregular ones keep the simplex method from stalling on ties.
    """
    factors = [[0.0] * block.row_count for _ in range(loss.class_count)]
    row_norms = block.to_absolute().multiply_vector(scales)
    for i, (row_norm, label) in enumerate(zip(row_norms, block.labels)):
        for k in range(loss.class_count):
            if row_norm and k != label:
                weight = (1 + (i * 0.618034 + k * 0.414214) % 1) / row_norm
                factors[label][i] += weight
                factors[k][i] -= weight
    return [block.multiply_transposed(factors[k]) for k in loss.free_classes]


class DualSimplex:
    """Maximize objective·x, subject to |xⱼ| ≤ bounds[j] and g·x ≤ −margin for each constraint g.

    The method stays at the optimal vertex of an active set, and pivots a violated constraint into
    that set until none is left. Everything except `objective` may change between solves.

    >>> program = DualSimplex([1.0, -1.0])  # Maximize x − y,
    >>> program.constraints.append([1.0, -0.5])  # subject to x ≤ y/2.
    >>> program.solve()
    [-0.5, -1.0]
    """

    def __init__(self, objective: Vector) -> None:
        self.objective = objective
        self.bounds = [1.0] * len(objective)
        self.margin = 0.0
        self.constraints: list[list[float]] = []
        self.multiplication_count = 0
        # For each active constraint: its coordinate if it is a bound, and the edge along which
        # only that constraint changes, by 1.
        self.active_bounds: list[int | None] = list(range(len(objective)))
        self.edges = [self._build_unit_vector(j, value) for j, value in enumerate(objective)]

    def _build_unit_vector(self, j: int, sign: float) -> list[float]:
        return to_dense([j], [-1.0 if sign < 0 else 1.0], len(self.objective))

    def solve(self) -> list[float] | None:
        """Return the optimal x, or None if the optimum is 0. Raise `ArithmeticError` on cycling."""
        size = len(self.objective)
        max_iterations = 50 * size
        for _ in range(max_iterations):
            self.multiplication_count += size * (len(self.constraints) + 6 * size)
            right_sides = [
                -self.margin if j is None else self.bounds[j] for j in self.active_bounds
            ]
            x = combine_columns(self.edges, right_sides, [0.0] * size)
            if dot(self.objective, x) <= MIN_OBJECTIVE:  # A pivot can only lower it.
                return None
            violations = add_scaled(map(abs, x), -1, self.bounds)
            violations += [dot(row, x) + self.margin for row in self.constraints]
            worst = violations.index(max(violations))
            if violations[worst] <= FEASIBILITY_TOLERANCE:
                return [value if abs(value) > FEASIBILITY_TOLERANCE else 0.0 for value in x]
            if worst < size:
                is_feasible = self._pivot(self._build_unit_vector(worst, x[worst]), worst)
            else:
                is_feasible = self._pivot(self.constraints[worst - size], None)
            if not is_feasible:
                return None
        raise ArithmeticError(f"Dual simplex did not converge in {max_iterations} iterations.")

    def _pivot(self, constraint: Vector, bound_index: int | None) -> bool:
        """Activate `constraint`, by the dual ratio test. Return False if it cannot be satisfied."""
        rates = [dot(constraint, edge) for edge in self.edges]
        ratios = [
            ((max(dot(self.objective, edge), 0) + FEASIBILITY_TOLERANCE) / rate, i)
            for i, (edge, rate) in enumerate(zip(self.edges, rates))
            if rate > FEASIBILITY_TOLERANCE
        ]
        if not ratios:
            return False
        _, leaving = min(ratios)
        new_edge = divide(self.edges[leaving], rates[leaving])
        self.edges = [add_scaled(edge, -rate, new_edge) for edge, rate in zip(self.edges, rates)]
        self.edges[leaving] = new_edge
        self.active_bounds[leaving] = bound_index
        return True
