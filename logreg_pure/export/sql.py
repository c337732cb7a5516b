"""Render a model as one SELECT, in the SQL that SQLite, PostgreSQL and DuckDB have in common.

Each common table expression selects from the previous one: the inputs, the computed terms, the
scores and the odds. None reads another row, so every engine streams the rows in their order.
The functions below are in that order, followed by those for literals.

PostgreSQL aborts a query on LN(0), on division by 0, and on overflow or underflow. So every
operation is guarded, and gives NULL where it would fail.
"""

import re
from itertools import batched
lazy from collections.abc import Iterable, Mapping, Sequence

from ..formula import COMPARISONS
from ..utils.errors import InputError, Option
from ..utils.text import escape_unprintable, quote_value
from .linear_model import CategoricalInput, Input, LinearModel, NumericTerm, TermOperation
from .template import fill_template, load_template, wrap_items

MAX_COLUMNS = 1500  # PostgreSQL allows 1,664, and the scores need some.
MAX_IDENTIFIER_BYTES = 63  # PostgreSQL truncates longer names.
MAX_SUM_TERMS = 100  # SQLite limits the depth of an expression to 1,000.
MAX_COMPARED_SCORES = 10  # The comparisons that find a maximum grow with the square of this.
# With magnitudes between these bounds and their reciprocals, no product leaves a double's range.
MAX_SLOPE = 1e100
MAX_INPUT = 1e200
MAX_STEP = 1e150
MAX_INEXACT_MAGNITUDE = 16  # Beyond this many log-odds, the last bit of a constant matters.
PRINTABLE_ASCII = "".join(map(chr, range(32, 127)))
COLUMN_SEPARATOR = ",\n      "
LINE_BREAK = "\n        "  # Continues a column on an indented line.

_GUARDED_OPERATIONS = {
    "log": "CASE WHEN {0} > 0 THEN LN({0}) END",
    "sqrt": "CASE WHEN {0} >= 0 THEN SQRT({0}) END",
    "^": (
        "CASE WHEN {0} = 0 THEN CASE WHEN {1} > 0 THEN 0e0 WHEN {1} = 0 THEN 1e0 END"
        " WHEN {0} < 0 AND {1} <> FLOOR({1}) THEN NULL"
        " WHEN ABS({1} * LN(ABS({0}))) < 345 THEN POWER({0}, {1}) END"  # 345 is ln(MAX_STEP).
    ),
}


def render_sql(model: LinearModel, table: str, keep: Sequence[str]) -> str:
    """Return a query for the `keep` columns and the predictions of `table`."""
    probability_names = [f"p_{label}" for label in model.classes]
    _validate_model(model, keep, [*keep, "prediction", *probability_names])
    terms_steps, scores_source = _chain_steps("inputs", "terms", _group_steps(model))
    maximum_steps, odds_source = _chain_steps("scores", "maximum", _list_maximum_steps(model))
    threshold = _format_number(model.score_threshold)
    class_indices = list(range(len(model.classes)))
    return fill_template(
        load_template("model.sql"),
        model.plan.multiclass,
        k=class_indices,
        labels=list(map(_format_literal, model.classes)),
        probability_names=list(map(_quote_name, probability_names)),
        kept_names=list(map(_quote_name, keep)),
        kept_aliases=[f"kept{index}" for index in range(len(keep))],
        table=".".join(map(_quote_name, table.split("."))),
        inputs=COLUMN_SEPARATOR.join(map(_read_input, model.inputs)) or "1 AS one",
        terms_steps=terms_steps,
        scores=COLUMN_SEPARATOR.join(_format_score(model, k) for k in range(len(model.biases))),
        scores_source=scores_source,
        maximum_steps=maximum_steps,
        odds_source=odds_source,
        threshold_tests=[f"< {threshold}", f">= {threshold}"],
        total=" + ".join(f"odds{k}" for k in class_indices),
    )


def _validate_model(model: LinearModel, keep: Sequence[str], output_names: Sequence[str]) -> None:
    """Raise InputError if the query would be invalid, or wrong, in one of the engines."""
    column_count = len(model.inputs) + len(keep) + len(model.steps)
    if column_count > MAX_COLUMNS:
        raise InputError(
            f"The query would need {column_count:,} columns, and the limit in SQL is "
            f"{MAX_COLUMNS:,}. Fit the model on fewer, or export it to another language."
        )
    for names in (output_names, [column.name for column in model.inputs]):
        seen: dict[bytes, str] = {}
        for name in names:
            key = name.encode()[:MAX_IDENTIFIER_BYTES].decode(errors="ignore").encode().lower()
            if key in seen:
                raise InputError(
                    t"SQL cannot tell the columns {quote_value(seen[key])} and {quote_value(name)} "
                    t"apart, since engines ignore case or all but {MAX_IDENTIFIER_BYTES} bytes. "
                    t"Rename the class, the input or the column in {Option('keep')}.",
                    column=name,
                )
            seen[key] = name
    for term in model.numeric_terms:
        if not all(1 / MAX_SLOPE < abs(slope) < MAX_SLOPE for slope in term.slopes if slope):
            message = f"{quote_value(term.name)} is too large or small for SQL. Rescale it."
            raise InputError(message, column=term.name)


def _read_input(column: Input) -> str:
    """Return the column `x{i}`: a double, or a level's code, which is -1 for an ignored level."""
    cell = f"raw.{_quote_name(column.name)}"
    markers = column.missing_numbers
    if isinstance(column, NumericTerm):
        missing_value = "NULL" if column.fill is None else _format_number(column.fill)
        branches = _read_number(column, cell)
    else:
        # A missing value is an unseen level, unless training had one.
        missing_value = str(column.codes.get(None, -1 if column.ignores_unseen else "NULL"))
        if column.is_text:
            markers = set()  # The lookup has them as text.
            branches = _read_text_level(column, cell, missing_value)
        else:
            branches = _read_numeric_level(column, cell)
    marker_tests = [_format_equality_test(cell, marker) for marker in sorted(markers)]
    is_missing = " OR ".join([f"{cell} IS NULL", *marker_tests])
    return _format_case([f"WHEN {is_missing} THEN {missing_value}", *branches], f"x{column.index}")


def _read_number(column: NumericTerm, cell: str) -> list[str]:
    branches = [f"WHEN {_format_magnitude_test(cell, MAX_INPUT)} THEN {_cast_double(cell)}"]
    if not column.center:  # Otherwise x - center is never small enough to underflow.
        zero = f"CASE WHEN {cell} = 0 THEN 0 END" if column.is_operand else "0"
        branches.insert(0, f"WHEN {_format_magnitude_test(cell, 1 / MAX_INPUT)} THEN {zero}")
    return branches


def _read_numeric_level(column: CategoricalInput, cell: str) -> list[str]:
    branches = [
        f"WHEN {_format_equality_test(cell, level)} THEN {code}"
        for level, code in column.codes.items()
        if isinstance(level, int | float)
    ]
    if column.ignores_unseen:
        branches.append(f"WHEN {_format_magnitude_test(cell, MAX_INPUT)} THEN -1")
    return branches


def _read_text_level(column: CategoricalInput, cell: str, missing_code: str) -> list[str]:
    text = f"CAST({cell} AS TEXT)"
    levels = [level for level in column.codes if isinstance(level, str)]
    codes: dict[str, object] = dict.fromkeys(column.missing, missing_code)
    codes |= {key: column.get_code(key) for key in [*column.find_spellings(), *levels]}
    # A CASE, because DuckDB turns a long IN into a slow join.
    lookup = _format_lookup({key: code for key, code in codes.items() if code != "NULL"})
    if column.ignores_unseen:
        lookup += [
            f"ELSE CASE WHEN LTRIM({text}, {_quote_string(PRINTABLE_ASCII)}) = '' THEN",
            f"CASE RTRIM(REPLACE(LOWER({text}), ' ', ''), '.')",
            *_format_lookup(dict.fromkeys(column.list_level_keys(), "NULL")),
            "ELSE -1 END END",
        ]
    branches = [f"ELSE CASE {text}", *(f"  {line}" for line in lookup), "END"]
    if any(re.match(r"[-+.]?\d", level) for level in levels):
        # A number or a date has lost its spelling, such as 038 or 250.10. This comparison is a
        # type error for it in PostgreSQL and DuckDB, and true in SQLite.
        branches.insert(0, f"WHEN COALESCE({cell}, NULL) < '' THEN NULL")
    return branches


def _format_lookup(results: Mapping[str, object]) -> list[str]:
    return wrap_items(f"WHEN {_quote_string(key)} THEN {value}" for key, value in results.items())


def _format_equality_test(cell: str, number: float) -> str:
    """Return a test that holds whether SQLite parsed the cell's `number` or was given it."""
    literals = dict.fromkeys([_format_literal(number), _format_exact(number)])
    return f"+{cell} IN ({', '.join(literals)})"


def _format_magnitude_test(cell: str, bound: float) -> str:
    """Return a test that fails for text, NaN and numbers beyond ±`bound`."""
    return f"+{cell} BETWEEN {-bound:g} AND {bound:g}"


def _group_steps(model: LinearModel) -> Iterable[list[str]]:
    """Return a column `t{i}` for each step i, in groups that read only earlier groups."""
    groups: dict[int, list[str]] = {}
    depths: list[int] = []
    for step, index in model.steps.items():
        depths.append(1 + max((depths[operand] for operand in step.operands), default=0))
        groups.setdefault(depths[-1], []).append(f"{_format_step(step)} AS t{index}")
    return groups.values()


def _format_step(step: TermOperation) -> str:
    """Return `step` as a double that is NULL, 0, or within a factor of MAX_STEP of 1."""
    operands = [f"t{index}" for index in step.operands]
    value = f" {step.operator} ".join(operands) or f"x{step.input_index}"
    match step.operator:
        case "number":
            if step.value and not 1 / MAX_STEP <= abs(step.value) <= MAX_STEP:
                message = f"The formula's {step.value:g} is too large or small for SQL. Rescale it."
                raise InputError(message, value=step.value)
            return _cast_double(_format_constant(step.value, 1))
        case "level":
            return _format_indicator(f"{value} = {step.value}")
        case operator if operator in COMPARISONS:
            return _format_indicator(value.replace("==", "="))
        case operator if operator in _GUARDED_OPERATIONS:
            return _GUARDED_OPERATIONS[operator].format(*operands)
        case "/":
            value = "{} / NULLIF({}, 0)".format(*operands)
    is_in_range = f"ABS({value}) BETWEEN {1 / MAX_STEP:g} AND {MAX_STEP:g}"
    return f"CASE WHEN {value} = 0 OR {is_in_range} THEN {value} END"


def _format_indicator(condition: str) -> str:
    return _cast_double(f"CASE WHEN {condition} THEN 1 WHEN NOT {condition} THEN 0 END")


def _format_score(model: LinearModel, k: int) -> str:
    """Return score `k`. Terms with a weight of 0 stay, so that their NULLs reach the score."""
    terms = [_format_term(column, k, f"x{column.index}") for column in model.inputs]
    terms += [_format_term(term, k, f"t{term.index}") for term in model.computed_terms]
    label = escape_unprintable(model.score_classes[k])
    terms.insert(0, f"{_cast_double(_format_number(model.biases[k]))}  -- {label}")
    partial_sums = map(LINE_BREAK.join, batched(terms, MAX_SUM_TERMS, strict=False))
    return "(" + f"\n      ) + (0{LINE_BREAK}".join(partial_sums) + f"\n      ) AS z{k}"


def _format_term(term: Input, k: int, variable: str) -> str:
    name = escape_unprintable(term.name)
    if isinstance(term, NumericTerm):
        center = _format_constant(term.center, term.max_slope)
        return f"+ {_format_number(term.slopes[k])} * ({variable} - {center})  -- {name}"
    lines = [f"+ CASE {variable}  -- {name}"]
    for code, effect in enumerate(term.effects):
        level = escape_unprintable(term.describe_level(code))
        lines.append(f"    WHEN {code} THEN {_format_number(effect[k])}  -- {level}")
    return LINE_BREAK.join([*lines, "    WHEN -1 THEN 0", "  END"])


def _list_maximum_steps(model: LinearModel) -> list[list[str]]:
    """Return the steps that compute `max_z`. The engines share no function for a maximum."""
    steps: list[list[str]] = []
    names = [f"z{k}" for k in range(len(model.biases))]
    while len(names) > 1:
        groups = list(batched(names, MAX_COMPARED_SCORES, strict=False))
        names = [f"max{len(steps)}_{index}" for index in range(len(groups))]
        aliases = names if len(groups) > 1 else ["max_z"]
        steps.append(list(map(_format_maximum, groups, aliases)))
    return steps


def _format_maximum(names: Sequence[str], alias: str) -> str:
    branches = []
    for index, name in enumerate(names, 1):
        is_maximum = " AND ".join(f"{name} >= {later}" for later in names[index:])
        branches.append(f"WHEN {is_maximum or 'TRUE'} THEN {name}")
    return _format_case(branches, alias)


def _chain_steps(source: str, stem: str, steps: Iterable[list[str]]) -> tuple[list[str], str]:
    """Return a common table expression for each of `steps`, and the name of the last one."""
    tables = []
    template = load_template("step.sql")
    for number, columns in enumerate(steps, 1):
        name = f"{stem}{number}"
        select_list = COLUMN_SEPARATOR.join(columns)
        tables.append(fill_template(template, name=name, columns=select_list, source=source))
        source = name
    return tables, source


def _format_case(branches: Sequence[str], alias: str) -> str:
    return f"CASE {LINE_BREAK.join(branches)} END AS {alias}"


def _cast_double(value: object) -> str:
    return f"CAST({value} AS DOUBLE PRECISION)"


def _format_constant(number: float, slope: float) -> str:
    """Return `number`, exactly if its last bit matters to a score that has this `slope` in it."""
    is_large = abs(number) * slope > MAX_INEXACT_MAGNITUDE
    return _format_exact(number) if is_large else _format_number(number)


def _format_number(number: float) -> str:
    """Return `number` with an exponent. Without one, DuckDB would round it through a decimal.

    >>> _format_number(2), _format_number(-1e-30)
    ('2.0e0', '-1e-30')
    """
    text = repr(float(number))
    return text if "e" in text else f"{text}e0"


def _format_exact(number: float) -> str:
    """Return `number` as a fraction, since SQLite may misread the last bit of a decimal.

    >>> _format_exact(3.0), _format_exact(0.375)
    ('3', 'CAST(3 AS DOUBLE PRECISION) / 8')
    """
    numerator, denominator = number.as_integer_ratio()
    if denominator == 1:
        return str(numerator) if abs(numerator) < 2**63 else _format_number(number)
    text = _cast_double(numerator)
    while denominator > 1:
        divisor = min(denominator, 2**62)  # An integer literal has at most 63 bits.
        text += f" / {divisor}"
        denominator //= divisor
    return text


def _format_literal(value: object) -> str:
    return _quote_string(value) if isinstance(value, str) else repr(value).upper()


def _quote_string(text: str, quote: str = "'") -> str:
    if "\0" in text:
        message = f"{quote_value(text)} has a NUL character, which SQL cannot hold. Remove it."
        raise InputError(message, value=text)
    return quote + text.replace(quote, quote * 2) + quote


def _quote_name(name: str) -> str:
    if not name:
        raise InputError("SQL needs a name for every table and column, but one is empty.")
    return _quote_string(name, '"')
