"""SVG as strings. In order: the `Picture`, elements, symbols, text, and a picture's header.

A picture has no ids, style sheets or scripts, so any number of them can share one page.
"""

import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from html import escape

from ..utils.atomic import write_text
from ..utils.errors import InputError
from ..utils.text import escape_unprintable, measure_display_width

type Point = Sequence[float]  # x and y.
type LegendEntry = tuple[str, object]  # An element that is centered on the origin, and its label.

WIDTH = 480  # Small, so that the text is still legible when it is scaled to a phone.
DISPLAY_SCALE = 1.25
MARGIN = 16
CONTENT_WIDTH = WIDTH - 2 * MARGIN
LEGEND_RIGHT = WIDTH - 4  # The padding of the last entry in a line may use the margin.
FONT_SIZE = 12
FONT_FAMILY = "system-ui,'Segoe UI',Roboto,Helvetica,Arial,sans-serif"
MAX_TOOLTIP_LENGTH = 300
MAX_VISIBLE_LENGTH = 200  # No plot is wide enough for more characters, so no more are measured.
WORD_PATTERN = r"[A-Za-z]+|[0-9]+|."  # Other scripts may have no spaces between words.
IMAGE_EXTENSIONS = (".svg", ".png", ".jpg", ".jpeg", ".gif", ".pdf", ".webp", ".eps")

BLACK = "#1c2530"
DARK_GRAY = "#566270"
GRAY = "#9aa5b1"
LIGHT_GRAY = "#e8ecf0"
WHITE = "#fff"
BLUE = "#0072b2"  # The negative class, or a negative weight.
ORANGE = "#d55e00"  # The positive class, or a positive weight.
GREEN = "#009e73"
PURPLE = "#882255"
# From the palettes of Okabe and Ito and of Paul Tol, which are designed for color-blind readers.
PALETTE = (
    BLUE,
    ORANGE,
    GREEN,
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#333333",
    PURPLE,
    "#999933",
    "#332288",
)
DASH_PATTERNS = (None, "7 4", "1 4", "8 4 1 4")
GUIDE_DASH = "3 4"
MARKER_PATHS = (
    "m-4.2 0a4.2 4.2 0 1 0 8.4 0a4.2 4.2 0 1 0-8.4 0z",  # circle
    "m0-5.4l5.2 9h-10.4z",  # triangle
    "m-3.7-3.7h7.4v7.4h-7.4z",  # square
    "m0-5.4l5.4 5.4l-5.4 5.4l-5.4-5.4z",  # diamond
    "m0 5.4l5.2-9h-10.4z",  # inverted triangle
    "m-1.8-5h3.6v3.2h3.2v3.6h-3.2v3.2h-3.6v-3.2h-3.2v-3.6h3.2z",  # cross
)


class Picture:
    """A finished plot, which Jupyter displays inline.

    Attributes
    ----------
    title : str
        The heading of the plot.
    svg : str
        The SVG document.
    """

    def __init__(self, title: str, svg: str) -> None:
        self.title = title
        self.svg = svg

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the SVG document to `path`."""
        validate_extension(path, "svg")
        write_text(path, self.svg)

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return f"<Picture: {self.title}>"


def validate_extension(path: str | os.PathLike[str], file_format: str) -> None:
    """Reject a `path` that names an image format other than `file_format`, "svg" or "html"."""
    extension = os.path.splitext(path)[1].lower()
    if extension in IMAGE_EXTENSIONS and extension != f".{file_format}":
        raise InputError(
            f"{path}: the output is {file_format.upper()}. End the name in .{file_format}.",
            parameter="path",
            value=path,
        )


def escape_text(value: object) -> str:
    """Return `value` as text that is safe in an element or an attribute of SVG or HTML."""
    return escape(escape_unprintable(value))


def render_element(tag: str, content: str = "", /, **attributes: object) -> str:
    """Return an element around the markup `content`. Attributes that are None are omitted.

    >>> render_element("circle", r=2.04, fill_opacity=".5", stroke=None)
    '<circle r="2" fill-opacity=".5"/>'
    """
    opening = tag
    for name, value in attributes.items():
        if value is not None:
            text = _format_coordinate(value) if isinstance(value, float) else value
            opening += f' {name.replace("_", "-")}="{text}"'
    return f"<{opening}>{content}</{tag}>" if content else f"<{opening}/>"


def _format_coordinate(coordinate: float) -> str:
    return f"{coordinate:z.1f}".removesuffix(".0")


def render_group(content: str, x: float, y: float, rotation: int = 0) -> str:
    """Return `content` with its origin moved to (`x`, `y`), and turned by `rotation` degrees."""
    transform = f"translate({_format_coordinate(x)} {_format_coordinate(y)})"
    if rotation:
        transform += f" rotate({rotation})"
    return render_element("g", content, transform=transform)


def render_path(
    polylines: Iterable[Sequence[Point]], suffix: str = "", **attributes: object
) -> str:
    """Return one path of all `polylines`, each followed by the commands in `suffix`.

    A point that is within a pixel of its predecessor is omitted, unless it is the last.
    """
    commands = ""
    for points in polylines:
        visible_points = [points[0]]
        for index, point in enumerate(points[1:], 2):
            if index == len(points) or math.dist(point, visible_points[-1]) > 1:
                visible_points.append(point)
        pairs = (",".join(map(_format_coordinate, point)) for point in visible_points)
        commands += f"M{' '.join(pairs)}{suffix}"
    return render_element("path", d=commands, **attributes) if commands else ""


def render_lines(
    polylines: Iterable[Sequence[Point]], color: str, width: float = 1, dash: str | None = None
) -> str:
    """Return `polylines` as strokes."""
    return render_path(
        polylines, fill="none", stroke=color, stroke_width=width, stroke_dasharray=dash
    )


def render_marker(series: int, position: Point = (0, 0)) -> str:
    """Return the marker of the series with index `series`."""
    shape = MARKER_PATHS[series % len(MARKER_PATHS)]
    return render_path([[position]], shape, fill=get_color(series), stroke=WHITE, stroke_width=0.8)


def render_ring(color: str) -> str:
    """Return a hollow circle around the origin."""
    return render_element("circle", r=4.5, fill=WHITE, stroke=color, stroke_width=2)


def render_area_swatch(color: str) -> str:
    """Return the legend's symbol for an area."""
    return render_element("rect", x=-6, y=-6, width=12, height=12, rx=2, fill=color)


def get_color(series: int) -> str:
    """Return the color of the series with index `series`."""
    return PALETTE[series % len(PALETTE)]


def get_dash(series: int) -> str | None:
    """Return the dash pattern of the series with index `series`."""
    return DASH_PATTERNS[series % len(DASH_PATTERNS)]


def mix_with_white(color: str, opacity: float) -> str:
    """Return the opaque color that `color` has at `opacity` on a white background.

    >>> mix_with_white("#0072b2", 0), mix_with_white("#0072b2", 1)
    ('#ffffff', '#0072b2')
    """
    channels = bytes.fromhex(color[1:])
    return "#" + bytes(round(255 - opacity * (255 - value)) for value in channels).hex()


def render_text(
    x: float,
    y: float,
    label: object,
    max_width: float = math.inf,
    siblings: Sequence[object] = (),
    /,
    **attributes: str | int | None,
) -> str:
    """Return `label`, vertically centered on `y`. If it is truncated, a tooltip has the rest."""
    visible_text = truncate_label(label, max_width, siblings)
    content = escape(visible_text)
    if visible_text != escape_unprintable(label):
        content = render_element("title", escape_text(str(label)[:MAX_TOOLTIP_LENGTH])) + content
    baseline = y + 0.35 * int(attributes.get("font_size") or FONT_SIZE)
    return render_element("text", content, x=x, y=baseline, **attributes)


def measure_text(label: object, font_size: int = FONT_SIZE) -> float:
    """Return the width of `label` in pixels, overestimated because the viewer chooses the font."""
    text = escape_unprintable(label)[:MAX_VISIBLE_LENGTH]
    return font_size * sum(map(_measure_character, text))


def _measure_character(character: str) -> float:
    """Return the advance width of `character`, in em."""
    if character in " .,:;'!|()[]/-ijlftrI":
        return 0.37
    if character in "mwMW%@…":
        return 1.0
    if not character.isascii():
        return (0.0, 0.84, 1.0)[measure_display_width(character)]
    return 0.63 if character.islower() or character.isdigit() else 0.76


def wrap_text(text: str, max_width: float) -> list[str]:
    """Split `text` into lines after spaces and separators. A longer word exceeds `max_width`.

    >>> wrap_text("MultipleLines=No phone service", 100)
    ['MultipleLines=', 'No phone ', 'service']
    """
    lines: list[str] = []
    for word in re.split(r"(?<=[ =:_])(?! )", text):
        if lines and measure_text((lines[-1] + word).rstrip()) <= max_width:
            lines[-1] += word
        else:
            lines.append(word)
    return lines


def truncate_label(label: object, max_width: float, siblings: Sequence[object] = ()) -> str:
    """Return `label` within `max_width` pixels, in a form that differs from its `siblings`.

    >>> truncate_label("concave_points_worst", 80)
    'conca…orst'
    >>> names = ["blood_pressure_before_the_second_dose", "blood_pressure_after_the_second_dose"]
    >>> [truncate_label(name, 120, names) for name in names]
    ['blood…before…', 'blood…after…']
    """
    text = escape_unprintable(label)
    if measure_text(text) <= max_width:
        return text
    unique_labels = dict.fromkeys(map(escape_unprintable, [*siblings, label]))
    return _truncate_distinctly(tuple(unique_labels), max_width)[text]


@lru_cache(maxsize=16)
def _truncate_distinctly(labels: tuple[str, ...], max_width: float) -> dict[str, str]:
    """Map each of `labels` to a distinct truncation, with a number as the last resort."""
    groups: dict[str, list[str]] = {}
    for label in labels:
        groups.setdefault(_elide_middle(label, max_width), []).append(label)
    truncations = {
        label: _elide_middle(_elide_shared_words(label, group) if group[1:] else label, max_width)
        for group in groups.values()
        for label in group
    }
    counts = Counter(truncations.values())
    for number, label in enumerate(labels, 1):
        if counts[truncations[label]] > 1:
            truncations[label] = _elide_middle(f"{number}: {label}", max_width)
    return truncations


def _elide_shared_words(label: str, group: list[str]) -> str:
    """Replace the words of `label` that its whole `group` has with ellipses, except the first."""
    shared_words = set.intersection(*(set(re.findall(WORD_PATTERN, other)) for other in group))
    first_word, *words = re.findall(WORD_PATTERN, label)
    text = first_word + "".join("…" if word in shared_words else word for word in words)
    return re.sub("…+", "…", text)


def _elide_middle(text: str, max_width: float) -> str:
    """Replace the middle of `text` with an ellipsis, if that is necessary for `max_width`."""
    result = text
    length = min(len(text), MAX_VISIBLE_LENGTH // 2)
    while length > 1 and measure_text(result) > max_width:
        length -= 1
        prefix = text[: (length + 1) // 2].rstrip()
        suffix = text[len(text) - length // 2 :].lstrip()
        result = f"{prefix}…{suffix}"
    return result


def render_picture(
    title: str, caption: str, legend: Sequence[LegendEntry], body: str, left: float, height: float
) -> Picture:
    """Return a header, and below it a `body` of this `height`, with its origin at x = `left`."""
    elements = [render_text(MARGIN, 24, title, font_size=16, font_weight=600)]
    y = 29.0
    for line in wrap_text(caption, CONTENT_WIDTH):
        y += 17
        elements.append(render_text(MARGIN, y, line.rstrip(), CONTENT_WIDTH, fill=DARK_GRAY))
    if legend:
        legend_elements, y = _render_legend(legend, y + 25)
        elements += legend_elements
    top = y + 22
    height = math.ceil(top + height)
    children = [
        render_element("title", escape_text(title)),
        render_element("desc", escape_text(caption)),
        render_element("rect", width=WIDTH, height=height, rx=6, fill=WHITE),
        *elements,
        render_group(body, left, top),
    ]
    svg = render_element(
        "svg",
        "\n".join(["", *children, ""]),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {WIDTH} {height}",
        width=WIDTH * DISPLAY_SCALE,
        height=height * DISPLAY_SCALE,
        style="max-width:100%;height:auto",
        role="img",
        font_family=FONT_FAMILY,
        font_size=FONT_SIZE,
        fill=BLACK,
        stroke_linejoin="round",
        stroke_linecap="round",
    )
    return Picture(title, svg + "\n")


def _render_legend(entries: Sequence[LegendEntry], y: float) -> tuple[list[str], float]:
    """Return the elements of a legend whose first line is at `y`, and the y of its last line."""
    labels = [label for _, label in entries]
    widths = [min(measure_text(label) + 38, CONTENT_WIDTH / 2) for label in labels]
    if MARGIN + sum(widths) > LEGEND_RIGHT:  # The entries need several lines, so align them.
        widths = [CONTENT_WIDTH / int(CONTENT_WIDTH / max(widths))] * len(widths)
    elements = []
    x: float = MARGIN
    for (symbol, label), width in zip(entries, widths):
        if x + width > LEGEND_RIGHT:
            x = MARGIN
            y += 18
        elements.append(render_group(symbol, x + 10, y))
        elements.append(render_text(x + 25, y, label, width - 30, labels))
        x += width
    return elements, y
