"""Running a student's code without output and with a timeout, inspecting it, and loading it."""

import ast
import builtins
import dis
import inspect
import io
import json
import linecache
import math
import os
import re
import sys
import threading
import time
import traceback
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

from .exercises import Value, Values
from .starter import is_notebook

PACKAGE_NAME = __name__.partition(".")[0]
_CELL_PREFIX = "<cell "  # The start of the file name under which a notebook's cell is compiled.
_MODULE_NAME = "submission"
MAX_CALL_BYTES = 2 << 20  # For a call with a step limit. The longest descent needs about 40 kB.
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.TypeAlias)
_EMPTY_BODY = [(step.opname, step.argval) for step in dis.get_instructions(lambda: None)]


class GradingTimeout(BaseException):
    """The student's code ran too long. Its own `except Exception` does not catch this."""


class _NullStream(io.StringIO):
    def write(self, text: str) -> int:
        return len(text)


def _reject_input(prompt: object = "") -> str:
    raise EOFError("input() is not available during grading")


@contextmanager
def override_names(namespace: Values, replacements: Values) -> Iterator[None]:
    """Bind `replacements` in `namespace` for the duration of a with block."""
    originals = {name: namespace[name] for name in replacements if name in namespace}
    namespace.update(replacements)
    try:
        yield
    finally:
        for name in replacements:
            namespace.pop(name, None)
        namespace.update(originals)


class TimeoutRunner:
    """Calls a student's code, and interrupts it after `timeout` seconds.

    It uses sys.monitoring, because Pyodide has no signals, threads or processes. A step is a jump
    or a function call, and every endless loop in Python code repeats one of those.
    """

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.step_count = 0  # Over all calls.
        self._thread_id: int | None = None  # Set only during a call.
        self._deadline = math.inf
        self._step_limit = math.inf
        self._memory_limit = math.inf

    @contextmanager
    def activate(self, namespace: Values) -> Iterator[None]:
        """Enable the timeout, discard all output and disable input()."""
        monitoring = sys.monitoring
        tool_id = next(index for index in (4, 3, 2, 1) if monitoring.get_tool(index) is None)
        # In Jupyter, exit() would stop the kernel.
        exits: Values = {name: sys.exit for name in ("exit", "quit") if name in namespace}
        with (
            warnings.catch_warnings(action="ignore"),
            override_names(vars(sys), dict.fromkeys(("stdin", "stdout", "stderr"), _NullStream())),
            override_names(vars(builtins), {"input": _reject_input}),
            override_names(namespace, exits),
        ):
            monitoring.use_tool_id(tool_id, PACKAGE_NAME)
            try:
                events = monitoring.events
                for event in (events.JUMP, events.PY_START):
                    monitoring.register_callback(tool_id, event, self._count_step)
                monitoring.set_events(tool_id, events.JUMP | events.PY_START)
                yield
            finally:
                monitoring.free_tool_id(tool_id)

    def call(
        self, function: Callable[[], Value], max_steps: float = math.inf
    ) -> tuple[Value, BaseException | None]:
        """Return the result of `function` and None, or None and the exception that it raised.

        With `max_steps`, the memory is limited too: a few steps that double a list can exhaust it.
        """
        starts_tracing = max_steps < math.inf and not tracemalloc.is_tracing()
        if starts_tracing:
            tracemalloc.start()
        self._memory_limit = math.inf
        if max_steps < math.inf:
            self._memory_limit = tracemalloc.get_traced_memory()[0] + MAX_CALL_BYTES
        self._deadline = time.monotonic() + self.timeout
        self._step_limit = self.step_count + max_steps
        self._thread_id = threading.get_ident()
        try:
            return function(), None
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # This includes SystemExit.
            return None, error
        finally:
            self._thread_id = None
            if starts_tracing:
                tracemalloc.stop()

    def _count_step(self, code: CodeType, *offsets: int) -> None:
        if self._thread_id == threading.get_ident():
            self.step_count += 1
            if self.step_count > self._step_limit or time.monotonic() > self._deadline:
                raise GradingTimeout(f"no result within {self.timeout:g} s")
            if tracemalloc.get_traced_memory()[0] > self._memory_limit:
                raise GradingTimeout(f"no result within {MAX_CALL_BYTES:,} bytes")


def get_functions(value: Value) -> list[FunctionType]:
    """Return the plain function behind `value`, or all the methods if it is a class."""
    members = [value]
    if isinstance(value, type):
        members = [member for base in value.__mro__ for member in vars(base).values()]
    members = [getattr(member, "__func__", member) for member in members if callable(member)]
    # `pyfunc` is the function inside a numpy.vectorize.
    unwrapped = [inspect.unwrap(getattr(member, "pyfunc", None) or member) for member in members]
    return [function for function in unwrapped if isinstance(function, FunctionType)]


def iter_code_names(code: CodeType) -> Iterator[str]:
    """Yield the names of the globals and attributes that `code` uses."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iter_code_names(constant)


def find_reachable_functions(value: Value) -> list[FunctionType]:
    """Return the functions of `value`, and those of the same module that they refer to."""
    functions = get_functions(value)
    for function in functions:  # The list grows during the loop.
        for name in iter_code_names(function.__code__):
            for callee in get_functions(function.__globals__.get(name)):
                if callee.__globals__ is function.__globals__ and callee not in functions:
                    functions.append(callee)
    return functions


def find_used_names(value: Value) -> set[str]:
    """Return the names of the globals and attributes that `value` can reach."""
    return {*iter_code_names(function.__code__) for function in find_reachable_functions(value)}


def find_used_modules(value: Value) -> set[str]:
    """Return the modules of the globals that `value` can reach."""
    return {
        get_module_name(function.__globals__.get(name))
        for function in find_reachable_functions(value)
        for name in iter_code_names(function.__code__)
    } - {""}


def uses_numpy(function: Value) -> bool:
    """Return whether `function` imports NumPy, or its module has."""
    values = [*member.__globals__.values() for member in get_functions(function)]
    names = find_used_names(function)
    return "numpy" in sys.modules and "numpy" in {*names, *map(get_module_name, values)}


def is_empty(value: Value) -> bool:
    """Return whether a function, or a class's fit, predict or transform, has no statements."""
    return any(
        all(
            step.opname == "NOP" or (step.opname, step.argval) in _EMPTY_BODY
            for step in dis.get_instructions(function)
        )
        for function in get_functions(value)
        if not isinstance(value, type) or function.__name__ in ("fit", "predict", "transform")
    )


def is_classifier(value: Value) -> bool:
    """Return whether `value` is a class with the methods `fit` and `predict`."""
    return isinstance(value, type) and hasattr(value, "fit") and hasattr(value, "predict")


def get_module_name(value: Value) -> str:
    """Return the top-level module that `value` is or comes from, or an empty string."""
    attribute = "__name__" if isinstance(value, ModuleType) else "__module__"
    name = getattr(value, attribute, None) or ""
    return str(name).partition(".")[0]


def format_location(path: str, line: int) -> str:
    """Return a line's number, its cell if `path` is one, and its source."""
    source = linecache.getline(path, line).strip()
    cell = f" of {path[1:-1]}" if path.startswith(_CELL_PREFIX) else ""
    return f"line {line}{cell}: {source:.100}".removesuffix(": ")


def describe_error(error: BaseException, namespace: Values) -> list[str]:
    """Return the text of `error`, and its last line within the module of `namespace`."""
    locations = [
        format_location(frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals is namespace
    ]
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename and error.lineno and not locations:
        locations = [format_location(error.filename, error.lineno)]
        message = error.msg
    summary = f"{type(error).__name__}: {message:.200}".removesuffix(": ")
    return [summary, *(f"on {location}" for location in locations[-1:])]


@dataclass
class Submission:
    """A student's module. `script_names` are bound by top-level code, which may not have run."""

    namespace: Values
    load_errors: list[str] = field(default_factory=list)
    script_names: set[str] = field(default_factory=set)


@contextmanager
def create_module(path: str) -> Iterator[Submission]:
    """Yield an empty module that can import the files beside the absolute `path`."""
    module = ModuleType(_MODULE_NAME)
    module.__file__ = path
    # The directory comes last, so that a classmate's random.py does not replace Python's.
    search_path = [*sys.path, os.path.dirname(path)]
    with (
        override_names(vars(sys), {"path": search_path, "argv": [path]}),
        override_names(sys.modules, {_MODULE_NAME: module}),
    ):
        yield Submission(vars(module))


def parse_statements(path: str, submission: Submission) -> Iterator[tuple[str, ast.stmt]]:
    """Yield the file name and the syntax tree of each top-level statement that is to be run.

    Raise SyntaxError or ValueError if the file as a whole cannot be parsed.
    """
    content = Path(path).read_bytes()
    if is_notebook(path):
        statements = list(_parse_notebook(content, submission))
    else:
        linecache.checkcache(path)
        statements = [(path, statement) for statement in ast.parse(content, path).body]
    defined_names = {"grade"}
    for filename, statement in statements:
        nodes = list(ast.walk(statement))
        if isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
            defined_names.add(statement.name)
        else:
            submission.script_names.update(_iter_bound_names(nodes))
        called_names = {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
        is_assignment = isinstance(statement, (ast.Assign, ast.AnnAssign))
        is_constant = is_assignment and called_names.isdisjoint(defined_names)
        is_definition = any(isinstance(node, _DEFINITIONS) for node in nodes)
        # The other statements of a notebook are experiments, which can be slow or call grade().
        if filename == path or is_constant or is_definition:
            yield filename, statement


def _iter_bound_names(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        match node:
            case ast.Name(id=name, ctx=ast.Store()):
                yield name
            case ast.alias(name=name, asname=alias):
                yield alias or name


def _parse_notebook(content: bytes, submission: Submission) -> Iterator[tuple[str, ast.stmt]]:
    """Yield the statements of each cell. The names of an invalid cell are bound to its error."""
    try:
        cells = json.loads(content)["cells"]
        sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    except ValueError, KeyError, TypeError:
        raise ValueError("the file is not a notebook in Jupyter's format") from None
    for number, source in enumerate(sources, 1):
        filename = f"{_CELL_PREFIX}{number}>"
        linecache.cache[filename] = (len(source), None, f"{source}\n".splitlines(True), filename)
        try:
            try:
                module = ast.parse(source, filename)
            except SyntaxError:  # IPython's commands, such as %pip and !ls, are not Python.
                module = ast.parse(re.sub(r"(?m)^([ \t]*)[%!].*", r"\1pass", source), filename)
        except SyntaxError as error:
            names = re.findall(r"(?m)^(?:def|class) (\w+)", source)
            submission.namespace.update(dict.fromkeys(names, error))
            submission.load_errors.append(" ".join(describe_error(error, {})))
        else:
            yield from ((filename, statement) for statement in module.body)


def run_statement(
    filename: str, statement: ast.stmt, submission: Submission, runner: TimeoutRunner
) -> None:
    """Run one top-level statement in `submission`, and record its error if it fails."""
    module = ast.Module([statement], [])
    namespace = submission.namespace
    _, error = runner.call(lambda: exec(compile(module, filename, "exec"), namespace))
    if error:
        submission.load_errors.append(" ".join(describe_error(error, namespace)))
