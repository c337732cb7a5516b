"""The exercises, their test cases and the expected results, which come from core/.

Each exercise lists its cases smallest first, because the feedback shows the first that fails.
Seeded random cases follow the fixed ones, so a mistake is caught without having been foreseen.
"""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ..core import (
    StandardScaler,
    compute_hessian,
    compute_scores,
    cost,
    dot,
    gradient,
    gradient_descent,
    sigmoid,
    softmax,
)
lazy from ..linalg import Matrix, Vector

type Value = Any  # Whatever a student's code defines, receives or returns.
type Values = dict[str, Value]

RANDOM_SEED = 0
RANDOM_CASE_COUNT = 12
OVERFLOW = "overflow"

# The requirement that each special kind of case tests. Only the starter states these.
REQUIREMENTS = {
    "duplicate-rows": "Rows can be equal and have different labels, and each row counts.",
    "tie": "A probability that equals the threshold gets label 1: compare with >=.",
    "zero-iterations": "With iterations=0, theta is unchanged and costs has one entry.",
    "stops-early": "Take exactly `iterations` steps, however the cost changes.",
    "constant-column": "A constant column gets scale 1. Test min(column) == max(column), because "
    "rounding can make its standard deviation 1e-17 instead of 0.",
    "small-scale": "A small standard deviation must be kept as it is, with no epsilon or minimum.",
    "fit-keeps-old-values": "A second call of fit must replace what the first one stored.",
}


@dataclass(frozen=True)
class Case:
    """The arguments of one call. `kind` is empty, OVERFLOW or a key of REQUIREMENTS."""

    arguments: Values
    kind: str = ""


@dataclass(frozen=True)
class Exercise:
    """A function or class of the starter. `heading` labels its column in the table of files."""

    name: str
    heading: str
    parameters: tuple[str, ...]
    solve: Callable[..., Value]
    cases: list[Case]
    dependencies: tuple[str, ...] = ()  # The earlier exercises that a solution may call.

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(self.parameters)})"

    def compute_expected(self, case: Case) -> Values:
        """Return the correct result by field name. A single result has the name `result`."""
        result = self.solve(**case.arguments)
        return result if isinstance(result, dict) else {"result": result}


def _solve_descent(**arguments: Value) -> Values:
    return gradient_descent(**arguments)._asdict()


def _solve_predict(theta: Vector, X: Matrix, threshold: float = 0.5) -> list[int]:
    return [int(sigmoid(z) >= threshold) for z in compute_scores(theta, X)]


def _solve_scaler(X: Matrix, rows: Matrix, previous_X: Matrix | None = None) -> Values:
    scaler = StandardScaler().fit(X)
    return {"mean_": scaler.mean_, "scale_": scaler.scale_, "result": scaler.transform(rows)}


def record_training(X: Value, targets: Value) -> Vector:
    """Return the row count, then the `targets`. This is the stub for `train` in one_vs_rest."""
    return [len(X), *targets]


def _solve_one_vs_rest(X: Matrix, y: list[Value]) -> Matrix:
    return [
        record_training(X, [int(label == positive) for label in y]) for positive in sorted(set(y))
    ]


def _solve_regularized_cost(theta: Vector, X: Matrix, y: Vector, lam: float) -> float:
    return cost(theta, X, y) + lam / (2 * len(X)) * dot(theta[1:], theta[1:])


def _solve_regularized_gradient(theta: Vector, X: Matrix, y: Vector, lam: float) -> Vector:
    derivatives = gradient(theta, X, y)
    for j in range(1, len(theta)):
        derivatives[j] += lam / len(X) * theta[j]
    return derivatives


def _generate_problems() -> Iterator[Values]:
    """Yield a value for every parameter, with duplicate rows and, at times, one class only."""
    generator = random.Random(RANDOM_SEED)

    def draw_vector(length: int, limit: float) -> Vector:
        return [round(generator.uniform(-limit, limit), 2) for _ in range(length)]

    for index in range(RANDOM_CASE_COUNT):
        feature_count = 1 + index % 4
        X = [draw_vector(feature_count, 2) for _ in range(2 + index**2 // 3)]
        X += [list(row) for row in generator.choices(X, k=index % 3)]
        positive_rate = (0.5, 0.2, 0.8, 0.5, 0.0, 1.0)[index % 6]
        labels = (range(-3, 12), ["b", "B", "10", "9", "a b"], [-0.5, 0.25, 0.75, 2.0])[index % 3]
        yield {
            "theta": draw_vector(feature_count + 1, 1),
            "X": X,
            "y": [int(generator.random() < positive_rate) for _ in X],
            "labels": generator.choices(labels, k=len(X)),
            "rows": [draw_vector(feature_count, 9) for _ in range(1 + index % 3)],
            "z": draw_vector(1, 1 + index)[0],
            "scores": draw_vector(1 + index, 5),
            "lam": generator.choice([0.0, 0.3, 1.0, 25.0]),
            "threshold": (0.4, 0.6, 0.55, 0.45, 0.0, 1.0)[index % 6],
            "learning_rate": (0.1, 0.6, 3.0)[index % 3],  # At 3, the cost can rise.
            "iterations": 1 + index % 5,
        }


_PROBLEMS = list(_generate_problems())


def _build_cases(names: str, *fixed: Case | Values) -> list[Case]:
    """Return the `fixed` cases and the random ones, which take the parameters in `names`."""
    cases = [case if isinstance(case, Case) else Case(case) for case in fixed]
    drawn = [Case({name: problem[name] for name in names.split()}) for problem in _PROBLEMS]
    # The random cases can fail on these two kinds too, so the cases that name them come first.
    early_kinds = ("", "duplicate-rows", "small-scale")
    return sorted(cases + drawn, key=lambda case: case.kind not in early_kinds)


# The counts of rows, features and weights differ, so that confusing two of them shows.
_TWO_FEATURES = [[1.0, 2.0], [3.0, -1.0], [0.0, 1.0], [-2.0, 0.5]]
_MODELS: list[Values] = [
    {"theta": [0.0, 0.5], "X": [[2.0]], "y": [1]},
    {"theta": [-1.0, 0.25], "X": [[1.0], [3.0], [0.0]], "y": [0, 1, 1]},
    {"theta": [0.5, -1.0, 0.25], "X": _TWO_FEATURES, "y": [1, 0, 0, 1]},
]
_HUGE_SCORES: Values = {"theta": [0.0, 1.0], "X": [[1000.0], [-1000.0]]}
_MODEL_CASES = _build_cases(
    "theta X y",
    *_MODELS,
    Case({"theta": [0.0, 0.5], "X": [[1.0], [1.0]], "y": [0, 1]}, "duplicate-rows"),
    Case({"theta": [0.0, 1.0], "X": [[50.0], [50.0]], "y": [0, 1]}, OVERFLOW),
    Case(_HUGE_SCORES | {"y": [0, 1]}, OVERFLOW),
)
_REGULARIZED_CASES = _build_cases("theta X y lam", *(model | {"lam": 3.0} for model in _MODELS))
_SIGMOID_CASES = _build_cases(
    "z",
    *({"z": z} for z in (1.0, 0.0, -2.0, -11.0, 11.0)),
    *(Case({"z": z}, OVERFLOW) for z in (-1000.0, 1000.0, -40.0, 40.0)),
)
_DESCENT: Values = {"X": [[1.0], [2.0], [4.0]], "y": [0, 1, 0], "learning_rate": 0.5}
_DESCENT_CASES = _build_cases(
    "X y learning_rate iterations theta",
    _DESCENT | {"iterations": 1},
    _DESCENT | {"iterations": 3, "theta": [1.0, -1.0]},
    {"X": _TWO_FEATURES, "y": [0, 1, 0, 1], "learning_rate": 0.7, "iterations": 12},
    Case(_DESCENT | {"iterations": 0}, "zero-iterations"),
    Case(_DESCENT | {"iterations": 1200}, "stops-early"),
)
_PREDICTION: Values = {"theta": [-1.0, 0.5], "X": [[1.0], [2.5], [5.0]]}
_PREDICT_CASES = _build_cases(
    "theta X threshold",
    _PREDICTION,
    _PREDICTION | {"threshold": 0.7},
    *({"theta": problem["theta"], "X": problem["X"]} for problem in _PROBLEMS[-3:]),
    Case({"theta": [-1.0, 0.5], "X": [[2.0], [0.0]]}, "tie"),
    Case(_HUGE_SCORES, OVERFLOW),
)
_SCALING: Values = {"X": [[1.0], [5.0]], "rows": [[7.0], [2.0]]}
_SCALER_CASES = _build_cases(
    "X rows",
    _SCALING,
    {"X": [[1.0, -20.0], [4.0, 3.0], [11.0, 7.0]], "rows": [[2.0, 5.0]]},
    Case({"X": [[3.0, 1.0], [3.0, 2.0]], "rows": [[4.0, 1.0]]}, "constant-column"),
    Case({"X": [[0.1], [0.1], [0.1]], "rows": [[0.2]]}, "constant-column"),
    Case({"X": [[0.0], [0.0002]], "rows": [[0.001]]}, "small-scale"),
    Case(_SCALING | {"previous_X": [[0.0], [8.0]]}, "fit-keeps-old-values"),
)
_ONE_VS_REST_CASES = [
    Case({"X": [[1.0], [0.0], [3.0]], "y": [8, 1, 3]}),  # set(y) is not in sorted order.
    Case({"X": [[1.0], [0.0], [3.0]], "y": [1, 0, 1]}),
    *(Case({"X": problem["X"], "y": problem["labels"]}) for problem in _PROBLEMS),
]
_HESSIAN_CASES = _build_cases(
    "theta X",
    _PREDICTION,
    Case(_HUGE_SCORES, OVERFLOW),
)
_SOFTMAX_CASES = _build_cases(
    "scores",
    {"scores": [1.0, 2.0]},
    {"scores": [3.0, -1.0, 3.0]},
    Case({"scores": [1000.0, 999.0, -1000.0]}, OVERFLOW),
    Case({"scores": [-1000.0, -1001.0]}, OVERFLOW),
)

_MODEL = ("theta", "X", "y")
_EXERCISES = [
    Exercise("sigmoid", "sigmoid", ("z",), sigmoid, _SIGMOID_CASES),
    Exercise("cost", "cost", _MODEL, cost, _MODEL_CASES, ("sigmoid",)),
    Exercise("gradient", "gradient", _MODEL, gradient, _MODEL_CASES, ("sigmoid",)),
    Exercise(
        "gradient_descent",
        "descent",
        ("X", "y", "learning_rate", "iterations", "theta"),
        _solve_descent,
        _DESCENT_CASES,
        ("sigmoid", "cost", "gradient"),
    ),
    Exercise(
        "predict",
        "predict",
        ("theta", "X", "threshold"),
        _solve_predict,
        _PREDICT_CASES,
        ("sigmoid",),
    ),
    Exercise("StandardScaler", "scaler", (), _solve_scaler, _SCALER_CASES),
    Exercise("one_vs_rest", "ovr", ("X", "y", "train"), _solve_one_vs_rest, _ONE_VS_REST_CASES),
    Exercise(
        "regularized_cost",
        "reg.cost",
        (*_MODEL, "lam"),
        _solve_regularized_cost,
        _REGULARIZED_CASES,
        ("sigmoid", "cost"),
    ),
    Exercise(
        "regularized_gradient",
        "reg.grad",
        (*_MODEL, "lam"),
        _solve_regularized_gradient,
        _REGULARIZED_CASES,
        ("sigmoid", "gradient"),
    ),
    Exercise(
        "compute_hessian", "hessian", ("theta", "X"), compute_hessian, _HESSIAN_CASES, ("sigmoid",)
    ),
    Exercise("softmax", "softmax", ("scores",), softmax, _SOFTMAX_CASES),
]
EXERCISES = {exercise.name: exercise for exercise in _EXERCISES}

# A class with fit and predict must reproduce its training labels. In these problems, the first
# gradient step from zero already separates the classes, so the learning rate does not matter.
# In INTERCEPT_CASES, the majority lies on both sides of 0, so the model needs an intercept.
_AROUND_ZERO = [[0.1], [-0.1], [0.2], [-0.2], [0.0], [0.0], [3.0], [3.5]]
INTERCEPT_CASES = [
    Case({"X": _AROUND_ZERO, "y": [0, 0, 0, 0, 0, 0, 1, 1]}),
    Case({"X": _AROUND_ZERO, "y": [1, 1, 1, 1, 1, 1, 0, 0]}),
]
_CLASSIFIER_CASES = [
    Case({"X": [[-2.0], [2.0], [1.0], [-1.0]], "y": [0, 1, 1, 0]}),
    Case({"X": [[1.0, -2.0], [-1.0, 2.0], [-0.5, -2.0], [0.5, 2.0]], "y": [1, 0, 1, 0]}),
    *INTERCEPT_CASES,
]
CLASSIFIER = Exercise("classifier", "classes", ("X", "y"), lambda X, y: y, _CLASSIFIER_CASES)

# Here the optimal probabilities are 0.4 and 0.6, and the scores are within ±0.5. Exchanging the
# labels negates every score, whatever the solver, so a correct threshold cannot give one label to
# all the rows of both problems.
_OVERLAPPING_LABELS = [1, 0, 0, 1, 1, 0, 0, 1, 1, 0] * 2
THRESHOLD_CASES = [
    Case({"X": [[1.0], [-1.0]] * 10, "y": labels})
    for labels in (_OVERLAPPING_LABELS, [1 - label for label in _OVERLAPPING_LABELS])
]
