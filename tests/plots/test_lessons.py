"""The plots that need no data: the sigmoid and the losses."""

import math

import pytest

from logreg_pure import (
    InputError,
    plot_losses,
    plot_minima,
    plot_sigmoid,
)

from .svg_reader import BLUE, ORANGE, ParsedPlot, approx_points


def test_sigmoid_curve_matches_its_axes():
    [curve] = ParsedPlot(plot_sigmoid()).find_paths(stroke=BLUE)
    assert curve == approx_points((z, 1 / (1 + math.exp(-z))) for z, _ in curve)
    assert [curve[0][0], curve[-1][0]] == approx_points([-6, 6])


def test_sigmoid_plot_marks_the_values_of_a_given_function():
    markers = ParsedPlot(plot_sigmoid(lambda z: abs(z) / 6)).find_markers(fill=ORANGE)
    assert markers == approx_points((k / 2, abs(k) / 12) for k in range(-12, 13))


def test_loss_curves_match_their_axes():
    plot = ParsedPlot(plot_losses())
    [log_loss] = plot.find_paths(stroke=BLUE)
    [squared_error] = plot.find_paths(stroke=ORANGE)
    assert log_loss == approx_points((z, math.log(1 + math.exp(-z))) for z, _ in log_loss)
    assert squared_error == approx_points((z, (1 + math.exp(z)) ** -2) for z, _ in squared_error)


def test_both_minima_of_the_squared_error_are_marked():
    def compute_error(weight):
        p_at_1, p_at_10 = (1 / (1 + math.exp(-weight * x)) for x in (1, 10))
        return (4 * (1 - p_at_1) ** 2 + p_at_1**2 + p_at_10**2) / 6

    minima = ParsedPlot(plot_minima()).find_circles()
    assert len(minima) == 2
    for weight, error in minima:
        assert compute_error(weight - 0.05) > compute_error(weight) < compute_error(weight + 0.05)
        assert error == pytest.approx(compute_error(weight), abs=0.001)


def test_save_writes_the_svg_that_jupyter_displays(tmp_path):
    picture = plot_sigmoid()
    picture.save(tmp_path / "a.svg")
    assert (tmp_path / "a.svg").read_text(encoding="utf-8") == picture._repr_svg_()


def test_save_rejects_the_extension_of_another_format(tmp_path):
    with pytest.raises(InputError) as error:
        plot_sigmoid().save(tmp_path / "a.png")
    assert error.value.parameter == "path"
