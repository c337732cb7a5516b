"""The golden cases against a whole port, and against algorithmic faults in it."""

import pytest

from logreg_pure import check_adapter, check_cases
from logreg_pure.conformance.findings import evaluate_reply

from .ports import FAULTY_PORTS, CappedWeights, EightSteps, NewtonPort

pytestmark = pytest.mark.slow

CASES = check_cases(areas=["fit-*"], digits=4)
CASES.sort(key=lambda case: len(str(case["input"])))


def list_outcomes(card):
    return {finding["kind"] for finding in card.to_dict()["findings"]}


def test_correct_port_passes_once_it_declares_no_refusals():
    card = check_adapter(NewtonPort.answer, areas=["fit-*", "refusals"])
    assert [finding.example.label for finding in card.findings] == ["convention: no-refusals"]


@pytest.mark.parametrize("port", FAULTY_PORTS)
def test_algorithmic_fault_is_caught_at_four_digits(port):
    assert any(evaluate_reply(case, port.answer(case["input"])).failed for case in CASES)


@pytest.mark.parametrize("port", [EightSteps, CappedWeights])
def test_unconverged_port_is_wrong_and_gets_no_advice_to_declare_a_convention(port):
    card = check_adapter(port.answer, areas=["fit-convergence", "fit-weight-range", "refusals"])
    assert "wrong" in list_outcomes(card)
    assert "no-refusals" not in card.text()
