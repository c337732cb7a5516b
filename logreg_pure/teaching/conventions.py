"""The recognized signatures, and how a function with one of them is called.

Arguments are passed by the parameters' names, so nothing is inferred from their order. A convention
says what the arguments mean. It converts a case to its own form, and the expected result too.
"""

import annotationlib
import inspect
import math
import sys
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

from .execution import TimeoutRunner, uses_numpy
from .exercises import CLASSIFIER, OVERFLOW, Case, Exercise, Value, Values, record_training

TOLERANCE = 1e-6
LOG_EPSILON_TOLERANCE = 1e-3  # A cost may be this much too low, as with log(p + 1e-5).
MIN_CLIPPED_COST = 10  # A cost above this may come from a clipped probability: -log(1e-5) = 11.5.
MAX_LENGTH = 2000  # No expected list is longer, and a returned generator may be endless.
MAX_DEPTH = 4  # A returned list may contain itself.


@dataclass(frozen=True)
class Convention:
    """The meaning of a course's arguments, and the signatures that identify that course."""

    description: str
    signatures: tuple[str, ...] = ()
    has_ones_column: bool = False
    has_separate_intercept: bool = False
    is_intercept_last: bool = False
    is_summed: bool = False


STARTER = Convention("the starter", ("sigmoid(x)", "predict(theta, X)"))
ONES_COLUMN = Convention(
    "Ng's Machine Learning: X starts with a column of ones",
    ("costFunction(theta, X, y)", "predict(theta, X)"),
    has_ones_column=True,
)
CONVENTIONS = (
    STARTER,
    ONES_COLUMN,
    Convention(
        "the Machine Learning Specialization: w and b are separate",
        (
            "compute_cost(X, y, w, b)",
            "compute_gradient(X, y, w, b)",
            "compute_cost_reg(X, y, w, b)",
            "compute_gradient_reg(X, y, w, b)",
            "predict(X, w, b)",
        ),
        has_separate_intercept=True,
    ),
    Convention(
        "the watermelon book: sums over the rows, with the intercept last",
        ("gradient(X, y, beta)", "J_cost(X, y, beta)"),
        is_intercept_last=True,
        is_summed=True,
    ),
    Convention(
        "the watermelon book: sums over the rows, and X has a column of ones",
        ("gradient(X, y, beta)", "J_cost(X, y, beta)"),
        has_ones_column=True,
        is_summed=True,
    ),
)

# The other names of each exercise and parameter, as `normalize_name` writes them.
_FUNCTION_ALIASES = {
    "sigmoid": "logistic sigmoidfunction logisticfunction",
    "cost": "computecost costfunction calculatecost computecostlogistic computeloss lossfunction "
    "loss logloss jcost",
    "gradient": "computegradient computegradients calculategradient computegradientlogistic grad",
    "gradient_descent": "batchgradientdescent graddescent",
    "regularized_cost": "computecostreg costfunctionreg costreg",
    "regularized_gradient": "computegradientreg gradientreg",
    "compute_hessian": "hessian",
}
_PARAMETER_ALIASES = {
    "theta": "theta w win weights beta params coefficients initialtheta",
    "X": "x xtrain features",
    "y": "y ytrain labels",
    "b": "b bin bias",
    "learning_rate": "learningrate alpha lr eta",
    "iterations": "iterations numiters numiter numiterations niter niters niterations iters "
    "epochs nepochs numepochs maxiter",
    "lam": "lam lambda lmbda lambd lamda regparam",
    "threshold": "threshold",
    "train": "train",
    "cost": "costfunction",
    "gradient": "gradientfunction",
    "batch_size": "batchsize",
}
_ROLES = {alias: role for role, names in _PARAMETER_ALIASES.items() for alias in names.split()}
# What a class receives, if it has such a parameter. A tiny default rate can leave random initial
# weights almost unchanged, and a large batch can exceed the number of rows.
TRAINING_OPTIONS = {
    "learning_rate": 0.1,
    "iterations": 500,
    "batch_size": 2,
    "lam": 0.0,
    "threshold": 0.5,
}

# The shape of each vector in each NumPy layout.
ARRAY_LAYOUTS: dict[str, dict[str, tuple[int, int]]] = {
    "flat": {},
    "columns": {"theta": (-1, 1), "y": (-1, 1)},
    "label column": {"y": (-1, 1)},
}


def normalize_name(name: str) -> str:
    """Return `name` in lower case, without underscores and without the prefix `my_`.

    >>> normalize_name("computeCost"), normalize_name("my_cost")
    ('computecost', 'cost')
    """
    return name.lower().removeprefix("my_").replace("_", "")


def is_name_of(name: str, exercise: Exercise) -> bool:
    """Return whether `name` is the name of `exercise` or one of its aliases."""
    aliases = _FUNCTION_ALIASES.get(exercise.name, "").split()
    return normalize_name(name) in (normalize_name(exercise.name), *aliases)


def _get_signature(function: Value) -> inspect.Signature:
    # An annotation may name something that was imported only under TYPE_CHECKING.
    return inspect.signature(function, annotation_format=annotationlib.Format.STRING)


def get_parameters(function: Value) -> dict[str, bool]:
    """Return the names of the parameters of `function`, and whether each is required."""
    return {
        name: parameter.default is parameter.empty
        for name, parameter in _get_signature(function).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }


def match_parameters(function: Value, exercise: Exercise) -> dict[str, str] | None:
    """Return the role of each parameter of `function`, or None if they do not fit `exercise`."""
    parameters = get_parameters(function)
    required_roles = set(exercise.parameters) - {"threshold"}
    allowed_roles = {*exercise.parameters, *exercise.dependencies, "b", "lam", "y"}
    roles = {name: _ROLES.get(normalize_name(name), "") for name in parameters}
    if len(exercise.parameters) == 1:
        roles = dict(zip(parameters, exercise.parameters))
    if exercise.name == "gradient_descent":
        required_roles.remove("theta")
    roles = {name: role for name, role in roles.items() if role in allowed_roles}
    is_complete = all(name in roles for name, is_required in parameters.items() if is_required)
    return roles if is_complete and required_roles <= set(roles.values()) else None


def convert_to_lists(value: Value, depth: int = MAX_DEPTH) -> Value:
    """Return `value` with every sequence as a list and every number as a float."""
    if hasattr(value, "__array__"):
        value = value.__array__().view(sys.modules["numpy"].ndarray)
        value = value if value.ndim else value.item()
    if isinstance(value, (str, dict, type)):
        return value
    if not hasattr(value, "__iter__"):
        return float(value) if hasattr(value, "__float__") else value
    if depth == 0:
        return "..."
    return [convert_to_lists(item, depth - 1) for item in islice(value, MAX_LENGTH)]


def get_shape(value: Value) -> tuple[int, ...]:
    """Return the shape of nested lists as NumPy would: () for a number."""
    return (len(value), *get_shape(next(iter(value), None))) if isinstance(value, list) else ()


def flatten_lists(value: Value) -> list[Value]:
    """Return the items of nested lists, in order."""
    if isinstance(value, list):
        return [*flatten_lists(item) for item in value]
    return [value]


def _is_close(actual: Value, expected: Value, is_cost: bool, may_clip: bool) -> bool:
    """Return whether nested lists have one shape, and agree to six digits or decimals."""
    if isinstance(expected, list):
        if not isinstance(actual, list) or len(actual) != len(expected):
            return False
        return all(
            _is_close(item, other, is_cost, may_clip) for item, other in zip(actual, expected)
        )
    if not isinstance(actual, float):
        return False
    if is_cost and 0 < expected - actual < LOG_EPSILON_TOLERANCE * max(expected, 1):
        return True
    if is_cost and may_clip and MIN_CLIPPED_COST < actual < expected:
        return True
    return math.isclose(actual, expected, rel_tol=TOLERANCE, abs_tol=TOLERANCE)


def _squeeze_result(actual: Value, expected: Value) -> Value:
    """Remove the axes of length 1 from `actual`, if `expected` is a number or a vector."""
    shape = get_shape(actual)
    items = flatten_lists(actual)
    if isinstance(expected, list):
        is_vector = len(shape) == 2 and 1 in shape and len(get_shape(expected)) == 1
        return items if is_vector else actual
    return items[0] if len(items) == 1 else actual


def _join_intercept(first: Value, second: Value) -> list[Value]:
    """Return (w, b) or (b, w) as the list [b, *w]."""
    return flatten_lists([second, first] if isinstance(first, list) else [first, second])


def select_layouts(function: Value, convention: Convention) -> list[str | None]:
    """Return the layouts in which to pass arguments to `function`. None stands for lists."""
    if not uses_numpy(function):
        return [None]
    return [None, "flat"] if convention is STARTER else [None, *ARRAY_LAYOUTS]


def call_reference(
    exercise: Exercise, returns_array: bool, /, *args: Value, **kwargs: Value
) -> Value:
    """Call the solution of `exercise` as a student's code would call its own version."""
    arguments = dict(zip(exercise.parameters, args)) | kwargs
    if exercise.name == "sigmoid":
        (z,) = arguments.values()
        if hasattr(z, "__len__"):
            return sys.modules["numpy"].vectorize(exercise.solve, otypes=[float])(z)[()]
        return exercise.solve(z)
    result = exercise.solve(**{key: convert_to_lists(value) for key, value in arguments.items()})
    return sys.modules["numpy"].array(result)[()] if returns_array else result


@dataclass
class CallOutcome:
    """What one call gave. `violation` names a broken rule, such as modifying an argument."""

    case: Case
    arguments: Values
    expected: Values
    actual: Values
    error: BaseException | None
    violation: str
    wrong_fields: list[str]

    @property
    def is_correct(self) -> bool:
        return not (self.error or self.violation or self.wrong_fields)


@dataclass
class SubmissionCaller:
    """Calls a student's function or class under one convention."""

    exercise: Exercise
    function: Value
    roles: dict[str, str]  # The starter's name for each parameter of `function`.
    convention: Convention
    layout: str | None  # A key of ARRAY_LAYOUTS, or None for lists.
    extra_arguments: Values  # By role: the functions for a descent, or the options for a class.
    runner: TimeoutRunner
    is_starter: bool = False  # Whether the starter's rules beyond the numbers apply.
    requires_self: bool = False  # Whether a scaler's fit must return self.

    @cached_property
    def _required_roles(self) -> set[str]:
        return {role for name, role in self.roles.items() if get_parameters(self.function)[name]}

    def select_cases(self) -> list[Case]:
        """Return the cases that apply to this function."""
        absent_roles = {"theta", "threshold"} - set(self.roles.values())
        return [
            case
            for case in self.exercise.cases
            if absent_roles.isdisjoint(case.arguments)
            and (self.is_starter or case.kind in ("", OVERFLOW))
        ]

    def run_case(self, case: Case, max_steps: float = math.inf) -> CallOutcome:
        """Call the function on `case`, and compare its result with the expected one."""
        expected = self._convert_expected(case)
        arguments = self._convert_arguments(case)
        copies = deepcopy(arguments)
        call = {"StandardScaler": self._call_scaler, CLASSIFIER.name: self._call_classifier}.get(
            self.exercise.name, self._call_function
        )
        actual, error = self.runner.call(partial(call, copies), max_steps)
        actual = actual or {}
        violation = actual.pop("violation", "")
        if self.exercise.name == "gradient_descent":
            copies.pop("theta", None)  # A descent may update its initial theta in place.
        if any(repr(value) != repr(arguments[role]) for role, value in copies.items()):
            violation = "changes-its-input"
        wrong_fields = []
        for key in actual:
            actual[key] = _squeeze_result(actual[key], expected[key])
            is_cost = key == "costs" or self.exercise.name.endswith("cost")
            if not _is_close(actual[key], expected[key], is_cost, case.kind == OVERFLOW):
                wrong_fields.append(key)
        violation = violation if self.is_starter else ""
        return CallOutcome(case, arguments, expected, actual, error, violation, wrong_fields)

    def _convert_arguments(self, case: Case) -> Values:
        """Return the arguments of `case` by role, in the form of this convention and layout."""
        convention = self.convention
        arguments = dict(case.arguments)
        if "threshold" in self._required_roles:
            arguments.setdefault("threshold", 0.5)
        if "X" in arguments:
            X = arguments["X"]
            if "theta" in self._required_roles:
                arguments.setdefault("theta", [0.0] * (1 + len(X[0])))
            if "y" in self._required_roles:  # The Hessian does not depend on y, but may take it.
                arguments.setdefault("y", [0] * len(X))
            if convention.has_ones_column:
                arguments["X"] = [[1.0, *row] for row in X]
            if convention.is_summed and "learning_rate" in arguments:
                arguments["learning_rate"] /= len(X)
        if "theta" in arguments:
            intercept, *weights = arguments["theta"]
            if convention.has_separate_intercept:
                arguments.update(theta=weights, b=intercept)
            if convention.is_intercept_last:
                arguments["theta"] = [*weights, intercept]
        if self.layout:
            for role, value in arguments.items():
                if isinstance(value, list) or role == "z":
                    array = sys.modules["numpy"].array(value, ndmin=1)
                    shape = ARRAY_LAYOUTS[self.layout].get(role, array.shape)
                    arguments[role] = array.reshape(shape)
        return arguments

    def _convert_expected(self, case: Case) -> Values:
        def convert(value: Value, factor: int) -> Value:
            if not isinstance(value, list):
                return value * factor
            items = [convert(item, factor) for item in value]
            return [*items[1:], items[0]] if self.convention.is_intercept_last else items

        expected = self.exercise.compute_expected(case)
        if not self.convention.is_summed or self.exercise.name == "predict":
            return expected
        if self.exercise.name == "gradient_descent":
            return {"theta": convert(expected["theta"], 1)}
        return {"result": convert(expected["result"], len(case.arguments["X"]))}

    def _call_function(self, arguments: Values) -> Values:
        values = {"lam": 0.0, "train": record_training, **self.extra_arguments, **arguments}
        keywords = {name: values[role] for name, role in self.roles.items() if role in values}
        bound = inspect.BoundArguments(_get_signature(self.function), keywords)
        result = self.function(*bound.args, **bound.kwargs)
        name = self.exercise.name
        if name == "gradient_descent":
            return self._read_descent(result)
        items = convert_to_lists(result)
        if isinstance(result, tuple) and len(result) == 2:
            if name.endswith("cost") and self.convention is not STARTER:
                items = items[0]  # The second is the gradient.
            if name.endswith("gradient") and self.convention.has_separate_intercept:
                items = _join_intercept(*items)
        return {"result": items}

    def _read_descent(self, result: Value) -> Values:
        if hasattr(result, "theta"):
            result = (result.theta, getattr(result, "costs", None))
        items = convert_to_lists(result)
        if not (isinstance(result, (tuple, list)) and any(map(get_shape, items[:2]))):
            items = [items]
        items.append(None)
        if self.convention.has_separate_intercept:
            return {"theta": _join_intercept(*items[:2])}
        if self.is_starter:
            return {"theta": items[0], "costs": items[1]}
        return {"theta": items[0]}  # Courses differ in which costs they record.

    def _call_scaler(self, arguments: Values) -> Values:
        scaler = self.function()
        if "previous_X" in arguments:
            scaler.fit(arguments["previous_X"])
        returns_self = scaler.fit(arguments["X"]) is scaler
        return {
            "mean_": convert_to_lists(scaler.mean_),
            "scale_": convert_to_lists(scaler.scale_),
            "result": convert_to_lists(scaler.transform(arguments["rows"])),
            "violation": "fit-returns-no-self" if self.requires_self and not returns_self else "",
        }

    def _call_classifier(self, arguments: Values) -> Values:
        def select_options(function: Value) -> Values:
            roles = {name: _ROLES.get(normalize_name(name)) for name in get_parameters(function)}
            return {name: options[role] for name, role in roles.items() if role in options}

        options = self.extra_arguments
        X = arguments["X"]
        model = self.function(**select_options(self.function))
        model.fit(deepcopy(X), arguments["y"], **select_options(model.fit))
        labels = convert_to_lists(model.predict(X, **select_options(model.predict)))
        values = flatten_lists(labels)
        if all(isinstance(value, float) and 0 <= value <= 1 for value in values):
            labels = [float(value >= 0.5) for value in values]  # They may be probabilities.
        return {"result": labels}
