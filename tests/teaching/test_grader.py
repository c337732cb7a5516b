"""The grader passes correct code, fails mistakes, and names a mistake only on evidence."""

import builtins
import math
import re
import sys
import tracemalloc

import pytest

from logreg_pure import check_cases, grade
from logreg_pure.teaching import repair, verdicts
from logreg_pure.teaching.exercises import EXERCISES, Case

from ..outside import import_library
from .submissions import (
    DIRECTORY,
    SOLUTIONS,
    edit_definition,
    grade_source,
    iter_answers,
    iter_mistakes,
    load_source,
)

TUTORIAL = SOLUTIONS["tutorial"]
LOOPS = SOLUTIONS["loops"]
STYLES = ["tutorial", "loops", pytest.param("numpy", marks=pytest.mark.outside)]


@pytest.fixture
def disable_repair(monkeypatch):
    monkeypatch.setattr(verdicts, "find_repair", lambda *arguments: None)


def get_solution(style):
    if style in ("numpy", "class"):
        import_library("numpy")
    return SOLUTIONS[style]


def grade_definition(source, name, **options):
    return grade(load_source(source)[name], **options).exercises[0]


@pytest.mark.parametrize("style", STYLES)
def test_solution_is_right_without_feedback(style):
    text, passed = grade(load_source(get_solution(style)), strict=True)
    *lines, _, summary = text.splitlines()
    assert passed
    assert [line.split() for line in lines] == [[name, "right"] for name in EXERCISES]
    assert summary == "11 right."


@pytest.mark.parametrize(
    "name", ["cost-two-features", "gradient-two-features", "descent-given-start"]
)
def test_expected_results_match_golden_vectors(name):
    (case,) = check_cases(names=[name])
    arguments = dict(case["input"])
    actual = EXERCISES[arguments.pop("op")].compute_expected(Case(arguments))
    for value, digits in zip(actual.values(), case["expected"].values()):
        expected = list(map(float, digits)) if isinstance(digits, list) else float(digits)
        assert value == pytest.approx(expected, rel=1e-12)


@pytest.mark.slow
@pytest.mark.outside
@pytest.mark.parametrize("filename", ["mistakes.txt", "new_mistakes.txt"])
def test_planted_mistakes_fail(filename, disable_repair):
    import_library("numpy")
    passed = []
    for mistake in iter_mistakes(filename):
        record = grade_definition(mistake.source, mistake.exercise, timeout=0.5)
        assert record["verdict"] in ("wrong", "unstable", "right"), mistake.description
        if record["verdict"] == "right":
            passed.append(mistake.description)
    assert set(passed) <= {"y is not made an array"}  # That code is correct on arrays.


@pytest.mark.slow
@pytest.mark.outside
def test_correct_answers_are_never_wrong_and_wrong_answers_never_pass(disable_repair):
    for name in ("numpy", "pandas", "scipy.special"):
        import_library(name)
    allowed_verdicts = {
        "wrong": ("wrong", "not graded"),
        "right": ("right", "unstable", "not graded", "still to do"),
    }
    misjudged = []
    for truth, exercise, name, source in iter_answers():
        verdict = grade_source(source)[exercise]["verdict"]
        if verdict not in allowed_verdicts[truth]:
            misjudged.append((name, verdict))
    assert misjudged == []


@pytest.mark.outside
@pytest.mark.parametrize(
    ("filename", "verdict", "mistake"),
    [
        ("right_but_reads_missing_file", "right", None),
        ("right_but_unstable_cost", "unstable", "log-of-zero"),
        ("right_gradient_with_lambda", "not graded", None),
        ("right_numpy_gradient", "right", None),
        ("right_summed_gradient_intercept_last", "right", None),
        ("wrong_class_ascends", "wrong", "sign"),
        ("wrong_on_constant_decimal_column", "wrong", "constant-column"),
        ("wrong_on_duplicate_rows", "wrong", "duplicate-rows"),
        ("wrong_scale_floor", "wrong", "small-scale"),
    ],
)
@pytest.mark.slow
def test_submission_file_gets_its_verdict(filename, verdict, mistake):
    import_library("numpy")
    records = grade(DIRECTORY / "submission_files" / f"{filename}.txt").exercises
    (record,) = [record for record in records if record["verdict"] != "still to do"]
    assert (record["verdict"], record["mistake"]) == (verdict, mistake)


@pytest.mark.parametrize(
    ("exercise", "old", "new", "mistake"),
    [
        ("sigmoid", "return 1 / (", "return 1 // (", "floor-division"),
        ("sigmoid", "1 / (1 + math.exp(-z))", "1 / 1 + math.exp(-z)", "brackets"),
        ("sigmoid", "math.exp(-z)", "2**-z", "fixed-number"),
        ("sigmoid", "return 1 / (1 + math.exp(-z))", "print(z)", "no-return"),
        ("cost", "total += ", "total = ", "overwritten"),
        ("cost", "\n    return total", "\n        return total", "indentation"),
        ("cost", "log1p", "log", "wrong-function"),
        ("cost", "total / len(X)", "total", "step-missing"),
        ("gradient", "- label", "+ label", "sign"),
        ("gradient", "error * x", "abs(error) * x", "extra-step"),
        ("gradient", "error * x", "error + x", "operator"),
        ("gradient", "error * x", "label * x", "wrong-variable"),
        ("gradient", "[0] * len(theta)", "theta", "changes-its-input"),
        ("gradient_descent", "range(len(theta))", "range(1, len(theta))", "index"),
        ("gradient_descent", "(iterations)", "(iterations or 1000)", "zero-iterations"),
        ("predict", ">=", ">", "tie"),
        ("StandardScaler", "return self", "return None", "fit-returns-no-self"),
    ],
)
@pytest.mark.slow
def test_mistake_is_named(exercise, old, new, mistake):
    record = grade_definition(edit_definition(TUTORIAL, exercise, old, new), exercise, timeout=60)
    assert (record["verdict"], record["mistake"]) == ("wrong", mistake)


def test_descent_that_stops_on_a_small_change_is_wrong():
    stop = "    if abs(costs[-1] - costs[-2]) < 1e-6:\n            break\n    return"
    source = edit_definition(TUTORIAL, "gradient_descent", "return", stop)
    assert grade_definition(source, "gradient_descent")["mistake"] == "stops-early"


def test_textbook_sigmoid_is_unstable_and_fails_only_when_strict():
    def sigmoid(z):
        return 1 / (1 + math.exp(-z))

    grades = grade(sigmoid)
    assert grades.passed
    assert (grades.exercises[0]["verdict"], grades.exercises[0]["mistake"]) == (
        "unstable",
        "overflow",
    )
    assert not grade(sigmoid, strict=True)


@pytest.mark.slow
def test_unnamed_mistake_shows_the_failing_call():
    def gradient(theta, X, y):
        return [[0.5, len(X)]] * 3

    assert grade(gradient).text.splitlines() == [
        "gradient  wrong",
        "      call      gradient(theta=[0, 0.5], X=[[2]], y=[1])",
        "      gives     [[0.5, 1], [0.5, 1], [0.5, 1]]   (shape (3, 2))",
        "      expected  [-0.268941421, -0.537882843]   (shape (2,))",
    ]


@pytest.mark.slow
def test_repair_finds_the_line_in_a_helper_and_restores_the_code():
    namespace = load_source(edit_definition(TUTORIAL, "score", "w * x", "w + x"))
    line = TUTORIAL[: TUTORIAL.index("w * x")].count("\n") + 1
    text = grade(namespace["cost"], timeout=60).text
    assert re.search(rf"change +line {line}: .*w \+ x.*\n +to .*w \* x", text)
    assert namespace["score"]([0, 2], [5]) == 7


@pytest.mark.parametrize("limit", ["MAX_MUTATIONS", "MAX_SEARCH_STEPS"])
def test_search_for_a_repair_is_bounded_by_its_work(limit, monkeypatch):
    source = edit_definition(LOOPS, "sigmoid", "return 1 / (1 +", "return 1 / (2 +")
    monkeypatch.setattr(repair, limit, 5)
    record = grade_definition(source, "sigmoid", timeout=1000)
    assert (record["verdict"], record["mistake"]) == ("wrong", None)


def test_code_with_an_f_string_and_greek_letters_is_repaired():
    source = (
        "import math\ndef sigmoid(z):\n"
        "    '''ζζζζζζζζ\n     '''\n"
        "    ζ = z\n    print(f'ζ = {ζ:.2f}')\n"
        "    return (ζ**0 + math.tanh(ζ / 3)) / 2"
    )
    assert "math.tanh(ζ / 2)" in grade_definition(source, "sigmoid")["feedback"]


@pytest.mark.parametrize(
    "update",
    [
        "items = [0, 0]\n    for j in (0, 1):\n        items[j] = z",
        "items = []\n    for j in (0, 1):\n        items.append(z)",
    ],
)
def test_no_mutant_stores_a_list_in_itself(update):
    """NumPy would exhaust the memory on such a list."""
    source = f"def sigmoid(z):\n    {update}\n    record(items)\n    return 0.25"
    namespace = load_source(source)
    received = []
    namespace["record"] = received.append
    assert grade(namespace["sigmoid"]).exercises[0]["verdict"] == "wrong"
    lists = [items for items in received if isinstance(items, list)]
    assert len(lists) > 100
    assert not any(item is items for items in lists for item in items)


def test_mutant_that_doubles_a_list_is_stopped():
    source = (
        "def sigmoid(z):\n    items = [z]\n    for _ in range(22):\n        items += [z]\n"
        "    record(len(items))\n    return 0.25"
    )
    namespace = load_source(source)
    lengths = []
    namespace["record"] = lengths.append
    assert grade(namespace["sigmoid"], timeout=60).exercises[0]["verdict"] == "wrong"
    assert 23 < max(length for length in lengths if isinstance(length, int)) < 2**20
    assert not tracemalloc.is_tracing()


def test_huge_integer_does_not_become_an_exponent(tmp_path):
    """Only the watchdog could stop 10 ** limit, and the report would lose the failing call."""
    source = "def sigmoid(z):\n    limit = 10**9\n    epsilon = 10**-9\n    return 0.25"
    (tmp_path / "mine.py").write_text(source)
    assert "expected  0.731058579" in grade(tmp_path / "mine.py", timeout=2).text


def test_very_long_line_is_not_mutated():
    polynomial = " + ".join(f"z**{power} / {power + 2}" for power in range(30))
    source = f"def sigmoid(z):\n    calls.append(z)\n    return {polynomial}"
    namespace = load_source(source)
    calls = namespace["calls"] = []
    assert grade(namespace["sigmoid"], timeout=60).exercises[0]["verdict"] == "wrong"
    assert len(calls) < 2000  # The long line alone has more than 10,000 mutants.


def test_repair_may_move_an_overflow_to_the_other_sign():
    source = "import math\ndef sigmoid(z):\n    return 1 / (1 + math.exp(z))"
    record = grade_definition(source, "sigmoid")
    assert record["mistake"] == "minus-missing"
    assert record["feedback"].endswith("return 1 / (1 + math.exp(-z))")


def test_repair_does_not_make_stable_code_overflow():
    source = edit_definition(TUTORIAL, "cost", "max(t, 0)", "min(t, 0)")
    feedback = grade_definition(source, "cost", timeout=60)["feedback"]
    assert feedback.endswith("total += max(t, 0) + math.log1p(math.exp(-abs(t)))")


def test_repair_does_not_remove_the_branch_that_prevents_an_overflow():
    source = edit_definition(LOOPS, "sigmoid", "math.exp(-z)", "exp(-z)")
    assert grade_definition(source, "sigmoid", timeout=60)["mistake"] == "undefined-name"


def test_code_that_fails_only_on_extreme_scores_gets_no_harmless_change():
    source = (
        "import math\ndef sigmoid(z):\n    unused = 1\n"
        "    return (1 + math.tanh(z / 2)) / 2 if abs(z) < 30 else 0.5"
    )
    assert "unused" not in grade_definition(source, "sigmoid", timeout=60)["feedback"]


def test_quoted_line_keeps_its_colon():
    source = edit_definition(TUTORIAL, "gradient", "[1, *row]", "[0, *row]")
    feedback = grade_definition(source, "gradient", timeout=60)["feedback"]
    assert "for j, x in enumerate([0, *row]):\n" in feedback


def test_generic_function_gets_a_verdict():
    source = "import math\ndef sigmoid[T](z: T):\n    return (1 - math.tanh(z / 2)) / 2"
    assert grade_definition(source, "sigmoid")["verdict"] == "wrong"


def test_cost_that_is_formatted_as_text_is_named():
    source = edit_definition(TUTORIAL, "cost", "total / len(X)", 'f"{total / len(X):.4f}"')
    assert grade_definition(source, "cost")["mistake"] == "extra-step"


def test_code_that_opens_a_file_is_not_mutated(tmp_path):
    source = edit_definition(LOOPS, "sigmoid", "return 1 / (1 +", "return 1 / (2 +")
    assert grade_definition(source, "sigmoid")["mistake"] == "fixed-number"
    logging = f"(z):\n    open({str(tmp_path / 'log')!r}, 'a').close()\n"
    source = edit_definition(source, "sigmoid", "(z):\n", logging)
    assert grade_definition(source, "sigmoid")["mistake"] is None


def test_annotation_imported_under_type_checking_does_not_matter():
    header = "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from array import array\n"
    source = header + TUTORIAL.replace("def cost(theta,", "def cost(theta: array,")
    assert grade_definition(source, "cost")["verdict"] == "right"
    source = edit_definition(source, "cost", "total += ", "total -= ")
    assert grade_definition(source, "cost")["mistake"] == "sign"


@pytest.mark.parametrize("style", STYLES[1:])
@pytest.mark.parametrize("broken", ["sigmoid", "cost", "gradient"])
def test_mistake_is_reported_for_one_function(style, broken, disable_repair):
    source = edit_definition(get_solution(style), broken, "    return", "    return 0 + 'a' and")
    namespace = load_source(source)
    original = dict(namespace)
    grades = grade(namespace)
    assert [each["name"] for each in grades.exercises if each["verdict"] != "right"] == [broken]
    assert f"right (with the reference {broken})" in grades.text
    assert namespace.items() >= original.items()


def test_missing_helper_is_replaced_by_the_reference():
    namespace = load_source(LOOPS)
    del namespace["sigmoid"]
    assert grade(namespace["cost"]).text == "cost  right (with the reference sigmoid)"
    assert "sigmoid" not in namespace


@pytest.mark.parametrize(
    "source",
    [
        "from logreg_pure import cost",
        "import logreg_pure\ndef cost(theta, X, y):\n    return logreg_pure.cost(theta, X, y)",
        "import logreg_pure\nclass StandardScaler(logreg_pure.StandardScaler):\n    pass",
    ],
)
@pytest.mark.parametrize(("header", "verdict"), [("", "not graded"), ("Descent = 0\n", "wrong")])
def test_imported_code_never_passes(source, header, verdict):
    grades = grade(load_source(header + source))
    (record,) = [each for each in grades.exercises if each["verdict"] != "still to do"]
    assert not grades
    assert (record["verdict"], record["mistake"]) == (verdict, "imported")


@pytest.mark.parametrize("source", ["", "def frobnicate(x):\n    return x", "cost = 3"])
def test_submission_without_exercises_fails(source):
    text, passed = grade(load_source(source))
    assert not passed
    assert "Nothing could be graded" in text


def test_unwritten_functions_fail_only_when_strict():
    namespace = load_source(
        TUTORIAL[: TUTORIAL.index("def gradient_descent")]
        + "def sigmoid(z):\n    pass\n"
        + "def gradient_descent(X, y):\n    'Later.'\n    ...\n"
        + "class StandardScaler:\n    def fit(self, X):\n        raise NotImplementedError\n"
    )
    grades = grade(namespace)
    graded = [each["name"] for each in grades.exercises if each["verdict"] != "still to do"]
    assert graded == ["cost", "gradient"]
    assert grades
    assert not grade(namespace, strict=True)
    assert not grade(namespace["sigmoid"])


@pytest.mark.parametrize(
    "body",
    [
        "while True: pass",
        "while True:\n        print(z)",
        "while True:\n        try:\n            while True: z += 1\n        except: pass",
    ],
)
def test_endless_loop_is_stopped_and_streams_are_restored(body, capsys):
    streams = (sys.stdout, sys.stdin, builtins.input)
    record = grade_definition(f"def sigmoid(z):\n    {body}", "sigmoid", timeout=0.05)
    assert record["mistake"] == "endless-loop"
    assert (sys.stdout, sys.stdin, builtins.input) == streams
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(("name", "error"), [("input", "EOFError"), ("exit", "SystemExit")])
def test_notebook_input_and_exit_are_not_called(name, error, monkeypatch, disable_repair):
    calls = []
    monkeypatch.setattr(builtins, "input", calls.append)
    namespace = load_source(f"def sigmoid(z):\n    return {name}(z)")
    namespace["exit"] = calls.append
    assert error in grade(namespace["sigmoid"]).text
    assert calls == []
    assert namespace["exit"] == calls.append


@pytest.mark.parametrize(
    "body",
    [
        "exit()",
        "return 'half'",
        "return 1j",
        "return iter(int, 1)",
        "return 10**400",
        "return {}",
        "a = []; a.append(a); return a",
        "return [[1], 2]",
        "return []",
        "return ([], 1.0)",
        "return print",
    ],
)
def test_any_return_value_gets_a_verdict(body, disable_repair):
    for name in ("sigmoid", "cost", "gradient", "gradient_descent"):
        source = f"Descent = 0\ndef {EXERCISES[name].signature}:\n    {body}"
        assert grade_definition(source, name)["verdict"] == "wrong"


def test_function_with_another_name_needs_the_exercise_argument():
    with pytest.raises(ValueError) as raised:
        grade(lambda z: z)
    assert raised.value.parameter == "exercise"
    assert grade(lambda z: (1 + math.tanh(z / 2)) / 2, exercise="sigmoid")
    with pytest.raises(ValueError) as raised:
        grade(0.5)
    assert raised.value.parameter == "work"
