"""The HTML report of a fit."""

import html
import json
import math
import random
import re

import pytest

from logreg_pure import fit_table, render_report, sample_path
from logreg_pure.cli.main import main

from .svg_reader import ParsedPlot, approx_points

SPECIAL_LABELS = [
    "好瓜",
    "坏瓜（过熟且有裂纹的西瓜，不适合出售给顾客）",
    "An extraordinarily long class label that goes on, number one",
    "An extraordinarily long class label that goes on, number two",
    "<script>alert(1)</script>",
    '"><img src=x>',
    "W" * 40,
    "R&D {0} $rows",
    "bell\x07",
    "</title></svg>",
]
FIND_LAYOUT_ERRORS = """{
  const errors = [];
  if (document.body.scrollWidth > document.body.clientWidth) errors.push("The page is too wide.");
  const overlaps = (a, b) =>
    a.left < b.right && b.left < a.right && a.top + 3 < b.bottom && b.top + 3 < a.bottom;
  for (const svg of document.querySelectorAll("figure > svg")) {
    const frame = svg.getBoundingClientRect();
    const horizontalBoxes = [];
    for (const text of svg.querySelectorAll("text")) {
      const box = text.getBoundingClientRect();
      if (box.left < frame.left || box.right > frame.right || box.bottom > frame.bottom) {
        errors.push(`Clipped: ${text.textContent}`);
      }
      if (text.closest('[transform*=rotate]')) continue;
      if (horizontalBoxes.some((other) => overlaps(box, other))) {
        errors.push(`Overlapping: ${text.textContent}`);
      }
      horizontalBoxes.push(box);
    }
  }
  errors;
}"""


def render_special_report(class_count):
    generator = random.Random(0)
    class_indices = [row % class_count for row in range(200)]
    table = {
        "<b>密度</b>": [generator.gauss(math.cos(k), 0.4) for k in class_indices],
        "time " * 20 + "&": [
            1.7e12 + 1000 * generator.gauss(math.sin(k), 0.4) for k in class_indices
        ],
        "<i>kind": [SPECIAL_LABELS[k] for k in class_indices],
    }
    return render_report(fit_table(table, "<i>kind"))


def parse_plots(page):
    return [ParsedPlot(svg) for svg in re.findall("(?s)<figure>(.*?)</figure>", page)]


def test_report_has_the_values_that_fit_prints(tmp_path, capsys):
    command = ["fit", sample_path("wine.csv"), "--target", "cultivar", "--cv", "2", "--json"]
    assert main([*command, "--report", str(tmp_path / "a.html")]) == 0
    record = json.loads(capsys.readouterr().out)
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    metrics = record["test"]
    for expected in (
        "178 read, 178 used: 133 to train on, 45 held out",
        "--refit",
        "1 * sum(log loss) + 0.5 * sum(w^2)",
        f"{metrics['accuracy']:.1%}",
        *(f"{metrics[key]:.4f}" for key in ("log_loss", "brier", "average_precision")),
        f"{record['cross_validation'][0]['log_loss']:.4f}",
        "".join(f"<td>{metrics['report']['2'][key]:.3f}</td>" for key in ("precision", "recall")),
        "proline</span></th>" + "".join(f"<td>{row[-1]:.6g}</td>" for row in record["coef"]),
    ):
        assert expected in page
    titles = [plot.texts[0] for plot in parse_plots(page)]
    assert titles == [
        "Confusion matrix",
        "Calibration",
        "ROC curves",
        "Precision-recall curves",
        "Coefficients",
    ]


def test_names_are_escaped_and_nothing_is_fetched():
    page = render_special_report(10)
    assert len(parse_plots(page)) == 6
    assert not re.search(r"<(script|img|i)\b|<b>密|\x07|url\(|@import|href=\"(?!data:)", page)
    for label in SPECIAL_LABELS:
        assert html.escape(label).replace("\x07", r"\x07") in page


def test_report_size_does_not_grow_with_the_rows():
    def measure_report(row_count):
        generator = random.Random(0)
        table = {name: [generator.random() for _ in range(row_count)] for name in "ab"}
        table["y"] = [int(a > generator.random()) for a in table["a"]]
        return len(render_report(fit_table(table, "y", test_size=0)))

    assert measure_report(8000) < 1.1 * measure_report(2000) < 130_000


@pytest.mark.parametrize(
    ("labels", "options", "expected"),
    [
        ([0] * 7 + [1], {}, "On the 2 held-out rows"),
        ([0, 1] * 4, {"formula": "y ~ 1"}, "(intercept)"),
        (list("abc" * 3), {"solver": "gd", "multiclass": "ovr", "max_iter": 2}, "by iteration"),
        ([0, 1] * 4, {"C": 0.01, "l1_ratio": 1}, "<td>0</td>"),
        ([f"k{row % 20}" for row in range(160)], {}, "15 most frequent"),
    ],
)
def test_report_of_an_unusual_fit(labels, options, expected):
    table = {"x": [row + 0.5 for row in range(len(labels))], "y": labels}
    page = render_report(fit_table(table, None if "formula" in options else "y", **options))
    assert expected in page
    assert parse_plots(page)


def test_report_describes_the_formula_and_the_chosen_hyperparameters():
    table = {"a": range(1, 41), "g": list("uv" * 20), "y": [0, 1, 1, 0, 0] * 8}
    result = fit_table(table, formula="y ~ a + a:g + offset(log(a))", C=math.inf, threshold="f1")
    page = html.unescape(render_report(result))
    assert "offset(log(a))</span></th><td>1, fixed" in page
    assert 'Levels are measured from "g=u"' in page
    assert f'It predicts "1" where p ≥ {result.plan.threshold:g}' in page
    assert "accuracy at 0.5" in page
    assert "(chosen)" not in page
    page = render_report(fit_table(table, "y", C="auto", class_weight="balanced"))
    assert "<span>class-weighted log loss" in page
    assert page.count("(chosen)") == 1


def test_boundary_of_a_libsvm_file_includes_its_zeros(tmp_path):
    (tmp_path / "a.svm").write_text("1 2:1 5:3\n0 2:2\n1 5:1\n0\n")
    page = render_report(fit_table(tmp_path / "a.svm", libsvm=True, test_size=0))
    markers = parse_plots(page)[4].find_markers()
    assert markers == approx_points([(1, 3), (2, 0), (0, 1), (0, 0)], 0.01)


@pytest.mark.slow
@pytest.mark.outside
@pytest.mark.parametrize(("class_count", "width"), [(10, 360), (2, 1000)])
def test_no_text_overlaps_or_is_clipped(class_count, width, browser):
    browser.open(render_special_report(class_count), width)
    assert browser.evaluate("document.querySelectorAll('figure').length") == 6
    assert browser.evaluate(FIND_LAYOUT_ERRORS) == []


@pytest.mark.slow
@pytest.mark.outside
@pytest.mark.parametrize("width", [360, 900, 1100])
def test_tables_of_three_classes_need_no_scrolling(width, browser):
    browser.open(render_report(fit_table(sample_path("wine.csv"), "cultivar")), width)
    script = "[...document.querySelectorAll('.table')].map((t) => t.scrollWidth - t.clientWidth)"
    assert browser.evaluate(script) == [0, 0, 0]
