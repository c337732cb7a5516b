"""Parse a plot as a viewer reads it: convert pixels to data units by means of the tick labels."""

import re
from itertools import pairwise
from xml.etree import ElementTree

import pytest

BLACK = "#1c2530"
DARK_GRAY = "#566270"
WHITE = "#fff"
BLUE = "#0072b2"
ORANGE = "#d55e00"
PURPLE = "#882255"
NUMBER = r"-?\d+(?:\.\d+)?"
BASELINE_OFFSET = 4.2


def approx_points(points, tolerance=0.005):
    return [pytest.approx(point, abs=tolerance) for point in points]


def is_orange(color):
    red, _, blue = bytes.fromhex(color[1:])
    return red > blue


class ParsedPlot:
    """The `root` element of a `Picture` or of SVG text, and its `caption` and visible `texts`."""

    def __init__(self, picture):
        svg = getattr(picture, "svg", picture)
        assert not re.search(r'="[^"]*\b(nan|inf)\b', svg)
        self.root = ElementTree.fromstring(svg.replace(' xmlns="http://www.w3.org/2000/svg"', ""))
        self.caption = self.root.findtext("desc")
        self.texts = [
            "".join(element.itertext()).removeprefix(element.findtext("title", ""))
            for element in self.root.iter("text")
        ]

    def list_ticks(self, axis):
        """Return (pixel, label) for each tick of `axis`, "x" or "y"."""
        anchor = "middle" if axis == "x" else "end"
        elements = self.root.findall(f"g/text[@text-anchor='{anchor}'][@fill]")
        return [(float(element.get(axis)), element.text) for element in elements]

    def to_value(self, axis, pixel):
        """Convert a `pixel` of the plotting area to the units of `axis`."""
        ticks = [
            (position, float(label.replace("−", "-").replace(",", "")))
            for position, label in self.list_ticks(axis)
        ]
        start, low = ticks[0]
        end, high = ticks[-1]
        return low + (pixel - start) * (high - low) / (end - start)

    def parse_points(self, text):
        """Return the pairs of coordinates in `text`, in the units of the axes."""
        return [
            (self.to_value("x", float(x)), self.to_value("y", BASELINE_OFFSET + float(y)))
            for x, y in re.findall(f"({NUMBER}),({NUMBER})", text)
        ]

    def find_path_data(self, **attributes):
        """Return the commands of each path in the plotting area that has the `attributes`."""
        predicates = [
            f"[@{name.replace('_', '-')}='{value}']" for name, value in attributes.items()
        ]
        return [path.get("d") for path in self.root.findall("g/svg/path" + "".join(predicates))]

    def find_paths(self, **attributes):
        return list(map(self.parse_points, self.find_path_data(**attributes)))

    def find_subpaths(self, **attributes):
        [commands] = self.find_path_data(**attributes)
        return list(map(self.parse_points, commands.split("M")[1:]))

    def find_markers(self, **attributes):
        return [path[0] for path in self.find_paths(stroke=WHITE, **attributes)]

    def find_circles(self):
        transforms = [group.get("transform") for group in self.root.findall("g/svg/g[circle]")]
        return self.parse_points("".join(transforms).replace(" ", ","))

    def find_fill(self, x, y):
        """Return the color of the topmost area at a point, by the even-odd rule."""
        for area in reversed(self.root.find("g/svg").findall("path")):
            for subpath in area.get("d").split("z"):
                vertices = self.parse_points(subpath)
                crossings = [
                    x1 + (y - y1) * (x2 - x1) / (y2 - y1)
                    for (x1, y1), (x2, y2) in pairwise(vertices + vertices[:1])
                    if (y1 > y) != (y2 > y)
                ]
                if sum(crossing > x for crossing in crossings) % 2:
                    return area.get("fill")
        return None

    def list_cell_texts(self):
        return [title.text for title in self.root.findall("g/svg/rect/title")]
