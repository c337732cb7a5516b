"""Two classic examples. Each constructor is a short program on core/textbook.py."""

import math
from collections.abc import Sequence
from textwrap import indent
lazy from typing import Any

from ..core import (
    Descent,
    StandardScaler,
    classification_report,
    compute_scores,
    gradient_descent,
    one_vs_rest,
    predict_class_index,
    sigmoid,
    train_test_split,
)
from ..linalg import Matrix, Vector, take_rows
from ..plots import has_increase, render_terminal_curve
from ..utils.errors import InputError, Option, build_parameter_error
from ..utils.samples import read_sample_text
from ..utils.text import DisplayText, format_count, format_table, format_truncated_list
from ..utils.validation import SEED_LIMIT, validate_integer, validate_positive, validate_seed
lazy from ..model_selection import create_generator

SAMPLE_NAMES = ("watermelon", "iris", "wine")
MAX_ROWS_SHOWN = 20


class Sample:
    """A bundled dataset.

    Parameters
    ----------
    name : {"watermelon", "iris", "wine"}

    Attributes
    ----------
    features : list of str
        The feature names.
    X : list of list of float
        The rows.
    y : list
        The label of each row.

    Examples
    --------
    >>> melons = Sample("watermelon")
    >>> melons.features, melons.X[0], melons.y[0]
    (['density', 'sugar'], [0.697, 0.46], 1)
    """

    def __init__(self, name: str) -> None:
        if name not in SAMPLE_NAMES:
            requirement = f"one of {format_truncated_list(SAMPLE_NAMES)}"
            raise build_parameter_error("name", name, requirement)
        header, *rows = (line.split(",") for line in read_sample_text(f"{name}.csv").splitlines())
        self.features = header[:-1]
        self.X = [[float(cell) for cell in row[:-1]] for row in rows]
        self.y: list[Any] = [int(row[-1]) if row[-1].isdigit() else row[-1] for row in rows]

    def __repr__(self) -> str:
        table = [["row", *self.features, "y"]]
        for number, (row, label) in enumerate(zip(self.X, self.y), 1):
            table.append([str(value) for value in (number, *row, label)])
        if len(self.X) > MAX_ROWS_SHOWN:
            table[6:-5] = [["..."] * len(table[0])]
        return format_table(table, left=0)


class WatermelonDemo:
    """Train a binary model on 12 watermelons by gradient descent, and test it on 5.

    Print the object for the report of `demo watermelon`.

    Parameters
    ----------
    learning_rate : float
        The rate on the mean gradient. The default equals 0.1 on the sum over the 12 rows.
    iterations : int
        The number of steps.
    seed : int
        The seed of the train/test split.
    random_start : int, optional
        A seed for initial weights between 0 and 1. By default they are zeros.

    Attributes
    ----------
    theta : list of float
        The intercept and the two weights.
    costs : list of float
        The cost at the start and after each step.
    predicted, y_test : list of int
        The predicted and the true label of each test row.

    Examples
    --------
    >>> demo = WatermelonDemo()
    >>> demo.predicted, demo.y_test
    ([1, 0, 0, 1, 0], [1, 1, 0, 1, 0])
    """

    def __init__(
        self,
        learning_rate: float = 1.2,
        iterations: int = 1000,
        seed: int = 33,
        random_start: int | None = None,
    ) -> None:
        self.data = Sample("watermelon")
        self._seed = validate_seed(seed)
        self._trainer = _Trainer(learning_rate, iterations, random_start)
        row_indices = range(len(self.data.X))
        train_indices, self._test_indices, y_train, self.y_test = train_test_split(
            row_indices, self.data.y, 0.25, self._seed
        )
        X_train = take_rows(self.data.X, train_indices)
        self.X_test = take_rows(self.data.X, self._test_indices)
        self.theta, self.costs = self._trainer.fit_binary_model(X_train, y_train)
        self.scores = compute_scores(self.theta, self.X_test)
        self.predicted = [int(sigmoid(z) >= 0.5) for z in self.scores]

    def __repr__(self) -> str:
        return self.text()

    def text(self, ascii_only: bool = False) -> str:
        """Return the report. With `ascii_only`, its curves use no Braille characters."""
        summed_rate = self._trainer.learning_rate / 12
        names = ["intercept", *self.data.features]
        weights = [[name, _format_fixed(weight, 2)] for name, weight in zip(names, self.theta)]
        return DisplayText(f"""\
Is a watermelon good (1) or not (0), given its density and sugar?
The 17 melons are Zhou Zhihua's set 3.0-alpha (Machine Learning, 2016).

1. Split with seed {self._seed}: 12 melons to train on, and 5 held out to test on.

2. A melon gets the score z = theta0 + theta1*density + theta2*sugar, and the
   sigmoid turns it into the probability p = P(y = 1 | x) = 1 / (1 + exp(-z)):

{_render_sigmoid(ascii_only)}

3. Gradient descent: {self._trainer.describe_settings()}.
   (That is {summed_rate:.3g} on the summed gradient.) No scaling, and no penalty.
{_render_costs("The cost, which is the mean log loss,", self.costs, ascii_only)}

   The weights after the last step, which need not be the optimum:
{_format_indented_table(weights)}

4. Predict 1 where p >= 0.5:

{self._format_predictions()}

   Predicted  {" ".join(map(str, self.predicted))}
   True       {" ".join(map(str, self.y_test))}
   {_describe_accuracy(self.predicted, self.y_test)}""")

    def _format_predictions(self) -> str:
        table = [["row", *self.data.features, "z", "p", "predicted", "true", ""]]
        for index, z, predicted in zip(self._test_indices, self.scores, self.predicted):
            numbers = [_format_fixed(value, 3) for value in (*self.data.X[index], z, sigmoid(z))]
            label = self.data.y[index]
            comment = "" if predicted == label else "wrong"
            table.append([str(index + 1), *numbers, str(predicted), str(label), comment])
        return _format_indented_table(table, left=0)


class IrisDemo:
    """Train one-vs-rest models on 105 standardized irises by gradient descent, and test on 45.

    Print the object for the report of `demo iris`.

    Parameters
    ----------
    learning_rate : float
        The rate on the mean gradient.
    iterations : int
        The number of steps for each model.
    seed : int
        The seed of the train/test split.
    random_start : int, optional
        A seed for initial weights between 0 and 1. By default they are zeros.

    Attributes
    ----------
    classes : list of str
        The three species.
    thetas, costs : list of list of float
        For each class, its model's coefficients, and its cost at the start and after each step.
    predicted, y_test : list of str
        The predicted and the true label of each test row.

    Examples
    --------
    >>> demo = IrisDemo(iterations=5)
    >>> demo.classes, len(demo.thetas), len(demo.predicted)
    (['setosa', 'versicolor', 'virginica'], 3, 45)
    """

    def __init__(
        self,
        learning_rate: float = 0.5,
        iterations: int = 1000,
        seed: int = 0,
        random_start: int | None = None,
    ) -> None:
        self.data = Sample("iris")
        self._seed = validate_seed(seed)
        self._trainer = _Trainer(learning_rate, iterations, random_start)
        X_train, X_test, y_train, self.y_test = train_test_split(
            self.data.X, self.data.y, 0.3, self._seed
        )
        scaler = StandardScaler().fit(X_train)
        models = one_vs_rest(scaler.transform(X_train), y_train, self._trainer.fit_binary_model)
        self.classes = sorted(set(y_train))
        self.thetas = [model.theta for model in models]
        self.costs = [model.costs for model in models]
        scores_by_class = [compute_scores(theta, scaler.transform(X_test)) for theta in self.thetas]
        self.scores = list(zip(*scores_by_class))
        # The highest score has the highest probability, and unlike it cannot round to a tie at 1.
        self.predicted = [self.classes[predict_class_index(scores)] for scores in self.scores]

    def __repr__(self) -> str:
        return self.text()

    def text(self, ascii_only: bool = False) -> str:
        """Return the report. With `ascii_only`, its curves use no Braille characters."""
        weights = [["theta", *self.classes]]
        for name, values in zip(["intercept", *self.data.features], zip(*self.thetas)):
            weights.append([name, *(_format_fixed(value, 2) for value in values)])
        weights.append(["final cost", *(_format_fixed(costs[-1], 4) for costs in self.costs)])
        class_count = len(self.classes)
        mean_costs = [sum(cost / class_count for cost in costs) for costs in zip(*self.costs)]
        first_flower = [
            ["", *self.classes],
            ["score z", *(_format_fixed(z, 3) for z in self.scores[0])],
            ["sigmoid(z)", *(_format_fixed(sigmoid(z), 3) for z in self.scores[0])],
        ]
        return DisplayText(f"""\
Which of three species is an iris, given the size of its sepals and petals?
The 150 flowers are those of R. A. Fisher's paper (1936).

1. Split with seed {self._seed}: 105 flowers to train on, and 45 held out to test on.

2. Standardize each column by the training rows' mean and standard deviation.

3. Each species has a model that gives a flower a score z. The sigmoid turns
   it into the probability of that species, p = 1 / (1 + exp(-z)):

{_render_sigmoid(ascii_only)}

4. One-vs-rest: each model is trained on all 105 rows, with target 1 for its
   species and 0 for the others. No penalty.
   Gradient descent: {self._trainer.describe_settings()}.
{_render_costs("The mean of the three costs", mean_costs, ascii_only)}

   The weights after the last step, which need not be the optimum:
{_format_indented_table(weights)}

5. Predict the species whose model gives the highest probability. For the
   first test flower, a {self.y_test[0]}, that is {self.predicted[0]}:

{_format_indented_table(first_flower)}

{classification_report(self.y_test, self.predicted)}
   {_describe_accuracy(self.predicted, self.y_test)}""")


class _Trainer:
    """Gradient descent with the validated settings of a demo."""

    def __init__(self, learning_rate: float, iterations: int, random_start: int | None) -> None:
        self.learning_rate = validate_positive(learning_rate, "learning_rate")
        self.iterations = validate_integer(iterations, "iterations", 0)
        if (
            random_start is not None
            and validate_integer(random_start, "random_start", 0) >= SEED_LIMIT
        ):
            raise build_parameter_error("random_start", random_start, "below 2**32")
        self.random_start = random_start

    def fit_binary_model(self, X: Matrix, y: Vector) -> Descent:
        theta = None
        if self.random_start is not None:
            generator = create_generator(self.random_start)
            theta = [generator.random() for _ in range(1 + len(X[0]))]
        result = gradient_descent(X, y, self.learning_rate, self.iterations, theta)
        if not math.isfinite(result.costs[-1]):
            raise InputError(
                t"The weights overflowed. Lower {Option('learning_rate')}.",
                parameter="learning_rate",
                value=self.learning_rate,
            )
        return result

    def describe_settings(self) -> str:
        start = "zeros" if self.random_start is None else "random weights"
        step_count = format_count(self.iterations, "step")
        return f"{step_count} from {start}, at learning rate {self.learning_rate:g}"


def _format_fixed(value: float, decimals: int) -> str:
    """Return `value` with `decimals` decimals, or with an exponent if descent has diverged."""
    return f"{value:z.{decimals}f}" if abs(value) < 1e6 else f"{value:.2e}"


def _format_indented_table(rows: list[list[str]], left: int = 1) -> str:
    return indent(format_table(rows, left), "   ")


def _render_sigmoid(ascii_only: bool) -> str:
    scores = [tenths / 10 for tenths in range(-60, 61)]
    return render_terminal_curve(scores, list(map(sigmoid, scores)), "score z", ascii_only)


def _render_costs(subject: str, costs: Vector, ascii_only: bool) -> str:
    if len(costs) == 1:
        return f"   {subject} is {costs[0]:.4g}."
    text = f"   {subject} goes from {costs[0]:.4g} to {costs[-1]:.4g}:\n\n"
    text += render_terminal_curve(range(len(costs)), costs, "step", ascii_only)
    if has_increase(costs):
        text += "\n\n   The cost rose, so the steps overshoot. Lower the learning rate."
    return text


def _describe_accuracy(predicted: Sequence[object], labels: Sequence[object]) -> str:
    correct_count = sum(prediction == label for prediction, label in zip(predicted, labels))
    return f"{correct_count} of {len(labels)} correct: accuracy {correct_count / len(labels):.1%}."
