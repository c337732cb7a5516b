"""logreg-pure check --convention penalized-intercept -- python docs/adapters/with_liblinear.py

Needs liblinear-official. Supports L2 or L1 and one-vs-rest, but not row weights.
Uses a small tolerance, unless it is given --defaults.
"""

import json
import sys

from liblinear.liblinearutil import predict, train

TOLERANCE = "" if "--defaults" in sys.argv else "-e 1e-14"


def is_supported(op, y=(), weights=None, C=None, l1_ratio=0, class_weight=None, multiclass="", **_):
    if op not in ("fit", "fit_predict") or not C or weights or 0 < l1_ratio < 1:
        return False
    # Under one-vs-rest, its class weights apply to the positive class only.
    return max(y) == 1 or (multiclass == "ovr" and not class_weight)


def answer_request(op, X, y, C, l1_ratio, fit_intercept, class_weight, X_new=None, **_):
    options = f"-q -s {6 if l1_ratio else 0} -c {C!r} -B {1 if fit_intercept else -1} {TOLERANCE}"
    if class_weight:
        options += "".join(f" -w{k} {len(y) / (2 * y.count(k))!r}" for k in (0, 1))
    model = train(y, X, options)
    # LIBLINEAR numbers the classes in their order of appearance.
    class_indices = [model.get_labels().index(k) for k in range(max(y) + 1)]
    if op == "fit_predict":
        labels, _, rows = predict([], X_new, model, "-q -b 1")
        return {
            "predicted": labels,
            "probabilities": [[row[k] for k in class_indices] for row in rows],
        }
    rows = [model.get_decfun(k) for k in (class_indices if max(y) > 1 else class_indices[1:])]
    # It omits trailing columns that are all zeros.
    coef = [w + [0.0] * (len(X[0]) - len(w)) for w, _ in rows]
    return {"coef": coef, "intercept": [b for _, b in rows]}


for line in sys.stdin:
    request = json.loads(line)
    reply = answer_request(**request) if is_supported(**request) else {"unsupported": True}
    print(json.dumps(reply), flush=True)
