"""The entry point: dispatch to a command, and turn errors into messages and exit statuses.

A command's module is imported only when the command runs. For the command NAME, it defines:

    add_NAME_arguments(parser)   declare its arguments on an argparse parser
    run_NAME(args)               do the work; a command that can fail a check returns 0 or 1

For bad input a command raises ValueError or OSError, which becomes a message and status 2.
The arguments of `check` that follow `--` are not parsed; they arrive as the list `args.program`.
"""

import argparse
import gc
import io
import os
import sys
lazy from collections.abc import Sequence

lazy from .. import __version__
lazy from .output import render_error

PROGRAM = "logreg-pure"

COMMAND_GROUPS = {
    "To learn the method (learners)": {
        "demo": "run a classic example step by step: watermelon or iris",
        "explain": "show the arithmetic of a gradient step or of one prediction",
        "plot": "draw a plot as SVG, or write the interactive playground",
        "starter": "write the lab's exercises as a Python file or a notebook",
        "check": "grade your solutions to the exercises from `starter`",
    },
    "To analyse a table (analysts)": {
        "summary": "print coefficients with standard errors, tests and intervals",
        "fit": "train on a CSV file, evaluate on held-out rows, and save the model",
        "predict": "write a saved model's predictions for a CSV file",
        "evaluate": "compute a saved model's metrics on labelled rows",
    },
    "To deploy a model (embedded engineers)": {
        "export": "convert a saved model to C, Python, JavaScript or SQL",
        "bundle": "write the core as one file that also runs on MicroPython",
    },
    "To test another implementation (porters)": {
        "check": "test any program against the golden vectors",
        "verify": "count the correct digits of coefficients, and diagnose errors",
        "reference": "compute the optimum to at most 1,000 certified digits",
        "adapter": "answer the requests of `check` with this package, as an example",
        "vectors": "regenerate the golden vectors",
    },
}
COMMANDS = {name: summary for group in COMMAND_GROUPS.values() for name, summary in group.items()}
COMMANDS["check"] = "grade your own code, or test any program against the golden vectors"
MODULE_NAMES = {  # Any other command is in a module of its own name.
    "predict": "scoring",
    "evaluate": "scoring",
    "export": "deployment",
    "bundle": "deployment",
    "check": "porting",
    "adapter": "porting",
    "vectors": "porting",
    "reference": "porting",
    "verify": "porting",
    "demo": "course",
    "starter": "course",
    "explain": "course",
}

EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130  # 128 + SIGINT, as a shell reports it.
EXIT_BROKEN_PIPE = 141  # 128 + SIGPIPE.
# Reading a table allocates millions of objects without cycles, so collections would free nothing.
GC_THRESHOLD = 2_000_000
# With a fixed width argparse does not import shutil, which would slow a small job by 10%.
HELP_WIDTH = 79


def run_and_exit() -> None:
    """Run this process's command line, and exit without a final garbage collection."""
    status = main()
    gc.freeze()
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line `argv` (by default, this process's) and return its exit status."""
    for stream in ("stdin", "stdout", "stderr"):
        if getattr(sys, stream) is None:  # Closed, as under a scheduler or pythonw.
            setattr(sys, stream, open(os.devnull, "r+", encoding="utf-8"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    previous_thresholds = gc.get_threshold()
    gc.set_threshold(GC_THRESHOLD)
    try:
        status = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return EXIT_BROKEN_PIPE
    except MemoryError:
        return _report_error("out of memory. Use fewer rows or columns.")
    except OverflowError:
        return _report_error("a number overflowed. Check the units of the columns.")
    except OSError as error:
        try:
            sys.stdout.flush()
        except OSError:  # Standard output is on a full disk.
            _discard_output()
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return _report_error(message)
    except ValueError as error:
        return _report_error(render_error(error))
    finally:
        gc.set_threshold(*previous_thresholds)


def _dispatch(arguments: list[str]) -> int:
    match arguments:
        case []:
            print(_format_overview(), file=sys.stderr)
            return EXIT_BAD_INPUT
        case ["--version"]:
            print(PROGRAM, __version__)
            return 0
        case ["-h" | "--help" | "help", name, *_] if name in COMMANDS:
            return _run_command(name, ["--help"])
        case ["-h" | "--help" | "help", *_]:
            print(_format_overview())
            return 0
        case [name, *command_arguments] if name in COMMANDS:
            return _run_command(name, command_arguments)
    names = ", ".join(COMMANDS)
    return _report_error(f'there is no command "{arguments[0]}". The commands are {names}.')


def _run_command(name: str, arguments: list[str]) -> int:
    module = __import__(MODULE_NAMES.get(name, name), globals(), level=1)
    parser = argparse.ArgumentParser(
        prog=f"{PROGRAM} {name}",
        description=COMMANDS[name][0].upper() + COMMANDS[name][1:] + ".",
        formatter_class=lambda prog: argparse.HelpFormatter(prog, width=HELP_WIDTH),
    )
    getattr(module, f"add_{name}_arguments")(parser)
    if name == "check" and "--" in arguments:
        separator_index = arguments.index("--")
        parser.set_defaults(program=arguments[separator_index + 1 :])
        arguments = arguments[:separator_index]
    for index in reversed(range(1, len(arguments))):
        # Otherwise argparse would parse a marker such as -inf as a flag.
        if arguments[index - 1] == "--missing" and not arguments[index].startswith("--"):
            arguments[index - 1 : index + 1] = [f"--missing={arguments[index]}"]
    try:
        args = parser.parse_args(arguments)
    except SystemExit as exit_request:
        return EXIT_BAD_INPUT if exit_request.code else 0
    return getattr(module, f"run_{name}")(args) or 0


def _format_overview() -> str:
    lines = [f"usage: {PROGRAM} COMMAND [options]", "", "Logistic regression in pure Python.", ""]
    for heading, group in COMMAND_GROUPS.items():
        lines += [heading, *(f"  {name:<11}{summary}" for name, summary in group.items()), ""]
    lines.append(f"Start with `{PROGRAM} demo iris`. `COMMAND --help` lists a command's options.")
    return "\n".join(lines)


def _discard_output() -> None:
    """Redirect standard output to the null device, so that the flush at exit cannot fail."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _report_error(message: str) -> int:
    print(f"error: {message}", file=sys.stderr)
    return EXIT_BAD_INPUT
