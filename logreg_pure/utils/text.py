"""Format values for messages, align tables, and normalize cells and names for comparison."""

lazy import unicodedata
lazy from collections.abc import Sequence
lazy from typing import Any

MAX_QUOTED_LENGTH = 60
# Zero-width and directional characters, which text copied from a web page often contains.
INVISIBLE_CHARACTERS = "\u200b\u200e\u200f\u2060\ufeff"
# Typographic quotes and dashes, and their ASCII equivalents.
PUNCTUATION = "‘’“”–—", "''\"\"--"
_ASCII_PUNCTUATION = str.maketrans(*PUNCTUATION, INVISIBLE_CHARACTERS)
ZERO_WIDTH_CATEGORIES = ("Mn", "Me", "Cf")  # Combining marks and format characters.
DOUBLE_WIDTH_CLASSES = ("W", "F")  # Wide and fullwidth.


class DisplayText(str):
    """A string that a notebook or the interactive prompt displays as `print` would."""

    __repr__ = str.__str__


class SourceCode(str):
    """Source code that a notebook displays as `print` would. Its `repr` remains a literal."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self)


def quote_value(value: object) -> str:
    """Return `value` in double quotes, truncated and on one line."""
    text = str(value)
    if len(text) > MAX_QUOTED_LENGTH:
        text = text[: MAX_QUOTED_LENGTH - 3] + "..."
    return f'"{escape_unprintable(text)}"'


def escape_unprintable(value: object) -> str:
    """Return `value` as text, with line breaks and control characters as escape sequences."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def format_truncated_list(values: Sequence[object], limit: int = 5) -> str:
    """Return the first `limit` of `values` in quotes, and the number of the others.

    >>> print(format_truncated_list("abcd", 2))
    "a", "b" and 2 more
    """
    suffix = f" and {len(values) - limit:,} more" if len(values) > limit else ""
    return ", ".join(map(quote_value, values[:limit])) + suffix


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or plural of `noun`: "1 row", "1,200 rows"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def measure_display_width(text: str) -> int:
    """Return the number of terminal cells that `text` occupies. A CJK character takes two.

    >>> measure_display_width("melon"), measure_display_width("好瓜")
    (5, 4)
    """
    if text.isascii():
        return len(text)
    return sum(
        2 if unicodedata.east_asian_width(character) in DOUBLE_WIDTH_CLASSES else 1
        for character in text
        if unicodedata.category(character) not in ZERO_WIDTH_CATEGORIES
    )


def pad_text(text: str, width: int, left: bool = False) -> str:
    """Return `text` right-aligned in `width` cells, or left-aligned if `left` is true."""
    padding = " " * (width - measure_display_width(text))
    return text + padding if left else padding + text


def format_table(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Return `rows` as aligned text. The first `left` columns are left-aligned.

    >>> print(format_table([["term", "coef"], ["age", "-0.25"]]))
    term   coef
    age   -0.25
    """
    widths = [max(map(measure_display_width, column)) for column in zip(*rows)]
    lines = []
    for row in rows:
        cells = [pad_text(cell, widths[index], index < left) for index, cell in enumerate(row)]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def normalize_cell(cell: str) -> str:
    """Return `cell` without surrounding whitespace, in Unicode normal form NFC."""
    cell = cell.strip()
    return cell if cell.isascii() else unicodedata.normalize("NFC", cell)


def fold_text(text: str) -> str:
    """Return `text` case-folded, with ASCII punctuation, single spaces and no final period."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_ASCII_PUNCTUATION)
    return " ".join(text.casefold().split()).rstrip(".") or text


def make_label_key(label: str) -> str:
    """Return a key that is equal for labels that differ only in case, spacing or typography.

    >>> make_label_key("Delta Wing."), make_label_key("ＤＥＬＴＡwing")
    ('deltawing', 'deltawing')
    """
    return fold_text(label).replace(" ", "").rstrip(".")


def make_name_key(name: str) -> str:
    """Return a key that is equal for column names such as `Body Mass` and `body_mass`."""
    return fold_text(name).replace(" ", "").replace("_", "")
