"""Model formulas in R's notation, such as `y ~ a*b + log(c)`. They are parsed, never executed.

Read parser.py (text to a syntax tree), terms.py (the tree to a `Formula`), and then expressions.py
(the arithmetic that a model file stores).
"""

lazy from .expressions import (
    COMPARISONS,
    FUNCTIONS,
    OPERATORS,
    Expression,
    UndefinedError,
    evaluate_expression,
    format_expression,
    is_expression,
    iter_leaves,
    list_expression_columns,
)
lazy from .terms import Formula, Term, Variable
