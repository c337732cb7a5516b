"""The methods that scikit-learn expects of an estimator, implemented without importing it."""

import sys
lazy from copy import deepcopy
lazy from typing import Any, Self

from ..core import NotFittedError
from ..utils.sklearn_compat import (
    build_unknown_keyword_error,
    get_parameter_names,
    translate_parameter,
)
from ..utils.validation import get_column_names, match_container
lazy from ..utils.errors import InputError

ROUTED_METHODS = ("fit", "partial_fit", "score")


class SklearnProtocol:
    """A mixin for parameters, cloning, feature names, tags and metadata routing."""

    _is_clone = False
    # For each method, the alias of each requested argument. Replaced, never modified in place.
    _metadata_requests: dict[str, dict[str, object]] = {}

    @property
    def n_features_in_(self) -> int:
        """The number of features seen by `fit`. Before that, access raises `AttributeError`."""
        raise NotImplementedError

    def _convert_result(self, X: object, result: Any) -> Any:
        """Return `result` in the container type of `X`. A clone returns arrays, as scorers need."""
        if self._is_clone and "numpy" in sys.modules:  # It may have been unpickled without NumPy.
            return sys.modules["numpy"].asarray(result)
        return match_container(X, result)

    def _store_feature_names(self, X: object) -> None:
        vars(self).pop("feature_names_in_", None)
        if names := get_column_names(X):
            self.feature_names_in_ = match_container(X, names)

    def _validate_features(self, X: object) -> int:
        """Return the number of fitted features, after checking the column names of a DataFrame."""
        if not hasattr(self, "n_features_in_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        if hasattr(self, "feature_names_in_"):
            names = get_column_names(X)
            expected_names = list(map(str, self.feature_names_in_))
            if names and names != expected_names:
                raise InputError(
                    f"X has the columns {names}, but fit saw {expected_names}. "
                    "Pass those columns, in that order.",
                    parameter="X",
                    value=names,
                )
        return self.n_features_in_

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's parameters by name. `deep` has no effect."""
        return {name: getattr(self, name) for name in get_parameter_names(type(self).__init__)[1:]}

    def set_params(self, **params: object) -> Self:
        """Set parameters of the constructor, or `alpha`, by name. Return self."""
        known_names = list(self.get_params())
        for name, value in map(translate_parameter, params, params.values()):
            if name not in known_names:
                raise build_unknown_keyword_error(name, known_names)
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        defaults = type(self)().get_params()
        arguments = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(defaults[name])
        ]
        return f"{type(self).__name__}({', '.join(arguments)})"

    def __sklearn_clone__(self) -> Self:
        clone = type(self)(**deepcopy(self.get_params()))
        clone._is_clone = True
        clone._metadata_requests = self._metadata_requests
        return clone

    def __sklearn_tags__(self) -> object:
        tags = sys.modules["sklearn.utils"]  # Only scikit-learn calls this, so it is loaded.
        is_classifier = hasattr(self, "predict")
        return tags.Tags(
            estimator_type="classifier" if is_classifier else None,
            target_tags=tags.TargetTags(required=is_classifier),
            classifier_tags=tags.ClassifierTags() if is_classifier else None,
            transformer_tags=None if is_classifier else tags.TransformerTags(),
            input_tags=tags.InputTags(sparse=True),
        )

    def get_metadata_routing(self) -> object:
        """Return the arguments that scikit-learn's metadata routing may pass to each method."""
        routing_module = sys.modules["sklearn.utils._metadata_requests"]
        routing = routing_module.MetadataRequest(type(self).__name__)
        # With None, passing an unrequested argument is an error. With False, it is ignored.
        default_alias = None if hasattr(self, "predict") else False
        for method in ROUTED_METHODS:
            for name in self._get_metadata_names(method):
                alias = self._metadata_requests.get(method, {}).get(name, default_alias)
                getattr(routing, method).add_request(param=name, alias=alias)
        return routing

    def _get_metadata_names(self, method: str) -> list[str]:
        """Return the parameters of `method` that follow self, X and y."""
        return get_parameter_names(getattr(self, method))[3:] if hasattr(self, method) else []

    def _request_metadata(self, method: str, aliases: dict[str, object]) -> Self:
        known_names = self._get_metadata_names(method)
        for name in aliases:
            if name not in known_names:
                raise build_unknown_keyword_error(name, known_names)
        requests = self._metadata_requests.get(method, {}) | aliases
        self._metadata_requests = self._metadata_requests | {method: requests}
        return self

    def set_fit_request(self, **aliases: object) -> Self:
        """Request metadata such as `sample_weight` for `fit`: True, False, or an alias."""
        return self._request_metadata("fit", aliases)

    def set_partial_fit_request(self, **aliases: object) -> Self:
        """Request metadata for `partial_fit`, as `set_fit_request` does for `fit`."""
        return self._request_metadata("partial_fit", aliases)

    def set_score_request(self, **aliases: object) -> Self:
        """Request metadata for `score`, as `set_fit_request` does for `fit`."""
        return self._request_metadata("score", aliases)
