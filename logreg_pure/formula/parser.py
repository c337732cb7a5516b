"""Parse the text of a formula into a syntax tree, by recursive descent.

The grammar is R's, in which terms and arithmetic share their precedence. From the lowest:

    ~      < <= > >= == !=      + -      * /      :      unary + -      ^ (or **)
"""

import math
import re
from collections import namedtuple
lazy from collections.abc import Callable

from ..utils.errors import InputError, MessagePart, Option, build_parameter_error
from ..utils.text import quote_value
from .expressions import COMPARISONS

MAX_CHARACTERS = 100_000
MAX_NESTING = 30

# The kinds are "name", "number", "dot", "call", "sign", "power", "chain" and "counts". `value` is
# the name, number, function or sign, or the list of operators between the `parts` of a chain.
Node = namedtuple("Node", "kind value parts start end")
Token = namedtuple("Token", "kind text start end")

_TYPESET_SYMBOLS = dict(zip("∼˜∗−ˆ≤≥≠", ["~", "~", "*", "-", "^", "<=", ">=", "!="]))
# Combining marks, such as Hindi's vowels, are not \w, so a name accepts any non-ASCII character.
_LETTER = rf"(?:(?![{''.join(_TYPESET_SYMBOLS)}‘“])(?:[\w.]|[^\x00-\x7f\s]))"
_TOKEN = re.compile(
    rf"(?P<number>(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!{_LETTER}))"
    rf"|(?P<word>{_LETTER}+)"
    r"""|(?P<quoted>`[^`]*`|"[^"]*"|'[^']*'|‘[^’]*’|“[^”]*”)"""
    r"|(?P<symbol>\*\*|%in%|[<>=!]=|\S)"
)
_PRECEDENCE_LEVELS = tuple(COMPARISONS), ("+", "-"), ("*", "/"), (":",)
_FUNCTION_NAMES = ("C", "I", "Q", "log", "sqrt", "offset")
_FUNCTION_ALIASES = {"factor": "C", "as.factor": "C", "np.log": "log", "np.sqrt": "sqrt"}

_QUOTING_ADVICE = "If it is part of a column's name, quote the name, as in Q('dose (mg)')"
_FORMULA_ADVICE = 'Give the formula alone, as in "y ~ a + b", without a call, data or family'
# What to write in place of other packages' functions.
_FUNCTION_ADVICE: dict[str, MessagePart] = {
    "poly": "Write the powers out, as in x + I(x^2)",
    "bs ns cr cc s te rcs": "For a curve, try x + I(x^2), or add the spline's columns to the file",
    "cbind": "Only the target can be cbind(successes, failures)",
    "glm logit": _FORMULA_ADVICE,
    "c ordered as.character": "For a category, write C(x)",
    "relevel treatment": t"Write C(x), and choose its first level with {Option('baseline')}",
    "interaction": "Write C(a):C(b)",
    "scale center standardize mean sd std": "Give the numbers, as in I((x - 50) / 10)",
    "ln log": "Write log(x)",
    "log10 log2": "Divide by the logarithm of the base, as in I(log(x) / log(10))",
    "log1p": "Write log(x + 1)",
    "exp": f"Write I({math.e}^x)",
    "abs": "Write sqrt(x^2)",
    "power pow square": "Write I(x^2)",
    "ifelse cut": "Write a comparison, as in I(x > 0)",
    "as.numeric": t"Write the column's name alone, and pass it to {Option('numeric')}",
}
# What to say about an unexpected symbol, and about a comma in each function.
_SYMBOL_ADVICE: dict[str, MessagePart] = {
    "$": f"write a column's name alone, without data$. {_QUOTING_ADVICE}",
    "|": t"there are no random effects. Write C(g) for a fixed effect of each group, or give a "
    t"summary {Option('cluster', 'g')} for standard errors that allow for groups",
    "%in%": "write b/a in place of a %in% b",
    "=": "to test for equality, write I(x == 1)",
    "&": "multiply the conditions, as in I((a > 0) * (b > 0))",
    **dict.fromkeys("`\"'‘“", "this quote is never closed"),
    ",": f"terms are joined by +, not by commas. {_FORMULA_ADVICE}",
}
_COMMA_ADVICE: dict[str, MessagePart] = {
    "C": t"C() takes only a column. Choose its first level with {Option('baseline')}",
    "log": "log() takes no base. Write I(log(x) / log(10)) for base 10",
}


def build_formula_error(position: Node | Token, problem: MessagePart) -> InputError:
    """Return the error for a `problem` at the `position` of a node or token in the formula."""
    return InputError(
        t"{Option('formula')}, character {position.start + 1}: {problem}", parameter="formula"
    )


def parse_formula(text: str) -> tuple[Node, Node]:
    """Return the syntax trees of the two sides of the ~ in `text`.

    >>> terms = parse_formula("y ~ a + b:c")[1]
    >>> terms.value, [part.kind for part in terms.parts]
    (['+'], ['name', 'chain'])
    """
    if not isinstance(text, str) or "~" not in text.translate(str.maketrans(_TYPESET_SYMBOLS))[1:]:
        raise build_parameter_error("formula", text, 'a target, a ~ and terms, as in "y ~ a + b"')
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            t"{Option('formula')} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}. "
            t"A dot stands for all the other columns.",
            parameter="formula",
        )
    parser = _Parser(text)
    target = parser.parse_counts() if parser.token.text == "cbind" else parser.parse_chain()
    parser.expect_symbol("~")
    terms = parser.parse_chain()
    parser.expect_symbol("")
    return target, terms


class _Parser:
    """Each `parse_` method consumes one level of precedence. `token` is the lookahead."""

    def __init__(self, text: str) -> None:
        self._tokens = (
            Token(match.lastgroup, _TYPESET_SYMBOLS.get(match[0], match[0]), *match.span())
            for match in _TOKEN.finditer(text)
        )
        self._end = Token("end", "", len(text), len(text))
        self._nesting = 0
        self.token = next(self._tokens, self._end)

    def consume_token(self) -> Token:
        token = self.token
        self.token = next(self._tokens, self._end)
        return token

    def expect_symbol(self, symbol: str, function: str = "") -> Token:
        if self.token.text != symbol:
            raise _build_token_error(self.token, symbol, function)
        return self.consume_token()

    def parse_counts(self) -> Node:
        """Parse cbind(successes, failures)."""
        start = self.consume_token().start
        self.expect_symbol("(", "cbind")
        successes = self.parse_chain()
        self.expect_symbol(",", "cbind")
        failures = self.parse_chain()
        end = self.expect_symbol(")", "cbind").end
        return Node("counts", "cbind", [successes, failures], start, end)

    def parse_chain(self, level: int = 0) -> Node:
        """Parse operands joined by operators of one `level`. A long sum stays a flat node."""
        if level == len(_PRECEDENCE_LEVELS):
            return self.parse_unary()
        operators: list[str] = []
        parts = [self.parse_chain(level + 1)]
        while self.token.text in _PRECEDENCE_LEVELS[level]:
            if operators and level == 0:
                raise build_formula_error(self.token, t"{_SYMBOL_ADVICE['&']}.")
            operators.append(self.consume_token().text)
            parts.append(self.parse_chain(level + 1))
        if not operators:
            return parts[0]
        return Node("chain", operators, parts, parts[0].start, parts[-1].end)

    def parse_unary(self) -> Node:
        if self.token.text in ("+", "-"):
            sign = self.consume_token()
            operand = self.parse_nested(self.parse_unary)
            return Node("sign", sign.text, [operand], sign.start, operand.end)
        base = self.parse_operand()
        if self.token.text not in ("^", "**"):
            return base
        self.consume_token()
        exponent = self.parse_nested(self.parse_unary)
        return Node("power", ["^"], [base, exponent], base.start, exponent.end)

    def parse_nested(self, parse_node: Callable[[], Node]) -> Node:
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            raise build_formula_error(self.token, f"it nests more than {MAX_NESTING} levels deep.")
        node = parse_node()
        self._nesting -= 1
        return node

    def parse_operand(self) -> Node:
        token = self.consume_token()
        if token.text == "(":
            node = self.parse_nested(self.parse_chain)
            return node._replace(start=token.start, end=self.expect_symbol(")").end)
        if token.kind == "word" and self.token.text == "(":
            return self.parse_call(token)
        if token.kind in ("symbol", "end"):
            raise _build_token_error(token, None)
        kind = "dot" if token.text == "." else "number" if token.kind == "number" else "name"
        value = token.text[1:-1] if token.kind == "quoted" else token.text
        return Node(kind, value, [], token.start, token.end)

    def parse_call(self, name: Token) -> Node:
        function = _FUNCTION_ALIASES.get(name.text, name.text)
        if function not in _FUNCTION_NAMES:
            raise _build_function_error(name)
        self.consume_token()
        if function == "Q" and self.token.kind != "quoted":
            raise build_formula_error(self.token, "Q() takes a name in quotes, as in Q('a b').")
        argument = self.parse_nested(self.parse_operand if function == "Q" else self.parse_chain)
        end = self.expect_symbol(")", function).end
        if function == "Q":
            return argument._replace(start=name.start, end=end)
        return Node("call", function, [argument], name.start, end)


def _build_function_error(name: Token) -> InputError:
    advice: MessagePart = f"The functions are {', '.join(_FUNCTION_NAMES)}. {_QUOTING_ADVICE}"
    for names, replacement in _FUNCTION_ADVICE.items():
        if name.text.lower().removeprefix("np.") in names.split():
            advice = replacement
    return build_formula_error(name, t"there is no function {quote_value(name.text)}. {advice}.")


def _build_token_error(token: Token, expected: str | None, function: str = "") -> InputError:
    """Return the error for `token`, found in place of `expected` (None for an operand)."""
    found = quote_value(token.text)
    position = "at the end" if token.kind == "end" else f"before {found}"
    problem: MessagePart
    if function == "cbind":
        problem = "cbind() takes two columns, as in cbind(yes, no)"
    elif token.text == "," and function in _COMMA_ADVICE:
        problem = _COMMA_ADVICE[function]
    elif token.text in _SYMBOL_ADVICE:
        problem = _SYMBOL_ADVICE[token.text]
    elif token.text not in ("", "~", ")", "*", "**", "/", ":", "^", *COMPARISONS):
        problem = f"expected an operator such as +, but found {found}. {_QUOTING_ADVICE}"
    elif expected is None:
        problem = f"a column or a term is missing {position}. For the intercept alone, write y ~ 1"
    elif expected == ")":
        problem = f'a ")" is missing {position}'
    elif token.kind == "end":
        problem = "the ~ is inside quotes. Remove the quotes around the formula"
    else:
        problem = f"unexpected {found}. Remove it"
    return build_formula_error(token, t"{problem}.")
