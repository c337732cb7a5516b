"""The verdict and the feedback for each function and class.

Code is `right` if it passes under a convention that fits its parameters. It is `wrong` only if its
signature identifies a convention, so that the call is certain. Anything else is `not graded`.
"""

import math
import re
import textwrap
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from functools import cached_property, partial

from .conventions import (
    CONVENTIONS,
    ONES_COLUMN,
    STARTER,
    TRAINING_OPTIONS,
    CallOutcome,
    Convention,
    SubmissionCaller,
    call_reference,
    convert_to_lists,
    flatten_lists,
    get_parameters,
    get_shape,
    is_name_of,
    match_parameters,
    select_layouts,
)
from .execution import (
    PACKAGE_NAME,
    GradingTimeout,
    Submission,
    TimeoutRunner,
    describe_error,
    find_reachable_functions,
    find_used_modules,
    find_used_names,
    format_location,
    get_functions,
    get_module_name,
    is_classifier,
    is_empty,
    override_names,
    uses_numpy,
)
from .exercises import (
    CLASSIFIER,
    EXERCISES,
    INTERCEPT_CASES,
    OVERFLOW,
    REQUIREMENTS,
    THRESHOLD_CASES,
    Exercise,
    Value,
    Values,
)
from .repair import MUTATION_KINDS, find_repair

RIGHT = "right"
UNSTABLE = "unstable"
WRONG = "wrong"
NOT_GRADED = "not graded"
TO_DO = "still to do"
VERDICTS = (RIGHT, UNSTABLE, WRONG, NOT_GRADED, TO_DO)

MAX_ITEMS_SHOWN = 30
FEEDBACK_WIDTH = 90
_LIBRARIES = {PACKAGE_NAME, "logreg_pure", "sklearn", "scipy", "torch"}
# A class's name, or a name that it uses, which shows that it is a logistic model.
_LOGISTIC_NAME = re.compile(r"(?i)logi[st]|log_?reg|sigmoid|softmax|^(e|exp|expit|tanh)$")
_FEEDBACK = REQUIREMENTS | MUTATION_KINDS
_FEEDBACK |= {
    "endless-loop": "It did not finish. Look for a loop that does not end.",
    "no-return": "It returns None. Check that every path ends in a return statement.",
    "undefined-name": "It uses a name that is not defined. Check the spelling and the imports.",
    "changes-its-input": "It modifies an argument that the caller still needs. Build a new list.",
    "fit-returns-no-self": "fit must end with `return self`.",
    "no-intercept": "The intercept is missing: it is correct only if X has a column of ones.",
    "intercept": "It fails only where an intercept is needed. Check the updates in fit, "
    "and that predict adds the intercept.",
    "threshold": "It gives one label to rows whose probabilities should be 0.4 and 0.6. Compare "
    "the probability with 0.5, or the score with 0.",
    "overflow": "exp overflows above 709. For a negative z, compute the sigmoid as "
    "exp(z) / (1 + exp(z)). In softmax, subtract the largest score first.",
    "log-of-zero": "When p rounds to 0 or 1, the loss meets log(0). With t = -z for label 1 and "
    "t = z for label 0, compute it as max(t, 0) + log(1 + exp(-abs(t))).",
}


@dataclass
class ExerciseResult:
    """The verdict on one exercise or class. `stubs` names the reference functions that it used."""

    verdict: str
    feedback: Sequence[str] = ()
    mistake: str | None = None
    stubs: Sequence[str] = ()


@dataclass
class ConventionTrial(SubmissionCaller):
    """One way of calling a function, and the outcomes of the cases under it."""

    @cached_property
    def outcomes(self) -> list[CallOutcome]:
        """The outcome of each case, up to the first one that times out."""
        outcomes = []
        for case in self.select_cases():
            outcomes.append(self.run_case(case))
            if isinstance(outcomes[-1].error, GradingTimeout):
                break
        return outcomes

    @property
    def failures(self) -> list[CallOutcome]:
        return [outcome for outcome in self.outcomes if not outcome.is_correct]

    @property
    def verdict(self) -> str:
        if not self.failures:
            return RIGHT
        return UNSTABLE if all(map(self.is_instability, self.failures)) else WRONG

    def is_repeatable(self) -> bool:
        pairs = zip(self.outcomes, replace(self).outcomes)
        return all(first.actual == second.actual for first, second in pairs)

    def has_timed_out(self) -> bool:
        return isinstance(self.outcomes[-1].error, GradingTimeout)

    def is_unimplemented(self) -> bool:
        return any(isinstance(outcome.error, NotImplementedError) for outcome in self.outcomes)

    def get_rank(self) -> tuple[int, int, bool]:
        """Return a sort key that puts the most appropriate way of calling first."""
        errors = [outcome.error for outcome in self.failures if outcome.error]
        has_type_error = any(isinstance(error, (TypeError, AttributeError)) for error in errors)
        needs_arrays = has_type_error and self.layout is None
        return VERDICTS.index(self.verdict), len(errors), needs_arrays

    def has_comparable_results(self) -> bool:
        """Return whether each ordinary case gave numbers or labels of the expected shape."""
        for outcome in self.outcomes:
            if outcome.error and outcome.case.kind != OVERFLOW:
                return False
            for key, actual in outcome.actual.items():
                if get_shape(actual) != get_shape(outcome.expected[key]):
                    return False
                is_labels = self.exercise.name in ("predict", CLASSIFIER.name)
                if is_labels and any(value not in (0, 1) for value in flatten_lists(actual)):
                    return False
        return True

    def may_expect_other_types(self) -> bool:
        """Return whether a call failed as it would on arguments of an unexpected type or shape."""
        shape_errors = [ValueError] if uses_numpy(self.function) else []
        errors = [outcome.error for outcome in self.outcomes if outcome.case.kind == ""]
        return any(
            isinstance(error, (TypeError, AttributeError, *shape_errors)) for error in errors
        )

    def is_instability(self, failure: CallOutcome) -> bool:
        """Return whether `failure` is a call that failed only because of an extreme score."""
        if failure.is_correct or failure.case.kind != OVERFLOW:
            return False
        may_be_clipped = not self.is_starter or self.exercise.name == "cost"
        return _has_overflowed(failure) or (may_be_clipped and not failure.error)


class Grader:
    """Grades the functions and classes of one submission, inside `runner.activate`."""

    def __init__(self, submission: Submission, runner: TimeoutRunner) -> None:
        self.submission = submission
        self.namespace = submission.namespace
        self.runner = runner
        self.results: dict[str, ExerciseResult] = {}
        self._trials: dict[str, ConventionTrial] = {}
        # Only the starter defines Descent. Code that was written there has the starter's rules.
        self._is_from_starter = "Descent" in self.namespace

    def find_classifiers(self) -> list[str]:
        """Return the names of the student's own classes that have `fit` and `predict`."""
        return [name for name in self._find_definitions() if is_classifier(self.namespace[name])]

    def find_unrecognized_names(self) -> list[str]:
        """Return the student's functions and classes that no verdict has covered."""
        if self._is_from_starter:
            return []
        covered = [*find_reachable_functions(trial.function) for trial in self._trials.values()]
        return [
            name
            for name in self._find_definitions()
            if name not in self.results
            and not any(is_name_of(name, exercise) for exercise in EXERCISES.values())
            and get_functions(self.namespace[name])[0] not in covered
        ]

    def _find_definitions(self) -> list[str]:
        return [
            name
            for name, value in self.namespace.items()
            if not name.startswith("__")
            and any(function.__globals__ is self.namespace for function in get_functions(value))
        ]

    def grade_name(self, name: str) -> None:
        """Add the exercise or the classifier `name` to `results`, unless it is there."""
        if name not in self.results:
            if name in EXERCISES:
                self.results[name] = self._grade_exercise(EXERCISES[name])
            else:
                self.results[name] = self.grade_classifier(name, self.namespace[name])

    def _grade_exercise(self, exercise: Exercise) -> ExerciseResult:
        aliases = [name for name in self._find_definitions() if is_name_of(name, exercise)]
        # `from numpy import *` binds the name gradient, which is no attempt at the exercise.
        is_attempt = get_module_name(self.namespace.get(exercise.name)) != "numpy"
        names = [exercise.name] if exercise.name in self.namespace and is_attempt else []
        results = []
        for name in dict.fromkeys(names + aliases):
            results.append(self.grade_function(exercise, name, self.namespace[name]))
            if results[-1].verdict not in (NOT_GRADED, TO_DO):
                return results[-1]
        return results[0] if results else ExerciseResult(TO_DO)

    def grade_function(
        self, exercise: Exercise, name: str, function: Value, is_declared: bool = False
    ) -> ExerciseResult:
        """Grade `function`. With `is_declared`, the student has said which exercise it solves."""
        if result := self._check_definition(exercise, name, function):
            return result
        is_scaler = exercise.name == "StandardScaler"
        parameters = [] if is_scaler else list(get_parameters(function))
        signature = f"{name}({', '.join(parameters)})"
        roles = {} if is_scaler else match_parameters(function, exercise)
        if roles is None and is_declared and len(parameters) == len(exercise.parameters):
            roles = dict(zip(parameters, exercise.parameters))
        if roles is None:
            advice = [
                f"{signature} matches no convention that the grader knows.",
                f"To have it graded, write it as the starter's {exercise.signature}.",
            ]
            return ExerciseResult(NOT_GRADED, advice)

        is_starter = is_declared or signature == exercise.signature
        if is_scaler and not self._is_from_starter:
            is_starter = is_starter and {"mean_", "scale_"} <= find_used_names(function)
        base_signature = signature.replace(", lambda_", "")
        identified = [known for known in CONVENTIONS if base_signature in known.signatures]
        if is_starter:  # Outside the starter, the same signatures often take a column of ones.
            identified = [STARTER] if self._is_from_starter else [STARTER, ONES_COLUMN]
        trials = self._build_trials(exercise, function, roles, is_starter)
        candidates = _filter_trials(trials, identified) or trials

        # Reference versions replace the helpers that are not right, so a mistake is reported once.
        stubs = self._build_stubs(exercise, function)
        with override_names(self.namespace, stubs):
            trial = _select_trial(candidates)
            if trial.verdict == WRONG and is_starter:
                trial = _select_trial(_filter_trials(candidates, [STARTER]))
            self._trials[exercise.name] = trial
            if trial.is_unimplemented():
                return ExerciseResult(TO_DO)
            mistake = None
            if trial.verdict == WRONG:
                if reason := self._find_external_cause(trial, stubs):
                    return ExerciseResult(NOT_GRADED, [reason])
                if not is_starter:
                    is_certain = bool(identified) and trial.has_comparable_results()
                else:
                    has_known_types = is_declared or self._is_from_starter
                    is_certain = has_known_types or not trial.may_expect_other_types()
                if not is_certain:
                    return self._build_uncertain_result(name, trial)
                others = [other for other in trials if other not in candidates]
                alternative = trial if trial.has_timed_out() else _select_trial([trial, *others])
                if alternative.verdict != WRONG:  # It is correct under another convention.
                    convention = alternative.convention
                    if not is_starter or (convention.has_ones_column and not self._is_from_starter):
                        return self._build_uncertain_result(name, trial)
                    mistake = "no-intercept" if convention is ONES_COLUMN else None
            result = self._build_result(name, trial, mistake)
        result.stubs = list(stubs)
        return result

    def _build_uncertain_result(self, name: str, trial: ConventionTrial) -> ExerciseResult:
        """Return the result for the function `name`, whose `trial` may have called it wrongly."""
        feedback = [
            "It fails this call, but it may follow another convention. `starter` writes a file",
            "with the signatures that the grader is sure of.",
            *self._describe_failure(name, trial),
        ]
        return ExerciseResult(NOT_GRADED, feedback)

    def _check_definition(
        self, exercise: Exercise, name: str, function: Value
    ) -> ExerciseResult | None:
        """Return the result for a `function` that needs no call to be judged, or None."""
        if isinstance(function, SyntaxError):
            return ExerciseResult(WRONG, describe_error(function, self.namespace), "syntax-error")
        if not callable(function):
            return ExerciseResult(TO_DO, [f"`{name}` is a variable, which hides any function."])
        if _is_imported(function, exercise):
            verdict = WRONG if self._is_from_starter else NOT_GRADED
            return ExerciseResult(
                verdict, ["It is imported, and is not your own code."], "imported"
            )
        return ExerciseResult(TO_DO) if is_empty(function) else None

    def grade_classifier(self, name: str, classifier: type) -> ExerciseResult:
        """Grade a class by whether `predict` reproduces the labels that `fit` was given."""
        if is_empty(classifier):
            return ExerciseResult(TO_DO)
        trials = [
            ConventionTrial(CLASSIFIER, classifier, {}, STARTER, layout, options, self.runner)
            for options in (TRAINING_OPTIONS, {})
            for layout in select_layouts(classifier, ONES_COLUMN)
        ]
        trial = _select_trial(trials)
        self._trials[name] = trial
        names = find_used_names(classifier)
        is_logistic = any(map(_LOGISTIC_NAME.search, (name, *names)))
        if trial.verdict == RIGHT:
            if is_logistic and _has_wrong_threshold(trial):
                return ExerciseResult(WRONG, _wrap_feedback("threshold"), "threshold")
            return ExerciseResult(RIGHT)
        if trial.is_unimplemented():
            return ExerciseResult(TO_DO)
        if not trial.has_comparable_results():
            summary = "fit(X, y) and predict(X) do not give a label, 0 or 1, for each row."
            return ExerciseResult(NOT_GRADED, [summary, *self._describe_failure(name, trial)])
        if not is_logistic:
            return ExerciseResult(NOT_GRADED, ["It does not seem to be a logistic model."])
        if "random" in names and not trial.is_repeatable():
            return ExerciseResult(NOT_GRADED, ["Its labels differ from run to run."])
        has_intercept = any(used.strip("_") in ("b", "bias", "intercept") for used in names)
        with_ones = [replace(other, convention=ONES_COLUMN) for other in trials]
        if not has_intercept and _select_trial(with_ones).verdict == RIGHT:
            summary = "It has no intercept, and is correct only if X has a column of ones."
            return ExerciseResult(NOT_GRADED, [summary])
        return self._build_result(name, trial)

    def _build_trials(
        self, exercise: Exercise, function: Value, roles: dict[str, str], is_starter: bool
    ) -> list[ConventionTrial]:
        """Return a trial for each convention and layout that fits the parameters' `roles`."""
        helpers = {}
        for name in exercise.dependencies:
            self.grade_name(name)
            if name in self._trials:
                helpers[name] = self._trials[name].function
        conventions = CONVENTIONS if exercise.dependencies else [STARTER]
        return [
            ConventionTrial(
                exercise,
                function,
                roles,
                convention,
                layout,
                helpers,
                self.runner,
                is_starter=is_starter and convention is STARTER,
                requires_self=self._is_from_starter,
            )
            for convention in conventions
            if convention.has_separate_intercept == ("b" in roles.values())
            for layout in select_layouts(function, convention)
        ]

    def _build_stubs(self, exercise: Exercise, function: Value) -> Values:
        """Return the reference implementation of each incorrect function that `function` calls."""
        used_names = find_used_names(function)
        stubs = {}
        for name in sorted(used_names.intersection(exercise.dependencies)):
            verdict = self.results[name].verdict
            trial = self._trials.get(name)
            is_replaceable = name == "sigmoid" or trial is None or trial.convention is STARTER
            if verdict == TO_DO or (verdict in (WRONG, UNSTABLE) and is_replaceable):
                model = function if verdict == TO_DO else self.namespace.get(name)
                stubs[name] = partial(call_reference, EXERCISES[name], uses_numpy(model))
        return stubs

    def _find_external_cause(self, trial: ConventionTrial, stubs: Values) -> str | None:
        """Return why the failure of `trial` may lie outside its function, or None."""
        error = trial.failures[0].error
        if isinstance(error, NameError) and error.name in self.submission.script_names:
            return f"It needs `{error.name}`, from top-level code that failed or was not run."
        used_names = find_used_names(trial.function)
        for name in sorted(used_names & self.submission.script_names):
            if isinstance(self.namespace.get(name), int) and not self._is_from_starter:
                return f"It uses the global `{name}`, which may be the size of its own data."
        for name in trial.exercise.dependencies:
            if name in used_names - set(stubs) and self.results[name].verdict == WRONG:
                return f"It calls {name}, which is wrong. Correct that first."
        return None

    def _build_result(
        self, name: str, trial: ConventionTrial, mistake: str | None = None
    ) -> ExerciseResult:
        """Return the verdict of `trial`, with the name of the mistake if there is evidence."""
        notes = []
        if trial.convention is not STARTER:
            notes.append(f"{name} was called as in {trial.convention.description}.")
        if trial.verdict == RIGHT:
            return ExerciseResult(RIGHT, notes)

        mistake = mistake or _classify_failure(trial)
        repair_lines = []
        if mistake is None:
            cases = [outcome.case for outcome in trial.outcomes]
            # A repair need not cure an overflow too, but it must not make stable code overflow.
            if any(map(_has_overflowed, trial.outcomes)):
                cases = [case for case in cases if case.kind != OVERFLOW]
            graded = [
                self.namespace.get(other) for other in EXERCISES if other != trial.exercise.name
            ]
            if repair := find_repair(trial, cases, graded):
                mistake = repair.kind
                location = format_location(repair.function.__code__.co_filename, repair.line)
                repair_lines = [("change", location), ("to", repair.description)]
            elif isinstance(trial.failures[0].error, NameError):
                mistake = "undefined-name"
            elif all(failure.case in INTERCEPT_CASES for failure in trial.failures):
                mistake = "intercept"
        feedback = _wrap_feedback(mistake) if mistake else []
        feedback += self._describe_failure(name, trial)
        return ExerciseResult(trial.verdict, feedback + _format_rows(repair_lines) + notes, mistake)

    def _describe_failure(self, name: str, trial: ConventionTrial) -> list[str]:
        """Return the first call of `trial` that fails, its result and the expected one."""
        failure = trial.failures[0]
        rows = [("call", _format_call(name, trial, failure.arguments))]
        if failure.error:
            rows += zip(("raises", ""), describe_error(failure.error, self.namespace))
        for key in failure.wrong_fields[:1]:
            prefix = "" if key == "result" else f"{key} = "
            for label, fields in ("gives", failure.actual), ("expected", failure.expected):
                value = fields[key]
                shape = f"   (shape {get_shape(value)})" if isinstance(value, list) else ""
                rows.append((label, prefix + _format_value(value) + shape))
        return _format_rows(rows)


def _has_overflowed(outcome: CallOutcome) -> bool:
    """Return whether an extreme score gave an arithmetic error or a result that is not finite."""
    if outcome.case.kind != OVERFLOW:
        return False
    if outcome.error:
        return isinstance(outcome.error, (ArithmeticError, ValueError))
    values = flatten_lists(list(outcome.actual.values()))
    return not all(isinstance(value, float) and math.isfinite(value) for value in values)


def _has_wrong_threshold(trial: ConventionTrial) -> bool:
    """Return whether a classifier gives one and the same label to all of `THRESHOLD_CASES`."""
    results = [trial.run_case(case).actual.get("result") for case in THRESHOLD_CASES]
    labels = flatten_lists(results)
    return labels[0] in (0, 1) and labels.count(labels[0]) == len(labels)


def _filter_trials(
    trials: list[ConventionTrial], conventions: list[Convention]
) -> list[ConventionTrial]:
    return [trial for trial in trials if trial.convention in conventions]


def _select_trial(trials: list[ConventionTrial]) -> ConventionTrial:
    """Run `trials` until one is right or times out, and return the one with the best rank."""
    finished = []
    for trial in trials:
        finished.append(trial)
        if trial.verdict == RIGHT or trial.has_timed_out():
            break
    return min(finished, key=ConventionTrial.get_rank)


def _is_imported(function: Value, exercise: Exercise) -> bool:
    """Return whether `function` comes from a library, or only calls the library's version."""
    if not get_functions(function):
        return not isinstance(function, (type, partial))
    implementation = getattr(function, "fit", function)
    uses_library = not _LIBRARIES.isdisjoint(find_used_modules(function))
    is_wrapper = uses_library and exercise.name in find_used_names(function)
    return is_wrapper or get_module_name(implementation) in _LIBRARIES


def _classify_failure(trial: ConventionTrial) -> str | None:
    """Return the name of a mistake that the first failure of `trial` shows directly, or None."""
    failure = trial.failures[0]
    if trial.verdict == UNSTABLE:
        return "log-of-zero" if trial.exercise.name == "cost" else "overflow"
    if trial.has_timed_out():
        return "endless-loop"
    if failure.violation:
        return failure.violation
    if failure.actual and next(iter(failure.actual.values())) is None:
        return "no-return"
    return failure.case.kind if failure.case.kind in REQUIREMENTS else None


def _wrap_feedback(mistake: str) -> list[str]:
    return textwrap.wrap(_FEEDBACK[mistake], FEEDBACK_WIDTH)


def _format_rows(rows: list[tuple[str, str]]) -> list[str]:
    return [f"  {label:<10}{text}" for label, text in rows]


def _format_call(name: str, trial: ConventionTrial, arguments: Values) -> str:
    texts = {role: _format_value(convert_to_lists(value)) for role, value in arguments.items()}
    if trial.exercise is CLASSIFIER:
        return f"fit(X={texts['X']}, y={texts['y']}), then predict(X)"
    if "rows" in texts:
        fits = "".join(f".fit({texts[role]})" for role in ("previous_X", "X") if role in texts)
        return f"{name}(){fits}.transform({texts['rows']})"
    texts["train"] = "lambda X, targets: [len(X), *targets]"
    keywords = [f"{key}={texts[role]}" for key, role in trial.roles.items() if role in texts]
    return f"{name}({', '.join(keywords)})"


def _format_value(value: Value) -> str:
    if isinstance(value, list):
        ellipsis = ["..."] if len(value) > MAX_ITEMS_SHOWN else []
        return f"[{', '.join([*map(_format_value, value[:MAX_ITEMS_SHOWN]), *ellipsis])}]"
    return f"{value + 0.0:.9g}" if isinstance(value, float) else f"{value!r:.60}"
