"""Fill in the templates, which are source files in their own languages.

A template has placeholders, such as `TEMPLATE_CLASSES`, and directives in comments:

    @begin                   the output starts after this line
    @include FILE            insert another template
    @if NAME, @else, @end    keep the enclosed lines only if the value NAME is given and truthy
"""

import pkgutil
import re
lazy from collections.abc import Iterable

from .. import __version__

CREDIT = f"A logistic regression model, exported by logreg_pure {__version__}."
LINE_LENGTH = 100

_DIRECTIVE = re.compile(r"\s*(?:#|//|--|/\*) @(if|else|end)\b ?(\w*)")
_INCLUDE = re.compile(r"/\* @include (\S+) \*/\n")
_PLACEHOLDER = re.compile(r"TEMPLATE_(\w+)")


def load_template(name: str) -> str:
    """Return the file `name` in templates/, after its `@begin` line and with its includes."""
    text = (pkgutil.get_data(__name__, f"templates/{name}") or b"").decode()
    body = text.partition("@begin")[2].partition("\n")[2]
    return _INCLUDE.sub(lambda match: load_template(match[1]), body)


def fill_template(template: str, condition: str = "", /, **values: object) -> str:
    """Return `template` with each placeholder replaced by its entry in `values`.

    `condition` names one more value that is true, such as "softmax". A line is repeated for each
    item of the lists that it names, up to the shortest. Values are never searched for placeholders
    or directives, so they may contain a user's text.

    >>> fill_template("# @if a\\nf(TEMPLATE_X)\\n# @else\\npass\\n# @end", "a", x=[1, 2])
    'f(1)\\nf(2)'
    """
    values |= {"credit": CREDIT, condition: True}
    lines = []
    conditions = []  # Those of the enclosing directives.
    for line in template.splitlines():
        directive = _DIRECTIVE.match(line)
        match directive and directive.groups():
            case ("if", name):
                conditions.append(values.get(name))
            case ("else", _):
                conditions[-1] = not conditions[-1]
            case ("end", _):
                conditions.pop()
            case _ if all(conditions):
                fields = _PLACEHOLDER.split(line)  # Text and placeholders' names, in turn.
                fields[1::2] = [values[name.lower()] for name in fields[1::2]]
                count = min((len(field) for field in fields if isinstance(field, list)), default=1)
                columns = [
                    field if isinstance(field, list) else [field] * count for field in fields
                ]
                lines += ["".join(map(str, row)) for row in zip(*columns)]
    return "\n".join(lines)


def wrap_items(items: Iterable[str]) -> list[str]:
    """Join `items` into lines that leave room for indentation, without splitting any item."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1] + item) < LINE_LENGTH - 10:
            lines[-1] += " " + item
        else:
            lines.append(item)
    return lines
