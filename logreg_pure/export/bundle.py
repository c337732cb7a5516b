"""The bundle: the core and the model file reader, concatenated into one source file."""

import ast
import pkgutil

from .. import __version__
from ..utils.text import SourceCode

PACKAGE_NAME = __name__.rsplit(".", 2)[0]  # The package may have been copied under another name.
LINE_LENGTH = 100
# Each file follows the files whose names it needs at import time.
SOURCE_PATHS = (
    "core/floats.py",
    "core/errors.py",
    "core/validation.py",
    "core/linalg.py",
    "core/serialization.py",
    "core/textbook.py",
    "core/multiclass.py",
    "core/preprocessing.py",
    "core/model_selection.py",
    "core/metrics.py",
    "core/objective.py",
    "core/newton.py",
    "core/online.py",
    "core/estimator.py",
    "export/board_reader.py",
)
# These only state Newton's method for a reader, and on a board they would waste heap.
OMITTED_NAMES = {
    "COST_RESOLUTION",
    "compute_hessian",
    "factorize",
    "run_newton",
    "search_line",
    "solve_linear_system",
}


def bundle_source() -> str:
    """Return the source of one Python file that trains and predicts, also on MicroPython.

    Returns
    -------
    str
        The text of `core/` and of a reader of model files, with their imports merged.
    """
    imports: set[str] = set()
    sections = []
    for path in SOURCE_PATHS:
        source = (pkgutil.get_data(PACKAGE_NAME, path) or b"").decode("utf-8")
        file_imports, lines = split_source(source)
        imports |= file_imports
        sections.append("\n".join([f"# {path} ".ljust(LINE_LENGTH, "="), *lines]))
    header = (
        f"# logreg_pure {__version__}, written by `logreg-pure bundle`. "
        "Start reading at core/textbook.py.\n\n"
    )
    import_lines = sorted(imports, key=lambda statement: (statement.startswith("from"), statement))
    return SourceCode(header + "\n\n\n".join(["\n".join(import_lines), *sections]) + "\n")


def split_source(source: str) -> tuple[set[str], list[str]]:
    """Return the standard-library imports of `source`, and the lines that the bundle keeps."""
    imports = set()
    lines = source.splitlines()
    for node in reversed(ast.parse(source).body):
        match node:
            case ast.Import() | ast.ImportFrom(level=0):
                imports.add(ast.unparse(node))
            case ast.ImportFrom() | ast.If(test=ast.Name("TYPE_CHECKING")):
                pass
            case ast.Assign(targets=[ast.Name("TYPE_CHECKING")]):
                pass
            case ast.FunctionDef(name) | ast.Assign([ast.Name(name)]) if name in OMITTED_NAMES:
                pass
            case _:
                continue
        start = node.lineno - 1
        while not lines[start - 1]:  # Remove the preceding blank lines too.
            start -= 1
        del lines[start : node.end_lineno]
    return imports, lines
