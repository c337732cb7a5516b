"""Report the results of `check` as text, as JSON and as JUnit XML."""

import json
import math
import textwrap
from collections import Counter
lazy from collections.abc import Callable, Sequence
lazy from statistics import median
lazy from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..utils.errors import Message, Option
from ..utils.text import escape_unprintable, format_count, format_table
from ..utils.validation import is_finite_number
from .protocol import map_nested, round_down_to_tenths
lazy from .findings import CaseResult, Finding
lazy from .protocol import Json, Reply

type MessageRenderer = Callable[[str], str]

MAX_FINDINGS_SHOWN = 12
MAX_ITEMS_SHOWN = 8
MAX_SHRUNK_ITEMS_SHOWN = 40  # A random case is in no file, so more of its input is shown.
TRUNCATED_LENGTH = 4  # The items that are shown of a longer list.
MAX_REPLY_LENGTH = 2000  # The characters that are shown of a reply.
MAX_JSON_DEPTH = 4
LINE_WIDTH = 100
# The attributes of a test suite, and the elements that each counts.
JUNIT_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


class CheckReport:
    """The results of a run of `check_adapter`.

    Attributes
    ----------
    ok : bool
        Whether at least one case passed and none failed, apart from the known failures.
    results : list of CaseResult
        The result of each case, with its `name`, `outcome`, `digits` and `cause`.
    findings : list of Finding
        The failures that are not known, grouped by cause.
    now_passing : list of str
        The names of the known failures that passed. These fail the run.
    """

    def __init__(
        self,
        results: list[CaseResult],
        findings: list[Finding],
        known_failures: set[str],
        strict: bool,
    ) -> None:
        self.results = results
        self.findings = findings
        self._known_failures = known_failures
        self._strict = strict
        passes = [result for result in results if result.outcome == "pass"]
        self.now_passing = [
            result.name
            for result in passes
            if result.name in known_failures and not self._describe_failure(result)
        ]
        self._problems = list(filter(self._describe_problem, results))
        self.ok = bool(passes) and not self._problems

    def _describe_failure(self, result: CaseResult) -> str:
        """Return why `result` fails, or an empty string."""
        if result.failed:
            return result.why
        if self._strict and result.omission:
            return Message(t"{result.omission}, which {Option('strict', True)} does not allow")
        return ""

    def _describe_problem(self, result: CaseResult) -> str:
        """Return why `result` fails the run, given the known failures, or an empty string."""
        if result.name in self.now_passing:
            return "it is listed as a known failure, but it passes"
        return "" if result.name in self._known_failures else self._describe_failure(result)

    def to_dict(self) -> dict[str, Json]:
        """Return the report as a JSON object."""
        by_area: dict[str, list[CaseResult]] = {}
        for result in self.results:
            by_area.setdefault(result.case["area"], []).append(result)
        return {
            "ok": self.ok,
            **_summarize_results(self.results),
            "now_passing": self.now_passing,
            "findings": list(map(_serialize_finding, self.findings)),
            "areas": {area: _summarize_results(results) for area, results in by_area.items()},
            "cases": [
                {
                    **{key: result.case[key] for key in ("name", "area", "grade", "probes")},
                    "outcome": result.outcome,
                    "digits": result.digits and round_down_to_tenths(result.digits),
                    "needed": result.needed,
                    "why": result.why,
                    "cause": result.cause,
                    "missing": list(result.missing),
                    "known": result.name in self._known_failures,
                }
                for result in self.results
            ],
        }

    def text(self, verbose: bool = False, render: MessageRenderer = str) -> str:
        """Return the findings, a table by area and the verdict.

        `verbose` adds a line for every case. `render` converts each message to text.
        """
        sections = []
        if verbose:
            lines = [
                f"{result.outcome:<11} {_format_case(result)}\n{'':12}{_format_why(result, render)}"
                for result in self.results
            ]
            sections.append("\n".join(map(str.rstrip, lines)))
        shown = self.findings if verbose else self.findings[:MAX_FINDINGS_SHOWN]
        sections += [format_finding(finding, render) for finding in shown]
        if hidden_count := len(self.findings) - len(shown):
            count = format_count(hidden_count, "more finding")
            sections.append(render(Message(t"... and {count}: pass {Option('verbose', True)}")))
        record = self.to_dict()
        rows = [["area", "passed", "failed", "unsupported", "worst digits", "median digits"]]
        for area, summary in [*record["areas"].items(), ("all", record)]:
            cells = [summary[heading.replace(" ", "_")] for heading in rows[0][1:]]
            rows.append([area, *("-" if cell is None else str(cell) for cell in cells)])
        closing_lines = map(render, [*self._list_remarks(), self._format_verdict()])
        return "\n\n".join([*sections, format_table(rows), "\n".join(closing_lines)])

    __str__ = text

    def junit(self, render: MessageRenderer = str) -> str:
        """Return JUnit XML. Unsupported cases and known failures are skipped tests."""
        root = Element("testsuites")
        suite = SubElement(root, "testsuite", name="logreg-pure check")
        for result in self.results:
            test = SubElement(suite, "testcase", classname=result.case["area"], name=result.name)
            if problem := self._describe_problem(result):
                tag = "error" if result.failed and result.reply is None else "failure"
                message = escape_unprintable(render(problem))
                element = SubElement(test, tag, type=result.label, message=message)
                element.text = _format_fields(_describe_example(result))
            elif result.failed:
                SubElement(test, "skipped", message=f"known failure: {_format_why(result, render)}")
            elif result.outcome == "unsupported":
                SubElement(test, "skipped", message="unsupported")
            elif result.omission:
                SubElement(test, "system-out").text = f"{result.omission}, so it was not checked"
        if not (self.ok or self._problems):
            test = SubElement(suite, "testcase", classname="check", name="some-case-passes")
            SubElement(test, "failure", message="no case passed")
        for attribute, tag in JUNIT_COUNTS.items():
            suite.set(attribute, str(len([*suite.iter(tag)])))
        # Jenkins' schema rejects "skipped" on the root.
        root.attrib = {key: suite.attrib[key] for key in JUNIT_COUNTS if key != "skipped"}
        indent(root)
        return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'

    def failures_text(self) -> str:
        """Return a file of known failures with which this run would pass."""
        failures = filter(self._describe_failure, self.results)
        return "".join(f"{result.name}  # {result.label}\n" for result in failures)

    def _list_remarks(self) -> list[str]:
        remarks = []
        compared = [result for result in self.results if result.digits is not None]
        if missing := Counter(key for result in compared for key in result.missing):
            keys = ", ".join(f'"{key}" ({count})' for key, count in missing.items())
            remarks.append(f"Omitted from replies, and so not checked: {keys}.")
        if any(finding.example.outcome == "crashed" for finding in self.findings):
            remarks.append(
                'To skip a request, such as an unknown "op", reply {"unsupported": true}.'
            )
        if self.now_passing:
            names = ", ".join(self.now_passing)
            remarks.append(f"Now passing, so remove from the known failures: {names}.")
        if self._strict and any(result.omission for result in self._problems):
            remarks.append(
                Message(t"With {Option('strict', True)}, every case and key is required.")
            )
        return remarks

    def _format_verdict(self) -> str:
        counts = Counter(
            "known to fail"
            if result.failed and result.name in self._known_failures
            else result.outcome.replace("convention", "of another convention")
            for result in self.results
        )
        pass_count = counts.pop("pass", 0)
        verdict = f"{'PASS' if self.ok else 'FAIL'}: {pass_count} of {len(self.results)} passed"
        if count := sum(result.outcome == "pass" for result in self.results if result.missing):
            verdict += f", {count} of them with keys omitted"
        others = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
        return f"{verdict} ({others})." if others else f"{verdict}."


def _summarize_results(results: Sequence[CaseResult]) -> dict[str, Json]:
    digits = [result.digits for result in results if result.digits is not None]
    return {
        "passed": sum(result.outcome == "pass" for result in results),
        "failed": sum(result.failed for result in results),
        "unsupported": sum(result.outcome == "unsupported" for result in results),
        "worst_digits": round_down_to_tenths(min(digits)) if digits else None,
        "median_digits": round_down_to_tenths(median(digits)) if digits else None,
    }


def _serialize_finding(finding: Finding) -> dict[str, Json]:
    example = finding.example
    return {
        "kind": example.outcome,
        "cause": example.cause,
        "why": example.why,
        "only_with": list(finding.condition),
        "cases": [result.name for result in finding.results],
        "example": {
            "name": example.name,
            "input": example.case["input"],
            "reply": _truncate_json(_select_expected_keys(example), math.inf),
            "expected": example.case["expected"],
        },
    }


def format_finding(finding: Finding, render: MessageRenderer = str) -> str:
    """Return the cause of `finding`, where it occurs, and its smallest example."""
    example = finding.example
    outcome = "another convention" if example.outcome == "convention" else example.outcome
    heading = outcome.upper() + example.label.removeprefix(example.outcome)
    reason = _format_why(example, render)
    fields = {
        "what": reason[:1].upper() + reason[1:],
        "where": ", ".join(dict.fromkeys(result.case["area"] for result in finding.results)),
        "only with": " and ".join(finding.condition),
    }
    digits = [round_down_to_tenths(result.digits or 0) for result in finding.results]
    if example.outcome == "imprecise" and len(digits) > 1:
        advice = t"from {min(digits)} to {max(digits)}; {Option('digits')} sets the requirement"
        fields["digits"] = render(Message(advice))
    body = _format_fields(fields | _describe_example(example))
    return f"{heading} ({format_count(len(finding.results), 'case')})\n{body}"


def _describe_example(result: CaseResult) -> dict[str, str]:
    """Return the case, its request, the reply and the expected reply, as labelled fields."""
    case = result.case
    expected = case["expected"]
    max_items = MAX_SHRUNK_ITEMS_SHOWN if case["area"] == "random" else MAX_ITEMS_SHOWN
    reply_text = _format_json(_select_expected_keys(result))
    fields = {
        "case": f"{_format_case(result)}. {case['probes']}",
        "input": _format_json(case["input"], max_items),
        "got": "" if result.reply is None else reply_text[:MAX_REPLY_LENGTH],
        "expected": _format_json(
            expected if "refused" in expected else map_nested(float, expected)
        ),
    }
    if (worst := result.worst) and worst.indices:
        path = result.key + "".join(f"[{index}]" for index in worst.indices)
        actual = float(worst.actual) if is_finite_number(worst.actual) else worst.actual
        actual_text, expected_text = map(_format_json, (actual, float(worst.expected)))
        fields["worst"] = f"{path} is {actual_text}, expected {expected_text}"
    return fields


def _format_case(result: CaseResult) -> str:
    text = f"{result.name} ({result.case['grade']})"
    if result.digits is not None:
        text += f": {round_down_to_tenths(result.digits)} digits, {result.needed:g} needed"
    return text


def _format_why(result: CaseResult, render: MessageRenderer) -> str:
    return escape_unprintable(render(result.why))


def _format_fields(fields: dict[str, str]) -> str:
    wrapper = textwrap.TextWrapper(
        LINE_WIDTH, subsequent_indent=" " * 13, break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(
        wrapper.fill(f"  {label:<10} {text}") for label, text in fields.items() if text
    )


def _select_expected_keys(result: CaseResult) -> Reply | None:
    """Return the expected keys of the reply, or the whole reply if it has none of them."""
    reply = result.reply or {}
    return {key: reply[key] for key in result.case["expected"] if key in reply} or result.reply


def _format_json(value: Json, max_items: int = MAX_ITEMS_SHOWN) -> str:
    return json.dumps(_truncate_json(value, max_items))


def _truncate_json(value: Json, max_items: float, depth: int = 0) -> Json:
    """Return `value` as strict JSON, without deep nesting and without lists over `max_items`."""
    if isinstance(value, dict | list) and depth == MAX_JSON_DEPTH:
        return "..."
    if isinstance(value, dict):
        return {key: _truncate_json(item, max_items, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        if len(value) > max_items:
            value = [*value[:TRUNCATED_LENGTH], f"... {len(value) - TRUNCATED_LENGTH} more"]
        return [_truncate_json(item, max_items, depth + 1) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return int(value) if isinstance(value, float) and str(value).endswith(".0") else value
