"""Run cases against an adapter, which is a command or a Python function.

In order: the two entry points, running and shrinking cases, the list of known failures, and the
exchange of JSON lines with a subprocess.
"""

import json
import math
import os
import re
import signal
import sys
import warnings
from collections import deque
from contextlib import closing, nullcontext, suppress
from fnmatch import filter as filter_names
from queue import Empty, SimpleQueue
from threading import TIMEOUT_MAX, Thread
lazy import subprocess
lazy from collections.abc import Callable, Iterable, Iterator, Sequence
lazy from typing import IO
lazy from unittest import SkipTest

from ..utils.errors import InputError, build_parameter_error, ignore_progress
from ..utils.text import escape_unprintable, quote_value
from ..utils.validation import validate_positive
lazy from ..utils.errors import ProgressCallback
lazy from .cases import check_cases, load_golden_cases, shrink_case
lazy from .findings import (
    CaseResult,
    analyze_failure,
    collect_findings,
    evaluate_reply,
    find_smallest,
)
lazy from .protocol import Case, Json, Reply, Request
lazy from .report import CheckReport, format_finding

type AdapterFunction = Callable[[Request], Json]
type Adapter = Sequence[str] | AdapterFunction
type KnownFailures = str | os.PathLike[str] | Iterable[str]

TIMEOUT_SECONDS = 10.0
MAX_PROTOCOL_ERRORS = 3
MAX_SHRUNK_FINDINGS = 5
MAX_LINE_BYTES = 1 << 20
MAX_EXCERPT_BYTES = 120
EXIT_TIMEOUT_SECONDS = 1.0

# C, Rust and Go print non-finite numbers as inf, -nan, +Inf or nan(ind), which are not JSON.
# The first alternative matches a whole string literal, so that its contents are left unchanged.
NON_FINITE_TOKEN = re.compile(
    rb'"(?:[^"\\]|\\.)*+"?|([-+]?(?:inf(?:inity)?|nan))(?:\(\w*\))?', re.IGNORECASE
)


def check_adapter(
    adapter: Adapter,
    *,
    strict: bool = False,
    known_failures: KnownFailures = (),
    timeout: float = TIMEOUT_SECONDS,
    progress: ProgressCallback = ignore_progress,
    **selection: Json,
) -> CheckReport:
    """Send cases to another implementation, and diagnose its failures.

    Parameters
    ----------
    adapter : callable or sequence of str
        A function from a request to its reply, or a command such as ["node", "adapter.js"].
    strict : bool
        Fail if a case is unsupported or a reply omits a key.
    known_failures : path or iterable of str
        The names of the cases that may fail, or a file that has one name on each line.
    timeout : float
        The seconds to wait for each reply of a command, including its start-up.
    progress : callable
        Receives a line of status text after each case.
    **selection
        The keywords of `check_cases`.

    Returns
    -------
    CheckReport
        Has `ok`, `results` and `findings`, and the reports `text()`, `to_dict()`, `junit()` and
        `failures_text()`.

    Examples
    --------
    >>> card = check_adapter(lambda request: {"p": [0.5]}, names=["sigmoid-at-*"])
    >>> card.ok, [result.outcome for result in card.results]
    (False, ['pass', 'wrong'])
    """
    if not callable(adapter) and not (isinstance(adapter, list | tuple) and adapter):
        requirement = 'a function, or a command such as ["node", "adapter.js"]'
        raise build_parameter_error("adapter", adapter, requirement)
    if timeout != math.inf:
        validate_positive(timeout, "timeout")
    cases = check_cases(progress=progress, **selection)
    known_names = _resolve_known_failures(known_failures, cases)
    with (
        nullcontext(adapter)
        if callable(adapter)
        else closing(AdapterProcess(adapter, timeout)) as target
    ):
        results = []
        for result in _run_cases(cases, target):
            results.append(result)
            progress(f"case {len(results)} of {len(cases)}")
        findings = collect_findings(results, known_names, progress)
        for finding in findings[:MAX_SHRUNK_FINDINGS]:
            random_results = [item for item in finding.results if item.case["area"] == "random"]
            if random_results and finding.example.outcome != "hung":
                progress("shrinking a failure")
                finding.example = _shrink_failure(find_smallest(random_results), target)
                finding.condition = tuple(
                    trait for trait in finding.condition if trait in finding.example.traits
                )
    return CheckReport(results, findings, known_names, strict)


def assert_case(case: Case, adapter: AdapterFunction, *, strict: bool = False) -> None:
    """Check one case, as the body of a test. An exception from `adapter` propagates.

    Parameters
    ----------
    case : dict
        One of the cases from `check_cases`.
    adapter : callable
        A function from a request to its reply.
    strict : bool
        Fail if the case is unsupported or the reply omits a key. By default, an omitted key
        causes a warning.

    Raises
    ------
    AssertionError
        If the case fails. The message gives the cause and the numbers.
    unittest.SkipTest
        If the case is unsupported.
    """
    __tracebackhide__ = True  # pytest omits this frame from its tracebacks.
    result = evaluate_reply(case, _call_adapter(adapter, case))
    if result.failed:
        raise AssertionError(format_finding(collect_findings([result])[0]))
    if strict and result.omission:
        raise AssertionError(f"{result.name}: {result.omission}, which strict=True does not allow")
    if result.outcome == "unsupported":
        raise SkipTest(f"{result.name} is unsupported")
    if result.omission:
        warnings.warn(f"{result.omission}, so it was not checked", stacklevel=2)


def _run_cases(
    cases: Iterable[Case], adapter: AdapterFunction | AdapterProcess
) -> Iterator[CaseResult]:
    """Yield the result of each case.

    To bound the run time, a timeout ends its area, and three end the run. A command that has never
    replied is abandoned after one timeout or three other errors.
    """
    has_replied = callable(adapter)
    hung_areas: set[str] = set()
    for index, case in enumerate(cases):
        if has_replied:
            is_abandoned = len(hung_areas) >= MAX_PROTOCOL_ERRORS
        else:
            is_abandoned = bool(hung_areas) or index >= MAX_PROTOCOL_ERRORS
        if is_abandoned or case["area"] in hung_areas:
            yield CaseResult(case, "not-run", why="not run, because of earlier errors")
            continue
        result = _run_case(case, adapter)
        has_replied |= result.reply is not None
        if result.outcome == "hung":
            hung_areas.add(case["area"])
        yield result


def _run_case(case: Case, adapter: AdapterFunction | AdapterProcess) -> CaseResult:
    if isinstance(adapter, AdapterProcess):
        return adapter.run_case(case)
    try:
        reply = _call_adapter(adapter, case)
    except Exception as error:
        reason = f"raised {type(error).__name__}: {error!s:.200}"
        return CaseResult(case, "crashed", why=reason, cause="crashed")
    return evaluate_reply(case, reply)


def _format_request(case: Case) -> str:
    return json.dumps({"id": case["name"], **case["input"]})


def _call_adapter(adapter: AdapterFunction, case: Case) -> Reply:
    """Call `adapter` through JSON, so that it gets its own copy and may return arrays."""
    reply = adapter(json.loads(_format_request(case)))
    if not isinstance(reply, dict):
        raise TypeError(f"the adapter must return a dict, got {reply!r:.60}")
    text = json.dumps(reply, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x))
    return dict(json.loads(text))


def _shrink_failure(original: CaseResult, adapter: AdapterFunction | AdapterProcess) -> CaseResult:
    """Return the result of the simplest case found that fails as `original` does."""
    smallest = original

    def reproduces_failure(case: Case) -> bool:
        nonlocal smallest
        result = _run_case(case, adapter)
        if original.digits is None:
            is_same = result.cause == original.cause
        elif is_same := result.failed and result.digits is not None:
            analyze_failure(result, diagnose=False)
            is_same = result.agreement <= original.agreement + 1
        if is_same:
            smallest = result
        return is_same

    shrink_case(original.case, reproduces_failure)
    if smallest is not original:
        collect_findings([smallest])  # A description may quote numbers of the case.
        if smallest.label != original.label or not original.cause:
            smallest.classify(original.outcome, original.cause, original.why)
    return smallest


def _resolve_known_failures(source: KnownFailures, cases: Sequence[Case]) -> set[str]:
    """Return the names of the `cases` that `source` lists. * is a wildcard and # a comment."""
    location = "known_failures, entry"
    if isinstance(source, str | os.PathLike):
        location = f"{escape_unprintable(os.fspath(source))}, line"
        with open(source, encoding="utf-8-sig", errors="replace") as file:
            source = list(file)
    names = [case["name"] for case in cases]
    golden_names = [case["name"] for case in load_golden_cases()] if source else []
    known_names = set()
    for line_number, line in enumerate(source, 1):
        if not (pattern := line.partition("#")[0].strip()):
            continue
        # The pattern may name a case that this run does not select.
        is_random = re.fullmatch(r"random-[-0-9*?]+", pattern)
        if not (is_random or filter_names(names + golden_names, pattern)):
            raise InputError(
                f"{location} {line_number}: no case has the name {quote_value(pattern)}. "
                "Write one name on each line, in UTF-8.",
                parameter="known_failures",
                value=pattern,
                line=line_number,
            )
        known_names.update(filter_names(names, pattern))
    return known_names


class AdapterProcess:
    """A `command` that answers each line of JSON with one line of JSON, within `timeout` seconds.

    It is started on demand, and again after each error. Two threads own its pipes, because a write
    blocks if the command does not read, and the command blocks if its standard error is not read.
    """

    def __init__(self, command: Sequence[str], timeout: float) -> None:
        self._command = command
        self._timeout = timeout
        self._process: subprocess.Popen[bytes] | None = None

    def run_case(self, case: Case) -> CaseResult:
        """Return the result of `case`. Without a valid reply, the process is stopped."""
        process = self._process or self._start_process()
        self._requests.put(_format_request(case))
        try:
            line = self._lines.get(timeout=min(self._timeout, TIMEOUT_MAX / 2))
        except Empty:
            reason = f"no reply in {self._timeout:g} s (is each line flushed?)"
            return self._abort(case, "hung", reason)
        if not line:
            self.close()
            status = process.returncode
            reason = f"signal {-status}" if status < 0 else f"status {status}"
            return self._abort(case, "crashed", f"exited without a reply ({reason})")
        reply = parse_json_line(line)
        if reply is None:
            reason = f'wrote "{_format_excerpt(line)}", which is not a JSON object'
            return self._abort(case, "babbled", reason)
        if reply.get("id", case["name"]) != case["name"]:
            reason = "replied to another request (write one line for each)"
            return self._abort(case, "babbled", reason)
        return evaluate_reply(case, reply)

    def close(self, timeout: float = EXIT_TIMEOUT_SECONDS) -> None:
        """Close standard input, wait `timeout` seconds, then kill the process and its children."""
        if not (process := self._process):
            return
        self._process = None
        self._requests.put("")
        try:
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout)
        finally:
            if sys.platform != "win32":
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()
        self._stderr_thread.join(EXIT_TIMEOUT_SECONDS)  # An orphaned child may hold the pipe.

    def _start_process(self) -> subprocess.Popen[bytes]:
        try:
            # A new session lets `close` end the command's child processes too.
            process = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise InputError(
                f'cannot run "{self._command[0]}": {error.strerror}. Give the program and each of '
                "its arguments separately, with no quotes around the whole command.",
                value=self._command[0],
            ) from None
        self._process = process
        self._requests: SimpleQueue[str] = SimpleQueue()
        self._lines: SimpleQueue[bytes] = SimpleQueue()
        self._stderr_chunks: deque[bytes] = deque(maxlen=4)
        arguments = process.stdin, process.stdout, self._requests, self._lines
        Thread(target=_relay_requests, args=arguments, daemon=True).start()
        self._stderr_thread = Thread(
            target=_read_chunks, args=(process.stderr, self._stderr_chunks), daemon=True
        )
        self._stderr_thread.start()
        return process

    def _abort(self, case: Case, outcome: str, reason: str) -> CaseResult:
        """Stop the process, and return a result that quotes the end of its standard error."""
        self.close(0)
        lines = b"".join(self._stderr_chunks.copy()).splitlines()
        lines = [line for line in lines if line.strip(b" \t^~")]  # Skip traceback underlining.
        if lines:
            reason += "; standard error ended with: " + " | ".join(map(_format_excerpt, lines[-2:]))
        return CaseResult(case, outcome, why=reason, cause=outcome)


def _relay_requests(
    stdin: IO[bytes], stdout: IO[bytes], requests: SimpleQueue[str], lines: SimpleQueue[bytes]
) -> None:
    """Write each of `requests`, up to an empty one, and put the next line of output in `lines`."""
    with stdout, suppress(OSError), stdin:
        while request := requests.get():
            with suppress(OSError):  # The process has exited, but its output may say why.
                stdin.write(request.encode() + b"\n")
                stdin.flush()
            lines.put(stdout.readline(MAX_LINE_BYTES))


def _read_chunks(pipe: IO[bytes], chunks: deque[bytes]) -> None:
    with pipe:
        while chunk := os.read(pipe.fileno(), 4096):
            chunks.append(chunk)


def parse_json_line(line: bytes) -> Reply | None:
    """Return the JSON object in `line`, or None. Non-finite numbers may be spelled as in C.

    >>> parse_json_line(b'{"p": [inf, -nan], "info": "inf"}')
    {'p': ['inf', '-nan'], 'info': 'inf'}
    """
    quoted = NON_FINITE_TOKEN.sub(lambda match: b'"%s"' % match[1] if match[1] else match[0], line)
    try:
        value = json.loads(quoted)
    except ValueError, RecursionError:
        return None
    return value if isinstance(value, dict) else None


def _format_excerpt(line: bytes) -> str:
    return escape_unprintable(line.strip()[:MAX_EXCERPT_BYTES].decode(errors="replace"))
