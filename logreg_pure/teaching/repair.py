"""The search for one small change that makes a student's code correct.

This is mutation-based program repair: compile each mutant of a function's source, and run the test
cases. A change is reported only after it has passed all of them. Its kind names the mistake.

The source is first normalized by `ast.unparse`, so each statement starts a line and each binary
operator has a space on both sides. A mutation then moves a statement, replaces a token or replaces
an expression. A mutant that is not valid Python is discarded when it is compiled.
"""

import ast
import inspect
import re
import time
from collections.abc import Iterator
from copy import replace
from dataclasses import dataclass
from itertools import islice, permutations, product
from types import CodeType, FunctionType

from .conventions import SubmissionCaller
from .execution import (
    PACKAGE_NAME,
    find_reachable_functions,
    find_used_modules,
    find_used_names,
    get_module_name,
)
from .exercises import CLASSIFIER, Case, Value

# The kinds of mutation in the order of the search, and the feedback for each.
MUTATION_KINDS = {
    "floor-division": "// rounds down to an integer. Divide with /.",
    "indentation": "A line is on the wrong side of a loop or a branch.",
    "overwritten": "A value is replaced where it should be accumulated.",
    "brackets": "The parentheses group the wrong terms.",
    "sign": "A sign is wrong.",
    "extra-step": "The code has an operation that does not belong.",
    "operator": "An operator is wrong.",
    "index": "An index, a range or an axis is wrong.",
    "order": "Two operands, arguments or lines are in the wrong order.",
    "wrong-function": "The code calls the wrong function.",
    "wrong-variable": "The code uses the wrong variable.",
    "minus-missing": "A minus sign is missing.",
    "fixed-number": "A constant is wrong, or stands where a variable belongs.",
    "step-missing": "An operation is missing.",
    "wrong-value": "One part of an expression computes the wrong value.",
}
# The kinds that are tried on a class. The others often give the right labels by accident.
CLASSIFIER_KINDS = ("overwritten", "sign")
# A mutation can make a loop endless. Most mutants fail on the first case, which is tiny.
MAX_FIRST_CASE_STEPS = 2_000
MAX_STEPS = 500_000
# The search is bounded by its work, about 5 seconds of CPU time, so that the report does not depend
# on the machine's load.
MAX_MUTATIONS = 12_000
MAX_SEARCH_STEPS = 2_000_000
# It also ends after this many timeouts, in case the code spends its time inside C functions.
SEARCH_TIMEOUT_FACTOR = 8
# The mutants are listed before they are sorted by kind. These two limits bound their memory.
MAX_MUTANTS_PER_FUNCTION = 100_000
MAX_LINE_LENGTH = 300
MAX_INTEGER = 1_000_000  # As an exponent, a larger one takes minutes and cannot be interrupted.
MAX_ARGUMENT_ORDERS = 24  # All the orders of four arguments.

# Mutated code is run only if it can reach nothing but arithmetic.
_PURE_MODULES = {"builtins", "math", "numpy", "statistics", "random", "copy", "collections"}
_PURE_MODULES |= {"operator", "_operator", "itertools", PACKAGE_NAME}
_SIDE_EFFECTS = {"open", "exec", "eval", "__import__", "save", "savez", "savetxt", "tofile"}
# Code that cancels a term or a branch, and so explains nothing: if 1, x - x, x / x, - -x, x * 1,
# 1 * x, x + 0, -0.
_NO_OP = re.compile(
    r"if [01]\b|\b(\w+) [-/] \1\b|[-+] ?-"
    r"|[*/] 1(?![\w.])|(?<![\w.-])1 \* |[-+*] ?0(?:\.0)?(?![\w.])"
)
# A module or its member is no operand: iterating over np.c_ never ends.
_MODULE_MEMBER = re.compile(r"(math|np|numpy)(\.\w+)*")

_OPERATOR = r" (?:[-+*/@]|\*\*) "
_SIMILAR_FUNCTIONS = [
    ("sum", "mean", "max", "min"),
    ("log", "log10", "log2", "log1p", "exp", "sigmoid", "tanh"),
    ("zeros", "ones", "empty"),
    ("append", "extend"),
    ("std", "var"),
    ("dot", "multiply", "outer"),
]
# The kind of each mutation of a token, the pattern that it matches, and the replacements.
_TOKEN_MUTATIONS = [
    ("floor-division", "//", ["/"]),
    ("overwritten", " = ", [" += "]),
    ("overwritten", " = (.*)", [r".append(\1)"]),
    ("brackets", _OPERATOR, [r")\g<0>("]),  # f(a + b) becomes f(a) + (b).
    ("brackets", r"(\w+ [-+*/] )([\w.]+\()", [r"\2\1"]),  # a + f(b) becomes f(a + b).
    ("sign", "[-+](?==? )", ["+", "-"]),
    ("sign", r"-(?=[\w(])|\bnot ", [""]),
    ("extra-step", r", \w+=\w+", [""]),
    ("operator", _OPERATOR, ["+", "-", "*", "/", "@"]),
    ("operator", "[-+*/]=", ["=", "+="]),
    ("operator", "[<>]=?|[=!]=| is ", [">=", ">", "<", "<=", "==", "!="]),
    ("index", r"\)", [", axis=0)"]),
    ("index", r"range\((\d+, )?", ["range(", "range(1, "]),
    *(("wrong-function", rf"\b({'|'.join(names)})(?=\()", names) for names in _SIMILAR_FUNCTIONS),
]
# The operations that are most often left out, where {} is the operand.
_MISSING_STEPS = ["1 - {}", "1 + {}", "{} - 1", "{} ** 2", "{} ** 0.5", "{} / 2", "{} * 2"]
_MISSING_STEPS += ["{}.T", "{}.ravel()", "{}.copy()", "list(zip(*{}))"]
_MISSING_STEPS += ["sigmoid({})", "sum({})", "sorted({})", "set({})", "len({})", "range({})"]
_MISSING_STEPS += ["math.log({})", "math.exp({})", "np.log({})", "np.exp({})"]

type Edits = Iterator[tuple[str, str]]  # The kind of each mutation, and the new text.


@dataclass
class Mutant:
    """The changed source of `function`, in `pieces`. `line` is the changed line in its file."""

    kind: str
    function: FunctionType
    pieces: list[str]  # Groups of lines. Mutants share the unchanged ones, which saves memory.
    line: int
    description: str  # What to do with that line. For a repair, it is never empty.


def find_repair(
    caller: SubmissionCaller, cases: list[Case], excluded: list[Value]
) -> Mutant | None:
    """Return a mutant that passes all `cases`, outside the `excluded` functions, or None."""
    runner = caller.runner
    deadline = time.monotonic() + SEARCH_TIMEOUT_FACTOR * runner.timeout
    step_limit = runner.step_count + MAX_SEARCH_STEPS
    modules = find_used_modules(caller.function) - {get_module_name(caller.function)}
    if find_used_names(caller.function) & _SIDE_EFFECTS or modules - _PURE_MODULES:
        return None
    is_class = caller.exercise is CLASSIFIER
    cases = list(cases)

    def is_passing(function: FunctionType, source: str) -> bool:
        original = function.__code__
        try:
            constants = compile(source, original.co_filename, "exec").co_consts
            codes = {code.co_name: code for code in constants if isinstance(code, CodeType)}
            function.__code__ = codes[original.co_name]
            for index, case in enumerate(cases):
                max_steps = MAX_STEPS if index or is_class else MAX_FIRST_CASE_STEPS
                if not caller.run_case(case, max_steps).is_correct:
                    # The next mutant probably fails on the same case, so try that one early.
                    cases.insert(min(index, 1), cases.pop(index))
                    return False
            return True
        except SyntaxError, KeyError:  # The code of a generic function is not among the constants.
            return False
        finally:
            function.__code__ = original

    mutants: list[Mutant] = []
    sources = {}
    for function in find_reachable_functions(caller.function):
        if function not in excluded and (tree := _parse_function(function)):
            sources[function] = ast.unparse(tree)
            if is_passing(function, sources[function]):  # The file was edited after it was loaded.
                return None
            mutants += islice(_iter_mutants(function, tree), MAX_MUTANTS_PER_FUNCTION)
    kinds = CLASSIFIER_KINDS if is_class else MUTATION_KINDS
    ordered_mutants = [mutant for kind in kinds for mutant in mutants if mutant.kind == kind]
    for mutant in ordered_mutants[:MAX_MUTATIONS]:
        if runner.step_count > step_limit or time.monotonic() > deadline:
            break
        source = "\n".join(mutant.pieces)
        if is_passing(mutant.function, source):
            old_source = sources[mutant.function]
            new_source = ast.unparse(ast.parse(source))
            if len(_NO_OP.findall(new_source)) <= len(_NO_OP.findall(old_source)):
                line_pairs = zip(old_source.splitlines(), new_source.splitlines())
                new_line = next((new.strip() for old, new in line_pairs if old != new), "")
                return replace(mutant, description=mutant.description or new_line)
    return None


def _parse_function(function: FunctionType) -> ast.FunctionDef | None:
    """Return the definition of `function` with its line numbers, or None to leave it unchanged."""
    if any(
        type(value) is int and abs(value) > MAX_INTEGER for value in function.__code__.co_consts
    ):
        return None
    try:
        lines, first_line = inspect.getsourcelines(function)
        # An indented method parses only inside a block.
        block: Value = ast.parse(" ".join(["if True:\n", *lines])).body[0]
    except OSError, SyntaxError:
        return None
    tree = ast.increment_lineno(block.body[0], first_line - 2)
    has_imports = any(isinstance(node, (ast.Import, ast.ImportFrom)) for node in ast.walk(tree))
    if not isinstance(tree, ast.FunctionDef) or function.__closure__ or has_imports:
        return None
    return tree


def _is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def _iter_mutants(function: FunctionType, tree: ast.FunctionDef) -> Iterator[Mutant]:
    source = ast.unparse(tree)
    lines = source.split("\n")
    nodes: list[Value] = list(ast.walk(ast.parse(source).body[0]))
    names = [*function.__code__.co_varnames, *re.findall(r"self\.\w+", source)]
    names += [node.id for node in nodes if isinstance(node, ast.Name) and _is_stored(node)]
    variables = [name for name in dict.fromkeys(names) if name != "self"]
    # The values that these exercises are made of, and the function's own indexed values.
    terms = [*variables, "len(X)", "len(X[0])", "theta[0]"]
    terms += dict.fromkeys(re.findall(r"\w+(?:\[[^][]+\])+", source))
    # A list never becomes an item of a list, which may be the same one. NumPy exhausts the memory
    # on a list that contains itself twice, in a call that cannot be interrupted.
    lists = "|".join(re.findall(r"(\w+)(?:\[|\.append)", source))
    nested_list = re.compile(rf"(\] = |\.append\()\(({lists})\)\)?$")
    # `original` has the line number in the student's file, and `statement` the one in `lines`.
    # The innermost statements come first. The definition itself is not changed.
    for statement, original in reversed(list(zip(nodes, ast.walk(tree)))[1:]):
        if isinstance(original, ast.stmt):
            start = statement.lineno - 1
            for kind, new_lines, description in _move_statement(lines, start, statement.end_lineno):
                yield Mutant(kind, function, new_lines, original.lineno, description)
            if len(lines[start]) > MAX_LINE_LENGTH:
                continue
            head = "\n".join(lines[:start])
            tail = "\n".join(lines[start + 1 :])
            for kind, line in _mutate_line(lines[start], statement, variables, terms):
                if not nested_list.search(line):
                    yield Mutant(kind, function, [head, line, tail], original.lineno, "")


def _move_statement(lines: list[str], start: int, end: int) -> Iterator[tuple[str, list[str], str]]:
    """Yield a kind, new lines and a description, for each move of the statement in [start, end)."""
    statement = lines[start:end]
    others = lines[:start] + lines[end:]
    placeholder = re.sub(r"\S.*", "pass", lines[start])
    yield "extra-step", [*lines[:start], placeholder, *lines[end:]], "(remove it)"
    dedented = [line.replace(" " * 8, " " * 4, 1) for line in statement]  # Never out of the def.
    indented = ["    " + line for line in statement]
    moves = [
        ("indentation", start, dedented, "(after its block: indent it less)"),
        ("indentation", start, indented, "(inside the block above: indent it more)"),
        ("order", start + 1, statement, "(after the next line)"),
    ]
    for index, line in enumerate(others):
        if line.endswith(":") and index >= start:
            moves.append(("indentation", index + 1, indented, f"(at the top of `{line.strip()}`)"))
        elif line.lstrip().startswith("for "):
            moves.append(("indentation", index, dedented, f"(before `{line.strip()}`)"))
    for kind, index, moved, description in moves:
        yield kind, others[:index] + moved + others[index:], description
    pair = ["    " + line for line in lines[start : end + 1]]
    yield (
        "indentation",
        lines[:start] + pair + lines[end + 1 :],
        "(indent it and the next line more)",
    )


def _mutate_line(line: str, statement: ast.stmt, variables: list[str], terms: list[str]) -> Edits:
    """Yield the mutations of `line`, which is the first line of `statement`."""
    for kind, pattern, replacements in _TOKEN_MUTATIONS:
        for match, replacement in product(re.finditer(pattern, line), replacements):
            yield kind, line[: match.start()] + match.expand(replacement) + line[match.end() :]
    encoded = line.encode()  # A node's column offsets count bytes.
    for node in reversed(list(ast.walk(statement))):  # The smallest expressions come first.
        if isinstance(node, ast.expr) and node.end_lineno == statement.lineno:
            before = encoded[: node.col_offset].decode()
            after = encoded[node.end_col_offset :].decode()
            text = ast.unparse(node)
            if after.startswith("(") or _MODULE_MEMBER.fullmatch(text) or _is_stored(node):
                continue
            # The same mistake may have been made at each occurrence in the line.
            parts = re.split(rf"(?<![\w.]){re.escape(text)}(?!\w)", line)
            for kind, source in _mutate_expression(node, variables, terms):
                yield kind, f"{before}({source}){after}"
                if len(parts) > 2 and text not in before:
                    yield kind, f"({source})".join(parts)


def _mutate_expression(node: ast.expr, variables: list[str], terms: list[str]) -> Edits:
    source = ast.unparse(node)
    operand = f"({source})"
    match node:
        case ast.BinOp(left=left, op=operator, right=right):
            kind = "sign" if isinstance(operator, ast.Sub) else "order"
            yield kind, ast.unparse(ast.BinOp(right, operator, left))
            # Any other power of an integer could take hours, in C code that cannot be interrupted.
            if ast.unparse(right) == "2":
                yield "operator", f"({ast.unparse(left)}) ** 2"
            # Group consecutive operands. A group that starts after f turns f(a) + b into f(a + b).
            starts = [match.end() for match in re.finditer(rf"^|{_OPERATOR}|\w(?=\()", source)]
            ends = [match.start() for match in re.finditer(f"{_OPERATOR}|$", source)]
            for start, end in product(starts, ends):
                if start < end:
                    yield "brackets", f"{source[:start]}({source[start:end]}){source[end:]}"
        case ast.Call(args=[ast.BinOp(right=right) as argument]):  # f(a + b) becomes a + f(b).
            yield "brackets", ast.unparse(replace(argument, right=replace(node, args=[right])))
        case ast.Call(args=arguments):
            for order in islice(permutations(arguments), 1, MAX_ARGUMENT_ORDERS):
                yield "order", ast.unparse(replace(node, args=list(order)))
        case ast.Constant(value=int() | float() as value):
            for replacement in (*variables, 0, 1, 2, 0.5, 0.0, value + 1, "math.e"):
                yield "fixed-number", str(replacement)
        case ast.Subscript(value=base, slice=index):
            for template in ("{}", "{}[1:]", "{}[:-1]", "{}[{} + 1]", "{}[{} - 1]"):
                yield "index", template.format(ast.unparse(base), ast.unparse(index))
        case ast.Tuple(elts=items) | ast.List(elts=items):
            yield "order", ast.unparse(replace(node, elts=items[::-1]))
    for descendant in islice(ast.walk(node), 1, None):
        if isinstance(descendant, ast.expr):
            yield "extra-step", ast.unparse(descendant)
    if isinstance(node, (ast.Name, ast.Subscript, ast.Attribute)):
        for name in variables:
            yield "wrong-variable", name
        for subscript in ("0", "1:", *(name for name in variables if len(name) == 1)):
            yield "index", f"{source}[{subscript}]"
    if isinstance(node, (ast.Name, ast.Subscript, ast.Attribute, ast.Call, ast.BinOp)):
        yield "minus-missing", f"-{operand}"
        for template in _MISSING_STEPS:
            yield "step-missing", template.format(operand)
        for term, symbol in product(terms, "*/-+"):
            yield "step-missing", f"{operand} {symbol} {term}"
    for term in (*terms, "0", "1"):
        yield "wrong-value", term
