"""A command's output: results, notes, the status line, and messages that name flags.

Results go to standard output or a file, and everything else goes to standard error. The library's
messages name Python keywords, which the last part of this module renders as flags.
"""

import io
import os
import re
import sys
lazy import json
lazy import threading
lazy import time
lazy from collections.abc import Iterable, Mapping
lazy from typing import Self

from ..utils.errors import InputError, Message, Option
from ..utils.text import escape_unprintable
lazy from ..utils.atomic import check_writable, write_text

INITIAL_DELAY_SECONDS = 1.0  # Shorter jobs show no status line.
UPDATE_INTERVAL_SECONDS = 0.2
# Keywords whose flag is not the keyword itself with hyphens.
FLAG_NAMES = {
    "areas": "area",
    "conventions": "convention",
    "grades": "grade",
    "rows_shown": "show",
    "ranges": "range",
    "offsets": "offset",
    "fit_intercept": "intercept",
    "random_state": "seed",
    "sample_weight": "weights",
}


def print_notes(notes: Iterable[str]) -> None:
    """Print `notes` on standard error."""
    for note in notes:
        print(f"note: {render_message(note)}", file=sys.stderr)


def print_json(record: Mapping[str, object]) -> None:
    """Print `record` as strict JSON, which has no NaN or infinity.

    A `Decimal` becomes a string, which a JSON parser will not round to a double.
    """
    print(json.dumps(_render_messages(record), indent=2, allow_nan=False, default="{:g}".format))


def _render_messages(value: object) -> object:
    """Return a copy of a JSON value in which every `Message` names flags."""
    match value:
        case dict():
            return {key: _render_messages(item) for key, item in value.items()}
        case list():
            return list(map(_render_messages, value))
        case Message():
            return render_message(value)
        case _:
            return value


def write_result(path: str | None, text: str | Iterable[str]) -> None:
    """Write `text` as UTF-8: atomically to `path`, or to standard output if that is None or "-"."""
    if path is not None and path != "-":
        write_text(path, text)
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    sys.stdout.writelines([text] if isinstance(text, str) else text)


def check_output(path: str | None, *input_paths: str | None) -> None:
    """Raise an error if `path` cannot be written or is one of `input_paths`."""
    if path is None or path == "-":
        return
    check_writable(path)
    if os.path.isfile(path) and any(_is_same_file(path, other) for other in input_paths if other):
        message = f"{path} is an input of this command. Choose another name for the output."
        raise InputError(message, parameter="output", value=path)


def check_output_files(paths: Iterable[str | None], *input_paths: str | None) -> None:
    """Apply `check_output` to the `paths` of a command that also prints a report."""
    real_paths = set()
    for path in paths:
        if path is not None:
            if path == "-":
                raise InputError(
                    "Give a file name, not -. Standard output is for the text or --json."
                )
            if os.path.realpath(path) in real_paths:
                raise InputError(f"{path} is named for two outputs. Give each its own file.")
            real_paths.add(os.path.realpath(path))
            check_output(path, *input_paths)


def _is_same_file(path: str, input_path: str) -> bool:
    try:
        input_status = os.fstat(0) if input_path == "-" else os.stat(input_path)
        return os.path.samestat(os.stat(path), input_status)
    except OSError:
        return False


class Progress:
    """A context manager that shows the latest status on a terminal, and clears it on exit.

    Call the instance with each new status. A thread prints it, so that the elapsed seconds also
    update during a long step.
    """

    _status = ""
    _thread = None

    def __call__(self, status: str) -> None:
        self._status = status

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            self._finished = threading.Event()
            self._thread = threading.Thread(target=self._print_status, daemon=True)
            try:
                self._thread.start()
            except RuntimeError:  # Pyodide has no threads, and `ulimit -u` can forbid them.
                self._thread = None
        return self

    def __exit__(self, *exception: object) -> None:
        if self._thread:
            self._finished.set()
            self._thread.join()

    def _print_status(self) -> None:
        start_time = time.monotonic()
        line = ""
        is_finished = self._finished.wait(INITIAL_DELAY_SECONDS)
        while not is_finished:
            if self._status:
                line = f"{self._status} ({time.monotonic() - start_time:.0f} s)".ljust(len(line))
                print(f"\r{line}\r", end="", file=sys.stderr, flush=True)
            is_finished = self._finished.wait(UPDATE_INTERVAL_SECONDS)
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)


def render_message(message: object) -> str:
    """Return `message` as text. The options of a `Message` become flags."""
    return message.render(format_flag) if isinstance(message, Message) else str(message)


def render_error(error: BaseException) -> str:
    """Return the message of `error` followed by its notes, with options as flags."""
    message = error.args[0] if len(error.args) == 1 else error
    return " ".join(map(render_message, [message, *getattr(error, "__notes__", ())]))


def format_flag(option: Option) -> str:
    """Return the command-line arguments that correspond to `option`.

    >>> print(format_flag(Option("test_size", 0)), format_flag(Option("fit_intercept", False)))
    --test-size 0 --no-intercept
    >>> print(format_flag(Option("baseline", {"arm": "placebo"})))
    --baseline arm=placebo
    """
    name = FLAG_NAMES.get(option.name, option.name).replace("_", "-")
    match option.value:
        case None | True:
            return f"--{name}"
        case False:
            return f"--no-{name}"
        case dict(values):
            settings = [f"{key}={_format_value(value)}" for key, value in values.items()]
            return " ".join(f"--{name} {quote_argument(setting)}" for setting in settings)
        case value:
            return f"--{name} {quote_argument(_format_value(value))}"


def _format_value(value: object) -> str:
    """Return a list as one line of CSV, a tuple as LOW:HIGH, and any other value as text."""
    match value:
        case list():
            return ",".join(_quote_csv_field(str(item)) for item in value)
        case tuple():
            return ":".join(map(_format_value, value))
        case float():
            return repr(value).removesuffix(".0")
        case _:
            return str(value)


def _quote_csv_field(field: str) -> str:
    if "," in field or field.startswith('"'):
        return '"' + field.replace('"', '""') + '"'
    return field


def quote_argument(argument: str) -> str:
    """Return `argument` quoted for a shell. Double quotes are preferred, as Windows needs them.

    >>> print(quote_argument("age,sex"), quote_argument("mass (g)"), quote_argument("$ spent"))
    age,sex "mass (g)" '$ spent'
    """
    if argument.startswith("-") and argument != "-" and not argument[1:].isdecimal():
        argument = " " + argument  # Otherwise argparse would parse it as a flag.
    if re.fullmatch(r"[\w.,:=-]+", argument):
        return argument
    if re.search(r'["$`!\\]', argument):
        return escape_unprintable("'" + argument.replace("'", "'\\''") + "'")
    return escape_unprintable(f'"{argument}"')
