"""Generate docs/api.md from the public docstrings. Run `python -m tests.api_reference`."""

import annotationlib
import functools
import inspect
import itertools
import pkgutil
import re
import textwrap

import logreg_pure

from .samples import ROOT

API_PATH = ROOT / "docs" / "api.md"
INTRODUCTION = """\
# API reference

Import the functions and classes from `logreg_pure`; a class shown without a signature is a result
or an error. Invalid input raises `ValueError`, usually its subclass [`InputError`](#inputerror).
This page is generated from the docstrings by `python -m tests.api_reference`.
"""
# The subpackages that define the names of each section.
SECTIONS = {
    "Estimators and functions": ("estimators", "core"),
    "Metrics": ("metrics",),
    "Splits and cross-validation": ("model_selection",),
    "Tables and saved models": ("tables", "pipeline"),
    "Statistics": ("inference",),
    "Testing other implementations": ("certified", "conformance"),
    "Exports": ("export",),
    "Plots": ("plots",),
    "Teaching": ("teaching", "utils"),
    "Errors": (),
}
# Classes that public functions return, and that users do not import.
RESULT_TYPES = (
    "model_selection:FoldScores",
    "pipeline:FitResult",
    "pipeline:Evaluation",
    "inference.summary:Summary",
    "inference.results:Term",
    "inference.results:HypothesisTest",
    "certified:CertifiedOptimum",
    "conformance.report:CheckReport",
    "conformance.findings:CaseResult",
    "conformance.verify:Verdict",
    "plots:Picture",
    "teaching.grader:Grades",
)
DEFINITION_SECTIONS = ("Parameters", "Attributes", "Returns", "Yields", "Raises")
# Members that scikit-learn or the package itself calls, and that users need not.
OMITTED_METHODS = re.compile(
    r"(_|build_|compute_|find_|group_|parse_)\w+|set_\w+_request|get_metadata_routing|"
    r"fit_problem|predict_class_index|extend|get_one_vs_rest"
)
# The methods of other classes are documented in the class docstring, or are internal.
CLASSES_WITH_METHODS = ("LogisticRegression", "StandardScaler", "Plan", "Evaluation", "Summary")
MAX_SIGNATURE_WIDTH = 96


def get_section(value):
    if inspect.isclass(value) and issubclass(value, Exception):
        return "Errors"
    subpackage = value.__module__.split(".")[1]
    return next(title for title, subpackages in SECTIONS.items() if subpackage in subpackages)


def format_signature(name, function):
    """Return the call signature of `function`, without annotations and without `self`."""
    signature = inspect.signature(function, annotation_format=annotationlib.Format.STRING)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    text = name + re.sub(r"<function \S+ at \w+>", "...", str(inspect.Signature(parameters)))
    return textwrap.fill(text, MAX_SIGNATURE_WIDTH, subsequent_indent="    ")


def format_definitions(body):
    """Return a numpydoc definition list as a Markdown list."""
    items = []
    for entry in re.split(r"\n(?=\S)", body):
        term, _, description = entry.partition("\n")
        names, _, type_name = term.partition(" : ")
        item = f"- `{names}`" + (f" ({type_name})" if type_name else "")
        items.append(item + (f": {' '.join(description.split())}" if description else ""))
    return "\n".join(items)


def format_docstring(value):
    """Return the numpydoc docstring of `value` as Markdown."""
    summary, *sections = re.split(r"\n\n(\w+)\n-{4,}\n", inspect.getdoc(value))
    summary, prompt, example = summary.partition("\n>>> ")
    if prompt:
        sections += ["Examples", ">>> " + example]
    parts = [summary.strip()]
    for title, body in itertools.batched(sections, 2, strict=True):
        if title in DEFINITION_SECTIONS:
            parts += [f"**{title}**", format_definitions(body.strip())]
        elif title == "Examples":
            parts.append(f"```text\n{body.strip()}\n```")
        else:
            parts.append(body.strip())
    return "\n\n".join(parts)


def render_entry(name, value, heading):
    parts = [f"{heading} {name}"]
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    if inspect.isroutine(value) or (name in logreg_pure.__all__ and not is_error):
        parts.append(f"```text\n{format_signature(name, value)}\n```")
    parts.append(format_docstring(value))
    if name in CLASSES_WITH_METHODS:
        members = {
            member_name: member
            for member_name, member in inspect.getmembers(value)
            if member.__doc__ and not OMITTED_METHODS.fullmatch(member_name)
        }
        properties = [
            f"- `{member_name}`: {' '.join(member.__doc__.split())}"
            for member_name, member in members.items()
            if isinstance(member, property | functools.cached_property)
        ]
        if properties:
            parts += ["**Properties**", "\n".join(properties)]
        for member_name, member in members.items():
            if inspect.isfunction(member) or inspect.ismethod(member):
                parts.append(render_entry(f"{name}.{member_name}", member, "####"))
    return "\n\n".join(parts)


def render_api_reference():
    sections = {title: {} for title in SECTIONS}
    values = [getattr(logreg_pure, name) for name in logreg_pure.__all__]
    values += [pkgutil.resolve_name(f"logreg_pure.{path}") for path in RESULT_TYPES]
    for value in values:
        sections[get_section(value)][value.__name__] = value
    index = ["| Section | Names |", "| --- | --- |"]
    parts = []
    for title, values in sections.items():
        links = ", ".join(f"[`{name}`](#{name.lower()})" for name in values)
        index.append(f"| {title} | {links} |")
        parts += [f"## {title}", *(render_entry(*item, "###") for item in values.items())]
    return "\n\n".join([INTRODUCTION.strip(), "\n".join(index), *parts]) + "\n"


if __name__ == "__main__":
    API_PATH.write_text(render_api_reference(), encoding="utf-8")
