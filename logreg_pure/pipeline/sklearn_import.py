"""Convert a fitted classifier and its preprocessing, scikit-learn's or ours, to a `Plan`.

`build_plan_from_steps` traces each feature of the classifier back to a raw column, with the
functions at the end of this file, and then combines the features of each column into one input.
Only fitted attributes are read, so scikit-learn is never imported. A step or a parameter that a
`Plan` cannot express is rejected by name.
"""

import math
from array import array
from dataclasses import dataclass, replace
lazy from collections.abc import Callable, Iterable, Sequence
lazy from typing import Any

from ..core import add_scaled
from ..linalg import dot
from ..tables import CategoricalColumn, NumericColumn
from ..utils.errors import InputError, build_parameter_error
from ..utils.text import normalize_cell, quote_value
from ..utils.validation import is_missing, to_list
from .encoder import InputColumn, add_boolean_spellings
from .plan import Plan, build_objective_record

type Features = list[TracedFeature]

LINEAR_CLASSIFIERS = ("LogisticRegression", "LogisticRegressionCV", "SGDClassifier")
# The common markers that pandas reads as NaN. To it, "." and "?" are ordinary values.
PANDAS_MISSING_MARKERS = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null")
NATIVE_MISSING_MARKERS = (*PANDAS_MISSING_MARKERS, ".", "?")
UNSEEN_LEVEL = object()  # Stands for any level that training did not see.
PREDICTION_METHODS = {"transform", "decision_function", "predict_proba", "predict"}
NONE_AND_NAN_ADVICE = (
    "It distinguishes None from NaN, but a model has one missing value. Use NaN for both."
)


@dataclass
class TracedFeature:
    """A feature as a function of the raw column at `column_index`: (x − center) / scale + shift.

    A missing cell, or one equal to `missing_marker`, is first replaced by `fill`. For a one-hot
    feature, x is 1 if the cell is among `active_levels`, and `levels` has all of the column's.
    `weights` has the classifier's coefficient for the feature in each score.
    """

    column_index: int
    center: float = 0.0
    scale: float = 1.0
    shift: float = 0.0
    fill: Any = None
    missing_marker: object = None
    low: float | None = None
    high: float | None = None
    levels: tuple[object, ...] = ()
    active_levels: frozenset[object] = frozenset()
    unseen: str = "error"
    weights: tuple[float, ...] = ()

    @property
    def is_raw(self) -> bool:
        """Whether the feature is the column's value, neither scaled nor encoded."""
        return not self.levels and (self.center, self.scale, self.shift) == (0, 1, 0)


def build_plan_from_steps(all_steps: Sequence[object], feature_names: Sequence[str] | None) -> Plan:
    """Return the plan of consecutive fitted steps and pipelines, the last of which classifies."""
    *steps, classifier = _flatten_steps(all_steps) or [None]
    coef, intercepts, multiclass = _get_linear_model(classifier)
    first_step = steps[0] if steps else classifier
    width = _get_input_width(first_step) or len(coef[0])
    features = _trace_steps(steps, [TracedFeature(index) for index in range(width)])
    if len(features) != len(coef[0]):
        message = f"The model has {len(coef[0])} features, but the scaler has {len(features)}."
        raise InputError(message, parameter="scaler")
    names = _get_column_names(first_step, feature_names, width)
    is_sklearn = bool(_get_sklearn_class_name(classifier))
    default_markers = PANDAS_MISSING_MARKERS if is_sklearn else NATIVE_MISSING_MARKERS
    missing = tuple(dict.fromkeys([*default_markers, *_find_imputed_markers(features, names)]))

    column_features: list[Features] = [[] for _ in names]
    for feature, weights in zip(features, zip(*coef)):
        column_features[feature.column_index].append(replace(feature, weights=weights))
    inputs = []
    weight_columns: list[list[float]] = []
    for name, group in zip(names, column_features):
        # A column that the pipeline drops stays an input if rows have no column names.
        if group or not hasattr(first_step, "feature_names_in_"):
            unused = TracedFeature(0, fill=0.0, weights=(0.0,) * len(coef))
            column, column_weights = _build_column(name, group or [unused], missing)
            inputs.append(column)
            weight_columns += column_weights
    # The biases are the scores where each number is at its center and each level is unseen.
    origin = []
    for feature in features:
        center = column_features[feature.column_index][0].center
        x = UNSEEN_LEVEL in feature.active_levels if feature.levels else center
        origin.append((x - feature.center) / feature.scale + feature.shift)

    objective = {"source": _get_sklearn_class_name(classifier)}
    return Plan(
        inputs,
        [[weights[k] for weights in weight_columns] for k in range(len(coef))],
        [dot([intercept, *row], [1.0, *origin]) for intercept, row in zip(intercepts, coef)],
        list(map(_to_python_scalar, classifier.classes_)),
        "binary" if len(coef) == 1 else multiclass,
        # scikit-learn predicts the first class at a probability of exactly 0.5.
        threshold=math.nextafter(0.5, 1) if is_sklearn else 0.5,
        objective=objective if is_sklearn else build_objective_record(classifier, bool(steps)),
        missing=missing,
    )


def _get_linear_model(classifier: Any) -> tuple[list[list[float]], list[float], str]:
    """Return the coefficients, the intercepts, and "softmax" or "ovr" as in `predict_proba`."""
    class_name = _get_sklearn_class_name(classifier)
    if class_name == "OneVsRestClassifier":
        _check_fitted(classifier, "estimators_")
        if classifier.multilabel_:
            raise _build_unsupported_error(classifier, "Fit it with one label for each row.")
        binary_models = list(map(_get_linear_model, classifier.estimators_))
        coef = [rows[0] for rows, _, _ in binary_models]
        return coef, [intercepts[0] for _, intercepts, _ in binary_models], "ovr"

    if class_name not in LINEAR_CLASSIFIERS and not _is_native(classifier, "predict_proba"):
        advice = (
            f"Supported classifiers: ours, scikit-learn's {', '.join(LINEAR_CLASSIFIERS)}, and a "
            "OneVsRestClassifier that directly wraps one of these."
        )
        for attribute in "best_estimator_", "plan":
            if hasattr(classifier, attribute):
                advice = f"Pass its attribute {attribute}."
        raise _build_unsupported_error(classifier, advice)
    if class_name == "SGDClassifier" and classifier.loss != "log_loss":
        setting = f"loss={classifier.loss!r}"
        raise _build_unsupported_error(classifier, 'Fit it with loss="log_loss".', setting)
    _check_fitted(classifier, "coef_")
    coef = [list(map(float, row)) for row in to_list(classifier.coef_, "coef_")]
    # Without an intercept, the liblinear solver stores the scalar 0.
    intercepts = classifier.intercept_ if hasattr(classifier.intercept_, "__len__") else [0]
    multiclass = "ovr" if class_name == "SGDClassifier" else "softmax"
    return coef, list(map(float, intercepts)), getattr(classifier, "multiclass", multiclass)


def _get_column_names(step: object, feature_names: Sequence[str] | None, width: int) -> list[str]:
    """Return `feature_names`, or the names that `step` saw in `fit`, or "1", "2", ..."""
    if feature_names is None:
        return list(map(str, getattr(step, "feature_names_in_", range(1, width + 1))))
    if len(feature_names) != width or isinstance(feature_names, str):
        raise build_parameter_error("feature_names", feature_names, f"a list of {width} names")
    return list(map(str, feature_names))


def _find_imputed_markers(features: Features, names: list[str]) -> list[str]:
    """Return the spellings of the number that an imputer treats as missing, if there is one.

    The plan applies it to every column, so it must not be a valid value of any other.
    """
    markers = (feature.missing_marker for feature in features if not feature.levels)
    marker = next((marker for marker in markers if marker is not None), None)
    if marker is None:
        return []
    for feature in features:
        can_hold_marker = not feature.levels or {marker, str(marker)} & set(feature.levels)
        if can_hold_marker and feature.missing_marker != marker:
            name = names[feature.column_index]
            raise InputError(
                f"SimpleImputer(missing_values={marker!r}) cannot be converted to a model unless "
                f"it also applies to {quote_value(name)}. Replace that value with NaN first.",
                column=name,
                value=marker,
            )
    if isinstance(marker, float):  # The imputer also matches it in a float32 array.
        return [str(marker), str(array("f", [marker])[0])]
    return [str(marker)]


def _build_column(
    name: str, features: Features, missing: Sequence[str]
) -> tuple[InputColumn, list[list[float]]]:
    """Return the description of a raw column, and for each of its features a weight per score."""
    encodings = {
        (feature.levels, feature.unseen, feature.fill, feature.missing_marker)
        for feature in features
    }
    if len(encodings) > 1:
        raise InputError(
            f"The ColumnTransformer reads {quote_value(name)} in two ways, but a model reads each "
            "column in one. Give it a copy of the column under another name.",
            column=name,
        )
    first = features[0]
    if first.levels:
        return _build_categorical_column(name, features, missing)
    column = NumericColumn(
        name,
        missing=missing,
        fill=None if first.fill is None else float(first.fill),
        center=first.center,
        scale=first.scale,
        low=first.low,
        high=first.high,
    )
    factors = [first.scale / feature.scale for feature in features]
    return column, [[dot(row, factors) for row in zip(*(feature.weights for feature in features))]]


def _build_categorical_column(
    name: str, features: Features, missing: Sequence[str]
) -> tuple[InputColumn, list[list[float]]]:
    """Return a column with every level as a feature, weighted relative to an unseen level."""
    first = features[0]
    # The level that the encoder receives for each raw value, after imputation.
    encoded_levels = {level: level for level in first.levels}
    if first.fill is not None:
        encoded_levels[first.missing_marker] = first.fill
        if first.unseen == "error" and first.fill not in first.levels:
            del encoded_levels[first.missing_marker]  # The encoder would reject the fill value.
    effects = dict.fromkeys([*first.levels, UNSEEN_LEVEL], [0.0] * len(first.weights))
    for feature in features:
        for level in feature.active_levels:
            effects[level] = add_scaled(effects[level], 1 / feature.scale, feature.weights)
    levels = sorted(encoded_levels, key=lambda level: level is None)
    column = CategoricalColumn(
        name,
        _normalize_levels(name, levels),
        missing=missing,
        unseen=first.unseen,
        loose=not any(isinstance(level, str) for level in levels),  # "lyon" must not match "Lyon".
    )
    unseen_effect = effects[UNSEEN_LEVEL]  # The fill value may be such a level.
    level_effects = [effects.get(encoded_levels[level], unseen_effect) for level in levels]
    weights = [add_scaled(effect, -1, unseen_effect) for effect in level_effects]
    return add_boolean_spellings(column), weights


def _normalize_levels(name: str, levels: list[object]) -> list[Any]:
    """Return `levels` as cells are parsed: text without surrounding spaces, and 2.0 as 2."""
    normalized = []
    for level in levels:
        if isinstance(level, str):
            level = normalize_cell(level)
        elif isinstance(level, float) and level.is_integer():
            level = int(level)
        normalized.append(level)
    types = {type(level) for level in normalized if level is not None}
    has_one_type = types <= {int, float} or types in ({str}, {bool})
    if not has_one_type or len(set(normalized)) < len(normalized):
        raise InputError(
            f"The OneHotEncoder's levels of {quote_value(name)} must be all text or all numbers, "
            "and differ by more than surrounding spaces. Clean the column, and fit again.",
            column=name,
        )
    return normalized


def _get_sklearn_class_name(step: object) -> str:
    """Return the class name of `step` if scikit-learn defines that class, and otherwise ""."""
    return type(step).__name__ if type(step).__module__.startswith("sklearn.") else ""


def _is_native(step: object, method: str) -> bool:
    """Return whether `step` is this project's, has `method`, and overrides no prediction method.

    Classes of the core, also in a copy or in the bundle, are recognized by their `STATE_KEYS`.
    """
    estimators_package = __name__.rsplit(".", 2)[0] + ".estimators."
    for cls in type(step).__mro__:
        if "STATE_KEYS" in vars(cls) or cls.__module__.startswith(estimators_package):
            return hasattr(step, "STATE_KEYS") and hasattr(step, method)
        if PREDICTION_METHODS & vars(cls).keys():
            break
    return False


def _build_unsupported_error(step: object, advice: str, setting: str = "") -> InputError:
    """Return the error for a `step` that cannot be converted, perhaps because of one `setting`."""
    name = type(step).__name__ + (f"({setting})" if setting else "")
    return InputError(f"{name} cannot be converted to a model. {advice}", value=step)


def _check_fitted(step: object, attribute: str) -> None:
    """Raise `InputError` if `step` lacks the `attribute` that its `fit` sets."""
    if not hasattr(step, attribute):
        message = f"This {type(step).__name__} is not fitted: call fit before saving it."
        raise InputError(message, value=step)


def _flatten_steps(steps: Iterable[Any]) -> list[Any]:
    """Return `steps` with pipelines expanded, and without steps that leave the data unchanged."""
    flat_steps = []
    for step in steps:
        match _get_sklearn_class_name(step):
            case "Pipeline":
                flat_steps += _flatten_steps(inner_step for _, inner_step in step.steps)
            case "FunctionTransformer" if step.func is None:
                pass  # A fitted ColumnTransformer stores "passthrough" in this form.
            case _ if step not in (None, "passthrough"):
                flat_steps.append(step)
    return flat_steps


def _get_input_width(step: object) -> int:
    """Return the number of columns that a fitted `step` takes, or 0 if it does not record that."""
    return int(getattr(step, "n_features_in_", 0)) or len(to_list(getattr(step, "scale_", []), ""))


def _to_python_scalar(value: Any) -> Any:
    """Return a NumPy scalar as the corresponding Python value, and any other value unchanged."""
    return value.item() if hasattr(value, "item") else value


def _trace_steps(steps: Iterable[Any], features: Features) -> Features:
    """Return the features that the fitted `steps` compute from `features`."""
    for step in _flatten_steps(steps):
        name = "StandardScaler" if _is_native(step, "transform") else _get_sklearn_class_name(step)
        if name not in TRACERS:
            advice = f"Apply it to the data first. Supported steps: {', '.join(TRACERS)}."
            raise _build_unsupported_error(step, advice)
        trace_step, fitted_attribute = TRACERS[name]
        _check_fitted(step, fitted_attribute)
        if _get_input_width(step) != len(features):
            message = f"The {name} takes {_get_input_width(step)} features, not {len(features)}."
            raise InputError(message, value=step)
        if getattr(step, "clip", False):
            raise _build_unsupported_error(step, "Set clip=False.", "clip=True")
        features = trace_step(step, features)
    return features


def _rescale(features: Features, centers: object, scales: object) -> Features:
    """Return each feature f as (f − center) / scale. None stands for all 0 or all 1."""
    center_values = [0.0] * len(features) if centers is None else to_list(centers, "centers")
    scale_values = [1.0] * len(features) if scales is None else to_list(scales, "scales")
    return [
        replace(feature, center=float(center), scale=float(scale))
        if feature.is_raw
        else replace(feature, scale=feature.scale * scale, shift=(feature.shift - center) / scale)
        for feature, center, scale in zip(features, center_values, scale_values)
    ]


def _add_shifts(features: Features, shifts: Iterable[float]) -> Features:
    return [
        replace(feature, shift=feature.shift + shift) for feature, shift in zip(features, shifts)
    ]


def _set_ranges(features: Features, lows: Any, highs: Any) -> Features:
    return [
        replace(feature, low=low, high=high) if feature.is_raw else feature
        for feature, low, high in zip(features, lows.tolist(), highs.tolist())
    ]


def _trace_standard_scaler(step: Any, features: Features) -> Features:
    # Like `transform`, this follows the current parameters, even if they changed after `fit`.
    scales = step.scale_ if getattr(step, "with_std", True) else [1.0] * len(features)
    features = _rescale(features, step.mean_, scales)
    if getattr(step, "with_mean", True) or step.mean_ is None:
        return features
    # The mean stays as the center, which single-precision exports need, and is added back.
    pairs = zip(to_list(step.mean_, "mean_"), to_list(scales, "scale_"))
    return _add_shifts(features, [mean / scale for mean, scale in pairs])


def _trace_robust_scaler(step: Any, features: Features) -> Features:
    centers = step.center_ if step.with_centering else None
    return _rescale(features, centers, step.scale_ if step.with_scaling else None)


def _trace_min_max_scaler(step: Any, features: Features) -> Features:
    # It computes x·scale_ + min_. After a fit in single precision, the two are rounded separately.
    lows = step.data_min_.astype(float)
    factors = step.scale_.astype(float)
    features = _rescale(_set_ranges(features, step.data_min_, step.data_max_), lows, 1 / factors)
    return _add_shifts(features, (lows * factors + step.min_).tolist())


def _trace_max_abs_scaler(step: Any, features: Features) -> Features:
    return _rescale(_set_ranges(features, -step.max_abs_, step.max_abs_), None, step.scale_)


def _trace_imputer(step: Any, features: Features) -> Features:
    if step.add_indicator:
        advice = "Add the indicator columns to the data first."
        raise _build_unsupported_error(step, advice, "add_indicator=True")
    marker = None if is_missing(step.missing_values) else _to_python_scalar(step.missing_values)
    imputed = []
    for feature, fill in zip(features, map(_to_python_scalar, step.statistics_)):
        is_complete = bool(feature.levels) or feature.fill is not None
        if marker is not None and (is_complete or not feature.is_raw):
            advice = "Make it the first step for its columns."
            raise _build_unsupported_error(step, advice, f"missing_values={marker!r}")
        if fill is None:  # The imputer treated None as a value, and it was the most frequent.
            raise _build_unsupported_error(step, NONE_AND_NAN_ADVICE)
        if is_complete:
            imputed.append(feature)
        elif not is_missing(fill):  # The imputer drops a column that had no values.
            if not feature.is_raw:
                fill = (fill - feature.shift) * feature.scale + feature.center
            imputed.append(replace(feature, fill=fill, missing_marker=marker))
    return imputed


def _trace_one_hot_encoder(step: Any, features: Features) -> Features:
    unseen = "error" if step.handle_unknown == "error" else "ignore"
    infrequent_categories = getattr(step, "infrequent_categories_", [None] * len(features))
    indicators = []
    for index, feature in enumerate(features):
        categories = step.categories_[index]
        if not feature.is_raw or categories.dtype.kind in "mM":
            advice = "Its input must be raw or imputed columns of text or numbers."
            raise _build_unsupported_error(step, advice)
        levels = _to_levels(categories)
        can_be_missing = feature.fill is None or feature.missing_marker is not None
        if levels.count(None) > can_be_missing:
            raise _build_unsupported_error(step, NONE_AND_NAN_ADVICE)

        infrequent = frozenset(_to_levels(infrequent_categories[index]))
        level_sets = [frozenset([level]) for level in levels if level not in infrequent]
        if infrequent:
            includes_unseen = step.handle_unknown not in ("error", "ignore")
            level_sets.append(infrequent | {UNSEEN_LEVEL} if includes_unseen else infrequent)
        drop_index = None if step.drop_idx_ is None else step.drop_idx_[index]
        indicators += [
            replace(feature, levels=levels, active_levels=level_set, unseen=unseen)
            for level_set in level_sets
            if drop_index is None or levels[drop_index] not in level_set
        ]
    return indicators


def _to_levels(categories: Iterable[object] | None) -> tuple[object, ...]:
    values = () if categories is None else categories
    return tuple(None if is_missing(value) else _to_python_scalar(value) for value in values)


def _trace_column_transformer(step: Any, features: Features) -> Features:
    outputs = []
    for name, transformer, _ in step.transformers_:
        inputs = [features[index] for index in step._transformer_to_input_indices[name]]
        if not inputs or transformer == "drop":
            continue
        transformed = _trace_steps([transformer], inputs)
        weight = (step.transformer_weights or {}).get(name)
        if weight is not None:
            if not weight > 0:
                setting = f"transformer_weights={weight!r}"
                raise _build_unsupported_error(step, "Pass weights above 0.", setting)
            transformed = _rescale(transformed, None, [1 / weight] * len(transformed))
        outputs += transformed
    return outputs


# For each class: the function that traces it, and an attribute that its `fit` sets.
TRACERS: dict[str, tuple[Callable[[Any, Features], Features], str]] = {
    "StandardScaler": (_trace_standard_scaler, "scale_"),
    "RobustScaler": (_trace_robust_scaler, "scale_"),
    "MinMaxScaler": (_trace_min_max_scaler, "scale_"),
    "MaxAbsScaler": (_trace_max_abs_scaler, "scale_"),
    "SimpleImputer": (_trace_imputer, "statistics_"),
    "OneHotEncoder": (_trace_one_hot_encoder, "categories_"),
    "ColumnTransformer": (_trace_column_transformer, "transformers_"),
}
