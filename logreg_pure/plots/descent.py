"""Plots of gradient descent: first the cost by iteration, then the path over the cost's contours.

The demos need only `has_increase` and `compute_safe_rate`, so the drawing code is imported lazily.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import batched, pairwise

from ..core import (
    ConvergenceError,
    add_scaled,
    compute_hessian,
    cost,
    gradient,
    run_descent,
    search_line,
    solve_linear_system,
)
from ..utils.errors import InputError, Option, build_parameter_error
from ..utils.text import format_count
from ..utils.validation import to_list, validate_integer, validate_positive
lazy from ..estimators import LogisticRegression, gradient_descent, validate_binary_data
lazy from ..linalg import Matrix, Vector, norm
lazy from .arguments import resolve_feature_names, sample_binary_data
lazy from .chart import Axis, Chart, LineStyle, clip_polygon, format_number
lazy from .svg import (
    BLACK,
    BLUE,
    ORANGE,
    PALETTE,
    PURPLE,
    WHITE,
    Picture,
    Point,
    get_dash,
    mix_with_white,
    render_element,
    render_marker,
    render_ring,
)

MAX_COST_ROWS = 1000
MAX_ITERATIONS = 10_000
MAX_TRIAL_ITERATIONS = 200
MAX_ROW_NORM = 1e150  # The square of a larger norm could overflow.
COST_TOLERANCE = 1e-9  # A smaller relative increase of the cost may be rounding error.
VISIBLE_INCREASE = 0.1  # The relative increase of the cost that is obvious in a plot.
BUCKET_COUNT = 400  # About one for each pixel of the x axis.

MAX_CONTOUR_ROWS = 300
MAX_THETA = 1e300  # The length of a padded axis must not overflow.
CONTOUR_CHART_HEIGHT = 320
TYPICAL_CHART_WIDTH = 400  # The padding of the x axis absorbs the difference to the actual width.
INTERCEPT_TITLE = "θ₀, the intercept"
MAX_STEP_DOTS = 200
MAX_NEWTON_STEPS = 50
NEWTON_TOLERANCE = 1e-6  # The plot ends Newton's path when its cost is this near the minimum.
CONTOUR_COUNT = 8
MAX_CONTOUR_ERROR = 0.2  # In pixels.
MAX_CONTOUR_VERTICES = 1000  # Only rounding errors can make a contour need this many trials.


def plot_cost(
    X: object, y: object, learning_rates: Vector | None = None, iterations: int = 60
) -> Picture:
    """Run gradient descent from zeros at several learning rates, and plot the cost by iteration.

    Parameters
    ----------
    X : array-like of shape (n, d)
        The rows. A sample of about 1,000 is used if there are more.
    y : array-like of shape (n,)
        The labels, 0 or 1.
    learning_rates : sequence of float, optional
        By default, three rates that converge and one that is too large, which means that descent
        ends above its initial cost. If the classes are far apart, no rate may be too large.
    iterations : int
        The number of steps, from 1 to 10,000.

    Returns
    -------
    Picture
    """
    iterations = _validate_iterations(iterations)
    rows, labels, sample_note = sample_binary_data(X, y, MAX_COST_ROWS)
    if learning_rates is None:
        learning_rates = _choose_learning_rates(rows, labels, min(iterations, MAX_TRIAL_ITERATIONS))
    histories = {}
    for value in to_list(learning_rates, "learning_rates"):
        rate = validate_positive(value, "learning_rates")
        costs = gradient_descent(rows, labels, rate, iterations).costs
        name = f"rate {format_number(rate, 6)}"
        if has_increase(costs):
            name += ", too large" if _has_diverged(costs) else ", overshoots"
        histories[name] = costs
    if any(map(_has_diverged, histories.values())):
        caption = "A small learning rate converges slowly, and too large a rate overshoots."
    elif any(map(has_increase, histories.values())):
        caption = "Gradient descent from zeros. A rate that overshoots here still lowers the cost."
    else:
        caption = "Gradient descent from zeros. No rate here is too large: no step raises the cost."
    return plot_history(histories, caption + sample_note)


def _validate_iterations(iterations: int) -> int:
    """Return `iterations` as an integer from 1 to `MAX_ITERATIONS`."""
    if validate_integer(iterations, "iterations", 1) > MAX_ITERATIONS:
        raise build_parameter_error("iterations", iterations, f"at most {MAX_ITERATIONS:,}")
    return int(iterations)


def has_increase(costs: Vector) -> bool:
    """Return whether a step raised the cost by more than rounding error, or made it NaN.

    >>> has_increase([0.7, 0.5, 0.5]), has_increase([0.7, 0.5, 0.6])
    (False, True)
    """
    return not all(after <= before * (1 + COST_TOLERANCE) for before, after in pairwise(costs))


def _has_diverged(costs: Vector, tolerance: float = COST_TOLERANCE) -> bool:
    """Return whether the last two `costs`, a whole period of an oscillation, exceed the first."""
    return not any(cost <= costs[0] * (1 + tolerance) for cost in costs[1:][-2:])


def compute_safe_rate(rows: Matrix) -> float:
    """Return a learning rate that is a power of 10, at which no step can raise the cost.

    The curvature of the cost is at most L = (1 + the mean of ‖row‖²) / 4. This rate is at most 1/L.

    >>> compute_safe_rate([[0.5], [0.7]]), compute_safe_rate([[50.0], [70.0]])
    (1.0, 0.001)
    """
    root_mean_square = norm([norm(row) for row in rows]) / math.sqrt(len(rows))
    if root_mean_square > MAX_ROW_NORM:
        message = "The features are too large for gradient descent. Standardize them."
        raise InputError(message, parameter="X")
    max_curvature = (1 + root_mean_square**2) / 4
    return float(f"1e{math.floor(-math.log10(max_curvature))}")


def _choose_learning_rates(rows: Matrix, labels: Vector, iterations: int) -> list[float]:
    """Return three consecutive rates of 0.1, 0.3, 1, 3, ... that converge, and one that diverges.

    If no rate diverges, the fourth is the next one of that series.
    """

    def compute_costs(rate: float) -> Vector:
        costs: Vector = gradient_descent(rows, labels, rate, iterations).costs
        return costs

    safe_rate = compute_safe_rate(rows)
    rates = [
        _round_rate(safe_rate * factor * 10.0**exponent)
        for exponent in range(-2, 5)
        for factor in (1, 3)
    ]
    safe_index = rates.index(safe_rate)
    for index in range(safe_index + 1, len(rates)):
        if has_increase(compute_costs(rates[index])):
            # Prefer the smallest rate that diverges. A larger one leaves the chart at once.
            for factor in (0.5, 0.7, 0.8, 0.9, 1, 2, 3, 5, 10, 100):
                rate = _round_rate(factor * rates[index])
                if _has_diverged(compute_costs(rate), VISIBLE_INCREASE):
                    return [*rates[index - 3 : index], rate]
            return rates[index - 3 : index + 1]
    return rates[safe_index - 2 : safe_index + 2]


def _round_rate(rate: float) -> float:
    """Round `rate` to one significant digit."""
    return float(f"{rate:.0e}")


def plot_history[Name](
    histories: Mapping[Name, Vector], caption: str = "The cost after each step of descent."
) -> Picture:
    """Plot costs that are already computed, such as `gradient_descent(...).costs`.

    Parameters
    ----------
    histories : mapping
        From 1 to 10 names, each with a sequence of at least two costs.
    caption : str
        The text below the title.

    Returns
    -------
    Picture

    Examples
    --------
    >>> plot_history({"rate 0.1": [0.69, 0.65, 0.62]})
    <Picture: The cost by iteration>
    """
    if not hasattr(histories, "items"):
        message = 'histories must map names to costs, as in {"rate 0.1": result.costs}.'
        raise InputError(message, parameter="histories")
    curves = [list(map(float, to_list(costs, "histories"))) for costs in histories.values()]
    finite_costs = [cost for costs in curves for cost in costs if math.isfinite(cost)]
    if len(curves) > len(PALETTE) or not finite_costs or min(map(len, curves)) < 2:
        message = f"The plot takes 1 to {len(PALETTE)} runs of descent, each of at least one step."
        raise InputError(message, parameter="histories")
    initial_cost = max((costs[0] for costs in curves if math.isfinite(costs[0])), default=0)
    low = min(finite_costs)
    high = max(finite_costs)
    if low < initial_cost:  # Let a run that diverges leave the chart, or it flattens the others.
        high = min(high, 3 * initial_cost)
    x_axis = Axis("iteration", 0, max(map(len, curves)) - 1, min_step=1)
    y_axis = Axis.from_values("cost J", [low, high], 0.05)
    chart = Chart("The cost by iteration", caption, x_axis, y_axis, height=260)
    # The first curve that overshoots is thin and orange, so the others get that color last.
    overshooting_costs = next(filter(has_increase, curves), None)
    colors = sorted(PALETTE, key=lambda color: color == ORANGE)
    for index, (name, costs) in enumerate(zip(histories, curves)):
        style = colors[index], 2.2, get_dash(index)
        if costs is overshooting_costs:
            style = ORANGE, 1.2, None
        chart.draw_lines([_downsample_costs(costs)], style, str(name))
    return chart.render()


def _downsample_costs(costs: Vector) -> list[Point]:
    """Return (iteration, cost) for both ends, and for the minimum and maximum of each bucket."""
    costs = [math.inf if math.isnan(cost) else cost for cost in costs]
    iterations = {0, len(costs) - 1}
    for bucket in batched(range(len(costs)), len(costs) // BUCKET_COUNT + 1, strict=False):
        iterations.add(min(bucket, key=costs.__getitem__))
        iterations.add(max(bucket, key=costs.__getitem__))
    return [(iteration, costs[iteration]) for iteration in sorted(iterations)]


def plot_descent(
    X: object,
    y: object,
    learning_rate: float | None = None,
    iterations: int = 500,
    theta: Vector | None = None,
    names: Sequence[str] | None = None,
    newton: bool = False,
) -> Picture:
    """Plot the path of gradient descent over the contours of the cost, for one feature.

    Parameters
    ----------
    X : array-like of shape (n, 1)
        The rows. A sample of about 300 is used if there are more.
    y : array-like of shape (n,)
        The labels, 0 or 1.
    learning_rate : float, optional
        By default, a rate at which the cost cannot rise.
    iterations : int
        The number of steps, from 1 to 10,000.
    theta : sequence of float, optional
        The initial intercept and weight. The default is zeros.
    names : sequence of str, optional
        The name of the feature, in a list.
    newton : bool
        Whether to add the path of Newton's method from the same `theta`.

    Returns
    -------
    Picture
    """
    rows, labels, sample_note = sample_binary_data(X, y, MAX_CONTOUR_ROWS)
    if len(rows[0]) != 1:
        message = f"The contour plot needs exactly one feature, but X has {len(rows[0])}."
        raise InputError(message, parameter="X")
    if learning_rate is None:
        learning_rate = 2 * compute_safe_rate(rows)  # The cost cannot rise up to a rate of 2/L.
    learning_rate = validate_positive(learning_rate, "learning_rate")
    initial_theta, _, _ = validate_binary_data(theta, rows, labels)
    path, costs = _trace_descent(
        initial_theta, rows, labels, learning_rate, _validate_iterations(iterations)
    )
    minimum = _find_minimum(rows, labels)
    newton_path = _trace_newton(path[0], rows, labels, minimum) if newton else []

    caption = (
        f"In {format_count(iterations, 'step')} at rate {format_number(learning_rate, 6)}, "
        f"the cost goes from {format_number(costs[0], 4)} to {format_number(costs[-1], 4)}. "
    )
    if newton:
        final_cost = format_number(cost(newton_path[-1], rows, labels), 4)
        step_count = format_count(len(newton_path) - 1, "step")
        caption += f"Newton's method reaches {final_cost} in {step_count}. "
    caption += "A darker shade is a lower cost. Both axes have the same scale."
    if not minimum:
        caption += " The cost has no unique minimum."
    [name] = resolve_feature_names(names, 1, X)
    points = [*path, *newton_path, minimum or path[0]]
    chart = _create_equal_aspect_chart(caption + sample_note, points, name)
    _draw_contours(chart, rows, labels, cost(minimum, rows, labels) if minimum else min(costs))
    _draw_path(chart, path, (ORANGE, 1.6, None), 2.2, "descent")
    if newton:
        _draw_path(chart, newton_path, (PURPLE, 1.6, "5 4"), 3.5, "Newton")
    chart.draw_symbol(path[0], render_ring(ORANGE), "start")
    chart.draw_symbol(path[-1], render_marker(1), "end")
    if minimum:
        cross = render_element("path", d="M-4-4l8 8m0-8l-8 8", stroke=BLACK, stroke_width=2)
        chart.draw_symbol(minimum, cross, "minimum")
    return chart.render(grid=False)


def _trace_descent(
    initial_theta: Vector, X: Matrix, y: Vector, learning_rate: float, iterations: int
) -> tuple[list[Point], list[float]]:
    """Return theta and the cost at the start and after each step of gradient descent."""
    path = []

    def take_step(theta: Vector) -> tuple[float, Vector]:
        if max(map(abs, theta)) > MAX_THETA:
            raise InputError(
                t"The weights exceed {MAX_THETA:g}. "
                t"Pass a smaller {Option('learning_rate')} or {Option('theta')}.",
                parameter="learning_rate",
                value=learning_rate,
            )
        path.append(theta)
        return cost(theta, X, y), add_scaled(theta, -learning_rate, gradient(theta, X, y))

    return path, run_descent(initial_theta, take_step, iterations).costs


def _trace_newton(start: Point, X: Matrix, y: Vector, minimum: Point | None) -> list[Point]:
    """Return theta at the `start` and after each step of Newton's method with a line search."""
    if minimum is None:
        raise InputError(
            t"The cost has no unique minimum, because the classes are separated or the feature is "
            t"constant. Omit {Option('newton', True)}.",
            parameter="newton",
        )
    target_cost = cost(minimum, X, y) + NEWTON_TOLERANCE
    path = [start]
    while len(path) <= MAX_NEWTON_STEPS and cost(path[-1], X, y) > target_cost:
        theta = path[-1]
        negative_gradient = [-derivative for derivative in gradient(theta, X, y)]
        try:
            direction = solve_linear_system(compute_hessian(theta, X), negative_gradient)
            path.append(search_line(theta, direction, X, y))
        except ConvergenceError as error:
            raise InputError(
                t"Newton's method fails at {tuple(theta)}, where the Hessian is nearly singular. "
                t"Pass a {Option('theta')} that is closer to 0, or standardize the feature.",
                parameter="theta",
                value=start,
            ) from error
    return path


def _find_minimum(X: Matrix, y: Vector) -> Point | None:
    """Return the optimal theta, or None if the classes are separated or the feature is constant."""
    try:
        model = LogisticRegression(C=math.inf).fit(X, y)
    except ValueError:
        return None
    return model.intercept_[0], model.coef_[0][0]


def _create_equal_aspect_chart(caption: str, points: list[Point], feature_name: str) -> Chart:
    """Return a chart around `points` with one scale for both axes, which preserves shapes."""

    def center_axis(title: str, values: Vector, length: float) -> Axis:
        center = min(values) / 2 + max(values) / 2
        return Axis(title, center - length / 2, center + length / 2)

    intercepts, weights = zip(*points)
    x_axis = Axis.from_values(INTERCEPT_TITLE, intercepts, 0.3)
    y_title = f"θ₁, the weight of {feature_name}"
    y_length = Axis.from_values(y_title, weights, 0.2).length
    pixel_size = max(x_axis.length / TYPICAL_CHART_WIDTH, y_length / CONTOUR_CHART_HEIGHT)
    y_axis = center_axis(y_title, weights, pixel_size * CONTOUR_CHART_HEIGHT)
    chart = Chart("Descent over the cost's contours", caption, x_axis, y_axis, CONTOUR_CHART_HEIGHT)
    chart.x_axis = center_axis(INTERCEPT_TITLE, intercepts, pixel_size * chart.width)
    return chart


def _draw_path(
    chart: Chart, path: list[Point], style: LineStyle, dot_radius: float, label: str
) -> None:
    """Draw `path`, with a dot after each step that is long enough to keep the dots apart."""
    chart.draw_lines([path], style, label)
    dot = render_element("circle", r=dot_radius, fill=style[0])
    for previous, point in pairwise(path[:MAX_STEP_DOTS]):
        if math.dist(chart.to_pixels(previous), chart.to_pixels(point)) > 2 * dot_radius:
            chart.draw_symbol(point, dot)


def _draw_contours(chart: Chart, X: Matrix, y: Vector, min_cost: float) -> None:
    """Fill the contours of the cost above `min_cost`, each inside the previous one."""
    polygon = chart.list_corners()
    cost_range = max(cost(corner, X, y) for corner in polygon) - min_cost
    tolerance = MAX_CONTOUR_ERROR * chart.x_axis.length / chart.width
    chart.draw_polygons([polygon], mix_with_white(BLUE, 0.03))
    for depth in range(1, CONTOUR_COUNT + 1):
        # The exponent puts more contours near the minimum, where descent spends its steps.
        level = min_cost + cost_range * (1 - depth / (CONTOUR_COUNT + 1)) ** 2.8
        polygon = _clip_to_level(polygon, X, y, level, tolerance)
        fill = mix_with_white(BLUE, 0.03 + 0.045 * depth)
        chart.draw_polygons([polygon], fill, stroke=WHITE, stroke_width=0.8)


def _clip_to_level(
    polygon: list[Point], X: Matrix, y: Vector, level: float, tolerance: float
) -> list[Point]:
    """Return the part of `polygon` in which the cost is at most `level`, by cutting planes.

    The cost is convex, so it exceeds `level` wherever its tangent plane at a vertex does. Each
    vertex is cut off along that line, unless it is within the distance `tolerance` of the line.
    """
    accepted: list[Point] = []
    for _ in range(MAX_CONTOUR_VERTICES):
        vertex = next((point for point in polygon if point not in accepted), None)
        if vertex is None:
            break
        excess = cost(vertex, X, y) - level
        normal = gradient(vertex, X, y)
        if excess <= tolerance * norm(normal):
            accepted.append(vertex)
        else:
            decreases = [math.sumprod(normal, add_scaled(vertex, -1, point)) for point in polygon]
            polygon = clip_polygon(polygon, [decrease - excess for decrease in decreases])
    return polygon
