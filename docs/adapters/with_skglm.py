"""logreg-pure check --timeout 120 -- python docs/adapters/with_skglm.py [--defaults]

`SparseLogisticRegression`: any penalty, one-vs-rest, and no weights.
"""

import json
import sys

import numpy as np
from skglm import SparseLogisticRegression

OPTIONS = {} if "--defaults" in sys.argv else {"tol": 1e-13, "max_iter": 100, "max_epochs": 100}


def answer_request(
    op, X, y, weights, C, l1_ratio, fit_intercept, class_weight, multiclass, **request
):
    if not C or weights or class_weight or (max(y) > 1 and multiclass == "softmax"):
        return {"unsupported": True}
    alpha = 1 / (C * len(y))
    model = SparseLogisticRegression(alpha, l1_ratio, fit_intercept=fit_intercept, **OPTIONS)
    model.fit(np.array(X), np.array(y))
    if op == "fit":
        return {"coef": model.coef_, "intercept": model.intercept_ + np.zeros(len(model.coef_))}
    X_new = np.array(request["X_new"])
    return {"probabilities": model.predict_proba(X_new), "predicted": model.predict(X_new)}


for line in sys.stdin:
    request = json.loads(line)
    reply = (
        answer_request(**request)
        if request["op"] in ("fit", "fit_predict")
        else {"unsupported": True}
    )
    print(json.dumps(reply, default=np.ndarray.tolist), flush=True)
