"""Expand the syntax tree of a formula into terms, following R's rules."""

import math
from itertools import chain
lazy from collections.abc import Callable, Collection, Iterable, Sequence

from ..utils.errors import InputError, Option
from ..utils.text import quote_value
from .expressions import COMPARISONS, FUNCTIONS, MAX_DEPTH, Expression, list_expression_columns
from .parser import Node, build_formula_error, parse_formula

type Term = tuple[Variable, ...]
type TermSet = dict[frozenset[int], None]  # An ordered set of terms, by their variables' indices.

MAX_TERMS = 10_000
MAX_DEGREE = 10  # The number of variables in one interaction.
MAX_PRODUCTS = 500_000  # This bounds the time of an expansion whose products are mostly repeats.


class Variable:
    """One factor of a term, with the `label` that the user typed.

    `column` is its column's name, or None if it is arithmetic. `is_factor` says that it is in C().
    """

    def __init__(
        self,
        label: str,
        column: str | None,
        expression: Expression,
        is_factor: bool = False,
    ) -> None:
        self.label = label
        self.column = column
        self.expression = expression
        self.is_factor = is_factor


class Formula:
    """The formula `text`, expanded for a table with the columns `names`.

    `find_column` returns the index of a name. The dot omits the target and the columns at the
    indices `excluded`. Terms that use a `dropped` column are removed.

    Attributes
    ----------
    target : str
        The column before the ~.
    counts : dict
        For cbind(), the name of the column of "failures" or of "trials".
    terms : list of tuple of Variable
        The main effects, followed by the interactions in order of degree.
    intercept : bool
        False after `+ 0` or `- 1`.
    offset : Expression or None
        The sum of the offsets.
    named_columns : list of str
        The columns that were typed, as opposed to those that only the dot includes.
    bare_factors : list of str
        The columns that were typed both inside and outside C().
    """

    def __init__(
        self,
        text: str,
        names: Sequence[str],
        find_column: Callable[[str], int],
        excluded: Collection[int],
        dropped: Collection[int],
    ) -> None:
        left, right = parse_formula(text)
        expander = _Expander(text, names, find_column)
        self.target, self.counts = expander.resolve_target(left)
        self._target_factors = [self.target] if left.kind == "call" else []
        omitted = {*excluded, *dropped, *map(find_column, [self.target, *self.counts.values()])}
        expander.dot_names = [name for index, name in enumerate(names) if index not in omitted]
        term_set = expander.expand_node(right, sign=1)
        self.intercept = expander.intercept
        self.offset = expander.offset
        self._offsets = expander.offsets
        dropped_names = {names[index] for index in dropped}
        if dropped_names.intersection(list_expression_columns(self._offsets)):
            raise InputError(t"{Option('drop')} names a column of the formula's offset.")

        # Once a column is in C(), g and C(g) are the same variable.
        variables = expander.variables
        used = {index for term in term_set for index in term}
        factors = {variables[index].column: index for index in used if variables[index].is_factor}
        canonical = {index: factors.get(variables[index].column, index) for index in used}
        merged = dict.fromkeys(tuple(sorted({canonical[i] for i in term})) for term in term_set)
        self.terms = [tuple(variables[i] for i in term) for term in sorted(merged, key=len)]
        self.remove_columns(dropped_names)
        typed = sorted(used & expander.typed_indices)
        self.named_columns = _list_columns((variables[i] for i in typed), self._offsets)
        self.bare_factors = [variables[i].label for i in typed if canonical[i] != i]

    def list_columns(self) -> list[str]:
        """Return the columns that the terms and the offset read."""
        return _list_columns(chain(*self.terms), self._offsets)

    def list_quantities(self) -> list[str]:
        """Return the columns that are used in arithmetic."""
        return _list_columns((v for v in chain(*self.terms) if v.column is None), self._offsets)

    def list_factors(self) -> list[str]:
        """Return the columns that are in C(), including the target."""
        return _list_columns(v for v in chain(*self.terms) if v.is_factor) + self._target_factors

    def remove_columns(self, names: set[str]) -> None:
        """Remove each term that reads one of the columns `names`."""
        self.terms = [term for term in self.terms if names.isdisjoint(_list_columns(term))]


def _list_columns(variables: Iterable[Variable], offsets: Iterable[Expression] = ()) -> list[str]:
    return list_expression_columns(chain((variable.expression for variable in variables), offsets))


class _Expander:
    """Walks a syntax tree as terms or as arithmetic, and numbers the variables that it meets."""

    def __init__(self, text: str, names: Sequence[str], find_column: Callable[[str], int]) -> None:
        self.text = text
        self.names = names
        self.find_column = find_column
        self.dot_names: list[str] = []
        self.variables: list[Variable] = []
        self.typed_indices: set[int] = set()
        self.intercept = True
        self.offset: Expression | None = None
        self.offsets: list[Expression] = []
        self._variable_indices: dict[str, int] = {}
        self._product_count = 0

    def get_source(self, node: Node) -> str:
        return " ".join(self.text[node.start : node.end].split())

    def resolve_target(self, node: Node) -> tuple[str, dict[str, str]]:
        """Return the target column, and for cbind() the column of "failures" or of "trials"."""
        if node.kind == "counts":
            return self.resolve_counts(*node.parts)
        if node.kind in ("name", "number"):  # Before the ~, a number is a column's name.
            return self.resolve_column(node), {}
        if node.value == "C":
            return self.resolve_factor(node), {}
        advice = "For counts, write cbind(successes, failures)"
        if node.value in (["+"], ["/"]):  # These are the notations of statsmodels and R for counts.
            successes, other = map(self.get_source, node.parts)
            failures = other if node.value == ["+"] else f"{other} - {successes}"
            advice = f"For counts, write cbind({successes}, {failures})"
        raise build_formula_error(
            node,
            f"the target must be one column, not {quote_value(self.get_source(node))}. {advice}. "
            "Quote a name that contains symbols, as in Q('re-admitted').",
        )

    def resolve_counts(self, successes: Node, failures: Node) -> tuple[str, dict[str, str]]:
        is_difference = failures.kind == "chain" and failures.value == ["-"]
        nodes = [successes, *(failures.parts if is_difference else [failures])]
        if all(node.kind == "name" for node in nodes):
            target, other, *subtracted = map(self.resolve_column, nodes)
            if other != target and subtracted in ([], [target]):
                return target, {"trials" if is_difference else "failures": other}
        raise build_formula_error(
            successes,
            "cbind() takes two columns, as in cbind(yes, no) or cbind(yes, total - yes). For "
            "anything else, add a column to the file.",
        )

    def resolve_factor(self, node: Node) -> str:
        if node.parts[0].kind != "name":
            raise build_formula_error(node, "C() takes one column, as in C(rank) or C(Q('2')).")
        return self.resolve_column(node.parts[0])

    def resolve_column(self, node: Node) -> str:
        try:
            return self.names[self.find_column(node.value)]
        except InputError as error:
            names = [name for name in self.names if self.text.startswith(name, node.start)]
            longest = max(names, key=len, default="")
            advice = f" Quote the whole name: Q('{longest}')." if longest[len(node.value) :] else ""
            raise build_formula_error(node, t"{error.message}{advice}") from None

    def expand_node(self, node: Node, sign: int = 0) -> TermSet:
        """Return the terms of `node`. `sign` is 1 if added, -1 if removed, 0 in a product."""
        match node.kind:
            case "sign" if node.value == "-":
                if not sign:
                    raise build_formula_error(node, "a product has no signs. Write I(-x).")
                self.expand_node(node.parts[0], -sign)
                return {}
            case "sign":
                return self.expand_node(node.parts[0], sign)
            case "chain" if node.value[0] in COMPARISONS:
                raise build_formula_error(node, "a comparison must be inside I(), as in I(x > 0).")
            case "chain":
                return self.expand_chain(node, sign if node.value[0] in "+-" else 0)
            case "power":
                return self.expand_power(node)
            case "number":
                self.set_intercept(node, sign)
                return {}
            case "dot":
                variables = (Variable(name, name, ["column", name]) for name in self.dot_names)
                return self.add_terms(
                    node, {}, (frozenset([self.register_variable(v)]) for v in variables)
                )
            case "call" if node.value == "offset":
                self.add_offset(node, sign)
                return {}
        index = self.register_variable(self.build_variable(node))
        self.typed_indices.add(index)
        return {frozenset([index]): None}

    def expand_chain(self, node: Node, sign: int) -> TermSet:
        terms = self.expand_node(node.parts[0], sign)
        for operator, part in zip(node.value, node.parts[1:]):
            right = self.expand_node(part, -sign if operator == "-" else sign)
            if operator in "*:" and part.kind == "name" and right == terms:  # SAS's notation.
                raise build_formula_error(
                    part, f"for a square, write I({self.get_source(part)}^2)."
                )
            match operator:
                case "+":
                    self.add_terms(part, terms, right)
                case "-":
                    for term in right:
                        terms.pop(term, None)
                case ":":
                    terms = self.multiply_terms(part, terms, right)
                case "*":
                    self.add_terms(part, terms, right | self.multiply_terms(part, terms, right))
                case "/":  # a/b is a + a:b.
                    union: TermSet = {frozenset().union(*terms): None}
                    self.add_terms(part, terms, self.multiply_terms(part, union, right))
        return terms

    def expand_power(self, node: Node) -> TermSet:
        base, exponent = node.parts
        base_terms = self.expand_node(base)
        advice = f"For a power, write I({self.get_source(node)})."
        if len(base_terms) < 2 and base.kind != "dot":  # R would silently read x^2 as x.
            raise build_formula_error(node, f"^ crosses several terms. {advice}")
        degree = float(exponent.value) if exponent.kind == "number" else 0.0
        if degree < 1 or not degree.is_integer():
            raise build_formula_error(
                exponent, f"the degree must be a positive whole number. {advice}"
            )
        terms = base_terms
        for _ in range(min(int(degree) - 1, MAX_DEGREE)):
            terms = self.multiply_terms(node, base_terms, terms)
        return terms

    def multiply_terms(self, node: Node, left: TermSet, right: TermSet) -> TermSet:
        return self.add_terms(node, {}, (a | b for a in left for b in right))

    def add_terms(self, node: Node, terms: TermSet, new_terms: Iterable[frozenset[int]]) -> TermSet:
        """Add `new_terms` to `terms` within the limits, and return `terms`."""
        for term in new_terms:
            terms[term] = None
            self._product_count += 1
            if (
                len(terms) > MAX_TERMS
                or len(term) > MAX_DEGREE
                or self._product_count > MAX_PRODUCTS
            ):
                raise build_formula_error(
                    node,
                    f"the expansion exceeds the limits of {MAX_TERMS:,} terms and {MAX_DEGREE} "
                    "variables in one term. Write fewer interactions.",
                )
        return terms

    def set_intercept(self, node: Node, sign: int) -> None:
        # Where columns are numbered, the 2 in `5 ~ 1 + 2` is rejected, which exposes the 1 too.
        if not sign or node.value not in ("0", "1"):
            raise build_formula_error(
                node,
                f"{quote_value(node.value)} is not a term; only + 1, - 1 and + 0 are, for the "
                f"intercept. For arithmetic, write I(x / 10), and for a column, Q('{node.value}').",
            )
        self.intercept = (node.value == "1") == (sign == 1)

    def add_offset(self, node: Node, sign: int) -> None:
        if sign != 1:
            raise build_formula_error(node, "an offset can only be added, as in + offset(-x).")
        part = self.build_quantity(node, node.parts[0])
        if part not in self.offsets:  # Like any term, a repeated offset counts once.
            self.offsets.append(part)
            self.offset = _build_operation(node, "+", self.offset, part) if self.offset else part

    def register_variable(self, variable: Variable) -> int:
        """Return the index of `variable`, which is new unless an equivalent one was met."""
        key = repr((variable.column, variable.expression, variable.is_factor))
        index = self._variable_indices.setdefault(key, len(self.variables))
        if index == len(self.variables):
            self.variables.append(variable)
        return index

    def build_variable(self, node: Node) -> Variable:
        if node.kind == "name":
            name = self.resolve_column(node)
            return Variable(name, name, ["column", name])
        if node.value == "C":
            name = self.resolve_factor(node)
            return Variable(self.get_source(node), name, ["column", name], is_factor=True)
        return Variable(self.get_source(node), None, self.build_quantity(node, node))

    def build_quantity(self, call: Node, node: Node) -> Expression:
        expression = self.build_expression(node)
        if not list_expression_columns([expression]):
            source = quote_value(self.get_source(call))
            raise build_formula_error(call, f"{source} uses no column. Write column 2 as Q('2').")
        return expression

    def build_expression(self, node: Node) -> Expression:
        if node.kind == "name":
            return ["column", self.resolve_column(node)]
        if node.kind == "number":
            if math.isinf(float(node.value)):
                raise build_formula_error(node, f"{quote_value(node.value)} is too large.")
            return ["number", float(node.value)]
        if node.kind == "dot" or node.value in ("C", "offset") or node.value[0] == ":":
            raise build_formula_error(
                node,
                f"{quote_value(self.get_source(node))} is a term, but arithmetic has only numeric "
                "columns, numbers, + - * / ^, comparisons, log and sqrt.",
            )
        if node.value in (["=="], ["!="]) and self.text[node.parts[1].start] in "\"'‘“":
            raise build_formula_error(
                node.parts[1],
                "a comparison takes only numbers. For a level, use its column as a term, and for "
                "a column with a quoted name, write Q('a b').",
            )
        expression, *operands = map(self.build_expression, node.parts)
        if node.value == "-":
            if expression[0] == "number":
                return ["number", -expression[1]]
            return _build_operation(node, "-", ["number", 0.0], expression)
        if node.kind == "call" and node.value in FUNCTIONS:
            return _build_operation(node, node.value, expression)
        for operator, operand in zip(node.value, operands):  # I() and unary + have no operands.
            expression = _build_operation(node, operator, expression, operand)
        return expression


def _build_operation(node: Node, *parts: str | Expression) -> Expression:
    max_depth = MAX_DEPTH - MAX_DEGREE  # An interaction adds a level for each variable.
    if _measure_depth(list(parts)) > max_depth:
        raise build_formula_error(node, f"the arithmetic is more than {max_depth} steps deep.")
    return list(parts)


def _measure_depth(expression: Expression) -> int:
    depths = (_measure_depth(part) for part in expression if isinstance(part, list))
    return 1 + max(depths, default=0)
