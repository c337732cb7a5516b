"""The core's estimator, scaler and functions, extended to arrays and to scikit-learn's protocol.

estimator.py  `LogisticRegression`
curvature.py  the Hessian with which its `partial_fit` continues a fit
scaler.py     `StandardScaler`
functions.py  `sigmoid`, `cost`, `gradient` and `gradient_descent`
protocol.py   the methods that scikit-learn expects
"""

lazy from .estimator import (
    LogisticRegression,
    PathEstimator,
    encode_labels,
    iter_binary_problems,
    to_design_matrix,
)
lazy from .functions import cost, gradient, gradient_descent, sigmoid, validate_binary_data
lazy from .scaler import StandardScaler
