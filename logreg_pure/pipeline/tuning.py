"""C and the threshold: as the caller gave them, or chosen by cross-validation on the training rows.

`Hyperparameters` holds the request and the result, and `CrossValidator` makes the choice. Fill
values, levels and scaling are learned anew inside each fold.
"""

import math
lazy from collections.abc import Callable, Sequence
lazy from typing import Any

from ..core import CollinearityError, SeparationError
from ..utils.errors import InputError, Message, Option, build_parameter_error
from ..utils.text import format_count, quote_value
from ..utils.validation import validate_positive
from .encoder_fitting import encode_dataset
from .fitting import Trainer
lazy from ..estimators import LogisticRegression, PathEstimator
lazy from ..linalg import Matrix
lazy from ..metrics import THRESHOLD_RULES, count_by_threshold, find_best_threshold
lazy from ..model_selection import FoldScores
lazy from ..solvers import compute_class_totals
lazy from ..utils.errors import ProgressCallback
lazy from ..utils.worker_pool import WorkerPool
lazy from .evaluation import Evaluation, evaluate_subset
lazy from .subsets import Subset

type WarmStarts = dict[object, Matrix]  # The state from which a regularization path continues.

DEFAULT_THRESHOLD = 0.5
DEFAULT_FOLD_COUNT = 5
MIN_ROWS_FOR_THRESHOLD = 10  # A class with fewer rows makes the chosen threshold unstable.
SECONDS_PER_CELL = 3e-7  # The time of one fit for each cell and class, for the worker pool.
FITS_PER_PATH = 2  # A warm-started path costs about as much as this many exact fits.

# The grid of C="auto" has 1 and 3 times the powers of ten, so it has two steps in each decade.
MAX_GRID_EXTENSION = 8  # The steps beyond the initial range: a factor of 10,000.
GRID_STEPS_PER_ROUND = 4
MAX_GRID_EXPONENT = 100
MIN_RELATIVE_GAIN = 1e-4  # A smaller decrease of the log loss in one step ends the search.
EARLY_STOPPING_RATIO = 1.02  # A path stops when its log loss exceeds the least by this factor.


class Hyperparameters:
    """The `C` and the `threshold` of a fit: as given, or as chosen by cross-validation.

    Attributes
    ----------
    C, threshold : float
    rule : {"f1", "youden", None}
        The metric that chose the threshold.
    threshold_score : float or None
        Its value on the out-of-fold predictions.
    folds : int or None
        The number of folds, if there was cross-validation.
    candidates : list of tuple
        `(C, FoldScores)` for each C that was tried, or `(C, None)` if a fold had no optimum.
    """

    def __init__(
        self, C: float | Sequence[float] | str, threshold: float | str, cv: int | None
    ) -> None:
        self.rule = threshold.lower() if isinstance(threshold, str) else None
        if not hasattr(threshold, "__float__") and self.rule not in THRESHOLD_RULES:
            raise build_parameter_error("threshold", threshold, 'a probability, "f1" or "youden"')
        self.threshold = DEFAULT_THRESHOLD if self.rule else float(threshold)
        self.threshold_score: float | None = None
        self.C_values = _list_c_values(C)  # It is empty for "auto".
        self.C = self.C_values[0] if self.C_values else 1.0
        self.folds = cv
        self.needs_folds = cv is not None or self.rule is not None or not self.C_values
        self.candidates: list[tuple[float, FoldScores | None]] = []
        self.loss_name = "log loss"
        self._is_c_chosen = len(self.C_values) != 1
        if self._is_c_chosen and not self.needs_folds:
            raise InputError(
                t"{Option('C')} has several values. Pass {Option('cv', 5)} to choose among them, "
                t"or pass one value or {Option('C', 'auto')}.",
                parameter="C",
                value=C,
            )

    def describe(self) -> str:
        """Return one line that says what was chosen and how, or "" if nothing was."""
        parts = []
        if self._is_c_chosen:
            parts.append(f"C = {self.C:g} for the least {self.loss_name}")
        if self.rule:
            score = f"{THRESHOLD_RULES[self.rule]} ({self.threshold_score:.4f})"
            parts.append(f"threshold {self.threshold:g} for the best {score}")
        return f"{' and '.join(parts)}, in {self.folds} folds of the training rows" if parts else ""

    def format_candidates(self) -> list[tuple[list[str], bool]]:
        """Return the header and each candidate, as (cells, whether the candidate was chosen)."""
        accuracy_name = f"accuracy at {DEFAULT_THRESHOLD}" if self.rule else "accuracy"
        rows = [(["C", self.loss_name, "std. error", accuracy_name], False)]
        for C, scores in self.candidates:
            cells = ["no optimum", "", ""]
            if scores:
                metrics = scores.log_loss, scores.standard_error, scores.accuracy
                cells = [f"{metric:.4f}" for metric in metrics]
            rows.append(([f"{C:g}", *cells], self._is_c_chosen and self.C == C))
        return rows

    def to_dict(self) -> dict[str, object]:
        """Return what was chosen, in JSON's types."""
        record: dict[str, object] = {"folds": self.folds}
        if self._is_c_chosen:
            record["C"] = None if math.isinf(self.C) else self.C
        if self.rule:
            record.update(threshold=self.threshold, rule=self.rule, score=self.threshold_score)
        return record


def _list_c_values(C: Any) -> list[float]:
    if isinstance(C, str) and C.lower() == "auto":
        return []
    values = list(C) if hasattr(C, "__iter__") else [C]
    if isinstance(C, str) or not values:
        raise build_parameter_error("C", C, 'a number above 0, a list of such numbers, or "auto"')
    return [value if value == math.inf else validate_positive(value, "C") for value in values]


class FoldResult:
    """The metrics of one model on the test set of one fold.

    `probabilities` are those of the positive class, and are kept only for a threshold `rule`.
    """

    def __init__(self, evaluation: Evaluation, rule: str | None) -> None:
        self.log_loss = evaluation.log_loss
        self.accuracy = evaluation.accuracy
        self.probabilities = evaluation.probability_columns[1] if rule else ()
        self.warm_starts: WarmStarts = {}


class CrossValidator:
    """Completes `choice` by fits to the folds of the `training` set, which the `pool` shares.

    `parameters` are those of the estimator, other than C.
    """

    def __init__(
        self,
        training: Subset,
        choice: Hyperparameters,
        parameters: dict[str, Any],
        standardize: bool,
        seed: int,
        pool: WorkerPool,
        progress: ProgressCallback,
    ) -> None:
        self.training = training
        self.choice = choice
        self.parameters = parameters
        self.standardize = standardize
        self.pool = pool
        self.progress = progress
        self.notes: list[str] = []
        dataset = training.dataset
        class_index, rarest_count = training.count_classes().most_common()[-1]
        rarest_class = dataset.classes[class_index]
        if rarest_count == 1:
            has_more_rows = dataset.y.count(class_index) > 1
            advice = t"Pass {Option('test_size', 0)}" if has_more_rows else "Add rows"
            raise InputError(
                t"Class {quote_value(rarest_class)} has only 1 training {training.unit}, and "
                t"cross-validation needs 2. {advice}, or pass one number each for {Option('C')} "
                t"and {Option('threshold')} and omit {Option('cv')}.",
                value=rarest_class,
            )
        fold_count = choice.folds
        if fold_count is None:
            fold_count = min(DEFAULT_FOLD_COUNT, rarest_count)
            if dataset.groups is not None:
                fold_count = min(fold_count, max(2, len(set(training.take(dataset.groups)))))
        self.folds = list(training.iter_folds(fold_count, seed))
        choice.folds = len(self.folds)
        # In unstandardized units the loss can fall again, as each smaller column starts to count.
        self.stops_early = standardize or dataset.nonzeros is not None
        if choice.rule and rarest_count < MIN_ROWS_FOR_THRESHOLD:
            rows = format_count(rarest_count, f"training {training.unit}")
            self.notes.append(
                Message(
                    t"the threshold depends on only {rows} of class {quote_value(rarest_class)}; "
                    t"another {Option('seed')} may change it"
                )
            )

    def __getstate__(self) -> dict[str, object]:
        """Omit `progress`, which workers do not call and `pickle` may not support."""
        return vars(self) | {"progress": None}

    def tune(self) -> list[str]:
        """Choose C by the mean log loss, then the threshold from its predictions. Return notes."""
        choice = self.choice
        results = self._compare_candidates() if choice.C_values else self._search_grid()
        for C, fold_results in results:
            scores = [(result.log_loss, result.accuracy) for result in fold_results]
            choice.candidates.append((C, FoldScores(scores) if scores else None))
        _, choice.C = min((scores.log_loss, C) for C, scores in choice.candidates if scores)
        if choice.rule:
            best = self._find_threshold(choice.rule, dict(results)[choice.C])
            choice.threshold, choice.threshold_score = best
        return self.notes

    def _find_threshold(self, rule: str, results: Sequence[FoldResult]) -> tuple[float, float]:
        """Return the best threshold and its score for the pooled predictions of all folds."""
        labels: list[int] = []
        weights: list[float] = []
        for _, test in self.folds:
            labels += test.take(test.dataset.y)
            weights += test.take(test.dataset.weights) if test.dataset.weights else ()
        probabilities = [value for result in results for value in result.probabilities]
        return find_best_threshold(rule, count_by_threshold(labels, probabilities, weights or None))

    def _map_folds[Item, Result](
        self, function: Callable[[Item], list[Result]], items: Sequence[Item], fits_per_fold: int
    ) -> list[tuple[Result, ...]]:
        """Call `function` on the item of each fold, and return the results grouped by C."""
        dataset = self.training.dataset
        cell_count = len(dataset) * len(dataset.columns)
        if dataset.nonzeros is not None:
            cell_count = dataset.nonzeros.count_nonzeros()
        seconds = SECONDS_PER_CELL * cell_count * len(dataset.classes) * fits_per_fold * len(items)
        results = []
        self.progress(f"cross-validating, {len(items)} folds")
        for result in self.pool.map(function, items, seconds):
            results.append(result)
            self.progress(f"cross-validating, {len(results)} of {len(items)} folds done")
        return list(zip(*results))

    def _compare_candidates(self) -> list[tuple[float, Sequence[FoldResult]]]:
        """Return the folds' results for each given C, or none if a fold has no optimum for it."""
        C_values = self.choice.C_values
        by_candidate = self._map_folds(self._fit_candidates, range(len(self.folds)), len(C_values))
        results: list[Sequence[FoldResult]] = []
        for row in by_candidate:
            successes = [result for result in row if isinstance(result, FoldResult)]
            results.append(successes if len(successes) == len(row) else ())
        if not any(results):
            raise next(result for result in by_candidate[0] if isinstance(result, Exception))
        return list(zip(C_values, results))

    def _fit_candidates(self, fold_index: int) -> list[FoldResult | ValueError]:
        """Return the result of each given C on one fold, or the error if it has no optimum."""
        train, test = self.folds[fold_index]
        trainers: dict[bool, Trainer] = {}  # An unpenalized fit has its own encoding.
        results: list[FoldResult | ValueError] = []
        for C in self.choice.C_values:
            estimator = LogisticRegression(C=C, **self.parameters)
            if math.isinf(C) not in trainers:
                trainers[math.isinf(C)] = Trainer(train, estimator, self.standardize)
            trainer = trainers[math.isinf(C)]
            try:
                evaluation = self._evaluate_fit(trainer, estimator, test)
                results.append(FoldResult(evaluation, self.choice.rule))
            except (SeparationError, CollinearityError) as error:
                location = f"fold {fold_index + 1} of {len(self.folds)}"
                error.add_note(f"This occurred in {location}, at C = {C:g}.")
                results.append(error)
        return results

    def _search_grid(self) -> list[tuple[float, Sequence[FoldResult]]]:
        """Return the results of each C that C="auto" tries, in ascending order.

        The initial range of the grid is extended for as long as the best C is at one of its ends.
        """
        low, high = self._find_initial_range()
        if self.parameters.get("class_weight") is not None:
            self.choice.loss_name = "class-weighted log loss"
        results: dict[int, Sequence[FoldResult]] = {}
        indices = range(low, high + 1)
        while True:
            previous = results.get(indices.start - indices.step)
            tasks = [
                (fold, indices, previous[fold].warm_starts if previous else {})
                for fold in range(len(self.folds))
            ]
            # The results go as far as every fold's path does.
            results.update(zip(indices, self._map_folds(self._fit_path, tasks, FITS_PER_PATH)))
            losses = {
                index: math.fsum(result.log_loss for result in results[index])
                for index in sorted(results)
            }
            best = min(losses, key=losses.__getitem__)
            last = max(results)
            is_worsening = self.stops_early and losses[last] > EARLY_STOPPING_RATIO * losses[best]
            if last < high and not is_worsening:  # One fold stopped early, but the mean goes on.
                indices = range(last + 1, high + 1)
                continue
            if min(results) < best < last:
                break
            step = 1 if best == last else -1
            limit = high + MAX_GRID_EXTENSION if step > 0 else low - MAX_GRID_EXTENSION
            is_flat = losses[best - step] - losses[best] <= MIN_RELATIVE_GAIN * losses[best]
            if is_flat or best == limit:
                self.notes.insert(0, _describe_grid_end(get_grid_value(best), step > 0, is_flat))
                break
            indices = range(best + step, limit + step, step)[:GRID_STEPS_PER_ROUND]
        return [(get_grid_value(index), results[index]) for index in losses]

    def _fit_path(self, task: tuple[int, range, WarmStarts]) -> list[FoldResult]:
        """Return the results of approximate, warm-started fits to one fold at some grid indices."""
        fold_index, indices, warm_starts = task
        estimator = PathEstimator(C=get_grid_value(indices[0]), **self.parameters)
        estimator.starts = warm_starts
        train, test = self.folds[fold_index]
        trainer = Trainer(train, estimator, self.standardize)
        results = []
        for index in indices:
            estimator.C = get_grid_value(index)
            evaluation = self._evaluate_fit(trainer, estimator, test)
            result = FoldResult(evaluation, self.choice.rule)
            result.warm_starts = estimator.starts
            if estimator.class_weight is not None:
                # The unweighted loss would favor the overfitting that undoes the class weights.
                factors = compute_class_factors(estimator, self.training)
                result.log_loss = evaluation.compute_class_weighted_loss(factors)
            results.append(result)
            losses = [result.log_loss for result in results]
            if self.stops_early and min(losses[-2:]) > EARLY_STOPPING_RATIO * min(losses):
                break  # The remaining values of C take the longest to fit.
        return results

    def _evaluate_fit(
        self, trainer: Trainer, estimator: LogisticRegression, test: Subset
    ) -> Evaluation:
        plan = trainer.fit(estimator)
        plan.threshold = self.choice.threshold
        return evaluate_subset(plan, test)

    def _find_initial_range(self) -> tuple[int, int]:
        """Return the indices of 3/√(rows · columns) and of 1, adjusted for weights and units."""
        training = self.training
        dataset = training.dataset
        mean_weight = 1.0
        if dataset.weights:
            mean_weight = math.fsum(training.take(dataset.weights)) / training.size
        spreads = []
        if not self.standardize:
            encoded = encode_dataset(dataset, drop_first=False, rows=training.rows)
            # A quarter of the range estimates the standard deviation. An indicator counts as 1.
            spreads = [(column.high - column.low) / 4 for column in encoded.statistics.values()]
            if len(spreads) < len(encoded.encoder.terms):
                spreads.append(1.0)
        spreads = [spread for spread in spreads if spread > 0] or [1.0]

        def find_index(C: float, spread: float) -> int:
            exponent = math.log10(C) - math.log10(mean_weight) - 2 * math.log10(spread)
            return round(2 * max(-MAX_GRID_EXPONENT, min(exponent, MAX_GRID_EXPONENT)))

        cell_count = training.size * (len(dataset.columns or dataset.indices) or 1)
        low = find_index(3 / math.sqrt(cell_count), max(spreads))
        high = find_index(1, min(spreads))
        return min(low, high + 1 - GRID_STEPS_PER_ROUND), high


def get_grid_value(index: int) -> float:
    """Return the value of C at `index` of the grid.

    >>> [get_grid_value(index) for index in range(-3, 3)]
    [0.03, 0.1, 0.3, 1.0, 3.0, 10.0]
    """
    return float(f"{3 if index % 2 else 1}e{index // 2}")


def compute_class_factors(estimator: LogisticRegression, subset: Subset) -> list[float]:
    """Return the weight that `estimator` gives to each class when it is fitted to `subset`."""
    dataset = subset.dataset
    weights = dataset.weights and subset.take(dataset.weights)
    totals = compute_class_totals(subset.take(dataset.y), len(dataset.classes), weights)
    return estimator.compute_class_factors(dataset.classes, totals)


def _describe_grid_end(C: float, is_largest: bool, is_flat: bool) -> Message:
    """Return the note for a choice of `C` at an end of the grid."""
    if not is_largest:
        reason = t"the smallest that it tried: the inputs do not improve predictions for new rows"
    elif is_flat:
        reason = t"the largest that it tried: the log loss had stopped falling"
    else:
        reason = (
            t"the largest that it tries, with the log loss still falling; {Option('C', math.inf)} "
            t"fits without a penalty, or reports that the classes are separated"
        )
    return Message(t"{Option('C', 'auto')} chose {C:g}, {reason}")
