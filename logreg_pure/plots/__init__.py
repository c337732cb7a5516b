"""Plots as SVG, the HTML report, the playground, and curves for the terminal.

Start at `plot_sigmoid` in lessons.py, which draws a line on a `Chart`.

svg.py           elements, colors, text, and the result, a `Picture`
chart.py         axes, the `Chart` and the heatmap
arguments.py     converts a caller's model and rows, ranks features and samples rows
lessons.py       plots that need no data: the sigmoid and the losses
descent.py       the cost by iteration, and the paths of descent and Newton's method
boundary.py      scatter plots and the decision boundary
coefficients.py  the largest weights
evaluation.py    ROC, precision-recall, calibration and confusion
pages.py         the playground and the HTML report of a fit
terminal.py      a curve made of characters
"""

lazy from .arguments import format_feature_value, rank_features, resolve_feature_names, resolve_plan
lazy from .boundary import plot_boundary, plot_data, validate_boundary_model
lazy from .coefficients import plot_coefficients
lazy from .descent import compute_safe_rate, has_increase, plot_cost, plot_descent, plot_history
lazy from .evaluation import plot_calibration, plot_confusion, plot_precision_recall, plot_roc
lazy from .lessons import plot_losses, plot_minima, plot_sigmoid
lazy from .pages import plot_playground, render_report
lazy from .svg import Picture, validate_extension
lazy from .terminal import render_terminal_curve, supports_braille
