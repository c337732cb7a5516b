"""The `Plan`: a trained model with everything that is needed to score a raw row.

`predict` and every exporter read this one description. For each row of `weights`,

    score = bias + Σ weight · (x - center) / scale     over the numeric features
                 + Σ the weight of the row's level     over the categorical inputs

`Scorer` computes that sum for all callers.
"""

import math
import sys
from itertools import repeat
from operator import add, truediv
lazy import warnings
lazy from collections.abc import Iterable, Iterator, Sequence
lazy from copy import copy
lazy from statistics import NormalDist
lazy from typing import Any

from ..core import compute_probabilities, predict_class_index, sigmoid
from ..linalg import dot, take_rows
from ..tables import DEFAULT_MISSING_MARKERS, CategoricalColumn
from ..utils.validation import match_container
from .encoder import Encoder, InputRows
lazy from ..estimators import LogisticRegression
lazy from ..formula import Expression
lazy from ..linalg import FLOAT, Matrix, RowBlock, Vector
lazy from ..tables import Level
lazy from ..utils.errors import InputError, Option, build_parameter_error
lazy from ..utils.text import escape_unprintable, format_table, format_truncated_list, quote_value
lazy from .encoder import ComputedTerm, InputColumn, Term
lazy from .raw_rows import parse_rows

# Well above rounding errors, and well below the 1 or more that an aliased level contributes.
MAX_NULL_SCORE = 1e-4
MAX_FEATURES_SHOWN = 30
MAX_CLASSES_SHOWN = 8
# Rounding changes the variance xᵀVx by about (√ε · Σ|xⱼ|·√Vⱼⱼ)², where ε = 2⁻⁵².
SQRT_EPSILON = 2.0**-26
MAX_STANDARD_ERROR_CHANGE = 1e-5  # A row is rejected if rounding could change more than this.
Z_95 = 1.959963984540054


class Plan:
    """A trained model that takes raw rows.

    `fit_table`, `load_model` and `plan_from_estimator` return one. Its methods take a DataFrame
    or a list of rows, where a row is a mapping by column name or a sequence in the order of
    `inputs`. They return arrays for a DataFrame or an array, and lists otherwise.

    Attributes
    ----------
    inputs : list of NumericColumn or CategoricalColumn
        The raw columns that the model reads, in order.
    weights : list of list of float
        One row for two classes, otherwise one for each class, with a weight for each feature.
    biases : list of float
        For each row of `weights`, the score when every standardized feature is 0.
    classes : list
        The labels. Of two, the second is the positive class.
    multiclass : {"binary", "softmax", "ovr"}
        How scores become probabilities.
    threshold : float
        Of two classes, the positive one is predicted when its probability is at least this.
    target : str or None
        The name of the predicted column.
    objective : dict
        What was minimized: `C` (None for no penalty), `l1_ratio`, `fit_intercept`,
        `class_weight`, `standardize` and `solver`. Scoring does not use it.
    rows : int or None
        The number of training rows.
    missing : sequence of str
        The markers of a missing label. Each input has its own markers.
    terms : list of NumericColumn, CategoricalColumn or ComputedTerm
        The terms that have weights. Without a formula, these are the inputs.
    offset : list or None
        An expression that is added to the score of two classes.
    covariance : list of list of float or None
        From a summary of two classes, the covariance of `[bias, *weights]`.
    null_direction : list of float or None
        If levels were aliased, a `[bias, *weights]` that gives every training row the score 0.
    separated_levels : dict
        By column name, the levels that have no finite coefficient. A row with one is rejected.
    features : list of str
        The name of each feature.
    has_version_1_levels : bool
        Whether the levels are from a model file of version 1. An irregular spelling of one is then
        rejected, unless that version matched it to the same level.

    Examples
    --------
    >>> from logreg_pure.pipeline import NumericColumn
    >>> plan = Plan([NumericColumn("hours", center=2.0)], [[1.5]], [0.0], ["fail", "pass"])
    >>> plan.predict([{"hours": 1}, [3]]), plan.predict_proba([[2]])
    (['fail', 'pass'], [[0.5, 0.5]])
    """

    def __init__(
        self,
        inputs: Sequence[InputColumn],
        weights: list[list[float]],
        biases: list[float],
        classes: list[Any],
        multiclass: str = "binary",
        threshold: float = 0.5,
        target: str | None = None,
        objective: dict[str, Any] | None = None,
        rows: int | None = None,
        missing: Sequence[str] = DEFAULT_MISSING_MARKERS,
        terms: Sequence[Term] | None = None,
        offset: Expression | None = None,
        covariance: list[list[float]] | None = None,
        null_direction: list[float] | None = None,
        separated_levels: dict[str, list[Level]] | None = None,
    ) -> None:
        self.inputs = list(inputs)
        self.weights = [list(map(float, row)) for row in weights]
        self.biases = list(map(float, biases))
        self.classes = classes
        self.multiclass = multiclass
        self.threshold = threshold
        self.target = target
        self.objective = objective or {}
        self.rows = rows
        self.missing = missing
        self.terms: list[Term] = list(inputs if terms is None else terms)
        self.offset = offset
        self.covariance = covariance
        self.null_direction = null_direction
        self.separated_levels = separated_levels or {}
        self.encoder = Encoder(self.inputs, self.terms, offset)
        self.features = self.encoder.features
        self.has_version_1_levels = False
        self._scorer: Scorer | None = None

    def __repr__(self) -> str:
        labels = self.classes if self.positive is None else [self.positive]
        table = [["coef", *map(escape_unprintable, labels)]]
        names = ["(intercept)", *self.features]
        for name, values in zip(
            names[: 1 + MAX_FEATURES_SHOWN], [self.intercept, *zip(*self.coef)]
        ):
            table.append([escape_unprintable(name), *(f"{value:.6g}" for value in values)])
        if len(labels) > MAX_CLASSES_SHOWN:
            table = [[*row[: 1 + MAX_CLASSES_SHOWN], "..."] for row in table]
        text = format_table(table)
        if len(self.features) > MAX_FEATURES_SHOWN:
            text += f"\n... and {len(self.features) - MAX_FEATURES_SHOWN:,} more features"
        return text

    @property
    def positive(self) -> Any:
        """The positive class, or None if there are more than two classes."""
        return self.classes[1] if len(self.classes) == 2 else None

    @property
    def coef(self) -> list[list[float]]:
        """The weights in the data's own units: what one unit of each feature adds to a score."""
        scales = self.encoder.scales
        return [[weight / scale for weight, scale in zip(row, scales)] for row in self.weights]

    @property
    def intercept(self) -> list[float]:
        """The intercepts that belong to `coef`: the scores when every feature is 0."""
        centers = self.encoder.centers
        return [
            math.fsum([bias] + [slope * -center for slope, center in zip(slopes, centers)])
            for bias, slopes in zip(self.biases, self.coef)
        ]

    @property
    def feature_terms(self) -> list[Term]:
        """The term of each feature."""
        return self.encoder.feature_terms

    @property
    def has_formula(self) -> bool:
        """Whether the model has an offset, or terms other than its inputs."""
        return self.terms != self.inputs or self.offset is not None

    @property
    def expressions(self) -> list[Expression]:
        """The expressions of the computed terms, followed by the offset."""
        expressions = [term.expression for term in self.terms if isinstance(term, ComputedTerm)]
        return [*expressions, self.offset] if self.offset else expressions

    def predict(self, rows: object) -> Any:
        """Return the predicted label of each of the raw `rows`."""
        class_indices = map(self.predict_class_index, self._score_raw_rows(rows))
        return match_container(rows, [self.classes[index] for index in class_indices])

    def predict_proba(self, rows: object) -> Any:
        """Return the probability of each class for each of the raw `rows`."""
        scores = self._score_raw_rows(rows)
        return match_container(rows, list(map(self.compute_probabilities, scores)))

    def scores(self, rows: object) -> Any:
        """Return the scores of each of the raw `rows`: one for two classes, else one for each."""
        return match_container(rows, self._score_raw_rows(rows))

    def predict_interval(self, rows: object, level: float = 0.95) -> Any:
        """Return `[low, high]` for each of the raw `rows`: an interval for its probability.

        `level` is the confidence level. The model must come from a summary of two classes.
        """
        parsed = self.parse_rows(rows)
        bounds = self.compute_intervals(parsed, self.compute_scores(parsed), level)
        return match_container(rows, bounds)

    def with_unseen(self, rule: str | None) -> Plan:
        """Return a copy with the `rule` "error" or "ignore" for levels that training did not see.

        None keeps each column's rule. A column with separated levels always has "error".
        """
        validate_unseen_rule(rule)
        replacements: dict[Term, InputColumn] = {
            column: column.replace(unseen=rule)
            for column in self.inputs
            if rule and isinstance(column, CategoricalColumn)
            if column.name not in self.separated_levels
        }
        plan = copy(self)
        plan.inputs = [replacements.get(column, column) for column in self.inputs]
        plan.terms = [replacements.get(term, term) for term in self.terms]
        plan.encoder = Encoder(plan.inputs, plan.terms, self.offset)
        return plan

    def group_weights_by_term(self, class_index: int) -> list[Any]:
        """Return row `class_index` of the weights, with one entry for each term.

        The entry of a numeric term is a float. That of a categorical column is a list with a float
        for each level, where a baseline has 0.0.
        """
        weights = iter(self.weights[class_index])
        return [
            [0.0] * term.baseline + [next(weights) for _ in term.feature_names]
            if isinstance(term, CategoricalColumn)
            else next(weights)
            for term in self.terms
        ]

    def parse_rows(self, rows: object) -> InputRows:
        """Return the imputed numbers or the level codes of each input in the raw `rows`."""
        has_target = self.target is not None
        return parse_rows(
            rows, self.inputs, has_target, self.separated_levels, self.has_version_1_levels
        )

    def compute_scores(self, rows: InputRows) -> list[Sequence[float]]:
        """Return the scores of each of the parsed `rows`."""
        if not self._scorer or self._scorer.parameters != (self.weights, self.biases):
            self._scorer = Scorer(self.encoder, self.weights, self.biases, self.offset)
        return self._scorer.compute_scores(rows)

    def compute_probabilities(self, scores: Sequence[float]) -> list[float]:
        """Return the probability of each class, given the `scores` of one row."""
        return compute_probabilities(scores, self.multiclass)

    def predict_class_index(self, scores: Sequence[float]) -> int:
        """Return the index of the predicted class, given the `scores` of one row."""
        if len(scores) == 1:
            return int(sigmoid(scores[0]) >= self.threshold)
        return predict_class_index(scores)

    def compute_predictions(self, scores: Sequence[Vector]) -> tuple[list[int], list[list[float]]]:
        """Return each row's predicted class index, and a probability column for each class."""
        if len(self.classes) == 2:  # Whole columns take half the time of two calls for each row.
            columns = [[sigmoid(-z) for (z,) in scores], [sigmoid(z) for (z,) in scores]]
            return [int(value >= self.threshold) for value in columns[1]], columns
        rows = list(map(self.compute_probabilities, scores))
        columns = [[row[index] for row in rows] for index in range(len(self.classes))]
        return list(map(predict_class_index, scores)), columns

    def compute_intervals(
        self, rows: InputRows, scores: Sequence[Vector], level: float
    ) -> list[list[float]]:
        """Return `predict_interval` for the parsed `rows`, given their `scores`.

        A score is x·θ with θ = [bias, *weights], so its variance is xᵀVx, where V is the covariance
        of θ. The Wald interval of the score is mapped through the sigmoid, which keeps it within
        [0, 1]. A row that is not estimable gets [0, 1].
        """
        covariance = validate_interval(self, level)
        if not scores:
            return []
        critical_value = compute_critical_value(level)
        block = _read_features(self.encoder, rows)
        variances = block.compute_quadratic_forms(covariance)
        for row in self.find_inestimable_rows(rows):
            variances[row] = sys.float_info.max
        weight_errors = [math.sqrt(row[index]) for index, row in enumerate(covariance)]
        magnitudes = block.to_absolute().multiply_vector(weight_errors)
        bounds = []
        for row, ((score,), variance, magnitude) in enumerate(zip(scores, variances, magnitudes)):
            if not math.isfinite(variance):
                raise rows.build_error(row, "the variance overflows. Check the row's units.")
            error = math.sqrt(max(variance, 0.0))
            change = math.hypot(error, SQRT_EPSILON * magnitude) - error
            if change > MAX_STANDARD_ERROR_CHANGE * max(error, 1):
                raise rows.build_error(
                    row,
                    "the model's terms are so nearly collinear that rounding errors dominate the "
                    "interval. Center their columns, as in I((year - 2000)^2), and fit again.",
                )
            margin = critical_value * error
            bounds.append([sigmoid(score - margin), sigmoid(score + margin)])
        return bounds

    def find_inestimable_rows(self, rows: InputRows) -> list[int]:
        """Return the rows whose score depends on the arbitrary choice of the aliased levels."""
        if self.null_direction is None:
            return []
        bias, *weights = self.null_direction
        scores = Scorer(self.encoder, [weights], [bias]).compute_scores(rows)
        return [row for row, (score,) in enumerate(scores) if abs(score) > MAX_NULL_SCORE]

    def _score_raw_rows(self, rows: object) -> list[Sequence[float]]:
        parsed = self.parse_rows(rows)
        if inestimable_rows := self.find_inestimable_rows(parsed):
            warnings.warn(
                f"row {inestimable_rows[0]} has a combination of levels that no training row has, "
                "so its probability is not estimable",
                stacklevel=3,
            )
        return self.compute_scores(parsed)


class Scorer:
    """The kernel that computes every score: one dot product for each row and each bias.

    It expands Σ coefficient · (x - center), where coefficient = weight / scale, so that no cell is
    centered or scaled. The large terms of a column such as a timestamp then cancel, but no digits
    are lost: `dot` accumulates in extended precision, and the constant is kept as two floats.
    """

    def __init__(
        self, encoder: Encoder, weights: Matrix, biases: Vector, offset: Expression | None = None
    ) -> None:
        self.encoder = encoder
        self.parameters = list(map(list, weights)), list(biases)
        self.offset = offset
        # For each score: the factors that all rows share, and each group's coefficient by code.
        self._factors: list[tuple[tuple[float, ...], list[list[float]]]] = []
        origin = [-center for center in encoder.centers]
        for row, bias in zip(weights, biases):
            coefficients = list(map(truediv, row, encoder.scales))
            constant = dot([bias, *coefficients], [1.0, *origin])
            remainder = dot([bias, constant, *coefficients], [1.0, -1.0, *origin])
            shared = [coefficients[index] for index in encoder.dense_terms] + [1.0] * bool(offset)
            tables = [
                [0.0 if index is None else coefficients[index] for index in group.features]
                for group in encoder.groups.values()
            ]
            self._factors.append(((*shared, constant, remainder), tables))

    def compute_scores(self, rows: InputRows) -> list[Sequence[float]]:
        """Return for each of `rows` one score for each bias."""
        score_columns = []
        for values, factors in self._iter_operands(rows):
            scores = list(map(dot, values, factors))
            if not all(map(math.isfinite, scores)):
                row = list(map(math.isfinite, scores)).index(False)
                raise rows.build_error(row, "the score overflows. Check the units of the row.")
            score_columns.append(scores)
        return list(zip(*score_columns))

    def _iter_operands(
        self, rows: InputRows
    ) -> Iterator[tuple[Iterable[Vector], Iterable[Vector]]]:
        """Yield for each bias the two vectors of every row: its values, and their factors."""
        if rows.nonzeros is not None:
            values = [(*row.values(), 1.0, 1.0) for row in rows.nonzeros]
            for shared, _ in self._factors:
                yield values, (take_rows(shared, [*row, -2, -1]) for row in rows.nonzeros)
            return
        dense, codes, group_values = self.encoder.encode(rows)
        if self.offset:
            dense.append(self.encoder.evaluate(self.offset, rows))
        ones = [1.0] * rows.row_count
        for shared, tables in self._factors:
            factors: Iterable[Vector] = repeat(shared)
            if tables:  # Prepend the coefficient of the row's code in each group.
                factors = map(add, zip(*map(take_rows, tables, codes)), factors)
            yield zip(*group_values, *dense, ones, ones), factors


def compute_critical_value(level: float) -> float:
    """Return the z for which the interval from -z to z has the normal probability `level`.

    >>> round(compute_critical_value(0.95), 6), round(compute_critical_value(0.5), 6)
    (1.959964, 0.67449)
    """
    if level == 0.95:  # Importing `statistics` takes as long as a small summary.
        return Z_95
    return -NormalDist().inv_cdf((1 - level) / 2)


def _read_features(encoder: Encoder, rows: InputRows) -> RowBlock:
    """Return the x of each of `rows`: a 1 for the bias, and then the standardized features."""
    dense, sparse_rows = encoder.standardize(encoder.build_matrix(rows)).read_rows(slice(None))
    columns: dict[int, Vector] = {0: [1.0] * rows.row_count}
    columns |= {index + 1: dense[index] for index in sorted(dense)}
    return RowBlock(slice(None), len(encoder.features) + 1, 1, columns, sparse_rows, FLOAT)


def build_objective_record(estimator: LogisticRegression, standardize: bool) -> dict[str, Any]:
    """Return `Plan.objective` for a fitted `estimator`, in JSON's types."""
    class_weight = estimator.class_weight
    if isinstance(class_weight, dict):
        class_weight = {str(label): float(weight) for label, weight in class_weight.items()}
    return {
        "C": None if math.isinf(estimator.C) else float(estimator.C),
        "l1_ratio": float(estimator.l1_ratio),
        "fit_intercept": bool(estimator.fit_intercept),
        "class_weight": class_weight,
        "standardize": standardize,
        "solver": getattr(estimator, "solver_", estimator.solver),
    }


def describe_classes(plan: Plan) -> str:
    """Return one line with the classes of `plan` and the rule that chooses among them."""
    prefix = f"{escape_unprintable(plan.target)}: " if plan.target else ""
    if len(plan.classes) > 2:
        rule = "one-vs-rest" if plan.multiclass == "ovr" else "softmax"
        return f"{prefix}{format_truncated_list(plan.classes, 10)}, by {rule}"
    negative, positive = map(quote_value, plan.classes)
    return f"{prefix}{positive} is positive, at p >= {plan.threshold:g}; {negative} is negative"


def validate_unseen_rule(rule: str | None) -> None:
    """Raise `InputError` unless `rule` is "error", "ignore" or None."""
    if rule not in (None, "error", "ignore"):
        raise build_parameter_error("unseen", rule, '"error" or "ignore"')


def validate_interval(plan: Plan, level: float) -> Matrix:
    """Return the covariance of `plan`. Raise `InputError` if it has no intervals at `level`."""
    if not (hasattr(level, "__float__") and 0 < level < 1):
        raise build_parameter_error("level", level, "in (0, 1), such as 0.95")
    if plan.covariance is None:
        raise InputError(
            "An interval needs the model's covariance. Only a model of two classes that was "
            "saved from a summary has one."
        )
    return plan.covariance


def validate_threshold(threshold: float | str, classes: Sequence[object]) -> None:
    """Raise `InputError` unless `threshold`, a probability or a rule's name, suits `classes`."""
    if not isinstance(threshold, str) and not 0 < threshold < 1:
        raise build_parameter_error("threshold", threshold, "in (0, 1)")
    if threshold != 0.5 and len(classes) > 2:
        raise InputError(
            t"{Option('threshold', threshold)} is for two classes, but there are {len(classes)}, "
            t"of which the most probable is predicted. Omit it.",
            parameter="threshold",
            value=threshold,
        )
