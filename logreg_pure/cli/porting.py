"""The commands that test another implementation.

`check` runs the golden cases against a program, `adapter` is such a program, and `vectors`
regenerates the cases. `reference` computes the certified optimum of a file, and `verify` compares
another program's coefficients with it.
"""

import argparse
import json
import math
import sys
lazy from decimal import Decimal

from ..utils.errors import InputError
from ..utils.text import escape_unprintable, format_count, format_table, quote_value
from .options import (
    COLUMN_KEYWORDS,
    OBJECTIVE_KEYWORDS,
    READ_KEYWORDS,
    add_json_option,
    add_name_list_option,
    add_objective_options,
    add_output_option,
    add_table_options,
    get_keywords,
    parse_count,
    parse_positive_number,
    reject_options,
)
from .output import (
    Progress,
    check_output,
    check_output_files,
    print_json,
    print_notes,
    render_message,
    write_result,
)
lazy from ..certified import MAX_DIGITS, FitSpec, certify_optimum
lazy from ..conformance import (
    CONVENTIONS,
    REQUIRED_DIGITS,
    TIMEOUT_SECONDS,
    Case,
    Verifier,
    answer_request,
    check_adapter,
    check_cases,
    generate_golden_file,
    parse_json_line,
    read_answer_file,
)
lazy from ..linalg import DesignMatrix
lazy from ..pipeline import encode_dataset
lazy from ..tables import ColumnOptions, ReadOptions, read_dataset
lazy from .course import grade_submissions

SELECTION_KEYWORDS = {
    "areas",
    "grades",
    "names",
    "conventions",
    "single",
    "digits",
    "random",
    "seed",
}


def add_check_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `check` to `parser`."""
    parser.set_defaults(program=None)
    parser.usage = "%(prog)s FILE.py... [options]\n       %(prog)s [options] -- COMMAND..."
    add = parser.add_argument
    add(
        "file",
        nargs="*",
        metavar="FILE.py",
        help="code to grade: files, notebooks or directories (see docs/grader.md)",
    )
    add(
        "--strict",
        action="store_true",
        help="also fail on an exercise that is unstable, not graded or still to do, "
        "or on an unsupported case or an omitted key",
    )
    add(
        "--timeout",
        type=parse_positive_number,
        metavar="SECONDS",
        help=f"timeout for each answer (default: 5 for FILE.py, {TIMEOUT_SECONDS:g} for COMMAND)",
    )
    add("--verbose", action="store_true", help="show every file's report, or every case")
    add_json_option(add)

    add = parser.add_argument_group("only for a COMMAND (see docs/checking.md)").add_argument
    add_name_list_option(add, "--area", "only these areas, such as sigmoid or 'fit-*'", "areas")
    add_name_list_option(add, "--grade", "only these grades: easy, medium, hard", "grades")
    add_name_list_option(add, "--case", "only the cases with these names; * is a wildcard", "names")
    description = f"what the program follows: {', '.join(CONVENTIONS)}"
    add_name_list_option(add, "--convention", description, "conventions")
    add("--single", action="store_true", help="require only the digits of single precision")
    add(
        "--digits",
        type=parse_positive_number,
        metavar="N",
        help="the correct digits that every case requires, in place of its own",
    )
    add(
        "--random",
        type=parse_count,
        metavar="N",
        help="add N random cases, and shrink one that fails; with --area random, run only these",
    )
    add("--seed", type=parse_count, metavar="S", help="for --random (default: 0)")
    add("--known-failures", metavar="FILE", help="the cases that must fail, one name on each line")
    add("--write-failures", metavar="FILE", help="write such a file from this run's failures")
    add("--junit", metavar="FILE", help="also write the results as JUnit XML")
    add("--list", action="store_true", help="list the cases and run nothing")


def run_check(args: argparse.Namespace) -> int:
    """Grade the files, or run the cases against the program. Return the exit status."""
    if args.file:
        return grade_submissions(args)
    if args.random is None:
        reject_options(args, ["seed"], "applies only to random cases. Add --random N")
    selection = get_keywords(args, SELECTION_KEYWORDS)
    if args.list:
        _print_cases(check_cases(**selection), args)
        return 0
    if not args.program:
        raise InputError("say what to check: `check FILE.py`, or `check -- COMMAND` for a program.")
    check_output_files([args.junit, args.write_failures], args.known_failures, *args.program)
    keywords = get_keywords(args, ["strict", "known_failures", "timeout"])
    with Progress() as progress:
        card = check_adapter(args.program, progress=progress, **keywords, **selection)
    if args.junit:
        write_result(args.junit, card.junit(render_message))
    if args.write_failures:
        write_result(args.write_failures, card.failures_text())
    if args.json:
        print_json({"profile": "single" if args.single else "double", **card.to_dict()})
    else:
        print(card.text(args.verbose, render_message))
    return 0 if card.ok else 1


def _print_cases(cases: list[Case], args: argparse.Namespace) -> None:
    headings = ("name", "area", "grade", "single_digits" if args.single else "digits", "probes")
    rows = [[case[key] for key in ("name", "area", "grade", "digits", "probes")] for case in cases]
    if args.json:
        print_json({"cases": [dict(zip(headings, row)) for row in rows]})
    else:
        print(format_table([headings, *(list(map(str, row)) for row in rows)], left=len(headings)))


def add_adapter_arguments(parser: argparse.ArgumentParser) -> None:
    """Add a usage example to `parser`. The command has no arguments."""
    parser.epilog = "Run it as: logreg-pure check -- logreg-pure adapter"


def run_adapter(args: argparse.Namespace) -> None:
    """Answer the requests of `check` on standard input."""
    for line in filter(str.strip, sys.stdin):
        request = parse_json_line(line.encode(errors="replace"))
        if request is None:
            reply = {"error": "a request must be one JSON object on one line"}
        else:
            reply = answer_request(request)
        print(json.dumps(reply), flush=True)


def add_vectors_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `vectors` to `parser`."""
    add_output_option(parser.add_argument)


def run_vectors(args: argparse.Namespace) -> None:
    """Regenerate the golden cases, as in data/golden.json."""
    check_output(args.output)
    write_result(args.output, generate_golden_file())


def add_reference_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `reference` to `parser`."""
    parser.usage = "%(prog)s FILE --target COL [options]"
    _add_spec_arguments(parser)
    parser.add_argument(
        "--digits",
        type=parse_count,
        default=40,
        metavar="N",
        help=f"correct digits in every coefficient, up to {MAX_DIGITS} (default: 40)",
    )


def run_reference(args: argparse.Namespace) -> None:
    """Print the certified optimum."""
    spec = _read_spec(args)
    with Progress() as progress:
        optimum = certify_optimum(spec, args.digits, progress)
    if args.json:
        print_json(optimum._asdict())
        return
    print(_describe_spec(spec))
    print(f"Accuracy   {optimum.digits} digits: relative error at most {optimum.error_bound:.1e}")
    suffixes = [""]
    if len(optimum.coef) > 1:
        suffixes = [f" of {quote_value(label)}" for label in optimum.classes]
    for suffix, row in zip(suffixes, optimum.rows):
        _print_row(f"Coefficients{suffix}", optimum.features, row)
    if len(suffixes) > 1 and not spec.is_one_vs_rest:
        suffixes = [f"{suffix} minus {quote_value(optimum.classes[0])}" for suffix in suffixes[1:]]
    for suffix, row in zip(suffixes, optimum.std_err or ()):
        _print_row(f"Standard errors{suffix}", optimum.features, row)


def _print_row(title: str, features: list[str], row: list[Decimal]) -> None:
    names = ["(intercept)", *map(escape_unprintable, features)]
    table = format_table([[name, f"{value: g}"] for name, value in zip(names, row)], left=2)
    print(f"\n{title}\n{table}")


def add_verify_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `verify` to `parser`."""
    parser.usage = "%(prog)s FILE ANSWER --target COL [options]"
    _add_spec_arguments(parser)
    parser.add_argument("answer", metavar="ANSWER", help='a JSON file with "coef" and "intercept"')
    parser.add_argument(
        "--digits",
        type=parse_positive_number,
        default=REQUIRED_DIGITS,
        metavar="N",
        help=f"the correct digits that an answer needs (default: {REQUIRED_DIGITS})",
    )
    parser.add_argument(
        "--tighter",
        metavar="ANSWER",
        help="the same program's answer at a far smaller tolerance, to detect an early stop",
    )


def run_verify(args: argparse.Namespace) -> int:
    """Print the correct digits of the answer and its likely fault. Return the exit status."""
    spec = _read_spec(args)
    with Progress() as progress:
        verifier = Verifier(spec, args.digits, progress)
        answer = read_answer_file(args.answer, verifier.request)
        tighter = None if args.tighter is None else read_answer_file(args.tighter, verifier.request)
        verdict = verifier.verify_answer(answer, tighter)
    term, actual, expected = verdict.worst
    if args.json:
        print_json(
            {
                **verdict._asdict(),
                "worst": {"name": term, "given": actual, "true": expected},
                "C": "inf" if verdict.C == math.inf else verdict.C,  # JSON has no infinity.
                "needed": args.digits,
                "rows_used": len(verifier.request["y"]),
            }
        )
    else:
        print(_describe_spec(spec))
        print(f"Digits     {verdict.digits:.1f} correct, of {args.digits:g} needed")
        print(f"Worst      {escape_unprintable(term)} is {actual!r}, expected {expected!r}")
        print(f"Cause      {verdict.cause}\n\n{render_message(verdict.explanation)}")
    return 0 if verdict.cause == "correct" else 1


def _add_spec_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the file and the options that specify a fit."""
    add = parser.add_argument
    add("file", metavar="FILE", help="a CSV file, or - for standard input")
    add("--standardize", action="store_true", help="penalize standardized columns, as `fit` does")
    add_json_option(add)
    add_table_options(parser, libsvm=True)
    add_objective_options(parser)
    parser.set_defaults(fit_intercept=True)


def _read_spec(args: argparse.Namespace) -> FitSpec:
    """Read the file, and return the fit that `args` specify."""
    dataset = read_dataset(
        args.file,
        ColumnOptions(**get_keywords(args, COLUMN_KEYWORDS)),
        ReadOptions(**get_keywords(args, READ_KEYWORDS)),
        purpose="reference",
        fit_intercept=args.fit_intercept,
    )
    print_notes(dataset.notes)
    numeric_indices = None
    if dataset.nonzeros is not None:  # An encoder would describe every column, which is slow.
        matrix = DesignMatrix.from_csr(dataset.nonzeros, len(dataset.indices))
        names = list(map(str, dataset.indices))
    else:
        is_unpenalized = args.C == math.inf
        encoded = encode_dataset(
            dataset, drop_first=is_unpenalized, fit_intercept=args.fit_intercept
        )
        encoder = encoded.encoder
        matrix = encoded.matrix
        names = encoder.features
        numeric_indices = [j for j, term in enumerate(encoder.feature_terms) if term.uses_numbers]
    return FitSpec(
        matrix,
        dataset.y,
        dataset.classes,
        dataset.weights,
        args.standardize,
        names,
        numeric_indices,
        **get_keywords(args, OBJECTIVE_KEYWORDS),
    )


def _describe_spec(spec: FitSpec) -> str:
    """Return two lines that state the model and its objective."""
    problem = spec.problem
    if len(problem.classes) == 2:
        negative, positive = map(quote_value, problem.classes)
        model = f"{positive} (positive) against {negative}"
    else:
        method = "one-vs-rest" if spec.is_one_vs_rest else "softmax"
        model = f"{len(problem.classes)} classes, by {method}"
    settings = [f"C = {problem.C:g}" if problem.is_penalized else "no penalty"]
    if problem.l1_ratio:
        settings.append(f"l1_ratio = {problem.l1_ratio:g}")
    settings.append("standardized columns" if spec.standardize else "raw columns")
    if problem.weights is not None:
        settings.append("weighted rows")
    if not problem.fit_intercept:
        settings.append("no intercept")
    rows = format_count(len(problem.labels), "row")
    return f"Model      {model}, on {rows}\nObjective  {', '.join(settings)}"
