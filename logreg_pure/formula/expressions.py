"""Arithmetic on the columns of a table, stored as data.

An expression is a nested list, which a model file holds unchanged:

    ["column", name]         a numeric column
    ["level", name, level]   1 where a categorical column has that level, else 0
    ["number", 2.0]
    ["log", a]               or "sqrt"
    ["*", a, b]              or "+", "-", "/", "^"
    [">", a, b]              or ">=", "<", "<=", "==", "!="; 1 where it holds, else 0
"""

import math
import operator
lazy from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
lazy from typing import Any

from ..utils.text import escape_unprintable, format_truncated_list

type Expression = list[Any]
type Operations = dict[str, Callable[..., float]]

FUNCTIONS: Operations = {"log": math.log, "sqrt": math.sqrt}
OPERATORS: Operations = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
}
COMPARISONS: Operations = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_BINARY_OPERATIONS = OPERATORS | COMPARISONS
MAX_DEPTH = 50


class UndefinedError(ValueError):
    """An expression has no finite value in the row at index `row`, as for log(0).

    `part` is the subexpression that failed, and `step` shows it with that row's numbers.
    """

    def __init__(self, row: int, step: str, part: Expression) -> None:
        super().__init__(row, step, part)
        self.row = row
        self.step = step
        self.part = part

    def __str__(self) -> str:
        return f"{self.step} is not a finite number"

    def format_message(self, location: str) -> str:
        """Return the whole message, given the row's `location`, such as `new.csv, line 4`."""
        if names := list_expression_columns([self.part]):
            location += f", {'columns' if names[1:] else 'column'} {format_truncated_list(names)}"
        part = escape_unprintable(format_expression(self.part))
        return f"{location}: the model needs {part}, but {self}. Correct or remove the row."


def evaluate_expression(
    expression: Expression, read_leaf: Callable[[Expression], Sequence[float]], row_count: int
) -> Sequence[float]:
    """Return the value of `expression` in each row. `read_leaf` evaluates a column or a level.

    >>> evaluate_expression(["^", ["column", "age"], ["number", 2.0]], lambda leaf: [3.0, 4.0], 2)
    [9.0, 16.0]
    """
    kind, *parts = expression
    if kind == "number":
        return parts * row_count
    if kind in ("column", "level"):
        return read_leaf(expression)
    operands = [evaluate_expression(part, read_leaf, row_count) for part in parts]
    if kind in COMPARISONS:
        return list(map(float, map(COMPARISONS[kind], *operands)))
    values: list[float] = []
    try:
        values.extend(map(FUNCTIONS.get(kind) or OPERATORS[kind], *operands))
    except ValueError, ArithmeticError:  # `values` has the rows before the one that failed.
        values.append(math.nan)
    if all(map(math.isfinite, values)):
        return values
    row = list(map(math.isfinite, values)).index(False)
    arguments = [f"{operand[row]:g}" for operand in operands]
    step = f"{kind}({arguments[0]})" if kind in FUNCTIONS else f" {kind} ".join(arguments)
    raise UndefinedError(row, step, expression)


def iter_leaves(expression: Expression) -> Iterator[Expression]:
    """Yield the columns and the levels that `expression` reads."""
    if expression[0] in ("column", "level"):
        yield expression
    elif expression[0] != "number":
        for part in expression[1:]:
            yield from iter_leaves(part)


def list_expression_columns(expressions: Iterable[Expression]) -> list[str]:
    """Return the distinct names of the columns that `expressions` read."""
    names = (leaf[1] for expression in expressions for leaf in iter_leaves(expression))
    return list(dict.fromkeys(names))


def format_expression(
    expression: Expression, format_leaf: Callable[[Expression], str] | None = None
) -> str:
    """Return `expression` as text. `format_leaf`, if given, formats each column and level.

    >>> format_expression(["*", [">", ["column", "age"], ["number", 9]], ["level", "sex", "m"]])
    '(age > 9) * [sex=m]'
    """
    match expression:
        case ["number", number]:
            return repr(float(number)).removesuffix(".0")
        case ["column" | "level", *_] if format_leaf:
            return format_leaf(expression)
        case ["column", name]:
            return str(name)
        case ["level", name, level]:
            return f"[{name}={'(missing)' if level is None else level}]"
        case [function, argument]:
            return f"{function}({format_expression(argument, format_leaf)})"
    texts = []
    for operand in expression[1:]:
        text = format_expression(operand, format_leaf)
        texts.append(f"({text})" if operand[0] in _BINARY_OPERATIONS or text[:1] == "-" else text)
    return f" {expression[0]} ".join(texts)


def is_expression(
    value: object, levels: Mapping[str, Sequence[object] | None], depth: int = 0
) -> bool:
    """Return whether `value` is an expression. `levels` has each column's levels, or None."""
    match value:
        case ["number", int() | float() as number]:
            return not isinstance(number, bool) and math.isfinite(number)
        case ["column", str(name)]:
            return name in levels and levels[name] is None
        case ["level", str(name), level]:
            return level in (levels.get(name) or ())
        case [str(kind), *operands] if depth < MAX_DEPTH:
            arity = 1 if kind in FUNCTIONS else 2 if kind in _BINARY_OPERATIONS else None
            return len(operands) == arity and all(
                is_expression(operand, levels, depth + 1) for operand in operands
            )
    return False
