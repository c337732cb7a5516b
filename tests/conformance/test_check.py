"""Evaluating replies, shrinking, known failures, JUnit, `assert_case` and broken commands."""

import math
import os
import sys
from pathlib import Path
from unittest import SkipTest
from xml.etree import ElementTree

import pytest

from logreg_pure import assert_case, check_adapter, check_cases
from logreg_pure.conformance import answer_request
from logreg_pure.conformance.check import AdapterProcess, parse_json_line
from logreg_pure.conformance.findings import evaluate_reply
from logreg_pure.conformance.protocol import join_parameters, split_parameters
from logreg_pure.utils.errors import InputError

from .fault_injection import build_adapter, change_cells, inject_fault
from .planted_faults import fit_penalized_intercept

CASES = {case["name"]: case for case in check_cases()}
SIGMOIDS = ["sigmoid-at-*", "sigmoid-ordinary"]
DECLINE = "print('{\"unsupported\": true}', flush=True)"


def answer_one_half(request):
    """Pass sigmoid-at-zero, fail sigmoid-at-one, and decline sigmoid-ordinary."""
    return {"unsupported": True} if request["z"][1:] else {"p": [0.5]}


def test_unsupported_case_is_not_a_pass():
    names = ["sigmoid-at-zero", "sigmoid-ordinary"]
    assert not check_adapter(answer_one_half, names=names[1:]).ok
    assert not check_adapter(answer_one_half, names=names, strict=True).ok
    card = check_adapter(answer_one_half, names=names)
    assert card.ok
    assert card.text().endswith("PASS: 1 of 2 passed (1 unsupported).")


@pytest.mark.parametrize(
    "reply, cause",
    [
        ({}, "malformed"),
        ({"p": 0.5}, "malformed"),
        ({"p": [math.nan]}, "not-finite"),
        ({"error": "failed", "p": [0.5]}, "error"),
        ({"refused": True}, "refused"),
    ],
)
def test_invalid_reply_is_wrong(reply, cause):
    (result,) = check_adapter(lambda _: reply, names=["sigmoid-at-zero"]).results
    assert (result.outcome, result.cause) == ("wrong", cause)


def test_error_is_not_a_refusal():
    assert evaluate_reply(CASES["refusals-separated"], {"error": "failed"}).failed
    assert not evaluate_reply(CASES["refusals-separated"], {"refused": "separated"}).failed


@pytest.mark.parametrize(
    "reply, passes",
    [
        ({"accuracy": 4 / 7}, True),
        ({"accuracy": 0.1}, False),
        ({"acuracy": 4 / 7}, False),
        ({"accuracy": 4 / 7, "f1": [0, 0]}, False),
    ],
)
def test_reply_needs_one_expected_key_and_no_wrong_one(reply, passes):
    assert evaluate_reply(CASES["metrics-binary"], reply).failed != passes


def test_omitted_key_is_always_reported():
    def misspell_key(request):
        return {"coef": answer_request(request)["coef"], "intercepts": [9]}

    case = CASES["fit-edges-two-rows"]
    card = check_adapter(misspell_key, names=[case["name"]])
    assert card.ok
    assert 'not checked: "intercept" (1)' in card.text()
    assert '"intercept"' in ElementTree.fromstring(card.junit()).find(".//system-out").text
    assert not check_adapter(misspell_key, names=[case["name"]], strict=True).ok
    with pytest.warns(UserWarning, match='"intercept"'):
        assert_case(case, misspell_key)
    for adapter in (misspell_key, lambda _: {"unsupported": True}):
        with pytest.raises(AssertionError, match="strict=True"):
            assert_case(case, adapter, strict=True)


def test_label_gets_no_partial_credit():
    reply = {"predicted": [*range(10), 9]}
    assert not check_adapter(lambda _: reply, names=["sizes-many-predict"], digits=0.5).ok


def subtract_row(rows, shifts):
    return [[x - shift for x, shift in zip(row, shifts)] for row in rows]


SOFTMAX_FORMS = {
    "intercepts shifted": lambda rows: subtract_row(rows, [3, 0, 0]),
    "relative to the first class": lambda rows: subtract_row(rows, rows[0]),
    "without the first class": lambda rows: subtract_row(rows, rows[0])[1:],
    "relative to the last class": lambda rows: subtract_row(rows, rows[-1]),
    "all shifted": lambda rows: subtract_row(rows, [3, 1, -2]),
}


@pytest.mark.parametrize("form", SOFTMAX_FORMS)
@pytest.mark.parametrize("model", ["softmax-none", "softmax-l2", "softmax-elastic", "ovr-l2"])
def test_equivalent_softmax_solution_passes(form, model):
    case = CASES[f"fit-options-{model}"]
    reply = split_parameters(SOFTMAX_FORMS[form](join_parameters(answer_request(case["input"]))))
    is_equivalent = model == "softmax-none" or (model != "ovr-l2" and form != "all shifted")
    assert evaluate_reply(case, reply).failed != is_equivalent
    has_correct_coef = is_equivalent or form == "intercepts shifted"
    assert evaluate_reply(case, {"coef": reply["coef"]}).failed != has_correct_coef
    reply["intercept"][1] += 1e-6
    assert evaluate_reply(case, reply).failed


@pytest.mark.slow
def test_correct_adapter_passes_random_cases():
    card = check_adapter(answer_request, areas=["random"], random=30, seed=1, strict=True)
    assert card.ok
    assert len({result.case["input"]["op"] for result in card.results}) == 4


@pytest.mark.slow
def test_random_failure_is_shrunk_and_printed():
    fault = inject_fault("fit", change_cells(lambda x, j, row: min(x, 12)))
    card = check_adapter(build_adapter(fault), areas=["random"], random=12, seed=3)
    example = card.findings[0].example
    X = example.case["input"]["X"]
    assert len(X) <= 4
    assert max(X)[0] > 12
    assert example.reply == fault(example.case["input"])
    assert f'"X": {[[int(x)] for (x,) in X]}' in card.text()


@pytest.mark.slow
def test_shrunk_case_keeps_the_declared_convention():
    def answer(request):
        if request["op"] != "fit":
            return {"unsupported": True}
        clipped = [[min(x, 12) for x in row] for row in request["X"]]
        return fit_penalized_intercept(request | {"X": clipped})

    options = {"random": 12, "seed": 3, "conventions": ["penalized-intercept"]}
    case = check_adapter(answer, areas=["random"], **options).findings[0].example.case
    assert max(case["input"]["X"])[0] > 12
    assert evaluate_reply(case, fit_penalized_intercept(case["input"])).outcome == "pass"


def test_worst_number_is_shown_for_a_softmax_reply_without_its_first_class():
    case = CASES["fit-options-softmax-none"]
    rows = SOFTMAX_FORMS["without the first class"](join_parameters(answer_request(case["input"])))
    rows[1][2] += 5
    text = check_adapter(lambda _: split_parameters(rows), names=[case["name"]]).text()
    assert "worst      coef[" in text


def test_own_adapter_declines_a_one_vs_rest_hessian():
    request = CASES["objective-ovr-l2"]["input"] | {"op": "hessian"}
    assert answer_request(request) == {"unsupported": True}


@pytest.mark.parametrize(
    "lines, ok, now_passing",
    [
        ([], False, []),
        (["sigmoid-at-one  # a comment", "", "fit-l1-*"], True, []),
        (["sigmoid-at-*"], False, ["sigmoid-at-zero"]),
    ],
)
def test_known_failure_may_fail_and_must_not_pass(lines, ok, now_passing, tmp_path):
    (tmp_path / "known.txt").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    for source in (lines, tmp_path / "known.txt"):
        card = check_adapter(answer_one_half, names=SIGMOIDS, known_failures=source)
        assert (card.ok, card.now_passing, len(card.findings)) == (ok, now_passing, not lines)
        assert ("Now passing" in card.text()) == bool(now_passing)


@pytest.mark.parametrize("strict", [False, True])
def test_failures_text_makes_the_run_pass(strict):
    options = {"names": SIGMOIDS, "strict": strict}
    lines = check_adapter(answer_one_half, **options).failures_text().splitlines()
    assert len(lines) == 1 + strict
    assert check_adapter(answer_one_half, known_failures=lines, **options).ok


@pytest.mark.parametrize("name", ["sigmod", "random-fit"])
def test_unknown_name_in_known_failures_is_rejected(name):
    with pytest.raises(InputError) as caught:
        check_adapter(answer_one_half, known_failures=["# none", "random-3-24", "random-*", name])
    assert (caught.value.line, caught.value.value) == (4, name)


def test_junit_has_one_test_per_case_and_escapes_text():
    def answer(request):
        assert request["op"] == "sigmoid", "<b>\x00\ud800&"
        return answer_one_half(request)

    root = ElementTree.fromstring(check_adapter(answer, names=[*SIGMOIDS, "loss-at-zero"]).junit())
    tags = [[child.tag for child in test] for test in root.iter("testcase")]
    assert tags == [[], ["failure"], ["skipped"], ["error"]]
    assert root.attrib == {
        "tests": "4",
        "failures": "1",
        "errors": "1",
    }  # Jenkins has no "skipped".
    assert root[0].attrib == root.attrib | {"name": "logreg-pure check", "skipped": "1"}
    assert "0.7310585786300049" in root.find(".//failure").text
    assert "<b>\\x00" in root.find(".//error").get("message")


def test_junit_fails_if_no_case_is_supported():
    assert "<failure" in check_adapter(answer_one_half, names=["sigmoid-ordinary"]).junit()


def test_assert_case_passes_fails_skips_and_propagates():
    passing, failing, unsupported = check_cases(names=SIGMOIDS)
    assert_case(passing, answer_one_half)
    with pytest.raises(AssertionError, match=r"(?s)WRONG.*\[0\.5\].*0\.7310585786300049"):
        assert_case(failing, answer_one_half)
    with pytest.raises(SkipTest):
        assert_case(unsupported, answer_one_half)
    with pytest.raises(ZeroDivisionError):
        assert_case(passing, lambda _: 1 / 0)


def test_adapter_cannot_modify_the_case():
    (case,) = check_cases(names="sigmoid-at-zero")
    assert_case(case, lambda request: request["z"].clear() or {"p": (0.5,)})
    assert case["input"]["z"] == [0]


@pytest.mark.parametrize(
    "parameter, value",
    [
        ("areas", ["sigmod"]),
        ("conventions", ["odd"]),
        ("conventions", ["no-refusals=1"]),
        ("conventions", ["clipped-loss=2"]),
        ("digits", 18),
        ("random", 10**9),
        ("timeout", None),
        ("adapter", Path("adapter.js")),
    ],
)
def test_invalid_argument_is_rejected(parameter, value):
    with pytest.raises(InputError) as caught:
        check_adapter(**{"adapter": answer_one_half, parameter: value})
    assert caught.value.parameter == parameter


def run_script(code, timeout=20, **selection):
    selection = selection or {"areas": ["sigmoid"]}
    return check_adapter([sys.executable, "-S", "-c", code], timeout=timeout, **selection).results


def list_outcomes(results):
    return [result.outcome for result in results]


def build_loop(*statements):
    return "import sys, time\nfor line in sys.stdin:\n " + "\n ".join(statements)


@pytest.mark.parametrize(
    "code, outcome, excerpt",
    [
        ("pass", "crashed", "status 0"),
        ("1 / 0", "crashed", "ZeroDivisionError"),
        (r"raise SystemExit('1 / x\n~~^~~\nError')", "crashed", ": 1 / x | Error"),
        ("while True: print('hello')", "babbled", '"hello"'),
        ("while True: print('x' * 999, end='')", "babbled", "xxx"),
        ("print('[' * 100000)", "babbled", "[[["),
        ("print(3)", "babbled", "not a JSON object"),
        ("import os; os.write(1, b'\\xff\\x1b[2J\\n')", "babbled", "\\x1b[2J"),
        ("print('{\"id\": 7}')", "babbled", "another request"),
    ],
)
def test_broken_command_is_abandoned_after_three_errors(code, outcome, excerpt):
    results = run_script(code)
    assert list_outcomes(results) == [outcome] * 3 + ["not-run"] * 7
    assert excerpt in results[0].why


@pytest.mark.parametrize(
    "code",
    [
        "import time; time.sleep(99)",
        "import sys\nwhile True: sys.stderr.write('noise' * 99)",
        "import time; print('{', end='', flush=True); time.sleep(99)",
    ],
)
def test_silent_command_costs_one_timeout(code):
    results = run_script(code, 0.2, names=["sigmoid-at-*", "loss-at-zero"])
    assert list_outcomes(results) == ["hung", "not-run", "not-run"]


def test_long_request_times_out_if_it_is_not_read():
    process = AdapterProcess([sys.executable, "-S", "-c", "import time; time.sleep(99)"], 0.2)
    assert process.run_case({"name": "long", "input": {"z": [0.0] * 100_000}}).outcome == "hung"


def test_crash_fails_only_its_own_case():
    code = build_loop("assert 'at-one' not in line", DECLINE)
    results = run_script(code, areas=["sigmoid"], grades=["easy"])
    assert list_outcomes(results) == ["unsupported", "crashed", "unsupported"]


def test_crash_in_an_optional_operation_is_a_failure():
    code = build_loop("assert 'sigmoid' in line", "print('{\"p\": [0.5]}', flush=True)")
    results = run_script(code, names=["sigmoid-at-zero", "objective-two-rows"])
    assert list_outcomes(results) == ["pass", "crashed"]


@pytest.mark.slow
def test_timeout_ends_only_its_own_area():
    code = build_loop("if 'at-one' in line: time.sleep(99)", DECLINE)
    results = run_script(code, 3, areas=["sigmoid", "loss"], grades=["easy"])
    assert list_outcomes(results) == ["unsupported", "hung", "not-run", *["unsupported"] * 2]


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups and named pipes")
def test_child_processes_are_stopped(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    pipe = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    script = 'exec 3>"$0"; sleep 99 & echo started >&3; echo {}'
    check_adapter(["sh", "-c", script, str(tmp_path / "pipe")], names=["sigmoid-at-zero"])
    os.set_blocking(pipe, True)
    with open(pipe) as file:
        assert file.read() == "started\n"  # The read ends only when no child holds the pipe.


@pytest.mark.parametrize("token", ["inf", "-inf", "+Inf", "nan", "-nan", "NaN", "-nan(ind)"])
def test_non_finite_number_is_reported_with_its_json_spelling(token):
    (result,) = run_script(f"print('{{\"p\": [{token}]}}')", names=["sigmoid-at-zero"])
    assert (result.outcome, result.cause) == ("wrong", "not-finite")
    assert '"NaN" or "Infinity"' in result.why


def test_text_inside_a_string_is_not_treated_as_a_number():
    assert parse_json_line(rb'{"error": "got \"nan\", inf"}') == {"error": 'got "nan", inf'}
