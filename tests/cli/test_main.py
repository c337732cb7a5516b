"""What all commands share: help, exit statuses, messages, progress, and start-up."""

import io
import math
import os
import re
import subprocess
import sys
import threading
import time

import pytest

from logreg_pure import InputError, fit_table, sample_path
from logreg_pure.cli import fit, output, porting
from logreg_pure.cli.main import COMMANDS, main
from logreg_pure.cli.output import format_flag, render_error
from logreg_pure.utils.errors import Message, Option

from ..regression.cases import FILES
from ..samples import ROOT


class Terminal(io.StringIO):
    def isatty(self):
        return True


def start_python(*arguments, **environment):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, env=os.environ | environment, **pipes)


@pytest.mark.parametrize("name", COMMANDS)
def test_command_has_help_and_is_in_the_manual(name, capsys):
    assert main([name, "--help"]) == 0
    assert capsys.readouterr().out.startswith(f"usage: logreg-pure {name}")
    manual = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    assert f"logreg-pure {name}" in manual.replace("python3 -m logreg_pure", "logreg-pure")


@pytest.mark.parametrize("name", COMMANDS)
def test_unknown_flag_prints_a_short_error(name, capsys):
    assert main([name, "--mistyped"]) == 2
    assert len(capsys.readouterr().err.splitlines()) <= 3


@pytest.mark.parametrize(("arguments", "status"), [([], 2), (["--help"], 0), (["train"], 2)])
def test_commands_are_listed_if_none_is_given(arguments, status, capsys):
    assert main(arguments) == status
    assert "evaluate" in "".join(capsys.readouterr())


def test_arguments_after_the_separator_reach_check_unparsed(monkeypatch):
    programs = []
    monkeypatch.setattr(porting, "run_check", lambda args: programs.append(args.program) or 1)
    assert main(["check", "--", "cargo", "run", "--", "--help"]) == 1
    assert programs == [["cargo", "run", "--", "--help"]]


@pytest.mark.parametrize("marker", ["-inf", "-9,-99"])
def test_missing_marker_may_start_with_a_hyphen(marker):
    assert main(["fit", sample_path("iris.csv"), "--target", "species", "--missing", marker]) == 0


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        (Option("firth", True), "--firth"),
        (Option("C", math.inf), "--C inf"),
        (Option("missing", [""]), '--missing ""'),
        (Option("missing", [-999]), "--missing -999"),
        (Option("drop", ["a b", "c"]), '--drop "a b,c"'),
        (Option("drop", ["price, $"]), "--drop '\"price, $\"'"),
        (Option("ranges", {"x": (0.0, 2.5)}), "--range x=0:2.5"),
    ],
)
def test_option_is_rendered_as_a_flag(option, expected):
    assert format_flag(option) == expected


def test_error_and_its_notes_are_rendered_with_flags():
    error = InputError(t"Pass {Option('header', True)}.")
    error.add_note(Message(t"Or {Option('skip_lines', 2)}."))
    assert str(error) == "Pass header=True."
    assert render_error(error) == "Pass --header. Or --skip-lines 2."


def test_python_names_the_keyword_and_the_command_line_names_the_flag(capsys):
    with pytest.raises(InputError) as caught:
        fit_table(sample_path("iris.csv"), "species", test_size=2)
    assert (caught.value.parameter, caught.value.value) == ("test_size", 2)
    assert "test_size" in str(caught.value)
    assert main(["fit", sample_path("iris.csv"), "--target", "species", "--test-size", "1"]) == 2
    assert "--test-size" in capsys.readouterr().err


def test_keyboard_interrupt_prints_nothing(monkeypatch, capsys):
    def raise_interrupt(args):
        raise KeyboardInterrupt

    monkeypatch.setattr(fit, "run_fit", raise_interrupt)
    assert main(["fit", sample_path("iris.csv"), "--target", "species"]) == 130
    assert capsys.readouterr() == ("", "")


def test_broken_pipe_prints_nothing(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("income,age,town,member\n" + "20000,40,Lyon,no\n" * 20_000)
    with start_python("-m", "logreg_pure", "predict", FILES / "model2_sold.json", path) as process:
        assert process.stdout.readline() == b"prediction,p_no,p_yes\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_fit_runs_on_an_ascii_terminal_without_slow_imports():
    script = (
        "import sys; before = set(sys.modules); from logreg_pure.cli.main import main;"
        "status = main(['fit', '-', '--target', 'y']);"
        "print(status, *(set(sys.modules) - before), file=sys.stderr)"
    )
    with start_python("-S", "-c", script, PYTHONIOENCODING="ascii") as process:
        stdout, errors = process.communicate(("x,y\n" + "0,是\n1,否\n" * 4).encode())
    status, *modules = errors.decode().split()
    assert (status, b"\\u662f" in stdout) == ("0", True)
    slow_modules = {"pathlib", "tempfile", "decimal", "shutil", "concurrent", "typing", "inspect"}
    assert not slow_modules & set(modules)


@pytest.mark.parametrize(("stream_type", "delay"), [(Terminal, 1000), (io.StringIO, 0)])
def test_progress_is_silent_in_a_short_job_and_without_a_terminal(stream_type, delay, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream_type())
    monkeypatch.setattr(output, "INITIAL_DELAY_SECONDS", delay)
    with output.Progress() as report_status:
        report_status("a step")
        time.sleep(0.3)
    assert sys.stderr.getvalue() == ""


def test_progress_updates_during_a_long_step_and_is_cleared(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(output, "INITIAL_DELAY_SECONDS", 0)
    with output.Progress() as report_status:
        report_status("a step")
        deadline = time.monotonic() + 30
        while sys.stderr.getvalue().count("a step") < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
    assert re.fullmatch(r"(\ra step \(\d+ s\)\r){2,}\r {12,}\r", sys.stderr.getvalue())


def test_command_runs_on_a_terminal_when_no_thread_can_start(monkeypatch):
    def fail_to_start(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(threading.Thread, "start", fail_to_start)
    assert main(["fit", sample_path("watermelon.csv"), "--target", "label"]) == 0


@pytest.mark.parametrize("stream", ["stdin", "stdout", "stderr"])
def test_closed_standard_stream_is_handled(stream, monkeypatch):
    monkeypatch.setattr(sys, stream, None)
    source = "-" if stream == "stdin" else sample_path("watermelon.csv")
    assert main(["fit", source, "--target", "label"]) == (2 if stream == "stdin" else 0)
    getattr(sys, stream).close()
