"""Render a model as a Python module or a JavaScript module. The two have the same structure."""

import json
import math

from .linear_model import Input, LinearModel, NumericTerm, find_precision_error, is_far_from_zero
from .template import fill_template, load_template, wrap_items

# By decimal mark, the characters of the numerals that `predict` reads as `float` does. Without a
# known mark, 1.234 is ambiguous. The templates' default is the first entry.
NUMERALS = {".": "0123456789+-.eE", None: "0123456789+-eE"}
MAX_SAFE_INTEGER = 2**53 - 1  # A larger integer needs a BigInt in JavaScript.
DEVIATION_BITS = 30  # A far center is stored finely enough to move a score by under 2**-30.


class PythonRenderer:
    """A module for `model` that needs only `math`, for CPython and MicroPython."""

    template_name = "model.py"
    # The format of each construct. Any other operator is written between its operands.
    formats = {
        "number": "{} = _read_number(row, {}{})",
        "numeric_level": "{} = _read_numeric_level(row, {}{})",
        "text_level": "{} = _read_text_level(row, {}{})",
        "ignore_unseen": "ignore_unseen=True",
        "option": "{}={}",
        "options": ", {}",
        "step": "{} = _evaluate({}, lambda: {})",
        "indicator": "({} == {})",
        "score": "sum([{!r},  # {}",
        "log": "math.log({})",
        "sqrt": "math.sqrt({})",
        "^": "math.pow({}, {})",
    }

    def __init__(self, model: LinearModel) -> None:
        self.model = model
        self.default_markers = _list_markers(model.inputs[0]) if model.inputs else []
        self.variables = [f"x[{self.format_literal(column.name)}]" for column in model.inputs]
        # The expression for each x - center, and for whether an input has a level, by its code.
        self.deviations = {
            column: _format_deviation(self.variables[column.index], column.center)
            for column in model.numeric_inputs
        }
        self.indicators: dict[tuple[int, float], str] = {
            (column.index, code): self.formats["indicator"].format(
                self.variables[column.index], self.format_literal(level)
            )
            for column in model.categorical_inputs
            for level, code in column.codes.items()
        }

    def render(self) -> str:
        """Return the source of the module."""
        model = self.model
        categories = model.categorical_inputs
        text_categories = [column for column in categories if column.is_text]
        return fill_template(
            load_template(self.template_name),
            model.plan.multiclass,
            numeric_categories=categories != text_categories,
            steps=self._format_steps(),
            far_inputs=self.format_far_inputs(),
            needs_double=find_precision_error(model),
            classes=self.format_literal(model.classes),
            threshold=model.plan.threshold,
            missing=self.format_literal(self.default_markers),
            levels=[
                self.format_literal([column.name, list(column.codes)]) for column in categories
            ],
            spellings=[
                self.format_literal([column.name, list(column.find_spellings().items())])
                for column in text_categories
            ],
            level_keys=[
                self.format_literal([column.name, column.list_level_keys()])
                for column in text_categories
                if column.ignores_unseen
            ],
            inputs=list(map(self._format_input, model.inputs, self.variables)),
            # This must follow the steps and the far inputs, which complete `deviations`.
            scores=[line for k in range(len(model.biases)) for line in self._format_score(k)],
        )

    def format_literal(self, value: object) -> str:
        """Return `value` as source code. A long list is wrapped."""
        if isinstance(value, list | tuple):
            lines = wrap_items(f"{self.format_literal(item)}," for item in value)
            return "[" + "\n        ".join(lines).removesuffix(",") + "]"
        return self.format_scalar(value)

    def format_scalar(self, value: object) -> str:
        """Return a number, a string, a boolean or None as source code."""
        if isinstance(value, str) and '"' not in value:
            return f'"{repr(value)[1:-1]}"'
        return repr(value)

    def format_far_inputs(self) -> list[str]:
        """Return statements that center each input that is too far from 0 for single precision."""
        statements = []
        for index, column in enumerate(filter(is_far_from_zero, self.model.numeric_inputs)):
            denominator = 2 ** max(0, math.frexp(column.max_slope)[1] + DEVIATION_BITS)
            ratio = round(column.center * denominator), denominator
            fill_deviation = None if column.fill is None else column.fill - column.center
            arguments = [column.name, column.center, ratio, fill_deviation]
            source = ", ".join([*map(self.format_literal, arguments), *self._list_options(column)])
            variable = self.deviations[column] = f"deviation{index}"
            statements.append(f"{variable} = _read_deviation(row, {source})")
        return statements

    def _format_input(self, column: Input, variable: str) -> str:
        """Return the statement that reads `column` into `variable`."""
        options = self._list_options(column)
        if isinstance(column, NumericTerm):
            reader = "number"
            if column.fill is not None:
                options.insert(0, self.formats["option"].format("fill", column.fill))
        else:
            reader = "text_level" if column.is_text else "numeric_level"
            if column.ignores_unseen:
                options.insert(0, self.formats["ignore_unseen"])
        arguments = self.formats["options"].format(", ".join(options)) if options else ""
        return self.formats[reader].format(variable, self.format_literal(column.name), arguments)

    def _list_options(self, column: Input) -> list[str]:
        """Return the options in which the text of `column` differs from the template's defaults."""
        options: dict[str, object] = {}
        if isinstance(column, NumericTerm) and (column.thousands or column.unit):
            options["numerals"] = ""
        elif column.decimal != "." and (isinstance(column, NumericTerm) or not column.is_text):
            options["numerals"] = NUMERALS.get(column.decimal, "")
        if (markers := _list_markers(column)) != self.default_markers:
            options["missing"] = markers
        return list(
            map(self.formats["option"].format, options, map(self.format_literal, options.values()))
        )

    def _format_steps(self) -> list[str]:
        """Return a statement for each operation, and record each computed term's deviation."""
        steps = list(self.model.steps)
        statements: list[str] = []
        results: list[str] = []
        for term in self.model.computed_terms:
            name = self.format_literal(term.name)
            for operator, operands, input_index, value in steps[len(results) : term.index + 1]:
                if operator == "number":
                    result = repr(value)
                elif operator == "column":
                    result = self.variables[input_index]
                elif operator == "level":
                    result = self.indicators[input_index, value]
                else:
                    result = f"t{len(statements)}"
                    pattern = self.formats.get(operator, f"{{}} {operator} {{}}")
                    expression = pattern.format(*(results[index] for index in operands))
                    statements.append(self.formats["step"].format(result, name, expression))
                results.append(result)
            self.deviations[term] = _format_deviation(results[term.index], term.center)
        return statements

    def _format_score(self, k: int) -> list[str]:
        """Return the lines of score `k`, with one line for each term that has a weight."""
        model = self.model
        products = [(term.slopes[k], deviation) for term, deviation in self.deviations.items()]
        products += [
            (effect[k], self.indicators[column.index, code])
            for column in model.categorical_inputs
            for code, effect in enumerate(column.effects)
        ]
        label = self.format_literal(model.score_classes[k])
        return [
            self.formats["score"].format(model.biases[k], label),
            *(f"    {weight:+} * {factor}," for weight, factor in products if weight),
            "]),",
        ]


class JavaScriptRenderer(PythonRenderer):
    """The same module in JavaScript: an ES module with no imports."""

    template_name = "model.js"
    formats = {
        "number": "{} = readNumber(row, {}{});",
        "numeric_level": "{} = readNumericLevel(row, {}{});",
        "text_level": "{} = readTextLevel(row, {}{});",
        "ignore_unseen": "ignoreUnseen: true",
        "option": "{}: {}",
        "options": ", {{ {} }}",
        "step": "const {} = evaluate({}, () => {});",
        "indicator": "({} === {})",
        "score": "sum([{!r}, // {}",
        "log": "Math.log({})",
        "sqrt": "Math.sqrt({})",
        "^": "Math.pow({}, {})",
    }

    def format_scalar(self, value: object) -> str:
        if isinstance(value, int) and abs(value) > MAX_SAFE_INTEGER:
            return f"{value}n"
        # The escapes keep a string from closing the <script> element that holds the module.
        text = json.dumps(value, ensure_ascii=False).replace("</", "<\\/").replace("<!", "\\u003c!")
        return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)

    def format_far_inputs(self) -> list[str]:
        return []  # JavaScript always has double precision.


def _list_markers(column: Input) -> list[str | float]:
    return [*column.missing, *sorted(column.missing_numbers)]


def _format_deviation(variable: str, center: float) -> str:
    return f"({variable} {'-' if center > 0 else '+'} {abs(center)!r})" if center else variable
