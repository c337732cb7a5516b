"""What the library reports to its caller: errors, messages that mention options, and progress.

An error's fields say where the fault is, so that no caller parses text. The errors of a fit, such
as `SeparationError`, are in core/. To add context to an error that is passing through, call its
`add_note` method with a `Message`.

A `Message` names an option by its Python keyword. The command line renders the same message with
the corresponding flag. Errors and notes both use it:

>>> advice = Message(t"Pass {Option('drop', ['age'])} or {Option('standardize', False)}.")
>>> print(advice)
Pass drop=['age'] or standardize=False.
>>> advice.render(lambda option: option.name.upper())
'Pass DROP or STANDARDIZE.'

An f-string or `+` turns a `Message` into plain text. Combine messages with a t-string or with
`join_messages`, which keep the options.
"""

import math
lazy from collections.abc import Callable, Iterable
lazy from string.templatelib import Template, convert
lazy from typing import Self

type MessagePart = str | Option | Template
type ProgressCallback = Callable[[str], object]


class InputError(ValueError):
    """An argument, a file or a cell is invalid or ambiguous.

    Attributes
    ----------
    parameter : str or None
        The name of the invalid argument.
    value : object
        The invalid argument or cell, or None.
    line : int or None
        The line number in the file, counted from 1.
    column : str or None
        The name of the column.
    options : list of Option
        The keyword arguments that the message mentions. Each has a `name` and a `value`.
    """

    def __init__(
        self,
        message: MessagePart,
        *,
        parameter: str | None = None,
        value: object = None,
        line: int | None = None,
        column: str | None = None,
    ) -> None:
        self.message = Message(message)
        super().__init__(self.message)
        self.parameter = parameter
        self.value = value
        self.line = line
        self.column = column
        self.options = self.message.options


def build_parameter_error(parameter: str, value: object, requirement: MessagePart) -> InputError:
    """Return the error for an argument whose `value` does not meet `requirement`.

    >>> print(build_parameter_error("test_size", 2, "in [0, 1)"))
    test_size must be in [0, 1), got 2.
    """
    return InputError(
        t"{Option(parameter)} must be {requirement}, got {value!r}.",
        parameter=parameter,
        value=value,
    )


class Option:
    """The keyword argument `name`, with the `value` that a message advises, if there is one."""

    def __init__(self, name: str, value: object = None) -> None:
        self.name = name
        self.value = value

    def __str__(self) -> str:
        if self.value is None:
            return self.name
        return f"{self.name}={'math.inf' if self.value == math.inf else repr(self.value)}"

    def __repr__(self) -> str:
        return f"Option({self.name!r}, {self.value!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Option) and vars(self) == vars(other)


class Message(str):
    """Text in Python's spelling, whose `parts` are its literal strings and its options."""

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: MessagePart) -> Self:
        flat_parts = tuple(item for part in parts for item in _flatten_part(part))
        message = super().__new__(cls, "".join(map(str, flat_parts)))
        message.parts = flat_parts
        return message

    @property
    def options(self) -> list[Option]:
        """The options that the message mentions, in order."""
        return [part for part in self.parts if isinstance(part, Option)]

    def render(self, format_option: Callable[[Option], str]) -> str:
        """Return the text, with each option spelled by `format_option`."""
        return "".join(
            format_option(part) if isinstance(part, Option) else part for part in self.parts
        )


def join_messages(separator: str, parts: Iterable[MessagePart]) -> Message:
    """Return `separator.join(parts)` as a `Message` that keeps the options of `parts`.

    >>> print(join_messages(" or ", [Option("header", True), Option("skip_lines", 2)]))
    header=True or skip_lines=2
    """
    separated = [item for part in parts for item in (separator, part)]
    return Message(*separated[1:])


def _flatten_part(part: MessagePart) -> Iterable[str | Option]:
    """Yield the strings and options in `part`. Other interpolations format as in an f-string."""
    if isinstance(part, Message):
        yield from part.parts
    elif isinstance(part, str | Option):
        yield part
    else:
        for item in part:
            if isinstance(item, str):
                yield item
            elif isinstance(item.value, Message | Option | Template) and not item.conversion:
                yield from _flatten_part(item.value)
            else:
                yield format(convert(item.value, item.conversion), item.format_spec)


def ignore_progress(status: str) -> None:
    """Discard `status`. This is the default `ProgressCallback`."""
