"""From a dataset to a model, and from a model to predictions.

    Dataset → Encoder → DesignMatrix → Problem → Solution → Plan → Evaluation

Training starts at `fit_table` in training.py:

subsets.py           the training set, the test set and the folds
tuning.py            C and the threshold, as given or by cross-validation
encoder_fitting.py   learns an `Encoder`: fill values, levels, scaling and a formula's terms
encoder.py           the `Encoder`, which computes the features for training and for prediction
checks.py            outliers, target leakage and other notes on the data
fitting.py           solves the problem and builds the `Plan`
evaluation.py        the metrics of a plan, on held-out rows or on another table
state.py             writes the model as the state of an estimator, for `partial_fit`

Prediction starts at `Plan` in plan.py, which also has the kernel that computes every score:

model_file.py        saves and loads a plan, and migrates an old file
sklearn_import.py    converts a fitted estimator or pipeline
raw_rows.py          parses rows that are Python objects
prediction.py        scores a file in chunks, and formats the predictions as CSV
"""

lazy from ..tables import CategoricalColumn, NumericColumn
lazy from .encoder import ComputedTerm, Effect, Encoder, InputColumn, InputRows, Term
lazy from .encoder_fitting import encode_dataset
lazy from .evaluation import Evaluation, evaluate_table, read_labels
lazy from .fitting import AliasedProblem, compute_null_direction
lazy from .model_file import format_model, load_model, plan_from_estimator, save_model
lazy from .plan import Plan, compute_critical_value, describe_classes, validate_threshold
lazy from .prediction import CsvPredictor, Predictor, open_reader, predict_file
lazy from .training import FitResult, fit_table
