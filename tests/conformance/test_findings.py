"""The diagnosis and classification of failures, and the conventions."""

import json
import math

import pytest

from logreg_pure import check_adapter, check_cases, softmax
from logreg_pure.conformance import answer_request
from logreg_pure.conformance.protocol import map_nested, scale_nested
from logreg_pure.utils.errors import Option

from .fault_injection import (
    build_adapter,
    change_reply,
    change_request,
    inject_fault,
    is_unpenalized,
    is_weighted,
)
from .planted_faults import FAULTS, fit_penalized_intercept

FITS = ["fit-options-binary-l*", "fit-options-ovr-l2*"]
INVALID_VALUES = [
    math.nan,
    None,
    1e308,
    10**400,
    "sNaN",
    "1e-99999999",
    "x",
    [[]],
    {"a": 1},
    0,
    True,
]


def check_fault(fault, **options):
    return check_adapter(build_adapter(fault), **options)


def list_findings(card):
    findings = card.to_dict()["findings"]
    return [(finding["kind"], finding["cause"], set(finding["only_with"])) for finding in findings]


def get_fault(prefix):
    (name,) = [name for name in FAULTS if name.startswith(prefix)]
    return FAULTS[name]


@pytest.mark.slow
@pytest.mark.parametrize(
    "prefix, names, cause, condition",
    [
        (
            "weights dropped under one-vs-rest",
            FITS,
            "different-weights",
            {"one-vs-rest", "row weights"},
        ),
        ("an intercept under L1", FITS, "intercept-fitted", {"an L1 term", "no intercept"}),
        ("the intercept under the L1", FITS, "intercept-penalized", {"an L1 term", "an intercept"}),
        (
            "rows past 128",
            ["fit-sizes-tall-l*", "fit-edges-*"],
            "rows-skipped",
            {"over 1,024 rows"},
        ),
    ],
)
def test_fault_in_a_fit_gives_one_finding_with_its_condition(prefix, names, cause, condition):
    assert list_findings(check_fault(get_fault(prefix), names=names)) == [
        ("wrong", cause, condition)
    ]


@pytest.mark.parametrize(
    "prefix, name, cause",
    [
        ("binary probabilities of twice", "end-to-end-*-l2", "scores-doubled"),
        ("the penalty's gradient once", "objective-gradient-*-l2", "different-penalty"),
        ("the penalty's gradient reversed", "objective-gradient-*-l2", "penalty-sign"),
        ("softmax fit, one-vs-rest", "end-to-end-softmax-l2", "one-vs-rest"),
        ("a summed cost", "cost-*", "scaled"),
        ("precision for recall", "metrics-binary", "swapped"),
        ("standard errors over", "std-errors-table", "degrees-of-freedom"),
        ("softmax overflows", "probabilities-*", "not-finite"),
        ("the intercept negated", "fit-l2-watermelon", "wrong-intercept"),
    ],
)
def test_fault_gives_one_finding_with_its_cause(prefix, name, cause):
    ((kind, actual_cause, _),) = list_findings(check_fault(get_fault(prefix), names=[name]))
    assert (kind, actual_cause) == ("wrong", cause)


def test_extra_descent_step_is_named():
    fault = change_request(iterations=lambda request: request["iterations"] + 1)
    assert list_findings(check_fault(fault, areas=["ovr-descent"], grades=["easy"])) == [
        ("wrong", "step-count", set())
    ]


def answer_loosely(request):
    """Return a reply with a different small error in each number, as from a loose tolerance."""
    return map_nested(lambda x: x * (1 + 1e-4 * math.sin(1e3 * x)), answer_request(request))


@pytest.mark.slow
def test_small_error_is_imprecise_everywhere_but_wrong_under_one_option():
    assert list_findings(check_fault(answer_loosely, names=FITS)) == [("imprecise", None, set())]
    card = check_fault(inject_fault("fit", answer_loosely, is_weighted), names=FITS)
    assert list_findings(card) == [("wrong", None, {"row weights"})]
    assert check_fault(answer_loosely, names=FITS, digits=3.9).ok
    assert not check_fault(answer_loosely, names=FITS, digits=4.5).ok


def test_accurate_solver_that_stalls_on_a_hard_case_is_wrong():
    def answer(request):
        is_stalled = request["id"] == "fit-l1-mixed-units"
        return answer_request(request) | ({"intercept": [1e-12]} if is_stalled else {})

    [(kind, _, _)] = list_findings(check_adapter(answer, areas=["fit-l1"]))
    assert kind == "wrong"


@pytest.mark.slow
def test_fault_is_named_despite_a_loose_tolerance():
    card = check_fault(lambda request: answer_loosely(request | {"class_weight": None}), names=FITS)
    assert list_findings(card) == [
        ("wrong", "different-weights", {"balanced class weights"}),
        ("imprecise", None, set()),
    ]


def test_coincidental_match_among_unexplained_failures_is_not_named():
    def clip_scores(request):
        if request["multiclass"] == "ovr" or len(request["coef"]) == 1:
            return None
        model = list(zip(request["intercept"], request["coef"]))
        scores = [[b + math.sumprod(w, row) for b, w in model] for row in request["X"]]
        scores = map_nested(lambda z: min(max(z, -30), 30), scores)
        return {"probabilities": list(map(softmax, scores))}

    findings = list_findings(check_fault(clip_scores, areas=["probabilities"]))
    assert {(kind, cause) for kind, cause, _ in findings} == {("wrong", None), ("imprecise", None)}


@pytest.mark.slow
def test_convention_that_is_followed_only_in_part_is_wrong():
    fault = inject_fault("fit", fit_penalized_intercept, is_weighted)
    card = check_fault(fault, names=FITS, conventions=["penalized-intercept"])
    assert {result.outcome for result in card.results} == {"pass", "wrong"}


def test_rounding_is_one_finding_across_operations():
    names = ["sigmoid-ordinary", "cost-watermelon", "fit-l2-weak"]
    card = check_fault(
        lambda request: map_nested(lambda x: round(x, 5), answer_request(request)), names=names
    )
    assert list_findings(card) == [("imprecise", "rounded", set())]


def test_finding_shows_the_smallest_request_with_both_replies():
    text = check_fault(get_fault("a summed cost"), areas=["cost"], grades=["easy"]).text()
    assert text.startswith("WRONG: scaled (4 cases)\n  what       The result is")
    assert 'input      {"op": "cost", "X": [[1], [2]], "y": [0, 1], "theta": [0, 0]}' in text
    assert f'got        {{"cost": {2 * math.log(2)}}}' in text
    assert f'expected   {{"cost": {math.log(2)}}}' in text


def compute_clipped_loss(probability, epsilon):
    return -math.log(min(max(probability, epsilon), 1 - epsilon))


def clip_log_loss(epsilon):
    def answer(request):
        pairs = zip(request["probabilities"], request["y"])
        losses = [compute_clipped_loss(row[label], epsilon) for row, label in pairs]
        return {"log_loss": sum(losses) / len(losses)}

    return answer


def clip_single_row_cost(request):
    return {"cost": compute_clipped_loss(math.exp(-answer_request(request)["cost"]), 1e-15)}


add_intercept_penalty = change_reply(
    "objective", lambda value, request: value + sum(b * b / 2 for b in request["intercept"])
)


@pytest.mark.parametrize(
    "convention, answer, names",
    [
        (
            "penalized-intercept",
            fit_penalized_intercept,
            ["fit-options-*-l2", "fit-l2-no-intercept"],
        ),
        ("penalized-intercept", add_intercept_penalty, ["objective-two-rows", "objective-ovr-l2"]),
        ("tie-to-earlier", lambda request: {"predicted": [0]}, ["predict-binary-tie"]),
        ("clipped-log-loss", clip_log_loss(1e-15), ["metrics-log-loss*"]),
        ("clipped-log-loss=1e-07", clip_log_loss(1e-7), ["metrics-log-loss*"]),
        ("clipped-loss", clip_single_row_cost, ["cost-one-row", "cost-sure-and-wrong"]),
    ],
)
def test_convention_is_recognized_and_required_once_declared(convention, answer, names):
    (finding,) = check_adapter(answer, names=names).findings
    assert finding.example.outcome == "convention"
    assert finding.example.why.options == [Option("conventions", [convention])]
    assert check_adapter(answer, names=names, conventions=[convention]).ok
    card = check_adapter(answer_request, names=names, conventions=[convention])
    assert list_findings(card) == [("convention", convention.partition("=")[0], set())]


@pytest.mark.parametrize("factor, outcome", [(1 + 1e-8, "imprecise"), (-1, "wrong")])
def test_declared_convention_keeps_the_required_digits(factor, outcome):
    card = check_adapter(
        lambda request: scale_nested(fit_penalized_intercept(request), factor),
        names=["fit-options-*-l2"],
        conventions=["penalized-intercept"],
    )
    assert {result.outcome for result in card.results} == {outcome}


def test_no_refusals_excludes_only_the_fits_without_an_optimum():
    names = ["refusals-separated", "fit-l2-weak"]
    fault = inject_fault("fit", change_request(C=1e9), is_unpenalized)
    assert list_findings(check_fault(fault, names=names)) == [("convention", "no-refusals", set())]
    assert check_fault(fault, names=names, conventions=["no-refusals"]).ok
    assert not check_fault(lambda _: {"refused": "no"}, names=names, conventions=["no-refusals"]).ok


def test_conventions_do_not_change_requests():
    names = ["fit-l2-weak", "predict-binary-tie", "loss-overflow"]
    restated = check_cases(names=names, conventions=["penalized-intercept", "clipped-loss"])
    requests = [case["input"] for case in check_cases(names=names)]
    assert [case["input"] for case in restated] == requests


def test_nan_is_reported_even_beside_a_worse_number():
    reply = {"coef": [[9, 9]], "intercept": [math.nan]}
    card = check_adapter(lambda _: reply, names=["fit-l2-watermelon"])
    assert list_findings(card) == [("wrong", "not-finite", set())]


@pytest.mark.slow
@pytest.mark.parametrize("value", INVALID_VALUES, ids=lambda value: repr(value)[:12])
def test_invalid_value_in_any_reply_is_reported(value):
    names = {case["input"]["op"]: case["name"] for case in check_cases(grades=["easy"])[::-1]}
    card = check_adapter(
        lambda request: map_nested(lambda _: value, answer_request(request)),
        names=[*names.values(), "fit-softmax-l2"],
    )
    assert {result.outcome for result in card.results} == {"wrong"}
    assert "FAIL" in card.text(verbose=True)
    assert "<failure" in card.junit()
    assert json.dumps(card.to_dict(), allow_nan=False)
