"""The cases of a run.

In order: selecting cases and restating them for a precision and for conventions; reading and
regenerating data/golden.json; generating random cases; and shrinking a random case that fails.
"""

import json
import re
from fnmatch import filter as filter_names
from itertools import islice
lazy from collections.abc import Callable, Iterator, Sequence
lazy from random import Random

from ..utils.errors import InputError, Option, build_parameter_error, ignore_progress
from ..utils.samples import read_sample_text
from ..utils.text import format_truncated_list, quote_value
from ..utils.validation import is_finite_number, validate_integer, validate_positive
from .protocol import (
    DOUBLE_DIGITS,
    FIT_DEFAULTS,
    flatten_nested,
    has_penalizable_intercept,
    map_nested,
    select_rows,
    split_parameters,
)
lazy from ..core import CollinearityError, SeparationError
lazy from ..utils.errors import ProgressCallback
lazy from .expected import compute_expected_reply
lazy from .protocol import Case, Request

# The operations whose expected reply each convention changes.
CONVENTIONS = {
    "penalized-intercept": ("fit", "fit_predict", "objective", "objective_gradient", "hessian"),
    "no-refusals": (),
    "tie-to-earlier": ("predict",),
    "clipped-log-loss": ("log_loss",),
    "clipped-loss": ("loss", "cost", "gradient_descent", "softmax_descent", "objective"),
}
DEFAULT_CLIP = 1e-15
MIN_NORMAL_FLOAT32 = 2.0**-126

GOLDEN_HEADER = '{"format":"logreg-pure-golden","version":1,"cases":[\n'
DEFINITION_KEYS = ("name", "area", "grade", "probes", "digits", "single_digits", "input")

MAX_RANDOM_CASES = 100_000
RANDOM_CASE_NAME = re.compile(r"random-([0-9]+)-([1-9][0-9]*)")  # The seed, then the number.
MIN_PROBABILITY = 1e-6  # A problem with a smaller one is redrawn: the golden cases cover the tails.
MAX_SHRINK_TRIALS = 400
# Above this many rows, only a few blocks of each length are removed. If the size itself causes
# the failure, all the other blocks would give the same result.
MAX_EXHAUSTIVE_ROWS = 32
# A 64-bit linear congruential generator.
LCG_MULTIPLIER = 6364136223846793005
LCG_INCREMENT = 1442695040888963407


def check_cases(
    *,
    areas: Sequence[str] = (),
    grades: Sequence[str] = (),
    names: Sequence[str] = (),
    single: bool = False,
    digits: float | None = None,
    conventions: Sequence[str] = (),
    random: int = 0,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> list[Case]:
    """Return the cases that `check_adapter` runs with the same keywords.

    Parameters
    ----------
    areas, grades, names : sequence of str
        Keep the golden cases that match one pattern of each. A pattern may contain * and ?.
    single : bool
        Use the required digits for 32-bit floats, and omit the cases that those cannot hold.
    digits : float, optional
        The correct digits that every case requires, in place of its own.
    conventions : sequence of str
        The conventions that the implementation follows, such as "penalized-intercept".
    random : int
        The number of randomly generated cases to add. Their area is "random".
    seed : int
        The seed of the random cases.
    progress : callable
        Receives a line of status text for each random case.

    Returns
    -------
    list of dict
        The cases, in the format of data/golden.json.

    Raises
    ------
    ValueError
        If a pattern or a convention is unknown, or no case is selected.

    Examples
    --------
    >>> [case["digits"] for case in check_cases(names=["sigmoid-at-*"], digits=6)]
    [6, 6]
    """
    if digits is not None and validate_positive(digits, "digits") > DOUBLE_DIGITS:
        raise build_parameter_error("digits", digits, f"at most {DOUBLE_DIGITS:g}")
    declared = dict(map(_parse_convention, _wrap_string(conventions)))
    if validate_integer(random, "random", 0) > MAX_RANDOM_CASES:
        raise build_parameter_error("random", random, f"at most {MAX_RANDOM_CASES}")
    seed = validate_integer(seed, "seed", 0)
    areas, grades, names = map(_wrap_string, (areas, grades, names))
    matches = filter(None, map(RANDOM_CASE_NAME.fullmatch, names))
    random_keys = [(int(match[1]), int(match[2])) for match in matches]
    random_keys += [(seed, index + 1) for index in range(int(random))]
    if "random" in areas and not random_keys:
        raise InputError(
            t'the area "random" is empty. Pass {Option("random", 100)}.', parameter="random"
        )
    golden_areas = [area for area in areas if area != "random"]
    golden_names = [name for name in names if not RANDOM_CASE_NAME.fullmatch(name)]
    cases = []
    if (golden_areas or not areas) and (golden_names or not names):
        cases = _select_golden_cases(area=golden_areas, grade=grades, name=golden_names)
    for index, key in enumerate(dict.fromkeys(random_keys)):
        progress(f"generating random case {index + 1} of {len(random_keys)}")
        cases.append(_generate_random_case(*key))
    restated_cases = (_restate_case(case, single, digits, declared) for case in cases)
    if selected := list(filter(None, restated_cases)):
        return selected
    raise InputError("no case matches all of these filters.")


def _select_golden_cases(**patterns_by_key: Sequence[str]) -> list[Case]:
    selected = cases = load_golden_cases()
    for key, patterns in patterns_by_key.items():
        values = list(dict.fromkeys(case[key] for case in cases))
        accepted = set()
        for pattern in patterns or ["*"]:
            if not (matches := filter_names(values, pattern)):
                choices = format_truncated_list(values, 5 if key == "name" else len(values))
                raise InputError(
                    f"no case has the {key} {quote_value(pattern)}. Choose from {choices}.",
                    parameter=f"{key}s",
                    value=pattern,
                )
            accepted.update(matches)
        selected = [case for case in selected if case[key] in accepted]
    return selected


def _wrap_string(values: Sequence[str]) -> Sequence[str]:
    return [values] if isinstance(values, str) else values


def _parse_convention(declaration: str) -> tuple[str, float]:
    """Return the name and the value, which is the minimum probability for a clip, or else True.

    >>> _parse_convention("no-refusals"), _parse_convention("clipped-log-loss=1e-7")
    (('no-refusals', True), ('clipped-log-loss', 1e-07))
    """
    name, has_value, text = declaration.partition("=")
    is_clip = name.startswith("clipped")
    if name not in CONVENTIONS or (has_value and not is_clip):
        raise build_parameter_error("conventions", declaration, f"one of {', '.join(CONVENTIONS)}")
    if not has_value:
        return name, DEFAULT_CLIP if is_clip else True
    if is_finite_number(text) and 0 < float(text) < 0.5:
        return name, float(text)
    raise build_parameter_error("conventions", declaration, f"{name}=P with P in (0, 0.5)")


def _restate_case(
    case: Case, single: bool, digits: float | None, declared: dict[str, float]
) -> Case | None:
    """Return `case` under the options of `check_cases`, or None if they exclude it.

    The request never changes. The `declared` conventions of its operation become "conventions".
    """
    if single and case["single_digits"] is None:
        return None
    if "refused" in case["expected"]:
        return None if "no-refusals" in declared else case
    request = case["input"]
    conventions = {name: declared[name] for name in declared if request["op"] in CONVENTIONS[name]}
    if conventions:
        case = case | {"conventions": conventions}
    if any(
        name != "penalized-intercept" or has_penalizable_intercept(request) for name in conventions
    ):
        try:
            case |= compute_expected_reply(request | conventions)
        except ValueError:  # The restated fit has more than one optimum.
            return None
    if single:
        floors = {
            key: floor if isinstance(floor, list) else max(floor, MIN_NORMAL_FLOAT32)
            for key, floor in case["floor"].items()
        }
        case = case | {"digits": case["single_digits"], "floor": floors}
    return case | {"digits": digits or case["digits"]}


# The golden cases. The file is the only definition of their requests, which never change once they
# are released. To add a case, append a line that has every key except "expected" and "floor", and
# regenerate the file.


def load_golden_cases() -> list[Case]:
    """Return the cases in data/golden.json."""
    return list(json.loads(read_sample_text("golden.json"))["cases"])


def generate_golden_file() -> str:
    """Return the text of data/golden.json, with one case on each line, on any platform."""
    return GOLDEN_HEADER + ",\n".join(map(format_golden_case, load_golden_cases())) + "\n]}\n"


def format_golden_case(case: Case) -> str:
    """Return `case` as one line of JSON, with its expected reply computed from its request."""
    definition = {key: case[key] for key in DEFINITION_KEYS}
    try:
        answer = compute_expected_reply(definition["input"])
    except (SeparationError, CollinearityError) as error:
        reason = "separated" if isinstance(error, SeparationError) else "collinear"
        answer = {"expected": {"refused": reason}, "floor": {}}
    return json.dumps(definition | answer, separators=(",", ":"))


# Random cases. A name such as random-3-24 must always mean the same problem, because users list it
# among their known failures. So the order of the draws is fixed, and only `random()` is used: it is
# the one method of `Random` whose sequence Python guarantees.


class ProblemGenerator:
    """A seeded source of random requests."""

    def __init__(self, seed: str) -> None:
        self.draw_uniform = Random(seed).random

    def draw_choice[T](self, choices: Sequence[T]) -> T:
        """Return one of `choices`."""
        return choices[int(self.draw_uniform() * len(choices))]

    def draw_normal(self) -> float:
        """Return an approximately standard normal value, from the sum of three uniform ones."""
        return 2 * (self.draw_uniform() + self.draw_uniform() + self.draw_uniform()) - 3

    def draw_column(self) -> Callable[[], float]:
        """Return a function that draws the cells of a continuous, integer or sparse column."""
        scale = self.draw_choice([1, 1, 1, 0.1, 10])
        offset = self.draw_choice([0, 0, 1, -3])
        density = self.draw_choice([1, 1, 1, 0.2])
        level_count = self.draw_choice([0, 0, 0, 2, 6])

        def draw_cell() -> float:
            if level_count:
                value = float(self.draw_choice(range(level_count)))
            else:
                value = round(scale * (self.draw_normal() + offset), 3)
            return value if self.draw_uniform() < density else 0.0

        return draw_cell

    def draw_labels(self, X: list[list[float]], class_count: int) -> list[int]:
        """Return labels from a noisy linear model. The first rows have one class each."""
        magnitudes = [max(map(abs, column)) or 1 for column in zip(*X)]
        labels = list(range(class_count))
        coef = [[self.draw_normal() / magnitude for magnitude in magnitudes] for _ in labels]
        intercepts = [self.draw_normal() / 2 for _ in labels]
        for row in X[class_count:]:
            # Rounding removes the differences between implementations of `sum`.
            products = [round(sum(w * x for w, x in zip(weights, row)), 6) for weights in coef]
            scores = [z + b + 1.5 * self.draw_normal() for z, b in zip(products, intercepts)]
            labels.append(scores.index(max(scores)))
        return labels

    def draw_request(self) -> Request:
        """Return a fit, a prediction, an objective or a gradient, with random data and options."""
        choose = self.draw_choice
        class_count = choose([2] * 7 + [3, 3, 3, 4, 5, 7])
        row_count = 2 * class_count + choose(range(choose([10, 30, 30, 100, 100, 300, 300, 1500])))
        max_columns = choose([3, 3, 6, 6, 40 // class_count if row_count < 100 else 3])
        columns = [self.draw_column() for _ in range(1 + choose(range(max_columns)))]
        X = [[draw_cell() for draw_cell in columns] for _ in range(row_count)]
        y = self.draw_labels(X, class_count)
        is_sorted = self.draw_uniform() < 0.25
        sort_keys = y if is_sorted else [self.draw_uniform() for _ in y]
        order = sorted(range(row_count), key=sort_keys.__getitem__)
        counts = [float(choose(range(4)) or index < class_count) for index in order]
        fractions = [round(0.05 + 3 * self.draw_uniform(), 2) for _ in order]
        operation = choose(["fit"] * 5 + ["fit_predict", "objective", "objective_gradient"])
        request: Request = {"op": operation, **select_rows({"X": X, "y": y}, order)}
        request |= FIT_DEFAULTS | {"weights": choose([None, None, None, counts, fractions])}
        if self.draw_uniform() < 0.8:
            request["C"] = float(f"{choose(range(1, 10))}e{choose([-2, -1, 0, 1])}")
        l1_ratio = choose([0.0, 0.0, 0.0, 1.0, round(0.05 + 0.9 * self.draw_uniform(), 2)])
        request["l1_ratio"] = l1_ratio if request["C"] else 0.0
        request["fit_intercept"] = self.draw_uniform() < 0.75
        request["class_weight"] = choose([None, None, None, "balanced"])
        request["multiclass"] = choose(["softmax", "softmax", "ovr"])
        if operation == "fit_predict":
            request["X_new"] = [[draw_cell() for draw_cell in columns] for _ in range(3)]
        elif operation != "fit":
            request |= _generate_model(request, class_count, choose(range(10**6)))
        return request


def draw_integers(state: int) -> Iterator[int]:
    """Yield sums of three uniform integers in [−100, 100], from the seed `state`."""
    while True:
        total = 0
        for _ in range(3):
            state = (state * LCG_MULTIPLIER + LCG_INCREMENT) % 2**64
            total += (state >> 33) % 201 - 100
        yield total


def _generate_model(request: Request, class_count: int, seed: int) -> Request:
    """Return a model in odd sixteenths, so no coefficient is 0, where L1 has no gradient."""
    draws = draw_integers(seed)
    rows = [
        [(2 * (draw // 20) + 1) / 16 for draw in islice(draws, 1 + len(request["X"][0]))]
        for _ in range(class_count if class_count > 2 else 1)
    ]
    return split_parameters(rows if request["fit_intercept"] else [[0.0, *row[1:]] for row in rows])


def _generate_random_case(seed: int, number: int) -> Case:
    """Return the case random-`seed`-`number`, which does not depend on any other."""
    generator = ProblemGenerator(f"{seed}/{number}")
    while True:
        request = generator.draw_request()
        is_fit = request["op"].startswith("fit")
        definition = {
            "name": f"random-{seed}-{number}",
            "area": "random",
            "grade": "medium",
            "probes": "A problem drawn at random.",
            "digits": 7 if is_fit else 11,
            "single_digits": 2 if is_fit else 3,
        }
        if case := _attach_request(definition, request):
            return case


def _attach_request(case: Case, request: Request) -> Case | None:
    """Return `case` with `request` as its input, or None without a unique, well-scaled answer."""
    try:
        answer = compute_expected_reply(request | case.get("conventions", {}))
    except ValueError:
        return None
    probabilities = flatten_nested(answer["expected"].get("probabilities", []))
    if any(float(probability) < MIN_PROBABILITY for probability in probabilities):
        return None
    return case | {"input": request, **answer}


# Shrinking.


def shrink_case(case: Case, reproduces_failure: Callable[[Case], bool]) -> None:
    """Pass simpler versions of `case` to `reproduces_failure`, and continue from each success."""
    request = case["input"]
    trial_count = 0
    previous = None
    while request is not previous:
        previous = request
        for generate_changes in (_remove_rows, _simplify_request):
            index = 0
            while change := next(islice(generate_changes(request), index, None), None):
                if _has_every_class(request | change):
                    trial_count += 1
                    if trial_count > MAX_SHRINK_TRIALS:
                        return
                    simpler_case = _attach_request(case, request | change)
                    if simpler_case and reproduces_failure(simpler_case):
                        request = simpler_case["input"]
                        continue
                index += 1


def _has_every_class(request: Request) -> bool:
    """Return whether each class has a row of positive weight, and the model has those classes."""
    weights = request["weights"] or [1] * len(request["y"])
    present = {label for label, weight in zip(request["y"], weights) if weight}
    if "coef" in request and len(request["coef"]) != (len(present) if len(present) > 2 else 1):
        return False
    return len(present) > 1 and present == set(request["y"]) == set(range(len(present)))


def _remove_rows(request: Request) -> Iterator[Request]:
    """Yield the rows without each half, then without each quarter, and so on."""
    row_count = len(request["y"])
    for shift in range(1, row_count.bit_length()):
        length = row_count >> shift
        starts = range(row_count - length, -1, -length)
        for start in starts if row_count <= MAX_EXHAUSTIVE_ROWS else starts[:4]:
            yield select_rows(request, [*range(start), *range(start + length, row_count)])


def _simplify_request(request: Request) -> Iterator[Request]:
    """Yield changes that reset an option, remove a class or a column, or round the numbers."""
    for key, default in (FIT_DEFAULTS | {"C": request["C"] and 1.0}).items():
        if request[key] != default:
            yield {key: default}
    if (last_label := max(request["y"])) > 1:
        kept = slice(last_label if last_label > 2 else 1)
        model: Request = {
            key: request[key][kept] for key in ("coef", "intercept") if key in request
        }
        yield {"y": [label % last_label for label in request["y"]], **model}
    matrices = {key: request[key] for key in ("X", "X_new", "coef") if key in request}
    column_count = len(request["X"][0])
    for j in range(column_count) if column_count > 1 else ():
        yield {key: [row[:j] + row[j + 1 :] for row in rows] for key, rows in matrices.items()}
    for key in filter(request.get, ("X", "X_new", "weights")):
        # Adding 0.0 turns −0.0 into 0.0.
        for rounded in (
            map_nested(lambda x: round(x, 0) + 0.0, request[key]),
            map_nested(lambda x: round(x, 1) + 0.0, request[key]),
        ):
            if rounded != request[key]:
                yield {key: rounded}
