"""The solved lab runs from top to bottom, and prints the outputs that it says to expect."""

import ast
import json
import re
import subprocess
import types

import pytest

import logreg_pure
from logreg_pure.teaching.exercises import EXERCISES

from ..outside import find_program, import_library, report_missing
from ..samples import ROOT
from .run_lab import fill_in_solution, run_cells
from .submissions import SOLUTIONS, edit_definition


@pytest.fixture
def notebook(tmp_path):
    logreg_pure.write_starter(tmp_path / "starter.ipynb")
    return (tmp_path / "starter.ipynb").read_text(encoding="utf-8")


def assert_lab_is_solved(notebook, outputs):
    displayed = [text for _, text in outputs]
    verdicts = [text for text in displayed if re.fullmatch(r"\w+  right", text)]
    assert verdicts == [f"{name}  right" for name in EXERCISES]
    assert sum("<svg" in text for text in displayed) == 11
    assert displayed[-1].endswith("11 right.")
    expected_count = 0
    for cell, (printed, _) in zip(json.loads(notebook)["cells"][1:], outputs):
        if match := re.search(r"(?s)Expected output.*?```\n(.*)```", "".join(cell["source"])):
            assert printed == match[1]
            expected_count += 1
    assert expected_count == 12


@pytest.mark.slow
def test_solved_lab_runs_and_passes(notebook, tmp_path):
    solved = fill_in_solution(notebook, SOLUTIONS["tutorial"])
    assert_lab_is_solved(notebook, run_cells(solved))
    (tmp_path / "lab.ipynb").write_text(solved, encoding="utf-8")
    assert logreg_pure.grade(tmp_path / "lab.ipynb", strict=True)


@pytest.mark.slow
@pytest.mark.outside
def test_lab_runs_with_functions_that_accept_only_arrays(notebook):
    import_library("numpy")
    solution = SOLUTIONS["numpy"].replace(
        "np.array(X), np.array(y), np.array(theta)", "X, y, theta"
    )
    solution = edit_definition(solution, "gradient_descent", "len(X[0])", "X.shape[1]")
    solution = edit_definition(solution, "StandardScaler", "np.mean(X, axis=0)", "X.mean(axis=0)")
    solution = edit_definition(solution, "one_vs_rest", "y = np.array(y)", "y = y.ravel()")
    assert_lab_is_solved(notebook, run_cells(fill_in_solution(notebook, solution)))


def test_script_and_notebook_have_the_same_exercises(notebook, tmp_path):
    logreg_pure.write_starter(tmp_path / "starter.py")
    script = (tmp_path / "starter.py").read_text(encoding="utf-8")
    sources = [
        "".join(cell["source"]) for cell in json.loads(notebook)["cells"] if cell["metadata"]
    ]
    assert [ast.parse(source).body[0].name for source in sources] == list(EXERCISES)
    assert all(source in script for source in sources)


PYODIDE_LAUNCHER = """
let pyodide;
try { pyodide = require("pyodide"); } catch { console.log("absent"); process.exit(); }
pyodide.loadPyodide().then((python) => {
  python.FS.mkdirTree("/project");
  python.FS.mount(python.FS.filesystems.NODEFS, { root: process.argv[1] }, "/project");
  python.runPython(require("fs").readFileSync(0, "utf8"));
});
"""
PYODIDE_SCRIPT = """
import json, sys
sys.dont_write_bytecode = True
sys.path.append("/project")
from logreg_pure import grade, write_starter
from tests.teaching.run_lab import fill_in_solution, run_cells
write_starter("lab.ipynb")
solution = open("/project/tests/teaching/solution.py").read()
endless = solution.replace("for _ in range(iterations)", "while True")
open("mine.py", "w").write(endless.replace("error * x", "error + x"))
mistakes = [each["mistake"] for each in grade("mine.py", 3).exercises if each["mistake"]]
print(json.dumps([run_cells(fill_in_solution(open("lab.ipynb").read(), solution)), mistakes]))
"""


@pytest.mark.slow
@pytest.mark.outside
def test_lab_and_grader_run_in_pyodide(notebook):
    command = [find_program("node"), "-e", PYODIDE_LAUNCHER, str(ROOT)]
    process = subprocess.run(
        command, input=PYODIDE_SCRIPT, capture_output=True, encoding="utf-8", timeout=300
    )
    if process.stdout == "absent\n":
        report_missing("npm's pyodide (on NODE_PATH)")
    assert process.returncode == 0, process.stderr[-2000:]
    outputs, mistakes = json.loads(process.stdout)
    assert_lab_is_solved(notebook, outputs)
    assert mistakes == ["operator", "endless-loop"]


def test_results_display_as_text_in_a_notebook():
    melons, path = logreg_pure.Sample("watermelon"), logreg_pure.sample_path("iris.csv")
    fitted = logreg_pure.fit_table(path, "species")
    results = {
        "17    0.719  0.103  0": melons,
        "150": logreg_pure.Sample("iris"),
        "New cost": logreg_pure.explain_descent(melons.X, melons.y),
        "Predicted": logreg_pure.explain_prediction([1, 2], [3]),
        "weighted avg": logreg_pure.classification_report([0, 1], [0, 1]),
        "held-out": fitted,
        "petal_width": fitted.plan,
        "Log loss": fitted.evaluation,
        "150 rows": fitted.dataset,
        '"species"': logreg_pure.read_table(path),
        "watermelon": logreg_pure.WatermelonDemo(iterations=1),
        "One-vs-rest": logreg_pure.IrisDemo(iterations=1),
    }
    for expected_text, result in results.items():
        assert expected_text in repr(result) and not re.search(r" at 0x|\\n|^['\"]", repr(result))
    page = logreg_pure.render_report(fitted)
    source, printed = logreg_pure.export_source(fitted.plan, "sql"), []
    source._repr_pretty_(types.SimpleNamespace(text=printed.append), False)
    assert printed == [source] and repr(source) == repr(str(source))
    assert page.startswith("<!doctype") and 'srcdoc="&lt;!doctype' in page._repr_html_()
