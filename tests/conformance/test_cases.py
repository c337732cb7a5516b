"""The golden file's stability, regeneration and coverage; selecting cases; random cases."""

import hashlib
import json
import math
from itertools import combinations
from pathlib import Path

import pytest

from logreg_pure import check_cases
from logreg_pure.conformance import generate_golden_file
from logreg_pure.conformance.cases import format_golden_case

STORED = (Path(__file__).parents[2] / "data" / "golden.json").read_bytes()
CASES = check_cases()
RELEASED_CASE_COUNT = 392


def test_released_cases_are_unchanged():
    record = json.loads(STORED)
    text = json.dumps(record["cases"][:RELEASED_CASE_COUNT])
    assert (record["format"], record["version"]) == ("logreg-pure-golden", 1)
    assert hashlib.sha256(text.encode()).hexdigest() == (
        "0d9b99c6d92cedd14be44adc5543a643f86825936ea71a35fe1658b89c3f304a"
    )


@pytest.mark.slow
def test_file_regenerates_byte_for_byte():
    assert generate_golden_file().encode() == STORED


def test_first_case_of_each_operation_regenerates():
    first_cases = {case["input"]["op"]: case for case in reversed(CASES)}
    for case in first_cases.values():
        assert format_golden_case(case | {"expected": None, "floor": None}).encode() in STORED


def test_file_is_small_strict_ascii_json_with_unique_names():
    cases = json.loads(STORED, parse_constant=pytest.fail)["cases"]
    assert len(STORED) < 1_000_000
    assert STORED.isascii()
    assert len({case["name"] for case in cases}) == len(cases)
    assert {case["grade"] for case in cases} == {"easy", "medium", "hard"}


def test_requests_of_one_operation_have_the_same_keys():
    signatures = {(case["input"]["op"], *sorted(case["input"])) for case in CASES}
    assert len(signatures) == len({op for op, *_ in signatures})


@pytest.mark.parametrize(
    "op, option_count",
    [("fit", 5), ("objective", 2), ("objective_gradient", 2), ("fit_predict", 2)],
)
def test_every_combination_of_options_occurs(op, option_count):
    def get_options(request):
        model = request["multiclass"] if max(request["y"]) > 1 else "binary"
        penalty = request["C"] and {0: "l2", 1: "l1"}.get(request["l1_ratio"], "elastic")
        is_weighted = bool(request["weights"])
        return model, penalty, request["fit_intercept"], is_weighted, request["class_weight"]

    choice_counts = (3, 4, 2, 2, 2)
    present = [get_options(case["input"]) for case in CASES if case["input"]["op"] == op]
    for indices in combinations(range(5), option_count):
        projections = {tuple(options[i] for i in indices) for options in present}
        assert len(projections) == math.prod(choice_counts[i] for i in indices), indices


def test_filters_are_combined():
    cases = check_cases(areas=["sigmoid", "loss"], grades=["easy"], names=["*-zero"])
    assert [case["name"] for case in cases] == ["sigmoid-at-zero", "loss-at-zero"]


def generate_cases(count, seed=0):
    return check_cases(areas=["random"], random=count, seed=seed)


@pytest.mark.slow
def test_random_cases_are_those_of_the_release():
    cases = generate_cases(3, seed=5)
    assert hashlib.sha256(json.dumps(cases).encode()).hexdigest()[:16] == "d0ab132c503bf886"
    assert check_cases(names=["random-5-3"]) == cases[2:]


def test_random_cases_follow_the_golden_ones_without_repeats():
    cases = check_cases(names=["random-0-1", "sigmoid-at-one"], random=1)
    assert [case["name"] for case in cases] == ["sigmoid-at-one", "random-0-1"]
