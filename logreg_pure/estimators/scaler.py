"""The core's `StandardScaler`, extended to arrays, DataFrames and row weights."""

import math
import sys
lazy from collections.abc import Callable
lazy from typing import Any, Self

from .. import core
from ..linalg import compute_mean_and_std, multiply, standardize_column, transpose
from ..utils.sklearn_compat import accept_sklearn_keywords
from ..utils.validation import (
    ArrayLike,
    build_data_frame,
    match_container,
    validate_alignment,
    validate_columns,
    validate_numbers,
    validate_rows,
    validate_weights,
)
from .protocol import SklearnProtocol
lazy from ..utils.errors import build_parameter_error

# Where |mean| exceeds this many standard deviations, the rounding error of the mean is stored too.
# Otherwise `partial_fit` would count it as variance between the batches.
LARGE_MEAN_RATIO = 1000
PARAMETER_NAMES = ("with_mean", "with_std")


@accept_sklearn_keywords
class StandardScaler(SklearnProtocol, core.StandardScaler):
    """Standardize each column by the mean and standard deviation of the training rows.

    Parameters
    ----------
    with_mean : bool
        Whether to subtract the mean.
    with_std : bool
        Whether to divide by the standard deviation.

    Attributes
    ----------
    mean_, var_ : list of float
        The mean and the variance of each column. The variance divides by n, not by n − 1.
    scale_ : list of float
        The standard deviation of each column, or 1 for a constant column.

    Examples
    --------
    >>> scaler = StandardScaler().fit([[1, 10], [5, 10]])
    >>> scaler.mean_, scaler.scale_, scaler.transform([[7, 12]])
    ([3.0, 10.0], [2.0, 1.0], [[2.0, 2.0]])
    """

    _output_container: str | None = None

    def __init__(self, *, with_mean: bool = True, with_std: bool = True) -> None:
        self.with_mean = with_mean
        self.with_std = with_std

    @property
    def n_features_in_(self) -> int:
        return len(self.mean_)

    @property
    def var_(self) -> Any:
        variances = [deviation * deviation for _, _, deviation in self.moments_]
        return match_container(self.mean_, variances)

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Compute `mean_` and `scale_` from the rows `X`, and return self. `y` is ignored."""
        moments = _compute_moments(X, None, sample_weight)
        self._store_feature_names(X)
        self.n_samples_seen_ = 0
        return self._update(X, *moments)

    def partial_fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Update `mean_` and `scale_` with more rows, in constant memory. Return self."""
        if not hasattr(self, "mean_"):
            return self.fit(X, y, sample_weight)
        return self._update(X, *_compute_moments(X, self._validate_features(X), sample_weight))

    def _update(self, X: object, total_weight: float, moments: list[list[float]]) -> Self:
        self._merge_moments(total_weight, moments)
        self.mean_ = match_container(X, self.mean_)
        self.scale_ = match_container(X, self.scale_ if self.with_std else [1.0] * len(moments))
        return self

    def fit_transform(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Any:
        """Fit to the rows `X`, and return them standardized."""
        return self.fit(X, y, sample_weight).transform(X)

    def transform(self, X: ArrayLike, copy: bool | None = None) -> Any:
        """Return the rows `X` standardized. `X` is never modified, so `copy` has no effect."""
        columns, _ = validate_columns(X, self._validate_features(X))
        means = validate_numbers(self.mean_, "mean_") if self.with_mean else [0.0] * len(columns)
        scales = validate_numbers(self.scale_, "scale_") if self.with_std else [1.0] * len(columns)
        rows = transpose(map(standardize_column, columns, means, scales))
        container = self._output_container
        if not container and "sklearn" in sys.modules:
            container = sys.modules["sklearn"].get_config().get("transform_output")
        if container in ("pandas", "polars"):
            names = list(map(str, self.get_feature_names_out()))
            return build_data_frame(container, X, rows, names)
        return self._convert_result(X, rows)

    def inverse_transform(self, X: ArrayLike, copy: bool | None = None) -> Any:
        """Return the standardized rows `X` in their original units."""
        rows = super().inverse_transform(validate_rows(X, self._validate_features(X)))
        return match_container(X, validate_rows(rows))

    def _map_cells(
        self, function: Callable[[float, float, float], float], X: Any
    ) -> list[list[float]]:
        def apply_with_parameters(x: float, mean: float, scale: float) -> float:
            return function(x, mean if self.with_mean else 0.0, scale if self.with_std else 1.0)

        return super()._map_cells(apply_with_parameters, X)

    def to_dict(self) -> dict[str, Any]:
        """Return the state as JSON values. The core rejects one with a parameter set to False."""
        disabled = {name: False for name in PARAMETER_NAMES if not getattr(self, name)}
        return super().to_dict() | disabled

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        """Return the scaler whose `to_dict` returned `state`."""
        state = dict(state)
        parameters = {name: state.pop(name) for name in PARAMETER_NAMES if name in state}
        return super().from_dict(state).set_params(**parameters)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Any:
        """Return the output's column names: `input_features`, those seen by `fit`, or x0, x1..."""
        default_names = [f"x{index}" for index in range(self._validate_features(None))]
        if input_features is None:
            input_features = getattr(self, "feature_names_in_", default_names)
        names = list(input_features)
        if len(names) != len(default_names):
            raise build_parameter_error("input_features", names, "one name for each feature")
        return match_container(self.mean_, names)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make `transform` return a "pandas" or "polars" DataFrame, or its "default" container."""
        if transform not in (None, "default", "pandas", "polars"):
            raise build_parameter_error("transform", transform, '"default", "pandas" or "polars"')
        self._output_container = transform or self._output_container
        return self

    def __sklearn_clone__(self) -> Self:
        return super().__sklearn_clone__().set_output(transform=self._output_container)


def _compute_moments(
    X: object, width: int | None, sample_weight: object
) -> tuple[float, list[list[float]]]:
    """Return the total weight of the rows `X`, and each column's entry of `moments_`."""
    validate_alignment(X=X, sample_weight=sample_weight)
    columns, row_count = validate_columns(X, width)
    weights = validate_weights(sample_weight, row_count)
    total_weight = sum(weights) if weights else row_count
    moments = []
    for column in columns:
        mean, deviation = compute_mean_and_std(column, weights)
        mean_error = 0.0
        if abs(mean) > LARGE_MEAN_RATIO * deviation:
            residuals = [x - mean for x in column]
            terms = multiply(residuals, weights) if weights else residuals
            mean_error = math.fsum(terms) / total_weight
        moments.append([mean, mean_error, deviation])
    return total_weight, moments
