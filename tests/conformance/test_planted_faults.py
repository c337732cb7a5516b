"""The coverage of the golden cases, measured by the planted faults that they catch."""

import pytest

from logreg_pure import check_cases
from logreg_pure.conformance.findings import evaluate_reply

from .planted_faults import FAULTS

CASES = sorted(check_cases(digits=4), key=lambda case: len(str(case["input"])))
# These faults end in an error or a malformed reply. Any other must be caught by its numbers.
NON_NUMERIC_FAULTS = ("raise", "refused", "hides separation", "hidden ridge", "a step too many")


@pytest.mark.slow
@pytest.mark.parametrize("name", FAULTS)
def test_planted_fault_is_caught_at_four_digits(name):
    replies = ((case, FAULTS[name](case["input"])) for case in CASES)
    results = (evaluate_reply(case, reply) for case, reply in replies if reply)
    is_non_numeric = any(text in name for text in NON_NUMERIC_FAULTS)
    assert any(
        result.failed and (is_non_numeric or result.digits is not None) for result in results
    )
