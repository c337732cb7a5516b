"""Grading a student's code: one function, a file or a notebook, or a directory of submissions.

This module finds the files, runs each in a process of its own and formats the reports. The verdicts
come from verdicts.py.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
lazy import faulthandler
lazy import resource
lazy import signal

from ..utils.errors import InputError, ProgressCallback, build_parameter_error, ignore_progress
from ..utils.text import escape_unprintable, format_count, format_table
from ..utils.validation import validate_positive
from .conventions import is_name_of
from .execution import (
    Submission,
    TimeoutRunner,
    create_module,
    describe_error,
    format_location,
    get_functions,
    is_classifier,
    parse_statements,
    run_statement,
)
from .exercises import CLASSIFIER, EXERCISES, Value, Values
from .repair import SEARCH_TIMEOUT_FACTOR
from .verdicts import (
    NOT_GRADED,
    RIGHT,
    TO_DO,
    VERDICTS,
    WRONG,
    ExerciseResult,
    Grader,
)

TIMEOUT_SECONDS = 5.0
MAX_TIMEOUT_SECONDS = 86_400  # The watchdog's timer overflows on a huge value.
LOAD_FACTOR = 4  # A top-level statement gets this many timeouts, because imports can be slow.
# One step makes many calls, each with the timeout, and then a search for a repair.
WATCHDOG_FACTOR = 4 + SEARCH_TIMEOUT_FACTOR
MAX_MEMORY_BYTES = 4 << 30
MAX_LOAD_ERRORS_SHOWN = 3  # The later errors are usually consequences of the first.
MAX_MISTAKES_SHOWN = 10
SUBMISSION_SUFFIXES = (".py", ".ipynb")


class Grades(tuple[str, bool]):
    """The result of `grade`: the pair (text, passed).

    It displays as its text, and is true if the code passed.

    Attributes
    ----------
    text : str
        The report.
    passed : bool
        Whether every file passed.
    files : list of dict
        One record for each file, as in the JSON output of `check`.
    exercises : list of dict
        The verdicts of the first file.
    """

    files: list[Values]

    @property
    def text(self) -> str:
        return self[0]

    @property
    def passed(self) -> bool:
        return self[1]

    @property
    def exercises(self) -> list[Values]:
        return list(self.files[0]["exercises"])

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.text


def grade(
    work: object,
    timeout: float = TIMEOUT_SECONDS,
    *,
    exercise: str | None = None,
    strict: bool = False,
    verbose: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> Grades:
    """Grade a student's implementation of logistic regression.

    The code runs with your own permissions. docs/grader.md explains the verdicts.

    Parameters
    ----------
    work : function, class, module, dict, path or list of paths
        The code. A dict holds globals, such as `globals()`. A path is a .py file, a notebook or
        a directory of them.
    timeout : float, default=5
        The limit in seconds for one call. A top-level statement gets four times as long.
    exercise : str, optional
        The exercise that the function `work` solves, if its name does not say.
    strict : bool, default=False
        Whether every verdict must be `right`. Otherwise a file fails only on `wrong`. A single
        function that is still to do, or not graded, never passes.
    verbose : bool, default=False
        Whether each file's report precedes the table, when there are several files.
    progress : callable, optional
        Called with a status text before each file.

    Returns
    -------
    Grades
        The pair (text, passed), with the attributes `files` and `exercises`.

    Raises
    ------
    ValueError
        If `work` holds no code, or names no exercise.
    OSError
        If a file cannot be read.
    """
    timeout = min(validate_positive(timeout, "timeout"), MAX_TIMEOUT_SECONDS)
    if exercise and not callable(work):
        raise build_parameter_error("exercise", exercise, "None unless one function is graded")
    shows_table = False
    files = []
    if isinstance(work, (str, os.PathLike, list, tuple)):
        items: Value = work if isinstance(work, (list, tuple)) else [work]
        given_paths = list(map(os.fspath, items))
        paths = list(dict.fromkeys(_iter_submission_paths(given_paths)))
        shows_table = paths != given_paths[:1]  # A directory gets the table even for one file.
        for number, path in enumerate(paths, 1):
            progress(f"file {number} of {len(paths)}")
            files.append(_grade_in_subprocess(path, timeout))
    else:
        files.append(_grade_object(work, exercise, TimeoutRunner(timeout)))

    sections = []
    for file in files:
        report = file.pop("report")
        if strict and file["right"] < len(file["exercises"]):
            file["ok"] = False
        if not shows_table:
            sections.append(report)
        elif verbose:
            sections.append(f"== {escape_unprintable(file['path'])}\n{report}")
    if shows_table:
        sections += _format_file_tables(files)
    grades = Grades(("\n\n".join(sections), all(file["ok"] for file in files)))
    grades.files = files
    return grades


def _iter_submission_paths(paths: Sequence[str]) -> Iterator[str]:
    if not paths:
        raise build_parameter_error("work", paths, "a list of at least one file")
    for path in paths:
        if not os.path.isdir(path):
            open(path, "rb").close()  # An unreadable file is bad input, not a failed check.
            yield path
            continue
        found_paths = []
        for directory, subdirectories, filenames in os.walk(path):
            is_virtual_environment = "pyvenv.cfg" in filenames
            subdirectories[:] = (
                [] if is_virtual_environment else filter(_is_visible, subdirectories)
            )
            for filename in filter(_is_visible, filenames):
                if filename.lower().endswith(SUBMISSION_SUFFIXES):
                    found_paths.append(os.path.join(directory, filename))
        if not found_paths:
            message = f"The directory {escape_unprintable(path)} has no .py or .ipynb file."
            raise InputError(message, parameter="work", value=path)
        yield from sorted(found_paths)


def _is_visible(name: str) -> bool:
    """Return False for .ipynb_checkpoints, __MACOSX and the copy of this package beside a lab."""
    return not name.startswith((".", "__")) and name != "logreg_pure"


def _grade_object(work: Value, exercise_name: str | None, runner: TimeoutRunner) -> Values:
    """Grade a namespace, a function or a class in this process."""
    if isinstance(work, (dict, ModuleType)):
        submission = Submission(work if isinstance(work, dict) else vars(work))
        return _grade_submission("", submission, runner, lambda step: None)
    if not callable(work):
        raise build_parameter_error("work", work, "a function itself, as in grade(sigmoid)")
    name = getattr(work, "__name__", "")
    namespace = next((function.__globals__ for function in get_functions(work)), {})
    grader = Grader(Submission(namespace), runner)
    with runner.activate(namespace):
        if is_classifier(work):
            return _build_record("", {name: grader.grade_classifier(name, work)})
        for exercise in EXERCISES.values():
            if is_name_of(exercise_name or name, exercise):
                is_declared = exercise_name is not None
                name = exercise.name if is_declared else name
                result = grader.grade_function(exercise, name, work, is_declared)
                return _build_record("", {exercise.name: result})
    raise build_parameter_error("exercise", exercise_name, f"one of {', '.join(EXERCISES)}")


type _StepCallback = Callable[[str], str | None]


def _grade_submission(
    path: str, submission: Submission, runner: TimeoutRunner, start_step: _StepCallback
) -> Values:
    """Grade a loaded module. `start_step` returns the reason to skip a step, if there is one."""
    grader = Grader(submission, runner)
    with runner.activate(submission.namespace):
        for name in (*EXERCISES, *grader.find_classifiers()):
            if reason := start_step(name):
                grader.results[name] = ExerciseResult(WRONG, [reason])
            grader.grade_name(name)
    has_exercises = any(callable(submission.namespace.get(name)) for name in EXERCISES)
    other_names = grader.find_unrecognized_names()
    return _build_record(path, grader.results, submission.load_errors, other_names, has_exercises)


def _grade_file(path: str, timeout: float, start_step: _StepCallback) -> Values:
    """Load the file at `path` one statement at a time, and grade it in this process."""
    runner = TimeoutRunner(LOAD_FACTOR * timeout)
    absolute_path = os.path.abspath(path)  # The student's code may change the working directory.
    with create_module(absolute_path) as submission:
        with runner.activate(submission.namespace):
            try:
                statements = list(parse_statements(absolute_path, submission))
            except (SyntaxError, ValueError) as error:
                return _build_record(path, {}, describe_error(error, {}))
            for filename, statement in statements:
                location = format_location(filename, statement.lineno)
                if reason := start_step(location):
                    submission.load_errors.append(f"{reason.rstrip('.')} on {location}")
                else:
                    run_statement(filename, statement, submission, runner)
        return _grade_submission(path, submission, TimeoutRunner(timeout), start_step)


def _grade_in_subprocess(path: str, timeout: float) -> Values:
    """Grade a file in a new process. If a step ends that process, start again without the step."""
    if sys.platform in ("emscripten", "wasi") or not sys.executable:
        return _grade_file(path, timeout, lambda step: None)
    # The directory from which this package is imported, even if it is vendored in another.
    import_root = Path(__file__).absolute().parents[__name__.count(".")]
    script = (
        f"import sys; sys.path[0] = sys.argv[1]; from {__name__} import run_worker; run_worker()"
    )
    skipped_steps: dict[str, str] = {}
    while True:
        request = json.dumps([path, timeout, skipped_steps])
        command = [sys.executable, "-B", "-c", script, str(import_root), request]
        exit_status, lines = _run_process_group(command)
        messages = [json.loads(line) for line in lines if line.startswith((b'"', b"{"))]
        if messages and isinstance(messages[-1], dict):
            return messages[-1]
        reason = f"Python exited with status {exit_status}."
        if any(line.startswith(b"Timeout") for line in lines):
            reason = "It was still running at the timeout."
        if not messages or messages[-1] in skipped_steps:
            return _build_record(path, {}, [reason])
        skipped_steps[messages[-1]] = reason


def _run_process_group(command: list[str]) -> tuple[int, list[bytes]]:
    """Run `command`, and return its exit status and its lines of output.

    Afterwards, kill the processes that it has started. Windows has no process groups to kill.
    """
    with tempfile.TemporaryFile() as log:
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as process:
            try:
                process.wait()
            finally:
                process.kill()
                if hasattr(os, "killpg"):
                    with suppress(ProcessLookupError, PermissionError):  # The group is empty.
                        os.killpg(process.pid, signal.SIGKILL)
        log.seek(0)
        return process.returncode, log.read().splitlines()


def run_worker() -> None:
    """Serve one request of `_grade_in_subprocess`: log each step, and then the record, as JSON."""
    path, timeout, skipped_steps = json.loads(sys.argv[2])
    log = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # The student's output must not reach the log.
    with suppress(ImportError, ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    os.environ["MPLBACKEND"] = "agg"  # plt.show() then opens no window.

    def start_step(step: str) -> str | None:
        print(json.dumps(step), file=log, flush=True)
        # This watchdog also ends a long call into C, which the Runner cannot interrupt.
        faulthandler.dump_traceback_later(WATCHDOG_FACTOR * timeout, file=log, exit=True)
        reason: str | None = skipped_steps.get(step)
        return reason

    print(json.dumps(_grade_file(path, timeout, start_step)), file=log, flush=True)
    os._exit(0)  # Do not wait for threads that the student's code has started.


def _build_record(
    path: str,
    results: dict[str, ExerciseResult],
    load_errors: Sequence[str] = (),
    unrecognized_names: Sequence[str] = (),
    has_exercises: bool = False,
) -> Values:
    """Return a file's record as in the JSON output, with its text under the extra key `report`.

    `results` is empty if the file could not be loaded. `has_exercises` is whether a function has an
    exercise's name, even an empty one.
    """
    counts = Counter(result.verdict for result in results.values())
    is_untouched = has_exercises and counts[TO_DO] == len(results)
    is_gradable = is_untouched or counts[TO_DO] + counts[NOT_GRADED] < len(results)
    if not results:
        lines = [f"{path} could not be loaded, so nothing was graded.", *load_errors]
    else:
        lines = _format_results(results, load_errors)
    if len(results) > 1:
        summary = ", ".join(
            f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict]
        )
        if not is_gradable:
            summary = "Nothing could be graded. `starter` writes a file with the signatures to use"
        names = [name for name in results if results[name].verdict == NOT_GRADED]
        names += unrecognized_names
        lines += ["", f"{summary}. Not graded: {', '.join(names)}." if names else f"{summary}."]
    return {
        "path": path,
        "ok": is_gradable and not counts[WRONG],
        "right": counts[RIGHT],
        "trouble": "\n".join(load_errors) or None,
        "unrecognized": list(unrecognized_names),
        "exercises": [
            {
                "name": name,
                "verdict": result.verdict,
                "mistake": result.mistake,
                "feedback": "\n".join(result.feedback),
            }
            for name, result in results.items()
        ],
        "report": "\n".join(map(escape_unprintable, lines)),
    }


def _format_results(results: dict[str, ExerciseResult], load_errors: Sequence[str]) -> list[str]:
    lines = []
    if load_errors:
        lines.append(f"Skipped {format_count(len(load_errors), 'top-level statement')}:")
        lines += [f"    {error}" for error in load_errors[:MAX_LOAD_ERRORS_SHOWN]]
        lines.append("")
    width = max(map(len, results)) + 2
    for name, result in results.items():
        stubs = f" (with the reference {', '.join(result.stubs)})" if result.stubs else ""
        lines.append(f"{name:<{width}}{result.verdict}{stubs}")
        lines += [f"    {line}" for line in result.feedback]
    return lines


def _format_file_tables(files: list[Values]) -> Iterator[str]:
    """Yield a table with one row for each file, the most common mistakes, and a closing line."""
    headings = [exercise.heading for exercise in (*EXERCISES.values(), CLASSIFIER)]
    rows = [["file", *headings, "right", ""]]
    mistakes: Counter[tuple[str, str]] = Counter()
    for file in files:
        results = file["exercises"]
        cells = [result["verdict"].replace(TO_DO, "-") for result in results]
        cells = cells or ["-"] * len(EXERCISES)
        class_cell = ", ".join(cells[len(EXERCISES) :])
        remark = "fails" if results else "fails to load"
        score = f"{file['right']}/{len(cells)}"
        path = escape_unprintable(file["path"])
        rows.append(
            [path, *cells[: len(EXERCISES)], class_cell, score, "" if file["ok"] else remark]
        )
        for result in results:
            if result["mistake"]:
                mistakes[result["name"], result["mistake"]] += 1
    yield format_table(rows, left=len(rows[0]))
    if mistakes:
        common = mistakes.most_common(MAX_MISTAKES_SHOWN)
        rows = [[*key, format_count(count, "file")] for key, count in common]
        yield f"The most common mistakes:\n{format_table(rows, left=2)}"
    passed_count = sum(file["ok"] for file in files)
    file_count = format_count(len(files), "file")
    yield f"{passed_count} of {file_count} passed. A dash means still to do."
