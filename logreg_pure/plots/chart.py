"""Axes with ticks, the `Chart`, whose marks are given in the units of the data, and a heatmap."""

import math
from collections.abc import Iterable, Sequence
lazy from typing import Self

from ..core import add_scaled
from ..linalg import Vector
from ..utils.errors import InputError
from ..utils.text import escape_unprintable
from .svg import (
    CONTENT_WIDTH,
    DARK_GRAY,
    FONT_SIZE,
    GRAY,
    LIGHT_GRAY,
    MARGIN,
    WIDTH,
    LegendEntry,
    Picture,
    Point,
    measure_text,
    mix_with_white,
    render_area_swatch,
    render_element,
    render_group,
    render_lines,
    render_marker,
    render_path,
    render_picture,
    render_text,
    wrap_text,
)

type LineStyle = tuple[str, float, str | None]  # The color, the width and the dash pattern.
type HeatmapCell = tuple[float, str]  # An intensity from −1 to 1, and the text of the cell.

AXIS_TITLE_WIDTH = 20
LABEL_PADDING = 8
SIN_45 = 0.71  # The extent of a rotated label along each axis, as a fraction of its width.
MAX_AXIS_FRACTION = 50.0  # Renderers fail on coordinates that are very far outside the chart.
MAX_TICK_MULTIPLE = 10_000  # Larger multiples of the step would differ only in their last digits.
MIN_AXIS_LENGTH = 1e-300
MIN_FONT_SIZE = 7
MAX_CELL_OPACITY = 0.62  # Dark text is still legible on a cell of this opacity.
EMPTY_CELL_COLOR = "#f4f6f8"


def format_number(value: float, digits: int = 3) -> str:
    """Return `value` with `digits` significant digits and a typographic minus sign.

    >>> format_number(-0.012345), format_number(25000, 7), format_number(3e-9)
    ('−0.0123', '25,000', '3e−9')
    """
    mantissa, _, exponent = f"{value:z,.{digits}g}".partition("e")
    text = f"{mantissa}e{int(exponent)}" if exponent else mantissa
    return text.replace("-", "−")


class Axis:
    """The range from `low` to `high`, with ticks at multiples of 1, 2 or 5 times a power of 10.

    The ticks divide it into at most `max_intervals`, each at least `min_step` long.

    >>> Axis("sugar", 0.04, 0.46).labels
    ['0.1', '0.2', '0.3', '0.4']
    """

    max_label_width = math.inf

    def __init__(
        self, title: str, low: float, high: float, max_intervals: int = 7, min_step: float = 0
    ) -> None:
        padding = max(abs(low), abs(high)) / 10 or 1.0
        if high - low < max(1e-14 * padding, MIN_AXIS_LENGTH):  # The ends differ only by rounding.
            low -= max(padding, MIN_AXIS_LENGTH)
            high += max(padding, MIN_AXIS_LENGTH)
        self.title = title
        self.low = low
        self.high = high
        if not math.isfinite(self.length):
            raise InputError(f"The values of {title} are too large to plot. Rescale them.")
        step = self.step = _round_tick_step(max(self.length / max_intervals, min_step))
        multiples = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        origin = multiples[0] if abs(multiples[0]) > MAX_TICK_MULTIPLE else 0
        if origin:
            self.title += f" {'−' if origin > 0 else '+'} {format_number(abs(origin * step), 15)}"
        self.ticks = [k * step for k in multiples]
        self.labels = [format_number((k - origin) * step, 7) for k in multiples]

    @classmethod
    def from_values(cls, title: str, values: Vector, padding: float = 0.07) -> Self:
        """Return an axis for `values`, extended at each end by the fraction `padding`."""
        margin = padding * (max(values) - min(values))
        return cls(title, min(values) - margin, max(values) + margin)

    @property
    def length(self) -> float:
        return self.high - self.low

    @property
    def label_width(self) -> float:
        """The width in pixels of the widest label, after truncation."""
        return min(max(map(measure_text, self.labels)), self.max_label_width)

    def to_fraction(self, value: float) -> float:
        """Return the position of `value`, where `low` is 0 and `high` is 1."""
        return max(-MAX_AXIS_FRACTION, min((value - self.low) / self.length, MAX_AXIS_FRACTION))


def _round_tick_step(min_step: float) -> float:
    """Round `min_step` up to 1, 2 or 5 times a power of 10, allowing for rounding error."""
    power = 10.0 ** math.floor(math.log10(min_step))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= 0.999 * min_step)


class CategoryAxis(Axis):
    """An axis on which label i is at i. As a y axis it is `descending`, so the first is on top."""

    def __init__(
        self, title: str, labels: Sequence[object], max_label_width: float, descending: bool = False
    ) -> None:
        self.title = title
        self.low, self.high = sorted([-0.5, len(labels) - 0.5], reverse=descending)
        self.step = 1
        self.ticks = list(range(len(labels)))
        self.labels = list(map(escape_unprintable, labels))
        self.max_label_width = max_label_width

    def choose_height(self, max_row_height: float) -> float:
        """Return the height of a chart with these rows. A long label needs two lines."""
        min_row_height = 30 if self.label_width == self.max_label_width else 22
        row_count = len(self.labels)
        return max(row_count * min_row_height, min(row_count * max_row_height, 260))


class Chart:
    """A plot with a header and two axes. A mark that is drawn with a `label` joins the `legend`."""

    def __init__(
        self, title: str, caption: str, x_axis: Axis, y_axis: Axis, height: float = 290
    ) -> None:
        self.title = title
        self.caption = caption
        self.x_axis = x_axis
        self.y_axis = y_axis
        self.height = height
        title_width = AXIS_TITLE_WIDTH if y_axis.title else 0
        self.left = MARGIN + title_width + y_axis.label_width + LABEL_PADDING
        self.width = WIDTH - MARGIN - LABEL_PADDING - self.left
        self.legend: list[LegendEntry] = []
        self._background: list[str] = []  # Elements below the grid.
        self._foreground: list[str] = []

    def to_pixels(self, point: Point) -> Point:
        """Return the position of `point`, from the top left corner of the plotting area."""
        x = self.x_axis.to_fraction(point[0]) * self.width
        y = (1 - self.y_axis.to_fraction(point[1])) * self.height
        return x, y

    def _convert_polylines(self, polylines: Iterable[Iterable[Point]]) -> list[list[Point]]:
        return [list(map(self.to_pixels, points)) for points in polylines if points]

    def list_corners(self) -> list[Point]:
        """Return the corners of the plotting area."""
        return list_corners(self.x_axis.low, self.x_axis.high, self.y_axis.low, self.y_axis.high)

    def draw_lines(
        self, polylines: Iterable[Iterable[Point]], style: LineStyle, label: object = None
    ) -> None:
        """Draw a line through the points of each of `polylines`."""
        self._foreground.append(render_lines(self._convert_polylines(polylines), *style))
        if label is not None:
            self.legend.append((render_lines([[(-10, 0), (10, 0)]], *style), label))

    def draw_polygons(
        self, polygons: Iterable[Iterable[Point]], fill: str, **attributes: object
    ) -> None:
        """Fill `polygons` in the background."""
        path = render_path(self._convert_polylines(polygons), "z", fill=fill, **attributes)
        self._background.append(path)

    def draw_box(self, top_left: Point, bottom_right: Point, fill: str, tooltip: str) -> None:
        """Draw a rectangle with rounded corners."""
        left, top = self.to_pixels(top_left)
        right, bottom = self.to_pixels(bottom_right)
        box = {"x": left, "y": top, "width": right - left, "height": bottom - top, "rx": 2}
        title = render_element("title", tooltip)
        self._foreground.append(render_element("rect", title, **box, fill=fill))

    def draw_marker(self, point: Point, series: int) -> None:
        """Draw the marker of the series with index `series` at `point`."""
        self._foreground.append(render_marker(series, self.to_pixels(point)))

    def draw_symbol(self, point: Point, symbol: str, label: str = "") -> None:
        """Draw `symbol`, an element that is centered on the origin, at `point`."""
        x, y = self.to_pixels(point)
        self._foreground.append(render_group(symbol, x, y))
        if label:
            self.legend.append((symbol, label))

    def draw_annotation(
        self, point: Point, text: str, offset: Point = (0, 0), **attributes: str | int | None
    ) -> None:
        """Draw `text` at `offset` pixels from `point`. It extends away from the point."""
        x, y = add_scaled(self.to_pixels(point), 1, offset)
        anchor = "start" if offset[0] > 0 else "end" if offset[0] else "middle"
        self._foreground.append(render_text(x, y, text, text_anchor=anchor, **attributes))

    def render(self, grid: bool = True) -> Picture:
        """Draw the axes, and return the finished picture."""
        width = self.width
        height = self.height
        xs = [self.to_pixels((tick, 0))[0] for tick in self.x_axis.ticks]
        ys = [self.to_pixels((0, tick))[1] for tick in self.y_axis.ticks]
        grid_lines = [[(x, 0), (x, height)] for x in xs] + [[(0, y), (width, y)] for y in ys]
        axis_lines = [[(x, height), (x, height + 4)] for x in xs] + [[(-4, y), (0, y)] for y in ys]
        axis_lines.append([(0, 0), (0, height), (width, height)])
        x_labels, bottom = self._render_x_labels(xs)
        layers = [
            self._render_clipped(self._background, 0),
            render_lines(grid_lines if grid else [], LIGHT_GRAY),
            render_lines(axis_lines, GRAY),
            self._render_clipped(self._foreground, 6),  # A marker on the edge stays whole.
            *x_labels,
            *self._render_y_labels(ys),
        ]
        body = "\n".join(filter(None, layers))
        return render_picture(self.title, self.caption, self.legend, body, self.left, bottom)

    def _render_clipped(self, elements: list[str], overflow: int) -> str:
        """Clip `elements` with a nested <svg>, which unlike a clip path needs no id."""
        width = round(self.width + 2 * overflow, 1)
        height = round(self.height + 2 * overflow, 1)
        box = {"x": -overflow, "y": -overflow, "width": width, "height": height}
        view_box = " ".join(map("{:g}".format, box.values()))
        return render_element("svg", "\n".join(elements), **box, viewBox=view_box)

    def _render_x_labels(self, xs: Vector) -> tuple[list[str], float]:
        """Return the labels at `xs` and the axis title, and the y at which the picture ends."""
        axis = self.x_axis
        spacing = self.width * (axis.step / axis.length)
        is_rotated = spacing - 4 < axis.label_width and spacing < 90
        # A rotated label extends to the left, where it must stay in the picture.
        rotated_width = min(axis.label_width, (self.left + xs[0] - LABEL_PADDING) / SIN_45)
        y = self.height + 14
        elements = []
        for x, label in zip(xs, axis.labels):
            if is_rotated:
                text = _render_label(0, 0, label, rotated_width, axis, "end")
                elements.append(render_group(text, x, y, -45))
            elif self.left + x + min(measure_text(label), spacing) / 2 <= WIDTH:
                elements.append(_render_label(x, y, label, spacing - 4, axis, "middle"))
        y += 20 + (SIN_45 * rotated_width if is_rotated else 0)
        width = min(measure_text(axis.title), CONTENT_WIDTH)
        x = min(self.width / 2, self.width + LABEL_PADDING - width / 2)
        return [*elements, render_text(x, y, axis.title, width, text_anchor="middle")], y + 20

    def _render_y_labels(self, ys: Vector) -> list[str]:
        """Return the axis title, and the labels at `ys`, on two lines where that makes them fit."""
        axis = self.y_axis
        width = axis.label_width
        title = render_text(0, 0, axis.title, self.height + 20, text_anchor="middle")
        elements = [render_group(title, MARGIN + 5 - self.left, self.height / 2, -90)]
        for y, label in zip(ys, axis.labels):
            lines = [line.rstrip() for line in wrap_text(label, width)]
            fits_two_lines = len(lines) == 2 and max(map(measure_text, lines)) <= width
            for line, offset in zip(lines, (-6.5, 6.5)) if fits_two_lines else [(label, 0)]:
                elements.append(_render_label(-LABEL_PADDING, y + offset, line, width, axis, "end"))
        return elements


def _render_label(x: float, y: float, label: str, width: float, axis: Axis, anchor: str) -> str:
    return render_text(x, y, label, width, axis.labels, fill=DARK_GRAY, text_anchor=anchor)


def list_corners(left: float, right: float, bottom: float, top: float) -> list[Point]:
    """Return the corners of a rectangle, in counterclockwise order."""
    return [(left, bottom), (right, bottom), (right, top), (left, top)]


def interpolate_zero(start: Vector, end: Vector, start_value: float, end_value: float) -> Vector:
    """Return the point from `start` to `end` at which a linear function with these values is 0."""
    return add_scaled(start, start_value / (start_value - end_value), add_scaled(end, -1, start))


def clip_polygon(polygon: list[Vector], values: Vector) -> list[Vector]:
    """Return the part of a convex `polygon` in which a linear function is at least 0.

    `values` has the function's value at each vertex. This is one pass of Sutherland–Hodgman.

    >>> clip_polygon([[0, 0], [4, 0], [0, 4]], [1, -1, 1])
    [[0, 0], [2.0, 0.0], [2.0, 2.0], [0, 4]]
    """
    clipped = []
    for index, (vertex, value) in enumerate(zip(polygon, values)):
        previous_value = values[index - 1]
        if min(previous_value, value) < 0 < max(previous_value, value):
            clipped.append(interpolate_zero(polygon[index - 1], vertex, previous_value, value))
        if value >= 0:
            clipped.append(vertex)
    return clipped


def plot_heatmap(
    title: str,
    caption: str,
    legend: dict[str, str],
    cells: Sequence[Sequence[HeatmapCell]],
    rows: tuple[str, Sequence[object]],
    columns: tuple[str, Sequence[object]],
) -> Picture:
    """Plot a table of colored `cells`. `rows` and `columns` each have a title and the names.

    `legend` has the color and the meaning of intensity 1, then those of −1.
    """
    column_count = len(cells[0])
    y_axis = CategoryAxis(*rows, 170 if column_count <= 5 else 100, descending=True)
    chart = Chart(title, caption, CategoryAxis(*columns, 120), y_axis)
    cell_width = chart.width / column_count
    chart.height = y_axis.choose_height(cell_width)
    cell_height = chart.height / len(cells)
    for color, meaning in legend.items():
        chart.legend.append((render_area_swatch(mix_with_white(color, MAX_CELL_OPACITY)), meaning))
    max_text_width = max(measure_text(text, 1) for row in cells for _, text in row)
    font_size = min(15 if cell_height > 50 else FONT_SIZE, int((cell_width - 3) / max_text_width))
    dx = 0.5 - 1 / cell_width  # Half of a cell, less one pixel for the gap.
    dy = 0.5 - 1 / cell_height
    for y, row in enumerate(cells):
        for x, (intensity, text) in enumerate(row):
            color = mix_with_white(list(legend)[intensity < 0], MAX_CELL_OPACITY * abs(intensity))
            fill, text_color = (color, None) if intensity else (EMPTY_CELL_COLOR, DARK_GRAY)
            chart.draw_box((x - dx, y - dy), (x + dx, y + dy), fill, text)
            if font_size >= MIN_FONT_SIZE:
                chart.draw_annotation((x, y), text, font_size=font_size, fill=text_color)
    return chart.render(grid=False)
