"""The penalized logistic objective and its minimization, tuned for speed and for hard data.

core/objective.py and core/newton.py state the same method plainly. Read those first, then:

    problem.py             `Problem`: the data and the penalty
    stages.py              `solve_problem`: the stages of a fit
    optimize.py            the objective's interface, Newton's method, line search, stopping rule
    objective.py, loss.py  the value, the gradient, the Hessian and the Hessian-vector product

For speed: lbfgs.py, newton_cg.py, preconditioners.py, method_selection.py and path.py.
For an L1 penalty: l1.py.
For conditioning: transformed_matrix.py.
For problems without an optimum: rank.py and separation.py.

docs/solver.md states the guarantees.
"""

lazy from .loss import LogisticLoss, compute_binary_losses
lazy from .method_selection import MAX_NEWTON_COEFFICIENTS, select_method
lazy from .objective import GradientDescentObjective, LogisticObjective
lazy from .optimize import (
    TARGET_EXPONENT,
    WELL_CONDITIONED_EXPONENT,
    Iterate,
    NewtonMethod,
    ObjectiveFunction,
    are_scores_converged,
    minimize_objective,
    search_line,
)
lazy from .path import RegularizationPath
lazy from .preconditioners import MAX_HESSIAN_COST, CostModel
lazy from .problem import Problem, compute_class_totals
lazy from .rank import check_rank, find_dependent_columns, format_names
lazy from .stages import Solution, solve_problem
lazy from .transformed_matrix import LabeledBlock, TransformedMatrix
