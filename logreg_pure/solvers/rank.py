"""The rank check: a column is dependent if orthogonalization leaves only its rounding errors."""

lazy from collections.abc import Sequence

from ..core import CollinearityError
from ..linalg import FLOAT
from ..utils.errors import Message, Option
from .transformed_matrix import MAX_ORTHOGONALIZATION_ROUNDS, TransformedMatrix
lazy from ..linalg import Arithmetic, RowBlock, Vector
lazy from .problem import Problem

# A value that was written with 15 digits is in error by up to this many units in the last place.
CELL_ERROR_ULPS = 64
NEGLIGIBLE_MULTIPLE_EXPONENT = 0.4  # A term below epsilon ** this of a column is not reported.
MAX_LISTED_DEPENDENCIES = 5
MAX_LISTED_NAMES = 12


def check_rank(problem: Problem, arithmetic: Arithmetic = FLOAT) -> None:
    """Raise `CollinearityError` if a column is a combination of others, to within rounding."""
    dependencies = find_dependent_columns(problem, arithmetic)
    if dependencies:
        raise _build_collinearity_error(problem, dependencies)


def find_dependent_columns(
    problem: Problem, arithmetic: Arithmetic = FLOAT
) -> dict[int, dict[int, float]]:
    """Return, for each column that depends on earlier ones, its multiple of each of them.

    With an intercept, the combination may also have a constant term, which is not returned.
    """
    design = TransformedMatrix(problem, arithmetic)
    offset = design.intercept_count
    weights = design.concatenate_blocks(_compute_equilibration, design.estimate_typical_sizes())
    squares = design.compute_gram_diagonal(weights)
    # Columns beyond the row count are all dependent, and the first is enough to report.
    columns = range(min(design.column_count, design.row_count + 1))
    scales = design.transform.scales
    norms = [arithmetic.sqrt(squares[j]) / scales[j] for j in columns]
    error_bounds = [arithmetic.number(0)] * offset
    for j in columns[offset:]:
        center_norm = abs(design.transform.get_shift(j)) * norms[0] / scales[j]
        error_bounds.append(arithmetic.epsilon * (CELL_ERROR_ULPS * norms[j] + center_norm))
    dependent: set[int] = set()

    def is_dependent(j: int, squared_residual: float) -> bool:
        bound = sum(abs(factor) * error_bounds[k] for k, factor in design.transform.columns[j])
        if squared_residual <= bound * bound:
            dependent.add(j)
        return j in dependent

    for _ in range(MAX_ORTHOGONALIZATION_ROUNDS):
        remaining = [j for j in columns if j not in dependent]
        gram = design.compute_gram(weights, remaining)
        design, projections = design.orthogonalize_columns(gram, remaining, is_dependent)
        if not projections:
            break

    dependencies = {}
    for j in sorted(dependent):
        *terms, (_, scale) = design.transform.columns[j]
        min_norm = abs(scale) * norms[j] * arithmetic.get_tolerance(NEGLIGIBLE_MULTIPLE_EXPONENT)
        dependencies[j - offset] = {
            k - offset: -factor / scale
            for k, factor in terms
            if k >= offset and abs(factor) * norms[k] > min_norm
        }
    return dependencies


def _compute_equilibration(block: RowBlock, typical_sizes: Vector) -> list[float]:
    """Return row weights that shrink outliers, which would make all columns look parallel."""
    ratios = [block.arithmetic.number(1)] * block.row_count
    for j, column in block.dense.items():
        size = typical_sizes[j]
        ratios = list(map(max, ratios, [abs(x) / size for x in column]))
    for i, row in enumerate(block.sparse):
        for j, x in row:
            ratios[i] = max(ratios[i], abs(x) / typical_sizes[block.intercept_count + j])
    return [1 / (ratio * ratio) for ratio in ratios]


def _build_collinearity_error(
    problem: Problem, dependencies: dict[int, dict[int, float]]
) -> CollinearityError:
    names = problem.feature_names
    clauses = [
        f'"{names[j]}" is a combination of {format_names([names[k] for k in sources])}'
        if sources
        else f'"{names[j]}" is constant'
        for j, sources in dependencies.items()
    ]
    if len(clauses) > MAX_LISTED_DEPENDENCIES:
        clauses[MAX_LISTED_DEPENDENCIES:] = [f"and {len(clauses) - MAX_LISTED_DEPENDENCIES} more"]
    coefficient_count = len(names) + problem.fit_intercept
    if coefficient_count > len(problem.labels):
        clauses.append(f"there are {coefficient_count} coefficients for {len(problem.labels)} rows")
    finding = (
        f"The columns are linearly dependent, so the fit is not unique: {'; '.join(clauses)}. "
        f"Drop {format_names([names[j] for j in dependencies])}"
    )
    if any("=" in names[j] for j in dependencies):
        finding += " (to drop a level, merge it with another or drop its column)"
    error = CollinearityError(Message(t"{finding}, or use a penalty (a finite {Option('C')})."))
    error.finding = finding
    error.columns = [names[j] for j in sorted(set(dependencies).union(*dependencies.values()))]
    return error


def format_names(names: Sequence[str]) -> str:
    """Return the first few `names` in quotes, and the number of the others."""
    text = ", ".join(f'"{name}"' for name in names[:MAX_LISTED_NAMES])
    omitted_count = len(names) - MAX_LISTED_NAMES
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text
