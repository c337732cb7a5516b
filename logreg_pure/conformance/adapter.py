"""Answer the requests of `check` with this package's own floating-point code."""

import math
from functools import partial
from itertools import batched, product, repeat

from ..core import (
    CollinearityError,
    SeparationError,
    compute_logits,
    compute_loss,
    compute_probabilities,
    compute_residual,
    compute_score,
    compute_softmax_loss,
    compute_softmax_residuals,
    one_vs_rest,
    predict_class_index,
    sigmoid,
    softmax,
)
from ..estimators import (
    LogisticRegression,
    StandardScaler,
    cost,
    gradient,
    gradient_descent,
)
from .protocol import (
    FIT_DEFAULTS,
    compute_loss_weights,
    compute_penalty,
    compute_penalty_gradient,
    count_classes,
    get_fit_settings,
    is_softmax,
    join_parameters,
    scale_nested,
    split_parameters,
)
lazy from ..inference import summarize
lazy from ..metrics import classification_report, confusion_matrix, log_loss, roc_auc_score
lazy from .protocol import Json, Reply, Request

type Matrix = list[list[float]]


def answer_request(request: Request) -> Reply:
    """Return the reply to `request`.

    >>> answer_request({"op": "sigmoid", "z": [0]}), answer_request({"op": "tanh"})
    ({'p': [0.5]}, {'unsupported': True})
    """
    try:
        return _dispatch_request(request)
    except (SeparationError, CollinearityError) as error:
        return {"refused": str(error)}
    except KeyError as error:
        return {"error": f"the request has no key {error}"}
    except (ValueError, TypeError, IndexError, ArithmeticError) as error:
        return {"error": str(error)}


def _dispatch_request(request: Request) -> Reply:
    X: Json = request.get("X")
    y: Json = request.get("y")
    match request["op"]:
        case "sigmoid":
            return {"p": list(map(sigmoid, request["z"]))}
        case "loss":
            return {"loss": list(map(compute_loss, request["z"], y))}
        case "cost":
            return {"cost": cost(request["theta"], X, y)}
        case "gradient":
            return {"gradient": gradient(request["theta"], X, y)}
        case "gradient_descent":
            schedule = request["learning_rate"], request["iterations"]
            return gradient_descent(X, y, *schedule, request["theta"])._asdict()
        case "one_vs_rest":
            train = partial(
                gradient_descent,
                learning_rate=request["learning_rate"],
                iterations=request["iterations"],
            )
            return {"thetas": [descent.theta for descent in one_vs_rest(X, y, train)]}
        case "softmax_descent":
            model = _fit_estimator(
                FIT_DEFAULTS | request,
                solver="gd",
                learning_rate=request["learning_rate"],
                max_iter=request["iterations"],
            )
            return {"thetas": join_parameters(_get_parameters(model)), "costs": model.history_}
        case "standardize":
            scaler = StandardScaler().fit(X)
            return {"mean": scaler.mean_, "scale": scaler.scale_, "Z": scaler.transform(X)}
        case "probabilities":
            rows = compute_scores(request)
            return {
                "probabilities": [compute_probabilities(z, request["multiclass"]) for z in rows]
            }
        case "predict":
            return {"predicted": list(map(predict_class_index, compute_scores(request)))}
        case "objective":
            return {"objective": evaluate_loss(request)[0] + compute_penalty(request)}
        case "objective_gradient":
            return split_parameters(compute_objective_gradient(request), "d_")
        case "hessian" if is_softmax(request) or count_classes(request) == 2:
            return {"hessian": _compute_hessian(request)}
        case "report":
            return _build_report(y, request["predicted"])
        case "roc_auc":
            return {"auc": roc_auc_score(y, request["score"])}
        case "log_loss":
            probabilities = request["probabilities"]
            return {"log_loss": log_loss(y, probabilities, labels=range(len(probabilities[0])))}
        case "fit":
            return _get_parameters(_fit_estimator(request))
        case "fit_predict":
            model = _fit_estimator(request)
            X = request["X_new"]
            return {"probabilities": model.predict_proba(X), "predicted": model.predict(X)}
        case "partial_fit":
            return _get_parameters(_stream_rows(request))
        case "standard_errors":
            return {"std_err": _compute_standard_errors(request)}
    return {"unsupported": True}


def _fit_estimator(request: Request, **settings: Json) -> LogisticRegression:
    """Return the model that `request` specifies, fitted with the further `settings`."""
    model = LogisticRegression(**get_fit_settings(request), **settings)
    return model.fit(request["X"], request["y"], request["weights"])


def _stream_rows(request: Request) -> LogisticRegression:
    """Return a new model after one call of `partial_fit` for each row."""
    settings = get_fit_settings(request) | {"forgetting_factor": request["forgetting_factor"]}
    model = LogisticRegression(**settings)
    classes = sorted(set(request["y"]))
    for row, label, weight in zip(request["X"], request["y"], request["weights"] or repeat(1.0)):
        model.partial_fit([row], [label], classes, [weight])
    return model


def _get_parameters(model: LogisticRegression) -> Reply:
    """Return the fitted `model` as a reply."""
    return {"coef": model.coef_, "intercept": model.intercept_}


def compute_scores(request: Request) -> Matrix:
    """Return the scores of each row under the model in `request`."""
    parameters = list(zip(request["intercept"], request["coef"]))
    return [[compute_score(*pair, row) for pair in parameters] for row in request["X"]]


def evaluate_loss(request: Request) -> tuple[float, Matrix]:
    """Return the objective's loss term, and its derivatives in the scores of each row."""
    total = 0.0
    weighted_residuals = []
    is_joint = is_softmax(request)
    weights = compute_loss_weights(request)
    for scores, label, weight in zip(compute_scores(request), request["y"], weights):
        if is_joint:
            total += weight * compute_softmax_loss(scores, label)
            residuals = compute_softmax_residuals(scores, label)
        else:
            targets = [label] if len(scores) == 1 else [label == k for k in range(len(scores))]
            total += weight * sum(map(compute_loss, scores, targets))
            residuals = list(map(compute_residual, scores, targets))
        weighted_residuals.append([weight * residual for residual in residuals])
    return total, weighted_residuals


def compute_objective_gradient(request: Request) -> Matrix:
    """Return the gradient of the objective at the model in `request`, as parameter rows."""
    columns = [[1.0] * len(request["y"]), *zip(*request["X"])]
    residuals_by_class = zip(*evaluate_loss(request)[1])
    return [
        [math.sumprod(residuals, column) + penalty for column, penalty in zip(columns, penalties)]
        for residuals, penalties in zip(residuals_by_class, compute_penalty_gradient(request))
    ]


def _compute_hessian(request: Request) -> Matrix:
    """Return Σ weight·(diag(p) − p·pᵀ) ⊗ x·xᵀ plus the Hessian of the L2 penalty."""
    rows = [[1.0, *row] for row in request["X"]]
    terms = list(zip(compute_loss_weights(request), map(compute_logits, compute_scores(request))))
    classes = range(len(request["coef"])) if is_softmax(request) else [1]
    coordinates = list(product(classes, range(not request["fit_intercept"], len(rows[0]))))
    hessian = []
    for index, (k, j) in enumerate(coordinates):
        # The residuals p − y are accurate even where 1 − p would cancel.
        factors = [
            scale_nested(compute_softmax_residuals(logits, k), -weight * softmax(logits)[k] * x[j])
            for (weight, logits), x in zip(terms, rows)
        ]
        entries = [
            sum(factor[m] * x[i] for factor, x in zip(factors, rows)) for m, i in coordinates
        ]
        if request["C"] and j:
            entries[index] += 1 - request["l1_ratio"]
        hessian.append(entries)
    return hessian


def _compute_standard_errors(request: Request) -> Matrix:
    has_intercept = request["fit_intercept"]
    summary = summarize(
        request["X"], request["y"], counts=request["weights"], fit_intercept=has_intercept
    )
    errors = [term.std_err for term in summary.terms]
    rows = batched(errors, has_intercept + len(request["X"][0]), strict=True)
    return [list(row) if has_intercept else [0.0, *row] for row in rows]


def _build_report(true_labels: list[int], predicted_labels: list[int]) -> Reply:
    report = classification_report(true_labels, predicted_labels, output_dict=True)
    rows = [report[str(label)] for label in sorted({*true_labels, *predicted_labels})]
    return {
        "confusion": confusion_matrix(true_labels, predicted_labels),
        "precision": [row["precision"] for row in rows],
        "recall": [row["recall"] for row in rows],
        "f1": [row["f1-score"] for row in rows],
        "accuracy": report["accuracy"],
        "macro_f1": report["macro avg"]["f1-score"],
        "weighted_f1": report["weighted avg"]["f1-score"],
    }
