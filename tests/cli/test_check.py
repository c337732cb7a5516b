"""The commands `check -- COMMAND`, `adapter` and `vectors`."""

import io
import json
import sys
from pathlib import Path

import pytest

import logreg_pure
from logreg_pure import check_cases
from logreg_pure.cli.main import main
from logreg_pure.conformance import cases

EIGHT_DIGIT_SIGMOID = """
import json, math, sys
for line in sys.stdin:
    p = [float("%.7e" % (1 / (1 + math.exp(-z)))) for z in json.loads(line)["z"]]
    print(json.dumps({"p": p}), flush=True)
"""
SIGMOID_COMMAND = ["--", sys.executable, "-S", "-c", EIGHT_DIGIT_SIGMOID]


@pytest.mark.slow
def test_own_adapter_passes_every_case(capsys, monkeypatch):
    monkeypatch.chdir(Path(logreg_pure.__file__).parents[1])
    adapter = [sys.executable, "-m", "logreg_pure", "adapter"]
    status = main(["check", "--json", "--strict", "--timeout", "60", "--", *adapter])
    record = json.loads(capsys.readouterr().out)
    assert [case for case in record["cases"] if case["outcome"] != "pass"] == []
    assert (status, record["passed"]) == (0, len(check_cases()))


def test_eight_digits_fail_in_double_precision_and_pass_in_single(capsys):
    arguments = ["--area", "sigmoid", "--grade", "easy", *SIGMOID_COMMAND]
    assert main(["check", *arguments]) == 1
    text = capsys.readouterr().out
    # The reply is 0.73105858, and the expected value 0.7310585786300049.
    assert "sigmoid-at-one (easy): 8.7 digits, 15 needed" in text
    assert "--digits" in text
    assert text.endswith("FAIL: 1 of 3 passed (2 imprecise).\n")
    assert main(["check", "--digits", "7", *arguments]) == 0
    assert main(["check", "--single", *arguments]) == 0


def test_convention_advice_names_the_flag(capsys):
    command = [sys.executable, "-S", "-c", "print('{\"predicted\": [0]}')"]
    assert main(["check", "--case", "predict-binary-tie", "--", *command]) == 1
    assert "--convention tie-to-earlier" in " ".join(capsys.readouterr().out.split())


def test_written_failures_are_read_back_and_reported_in_junit(capsys, tmp_path):
    known = str(tmp_path / "known.txt")
    report = tmp_path / "report.xml"
    arguments = ["--case", "sigmoid-at-*", *SIGMOID_COMMAND]
    assert main(["check", "--write-failures", known, *arguments]) == 1
    assert main(["check", "--known-failures", known, "--junit", str(report), *arguments]) == 0
    assert 'failures="0"' in report.read_text()
    assert "known failure" in report.read_text()
    assert main(["check", "--known-failures", known, "--digits", "5", *arguments]) == 1
    assert "remove from the known failures: sigmoid-at-one." in capsys.readouterr().out


def test_list_shows_golden_and_random_cases(capsys):
    selection = ["--case", "sigmoid-at-zero", "--random", "1", "--seed", "7"]
    assert main(["check", "--list", *selection]) == 0
    output = capsys.readouterr().out
    assert "The midpoint is one half." in output
    assert "random-7-1" in output


@pytest.mark.parametrize(
    "command, message",
    [
        ("check", "say what to check"),
        ("check -- ./no-such-program", 'cannot run "./no-such-program"'),
        ("check --grade simple -- x", '"easy", "medium", "hard"'),
        ("check --area sigmoid --case loss-* -- x", "no case matches"),
        ("check --area random -- x", "--random"),
        ("check --seed 1 -- x", "Add --random N"),
        ("check --convention odd -- x", "--convention must be one of penalized-intercept"),
        ("check --known-failures absent.txt -- x", "absent.txt"),
        ("check --junit no/such/directory.xml -- x", "no/such"),
        ("check --junit a --write-failures a -- x", "a is named for two outputs"),
        ("check mine.py --single", "check -- COMMAND"),
        ("check python3 adapter.py", "check -- python3 adapter.py"),
    ],
)
def test_invalid_usage_exits_with_status_2(command, message, capsys):
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err


def test_adapter_continues_after_invalid_requests(capsys, monkeypatch):
    lines = 'what?\n\n{"op": "cost"}\n{"op": "sigmoid", "z": 3}\n{"op": "sigmoid", "z": [0]}\n'
    monkeypatch.setattr(sys, "stdin", io.StringIO(lines))
    assert main(["adapter"]) == 0
    replies = map(json.loads, capsys.readouterr().out.splitlines())
    assert list(map(list, replies)) == [["error"]] * 3 + [["p"]]


def test_vectors_writes_the_file(tmp_path, monkeypatch):
    first_cases = check_cases()[:2]
    monkeypatch.setattr(cases, "load_golden_cases", lambda: first_cases)
    assert main(["vectors", "-o", str(tmp_path / "golden.json")]) == 0
    record = json.loads((tmp_path / "golden.json").read_text())
    assert (record["version"], record["cases"]) == (1, first_cases)
